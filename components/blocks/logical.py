"""Comparators and logic gates. A logical output is 0 or 1, and an input is true above 0.5."""

from collections.abc import Iterator
from typing import Any

import acausal as ac


class Comparator(ac.Component):
    """A comparator. y is 1 while `u` is above `reference`."""

    u = ac.Input(doc="input signal")
    reference = ac.Input(default=0, doc="threshold")
    y = ac.Output("1", doc="logical output")

    def equations(self) -> Iterator[Any]:
        yield self.y == (self.u > self.reference)


class _LatchingBlock(ac.Component):
    u = ac.Input(doc="input signal")
    pre_y_start = ac.Parameter("1", default=0, min=0, max=1, doc="y before the start")
    is_on = ac.Discrete("1", start=pre_y_start, doc="the stored state of y")
    y = ac.Output("1", doc="logical output")

    def equations(self) -> Iterator[Any]:
        yield self.y == self.is_on


class Hysteresis(_LatchingBlock):
    """A comparator with hysteresis. y becomes 1 above u = `u_high`, and 0 below u = `u_low`."""

    u_low = ac.Parameter(doc="lower threshold")
    u_high = ac.Parameter(doc="upper threshold")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.is_on == (self.u > self.u_high) | (ac.pre(self.is_on) & (self.u >= self.u_low))
        yield ac.require(self.u_low <= self.u_high, "u_low must not lie above u_high")


class OnOffController(_LatchingBlock):
    """A two-point controller, such as a thermostat.

    y becomes 1 when `u` falls below reference − bandwidth/2, and 0 at reference + bandwidth/2.
    """

    reference = ac.Input(doc="set point")
    bandwidth = ac.Parameter(min=0, difference=True, doc="distance between the two thresholds")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        excess, half = self.u - self.reference, self.bandwidth / 2
        yield self.is_on == (excess < -half) | (ac.pre(self.is_on) & (excess < half))


class Switch(ac.Component):
    """A choice between two signals. y is `u1` while `u2` is above 0.5, and otherwise `u3`."""

    u1 = ac.Input(doc="passed on while u2 is true")
    u2 = ac.Input("1", doc="logical signal that chooses")
    u3 = ac.Input(doc="passed on while u2 is false")
    y = ac.Output(doc="output signal")

    def equations(self) -> Iterator[Any]:
        yield self.y == ac.where(self.u2 > 0.5, self.u1, self.u3)


class Not(ac.Component):
    """A logical NOT gate. y is 1 while `u` is false."""

    u = ac.Input("1", doc="logical input")
    y = ac.Output("1", doc="logical output")

    def equations(self) -> Iterator[Any]:
        yield self.y == ~(self.u > 0.5)


class _LogicGate(ac.Component):
    u1 = ac.Input("1", doc="first logical input")
    u2 = ac.Input("1", doc="second logical input")
    y = ac.Output("1", doc="logical output")


class And(_LogicGate):
    """A logical AND gate. y is 1 while both inputs are true."""

    def equations(self) -> Iterator[Any]:
        yield self.y == (self.u1 > 0.5) & (self.u2 > 0.5)


class Or(_LogicGate):
    """A logical OR gate. y is 1 while at least one input is true."""

    def equations(self) -> Iterator[Any]:
        yield self.y == (self.u1 > 0.5) | (self.u2 > 0.5)


class Xor(_LogicGate):
    """An exclusive OR gate. y is 1 while exactly one input is true."""

    def equations(self) -> Iterator[Any]:
        yield self.y == ((self.u1 > 0.5) != (self.u2 > 0.5))


class Nand(_LogicGate):
    """A logical NAND gate. y is 0 while both inputs are true."""

    def equations(self) -> Iterator[Any]:
        yield self.y == ~((self.u1 > 0.5) & (self.u2 > 0.5))


class Nor(_LogicGate):
    """A logical NOR gate. y is 0 while at least one input is true."""

    def equations(self) -> Iterator[Any]:
        yield self.y == ~((self.u1 > 0.5) | (self.u2 > 0.5))
