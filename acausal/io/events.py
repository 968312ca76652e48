"""The events of a run, as a result or a saved file shows them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from acausal.core.arrays import Floats, Indices

BEFORE, AFTER = 0, 1
_MAX_SAVED_VALUES = 2**24


class Cause(NamedTuple):
    """What many events have in common."""

    parts: list[str]
    condition: str


class EventTable(NamedTuple):
    """The events of a run as arrays, with a line for each."""

    times: Floats
    cause_numbers: Indices
    causes: list[Cause]
    dropped: int
    """The number of events that are left out in the middle of a long run."""

    @classmethod
    def empty(cls) -> EventTable:
        return cls(np.empty(0), np.empty(0, np.int64), [], 0)


@dataclass(frozen=True)
class Violation:
    """When a part first failed a requirement, or left a table. `source` is the path of the part."""

    time: float
    source: str
    message: str


class SavedEvents(NamedTuple):
    """What a file holds of the events of a run."""

    table: EventTable
    terminated: str | None
    violations: list[Violation]
    lines: Indices
    """The lines of the table whose values are held, in rising order."""
    values: Floats
    """By entry of `lines`, then by `BEFORE` or `AFTER`, then by series."""


def max_saved_values(sample_count: int) -> int:
    """Return how many values before and after events a file with so many samples may hold."""
    return max(_MAX_SAVED_VALUES, sample_count)


class Event:
    """An instant at which a `when` fired, or an equation or a discrete variable switched."""

    __slots__ = ("_line", "_owner", "time")

    def __init__(self, time: float, owner: EventList, line: int) -> None:
        self.time = time
        self._owner, self._line = owner, line

    @property
    def source(self) -> str:
        """The path of the part that caused it; for the top level, its title."""
        return self._cause.parts[0]

    @property
    def parts(self) -> list[str]:
        """The source, and up to three more parts that switched with it."""
        return list(self._cause.parts)

    @property
    def condition(self) -> str:
        """The line in which the cause was written."""
        return self._cause.condition

    @property
    def before(self) -> Any:
        """The values just before it, as in `event.before["ball.v"]`."""
        return self._owner._read_values(self._line, BEFORE)

    @property
    def after(self) -> Any:
        """The values once everything at this instant has settled."""
        return self._owner._read_values(self._line, AFTER)

    def __repr__(self) -> str:
        return f"<Event at t = {self.time:.10g} s in {', '.join(self.parts)}>"

    @property
    def _cause(self) -> Cause:
        table = self._owner._table
        return table.causes[int(table.cause_numbers[self._line])]


class EventList(list[Event]):
    """The events in order. Of a very long run the middle is left out; `dropped` counts that."""

    def __init__(self, table: EventTable, read_values: Callable[[int, int], Any]) -> None:
        """List the events of a table.

        `read_values` takes a line of the table, and `BEFORE` or `AFTER`.
        """
        super().__init__(Event(time, self, line) for line, time in enumerate(table.times.tolist()))
        self.dropped = table.dropped
        self._table, self._read_values = table, read_values

    def __repr__(self) -> str:
        if len(self) <= 20:
            return super().__repr__()
        return (
            f"[{self[0]!r}, {self[1]!r}, ... {len(self) + self.dropped - 3:,} more, {self[-1]!r}]"
        )
