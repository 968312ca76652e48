"""One step of the three-stage Radau IIA method, of order 5.

It needs no history, so an event costs it little, and it hardly damps or shifts a vibration. As in
Hairer and Wanner, "Solving Ordinary Differential Equations II" (1996), IV.8, Newton's matrix splits
into a real and a complex one. Unlike there, the error is that of the collocation polynomial, found
from its defect at two points: outputs and events are taken from it, for algebraic unknowns too.
"""

from __future__ import annotations

import math

from acausal.native.routines import larger, routine
from acausal.runtime.integrators.collocation import (
    GAMMA,
    JOIN,
    POINTS,
    SHARE_AT_START,
    SLOPES,
    SPLIT,
    Radau,
    factor_stages,
    place,
    store_step,
)
from acausal.runtime.integrators.corrector import has_usable_factors, loosen_margin
from acausal.runtime.integrators.history import interpolate
from acausal.runtime.integrators.integrator import (
    Integrator,
    count_step,
    fitted_step,
    foresee_births,
    instant,
    learn_from_divergence,
    learn_from_rejection,
    note_newton_failure,
)
from acausal.runtime.integrators.pulses import (
    END,
    START,
    has_step_leapt,
    read_carried_start,
    read_end_of_step,
)
from acausal.runtime.integrators.radau_sensitivity import (
    estimate_tangent_error,
    solve_tangent_stages,
)
from acausal.runtime.nonlinear.square_system import find_correction, has_flattened
from acausal.runtime.problem import evaluate_residual
from acausal.runtime.status import DIVERGED, NEEDS_MEMORY, NOT_FINITE, OK, RADAU_FAILED
from acausal.sparse.complex_lu import solve_complex
from acausal.sparse.lu import solve

_ITERATIONS, _ITERATIONS_IF_FIXED = 7, 25
_NEWTON_TOLERANCE = 0.01
_UNCONTROLLED_SHARE = 0.01
_LEVELS = 2  # an error may grow this often, on its way from positions to speeds to forces
_MOST_FAILURES = 30
_MOST_TROUBLE = 6.0


@routine
def radau_step(radau: Radau, stepper: Integrator, end: float, is_fixed: bool) -> int:
    """Make one accepted step, to at most the elapsed time `end`."""
    radau.iterations = _ITERATIONS_IF_FIXED if is_fixed else _ITERATIONS
    for failures in range(_MOST_FAILURES):
        h = fitted_step(stepper, end - stepper.elapsed)
        if (failures and h < instant(stepper)) or radau.trouble > _MOST_TROUBLE:
            break
        status = _solve_stages(radau, stepper, h)
        error = 0.0 if is_fixed or status != OK else _estimate_error(radau, stepper, h)
        if stepper.has_sens and status == OK and error <= 1.0:
            status = solve_tangent_stages(radau, stepper, h)
            error = (
                larger(error, estimate_tangent_error(radau, stepper, h)) if status == OK else 0.0
            )
        stepper.last_failure = status
        if status == NEEDS_MEMORY:
            return status
        if status != OK:
            note_newton_failure(stepper, h)
            if is_fixed:
                break
            stepper.h, radau.trouble = 0.4 * h, radau.trouble + 1
            if status == DIVERGED:
                learn_from_divergence(stepper)
            continue
        ratio = 0.9 / math.sqrt(math.sqrt(error + 1e-10))
        if error <= 1.0 and stepper.has_pulses and _has_leapt(radau, stepper, h):
            stepper.h = 0.4 * h
            stepper.rejected_count += 1
            continue
        if error <= 1.0 and foresee_births(stepper, h):
            continue
        if error <= 1.0:
            store_step(radau, stepper.history, h)
            count_step(stepper, h, end, 0.0 if is_fixed else 1.0)
            radau.trouble = larger(radau.trouble - 0.25, 0.0)
            _plan_next(stepper, h, min(ratio, 1.0 if failures else 8.0))
            return OK
        stepper.h = h * (larger(ratio, 0.1) if failures == 0 else min(larger(ratio, 0.1), 0.3))
        stepper.rejected_count += 1
        learn_from_rejection(stepper, failures)
    radau.trouble = 0.0
    return RADAU_FAILED


@routine
def _has_leapt(radau: Radau, stepper: Integrator, h: float) -> bool:
    """Return whether the step whose stages are solved has passed over a pulse."""
    pulses, corrector, n = stepper.pulses, stepper.corrector, stepper.history.size
    for point in range(2 if pulses.has_start else 3, 1, -1):  # its start, then its end
        place(radau, stepper, point, h)
        for k in range(pulses.column_count):
            j, slope = pulses.columns[k], 0.0
            for stage in range(3):
                slope += SLOPES[3 * point + stage] * radau.stages[stage * n + j]
            pulses.derivatives[k] = slope / h
        end = START if point == 3 else END
        read_end_of_step(pulses, corrector.problem, corrector.system.unknowns, end, h)
    if pulses.has_start:
        read_carried_start(pulses, h)
    return has_step_leapt(pulses, corrector.problem, corrector.system.unknowns, corrector.change)


@routine
def _plan_next(stepper: Integrator, h: float, ratio: float) -> None:
    is_cut_short = h < 0.99 * stepper.h and ratio > 1.0  # by a stop, which says nothing of the next
    planned = h if 0.95 < ratio < 1.2 else ratio * h
    stepper.h = larger(planned, stepper.h) if is_cut_short else planned


@routine
def _solve_stages(radau: Radau, stepper: Integrator, h: float) -> int:
    """From the last polynomial with the old factors, then from a level guess with new ones."""
    corrector, alpha = stepper.corrector, GAMMA / h
    closure, status = corrector.system, OK
    for attempt in range(2):
        _predict(radau, stepper, h, attempt == 0 and stepper.last_h > 0)
        is_same = abs(closure.alpha - alpha) < 1e-10 * alpha
        is_kept = is_same and radau.factor_count == closure.factor_count and attempt == 0
        status = OK
        if not (is_kept and has_usable_factors(corrector, closure.alpha)):
            place(radau, stepper, 1, h)
            status = factor_stages(radau, stepper, h)
        for _ in range(2):
            status = _iterate(radau, stepper, h) if status == OK else status
            if status != OK or not has_flattened(corrector.problem, closure):
                break
            status = factor_stages(radau, stepper, h)
        corrector.problem.undefined_count += status == NOT_FINITE
        if status in (OK, NEEDS_MEMORY):
            break
    return status


@routine
def _predict(radau: Radau, stepper: Integrator, h: float, extrapolates: bool) -> None:
    history, corrector = stepper.history, stepper.corrector
    problem, closure, n = corrector.problem, corrector.system, history.size
    extrapolates = extrapolates and not problem.is_linear  # that needs no guess
    for stage in range(3):
        if extrapolates:
            interpolate(history, problem, closure, min(history.order, 3), POINTS[stage] * h)
        for j in range(n):
            guess = problem.z[closure.unknowns[j]] - history.phi[j] if extrapolates else 0.0
            radau.stages[stage * n + j] = guess


@routine
def _iterate(radau: Radau, stepper: Integrator, h: float) -> int:
    previous = 0.0
    for iteration in range(radau.iterations):
        size = _correct(radau, stepper, h)
        if not size < math.inf:
            return NOT_FINITE
        if stepper.corrector.problem.is_linear or size <= 1e-3 * _NEWTON_TOLERANCE:
            return OK
        if iteration > 0:
            rate = size / previous
            if rate > 0.9 and max(size, previous) <= 10 * _NEWTON_TOLERANCE:
                return OK  # tiny corrections that stall are rounding
            if rate > 0.9 and iteration > _LEVELS:
                return DIVERGED
            if rate <= 0.9 and rate / (1.0 - rate) * size <= _NEWTON_TOLERANCE:
                return OK
        previous = min(previous, size) if iteration else size  # a swing out proves no convergence
    return DIVERGED


@routine
def _correct(radau: Radau, stepper: Integrator, h: float) -> float:
    """One of Newton's corrections. Returns its weighted size, or NaN."""
    corrector = stepper.corrector
    problem, closure, n = corrector.problem, corrector.system, stepper.history.size
    real, pairs = closure.right_side, radau.right_side
    for row in range(n):
        real[row] = pairs[2 * row] = pairs[2 * row + 1] = 0.0
    for stage in range(3):
        place(radau, stepper, stage, h)
        evaluate_residual(problem)
        a, b, c = SPLIT[stage], SPLIT[3 + stage], SPLIT[6 + stage]
        for row in range(n):
            residual = problem.residual[closure.rows[row]]
            real[row] += a * residual
            pairs[2 * row] += b * residual
            pairs[2 * row + 1] += c * residual
    solve(closure.lu, real, closure.correction)
    solve_complex(radau.factors, closure.lu, pairs, radau.solution)
    size = check = 0.0
    for stage in range(3):
        a, b, c = JOIN[3 * stage], JOIN[3 * stage + 1], JOIN[3 * stage + 2]
        change = corrector.change
        for j in range(n):
            pair = b * radau.solution[2 * j] + c * radau.solution[2 * j + 1]
            change[j] = a * closure.correction[j] + pair
        _keep_least(radau, stepper, stage)
        for j in range(n):
            radau.stages[stage * n + j] -= change[j]
            share = larger(corrector.is_controlled[j], _UNCONTROLLED_SHARE)
            size = larger(size, abs(change[j]) * share * _weight(radau, stepper, j))
            check += change[j]
    return size if math.isfinite(check) else math.nan


@routine
def _keep_least(radau: Radau, stepper: Integrator, stage: int) -> None:
    """In a singular mode, let the corrector's `change` lead to the least solution."""
    closure, change = stepper.corrector.system, stepper.corrector.change
    n, basis = closure.size, closure.null_space.basis
    for k in range(closure.lu.nullity):
        share = 0.0
        for j in range(n):
            value = stepper.history.phi[j] + radau.stages[stage * n + j] - change[j]
            share += basis[k * n + j] * value
        for j in range(n):
            change[j] += share * basis[k * n + j]


@routine
def _weight(radau: Radau, stepper: Integrator, j: int) -> float:
    """The value counts as large if it gets so within the step."""
    corrector, n = stepper.corrector, stepper.history.size
    weight, growth = corrector.weights[j], corrector.rtol[j] * abs(radau.stages[2 * n + j])
    return float(weight if weight * growth < 1.0 else 1.0 / growth)


@routine
def _estimate_error(radau: Radau, stepper: Integrator, h: float) -> float:
    """As a share of the tolerance. The errors themselves go into the corrector's `change`."""
    corrector = stepper.corrector
    closure, error = corrector.system, 0.0
    for k in range(corrector.margin_count):  # the stages tell their travel better than the past
        j, travel = corrector.margins[k], 0.0
        for stage in range(3):
            travel = larger(travel, abs(radau.stages[stage * closure.size + j]))
        loosen_margin(corrector, j, stepper.history.phi[j], travel)
    for point in range(3, 5):
        place(radau, stepper, point, h)
        evaluate_residual(corrector.problem)
        find_correction(corrector.problem, closure)
        for j in range(closure.size):
            size = abs(closure.correction[j]) * (SHARE_AT_START if point == 3 else 1.0)
            if not size < math.inf:
                return 1e10
            corrector.change[j] = size if point == 3 else larger(size, corrector.change[j])
            radau.defect[j] = closure.correction[j] if point == 3 else radau.defect[j]
            error = larger(error, size * corrector.is_controlled[j] * _weight(radau, stepper, j))
    return error
