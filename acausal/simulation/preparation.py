"""A model with the values and conditions of one run or study."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np

from acausal.compiler.flat.groups import ORDERS
from acausal.compiler.flat.model import FlatModel
from acausal.compiler.structure.diagnostics import describe_held
from acausal.core.arrays import Floats, Indices, indices, joined
from acausal.core.errors import ModelError, listing
from acausal.ir.names import Names
from acausal.results.events import Violation
from acausal.runtime.problem import STILL
from acausal.simulation.delay_history import Past, match_delays
from acausal.simulation.diagnostics.validity import check_parameters
from acausal.simulation.model import Model
from acausal.simulation.overrides import (
    apply_overrides,
    evaluate_conditions,
    merge_conditions,
    with_named_initials,
)
from acausal.simulation.program import Program
from acausal.simulation.result import Result, Snapshot
from acausal.simulation.settings import Settings
from acausal.simulation.steady.steady_point import find_search_start, find_steady_state
from acausal.tables.piecewise import tables_in

Value = TypeVar("Value")


class Prepared(NamedTuple):
    model: Model
    values: Floats
    settings: Settings
    violations: list[Violation]

    def with_settings(self, **changes: Any) -> Prepared:
        return self._replace(settings=self.settings.replace(**changes))

    def with_program(self, use: Callable[[Program, Floats], Value]) -> Value:
        return self.model._with_program(self.values, self.settings, use)


def prepare(
    model: Model, settings: Settings, parameters: Any, inputs: Any, initial: Any, guess: Any
) -> Prepared:
    """The arguments are those of `simulate`, and `settings.overrides` lie beneath them."""
    model, values, settings = with_overrides(model, settings, parameters, inputs, initial)
    violations = check_parameters(model._flat, values, settings.start)
    initial = with_named_initials(initial, parameters)
    settings = with_conditions(model, values, settings, initial, guess)
    return Prepared(model, values, settings, violations)


def with_overrides(
    model: Model, settings: Settings, parameters: Any, inputs: Any, initial: Any = None
) -> tuple[Model, Floats, Settings]:
    beneath: Mapping[int, float] = settings.overrides
    if trimmed := find_trimmed_values(model._flat, initial):
        beneath = {**apply_overrides(model._flat, trimmed, None).values, **beneath}
    flat, overrides, rewired = apply_overrides(model._flat, parameters, inputs)
    if beneath:
        replaced = {flat.names.find(flat.names.variable_path(each)).parameter for each in rewired}
        overrides = {k: value for k, value in beneath.items() if k not in replaced} | overrides
    model = model if flat is model._flat else Model(flat)
    values = flat.values(overrides) if overrides else model._parameters
    return (
        model,
        values,
        settings.replace(tables=tables_in(values), overrides=overrides, rewired=rewired),
    )


def with_values(model: Model, parameters: Any, inputs: Any) -> tuple[Model, Floats]:
    """The model with these inputs, and all its parameters."""
    return with_overrides(model, Settings(0.0, 0.0, None), parameters, inputs)[:2]


def with_conditions(
    model: Model, parameters: Floats, settings: Settings, initial: Any, guess: Any
) -> Settings:
    """The settings with the model's own conditions, overridden by each given entry in turn."""
    flat, names = model._flat, model._flat.names
    guesses = own_guesses = evaluate_conditions(names, flat.guess, parameters)
    for entry in list_entries(guess):
        guesses = merge_conditions(names, guesses, entry, "guess")
    hard = evaluate_conditions(names, flat.initial, parameters)
    restated = frozenset[int](), _restated(own_guesses, guesses)
    settings = settings.replace(initial=hard, guess=guesses, restated=restated)
    for entry in list_entries(initial):
        if isinstance(entry, Result | Snapshot):
            result = entry if isinstance(entry, Result) else entry._result
            settings = _going_on(names, settings.replace(steady_point=None), result)
            settings = settings.replace(
                modes=read_modes(flat, result._recording.program, result._last_point()),
                past=_past_for(flat, parameters, settings, result),
            )
        elif isinstance(entry, Mapping):
            given = merge_conditions(names, settings.initial, entry, "initial")
            settings = settings.replace(
                initial=given, restated=(_restated(hard, given), restated[1])
            )
        elif isinstance(entry, str) and entry == "steady":
            settings = _steady(model, parameters, settings)
        else:
            raise ModelError(
                f"initial= takes a dict from paths to values, 'steady', a result, or a list of "
                f"these, not {entry!r}."
            )
    return settings


def find_trimmed_values(flat: FlatModel, initial: Any) -> dict[str, float]:
    """What trimmed points among these entries have set, unless the model now says otherwise."""
    values, given = {}, flat.parameters.given
    for entry in [entry for entry in list_entries(initial) if isinstance(entry, Snapshot)]:
        for path, (value, then) in entry._trimmed.items():
            member = flat.names.member_at(path)
            if member is None or member.parameter is None or member.variable in flat.driven_inputs:
                continue
            if np.array_equal(given[member.parameter], then, equal_nan=True):
                values[path] = value
    return values


def _restated(own: Mapping[int, float], merged: Mapping[int, float]) -> frozenset[int]:
    """By identity, since a run may well give the number that a formula of the model has now."""
    return frozenset(slot for slot, value in own.items() if merged.get(slot) is not value)


def list_entries(given: Any) -> list[Any]:
    """Those of `initial=` or `guess=`."""
    entries = given if isinstance(given, list | tuple) else [given]
    return [entry for entry in entries if entry is not None]


def make_search_settings(settings: Settings) -> Settings:
    """Its conditions say where the search sets out, and what is conserved. A guess goes first."""
    unguessed = {
        slot: value for slot, value in settings.initial.items() if slot not in settings.guess
    }
    return settings.replace(initial=unguessed, past=None)


def _steady(model: Model, parameters: Floats, settings: Settings) -> Settings:
    before = make_search_settings(settings)
    found = model._with_program(
        parameters,
        before,
        lambda program, p: find_steady_state(find_search_start(program, p, before)),
    )
    carried = read_carried(found.program, found.p, found.point, settings.start)
    return settings.replace(initial={}, carried=carried, modes=[], past=None, steady_point=found)


def _going_on(names: Names, settings: Settings, result: Result) -> Settings:
    """Variables are matched by path, so the result may be of a model that has since changed."""
    record = result._recording
    slots, values = read_carried(record.program, record.p, result._last_point(), result.final.t)
    settings = settings.replace(goes_on=math.isclose(result.final.t, settings.start, rel_tol=1e-15))
    old = record.program.flat.names
    if old is names:
        return settings.replace(initial={}, carried=(slots, values))
    members = [names.member_at(old.variable_path(variable)) for variable in slots // ORDERS]
    variables = indices([-1 if m is None or m.variable is None else m.variable for m in members])
    is_known = variables >= 0
    if not is_known.any():
        _check_related(old, names, slots)
    carried = (variables * ORDERS + slots % ORDERS)[is_known], values[is_known]
    if settings.carried is not None:
        carried = (
            joined([settings.carried[0], carried[0]]),
            np.append(settings.carried[1], carried[1]),
        )
    paths_of = {slot: names.variable_path(slot // ORDERS) for slot in settings.initial}
    hard = {k: value for k, value in settings.initial.items() if not old.member_at(paths_of[k])}
    return settings.replace(initial=hard, carried=carried)


def _past_for(
    flat: FlatModel, parameters: Floats, settings: Settings, result: Result
) -> Past | None:
    """Return the past with which the delays of `flat` go on from this result."""
    record, delays = result._recording, flat.events.delays
    old = record.program.flat
    is_matched = match_delays(old, flat) >= 0
    if settings.past:
        is_lost = (match_delays(settings.past.flat, flat) >= 0) & ~is_matched
        if is_lost.any() and is_matched.any():
            lines = [
                "Only one result in initial= can give delays their past, and the last lacks these:",
                *describe_held(flat, delays.position[is_lost]),
                "Go on from one run that has all the delays.",
            ]
            raise ModelError("\n".join(lines))
    if not is_matched.any():
        return settings.past
    if record.settings.frozen_at is not None:  # in a steady state, the past is the present
        return None
    history = result._delay_history(float(parameters[delays.seconds[is_matched]].max()))
    clock = result._last_point()[len(record.program.system.unknowns) + 1 :]
    return Past(old, history.cut(result.final.t, settings.start), clock[old.events.delays.position])


def _check_related(old: Names, new: Names, slots: Indices) -> None:
    """Nothing is carried over. That is in order only if it all belonged to another level."""
    parts = [path for path in old.levels.choices | new.levels.choices if new.has_part(path)]
    prefixes = tuple(path + "." * bool(path) for path in parts)
    paths = [old.variable_path(variable) for variable in np.unique(slots // ORDERS)]
    if not all(path.startswith(prefixes) for path in paths):
        raise ModelError(
            f"initial= is a result of {old.title!r}, and {new.title!r} has none of its variables "
            f"({listing(paths, 4)})."
        )


def read_modes(flat: FlatModel, earlier: Program, point: Floats) -> list[float]:
    """The modes at a point of an earlier run, if this model begins with the same switches."""
    old, new = earlier.flat.events.switches, flat.events.switches
    if not all(np.array_equal(a, b[: len(a)]) for a, b in zip(old, new, strict=True)):
        return []
    return list(point[len(earlier.system.unknowns) + 1 + old.position])


def find_carried_slots(program: Program) -> Indices:
    """Of the flat model: all of z, what could be a state, and the discrete variables."""
    system, discretes = program.system, program.flat.events.discretes.variable
    in_z = system.unknowns.variable[1:] * ORDERS + system.unknowns.order[1:]
    return np.union1d(in_z, joined([program.differentiated, discretes]) * ORDERS)


def read_carried(program: Program, p: Floats, point: Floats, time: float) -> tuple[Indices, Floats]:
    """Those slots and their values."""
    slots = find_carried_slots(program)
    return slots, read_values(program, p, point, time, slots)


def read_values(program: Program, p: Floats, point: Floats, time: float, slots: Any) -> Floats:
    """The values of these slots of the flat model."""
    reader = program.system.elimination.reader(program.system.slots.of(slots), p)
    is_still = bool(point[len(program.system.unknowns) + 1 + STILL :][:1].any())
    return reader.values(p, np.array([time]), point[reader.places, None], is_still=is_still)[:, 0]
