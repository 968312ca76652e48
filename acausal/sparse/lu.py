"""Left-looking sparse LU with threshold pivoting (Gilbert and Peierls 1988).

As in KLU (Davis and Palamadai Natarajan 2010), rows are scaled, the diagonal is preferred as pivot,
and each matrix reuses the pattern and the pivots of the last. Reused pivots are checked, and are
chosen again when one has become small.
"""

import math

from acausal.core.arrays import Floats
from acausal.native.routines import entry, larger, routine
from acausal.sparse.factors import LU, call_back, count_column_entries, is_interrupted
from acausal.sparse.supernodes import (
    can_use_symmetry,
    eliminate_below,
    eliminate_four,
    find_supernodes,
    substitute_by_rows,
)
from acausal.sparse.vectors import add_line, clear, copy, set_line

FACTORED, SINGULAR, NEEDS_MEMORY = 0, 1, 2

_DIAGONAL_THRESHOLD = 0.01  # the diagonal is the pivot if it has this share of the largest entry
_MAX_MULTIPLIER = 1e3  # a larger one means that a reused pivot is too small
_CANCELLED = 2e-15  # a sum this small relative to its terms is rounding error, and no pivot
_FLUSHED = 4e-15  # the same, for entries that are set to zero in a matrix that may be singular
MUCH_FILL = 4  # multiplications for each entry of the factors


@entry
def factor(lu: LU) -> int:
    """Factor `lu.values`. After `NEEDS_MEMORY`, reserve more memory and call again.

    Ctrl-C gives `NEEDS_MEMORY` too, because every caller passes that straight on to Python.
    """
    lu.callback_failed[0] = 0.0
    if lu.external_factor:
        if not call_back(lu, lu.external_factor, lu.values):
            return NEEDS_MEMORY
        if lu.is_external:
            return FACTORED
    scale_rows(lu)
    uses_symmetry = lu.has_pivots != 0 and can_use_symmetry(lu)
    is_done = lu.has_pivots != 0 and _refactor(lu, uses_symmetry)
    if is_done and uses_symmetry:
        return FACTORED
    status = FACTORED if is_done or lu.callback_failed[0] else _factor_with_pivoting(lu)
    if lu.callback_failed[0]:
        lu.has_pivots = 0
        return NEEDS_MEMORY
    if lu.has_mirror:
        for k in range(lu.lower_starts[lu.size]):
            lu.mirror[k] = lu.upper[lu.mirrored[k]]
    return status


@entry
def solve(lu: LU, b: Floats, x: Floats) -> None:
    """Solve A·x = b. The two arrays must not overlap."""
    if lu.is_external:
        copy(x, b, lu.size)
        if not call_back(lu, lu.external_solve, x):
            for row in range(lu.size):
                x[row] = math.nan
        return
    for row in range(lu.size):
        x[lu.step_of_row[row]] = b[row] * lu.row_scale[row]
    j = 0
    while lu.has_supernodes and j < lu.size:
        j += eliminate_four(lu, j, x) if lu.run_length[j] >= 4 else _eliminate(lu, j, x)
    for step in range(j, lu.size):
        _eliminate(lu, step, x)
    if lu.has_mirror:
        substitute_by_rows(lu, x)
        return
    for j in range(lu.size - 1, -1, -1):
        known = x[j] * lu.inverse_pivots[j]
        x[j] = known
        for k in range(lu.upper_starts[j], lu.upper_starts[j + 1]):
            x[lu.upper_rows[k]] -= lu.upper[k] * known


@routine
def solve_block(lu: LU, b: Floats, x: Floats, width: int) -> None:
    """Solve for `width` right-hand sides at once. `b` and `x` have a line for each row."""
    for row in range(lu.size):
        set_line(x, lu.step_of_row[row], lu.row_scale[row], b, row, width)
    for j in range(lu.size):
        for k in range(lu.lower_starts[j], lu.lower_starts[j + 1]):
            add_line(x, lu.lower_rows[k], -lu.lower[k], x, j, width)
    for j in range(lu.size - 1, -1, -1):
        for k in range(j * width, (j + 1) * width):
            x[k] *= lu.inverse_pivots[j]
        for k in range(lu.upper_starts[j], lu.upper_starts[j + 1]):
            add_line(x, lu.upper_rows[k], -lu.upper[k], x, j, width)


@routine
def _eliminate(lu: LU, j: int, x: Floats) -> int:
    known = x[j]
    for k in range(lu.lower_starts[j], lu.lower_starts[j + 1]):
        x[lu.lower_rows[k]] -= lu.lower[k] * known
    return 1


@routine
def forget_pivots(lu: LU) -> None:
    lu.has_pivots = lu.nullity = lu.has_supernodes = lu.has_mirror = 0
    for row in range(lu.size):
        lu.step_of_row[row] = lu.seen_in[row] = -1
        lu.work[row] = lu.magnitude[row] = 0.0


@routine
def reach(lu: LU, j: int) -> bool:
    """List the rows that column j touches. Return false at Ctrl-C, or if the factors are full."""
    first = lu.size
    for k in range(lu.starts[j], lu.starts[j + 1]):
        depth = 0 if lu.seen_in[lu.rows[k]] != j else -1
        lu.stack[0] = lu.rows[k]
        while depth >= 0:
            row = lu.stack[depth]
            step = lu.step_of_row[row]
            if lu.seen_in[row] != j:
                lu.seen_in[row] = j
                lu.cursor[depth] = lu.lower_starts[step] if step >= 0 else 0
            end = lu.lower_starts[step + 1] if step >= 0 else 0
            place = lu.cursor[depth]
            while place < end and lu.seen_in[lu.lower_rows[place]] == j:
                place += 1
            if place < end:
                lu.cursor[depth] = place + 1
                depth += 1
                lu.stack[depth] = lu.lower_rows[place]
            else:
                depth -= 1
                first -= 1
                lu.reached[first] = row
    lu.first_reached = first
    lu.is_full = max(lu.lower_starts[j], lu.upper_starts[j]) + lu.size - first > lu.capacity
    return not (is_interrupted(lu, lu.size - first) or lu.is_full)


@routine
def store_column(lu: LU, j: int, pivot_row: int, inverse_pivot: float) -> None:
    """Move the eliminated column from `work` into the factors."""
    below, above = lu.lower_starts[j], lu.upper_starts[j]
    for place in range(lu.first_reached, lu.size):
        row = lu.reached[place]
        if lu.step_of_row[row] >= 0:
            lu.upper_rows[above], lu.upper[above] = lu.step_of_row[row], lu.work[row]
            above += 1
        elif row != pivot_row and pivot_row >= 0:
            lu.lower_rows[below], lu.lower[below] = row, lu.work[row] * inverse_pivot
            below += 1
        lu.work[row] = lu.magnitude[row] = 0.0
    lu.lower_starts[j + 1], lu.upper_starts[j + 1] = below, above
    lu.inverse_pivots[j] = inverse_pivot
    if pivot_row >= 0:
        lu.step_of_row[pivot_row] = j


@routine
def finish_pivots(lu: LU) -> None:
    """Pair each row without a pivot with a step without one, so that solving skips both."""
    j = 0
    for row in range(lu.size):
        if lu.step_of_row[row] < 0:
            while lu.inverse_pivots[j] != 0:
                j += 1
            lu.step_of_row[row], lu.row_scale[row] = j, 0.0
            j += 1
            lu.nullity += 1
    for k in range(lu.lower_starts[lu.size]):
        lu.lower_rows[k] = lu.step_of_row[lu.lower_rows[k]]


@routine
def compute_null_vector(lu: LU, dropped: int, x: Floats) -> None:
    """Set x to the solution of A·x = 0 that is 1 in this dropped column and 0 in the others."""
    clear(x, lu.size)
    for j in range(dropped, -1, -1):
        known = 1.0 if j == dropped else x[j] * lu.inverse_pivots[j]
        x[j] = known
        for k in range(lu.upper_starts[j], lu.upper_starts[j + 1]):
            x[lu.upper_rows[k]] -= lu.upper[k] * known


@routine
def scale_rows(lu: LU) -> None:
    scale = lu.row_scale
    for row in range(lu.size):
        scale[row] = 1e-300
    for k in range(lu.starts[lu.size]):
        scale[lu.rows[k]] = larger(scale[lu.rows[k]], abs(lu.values[k]))
    for row in range(lu.size):
        scale[row] = 1.0 / scale[row]


@routine
def _factor_with_pivoting(lu: LU) -> int:
    forget_pivots(lu)
    lu.operations = 0
    for j in range(lu.size):
        if not reach(lu, j):
            return NEEDS_MEMORY
        _eliminate_column(lu, j)
        pivot_row = choose_pivot(lu, j, _DIAGONAL_THRESHOLD)
        if pivot_row < 0 and not lu.may_drop:
            return SINGULAR
        store_column(lu, j, pivot_row, 1.0 / lu.work[pivot_row] if pivot_row >= 0 else 0.0)
    finish_pivots(lu)
    lu.has_pivots = lu.nullity == 0
    if lu.has_pivots and not is_factoring_cheap(lu, MUCH_FILL):
        find_supernodes(lu)
    return FACTORED


@routine
def is_factoring_cheap(lu: LU, per_entry: int) -> bool:
    """Return whether a factorisation takes at most this many multiplications for each entry."""
    entries = lu.size + lu.lower_starts[lu.size] + lu.upper_starts[lu.size]
    return bool(lu.operations <= per_entry * entries)


@routine
def _eliminate_column(lu: LU, j: int) -> None:
    for k in range(lu.starts[j], lu.starts[j + 1]):
        lu.work[lu.rows[k]] = lu.values[k] * lu.row_scale[lu.rows[k]]
    for place in range(lu.first_reached, lu.size):
        row = lu.reached[place]
        if lu.may_drop and abs(lu.work[row]) <= _FLUSHED * lu.magnitude[row]:
            lu.work[row] = 0.0  # otherwise it could grow into a pivot of a singular matrix
        step = lu.step_of_row[row]
        if step >= 0:
            known = lu.work[row]
            lu.operations += lu.lower_starts[step + 1] - lu.lower_starts[step]
            for k in range(lu.lower_starts[step], lu.lower_starts[step + 1]):
                change = lu.lower[k] * known
                lu.work[lu.lower_rows[k]] -= change
                lu.magnitude[lu.lower_rows[k]] += abs(change)


@routine
def choose_pivot(lu: LU, j: int, threshold: float) -> int:
    """Return row j if it has this share of the largest entry, or else the row of that, or -1."""
    best_row, best, diagonal = -1, 1e-300, 0.0
    for place in range(lu.first_reached, lu.size):
        row = lu.reached[place]
        size = abs(lu.work[row])
        if lu.step_of_row[row] < 0 and size > _CANCELLED * lu.magnitude[row]:
            if size > best:
                best_row, best = row, size
            if row == j:
                diagonal = size
    return j if diagonal >= threshold * best else best_row


@routine
def _refactor(lu: LU, uses_symmetry: bool) -> bool:
    """Factor with the old pattern and pivots. Return false if one is too small, or at Ctrl-C."""
    work = lu.work
    for j in range(lu.size):
        if lu.poll and is_interrupted(lu, count_column_entries(lu, j)):
            return False
        for k in range(lu.starts[j], lu.starts[j + 1]):
            work[lu.step_of_row[lu.rows[k]]] = lu.values[k] * lu.row_scale[lu.rows[k]]
        before = abs(work[j])
        if uses_symmetry:
            eliminate_below(lu, j)
        else:
            _eliminate_again(lu, j)
        if not abs(work[j]) > larger(_CANCELLED * before, 1e-300):
            return False
        inverse = 1.0 / work[j]
        lu.inverse_pivots[j], work[j] = inverse, 0.0
        for k in range(lu.lower_starts[j], lu.lower_starts[j + 1]):
            lu.lower[k], work[lu.lower_rows[k]] = work[lu.lower_rows[k]] * inverse, 0.0
            if not abs(lu.lower[k]) <= _MAX_MULTIPLIER:
                return False
    return True


@routine
def _eliminate_again(lu: LU, j: int) -> None:
    work, place, end = lu.work, lu.upper_starts[j], lu.upper_starts[j + 1]
    while place < end:
        step, width = lu.upper_rows[place], 1
        if lu.has_supernodes and lu.run_length[step] >= 4 and step + 4 <= j:
            width = eliminate_four(lu, step, work)
        else:
            _eliminate(lu, step, work)
        for k in range(width):
            lu.upper[place + k], work[step + k] = work[step + k], 0.0
        place += width
