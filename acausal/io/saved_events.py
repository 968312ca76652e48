"""The stored form of events: arrays in `.npz` and `.mat` files, and JSON beside a CSV file.

For a damaged file the readers raise Python's usual errors, and their callers name the file.
"""

from __future__ import annotations

import base64
import json
import math
import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from acausal.core.arrays import Floats, Indices, floats, indices

EVENTS_KEY = "acausal_events"
BEFORE, AFTER = 0, 1
_MAX_SAVED_VALUES = 2**24


class Cause(NamedTuple):
    """The parts and the line of the model that caused an event. Many events share one cause."""

    parts: list[str]
    condition: str


class EventTable(NamedTuple):
    """The events of a run as arrays, with a row for each event."""

    times: Floats
    cause_numbers: Indices
    causes: list[Cause]
    dropped: int
    """The number of events that are left out in the middle of a long run."""

    @classmethod
    def empty(cls) -> EventTable:
        return cls(np.empty(0), np.empty(0, np.int64), [], 0)


class SavedEvents(NamedTuple):
    """The events of a run as a file holds them."""

    table: EventTable
    terminated: str | None
    violations: list[dict[str, Any]]
    """The time, source and message of each failed requirement."""
    rows: Indices
    """The rows of the table whose values are stored, in rising order."""
    values: Floats
    """Indexed by entry of `rows`, then by `BEFORE` or `AFTER`, then by series."""


def max_saved_values(sample_count: int) -> int:
    """Return how many values before and after events a file with so many samples may hold."""
    return max(_MAX_SAVED_VALUES, sample_count)


def write_arrays(events: SavedEvents) -> dict[str, Any]:
    """Return the events as entries of a `.npz` or `.mat` file."""
    return {
        EVENTS_KEY: json.dumps(_describe(events)),
        **_list_columns(events),
        "event_before": events.values[:, BEFORE].T,
        "event_after": events.values[:, AFTER].T,
    }


def read_arrays(arrays: Mapping[str, Any], series_count: int) -> SavedEvents:
    """Undo `write_arrays`."""
    description = json.loads("".join(map(str, np.ravel(arrays[EVENTS_KEY]))))
    shape = series_count, np.size(arrays["event_lines"])
    sides = [floats(arrays[key]).reshape(shape).T for key in ("event_before", "event_after")]
    return _assemble(description, arrays, np.stack(sides, axis=1))


def write_json(events: SavedEvents) -> dict[str, Any]:
    """Return the events as plain values for `json.dumps`.

    The values before and after are compressed binary numbers. As decimals they would take ten
    times the space and time, and JSON has no infinity.
    """
    packed = zlib.compress(np.ascontiguousarray(events.values, "<f8").tobytes(), level=1)
    columns = {key: column.tolist() for key, column in _list_columns(events).items()}
    return _describe(events) | columns | {"event_values": base64.b64encode(packed).decode()}


def read_json(entries: Mapping[str, Any], series_count: int, time_count: int) -> SavedEvents:
    """Undo `write_json`."""
    shape = len(entries["event_lines"]), 2, series_count
    size = min(math.prod(shape), max_saved_values(series_count * time_count))
    packed = base64.b64decode(entries["event_values"])
    unpacked = zlib.decompressobj().decompress(packed, 8 * size + 1)
    return _assemble(entries, entries, np.frombuffer(unpacked, "<f8").reshape(shape))


def _describe(events: SavedEvents) -> dict[str, Any]:
    return {
        "terminated": events.terminated,
        "violations": events.violations,
        "dropped": events.table.dropped,
        "causes": [cause._asdict() for cause in events.table.causes],
    }


def _list_columns(events: SavedEvents) -> dict[str, Any]:
    return {
        "event_times": events.table.times,
        "event_causes": events.table.cause_numbers,
        "event_lines": events.rows,
    }


def _assemble(
    description: Mapping[str, Any], columns: Mapping[str, Any], values: Floats
) -> SavedEvents:
    causes = [Cause(list(each["parts"]), each["condition"]) for each in description["causes"]]
    times = floats(columns["event_times"]).ravel()
    numbers = indices(columns["event_causes"]).ravel()
    if len(numbers) != len(times) or not ((numbers >= 0) & (numbers < len(causes))).all():
        raise ValueError("its events do not match their causes")
    table = EventTable(times, numbers, causes, int(description["dropped"]))
    rows = indices(columns["event_lines"]).ravel()
    violations = [
        {"time": float(v["time"]), "source": str(v["source"]), "message": str(v["message"])}
        for v in description.get("violations", [])
    ]
    return SavedEvents(table, description["terminated"], violations, rows, values)
