"""Finds the variables and parameters that paths name in a compiled model."""

from __future__ import annotations

from collections.abc import Sequence

from acausal.compiler.flat.groups import ORDERS
from acausal.compiler.structure.nodal import Reader
from acausal.core.arrays import Indices, indices
from acausal.core.errors import ModelError
from acausal.frontends.python.translation.paths import is_pattern, members_named, slots_named
from acausal.simulation.program import Program

_MAX_REMEMBERED_PATHS = 1_000  # each run of a sweep reads the same ones


def expand_path(program: Program, path: str) -> list[str]:
    """The paths that a path or a pattern stands for."""
    names = program.flat.names
    if not is_pattern(names, path):
        locate(program, path)
        return [path]
    if path.startswith("der("):
        return [names.slot_path(slot) for slot in slots_named(names, path)]
    members = names.matching(path) or names.matching(path, parameters=True)
    return [member.path for member in members or members_named(names, path)]


def reading(program: Program, paths: Sequence[str]) -> tuple[Indices, Reader]:
    """What `locate` finds for each path, and the reader of those that are variables."""

    def plan() -> tuple[Indices, Reader]:
        found, system = indices([locate(program, path) for path in paths]), program.system
        return found, system.elimination.reader(
            system.slots.of(found[found >= 0]), system.recipe.values
        )

    if len(paths) > _MAX_REMEMBERED_PATHS:
        return plan()
    return program.remember("reading" if len(paths) == 1 else "readings", plan, *paths)


def locate(program: Program, path: str) -> int:
    """The slot in the flat model, or the complement of a parameter's number."""
    names = program.flat.names
    if not path.startswith("der("):
        member = names.find(path)
        return ~(member.parameter or 0) if member.variable is None else member.variable * ORDERS
    (slot,) = slots_named(names, path)
    if program.system.slots.of(slot) < 0:
        raise ModelError(
            f"The model does not compute {path}. To read it, declare a variable with an equation "
            "such as `self.rate == ac.der(...)`."
        )
    return slot
