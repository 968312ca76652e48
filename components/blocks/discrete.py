"""Blocks that sample their input. In a chain, a block sees the new output of the block before."""

from collections.abc import Iterator, Sequence
from math import inf
from typing import Any

import numpy as np
from acausal.components.blocks.interfaces import SISO, Sampled

import acausal as ac

_NEVER = 1e100  # in s; finite, because the times of events are computed from it


class ZeroOrderHold(Sampled):
    """A sample-and-hold block. y is the value of `u` at the last tick.

    Until the first tick of a run, y is the start value of `u`, or `y_start` if that is given.
    """

    y_start = ac.Parameter(default=inf, doc="y until the first tick; if infinite, u at the start")
    held = ac.Discrete(start=ac.where(abs(y_start) < inf, y_start, 0), doc="y since the last tick")
    has_sample = ac.Discrete("1", start=abs(y_start) < inf, doc="1 once held has a value")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield _sample_and_hold(self.tick(), self.u, self.held, self.has_sample)


def _sample_and_hold(tick: Any, u: Any, held: Any, has_sample: Any, may_begin: Any = True) -> Any:
    """Sample `u` at each tick, and also at the start of a run if `held` has no value yet."""
    is_blank = (ac.pre(has_sample) == 0) & (ac.pre(held) == 0)
    is_due = tick | (ac.started() & is_blank & may_begin)
    return ac.when(is_due, ac.assign(held, u), ac.assign(has_sample, 1))


class Sampler(ZeroOrderHold):
    """A sampler, which is the same as a `ZeroOrderHold`. y is the value of `u` at the last tick."""


class _AveragingBlock(SISO):
    """Base of blocks that integrate a signal over each period."""

    f = ac.Parameter("Hz", min=0, doc="base frequency")
    start_time = ac.Parameter(
        "s", default=-inf, doc="time from which periods count; if infinite, the start of the run"
    )
    x0 = ac.Parameter(default=0, doc="x at the start")
    y0 = ac.Parameter(default=0, doc="y until the first period ends")
    x = ac.Variable(start=x0, doc="integral over the present period")
    held = ac.Discrete(start=y0, doc="y since the last period ended")
    t_first = ac.Discrete("s", start=_NEVER, doc="time at which this run's first period begins")
    t_period = ac.Discrete("s", start=_NEVER, doc="time at which the present period began")

    def _average(self, integrand: Any, result: Any) -> Iterator[Any]:
        """Yield the equations that integrate into `x`, and output `result` after each period."""
        period, began = 1 / self.f, ac.pre(self.t_period)
        # A run that continues from an earlier result completes the period that had begun.
        continues = (began < ac.time) & (ac.time < began + period)
        first = ac.where(continues, began, self._find_next_period())
        fresh_x = ac.where(ac.time < self.start_time, self.x0, 0)
        yield ac.when(
            ac.started(),
            ac.assign(self.t_first, first),
            ac.assign(self.t_period, first),
            ac.assign(self.x, ac.where(continues | (began >= _NEVER), self.x, fresh_x)),
        )
        is_whole = abs((ac.time - began) * self.f - 1) < 0.5  # false if the time was set back
        yield ac.when(
            ac.sample(period, self.t_first + period),
            ac.assign(self.held, ac.where(is_whole, result, self.held)),
            ac.assign(self.t_period, ac.time),
            ac.assign(self.x, 0),
        )
        yield ac.der(self.x) == ac.where(ac.time < self.t_first, 0, integrand)
        yield self.y == self.held
        yield ac.require(self.f > 0, "its frequency must be above 0")

    def _find_next_period(self) -> Any:
        is_given = abs(self.start_time) < inf
        origin = ac.where(is_given, self.start_time, 0)
        passed = ac.ceil((ac.time - origin) * self.f - 1e-9)  # a start on the grid may round up
        return ac.where(is_given, origin + ac.maximum(passed, 0) / self.f, ac.time)


class Mean(_AveragingBlock):
    """A periodic average. y is the mean of `u` over the last whole period 1/f.

    y is `y0` until a period has passed. Periods count from the start of the run, or from
    `start_time` if that is given.
    """

    def equations(self) -> Iterator[Any]:
        yield from self._average(self.u, self.f * ac.pre(self.x))


class RootMeanSquare(_AveragingBlock):
    """A periodic root mean square. y is the RMS value of `u` over the last whole period 1/f.

    y is `y0` until a period has passed. Periods count from the start of the run, or from
    `start_time` if that is given.
    """

    def equations(self) -> Iterator[Any]:
        yield from self._average(self.u**2, ac.sqrt(ac.maximum(self.f * ac.pre(self.x), 0)))


class UnitDelay(Sampled):
    """A delay by one sample, 1/z. y is `u` at the tick before the last, and at first `y_start`."""

    stored = ac.Discrete(start=Sampled.y_start, doc="u at the last tick")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield ac.when(
            self.tick(), ac.assign(self.held, ac.pre(self.stored)), ac.assign(self.stored, self.u)
        )


class DiscretePI(Sampled):
    """A sampled PI controller with a limited output. y = k·u + integral.

    At each tick, the integral grows by k·u·sample_period/T. y is kept between `y_min` and `y_max`.
    While y is at a limit, the integral grows no further.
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
    """A sampled transfer function that starts at rest. y = b(z)/a(z)·u, in falling powers of z."""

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
    """A pulse-width modulator. y is 1 for the first fraction `u` of each period, and then 0.

    `u` is read when a period begins, or at the start of a run that starts within a period. Before
    `start_time`, y is 0.
    """

    u = ac.Input("1", doc="duty, from 0 to 1")
    f = ac.Parameter("Hz", min=0, doc="switching frequency")
    start_time = ac.Parameter("s", default=0, doc="time at which the first period begins")
    duty = ac.Discrete("1", doc="duty of the present period")
    has_sample = ac.Discrete("1", doc="1 once duty has a value")
    y = ac.Output("1", doc="logical output")

    def equations(self) -> Iterator[Any]:
        period = 1 / self.f
        phase = (ac.time - self.start_time) % period
        tick, is_running = ac.sample(period, self.start_time), ac.time >= self.start_time
        yield _sample_and_hold(tick, self.u, self.duty, self.has_sample, is_running)
        yield self.y == (self.duty >= 1) | ((self.duty > 0) & (phase < self.duty * period))
        yield ac.require(self.f > 0, "its frequency must be above 0")
