"""The steady states of one model over some of its parameters and inputs."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any, cast

import numpy as np

from acausal.analysis.arguments import drop_signals
from acausal.analysis.points.stability import LocalDynamics
from acausal.compiler.flat.batches import find_discrete_states, find_incidence
from acausal.compiler.flat.flat_model import FlatModel
from acausal.core.arrays import Floats, Indices, Mask, floats, joined
from acausal.core.errors import (
    AcausalError,
    ModelError,
    StartError,
    collect_warnings,
    listing,
    warn,
)
from acausal.ir.names import ORDERS, REPLACED
from acausal.results.series import SeriesAccess
from acausal.simulation.diagnostics.run_failures import RequirementError
from acausal.simulation.initialization.state_selection import choose_states
from acausal.simulation.model import Model, flat_of
from acausal.simulation.preparation import list_entries, with_overrides
from acausal.simulation.program import read_point
from acausal.simulation.program_paths import locate_paths
from acausal.simulation.result import Result, recording_of
from acausal.simulation.sensitivity.linearised import Linearised
from acausal.simulation.sensitivity.point_sensitivity import PointSensitivity, SparseRows
from acausal.simulation.settings import Settings, check_number
from acausal.simulation.simulate import simulate
from acausal.simulation.steady.steady_equations import find_moving_states
from acausal.simulation.steady.steady_point import SteadyPoint
from acausal.symbolic.nodes import TIME, walk
from acausal.tables.parameter_array import ParameterArray

Point = tuple[float, ...]

_MAX_WARNINGS = 3
_MAX_SEEDS = 5
_INSTANT = 1e-9  # the length of a run that is wanted only for its start
_DRIFT_STEP = 0.618  # of a state's size; a round number might be the period of an output


class SteadySamples:
    """A cache of steady states. Each starts from the model's start, so order does not matter."""

    def __init__(
        self, model: Model, over: Point, paths: list[str], outputs: list[str], **options: Any
    ) -> None:
        """Check the model at the point `over`, whose coordinates `paths` names."""
        self.paths, self.outputs = paths, outputs
        self.is_steered = any(options.get(name) is not None for name in ("initial", "guess"))
        self._solved: dict[Point, tuple[Floats, Result]] = {}
        self._warnings: dict[str, Point] = {}
        start, initial = options.pop("start", None), options.pop("initial", None)
        self._start = 0.0 if start is None else check_number(start, "start", "s")
        self._initial = list_entries(initial)
        parameters, inputs = (options.pop(name, None) or {} for name in ("parameters", "inputs"))
        with self._attribute_to(over):
            first = {**parameters, **dict(zip(paths, over, strict=True))}
            self._model, values, _ = with_overrides(model, Settings(), first, inputs)
        self._parameters = drop_signals(parameters)
        self._options: dict[str, Any] = options | {"inputs": drop_signals(inputs)}
        if start is None and (timed := _find_timed_parts(flat_of(self._model), values)):
            raise ModelError(
                f"ac.tabulate needs a model that does not depend on the time, unlike "
                f"{listing(timed)}. Give numbers in inputs=, or give start= for the time at which "
                "the clock shall stand."
            )

    def values(self, points: list[Point]) -> Floats:
        """Return a row of outputs for each point."""
        wanted = [point for point in points if point not in self._solved]
        if wanted and not self._solved:  # outwards from a first success, so that neighbours help
            distances = _measure_distances(wanted, self._solve_first(wanted))
            wanted = [wanted[k] for k in np.argsort(distances)]
        for point in wanted:
            self._solve(point)
        return np.array([self._solved[point][0] for point in points])

    def solve_from(self, neighbour: Point, point: Point) -> Floats:
        """Return the outputs after a step from one solved point to another."""
        try:
            result = self._run_to_steady(point, neighbour)
        except ModelError:  # the step may be impossible, as where R = 0 takes a state away
            return self._solved[point][0]
        return SeriesAccess(result).values(self.outputs)[:, 0]

    def describe(self, point: Point) -> str:
        return ", ".join(f"{path} = {x:.7g}" for path, x in zip(self.paths, point, strict=True))

    def emit_warnings(self) -> None:
        for text, point in list(self._warnings.items())[:_MAX_WARNINGS]:
            warn(f"In ac.tabulate, first at {self.describe(point)}: {text}")

    def _solve_first(self, points: list[Point]) -> Point:
        faults = []
        for k in np.unique(np.linspace(0, len(points) - 1, _MAX_SEEDS).round()):
            try:
                self._solve(points[int(k)])
                return points[int(k)]
            except StartError as error:
                faults.append(error)
        raise faults[0]

    def _solve(self, point: Point, neighbour: Point | None = None) -> None:
        """Solve from the model's start, and if that fails from the nearest solved point."""
        if point in self._solved:
            return
        try:
            result = self._run_to_steady(point, neighbour)
            with self._attribute_to(point):
                self._solved[point] = self._read_checked(result), result
        except StartError:
            if neighbour is None and (known := list(self._solved)):
                with contextlib.suppress(ModelError):
                    self._solve(point, known[np.argmin(_measure_distances(known, point))])
            if point not in self._solved:
                raise

    def _run_to_steady(self, point: Point, neighbour: Point | None) -> Result:
        start = self._start
        options: dict[str, Any] = self._options | {"initial": [*self._initial, "steady"]}
        if neighbour is not None:
            options |= _make_conditions(self._solved[neighbour][1])
        options["parameters"] = self._parameters | dict(zip(self.paths, point, strict=True))
        stop = start + _INSTANT * max(1, abs(start))
        with self._attribute_to(point):
            return simulate(self._model, stop, start, times=[start], progress=False, **options)

    def _read_checked(self, result: Result) -> Floats:
        settled = _get_steady_point(result)
        dynamics = LocalDynamics(settled)
        poles, stability, _ = dynamics.judgement
        if stability == "unstable":
            rates = poles.real[poles.real > 0]
            growth = f" (a disturbance grows at {rates.max():.3g} 1/s)" if len(rates) else ""
            raise StartError(
                f"The steady state is unstable{growth}, so the "
                "model would run away or oscillate. Narrow the range, or steer with guess=."
            )
        if dynamics.moving and (drifts := _find_drifting(settled, self.outputs)).any():
            path = self.outputs[drifts.argmax()]
            raise ModelError(f"{path} never comes to rest. Tabulate its rate instead.")
        values = SeriesAccess(result).values(self.outputs)[:, 0]
        if not np.isfinite(values).all():
            k = int(np.isfinite(values).argmin())
            raise ModelError(f"{self.outputs[k]} is {values[k]}. Narrow the range.")
        return values

    @contextlib.contextmanager
    def _attribute_to(self, point: Point) -> Iterator[None]:
        """Add the point to the messages of errors, and collect warnings to give each once."""
        with collect_warnings() as caught:
            try:
                yield
            except RequirementError as error:  # a steady state outside the range of validity
                raise StartError(f"In ac.tabulate, at {self.describe(point)}: {error}") from None
            except AcausalError as error:
                error.args = (f"In ac.tabulate, at {self.describe(point)}: {error}",)
                raise
        for text in caught:
            self._warnings.setdefault(text, point)


def _get_steady_point(result: Result) -> SteadyPoint:
    return cast(SteadyPoint, recording_of(result).settings.steady_point)


def _make_conditions(result: Result) -> dict[str, Any]:
    """Return the options with which a search sets out from the states of this result."""
    settled = _get_steady_point(result)
    program, names = settled.program, settled.program.flat.names

    def read(paths: Iterable[str]) -> dict[str, float]:
        return {path: float(result[path][0]) for path in paths if not path.startswith(REPLACED)}

    discretes = map(names.variable_path, program.flat.events.discretes.variable)
    states = read(
        [*map(program.path, choose_states(program, settled.new_problem()).free), *discretes]
    )
    options: dict[str, Any] = {"initial": [{"*": None}, states, "steady"]}
    if not len(program.candidates):  # without states, only a guess keeps it on the same solution
        variables = program.system.unknowns.variable[1:]
        own = [k for k in variables if names.variable(k)[1].role != "auxiliary"]
        options["guess"] = read(map(names.variable_path, own))
    return options


def _measure_distances(points: list[Point], point: Point) -> Floats:
    sizes = np.ptp([*points, point], axis=0) + 1e-300
    return floats(abs((np.array(points) - point) / sizes).sum(axis=1))


def _find_drifting(settled: SteadyPoint, paths: list[str]) -> Mask:
    """Return which variables move with a state that never rests, such as an angle."""
    program, problem, p = settled.program, settled.new_problem(), settled.p
    at = Linearised(program, problem, p)
    moving = find_moving_states(problem, at.states, at.rates)
    rates = problem.z[program.system.unknowns.derivative[moving]]
    speed = abs(rates / (abs(problem.z[moving]) + problem.nominal[moving])).max()
    change = PointSensitivity(program, problem, p, SparseRows.none(1), of_z=True)
    change.z[moving, 0] = _DRIFT_STEP * rates / speed
    change.solve(program.system_with_fixed(at.states))
    located, t = locate_paths(program, paths), settled.settings.start
    now = read_point(located.reader, p, t, problem.point)
    later = read_point(located.reader, p, t, problem.point + change.point[:, 0])
    moves = np.zeros(len(paths), dtype=bool)
    moves[located.is_variable] = abs(later - now) > 1e-6 * abs(now) + 1e-9
    return moves


def _find_timed_parts(flat: FlatModel, parameters: ParameterArray) -> list[str]:
    """Return the parts that depend on the time.

    An input that was given another source leaves unread time events and auxiliary variables behind,
    which do not count.
    """
    events, names = flat.events, flat.names
    read = find_discrete_states([*flat.batches, *events.logic, *events.values], parameters)
    used = joined([read, events.actions.trigger])
    timed = np.intersect1d(joined([events.time_events.position, events.schedules.position]), used)
    rows = joined([batch.origins for batch in flat.batches if TIME in walk(batch.template)])
    rows = np.setdiff1d(rows, _find_unread_rows(flat, used))
    parts = {*flat.row_part[rows].tolist(), *(events.find_origin(each)[0] for each in timed)}
    return [names.describe_part(k) for k in sorted(parts) if names.paths[k][:1] != REPLACED]


def _find_unread_rows(flat: FlatModel, used: Indices) -> Indices:
    """Return the rows that define an auxiliary variable which nothing reads."""
    relations, (rows, slots) = flat.events.state_events, find_incidence(flat.batches)
    unread = relations.slot[~np.isin(relations.position, used)]
    watched = np.setdiff1d(flat.events.slots, unread) // ORDERS
    auxiliaries = np.setdiff1d(joined([batch.rows for batch in flat.auxiliaries]), watched)
    variables = slots // ORDERS
    is_lone = np.bincount(variables)[variables] == 1
    return joined([rows[is_lone & np.isin(variables, auxiliaries)]])
