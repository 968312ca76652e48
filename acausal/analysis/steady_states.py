"""`ac.steady_state` and `ac.trim`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, overload

import numpy as np

from acausal.analysis import naming
from acausal.analysis.balance import Goal, balanced
from acausal.analysis.operating_point import OperatingPoint
from acausal.analysis.series import OperatingSeries, follow
from acausal.analysis.steady_search import SteadySearch, base_settings, entries_of, series_of
from acausal.analysis.trimming import Trimming
from acausal.arrays import Floats, floats, indices
from acausal.data.table import Table
from acausal.errors import ModelError, listing
from acausal.flat.model import FlatModel
from acausal.flat.names import Member, Names
from acausal.modeling.component import Component
from acausal.modeling.lookup import assignments, paths_of, start_value
from acausal.simulation.model import Model, as_model
from acausal.simulation.preparation import Prepared
from acausal.simulation.result import Snapshot
from acausal.simulation.settings import initial_named, members, parameter_value
from acausal.simulation.settling import Settled
from acausal.symbolic.units import to_si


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
    varied, values = _along(model._flat.names, along)
    parameters = {
        **(parameters or {}),
        **{m.path: v[0] for m, v in zip(varied, values, strict=True)},
    }
    search = SteadySearch(
        model, base_settings(start, rtol, atol), frozen, parameters, inputs, initial, guess
    )

    def run_for(line: Floats, after: OperatingPoint | None) -> Prepared:
        return search.run(
            dict(zip(map(naming.index_of, varied), line.tolist(), strict=True)), after
        )

    def solve(line: Floats, after: OperatingPoint | None) -> OperatingPoint:
        run = run_for(line, after)
        if after is not None:  # its branch has ended, so let the model find its way
            run = run._replace(settings=replace(run.settings, is_steered=False))
        return OperatingPoint(
            settle(search, run, search.is_steered and after is None), run.violations
        )

    def step(line: Floats, after: OperatingPoint) -> OperatingPoint | None:
        found = Trimming(search, Goal.none()).near(run := run_for(line, after))
        return found and OperatingPoint(found, run.violations)

    if not varied:
        return solve(floats([]), None)._checked()
    return follow([member.path for member in varied], np.transpose(values), solve, step)


def settle(search: SteadySearch, run: Prepared, is_steered: bool) -> Settled:
    """No transient leads to an unstable state, so there a guess has to do on its own."""
    if is_steered:
        start = search.started(run)
        found = balanced(start, Goal.none(), start.point, floats([]))
        if found and OperatingPoint(found).stability == "unstable":
            return found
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
    names, (varied, values) = model._flat.names, _along(model._flat.names, along)
    freed, bounds, firsts = _free(model._flat, free)
    given = {m.path: v[0] for m, v in zip(varied, values, strict=True)}
    given |= {
        m.path: value
        for m, value in members(names, _by_name(parameters), "parameters")
        if m in freed
    }
    guesses = []
    for entry in entries_of(guess):
        if isinstance(entry, Snapshot):
            given |= {
                path: value
                for path, (value, _) in entry._trimmed.items()
                if names.member_at(path) in freed
            }
        elif isinstance(entry, Mapping):
            of_free, entry = naming.split_settable(names, entry)
            given |= {m.path: value for m, value in members(names, of_free, "guess") if m in freed}
        guesses.append(entry)
    given = {
        m.path: value
        for m, value in members(names, inputs, "inputs")
        if m in freed and _is_number(value)
    } | given
    parameters = {**(parameters or {}), **firsts[0], **given, **firsts[1]}
    search = SteadySearch(
        model, base_settings(start, rtol, atol), frozen, parameters, inputs, initial, guesses
    )
    naming.check_numbers(freed, search.base.values, "free")
    slots, wanted, series = _targets(search.flat, targets)
    goal = Goal(indices(list(map(naming.index_of, freed))), *bounds, indices(slots), wanted[:, 0])
    shown = [*(member.path for member in freed), *(naming.slot_path(names, slot) for slot in slots)]

    def point(line: Floats, after: OperatingPoint | None, is_near: bool) -> OperatingPoint | None:
        changes = dict(zip(map(naming.index_of, varied), line.tolist(), strict=False))
        first = (search.base.values if after is None else after._found.p)[goal.free]
        changes |= dict(zip(goal.free.tolist(), np.clip(first, *bounds).tolist(), strict=True))
        run, trimming = (
            search.run(changes, after),
            Trimming(search, goal._replace(targets=line[len(varied) :])),
        )
        if (found := trimming.near(run) if is_near else trimming.anywhere(run)) is None:
            return None
        result, own = OperatingPoint(found, run.violations, shown), model._flat.parameters.given
        result._trimmed = {
            m.path: (float(found.p[k]), float(own[k]))
            for m, k in zip(freed, goal.free, strict=True)
        }
        return result

    def solve(line: Floats, after: OperatingPoint | None) -> OperatingPoint:
        result = point(line, after, False)
        assert result is not None
        return result

    if not (varied or series):
        return solve(goal.targets, None)._checked()
    lines = np.transpose(_of_one_length([*values, *wanted]))
    paths = [member.path for member in varied] + shown[len(freed) :]
    result = follow(paths, lines, solve, lambda line, after: point(line, after, True))
    result.varied = [member.path for member in varied] + series
    return result


def _by_name(parameters: Any) -> dict[Any, Any]:
    """Without the entries that exchange a table or name an initial value."""
    entries = (parameters or {}).items()
    return {k: v for k, v in entries if not isinstance(k, Table) and initial_named(k) is None}


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | str)


def _along(names: Names, along: Any) -> tuple[list[Member], list[Floats]]:
    if along is None:
        return [], []
    if not isinstance(along, Mapping) or not along:
        raise ModelError(f"along= takes a dict from parameters or inputs to series, not {along!r}.")
    varied, values = [], []
    for name, given in along.items():
        for member in naming.settable_for(names, name, "along"):
            entries = series_of(given, member.path) or [given]
            varied.append(member)
            values.append(
                floats([parameter_value(names, naming.index_of(member), v) for v in entries])
            )
    return varied, _of_one_length(values)


def _of_one_length(series: list[Floats]) -> list[Floats]:
    lengths = sorted({len(each) for each in series} - {1})
    if len(lengths) > 1:
        raise ModelError(
            f"The series have {listing(list(map(str, lengths)))} values. They are followed side by "
            "side, so give them one length; for a grid use ac.sweep."
        )
    return [np.broadcast_to(each, max(lengths, default=1)) for each in series]


def _targets(flat: FlatModel, targets: Any) -> tuple[list[int], Floats, list[str]]:
    """Their slots, a line of values for each, and the paths of those that have a series."""
    if not isinstance(targets, Mapping | None):
        raise ModelError(f"targets= takes a dict from variables to values, not {targets!r}.")
    names, lines, series = flat.names, {}, []
    for name, given in (targets or {}).items():
        naming.slots_for(names, name, "targets")
        entries = None if paths_of(names, name)[1] else series_of(given, str(name))
        for path, value in assignments(names, name, None if entries else given):
            for slot in (
                naming.slots_for(names, path, "targets") if entries or value is not None else ()
            ):
                if flat.events.holds(slot):
                    raise ModelError(
                        f"In targets=: {path} is discrete, and no steady state sets it."
                    )
                lines[slot] = floats(
                    [start_value(names, slot, each) for each in entries or [value]]
                )
                series += [naming.slot_path(names, slot)] * bool(entries)
    values = floats(_of_one_length(list(lines.values())))
    return list(lines), values if lines else np.empty((0, 1)), series


def _free(
    flat: FlatModel, free: Any
) -> tuple[list[Member], tuple[Floats, Floats], tuple[dict[str, Any], dict[str, Any]]]:
    """The members, their bounds, and first values: for want of any other, and those given here."""
    entries = (
        free.items()
        if isinstance(free, Mapping)
        else [(name, None) for name in naming.listed(free)]
    )
    bounds, fallbacks, guesses = {}, {}, {}
    for name, given in entries:
        for member in naming.settable_for(flat.names, name, "free"):
            info = flat.names.parameter(naming.index_of(member))[1]
            first, *limits = given if isinstance(given, tuple | list) else (given, None, None)
            if len(limits) != 2:
                raise ModelError(
                    f"In free=: give {member.path} a guess or (guess, low, high), not {given!r}."
                )
            low, high = (
                own if limit is None else to_si(limit, info.unit, info.is_difference)
                for own, limit in zip((info.low, info.high), limits, strict=True)
            )
            bounds[member] = low, high = max(low, info.low), min(high, info.high)
            if not low < high:
                raise ModelError(
                    f"In free=: the bounds of {member.path}, {low:g} and {high:g}, leave it no room."
                )
            if first is not None:
                guesses[member.path] = first
            elif member.variable in flat.driven_inputs or naming.lacks_value(flat, member):
                fallbacks[member.path] = min(max(0.0 if info.is_input else 1.0, low), high)
    low, high = floats(list(bounds.values())).reshape(-1, 2).T
    return list(bounds), (low, high), (fallbacks, guesses)
