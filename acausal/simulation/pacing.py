"""Holds a run to the wall clock."""

from __future__ import annotations

import time

_SPIN = 3e-4  # seconds; a sleep may last this much longer than it was asked to


class Pacer:
    """The schedule is fixed at the first step, so a run that falls behind catches up."""

    def __init__(self, speed: float) -> None:
        self._speed = speed
        self._epoch: float | None = None
        self.overruns = 0

    def begin(self, t: float) -> None:
        if self._epoch is None:
            self._epoch = time.perf_counter() - t / self._speed

    def wait_for(self, t: float) -> None:
        deadline = (self._epoch or 0.0) + t / self._speed
        left = deadline - time.perf_counter()
        self.overruns += left < 0
        if left > _SPIN:
            time.sleep(left - _SPIN)
        while time.perf_counter() < deadline:
            pass
