"""Blocks that interpolate in a table. The table sets the method, and the values outside it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from acausal.components.blocks.interfaces import SignalSource

import acausal as ac

_JUMP = 1e-12  # width of a jump, relative to the length of the axis
_ROUNDING = 1e-14  # least width of a jump that the solver resolves, relative to its position
_TINY = 1e-101  # width of a jump at the time 0
_FAR = 1e9  # a distance that no run reaches, relative to the length of the axis


class _TableBlock(ac.Component):
    table = ac.Parameter(doc="table with an axis for each input")
    y = ac.Output(doc="value of the table")


class CombiTable1Ds(_TableBlock):
    """A lookup table with one input. y = table(u).

    `table` may also be given as rows of [u, y]. Two rows with the same u make a jump. Beyond a jump
    in the first or last rows, y stays constant.
    """

    u = ac.Input(doc="position on the axis")

    def __init__(self, /, *positional: Any, **values: Any) -> None:
        super().__init__(*positional, **_convert_matrix(self, values))

    def equations(self) -> Iterator[Any]:
        yield self.y == self.table(self.u)


class CombiTable2Ds(_TableBlock):
    """A lookup table with two inputs. y = table(u1, u2).

    `table` may also be given as a matrix with u1 down its first column and u2 along its first row.
    """

    u1 = ac.Input(doc="position on the first axis")
    u2 = ac.Input(doc="position on the second axis")

    def __init__(self, /, *positional: Any, **values: Any) -> None:
        super().__init__(*positional, **_convert_matrix(self, values, axes=2))

    def equations(self) -> Iterator[Any]:
        yield self.y == self.table(self.u1, self.u2)


class CombiTableND(_TableBlock):
    """A lookup table with `nin` inputs. y = table(u[0], u[1], …)."""

    nin = ac.Option(default=3, doc="number of inputs")
    u = ac.Input(shape=nin, doc="position on each axis")

    def equations(self) -> Iterator[Any]:
        yield self.y == self.table(*self.u)


class TimeTable(SignalSource):
    """A signal from a table over time. y = offset + table(t − start_time), from `start_time` on.

    The table's `method` and `outside` set the values between its points and after the last. Without
    an offset or a delay, you can give the table itself to an input. `table` may also be given as
    rows of [time, value], where two rows with the same time make a jump. After a jump in the last
    rows, the value stays constant.
    """

    table = ac.Parameter(doc="table of the signal over the time since start_time")

    def __init__(self, /, *positional: Any, **values: Any) -> None:
        super().__init__(*positional, **_convert_matrix(self, values, is_of_time=True))

    def equations(self) -> Iterator[Any]:
        signal = self.table(ac.time - self.start_time)
        yield self.y == self.offset + ac.where(ac.time < self.start_time, 0, signal)


def _convert_matrix(
    part: ac.Component, values: dict[str, Any], axes: int = 1, is_of_time: bool = False
) -> dict[str, Any]:
    """Return a block's keywords, with a matrix in Modelica's layout converted to a table.

    `is_of_time` says that the axis is a time, which is only read from 0 on.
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
    """Return the table of these points. Points with the same x make a jump, from first to last.

    Over time, a jump is two breakpoints that are one rounding error apart. Any other argument may
    be an unknown of Newton's method, so there a jump is a very steep segment. Beyond a jump at
    either end, the table stays constant.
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
    # Both ends extrapolate alike. If one end slopes, a jump at the other gets a long flat segment.
    is_held = (repeats[0] or repeats[-1]) and not (has_slope_below or has_slope_above)
    reach = span if is_held else _FAR * span
    if repeats[0]:
        x, y = np.append(x[0] - reach, x), np.append(y[0], y)
    if repeats[-1]:
        x, y = np.append(x, x[-1] + reach), np.append(y, y[-1])
    return ac.Table(x, y, outside="hold" if is_held else "linear")
