"""The tables of `flat.events` while they are being filled."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from acausal.compiler.flat.events import FIRST_POSITION, TABLES, Events
from acausal.core.arrays import Floats, Indices, indices, joined
from acausal.frontends.python.shapes import Column, ShapeCollector


class Formulas:
    """Expressions that each get a row of their own."""

    def __init__(self, count: int) -> None:
        self.count = count
        self.terms = ShapeCollector()

    def new_rows(self, parts: Column) -> Column:
        first = self.count
        self.count += np.size(parts)
        return first if isinstance(parts, int) else np.arange(first, self.count)


class EventTables:
    def __init__(self, base: Events) -> None:
        self._base = base
        self._lines: dict[str, list[Any]] = {name: [getattr(base, name)] for name in TABLES}
        self._clock_size = base.clock_size
        self.logic, self.values = Formulas(base.logic_count), Formulas(base.value_count)
        self._described: list[tuple[Indices, int]] = []
        self.messages = list(base.messages)
        self.outside = dict(base.outside)
        self.position_of = dict(base.position_of)

    def add(self, table: str, *columns: Column) -> None:
        """Lines of a table. A single number stands for all of them."""
        self._lines[table].append(np.broadcast_arrays(*map(np.atleast_1d, columns)))

    def new_positions(self, parts: Column, source: int) -> Indices:
        """A held value for each part."""
        first = self._clock_size
        self._clock_size += 2 * np.size(parts)
        self.add("origins", parts, source)
        return np.arange(first, self._clock_size, 2)

    def describe(self, positions: Indices, source: int) -> None:
        """Name the line that sets these values, once that is known."""
        self._described.append((positions, source))

    def positions_of(self, variables: Column) -> Indices:
        return indices([self.position_of[each] for each in np.atleast_1d(variables).tolist()])

    def finished(self, store: Callable[[Floats], Indices]) -> Events:
        base = self._base
        tables = {
            name: table(*map(joined, zip(*self._lines[name], strict=True)))
            for name, table in TABLES.items()
        }
        for positions, source in self._described:
            tables["origins"].source[(positions - FIRST_POSITION) // 2] = source
        return Events(
            **tables,
            logic=base.logic + self.logic.terms.groups(store),
            logic_count=self.logic.count,
            values=base.values + self.values.terms.groups(store),
            value_count=self.values.count,
            messages=self.messages,
            outside=self.outside,
        )
