"""Reads what the body of a component class declares."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from acausal.errors import ModelError
from acausal.modeling.declarations import Declaration, Option, Settable, is_part
from acausal.modeling.ports import Port

RESERVED = ("connect", "build", "equations", "initial", "guess")


def held_items(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """What an attribute holds, through lists, tuples, dicts and arrays, each with its name."""
    if isinstance(value, dict):
        entries: Iterable[tuple[Any, Any]] = value.items()
    elif isinstance(value, list | tuple) or _is_object_array(value):
        entries = enumerate(value)
    else:
        yield name, value
        return
    for key, item in entries:
        if is_part(item):
            yield f"{name}[{key}]", item
        else:
            yield from held_items(f"{name}[{key}]", item)


def _is_object_array(value: Any) -> bool:
    return hasattr(type(value), "__array_interface__") and value.dtype == object


class _DeclaredList:
    """A list or dict of declarations in a class body; each instance sees its own quantities."""

    def __init__(self, items: Any) -> None:
        self.items = items

    def __get__(self, part: object, owner: type | None = None) -> Any:
        def bind(item: Any) -> Any:
            if isinstance(item, dict):
                return {key: bind(inner) for key, inner in item.items()}
            if isinstance(item, list | tuple):
                return [bind(inner) for inner in item]
            return item.__get__(part, owner)

        return bind(self.items)


def collect_declarations(cls: type) -> dict[str, Any]:
    declared: dict[str, Any] = {}
    for base in reversed(cls.__mro__[1:]):
        for attribute, value in vars(base).items():
            items = value.items if isinstance(value, _DeclaredList) else value
            for name, item in held_items(attribute, items):
                if isinstance(item, Declaration | Port | Option) and item._name == name:
                    declared[name] = item
    for attribute, value in list(vars(cls).items()):
        if not attribute.startswith("_") or isinstance(value, Declaration | Port | Option):
            _declare(cls, declared, attribute, value)
    return declared


def _declare(cls: type, declared: dict[str, Any], attribute: str, value: Any) -> None:
    where = f"{cls.__name__}.{attribute}"
    items = dict(held_items(attribute, value))
    own = {k: v for k, v in items.items() if isinstance(v, Declaration | Port | Option)}
    if any(is_part(item) for item in items.values()):
        raise ModelError(f"{where} would be one part for all instances; create it in build().")
    if attribute in RESERVED and (own or attribute in ("initial", "guess")):
        raise ModelError(f"{where}: the name {attribute!r} is reserved and cannot be declared.")
    if not own and isinstance(declared.get(attribute), Settable | Option):
        own = {attribute: declared[attribute]._with_default(value)}
        setattr(cls, attribute, own[attribute])
    elif own and attribute not in own:
        setattr(cls, attribute, _DeclaredList(value))
    for name, item in own.items():
        if item._name not in ("", name):
            raise ModelError(f"{where} and {item._name} are one declaration; make one for each.")
        item._name = name
    declared |= own
