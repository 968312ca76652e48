"""Signal sources. Give one to an input, or connect its output `y`."""

from __future__ import annotations

from collections.abc import Iterator
from math import pi

import acausal as ac

__all__ = ["Constant", "Ramp", "SignalSource", "Sine", "Step"]


class Constant(ac.Component):
    """y = k."""

    k = ac.Parameter(doc="value")
    y = ac.Output()

    def equations(self) -> Iterator[ac.Equation]:
        yield self.y == self.k


class SignalSource(ac.Component):
    """Base of signals that stay at `offset` until `start_time`."""

    offset = ac.Parameter(default=0, doc="value before the start time, and added afterwards")
    start_time = ac.Parameter("s", default=0)
    y = ac.Output()


class Step(SignalSource):
    """Jumps by `height` at `start_time`."""

    height = ac.Parameter(default=1, difference=True)

    def equations(self) -> Iterator[ac.Equation]:
        yield self.y == self.offset + ac.where(ac.time < self.start_time, 0, self.height)


class Ramp(SignalSource):
    """Rises by `height` over `duration`, and then stays. With no duration it is a step."""

    height = ac.Parameter(default=1, difference=True)
    duration = ac.Parameter("s", min=0)

    def equations(self) -> Iterator[ac.Equation]:
        rising = (ac.time - self.start_time) / self.duration
        share = ac.where(ac.time < self.start_time + self.duration, rising, 1)
        yield self.y == self.offset + self.height * ac.where(ac.time < self.start_time, 0, share)


class Sine(SignalSource):
    """offset + amplitude·sin(2π·f·(t − start_time) + phase), from `start_time` on."""

    amplitude = ac.Parameter(default=1, difference=True)
    f = ac.Parameter("Hz", doc="frequency")
    phase = ac.Parameter("rad", default=0)

    def equations(self) -> Iterator[ac.Equation]:
        wave = self.amplitude * ac.sin(2 * pi * self.f * (ac.time - self.start_time) + self.phase)
        yield self.y == self.offset + ac.where(ac.time < self.start_time, 0, wave)
