"""Solves for many right sides at once. Each row has its `width` values side by side."""

from __future__ import annotations

from acausal.core.arrays import Floats
from acausal.native.routines import routine
from acausal.sparse.complex_lu import ComplexLU
from acausal.sparse.factors import LU


@routine
def add_line(to: Floats, row: int, factor: float, lines: Floats, line: int, width: int) -> None:
    for k in range(width):
        to[row * width + k] += factor * lines[line * width + k]


@routine
def set_line(to: Floats, row: int, factor: float, lines: Floats, line: int, width: int) -> None:
    for k in range(width):
        to[row * width + k] = factor * lines[line * width + k]


@routine
def clear(values: Floats, count: int) -> None:
    for k in range(count):
        values[k] = 0.0


@routine
def copy(to: Floats, values: Floats, count: int) -> None:
    for k in range(count):
        to[k] = values[k]


@routine
def solve_block(lu: LU, b: Floats, x: Floats, width: int) -> None:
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
def solve_complex_block(factors: ComplexLU, like: LU, b: Floats, x: Floats, width: int) -> None:
    """Each row has its real parts, and then its imaginary ones."""
    for row in range(like.size):
        set_line(x, like.step_of_row[row], like.row_scale[row], b, row, 2 * width)
    for j in range(like.size):
        for k in range(like.lower_starts[j], like.lower_starts[j + 1]):
            _subtract_product(x, like.lower_rows[k], factors.lower, k, j, width)
    for j in range(like.size - 1, -1, -1):
        real, imaginary = factors.inverse_pivots[2 * j], factors.inverse_pivots[2 * j + 1]
        for k in range(2 * j * width, (2 * j + 1) * width):
            a, c = x[k], x[k + width]
            x[k], x[k + width] = real * a - imaginary * c, real * c + imaginary * a
        for k in range(like.upper_starts[j], like.upper_starts[j + 1]):
            _subtract_product(x, like.upper_rows[k], factors.upper, k, j, width)


@routine
def _subtract_product(x: Floats, row: int, pairs: Floats, entry: int, j: int, width: int) -> None:
    real, imaginary = pairs[2 * entry], pairs[2 * entry + 1]
    for k in range(width):
        a, c = x[2 * j * width + k], x[(2 * j + 1) * width + k]
        x[2 * row * width + k] -= real * a - imaginary * c
        x[(2 * row + 1) * width + k] -= real * c + imaginary * a
