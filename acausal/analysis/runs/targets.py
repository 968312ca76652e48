"""What a study may vary: parameters, inputs and initial values."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from acausal.core.errors import ModelError
from acausal.core.units.quantities import check_amplitude, si_unit, to_si
from acausal.frontends.python.component import Component
from acausal.frontends.python.expressions import Expression
from acausal.frontends.python.lookup import (
    assignments,
    is_difference_slot,
    members_named,
    paths_of,
    slot_unit,
    slots_named,
)
from acausal.ir.names import Names
from acausal.simulation.settings import initial_named
from acausal.tables.table import Table


@dataclass(frozen=True)
class Scalar:
    """One number that `parameters=` can set."""

    path: str
    unit: str | None
    is_difference: bool = False
    is_input: bool = False

    def number(self, value: object) -> float:
        check_amplitude(self.path, value)
        return float(to_si(value, self.unit, self.is_difference))


class Target:
    """One name as the user gave it. A pattern or a vector stands for several scalars."""

    def __init__(self, names: Names, name: Any) -> None:
        self._names, self.key = names, key_of(names, name)
        self._path = initial_named(self.key) or self.key
        self.scalars: list[Scalar] = []
        self._shape: tuple[int, ...] = ()
        if not isinstance(name, Table):
            paths, self._shape = paths_of(names, self._path)
            find = _initial_values if initial_named(self.key) else _parameters
            self.scalars = [scalar for path in paths for scalar in find(names, path)]
        self._kinds = list({(s.unit, s.is_difference): s for s in self.scalars}.values())

    @property
    def label(self) -> str:
        return self.key if isinstance(self.key, str) else self.key.name or "table"

    @property
    def unit(self) -> str:
        return shown_unit(self._kinds[0].unit) if self._kinds else ""

    def checked(self, value: Any) -> Any:
        """In SI. A value out of range is left to fail its own run; one of a wrong kind is not."""
        try:
            if not self._shape:
                return self._checked_entry(value)
            entries = [
                self._checked_entry(each) for _, each in assignments(self._names, self._path, value)
            ]
            return np.array(entries).reshape(self._shape).tolist()
        except ModelError as error:
            raise ModelError(
                f"Among the values of {self.label}: {error}".rstrip(".") + "."
            ) from None

    def _checked_entry(self, value: Any) -> Any:
        if isinstance(value, Table) and not initial_named(self.key):
            return value
        if isinstance(self.key, Table):
            raise ModelError(f"a table takes other tables, not {value!r}")
        if isinstance(value, Component | Expression) and all(s.is_input for s in self.scalars):
            return value
        numbers = [kind.number(value) for kind in self._kinds]
        if len(set(map(repr, numbers))) > 1:
            raise ModelError(f"{value!r} is a difference for some of the matches, and not for all")
        return numbers[0]


def key_of(names: Names, name: Any) -> Any:
    """The text for a name that may be an object. A table stands for all its uses."""
    if isinstance(name, Table):
        return name
    inner = initial_named(name)
    paths, shape = paths_of(names, inner or name)
    head, _, tail = paths[0].rpartition("[0]" * len(shape)) if shape else (paths[0], "", "")
    path = head + tail
    if shape and paths_of(names, path)[0] != paths:
        raise ModelError(f"Name a whole vector or single entries, not the part {name!r}.")
    return f"initial({path})" if inner else path


def check_distinct(targets: Sequence[Target]) -> None:
    """A later name overrides an earlier one, which must keep something to vary."""
    taken: set[str] = set()
    for target in reversed(targets):
        own = {scalar.path for scalar in target.scalars}
        if own and own <= taken:
            raise ModelError(
                f"{target.label} would have no effect, since a later name sets the same. Give "
                "each once, and a pattern before its exceptions."
            )
        taken |= own


def shown_unit(unit: str | None) -> str:
    return "" if unit in (None, "", "1") else si_unit(unit)


def _initial_values(names: Names, path: str) -> Iterable[Scalar]:
    for slot in slots_named(names, path):
        path = f"initial({names.slot_path(slot)})"
        yield Scalar(path, slot_unit(names, slot), is_difference_slot(names, slot))


def _parameters(names: Names, path: str) -> Iterable[Scalar]:
    for member in members_named(names, path, parameters=True):
        if member.parameter is None:
            raise ModelError(
                f"{member.path} is a variable, which the equations determine. To vary where it "
                f"starts, name it as 'initial({member.path})'."
            )
        info = names.parameter(member.parameter)[1]
        yield Scalar(member.path, info.unit, info.is_difference, member.variable is not None)
