"""The table of instances: the path, the declarations and the index ranges of each part.

Parts of one class share their declarations, so the path of a variable is made only on demand.
"""

import difflib
import functools
import itertools
import operator
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from acausal.core.arrays import Indices, indices
from acausal.core.errors import ModelError, did_you_mean, suggest
from acausal.core.name_matching import compile_pattern, find_respellings
from acausal.ir.levels import Levels
from acausal.ir.quantities import Declarations, ParameterInfo, VariableInfo

ORDERS = 1 << 20
"""A slot is a variable or one of its derivatives: `variable * ORDERS + order of the derivative`."""

CONSTANTS = (0.0, 1.0, -1.0)
"""The values of the first three parameters of every model, which belong to no part."""
ZERO_PARAMETER, ONE_PARAMETER, MINUS_ONE_PARAMETER = range(3)

REPLACED = "~"
"""Begins the path of a block whose input has another source in this run. That frees the path for
the new source, and no pattern matches the old block."""

_MAX_COMPLETED_PARTS = 5_000
_LATE_ENTRY = re.compile(r"\[\d\d+\]")


def name_entry(name: str, index: tuple[int, ...]) -> str:
    return name + "".join(f"[{position}]" for position in index)


class Member(NamedTuple):
    """The path and the indices of a variable, a parameter, or an input, which is both."""

    path: str
    variable: int | None
    parameter: int | None


@dataclass(eq=False)
class Names:
    """The parts of a model. The variables and parameters of each begin at its two bases."""

    title: str = ""
    paths: list[str] = field(default_factory=list)
    declarations: list[Declarations] = field(default_factory=list)
    declarations_of: Indices = field(default_factory=lambda: indices([]))
    """For each part, a position in `declarations`. Inferred units may differ within a class."""
    variable_base: Indices = field(default_factory=lambda: indices([]))
    parameter_base: Indices = field(default_factory=lambda: indices([]))
    variable_count: int = 0
    parameter_count: int = len(CONSTANTS)
    identities: Indices = field(default_factory=lambda: indices([]))
    """The serial number of the object from which the front end made each part."""
    loose: dict[int, tuple[int, str]] = field(default_factory=dict)
    """For the serial number of any other object that users can name: its part and its name."""
    other_paths: dict[str, int] = field(default_factory=dict)
    """A block that has a path of its own is also found under the input that it drives."""
    levels: Levels = field(default_factory=Levels)

    def get_declarations(self, part: int) -> Declarations:
        return self.declarations[int(self.declarations_of[part])]

    def path(self, part: int, name: str) -> str:
        return ".".join(filter(None, (self.paths[part], name)))

    def describe_part(self, part: int) -> str:
        """Return the path and the class of a part, for a message."""
        name, class_name = self.paths[part] or self.title, self.get_declarations(part).class_name
        return name if name == class_name else f"{name} ({class_name})"

    def describe_parameter(self, part: int, name: str) -> str:
        return f"{self.path(part, name)}, a parameter of {self.describe_part(part)}"

    def find_variable_owners(self, variables: Indices | int) -> Indices:
        """Return the part that each variable belongs to."""
        return self.variable_base.searchsorted(variables, side="right") - 1

    def find_parameter_owners(self, parameters: Indices | int) -> Indices:
        """Return the part that each parameter belongs to."""
        return self.parameter_base.searchsorted(parameters, side="right") - 1

    def variable(self, index: int) -> tuple[int, VariableInfo]:
        """Return the part that a variable belongs to, and its declaration."""
        part = int(self.find_variable_owners(index))
        return part, self.get_declarations(part).variables[index - self.variable_base[part]]

    def parameter(self, index: int) -> tuple[int, ParameterInfo]:
        """Return the part that a parameter belongs to, and its declaration."""
        part = int(self.find_parameter_owners(index))
        return part, self.get_declarations(part).parameters[index - self.parameter_base[part]]

    def locate_variable(self, parts: Any, name: str) -> Any:
        """Return the index of a variable in one part, or in each of several parts of one class."""
        own = self.get_declarations(parts if isinstance(parts, int) else parts[0])
        return self.variable_base[parts] + own.variable_offsets[name]

    def locate_parameter(self, parts: Any, name: str) -> Any:
        own = self.get_declarations(parts if isinstance(parts, int) else parts[0])
        return self.parameter_base[parts] + own.parameter_offsets[name]

    def find_input_parameter(self, variable: int) -> int:
        """Return the parameter that gives an input its value while nothing drives it."""
        part, info = self.variable(variable)
        return int(self.locate_parameter(part, info.name))

    def unit(self, part: int, name: str) -> str | None:
        return self.get_declarations(part).find(name).unit

    def is_difference(self, part: int, name: str) -> bool:
        """Return whether a quantity is declared as a difference, so that 5 degC is 5 K."""
        return self.get_declarations(part).find(name).is_difference

    def slot_unit(self, slot: int) -> str | None:
        variable, order = divmod(slot, ORDERS)
        unit = self.variable(variable)[1].unit
        if not unit or order == 0:
            return unit
        # An inferred unit has a type of its own, which its derivative keeps.
        return type(unit)(f"{unit}/s^{order}" if order > 1 else f"{unit}/s")

    def is_difference_slot(self, slot: int) -> bool:
        variable, order = divmod(slot, ORDERS)
        return order > 0 or self.variable(variable)[1].is_difference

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

    def collect_attribute(self, attribute: str, dtype: Any) -> NDArray[Any]:
        """Return an attribute of `VariableInfo` for every variable."""
        return self.map_variables(operator.attrgetter(attribute), dtype)

    def map_variables(self, function: Callable[[VariableInfo], Any], dtype: Any) -> NDArray[Any]:
        """Return a value for every variable. The function is called once for each declaration."""
        tables = [list(map(function, each.variables)) for each in self.declarations]
        counts = indices([len(table) for table in tables])
        flat = np.array([value for table in tables for value in table], dtype=dtype)
        shift = (np.cumsum(counts) - counts)[self.declarations_of] - self.variable_base
        shifts = np.repeat(shift, counts[self.declarations_of])
        return np.asarray(flat[np.arange(len(shifts)) + shifts])

    def member(self, part: int, name: str) -> Member | None:
        """Return the quantity of a part that has this name, if there is one."""
        own = self.get_declarations(part)
        offsets = own.variable_offsets.get(name), own.parameter_offsets.get(name)
        if offsets == (None, None):
            return None
        return Member(
            self.path(part, name),
            None if offsets[0] is None else int(self.variable_base[part]) + offsets[0],
            None if offsets[1] is None else int(self.parameter_base[part]) + offsets[1],
        )

    def member_at(self, path: str) -> Member | None:
        """Return the quantity at a path, if there is one."""
        members = (self.member(part, name) for part, name in self._split_path(path))
        return next(filter(None, members), None)

    def find(self, path: str) -> Member:
        """Return the quantity at a path, or raise an error that explains why there is none."""
        if member := self.member_at(path):
            return member
        self.levels.check_active(path)
        raise ModelError(self._explain_unknown(path))

    def find_shape(self, path: str) -> tuple[int, ...]:
        """Return the shape of the vector or matrix at a path. It is empty for anything else."""
        if self.member_at(path):
            return ()
        depth = next((k for k in range(1, 5) if self.member_at(path + "[0]" * k)), 0)
        shape = [0] * depth
        for axis in range(depth):
            before, after = path + "[0]" * axis, "[0]" * (depth - axis - 1)
            while self.member_at(f"{before}[{shape[axis]}]{after}"):
                shape[axis] += 1
        return tuple(shape)

    def match(self, pattern: str, parameters: bool = False) -> list[Member]:
        """Return the variables, or the parameters, that fit a pattern, part by part."""
        expression = compile_pattern(pattern)
        tail = pattern.rpartition("*")[2]
        candidates = [
            [
                name
                for name in (own.parameter_offsets if parameters else own.variable_offsets)
                if name and (name.endswith(tail) or tail.endswith("." + name))
            ]
            for own in self.declarations
        ]
        members = [
            member
            for part, index in enumerate(self.declarations_of.tolist())
            for name in candidates[index]
            if expression.fullmatch(path := self.path(part, name))
            and not path.startswith(REPLACED)
            and (member := self.member(part, name))
        ]
        if members or pattern.endswith(("*", "[*]")):
            return members
        return self.match(pattern + "[*]", parameters)  # the entries of vectors

    def list_completions(self) -> list[str]:
        """Return the paths that Tab offers. A large model gives only the first entries of lists."""
        parts: Iterable[int] = range(len(self.paths))
        if len(self.paths) > _MAX_COMPLETED_PARTS:
            parts = (part for part in parts if not _LATE_ENTRY.search(self.paths[part]))
        chosen = itertools.islice(parts, _MAX_COMPLETED_PARTS)
        paths = (path for part in chosen for path in self._list_own_paths(part))
        return [path for path in dict.fromkeys(paths) if not path.startswith(REPLACED)]

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}  # not the caches

    @functools.cached_property
    def _part_by_path(self) -> dict[str, int]:
        return dict(zip(self.paths, range(len(self.paths)), strict=True)) | self.other_paths

    @functools.cached_property
    def part_by_identity(self) -> dict[int, int]:
        return dict(zip(self.identities.tolist(), range(len(self.paths)), strict=True))

    def _split_path(self, path: str) -> list[tuple[int, str]]:
        """Return the ways to read a path as a part and a name in it, the innermost part first."""
        cuts = [(path[:at], path[at + 1 :]) for at, sign in enumerate(path) if sign == "."]
        known = self._part_by_path
        splits = [(path, ""), *cuts[::-1], ("", path)]
        return [(known[head], rest) for head, rest in splits if head in known]

    def _explain_unknown(self, path: str) -> str:
        if path in self._part_by_path:
            own = self._list_own_paths(self._part_by_path[path])
            return f"{path!r} is a part, not a quantity." + did_you_mean("", own)
        part, rest = self._split_path(path)[0]
        if rest in self.get_declarations(part).options:
            return (
                f"{path!r} is an option of {self.describe_part(part)}: it shapes the model, "
                "so give it when you create the part."
            )
        prefix = f"{self.paths[part]}." if self.paths[part] else ""
        child, _, below = rest.partition(".")
        own, inner = self._list_own_paths(part), []
        for other in self._find_similar_children(prefix, child):
            same_name = [self.path(other, below)] if below else []
            exists = below and self.member(other, below)
            inner += same_name if exists else self._list_own_paths(other) or same_name
        # The name of a part may be loosely like the given one. That of a quantity must be closer.
        close = find_respellings(rest, [each.removeprefix(prefix) for each in own + inner])
        close = close or difflib.get_close_matches(rest, [c.removeprefix(prefix) for c in inner])
        hint = suggest([prefix + each for each in close], list(dict.fromkeys(own + inner)))
        hint = suggest_file_keyword(path) or hint
        return f"{path!r} names nothing: {self.describe_part(part)} has no {rest!r}.{hint}"

    def _list_own_paths(self, part: int) -> list[str]:
        own = self.get_declarations(part)
        return [
            self.path(part, name)
            for name in [*own.parameter_offsets, *own.variable_offsets]
            if name
        ]

    def _find_similar_children(self, prefix: str, name: str) -> list[int]:
        children = [
            label
            for path in self.paths
            if path.startswith(prefix) and (label := path[len(prefix) :]) and "." not in label
        ]
        if len(children) > 2_000:  # difflib is slow; the ends of a long list are the useful hints
            children = children[:1_000] + children[-1_000:]
        close = difflib.get_close_matches(name, children, 3) or children[:4]
        return [self._part_by_path[prefix + label] for label in close]


def suggest_file_keyword(name: str) -> str:
    """Return a hint for an unknown name that ends like a picture file, as in `plot("x.png")`."""
    is_picture = re.fullmatch(r"(?i).+\.(png|svgz?|pdf|jpe?g|tiff?|webp)", name)
    return f" To save the plot, write file={name!r}." if is_picture else ""
