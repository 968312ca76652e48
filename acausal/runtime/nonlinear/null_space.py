"""Singular modes, such as two brakes that hold one shaft: no equation says how they share the load.

The LU passes over the columns and rows at fault, and of all solutions the least is taken. That is
right if the rows that were passed over hold too, and if no rate is left open.
"""

from __future__ import annotations

import math

from acausal.core.arrays import Floats, Ints
from acausal.native.records import Record
from acausal.native.routines import larger, routine
from acausal.runtime.problem import RATE, SWITCHED, Problem, evaluate_residual, tolerance_at
from acausal.runtime.status import NEEDS_ROOM, OK, SINGULAR
from acausal.sparse.factors import LU
from acausal.sparse.lu import null_vector

NEGLIGIBLE = 1e-9  # in a vector of length 1


class NullSpace(Record):
    capacity: int
    count: int  # as last found
    basis: Floats  # orthonormal vectors, one after the other
    vector: Floats
    moves_rates: int

    def make_room(self, lu: LU) -> None:
        if self.capacity < lu.nullity:
            self.capacity = 2 * lu.nullity
            self.allocate(self.capacity * lu.size, "basis")
            self.allocate(lu.size, "vector")


@routine
def find_null_space(space: NullSpace, problem: Problem, lu: LU, slots: Ints) -> int:
    """`SINGULAR` if no switch has a part in it."""
    if space.capacity < lu.nullity:
        return NEEDS_ROOM
    space.count, space.moves_rates, count = lu.nullity, 0, 0
    for dropped in range(lu.size):
        if lu.inverse_pivots[dropped] == 0:
            null_vector(lu, dropped, space.vector)
            roles = _append(space, problem, slots, lu.size, count)
            if not roles & SWITCHED:
                return SINGULAR
            space.moves_rates |= roles & RATE
            count += 1
    return OK


@routine
def _append(space: NullSpace, problem: Problem, slots: Ints, n: int, count: int) -> int:
    """Gram and Schmidt's step. Returns the roles of the places that the vector moves."""
    vector, basis, length, roles = space.vector, space.basis, 0.0, 0
    for k in range(count):
        share = 0.0
        for j in range(n):
            share += basis[k * n + j] * vector[j]
        for j in range(n if share != 0 else 0):
            vector[j] -= share * basis[k * n + j]
    for j in range(n):
        length += vector[j] ** 2
    for j in range(n):
        basis[count * n + j] = vector[j] / math.sqrt(length)
        if abs(basis[count * n + j]) > NEGLIGIBLE:
            roles |= problem.roles[slots[j]]
    return roles


@routine
def conflict(problem: Problem, lu: LU, rows: Ints) -> float:
    """How far the rows that were passed over miss, against what the tolerances would explain."""
    evaluate_residual(problem)
    allowed, worst = problem.row_noise, 0.0
    for row in range(problem.row_count):
        allowed[row] = 1e-300
    for k in range(problem.entry_count):
        tolerance = tolerance_at(problem, problem.entry_slots[k])
        allowed[problem.entry_rows[k]] += abs(problem.jacobian[k]) * tolerance
    for index in range(lu.size):
        if lu.row_scale[index] == 0:
            worst = larger(worst, abs(problem.residual[rows[index]]) / allowed[rows[index]])
    return worst
