"""Electrical machines, linear actuators and the Peltier module.

A positive torque drives the flange towards positive `phi`.
"""

from acausal.components._shared.namespace import explain_missing, export_classes
from acausal.components.machines import ac_machines, dc_machines, map_motor, transducers

__all__ = export_classes(globals(), ac_machines, dc_machines, map_motor, transducers)
__dir__ = __all__.copy
__getattr__ = explain_missing(globals())
