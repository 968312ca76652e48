"""How each run ended, and what the runs have warned of."""

from __future__ import annotations

import re

import numpy as np

from acausal.analysis.runs.cases import Cases
from acausal.analysis.runs.study import Outcome, Study
from acausal.analysis.runs.tracing import TooManyTimesError
from acausal.core.errors import SimulationError, warn

_MOST_PARTIAL_RESULTS = 100
_MOST_WARNINGS = 10
_NUMBER = re.compile(r"(?<![\w\[:.])[-+]?\d[\d,]*\.?\d*(e[-+]?\d+)?")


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
