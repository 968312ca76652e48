"""Parts and declarations may be held in lists, tuples, dicts and arrays, nested at will."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from acausal.frontends.python.language.declarations import is_part
from acausal.frontends.python.language.expressions import elementwise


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


def map_items(items: Any, function: Callable[[Any], Any]) -> Any:
    """The same nest of lists, dicts and arrays, with `function` applied to what it holds."""
    if isinstance(items, dict):
        return {key: map_items(inner, function) for key, inner in items.items()}
    if isinstance(items, list | tuple):
        return [map_items(inner, function) for inner in items]
    if not _is_object_array(items):
        return function(items)
    mapped = elementwise(function, items)
    mapped.flags.writeable = False
    return mapped


def _is_object_array(value: Any) -> bool:
    return hasattr(type(value), "__array_interface__") and value.dtype == object
