"""The sensitivities of one point, along directions in the space of parameters.

Along each direction they solve G_z·dz + G_p·dp = 0, with the square system that gave z.
"""

from __future__ import annotations

import functools
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from acausal.compiler.codegen.kernels import Formulas
from acausal.compiler.flat.batches import Batch, merge_batches
from acausal.compiler.flat.event_tables import NONE
from acausal.compiler.structure.nodal import SlotReader
from acausal.core.arrays import Floats, Indices, Ints, floats, indices, ints, joined, mask_of
from acausal.core.knowns import BEFORE_JUMP, TIME
from acausal.runtime import status
from acausal.runtime.events.sensitivity_jumps import SensitivityJumps, start_discrete_sensitivities
from acausal.runtime.events.time_shifts import AliasSensitivities, TimeShifts
from acausal.runtime.integrators import sensitivity as native
from acausal.runtime.integrators.sensitivity import PartialDerivatives, SensitivityState
from acausal.runtime.nonlinear.square_system import SquareSystem
from acausal.runtime.problem import Problem, evaluate_jacobian
from acausal.simulation.diagnostics.equation_errors import explain_singularity
from acausal.simulation.initialization.event_setup import new_formulas
from acausal.simulation.program import Program
from acausal.symbolic import nodes
from acausal.symbolic.calculus import differentiate
from acausal.symbolic.nodes import ZERO, Node, parameter
from acausal.tables.parameter_array import ParameterArray


@dataclass(frozen=True)
class SparseRows:
    """A table with a column for each direction. Rows other than the sorted `keys` are zero."""

    keys: Indices
    table: Floats

    @classmethod
    def none(cls, width: int) -> SparseRows:
        return cls(indices([]), np.zeros((0, width)))

    @classmethod
    def of(cls, entries: Mapping[int, Floats], width: int) -> SparseRows:
        return cls.none(width).plus(indices(list(entries)), floats(list(entries.values())))

    @property
    def width(self) -> int:
        return int(self.table.shape[1])

    def find(self, keys: Indices) -> Indices:
        """Return the row of each key in `table`, or -1."""
        if len(self.keys) == 0:
            return np.full(np.shape(keys), -1)
        rows = np.minimum(self.keys.searchsorted(keys), len(self.keys) - 1)
        return np.where(self.keys[rows] == keys, rows, -1)

    def __getitem__(self, keys: Indices) -> Floats:
        rows = self.find(keys)
        values = np.zeros((*rows.shape, self.width))
        values[rows >= 0] = self.table[rows[rows >= 0]]
        return values

    def plus(self, keys: Indices, values: Floats) -> SparseRows:
        if len(keys) == 0:
            return self
        every, which = np.unique(joined([self.keys, keys]), return_inverse=True)
        table = np.zeros((len(every), self.width))
        np.add.at(table, which, np.vstack([self.table, values]))
        return SparseRows(every[table.any(axis=1)], table[table.any(axis=1)])


class Seeds(NamedTuple):
    """The changes of parameters, and of initial values by slot, that define each direction."""

    parameters: SparseRows
    initial: SparseRows


def evaluate_partial(
    batch: Batch, derivative: Node, p: ParameterArray, z: Any = None, knowns: Any = None
) -> Floats:
    """Return a partial derivative for each term. As in the Jacobian, an undefined one is zero."""
    values = batch.evaluate(derivative, p, z, knowns)
    return np.where(np.isfinite(values), values, 0.0)


def find_parameter_partials(
    batch: Batch, dp: SparseRows
) -> Iterator[tuple[Indices, Node, Indices]]:
    """Yield for each changing parameter of a template: its terms, its partial, its rows in `dp`."""
    rows = dp.find(batch.parameters)
    for column in np.flatnonzero((rows >= 0).any(axis=0)).tolist():
        if (derivative := differentiate(batch.template, parameter(column))) is not ZERO:
            terms = np.flatnonzero(rows[:, column] >= 0)
            yield terms, derivative, rows[terms, column]


def follow_bindings(
    program: Program, p: ParameterArray, seeds: SparseRows, cut: Collection[int]
) -> SparseRows:
    """Return the changes of all parameters and coefficients. The `cut` ones follow no binding."""

    def add_bound(total: SparseRows, batch: Batch) -> SparseRows:
        for terms, derivative, rows in find_parameter_partials(batch, dp):
            factors = evaluate_partial(batch.take(terms), derivative, p)
            total = total.plus(batch.rows[terms], factors[:, None] * dp.table[rows])
        return total

    cuts, dp = indices(list(cut)), seeds
    bindings = [b.take(~np.isin(b.rows, cuts)) for b in program.flat.parameters.bindings]
    while True:  # the bindings are unsorted but have no cycle, so this ends
        total = functools.reduce(add_bound, bindings, seeds)
        if np.array_equal(total.keys, dp.keys) and np.array_equal(total.table, dp.table):
            break
        dp = total
    is_live = mask_of(len(p), dp.keys)
    for batch in program.system.recipe.bindings:
        if is_live[batch.parameters].any():
            dp = add_bound(dp, batch)
            is_live[dp.keys] = True
    return dp


def find_structural_directions(program: Program, dp: SparseRows) -> Indices:
    """Return the directions that change a value which the structure assumes, such as R = 0."""
    return np.flatnonzero(dp[program.system.recipe.pinned].any(axis=0))


class PointSensitivity:
    """The sensitivities of the point that `problem` holds, along the directions of `dp`.

    `point`, `z` and `knowns` have a row for each place and a column for each direction. They begin
    as zero. With `of_z`, only z changes, so the Jacobian has all the partial derivatives needed.
    """

    def __init__(
        self,
        program: Program,
        problem: Problem,
        p: ParameterArray,
        dp: SparseRows,
        of_z: bool = False,
    ) -> None:
        self.program, self.problem, self.p, self.dp = program, problem, p, dp
        size, first = len(problem.point), len(problem.z)
        rows = np.vstack([np.zeros((size, dp.width)), dp.table])
        self.point, self.z, self.knowns = rows[:size], rows[:first], rows[first:size]
        topic, batches = ("none", []) if of_z else ("G", program.system.batches)
        self.native = SensitivityState(problem, rows, self._new_partials(topic, batches))
        self.events = self._new_jumps() if problem.iteration is not None and not of_z else None

    def update_discrete_states(self) -> None:
        """Let the sensitivities in the knowns follow the parameters and the discrete variables."""
        if self.events is not None:
            start_discrete_sensitivities(self.events, self.problem.iteration)

    def solve(self, system: SquareSystem) -> None:
        """Solve for the sensitivities of this system's unknowns, given all others."""
        system.lu.has_pivots = 0  # its factors may be those of another point
        solve = functools.partial(native.make_sens_consistent, self.native, self.problem, system)
        if system.call_with_memory(solve) != status.OK:
            rows, places = indices(system.rows), indices(system.unknowns)
            raise explain_singularity(self.program, self.problem, self.p, rows, places)

    def compute_residual(self) -> Floats:
        """Return G_z·dz + G_p·dp, by row of G and direction."""
        evaluate_jacobian(self.problem)
        native.evaluate_sens_residual(self.native, self.problem)
        return self.native.residual.reshape(-1, self.dp.width).copy()

    def _new_jumps(self) -> SensitivityJumps:
        events, values, width = self.program.flat.events, self.program.system.values, self.dp.width
        jumps, shifts = SensitivityJumps(), TimeShifts()
        shifts.allocate(width, "shift", "other")
        shifts.allocate(events.logic_count * width, "logic")
        shifts.state_events = self._new_aliases(events.state_events.slot)
        shifts.ambiguous_at = np.nan
        jumps.sens, jumps.shifts = self.native, shifts
        jumps.logic_partials = self._new_partials("logic", events.logic)
        jumps.value_partials = self._new_partials("values", values)
        jumps.allocate(events.value_count * width, "values")
        jumps.allocate(len(events.actions.trigger), "followed_in")
        jumps.targets = self._new_aliases(events.actions.slot)
        jumps.sources = self._new_aliases(events.pre_values.slot)
        jumps.delayed = self._new_aliases(events.delays.slot)
        has_slots = any(batch.slots.size for batch in values)
        jumps.reads_z = has_slots or bool((events.pre_values.slot != NONE).any())
        size = self.z.size if self.problem.iteration.has_impulses else 0
        jumps.allocate(size, "saved", "impulses", "estimate")
        return jumps

    def _new_aliases(self, slots: Indices) -> AliasSensitivities:
        system, record = self.program.system, AliasSensitivities()
        aliases, own = system.elimination.aliases, system.slots.find_or_ground(slots)
        record.scales = self.dp[aliases.scale[own]].ravel()
        record.offsets = self.dp[aliases.offset[own]].ravel()
        return record

    def _new_partials(self, topic: str, batches: list[Batch]) -> PartialDerivatives:
        compile_them = functools.partial(self._compile_partials, batches, topic == "values")
        key, partials = self.dp.keys.tobytes(), PartialDerivatives()
        formulas, partials.rows, partials.sources = self.program.remember(
            "partials", compile_them, topic, key
        )
        count = len(partials.rows)
        partials.formulas = new_formulas(self.program, formulas, count, self.problem, self.p)
        return partials

    def _compile_partials(self, batches: list[Batch], by_z: bool) -> tuple[Formulas, Ints, Ints]:
        """Return a kernel of partial derivatives, with the row and the source of each."""
        entries, rows, sources, count = [], [], [], 0
        for batch in batches:
            for terms, derivative, own_sources in self._find_partials(batch, by_z):
                if len(terms) and derivative is not ZERO:
                    part = batch.take(terms)
                    numbers = count + np.arange(len(part))
                    entries.append(replace(part, rows=numbers).with_template(derivative))
                    rows.append(part.rows)
                    sources.append(own_sources)
                    count += len(part)
        return Formulas(merge_batches(entries)), ints(joined(rows)), ints(joined(sources))

    def _find_partials(self, batch: Batch, by_z: bool) -> Iterator[tuple[Indices, Node, Indices]]:
        """Yield terms, their derivative by a source that may change, and that source's rows."""
        every, first_known, events = np.arange(len(batch)), len(self.z), self.program.flat.events
        for terms, derivative, rows in find_parameter_partials(batch, self.dp):
            yield terms, derivative, len(self.point) + rows
        for k in batch.columns if by_z else ():
            yield every, differentiate(batch.template, nodes.variable(k)), batch.slots[:, k]
        if events and batch.template.reads & nodes.TIME_OR_FLAG:
            by_time = differentiate(batch.template, nodes.TIME)
            yield every, by_time, np.full(len(batch), first_known + TIME)
        moving = joined([t.position for t in (events.discretes, events.pre_values, events.delays)])
        for node, positions in _find_discrete_leaves(batch, self.p):
            terms = np.flatnonzero(np.isin(positions, [moving, moving + BEFORE_JUMP]))
            if len(terms):
                yield terms, differentiate(batch.template, node), first_known + positions[terms]


def _find_discrete_leaves(batch: Batch, p: ParameterArray) -> Iterator[tuple[Node, Indices]]:
    """Yield each value of the knowns that the template reads, with its position for each term."""
    if batch.template.reads & nodes.DISCRETE:
        for node in nodes.walk(batch.template):
            if node.op in ("discrete", "delayed"):
                yield node, joined([batch.evaluate(node.args[1], p)])


def read_sensitivities(
    reader: SlotReader,
    p: ParameterArray,
    dp: SparseRows,
    t: Floats,
    z: Floats,
    dz: Floats,
    dt: Floats | None = None,
) -> Floats:
    """Return the sensitivities by slot, time and direction, by the chain rule.

    `z` and `dz` have a row for each place of the reader. `dt` is the shift of each time.
    """
    stored, aliases = len(reader.stored), reader.aliases
    table, knowns = reader.compute_table(p, t, z)
    changes = np.zeros((reader.size, *dz.shape[1:]))
    changes[reader.stored] = dz[:stored]

    def add(terms: Batch, derivative: Node, change: Floats) -> None:
        if derivative is not ZERO:
            factors = evaluate_partial(terms, derivative, p, table, knowns)
            np.add.at(changes, terms.rows, factors[:, :, None] * change)

    for step in reader.steps:
        for k in step.columns:
            add(step, differentiate(step.template, nodes.variable(k)), changes[step.slots[:, k]])
        for terms, derivative, rows in find_parameter_partials(step, dp):
            add(step.take(terms), derivative, dp.table[rows, None])
        for node, positions in _find_discrete_leaves(step, p):
            rows = stored + knowns.positions.searchsorted(positions)
            add(step, differentiate(step.template, node), dz[rows])
        if dt is not None:
            add(step, differentiate(step.template, nodes.TIME), dt)
    by_scale = dp[aliases.scale][:, None] * table[aliases.root, :, None]
    by_alias = by_scale + dp[aliases.offset][:, None]
    return np.asarray(p[aliases.scale, None, None] * changes[aliases.root] + by_alias)


def read_slots(sensitivity: PointSensitivity, slots: Indices) -> tuple[Floats, Floats]:
    """Return the values of these slots of the flat model, and a row of sensitivities for each."""
    problem, p = sensitivity.problem, sensitivity.p
    reader, t = sensitivity.program.new_reader(slots, p), problem.knowns[[TIME]]
    z, dz = problem.point[reader.places, None], sensitivity.point[reader.places, None]
    changes = read_sensitivities(reader, p, sensitivity.dp, t, z, dz)
    return reader.compute_values(p, t, z, is_steady=problem.is_steady)[:, 0], changes[:, 0]
