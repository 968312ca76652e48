"""Where a table's value or derivative jumps, the piece that it is read in changes at an event.

Only index reduction shows which derivatives are read, so these switches are added after it.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from acausal.compiler.flat.batches import Batch, merge_batches
from acausal.compiler.flat.event_tables import PIECE, Events, Origins, Pieces, Switches
from acausal.compiler.flat.flat_model import FlatModel
from acausal.compiler.structure.coefficients import Coefficients
from acausal.compiler.structure.tables import Slopes, lookups_in
from acausal.core.arrays import Floats, Indices, equal_rows, floats, indices, joined
from acausal.symbolic import nodes
from acausal.symbolic.nodes import Node
from acausal.tables.piecewise import per_table


def continuities(handles: Floats, axis: int) -> Floats:
    """The highest derivative of each that needs no events. Error control takes care of the ends."""
    return per_table(handles, lambda table: table.inner_continuity(axis), np.inf)


def jump_alike(slopes: list[Slopes], p: Floats, other: Floats) -> bool:
    """Whether the same pieces are held with these two sets of parameters."""
    for each in [each for each in slopes if (p[each.tables] != other[each.tables]).any()]:
        a, b = (
            np.minimum(continuities(q[each.tables], each.axis), each.orders) for q in (p, other)
        )
        if (a != b).any():
            return False
    return True


class PieceHolder:
    """`flat_slots` gives the slot of the flat model for each one that the groups read."""

    def __init__(self, flat: FlatModel, flat_slots: Indices, coefficients: Coefficients) -> None:
        self._flat, self._flat_slots, self._coefficients = flat, flat_slots, coefficients
        self._numbers: dict[tuple[int, int, int], int] = {}
        """Of the switch for a table, an axis and a slot."""
        self._rows: list[int] = []
        self._jumping: set[int] = set()

    def hold(self, groups: list[Batch]) -> list[Batch]:
        held = [part for group in groups for part in self._split(group)]
        return merge_batches(held) if self._rows else groups

    def events(self) -> Events:
        """Those of the flat model, with the new switches."""
        flat, events, count = self._flat, self._flat.events, len(self._rows)
        if count == 0:
            return events
        tables, axes, slots = np.transpose(list(self._numbers))
        lines, positions = np.arange(count), events.clock_size + 2 * np.arange(count)
        origins = flat.row_part[self._rows], flat.row_source[self._rows]
        switches = positions, np.full(count, PIECE), slots, lines
        return replace(
            events,
            origins=Origins(*map(joined, zip(events.origins, origins, strict=True))),
            switches=Switches(*map(joined, zip(events.switches, switches, strict=True))),
            pieces=Pieces(positions, tables, axes, indices(np.isin(lines, list(self._jumping)))),
        )

    def _split(self, group: Batch) -> list[Batch]:
        """Into terms that hold the same pieces."""
        free = [
            (call, axis)
            for call in lookups_in(group.template)
            for axis in range(len(call.args[0].value.orders))
            if call.args[2 + axis].op == "variable" and axis not in call.args[0].value.held_axes
        ]
        jumps = np.transpose([self._jumps(group, *each) for each in free])
        if not jumps.any():
            return [group]
        return [
            self._holding(group.take(members), [e for e, j in zip(free, own, strict=True) if j])
            for own, members in equal_rows(jumps)
        ]

    def _jumps(self, group: Batch, call: Node, axis: int) -> np.ndarray:
        handles = self._coefficients.values[group.parameters[:, call.args[1].value]]
        jumps: np.ndarray = call.args[0].value.orders[axis] > continuities(handles, axis)
        return jumps

    def _holding(self, group: Batch, chosen: list[tuple[Node, int]]) -> Batch:
        replacements: dict[Node, Node] = {}
        for call, axis in chosen:
            group, position = group.add_parameter(self._positions(group, call, axis))
            so_far = replacements.get(call, call)
            replacements[call] = _with_piece(so_far, axis, nodes.held(position))
        return group.with_template(nodes.substitute(group.template, replacements))

    def _positions(self, group: Batch, call: Node, axis: int) -> Indices:
        """Parameters that give each term its position in the clock."""
        tables = group.parameters[:, call.args[1].value].tolist()
        slots = self._flat_slots[group.slots[:, call.args[2 + axis].value]].tolist()
        numbers = []
        for table, slot, row in zip(tables, slots, group.origins.tolist(), strict=True):
            numbers.append(self._numbers.setdefault((table, axis, slot), len(self._numbers)))
            self._rows += [row] * (len(self._numbers) - len(self._rows))
        if not any(call.args[0].value.orders):
            self._jumping.update(numbers)
        return self._coefficients.literals(self._flat.events.clock_size + 2 * floats(numbers))


def _with_piece(call: Node, axis: int, piece: Node) -> Node:
    what, table, *rest = call.args
    count = len(what.value.orders)
    pieces = dict(zip(what.value.held_axes, rest[count:], strict=True)) | {axis: piece}
    axes = tuple(sorted(pieces))
    reading = nodes.reading(what.value._replace(held_axes=axes))
    return nodes.apply("lookup", reading, table, *rest[:count], *map(pieces.__getitem__, axes))
