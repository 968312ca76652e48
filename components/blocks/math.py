"""Blocks for arithmetic, limits and delays."""

from collections.abc import Iterator
from math import inf
from typing import Any

from acausal.components._shared.parameters import is_list, to_list
from acausal.components.blocks.interfaces import SI2SO, SISO

import acausal as ac


class Gain(SISO):
    """A constant gain. y = k·u. The gain may have any unit, so it can also convert a quantity."""

    k = ac.Parameter(difference=True, doc="gain")

    def equations(self) -> Iterator[Any]:
        yield self.y == self.k * self.u


class Add(SI2SO):
    """The weighted sum of two signals. y = k1·u1 + k2·u2."""

    k1 = ac.Parameter(default=1, difference=True, doc="gain of u1")
    k2 = ac.Parameter(default=1, difference=True, doc="gain of u2")

    def equations(self) -> Iterator[Any]:
        yield self.y == self.k1 * self.u1 + self.k2 * self.u2


class Add3(SI2SO):
    """The weighted sum of three signals. y = k1·u1 + k2·u2 + k3·u3."""

    u3 = ac.Input(doc="third input signal")
    k1 = ac.Parameter(default=1, difference=True, doc="gain of u1")
    k2 = ac.Parameter(default=1, difference=True, doc="gain of u2")
    k3 = ac.Parameter(default=1, difference=True, doc="gain of u3")

    def equations(self) -> Iterator[Any]:
        yield self.y == self.k1 * self.u1 + self.k2 * self.u2 + self.k3 * self.u3


class Sum(ac.Component):
    """The weighted sum of `nin` signals. y = Σ k[i]·u[i]. A list for `k` or `u` sets `nin`."""

    nin = ac.Option(default=1, doc="number of inputs")
    u = ac.Input(shape=nin, doc="input signals")
    k = ac.Parameter(default=1, difference=True, shape=nin, doc="gain of each input")
    y = ac.Output(doc="output signal")

    def __init__(self, /, *positional: Any, **values: Any) -> None:
        for name in ("k", "u"):
            if is_list(values.get(name)):
                values.setdefault("nin", len(to_list(values[name])))
        super().__init__(*positional, **values)

    def equations(self) -> Iterator[Any]:
        yield self.y == ac.dot(self.k, self.u)


class Feedback(SI2SO):
    """The difference between a set point and its measurement. y = u1 − u2."""

    def equations(self) -> Iterator[Any]:
        yield self.y == self.u1 - self.u2


class Product(SI2SO):
    """The product of two signals. y = u1·u2."""

    def equations(self) -> Iterator[Any]:
        yield self.y == self.u1 * self.u2


class Division(SI2SO):
    """The quotient of two signals. y = u1/u2, where `u2` must stay away from 0."""

    def equations(self) -> Iterator[Any]:
        yield self.y == self.u1 / self.u2


class Abs(SISO):
    """The absolute value of a signal. y = |u|."""

    def equations(self) -> Iterator[Any]:
        yield self.y == abs(self.u)


class Min(SI2SO):
    """The smaller of two signals. y = min(u1, u2). Each crossing of the two is an event."""

    def equations(self) -> Iterator[Any]:
        yield self.y == ac.minimum(self.u1, self.u2)
        yield _make_events(self.u1 < self.u2)


class Max(SI2SO):
    """The larger of two signals. y = max(u1, u2). Each crossing of the two is an event."""

    def equations(self) -> Iterator[Any]:
        yield self.y == ac.maximum(self.u1, self.u2)
        yield _make_events(self.u1 > self.u2)


class _RangeBlock(SISO):
    u_max = ac.Parameter(doc="upper end of the range; may be infinite")
    u_min = ac.Parameter(default=-u_max, doc="lower end of the range; may be infinite")

    def equations(self) -> Iterator[Any]:
        yield _make_events(self.u > self.u_max)
        yield _make_events(self.u < self.u_min)
        yield ac.require(self.u_min <= self.u_max, "u_min must not lie above u_max")


class Limiter(_RangeBlock):
    """A saturation. y = clip(u, u_min, u_max). Reaching or leaving a limit is an event."""

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == ac.clip(self.u, self.u_min, self.u_max)


class DeadZone(_RangeBlock):
    """A dead zone. y is 0 between `u_min` and `u_max`, and else the excess of `u` beyond them."""

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == self.u - ac.clip(self.u, self.u_min, self.u_max)


def _make_events(condition: ac.Expression) -> Any:
    """Make each change of a condition a state event, so that no step skips a brief peak.

    `ac.where` also makes events, but its branches can alternate for ever in an algebraic loop.
    """
    return [ac.when(condition), ac.when(~condition)]


class SlewRateLimiter(SISO):
    """A limit on the slope of a signal. y follows `u` with the short time constant `Td`.

        dy/dt = clip((u − y)/Td, Falling, Rising)

    y starts at `u`, or at `y_start` if that is finite. The initial condition `departure` = 0 does
    this, so a run that sets `y` must release it, as in `{"slew.y": 2, "slew.departure": None}`.
    """

    Rising = ac.Parameter(min=0, difference=True, doc="steepest rise, per second")
    Falling = ac.Parameter(default=-Rising, max=0, difference=True, doc="steepest fall, below 0")
    Td = ac.Parameter("s", default=0.001, min=0, doc="time constant with which y closes in on u")
    y_start = ac.Parameter(default=inf, doc="y at the start; if infinite, y starts at u")
    departure = ac.Variable(doc="y − y_start, or y − u without a y_start")

    def build(self) -> None:
        if not {"y", "der(y)"} & self.initial.keys():
            self.initial["departure"] = 0

    def equations(self) -> Iterator[Any]:
        is_given = abs(self.y_start) < inf
        yield ac.der(self.y) == ac.clip((self.u - self.y) / self.Td, self.Falling, self.Rising)
        yield self.departure == self.y - ac.where(is_given, self.y_start, self.u)
        yield ac.require(self.Td > 0, "its time constant Td must be above 0")


class Quantizer(SISO):
    """A quantizer. y is the multiple of `step` nearest to `u`. Each change of y is an event."""

    step = ac.Parameter(min=0, difference=True, doc="distance between levels")

    def equations(self) -> Iterator[Any]:
        yield self.y == self.step * ac.floor(self.u / self.step + 0.5)
        yield ac.require(self.step > 0, "its step must be above 0")


class FixedDelay(SISO):
    """A transport delay. y(t) = u(t − delay_time), and before that the start value of `u`."""

    delay_time = ac.Parameter("s", min=0, doc="delay")

    def equations(self) -> Iterator[Any]:
        yield self.y == ac.delay(self.u, self.delay_time)
