"""Finds the consistent values from which a run starts."""

from __future__ import annotations

import contextlib
import functools
from dataclasses import dataclass

import numpy as np

from acausal.compiler.structure.aliases import GROUND
from acausal.compiler.structure.equations import GenericPoint
from acausal.compiler.structure.poses import Kinematics
from acausal.core.arrays import Floats, Indices, distinct, indices, joined, mask_of
from acausal.core.errors import ModelError
from acausal.runtime import status
from acausal.runtime.nonlinear.square_system import SquareSystem, solve_linearised
from acausal.runtime.problem import TIME, Problem, evaluate
from acausal.simulation.diagnostics.equation_errors import (
    explain_contradiction,
    explain_failed_start,
    explain_singularity,
)
from acausal.simulation.initialization.event_setup import (
    attach_events,
    reset_discrete_states,
    update_modes,
)
from acausal.simulation.initialization.nonlinear_search import solve_from_guess
from acausal.simulation.initialization.released_states import Release, plan_release
from acausal.simulation.initialization.start_values import Defaults, defaults, in_z, is_declared
from acausal.simulation.initialization.state_selection import (
    StateChoice,
    choose,
    choose_states,
    find_constraints,
)
from acausal.simulation.initialization.tied_defaults import Ties
from acausal.simulation.program import Program
from acausal.simulation.settings import Settings

_AGREEMENT = 1e-6  # conditions that repeat each other must agree this well
_DEFAULT_THRESHOLD = 1e-6
_RELEASE_THRESHOLD = 1e-14  # a part's own state gives way even if its units make its slope small
_MOST_COMPARED = 5_000  # parameters


@dataclass(frozen=True)
class Start:
    states: StateChoice
    defaulted: Indices
    """The places in z that took their default values."""
    consistency: SquareSystem
    """Holds those states, and solves for the rest."""
    closure: SquareSystem
    """The one that gave this start, from the hard conditions and these defaults."""
    given: Defaults
    constraints: Indices
    """Among the candidates, with those of the hard conditions that have released no default."""


def find_start(program: Program, problem: Problem, p: Floats, settings: Settings) -> Start:
    """Leave a consistent start in `problem.z`."""
    if program.flat.events:
        settings = attach_events(program, problem, p, settings)
    make = functools.partial(_first_guess, program, p, settings, problem.clock)
    key = *settings.initial.items(), None, *settings.guess.items(), problem.clock.tobytes()
    if settings.carried:
        given, fixed = make()
    elif program.has_calls or program.flat.mechanism or len(p) > _MOST_COMPARED:
        given, fixed = program.remember_for(p, "start", make, key)
    else:
        given, fixed = program.remember("start", make, key, p[_read(program, settings)].tobytes())

    def holding_too(wished: Indices) -> Start | None:
        with contextlib.suppress(ModelError):
            start = _start_from(program, problem, p, settings, given, joined([fixed, wished]))
            return None if _has_displaced_a_start(problem, given, fixed, start) else start
        return None

    if len(wished := _wished(program, given, fixed)) and (start := holding_too(wished)):
        return start
    start = _start_from(program, problem, p, settings, given, fixed)
    if len(emptied := _emptied(program, problem, given, start)):
        return holding_too(emptied) or _start_from(program, problem, p, settings, given, fixed)
    return start


def _read(program: Program, settings: Settings) -> Indices:
    """The parameters on which the first guess depends. Most runs change none of them."""
    given = *settings.initial, *settings.guess

    def find() -> Indices:
        flat, system = program.flat, program.system
        declared, aliases = np.flatnonzero(flat.start >= 0), system.elimination.aliases
        variables = joined([declared, *(group.rows for group in flat.auxiliaries)])
        slots = joined([system.slots.first[variables], system.slots.of(indices(given))])
        read = [flat.start[declared], *(group.parameters.ravel() for group in flat.auxiliaries)]
        return distinct(joined([*read, aliases.scale[slots], aliases.offset[slots]]))

    return program.remember("read at the start", find, *given)


def _wished(program: Program, given: Defaults, fixed: Indices) -> Indices:
    """The preferred variables with a start that cannot be states, as a coil's current may be."""
    unknowns = program.system.unknowns
    is_wished = unknowns.is_preferred & (unknowns.rate < 0) & is_declared(given.merit)
    return np.setdiff1d(np.flatnonzero(is_wished), fixed) if is_wished.any() else fixed[:0]


def _emptied(program: Program, problem: Problem, given: Defaults, start: Start) -> Indices:
    """What has a start, yet is zero beside states that have none, as the pressure of no gas is."""
    if given.merit[start.defaulted].all():
        return start.defaulted[:0]
    is_zero = abs(problem.z[:-1]) < 1e-9 * abs(given.z)
    return np.flatnonzero(is_zero & is_declared(given.merit) & (program.system.unknowns.rate < 0))


def _has_displaced_a_start(problem: Problem, given: Defaults, fixed: Indices, start: Start) -> bool:
    """Only states without any start of their own give way to those."""
    states = np.setdiff1d(start.states.free, fixed)
    has_moved = abs(problem.z[states] - given.z[states]) > problem.atol[states]
    return bool((has_moved & (given.merit[states] > 0)).any())


def _start_from(
    program: Program,
    problem: Problem,
    p: Floats,
    settings: Settings,
    given: Defaults,
    fixed: Indices,
) -> Start:
    problem.z[:-1] = given.z
    if program.flat.events:
        reset_discrete_states(program, problem)
    renew_mixing(program, problem, p)
    unknowns, candidates = program.system.unknowns, program.candidates
    is_plain = len(candidates) == program.system.state_count and (unknowns.rate[fixed] >= 0).all()
    if is_plain:
        free, surplus = candidates[~mask_of(len(unknowns), fixed)[candidates]], fixed[:0]
        closure, constraints = program.system_with_fixed(candidates), fixed[:0]
        _solve(program, problem, p, closure)
    else:
        merit = given.merit + 0.5 * unknowns.is_preferred
        release = plan_release(program, problem, settings, given, fixed, merit, _DEFAULT_THRESHOLD)
        choice, closure = _solve_with_choice(program, problem, p, given, fixed, merit, release)
        free, surplus, constraints = choice.free, choice.surplus, choice.constraints
        if release:
            met, released, shared = release.find_outcome(choice.dependent)
            given = given._replace(released=released, shared=shared)
            constraints = np.flatnonzero(find_constraints(program, np.setdiff1d(fixed, met)))
    if renew_mixing(program, problem, p):  # a drive has taken it elsewhere
        _solve(program, problem, p, closure)
    states = choose_states(program, problem)
    if program.system.index > 1 or not is_plain:
        ties = Ties(program, problem, p, given, free)
        if ties.share(states.constraints, constraints, closure):
            _solve(program, problem, p, closure)
            states = choose_states(program, problem)
    _check_surplus(program, problem, p, settings, surplus)
    if len(states.free) != program.system.state_count or len(states.surplus):
        raise explain_singularity(program, problem, p, states.constraints, states.dependent)
    consistency = closure if is_plain else program.system_with_fixed(states.free)
    constraints = states.constraints if is_plain else constraints
    return Start(states, free, consistency, closure, given, constraints)


def _solve_with_choice(
    program: Program,
    problem: Problem,
    p: Floats,
    given: Defaults,
    fixed: Indices,
    merit: Floats,
    release: Release | None,
) -> tuple[StateChoice, SquareSystem]:
    """A condition may be one too many only in the modes that were guessed, as at a limit."""
    surplus = np.inf
    while True:
        choice = _choose_defaults(program, problem, fixed, merit, release)
        if len(choice.surplus) >= surplus:
            break
        closure = _closure_for(program, problem, p, joined([fixed, choice.free]), choice.surplus)
        problem.z[choice.free] = given.z[choice.free]
        _solve(program, problem, p, closure)
        best, surplus = (choice, closure), len(choice.surplus)
        if surplus == 0:
            break
    return best


def _first_guess(
    program: Program, p: Floats, settings: Settings, clock: Floats
) -> tuple[Defaults, Indices]:
    """Also returns the places in z that hard conditions hold."""
    given = defaults(program, p, settings, clock)
    held, values = _hard_values(program, p, settings)
    given.z[held] = values
    return given, held


def _closure_for(
    program: Program, problem: Problem, p: Floats, fixed: Indices, surplus: Indices
) -> SquareSystem:
    rows = np.flatnonzero(~mask_of(problem.row_count, surplus))
    slots = np.flatnonzero(~mask_of(problem.z_size, joined([[GROUND], fixed])))
    if len(rows) != len(slots):
        raise explain_singularity(program, problem, p, np.arange(problem.row_count), slots)
    return program.square_system(rows, slots)


def _hard_values(program: Program, p: Floats, settings: Settings) -> tuple[Indices, Floats]:
    """The places in z that the hard conditions fix, and their values."""
    if not settings.initial:
        return indices([]), np.empty(0)
    given = list(settings.initial)
    slots = program.system.slots.of(given)
    wanted = np.array(list(settings.initial.values()))
    places, values = in_z(program, p, slots, wanted)
    held, first, which = np.unique(places, return_index=True, return_inverse=True)
    agreed = np.where(held == GROUND, 0.0, values[first])
    aliases = program.system.elimination.aliases
    offsets = p[aliases.offset[slots]]
    implied = p[aliases.scale[slots]] * agreed[which] + offsets
    slack = _AGREEMENT * np.maximum(abs(wanted), abs(implied)) + 1e-12 * abs(offsets)
    for index in np.flatnonzero(~(abs(wanted - implied) <= slack))[:1]:
        raise explain_contradiction(
            program, p, settings.initial, required=(given[index], implied[index])
        )
    return held[held != GROUND], agreed[held != GROUND]


def _choose_defaults(
    program: Program, problem: Problem, held: Indices, merit: Floats, release: Release | None
) -> StateChoice:
    merit, threshold = (
        (release.merit, _RELEASE_THRESHOLD) if release else (merit, _DEFAULT_THRESHOLD)
    )

    def count_misses(choice: StateChoice) -> tuple[int, int]:
        kept = np.isin(release.first_choices, choice.free).sum() if release else 0
        return len(choice.surplus), int(kept)

    choice = choose(program, problem, held, merit, threshold)
    if any(count_misses(choice)) and choice.can_change and not program.flat.mechanism:
        # A slope may be zero only at the guess, as that of y² is at 0: look beside it. Not so for
        # an assembled pose, whose conditions repeat each other only where its constraints hold.
        guess = problem.z.copy()
        moved = np.flatnonzero(~mask_of(problem.z_size, joined([[GROUND], held])))
        problem.z[moved] += 0.1 * problem.nominal[moved] * GenericPoint()[moved]
        beside = choose(program, problem, held, merit, threshold)
        problem.z[:] = guess
        if count_misses(beside) < count_misses(choice):
            return beside
    return choice


def _solve(program: Program, problem: Problem, p: Floats, closure: SquareSystem) -> None:
    outcome = solve_from_guess(program, problem, closure)
    while outcome == status.OK and update_modes(program, problem, closure):
        outcome = solve_from_guess(program, problem, closure)
    if outcome == status.OK and len(cancelled := program.find_cancelled_entries(p)):
        evaluate(problem)
        problem.jacobian[cancelled] = 0.0
        outcome = closure.call_with_memory(lambda: solve_linearised(problem, closure))
    if outcome == status.SINGULAR:
        raise explain_singularity(
            program, problem, p, indices(closure.rows), indices(closure.unknowns)
        )
    if outcome != status.OK:
        raise explain_failed_start(program, problem, p, closure)


def _check_surplus(
    program: Program, problem: Problem, p: Floats, settings: Settings, rows: Indices
) -> None:
    """Conditions that repeat the constraints are accepted if they agree with them."""
    if len(rows) == 0:
        return
    evaluate(problem)
    slack = problem.estimate_row_ranges(abs(problem.z[:-1]) + _AGREEMENT * problem.nominal)
    for row in rows[~(abs(problem.residual[rows]) <= _AGREEMENT * slack[rows])][:1]:
        raise explain_contradiction(program, p, settings.initial, row=row)


_NOTABLE_TURN = 0.3  # the sine of the angle by which the redundant directions have turned


def renew_mixing(program: Program, problem: Problem, p: Floats) -> bool:
    """For the pose in z. Returns whether the matrix has changed."""
    mechanism, system = program.flat.mechanism, program.system
    mixed, rank = list(mechanism.redundancy.mixed), mechanism.redundancy.mixed_rank
    if mechanism.whole is None or not mixed:
        return False
    whole = mechanism.whole
    kinematics = program.remember_for(p, "kinematics", lambda: Kinematics(whole, p, {}, {}))
    slots = system.slots.first[kinematics.variables]
    reader = program.remember("pose", lambda: system.elimination.reader(slots, p))
    pose = reader.values(p, problem.clock[[TIME]], problem.point[reader.places, None])[:, 0]
    slopes = kinematics.closure_slopes(pose)[mixed]
    new = np.linalg.svd(np.nan_to_num(slopes), full_matrices=len(mixed) > slopes.shape[1])[0].T
    old = problem.clock[mechanism.mixing].reshape(new.shape)
    if old.any() and np.linalg.norm(old[:rank] @ new[rank:].T) < _NOTABLE_TURN:
        return False
    problem.clock[mechanism.mixing] = problem.clock[mechanism.mixing + 1] = new.ravel()
    problem.move_to(problem.point)
    return True
