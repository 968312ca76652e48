"""Tightens the tolerances until the runs agree, and takes the last as the truth."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from acausal.analysis.verifying.tolerance_runs import Run, Runs, deviation
from acausal.core.arrays import Floats, Mask, measure_ranges
from acausal.core.errors import SimulationError

TIGHTEST_RTOL = 1e-14
_TIGHTENING = 100.0
_FEWEST_STEPS = 1_999, 7_993  # of the finer runs; primes are out of step with any round period
_CONVERGED = 0.25  # of the error: the most by which the two finest runs may differ
_MOST_DOUBT = 0.02  # of the range, lest chaotic runs seem to converge by chance
_NEGLIGIBLE = 0.2  # times rtol
_PILED_UP = 1e-8  # of the range: rounding over very many steps, which no tolerance reduces
_MOST_TRIALS = 4
ROUNDING = 1e-12


class Estimate:
    """Arrays have an entry for each output."""

    def __init__(self, runs: Runs) -> None:
        self.runs, self.failure = runs, ""
        self.finer: list[Run] = []
        for rtol, max_step in _tightenings(runs):
            try:
                self.finer.append(runs.at(rtol, max_step))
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
    def reference(self) -> Run:
        return self.finer[-1]

    @property
    def is_trusted(self) -> bool:
        return (
            bool(self.is_converged.all()) and not self.failure and self.ends_alike(self.finer[-2])
        )

    def ends_alike(self, run: Run) -> bool:
        own, true = run.result, self.reference.result
        is_on_time = abs(own._t[-1] - true._t[-1]) <= self.runs.longest_shift(run)
        return own.terminated == true.terminated and bool(is_on_time)

    def meets(self, run: Run, tol: float) -> bool:
        return self.ends_alike(run) and self._worst_share(run) <= tol

    def overlooked(self) -> Mask:
        """Where the error is not that of a tolerance, but of something that the steps missed.

        A tighter tolerance alone then repeats the wrong values, or gains out of all proportion.
        """
        runs, first, errors = self.runs, self.finer[0], abs(self.deviation.values)
        allowed, largest = runs.given.rtol * self.scale, self.deviation.largest
        is_wrong = errors > 10 * allowed[:, None]
        is_same = abs(deviation(runs, runs.given, first).values) < 0.05 * errors
        durations = np.append(np.gradient(runs.t), 0)
        is_repeated = 2 * ((is_wrong & is_same) @ durations) > is_wrong @ durations
        is_found = deviation(runs, first, self.reference).largest < 2e-4 * largest
        return np.asarray(self.is_converged & (is_repeated | is_found & (largest > 1e3 * allowed)))

    def options_that_meet(self, tol: float) -> dict[str, float] | None:
        """Found by trial runs. None if the reference is too coarse to show that any would."""
        run, max_step = self.runs.given, self.runs.given.max_step
        if self.overlooked().any():
            max_step = _rounded_down(self.reference.max_step or self.runs.span)
        rtol = run.rtol if max_step != run.max_step else self._next_rtol(run, tol)
        for _ in range(_MOST_TRIALS):
            if rtol < TIGHTEST_RTOL:
                break
            try:
                if rtol < 10 * self.reference.rtol:
                    return self._beyond_reference(rtol, max_step, tol)
                run = self.runs.at(rtol, max_step)
            except SimulationError:
                break
            if self.meets(run, tol):
                return self.runs.options_for(rtol, max_step)
            rtol = self._next_rtol(run, tol)
        return None

    def _beyond_reference(
        self, rtol: float, max_step: float | None, tol: float
    ) -> dict[str, float] | None:
        """Such a trial needs a finer reference of its own."""
        finest = self.runs.at(max(rtol / _TIGHTENING, TIGHTEST_RTOL), self.reference.max_step)
        for trial in [each for each in (rtol, rtol / 10) if each >= 5 * finest.rtol]:
            found = deviation(self.runs, self.runs.at(trial, max_step), finest)
            if (found.largest <= tol * self.scale).all():
                return self.runs.options_for(trial, max_step)
        return None

    def _next_rtol(self, run: Run, tol: float) -> float:
        """The error falls a little more slowly than the tolerance."""
        gain = min(tol / max(self._worst_share(run), tol), 0.5) ** 1.2
        return _rounded_down(max(run.rtol * gain, TIGHTEST_RTOL))

    def _worst_share(self, run: Run) -> float:
        is_given = run is self.runs.given
        error = (self.deviation if is_given else deviation(self.runs, run, self.reference)).largest
        return float(((np.maximum(error, self.doubt) if is_given else error) / self.scale).max())

    def _judge(self) -> None:
        runs = self.runs
        self.deviation = deviation(runs, runs.given, self.reference)
        self.doubt = np.full(len(runs.paths), np.inf)
        """How far the two finest runs are apart."""
        if len(self.finer) > 1:
            self.doubt = deviation(runs, *self.finer[-2:]).largest
        self.scale, self.is_constant, self._is_unresolved = scales(runs, self.reference, self.doubt)
        floor = max(_NEGLIGIBLE * runs.given.rtol, _PILED_UP) * self.scale + ROUNDING * peaks_of(
            self.reference
        )
        limit = np.minimum(_CONVERGED * self.deviation.largest, _MOST_DOUBT * self.scale)
        # Where only the allowance for rounding lets the runs agree, one more may do better.
        least = _NEGLIGIBLE * runs.given.rtol * self.scale + ROUNDING * peaks_of(self.reference)
        self._is_vague = self.doubt > np.maximum(limit, least)
        limit = np.maximum(limit, floor)
        self.is_converged: Mask = (self.doubt <= limit) & np.isfinite(self.doubt)


def _tightenings(runs: Runs) -> Iterator[tuple[float, float | None]]:
    """The first keeps the longest step, to tell a coarse tolerance from a missed pulse."""
    rtol, max_step = runs.given.rtol, runs.given.max_step
    factor = min(_TIGHTENING, (rtol / TIGHTEST_RTOL) ** (1 / 3))
    yield rtol / factor, max_step
    for power, steps in enumerate(_FEWEST_STEPS, 2):
        max_step = min(runs.span / steps, (max_step or np.inf) / 2)
        yield max(rtol / factor**power, TIGHTEST_RTOL), max_step


def _rounded_down(value: float) -> float:
    """To 1, 2 or 5 times a power of ten."""
    digits, _, exponent = f"{value:.6e}".partition("e")
    return float(f"{max(k for k in (1, 2, 5) if k <= math.floor(float(digits)))}e{exponent}")


class Scales(NamedTuple):
    sizes: Floats
    is_constant: Mask
    is_unresolved: Mask
    """Whether its range has shrunk with the tolerance, and so seems to be only error."""


def scales(runs: Runs, reference: Run, doubt: Floats) -> Scales:
    """The range; for a constant its size; and for a zero the largest of its unit, or else 1."""
    ranges, coarse = (measure_ranges(run.trace.values) for run in (reference, runs.given))
    peaks = peaks_of(reference)
    is_unresolved = (ranges < 0.1 * coarse) & (ranges < 4 * doubt)
    is_zero = is_unresolved & (peaks < coarse)
    peers = _largest_of_each_unit(runs, np.where(is_zero, 0.0, peaks))
    is_zero |= peaks <= ROUNDING * peers
    is_constant = is_zero | is_unresolved | (ranges <= ROUNDING * peaks)
    sizes = np.where(is_zero, np.where(peers > 0, peers, 1.0), peaks)
    return Scales(np.where(is_constant, sizes, ranges), is_constant, is_unresolved)


def peaks_of(run: Run) -> Floats:
    return np.asarray(np.fmax.reduce(abs(_finite(run)), axis=1, initial=0.0))


def _finite(run: Run) -> Floats:
    return np.where(np.isfinite(run.trace.values), run.trace.values, np.nan)


def _largest_of_each_unit(runs: Runs, values: Floats) -> Floats:
    labels = np.unique(
        [unit or path for unit, path in zip(runs.units, runs.paths, strict=True)],
        return_inverse=True,
    )[1]
    largest = np.zeros(len(labels))
    np.maximum.at(largest, labels, values)
    return np.asarray(largest[labels])
