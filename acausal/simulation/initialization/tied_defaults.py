"""Defaults of equal rank that cannot all hold.

Two uncharged capacitors in series across a battery are an example, or the currents of a perfect
transformer. Letting one of them give way would make the result depend on the order of the parts.
Instead all give way as they would to a sudden impulse, which conserves charge, flux and momentum.
That is a solve with Pryce's system Jacobian for each level of constraints, positions first.
"""

from __future__ import annotations

import numpy as np

from acausal.compiler.flat.batches import find_incidence
from acausal.compiler.structure.aliases import GROUND
from acausal.compiler.structure.reduction import Unreduced, unreduced
from acausal.core.arrays import Floats, Indices, Mask, joined, mask_of, positions
from acausal.ir.names import ORDERS
from acausal.runtime.nonlinear.square_system import SquareSystem
from acausal.runtime.problem import Problem, evaluate
from acausal.simulation.initialization.start_values import Defaults, in_z, with_released_fixed
from acausal.simulation.program import Program
from acausal.sparse.basic import BasicSolver
from acausal.sparse.pattern import components
from acausal.symbolic.calculus import partial
from acausal.symbolic.nodes import variable

_ITERATIONS = 30
_ROUNDING = 1e-15  # of a variable's size


class Ties:
    """The defaults that gave way in the start which `problem` holds, with the `free` candidates."""

    def __init__(
        self, program: Program, problem: Problem, p: Floats, defaults: Defaults, free: Indices
    ) -> None:
        self._program, self._problem, self._p = program, problem, p
        self._declared, self._free = defaults, free
        aliases, self._slots = (
            program.system.elimination.aliases,
            program.system.slots.first[defaults.variables],
        )
        self._places = program.system.elimination.place_of(self._slots)
        self._scales, self._offsets = p[aliases.scale[self._slots]], p[aliases.offset[self._slots]]
        self._found = self._scales * problem.z[self._places] + self._offsets
        is_released = mask_of(problem.z_size + 1, defaults.released)[self._places]
        self._defaults = defaults = with_released_fixed(defaults, is_released, self._found)
        self._is_open = _differ(self._found, defaults.values) & (self._places > GROUND)
        rounding = _ROUNDING * abs(self._scales) * problem.nominal[self._places]
        self._is_open &= abs(self._found - defaults.values) > rounding

    def share(self, own_constraints: Indices, constraints: Indices, closure: SquareSystem) -> bool:
        """Change the free candidates in z that are tied; true if there are any.

        `constraints` also has the rows that become constraints through hard conditions.
        """
        if not (self._is_open.any() or len(self._defaults.shared)):
            return False
        by_impulse = self._share_by_impulse(own_constraints)
        return self._share_evenly(constraints, closure) or by_impulse

    def has_ties(self, constraints: Indices, would_give_way: Mask) -> bool:
        """Whether a free candidate ranks no higher than a default that gives way, or would."""
        self._is_open |= would_give_way & (self._places > GROUND)
        _, best_loser, rank = self._groups(constraints)
        return bool(((rank <= best_loser) & (best_loser >= 0))[self._free].any())

    def _groups(self, constraints: Indices) -> tuple[Indices, Indices, Indices]:
        """Per place in z: its group, the best rank that gave way there, and its own rank."""
        label, ranks = _constraint_groups(self._problem, constraints), self._defaults.ranks
        best_loser, rank = np.full((2, len(label)), -1)
        np.maximum.at(best_loser, label[self._places[self._is_open]], ranks[self._is_open])
        np.maximum.at(rank, self._places, ranks)
        return label, best_loser[label], rank

    def _share_by_impulse(self, constraints: Indices) -> bool:
        (label, best_loser, rank), free, defaults = (
            self._groups(constraints),
            self._free,
            self._defaults,
        )
        group = label[self._places]
        is_tied = mask_of(len(label), label[free[rank[free] <= best_loser[free]]])[group]
        if not is_tied.any():
            return False
        after = _after_impulse(
            self._program, self._problem, self._p, defaults.variables, is_tied, defaults.values
        )
        oversteps = (defaults.ranks > best_loser[self._places]) & _differ(after, self._found)
        is_shared = is_tied & ~mask_of(len(label), group[oversteps | np.isnan(after)])[group]
        places, values = in_z(self._program, self._p, self._slots[is_shared], after[is_shared])
        is_free = mask_of(len(label), free)[places]
        self._problem.z[places[is_free]] = values[is_free]
        self._is_open &= ~is_shared
        return bool(is_shared.any())

    def _share_evenly(self, constraints: Indices, closure: SquareSystem) -> bool:
        """No impulse respects a hard condition, so these stay nearest to their defaults instead."""
        _, best_loser, rank = self._groups(constraints)
        is_shared = mask_of(len(rank), self._defaults.shared)
        moved = self._free[((rank == best_loser) | is_shared)[self._free]]
        counted = (self._defaults.ranks == best_loser[self._places]) & (self._places > GROUND)
        counted |= is_shared[self._places]
        if not ((best_loser >= 0) | is_shared)[moved].any():
            return False
        problem, before = self._problem, self._problem.z.copy()
        places, weights = self._places[counted], self._scales[counted] ** 2
        targets = in_z(
            self._program, self._p, self._slots[counted], self._declared.values[counted]
        )[1]
        if not _least_change(problem, closure, moved, (places, targets, weights)):
            problem.z[:] = before
        return True


def _least_change(
    problem: Problem, closure: SquareSystem, moved: Indices, wishes: tuple[Indices, Floats, Floats]
) -> bool:
    """Gauss-Newton for the least weighted distance of some places from their targets, on G = 0."""
    places, targets, weights = wishes
    slots = joined([closure.unknowns, moved])
    count, column_of = len(slots), positions(problem.z_size, slots)
    entries, row, column = problem.select_entries(closure.rows, slots)
    row += count  # the multipliers follow the unknowns
    own, weights = np.maximum(column_of[places], 0), weights * (column_of[places] >= 0)
    for _ in range(_ITERATIONS):
        evaluate(problem)
        slopes = problem.jacobian[entries]
        values = joined([weights, slopes, slopes], np.float64)
        solver = BasicSolver(
            joined([own, row, column]), joined([own, column, row]), values, count + closure.size
        )
        pull = np.bincount(own, weights * (problem.z[places] - targets), count)
        change = solver.solve(np.append(pull, problem.residual[closure.rows]))[:count]
        problem.z[slots] -= change
        if not (abs(change) > 1e-10 * (abs(problem.z[slots]) + problem.nominal[slots])).any():
            return bool(np.isfinite(change).all())
    return False


def _differ(a: Floats, b: Floats) -> Mask:
    return np.greater(abs(a - b), 1e-9 * (abs(a) + abs(b)) + 1e-300)


def _constraint_groups(problem: Problem, constraints: Indices) -> Indices:
    """Places in z that constraints link share a label."""
    if len(constraints) == 0:
        return np.arange(problem.z_size)
    chosen = mask_of(problem.row_count, constraints)[problem.entry_rows]
    rows = problem.z_size + problem.entry_rows[chosen]
    return components(problem.entry_places[chosen], rows, problem.z_size + problem.row_count)


def _after_impulse(
    program: Program, problem: Problem, p: Floats, variables: Indices, reset: Mask, values: Floats
) -> Floats:
    """The variables, once those that were `reset` to their `values` have met the constraints."""
    flat, system = program.flat, program.system
    count = len(flat.parameters.given)
    whole = program.remember("unreduced", lambda: unreduced(flat, system.recipe.values[:count]))
    coefficients = whole.recipe.apply(p[:count])
    if coefficients is None:
        whole = unreduced(flat, p[:count])
        coefficients = whole.recipe.values
    z = _all_slots(program, problem, p, whole)
    z[whole.slots.first[variables[reset]]] = values[reset]
    for level in range(whole.differentiations.max(), 0, -1):
        if not _meet_constraints(whole, coefficients, z, problem.clock, level):
            return np.full(len(variables), np.nan)
    return z[whole.slots.first[variables]]


def _all_slots(program: Program, problem: Problem, p: Floats, whole: Unreduced) -> Floats:
    counts = whole.slots.highest_order[whole.unknowns] + 1
    orders = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    own = program.system.slots.of(np.repeat(whole.unknowns, counts) * ORDERS + orders)
    reader = program.system.elimination.reader(np.maximum(own, GROUND), p)
    values = reader.values(p, problem.clock[:1], problem.point[reader.places, None])
    return joined([[0.0], values[:, 0]], np.float64)


def _meet_constraints(whole: Unreduced, p: Floats, z: Floats, clock: Floats, level: int) -> bool:
    """Newton's method for the rows that lie `level` derivatives below their highest."""
    highest = whole.slots.highest_order[whole.unknowns]
    columns = whole.slots.first[whole.unknowns] + highest
    is_constraint, is_moved = whole.differentiations >= level, highest >= level
    constraints = whole.rows_at(np.maximum(whole.differentiations - level, 0))
    for _ in range(_ITERATIONS):
        residual = np.zeros(whole.row_count)
        for group in whole.groups:
            np.add.at(residual, group.rows, group.evaluate(group.template, p, z, clock))
        solver = _system_jacobian(whole, p, z, clock, columns)
        if solver.nullity:
            return False
        change = solver.solve(np.where(is_constraint, residual[constraints], 0))[is_moved]
        z[columns[is_moved] - level] -= change
        if not abs(change).max() > 1e-12 * abs(z[columns[is_moved] - level]).max():
            return bool(np.isfinite(change).all())
    return False


def _system_jacobian(
    whole: Unreduced, p: Floats, z: Floats, clock: Floats, columns: Indices
) -> BasicSolver:
    slopes = [
        np.stack([g.evaluate(partial(g.template, variable(k)), p, z, clock) for k in g.columns], 1)
        for g in whole.groups
        if g.columns
    ]
    values = joined([table.ravel() for table in slopes], np.float64)
    rows, slots = find_incidence(whole.groups)
    row = positions(whole.row_count, whole.rows_at(whole.differentiations))[rows]
    column = positions(len(z), columns)[slots]
    inside = (row >= 0) & (column >= 0)
    return BasicSolver(row[inside], column[inside], values[inside], len(columns))
