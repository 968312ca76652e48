"""A run whose result has its even times, and as many more as it takes to show the solution.

The survey of the run gives samples that resolve every variable to a share of its range so far. They
are thinned in large batches, so most are judged by the ranges of the whole run.
"""

from __future__ import annotations

import numpy as np

from acausal.core.arrays import Floats, Indices, ints
from acausal.core.errors import SimulationError
from acausal.runtime import status
from acausal.runtime.output.recorder import Output
from acausal.runtime.output.thinning import LINE_ERROR, Thinning, thin_samples
from acausal.simulation import failures
from acausal.simulation.memory import count_lines_that_fit, shortage
from acausal.simulation.program import Program
from acausal.simulation.settings import Settings
from acausal.simulation.surveys import Plan, SurveyedIntegration

_BATCH_BYTES = 32e6
_MIN_BATCH, _FIRST_CAPACITY = 400, 2_000  # samples
# From this share of the memory limit, or this many times, a steady growth predicts the rest.
_TRUSTED_SHARE, _TRUSTED_COUNT = 0.1, 1_000_000
_MARGIN = 4.0  # by which a prediction must pass the limit


class ResolvingIntegration(SurveyedIntegration):
    def __init__(
        self, program: Program, p: Floats, settings: Settings, kept: Indices, plan: Plan
    ) -> None:
        super().__init__(program, p, settings, kept, plan)
        survey, evens = self.run.survey, self.run.output
        self._samples = samples = Output()
        samples.width, samples.kept = len(kept), ints(kept)
        samples.times, samples.values = np.empty(0), np.empty(0)
        self._max_count = count_lines_that_fit(len(kept)) - evens.capacity
        batch = max(int(_BATCH_BYTES / (8 * len(kept) + 8)), _MIN_BATCH)
        self._batch = max(min(batch, self._max_count // 4), 16)
        self._resize(min(self._batch, _FIRST_CAPACITY))
        survey.keeps_samples, survey.samples = 1, samples
        self._thinning = thinning = Thinning()
        thinning.survey, thinning.evens, thinning.line_error = survey, evens, LINE_ERROR
        point = self.problem.point.copy()
        thinning.z, thinning.clock = point, point[self.problem.spare + 1 :]
        arrays = "allowed", "anchor", "previous", "current", "least_slope", "greatest_slope"
        thinning.allocate(survey.readings.count, *arrays)
        self._last_growth = 0, settings.start

    def recorded(self) -> tuple[Floats, Floats]:
        """Return all times and a line of values for each. This ends the recording."""
        even_times, even_values = super().recorded()
        thin_samples(self._thinning, 1)
        samples, count = self._samples, self._thinning.kept_count
        if count == 0:
            return even_times, even_values
        # The even times are merged in place, from the end, since the samples may fill the memory.
        self._resize(count + len(even_times))
        times, values = samples.times, samples.values.reshape(samples.capacity, samples.width)
        earlier = times[:count].searchsorted(even_times)
        ends = np.append(earlier[1:], count)
        for even in np.flatnonzero(ends > earlier)[::-1].tolist():
            source = slice(earlier[even], ends[even])
            target = slice(earlier[even] + even + 1, ends[even] + even + 1)
            times[target], values[target] = times[source], values[source]
        lines = earlier + np.arange(len(even_times))
        times[lines], values[lines] = even_times, even_values
        return times, values

    def _make_room(self, outcome: int) -> bool:
        if outcome != status.OUTPUT_FULL:
            return super()._make_room(outcome)
        samples, thinning = self._samples, self._thinning
        if samples.capacity < self._batch:
            self._resize(min(4 * samples.capacity, self._batch))
            return True
        thin_samples(thinning, 0)
        self._check_memory(thinning.kept_count)
        self._resize(max(samples.capacity, samples.count + self._batch))
        return True

    def _check_memory(self, count: int) -> None:
        """Stop a result that has reached the limit, or that is plainly heading far past it."""
        (count_then, then), self._last_growth = self._last_growth, (count, self.now)
        expected = float(count)
        if count_then > min(_TRUSTED_SHARE * self._max_count, _TRUSTED_COUNT) and self.now > then:
            rate = (count - count_then) / (self.now - then)
            is_steady = 0.7 < rate * (self.now - self.run.start) / count < 1.4
            expected += rate * (self.settings.stop - self.now) if is_steady else 0.0
        if count + self._batch > self._max_count or expected > _MARGIN * self._max_count:
            reason = shortage(self._samples.width, int(max(expected, self._max_count + 1e3)))
            raise SimulationError(
                f"{failures.opening(self.program, self.now)}: it takes too many times to show "
                f"every variable. {reason} Name what you need in outputs=, or give times=, such "
                "as times=501. result.max, mean and their like are right with any times."
            )

    def _resize(self, capacity: int) -> None:
        """Change the room for samples in place, since a copy would double the memory."""
        samples = self._samples
        times, values = samples.times, samples.values
        times.resize(capacity, refcheck=False)
        values.resize(capacity * samples.width, refcheck=False)
        samples.times, samples.values, samples.capacity = times, values, capacity
