"""Solves with one fixed matrix by the builtin LU, which Ctrl-C can interrupt, unlike SciPy's."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from acausal.arrays import Floats, indices, ints, positions
from acausal.native.records import Record
from acausal.native.routines import entry
from acausal.sparse.factors import LU
from acausal.sparse.fill import column_heights
from acausal.sparse.lu import NEEDS_ROOM, SINGULAR, factor, solve
from acausal.sparse.ordering import pivot_order
from acausal.sparse.pattern import compress


class DirectSolver(Record):
    """The factors of a square sparse matrix. Use them only if it is not `is_singular`."""

    lu: LU
    right_side: Floats
    solution: Floats

    def __init__(self, matrix: Any) -> None:
        super().__init__()
        entries, size = sparse.coo_array(matrix), matrix.shape[0]
        entries.sum_duplicates()
        entries.eliminate_zeros()
        rows, columns = indices(entries.row), indices(entries.col)
        self._rows, self._columns = pivot_order(rows, columns, size, abs(entries.data))
        starts, order = compress(positions(size, self._columns)[columns], size)
        self.lu = LU(starts, ints(positions(size, self._rows)[rows[order]]))
        self.lu.values[:-1] = entries.data[order]
        self.lu.reserve(self.lu.capacity + int(column_heights(self.lu).sum()))
        self.allocate(size, "right_side", "solution")
        while (outcome := _factor(self)) == NEEDS_ROOM:
            self.lu.reserve(3 * self.lu.capacity)
        self.is_singular = outcome == SINGULAR

    def solve(self, right_side: Floats) -> Floats:
        self.right_side[:] = right_side[self._rows]
        _solve(self)
        solution = np.empty(len(right_side))
        solution[self._columns] = self.solution
        return solution


@entry
def _factor(work: DirectSolver) -> int:
    return factor(work.lu)


@entry
def _solve(work: DirectSolver) -> int:
    solve(work.lu, work.right_side, work.solution)
    return 0
