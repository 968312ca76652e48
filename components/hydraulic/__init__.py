"""Liquids in tanks, lines and drives. A volume flow is positive into a part.

Pressures are gauge pressures, so 0 is the atmosphere. Each part has the properties of the liquid as
parameters, by default those of water. They do not depend on the temperature, and losses go to the
`heat_port`, not into the liquid. For heat that a flow carries, see `thermal.CoolantChannel`.
"""

from acausal.components._shared.namespace import explain_missing, export_classes
from acausal.components.hydraulic import basic, pumps, sources_and_sensors, valves
from acausal.components.hydraulic.interfaces import FluidPort, TwoPort

__all__ = ["FluidPort", "TwoPort"]
__all__ += export_classes(globals(), basic, pumps, sources_and_sensors, valves)
__dir__ = __all__.copy
__getattr__ = explain_missing(globals())
