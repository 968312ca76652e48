"""`ac.sensitivity`: the derivatives of outputs by parameters and initial values."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from acausal.analysis.arguments import (
    as_list,
    as_name_list,
    check_no_tables,
    find_settable,
    find_slots,
    get_parameter_index,
    is_steady,
)
from acausal.analysis.points.operating_point import OperatingPoint, check_validity, list_caveats
from acausal.analysis.points.steady_search import SteadySearch, make_point_settings
from acausal.analysis.points.steady_states import solve_steady_state
from acausal.analysis.sensitivity.sensitivity_result import Sensitivity, compute_effects
from acausal.core.arrays import Floats, floats, indices, measure_ranges
from acausal.core.errors import ModelError, SimulationError, collected_warnings, listing, warn
from acausal.frontends.python.component import Component
from acausal.ir.names import Member, Names
from acausal.simulation.initialization.consistent_start import find_start
from acausal.simulation.initialization.nominal_tolerances import new_problem
from acausal.simulation.model import Model, as_model, flat_of
from acausal.simulation.overrides import find_named_initials, parse_initial_name
from acausal.simulation.paths import locate_paths, select_outputs
from acausal.simulation.preparation import Prepared, list_entries, prepare, read_values
from acausal.simulation.program import Program
from acausal.simulation.result import Result, recording_of
from acausal.simulation.sensitivity.directions import Seeds, SparseRows
from acausal.simulation.sensitivity.point_sensitivity import read_slots
from acausal.simulation.sensitivity.resolved_sensitivity import ResolvingSensitivitySimulation
from acausal.simulation.sensitivity.run_sensitivity import SensitivitySimulation
from acausal.simulation.sensitivity.steady_sensitivity import (
    StructuralError,
    compute_steady_sensitivity,
    prepare_start_sensitivity,
)
from acausal.simulation.settings import (
    Settings,
    check_number,
    make_output_times,
    with_linear_solver,
    with_method,
)
from acausal.simulation.simulate import Simulation

_STEP, _DIFFERENCE_RTOL = 3e-4, 1e-10
_DIFFERENCE_NOISE = 30 * _DIFFERENCE_RTOL / _STEP  # of an output
_AGREEMENT = 1e-3  # of the peak: sensitivities this close to differences have missed no jump
_STEP_BUDGET = 100, 100_000  # of a perturbed run: a factor on the nominal steps, and a margin
_EVENT_MARGIN = 1e-10  # of the run; an output time closer before an event is taken after it
_MIN_STRADDLE = 1e-4  # of a range: a second difference that a smooth output does not have


def sensitivity(
    model: Component | Model,
    stop: object,
    *,
    start: object = 0.0,
    wrt: Any,
    outputs: Any = None,
    frozen: Any = None,
    times: Any = None,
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
    """Return the derivatives of outputs by parameters, integrated with the run through its events.

    Args:
        stop: A time, or "steady" for the derivatives of the steady state.
        wrt: Parameters, inputs that have a number, and starts such as "initial(copper.T)".
        outputs: By default the first states.
        times: As for `simulate`. The default ones resolve the derivatives too.
        frozen: As for `steady_state`.
        linear_solver: Derivatives need the built-in one, so any other gives a warning.

    The other arguments are those of `simulate`.
    """
    model, given = as_model(model, variants), (parameters, inputs, initial, guess)
    if is_steady(stop):
        runner = _SteadyRunner(model, make_point_settings(start, rtol, atol), frozen, given)
        return _SensitivityStudy(runner, wrt, outputs).report()
    if frozen is not None:
        raise ModelError("frozen= applies only to a steady state; give stop='steady' with it.")
    first, last = check_number(start, "start", "s"), check_number(stop, "stop", "s")
    settings = Settings(first, last, make_output_times(times, first, last), progress=progress)
    settings = with_method(settings, solver, rtol, atol, max_step)
    if with_linear_solver(settings, linear_solver).linear_solver not in ("auto", "builtin"):
        warn(f"linear_solver={linear_solver!r} was not used: derivatives need the built-in one.")
    settings = settings.replace(linear_solver="builtin" if linear_solver == "builtin" else "auto")
    study = _SensitivityStudy(
        _TransientRunner(model, settings, given, adds_times=times is None), wrt, outputs
    )
    return study.report(None if times is None else study.find_effects)


class _SensitivityRun(NamedTuple):
    values: Result | OperatingPoint
    derivatives: Floats
    """By output and direction, and then by time."""
    has_unlocated_jumps: bool = False


class _Perturbation(NamedTuple):
    """The parameters and initial values that a run for a finite difference changes."""

    parameters: dict[int, float]
    starts: dict[int, float]


class _TransientRunner:
    def __init__(
        self, model: Model, settings: Settings, given: tuple[Any, Any, Any, Any], adds_times: bool
    ) -> None:
        self._settings, self._conditions, self.adds_times = settings, given[2:], adds_times
        self._named = find_named_initials(given[0]) or None
        self.run = prepare(model, settings, *given)

    def solve(self, run: Prepared, seeds: Seeds, paths: list[str]) -> _SensitivityRun:
        def simulate(program: Program, p: Floats) -> _SensitivityRun:
            simulator = ResolvingSensitivitySimulation if self.adds_times else SensitivitySimulation
            start = prepare_start_sensitivity(program, p, run.settings, seeds)
            simulation = simulator(program, p, run.settings, paths, run.violations, start)
            return _SensitivityRun(*simulation.outcome(), simulation.has_unlocated_jumps)

        return run.with_program(simulate)

    def solve_perturbed(self, sides: list[_Perturbation], paths: list[str], like: Any) -> Floats:
        """Return the outputs of a run for each side, at the times of `like`."""
        results = [self._simulate(side, paths, like, like._t) for side in sides]
        if (times := _avoid_shifted_events(like, results)) is not None:
            results = [self._simulate(side, paths, like, times) for side in sides]
        return np.array([_read_aligned(like, result, paths) for result in results])

    def _simulate(
        self, side: _Perturbation, paths: list[str], like: Result, times: Floats
    ) -> Result:
        settings = self._settings.replace(
            overrides={**self.run.settings.overrides, **side.parameters},
            times=times if like.terminated is None else np.append(times[:-1], self._settings.stop),
            rtol=min(self._settings.rtol, _DIFFERENCE_RTOL),
            most_steps=_STEP_BUDGET[0] * like.stats.steps + _STEP_BUDGET[1],
        )
        initial, guess = self._conditions
        run = prepare(
            self.run.model, settings, None, None, [self._named, *list_entries(initial)], guess
        )
        run = _set_initial_values(run, side.starts)
        try:
            return run.with_program(
                lambda program, p: Simulation(program, p, run.settings, paths, []).result()
            )
        except SimulationError as error:
            raise SimulationError(
                "These derivatives need differences of runs at a tight tolerance, and one has "
                f"failed. If an equation jumps under ac.no_event, take that away. {error}",
                like,
                error.time,
            ) from None


class _SteadyRunner:
    def __init__(
        self, model: Model, settings: Settings, frozen: Any, given: tuple[Any, Any, Any, Any]
    ) -> None:
        self._search = SteadySearch(model, settings, frozen, *given)
        self.run = self._search.prepare_run({})

    def solve(self, run: Prepared, seeds: Seeds, paths: list[str]) -> _SensitivityRun:
        found = solve_steady_state(self._search, run)
        point = check_validity(OperatingPoint(found, run.violations))
        solved = compute_steady_sensitivity(found, seeds)
        located = locate_paths(found.program, paths)
        of_variables = read_slots(solved, located.slots)[1]
        return _SensitivityRun(point, located.merge(of_variables, solved.dp[located.parameters]))

    def solve_perturbed(self, sides: list[_Perturbation], paths: list[str], like: Any) -> Floats:
        runs = (self._search.prepare_run(side.parameters) for side in sides)
        points = [OperatingPoint(solve_steady_state(self._search, run)) for run in runs]
        return np.array([[point[path] for path in paths] for point in points])


class _SensitivityStudy:
    """Finds the sensitivities, by finite differences where they cannot be integrated.

    Each direction is scaled by its parameter's value, so that the tolerances of z suit it.
    """

    def __init__(self, runner: _TransientRunner | _SteadyRunner, wrt: Any, outputs: Any) -> None:
        self._runner, self._names = runner, flat_of(runner.run.model).names
        self._wrt, self._is_degenerate = _read_wrt(self._names, wrt), False
        members = [each for each in self._wrt.values() if isinstance(each, Member)]
        _check_settable(runner.run, members)
        self._run = _fix_initial_values(
            runner.run, [each for each in self._wrt.values() if isinstance(each, int)]
        )
        self._outputs = self._run.with_program(lambda program, _: _select_paths(program, outputs))
        values, hard = self._run.values, self._run.settings.initial
        self._nominal = {
            path: float(hard[each] if isinstance(each, int) else values[get_parameter_index(each)])
            for path, each in self._wrt.items()
        }
        self._lengths = floats(
            [abs(value) if 0 < abs(value) < np.inf else 1 for value in self._nominal.values()]
        )

    def find_effects(self) -> Floats:
        """Repeat the run with default times, to find the peak effects over the whole solution."""
        study, settings = copy.copy(self), self._run.settings
        study._run = self._run.with_settings(
            times=make_output_times(None, settings.start, settings.stop)
        )
        study._runner = runner = copy.copy(self._runner)
        assert isinstance(runner, _TransientRunner)
        runner.adds_times = True
        with collected_warnings():  # the first run has given them
            report = study.report()
            return compute_effects(report)

    def report(self, find_effects: Callable[[], Floats] | None = None) -> Sensitivity:
        structural: set[int] = set()
        while True:
            try:
                values, derivatives, may_miss_jumps = self._runner.solve(
                    self._run, self._make_seeds(structural), self._outputs
                )
                break
            except StructuralError as error:
                structural |= set(error.directions)
                self._is_degenerate |= error.is_degenerate
        matrix = derivatives / self._lengths.reshape(-1, *[1] * (derivatives.ndim - 2))
        for k in sorted(structural):
            matrix[:, k] = self._take_differences(k, values)
        others = [k for k in range(len(self._wrt)) if k not in structural and may_miss_jumps]
        shifting = [list(self._wrt)[k] for k in others if self._correct(matrix[:, k], k, values)]
        paths = listing([list(self._wrt)[k] for k in sorted(structural)])
        notes = [f"The structure depends on {paths}, so these come from differences of runs."]
        if self._is_degenerate:
            notes = [
                f"The steady state is not isolated. The derivatives by {paths} are differences."
            ]
            warn(f"{notes[0]} Those of what it leaves open, such as a free heading, mean little.")
        units = {path: self._get_unit(each) for path, each in self._wrt.items()}
        notes = notes if structural else []
        if shifting:
            notes.append(
                f"A jump without an event shifts with {listing(shifting)}, so these come from "
                "differences of runs."
            )
        notes += list_caveats(values) if isinstance(values, OperatingPoint) else []
        return Sensitivity(values, self._outputs, self._nominal, units, matrix, notes, find_effects)

    def _correct(self, derivatives: Floats, k: int, like: Result | OperatingPoint) -> bool:
        """Replace sensitivities that have missed a jump by differences. Return whether any had."""
        assert isinstance(like, Result)
        differences = self._take_differences(k, like, is_structural=False)
        sizes = abs(like._values(self._outputs)).max(axis=1) / self._lengths[k]
        allowed = _AGREEMENT * abs(differences).max(axis=1) + _DIFFERENCE_NOISE * sizes
        is_off = abs(differences - derivatives).max(axis=1) > allowed
        derivatives[is_off] = differences[is_off]
        return bool(is_off.any())

    def _get_unit(self, each: Member | int) -> str:
        if isinstance(each, int):
            return self._names.slot_unit(each) or ""
        return self._names.parameter(get_parameter_index(each))[1].unit or ""

    def _make_seeds(self, left_out: set[int]) -> Seeds:
        count, parameters, initial = len(self._wrt), {}, {}
        for k, each in enumerate(self._wrt.values()):
            line = np.zeros(count)
            line[k] = 0 if k in left_out else self._lengths[k]
            if isinstance(each, int):
                initial[each] = line
            else:
                parameters[get_parameter_index(each)] = line
        return Seeds(SparseRows.of(parameters, count), SparseRows.of(initial, count))

    def _take_differences(
        self, k: int, like: Result | OperatingPoint, is_structural: bool = True
    ) -> Floats:
        """Return the sensitivities to one parameter by finite differences.

        A structural value is one that the compiler has used, so each side compiles.
        """
        path, member = list(self._wrt.items())[k]
        value, h = self._nominal[path], _STEP * self._lengths[k]
        starts = {
            each: self._nominal[name] for name, each in self._wrt.items() if isinstance(each, int)
        }
        if not isinstance(member, Member) and not isinstance(like, Result):
            raise ModelError(f"In wrt=: the steady state has no derivative by {path}.")
        if value == 0 and is_structural and not self._is_degenerate:
            raise ModelError(
                f"In wrt=: with {path} = 0 the model has another structure than with any other "
                "value, such as a state less. Give it a small value in parameters=."
            )

        def run_sides(*steps: float) -> Floats:
            if isinstance(member, Member):
                sides = [
                    _Perturbation({get_parameter_index(member): value + step}, starts)
                    for step in steps
                ]
            else:
                sides = [_Perturbation({}, starts | {member: value + step}) for step in steps]
            with collected_warnings():
                return self._runner.solve_perturbed(sides, self._outputs, like)

        if isinstance(member, Member):
            info = self._names.parameter(get_parameter_index(member))[1]
            if value + h > info.high or value - h < info.low:
                h = -h if value + h > info.high else h
                return floats(np.tensordot([-1.5, 2, -0.5], run_sides(0, h, 2 * h), 1) / h)
        if isinstance(like, Result):
            lower, middle, upper = run_sides(-h, 0, h)
            return _take_central_difference(lower, middle, upper, h)
        return floats(np.tensordot([-0.5, 0.5], run_sides(-h, h), 1) / h)


def _read_wrt(names: Names, wrt: Any) -> dict[str, Member | int]:
    """Return, by path, each parameter or the slot of each initial value."""
    found: dict[str, Member | int] = {}
    for name in as_name_list(wrt, "wrt"):
        if inner := parse_initial_name(name):
            slots = find_slots(names, inner, "wrt")
            found |= {f"initial({names.slot_path(slot)})": slot for slot in slots}
        else:
            found |= {member.path: member for member in find_settable(names, name, "wrt")}
    if not found:
        raise ModelError("wrt= names nothing. Give the parameters to differentiate by.")
    return found


def _check_settable(run: Prepared, members: list[Member]) -> None:
    driven = flat_of(run.model).driven_inputs
    if member := next((each for each in members if each.variable in driven), None):
        raise ModelError(
            f"In wrt=: the input {member.path} follows a signal. Name a parameter of that, such as "
            f"{member.path + '.amplitude'!r}, or give the input a number in inputs=."
        )
    check_no_tables(members, run.values, "wrt")


def _fix_initial_values(run: Prepared, slots: list[int]) -> Prepared:
    """Make these initial values hard conditions, at the values that they have anyway."""
    settings = run.settings
    if not (new := [slot for slot in slots if slot not in settings.initial]):
        return run

    def values(program: Program, p: Floats) -> Floats:
        problem = new_problem(program, p, settings)
        find_start(program, problem, p, settings)
        return read_values(program, p, problem.point, settings.start, indices(new))

    found = run.with_settings(wanted=new).with_program(values)
    return _set_initial_values(run, dict(zip(new, found.tolist(), strict=True)))


def _set_initial_values(run: Prepared, starts: dict[int, float]) -> Prepared:
    settings = run.settings
    restated = settings.restated[0] | set(starts), settings.restated[1]
    return run.with_settings(initial={**settings.initial, **starts}, restated=restated)


def _select_paths(program: Program, outputs: Any) -> list[str]:
    if outputs is None:
        paths = [program.path(place) for place in program.candidates[:12]]
    else:
        paths = select_outputs(program, as_list(outputs))[0] or []
    if not paths:
        raise ModelError("outputs= names nothing. Give the variables to differentiate.")
    return paths


def _avoid_shifted_events(nominal: Result, sides: list[Result]) -> Floats | None:
    """Return the nominal times, moved to where all runs are on the same side of each event.

    A difference across a jump is no derivative. None means that no time has to move.
    """
    instants = [floats([event.time for event in run.events]) for run in (nominal, *sides)]
    if not len(instants[0]) or len(set(map(len, instants))) > 1:
        return None
    t, settings = nominal._t, recording_of(nominal).settings
    margin = _EVENT_MARGIN * (settings.stop - settings.start)
    # Of the times that lie at an event, the last has the values after it.
    is_before = np.append(np.diff(t) <= margin, False)
    passed = instants[0].searchsorted(np.where(is_before, t - margin, t + 0.1 * margin), "right")
    earliest = np.append(settings.start, np.max(instants, axis=0))[passed]
    latest = np.append(np.min(instants, axis=0) - margin, settings.stop)[passed]
    moved = np.maximum.accumulate(np.maximum(np.minimum(t, latest), earliest))
    return None if np.array_equal(moved, t) else moved


def _read_aligned(nominal: Result, side: Result, paths: list[str]) -> Floats:
    """Return the values of a run beside the nominal one, and NaN where it has ended sooner."""
    if side.terminated != nominal.terminated:
        raise ModelError("The run ends in another way nearby, so it has no such derivative.")
    values = side._values(paths)
    if nominal.terminated is None:
        return values
    padded = np.full((len(paths), len(nominal._t)), np.nan)
    count = min(len(side._t), len(nominal._t)) - 1
    padded[:, :count], padded[:, -1] = values[:, :count], values[:, -1]
    return padded


def _take_central_difference(lower: Floats, middle: Floats, upper: Floats, h: float) -> Floats:
    """Return the derivative from three runs that lie `h` apart.

    Where one side lies beyond a jump without an event, or beyond its end, use the other.
    """
    forward, backward = upper - middle, middle - lower
    is_forward = np.isnan(backward) | (abs(forward) < abs(backward))
    least = np.where(is_forward, forward, backward)
    allowed = abs(least) + _MIN_STRADDLE * measure_ranges(middle)[:, None]
    return floats(np.where(abs(forward - backward) <= allowed, (forward + backward) / 2, least) / h)
