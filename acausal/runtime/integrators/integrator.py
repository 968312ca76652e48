"""The state that BDF and Radau share, the solution within the last step, and the corrector step."""

import numpy as np

from acausal.core.arrays import Floats, floats
from acausal.core.knowns import TIME
from acausal.native.records import Record
from acausal.native.routines import larger, routine
from acausal.runtime.integrators.corrector import (
    REACH,
    Corrector,
    correct,
    has_derivative,
    has_usable_factors,
    renew_factors,
    set_weights,
)
from acausal.runtime.integrators.error_floors import estimate_noise
from acausal.runtime.integrators.history import StepHistory, interpolate
from acausal.runtime.integrators.pulses import PulseDetector
from acausal.runtime.integrators.sensitivity import SensitivityState, correct_sens, interpolate_sens
from acausal.runtime.integrators.tolerances import Tolerances
from acausal.runtime.nonlinear.newton import solve_damped
from acausal.runtime.problem import ROUNDING
from acausal.runtime.status import DIVERGED, NEEDS_MEMORY, NOT_FINITE, OK

_OUTPUT_TOLERANCE = 0.01  # of the error tolerance, for the corrector at an output or an event
_EARLY = 0.1  # of a step


class DaeIntegrator(Record):
    corrector: Corrector
    history: StepHistory
    tolerances: Tolerances
    start: float  # the time at which the run began
    max_step: float
    has_sens: int
    sens: SensitivityState
    has_pulses: int
    pulses: PulseDetector

    # Time is counted from the last restart, so a fast transient late in a run can be resolved.
    origin: float
    elapsed: float
    last_h: float  # zero after a restart
    alpha: float  # of the factors with which the last step was made
    h: float  # of the next step
    steps_since_restart: int
    failed_h: float  # of the last step in which Newton's method failed
    steps_since_failure: int
    newton_limit: float  # the longest step for now, if it keeps failing
    last_failure: int

    # These are for BDF.
    order: int
    equal_steps: int  # in a row with this length and order
    steps_at_order: int
    is_starting: int  # the order and the step are still raised each time
    errors: Floats  # estimates for the orders k - 2 to k + 1, as terms of a Taylor series
    state_errors: Floats  # the same, of the states alone
    is_state: Floats
    controls_algebraic: int

    lowest: Floats  # per column: the extremes so far
    highest: Floats
    travel: Floats  # the total variation
    local_errors: Floats  # of the last step
    summed_errors: Floats
    step_count: int
    rejected_count: int
    stall_count: int  # of damped iterations that did not converge

    def __init__(self, corrector: Corrector, tols: Tolerances, start: float, max_step: float):
        super().__init__()
        size, self.corrector, self.tolerances = corrector.system.size, corrector, tols
        self.start, self.max_step, self.newton_limit = start, max_step, np.inf
        self.history, self.lowest = StepHistory(size), np.full(size, np.inf)
        self.highest = -self.lowest
        self.is_state = floats(corrector.system.derivatives != corrector.problem.z_size)
        self.controls_algebraic = (corrector.is_controlled > self.is_state).any().item()
        self.allocate(4, "errors", "state_errors")
        self.allocate(size, "local_errors", "summed_errors", "travel")

    def copy_last_z(self) -> Floats:
        """Return z after the last accepted step, without the derivatives of the states."""
        z = np.zeros(self.corrector.problem.z_size)
        z[self.corrector.system.unknowns] = self.history.phi[: self.history.size]
        return z


@routine
def get_time(integrator: DaeIntegrator) -> float:
    return integrator.origin + integrator.elapsed


@routine
def compute_tiny_step(integrator: DaeIntegrator) -> float:
    """Return a step so short that the rounding of the time can hardly resolve it."""
    return 1e3 * ROUNDING * (abs(integrator.origin) + integrator.elapsed) + 1e-30


@routine
def interpolate_at(integrator: DaeIntegrator, elapsed: float) -> int:
    """Write into z, and into the sensitivities, the last step's polynomial at an elapsed time."""
    corrector, history = integrator.corrector, integrator.history
    ahead = elapsed - integrator.elapsed
    interpolate(history, corrector.problem, corrector.system, history.order, ahead)
    if integrator.has_sens:
        interpolate_sens(integrator.sens, history, corrector)
    return OK


@routine
def compute_solution(integrator: DaeIntegrator, elapsed: float, is_solved: bool) -> int:
    """Write into z the solution at a time within the last step.

    The polynomial is enough for states. With `is_solved` it is corrected like a predicted step, so
    that G holds too. Keeping the states fixed instead would magnify their interpolation error in
    every stiff variable, such as the current through a tiny resistance.
    """
    if not is_solved or integrator.last_h == 0:
        return interpolate_at(integrator, elapsed)
    corrector, order = integrator.corrector, integrator.history.order
    ahead = elapsed - integrator.elapsed
    # The step's own factors serve whatever their age. New ones would change the steps to come.
    age, corrector.age = corrector.age, 0
    status = solve_step(integrator, order, ahead, integrator.alpha, _OUTPUT_TOLERANCE, True)
    corrector.age = age
    return follow_with_sens(integrator, status, corrector.system.alpha)


@routine
def solve_at_event(integrator: DaeIntegrator, elapsed: float) -> int:
    """Solve G within the last step. Near its start a larger alpha joins z to the step before."""
    ahead, order = elapsed - integrator.elapsed, integrator.history.order
    share = min(larger((1.0 + ahead / integrator.last_h) / _EARLY, 1e-9), 1.0)
    return solve_step(integrator, order, ahead, integrator.alpha / share, _OUTPUT_TOLERANCE, True)


@routine
def follow_with_sens(integrator: DaeIntegrator, status: int, alpha: float) -> int:
    """Correct the sensitivities, if there are any and `solve_step` has ended with `OK`."""
    if status != OK or not integrator.has_sens:
        return status
    return correct_sens(integrator.sens, integrator.corrector, integrator.history, alpha)


@routine
def solve_step(
    integrator: DaeIntegrator,
    order: int,
    ahead: float,
    alpha: float,
    tolerance: float,
    may_damp: bool,
) -> int:
    """Predict and correct z: with the old factors, then with new ones, then with damping."""
    corrector, history = integrator.corrector, integrator.history
    problem, system = corrector.problem, corrector.system
    status, is_fresh = OK, not has_usable_factors(corrector, alpha)
    while True:
        interpolate(history, problem, system, order, ahead)
        status = renew_factors(corrector, alpha) if is_fresh else OK
        if status == OK:
            status = correct(corrector, alpha, tolerance, is_fresh)
        problem.undefined_count += status == NOT_FINITE
        if status in (OK, NEEDS_MEMORY) or (is_fresh and not may_damp):
            return status
        if is_fresh:
            interpolate(history, problem, system, order, ahead)
            return _correct_with_damping(integrator, alpha)
        is_fresh = True


@routine
def _correct_with_damping(integrator: DaeIntegrator, alpha: float) -> int:
    corrector = integrator.corrector
    problem, system = corrector.problem, corrector.system
    for j in range(system.size):
        corrector.predicted[j] = problem.z[system.unknowns[j]]
    status = solve_damped(problem, system, alpha)
    corrector.has_factors = status in (OK, DIVERGED)
    if corrector.has_factors:
        allow_for_noise(corrector, integrator.history)
    integrator.stall_count += status != OK
    if status == DIVERGED:  # it may be as close as rounding allows
        status = correct(corrector, alpha, 1.0, True)
    for j in range(system.size):
        corrector.change[j] = problem.z[system.unknowns[j]] - corrector.predicted[j]
    return status


@routine
def allow_for_noise(corrector: Corrector, history: StepHistory) -> None:
    """Estimate the rounding errors anew, and loosen the error weights by them."""
    estimate_noise(corrector)
    # The time is rounded too, and an algebraic unknown may follow it directly.
    jitter = 10 * ROUNDING * abs(corrector.problem.knowns[TIME]) / history.psi[0]
    for j in range(history.size):
        if history.order > 1 and not has_derivative(corrector, j):
            corrector.noise[j] += min(jitter, 1e-3) * abs(history.phi[history.size + j])
    set_weights(corrector, history.phi, REACH)
