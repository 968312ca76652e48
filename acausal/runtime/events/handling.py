"""Events within the run: how far a step may go, which event comes first, and what follows it."""

from __future__ import annotations

import math

from acausal.native.routines import larger, routine
from acausal.runtime.delays import longest_step, next_jump, past_value
from acausal.runtime.events import crossings, log
from acausal.runtime.events import iteration as instant
from acausal.runtime.events.coincidence import SCHEDULED
from acausal.runtime.events.crossings import CROSSED
from acausal.runtime.events.logic import blur
from acausal.runtime.integrators.curves import elapsed_at, load, u_of
from acausal.runtime.integrators.stepper import follow_with_tangents, state_at, state_for_event
from acausal.runtime.nonlinear.null_space import conflict
from acausal.runtime.output import samples
from acausal.runtime.output.recorder import record_step
from acausal.runtime.polynomials import TERMS, value_at
from acausal.runtime.problem import ROUNDING, hold, set_time, tolerance_at
from acausal.runtime.run import CONFLICT, CORNER, CROSSING, NOTHING, REQUEST, Run, restart_now
from acausal.runtime.sensitivity import tangent_events
from acausal.runtime.status import CHATTER, LOG_FULL, OK, PAST_FULL, SHARED

_BISECTIONS = 45
_CROSSINGS_PER_FIXED_STEP = 500


@routine
def next_corner(run: Run) -> float:
    """One that the clock cannot tell from the end of the run is at the end."""
    logic, problem = run.instant.logic, run.problem
    corner = math.inf if problem.is_frozen else logic.next_corner
    if problem.has_delays:
        corner = min(corner, next_jump(problem.delays, logic.now))
    is_at_end = abs(corner - run.end) <= blur(logic, run.end) and run.end > logic.now
    return run.end if is_at_end else corner


@routine
def prepare_step(run: Run) -> int:
    delays, fixed_step = run.problem.delays, run.method.fixed_step
    if run.now >= run.refilled_at + 0.999 * fixed_step or run.crossings_left < 0:
        run.crossings_left = _CROSSINGS_PER_FIXED_STEP if fixed_step > 0 else -1
        run.refilled_at = run.now
    if not run.problem.has_delays:
        return OK
    set_time(run.problem, run.now)
    run.stepper.max_step = min(run.stepper.max_step, longest_step(delays, run.now))
    return PAST_FULL if delays.size == delays.capacity else OK


@routine
def remember_step(run: Run) -> None:
    """For the delays. If an event cuts the step short, the next piece takes over from there."""
    delays, stepper, curve = run.problem.delays, run.stepper, run.curve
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
    if stepper.has_tangents:
        tangent_events.remember_step(run.tangent_events, run.crossing, stepper)


@routine
def find_event(run: Run) -> int:
    """Bring the horizon back to the first event that lies before it."""
    stepper, found, corner = run.stepper, run.crossing, next_corner(run)
    if corner - stepper.origin <= run.horizon:
        run.horizon, run.now, run.due = corner - stepper.origin, corner, CORNER
    if run.horizon <= run.reached:
        return OK
    if run.crossings_left == 0:
        run.due = REQUEST  # the switches are looked at once more, where the step ends
    elif found.switches.count:
        crossings.find(found, stepper, run.reached, run.horizon)
        if found.switch >= 0:
            status = crossings.refine(found, stepper, run.reached)
            if status != OK:
                return status
            elapsed = elapsed_at(stepper, found.u)
            is_before_corner = found.switch >= 0 and run.due == CORNER and elapsed < run.horizon
            if is_before_corner and crossings.meets_corner(found, stepper, run.horizon - elapsed):
                elapsed, found.u = run.horizon, u_of(stepper, run.horizon)
            if found.switch >= 0 or elapsed > run.reached:
                _stop_at(run, elapsed, CROSSING if found.switch >= 0 else NOTHING)
    return _find_conflict(run) if stepper.corrector.closure.lu.nullity else OK


@routine
def _stop_at(run: Run, elapsed: float, due: int) -> None:
    if elapsed < run.horizon:
        run.horizon = larger(elapsed, run.reached)
        run.now, run.due = min(run.stepper.origin + run.horizon, run.now), due
    elif due != NOTHING:
        run.due = due


@routine
def _find_conflict(run: Run) -> int:
    """A singular mode lasts only while its equations agree with each other."""
    before, after = run.reached, run.horizon
    for bisection in range(_BISECTIONS):
        elapsed = 0.5 * (before + after) if bisection else after
        set_time(run.problem, run.stepper.origin + elapsed)
        status = state_at(run.stepper, elapsed, True)
        closure = run.stepper.corrector.closure
        is_past = conflict(run.problem, closure.lu, closure.rows) > 0.5
        if status != OK or not (is_past or bisection):
            return status
        before, after = (before, elapsed) if is_past else (elapsed, after)
    _stop_at(run, after, CONFLICT)
    return OK


@routine
def begin_event(run: Run) -> int:
    problem, stepper, output, found = run.problem, run.stepper, run.output, run.crossing
    if log.is_full(run.instant.log):
        return LOG_FULL
    set_time(problem, run.now)
    is_in_step = stepper.last_h > 0 and not run.must_restart
    status = _move_to_event(run) if is_in_step else OK
    if status != OK:
        return status
    if run.is_sampled:
        samples.note(run.samples, problem, run.now, samples.BEFORE)
    run.recorded_before = output.count
    just_before = run.now - ROUNDING * abs(run.now)
    if output.every_step and output.count and output.times[output.count - 1] < just_before:
        record_step(output, problem, just_before)
    cause = found.switches.positions[found.switch] if run.due == CROSSING else -1
    is_corner = run.due == CORNER and is_in_step
    if is_corner:
        found.switch, found.cause, found.u = SCHEDULED, CROSSED, u_of(stepper, run.horizon)
    instant.begin(run.instant, cause)
    if stepper.has_tangents:
        horizon = run.horizon if is_in_step else -1.0
        tangent_events.begin(run.tangent_events, run.instant, found, stepper, horizon, is_corner)
    for k in range(run.request_count):
        hold(problem, run.request_positions[k], run.requests[k])
    if run.due == CONFLICT or (problem.has_delays and _passes_jump(run)):
        problem.is_stale = problem.has_changed = 1
    run.is_in_event, run.crossings_left = 1, run.crossings_left - (run.crossings_left > 0)
    status = crossings.change(found, stepper) if run.due == CROSSING or is_corner else OK
    if status == CHATTER and run.crossings_left >= 0:  # with fixed steps it goes on at their pace
        run.crossings_left, status = 0, OK
    return status


@routine
def _move_to_event(run: Run) -> int:
    stepper = run.stepper
    if run.horizon == stepper.elapsed and run.problem.is_linear:
        return state_at(stepper, run.horizon, False)
    status = state_for_event(stepper, run.horizon)
    return follow_with_tangents(stepper, status, stepper.corrector.closure.alpha)


@routine
def _settle_with_tangents(run: Run) -> int:
    event, tangents = run.instant, run.tangent_events
    status, phase = tangent_events.before_phase(tangents, event, run.consistency), event.phase
    status = instant.settle(event, run.consistency) if status == OK else status
    if status == OK and phase == instant.ACTING:
        tangent_events.after_acting(tangents, event)
    if status == OK and event.phase == instant.SETTLED:
        tangent_events.finish(tangents, event)
        run.problem.has_changed |= run.output.every_step  # the restart records them as they are
    return status


@routine
def _passes_jump(run: Run) -> bool:
    delays, has_passed = run.problem.delays, False
    next_jump(delays, run.instant.logic.now)
    for k in range(delays.count):
        has_passed |= delays.cursor[k] < delays.first[k]
    set_time(run.problem, run.now)
    return has_passed


@routine
def go_on_with_event(run: Run) -> int:
    """An event that leaves G and the states alone costs no restart."""
    event, problem, output = run.instant, run.problem, run.output
    has_tangents = run.stepper.has_tangents
    status = _settle_with_tangents(run) if has_tangents else instant.settle(event, run.consistency)
    if run.is_sampled and event.phase == instant.JUMPING:
        samples.note_impulse(run.samples, event, run.now)
    if status != OK or event.phase != instant.SETTLED:
        return status
    has_reset, is_ending = event.actions.has_reset != 0, event.actions.ending >= 0
    crossings.note_rooms(event.switches, event.logic, run.stepper, has_reset)
    run.is_in_event, run.due, run.reached, run.is_scanned = 0, NOTHING, run.horizon, 0
    if output.every_step:
        if event.is_logged or problem.has_changed:
            record_step(output, problem, run.now)
        else:
            output.count = run.recorded_before
    if run.is_sampled:
        samples.note(run.samples, problem, run.now, samples.AFTER)
    if is_ending:
        run.end = run.now
    elif has_tangents and run.tangent_events.shifts.waiting:
        run.due, run.is_scanned = CORNER, 1
    if problem.has_changed or is_ending:
        run.bounce = run.horizon if has_reset and run.horizon > 0 else math.inf
        run.method.kind = event.kind
        restart_now(run)
    if event.tells_of_sharing and run.consistency.lu.nullity:
        event.tells_of_sharing = 0
        return SHARED
    return OK
