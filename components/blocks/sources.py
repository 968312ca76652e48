"""Signal sources: steps, ramps, periodic waves and motion profiles."""

import functools
from collections.abc import Iterator
from math import inf, pi
from typing import Any, ClassVar

from acausal.components._shared.parameters import is_list, to_list
from acausal.components.blocks.interfaces import SignalSource

import acausal as ac


class Constant(ac.Component):
    """A constant signal. y = k."""

    k = ac.Parameter(doc="value")
    y = ac.Output(doc="output signal")

    def equations(self) -> Iterator[Any]:
        yield self.y == self.k


class Step(SignalSource):
    """A step. y jumps from `offset` by `height` at `start_time`."""

    height = ac.Parameter(default=1, difference=True, doc="size of the jump")

    def equations(self) -> Iterator[Any]:
        yield self.y == self.offset + ac.where(ac.time < self.start_time, 0, self.height)


class Ramp(SignalSource):
    """A ramp. y rises by `height` over `duration`, and then stays. No duration makes it a step."""

    height = ac.Parameter(default=1, difference=True, doc="size of the rise")
    duration = ac.Parameter("s", min=0, doc="length of the rise")

    def equations(self) -> Iterator[Any]:
        rising = (ac.time - self.start_time) / self.duration
        share = ac.where(ac.time < self.start_time + self.duration, rising, 1)
        yield self.y == self.offset + self.height * ac.where(ac.time < self.start_time, 0, share)


class _Sinusoid(SignalSource):
    amplitude = ac.Parameter(default=1, difference=True, doc="amplitude at start_time")
    f = ac.Parameter("Hz", doc="frequency")
    phase = ac.Parameter("rad", default=0, doc="phase at start_time")


class Sine(_Sinusoid):
    """A sine wave that begins at `start_time`.

    y = offset + amplitude·sin(2π·f·(t − start_time) + phase)
    """

    def equations(self) -> Iterator[Any]:
        wave = self.amplitude * ac.sin(2 * pi * self.f * (ac.time - self.start_time) + self.phase)
        yield self.y == self.offset + ac.where(ac.time < self.start_time, 0, wave)


class Cosine(_Sinusoid):
    """A cosine wave that begins at `start_time`.

    y = offset + amplitude·cos(2π·f·(t − start_time) + phase)
    """

    def equations(self) -> Iterator[Any]:
        wave = self.amplitude * ac.cos(2 * pi * self.f * (ac.time - self.start_time) + self.phase)
        yield self.y == self.offset + ac.where(ac.time < self.start_time, 0, wave)


class ExpSine(_Sinusoid):
    """A damped sine wave: a `Sine` whose amplitude falls as exp(−damping·(t − start_time))."""

    damping = ac.Parameter("1/s", doc="rate of decay")

    def equations(self) -> Iterator[Any]:
        is_early = ac.time < self.start_time
        t = ac.where(is_early, 0, ac.time - self.start_time)
        wave = self.amplitude * ac.exp(-self.damping * t) * ac.sin(2 * pi * self.f * t + self.phase)
        yield self.y == self.offset + ac.where(is_early, 0, wave)


class _PeriodicSource(SignalSource):
    amplitude = ac.Parameter(default=1, difference=True, doc="height above offset")
    period = ac.Parameter("s", min=0, doc="length of a period")
    count = ac.Parameter("1", default=inf, doc="number of periods; if negative, they never end")

    _hints: ClassVar = {"nperiod": "Give the number of periods as count."}

    def _compute_phase(self) -> tuple[ac.Expression, ac.Expression]:
        """Return the condition that the signal runs, and the time since its period began."""
        end = self.start_time + ac.where(self.count < 0, inf, self.count * self.period)
        is_running = (ac.time >= self.start_time) & (ac.time < end)
        return is_running, ac.where(is_running, ac.time - self.start_time, 0) % self.period

    def equations(self) -> Iterator[Any]:
        yield ac.require(self.period > 0, "its period must be above 0")


class Pulse(_PeriodicSource):
    """A pulse train. y is offset + amplitude for the fraction `duty` of a period, then offset."""

    duty = ac.Parameter("1", default=0.5, min=0, max=1, doc="fraction of each period that is high")

    _hints: ClassVar = {"width": "Give duty, from 0 to 1 and not in percent."}

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        is_running, phase = self._compute_phase()
        is_high = is_running & ((phase < self.duty * self.period) | (self.duty >= 1))
        yield self.y == self.offset + ac.where(is_high, self.amplitude, 0)


class SawTooth(_PeriodicSource):
    """A sawtooth wave. y rises from `offset` by `amplitude` in each period, and then drops back."""

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        is_running, phase = self._compute_phase()
        yield self.y == self.offset + ac.where(is_running, self.amplitude * phase / self.period, 0)


class Triangle(_PeriodicSource):
    """A triangle wave in phase with a sine. y swings by ±`amplitude` around `offset`."""

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        is_running, phase = self._compute_phase()
        rise = 4 * phase / self.period
        wave = ac.where(rise < 1, rise, ac.where(rise < 3, 2 - rise, rise - 4))
        yield self.y == self.offset + ac.where(is_running, self.amplitude * wave, 0)


class Trapezoid(_PeriodicSource):
    """A trapezoidal pulse train.

    In each period, y rises from `offset` by `amplitude`, stays for `width`, falls, and then rests.
    An edge without duration is a jump.
    """

    rising = ac.Parameter("s", default=0, min=0, doc="duration of the rise")
    width = ac.Parameter("s", default=0.5, min=0, doc="duration of the top")
    falling = ac.Parameter("s", default=0, min=0, doc="duration of the fall")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        is_running, phase = self._compute_phase()
        top_end = self.rising + self.width
        end = top_end + self.falling
        share = ac.where((phase < end) & (self.falling > 0), (end - phase) / self.falling, 0)
        share = ac.where((phase < top_end) | (top_end >= self.period), 1, share)
        share = ac.where((phase < self.rising) & (self.rising > 0), phase / self.rising, share)
        yield self.y == self.offset + self.amplitude * ac.where(is_running, share, 0)
        fits = end <= self.period * (1 + 1e-12)  # 0.1 + 0.1 + 0.1 is above 0.3
        yield ac.require(fits, "rising + width + falling must not exceed its period")


class _PointToPoint(ac.Component):
    """Base of point-to-point moves. A subclass declares `deltaq`, `qd_max`, `qdd_max` and `y`."""

    start_time = ac.Parameter("s", default=0, doc="time at which the move begins")

    def equations(self) -> Iterator[Any]:
        # All axes follow one path from 0 to 1. These are 1/speed and 1/acceleration at its limits.
        cruise_time = functools.reduce(ac.maximum, to_list(abs(self.deltaq) / self.qd_max))
        ramp_scale = functools.reduce(ac.maximum, to_list(abs(self.deltaq) / self.qdd_max))
        braking_time = ac.maximum(cruise_time, ac.sqrt(ramp_scale))
        ramp_time = ac.where(ramp_scale > 0, ramp_scale / braking_time, 0)
        peak = ac.where(ramp_scale > 0, self.deltaq / ramp_scale, 0)
        push, brake = (_is_during(self.start_time + t, ramp_time) for t in (0, braking_time))
        yield self.y == peak * (push - brake)
        yield ac.require(self.qd_max > 0, "its speed limit qd_max must be above 0")
        yield ac.require(self.qdd_max > 0, "its acceleration limit qdd_max must be above 0")
        yield ac.require(1 / self.qdd_max > 0, "its acceleration limit qdd_max must be finite")


def _is_during(begin: Any, length: Any) -> Any:
    return (ac.time >= begin) & (ac.time < begin + length)


class KinematicPTP(_PointToPoint):
    """The fastest point-to-point move over `deltaq`, from rest to rest. y is its acceleration.

    It accelerates at `qdd_max`, cruises at `qd_max` if the distance is long enough, and brakes at
    `qdd_max`. Integrate y once for the speed, and twice for the position.

    If `deltaq` is a list, y is a vector, and each limit is one value or a list. All axes then start
    and arrive together, along a straight line, as fast as the tightest limits allow.
    """

    deltaq = ac.Parameter(difference=True, doc="distance or angle, of either sign")
    qd_max = ac.Parameter(min=0, difference=True, doc="greatest speed; may be infinite")
    qdd_max = ac.Parameter(min=0, difference=True, doc="greatest acceleration")
    y = ac.Output(doc="acceleration")

    def __new__(cls, *positional: Any, **values: Any) -> Any:
        # y is a scalar in this class, so several axes need a class of their own.
        if cls is KinematicPTP and is_list(values.get("deltaq")):
            return _KinematicPTPAxes(*positional, **{"nout": len(values["deltaq"])} | values)
        return super().__new__(cls)


class _KinematicPTPAxes(_PointToPoint):
    nout = ac.Option(default=1, doc="number of axes")
    deltaq = ac.Parameter(difference=True, shape=nout, doc="distance or angle of each axis")
    qd_max = ac.Parameter(min=0, difference=True, shape=nout, doc="greatest speed of each axis")
    qdd_max = ac.Parameter(min=0, difference=True, shape=nout, doc="greatest acceleration")
    y = ac.Output(shape=nout, doc="acceleration of each axis")
