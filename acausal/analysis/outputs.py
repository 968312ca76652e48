"""The outputs that a study keeps, and how a name finds them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from acausal.analysis.wording import format_title, format_unit
from acausal.compiler.flat.temperatures import Temperatures
from acausal.core.errors import ModelError, listing
from acausal.core.names import pattern_expression
from acausal.frontends.python.translation.paths import (
    is_pattern,
    members_named,
    path_of,
    paths_of,
)
from acausal.plotting.scales import UnitSource
from acausal.simulation.paths import expand_path, find_unit, select_outputs
from acausal.simulation.program import Program


class Outputs:
    def __init__(self, program: Program, given: Any) -> None:
        """Without names it is all variables."""
        self.names = program.flat.names
        self._model = program.flat, program.system.recipe.values
        named = select_outputs(program, given)[0]
        if named == []:
            raise ModelError("outputs= must name at least one variable.")
        self.paths = named or expand_path(program, "*")
        self.units = [format_unit(find_unit(program, path)) for path in self.paths]
        self._rows = {path: row for row, path in enumerate(self.paths)}
        states = [] if named else [program.path(place) for place in program.candidates]
        self.foremost = [self._rows[p] for p in states if p in self._rows] or [*self._rows.values()]
        """The rows for a report or a plot."""

    def __len__(self) -> int:
        return len(self.paths)

    def select(self, name: Any) -> tuple[list[int], tuple[int, ...]]:
        """The rows that a name stands for, and the shape in which they are stacked."""
        if isinstance(name, str) and name in self._rows:
            return [self._rows[name]], ()
        given, shape = paths_of(self.names, name)
        rows = [row for path in given for row in self._matches(path)]
        return rows, (len(rows),) if is_pattern(self.names, given[0]) else shape

    def rows(self, names: Any, most: int | None = None) -> list[int]:
        """For several names; without any, the foremost."""
        given = [n for name in names for n in (name if isinstance(name, list | tuple) else [name])]
        rows = [row for name in given for row in self.select(name)[0]]
        return list(dict.fromkeys(rows)) or self.foremost[:most]

    def title(self, row: int) -> str:
        return format_title(self.paths[row], self.units[row])

    @property
    def unit_source(self) -> UnitSource:
        return UnitSource(self._unit, self._select, self._is_difference)

    def _unit(self, path: str) -> str:
        return self.units[self._rows[path]]

    def _select(self, name: Any) -> tuple[list[str], tuple[int, ...]]:
        """For `units=` of a plot, which may also name what was not kept."""
        try:
            rows, shape = self.select(name)
        except ModelError:
            members_named(self.names, path_of(self.names, name))
            return [], ()
        return [self.paths[row] for row in rows], shape

    def _is_difference(self, path: str) -> bool | None:
        member = self.names.member_at(path)
        return member and Temperatures(*self._model).is_difference(member)

    def _matches(self, path: str) -> list[int]:
        for pattern in (path, path + "[*]"):
            if found := list(filter(pattern_expression(pattern).fullmatch, self.paths)):
                return [self._rows[each] for each in found]
        if "*" not in path and not path.startswith("der("):
            self.names.find(path)
        raise ModelError(
            f"{path!r} was not kept: add it to outputs=, which has {listing(self.paths)}."
        )


class ByName(Mapping[Any, Any]):
    """Like a dict by path, which takes objects and patterns too."""

    def __init__(self, paths: list[str], read: Callable[[Any], Any]) -> None:
        self._paths, self._read = paths, read

    def __getitem__(self, name: Any) -> Any:
        return self._read(name)

    def __contains__(self, name: Any) -> bool:
        try:
            self._read(name)
        except ModelError:
            return False
        return True

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)

    def _ipython_key_completions_(self) -> list[str]:
        return self._paths

    def __repr__(self) -> str:
        return repr(dict(self)) if len(self) <= 8 else f"<values of {listing(self._paths)}>"
