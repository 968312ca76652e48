"""Orders the assignments that happen at the same event time.

One assignment waits for another if it reads the other's target, directly or through the equations.
A loop of simultaneous assignments is cut at a state event of the plant, or else at any state event,
which then follows as an event of its own. A loop with neither is an error.
"""

from typing import NamedTuple

import numpy as np

from acausal.compiler.flat.batches import Batch, find_discrete_states, find_incidence
from acausal.compiler.flat.event_tables import NONE, Events
from acausal.compiler.flat.flat_model import FlatModel
from acausal.compiler.structure.dependencies import Dependencies, Edges, join_edges
from acausal.compiler.structure.diagnostics import describe_discrete_states
from acausal.compiler.structure.nodal import NodalSystem
from acausal.core.arrays import Indices, Mask, indices, joined, mask_of
from acausal.core.errors import ModelError
from acausal.sparse.matching import match
from acausal.sparse.pattern import label_components, search
from acausal.symbolic.nodes import TIME_OR_FLAG, Node, rewrite


class ActionOrder(NamedTuple):
    stage: Indices  # per action; the equations are solved between stages
    earlier: Indices  # within a stage, each of these actions must precede its partner in `later`
    later: Indices
    strength: Indices  # per pair: 2 with no state event between, 1 with only those of signals, or 0


def order_actions(flat: FlatModel, system: NodalSystem) -> ActionOrder:
    actions = flat.events.actions
    sets = (actions.discrete != NONE) | (actions.slot != NONE)
    is_determined = system.unknowns.derivative[system.find_places(actions.slot)] < 0
    if len(refused := np.flatnonzero((actions.slot != NONE) & is_determined)):
        raise ModelError(describe_refused_target(flat, refused[0]))
    if sets.sum() < 2:
        return ActionOrder(indices(~sets), *[indices([])] * 3)
    graph = _ActionGraph(flat.events, system)
    tails, heads = join_edges(graph.direct, graph.switched, graph.writes)
    loop = label_components(tails, heads, graph.size, strong=True)
    stage = _compute_stages(loop[tails], loop[heads], loop[graph.actions], sets)
    sequence = ActionOrder(stage, *graph.find_waits(loop))
    _refuse_certain_cycles(flat, sequence)
    return sequence


class _ActionGraph(Dependencies):
    """The dependencies within one event time. The `direct` ones pass through no other event."""

    def __init__(self, events: Events, system: NodalSystem) -> None:
        super().__init__(events, system, system.recipe.values)
        read = find_discrete_states(system.batches, self._p, in_partials=True)
        in_partials, targets = mask_of(self.size, self._first_known + read), self.writes[1]
        self._is_mode = in_partials & ~mask_of(self.size, targets)
        equations = self._trace_equations(system, targets[targets < self._first_known])
        self.direct = join_edges(*equations, self._formula_edges)

    def find_waits(self, loop: Indices) -> tuple[Indices, Indices, Indices]:
        """Return the actions in loops, the actions that read their targets, and how directly."""
        everything = join_edges(self.direct, self.switched)
        is_signal = ~self._is_mode[everything[0]]
        signals = everything[0][is_signal], everything[1][is_signal]
        pairs = [self._find_readers(edges, loop) for edges in (everything, signals, self.direct)]
        return *join_edges(*pairs), np.repeat(np.arange(3), [len(first) for first, _ in pairs])

    def _find_readers(self, edges: Edges, loop: Indices) -> Edges:
        """Pair writers with readers. Loops are disjoint, so one search serves an action of each."""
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
        return join_edges(*pairs)

    def _trace_equations(self, system: NodalSystem, assigned: Indices) -> list[Edges]:
        """Return the edges of G. A row determines one unknown, and a state only if it must."""
        rows, places = find_incidence(system.batches)
        shape = system.row_count, len(system.unknowns)
        is_open = (places != 0) & ~mask_of(shape[1], assigned)[places]
        is_plain = is_open & (system.unknowns.derivative[places] < 0)
        plain = match(rows[is_plain], places[is_plain], shape)
        determined = match(rows[is_open], places[is_open], shape, plain).column_of
        determined[determined < 0] = shape[1]  # the spare place
        return [self._list_reads(_drop_present_reads(b), determined) for b in system.batches]


def _drop_present_reads(batch: Batch) -> Batch:
    """Drop the branch of each delay that reads the present, which it does only at the start."""

    def rule(node: Node) -> Node:
        return node.args[2] if node.op == "where" and node.args[2].op == "delayed" else node

    has_time = batch.template.reads & TIME_OR_FLAG
    return batch.with_template(rewrite(batch.template, rule)) if has_time else batch


def _compute_stages(tails: Indices, heads: Indices, actions: Indices, sets: Mask) -> Indices:
    """Return the length of the longest chain of actions before each, in an acyclic graph."""
    tails, heads = tails[tails != heads], heads[tails != heads]
    size, stage = int(joined([tails, heads, actions]).max()) + 1, np.zeros_like(actions)
    is_later = sets
    while is_later.any():
        roots = np.unique(heads[mask_of(size, actions[is_later])[tails]])
        is_later = search(tails, heads, size, roots)[0][actions] & sets
        stage += is_later
    return np.where(sets, stage, stage.max() + 1)


def describe_refused_target(flat: FlatModel, action: int) -> str:
    lines = [
        f"ac.assign cannot set {flat.name_target(action)}: it is no state, since the equations "
        "determine it.",
        *describe_discrete_states(flat, flat.events.actions.trigger[[action]]),
        "Assign to a state from which it follows, or declare it as an ac.Discrete and remove "
        "its equation.",
    ]
    return "\n".join(lines)


def _refuse_certain_cycles(flat: FlatModel, sequence: ActionOrder) -> None:
    trigger = flat.events.actions.trigger
    together = (trigger[sequence.earlier] == trigger[sequence.later]) & (sequence.strength == 2)
    edges = sequence.earlier[together], sequence.later[together]
    loop = label_components(*edges, len(trigger), strong=True)
    if len(cycles := np.flatnonzero(np.bincount(loop) > 1)):
        raise ModelError(describe_cycle(flat, np.flatnonzero(loop == cycles[0])))


def describe_cycle(flat: FlatModel, members: Indices) -> str:
    targets = " and ".join(flat.name_target(action) for action in members[:8])
    lines = [
        f"The assignments to {targets} form a cycle: each needs the new value of another at the "
        "same instant.",
        *describe_discrete_states(flat, flat.events.actions.trigger[members]),
        "Write ac.pre(x) where the value before the event is meant, or put a UnitDelay into "
        "the loop.",
    ]
    return "\n".join(lines)
