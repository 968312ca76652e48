"""Events within the run: how far a step may go, which event comes first, and what follows it."""

from __future__ import annotations

import math

from acausal.native.routines import larger, routine
from acausal.runtime.delays import longest_step, next_jump, past_value
from acausal.runtime.events import iteration as instant
from acausal.runtime.events import root_finding as crossings
from acausal.runtime.events import sensitivity_jumps as tangent_events
from acausal.runtime.events.logic import blur
from acausal.runtime.events.root_finding import CROSSED, SCHEDULED
from acausal.runtime.integrators.curves import elapsed_at, load, u_of
from acausal.runtime.integrators.integrator import follow_with_tangents, state_at, state_for_event
from acausal.runtime.nonlinear.square_system import conflict
from acausal.runtime.output import recorder as log
from acausal.runtime.output import recorder as samples
from acausal.runtime.output.recorder import record_step
from acausal.runtime.polynomials import TERMS, value_at
from acausal.runtime.problem import ROUNDING, hold, set_time, tolerance_at
from acausal.runtime.run import (
    CONFLICT,
    NOTHING,
    REQUEST,
    STATE_EVENT,
    TIME_EVENT,
    RunState,
    restart_now,
)
from acausal.runtime.status import CHATTER, DELAY_BUFFER_FULL, LOG_FULL, MINIMUM_NORM_USED, OK

_BISECTIONS = 45
_CROSSINGS_PER_FIXED_STEP = 500


@routine
def next_corner(run: RunState) -> float:
    """One that the clock cannot tell from the end of the run is at the end."""
    logic, problem = run.iteration.logic, run.problem
    corner = math.inf if problem.is_frozen else logic.next_time
    if problem.has_delays:
        corner = min(corner, next_jump(problem.delays, logic.now))
    is_at_end = abs(corner - run.end) <= blur(logic, run.end) and run.end > logic.now
    return run.end if is_at_end else corner


@routine
def prepare_step(run: RunState) -> int:
    delays, fixed_step = run.problem.delays, run.method.fixed_step
    if run.now >= run.refilled_at + 0.999 * fixed_step or run.crossings_left < 0:
        run.crossings_left = _CROSSINGS_PER_FIXED_STEP if fixed_step > 0 else -1
        run.refilled_at = run.now
    if not run.problem.has_delays:
        return OK
    set_time(run.problem, run.now)
    run.integrator.max_step = min(run.integrator.max_step, longest_step(delays, run.now))
    return DELAY_BUFFER_FULL if delays.size == delays.capacity else OK


@routine
def remember_step(run: RunState) -> None:
    """For the delays. If an event cuts the step short, the next piece takes over from there."""
    delays, stepper, curve = run.problem.delays, run.integrator, run.curve
    piece, start = delays.size, run.now
    delays.starts[piece], delays.lengths[piece] = start, stepper.last_h
    delays.size += 1
    for k in range(delays.count):
        load(curve, stepper, delays.places[k], delays.scales[k], delays.offsets[k])
        jump = abs(value_at(curve.terms, -1.0) - past_value(delays, k, piece - 1, start))
        tolerance = abs(delays.scales[k]) * tolerance_at(run.problem, delays.places[k])
        is_jump = stepper.steps_since_restart == 1 and jump > tolerance
        delays.jumps[piece * delays.count + k] = is_jump
        for power in range(TERMS):
            delays.terms[(piece * delays.count + k) * TERMS + power] = curve.terms[power]
    if stepper.has_sens:
        tangent_events.remember_step(run.sens_jumps, run.crossing, stepper)


@routine
def find_event(run: RunState) -> int:
    """Bring the horizon back to the first event that lies before it."""
    stepper, found, corner = run.integrator, run.crossing, next_corner(run)
    if corner - stepper.origin <= run.horizon:
        run.horizon, run.now, run.due = corner - stepper.origin, corner, TIME_EVENT
    if run.horizon <= run.reached:
        return OK
    if run.crossings_left == 0:
        run.due = REQUEST  # the switches are looked at once more, where the step ends
    elif found.state_events.count:
        crossings.find(found, stepper, run.reached, run.horizon)
        if found.index >= 0:
            status = crossings.refine(found, stepper, run.reached)
            if status != OK:
                return status
            elapsed = elapsed_at(stepper, found.u)
            is_before_corner = found.index >= 0 and run.due == TIME_EVENT and elapsed < run.horizon
            if is_before_corner and crossings.meets_corner(found, stepper, run.horizon - elapsed):
                elapsed, found.u = run.horizon, u_of(stepper, run.horizon)
            if found.index >= 0 or elapsed > run.reached:
                _stop_at(run, elapsed, STATE_EVENT if found.index >= 0 else NOTHING)
    return _find_conflict(run) if stepper.corrector.system.lu.nullity else OK


@routine
def _stop_at(run: RunState, elapsed: float, due: int) -> None:
    if elapsed < run.horizon:
        run.horizon = larger(elapsed, run.reached)
        run.now, run.due = min(run.integrator.origin + run.horizon, run.now), due
    elif due != NOTHING:
        run.due = due


@routine
def _find_conflict(run: RunState) -> int:
    """A singular mode lasts only while its equations agree with each other."""
    before, after = run.reached, run.horizon
    for bisection in range(_BISECTIONS):
        elapsed = 0.5 * (before + after) if bisection else after
        set_time(run.problem, run.integrator.origin + elapsed)
        status = state_at(run.integrator, elapsed, True)
        closure = run.integrator.corrector.system
        is_past = conflict(run.problem, closure.lu, closure.rows) > 0.5
        if status != OK or not (is_past or bisection):
            return status
        before, after = (before, elapsed) if is_past else (elapsed, after)
    _stop_at(run, after, CONFLICT)
    return OK


@routine
def begin_event(run: RunState) -> int:
    problem, stepper, output, found = run.problem, run.integrator, run.output, run.crossing
    if log.is_log_full(run.iteration.log):
        return LOG_FULL
    set_time(problem, run.now)
    is_in_step = stepper.last_h > 0 and not run.must_restart
    status = _move_to_event(run) if is_in_step else OK
    if status != OK:
        return status
    if run.has_quadrature:
        samples.note(run.quadrature, problem, run.now, samples.BEFORE_EVENT)
    run.recorded_before = output.count
    just_before = run.now - ROUNDING * abs(run.now)
    if output.every_step and output.count and output.times[output.count - 1] < just_before:
        record_step(output, problem, just_before)
    cause = found.state_events.positions[found.index] if run.due == STATE_EVENT else -1
    is_corner = run.due == TIME_EVENT and is_in_step
    if is_corner:
        found.index, found.cause, found.u = SCHEDULED, CROSSED, u_of(stepper, run.horizon)
    instant.begin(run.iteration, cause)
    if stepper.has_sens:
        horizon = run.horizon if is_in_step else -1.0
        tangent_events.begin(run.sens_jumps, run.iteration, found, stepper, horizon, is_corner)
    for k in range(run.request_count):
        hold(problem, run.request_positions[k], run.requests[k])
    if run.due == CONFLICT or (problem.has_delays and _passes_jump(run)):
        problem.is_stale = problem.has_changed = 1
    run.is_in_event, run.crossings_left = 1, run.crossings_left - (run.crossings_left > 0)
    status = crossings.change(found, stepper) if run.due == STATE_EVENT or is_corner else OK
    if status == CHATTER and run.crossings_left >= 0:  # with fixed steps it goes on at their pace
        run.crossings_left, status = 0, OK
    return status


@routine
def _move_to_event(run: RunState) -> int:
    stepper = run.integrator
    if run.horizon == stepper.elapsed and run.problem.is_linear:
        return state_at(stepper, run.horizon, False)
    status = state_for_event(stepper, run.horizon)
    return follow_with_tangents(stepper, status, stepper.corrector.system.alpha)


@routine
def _settle_with_tangents(run: RunState) -> int:
    event, tangents = run.iteration, run.sens_jumps
    status, phase = tangent_events.before_phase(tangents, event, run.consistency), event.phase
    status = instant.settle(event, run.consistency) if status == OK else status
    if status == OK and phase == instant.ACTING:
        tangent_events.after_acting(tangents, event)
    if status == OK and event.phase == instant.SETTLED:
        tangent_events.finish(tangents, event)
        run.problem.has_changed |= run.output.every_step  # the restart records them as they are
    return status


@routine
def _passes_jump(run: RunState) -> bool:
    delays, has_passed = run.problem.delays, False
    next_jump(delays, run.iteration.logic.now)
    for k in range(delays.count):
        has_passed |= delays.cursor[k] < delays.first[k]
    set_time(run.problem, run.now)
    return has_passed


@routine
def note_impulse(
    quadrature: samples.Quadrature, event: instant.EventIteration, time: float
) -> None:
    problem = event.problem
    for line in range(3):
        for place in range(problem.z_size):
            problem.z[place] = event.impulses[place] if line == 1 else event.saved[place]
        if line < 2:
            samples.note(
                quadrature, problem, time, samples.IMPULSE_SIZES if line else samples.BEFORE_IMPULSE
            )


@routine
def go_on_with_event(run: RunState) -> int:
    """An event that leaves G and the states alone costs no restart."""
    event, problem, output = run.iteration, run.problem, run.output
    has_tangents = run.integrator.has_sens
    status = _settle_with_tangents(run) if has_tangents else instant.settle(event, run.consistency)
    if run.has_quadrature and event.phase == instant.JUMPING:
        note_impulse(run.quadrature, event, run.now)
    if status != OK or event.phase != instant.SETTLED:
        return status
    has_reset, is_ending = event.actions.has_reset != 0, event.actions.ending >= 0
    crossings.note_rooms(event.state_events, event.logic, run.integrator, has_reset)
    run.is_in_event, run.due, run.reached, run.is_scanned = 0, NOTHING, run.horizon, 0
    if output.every_step:
        if event.is_logged or problem.has_changed:
            record_step(output, problem, run.now)
        else:
            output.count = run.recorded_before
    if run.has_quadrature:
        samples.note(run.quadrature, problem, run.now, samples.AFTER_EVENT)
    if is_ending:
        run.end = run.now
    elif has_tangents and run.sens_jumps.shifts.waiting:
        run.due, run.is_scanned = TIME_EVENT, 1
    if problem.has_changed or is_ending:
        run.bounce = run.horizon if has_reset and run.horizon > 0 else math.inf
        run.method.kind = event.kind
        restart_now(run)
    if event.reports_minimum_norm and run.consistency.lu.nullity:
        event.reports_minimum_norm = 0
        return MINIMUM_NORM_USED
    return OK
