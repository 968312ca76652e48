"""Solves single linear systems from Python with the built-in LU, which Ctrl-C can interrupt."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from acausal.core.arrays import Floats, Indices, floats, indices, ints, positions
from acausal.native.records import Record
from acausal.native.routines import entry, routine
from acausal.sparse.factors import LU, is_interrupted
from acausal.sparse.lu import (
    NEEDS_ROOM,
    SINGULAR,
    factor,
    finish_pivots,
    forget_pivots,
    has_room,
    reach,
    scale_rows,
    solve,
    store_column,
)
from acausal.sparse.ordering import count_column_heights, find_pivot_order
from acausal.sparse.pattern import compress, find_distinct_entries

_NOISE = 2e-15  # the relative rounding error of each entry and product
_MARGIN = 300.0  # a value within this multiple of its noise counts as zero
_DIAGONAL_THRESHOLD = 0.1


class OrderedLU(Record):
    """A square matrix with its rows and columns in pivot order, and the memory for its factors."""

    lu: LU
    right_side: Floats
    solution: Floats

    def __init__(self, rows: Indices, columns: Indices, values: Floats, merit: Floats, size: int):
        """Take distinct entries. Those of high `merit` are put on the diagonal."""
        super().__init__()
        self.rows, self.columns = find_pivot_order(rows, columns, size, merit)
        starts, order = compress(positions(size, self.columns)[columns], size)
        self.lu = LU(starts, ints(positions(size, self.rows)[rows[order]]))
        self.lu.values[:-1] = values[order]
        self.allocate(size, "right_side", "solution")

    def solve(self, right_side: Floats) -> Floats:
        """Solve in the original order of the matrix. `lu` must have been factored."""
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
    rows, columns = indices(entries.row), indices(entries.col)
    factors = OrderedLU(rows, columns, entries.data, abs(entries.data), matrix.shape[0])
    lu = factors.lu
    lu.reserve(lu.capacity + int(count_column_heights(lu).sum()))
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


class BasicSolver(Record):
    """Finds basic solutions of a system that may be singular: undetermined unknowns stay zero.

    No fixed threshold separates a small pivot from rounding error when entries span many decades.
    So each number carries a random sample of its error, propagated to first order as in stochastic
    arithmetic. The number counts as zero when that noise is about as large as itself.
    """

    lu: LU
    lower_noise: Floats  # `lu.magnitude` holds the noise of the column being eliminated
    samples: int  # the state of the random number generator
    nullity: int

    def __init__(self, rows: Indices, columns: Indices, values: Floats, size: int) -> None:
        super().__init__()
        rows, columns, place = find_distinct_entries(rows, columns)
        values = floats(np.bincount(place, values, len(rows)))
        rows, columns, values = (array[values != 0] for array in (rows, columns, values))
        self._ordered = OrderedLU(rows, columns, values, abs(values), size)
        self.lu = self._ordered.lu
        self.allocate(self.lu.capacity, "lower_noise")
        while not _factor_with_noise(self):
            self.lu.reserve(3 * self.lu.capacity)
            self.allocate(self.lu.capacity, "lower_noise")

    def solve(self, right_side: Floats) -> Floats:
        """Solve without the redundant rows. The caller must check the solution against those."""
        return self._ordered.solve(right_side)

    def find_dropped_columns(self) -> list[int]:
        """Return the columns that have no pivot. They are zero in every solution."""
        return list(self._ordered.columns[self.lu.inverse_pivots == 0].tolist())


@entry
def _factor_with_noise(work: BasicSolver) -> int:
    """Factor the matrix. Return 0 if the factors need more memory."""
    lu = work.lu
    scale_rows(lu)
    forget_pivots(lu)
    for j in range(lu.size):
        first = reach(lu, j)
        if is_interrupted(lu, lu.size - first) or not has_room(lu, j, first):
            return 0
        row = _eliminate_column(work, j, first)
        inverse, below = 1.0 / lu.work[row] if row >= 0 else 0.0, lu.lower_starts[j]
        for place in range(first, lu.size if row >= 0 else 0):
            other = lu.reached[place]
            if lu.step_of_row[other] < 0 and other != row:
                noise = lu.magnitude[other] - lu.work[other] * inverse * lu.magnitude[row]
                work.lower_noise[below] = noise * inverse
                below += 1
        store_column(lu, j, first, row, inverse)
    finish_pivots(lu)
    work.nullity = lu.nullity
    return 1


@routine
def _eliminate_column(work: BasicSolver, j: int, first: int) -> int:
    """Eliminate column j. Return the pivot row, or -1 if only noise is left."""
    lu = work.lu
    value, noise = lu.work, lu.magnitude
    for k in range(lu.starts[j], lu.starts[j + 1]):
        row = lu.rows[k]
        value[row] = lu.values[k] * lu.row_scale[row]
        noise[row] = value[row] * _sample_noise(work)
    best_row, best, diagonal = -1, 1e-300, 0.0
    for place in range(first, lu.size):
        row = lu.reached[place]
        if abs(value[row]) <= _MARGIN * abs(noise[row]):
            value[row] = noise[row] = 0.0
        step = lu.step_of_row[row]
        if step >= 0:
            for k in range(lu.lower_starts[step], lu.lower_starts[step + 1]):
                change, target = lu.lower[k] * value[row], lu.lower_rows[k]
                value[target] -= change
                noise[target] -= lu.lower[k] * noise[row] + work.lower_noise[k] * value[row]
                noise[target] += change * _sample_noise(work)
        else:
            diagonal = abs(value[row]) if row == j else diagonal
            if abs(value[row]) > best:
                best_row, best = row, abs(value[row])
    return j if diagonal >= _DIAGONAL_THRESHOLD * best else best_row


@routine
def _sample_noise(work: BasicSolver) -> float:
    work.samples = (work.samples * 48271 + 1) % 2147483647
    return _NOISE * (work.samples / 1073741823.5 - 1.0)
