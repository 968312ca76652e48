"""Operations on native arrays. An array may consist of *lines*, each of `width` values."""

from acausal.core.arrays import Floats
from acausal.native.routines import routine


@routine
def add_line(to: Floats, row: int, factor: float, lines: Floats, line: int, width: int) -> None:
    """Add `factor * lines[line]` to `to[row]`."""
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
