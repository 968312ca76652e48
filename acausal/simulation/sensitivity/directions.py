"""Directions in the space of parameters, and how bindings and coefficients follow them."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from acausal.compiler.flat.batches import Batch
from acausal.core.arrays import Floats, Indices, floats, indices, joined
from acausal.simulation.program import Program
from acausal.symbolic.calculus import partial
from acausal.symbolic.nodes import ZERO, Node, parameter


@dataclass(frozen=True)
class SparseRows:
    """A table with a column for each direction, of which only the lines that are not zero exist."""

    keys: Indices
    """In rising order."""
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
        """The line of each key, or -1."""
        if len(self.keys) == 0:
            return np.full(np.shape(keys), -1)
        lines = np.minimum(self.keys.searchsorted(keys), len(self.keys) - 1)
        return np.where(self.keys[lines] == keys, lines, -1)

    def __getitem__(self, keys: Indices) -> Floats:
        lines = self.find(keys)
        values = np.zeros((*lines.shape, self.width))
        values[lines >= 0] = self.table[lines[lines >= 0]]
        return values

    def plus(self, keys: Indices, values: Floats) -> SparseRows:
        if len(keys) == 0:
            return self
        every, which = np.unique(joined([self.keys, keys]), return_inverse=True)
        table = np.zeros((len(every), self.width))
        np.add.at(table, which, np.vstack([self.table, values]))
        is_live = table.any(axis=1)
        return SparseRows(every[is_live], table[is_live])


@dataclass(frozen=True)
class Seeds:
    """What is changed along each direction."""

    parameters: SparseRows
    initial: SparseRows
    """By slot of the flat model."""

    @property
    def width(self) -> int:
        return self.parameters.width


def evaluate_partial(
    group: Batch, slope: Node, p: Floats, z: Any = None, clock: Any = None
) -> Floats:
    """As in Newton's matrix, a slope that has no value counts as zero."""
    values = group.evaluate(slope, p, z, clock)
    return np.where(np.isfinite(values), values, 0.0)


def find_parameter_partials(
    group: Batch, dp: SparseRows
) -> Iterator[tuple[Indices, Node, Indices]]:
    """For each column with parameters that change: its terms, their slope, their lines in dp."""
    lines = dp.find(group.parameters)
    for column in np.flatnonzero((lines >= 0).any(axis=0)).tolist():
        if (slope := partial(group.template, parameter(column))) is not ZERO:
            terms = np.flatnonzero(lines[:, column] >= 0)
            yield terms, slope, lines[terms, column]


def _with_bound(total: SparseRows, group: Batch, p: Floats, dp: SparseRows) -> SparseRows:
    for terms, slope, lines in find_parameter_partials(group, dp):
        part = group.take(terms)
        total = total.plus(part.rows, evaluate_partial(part, slope, p)[:, None] * dp.table[lines])
    return total


def follow_bindings(
    program: Program, p: Floats, seeds: SparseRows, cut: Collection[int]
) -> SparseRows:
    """The tangents of all parameters and coefficients. Those that are `cut` follow no binding."""
    cuts, dp = indices(list(cut)), seeds
    bindings = [g.take(~np.isin(g.rows, cuts)) for g in program.flat.parameters.bindings]
    while True:  # they come in no order, and have no cycle
        total = seeds
        for group in bindings:
            total = _with_bound(total, group, p, dp)
        if np.array_equal(total.keys, dp.keys) and np.array_equal(total.table, dp.table):
            break
        dp = total
    is_live = np.zeros(len(p), dtype=bool)
    is_live[dp.keys] = True
    for group in program.system.recipe.bindings:
        if is_live[group.parameters].any():
            dp = _with_bound(dp, group, p, dp)
            is_live[dp.keys] = True
    return dp


def find_structural_directions(program: Program, dp: SparseRows) -> Indices:
    """Those that change a value on which the compiler has built the structure, as R = 0 can be."""
    return np.flatnonzero(dp[program.system.recipe.pinned].any(axis=0))
