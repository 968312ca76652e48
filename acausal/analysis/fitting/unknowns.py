"""Reads `estimate=`."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from acausal.analysis.arguments import (
    Scalar,
    Target,
    as_list,
    get_parameter_index,
    read_guess_and_bounds,
    split_vector_guess,
)
from acausal.analysis.wording import format_unit
from acausal.compiler.flat.model import FlatModel
from acausal.core.arrays import floats
from acausal.core.errors import ModelError
from acausal.ir.names import ParameterInfo, entry_name
from acausal.simulation.overrides import parse_initial_name
from acausal.tables.piecewise import is_handle, table_of
from acausal.tables.table import Table, rebuild_table, replace_values


class Entry(NamedTuple):
    """One value of a table. `key` stands for the table in `parameters=`."""

    key: Any
    table: Table
    position: tuple[int, ...]


@dataclass(frozen=True)
class Unknown:
    path: str
    unit: str
    guess: float
    low: float
    high: float
    entry: Entry | None = None
    owner: int | None = None
    """The experiment that has it to itself."""

    @property
    def key(self) -> Any:
        return self.entry.key if self.entry else self.path

    @property
    def label(self) -> str:
        return self.path if self.owner is None else f"{self.path} of experiment {self.owner}"


def unknowns_of(
    flat: FlatModel, estimate: Any, own_value: Callable[[str], float], owner: int | None = None
) -> list[Unknown]:
    """`own_value` gives the guess that is left to the model. A later name overrides a pattern."""
    is_dict = isinstance(estimate, Mapping)
    found: dict[str, Unknown] = {}
    for name, given in estimate.items() if is_dict else [(n, None) for n in _listed(estimate)]:
        try:
            found |= {u.path: replace(u, owner=owner) for u in _named(flat, name, given, own_value)}
        except ModelError as error:
            text = str(error).rstrip(".")
            text = text if text.startswith("In estimate=") else f"In estimate=: {text}"
            raise ModelError(text + "." * (text[-1] != "?")) from None
    return list(found.values())


def as_parameters(unknowns: Sequence[Unknown], values: Any) -> dict[Any, Any]:
    """For `parameters=`: numbers by path, and whole tables."""
    parameters, tables = {}, {}
    for unknown, value in zip(unknowns, values, strict=True):
        if (entry := unknown.entry) is None:
            parameters[unknown.path] = float(value)
        else:
            if entry.key not in tables:
                tables[entry.key] = entry.table, entry.table.values.copy()
            tables[entry.key][1][entry.position] = value
    return parameters | {key: _closed(*each) for key, each in tables.items()}


def _listed(estimate: Any) -> list[Any]:
    return [estimate] if isinstance(estimate, Table) else as_list(estimate)


def _named(
    flat: FlatModel, name: Any, given: Any, own_value: Callable[[str], float]
) -> Iterator[Unknown]:
    if isinstance(name, Table):
        yield from _of_table(name, name._name, ParameterInfo("", name.units[-1]), given, name)
        return
    target = Target(flat.names, name)
    entries = split_vector_guess(flat.names, parse_initial_name(target.key) or target.key, given)
    guesses = [own for _, own in entries] * (len(target.scalars) // len(entries))
    for scalar, own in zip(target.scalars, guesses, strict=True):
        info = _info(flat, scalar)
        first = own[0] if isinstance(own, tuple) and own else own
        held = math.nan if parse_initial_name(scalar.path) else own_value(scalar.path)
        if isinstance(first, Table) or (is_handle(held) and np.ndim(first) + (first is None)):
            table = first if isinstance(first, Table) else rebuild_table(table_of(held))
            yield from _of_table(scalar.path, scalar.path, info, own, table)
        else:
            guess, low, high = read_guess_and_bounds(scalar.path, info, own, "estimate")
            guess = _number(scalar, own_value(scalar.path) if guess is None else guess)
            yield _checked(Unknown(scalar.path, format_unit(scalar.unit), guess, low, high))


def _info(flat: FlatModel, scalar: Scalar) -> ParameterInfo:
    if parse_initial_name(scalar.path):
        return ParameterInfo(scalar.path, scalar.unit)
    return flat.names.parameter(get_parameter_index(flat.names.find(scalar.path)))[1]


def _number(scalar: Scalar, guess: Any) -> float:
    try:
        return scalar.number(guess)
    except ModelError as error:
        raise ModelError(f"the guess for {scalar.path}: {error}") from None


def _of_table(
    key: Any, path: str, info: ParameterInfo, given: Any, table: Table
) -> Iterator[Unknown]:
    given = given if isinstance(given, tuple) else (given, None, None)
    guess, low, high = read_guess_and_bounds(path, info, given, "estimate")
    if isinstance(guess, Table):
        table = guess
    elif guess is not None:
        table = replace_values(table, floats(guess))
    unit = format_unit(table.units[-1] or info.unit)
    counts = np.subtract(table.values.shape, _is_closed(table))
    for position in np.ndindex(*counts):
        value, entry = float(table.values[position]), Entry(key, table, position)
        yield _checked(Unknown(entry_name(path, position), unit, value, low, high, entry))


def _checked(unknown: Unknown) -> Unknown:
    if not math.isfinite(unknown.guess):
        raise ModelError(f"{unknown.path} needs a finite guess, as in {{{unknown.path!r}: 1.0}}")
    if not unknown.low <= unknown.guess <= unknown.high:
        raise ModelError(
            f"the guess for {unknown.path}, {unknown.guess:g}, is outside its bounds, "
            f"{unknown.low:g} to {unknown.high:g}. The order is (guess, low, high)"
        )
    return unknown


def _is_closed(table: Table) -> list[bool]:
    """For each axis, whether its last value repeats its first."""
    return [
        axis.outside == "periodic" and axis.method != "chebyshev" and _ends_meet(table, k)
        for k, axis in enumerate(table._piecewise.axes)
    ]


def _ends_meet(table: Table, axis: int) -> bool:
    return bool(np.allclose(table.values.take(0, axis), table.values.take(-1, axis), atol=0))


def _closed(table: Table, values: Any) -> Table:
    for axis in np.flatnonzero(_is_closed(table)):
        along = np.moveaxis(values, axis, 0)
        along[-1] = along[0]
    return replace_values(table, values)
