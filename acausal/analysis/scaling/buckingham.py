"""Buckingham's theorem by the method of repeating parameters, in exact arithmetic."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction

from acausal.core.units.dimensions import BASE_UNITS, Dimension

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
