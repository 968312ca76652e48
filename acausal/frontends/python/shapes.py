"""Sorts a modeller's expressions by shape."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from acausal.compiler.flat.groups import Group, merged
from acausal.core.arrays import Floats, Indices
from acausal.symbolic import nodes
from acausal.symbolic.nodes import Node

Column = int | Indices
"""One index, or one for each instance of a kind."""


class Skeleton(NamedTuple):
    """An expression with placeholders for its variables, parameters and numbers."""

    shape: Node
    variables: list[Node]
    parameters: list[Node]
    numbers: list[float]


def skeleton_of(root: Node) -> Skeleton:
    variables: list[Node] = []
    parameters: list[Node] = []
    numbers: list[float] = []
    new: dict[Node, Node] = {}
    for node in nodes.walk(root, stop=lambda node: node.op == "der"):
        if node.op in ("symbol", "der"):
            found = parameters if node.is_fixed else variables
            new[node] = (nodes.parameter if node.is_fixed else nodes.variable)(len(found))
            found.append(node)
        elif node.op == "constant":
            new[node] = nodes.leaf("number", len(numbers), nodes.PARAMETERS)
            numbers.append(node.value)
        else:
            new[node] = nodes.with_args(node, tuple([new[arg] for arg in node.args]))
    return Skeleton(new[root], variables, parameters, numbers)


class _Term(NamedTuple):
    rows: Column
    slots: list[Column]
    parameters: list[Column]
    numbers: list[float]


class ShapeCollector:
    """Gathers terms. Those that differ only in their numbers end up in one group."""

    def __init__(self) -> None:
        self._terms: dict[tuple[Node, bool], list[_Term]] = {}

    def add(
        self, skeleton: Skeleton, rows: Column, slots: list[Column], parameters: list[Column]
    ) -> None:
        terms = self._terms.setdefault((skeleton.shape, isinstance(rows, int)), [])
        terms.append(_Term(rows, slots, parameters, skeleton.numbers))

    def groups(self, store: Callable[[Floats], Indices]) -> list[Group]:
        """`store` makes parameters of the numbers that differ within a group."""
        groups = [_group(shape, terms, store) for (shape, _), terms in self._terms.items()]
        return merged(groups, keep_zeros=True)


def _group(shape: Node, terms: list[_Term], store: Callable[[Floats], Indices]) -> Group:
    rows, slots, parameters, numbers = zip(*terms, strict=True)
    if isinstance(rows[0], int):
        counts: Any = 1
        tables = [np.array(table, dtype=np.int64) for table in (rows, slots, parameters)]
    else:
        counts = [len(block) for block in rows]
        tables = [np.concatenate(rows), _stacked(slots, counts), _stacked(parameters, counts)]
    group = Group(shape, tables[1], tables[2], tables[0], tables[0])
    replacements = {}
    for index, column in enumerate(np.array(numbers, dtype=float).T):
        if (column == column[0]).all():
            value = nodes.constant(column[0])
        else:
            group, value = group.new_parameter(np.repeat(store(column), counts))
        replacements[nodes.leaf("number", index, nodes.PARAMETERS)] = value
    return group.reshaped(nodes.substitute(shape, replacements))


def _stacked(blocks: tuple[list[Column], ...], counts: list[int]) -> Indices:
    table = np.empty((sum(counts), len(blocks[0])), dtype=np.int64)
    first = 0
    for columns, count in zip(blocks, counts, strict=True):
        for index, column in enumerate(columns):
            table[first : first + count, index] = column
        first += count
    return table
