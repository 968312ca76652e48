"""Tangents: how the point of a run changes along each of several directions in its parameters.

They solve G_z·dz + G_d·dd + G_p·dp = 0, which is linear and has Newton's own matrix. So every
closure serves for them too, with all directions as right sides of one solve.
"""

from __future__ import annotations

import math

from acausal.core.arrays import Floats, Ints
from acausal.native.records import Record
from acausal.native.routines import entry, larger, routine
from acausal.runtime.delays import look_back_tangents
from acausal.runtime.integrators.corrector import Corrector, renew_factors
from acausal.runtime.integrators.history import StepHistory
from acausal.runtime.nonlinear.square_system import SquareSystem, factor_closure
from acausal.runtime.problem import (
    TIME,
    FormulaKernel,
    Problem,
    evaluate_formulas,
    evaluate_jacobian,
)
from acausal.runtime.status import NOT_FINITE, OK
from acausal.sparse.blocks import add_line, clear, set_line, solve_block


class PartialDerivatives(Record):
    """Partial derivatives: each formula gives that of one row by one line of the tangents."""

    formulas: FormulaKernel
    rows: Ints
    sources: Ints


class SensitivityState(Record):
    """Each array has lines of `width` values, one for each direction."""

    width: int
    point: Floats  # the lines of z, of the clock, and of the parameters that change
    partials: PartialDerivatives  # of G, by all but z
    residual: Floats
    right_side: Floats
    correction: Floats

    # For a step, by the columns of its closure.
    change: Floats  # from the prediction
    weights: Floats
    is_counted: Floats  # in the error of the step
    has_stepped: int  # `change` belongs to the step that is being judged

    def __init__(self, problem: Problem, point: Floats, slopes: PartialDerivatives) -> None:
        super().__init__()
        self.lines, self.width = point, point.shape[1]
        self.point, self.partials = point.reshape(-1), slopes
        arrays = "residual", "right_side", "correction", "change", "weights", "is_counted"
        self.allocate(problem.row_count * self.width, *arrays)


@routine
def add_slopes(
    slopes: PartialDerivatives, problem: Problem, tangents: SensitivityState, to: Floats
) -> None:
    evaluate_formulas(slopes.formulas, problem)
    for k in range(slopes.formulas.count):
        slope = slopes.formulas.values[k]
        if 0 < abs(slope) < 1e300:
            add_line(to, slopes.rows[k], slope, tangents.point, slopes.sources[k], tangents.width)


@routine
def evaluate_tangent_residual(tangents: SensitivityState, problem: Problem) -> None:
    """With the Jacobian that was last evaluated."""
    width, residual, clock = tangents.width, tangents.residual, problem.z_size + 1
    if problem.has_delays:
        look_back_tangents(problem.delays, tangents.point, clock, problem.clock[TIME])
    clear(residual, problem.row_count * width)
    for k in range(problem.entry_count):
        row, place = problem.entry_rows[k], problem.entry_places[k]
        add_line(residual, row, problem.jacobian[k], tangents.point, place, width)
    add_slopes(tangents.partials, problem, tangents, residual)


@routine
def find_tangent_correction(
    tangents: SensitivityState, problem: Problem, closure: SquareSystem
) -> None:
    evaluate_tangent_residual(tangents, problem)
    for row in range(closure.size):
        set_line(
            tangents.right_side, row, 1.0, tangents.residual, closure.rows[row], tangents.width
        )
    solve_block(closure.lu, tangents.right_side, tangents.correction, tangents.width)
    keep_least(tangents, closure)


@routine
def keep_least(tangents: SensitivityState, closure: SquareSystem) -> None:
    """In a singular mode, let `correction` lead to the least solution, as that of z does."""
    basis, n, width = closure.null_space.basis, closure.size, tangents.width
    for vector in range(closure.lu.nullity):
        for k in range(width):
            share = 0.0
            for j in range(n):
                value = tangents.point[closure.unknowns[j] * width + k]
                share += basis[vector * n + j] * (value - tangents.correction[j * width + k])
            for j in range(n):
                tangents.correction[j * width + k] += share * basis[vector * n + j]


@routine
def move_tangents(
    tangents: SensitivityState, closure: SquareSystem, spare: int, share: float, alpha: float
) -> None:
    """Subtract a share of `correction`, and let the derivatives follow."""
    point, correction, width = tangents.point, tangents.correction, tangents.width
    for j in range(closure.size):
        add_line(point, closure.unknowns[j], -share, correction, j, width)
        if closure.derivatives[j] != spare:
            add_line(point, closure.derivatives[j], -share * alpha, correction, j, width)


@routine
def close_tangents(tangents: SensitivityState, problem: Problem, closure: SquareSystem) -> int:
    """Solve for the unknowns of a closure that holds its states, at a z that solves G."""
    is_factored = closure.lu.has_pivots and closure.mode_count == problem.mode_count
    if not (is_factored and problem.is_linear and problem.has_jacobian):
        evaluate_jacobian(problem)
        status = factor_closure(problem, closure, 0.0)
        if status != OK:
            return status
    for _ in range(1 + problem.has_modes):  # ideal switches call for a refinement
        find_tangent_correction(tangents, problem, closure)
        move_tangents(tangents, closure, problem.z_size, 1.0, 0.0)
    return OK


@entry
def solve_sensitivities(tangents: SensitivityState, problem: Problem, closure: SquareSystem) -> int:
    closure.lu.has_pivots = 0
    return close_tangents(tangents, problem, closure)


@entry
def evaluate_sensitivities(tangents: SensitivityState, problem: Problem) -> int:
    evaluate_jacobian(problem)
    evaluate_tangent_residual(tangents, problem)
    return 0


NEWTON_TOLERANCE = 0.02
_ITERATIONS = 4
_REACH = 5.0  # a tangent counts as large if it gets so within this many steps
_SHARE_OF_TOLERANCE = 0.1  # of z: the tangent's tolerance is never finer


@routine
def begin_tangents(
    tangents: SensitivityState, history: StepHistory, closure: SquareSystem, spare: int
) -> None:
    """Like `history.begin`, after it."""
    phi, width, n = history.sens, tangents.width, history.size
    for j in range(n):
        set_line(phi, j, 1.0, tangents.point, closure.unknowns[j], width)
        h = history.psi[0] * (closure.derivatives[j] != spare)
        set_line(phi, n + j, h, tangents.point, closure.derivatives[j], width)


@routine
def interpolate_tangents(
    tangents: SensitivityState, history: StepHistory, closure: SquareSystem, spare: int
) -> None:
    """At the time for which the history last made its weights."""
    phi, n, width = history.sens, history.sens_count, tangents.width
    values, slopes = tangents.correction, tangents.right_side  # both are idle here
    a, b = history.value_weights, history.derivative_weights
    a1, a2, a3, a4, a5 = a[1], a[2], a[3], a[4], a[5]
    b1, b2, b3, b4, b5 = b[1], b[2], b[3], b[4], b[5]
    for i in range(n):
        d1, d2, d3 = phi[n + i], phi[2 * n + i], phi[3 * n + i]
        d4, d5 = phi[4 * n + i], phi[5 * n + i]
        values[i] = phi[i] + (a1 * d1 + a2 * d2 + a3 * d3 + a4 * d4 + a5 * d5)
        slopes[i] = b1 * d1 + b2 * d2 + b3 * d3 + b4 * d4 + b5 * d5
    for j in range(history.size):
        set_line(tangents.point, closure.unknowns[j], 1.0, values, j, width)
        if closure.derivatives[j] != spare:
            set_line(tangents.point, closure.derivatives[j], 1.0, slopes, j, width)


@routine
def set_tangent_weights(
    tangents: SensitivityState, corrector: Corrector, history: StepHistory
) -> None:
    """For a step that ends at the tangents' point. They have the tolerances of z."""
    width, slots = tangents.width, corrector.system.unknowns
    rtol, atol = corrector.problem.rtol, corrector.problem.atol
    for j in range(history.size):
        floor = atol[slots[j]] + corrector.noise[j] + _SHARE_OF_TOLERANCE / corrector.weights[j]
        for k in range(width):
            value = tangents.point[slots[j] * width + k]
            size = larger(abs(value), _REACH * abs(value - history.sens[j * width + k]))
            tangents.weights[j * width + k] = 1.0 / (rtol[slots[j]] * size + floor)


@routine
def size_of_correction(tangents: SensitivityState, corrector: Corrector) -> float:
    """Weighted, among the unknowns under control; or NaN."""
    size, check, width = 0.0, 0.0, tangents.width
    for j in range(corrector.system.size):
        for i in range(j * width, (j + 1) * width if corrector.is_controlled[j] else 0):
            size = larger(size, abs(tangents.correction[i]) * tangents.weights[i])
            check += tangents.correction[i]
    return size if math.isfinite(check) else math.nan


@routine
def has_converged(size: float, previous: float) -> bool:
    rate = size / previous if previous > 0 else 1.0
    is_near = rate < 0.9 and rate / (1.0 - rate) * size <= NEWTON_TOLERANCE
    return is_near or size <= 0.1 * NEWTON_TOLERANCE


@routine
def correct_tangents(
    tangents: SensitivityState, corrector: Corrector, history: StepHistory, alpha: float
) -> int:
    """Where z has just been predicted and corrected."""
    problem, closure, lu = corrector.problem, corrector.system, corrector.system.lu
    entries = lu.size + lu.lower_starts[lu.size] + lu.upper_starts[lu.size]
    iterations = 0 if lu.operations <= (4 + 2 * tangents.width) * entries else _ITERATIONS
    is_exact, previous = problem.is_linear and closure.alpha == alpha, 0.0
    count = closure.size * tangents.width
    interpolate_tangents(tangents, history, closure, problem.z_size)
    clear(tangents.change, count)
    for iteration in range(iterations + 1):
        if iteration == iterations and not is_exact:
            status, is_exact = renew_factors(corrector, alpha), True
            if status != OK:
                return status
        elif iteration == 0:
            evaluate_jacobian(problem)
        share = 2.0 / (1.0 + alpha / closure.alpha)
        find_tangent_correction(tangents, problem, closure)
        move_tangents(tangents, closure, problem.z_size, share, alpha)
        add_line(tangents.change, 0, -share, tangents.correction, 0, count)
        if iteration == 0:
            set_tangent_weights(tangents, corrector, history)
        size = size_of_correction(tangents, corrector)
        if not size < math.inf:
            return NOT_FINITE
        if is_exact or (iteration > 0 and has_converged(size, previous)):
            break
        previous = size
    return OK
