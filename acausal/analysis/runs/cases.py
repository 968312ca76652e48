"""The parameter values of the runs of a study, as a grid or as a list."""

import contextlib
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acausal.analysis.arguments import Target, check_distinct, make_key
from acausal.analysis.distributions import Normal, Uniform
from acausal.core.errors import ModelError
from acausal.ir.names import Names
from acausal.tables.table import Table

Case = dict[Any, Any]
"""The values of one run, as a dict for `parameters=`."""

_MAX_ZERO_CASES = 3
_MAX_DESCRIBED = 6


class Cases(Sequence[Case]):
    """A column of values for each varied name. In a list, None keeps the model's own value."""

    def __init__(self, targets: list[Target], columns: list[Any], is_grid: bool) -> None:
        self.targets, self.columns, self.is_grid = targets, columns, is_grid
        self.shape = tuple(map(len, columns if is_grid else columns[:1]))
        self._values: dict[int, NDArray[Any]] = {}

    def __len__(self) -> int:
        return math.prod(self.shape)

    def __getitem__(self, run: Any) -> Any:
        if isinstance(run, slice):
            return [self[k] for k in range(len(self))[run]]
        places = self.locate(range(len(self))[run])
        values = [column[place] for column, place in zip(self.columns, places, strict=True)]
        return {t.key: v for t, v in zip(self.targets, values, strict=True) if v is not None}

    def __repr__(self) -> str:
        return f"<{len(self):,} cases of {', '.join(target.label for target in self.targets)}>"

    def locate(self, runs: Any) -> tuple[Any, ...]:
        """Return, for each column, the positions in it of the values of these runs."""
        return np.unravel_index(runs, self.shape) if self.is_grid else (runs,) * len(self.columns)

    def values(self, column: int) -> NDArray[Any]:
        """Return the value of one column in each run, as floats if possible and else as objects."""
        if column not in self._values:
            given = self.columns[column]
            array = np.fromiter(given, dtype=object)
            if all(map(_is_numeric, given)):
                with contextlib.suppress(ValueError):  # some runs leave out a vector
                    array = np.array(given, dtype=float)
            self._values[column] = array[self.locate(np.arange(len(self)))[column]]
            self._values[column].flags.writeable = False
        return self._values[column]

    def describe(self, run: int, columns: Iterable[int] | None = None) -> str:
        places = self.locate(run)
        chosen = list(range(len(self.columns)) if columns is None else columns)
        texts = [
            f"{self.targets[k].label} = {format_value(value, self.targets[k].unit)}"
            for k in chosen[:_MAX_DESCRIBED]
            if (value := self.columns[k][places[k]]) is not None
        ]
        more = ["..."] if len(chosen) > _MAX_DESCRIBED else []
        return ", ".join(texts + more) or "the model's own values"

    def find_shared(self) -> Case:
        """Return a typical value for each name that all runs give a number, or all a table."""
        return {
            target.key: _find_typical(column)
            for target, column in zip(self.targets, self.columns, strict=True)
            if any(all(isinstance(v, kind) for v in column) for kind in (float, list, Table))
        }

    def find_typical(self) -> list[Case]:
        """Return a few cases whose compiled structures should serve most of the runs."""
        middle = self.find_shared()
        zeros = [
            {target.key: 0.0}
            for target, column in zip(self.targets, self.columns, strict=True)
            if any(isinstance(value, float) and value == 0 for value in column)
        ]
        return [middle, *(middle | zero for zero in zeros[:_MAX_ZERO_CASES])]


def read_cases(names: Names, given: Any) -> Cases:
    if isinstance(given, Mapping) and given:
        targets = [Target(names, name) for name in given]
        check_distinct(targets)
        columns = [_read_column(*pair) for pair in zip(targets, given.values(), strict=True)]
        return Cases(targets, columns, is_grid=True)
    rows = list(given) if isinstance(given, Iterable) else []
    if not (all(isinstance(row, Mapping) for row in rows) and any(rows)):
        raise ModelError(
            "Say what to vary: a dict such as {'winding.R': [0.4, 0.5]} for all combinations, or "
            "a list of dicts, one for each run."
        )
    return _read_rows(names, rows)


def format_value(value: Any, unit: str) -> str:
    if isinstance(value, float):
        return f"{value:.6g} {unit}".rstrip()
    if isinstance(value, list):
        return f"[{', '.join(format_value(each, '') for each in value)}] {unit}".rstrip()
    return (value.name if isinstance(value, Table) else "") or repr(value)


def _read_column(target: Target, values: Any) -> list[Any]:
    if hasattr(values, "ppf") or isinstance(values, Normal | Uniform):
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
    return [target.convert(value) for value in listed]


def _read_rows(names: Names, rows: list[Mapping[Any, Any]]) -> Cases:
    keyed = [{make_key(names, name): value for name, value in row.items()} for row in rows]
    if any(len(own) < len(row) for own, row in zip(keyed, rows, strict=True)):
        raise ModelError("A case names the same parameter twice. Keep one.")
    targets = [Target(names, key) for key in dict.fromkeys(key for row in keyed for key in row)]
    targets.sort(key=lambda target: -len(target.scalars))  # specific names override patterns
    columns = [[t.convert(row[t.key]) if t.key in row else None for row in keyed] for t in targets]
    return Cases(targets, columns, is_grid=False)


def _is_numeric(value: Any) -> bool:
    if isinstance(value, list):
        return all(map(_is_numeric, value))
    return value is None or isinstance(value, float)


def _find_typical(column: Any) -> Any:
    if not isinstance(column[0], float):
        return column[0]
    usable = sorted(value for value in column if value != 0 and math.isfinite(value))
    return float(usable[len(usable) // 2]) if usable else 0.0
