"""The vertices and the common edges of the graphs that show what depends on what in a model."""

import numpy as np

from acausal.compiler.flat.batches import Batch
from acausal.compiler.flat.event_tables import NONE, Events
from acausal.compiler.structure.nodal import NodalSystem
from acausal.core.arrays import Indices, joined
from acausal.core.knowns import PIECE
from acausal.symbolic.nodes import TIME, walk
from acausal.tables.parameter_array import ParameterArray

Edges = tuple[Indices, Indices]  # the tails and the heads


class Dependencies:
    """The vertices are the places of a point, the formulas of the events, and the actions.

    Each subclass chooses among the edges here, and adds those of the equations.
    """

    def __init__(self, events: Events, system: NodalSystem, p: ParameterArray) -> None:
        self._p, self._first_known = p, len(system.unknowns) + 1
        first_known, table = self._first_known, events.actions
        counts = first_known + events.known_count, events.logic_count, events.value_count
        self.size = sum(counts) + len(table.trigger)
        _, logic, values, self.actions = np.split(np.arange(self.size), np.cumsum(counts))
        self._logic, self._values = logic, values
        sets = (table.discrete != NONE) | (table.slot != NONE)
        places = system.find_places(table.slot)
        targets = np.where(table.discrete != NONE, first_known + table.discrete, places)
        self.writes = self.actions[sets], targets[sets]
        self._formula_edges = join_edges(
            *[self._list_reads(batch, logic) for batch in events.logic],
            *[self._list_reads(batch, values) for batch in system.values],
            (logic[events.definitions.formula], first_known + events.definitions.position),
            (values[table.formula[sets]], self.actions[sets]),
        )
        located, timed = events.state_events, events.time_events
        has_level = located.kind != PIECE  # the breakpoints of a table are no row of `logic`
        self.switched = join_edges(
            (system.find_places(located.slot), first_known + located.position),
            (logic[located.level[has_level]], first_known + located.position[has_level]),
            *[(logic[rows], first_known + timed.position) for rows in timed[2:]],
            (first_known + table.trigger, self.actions),
        )

    def _list_reads(self, batch: Batch, vertex_of_row: Indices) -> Edges:
        """Return the edges from all that the terms read. The time counts only if it is periodic."""
        positions = batch.find_discrete_positions(self._p, batch.template)
        read = np.hstack([batch.slots, self._first_known + positions])
        if any(node.op in ("sin", "cos") and TIME in walk(node) for node in walk(batch.template)):
            read = np.column_stack([read, np.full(len(batch), self._first_known + TIME.value)])
        return read.ravel(), np.repeat(vertex_of_row[batch.rows], read.shape[1])


def join_edges(*edges: Edges) -> Edges:
    return joined([tails for tails, _ in edges]), joined([heads for _, heads in edges])
