"""The point that `at=` stands for, with the parameters and inputs that belong to it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from acausal.analysis import naming
from acausal.analysis.points.operating_point import OperatingPoint
from acausal.analysis.points.search import SteadySearch, base_settings, refuse_unsettled_ticks
from acausal.analysis.points.steady_states import settle
from acausal.compiler.flat.groups import ORDERS
from acausal.compiler.flat.model import FlatModel
from acausal.core.arrays import Floats, indices
from acausal.core.errors import ModelError
from acausal.frontends.python.component import Component
from acausal.runtime.problem import STILL, Problem
from acausal.simulation.conditions import entries_of, to_read
from acausal.simulation.model import Model, as_model
from acausal.simulation.preparation import Prepared, prepare
from acausal.simulation.program import Program
from acausal.simulation.provenance import provenance_of
from acausal.simulation.result import Result, Snapshot
from acausal.simulation.settings import initial_named
from acausal.simulation.settling import new_problem
from acausal.simulation.start import find_start
from acausal.tables.piecewise import is_handle

Found = tuple[Program, Floats, Problem]


class Conditions(NamedTuple):
    """As for `simulate`."""

    start: object
    parameters: Any
    initial: Any
    guess: Any
    variants: Any
    rtol: object
    atol: object


class Located:
    """In the model as it is. One of the `inputs` that has no value is zero."""

    def __init__(self, model: Component | Model, inputs: Any, at: Any, given: Conditions) -> None:
        entries = [*entries_of(given.initial), *map(_checked, entries_of(at))]
        points = [each.final if isinstance(each, Result) else each for each in entries]
        points = [each for each in points if isinstance(each, Snapshot)]
        model = as_model(model, given.variants or _levels_of(points, model))
        self.names = model._flat.names
        self.inputs = list(dict.fromkeys(naming.settable_for(self.names, inputs, "inputs")))
        numbers = {k: v for each in points for k, v in _numbers_of(each, model._flat).items()}
        values = self._values(model._flat, points, numbers) | dict(given.parameters or {})
        values |= inputs if isinstance(inputs, Mapping) else {}
        for k, entry in enumerate(entries):
            if isinstance(entry, Mapping) and not isinstance(entry, Snapshot):
                own, entries[k] = self._split(entry)
                values |= own
        start = points[-1].t if points and given.start is None else given.start or 0.0
        settings = replace(base_settings(start, given.rtol, given.atol), overrides=numbers)
        is_steady = bool(entries) and isinstance(entries[-1], str) and entries[-1] == "steady"
        self.is_still = is_steady or any(isinstance(each, OperatingPoint) for each in entries[-1:])
        if is_steady:
            search = SteadySearch(model, settings, None, values, None, entries[:-1], given.guess)
            self.run = search.run({})
            found = settle(search, self.run)
            refuse_unsettled_ticks(found)
            self.found: Found = found.program, found.p, found.problem()
        else:
            self.run = prepare(model, settings, values, None, entries, given.guess)
            self.found = self.started(self.run)
        parameters = [member for member in self.inputs if member.variable is None]
        naming.check_numbers(parameters, self.run.values, "inputs")

    def provenance(self) -> dict[str, Any]:
        provenance = provenance_of(self.run.model._flat, self.run.values, self.run.settings)
        provenance["solver"]["method"] = "steady" if self.is_still else "start"
        return provenance

    def started(self, run: Prepared) -> Found:
        def start(program: Program, p: Floats) -> Found:
            problem = new_problem(program, p, run.settings)
            problem.clock[STILL] = self.is_still
            find_start(program, problem, p, run.settings)
            return program, p, problem

        return run.with_program(start)

    def _values(
        self, flat: FlatModel, points: list[Snapshot], numbers: dict[int, float]
    ) -> dict[Any, Any]:
        unset = [m for m in self.inputs if m.variable is not None and m.parameter not in numbers]
        values = {member.path: 0.0 for member in unset if naming.lacks_value(flat, member)}
        return values | {k: v for each in points for k, v in _inputs_of(each, flat).items()}

    def _split(self, entry: Mapping[Any, Any]) -> tuple[dict[Any, Any], dict[Any, Any]]:
        try:
            settable, others = naming.split_settable(self.names, entry)
        except ModelError as error:
            raise ModelError(f"In at=: {error}") from None
        naming.slots_for(self.names, [initial_named(name) or name for name in others], "at")
        return settable, others


def _checked(at: Any) -> Any:
    if not (isinstance(at, Mapping | Result) or (isinstance(at, str) and at == "steady")):
        raise ModelError(
            f"at= takes an operating point, result.at(t), 'steady' or a dict of values, not {at!r}."
        )
    return at


def _levels_of(points: list[Snapshot], model: Component | Model) -> dict[str, str] | None:
    """Those of the last point, if it is one of this system."""
    own = getattr(model, "_identity", None)
    own = model._flat.names.identities[0] if isinstance(model, Model) else own
    for names in [point._result._names for point in points[-1:]]:
        if names.levels.choices and names.identities[0] == own:
            return {path: choice.active for path, choice in names.levels.choices.items()}
    return None


def _numbers_of(point: Snapshot, flat: FlatModel) -> dict[int, float]:
    """The parameters that its run has set. An input that is driven in this model stays so."""
    result, numbers = point._result, {}
    for index, value in result._recording.settings.overrides.items():
        member = flat.names.member_at(result._names.parameter_path(index))
        if member and member.parameter is not None:
            is_tabled = is_handle(value) and member.parameter in flat.tabled_inputs
            if is_tabled or member.variable not in flat.driven_inputs:
                numbers[member.parameter] = value
    return numbers


def _inputs_of(point: Snapshot, flat: FlatModel) -> dict[str, float]:
    """The values of the inputs that its run has given another driver, or none."""
    result, record, inputs = point._result, point._result._recording, {}
    for variable, was_driven in record.settings.rewired.items():
        member = flat.names.member_at(result._names.variable_path(variable))
        if member is None or member.parameter is None:
            continue
        if was_driven or member.variable not in flat.driven_inputs:
            slots = indices([variable * ORDERS])
            values = to_read(record.program, record.p, result._last_point(), point.t, slots)
            inputs[member.path] = float(values[0])
    return inputs
