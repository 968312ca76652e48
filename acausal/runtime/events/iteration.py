"""The event iteration: it updates modes, applies impulses and runs actions until nothing changes.

It advances by one phase in each call, so that it can return to Python at any point.
"""

from acausal.core.arrays import Floats
from acausal.core.knowns import (
    BEFORE_JUMP,
    DISCRETE_IMPULSE,
    DISCRETE_STRIDE,
    FIRST_DISCRETE,
    IMPULSE,
    TIME,
)
from acausal.native.records import Record
from acausal.native.routines import entry, routine
from acausal.runtime.events import state_events
from acausal.runtime.events.actions import (
    WhenActions,
    check_targets,
    check_triggers,
    close_round,
    run_next_stage,
    update_pre_values,
)
from acausal.runtime.events.logic import DiscreteLogic, compute_resolution, update_logic
from acausal.runtime.events.state_events import StateEventSet
from acausal.runtime.integrators.methods import EVENT_KINDS
from acausal.runtime.nonlinear.newton import solve_with_nudges
from acausal.runtime.nonlinear.square_system import SquareSystem, choose_minimum_norm, solve_for
from acausal.runtime.output.recorder import EventRecorder, log_event, log_part, log_values
from acausal.runtime.problem import (
    DERIVATIVE,
    IN_IMPULSE,
    IN_JACOBIAN,
    IN_LOG,
    Problem,
    evaluate_residual,
    set_discrete,
)
from acausal.runtime.status import AT_IMPULSE, ENDLESS_ITERATION, OK, REPEAT, ZENO
from acausal.sparse.vectors import add_line, copy, set_line

# The phases: solve G and revise the modes; do the same under an impulse; let the states jump; run
# the actions of `when` clauses.
CONVERGED, SEARCHING, UNDER_IMPULSE, JUMPING, ACTING = range(5)

# Which modes hold during an impulse is decided with a force of this many times its size, since
# kinks such as `abs(f)` must take the branch of an unbounded force. The jump does not depend on it.
LARGE_FORCE = 1e9

_MAX_ROUNDS = 10_000
_MAX_AT_ONE_TIME = 2_000
_SHRINKING_GAPS, _TINY_GAP = 8, 1e-11  # so many gaps, down to this share of the run, are Zeno's


class EventIteration(Record):
    problem: Problem
    logic: DiscreteLogic
    state_events: StateEventSet
    actions: WhenActions
    log: EventRecorder
    phase: int
    carried_count: int  # the first state events, whose modes come from an earlier run
    cause: int  # a position, or -1
    before: Floats  # the knowns before the event
    first_round: float
    has_acted: int  # in this round
    has_solved: int
    reports_minimum_norm: int
    kind: int  # a hash that is equal for events that change the Jacobian in the same way
    is_logged: int

    has_impulses: int  # if not, the next three are not set
    reports_impulses: int
    saved: Floats  # z before the impulse
    impulses: Floats  # per place in z: its integral over the event

    last_time: float  # of a logged event
    last_gap: float
    shrinking_gaps: int
    count_at_one_time: int


@routine
def begin_iteration(event: EventIteration, cause: int) -> None:
    """Begin an event. z and the discrete states must be as they are just before it."""
    problem, logic, actions = event.problem, event.logic, event.actions
    copy(event.before, problem.knowns, problem.known_count)
    log_values(event.log, problem, 0)
    update_pre_values(actions, problem)
    state_events.begin_mode_search(event.state_events)
    logic.now = problem.knowns[TIME] + compute_resolution(logic, problem.knowns[TIME])
    actions.round += 1
    event.cause, event.first_round, event.phase = cause, actions.round, SEARCHING
    event.has_acted = event.has_solved = actions.has_reset = 0


@routine
def iterate_event(event: EventIteration, system: SquareSystem) -> int:
    """Advance by one phase. `system` keeps the states fixed."""
    problem = event.problem
    if event.phase == ACTING:
        return _act(event)
    if event.phase == JUMPING:
        _jump(event)
        return OK
    status = update_logic(event.logic, problem)
    if status == OK and problem.is_stale:
        status = solve_with_nudges(problem, system)
        problem.is_stale, event.has_solved = status != OK, 1
    if status == OK:
        system.lu.nullity *= event.has_solved  # otherwise the factors are those of another time
        status = revise_modes(event, system)
    if status != OK:
        return OK if status == REPEAT else status
    if event.phase == UNDER_IMPULSE:
        _compute_impulses(event, system)
        return AT_IMPULSE if event.reports_impulses else OK
    if event.has_impulses and causes_impulse(problem, problem.z, 1):
        # The modes are found under the impulse first, since no friction holds against it.
        copy(event.saved, problem.z, problem.z_size)
        set_impulse(problem, LARGE_FORCE)
        event.phase = UNDER_IMPULSE
    else:
        event.phase = ACTING
    return OK


@entry
def revise_modes(event: EventIteration, system: SquareSystem) -> int:
    """Return `OK` if all modes agree with the z that `system` has just given, or else `REPEAT`."""
    if state_events.is_mode_unsolvable(event.problem, system):
        status = state_events.leave_singular_mode(event.state_events, system)
    else:
        status = state_events.flip_wrong_modes(event.state_events)
    if status != REPEAT:
        return status
    status = update_logic(event.logic, event.problem)
    return REPEAT if status == OK else status


@routine
def _act(event: EventIteration) -> int:
    """Run the next actions. If there are none, begin the next round or end the iteration."""
    problem, logic, actions = event.problem, event.logic, event.actions
    if event.cause < 0:
        event.cause = _find_changed_time_event(event)
    check_triggers(actions, problem, not event.has_acted)
    status = run_next_stage(actions, problem)
    if status == REPEAT:
        event.has_acted = 1
        _search_again(event)
        return OK
    status = check_targets(actions, problem) if status == OK else status
    if status != OK:
        return status
    close_round(actions, problem)
    # A tick holds for one round, so another round must turn it off.
    may_tick, logic.ticked = logic.ticked < logic.now, logic.now
    has_changed = update_pre_values(actions, problem) or event.has_acted
    if not (has_changed or (may_tick and _find_changed_time_event(event) >= 0)):
        return _finish(event)
    actions.round, event.has_acted = actions.round + 1, 0
    _search_again(event)
    is_endless = actions.round - event.first_round > _MAX_ROUNDS + actions.count
    return ENDLESS_ITERATION if is_endless else OK


@routine
def _search_again(event: EventIteration) -> None:
    events, event.phase = event.state_events, SEARCHING
    for k in range(events.count):
        # An event that was just located counts as flipped, so it may be off by a step's error.
        events.flips[k], events.tries[k] = events.first_indicator[k] < 0, 0


@routine
def _find_changed_time_event(event: EventIteration) -> int:
    """Return the position of the first time event that has changed in this event, or -1."""
    for k in range(event.logic.time_event_count):
        position = event.logic.positions[k]
        if event.problem.knowns[position] != event.before[position]:
            return int(position)
    return -1


@routine
def causes_impulse(problem: Problem, point: Floats, width: int) -> bool:
    """Return whether an impulse reads a discrete state, or a sensitivity, that has jumped."""
    for position in range(FIRST_DISCRETE, problem.known_count, DISCRETE_STRIDE):
        first = (problem.z_size + 1 + position) * width
        for i in range(first, first + width):
            is_new = point[i] != point[i + BEFORE_JUMP * width]
            if is_new and problem.effects[position] & IN_IMPULSE:
                return True
    return False


@routine
def set_impulse(problem: Problem, size: float) -> None:
    problem.knowns[IMPULSE] = problem.knowns[DISCRETE_IMPULSE] = size
    problem.has_jacobian, problem.is_stale = 0, 1


@routine
def _compute_impulses(event: EventIteration, system: SquareSystem) -> None:
    """Solve the jump equations J·w = −∂G/∂force for the impulses w, in the modes just found.

    J is the Jacobian with the states fixed. A nonlinear model is solved again halfway through the
    jump, so that a loss f·v gets its mean speed.
    """
    problem = event.problem
    for attempt in range(1 if problem.is_linear else 2):
        if attempt:
            move_states(problem, problem.z, 0.5, event.impulses, 1)
            set_impulse(problem, LARGE_FORCE)
            if solve_with_nudges(problem, system) != OK:
                break
        evaluate_residual(problem)
        copy(problem.saved_residual, problem.residual, problem.row_count)
        set_impulse(problem, 2 * LARGE_FORCE)
        evaluate_residual(problem)
        for row in range(problem.row_count):  # G is linear in the force, so this is exact
            change = problem.saved_residual[row] - problem.residual[row]
            problem.residual[row] = change / LARGE_FORCE
        solve_for(system, problem.residual)
        choose_minimum_norm(system, system.correction, 0.0, problem.z, 1)
        for j in range(system.size):
            event.impulses[system.unknowns[j]] = system.correction[j]
    set_impulse(problem, 0.0)
    copy(problem.z, event.saved, problem.z_size)
    event.phase = JUMPING


@routine
def move_states(problem: Problem, point: Floats, share: float, by: Floats, width: int) -> None:
    """Move each state in z, or its sensitivities, by a share of the impulse of its derivative."""
    for place in range(1, problem.z_size):
        if problem.roles[place] & DERIVATIVE:  # a derivative lies right after its variable
            add_line(point, place - 1, share, by, place, width)


@routine
def _jump(event: EventIteration) -> None:
    problem = event.problem
    move_states(problem, problem.z, 1.0, event.impulses, 1)
    for place in range(1, problem.z_size):
        if problem.roles[place] & DERIVATIVE:
            event.actions.has_reset |= abs(event.impulses[place]) > problem.atol[place - 1]
    forget_jumps(problem, problem.z, 1)
    _search_again(event)
    problem.has_changed = 1


@routine
def forget_jumps(problem: Problem, point: Floats, width: int) -> None:
    """Let each discrete state, or its sensitivities, count as unchanged since the last jump."""
    for position in range(FIRST_DISCRETE, problem.known_count, DISCRETE_STRIDE):
        place = problem.z_size + 1 + position
        set_line(point, place + BEFORE_JUMP, 1.0, point, place, width)


@routine
def _finish(event: EventIteration) -> int:
    """End the iteration. Log the event if it has fired an action or changed something visible."""
    problem, log, actions = event.problem, event.log, event.actions
    event.phase, event.is_logged, kind = CONVERGED, 0, 0
    for position in range(FIRST_DISCRETE, problem.known_count, DISCRETE_STRIDE):
        value, effects = problem.knowns[position], problem.effects[position]
        is_new = value != event.before[position]
        if is_new and effects & IN_JACOBIAN:
            kind = (31 * kind + position + (value > event.before[position])) % EVENT_KINDS
        has_fired = actions.touched_in[problem.z_size + 1 + position] >= event.first_round
        if has_fired or (is_new and effects & IN_LOG):
            if not event.is_logged:
                log_event(log, problem.knowns[TIME], position if event.cause < 0 else event.cause)
            log_part(log, position)
            event.is_logged = 1
    if event.is_logged:
        log_values(log, problem, 1)
        log.count += 1
    event.kind = kind
    forget_jumps(problem, problem.z, 1)
    return OK if problem.is_frozen else _check_zeno(event)


@routine
def _check_zeno(event: EventIteration) -> int:
    """Return `ZENO` if the events accumulate towards one time."""
    time = event.problem.knowns[TIME]
    gap, tiny = time - event.last_time, _TINY_GAP * (time - event.logic.start)
    tiny += 100 * compute_resolution(event.logic, time)
    event.count_at_one_time = event.count_at_one_time + 1 if gap <= 0.01 * tiny else 0
    if gap > 0 and event.is_logged:
        event.shrinking_gaps = event.shrinking_gaps + 1 if gap < 0.99 * event.last_gap else 0
        if gap < tiny and event.last_gap < 1e3 * tiny and event.shrinking_gaps >= _SHRINKING_GAPS:
            return ZENO
        event.last_time, event.last_gap = time, gap
    return ZENO if event.count_at_one_time > _MAX_AT_ONE_TIME + event.state_events.count else OK


@entry
def guess_modes(event: EventIteration) -> int:
    """Before the initialisation, set the discrete states from the time and the guess in z."""
    problem, logic, events = event.problem, event.logic, event.state_events
    time = problem.knowns[TIME]
    logic.ticked = logic.now = time + compute_resolution(logic, time)
    update_pre_values(event.actions, problem)
    status = update_logic(logic, problem)
    state_events.begin_mode_search(events)
    for k in range(events.count):
        if k < event.carried_count:  # on its threshold, it stays on the side where it was
            events.flips[k] = 1
            events.max_indicator[k] = abs(events.scales[k]) * problem.nominal[events.places[k]]
        else:
            mode = state_events.find_mode(events, k)
            set_discrete(problem, events.positions[k], mode)
    return update_logic(logic, problem) if status == OK else status


@entry
def arm_triggers(event: EventIteration, is_strict: int) -> int:
    """After the initialisation, note the conditions that hold already, so that they do not fire."""
    problem, logic = event.problem, event.logic
    logic.is_strict = is_strict
    update_logic(logic, problem)
    close_round(event.actions, problem)
    logic.is_strict = 0
    status = update_logic(logic, problem)
    forget_jumps(problem, problem.z, 1)
    return status
