"""Buckingham's theorem by the method of repeating parameters, in exact arithmetic."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from fractions import Fraction

import numpy as np

from acausal.compiler.flat.groups import ORDERS, Group, incidence
from acausal.compiler.flat.model import FlatModel
from acausal.core.arrays import Floats, Indices, Mask, equal_rows, joined, mask_of
from acausal.core.units.dimensions import BASE_UNITS, Dimension
from acausal.symbolic.nodes import ZERO, parameter, substitute, walk

Powers = dict[int, Fraction]
_Rows = list[list[Fraction]]


def powers_for(wanted: Dimension, basis: Sequence[Dimension]) -> Powers | None:
    """The powers of independent dimensions that make the wanted one, if any do."""
    rows, pivots = _reduced([*basis, wanted])
    if len(basis) in pivots:
        return None
    return {pivot: row[-1] for pivot, row in zip(pivots, rows, strict=True) if row[-1]}


def are_independent(dimensions: Sequence[Dimension]) -> bool:
    return len(_reduced(dimensions)[1]) == len(dimensions)


def simplest_basis(dimensions: Sequence[Dimension], fixed: int) -> list[int]:
    """Which ones repeat. The first `fixed` do, and the others so that the exponents are small.

    As in the simplex method, one is exchanged at a time for as long as that helps.
    """
    rows, basis = _reduced(dimensions)
    while True:
        exchanges = [
            (_cost(_pivoted(rows, i, j)), j, i)
            for i, row in enumerate(rows)
            for j, entry in enumerate(row)
            if entry and basis[i] >= fixed
        ]
        if not exchanges or min(exchanges)[0] >= _cost(rows):
            return sorted(basis)
        _, column, row = min(exchanges)
        rows, basis[row] = _pivoted(rows, row, column), column


def _cost(rows: _Rows) -> Fraction:
    """Square roots are at home in physics, so only higher roots cost extra."""
    entries = [entry for row in rows for entry in row if entry]
    return sum((abs(entry) + (entry.denominator > 2) for entry in entries), Fraction())


def _reduced(columns: Sequence[Dimension]) -> tuple[_Rows, list[int]]:
    """The reduced row echelon form of the dimensional matrix, and its pivot columns."""
    rows = [[Fraction(column.get(unit, 0)) for column in columns] for unit in BASE_UNITS]
    pivots: list[int] = []
    for j in range(len(columns)):
        top = len(pivots)
        if (i := next((i for i in range(top, len(rows)) if rows[i][j]), None)) is not None:
            rows[top], rows[i] = rows[i], rows[top]
            rows = _pivoted(rows, top, j)
            pivots.append(j)
    return rows[: len(pivots)], pivots


def _pivoted(rows: _Rows, i: int, j: int) -> _Rows:
    unit_row = [entry / rows[i][j] for entry in rows[i]]
    cleared = [
        [a - row[j] * b for a, b in zip(row, unit_row, strict=True)] if row[j] else row
        for row in rows
    ]
    cleared[i] = unit_row
    return cleared


def independent_parameters(flat: FlatModel, p: Floats, overridden: Collection[int]) -> Indices:
    """Those that the equations read. One that follows from others is replaced by those."""
    events, size = flat.events, len(p)
    is_live = ~_idle_rows(flat)
    groups = [group.take(is_live[group.rows]) for group in flat.groups]
    reads = [_reads(group, p)[1] for group in [*groups, *events.logic, *events.values]]
    is_read = mask_of(size, joined([*reads, events.delays.seconds]))
    is_cut, is_named = mask_of(size, list(overridden)), mask_of(size, flat.parameters.named)
    bindings = [_reads(group.take(~is_cut[group.rows]), p) for group in flat.parameters.bindings]
    targets, sources = (joined([pair[side] for pair in bindings]) for side in (0, 1))
    is_derived = mask_of(size, targets[_spread(is_named, sources, targets)[sources]])
    return np.flatnonzero(_spread(is_read, targets, sources) & is_named & ~is_derived)


def _spread(marks: Mask, tails: Indices, heads: Indices) -> Mask:
    marks = marks.copy()
    while not marks[reached := heads[marks[tails]]].all():
        marks[reached] = True
    return marks


def _reads(group: Group, p: Floats) -> tuple[Indices, Indices]:
    """Pairs of a row and a parameter, without the parameters that a zero multiplies away."""
    rows, parameters = [], []
    for is_zero, members in equal_rows(p[group.parameters] == 0) if group.parameters.size else ():
        zeros = {parameter(k): ZERO for k in np.flatnonzero(is_zero).tolist()}
        left = [
            node.value for node in walk(substitute(group.shape, zeros)) if node.op == "parameter"
        ]
        columns = [*left, *np.flatnonzero(is_zero)]
        rows.append(np.repeat(group.rows[members], len(columns)))
        parameters.append(group.parameters[members][:, columns].ravel())
    return joined(rows), joined(parameters)


def _idle_rows(flat: FlatModel) -> Mask:
    """Those that only give a value to a port that nothing reads, such as an open heat port."""
    rows, slots = incidence(flat.groups)
    variables = slots // ORDERS
    nodes = flat.node_of[variables]
    is_across = flat.names.per_variable("role", str)[variables] == "across"
    is_alone = (np.bincount(rows)[rows] == 1) & (np.bincount(nodes)[nodes] == 1)
    return mask_of(flat.row_count, rows[is_across & is_alone & (slots % ORDERS == 0)])
