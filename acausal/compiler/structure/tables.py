"""What the structure has to do with tables: constant ones vanish, and others are differentiated."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from acausal.compiler.flat.batches import Batch, merge_batches
from acausal.compiler.flat.flat_model import FIXED, FlatModel
from acausal.compiler.structure.coefficients import Coefficients
from acausal.core.arrays import Floats, Indices, equal_rows, joined
from acausal.symbolic.nodes import TABLES, TIME, VARIABLES, ZERO, Node, rewrite, walk
from acausal.tables.piecewise import is_handle


class Slopes(NamedTuple):
    """The highest derivatives that the equations read of tables, along an axis that varies."""

    axis: int
    tables: Indices
    """Parameters."""
    orders: Indices
    rows: Indices
    """Of the flat model."""


def without_constant_lookups(
    flat: FlatModel, groups: list[Batch], coefficients: Coefficients
) -> list[Batch]:
    """Where a parameter that may be a table is a number, the model can stay linear."""
    if not flat.lookups:
        return groups
    places = joined([lookup.tables for lookup in flat.lookups])
    coefficients.assume_numbers(places[~is_handle(coefficients.values[places])])
    return merge_batches(part for group in groups for part in _specialised(group, coefficients))


def lookups_in(shape: Node) -> list[Node]:
    found = walk(shape) if shape.reads & TABLES else []
    return [node for node in found if node.op == "lookup" and node.args[1].op == "parameter"]


def _specialised(group: Batch, coefficients: Coefficients) -> list[Batch]:
    tables = list(dict.fromkeys(call.args[1] for call in lookups_in(group.template)))
    places = group.parameters[:, [table.value for table in tables]]
    is_number = ~is_handle(coefficients.values[places])
    if not is_number.any():
        return [group]
    coefficients.assume_numbers(places[is_number])
    return [
        group.take(members).with_template(
            _as_numbers(group.template, np.array(tables)[pattern].tolist())
        )
        for pattern, members in equal_rows(is_number)
    ]


def _as_numbers(shape: Node, tables: list[Node]) -> Node:
    def rule(node: Node) -> Node:
        if node.op != "lookup" or node.args[1] not in tables:
            return node
        return ZERO if any(node.args[0].value.orders) else node.args[1]

    return rewrite(shape, rule)


def watched_arguments(flat: FlatModel, p: Floats) -> Indices:
    """The slots that tables are called with."""
    return joined(
        [
            argument.places[is_handle(p[lookup.tables])]
            for lookup in flat.lookups
            for argument in lookup.arguments
            if argument.kind != FIXED
        ]
    )


def argument_entries(groups: list[Batch]) -> tuple[Indices, Indices, Indices]:
    """The row, the slot and the table's parameter, for each slot in the argument of a lookup."""
    found = [
        (group.rows, group.slots[:, node.value], group.parameters[:, call.args[1].value])
        for group in groups
        for call in lookups_in(group.template)
        for node in walk(*call.args[2:])
        if node.op == "variable"
    ]
    rows, slots, tables = (joined([each[k] for each in found]) for k in range(3))
    return rows, slots, tables


def needed_slopes(groups: list[Batch], differentiations: Indices) -> list[Slopes]:
    found = []
    for group, call in [(each, call) for each in groups for call in lookups_in(each.template)]:
        tables = group.parameters[:, call.args[1].value]
        for axis, (order, x) in enumerate(
            zip(call.args[0].value.orders, call.args[2:], strict=False)
        ):
            orders = order + differentiations[group.rows]
            if x.reads & VARIABLES or TIME in walk(x):
                found.append(Slopes(axis, tables, orders, group.origins))
    return found
