"""Translates the parameters, inputs and conditions that a user names into slots and SI numbers."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from acausal.compiler.flat.flat_model import FlatModel
from acausal.compiler.flat.parameter_values import find_parameter_uses
from acausal.core.arrays import Indices, indices
from acausal.core.errors import ModelError, prefix_errors, warn
from acausal.core.units.quantities import check_amplitude, to_si
from acausal.frontends.python.language.declarations import accept_signal
from acausal.frontends.python.language.expressions import reread_value
from acausal.frontends.python.translation import paths
from acausal.ir.levels import InactiveError
from acausal.ir.names import Member, Names
from acausal.ir.quantities import ParameterInfo, find_range_fault
from acausal.ir.references import OUTSIDE
from acausal.simulation.flattening import rewire_inputs
from acausal.tables.parameter_array import ParameterArray
from acausal.tables.piecewise import Piecewise
from acausal.tables.table import Table, get_piecewise


class Overrides(NamedTuple):
    flat: FlatModel
    """The model, with inputs rewired where a parameter cannot hold their source."""
    values: dict[int, float | Piecewise]
    """The parameters that have changed."""
    rewired: dict[int, bool]
    """The rewired inputs, and whether each was driven before."""


def apply_overrides(flat: FlatModel, parameters: Any, inputs: Any) -> Overrides:
    """Check `parameters=` and `inputs=`, and return what they change."""
    values: dict[int, float | Piecewise] = {}
    driven, rewired = flat.driven_inputs, []
    sources: dict[int, Any] = {}
    for member, value in find_members(flat.names, inputs, "inputs"):
        _set_input(flat, member, value, values, sources)
    if sources:
        flat, rewired, sources = rewire_inputs(flat, sources), list(sources), {}
    if isinstance(parameters, Mapping):
        values |= _exchange_tables(flat, parameters)
        keys = [k for k in parameters if not isinstance(k, Table) and parse_initial_name(k) is None]
        parameters = {key: parameters[key] for key in keys}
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
    _warn_of_unread_tables(flat, indices(list(values)))
    flat = rewire_inputs(flat, sources) if sources else flat
    return Overrides(flat, values, {each: each in driven for each in [*rewired, *sources]})


def parse_initial_name(name: object) -> str | None:
    """Return the path within "initial(path)", a name that may stand for a parameter."""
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
    for entry in entries:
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


def _exchange_tables(
    flat: FlatModel, parameters: Mapping[Any, Any]
) -> dict[int, float | Piecewise]:
    """Return the changes for the keys that are tables. Each stands for all its uses."""
    values: dict[int, float | Piecewise] = {}
    for old, new in [entry for entry in parameters.items() if isinstance(entry[0], Table)]:
        uses = flat.parameters.given.find_uses(get_piecewise(old)).tolist()
        if not uses or not isinstance(new, Table):
            fault = f"takes another table, not {new!r}" if uses else "is not in the model"
            raise ModelError(f"In parameters=: {old!r} {fault}.")
        if misfit := find_range_fault(get_piecewise(new), ParameterInfo("", old.units[-1])):
            raise ModelError(f"In parameters=, for {old!r}: {misfit}.")
        values |= dict.fromkeys(uses, get_piecewise(new))
    return values


def _warn_of_unread_tables(flat: FlatModel, changed: Indices) -> None:
    tables = changed[flat.parameters.given.is_table(changed)]
    if len(tables) and len(unread := tables[~find_parameter_uses(flat)[1][tables]]):
        warn(
            f"Changing {flat.names.parameter_path(unread[0])} has no effect: no equation calls "
            "that table with a variable. Numbers that were taken from it stay as they are."
        )


def _set_input(
    flat: FlatModel,
    member: Member,
    value: Any,
    values: dict[int, float | Piecewise],
    sources: dict[int, Any],
) -> None:
    """Add an input to `values` if a parameter can hold it, and else to the `sources` to rewire."""
    source = convert_input(flat.names, member, value)
    assert member.variable is not None and member.parameter is not None
    if isinstance(source, float) and member.variable not in flat.driven_inputs:
        values[member.parameter] = source
    elif isinstance(source, Table) and member.parameter in flat.tabled_inputs:
        values[member.parameter] = get_piecewise(source)
    else:
        sources[member.variable] = source


def convert_input(names: Names, member: Member, value: Any) -> Any:
    """Return the checked source of an input: a number in SI units, or a table, block or formula."""
    if member.variable is None or member.parameter is None:
        kind = "a parameter: set it in parameters=" if member.parameter else "no input"
        raise ModelError(f"In inputs=: {member.path} is {kind}.")
    with prefix_errors(f"{member.path}: "):
        info = names.parameter(member.parameter)[1]
        return value if value is OUTSIDE else accept_signal(value, info)


def convert_parameter(names: Names, parameter: int, value: Any) -> float | Piecewise:
    """Return the checked value of a parameter: a number in SI units, or a table."""
    part, info = names.parameter(parameter)
    try:
        check_amplitude(info.name, value)
        if isinstance(value, Table):
            number: float | Piecewise = get_piecewise(
                reread_value(value, info.unit, info.is_difference)
            )
        else:
            number = to_si(value, info.unit, info.is_difference)
        if fault := find_range_fault(number, info):
            raise ModelError(fault)
    except ModelError as error:
        raise ModelError(f"{names.describe_parameter(part, info.name)}: {error}.") from None
    return number


def evaluate_conditions(
    names: Names, own: Mapping[int, int], p: ParameterArray
) -> dict[int, float]:
    """Return the values of the model's own `initial` or `guess` entries, by slot."""
    values = dict(zip(own, p[list(own.values())].tolist(), strict=True))
    for slot, value in values.items():
        if not math.isfinite(value):
            paths.read_start_value(names, slot, value)  # this raises the error
    return values


def merge_conditions(
    names: Names, earlier: Mapping[int, float], given: Any, option: str
) -> dict[int, float]:
    """Return the earlier conditions, overridden by a user's dict. A value of None removes one."""
    merged = dict(earlier)
    for slot, value in _look_up(names, given, option, paths.match_slots):
        if value is None:
            merged.pop(slot, None)
        else:
            merged[slot] = paths.read_start_value(names, slot, value)
    return merged


def find_members(names: Names, given: Any, option: str) -> Iterator[tuple[Member, Any]]:
    """Yield each variable or parameter that a user's dict names, with its value."""
    return _look_up(names, given, option, functools.partial(paths.match_members, parameters=True))


def _look_up(
    names: Names, given: Any, option: str, find: Callable[[Names, str], list[Any]]
) -> Iterator[tuple[Any, Any]]:
    entries = []
    for entry in check_dict(given, option).items():
        with blame_option(option):
            entries += paths.spread_assignment(names, *entry)
    for path, value in entries:
        with blame_option(option):
            yield from ((each, value) for each in find(names, path))


def check_dict(given: Any, option: str) -> Mapping[Any, Any]:
    """Return the dict that an option was given. None stands for an empty one."""
    if not isinstance(given, Mapping | None):
        raise ModelError(f"{option}= takes a dict from paths to values, not {given!r}.")
    return given or {}


@contextlib.contextmanager
def blame_option(option: str) -> Iterator[None]:
    """Name the option in an error. A name within an inactive level is skipped with a warning."""
    try:
        yield
    except InactiveError as error:
        warn(f"In {option}=, an entry has no effect. {error}")
    except ModelError as error:
        raise ModelError(f"In {option}=: {error}") from None
