"""Rotation about one axis. A flange's torque acts on the part, in the direction of `phi`."""

from acausal.components._shared.flexible_structure import FlexibleStructure
from acausal.components._shared.namespace import explain_missing, export_classes
from acausal.components._shared.rotational import Compliant, Flange
from acausal.components.rotational import basic, friction, gears, sources_and_sensors

__all__ = ["Compliant", "Flange", "FlexibleStructure"]
__all__ += export_classes(globals(), basic, friction, gears, sources_and_sensors)
__dir__ = __all__.copy
__getattr__ = explain_missing(globals(), {"Torque": "Torque(tau=", "Speed": "Speed(w="})
