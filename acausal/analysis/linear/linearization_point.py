"""The point that `at=` stands for, with the parameters and inputs that belong to it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from acausal.analysis.arguments import (
    as_list,
    check_no_tables,
    find_settable,
    find_slots,
    get_parameter_index,
    lacks_value,
    split_settable,
)
from acausal.analysis.points.operating_point import OperatingPoint
from acausal.analysis.points.steady_search import (
    SteadySearch,
    base_settings,
    clock_notes,
    refuse_unsettled_ticks,
)
from acausal.analysis.points.steady_states import settle
from acausal.compiler.flat.groups import ORDERS
from acausal.compiler.flat.model import FlatModel
from acausal.core.arrays import Floats, indices
from acausal.core.errors import ModelError, collected_warnings
from acausal.frontends.python.component import Component
from acausal.frontends.python.flatten import with_inputs
from acausal.frontends.python.language.declarations import Input, Output, Parameter
from acausal.frontends.python.language.expressions import Expression, quantity
from acausal.frontends.python.language.functions import time
from acausal.frontends.python.translation.paths import slot_unit
from acausal.ir.names import REPLACED, Member
from acausal.runtime.problem import STILL, Problem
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
from acausal.simulation.result import Result, Snapshot, recording_of, result_of
from acausal.simulation.run_provenance import describe_provenance
from acausal.simulation.sensitivity.directions import (
    SparseRows,
    find_structural_directions,
    follow_bindings,
)
from acausal.simulation.sensitivity.linearised import Linearised
from acausal.simulation.settings import Settings
from acausal.tables.piecewise import is_handle

Found = tuple[Program, Floats, Problem]
_DERIVATIVES = 7  # of an input, from its value on
_AGES = 1e9  # seconds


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
        entries = [*list_entries(given.initial), *map(_checked, list_entries(at))]
        points = [each.final if isinstance(each, Result) else each for each in entries]
        points = [each for each in points if isinstance(each, Snapshot)]
        model = as_model(model, given.variants or _levels_of(points, model))
        self.names = flat_of(model).names
        self.inputs = list(dict.fromkeys(find_settable(self.names, inputs, "inputs")))
        numbers = {k: v for each in points for k, v in _numbers_of(each, flat_of(model)).items()}
        values = self._values(flat_of(model), points, numbers) | dict(given.parameters or {})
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
        check_no_tables(parameters, self.run.values, "inputs")

    def provenance(self) -> dict[str, Any]:
        provenance = describe_provenance(
            flat_of(self.run.model), self.run.values, self.run.settings
        )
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
        values = {member.path: 0.0 for member in unset if lacks_value(flat, member)}
        return values | {k: v for each in points for k, v in _inputs_of(each, flat).items()}

    def _split(self, entry: Mapping[Any, Any]) -> tuple[dict[Any, Any], dict[Any, Any]]:
        try:
            settable, others = split_settable(self.names, entry)
        except ModelError as error:
            raise ModelError(f"In at=: {error}") from None
        find_slots(self.names, [parse_initial_name(name) or name for name in others], "at")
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
    own = flat_of(model).names.identities[0] if isinstance(model, Model) else own
    for names in [recording_of(point).names for point in points[-1:]]:
        if names.levels.choices and names.identities[0] == own:
            return {path: choice.active for path, choice in names.levels.choices.items()}
    return None


def _numbers_of(point: Snapshot, flat: FlatModel) -> dict[int, float]:
    """The parameters that its run has set. An input that is driven in this model stays so."""
    result, numbers = result_of(point), {}
    for index, value in recording_of(result).settings.overrides.items():
        member = flat.names.member_at(recording_of(result).names.parameter_path(index))
        if member and member.parameter is not None:
            is_tabled = is_handle(value) and member.parameter in flat.tabled_inputs
            if is_tabled or member.variable not in flat.driven_inputs:
                numbers[member.parameter] = value
    return numbers


def _inputs_of(point: Snapshot, flat: FlatModel) -> dict[str, float]:
    """The values of the inputs that its run has given another driver, or none."""
    result, record, inputs = result_of(point), recording_of(point), {}
    for variable, was_driven in record.settings.rewired.items():
        member = flat.names.member_at(recording_of(result).names.variable_path(variable))
        if member is None or member.parameter is None:
            continue
        if was_driven or member.variable not in flat.driven_inputs:
            slots = indices([variable * ORDERS])
            values = read_values(
                record.program, record.p, recording_of(result).find_last_point(), point.t, slots
            )
            inputs[member.path] = float(values[0])
    return inputs


class _Signal(Component):
    """A polynomial in time. The slopes by its parameters are those by its value and derivatives."""

    y = Output()
    now = Parameter("s")
    derivatives = Parameter(shape=_DERIVATIVES)

    def equations(self) -> Iterator[Any]:
        value = self.derivatives[_DERIVATIVES - 1]
        for order in reversed(range(1, _DERIVATIVES)):
            value = self.derivatives[order - 1] + value * (time - self.now) / (
                order * quantity("1 s")
            )
        yield self.y == value


class _Formula(Component):
    """Gives an expression a variable."""

    u = Input()


@dataclass(frozen=True)
class Opened:
    at: Linearised
    inputs: list[Member]
    dp: SparseRows
    """A direction for each input, then for each first derivative, and so on."""
    is_still: bool
    labels: Mapping[int, str]
    """The names of the formulas, by slot."""
    settings: Settings
    original: FlatModel
    """The model before its inputs were cut."""
    input_rates: list[int]
    """The parameters that hold the derivatives of the inputs."""

    @property
    def orders(self) -> int:
        return self.dp.width // len(self.inputs) if self.inputs else 1

    def path(self, slot: int) -> str:
        return self.labels.get(slot) or self.at.program.flat.names.slot_path(slot)

    def units(self, slots: list[int]) -> dict[str, str]:
        names = self.at.program.flat.names
        own = {m.path: names.parameter(get_parameter_index(m))[1].unit or "" for m in self.inputs}
        return own | {self.path(slot): slot_unit(names, slot) or "" for slot in slots}

    def input_values(self) -> Floats:
        values = self.at.p[[get_parameter_index(member) for member in self.inputs]]
        signals = [k for k, member in enumerate(self.inputs) if member.variable is not None]
        slots = indices([self.inputs[k].variable for k in signals]) * ORDERS
        values[signals] = read_at(self.at, slots)
        return values

    def notes(self) -> list[str]:
        """Return what `steady_state` would say of the point, if it is a steady state."""
        return clock_notes(self.original, self.settings.start) if self.is_still else []

    def continued(self) -> tuple[Floats, Settings]:
        """Return the parameters and settings of a run from the point, with the inputs held."""
        (program, p), point = (self.at.program, self.at.p), self.at.problem.point
        if p[self.input_rates].any():
            overrides = {**self.settings.overrides, **dict.fromkeys(self.input_rates, 0.0)}
            held = program.system.recipe.apply(program.flat.values(overrides))
            p = p if held is None else held
        settings = _from_point(self.settings, program, self.at.p, point, program.flat)
        return p, replace(settings, stop=settings.start + _AGES, times=None, frozen_at=None)


def _from_point(
    settings: Settings, program: Program, p: Floats, point: Floats, flat: FlatModel
) -> Settings:
    """Return the settings with which the model `flat` starts at this point of a program."""
    carried, modes = (
        read_carried(program, p, point, settings.start),
        read_modes(flat, program, point),
    )
    return replace(settings, initial={}, guess={}, steady_point=None, carried=carried, modes=modes)


class Opening:
    def __init__(self, point: Located) -> None:
        self.names, self.inputs, self.is_still = point.names, point.inputs, point.is_still
        self.run, self._point = point.run, point
        self._program, self._p, self._problem = point.found
        self._formulas: dict[str, Any] = {}

    def slots(self, given: Any, which: str) -> list[int]:
        """Formulas get new variables. In a dict each has a name."""
        slots = []
        is_dict = isinstance(given, Mapping)
        for label, name in given.items() if is_dict else [(None, n) for n in as_list(given)]:
            if isinstance(name, Expression) and (label or name._node.op not in ("symbol", "der")):
                label = str(label or repr(name))
                self._formulas.setdefault(label, name)
                slots.append(~list(self._formulas).index(label))
            else:
                slots += find_slots(self.names, name, which)
        return slots

    def opened(self, read: list[int], differentiated: list[int]) -> Opened:
        """The slots of formulas in both lists are put right."""
        needed = [*read, *(slot + 1 for slot in differentiated)]
        is_complete = not (self._formulas or any(map(self._lacks, needed)))
        cut = [member for member in self.inputs if self._needs_signal(member, is_complete)]
        (program, p, problem), labels, settings = self._point.found, {}, self.run.settings
        if cut or not is_complete:
            model, own = self._rewired(cut)
            labels = dict(zip(own, self._formulas, strict=True))
            for slots in (read, differentiated):
                slots[:] = [slot if slot >= 0 else own[~slot] for slot in slots]
            wanted = [*(s for s in read if s % ORDERS), *(s + 1 for s in differentiated)]
            run = self._carried_over(model, cut, wanted)
            with collected_warnings():
                (program, p, problem), settings = self._point.started(run), run.settings
        problem.clock[STILL] = 0  # or else the inputs would have no derivatives
        problem.has_jacobian = 0
        dp = self._directions(program, p, cut)
        rates = [f"{m.path}.derivatives[{k}]" for m in cut for k in range(1, _DERIVATIVES)]
        return Opened(
            Linearised(program, problem, p),
            self.inputs,
            dp,
            self.is_still,
            labels,
            settings,
            self._program.flat,
            [get_parameter_index(program.flat.names.find(path)) for path in rates],
        )

    def _needs_signal(self, member: Member, is_complete: bool) -> bool:
        """Its number serves as the input only if nothing drives it or can need its derivative."""
        system = self._program.system
        if member.variable is None:
            return False
        if not is_complete or system.differentiations.any() or system.combined_rows:
            return True
        is_driven = member.variable in self._program.flat.driven_inputs
        return is_driven or not self._lacks(member.variable * ORDERS + 1)

    def _rewired(self, cut: list[Member]) -> tuple[Model, list[int]]:
        """With a signal at each of these inputs; and the slots of the formulas."""
        formulas = enumerate(self._formulas.values())
        parts = {f"{REPLACED}formula{k}": _Formula(u=each) for k, each in formulas}
        if not (cut or parts):
            return self.run.model, []
        with collected_warnings():
            signals = {member.variable or 0: self._signal(member) for member in cut}
            flat = with_inputs(flat_of(self.run.model), signals, parts)
        own = [flat.names.find(f"{path}.u").variable or 0 for path in parts]
        return Model(flat), [variable * ORDERS for variable in own]

    def _lacks(self, slot: int) -> bool:
        return bool(self._program.system.slots.of(slot) < 0)

    def _signal(self, member: Member) -> _Signal:
        """It goes on as the input does at the point."""
        slots = (member.variable or 0) * ORDERS + np.arange(1 if self.is_still else _DERIVATIVES)
        slots, now = slots[self._program.system.slots.of(slots) >= 0], self.run.settings.start
        values = read_values(self._program, self._p, self._problem.point, now, slots)
        return _Signal(
            now=now, derivatives=np.pad(values, (0, _DERIVATIVES - len(values))).tolist()
        )

    def _carried_over(self, model: Model, cut: list[Member], wanted: list[int]) -> Prepared:
        """The new model has the variables of the old one, under the same numbers."""
        old, point = self.run.settings, self._problem.point
        overrides = {
            k: v for k, v in old.overrides.items() if k not in map(get_parameter_index, cut)
        }
        settings = _from_point(old, self._program, self._p, point, flat_of(model))
        settings = replace(settings, wanted=wanted)
        return Prepared(model, flat_of(model).values(overrides), settings, [])

    def _directions(self, program: Program, p: Floats, cut: list[Member]) -> SparseRows:
        names, system, count = program.flat.names, program.system, len(self.inputs)
        highest = int(
            system.differentiations.max(initial=0)
            + system.slots.highest_order[[m.variable or 0 for m in cut]].max(initial=0)
        )
        orders = min(highest + 1 + bool(system.combined_rows), _DERIVATIVES) if cut else 1
        seeds = {}
        for k, member in enumerate(self.inputs):
            if member.variable is None and system.differentiations.any():
                raise ModelError(
                    f"In inputs=: {member.path} is a parameter. In a model with constraints its "
                    "rate of change may matter, so it has to be declared as an ac.Input."
                )
            paths = (
                [f"{member.path}.derivatives[{order}]" for order in range(orders)]
                if member in cut
                else [member.path]
            )
            for order, path in enumerate(paths):
                seeds[get_parameter_index(names.find(path))] = np.eye(count * orders)[
                    order * count + k
                ]
        dp = follow_bindings(
            program, p, SparseRows.of(seeds, count * orders), self.run.settings.overrides
        )
        for k in find_structural_directions(program, dp)[:1]:
            raise ModelError(
                "In inputs=: the structure of the model rests on the value of "
                f"{self.inputs[k % count].path}. Give it a value other than zero, or declare it as "
                "an ac.Input."
            )
        return dp


def read_at(at: Linearised, slots: Any) -> Floats:
    return read_values(at.program, at.p, at.problem.point, float(at.problem.clock[0]), slots)
