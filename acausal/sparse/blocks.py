"""Solves for a block of right-hand sides at once. Each row holds its `width` values together."""

from __future__ import annotations

from acausal.core.arrays import Floats
from acausal.native.routines import routine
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
