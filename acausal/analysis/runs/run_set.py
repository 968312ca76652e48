"""The runs of a sweep or a Monte Carlo study: how each ended, and statistics over its time."""

import functools
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from acausal.analysis.runs.cases import Case, Cases
from acausal.analysis.runs.shared_times import SharedTimes
from acausal.analysis.runs.single_run import TooManyTimesError
from acausal.analysis.runs.study import RunOutcome, Study, measure_solution
from acausal.analysis.runs.workers import Keep, run_all
from acausal.core.arrays import Floats, Indices, Mask, floats, mask_of
from acausal.core.errors import ModelError, SimulationError, warn

_MAX_PARTIAL_RESULTS = 100
_MAX_WARNINGS = 10
_MAX_WINDOWS = 8  # whose statistics are cached, besides those of the whole span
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
        self._measured: dict[tuple[float, float], dict[int, Floats]] = {}
        """The four rows of `measure_solution` over the runs, by window and output."""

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

    def measure(self, rows: list[int], start: float, stop: float) -> Floats:
        """Return the four rows of `measure_solution` by run and output, up to each run's end.

        Runs with default times have measured their whole span. For anything else they are repeated.
        """
        if self.study.adds_times and (start, stop) == self.get_span():
            return self.measures[rows].transpose(1, 2, 0)
        known = self._measured.pop((start, stop), {})
        self._measured = dict([*self._measured.items()][-_MAX_WINDOWS:]) | {(start, stop): known}
        if missing := [row for row in dict.fromkeys(rows) if row not in known]:
            paths = [self.study.outputs.paths[row] for row in missing]
            runs = np.flatnonzero(self.find_ends() >= start)
            found = np.full((len(missing), 4, len(self.cases)), np.nan)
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
                    f"The run with {self.cases.describe(run)} failed when it was repeated: "
                    f"{outcome.error}"
                ) from outcome.error
            answers[run] = outcome.answer

        if len(runs):
            cases = [self.cases[run] for run in runs.tolist()]
            run_all(self.study.with_question(question), cases, None, keep)
        return answers

    def get_span(self) -> tuple[float, float]:
        if self.study.is_steady:
            raise ModelError(
                "Steady states have no course in time. `runs[name]` has the value of each."
            )
        return self.study.start, float(self.study.stop)

    def find_ends(self) -> Floats:
        """Return when each run has failed or terminated; minus infinity if it never started."""
        is_early = mask_of(len(self.cases), [*self.failures, *self.terminated])
        ends = np.where(is_early | ~self.is_done, self.ends, np.inf)
        return np.where(np.isnan(ends), -np.inf, ends)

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


def _measure_again(paths: list[str], start: float, stop: float, study: Study, case: Case) -> Floats:
    result = study.solve_as_far_as_possible(case, paths, floats([study.start]))
    return measure_solution(result, paths, start, stop)
