"""Blocks with one or two states. A start value gives way to `initial=` and to constraints."""

from __future__ import annotations

from collections.abc import Iterator
from math import inf
from typing import Any

from acausal.components._signals import SISO, starting_at

import acausal as ac


class Integrator(SISO):
    """y′ = k·u, from `y_start`.

    In a steady start it takes the value that makes `u` zero. If none does, it keeps `y_start`.
    """

    k = ac.Parameter(default=1, difference=True, doc="gain")
    y_start = ac.Parameter(default=0, doc="y at the start")
    y = ac.Output(start=y_start, doc="output signal")

    def equations(self) -> Iterator[Any]:
        yield ac.der(self.y) == self.k * self.u


class LimIntegrator(SISO):
    """y′ = k·u, but y stops at `out_min` and `out_max`, and leaves as soon as k·u turns back.

    A `y_start` beyond a limit means that limit.
    """

    k = ac.Parameter(default=1, difference=True, doc="gain")
    out_max = ac.Parameter(doc="upper limit of y; may be infinite")
    out_min = ac.Parameter(default=-out_max, doc="lower limit of y; may be infinite")
    y_start = ac.Parameter(default=0, doc="y at the start")
    y = ac.Output(start=ac.clip(y_start, out_min, out_max), doc="output signal")

    def equations(self) -> Iterator[Any]:
        rate = self.k * self.u
        is_held = (self.y >= self.out_max) & (rate > 0) | (self.y <= self.out_min) & (rate < 0)
        yield ac.der(self.y) == ac.where(is_held, 0, rate)
        yield ac.require(self.out_min <= self.out_max, "out_min must not lie above out_max")


class Der(SISO):
    """y = u′, exactly: the equations behind `u` are differentiated. `u` must not jump."""

    def equations(self) -> Iterator[Any]:
        yield self.y == ac.der(self.u)


class Derivative(SISO):
    """The derivative of `u` at angular frequencies well below 1/T.

        y = k·s/(T·s + 1)·u

    With T = 0 it is exact. A `u` that starts away from `x_start` counts as a step, and gives a
    spike of k/T times its height; `initial={"y": 0}`, or `y_start=0`, starts without one.
    """

    k = ac.Parameter(default=1, difference=True, doc="gain")
    T = ac.Parameter("s", default=0.01, min=0, doc="time constant of the filter")
    x_start = ac.Parameter(default=0, doc="x at the start")
    x = ac.Variable(start=x_start, doc="u, filtered")

    def __init__(self, /, *positional: Any, **values: Any) -> None:
        super().__init__(*positional, **starting_at(values))

    def equations(self) -> Iterator[Any]:
        # Switched off, as by Td = 0 in a controller, it must not ask for the derivative of a jump.
        lag = ac.where((self.k == 0) & (self.T <= 0), 1, self.T)
        yield lag * ac.der(self.x) == self.u - self.x
        yield self.y == self.k * ac.der(self.x)


class FirstOrder(SISO):
    """A lag, or with T = 0 a gain.

        T·y′ + y = k·u

    It starts at `y_start`, or settled with `initial={"der(y)": 0}`.
    """

    k = ac.Parameter(default=1, difference=True, doc="gain")
    T = ac.Parameter("s", min=0, doc="time constant")
    y_start = ac.Parameter(default=0, doc="y at the start")
    y = ac.Output(start=y_start, doc="output signal")

    def equations(self) -> Iterator[Any]:
        yield self.T * ac.der(self.y) + self.y == self.k * self.u


class SecondOrder(SISO):
    """A lag that overshoots if D is below 1.

        y″ + 2·D·w·y′ + w²·y = w²·k·u

    It starts at `y_start` and `yd_start`, or settled with `initial={"yd": 0, "der(yd)": 0}`.
    """

    k = ac.Parameter(default=1, difference=True, doc="gain")
    w = ac.Parameter("rad/s", min=0, doc="angular frequency without damping")
    D = ac.Parameter("1", doc="damping ratio")
    y_start = ac.Parameter(default=0, doc="y at the start")
    yd_start = ac.Parameter(default=0, difference=True, doc="yd at the start")
    y = ac.Output(start=y_start, doc="output signal")
    yd = ac.Output(start=yd_start, doc="derivative of y")

    def equations(self) -> Iterator[Any]:
        pull = self.w * (self.k * self.u - self.y)
        yield ac.der(self.y) == self.yd
        yield ac.der(self.yd) == self.w * (pull - 2 * self.D * self.yd)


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
