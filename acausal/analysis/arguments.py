"""Reading and checking the names and options that analyses take."""

from __future__ import annotations

import inspect
import numbers
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from acausal.compiler.flat.flat_model import FlatModel
from acausal.core.arrays import to_list
from acausal.core.errors import ModelError, did_you_mean, prefix_errors
from acausal.core.units.quantities import check_amplitude, to_si
from acausal.core.wording import format_unit
from acausal.frontends.python.component import Component
from acausal.frontends.python.language.expressions import Array, Expression
from acausal.frontends.python.translation.paths import (
    find_paths,
    match_members,
    match_slots,
    spread_assignment,
)
from acausal.ir.names import Member, Names
from acausal.ir.quantities import ParameterInfo
from acausal.simulation.overrides import blame_option, check_dict, parse_initial_name
from acausal.tables.parameter_array import ParameterArray
from acausal.tables.table import Table


def is_steady(stop: object) -> bool:
    return isinstance(stop, str) and stop == "steady"


def as_list(given: Any) -> list[Any]:
    """Return a list of names from None, one name, or several. A vector is one name."""
    return [given] if isinstance(given, Array) else to_list(given)


def as_name_list(given: Any, which: str) -> list[Any]:
    """Return a list like `as_list`, but refuse a dict, whose values would be lost."""
    if isinstance(given, Mapping):
        home = "initial" if which == "frozen" else "parameters"
        raise ModelError(f"{which}= takes a list of names, not a dict. Give the values in {home}=.")
    return as_list(given)


def find_slots(names: Names, given: Any, which: str) -> list[int]:
    """Return the slots of the variables and time derivatives that the option `which` names."""
    with prefix_errors(f"In {which}=: "):
        paths = [path for name in as_list(given) for path in find_paths(names, name)[0]]
        return [slot for path in paths for slot in match_slots(names, path)]


def find_settable(names: Names, given: Any, which: str) -> list[Member]:
    """Return the parameters and inputs that the option `which` names."""
    for name in as_list(given):
        if inner := parse_initial_name(name):
            remedy = {
                "free": f"Leave it out: a target sets what the equations leave open, {inner} too",
                "along": "Use ac.sweep with 'steady' for that",
            }.get(which, "Name an input")
            raise ModelError(f"{which}= takes no initial value. {remedy}.")
    with prefix_errors(f"In {which}=: "):
        paths = [path for name in as_list(given) for path in find_paths(names, name)[0]]
        members = [member for path in paths for member in match_members(names, path, True)]
    if path := next((member.path for member in members if member.parameter is None), None):
        raise ModelError(
            f"In {which}=: {path} is a variable, which the equations determine. Name an "
            "input or a parameter."
        )
    return members


def get_parameter_index(member: Member) -> int:
    assert member.parameter is not None
    return member.parameter


def check_no_tables(members: list[Member], values: ParameterArray, which: str) -> None:
    if tables := [each.path for each in members if values.is_table(get_parameter_index(each))]:
        raise ModelError(
            f"In {which}=: {tables[0]} holds a table. Name a number, such as a factor on it."
        )


def lacks_value(flat: FlatModel, member: Member) -> bool:
    index = get_parameter_index(member)
    is_bound = any(index in batch.rows for batch in flat.parameters.bindings)
    given = flat.parameters.given
    return bool(np.isnan(given[index]) and not given.is_table(index)) and not is_bound


def split_vector_guess(names: Names, name: Any, given: Any) -> list[tuple[str, Any]]:
    """Return (path, guess) for each entry of a vector. A guess may be (guess, low, high)."""
    paths, shape = find_paths(names, name)
    if not shape or given is None:
        return [(path, given) for path in paths]
    is_triple = isinstance(given, tuple) and len(given) == 3
    is_triple = is_triple and (shape != (3,) or not all(map(np.isscalar, given)))
    columns = [
        [each] * len(paths)
        if np.isscalar(each) or each is None
        else [v for _, v in spread_assignment(names, name, each)]
        for each in (given if is_triple else (given, None, None))
    ]
    return list(zip(paths, zip(*columns, strict=True), strict=True))


def read_guess_and_bounds(
    path: str, info: ParameterInfo | Scalar, given: Any, which: str
) -> tuple[Any, float, float]:
    """Read a guess or (guess, low, high). A bound of None means the declared bound."""
    guess, *limits = given if isinstance(given, tuple | list) else (given, None, None)
    if len(limits) != 2:
        raise ModelError(f"In {which}=: give {path} a guess or (guess, low, high), not {given!r}.")
    with prefix_errors(f"In {which}=: a bound of {path}: "):
        low, high = (
            own if limit is None else to_si(limit, info.unit, info.is_difference)
            for own, limit in zip((info.low, info.high), limits, strict=True)
        )
    low, high = max(low, info.low), min(high, info.high)
    if not low < high:
        raise ModelError(
            f"In {which}=: the bounds of {path}, {low:g} and {high:g}, leave it no room."
        )
    return guess, low, high


def split_settable(
    names: Names, entries: Mapping[Any, Any]
) -> tuple[dict[Any, Any], dict[Any, Any]]:
    """Split a dict into the entries that name parameters or inputs, and the others."""
    settable, others = dict[Any, Any](), dict[Any, Any]()
    for name, value in entries.items():
        member = (
            None if parse_initial_name(name) else names.member_at(find_paths(names, name)[0][0])
        )
        (settable if member and member.parameter is not None else others)[name] = value
    return settable, others


class UnknownOptionError(ModelError, TypeError):
    """A misspelt keyword argument. It is a TypeError too, as Python's own error is."""


def list_options(*functions: Callable[..., Any]) -> list[str]:
    """Return the names of the arguments of these functions that have a default."""
    every = [each for f in functions for each in inspect.signature(f).parameters.values()]
    return [each.name for each in every if each.default is not each.empty]


def check_option_names(given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            raise UnknownOptionError(f"There is no option {name}=.{did_you_mean(name, known)}")


def check_whole_number(given: Any, name: str, least: int) -> int:
    if isinstance(given, bool) or not isinstance(given, numbers.Integral) or int(given) < least:
        raise ModelError(f"{name}= takes a whole number of at least {least}, not {given!r}.")
    return int(given)


def drop_signals(given: Mapping[Any, Any]) -> dict[Any, Any]:
    """Return the dict without blocks and expressions, which would make a model compile again."""
    return {k: value for k, value in given.items() if not isinstance(value, Component | Expression)}


@dataclass(frozen=True)
class Scalar:
    """A number that `parameters=` can set: a parameter, an input or an initial value."""

    path: str
    unit: str | None
    is_difference: bool
    index: int
    """The index of the parameter, or the slot of the initial value."""
    is_initial: bool = False
    is_input: bool = False
    low: float = -np.inf
    high: float = np.inf

    def convert(self, value: object) -> float:
        check_amplitude(self.path, value)
        return float(to_si(value, self.unit, self.is_difference))


class Target:
    """A name that a study varies. A pattern or a vector stands for several `scalars`."""

    def __init__(self, names: Names, name: Any) -> None:
        self._names, self.key = names, make_key(names, name)
        self._path = parse_initial_name(self.key) or self.key
        is_table = isinstance(name, Table)
        self.scalars = [] if is_table else find_scalars(names, self.key)
        self._shape = () if is_table else find_paths(names, self._path)[1]
        self._kinds = list({(s.unit, s.is_difference): s for s in self.scalars}.values())

    @property
    def label(self) -> str:
        return self.key if isinstance(self.key, str) else self.key.name or "table"

    @property
    def unit(self) -> str:
        return format_unit(self._kinds[0].unit) if self._kinds else ""

    def convert(self, value: Any) -> Any:
        """Return the value in SI units. Its range is not checked, so that it fails only its run."""
        with prefix_errors(f"Among the values of {self.label}: "):
            if not self._shape:
                return self._convert_entry(value)
            pairs = spread_assignment(self._names, self._path, value)
            return np.reshape([self._convert_entry(x) for _, x in pairs], self._shape).tolist()

    def _convert_entry(self, value: Any) -> Any:
        if isinstance(value, Table) and not parse_initial_name(self.key):
            return value
        if isinstance(self.key, Table):
            raise ModelError(f"a table takes other tables, not {value!r}")
        if isinstance(value, Component | Expression) and all(s.is_input for s in self.scalars):
            return value
        numbers = [kind.convert(value) for kind in self._kinds]
        if len(set(map(repr, numbers))) > 1:
            raise ModelError(f"{value!r} is a difference for some of the matches, and not for all")
        return numbers[0]


def make_key(names: Names, name: Any) -> Any:
    """Return a name as text, even if it was given as an object. A table is its own key."""
    if isinstance(name, Table):
        return name
    inner = parse_initial_name(name)
    paths, shape = find_paths(names, inner or name)
    head, _, tail = paths[0].rpartition("[0]" * len(shape)) if shape else (paths[0], "", "")
    path = head + tail
    if shape and find_paths(names, path)[0] != paths:
        raise ModelError(f"Name a whole vector or single entries, not the part {name!r}.")
    return f"initial({path})" if inner else path


def key_by_path(names: Names, given: Any, which: str) -> dict[Any, Any]:
    """Replace the objects among the keys by their paths, so that both mean the same entry."""
    keyed = {}
    for name, value in check_dict(given, which).items():
        with blame_option(which):
            keyed[make_key(names, name)] = value
    return keyed


def merge_after(first: Mapping[Any, Any], second: Mapping[Any, Any]) -> dict[Any, Any]:
    """Merge two dicts. Unlike `|`, put all of the second last, so that it overrides patterns."""
    return {key: value for key, value in first.items() if key not in second} | dict(second)


def check_distinct(targets: Sequence[Target]) -> None:
    """Raise a ModelError if later names override everything that an earlier name sets."""
    taken: set[str] = set()
    for target in reversed(targets):
        own = {scalar.path for scalar in target.scalars}
        if own and own <= taken:
            raise ModelError(
                f"{target.label} would have no effect, since a later name sets the same. Give "
                "each once, and a pattern before its exceptions."
            )
        taken |= own


def find_scalars(names: Names, name: Any) -> list[Scalar]:
    """Return the parameters, inputs or initial values that a name or a pattern stands for."""
    inner = parse_initial_name(name)
    find = _find_initial_values if inner else _find_parameters
    return [scalar for path in find_paths(names, inner or name)[0] for scalar in find(names, path)]


def _find_initial_values(names: Names, path: str) -> Iterable[Scalar]:
    for slot in match_slots(names, path):
        path = f"initial({names.slot_path(slot)})"
        yield Scalar(path, names.slot_unit(slot), names.is_difference_slot(slot), slot, True)


def _find_parameters(names: Names, path: str) -> Iterable[Scalar]:
    for member in match_members(names, path, parameters=True):
        if member.parameter is None:
            raise ModelError(
                f"{member.path} varies during a run: it is a variable, which the equations "
                f"determine. Name a parameter, or its start as 'initial({member.path})'."
            )
        info = names.parameter(member.parameter)[1]
        declared = info.unit, info.is_difference, member.parameter
        yield Scalar(member.path, *declared, False, info.is_input, info.low, info.high)
