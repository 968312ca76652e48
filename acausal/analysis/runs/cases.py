"""The values of each run: a grid, or a list."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acausal.analysis.arguments import Target, check_distinct, make_key
from acausal.core.errors import ModelError
from acausal.ir.names import Names
from acausal.tables.table import Table

Case = dict[Any, Any]
"""As for `parameters=`."""

_MOST_ZEROS = 3
_MOST_DESCRIBED = 6


class Cases(Sequence[Case]):
    """A column of values for each target. In a list, None leaves the model's own value."""

    def __init__(self, targets: list[Target], columns: list[Any], is_grid: bool) -> None:
        self.targets, self.columns, self.is_grid = targets, columns, is_grid
        self.shape = tuple(map(len, columns if is_grid else columns[:1]))
        self._values: dict[int, NDArray[Any]] = {}

    def __len__(self) -> int:
        return math.prod(self.shape)

    def __getitem__(self, run: Any) -> Any:
        if isinstance(run, slice):
            return [self[k] for k in range(len(self))[run]]
        places = self.places(range(len(self))[run])
        values = [column[place] for column, place in zip(self.columns, places, strict=True)]
        return {t.key: v for t, v in zip(self.targets, values, strict=True) if v is not None}

    def __repr__(self) -> str:
        return f"<{len(self):,} cases of {', '.join(target.label for target in self.targets)}>"

    def places(self, runs: Any) -> tuple[Any, ...]:
        """For each column, where these runs find their values in it."""
        return np.unravel_index(runs, self.shape) if self.is_grid else (runs,) * len(self.columns)

    def values(self, column: int) -> NDArray[Any]:
        """For each run: numbers if they all are, and otherwise objects."""
        if column not in self._values:
            self._values[column] = self._for_each_run(column)
            self._values[column].flags.writeable = False
        return self._values[column]

    def _for_each_run(self, column: int) -> NDArray[Any]:
        given = self.columns[column]
        try:
            array = np.array(given, dtype=float) if all(map(_is_numeric, given)) else None
        except ValueError:  # vectors, of which some are left out
            array = None
        if array is None:
            array = np.fromiter(given, dtype=object)
        return np.asarray(array[self.places(np.arange(len(self)))[column]])

    def describe(self, run: int, columns: Iterable[int] | None = None) -> str:
        places = self.places(run)
        chosen = list(range(len(self.columns)) if columns is None else columns)
        texts = [
            f"{self.targets[k].label} = {shown(value, self.targets[k].unit)}"
            for k in chosen[:_MOST_DESCRIBED]
            if (value := self.columns[k][places[k]]) is not None
        ]
        more = ["..."] * (len(chosen) > _MOST_DESCRIBED)
        return ", ".join(texts + more) or "the model's own values"

    def shared(self) -> Case:
        """A value for each target that all runs give a number, or all a table."""
        return {
            target.key: _typical(column)
            for target, column in zip(self.targets, self.columns, strict=True)
            if any(all(isinstance(v, kind) for v in column) for kind in (float, list, Table))
        }

    def typical(self) -> list[Case]:
        """A few cases whose structures should serve most runs, whatever the order of the values."""
        middle = self.shared()
        zeros = [
            {target.key: 0.0}
            for target, column in zip(self.targets, self.columns, strict=True)
            if any(isinstance(value, float) and value == 0 for value in column)
        ]
        return [middle, *(middle | zero for zero in zeros[:_MOST_ZEROS])]


def cases_from(names: Names, given: Any) -> Cases:
    if isinstance(given, Mapping) and given:
        targets = [Target(names, name) for name in given]
        check_distinct(targets)
        columns = [_column(*pair) for pair in zip(targets, given.values(), strict=True)]
        return Cases(targets, columns, is_grid=True)
    rows = list(given) if isinstance(given, Iterable) else []
    if not any(isinstance(row, Mapping) and row for row in rows) or not all(
        isinstance(row, Mapping) for row in rows
    ):
        raise ModelError(
            "Say what to vary: a dict such as {'winding.R': [0.4, 0.5]} for all combinations, or "
            "a list of dicts, one for each run."
        )
    return _listed(names, rows)


def shown(value: Any, unit: str) -> str:
    if isinstance(value, float):
        return f"{value:.6g} {unit}".rstrip()
    if isinstance(value, list):
        return f"[{', '.join(shown(each, '') for each in value)}] {unit}".rstrip()
    return (value.name if isinstance(value, Table) else "") or repr(value)


def _column(target: Target, values: Any) -> list[Any]:
    if hasattr(values, "ppf") or hasattr(values, "_marginal"):
        raise ModelError(f"{target.label} is given a distribution; that is for ac.propagate.")
    try:
        listed = [] if isinstance(values, str | Mapping) else list(values)
    except TypeError:
        listed = []
    if not listed:
        raise ModelError(
            f"{target.label} needs a list of one or more values, not {values!r}. A value for all "
            "runs belongs in parameters=."
        )
    return [target.checked(value) for value in listed]


def _listed(names: Names, rows: list[Mapping[Any, Any]]) -> Cases:
    keyed = [{make_key(names, name): value for name, value in row.items()} for row in rows]
    if any(len(own) < len(row) for own, row in zip(keyed, rows, strict=True)):
        raise ModelError("A case names the same parameter twice. Keep one.")
    targets = [Target(names, key) for key in dict.fromkeys(key for row in keyed for key in row)]
    targets.sort(key=lambda target: -len(target.scalars))  # the more specific wins
    columns = [[t.checked(row[t.key]) if t.key in row else None for row in keyed] for t in targets]
    return Cases(targets, columns, is_grid=False)


def _is_numeric(value: Any) -> bool:
    if isinstance(value, list):
        return all(map(_is_numeric, value))
    return value is None or isinstance(value, float)


def _typical(column: Any) -> Any:
    if not isinstance(column[0], float):
        return column[0]
    usable = sorted(value for value in column if value != 0 and math.isfinite(value))
    return float(usable[len(usable) // 2]) if usable else 0.0
