"""Builds the native records for the breakpoints and the peaks of tables."""

from __future__ import annotations

import numpy as np

from acausal.compiler.flat.flat_model import FIXED, SCHEDULED, FlatModel
from acausal.core.arrays import Floats, Indices, floats, ints, joined
from acausal.runtime.events.table_points import Breakpoints, TablePeaks, TableSchedules
from acausal.simulation.program import Program
from acausal.tables.piecewise import Axis, Piecewise, is_handle, table_of

_MANY_CORNERS = 20


class _Pool:
    """Arrays one after the other, each table's own only once."""

    def __init__(self) -> None:
        self.arrays: list[Floats] = []
        self._firsts: dict[object, int] = {}
        self._size = 0

    def first_of(self, key: object, array: Floats) -> int:
        if key not in self._firsts:
            self._firsts[key], self._size = self._size, self._size + len(array)
            self.arrays.append(array)
        return self._firsts[key]


def _scheduled(flat: FlatModel, p: Floats) -> list[tuple[int, Piecewise, int]]:
    """The line, the table and the axis of each schedule that has a table."""
    lines = flat.events.schedules
    chosen = np.flatnonzero(is_handle(p[lines.table])).tolist()
    return [(k, table_of(p[lines.table[k]]), int(lines.axis[k])) for k in chosen]


def has_many_breakpoints(flat: FlatModel, p: Floats) -> bool:
    axes = {table.axes[axis] for _, table, axis in _scheduled(flat, p)}
    return sum(np.inf if axis.period else len(axis.points) for axis in axes) > _MANY_CORNERS


def jumping_positions(flat: FlatModel, p: Floats) -> Indices:
    """Of the schedules and pieces whose corners are events for the user, and not mere kinks."""
    lines = [k for k, table, axis in _scheduled(flat, p) if table.jumps(axis)]
    pieces = flat.events.pieces
    return joined(
        [flat.events.schedules.position[lines], pieces.position[pieces.has_jumping_value > 0]]
    )


def new_schedules(flat: FlatModel, p: Floats) -> TableSchedules:
    lines, schedules = flat.events.schedules, TableSchedules()
    found = _scheduled(flat, p) if len(lines.table) else []
    schedules.breakpoints = _breakpoints([table.axes[axis] for _, table, axis in found])
    if found:
        chosen = [k for k, _, _ in found]
        schedules.size, schedules.positions = len(found), ints(lines.position[chosen])
        schedules.slopes, schedules.rests = ints(lines.slope[chosen]), ints(lines.rest[chosen])
    return schedules


def breakpoints_of_pieces(flat: FlatModel, p: Floats) -> Breakpoints:
    pieces = flat.events.pieces
    lines = zip(p[pieces.table].tolist(), pieces.axis.tolist(), strict=True)
    return _breakpoints([table_of(handle).axes[axis] for handle, axis in lines])


def _breakpoints(axes: list[Axis]) -> Breakpoints:
    breakpoints, pool = Breakpoints(), _Pool()
    if axes:
        breakpoints.firsts = ints([pool.first_of(axis, axis.points) for axis in axes])
        breakpoints.counts = ints([len(axis.points) for axis in axes])
        breakpoints.periods = floats([axis.period for axis in axes])
        breakpoints.points = joined(pool.arrays, np.float64)
    return breakpoints


def new_peaks(program: Program, p: Floats) -> TablePeaks | None:
    """For the arguments that may pass a peak unannounced."""
    pool, lines = _Pool(), []
    for lookup in program.flat.lookups:
        for table, members in lookup.group_by_table(p):
            for axis, argument in enumerate(lookup.arguments):
                own, found = table.axes[axis], table.facts.peaks[axis]
                if argument.kind not in (FIXED, SCHEDULED) and len(found):
                    rest = pool.first_of(own, found), len(found), own.period
                    lines.append(np.broadcast_arrays(argument.places[members], *rest))
    if not lines:
        return None
    slots, firsts, counts, periods = map(np.concatenate, zip(*lines, strict=True))
    peaks = TablePeaks()
    peaks.places, peaks.scales, peaks.offsets = program.system.aliases_of(slots, p)
    peaks.size, peaks.firsts, peaks.counts = len(slots), ints(firsts), ints(counts)
    peaks.tops, peaks.widths = np.concatenate(pool.arrays).T.copy()
    peaks.periods, peaks.speeds = floats(periods), np.zeros(len(slots))
    return peaks
