"""Buckingham's theorem in exact arithmetic, and the choice of the parameters for it."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from fractions import Fraction

import numpy as np

from acausal.compiler.flat.batches import Batch, find_incidence
from acausal.compiler.flat.flat_model import FlatModel
from acausal.core.arrays import Floats, Indices, Mask, equal_rows, joined, mask_of
from acausal.core.units.dimensions import BASE_UNITS, Dimension
from acausal.ir.names import ORDERS
from acausal.symbolic.nodes import ZERO, parameter, substitute, walk

Powers = dict[int, Fraction]
_Rows = list[list[Fraction]]


def solve_powers(wanted: Dimension, basis: Sequence[Dimension]) -> Powers | None:
    """Return the powers of independent dimensions whose product is `wanted`, or None."""
    rows, pivots = _reduce([*basis, wanted])
    if len(basis) in pivots:
        return None
    return {pivot: row[-1] for pivot, row in zip(pivots, rows, strict=True) if row[-1]}


def are_independent(dimensions: Sequence[Dimension]) -> bool:
    return len(_reduce(dimensions)[1]) == len(dimensions)


def choose_simplest_basis(dimensions: Sequence[Dimension], fixed: int) -> list[int]:
    """Choose the repeating dimensions: the first `fixed`, and others for small exponents.

    As in the simplex method, one is exchanged at a time for as long as that helps.
    """
    rows, basis = _reduce(dimensions)
    while True:
        exchanges = [
            (_measure_complexity(_pivot(rows, i, j)), j, i)
            for i, row in enumerate(rows)
            for j, entry in enumerate(row)
            if entry and basis[i] >= fixed
        ]
        if not exchanges or min(exchanges)[0] >= _measure_complexity(rows):
            return sorted(basis)
        _, column, row = min(exchanges)
        rows, basis[row] = _pivot(rows, row, column), column


def _measure_complexity(rows: _Rows) -> Fraction:
    """Return the sum of the exponents. Roots other than square roots cost extra."""
    entries = [entry for row in rows for entry in row if entry]
    return sum((abs(entry) + (entry.denominator > 2) for entry in entries), Fraction())


def _reduce(columns: Sequence[Dimension]) -> tuple[_Rows, list[int]]:
    """Return the reduced row echelon form of the dimensional matrix, and its pivot columns."""
    rows = [[Fraction(column.get(unit, 0)) for column in columns] for unit in BASE_UNITS]
    pivots: list[int] = []
    for j in range(len(columns)):
        top = len(pivots)
        if (i := next((i for i in range(top, len(rows)) if rows[i][j]), None)) is not None:
            rows[top], rows[i] = rows[i], rows[top]
            rows = _pivot(rows, top, j)
            pivots.append(j)
    return rows[: len(pivots)], pivots


def _pivot(rows: _Rows, i: int, j: int) -> _Rows:
    unit_row = [entry / rows[i][j] for entry in rows[i]]
    cleared = [
        [a - row[j] * b for a, b in zip(row, unit_row, strict=True)] if row[j] else row
        for row in rows
    ]
    cleared[i] = unit_row
    return cleared


def find_independent_parameters(flat: FlatModel, p: Floats, overridden: Collection[int]) -> Indices:
    """Return the parameters that the equations read. A derived one gives its sources instead."""
    events, size = flat.events, len(p)
    is_live = ~_find_idle_rows(flat)
    batches = [batch.take(is_live[batch.rows]) for batch in flat.batches]
    reads = [_find_reads(batch, p)[1] for batch in [*batches, *events.logic, *events.values]]
    is_read = mask_of(size, joined([*reads, events.delays.seconds]))
    is_cut, is_named = mask_of(size, list(overridden)), mask_of(size, flat.parameters.named)
    bindings = [
        _find_reads(batch.take(~is_cut[batch.rows]), p) for batch in flat.parameters.bindings
    ]
    targets, sources = (joined([pair[side] for pair in bindings]) for side in (0, 1))
    is_derived = mask_of(size, targets[_spread(is_named, sources, targets)[sources]])
    return np.flatnonzero(_spread(is_read, targets, sources) & is_named & ~is_derived)


def _spread(marks: Mask, tails: Indices, heads: Indices) -> Mask:
    """Mark everything that the edges from `tails` to `heads` reach from the marked vertices."""
    marks = marks.copy()
    while not marks[reached := heads[marks[tails]]].all():
        marks[reached] = True
    return marks


def _find_reads(batch: Batch, p: Floats) -> tuple[Indices, Indices]:
    """Return pairs of a row and a parameter that it reads, unless a zero multiplies that away."""
    rows, parameters = [], []
    for is_zero, members in equal_rows(p[batch.parameters] == 0) if batch.parameters.size else ():
        zeros = {parameter(k): ZERO for k in np.flatnonzero(is_zero).tolist()}
        left = [
            node.value for node in walk(substitute(batch.template, zeros)) if node.op == "parameter"
        ]
        columns = [*left, *np.flatnonzero(is_zero)]
        rows.append(np.repeat(batch.rows[members], len(columns)))
        parameters.append(batch.parameters[members][:, columns].ravel())
    return joined(rows), joined(parameters)


def _find_idle_rows(flat: FlatModel) -> Mask:
    """Return the rows that only set a port which nothing reads, such as an open heat port."""
    rows, slots = find_incidence(flat.batches)
    variables = slots // ORDERS
    nodes = flat.node_of[variables]
    is_across = flat.names.collect_attribute("role", str)[variables] == "across"
    is_alone = (np.bincount(rows)[rows] == 1) & (np.bincount(nodes)[nodes] == 1)
    return mask_of(flat.row_count, rows[is_across & is_alone & (slots % ORDERS == 0)])
