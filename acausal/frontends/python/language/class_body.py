"""Collects the declarations in the body of a component class, and derives its keywords."""

import inspect
import keyword
from typing import Any

from acausal.core.errors import ModelError, prefix_errors
from acausal.frontends.python.language.declarations import (
    Declaration,
    Option,
    Settable,
    Shaped,
    is_declared_array,
    is_part,
    list_items,
    map_items,
)
from acausal.frontends.python.language.expressions import spread
from acausal.frontends.python.language.ports import Port

RESERVED = ("connect", "build", "equations", "initial", "guess")


class DeclaredList:
    """Declarations in a list, dict or array of a class body; each instance sees its own."""

    def __init__(self, items: Any, name: str) -> None:
        self.items = items
        self._key = f"_bound {name}"

    def __get__(self, part: Any, owner: type | None = None) -> Any:
        if part is None:
            return self.items
        if self._key not in part._settings:  # or a loop over `self.x[k]` would take quadratic time
            part._settings[self._key] = map_items(self.items, lambda item: item.__get__(part))
        return part._settings[self._key]


def collect_declarations(cls: type) -> dict[str, Any]:
    """Return all declarations of a class and its bases. A plain value overrides a default."""
    declared: dict[str, Any] = {}
    attributes: dict[str, Any] = {}
    for base in reversed(cls.__mro__):
        for attribute, value in list(vars(base).items()):
            items = value.items if isinstance(value, DeclaredList) else value
            if not attribute.startswith("_") or isinstance(value, Declaration | Port | Option):
                _declare(base, declared, attributes, attribute, items)
    for attribute, items in attributes.items():
        is_single = isinstance(items, Declaration | Port | Option)
        setattr(cls, attribute, items if is_single else DeclaredList(items, attribute))
    return declared


def _declare(
    cls: type, declared: dict[str, Any], attributes: dict[str, Any], attribute: str, value: Any
) -> None:
    where, earlier = f"{cls.__name__}.{attribute}", attributes.get(attribute)
    items = dict(list_items(attribute, value))
    own = {k: v for k, v in items.items() if isinstance(v, Declaration | Port | Option)}
    if not own and earlier is not None:
        value = _replace_defaults(where, earlier, value)
        own = dict(list_items(attribute, value))
    elif any(is_part(item) for item in items.values()):
        raise ModelError(f"{where} would be one part for all instances; create it in build().")
    is_conditions = attribute in ("initial", "guess") and not isinstance(value, property)
    if is_conditions or (own and attribute in RESERVED):
        raise ModelError(f"{where}: the name {attribute!r} is reserved and cannot be declared.")
    for name, item in own.items():
        if item._name not in ("", name):
            raise ModelError(f"{where} and {item._name} are one declaration; make one for each.")
        item._name = name
    if own:
        for name in dict(list_items(attribute, earlier)).keys() - own.keys():
            declared.pop(name, None)
        declared |= own
        attributes[attribute] = value


def _replace_defaults(where: str, earlier: Any, value: Any) -> Any:
    with prefix_errors(f"{where}: "):
        if isinstance(earlier, Settable | Option):
            return earlier._with_default(value)
        if is_declared_array(earlier) and isinstance(earlier.flat[0], Settable):
            values = iter(spread("", earlier.shape, value))
            return map_items(earlier, lambda item: item._with_default(next(values)[1]))
    raise ModelError(f"{where} hides a variable or port of a base class; choose another name.")


class KeywordSignature:
    """The `__signature__` of a component class, which lists its keywords for `help` and Tab."""

    def __get__(self, part: object, cls: Any) -> inspect.Signature | None:
        if part is not None:
            return None
        written = list(inspect.signature(cls.__init__).parameters.values())[1:]
        if not any(each.kind is each.VAR_KEYWORD for each in written):
            return inspect.Signature(written)
        open_ended = inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD
        own = {each.name: each for each in written if each.kind not in open_ended}
        arrays = [name for name in dir(cls) if name[0] != "_" and _takes_array(getattr(cls, name))]
        for name in [*cls._settable, *arrays, "initial", "guess"]:
            if name.isidentifier() and not keyword.iskeyword(name) and name not in own:
                default = getattr(cls._settable.get(name), "default", None)
                shown = default if isinstance(default, int | float | str) else None
                own[name] = inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=shown)
        return inspect.Signature(list(own.values()))


def _takes_array(value: Any) -> bool:
    if isinstance(value, Shaped):
        return issubclass(value.kind, Settable)
    return is_declared_array(value) and isinstance(value.flat[0], Settable)
