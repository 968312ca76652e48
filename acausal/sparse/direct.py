"""Solves single linear systems from Python with the built-in LU, which Ctrl-C can interrupt."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from acausal.core.arrays import Floats, Indices, Ints, floats, indices, ints, positions
from acausal.native.routines import entry, routine
from acausal.sparse.factors import LU
from acausal.sparse.lu import (
    FACTORED,
    NEEDS_MEMORY,
    choose_pivot,
    factor,
    finish_pivots,
    forget_pivots,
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


class OrderedLU:
    """A square matrix with its rows and columns in pivot order, and the memory for its factors."""

    def __init__(self, rows: Indices, columns: Indices, values: Floats, merit: Floats, size: int):
        """Take distinct entries. Those of high `merit` are put on the diagonal."""
        self.rows, self.columns = find_pivot_order(rows, columns, size, merit)
        starts, order = compress(positions(size, self.columns)[columns], size)
        self.lu = LU(starts, ints(positions(size, self.rows)[rows[order]]))
        self.lu.values[:-1] = values[order]

    def factor(self, method: Callable[[LU], int]) -> int:
        """Repeat a native factorisation until it has enough memory, and return its status."""
        while (status := method(self.lu)) == NEEDS_MEMORY:
            self.lu.reserve(3 * self.lu.capacity)
        return status

    def solve(self, right_side: Floats) -> Floats:
        """Solve in the original order of the matrix, which must have been factored."""
        ordered, solution = np.empty(self.lu.size), np.empty(self.lu.size)
        solve(self.lu, floats(right_side[self.rows]), ordered)
        solution[self.columns] = ordered
        return solution


def factor_matrix(matrix: Any) -> OrderedLU | None:
    """Return the factors of a square sparse matrix, or None if it is singular."""
    entries = sparse.coo_array(matrix)
    entries.sum_duplicates()
    entries.eliminate_zeros()
    rows, columns = indices(entries.row), indices(entries.col)
    factors = OrderedLU(rows, columns, entries.data, abs(entries.data), matrix.shape[0])
    factors.lu.reserve(factors.lu.capacity + int(count_column_heights(factors.lu).sum()))
    return factors if factors.factor(factor) == FACTORED else None


class BasicSolver(OrderedLU):
    """Finds basic solutions of a system that may be singular: undetermined unknowns stay zero.

    No fixed threshold separates a small pivot from rounding error when entries span many decades.
    So each number carries a random sample of its error, propagated to first order as in stochastic
    arithmetic. The number counts as zero when that noise is about as large as itself.

    `solve` ignores the redundant rows, so the caller must check the solution against those.
    """

    def __init__(self, rows: Indices, columns: Indices, values: Floats, size: int) -> None:
        rows, columns, place = find_distinct_entries(rows, columns)
        values = floats(np.bincount(place, values, len(rows)))
        rows, columns, values = (array[values != 0] for array in (rows, columns, values))
        super().__init__(rows, columns, values, abs(values), size)
        seed = ints([0])
        self.factor(lambda lu: _factor_with_noise(lu, np.zeros(lu.capacity), seed))
        self.nullity = self.lu.nullity

    def find_dropped_columns(self) -> list[int]:
        """Return the columns that have no pivot. They are zero in every solution."""
        return list(self.columns[self.lu.inverse_pivots == 0].tolist())


@entry
def _factor_with_noise(lu: LU, lower_noise: Floats, seed: Ints) -> int:
    """Factor the matrix. `lu.magnitude` holds the noise of the column that is being eliminated."""
    scale_rows(lu)
    forget_pivots(lu)
    for j in range(lu.size):
        if not reach(lu, j):
            return NEEDS_MEMORY
        _eliminate_column(lu, j, lower_noise, seed)
        row = choose_pivot(lu, j, _DIAGONAL_THRESHOLD)
        inverse, below = 1.0 / lu.work[row] if row >= 0 else 0.0, lu.lower_starts[j]
        for place in range(lu.first_reached, lu.size):
            other = lu.reached[place]
            if row >= 0 and lu.step_of_row[other] < 0 and other != row:
                noise = lu.magnitude[other] - lu.work[other] * inverse * lu.magnitude[row]
                lower_noise[below] = noise * inverse
                below += 1
        store_column(lu, j, row, inverse)
    finish_pivots(lu)
    return FACTORED


@routine
def _eliminate_column(lu: LU, j: int, lower_noise: Floats, seed: Ints) -> None:
    """Eliminate column j, and set the entries that are only noise to zero."""
    value, noise = lu.work, lu.magnitude
    for k in range(lu.starts[j], lu.starts[j + 1]):
        row = lu.rows[k]
        value[row] = lu.values[k] * lu.row_scale[row]
        noise[row] = value[row] * _sample_noise(seed)
    for place in range(lu.first_reached, lu.size):
        row = lu.reached[place]
        if abs(value[row]) <= _MARGIN * abs(noise[row]):
            value[row] = noise[row] = 0.0
        step = lu.step_of_row[row]
        if step >= 0:
            for k in range(lu.lower_starts[step], lu.lower_starts[step + 1]):
                change, target = lu.lower[k] * value[row], lu.lower_rows[k]
                value[target] -= change
                noise[target] -= lu.lower[k] * noise[row] + lower_noise[k] * value[row]
                noise[target] += change * _sample_noise(seed)


@routine
def _sample_noise(seed: Ints) -> float:
    seed[0] = (seed[0] * 48271 + 1) % 2147483647
    return _NOISE * (float(seed[0]) / 1073741823.5 - 1.0)
