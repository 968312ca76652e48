"""Signal sources: steps, ramps, periodic waves and motion profiles."""

import functools
from collections.abc import Iterator
from math import inf, pi
from typing import Any, ClassVar

from acausal.components._shared.parameters import entries, is_list
from acausal.components.blocks.interfaces import SignalSource

import acausal as ac


class Constant(ac.Component):
    """y = k."""

    k = ac.Parameter(doc="value")
    y = ac.Output(doc="output signal")

    def equations(self) -> Iterator[Any]:
        yield self.y == self.k


class Step(SignalSource):
    """Jumps by `height` at `start_time`."""

    height = ac.Parameter(default=1, difference=True, doc="size of the jump")

    def equations(self) -> Iterator[Any]:
        yield self.y == self.offset + ac.where(ac.time < self.start_time, 0, self.height)


class Ramp(SignalSource):
    """Rises by `height` over `duration`, and then stays. With no duration it is a step."""

    height = ac.Parameter(default=1, difference=True, doc="size of the rise")
    duration = ac.Parameter("s", min=0, doc="length of the rise")

    def equations(self) -> Iterator[Any]:
        rising = (ac.time - self.start_time) / self.duration
        share = ac.where(ac.time < self.start_time + self.duration, rising, 1)
        yield self.y == self.offset + self.height * ac.where(ac.time < self.start_time, 0, share)


class Sine(SignalSource):
    """offset + amplitude·sin(2π·f·(t − start_time) + phase), from `start_time` on."""

    amplitude = ac.Parameter(default=1, difference=True, doc="amplitude")
    f = ac.Parameter("Hz", doc="frequency")
    phase = ac.Parameter("rad", default=0, doc="phase at start_time")

    def equations(self) -> Iterator[Any]:
        wave = self.amplitude * ac.sin(2 * pi * self.f * (ac.time - self.start_time) + self.phase)
        yield self.y == self.offset + ac.where(ac.time < self.start_time, 0, wave)


class Cosine(SignalSource):
    """offset + amplitude·cos(2π·f·(t − start_time) + phase), from `start_time` on."""

    amplitude = ac.Parameter(default=1, difference=True, doc="amplitude")
    f = ac.Parameter("Hz", doc="frequency")
    phase = ac.Parameter("rad", default=0, doc="phase at start_time")

    def equations(self) -> Iterator[Any]:
        wave = self.amplitude * ac.cos(2 * pi * self.f * (ac.time - self.start_time) + self.phase)
        yield self.y == self.offset + ac.where(ac.time < self.start_time, 0, wave)


class ExpSine(SignalSource):
    """A `Sine` whose amplitude falls as exp(−damping·(t − start_time))."""

    amplitude = ac.Parameter(default=1, difference=True, doc="amplitude at start_time")
    f = ac.Parameter("Hz", doc="frequency")
    phase = ac.Parameter("rad", default=0, doc="phase at start_time")
    damping = ac.Parameter("1/s", doc="rate of decay")

    def equations(self) -> Iterator[Any]:
        is_early = ac.time < self.start_time
        t = ac.where(is_early, 0, ac.time - self.start_time)
        wave = self.amplitude * ac.exp(-self.damping * t) * ac.sin(2 * pi * self.f * t + self.phase)
        yield self.y == self.offset + ac.where(is_early, 0, wave)


class _Periodic(SignalSource):
    amplitude = ac.Parameter(default=1, difference=True, doc="height above offset")
    period = ac.Parameter("s", min=0, doc="length of a period")
    count = ac.Parameter("1", default=inf, doc="number of periods; if negative, they never end")

    _hints: ClassVar = {"nperiod": "Give the number of periods as count."}

    def _cycle(self) -> tuple[ac.Expression, ac.Expression]:
        """Whether it is running, and for how long its present period has."""
        end = self.start_time + ac.where(self.count < 0, inf, self.count * self.period)
        is_running = (ac.time >= self.start_time) & (ac.time < end)
        return is_running, ac.where(is_running, ac.time - self.start_time, 0) % self.period

    def equations(self) -> Iterator[Any]:
        yield ac.require(self.period > 0, "its period must be above 0")


class Pulse(_Periodic):
    """offset + amplitude for the first share `duty` of each period, and then offset."""

    duty = ac.Parameter("1", default=0.5, min=0, max=1, doc="share of each period that is high")

    _hints: ClassVar = {"width": "Give duty, from 0 to 1 and not in percent."}

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        is_running, phase = self._cycle()
        is_high = is_running & ((phase < self.duty * self.period) | (self.duty >= 1))
        yield self.y == self.offset + ac.where(is_high, self.amplitude, 0)


class SawTooth(_Periodic):
    """Rises from offset by `amplitude` over each period, and drops back at its end."""

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        is_running, phase = self._cycle()
        yield self.y == self.offset + ac.where(is_running, self.amplitude * phase / self.period, 0)


class Triangle(_Periodic):
    """A triangle wave that runs like a sine: from offset up by `amplitude`, and as far down."""

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        is_running, phase = self._cycle()
        rise = 4 * phase / self.period
        wave = ac.where(rise < 1, rise, ac.where(rise < 3, 2 - rise, rise - 4))
        yield self.y == self.offset + ac.where(is_running, self.amplitude * wave, 0)


class Trapezoid(_Periodic):
    """Each period rises from offset by `amplitude`, stays for `width`, falls, and then rests.

    An edge that takes no time is a jump.
    """

    rising = ac.Parameter("s", default=0, min=0, doc="duration of the rise")
    width = ac.Parameter("s", default=0.5, min=0, doc="duration of the top")
    falling = ac.Parameter("s", default=0, min=0, doc="duration of the fall")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        is_running, phase = self._cycle()
        top_end = self.rising + self.width
        end = top_end + self.falling
        share = ac.where((phase < end) & (self.falling > 0), (end - phase) / self.falling, 0)
        share = ac.where((phase < top_end) | (top_end >= self.period), 1, share)
        share = ac.where((phase < self.rising) & (self.rising > 0), phase / self.rising, share)
        yield self.y == self.offset + self.amplitude * ac.where(is_running, share, 0)
        fits = end <= self.period * (1 + 1e-12)  # 0.1 + 0.1 + 0.1 is above 0.3
        yield ac.require(fits, "rising + width + falling must not exceed its period")


class _Move(ac.Component):
    start_time = ac.Parameter("s", default=0, doc="time at which the move begins")
    deltaq: Any
    qd_max: Any
    qdd_max: Any
    y: Any

    def equations(self) -> Iterator[Any]:
        # All axes follow one path from 0 to 1. These are the reciprocals of its two limits.
        slowness = functools.reduce(ac.maximum, entries(abs(self.deltaq) / self.qd_max))
        inertness = functools.reduce(ac.maximum, entries(abs(self.deltaq) / self.qdd_max))
        braking_time = ac.maximum(slowness, ac.sqrt(inertness))
        ramp_time = ac.where(inertness > 0, inertness / braking_time, 0)
        peak = ac.where(inertness > 0, self.deltaq / inertness, 0)
        push, brake = (_during(self.start_time + t, ramp_time) for t in (0, braking_time))
        yield self.y == peak * (push - brake)
        yield ac.require(self.qd_max > 0, "its speed limit qd_max must be above 0")
        yield ac.require(self.qdd_max > 0, "its acceleration limit qdd_max must be above 0")
        yield ac.require(1 / self.qdd_max > 0, "its acceleration limit qdd_max must be finite")


def _during(begin: Any, length: Any) -> Any:
    return (ac.time >= begin) & (ac.time < begin + length)


class KinematicPTP(_Move):
    """y is the acceleration of the fastest move over `deltaq` from rest to rest.

    It accelerates at `qdd_max`, cruises at `qd_max` if the way is long enough, and brakes at
    `qdd_max`. Integrate y once for the speed, and twice for the position.

    With a list as `deltaq`, y is a vector, and each limit one value or a list. All axes then start
    and arrive together, along a straight line, as fast as the tightest limits allow.
    """

    deltaq = ac.Parameter(difference=True, doc="distance or angle, of either sign")
    qd_max = ac.Parameter(min=0, difference=True, doc="greatest speed; may be infinite")
    qdd_max = ac.Parameter(min=0, difference=True, doc="greatest acceleration")
    y = ac.Output(doc="acceleration")

    def __new__(cls, *positional: Any, **values: Any) -> Any:
        if cls is KinematicPTP and is_list(values.get("deltaq")):  # a class has one shape of y
            return _KinematicPTPAxes(*positional, **{"nout": len(values["deltaq"])} | values)
        return super().__new__(cls)


class _KinematicPTPAxes(_Move):
    nout = ac.Option(default=1, doc="number of axes")
    deltaq = ac.Parameter(difference=True, shape=nout, doc="distance or angle of each axis")
    qd_max = ac.Parameter(min=0, difference=True, shape=nout, doc="greatest speed of each axis")
    qdd_max = ac.Parameter(min=0, difference=True, shape=nout, doc="its greatest acceleration")
    y = ac.Output(shape=nout, doc="acceleration of each axis")
