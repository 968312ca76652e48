"""Instances of one shape. An equation is a row, and says that the sum of its terms is zero."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from acausal.core.arrays import Floats, Indices, Mask, floats, joined
from acausal.symbolic.caching import cached_by_shape
from acausal.symbolic.calculus import partial
from acausal.symbolic.evaluate import evaluate, evaluate_all
from acausal.symbolic.nodes import DISCRETE, ZERO, Node, parameter, substitute, variable, walk

ORDERS = 1 << 20
"""Until index reduction is done, a slot is `variable * ORDERS + order of derivative`."""

LINEAR = parameter(0) * variable(0)


@dataclass(frozen=True, eq=False)
class Group:
    """Terms that share a shape. Each array has one line per term."""

    shape: Node
    slots: Indices
    """Which slot each variable of the shape reads."""
    parameters: Indices
    """Which parameter each parameter of the shape reads."""
    rows: Indices
    """Which row the term adds to."""
    origins: Indices
    """The row of the flat model in which the term was written."""

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def columns(self) -> range:
        return range(self.slots.shape[1])

    def take(self, chosen: Any) -> Group:
        """The terms that indices or a mask choose."""
        if chosen.dtype == bool and chosen.all():
            return self
        arrays = (self.slots, self.parameters, self.rows, self.origins)
        return Group(self.shape, *(array[chosen] for array in arrays))

    def new_parameter(self, parameters: Indices) -> tuple[Group, Node]:
        """This group with one more parameter column, and the leaf that reads it."""
        wider = replace(self, parameters=np.column_stack([self.parameters, parameters]))
        return wider, parameter(self.parameters.shape[1])

    def reshaped(self, shape: Node) -> Group:
        """Another shape over the same columns, with equal columns merged and unused ones gone."""
        shape, variables, parameters = _renumbered(
            shape, *_twins(self.slots, variable), *_twins(self.parameters, parameter)
        )
        columns = self.slots[:, variables], self.parameters[:, parameters]
        return Group(shape, *columns, self.rows, self.origins)

    def evaluate(self, node: Node, p: Floats, z: Any = None, clock: Any = None) -> Floats:
        """The value of `node` for each term. `z` may have a second axis, for many times."""
        values = evaluate(node, self._reader(p, z, clock))
        shape = (len(self.rows), *(() if z is None else z.shape[1:]))
        return floats(values) if np.shape(values) == shape else np.broadcast_to(values, shape)

    def slopes(self, p: Floats, z: Any, clock: Any = None) -> Floats:
        """By each of `slots`, at one time."""
        slopes = np.empty(self.slots.shape)
        partials = [partial(self.shape, variable(k)) for k in self.columns]
        for column, values in enumerate(evaluate_all(partials, self._reader(p, z, clock))):
            slopes[:, column] = values
        return slopes

    def _reader(self, p: Floats, z: Any, clock: Any) -> Callable[[Node], Any]:
        shape = (-1,) if z is None else (-1, *[1] * len(z.shape[1:]))

        def read(leaf: Node) -> Any:
            if leaf.op == "parameter":
                return p[self.parameters[:, leaf.value]].reshape(shape)
            if leaf.op == "holdings":
                return clock
            return z[self.slots[:, leaf.value]] if leaf.op == "variable" else clock[leaf.value]

        return read

    def held_positions(self, p: Floats, *nodes: Node) -> Indices:
        """The positions of the clock that these nodes look up: a line for each term."""
        found = [n.args[1] for n in walk(*nodes) if n.op in ("held", "delayed")]
        columns = [self.evaluate(position, p) for position in found]
        return np.array(columns, dtype=np.int64).reshape(len(found), len(self)).T


def linear_terms(rows: Indices, slots: Indices, coefficients: Indices, origins: Indices) -> Group:
    """Terms `p[coefficient] * z[slot]`."""
    return Group(LINEAR, slots[:, None], coefficients[:, None], rows, origins)


def fixed_terms(rows: Indices, values: Indices, origins: Indices) -> Group:
    """Terms `p[value]`."""
    return Group(parameter(0), np.empty((len(rows), 0), np.int64), values[:, None], rows, origins)


def merged(groups: Iterable[Group], keep_zeros: bool = False) -> list[Group]:
    """One group for each shape."""
    by_shape: dict[Node, list[Group]] = {}
    for group in groups:
        if len(group) and (keep_zeros or group.shape is not ZERO):
            by_shape.setdefault(group.shape, []).append(group)
    return [alike[0] if len(alike) == 1 else _concatenated(alike) for alike in by_shape.values()]


def in_rows(groups: Iterable[Group], chosen: Mask) -> list[Group]:
    """The terms of the chosen rows."""
    return [part for group in groups if len(part := group.take(chosen[group.rows]))]


def incidence(groups: list[Group]) -> tuple[Indices, Indices]:
    """The row and the slot of every variable that a term reads, by group, term and column."""
    rows = joined([np.repeat(group.rows, len(group.columns)) for group in groups])
    return rows, joined([group.slots.ravel() for group in groups])


def held_in(groups: list[Group], p: Floats, slopes: bool = False) -> Indices:
    """The positions of the clock that these terms, or their slopes, look up."""
    found = []
    for group in [group for group in groups if group.shape.reads & DISCRETE]:
        nodes = (
            [partial(group.shape, variable(k)) for k in group.columns] if slopes else [group.shape]
        )
        found.append(group.held_positions(p, *nodes).ravel())
    return joined(found)


def _concatenated(groups: list[Group]) -> Group:
    arrays = zip(*[(g.slots, g.parameters, g.rows, g.origins) for g in groups], strict=True)
    return Group(groups[0].shape, *map(np.concatenate, arrays))


@cached_by_shape(5_000)
def _renumbered(shape: Node, *twins: tuple[Node, Node]) -> tuple[Node, list[int], list[int]]:
    """Also returns the old columns of its variables and of its parameters."""
    shape = substitute(shape, dict(twins)) if twins else shape
    leaves = walk(shape)
    variables = [node.value for node in leaves if node.op == "variable"]
    parameters = [node.value for node in leaves if node.op == "parameter"]
    renumbered = {variable(old): variable(new) for new, old in enumerate(variables)}
    renumbered |= {parameter(old): parameter(new) for new, old in enumerate(parameters)}
    return substitute(shape, renumbered), variables, parameters


def _twins(table: Indices, leaf: Any) -> Iterator[tuple[Node, Node]]:
    """Each leaf whose column repeats an earlier column, with the leaf of that."""
    first_with: dict[int, int] = {}
    for column, head in enumerate(table[:1].ravel().tolist()):
        first = first_with.setdefault(head, column)
        if first != column and np.array_equal(table[:, first], table[:, column]):
            yield leaf(column), leaf(first)
