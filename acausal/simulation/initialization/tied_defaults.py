"""Shares a conflict among default values of equal rank.

Two uncharged capacitors in series across a battery are an example, or the currents of a perfect
transformer. If one of them gave way, the result would depend on the order of the parts. Instead all
give way as they would to a sudden impulse, which conserves charge, flux and momentum. That takes a
solve with Pryce's system Jacobian for each level of constraints, positions first.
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
from acausal.simulation.initialization.start_values import HARD, StartValues
from acausal.simulation.program import Program
from acausal.sparse.basic import BasicSolver
from acausal.sparse.pattern import components

_ITERATIONS = 30
_ROUNDING = 1e-15  # of a variable's size


class TiedDefaults:
    """The defaults that have given way in the start which `problem` holds.

    `free` are the candidates that kept theirs. Most arrays are by differentiated variable.
    """

    def __init__(
        self, program: Program, problem: Problem, p: Floats, given: StartValues, free: Indices
    ) -> None:
        self._program, self._problem = program, problem
        self._p, self._given, self._free = p, given, free
        places, scales, offsets = program.system.aliases_of(program.differentiated * ORDERS, p)
        self._places, self._scales, self._offsets = places, scales, offsets
        self._found = scales * problem.z[places] + offsets
        # A released variable counts as a hard condition at the value that it took.
        is_released = mask_of(problem.z_size + 1, given.released)[places]
        self._values = np.where(is_released, self._found, given.values)
        self._ranks = np.where(is_released, HARD, given.ranks)
        rounding = _ROUNDING * abs(self._scales) * problem.nominal[places]
        self._has_given_way = _is_different(self._found, self._values) & (places > GROUND)
        self._has_given_way &= abs(self._found - self._values) > rounding

    def share(self, own_constraints: Indices, constraints: Indices, system: SquareSystem) -> bool:
        """Move the free candidates in z that are tied, and return whether there are any.

        `constraints` also has the rows that become constraints through hard conditions.
        """
        if not (self._has_given_way.any() or len(self._given.shared)):
            return False
        by_impulse = self._share_by_impulse(own_constraints)
        return self._share_evenly(constraints, system) or by_impulse

    def has_ties(self, constraints: Indices, would_give_way: Mask) -> bool:
        """Return whether a free candidate ranks no higher than a default that may give way."""
        self._has_given_way |= would_give_way & (self._places > GROUND)
        _, best_loser, rank = self._rank_groups(constraints)
        return bool(((rank <= best_loser) & (best_loser >= 0))[self._free].any())

    def _rank_groups(self, constraints: Indices) -> tuple[Indices, Indices, Indices]:
        """Group the places in z that constraints link.

        Return for each place its group, the best rank that gave way there, and its own rank.
        """
        problem, size, losers = self._problem, self._problem.z_size, self._has_given_way
        label = np.arange(size)
        if len(constraints):
            chosen = mask_of(problem.row_count, constraints)[problem.entry_rows]
            edges = problem.entry_places[chosen], size + problem.entry_rows[chosen]
            label = components(*edges, size + problem.row_count)
        best_loser, rank = np.full((2, len(label)), -1)
        np.maximum.at(best_loser, label[self._places[losers]], self._ranks[losers])
        np.maximum.at(rank, self._places, self._ranks)
        return label, best_loser[label], rank

    def _share_by_impulse(self, constraints: Indices) -> bool:
        (label, best_loser, rank), free = self._rank_groups(constraints), self._free
        group = label[self._places]
        is_tied = mask_of(len(label), label[free[rank[free] <= best_loser[free]]])[group]
        if not is_tied.any():
            return False
        after = self._compute_after_impulse(is_tied)
        moves_winner = (self._ranks > best_loser[self._places]) & _is_different(after, self._found)
        is_shared = is_tied & ~mask_of(len(label), group[moves_winner | np.isnan(after)])[group]
        is_moved = is_shared & mask_of(len(label), free)[self._places]
        self._problem.z[self._places[is_moved]] = self._convert_to_z(after, is_moved)
        self._has_given_way &= ~is_shared
        return bool(is_shared.any())

    def _convert_to_z(self, values: Floats, chosen: Mask) -> Floats:
        return (values - self._offsets)[chosen] / self._scales[chosen]

    def _compute_after_impulse(self, is_reset: Mask) -> Floats:
        """Reset some variables to their defaults, and return all once they meet the constraints."""
        program, problem, p, flat = self._program, self._problem, self._p, self._program.flat
        count, compiled = len(flat.parameters.given), program.system.recipe.values
        whole = program.remember("unreduced", lambda: unreduced(flat, compiled[:count]))
        if (coefficients := whole.recipe.apply(p[:count])) is None:
            whole = unreduced(flat, p[:count])
            coefficients = whole.recipe.values
        # Read every slot of the unreduced model at the present point.
        counts = whole.slots.highest_order[whole.unknowns] + 1
        orders = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
        own = program.system.slots.of(np.repeat(whole.unknowns, counts) * ORDERS + orders)
        reader = program.system.elimination.reader(np.maximum(own, GROUND), p)
        z = np.append(0.0, reader.values(p, problem.clock[:1], problem.point[reader.places, None]))
        slots = whole.slots.first[program.differentiated]
        z[slots[is_reset]] = self._values[is_reset]
        for level in range(whole.differentiations.max(), 0, -1):
            if not _meet_constraints(whole, coefficients, z, problem.clock, level):
                return np.full(len(slots), np.nan)
        return z[slots]

    def _share_evenly(self, constraints: Indices, system: SquareSystem) -> bool:
        """Stay nearest to the tied defaults, since no impulse respects a hard condition."""
        _, best_loser, rank = self._rank_groups(constraints)
        is_shared = mask_of(len(rank), self._given.shared)
        moved = self._free[((rank == best_loser) | is_shared)[self._free]]
        counted = (self._ranks == best_loser[self._places]) & (self._places > GROUND)
        counted |= is_shared[self._places]
        if not ((best_loser >= 0) | is_shared)[moved].any():
            return False
        before = self._problem.z.copy()
        if not self._minimise_distance(system, moved, counted):
            self._problem.z[:] = before
        return True

    def _minimise_distance(self, system: SquareSystem, moved: Indices, counted: Mask) -> bool:
        """Bring the counted variables nearest to their defaults on G = 0, by Gauss-Newton."""
        problem, unknowns = self._problem, joined([system.unknowns, moved])
        places, targets = self._places[counted], self._convert_to_z(self._given.values, counted)
        count, columns = len(unknowns), positions(problem.z_size, unknowns)[places]
        entries, row, column = problem.select_entries(system.rows, unknowns)
        row += count  # the Lagrange multipliers follow the unknowns
        own, weights = np.maximum(columns, 0), self._scales[counted] ** 2 * (columns >= 0)
        pattern = joined([own, row, column]), joined([own, column, row])
        for _ in range(_ITERATIONS):
            evaluate(problem)
            values = joined([weights, problem.jacobian[entries], problem.jacobian[entries]], float)
            solver = BasicSolver(*pattern, values, count + system.size)
            pull = np.bincount(own, weights * (problem.z[places] - targets), count)
            change = solver.solve(np.append(pull, problem.residual[system.rows]))[:count]
            problem.z[unknowns] -= change
            sizes = abs(problem.z[unknowns]) + problem.nominal[unknowns]
            if not (abs(change) > 1e-10 * sizes).any():
                return bool(np.isfinite(change).all())
        return False


def _is_different(a: Floats, b: Floats) -> Mask:
    return np.greater(abs(a - b), 1e-9 * (abs(a) + abs(b)) + 1e-300)


def _meet_constraints(whole: Unreduced, p: Floats, z: Floats, clock: Floats, level: int) -> bool:
    """Solve the rows that lie `level` derivatives below their highest, by Newton's method."""
    highest = whole.slots.highest_order[whole.unknowns]
    columns = whole.slots.first[whole.unknowns] + highest
    is_constraint, is_moved = whole.differentiations >= level, highest >= level
    constraints = whole.rows_at(np.maximum(whole.differentiations - level, 0))
    rows, slots = find_incidence(whole.groups)
    row = positions(whole.row_count, whole.rows_at(whole.differentiations))[rows]
    column = positions(len(z), columns)[slots]
    inside = (row >= 0) & (column >= 0)  # the entries of the system Jacobian
    for _ in range(_ITERATIONS):
        residual = np.zeros(whole.row_count)
        for batch in whole.groups:
            np.add.at(residual, batch.rows, batch.evaluate(batch.template, p, z, clock))
        entries = [batch.compute_partials(p, z, clock).ravel() for batch in whole.groups]
        solver = BasicSolver(
            row[inside], column[inside], joined(entries, float)[inside], len(columns)
        )
        if solver.nullity:
            return False
        change = solver.solve(np.where(is_constraint, residual[constraints], 0))[is_moved]
        z[columns[is_moved] - level] -= change
        if not abs(change).max() > 1e-12 * abs(z[columns[is_moved] - level]).max():
            return bool(np.isfinite(change).all())
    return False
