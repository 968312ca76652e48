"""The tangents' part of a Radau step: the same collocation, once the stages of z are known."""

from __future__ import annotations

import math

from acausal.native.routines import larger, routine
from acausal.runtime.integrators.collocation import (
    JOIN,
    POINTS,
    SHARE_AT_START,
    SLOPES,
    SPLIT,
    VALUES,
    Radau,
    factor_stages,
    place,
)
from acausal.runtime.integrators.history import weigh
from acausal.runtime.integrators.integrator import Integrator
from acausal.runtime.integrators.sensitivity import (
    NEWTON_TOLERANCE,
    evaluate_tangent_residual,
    find_tangent_correction,
    has_converged,
    keep_least,
    set_tangent_weights,
    size_of_correction,
)
from acausal.runtime.problem import evaluate_jacobian
from acausal.runtime.status import DIVERGED, NOT_FINITE, OK
from acausal.sparse.blocks import add_line, clear, copy, set_line, solve_block, solve_complex_block

_ITERATIONS = 12


@routine
def solve_tangent_stages(radau: Radau, stepper: Integrator, h: float) -> int:
    """With the factors that served for z, and then with new ones."""
    status = _iterate(radau, stepper, h)
    if status == DIVERGED:
        place(radau, stepper, 1, h)
        status = factor_stages(radau, stepper, h)
        status = _iterate(radau, stepper, h) if status == OK else status
    return status


@routine
def _iterate(radau: Radau, stepper: Integrator, h: float) -> int:
    previous = 0.0
    _predict(radau, stepper, h)
    for iteration in range(_ITERATIONS):
        _solve_split(radau, stepper, h)
        size = _correct_stages(radau, stepper, h, iteration == 0)
        if not size < math.inf:
            return NOT_FINITE
        if stepper.corrector.problem.is_linear or has_converged(size, previous):
            return OK
        if iteration > 2 and size > 0.9 * previous:  # tiny corrections that stall are rounding
            return OK if size <= 10 * NEWTON_TOLERANCE else DIVERGED
        previous = size
    return DIVERGED


@routine
def _predict(radau: Radau, stepper: Integrator, h: float) -> None:
    history, count = stepper.history, stepper.history.sens_count
    clear(radau.sens_stages, 3 * count)
    extrapolates = stepper.last_h > 0 and not stepper.corrector.problem.is_linear
    for stage in range(3 if extrapolates else 0):
        weigh(history, min(history.order, 3), POINTS[stage] * h)
        for order in range(1, history.weighted_order + 1):
            weight = history.value_weights[order]
            add_line(radau.sens_stages, stage, weight, history.sens, order, count)


@routine
def _place_tangents(radau: Radau, stepper: Integrator, point: int, h: float) -> None:
    tangents, closure, stages = stepper.sens, stepper.corrector.system, radau.sens_stages
    width, count, k = tangents.width, stepper.history.sens_count, 3 * point
    a1, a2, a3 = VALUES[k], VALUES[k + 1], VALUES[k + 2]
    b1, b2, b3 = SLOPES[k] / h, SLOPES[k + 1] / h, SLOPES[k + 2] / h
    for j in range(closure.size):
        own, rate = closure.unknowns[j] * width, closure.derivatives[j] * width
        for k in range(width):
            i = j * width + k
            z1, z2, z3 = stages[i], stages[count + i], stages[2 * count + i]
            tangents.point[own + k] = stepper.history.sens[i] + (a1 * z1 + a2 * z2 + a3 * z3)
            tangents.point[rate + k] = b1 * z1 + b2 * z2 + b3 * z3


@routine
def _move_to(radau: Radau, stepper: Integrator, point: int, h: float) -> None:
    place(radau, stepper, point, h)
    evaluate_jacobian(stepper.corrector.problem)
    _place_tangents(radau, stepper, point, h)


@routine
def _solve_split(radau: Radau, stepper: Integrator, h: float) -> None:
    """Leaves the real solution in the tangents' `change`."""
    tangents, closure = stepper.sens, stepper.corrector.system
    width, real, pairs = tangents.width, tangents.right_side, radau.sens_right_side
    clear(real, closure.size * width)
    clear(pairs, 2 * closure.size * width)
    for stage in range(3):
        _move_to(radau, stepper, stage, h)
        evaluate_tangent_residual(tangents, stepper.corrector.problem)
        a, b, c = SPLIT[stage], SPLIT[3 + stage], SPLIT[6 + stage]
        for row in range(closure.size):
            add_line(real, row, a, tangents.residual, closure.rows[row], width)
            add_line(pairs, 2 * row, b, tangents.residual, closure.rows[row], width)
            add_line(pairs, 2 * row + 1, c, tangents.residual, closure.rows[row], width)
    solve_block(closure.lu, real, tangents.change, width)
    solve_complex_block(radau.factors, closure.lu, pairs, radau.sens_solution, width)


@routine
def _correct_stages(radau: Radau, stepper: Integrator, h: float, is_first: bool) -> float:
    """Returns the weighted size of the correction, or NaN. The last stage sets the weights."""
    tangents, closure, size = stepper.sens, stepper.corrector.system, 0.0
    width, count, pairs = tangents.width, stepper.history.sens_count, radau.sens_solution
    for stage in range(2, -1, -1):
        for j in range(closure.size):
            set_line(tangents.correction, j, JOIN[3 * stage], tangents.change, j, width)
            add_line(tangents.correction, j, JOIN[3 * stage + 1], pairs, 2 * j, width)
            add_line(tangents.correction, j, JOIN[3 * stage + 2], pairs, 2 * j + 1, width)
        if closure.lu.nullity:
            _place_tangents(radau, stepper, stage, h)
            keep_least(tangents, closure)
        add_line(radau.sens_stages, stage, -1.0, tangents.correction, 0, count)
        if is_first and stage == 2:
            _place_tangents(radau, stepper, stage, h)
            set_tangent_weights(tangents, stepper.corrector, stepper.history)
        size += size_of_correction(tangents, stepper.corrector) / 3
    return size


@routine
def estimate_tangent_error(radau: Radau, stepper: Integrator, h: float) -> float:
    """As a share of the tolerance."""
    tangents, corrector, error = stepper.sens, stepper.corrector, 0.0
    count = stepper.history.sens_count
    for point in range(3, 5):
        _move_to(radau, stepper, point, h)
        find_tangent_correction(tangents, corrector.problem, corrector.system)
        if point == 3:
            copy(radau.sens_defect, tangents.correction, count)
        share = SHARE_AT_START if point == 3 else 1.0
        for i in range(count):
            weight = share * tangents.weights[i] * tangents.is_counted[i]
            error = larger(error, abs(tangents.correction[i]) * weight)
    return error
