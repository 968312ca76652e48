"""Walks a tree of parts: gives them paths and numbers, and sorts them into classes."""

import copy
from collections import Counter
from typing import Any

import numpy as np

from acausal.core.arrays import Indices, indices, joined
from acausal.core.errors import ModelError
from acausal.frontends.python.language.component_base import ComponentBase, explain_deep_nesting
from acausal.frontends.python.language.declarations import (
    Declaration,
    Parameter,
    WrittenUnit,
    list_items,
    next_identity,
)
from acausal.frontends.python.language.ports import Port, Wiring, is_loose
from acausal.frontends.python.language.variants_base import VariantsBase
from acausal.frontends.python.translation.part_classes import (
    PartClass,
    fingerprint,
    fingerprint_declaration,
)
from acausal.frontends.python.translation.selection import LevelSelection
from acausal.ir.names import Names
from acausal.ir.topology import End
from acausal.tables.table import Table


class Hierarchy:
    """The parts in depth-first order. Their numbers follow those of the `earlier` parts.

    The lists have an entry for each new part, so part `k` stands at `k - first`.
    """

    def __init__(self, earlier: Names, selection: LevelSelection | None = None) -> None:
        self.earlier, self.first = earlier, len(earlier.paths)
        self.selection = selection or LevelSelection()
        self.parts: list[ComponentBase] = []
        self.paths: list[str] = []
        self.parents: list[int] = []
        self.class_of: list[PartClass] = []
        self.classes: dict[object, PartClass] = {}
        self.number_of: dict[int, int] = {}
        """The number of each part, by the `id` of its object."""
        self.variants: dict[int, VariantsBase] = {}
        """For a part that is an active level, its `Variants`."""
        self.wirings: dict[int, Wiring] = {}
        self.default_blocks: dict[End, ComponentBase] = {}
        """Each part's own copy of a block that is the default of an input."""
        self._loose: dict[int, End] = {}
        self._loose_objects: dict[int, Declaration | Port | VariantsBase] = {}
        self._other_paths: dict[str, int] = {}
        self._deferred: list[tuple[str, ComponentBase, int]] = []
        """Blocks and references. They get this path only if no attribute gives them another."""

    def add(self, part: ComponentBase, path: str) -> None:
        """Add a part with all parts inside it, and the blocks that their inputs hold."""
        self._deferred.append((path, part, -1))
        try:
            for name, held, parent in self._deferred:
                if (number := self.find_number(held)) is not None:
                    self._other_paths[name] = number
                else:
                    self._visit(held, name, parent)
        except RecursionError:
            raise ModelError(explain_deep_nesting(self.parts[-1])) from None
        self._deferred.clear()

    def get_part(self, number: int) -> ComponentBase:
        return self.parts[number - self.first]

    def get_class(self, number: int) -> PartClass:
        return self.class_of[number - self.first]

    def find_number(self, part: ComponentBase) -> int | None:
        """Return the number of a part. That of a `Variants` is the number of its active level."""
        found = self._loose.get(id(part)) if isinstance(part, VariantsBase) else None
        return found[0] if found else self.number_of.get(id(part))

    def build_names(self, title: str) -> Names:
        """Return the table of instances: the earlier ones, and those that were added here."""
        earlier, classes = self.earlier, list(self.classes.values())
        class_of = np.empty(len(self.parts), dtype=np.int64)
        for index, cls in enumerate(classes):
            class_of[indices(cls.instances) - self.first] = index
        variables = indices([len(cls.variables) for cls in classes])[class_of]
        parameters = indices([len(cls.parameters) for cls in classes])[class_of]
        variable_bases = np.cumsum(joined([[earlier.variable_count], variables]))
        parameter_bases = np.cumsum(joined([[earlier.parameter_count], parameters]))
        identities, dropped = self._make_identities_unique(), self._drop_missing_ports()
        loose = {each._identity: self._loose[key] for key, each in self._loose_objects.items()}
        return Names(
            title,
            earlier.paths + self.paths,
            earlier.declarations + [cls.declarations for cls in classes],
            joined([earlier.declarations_of, class_of + len(earlier.declarations)]),
            joined([earlier.variable_base, variable_bases[:-1]]),
            joined([earlier.parameter_base, parameter_bases[:-1]]),
            int(variable_bases[-1]),
            int(parameter_bases[-1]),
            joined([earlier.identities, identities]),
            earlier.loose | loose,
            earlier.other_paths | self._other_paths,
            earlier.levels.join(self.selection.build_levels(dropped)),
        )

    def locate(self, holder: Any, name: str) -> End | None:
        """Return the part that holds a quantity or a port, and the name that it has there."""
        if isinstance(holder, ComponentBase):
            if (part := self.find_number(holder)) is None:
                return locate_in_names(self.earlier, holder, name)
            is_path = isinstance(holder, VariantsBase)
            return self._find_innermost(part, name) if is_path else (part, name)
        if id(holder) not in self._loose:
            return locate_in_names(self.earlier, holder, name)
        part, label = self._loose[id(holder)]
        return part, f"{label}.{name}" if name else label

    def find_given(self, part: int, name: str) -> object:
        """Return the setting or the default of a parameter, or the start of a variable."""
        if part < self.first:
            return None
        cls = self.get_class(part)
        if name not in cls.parameters:
            return getattr(cls.variables.get(name), "start", None)
        default = self.default_blocks.get((part, name), cls.parameters[name].default)
        return self.get_part(part)._settings.get(name, default)

    def find_written_unit(self, part: int, name: str) -> WrittenUnit | None:
        """Return the unit in which the value that `find_given` returns was written."""
        if part < self.first:
            return None
        cls, settings = self.get_class(part), self.get_part(part)._settings
        if name not in cls.parameters:
            return getattr(cls.variables.get(name), "_start_unit", None)
        units: dict[str, WrittenUnit] = settings.get("_units", {})
        return units.get(name) if name in settings else cls.parameters[name]._default_unit

    def _find_innermost(self, part: int, path: str) -> End:
        """Split a path within a part into the innermost part on it, and the rest."""
        index, cls = part - self.first, self.get_class(part)
        full = ".".join(filter(None, (self.paths[index], path)))
        if path not in cls.declared and path not in cls.variables:
            for inner in reversed(range(index + 1, index + cls.size)):
                if full.startswith(self.paths[inner] + "."):
                    return self.first + inner, full[len(self.paths[inner]) + 1 :]
        return part, path

    def _drop_missing_ports(self) -> list[str]:
        """Lead connections to the active levels. Return the paths of the ports that these lack."""
        inactive = {
            id(level): f"{self.paths[part - self.first]}[{name!r}]"
            for part, variants in self.variants.items()
            for name, level in variants._levels.items()
            if id(level) not in self.number_of
        }

        def move_end(holder: Any, name: str, end: Any) -> Any:
            if not isinstance(holder, VariantsBase) or (found := self.locate(holder, name)) is None:
                return (holder, name) if id(holder) in inactive else end
            if found[1] not in self.get_class(found[0]).declared:
                return holder, name
            return Port._of(self.get_part(found[0]), found[1]) if isinstance(end, Port) else end

        for owner, wiring in self.wirings.items() if self.variants else ():
            if any(isinstance(h, VariantsBase) or id(h) in inactive for h in wiring.list_holders()):
                self.wirings[owner] = wiring.rewire(move_end)
        paths = []
        for holder, name in [end for wiring in self.wirings.values() for end in wiring.dropped]:
            part = self.find_number(holder)
            path = inactive.get(id(holder), "") if part is None else self.paths[part - self.first]
            paths.append(f"{path}.{name}")
        return paths

    def _visit(self, part: ComponentBase, path: str, parent: int) -> PartClass:
        index = len(self.parts)
        if isinstance(part, VariantsBase):
            part = self._choose_level(part, path)
        number = self.number_of[id(part)] = self.first + index
        self.parts.append(part)
        self.paths.append(path)
        self.parents.append(parent)
        self.class_of.append(None)  # type: ignore[arg-type]  # it is known after the inner parts
        prefix, python_class = path + "." if path else "", type(part)
        if python_class._needs_building and not part._is_built:
            raise ModelError(
                f"{path or python_class.__name__} was never built: the __init__ of "
                f"{python_class.__name__} must call super().__init__(**values)."
            )
        signature: list[object] = [python_class]
        for name in part._options:
            signature.append(fingerprint(getattr(part, name)))
        held: dict[str, Any] = {}  # the declarations, ports and tables among its attributes
        for attribute, value in vars(part).items():
            for name, item in list_items(attribute, value):
                signature += name, self._visit_item(number, prefix, name, item, held)
        for name, value in part._settings.items():
            if isinstance(value, ComponentBase):
                self._deferred.append((prefix + name, value, number))
        if part._connections is not None:
            self.wirings[number] = part._connections
        cls = self.classes.get(key := tuple(signature))
        if cls is None:
            cls = self.classes[key] = self._make_class(part, held, len(self.parts) - index)
        for name, block in cls.default_blocks.items():
            if name not in part._settings:
                self.default_blocks[number, name] = own = copy.deepcopy(block)
                self._deferred.append((prefix + name, own, number))
        cls.instances.append(number)
        self.class_of[index] = cls
        return cls

    def _visit_item(
        self, owner: int, prefix: str, name: str, item: Any, held: dict[str, Any]
    ) -> object:
        """Add one item of an attribute, and return its share in the signature of the class."""
        if isinstance(item, ComponentBase):
            if name.startswith("_"):  # it may be only a reference to a part elsewhere
                self._deferred.append((prefix + name, item, owner))
                return id(item)
            if id(item) in self.number_of or id(item) in self._loose:
                raise ModelError(self._explain_held_twice(item, prefix + name))
            return self._visit(item, prefix + name, owner)
        if is_loose(item) and id(item) not in self._loose:
            held[name] = self._loose_objects[id(item)] = item
            self._loose[id(item)] = owner, name
            return fingerprint_declaration(item)
        if isinstance(item, Table):
            held[name] = item
        return fingerprint(item)

    def _choose_level(self, variants: VariantsBase, path: str) -> ComponentBase:
        number, level = self.first + len(self.parts), self.selection.choose_level(variants, path)
        if id(level) in self.number_of:
            raise ModelError(self._explain_held_twice(level, path))
        self._loose[id(variants)] = number, ""
        self._loose_objects[id(variants)] = self.variants[number] = variants
        return level

    def _make_class(self, part: ComponentBase, held: dict[str, Any], size: int) -> PartClass:
        declared = {name: item for name, item in held.items() if not isinstance(item, Table)}
        options = [pair for name in part._options for pair in list_items(name, getattr(part, name))]
        items = [*options, *held.items()]
        named = {name: item for name, item in items if isinstance(item, Table) and name[0] != "_"}
        # A table with two names gets no parameter, since an equation does not show which it means.
        counts = Counter(named.values())
        tables = {name: table for name, table in named.items() if counts[table] == 1}
        parameters = {
            name: Parameter(each.units[-1], default=each) for name, each in tables.items()
        }
        return PartClass(part, part._declared | declared | parameters, size, tables)

    def _make_identities_unique(self) -> Indices:
        """Return the serial numbers. A copy shares its original's until both are in one model."""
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

    def _explain_held_twice(self, part: ComponentBase, path: str) -> str:
        first = self.paths[(self.find_number(part) or 0) - self.first]
        if path.startswith(first + ".") or not first:
            return f"{first or part._title()} contains itself, as {path}."
        return (
            f"{first} and {path} are one and the same {type(part).__name__}. Create a part for "
            "each (`[part] * n` repeats one). To keep a mere reference, begin its name with _."
        )


def locate_in_names(names: Names, holder: Any, name: str) -> End | None:
    """Do what `Hierarchy.locate` does, for a model that is already translated."""
    if isinstance(holder, ComponentBase) and not isinstance(holder, VariantsBase):
        part = names.part_by_identity.get(holder._identity)
        return None if part is None else (part, name)
    if holder._identity not in names.loose:
        return None
    part, label = names.loose[holder._identity]
    return part, ".".join(filter(None, (label, name)))
