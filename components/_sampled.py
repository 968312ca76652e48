"""Blocks that sample or delay. In a chain, each sees what the one before gives at the same tick."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import inf
from typing import Any

import numpy as np

import acausal as ac


class Sampled(ac.Component):
    """Base of blocks that act at `start_time` and every `sample_period` after it.

    A subclass assigns to `held` when `self.tick()` holds.
    """

    u = ac.Input(doc="input signal")
    y = ac.Output(doc="output signal")
    sample_period = ac.Parameter("s", min=0, doc="time between ticks")
    start_time = ac.Parameter("s", default=0, doc="time of the first tick")
    y_start = ac.Parameter(default=0, doc="y until the first tick")
    held = ac.Discrete(start=y_start, doc="y since the last tick")

    def tick(self) -> ac.Expression:
        return ac.sample(self.sample_period, self.start_time)

    def equations(self) -> Iterator[Any]:
        yield self.y == self.held
        yield ac.require(self.sample_period > 0, "its sample_period must be above 0")


class ZeroOrderHold(Sampled):
    """Sample and hold: y is what `u` was at the last tick."""

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield ac.when(self.tick(), ac.assign(self.held, self.u))


class Sampler(ZeroOrderHold):
    """A `ZeroOrderHold`: y is what `u` was at the last tick."""


class _Averaging(ac.Component):
    u = ac.Input(doc="input signal")
    y = ac.Output(doc="output signal")
    f = ac.Parameter("Hz", min=0, doc="base frequency")
    start_time = ac.Parameter("s", default=0, doc="time at which the first period begins")
    x0 = ac.Parameter(default=0, doc="x at the start")
    y0 = ac.Parameter(default=0, doc="y until the first period ends")
    x = ac.Variable(start=x0, doc="integral over the present period")
    held = ac.Discrete(start=y0, doc="y since the last period ended")

    def _average(self, integrand: Any, result: Any) -> Iterator[Any]:
        ends = ac.sample(1 / self.f, self.start_time + 1 / self.f)
        yield ac.der(self.x) == ac.where(ac.time < self.start_time, 0, integrand)
        yield ac.when(ends, ac.assign(self.held, result), ac.assign(self.x, 0))
        yield self.y == self.held
        yield ac.require(self.f > 0, "its frequency must be above 0")


class Mean(_Averaging):
    """y is the mean of `u` over the last whole period 1/f. Periods count from `start_time`."""

    def equations(self) -> Iterator[Any]:
        yield from self._average(self.u, self.f * ac.pre(self.x))


class RootMeanSquare(_Averaging):
    """y is the RMS of `u` over the last whole period 1/f. Periods count from `start_time`."""

    def equations(self) -> Iterator[Any]:
        yield from self._average(self.u**2, ac.sqrt(ac.maximum(self.f * ac.pre(self.x), 0)))


class UnitDelay(Sampled):
    """y is what `u` was at the tick before the last, and at first `y_start`: 1/z."""

    stored = ac.Discrete(start=Sampled.y_start, doc="u at the last tick")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield ac.when(
            self.tick(), ac.assign(self.held, ac.pre(self.stored)), ac.assign(self.stored, self.u)
        )


class DiscretePI(Sampled):
    """At each tick the integral grows by k·u·sample_period/T, and y = k·u + integral.

    y is kept between `y_min` and `y_max`. While it is at a limit, the integral grows no further.
    """

    k = ac.Parameter(default=1, doc="gain")
    T = ac.Parameter("s", min=0, doc="integral time")
    y_min = ac.Parameter(default=-inf, doc="lower limit of y")
    y_max = ac.Parameter(default=inf, doc="upper limit of y")
    integral = ac.Discrete(start=Sampled.y_start, doc="integral part of y")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        proportional, before = self.k * self.u, ac.pre(self.integral)
        highest = ac.maximum(before, self.y_max - proportional)
        lowest = ac.minimum(before, self.y_min - proportional)
        grown = ac.clip(before + proportional * self.sample_period / self.T, lowest, highest)
        yield ac.when(
            self.tick(),
            ac.assign(self.integral, grown),
            ac.assign(self.held, ac.clip(proportional + grown, self.y_min, self.y_max)),
        )
        yield ac.require(self.T > 0, "its integral time T must be above 0")
        yield ac.require(self.y_min <= self.y_max, "y_min must not lie above y_max")


class DiscreteTransferFunction(Sampled):
    """y(z)/u(z) = b(z)/a(z), with the coefficients in falling powers of z. It begins at rest."""

    b: ac.Option[Sequence[float]] = ac.Option(default=(1,), doc="numerator")
    a: ac.Option[Sequence[float]] = ac.Option(default=(1,), doc="denominator, at least as long")

    def build(self) -> None:
        b, a = np.atleast_1d(self.b, self.a)
        if not 0 < len(b) <= len(a) or a[0] == 0:
            raise ac.ModelError(
                f"A DiscreteTransferFunction with b={self.b} and a={self.a} would look ahead: `a` "
                "must be at least as long as `b`, and must not begin with 0."
            )
        self.x = [ac.Discrete() for _ in a[1:]]

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        b, a = np.atleast_1d(self.b, self.a)
        b, a = np.pad(b, (len(a) - len(b), 0)) / a[0], a / a[0]
        before = [*map(ac.pre, self.x), 0.0]  # the transposed direct form II
        yield ac.when(
            self.tick(),
            ac.assign(self.held, b[0] * self.u + before[0]),
            [
                ac.assign(x, before[k] + b[k] * self.u - a[k] * self.held)
                for k, x in enumerate(self.x, 1)
            ],
        )


class PWM(ac.Component):
    """y is 1 for the first share `u` of each period. `u` is read as the period begins."""

    u = ac.Input("1", doc="duty, from 0 to 1")
    f = ac.Parameter("Hz", min=0, doc="switching frequency")
    start_time = ac.Parameter("s", default=0, doc="time at which the first period begins")
    duty = ac.Discrete("1", doc="of the present period")
    y = ac.Output("1", doc="logical output")

    def equations(self) -> Iterator[Any]:
        period = 1 / self.f
        phase = (ac.time - self.start_time) % period
        yield ac.when(ac.sample(period, self.start_time), ac.assign(self.duty, self.u))
        yield self.y == (self.duty >= 1) | ((self.duty > 0) & (phase < self.duty * period))
        yield ac.require(self.f > 0, "its frequency must be above 0")


class FixedDelay(ac.Component):
    """y is what `u` was `delay_time` ago, and until then its first value."""

    u = ac.Input(doc="input signal")
    delay_time = ac.Parameter("s", min=0, doc="delay")
    y = ac.Output(doc="output signal")

    def equations(self) -> Iterator[Any]:
        yield self.y == ac.delay(self.u, self.delay_time)
