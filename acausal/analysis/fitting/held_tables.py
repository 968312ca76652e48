"""Where a run has left the range of a table that holds its end value, which no run reports."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from acausal.compiler.flat.tables import FIXED, Lookup, describe_table
from acausal.core.arrays import Floats, Indices
from acausal.results.events import Violation
from acausal.simulation.result import Result, recording_of

_TOUCHING = 1e-5  # of the range
_MOST_PARTS = 10


def departures(run: Result) -> Iterator[Violation]:
    """As far as the output times show."""
    flat, p = recording_of(run).program.flat, recording_of(run).p
    for lookup in [lookup for lookup in flat.lookups if not lookup.is_input]:
        for table, members in lookup.by_table(p):
            for k in [k for k, axis in enumerate(table.axes) if axis.outside == "hold"]:
                (low, high), x = table.axes[k].points[[0, -1]], _arguments(run, lookup, k, members)
                is_outside = abs(x - (low + high) / 2) > (0.5 + _TOUCHING) * (high - low)
                for row in np.flatnonzero(is_outside.any(axis=1))[:_MOST_PARTS]:
                    part, place = lookup.parts[members[row]], lookup.tables[members[row]]
                    yield Violation(
                        float(run.t[is_outside[row].argmax()]),
                        flat.names.paths[part],
                        f"{describe_table(flat, place, table, part)} is read outside its range, "
                        f"{low:g} to {high:g}, and holds its end value.",
                    )


def _arguments(run: Result, lookup: Lookup, axis: int, members: Indices) -> Floats:
    record, argument = recording_of(run), lookup.arguments[axis]
    if argument.kind == FIXED:
        return record.p[argument.places[members], None]
    system = record.program.system
    reader = system.elimination.reader(system.slots.of(argument.places[members]), record.p)
    return reader.values(
        record.p, run.t, record.values[:, record.kept.searchsorted(reader.places)].T
    )
