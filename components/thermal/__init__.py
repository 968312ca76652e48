"""Lumped heat transfer. Temperatures are in kelvin, and a heat flow is positive into a part."""

from acausal.components._shared.namespace import explain_missing, export_classes
from acausal.components._shared.thermal import ROOM_TEMPERATURE, Dissipative, Element1D, HeatPort
from acausal.components.thermal import basic, coolant, networks

__all__ = ["ROOM_TEMPERATURE", "Dissipative", "Element1D", "HeatPort"]
__all__ += export_classes(globals(), basic, coolant, networks)
__dir__ = __all__.copy
__getattr__ = explain_missing(
    globals(), {"Temperature": "TemperatureSource(T=", "HeatFlow": "HeatSource(Q_flow="}
)
