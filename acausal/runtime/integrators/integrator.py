"""What the methods of integration share: the time, the last step's polynomial, and counts."""

from __future__ import annotations

import math

import numpy as np

from acausal.core.arrays import Floats, floats
from acausal.native.records import Record
from acausal.native.routines import larger, routine
from acausal.runtime.integrators.corrector import (
    Corrector,
    estimate_noise,
    estimate_rounding,
    has_usable_factors,
    iterate,
    renew_factors,
    set_weights,
)
from acausal.runtime.integrators.decay import has_fallen
from acausal.runtime.integrators.history import StepHistory, interpolate
from acausal.runtime.integrators.pulses import PulseDetector, carry_end_of_step
from acausal.runtime.integrators.sensitivity import (
    SensitivityState,
    correct_tangents,
    interpolate_tangents,
)
from acausal.runtime.integrators.tolerances import (
    Tolerances,
    accept_irreducible_errors,
    accept_stalled_corrections,
    estimate_floors,
    review_tolerances,
)
from acausal.runtime.nonlinear.newton import solve_damped
from acausal.runtime.problem import ROUNDING, TIME, set_time
from acausal.runtime.status import DIVERGED, NEEDS_MEMORY, NOT_FINITE, OK

_OUTPUT_TOLERANCE = 0.01
_NOISE_INTERVAL = 32  # steps
_REACH = 5.0
_RECENT = 12  # steps
_EARLY = 0.1  # of a step


class Integrator(Record):
    corrector: Corrector
    history: StepHistory
    start: float  # the time at which the run began
    max_step: float
    has_sens: int
    sens: SensitivityState
    tolerances: Tolerances
    has_pulses: int  # only then is `pulses` set
    pulses: PulseDetector

    # Time is counted from the last restart, so a fast transient late in a run can be resolved.
    origin: float
    elapsed: float
    last_h: float  # zero after a restart
    alpha: float  # of the factors that it was made with
    h: float  # of the next step
    steps_since_restart: int
    failed_h: float  # the last step in which Newton's method failed,
    steps_since_failure: int
    newton_limit: float  # and the longest step for now, if it keeps failing

    # BDF's own.
    order: int
    equal_steps: int  # in a row with this size and order
    steps_at_order: int
    is_starting: int  # the order and the step are still being raised each time
    errors: Floats  # estimates for the orders k - 2 to k + 1, as terms of a Taylor series
    state_errors: Floats
    is_state: Floats
    controls_algebraic: int
    last_failure: int

    lowest: Floats  # per unknown, its extremes so far,
    highest: Floats
    travel: Floats  # how far it has moved, up or down,
    local_errors: Floats  # its error in the last step,
    summed_errors: Floats  # and the sum of those
    step_count: int
    rejected_count: int
    stall_count: int  # of damped iterations that did not converge

    def __init__(
        self, corrector: Corrector, scales: Tolerances, start: float, max_step: float
    ) -> None:
        super().__init__()
        self.corrector, self.history = corrector, StepHistory(corrector.system.size)
        self.tolerances, self.max_step, self.newton_limit = scales, max_step, np.inf
        self.start = start
        self.allocate(4, "errors", "state_errors")
        self.is_state = floats(corrector.system.derivatives != corrector.problem.z_size)
        self.controls_algebraic = (corrector.is_controlled > self.is_state).any().item()
        self.allocate(corrector.system.size, "local_errors", "summed_errors", "travel")
        self.lowest = np.full(corrector.system.size, np.inf)
        self.highest = -self.lowest

    def copy_last_z(self) -> Floats:
        """As after the last accepted step, without the derivatives of the states."""
        z = np.zeros(self.corrector.problem.z_size)
        z[self.corrector.system.unknowns] = self.history.phi[: self.history.size]
        return z


@routine
def state_at(stepper: Integrator, elapsed: float, solved: bool) -> int:
    """Put into z the solution at a time within the last step.

    The polynomial is enough for states. With `solved`, it is corrected like a predicted step, so
    that G holds there too. Holding the states instead would magnify their interpolation error in
    every stiff variable, such as the current through a tiny resistance.
    """
    corrector, history = stepper.corrector, stepper.history
    ahead = elapsed - stepper.elapsed
    if not solved or stepper.last_h == 0:
        interpolate(history, corrector.problem, corrector.system, history.order, ahead)
        if stepper.has_sens:
            interpolate_tangents(stepper.sens, history, corrector.system, corrector.problem.z_size)
        return OK
    # The step's own factors serve whatever their age. New ones would change the steps to come.
    age, corrector.age = corrector.age, 0
    status = correct(stepper, history.order, ahead, stepper.alpha, _OUTPUT_TOLERANCE, True)
    corrector.age = age
    return follow_with_tangents(stepper, status, corrector.system.alpha)


@routine
def follow_with_tangents(stepper: Integrator, status: int, alpha: float) -> int:
    """After `correct` has ended with this status."""
    if status != OK or not stepper.has_sens:
        return status
    return correct_tangents(stepper.sens, stepper.corrector, stepper.history, alpha)


@routine
def state_for_event(stepper: Integrator, elapsed: float) -> int:
    """Solved. Early in the step it is corrected like a shorter step, to join the one before."""
    ahead, order = elapsed - stepper.elapsed, stepper.history.order
    share = min(larger((1.0 + ahead / stepper.last_h) / _EARLY, 1e-9), 1.0)
    return correct(stepper, order, ahead, stepper.alpha / share, _OUTPUT_TOLERANCE, True)


@routine
def fitted_step(stepper: Integrator, remaining: float) -> float:
    h = min(stepper.h, stepper.max_step, stepper.newton_limit)
    if h >= remaining * (1.0 - 1e-9):
        return remaining
    h = 0.5 * remaining if 2 * h > remaining * (1.0 + 1e-9) else h
    # A step that the clock can show exactly: otherwise a steep source looks like a staircase.
    now = stepper.origin + stepper.elapsed
    return (now + h) - now if h > 8 * ROUNDING * abs(now) else h


@routine
def correct(
    stepper: Integrator, order: int, ahead: float, alpha: float, tolerance: float, insist: bool
) -> int:
    """Predict and correct: with old factors, then with new ones, then with damping."""
    corrector, history = stepper.corrector, stepper.history
    problem, closure = corrector.problem, corrector.system
    status, is_fresh = OK, not has_usable_factors(corrector, alpha)
    while True:
        interpolate(history, problem, closure, order, ahead)
        status = renew_factors(corrector, alpha) if is_fresh else OK
        if status == OK:
            status = iterate(corrector, alpha, tolerance, is_fresh)
        problem.undefined_count += status == NOT_FINITE
        if status in (OK, NEEDS_MEMORY):
            return status
        if is_fresh:
            break
        is_fresh = True
    if not insist:
        return status
    interpolate(history, problem, closure, order, ahead)
    return _solve_with_damping(stepper, alpha)


@routine
def _solve_with_damping(stepper: Integrator, alpha: float) -> int:
    corrector = stepper.corrector
    problem, closure = corrector.problem, corrector.system
    for j in range(closure.size):
        corrector.predicted[j] = problem.z[closure.unknowns[j]]
    status = solve_damped(problem, closure, alpha)
    corrector.has_factors = status in (OK, DIVERGED)
    if corrector.has_factors:
        allow_for_noise(stepper)
    stepper.stall_count += status != OK
    if status == DIVERGED:  # perhaps as close as rounding allows
        status = iterate(corrector, alpha, 1.0, True)
    for j in range(closure.size):
        corrector.change[j] = problem.z[closure.unknowns[j]] - corrector.predicted[j]
    return status


@routine
def allow_for_noise(stepper: Integrator) -> None:
    corrector, history = stepper.corrector, stepper.history
    estimate_noise(corrector)
    # Time is rounded too, and an algebraic unknown may follow it directly.
    jitter = 10 * ROUNDING * abs(corrector.problem.clock[TIME]) / history.psi[0]
    for j in range(history.size if history.order > 1 else 0):
        if corrector.system.derivatives[j] == corrector.problem.z_size:
            corrector.noise[j] += min(jitter, 1e-3) * abs(history.phi[history.size + j])
    set_weights(corrector, history.phi, _REACH)


@routine
def adapt_tolerances(stepper: Integrator, h: float) -> None:
    """Set the tolerances for a step of length `h`."""
    corrector, history, is_first = stepper.corrector, stepper.history, stepper.last_h == 0
    if stepper.tolerances.is_adaptive:
        lowest, highest, time = stepper.lowest, stepper.highest, stepper.origin + stepper.elapsed
        if stepper.tolerances.tracks_decay:
            stepper.tolerances.decay.is_after_event = stepper.elapsed == 0
        review_tolerances(
            stepper.tolerances, corrector, history, lowest, highest, time, h, is_first
        )
    set_weights(corrector, history.phi, 0.0 if is_first else _REACH)


@routine
def learn_from_rejection(stepper: Integrator, failures: int) -> None:
    """Loosen what was too tight, before a step is tried again with the length `stepper.h`."""
    corrector, scales = stepper.corrector, stepper.tolerances
    allow_for_noise(stepper)
    if scales.is_tight:
        is_shortest = stepper.h < instant(stepper)
        # In a first step, the error of a stiff state holds until its time constant is resolved.
        is_repeated = failures > 1 and stepper.last_h > 0
        accept_irreducible_errors(scales, corrector, is_repeated, is_shortest)
        estimate_floors(scales, corrector, stepper.local_errors)
    adapt_tolerances(stepper, stepper.h)


@routine
def learn_from_divergence(stepper: Integrator) -> None:
    """Loosen what was too tight for Newton's method, but never beyond the nominal tolerance."""
    corrector, scales, history = stepper.corrector, stepper.tolerances, stepper.history
    if not scales.is_tight:
        return
    if stepper.h < 100 * instant(stepper):
        accept_irreducible_errors(scales, corrector, False, True)
    if stepper.newton_limit < np.inf:
        accept_stalled_corrections(scales, corrector)
    if corrector.has_factors:
        interpolate(history, corrector.problem, corrector.system, history.order, 0.0)
        estimate_rounding(corrector)
        estimate_floors(scales, corrector, stepper.local_errors)
    adapt_tolerances(stepper, stepper.h)


@routine
def note_newton_failure(stepper: Integrator, h: float) -> None:
    """Count a failure of Newton's method, and limit the step if it recurs.

    Error control alone would keep proposing the length that fails.
    """
    is_recent = 0 < stepper.steps_since_failure <= _RECENT or stepper.newton_limit < 2 * h
    if is_recent and 0.4 < h / stepper.failed_h < 2.5:
        stepper.newton_limit = 0.6 * h
    stepper.failed_h, stepper.steps_since_failure = h, 0
    stepper.corrector.failure_count += 1


@routine
def instant(stepper: Integrator) -> float:
    """A time so short that the clock can hardly show it."""
    return 1e3 * ROUNDING * (abs(stepper.origin) + stepper.elapsed) + 1e-30


@routine
def track_sizes(stepper: Integrator, error_constant: float) -> None:
    n, phi = stepper.history.size, stepper.history.phi
    reach = stepper.last_h / stepper.history.psi[0]
    for j in range(n):
        stepper.highest[j] = larger(stepper.highest[j], phi[j])
        stepper.lowest[j] = -larger(-stepper.lowest[j], -phi[j])
    for j in range(n):
        error = error_constant * abs(stepper.corrector.change[j])
        stepper.local_errors[j] = error
        stepper.summed_errors[j] += error
        stepper.travel[j] += abs(phi[n + j]) * reach


@routine
def count_step(stepper: Integrator, h: float, end: float, error_constant: float) -> None:
    """Once the history has it. Its error is that constant times the corrector's `change`."""
    corrector = stepper.corrector
    stepper.elapsed = end if h == end - stepper.elapsed else stepper.elapsed + h
    stepper.last_h, stepper.alpha = h, corrector.system.alpha
    stepper.step_count += 1
    stepper.steps_since_restart += 1
    stepper.steps_since_failure += 1
    if stepper.steps_since_failure % _RECENT == 0:  # the limit rises ever faster
        stepper.newton_limit *= 1.0 + 0.1 * stepper.steps_since_failure / _RECENT
    corrector.age += 1
    stepper.tolerances.steps_to_review -= 1
    if stepper.tolerances.tracks_decay and has_fallen(
        stepper.tolerances.decay, stepper.history, _REACH
    ):
        stepper.tolerances.steps_to_review = min(stepper.tolerances.steps_to_review, 1)
    track_sizes(stepper, error_constant)
    is_due = stepper.step_count % _NOISE_INTERVAL == 8 or stepper.step_count == 1
    if is_due or stepper.tolerances.needs_floors:
        estimate_noise(corrector)
        if stepper.tolerances.is_tight or stepper.tolerances.needs_floors:
            estimate_floors(stepper.tolerances, corrector, stepper.local_errors)
    set_weights(corrector, stepper.history.phi, _REACH)
    if stepper.has_pulses:
        carry_end_of_step(stepper.pulses, h)


# Of the run. A longer step would overstate the integral of a fast oscillation, and a shorter one
# would hold ordinary signals to needlessly fine tolerances. It is out of step with round periods.
_LOOK_AHEAD = 3.09e-5
_ITERATIONS = 4  # each reaches through one more product, as from a current to its heat


@routine
def foresee_births(stepper: Integrator, h: float) -> bool:
    """Return whether a group has begun to move in the step of length `h` that z ends.

    If so, that group now has a tolerance, and the step must be made again.
    """
    scales, corrector = stepper.tolerances, stepper.corrector
    now = stepper.origin + stepper.elapsed
    if not (scales.has_resting and _note_swings(scales, corrector, now + h, False)):
        return False
    ahead = min(_LOOK_AHEAD * scales.span, min(scales.time_left, stepper.max_step))
    # After an event the step may be long, and reach far beyond the next one.
    if (ahead > h or stepper.last_h == 0) and _look_ahead(stepper, ahead) == OK:
        _note_swings(scales, corrector, now + ahead, True)
    adapt_tolerances(stepper, h)
    return True


@routine
def _look_ahead(stepper: Integrator, ahead: float) -> int:
    """Put into z a step of the implicit Euler method, with a fixed count of corrections."""
    corrector, alpha = stepper.corrector, 1.0 / ahead
    set_time(corrector.problem, stepper.origin + (stepper.elapsed + ahead))
    interpolate(stepper.history, corrector.problem, corrector.system, 0, ahead)
    status = renew_factors(corrector, alpha)
    for _ in range(2 if corrector.problem.is_linear else _ITERATIONS):
        status = iterate(corrector, alpha, math.inf, True) if status == OK else status
    corrector.has_factors = 0
    return status


@routine
def _note_swings(scales: Tolerances, corrector: Corrector, until: float, is_rough: bool) -> bool:
    """Take from z the swings of the groups that have none yet. Return whether one was resting.

    In a rough step, a value counts only if its last correction shows that it has converged.
    """
    closure, has_birth = corrector.system, False
    for k in range(scales.count):
        j = scales.columns[k]
        place = closure.unknowns[j]
        group = scales.groups[place]
        if scales.group_swing[group] > 0:
            continue
        swing = abs(corrector.problem.z[place] - scales.first[place])
        if swing > (2 * abs(closure.correction[j]) if is_rough else 0.0):
            has_birth |= scales.forecast[group] == math.inf
            if is_rough or scales.forecast[group] == math.inf:
                earlier = scales.foreseen[group] if scales.foreseen_until[group] <= until else 0.0
                scales.foreseen[group] = larger(earlier, swing)
                scales.foreseen_until[group] = until
    return has_birth
