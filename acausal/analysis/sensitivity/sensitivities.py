"""`ac.sensitivity`: the derivatives of outputs by parameters and initial values."""

import abc
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from acausal.analysis.arguments import (
    Scalar,
    as_list,
    as_name_list,
    check_no_tables,
    find_scalars,
    is_steady,
)
from acausal.analysis.points.balance import compute_sizes
from acausal.analysis.points.operating_point import OperatingPoint, check_validity, list_caveats
from acausal.analysis.points.steady_search import (
    SteadySearch,
    make_point_settings,
    solve_steady_state,
)
from acausal.analysis.sensitivity.sensitivity_result import Sensitivity, compute_effects
from acausal.core.arrays import Floats, floats, indices, mask_of, measure_ranges
from acausal.core.errors import (
    ModelError,
    SimulationError,
    collect_warnings,
    listing,
    prefix_errors,
    warn,
)
from acausal.frontends.python.component import Component
from acausal.results.series import SeriesAccess
from acausal.simulation.initialization.consistent_start import find_start
from acausal.simulation.initialization.nominal_tolerances import new_problem
from acausal.simulation.model import Model, as_model, flat_of
from acausal.simulation.overrides import find_named_initials
from acausal.simulation.preparation import Prepared, list_entries, prepare, read_values
from acausal.simulation.program import Program
from acausal.simulation.program_paths import locate_paths, select_outputs
from acausal.simulation.result import Result, recording_of
from acausal.simulation.sensitivity.point_sensitivity import Seeds, SparseRows, read_slots
from acausal.simulation.sensitivity.run_sensitivity import (
    ResolvingSensitivitySimulation,
    SensitivitySimulation,
)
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
from acausal.tables.parameter_array import ParameterArray

_FROM_DIFFERENCES = "so these come from differences of runs."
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
        search = SteadySearch(model, make_point_settings(start, rtol, atol), frozen, *given)
        return _SteadyStudy(search, wrt, outputs).report()
    if frozen is not None:
        raise ModelError("frozen= applies only to a steady state; give stop='steady' with it.")
    first, last = check_number(start, "start", "s"), check_number(stop, "stop", "s")
    settings = Settings(first, last, make_output_times(times, first, last), progress=progress)
    settings = with_method(settings, solver, rtol, atol, max_step)
    if with_linear_solver(settings, linear_solver).linear_solver not in ("auto", "builtin"):
        warn(f"linear_solver={linear_solver!r} was not used: derivatives need the built-in one.")
    settings = settings.replace(linear_solver="builtin" if linear_solver == "builtin" else "auto")
    study = _TransientStudy(model, settings, given, wrt, outputs)
    study.adds_times = times is None
    return study.report(None if times is None else study.find_effects)


class _SensitivityStudy(abc.ABC):
    """Finds the sensitivities, by finite differences where they cannot be integrated.

    Each direction is scaled by its parameter's value, so that the tolerances of z suit it.
    """

    def __init__(self, run: Prepared, wrt: Any, outputs: Any) -> None:
        self._wrt, self._is_degenerate = _read_wrt(run, wrt), False
        self._run = run = _fix_initial_values(run, [d.index for d in self._wrt if d.is_initial])
        self._paths = run.with_program(lambda program, _: _select_paths(program, outputs))
        initial = run.settings.initial
        self._nominal = floats(
            [(initial if d.is_initial else run.values)[d.index] for d in self._wrt]
        )
        self._lengths = compute_sizes(np.nan_to_num(self._nominal, posinf=0, neginf=0))

    @abc.abstractmethod
    def _solve(self, seeds: Seeds) -> tuple[Any, Floats, bool]:
        """Return the run, its derivatives by output and direction, and `may_miss_jumps`."""

    @abc.abstractmethod
    def _solve_perturbed(self, k: int, values: Floats, like: Any) -> Floats:
        """Return the outputs of a run for each value of direction k, at the times of `like`."""

    def report(self, find_effects: Callable[[], Floats] | None = None) -> Sensitivity:
        structural: set[int] = set()
        while True:
            try:
                values, derivatives, may_miss_jumps = self._solve(self._make_seeds(structural))
                break
            except StructuralError as error:
                structural |= set(error.directions)
                self._is_degenerate |= error.is_degenerate
        matrix = derivatives / self._lengths.reshape(-1, *[1] * (derivatives.ndim - 2))
        for k in sorted(structural):
            if self._wrt[k].is_initial and not isinstance(values, Result):
                raise ModelError(
                    f"In wrt=: the steady state has no derivative by {self._wrt[k].path}."
                )
            if self._nominal[k] == 0 and not self._is_degenerate:
                raise ModelError(
                    f"In wrt=: with {self._wrt[k].path} = 0 the model has another structure than "
                    "with any other value, such as a state less. Give it a small value in "
                    "parameters=."
                )
            matrix[:, k] = self._take_differences(k, values)
        others = [k for k in range(len(self._wrt)) if k not in structural and may_miss_jumps]
        shifting = listing([self._wrt[k].path for k in others if self._correct(matrix, k, values)])
        paths, notes = listing([self._wrt[k].path for k in sorted(structural)]), []
        if self._is_degenerate:
            note = f"The steady state is not isolated. The derivatives by {paths} are differences."
            warn(f"{note} Those of what it leaves open, such as a free heading, mean little.")
            notes.append(note)
        elif structural:
            notes.append(f"The structure depends on {paths}, {_FROM_DIFFERENCES}")
        if shifting:
            notes.append(f"A jump without an event shifts with {shifting}, {_FROM_DIFFERENCES}")
        notes += list_caveats(values) if isinstance(values, OperatingPoint) else []
        nominal = {each.path: float(self._nominal[k]) for k, each in enumerate(self._wrt)}
        units = {each.path: each.unit or "" for each in self._wrt}
        return Sensitivity(values, self._paths, nominal, units, matrix, notes, find_effects)

    def _correct(self, matrix: Floats, k: int, like: Result) -> bool:
        """Replace sensitivities that have missed a jump by differences. Return whether any had."""
        differences = self._take_differences(k, like)
        sizes = abs(SeriesAccess(like).values(self._paths)).max(axis=1) / self._lengths[k]
        allowed = _AGREEMENT * abs(differences).max(axis=1) + _DIFFERENCE_NOISE * sizes
        is_off = abs(differences - matrix[:, k]).max(axis=1) > allowed
        matrix[is_off, k] = differences[is_off]
        return bool(is_off.any())

    def _make_seeds(self, left_out: set[int]) -> Seeds:
        count = len(self._wrt)
        rows = np.diag(np.where(mask_of(count, list(left_out)), 0.0, self._lengths))
        parameters = {d.index: rows[k] for k, d in enumerate(self._wrt) if not d.is_initial}
        initial = {d.index: rows[k] for k, d in enumerate(self._wrt) if d.is_initial}
        return Seeds(SparseRows.of(parameters, count), SparseRows.of(initial, count))

    def _take_differences(self, k: int, like: Result | OperatingPoint) -> Floats:
        """Return the sensitivities to one direction by finite differences, one-sided at a bound."""
        direction, value, h = self._wrt[k], self._nominal[k], _STEP * self._lengths[k]

        def run_sides(*steps: float) -> Floats:
            with collect_warnings():
                return self._solve_perturbed(k, value + floats(steps), like)

        if value + h > direction.high or value - h < direction.low:
            h = -h if value + h > direction.high else h
            return floats(np.tensordot([-1.5, 2, -0.5], run_sides(0, h, 2 * h), 1) / h)
        if isinstance(like, Result):
            return _take_central_difference(run_sides(-h, 0, h), h)
        return floats(np.tensordot([-0.5, 0.5], run_sides(-h, h), 1) / h)


class _TransientStudy(_SensitivityStudy):
    adds_times = False

    def __init__(
        self, model: Model, settings: Settings, given: Any, wrt: Any, outputs: Any
    ) -> None:
        parameters, _, initial, self._guess = given
        self._initial = [find_named_initials(parameters) or None, *list_entries(initial)]
        self._settings = settings
        super().__init__(prepare(model, settings, *given), wrt, outputs)

    def find_effects(self) -> Floats:
        """Repeat the run with default times, to find the peak effects over the whole solution."""
        times = make_output_times(None, self._settings.start, self._settings.stop)
        self._run, self.adds_times = self._run.with_settings(times=times), True
        with collect_warnings():  # the first run has given them
            return compute_effects(self.report())

    def _solve(self, seeds: Seeds) -> tuple[Any, Floats, bool]:
        run = self._run

        def simulate(program: Program, p: ParameterArray) -> tuple[Any, Floats, bool]:
            simulator = ResolvingSensitivitySimulation if self.adds_times else SensitivitySimulation
            start = prepare_start_sensitivity(program, p, run.settings, seeds)
            simulation = simulator(start, self._paths, run.violations)
            return *simulation.run_with_sensitivities(), simulation.has_unlocated_jumps

        return run.with_program(simulate)

    def _solve_perturbed(self, k: int, values: Floats, like: Any) -> Floats:
        results = [self._simulate(k, value, like, like.t) for value in values.tolist()]
        if (times := _avoid_shifted_events(like, results)) is not None:
            results = [self._simulate(k, value, like, times) for value in values.tolist()]
        return np.array([_read_aligned(like, result, self._paths) for result in results])

    def _simulate(self, k: int, value: float, like: Result, times: Floats) -> Result:
        overrides = dict(self._run.settings.overrides)
        starts = {d.index: float(self._nominal[j]) for j, d in enumerate(self._wrt) if d.is_initial}
        (starts if self._wrt[k].is_initial else overrides)[self._wrt[k].index] = value
        settings = self._settings.replace(
            overrides=overrides,
            times=times if like.terminated is None else np.append(times[:-1], self._settings.stop),
            rtol=min(self._settings.rtol, _DIFFERENCE_RTOL),
            max_steps=_STEP_BUDGET[0] * like.stats.steps + _STEP_BUDGET[1],
        )
        run = prepare(self._run.model, settings, None, None, self._initial, self._guess)
        run = _set_initial_values(run, starts)
        try:
            return run.with_program(
                lambda program, p: Simulation(program, p, run.settings, self._paths, []).run()
            )
        except SimulationError as error:
            message = (
                "These derivatives need differences of runs at a tight tolerance, and one has "
                f"failed. If an equation jumps under ac.no_event, take that away. {error}"
            )
            raise SimulationError(message, like, error.time) from None


class _SteadyStudy(_SensitivityStudy):
    def __init__(self, search: SteadySearch, wrt: Any, outputs: Any) -> None:
        self._search = search
        super().__init__(search.prepare_run({}), wrt, outputs)

    def _solve(self, seeds: Seeds) -> tuple[Any, Floats, bool]:
        found = solve_steady_state(self._search, self._run)
        point = check_validity(OperatingPoint(found, self._run.violations))
        solved = compute_steady_sensitivity(found, seeds)
        located = locate_paths(found.program, self._paths)
        of_variables = read_slots(solved, located.slots)[1]
        return point, located.merge(of_variables, solved.dp[located.parameters]), False

    def _solve_perturbed(self, k: int, values: Floats, like: Any) -> Floats:
        runs = (self._search.prepare_run({self._wrt[k].index: value}) for value in values.tolist())
        points = [OperatingPoint(solve_steady_state(self._search, run)) for run in runs]
        return np.array([[point[path] for path in self._paths] for point in points])


def _read_wrt(run: Prepared, wrt: Any) -> list[Scalar]:
    flat, given = flat_of(run.model), as_name_list(wrt, "wrt")
    with prefix_errors("In wrt=: "):
        found = [scalar for name in given for scalar in find_scalars(flat.names, name)]
    if not found:
        raise ModelError("wrt= names nothing. Give the parameters to differentiate by.")
    for member in [flat.names.find(each.path) for each in found if not each.is_initial]:
        if member.variable in flat.driven_inputs:
            raise ModelError(
                f"In wrt=: the input {member.path} follows a signal. Name a parameter of that, "
                f"such as {member.path + '.amplitude'!r}, or give the input a number in inputs=."
            )
        check_no_tables([member], run.values, "wrt")
    return list(dict.fromkeys(found))


def _select_paths(program: Program, outputs: Any) -> list[str]:
    paths = [program.path(place) for place in program.candidates[:12]]
    paths = paths if outputs is None else select_outputs(program, as_list(outputs))[0] or []
    if not paths:
        raise ModelError("outputs= names nothing. Give the variables to differentiate.")
    return paths


def _fix_initial_values(run: Prepared, slots: list[int]) -> Prepared:
    """Make these initial values hard conditions, at the values that they have anyway."""
    settings = run.settings
    if not (new := [slot for slot in slots if slot not in settings.initial]):
        return run

    def values(program: Program, p: ParameterArray) -> Floats:
        problem = new_problem(program, p, settings)
        find_start(program, problem, p, settings)
        return read_values(program, p, problem.point, settings.start, indices(new))

    found = run.with_settings(wanted=new).with_program(values)
    return _set_initial_values(run, dict(zip(new, found.tolist(), strict=True)))


def _set_initial_values(run: Prepared, starts: dict[int, float]) -> Prepared:
    settings = run.settings
    replaced = settings.replaced_initial | set(starts)
    return run.with_settings(initial={**settings.initial, **starts}, replaced_initial=replaced)


def _avoid_shifted_events(nominal: Result, sides: list[Result]) -> Floats | None:
    """Return the nominal times, moved to where all runs are on the same side of each event.

    A difference across a jump is no derivative. None means that no time has to move.
    """
    instants = [floats([event.time for event in run.events]) for run in (nominal, *sides)]
    if not len(instants[0]) or len(set(map(len, instants))) > 1:
        return None
    t, settings = nominal.t, recording_of(nominal).settings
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
    values = SeriesAccess(side).values(paths)
    if nominal.terminated is None:
        return values
    padded = np.full((len(paths), len(nominal.t)), np.nan)
    count = min(values.shape[1], padded.shape[1]) - 1
    padded[:, :count], padded[:, -1] = values[:, :count], values[:, -1]
    return padded


def _take_central_difference(sides: Floats, h: float) -> Floats:
    """Return the derivative from three runs that lie `h` apart.

    Where one side lies beyond a jump without an event, or beyond its end, use the other.
    """
    (backward, forward), middle = np.diff(sides, axis=0), sides[1]
    is_forward = np.isnan(backward) | (abs(forward) < abs(backward))
    least = np.where(is_forward, forward, backward)
    allowed = abs(least) + _MIN_STRADDLE * measure_ranges(middle)[:, None]
    return floats(np.where(abs(forward - backward) <= allowed, (forward + backward) / 2, least) / h)
