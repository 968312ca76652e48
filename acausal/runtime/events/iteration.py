"""Settles one instant: the switches, impulses and actions, until none has more to do.

It goes by phases, so that it can hand over to Python at any point and be called again.
"""

from __future__ import annotations

from acausal.core.arrays import Floats
from acausal.native.records import Record
from acausal.native.routines import entry, routine
from acausal.runtime.events.actions import (
    WhenActions,
    check_targets,
    close_round,
    notice_triggers,
    remember,
    run_next,
)
from acausal.runtime.events.logic import DiscreteLogic, blur, update
from acausal.runtime.events.state_events import StateEventSet, begin_search, revise, wanted_mode
from acausal.runtime.integrators.methods import EVENT_KINDS
from acausal.runtime.nonlinear.newton import solve_with_nudges
from acausal.runtime.nonlinear.square_system import SquareSystem, find_correction
from acausal.runtime.output import recorder as logs
from acausal.runtime.output.recorder import EventRecorder
from acausal.runtime.problem import (
    DERIVATIVE,
    FIRST_DISCRETE,
    IMPULSE,
    IN_IMPULSE,
    IN_JACOBIAN,
    IN_LOG,
    KICK,
    TIME,
    Problem,
    evaluate_residual,
    hold,
)
from acausal.runtime.status import AT_IMPULSE, ENDLESS_ITERATION, OK, REPEAT, ZENO

SETTLED, SEARCHING, STRIKING, JUMPING, ACTING = range(5)

HUGE = 1e9  # an impulse is taken for a force this many times its weight
_MOST_ROUNDS = 10_000
_SHRINKING_GAPS, _TINY_GAP = 8, 1e-11
_MOST_AT_ONE_TIME = 2_000


class EventIteration(Record):
    problem: Problem
    logic: DiscreteLogic
    state_events: StateEventSet
    actions: WhenActions
    log: EventRecorder
    phase: int
    carried_count: int  # the first switches, whose modes come from an earlier run
    cause: int  # a position, or -1
    before: Floats  # the clock
    first_round: float
    has_acted: int  # in this round
    has_solved: int
    reports_minimum_norm: int
    kind: int  # events that change the Jacobian in the same way have the same
    is_logged: int

    has_impulses: int  # only then are the next three set
    reports_impulses: int
    saved: Floats  # z
    impulses: Floats  # per place in z

    last_time: float
    last_gap: float
    shrinking_gaps: int
    crowd: int


@routine
def begin(instant: EventIteration, cause: int) -> None:
    """With z and the clock as they are just before it."""
    problem, logic, actions = instant.problem, instant.logic, instant.actions
    for position in range(FIRST_DISCRETE, problem.clock_size, 2):
        instant.before[position] = problem.clock[position]
    logs.show(instant.log, problem, 0)
    remember(actions, problem)
    begin_search(instant.state_events)
    logic.now = problem.clock[TIME] + blur(logic, problem.clock[TIME])
    actions.round += 1
    instant.cause, instant.first_round, instant.phase = cause, actions.round, SEARCHING
    instant.has_acted = instant.has_solved = actions.has_reset = 0


@routine
def settle(instant: EventIteration, closure: SquareSystem) -> int:
    """Go on by one phase. `closure` holds the states."""
    if instant.phase == ACTING:
        return _act(instant)
    if instant.phase == JUMPING:
        _jump(instant)
        return OK
    status = _search(instant, closure)
    if status != OK:
        return OK if status == REPEAT else status
    if instant.phase == STRIKING:
        _weigh_impulse(instant, closure)
        return AT_IMPULSE if instant.reports_impulses else OK
    if instant.has_impulses and _has_jumped(instant.problem):
        _strike(instant)
        return OK
    instant.phase = ACTING
    return OK


@routine
def _search(instant: EventIteration, closure: SquareSystem) -> int:
    problem = instant.problem
    status = update(instant.logic, problem)
    if status == OK and problem.is_stale:
        status = solve_with_nudges(problem, closure)
        problem.is_stale, instant.has_solved = status != OK, 1
    if status != OK:
        return status
    closure.lu.nullity *= instant.has_solved  # or else its factors are of another time
    return revise(instant.state_events, instant.logic, problem, closure)


@routine
def _act(instant: EventIteration) -> int:
    problem, logic, actions = instant.problem, instant.logic, instant.actions
    is_ticking = logic.ticked < logic.now
    if instant.cause < 0:
        instant.cause = _first_changed_timer(instant)
    notice_triggers(actions, problem, not instant.has_acted)
    status = run_next(actions, problem)
    if status == REPEAT:
        instant.has_acted, instant.phase = 1, SEARCHING
        _forget_cycles(instant.state_events)
        return OK
    status = check_targets(actions, problem) if status == OK else status
    if status != OK:
        return status
    close_round(actions, problem)
    logic.ticked = logic.now
    if not (remember(actions, problem) or instant.has_acted or _is_tick_on(instant, is_ticking)):
        return _finish(instant)
    actions.round += 1
    instant.has_acted, instant.phase = 0, SEARCHING
    _forget_cycles(instant.state_events)
    return (
        ENDLESS_ITERATION
        if actions.round - instant.first_round > _MOST_ROUNDS + actions.count
        else OK
    )


@routine
def _is_tick_on(instant: EventIteration, is_ticking: bool) -> bool:
    """Only a timer that has changed can be one that holds for this round alone."""
    return is_ticking and _first_changed_timer(instant) >= 0


@routine
def _forget_cycles(switches: StateEventSet) -> None:
    for k in range(switches.count):
        is_located = switches.first_indicator[k] < 0  # then it may be a step's error off its level
        switches.flips[k], switches.tries[k] = is_located, 0


@routine
def _first_changed_timer(instant: EventIteration) -> int:
    for k in range(instant.logic.time_event_count):
        position = instant.logic.time_events[5 * k]
        if instant.problem.clock[position] != instant.before[position]:
            return int(position)
    return -1


@routine
def _has_jumped(problem: Problem) -> bool:
    for position in range(FIRST_DISCRETE, problem.clock_size, 2):
        is_new = problem.clock[position] != problem.clock[position + 1]
        if is_new and problem.effects[position] & IN_IMPULSE:
            return True
    return False


@routine
def _strike(instant: EventIteration) -> None:
    """Find the modes under the impulse first: no friction holds against it."""
    problem = instant.problem
    for place in range(problem.z_size):
        instant.saved[place] = problem.z[place]
    set_impulse(problem, HUGE)
    instant.phase = STRIKING


@routine
def set_impulse(problem: Problem, size: float) -> None:
    problem.clock[IMPULSE] = problem.clock[KICK] = size
    problem.has_jacobian, problem.is_stale = 0, 1


@routine
def _weigh_impulse(instant: EventIteration, closure: SquareSystem) -> None:
    """It is weighed again halfway through the jump, which gives a loss f·v its mean speed."""
    problem = instant.problem
    for attempt in range(1 if problem.is_linear else 2):
        if attempt:
            move_states(instant, 0.5)
            set_impulse(problem, HUGE)
            if solve_with_nudges(problem, closure) != OK:
                break
        _weigh(instant, closure)
    set_impulse(problem, 0.0)
    for place in range(problem.z_size):
        problem.z[place] = instant.saved[place]
    instant.phase = JUMPING


@routine
def move_states(instant: EventIteration, share: float) -> None:
    problem = instant.problem
    for place in range(1, problem.z_size):
        if problem.roles[place] & DERIVATIVE:  # a rate lies right after its variable
            problem.z[place - 1] += share * instant.impulses[place]


@routine
def _weigh(instant: EventIteration, closure: SquareSystem) -> None:
    """Twice the impulse, less the impulse, leaves out all that is finite."""
    problem = instant.problem
    evaluate_residual(problem)
    find_correction(problem, closure)
    for j in range(closure.size):
        instant.impulses[closure.unknowns[j]] = closure.correction[j] / HUGE
    set_impulse(problem, 2 * HUGE)
    evaluate_residual(problem)
    find_correction(problem, closure)
    for j in range(closure.size):
        instant.impulses[closure.unknowns[j]] -= closure.correction[j] / HUGE


@routine
def _jump(instant: EventIteration) -> None:
    problem = instant.problem
    move_states(instant, 1.0)
    for place in range(1, problem.z_size):
        if problem.roles[place] & DERIVATIVE:
            instant.actions.has_reset |= abs(instant.impulses[place]) > problem.atol[place - 1]
    forget_jumps(problem)
    _forget_cycles(instant.state_events)
    instant.phase, problem.has_changed = SEARCHING, 1


@routine
def forget_jumps(problem: Problem) -> None:
    for position in range(FIRST_DISCRETE, problem.clock_size, 2):
        problem.clock[position + 1] = problem.clock[position]


@routine
def _finish(instant: EventIteration) -> int:
    problem, log, actions = instant.problem, instant.log, instant.actions
    instant.phase, instant.is_logged, kind = SETTLED, 0, 0
    for position in range(FIRST_DISCRETE, problem.clock_size, 2):
        value, effects = problem.clock[position], problem.effects[position]
        is_new = value != instant.before[position]
        if is_new and effects & IN_JACOBIAN:
            kind = (31 * kind + position + (value > instant.before[position])) % EVENT_KINDS
        has_fired = actions.touched_in[problem.z_size + 1 + position] >= instant.first_round
        if has_fired or (is_new and effects & IN_LOG):
            if not instant.is_logged:
                logs.open_entry(log, problem.clock[TIME])
                logs.name(log, position if instant.cause < 0 else instant.cause)
            logs.name(log, position)
            instant.is_logged = 1
    if instant.is_logged:
        logs.show(log, problem, 1)
        log.count += 1
    instant.kind = kind
    forget_jumps(problem)
    return _judge_gap(instant)


@routine
def _judge_gap(instant: EventIteration) -> int:
    """Events must not close in on one time."""
    time = instant.problem.clock[TIME]
    gap, tiny = time - instant.last_time, _TINY_GAP * (time - instant.logic.start)
    tiny += 100 * blur(instant.logic, time)
    if instant.problem.is_frozen:
        return OK
    instant.crowd = instant.crowd + 1 if gap <= 0.01 * tiny else 0
    if gap > 0 and instant.is_logged:
        instant.shrinking_gaps = instant.shrinking_gaps + 1 if gap < 0.99 * instant.last_gap else 0
        is_tiny = gap < tiny and instant.last_gap < 1e3 * tiny
        if is_tiny and instant.shrinking_gaps >= _SHRINKING_GAPS:
            return ZENO
        instant.last_time, instant.last_gap = time, gap
    return ZENO if instant.crowd > _MOST_AT_ONE_TIME + instant.state_events.count else OK


@entry
def guess_modes(instant: EventIteration) -> int:
    """Before the start: set the held values by the time, and by the guess in z."""
    problem, logic, switches = instant.problem, instant.logic, instant.state_events
    logic.ticked = logic.now = problem.clock[TIME] + blur(logic, problem.clock[TIME])
    remember(instant.actions, problem)
    status = update(logic, problem)
    begin_search(switches)
    for k in range(switches.count):
        if k < instant.carried_count:  # on its level, it stays on the side where it was
            switches.flips[k] = 1
            switches.max_indicator[k] = (
                abs(switches.scales[k]) * problem.nominal[switches.places[k]]
            )
        else:
            hold(problem, switches.positions[k], wanted_mode(switches, logic, problem, k))
    return update(logic, problem) if status == OK else status


@entry
def revise_modes(instant: EventIteration, closure: SquareSystem) -> int:
    return revise(instant.state_events, instant.logic, instant.problem, closure)


@entry
def arm_triggers(instant: EventIteration, is_strict: int) -> int:
    """After the start: a condition that holds at its very instant has not turned true."""
    problem, logic, actions = instant.problem, instant.logic, instant.actions
    logic.is_strict = is_strict
    update(logic, problem)
    close_round(actions, problem)
    logic.is_strict = 0
    status = update(logic, problem)
    forget_jumps(problem)
    return status
