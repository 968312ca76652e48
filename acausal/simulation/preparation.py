"""Combines a model with the `parameters=`, `inputs=`, `initial=` and `guess=` of one run."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np

from acausal.compiler.flat.flat_model import FlatModel
from acausal.compiler.flat.parameter_values import evaluate_parameters
from acausal.core.arrays import Floats, Indices, indices, joined
from acausal.core.errors import ModelError, listing
from acausal.core.knowns import IS_STEADY
from acausal.ir.names import ORDERS, Names
from acausal.results.events import Violation
from acausal.simulation.delay_history import Past, describe_delays, match_delays
from acausal.simulation.diagnostics.validity import check_parameters
from acausal.simulation.model import Model, flat_of, programs_of
from acausal.simulation.overrides import (
    apply_overrides,
    evaluate_conditions,
    merge_conditions,
    with_named_initials,
)
from acausal.simulation.program import Program, read_point
from acausal.simulation.result import Result, Snapshot, recording_of
from acausal.simulation.run_provenance import to_json_value
from acausal.simulation.settings import Settings
from acausal.simulation.steady.steady_point import find_search_start, find_steady_state
from acausal.simulation.stepping.recording import Recording
from acausal.tables.parameter_array import ParameterArray

Value = TypeVar("Value")


class Prepared(NamedTuple):
    """A model with the parameter values and the settings of one run."""

    model: Model
    values: ParameterArray
    settings: Settings
    violations: list[Violation]

    def with_settings(self, **changes: Any) -> Prepared:
        return self._replace(settings=self.settings.replace(**changes))

    def with_program(self, use: Callable[[Program, ParameterArray], Value]) -> Value:
        """Call `use` with a program that fits this run, and with its coefficients."""
        return programs_of(self.model).run(self.values, self.settings, use)


def prepare(
    model: Model, settings: Settings, parameters: Any, inputs: Any, initial: Any, guess: Any
) -> Prepared:
    """Apply these arguments of `simulate`. They override `settings.overrides`."""
    model, values, settings = with_overrides(model, settings, parameters, inputs, initial)
    violations = check_parameters(flat_of(model), values, settings.start)
    initial = with_named_initials(initial, parameters)
    settings = with_conditions(model, values, settings, initial, guess)
    return Prepared(model, values, settings, violations)


def with_overrides(
    model: Model, settings: Settings, parameters: Any, inputs: Any, initial: Any = None
) -> tuple[Model, ParameterArray, Settings]:
    """Return the model with these inputs, all its parameters, and settings that record both."""
    own, earlier = flat_of(model), settings.overrides
    if trimmed := _find_trimmed_values(own, initial):
        earlier = {**apply_overrides(own, trimmed, None).values, **earlier}
    flat, overrides, rewired = apply_overrides(own, parameters, inputs)
    if earlier:
        replaced = {flat.names.find(flat.names.variable_path(each)).parameter for each in rewired}
        overrides = {k: value for k, value in earlier.items() if k not in replaced} | overrides
    model = model if flat is own else Model(flat)
    values = evaluate_parameters(flat, overrides) if overrides else programs_of(model).parameters
    settings = settings.replace(overrides=overrides, rewired=rewired)
    return model, values, settings


def _find_trimmed_values(flat: FlatModel, initial: Any) -> dict[str, float]:
    """Return what the trimmed points in `initial=` have set, unless the model has changed it."""
    values = {}
    for point in [entry for entry in list_entries(initial) if isinstance(entry, Snapshot)]:
        for path, (value, then) in recording_of(point).trimmed.items():
            member = flat.names.member_at(path)
            if member is None or member.parameter is None or member.variable in flat.driven_inputs:
                continue
            if to_json_value(flat.parameters.given.get(member.parameter)) == then:
                values[path] = value
    return values


def list_entries(given: Any) -> list[Any]:
    """Return the entries of `initial=` or `guess=` as a list."""
    entries = given if isinstance(given, list | tuple) else [given]
    return [entry for entry in entries if entry is not None]


def with_conditions(
    model: Model, parameters: ParameterArray, settings: Settings, initial: Any, guess: Any
) -> Settings:
    """Return the settings with the model's own conditions, overridden by each entry in turn."""
    flat = flat_of(model)
    guesses = own_guesses = evaluate_conditions(flat.names, flat.guess, parameters)
    for entry in list_entries(guess):
        guesses = merge_conditions(flat.names, guesses, entry, "guess")
    own = evaluate_conditions(flat.names, flat.initial, parameters)
    settings = settings.replace(initial=own, replaced_initial=frozenset())
    settings = settings.replace(guess=guesses, replaced_guess=_find_replaced(own_guesses, guesses))
    for entry in list_entries(initial):
        if isinstance(entry, Result | Snapshot):
            settings = _continue_from(recording_of(entry), flat, parameters, settings)
        elif isinstance(entry, Mapping):
            given = merge_conditions(flat.names, settings.initial, entry, "initial")
            settings = settings.replace(initial=given, replaced_initial=_find_replaced(own, given))
        elif isinstance(entry, str) and entry == "steady":
            settings = _start_from_steady_state(model, parameters, settings)
        else:
            raise ModelError(
                f"initial= takes a dict from paths to values, 'steady', a result, or a list of "
                f"these, not {entry!r}."
            )
    return settings


def _find_replaced(own: Mapping[int, float], merged: Mapping[int, float]) -> frozenset[int]:
    # Compare by identity: a number from the run replaces a formula even if their values are equal.
    return frozenset(slot for slot, value in own.items() if merged.get(slot) is not value)


def make_search_settings(settings: Settings) -> Settings:
    """Return the settings from which a steady state is sought. A guess overrides a condition."""
    initial = {slot: v for slot, v in settings.initial.items() if slot not in settings.guess}
    return settings.replace(initial=initial, past=None)


def _start_from_steady_state(
    model: Model, parameters: ParameterArray, settings: Settings
) -> Settings:
    before = make_search_settings(settings)
    run = Prepared(model, parameters, before, [])
    found = run.with_program(lambda own, p: find_steady_state(find_search_start(own, p, before)))
    carried = read_carried(found.program, found.p, found.point, settings.start)
    return settings.replace(initial={}, carried=carried, modes=[], past=None, steady_point=found)


def _continue_from(
    record: Recording, flat: FlatModel, parameters: ParameterArray, settings: Settings
) -> Settings:
    """Return the settings of a run that goes on from the end of another.

    Variables are matched by path, so the other run may be of a model that has since changed.
    """
    point, old, names = record.find_last_point(), record.names, flat.names
    slots, values = read_carried(record.program, record.p, point, record.last_time)
    initial = {}
    if old is not names:
        members = [names.member_at(old.variable_path(variable)) for variable in slots // ORDERS]
        variables = indices([m.variable if m and m.variable is not None else -1 for m in members])
        if not (is_known := variables >= 0).any():
            _check_related(old, names, slots)
        slots, values = (variables * ORDERS + slots % ORDERS)[is_known], values[is_known]
        if settings.carried is not None:
            slots = joined([settings.carried[0], slots])
            values = np.append(settings.carried[1], values)
        for slot, value in settings.initial.items():
            if not old.member_at(names.variable_path(slot // ORDERS)):
                initial[slot] = value
    return settings.replace(
        initial=initial,
        carried=(slots, values),
        steady_point=None,
        goes_on=math.isclose(record.last_time, settings.start, rel_tol=1e-15),
        modes=read_modes(flat, record.program, point),
        past=_find_past(record, flat, parameters, settings),
    )


def _find_past(
    record: Recording, flat: FlatModel, parameters: ParameterArray, settings: Settings
) -> Past | None:
    """Return the past with which the delays of `flat` go on from an earlier run."""
    old, delays = record.program.flat, flat.events.delays
    is_matched = match_delays(old, flat) >= 0
    if settings.past:
        is_lost = (match_delays(settings.past.flat, flat) >= 0) & ~is_matched
        if is_lost.any() and is_matched.any():
            raise ModelError(
                "Only one result in initial= can give delays their past, and the last lacks these:"
                f"\n{describe_delays(flat, is_lost)}\nGo on from one run that has all the delays."
            )
    if not is_matched.any():
        return settings.past
    if record.settings.frozen_at is not None:  # in a steady state, the past is the present
        return None
    history = record.find_history(float(parameters[delays.seconds[is_matched]].max()))
    outputs = record.program.get_knowns(record.find_last_point())[old.events.delays.position]
    return Past(old, history.cut(record.last_time, settings.start), outputs)


def _check_related(old: Names, new: Names, slots: Indices) -> None:
    """Raise for a result that shares none of these slots, unless a change of level explains it."""
    parts = [path for path in old.levels.choices | new.levels.choices if new.has_part(path)]
    prefixes = tuple(f"{path}." if path else "" for path in parts)
    paths = [old.variable_path(variable) for variable in np.unique(slots // ORDERS)]
    if not all(path.startswith(prefixes) for path in paths):
        raise ModelError(
            f"initial= is a result of {old.title!r}, and {new.title!r} has none of its variables "
            f"({listing(paths, 4)})."
        )


def read_modes(flat: FlatModel, earlier: Program, point: Floats) -> list[float]:
    """Return the modes at a point of an earlier run, if this model begins with its state events."""
    old, new = earlier.flat.events.state_events, flat.events.state_events
    if not all(np.array_equal(a, b[: len(a)]) for a, b in zip(old, new, strict=True)):
        return []
    return list(earlier.get_knowns(point)[old.position])


def find_carried_slots(program: Program) -> Indices:
    """Return the slots that a later run takes over: z, possible states and discrete variables."""
    unknowns, discretes = program.system.unknowns, program.flat.events.discretes.variable
    in_z = unknowns.variable[1:] * ORDERS + unknowns.order[1:]
    return np.union1d(in_z, joined([program.differentiated, discretes]) * ORDERS)


def read_carried(
    program: Program, p: ParameterArray, point: Floats, time: float
) -> tuple[Indices, Floats]:
    slots = find_carried_slots(program)
    return slots, read_values(program, p, point, time, slots)


def read_values(
    program: Program, p: ParameterArray, point: Floats, time: float, slots: Any
) -> Floats:
    """Return the values of these slots of the flat model at a point."""
    knowns = program.get_knowns(point)  # a stored point may lack them
    is_steady = len(knowns) > IS_STEADY and bool(knowns[IS_STEADY])
    return read_point(program.new_reader(slots, p), p, time, point, is_steady)
