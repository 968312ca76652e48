"""Blocks that interpolate in a table."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from acausal.components.blocks.interfaces import SignalSource

import acausal as ac

_JUMP = 1e-12  # of the axis: the width of the step between two rows at one place
_ROUNDING = 1e-14  # of a place: the least such width that the solver's clock resolves
_TINY = 1e-101  # stands for the rounding error of zero
_FAR = 1e9  # of the axis: a length that no run reaches


class _Lookup(ac.Component):
    table = ac.Parameter(doc="table with an axis for each input")
    y = ac.Output(doc="value of the table")


class CombiTable1Ds(_Lookup):
    """y = table(u). `table` may also be given as rows of [u, y].

    Two rows with one u make a jump. Beyond a jump in the first or last rows, y stays level.
    """

    u = ac.Input(doc="position on the axis")

    def __init__(self, /, *positional: Any, **values: Any) -> None:
        super().__init__(*positional, **from_matrix(self, values))

    def equations(self) -> Iterator[Any]:
        yield self.y == self.table(self.u)


class CombiTable2Ds(_Lookup):
    """y = table(u1, u2).

    `table` may also be given as a matrix with u1 down its first column and u2 along its first row.
    """

    u1 = ac.Input(doc="position on the first axis")
    u2 = ac.Input(doc="position on the second axis")

    def __init__(self, /, *positional: Any, **values: Any) -> None:
        super().__init__(*positional, **from_matrix(self, values, axes=2))

    def equations(self) -> Iterator[Any]:
        yield self.y == self.table(self.u1, self.u2)


class CombiTableND(_Lookup):
    """y = table(u[0], u[1], …), for a table with `nin` axes."""

    nin = ac.Option(default=3, doc="number of inputs")
    u = ac.Input(shape=nin, doc="position on each axis")

    def equations(self) -> Iterator[Any]:
        yield self.y == self.table(*self.u)


class TimeTable(SignalSource):
    """offset + table(t − start_time), from `start_time` on.

    The table's `method` and `outside` say what holds between its points and after the last. With
    no offset and no delay, an input takes the table itself. `table` may also be given as rows of
    [time, value], where two rows with one time make a jump. After a jump in the last rows, the
    value stays.
    """

    table = ac.Parameter(doc="table of the signal over the time since start_time")

    def __init__(self, /, *positional: Any, **values: Any) -> None:
        super().__init__(*positional, **from_matrix(self, values, is_of_time=True))

    def equations(self) -> Iterator[Any]:
        signal = self.table(ac.time - self.start_time)
        yield self.y == self.offset + ac.where(ac.time < self.start_time, 0, signal)


def from_matrix(
    part: ac.Component, values: dict[str, Any], axes: int = 1, is_of_time: bool = False
) -> dict[str, Any]:
    """The keywords of a block, with a matrix in Modelica's layout turned into a table.

    A table of time is read from 0 on.
    """
    if not isinstance(rows := values.get("table"), list | tuple | np.ndarray):
        return values
    try:
        data = np.array(rows, dtype=float)
    except (TypeError, ValueError):
        data = np.empty(0)
    if data.ndim != 2 or not len(data) or (axes == 1 and data.shape[1] != 2):
        layout = "[x, y]; use a block for each column" if axes == 1 else "equal length"
        raise ac.ModelError(f"table of {type(part).__name__} takes a Table, or rows of {layout}.")
    if axes == 2:
        return values | {"table": ac.Table([data[1:, 0], data[0, 1:]], data[1:, 1:])}
    x, y = data.T
    return values | {"table": _make_curve(x, y, is_of_time) if len(data) > 1 else float(y[0])}


def _make_curve(x: Any, y: Any, is_of_time: bool) -> ac.Table:
    """Return the table of these rows. Rows at one place make a jump, from the first to the last.

    In time that is a true jump, between two breakpoints a rounding error apart. Any other argument
    may be solved for, and so gets a very steep piece. Beyond a jump at an end it stays level.
    """
    if x[0] > x[-1]:
        x, y = x[::-1], y[::-1]
    span = np.ptp(x) or 1.0
    width = np.maximum(_JUMP * span, _ROUNDING * abs(x))
    repeats = abs(np.diff(x)) <= 2 * width[1:]
    if not repeats.any():
        return ac.Table(x, y)
    before, after = np.append(repeats, False), np.append(False, repeats)
    kept = ~(before & after)
    just_before = (
        np.nextafter(np.append(x[1:], 0), -np.inf) - _TINY if is_of_time else x - 3 * width
    )
    x, y = np.where(before, just_before, x)[kept], y[kept]
    has_slope_below = not repeats[0] and y[0] != y[1] and (x[0] > 0 or not is_of_time)
    has_slope_above = not repeats[-1] and y[-1] != y[-2]
    # A table has one policy for both ends. Beside a sloping end, a jump needs a long level piece.
    is_held = (repeats[0] or repeats[-1]) and not (has_slope_below or has_slope_above)
    reach = span if is_held else _FAR * span
    if repeats[0]:
        x, y = np.append(x[0] - reach, x), np.append(y[0], y)
    if repeats[-1]:
        x, y = np.append(x, x[-1] + reach), np.append(y, y[-1])
    return ac.Table(x, y, outside="hold" if is_held else "linear")
