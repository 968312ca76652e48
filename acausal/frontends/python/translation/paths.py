"""Finds what a user names: a path, a pattern, or an object such as `m.rotor.w`."""

import math
import re
from typing import Any

import numpy as np

from acausal.core.errors import ModelError
from acausal.core.units.quantities import to_si
from acausal.frontends.python.language.component_base import ComponentBase
from acausal.frontends.python.language.declarations import list_items
from acausal.frontends.python.language.expressions import Array, Expression, spread
from acausal.frontends.python.language.ports import Port
from acausal.frontends.python.translation.hierarchy import locate_in_names
from acausal.ir.names import ORDERS, Member, Names, name_entry
from acausal.symbolic.nodes import Node

Name = str | Expression | Array

_MATRIX_INDEX = re.compile(r"\[\d+(, *\d+)+\](?=\)*$)")  # R[0, 1] is R[0][1]


def find_path(names: Names, name: Any, within: int = 0) -> str:
    """Return the full path for a name that is given relative to the part `within`."""
    if isinstance(name, Expression):
        return _find_node_path(names, name._node, name)
    if isinstance(name, ComponentBase | Port):
        raise ModelError(f"Name a variable or parameter, not the whole of {name!r}.")
    if not isinstance(name, str):
        raise ModelError(f"{name!r} is no name: give a path such as 'rotor.w', or m.rotor.w.")
    if "," in name:
        name = _MATRIX_INDEX.sub(lambda found: re.sub(r", *", "][", found[0]), name)
    inner = _strip_der(name)
    return names.path(within, name) if inner is None else f"der({find_path(names, inner, within)})"


def find_paths(names: Names, name: Any, within: int = 0) -> tuple[list[str], tuple[int, ...]]:
    """Return the path of each entry of a vector or matrix, and its shape. A scalar has one path."""
    if isinstance(name, Array):
        return [find_path(names, entry) for entry in name.flat], name.shape
    path, order = find_path(names, name, within), 0
    while not names.has_part(path) and (inner := _strip_der(path)):
        path, order = inner, order + 1
    shape = names.find_shape(path)
    entries = [name_entry(path, index) for index in np.ndindex(shape)] if shape else [path]
    return ["der(" * order + entry + ")" * order for entry in entries], shape


def find_part_paths(names: Names, given: Any) -> list[str]:
    """Return the paths for parts, paths or patterns, which may stand in lists."""
    paths = []
    for _, each in list_items("", () if given is None else given):
        found = locate_in_names(names, each, "") if isinstance(each, ComponentBase) else None
        if found is None and not isinstance(each, str):
            raise ModelError(f"{each!r} is no part of {names.title!r}, and no path of one.")
        paths.append(each if found is None else names.paths[found[0]])
    return paths


def spread_assignment(
    names: Names, name: Any, value: Any, within: int = 0
) -> list[tuple[str, Any]]:
    """Return a path and a value for each entry of the named vector, matrix or scalar."""
    paths, shape = find_paths(names, name, within)
    first = names.member_at(paths[0]) if shape else None
    parameter = first.parameter if first else None
    is_directed = parameter is not None and names.parameter(parameter)[1].is_directed
    try:
        values = [each for _, each in spread("", shape, value, is_directed)] if shape else [value]
    except ModelError as error:
        raise ModelError(f"{paths[0].partition('[0]')[0]}: {error}.") from None
    return list(zip(paths, values, strict=True))


def match_members(names: Names, path: str, parameters: bool = False) -> list[Member]:
    """Return the one quantity at a path, or all that fit a pattern."""
    if not is_pattern(names, path):
        return [names.find(path)]
    members = names.match(path, parameters)
    if not members:
        names.levels.check_active(path)
        raise ModelError(
            f"No {'parameter' if parameters else 'variable'} matches {path!r}. Only * is special "
            "in a pattern, as in 'cell[*].T'."
        )
    return members


def is_pattern(names: Names, path: str) -> bool:
    return "*" in path and not names.has_part(path)


def match_slots(names: Names, path: str) -> list[int]:
    """Return the slots of the variables or derivatives at a path."""
    inner = None if names.has_part(path) else _strip_der(path)
    if inner is not None:
        return [slot + 1 for slot in match_slots(names, inner)]
    slots = []
    for member in match_members(names, path):
        if member.variable is None:
            raise ModelError(f"{member.path} is a parameter, where a variable is needed.")
        slots.append(member.variable * ORDERS)
    return slots


def read_start_value(names: Names, slot: int, value: object, role: str = "initial value") -> float:
    """Convert a value of `initial=`, `guess=` or `targets=` to SI."""
    try:
        if type(value) is float:
            number = value
        else:
            number = to_si(value, names.slot_unit(slot), names.is_difference_slot(slot))
        if not math.isfinite(number):
            raise ModelError(f"{number} is not a finite number")
    except ModelError as error:
        path = names.slot_path(slot)
        raise ModelError(f"The {role} of {path}: {error}.") from None
    return number


def _strip_der(path: str) -> str | None:
    return path[4:-1].strip() if path.startswith("der(") and path.endswith(")") else None


def _find_node_path(names: Names, node: Node, shown: Expression) -> str:
    if node.op == "der":
        return f"der({_find_node_path(names, node.args[0], shown)})"
    if node.op != "symbol":
        raise ModelError(f"`{shown!r}` is a formula; name a single variable or parameter.")
    found = locate_in_names(names, *node.value)
    if found is None and (level := names.levels.inactive.get(node.value[0]._identity)):
        raise names.levels.explain_inactive(repr(shown), *level)
    if found is None:
        raise ModelError(
            f"{shown!r} of this {type(node.value[0]).__name__} is not in the model "
            f"{names.title!r}. A compiled model knows only the parts that it was compiled with."
        )
    return names.path(*found)
