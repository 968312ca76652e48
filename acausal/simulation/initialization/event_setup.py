"""Builds the native records of a run's events, delays and tables, and finds its first modes."""

from typing import Any

import numpy as np

from acausal.compiler.codegen.kernels import Formulas
from acausal.compiler.flat.batches import find_discrete_states, select_rows
from acausal.compiler.flat.event_tables import NONE
from acausal.compiler.flat.flat_model import FIXED, SCHEDULED, FlatModel
from acausal.core.arrays import Floats, Indices, Ints, Mask, floats, indices, ints, joined, mask_of
from acausal.core.knowns import BEFORE_JUMP, DISCRETE_STRIDE, FIRST_DISCRETE, TIME
from acausal.ir.names import ORDERS
from acausal.runtime import problem as bits
from acausal.runtime import status
from acausal.runtime.events.actions import WhenActions
from acausal.runtime.events.iteration import EventIteration, arm_triggers, guess_modes, revise_modes
from acausal.runtime.events.logic import DiscreteLogic
from acausal.runtime.events.state_events import StateEventSet
from acausal.runtime.events.table_points import Breakpoints, TablePeaks, TableSchedules
from acausal.runtime.nonlinear.square_system import SquareSystem
from acausal.runtime.problem import FormulaKernel, Problem
from acausal.simulation.delay_history import attach_delays, continue_delays
from acausal.simulation.diagnostics.equation_errors import new_start_error
from acausal.simulation.diagnostics.run_failures import describe_event_failure
from acausal.simulation.program import Program
from acausal.simulation.settings import Settings
from acausal.tables.parameter_array import ParameterArray
from acausal.tables.piecewise import Axis, Piecewise

_PER_STATE_EVENT = "max_indicator", "lag", "noise", "hysteresis", "flips", "tries", "peak", "stalls"


def attach_events(
    program: Program, problem: Problem, p: ParameterArray, settings: Settings
) -> Settings:
    """Give the problem its events. Return the settings without conditions on discrete states."""
    events, scheduled = program.flat.events, list_scheduled_tables(program.flat, p)
    problem.effects, roles = program.remember("effects", lambda: _find_effects(program))
    # A breakpoint at which a table jumps is an event for the user, and a mere kink is not.
    in_time = events.schedules.position[[k for k, table, axis in scheduled if table.jumps(axis)]]
    in_pieces = events.pieces.position[events.pieces.has_jumping_value > 0]
    if len(jumping := joined([in_time, in_pieces])):
        problem.effects = ints(problem.effects | bits.IN_LOG * mask_of(events.known_count, jumping))
    problem.roles, problem.has_modes = roles.copy(), bool((roles & bits.SWITCHED).any())
    problem.iteration = iteration = EventIteration()
    iteration.problem, iteration.logic = problem, _new_logic(program, problem, p, scheduled)
    iteration.state_events = _new_state_events(program, p)
    iteration.state_events.problem, iteration.state_events.logic = problem, iteration.logic
    iteration.carried_count = len(settings.modes)
    iteration.actions = _new_actions(program, problem, p)
    iteration.allocate(problem.known_count, "before")
    iteration.has_impulses = bool((problem.effects & bits.IN_IMPULSE).any())
    iteration.allocate(problem.z_size * iteration.has_impulses, "saved", "impulses")
    problem.iteration.first_knowns = _make_first_knowns(program.flat, problem, p, settings)
    reset_discrete_states(program, problem)
    hard = {slot: value for slot, value in settings.initial.items() if not events.is_discrete(slot)}
    return settings.replace(initial=hard)


def reset_discrete_states(program: Program, problem: Problem) -> None:
    """Set the discrete states from their first values, the time, and the guess in z."""
    problem.move_to(np.append(problem.z, problem.iteration.first_knowns))
    _check_outcome(program, problem, guess_modes(problem.iteration))


def keep_modes(program: Program, problem: Problem) -> None:
    """Keep the present modes and discrete variables, and update only what follows from them."""
    iteration = problem.iteration
    iteration.first_knowns = problem.knowns.copy()
    iteration.carried_count = iteration.state_events.count
    reset_discrete_states(program, problem)
    iteration.state_events.flips[:] = 0


def update_modes(program: Program, problem: Problem, system: SquareSystem | None) -> bool:
    """Change the modes that disagree with z, which `system` has solved. Return whether any did."""
    if problem.iteration is None:
        return False
    system = system or program.square_system(indices([]), indices([]))
    outcome = revise_modes(problem.iteration, system)
    return _check_outcome(program, problem, outcome, system) == status.REPEAT


def arm_events(program: Program, problem: Problem, p: ParameterArray, settings: Settings) -> None:
    """Let conditions fire and delays act, once the start is found."""
    iteration = problem.iteration
    _check_outcome(program, problem, arm_triggers(iteration, not settings.goes_on))
    if not (settings.goes_on or problem.is_frozen):
        iteration.logic.ticked = -np.inf
    iteration.logic.has_started, iteration.last_time = not problem.is_frozen, -np.inf
    iteration.reports_impulses, iteration.reports_minimum_norm = program.has_impulses, 1
    if len(program.flat.events.delays.slot) and not problem.is_frozen:
        attach_delays(program, problem, p, settings.stop - settings.start, settings.past)


def _check_outcome(
    program: Program, problem: Problem, outcome: int, system: SquareSystem | None = None
) -> int:
    if outcome in (status.OK, status.REPEAT):
        return outcome
    cause = describe_event_failure(program, problem, outcome, system)
    raise new_start_error(program, problem, cause)


def _make_first_knowns(
    flat: FlatModel, problem: Problem, p: ParameterArray, settings: Settings
) -> Floats:
    events, knowns, carried = flat.events, problem.knowns.copy(), settings.carried
    starts = flat.start[events.discretes.variable]
    knowns[events.discretes.position] = np.where(starts >= 0, p[starts], 0.0)
    earlier = dict(zip(carried[0].tolist(), carried[1].tolist(), strict=True)) if carried else {}
    for slot, value in {**settings.guess, **earlier, **settings.initial}.items():
        if events.is_discrete(slot) and slot % ORDERS == 0:
            knowns[events.position_of[slot // ORDERS]] = value
    for variable, value in settings.outside.items():
        knowns[events.outside[variable]] = value
    knowns[events.delays.is_direct] = 1.0
    if settings.past:
        continued = continue_delays(flat, p, settings.past, settings.start)
        knowns[events.delays.is_direct[continued.numbers]] = 0.0
        knowns[events.delays.position[continued.numbers]] = continued.outputs
    knowns[events.state_events.position[: len(settings.modes)]] = settings.modes
    return knowns


def _find_effects(program: Program) -> tuple[Ints, Ints]:
    """Return as bits what each discrete state affects, and the roles of each place in z."""
    events, system, p = program.flat.events, program.system, program.system.recipe.values
    size, read = events.known_count, find_discrete_states(system.batches, p)
    is_logged = mask_of(size, find_discrete_states(program.flat.batches, p))
    silent = [events.pre_values.position, events.schedules.position, events.delays.position]
    is_logged[joined([*silent, events.delays.is_direct, [*events.outside.values()]])] = False
    effects = bits.IN_RESIDUAL * mask_of(size, read)
    in_jacobian = find_discrete_states(system.batches, p, in_partials=True)
    effects += bits.IN_JACOBIAN * mask_of(size, in_jacobian)
    before_jump = read[(read - FIRST_DISCRETE) % DISCRETE_STRIDE == BEFORE_JUMP]
    effects += bits.IN_IMPULSE * mask_of(size, before_jump - BEFORE_JUMP)
    effects += bits.REACHES_EQUATIONS * _add_sources(program, effects != 0)
    count, kernels = len(system.unknowns) + 1, program.kernels
    roles = bits.SWITCHED * mask_of(count, kernels.entry_slots[kernels.find_switched_entries()])
    roles += bits.DERIVATIVE * mask_of(count, system.unknowns.derivative[program.candidates])
    return ints(effects + bits.IN_LOG * is_logged), ints(roles)


def _add_sources(program: Program, chosen: Mask) -> Mask:
    """Return the chosen discrete states, and all on which their definitions depend."""
    events, p = program.flat.events, program.system.recipe.values
    definitions, pre_values, found = events.definitions, events.pre_values, chosen.copy()
    while chosen.any():
        rows = mask_of(events.logic_count, definitions.formula[chosen[definitions.position]])
        is_read = chosen[pre_values.position] & (pre_values.discrete != NONE)
        read = find_discrete_states(select_rows(events.logic, rows), p)
        chosen = mask_of(len(found), joined([read, pre_values.discrete[is_read]])) & ~found
        found |= chosen
    return found


def new_formulas(
    program: Program, compiled: Formulas, count: int, problem: Problem, p: ParameterArray
) -> FormulaKernel:
    """Return the native record of a kernel with `count` rows, for the run of `problem`."""
    formulas = FormulaKernel()
    formulas.kernel = program.bind_kernel(compiled, p, problem.kernel.calls)
    formulas.count = count
    formulas.allocate(count, "values")
    return formulas


def _new_logic(
    program: Program,
    problem: Problem,
    p: ParameterArray,
    scheduled: list[tuple[int, Piecewise, int]],
) -> DiscreteLogic:
    events, logic = program.flat.events, DiscreteLogic()
    logic.formulas = new_formulas(program, program.logic_kernel, events.logic_count, problem, p)
    columns = map(ints, events.time_events)
    logic.positions, logic.kinds, logic.origins, logic.periods, logic.rests = columns
    logic.defined, logic.definitions = map(ints, events.definitions)
    logic.time_event_count, logic.start = len(events.time_events.position), problem.knowns[TIME]
    logic.definition_count = len(events.definitions.position)
    logic.allocate(problem.known_count, "is_deferred")
    logic.schedules = schedules = TableSchedules()
    schedules.breakpoints = _new_breakpoints([table.axes[axis] for _, table, axis in scheduled])
    if scheduled:
        own, chosen = events.schedules, [k for k, _, _ in scheduled]
        schedules.size, schedules.positions = len(chosen), ints(own.position[chosen])
        schedules.slopes, schedules.rests = ints(own.slope[chosen]), ints(own.rest[chosen])
    return logic


def _locate_in_point(
    program: Program, p: ParameterArray, slots: Indices, positions: Any = NONE
) -> tuple[Ints, Floats, Floats]:
    """Return the place in the point, scale and offset of each slot. For NONE, take the position."""
    (places, scales, offsets), is_slot = program.system.find_aliases(slots, p), slots != NONE
    in_knowns = np.where(positions != NONE, len(program.system.unknowns) + 1 + positions, NONE)
    places = ints(np.where(is_slot, places, in_knowns))
    return places, np.where(is_slot, scales, 1.0), offsets * is_slot


def _new_state_events(program: Program, p: ParameterArray) -> StateEventSet:
    table = program.flat.events.state_events
    pieces, record = program.flat.events.pieces, StateEventSet()
    record.count = count = len(table.position)
    record.positions, record.kinds = ints(table.position), ints(table.kind)
    axes = zip(pieces.table.tolist(), pieces.axis.tolist(), strict=True)
    record.pieces = _new_breakpoints([p.get_table(place).axes[axis] for place, axis in axes])
    record.places, record.scales, record.offsets = _locate_in_point(program, p, table.slot)
    record.allocate(count, *_PER_STATE_EVENT, "first_indicator", "toggles", "entered_from")
    record.allocate(count, "is_rebounding", "has_rebounded")
    record.thresholds, record.toggled_at = ints(table.level), np.full(count, -np.inf)
    return record


def _new_actions(program: Program, problem: Problem, p: ParameterArray) -> WhenActions:
    events, order, actions = program.flat.events, program.action_order, WhenActions()
    table, pre = events.actions, events.pre_values
    actions.count, actions.ending = len(table.trigger), -1
    actions.triggers, actions.is_sampled = ints(table.trigger), ints(table.is_sampled)
    actions.stages, actions.formulas = ints(order.stage), ints(table.formula)
    targets = _locate_in_point(program, p, table.slot, table.discrete)
    actions.targets, actions.scales, actions.offsets = targets
    actions.earlier, actions.later = ints(order.earlier), ints(order.later)
    actions.pair_count, actions.strengths = len(order.earlier), ints(order.strength)
    actions.values = new_formulas(program, program.value_kernel, events.value_count, problem, p)
    actions.allocate(actions.count, "was_true", "is_pending", "is_blocked", "ran_in", "given")
    actions.allocate(len(problem.point), "touched_in")
    actions.pre_count, actions.pre_positions = len(pre.position), ints(pre.position)
    sources = _locate_in_point(program, p, pre.slot, pre.discrete)
    actions.sources, actions.source_scales, actions.source_offsets = sources
    return actions


def list_scheduled_tables(flat: FlatModel, p: ParameterArray) -> list[tuple[int, Piecewise, int]]:
    """Return the schedule, the table and the axis of each argument that is linear in time."""
    own = flat.events.schedules
    chosen = np.flatnonzero(p.is_table(own.table)).tolist() if len(own.table) else []
    return [(k, p.get_table(own.table[k]), int(own.axis[k])) for k in chosen]


def _find_firsts(arrays: dict[Axis, Floats]) -> dict[Axis, int]:
    """Return where each array begins if they are all joined."""
    return dict(zip(arrays, np.cumsum([0, *map(len, arrays.values())]).tolist(), strict=False))


def _new_breakpoints(axes: list[Axis]) -> Breakpoints:
    breakpoints = Breakpoints()
    if points := {axis: axis.points for axis in axes}:
        first_of = _find_firsts(points)
        breakpoints.firsts = ints([first_of[axis] for axis in axes])
        breakpoints.counts = ints([len(axis.points) for axis in axes])
        breakpoints.periods = floats([axis.period for axis in axes])
        breakpoints.points = joined(list(points.values()), float)
    return breakpoints


def new_peaks(program: Program, p: ParameterArray) -> TablePeaks | None:
    """Return the peaks of the tables whose arguments could step over one without an event."""
    tops, uses = dict[Axis, Floats](), []
    for lookup in program.flat.lookups:
        for table, members in p.group_by_table(lookup.tables):
            for axis, argument, found in zip(
                table.axes, lookup.arguments, table.facts.peaks, strict=True
            ):
                if argument.kind not in (FIXED, SCHEDULED) and len(found):
                    uses.append((argument.places[members], axis, len(found)))
                    tops.setdefault(axis, found)
    if not uses:
        return None
    peaks, first_of = TablePeaks(), _find_firsts(tops)
    rows = [np.broadcast_arrays(own, first_of[a], count, a.period) for own, a, count in uses]
    slots, firsts, counts, periods = map(np.concatenate, zip(*rows, strict=True))
    peaks.places, peaks.scales, peaks.offsets = program.system.find_aliases(slots, p)
    peaks.size, peaks.firsts, peaks.counts = len(slots), ints(firsts), ints(counts)
    peaks.tops, peaks.widths = np.concatenate(list(tops.values())).T.copy()
    peaks.periods, peaks.speeds = floats(periods), np.zeros(len(slots))
    return peaks
