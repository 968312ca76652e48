"""Signal blocks. Inputs are `u` and outputs `y`. Give a block to an input, or connect its `y`.

Signals and gains declare no unit, so they fit any quantity. Modelica's `initType` becomes:

    NoInit, InitialState   y_start or x_start, which the two conditions below override
    InitialOutput          initial={"y": value}
    SteadyState            initial={"der(y)": 0}, or "der(x)"; for a whole model, initial="steady"
"""

from acausal.components._shared.namespace import explain_missing, export_classes
from acausal.components.blocks import (
    continuous,
    discrete,
    excitation,
    linear_systems,
    logical,
    math,
    sources,
    tables,
)
from acausal.components.blocks.interfaces import Sampled, SignalSource

__all__ = ["Sampled", "SignalSource"]
__all__ += export_classes(
    globals(), continuous, discrete, excitation, linear_systems, logical, math, sources, tables
)
__dir__ = __all__.copy
__getattr__ = explain_missing(
    globals(),
    CombiTimeTable="TimeTable(table=...)",
    BooleanPulse="Pulse(period=..., duty=...)",
    BooleanStep="Step(start_time=...)",
    GreaterThreshold="the condition itself, as in u > 0",
    LessThreshold="the condition itself, as in u < 0",
    Sqrt="ac.sqrt(u)",
    VariableLimiter="ac.clip(u, low, high)",
)
