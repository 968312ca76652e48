"""The point at which a model is linearised, and the model with its inputs cut loose there."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from acausal.analysis.arguments import (
    as_list,
    check_no_tables,
    find_settable,
    find_slots,
    get_parameter_index,
    is_steady,
    lacks_value,
    split_settable,
)
from acausal.analysis.points.operating_point import (
    OperatingPoint,
    check_samplers_at_rest,
    note_frozen_time,
)
from acausal.analysis.points.steady_search import (
    SteadySearch,
    make_point_settings,
    solve_steady_state,
)
from acausal.compiler.flat.flat_model import FlatModel
from acausal.compiler.flat.parameter_values import evaluate_parameters
from acausal.core.arrays import Floats, indices
from acausal.core.errors import ModelError, collect_warnings, prefix_errors
from acausal.core.knowns import IS_STEADY, TIME
from acausal.frontends.python.component import Component
from acausal.frontends.python.language.declarations import Input, Output, Parameter
from acausal.frontends.python.language.expressions import Expression, quantity
from acausal.frontends.python.language.functions import time
from acausal.ir.names import ORDERS, REPLACED, Member
from acausal.runtime.problem import Problem
from acausal.simulation.flattening import rewire_inputs
from acausal.simulation.initialization.consistent_start import find_start
from acausal.simulation.initialization.nominal_tolerances import new_problem
from acausal.simulation.model import Model, as_model, flat_of
from acausal.simulation.overrides import parse_initial_name
from acausal.simulation.preparation import (
    Prepared,
    list_entries,
    prepare,
    read_carried,
    read_modes,
    read_values,
)
from acausal.simulation.program import Program
from acausal.simulation.result import Result, Snapshot, recording_of
from acausal.simulation.run_provenance import describe_provenance
from acausal.simulation.sensitivity.linearised import Linearised
from acausal.simulation.sensitivity.point_sensitivity import (
    SparseRows,
    find_structural_directions,
    follow_bindings,
)
from acausal.simulation.settings import Settings
from acausal.tables.parameter_array import ParameterArray
from acausal.tables.piecewise import Piecewise

Start = tuple[Program, ParameterArray, Problem]
_DERIVATIVES = 7  # of an input, counting its value
_ENDLESS = 1e9  # seconds; the length of a run that only a count of steps ends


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


class _Signal(Component):
    """A polynomial in time, whose parameters are its value and its time derivatives at `now`."""

    y = Output()
    now = Parameter("s")
    derivatives = Parameter(shape=_DERIVATIVES)

    def equations(self) -> Iterator[Any]:
        value = self.derivatives[_DERIVATIVES - 1]
        for order in reversed(range(1, _DERIVATIVES)):
            value = value * (time - self.now) / (order * quantity("1 s"))
            value = self.derivatives[order - 1] + value
        yield self.y == value


class _Formula(Component):
    """A part that gives an expression a variable of its own."""

    u = Input()


class OpenModel:
    """A model at one point, with its inputs cut loose from what drives them.

    The model is compiled again if that needs new signals or variables.

    Attributes:
        at: The equations, linearised at the point.
        outputs: The slots that `outputs=` names; `states` likewise.
        dp: A direction for each input, then for each first time derivative, and so on.
        orders: The number of directions for each input.
    """

    def __init__(self, point: LinearizationPoint, outputs: Any, states: Any = None) -> None:
        self.names, self.inputs, self.is_steady = point.names, point.inputs, point.is_steady
        self._program, self._p, self._problem = program, p, problem = point.found
        self._run, self._settings = point.run, point.run.settings
        self._formulas: dict[str, Any] = {}
        self._labels: dict[int, str] = {}
        self.outputs, self.states = self._find(outputs, "outputs"), self._find(states, "states")
        is_complete = not self._formulas and not any(map(self._lacks, self._list_needed()))
        cut = [member for member in self.inputs if self._needs_signal(member, is_complete)]
        if cut or not is_complete:
            with collect_warnings():
                run = self._rewire(cut)
                (program, p, problem), self._settings = point.find_start(run), run.settings
        problem.knowns[IS_STEADY] = 0  # or else the inputs would have no derivatives
        problem.has_jacobian = 0
        self._make_directions(program, p, cut)
        self.at = Linearised(program, problem, p)
        rates = [f"{m.path}.derivatives[{k}]" for m in cut for k in range(1, _DERIVATIVES)]
        self._input_rates = [get_parameter_index(program.flat.names.find(path)) for path in rates]

    def path(self, slot: int) -> str:
        return self._labels.get(slot) or self.at.program.flat.names.slot_path(slot)

    def map_units(self, slots: list[int]) -> dict[str, str]:
        names = self.at.program.flat.names
        own = {m.path: names.parameter(get_parameter_index(m))[1].unit or "" for m in self.inputs}
        return own | {self.path(slot): names.slot_unit(slot) or "" for slot in slots}

    def read(self, slots: Any) -> Floats:
        at, t = self.at, float(self.at.problem.knowns[TIME])
        return read_values(at.program, at.p, at.problem.point, t, slots)

    def read_inputs(self) -> Floats:
        values: Floats = self.at.p[[get_parameter_index(member) for member in self.inputs]]
        signals = [k for k, member in enumerate(self.inputs) if member.variable is not None]
        values[signals] = self.read(indices([self.inputs[k].variable for k in signals]) * ORDERS)
        return values

    def list_notes(self) -> list[str]:
        """Return the remarks that `steady_state` would make, if the point is a steady state."""
        return note_frozen_time(self._program.flat, self._settings.start) if self.is_steady else []

    def prepare_continuation(self) -> tuple[ParameterArray, Settings]:
        """Return the parameters and settings of a run from the point, with the inputs held."""
        program, p = self.at.program, self.at.p
        settings = self._start_at(program, p, self.at.problem.point, program.flat)
        if p[self._input_rates].any():
            overrides = {**settings.overrides, **dict.fromkeys(self._input_rates, 0.0)}
            held = program.system.recipe.apply(evaluate_parameters(program.flat, overrides))
            p = p if held is None else held
        return p, replace(settings, stop=settings.start + _ENDLESS, times=None, frozen_at=None)

    def _start_at(
        self, program: Program, p: ParameterArray, point: Floats, flat: FlatModel
    ) -> Settings:
        """Return the settings with which the model `flat` starts at this point of a program."""
        carried = read_carried(program, p, point, self._settings.start)
        settings = replace(self._settings, initial={}, guess={}, steady_point=None)
        return replace(settings, carried=carried, modes=read_modes(flat, program, point))

    def _find(self, given: Any, which: str) -> list[Any]:
        """Return the slot of each variable, or the label of a formula, which has no slot yet."""
        slots: list[Any] = []
        is_dict = isinstance(given, Mapping)
        for label, name in given.items() if is_dict else [(None, n) for n in as_list(given)]:
            if isinstance(name, Expression) and (label or name._node.op not in ("symbol", "der")):
                slots.append(str(label or repr(name)))
                self._formulas.setdefault(slots[-1], name)
            else:
                slots += find_slots(self.names, name, which)
        return slots

    def _list_needed(self) -> list[int]:
        return [*self.outputs, *(slot + 1 for slot in self.states)]

    def _lacks(self, slot: int) -> bool:
        return bool(self._program.system.slots.find(slot) < 0)

    def _needs_signal(self, member: Member, is_complete: bool) -> bool:
        """Return False if the input's own parameter can serve: it is undriven and has no rate."""
        system = self._program.system
        if member.variable is None:
            return False
        if not is_complete or system.differentiations.any() or system.combined_rows:
            return True
        is_driven = member.variable in self._program.flat.driven_inputs
        return is_driven or not self._lacks(member.variable * ORDERS + 1)

    def _rewire(self, cut: list[Member]) -> Prepared:
        """Prepare a start with a signal at each of these inputs, and a variable for each formula.

        The old variables keep their indices in the new model.
        """
        model, formulas = self._run.model, enumerate(self._formulas.values())
        parts = {f"{REPLACED}formula{k}": _Formula(u=each) for k, each in formulas}
        if cut or parts:
            signals = {member.variable or 0: self._make_signal(member) for member in cut}
            model = Model(rewire_inputs(flat_of(model), signals, parts))
        flat = flat_of(model)
        own = [(flat.names.find(f"{path}.u").variable or 0) * ORDERS for path in parts]
        self._labels = dict(zip(own, self._formulas, strict=True))
        slots = dict(zip(self._formulas, own, strict=True))
        self.outputs = [slots.get(each, each) for each in self.outputs]
        self.states = [slots.get(each, each) for each in self.states]
        settings = self._start_at(self._program, self._p, self._problem.point, flat)
        settings = replace(settings, wanted=[slot for slot in self._list_needed() if slot % ORDERS])
        replaced = set(map(get_parameter_index, cut))
        overrides = {k: v for k, v in settings.overrides.items() if k not in replaced}
        return Prepared(model, evaluate_parameters(flat, overrides), settings, [])

    def _make_signal(self, member: Member) -> _Signal:
        """Return a signal with the value and the time derivatives that the input has there."""
        slots = (member.variable or 0) * ORDERS + np.arange(1 if self.is_steady else _DERIVATIVES)
        slots, now = slots[self._program.system.slots.find(slots) >= 0], self._settings.start
        values = read_values(self._program, self._p, self._problem.point, now, slots)
        values = np.pad(values, (0, _DERIVATIVES - len(values)))
        return _Signal(now=now, derivatives=values.tolist())

    def _make_directions(self, program: Program, p: ParameterArray, cut: list[Member]) -> None:
        names, system, count = program.flat.names, program.system, len(self.inputs)
        highest = system.slots.highest_order[[m.variable or 0 for m in cut]].max(initial=0)
        highest += system.differentiations.max(initial=0) + bool(system.combined_rows)
        self.orders = orders = min(int(highest) + 1, _DERIVATIVES) if cut else 1
        seeds, identity = {}, np.eye(count * orders)
        for k, member in enumerate(self.inputs):
            if member.variable is None and system.differentiations.any():
                raise ModelError(
                    f"In inputs=: {member.path} is a parameter. In a model with constraints its "
                    "rate of change may matter, so it has to be declared as an ac.Input."
                )
            paths = [f"{member.path}.derivatives[{order}]" for order in range(orders)]
            for order, path in enumerate(paths if member in cut else [member.path]):
                seeds[get_parameter_index(names.find(path))] = identity[order * count + k]
        rows = SparseRows.of(seeds, count * orders)
        self.dp = follow_bindings(program, p, rows, self._settings.overrides)
        if len(structural := find_structural_directions(program, self.dp)):
            raise ModelError(
                "In inputs=: the structure of the model rests on the value of "
                f"{self.inputs[structural[0] % count].path}. Give it a value other than zero, or "
                "declare it as an ac.Input."
            )
