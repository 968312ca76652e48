"""How events are stored: as arrays in `.npz` and `.mat` files, and as JSON beside a CSV file.

The readers raise Python's usual errors for a damaged file, and their callers name the file.
"""

from __future__ import annotations

import base64
import dataclasses
import json
import math
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from acausal.core.arrays import Floats, floats, indices
from acausal.io.events import (
    AFTER,
    BEFORE,
    Cause,
    EventTable,
    SavedEvents,
    Violation,
    max_saved_values,
)

KEY = "acausal_events"


def write_arrays(events: SavedEvents) -> dict[str, Any]:
    """Return the entries of a `.npz` or `.mat` file."""
    return {
        KEY: json.dumps(_describe(events)),
        **_event_columns(events),
        "event_before": events.values[:, BEFORE].T,
        "event_after": events.values[:, AFTER].T,
    }


def read_arrays(arrays: Mapping[str, Any], series_count: int) -> SavedEvents:
    """Undo `write_arrays`."""
    description = json.loads("".join(map(str, np.ravel(arrays[KEY]))))
    shape = series_count, np.size(arrays["event_lines"])
    sides = [floats(arrays[key]).reshape(shape).T for key in ("event_before", "event_after")]
    return _assemble(description, arrays, np.stack(sides, axis=1))


def write_json(events: SavedEvents) -> dict[str, Any]:
    """Return plain values for `json.dumps`.

    The values before and after are packed: as decimals they would take ten times the room and the
    time, and JSON has no infinity.
    """
    packed = zlib.compress(np.ascontiguousarray(events.values, "<f8").tobytes(), level=1)
    columns = {key: column.tolist() for key, column in _event_columns(events).items()}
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
        "violations": [dataclasses.asdict(each) for each in events.violations],
        "dropped": events.table.dropped,
        "causes": [cause._asdict() for cause in events.table.causes],
    }


def _event_columns(events: SavedEvents) -> dict[str, Any]:
    return {
        "event_times": events.table.times,
        "event_causes": events.table.cause_numbers,
        "event_lines": events.lines,
    }


def _assemble(
    description: Mapping[str, Any], columns: Mapping[str, Any], values: Floats
) -> SavedEvents:
    causes = [Cause(list(each["parts"]), each["condition"]) for each in description["causes"]]
    times, numbers = (
        floats(columns["event_times"]).ravel(),
        indices(columns["event_causes"]).ravel(),
    )
    if len(numbers) != len(times) or not ((numbers >= 0) & (numbers < len(causes))).all():
        raise ValueError("its events do not match their causes")
    table = EventTable(times, numbers, causes, int(description["dropped"]))
    lines = indices(columns["event_lines"]).ravel()
    violations = [
        Violation(float(each["time"]), str(each["source"]), str(each["message"]))
        for each in description.get("violations", [])
    ]
    return SavedEvents(table, description["terminated"], violations, lines, values)
