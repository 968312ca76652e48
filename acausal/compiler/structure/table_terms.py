"""Handles the table lookups in equations: constant ones, derivatives, and events for pieces."""

from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from acausal.compiler.flat.batches import Batch, merge_batches
from acausal.compiler.flat.event_tables import Events, Origins, Pieces, StateEvents
from acausal.compiler.flat.flat_model import FIXED, FlatModel
from acausal.compiler.structure.coefficients import Coefficients
from acausal.core.arrays import Floats, Indices, equal_rows, floats, indices, joined
from acausal.core.knowns import PIECE
from acausal.symbolic import nodes
from acausal.symbolic.calculus import varies_between_events
from acausal.symbolic.nodes import TABLES, ZERO, Node, rewrite, walk
from acausal.tables.parameter_array import ParameterArray


class TableDerivatives(NamedTuple):
    """The highest derivatives of tables that the equations read, along an axis that varies."""

    axis: int
    tables: Indices  # the parameters that hold them
    orders: Indices
    rows: Indices  # in the flat model


def remove_constant_lookups(
    flat: FlatModel, batches: list[Batch], coefficients: Coefficients
) -> list[Batch]:
    """Replace each lookup whose table parameter is a number, so that the model can stay linear."""
    if not flat.lookups:
        return batches
    places = joined([lookup.tables for lookup in flat.lookups])
    coefficients.assume_numbers(places[~coefficients.values.is_table(places)])
    return merge_batches(part for batch in batches for part in _specialise(batch, coefficients))


def find_lookups(template: Node) -> list[Node]:
    found = walk(template) if template.reads & TABLES else []
    return [node for node in found if node.op == "lookup" and node.args[1].op == "parameter"]


def _specialise(batch: Batch, coefficients: Coefficients) -> list[Batch]:
    tables = list(dict.fromkeys(call.args[1] for call in find_lookups(batch.template)))
    places = batch.parameters[:, [table.value for table in tables]]
    is_number = ~coefficients.values.is_table(places)
    if not is_number.any():
        return [batch]
    coefficients.assume_numbers(places[is_number])
    parts = []
    for pattern, members in equal_rows(is_number):
        template = _replace_lookups(batch.template, list(compress(tables, pattern)))
        parts.append(batch.take(members).with_template(template))
    return parts


def _replace_lookups(template: Node, tables: list[Node]) -> Node:
    def rule(node: Node) -> Node:
        if node.op != "lookup" or node.args[1] not in tables:
            return node
        return ZERO if any(node.args[0].value.orders) else node.args[1]

    return rewrite(template, rule)


def find_watched_arguments(flat: FlatModel, p: ParameterArray) -> Indices:
    """Return the slots that are arguments of tables."""
    pairs = [(each, x) for each in flat.lookups for x in each.arguments if x.kind != FIXED]
    return joined([x.places[p.is_table(lookup.tables)] for lookup, x in pairs])


def find_argument_entries(batches: list[Batch]) -> tuple[Indices, Indices, Indices]:
    """Return the row, the slot and the table's parameter for each slot that a lookup reads."""
    found = [
        (batch.rows, batch.slots[:, node.value], batch.parameters[:, call.args[1].value])
        for batch in batches
        for call in find_lookups(batch.template)
        for node in walk(*call.args[2:])
        if node.op == "variable"
    ]
    rows, slots, tables = (joined([each[k] for each in found]) for k in range(3))
    return rows, slots, tables


def find_table_derivatives(
    batches: list[Batch], differentiations: Indices
) -> list[TableDerivatives]:
    found = []
    for batch, call in [(each, call) for each in batches for call in find_lookups(each.template)]:
        tables = batch.parameters[:, call.args[1].value]
        for axis, order in enumerate(call.args[0].value.orders):
            if varies_between_events(call.args[2 + axis]):
                orders = order + differentiations[batch.rows]
                found.append(TableDerivatives(axis, tables, orders, batch.origins))
    return found


def find_continuities(p: ParameterArray, tables: Indices, axis: int) -> Floats:
    """Return each table's highest derivative that needs no events, ignoring the ends."""
    return p.map_tables(tables, lambda table: table.inner_continuity(axis), np.inf)


def have_same_jumps(
    derivatives: list[TableDerivatives], p: ParameterArray, other: ParameterArray
) -> bool:
    """Return whether both sets of parameters need events for the pieces of the same tables."""
    for each in derivatives:
        a, b = (find_continuities(q, each.tables, each.axis) for q in (p, other))
        if (np.minimum(a, each.orders) != np.minimum(b, each.orders)).any():
            return False
    return True


class PieceHolder:
    """Adds a state event for the piece of each table whose value or needed derivative jumps.

    Only index reduction shows which derivatives are needed, so this runs after it. `flat_slots`
    gives the slot of the flat model for each slot that the batches read.
    """

    def __init__(self, flat: FlatModel, flat_slots: Indices, coefficients: Coefficients) -> None:
        self._flat, self._flat_slots, self._coefficients = flat, flat_slots, coefficients
        self._numbers: dict[tuple[int, int, int], int] = {}  # the event of a (table, axis, slot)
        self._rows: dict[int, int] = {}  # for each event, the first row that needs it
        self._jumping: set[int] = set()

    def hold(self, batches: list[Batch]) -> list[Batch]:
        held = [part for batch in batches for part in self._split(batch)]
        return merge_batches(held) if self._rows else batches

    def build_events(self) -> Events:
        """Return the events of the flat model together with the new ones."""
        flat, events, count = self._flat, self._flat.events, len(self._rows)
        if count == 0:
            return events
        tables, axes, slots = np.transpose(list(self._numbers))
        lines, positions = np.arange(count), events.locate_new_states(np.arange(count))
        rows = list(self._rows.values())
        origins = flat.row_part[rows], flat.row_source[rows]
        added = positions, np.full(count, PIECE), slots, lines
        return replace(
            events,
            origins=Origins(*map(joined, zip(events.origins, origins, strict=True))),
            state_events=StateEvents(*map(joined, zip(events.state_events, added, strict=True))),
            pieces=Pieces(positions, tables, axes, indices(np.isin(lines, list(self._jumping)))),
        )

    def _split(self, batch: Batch) -> list[Batch]:
        """Split a batch into parts whose terms need events for the same lookups and axes."""
        free = [
            (call, axis)
            for call in find_lookups(batch.template)
            for axis in range(len(call.args[0].value.orders))
            if call.args[2 + axis].op == "variable" and axis not in call.args[0].value.frozen_axes
        ]
        jumps = np.transpose([self._has_jump(batch, *each) for each in free])
        if not jumps.any():
            return [batch]
        return [
            self._hold_pieces(batch.take(members), list(compress(free, own)))
            for own, members in equal_rows(jumps)
        ]

    def _has_jump(self, batch: Batch, call: Node, axis: int) -> np.ndarray:
        tables = batch.parameters[:, call.args[1].value]
        continuities = find_continuities(self._coefficients.values, tables, axis)
        return np.asarray(call.args[0].value.orders[axis] > continuities)

    def _hold_pieces(self, batch: Batch, chosen: list[tuple[Node, int]]) -> Batch:
        replacements: dict[Node, Node] = {}
        for call, axis in chosen:
            batch, position = batch.add_parameter(self._allocate_positions(batch, call, axis))
            so_far = replacements.get(call, call)
            replacements[call] = _insert_piece(so_far, axis, nodes.read_discrete(position))
        return batch.with_template(nodes.substitute(batch.template, replacements))

    def _allocate_positions(self, batch: Batch, call: Node, axis: int) -> Indices:
        """Return parameters that give each term the position of its piece in the knowns."""
        tables = batch.parameters[:, call.args[1].value].tolist()
        slots = self._flat_slots[batch.slots[:, call.args[2 + axis].value]].tolist()
        numbers = []
        for table, slot, row in zip(tables, slots, batch.origins.tolist(), strict=True):
            numbers.append(self._numbers.setdefault((table, axis, slot), len(self._numbers)))
            self._rows.setdefault(numbers[-1], row)
        if not any(call.args[0].value.orders):
            self._jumping.update(numbers)
        return self._coefficients.store_literals(
            floats(self._flat.events.locate_new_states(indices(numbers)))
        )


def _insert_piece(call: Node, axis: int, piece: Node) -> Node:
    what, table, *rest = call.args
    count = len(what.value.orders)
    pieces = dict(zip(what.value.frozen_axes, rest[count:], strict=True)) | {axis: piece}
    axes = tuple(sorted(pieces))
    reading = nodes.reading(what.value._replace(frozen_axes=axes))
    return nodes.apply("lookup", reading, table, *rest[:count], *map(pieces.__getitem__, axes))
