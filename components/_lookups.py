"""Blocks that look their inputs up. The table says how it interpolates and what holds outside."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

import acausal as ac

_JUMP = 1e-12  # of the axis: the width of the step between two rows at one place


def from_matrix(part: ac.Component, values: dict[str, Any], axes: int = 1) -> dict[str, Any]:
    """The keywords of a block, with a matrix in Modelica's layout turned into a table."""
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
    data[:-1, 0] -= _JUMP * np.ptp(data[:, 0]) * (np.diff(data[:, 0]) == 0)
    return values | {"table": ac.Table(*data.T) if len(data) > 1 else float(data[0, 1])}


class _Lookup(ac.Component):
    table = ac.Parameter(doc="table with an axis for each input")
    y = ac.Output(doc="value of the table")


class CombiTable1Ds(_Lookup):
    """y = table(u). `table` may also be given as rows of [u, y]."""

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
