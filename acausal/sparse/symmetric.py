"""Refactoring a symmetric matrix, such as a thermal mesh's, with half the arithmetic.

If the pivots are on the diagonal, each column of U is a scaled row of L, which is known by then.
So only what lies on and below the diagonal is eliminated, as in a left-looking LDLᵀ.
"""

from __future__ import annotations

from acausal.native.routines import routine
from acausal.sparse.factors import LU

_WORTH_CHECKING = 24  # multiplications for each entry of L


@routine
def can_take_half(lu: LU) -> bool:
    """Whether the factors are dense enough, and symmetric in values, pivots and patterns."""
    if not lu.has_mirror or lu.operations < _WORTH_CHECKING * lu.lower_starts[lu.size]:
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
    """Column j is in `work`. The `cursor` of each earlier column of L has come down to row j."""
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
    """The entry of U in this place. `magnitude` has each pivot times the scale of its row."""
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
