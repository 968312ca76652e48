"""One step of the three-stage Radau IIA method, of order 5.

It needs no history, so a restart costs little, and it hardly damps or shifts a vibration. As in
Hairer and Wanner, "Solving Ordinary Differential Equations II" (1996), IV.8, Newton's matrix splits
into a real and a complex one. Unlike there, we control the error of the collocation polynomial,
from its defect at two points, because outputs and events are read from that polynomial.
"""

import math

from acausal.native.routines import larger, routine
from acausal.runtime.integrators import collocation, step_control
from acausal.runtime.integrators.collocation import (
    AT_END,
    AT_START,
    GAMMA,
    JOIN,
    POINTS,
    SHARE_AT_START,
    SLOPES,
    SPLIT,
    Radau,
)
from acausal.runtime.integrators.corrector import (
    UNCONTROLLED_SHARE,
    Corrector,
    has_usable_factors,
    loosen_margin,
)
from acausal.runtime.integrators.history import interpolate
from acausal.runtime.integrators.integrator import DaeIntegrator, compute_tiny_step
from acausal.runtime.integrators.pulses import END, START, has_step_skipped_pulse, take_readings
from acausal.runtime.nonlinear.square_system import find_correction, has_flattened
from acausal.runtime.problem import evaluate_residual
from acausal.runtime.status import DIVERGED, NEEDS_MEMORY, NOT_FINITE, OK, RADAU_FAILED
from acausal.sparse.complex_lu import solve_complex
from acausal.sparse.lu import solve
from acausal.sparse.vectors import add_line, clear

_MAX_ITERATIONS, _MAX_ITERATIONS_IF_FIXED = 7, 25
_NEWTON_TOLERANCE = 0.01
_MAX_RISES = 2  # a correction may grow this often, on its way from positions to speeds to forces
_MAX_FAILURES = 30
_MAX_TROUBLE = 6.0


@routine
def take_radau_step(radau: Radau, integrator: DaeIntegrator, end: float, is_fixed: bool) -> int:
    """Make one accepted step, to at most the elapsed time `end`."""
    radau.max_iterations = _MAX_ITERATIONS_IF_FIXED if is_fixed else _MAX_ITERATIONS
    for failures in range(_MAX_FAILURES):
        h = step_control.fit_step(integrator, end)
        if (failures and h < compute_tiny_step(integrator)) or radau.trouble > _MAX_TROUBLE:
            break
        status = _solve_stages(radau, integrator, h)
        error = 0.0 if is_fixed or status != OK else _estimate_error(radau, integrator, h)
        if integrator.has_sens and status == OK and error <= 1.0:
            status = collocation.solve_sens_stages(radau, integrator, h)
            if status == OK:
                error = larger(error, collocation.estimate_sens_error(radau, integrator, h))
        integrator.last_failure = status
        if status == NEEDS_MEMORY:
            return status
        if status != OK:
            step_control.note_newton_failure(integrator, h)
            if is_fixed:
                break
            integrator.h, radau.trouble = 0.4 * h, radau.trouble + 1
            if status == DIVERGED:
                step_control.handle_divergence(integrator)
            continue
        ratio = 0.9 / math.sqrt(math.sqrt(error + 1e-10))
        if not error <= 1.0:
            integrator.h = h * (min(larger(ratio, 0.1), 0.3) if failures else larger(ratio, 0.1))
            step_control.handle_error_failure(integrator, failures)
        elif integrator.has_pulses and _has_skipped_pulse(radau, integrator, h):
            integrator.h = 0.4 * h
            integrator.rejected_count += 1
        elif not step_control.probe_new_motion(integrator, h):
            collocation.store_step(radau, integrator.history, h)
            step_control.complete_step(integrator, h, end, 0.0 if is_fixed else 1.0)
            radau.trouble = larger(radau.trouble - 0.25, 0.0)
            ratio = min(ratio, 1.0 if failures else 8.0)
            planned = h if 0.95 < ratio < 1.2 else ratio * h
            was_cut_short = h < 0.99 * integrator.h and ratio > 1.0  # by `end`, not by its error
            integrator.h = larger(planned, integrator.h) if was_cut_short else planned
            return OK
    radau.trouble = 0.0
    return RADAU_FAILED


@routine
def _has_skipped_pulse(radau: Radau, integrator: DaeIntegrator, h: float) -> bool:
    """Return whether the step whose stages are solved has passed over a pulse."""
    pulses, n = integrator.pulses, integrator.history.size
    for point in range(AT_END if pulses.has_start else AT_START, AT_END - 1, -1):
        collocation.move_to_point(radau, integrator, point, h)
        for k in range(pulses.column_count):
            j, slope = pulses.columns[k], 0.0
            for stage in range(3):
                slope += SLOPES[3 * point + stage] * radau.stages[stage * n + j]
            pulses.derivatives[k] = slope / h
        take_readings(pulses, integrator.corrector, START if point == AT_START else END, h)
    return has_step_skipped_pulse(pulses, integrator.corrector, h)


@routine
def _solve_stages(radau: Radau, integrator: DaeIntegrator, h: float) -> int:
    """Iterate from an extrapolation with the old factors, then from constants with new ones."""
    corrector, alpha = integrator.corrector, GAMMA / h
    system, status = corrector.system, OK
    for attempt in range(2):
        _predict_stages(radau, integrator, h, attempt == 0 and integrator.last_h > 0)
        is_same = abs(system.alpha - alpha) < 1e-10 * alpha
        is_kept = is_same and radau.factor_count == system.factor_count and attempt == 0
        status = OK
        if not (is_kept and has_usable_factors(corrector, system.alpha)):
            collocation.move_to_point(radau, integrator, 1, h)
            status = collocation.factor_stages(radau, corrector, h)
        for _ in range(2):
            status = _iterate(radau, integrator, h) if status == OK else status
            if status != OK or not has_flattened(corrector.problem, system):
                break
            status = collocation.factor_stages(radau, corrector, h)
        corrector.problem.undefined_count += status == NOT_FINITE
        if status in (OK, NEEDS_MEMORY):
            break
    return status


@routine
def _predict_stages(radau: Radau, integrator: DaeIntegrator, h: float, extrapolates: bool) -> None:
    history, problem = integrator.history, integrator.corrector.problem
    system, n = integrator.corrector.system, history.size
    if problem.is_linear or not extrapolates:
        clear(radau.stages, 3 * n)
        return
    for stage in range(3):
        interpolate(history, problem, system, min(history.order, 3), POINTS[stage] * h)
        for j in range(n):
            radau.stages[stage * n + j] = problem.z[system.unknowns[j]] - history.phi[j]


@routine
def _iterate(radau: Radau, integrator: DaeIntegrator, h: float) -> int:
    previous = 0.0
    for iteration in range(radau.max_iterations):
        size = _correct_stages(radau, integrator, h)
        if not size < math.inf:
            return NOT_FINITE
        if integrator.corrector.problem.is_linear or size <= 1e-3 * _NEWTON_TOLERANCE:
            return OK
        if iteration > 0:
            rate = size / previous
            if rate > 0.9 and max(size, previous) <= 10 * _NEWTON_TOLERANCE:
                return OK  # tiny corrections that stall are rounding errors
            if rate > 0.9 and iteration > _MAX_RISES:
                return DIVERGED
            if rate <= 0.9 and rate / (1.0 - rate) * size <= _NEWTON_TOLERANCE:
                return OK
        previous = min(previous, size) if iteration else size  # a fall after a rise proves nothing
    return DIVERGED


@routine
def _correct_stages(radau: Radau, integrator: DaeIntegrator, h: float) -> float:
    """Apply one Newton correction to the stages. Return its weighted norm, or NaN."""
    corrector = integrator.corrector
    problem, system, n = corrector.problem, corrector.system, integrator.history.size
    real, pairs, change = system.right_side, radau.right_side, corrector.change
    for row in range(n):
        real[row] = pairs[2 * row] = pairs[2 * row + 1] = 0.0
    for stage in range(3):
        collocation.move_to_point(radau, integrator, stage, h)
        evaluate_residual(problem)
        a, b, c = SPLIT[stage], SPLIT[3 + stage], SPLIT[6 + stage]
        for row in range(n):
            residual = problem.residual[system.rows[row]]
            real[row] += a * residual
            pairs[2 * row] += b * residual
            pairs[2 * row + 1] += c * residual
    solve(system.lu, real, system.correction)
    solve_complex(radau.factors, system.lu, pairs, radau.solution)
    size = check = 0.0
    for stage in range(3):
        a, b, c = JOIN[3 * stage], JOIN[3 * stage + 1], JOIN[3 * stage + 2]
        for j in range(n):
            pair = b * radau.solution[2 * j] + c * radau.solution[2 * j + 1]
            change[j] = a * system.correction[j] + pair
        for k in range(system.lu.nullity):  # choose the minimum-norm solution
            share = 0.0
            for j in range(n):
                value = integrator.history.phi[j] + radau.stages[stage * n + j] - change[j]
                share += system.null_space.basis[k * n + j] * value
            add_line(change, 0, share, system.null_space.basis, k, n)
        for j in range(n):
            radau.stages[stage * n + j] -= change[j]
            share = larger(corrector.is_controlled[j], UNCONTROLLED_SHARE)
            size = larger(size, abs(change[j]) * share * _compute_weight(radau, corrector, j))
            check += change[j]
    return size if math.isfinite(check) else math.nan


@routine
def _compute_weight(radau: Radau, corrector: Corrector, j: int) -> float:
    """Return the error weight of a column, whose size is at least its change in this step."""
    weight, n = corrector.weights[j], corrector.system.size
    growth = corrector.rtol[j] * abs(radau.stages[2 * n + j])
    return float(weight if weight * growth < 1.0 else 1.0 / growth)


@routine
def _estimate_error(radau: Radau, integrator: DaeIntegrator, h: float) -> float:
    """Return the error as a share of the tolerance. Leave that of each column in `change`."""
    corrector = integrator.corrector
    system, error = corrector.system, 0.0
    for k in range(corrector.margin_count):  # the stages show their travel better than the past
        j, travel = corrector.margins[k], 0.0
        for stage in range(3):
            travel = larger(travel, abs(radau.stages[stage * system.size + j]))
        loosen_margin(corrector, j, integrator.history.phi[j], travel)
    for point in range(AT_START, len(POINTS)):
        collocation.move_to_point(radau, integrator, point, h)
        evaluate_residual(corrector.problem)
        find_correction(corrector.problem, system)
        for j in range(system.size):
            size = abs(system.correction[j]) * (SHARE_AT_START if point == AT_START else 1.0)
            if not size < math.inf:
                return 1e10
            corrector.change[j] = size if point == AT_START else larger(size, corrector.change[j])
            radau.defect[j] = system.correction[j] if point == AT_START else radau.defect[j]
            weight = _compute_weight(radau, corrector, j)
            error = larger(error, size * corrector.is_controlled[j] * weight)
    return error
