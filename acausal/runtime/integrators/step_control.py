"""The work that BDF and Radau do before a step, after a failed one, and after an accepted one."""

import math

from acausal.native.routines import larger, routine
from acausal.runtime.integrators import error_floors
from acausal.runtime.integrators.corrector import (
    REACH,
    Corrector,
    correct,
    renew_factors,
    set_weights,
)
from acausal.runtime.integrators.decay import is_decay_review_due
from acausal.runtime.integrators.excursions import probe_group
from acausal.runtime.integrators.history import interpolate
from acausal.runtime.integrators.integrator import (
    DaeIntegrator,
    allow_for_noise,
    compute_tiny_step,
    get_time,
)
from acausal.runtime.integrators.pulses import keep_end_readings
from acausal.runtime.integrators.tolerances import Tolerances, review_tolerances
from acausal.runtime.problem import ROUNDING, set_time
from acausal.runtime.status import OK

_NOISE_INTERVAL = 32  # steps
_RECENT = 12  # steps
# The trial step, as a share of the run. A longer one would overstate the integral of a fast
# oscillation, and a shorter one would give ordinary signals needlessly fine tolerances. It is not
# round, so that it fits no usual period.
_TRIAL_STEP = 3.09e-5
_TRIAL_ITERATIONS = 4  # each reaches through one more product, as from a current to its heat


@routine
def fit_step(integrator: DaeIntegrator, end: float) -> float:
    """Return the length of the next step. Near the elapsed time `end`, avoid leaving a sliver."""
    h = min(integrator.h, integrator.max_step, integrator.newton_limit)
    now, remaining = get_time(integrator), end - integrator.elapsed
    if h >= remaining * (1.0 - 1e-9):
        return remaining
    h = 0.5 * remaining if 2 * h > remaining * (1.0 + 1e-9) else h
    # The time must advance by exactly this step, or a steep source would look like a staircase.
    return (now + h) - now if h > 8 * ROUNDING * abs(now) else h


@routine
def adapt_tolerances(integrator: DaeIntegrator, h: float) -> None:
    """Set the tolerances and the error weights for a step of length `h`."""
    corrector, history, tols = integrator.corrector, integrator.history, integrator.tolerances
    is_first, now = integrator.last_h == 0, get_time(integrator)
    if tols.is_adaptive:
        tols.time, tols.age, tols.h, tols.is_first_step = now, now - integrator.start, h, is_first
        if tols.tracks_decay:
            tols.decay.is_after_event = integrator.elapsed == 0
        review_tolerances(tols, corrector, history, integrator.lowest, integrator.highest)
    set_weights(corrector, history.phi, 0.0 if is_first else REACH)


@routine
def probe_new_motion(integrator: DaeIntegrator, h: float) -> bool:
    """Return whether a resting group has begun to move in the step of length `h` that z ends.

    A motion that starts without a slope has a relative error of 1 in a first step of any length,
    and no past to scale that error by. So one rough, longer trial step finds the size of the
    motion. The group then has a tolerance, and the step must be made again.
    """
    tols, corrector, now = integrator.tolerances, integrator.corrector, get_time(integrator)
    has_resting = tols.is_adaptive and tols.excursions.has_resting
    if not (has_resting and _note_first_moves(tols, corrector, now + h, False)):
        return False
    ahead = min(_TRIAL_STEP * tols.span, min(tols.time_left, integrator.max_step))
    # After an event the step may be long, and reach far beyond the next event.
    if (ahead > h or integrator.last_h == 0) and _take_trial_step(integrator, ahead) == OK:
        _note_first_moves(tols, corrector, now + ahead, True)
    adapt_tolerances(integrator, h)
    return True


@routine
def _take_trial_step(integrator: DaeIntegrator, h: float) -> int:
    """Write into z a step of the implicit Euler method, with a fixed number of corrections."""
    corrector, alpha = integrator.corrector, 1.0 / h
    set_time(corrector.problem, integrator.origin + (integrator.elapsed + h))
    interpolate(integrator.history, corrector.problem, corrector.system, 0, h)
    status = renew_factors(corrector, alpha)
    for _ in range(2 if corrector.problem.is_linear else _TRIAL_ITERATIONS):
        status = correct(corrector, alpha, math.inf, True) if status == OK else status
    corrector.has_factors = 0
    return status


@routine
def _note_first_moves(tols: Tolerances, corrector: Corrector, t: float, is_trial: bool) -> bool:
    """Take from z the excursions of the groups that have none. Return whether one was at rest."""
    system, moved, has_started = corrector.system, tols.excursions, False
    for k in range(tols.count):
        j = tols.columns[k]
        place = system.unknowns[j]
        if moved.group_distance[moved.groups[place]] > 0:
            continue
        distance = abs(corrector.problem.z[place] - moved.first[place])
        if distance > (2 * abs(system.correction[j]) if is_trial else 0.0):  # it has converged
            has_started |= probe_group(moved, moved.groups[place], distance, t, is_trial)
    return has_started


@routine
def handle_error_failure(integrator: DaeIntegrator, failures: int) -> None:
    """Count a failed error test, and loosen tolerances that were too tight. Set `h` before."""
    corrector, tols = integrator.corrector, integrator.tolerances
    integrator.rejected_count += 1
    allow_for_noise(corrector, integrator.history)
    if tols.is_tight:
        # In a first step, the error of a stiff state stays until its time constant is resolved.
        is_repeat = failures > 1 and integrator.last_h > 0
        is_shortest = integrator.h < compute_tiny_step(integrator)
        error_floors.raise_floors(tols, corrector, is_repeat, is_shortest)
        error_floors.estimate_floors(tols, corrector, integrator.local_errors)
    adapt_tolerances(integrator, integrator.h)


@routine
def note_newton_failure(integrator: DaeIntegrator, h: float) -> None:
    """Count a failure, and limit the step if it recurs. Error control would keep proposing it."""
    is_recent = 0 < integrator.steps_since_failure <= _RECENT or integrator.newton_limit < 2 * h
    if is_recent and 0.4 < h / integrator.failed_h < 2.5:
        integrator.newton_limit = 0.6 * h
    integrator.failed_h, integrator.steps_since_failure = h, 0
    integrator.corrector.failure_count += 1


@routine
def handle_divergence(integrator: DaeIntegrator) -> None:
    """Loosen tolerances that were too tight for Newton's method, at most to the nominal ones."""
    corrector, tols, history = integrator.corrector, integrator.tolerances, integrator.history
    if not tols.is_tight:
        return
    if integrator.h < 100 * compute_tiny_step(integrator):
        error_floors.raise_floors(tols, corrector, False, True)
    if integrator.newton_limit < math.inf:
        error_floors.raise_stalled_floors(tols, corrector.system)
    if corrector.has_factors:
        interpolate(history, corrector.problem, corrector.system, history.order, 0.0)
        error_floors.estimate_rounding(corrector)
        error_floors.estimate_floors(tols, corrector, integrator.local_errors)
    adapt_tolerances(integrator, integrator.h)


@routine
def update_statistics(integrator: DaeIntegrator, error_constant: float) -> None:
    """Update the extremes, the errors and the total variation of each column."""
    n, phi = integrator.history.size, integrator.history.phi
    reach = integrator.last_h / integrator.history.psi[0]
    for j in range(n):
        integrator.highest[j] = larger(integrator.highest[j], phi[j])
        integrator.lowest[j] = -larger(-integrator.lowest[j], -phi[j])
    for j in range(n):
        error = error_constant * abs(integrator.corrector.change[j])
        integrator.local_errors[j] = error
        integrator.summed_errors[j] += error
        integrator.travel[j] += abs(phi[n + j]) * reach


@routine
def complete_step(integrator: DaeIntegrator, h: float, end: float, error_constant: float) -> None:
    """Advance by a step that is in the history. Its error is the constant times `change`."""
    corrector, tols = integrator.corrector, integrator.tolerances
    integrator.elapsed = end if h == end - integrator.elapsed else integrator.elapsed + h
    integrator.last_h, integrator.alpha = h, corrector.system.alpha
    integrator.step_count += 1
    integrator.steps_since_restart += 1
    integrator.steps_since_failure += 1
    if integrator.steps_since_failure % _RECENT == 0:  # the limit rises ever faster
        integrator.newton_limit *= 1.0 + 0.1 * integrator.steps_since_failure / _RECENT
    corrector.age += 1
    tols.steps_to_review -= 1
    if tols.tracks_decay and is_decay_review_due(tols.decay, integrator.history, REACH):
        tols.steps_to_review = min(tols.steps_to_review, 1)
    update_statistics(integrator, error_constant)
    is_due = integrator.step_count % _NOISE_INTERVAL == 8 or integrator.step_count == 1
    if is_due or tols.needs_floors:
        error_floors.estimate_noise(corrector)
        if tols.is_tight or tols.needs_floors:
            error_floors.estimate_floors(tols, corrector, integrator.local_errors)
    set_weights(corrector, integrator.history.phi, REACH)
    if integrator.has_pulses:
        keep_end_readings(integrator.pulses, h)
