"""Electrical parts. `v` is p.v − n.v, and `i` enters at `p`. That also holds for sources."""

from acausal.components._shared.namespace import explain_missing, export_classes
from acausal.components.electrical import (
    basic,
    bridges,
    ideal,
    lines,
    mosfets,
    nonlinear,
    op_amps,
    semiconductors,
    sources,
    two_ports,
)
from acausal.components.electrical.interfaces import OnePort, Pin, TwoPort

__all__ = ["OnePort", "Pin", "TwoPort"]
__all__ += export_classes(
    globals(),
    basic,
    bridges,
    ideal,
    lines,
    mosfets,
    nonlinear,
    op_amps,
    semiconductors,
    sources,
    two_ports,
)
__dir__ = __all__.copy
__getattr__ = explain_missing(
    globals(),
    {"Voltage": "VoltageSource(v=", "Current": "CurrentSource(i="},
    Short="connect(a, b), or Resistor(R=0)",
    OpAmp="IdealizedOpAmpLimited(V0=...)",
    IdealCommutingSwitch="IdealTwoWaySwitch(control=...)",
)
