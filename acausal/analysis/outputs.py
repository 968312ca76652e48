"""The outputs that a study keeps, and their selection by name or pattern."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from acausal.compiler.flat.temperatures import Temperatures
from acausal.core.errors import ModelError, listing
from acausal.core.name_matching import flatten_names, match_paths
from acausal.core.wording import format_unit
from acausal.frontends.python.translation.paths import (
    find_path,
    find_paths,
    is_pattern,
    match_members,
)
from acausal.ir.names import Names
from acausal.plotting.scales import UnitSource
from acausal.simulation.overrides import parse_initial_name
from acausal.simulation.program import Program
from acausal.simulation.program_paths import expand_path, find_unit, select_outputs


class Outputs:
    """The paths and units of the named outputs, or of all variables if none are named."""

    def __init__(self, program: Program, given: Any) -> None:
        self.names = program.flat.names
        self._model = program.flat, program.system.recipe.values
        named = select_outputs(program, given)[0]
        if named == []:
            raise ModelError("outputs= must name at least one variable.")
        self.paths = named or expand_path(program, "*")
        self.units = [format_unit(find_unit(program, path)) for path in self.paths]
        self._rows = {path: row for row, path in enumerate(self.paths)}
        states = [] if named else [program.path(place) for place in program.candidates]
        self.shown = [self._rows[p] for p in states if p in self._rows] or [*self._rows.values()]
        """The rows that a report or a plot shows by default."""

    def __len__(self) -> int:
        return len(self.paths)

    def select(self, name: Any) -> tuple[list[int], tuple[int, ...]]:
        """Return the rows that a name stands for, and the shape in which they are stacked."""

        def describe_missing(path: str) -> str:
            if "*" not in path and not path.startswith("der("):
                self.names.find(path)  # a misspelt name has a better message
            return f"{path!r} was not kept: add it to outputs=, which has {listing(self.paths)}."

        return select_rows(self.names, self._rows, name, describe_missing)

    def get_unit(self, name: Any) -> str:
        return self.units[self.select(name)[0][0]]

    def select_for_plot(self, names: Any) -> list[int]:
        """Return the rows of these names, or the first few rows if there is no name."""
        rows = [row for name in flatten_names(names) for row in self.select(name)[0]]
        return list(dict.fromkeys(rows)) or self.shown[:4]

    @property
    def unit_source(self) -> UnitSource:
        return UnitSource(self.get_unit, self._select_any, self.is_difference)

    def _select_any(self, name: Any) -> tuple[list[str], tuple[int, ...]]:
        """Select paths for `units=` of a plot, which may also name variables that were not kept."""
        try:
            rows, shape = self.select(name)
        except ModelError:
            match_members(self.names, find_path(self.names, name))
            return [], ()
        return [self.paths[row] for row in rows], shape

    def is_difference(self, path: str) -> bool | None:
        member = self.names.member_at(path)
        return member and Temperatures(*self._model).is_difference(member)


class ByName(Mapping[Any, Any]):
    """A mapping by path that also takes model objects and patterns as keys."""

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


def select_rows(
    names: Names, rows: Mapping[str, int], name: Any, describe_missing: Callable[[str], str]
) -> tuple[list[int], tuple[int, ...]]:
    """Return the rows that a path, pattern or object stands for, and the shape of their stack."""
    if isinstance(name, str) and name in rows:
        return [rows[name]], ()
    inner = parse_initial_name(name)
    paths, shape = find_paths(names, inner or name)
    paths, found = [f"initial({path})" if inner else path for path in paths], []
    for path in paths:
        if not (matches := match_paths(path, rows)):
            raise ModelError(describe_missing(path))
        found += [rows[each] for each in matches]
    return found, (len(found),) if is_pattern(names, paths[0]) else shape
