"""`ac.replace`: a copy of a system with another part in the place of one, wired the same."""

import copy
from collections.abc import Container, Iterator
from typing import Any, Protocol, TypeVar, cast

from acausal.core.errors import ModelError, did_you_mean, listing
from acausal.core.name_matching import compile_pattern
from acausal.frontends.python.language.component_base import ComponentBase, is_signal
from acausal.frontends.python.language.declarations import (
    Declaration,
    Input,
    Settable,
    list_attributes,
    list_items,
    map_items,
)
from acausal.frontends.python.language.expressions import Expression
from acausal.frontends.python.language.ports import Port, Wiring, is_loose
from acausal.frontends.python.language.variants_base import (
    LevelView,
    VariantsBase,
    are_alike,
    collect_ports,
    describe_port,
    find_member,
)
from acausal.symbolic import nodes
from acausal.symbolic.nodes import Node

System = TypeVar("System", bound=ComponentBase)


class Compiled(Protocol):
    def _as_system(self) -> Any: ...


def replace(system: System | Compiled, path: str | ComponentBase, part: ComponentBase) -> System:
    """Return a new system with a copy of `part` at a path, or at each match of a pattern.

    Connections go to the ports of the same names, and inputs keep their sources. A connection to
    an optional port that the new part lacks is dropped, and `summary()` lists it.
    """
    if hasattr(type(system), "_as_system"):
        system = system._as_system()
    if not isinstance(system, ComponentBase):
        raise ModelError(f"ac.replace takes a system or a compiled model, not {system!r}.")
    if not isinstance(part, ComponentBase):
        hint = f"; create one with {part.__name__}(...)" if isinstance(part, type) else ""
        raise ModelError(f"ac.replace puts a part in, and {part!r} is none{hint}.")
    targets = _find_targets(system, path)
    system, part, targets = copy.deepcopy((system, part, targets))
    own = {id(item) for _, item in _list_contents(part)}
    outside = {id(item): item for _, item in _list_contents(system) if id(item) not in own}
    exchange = _Exchange([(at, old, copy.deepcopy(part, dict(outside))) for at, old in targets])
    exchange.check_independent(part, outside)
    for _, owner in _list_parts(system):
        exchange.apply(owner)
    return cast(System, system)


def _list_parts(
    root: ComponentBase, with_blocks: bool = True
) -> Iterator[tuple[str, ComponentBase]]:
    """Yield the path and the object of each part, in all levels.

    The blocks at inputs come last, since one may also be an attribute of the system around.
    """
    waiting, blocks, seen = [("", root)], list[tuple[str, ComponentBase]](), set[int]()
    while waiting or (blocks and with_blocks):
        path, part = waiting.pop() if waiting else blocks.pop()
        if id(part) in seen:
            continue
        seen.add(id(part))
        yield path, part
        if isinstance(part, VariantsBase):
            waiting += [(path, level) for level in part._levels.values()]
            continue
        prefix = f"{path}." if path else ""
        held = list_attributes(part)
        for own, pairs in ((waiting, held), (blocks, part._settings.items())):
            for name, item in [pair for pair in pairs if isinstance(pair[1], ComponentBase)]:
                (blocks if name[0] == "_" else own).append((prefix + name, item))


def _list_contents(root: ComponentBase) -> Iterator[tuple[str, object]]:
    """Yield its parts, and the declarations and ports that were assigned to these."""
    for path, part in _list_parts(root, with_blocks=False):
        yield path, part
        for name, item in list_attributes(part):
            if is_loose(item) and name[0] != "_":
                yield ".".join(filter(None, (path, name))), item


def _find_targets(system: ComponentBase, path: Any) -> list[tuple[str, ComponentBase]]:
    parts = [pair for pair in _list_parts(system) if pair[0]]
    fits = compile_pattern(path).fullmatch if isinstance(path, str) else None
    named = set(map(id, path._parts if isinstance(path, LevelView) else [path]))
    found = [(at, part) for at, part in parts if (fits(at) if fits else id(part) in named)]
    if not found:
        hint = did_you_mean(path, [at for at, _ in parts[:5_000]]) if fits else ""
        raise ModelError(f"ac.replace: {path!r} is no part of {system._title()!r}.{hint}")
    inner = {id(each) for _, part in found for _, each in _list_contents(part) if each is not part}
    return [(at, part) for at, part in found if id(part) not in inner]


class _Exchange:
    """Redirects all references from old parts to new ones."""

    def __init__(self, pairs: list[tuple[str, ComponentBase, ComponentBase]]) -> None:
        self._new = {id(old): new for _, old, new in pairs}
        self._origins: dict[int, tuple[str, ComponentBase, ComponentBase, str]] = {}
        """For each object in an old part: that part's path, both parts, and the inner path."""
        for path, old, new in pairs:
            _pass_inputs_on(path, old, new)
            self._origins |= {
                id(item): (path, old, new, inner) for inner, item in _list_contents(old)
            }

    def check_independent(self, part: ComponentBase, outside: Container[int]) -> None:
        """Refuse a new part that reads a parameter of an old one, which would become its own."""
        owners = [owner for _, owner in _list_parts(part) if id(owner) not in outside]
        for leaf in [leaf for owner in owners for leaf in _list_parameters_read(owner)]:
            if id(leaf.value[0]) in self._origins and id(leaf.value[0]) in outside:
                path, _, _, inner = self._find_origin(*leaf.value)
                raise ModelError(
                    f"ac.replace: the new part reads {path}.{inner}, which leaves with the old "
                    "part. Give a number, or keep the value in an ac.Parameter of the system."
                )

    def apply(self, owner: ComponentBase) -> None:
        """Redirect the attributes, the values and the connections of one part."""
        for values in (vars(owner), owner._settings):
            for name, value in list(values.items()):
                if name in ("initial", "guess"):
                    values[name] = {self._move(k): self._move(v) for k, v in value.items()}
                elif any(self._move(item) is not item for _, item in list_items(name, value)):
                    values[name] = map_items(value, self._move)
        if owner._connections is not None:
            owner._connections = self._rewire(owner._connections)

    def _move(self, value: Any) -> Any:
        if isinstance(value, Settable) and isinstance(value.default, Expression | ComponentBase):
            value.default = self._move(value.default)
        if isinstance(value, Declaration) or not isinstance(value, Expression):
            return self._new.get(id(value), value)
        node, written = (nodes.rewrite(n, self._move_node) for n in (value._node, value._written))
        return value if node is value._node else Expression(node, written)

    def _move_node(self, node: Node) -> Node:
        if node.op != "symbol" or id(node.value[0]) not in self._origins:
            return node
        path, _, new, inner = self._find_origin(*node.value)
        found = find_member(new, inner)
        if not isinstance(found, Expression):
            raise ModelError(
                f"ac.replace: the system uses {path}.{inner}, and {type(new).__name__} has no "
                f"{inner}."
            )
        return found._node

    def _find_origin(
        self, holder: object, name: str
    ) -> tuple[str, ComponentBase, ComponentBase, str]:
        path, old, new, inner = self._origins[id(holder)]
        return path, old, new, ".".join(filter(None, (inner, name)))

    def _rewire(self, wiring: Wiring) -> Wiring:
        is_touched = not self._origins.keys().isdisjoint(map(id, wiring.list_holders()))
        if not is_touched:
            return wiring
        wiring.dropped = [(self._move(holder), name) for holder, name in wiring.dropped]
        return wiring.rewire(self._move_end)

    def _move_end(self, holder: Any, name: str, end: Any) -> Any:
        if id(holder) not in self._origins:
            return end
        path, old, new, inner = self._find_origin(holder, name)
        found, title = find_member(new, inner), type(new).__name__
        before = find_member(old, inner)
        if isinstance(found, Port) and isinstance(before, Port) and not are_alike(found, before):
            raise ModelError(
                f"ac.replace: {path}.{inner} is {describe_port(before)}, and in {title} it is "
                f"{describe_port(found)}."
            )
        if isinstance(found, Port) if isinstance(end, Port) else is_signal(found):
            return found
        if not _is_optional(old, inner):
            raise ModelError(
                f"ac.replace: {path}.{inner} is connected, and {title} has no such port. Its ports "
                f"are: {listing(list(collect_ports(new)), 12) or 'none'}. Wrap it in a Component "
                "with the old names, or make both parts the levels of an ac.Variants."
            )
        return new, inner


def _is_optional(part: Any, path: str) -> bool:
    if isinstance(part, VariantsBase):
        levels = part._levels.values()
        return any(
            find_member(level, path) is None or _is_optional(level, path) for level in levels
        )
    head, _, name = path.rpartition(".")
    owner = find_member(part, head)
    port = collect_ports(owner).get(name) if isinstance(owner, ComponentBase) else None
    return isinstance(port, Port) and port._unconnected is not None


def _list_parameters_read(part: ComponentBase) -> Iterator[Node]:
    """Yield the parameters on which the values of a part depend."""
    for entry in [*part._settings.items(), *vars(part).items()]:
        for _, item in list_items(*entry):
            value = item.default if isinstance(item, Settable) else item
            if isinstance(value, Expression):
                yield from (n for n in nodes.walk(value._node) if n.op == "symbol" and n.is_fixed)


def _pass_inputs_on(path: str, old: ComponentBase, new: ComponentBase) -> None:
    for level, target in new._levels.items() if isinstance(new, VariantsBase) else [(None, new)]:
        for name, declared in target._declared.items():
            if isinstance(declared, Input) and name not in target._settings:
                setattr(target, name, _find_source(path, old, level, name))


def _find_source(path: str, old: ComponentBase, level: str | None, name: str) -> Any:
    """Return the source of an old input: in the same level, the default one, or any other."""
    levels = old._levels if isinstance(old, VariantsBase) else {"": old}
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
