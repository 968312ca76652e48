"""Blocks without a state: arithmetic, choices and limits."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from acausal.components._signals import SI2SO, SISO, entries, is_list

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


class Switch(ac.Component):
    """y is `u1` while `u2` is true, that is above 0.5, and otherwise `u3`."""

    u1 = ac.Input(doc="passed on while u2 is true")
    u2 = ac.Input("1", doc="logical signal that chooses")
    u3 = ac.Input(doc="passed on while u2 is false")
    y = ac.Output(doc="output signal")

    def equations(self) -> Iterator[Any]:
        yield self.y == ac.where(self.u2 > 0.5, self.u1, self.u3)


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
