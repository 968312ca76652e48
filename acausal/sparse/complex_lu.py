"""Complex LU factorisation that reuses the pattern and the pivots of a similar real matrix."""

from acausal.core.arrays import Floats
from acausal.native.records import Record
from acausal.native.routines import entry, routine
from acausal.sparse.factors import LU, count_column_entries, is_interrupted
from acausal.sparse.lu import FACTORED, NEEDS_MEMORY
from acausal.sparse.vectors import clear, set_line


class ComplexLU(Record):
    """Complex factors. In each array, real and imaginary parts alternate."""

    capacity: int
    values: Floats
    lower: Floats
    upper: Floats
    inverse_pivots: Floats
    work: Floats

    def __init__(self, like: LU) -> None:
        super().__init__()
        self.allocate(2 * len(like.values), "values")
        self.allocate(2 * like.size, "inverse_pivots", "work")
        self.grow(like)

    def grow(self, like: LU) -> None:
        if self.capacity < like.capacity:
            self.capacity = like.capacity
            self.allocate(2 * like.capacity, "lower", "upper")


@routine
def factor_complex(factors: ComplexLU, like: LU) -> int:
    """Factor `factors.values`. Ctrl-C gives `NEEDS_MEMORY`, as it does in `lu.factor`.

    The pivots are not checked. A poor one shows later, as an iteration that does not converge.
    """
    work = factors.work
    for j in range(like.size):
        if like.poll and is_interrupted(like, count_column_entries(like, j)):
            return NEEDS_MEMORY
        for k in range(like.starts[j], like.starts[j + 1]):
            row = like.rows[k]
            value = _get(factors.values, k) * like.row_scale[row]
            _put(work, like.step_of_row[row], value)
        for place in range(like.upper_starts[j], like.upper_starts[j + 1]):
            step = like.upper_rows[place]
            known = _take(work, step)
            _put(factors.upper, place, known)
            _subtract_lower(factors, like, step, known, work)
        pivot, inverse = _take(work, j), 0j
        if like.inverse_pivots[j] != 0:
            inverse = pivot.conjugate() * (1.0 / (pivot.real**2 + pivot.imag**2))
        else:  # a dropped column has no pattern by which to clear its remaining entries
            clear(work, 2 * like.size)
        _put(factors.inverse_pivots, j, inverse)
        for k in range(like.lower_starts[j], like.lower_starts[j + 1]):
            _put(factors.lower, k, _take(work, like.lower_rows[k]) * inverse)
    return FACTORED


@routine
def solve_complex(factors: ComplexLU, like: LU, b: Floats, x: Floats) -> None:
    for row in range(like.size):
        _put(x, like.step_of_row[row], _get(b, row) * like.row_scale[row])
    for j in range(like.size):
        _subtract_lower(factors, like, j, _get(x, j), x)
    for j in range(like.size - 1, -1, -1):
        known = _get(x, j) * _get(factors.inverse_pivots, j)
        _put(x, j, known)
        for k in range(like.upper_starts[j], like.upper_starts[j + 1]):
            row = like.upper_rows[k]
            _put(x, row, _get(x, row) - _get(factors.upper, k) * known)


@entry
def solve_complex_block(factors: ComplexLU, like: LU, b: Floats, x: Floats, width: int) -> None:
    """Solve for many right-hand sides. Each row has its real parts, then its imaginary parts."""
    for row in range(like.size):
        set_line(x, like.step_of_row[row], like.row_scale[row], b, row, 2 * width)
    for j in range(like.size):
        for k in range(like.lower_starts[j], like.lower_starts[j + 1]):
            _subtract_line(x, like.lower_rows[k], factors.lower, k, j, width)
    for j in range(like.size - 1, -1, -1):
        real, imaginary = factors.inverse_pivots[2 * j], factors.inverse_pivots[2 * j + 1]
        for k in range(2 * j * width, (2 * j + 1) * width):
            a, c = x[k], x[k + width]
            x[k], x[k + width] = real * a - imaginary * c, real * c + imaginary * a
        for k in range(like.upper_starts[j], like.upper_starts[j + 1]):
            _subtract_line(x, like.upper_rows[k], factors.upper, k, j, width)


@routine
def _subtract_line(x: Floats, row: int, pairs: Floats, entry: int, j: int, width: int) -> None:
    real, imaginary = pairs[2 * entry], pairs[2 * entry + 1]
    for k in range(width):
        a, c = x[2 * j * width + k], x[(2 * j + 1) * width + k]
        x[2 * row * width + k] -= real * a - imaginary * c
        x[(2 * row + 1) * width + k] -= real * c + imaginary * a


@routine
def _subtract_lower(factors: ComplexLU, like: LU, j: int, known: complex, x: Floats) -> None:
    for k in range(like.lower_starts[j], like.lower_starts[j + 1]):
        row = like.lower_rows[k]
        _put(x, row, _get(x, row) - _get(factors.lower, k) * known)


@routine
def _get(pairs: Floats, k: int) -> complex:
    return complex(pairs[2 * k], pairs[2 * k + 1])


@routine
def _put(pairs: Floats, k: int, value: complex) -> None:
    pairs[2 * k], pairs[2 * k + 1] = value.real, value.imag


@routine
def _take(pairs: Floats, k: int) -> complex:
    value = _get(pairs, k)
    _put(pairs, k, 0j)
    return value
