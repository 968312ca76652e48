"""Holds a run to what `ac.require` demands, and to the ranges of its tables."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from acausal.compiler.flat.groups import ORDERS
from acausal.compiler.flat.model import FlatModel, Requirement
from acausal.compiler.flat.tables import FIXED, FREE, Lookup, describe_table, where
from acausal.compiler.structure.closures import describe_loop
from acausal.compiler.structure.diagnostics import describe_rows
from acausal.core.arrays import Floats, Indices, Ints, Mask, indices, ints, joined
from acausal.core.errors import ModelError, listing, warn
from acausal.results.events import Violation
from acausal.runtime.events.limits import LimitMonitor
from acausal.runtime.problem import Problem
from acausal.simulation.program import Program
from acausal.tables.piecewise import per_table, table_of

_ORDINALS = {1: "", 2: "second ", 3: "third "}
_SMOOTHER = {1: "'linear', 'pchip' or 'spline'", 2: "'spline' or 'pchip'", 3: "'spline'"}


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


_MOST_RECORDED = 10  # parts for each limit; each one interrupts the native loop
_TINY_LEVEL = 5e-3  # of the nominal size


def _limit_of(required: Requirement) -> Limit:
    places = required.margins * (1 if required.is_fixed else ORDERS)
    zeros, where = np.zeros(len(places)), f"\n  at {required.source}"
    kind = required.is_fatal, required.is_strict
    return Limit(
        *kind, required.parts, places, 1.0, zeros, zeros, lambda _: required.message, where
    )


def _gap_limits(flat: FlatModel, rtol: float) -> list[Limit]:
    """A closure that was dropped as redundant must go on holding by itself."""
    mechanism, chosen = flat.mechanism, flat.mechanism.redundancy.closures
    parts, places = flat.row_part[mechanism.rows[chosen]], mechanism.gaps[chosen] * ORDERS
    levels, slacks = np.zeros(len(chosen)), np.full(len(chosen), max(1e-6, 100 * rtol))

    def message(k: int) -> str:
        return (
            f"{describe_loop(flat, mechanism.loop_of[chosen[k]])} comes apart. A constraint that "
            "was redundant at the start no longer is, as after a singular pose. Let the loop "
            "close with a joint that leaves more freedom, such as a spherical one."
        )

    signs = (1.0, -1.0) * bool(chosen)
    return [Limit(True, False, parts, places, sign, levels, slacks, message, "") for sign in signs]


def _text(flat: FlatModel, limit: Limit, member: int) -> str:
    part = flat.names.describe_part(limit.parts[member])
    return f"{part}: {limit.message(member) or 'a requirement fails'}{limit.where}"


def check_parameters(flat: FlatModel, parameters: Floats, start: float | None) -> list[Violation]:
    """The limits that depend on parameters alone. Without a `start`, only the fatal ones."""
    violations = []
    required = [_limit_of(each) for each in flat.requirements if each.is_fixed]
    for limit in [*required, *range_limits(flat, parameters)]:
        margins = limit.sign * (parameters[limit.places] - limit.levels) + limit.slacks
        failing = np.flatnonzero(~(margins > 0 if limit.is_strict else margins >= 0))
        if len(failing) and limit.is_fatal:
            raise ModelError(_text(flat, limit, failing[0]))
        if len(failing) and start is not None:
            warn(_text(flat, limit, failing[0]))
            violations += [
                Violation(start, flat.names.paths[limit.parts[k]], limit.message(k))
                for k in failing[:_MOST_RECORDED]
            ]
    return violations


class _Margins(NamedTuple):
    """The limits on variables, and a margin for each part that has one; see `solver.watch`."""

    limits: list[Limit]
    which: Indices
    members: Indices
    places: Ints
    scales: Floats
    offsets: Floats
    slacks: Floats
    is_strict: Ints


def _collect_margins(program: Program, p: Floats, rtol: float) -> _Margins:
    flat = program.flat
    required = [_limit_of(each) for each in flat.requirements if not each.is_fixed]
    limits = [*required, *range_limits(flat, p, program, rtol), *_gap_limits(flat, rtol)]
    sizes = [len(each.parts) for each in limits]
    which = np.repeat(np.arange(len(sizes)), sizes)
    members = joined([np.arange(size) for size in sizes])
    signs = np.array([each.sign for each in limits])[which]
    places, scales, offsets = program.system.aliases_of(joined([e.places for e in limits]), p)
    offsets -= joined([each.levels for each in limits], np.float64)
    # What only touches its limit may seem to pass it by the error of a step.
    noise = 0.01 * rtol * abs(offsets) * (places != 0)
    slacks = noise + joined([each.slacks for each in limits], np.float64)
    is_strict = ints([each.is_strict for each in limits])[which]
    return _Margins(
        limits, which, members, places, signs * scales, signs * offsets, slacks, is_strict
    )


class Validity:
    """The limits on variables, for one run."""

    def __init__(self, program: Program, problem: Problem, p: Floats) -> None:
        rtol = float(problem.rtol[0])
        found = program.remember_for(p, "margins", lambda: _collect_margins(program, p, rtol), rtol)
        self._flat, self._atol = program.flat, problem.atol
        self._limits, self._which, self._members = found.limits, found.which, found.members
        self._found: dict[int, list[Violation]] = {}
        self._warned: set[int] = set()
        self.watch = watch = LimitMonitor()
        watch.count, watch.places = len(found.places), found.places
        watch.scales, watch.offsets = found.scales, found.offsets
        watch.allowances, watch.is_strict = found.slacks.copy(), found.is_strict.copy()
        is_tiny = -found.offsets < _TINY_LEVEL * abs(found.scales) * problem.nominal[found.places]
        self.awaited = indices(found.places[(found.offsets < 0) & is_tiny])
        """The places in z that pass a tiny limit if they decay to zero."""

    @property
    def violations(self) -> list[Violation]:
        return sorted((v for found in self._found.values() for v in found), key=lambda v: v.time)

    def note(self, time: float) -> str | None:
        """Record the margin that has failed. Returns the reason to stop, if it is one."""
        watch = self.watch
        index, member = int(self._which[watch.failed]), int(self._members[watch.failed])
        limit, found = self._limits[index], self._found.setdefault(index, [])
        path = self._flat.names.paths[limit.parts[member]]
        found.append(Violation(time, path, limit.message(member)))
        done = self._which == index if len(found) == _MOST_RECORDED else watch.failed
        watch.allowances[done], watch.is_strict[done] = np.inf, 0
        return _text(self._flat, limit, member) if limit.is_fatal else None

    def check_point(self, z: Floats, time: float) -> str | None:
        """Record the margins that fail at z. Returns the reason to stop, if there is one."""
        watch = self.watch
        errors = abs(watch.scales) * self._atol[watch.places] * (watch.places != 0)
        while True:
            margins = watch.scales * z[watch.places] + watch.offsets
            fails = (margins < -watch.allowances - errors) | (
                (margins == 0) & (watch.is_strict != 0)
            )
            if not fails.any():
                return None
            watch.failed = int(fails.argmax())
            if reason := self.note(time):
                return reason

    def failing(self, z: Floats, is_trusted: Mask) -> str | None:
        """A fatal limit that fails at z, as far as the trusted places show."""
        watch = self.watch
        margins = watch.scales * z[watch.places] + watch.offsets
        fails = (margins < 0) | ((margins == 0) & (watch.is_strict != 0))
        for k in np.flatnonzero(fails & is_trusted[watch.places]):
            if (limit := self._limits[self._which[k]]).is_fatal:
                return _text(self._flat, limit, self._members[k])
        return None

    def warn(self, when: str = "") -> None:
        """Of each limit, once."""
        new = {index: found for index, found in self._found.items() if index not in self._warned}
        self._warned.update(new)
        for index, found in new.items():
            limit, paths = self._limits[index], [v.source or "the model" for v in found]
            if not limit.is_fatal:
                warn(
                    f"{when or f'From t = {found[0].time:.7g} s'}, in {listing(paths)}: "
                    f"{found[0].message or 'a requirement fails'}{limit.where}"
                )
