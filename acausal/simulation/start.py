"""Finds the consistent values from which a run starts."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from acausal.arrays import Floats, Indices, indices, joined, mask_of
from acausal.errors import ModelError
from acausal.flat.groups import ORDERS
from acausal.simulation.defaults import defaults, in_z
from acausal.simulation.explain import contradiction, failed_start, singular
from acausal.simulation.program import Program
from acausal.simulation.settings import Settings
from acausal.simulation.states import Choice, choose, choose_states
from acausal.solver import status
from acausal.solver.closure import Closure
from acausal.solver.newton import solve_start
from acausal.solver.problem import Problem, evaluate
from acausal.structure.aliases import GROUND
from acausal.structure.equations import GenericPoint

_AGREEMENT = 1e-6  # conditions that repeat each other must agree this well
_DEFAULT_THRESHOLD = 1e-6


@dataclass(frozen=True)
class Start:
    states: Choice
    defaulted: Indices
    """The places in z that took their default values."""
    consistency: Closure
    """Holds those states, and solves for the rest."""


def find_start(program: Program, problem: Problem, p: Floats, settings: Settings) -> Start:
    """Leave a consistent start in `problem.z`."""
    key = *settings.initial.items(), None, *settings.guess.items()
    z, merit, held = program.remember_for(
        p, "start", lambda: _first_guess(program, p, settings), key
    )
    problem.z[:-1] = z
    unknowns = program.system.unknowns
    if len(program.candidates) == program.system.state_count and (unknowns.rate[held] >= 0).all():
        _solve(program, problem, p, closure := program.holding(program.candidates))
        free = program.candidates[~mask_of(len(unknowns), held)[program.candidates]]
        return Start(choose_states(program, problem), free, closure)
    choice = _choose_defaults(program, problem, held, merit + 0.5 * unknowns.is_preferred)
    rows = np.flatnonzero(~mask_of(problem.row_count, choice.surplus))
    slots = np.flatnonzero(~mask_of(len(unknowns), joined([[GROUND], held, choice.free])))
    if len(rows) != len(slots):
        raise singular(program, problem, p, np.arange(problem.row_count), slots)
    _solve(program, problem, p, program.closure(rows, slots))
    _check_surplus(program, problem, p, settings, choice.surplus)
    states = choose_states(program, problem)
    if len(states.free) != program.system.state_count or len(states.surplus):
        raise singular(program, problem, p, states.constraints, states.dependent)
    return Start(states, choice.free, program.holding(states.free))


def _first_guess(program: Program, p: Floats, settings: Settings) -> tuple[Floats, Floats, Indices]:
    """Values for z, their merits as defaults, and the places that hard conditions hold."""
    z, merit = defaults(program, p, {**settings.guess, **settings.initial})
    held, z[held] = _hard_values(program, p, settings)
    return z, merit, held


def _hard_values(program: Program, p: Floats, settings: Settings) -> tuple[Indices, Floats]:
    """The places in z that the hard conditions fix, and their values."""
    if not settings.initial:
        return indices([]), np.empty(0)
    given = list(settings.initial)
    slots = program.system.slots.of(given)
    if (slots < 0).any():
        path = program.flat.names.variable_path(*divmod(given[slots.argmin()], ORDERS))
        raise ModelError(f"{path} has an initial value, but no equation has that derivative.")
    wanted = np.array(list(settings.initial.values()))
    places, values = in_z(program, p, slots, wanted)
    held, first, which = np.unique(places, return_index=True, return_inverse=True)
    agreed = np.where(held == GROUND, 0.0, values[first])
    aliases = program.system.elimination.aliases
    offsets = p[aliases.offset[slots]]
    implied = p[aliases.scale[slots]] * agreed[which] + offsets
    slack = _AGREEMENT * np.maximum(abs(wanted), abs(implied)) + 1e-12 * abs(offsets)
    for index in np.flatnonzero(~(abs(wanted - implied) <= slack))[:1]:
        raise contradiction(program, p, settings.initial, slot=given[index], implied=implied[index])
    return held[held != GROUND], agreed[held != GROUND]


def _choose_defaults(program: Program, problem: Problem, held: Indices, merit: Floats) -> Choice:
    choice = choose(program, problem, held, merit, _DEFAULT_THRESHOLD)
    if len(choice.surplus) and choice.can_change:
        # A slope may be zero only at the guess, as that of y² is at 0: look beside it.
        guess = problem.z.copy()
        moved = np.flatnonzero(~mask_of(problem.spare, joined([[GROUND], held])))
        problem.z[moved] += 0.1 * problem.scale[moved] * GenericPoint()[moved]
        beside = choose(program, problem, held, merit, _DEFAULT_THRESHOLD)
        problem.z[:] = guess
        if len(beside.surplus) < len(choice.surplus):
            return beside
    return choice


def _solve(program: Program, problem: Problem, p: Floats, closure: Closure) -> None:
    guess = problem.z.copy()
    while (outcome := solve_start(problem, closure)) == status.NEEDS_ROOM:
        closure.make_room()
    if outcome == status.SINGULAR:
        raise singular(program, problem, p, indices(closure.rows), indices(closure.slots))
    if outcome != status.OK:
        if outcome == status.NOT_FINITE:
            problem.z[:] = guess
        raise failed_start(program, problem, p, closure)


def _check_surplus(
    program: Program, problem: Problem, p: Floats, settings: Settings, rows: Indices
) -> None:
    """Conditions that repeat the constraints are accepted if they agree with them."""
    if len(rows) == 0:
        return
    evaluate(problem)
    sizes = (abs(problem.z[:-1]) + _AGREEMENT * problem.scale)[problem.entry_slots]
    slack = np.bincount(problem.entry_rows, abs(problem.jacobian[:-1]) * sizes, problem.row_count)
    for row in rows[~(abs(problem.residual[rows]) <= _AGREEMENT * slack[rows])][:1]:
        raise contradiction(program, p, settings.initial, row=row)
