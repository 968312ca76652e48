"""Signal blocks. Inputs are `u` and outputs `y`. Give a block to an input, or connect its `y`."""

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
from acausal.components._sampled import (
    PWM,
    DiscretePI,
    DiscreteTransferFunction,
    FixedDelay,
    Sampled,
    UnitDelay,
    ZeroOrderHold,
)
from acausal.components._sources import Constant, Pulse, Ramp, SignalSource, Sine, Step, Triangle

__all__ = [
    "PWM",
    "And",
    "Comparator",
    "Constant",
    "DiscretePI",
    "DiscreteTransferFunction",
    "FixedDelay",
    "Hysteresis",
    "Nand",
    "Nor",
    "Not",
    "OnOffController",
    "Or",
    "Pulse",
    "Quantizer",
    "Ramp",
    "Sampled",
    "SignalSource",
    "Sine",
    "Step",
    "Triangle",
    "UnitDelay",
    "Xor",
    "ZeroOrderHold",
]
