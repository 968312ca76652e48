"""Tangents: how the point of a run changes along each of several directions in its parameters.

They solve G_z·dz + G_d·dd + G_p·dp = 0, which is linear and has Newton's own matrix. So every
closure serves for them too, with all directions as right sides of one solve.
"""

from __future__ import annotations

from acausal.core.arrays import Floats, Ints
from acausal.native.records import Record
from acausal.native.routines import entry, routine
from acausal.runtime.delays import look_back_tangents
from acausal.runtime.formulas import Formulas, evaluate_formulas
from acausal.runtime.nonlinear.square_system import Closure, factor_closure
from acausal.runtime.problem import TIME, Problem, evaluate_jacobian
from acausal.runtime.status import OK
from acausal.sparse.blocks import add_line, clear, set_line, solve_block


class Slopes(Record):
    """Partial derivatives: each formula gives that of one row by one line of the tangents."""

    formulas: Formulas
    rows: Ints
    sources: Ints


class Tangents(Record):
    """Each array has lines of `width` values, one for each direction."""

    width: int
    point: Floats  # the lines of z, of the clock, and of the parameters that change
    slopes: Slopes  # of G, by all but z
    residual: Floats
    right_side: Floats
    correction: Floats

    # For a step, by the columns of its closure.
    change: Floats  # from the prediction
    weights: Floats
    is_counted: Floats  # in the error of the step
    has_stepped: int  # `change` belongs to the step that is being judged

    def __init__(self, problem: Problem, point: Floats, slopes: Slopes) -> None:
        super().__init__()
        self.lines, self.width = point, point.shape[1]
        self.point, self.slopes = point.reshape(-1), slopes
        arrays = "residual", "right_side", "correction", "change", "weights", "is_counted"
        self.allocate(problem.row_count * self.width, *arrays)


@routine
def add_slopes(slopes: Slopes, problem: Problem, tangents: Tangents, to: Floats) -> None:
    evaluate_formulas(slopes.formulas, problem)
    for k in range(slopes.formulas.count):
        slope = slopes.formulas.values[k]
        if 0 < abs(slope) < 1e300:
            add_line(to, slopes.rows[k], slope, tangents.point, slopes.sources[k], tangents.width)


@routine
def evaluate_tangent_residual(tangents: Tangents, problem: Problem) -> None:
    """With the Jacobian that was last evaluated."""
    width, residual, clock = tangents.width, tangents.residual, problem.spare + 1
    if problem.has_delays:
        look_back_tangents(problem.delays, tangents.point, clock, problem.clock[TIME])
    clear(residual, problem.row_count * width)
    for k in range(problem.entry_count):
        row, place = problem.entry_rows[k], problem.entry_slots[k]
        add_line(residual, row, problem.jacobian[k], tangents.point, place, width)
    add_slopes(tangents.slopes, problem, tangents, residual)


@routine
def find_tangent_correction(tangents: Tangents, problem: Problem, closure: Closure) -> None:
    evaluate_tangent_residual(tangents, problem)
    for row in range(closure.size):
        set_line(
            tangents.right_side, row, 1.0, tangents.residual, closure.rows[row], tangents.width
        )
    solve_block(closure.lu, tangents.right_side, tangents.correction, tangents.width)
    keep_least(tangents, closure)


@routine
def keep_least(tangents: Tangents, closure: Closure) -> None:
    """In a singular mode, let `correction` lead to the least solution, as that of z does."""
    basis, n, width = closure.null_space.basis, closure.size, tangents.width
    for vector in range(closure.lu.nullity):
        for k in range(width):
            share = 0.0
            for j in range(n):
                value = tangents.point[closure.slots[j] * width + k]
                share += basis[vector * n + j] * (value - tangents.correction[j * width + k])
            for j in range(n):
                tangents.correction[j * width + k] += share * basis[vector * n + j]


@routine
def move_tangents(
    tangents: Tangents, closure: Closure, spare: int, share: float, alpha: float
) -> None:
    """Subtract a share of `correction`, and let the derivatives follow."""
    point, correction, width = tangents.point, tangents.correction, tangents.width
    for j in range(closure.size):
        add_line(point, closure.slots[j], -share, correction, j, width)
        if closure.rates[j] != spare:
            add_line(point, closure.rates[j], -share * alpha, correction, j, width)


@routine
def close_tangents(tangents: Tangents, problem: Problem, closure: Closure) -> int:
    """Solve for the unknowns of a closure that holds its states, at a z that solves G."""
    is_factored = closure.lu.has_pivots and closure.mode_count == problem.mode_count
    if not (is_factored and problem.is_linear and problem.has_jacobian):
        evaluate_jacobian(problem)
        status = factor_closure(problem, closure, 0.0)
        if status != OK:
            return status
    for _ in range(1 + problem.has_modes):  # ideal switches call for a refinement
        find_tangent_correction(tangents, problem, closure)
        move_tangents(tangents, closure, problem.spare, 1.0, 0.0)
    return OK


@entry
def solve_tangents(tangents: Tangents, problem: Problem, closure: Closure) -> int:
    closure.lu.has_pivots = 0
    return close_tangents(tangents, problem, closure)


@entry
def evaluate_tangents(tangents: Tangents, problem: Problem) -> int:
    evaluate_jacobian(problem)
    evaluate_tangent_residual(tangents, problem)
    return 0
