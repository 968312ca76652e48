"""Carries the sensitivities across an event (Galán, Feehery and Barton 1999).

During the event they are total derivatives, which include the shift of its time: dz + z′·dt. These
pass through assignments, impulses and G like any others. Afterwards the shift is taken out of the
states again, with their new time derivatives.
"""

from acausal.core.arrays import Floats
from acausal.core.knowns import TIME
from acausal.native.records import Record
from acausal.native.routines import entry, routine
from acausal.runtime.events import iteration, time_shifts
from acausal.runtime.events.actions import NO_TARGET
from acausal.runtime.events.iteration import ACTING, CONVERGED, JUMPING, LARGE_FORCE, EventIteration
from acausal.runtime.events.time_shifts import AliasSensitivities, TimeShifts, compute_alias_sens
from acausal.runtime.integrators import sensitivity
from acausal.runtime.integrators.curves import StepCurve, compute_derivative, expand_differences
from acausal.runtime.integrators.sensitivity import PartialDerivatives, SensitivityState
from acausal.runtime.nonlinear.newton import solve_with_nudges
from acausal.runtime.nonlinear.square_system import SquareSystem
from acausal.runtime.polynomials import TERMS
from acausal.runtime.problem import IN_RESIDUAL, STATE, Problem
from acausal.runtime.status import OK
from acausal.sparse.vectors import add_line, clear, copy, set_line


class SensitivityJumps(Record):
    sens: SensitivityState
    shifts: TimeShifts
    logic_partials: PartialDerivatives
    value_partials: PartialDerivatives
    values: Floats  # the sensitivities of the actions' formulas
    targets: AliasSensitivities
    sources: AliasSensitivities
    delayed: AliasSensitivities
    reads_z: int  # some assignment or `pre` reads a continuous variable
    solved_at: int  # the problem's count of residuals when they were last solved, or -1
    has_pre_values: int
    followed_in: Floats  # per action: the last round for which its sensitivities were assigned
    saved: Floats  # for an impulse: the lines of z before it
    impulses: Floats  # the sensitivities of the impulses
    estimate: Floats  # those of the first attempt


@routine
def add_time_shift(jumps: SensitivityJumps, curve: StepCurve, u: float, is_in_step: bool) -> None:
    """Turn the sensitivities into total derivatives, for an event at u whose shift is known."""
    sens, problem = jumps.sens, curve.integrator.corrector.problem
    if is_in_step and jumps.reads_z:
        for place in range(1, problem.z_size):
            varies = curve.columns[place] >= 0 or curve.state_columns[place] >= 0
            if varies and not problem.roles[place] & STATE:
                derivative = compute_derivative(curve, place, u)
                add_line(sens.point, place, derivative, jumps.shifts.shift, 0, sens.width)
    _shift_states(jumps, problem, 1.0)
    jumps.solved_at, jumps.has_pre_values = problem.residual_count if is_in_step else -1, 0


@routine
def _shift_states(jumps: SensitivityJumps, problem: Problem, sign: float) -> None:
    point, shift, width = jumps.sens.point, jumps.shifts.shift, jumps.sens.width
    for place in range(1, problem.z_size):
        if problem.roles[place] & STATE:  # its derivative lies right after it
            add_line(point, place, sign * problem.z[place + 1], shift, 0, width)
    moves = sign > 0 and not problem.is_frozen
    set_line(point, problem.z_size + 1 + TIME, 1.0 if moves else 0.0, shift, 0, width)


@routine
def iterate_with_sens(jumps: SensitivityJumps, event: EventIteration, system: SquareSystem) -> int:
    """Advance the event iteration by one phase, and the sensitivities with it."""
    status, phase = _prepare_phase(jumps, event, system), event.phase
    status = iteration.iterate_event(event, system) if status == OK else status
    if status == OK and phase == ACTING:
        _follow_actions(jumps, event)
    if status == OK and event.phase == CONVERGED:
        update_logic_sens(jumps, event)
        iteration.forget_jumps(event.problem, jumps.sens.point, jumps.sens.width)
        time_shifts.release_deferred(jumps.shifts, event.logic, event.problem)
        if event.actions.ending < 0:  # at the end of a run they stay total, since that end shifts
            _shift_states(jumps, event.problem, -1.0)
    return status


@routine
def _prepare_phase(jumps: SensitivityJumps, event: EventIteration, system: SquareSystem) -> int:
    """Bring up to date the sensitivities that the next phase needs."""
    problem, sens, status = event.problem, jumps.sens, OK
    if not jumps.has_pre_values:
        status = _solve(jumps, problem, system) if jumps.solved_at < 0 else OK
        if status != OK:
            return status
        _update_pre_sens(jumps, event)
        jumps.has_pre_values = 1
    if event.phase not in (ACTING, JUMPING):
        return OK
    update_logic_sens(jumps, event)
    if event.phase == JUMPING:
        status = _apply_impulse(jumps, event, system)
    elif event.has_impulses and iteration.causes_impulse(problem, sens.point, sens.width):
        # Sensitivities have jumped, although no value has.
        copy(event.saved, problem.z, problem.z_size)
        clear(event.impulses, problem.z_size)
        status = _apply_impulse(jumps, event, system)
    if status == OK and event.phase == ACTING and event.actions.count + jumps.reads_z:
        status = _solve(jumps, problem, system)
        clear(jumps.values, event.actions.values.count * sens.width)
        sensitivity.add_partials(jumps.value_partials, problem, sens, jumps.values)
    return status


@routine
def _solve(jumps: SensitivityJumps, problem: Problem, system: SquareSystem) -> int:
    if jumps.solved_at == problem.residual_count or not jumps.reads_z:
        return OK
    status = sensitivity.make_sens_consistent(jumps.sens, problem, system)
    jumps.solved_at = problem.residual_count if status == OK else -1
    return status


@routine
def _follow_actions(jumps: SensitivityJumps, event: EventIteration) -> None:
    """Assign the sensitivities of the actions that have just run. If none has, a round is over."""
    actions, problem, sens, has_run = event.actions, event.problem, jumps.sens, False
    for j in range(actions.count):
        if actions.ran_in[j] == jumps.followed_in[j]:
            continue
        jumps.followed_in[j], has_run = actions.ran_in[j], True
        target, scale = actions.targets[j], actions.scales[j]
        if target == NO_TARGET:
            continue
        for k in range(sens.width):
            value = jumps.values[actions.formulas[j] * sens.width + k]
            if target < problem.z_size:
                value -= compute_alias_sens(jumps.targets, j, sens, k, problem.z, target, 0.0)
            _set(jumps, problem, target, k, value / scale)
    if not has_run:
        _update_pre_sens(jumps, event)


@entry
def start_discrete_sensitivities(jumps: SensitivityJumps, event: EventIteration) -> None:
    """Compute the sensitivities of all discrete states from those of the discrete variables."""
    _update_pre_sens(jumps, event)
    update_logic_sens(jumps, event)
    iteration.forget_jumps(event.problem, jumps.sens.point, jumps.sens.width)


@routine
def store_delay_sens(jumps: SensitivityJumps, curve: StepCurve) -> None:
    """Add the sensitivities to the piece that the delays have just stored."""
    delays, width = curve.integrator.corrector.problem.delays, jumps.sens.width
    piece, phi, aliases = delays.size - 1, curve.integrator.history.sens, jumps.delayed
    set_line(delays.shifts, piece, 1.0, jumps.shifts.shift, 0, width)
    for j in range(delays.count):
        place, scale = delays.places[j], delays.scales[j]
        for k in range(width):
            line, own = (piece * delays.count + j) * width + k, j * width + k
            expand_differences(curve, phi, place, scale, width, k)
            set_line(delays.sens_terms, line, 1.0, curve.terms, 0, TERMS)
            ratio = aliases.scales[own] / scale
            add_line(delays.sens_terms, line, ratio, delays.terms, piece * delays.count + j, TERMS)
            delays.sens_terms[line * TERMS] += aliases.offsets[own] - ratio * delays.offsets[j]


@routine
def _set(jumps: SensitivityJumps, problem: Problem, place: int, k: int, value: float) -> bool:
    """Set a sensitivity and return whether it changes. That needs a restart even if z stays."""
    i = place * jumps.sens.width + k
    if jumps.sens.point[i] == value or value != value:
        return False
    jumps.sens.point[i] = value
    if place < problem.z_size or problem.effects[place - problem.z_size - 1] & IN_RESIDUAL:
        problem.has_changed, jumps.solved_at = 1, -1
    return True


@routine
def _update_pre_sens(jumps: SensitivityJumps, event: EventIteration) -> None:
    actions, problem, sens = event.actions, event.problem, jumps.sens
    for j in range(actions.pre_count):
        source, scale = actions.sources[j], actions.source_scales[j]
        for k in range(sens.width):
            value = compute_alias_sens(jumps.sources, j, sens, k, problem.z, source, scale)
            _set(jumps, problem, problem.z_size + 1 + actions.pre_positions[j], k, value)


@routine
def update_logic_sens(jumps: SensitivityJumps, event: EventIteration) -> None:
    """Evaluate the sensitivities of the discrete equations until none changes."""
    logic, problem, lines, width = event.logic, event.problem, jumps.shifts.logic, jumps.sens.width
    for _ in range(logic.definition_count + 1):
        clear(lines, logic.formulas.count * width)
        sensitivity.add_partials(jumps.logic_partials, problem, jumps.sens, lines)
        has_changed = False
        for j in range(logic.definition_count):
            place, formula = problem.z_size + 1 + logic.defined[j], logic.definitions[j]
            for k in range(width):
                has_changed |= _set(jumps, problem, place, k, lines[formula * width + k])
        if not has_changed:
            break


@routine
def _apply_impulse(jumps: SensitivityJumps, event: EventIteration, system: SquareSystem) -> int:
    """Let the sensitivities jump. Their impulses are their slopes by the size of the force."""
    problem, sens, status = event.problem, jumps.sens, OK
    count = problem.z_size * sens.width
    copy(jumps.saved, sens.point, count)
    clear(jumps.impulses, count)
    for attempt in range(1 if problem.is_linear else 2):
        copy(jumps.estimate, jumps.impulses, count)
        clear(jumps.impulses, count)
        for multiple in range(1, 3):
            iteration.move_states(problem, problem.z, 0.5 * attempt, event.impulses, 1)
            iteration.move_states(problem, sens.point, 0.5, jumps.estimate, sens.width)
            iteration.set_impulse(problem, multiple * LARGE_FORCE)
            status = solve_with_nudges(problem, system) if status == OK else status
            if status == OK:
                status = sensitivity.make_sens_consistent(sens, problem, system)
            add_line(jumps.impulses, 0, (2 * multiple - 3) / LARGE_FORCE, sens.point, 0, count)
            copy(problem.z, event.saved, problem.z_size)
            copy(sens.point, jumps.saved, count)
    iteration.set_impulse(problem, 0.0)
    if status == OK:
        iteration.move_states(problem, sens.point, 1.0, jumps.impulses, sens.width)
        iteration.forget_jumps(problem, sens.point, sens.width)
        problem.has_changed, jumps.solved_at = 1, -1
    return status
