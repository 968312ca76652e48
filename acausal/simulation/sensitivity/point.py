"""The tangents of one point, and the native records that work on them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from acausal.compiler.codegen.kernels import Formulas
from acausal.compiler.flat.events import NONE
from acausal.compiler.flat.groups import Group, merged
from acausal.core.arrays import Floats, Indices, Ints, ints, joined, mask_of
from acausal.runtime import status
from acausal.runtime.nonlinear.square_system import Closure
from acausal.runtime.problem import TIME, Problem
from acausal.runtime.sensitivity.shifts import Aliased, Shifts
from acausal.runtime.sensitivity.tangent_events import TangentEvents, start_held_tangents
from acausal.runtime.sensitivity.tangents import Slopes, Tangents, evaluate_tangents, solve_tangents
from acausal.simulation import explain
from acausal.simulation.discrete import native_formulas
from acausal.simulation.program import Program
from acausal.simulation.sensitivity.directions import Lines, parameter_slopes
from acausal.symbolic import nodes
from acausal.symbolic.calculus import partial


class _Compiled(NamedTuple):
    formulas: Formulas
    rows: Ints
    sources: Ints


class Tangent:
    """For the point that `problem` holds, along the directions of `dp`. It begins as zero.

    One that is only `of_z` needs no slopes but the Jacobian.
    """

    def __init__(
        self, program: Program, problem: Problem, p: Floats, dp: Lines, of_z: bool = False
    ) -> None:
        self.program, self.problem, self.p, self.dp = program, problem, p, dp
        size, first = len(problem.point), len(problem.z)
        lines = np.zeros((size + len(dp.keys), dp.width))
        lines[size:] = dp.table
        self.point, self.z, self.clock = lines[:size], lines[:first], lines[first:size]
        self.native = Tangents(
            problem, lines, self._slopes(*(("none", []) if of_z else ("G", program.system.groups)))
        )
        self.events = self._events() if problem.instant is not None and not of_z else None

    def settle_held(self) -> None:
        """Let those of the held values follow the parameters and the discrete variables."""
        if self.events is not None:
            start_held_tangents(self.events, self.problem.instant)

    def solve(self, closure: Closure) -> None:
        """For the places of this closure, given all others."""
        problem = self.problem
        if closure.with_room(lambda: solve_tangents(self.native, problem, closure)) != status.OK:
            rows, slots = (joined([each]) for each in (closure.rows, closure.slots))
            raise explain.singular(self.program, problem, self.p, rows, slots)

    def residual(self) -> Floats:
        """A line for each row of G."""
        evaluate_tangents(self.native, self.problem)
        return self.native.residual.reshape(-1, self.dp.width).copy()

    def _events(self) -> TangentEvents:
        program, width, tables = self.program, self.dp.width, self.program.flat.events
        events, shifts = TangentEvents(), Shifts()
        shifts.allocate(width, "shift", "other")
        shifts.allocate(tables.logic_count * width, "logic")
        shifts.switches, shifts.doubted_at = self._aliased(tables.switches.slot), np.nan
        events.tangents, events.shifts = self.native, shifts
        events.logic_slopes = self._slopes("logic", tables.logic)
        events.value_slopes = self._slopes("values", program.system.values)
        events.allocate(tables.value_count * width, "values")
        events.allocate(len(tables.actions.trigger), "followed_in")
        events.targets = self._aliased(tables.actions.slot)
        events.sources = self._aliased(tables.memories.slot)
        events.delayed = self._aliased(tables.delays.slot)
        has_slots = any(group.slots.size for group in program.system.values)
        events.reads_z = has_slots or bool((tables.memories.slot != NONE).any())
        events.allocate(
            self.z.size * self.problem.instant.has_impulses, "saved", "weights", "estimate"
        )
        return events

    def _aliased(self, slots: Indices) -> Aliased:
        system, lines = self.program.system, Aliased()
        aliases, own = system.elimination.aliases, system.slots.or_ground(slots)
        lines.scales = self.dp[aliases.scale[own]].ravel()
        lines.offsets = self.dp[aliases.offset[own]].ravel()
        return lines

    def _slopes(self, topic: str, groups: list[Group]) -> Slopes:
        key = topic, self.dp.keys.tobytes()
        compiled = self.program.remember("slopes", lambda: self._compiled(topic, groups), *key)
        slopes = Slopes()
        slopes.rows, slopes.sources = compiled.rows, compiled.sources
        slopes.formulas = native_formulas(compiled.formulas, len(slopes.rows), self.problem, self.p)
        return slopes

    def _compiled(self, topic: str, groups: list[Group]) -> _Compiled:
        """Each partial derivative is a shape of its own, for only those terms that need it."""
        entries, rows, sources, count = [], [], [], 0
        for group in groups:
            for terms, slope, lines in self._needed_slopes(group, topic == "values"):
                if len(terms) and slope is not nodes.ZERO:
                    part = group.take(terms)
                    entries.append(replace(part, rows=count + np.arange(len(part))).reshaped(slope))
                    rows.append(part.rows)
                    sources.append(lines)
                    count += len(part)
        return _Compiled(Formulas(merged(entries)), ints(joined(rows)), ints(joined(sources)))

    def _needed_slopes(
        self, group: Group, by_z: bool
    ) -> Iterator[tuple[Indices, nodes.Node, Indices]]:
        """Terms, their slope by something that may change, and its line among the tangents."""
        every, clock, events = np.arange(len(group)), len(self.z), self.program.flat.events
        for terms, slope, lines in parameter_slopes(group, self.dp):
            yield terms, slope, len(self.point) + lines
        for column in group.columns if by_z else ():
            yield every, partial(group.shape, nodes.variable(column)), group.slots[:, column]
        if events and group.shape.reads & nodes.CLOCK:
            yield every, partial(group.shape, nodes.TIME), np.full(len(group), clock + TIME)
        for node, positions in held_leaves(group, self.p):
            live = joined(
                [events.discretes.position, events.memories.position, events.delays.position]
            )
            terms = np.flatnonzero(mask_of(events.clock_size, joined([live, live + 1]))[positions])
            if len(terms):
                yield terms, partial(group.shape, node), clock + positions[terms]


def held_leaves(group: Group, p: Floats) -> Iterator[tuple[nodes.Node, Indices]]:
    """Each value of the clock that the shape looks up, with its position for each term."""
    if group.shape.reads & nodes.DISCRETE:
        for node in nodes.walk(group.shape):
            if node.op in ("held", "delayed"):
                yield node, joined([group.evaluate(node.args[1], p)])
