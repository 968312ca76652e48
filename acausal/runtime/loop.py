"""The run loop: steps, outputs and events, until Python is needed."""

from __future__ import annotations

import math

from acausal.native.routines import entry, larger, routine
from acausal.runtime import event_handling as events
from acausal.runtime.events import table_points as peaks
from acausal.runtime.events.limits import finds_failure
from acausal.runtime.events.logic import blur
from acausal.runtime.integrators import bdf, methods
from acausal.runtime.integrators.decay import is_at_rest
from acausal.runtime.integrators.integrator import state_at
from acausal.runtime.integrators.methods import review_method
from acausal.runtime.integrators.sensitivity import close_tangents
from acausal.runtime.nonlinear.newton import solve_with_nudges
from acausal.runtime.nonlinear.square_system import factor_closure
from acausal.runtime.output import recorder as samples
from acausal.runtime.output.monitor import NODE_COUNT, survey_panel, survey_point
from acausal.runtime.output.recorder import record, record_states, record_step
from acausal.runtime.problem import ROUNDING, evaluate_jacobian, set_time
from acausal.runtime.run import NOTHING, STATE_EVENT, RunState, restart_now
from acausal.runtime.status import (
    ALGEBRAIC_JUMP,
    AT_REST,
    FINISHED,
    LIMIT_VIOLATED,
    OK,
    OUTPUT_FULL,
    RESELECT_STATES,
    RUNNING,
    SINGULAR,
    STEP_TOO_SMALL,
)

_MOST_JUMPS_AT_ONCE = 1_000
_LOCATED_TO = 1e-11  # of the time run; an output this close to a crossing is taken after it


@entry
def advance(run: RunState, budget: int) -> int:
    """Go on for about `budget` pieces of work. Without outputs, z is left at the end."""
    output = run.output
    while budget > 0:
        if output.every_step and output.count + 2 > output.capacity:
            return OUTPUT_FULL
        if run.has_quadrature and samples.is_full(run.quadrature):
            return OUTPUT_FULL
        cost = 1
        if run.is_in_event:
            status = events.go_on_with_event(run)
        elif run.must_restart and not run.due:
            status = _restart(run)
        elif not run.is_scanned:
            status, cost = _scan(run), 0
        elif run.is_limit_check_due:
            status, cost = _watch(run), 0
        elif run.has_quadrature and run.quadrature.is_due:
            status = samples.sample_panel(run.quadrature, run.integrator, run.reached, run.horizon)
        elif _is_output_due(run):
            status = _record_due(run)
        elif run.has_monitor and run.monitor.is_due:
            status = _survey(run)
        elif run.due:
            status = events.begin_event(run)
        elif run.now < run.end:
            status = _step(run)
        else:
            status = _move_to_horizon(run, True) if output.capacity == 0 or run.has_monitor else OK
            return FINISHED if status == OK else status
        if status != OK:
            return status
        budget -= cost
    return RUNNING


@routine
def _restart(run: RunState) -> int:
    problem = run.problem
    status = solve_with_nudges(problem, run.consistency) if problem.is_stale else OK
    if status == OK and run.integrator.has_sens:
        status = close_tangents(run.integrator.sens, problem, run.consistency)
    if status == OK:
        methods.restart(run.method, run.integrator, run.bounce)
        problem.is_stale = problem.has_changed = run.must_restart = run.is_scanned = 0
        run.is_reviewed, run.is_step_unrecorded, run.bounce = 1, run.output.every_step, math.inf
    return status


@routine
def _scan(run: RunState) -> int:
    stepper = run.integrator
    if stepper.elapsed > run.reached:
        is_at_end = stepper.elapsed >= run.end - stepper.origin
        run.now = run.end if is_at_end else min(stepper.origin + stepper.elapsed, run.end)
    run.horizon, run.due = stepper.elapsed, NOTHING
    status = events.find_event(run) if run.has_events else OK
    run.is_scanned, run.is_limit_check_due = status == OK, run.has_limits
    if run.has_quadrature:
        run.quadrature.is_due = 1
    if run.has_monitor:
        run.monitor.is_due, run.monitor.reached = 1, run.reached
    return status


@routine
def _watch(run: RunState) -> int:
    if run.integrator.last_h == 0:
        state_at(run.integrator, 0.0, False)
    run.is_limit_check_due = finds_failure(
        run.limits, run.curve, run.integrator, run.reached, run.horizon
    )
    return LIMIT_VIOLATED if run.is_limit_check_due else OK


@routine
def _is_output_due(run: RunState) -> bool:
    output = run.output
    if output.every_step:
        return bool(
            run.is_step_unrecorded and not run.due and run.horizon == run.integrator.elapsed
        )
    if output.count == output.capacity:
        return False
    time = output.times[output.count]
    if not run.has_events:
        return bool(time <= run.now)
    blurred = _blur_of_event(run)
    if not run.due:
        return bool(time <= run.now + blurred * (run.reached == run.horizon))
    # Of several outputs at the event's instant, as the default times have, the first is before it.
    k, earliest = output.count, run.now - blurred
    is_first = k == 0 or output.times[k - 1] < earliest
    has_next = k + 1 < output.capacity and time < output.times[k + 1] <= run.now + blurred
    return bool(time < earliest or (is_first and has_next))


@routine
def _blur_of_event(run: RunState) -> float:
    """Return the distance from now within which another time counts as the same."""
    located_to = _LOCATED_TO * (run.now - run.integrator.start) if run.due == STATE_EVENT else 0.0
    return blur(run.iteration.logic, run.now) + located_to


@routine
def _record_due(run: RunState) -> int:
    output, stepper = run.output, run.integrator
    if output.every_step:
        _move_to_horizon(run, False)
        record_step(output, run.problem, run.now)
        run.is_step_unrecorded = 0
        return OK
    time = output.times[output.count]
    set_time(run.problem, time)
    elapsed = min(larger(time - stepper.origin, run.reached), run.horizon)
    if not (output.is_solved or output.directions) and output.count + 1 < output.capacity:
        record_states(output, run.problem, stepper.history, elapsed - stepper.elapsed)
        return OK  # the last one leaves all of z
    status = state_at(stepper, elapsed, output.is_solved != 0)
    if status == OK:
        record(output, run.problem)
    return status


@routine
def _survey(run: RunState) -> int:
    """Go on by one panel. Of an event on an edge of the window, only the inner side counts."""
    survey, stepper, output = run.monitor, run.integrator, run.output
    if survey.keeps_samples and survey.samples.count + NODE_COUNT > survey.samples.capacity:
        return OUTPUT_FULL
    blurred = _blur_of_event(run) if run.due else 0.0
    # A sample comes before the event that is due, and before an output that is taken after that.
    latest = _just_before(run, run.now) if run.due else run.now
    if output.count < output.capacity:
        latest = min(latest, _just_before(run, output.times[output.count]))
    survey.latest_label, status = latest, OK
    survey.reached = larger(survey.reached, survey.begins - stepper.origin)
    end = min(run.horizon, survey.ends - stepper.origin)
    if run.now < survey.begins + blurred:
        survey.has_start = 0
    elif survey.reached < end:
        status = survey_panel(survey, stepper, end)
        if survey.reached < end:
            return status
    elif not run.due:
        status = survey_point(survey, stepper, min(survey.reached, run.horizon), run.now)
    survey.is_due = status != OK
    survey.has_start &= not run.due
    is_over = status == OK and survey.has_begun and run.now >= survey.ends - blurred
    return FINISHED if is_over else status


@routine
def _just_before(run: RunState, time: float) -> float:
    """Return a time that is earlier by one rounding error.

    Zero has no rounding of its own, so in a run from a negative time it takes the start's.
    """
    return time - ROUNDING * abs(time if time != 0.0 else run.integrator.start)


@routine
def _move_to_horizon(run: RunState, is_solved: bool) -> int:
    set_time(run.problem, run.now)
    return state_at(run.integrator, run.horizon, is_solved and not run.problem.is_linear)


@routine
def _step(run: RunState) -> int:
    stepper, run.reached = run.integrator, run.horizon
    if run.reached < stepper.elapsed:
        run.is_scanned = 0
        return OK
    if stepper.step_count == 0 or (stepper.last_h == 0 and not run.method.uses_radau):
        bdf.limit_first_step(stepper, run.end - run.now)
    stop = (min(events.next_corner(run), run.end) if run.has_events else run.end) - stepper.origin
    if stop - stepper.elapsed < 8 * ROUNDING * stepper.elapsed:
        run.has_jumped = 1  # a restart counts the time anew, and so allows a shorter step
    if run.has_jumped or (run.states_can_change and not run.is_reviewed):
        status = _review_last_step(run)
        if status != OK or run.must_restart:
            return status
    status, scales = review_method(run.method_choice, run.method, stepper), stepper.tolerances
    if (
        status == OK
        and scales.tracks_decay
        and is_at_rest(scales.decay, run.method_choice.step_count)
    ):
        status = AT_REST
    if status != OK:
        _move_to_horizon(run, False)
        return status
    stepper.tolerances.span = run.end - run.integrator.start
    stepper.max_step = min(run.max_step, run.max_step_share * stepper.tolerances.span)
    if run.has_peaks:
        stepper.max_step = min(stepper.max_step, peaks.longest_step(run.peaks, run.curve, stepper))
    status = events.prepare_step(run) if run.has_events else OK
    status = methods.step(run.method, stepper, stop) if status == OK else status
    if status not in (OK, ALGEBRAIC_JUMP):
        return status
    if run.problem.has_delays:
        events.remember_step(run)
    run.has_jumped, run.is_step_unrecorded = status == ALGEBRAIC_JUMP, run.output.every_step
    run.is_reviewed = run.is_scanned = 0
    run.method_choice.step_count += 1
    return OK


@routine
def _review_last_step(run: RunState) -> int:
    """After its outputs were taken: is the history, or the choice of states, still of use?"""
    _move_to_horizon(run, False)
    if not run.has_jumped:
        return _check_states(run)
    is_close = abs(run.now - run.jumped_at) < 1e-9 * abs(run.now) + 1e-20
    run.close_jumps, run.jumped_at = run.close_jumps + 1 if is_close else 0, run.now
    if run.close_jumps > _MOST_JUMPS_AT_ONCE:
        return STEP_TOO_SMALL
    restart_now(run)
    run.problem.is_stale = 1
    return OK


@routine
def _check_states(run: RunState) -> int:
    """The constraints fix the other candidates, given the states. Watch the pivots of that."""
    constraints = run.constraints
    evaluate_jacobian(run.problem)
    status = factor_closure(run.problem, constraints, 0.0)
    if status != OK:
        return RESELECT_STATES if status == SINGULAR else status
    for row in range(constraints.size):
        place = constraints.lu.step_of_row[row]
        pivot = 1.0 / (constraints.lu.inverse_pivots[place] * constraints.lu.row_scale[row])
        best = run.best_pivots[place]
        if pivot * best < 0.5 * best * best:
            status = RESELECT_STATES
        run.best_pivots[place] = math.copysign(max(abs(pivot), abs(best)), pivot)
    return status
