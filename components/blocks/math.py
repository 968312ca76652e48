"""Blocks for arithmetic, limits and delays."""

from collections.abc import Iterator
from math import inf
from typing import Any

from acausal.components._shared.parameters import entries, is_list
from acausal.components.blocks.interfaces import SI2SO, SISO

import acausal as ac


class Gain(SISO):
    """y = k·u. The gain may have any unit, so this block also turns one quantity into another."""

    k = ac.Parameter(difference=True, doc="gain")

    def equations(self) -> Iterator[Any]:
        yield self.y == self.k * self.u


class Add(SI2SO):
    """y = k1·u1 + k2·u2."""

    k1 = ac.Parameter(default=1, difference=True, doc="gain of u1")
    k2 = ac.Parameter(default=1, difference=True, doc="gain of u2")

    def equations(self) -> Iterator[Any]:
        yield self.y == self.k1 * self.u1 + self.k2 * self.u2


class Add3(SI2SO):
    """y = k1·u1 + k2·u2 + k3·u3."""

    u3 = ac.Input(doc="third input signal")
    k1 = ac.Parameter(default=1, difference=True, doc="gain of u1")
    k2 = ac.Parameter(default=1, difference=True, doc="gain of u2")
    k3 = ac.Parameter(default=1, difference=True, doc="gain of u3")

    def equations(self) -> Iterator[Any]:
        yield self.y == self.k1 * self.u1 + self.k2 * self.u2 + self.k3 * self.u3


class Sum(ac.Component):
    """y = Σ k[i]·u[i]. If `k` or `u` is given as a list, `nin` is its length."""

    nin = ac.Option(default=1, doc="number of inputs")
    u = ac.Input(shape=nin, doc="input signals")
    k = ac.Parameter(default=1, difference=True, shape=nin, doc="gain of each input")
    y = ac.Output(doc="output signal")

    def __init__(self, /, *positional: Any, **values: Any) -> None:
        for name in ("k", "u"):
            if is_list(values.get(name)):
                values.setdefault("nin", len(entries(values[name])))
        super().__init__(*positional, **values)

    def equations(self) -> Iterator[Any]:
        yield self.y == ac.dot(self.k, self.u)


class Feedback(SI2SO):
    """y = u1 − u2: a set point less its measurement."""

    def equations(self) -> Iterator[Any]:
        yield self.y == self.u1 - self.u2


class Product(SI2SO):
    """y = u1·u2."""

    def equations(self) -> Iterator[Any]:
        yield self.y == self.u1 * self.u2


class Division(SI2SO):
    """y = u1/u2, for a `u2` that stays away from 0."""

    def equations(self) -> Iterator[Any]:
        yield self.y == self.u1 / self.u2


class Abs(SISO):
    """y = |u|."""

    def equations(self) -> Iterator[Any]:
        yield self.y == abs(self.u)


class Min(SI2SO):
    """y is the smaller of `u1` and `u2`. The instants at which they cross are located."""

    def equations(self) -> Iterator[Any]:
        yield self.y == ac.minimum(self.u1, self.u2)
        yield _watch(self.u1 < self.u2)


class Max(SI2SO):
    """y is the larger of `u1` and `u2`. The instants at which they cross are located."""

    def equations(self) -> Iterator[Any]:
        yield self.y == ac.maximum(self.u1, self.u2)
        yield _watch(self.u1 > self.u2)


class _Band(SISO):
    u_max = ac.Parameter(doc="upper end of the range; may be infinite")
    u_min = ac.Parameter(default=-u_max, doc="lower end of the range; may be infinite")

    def equations(self) -> Iterator[Any]:
        yield _watch(self.u > self.u_max)
        yield _watch(self.u < self.u_min)
        yield ac.require(self.u_min <= self.u_max, "u_min must not lie above u_max")


class Limiter(_Band):
    """y is `u`, kept between `u_min` and `u_max`. Reaching or leaving a limit is an event."""

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == ac.clip(self.u, self.u_min, self.u_max)


class DeadZone(_Band):
    """y is 0 while `u` is between `u_min` and `u_max`, and otherwise how far `u` is beyond them."""

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == self.u - ac.clip(self.u, self.u_min, self.u_max)


def _watch(condition: ac.Expression) -> Any:
    """Have a kink located, or a step could pass over a brief peak of the signal that it hides.

    `ac.where` would do that too, but its branches can alternate for ever in an algebraic loop.
    """
    return [ac.when(condition), ac.when(~condition)]


class SlewRateLimiter(SISO):
    """y follows `u` with the short lag `Td`, at a slope between `Falling` and `Rising`.

        y′ = clip((u − y)/Td, Falling, Rising)

    It starts at `u`, or at `y_start` if that is finite. This is the hard condition `departure` = 0,
    so a run that sets `y` itself must release it, as in `{"slew.y": 2, "slew.departure": None}`.
    """

    Rising = ac.Parameter(min=0, difference=True, doc="steepest rise, per second")
    Falling = ac.Parameter(default=-Rising, max=0, difference=True, doc="steepest fall, below 0")
    Td = ac.Parameter("s", default=0.001, min=0, doc="time constant with which y closes in on u")
    y_start = ac.Parameter(default=inf, doc="y at the start; if infinite, y starts at u")
    departure = ac.Variable(doc="y less y_start, or less u if there is none")

    def build(self) -> None:
        if not {"y", "der(y)"} & self.initial.keys():
            self.initial["departure"] = 0

    def equations(self) -> Iterator[Any]:
        is_given = abs(self.y_start) < inf
        yield ac.der(self.y) == ac.clip((self.u - self.y) / self.Td, self.Falling, self.Rising)
        yield self.departure == self.y - ac.where(is_given, self.y_start, self.u)
        yield ac.require(self.Td > 0, "its time constant Td must be above 0")


class Quantizer(ac.Component):
    """y is the multiple of `step` that is nearest to `u`. Each change of y is an event."""

    u = ac.Input(doc="input signal")
    step = ac.Parameter(min=0, difference=True, doc="distance between levels")
    y = ac.Output(doc="output signal")

    def equations(self) -> Iterator[Any]:
        yield self.y == self.step * ac.floor(self.u / self.step + 0.5)
        yield ac.require(self.step > 0, "its step must be above 0")


class FixedDelay(ac.Component):
    """y is what `u` was `delay_time` ago, and until then its first value."""

    u = ac.Input(doc="input signal")
    delay_time = ac.Parameter("s", min=0, doc="delay")
    y = ac.Output(doc="output signal")

    def equations(self) -> Iterator[Any]:
        yield self.y == ac.delay(self.u, self.delay_time)
