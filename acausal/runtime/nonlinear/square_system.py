"""Square systems formed from G, and their linear algebra.

A square system names the rows of G and the places in z that are solved for. The other places stay
fixed. In a time step, the derivative of a state changes by `alpha` times the change of the state,
so the matrix is G_x + alpha·G_x′.

A mode may be singular, as when two brakes hold one shaft and no equation says how they share the
load. The LU then drops the dependent rows and columns, and the minimum-norm solution is taken. That
is valid if the dropped rows hold too, and if no time derivative is left undetermined.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from acausal.core.arrays import Floats, Indices, Ints, Mask, floats, ints, positions
from acausal.native.records import Record
from acausal.native.routines import entry, larger, routine
from acausal.runtime.problem import (
    DERIVATIVE,
    SWITCHED,
    Problem,
    compute_tolerance,
    evaluate_jacobian,
    evaluate_residual,
)
from acausal.runtime.status import NEEDS_MEMORY, OK, SINGULAR
from acausal.sparse.complex_lu import ComplexLU, factor_complex
from acausal.sparse.factors import LU
from acausal.sparse.lu import compute_null_vector, factor, solve
from acausal.sparse.ordering import Ordering, find_pivot_order
from acausal.sparse.pattern import compress, find_distinct_entries
from acausal.sparse.vectors import add_line, clear, copy

NEGLIGIBLE = 1e-9  # an element of a null vector of length 1

_MAX_REUSED_SIZE = 1_000
_FLATTENING = 30.0  # the factor by which an entry must shrink to make the factors useless


@dataclass
class SystemLayout:
    """The part of a square system that many runs share. Rows and columns are in pivot order."""

    rows: Ints
    unknowns: Ints  # per column: its place in z
    derivatives: Ints  # per column: the place of its time derivative, or the dummy place
    starts: Ints  # the matrix in compressed columns
    matrix_rows: Ints
    matrix_entries: Ints  # per entry of the Jacobian of G: where it goes in the matrix
    is_derivative: Ints  # per entry: it is multiplied by alpha
    capacity: int = 0  # the memory that its LU needed last
    idle: list["SquareSystem"] = field(default_factory=list)

    def acquire_system(self) -> "SquareSystem":
        """Return a released system if there is one. Making one takes as long as a short run."""
        try:
            return self.idle.pop()
        except IndexError:
            return SquareSystem(self)


def lay_out(
    problem: Problem,
    rows: Indices,
    places: Indices,
    derivatives: Indices,
    ordering: Ordering | None = None,
) -> SystemLayout:
    """Order a square system by the present Jacobian. `derivatives` has -1 for no state."""
    size, dummy = len(places), problem.z_size
    derivatives = np.where(derivatives < 0, dummy, derivatives)
    derivative_column = positions(dummy + 1, derivatives)[problem.entry_places]
    row = positions(problem.row_count, rows)[problem.entry_rows]
    column = np.maximum(positions(dummy, places)[problem.entry_places], derivative_column)
    inside = (row >= 0) & (column >= 0)
    row, column, is_derivative = row[inside], column[inside], derivative_column >= 0
    del derivative_column
    scores = _score(row, problem.jacobian[:-1][inside], is_derivative[inside])
    row_order, column_order = find_pivot_order(row, column, size, scores, ordering)
    del scores  # a large model has its peak of memory here
    row, column, target = find_distinct_entries(
        positions(size, row_order)[row], positions(size, column_order)[column]
    )
    targets = np.full(len(inside), len(row))
    targets[inside] = target
    ordered = rows[row_order], places[column_order], derivatives[column_order]
    arrays = *ordered, compress(column, size)[0], row, targets, is_derivative
    return SystemLayout(*map(ints, arrays))  # type: ignore[arg-type]


def _score(rows: Indices, values: Floats, is_derivative: Mask) -> Floats:
    """Score entries as pivots. Those of time derivatives are best: short steps make them large."""
    largest = np.full(rows.max(initial=0) + 1, 1e-300)
    np.maximum.at(largest, rows, abs(values))
    return floats(abs(values) / largest[rows] + 2.0 * (is_derivative & (values != 0)))


class NullSpace(Record):
    capacity: int
    count: int
    basis: Floats  # orthonormal vectors, one after the other
    vector: Floats
    moves_derivatives: int


class SquareSystem(Record):
    size: int
    rows: Ints  # these five are those of the `SystemLayout`
    unknowns: Ints
    derivatives: Ints
    matrix_entries: Ints
    is_derivative: Ints
    lu: LU
    alpha: float  # with which the LU was made
    factored: Floats  # the Jacobian of G at that time, if G has kinks
    right_side: Floats
    correction: Floats  # to be subtracted from z
    direction: Floats  # of a damped step; also work space
    anchor: Floats  # where that step began
    anchor_derivative: Floats
    overshoot: float  # the smallest share of that step that went too far, or 0
    mode_count: int  # of the problem, when the pivots were chosen
    factor_count: int
    null_space: NullSpace

    def __init__(self, layout: SystemLayout) -> None:
        super().__init__()
        self.layout = layout
        self.size = size = len(layout.unknowns)
        self.rows, self.unknowns = layout.rows, layout.unknowns
        self.derivatives, self.null_space = layout.derivatives, NullSpace()
        self.matrix_entries, self.is_derivative = layout.matrix_entries, layout.is_derivative
        self.lu = LU(layout.starts, layout.matrix_rows, layout.capacity)
        self.allocate(size, "right_side", "correction", "direction", "anchor", "anchor_derivative")
        self.allocate(len(layout.matrix_entries), "factored")

    def release(self) -> None:
        """Let another run use this system. That run chooses its own pivots."""
        if self.size <= _MAX_REUSED_SIZE:
            self.lu.has_pivots = self.lu.nullity = 0
            self.layout.idle.append(self)

    def call_with_memory(self, call: Callable[[], int]) -> int:
        """Repeat a native call that factors this system until it has enough memory."""
        while (status := call()) == NEEDS_MEMORY:
            self.grow()
        return status

    def grow(self) -> None:
        """Enlarge the null space and the LU, if they have run out of memory."""
        space, lu = self.null_space, self.lu
        if space.capacity < lu.nullity:
            space.capacity = 2 * lu.nullity
            space.allocate(space.capacity * lu.size, "basis")
            space.allocate(lu.size, "vector")
        if lu.is_full:
            lu.reserve(3 * lu.capacity)
            self.layout.capacity = max(self.layout.capacity, lu.capacity)


@routine
def factor_system(problem: Problem, system: SquareSystem, alpha: float) -> int:
    """Assemble and factor the matrix from the Jacobian that was last evaluated."""
    lu, values = system.lu, system.lu.values
    clear(values, lu.starts[system.size] + 1)
    for k in range(problem.entry_count):
        weight = alpha if system.is_derivative[k] else 1.0
        values[system.matrix_entries[k]] += problem.jacobian[k] * weight
    if problem.has_kinks:
        copy(system.factored, problem.jacobian, problem.entry_count)
    system.alpha = alpha
    problem.factor_count += 1
    system.factor_count += 1
    if system.mode_count != problem.mode_count:  # an old pivot may now be mere rounding error
        system.mode_count, lu.has_pivots = problem.mode_count, 0
    lu.may_drop = problem.has_modes and system.size == problem.row_count
    status = factor(lu)
    return _find_null_space(problem, system) if status == OK and lu.nullity else status


@routine
def _find_null_space(problem: Problem, system: SquareSystem) -> int:
    """Find a basis by Gram-Schmidt. Return `SINGULAR` if no change of mode can remove a vector."""
    space, lu, n, count = system.null_space, system.lu, system.size, 0
    if space.capacity < lu.nullity:
        return NEEDS_MEMORY
    vector, basis, space.count, space.moves_derivatives = space.vector, space.basis, lu.nullity, 0
    for dropped in range(n):
        if lu.inverse_pivots[dropped] != 0:
            continue
        compute_null_vector(lu, dropped, vector)
        for k in range(count):
            share = 0.0
            for j in range(n):
                share += basis[k * n + j] * vector[j]
            if share != 0:
                add_line(vector, 0, -share, basis, k, n)
        length, roles = 0.0, 0
        for j in range(n):
            length += vector[j] ** 2
        for j in range(n):
            basis[count * n + j] = vector[j] / math.sqrt(length)
            if abs(basis[count * n + j]) > NEGLIGIBLE:
                roles |= problem.roles[system.unknowns[j]]
        if not roles & SWITCHED:
            return SINGULAR
        space.moves_derivatives |= roles & DERIVATIVE
        count += 1
    return OK


@routine
def measure_conflict(problem: Problem, system: SquareSystem) -> float:
    """Return the largest residual of a dropped row, relative to what the tolerances can explain."""
    evaluate_residual(problem)
    allowed, rows, worst = problem.row_noise, system.rows, 0.0
    for row in range(problem.row_count):
        allowed[row] = 1e-300
    for k in range(problem.entry_count):
        tolerance = compute_tolerance(problem, problem.entry_places[k])
        allowed[problem.entry_rows[k]] += abs(problem.jacobian[k]) * tolerance
    for index in range(system.size):
        if system.lu.row_scale[index] == 0:
            worst = larger(worst, abs(problem.residual[rows[index]]) / allowed[rows[index]])
    return worst


@routine
def has_flattened(problem: Problem, system: SquareSystem) -> bool:
    """Return whether z has passed a kink into a piece that is far flatter than the factors are.

    Their corrections are then too small to show how far z still is from the solution.
    """
    if not problem.has_kinks:
        return False
    evaluate_jacobian(problem)
    count = 0
    for k in range(problem.entry_count):
        count += _FLATTENING * abs(problem.jacobian[k]) < abs(system.factored[k])
    return count > 0


@routine
def find_correction(problem: Problem, system: SquareSystem) -> None:
    """Compute Newton's correction for the residual that was last evaluated."""
    solve_for(system, problem.residual)
    if system.lu.nullity:
        choose_minimum_norm(system, system.correction, 1.0, problem.z, 1)


@routine
def solve_for(system: SquareSystem, by_row: Floats) -> None:
    """Leave in `correction` the solution for a right side that has a value for each row of G."""
    for row in range(system.size):
        system.right_side[row] = by_row[system.rows[row]]
    solve(system.lu, system.right_side, system.correction)


@routine
def choose_minimum_norm(
    system: SquareSystem, correction: Floats, weight: float, point: Floats, width: int
) -> None:
    """Add null vectors to each of `width` corrections, to minimise |weight·point − correction|."""
    basis, n = system.null_space.basis, system.size
    for vector in range(system.lu.nullity):
        for k in range(width):
            share = 0.0
            for j in range(n):
                value = weight * point[system.unknowns[j] * width + k]
                share += basis[vector * n + j] * (value - correction[j * width + k])
            for j in range(n):
                correction[j * width + k] += share * basis[vector * n + j]


@entry
def solve_linearised(problem: Problem, system: SquareSystem) -> int:
    """Leave in `correction` the solution for the present `residual` and `jacobian`."""
    status = factor_system(problem, system, 0.0)
    if status == OK:
        find_correction(problem, system)
    return status


@routine
def factor_shifted(
    factors: ComplexLU, problem: Problem, system: SquareSystem, real: float, imaginary: float
) -> int:
    """Factor the matrix for a complex alpha, with the pivots of a real one of about that size."""
    if factors.capacity < system.lu.capacity:
        return NEEDS_MEMORY
    values = factors.values
    clear(values, 2 * system.lu.starts[system.size] + 2)
    for k in range(problem.entry_count):
        target, is_derivative = 2 * system.matrix_entries[k], system.is_derivative[k]
        values[target] += problem.jacobian[k] * (real if is_derivative else 1.0)
        values[target + 1] += problem.jacobian[k] * (imaginary if is_derivative else 0.0)
    return factor_complex(factors, system.lu)


@entry
def factor_for_frequency(
    factors: ComplexLU, problem: Problem, system: SquareSystem, real: float, imaginary: float
) -> int:
    """Choose pivots for the magnitude of a complex alpha, and factor the matrix with them."""
    status = factor_system(problem, system, math.sqrt(real**2 + imaginary**2))
    return factor_shifted(factors, problem, system, real, imaginary) if status == OK else status
