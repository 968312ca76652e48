"""The graph of what can influence what in a model, through its equations and its events."""

import numpy as np

from acausal.compiler.flat.batches import Batch, find_incidence, select_rows
from acausal.compiler.flat.event_tables import NONE
from acausal.compiler.flat.flat_model import FlatModel
from acausal.compiler.structure.aliases import GROUND
from acausal.compiler.structure.dependencies import Dependencies, join_edges
from acausal.compiler.structure.terms import find_unlocated_switches
from acausal.core.arrays import Indices, Mask, indices, joined, mask_of
from acausal.core.knowns import FLOOR
from acausal.ir.names import REPLACED
from acausal.simulation.program import Program
from acausal.sparse.matching import match
from acausal.sparse.pattern import label_components, search
from acausal.symbolic.calculus import differentiate
from acausal.symbolic.nodes import TIME, parameter, variable
from acausal.tables.parameter_array import ParameterArray


class InfluenceGraph(Dependencies):
    """The dependencies over a whole run, in all modes. A state and its derivative are one."""

    def __init__(self, program: Program, p: ParameterArray, states: Indices) -> None:
        system, events = program.system, program.flat.events
        super().__init__(events, system, p)
        self._program, self._system, self._events = program, system, events
        first_known, schedules, pre = self._first_known, events.schedules, events.pre_values
        self._vertex = np.arange(self.size)
        self._vertex[system.unknowns.derivative[states]] = states
        rows, places = find_incidence(system.batches)
        rows, places = rows[places != GROUND], self._vertex[places[places != GROUND]]
        matched = match(rows, places, (system.row_count, first_known)).column_of
        self._determined = indices(np.where(matched < 0, GROUND, matched))  # by each row of G
        self._formulas = [
            (system.batches, self._determined),
            (events.logic, self._logic),
            (system.values, self._values),
        ]
        self._watchers = [
            (table.slot[table.slot != NONE], first_known + table.position[table.slot != NONE])
            for table in (events.state_events, events.pre_values, events.delays)
        ]
        of_discrete = pre.discrete != NONE
        edges = join_edges(
            self._formula_edges,
            self.switched,
            self.writes,
            *[self._list_reads(batch, self._determined) for batch in system.batches],
            *[(system.find_places(slots), heads) for slots, heads in self._watchers],
            *[(self._logic[rows], first_known + schedules.position) for rows in schedules[3:]],
            (first_known + pre.discrete[of_discrete], first_known + pre.position[of_discrete]),
        )
        tails, heads = self._vertex[edges[0]], self._vertex[edges[1]]
        is_real = (tails != GROUND) & (heads != GROUND)
        self._tails, self._heads = tails[is_real], heads[is_real]

    def find_vertices(self, positions: Indices) -> Indices:
        """Return the vertices of these positions in the knowns."""
        return self._first_known + positions

    def find_in_loops(self) -> Mask:
        """Return which vertices can influence themselves by way of others.

        An action that only affects its own condition, as on a first sample, is in no loop.
        """
        labels = label_components(self._tails, self._heads, self.size, strong=True)
        has_z = mask_of(self.size, labels[: self._first_known])
        is_looped = (np.bincount(labels, minlength=self.size) > 1) & has_z
        is_value = ~np.isin(self._tails, self.find_vertices(self._events.actions.trigger))
        edges = self._tails[is_value], self._heads[is_value]
        own = label_components(*edges, self.size, strong=True)
        return np.asarray(is_looped[labels] | (np.bincount(own)[own] > 1))

    def find_moved_by(self, parameters: Indices) -> Mask:
        """Return the vertices that a change of these parameters can reach."""
        roots = [
            own[batch.rows[np.isin(batch.parameters, parameters).any(axis=1)]]
            for batches, own in self._formulas
            for batch in batches
        ]
        aliases = self._system.elimination.aliases
        for slots, heads in self._watchers:
            own = self._system.slots.find_or_ground(slots)
            is_moved = np.isin([aliases.scale[own], aliases.offset[own]], parameters).any(axis=0)
            roots.append(heads[is_moved])
        return search(self._tails, self._heads, self.size, joined(roots))[0]

    def find_seen_in(self, slots: Indices) -> Mask:
        """Return the vertices that can influence these slots of the flat model."""
        return self.find_reaching(self._vertex[self._program.new_reader(slots, self._p).places])

    def find_switches_between(
        self, parameters: Indices, is_moved: Mask, is_seen: Mask
    ) -> list[Batch]:
        """Return the comparisons without events that read what is moved and affect what is seen.

        Each is a batch of its own, with the rows and origins of the terms that contain it.
        """
        found = []
        for batch in select_rows(self._system.batches, is_seen[self._determined]):
            for own in map(batch.with_template, find_unlocated_switches(batch.template)):
                reads_moved = is_moved[self._vertex[own.slots]] & (own.slots != GROUND)
                reads_input = np.isin(own.parameters, parameters)
                found.append(own.take(reads_moved.any(axis=1) | reads_input.any(axis=1)))
        return [each for each in found if len(each)]

    def has_periodic_gains(self, states: Indices) -> bool:
        """Return whether a periodic source or switch changes how the states act on each other."""
        periodic = self._events.time_events.position[self._events.time_events.kind == FLOOR]
        sources = self.find_vertices(joined([[TIME.value], periodic]))
        is_moved = search(self._tails, self._heads, self.size, states)[0]
        is_modulating = self.find_modulators(indices([]), is_moved, self.find_reaching(states))
        return bool(is_modulating[sources].any())

    def find_reaching(self, vertices: Indices) -> Mask:
        """Return the vertices that can influence these."""
        return search(self._heads, self._tails, self.size, vertices)[0]

    def find_modulators(self, parameters: Indices, is_moved: Mask, is_seen: Mask) -> Mask:
        """Return the outside vertices that set the gains between the moved and the seen ones."""
        roots = []
        for batch in select_rows(self._system.batches, (is_moved & is_seen)[self._determined]):
            leaves = [variable(k) for k in batch.columns]
            leaves += map(parameter, range(batch.parameters.shape[1]))
            uses = *is_moved[self._vertex[batch.slots]].T, *np.isin(batch.parameters, parameters).T
            for leaf, is_used in zip(leaves, uses, strict=True):
                if is_used.any():
                    gain = batch.take(is_used).with_template(differentiate(batch.template, leaf))
                    roots.append(self._vertex[self._list_reads(gain, self._determined)[0]])
        return self.find_reaching(joined(roots)[~is_moved[joined(roots)]])


def find_sampled_loops(program: Program, p: ParameterArray, states: Indices) -> list[str]:
    """Return the paths of the sampled parts that lie in a feedback loop."""
    actions = program.flat.events.actions
    if not actions.is_sampled.any():
        return []
    graph = InfluenceGraph(program, p, states)
    is_looped = graph.find_in_loops()[graph.actions] & (actions.is_sampled != 0)
    return list(dict.fromkeys(find_part_paths(program.flat, actions.trigger[is_looped])))


def find_part_paths(flat: FlatModel, positions: Indices) -> list[str]:
    """Return the path of the part that holds each of these positions in the knowns."""
    paths = [flat.names.paths[flat.events.find_origin(k)[0]] for k in positions.tolist()]
    return [path.lstrip(REPLACED) or flat.names.title for path in paths]
