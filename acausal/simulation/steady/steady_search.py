"""The search for a steady state, along the transient and through the modes, and why it failed."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from acausal.compiler.structure.diagnostics import describe_held
from acausal.core.arrays import Floats, Indices, indices
from acausal.core.errors import AcausalError, SimulationError, StartError, warn
from acausal.runtime import status
from acausal.runtime.nonlinear.newton import solve_damped
from acausal.runtime.problem import STILL, TIME, Problem
from acausal.simulation.diagnostics.equation_errors import describe_values, explain_failed_start
from acausal.simulation.initialization.event_setup import update_modes
from acausal.simulation.initialization.nonlinear_search import solve_from_guess
from acausal.simulation.initialization.state_selection import choose_states
from acausal.simulation.program import Program
from acausal.simulation.settings import Settings
from acausal.simulation.steady.sampled_actions import SampledActions
from acausal.simulation.steady.steady_equations import SteadyEquations, return_idle_states
from acausal.simulation.stepping.integration import Integration

_MOST_MODES = 20


def search_steady_state(
    program: Program, problem: Problem, p: Floats, settings: Settings
) -> tuple[Floats, float]:
    """Move z from a consistent start to a steady state. Returns where and when the search set out.

    A nonlinear model may have several, and what it conserves may depend on the way there. So it
    follows its own transient, and Newton's method only finishes that. With a guess, or where the
    transient does not settle, any steady state will do.
    """
    problem.clock[STILL] = 1
    first, events = problem.point.copy(), program.flat.events
    if len(program.candidates) == 0 and len(events.actions.trigger) == 0:
        return _still(program, problem, p, first), 0.0
    is_linear = problem.is_linear and not len(events.switches.slot)
    is_steered = bool(settings.guess) or settings.is_steered
    triggers = events.actions.trigger[events.actions.is_sampled == 0]

    def is_found(origin: Floats, must_be_near: bool, last: Floats | None = None) -> bool:
        problem.move_to(origin)
        was_true = problem.clock[triggers] != 0
        for _ in range(_MOST_MODES):
            steady = SteadyEquations(program, problem, first[: len(problem.z)])
            if not steady.find(must_be_near) or (last is not None and steady.drift_ends(last)):
                return False
            if not update_modes(program, problem, None):
                # A `when` on the way there would have taken the model elsewhere.
                return not (problem.clock[triggers] != 0)[~was_true].any()
        return False

    def finish(point: Floats) -> bool:
        # With its controllers held, a plant may be too near to singular for Newton's method.
        return is_found(point, True) or _is_at_rest(program, problem, point)

    with np.errstate(all="ignore"):
        if events.actions.is_sampled.any() and (
            (point := _settle_ticks(program, problem, p, finish)) is not None
        ):
            return point, 0.0
        if (is_linear or is_steered) and is_found(first, False):
            return first, 0.0
        if not is_linear:
            points = [first, *transient(program, problem, p, settings)]
            for point, time, is_at_rest in approach(program, problem, points):
                problem.move_to(point)
                if is_at_rest or is_found(point, True, points[-1]):
                    return_idle_states(SteadyEquations(program, problem, first[: len(problem.z)]))
                    return point, time
            if not is_steered and is_found(first, False, points[-1]):
                return first, 0.0
    problem.move_to(first)
    raise _no_steady_state(program, problem)


def _is_at_rest(program: Program, problem: Problem, point: Floats) -> bool:
    """Move to the point, with all rates zero. Return whether the equations then still hold."""
    problem.move_to(point)
    steady = SteadyEquations(program, problem, point[: len(problem.z)])
    problem.z[steady.rates] = 0
    return steady.lasts_with(np.zeros(problem.z_size))


def _settle_ticks(
    program: Program, problem: Problem, p: Floats, finish: Callable[[Floats], bool]
) -> Floats | None:
    """Settle as many sampled parts as can be, and warn of the rest.

    Returns the point from which `finish` has found the steady state, or None if none has settled.
    """
    first, ticks, actions = (
        problem.point.copy(),
        SampledActions(program, problem, p),
        program.flat.events.actions,
    )
    attempts = dict.fromkeys(
        map(tuple, (ticks.is_solvable, ticks.is_solvable & ticks.is_essential))
    )
    found, settled = None, indices([])
    for chosen in [np.array(each) for each in attempts if any(each)]:
        for point in ticks.approach(first, chosen):
            if finish(point) and not (ticks.find_unsettled() & chosen).any():
                ticks.settle_outputs()
                found, settled = (
                    point,
                    np.setdiff1d(ticks.triggers, ticks.triggers[ticks.find_unsettled()]),
                )
                break
        if found is not None:
            break
    else:
        problem.move_to(first)
    if len(left := np.setdiff1d(actions.trigger[actions.is_sampled != 0], settled)):
        _warn_of_unsettled(program, left)
    return found


def _warn_of_unsettled(program: Program, triggers: Indices) -> None:
    opening = "These sampled parts keep their first values, since they do not come to rest:"
    remedy = "To see what they do, run the model and go on from its result."
    warn("\n".join([opening, *describe_held(program.flat, triggers), remedy]))


def _still(program: Program, problem: Problem, p: Floats, first: Floats) -> Floats:
    """Without states all is solved already, unless the start has failed or a source had a slope."""
    closure = program.system_with_fixed(program.candidates)
    for _ in range(_MOST_MODES):
        if solve_from_guess(program, problem, closure) != status.OK:
            break
        if not update_modes(program, problem, closure):
            return first
    raise explain_failed_start(program, problem, p, closure)


def _no_steady_state(program: Program, problem: Problem) -> StartError:
    states = choose_states(program, problem).free
    rates = program.system.unknowns.rate[states]
    haste = np.nan_to_num(
        abs(problem.z[rates]) / (abs(problem.z[states]) + problem.nominal[states])
    )
    restless: Indices = rates[np.argsort(-haste, kind="stable")][: max(1, np.count_nonzero(haste))]
    time = float(problem.clock[TIME])
    opening = (
        f"No steady state of {program.flat.names.title!r} was found for its inputs at "
        f"t = {time:g} s."
    )
    if len(cycling := _cycling(program, problem)):
        lines = [
            f"{opening} It keeps switching: wherever it would come to rest, one of these changes "
            "first, as in on/off control:",
            *describe_held(program.flat, cycling),
            "Start from initial values and simulate until the cycle repeats, or put a continuous "
            "law such as a PI controller in the place of the switch. For the mean load, let "
            "ac.trim free the input that it drives.",
        ]
        return StartError("\n".join(lines), time=time)
    return StartError(
        f"{opening} At the start, {describe_values(program, problem.z, restless)}. "
        "It may have none, as when nothing opposes a force; otherwise steer with guess=.",
        time=time,
    )


def _cycling(program: Program, problem: Problem) -> Indices:
    """The held values that go round when each mode's point of rest calls for another mode."""
    events, first = program.flat.events, problem.point.copy()
    positions, seen = events.positions, list[Floats]()
    triggers = events.actions.trigger[events.actions.is_sampled == 0]
    unfired = triggers[problem.clock[triggers] == 0] if len(triggers) else triggers
    try:
        with np.errstate(all="ignore"), contextlib.suppress(AcausalError):
            for _ in range(_MOST_MODES if len(events.switches.slot) else 0):
                mode = problem.clock[positions]
                for at in [k for k, earlier in enumerate(seen) if np.array_equal(earlier, mode)]:
                    return indices(positions[(np.array(seen[at:]) != mode).any(axis=0)])
                seen.append(mode)
                if not _leap(program, problem):
                    break
                if not update_modes(program, problem, None):
                    return indices(unfired[problem.clock[unfired] != 0])
        return indices([])
    finally:
        problem.move_to(first)


def _leap(program: Program, problem: Problem) -> bool:
    """To where this mode leads, by one very long implicit step, which lets a meter count on."""
    states = choose_states(program, problem).free
    if len(states) != program.system.state_count:
        return False
    closure = program.step_system(states)
    problem.z[program.system.unknowns.rate[states]] = 0
    return (
        closure.call_with_memory(functools.partial(solve_damped, problem, closure, 1e-9))
        == status.OK
    )


_TIMES = np.logspace(-9, 15, 25)
_MOST_STEPS = 5_000
_MOST_DAMPED_STEPS = 400
_CALM, _AT_REST = 1e-3, 1e-6  # of a state's size
_AGES = 1e9  # seconds
_LONGEST_STRIDE = 0.3


def approach(
    program: Program, problem: Problem, points: list[Floats]
) -> Iterator[tuple[Floats, float, bool]]:
    """After this transient: where and when the model may have settled, and whether it surely has.

    The latter is for equilibria so degenerate that Newton's method cannot confirm them.
    """
    stages = list(zip(points, points[1:], _TIMES, strict=False))
    problem.move_to(points[-1])
    unrest, states = np.inf, choose_states(program, problem).free  # a frame's axes may turn on
    for before, point, time in stages:
        earlier_unrest, unrest = unrest, _unrest(program, problem, states, before, point, time)
        if unrest <= min(_CALM, earlier_unrest):
            yield point, time, False
    peaks = (
        abs(np.array(points)[:, program.candidates]).max(axis=0)
        / problem.nominal[program.candidates]
    )
    is_resolved = not ((peaks > 1e-15) & (peaks < _AT_REST)).any()
    for before, point, time in stages[::-1][: 3 * is_resolved]:
        size = problem.z_size
        change = abs(point - before)[:size] / (abs(point[:size]) + problem.nominal)
        if time >= _AGES and change[program.candidates].max(initial=0) < _AT_REST:
            yield point, time, True
    for point in _damped(program, problem, points[-1], _TIMES[max(len(points) - 3, 0)]):
        yield point, stages[-1][2] if stages else 0.0, False


def make_frozen_settings(settings: Settings) -> Settings:
    frozen = settings.replace(start=0.0, stop=_TIMES[-1], times=_TIMES, progress=False)
    return replace(
        frozen, frozen_at=settings.start, max_step=None, solver="bdf", rtol=min(settings.rtol, 1e-7)
    )


def transient(program: Program, problem: Problem, p: Floats, settings: Settings) -> Floats:
    """The points (z and the clock) at as many of `_TIMES` as a limited number of steps reaches."""
    try:
        kept = np.arange(len(problem.point))
        integration = Integration(program, p, make_frozen_settings(settings), kept)
    except SimulationError:
        return np.empty((0, len(problem.point)))
    with contextlib.suppress(SimulationError):
        integration.complete(_MOST_STEPS)
    return integration.read_outputs()[1]


def _unrest(
    program: Program, problem: Problem, states: Indices, before: Floats, now: Floats, time: float
) -> float:
    """How far the change of the rates would carry the states. A constant drift does not count."""
    rates, size = program.system.unknowns.rate[states], abs(now[states]) + problem.nominal[states]
    return float((abs(now[rates] - before[rates]) * time / size).max(initial=0))


def _damped(program: Program, problem: Problem, point: Floats, h: float) -> Iterator[Floats]:
    """Ever longer implicit Euler steps, which calm an oscillation that would never die."""
    last_pause = h
    for _ in range(_MOST_DAMPED_STEPS):
        problem.move_to(point)
        states = choose_states(program, problem).free
        if len(states) != program.system.state_count or not 1e-30 < h < _TIMES[-1]:
            return
        closure = program.step_system(states)
        problem.z[program.system.unknowns.rate[states]] = 0
        outcome = closure.call_with_memory(functools.partial(solve_damped, problem, closure, 1 / h))
        stride = _unrest(program, problem, program.candidates, point, problem.z, h)
        if outcome != status.OK or stride > _LONGEST_STRIDE:
            h *= 0.3
            continue
        point, h = problem.point.copy(), 2 * h
        if h > 10 * last_pause:
            last_pause = h
            yield point
