"""Speeds up LU factors that have much fill, by supernodes and by symmetry.

A supernode is a run of columns with the same rows (Demmel and others 1999). Four of them are
applied at once. If U has the pattern of Lᵀ, a copy of U by rows lets back substitution do the same.

If the matrix is symmetric and the pivots are on the diagonal, each column of U is a scaled row of L
that is already known. Refactoring then eliminates only on and below the diagonal, as a left-looking
LDLᵀ does, with half the arithmetic.
"""

from acausal.core.arrays import Floats, Ints
from acausal.native.routines import routine
from acausal.sparse.factors import LU, count_column_entries, is_interrupted

_MIN_SYMMETRIC_WORK = 24  # multiplications per entry of L; with fewer, the test does not pay


@routine
def eliminate_four(lu: LU, j: int, x: Floats) -> int:
    """Apply four columns of a supernode, so that each row below them is written only once."""
    starts, lower = lu.lower_starts, lu.lower
    a, b, c, d = starts[j] + 3, starts[j + 1] + 2, starts[j + 2] + 1, starts[j + 3]
    x0 = x[j]
    x1 = x[j + 1] - lower[a - 3] * x0
    x2 = x[j + 2] - lower[a - 2] * x0 - lower[b - 2] * x1
    x3 = x[j + 3] - lower[a - 1] * x0 - lower[b - 1] * x1 - lower[c - 1] * x2
    x[j + 1], x[j + 2], x[j + 3] = x1, x2, x3
    for k in range(starts[j + 4] - d):
        pair = lower[a + k] * x0 + lower[b + k] * x1
        x[lu.lower_rows[d + k]] -= pair + (lower[c + k] * x2 + lower[d + k] * x3)
    return 4


@routine
def substitute_by_rows(lu: LU, x: Floats) -> None:
    starts, upper, inverse, j = lu.lower_starts, lu.mirror, lu.inverse_pivots, lu.size - 1
    while j >= 0:
        d, x3 = starts[j], x[j]
        if j >= 3 and lu.run_length[j - 3] >= 4:
            a, b, c = starts[j - 3] + 3, starts[j - 2] + 2, starts[j - 1] + 1
            x0, x1, x2 = x[j - 3], x[j - 2], x[j - 1]
            for k in range(starts[j + 1] - d):
                known = x[lu.lower_rows[d + k]]
                x0, x1 = x0 - upper[a + k] * known, x1 - upper[b + k] * known
                x2, x3 = x2 - upper[c + k] * known, x3 - upper[d + k] * known
            x3 *= inverse[j]
            x2 = (x2 - upper[c - 1] * x3) * inverse[j - 1]
            x1 = (x1 - upper[b - 1] * x3 - upper[b - 2] * x2) * inverse[j - 2]
            x0 = (x0 - upper[a - 1] * x3 - upper[a - 2] * x2 - upper[a - 3] * x1) * inverse[j - 3]
            x[j - 3], x[j - 2], x[j - 1], x[j] = x0, x1, x2, x3
            j -= 4
        else:
            for k in range(d, starts[j + 1]):
                x3 -= upper[k] * x[lu.lower_rows[k]]
            x[j] = x3 * inverse[j]
            j -= 1


@routine
def find_supernodes(lu: LU) -> None:
    starts, rows = lu.lower_starts, lu.lower_rows
    for j in range(lu.size - 1, -1, -1):
        if is_interrupted(lu, count_column_entries(lu, j)):
            return
        _sort(rows, lu.lower, starts[j], starts[j + 1])
        _sort(lu.upper_rows, lu.upper, lu.upper_starts[j], lu.upper_starts[j + 1])
        count = starts[j + 1] - starts[j]
        joins = count > 0 and rows[starts[j]] == j + 1
        joins = joins and starts[j + 2] - starts[j + 1] == count - 1
        for k in range(starts[j] + 1, starts[j + 1]):
            joins = joins and rows[k] == rows[k + count - 1]
        lu.run_length[j] = lu.run_length[j + 1] + 1 if joins else 1
    lu.has_supernodes, lu.has_mirror = 1, starts[lu.size] == lu.upper_starts[lu.size]
    lu.has_mirror = lu.has_mirror and _find_mirror(lu)


@routine
def _sort(rows: Ints, values: Floats, first: int, end: int) -> None:
    """Sort by row with Shell's method, which needs no extra memory."""
    gap = end - first
    while gap > 1:
        gap = (gap + 1) // 3
        for k in range(first + gap, end):
            row, value, place = rows[k], values[k], k
            while place - gap >= first and rows[place - gap] > row:
                rows[place], values[place] = rows[place - gap], values[place - gap]
                place -= gap
            rows[place], values[place] = row, value


@routine
def _find_mirror(lu: LU) -> int:
    """Fill `mirrored`. Return whether U has the pattern of Lᵀ."""
    for j in range(lu.size):
        lu.cursor[j] = lu.lower_starts[j]
        for k in range(lu.upper_starts[j], lu.upper_starts[j + 1]):
            step = lu.upper_rows[k]
            place = lu.cursor[step]
            if place == lu.lower_starts[step + 1] or lu.lower_rows[place] != j:
                return 0
            lu.mirrored[place], lu.cursor[step] = k, place + 1
    return 1


@routine
def can_use_symmetry(lu: LU) -> bool:
    """Return whether the factors are dense enough, and values, pivots and patterns symmetric."""
    if not lu.has_mirror or lu.operations < _MIN_SYMMETRIC_WORK * lu.lower_starts[lu.size]:
        return False
    for j in range(lu.size):
        lu.cursor[j] = lu.starts[j]
    for j in range(lu.size):
        for k in range(lu.starts[j], lu.starts[j + 1]):
            row = lu.rows[k]
            image = lu.cursor[row]
            if image == lu.starts[row + 1] or lu.step_of_row[row] != row:
                return False
            if lu.rows[image] != j or lu.values[image] != lu.values[k]:
                return False
            lu.cursor[row] = image + 1
    return True


@routine
def eliminate_below(lu: LU, j: int) -> None:
    """Eliminate column j in `work`. The `cursor` of each earlier column of L must be at row j."""
    place, end, unscale = lu.upper_starts[j], lu.upper_starts[j + 1], 1.0 / lu.row_scale[j]
    while place < end:
        step = lu.upper_rows[place]
        if lu.run_length[step] >= 4 and step + 4 <= j:
            _subtract_four(lu, step, place, unscale)
            place += 4
        else:
            first, known = lu.cursor[step], _take_mirrored(lu, step, place, unscale)
            for k in range(first, lu.lower_starts[step + 1]):
                lu.work[lu.lower_rows[k]] -= lu.lower[k] * known
            place += 1
    lu.cursor[j], lu.magnitude[j] = lu.lower_starts[j], lu.work[j] * lu.row_scale[j]


@routine
def _take_mirrored(lu: LU, step: int, place: int, unscale: float) -> float:
    """Store and return one entry of U. `magnitude` has each pivot times its row scale."""
    image = lu.cursor[step]
    value = float(lu.lower[image] * lu.magnitude[step] * unscale)
    lu.upper[place] = lu.mirror[image] = value
    lu.cursor[step], lu.work[step] = image + 1, 0.0
    return value


@routine
def _subtract_four(lu: LU, step: int, place: int, unscale: float) -> None:
    cursor, lower = lu.cursor, lu.lower
    a, b, c, d = cursor[step], cursor[step + 1], cursor[step + 2], cursor[step + 3]
    x0 = _take_mirrored(lu, step, place, unscale)
    x1 = _take_mirrored(lu, step + 1, place + 1, unscale)
    x2 = _take_mirrored(lu, step + 2, place + 2, unscale)
    x3 = _take_mirrored(lu, step + 3, place + 3, unscale)
    for k in range(lu.lower_starts[step + 4] - d):
        pair = lower[a + k] * x0 + lower[b + k] * x1
        lu.work[lu.lower_rows[d + k]] -= pair + (lower[c + k] * x2 + lower[d + k] * x3)
