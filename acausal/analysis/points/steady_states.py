"""`ac.steady_state` and `ac.trim`: reading their arguments, and following a series of points."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any, overload

import numpy as np

from acausal.analysis.arguments import (
    as_list,
    check_no_tables,
    find_settable,
    find_slots,
    get_parameter_index,
    lacks_value,
    read_guess_and_bounds,
    split_settable,
    split_vector_guess,
)
from acausal.analysis.points.balance import NO_GOAL, TrimGoal, compute_sizes
from acausal.analysis.points.operating_point import (
    OperatingPoint,
    OperatingSeries,
    can_continue_from,
    check_validity,
    get_solution,
)
from acausal.analysis.points.steady_search import (
    SteadySearch,
    Trimming,
    make_point_settings,
    solve_steady_state,
)
from acausal.compiler.flat.flat_model import FlatModel
from acausal.core.arrays import Floats, floats, indices
from acausal.core.errors import (
    ModelError,
    SimulationError,
    StartError,
    collect_warnings,
    listing,
    warn,
)
from acausal.frontends.python.component import Component
from acausal.frontends.python.translation.paths import (
    find_paths,
    read_start_value,
    spread_assignment,
)
from acausal.ir.names import Names
from acausal.simulation.initialization.nominal_tolerances import find_nominal_sizes
from acausal.simulation.model import Model, as_model, flat_of
from acausal.simulation.overrides import convert_parameter, find_members, parse_initial_name
from acausal.simulation.preparation import list_entries
from acausal.simulation.result import Snapshot, recording_of
from acausal.simulation.run_provenance import to_json_value
from acausal.tables.table import Table

_MIN_STEP = 1e-5  # of the way between two points
_SMALL_CHANGE = 0.03  # of a state's size

Solve = Callable[[Floats, OperatingPoint | None], OperatingPoint]
"""Finds the point for some values, from another point or else from the model's start."""
Step = Callable[[Floats, OperatingPoint], OperatingPoint | None]
"""Takes one short step by Newton's method, and gives None if that fails."""


@overload
def steady_state(
    model: Component | Model, *, along: None = None, **options: Any
) -> OperatingPoint: ...
@overload
def steady_state(
    model: Component | Model, *, along: Mapping[Any, Any], **options: Any
) -> OperatingSeries: ...
def steady_state(  # type: ignore[misc]
    model: Component | Model,
    *,
    frozen: Any = None,
    along: Mapping[Any, Any] | None = None,
    start: object = 0.0,
    parameters: Mapping[Any, Any] | None = None,
    inputs: Mapping[Any, Any] | None = None,
    initial: Any = None,
    guess: Any = None,
    variants: Mapping[Any, str] | None = None,
    rtol: float = 1e-6,
    atol: float | None = None,
) -> OperatingPoint | OperatingSeries:
    """Find the state in which a model comes to rest, or the steady state nearest to `guess=`.

    A shaft may keep turning, and what the equations leave open keeps its initial value.

    Args:
        frozen: Slow states that keep their initial values.
        along: Series of values for parameters or inputs. The point is followed through them.
        start: The time at which the sources stand still.
        guess: Values or an operating point. This is the way to an unstable state.

    The other arguments are those of `simulate`.
    """
    model = as_model(model, variants)
    varied, settings = _Along(flat_of(model).names, along), make_point_settings(start, rtol, atol)
    parameters = {**(parameters or {}), **varied.first}
    search = SteadySearch(model, settings, frozen, parameters, inputs, initial, guess)

    def solve(row: Floats, after: OperatingPoint | None) -> OperatingPoint:
        run = search.prepare_run(varied.make_overrides(row), after)
        if after is None:
            return OperatingPoint(solve_steady_state(search, run), run.violations)
        found = search.solve(run.with_settings(is_steered=False))  # its branch has ended
        return OperatingPoint(found, run.violations)

    def step(row: Floats, after: OperatingPoint) -> OperatingPoint | None:
        run = search.prepare_run(varied.make_overrides(row), after)
        found = Trimming(search, NO_GOAL).solve_nearby(run)
        return OperatingPoint(found, run.violations) if found else None

    if not varied.paths:
        return check_validity(solve(floats([]), None))
    return _follow_branch(varied.paths, np.transpose(varied.values), solve, step, varied.paths)


def trim(
    model: Component | Model,
    targets: Mapping[Any, Any] | None = None,
    free: Any = None,
    *,
    frozen: Any = None,
    along: Mapping[Any, Any] | None = None,
    start: object = 0.0,
    parameters: Mapping[Any, Any] | None = None,
    inputs: Mapping[Any, Any] | None = None,
    initial: Any = None,
    guess: Any = None,
    variants: Mapping[Any, str] | None = None,
    rtol: float = 1e-6,
    atol: float | None = None,
) -> Any:
    """Find the inputs or parameters with which a steady state meets the targets.

    Args:
        targets: Values for variables, or for time derivatives such as "der(x)". The result is an
            `OperatingPoint`; with a series of values, or with `along=`, an `OperatingSeries`.
        free: The inputs and parameters to find. In a dict each has a guess, or (guess, low, high).

    The other arguments are those of `steady_state`.

    Raises:
        SimulationError: A target cannot be reached. Its `result` is the nearest point.
    """
    model = as_model(model, variants)
    varied, freed = _Along(flat_of(model).names, along), _FreeValues(flat_of(model), free)
    firsts, guess = _find_first_values(flat_of(model).names, freed, parameters, inputs, guess)
    parameters = {**(parameters or {}), **varied.first, **firsts}
    settings = make_point_settings(start, rtol, atol)
    search = SteadySearch(model, settings, frozen, parameters, inputs, initial, guess)
    check_no_tables(freed.members, search.base.values, "free")
    wanted = _Targets(search.flat, targets)
    sizes = compute_sizes(search.base.values[freed.indices])
    given = flat_of(model).parameters.given
    own = {m.path: to_json_value(given.get(m.parameter)) for m in freed.members}

    def find(method: Callable[..., Any], row: Floats, after: OperatingPoint | None) -> Any:
        """Apply a method of Trimming to a row of the values of `along=` and the targets."""
        values = row[len(varied.paths) :]
        goal = TrimGoal(freed.indices, freed.low, freed.high, sizes, wanted.slots, values)
        first = (search.base.values if after is None else get_solution(after).p)[goal.free]
        overrides = varied.make_overrides(row) | goal.map_free(np.clip(first, goal.low, goal.high))
        run = search.prepare_run(overrides, after)
        if (found := method(Trimming(search, goal), run)) is None:
            return None
        point = OperatingPoint(found, run.violations, [*own, *wanted.paths])
        for path, value in zip(own, found.p[goal.free].tolist(), strict=True):
            recording_of(point).trimmed[path] = value, own[path]
        return point

    solve = functools.partial(find, Trimming.solve_globally)
    step = functools.partial(find, Trimming.solve_nearby)
    if not (varied.paths or wanted.varied):
        return check_validity(solve(floats(wanted.values).ravel(), None))
    shown = varied.paths + wanted.varied
    rows = np.transpose(_broadcast_series([*varied.values, *wanted.values]))
    return _follow_branch([*varied.paths, *wanted.paths], rows, solve, step, shown)


def _find_first_values(
    names: Names, free: _FreeValues, parameters: Any, inputs: Any, guess: Any
) -> tuple[dict[str, Any], list[Any]]:
    """Return the first guess of each free value by path, and the rest of `guess=`."""

    def among_free(entries: Any, which: str) -> dict[str, Any]:
        found = find_members(names, entries, which)
        return {member.path: value for member, value in found if member in free.members}

    driven = among_free(inputs, "inputs").items()
    firsts = free.fallbacks | {k: v for k, v in driven if isinstance(v, int | float | str)}
    entries = (parameters or {}).items()
    plain = {k: v for k, v in entries if not isinstance(k, Table) and parse_initial_name(k) is None}
    firsts |= among_free(plain, "parameters")
    guesses = []
    for entry in list_entries(guess):
        if isinstance(entry, Snapshot):
            trimmed = recording_of(entry).trimmed.items()
            firsts |= {k: v for k, (v, _) in trimmed if names.member_at(k) in free.members}
        elif isinstance(entry, Mapping):
            of_free, entry = split_settable(names, entry)
            firsts |= among_free(of_free, "guess")
        guesses.append(entry)
    return firsts | free.guesses, guesses


class _Along:
    """The parameters and inputs in `along=`, each with a series of values."""

    def __init__(self, names: Names, along: Any) -> None:
        if along is not None and not (isinstance(along, Mapping) and along):
            raise ModelError(
                f"along= takes a dict from parameters or inputs to series, not {along!r}."
            )
        self._indices, self.paths, values = [], [], []
        for name, given in (along or {}).items():
            find_settable(names, name, "along")
            for path, entries in _split_by_entry(names, name, given)[0].items():
                for member in find_settable(names, path, "along"):
                    self._indices.append(index := get_parameter_index(member))
                    self.paths.append(member.path)
                    values.append([convert_parameter(names, index, v) for v in entries])
        self.values = _broadcast_series(values)
        self.first = {path: row[0] for path, row in zip(self.paths, self.values, strict=True)}

    def make_overrides(self, row: Floats) -> dict[int, float]:
        """Return the parameter values at the beginning of a row, by index."""
        return dict(zip(self._indices, row.tolist(), strict=False))


class _Targets:
    """The slots in `targets=`, each with its `values`. Those with a series are `varied`."""

    def __init__(self, flat: FlatModel, targets: Any) -> None:
        if not isinstance(targets, Mapping | None):
            raise ModelError(f"targets= takes a dict from variables to values, not {targets!r}.")
        names, rows, self.varied = flat.names, dict[int, list[float]](), list[str]()
        for name, given in (targets or {}).items():
            find_slots(names, name, "targets")
            entries, is_series = _split_by_entry(names, name, given)
            for path, values in entries.items():
                if values[0] is None:  # this entry of a vector has no target
                    continue
                for slot in find_slots(names, path, "targets"):
                    if flat.events.is_discrete(slot):
                        raise ModelError(
                            f"In targets=: {path} is discrete, and no steady state sets it."
                        )
                    rows[slot] = [read_start_value(names, slot, v, "target") for v in values]
                    self.varied += [names.slot_path(slot)] if is_series else []
        self.slots, self.values = indices(list(rows)), _broadcast_series([*rows.values()])
        self.paths = [names.slot_path(slot) for slot in rows]


class _FreeValues:
    """The parameters and inputs in `free=`, with their bounds and guesses."""

    def __init__(self, flat: FlatModel, free: Any) -> None:
        is_dict = isinstance(free, Mapping)
        pairs = list(free.items()) if is_dict else [(name, None) for name in as_list(free)]
        find_settable(flat.names, [name for name, _ in pairs], "free")
        bounds, self.guesses = {}, {}
        self.fallbacks: dict[str, float] = {}
        """The first values of those that have no guess, and no number in the model."""
        for path, given in [e for pair in pairs for e in split_vector_guess(flat.names, *pair)]:
            for member in find_settable(flat.names, path, "free"):
                info = flat.names.parameter(get_parameter_index(member))[1]
                first, low, high = read_guess_and_bounds(member.path, info, given, "free")
                bounds[member] = low, high
                if first is not None:
                    self.guesses[member.path] = first
                elif member.variable in flat.driven_inputs or lacks_value(flat, member):
                    self.fallbacks[member.path] = min(max(0.0 if info.is_input else 1.0, low), high)
        self.members, self.indices = list(bounds), indices(list(map(get_parameter_index, bounds)))
        self.low, self.high = floats(list(bounds.values())).reshape(-1, 2).T


def _broadcast_series(series: list[Any]) -> list[Floats]:
    lengths = sorted({len(each) for each in series} - {1})
    if len(lengths) > 1:
        raise ModelError(
            f"The series have {listing(list(map(str, lengths)))} values. They are followed side by "
            "side, so give them one length; for a grid use ac.sweep."
        )
    return [np.broadcast_to(floats(each), max(lengths, default=1)) for each in series]


def _split_by_entry(names: Names, name: Any, given: Any) -> tuple[dict[str, list[Any]], bool]:
    """Return the values for each entry of a name, and whether they are a series."""
    is_series = _count_axes(given) > len(find_paths(names, name)[1])
    entries: dict[str, list[Any]] = {}
    if is_series and len(given) == 0:
        raise ModelError(f"The series of values for {name} is empty.")
    for each in given if is_series else [given]:
        for path, value in spread_assignment(names, name, each):
            entries.setdefault(path, []).append(value)
    return entries, is_series


def _count_axes(given: Any) -> int:
    given = getattr(given, "magnitude", given)
    if isinstance(given, list | tuple | range):
        return 1 + (_count_axes(given[0]) if len(given) else 0)
    return len(getattr(given, "shape", ()))


def _follow_branch(
    paths: list[str], values: Floats, solve: Solve, step: Step, varied: list[str]
) -> OperatingSeries:
    """Find a point for each row of `values`. Where a branch ends, go on along another.

    Conserved quantities depend on the model's start, and short steps would hold sampled parts
    fixed. So in such models each point is solved from the model's start.
    """
    points: list[OperatingPoint] = []
    jumps: list[int] = []

    def continue_to(first: Floats, wanted: Floats) -> OperatingPoint:
        last, share = _continue_along(points[-1], first, wanted, step)
        if share == 1:
            return last
        # Newton's method may be stuck at a mere kink. Then the way back leads to the same place.
        point, end = solve(wanted, last), first + share * (wanted - first)
        back, reached = _continue_along(point, wanted, end, step)
        if not (reached > 0.99 and abs(_measure_change(last, back)).max(initial=0) < _SMALL_CHANGE):
            jumps.append(len(points))
            warn(
                f"The branch of steady states ends near {_describe(paths, end)}. The series goes "
                "on along another."
            )
        return point

    for k, wanted in enumerate(values):
        try:
            is_continued = k > 0 and can_continue_from(points[-1])
            point = continue_to(values[k - 1], wanted) if is_continued else solve(wanted, None)
            points.append(check_validity(point))
        except SimulationError as error:
            cause = str(error).removesuffix(" `.result` holds that state.")
            message = (
                f"At point {k} of the series, {_describe(paths, wanted)}: {cause} `.result` holds "
                "the series so far."
            )
            raise StartError(message, OperatingSeries(paths, points, jumps), error.time) from None
    return OperatingSeries(varied, points, jumps)


def _describe(varied: list[str], values: Floats) -> str:
    return listing([f"{path} = {value:.5g}" for path, value in zip(varied, values, strict=True)])


def _continue_along(
    point: OperatingPoint, first: Floats, last: Floats, step: Step
) -> tuple[OperatingPoint, float]:
    """Follow the branch as far as it goes. Return the last point and its share of the way.

    A step stays on the branch if it changes little, or if its two halves change alike.
    """
    done, length = 0.0, 1.0
    while done < 1 and length > _MIN_STEP:
        share = min(done + length, 1.0)
        there = last if share == 1 else first + share * (last - first)
        with collect_warnings():
            middle = step(first + (done + share) / 2 * (last - first), point)
            end = None if middle is None else step(there, middle)
        if middle is not None and end is not None and _is_smooth(point, middle, end):
            point, done, length = end, share, 2 * length
        else:
            length /= 2
    return point, done


def _is_smooth(first: OperatingPoint, middle: OperatingPoint, last: OperatingPoint) -> bool:
    a, b = _measure_change(first, middle), _measure_change(middle, last)
    return bool((abs(a - b) <= np.maximum(_SMALL_CHANGE, 0.25 * abs(a + b))).all())


def _measure_change(first: OperatingPoint, second: OperatingPoint) -> Floats:
    """Return the change of each unknown, relative to its size."""
    old, new = get_solution(first), get_solution(second)
    if old.program.system.unknowns is not new.program.system.unknowns:
        return np.zeros(1)
    count, scale = len(old.program.system.unknowns), find_nominal_sizes(old.program)[0]
    a, b = old.point[:count], new.point[:count]
    return np.asarray((b - a) / (np.maximum(abs(a), abs(b)) + 0.01 * scale))
