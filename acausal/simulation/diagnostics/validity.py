"""Checks the limits of a run: `ac.require`, the ranges of tables, and dropped loop constraints."""

import functools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from acausal.compiler.flat.flat_model import FIXED, FREE, FlatModel, Lookup, Requirement
from acausal.compiler.flat.parameter_values import cite_call, describe_table
from acausal.compiler.structure.diagnostics import describe_rows
from acausal.compiler.structure.mechanisms import describe_loop
from acausal.core.arrays import Floats, Indices, Mask, indices, ints, joined
from acausal.core.errors import ModelError, listing, warn
from acausal.ir.names import ORDERS
from acausal.results.events import Violation
from acausal.runtime.events.limits import LimitMonitor
from acausal.runtime.problem import Problem
from acausal.simulation.program import Program
from acausal.tables.parameter_array import ParameterArray
from acausal.tables.piecewise import Piecewise

_ORDINALS = {1: "", 2: "second ", 3: "third "}
_JUMPING = {-1: "value", 0: "slope", 1: "curvature"}
_SMOOTHER = {1: "'linear', 'pchip' or 'spline'", 2: "'spline' or 'pchip'", 3: "'spline'"}
_MAX_RECORDED = 10  # parts for each limit; each one interrupts the native loop
_TINY_LEVEL = 5e-3  # of the nominal size


def check_smoothness(program: Program, p: ParameterArray) -> None:
    """Raise if the model differentiates a table where it jumps, which would give an impulse."""
    flat = program.flat
    for used in [each for each in program.system.table_derivatives if each.orders.any()]:
        continuity = functools.partial(_get_continuity, used.axis)
        continuities = p.map_tables(used.tables, continuity, np.inf)
        if (is_rough := used.orders > 1 + continuities).any():
            k = is_rough.argmax()
            table, order = p.get_table(used.tables[k]), int(used.orders[k])
            named = describe_table(flat, used.tables[k], table, flat.row_part[used.rows[k]])
            axis = table.axes[used.axis]
            lines = [
                f"The model needs the {_ORDINALS.get(order, f'{order}th ')}derivative of {named}, "
                f"but with method={axis.method!r} its "
                f"{_JUMPING.get(axis.continuity, 'third derivative')} jumps at the breakpoints:",
                *describe_rows(flat, used.rows[[k]]),
                f"Give it a smoother method: {_SMOOTHER.get(order, repr('chebyshev'))}. Or put a "
                "resistance or a spring after it.",
            ]
            raise ModelError("\n".join(lines))


def _get_continuity(axis: int, table: Piecewise) -> int:
    return table.axes[axis].continuity


class _Limit(NamedTuple):
    """A limit for several parts: `sign * (value - level)` must not fall below `-allowance`."""

    parts: Indices
    places: Indices
    """The slots of the flat model, or the parameters, that hold the values."""
    sign: float
    levels: Floats
    allowances: Floats
    message: Callable[[int], str]
    """Gives the message for the part at this position."""
    where: str = ""
    is_fatal: bool = True
    is_strict: bool = False

    def describe(self, flat: FlatModel, member: int) -> str:
        part = flat.names.describe_part(self.parts[member])
        return f"{part}: {self.message(member) or 'a requirement fails'}{self.where}"


def _make_requirement_limit(required: Requirement) -> _Limit:
    places = required.margins * (1 if required.is_fixed else ORDERS)
    zeros, where = np.zeros(len(places)), f"\n  at {required.source}"
    kind = where, required.is_fatal, required.is_strict
    return _Limit(required.parts, places, 1.0, zeros, zeros, lambda _: required.message, *kind)


def _list_gap_limits(flat: FlatModel, rtol: float) -> list[_Limit]:
    """Return limits that check the loop constraints which were dropped as redundant."""
    mechanism, chosen = flat.mechanism, flat.mechanism.redundancy.constraints
    if not chosen:
        return []
    parts, places = flat.row_part[mechanism.rows[chosen]], mechanism.gaps[chosen] * ORDERS
    levels, allowances = np.zeros(len(chosen)), np.full(len(chosen), max(1e-6, 100 * rtol))

    def describe(k: int) -> str:
        return (
            f"{describe_loop(flat, mechanism.loop_of[chosen[k]])} comes apart. A constraint that "
            "was redundant at the start no longer is, as after a singular pose. Let the loop "
            "close with a joint that leaves more freedom, such as a spherical one."
        )

    return [_Limit(parts, places, sign, levels, allowances, describe) for sign in (1.0, -1.0)]


def _list_range_limits(
    flat: FlatModel,
    p: ParameterArray,
    lookup: Lookup,
    axis: int,
    orders: Indices | None,
    error: float = 0.0,
) -> Iterator[_Limit]:
    """Yield the limits of one argument of a lookup, which may have this relative `error`.

    `orders` holds for each part the highest derivative that is taken of its table. It is None if
    the argument cannot reach the end of a held or periodic table without an event.
    """
    ends, is_fatal = np.full((2, len(lookup.parts)), np.nan), np.zeros(len(lookup.parts), bool)
    for table, members in p.group_by_table(lookup.tables):
        own = table.axes[axis]
        if own.outside in ("hold", "periodic"):
            if orders is None:
                continue
            members = members[orders[members] > table.facts.end_continuities[axis] + 1]
        ends[:, members], is_fatal[members] = own.points[[0, -1], None], own.outside != "linear"
    for fatal in (True, False):
        if (chosen := (is_fatal == fatal) & ~np.isnan(ends[0])).any():
            calls, (low, high) = lookup.take(chosen), ends[:, chosen]
            places, where = calls.arguments[axis].places, cite_call(flat, lookup)
            allowances = 1e-9 * (high - low) + (1e-15 + error) * np.maximum(abs(low), abs(high))
            for sign, levels in (1.0, low), (-1.0, high):
                text = functools.partial(_describe_excess, flat, p, calls, axis, sign)
                yield _Limit(calls.parts, places, sign, levels, allowances, text, where, fatal)


def _describe_excess(
    flat: FlatModel, p: ParameterArray, lookup: Lookup, axis: int, sign: float, k: int
) -> str:
    """Describe how the k-th part of a lookup reads its table outside the range."""
    table = p.get_table(lookup.tables[k])
    own, unit = table.axes[axis], table.facts.units[axis]
    which = f"axis {axis} of " if len(table.axes) > 1 else ""
    text = (
        f"{which}{describe_table(flat, lookup.tables[k], table, lookup.parts[k])} is read "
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


def check_parameters(
    flat: FlatModel, parameters: ParameterArray, start: float | None
) -> list[Violation]:
    """Check the limits that depend on parameters alone. Without a `start`, give no warnings."""
    violations = []
    limits = [_make_requirement_limit(each) for each in flat.requirements if each.is_fixed]
    for lookup in flat.lookups:
        for axis, argument in enumerate(lookup.arguments):
            if argument.kind == FIXED:
                limits += _list_range_limits(flat, parameters, lookup, axis, None)
    for limit in limits:
        margins = limit.sign * (parameters[limit.places] - limit.levels) + limit.allowances
        failing = np.flatnonzero(~(margins > 0 if limit.is_strict else margins >= 0))
        if len(failing) and limit.is_fatal:
            raise ModelError(limit.describe(flat, failing[0]))
        if len(failing) and start is not None:
            warn(limit.describe(flat, failing[0]))
            violations += [
                Violation(start, flat.names.paths[limit.parts[k]], limit.message(k))
                for k in failing[:_MAX_RECORDED]
            ]
    return violations


def _find_variable_limits(program: Program, p: ParameterArray, rtol: float) -> Iterator[_Limit]:
    flat = program.flat
    yield from (_make_requirement_limit(each) for each in flat.requirements if not each.is_fixed)
    for lookup in flat.lookups:
        for axis, argument in enumerate(lookup.arguments):
            if argument.kind == FREE:
                orders = np.zeros(len(p), dtype=np.int64)
                for used in program.system.table_derivatives:
                    if used.axis == axis:
                        np.maximum.at(orders, used.tables, used.orders)
                # An argument that only touches an end may seem to pass it by the error of the run.
                error = min(3 * rtol, 1e-3)
                yield from _list_range_limits(flat, p, lookup, axis, orders[lookup.tables], error)
            elif argument.kind != FIXED:
                yield from _list_range_limits(flat, p, lookup, axis, None)
    yield from _list_gap_limits(flat, rtol)


class _Margins:
    """The limits on variables as arrays, with an entry for each part of each limit.

    An entry's margin is `scale * z[place] + offset`.
    """

    def __init__(self, program: Program, p: ParameterArray, rtol: float) -> None:
        self.limits = limits = list(_find_variable_limits(program, p, rtol))
        sizes = [len(each.parts) for each in limits]
        self.limit_of = np.repeat(np.arange(len(sizes)), sizes)
        self.members = joined([np.arange(size) for size in sizes])
        signs = np.array([each.sign for each in limits])[self.limit_of]
        slots = joined([each.places for each in limits])
        self.places, scales, offsets = program.system.find_aliases(slots, p)
        offsets -= joined([each.levels for each in limits], np.float64)
        # What only touches its limit may seem to pass it by the error of a step.
        noise = 0.01 * rtol * abs(offsets) * (self.places != 0)
        self.allowances = noise + joined([each.allowances for each in limits], np.float64)
        self.scales, self.offsets = signs * scales, signs * offsets
        self.is_strict = ints([each.is_strict for each in limits])[self.limit_of]


class Validity:
    """The limits on the variables of one run, and the violations so far."""

    def __init__(self, program: Program, problem: Problem, p: ParameterArray) -> None:
        rtol = float(problem.rtol[0])
        margins = program.remember_for(p, "margins", lambda: _Margins(program, p, rtol), rtol)
        self._flat, self._atol, self._margins = program.flat, problem.atol, margins
        self._violations: dict[int, list[Violation]] = {}  # by limit
        self._warned: set[int] = set()
        self.monitor = monitor = LimitMonitor()
        places, scales, offsets = margins.places, margins.scales, margins.offsets
        monitor.count, monitor.places = len(places), places
        monitor.scales, monitor.offsets = scales, offsets
        monitor.allowances, monitor.is_strict = margins.allowances.copy(), margins.is_strict.copy()
        is_tiny = -offsets < _TINY_LEVEL * abs(scales) * problem.nominal[places]
        self.awaited = indices(places[(offsets < 0) & is_tiny])
        """The places in z that pass a tiny limit if they decay to zero."""

    @property
    def violations(self) -> list[Violation]:
        return sorted((v for own in self._violations.values() for v in own), key=lambda v: v.time)

    def record_failure(self, time: float) -> str | None:
        """Record the margin that has failed, and stop monitoring it. If it is fatal, say why."""
        monitor, margins = self.monitor, self._margins
        index, member = int(margins.limit_of[monitor.failed]), int(margins.members[monitor.failed])
        limit, found = margins.limits[index], self._violations.setdefault(index, [])
        path = self._flat.names.paths[limit.parts[member]]
        found.append(Violation(time, path, limit.message(member)))
        done = margins.limit_of == index if len(found) == _MAX_RECORDED else monitor.failed
        monitor.allowances[done], monitor.is_strict[done] = np.inf, 0
        return limit.describe(self._flat, member) if limit.is_fatal else None

    def check_point(self, z: Floats, time: float) -> str | None:
        """Record the margins that fail at z. If one is fatal, return the reason to stop."""
        monitor = self.monitor
        errors = abs(monitor.scales) * self._atol[monitor.places] * (monitor.places != 0)
        while (fails := self._find_failing(z, monitor.allowances + errors)).any():
            monitor.failed = int(fails.argmax())
            if reason := self.record_failure(time):
                return reason
        return None

    def find_fatal(self, z: Floats, is_trusted: Mask) -> str | None:
        """Describe a fatal limit that fails at z, judging only by the trusted places."""
        margins = self._margins
        for k in np.flatnonzero(self._find_failing(z, 0.0) & is_trusted[margins.places]):
            if (limit := margins.limits[int(margins.limit_of[k])]).is_fatal:
                return limit.describe(self._flat, margins.members[k])
        return None

    def warn(self, when: str = "") -> None:
        """Warn of each violated limit that is not fatal, once."""
        for index in [index for index in self._violations if index not in self._warned]:
            self._warned.add(index)
            limit, found = self._margins.limits[index], self._violations[index]
            if not limit.is_fatal:
                paths = listing([v.source or "the model" for v in found])
                warn(
                    f"{when or f'From t = {found[0].time:.7g} s'}, in {paths}: "
                    f"{found[0].message or 'a requirement fails'}{limit.where}"
                )

    def _find_failing(self, z: Floats, allowances: Floats | float) -> Mask:
        monitor = self.monitor
        margins = monitor.scales * z[monitor.places] + monitor.offsets
        return np.asarray((margins < -allowances) | ((margins == 0) & (monitor.is_strict != 0)))
