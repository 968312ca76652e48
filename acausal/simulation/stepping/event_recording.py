"""Allocates the native log of a run's events, and copies its contents afterwards.

The log has the times of the first and the last events. It has the values before and after them only
for a window of events, since those take far more memory.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from acausal.compiler.flat.event_tables import Events
from acausal.compiler.flat.flat_model import FlatModel
from acausal.core.arrays import Floats, Indices, Ints, indices, ints
from acausal.core.knowns import DISCRETE_STRIDE, FIRST_DISCRETE
from acausal.io.saved_events import Cause, EventTable
from acausal.runtime.output.recorder import PARTS_PER_EVENT, EventRecorder

_KEPT_AT_EACH_END = 50_000
_SHOWN_BYTES = 8e6


def new_log(events: Events, kept: Indices) -> EventRecorder:
    log = EventRecorder()
    log.half = _KEPT_AT_EACH_END
    log.width, log.kept = len(kept), ints(kept)
    log.max_shown = max(2, int(_SHOWN_BYTES / (16 * len(kept) + 16)))
    log.parts = ints(np.pad(np.repeat(events.origins.part, DISCRETE_STRIDE), (FIRST_DISCRETE, 0)))
    log.allocate(0, "times", "positions", "values")
    enlarge_log(log)
    return log


def enlarge_log(log: EventRecorder) -> None:
    log.capacity = min(4 * log.count + 32, 2 * log.half)
    log.times = _grow(log.times, log.capacity)
    log.positions = _grow(log.positions, PARTS_PER_EVENT * log.capacity)
    log.shown_capacity = min(4 * max(log.count - log.first_shown, 0) + 32, log.max_shown)
    log.values = _grow(log.values, 2 * log.width * log.shown_capacity)


def drain_log(log: EventRecorder) -> tuple[int, Floats]:
    """Empty the window of points before and after events, and move it on to the next event.

    Return the number of the first event that it held, and the points. The window is left one row
    short of its limit, so that the solver returns when it is full rather than stop filling it.
    """
    first, count = log.first_shown, log.count - log.first_shown
    window = log.values.reshape(-1, 2, log.width) if log.width else np.empty((count, 2, 0))
    points = window[:count].copy()
    if count < len(window):
        window[0] = window[count]  # the solver may be in the middle of an event
    log.first_shown, log.shown_capacity = log.count, min(log.shown_capacity, log.max_shown - 1)
    return first, points


def _grow(old: Any, size: int) -> Any:
    return old if len(old) >= size else np.concatenate([old, np.empty(size - len(old), old.dtype)])


@dataclass
class RecordedEvents:
    """The events that a run has kept. `numbers` counts them among all its events."""

    count: int
    numbers: Indices
    times: Floats
    positions: Ints
    first_shown: int
    values: Floats
    """The kept places before and after each event of the window."""

    @classmethod
    def of(cls, log: EventRecorder) -> RecordedEvents:
        count, half = log.count, log.half
        numbers = np.append(np.arange(min(count, half)), np.arange(max(count - half, half), count))
        rows = np.where(numbers < half, numbers, half + numbers % half)
        shown = min(max(count - log.first_shown, 0), log.max_shown)
        values = log.values[: 2 * shown * log.width].reshape(shown, 2, log.width).copy()
        positions = log.positions.reshape(-1, PARTS_PER_EVENT)[rows]
        return cls(count, numbers, log.times[rows], positions, log.first_shown, values)


def tabulate_events(log: RecordedEvents | None, flat: FlatModel) -> EventTable:
    """Name the parts and the condition of each event of a log."""
    if log is None:
        return EventTable.empty()
    numbers: dict[tuple[int, ...], int] = {}
    of_events = [numbers.setdefault(tuple(row), len(numbers)) for row in log.positions.tolist()]
    causes = []
    for positions in numbers:
        origins = [flat.events.find_origin(position) for position in positions if position >= 0]
        parts = [flat.names.paths[part] or flat.names.title for part, _ in origins]
        causes.append(Cause(parts, str(flat.sources[origins[0][1]])))
    return EventTable(log.times, indices(of_events), causes, log.count - len(log.times))
