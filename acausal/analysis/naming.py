"""Finds what the arguments of an analysis name."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from acausal.compiler.flat.model import FlatModel
from acausal.core.arrays import Floats
from acausal.core.errors import ModelError
from acausal.core.units.quantities import to_si
from acausal.frontends.python.expressions import Array
from acausal.frontends.python.lookup import assignments, members_named, paths_of, slots_named
from acausal.ir.names import Member, Names, ParameterInfo
from acausal.simulation.settings import initial_named
from acausal.tables.piecewise import is_handle


def listed(given: Any) -> list[Any]:
    """One name, or several."""
    if given is None:
        return []
    is_many = isinstance(given, Iterable) and not isinstance(given, str | Array)
    return list(given) if is_many and hasattr(type(given), "__iter__") else [given]


def only_names(given: Any, which: str) -> list[Any]:
    """Like `listed`, which would drop the values of a dict without a word."""
    if isinstance(given, Mapping):
        home = "initial" if which == "frozen" else "parameters"
        raise ModelError(f"{which}= takes a list of names, not a dict. Give the values in {home}=.")
    return listed(given)


def slots_for(names: Names, given: Any, which: str) -> list[int]:
    """Of the variables and derivatives that these names and patterns stand for."""
    try:
        paths = [path for name in listed(given) for path in paths_of(names, name)[0]]
        return [slot for path in paths for slot in slots_named(names, path)]
    except ModelError as error:
        raise ModelError(f"In {which}=: {error}") from None


def settable_for(names: Names, given: Any, which: str) -> list[Member]:
    """The parameters and inputs that these names and patterns stand for."""
    for inner in [inner for name in listed(given) if (inner := initial_named(name))]:
        remedy = {
            "free": f"Leave it out: a target sets what the equations leave open, {inner} too",
            "along": "Use ac.sweep with 'steady' for that",
        }
        raise ModelError(f"{which}= takes no initial value. {remedy.get(which, 'Name an input')}.")
    try:
        paths = [path for name in listed(given) for path in paths_of(names, name)[0]]
        members = [member for path in paths for member in members_named(names, path, True)]
    except ModelError as error:
        raise ModelError(f"In {which}=: {error}") from None
    for member in [member for member in members if member.parameter is None]:
        hint = f' For where it starts, write "initial({member.path})".' * (which == "wrt")
        raise ModelError(
            f"In {which}=: {member.path} is a variable, which the equations determine. Name an "
            f"input or a parameter.{hint}"
        )
    return members


def index_of(member: Member) -> int:
    assert member.parameter is not None
    return member.parameter


def check_numbers(members: list[Member], values: Floats, which: str) -> None:
    for member in [member for member in members if is_handle(values[index_of(member)])]:
        raise ModelError(
            f"In {which}=: {member.path} holds a table. Name a number, such as a factor on it."
        )


def lacks_value(flat: FlatModel, member: Member) -> bool:
    index = index_of(member)
    is_bound = any(index in group.rows for group in flat.parameters.bindings)
    return bool(np.isnan(flat.parameters.given[index])) and not is_bound


def guess_for_each(names: Names, name: Any, given: Any) -> list[tuple[str, Any]]:
    """By entry of a vector, whose guess is a vector too: alone, or in (guess, low, high)."""
    paths, shape = paths_of(names, name)
    if not shape or given is None:
        return [(path, given) for path in paths]
    is_triple = isinstance(given, tuple) and len(given) == 3
    is_triple = is_triple and (shape != (3,) or not all(map(np.isscalar, given)))
    columns = [
        [each] * len(paths)
        if np.isscalar(each) or each is None
        else [v for _, v in assignments(names, name, each)]
        for each in (given if is_triple else (given, None, None))
    ]
    return list(zip(paths, zip(*columns, strict=True), strict=True))


def guess_and_bounds(
    path: str, info: ParameterInfo, given: Any, which: str
) -> tuple[Any, float, float]:
    """From a guess or (guess, low, high), where None leaves the declared bound."""
    guess, *limits = given if isinstance(given, tuple | list) else (given, None, None)
    if len(limits) != 2:
        raise ModelError(f"In {which}=: give {path} a guess or (guess, low, high), not {given!r}.")
    try:
        low, high = (
            own if limit is None else to_si(limit, info.unit, info.is_difference)
            for own, limit in zip((info.low, info.high), limits, strict=True)
        )
    except ModelError as error:
        raise ModelError(f"In {which}=, a bound of {path}: {error}.") from None
    low, high = max(low, info.low), min(high, info.high)
    if not low < high:
        raise ModelError(
            f"In {which}=: the bounds of {path}, {low:g} and {high:g}, leave it no room."
        )
    return guess, low, high


def split_settable(
    names: Names, entries: Mapping[Any, Any]
) -> tuple[dict[Any, Any], dict[Any, Any]]:
    """The entries that name parameters and inputs, and the others."""
    settable, others = dict[Any, Any](), dict[Any, Any]()
    for name, value in entries.items():
        member = None if initial_named(name) else names.member_at(paths_of(names, name)[0][0])
        (settable if member and member.parameter is not None else others)[name] = value
    return settable, others
