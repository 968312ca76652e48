"""A run's tables: whether they are smooth enough, their ranges, corners and peaks."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from acausal.compiler.flat.model import FlatModel
from acausal.compiler.flat.tables import FIXED, FREE, SCHEDULED, Lookup, describe_table, where
from acausal.compiler.structure.diagnostics import describe_rows
from acausal.core.arrays import Floats, Indices, floats, ints, joined
from acausal.core.errors import ModelError
from acausal.runtime.events.schedules import Breakpoints, Schedules
from acausal.runtime.integrators.peaks import Peaks
from acausal.simulation.program import Program
from acausal.tables.piecewise import Axis, Piecewise, is_handle, per_table, table_of

_ORDINALS = {1: "", 2: "second ", 3: "third "}
_SMOOTHER = {1: "'linear', 'pchip' or 'spline'", 2: "'spline' or 'pchip'", 3: "'spline'"}
_MANY_CORNERS = 20


class Limit(NamedTuple):
    """For several parts: `sign * (value - level)` must not fall below `-slack`."""

    is_fatal: bool
    is_strict: bool
    parts: Indices
    places: Indices
    """Slots of the flat model, or parameters."""
    sign: float
    levels: Floats
    slacks: Floats
    message: Callable[[int], str]
    """For the part at this position."""
    where: str


def check_smoothness(program: Program, p: Floats) -> None:
    """A derivative may jump, but the one before it must not: that would be an impulse."""
    flat = program.flat
    for slopes in [each for each in program.system.table_slopes if each.orders.any()]:
        for k in np.flatnonzero(slopes.orders > 1 + _continuities(p[slopes.tables], slopes.axis))[
            :1
        ]:
            table, order = table_of(p[slopes.tables[k]]), int(slopes.orders[k])
            named = describe_table(flat, slopes.tables[k], table, flat.row_part[slopes.rows[k]])
            own = table.axes[slopes.axis]
            jumping = {-1: "value", 0: "slope", 1: "curvature"}.get(
                own.continuity, "third derivative"
            )
            lines = [
                f"The model needs the {_ORDINALS.get(order, f'{order}th ')}derivative of {named}, "
                f"but with method={own.method!r} its {jumping} jumps at the breakpoints:",
                *describe_rows(flat, slopes.rows[[k]]),
                f"Give it a smoother method: {_SMOOTHER.get(order, repr('chebyshev'))}. Or put a "
                "resistance or a spring after it.",
            ]
            raise ModelError("\n".join(lines))


def _continuities(handles: Floats, axis: int) -> Floats:
    return per_table(handles, lambda table: table.axes[axis].continuity, np.inf)


def range_limits(
    flat: FlatModel, p: Floats, program: Program | None = None, rtol: float = 0.0
) -> Iterator[Limit]:
    """For the arguments that vary in this program; without one, for those that are fixed."""
    for lookup in flat.lookups:
        for axis, argument in enumerate(lookup.arguments):
            if (argument.kind == FIXED) == (program is None):
                is_free = program is not None and argument.kind == FREE
                orders = _orders(program, axis, len(p))[lookup.tables] if is_free else None  # type: ignore[arg-type]
                # One that only touches an end may seem to pass it by the error of the run.
                blur = min(3 * rtol, 1e-3) if is_free else 0.0
                yield from _limits(flat, p, lookup, axis, orders, blur)


def _orders(program: Program, axis: int, size: int) -> Indices:
    """For each parameter, the highest derivative that is taken of its table."""
    orders = np.zeros(size, dtype=np.int64)
    for slopes in [each for each in program.system.table_slopes if each.axis == axis]:
        np.maximum.at(orders, slopes.tables, slopes.orders)
    return orders


def _limits(
    flat: FlatModel, p: Floats, lookup: Lookup, axis: int, orders: Indices | None, blur: float
) -> Iterator[Limit]:
    ends, is_fatal = np.full((2, len(lookup.parts)), np.nan), np.zeros(len(lookup.parts), bool)
    for table, members in lookup.by_table(p):
        own, continuity = table.axes[axis], table.facts.end_continuities[axis]
        if own.outside in ("hold", "periodic"):
            members = members[:0] if orders is None else members[orders[members] > continuity + 1]
        ends[:, members], is_fatal[members] = own.points[[0, -1], None], own.outside != "linear"
    for fatal in (True, False):
        chosen = np.flatnonzero((is_fatal == fatal) & ~np.isnan(ends[0]))
        parts, places = lookup.parts[chosen], lookup.arguments[axis].places[chosen]
        slacks = 1e-9 * (ends[1] - ends[0])[chosen] + (1e-15 + blur) * abs(ends).max(axis=0)[chosen]
        for sign, levels in [(1.0, ends[0, chosen]), (-1.0, ends[1, chosen])] * (len(chosen) > 0):
            tables = lookup.tables[chosen]
            message = functools.partial(_departure, flat, p, tables, parts, axis, sign)
            yield Limit(
                fatal, False, parts, places, sign, levels, slacks, message, where(flat, lookup)
            )


def _departure(
    flat: FlatModel, p: Floats, tables: Indices, parts: Indices, axis: int, sign: float, k: int
) -> str:
    table = table_of(p[tables[k]])
    own, unit = table.axes[axis], table.facts.units[axis]
    which = f"axis {axis} of " * (len(table.axes) > 1)
    text = (
        f"{which}{describe_table(flat, tables[k], table, parts[k])} is read "
        f"{'below' if sign > 0 else 'above'} its range, {own.points[0]:g} to {own.points[-1]:g}"
        + (f" {unit}" if unit not in (None, "1") else "")
    )
    if own.outside == "error":
        return f"{text}, and it has outside='error'. Extend the table, or choose another policy."
    if own.outside == "linear":
        return f"{text}, and is extrapolated. Extend it, or say what holds there with outside=."
    remedy = "Use method='periodic_spline'" if own.period else "Let it end level, or extend it"
    return (
        f"{text}. With outside={own.outside!r} it is not smooth there, yet the model "
        f"differentiates it, so the result would miss an impulse. {remedy}."
    )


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


def has_many_corners(flat: FlatModel, p: Floats) -> bool:
    axes = {table.axes[axis] for _, table, axis in _scheduled(flat, p)}
    return sum(np.inf if axis.period else len(axis.points) for axis in axes) > _MANY_CORNERS


def jumping_positions(flat: FlatModel, p: Floats) -> Indices:
    """Of the schedules and pieces whose corners are events for the user, and not mere kinks."""
    lines = [k for k, table, axis in _scheduled(flat, p) if table.jumps(axis)]
    pieces = flat.events.pieces
    return joined(
        [flat.events.schedules.position[lines], pieces.position[pieces.has_jumping_value > 0]]
    )


def new_schedules(flat: FlatModel, p: Floats) -> Schedules:
    lines, schedules = flat.events.schedules, Schedules()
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


def new_peaks(program: Program, p: Floats) -> Peaks | None:
    """For the arguments that may pass a peak unannounced."""
    pool, lines = _Pool(), []
    for lookup in program.flat.lookups:
        for table, members in lookup.by_table(p):
            for axis, argument in enumerate(lookup.arguments):
                own, found = table.axes[axis], table.facts.peaks[axis]
                if argument.kind not in (FIXED, SCHEDULED) and len(found):
                    rest = pool.first_of(own, found), len(found), own.period
                    lines.append(np.broadcast_arrays(argument.places[members], *rest))
    if not lines:
        return None
    slots, firsts, counts, periods = map(np.concatenate, zip(*lines, strict=True))
    peaks = Peaks()
    peaks.places, peaks.scales, peaks.offsets = program.system.aliases_of(slots, p)
    peaks.size, peaks.firsts, peaks.counts = len(slots), ints(firsts), ints(counts)
    peaks.tops, peaks.widths = np.concatenate(pool.arrays).T.copy()
    peaks.periods, peaks.speeds = floats(periods), np.zeros(len(slots))
    return peaks
