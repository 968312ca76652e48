"""Holds a run to what `ac.require` demands, and to the ranges of its tables."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from acausal.compiler.flat.groups import ORDERS
from acausal.compiler.flat.model import FlatModel, Requirement
from acausal.compiler.structure.closures import describe_loop
from acausal.core.arrays import Floats, Indices, Ints, Mask, indices, ints, joined
from acausal.core.errors import ModelError, listing, warn
from acausal.results.events import Violation
from acausal.runtime.events.watch import Watch
from acausal.runtime.problem import Problem
from acausal.simulation.program import Program
from acausal.simulation.tables import Limit, range_limits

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
        self.watch = watch = Watch()
        watch.count, watch.places = len(found.places), found.places
        watch.scales, watch.offsets = found.scales, found.offsets
        watch.slacks, watch.is_strict = found.slacks.copy(), found.is_strict.copy()
        is_tiny = -found.offsets < _TINY_LEVEL * abs(found.scales) * problem.scale[found.places]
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
        watch.slacks[done], watch.is_strict[done] = np.inf, 0
        return _text(self._flat, limit, member) if limit.is_fatal else None

    def check_point(self, z: Floats, time: float) -> str | None:
        """Record the margins that fail at z. Returns the reason to stop, if there is one."""
        watch = self.watch
        errors = abs(watch.scales) * self._atol[watch.places] * (watch.places != 0)
        while True:
            margins = watch.scales * z[watch.places] + watch.offsets
            fails = (margins < -watch.slacks - errors) | ((margins == 0) & (watch.is_strict != 0))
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
