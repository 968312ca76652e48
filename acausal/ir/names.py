"""Paths of parts, variables and parameters.

Parts of one kind share a layout, so a path is made or looked up only on demand.
"""

from __future__ import annotations

import difflib
import functools
import itertools
import math
import operator
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from acausal.compiler.flat.groups import ORDERS
from acausal.core.arrays import Indices
from acausal.core.errors import ModelError, did_you_mean, suggest
from acausal.core.names import find_respellings, pattern_expression
from acausal.ir.levels import Levels

Role = Literal["variable", "across", "through", "input", "output", "discrete", "helper"]

REPLACED = "~"
"""Put before the path of a block whose input was given another source for one run."""

_MOST_COMPLETED_PARTS = 5_000
_LATE_ENTRY = re.compile(r"\[\d\d+\]")


def entry_name(name: str, index: tuple[int, ...]) -> str:
    return name + "".join(f"[{position}]" for position in index)


@dataclass(frozen=True)
class VariableInfo:
    name: str
    unit: str | None
    role: Role
    nominal: float = math.nan
    preferred: bool = False
    is_difference: bool = False


@dataclass(frozen=True)
class ParameterInfo:
    name: str
    unit: str | None
    low: float = -math.inf
    high: float = math.inf
    is_input: bool = False
    is_difference: bool = False
    is_directed: bool = False
    doc: str = ""


@dataclass(frozen=True, eq=False)
class Layout:
    """What a part holds itself, in slot order. An input has a variable and a parameter."""

    class_name: str
    variables: tuple[VariableInfo, ...]
    parameters: tuple[ParameterInfo, ...]
    options: tuple[str, ...] = ()

    @functools.cached_property
    def variable_offsets(self) -> dict[str, int]:
        return {info.name: offset for offset, info in enumerate(self.variables)}

    @functools.cached_property
    def parameter_offsets(self) -> dict[str, int]:
        return {info.name: offset for offset, info in enumerate(self.parameters)}


class Member(NamedTuple):
    """A named quantity of a part. It is a variable, a parameter, or as an input both."""

    path: str
    variable: int | None
    parameter: int | None


@dataclass(eq=False)
class Names:
    """The parts of a model in slot order: each one's own slots begin at its two bases."""

    title: str
    paths: list[str]
    layouts: list[Layout]
    layout_of: Indices
    variable_base: Indices
    parameter_base: Indices
    identities: Indices
    """The serial number of the object that each part was made from."""
    loose: dict[int, tuple[int, str]] = field(default_factory=dict)
    """Declarations made in `build`: by serial number, their part and their name in it."""
    other_paths: dict[str, int] = field(default_factory=dict)
    """A block that has a name of its own is also found under the input that it drives."""
    levels: Levels = field(default_factory=Levels)

    @classmethod
    def empty(cls) -> Names:
        none = np.empty(0, dtype=np.int64)
        return cls("", [], [], none, none, none, none)

    def layout(self, part: int) -> Layout:
        return self.layouts[int(self.layout_of[part])]

    def path(self, part: int, name: str) -> str:
        return ".".join(filter(None, (self.paths[part], name)))

    def describe_part(self, part: int) -> str:
        name, class_name = self.paths[part] or self.title, self.layout(part).class_name
        return name if name == class_name else f"{name} ({class_name})"

    def variable(self, index: int) -> tuple[int, VariableInfo]:
        part = int(np.searchsorted(self.variable_base, index, side="right")) - 1
        return part, self.layout(part).variables[index - self.variable_base[part]]

    def parameter(self, index: int) -> tuple[int, ParameterInfo]:
        part = int(np.searchsorted(self.parameter_base, index, side="right")) - 1
        return part, self.layout(part).parameters[index - self.parameter_base[part]]

    def unit(self, part: int, name: str) -> str | None:
        layout = self.layout(part)
        if name in layout.variable_offsets:
            return layout.variables[layout.variable_offsets[name]].unit
        return layout.parameters[layout.parameter_offsets[name]].unit

    def is_difference(self, part: int, name: str) -> bool:
        """Return whether it is declared as a difference, so that 5 degC is 5 K."""
        layout = self.layout(part)
        if name in layout.variable_offsets:
            return layout.variables[layout.variable_offsets[name]].is_difference
        return layout.parameters[layout.parameter_offsets[name]].is_difference

    def has_part(self, path: str) -> bool:
        return path in self._part_by_path

    def variable_path(self, index: int, order: int = 0) -> str:
        part, info = self.variable(index)
        return "der(" * order + self.path(part, info.name) + ")" * order

    def slot_path(self, slot: int) -> str:
        return self.variable_path(*divmod(slot, ORDERS))

    def parameter_path(self, index: int) -> str:
        part, info = self.parameter(index)
        return self.path(part, info.name)

    def per_variable(self, attribute: str, dtype: Any) -> np.ndarray[Any, Any]:
        """An attribute of `VariableInfo`, for every variable."""
        return self.map_variables(operator.attrgetter(attribute), dtype)

    def map_variables(
        self, function: Callable[[VariableInfo], Any], dtype: Any
    ) -> np.ndarray[Any, Any]:
        """Return a value for every variable. The function is called once for each declaration."""
        tables = [list(map(function, layout.variables)) for layout in self.layouts]
        counts = np.array([len(table) for table in tables], dtype=np.int64)
        flat = np.array([value for table in tables for value in table], dtype=dtype)
        shift = (np.cumsum(counts) - counts)[self.layout_of] - self.variable_base
        shifts = np.repeat(shift, counts[self.layout_of])
        return np.asarray(flat[np.arange(len(shifts)) + shifts])

    def part_with_identity(self, identity: int) -> int | None:
        return self._part_by_identity.get(identity)

    def member(self, part: int, name: str) -> Member | None:
        layout = self.layout(part)
        offsets = layout.variable_offsets.get(name), layout.parameter_offsets.get(name)
        if offsets == (None, None):
            return None
        return Member(
            self.path(part, name),
            None if offsets[0] is None else int(self.variable_base[part]) + offsets[0],
            None if offsets[1] is None else int(self.parameter_base[part]) + offsets[1],
        )

    def find(self, path: str) -> Member:
        """Look a path up, or explain why it names nothing."""
        if member := self.member_at(path):
            return member
        self.levels.check_active(path)
        raise ModelError(self._explain_unknown(path))

    def shape_of(self, path: str) -> tuple[int, ...]:
        """The shape of the vector or matrix at a path; empty for anything else."""
        if self.member_at(path):
            return ()
        depth = next((k for k in range(1, 5) if self.member_at(path + "[0]" * k)), 0)
        shape = [0] * depth
        for axis in range(depth):
            while self.member_at(
                path + "[0]" * axis + f"[{shape[axis]}]" + "[0]" * (depth - axis - 1)
            ):
                shape[axis] += 1
        return tuple(shape)

    def member_at(self, path: str) -> Member | None:
        members = (self.member(part, name) for part, name in self._readings(path))
        return next(filter(None, members), None)

    def matching(self, pattern: str, parameters: bool = False) -> list[Member]:
        """The variables, or the parameters, that fit a pattern, in the order of their parts."""
        expression = pattern_expression(pattern)
        tail = pattern.rpartition("*")[2]
        endings = [
            [
                name
                for name in (layout.parameter_offsets if parameters else layout.variable_offsets)
                if name and (name.endswith(tail) or tail.endswith("." + name))
            ]
            for layout in self.layouts
        ]
        members = [
            member
            for part, layout in enumerate(self.layout_of.tolist())
            for name in endings[layout]
            if expression.fullmatch(path := self.path(part, name))
            and path[0] != REPLACED
            and (member := self.member(part, name))
        ]
        if members or pattern.endswith(("*", "[*]")):
            return members
        return self.matching(pattern + "[*]", parameters)  # the entries of vectors

    def completions(self) -> list[str]:
        """The paths that Tab offers. In a large model they are of the first entries of arrays."""
        parts: Iterable[int] = range(len(self.paths))
        if len(self.paths) > _MOST_COMPLETED_PARTS:
            parts = (part for part in parts if not _LATE_ENTRY.search(self.paths[part]))
        chosen = itertools.islice(parts, _MOST_COMPLETED_PARTS)
        paths = (path for part in chosen for path in self._own_paths(part))
        return [path for path in dict.fromkeys(paths) if path[0] != REPLACED]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    @functools.cached_property
    def _part_by_path(self) -> dict[str, int]:
        return dict(zip(self.paths, range(len(self.paths)), strict=True)) | self.other_paths

    @functools.cached_property
    def _part_by_identity(self) -> dict[int, int]:
        return dict(zip(self.identities.tolist(), range(len(self.paths)), strict=True))

    def _readings(self, path: str) -> list[tuple[int, str]]:
        """The ways to read a path as a part and a rest, longest part first."""
        cuts = [(path[:at], path[at + 1 :]) for at, sign in enumerate(path) if sign == "."]
        known = self._part_by_path
        readings = [(path, ""), *cuts[::-1], ("", path)]
        return [(known[head], rest) for head, rest in readings if head in known]

    def _explain_unknown(self, path: str) -> str:
        if path in self._part_by_path:
            part = self._part_by_path[path]
            return f"{path!r} is a part, not a quantity." + did_you_mean("", self._own_paths(part))
        part, rest = self._readings(path)[0]
        if rest in self.layout(part).options:
            return (
                f"{path!r} is an option of {self.describe_part(part)}: it shapes the model, "
                "so give it when you create the part."
            )
        prefix = self.path(part, "") + "." * bool(self.paths[part])
        child, _, below = rest.partition(".")
        own, choices = self._own_paths(part), []
        for other in self._similar_children(prefix, child):
            inner = [self.path(self._part_by_path[other], below)] if below else []
            exists = below and self.member(self._part_by_path[other], below)
            choices += inner if exists else self._own_paths(self._part_by_path[other]) or inner
        # A path that leads into a part may be loosely like it, but a quantity only as it is spelt.
        close = find_respellings(rest, [c.removeprefix(prefix) for c in own + choices])
        close = close or difflib.get_close_matches(rest, [c.removeprefix(prefix) for c in choices])
        hint = suggest([prefix + c for c in close], list(dict.fromkeys(own + choices)))
        return f"{path!r} names nothing: {self.describe_part(part)} has no {rest!r}.{hint}"

    def _own_paths(self, part: int) -> list[str]:
        layout = self.layout(part)
        names = [*layout.parameter_offsets, *layout.variable_offsets]
        return [self.path(part, name) for name in names if name]

    def _similar_children(self, prefix: str, name: str) -> list[str]:
        children = [
            label
            for path in self.paths
            if path.startswith(prefix) and (label := path[len(prefix) :]) and "." not in label
        ]
        if len(children) > 2_000:  # difflib is slow; the ends of a long list are the useful hints
            children = children[:1_000] + children[-1_000:]
        close = difflib.get_close_matches(name, children, 3) or children[:4]
        return [prefix + label for label in close]
