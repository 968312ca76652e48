"""Estimating the error of a run by tightening the tolerances until the runs agree."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from acausal.analysis.verifying.tolerance_runs import ToleranceRuns, TracedRun, measure_deviation
from acausal.core.arrays import Floats, Mask, measure_ranges
from acausal.core.errors import SimulationError

_MIN_RTOL = 1e-14
_TIGHTENING = 100.0
_MIN_STEPS = 1_999, 7_993  # of the finer runs; primes are out of step with any round period
_CONVERGED = 0.25  # of the error: the most by which the two finest runs may differ
_MAX_DOUBT = 0.02  # of the range, so that chaotic runs do not seem to converge by chance
_NEGLIGIBLE = 0.2  # times rtol
_PILED_UP = 1e-8  # of the range: rounding over very many steps, which no tolerance reduces
_MAX_TRIALS = 4
_ROUNDING = 1e-12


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
            self._judge()
            if self.is_trusted and not (self._is_unresolved | self._is_vague).any():
                break

    @property
    def reference(self) -> TracedRun:
        return self.finer[-1]

    @property
    def is_trusted(self) -> bool:
        return (
            bool(self.is_converged.all()) and not self.failure and self.ends_alike(self.finer[-2])
        )

    def ends_alike(self, run: TracedRun) -> bool:
        own, true = run.result, self.reference.result
        is_on_time = abs(own._t[-1] - true._t[-1]) <= self.runs.compute_max_shift(run)
        return own.terminated == true.terminated and bool(is_on_time)

    def meets(self, run: TracedRun, tol: float) -> bool:
        return self.ends_alike(run) and self._measure_worst_share(run) <= tol

    def find_overlooked(self) -> Mask:
        """Return the outputs whose error comes from a feature that the steps have missed.

        A tighter tolerance alone then repeats the wrong values, or gains out of all proportion.
        """
        runs, first, errors = self.runs, self.finer[0], abs(self.deviation.values)
        allowed, largest = runs.given.rtol * self.scale, self.deviation.largest
        is_wrong = errors > 10 * allowed[:, None]
        is_same = abs(measure_deviation(runs, runs.given, first).values) < 0.05 * errors
        durations = np.append(np.gradient(runs.t), 0)
        is_repeated = 2 * ((is_wrong & is_same) @ durations) > is_wrong @ durations
        is_found = measure_deviation(runs, first, self.reference).largest < 2e-4 * largest
        return np.asarray(self.is_converged & (is_repeated | is_found & (largest > 1e3 * allowed)))

    def suggest_options(self, tol: float) -> dict[str, float] | None:
        """Return options with which a trial run meets `tol`, or None if none are found."""
        run, max_step = self.runs.given, self.runs.given.max_step
        if self.find_overlooked().any():
            max_step = _round_down(self.reference.max_step or self.runs.span)
        rtol = run.rtol if max_step != run.max_step else self._choose_next_rtol(run, tol)
        for _ in range(_MAX_TRIALS):
            if rtol < _MIN_RTOL:
                break
            try:
                if rtol < 10 * self.reference.rtol:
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
        finest = self.runs.run_at(max(rtol / _TIGHTENING, _MIN_RTOL), self.reference.max_step)
        for trial in [each for each in (rtol, rtol / 10) if each >= 5 * finest.rtol]:
            found = measure_deviation(self.runs, self.runs.run_at(trial, max_step), finest)
            if (found.largest <= tol * self.scale).all():
                return self.runs.make_options(trial, max_step)
        return None

    def _choose_next_rtol(self, run: TracedRun, tol: float) -> float:
        """Return the next tolerance to try. The error falls a little more slowly than it."""
        gain = min(tol / max(self._measure_worst_share(run), tol), 0.5) ** 1.2
        return _round_down(max(run.rtol * gain, _MIN_RTOL))

    def _measure_worst_share(self, run: TracedRun) -> float:
        is_given = run is self.runs.given
        error = (
            self.deviation if is_given else measure_deviation(self.runs, run, self.reference)
        ).largest
        return float(((np.maximum(error, self.doubt) if is_given else error) / self.scale).max())

    def _judge(self) -> None:
        runs = self.runs
        self.deviation = measure_deviation(runs, runs.given, self.reference)
        self.doubt = np.full(len(runs.paths), np.inf)
        """How far the two finest runs are apart."""
        if len(self.finer) > 1:
            self.doubt = measure_deviation(runs, *self.finer[-2:]).largest
        values = self.reference.trace.values
        peaks = np.where(np.isfinite(values), abs(values), 0.0).max(axis=1)
        self._choose_scales(peaks)
        limit = np.minimum(_CONVERGED * self.deviation.largest, _MAX_DOUBT * self.scale)
        limit = np.maximum(limit, _NEGLIGIBLE * runs.given.rtol * self.scale + _ROUNDING * peaks)
        # Where the runs agree only thanks to the allowance for rounding, one more may do better.
        self._is_vague = self.doubt > limit
        limit = np.maximum(limit, _PILED_UP * self.scale + _ROUNDING * peaks)
        self.is_converged: Mask = (self.doubt <= limit) & np.isfinite(self.doubt)

    def _choose_scales(self, peaks: Floats) -> None:
        """Set `scale`, of which each error is a share.

        It is the range. For a constant it is the size, and for a zero it is the largest output of
        the same unit, or else 1.
        """
        runs = self.runs
        ranges, coarse = (measure_ranges(run.trace.values) for run in (self.reference, runs.given))
        # A range that shrinks with the tolerance seems to be only error.
        self._is_unresolved = (ranges < 0.1 * coarse) & (ranges < 4 * self.doubt)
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
    rtol, max_step = runs.given.rtol, runs.given.max_step
    factor = min(_TIGHTENING, (rtol / _MIN_RTOL) ** (1 / 3))
    yield rtol / factor, max_step
    for power, steps in enumerate(_MIN_STEPS, 2):
        max_step = min(runs.span / steps, (max_step or np.inf) / 2)
        yield max(rtol / factor**power, _MIN_RTOL), max_step


def _round_down(value: float) -> float:
    """Round down to 1, 2 or 5 times a power of ten."""
    digits, _, exponent = f"{value:.6e}".partition("e")
    return float(f"{max(k for k in (1, 2, 5) if k <= math.floor(float(digits)))}e{exponent}")
