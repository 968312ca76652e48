"""One step of the variable-order, variable-step BDF method.

Order and step follow the rules of Brenan, Campbell and Petzold (1996), 5.2.3. Errors are measured
in the maximum norm, so idle unknowns cannot dilute the error of a busy one.
"""

from __future__ import annotations

import math

from acausal.core.arrays import Floats
from acausal.native.routines import larger, routine
from acausal.runtime.integrators.history import (
    MAX_ORDER,
    accept,
    begin,
    prepare_step,
    shorten_first_step,
    slope_of,
)
from acausal.runtime.integrators.integrator import (
    Integrator,
    correct,
    count_step,
    fitted_step,
    follow_with_tangents,
    foresee_births,
    instant,
    learn_from_divergence,
    learn_from_rejection,
    note_newton_failure,
    track_sizes,
)
from acausal.runtime.integrators.pulses import (
    END,
    START,
    has_step_leapt,
    read_carried_start,
    read_end_of_step,
)
from acausal.runtime.integrators.sensitivity import begin_tangents
from acausal.runtime.problem import ROUNDING, TIME, set_time
from acausal.runtime.status import ALGEBRAIC_JUMP, DIVERGED, NEEDS_MEMORY, OK, STEP_TOO_SMALL

_NEWTON_TOLERANCE = 0.1
_SAFETY = 4.0  # a new step aims at this fraction of the tolerance
_LEAST_GROWTH = 1.4
_MOST_FAILURES = 80
_LEAST_JUMP = 100.0  # tolerances
_LONGEST_FIRST_STEP = 1e12  # seconds
_RUN_UP = 8  # steps


@routine
def restart(stepper: Integrator) -> None:
    """Begin at order 1 from the consistent values in z."""
    corrector, history = stepper.corrector, stepper.history
    begin(history, corrector.problem, corrector.system, 1.0)
    if stepper.has_sens:
        begin_tangents(stepper.sens, history, corrector.system, corrector.problem.z_size)
    h = min(_LONGEST_FIRST_STEP, stepper.max_step)
    for j in range(history.size):
        place = corrector.system.unknowns[j]
        tolerance = corrector.problem.rtol[place] * abs(history.phi[j]) + corrector.noise[j]
        tolerance += stepper.tolerances.nominal_atol[place]
        h = min(h, 0.5 * tolerance / (abs(history.phi[history.size + j]) + 1e-300))
    stepper.h, stepper.order = larger(h, 1e-280), 1
    stepper.steps_since_restart = stepper.equal_steps = corrector.has_factors = 0
    stepper.is_starting, stepper.last_h, stepper.newton_limit = 1, 0.0, math.inf
    track_sizes(stepper, 0.0)
    if stepper.has_pulses:
        stepper.pulses.has_start = 0


@routine
def limit_first_step(stepper: Integrator, span: float) -> None:
    """Shorten the first step to a small share of the time that is left, `span`.

    A program that steps the run tells that only now. The share is not round, since a source that
    starts level must not look constant.
    """
    stepper.h = min(stepper.h, 0.618e-6 * span)
    shorten_first_step(stepper.history, stepper.h)


@routine
def step(stepper: Integrator, end: float) -> int:
    """Make one accepted step, to at most the elapsed time `end`."""
    history, corrector = stepper.history, stepper.corrector
    for failures in range(_MOST_FAILURES):
        h = fitted_step(stepper, end - stepper.elapsed)
        if h <= 4 * ROUNDING * stepper.elapsed:
            break
        if stepper.steps_since_restart == 0:
            shorten_first_step(history, h)
        prepare_step(history, stepper.order, h)
        set_time(corrector.problem, stepper.origin + (stepper.elapsed + h))
        insists = failures > 1 or h < instant(stepper)
        status = correct(stepper, stepper.order, h, history.alpha, _NEWTON_TOLERANCE, insists)
        if stepper.has_sens and status == OK:
            status = _step_tangents(stepper, h)
        if status == NEEDS_MEMORY:
            return status
        stepper.last_failure = status
        if status != OK:
            note_newton_failure(stepper, h)
            stepper.h, stepper.is_starting = 0.25 * h, 0
            if status == DIVERGED:
                learn_from_divergence(stepper)
            continue
        error = _estimate_errors(stepper, corrector.is_controlled, stepper.errors)
        if error <= 1.0 or _is_algebraic_jump(stepper, h):
            if stepper.has_pulses and _has_leapt(stepper, h):
                stepper.h, stepper.is_starting = 0.4 * h, 0
                stepper.rejected_count += 1
                continue
            if foresee_births(stepper, h):
                continue
            _complete(stepper, h, end)
            if error > 1.0:  # a yet shorter step would only magnify the rounding in the rates
                stepper.h = larger(stepper.h, 2.0 * h)
            # Algebraic unknowns start level and at a low order, so a steep slope looks like a jump.
            is_jump = error > _LEAST_JUMP and stepper.steps_since_restart > _RUN_UP
            is_cramped = error > 1.0 and h < 1e3 * ROUNDING * stepper.elapsed
            return ALGEBRAIC_JUMP if is_jump or is_cramped else OK
        _reject(stepper, h, error, failures)
    return STEP_TOO_SMALL


@routine
def _has_leapt(stepper: Integrator, h: float) -> bool:
    """Return whether the step that z ends has passed over a pulse. z stays as it is."""
    pulses, history, corrector = stepper.pulses, stepper.history, stepper.corrector
    problem, slots = corrector.problem, corrector.system.unknowns
    for k in range(pulses.column_count):
        j = pulses.columns[k]
        pulses.derivatives[k] = slope_of(history, j) + history.alpha * corrector.change[j]
    if pulses.has_start:
        read_carried_start(pulses, h)
    else:  # the first step is a straight line
        time = problem.clock[TIME]
        _swap_ends(stepper)
        set_time(problem, stepper.origin + stepper.elapsed)
        read_end_of_step(pulses, problem, slots, START, h)
        _swap_ends(stepper)
        set_time(problem, time)
    read_end_of_step(pulses, problem, slots, END, h)
    return has_step_leapt(pulses, problem, slots, corrector.change) and h > instant(stepper)


@routine
def _swap_ends(stepper: Integrator) -> None:
    """Exchange z and the history's last values, for the unknowns that the pulses read."""
    z, phi = stepper.corrector.problem.z, stepper.history.phi
    for k in range(stepper.pulses.column_count):
        j = stepper.pulses.columns[k]
        place = stepper.corrector.system.unknowns[j]
        z[place], phi[j] = phi[j], z[place]


@routine
def _step_tangents(stepper: Integrator, h: float) -> int:
    """Unless z has failed already. No step is short enough for the error of a tangent's jump."""
    stepper.sens.has_stepped = 0
    error = _estimate_errors(stepper, stepper.corrector.is_controlled, stepper.errors)
    if error > 1.0 and not _is_algebraic_jump(stepper, h):
        return OK
    stepper.sens.has_stepped = h > instant(stepper)
    return follow_with_tangents(stepper, OK, stepper.history.alpha)


@routine
def euler_step(stepper: Integrator, end: float) -> int:
    """Right after a restart: a step of the planned size, whatever its error."""
    history, h = stepper.history, fitted_step(stepper, end - stepper.elapsed)
    shorten_first_step(history, h)
    prepare_step(history, 1, h)
    set_time(stepper.corrector.problem, stepper.origin + (stepper.elapsed + h))
    stepper.last_failure = status = correct(stepper, 1, h, history.alpha, _NEWTON_TOLERANCE, True)
    if status == OK:
        accept(history, 1, stepper.corrector.change)
        count_step(stepper, h, end, 0.0)
    return status


@routine
def _estimate_errors(stepper: Integrator, counted: Floats, errors: Floats) -> float:
    """Fill `errors` for the `counted` unknowns. Returns their error as a share of the tolerance."""
    history, corrector, k = stepper.history, stepper.corrector, stepper.order
    errors[0] = errors[1] = errors[2] = errors[3] = 0.0
    _raise(errors, stepper, history.phi, history.size, corrector.change, corrector.weights, counted)
    if stepper.has_sens and stepper.sens.has_stepped:
        own, phi, count = stepper.sens, history.sens, history.sens_count
        _raise(errors, stepper, phi, count, own.change, own.weights, own.is_counted)
    same = errors[2]
    errors[0] *= (k - 1) * history.sigma[max(k - 2, 0)]
    errors[1] *= k * history.sigma[k - 1]
    errors[2] *= (k + 1) * history.sigma[k]
    return float(history.error_constant * same)


@routine
def _raise(
    errors: Floats,
    stepper: Integrator,
    phi: Floats,
    n: int,
    changes: Floats,
    weights: Floats,
    counted: Floats,
) -> None:
    """To the largest weighted differences of the orders k - 1 to k + 2."""
    k = stepper.order
    beta, lower_beta = stepper.history.beta[k], stepper.history.beta[k - 1]
    two_below, one_below, same, one_above = errors[0], errors[1], errors[2], errors[3]
    for i in range(n):
        weight, change = weights[i] * counted[i], changes[i]
        difference = change + beta * phi[k * n + i]
        same = larger(same, abs(change) * weight)
        one_below = larger(one_below, abs(difference) * weight)
        two_below = larger(two_below, abs(difference + lower_beta * phi[(k - 1) * n + i]) * weight)
        one_above = larger(one_above, abs(change - phi[(k + 1) * n + i]) * weight)
    errors[0], errors[1], errors[2], errors[3] = two_below, one_below, same, one_above


@routine
def _is_algebraic_jump(stepper: Integrator, h: float) -> bool:
    """Whether a step too short to shorten fails only in unknowns that are not states."""
    corrector = stepper.corrector
    if h > instant(stepper):
        return False
    for j in range(corrector.system.size):
        is_state = corrector.system.derivatives[j] != corrector.problem.z_size
        if is_state and abs(corrector.change[j]) * corrector.weights[j] > 1.0:
            return False
        if (
            abs(stepper.history.phi[j])
            > 1e9 * corrector.problem.nominal[corrector.system.unknowns[j]]
        ):
            return False  # a pole, not a jump
    return True


@routine
def _next_order(stepper: Integrator, may_rise: bool) -> int:
    """The order for the next step. Call it before this one is accepted.

    An algebraic unknown that is a small difference of states shows their errors as roughness, which
    a lower order only makes worse. So the states alone can overrule it.
    """
    k = stepper.order
    order = _order_for(stepper.errors, k, may_rise)
    if order < k + may_rise and stepper.controls_algebraic:
        _estimate_errors(stepper, stepper.is_state, stepper.state_errors)
        if stepper.state_errors[2] > 0:
            return max(order, _order_for(stepper.state_errors, k, may_rise))
    return order


@routine
def _order_for(errors: Floats, k: int, may_rise: bool) -> int:
    """The order follows the Taylor terms for as long as they fall."""
    if (k == 2 and errors[1] <= 0.5 * errors[2]) or (
        k > 2 and max(errors[0], errors[1]) <= errors[2]
    ):
        return k - 1
    if may_rise and k > 1 and errors[1] <= min(errors[2], errors[3]):
        return k - 1
    return k + 1 if may_rise and errors[3] < (0.5 if k == 1 else 1.0) * errors[2] else k


@routine
def _aimed_error(stepper: Integrator, order: int) -> float:
    """Return the error of the last step at this order, over the error that a new step aims at."""
    return float(_SAFETY * stepper.errors[2 + order - stepper.order] / (order + 1) + 1e-10)


@routine
def _step_ratio(stepper: Integrator, order: int) -> float:
    return float(_aimed_error(stepper, order) ** (-1.0 / (order + 1)))


@routine
def _reject(stepper: Integrator, h: float, error: float, failures: int) -> None:
    order = _next_order(stepper, False)
    if stepper.steps_since_restart == 0:
        ratio = min(larger(0.5 / error, 1e-3), 0.25)
        if h > instant(stepper):  # do not skip the length at which only the states are judged
            ratio = larger(ratio, 0.5 * instant(stepper) / h)
        elif stepper.elapsed > 0:  # where Radau's method has given up, there is little room left
            ratio = 0.25
    elif failures == 0:
        ratio = min(larger(_step_ratio(stepper, order), 0.25), 0.9)
    else:
        ratio = 0.25
    stepper.h, stepper.order = ratio * h, order if failures < 2 else 1
    stepper.is_starting = 0
    stepper.rejected_count += 1
    learn_from_rejection(stepper, failures)


@routine
def _complete(stepper: Integrator, h: float, end: float) -> None:
    history, corrector = stepper.history, stepper.corrector
    is_same = h == history.psi[0] and stepper.order == history.order
    stepper.equal_steps = stepper.equal_steps + 1 if is_same else 1
    stepper.steps_at_order = stepper.steps_at_order + 1 if stepper.order == history.order else 1
    k = stepper.order
    is_settled = stepper.equal_steps > k + 1 or stepper.steps_at_order > 4 * k + 8
    order = _next_order(stepper, k < MAX_ORDER and is_settled and not stepper.is_starting)
    accept(history, k, corrector.change)
    count_step(stepper, h, end, history.error_constant)
    _plan_next(stepper, h, order)


@routine
def _plan_next(stepper: Integrator, h: float, order: int) -> None:
    k = stepper.order
    if order < k or k == MAX_ORDER:
        stepper.is_starting = 0
    if stepper.is_starting:
        if stepper.steps_since_restart > 1:
            stepper.order, stepper.h = k + 1, 2.0 * h
        return
    # A step is kept unless it can grow by much: changes cost factorisations and stability.
    # Most are kept, so the errors are compared, which saves a root.
    error, growth = (
        _aimed_error(stepper, order),
        _LEAST_GROWTH if stepper.equal_steps > k + 1 else 2.0,
    )
    if error * growth ** (order + 1) <= 1.0:
        h *= min(_step_ratio(stepper, order), 2.0)
    elif error * 0.95 ** (order + 1) > 1.0:
        h *= min(larger(_step_ratio(stepper, order), 0.5), 0.9)
    stepper.order, stepper.h = order, h
