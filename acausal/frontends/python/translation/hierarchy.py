"""Walks a tree of parts: names them, sorts them into kinds and numbers their slots."""

from __future__ import annotations

import copy
from collections import Counter
from typing import Any

import numpy as np

from acausal.core.arrays import Indices, indices
from acausal.core.errors import ModelError
from acausal.frontends.python.component import Component, too_deep
from acausal.frontends.python.language.containers import held_items
from acausal.frontends.python.language.declarations import (
    Declaration,
    Option,
    Parameter,
    WrittenUnit,
    next_identity,
)
from acausal.frontends.python.language.ports import Port, Wiring, is_loose
from acausal.frontends.python.translation.part_classes import (
    Kind,
    declaration_fingerprint,
    fingerprint,
)
from acausal.frontends.python.translation.selection import Selection
from acausal.frontends.python.variants import Variants
from acausal.ir.names import Names
from acausal.tables.table import Table


class Hierarchy:
    """Parts in the order of a depth-first walk, numbered on from those of `earlier`."""

    def __init__(self, earlier: Names, selection: Selection | None = None) -> None:
        self.earlier = earlier
        self.selection = selection or Selection()
        self.variants: dict[int, Variants] = {}
        """For each part that is the active level of one."""
        self.first = len(earlier.paths)
        self.parts: list[Component] = []
        self.paths: list[str] = []
        self.parents: list[int] = []
        self.kind_of: list[Kind] = []
        self.holds_tables = False
        self.kinds: dict[object, Kind] = {}
        self.number_of: dict[int, int] = {}
        """By `id` of the object."""
        self.wirings: dict[int, Wiring] = {}
        self.default_blocks: dict[tuple[int, str], Component] = {}
        """Each part's own copy of a block that is the default of an input."""
        self._loose: dict[int, tuple[int, str]] = {}
        self._loose_objects: dict[int, Declaration | Port | Variants] = {}
        self._other_paths: dict[str, int] = {}
        self._unnamed: list[tuple[str, Component, int]] = []
        self._option_names: dict[type, list[str]] = {}

    def add(self, part: Component, path: str) -> None:
        """Add a part with all inside it, and the blocks that only an input holds."""
        self._unnamed.append((path, part, -1))
        for name, held, parent in self._unnamed:
            if (number := self.number(held)) is not None:
                self._other_paths[name] = number
            else:
                self._visit_root(held, name, parent)
        self._unnamed.clear()

    def number(self, part: Component) -> int | None:
        """That of a `Variants` is its active level's."""
        found = self._loose.get(id(part)) if isinstance(part, Variants) else None
        return found[0] if found else self.number_of.get(id(part))

    def names(self, title: str, first_variable: int, first_parameter: int) -> Names:
        """The earlier names, followed by those of the parts added here."""
        earlier, kinds = self.earlier, list(self.kinds.values())
        kind_of = np.empty(len(self.parts), dtype=np.int64)
        for index, kind in enumerate(kinds):
            kind_of[indices(kind.instances) - self.first] = index
        variables = first_of_each([len(kind.variables) for kind in kinds], kind_of)
        parameters = first_of_each([len(kind.parameters) for kind in kinds], kind_of)
        identities, dropped = self._identities(), self._drop_missing_ports()
        loose = {
            declared._identity: self._loose[key] for key, declared in self._loose_objects.items()
        }
        return Names(
            title,
            earlier.paths + self.paths,
            earlier.layouts + [kind.layout for kind in kinds],
            np.concatenate([earlier.layout_of, kind_of + len(earlier.layouts)]),
            np.concatenate([earlier.variable_base, variables + first_variable]),
            np.concatenate([earlier.parameter_base, parameters + first_parameter]),
            np.concatenate([earlier.identities, identities]),
            earlier.loose | loose,
            earlier.other_paths | self._other_paths,
            earlier.levels.joined(self.selection.levels(dropped)),
        )

    def locate(self, holder: Any, name: str) -> tuple[int, str] | None:
        """The part that holds a quantity or port, and the name that it has there."""
        if isinstance(holder, Component):
            if (part := self.number(holder)) is None:
                return locate(self.earlier, holder, name)
            return self._innermost(part, name) if isinstance(holder, Variants) else (part, name)
        if id(holder) not in self._loose:
            return locate(self.earlier, holder, name)
        part, label = self._loose[id(holder)]
        return part, f"{label}.{name}" if name else label

    def find_given(self, part: int, name: str) -> object:
        """Return the setting or the default of a parameter, or the start of a variable."""
        if (index := part - self.first) < 0:
            return None
        kind = self.kind_of[index]
        if name not in kind.parameters:
            return getattr(kind.variables.get(name), "start", None)
        return self.parts[index]._settings.get(name, kind.parameters[name].default)

    def find_written_unit(self, part: int, name: str) -> WrittenUnit | None:
        """Return the unit in which the value that `find_given` returns was written."""
        if (index := part - self.first) < 0:
            return None
        kind, settings = self.kind_of[index], self.parts[index]._settings
        if name not in kind.parameters:
            return getattr(kind.variables.get(name), "_start_unit", None)
        units: dict[str, WrittenUnit] = settings.get("_units", {})
        return units.get(name) if name in settings else kind.parameters[name]._default_unit

    def _innermost(self, part: int, path: str) -> tuple[int, str]:
        """For a path within a part: the part that has its last name."""
        index = part - self.first
        kind, full = self.kind_of[index], ".".join(filter(None, (self.paths[index], path)))
        if path not in kind.declared and path not in kind.variables:
            for inner in reversed(range(index + 1, index + kind.size)):
                if full.startswith(self.paths[inner] + "."):
                    return self.first + inner, full[len(self.paths[inner]) + 1 :]
        return part, path

    def _drop_missing_ports(self) -> list[str]:
        """Let connections reach the active levels. Returns the paths of the ends left out."""
        inactive = {
            id(level): f"{self.paths[part - self.first]}[{name!r}]"
            for part, variants in self.variants.items()
            for name, level in variants._levels.items()
            if id(level) not in self.number_of
        }

        def new_end(holder: Any, name: str, end: Any) -> Any:
            if not isinstance(holder, Variants) or (found := self.locate(holder, name)) is None:
                return (holder, name) if id(holder) in inactive else end
            part, own = self.parts[found[0] - self.first], found[1]
            if own not in self.kind_of[found[0] - self.first].declared:
                return holder, name
            return Port._of(part, own) if isinstance(end, Port) else end

        for owner, wiring in self.wirings.items() if self.variants else ():
            if any(isinstance(h, Variants) or id(h) in inactive for h in wiring.all_holders()):
                self.wirings[owner] = wiring.rewired(new_end)
        ends = [(self.number(h), h, name) for w in self.wirings.values() for h, name in w.dropped]
        return [
            f"{inactive.get(id(h), '') if part is None else self.paths[part - self.first]}.{name}"
            for part, h, name in ends
        ]

    def _visit_root(self, part: Component, path: str, parent: int) -> None:
        try:
            self._visit(part, path, parent)
        except RecursionError:
            raise ModelError(too_deep(self.parts[-1])) from None

    def _visit(self, part: Component, path: str, parent: int) -> Kind:
        index = len(self.parts)
        if isinstance(part, Variants):
            part = self._active_level(part, path)
        number = self.number_of[id(part)] = self.first + index
        self.parts.append(part)
        self.paths.append(path)
        self.parents.append(parent)
        self.kind_of.append(None)  # type: ignore[arg-type]
        prefix, cls = path + "." if path else "", type(part)
        if cls._is_shaped and not part._is_built:
            raise ModelError(
                f"{path or cls.__name__} was never built: the __init__ of {cls.__name__} must call "
                "super().__init__(**values)."
            )
        signature: list[object] = [cls, *self._option_values(part)]
        declared: dict[str, Any] = {}
        for attribute, value in vars(part).items():
            for name, item in held_items(attribute, value):
                signature += name, self._visit_item(number, prefix, name, item, declared)
        for name, value in part._settings.items():
            if isinstance(value, Component):
                self._unnamed.append((prefix + name, value, number))
        if part._connections is not None:
            self.wirings[number] = part._connections
        kind = self.kinds.get(key := tuple(signature))
        if kind is None:
            kind = self.kinds[key] = self._new_kind(part, declared, len(self.parts) - index)
        for name, block in kind.default_blocks.items():
            if name not in part._settings:
                self.default_blocks[number, name] = own = copy.deepcopy(block)
                self._unnamed.append((prefix + name, own, number))
        kind.instances.append(number)
        self.kind_of[index] = kind
        return kind

    def _active_level(self, variants: Variants, path: str) -> Component:
        number, level = self.first + len(self.parts), self.selection.level_of(variants, path)
        if id(level) in self.number_of:
            raise ModelError(self._explain_held_twice(level, path))
        self._loose[id(variants)] = number, ""
        self._loose_objects[id(variants)] = self.variants[number] = variants
        return level

    def _new_kind(self, part: Component, declared: dict[str, Any], size: int) -> Kind:
        options = {name: getattr(part, name) for name in self._option_names[type(part)]}
        tables = _held_tables(options | vars(part))
        self.holds_tables |= bool(tables)
        parameters = {name: Parameter(table.units[-1], default=table) for name, table in tables}
        names = {id(table): name for name, table in tables}
        return Kind(type(part), part._declared | declared | parameters, [], size, names)

    def _visit_item(
        self, owner: int, prefix: str, name: str, item: Any, declared: dict[str, Any]
    ) -> object:
        if isinstance(item, Component):
            if name.startswith(
                "_"
            ):  # perhaps only a reference: it names a part if nothing else does
                self._unnamed.append((prefix + name, item, owner))
                return id(item)
            if id(item) in self.number_of or id(item) in self._loose:
                raise ModelError(self._explain_held_twice(item, prefix + name))
            return self._visit(item, prefix + name, owner)
        if is_loose(item) and id(item) not in self._loose:
            declared[name] = self._loose_objects[id(item)] = item
            self._loose[id(item)] = owner, name
            return declaration_fingerprint(item)
        return fingerprint(item)

    def _option_values(self, part: Component) -> list[object]:
        names = self._option_names.get(type(part))
        if names is None:
            names = [name for name, value in part._declared.items() if isinstance(value, Option)]
            self._option_names[type(part)] = names
        return [fingerprint(getattr(part, name)) for name in names] if names else []

    def _identities(self) -> Indices:
        """Copies share their original's serial number until both are in one model."""
        identities = indices([part._identity for part in self.parts])
        is_first = np.zeros(len(identities), dtype=bool)
        is_first[np.unique(identities, return_index=True)[1]] = True
        for index in np.flatnonzero(~is_first):
            identities[index] = self.parts[index]._identity = next_identity()
        seen: set[int] = set()
        for declared in self._loose_objects.values():
            if declared._identity in seen:
                declared._identity = next_identity()
            seen.add(declared._identity)
        return identities

    def _explain_held_twice(self, part: Component, path: str) -> str:
        first = self.paths[(self.number(part) or 0) - self.first]
        if path.startswith(first + ".") or not first:
            return f"{first or part._title()} contains itself, as {path}."
        return (
            f"{first} and {path} are one and the same {type(part).__name__}. Create a part for "
            "each (`[part] * n` repeats one). To keep a mere reference, begin its name with _."
        )


def locate(names: Names, holder: Any, name: str) -> tuple[int, str] | None:
    """Like `Hierarchy.locate`, in a model that is already flat."""
    if isinstance(holder, Component) and not isinstance(holder, Variants):
        part = names.part_with_identity(holder._identity)
        return None if part is None else (part, name)
    if holder._identity not in names.loose:
        return None
    part, label = names.loose[holder._identity]
    return part, ".".join(filter(None, (label, name)))


def first_of_each(sizes: list[int], kind_of: Indices) -> Indices:
    """Where each part's items begin, given how many each kind has."""
    counts = indices(sizes)[kind_of]
    return np.cumsum(counts) - counts


def _held_tables(attributes: dict[str, Any]) -> list[tuple[str, Table]]:
    """One that has two names is left out: the equations do not show which they mean."""
    items = [pair for entry in attributes.items() for pair in held_items(*entry)]
    tables = [(name, item) for name, item in items if isinstance(item, Table) and name[0] != "_"]
    counts = Counter(table for _, table in tables)
    return [(name, table) for name, table in tables if counts[table] == 1]
