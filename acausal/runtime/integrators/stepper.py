"""What the methods of integration share: the time, the last step's polynomial, and counts."""

from __future__ import annotations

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
from acausal.runtime.integrators.history import History, interpolate
from acausal.runtime.integrators.pulses import Pulses, carry_end_of_step
from acausal.runtime.integrators.scales import (
    Scales,
    accept_irreducible_errors,
    accept_stalled_corrections,
    estimate_floors,
    review_tolerances,
)
from acausal.runtime.integrators.sinking import has_fallen
from acausal.runtime.nonlinear.newton import solve_damped
from acausal.runtime.problem import ROUNDING, TIME
from acausal.runtime.sensitivity.tangent_corrector import correct_tangents, interpolate_tangents
from acausal.runtime.sensitivity.tangents import Tangents
from acausal.runtime.status import DIVERGED, NEEDS_ROOM, NOT_FINITE, OK

_OUTPUT_TOLERANCE = 0.01
_NOISE_INTERVAL = 32  # steps
_REACH = 5.0
_RECENT = 12  # steps
_EARLY = 0.1  # of a step


class Stepper(Record):
    corrector: Corrector
    history: History
    max_step: float
    has_tangents: int
    tangents: Tangents
    scales: Scales
    has_pulses: int  # only then is `pulses` set
    pulses: Pulses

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

    def __init__(self, corrector: Corrector, scales: Scales, max_step: float) -> None:
        super().__init__()
        self.corrector, self.history = corrector, History(corrector.closure.size)
        self.scales, self.max_step, self.newton_limit = scales, max_step, np.inf
        self.allocate(4, "errors", "state_errors")
        self.is_state = floats(corrector.closure.rates != corrector.problem.spare)
        self.controls_algebraic = (corrector.is_controlled > self.is_state).any().item()
        self.allocate(corrector.closure.size, "local_errors", "summed_errors", "travel")
        self.lowest = np.full(corrector.closure.size, np.inf)
        self.highest = -self.lowest

    def last_z(self) -> Floats:
        """As after the last accepted step, without the derivatives of the states."""
        z = np.zeros(self.corrector.problem.spare)
        z[self.corrector.closure.slots] = self.history.phi[: self.history.size]
        return z


@routine
def state_at(stepper: Stepper, elapsed: float, solved: bool) -> int:
    """Put into z the solution at a time within the last step.

    The polynomial is enough for states. With `solved`, it is corrected like a predicted step, so
    that G holds there too. Holding the states instead would magnify their interpolation error in
    every stiff variable, such as the current through a tiny resistance.
    """
    corrector, history = stepper.corrector, stepper.history
    ahead = elapsed - stepper.elapsed
    if not solved or stepper.last_h == 0:
        interpolate(history, corrector.problem, corrector.closure, history.order, ahead)
        if stepper.has_tangents:
            interpolate_tangents(
                stepper.tangents, history, corrector.closure, corrector.problem.spare
            )
        return OK
    # The step's own factors serve whatever their age. New ones would change the steps to come.
    age, corrector.age = corrector.age, 0
    status = correct(stepper, history.order, ahead, stepper.alpha, _OUTPUT_TOLERANCE, True)
    corrector.age = age
    return follow_with_tangents(stepper, status, corrector.closure.alpha)


@routine
def follow_with_tangents(stepper: Stepper, status: int, alpha: float) -> int:
    """After `correct` has ended with this status."""
    if status != OK or not stepper.has_tangents:
        return status
    return correct_tangents(stepper.tangents, stepper.corrector, stepper.history, alpha)


@routine
def state_for_event(stepper: Stepper, elapsed: float) -> int:
    """Solved. Early in the step it is corrected like a shorter step, to join the one before."""
    ahead, order = elapsed - stepper.elapsed, stepper.history.order
    share = min(larger((1.0 + ahead / stepper.last_h) / _EARLY, 1e-9), 1.0)
    return correct(stepper, order, ahead, stepper.alpha / share, _OUTPUT_TOLERANCE, True)


@routine
def fitted_step(stepper: Stepper, remaining: float) -> float:
    h = min(stepper.h, stepper.max_step, stepper.newton_limit)
    if h >= remaining * (1.0 - 1e-9):
        return remaining
    h = 0.5 * remaining if 2 * h > remaining * (1.0 + 1e-9) else h
    # A step that the clock can show exactly: otherwise a steep source looks like a staircase.
    now = stepper.origin + stepper.elapsed
    return (now + h) - now if h > 8 * ROUNDING * abs(now) else h


@routine
def correct(
    stepper: Stepper, order: int, ahead: float, alpha: float, tolerance: float, insist: bool
) -> int:
    """Predict and correct: with old factors, then with new ones, then with damping."""
    corrector, history = stepper.corrector, stepper.history
    problem, closure = corrector.problem, corrector.closure
    status, is_fresh = OK, not has_usable_factors(corrector, alpha)
    while True:
        interpolate(history, problem, closure, order, ahead)
        status = renew_factors(corrector, alpha) if is_fresh else OK
        if status == OK:
            status = iterate(corrector, alpha, tolerance, is_fresh)
        problem.undefined_count += status == NOT_FINITE
        if status in (OK, NEEDS_ROOM):
            return status
        if is_fresh:
            break
        is_fresh = True
    if not insist:
        return status
    interpolate(history, problem, closure, order, ahead)
    return _solve_with_damping(stepper, alpha)


@routine
def _solve_with_damping(stepper: Stepper, alpha: float) -> int:
    corrector = stepper.corrector
    problem, closure = corrector.problem, corrector.closure
    for j in range(closure.size):
        corrector.predicted[j] = problem.z[closure.slots[j]]
    status = solve_damped(problem, closure, alpha)
    corrector.has_factors = status in (OK, DIVERGED)
    if corrector.has_factors:
        allow_for_noise(stepper)
    stepper.stall_count += status != OK
    if status == DIVERGED:  # perhaps as close as rounding allows
        status = iterate(corrector, alpha, 1.0, True)
    for j in range(closure.size):
        corrector.change[j] = problem.z[closure.slots[j]] - corrector.predicted[j]
    return status


@routine
def allow_for_noise(stepper: Stepper) -> None:
    corrector, history = stepper.corrector, stepper.history
    estimate_noise(corrector)
    # Time is rounded too, and an algebraic unknown may follow it directly.
    jitter = 10 * ROUNDING * abs(corrector.problem.clock[TIME]) / history.psi[0]
    for j in range(history.size if history.order > 1 else 0):
        if corrector.closure.rates[j] == corrector.problem.spare:
            corrector.noise[j] += min(jitter, 1e-3) * abs(history.phi[history.size + j])
    set_weights(corrector, history.phi, _REACH)


@routine
def adapt_tolerances(stepper: Stepper, h: float) -> None:
    """Set the tolerances for a step of length `h`."""
    corrector, history, is_first = stepper.corrector, stepper.history, stepper.last_h == 0
    if stepper.scales.is_adaptive:
        lowest, highest, time = stepper.lowest, stepper.highest, stepper.origin + stepper.elapsed
        if stepper.scales.may_sink:
            stepper.scales.sinking.is_after_event = stepper.elapsed == 0
        review_tolerances(stepper.scales, corrector, history, lowest, highest, time, h, is_first)
    set_weights(corrector, history.phi, 0.0 if is_first else _REACH)


@routine
def learn_from_rejection(stepper: Stepper, failures: int) -> None:
    """Loosen what was too tight, before a step is tried again with the length `stepper.h`."""
    corrector, scales = stepper.corrector, stepper.scales
    allow_for_noise(stepper)
    if scales.is_tight:
        is_shortest = stepper.h < instant(stepper)
        # In a first step, the error of a stiff state holds until its time constant is resolved.
        is_repeated = failures > 1 and stepper.last_h > 0
        accept_irreducible_errors(scales, corrector, is_repeated, is_shortest)
        estimate_floors(scales, corrector, stepper.local_errors)
    adapt_tolerances(stepper, stepper.h)


@routine
def learn_from_divergence(stepper: Stepper) -> None:
    """Loosen what was too tight for Newton's method, but never beyond the nominal tolerance."""
    corrector, scales, history = stepper.corrector, stepper.scales, stepper.history
    if not scales.is_tight:
        return
    if stepper.h < 100 * instant(stepper):
        accept_irreducible_errors(scales, corrector, False, True)
    if stepper.newton_limit < np.inf:
        accept_stalled_corrections(scales, corrector)
    if corrector.has_factors:
        interpolate(history, corrector.problem, corrector.closure, history.order, 0.0)
        estimate_rounding(corrector)
        estimate_floors(scales, corrector, stepper.local_errors)
    adapt_tolerances(stepper, stepper.h)


@routine
def note_newton_failure(stepper: Stepper, h: float) -> None:
    """Count a failure of Newton's method, and limit the step if it recurs.

    Error control alone would keep proposing the length that fails.
    """
    is_recent = 0 < stepper.steps_since_failure <= _RECENT or stepper.newton_limit < 2 * h
    if is_recent and 0.4 < h / stepper.failed_h < 2.5:
        stepper.newton_limit = 0.6 * h
    stepper.failed_h, stepper.steps_since_failure = h, 0
    stepper.corrector.failure_count += 1


@routine
def instant(stepper: Stepper) -> float:
    """A time so short that the clock can hardly show it."""
    return 1e3 * ROUNDING * (abs(stepper.origin) + stepper.elapsed) + 1e-30


@routine
def track_sizes(stepper: Stepper, error_constant: float) -> None:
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
def count_step(stepper: Stepper, h: float, end: float, error_constant: float) -> None:
    """Once the history has it. Its error is that constant times the corrector's `change`."""
    corrector = stepper.corrector
    stepper.elapsed = end if h == end - stepper.elapsed else stepper.elapsed + h
    stepper.last_h, stepper.alpha = h, corrector.closure.alpha
    stepper.step_count += 1
    stepper.steps_since_restart += 1
    stepper.steps_since_failure += 1
    if stepper.steps_since_failure % _RECENT == 0:  # the limit rises ever faster
        stepper.newton_limit *= 1.0 + 0.1 * stepper.steps_since_failure / _RECENT
    corrector.age += 1
    stepper.scales.steps_to_review -= 1
    if stepper.scales.may_sink and has_fallen(stepper.scales.sinking, stepper.history, _REACH):
        stepper.scales.steps_to_review = min(stepper.scales.steps_to_review, 1)
    track_sizes(stepper, error_constant)
    is_due = stepper.step_count % _NOISE_INTERVAL == 8 or stepper.step_count == 1
    if is_due or stepper.scales.needs_floors:
        estimate_noise(corrector)
        if stepper.scales.is_tight or stepper.scales.needs_floors:
            estimate_floors(stepper.scales, corrector, stepper.local_errors)
    set_weights(corrector, stepper.history.phi, _REACH)
    if stepper.has_pulses:
        carry_end_of_step(stepper.pulses, h)
