"""Finds the free values that put a steady state on its targets."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from acausal.analysis.points.balance import Balance, Goal, balanced
from acausal.analysis.points.nearest import Nearest
from acausal.analysis.points.search import SteadySearch
from acausal.compiler.flat.groups import ORDERS
from acausal.core.arrays import Floats
from acausal.core.errors import ModelError, collected_warnings, counted, listing, warn
from acausal.simulation.preparation import Prepared
from acausal.simulation.settling import Settled, started

_OTHER_GUESSES = 1.0, -1.0, 30.0, 1e3  # times the size of a free value, added to it


class Trimming:
    def __init__(self, search: SteadySearch, goal: Goal) -> None:
        self._search, self._goal = search, goal

    def near(self, run: Prepared) -> Settled | None:
        """Only by Newton's method, from the start of this run."""
        for goal, start in self._starts(run):
            if found := balanced(start, goal, start.point, start.p[goal.free]):
                return self._accepted(found, goal)
        return None

    def anywhere(self, run: Prepared) -> Settled:
        """Free values that Newton's method leaves open may yet act through what is conserved."""
        goal, found = self._by_newton(run)
        if found and (not len(found.open_free) or len(goal.free) > len(goal.slots)):
            return self._accepted(found, goal)
        with collected_warnings():
            nearest = Nearest(self._search, self._goal, run)
        best = nearest.best
        if best and not found:
            goal = self._goal
            found = balanced(best, goal, best.point, best.p[goal.free])
        if best and nearest.is_on_target():
            is_moved = not np.array_equal(best.p[goal.free], run.values[goal.free])
            if not found or (len(found.open_free) and is_moved):
                surplus = goal.free[: len(goal.free) * (len(goal.free) > len(goal.slots))]
                found = Balance(best, surplus)
        if not found:
            raise nearest.error()
        return self._accepted(found, goal)

    def _by_newton(self, run: Prepared) -> tuple[Goal, Balance | None]:
        for goal, start in self._starts(run):
            for seed, free in _seeds(start, goal):
                if found := balanced(start, goal, seed, free):
                    return goal, found
        return self._goal, None

    def _accepted(self, found: Balance, goal: Goal) -> Settled:
        if paths := listing([self._search.flat.names.parameter_path(k) for k in found.open_free]):
            if len(goal.free) > len(goal.slots):
                raise ModelError(
                    f"With {counted(len(goal.slots), 'target')} for "
                    f"{counted(len(goal.free), 'free value')}, many values of {paths} would do. "
                    "Add a target, or take a name out of free=."
                )
            warn(
                f"The targets do not determine {paths}: other values would meet them as well. "
                "From its own start the model may settle elsewhere."
            )
        return found.state

    def _starts(self, run: Prepared) -> Iterator[tuple[Goal, Settled]]:
        """A rate that cannot last, such as an acceleration, holds only with its state frozen."""
        goal = self._goal
        run = run.with_settings(wanted=goal.slots.tolist())
        yield goal, (start := self._search.started(run))
        system, moving = start.program.system, goal.slots[goal.slots % ORDERS == 1] - 1
        moving = moving[system.unknowns.rate[system.place_of(moving)] >= 0]
        if len(moving):
            is_held = np.isin(goal.slots, moving)
            run = run.with_settings(
                initial={**run.settings.initial, **goal.only(is_held).by_slot()}
            )
            yield goal.only(~is_held), self._search.started(run, moving.tolist())


def _seeds(start: Settled, goal: Goal) -> Iterator[tuple[Floats, Floats]]:
    """A start that has the targets as its conditions is most often in the right modes."""
    old, free, points = start.settings, start.p[goal.free], [start.point]
    for hard, guess in (({}, goal.by_slot()), (goal.by_slot(), {})):
        settings = replace(old, initial=hard, guess={**old.initial, **old.guess, **guess})
        with contextlib.suppress(ModelError), collected_warnings():
            points.insert(0, started(start.program, start.p, settings).point)
    yield from ((point, free) for point in points)
    for size in _OTHER_GUESSES if len(free) else ():
        yield points[0], free + size * goal.scale(free)
