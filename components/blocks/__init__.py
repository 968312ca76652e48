"""Signal blocks. Inputs are `u` and outputs `y`. Give a block to an input, or connect its `y`.

Signals and gains declare no unit, so they fit any quantity. Modelica's `initType` becomes:

    NoInit, InitialState   y_start or x_start, which the two conditions below override
    InitialOutput          initial={"y": value}
    SteadyState            initial={"der(y)": 0}, or "der(x)"; for a whole model, initial="steady"
"""

from acausal.components._shared.namespace import publish
from acausal.components.blocks.continuous import *
from acausal.components.blocks.discrete import *
from acausal.components.blocks.excitation import *
from acausal.components.blocks.interfaces import Sampled, SignalSource
from acausal.components.blocks.linear_systems import *
from acausal.components.blocks.logical import *
from acausal.components.blocks.math import *
from acausal.components.blocks.sources import *
from acausal.components.blocks.tables import *

publish(
    globals(),
    also=["Sampled", "SignalSource"],
    CombiTimeTable="TimeTable(table=...)",
    BooleanPulse="Pulse(period=..., duty=...)",
    BooleanStep="Step(start_time=...)",
    GreaterThreshold="the condition itself, as in u > 0",
    LessThreshold="the condition itself, as in u < 0",
    Sqrt="ac.sqrt(u)",
    VariableLimiter="ac.clip(u, low, high)",
)
