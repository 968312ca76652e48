"""`ac.sensitivity`: the derivatives of outputs by parameters and initial values."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from acausal.analysis import naming
from acausal.analysis.points.operating_point import OperatingPoint
from acausal.analysis.points.search import SteadySearch, base_settings
from acausal.analysis.points.steady_states import settle
from acausal.analysis.sensitivity_report import Sensitivity
from acausal.arrays import Floats, floats, indices
from acausal.errors import ModelError, collected_warnings, listing, warn
from acausal.flat.names import Member, Names
from acausal.modeling.component import Component
from acausal.modeling.lookup import slot_unit
from acausal.simulation import settings as options
from acausal.simulation.conditions import entries_of, to_read
from acausal.simulation.model import Model, as_model
from acausal.simulation.preparation import Prepared, prepare
from acausal.simulation.program import Program
from acausal.simulation.result import Result, reading
from acausal.simulation.settings import Settings
from acausal.simulation.settling import new_problem
from acausal.simulation.simulate import Simulation, kept_for
from acausal.simulation.start import find_start
from acausal.tangents.directions import Lines, Seeds
from acausal.tangents.reading import read_slots
from acausal.tangents.run import TangentSimulation
from acausal.tangents.steady import StructuralError, start_tangents, steady_tangent

_STEP, _DIFFERENCE_RTOL = 3e-4, 1e-10


def sensitivity(
    model: Component | Model,
    stop: object,
    *,
    start: object = 0.0,
    wrt: Any,
    outputs: Any = None,
    frozen: Any = None,
    times: Any = 501,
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
    progress: bool | None = None,
) -> Sensitivity:
    """The derivatives of outputs by parameters, integrated beside the run and across its events.

    Args:
        stop: A time, or "steady" for the derivatives of the steady state.
        wrt: Parameters, inputs that have a number, and starts such as "initial(copper.T)".
        outputs: By default the first states.
        frozen: As for `steady_state`.
        linear_solver: Derivatives need the built-in one, so any other gives a warning.

    The other arguments are those of `simulate`.
    """
    model, given = as_model(model, variants), (parameters, inputs, initial, guess)
    if isinstance(stop, str) and stop == "steady":
        return _Study(
            _Steady(model, base_settings(start, rtol, atol), frozen, given), wrt, outputs
        ).report()
    if frozen is not None:
        raise ModelError("frozen= applies only to a steady state; give stop='steady' with it.")
    first, last = options.number(start, "start", "s"), options.number(stop, "stop", "s")
    settings = Settings(first, last, options.output_times(times, first, last), progress=progress)
    settings = options.with_method(settings, solver, rtol, atol, max_step)
    if options.with_linear_solver(settings, linear_solver).linear_solver not in ("auto", "builtin"):
        warn(f"linear_solver={linear_solver!r} was not used: derivatives need the built-in one.")
    settings = settings.but(linear_solver="builtin" if linear_solver == "builtin" else "auto")
    return _Study(_Transient(model, settings, given), wrt, outputs).report()


class _Outcome(NamedTuple):
    values: Result | OperatingPoint
    tangents: Floats
    """By output and direction, and then by time."""


class _Transient:
    def __init__(self, model: Model, settings: Settings, given: tuple[Any, Any, Any, Any]) -> None:
        self._settings, self._conditions = settings, given[2:]
        self._named = options.with_named_initials(None, given[0])
        self.run = prepare(model, settings, *given)

    def with_tangents(self, run: Prepared, seeds: Seeds, paths: list[str]) -> _Outcome:
        def simulate(program: Program, p: Floats) -> _Outcome:
            start = start_tangents(program, p, run.settings, seeds)
            return _Outcome(
                *TangentSimulation(program, p, run.settings, paths, run.violations, start).outcome()
            )

        return run.with_program(simulate)

    def beside(self, changes: dict[int, float], paths: list[str], like: Any) -> Floats:
        settings = self._settings.but(overrides={**self.run.settings.overrides, **changes})
        settings = settings.but(times=like.t, rtol=min(settings.rtol, _DIFFERENCE_RTOL))
        initial, guess = self._conditions
        run = prepare(
            self.run.model, settings, None, None, [*entries_of(initial), *self._named], guess
        )
        result = run.with_program(
            lambda program, p: Simulation(program, p, run.settings, paths, []).result()
        )
        if len(result.t) != len(like.t):
            raise ModelError("The run ends at another time, so it has no such derivative.")
        return result._values(paths)


class _Steady:
    def __init__(
        self, model: Model, settings: Settings, frozen: Any, given: tuple[Any, Any, Any, Any]
    ) -> None:
        self._search = SteadySearch(model, settings, frozen, *given)
        self.run = self._search.run({})

    def with_tangents(self, run: Prepared, seeds: Seeds, paths: list[str]) -> _Outcome:
        found = settle(self._search, run)
        point, tangent = (
            OperatingPoint(found, run.violations)._checked(),
            steady_tangent(found, seeds),
        )
        slots = reading(found.program, paths)[0]
        tangents = tangent.dp[np.where(slots < 0, ~slots, -1)]
        tangents[slots >= 0] = read_slots(tangent, slots[slots >= 0])[1]
        return _Outcome(point, tangents)

    def beside(self, changes: dict[int, float], paths: list[str], like: Any) -> Floats:
        found = settle(self._search, self._search.run(changes))
        return OperatingPoint(found)._result._values(paths)[:, 0]


class _Study:
    """Each direction is as long as its value, so that the tolerances of z suit its tangents."""

    def __init__(self, kind: _Transient | _Steady, wrt: Any, outputs: Any) -> None:
        self._kind, self._names = kind, kind.run.model._flat.names
        self._wrt, self._is_degenerate = _resolved(self._names, wrt), False
        members = [each for each in self._wrt.values() if isinstance(each, Member)]
        _check_settable(kind.run, members)
        self._run = _holding(
            kind.run, [each for each in self._wrt.values() if isinstance(each, int)]
        )
        self._outputs = self._run.with_program(lambda program, _: _paths(program, outputs))
        values, hard = self._run.values, self._run.settings.initial
        self._nominal = {
            path: float(hard[each] if isinstance(each, int) else values[naming.index_of(each)])
            for path, each in self._wrt.items()
        }
        self._lengths = floats(
            [abs(value) if 0 < abs(value) < np.inf else 1 for value in self._nominal.values()]
        )

    def report(self) -> Sensitivity:
        structural: set[int] = set()
        while True:
            try:
                values, tangents = self._kind.with_tangents(
                    self._run, self._seeds(structural), self._outputs
                )
                break
            except StructuralError as error:
                structural |= set(error.directions)
                self._is_degenerate |= error.is_degenerate
        matrix = tangents / self._lengths.reshape(-1, *[1] * (tangents.ndim - 2))
        for k in sorted(structural):
            matrix[:, k] = self._by_differences(k, values)
        paths = listing([list(self._wrt)[k] for k in sorted(structural)])
        notes = [f"The structure depends on {paths}, so these come from differences of runs."]
        if self._is_degenerate:
            notes = [
                f"The steady state is not isolated. The derivatives by {paths} are differences."
            ]
            warn(f"{notes[0]} Those of what it leaves open, such as a free heading, mean little.")
        units = {path: self._unit(each) for path, each in self._wrt.items()}
        notes = notes if structural else []
        notes += values._caveats() if isinstance(values, OperatingPoint) else []
        return Sensitivity(values, self._outputs, self._nominal, units, matrix, notes)

    def _unit(self, each: Member | int) -> str:
        if isinstance(each, int):
            return slot_unit(self._names, each) or ""
        return self._names.parameter(naming.index_of(each))[1].unit or ""

    def _seeds(self, left_out: set[int]) -> Seeds:
        count, parameters, initial = len(self._wrt), {}, {}
        for k, each in enumerate(self._wrt.values()):
            line = (np.arange(count) == k) * self._lengths[k] * (k not in left_out)
            if isinstance(each, int):
                initial[each] = line
            else:
                parameters[naming.index_of(each)] = line
        return Seeds(Lines.of(parameters, count), Lines.of(initial, count))

    def _by_differences(self, k: int, like: Result | OperatingPoint) -> Floats:
        """The compiler has used its very value, as to combine equations, so each side compiles."""
        path, member = list(self._wrt.items())[k]
        value = self._nominal[path]
        if not isinstance(member, Member):
            raise ModelError(f"In wrt=: the steady state has no derivative by {path}.")
        if value == 0 and not self._is_degenerate:
            raise ModelError(
                f"In wrt=: with {path} = 0 the model has another structure than with any other "
                "value, such as a state less. Give it a small value in parameters=."
            )
        info, h = self._names.parameter(naming.index_of(member))[1], _STEP * self._lengths[k]
        weights = {1: 0.5, -1: -0.5}
        if value + h > info.high or value - h < info.low:
            h, weights = -h if value + h > info.high else h, {0: -1.5, 1: 2, 2: -0.5}
        with collected_warnings():
            sides = {
                n: self._kind.beside({naming.index_of(member): value + n * h}, self._outputs, like)
                for n in weights
            }
        return floats(sum(weight * sides[n] for n, weight in weights.items()) / h)


def _resolved(names: Names, wrt: Any) -> dict[str, Member | int]:
    """By path: a parameter, or the slot of an initial value."""
    found: dict[str, Member | int] = {}
    for name in naming.only_names(wrt, "wrt"):
        if inner := options.initial_named(name):
            slots = naming.slots_for(names, inner, "wrt")
            found |= {f"initial({names.slot_path(slot)})": slot for slot in slots}
        else:
            found |= {member.path: member for member in naming.settable_for(names, name, "wrt")}
    if not found:
        raise ModelError("wrt= names nothing. Give the parameters to differentiate by.")
    return found


def _check_settable(run: Prepared, members: list[Member]) -> None:
    for member in [each for each in members if each.variable in run.model._flat.driven_inputs]:
        raise ModelError(
            f"In wrt=: the input {member.path} follows a signal. Name a parameter of that, such as "
            f"{member.path + '.amplitude'!r}, or give the input a number in inputs=."
        )
    naming.check_numbers(members, run.values, "wrt")


def _holding(run: Prepared, slots: list[int]) -> Prepared:
    """With these initial values as hard conditions, at the values that they have anyway."""
    settings = run.settings
    if not (new := [slot for slot in slots if slot not in settings.initial]):
        return run

    def values(program: Program, p: Floats) -> Floats:
        problem = new_problem(program, p, settings)
        find_start(program, problem, p, settings)
        return to_read(program, p, problem.point, settings.start, indices(new))

    found = run.with_settings(wanted=new).with_program(values)
    hard = {**settings.initial, **dict(zip(new, found.tolist(), strict=True))}
    restated = settings.restated[0] | set(new), settings.restated[1]
    return run.with_settings(initial=hard, restated=restated)


def _paths(program: Program, outputs: Any) -> list[str]:
    if outputs is None:
        paths = [program.path(place) for place in program.candidates[:12]]
    else:
        paths = kept_for(program, naming.listed(outputs))[0] or []
    if not paths:
        raise ModelError("outputs= names nothing. Give the variables to differentiate.")
    return paths
