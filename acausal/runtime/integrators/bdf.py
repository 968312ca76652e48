"""One step of the variable-order, variable-step BDF method.

Order and step follow the rules of Brenan, Campbell and Petzold (1996), 5.2.3. Errors are measured
in the maximum norm, so idle unknowns cannot dilute the error of a busy one.
"""

import math

from acausal.core.arrays import Floats
from acausal.core.knowns import TIME
from acausal.native.routines import larger, routine
from acausal.runtime.integrators import step_control
from acausal.runtime.integrators.corrector import has_derivative
from acausal.runtime.integrators.history import (
    MAX_ORDER,
    append_step,
    compute_coefficients,
    rescale_first_step,
    start_differences,
    sum_differences,
)
from acausal.runtime.integrators.integrator import (
    DaeIntegrator,
    compute_tiny_step,
    follow_with_sens,
    get_time,
    solve_step,
)
from acausal.runtime.integrators.pulses import END, START, has_step_skipped_pulse, take_readings
from acausal.runtime.problem import ROUNDING, set_time
from acausal.runtime.status import ALGEBRAIC_JUMP, DIVERGED, NEEDS_MEMORY, OK, STEP_TOO_SMALL

_NEWTON_TOLERANCE = 0.1
_SAFETY = 4.0  # a new step aims at the tolerance divided by this
_MIN_GROWTH = 1.4
_MAX_FAILURES = 80
_MIN_JUMP = 100.0  # tolerances
_MAX_FIRST_STEP = 1e12  # seconds
_START_UP = 8  # steps


@routine
def restart_bdf(integrator: DaeIntegrator) -> None:
    """Begin at order 1 from the consistent values in z."""
    corrector, history = integrator.corrector, integrator.history
    problem, system, sens = corrector.problem, corrector.system, integrator.sens
    history.order, history.psi[0] = 1, 1.0
    start_differences(history.phi, problem.z, 1, problem, system)
    if integrator.has_sens:
        start_differences(history.sens, sens.point, sens.width, problem, system)
    h = min(_MAX_FIRST_STEP, integrator.max_step)
    for j in range(history.size):
        place = system.unknowns[j]
        tolerance = problem.rtol[place] * abs(history.phi[j]) + corrector.noise[j]
        tolerance += integrator.tolerances.nominal_atol[place]
        h = min(h, 0.5 * tolerance / (abs(history.phi[history.size + j]) + 1e-300))
    integrator.h, integrator.order = larger(h, 1e-280), 1
    integrator.steps_since_restart = integrator.equal_steps = corrector.has_factors = 0
    integrator.is_starting, integrator.last_h, integrator.newton_limit = 1, 0.0, math.inf
    step_control.update_statistics(integrator, 0.0)
    if integrator.has_pulses:
        integrator.pulses.has_start = 0


@routine
def limit_first_step(integrator: DaeIntegrator, span: float) -> None:
    """Shorten the first step to a small share of the time that is left, `span`.

    A run that a program advances does not know that time at the restart. The share is not round,
    so that a periodic source that starts without a slope does not look constant.
    """
    integrator.h = min(integrator.h, 0.618e-6 * span)
    rescale_first_step(integrator.history, integrator.h)


@routine
def take_bdf_step(integrator: DaeIntegrator, end: float) -> int:
    """Make one accepted step, to at most the elapsed time `end`."""
    history, corrector = integrator.history, integrator.corrector
    for failures in range(_MAX_FAILURES):
        h, order = step_control.fit_step(integrator, end), integrator.order
        if h <= 4 * ROUNDING * integrator.elapsed:
            break
        if integrator.steps_since_restart == 0:
            rescale_first_step(history, h)
        compute_coefficients(history, order, h)
        set_time(corrector.problem, integrator.origin + (integrator.elapsed + h))
        may_damp = failures > 1 or h < compute_tiny_step(integrator)
        status = solve_step(integrator, order, h, history.alpha, _NEWTON_TOLERANCE, may_damp)
        if integrator.has_sens and status == OK:
            status = _step_sens(integrator, h)
        if status == NEEDS_MEMORY:
            return status
        integrator.last_failure = status
        if status != OK:
            step_control.note_newton_failure(integrator, h)
            integrator.h, integrator.is_starting = 0.25 * h, 0
            if status == DIVERGED:
                step_control.handle_divergence(integrator)
            continue
        error = _estimate_errors(integrator, corrector.is_controlled, integrator.errors)
        if not (error <= 1.0 or _is_algebraic_jump(integrator, h)):
            _reject_step(integrator, h, error, failures)
        elif integrator.has_pulses and _has_skipped_pulse(integrator, h):
            integrator.h, integrator.is_starting = 0.4 * h, 0
            integrator.rejected_count += 1
        elif not step_control.probe_new_motion(integrator, h):
            _accept_step(integrator, h, end)
            if error > 1.0:  # a still shorter step would only magnify rounding in the derivatives
                integrator.h = larger(integrator.h, 2.0 * h)
            # Algebraic unknowns start with a zero slope, so a steep one first looks like a jump.
            is_jump = error > _MIN_JUMP and integrator.steps_since_restart > _START_UP
            is_unresolved = error > 1.0 and h < 1e3 * ROUNDING * integrator.elapsed
            return ALGEBRAIC_JUMP if is_jump or is_unresolved else OK
    return STEP_TOO_SMALL


@routine
def take_euler_step(integrator: DaeIntegrator, end: float) -> int:
    """Make a step of the planned length, whatever its error. Call it right after a restart."""
    history, h = integrator.history, step_control.fit_step(integrator, end)
    rescale_first_step(history, h)
    compute_coefficients(history, 1, h)
    set_time(integrator.corrector.problem, integrator.origin + (integrator.elapsed + h))
    integrator.last_failure = solve_step(integrator, 1, h, history.alpha, _NEWTON_TOLERANCE, True)
    if integrator.last_failure == OK:
        append_step(history, 1, integrator.corrector.change)
        step_control.complete_step(integrator, h, end, 0.0)
    return integrator.last_failure


@routine
def _has_skipped_pulse(integrator: DaeIntegrator, h: float) -> bool:
    """Return whether the step that z ends has passed over a pulse. z stays as it is."""
    pulses, history, corrector = integrator.pulses, integrator.history, integrator.corrector
    for k in range(pulses.column_count):
        j = pulses.columns[k]
        predicted = sum_differences(history, history.derivative_weights, j)
        pulses.derivatives[k] = predicted + history.alpha * corrector.change[j]
    if not pulses.has_start:  # the first step is a straight line
        time = corrector.problem.knowns[TIME]
        _swap_ends(integrator, get_time(integrator))
        take_readings(pulses, corrector, START, h)
        _swap_ends(integrator, time)
    take_readings(pulses, corrector, END, h)
    return has_step_skipped_pulse(pulses, corrector, h) and h > compute_tiny_step(integrator)


@routine
def _swap_ends(integrator: DaeIntegrator, time: float) -> None:
    """Exchange z with the history's last values, for the unknowns that the pulse detector reads."""
    z, phi = integrator.corrector.problem.z, integrator.history.phi
    for k in range(integrator.pulses.column_count):
        j = integrator.pulses.columns[k]
        place = integrator.corrector.system.unknowns[j]
        z[place], phi[j] = phi[j], z[place]
    set_time(integrator.corrector.problem, time)


@routine
def _step_sens(integrator: DaeIntegrator, h: float) -> int:
    """Correct the sensitivities, unless z has already failed the error test."""
    integrator.sens.is_tested = 0
    error = _estimate_errors(integrator, integrator.corrector.is_controlled, integrator.errors)
    if error > 1.0 and not _is_algebraic_jump(integrator, h):
        return OK
    integrator.sens.is_tested = h > compute_tiny_step(integrator)  # no step can resolve their jumps
    return follow_with_sens(integrator, OK, integrator.history.alpha)


@routine
def _estimate_errors(integrator: DaeIntegrator, counted: Floats, errors: Floats) -> float:
    """Fill `errors` for the `counted` unknowns. Return their error as a share of the tolerance."""
    history, k = integrator.history, integrator.order
    errors[0] = errors[1] = errors[2] = errors[3] = 0.0
    _raise_norms(errors, integrator, False, counted)
    if integrator.has_sens and integrator.sens.is_tested:
        _raise_norms(errors, integrator, True, integrator.sens.is_counted)
    same = errors[2]
    errors[0] *= (k - 1) * history.sigma[max(k - 2, 0)]
    errors[1] *= k * history.sigma[k - 1]
    errors[2] *= (k + 1) * history.sigma[k]
    return float(history.error_constant * same)


@routine
def _raise_norms(norms: Floats, integrator: DaeIntegrator, of_sens: bool, counted: Floats) -> None:
    """Raise `norms` to the largest weighted differences of the orders k - 1 to k + 2."""
    history, k = integrator.history, integrator.order
    phi, n = (history.sens, history.sens_count) if of_sens else (history.phi, history.size)
    changes = integrator.sens.change if of_sens else integrator.corrector.change
    weights = integrator.sens.weights if of_sens else integrator.corrector.weights
    beta, lower_beta = history.beta[k], history.beta[k - 1]
    two_below, one_below, same, one_above = norms[0], norms[1], norms[2], norms[3]
    for i in range(n):
        weight, change = weights[i] * counted[i], changes[i]
        difference = change + beta * phi[k * n + i]
        same = larger(same, abs(change) * weight)
        one_below = larger(one_below, abs(difference) * weight)
        two_below = larger(two_below, abs(difference + lower_beta * phi[(k - 1) * n + i]) * weight)
        one_above = larger(one_above, abs(change - phi[(k + 1) * n + i]) * weight)
    norms[0], norms[1], norms[2], norms[3] = two_below, one_below, same, one_above


@routine
def _is_algebraic_jump(integrator: DaeIntegrator, h: float) -> bool:
    """Return whether a step that is too short to shorten fails only in algebraic unknowns."""
    corrector, nominal = integrator.corrector, integrator.corrector.problem.nominal
    if h > compute_tiny_step(integrator):
        return False
    for j in range(corrector.system.size):
        if has_derivative(corrector, j) and abs(corrector.change[j]) * corrector.weights[j] > 1.0:
            return False
        if abs(integrator.history.phi[j]) > 1e9 * nominal[corrector.system.unknowns[j]]:
            return False  # this is a pole, not a jump
    return True


@routine
def _choose_next_order(integrator: DaeIntegrator, may_rise: bool) -> int:
    """Return the order of the next step. Call it before this step is accepted.

    An algebraic unknown that is a small difference of states shows their errors as roughness, which
    a lower order only makes worse. So the errors of the states alone can overrule it.
    """
    k = integrator.order
    order = _choose_order(integrator.errors, k, may_rise)
    if order < k + may_rise and integrator.controls_algebraic:
        _estimate_errors(integrator, integrator.is_state, integrator.state_errors)
        if integrator.state_errors[2] > 0:
            return max(order, _choose_order(integrator.state_errors, k, may_rise))
    return order


@routine
def _choose_order(errors: Floats, k: int, may_rise: bool) -> int:
    """Return k - 1, k or k + 1, so that the terms of the Taylor series keep falling."""
    is_rising = errors[1] <= 0.5 * errors[2] if k == 2 else max(errors[0], errors[1]) <= errors[2]
    if k > 1 and (is_rising or (may_rise and errors[1] <= min(errors[2], errors[3]))):
        return k - 1
    return k + 1 if may_rise and errors[3] < (0.5 if k == 1 else 1.0) * errors[2] else k


@routine
def _compute_error_ratio(integrator: DaeIntegrator, order: int) -> float:
    """Return the error of the last step at this order, over the error that a new step aims at."""
    return float(_SAFETY * integrator.errors[2 + order - integrator.order] / (order + 1) + 1e-10)


@routine
def _compute_step_ratio(integrator: DaeIntegrator, order: int) -> float:
    return float(_compute_error_ratio(integrator, order) ** (-1.0 / (order + 1)))


@routine
def _reject_step(integrator: DaeIntegrator, h: float, error: float, failures: int) -> None:
    order, tiny, ratio = _choose_next_order(integrator, False), compute_tiny_step(integrator), 0.25
    if integrator.steps_since_restart == 0:
        ratio = min(larger(0.5 / error, 1e-3), 0.25)
        if h > tiny:  # do not skip the lengths at which only the states are tested
            ratio = larger(ratio, 0.5 * tiny / h)
        elif integrator.elapsed > 0:  # after Radau has failed, the time resolves few shorter steps
            ratio = 0.25
    elif failures == 0:
        ratio = min(larger(_compute_step_ratio(integrator, order), 0.25), 0.9)
    integrator.h, integrator.order = ratio * h, order if failures < 2 else 1
    integrator.is_starting = 0
    step_control.handle_error_failure(integrator, failures)


@routine
def _accept_step(integrator: DaeIntegrator, h: float, end: float) -> None:
    """Add the step to the history, and choose the order and the length of the next one."""
    history, k = integrator.history, integrator.order
    is_same = h == history.psi[0] and k == history.order
    integrator.equal_steps = integrator.equal_steps + 1 if is_same else 1
    integrator.steps_at_order = integrator.steps_at_order + 1 if k == history.order else 1
    is_steady = integrator.equal_steps > k + 1 or integrator.steps_at_order > 4 * k + 8
    may_rise = k < MAX_ORDER and is_steady and not integrator.is_starting
    order = _choose_next_order(integrator, may_rise)
    append_step(history, k, integrator.corrector.change)
    step_control.complete_step(integrator, h, end, history.error_constant)
    if order < k or k == MAX_ORDER:
        integrator.is_starting = 0
    if integrator.is_starting:
        if integrator.steps_since_restart > 1:
            integrator.order, integrator.h = k + 1, 2.0 * h
        return
    # The length is kept unless it can grow by much, since changes cost factorisations and
    # stability. It is mostly kept, so comparing errors instead of lengths saves a root.
    error = _compute_error_ratio(integrator, order)
    growth = _MIN_GROWTH if integrator.equal_steps > k + 1 else 2.0
    if error * growth ** (order + 1) <= 1.0:
        h *= min(_compute_step_ratio(integrator, order), 2.0)
    elif error * 0.95 ** (order + 1) > 1.0:
        h *= min(larger(_compute_step_ratio(integrator, order), 0.5), 0.9)
    integrator.order, integrator.h = order, h
