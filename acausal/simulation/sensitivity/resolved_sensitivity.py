"""A run with sensitivities whose times resolve both the outputs and their sensitivities.

The survey of the run samples each step densely enough for the outputs. That is nearly always enough
for the sensitivities too, which share the steps. Where it is not, as for the amplitude of a source
that is zero, the run is repeated with more times.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from acausal.core.arrays import Floats, Indices, Mask, distinct, ints, measure_ranges
from acausal.core.errors import ModelError
from acausal.runtime.nonlinear.square_system import SquareSystem
from acausal.runtime.output.monitor import SAMPLE_ERROR
from acausal.runtime.output.recorder import Recorder
from acausal.runtime.output.thinning import LINE_ERROR, select_samples
from acausal.simulation.initialization.state_selection import StateChoice
from acausal.simulation.memory import describe_shortage
from acausal.simulation.paths import locate_paths
from acausal.simulation.program import Program
from acausal.simulation.result import Result, recording_of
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
_BATCH_ERROR = 3e-5  # of a range: what thinning a batch adds to the error of straight lines
_NOISE_MARGIN = 4.0
_MIN_INTERVAL = 1e-7  # of the run; a sensitivity that is rough in a shorter one jumps there
_EVENT_INTERVAL = 1e-11  # of the run: the most that lies between the two times of an event
_SPIKE_RATIO = 10.0
_MAX_PARTS = 17  # into which one more run cuts an interval


class _Samples(NamedTuple):
    t: Floats
    values: Floats
    """By time and kept place."""
    changes: Floats
    """The sensitivities, by time, kept place and direction."""

    @classmethod
    def of(cls, output: Recorder) -> _Samples:
        shape = output.capacity, output.width
        changes = output.sens_values.reshape(*shape, output.directions)
        return cls(output.times, output.values.reshape(shape), changes).take(slice(output.count))

    def take(self, chosen: Indices | Mask | slice) -> _Samples:
        return _Samples(*(each[chosen] for each in self))


def _join(*parts: _Samples) -> _Samples:
    return _Samples(*map(np.concatenate, zip(*parts, strict=True)))


def _remove_spikes(t: Floats, changes: Floats, span: float) -> None:
    """Where sensitivities leap at the time just before an event, repeat those of the time before.

    A crossing is located just past its threshold. A kink there has then been passed, while the
    event has not yet happened. The derivatives of this mixture hold at no time of the solution.
    """
    h = np.diff(t)
    k = 2 + np.flatnonzero((h[2:] <= _EVENT_INTERVAL * span) & (h[1:-1] <= _MIN_INTERVAL * span))
    earlier, last, own = (changes[..., k - back] for back in (2, 1, 0))
    expected = abs(last - earlier) * (1 + h[k - 1] / h[k - 2])
    changes[..., k] = np.where(abs(own - last) > _SPIKE_RATIO * expected, last, own)


class ResolvingSensitivitySimulation(SensitivitySimulation):
    """A run whose result keeps all times of the settings, and adds more."""

    def outcome(self) -> tuple[Result, Floats]:
        result, changes = super().outcome()
        _remove_spikes(recording_of(result).t, changes, self.settings.stop - self.settings.start)
        return result, changes

    def _run(self) -> Integration:
        self.adds_times, self._asked = True, self.settings.times
        while True:
            integration = super()._run()
            assert isinstance(integration, _SampledSensitivities) and self._asked is not None
            if not len(missing := integration.find_missing_times()):
                return integration
            self._asked = np.union1d(self._asked, missing)

    def _integration(self) -> Integration:
        run = self.program, self.p, self.settings.replace(times=self._asked), self.kept, self._start
        assert self.settings.times is not None
        self._last = _SampledSensitivities(*run, self._paths, self.settings.times)
        return self._last


class _SampledSensitivities(SensitivityIntegration, SurveyedIntegration):
    """An integration that thins the samples of its survey in batches, and keeps `fixed_times`."""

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
        self._located, self._fixed_times = locate_paths(program, paths), fixed_times
        self._span, samples = settings.stop - settings.start, Recorder()
        samples.width, samples.kept = len(kept), ints(kept)
        samples.directions, samples.sens_point = self._width, self.sensitivity.native.point
        per_time = max(len(kept), self._located.reader.size) * (1 + self._width)
        self._enlarge(samples, int(np.clip(_BATCH_BYTES / 8 / per_time, _MIN_BATCH, _MAX_BATCH)))
        self.run.monitor.keeps_samples, self.run.monitor.samples = 1, samples
        self._batches: list[_Samples] = []
        self._missing: list[Floats] = []
        self._taken_outputs = 0
        self._extremes = np.full((len(paths) * (1 + self._width), 2), np.nan)
        self._final: _Samples | None = None

    def read_outputs(self) -> tuple[Floats, Floats]:
        return self._finish()[:2]

    def read_sensitivities(self) -> Floats:
        return self._finish().changes

    def find_missing_times(self) -> Floats:
        """Return more times for the intervals in which a sensitivity may leave a straight line."""
        self._finish()
        return np.concatenate([[], *self._missing])

    def _use_states(self, choice: StateChoice, consistency: SquareSystem) -> None:
        super()._use_states(choice, consistency)
        # Only this way of reading moves the sensitivities too. States alone need no solving in it.
        monitor = self._monitor
        monitor.is_solved, monitor.unsolved_count = 1, 0.0 if monitor.is_solved else math.inf

    def _make_output_room(self) -> None:
        recorder = self.run.monitor.samples
        samples = _Samples.of(recorder)
        self._take_batch(samples.take(slice(-1)), samples.t[-1])  # the survey may replace the last
        for each in samples:
            each[0] = each[-1]
        recorder.count = 1
        count = sum(len(batch.t) for batch in self._batches)
        if reason := describe_shortage(3 * self._count_values_per_time(recorder), count):
            raise ModelError(
                f"By t = {self.now:.6g} s it takes too many times to show the sensitivities. "
                f"{reason} Name fewer outputs= or wrt=, or give times=, such as times=501."
            )

    def _take_batch(self, new: _Samples, until: float) -> None:
        """Merge new samples with the outputs before `until`, and keep those that may be needed."""
        outputs = _Samples.of(self.run.output)
        first, self._taken_outputs = self._taken_outputs, int(outputs.t.searchsorted(until))
        earlier = [batch.take(slice(-1, None)) for batch in self._batches[-1:]]
        samples = _join(*earlier, outputs.take(slice(first, self._taken_outputs)), new)
        samples = samples.take(np.unique(samples.t, return_index=True)[1])
        if len(samples.t) > len(earlier):
            series = self._read_series(samples)
            finite = np.where(np.isfinite(series), series, np.nan)
            _remove_spikes(samples.t, finite, self._span)
            finite = np.hstack([self._extremes, finite])
            self._extremes = np.transpose([f.reduce(finite, axis=1) for f in (np.fmin, np.fmax)])
            self._missing.append(self._cut_rough_intervals(samples.t, series))
            thinned = self._thin(samples, series, _BATCH_ERROR)
            self._batches.append(thinned.take(slice(len(earlier), None)))

    def _finish(self) -> _Samples:
        if self._final is None:
            self._take_batch(_Samples.of(self.run.monitor.samples), math.inf)
            samples = _join(*self._batches or [_Samples.of(self.run.output)])
            if self.ending is not None:  # the last point is added with the sensitivities of its end
                samples = samples.take(samples.t < self.now)
            if len(samples.t):
                samples = self._thin(samples, self._read_series(samples), LINE_ERROR - _BATCH_ERROR)
            if self.ending is not None:
                last = self.problem.point[None, self._kept]
                changes = self.sensitivity.point[None, self._kept]
                samples = _join(samples, _Samples(np.array([self.now]), last, changes))
            self._final = samples
        return self._final

    def _read_series(self, samples: _Samples) -> Floats:
        """Return for each output a row of its values, and then one for each direction."""
        values, changes = self.evaluate_paths(self._located, *samples)
        return np.concatenate([values[:, None], changes], axis=1).reshape(-1, len(samples.t))

    def _estimate_series_noise(self) -> Floats:
        # Sensitivities are scaled so that the tolerances of their values suit them.
        return _NOISE_MARGIN * np.repeat(self.estimate_noise(self._located), 1 + self._width)

    def _thin(self, samples: _Samples, series: Floats, line_error: float) -> _Samples:
        ranges, noise = measure_ranges(self._extremes), self._estimate_series_noise()
        # A small sensitivity is usually far more accurate than its value, unless it is all noise.
        is_sensitivity = np.arange(len(ranges)) % (1 + self._width) > 0
        noise = np.where(is_sensitivity & (ranges > noise), 0.01 * noise, noise)
        allowed = np.maximum(line_error * ranges, noise)
        is_fixed = np.isin(samples.t, self._fixed_times)
        return samples.take(select_samples(samples.t, series, allowed, is_fixed))

    def _cut_rough_intervals(self, t: Floats, series: Floats) -> Floats:
        """Return times that cut the intervals in which a series is too curved.

        The lesser curvature at the two ends counts, since the other end may be an event.
        """
        h, shortest = np.diff(t), _MIN_INTERVAL * self._span
        allowed = SAMPLE_ERROR * measure_ranges(self._extremes) + self._estimate_series_noise()
        with np.errstate(all="ignore"):
            curvatures = abs(np.diff(np.diff(series) / h)) / (h[:-1] + h[1:])
            bulges = np.minimum(curvatures[:, :-1], curvatures[:, 1:]) * h[1:-1] ** 2 / 4
            excess = np.fmax.reduce(bulges / allowed[:, None], axis=0, initial=0.0)
        rough = np.flatnonzero((excess > 1) & (h[1:-1] > shortest))
        parts = np.minimum(np.ceil(2 * np.sqrt(excess[rough])), _MAX_PARTS).astype(int)
        # The neighbours are cut too, since a curvature that changes sign looks small.
        cuts = [np.empty(0)]
        for count in distinct(parts).tolist():
            k = distinct((rough[parts == count, None] + np.arange(3)).ravel())
            k = k[h[k] > shortest]
            cuts.append((t[k, None] + h[k, None] * np.arange(1, count) / count).ravel())
        return np.concatenate(cuts)
