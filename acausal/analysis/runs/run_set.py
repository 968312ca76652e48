"""How each run ended, and what the runs have warned of."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from acausal.analysis.runs.cases import Case, Cases
from acausal.analysis.runs.dispatch import run_all
from acausal.analysis.runs.study import Outcome, Study, measure_solution
from acausal.analysis.runs.tracing import TooManyTimesError
from acausal.core.arrays import Floats, Indices, mask_of
from acausal.core.errors import ModelError, SimulationError, warn
from acausal.results.series import Series

_MOST_PARTIAL_RESULTS = 100
_MOST_WARNINGS = 10
_NUMBER = re.compile(r"(?<![\w\[:.])[-+]?\d[\d,]*\.?\d*(e[-+]?\d+)?")
_MAX_WINDOWS = 8  # that are remembered, beside the whole span


class Record:
    def __init__(self, study: Study, cases: Cases, noun: str) -> None:
        self._cases, self._noun, self._common = cases, noun, study.warnings
        self.is_done = np.zeros(len(cases), dtype=bool)
        self.ends = np.full(len(cases), np.nan)
        self._failures: dict[int, Exception] = {}
        self._terminated: dict[int, str] = {}
        self._warnings: dict[str, tuple[int, str, int]] = {}
        """By kind: the first run that gave it, its text there, and how many runs did."""
        self._notes: dict[str, tuple[int, str, int]] = {}

    @property
    def failures(self) -> dict[int, Exception]:
        return dict(sorted(self._failures.items()))

    @property
    def terminated(self) -> dict[int, str]:
        return dict(sorted(self._terminated.items()))

    def note(self, run: int, outcome: Outcome) -> None:
        if (error := outcome.error) is not None:
            if isinstance(error, TooManyTimesError):
                raise error
            if isinstance(error, SimulationError) and len(self._failures) >= _MOST_PARTIAL_RESULTS:
                error.result = None
            self._failures[run] = error
        if outcome.terminated is not None:
            self._terminated[run] = outcome.terminated
        for tally, texts in ((self._warnings, outcome.warnings), (self._notes, outcome.notes)):
            for kind, text in {_kind(text): text for text in reversed(texts)}.items():
                first, said, count = tally.get(kind, (run, text, 0))
                tally[kind] = *min((first, said), (run, text)), count + 1
        self.ends[run], self.is_done[run] = outcome.end, True

    @property
    def notes(self) -> list[str]:
        """The notes of the single runs, for the report of the whole study."""
        return [
            text if count == len(self._cases) else self._attributed(run, text, count)
            for run, text, count in sorted(self._notes.values())
        ]

    def share(self, count: int) -> str:
        return f"{count:,} of {len(self._cases):,} {self._noun}s"

    def failure(self, run: int) -> str:
        return f"{self._noun} {run} ({self._cases.describe(run)}): {self._failures[run]}"

    def pass_warnings_on(self) -> None:
        for text in dict.fromkeys(self._common):
            if _kind(text) not in self._warnings:
                warn(text)
        kinds = sorted(self._warnings.values())
        for run, text, count in kinds[:_MOST_WARNINGS]:
            warn(self._attributed(run, text, count))
        if len(kinds) > _MOST_WARNINGS:
            warn(f"The {self._noun}s gave {len(kinds) - _MOST_WARNINGS:,} more kinds of warning.")

    def _attributed(self, run: int, text: str, count: int) -> str:
        return f"In {self.share(count)}, first with {self._cases.describe(run)}: {text}"


def _kind(text: str) -> str:
    """Warnings that differ only in times and values are one."""
    return _NUMBER.sub("#", text)


class RunStatistics(Series):
    """Has the six statistics of a series, with the runs along the first axis.

    Runs with default times bring those of their whole span. For any others they are repeated.
    """

    def __init__(self, study: Study, cases: Cases, record: Record) -> None:
        self._study, self._cases, self._record = study, cases, record
        self._title = "the runs"
        self._known: dict[tuple[float, float], dict[int, Floats]] = {}
        """By window and output: the four lines of `measure_solution`, over the runs."""
        if study.adds_times:
            self._whole = np.full((len(study.outputs), 4, len(cases)), np.nan)

    def keep(self, run: int, outcome: Outcome) -> None:
        if outcome.measures is not None:
            self._whole[:, :, run] = outcome.measures.T

    def measure(self, rows: list[int], start: float, stop: float) -> Floats:
        """Return the lines of `measure_solution` by run and output, as far as each run came."""
        if self._study.adds_times and (start, stop) == self._span():
            return self._whole[rows].transpose(1, 2, 0)
        known = self._known.pop((start, stop), {})
        self._known = dict([*self._known.items()][-_MAX_WINDOWS:]) | {(start, stop): known}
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
        """Return the answer of each of these runs. They are made here: the executor may be gone."""
        answers: dict[int, Any] = {}

        def keep(number: int, outcome: Outcome) -> None:
            run = int(runs[number])
            if outcome.error is not None:
                raise SimulationError(
                    f"The run with {self._cases.describe(run)} failed when it was repeated: "
                    f"{outcome.error}"
                ) from outcome.error
            answers[run] = outcome.answer

        if len(runs):
            cases = [self._cases[run] for run in runs.tolist()]
            run_all(self._study.asking(question), cases, None, keep)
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
        """NaN for a run that failed before `stop`, since the rest might have had any value."""
        rows = [self._study.outputs.select(path)[0][0] for path in paths]
        has_failed = mask_of(len(self._cases), list(self._record.failures))
        is_cut = has_failed & (self._find_ends() < stop)
        return np.where(is_cut[:, None], np.nan, self.measure(rows, start, stop))

    def _find_ends(self) -> Floats:
        """Return when each run has failed or terminated; minus infinity if it never started."""
        record = self._record
        is_early = mask_of(len(self._cases), [*record.failures, *record.terminated])
        ends = np.where(is_early | ~record.is_done, record.ends, np.inf)
        return np.where(np.isnan(ends), -np.inf, ends)


def _measure_again(paths: list[str], start: float, stop: float, study: Study, case: Case) -> Floats:
    result = study.solve_as_far_as_possible(case, paths, times=[study.start])
    return measure_solution(result, paths, start, stop)
