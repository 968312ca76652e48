"""Defaults of equal rank that cannot all hold.

Two uncharged capacitors in series across a battery are an example, or the currents of a perfect
transformer. Letting one of them give way would make the result depend on the order of the parts.
Instead all give way as they would to a sudden impulse, which conserves charge, flux and momentum.
That is a solve with Pryce's system Jacobian for each level of constraints, positions first.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.sparse import csc_array
from scipy.sparse.linalg import splu

from acausal.arrays import Floats, Indices, Mask, joined, mask_of, positions
from acausal.flat.groups import ORDERS, incidence
from acausal.simulation.defaults import Defaults, in_z
from acausal.simulation.program import Program
from acausal.simulation.states import Choice
from acausal.solver.problem import Problem
from acausal.sparse.pattern import components
from acausal.structure.aliases import GROUND
from acausal.structure.reduction import Unreduced, unreduced
from acausal.symbolic.calculus import partial
from acausal.symbolic.nodes import variable

_ITERATIONS = 30


def share_out(
    program: Program, problem: Problem, p: Floats, defaults: Defaults, states: Choice, free: Indices
) -> bool:
    """Change the `free` candidates in z where they are tied with a default that gave way."""
    aliases, slots = (
        program.system.elimination.aliases,
        program.system.slots.first[defaults.variables],
    )
    places = program.system.elimination.place_of(slots)
    found = p[aliases.scale[slots]] * problem.z[places] + p[aliases.offset[slots]]
    has_lost = _differ(found, defaults.values) & (places > GROUND)
    if not has_lost.any():
        return False
    label = _constraint_groups(program, problem, states)
    group = label[places]
    best_loser, rank = np.full((2, len(label)), -1)
    np.maximum.at(best_loser, group[has_lost], defaults.ranks[has_lost])
    np.maximum.at(rank, places[~has_lost], defaults.ranks[~has_lost])
    is_tied = mask_of(len(label), label[free[rank[free] <= best_loser[label[free]]]])[group]
    if not is_tied.any():
        return False
    after = _after_impulse(program, problem, p, defaults.variables, is_tied, defaults.values)
    oversteps = (defaults.ranks > best_loser[group]) & _differ(after, found)
    is_shared = is_tied & ~mask_of(len(label), group[oversteps | np.isnan(after)])[group]
    places, values = in_z(program, p, slots[is_shared], after[is_shared])
    problem.z[places] = values
    return bool(is_shared.any())


def _differ(a: Floats, b: Floats) -> Mask:
    return np.greater(abs(a - b), 1e-9 * (abs(a) + abs(b)) + 1e-300)


def _constraint_groups(program: Program, problem: Problem, states: Choice) -> Indices:
    """Places in z that constraints link share a label."""
    if len(states.constraints) == 0:
        return np.arange(problem.spare)
    chosen = mask_of(problem.row_count, states.constraints)[problem.entry_rows]
    rows = problem.spare + problem.entry_rows[chosen]
    return components(problem.entry_slots[chosen], rows, problem.spare + problem.row_count)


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
    reader = program.system.elimination.reader(np.maximum(own, GROUND))
    values = reader.values(p, problem.clock[:1], problem.z[reader.places, None])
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
            np.add.at(residual, group.rows, group.evaluate(group.shape, p, z, clock))
        try:
            factors = splu(_system_jacobian(whole, p, z, clock, columns))
        except RuntimeError:  # singular
            return False
        change = factors.solve(np.where(is_constraint, residual[constraints], 0))[is_moved]
        z[columns[is_moved] - level] -= change
        if not abs(change).max() > 1e-12 * abs(z[columns[is_moved] - level]).max():
            return bool(np.isfinite(change).all())
    return False


def _system_jacobian(
    whole: Unreduced, p: Floats, z: Floats, clock: Floats, columns: Indices
) -> Any:
    slopes = [
        np.stack([g.evaluate(partial(g.shape, variable(k)), p, z, clock) for k in g.columns], 1)
        for g in whole.groups
        if g.columns
    ]
    values = joined([table.ravel() for table in slopes], np.float64)
    rows, slots = incidence(whole.groups)
    row = positions(whole.row_count, whole.rows_at(whole.differentiations))[rows]
    column = positions(len(z), columns)[slots]
    inside = (row >= 0) & (column >= 0)
    return csc_array((values[inside], (row[inside], column[inside])), shape=(len(columns),) * 2)
