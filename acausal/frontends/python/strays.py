"""Explains why a port or a quantity that the model uses belongs to none of its parts."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from acausal.frontends.python.component import FORMERLY, Component
from acausal.frontends.python.language.containers import held_items
from acausal.frontends.python.language.declarations import Declaration
from acausal.frontends.python.language.ports import Port
from acausal.frontends.python.translation.hierarchy import Hierarchy


def explain_stray(hierarchy: Hierarchy, holder: Any, name: str) -> str | None:
    """What follows "connects" or "uses" in a message, if the cause can be told."""
    if isinstance(holder, Component):
        return _explain_replaced(holder, name) if FORMERLY in holder._settings else None
    return _explain_class(hierarchy, holder) if holder._name else None


def explain_unheld(what: str) -> str:
    return (
        f"{what} that no attribute holds. Assign the part to one, as in `m.name = part`. If "
        "another part has taken its place since, connect that one instead, or swap with ac.replace."
    )


def is_declared_by(cls: type, member: Declaration | Port) -> bool:
    """Whether it stands in the body of this class of part or port, or in that of a base."""
    table = "_members" if issubclass(cls, Port) else "_declared"
    return any(vars(base).get(table, {}).get(member._name) is member for base in cls.__mro__)


def _explain_replaced(part: Component, name: str) -> str:
    attribute, site = part._settings[FORMERLY]
    return (
        f"{attribute}.{name} of a {type(part).__name__} that was replaced afterwards. An "
        "assignment leaves connections and expressions with the old part. Assign the new part "
        f"before you use it, or carry them over with `m = ac.replace(m, {attribute!r}, part)`. "
        f"It was replaced{site}"
    )


def _explain_class(hierarchy: Hierarchy, member: Declaration | Port) -> str:
    for owner, attribute, cls in _held_classes(hierarchy):
        if is_declared_by(cls, member):
            return (
                f"{attribute}.{member._name}, but {attribute} of {owner} is the class "
                f"{cls.__name__} itself. Add parentheses to create one: "
                f"`{attribute} = {cls.__name__}()`."
            )
    return (
        f"{member._name} of a class, not of a part. Add parentheses to the name of the class to "
        "create a part, assign that to an attribute, and use it."
    )


def _held_classes(hierarchy: Hierarchy) -> Iterator[tuple[str, str, type]]:
    """They are no fault in themselves: `build` may make parts or ports of them."""
    first_of_class = {type(part): part for part in reversed(hierarchy.parts)}
    for path, part in zip(hierarchy.paths, hierarchy.parts, strict=True):
        bodies = type(part).__mro__ if first_of_class[type(part)] is part else ()
        entries = [entry for holder in (part, *bodies) for entry in vars(holder).items()]
        for name, item in [pair for entry in entries for pair in held_items(*entry)]:
            if isinstance(item, type) and issubclass(item, Component | Port):
                yield path or part._title(), name, item
