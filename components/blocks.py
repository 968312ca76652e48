"""Signal blocks. Inputs are `u` and outputs `y`. Give a block to an input, or connect its `y`.

Signals and gains declare no unit, so they fit any quantity. Modelica's `initType` becomes:

    NoInit, InitialState   y_start or x_start: defaults, which give way to all that follows
    InitialOutput          initial={"y": value}
    SteadyState            initial={"der(y)": 0}, or "der(x)"; for a whole model, initial="steady"
"""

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
    Sampled,
    UnitDelay,
    ZeroOrderHold,
)
from acausal.components._sources import (
    Constant,
    Pulse,
    Ramp,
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
    "DeadZone",
    "Der",
    "Derivative",
    "DiscretePI",
    "DiscreteTransferFunction",
    "Division",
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
    "Sampled",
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
