"""Connects events to the run: how far a step may go, which event is first, and what follows it."""

import math

from acausal.native.routines import larger, routine
from acausal.runtime.delays import find_delay_step_limit, interpolate_past, pass_delay_jumps
from acausal.runtime.events import root_finding, sensitivity_jumps
from acausal.runtime.events.iteration import CONVERGED, JUMPING, begin_iteration, iterate_event
from acausal.runtime.events.logic import compute_resolution
from acausal.runtime.events.root_finding import CROSSED, NO_STATE_EVENT
from acausal.runtime.events.time_shifts import choose_shift
from acausal.runtime.integrators.curves import load_curve, to_elapsed, to_u, value_at
from acausal.runtime.integrators.integrator import (
    compute_solution,
    follow_with_sens,
    interpolate_at,
    solve_at_event,
)
from acausal.runtime.nonlinear.square_system import measure_conflict
from acausal.runtime.output import recorder
from acausal.runtime.output.recorder import AFTER_EVENT, BEFORE_EVENT, BEFORE_IMPULSE, IMPULSE_SIZES
from acausal.runtime.polynomials import TERMS
from acausal.runtime.problem import ROUNDING, compute_tolerance, set_discrete, set_time
from acausal.runtime.run import (
    CONFLICT,
    NOTHING,
    REQUEST,
    STATE_EVENT,
    TIME_EVENT,
    RunState,
    request_restart,
)
from acausal.runtime.status import CHATTER, DELAY_BUFFER_FULL, LOG_FULL, MINIMUM_NORM_USED, OK
from acausal.sparse.vectors import copy, set_line

_BISECTIONS = 45
_MAX_CROSSINGS_PER_FIXED_STEP = 500


@routine
def find_time_event(run: RunState) -> float:
    """Return the time of the next time event. One within rounding of the end is at the end."""
    logic, problem = run.iteration.logic, run.problem
    time = math.inf if problem.is_frozen else logic.next_time
    if problem.has_delays:
        time = min(time, pass_delay_jumps(problem.delays, logic.now))
    is_at_end = abs(time - run.end) <= compute_resolution(logic, run.end) and run.end > logic.now
    return run.end if is_at_end else time


@routine
def prepare_events_for_step(run: RunState) -> int:
    """Renew the count of crossings that a fixed step may have, and limit the step for delays."""
    delays, fixed_step, integrator = run.problem.delays, run.method.fixed_step, run.integrator
    if run.now >= run.refilled_at + 0.999 * fixed_step or run.crossings_left < 0:
        run.crossings_left = _MAX_CROSSINGS_PER_FIXED_STEP if fixed_step > 0 else -1
        run.refilled_at = run.now
    if not run.problem.has_delays:
        return OK
    set_time(run.problem, run.now)
    integrator.max_step = min(integrator.max_step, find_delay_step_limit(delays, run.now))
    return DELAY_BUFFER_FULL if delays.size == delays.capacity else OK


@routine
def store_delay_piece(run: RunState) -> None:
    """Store the last step for the delays. If an event cuts it short, the next piece takes over."""
    delays, integrator, curve = run.problem.delays, run.integrator, run.curve
    piece, start = delays.size, run.now
    delays.starts[piece], delays.lengths[piece] = start, integrator.last_h
    delays.size += 1
    for k in range(delays.count):
        load_curve(curve, delays.places[k], delays.scales[k], delays.offsets[k])
        jump = abs(value_at(curve, -1.0) - interpolate_past(delays, k, piece - 1, start))
        tolerance = abs(delays.scales[k]) * compute_tolerance(run.problem, delays.places[k])
        line = piece * delays.count + k
        delays.jumps[line] = integrator.steps_since_restart == 1 and jump > tolerance
        set_line(delays.terms, line, 1.0, curve.terms, 0, TERMS)
    if integrator.has_sens:
        sensitivity_jumps.store_delay_sens(run.sens_jumps, curve)


@routine
def find_event(run: RunState) -> int:
    """Move the horizon back to the first event in the last step, if there is one."""
    integrator, found, time = run.integrator, run.crossing, find_time_event(run)
    if time - integrator.origin <= run.horizon:
        run.horizon, run.now, run.due = time - integrator.origin, time, TIME_EVENT
    if run.horizon <= run.reached:
        return OK
    if run.crossings_left == 0:
        run.due = REQUEST  # the modes are checked once more, at the end of the step
    elif found.state_events.count:
        root_finding.find_crossing(found, run.reached, run.horizon)
        if found.index >= 0:
            status = root_finding.refine_crossing(found, run.reached)
            if status != OK:
                return status
            elapsed = to_elapsed(integrator, found.u)
            is_earlier = found.index >= 0 and run.due == TIME_EVENT and elapsed < run.horizon
            if is_earlier and root_finding.can_join_time_event(found, run.horizon - elapsed):
                elapsed, found.u = run.horizon, to_u(integrator, run.horizon)
            if found.index >= 0 or elapsed > run.reached:
                _set_horizon(run, elapsed, STATE_EVENT if found.index >= 0 else NOTHING)
    return _find_conflict(run) if integrator.corrector.system.lu.nullity else OK


@routine
def _set_horizon(run: RunState, elapsed: float, due: int) -> None:
    if elapsed < run.horizon:
        run.horizon = larger(elapsed, run.reached)
        run.now, run.due = min(run.integrator.origin + run.horizon, run.now), due
    elif due != NOTHING:
        run.due = due


@routine
def _find_conflict(run: RunState) -> int:
    """Find by bisection where the equations of a singular mode cease to agree, if they do."""
    before, after = run.reached, run.horizon
    for bisection in range(_BISECTIONS):
        elapsed = 0.5 * (before + after) if bisection else after
        set_time(run.problem, run.integrator.origin + elapsed)
        status = compute_solution(run.integrator, elapsed, True)
        is_past = measure_conflict(run.problem, run.integrator.corrector.system) > 0.5
        if status != OK or not (is_past or bisection):
            return status
        before, after = (before, elapsed) if is_past else (elapsed, after)
    _set_horizon(run, after, CONFLICT)
    return OK


@routine
def begin_event(run: RunState) -> int:
    """Move z to the event at the horizon, record the values before it, and apply its cause."""
    problem, integrator, output, found = run.problem, run.integrator, run.output, run.crossing
    if recorder.is_log_full(run.iteration.log):
        return LOG_FULL
    set_time(problem, run.now)
    is_in_step = integrator.last_h > 0 and not run.must_restart
    status = _move_to_event(run) if is_in_step else OK
    if status != OK:
        return status
    if run.has_quadrature:
        recorder.record_line(run.quadrature, problem, run.now, BEFORE_EVENT)
    run.recorded_before = output.count
    just_before = run.now - ROUNDING * abs(run.now)
    if output.every_step and output.count and output.times[output.count - 1] < just_before:
        recorder.record_step(output, problem, just_before)
    cause = found.state_events.positions[found.index] if run.due == STATE_EVENT else -1
    is_timed = run.due == TIME_EVENT and is_in_step
    if is_timed:
        found.index, found.cause, found.u = NO_STATE_EVENT, CROSSED, to_u(integrator, run.horizon)
    begin_iteration(run.iteration, cause)
    if integrator.has_sens:
        jumps, u = run.sens_jumps, to_u(integrator, run.horizon) if is_in_step else 0.0
        sensitivity_jumps.update_logic_sens(jumps, run.iteration)
        choose_shift(jumps.shifts, found, cause >= 0, is_timed)
        sensitivity_jumps.add_time_shift(jumps, run.curve, u, is_in_step)
    for k in range(run.request_count):
        set_discrete(problem, run.request_positions[k], run.requests[k])
    if run.due == CONFLICT or (problem.has_delays and _let_delays_jump(run)):
        problem.is_stale = problem.has_changed = 1
    run.is_in_event, run.crossings_left = 1, run.crossings_left - (run.crossings_left > 0)
    if run.due == STATE_EVENT or is_timed:
        status = root_finding.apply_crossings(found)
    if status == CHATTER and run.crossings_left >= 0:  # it may go on chattering once per fixed step
        run.crossings_left, status = 0, OK
    return status


@routine
def _move_to_event(run: RunState) -> int:
    integrator = run.integrator
    if run.horizon == integrator.elapsed and run.problem.is_linear:
        return interpolate_at(integrator, run.horizon)
    status = solve_at_event(integrator, run.horizon)
    return follow_with_sens(integrator, status, integrator.corrector.system.alpha)


@routine
def _let_delays_jump(run: RunState) -> bool:
    """Pass the jumps that arrive now, and return whether there was one."""
    delays, has_passed = run.problem.delays, False
    pass_delay_jumps(delays, run.iteration.logic.now)
    for k in range(delays.count):
        has_passed |= delays.cursor[k] < delays.first[k]
    set_time(run.problem, run.now)
    return has_passed


@routine
def continue_event(run: RunState) -> int:
    """Do one phase of the event iteration. After the last, restart if G or a state has changed."""
    iteration, problem, output = run.iteration, run.problem, run.output
    has_sens = run.integrator.has_sens
    if has_sens:
        status = sensitivity_jumps.iterate_with_sens(run.sens_jumps, iteration, run.consistency)
    else:
        status = iterate_event(iteration, run.consistency)
    if run.has_quadrature and iteration.phase == JUMPING:
        copy(problem.z, iteration.saved, problem.z_size)
        recorder.record_line(run.quadrature, problem, run.now, BEFORE_IMPULSE)
        copy(problem.z, iteration.impulses, problem.z_size)
        recorder.record_line(run.quadrature, problem, run.now, IMPULSE_SIZES)
        copy(problem.z, iteration.saved, problem.z_size)
    if status != OK or iteration.phase != CONVERGED:
        return status
    problem.has_changed |= has_sens and output.every_step  # the restart records the sensitivities
    has_reset, is_ending = iteration.actions.has_reset != 0, iteration.actions.ending >= 0
    root_finding.note_end_of_event(run.crossing, has_reset)
    run.is_in_event, run.due, run.reached, run.is_scanned = 0, NOTHING, run.horizon, 0
    if output.every_step:
        if iteration.is_logged or problem.has_changed:
            recorder.record_step(output, problem, run.now)
        else:
            output.count = run.recorded_before
    if run.has_quadrature:
        recorder.record_line(run.quadrature, problem, run.now, AFTER_EVENT)
    if is_ending:
        run.end = run.now
    elif has_sens and run.sens_jumps.shifts.waiting:
        run.due, run.is_scanned = TIME_EVENT, 1
    if problem.has_changed or is_ending:
        run.bounce = run.horizon if has_reset and run.horizon > 0 else math.inf
        run.method.kind = iteration.kind
        request_restart(run)
    if iteration.reports_minimum_norm and run.consistency.lu.nullity:
        iteration.reports_minimum_norm = 0
        return MINIMUM_NORM_USED
    return OK
