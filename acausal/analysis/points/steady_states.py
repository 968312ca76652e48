"""`ac.steady_state`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple, overload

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
from acausal.analysis.points.balance import Goal, balanced, sizes_of
from acausal.analysis.points.operating_point import OperatingPoint
from acausal.analysis.points.operating_series import OperatingSeries, follow
from acausal.analysis.points.stability import Dynamics
from acausal.analysis.points.steady_search import SteadySearch, base_settings
from acausal.analysis.points.trimming import Trimming
from acausal.compiler.flat.model import FlatModel
from acausal.core.arrays import Floats, Indices, floats, indices
from acausal.core.errors import ModelError, listing
from acausal.frontends.python.component import Component
from acausal.frontends.python.translation.paths import assignments, paths_of, start_value
from acausal.ir.names import Member, Names
from acausal.simulation.model import Model, as_model, flat_of
from acausal.simulation.overrides import convert_parameter, find_members, parse_initial_name
from acausal.simulation.preparation import Prepared, list_entries
from acausal.simulation.result import Snapshot, recording_of
from acausal.simulation.steady.steady_point import SteadyPoint
from acausal.tables.table import Table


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
    """The state in which a model comes to rest, or with `guess=` the one nearest to that.

    A shaft may keep turning, and what the equations leave open keeps its initial value.

    Args:
        frozen: Slow states that keep their initial values.
        along: Series of values for parameters or inputs. The point is followed through them.
        start: The time at which the sources stand still.
        guess: Values or an operating point. This is the way to an unstable state.

    The other arguments are those of `simulate`.
    """
    model = as_model(model, variants)
    varied, settings = Along(flat_of(model).names, along), base_settings(start, rtol, atol)
    parameters = {**(parameters or {}), **varied.first}
    search = SteadySearch(model, settings, frozen, parameters, inputs, initial, guess)

    def solve(line: Floats, after: OperatingPoint | None) -> OperatingPoint:
        run = search.run(varied.changes(line), after)
        if after is None:
            return OperatingPoint(settle(search, run), run.violations)
        found = search.settled(run.with_settings(is_steered=False))  # its branch has ended
        return OperatingPoint(found, run.violations)

    def step(line: Floats, after: OperatingPoint) -> OperatingPoint | None:
        run = search.run(varied.changes(line), after)
        found = Trimming(search, Goal.none()).near(run)
        return OperatingPoint(found, run.violations) if found else None

    if not varied.paths:
        return solve(floats([]), None)._checked()
    return follow(varied.paths, np.transpose(varied.values), solve, step)


def settle(search: SteadySearch, run: Prepared) -> SteadyPoint:
    """No transient leads to an unstable state, so there a guess has to do on its own."""
    if search.is_steered:
        start = search.started(run)
        found = balanced(start, Goal.none(), start.point, floats([]))
        if found and Dynamics(found.state).first_look.stability == "unstable":
            return found.state
    return search.settled(run)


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
    """The `OperatingPoint` that meets the targets, with the inputs or parameters that it takes.

    Args:
        targets: Values for variables, or for rates such as "der(x)". With a series of values for
            one of them, or with `along=`, the result is an `OperatingSeries`.
        free: The inputs and parameters to find. In a dict each has a guess, or (guess, low, high).

    The other arguments are those of `steady_state`.

    Raises:
        SimulationError: A target cannot be reached. Its `result` is the nearest point.
    """
    model = as_model(model, variants)
    varied, freed = Along(flat_of(model).names, along), Free.of(flat_of(model), free)
    firsts, guess = _first_values(flat_of(model).names, freed, parameters, inputs, guess)
    parameters = {**(parameters or {}), **varied.first, **firsts}
    settings = base_settings(start, rtol, atol)
    search = SteadySearch(model, settings, frozen, parameters, inputs, initial, guess)
    check_no_tables(freed.members, search.base.values, "free")
    wanted = Targets(search.flat, targets)
    points = _Points(model, search, varied, freed, wanted)
    if not (varied.paths or wanted.varied):
        return points.solve(floats(wanted.values).ravel(), None)._checked()
    lines = np.transpose(of_one_length([*varied.values, *wanted.values]))
    series = follow(varied.paths + wanted.paths, lines, points.solve, points.step)
    series.varied = varied.paths + wanted.varied
    return series


class _Points:
    """A line has the values of `along=` and then those of the targets."""

    def __init__(
        self, model: Model, search: SteadySearch, along: Along, free: Free, targets: Targets
    ) -> None:
        self._search, self._along = search, along
        sizes = sizes_of(search.base.values[free.indices])
        self._goal = Goal(free.indices, free.low, free.high, sizes, targets.slots, floats([]))
        self._own = {m.path: flat_of(model).parameters.given[m.parameter] for m in free.members}
        self._shown = [*self._own, *targets.paths]

    def solve(self, line: Floats, after: OperatingPoint | None) -> OperatingPoint:
        trimming, run = self._prepared(line, after)
        return self._point(trimming.anywhere(run), run)

    def step(self, line: Floats, after: OperatingPoint) -> OperatingPoint | None:
        trimming, run = self._prepared(line, after)
        return self._point(found, run) if (found := trimming.near(run)) else None

    def _prepared(self, line: Floats, after: OperatingPoint | None) -> tuple[Trimming, Prepared]:
        search, goal = self._search, self._goal._replace(targets=line[len(self._along.paths) :])
        first = (search.base.values if after is None else after._found.p)[goal.free]
        changes = self._along.changes(line) | goal.with_free(np.clip(first, goal.low, goal.high))
        return Trimming(search, goal), search.run(changes, after)

    def _point(self, found: SteadyPoint, run: Prepared) -> OperatingPoint:
        point = OperatingPoint(found, run.violations, self._shown)
        for (path, own), value in zip(self._own.items(), found.p[self._goal.free], strict=True):
            recording_of(point).trimmed[path] = float(value), float(own)
        return point


def _first_values(
    names: Names, free: Free, parameters: Any, inputs: Any, guess: Any
) -> tuple[dict[str, Any], list[Any]]:
    """Where the free values set out, by path; and what is left of `guess=`."""

    def among_free(entries: Any, which: str) -> dict[str, Any]:
        return {
            m.path: value for m, value in find_members(names, entries, which) if m in free.members
        }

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


class Along:
    """Parameters and inputs, each with a series of values."""

    def __init__(self, names: Names, along: Any) -> None:
        if along is not None and not (isinstance(along, Mapping) and along):
            raise ModelError(
                f"along= takes a dict from parameters or inputs to series, not {along!r}."
            )
        self._indices, self.paths, values = [], [], []
        for name, given in (along or {}).items():
            find_settable(names, name, "along")
            for path, entries in _by_entry(names, name, given)[0].items():
                for member in find_settable(names, path, "along"):
                    self._indices.append(index := get_parameter_index(member))
                    self.paths.append(member.path)
                    values.append(floats([convert_parameter(names, index, v) for v in entries]))
        self.values = of_one_length(values)
        self.first = {path: line[0] for path, line in zip(self.paths, values, strict=True)}

    def changes(self, line: Floats) -> dict[int, float]:
        """The line begins with a value for each."""
        return dict(zip(self._indices, line.tolist(), strict=False))


class Targets:
    """`values` has a line for each slot, and `varied` the paths of those with a series."""

    def __init__(self, flat: FlatModel, targets: Any) -> None:
        if not isinstance(targets, Mapping | None):
            raise ModelError(f"targets= takes a dict from variables to values, not {targets!r}.")
        self._flat, self._lines, self.varied = flat, dict[int, Floats](), list[str]()
        for name, given in (targets or {}).items():
            find_slots(flat.names, name, "targets")
            entries, is_series = _by_entry(flat.names, name, given)
            for path, values in entries.items():
                if values[0] is not None:
                    self._add(path, values, is_series)
        self.slots, self.values = indices(list(self._lines)), of_one_length([*self._lines.values()])
        self.paths = [flat.names.slot_path(slot) for slot in self._lines]

    def _add(self, path: str, values: list[Any], is_series: bool) -> None:
        names = self._flat.names
        for slot in find_slots(names, path, "targets"):
            if self._flat.events.holds(slot):
                raise ModelError(f"In targets=: {path} is discrete, and no steady state sets it.")
            self._lines[slot] = floats([start_value(names, slot, v, "target") for v in values])
            self.varied += [names.slot_path(slot)] * is_series


class Free(NamedTuple):
    members: list[Member]
    low: Floats
    high: Floats
    fallbacks: dict[str, float]
    """First values for those that have no number in the model."""
    guesses: dict[str, Any]

    @property
    def indices(self) -> Indices:
        return indices(list(map(get_parameter_index, self.members)))

    @classmethod
    def of(cls, flat: FlatModel, free: Any) -> Free:
        is_dict = isinstance(free, Mapping)
        bounds, fallbacks, guesses = {}, {}, {}
        entries = free.items() if is_dict else [(name, None) for name in as_list(free)]
        find_settable(flat.names, [name for name, _ in entries], "free")
        for path, given in [e for entry in entries for e in split_vector_guess(flat.names, *entry)]:
            for member in find_settable(flat.names, path, "free"):
                info = flat.names.parameter(get_parameter_index(member))[1]
                first, low, high = read_guess_and_bounds(member.path, info, given, "free")
                bounds[member] = low, high
                if first is not None:
                    guesses[member.path] = first
                elif member.variable in flat.driven_inputs or lacks_value(flat, member):
                    fallbacks[member.path] = min(max(0.0 if info.is_input else 1.0, low), high)
        lows, highs = floats(list(bounds.values())).reshape(-1, 2).T
        return cls(list(bounds), lows, highs, fallbacks, guesses)


def of_one_length(series: list[Floats]) -> list[Floats]:
    lengths = sorted({len(each) for each in series} - {1})
    if len(lengths) > 1:
        raise ModelError(
            f"The series have {listing(list(map(str, lengths)))} values. They are followed side by "
            "side, so give them one length; for a grid use ac.sweep."
        )
    return [np.broadcast_to(each, max(lengths, default=1)) for each in series]


def _by_entry(names: Names, name: Any, given: Any) -> tuple[dict[str, list[Any]], bool]:
    """The values for each entry of what is named, and whether they are a series."""
    is_series, entries = _count_axes(given) > len(paths_of(names, name)[1]), dict[str, list[Any]]()
    if is_series and len(given) == 0:
        raise ModelError(f"The series of values for {name} is empty.")
    for each in given if is_series else [given]:
        for path, value in assignments(names, name, each):
            entries.setdefault(path, []).append(value)
    return entries, is_series


def _count_axes(given: Any) -> int:
    given = getattr(given, "magnitude", given)
    if isinstance(given, list | tuple | range):
        return 1 + (_count_axes(given[0]) if len(given) else 0)
    return len(getattr(given, "shape", ()))
