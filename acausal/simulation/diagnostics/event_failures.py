"""Explains what keeps an event from being settled."""

from __future__ import annotations

import numpy as np

from acausal.compiler.structure.diagnostics import describe_held, describe_rows
from acausal.compiler.structure.sequence import cycle, refused_target
from acausal.core.arrays import Indices, indices, joined
from acausal.core.errors import listing
from acausal.runtime import status
from acausal.runtime.events.iteration import EventIteration
from acausal.runtime.nonlinear.square_system import NEGLIGIBLE, SquareSystem
from acausal.runtime.problem import Problem
from acausal.simulation.program import Program
from acausal.symbolic.nodes import DISCRETE

_SLIDING = (
    "Give the condition a hysteresis, or smooth it, with ac.tanh for example. For friction, "
    "use the library's parts, which stick."
)


def describe_event_failure(
    program: Program, problem: Problem, outcome: int, closure: SquareSystem | None
) -> str:
    flat, instant = program.flat, problem.iteration
    is_cornered = (
        outcome in (status.CHATTER, status.NO_CONSISTENT_MODE)
        and instant.state_events.singular_count
    )
    if (outcome == status.SINGULAR_MODE or is_cornered) and closure is not None:
        return _undetermined(program, problem, closure)
    if outcome == status.ASSIGNMENT_REFUSED:
        return refused_target(flat, instant.actions.culprit)
    if outcome == status.ASSIGNMENT_CYCLE:
        return cycle(flat, _in_cycle(instant))
    if outcome == status.UNDEFINED_VALUE:
        return _undefined(program, problem)
    opening, positions, remedy = _endless(instant, outcome)
    return "\n".join([opening, *describe_held(flat, positions), remedy])


def describe_minimum_norm(program: Program, problem: Problem, closure: SquareSystem) -> str:
    """The warning for a singular mode whose equations agree."""
    paths, lines = _left_open(program, closure)
    return "\n".join(
        [
            f"At t = {problem.clock[0]:g} s the equations leave {paths} open, as when two stuck "
            "parts hold one load. The least values that fit are taken (the minimum norm).",
            *lines,
            "The motion does not depend on that choice. If the shares matter, put a spring or a "
            "resistance between the parts.",
        ]
    )


def _endless(instant: EventIteration, outcome: int) -> tuple[str, Indices, str]:
    switches = instant.state_events
    if outcome == status.NO_CONSISTENT_MODE:
        restless = switches.positions[switches.flips > 0.3 * switches.flips.max()]
        opening = "A condition chatters: whichever way it is set, the solution contradicts it."
        return opening, indices(restless), f"{_SLIDING} In a loop of logic, use ac.pre."
    if outcome == status.CHATTER:
        opening = (
            "A condition chatters: each time it switches, the solution is driven straight back."
        )
        return opening, indices([switches.positions[switches.culprit]]), _SLIDING
    if outcome == status.ZENO:
        remedy = (
            "End the sequence once it no longer matters, as the library's HardStop does when it "
            "comes to rest. A switch or a diode that cuts off an inductor needs some leakage."
        )
        return "Events pile up without end (Zeno behaviour):", _recent(instant), remedy
    opening = "The events of this instant cause each other without end:"
    return opening, _recent(instant), "Break the loop, with ac.sample or a hysteresis for example."


def _recent(instant: EventIteration) -> Indices:
    """The conditions that have just fired, or else what has changed last."""
    actions = instant.actions
    fired = actions.triggers[actions.ran_in >= max(actions.round - 4, 1)]
    last = instant.cause if instant.cause >= 0 else instant.logic.culprit
    return indices(fired) if len(fired) else indices([last])


def _in_cycle(instant: EventIteration) -> Indices:
    actions = instant.actions
    is_waiting = (actions.is_pending != 0) & (actions.is_blocked != 0)
    return np.intersect1d(np.flatnonzero(is_waiting), actions.earlier[is_waiting[actions.later]])


def _undefined(program: Program, problem: Problem) -> str:
    flat, actions = program.flat, problem.iteration.actions
    if actions.count and not np.isfinite(actions.given[actions.culprit]):
        path, fault = flat.target_path(actions.culprit), problem.owner.calls.fault
        lines = [f"ac.assign gives {path} the value {actions.given[actions.culprit]:g}:"]
        lines += describe_held(flat, indices([actions.triggers[actions.culprit]]))
        return "\n".join(
            [*lines, f"{fault}." if fault else "Look for a division by zero or a root."]
        )
    lines = describe_held(flat, indices([problem.iteration.logic.culprit]))
    return "\n".join(["A period must be above 0, and long enough for the clock to show:", *lines])


def _undetermined(program: Program, problem: Problem, closure: SquareSystem) -> str:
    paths, lines = _left_open(program, closure)
    return "\n".join(
        [
            f"With its switches as they must be next, the model is singular: it does not "
            f"determine {paths}.",
            *lines,
            "An ideal switch may be shorting a source or cutting an inductor off: give it a small "
            "Ron and Goff. Friction and stops need a mass on their flange, and a prescribed motion "
            "cannot pass a stop.",
        ]
    )


def _left_open(program: Program, closure: SquareSystem) -> tuple[str, list[str]]:
    """The paths of the unknowns, and the switched equations that read them."""
    size, count = closure.size, closure.null_space.count
    weight = abs(closure.null_space.basis[: count * size]).reshape(count, size).sum(axis=0)
    places = indices(closure.unknowns[weight > NEGLIGIBLE])
    origins = [
        group.origins[np.isin(group.slots, places).any(axis=1)]
        for group in program.system.groups
        if group.shape.reads & DISCRETE
    ]
    paths = listing([program.path(place) for place in places[:6]], total=len(places))
    return paths, describe_rows(program.flat, joined(origins))
