"""`Stepper`: a run that a Python program advances, and steers, one step at a time."""

from __future__ import annotations

import functools
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from acausal.core.arrays import Floats, indices, ints
from acausal.core.errors import ModelError, SimulationError
from acausal.frontends.python.component import Component
from acausal.frontends.python.language.declarations import is_part, signal_value
from acausal.frontends.python.language.expressions import is_symbolic
from acausal.frontends.python.translation.signals import OUTSIDE
from acausal.ir.names import Member
from acausal.native import routines
from acausal.runtime import status
from acausal.runtime.loop import advance
from acausal.runtime.problem import Problem
from acausal.runtime.run import REQUEST
from acausal.simulation.delay_history import Past
from acausal.simulation.diagnostics.validity import check_parameters
from acausal.simulation.model import Model, as_model
from acausal.simulation.overrides import check_is_input, find_members, with_named_initials
from acausal.simulation.paths import reading
from acausal.simulation.preparation import (
    read_carried,
    read_modes,
    with_conditions,
    with_overrides,
    with_values,
)
from acausal.simulation.program import Program
from acausal.simulation.result import Result
from acausal.simulation.settings import (
    Settings,
    check_number,
    check_positive,
    with_linear_solver,
    with_method,
)
from acausal.simulation.stepping.integration import Integration
from acausal.simulation.stepping.recording import Recording, Stats
from acausal.symbolic.evaluate import evaluate
from acausal.symbolic.nodes import Node
from acausal.tables.piecewise import tables_in


class Stepper:
    """Advances a model on demand: `.step(dt, inputs={...})`, `.t`, `stepper["rotor.w"]`.

    It takes the options of `simulate` that apply, and two of its own.

    Args:
        fixed_step: Take steps of this length, without error control and at bounded work.
        realtime: Let `step` wait until the wall clock has caught up; a number is a speed-up.
        linear_solver: `stats.linear_solver` tells whether the model could use it.
        inputs: As for `simulate`. Give a first number for each input that `step` will set, or the
            model is compiled again when that first happens.
    """

    def __init__(
        self,
        model: Component | Model,
        *,
        start: object = 0.0,
        fixed_step: object = None,
        realtime: bool | float = False,
        solver: str = "auto",
        linear_solver: str = "auto",
        max_step: object = None,
        rtol: float = 1e-6,
        atol: float | None = None,
        parameters: Mapping[Any, Any] | None = None,
        initial: Any = None,
        guess: Any = None,
        inputs: Mapping[Any, Any] | None = None,
        variants: Mapping[Any, str] | None = None,
    ) -> None:
        self._t, self._carry = check_number(start, "start", "s"), 0.0
        fixed = None if fixed_step is None else check_positive(fixed_step, "fixed_step", "s")
        self._pacer = (
            Pacer(check_positive(1 if realtime is True else realtime, "realtime"))
            if realtime
            else None
        )
        self._failure: SimulationError | None = None
        self._counts: dict[str, int] = {}
        self._seconds = 0.0
        model = as_model(model, variants)
        given = list(find_members(model._flat.names, inputs, "inputs"))
        numbers = {m: v for m, v in given if not (is_symbolic(v) or is_part(v) or callable(v))}
        sources = {m.path: OUTSIDE if m in numbers else value for m, value in given}
        self._model, values, _ = with_overrides(
            model, Settings(0, 0, None), parameters, sources, initial
        )
        settings = Settings(
            self._t, math.inf, np.empty(0), fixed_step=fixed, tables=tables_in(values)
        )
        settings = with_method(settings, solver, rtol, atol, max_step)
        settings = with_linear_solver(settings, linear_solver)
        outside = {_variable(m): self._number(m, value) for m, value in numbers.items()}
        settings = settings.replace(outside=outside)
        check_parameters(self._model._flat, values, self._t)
        initial = with_named_initials(initial, parameters)
        self._begin(values, with_conditions(self._model, values, settings, initial, guess))

    @property
    def t(self) -> float:
        """The time that the run has reached."""
        return self._t

    @property
    def terminated(self) -> str | None:
        """The message of the `ac.terminate` that has ended the run, if one has."""
        return self._integration.ending

    @property
    def overruns(self) -> int:
        """With `realtime`: the steps that ended later than the wall clock allowed."""
        return self._pacer.overruns if self._pacer else 0

    @property
    def stats(self) -> Stats:
        """The work so far. `seconds` leaves out all waiting."""
        counts, own = self._total_counts(), self._integration
        return Stats(own.solver, self._seconds, linear_solver=own.linear_solver, **counts)

    def step(self, dt: object, inputs: Mapping[Any, Any] | None = None) -> None:
        """Give these inputs their numbers from now on, and advance by `dt`, which may be 0."""
        if type(dt) is not float or not 0 <= dt < math.inf:
            dt = _duration(dt)
        if self._is_over:
            raise self._refusal()
        if inputs:
            self._request(inputs)
        if self._pacer:
            self._pacer.begin(self._t)
        addend = dt + self._carry  # compensated, so that the time meets the ticks of ac.sample
        end = self._t + addend
        self._carry = addend - (end - self._t)
        self._advance_to(max(end, self._t))
        if self._pacer:
            self._pacer.wait_for(self._t)

    def __getitem__(self, name: Any) -> Any:
        """A number for a path or a variable, and an array for a pattern or a vector."""
        probe = self._probes.get(name) if name.__hash__ else None
        if probe is not None:
            return probe()
        result = self._result(self._integration.problem.point)
        value = result.final[name]
        if isinstance(value, float):
            run = self._integration
            self._probes[name] = new_probe(
                run.program, run.p, run.problem, result._select(name)[0][0]
            )
        return value

    def _ipython_key_completions_(self) -> list[str]:
        return self._model._flat.names.completions()

    def __reduce__(self) -> Any:
        raise ModelError("A Stepper cannot be copied or pickled; its model can.")

    def __repr__(self) -> str:
        return f"<Stepper {self._model._flat.names.title!r} at t = {self._t:g} s>"

    def _begin(self, values: Floats, settings: Settings) -> None:
        def started(program: Program, p: Floats) -> Integration:
            return Integration(program, p, settings, indices([]))

        routines.prepare()
        self._integration = self._model._with_program(values, settings, started)
        self._values, self._run = values, self._integration.run
        run, problem = self._run, self._integration.problem
        outside = self._model._flat.events.outside
        run.request_positions, run.request_count = ints(list(outside.values())), len(outside)
        run.requests, run.output.is_solved = problem.clock[run.request_positions], 1
        self._requests: Any = run.requests.data  # it gives plain numbers, and quickly
        self._lines: dict[Any, tuple[int, Member]] = {}
        self._probes: dict[Any, Callable[[], float]] = {}
        self._budget, self._is_over = max(self._integration.first_budget(), 20), False
        self._last_point = problem.point.copy()
        self._advance_to(self._t)

    def _advance_to(self, end: float) -> None:
        integration, run, began = self._integration, self._run, time.perf_counter()
        self._last_point[:] = integration.problem.point
        run.end = end
        try:
            outcome = advance(run, self._budget)
            if outcome != status.FINISHED or integration.program.has_calls:
                self._finish(outcome)
        except SimulationError as error:
            error.result, error.time = self._result(self._last_point), integration.now
            integration.problem.point[:] = self._last_point
            self._failure, self._is_over = error, True
            raise
        finally:
            self._seconds += time.perf_counter() - began
        self._t = run.now
        if run.has_events and run.iteration.actions.ending >= 0:
            self._is_over = True

    def _finish(self, outcome: int) -> None:
        self._integration.attend(outcome)
        while outcome != status.FINISHED:
            outcome = advance(self._run, self._budget)
            self._integration.attend(outcome)
        self._integration.warn()

    def _refusal(self) -> SimulationError:
        reason = self._failure or f"ac.terminate has ended it: {self.terminated}"
        result = self._result(self._integration.problem.point)
        return SimulationError(
            f"The run cannot go on from t = {self._t:g} s. {reason}", result, self._t
        )

    def _request(self, inputs: Mapping[Any, Any]) -> None:
        if type(inputs) is not dict or not self._lines.keys() >= inputs.keys():
            inputs = self._by_path(inputs)
        changes = []
        for name, value in inputs.items():
            line, member = self._lines[name]
            is_plain = type(value) in (float, np.float64) and value - value == 0
            changes.append((line, value if is_plain else self._number(member, value)))
        for line, value in changes:
            if self._requests[line] != value:
                self._requests[line], self._run.due = value, REQUEST

    def _by_path(self, inputs: Mapping[Any, Any]) -> dict[str, Any]:
        given = dict(find_members(self._model._flat.names, inputs, "inputs"))
        numbers = {member.path: self._number(member, value) for member, value in given.items()}
        if new := [m for m in given if m.variable not in self._model._flat.events.outside]:
            self._take_over(new)
        order = list(self._model._flat.events.outside)
        self._lines |= {m.path: (order.index(_variable(m)), m) for m in given}
        for name, value in inputs.items():
            named = list(find_members(self._model._flat.names, {name: value}, "inputs"))
            if len(named) == 1 and np.ndim(value) == 0:
                self._lines[name] = self._lines[named[0][0].path]
        return numbers

    def _take_over(self, members: list[Member]) -> None:
        """Compile the model again with these inputs set from outside, and go on in it."""
        old, problem = self._integration, self._integration.problem
        first = {_variable(member): self[member.path] for member in members}
        first |= dict(zip(self._model._flat.events.outside, self._requests.tolist(), strict=True))
        carried = read_carried(old.program, old.p, problem.point, self._t)
        self._model, values = with_values(self._model, None, {m.path: OUTSIDE for m in members})
        values = np.append(self._values, values[len(self._values) :])
        settings = replace(old.settings, start=self._t, initial={}, guess={}, carried=carried)
        settings = settings.replace(modes=read_modes(self._model._flat, old.program, problem.point))
        self._counts = self._total_counts()
        if history := old.delay_history():
            outputs = problem.clock[old.program.flat.events.delays.position]
            settings = settings.replace(past=Past(old.program.flat, history, outputs))
        self._begin(values, settings.replace(goes_on=True, outside=first))

    def _total_counts(self) -> dict[str, int]:
        counts = self._integration.counts()
        return {name: count + self._counts.get(name, 0) for name, count in counts.items()}

    def _number(self, member: Member, value: object) -> float:
        check_is_input(member)
        try:
            assert member.parameter is not None
            number = signal_value(value, self._model._flat.names.parameter(member.parameter)[1])
            if not isinstance(number, float):
                raise ModelError(
                    "a step takes numbers; give blocks, tables and expressions to the Stepper"
                )
        except ModelError as error:
            raise ModelError(f"{member.path}: {error}.") from None
        return number

    def _result(self, point: Floats) -> Result:
        """With the present time as its only one."""
        run = self._integration
        kept, settings = run.program.all_places, run.settings.replace(start=self._t)
        recording = Recording(run.program, run.p, settings, None, kept, point[None, kept], self._t)
        recording = replace(recording, history=run.delay_history())
        return Result(np.array([self._t]), recording, Stats(run.solver))


def _variable(member: Member) -> int:
    assert member.variable is not None
    return member.variable


def _duration(dt: object) -> float:
    seconds = check_number(dt, "dt", "s")
    if seconds < 0:
        raise ModelError(f"A step cannot go back in time: dt is {dt!r}.")
    return seconds


_SPIN = 3e-4  # seconds; a sleep may last this much longer than it was asked to


class Pacer:
    """The schedule is fixed at the first step, so a run that falls behind catches up."""

    def __init__(self, speed: float) -> None:
        self._speed = speed
        self._epoch: float | None = None
        self.overruns = 0

    def begin(self, t: float) -> None:
        if self._epoch is None:
            self._epoch = time.perf_counter() - t / self._speed

    def wait_for(self, t: float) -> None:
        deadline = (self._epoch or 0.0) + t / self._speed
        left = deadline - time.perf_counter()
        self.overruns += left < 0
        if left > _SPIN:
            time.sleep(left - _SPIN)
        while time.perf_counter() < deadline:
            pass


def new_probe(program: Program, p: Floats, problem: Problem, path: str) -> Callable[[], float]:
    (found,), reader = reading(program, [path])
    if found < 0:
        return lambda: float(p[~found])
    point: Any = problem.point.data
    scale, offset = float(p[reader.aliases.scale[0]]), float(p[reader.aliases.offset[0]])
    if len(reader.places) == 1 and [step.shape.op for step in reader.steps] in ([], ["held"]):
        place = int(reader.places[0])
        return lambda: scale * point[place] + offset
    stored = list(zip(reader.stored.tolist(), reader.places.tolist(), strict=False))
    terms = [
        (step.shape, *term)
        for step in reader.steps
        for term in zip(step.rows, step.slots.tolist(), p[step.parameters].tolist(), strict=True)
    ]

    def read(table: list[float], slots: list[int], values: list[float], leaf: Node) -> Any:
        if leaf.op in ("variable", "parameter"):
            return table[slots[leaf.value]] if leaf.op == "variable" else values[leaf.value]
        return problem.clock if leaf.op == "holdings" else problem.clock[leaf.value]

    def probe() -> float:
        table = [0.0] * reader.size
        for line, place in stored:
            table[line] = point[place]
        for shape, row, slots, values in terms:
            value = evaluate(shape, functools.partial(read, table, slots, values))
            table[row] += value.item() if hasattr(value, "item") else value
        return float(scale * table[reader.aliases.root[0]] + offset)

    return probe
