"""Turns `estimate=` into a list of scalar unknowns, and their values back into parameters."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from acausal.analysis import arguments
from acausal.analysis.fitting.trial import Trial
from acausal.core.arrays import floats
from acausal.core.errors import ModelError, prefix_errors
from acausal.core.wording import format_unit
from acausal.ir.names import name_entry
from acausal.ir.quantities import ParameterInfo
from acausal.simulation.overrides import parse_initial_name
from acausal.tables.piecewise import Piecewise
from acausal.tables.table import Table, get_piecewise, rebuild_table, replace_values


class FitUnknown(NamedTuple):
    """A parameter, a start value, or the value at one `position` of a `table`."""

    key: Any  # in `parameters=`: the path, or the name of the whole table
    path: str
    unit: str
    guess: float
    low: float
    high: float
    table: Table | None = None
    position: tuple[int, ...] = ()
    owner: int | None = None  # the number of its experiment; None if all share it

    @property
    def label(self) -> str:
        return self.path if self.owner is None else f"{self.path} of experiment {self.owner}"


def read_unknowns(trial: Trial, estimate: Any, owner: int | None = None) -> list[FitUnknown]:
    """Return the unknowns that `estimate` names. A later name overrides an earlier pattern."""
    if isinstance(estimate, Mapping):
        entries = list(estimate.items())
    else:
        names = [estimate] if isinstance(estimate, Table) else arguments.as_list(estimate)
        entries = [(name, None) for name in names]
    found: dict[str, FitUnknown] = {}
    for name, given in entries:
        with prefix_errors("In estimate=: "):
            for unknown in _read_entry(trial, name, given):
                _check_guess(unknown)
                found[unknown.path] = unknown._replace(owner=owner)
    return list(found.values())


def make_parameters(unknowns: Sequence[FitUnknown], values: Any) -> dict[Any, Any]:
    """Return the values as a dict for `parameters=`: numbers by path, and whole tables."""
    parameters: dict[Any, Any] = {}
    tables: dict[Any, tuple[Table, Any]] = {}
    for unknown, value in zip(unknowns, values, strict=True):
        if unknown.table is None:
            parameters[unknown.path] = float(value)
            continue
        if unknown.key not in tables:
            tables[unknown.key] = unknown.table, unknown.table.values.copy()
        tables[unknown.key][1][unknown.position] = value
    for key, (table, entries) in tables.items():
        for axis in np.flatnonzero(_find_closed_axes(table)):
            along = np.moveaxis(entries, axis, 0)
            along[-1] = along[0]
        parameters[key] = replace_values(table, entries)
    return parameters


def _read_entry(trial: Trial, name: Any, given: Any) -> Iterator[FitUnknown]:
    if isinstance(name, Table):
        info = ParameterInfo("", name.units[-1])
        yield from _read_table(name, name.name or "table", info, given, name)
        return
    names, target = trial.names, arguments.Target(trial.names, name)
    start = parse_initial_name(target.key)
    guesses = [each for _, each in arguments.split_vector_guess(names, start or target.key, given)]
    guesses *= len(target.scalars) // len(guesses)  # a pattern gives each match the same guess
    for scalar, entry in zip(target.scalars, guesses, strict=True):
        path, first = scalar.path, entry[0] if isinstance(entry, tuple) and entry else entry
        current = None if start else trial.evaluate(path)
        table = first if isinstance(first, Table) else None
        if table is None and isinstance(current, Piecewise) and (first is None or np.ndim(first)):
            table = rebuild_table(current)
        if table is not None:
            yield from _read_table(path, path, scalar, entry, table)
            continue
        guess, low, high = arguments.read_guess_and_bounds(path, scalar, entry, "estimate")
        guess = trial.evaluate(path) if guess is None else guess
        with prefix_errors(f"the guess for {path}: "):
            guess = scalar.convert(guess)
        yield FitUnknown(path, path, format_unit(scalar.unit), guess, low, high)


def _read_table(
    key: Any, path: str, info: ParameterInfo | arguments.Scalar, given: Any, table: Table
) -> Iterator[FitUnknown]:
    given = given if isinstance(given, tuple) else (given, None, None)
    guess, low, high = arguments.read_guess_and_bounds(path, info, given, "estimate")
    if guess is not None:
        table = guess if isinstance(guess, Table) else replace_values(table, floats(guess))
    unit = format_unit(table.units[-1] or info.unit)
    for position in np.ndindex(*np.subtract(table.values.shape, _find_closed_axes(table))):
        value = float(table.values[position])
        yield FitUnknown(key, name_entry(path, position), unit, value, low, high, table, position)


def _check_guess(unknown: FitUnknown) -> None:
    if not math.isfinite(unknown.guess):
        raise ModelError(f"{unknown.path} needs a finite guess, as in {{{unknown.path!r}: 1.0}}")
    if not unknown.low <= unknown.guess <= unknown.high:
        raise ModelError(
            f"the guess for {unknown.path}, {unknown.guess:g}, is outside its bounds, "
            f"{unknown.low:g} to {unknown.high:g}. The order is (guess, low, high)"
        )


def _find_closed_axes(table: Table) -> list[bool]:
    """Return for each axis whether it is periodic, with a last value that repeats the first."""
    return [
        axis.outside == "periodic"
        and axis.method != "chebyshev"
        and np.allclose(table.values.take(0, k), table.values.take(-1, k), atol=0)
        for k, axis in enumerate(get_piecewise(table).axes)
    ]
