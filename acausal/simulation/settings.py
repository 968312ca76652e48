"""What a user may set for one run, checked and translated into slots and SI numbers."""

from __future__ import annotations

import contextlib
import math
import numbers
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from acausal.compiler.flat.model import FlatModel
from acausal.compiler.flat.parameters import range_fault, table_fault
from acausal.compiler.flat.tables import parameter_uses
from acausal.core.arrays import Floats, Indices, floats, indices
from acausal.core.errors import ModelError, did_you_mean, warn
from acausal.core.units.quantities import check_amplitude, is_quantity, to_si
from acausal.frontends.python.declarations import signal_value
from acausal.frontends.python.expressions import read_for
from acausal.frontends.python.flatten import with_inputs
from acausal.frontends.python.lookup import assignments, members_named, slots_named, start_value
from acausal.frontends.python.signals import OUTSIDE
from acausal.ir.levels import InactiveError
from acausal.ir.names import Member, Names, ParameterInfo
from acausal.simulation.delay_history import Past
from acausal.sparse import suitesparse
from acausal.tables.piecewise import Piecewise, is_handle
from acausal.tables.table import Table

LINEAR_SOLVERS = "auto", "builtin", "cholmod", "klu", "amd"
EVEN_TIMES = 501  # by default, before more are added

_TIGHTEST_RTOL = 1e-14
_MOST_TIMES = 200_000_000


@dataclass(frozen=True)
class Settings:
    start: float
    stop: float
    times: Floats | None
    """None for the solver's own steps."""
    rtol: float = 1e-6
    atol: float | None = None
    max_step: float | None = None
    progress: bool | None = False
    solver: str = "bdf"
    linear_solver: str = "auto"
    fixed_step: float | None = None
    most_steps: float = math.inf
    initial: Mapping[int, float] = field(default_factory=dict)
    """Hard conditions, by slot of the flat model."""
    guess: Mapping[int, float] = field(default_factory=dict)
    frozen_at: float | None = None
    """The time at which the equations' clock stands, on the way to a steady state."""
    carried: tuple[Indices, Floats] | None = None
    """Slots and values from a steady state or an earlier run. They give way to hard conditions."""
    modes: Sequence[float] = ()
    """Those of the first switches, from the same."""
    goes_on: bool = False
    """Whether that run ended at this start, and so has had the events of this instant."""
    past: Past | None = None
    """That of the delays, from the same run."""
    outside: Mapping[int, float] = field(default_factory=dict)
    """By variable, the first values of the inputs that a program sets."""
    tables: tuple[Piecewise, ...] = ()
    """Those whose handles are among the parameters."""
    wanted: Sequence[int] = ()
    """Derivatives that must be computed, though no equation asks for them."""
    is_steered: bool = False
    """Whether the start is a guess of the steady state."""

    # Where the values have come from, for those who differentiate them or take them over.
    overrides: Mapping[int, float] = field(default_factory=dict)
    """The parameters that this run has set."""
    rewired: Mapping[int, bool] = field(default_factory=dict)
    """The inputs that it has given another source, and whether each was driven before."""
    restated: tuple[frozenset[int], frozenset[int]] = frozenset(), frozenset()
    """The model's own hard conditions and guesses for which it has given other values."""
    settled: Any = None
    """The `settling.Settled` from which `carried` comes."""
    solver_used: str | None = None
    """The method with which the run ended."""

    def but(self, **changes: Any) -> Settings:
        """Like `dataclasses.replace` at a tenth of its cost, which a short run feels."""
        other = object.__new__(Settings)
        vars(other).update(vars(self), **changes)
        return other


def number(value: object, name: str, unit: str | None = None, is_difference: bool = False) -> float:
    try:
        result = to_si(value, unit, is_difference)
    except ModelError as error:
        raise ModelError(f"{name}: {error}.") from None
    if not math.isfinite(result):
        raise ModelError(f"{name} must be a finite number, not {value!r}.")
    return result


def positive(value: object, name: str, unit: str | None = None) -> float:
    result = number(value, name, unit)
    if result <= 0:
        raise ModelError(f"{name} must be above 0, not {value!r}.")
    return result


def with_method(
    settings: Settings, solver: str, rtol: object, atol: object, max_step: object
) -> Settings:
    if solver not in ("auto", "bdf", "radau"):
        raise ModelError(f"solver={solver!r} is not available; there are 'auto', 'bdf', 'radau'.")
    is_unlimited = max_step is None or max_step == np.inf
    return settings.but(
        solver=solver,
        rtol=_relative_tolerance(rtol),
        atol=None if atol is None else positive(atol, "atol"),
        max_step=None if is_unlimited else positive(max_step, "max_step", "s"),
    )


def with_linear_solver(settings: Settings, name: str) -> Settings:
    if name not in LINEAR_SOLVERS:
        raise ModelError(f"There is no linear_solver={name!r}.{did_you_mean(name, LINEAR_SOLVERS)}")
    if name in ("auto", "builtin"):
        return settings.but(linear_solver=name)
    if not suitesparse.module(name):
        raise ModelError(
            f"linear_solver={name!r} needs scikit-sparse{' 0.5' * (name != 'cholmod')}. Install "
            "SuiteSparse and then acausal[suitesparse], or scikit-sparse from conda-forge."
        )
    if name == "amd":  # only an order, which suits every method
        return settings.but(linear_solver=name)
    if settings.solver == "radau":
        raise ModelError(f"linear_solver={name!r} works only with solver='bdf'.")
    return settings.but(linear_solver=name, solver="bdf")


def _relative_tolerance(value: object) -> float:
    rtol = positive(value, "rtol")
    if not _TIGHTEST_RTOL <= rtol < 1:
        raise ModelError(f"rtol must lie between {_TIGHTEST_RTOL:g} and 1, not at {rtol:g}.")
    return rtol


def output_times(times: Any, start: float, stop: float) -> Floats | None:
    if stop <= start:
        raise ModelError(f"stop ({stop:g} s) must lie after start ({start:g} s).")
    if isinstance(times, str) and times == "steps":
        return None
    times = EVEN_TIMES if times is None else times
    if isinstance(times, numbers.Integral) and not isinstance(times, bool):
        if not 2 <= int(times) <= _MOST_TIMES:
            raise ModelError(f"times={times} must be a count from 2 to {_MOST_TIMES:,}.")
        spaced = np.arange(int(times)) * ((stop - start) / (int(times) - 1)) + start
        spaced[-1] = stop  # as np.linspace has them, which takes far longer
        return spaced
    try:
        factor = to_si(1 * times.units, "s") if is_quantity(times) else 1.0
        array = floats(floats(getattr(times, "magnitude", times)) * factor)
    except (TypeError, ValueError):
        array = np.empty(0)
    if array.ndim != 1 or len(array) == 0:
        raise ModelError("times must be a count, an array of times, or 'steps'.")
    if not (np.diff(array) >= 0).all() or np.isnan(array[0]):
        raise ModelError("times must be numbers in rising order.")
    slack = 1e-12 * (stop - start)
    if array[0] < start - slack or array[-1] > stop + slack:
        raise ModelError(
            f"times run from {array[0]:g} to {array[-1]:g} s, which is outside the run from "
            f"{start:g} to {stop:g} s."
        )
    return array


class Overridden(NamedTuple):
    flat: FlatModel
    values: dict[int, float]
    rewired: dict[int, bool]


def overridden(flat: FlatModel, parameters: Any, inputs: Any) -> Overridden:
    """The model with its inputs rewired where a number will not do, and the changed parameters."""
    values: dict[int, float] = {}
    driven, rewired = flat.driven_inputs, []
    sources: dict[int, Any] = {}
    for member, value in members(flat.names, inputs, "inputs"):
        check_is_input(member)
        _set_input(flat, member, value, values, sources)
    if sources:
        flat, rewired, sources = with_inputs(flat, sources), list(sources), {}
    if isinstance(parameters, Mapping):
        values |= _exchanged_tables(flat, parameters)
        parameters = {
            key: each
            for key, each in parameters.items()
            if not isinstance(key, Table) and initial_named(key) is None
        }
    for member, value in members(flat.names, parameters, "parameters"):
        if member.parameter is None:
            raise ModelError(
                f"In parameters=: {member.path} is a variable, which the equations determine. "
                "To set where it starts, use initial=."
            )
        if member.variable is not None:
            _set_input(flat, member, value, values, sources)
        else:
            values[member.parameter] = parameter_value(flat.names, member.parameter, value)
    _warn_of_unread_tables(flat, values)
    flat = with_inputs(flat, sources) if sources else flat
    return Overridden(flat, values, {each: each in driven for each in [*rewired, *sources]})


def initial_named(name: object) -> str | None:
    """The path within "initial(path)", which may stand wherever a parameter does."""
    is_initial = isinstance(name, str) and name.startswith("initial(") and name.endswith(")")
    return str(name)[len("initial(") : -1].strip() if is_initial else None


def with_named_initials(initial: Any, parameters: Any) -> list[Any]:
    """The entries of `initial=`, followed by the initial values that `parameters=` names.

    One that a fit has estimated was that of its own records, so it gives way to those entries.
    """
    entries = list(initial) if isinstance(initial, list | tuple) else [initial]
    given = parameters.items() if isinstance(parameters, Mapping) else ()
    named = {path: value for name, value in given if (path := initial_named(name))}
    fitted = {path: value for path, value in named.items() if getattr(value, "gives_way", False)}
    return [fitted or None, *entries, {k: v for k, v in named.items() if k not in fitted} or None]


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


def own_conditions(names: Names, own: Mapping[int, int], p: Floats) -> dict[int, float]:
    """The values of the model's own `initial` or `guess` entries."""
    values = dict(zip(own, p[list(own.values())].tolist(), strict=True))
    for slot in [slot for slot, value in values.items() if not math.isfinite(value)]:
        start_value(names, slot, values[slot])
    return values


def overriding(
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


def members(names: Names, given: Any, which: str) -> Iterator[tuple[Member, Any]]:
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


def parameter_value(names: Names, parameter: int, value: Any) -> float:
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
