"""The run loop. It makes steps, records outputs and handles events until Python is needed."""

import math

from acausal.native.routines import entry, larger, routine
from acausal.runtime import event_handling
from acausal.runtime.events.limits import find_violation
from acausal.runtime.events.logic import compute_resolution
from acausal.runtime.events.table_points import find_peak_step_limit
from acausal.runtime.integrators.bdf import limit_first_step
from acausal.runtime.integrators.decay import is_at_rest
from acausal.runtime.integrators.integrator import compute_solution, get_time, interpolate_at
from acausal.runtime.integrators.methods import restart_method, review_method, take_step
from acausal.runtime.integrators.sensitivity import make_sens_consistent
from acausal.runtime.nonlinear.newton import solve_with_nudges
from acausal.runtime.nonlinear.square_system import factor_system
from acausal.runtime.output import recorder
from acausal.runtime.output.monitor import NODE_COUNT, monitor_panel, monitor_point
from acausal.runtime.problem import ROUNDING, evaluate_jacobian, set_time
from acausal.runtime.run import NOTHING, STATE_EVENT, RunState, request_restart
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

_MAX_CLOSE_JUMPS = 1_000
_EVENT_ACCURACY = 1e-11  # of the run's age; an output this close to a state event is taken after it


@entry
def advance(run: RunState, budget: int) -> int:
    """Do up to `budget` pieces of work. A run without outputs leaves its last values in z."""
    output = run.output
    while budget > 0:
        if output.every_step and output.count + 2 > output.capacity:
            return OUTPUT_FULL
        if run.has_quadrature and recorder.is_quadrature_full(run.quadrature):
            return OUTPUT_FULL
        cost = 1
        if run.is_in_event:
            status = event_handling.continue_event(run)
        elif run.must_restart and not run.due:
            status = _restart(run)
        elif not run.is_scanned:
            status, cost = _scan_step(run), 0
        elif run.is_limit_check_due:
            status, cost = _check_limits(run), 0
        elif run.has_quadrature and run.quadrature.is_due:
            status = recorder.record_panel(run.quadrature, run.integrator, run.reached, run.horizon)
        elif _is_output_due(run):
            status = _record_output(run)
        elif run.has_monitor and run.monitor.is_due:
            status = _advance_monitor(run)
        elif run.due:
            status = event_handling.begin_event(run)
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
    """Make z and the sensitivities consistent, and restart the integrator from them."""
    problem = run.problem
    status = solve_with_nudges(problem, run.consistency) if problem.is_stale else OK
    if status == OK and run.integrator.has_sens:
        status = make_sens_consistent(run.integrator.sens, problem, run.consistency)
    if status == OK:
        restart_method(run.method, run.integrator, run.bounce)
        problem.is_stale = problem.has_changed = run.must_restart = run.is_scanned = 0
        run.is_reviewed, run.is_step_unrecorded, run.bounce = 1, run.output.every_step, math.inf
    return status


@routine
def _scan_step(run: RunState) -> int:
    """Find the horizon of the last step, and schedule the work that must be done up to it."""
    integrator = run.integrator
    if integrator.elapsed > run.reached:
        is_at_end = integrator.elapsed >= run.end - integrator.origin
        run.now = run.end if is_at_end else min(get_time(integrator), run.end)
    run.horizon, run.due = integrator.elapsed, NOTHING
    status = event_handling.find_event(run) if run.has_events else OK
    run.is_scanned, run.is_limit_check_due = status == OK, run.has_limits
    if run.has_quadrature:
        run.quadrature.is_due = 1
    if run.has_monitor:
        run.monitor.is_due, run.monitor.reached = 1, run.reached
    return status


@routine
def _check_limits(run: RunState) -> int:
    if run.integrator.last_h == 0:
        interpolate_at(run.integrator, 0.0)
    is_violated = find_violation(run.limits, run.curve, run.reached, run.horizon)
    run.is_limit_check_due = is_violated
    return LIMIT_VIOLATED if is_violated else OK


@routine
def _is_output_due(run: RunState) -> bool:
    output = run.output
    if output.every_step:
        is_whole_step = not run.due and run.horizon == run.integrator.elapsed
        return bool(run.is_step_unrecorded and is_whole_step)
    if output.count == output.capacity:
        return False
    time = output.times[output.count]
    if not run.has_events:
        return bool(time <= run.now)
    window = _compute_event_window(run)
    if not run.due:
        return bool(time <= run.now + window * (run.reached == run.horizon))
    # The default times have several outputs at the time of an event. The first comes before it.
    k, earliest = output.count, run.now - window
    is_first = k == 0 or output.times[k - 1] < earliest
    has_next = k + 1 < output.capacity and time < output.times[k + 1] <= run.now + window
    return bool(time < earliest or (is_first and has_next))


@routine
def _compute_event_window(run: RunState) -> float:
    """Return the distance from now within which another time counts as the same."""
    accuracy = _EVENT_ACCURACY * (run.now - run.integrator.start) if run.due == STATE_EVENT else 0.0
    return compute_resolution(run.iteration.logic, run.now) + accuracy


@routine
def _record_output(run: RunState) -> int:
    output, integrator = run.output, run.integrator
    if output.every_step:
        _move_to_horizon(run, False)
        recorder.record_step(output, run.problem, run.now)
        run.is_step_unrecorded = 0
        return OK
    time = output.times[output.count]
    set_time(run.problem, time)
    elapsed = min(larger(time - integrator.origin, run.reached), run.horizon)
    # The last output takes the long way, so that it leaves all of z up to date.
    if not (output.is_solved or output.directions) and output.count + 1 < output.capacity:
        recorder.record_states(output, integrator, elapsed)
        return OK
    status = compute_solution(integrator, elapsed, output.is_solved != 0)
    if status == OK:
        recorder.record_point(output, run.problem)
    return status


@routine
def _advance_monitor(run: RunState) -> int:
    """Process one panel. Of an event on an edge of the window, only the inner side counts."""
    monitor, integrator, output = run.monitor, run.integrator, run.output
    if monitor.keeps_samples and monitor.samples.count + NODE_COUNT > monitor.samples.capacity:
        return OUTPUT_FULL
    window = _compute_event_window(run) if run.due else 0.0
    # A sample must come before the event that is due, and before the next output.
    latest = _round_down(run, run.now) if run.due else run.now
    if output.count < output.capacity:
        latest = min(latest, _round_down(run, output.times[output.count]))
    monitor.latest_label, status = latest, OK
    monitor.reached = larger(monitor.reached, monitor.begins - integrator.origin)
    end = min(run.horizon, monitor.ends - integrator.origin)
    if run.now < monitor.begins + window:
        monitor.has_start = 0
    elif monitor.reached < end:
        status = monitor_panel(monitor, integrator, end)
        if monitor.reached < end:
            return status
    elif not run.due:
        status = monitor_point(monitor, integrator, min(monitor.reached, run.horizon), run.now)
    monitor.is_due = status != OK
    monitor.has_start &= not run.due
    is_over = status == OK and monitor.has_begun and run.now >= monitor.ends - window
    return FINISHED if is_over else status


@routine
def _round_down(run: RunState, time: float) -> float:
    """Return a time that is earlier by one rounding error. Zero takes that of the start time."""
    return time - ROUNDING * abs(time if time != 0.0 else run.integrator.start)


@routine
def _move_to_horizon(run: RunState, is_solved: bool) -> int:
    set_time(run.problem, run.now)
    return compute_solution(run.integrator, run.horizon, is_solved and not run.problem.is_linear)


@routine
def _step(run: RunState) -> int:
    """Make the next step, unless part of the last one is left or something must be done first."""
    integrator, tols, run.reached = run.integrator, run.integrator.tolerances, run.horizon
    if run.reached < integrator.elapsed:
        run.is_scanned = 0
        return OK
    if integrator.step_count == 0 or (integrator.last_h == 0 and not run.method.uses_radau):
        limit_first_step(integrator, run.end - run.now)
    stop = min(event_handling.find_time_event(run), run.end) if run.has_events else run.end
    stop -= integrator.origin
    if stop - integrator.elapsed < 8 * ROUNDING * integrator.elapsed:
        run.has_jumped = 1  # a restart resets the elapsed time, and so allows a shorter step
    if run.has_jumped or (run.states_can_change and not run.is_reviewed):
        _move_to_horizon(run, False)
        status = _restart_after_jump(run) if run.has_jumped else _check_states(run)
        if status != OK or run.must_restart:
            return status
    status = review_method(run.method_choice, run.method, integrator)
    if status == OK and tols.tracks_decay and is_at_rest(tols.decay, run.method_choice.step_count):
        status = AT_REST
    if status != OK:
        _move_to_horizon(run, False)
        return status
    tols.span = run.end - integrator.start
    integrator.max_step = min(run.max_step, run.max_step_share * tols.span)
    if run.has_peaks:
        limit = find_peak_step_limit(run.peaks, run.curve)
        integrator.max_step = min(integrator.max_step, limit)
    status = event_handling.prepare_events_for_step(run) if run.has_events else OK
    status = take_step(run.method, integrator, stop) if status == OK else status
    if status not in (OK, ALGEBRAIC_JUMP):
        return status
    if run.problem.has_delays:
        event_handling.store_delay_piece(run)
    run.has_jumped, run.is_step_unrecorded = status == ALGEBRAIC_JUMP, run.output.every_step
    run.is_reviewed = run.is_scanned = 0
    run.method_choice.step_count += 1
    return OK


@routine
def _restart_after_jump(run: RunState) -> int:
    is_close = abs(run.now - run.jumped_at) < 1e-9 * abs(run.now) + 1e-20
    run.close_jumps, run.jumped_at = run.close_jumps + 1 if is_close else 0, run.now
    if run.close_jumps > _MAX_CLOSE_JUMPS:
        return STEP_TOO_SMALL
    request_restart(run)
    run.problem.is_stale = 1
    return OK


@routine
def _check_states(run: RunState) -> int:
    """Return `RESELECT_STATES` if a pivot of the constraints has halved or changed its sign."""
    constraints = run.constraints
    evaluate_jacobian(run.problem)
    status = factor_system(run.problem, constraints, 0.0)
    if status != OK:
        return RESELECT_STATES if status == SINGULAR else status
    for row in range(constraints.size):
        k = constraints.lu.step_of_row[row]
        pivot = 1.0 / (constraints.lu.inverse_pivots[k] * constraints.lu.row_scale[row])
        best = run.best_pivots[k]
        if pivot * best < 0.5 * best * best:
            status = RESELECT_STATES
        run.best_pivots[k] = math.copysign(max(abs(pivot), abs(best)), pivot)
    return status
