"""Solves with one fixed matrix by the builtin LU, which Ctrl-C can interrupt, unlike SciPy's."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from acausal.core.arrays import Floats, Indices, indices, ints, positions
from acausal.native.records import Record
from acausal.native.routines import entry
from acausal.sparse.factors import LU
from acausal.sparse.fill import column_heights
from acausal.sparse.lu import NEEDS_ROOM, SINGULAR, factor, solve
from acausal.sparse.ordering import pivot_order
from acausal.sparse.pattern import compress


class OrderedLU(Record):
    """The room for the factors of a square matrix, whose rows and columns are in pivot order."""

    lu: LU
    right_side: Floats
    solution: Floats

    def __init__(self, rows: Indices, columns: Indices, values: Floats, size: int) -> None:
        """Take entries that are distinct and not zero."""
        super().__init__()
        self.rows, self.columns = pivot_order(rows, columns, size, abs(values))
        starts, order = compress(positions(size, self.columns)[columns], size)
        self.lu = LU(starts, ints(positions(size, self.rows)[rows[order]]))
        self.lu.values[:-1] = values[order]
        self.allocate(size, "right_side", "solution")

    def solve(self, right_side: Floats) -> Floats:
        """Solve in the matrix's own order, once `lu` has been factored."""
        self.right_side[:] = right_side[self.rows]
        _solve(self)
        solution = np.empty(len(right_side))
        solution[self.columns] = self.solution
        return solution


def factor_matrix(matrix: Any) -> OrderedLU | None:
    """Return the factors of a square sparse matrix, or None if it is singular."""
    entries = sparse.coo_array(matrix)
    entries.sum_duplicates()
    entries.eliminate_zeros()
    factors = OrderedLU(indices(entries.row), indices(entries.col), entries.data, matrix.shape[0])
    lu = factors.lu
    lu.reserve(lu.capacity + int(column_heights(lu).sum()))
    while (outcome := _factor(factors)) == NEEDS_ROOM:
        lu.reserve(3 * lu.capacity)
    return None if outcome == SINGULAR else factors


@entry
def _factor(work: OrderedLU) -> int:
    return factor(work.lu)


@entry
def _solve(work: OrderedLU) -> int:
    solve(work.lu, work.right_side, work.solution)
    return 0
