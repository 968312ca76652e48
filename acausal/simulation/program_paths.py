"""Finds the variables and parameters that paths name in a compiled model."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from acausal.core.arrays import Indices, indices, to_list
from acausal.core.errors import ModelError, prefix_errors
from acausal.frontends.python.translation import paths as lookup
from acausal.ir.names import ORDERS
from acausal.simulation.program import Located, Program

_MAX_REMEMBERED_PATHS = 1_000  # each run of a sweep reads the same ones


def locate_path(program: Program, path: str) -> tuple[bool, int]:
    """Return whether the path names a variable, and then its slot, or else its parameter."""
    names = program.flat.names
    if not path.startswith("der("):
        member = names.find(path)
        if member.variable is None:
            return False, member.parameter or 0
        return True, member.variable * ORDERS
    (slot,) = lookup.match_slots(names, path)
    if program.system.slots.find(slot) < 0:
        raise ModelError(
            f"The model does not compute {path}. To read it, declare a variable with an equation "
            "such as `self.rate == ac.der(...)`."
        )
    return True, slot


def locate_paths(program: Program, paths: Sequence[str]) -> Located:
    def locate() -> Located:
        kinds, numbers = indices([locate_path(program, path) for path in paths]).reshape(-1, 2).T
        is_variable = kinds.astype(bool)
        slots = numbers[is_variable]
        reader = program.new_reader(slots, program.system.recipe.values)
        return Located(is_variable, slots, numbers[~is_variable], reader)

    if len(paths) > _MAX_REMEMBERED_PATHS:
        return locate()
    return program.remember("path" if len(paths) == 1 else "paths", locate, *paths)


def find_unit(program: Program, path: str) -> str | None:
    names, (is_variable, number) = program.flat.names, locate_path(program, path)
    return names.slot_unit(number) if is_variable else names.parameter(number)[1].unit


def expand_path(program: Program, path: str) -> list[str]:
    """Return the paths that a path or a pattern stands for."""
    names = program.flat.names
    if not lookup.is_pattern(names, path):
        locate_path(program, path)
        return [path]
    if path.startswith("der("):
        return [names.slot_path(slot) for slot in lookup.match_slots(names, path)]
    members = names.match(path) or names.match(path, parameters=True)
    return [member.path for member in members or lookup.match_members(names, path)]


def select_outputs(program: Program, outputs: Any) -> tuple[list[str] | None, Indices]:
    """Return the paths that `outputs=` names, and the places in the point that they need."""
    if outputs is None:
        return None, program.all_places

    def list_patterns(names: list[Any]) -> list[str]:
        return [path for name in names for path in lookup.find_paths(program.flat.names, name)[0]]

    def select() -> tuple[list[str], Indices]:
        expanded = (path for each in list_patterns(given) for path in expand_path(program, each))
        paths = list(dict.fromkeys(expanded))
        return paths, np.sort(locate_paths(program, paths).reader.places)

    with prefix_errors("In outputs=: "):
        given = to_list(outputs)
        if not all(isinstance(name, str) for name in given):
            given = list_patterns(given)
        return program.remember("outputs", select, *given)
