"""Builds the native records of a run's events, and finds the modes in which it starts."""

from __future__ import annotations

from typing import Any

import numpy as np

from acausal.compiler.codegen.kernels import Formulas
from acausal.compiler.flat.batches import find_discrete_states
from acausal.compiler.flat.event_tables import FIRST_POSITION, NONE
from acausal.compiler.structure.diagnostics import describe_held
from acausal.core.arrays import Floats, Indices, Ints, Mask, indices, ints, joined, mask_of
from acausal.core.errors import ModelError, StartError, warn
from acausal.ir.names import ORDERS
from acausal.runtime import problem as bits
from acausal.runtime import status
from acausal.runtime.delays import DelayBuffer
from acausal.runtime.events.actions import WhenActions
from acausal.runtime.events.iteration import EventIteration, arm_triggers, guess_modes, revise_modes
from acausal.runtime.events.logic import DiscreteLogic
from acausal.runtime.events.state_events import StateEventSet
from acausal.runtime.nonlinear.square_system import SquareSystem
from acausal.runtime.polynomials import TERMS
from acausal.runtime.problem import TIME, FormulaKernel, Problem
from acausal.simulation.delay_history import continue_delays, load_history
from acausal.simulation.diagnostics.event_failures import describe_event_failure
from acausal.simulation.initialization.table_schedules import (
    breakpoints_of_pieces,
    jumping_positions,
    new_schedules,
)
from acausal.simulation.program import Program
from acausal.simulation.settings import Settings

_MANY_STEPS = 5e6


def attach_events(program: Program, problem: Problem, p: Floats, settings: Settings) -> Settings:
    """Give the problem its events. Returns the settings without conditions on discretes."""
    events = program.flat.events
    problem.effects, roles = program.remember("effects", lambda: _effects(program))
    if len(jumping := jumping_positions(program.flat, p)):
        problem.effects = ints(problem.effects | bits.IN_LOG * mask_of(events.clock_size, jumping))
    problem.roles, problem.has_modes = roles.copy(), bool((roles & bits.SWITCHED).any())
    problem.iteration = instant = EventIteration()
    instant.problem, instant.logic = problem, _logic(program, problem, p)
    instant.state_events, instant.actions = _switches(program, p), _actions(program, problem, p)
    instant.carried_count = len(settings.modes)
    instant.allocate(problem.clock_size, "before")
    instant.has_impulses = bool((problem.effects & bits.IN_IMPULSE).any())
    instant.allocate(problem.z_size * instant.has_impulses, "saved", "impulses")
    instant.first_clock = _first_clock(program, problem, p, settings)  # type: ignore[attr-defined]
    reset_discrete_states(program, problem)
    hard = {slot: value for slot, value in settings.initial.items() if not events.is_discrete(slot)}
    return settings.replace(initial=hard)


def reset_discrete_states(program: Program, problem: Problem) -> None:
    """Set the held values from their first ones, the time, and the guess in z."""
    problem.move_to(np.append(problem.z, problem.iteration.first_clock))
    _check(program, problem, guess_modes(problem.iteration), None)


def keep_modes(program: Program, problem: Problem) -> None:
    """Take the clock as it stands, and renew only what follows from it."""
    instant = problem.iteration
    instant.first_clock, instant.carried_count = problem.clock.copy(), instant.state_events.count
    reset_discrete_states(program, problem)
    instant.state_events.flips[:] = 0


def update_modes(program: Program, problem: Problem, closure: SquareSystem | None) -> bool:
    """Whether z, as this closure has given it, disagrees with the modes; then they are changed."""
    if problem.iteration is None:
        return False
    closure = closure or program.square_system(indices([]), indices([]))
    return (
        _check(program, problem, revise_modes(problem.iteration, closure), closure) == status.REPEAT
    )


def arm_events(program: Program, problem: Problem, p: Floats, settings: Settings) -> None:
    """Once the start is found: let conditions fire and delays delay."""
    instant = problem.iteration
    _check(program, problem, arm_triggers(instant, not settings.goes_on), None)
    if not (settings.goes_on or problem.is_frozen):
        instant.logic.ticked = -np.inf
    instant.logic.has_started = not problem.is_frozen
    instant.reports_impulses, instant.reports_minimum_norm = program.has_impulses, 1
    instant.last_time = -np.inf
    if len(program.flat.events.delays.slot) and not problem.is_frozen:
        problem.delays, problem.has_delays = _delays(program, problem, p, settings), 1


def _check(program: Program, problem: Problem, outcome: int, closure: SquareSystem | None) -> int:
    if outcome in (status.OK, status.REPEAT):
        return outcome
    time, title = float(problem.clock[TIME]), program.flat.names.title
    cause = describe_event_failure(program, problem, outcome, closure)
    raise StartError(
        f"No consistent start was found for {title!r} at t = {time:g} s. {cause}", time=time
    )


def _first_clock(program: Program, problem: Problem, p: Floats, settings: Settings) -> Floats:
    flat, events, clock = program.flat, program.flat.events, problem.clock.copy()
    starts = flat.start[events.discretes.variable]
    clock[events.discretes.position] = np.where(starts >= 0, p[starts], 0.0)
    carried = (
        dict(zip(*(a.tolist() for a in settings.carried), strict=True)) if settings.carried else {}
    )
    for slot, value in {**settings.guess, **carried, **settings.initial}.items():
        if events.is_discrete(slot) and slot % ORDERS == 0:
            clock[events.position_of[slot // ORDERS]] = value
    for name, value in settings.outside.items():
        clock[events.outside[name]] = value
    clock[events.delays.is_direct] = 1.0
    if settings.past:
        continued = continue_delays(flat, p, settings.past, settings.start)
        clock[events.delays.is_direct[continued.numbers]] = 0.0
        clock[events.delays.position[continued.numbers]] = continued.outputs
    clock[events.switches.position[: len(settings.modes)]] = settings.modes
    return clock


def _effects(program: Program) -> tuple[Ints, Ints]:
    """What each held value bears on, and the role of each place in z."""
    events, system, p = program.flat.events, program.system, program.system.recipe.values
    size, read = events.clock_size, find_discrete_states(system.groups, p)
    is_logged = mask_of(size, find_discrete_states(program.flat.batches, p))
    silent = [events.memories.position, events.schedules.position, *events.delays[:2]]
    is_logged[joined([*silent, [*events.outside.values()]])] = False
    effects = bits.IN_RESIDUAL * mask_of(size, read) + bits.IN_LOG * is_logged
    effects += bits.IN_JACOBIAN * mask_of(
        size, find_discrete_states(system.groups, p, in_partials=True)
    )
    effects += bits.IN_IMPULSE * mask_of(size, read[(read - FIRST_POSITION) % 2 == 1] - 1)
    effects += bits.REACHES_EQUATIONS * _add_sources(program, effects & ~bits.IN_LOG != 0)
    count, kernel = len(system.unknowns) + 1, program.kernels
    roles = bits.SWITCHED * mask_of(count, kernel.entry_slots[kernel.switched_entries()])
    roles += bits.DERIVATIVE * mask_of(count, system.unknowns.rate[program.candidates])
    return ints(effects), ints(roles)


def _add_sources(program: Program, chosen: Mask) -> Mask:
    """Return the chosen held values, and all that their definitions read, however indirectly."""
    events, p = program.flat.events, program.system.recipe.values
    definitions, memories, found = events.definitions, events.memories, chosen.copy()
    while chosen.any():
        rows = mask_of(events.logic_count, definitions.formula[chosen[definitions.position]])
        groups = [group.take(rows[group.rows]) for group in events.logic if rows[group.rows].any()]
        remembered = memories.held[chosen[memories.position] & (memories.held != NONE)]
        chosen = mask_of(len(found), joined([find_discrete_states(groups, p), remembered])) & ~found
        found |= chosen
    return found


def new_formulas(
    program: Program, compiled: Formulas, count: int, problem: Problem, p: Floats
) -> FormulaKernel:
    """Return the native record of a kernel with `count` rows, for the run of `problem`."""
    formulas, bound = FormulaKernel(), program.bind_kernel(compiled, p, problem.owner.calls)
    formulas.kernel, formulas.table, formulas.owner = bound  # type: ignore[attr-defined]
    formulas.count = count
    formulas.allocate(count, "values")
    return formulas


def _lines(table: Any) -> Ints:
    return ints(np.column_stack(table).ravel())


def _logic(program: Program, problem: Problem, p: Floats) -> DiscreteLogic:
    events, logic = program.flat.events, DiscreteLogic()
    logic.formulas = new_formulas(program, program.logic, events.logic_count, problem, p)
    logic.time_event_count, logic.time_events = len(events.timers.position), _lines(events.timers)
    logic.allocate(problem.clock_size, "is_deferred")
    logic.schedules = new_schedules(program.flat, p)
    logic.definition_count = len(events.definitions.position)
    logic.definitions, logic.start = _lines(events.definitions), problem.clock[TIME]
    return logic


def aliases_in_point(
    program: Program, p: Floats, slots: Indices, held: Any = NONE
) -> tuple[Ints, Floats, Floats]:
    """The place in the point, the scale and the offset of each slot, or else held value."""
    system, is_slot = program.system, slots != NONE
    places, scales, offsets = system.aliases_of(slots, p)
    in_clock = np.where(held != NONE, len(system.unknowns) + 1 + held, NONE)
    return (
        ints(np.where(is_slot, places, in_clock)),
        np.where(is_slot, scales, 1.0),
        offsets * is_slot,
    )


def _switches(program: Program, p: Floats) -> StateEventSet:
    table, switches = program.flat.events.switches, StateEventSet()
    switches.count = count = len(table.position)
    switches.positions, switches.kinds = ints(table.position), ints(table.kind)
    switches.thresholds, switches.pieces = (
        ints(table.level),
        breakpoints_of_pieces(program.flat, p),
    )
    switches.places, switches.scales, switches.offsets = aliases_in_point(program, p, table.slot)
    switches.allocate(
        count,
        "max_indicator",
        "lag",
        "noise",
        "hysteresis",
        "flips",
        "tries",
        "peak",
        "first_indicator",
    )
    switches.allocate(count, "stalls", "toggles", "is_rebounding", "has_rebounded", "entered_from")
    switches.toggled_at = np.full(count, -np.inf)
    return switches


def _actions(program: Program, problem: Problem, p: Floats) -> WhenActions:
    events, sequence, actions = program.flat.events, program.sequence, WhenActions()
    table, memories = events.actions, events.memories
    actions.count, actions.ending = len(table.trigger), -1
    actions.triggers, actions.is_sampled = ints(table.trigger), ints(table.is_sampled)
    actions.stages, actions.formulas = ints(sequence.stage), ints(table.formula)
    actions.targets, actions.scales, actions.offsets = aliases_in_point(
        program, p, table.slot, table.held
    )
    actions.earlier, actions.later = ints(sequence.earlier), ints(sequence.later)
    actions.pair_count, actions.strengths = len(sequence.earlier), ints(sequence.strength)
    actions.values = new_formulas(program, program.values, events.value_count, problem, p)
    actions.allocate(actions.count, "was_true", "is_pending", "is_blocked", "ran_in", "given")
    actions.allocate(len(problem.point), "touched_in")
    actions.pre_count, actions.pre_positions = len(memories.position), ints(memories.position)
    sources = aliases_in_point(program, p, memories.slot, memories.held)
    actions.sources, actions.source_scales, actions.source_offsets = sources
    return actions


def _delays(program: Program, problem: Problem, p: Floats, settings: Settings) -> DelayBuffer:
    """Return the delays with the past of an earlier run, or else with their inputs' values."""
    table, delays = program.flat.events.delays, DelayBuffer()
    delays.count, delays.positions, delays.seconds = (
        len(table.slot),
        ints(table.position),
        p[table.seconds],
    )
    if len(wrong := np.flatnonzero(~(delays.seconds >= 0))):
        lines = describe_held(program.flat, table.position[wrong])
        raise ModelError(
            "\n".join(
                [f"ac.delay cannot look ahead: its time is {delays.seconds[wrong[0]]:g} s.", *lines]
            )
        )
    span = settings.stop - settings.start if np.isfinite(settings.stop) else 0.0
    steps = span / np.where(delays.seconds > 0, delays.seconds, np.inf)
    if steps.max() > _MANY_STEPS:
        lines = describe_held(program.flat, table.position[steps > _MANY_STEPS])
        opening = f"No step is longer than a delay, so this run takes over {steps.max():.0e} steps:"
        warn("\n".join([opening, *lines, "Leave so short a delay out, or use a first-order lag."]))
    delays.places, delays.scales, delays.offsets = aliases_in_point(program, p, table.slot)
    delays.allocate(delays.count, "first", "last", "cursor", "jumps")
    delays.allocate(TERMS * delays.count, "terms")
    delays.allocate(0, "sens_terms", "shifts")
    delays.starts, delays.lengths = problem.clock[[TIME]], np.ones(1)
    delays.size = delays.capacity = 1
    values = delays.scales * problem.z[delays.places] + delays.offsets
    delays.terms[::TERMS] = values
    if settings.past:
        continued = continue_delays(program.flat, p, settings.past, settings.start)
        load_history(delays, settings.past.history, continued)
        values[continued.numbers] = continued.outputs
    problem.clock[table.position] = values
    problem.clock[table.is_direct] = problem.clock[table.is_direct + 1] = delays.seconds == 0
    problem.move_to(problem.point)
    return delays
