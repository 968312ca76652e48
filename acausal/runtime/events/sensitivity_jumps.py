"""Carries the tangents across an event.

Within the instant they are total changes, which include the shift of its time: dz + z′·dt. Those
pass through assignments, impulses and G like any others. Afterwards the states give up the shift
again, at their new rates (Galán, Feehery and Barton 1999).
"""

from __future__ import annotations

from acausal.core.arrays import Floats
from acausal.native.records import Record
from acausal.native.routines import entry, routine
from acausal.runtime.events import time_shifts as shifting
from acausal.runtime.events.actions import NO_TARGET
from acausal.runtime.events.iteration import (
    ACTING,
    HUGE,
    JUMPING,
    EventIteration,
    move_states,
    set_impulse,
)
from acausal.runtime.events.root_finding import ZeroCrossing
from acausal.runtime.events.time_shifts import AliasSensitivities, TimeShifts, variable_tangent
from acausal.runtime.integrators.curves import load_tangent, rate_of, u_of
from acausal.runtime.integrators.integrator import Integrator
from acausal.runtime.integrators.sensitivity import (
    PartialDerivatives,
    SensitivityState,
    add_slopes,
    close_tangents,
)
from acausal.runtime.nonlinear.newton import solve_with_nudges
from acausal.runtime.nonlinear.square_system import SquareSystem
from acausal.runtime.polynomials import TERMS
from acausal.runtime.problem import (
    DERIVATIVE,
    FIRST_DISCRETE,
    IN_IMPULSE,
    IN_RESIDUAL,
    STATE,
    TIME,
    Problem,
)
from acausal.runtime.status import OK
from acausal.sparse.blocks import add_line, clear, copy, set_line


class SensitivityJumps(Record):
    sens: SensitivityState
    shifts: TimeShifts
    logic_partials: PartialDerivatives
    value_partials: PartialDerivatives
    values: Floats  # the tangents of the actions' formulas
    targets: AliasSensitivities
    sources: AliasSensitivities
    delayed: AliasSensitivities
    reads_z: int  # some assignment or `pre` does
    solved_at: int  # the problem's count of residuals when they last solved G, or -1
    has_remembered: int
    followed_in: Floats  # per action, the round
    saved: Floats  # for an impulse: the lines of z,
    weights: Floats  # its effect on the states,
    estimate: Floats  # and that of the first attempt


@routine
def begin(
    events: SensitivityJumps,
    instant: EventIteration,
    found: ZeroCrossing,
    stepper: Integrator,
    horizon: float,
    is_corner: bool,
) -> None:
    """With z and its tangents as they are just before it. A negative horizon is in no step."""
    tangents, shifts, problem, logic = (
        events.sens,
        events.shifts,
        instant.problem,
        instant.logic,
    )
    width = tangents.width
    _update_logic(events, instant)
    shifting.begin_shifts(shifts, logic, width)
    if instant.cause >= 0:
        shifting.shift_by_crossing(shifts, found, stepper)
    if problem.has_delays:
        shifting.shift_by_delays(shifts, logic, problem, width)
    shifting.shift_by_schedules(shifts, logic, problem, width)
    shifting.shift_by_timers(shifts, logic, problem, width, False)
    shifting.shift_by_timers(shifts, logic, problem, width, True)
    if is_corner:
        shifting.defer_other_crossings(shifts, found, stepper)
    for place in range(1, problem.z_size if horizon >= 0 and events.reads_z else 0):
        if (
            max(found.curve.columns[place], found.curve.state_columns[place]) >= 0
            and not problem.roles[place] & STATE
        ):
            rate = rate_of(found.curve, stepper, place, u_of(stepper, horizon))
            add_line(tangents.point, place, rate, shifts.shift, 0, width)
    _shift_states(events, problem, 1.0)
    events.solved_at, events.has_remembered = problem.residual_count if horizon >= 0 else -1, 0


@routine
def _shift_states(events: SensitivityJumps, problem: Problem, sign: float) -> None:
    point, shift, width = events.sens.point, events.shifts.shift, events.sens.width
    for place in range(1, problem.z_size):
        if problem.roles[place] & STATE:  # its rate lies right after it
            add_line(point, place, sign * problem.z[place + 1], shift, 0, width)
    moves = sign > 0 and not problem.is_frozen
    set_line(point, problem.z_size + 1 + TIME, 1.0 if moves else 0.0, shift, 0, width)


@routine
def before_phase(events: SensitivityJumps, instant: EventIteration, closure: SquareSystem) -> int:
    """Bring up to date what the next phase of the instant reads."""
    problem, status = instant.problem, OK
    if not events.has_remembered:
        status = _solve(events, problem, closure) if events.solved_at < 0 else OK
        if status != OK:
            return status
        _remember(events, instant)
        events.has_remembered = 1
    if instant.phase not in (ACTING, JUMPING):
        return OK
    _update_logic(events, instant)
    if instant.phase == JUMPING or (instant.has_impulses and _jumps_alone(events, instant)):
        status = _strike(events, instant, closure)
    if status == OK and instant.phase == ACTING and instant.actions.count + events.reads_z:
        status = _solve(events, problem, closure)
        clear(events.values, instant.actions.values.count * events.sens.width)
        add_slopes(events.value_partials, problem, events.sens, events.values)
    return status


@routine
def _solve(events: SensitivityJumps, problem: Problem, closure: SquareSystem) -> int:
    if events.solved_at == problem.residual_count or not events.reads_z:
        return OK
    status = close_tangents(events.sens, problem, closure)
    events.solved_at = problem.residual_count if status == OK else -1
    return status


@routine
def after_acting(events: SensitivityJumps, instant: EventIteration) -> None:
    """Follow the actions that have just run. If none has, the round is over."""
    actions, problem, tangents, has_run = instant.actions, instant.problem, events.sens, False
    for j in range(actions.count):
        if actions.ran_in[j] == events.followed_in[j]:
            continue
        events.followed_in[j], has_run = actions.ran_in[j], True
        target, scale = actions.targets[j], actions.scales[j]
        for k in range(tangents.width if target != NO_TARGET else 0):
            value = events.values[actions.formulas[j] * tangents.width + k]
            if target < problem.z_size:
                value -= variable_tangent(tangents, problem, events.targets, j, target, 0.0, k)
            _set(events, problem, target, k, value / scale)
    if not has_run:
        _remember(events, instant)


@routine
def finish(events: SensitivityJumps, instant: EventIteration) -> None:
    """At the end of a run they stay total, since that end shifts too."""
    _update_logic(events, instant)
    _forget_jumps(events.sens, instant.problem)
    if events.shifts.waiting and events.shifts.has_ticked:
        shifting.retire_ticks(instant.logic)
    shifting.finish_shifts(events.shifts, instant.logic, instant.problem)
    if instant.actions.ending < 0:
        _shift_states(events, instant.problem, -1.0)


@entry
def start_discrete_sensitivities(events: SensitivityJumps, instant: EventIteration) -> int:
    """From those of the discrete variables' first values."""
    _remember(events, instant)
    _update_logic(events, instant)
    _forget_jumps(events.sens, instant.problem)
    return 0


@routine
def remember_step(events: SensitivityJumps, found: ZeroCrossing, stepper: Integrator) -> None:
    """For the piece that the delays have just stored."""
    delays, width, lines = stepper.corrector.problem.delays, events.sens.width, events.delayed
    piece, curve = delays.size - 1, found.curve
    set_line(delays.shifts, piece, 1.0, events.shifts.shift, 0, width)
    for j in range(delays.count):
        for k in range(width):
            line, own = (piece * delays.count + j) * width + k, j * width + k
            load_tangent(curve, stepper, delays.places[j], delays.scales[j], k)
            set_line(delays.sens_terms, line, 1.0, curve.terms, 0, TERMS)
            ratio = lines.scales[own] / delays.scales[j]
            add_line(delays.sens_terms, line, ratio, delays.terms, piece * delays.count + j, TERMS)
            delays.sens_terms[line * TERMS] += lines.offsets[own] - ratio * delays.offsets[j]


@routine
def _set(events: SensitivityJumps, problem: Problem, place: int, k: int, value: float) -> bool:
    """True if that changes it. A new tangent needs a restart, even where the value stays."""
    i = place * events.sens.width + k
    if events.sens.point[i] == value or value != value:
        return False
    events.sens.point[i] = value
    if place < problem.z_size or problem.effects[place - problem.z_size - 1] & IN_RESIDUAL:
        problem.has_changed, events.solved_at = 1, -1
    return True


@routine
def _remember(events: SensitivityJumps, instant: EventIteration) -> None:
    actions, problem, tangents = instant.actions, instant.problem, events.sens
    for j in range(actions.pre_count):
        source, scale = actions.sources[j], actions.source_scales[j]
        for k in range(tangents.width):
            value = variable_tangent(tangents, problem, events.sources, j, source, scale, k)
            _set(events, problem, problem.z_size + 1 + actions.pre_positions[j], k, value)


@routine
def _update_logic(events: SensitivityJumps, instant: EventIteration) -> None:
    logic, problem, lines = instant.logic, instant.problem, events.shifts.logic
    width = events.sens.width
    for _ in range(logic.definition_count + 1):
        clear(lines, logic.formulas.count * width)
        add_slopes(events.logic_partials, problem, events.sens, lines)
        has_changed = False
        for j in range(0, 2 * logic.definition_count, 2):
            place, formula = problem.z_size + 1 + logic.definitions[j], logic.definitions[j + 1]
            for k in range(width):
                has_changed |= _set(events, problem, place, k, lines[formula * width + k])
        if not has_changed:
            break


@routine
def _forget_jumps(tangents: SensitivityState, problem: Problem) -> None:
    clock = problem.z_size + 1
    for place in range(clock + FIRST_DISCRETE, clock + problem.clock_size, 2):
        set_line(tangents.point, place + 1, 1.0, tangents.point, place, tangents.width)


@routine
def _jumps_alone(events: SensitivityJumps, instant: EventIteration) -> bool:
    """Whether a tangent has jumped where its value has not. The impulse on z is then nil."""
    problem, point, width = instant.problem, events.sens.point, events.sens.width
    for position in range(FIRST_DISCRETE, problem.clock_size, 2):
        first = (problem.z_size + 1 + position) * width
        for i in range(first, first + width if problem.effects[position] & IN_IMPULSE else 0):
            if point[i] != point[i + width]:
                copy(instant.saved, problem.z, problem.z_size)
                clear(instant.impulses, problem.z_size)
                return True
    return False


@routine
def _strike(events: SensitivityJumps, instant: EventIteration, closure: SquareSystem) -> int:
    """The tangent of an impulse's weight is found as the weight is: from two huge forces."""
    problem, tangents, status = instant.problem, events.sens, OK
    count = problem.z_size * tangents.width
    copy(events.saved, tangents.point, count)
    clear(events.weights, count)
    for attempt in range(1 if problem.is_linear else 2):
        copy(events.estimate, events.weights, count)
        clear(events.weights, count)
        for multiple in range(1, 3):
            move_states(instant, 0.5 * attempt)
            _move_states(tangents, problem, events.estimate, 0.5)
            set_impulse(problem, multiple * HUGE)
            status = solve_with_nudges(problem, closure) if status == OK else status
            status = close_tangents(tangents, problem, closure) if status == OK else status
            add_line(events.weights, 0, (2 * multiple - 3) / HUGE, tangents.point, 0, count)
            copy(problem.z, instant.saved, problem.z_size)
            copy(tangents.point, events.saved, count)
    set_impulse(problem, 0.0)
    if status == OK:
        _move_states(tangents, problem, events.weights, 1.0)
        _forget_jumps(tangents, problem)
        problem.has_changed, events.solved_at = 1, -1
    return status


@routine
def _move_states(
    tangents: SensitivityState, problem: Problem, weights: Floats, share: float
) -> None:
    for place in range(1, problem.z_size):
        if problem.roles[place] & DERIVATIVE:
            add_line(tangents.point, place - 1, share, weights, place, tangents.width)
