"""Explains why an event iteration has failed."""

from __future__ import annotations

import numpy as np

from acausal.compiler.structure.diagnostics import describe_held, describe_rows
from acausal.compiler.structure.sequence import cycle, refused_target
from acausal.core.arrays import Indices, indices, joined
from acausal.runtime import status
from acausal.runtime.events.iteration import EventIteration
from acausal.runtime.nonlinear.square_system import NEGLIGIBLE, SquareSystem
from acausal.runtime.problem import TIME, Problem
from acausal.simulation.program import Program
from acausal.symbolic.nodes import DISCRETE

_CHATTER_REMEDY = (
    "Give the condition a hysteresis, or smooth it, with ac.tanh for example. For friction, "
    "use the library's parts, which stick."
)


def describe_event_failure(
    program: Program, problem: Problem, outcome: int, system: SquareSystem | None
) -> str:
    """Return the cause of this status, and a remedy. `system` is the one that was being solved."""
    flat, iteration, actions = program.flat, problem.iteration, problem.iteration.actions
    is_stuck = outcome in (status.CHATTER, status.NO_CONSISTENT_MODE)
    is_singular = outcome == status.SINGULAR_MODE or (
        is_stuck and iteration.state_events.singular_count
    )
    if is_singular and system is not None:
        paths, lines = _describe_null_space(program, system)
        opening = (
            "With its switches as they must be next, the model is singular: it does not "
            f"determine {paths}."
        )
        remedy = (
            "An ideal switch may be shorting a source or cutting an inductor off: give it a small "
            "Ron and Goff. Friction and stops need a mass on their flange, and a prescribed motion "
            "cannot pass a stop."
        )
        return "\n".join([opening, *lines, remedy])
    if outcome == status.ASSIGNMENT_REFUSED:
        return refused_target(flat, actions.culprit)
    if outcome == status.ASSIGNMENT_CYCLE:
        is_waiting = (actions.is_pending != 0) & (actions.is_blocked != 0)
        awaited = actions.earlier[is_waiting[actions.later]]
        return cycle(flat, np.intersect1d(np.flatnonzero(is_waiting), awaited))
    if outcome == status.UNDEFINED_VALUE:
        return _describe_undefined_value(program, problem)
    opening, positions, remedy = _describe_endless_switching(iteration, outcome)
    return "\n".join([opening, *describe_held(flat, positions), remedy])


def describe_minimum_norm(program: Program, problem: Problem, system: SquareSystem) -> str:
    """Return the warning for a mode that is singular, but whose equations can all be met."""
    paths, lines = _describe_null_space(program, system)
    opening = (
        f"At t = {problem.clock[TIME]:g} s the equations leave {paths} open, as when two stuck "
        "parts hold one load. The least values that fit are taken (the minimum norm)."
    )
    remedy = (
        "The motion does not depend on that choice. If the shares matter, put a spring or a "
        "resistance between the parts."
    )
    return "\n".join([opening, *lines, remedy])


def _describe_endless_switching(
    iteration: EventIteration, outcome: int
) -> tuple[str, Indices, str]:
    """Return an opening, the positions of the discrete states that take part, and a remedy."""
    events, actions = iteration.state_events, iteration.actions
    if outcome == status.NO_CONSISTENT_MODE:
        toggling = events.positions[events.flips > 0.3 * events.flips.max()]
        opening = "A condition chatters: whichever way it is set, the solution contradicts it."
        return opening, indices(toggling), f"{_CHATTER_REMEDY} In a loop of logic, use ac.pre."
    if outcome == status.CHATTER:
        opening = (
            "A condition chatters: each time it switches, the solution is driven straight back."
        )
        return opening, indices([events.positions[events.culprit]]), _CHATTER_REMEDY
    # Blame the conditions that have just fired, or else what has changed last.
    recent = indices(actions.triggers[actions.ran_in >= max(actions.round - 4, 1)])
    if len(recent) == 0:
        recent = indices([iteration.cause if iteration.cause >= 0 else iteration.logic.culprit])
    if outcome == status.ZENO:
        remedy = (
            "End the sequence once it no longer matters, as the library's HardStop does when it "
            "comes to rest. A switch or a diode that cuts off an inductor needs some leakage."
        )
        return "Events pile up without end (Zeno behaviour):", recent, remedy
    opening = "The events of this instant cause each other without end:"
    return opening, recent, "Break the loop, with ac.sample or a hysteresis for example."


def _describe_undefined_value(program: Program, problem: Problem) -> str:
    flat, actions = program.flat, problem.iteration.actions
    if actions.count and not np.isfinite(actions.given[actions.culprit]):
        path, fault = flat.name_target(actions.culprit), problem.owner.calls.fault
        lines = [f"ac.assign gives {path} the value {actions.given[actions.culprit]:g}:"]
        lines += describe_held(flat, indices([actions.triggers[actions.culprit]]))
        lines.append(f"{fault}." if fault else "Look for a division by zero or a root.")
        return "\n".join(lines)
    lines = describe_held(flat, indices([problem.iteration.logic.culprit]))
    return "\n".join(["A period must be above 0, and long enough for the clock to show:", *lines])


def _describe_null_space(program: Program, system: SquareSystem) -> tuple[str, list[str]]:
    """Return the paths of the undetermined unknowns, and the switched equations that read them."""
    size, count = system.size, system.null_space.count
    weight = abs(system.null_space.basis[: count * size]).reshape(count, size).sum(axis=0)
    places = indices(system.unknowns[weight > NEGLIGIBLE])
    origins = [
        batch.origins[np.isin(batch.slots, places).any(axis=1)]
        for batch in program.system.groups
        if batch.template.reads & DISCRETE
    ]
    return program.list_paths(places, 6), describe_rows(program.flat, joined(origins))
