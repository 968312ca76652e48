"""Estimates the errors that no shorter step can remove. Tolerances are kept above these floors.

There are two sources: rounding, and the errors that an unknown inherits from other states.
"""

import math

from acausal.core.arrays import Floats
from acausal.core.knowns import TIME
from acausal.native.routines import larger, routine
from acausal.runtime.integrators.corrector import Corrector, has_derivative
from acausal.runtime.integrators.tolerances import Tolerances
from acausal.runtime.nonlinear.square_system import SquareSystem, solve_for
from acausal.runtime.problem import (
    ROUNDING,
    Problem,
    estimate_row_noise,
    evaluate_residual,
    measure_row_noise,
    run_kernel,
    scatter,
)
from acausal.sparse.lu import solve
from acausal.sparse.vectors import clear, copy

_NOISE_MARGIN = 100.0
_MAX_NOISE = 1e-3  # of its size; an unknown with more noise than that is undetermined
_STALLED = 1e-5  # of its excursion; so small a correction that does not converge is rounding


@routine
def estimate_rounding(corrector: Corrector) -> None:
    """Estimate the rounding error of each unknown in a step, from those of the rows."""
    problem, system = corrector.problem, corrector.system
    estimate_row_noise(problem)
    if problem.has_rounding_kernel:  # some terms cancel within their rows
        bounds = problem.saved_residual
        run_kernel(problem.rounding_kernel, problem.knowns, problem.z, bounds, problem.row_count)
        for row in range(problem.row_count):
            problem.row_noise[row] += ROUNDING * bounds[row] if bounds[row] < math.inf else 0.0
    if corrector.measures_noise and not problem.is_linear:
        evaluate_residual(problem)
        measure_row_noise(problem, 2, 1.0)
    if problem.has_modes:
        _add_noise_of_time(problem)
    for row in range(system.size):
        noise = problem.row_noise[system.rows[row]]
        system.right_side[row] = scatter(row, corrector.estimate_count) * noise
    corrector.estimate_count += 1
    corrector.rounding_alpha = system.alpha
    solve(system.lu, system.right_side, system.correction)
    for j in range(system.size):
        noise = _NOISE_MARGIN * abs(system.correction[j])
        corrector.rounding[j] = noise if noise < math.inf else 0.0


@routine
def _add_noise_of_time(problem: Problem) -> None:
    """Add to `row_noise` the rounding of the time, which a closed ideal switch may magnify."""
    time = problem.knowns[TIME]
    evaluate_residual(problem)
    copy(problem.saved_residual, problem.residual, problem.row_count)
    problem.knowns[TIME] = time - 10 * ROUNDING * abs(time)
    evaluate_residual(problem)
    problem.knowns[TIME] = time
    for row in range(problem.row_count):
        change = abs(problem.residual[row] - problem.saved_residual[row])
        problem.row_noise[row] += 0.1 * change if change < math.inf else 0.0


@routine
def estimate_noise(corrector: Corrector) -> None:
    """Set `noise`, the rounding error that the error test allows each unknown."""
    problem, system = corrector.problem, corrector.system
    estimate_rounding(corrector)
    for j in range(system.size):
        place, noise = system.unknowns[j], corrector.rounding[j]
        # A shorter step does reduce the rounding of a state, so that counts only near zero.
        if has_derivative(corrector, j) and abs(problem.z[place]) > _NOISE_MARGIN * noise:
            noise = 0.0
        most = _MAX_NOISE * (abs(problem.z[place]) + problem.nominal[place])
        corrector.noise[j] = min(noise, most) if noise + most < math.inf else 0.0


@routine
def propagate_errors(corrector: Corrector, errors: Floats) -> None:
    """Leave in `system.correction` the effect on all columns of the `errors` of the states."""
    problem, system, by_place = corrector.problem, corrector.system, corrector.by_place
    for j in range(system.size):
        by_place[system.derivatives[j]] = system.alpha * errors[j]
    clear(problem.row_noise, problem.row_count)
    for k in range(problem.entry_count):
        change = problem.jacobian[k] * by_place[problem.entry_places[k]]
        problem.row_noise[problem.entry_rows[k]] += change
    solve_for(system, problem.row_noise)


@routine
def estimate_floors(tols: Tolerances, corrector: Corrector, local_errors: Floats) -> None:
    """Update both floors of each unknown. The corrector must have factors and `rounding`."""
    system = corrector.system
    for j in range(system.size):
        # The last error may grow with the step, as far as the tolerance lets it.
        error = min(0.3 * tols.own_tolerance[system.unknowns[j]], 100 * local_errors[j])
        system.direction[j] = error * scatter(j, corrector.estimate_count)
    propagate_errors(corrector, system.direction)
    for j in range(system.size):
        place, error = system.unknowns[j], abs(system.correction[j])
        # The error that a state passes on to itself must not hold up its tolerance as it decays.
        error = error if 3 * abs(system.direction[j]) < error < math.inf else 0.0
        tols.inherited[place] = larger(error, 0.25 * tols.inherited[place])
        tols.floor[place] = larger(3 * corrector.rounding[j], 0.25 * tols.floor[place])
    tols.needs_floors = 0


@routine
def raise_stalled_floors(tols: Tolerances, system: SquareSystem) -> None:
    """Raise the floors above the corrections that stall while Newton's method keeps failing."""
    for j in range(system.size):
        place, correction = system.unknowns[j], abs(system.correction[j])
        if correction < _STALLED * tols.excursions.distance[place]:
            tols.floor[place] = larger(tols.floor[place], 100 * correction)


@routine
def raise_floors(tols: Tolerances, corrector: Corrector, is_repeat: bool, is_last: bool) -> None:
    """Raise the floors of unknowns whose error stays in a repeated try, or in the shortest one.

    This happens at a jump, and with rounding inside a term, which no Jacobian shows.
    """
    for j in range(corrector.system.size):
        place, error = corrector.system.unknowns[j], abs(corrector.change[j])
        is_stuck = is_repeat and 0.7 < error / tols.rejected_error[place] < 1.5
        if (is_stuck or is_last) and 1.0 < error * corrector.weights[j] < math.inf:
            tols.floor[place] = larger(tols.floor[place], 2 * error)
        tols.rejected_error[place] = error
