"""Finds the steady state that a start leads to, with some states frozen if asked."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from acausal.compiler.flat.batches import Batch, merge_batches
from acausal.compiler.flat.parameter_values import evaluate_parameters
from acausal.core.arrays import Floats, Indices, indices, joined
from acausal.core.errors import ModelError, StartError, listing
from acausal.runtime.problem import Problem
from acausal.simulation.initialization.consistent_start import find_start
from acausal.simulation.initialization.event_setup import attach_events, keep_modes
from acausal.simulation.initialization.nominal_tolerances import new_problem
from acausal.simulation.program import Program
from acausal.simulation.settings import Settings
from acausal.simulation.steady.steady_search import search_steady_state
from acausal.symbolic.nodes import parameter, variable


class Unfrozen(NamedTuple):
    """What a program with frozen states was made from, and their places."""

    program: Program
    p: Floats
    settings: Settings
    places: Indices


@dataclass(frozen=True)
class SteadyPoint:
    program: Program
    p: Floats
    settings: Settings
    """Of the start from which it was found."""
    point: Floats
    origin: Floats
    """Where Newton's method set out,"""
    time: float
    """after a transient of this length."""
    unfrozen: Unfrozen | None = None

    def problem(self) -> Problem:
        return new_problem_at(self.program, self.p, self.settings, self.point)

    def with_parameters(self, changes: Mapping[int, float]) -> SteadyPoint | None:
        """None if the model does not take them, or only with another structure."""
        overrides = {**self.settings.overrides, **changes}
        try:
            p = self.program.system.recipe.apply(evaluate_parameters(self.program.flat, overrides))
        except ModelError:
            return None
        if p is None:
            return None
        if unfrozen := self.unfrozen:
            count, settings = len(unfrozen.p), unfrozen.settings.replace(overrides=overrides)
            unfrozen = unfrozen._replace(p=p[:count], settings=settings)
            p = np.append(p[:count], self.p[count:])
        settings = self.settings.replace(overrides=overrides)
        return replace(self, p=p, settings=settings, unfrozen=unfrozen)


def new_problem_at(program: Program, p: Floats, settings: Settings, point: Floats) -> Problem:
    """With the modes and discrete variables of that point, and what follows from them and p."""
    problem = new_problem(program, p, settings)
    if program.flat.events:
        attach_events(program, problem, p, settings)
        problem.move_to(point)
        keep_modes(program, problem)
    else:
        problem.move_to(point)
    return problem


def find_search_start(
    program: Program, p: Floats, settings: Settings, frozen: Sequence[int] = ()
) -> SteadyPoint:
    """Not yet settled: at the start from which the search sets out, as far as there is one."""
    problem = new_problem(program, p, settings)
    with contextlib.suppress(*[StartError] * (not frozen)):  # a steady state may exist all the same
        find_start(program, problem, p, settings)
    point = problem.point.copy()
    if not frozen:
        return SteadyPoint(program, p, settings, point, point, 0.0)
    places = _places_of_states(program, indices(frozen))
    is_kept = ~np.isin(program.system.place_of(indices(list(settings.initial))), places)
    hard = dict(
        entry for entry, kept in zip(settings.initial.items(), is_kept, strict=True) if kept
    )
    held = program.remember("frozen", lambda: _with_frozen(program, places), places.tobytes())
    unfrozen = Unfrozen(program, p, settings, places)
    values = np.append(p, problem.z[places])
    return SteadyPoint(held, values, settings.replace(initial=hard), point, point, 0.0, unfrozen)


def find_steady_state(start: SteadyPoint) -> SteadyPoint:
    problem = start.problem()
    origin, time = search_steady_state(start.program, problem, start.p, start.settings)
    return replace(start, point=problem.point, origin=origin, time=time)


def _places_of_states(program: Program, slots: Indices) -> Indices:
    places = program.system.place_of(slots)
    wrong = slots[(places <= 0) | (program.system.unknowns.rate[places] < 0)]
    if len(wrong):
        paths = [program.flat.names.slot_path(slot) for slot in wrong]
        states = [program.path(place) for place in program.candidates[:8]]
        raise ModelError(
            f"In frozen=: {listing(paths)} can be no state, since the equations determine it from "
            f"others. The states are: {listing(states, 8, len(program.candidates)) or 'none'}."
        )
    return np.unique(places)


def _with_frozen(program: Program, places: Indices) -> Program:
    """Each is tied to a new coefficient by a new row. Its rate is then a plain unknown."""
    system, count = program.system, len(places)
    new, rates = np.arange(count), system.unknowns.rate.copy()
    rates[places] = -1
    coefficients = len(system.recipe.values) + new[:, None]
    ties = Batch(
        variable(0) - parameter(0), places[:, None], coefficients, system.row_count + new, 0 * new
    )
    return Program(
        program.flat,
        replace(
            system,
            groups=merge_batches([*system.groups, ties]),
            row_count=system.row_count + count,
            unknowns=replace(system.unknowns, rate=rates),
            recipe=replace(
                system.recipe, values=joined([system.recipe.values, np.ones(count)], float)
            ),
        ),
    )
