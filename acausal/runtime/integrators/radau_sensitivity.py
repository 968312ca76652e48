"""The sensitivities in a Radau step. They are solved by the same collocation, after z."""

import math

from acausal.native.routines import larger, routine
from acausal.runtime.integrators import collocation, sensitivity
from acausal.runtime.integrators.collocation import (
    AT_END,
    AT_START,
    JOIN,
    POINTS,
    SHARE_AT_START,
    SLOPES,
    SPLIT,
    VALUES,
    Radau,
)
from acausal.runtime.integrators.history import compute_weights
from acausal.runtime.integrators.integrator import Integrator
from acausal.runtime.integrators.sensitivity import SENS_TOLERANCE
from acausal.runtime.problem import evaluate_jacobian
from acausal.runtime.status import DIVERGED, NOT_FINITE, OK
from acausal.sparse.blocks import add_line, clear, copy, set_line, solve_block
from acausal.sparse.complex_lu import solve_complex_block

_MAX_ITERATIONS = 12


@routine
def solve_sens_stages(radau: Radau, integrator: Integrator, h: float) -> int:
    """Iterate with the factors that served for z, and with new ones if that diverges."""
    status = _iterate(radau, integrator, h)
    if status == DIVERGED:
        collocation.move_to_point(radau, integrator, 1, h)
        status = collocation.factor_stages(radau, integrator.corrector, h)
        status = _iterate(radau, integrator, h) if status == OK else status
    return status


@routine
def _iterate(radau: Radau, integrator: Integrator, h: float) -> int:
    history, is_linear, previous = integrator.history, integrator.corrector.problem.is_linear, 0.0
    clear(radau.sens_stages, 3 * history.sens_count)
    for stage in range(3 if integrator.last_h > 0 and not is_linear else 0):  # extrapolate
        compute_weights(history, min(history.order, 3), POINTS[stage] * h)
        for order in range(1, min(history.order, 3) + 1):
            weight = history.value_weights[order]
            add_line(radau.sens_stages, stage, weight, history.sens, order, history.sens_count)
    for iteration in range(_MAX_ITERATIONS):
        _solve_split_systems(radau, integrator, h)
        size = _correct_stages(radau, integrator, h, iteration == 0)
        if not size < math.inf:
            return NOT_FINITE
        if is_linear or sensitivity.has_sens_converged(size, previous):
            return OK
        if iteration > 2 and size > 0.9 * previous:  # tiny corrections that stall are rounding
            return OK if size <= 10 * SENS_TOLERANCE else DIVERGED
        previous = size
    return DIVERGED


@routine
def _move_sens_to_point(radau: Radau, integrator: Integrator, point: int, h: float) -> None:
    sens, system, stages = integrator.sens, integrator.corrector.system, radau.sens_stages
    width, count, k = sens.width, integrator.history.sens_count, 3 * point
    a1, a2, a3 = VALUES[k], VALUES[k + 1], VALUES[k + 2]
    b1, b2, b3 = SLOPES[k] / h, SLOPES[k + 1] / h, SLOPES[k + 2] / h
    for j in range(system.size):
        own, derivative = system.unknowns[j] * width, system.derivatives[j] * width
        for k in range(width):
            i = j * width + k
            z1, z2, z3 = stages[i], stages[count + i], stages[2 * count + i]
            sens.point[own + k] = integrator.history.sens[i] + (a1 * z1 + a2 * z2 + a3 * z3)
            sens.point[derivative + k] = b1 * z1 + b2 * z2 + b3 * z3


@routine
def _linearise_at_point(radau: Radau, integrator: Integrator, point: int, h: float) -> None:
    collocation.move_to_point(radau, integrator, point, h)
    evaluate_jacobian(integrator.corrector.problem)
    _move_sens_to_point(radau, integrator, point, h)


@routine
def _solve_split_systems(radau: Radau, integrator: Integrator, h: float) -> None:
    """Leave the real solution in `sens.change`, and the complex one in `radau.sens_solution`."""
    sens, system = integrator.sens, integrator.corrector.system
    width, real, pairs = sens.width, sens.right_side, radau.sens_right_side
    clear(real, system.size * width)
    clear(pairs, 2 * system.size * width)
    for stage in range(3):
        _linearise_at_point(radau, integrator, stage, h)
        sensitivity.evaluate_sens_residual(sens, integrator.corrector.problem)
        a, b, c = SPLIT[stage], SPLIT[3 + stage], SPLIT[6 + stage]
        for row in range(system.size):
            add_line(real, row, a, sens.residual, system.rows[row], width)
            add_line(pairs, 2 * row, b, sens.residual, system.rows[row], width)
            add_line(pairs, 2 * row + 1, c, sens.residual, system.rows[row], width)
    solve_block(system.lu, real, sens.change, width)
    solve_complex_block(radau.factors, system.lu, pairs, radau.sens_solution, width)


@routine
def _correct_stages(radau: Radau, integrator: Integrator, h: float, is_first: bool) -> float:
    """Apply the correction and return its weighted norm, or NaN. The last stage sets weights."""
    sens, system, size = integrator.sens, integrator.corrector.system, 0.0
    width, count, pairs = sens.width, integrator.history.sens_count, radau.sens_solution
    for stage in range(2, -1, -1):
        for j in range(system.size):
            set_line(sens.correction, j, JOIN[3 * stage], sens.change, j, width)
            add_line(sens.correction, j, JOIN[3 * stage + 1], pairs, 2 * j, width)
            add_line(sens.correction, j, JOIN[3 * stage + 2], pairs, 2 * j + 1, width)
        if system.lu.nullity:
            _move_sens_to_point(radau, integrator, stage, h)
            sensitivity.choose_minimum_norm(sens, system)
        add_line(radau.sens_stages, stage, -1.0, sens.correction, 0, count)
        if is_first and stage == AT_END:
            _move_sens_to_point(radau, integrator, stage, h)
            sensitivity.set_sens_weights(sens, integrator.corrector, integrator.history)
        size += sensitivity.measure_sens_correction(sens, integrator.corrector) / 3
    return size


@routine
def estimate_sens_error(radau: Radau, integrator: Integrator, h: float) -> float:
    """Return the error of the sensitivities as a share of the tolerance."""
    sens, corrector, error = integrator.sens, integrator.corrector, 0.0
    count = integrator.history.sens_count
    for point in range(AT_START, len(POINTS)):
        _linearise_at_point(radau, integrator, point, h)
        sensitivity.find_sens_correction(sens, corrector.problem, corrector.system)
        if point == AT_START:
            copy(radau.sens_defect, sens.correction, count)
        share = SHARE_AT_START if point == AT_START else 1.0
        for i in range(count):
            weight = share * sens.weights[i] * sens.is_counted[i]
            error = larger(error, abs(sens.correction[i]) * weight)
    return error
