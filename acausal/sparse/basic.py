"""Basic solutions of square systems that may be singular: what is undetermined stays zero.

No fixed threshold tells a small pivot from rounding error when entries span many decades. So each
number carries a sample of its own error, propagated to first order as in stochastic arithmetic,
and counts as zero when that is as large as itself.
"""

from __future__ import annotations

import numpy as np

from acausal.core.arrays import Floats, Indices, floats
from acausal.native.records import Record
from acausal.native.routines import entry, routine
from acausal.sparse.direct import OrderedLU
from acausal.sparse.factors import LU
from acausal.sparse.lu import (
    finish_pivots,
    forget_pivots,
    has_room,
    reach,
    scale_rows,
    store_column,
)
from acausal.sparse.pattern import distinct_entries
from acausal.sparse.polling import is_interrupted

_NOISE = 2e-15  # of each entry and product
_MARGIN = 300.0
_DIAGONAL_THRESHOLD = 0.1


class BasicSolver(Record):
    lu: LU
    lower_noise: Floats  # `lu.magnitude` holds the noise of the column being eliminated
    samples: int
    nullity: int

    def __init__(self, rows: Indices, columns: Indices, values: Floats, size: int) -> None:
        super().__init__()
        rows, columns, place = distinct_entries(rows, columns)
        values = floats(np.bincount(place, values, len(rows)))
        rows, columns, values = (array[values != 0] for array in (rows, columns, values))
        self._ordered = OrderedLU(rows, columns, values, size)
        self.lu = self._ordered.lu
        self.allocate(self.lu.capacity, "lower_noise")
        while not _factor(self):
            self.lu.reserve(3 * self.lu.capacity)
            self.allocate(self.lu.capacity, "lower_noise")

    def solve(self, right_side: Floats) -> Floats:
        """Rows that repeat others are left out, so check the solution against them."""
        return self._ordered.solve(right_side)

    def dropped_columns(self) -> list[int]:
        """Those that found no pivot, and stay zero in every solution."""
        return list(self._ordered.columns[self.lu.inverse_pivots == 0].tolist())


@entry
def _factor(work: BasicSolver) -> int:
    """Zero if the factors need more room."""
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
    """Returns the pivot row, or -1 if nothing but noise is left of the column."""
    lu = work.lu
    value, noise = lu.work, lu.magnitude
    for k in range(lu.starts[j], lu.starts[j + 1]):
        row = lu.rows[k]
        value[row] = lu.values[k] * lu.row_scale[row]
        noise[row] = value[row] * _sample(work)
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
                noise[target] += change * _sample(work)
        else:
            diagonal = abs(value[row]) if row == j else diagonal
            if abs(value[row]) > best:
                best_row, best = row, abs(value[row])
    return j if diagonal >= _DIAGONAL_THRESHOLD * best else best_row


@routine
def _sample(work: BasicSolver) -> float:
    work.samples = (work.samples * 48271 + 1) % 2147483647
    return _NOISE * (work.samples / 1073741823.5 - 1.0)
