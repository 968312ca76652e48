"""`result.events`, and the room for it during a run."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from acausal.arrays import Floats, Indices, Ints, ints
from acausal.flat.events import FIRST_POSITION, Events
from acausal.flat.model import FlatModel
from acausal.solver.log import NAMED, Log

_KEPT_AT_EACH_END = 50_000
_SHOWN_BYTES = 8e6


def new_log(events: Events, kept: Indices, first_shown: int) -> Log:
    log = Log()
    log.half, log.first_shown, log.width, log.kept = (
        _KEPT_AT_EACH_END,
        first_shown,
        len(kept),
        ints(kept),
    )
    log.most_shown = max(1, int(_SHOWN_BYTES / (16 * len(kept) + 16)))
    log.parts = ints(np.pad(np.repeat(events.origins.part, 2), (FIRST_POSITION, 0)))
    log.allocate(0, "times", "positions", "values")
    enlarge_log(log)
    return log


def enlarge_log(log: Log) -> None:
    log.capacity = min(4 * log.count + 32, 2 * log.half)
    log.times = _grown(log.times, log.capacity)
    log.positions = _grown(log.positions, NAMED * log.capacity)
    log.shown_capacity = min(4 * max(log.count - log.first_shown, 0) + 32, log.most_shown)
    log.values = _grown(log.values, 2 * log.width * log.shown_capacity)


def _grown(old: Any, size: int) -> Any:
    return old if len(old) == size else np.concatenate([old, np.empty(size - len(old), old.dtype)])


@dataclass
class EventLog:
    """What a run has kept of its events."""

    count: int
    numbers: Indices
    times: Floats
    positions: Ints
    first_shown: int
    values: Floats
    """For a window of events, a line before and a line after each."""

    @classmethod
    def of(cls, log: Log) -> EventLog:
        count, half = log.count, log.half
        numbers = np.append(np.arange(min(count, half)), np.arange(max(count - half, half), count))
        lines = np.where(numbers < half, numbers, half + numbers % half)
        shown = min(max(count - log.first_shown, 0), log.most_shown)
        values = log.values[: 2 * shown * log.width].reshape(shown, 2, log.width).copy()
        positions = log.positions.reshape(-1, NAMED)[lines]
        return cls(count, numbers, log.times[lines], positions, log.first_shown, values)

    def shows(self, number: int) -> bool:
        return 0 <= number - self.first_shown < len(self.values)

    def show(self, other: EventLog) -> None:
        self.first_shown, self.values = other.first_shown, other.values


class Event:
    """An instant at which a `when` fired, or an equation or a discrete variable switched."""

    __slots__ = ("_line", "_owner", "time")

    def __init__(self, time: float, owner: EventList, line: int) -> None:
        self.time = time
        self._owner, self._line = owner, line

    @property
    def source(self) -> str:
        """The path of the part that caused it; for the top level, its title."""
        return self.parts[0]

    @property
    def parts(self) -> list[str]:
        """The source, and up to three more parts that switched with it."""
        names = self._owner._flat.names
        return [names.paths[part] or names.title for part, _ in self._origins()]

    @property
    def condition(self) -> str:
        """The line in which the cause was written."""
        return str(self._owner._flat.sources[self._origins()[0][1]])

    @property
    def before(self) -> Any:
        """The values just before it, as in `event.before["ball.v"]`."""
        return self._beside(0)

    @property
    def after(self) -> Any:
        """The values once everything at this instant has settled."""
        return self._beside(1)

    def __repr__(self) -> str:
        return f"<Event at t = {self.time:.10g} s in {', '.join(self.parts)}>"

    def _origins(self) -> list[tuple[int, int]]:
        positions = self._owner._log.positions[self._line].tolist()
        return [self._owner._flat.events.origin(each) for each in positions if each >= 0]

    def _beside(self, side: int) -> Any:
        return self._owner._beside(int(self._owner._log.numbers[self._line]), self.time, side)


class EventList(list[Event]):
    """The events in order. Of a very long run the middle is left out; `dropped` counts that."""

    def __init__(
        self, log: EventLog | None, flat: FlatModel, beside: Callable[[int, float, int], Any]
    ) -> None:
        self.dropped = log.count - len(log.times) if log else 0
        if log is not None:
            self._log, self._flat, self._beside = log, flat, beside
            self.extend(Event(time, self, line) for line, time in enumerate(log.times.tolist()))

    def __repr__(self) -> str:
        if len(self) <= 20:
            return super().__repr__()
        return (
            f"[{self[0]!r}, {self[1]!r}, ... {len(self) + self.dropped - 3:,} more, {self[-1]!r}]"
        )
