"""Estimating the error of a run by tightening the tolerances until the runs agree."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from acausal.analysis.runs.single_run import (
    RepeatedRun,
    TracedRun,
    choose_line_error,
    compute_max_shift,
)
from acausal.analysis.runs.traces import (
    compute_instant,
    find_instants,
    measure_difference,
    pair_times,
    subtract,
)
from acausal.core.arrays import Floats, Mask, floats, measure_ranges
from acausal.core.errors import ModelError, SimulationError
from acausal.ir.names import REPLACED
from acausal.results.events import Event
from acausal.results.series import SeriesAccess
from acausal.simulation.model import Model
from acausal.simulation.result import Result, recording_of
from acausal.simulation.simulate import simulate

_MIN_RTOL = 1e-14
_TIGHTENING = 100.0
_MIN_STEPS = 1_999, 7_993  # of the finer runs; primes are out of step with any round period
_CONVERGED = 0.25  # of the error: the most by which the two finest runs may differ
_MAX_GAP = 0.02  # of the range, so that chaotic runs do not seem to converge by chance
_NEGLIGIBLE = 0.2  # times rtol
_ACCUMULATED_ROUNDING = 1e-8  # of the range, over very many steps; no tolerance reduces it
_MAX_TRIALS = 4
_ROUNDING = 1e-12
_NUDGE = 0.02  # of an interval: how far after its start the error is sampled
_LINE_MARGIN, _NOISE_MARGIN = 2e-3, 8.0  # of the range and of the noise: interpolation error


class ErrorEstimate:
    """The error of the given run against the finest. Arrays have an entry for each output."""

    def __init__(self, runs: ToleranceRuns) -> None:
        self.runs, self.failure = runs, ""
        self.finer: list[TracedRun] = []
        for rtol, max_step in _generate_tightenings(runs):
            try:
                self.finer.append(runs.run_at(rtol, max_step))
            except SimulationError as error:
                self.failure = f"The run at rtol = {rtol:.2g} failed: {error}"
                if not self.finer:
                    message = f"There is no estimate of the error. {self.failure}"
                    raise SimulationError(message, runs.result, error.time) from None
                break
            self._check_convergence()
            if self.is_trusted and not (self._is_unresolved | self._may_improve).any():
                break

    @property
    def reference(self) -> TracedRun:
        return self.finer[-1]

    @property
    def is_trusted(self) -> bool:
        has_converged = bool(self.is_converged.all()) and not self.failure
        return has_converged and self.ends_alike(self.finer[-2])

    def ends_alike(self, run: TracedRun) -> bool:
        own, true = run.result, self.reference.result
        shift = float(abs(run.trace.t[-1] - self.reference.trace.t[-1]))
        return own.terminated == true.terminated and shift <= compute_max_shift(run.settings)

    def meets(self, run: TracedRun, tol: float) -> bool:
        return self.ends_alike(run) and self._measure_worst_share(run) <= tol

    def find_overlooked(self) -> Mask:
        """Return the outputs whose error comes from a feature that the steps have missed.

        A tighter tolerance alone then repeats the wrong values, or helps far more than it should.
        """
        runs, first, errors = self.runs, self.finer[0], abs(self.deviation.values)
        allowed, largest = runs.settings.rtol * self.scale, self.deviation.largest
        is_wrong = errors > 10 * allowed[:, None]
        is_same = abs(_measure_deviation(runs, runs.given, first).values) < 0.05 * errors
        durations = np.append(np.gradient(runs.t), 0)
        is_repeated = 2 * ((is_wrong & is_same) @ durations) > is_wrong @ durations
        is_found = _measure_deviation(runs, first, self.reference).largest < 2e-4 * largest
        return np.asarray(self.is_converged & (is_repeated | is_found & (largest > 1e3 * allowed)))

    def suggest_options(self, tol: float) -> dict[str, float] | None:
        """Return options with which a trial run meets `tol`, or None if none are found."""
        run, own, max_step = self.runs.given, self.runs.settings, self.runs.settings.max_step
        if self.find_overlooked().any():
            max_step = _round_down(self.reference.settings.max_step or self.runs.span)
        rtol = own.rtol if max_step != own.max_step else self._choose_next_rtol(run, tol)
        for _ in range(_MAX_TRIALS):
            if rtol < _MIN_RTOL:
                break
            try:
                if rtol < 10 * self.reference.settings.rtol:
                    return self._try_beyond_reference(rtol, max_step, tol)
                run = self.runs.run_at(rtol, max_step)
            except SimulationError:
                break
            if self.meets(run, tol):
                return self.runs.make_options(rtol, max_step)
            rtol = self._choose_next_rtol(run, tol)
        return None

    def _try_beyond_reference(
        self, rtol: float, max_step: float | None, tol: float
    ) -> dict[str, float] | None:
        """Try a tolerance so tight that it needs a finer reference of its own."""
        finest_rtol = max(rtol / _TIGHTENING, _MIN_RTOL)
        finest = self.runs.run_at(finest_rtol, self.reference.settings.max_step)
        for trial in [each for each in (rtol, rtol / 10) if each >= 5 * finest_rtol]:
            found = _measure_deviation(self.runs, self.runs.run_at(trial, max_step), finest)
            if (found.largest <= tol * self.scale).all():
                return self.runs.make_options(trial, max_step)
        return None

    def _choose_next_rtol(self, run: TracedRun, tol: float) -> float:
        """Return the next tolerance to try. The error falls a little more slowly than it."""
        gain = min(tol / max(self._measure_worst_share(run), tol), 0.5) ** 1.2
        return _round_down(max(run.settings.rtol * gain, _MIN_RTOL))

    def _measure_worst_share(self, run: TracedRun) -> float:
        if run is self.runs.given:
            return float((np.maximum(self.deviation.largest, self.finest_gap) / self.scale).max())
        deviation = _measure_deviation(self.runs, run, self.reference)
        return float((deviation.largest / self.scale).max())

    def _check_convergence(self) -> None:
        runs = self.runs
        self.deviation = _measure_deviation(runs, runs.given, self.reference)
        self.finest_gap = np.full(len(runs.paths), np.inf)
        """How far the two finest runs are apart."""
        if len(self.finer) > 1:
            self.finest_gap = _measure_deviation(runs, *self.finer[-2:]).largest
        values = self.reference.trace.values
        peaks = np.where(np.isfinite(values), abs(values), 0.0).max(axis=1)
        self._choose_scales(peaks)
        limit = np.minimum(_CONVERGED * self.deviation.largest, _MAX_GAP * self.scale)
        limit = np.maximum(limit, _NEGLIGIBLE * runs.settings.rtol * self.scale + _ROUNDING * peaks)
        # Where the runs agree only thanks to the allowance for rounding, one more may do better.
        self._may_improve: Mask = self.finest_gap > limit
        limit = np.maximum(limit, _ACCUMULATED_ROUNDING * self.scale + _ROUNDING * peaks)
        self.is_converged: Mask = (self.finest_gap <= limit) & np.isfinite(self.finest_gap)

    def _choose_scales(self, peaks: Floats) -> None:
        """Set `scale`, of which each error is a share.

        It is the range. For a constant it is the size, and for a zero it is the largest output of
        the same unit, or else 1.
        """
        runs = self.runs
        ranges, coarse = (measure_ranges(run.trace.values) for run in (self.reference, runs.given))
        # A range that shrinks with the tolerance seems to be only error.
        self._is_unresolved = (ranges < 0.1 * coarse) & (ranges < 4 * self.finest_gap)
        is_zero = self._is_unresolved & (peaks < coarse)
        units = [unit or path for unit, path in zip(runs.units, runs.paths, strict=True)]
        labels, largest = np.unique(units, return_inverse=True)[1], np.zeros(len(units))
        np.maximum.at(largest, labels, np.where(is_zero, 0.0, peaks))
        peers = largest[labels]
        is_zero |= peaks <= _ROUNDING * peers
        self.is_constant = is_zero | self._is_unresolved | (ranges <= _ROUNDING * peaks)
        sizes = np.where(is_zero, np.where(peers > 0, peers, 1.0), peaks)
        self.scale = np.where(self.is_constant, sizes, ranges)


def _generate_tightenings(runs: ToleranceRuns) -> Iterator[tuple[float, float | None]]:
    """Yield (rtol, max_step). The first keeps max_step, which reveals a missed pulse."""
    rtol, max_step = runs.settings.rtol, runs.settings.max_step
    factor = min(_TIGHTENING, (rtol / _MIN_RTOL) ** (1 / 3))
    yield rtol / factor, max_step
    for power, steps in enumerate(_MIN_STEPS, 2):
        max_step = min(runs.span / steps, (max_step or np.inf) / 2)
        yield max(rtol / factor**power, _MIN_RTOL), max_step


def _round_down(value: float) -> float:
    """Round down to 1, 2 or 5 times a power of ten."""
    digits, _, exponent = f"{value:.6e}".partition("e")
    return float(f"{max(k for k in (1, 2, 5) if k <= math.floor(float(digits)))}e{exponent}")


class ToleranceRuns(RepeatedRun):
    """Runs one model at several tolerances.

    `result` is the user's run. `given` is the same run with more times `t`, which lie within each
    step. All runs are compared at those, so the user's output times do not matter.
    """

    def __init__(self, model: Model, stop: object, start: object, options: dict[str, Any]) -> None:
        result = simulate(model, stop, start, **options)
        super().__init__(model, {"progress": None} | options, result, _choose_outputs(result))
        settings, even = self.settings, self.t
        self.span = settings.stop - settings.start
        self.units = list(map(SeriesAccess(result).unit, self.paths))
        wanted = even if settings.times is None else np.clip(settings.times, even[0], even[-1])
        self.t = np.unique(np.concatenate([even, wanted, self.asked_times]))
        # The error of a stiff variable peaks just after a step begins, where no sample lies.
        t = self.repeat({}, choose_line_error(result, len(recording_of(result).kept))).trace.t
        beside = (t[:-1] + _NUDGE * np.diff(t))[~find_instants(t)]
        self.t = np.unique(np.concatenate([self.t, t, beside]))
        self.given = self.repeat({})
        self.t = np.union1d(self.t, self.given.trace.t)

    @property
    def asked_times(self) -> Floats:
        """The output times of `result`. They may lie a rounding error outside the run."""
        return np.clip(self.result.t, self.settings.start, self.settings.stop)

    def run_at(self, rtol: float, max_step: float | None) -> TracedRun:
        return self.repeat(self.make_options(rtol, max_step))

    def cut_to_asked_times(self, run: TracedRun) -> Result:
        """Return the result of a run with only the user's times, and its own end."""
        whole, asked = run.result, self.asked_times
        if self.result.terminated is not None and self.settings.times is not None:
            asked = np.append(asked[:-1], self.settings.times[self.settings.times >= asked[-1]])
            asked = np.minimum(asked, self.settings.stop)
        t = run.trace.t
        lines = t.searchsorted(asked[asked <= t[-1]])
        # A given time just before an event is taken after it, but a default time is not.
        gaps = np.diff(asked, append=np.inf)[: len(lines)]
        is_before = (gaps > 0) & (gaps <= compute_instant(t[0], t[-1]))
        lines -= is_before & np.append(False, find_instants(t))[lines]
        times = asked[: len(lines)]
        if whole.terminated is not None and not (len(times) and times[-1] == t[-1]):
            lines, times = np.append(lines, len(t) - 1), np.append(times, t[-1])
        record = recording_of(whole)
        last = record.last if len(lines) and lines[-1] == len(t) - 1 else None
        record = replace(record, t=times, values=record.values[lines], last=last)
        return Result(record, whole.stats, whole.violations, whole.terminated)


def _choose_outputs(result: Result) -> list[str]:
    """Return the named outputs, or else the states and the discrete variables."""
    program, paths = recording_of(result).program, recording_of(result).outputs
    if paths is None:
        discretes = map(program.flat.names.variable_path, program.flat.events.discretes.variable)
        own = dict.fromkeys([*map(program.path, program.candidates), *discretes])
        paths = [path for path in own if not path.startswith(REPLACED)]
        paths = paths if paths and len(program.candidates) else result.names
    if not paths:
        raise ModelError("There is nothing to verify: name at least one variable in outputs=.")
    return paths


class Deviation(NamedTuple):
    values: Floats
    """The difference between two runs, by output and time of `ToleranceRuns.t`.

    It is NaN after either run has terminated. A last column compares the ends of such runs.
    """
    is_straddled: Mask
    """True at the times that lie between the two instants of a jump."""
    largest: Floats
    when: Floats
    """The time of the largest deviation of each output."""


def _measure_deviation(runs: ToleranceRuns, coarse: TracedRun, fine: TracedRun) -> Deviation:
    own, other, limit = coarse.trace, fine.trace, compute_max_shift(coarse.settings)
    forth, is_straddled = measure_difference(own, other, limit)
    end = min(own.t[-1], other.t[-1])
    lines = own.t.searchsorted(runs.t[runs.t <= end])
    values = np.full((len(runs.paths), len(runs.t) + 1), np.nan)
    values[:, : len(lines)] = forth[:, lines]
    if coarse.result.terminated is not None and fine.result.terminated is not None:
        values[:, -1] = subtract(own.values[:, -1], other.values[:, -1])
    # A pulse that only the finer run has found may lie between all the times of the other.
    is_added = ~np.isin(other.t, runs.t) & (other.t <= end)
    back = np.empty((len(runs.paths), 0))
    if is_added.any():
        back = abs(measure_difference(other, own, limit).values[:, is_added])
        ranges = np.maximum(measure_ranges(own.values), measure_ranges(other.values))
        back[back <= (_LINE_MARGIN * ranges + _NOISE_MARGIN * own.noise)[:, None]] = 0
    sizes = np.hstack([np.where(np.isnan(values), 0, abs(values)), back])
    times = np.concatenate([runs.t, own.t[-1:], other.t[is_added]])
    is_straddled = np.pad(is_straddled[lines], (0, values.shape[1] - len(lines)))
    return Deviation(values, is_straddled, sizes.max(axis=1), times[sizes.argmax(axis=1)])


def measure_event_shift(coarse: Result, fine: Result) -> tuple[float, Event | None]:
    """Return the largest shift of an event, and the first event that only one run has."""
    ours, theirs = _group_by_cause(coarse.events), _group_by_cause(fine.events)
    shift, matched = 0.0, set()
    for cause in ours.keys() & theirs.keys():
        own, other = (floats([event.time for event in each[cause]]) for each in (ours, theirs))
        for i, j in zip(*pair_times(own, other), strict=True):
            shift = max(shift, float(abs(own[i] - other[j])))
            matched |= {ours[cause][i], theirs[cause][j]}
    if coarse.events.dropped or fine.events.dropped:
        return shift, None
    lone = [event for event in [*coarse.events, *fine.events] if event not in matched]
    return shift, min(lone, key=lambda event: event.time, default=None)


def _group_by_cause(events: list[Event]) -> dict[str, list[Event]]:
    """Group events by the first of the parts that switched, since their source may vary."""
    alike: dict[str, list[Event]] = {}
    for event in events:
        alike.setdefault(min(event.parts), []).append(event)
    return alike
