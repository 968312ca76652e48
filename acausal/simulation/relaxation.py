"""Follows a model towards its steady state, with the clock standing still."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from acausal.core.arrays import Floats, Indices
from acausal.core.errors import SimulationError
from acausal.runtime import status
from acausal.runtime.nonlinear.newton import solve_step
from acausal.runtime.problem import Problem
from acausal.simulation.integration import Integration
from acausal.simulation.program import Program
from acausal.simulation.settings import Settings
from acausal.simulation.states import choose_states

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
        abs(np.array(points)[:, program.candidates]).max(axis=0) / problem.scale[program.candidates]
    )
    is_resolved = not ((peaks > 1e-15) & (peaks < _AT_REST)).any()
    for before, point, time in stages[::-1][: 3 * is_resolved]:
        size = problem.spare
        change = abs(point - before)[:size] / (abs(point[:size]) + problem.scale)
        if time >= _AGES and change[program.candidates].max(initial=0) < _AT_REST:
            yield point, time, True
    for point in _damped(program, problem, points[-1], _TIMES[max(len(points) - 3, 0)]):
        yield point, stages[-1][2] if stages else 0.0, False


def frozen_settings(settings: Settings) -> Settings:
    frozen = settings.but(start=0.0, stop=_TIMES[-1], times=_TIMES, progress=False)
    return replace(
        frozen, frozen_at=settings.start, max_step=None, solver="bdf", rtol=min(settings.rtol, 1e-7)
    )


def transient(program: Program, problem: Problem, p: Floats, settings: Settings) -> Floats:
    """The points (z and the clock) at as many of `_TIMES` as a limited number of steps reaches."""
    try:
        kept = np.arange(len(problem.point))
        integration = Integration(program, p, frozen_settings(settings), kept)
    except SimulationError:
        return np.empty((0, len(problem.point)))
    with contextlib.suppress(SimulationError):
        integration.complete(_MOST_STEPS)
    return integration.recorded()[1]


def _unrest(
    program: Program, problem: Problem, states: Indices, before: Floats, now: Floats, time: float
) -> float:
    """How far the change of the rates would carry the states. A constant drift does not count."""
    rates, size = program.system.unknowns.rate[states], abs(now[states]) + problem.scale[states]
    return float((abs(now[rates] - before[rates]) * time / size).max(initial=0))


def _damped(program: Program, problem: Problem, point: Floats, h: float) -> Iterator[Floats]:
    """Ever longer implicit Euler steps, which calm an oscillation that would never die."""
    last_pause = h
    for _ in range(_MOST_DAMPED_STEPS):
        problem.move_to(point)
        states = choose_states(program, problem).free
        if len(states) != program.system.state_count or not 1e-30 < h < _TIMES[-1]:
            return
        closure = program.stepping(states)
        problem.z[program.system.unknowns.rate[states]] = 0
        outcome = closure.with_room(functools.partial(solve_step, problem, closure, 1 / h))
        stride = _unrest(program, problem, program.candidates, point, problem.z, h)
        if outcome != status.OK or stride > _LONGEST_STRIDE:
            h *= 0.3
            continue
        point, h = problem.point.copy(), 2 * h
        if h > 10 * last_pause:
            last_pause = h
            yield point
