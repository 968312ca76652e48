"""Blocks that look their inputs up. The table says how it interpolates and what holds outside."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import acausal as ac


class _Lookup(ac.Component):
    table = ac.Parameter(doc="table with an axis for each input")
    y = ac.Output(doc="value of the table")


class CombiTable1Ds(_Lookup):
    """y = table(u)."""

    u = ac.Input(doc="position on the axis")

    def equations(self) -> Iterator[Any]:
        yield self.y == self.table(self.u)


class CombiTable2Ds(_Lookup):
    """y = table(u1, u2)."""

    u1 = ac.Input(doc="position on the first axis")
    u2 = ac.Input(doc="position on the second axis")

    def equations(self) -> Iterator[Any]:
        yield self.y == self.table(self.u1, self.u2)


class CombiTableND(_Lookup):
    """y = table(u[0], u[1], …), for a table with `nin` axes."""

    nin = ac.Option(default=3, doc="number of inputs")
    u = ac.Input(shape=nin, doc="position on each axis")

    def equations(self) -> Iterator[Any]:
        yield self.y == self.table(*self.u)
