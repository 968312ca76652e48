"""A run with tangents whose times resolve the outputs and their tangents.

The survey of the run samples each step densely enough for the outputs. That nearly always does for
the tangents too, which share the steps. Where it does not, as for the amplitude of a source that is
zero, the run is made again with more times.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from acausal.core.arrays import Floats, Indices, Mask, distinct, ints, measure_ranges
from acausal.core.errors import ModelError
from acausal.runtime import status
from acausal.runtime.nonlinear.square_system import SquareSystem
from acausal.runtime.output.monitor import SAMPLE_ERROR
from acausal.runtime.output.recorder import Recorder
from acausal.runtime.output.thinning import LINE_ERROR, select_samples
from acausal.simulation.initialization.state_selection import Choice
from acausal.simulation.memory import describe_shortage
from acausal.simulation.paths import reading
from acausal.simulation.program import Program
from acausal.simulation.result import Result
from acausal.simulation.sensitivity.point_sensitivity import read_outputs
from acausal.simulation.sensitivity.run_sensitivity import (
    SensitivityIntegration,
    SensitivitySimulation,
)
from acausal.simulation.sensitivity.start_sensitivity import StartSensitivity
from acausal.simulation.settings import Settings
from acausal.simulation.simulate import plan_output_survey
from acausal.simulation.stepping.integration import Integration
from acausal.simulation.stepping.surveyed_runs import SurveyedIntegration

_BATCH_BYTES = 8e6
_MIN_BATCH, _MAX_BATCH = 200, 20_000  # samples
_BATCH_ERROR = 3e-5  # of a range: what thinning a batch adds to the error of the lines
_NOISE_MARGIN = 4.0
_MIN_INTERVAL = 1e-7  # of the run; a tangent that is rough in a shorter one jumps there
_EVENT_INTERVAL = 1e-11  # of the run: the most that lies between the two times of an event
_SPIKE_RATIO = 10.0
_MAX_PARTS = 17  # into which one more run cuts an interval


class _Lines(NamedTuple):
    t: Floats
    values: Floats
    """By time and kept place."""
    tangents: Floats
    """By time, kept place and direction."""

    def take(self, chosen: Indices | Mask | slice) -> _Lines:
        return _Lines(*(each[chosen] for each in self))


def _join(*parts: _Lines) -> _Lines:
    return _Lines(*map(np.concatenate, zip(*parts, strict=True)))


def _lines_of(output: Recorder) -> _Lines:
    shape = output.capacity, output.width
    tangents = output.sens_values.reshape(*shape, output.directions)
    return _Lines(output.times, output.values.reshape(shape), tangents).take(slice(output.count))


def _remove_spikes(t: Floats, tangents: Floats, span: float) -> None:
    """Give the time just before an event the tangents of the one before it, where they leap.

    A crossing is located just past its level. A kink at that level has then been passed, while the
    event has not yet happened, and the slopes of this mixture hold at no time of the solution.
    """
    h = np.diff(t)
    lines = 2 + np.flatnonzero(
        (h[2:] <= _EVENT_INTERVAL * span) & (h[1:-1] <= _MIN_INTERVAL * span)
    )
    earlier, last, own = (tangents[..., lines - back] for back in (2, 1, 0))
    expected = abs(last - earlier) * (1 + h[lines - 1] / h[lines - 2])
    tangents[..., lines] = np.where(abs(own - last) > _SPIKE_RATIO * expected, last, own)


class ResolvingSensitivitySimulation(SensitivitySimulation):
    """The result keeps all times of the settings, and adds more."""

    def outcome(self) -> tuple[Result, Floats]:
        result, tangents = super().outcome()
        _remove_spikes(result._t, tangents, self.settings.stop - self.settings.start)
        return result, tangents

    def _run(self) -> Integration:
        self.adds_times, self._asked = True, self.settings.times
        while True:
            integration = super()._run()
            assert isinstance(integration, _ResolvingIntegration) and self._asked is not None
            if not len(missing := integration.find_missing_times()):
                return integration
            self._asked = np.union1d(self._asked, missing)

    def _integration(self) -> Integration:
        run = self.program, self.p, self.settings.replace(times=self._asked), self.kept, self._start
        assert self.settings.times is not None
        self._last = _ResolvingIntegration(*run, self._paths, self.settings.times)
        return self._last


class _ResolvingIntegration(SensitivityIntegration, SurveyedIntegration):
    def __init__(
        self,
        program: Program,
        p: Floats,
        settings: Settings,
        kept: Indices,
        start: StartSensitivity,
        paths: list[str],
        fixed_times: Floats,
    ) -> None:
        super().__init__(program, p, settings, kept, start, plan=plan_output_survey(program, paths))
        self._kept, self._reading, self._fixed_times = kept, reading(program, paths), fixed_times
        samples = Recorder()
        samples.width, samples.kept = len(kept), ints(kept)
        samples.directions, samples.sens_point = self._width, self.tangent.native.point
        per_line = max(len(kept), self._reading[1].size) * (1 + self._width)
        self._enlarge(samples, int(np.clip(_BATCH_BYTES / 8 / per_line, _MIN_BATCH, _MAX_BATCH)))
        self.run.monitor.keeps_samples, self.run.monitor.samples = 1, samples
        self._batches: list[_Lines] = []
        self._missing: list[Floats] = []
        self._taken_outputs = 0
        self._extremes = np.full((len(paths) * (1 + self._width), 2), np.nan)
        self._lines: _Lines | None = None

    def recorded(self) -> tuple[Floats, Floats]:
        return self._finish()[:2]

    def recorded_tangents(self) -> Floats:
        return self._finish().tangents

    def find_missing_times(self) -> Floats:
        """Return more times for the intervals in which a tangent may leave a straight line."""
        self._finish()
        return np.concatenate([[], *self._missing])

    def _use_states(self, choice: Choice, consistency: SquareSystem) -> None:
        super()._use_states(choice, consistency)
        # Only this way of reading moves the tangents too. States alone need no solving in it.
        survey = self._survey
        survey.is_solved, survey.unsolved_count = 1, 0.0 if survey.is_solved else math.inf

    def _make_room(self, outcome: int) -> bool:
        if outcome != status.OUTPUT_FULL:
            return super()._make_room(outcome)
        samples = self.run.monitor.samples
        lines = _lines_of(samples)
        self._take_batch(lines.take(slice(-1)), lines.t[-1])  # the survey may replace the last
        for each in lines:
            each[0] = each[-1]
        samples.count = 1
        count = sum(len(batch.t) for batch in self._batches)
        if reason := describe_shortage(3 * self._values_per_line(samples), count):
            raise ModelError(
                f"By t = {self.now:.6g} s it takes too many times to show the sensitivities. "
                f"{reason} Name fewer outputs= or wrt=, or give times=, such as times=501."
            )
        return True

    def _take_batch(self, samples: _Lines, until: float) -> None:
        """Merge samples with the outputs before `until`, and keep the lines that may be needed."""
        outputs = _lines_of(self.run.output)
        first, self._taken_outputs = self._taken_outputs, int(outputs.t.searchsorted(until))
        earlier = [batch.take(slice(-1, None)) for batch in self._batches[-1:]]
        lines = _join(*earlier, outputs.take(slice(first, self._taken_outputs)), samples)
        lines = lines.take(np.unique(lines.t, return_index=True)[1])
        if len(lines.t) > len(earlier):
            series = self._read(lines)
            finite = np.where(np.isfinite(series), series, np.nan)
            _remove_spikes(lines.t, finite, self.settings.stop - self.settings.start)
            finite = np.hstack([self._extremes, finite])
            self._extremes = np.transpose([f.reduce(finite, axis=1) for f in (np.fmin, np.fmax)])
            self._missing.append(self._cut_rough_intervals(lines.t, series))
            self._batches.append(
                self._thin(lines, series, _BATCH_ERROR).take(slice(len(earlier), None))
            )

    def _finish(self) -> _Lines:
        if self._lines is None:
            self._take_batch(_lines_of(self.run.monitor.samples), math.inf)
            self._lines = lines = _join(*self._batches or [_lines_of(self.run.output)])
            if self.ending is not None:  # the last point is added with the tangents of its end
                lines = lines.take(lines.t < self.now)
            if len(lines.t):
                lines = self._thin(lines, self._read(lines), LINE_ERROR - _BATCH_ERROR)
            if self.ending is not None:
                point = self.problem.point[None, self._kept], self.tangent.point[None, self._kept]
                lines = _join(lines, _Lines(np.array([self.now]), *point))
            self._lines = lines
        return self._lines

    def _read(self, lines: _Lines) -> Floats:
        """Return for each output a line of its values, and then one for each of its tangents."""
        dp = self._start_tangents.dp
        values, tangents = read_outputs(self._reading, self.p, dp, self._kept, *lines)
        return np.concatenate([values[:, None], tangents], axis=1).reshape(-1, len(lines.t))

    def _estimate_series_noise(self) -> Floats:
        """Tangents are scaled so that the tolerances of their values suit them."""
        return _NOISE_MARGIN * np.repeat(self.estimate_noise(self._reading[0]), 1 + self._width)

    def _thin(self, lines: _Lines, series: Floats, line_error: float) -> _Lines:
        ranges, noise = measure_ranges(self._extremes), self._estimate_series_noise()
        # A small tangent is usually far more accurate than its value, unless it is all noise.
        is_tangent = np.arange(len(ranges)) % (1 + self._width) > 0
        noise = np.where(is_tangent & (ranges > noise), 0.01 * noise, noise)
        allowed = np.maximum(line_error * ranges, noise)
        is_fixed = np.isin(lines.t, self._fixed_times)
        return lines.take(select_samples(lines.t, series, allowed, is_fixed))

    def _cut_rough_intervals(self, t: Floats, series: Floats) -> Floats:
        """Judge each interval by the lesser curvature at its ends; the other may be an event."""
        h, span = np.diff(t), self.settings.stop - self.settings.start
        allowed = SAMPLE_ERROR * measure_ranges(self._extremes) + self._estimate_series_noise()
        with np.errstate(all="ignore"):
            seconds = abs(np.diff(np.diff(series) / h)) / (h[:-1] + h[1:])
            bulges = np.minimum(seconds[:, :-1], seconds[:, 1:]) * h[1:-1] ** 2 / 4
            excess = np.fmax.reduce(bulges / allowed[:, None], axis=0, initial=0.0)
        rough = np.flatnonzero((excess > 1) & (h[1:-1] > _MIN_INTERVAL * span))
        parts = np.minimum(np.ceil(2 * np.sqrt(excess[rough])), _MAX_PARTS).astype(int)
        # The neighbours are cut too, since a curvature that changes sign looks small.
        cuts = [np.empty(0)]
        for count in distinct(parts).tolist():
            lines = distinct((rough[parts == count, None] + np.arange(3)).ravel())
            lines = lines[h[lines] > _MIN_INTERVAL * span]
            cuts.append((t[lines, None] + h[lines, None] * np.arange(1, count) / count).ravel())
        return np.concatenate(cuts)
