"""Signal blocks. Inputs are `u` and outputs `y`. Give a block to an input, or connect its `y`.

Signals and gains declare no unit, so they fit any quantity. Modelica's `initType` becomes:

    NoInit, InitialState   y_start or x_start: defaults, which give way to all that follows
    InitialOutput          initial={"y": value}
    SteadyState            initial={"der(y)": 0}, or "der(x)"; for a whole model, initial="steady"
"""

from typing import TYPE_CHECKING

from acausal.components._continuous import (
    Der,
    Derivative,
    FirstOrder,
    Integrator,
    LimIntegrator,
    SecondOrder,
    SlewRateLimiter,
)
from acausal.components._controllers import PI, PID, LimPID
from acausal.components._excitation import PRBS, Chirp, Multisine, NormalNoise, UniformNoise
from acausal.components._hints import explain_missing
from acausal.components._linear import StateSpace, TransferFunction
from acausal.components._logic import (
    And,
    Comparator,
    Hysteresis,
    Nand,
    Nor,
    Not,
    OnOffController,
    Or,
    Quantizer,
    Xor,
)
from acausal.components._lookups import CombiTable1Ds, CombiTable2Ds, CombiTableND
from acausal.components._math import (
    Abs,
    Add,
    Add3,
    DeadZone,
    Division,
    Feedback,
    Gain,
    Limiter,
    Max,
    Min,
    Product,
    Sum,
    Switch,
)
from acausal.components._motion import KinematicPTP
from acausal.components._sampled import (
    PWM,
    DiscretePI,
    DiscreteTransferFunction,
    FixedDelay,
    Mean,
    RootMeanSquare,
    Sampled,
    Sampler,
    UnitDelay,
    ZeroOrderHold,
)
from acausal.components._sources import (
    Constant,
    Cosine,
    ExpSine,
    Pulse,
    Ramp,
    SawTooth,
    SignalSource,
    Sine,
    Step,
    TimeTable,
    Trapezoid,
    Triangle,
)
from acausal.components._zeros_and_poles import ZerosAndPoles

__all__ = [
    "PI",
    "PID",
    "PRBS",
    "PWM",
    "Abs",
    "Add",
    "Add3",
    "And",
    "Chirp",
    "CombiTable1Ds",
    "CombiTable2Ds",
    "CombiTableND",
    "Comparator",
    "Constant",
    "Cosine",
    "DeadZone",
    "Der",
    "Derivative",
    "DiscretePI",
    "DiscreteTransferFunction",
    "Division",
    "ExpSine",
    "Feedback",
    "FirstOrder",
    "FixedDelay",
    "Gain",
    "Hysteresis",
    "Integrator",
    "KinematicPTP",
    "LimIntegrator",
    "LimPID",
    "Limiter",
    "Max",
    "Mean",
    "Min",
    "Multisine",
    "Nand",
    "Nor",
    "NormalNoise",
    "Not",
    "OnOffController",
    "Or",
    "Product",
    "Pulse",
    "Quantizer",
    "Ramp",
    "RootMeanSquare",
    "Sampled",
    "Sampler",
    "SawTooth",
    "SecondOrder",
    "SignalSource",
    "Sine",
    "SlewRateLimiter",
    "StateSpace",
    "Step",
    "Sum",
    "Switch",
    "TimeTable",
    "TransferFunction",
    "Trapezoid",
    "Triangle",
    "UniformNoise",
    "UnitDelay",
    "Xor",
    "ZeroOrderHold",
    "ZerosAndPoles",
]
__dir__ = __all__.copy


if not TYPE_CHECKING:  # or a type checker would accept any name
    __getattr__ = explain_missing(
        globals(),
        {},
        CombiTimeTable="TimeTable(table=...)",
        BooleanPulse="Pulse(period=..., duty=...)",
        BooleanStep="Step(start_time=...)",
        GreaterThreshold="the condition itself, as in u > 0",
        LessThreshold="the condition itself, as in u < 0",
        Sqrt="ac.sqrt(u)",
        VariableLimiter="ac.clip(u, low, high)",
    )
