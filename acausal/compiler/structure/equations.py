"""The equations as the structural passes see them, before any is differentiated."""

from __future__ import annotations

import functools
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from acausal.compiler.flat.batches import Batch, find_incidence
from acausal.compiler.flat.flat_model import FlatModel
from acausal.compiler.structure.coefficients import Coefficients
from acausal.compiler.structure.terms import split
from acausal.core.arrays import Floats, Indices, Mask, equal_rows, floats, joined, positions
from acausal.ir.names import ORDERS
from acausal.symbolic.caching import cached_by_shape
from acausal.symbolic.nodes import ZERO, Node, parameter, substitute, walk


@dataclass(frozen=True)
class Equations:
    """Rows keep the numbers that they have in the flat model."""

    flat: FlatModel
    coefficients: Coefficients
    groups: list[Batch]
    combined: dict[int, list[int]] = field(default_factory=dict)
    """For a row that was replaced by a combination, the rows that went into it."""
    wanted: Collection[int] = ()
    """Slots that must exist, even if they are derivatives that no equation has."""

    @functools.cached_property
    def unknowns(self) -> Indices:
        """The variable of each column."""
        return np.flatnonzero(self.flat.node_of == np.arange(self.flat.variable_count))

    @property
    def shape(self) -> tuple[int, int]:
        return self.flat.row_count, len(self.unknowns)

    @functools.cached_property
    def entries(self) -> tuple[Indices, Indices, Indices]:
        """Row, column and order of derivative of every variable that a term reads."""
        rows, slots = find_incidence(self.groups)
        columns = positions(self.flat.variable_count, self.unknowns)[slots // ORDERS]
        return rows, columns, (slots % ORDERS).astype(np.int32)

    @property
    def slopes(self) -> tuple[Floats, Mask]:
        """Each entry's partial derivative at a generic point, and whether it is constant.

        A slope is zero only if the present parameter values make it zero everywhere.
        """
        p = self.coefficients.values
        values = joined([_generic_slopes(group, p).ravel() for group in self.groups], np.float64)
        fixed = [np.tile([s is not None for s in split(g)[0]], len(g)) for g in self.groups]
        return values, joined(fixed, np.bool_)

    def with_groups(self, groups: list[Batch]) -> Equations:
        return replace(self, groups=groups)

    def written_rows(self, rows: Indices) -> Indices:
        """The rows, with all that were combined into them."""
        found = set(rows.tolist())
        waiting = list(found & self.combined.keys())
        while waiting:
            new = set(self.combined.get(waiting.pop(), ())) - found
            found |= new
            waiting += new
        return np.array(sorted(found), dtype=np.int64)


def on_nodes(flat: FlatModel) -> list[Batch]:
    """The flat model's terms, reading one variable for each connection set."""
    return [
        replace(group, slots=flat.node_of[group.slots // ORDERS] * ORDERS + group.slots % ORDERS)
        for group in flat.batches
    ]


@cached_by_shape(2_000)
def factors_of(shape: Node) -> dict[int, list[int]]:
    """The parameter columns that take variables out of the shape when zero, and those variables."""
    columns = [node.value for node in walk(shape) if node.op == "parameter"]
    return {column: lost for column in columns if (lost := _lost(shape, column))}


@cached_by_shape(20_000)
def _lost(shape: Node, *zeros: int) -> list[int]:
    """The variables that the shape no longer reads if these parameter columns are zero."""
    left = walk(substitute(shape, {parameter(column): ZERO for column in zeros}))
    return sorted(node.value for node in {*walk(shape)} - {*left} if node.op == "variable")


class GenericPoint:
    """Reads like z, and gives each slot a value of no significance, between 0.5 and 1.5."""

    shape = (0,)

    def __getitem__(self, slots: Any) -> Floats:
        mixed = (np.asarray(slots).astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        mixed = (mixed ^ (mixed >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
        return floats(0.5 + (mixed >> np.uint64(11)) / 2.0**53)


class _GenericClock(GenericPoint):
    def __getitem__(self, positions: Any) -> Any:
        return super().__getitem__(positions) if np.ndim(positions) else 0.618 * (positions == 0)


def vanishing(group: Batch, p: Floats) -> Mask:
    """For each term and column, whether parameter values take that variable out."""
    gone = np.zeros(group.slots.shape, dtype=bool)
    for column, variables in factors_of(group.template).items():
        gone[:, variables] |= p[group.parameters[:, [column]]] == 0
    is_zero = p[group.parameters] == 0
    several = np.flatnonzero(is_zero.sum(axis=1) > 1)  # it may take all of them, as in (a + b*x)*y
    for pattern, members in equal_rows(is_zero[several]):
        lost = _lost(group.template, *np.flatnonzero(pattern).tolist())
        gone[several[members, None], lost] = True
    for column, slope in enumerate(split(group)[0]):
        if slope is not None and slope.op != "parameter":
            gone[:, column] |= group.evaluate(slope, p) == 0
    return gone


def _generic_slopes(group: Batch, p: Floats) -> Floats:
    values = group.compute_partials(p, GenericPoint(), _GenericClock())
    varies = np.array([fixed is None for fixed in split(group)[0]], dtype=bool)
    terms, columns = np.nonzero(~np.isfinite(values) | ((values == 0) & varies))  # by accident
    values[terms, columns] = GenericPoint()[group.rows[terms] * 64 + columns]
    values[vanishing(group, p)] = 0.0
    return values
