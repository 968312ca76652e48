"""How far the solution of one level is from that of the reference."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from acausal.analysis.runs.differences import (
    find_jumps,
    find_nearest,
    measure_difference,
    pair_times,
)
from acausal.analysis.runs.traces import ONSET_SHARE, Trace, compute_instant
from acausal.analysis.runs.tracing import Tracer, build_settings, choose_line_error
from acausal.core.arrays import Floats, measure_ranges
from acausal.core.errors import SimulationError, collected_warnings
from acausal.simulation.model import Model
from acausal.simulation.result import Result
from acausal.simulation.settings import output_times

_MAX_SHIFT = 1e-3  # of the run: jumps further apart differ by more than the solver's error
_TIGHTENING, _TIGHTEST_RTOL = 100.0, 1e-13
_SHIFT_MARGIN = 3.0


class Solution:
    """The outputs of one level over all of its run, whatever the output times of `result` are."""

    def __init__(
        self, model: Model, options: dict[str, Any], result: Result, paths: list[str]
    ) -> None:
        self._model, self._paths = model, paths
        self._options, own = options | {"outputs": paths}, result._recording.settings
        even = output_times(None, own.start, own.stop)
        self.settings = build_settings(own.start, own.stop, options).but(times=even)
        self._line_error = choose_line_error(result, len(paths))
        self.span = own.stop - own.start
        self.trace = self._run(1.0)

    @functools.cached_property
    def jump_errors(self) -> list[Floats]:
        """For each jump of each output, how far a tighter tolerance moves it."""
        try:
            finer = find_jumps(self._run(_TIGHTENING))
        except SimulationError:  # then only rounding can excuse a shift
            finer = find_jumps(self.trace)
        errors = []
        for own, true in zip(find_jumps(self.trace), finer, strict=True):
            i, j = pair_times(own.t, true.t)
            errors.append(np.zeros(len(own.t)))
            errors[-1][i] = abs(own.t[i] - true.t[j])
        return errors

    def _run(self, tightening: float) -> Trace:
        own, tracer = self.settings, Tracer(self._paths, self._line_error, keeps_jumps=True)
        rtol = min(max(own.rtol / tightening, _TIGHTEST_RTOL), own.rtol)
        settings = own.but(rtol=rtol, atol=own.atol and own.atol * rtol / own.rtol)
        with collected_warnings():  # the run that was timed has given them
            return tracer.read(tracer.run(self._model, settings, self._options))


def measure_errors(truth: Solution, candidate: Solution) -> Floats:
    """Return the largest deviation of each output, as a share of its range in `truth`.

    Where `ac.terminate` ends the two runs at different times, each keeps its last value.
    """
    gaps = np.maximum(_measure_gaps(truth, candidate), _measure_gaps(candidate, truth))
    spans, sizes = measure_ranges(truth.trace.values), abs(truth.trace.values).max(axis=1)
    spans = np.where(spans > 1e-9 * sizes, spans, sizes)  # a constant is judged by its size
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.nan_to_num(np.where(gaps == 0, 0, gaps / spans), nan=np.inf, posinf=np.inf)


def _measure_gaps(own: Solution, other: Solution) -> Floats:
    """Return the largest distance of each output at the times of `own`."""
    difference = measure_difference(own.trace, other.trace, _find_shift_limits(own, other))
    return np.asarray(abs(difference.values).max(axis=1))


def _find_shift_limits(own: Solution, other: Solution) -> list[Floats]:
    """Return by how much rounding and the solver's error may part each jump from the other's.

    A jump that one level really has later is an error of the size of the jump.
    """
    start, stop = own.settings.start, own.settings.stop
    rounding, limits = compute_instant(start, stop) + 0.5 * ONSET_SHARE * own.span, []
    longest = own.span * max(_MAX_SHIFT, 10 * own.settings.rtol)
    pairs = zip(find_jumps(own.trace), find_jumps(other.trace), strict=True)
    for row, (ours, theirs) in enumerate(pairs):
        limit = np.full(len(ours.t) + 1, rounding)
        if len(ours.t) and len(theirs.t):
            nearest = find_nearest(ours.t, theirs.t)
            shifts = abs(ours.t - theirs.t[nearest])
            if ((shifts > rounding) & (shifts <= longest)).any():
                errors = own.jump_errors[row] + other.jump_errors[row][nearest]
                limit[:-1] += np.minimum(_SHIFT_MARGIN * errors, longest)
                limit[-1] = limit.max()
        limits.append(limit)
    return limits
