"""`ac.replace`: a copy of a system with another part in the place of one, wired the same."""

from __future__ import annotations

import copy
from collections.abc import Container, Iterator
from typing import Any, Protocol, TypeVar, cast

from acausal.core.errors import ModelError, did_you_mean, listing
from acausal.core.names import pattern_expression
from acausal.frontends.python.component import Component, is_signal
from acausal.frontends.python.language.containers import held_items, map_items
from acausal.frontends.python.language.declarations import Declaration, Input, Settable
from acausal.frontends.python.language.expressions import Expression
from acausal.frontends.python.language.ports import Port, Wiring, is_loose
from acausal.frontends.python.variants import (
    Across,
    Variants,
    are_alike,
    kind_of_port,
    member_at,
    ports_of,
)
from acausal.symbolic import nodes
from acausal.symbolic.nodes import Node

System = TypeVar("System", bound=Component)


class Compiled(Protocol):
    def _as_system(self) -> Any: ...


def replace(system: System | Compiled, path: str | Component, part: Component) -> System:
    """A new system with a copy of `part` at a path, or at each match of a pattern.

    Connections go to the ports of the same names, and inputs keep their sources. A connection to
    an optional port that the new part lacks is dropped, and `summary()` lists it.
    """
    if not isinstance(system, Component):
        if not hasattr(type(system), "_as_system"):
            raise ModelError(f"ac.replace takes a system or a compiled model, not {system!r}.")
        return cast(System, replace(system._as_system(), path, part))
    system = cast(System, system)
    if not isinstance(part, Component):
        hint = f"; create one with {part.__name__}(...)" if isinstance(part, type) else ""
        raise ModelError(f"ac.replace puts a part in, and {part!r} is none{hint}.")
    targets = _targets(system, path)
    system, part, targets = copy.deepcopy((system, part, targets))
    own = {id(item) for _, item in _contents(part)}
    outside = {id(item): item for _, item in _contents(system) if id(item) not in own}
    exchange = _Exchange([(at, old, copy.deepcopy(part, dict(outside))) for at, old in targets])
    exchange.check_independent(part, outside)
    for _, owner in _parts(system):
        exchange.apply(owner)
    return system


def _parts(root: Component, with_blocks: bool = True) -> Iterator[tuple[str, Component]]:
    """With their paths, in all levels. A block at an input may belong to the system around."""
    waiting, blocks, seen = [("", root)], list[tuple[str, Component]](), set[int]()
    while waiting or (blocks and with_blocks):
        path, part = waiting.pop() if waiting else blocks.pop()
        if id(part) in seen:
            continue
        seen.add(id(part))
        yield path, part
        if isinstance(part, Variants):
            waiting += [(path, level) for level in part._levels.values()]
            continue
        prefix = path + "." * bool(path)
        held = [pair for entry in vars(part).items() for pair in held_items(*entry)]
        for own, pairs in ((waiting, held), (blocks, part._settings.items())):
            for name, item in [pair for pair in pairs if isinstance(pair[1], Component)]:
                (blocks if name[0] == "_" else own).append((prefix + name, item))


def _contents(root: Component) -> Iterator[tuple[str, object]]:
    """Its parts, and the declarations and ports that were assigned to these."""
    for path, part in _parts(root, with_blocks=False):
        yield path, part
        for name, item in [pair for entry in vars(part).items() for pair in held_items(*entry)]:
            if is_loose(item) and name[0] != "_":
                yield ".".join(filter(None, (path, name))), item


def _targets(system: Component, path: Any) -> list[tuple[str, Component]]:
    parts = [pair for pair in _parts(system) if pair[0]]
    fits = pattern_expression(path).fullmatch if isinstance(path, str) else None
    named = set(map(id, path._parts if isinstance(path, Across) else [path]))
    found = [(at, part) for at, part in parts if (fits(at) if fits else id(part) in named)]
    if not found:
        hint = did_you_mean(path, [at for at, _ in parts[:5_000]]) if fits else ""
        raise ModelError(f"ac.replace: {path!r} is no part of {system._title()!r}.{hint}")
    inner = {id(each) for _, part in found for _, each in _contents(part) if each is not part}
    return [(at, part) for at, part in found if id(part) not in inner]


class _Exchange:
    def __init__(self, pairs: list[tuple[str, Component, Component]]) -> None:
        self._new = {id(old): new for _, old, new in pairs}
        self._origins: dict[int, tuple[str, Component, Component, str]] = {}
        """For all within an old part: the path, the old and the new part, and the path within."""
        for path, old, new in pairs:
            _pass_inputs_on(path, old, new)
            self._origins |= {id(item): (path, old, new, inner) for inner, item in _contents(old)}

    def check_independent(self, part: Component, outside: Container[int]) -> None:
        """A parameter of an old part would turn into that of the new one, perhaps into itself."""
        owners = [owner for _, owner in _parts(part) if id(owner) not in outside]
        for leaf in [leaf for owner in owners for leaf in _parameters_read(owner)]:
            if id(leaf.value[0]) in self._origins and id(leaf.value[0]) in outside:
                path, _, _, inner = self._origin(*leaf.value)
                raise ModelError(
                    f"ac.replace: the new part reads {path}.{inner}, which leaves with the old "
                    "part. Give a number, or keep the value in an ac.Parameter of the system."
                )

    def apply(self, owner: Component) -> None:
        """To what one part of the system holds and connects."""
        for values in (vars(owner), owner._settings):
            for name, value in list(values.items()):
                if name in ("initial", "guess"):
                    values[name] = {self._moved(k): self._moved(v) for k, v in value.items()}
                elif any(self._moved(item) is not item for _, item in held_items(name, value)):
                    values[name] = map_items(value, self._moved)
        if owner._connections is not None:
            owner._connections = self._rewired(owner._connections)

    def _moved(self, value: Any) -> Any:
        if isinstance(value, Settable) and isinstance(value.default, Expression | Component):
            value.default = self._moved(value.default)
        if isinstance(value, Declaration) or not isinstance(value, Expression):
            return self._new.get(id(value), value)
        node, written = (nodes.rewrite(n, self._moved_node) for n in (value._node, value._written))
        return value if node is value._node else Expression(node, written)

    def _moved_node(self, node: Node) -> Node:
        if node.op != "symbol" or id(node.value[0]) not in self._origins:
            return node
        path, _, new, inner = self._origin(*node.value)
        found = member_at(new, inner)
        if not isinstance(found, Expression):
            raise ModelError(
                f"ac.replace: the system uses {path}.{inner}, and {type(new).__name__} has no "
                f"{inner}."
            )
        return found._node

    def _origin(self, holder: object, name: str) -> tuple[str, Component, Component, str]:
        path, old, new, inner = self._origins[id(holder)]
        return path, old, new, ".".join(filter(None, (inner, name)))

    def _rewired(self, wiring: Wiring) -> Wiring:
        is_touched = not self._origins.keys().isdisjoint(map(id, wiring.all_holders()))
        if not is_touched:
            return wiring
        wiring.dropped = [(self._moved(holder), name) for holder, name in wiring.dropped]
        return wiring.rewired(self._new_end)

    def _new_end(self, holder: Any, name: str, end: Any) -> Any:
        if id(holder) not in self._origins:
            return end
        path, old, new, inner = self._origin(holder, name)
        found, title = member_at(new, inner), type(new).__name__
        before = member_at(old, inner)
        if isinstance(found, Port) and isinstance(before, Port) and not are_alike(found, before):
            raise ModelError(
                f"ac.replace: {path}.{inner} is {kind_of_port(before)}, and in {title} it is "
                f"{kind_of_port(found)}."
            )
        if isinstance(found, Port) if isinstance(end, Port) else is_signal(found):
            return found
        if not _is_optional(old, inner):
            raise ModelError(
                f"ac.replace: {path}.{inner} is connected, and {title} has no such port. Its ports "
                f"are: {listing(list(ports_of(new)), 12) or 'none'}. Wrap it in a Component with "
                "the old names, or make both parts the levels of an ac.Variants."
            )
        return new, inner


def _is_optional(part: Any, path: str) -> bool:
    if isinstance(part, Variants):
        levels = part._levels.values()
        return any(member_at(level, path) is None or _is_optional(level, path) for level in levels)
    head, _, name = path.rpartition(".")
    owner = member_at(part, head)
    port = ports_of(owner).get(name) if isinstance(owner, Component) else None
    return isinstance(port, Port) and port._unconnected is not None


def _parameters_read(part: Component) -> Iterator[Node]:
    """By the values that it was given."""
    for entry in [*part._settings.items(), *vars(part).items()]:
        for _, item in held_items(*entry):
            value = item.default if isinstance(item, Settable) else item
            if isinstance(value, Expression):
                yield from (n for n in nodes.walk(value._node) if n.op == "symbol" and n.is_fixed)


def _pass_inputs_on(path: str, old: Component, new: Component) -> None:
    for level, target in new._levels.items() if isinstance(new, Variants) else [(None, new)]:
        for name, declared in target._declared.items():
            if isinstance(declared, Input) and name not in target._settings:
                setattr(target, name, _source_of(path, old, level, name))


def _source_of(path: str, old: Component, level: str | None, name: str) -> Any:
    """What an input was given: in the level of the same name, the default one, or any other."""
    levels = old._levels if isinstance(old, Variants) else {"": old}
    given = {
        key: part._settings.get(name)
        for key, part in levels.items()
        if isinstance(part._declared.get(name), Input)
    }
    for key in (level, old._settings.get("_default", "")):
        if key is not None and key in given:
            return given[key]
    sources = {v if isinstance(v, float) else id(v): v for v in given.values() if v is not None}
    if len(sources) > 1:
        raise ModelError(
            f"ac.replace: the levels {listing(list(given))} give {path}.{name} different sources. "
            f"Give the new part its own, with {name}=."
        )
    return next(iter(sources.values()), None)
