"""Decides which default gives way to a hard condition on a variable that is no state.

A capacitor with `initial={"i": 0}` across a battery could start that way by changing its own
voltage, or that of the battery's RC pair. The modeller means the former. So each such condition
releases a state of its own part if it depends on one, and otherwise one of the nearest subsystem
around that part. If there is none, the ranks of the defaults decide, as in `ties`.
"""

from __future__ import annotations

import functools
from collections import defaultdict, deque
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from acausal.compiler.structure.aliases import GROUND
from acausal.core.arrays import Floats, Indices, Mask, indices, joined, mask_of
from acausal.ir.names import ORDERS
from acausal.runtime.problem import Problem, evaluate
from acausal.simulation.initialization.start_values import Defaults, is_guessed
from acausal.simulation.initialization.state_selection import choose
from acausal.simulation.program import Program
from acausal.simulation.settings import Settings
from acausal.sparse.matching import match

# The merits with which `states.choose` takes the released states before all other free ones.
_FIRST_CHOICE, _ALTERNATIVE, _KEPT = 1.0, 2.0, 3.0
_MAX_COMPARED_STATES = 32  # each costs a search; with more, the scope is a network and no body


class Claim(NamedTuple):
    """The states that one condition may release. All numbers are places in z."""

    condition: int
    states: list[int]
    """In the order in which they give way."""
    equals: list[int]
    """The first of them, and the others of the same rank."""


@dataclass(frozen=True)
class Release:
    claims: list[Claim]
    merit: Floats
    """Per place in z, for `states.choose`."""

    @property
    def first_choices(self) -> Indices:
        return indices([claim.states[0] for claim in self.claims])

    def find_outcome(self, dependent: Indices) -> tuple[Indices, Indices, Indices]:
        """Return the conditions that have released a state, those states, and the shared ones.

        States of equal rank share the change that their condition demands.
        """
        taken = set(dependent.tolist())
        met = [claim for claim in self.claims if taken.intersection(claim.states)]
        shared = {s for claim in met if not taken.issuperset(claim.equals) for s in claim.equals}
        released = {s for claim in met for s in claim.states if s in taken} | shared
        conditions = [claim.condition for claim in met]
        return indices(conditions), indices(sorted(released)), indices(sorted(shared))


def plan_release(
    program: Program,
    problem: Problem,
    settings: Settings,
    given: Defaults,
    held: Indices,
    merit: Floats,
    threshold: float,
) -> Release | None:
    """Return what the conditions release, or None if none of them has a state nearby."""
    rates = program.system.unknowns.rate
    slots = indices(list(settings.initial))
    survey = functools.partial(_survey, program, slots)
    conditions, scopes, is_nearby = program.remember("scopes", survey, slots.tobytes())
    if not scopes:
        return None
    # Constraints among the states are settled first, so a released default still counts in them.
    held_states = held[rates[held] >= 0]
    free = choose(program, problem, held_states, merit + 0.25 * is_nearby, threshold).free
    evaluate(problem)
    kernels = program.kernels
    is_read = kernels.entry_varies | (problem.jacobian[: len(kernels.entry_rows)] != 0)

    def plan() -> Release:
        graph = _Dependencies(program, is_read, free, held_states)
        claims = _claim_states(conditions, scopes, graph, merit, is_guessed(given.merit), rates)
        ranked = np.zeros(len(merit))
        ranked[free] = _KEPT + merit[free]
        ranked[[state for claim in claims for state in claim.states]] = _ALTERNATIVE
        ranked[[claim.states[0] for claim in claims]] = _FIRST_CHOICE
        return Release(claims, ranked)

    key = (each.tobytes() for each in (slots, held, merit, free, is_read))
    release = program.remember("release", plan, *key)
    return release if release.claims else None


def _survey(
    program: Program, slots: Indices
) -> tuple[list[tuple[int, list[str]]], dict[str, set[int]], Mask]:
    """Return the conditions, the states of the parts around them, and a mask of those states."""
    conditions = _find_conditions(program, slots)
    scopes = _find_states_by_scope(program, {s for _, around in conditions for s in around})
    nearby = [place for places in scopes.values() for place in places]
    return conditions, scopes, mask_of(len(program.system.unknowns), nearby)


def _find_conditions(program: Program, slots: Indices) -> list[tuple[int, list[str]]]:
    """Return the place of each condition that is on no state, and the parts that it lies in."""
    names, system = program.flat.names, program.system
    places = system.place_of(slots)
    is_indirect = (places > GROUND) & (system.unknowns.rate[places] < 0)
    around: dict[int, list[str]] = {}
    for slot, place in zip(slots[is_indirect].tolist(), places[is_indirect].tolist(), strict=True):
        around.setdefault(place, [*_enclosing(names.paths[names.variable(slot // ORDERS)[0]])])
    return list(around.items())


def _enclosing(path: str) -> Iterator[str]:
    """Yield the path of a part and of each subsystem around it, but not the whole model."""
    while path:
        yield path
        path = path.rpartition(".")[0]


def _find_states_by_scope(program: Program, scopes: set[str]) -> dict[str, set[int]]:
    """Return the candidates for states that each of these parts holds, at any depth."""
    if not scopes:
        return {}
    flat, system = program.flat, program.system
    variables = np.union1d(program.differentiated, np.flatnonzero(flat.start >= 0))
    variables = variables[flat.balance_row[variables] < 0]  # a connection belongs to no one part
    owners = np.arange(flat.variable_count)
    for group in flat.auxiliaries:  # the state of der(m * v) belongs to the part of its factors
        if group.slots.shape[1]:
            owners[group.rows] = owners[group.slots[:, 0] // ORDERS]
    places = system.place_of(variables * ORDERS)
    is_candidate = (places > GROUND) & (system.unknowns.rate[places] >= 0)
    parts = np.searchsorted(flat.names.variable_base, owners[variables], side="right") - 1
    states = defaultdict[str, set[int]](set)
    for part, place in zip(*(a[is_candidate].tolist() for a in (parts, places)), strict=True):
        for scope in scopes.intersection(_enclosing(flat.names.paths[part])):
            states[scope].add(place)
    return dict(states)


class _Dependencies:
    """Which free states each unknown is computed from, while the `held` ones are fixed."""

    def __init__(self, program: Program, is_read: Mask, free: Indices, held: Indices) -> None:
        kernels, size = program.kernels, len(program.system.unknowns)
        row_count = program.system.row_count
        rows, slots = kernels.entry_rows[is_read], kernels.entry_slots[is_read]
        is_solved = ~mask_of(size, joined([[GROUND], free, held]))[slots]
        self._row_of = match(rows[is_solved], slots[is_solved], (row_count, size)).row_of
        order = np.argsort(rows, kind="stable")
        self._slots = slots[order]
        self._bounds = np.searchsorted(rows[order], np.arange(row_count + 1))
        self.free = set(free.tolist())

    def find_sources(self, places: Collection[int], among: set[int]) -> set[int]:
        """Return those of the free states `among` on which any of the places depends."""
        waiting, seen, found = deque(places), set(places), set[int]()
        while waiting and len(found) < len(among):
            place = waiting.popleft()
            if place in among:
                found.add(place)
            elif (row := self._row_of[place]) >= 0:
                new = set(self._slots[self._bounds[row] : self._bounds[row + 1]].tolist()) - seen
                seen |= new
                waiting += new
        return found


def _find_speeds(states: set[int], graph: _Dependencies, rates: Indices) -> set[int]:
    """Return the states that are the rate of another, which gives way before them."""
    if not 1 < len(states) <= _MAX_COMPARED_STATES:
        return set()
    sources = {state: graph.find_sources([int(rates[state])], states) for state in states}
    return {min(own) for state, own in sources.items() if len(own) == 1 and state not in own}


def _claim_states(
    conditions: list[tuple[int, list[str]]],
    scopes: dict[str, set[int]],
    graph: _Dependencies,
    merit: Floats,
    has_guess: Mask,
    rates: Indices,
) -> list[Claim]:
    """Give each condition a state of its own, in the innermost part that has one left."""
    # A state that a constraint determines is released through the free ones that it follows.
    offered = {
        scope: graph.find_sources(places, graph.free) if places - graph.free else places
        for scope, places in scopes.items()
    }
    claims: dict[int, Claim] = {}
    taken: set[int] = set()
    for depth in range(max(len(around) for _, around in conditions)):
        options = {
            place: (around[depth], graph.find_sources([place], offered[around[depth]]))
            for place, around in conditions
            if place not in claims and depth < len(around) and around[depth] in offered
        }
        for place in sorted(options, key=lambda place: len(options[place][1])):
            scope, states = options[place]
            # A guess for another part is kept for as long as any default can give way.
            states = {s for s in states - taken if depth == 0 or not has_guess[s]}
            speeds = _find_speeds(states, graph, rates)
            rank = {s: (s not in scopes[scope], merit[s], s in speeds) for s in states}
            if ordered := sorted(states, key=lambda s: (rank[s], s)):
                equals = [s for s in ordered if rank[s] == rank[ordered[0]]]
                claims[place] = Claim(place, ordered, equals)
                taken.add(ordered[0])
    return list(claims.values())
