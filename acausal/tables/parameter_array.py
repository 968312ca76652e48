"""Arrays of parameters, each of which is a number or a table.

A table is run-time data. So one equation template serves all tables, and a run can exchange them.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from acausal.core.arrays import Floats, Indices, Mask, equal_rows, floats, indices
from acausal.symbolic.nodes import Node, apply, reading
from acausal.tables.piecewise import Piecewise

NO_TABLE = -1


class ParameterArray:
    """`p[k]` reads `numbers`, which is NaN for a table. `index` is a position in `tables`."""

    __slots__ = ("index", "numbers", "tables")

    def __init__(
        self, numbers: Floats, index: Any = None, tables: Sequence[Piecewise] = ()
    ) -> None:
        self.numbers, self.tables = numbers, tables
        self.index: Indices | None = index if tables else None

    @classmethod
    def collect(cls, values: Iterable[float | Piecewise]) -> ParameterArray:
        listed = list(values)
        tables = list(dict.fromkeys(each for each in listed if isinstance(each, Piecewise)))
        position: dict[object, int] = {table: k for k, table in enumerate(tables)}
        numbers = floats([math.nan if isinstance(each, Piecewise) else each for each in listed])
        return cls(numbers, indices([position.get(each, NO_TABLE) for each in listed]), tables)

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, places: Any) -> Floats:
        numbers: Floats = self.numbers[places]
        return numbers

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self.numbers, dtype, copy=copy)

    def get(self, place: Any) -> float | Piecewise:
        return self.get_table(place) if self.is_table(place) else float(self.numbers[place])

    def get_table(self, place: Any) -> Piecewise:
        assert self.index is not None and self.index[place] != NO_TABLE
        return self.tables[int(self.index[place])]

    def is_table(self, places: Any = ...) -> Mask:
        if self.index is None:
            return np.zeros(np.shape(self.numbers[places]), dtype=bool)
        return np.asarray(self.index[places] != NO_TABLE)

    def take(self, places: Any) -> ParameterArray:
        """Return a copy of the entries at these places."""
        index = None if self.index is None else np.array(self.index[places])
        return ParameterArray(np.array(self.numbers[places]), index, self.tables)

    def read_operand(self, places: Any) -> Any:
        """Return these entries for the evaluation of an expression: plain numbers if possible."""
        return self.take(places) if self.tables and self.is_table(places).any() else self[places]

    def with_numbers(self, numbers: Floats) -> ParameterArray:
        """Return the same tables among other numbers, of which there may be more or fewer."""
        if self.index is None:
            return ParameterArray(numbers)
        index = np.full(len(numbers), NO_TABLE)
        index[: len(self.index)] = self.index[: len(numbers)]
        return ParameterArray(numbers, index, self.tables)

    def assign(self, places: Any, values: Floats | ParameterArray) -> None:
        self.numbers[places] = values
        if not isinstance(values, ParameterArray) or values.index is None:
            if self.index is not None:
                self.index[places] = NO_TABLE
            return
        if self.index is None:
            self.index = np.full(len(self.numbers), NO_TABLE)
        position = {table: k for k, table in enumerate(self.tables)}
        moved = [position.setdefault(table, len(position)) for table in values.tables]
        self.index[places] = np.where(values.is_table(), indices(moved)[values.index], NO_TABLE)
        self.tables = list(position)

    def group_by_table(self, places: Any = ...) -> Iterator[tuple[Piecewise, Indices]]:
        """Yield each table at these places, with its positions among them."""
        if self.index is not None:
            for (k,), members in equal_rows(self.index[places].reshape(-1, 1)):
                if k != NO_TABLE:
                    yield self.tables[k], members

    def map_tables(self, places: Any, fact: Callable[[Piecewise], float], default: float) -> Floats:
        """Return `fact` of the table at each place, or the default where there is a number."""
        values = np.full(np.shape(self.numbers[places]), default)
        for table, members in self.group_by_table(places):
            values.flat[members] = fact(table)
        return values

    def find_changes(self, other: ParameterArray) -> Mask:
        """Return whether each entry differs from that of `other`, which may be longer."""
        own = slice(len(self))
        is_changed: Mask = self.numbers != other.numbers[own]
        if self.tables and other.tables:
            keys: dict[str, int] = {}
            old, new = (
                each.map_tables(own, lambda table: keys.setdefault(table.key, len(keys)), NO_TABLE)
                for each in (self, other)
            )
            is_changed &= (old != new) | (old == NO_TABLE)
        return is_changed

    def find_uses(self, table: Piecewise) -> Indices:
        """Return the places that hold this table, or one with the same contents."""
        return np.flatnonzero(self.map_tables(..., lambda each: each.key == table.key, 0.0))


class Reading(NamedTuple):
    """The first argument of a `lookup` node. The others are the table, x and any frozen pieces."""

    orders: tuple[int, ...]
    """The order of the derivative along each axis."""
    frozen_axes: tuple[int, ...] = ()

    def by(self, axis: int) -> Reading:
        return self._replace(orders=tuple(n + (k == axis) for k, n in enumerate(self.orders)))

    def evaluate(self, operand: Floats | ParameterArray, *arguments: Any) -> Floats:
        """Look the tables up. A number in the place of one is a table of constant value."""
        numbers, *shaped = np.broadcast_arrays(floats(operand), *arguments)
        count, values = len(self.orders), numbers.ravel() * (not any(self.orders))
        if isinstance(operand, ParameterArray) and operand.index is not None:
            spread = ParameterArray(
                numbers, np.broadcast_to(operand.index, numbers.shape), operand.tables
            )
            flat = [floats(array).ravel() for array in shaped]
            for table, members in spread.group_by_table():
                own = [array[members] for array in flat]
                held = dict(zip(self.frozen_axes, own[count:], strict=True))
                pieces = [held.get(axis) for axis in range(count)]
                fits = len(table.axes) == count  # otherwise a later check reports it
                values[members] = (
                    table.evaluate(own[:count], self.orders, pieces) if fits else np.nan
                )
        return floats(values.reshape(numbers.shape))


class Trait(NamedTuple):
    """The first argument of a `trait` node, which gives a property of a table."""

    name: str
    """This is "middle", "breakpoint", or "integral" and "drift" as in `Piecewise.integral`."""
    axis: int = 0
    number: int = 0

    def evaluate(self, operand: Floats | ParameterArray) -> Floats | ParameterArray:
        """Return the property of each table. A plain number is its own drift, and else gives 0."""
        given = operand if isinstance(operand, ParameterArray) else ParameterArray(floats(operand))
        is_table = given.is_table()
        if self.name != "integral":
            of_number = given.numbers if self.name == "drift" else 0.0
            return np.where(is_table, given.map_tables(..., self._compute, 0.0), of_number)
        used = {table for table, _ in given.group_by_table() if len(table.axes) == 1}
        integrals = [table.integral[0] if table in used else table for table in given.tables]
        return ParameterArray(np.where(is_table, np.nan, 0.0), given.index, integrals)

    def _compute(self, table: Piecewise) -> float:
        """A table that has no such property gives 0 or NaN here, and a later check reports it."""
        if self.name == "drift":
            return table.integral[1] if len(table.axes) == 1 else 0.0
        if self.axis >= len(table.axes):
            return math.nan
        points = table.axes[self.axis].points
        if self.name == "middle":
            return float(points[[0, -1]].mean())
        return float(points[self.number]) if -len(points) <= self.number < len(points) else math.nan


def make_trait(table: Node, name: str, axis: int = 0, number: int = 0) -> Node:
    return apply("trait", reading(Trait(name, axis, number)), table)
