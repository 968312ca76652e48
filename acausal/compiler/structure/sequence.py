"""The order of the assignments that fall on one instant.

One waits for another if it reads that one's target, directly or through the equations. Where such
assignments that fall together form a loop, it is cut at a switch of the plant, or else at any
located condition: that follows in an event of its own. A loop with neither is an error.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from acausal.compiler.flat.batches import Batch, find_discrete_states, find_incidence
from acausal.compiler.flat.event_tables import NONE, Events
from acausal.compiler.flat.flat_model import FlatModel
from acausal.compiler.structure.diagnostics import describe_held
from acausal.compiler.structure.nodal import NodalSystem
from acausal.core.arrays import Indices, Mask, indices, joined, mask_of
from acausal.core.errors import ModelError
from acausal.sparse.matching import match
from acausal.sparse.pattern import components, search
from acausal.symbolic.nodes import CLOCK, Node, rewrite

Edges = tuple[Indices, Indices]


class Sequence(NamedTuple):
    stage: Indices
    """Per action. The equations are solved between stages."""
    earlier: Indices
    """Within a stage, pairs of actions of which the first must come first."""
    later: Indices
    strength: Indices
    """Of each pair: 2 if nothing is switched between, 1 if only signals are, and otherwise 0."""


def order_actions(flat: FlatModel, system: NodalSystem) -> Sequence:
    actions = flat.events.actions
    sets = (actions.held != NONE) | (actions.slot != NONE)
    is_determined = system.unknowns.rate[system.place_of(actions.slot)] < 0
    for action in np.flatnonzero((actions.slot != NONE) & is_determined)[:1]:
        raise ModelError(refused_target(flat, action))
    if sets.sum() < 2:
        return Sequence(indices(~sets), *[indices([])] * 3)
    graph = _Graph(flat.events, system, sets)
    tails, heads = _both([graph.direct, graph.switched, graph.writes])
    loop = components(tails, heads, graph.size, strong=True)
    stage = _stages(loop[tails], loop[heads], loop[graph.actions], sets)
    sequence = Sequence(stage, *graph.waits(loop))
    _refuse_certain_cycles(flat, sequence)
    return sequence


class _Graph:
    """Its vertices are the places of a point (z, then the clock), formulas, and actions."""

    def __init__(self, events: Events, system: NodalSystem, sets: Mask) -> None:
        self._p, self._clock = system.recipe.values, len(system.unknowns) + 1
        logic = self._clock + events.clock_size
        values = logic + events.logic_count
        self.size = values + events.value_count + len(sets)
        self.actions = np.arange(self.size - len(sets), self.size)
        table, clock, timers = events.actions, self._clock, events.timers
        targets = np.where(table.held != NONE, clock + table.held, system.place_of(table.slot))
        self.writes = self.actions[sets], targets[sets]
        in_slopes = mask_of(
            self.size, clock + find_discrete_states(system.groups, self._p, in_partials=True)
        )
        self._is_mode = in_slopes & ~mask_of(self.size, targets[sets])
        self.direct = _both(
            [
                *self._through_equations(system, targets[sets & (table.held == NONE)]),
                *self._reads(events.logic, logic + np.arange(events.logic_count)),
                *self._reads(system.values, values + np.arange(events.value_count)),
                (logic + events.definitions.formula, clock + events.definitions.position),
                (values + table.formula[sets], self.actions[sets]),
            ]
        )
        self.switched = _both(
            [
                (system.place_of(events.switches.slot), clock + events.switches.position),
                (logic + events.switches.level, clock + events.switches.position),
                *[(logic + rows, clock + timers.position) for rows in timers[2:]],
                (clock + table.trigger, self.actions),
            ]
        )

    def waits(self, loop: Indices) -> tuple[Indices, Indices, Indices]:
        """Within each loop: the actions, those that read their targets, and how directly."""
        everything = _both([self.direct, self.switched])
        is_signal = ~self._is_mode[everything[0]]
        signals = everything[0][is_signal], everything[1][is_signal]
        pairs = [self._readers(edges, loop) for edges in (everything, signals, self.direct)]
        return *_both(pairs), np.repeat(np.arange(3), [len(first) for first, _ in pairs])

    def _readers(self, edges: Edges, loop: Indices) -> Edges:
        """Loops do not overlap, so one search serves for an action of each."""
        inside = loop[edges[0]] == loop[edges[1]]
        tails, heads, pairs = edges[0][inside], edges[1][inside], []
        actions, targets = self.writes
        target_of = np.full(self.size, -1)
        target_of[actions] = targets
        waiting = actions[np.bincount(loop[actions])[loop[actions]] > 1]
        while len(waiting):
            firsts = waiting[np.unique(loop[waiting], return_index=True)[1]]
            writer = np.full(self.size, -1)
            writer[loop[firsts]] = firsts
            later = actions[search(tails, heads, self.size, target_of[firsts])[0][actions]]
            later = later[target_of[later] != target_of[writer[loop[later]]]]
            pairs.append((writer[loop[later]] - self.actions[0], later - self.actions[0]))
            waiting = np.setdiff1d(waiting, firsts)
        return _both(pairs)

    def _through_equations(self, system: NodalSystem, assigned: Indices) -> list[Edges]:
        """Each row determines one unknown, and a state only if there is nothing else."""
        rows, places = find_incidence(system.groups)
        shape = system.row_count, len(system.unknowns)
        is_open = (places != 0) & ~mask_of(shape[1], assigned)[places]
        is_plain = is_open & (system.unknowns.rate[places] < 0)
        plain = match(rows[is_plain], places[is_plain], shape)
        determined = match(rows[is_open], places[is_open], shape, plain).column_of
        groups = [
            g.with_template(rewrite(g.template, _past_only)) if g.template.reads & CLOCK else g
            for g in system.groups
        ]
        return self._reads(
            groups, np.where(determined < 0, shape[1], determined)
        )  # the spare place

    def _reads(self, groups: list[Batch], vertex_of_row: Indices) -> list[Edges]:
        edges = []
        for group in groups:
            held = self._clock + group.find_discrete_positions(self._p, group.template)
            read = np.hstack([group.slots, held])
            edges.append((read.ravel(), np.repeat(vertex_of_row[group.rows], read.shape[1])))
        return edges


def _past_only(node: Node) -> Node:
    """Once the run is under way, a delay does not read the present."""
    return node.args[2] if node.op == "where" and node.args[2].op == "delayed" else node


def _both(edges: list[Edges]) -> Edges:
    return joined([tails for tails, _ in edges]), joined([heads for _, heads in edges])


def _stages(tails: Indices, heads: Indices, actions: Indices, sets: Mask) -> Indices:
    """The longest chain of actions that leads to each, in a graph without loops."""
    tails, heads = tails[tails != heads], heads[tails != heads]
    size, stage = int(joined([tails, heads, actions]).max()) + 1, np.zeros_like(actions)
    is_later = sets
    while is_later.any():
        roots = np.unique(heads[mask_of(size, actions[is_later])[tails]])
        is_later = search(tails, heads, size, roots)[0][actions] & sets
        stage += is_later
    return np.where(sets, stage, stage.max() + 1)


def refused_target(flat: FlatModel, action: int) -> str:
    actions = flat.events.actions
    path = flat.name_target(action)
    return "\n".join(
        [
            f"ac.assign cannot set {path}: it is no state, since the equations determine it.",
            *describe_held(flat, actions.trigger[[action]]),
            "Assign to a state from which it follows, or declare it as an ac.Discrete and remove "
            "its equation.",
        ]
    )


def _refuse_certain_cycles(flat: FlatModel, sequence: Sequence) -> None:
    trigger = flat.events.actions.trigger
    together = (trigger[sequence.earlier] == trigger[sequence.later]) & (sequence.strength == 2)
    edges = sequence.earlier[together], sequence.later[together]
    loop = components(*edges, len(trigger), strong=True)
    for label in np.flatnonzero(np.bincount(loop) > 1)[:1]:
        raise ModelError(cycle(flat, np.flatnonzero(loop == label)))


def cycle(flat: FlatModel, members: Indices) -> str:
    actions = flat.events.actions
    targets = [flat.name_target(action) for action in members[:8]]
    return "\n".join(
        [
            f"The assignments to {' and '.join(targets)} form a cycle: each needs the new value "
            "of another at the same instant.",
            *describe_held(flat, actions.trigger[members]),
            "Write ac.pre(x) where the value before the event is meant, or put a UnitDelay into "
            "the loop.",
        ]
    )
