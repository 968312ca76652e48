"""Translates the parameters, inputs and conditions that a user names into slots and SI numbers."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from acausal.compiler.flat.model import FlatModel
from acausal.compiler.flat.parameters import range_fault, table_fault
from acausal.compiler.flat.tables import parameter_uses
from acausal.core.arrays import Floats, indices
from acausal.core.errors import ModelError, warn
from acausal.core.units.quantities import check_amplitude, to_si
from acausal.frontends.python.flatten import with_inputs
from acausal.frontends.python.language.declarations import signal_value
from acausal.frontends.python.language.expressions import read_for
from acausal.frontends.python.translation.paths import (
    assignments,
    members_named,
    slots_named,
    start_value,
)
from acausal.frontends.python.translation.signals import OUTSIDE
from acausal.ir.levels import InactiveError
from acausal.ir.names import Member, Names, ParameterInfo
from acausal.tables.piecewise import is_handle
from acausal.tables.table import Table


class Overrides(NamedTuple):
    flat: FlatModel
    values: dict[int, float]
    rewired: dict[int, bool]


def apply_overrides(flat: FlatModel, parameters: Any, inputs: Any) -> Overrides:
    """The model with its inputs rewired where a number will not do, and the changed parameters."""
    values: dict[int, float] = {}
    driven, rewired = flat.driven_inputs, []
    sources: dict[int, Any] = {}
    for member, value in find_members(flat.names, inputs, "inputs"):
        check_is_input(member)
        _set_input(flat, member, value, values, sources)
    if sources:
        flat, rewired, sources = with_inputs(flat, sources), list(sources), {}
    if isinstance(parameters, Mapping):
        values |= _exchanged_tables(flat, parameters)
        parameters = {
            key: each
            for key, each in parameters.items()
            if not isinstance(key, Table) and parse_initial_name(key) is None
        }
    for member, value in find_members(flat.names, parameters, "parameters"):
        if member.parameter is None:
            raise ModelError(
                f"In parameters=: {member.path} is a variable, which the equations determine. "
                "To set where it starts, use initial=."
            )
        if member.variable is not None:
            _set_input(flat, member, value, values, sources)
        else:
            values[member.parameter] = convert_parameter(flat.names, member.parameter, value)
    _warn_of_unread_tables(flat, values)
    flat = with_inputs(flat, sources) if sources else flat
    return Overrides(flat, values, {each: each in driven for each in [*rewired, *sources]})


def parse_initial_name(name: object) -> str | None:
    """The path within "initial(path)", which may stand wherever a parameter does."""
    is_initial = isinstance(name, str) and name.startswith("initial(") and name.endswith(")")
    return str(name)[len("initial(") : -1].strip() if is_initial else None


def find_named_initials(parameters: Any) -> dict[str, Any]:
    """Return the start values that `parameters=` gives as "initial(path)", by path."""
    given = parameters.items() if isinstance(parameters, Mapping) else ()
    return {path: value for name, value in given if (path := parse_initial_name(name))}


def with_named_initials(initial: Any, parameters: Any) -> list[Any]:
    """Return the start values in `parameters=`, then the entries of `initial=` that override them.

    A start that a fit has estimated belongs to the fitted records, so `initial=` must win.
    """
    entries = list(initial) if isinstance(initial, list | tuple) else [initial]
    named = find_named_initials(parameters)
    lost: list[str] = []
    for entry in entries if named else ():
        if isinstance(entry, Mapping):
            lost = [path for path in lost if path not in entry]
        elif entry is not None:
            lost = list(named)
    if lost:
        warn(
            f"initial= overrides initial({lost[0]}) in parameters=. To keep that start, give it "
            f"last in initial=, as in ['steady', {{{lost[0]!r}: ...}}]."
        )
    return [named or None, *entries]


def _exchanged_tables(flat: FlatModel, parameters: Mapping[Any, Any]) -> dict[int, float]:
    """A table as a key stands for all its uses."""
    values: dict[int, float] = {}
    for old, new in [entry for entry in parameters.items() if isinstance(entry[0], Table)]:
        places = np.flatnonzero(flat.parameters.given == old._piecewise.handle).tolist()
        if not places or not isinstance(new, Table):
            fault = f"takes another table, not {new!r}" if places else "is not in the model"
            raise ModelError(f"In parameters=: {old!r} {fault}.")
        if misfit := table_fault(new._piecewise, ParameterInfo("", old.units[-1])):
            raise ModelError(f"In parameters=, for {old!r}: {misfit}.")
        values |= dict.fromkeys(places, new._piecewise.handle)
    return values


def _warn_of_unread_tables(flat: FlatModel, values: dict[int, float]) -> None:
    places = indices(list(values))
    held = places[is_handle(flat.parameters.given[places])]
    for place in held[~parameter_uses(flat)[1][held]][:1] if len(held) else ():
        warn(
            f"Changing {flat.names.parameter_path(place)} has no effect: no equation calls that "
            "table with a variable. Numbers that were taken from it stay as they are."
        )


def check_is_input(member: Member) -> None:
    if member.variable is None or member.parameter is None:
        kind = "a parameter: set it in parameters=" if member.parameter else "no input"
        raise ModelError(f"In inputs=: {member.path} is {kind}.")


def evaluate_conditions(names: Names, own: Mapping[int, int], p: Floats) -> dict[int, float]:
    """The values of the model's own `initial` or `guess` entries."""
    values = dict(zip(own, p[list(own.values())].tolist(), strict=True))
    for slot in [slot for slot, value in values.items() if not math.isfinite(value)]:
        start_value(names, slot, values[slot])
    return values


def merge_conditions(
    names: Names, earlier: Mapping[int, float], given: Any, which: str
) -> dict[int, float]:
    """Conditions, with the entries of a dict that was given for this run."""
    merged = dict(earlier)
    for path, value in _entries(names, given, which):
        slots = []
        with _naming(which):
            slots = slots_named(names, path)
        for slot in slots:
            if value is None:
                merged.pop(slot, None)
            else:
                merged[slot] = start_value(names, slot, value)
    return merged


def _entries(names: Names, given: Any, which: str) -> list[tuple[str, Any]]:
    if given is not None and not isinstance(given, Mapping):
        raise ModelError(f"{which}= takes a dict from paths to values, not {given!r}.")
    entries = []
    for entry in (given or {}).items():
        with _naming(which):
            entries += assignments(names, *entry)
    return entries


@contextlib.contextmanager
def _naming(which: str) -> Iterator[None]:
    """Around the lookup of a name in this option. That of an inactive level is skipped."""
    try:
        yield
    except InactiveError as error:
        warn(f"In {which}=, an entry has no effect. {error}")
    except ModelError as error:
        raise ModelError(f"In {which}=: {error}") from None


def find_members(names: Names, given: Any, which: str) -> Iterator[tuple[Member, Any]]:
    for path, value in _entries(names, given, which):
        found = []
        with _naming(which):
            found = members_named(names, path, parameters=True)
        for member in found:
            yield member, value


def _set_input(
    flat: FlatModel, member: Member, value: Any, values: dict[int, float], sources: dict[int, Any]
) -> None:
    assert member.variable is not None and member.parameter is not None
    if value is OUTSIDE:
        sources[member.variable] = value
        return
    try:
        source = signal_value(value, flat.names.parameter(member.parameter)[1])
    except ModelError as error:
        raise ModelError(f"{member.path}: {error}.") from None
    if isinstance(source, float) and member.variable not in flat.driven_inputs:
        values[member.parameter] = source
    elif isinstance(source, Table) and member.parameter in flat.tabled_inputs:
        values[member.parameter] = source._piecewise.handle
    else:
        sources[member.variable] = source


def convert_parameter(names: Names, parameter: int, value: Any) -> float:
    part, info = names.parameter(parameter)
    try:
        check_amplitude(info.name, value)
        is_table = isinstance(value, Table)
        value = read_for(value, info.unit, info.is_difference) if is_table else value
        result: float = (
            value._piecewise.handle if is_table else to_si(value, info.unit, info.is_difference)
        )
        if fault := range_fault(result, info):
            raise ModelError(fault)
    except ModelError as error:
        where = f"{names.path(part, info.name)}, a parameter of {names.describe_part(part)}"
        raise ModelError(f"{where}: {error}.") from None
    return result
