"""The runs of a sweep or a Monte Carlo study: how each ended, and statistics over its time."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from acausal.analysis.runs.cases import Case, Cases
from acausal.analysis.runs.shared_times import SharedTimes
from acausal.analysis.runs.study import RunOutcome, Study, measure_solution
from acausal.analysis.runs.tracing import TooManyTimesError
from acausal.analysis.runs.workers import Keep, run_all
from acausal.core.arrays import Floats, Indices, Mask, floats, mask_of
from acausal.core.errors import ModelError, SimulationError, warn
from acausal.results.series import Series

_MAX_PARTIAL_RESULTS = 100
_MAX_WARNINGS = 10
_NUMBER = re.compile(r"(?<![\w\[:.])[-+]?\d[\d,]*\.?\d*(e[-+]?\d+)?")


class RunSet:
    """The record of many runs. The caller stores their values at the even or given times.

    Attributes:
        t: The output times. After `run` they include the times that were added.
        shared: The source of the values at the added times; None if there are none.
        ends: The time of each run's last value, or of its failure.
        failures: The errors, by run.
        terminated: The messages of `ac.terminate`, by run.
    """

    def __init__(self, study: Study, cases: Cases, noun: str) -> None:
        self.study, self.cases, self._noun, self.t = study, cases, noun, study.t
        self.is_done = np.zeros(len(cases), dtype=bool)
        self.ends = np.full(len(cases), np.nan)
        self.failures: dict[int, Exception] = {}
        self.terminated: dict[int, str] = {}
        self.shared = None
        if study.adds_times and study.t is not None:
            self.shared = SharedTimes(study.t, len(cases))
            self.measures = np.full((len(study.outputs), 4, len(cases)), np.nan)
        self._warnings: dict[str, tuple[int, str, int]] = {}
        """For each kind of warning: the first run that gave it, its text, and how many did."""
        self._notes: dict[str, tuple[int, str, int]] = {}

    @property
    def has_failed(self) -> Mask:
        return mask_of(len(self.cases), list(self.failures))

    @property
    def notes(self) -> list[str]:
        """The remarks of the single runs, for the report of the whole study."""
        return [
            text if count == len(self.cases) else self._prefix_with_run(run, text, count)
            for run, text, count in sorted(self._notes.values())
        ]

    def run(self, executor: Any, store: Keep) -> bool:
        """Do all runs and pass each outcome to `store`. Return False if Ctrl-C has ended that."""

        def keep(run: int, outcome: RunOutcome) -> None:
            store(run, outcome)
            self._record(run, outcome)

        try:
            run_all(self.study, self.cases, executor, keep)
        except KeyboardInterrupt:
            return False
        finally:
            self.failures = dict(sorted(self.failures.items()))
            self.terminated = dict(sorted(self.terminated.items()))
            if (shared := self.shared) is not None:
                shared.finish()
                self.t, self.shared = shared.t, shared if len(shared.added) else None
        return True

    def describe_count(self, count: int) -> str:
        return f"{count:,} of {len(self.cases):,} {self._noun}s"

    def describe_failure(self, run: int) -> str:
        return f"{self._noun} {run} ({self.cases.describe(run)}): {self.failures[run]}"

    def emit_warnings(self) -> None:
        for text in dict.fromkeys(self.study.warnings):
            if _mask_numbers(text) not in self._warnings:
                warn(text)
        kinds = sorted(self._warnings.values())
        for run, text, count in kinds[:_MAX_WARNINGS]:
            warn(self._prefix_with_run(run, text, count))
        if len(kinds) > _MAX_WARNINGS:
            warn(f"The {self._noun}s gave {len(kinds) - _MAX_WARNINGS:,} more kinds of warning.")

    def _record(self, run: int, outcome: RunOutcome) -> None:
        if self.shared is not None and outcome.detail is not None and outcome.values is not None:
            self.shared.keep(run, outcome.detail, outcome.values.shape[1])
        if outcome.measures is not None:
            self.measures[:, :, run] = outcome.measures.T
        if (error := outcome.error) is not None:
            if isinstance(error, TooManyTimesError):
                raise error
            if isinstance(error, SimulationError) and len(self.failures) >= _MAX_PARTIAL_RESULTS:
                error.result = None
            self.failures[run] = error
        if outcome.terminated is not None:
            self.terminated[run] = outcome.terminated
        for tally, texts in ((self._warnings, outcome.warnings), (self._notes, outcome.notes)):
            for kind, text in {_mask_numbers(text): text for text in reversed(texts)}.items():
                first, said, count = tally.get(kind, (run, text, 0))
                tally[kind] = *min((first, said), (run, text)), count + 1
        self.ends[run], self.is_done[run] = outcome.end, True

    def _prefix_with_run(self, run: int, text: str, count: int) -> str:
        return f"In {self.describe_count(count)}, first with {self.cases.describe(run)}: {text}"


def _mask_numbers(text: str) -> str:
    """Replace the numbers in a warning, so that warnings which differ only in them are equal."""
    return _NUMBER.sub("#", text)


class RunStatistics(Series):
    """The extremes, means and integrals of a Series, with the runs along the first axis.

    Runs with default times have measured their whole span. For anything else they are repeated.
    """

    def __init__(self, runs: RunSet) -> None:
        self._runs, self._study, self._cases, self._title = runs, runs.study, runs.cases, "the runs"
        self._known: dict[tuple[float, float], dict[int, Floats]] = {}
        """The four rows of `measure_solution` over the runs, by window and output."""

    def measure(self, rows: list[int], start: float, stop: float) -> Floats:
        """Return the four rows of `measure_solution` by run and output, up to each run's end."""
        if self._study.adds_times and (start, stop) == self._span():
            return self._runs.measures[rows].transpose(1, 2, 0)
        known = self._known.setdefault((start, stop), {})
        if missing := [row for row in dict.fromkeys(rows) if row not in known]:
            paths = [self._study.outputs.paths[row] for row in missing]
            runs = np.flatnonzero(self._find_ends() >= start)
            found = np.full((len(missing), 4, len(self._cases)), np.nan)
            question = functools.partial(_measure_again, paths, start, stop)
            for run, measures in self.repeat(runs, question).items():
                found[:, :, run] = measures.T
            known |= dict(zip(missing, found, strict=True))
        return np.array([known[row] for row in rows]).transpose(1, 2, 0)

    def repeat(self, runs: Indices, question: Callable[[Study, Case], Any]) -> dict[int, Any]:
        """Call the function for each of these runs, locally since the executor may be gone."""
        answers: dict[int, Any] = {}

        def keep(number: int, outcome: RunOutcome) -> None:
            run = int(runs[number])
            if outcome.error is not None:
                raise SimulationError(
                    f"The run with {self._cases.describe(run)} failed when it was repeated: "
                    f"{outcome.error}"
                ) from outcome.error
            answers[run] = outcome.answer

        if len(runs):
            cases = [self._cases[run] for run in runs.tolist()]
            run_all(self._study.with_question(question), cases, None, keep)
        return answers

    def _span(self) -> tuple[float, float]:
        if self._study.is_steady:
            raise ModelError(
                "Steady states have no course in time. `runs[name]` has the value of each."
            )
        return self._study.start, float(self._study.stop)

    def _select(self, name: Any) -> tuple[list[str], tuple[int, ...]]:
        outputs = self._study.outputs
        rows, shape = outputs.select(name)
        return [outputs.paths[row] for row in rows], (len(self._cases), *shape)

    def _extremes(self, paths: Sequence[str], start: float, stop: float) -> tuple[Floats, Floats]:
        lowest, highest, _, _ = self._measure_whole_window(paths, start, stop)
        return lowest, highest

    def _integrals(self, paths: Sequence[str], start: float, stop: float) -> tuple[Floats, Floats]:
        _, _, of_value, of_square = self._measure_whole_window(paths, start, stop)
        return of_value, of_square

    def _find_means(self, name: Any, start: object, stop: object) -> tuple[Floats, Floats]:
        """Return the means over time of the value and of its square, for each run.

        A run that has terminated is averaged over the time that it has lasted.
        """
        of_value, of_square = super()._find_means(name, start, stop)
        first, last = self._window(start, stop)
        durations = np.minimum(self._find_ends(), last) - first
        factors = (last - first) / np.where(durations > 0, durations, np.nan)
        factors = factors.reshape(-1, *[1] * (of_value.ndim - 1))
        return of_value * factors, of_square * factors

    def _measure_whole_window(self, paths: Sequence[str], start: float, stop: float) -> Floats:
        """Measure like `measure`, but give NaN for a run that failed before `stop`."""
        rows = [self._study.outputs.select(path)[0][0] for path in paths]
        is_cut = self._runs.has_failed & (self._find_ends() < stop)
        return np.where(is_cut[:, None], np.nan, self.measure(rows, start, stop))

    def _find_ends(self) -> Floats:
        """Return when each run has failed or terminated; minus infinity if it never started."""
        record = self._runs
        is_early = mask_of(len(self._cases), [*record.failures, *record.terminated])
        ends = np.where(is_early | ~record.is_done, record.ends, np.inf)
        return np.where(np.isnan(ends), -np.inf, ends)


def _measure_again(paths: list[str], start: float, stop: float, study: Study, case: Case) -> Floats:
    result = study.solve_as_far_as_possible(case, paths, floats([study.start]))
    return measure_solution(result, paths, start, stop)
