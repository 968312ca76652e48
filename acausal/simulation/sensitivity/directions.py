"""Directions in the space of parameters, and how bindings and coefficients change along them."""

from __future__ import annotations

import functools
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from acausal.compiler.flat.batches import Batch
from acausal.core.arrays import Floats, Indices, floats, indices, joined, mask_of
from acausal.simulation.program import Program
from acausal.symbolic.calculus import partial
from acausal.symbolic.nodes import ZERO, Node, parameter


@dataclass(frozen=True)
class SparseRows:
    """A table with a column for each direction. Rows other than the sorted `keys` are zero."""

    keys: Indices
    table: Floats

    @classmethod
    def none(cls, width: int) -> SparseRows:
        return cls(indices([]), np.zeros((0, width)))

    @classmethod
    def of(cls, entries: Mapping[int, Floats], width: int) -> SparseRows:
        return cls.none(width).plus(indices(list(entries)), floats(list(entries.values())))

    @property
    def width(self) -> int:
        return int(self.table.shape[1])

    def find(self, keys: Indices) -> Indices:
        """Return the row of each key in `table`, or -1."""
        if len(self.keys) == 0:
            return np.full(np.shape(keys), -1)
        rows = np.minimum(self.keys.searchsorted(keys), len(self.keys) - 1)
        return np.where(self.keys[rows] == keys, rows, -1)

    def __getitem__(self, keys: Indices) -> Floats:
        rows = self.find(keys)
        values = np.zeros((*rows.shape, self.width))
        values[rows >= 0] = self.table[rows[rows >= 0]]
        return values

    def plus(self, keys: Indices, values: Floats) -> SparseRows:
        if len(keys) == 0:
            return self
        every, which = np.unique(joined([self.keys, keys]), return_inverse=True)
        table = np.zeros((len(every), self.width))
        np.add.at(table, which, np.vstack([self.table, values]))
        return SparseRows(every[table.any(axis=1)], table[table.any(axis=1)])


class Seeds(NamedTuple):
    """The changes of parameters, and of initial values by slot, that define each direction."""

    parameters: SparseRows
    initial: SparseRows


def evaluate_partial(
    batch: Batch, derivative: Node, p: Floats, z: Any = None, clock: Any = None
) -> Floats:
    """Return a partial derivative for each term. As in the Jacobian, an undefined one is zero."""
    values = batch.evaluate(derivative, p, z, clock)
    return np.where(np.isfinite(values), values, 0.0)


def find_parameter_partials(
    batch: Batch, dp: SparseRows
) -> Iterator[tuple[Indices, Node, Indices]]:
    """Yield for each changing parameter of a template: its terms, its partial, its rows in `dp`."""
    rows = dp.find(batch.parameters)
    for column in np.flatnonzero((rows >= 0).any(axis=0)).tolist():
        if (derivative := partial(batch.template, parameter(column))) is not ZERO:
            terms = np.flatnonzero(rows[:, column] >= 0)
            yield terms, derivative, rows[terms, column]


def follow_bindings(
    program: Program, p: Floats, seeds: SparseRows, cut: Collection[int]
) -> SparseRows:
    """Return the changes of all parameters and coefficients. The `cut` ones follow no binding."""

    def add_bound(total: SparseRows, batch: Batch) -> SparseRows:
        for terms, derivative, rows in find_parameter_partials(batch, dp):
            factors = evaluate_partial(batch.take(terms), derivative, p)
            total = total.plus(batch.rows[terms], factors[:, None] * dp.table[rows])
        return total

    cuts, dp = indices(list(cut)), seeds
    bindings = [b.take(~np.isin(b.rows, cuts)) for b in program.flat.parameters.bindings]
    while True:  # they come in no order, and have no cycle
        total = functools.reduce(add_bound, bindings, seeds)
        if np.array_equal(total.keys, dp.keys) and np.array_equal(total.table, dp.table):
            break
        dp = total
    is_live = mask_of(len(p), dp.keys)
    for batch in program.system.recipe.bindings:
        if is_live[batch.parameters].any():
            dp = add_bound(dp, batch)
            is_live[dp.keys] = True
    return dp


def find_structural_directions(program: Program, dp: SparseRows) -> Indices:
    """Return the directions that change a value on which the structure rests, as R = 0 can be."""
    return np.flatnonzero(dp[program.system.recipe.pinned].any(axis=0))
