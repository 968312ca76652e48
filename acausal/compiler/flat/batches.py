"""Batches: many terms that share one equation template.

An equation is a row, and says that the sum of its terms is zero. A template has numbered variables
and parameters. A batch says for each of its terms which slots and parameters these are.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from acausal.core.arrays import Floats, Indices, Mask, floats, joined
from acausal.symbolic.calculus import differentiate
from acausal.symbolic.nodes import (
    DISCRETE,
    ZERO,
    Node,
    cache_by_template,
    evaluate,
    evaluate_all,
    parameter,
    substitute,
    variable,
    walk,
)
from acausal.tables.parameter_array import ParameterArray

LINEAR = parameter(0) * variable(0)


@dataclass(frozen=True, eq=False)
class Batch:
    """Terms that share a template. Each array has one line for each term."""

    template: Node
    slots: Indices
    """The slot that each variable of the template reads."""
    parameters: Indices
    """The parameter that each parameter of the template reads."""
    rows: Indices
    """The row to which the term adds."""
    origins: Indices
    """The row of the flat model in which the term was written, for messages."""

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def columns(self) -> range:
        return range(self.slots.shape[1])

    def take(self, chosen: Any) -> Batch:
        """Return the terms that indices or a mask choose."""
        if chosen.dtype == bool and chosen.all():
            return self
        arrays = (self.slots, self.parameters, self.rows, self.origins)
        return Batch(self.template, *(array[chosen] for array in arrays))

    def add_parameter(self, parameters: Indices) -> tuple[Batch, Node]:
        """Return this batch with one more column of parameters, and the leaf that reads it."""
        wider = replace(self, parameters=np.column_stack([self.parameters, parameters]))
        return wider, parameter(self.parameters.shape[1])

    def with_template(self, template: Node) -> Batch:
        """Return the batch with another template. Unused and repeated columns are dropped."""
        repeats = *_find_repeats(self.slots, variable), *_find_repeats(self.parameters, parameter)
        template, variables, parameters = _renumber(template, *repeats)
        columns = self.slots[:, variables], self.parameters[:, parameters]
        return Batch(template, *columns, self.rows, self.origins)

    def evaluate(self, node: Node, p: ParameterArray, z: Any = None, knowns: Any = None) -> Floats:
        """Return the value of `node` for each term. `z` may have a second axis, for many times."""
        values = evaluate(node, self._make_reader(p, z, knowns))
        shape = (len(self.rows), *(() if z is None else z.shape[1:]))
        return floats(values) if np.shape(values) == shape else np.broadcast_to(values, shape)

    def evaluate_bindings(self, p: ParameterArray) -> None:
        """Set the parameter in each row to the value of its term, which may be a table."""
        p.assign(self.rows, evaluate(self.template, self._make_reader(p, None, None)))

    def compute_partials(self, p: ParameterArray, z: Any, knowns: Any = None) -> Floats:
        """Return the partial derivative of each term by each of its slots, at one time."""
        values = np.empty(self.slots.shape)
        partials = [differentiate(self.template, variable(k)) for k in self.columns]
        for column, each in enumerate(evaluate_all(partials, self._make_reader(p, z, knowns))):
            values[:, column] = each
        return values

    def find_discrete_positions(self, p: ParameterArray, *nodes: Node) -> Indices:
        """Return the positions of the discrete states in these nodes, with a line for each term."""
        found = [n.args[1] for n in walk(*nodes) if n.op in ("discrete", "delayed")]
        columns = [self.evaluate(position, p) for position in found]
        return np.array(columns, dtype=np.int64).reshape(len(found), len(self)).T

    def _make_reader(self, p: ParameterArray, z: Any, knowns: Any) -> Callable[[Node], Any]:
        shape = (-1,) if z is None else (-1, *[1] * len(z.shape[1:]))

        def read(leaf: Node) -> Any:
            if leaf.op == "parameter":
                return p.read_operand(self.parameters[:, leaf.value].reshape(shape))
            if leaf.op == "knowns":
                return knowns
            return z[self.slots[:, leaf.value]] if leaf.op == "variable" else knowns[leaf.value]

        return read


def build_linear_terms(
    rows: Indices, slots: Indices, coefficients: Indices, origins: Indices
) -> Batch:
    """Return the terms `p[coefficient] * z[slot]`."""
    return Batch(LINEAR, slots[:, None], coefficients[:, None], rows, origins)


def build_constant_terms(rows: Indices, values: Indices, origins: Indices) -> Batch:
    """Return the terms `p[value]`."""
    return Batch(parameter(0), np.empty((len(rows), 0), np.int64), values[:, None], rows, origins)


def merge_batches(batches: Iterable[Batch], keep_zeros: bool = False) -> list[Batch]:
    """Return one batch for each template."""
    by_template: dict[Node, list[Batch]] = {}
    for batch in batches:
        if len(batch) and (keep_zeros or batch.template is not ZERO):
            by_template.setdefault(batch.template, []).append(batch)
    return [alike[0] if len(alike) == 1 else _concatenate(alike) for alike in by_template.values()]


def select_rows(batches: Iterable[Batch], chosen: Mask) -> list[Batch]:
    """Return the terms of the chosen rows."""
    return [part for batch in batches if len(part := batch.take(chosen[batch.rows]))]


def find_incidence(batches: list[Batch]) -> tuple[Indices, Indices]:
    """Return the row and the slot of every variable in a term, by batch, term and column."""
    rows = joined([np.repeat(batch.rows, len(batch.columns)) for batch in batches])
    return rows, joined([batch.slots.ravel() for batch in batches])


def find_discrete_states(
    batches: list[Batch], p: ParameterArray, in_partials: bool = False
) -> Indices:
    """Return the positions of the discrete states that the terms, or their partials, read."""
    found = []
    for batch in [batch for batch in batches if batch.template.reads & DISCRETE]:
        nodes = [batch.template]
        if in_partials:
            nodes = [differentiate(batch.template, variable(k)) for k in batch.columns]
        found.append(batch.find_discrete_positions(p, *nodes).ravel())
    return joined(found)


def _concatenate(batches: list[Batch]) -> Batch:
    arrays = zip(*[(b.slots, b.parameters, b.rows, b.origins) for b in batches], strict=True)
    return Batch(batches[0].template, *map(np.concatenate, arrays))


@cache_by_template(5_000)
def _renumber(template: Node, *repeats: tuple[Node, Node]) -> tuple[Node, list[int], list[int]]:
    """Number the leaves from 0. Also return the old columns of the variables and the parameters."""
    template = substitute(template, dict(repeats)) if repeats else template
    leaves = walk(template)
    variables = [node.value for node in leaves if node.op == "variable"]
    parameters = [node.value for node in leaves if node.op == "parameter"]
    renumbered = {variable(old): variable(new) for new, old in enumerate(variables)}
    renumbered |= {parameter(old): parameter(new) for new, old in enumerate(parameters)}
    return substitute(template, renumbered), variables, parameters


def _find_repeats(table: Indices, leaf: Callable[[int], Node]) -> Iterator[tuple[Node, Node]]:
    """Yield the leaf of each column that equals an earlier column, with the leaf of that one."""
    first_with: dict[int, int] = {}
    for column, head in enumerate(table[:1].ravel().tolist()):
        first = first_with.setdefault(head, column)
        if first != column and np.array_equal(table[:, first], table[:, column]):
            yield leaf(column), leaf(first)
