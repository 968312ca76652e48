"""Finds what a user names: a path, a pattern, or an object such as `m.rotor.w`."""

from __future__ import annotations

from typing import Any

from acausal.errors import ModelError
from acausal.flat.groups import ORDERS
from acausal.flat.names import Member, Names
from acausal.modeling.component import Component
from acausal.modeling.expressions import Expression
from acausal.modeling.hierarchy import locate
from acausal.modeling.ports import Port
from acausal.symbolic.nodes import Node
from acausal.symbolic.units import to_si

Name = str | Expression


def path_of(names: Names, name: Any, within: int = 0) -> str:
    """The full path for a name that is given relative to the part `within`."""
    if isinstance(name, Expression):
        return _path_of_node(names, name._node, name)
    if isinstance(name, Component | Port):
        raise ModelError(f"Name a variable or parameter, not the whole of {name!r}.")
    if not isinstance(name, str):
        raise ModelError(f"{name!r} is no name: give a path such as 'rotor.w', or m.rotor.w.")
    inner = _differentiated(name)
    return names.path(within, name) if inner is None else f"der({path_of(names, inner, within)})"


def members_named(names: Names, path: str, parameters: bool = False) -> list[Member]:
    """The one member at a path, or all that fit a pattern."""
    if not is_pattern(names, path):
        return [names.find(path)]
    members = names.matching(path, parameters)
    if not members:
        raise ModelError(
            f"No {'parameter' if parameters else 'variable'} matches {path!r}. Only * is special "
            "in a pattern, as in 'cell[*].T'."
        )
    return members


def is_pattern(names: Names, path: str) -> bool:
    return "*" in path and not names.has_part(path)


def slots_named(names: Names, path: str) -> list[int]:
    """The slots of the variables or derivatives at a path."""
    inner = None if names.has_part(path) else _differentiated(path)
    if inner is not None:
        return [slot + 1 for slot in slots_named(names, inner)]
    slots = []
    for member in members_named(names, path):
        if member.variable is None:
            raise ModelError(f"{member.path} is a parameter, where a variable is needed.")
        slots.append(member.variable * ORDERS)
    return slots


def slot_unit(names: Names, slot: int) -> str | None:
    variable, order = divmod(slot, ORDERS)
    unit = names.variable(variable)[1].unit
    if unit is None or order == 0:
        return unit
    return f"{unit}/s" + f"^{order}" * (order > 1)


def start_value(names: Names, slot: int, value: object) -> float:
    """A value given for a slot in `initial=` or `guess=`, in SI."""
    try:
        number = to_si(value, slot_unit(names, slot) if type(value) is not float else None)
        if number - number != 0:
            raise ModelError(f"{number} is not a finite number")
    except ModelError as error:
        path = names.variable_path(*divmod(slot, ORDERS))
        raise ModelError(f"The initial value of {path}: {error}.") from None
    return number


def _differentiated(path: str) -> str | None:
    return path[4:-1].strip() if path.startswith("der(") and path.endswith(")") else None


def _path_of_node(names: Names, node: Node, shown: Expression) -> str:
    if node.op == "der":
        return f"der({_path_of_node(names, node.args[0], shown)})"
    if node.op != "symbol":
        raise ModelError(f"`{shown!r}` is a formula; name a single variable or parameter.")
    found = locate(names, *node.value)
    if found is None:
        raise ModelError(
            f"{shown!r} of this {type(node.value[0]).__name__} is not in the model "
            f"{names.title!r}. A compiled model knows only the parts that it was compiled with."
        )
    return names.path(*found)
