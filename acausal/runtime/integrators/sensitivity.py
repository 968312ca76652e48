"""Forward sensitivities: the derivatives of the point along several directions in the parameters.

They solve G_z·dz + G_d·dd + G_p·dp = 0, which is linear and has Newton's matrix. So every square
system serves for them too, with all directions as the right sides of one solve. In a step they are
corrected after z has converged: the staggered corrector of Feehery, Tolsma and Barton (1997).
"""

import math

from acausal.core.arrays import Floats, Ints
from acausal.core.knowns import TIME
from acausal.native.records import Record
from acausal.native.routines import entry, larger, routine
from acausal.runtime.delays import read_delay_sensitivities
from acausal.runtime.integrators.corrector import (
    REACH,
    Corrector,
    has_derivative,
    renew_factors,
)
from acausal.runtime.integrators.history import StepHistory, evaluate_columns
from acausal.runtime.nonlinear.square_system import SquareSystem, choose_minimum_norm, factor_system
from acausal.runtime.problem import FormulaKernel, Problem, evaluate_formulas, evaluate_jacobian
from acausal.runtime.status import NOT_FINITE, OK
from acausal.sparse.lu import is_factoring_cheap, solve_block
from acausal.sparse.vectors import add_line, clear, set_line

SENS_TOLERANCE = 0.02  # of the error tolerance, for Newton's method

_MAX_ITERATIONS = 4
_MIN_TOLERANCE = 0.1  # of a sensitivity, as a share of the tolerance of its variable


class PartialDerivatives(Record):
    """Each formula is the partial derivative of one row by the variable of one sensitivity line."""

    formulas: FormulaKernel
    rows: Ints
    sources: Ints


class SensitivityState(Record):
    """Each array consists of *lines* of `width` values, one value for each direction."""

    width: int
    point: Floats  # the lines of z, of the knowns, and of the parameters that vary
    partials: PartialDerivatives  # of G, by all but z
    residual: Floats
    right_side: Floats
    correction: Floats

    change: Floats  # per column of a step: the distance from the prediction
    weights: Floats
    is_counted: Floats  # in the error test
    is_tested: int  # `change` belongs to the step whose error is being tested

    def __init__(self, problem: Problem, point: Floats, partials: PartialDerivatives) -> None:
        super().__init__()
        self.lines, self.width = point, point.shape[1]
        self.point, self.partials = point.reshape(-1), partials
        arrays = "residual", "right_side", "correction", "change", "weights", "is_counted"
        self.allocate(problem.row_count * self.width, *arrays)


@routine
def add_partials(
    of: PartialDerivatives, problem: Problem, sens: SensitivityState, to: Floats
) -> None:
    """Add each partial derivative, times the sensitivities of its source, to its row of `to`."""
    evaluate_formulas(of.formulas, problem)
    for k in range(of.formulas.count):
        partial = of.formulas.values[k]
        if 0 < abs(partial) < 1e300:
            add_line(to, of.rows[k], partial, sens.point, of.sources[k], sens.width)


@entry
def evaluate_sens_residual(sens: SensitivityState, problem: Problem) -> None:
    """Evaluate the sensitivity equations with the Jacobian that was last evaluated."""
    width, residual, first_known = sens.width, sens.residual, problem.z_size + 1
    if problem.has_delays:
        read_delay_sensitivities(problem.delays, sens.point, first_known, problem.knowns[TIME])
    clear(residual, problem.row_count * width)
    for k in range(problem.entry_count):
        row, place = problem.entry_rows[k], problem.entry_places[k]
        add_line(residual, row, problem.jacobian[k], sens.point, place, width)
    add_partials(sens.partials, problem, sens, residual)


@routine
def find_sens_correction(sens: SensitivityState, problem: Problem, system: SquareSystem) -> None:
    evaluate_sens_residual(sens, problem)
    for row in range(system.size):
        set_line(sens.right_side, row, 1.0, sens.residual, system.rows[row], sens.width)
    solve_block(system.lu, sens.right_side, sens.correction, sens.width)
    choose_minimum_norm(system, sens.correction, 1.0, sens.point, sens.width)


@routine
def _take_newton_step(
    sens: SensitivityState, problem: Problem, system: SquareSystem, share: float, alpha: float
) -> None:
    """Find the correction, subtract a share of it, and move the time derivatives with it."""
    find_sens_correction(sens, problem, system)
    point, correction, width = sens.point, sens.correction, sens.width
    for j in range(system.size):
        add_line(point, system.unknowns[j], -share, correction, j, width)
        if system.derivatives[j] != problem.z_size:
            add_line(point, system.derivatives[j], -share * alpha, correction, j, width)


@entry
def make_sens_consistent(sens: SensitivityState, problem: Problem, system: SquareSystem) -> int:
    """Solve for the unknowns of a system that keeps the states fixed. z must solve G."""
    is_factored = system.lu.has_pivots and system.mode_count == problem.mode_count
    if not (is_factored and problem.is_linear and problem.has_jacobian):
        evaluate_jacobian(problem)
        status = factor_system(problem, system, 0.0)
        if status != OK:
            return status
    for _ in range(1 + problem.has_modes):  # ideal switches need an iterative refinement
        _take_newton_step(sens, problem, system, 1.0, 0.0)
    return OK


@routine
def interpolate_sens(sens: SensitivityState, history: StepHistory, corrector: Corrector) -> None:
    """Evaluate the polynomials of the sensitivities at the time of the last `compute_weights`."""
    n, width = history.sens_count, sens.width
    values, derivatives = sens.correction, sens.right_side  # both are free here
    evaluate_columns(history, history.sens, n, 0, n, values, derivatives)
    for j in range(history.size):
        set_line(sens.point, corrector.system.unknowns[j], 1.0, values, j, width)
        if has_derivative(corrector, j):
            set_line(sens.point, corrector.system.derivatives[j], 1.0, derivatives, j, width)


@routine
def set_sens_weights(sens: SensitivityState, corrector: Corrector, history: StepHistory) -> None:
    """Set the error weights for a step that ends at `sens.point`, from the tolerances of z."""
    width, places = sens.width, corrector.system.unknowns
    rtol, atol = corrector.problem.rtol, corrector.problem.atol
    for j in range(history.size):
        floor = atol[places[j]] + corrector.noise[j] + _MIN_TOLERANCE / corrector.weights[j]
        for k in range(width):
            value = sens.point[places[j] * width + k]
            size = larger(abs(value), REACH * abs(value - history.sens[j * width + k]))
            sens.weights[j * width + k] = 1.0 / (rtol[places[j]] * size + floor)


@routine
def measure_sens_correction(sens: SensitivityState, corrector: Corrector) -> float:
    """Return the weighted norm of the correction in the controlled unknowns, or NaN."""
    size, check, width = 0.0, 0.0, sens.width
    for j in range(corrector.system.size):
        if corrector.is_controlled[j]:
            for i in range(j * width, (j + 1) * width):
                size = larger(size, abs(sens.correction[i]) * sens.weights[i])
                check += sens.correction[i]
    return size if math.isfinite(check) else math.nan


@routine
def has_sens_converged(size: float, previous: float) -> bool:
    rate = size / previous if previous > 0 else 1.0
    is_near = rate < 0.9 and rate / (1.0 - rate) * size <= SENS_TOLERANCE
    return is_near or size <= 0.1 * SENS_TOLERANCE


@routine
def correct_sens(
    sens: SensitivityState, corrector: Corrector, past: StepHistory, alpha: float
) -> int:
    """Predict and correct the sensitivities at the time at which z has just been corrected.

    With new factors one solve is exact. They are made if that costs less than iterating.
    """
    problem, system = corrector.problem, corrector.system
    iterations = 0 if is_factoring_cheap(system.lu, 4 + 2 * sens.width) else _MAX_ITERATIONS
    is_exact, previous = problem.is_linear and system.alpha == alpha, 0.0
    interpolate_sens(sens, past, corrector)
    clear(sens.change, past.sens_count)
    for iteration in range(iterations + 1):
        if iteration == iterations and not is_exact:
            status, is_exact = renew_factors(corrector, alpha), True
            if status != OK:
                return status
        elif iteration == 0:
            evaluate_jacobian(problem)
        share = 2.0 / (1.0 + alpha / system.alpha)
        _take_newton_step(sens, problem, system, share, alpha)
        add_line(sens.change, 0, -share, sens.correction, 0, past.sens_count)
        if iteration == 0:
            set_sens_weights(sens, corrector, past)
        size = measure_sens_correction(sens, corrector)
        if not size < math.inf:
            return NOT_FINITE
        if is_exact or (iteration > 0 and has_sens_converged(size, previous)):
            break
        previous = size
    return OK
