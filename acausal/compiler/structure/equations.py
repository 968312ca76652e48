"""The equations that the structural passes work on, before any is differentiated."""

import functools
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from acausal.compiler.flat.batches import Batch, find_incidence
from acausal.compiler.flat.flat_model import FlatModel
from acausal.compiler.structure.coefficients import Coefficients
from acausal.compiler.structure.terms import split
from acausal.core.arrays import (
    Floats,
    Indices,
    Mask,
    equal_rows,
    floats,
    indices,
    joined,
    positions,
)
from acausal.ir.names import ORDERS
from acausal.sparse.pattern import search
from acausal.symbolic.nodes import ZERO, Node, cache_by_template, parameter, substitute, walk
from acausal.tables.parameter_array import ParameterArray


@dataclass(frozen=True)
class EquationSet:
    """The equations of a flat model during index reduction. Rows keep their numbers."""

    flat: FlatModel
    coefficients: Coefficients
    batches: list[Batch]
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
        rows, slots = find_incidence(self.batches)
        columns = positions(self.flat.variable_count, self.unknowns)[slots // ORDERS]
        return rows, columns, (slots % ORDERS).astype(np.int32)

    @property
    def partials(self) -> tuple[Floats, Mask]:
        """The partial derivative of each entry at a generic point, and whether it is constant.

        A partial is zero only if the present parameter values make it zero everywhere.
        """
        p = self.coefficients.values
        values = [_compute_generic_partials(batch, p).ravel() for batch in self.batches]
        fixed = [np.tile([s is not None for s in split(b)[0]], len(b)) for b in self.batches]
        return joined(values, np.float64), joined(fixed, np.bool_)

    def find_written_rows(self, rows: Indices) -> Indices:
        """Return these rows together with all rows that were combined into them."""
        pairs = [(row, other) for row, others in self.combined.items() for other in others]
        tails, heads = indices(pairs).reshape(-1, 2).T
        return np.flatnonzero(search(tails, heads, self.flat.row_count, rows)[0])


def connect_variables(flat: FlatModel) -> list[Batch]:
    """Return the terms of the flat model, with one variable for each connection set."""
    return [
        replace(batch, slots=flat.node_of[batch.slots // ORDERS] * ORDERS + batch.slots % ORDERS)
        for batch in flat.batches
    ]


@cache_by_template(2_000)
def find_factors(template: Node) -> dict[int, list[int]]:
    """Map each parameter column that removes variables when it is zero to those variables."""
    columns = [node.value for node in walk(template) if node.op == "parameter"]
    return {column: lost for column in columns if (lost := _find_lost(template, column))}


@cache_by_template(20_000)
def _find_lost(template: Node, *zeros: int) -> list[int]:
    """Return the variables that drop out of the template if these parameter columns are zero."""
    left = walk(substitute(template, {parameter(column): ZERO for column in zeros}))
    return sorted(node.value for node in {*walk(template)} - {*left} if node.op == "variable")


class GenericPoint:
    """Stands in for z, and gives each slot a pseudo-random value between 0.5 and 1.5."""

    shape = (0,)

    def __getitem__(self, slots: Any) -> Floats:
        mixed = (np.asarray(slots).astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        mixed = (mixed ^ (mixed >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
        return floats(0.5 + (mixed >> np.uint64(11)) / 2.0**53)


class _GenericKnowns(GenericPoint):
    def __getitem__(self, positions: Any) -> Any:
        return super().__getitem__(positions) if np.ndim(positions) else 0.618 * (positions == 0)


def find_vanishing(batch: Batch, p: ParameterArray) -> Mask:
    """Return for each term and column whether the parameter values remove that variable."""
    gone = np.zeros(batch.slots.shape, dtype=bool)
    for column, variables in find_factors(batch.template).items():
        gone[:, variables] |= p[batch.parameters[:, [column]]] == 0
    is_zero = p[batch.parameters] == 0
    # It may take several zeros to remove a variable, as y in (a + b*x)*y.
    several = np.flatnonzero(is_zero.sum(axis=1) > 1)
    for pattern, members in equal_rows(is_zero[several]):
        lost = _find_lost(batch.template, *np.flatnonzero(pattern).tolist())
        gone[several[members, None], lost] = True
    for column, partial in enumerate(split(batch)[0]):
        if partial is not None and partial.op != "parameter":
            gone[:, column] |= batch.evaluate(partial, p) == 0
    return gone


def _compute_generic_partials(batch: Batch, p: ParameterArray) -> Floats:
    values = batch.compute_partials(p, GenericPoint(), _GenericKnowns())
    varies = np.array([fixed is None for fixed in split(batch)[0]], dtype=bool)
    # At this point, a partial may be zero or undefined by accident.
    terms, columns = np.nonzero(~np.isfinite(values) | ((values == 0) & varies))
    values[terms, columns] = GenericPoint()[batch.rows[terms] * 64 + columns]
    values[find_vanishing(batch, p)] = 0.0
    return values
