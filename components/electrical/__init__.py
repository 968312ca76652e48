"""Electrical parts. `v` is p.v − n.v, and `i` enters at `p`. That also holds for sources."""

from acausal.components._shared.namespace import publish
from acausal.components.electrical.basic import *
from acausal.components.electrical.bridges import *
from acausal.components.electrical.ideal import *
from acausal.components.electrical.interfaces import OnePort, Pin, TwoPort
from acausal.components.electrical.lines import *
from acausal.components.electrical.mosfets import *
from acausal.components.electrical.nonlinear import *
from acausal.components.electrical.op_amps import *
from acausal.components.electrical.semiconductors import *
from acausal.components.electrical.sources import *
from acausal.components.electrical.two_ports import *

publish(
    globals(),
    also=["OnePort", "Pin", "TwoPort"],
    sources={"Voltage": "VoltageSource(v=", "Current": "CurrentSource(i="},
    Short="connect(a, b), or Resistor(R=0)",
    OpAmp="IdealizedOpAmpLimited(V0=...)",
    IdealCommutingSwitch="IdealTwoWaySwitch(control=...)",
)
