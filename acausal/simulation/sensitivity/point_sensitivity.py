"""The tangents of one point, and the native records that work on them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from acausal.compiler.codegen.kernels import Formulas
from acausal.compiler.flat.events import NONE
from acausal.compiler.flat.groups import Group, merged
from acausal.compiler.structure.nodal import Clock, Reader
from acausal.core.arrays import Floats, Indices, Ints, ints, joined, mask_of
from acausal.runtime import status
from acausal.runtime.events.sensitivity_jumps import SensitivityJumps, start_discrete_sensitivities
from acausal.runtime.events.time_shifts import AliasSensitivities, TimeShifts
from acausal.runtime.integrators.sensitivity import (
    PartialDerivatives,
    SensitivityState,
    evaluate_sensitivities,
    solve_sensitivities,
)
from acausal.runtime.nonlinear.square_system import SquareSystem
from acausal.runtime.problem import TIME, Problem
from acausal.simulation.diagnostics.equation_errors import explain_singularity
from acausal.simulation.initialization.event_setup import new_formulas
from acausal.simulation.program import Program
from acausal.simulation.sensitivity.directions import (
    SparseRows,
    evaluate_partial,
    find_parameter_partials,
)
from acausal.symbolic import nodes
from acausal.symbolic.calculus import partial


class _Compiled(NamedTuple):
    formulas: Formulas
    rows: Ints
    sources: Ints


class PointSensitivity:
    """For the point that `problem` holds, along the directions of `dp`. It begins as zero.

    One that is only `of_z` needs no slopes but the Jacobian.
    """

    def __init__(
        self, program: Program, problem: Problem, p: Floats, dp: SparseRows, of_z: bool = False
    ) -> None:
        self.program, self.problem, self.p, self.dp = program, problem, p, dp
        size, first = len(problem.point), len(problem.z)
        lines = np.zeros((size + len(dp.keys), dp.width))
        lines[size:] = dp.table
        self.point, self.z, self.clock = lines[:size], lines[:first], lines[first:size]
        self.native = SensitivityState(
            problem, lines, self._slopes(*(("none", []) if of_z else ("G", program.system.groups)))
        )
        self.events = self._events() if problem.iteration is not None and not of_z else None

    def update_discrete_states(self) -> None:
        """Let those of the held values follow the parameters and the discrete variables."""
        if self.events is not None:
            start_discrete_sensitivities(self.events, self.problem.iteration)

    def solve(self, closure: SquareSystem) -> None:
        """For the places of this closure, given all others."""
        problem = self.problem
        if (
            closure.call_with_memory(lambda: solve_sensitivities(self.native, problem, closure))
            != status.OK
        ):
            rows, slots = (joined([each]) for each in (closure.rows, closure.unknowns))
            raise explain_singularity(self.program, problem, self.p, rows, slots)

    def residual(self) -> Floats:
        """A line for each row of G."""
        evaluate_sensitivities(self.native, self.problem)
        return self.native.residual.reshape(-1, self.dp.width).copy()

    def _events(self) -> SensitivityJumps:
        program, width, tables = self.program, self.dp.width, self.program.flat.events
        events, shifts = SensitivityJumps(), TimeShifts()
        shifts.allocate(width, "shift", "other")
        shifts.allocate(tables.logic_count * width, "logic")
        shifts.state_events, shifts.ambiguous_at = self._aliased(tables.switches.slot), np.nan
        events.sens, events.shifts = self.native, shifts
        events.logic_partials = self._slopes("logic", tables.logic)
        events.value_partials = self._slopes("values", program.system.values)
        events.allocate(tables.value_count * width, "values")
        events.allocate(len(tables.actions.trigger), "followed_in")
        events.targets = self._aliased(tables.actions.slot)
        events.sources = self._aliased(tables.memories.slot)
        events.delayed = self._aliased(tables.delays.slot)
        has_slots = any(group.slots.size for group in program.system.values)
        events.reads_z = has_slots or bool((tables.memories.slot != NONE).any())
        events.allocate(
            self.z.size * self.problem.iteration.has_impulses, "saved", "weights", "estimate"
        )
        return events

    def _aliased(self, slots: Indices) -> AliasSensitivities:
        system, lines = self.program.system, AliasSensitivities()
        aliases, own = system.elimination.aliases, system.slots.or_ground(slots)
        lines.scales = self.dp[aliases.scale[own]].ravel()
        lines.offsets = self.dp[aliases.offset[own]].ravel()
        return lines

    def _slopes(self, topic: str, groups: list[Group]) -> PartialDerivatives:
        key = topic, self.dp.keys.tobytes()
        compiled = self.program.remember("slopes", lambda: self._compiled(topic, groups), *key)
        slopes = PartialDerivatives()
        slopes.rows, slopes.sources = compiled.rows, compiled.sources
        slopes.formulas = new_formulas(compiled.formulas, len(slopes.rows), self.problem, self.p)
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
        for terms, slope, lines in find_parameter_partials(group, self.dp):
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


def read_sensitivities(
    reader: Reader,
    p: Floats,
    dp: SparseRows,
    t: Floats,
    z: Floats,
    dz: Floats,
    dt: Floats | None = None,
) -> Floats:
    """By slot, time and direction. `z` and `dz` have a line for each of the reader's places."""
    stored, aliases = len(reader.stored), reader.aliases
    table, clock = reader.table(p, t, z)
    tangents = np.zeros((reader.size, *dz.shape[1:]))
    tangents[reader.stored] = dz[:stored]
    for step in reader.steps:
        for terms, slope, change in _changes(step, p, dp, tangents, clock, dz[stored:], dt):
            if slope is not nodes.ZERO:
                part = step.take(terms)
                slopes = evaluate_partial(part, slope, p, table, clock)
                np.add.at(tangents, part.rows, slopes[:, :, None] * change)
    by_alias = (
        dp[aliases.scale][:, None] * table[aliases.root, :, None] + dp[aliases.offset][:, None]
    )
    return np.asarray(p[aliases.scale, None, None] * tangents[aliases.root] + by_alias)


def read_outputs(
    outputs: tuple[Indices, Reader],
    p: Floats,
    dp: SparseRows,
    kept: Indices,
    t: Floats,
    points: Floats,
    tangents: Floats,
    shifts: Floats | None = None,
) -> tuple[Floats, Floats]:
    """Return values by output and time, and tangents by output, direction and time.

    `outputs` come from `reading`. `points` and `tangents` have the `kept` places at each time.
    """
    (slots, reader), is_variable = outputs, outputs[0] >= 0
    lines, parameters = kept.searchsorted(reader.places), np.where(is_variable, -1, ~slots)
    z, dz = points[:, lines].T, tangents[:, lines].transpose(1, 0, 2)
    values = np.repeat(p[parameters, None], len(t), axis=1)
    changes = np.repeat(dp[parameters][:, None], len(t), axis=1)
    values[is_variable] = reader.values(p, t, z)
    changes[is_variable] = read_sensitivities(reader, p, dp, t, z, dz, shifts)
    return values, changes.transpose(0, 2, 1)


def _changes(
    step: Group,
    p: Floats,
    dp: SparseRows,
    tangents: Floats,
    clock: Clock,
    held: Floats,
    dt: Floats | None,
) -> Iterator[tuple[Indices, nodes.Node, Any]]:
    every = np.arange(len(step))
    for column in step.columns:
        yield every, partial(step.shape, nodes.variable(column)), tangents[step.slots[:, column]]
    for terms, slope, lines in find_parameter_partials(step, dp):
        yield terms, slope, dp.table[lines, None]
    for node, positions in held_leaves(step, p):
        yield every, partial(step.shape, node), held[clock.held.searchsorted(positions)]
    if dt is not None:
        yield every, partial(step.shape, nodes.TIME), dt


def read_slots(tangent: PointSensitivity, slots: Indices) -> tuple[Floats, Floats]:
    """The values of these slots of the flat model at the point, and a line of tangents for each."""
    system, problem, p = tangent.program.system, tangent.problem, tangent.p
    reader = system.elimination.reader(system.slots.of(slots), p)
    t, z = problem.clock[[TIME]], problem.point[reader.places, None]
    tangents = read_sensitivities(reader, p, tangent.dp, t, z, tangent.point[reader.places, None])
    return reader.values(p, t, z, is_still=problem.is_still)[:, 0], tangents[:, 0]
