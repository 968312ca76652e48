"""Finds what a user names: a path, a pattern, or an object such as `m.rotor.w`."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from acausal.compiler.flat.groups import ORDERS
from acausal.core.errors import ModelError
from acausal.core.units.quantities import to_si
from acausal.frontends.python.component import Component
from acausal.frontends.python.language.containers import held_items
from acausal.frontends.python.language.expressions import Array, Expression, spread
from acausal.frontends.python.language.ports import Port
from acausal.frontends.python.translation.hierarchy import locate
from acausal.ir.names import Member, Names, entry_name
from acausal.symbolic.nodes import Node

Name = str | Expression | Array

_MATRIX_INDEX = re.compile(r"\[\d+(, *\d+)+\](?=\)*$)")  # R[0, 1] is R[0][1]


def path_of(names: Names, name: Any, within: int = 0) -> str:
    """The full path for a name that is given relative to the part `within`."""
    if isinstance(name, Expression):
        return _path_of_node(names, name._node, name)
    if isinstance(name, Component | Port):
        raise ModelError(f"Name a variable or parameter, not the whole of {name!r}.")
    if not isinstance(name, str):
        raise ModelError(f"{name!r} is no name: give a path such as 'rotor.w', or m.rotor.w.")
    if "," in name:
        name = _MATRIX_INDEX.sub(lambda found: re.sub(r", *", "][", found[0]), name)
    inner = _differentiated(name)
    return names.path(within, name) if inner is None else f"der({path_of(names, inner, within)})"


def paths_of(names: Names, name: Any, within: int = 0) -> tuple[list[str], tuple[int, ...]]:
    """The path of each entry, if the name is that of a vector or matrix, and its shape."""
    if isinstance(name, Array):
        return [path_of(names, entry) for entry in name.flat], name.shape
    path, order = path_of(names, name, within), 0
    while not names.has_part(path) and (inner := _differentiated(path)):
        path, order = inner, order + 1
    shape = names.shape_of(path)
    entries = [entry_name(path, index) for index in np.ndindex(shape)] if shape else [path]
    return ["der(" * order + entry + ")" * order for entry in entries], shape


def part_paths(names: Names, given: Any) -> list[str]:
    """For paths, patterns and parts, in lists or not."""
    paths = []
    for _, each in held_items("", () if given is None else given):
        found = locate(names, each, "") if isinstance(each, Component) else None
        if found is None and not isinstance(each, str):
            raise ModelError(f"{each!r} is no part of {names.title!r}, and no path of one.")
        paths.append(each if found is None else names.paths[found[0]])
    return paths


def assignments(names: Names, name: Any, value: Any, within: int = 0) -> list[tuple[str, Any]]:
    """A path and a value for each entry of what is named."""
    paths, shape = paths_of(names, name, within)
    first = names.member_at(paths[0]) if shape else None
    parameter = first.parameter if first else None
    is_directed = parameter is not None and names.parameter(parameter)[1].is_directed
    try:
        values = [each for _, each in spread("", shape, value, is_directed)] if shape else [value]
    except ModelError as error:
        raise ModelError(f"{paths[0].partition('[0]')[0]}: {error}.") from None
    return list(zip(paths, values, strict=True))


def members_named(names: Names, path: str, parameters: bool = False) -> list[Member]:
    """The one member at a path, or all that fit a pattern."""
    if not is_pattern(names, path):
        return [names.find(path)]
    members = names.matching(path, parameters)
    if not members:
        names.levels.check_active(path)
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
    if not unit or order == 0:
        return unit
    return type(unit)(f"{unit}/s^{order}" if order > 1 else f"{unit}/s")  # it may be implied


def is_difference_slot(names: Names, slot: int) -> bool:
    """Return whether a value in °C is a difference here."""
    variable, order = divmod(slot, ORDERS)
    return order > 0 or names.variable(variable)[1].is_difference


def start_value(names: Names, slot: int, value: object, role: str = "initial value") -> float:
    """A value given for a slot in `initial=`, `guess=` or `targets=`, in SI."""
    try:
        if type(value) is float:
            number = value
        else:
            number = to_si(value, slot_unit(names, slot), is_difference_slot(names, slot))
        if number - number != 0:
            raise ModelError(f"{number} is not a finite number")
    except ModelError as error:
        path = names.slot_path(slot)
        raise ModelError(f"The {role} of {path}: {error}.") from None
    return number


def _differentiated(path: str) -> str | None:
    return path[4:-1].strip() if path.startswith("der(") and path.endswith(")") else None


def _path_of_node(names: Names, node: Node, shown: Expression) -> str:
    if node.op == "der":
        return f"der({_path_of_node(names, node.args[0], shown)})"
    if node.op != "symbol":
        raise ModelError(f"`{shown!r}` is a formula; name a single variable or parameter.")
    found = locate(names, *node.value)
    if found is None and (level := names.levels.inactive.get(node.value[0]._identity)):
        raise names.levels.inactive_error(repr(shown), *level)
    if found is None:
        raise ModelError(
            f"{shown!r} of this {type(node.value[0]).__name__} is not in the model "
            f"{names.title!r}. A compiled model knows only the parts that it was compiled with."
        )
    return names.path(*found)
