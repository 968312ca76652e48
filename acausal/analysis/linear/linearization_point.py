"""The point at which a model is linearised."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from acausal.analysis.arguments import (
    check_no_tables,
    find_settable,
    find_slots,
    is_steady,
    lacks_value,
    split_settable,
)
from acausal.analysis.points.operating_point import (
    OperatingPoint,
    check_samplers_at_rest,
)
from acausal.analysis.points.steady_search import (
    SteadySearch,
    make_point_settings,
    solve_steady_state,
)
from acausal.compiler.flat.flat_model import FlatModel
from acausal.core.arrays import indices
from acausal.core.errors import ModelError, prefix_errors
from acausal.core.knowns import IS_STEADY
from acausal.frontends.python.component import Component
from acausal.ir.names import ORDERS
from acausal.runtime.problem import Problem
from acausal.simulation.initialization.consistent_start import find_start
from acausal.simulation.initialization.nominal_tolerances import new_problem
from acausal.simulation.model import Model, as_model, flat_of
from acausal.simulation.overrides import parse_initial_name
from acausal.simulation.preparation import (
    Prepared,
    list_entries,
    prepare,
    read_values,
)
from acausal.simulation.program import Program
from acausal.simulation.result import Result, Snapshot, recording_of
from acausal.simulation.run_provenance import describe_provenance
from acausal.tables.parameter_array import ParameterArray
from acausal.tables.piecewise import Piecewise

Start = tuple[Program, ParameterArray, Problem]


class PointOptions(NamedTuple):
    """The options of `linearize` that mean the same as for `simulate`."""

    start: object
    parameters: Any
    initial: Any
    guess: Any
    variants: Any
    rtol: object
    atol: object


class LinearizationPoint:
    """The point that `at=` stands for, in the uncut model. An input without a value is zero."""

    def __init__(self, model: Component | Model, inputs: Any, at: Any, given: PointOptions) -> None:
        entries = [*list_entries(given.initial), *map(_check_at, list_entries(at))]
        points = [each.final if isinstance(each, Result) else each for each in entries]
        points = [each for each in points if isinstance(each, Snapshot)]
        model = as_model(model, given.variants or _find_levels(points, model))
        flat = flat_of(model)
        self.names = flat.names
        self.inputs = list(dict.fromkeys(find_settable(self.names, inputs, "inputs")))
        numbers, rewired = _read_points(points, flat)
        unset = [m for m in self.inputs if m.variable is not None and m.parameter not in numbers]
        values: dict[Any, Any] = {m.path: 0.0 for m in unset if lacks_value(flat, m)}
        values |= rewired | dict(given.parameters or {})
        values |= inputs if isinstance(inputs, Mapping) else {}
        for k, entry in enumerate(entries):
            if isinstance(entry, Mapping) and not isinstance(entry, Snapshot):
                with prefix_errors("In at=: "):
                    settable, entries[k] = split_settable(self.names, entry)
                find_slots(self.names, [parse_initial_name(n) or n for n in entries[k]], "at")
                values |= settable
        start = points[-1].t if points and given.start is None else given.start or 0.0
        settings = replace(make_point_settings(start, given.rtol, given.atol), overrides=numbers)
        last = entries[-1] if entries else None
        self.is_steady = is_steady(last) or isinstance(last, OperatingPoint)
        if is_steady(last):
            search = SteadySearch(model, settings, None, values, None, entries[:-1], given.guess)
            self.run = search.prepare_run({})
            found = solve_steady_state(search, self.run)
            check_samplers_at_rest(found)
            self.found: Start = found.program, found.p, found.new_problem()
        else:
            self.run = prepare(model, settings, values, None, entries, given.guess)
            self.found = self.find_start(self.run)
        parameters = [member for member in self.inputs if member.variable is None]
        check_no_tables(parameters, self.run.values, "inputs")

    def build_provenance(self) -> dict[str, Any]:
        run = self.run
        provenance = describe_provenance(flat_of(run.model), run.values, run.settings)
        provenance["solver"]["method"] = "steady" if self.is_steady else "start"
        return provenance

    def find_start(self, run: Prepared) -> Start:
        def start(program: Program, p: ParameterArray) -> Start:
            problem = new_problem(program, p, run.settings)
            problem.knowns[IS_STEADY] = self.is_steady
            find_start(program, problem, p, run.settings)
            return program, p, problem

        return run.with_program(start)


def _check_at(at: Any) -> Any:
    if not (isinstance(at, Mapping | Result) or is_steady(at)):
        raise ModelError(
            f"at= takes an operating point, result.at(t), 'steady' or a dict of values, not {at!r}."
        )
    return at


def _find_levels(points: list[Snapshot], model: Component | Model) -> dict[str, str] | None:
    """Return the fidelity levels of the last point, if it belongs to this system."""
    own = getattr(model, "_identity", None)
    own = flat_of(model).names.identities[0] if isinstance(model, Model) else own
    if points:
        names = recording_of(points[-1]).names
        if names.levels.choices and names.identities[0] == own:
            return {path: choice.active for path, choice in names.levels.choices.items()}
    return None


def _read_points(
    points: list[Snapshot], flat: FlatModel
) -> tuple[dict[int, float | Piecewise], dict[str, float]]:
    """Return the parameters that the runs of these points have set, and their rewired inputs.

    An input that `flat` drives stays driven, unless such a run has given it another driver.
    """
    numbers, inputs = {}, {}
    for point in points:
        record = recording_of(point)
        for index, value in record.settings.overrides.items():
            member = flat.names.member_at(record.names.parameter_path(index))
            if member and member.parameter is not None:
                is_tabled = isinstance(value, Piecewise) and member.parameter in flat.tabled_inputs
                if is_tabled or member.variable not in flat.driven_inputs:
                    numbers[member.parameter] = value
        for variable, was_driven in record.settings.rewired.items():
            member = flat.names.member_at(record.names.variable_path(variable))
            if member is None or member.parameter is None:
                continue
            if was_driven or member.variable not in flat.driven_inputs:
                at = record.program, record.p, record.find_last_point(), point.t
                inputs[member.path] = float(read_values(*at, indices([variable * ORDERS]))[0])
    return numbers, inputs
