"""A model at the point of a linearisation, with its inputs cut loose."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from acausal.analysis.arguments import (
    as_list,
    find_slots,
    get_parameter_index,
)
from acausal.analysis.dynamics.kinks import warn_of_kinks
from acausal.analysis.linear.linearization_point import LinearizationPoint
from acausal.analysis.points.operating_point import (
    note_frozen_time,
)
from acausal.compiler.flat.flat_model import FlatModel
from acausal.compiler.flat.parameter_values import evaluate_parameters
from acausal.core.arrays import Floats, indices
from acausal.core.errors import ModelError, collect_warnings
from acausal.core.knowns import IS_STEADY, TIME
from acausal.frontends.python.component import Component
from acausal.frontends.python.language.declarations import Input, Output, Parameter
from acausal.frontends.python.language.expressions import Expression, quantity
from acausal.frontends.python.language.functions import time
from acausal.ir.names import ORDERS, REPLACED, Member
from acausal.simulation.flattening import rewire_inputs
from acausal.simulation.model import Model, flat_of
from acausal.simulation.preparation import (
    Prepared,
    read_carried,
    read_modes,
    read_values,
)
from acausal.simulation.program import Program
from acausal.simulation.sensitivity.linearised import Linearised
from acausal.simulation.sensitivity.point_sensitivity import (
    SparseRows,
    find_structural_directions,
    follow_bindings,
)
from acausal.simulation.settings import Settings
from acausal.tables.parameter_array import ParameterArray

_DERIVATIVES = 7  # of an input, counting its value
_ENDLESS = 1e9  # seconds; the length of a run that only a count of steps ends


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
        units = {m.path: names.parameter(get_parameter_index(m))[1].unit or "" for m in self.inputs}
        return units | {self.path(slot): names.slot_unit(slot) or "" for slot in slots}

    def read_slots(self, slots: Any) -> Floats:
        at, t = self.at, float(self.at.problem.knowns[TIME])
        return read_values(at.program, at.p, at.problem.point, t, slots)

    def read_inputs(self) -> Floats:
        values: Floats = self.at.p[[get_parameter_index(member) for member in self.inputs]]
        signals = [k for k, member in enumerate(self.inputs) if member.variable is not None]
        values[signals] = self.read_slots(
            indices([self.inputs[k].variable for k in signals]) * ORDERS
        )
        return values

    def check_point(self) -> list[str]:
        """Warn if the point lies on a kink. Return notes on that and on frozen sources."""
        notes = warn_of_kinks(self.at.program, self.at.problem)
        if self.is_steady:
            notes += note_frozen_time(self._program.flat, self._settings.start)
        return notes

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
        formula_slots = [(flat.names.find(f"{path}.u").variable or 0) * ORDERS for path in parts]
        self._labels = dict(zip(formula_slots, self._formulas, strict=True))
        slot_by_label = dict(zip(self._formulas, formula_slots, strict=True))
        self.outputs = [slot_by_label.get(each, each) for each in self.outputs]
        self.states = [slot_by_label.get(each, each) for each in self.states]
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
