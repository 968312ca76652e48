"""Singular modes, such as two brakes that hold one shaft: no equation says how they share the load.

The LU passes over the columns and rows at fault, and of all solutions the least is taken. That is
right if the rows that were passed over hold too, and if no rate is left open.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from acausal.core.arrays import Floats, Indices, Ints, ints, positions
from acausal.native.records import Record
from acausal.native.routines import entry, larger, routine
from acausal.runtime.problem import (
    DERIVATIVE,
    SWITCHED,
    Problem,
    evaluate_jacobian,
    evaluate_residual,
    tolerance_at,
)
from acausal.runtime.status import NEEDS_MEMORY, OK, SINGULAR
from acausal.sparse.blocks import clear, solve_complex_block
from acausal.sparse.complex_lu import ComplexLU, factor_complex
from acausal.sparse.factors import LU
from acausal.sparse.lu import FACTORED, factor, null_vector, solve
from acausal.sparse.ordering import Ordering, pivot_order
from acausal.sparse.pattern import compress, distinct_entries

NEGLIGIBLE = 1e-9  # in a vector of length 1


class NullSpace(Record):
    capacity: int
    count: int  # as last found
    basis: Floats  # orthonormal vectors, one after the other
    vector: Floats
    moves_derivatives: int

    def grow(self, lu: LU) -> None:
        if self.capacity < lu.nullity:
            self.capacity = 2 * lu.nullity
            self.allocate(self.capacity * lu.size, "basis")
            self.allocate(lu.size, "vector")


@routine
def find_null_space(space: NullSpace, problem: Problem, lu: LU, slots: Ints) -> int:
    """`SINGULAR` if no switch has a part in it."""
    if space.capacity < lu.nullity:
        return NEEDS_MEMORY
    space.count, space.moves_derivatives, count = lu.nullity, 0, 0
    for dropped in range(lu.size):
        if lu.inverse_pivots[dropped] == 0:
            null_vector(lu, dropped, space.vector)
            roles = _append(space, problem, slots, lu.size, count)
            if not roles & SWITCHED:
                return SINGULAR
            space.moves_derivatives |= roles & DERIVATIVE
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
        tolerance = tolerance_at(problem, problem.entry_places[k])
        allowed[problem.entry_rows[k]] += abs(problem.jacobian[k]) * tolerance
    for index in range(lu.size):
        if lu.row_scale[index] == 0:
            worst = larger(worst, abs(problem.residual[rows[index]]) / allowed[rows[index]])
    return worst


_LARGEST_KEPT = 1_000
_FLATTER = 30.0


@dataclass
class SystemLayout:
    """The part of a closure that many runs share. Rows and columns are in pivot order."""

    rows: Ints
    unknowns: Ints
    derivatives: Ints
    starts: Ints
    matrix_rows: Ints
    matrix_entries: Ints
    """Where each entry of the Jacobian of G goes in the matrix."""
    is_derivative: Ints
    capacity: int = 0
    """The room that its LU was last seen to need."""
    idle: list[SquareSystem] = field(default_factory=list)
    """Small closures that runs are done with: making one takes as long as a short run."""

    def acquire_system(self) -> SquareSystem:
        try:
            return self.idle.pop()
        except IndexError:
            return SquareSystem(self)


def lay_out(
    problem: Problem,
    rows: Indices,
    slots: Indices,
    rates: Indices,
    ordering: Ordering | None = None,
) -> SystemLayout:
    """Order a closure, by the Jacobian that `problem` now holds. A rate of -1 means none."""
    size, spare = len(slots), problem.z_size
    rates = np.where(rates < 0, spare, rates)
    rate_column = positions(spare + 1, rates)[problem.entry_places]
    row = positions(problem.row_count, rows)[problem.entry_rows]
    column = np.maximum(positions(spare, slots)[problem.entry_places], rate_column)
    inside = (row >= 0) & (column >= 0)
    row, column, is_rate = row[inside], column[inside], rate_column >= 0
    del rate_column
    row_order, column_order = pivot_order(
        row, column, size, _merit(row, problem.jacobian[:-1][inside], is_rate[inside]), ordering
    )
    row, column, place = distinct_entries(
        positions(size, row_order)[row], positions(size, column_order)[column]
    )
    places = np.full(len(inside), len(row))
    places[inside] = place
    ordered = rows[row_order], slots[column_order], rates[column_order]
    arrays = *ordered, compress(column, size)[0], row, places, is_rate
    return SystemLayout(*map(ints, arrays))  # type: ignore[arg-type]


def _merit(rows: Indices, values: Floats, is_rate: np.ndarray) -> Floats:
    """A derivative makes the best pivot, since short steps make it large."""
    largest = np.full(rows.max(initial=0) + 1, 1e-300)
    np.maximum.at(largest, rows, abs(values))
    merit: Floats = abs(values) / largest[rows] + 2.0 * (is_rate & (values != 0))
    return merit


class SquareSystem(Record):
    size: int
    rows: Ints
    unknowns: Ints
    derivatives: Ints
    matrix_entries: Ints
    is_derivative: Ints
    lu: LU
    alpha: float  # with which the LU was made
    factored: Floats  # the Jacobian of G then, if that has kinks
    right_side: Floats
    correction: Floats  # subtract it from z
    direction: Floats  # of a damped step,
    anchor: Floats  # and where that step began
    anchor_derivative: Floats
    overshoot: float  # the least share of that step which went too far, or 0
    mode_count: int  # of the problem, when the pivots were chosen
    factor_count: int
    null_space: NullSpace  # what a singular mode leaves open

    def __init__(self, layout: SystemLayout) -> None:
        super().__init__()
        self.layout = layout
        self.size = size = len(layout.unknowns)
        self.rows, self.unknowns, self.derivatives = (
            layout.rows,
            layout.unknowns,
            layout.derivatives,
        )
        self.matrix_entries, self.is_derivative = layout.matrix_entries, layout.is_derivative
        self.lu = LU(layout.starts, layout.matrix_rows, layout.capacity)
        self.allocate(size, "right_side", "correction", "direction", "anchor", "anchor_derivative")
        self.allocate(len(layout.matrix_entries), "factored")
        self.null_space = NullSpace()

    def release(self) -> None:
        """Let another run use it. That run chooses its own pivots."""
        if self.size <= _LARGEST_KEPT:
            self.lu.has_pivots = self.lu.nullity = 0
            self.layout.idle.append(self)

    def call_with_memory(self, call: Callable[[], int]) -> int:
        """The status of a native call that factors this closure, with the room that it needs."""
        while (status := call()) == NEEDS_MEMORY:
            self.grow()
        return status

    def grow(self) -> None:
        """If it was this closure that ran out of room, enlarge it."""
        self.null_space.grow(self.lu)
        if self.lu.is_full:
            self.lu.reserve(3 * self.lu.capacity)
            self.layout.capacity = max(self.layout.capacity, self.lu.capacity)


@routine
def factor_closure(problem: Problem, closure: SquareSystem, alpha: float) -> int:
    """Factor the Jacobian that was last evaluated."""
    values = closure.lu.values
    for k in range(closure.lu.starts[closure.size] + 1):
        values[k] = 0.0
    for k in range(problem.entry_count):
        values[closure.matrix_entries[k]] += problem.jacobian[k] * (
            alpha if closure.is_derivative[k] else 1.0
        )
    for k in range(problem.entry_count if problem.has_kinks else 0):
        closure.factored[k] = problem.jacobian[k]
    closure.alpha = alpha
    problem.factor_count += 1
    closure.factor_count += 1
    lu = closure.lu
    if closure.mode_count != problem.mode_count:  # an old pivot may now be mere rounding
        closure.mode_count, lu.has_pivots = problem.mode_count, 0
    lu.may_drop = problem.has_modes and closure.size == problem.row_count
    status = factor(lu)
    if status == FACTORED and lu.nullity:
        return find_null_space(closure.null_space, problem, lu, closure.unknowns)
    return status


@routine
def has_flattened(problem: Problem, closure: SquareSystem) -> bool:
    """Whether z has passed a kink to a far smaller slope than the factors have.

    Their corrections are then too small to show how far off z still is.
    """
    if not problem.has_kinks:
        return False
    evaluate_jacobian(problem)
    count = 0
    for k in range(problem.entry_count):
        count += _FLATTER * abs(problem.jacobian[k]) < abs(closure.factored[k])
    return count > 0


@routine
def find_correction(problem: Problem, closure: SquareSystem) -> None:
    """Newton's correction for the residual that was last evaluated."""
    for row in range(closure.size):
        closure.right_side[row] = problem.residual[closure.rows[row]]
    solve(closure.lu, closure.right_side, closure.correction)
    null_space, n = closure.null_space, closure.size
    for k in range(closure.lu.nullity):  # of all solutions, the least
        share = 0.0
        for j in range(n):
            share += null_space.basis[k * n + j] * (
                problem.z[closure.unknowns[j]] - closure.correction[j]
            )
        for j in range(n):
            closure.correction[j] += share * null_space.basis[k * n + j]


@routine
def move(
    problem: Problem, closure: SquareSystem, change: Floats, share: float, alpha: float
) -> None:
    """Subtract a share of `change` from the unknowns, and let the derivatives follow."""
    for j in range(closure.size):
        problem.z[closure.unknowns[j]] -= share * change[j]
        problem.z[closure.derivatives[j]] -= share * alpha * change[j]


@entry
def solve_linearised(problem: Problem, closure: SquareSystem) -> int:
    """Leave in `correction` the solution for the present `residual` and `jacobian`."""
    status = factor_closure(problem, closure, 0.0)
    if status == 0:
        find_correction(problem, closure)
    return status


class ComplexSystem(Record):
    factors: ComplexLU
    width: int
    right_side: Floats
    solution: Floats

    def __init__(self, closure: SquareSystem, width: int) -> None:
        super().__init__()
        self.factors, self.width = ComplexLU(closure.lu), width
        self.sides, self.solutions = np.zeros((2, closure.size, 2, width))
        self.right_side, self.solution = self.sides.reshape(-1), self.solutions.reshape(-1)


@routine
def factor_shifted(
    factors: ComplexLU, problem: Problem, closure: SquareSystem, real: float, imaginary: float
) -> int:
    """With the pivots that the closure has just found for a real shift of about that size."""
    if factors.capacity < closure.lu.capacity:
        return NEEDS_MEMORY
    values = factors.values
    clear(values, 2 * closure.lu.starts[closure.size] + 2)
    for k in range(problem.entry_count):
        place, is_rate = 2 * closure.matrix_entries[k], closure.is_derivative[k]
        values[place] += problem.jacobian[k] * (real if is_rate else 1.0)
        values[place + 1] += problem.jacobian[k] * (imaginary if is_rate else 0.0)
    return factor_complex(factors, closure.lu)


@entry
def solve_shifted(
    work: ComplexSystem,
    problem: Problem,
    closure: SquareSystem,
    real: float,
    imaginary: float,
    is_new: int,
) -> int:
    status = OK
    if is_new:
        status = factor_closure(problem, closure, math.sqrt(real**2 + imaginary**2))
        status = (
            factor_shifted(work.factors, problem, closure, real, imaginary)
            if status == OK
            else status
        )
    if status == OK:
        solve_complex_block(work.factors, closure.lu, work.right_side, work.solution, work.width)
    return status
