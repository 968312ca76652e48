"""The fidelity levels of `ac.Variants`, and the view of the names that they have in common."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Mapping
from typing import Any

from acausal.core.cards import Card, Listing
from acausal.core.errors import ModelError, UnknownAttributeError, did_you_mean, listing
from acausal.frontends.python.language.callsite import cite_call_site
from acausal.frontends.python.language.component_base import (
    OFFERED,
    ComponentBase,
    is_offered,
    is_signal,
)
from acausal.frontends.python.language.declarations import (
    Declaration,
    Input,
    Output,
    is_part,
    list_attributes,
)
from acausal.frontends.python.language.expressions import Array, Expression, as_array
from acausal.frontends.python.language.ports import Port, is_loose
from acausal.symbolic import nodes

_STEP = re.compile(r"\.?([^.\[\]]+)|\[([^\]]*)\]")


class VariantsBase(ComponentBase):
    """All of `ac.Variants` but the methods that it takes from `ac.Component`."""

    def __init__(
        self, levels: Mapping[str, ComponentBase], /, default: str | None = None, **values: Any
    ) -> None:
        _check_levels(levels, default)
        self._settings["_levels"] = dict(levels)
        self._settings["_default"] = next(iter(levels)) if default is None else default
        declared = [pair for level in levels.values() for pair in level._declared.items()]
        vars(self)["_declared"] = {k: v for k, v in declared if isinstance(v, Input | Output)}
        _check_ports(levels)
        for name, value in values.items():
            setattr(self, name, value)

    @property
    def _levels(self) -> dict[str, ComponentBase]:
        levels: dict[str, ComponentBase] = self._settings["_levels"]
        return levels

    def __getitem__(self, level: str) -> Any:
        if level not in self._levels:
            raise ModelError(
                f"There is no level {level!r}.{did_you_mean(str(level), self._levels)}"
            )
        return self._levels[level]

    def _ipython_key_completions_(self) -> list[str]:
        return list(self._levels)

    def __iter__(self) -> Iterator[str]:
        return iter(self._levels)

    def __getattribute__(self, name: str) -> Any:
        if name in OFFERED and any(_has_own(level, name) for level in self._levels.values()):
            raise AttributeError(name)  # Python then calls __getattr__, which asks the levels
        return super().__getattribute__(name)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *dir(self._view_levels())]

    def __getattr__(self, name: str) -> Any:
        return getattr(self._view_levels(), name) if name[0] != "_" else super().__getattr__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("initial", "guess"):
            self._set(name, value)
        elif name.startswith("_"):
            object.__setattr__(self, name, value)
        else:
            setattr(self._view_levels(), name, value)

    def connect(self, *ports: Any) -> None:
        """Raise an error: connect within a level, or in the system around it."""
        raise ModelError(f"Connect within a level, or in the system around it.{cite_call_site()}")

    def __repr__(self) -> str:
        levels = ", ".join(
            f"{name!r}: {type(part).__name__}" for name, part in self._levels.items()
        )
        return f"Variants({{{levels}}}, default={self._settings['_default']!r})"

    def _card(self) -> Card:
        default = self._settings["_default"]
        rows = [(k, repr(part), "yes" if k == default else "") for k, part in self._levels.items()]
        return Card("Variants", "", [Listing(("level", "part", "default"), rows)])

    def _describe_member(self, name: str) -> tuple[str, tuple[str, ...]]:
        members = (find_member(level, name) for level in self._list_levels())
        holder, own_name = next(each for each in members if each is not None)._node.value
        described: tuple[str, tuple[str, ...]] = holder._describe_member(own_name)
        return described

    def _view_levels(self) -> LevelView:
        return LevelView(self, "", self._list_levels())

    def _list_levels(self) -> list[ComponentBase]:
        """Return the levels, the default one first."""
        default = self._levels[self._settings["_default"]]
        return [default, *(part for part in self._levels.values() if part is not default)]

    def _view_path(self, path: str, parts: list[ComponentBase]) -> LevelView:
        return LevelView(self, path + ".", parts)

    def _list_blocks_at(self, name: str) -> list[ComponentBase]:
        inputs = [find_member(level, name) for level in self._list_levels()]
        blocks = [b for each in inputs if isinstance(each, Expression) for b in each._list_blocks()]
        return list({id(block): block for block in blocks}.values())


class LevelView:
    """The inner parts that the levels have at one path. Its names resolve to the active level."""

    _variants: VariantsBase
    _prefix: str
    _parts: list[Any]

    def __init__(self, variants: VariantsBase, prefix: str, parts: list[Any]) -> None:
        vars(self).update(_variants=variants, _prefix=prefix, _parts=parts)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        members = [getattr(part, name) for part in self._list_owners(name)]
        return _join_members(self._variants, self._prefix + name, members)

    def __setattr__(self, name: str, value: Any) -> None:
        for part in self._list_owners(name):
            setattr(part, name, value)

    def __dir__(self) -> list[str]:
        names = {name for part in self._parts for name in dir(part) if name[0] != "_"}
        return [name for name in names if any(_has_own(part, name) for part in self._parts)]

    def __repr__(self) -> str:
        return f"<{self._prefix[:-1]} of {self._variants!r}>"

    def _list_owners(self, name: str) -> list[Any]:
        parts = [part for part in self._parts if _has_own(part, name)]
        if not parts:
            known = [
                n for part in self._parts for n in (*part._declared, *vars(part)) if n[0] != "_"
            ]
            raise UnknownAttributeError(
                f"None of the levels {listing(list(self._variants))} has "
                f"{self._prefix + name!r}.{did_you_mean(name, known)}{cite_call_site()}"
            )
        return parts


def _has_own(part: object, name: str) -> bool:
    return hasattr(part, name) and not is_offered(part, name)


def _join_members(variants: VariantsBase, path: str, members: list[Any]) -> Any:
    """Return one object that stands for what the levels have at a path."""
    first = members[0]
    if isinstance(first, Port):
        return type(first)._of(variants, path)
    if isinstance(first, Expression) and first._node.op == "symbol":
        if is_signal(first):
            holder, name = first._node.value
            variants._declared[path] = holder._declared[name] if name else holder
        varies = any(isinstance(each, Expression) and not each._node.is_fixed for each in members)
        reads = nodes.VARIABLES if varies else nodes.PARAMETERS
        return Expression(nodes.symbol(variants, path, reads))
    if isinstance(first, ComponentBase | LevelView):
        parts = [p for m in members for p in (m._parts if isinstance(m, LevelView) else [m])]
        return variants._view_path(path, list(filter(is_part, parts)))
    if not isinstance(first, list | tuple | dict | Array):
        return first
    entries: dict[Any, list[Any]] = {}
    for member in [each for each in members if isinstance(each, list | tuple | dict | Array)]:
        for key, item in member.items() if isinstance(member, dict) else enumerate(member):
            entries.setdefault(key, []).append(item)
    joined = {
        key: _join_members(variants, f"{path}[{key}]", items) for key, items in entries.items()
    }
    if isinstance(first, dict):
        return joined
    return as_array([*joined.values()]) if isinstance(first, Array) else [*joined.values()]


def find_member(part: Any, path: str) -> Any:
    """Return the object at a path within a part, or None."""
    for name, key in _STEP.findall(path):
        if name:
            part = getattr(part, name, None)
        elif isinstance(part, dict):
            part = next((item for own, item in part.items() if str(own) == key), None)
        else:
            is_there = key.isdigit() and hasattr(part, "__len__") and int(key) < len(part)
            part = part[int(key)] if is_there else None
    return part


def collect_ports(part: ComponentBase) -> dict[str, Port | Input | Output]:
    """Return the declarations of the ports, inputs and outputs of a part."""
    if isinstance(part, VariantsBase):
        return {k: v for level in part._levels.values() for k, v in collect_ports(level).items()}
    made = [pair for pair in list_attributes(part) if is_loose(pair[1])]
    members = [*part._declared.items(), *made]
    return {name: each for name, each in members if isinstance(each, Port | Input | Output)}


def describe_port(port: Port | Declaration) -> str:
    if isinstance(port, Port):
        cls = port._domain
        has_domain = cls._look.name != cls.__name__
        return f"a {cls._look.name if has_domain else cls.__module__} {cls.__name__}"
    return "an Input" if isinstance(port, Input) else "an Output"


def are_alike(a: Port | Declaration, b: Port | Declaration) -> bool:
    """Return whether one port or signal can take the place of the other."""
    if isinstance(a, Port) and isinstance(b, Port):
        return a._domain is b._domain
    return describe_port(a) == describe_port(b)


def _check_levels(levels: Any, default: object) -> None:
    fault = None
    if not isinstance(levels, Mapping) or not levels:
        fault = "takes a dict from names to parts, such as {'ideal': IdealMotor()}"
    elif wrong := [(k, v) for k, v in levels.items() if not isinstance(v, ComponentBase)]:
        name, value = wrong[0]
        hint = f"; create one with {value.__name__}(...)" if isinstance(value, type) else ""
        fault = f"has {value!r} as its level {name!r}, which is no part{hint}"
    elif nested := [name for name, level in levels.items() if isinstance(level, VariantsBase)]:
        fault = (
            f"has another Variants as its level {nested[0]!r}. List its levels beside the others, "
            "or wrap it in a Component"
        )
    elif not all(isinstance(name, str) for name in levels):
        fault = "takes texts as the names of its levels"
    elif default is not None and default not in list(levels):
        fault = f"has no level {default!r} for its default. Its levels are {listing(list(levels))}"
    if fault:
        raise ModelError(f"Variants {fault}.{cite_call_site()}")


def _check_ports(levels: Mapping[str, ComponentBase]) -> None:
    """Check that no level has a port of another level under another name or domain."""
    ports = {name: collect_ports(level) for name, level in levels.items()}
    for (a, of_a), (b, of_b) in itertools.combinations(ports.items(), 2):
        if fault := _find_mismatch(a, of_a, b, of_b):
            raise ModelError(f"The levels {a!r} and {b!r} do not fit: {fault}.{cite_call_site()}")


def _find_mismatch(a: str, of_a: dict[str, Any], b: str, of_b: dict[str, Any]) -> str | None:
    for name in of_a:
        if name in of_b and not are_alike(of_a[name], of_b[name]):
            kinds = describe_port(of_a[name]), describe_port(of_b[name])
            return f"{name} is {kinds[0]} in {a!r}, and {kinds[1]} in {b!r}. Rename one of them"
    only_a, only_b = (
        [n for n, port in own.items() if n not in other and _is_required(port)]
        for own, other in ((of_a, of_b), (of_b, of_a))
    )
    remedy = "Give them the same names, if need be in a Component that wraps one level"
    for x, y in itertools.product(only_a, only_b):
        if are_alike(of_a[x], of_b[y]):
            return f"{a!r} has the port {x} where {b!r} has {y}. {remedy}"
    is_apart = not any(isinstance(of_a[name], Port) for name in of_a.keys() & of_b.keys())
    if only_a and only_b and is_apart:
        return f"{a!r} has the ports {listing(only_a)}, and {b!r} has {listing(only_b)}. {remedy}"
    return None


def _is_required(port: object) -> bool:
    return isinstance(port, Port) and port._unconnected is None
