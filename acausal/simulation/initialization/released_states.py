"""Decides which default value gives way to a hard condition on a variable that is no state.

A capacitor with `initial={"i": 0}` across a battery could meet that by changing its own voltage, or
that of the battery's RC pair. The modeller means the former. So each such condition releases a
state of its own part if it depends on one, and otherwise one of the nearest subsystem around that
part. If there is none, the ranks of the defaults decide, as in `tied_defaults`.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from acausal.compiler.structure.aliases import GROUND
from acausal.core.arrays import Floats, Indices, Mask, indices, mask_of
from acausal.ir.names import ORDERS
from acausal.runtime.problem import Problem, evaluate
from acausal.simulation.initialization.start_values import GUESSED, StartValues
from acausal.simulation.initialization.state_selection import choose_free
from acausal.simulation.program import Program
from acausal.simulation.settings import Settings
from acausal.sparse.matching import match
from acausal.sparse.pattern import compress

# With these merits, `choose_free` solves for the released states before all other free ones.
_FIRST_CHOICE, _ALTERNATIVE, _KEPT = 1.0, 2.0, 3.0
_MAX_COMPARED_STATES = 32  # each costs a search; with more, the scope is a network and no body


class Release(NamedTuple):
    """The states that the conditions may release. All numbers are places in z."""

    claims: dict[int, tuple[list[int], list[int]]]
    """For each condition, its states in the order of giving way, and those of the first rank."""
    merit: Floats

    @property
    def first_choices(self) -> Indices:
        return indices([states[0] for states, _ in self.claims.values()])

    def find_outcome(self, dependent: Indices) -> tuple[Indices, Indices, Indices]:
        """Return the conditions that have released a state, those states, and the shared ones."""
        taken, met, released, shared = set(dependent.tolist()), [], set[int](), set[int]()
        for condition, (states, equals) in self.claims.items():
            if own := taken.intersection(states):
                met.append(condition)
                released |= own
                if not taken.issuperset(equals):  # states of equal rank share the change
                    shared.update(equals)
        return indices(met), indices(sorted(released | shared)), indices(sorted(shared))


def plan_release(
    program: Program,
    problem: Problem,
    settings: Settings,
    given: StartValues,
    fixed: Indices,
    merit: Floats,
) -> Release | None:
    """Return what the conditions release, or None if none of them has a state nearby."""
    slots, kernels = indices(list(settings.initial)), program.kernels
    scopes = program.remember("scopes", lambda: _Scopes(program, slots), slots.tobytes())
    if not scopes.states:
        return None
    # Constraints among the states are met first, so a released default still counts in them.
    fixed_states = fixed[program.system.unknowns.rate[fixed] >= 0]
    free = choose_free(program, problem, fixed_states, merit + 0.25 * scopes.is_nearby).free
    evaluate(problem)
    is_read = kernels.entry_varies | (problem.jacobian[: len(kernels.entry_rows)] != 0)

    def plan() -> Release:
        graph = _Dependencies(program, is_read, free, fixed_states)
        claims = graph.claim_states(scopes, merit, given.merit == GUESSED)
        ranked = np.zeros(len(merit))
        ranked[free] = _KEPT + merit[free]
        ranked[[state for states, _ in claims.values() for state in states]] = _ALTERNATIVE
        ranked[[states[0] for states, _ in claims.values()]] = _FIRST_CHOICE
        return Release(claims, ranked)

    key = (each.tobytes() for each in (slots, fixed, merit, free, is_read))
    release = program.remember("release", plan, *key)
    return release if release.claims else None


class _Scopes:
    """The parts and subsystems around the conditions that are on no state.

    Attributes:
        around: For the place of each such condition, the paths around it, the innermost first.
        states: For each of those paths, the candidates for states that it holds at any depth.
    """

    def __init__(self, program: Program, slots: Indices) -> None:
        names, system = program.flat.names, program.system
        self.around: dict[int, list[str]] = {}
        for slot, place in zip(slots.tolist(), system.place_of(slots).tolist(), strict=True):
            if place > GROUND and system.unknowns.rate[place] < 0:
                path = names.paths[names.variable(slot // ORDERS)[0]]
                self.around.setdefault(place, list(_list_enclosing(path)))
        self.states: dict[str, set[int]] = {}
        self.is_nearby = mask_of(len(system.unknowns), [])
        if scopes := {scope for around in self.around.values() for scope in around}:
            for part, place in _list_candidates(program):
                for scope in scopes.intersection(_list_enclosing(names.paths[part])):
                    self.states.setdefault(scope, set()).add(place)
                    self.is_nearby[place] = True


def _list_enclosing(path: str) -> Iterator[str]:
    """Yield the path of a part and of each subsystem around it, but not the whole model."""
    while path:
        yield path
        path = path.rpartition(".")[0]


def _list_candidates(program: Program) -> Iterator[tuple[int, int]]:
    """Return the part and the place of each candidate for a state."""
    flat, system = program.flat, program.system
    variables = np.union1d(program.differentiated, np.flatnonzero(flat.start >= 0))
    variables = variables[flat.balance_row[variables] < 0]  # a connection belongs to no one part
    owners = np.arange(flat.variable_count)
    for batch in flat.auxiliaries:  # the state of der(m * v) belongs to the part of its factors
        if batch.slots.shape[1]:
            owners[batch.rows] = owners[batch.slots[:, 0] // ORDERS]
    places = system.place_of(variables * ORDERS)
    is_candidate = (places > GROUND) & (system.unknowns.rate[places] >= 0)
    parts = np.searchsorted(flat.names.variable_base, owners[variables], side="right") - 1
    return zip(parts[is_candidate].tolist(), places[is_candidate].tolist(), strict=True)


class _Dependencies:
    """The graph of how each unknown is computed from the free states, while others are fixed."""

    def __init__(self, program: Program, is_read: Mask, free: Indices, fixed: Indices) -> None:
        kernels = program.kernels
        size, row_count = len(program.system.unknowns), program.system.row_count
        rows, places = kernels.entry_rows[is_read], kernels.entry_slots[is_read]
        is_solved = mask_of(size, program.find_other_places(free, fixed))[places]
        self._row_of = match(rows[is_solved], places[is_solved], (row_count, size)).row_of
        self._starts, order = compress(rows, row_count)
        self._places, self._free = places[order], set(free.tolist())
        self._derivative_of = program.system.unknowns.rate

    def claim_states(
        self, scopes: _Scopes, merit: Floats, has_guess: Mask
    ) -> dict[int, tuple[list[int], list[int]]]:
        """Give each condition a state of its own, in the innermost scope that has one left."""
        # A state that a constraint determines is released through the free ones that it follows.
        offered = {
            scope: self._find_sources(places, self._free) if places - self._free else places
            for scope, places in scopes.states.items()
        }
        claims, taken = dict[int, tuple[list[int], list[int]]](), set[int]()
        for depth in range(max(map(len, scopes.around.values()))):
            options = {
                place: self._find_sources([place], offered[around[depth]])
                for place, around in scopes.around.items()
                if place not in claims and depth < len(around) and around[depth] in offered
            }
            for place in sorted(options, key=lambda place: len(options[place])):
                # A guess for another part is kept for as long as any default can give way.
                states = {s for s in options[place] - taken if depth == 0 or not has_guess[s]}
                own, speeds = scopes.states[scopes.around[place][depth]], self._find_speeds(states)
                rank = {s: (s not in own, merit[s], s in speeds) for s in states}
                if ordered := sorted(states, key=lambda s: (rank[s], s)):
                    claims[place] = ordered, [s for s in ordered if rank[s] == rank[ordered[0]]]
                    taken.add(ordered[0])
        return claims

    def _find_sources(self, places: Collection[int], among: set[int]) -> set[int]:
        """Return those of the free states `among` on which any of the places depends."""
        waiting, seen, found = deque(places), set(places), set[int]()
        while waiting and len(found) < len(among):
            if (place := waiting.popleft()) in among:
                found.add(place)
            elif (row := self._row_of[place]) >= 0:
                new = set(self._places[self._starts[row] : self._starts[row + 1]].tolist()) - seen
                seen |= new
                waiting += new
        return found

    def _find_speeds(self, states: set[int]) -> set[int]:
        """Return the states that are the derivative of another, which gives way before them."""
        if not 1 < len(states) <= _MAX_COMPARED_STATES:
            return set()
        sources = {s: self._find_sources([int(self._derivative_of[s])], states) for s in states}
        return {min(own) for state, own in sources.items() if len(own) == 1 and state not in own}
