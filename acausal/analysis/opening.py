"""A model at one point, with chosen inputs cut loose from what drives them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from acausal.analysis import naming
from acausal.analysis.operating_point import OperatingPoint
from acausal.analysis.steady_search import SteadySearch, base_settings, entries_of
from acausal.analysis.steady_states import settle
from acausal.arrays import Floats, indices
from acausal.errors import ModelError, collected_warnings, listing, warn
from acausal.flat.groups import ORDERS
from acausal.flat.names import REPLACED, Member
from acausal.modeling.component import Component
from acausal.modeling.declarations import Input, Output, Parameter
from acausal.modeling.expressions import Expression, quantity
from acausal.modeling.flatten import with_inputs
from acausal.modeling.functions import time
from acausal.modeling.lookup import slot_unit
from acausal.simulation.conditions import modes_for, to_carry, to_read
from acausal.simulation.model import Model, as_model
from acausal.simulation.preparation import Prepared, prepare
from acausal.simulation.program import Program
from acausal.simulation.result import Result, Snapshot
from acausal.simulation.settling import new_problem
from acausal.simulation.start import find_start
from acausal.solver.problem import STILL, Problem
from acausal.symbolic.piecewise import is_handle
from acausal.tangents.directions import Lines, follow_bindings, structural_directions
from acausal.tangents.linear import Linearised

_DERIVATIVES = 7  # of an input, from its value on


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
    dp: Lines
    """A direction for each input, then for each first derivative, and so on."""
    is_still: bool
    labels: Mapping[int, str]
    """The names of the formulas, by slot."""

    @property
    def orders(self) -> int:
        return self.dp.width // len(self.inputs) if self.inputs else 1

    def path(self, slot: int) -> str:
        return self.labels.get(slot) or naming.slot_path(self.at.program.flat.names, slot)

    def units(self, slots: list[int]) -> dict[str, str]:
        names = self.at.program.flat.names
        own = {m.path: names.parameter(naming.index_of(m))[1].unit or "" for m in self.inputs}
        return own | {self.path(slot): slot_unit(names, slot) or "" for slot in slots}

    def input_values(self) -> Floats:
        values = self.at.p[[naming.index_of(member) for member in self.inputs]]
        signals = [k for k, member in enumerate(self.inputs) if member.variable is not None]
        slots = indices([self.inputs[k].variable for k in signals]) * ORDERS
        values[signals] = read_at(self.at, slots)
        return values


class Opening:
    """First the point is found, in the model as it is."""

    def __init__(
        self, model: Component | Model, inputs: Any, at: Any, options: dict[str, Any]
    ) -> None:
        entries = [*entries_of(options["initial"]), *entries_of(at)]
        points = [
            each.final if isinstance(each, Result) else each
            for each in entries
            if isinstance(each, Snapshot | Result)
        ]
        model = as_model(model, options["variants"] or _levels_of(points, model))
        self.names = model._flat.names
        self.inputs = list(dict.fromkeys(naming.settable_for(self.names, inputs, "inputs")))
        start = points[-1].t if points and options["start"] is None else options["start"] or 0.0
        settings = base_settings(start, options["rtol"], options["atol"])
        lacking = {
            m.path: 0.0
            for m in self.inputs
            if m.variable is not None and naming.lacks_value(model._flat, m)
        }
        values, numbers = _taken_over(points, model)
        values = {
            path: 0.0 for path in lacking if self.names.find(path).parameter not in numbers
        } | values
        values |= options["parameters"] or {}
        for k, entry in enumerate(entries):
            if isinstance(entry, Mapping) and not isinstance(entry, Snapshot):
                own, entries[k] = _split(model, entry)
                values |= own
        settings, guess = replace(settings, overrides=numbers), options["guess"]
        self.is_still = any(
            isinstance(each, OperatingPoint) or (isinstance(each, str) and each == "steady")
            for each in entries[-1:]
        )
        if entries and isinstance(entries[-1], str) and entries[-1] == "steady":
            search = SteadySearch(model, settings, None, values, None, entries[:-1], guess)
            self.run = search.run({})
            found = settle(search, self.run, search.is_steered)
            self._program, self._p, self._problem = found.program, found.p, found.problem()
        else:
            for entry in [each for each in entries if not isinstance(each, Mapping | Result | str)]:
                raise ModelError(
                    f"at= takes an operating point, result.at(t), 'steady' or a dict of values, not {entry!r}."
                )
            self.run = prepare(model, settings, values, None, entries, guess)
            self._program, self._p, self._problem = self._started(self.run)
        naming.check_numbers(
            [m for m in self.inputs if m.variable is None], self.run.values, "inputs"
        )
        self._formulas: dict[str, Any] = {}

    def _started(self, run: Prepared) -> tuple[Program, Floats, Problem]:
        def start(program: Program, p: Floats) -> tuple[Program, Floats, Problem]:
            problem = new_problem(program, p, run.settings)
            problem.clock[STILL] = self.is_still
            find_start(program, problem, p, run.settings)
            return program, p, problem

        return run.with_program(start)

    def slots(self, given: Any, which: str) -> list[int]:
        """Formulas get new variables. In a dict each has a name."""
        slots = []
        for label, name in (
            given.items()
            if isinstance(given, Mapping)
            else [(None, each) for each in naming.listed(given)]
        ):
            if isinstance(name, Expression) and (label or name._node.op not in ("symbol", "der")):
                label = str(label or repr(name))
                self._formulas.setdefault(label, name)
                slots.append(~list(self._formulas).index(label))
            else:
                slots += naming.slots_for(self.names, name, which)
        return slots

    def opened(self, read: list[int], differentiated: list[int]) -> Opened:
        """The slots of formulas in both lists are put right."""
        run, flat, labels = self.run, self.run.model._flat, {}
        missing = [
            s for s in [*read, *(s + 1 for s in differentiated)] if s >= 0 and self._lacks(s)
        ]
        is_plain = not (missing or self._formulas or self._program.system.differentiations.any())
        is_plain &= self._program.system.combined_rows == 0
        cut = [
            m
            for m in self.inputs
            if m.variable is not None
            and (
                m.variable in flat.driven_inputs
                or not is_plain
                or not self._lacks(m.variable * ORDERS + 1)
            )
        ]
        program, p, problem = self._program, self._p, self._problem
        if cut or missing or self._formulas:
            parts = {
                f"{REPLACED}formula{k}": _Formula(u=each)
                for k, each in enumerate(self._formulas.values())
            }
            if cut or parts:
                with collected_warnings():
                    flat = with_inputs(flat, {m.variable or 0: self._signal(m) for m in cut}, parts)
            own = [(flat.names.find(f"{path}.u").variable or 0) * ORDERS for path in parts]
            labels = dict(zip(own, self._formulas, strict=True))
            for slots in (read, differentiated):
                slots[:] = [slot if slot >= 0 else own[~slot] for slot in slots]
            wanted = [*(s for s in read if s % ORDERS), *(s + 1 for s in differentiated)]
            program, p, problem = self._carried_over(
                run.model if flat is run.model._flat else Model(flat), cut, wanted
            )
        problem.clock[STILL] = 0  # or else the inputs would have no derivatives
        problem.has_jacobian = 0
        dp = self._directions(program, p, cut)
        return Opened(Linearised(program, problem, p), self.inputs, dp, self.is_still, labels)

    def _lacks(self, slot: int) -> bool:
        return bool(self._program.system.slots.of(slot) < 0)

    def _signal(self, member: Member) -> _Signal:
        """It goes on as the input does at the point."""
        slots = (member.variable or 0) * ORDERS + np.arange(1 if self.is_still else _DERIVATIVES)
        slots, now = slots[self._program.system.slots.of(slots) >= 0], self.run.settings.start
        values = to_read(self._program, self._p, self._problem.point, now, slots)
        return _Signal(
            now=now, derivatives=np.pad(values, (0, _DERIVATIVES - len(values))).tolist()
        )

    def _carried_over(
        self, model: Model, cut: list[Member], wanted: list[int]
    ) -> tuple[Program, Floats, Problem]:
        """The new model has the variables of the old one, under the same numbers."""
        old, point = self.run.settings, self._problem.point
        overrides = {k: v for k, v in old.overrides.items() if k not in map(naming.index_of, cut)}
        settings = replace(
            old,
            initial={},
            guess={},
            wanted=wanted,
            settled=None,
            carried=to_carry(self._program, self._p, point, old.start),
            modes=modes_for(model._flat, self._program, point),
        )
        with collected_warnings():
            return self._started(Prepared(model, model._flat.values(overrides), settings, []))

    def _directions(self, program: Program, p: Floats, cut: list[Member]) -> Lines:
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
                seeds[naming.index_of(names.find(path))] = np.eye(count * orders)[order * count + k]
        dp = follow_bindings(
            program, p, Lines.of(seeds, count * orders), self.run.settings.overrides
        )
        for k in structural_directions(program, dp)[:1]:
            raise ModelError(
                f"In inputs=: the structure of the model rests on the value of {self.inputs[k % count].path}. "
                "Give it a value other than zero, or declare it as an ac.Input."
            )
        return dp


def read_at(at: Linearised, slots: Any) -> Floats:
    return to_read(at.program, at.p, at.problem.point, float(at.problem.clock[0]), slots)


def _split(model: Model, entry: Mapping[Any, Any]) -> tuple[dict[Any, Any], dict[Any, Any]]:
    try:
        return naming.split_settable(model._flat.names, entry)
    except ModelError as error:
        raise ModelError(f"In at=: {error}") from None


def _levels_of(points: list[Snapshot], model: Component | Model) -> dict[str, str] | None:
    """Those of the point, if it is one of this system."""
    for names in [point._result._names for point in points[-1:]]:
        own = (
            model._flat.names.identities[0]
            if isinstance(model, Model)
            else getattr(model, "_identity", None)
        )
        if names.levels.choices and names.identities[0] == own:
            return {path: choice.active for path, choice in names.levels.choices.items()}
    return None


def _taken_over(points: list[Snapshot], model: Model) -> tuple[dict[Any, Any], dict[int, float]]:
    """The inputs and parameters that the runs of these points have set: by path, and by number.

    An input that is driven in this model stays so, unless that run has taken its driver away.
    """
    flat, inputs, numbers = model._flat, {}, {}
    for point in points:
        result = point._result
        record, old = result._recording, result._names
        for index, value in record.settings.overrides.items():
            member = flat.names.member_at(old.parameter_path(index))
            if member and member.parameter is not None:
                if member.variable not in flat.driven_inputs or (
                    is_handle(value) and member.parameter in flat.tabled_inputs
                ):
                    numbers[member.parameter] = value
        for variable, was_driven in record.settings.rewired.items():
            member = flat.names.member_at(old.variable_path(variable))
            if (
                member
                and member.parameter is not None
                and (was_driven or member.variable not in flat.driven_inputs)
            ):
                slots = indices([variable * ORDERS])
                inputs[member.path] = float(
                    to_read(record.program, record.p, result._last_point(), point.t, slots)[0]
                )
    return inputs, numbers


def warn_of_sampling(program: Program) -> list[str]:
    """Returns the same as a note for the report."""
    flat, actions = program.flat, program.flat.events.actions
    reading = {
        row for group in flat.events.values if group.slots.size for row in group.rows.tolist()
    }
    triggers = actions.trigger[(actions.is_sampled != 0) & np.isin(actions.formula, list(reading))]
    parts = [
        flat.names.paths[flat.events.origin(each)[0]] or flat.names.title
        for each in triggers.tolist()
    ]
    if not (parts := [path for path in dict.fromkeys(parts) if path[0] != REPLACED]):
        return []
    note = f"What is sampled is held, so no signal passes through {listing(parts)}."
    warn(f"{note} To include them, linearise a continuous counterpart.")
    return [note]
