"""`ac.trim`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from acausal.analysis import naming
from acausal.analysis.points.arguments import Along, Free, Targets, of_one_length
from acausal.analysis.points.balance import Goal, sizes_of
from acausal.analysis.points.operating_point import OperatingPoint
from acausal.analysis.points.search import SteadySearch, base_settings
from acausal.analysis.points.series import follow
from acausal.analysis.points.trimming import Trimming
from acausal.core.arrays import Floats, floats
from acausal.frontends.python.component import Component
from acausal.ir.names import Names
from acausal.simulation.conditions import entries_of
from acausal.simulation.model import Model, as_model
from acausal.simulation.preparation import Prepared
from acausal.simulation.result import Snapshot
from acausal.simulation.settings import initial_named, members
from acausal.simulation.settling import Settled
from acausal.tables.table import Table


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
    varied, freed = Along(model._flat.names, along), Free.of(model._flat, free)
    firsts, guess = _first_values(model._flat.names, freed, parameters, inputs, guess)
    parameters = {**(parameters or {}), **varied.first, **firsts}
    settings = base_settings(start, rtol, atol)
    search = SteadySearch(model, settings, frozen, parameters, inputs, initial, guess)
    naming.check_numbers(freed.members, search.base.values, "free")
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
        self._own = {m.path: model._flat.parameters.given[m.parameter] for m in free.members}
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

    def _point(self, found: Settled, run: Prepared) -> OperatingPoint:
        point = OperatingPoint(found, run.violations, self._shown)
        for (path, own), value in zip(self._own.items(), found.p[self._goal.free], strict=True):
            point._trimmed[path] = float(value), float(own)
        return point


def _first_values(
    names: Names, free: Free, parameters: Any, inputs: Any, guess: Any
) -> tuple[dict[str, Any], list[Any]]:
    """Where the free values set out, by path; and what is left of `guess=`."""

    def among_free(entries: Any, which: str) -> dict[str, Any]:
        return {m.path: value for m, value in members(names, entries, which) if m in free.members}

    driven = among_free(inputs, "inputs").items()
    firsts = free.fallbacks | {k: v for k, v in driven if isinstance(v, int | float | str)}
    entries = (parameters or {}).items()
    plain = {k: v for k, v in entries if not isinstance(k, Table) and initial_named(k) is None}
    firsts |= among_free(plain, "parameters")
    guesses = []
    for entry in entries_of(guess):
        if isinstance(entry, Snapshot):
            trimmed = entry._trimmed.items()
            firsts |= {k: v for k, (v, _) in trimmed if names.member_at(k) in free.members}
        elif isinstance(entry, Mapping):
            of_free, entry = naming.split_settable(names, entry)
            firsts |= among_free(of_free, "guess")
        guesses.append(entry)
    return firsts | free.guesses, guesses
