"""The events and the failed requirements of a run, as users see them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from acausal.io.saved_events import AFTER, BEFORE, Cause, EventTable

ValueReader = Callable[[int, int], Any]
"""Takes a row of the event table and `BEFORE` or `AFTER`, and returns the values there."""


@dataclass(frozen=True)
class Violation:
    """The first time that a part failed a requirement or left a table. `source` is its path."""

    time: float
    source: str
    message: str


class Event:
    """An instant at which a `when` fired, or an equation or a discrete variable switched."""

    __slots__ = ("_cause", "_read_values", "_row", "time")

    def __init__(self, time: float, cause: Cause, row: int, read_values: ValueReader) -> None:
        self.time = time
        self._cause, self._row, self._read_values = cause, row, read_values

    @property
    def source(self) -> str:
        """The path of the part that caused the event, or the title of the top-level model."""
        return self._cause.parts[0]

    @property
    def parts(self) -> list[str]:
        """The source, and up to three more parts that switched with it."""
        return list(self._cause.parts)

    @property
    def condition(self) -> str:
        """The line of the model that caused the event."""
        return self._cause.condition

    @property
    def before(self) -> Any:
        """The values just before the event, as in `event.before["ball.v"]`."""
        return self._read_values(self._row, BEFORE)

    @property
    def after(self) -> Any:
        """The values after all changes at this instant."""
        return self._read_values(self._row, AFTER)

    def __repr__(self) -> str:
        return f"<Event at t = {self.time:.10g} s in {', '.join(self.parts)}>"


class EventList(list[Event]):
    """The events in order. A very long run omits those in the middle; `dropped` counts them."""

    def __init__(self, table: EventTable, read_values: ValueReader) -> None:
        rows = enumerate(zip(table.times.tolist(), table.cause_numbers.tolist(), strict=True))
        super().__init__(Event(t, table.causes[cause], k, read_values) for k, (t, cause) in rows)
        self.dropped = table.dropped

    def __repr__(self) -> str:
        if len(self) <= 20:
            return super().__repr__()
        hidden = len(self) + self.dropped - 3
        return f"[{self[0]!r}, {self[1]!r}, ... {hidden:,} more, {self[-1]!r}]"
