"""`Stepper`: a run that a Python program advances, and steers, one step at a time."""

import functools
import math
import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from acausal.core.arrays import Floats, indices, ints
from acausal.core.errors import ModelError, SimulationError
from acausal.frontends.python.component import Component
from acausal.frontends.python.language.declarations import is_part
from acausal.frontends.python.language.expressions import is_symbolic
from acausal.ir.names import Member
from acausal.ir.references import OUTSIDE
from acausal.native import routines
from acausal.results.series import SeriesAccess
from acausal.runtime import status
from acausal.runtime.loop import advance
from acausal.runtime.run import REQUEST
from acausal.simulation import settings as options
from acausal.simulation.delay_history import Past
from acausal.simulation.model import Model, as_model, flat_of, programs_of
from acausal.simulation.overrides import convert_input, find_members
from acausal.simulation.preparation import prepare, read_carried, read_modes, with_overrides
from acausal.simulation.program_paths import locate_paths
from acausal.simulation.result import Result, Stats
from acausal.simulation.settings import Settings, check_number, check_positive
from acausal.simulation.stepping.integration import Integration
from acausal.simulation.stepping.recording import Recording
from acausal.symbolic.nodes import Node, evaluate
from acausal.tables.parameter_array import ParameterArray

_SPIN = 3e-4  # seconds; a sleep may last this much longer than it was asked to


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
        self._t, self._time_error = check_number(start, "start", "s"), 0.0
        fixed = None if fixed_step is None else check_positive(fixed_step, "fixed_step", "s")
        speed = 1 if realtime is True else realtime
        self._pacer = _Pacer(check_positive(speed, "realtime")) if realtime else None
        self._failure: SimulationError | None = None
        self._earlier_counts: dict[str, int] = {}
        self._seconds = 0.0
        self._model = model = as_model(model, variants)
        given = list(find_members(flat_of(model).names, inputs, "inputs"))
        numbers = {m: v for m, v in given if not (is_symbolic(v) or is_part(v) or callable(v))}
        sources = {m.path: OUTSIDE if m in numbers else value for m, value in given}
        settings = Settings(self._t, math.inf, np.empty(0), fixed_step=fixed)
        settings = options.with_method(settings, solver, rtol, atol, max_step)
        settings = options.with_linear_solver(settings, linear_solver)
        outside = {m.variable: self._convert_input(m, value) for m, value in numbers.items()}
        run = prepare(model, settings.replace(outside=outside), parameters, sources, initial, guess)
        self._model = run.model
        self._begin(run.values, run.settings)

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
        """With `realtime`, the number of steps that ended later than the wall clock allowed."""
        return self._pacer.overruns if self._pacer else 0

    @property
    def stats(self) -> Stats:
        """The work so far. `seconds` leaves out all waiting."""
        counts, own = self._count_work(), self._integration
        return Stats(own.solver, self._seconds, linear_solver=own.linear_solver, **counts)

    def step(self, dt: object, inputs: Mapping[Any, Any] | None = None) -> None:
        """Give these inputs their numbers from now on, and advance by `dt`, which may be 0."""
        if type(dt) is not float or not 0 <= dt < math.inf:
            given, dt = dt, check_number(dt, "dt", "s")
            if dt < 0:
                raise ModelError(f"A step cannot go back in time: dt is {given!r}.")
        if self._is_over:
            reason = self._failure or f"ac.terminate has ended it: {self.terminated}"
            message = f"The run cannot go on from t = {self._t:g} s. {reason}"
            result = self._make_result(self._integration.problem.point)
            raise SimulationError(message, result, self._t)
        if inputs:
            self._request(inputs)
        if self._pacer:
            self._pacer.begin(self._t)
        addend = dt + self._time_error  # Kahan's sum, so that the time meets ac.sample's ticks
        end = self._t + addend
        self._time_error = addend - (end - self._t)
        self._advance_to(max(end, self._t))
        if self._pacer:
            self._pacer.wait_for(self._t)

    def __getitem__(self, name: Any) -> Any:
        """Return a number for a path or a variable, and an array for a pattern or a vector."""
        probe = self._probes.get(name) if name.__hash__ else None  # a vector has no hash
        if probe is not None:
            return probe()
        result = self._make_result(self._integration.problem.point)
        value = result.final[name]
        if isinstance(value, float):
            path = SeriesAccess(result).select(name)[0][0]
            self._probes[name] = _new_probe(self._integration, path)
        return value

    def _ipython_key_completions_(self) -> list[str]:
        return flat_of(self._model).names.list_completions()

    def __reduce__(self) -> Any:
        raise ModelError("A Stepper cannot be copied or pickled; its model can.")

    def __repr__(self) -> str:
        return f"<Stepper {flat_of(self._model).names.title!r} at t = {self._t:g} s>"

    def _begin(self, values: ParameterArray, settings: Settings) -> None:
        routines.prepare()
        self._integration = programs_of(self._model).run(
            values, settings, lambda program, p: Integration(program, p, settings, indices([]))
        )
        self._run = self._integration.run
        run, problem = self._run, self._integration.problem
        outside = flat_of(self._model).events.outside
        run.request_positions, run.request_count = ints(list(outside.values())), len(outside)
        run.requests, run.output.is_solved = problem.knowns[run.request_positions], 1
        self._requests: Any = run.requests.data  # a memoryview gives plain numbers, and quickly
        self._inputs: dict[Any, tuple[int, Member]] = {}  # by name: its request, and the input
        self._probes: dict[Any, Callable[[], float]] = {}
        self._slice_steps, self._is_over = max(self._integration.first_slice_steps, 20), False
        self._last_point = problem.point.copy()
        self._advance_to(self._t)

    def _advance_to(self, end: float) -> None:
        integration, run, began = self._integration, self._run, time.perf_counter()
        self._last_point[:] = integration.problem.point
        run.end = end
        try:
            outcome = advance(run, self._slice_steps)
            if outcome != status.FINISHED or integration.program.has_calls:
                while outcome != status.FINISHED:
                    integration.handle(outcome)
                    outcome = advance(run, self._slice_steps)
                integration.warn()
        except SimulationError as error:
            error.result, error.time = self._make_result(self._last_point), integration.now
            integration.problem.point[:] = self._last_point
            self._failure, self._is_over = error, True
            raise
        finally:
            self._seconds += time.perf_counter() - began
        self._t = run.now
        if run.has_events and run.iteration.actions.ending >= 0:
            self._is_over = True

    def _request(self, inputs: Mapping[Any, Any]) -> None:
        """Ask the native loop to set these inputs. If one of them is wrong, none is set."""
        if type(inputs) is not dict or not self._inputs.keys() >= inputs.keys():
            inputs = self._look_up_inputs(inputs)
        changes = []
        for name, value in inputs.items():
            request, member = self._inputs[name]
            is_finite = type(value) in (float, np.float64) and value - value == 0
            changes.append((request, value if is_finite else self._convert_input(member, value)))
        for request, value in changes:
            if self._requests[request] != value:
                self._requests[request], self._run.due = value, REQUEST

    def _look_up_inputs(self, inputs: Mapping[Any, Any]) -> dict[str, Any]:
        """Return the numbers by path, and remember the names so that later steps are quick."""
        flat = flat_of(self._model)
        given = dict(find_members(flat.names, inputs, "inputs"))
        numbers = {m.path: self._convert_input(m, value) for m, value in given.items()}
        if new := [member for member in given if member.variable not in flat.events.outside]:
            self._recompile_with(new)
            flat = flat_of(self._model)
        order: list[int | None] = list(flat.events.outside)
        self._inputs |= {member.path: (order.index(member.variable), member) for member in given}
        for name, value in inputs.items():
            named = list(find_members(flat.names, {name: value}, "inputs"))
            if len(named) == 1 and np.ndim(value) == 0:
                self._inputs[name] = self._inputs[named[0][0].path]
        return numbers

    def _recompile_with(self, members: list[Member]) -> None:
        """Compile the model again with these inputs set from outside, and go on in it."""
        old, problem = self._integration, self._integration.problem
        first = {member.variable: self[member.path] for member in members}
        first.update(zip(flat_of(self._model).events.outside, self._requests.tolist(), strict=True))
        carried = read_carried(old.program, old.p, problem.point, self._t)
        inputs = {member.path: OUTSIDE for member in members}
        self._model, values, settings = with_overrides(self._model, old.settings, None, inputs)
        modes = read_modes(flat_of(self._model), old.program, problem.point)
        settings = settings.replace(start=self._t, initial={}, guess={}, carried=carried)
        self._earlier_counts = self._count_work()
        if history := old.read_history():
            outputs = problem.knowns[old.program.flat.events.delays.position]
            settings = settings.replace(past=Past(old.program.flat, history, outputs))
        self._begin(values, settings.replace(modes=modes, goes_on=True, outside=first))

    def _count_work(self) -> dict[str, int]:
        counts = self._integration.count_work()
        return {name: count + self._earlier_counts.get(name, 0) for name, count in counts.items()}

    def _convert_input(self, member: Member, value: object) -> float:
        number = convert_input(flat_of(self._model).names, member, value)
        if not isinstance(number, float):
            raise ModelError(
                f"{member.path}: a step takes numbers; give blocks, tables and expressions to the "
                "Stepper."
            )
        return number

    def _make_result(self, point: Floats) -> Result:
        """Return a result whose only time is the present one."""
        run = self._integration
        settings = run.settings.replace(start=self._t)
        record = Recording.of_point(run.program, run.p, settings, point, history=run.read_history())
        return Result(record, Stats(run.solver))


class _Pacer:
    """Holds a run to the wall clock. The schedule is fixed, so a run that is late catches up."""

    def __init__(self, speed: float) -> None:
        self._speed, self.overruns = speed, 0
        self._epoch: float | None = None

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


def _new_probe(integration: Integration, path: str) -> Callable[[], float]:
    """Return a function that reads one path. It is much faster than a reader, which uses arrays."""
    p = integration.p
    problem, located = integration.problem, locate_paths(integration.program, [path])
    if len(located.parameters):
        return lambda: float(p[located.parameters[0]])
    reader = located.reader
    point: Any = problem.point.data
    scale, offset = float(p[reader.aliases.scale[0]]), float(p[reader.aliases.offset[0]])
    operations = [step.template.op for step in reader.steps]
    if len(reader.places) == 1 and operations in ([], ["discrete"]):
        place = int(reader.places[0])
        return lambda: scale * point[place] + offset
    stored = list(zip(reader.stored.tolist(), reader.places.tolist(), strict=False))
    terms = [
        (step.template, row, slots, list(map(p.read_operand, places)))
        for step in reader.steps
        for row, slots, places in zip(step.rows, step.slots.tolist(), step.parameters, strict=True)
    ]

    def read(table: list[float], slots: list[int], values: list[Any], leaf: Node) -> Any:
        if leaf.op in ("variable", "parameter"):
            return table[slots[leaf.value]] if leaf.op == "variable" else values[leaf.value]
        return problem.knowns if leaf.op == "knowns" else problem.knowns[leaf.value]

    def probe() -> float:
        table = [0.0] * reader.size
        for line, place in stored:
            table[line] = point[place]
        for template, row, slots, values in terms:
            value = evaluate(template, functools.partial(read, table, slots, values))
            table[row] += value.item() if hasattr(value, "item") else value
        return float(scale * table[reader.aliases.root[0]] + offset)

    return probe
