"""Sorts expressions into batches that share an equation template."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from acausal.compiler.flat.batches import Batch, merge_batches
from acausal.core.arrays import Floats, Indices
from acausal.symbolic import nodes
from acausal.symbolic.nodes import Node

Column = int | Indices
"""One index, or one for each instance of a class."""

Store = Callable[[Floats], Indices]
"""Makes new parameters with the given values, and returns their indices."""

QUANTITIES = "reference", "local"
"""The leaves that stand for a variable or a parameter: those of the IR, and those of a `Scope`."""


class Skeleton(NamedTuple):
    """An expression as a template with numbered leaves, and what these leaves stand for."""

    template: Node
    variables: list[Node]
    parameters: list[Node]
    numbers: list[float]


def extract_skeleton(root: Node) -> Skeleton:
    variables: list[Node] = []
    parameters: list[Node] = []
    numbers: list[float] = []
    new: dict[Node, Node] = {}
    for node in nodes.walk(root, stop=lambda node: node.op == "der"):
        if node.op in (*QUANTITIES, "table", "der"):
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


class TermCollector:
    """Gathers terms. Terms that differ only in their numbers end up in one batch."""

    def __init__(self) -> None:
        self._terms: dict[tuple[Node, bool], list[_Term]] = {}

    def add(
        self, skeleton: Skeleton, rows: Column, slots: list[Column], parameters: list[Column]
    ) -> None:
        terms = self._terms.setdefault((skeleton.template, isinstance(rows, int)), [])
        terms.append(_Term(rows, slots, parameters, skeleton.numbers))

    def build_batches(self, store: Store) -> list[Batch]:
        """Return the batches. A number that differs within a batch becomes a parameter."""
        batches = [_build_batch(key[0], terms, store) for key, terms in self._terms.items()]
        return merge_batches(batches, keep_zeros=True)


class FormulaCollector(TermCollector):
    """Gathers expressions that each get a row of their own."""

    def __init__(self, count: int) -> None:
        super().__init__()
        self.count = count

    def add_rows(self, parts: Column) -> Column:
        first = self.count
        self.count += np.size(parts)
        return first if isinstance(parts, int) else np.arange(first, self.count)


def _build_batch(template: Node, terms: list[_Term], store: Store) -> Batch:
    rows, slots, parameters, numbers = zip(*terms, strict=True)
    if isinstance(rows[0], int):
        counts: Any = 1
        tables = [np.array(table, dtype=np.int64) for table in (rows, slots, parameters)]
    else:
        counts = [len(block) for block in rows]
        tables = [np.concatenate(rows), _stack(slots, counts), _stack(parameters, counts)]
    batch = Batch(template, tables[1], tables[2], tables[0], tables[0])
    replacements = {}
    for index, column in enumerate(np.array(numbers, dtype=float).T):
        if (column == column[0]).all():
            value = nodes.constant(column[0])
        else:
            batch, value = batch.add_parameter(np.repeat(store(column), counts))
        replacements[nodes.leaf("number", index, nodes.PARAMETERS)] = value
    return batch.with_template(nodes.substitute(template, replacements))


def _stack(blocks: tuple[list[Column], ...], counts: list[int]) -> Indices:
    table = np.empty((sum(counts), len(blocks[0])), dtype=np.int64)
    first = 0
    for columns, count in zip(blocks, counts, strict=True):
        for index, column in enumerate(columns):
            table[first : first + count, index] = column
        first += count
    return table
