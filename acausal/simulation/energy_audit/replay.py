"""Runs a model again, and hands over its dense samples in batches."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from acausal.core.arrays import Floats, Indices, ints
from acausal.runtime import status
from acausal.runtime.output.recorder import Output
from acausal.runtime.output.samples import Samples
from acausal.simulation.integration import Integration

if TYPE_CHECKING:
    from acausal.simulation.recording import Recording

LAST = -0.5
"""Beside the marks of `solver.samples`."""


class Batch(NamedTuple):
    times: Floats
    lengths: Floats
    """For a node, that of its panel; otherwise a negative mark."""
    values: Floats
    """A line for each time."""


class Replay(Integration):
    """`kept` are the places in the point that each batch of up to `size` lines has."""

    def __init__(
        self, record: Recording, span: tuple[float, float], kept: Indices, size: int, longest: float
    ) -> None:
        settings = record.settings.but(stop=span[1], times=np.empty(0))
        super().__init__(record.program, record.p, settings, kept[:0])
        self._kept, self.run.is_sampled, self.run.is_watched = kept, 1, 0
        self.run.samples = samples = Samples()
        samples.lines = lines = Output()
        lines.capacity, lines.width, lines.kept = size, len(kept), ints(kept)
        lines.allocate(size, "times")
        lines.allocate(size * len(kept), "values")
        samples.allocate(size, "lengths")
        samples.begins, samples.longest = span[0], longest

    def feed(self, consume: Callable[[Batch], None]) -> None:
        self._consume = consume
        self.complete()
        self._hand_over()
        consume(Batch(np.array([self.now]), np.array([LAST]), self.problem.point[None, self._kept]))

    def _make_room(self, outcome: int) -> bool:
        if outcome != status.OUTPUT_FULL:
            return super()._make_room(outcome)
        self._hand_over()
        return True

    def _hand_over(self) -> None:
        samples = self.run.samples
        lines, count = samples.lines, samples.lines.count
        values = lines.values.reshape(lines.capacity, lines.width)[:count]
        if count:
            self._consume(Batch(lines.times[:count], samples.lengths[:count], values))
        lines.count = 0
