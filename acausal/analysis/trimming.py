"""Finds the free values that put a steady state on its targets, or how near they come."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from acausal.analysis.balance import Goal, OpenError, balanced
from acausal.analysis.naming import slot_path
from acausal.analysis.operating_point import OperatingPoint
from acausal.analysis.steady_search import SteadySearch
from acausal.analysis.wording import amount
from acausal.arrays import Floats, floats
from acausal.errors import (
    AcausalError,
    ModelError,
    StartError,
    collected_warnings,
    counted,
    listing,
)
from acausal.flat.groups import ORDERS
from acausal.modeling.lookup import slot_unit
from acausal.simulation.preparation import Prepared
from acausal.simulation.settling import Settled, started

_OTHER_GUESSES = 1.0, -1.0, 30.0, 1e3  # times the size of a free value, added to it
_SCANNED = np.logspace(-3, 6, 10)
_MET = 1e-7


class Trimming:
    def __init__(self, search: SteadySearch, goal: Goal) -> None:
        self._search, self._goal, self._names = search, goal, search.flat.names
        self._tried: dict[bytes, tuple[Floats, Settled | None]] = {}

    def near(self, run: Prepared) -> Settled | None:
        """Only by Newton's method, from the start of this run."""
        for goal, start in self._starts(run):
            if found := self._balanced(start, goal, start.point, start.p[goal.free]):
                return found
        return None

    def anywhere(self, run: Prepared) -> Settled:
        for goal, start in self._starts(run):
            for seed, free in self._seeds(start, goal):
                if found := self._balanced(start, goal, seed, free):
                    return found
        with collected_warnings():
            return self._by_steady_states(run)

    def _balanced(self, start: Settled, goal: Goal, seed: Floats, free: Floats) -> Settled | None:
        try:
            return balanced(start, goal, seed, free)
        except OpenError as error:
            paths = listing([self._names.parameter_path(index) for index in error.args[0]])
            raise ModelError(
                f"With {counted(len(goal.slots), 'target')} for {counted(len(goal.free), 'free value')}, "
                f"many values of {paths} would do. Add a target, or take a name out of free=."
            ) from None

    def _starts(self, run: Prepared) -> Iterator[tuple[Goal, Settled]]:
        """A rate that cannot last, such as an acceleration, holds only with its state frozen."""
        goal = self._goal
        run = run._replace(settings=replace(run.settings, wanted=goal.slots.tolist()))
        yield goal, (start := self._search.started(run))
        system, moving = start.program.system, goal.slots[goal.slots % ORDERS == 1] - 1
        moving = moving[system.unknowns.rate[system.place_of(moving)] >= 0]
        if len(moving):
            is_held = np.isin(goal.slots, moving)
            held = dict(
                zip(goal.slots[is_held].tolist(), goal.targets[is_held].tolist(), strict=True)
            )
            run = run._replace(
                settings=replace(run.settings, initial={**run.settings.initial, **held})
            )
            rest = goal._replace(slots=goal.slots[~is_held], targets=goal.targets[~is_held])
            yield rest, self._search.started(run, moving.tolist())

    def _seeds(self, start: Settled, goal: Goal) -> Iterator[tuple[Floats, Floats]]:
        """A start that has the targets as its conditions is most often in the right modes."""
        old, free = start.settings, start.p[goal.free]
        targets = dict(zip(goal.slots.tolist(), goal.targets.tolist(), strict=True))
        points = [start.point]
        for hard, guess in (({}, targets), (targets, {})):
            settings = replace(old, initial=hard, guess={**old.initial, **old.guess, **guess})
            with contextlib.suppress(ModelError), collected_warnings():
                points.insert(0, started(start.program, start.p, settings).point)
        yield from ((point, free) for point in points)
        for size in _OTHER_GUESSES if len(free) else ():
            yield points[0], free + size * np.where(free != 0, abs(free), 1)

    def _by_steady_states(self, run: Prepared) -> Settled:
        """Slower, but it passes dead zones, and it finds how near a target can be approached."""
        from scipy.optimize import least_squares

        goal, first = self._goal, run.values[self._goal.free]
        self._run, self._tried = run, {}
        self._sizes = np.where(goal.targets != 0, abs(goal.targets), 1.0)
        scale = np.where(first != 0, abs(first), 1.0)
        ways = np.vstack([np.eye(len(first)), np.ones((int(len(first) > 1), len(first)))])
        for step in [
            0 * first,
            *(sign * k * way * scale for k in _SCANNED for way in ways for sign in (1, -1)),
        ]:
            self._misses(np.clip(first + step, goal.low, goal.high))
        if len(first) == len(goal.slots) == 1:
            self._bisect(first[0])
        if (best := self._best()) is not None and len(first) and len(goal.slots):
            free, limits = best.p[goal.free], {"xtol": 1e-12, "ftol": 1e-12, "gtol": None}
            sizes = np.where(free != 0, abs(free), scale)
            with (
                contextlib.suppress(ValueError),
                warnings.catch_warnings(),
                np.errstate(all="ignore"),
            ):
                least_squares(
                    lambda q: self._misses(q * sizes),
                    free / sizes,
                    bounds=(goal.low / sizes, goal.high / sizes),
                    diff_step=1e-6,
                    max_nfev=40,
                    **limits,
                )
        return self._polished(self._best())

    def _bisect(self, first: float) -> None:
        from scipy.optimize import brentq

        tried = sorted(
            (np.frombuffer(key)[0], misses[0]) for key, (misses, _) in self._tried.items()
        )
        spans = [
            (a, b) for (a, low), (b, high) in zip(tried, tried[1:], strict=False) if low * high < 0
        ]
        if spans:
            a, b = min(spans, key=lambda span: abs(span[0] + span[1] - 2 * first))
            with contextlib.suppress(ValueError, RuntimeError):
                brentq(
                    lambda q: self._misses(floats([q]))[0], a, b, xtol=1e-12 * (b - a), maxiter=60
                )

    def _misses(self, free: Floats) -> Floats:
        """Against the sizes of the targets. NaN where there is no steady state."""
        if free.tobytes() not in self._tried:
            goal, found, values = self._goal, None, np.full(len(self._goal.slots), np.nan)
            changes = {
                **self._run.settings.overrides,
                **dict(zip(goal.free.tolist(), free.tolist(), strict=True)),
            }
            with contextlib.suppress(AcausalError):
                run = self._search.run(changes)
                found = self._search.settled(
                    run._replace(settings=replace(run.settings, wanted=goal.slots.tolist()))
                )
                values = self._values(found)
            self._tried[free.tobytes()] = (values - goal.targets) / self._sizes, found
        return self._tried[free.tobytes()][0]

    def _values(self, found: Settled) -> Floats:
        places, scales, offsets = found.program.system.aliases_of(self._goal.slots, found.p)
        return floats(scales * found.point[places] + offsets)

    def _best(self) -> Settled | None:
        """Among equals the first, which has the values nearest to the guess."""
        tried = [(misses @ misses, found) for misses, found in self._tried.values() if found]
        least = min((cost for cost, _ in tried), default=0.0)
        return next((found for cost, found in tried if cost <= least * (1 + 1e-9)), None)

    def _polished(self, best: Settled | None) -> Settled:
        goal = self._goal
        if best is None:
            raise self._unreachable(None)
        if found := self._balanced(best, goal, best.point, best.p[goal.free]):
            return found
        if (abs(self._values(best) - goal.targets) <= _MET * self._sizes).all():
            return best
        raise self._unreachable(best)

    def _unreachable(self, best: Settled | None) -> StartError:
        goal, names, time = self._goal, self._names, self._run.settings.start
        paths = [names.parameter_path(index) for index in goal.free]
        if best is None:
            return StartError(
                f"No steady state of {names.title!r} with {self._said(goal.targets) or 'these conditions'} was "
                f"found, nor any other for the values of {listing(paths) or 'free='} that were tried. "
                "Check that they can balance the model within their bounds, or steer with guess=.",
                time=time,
            )
        values = self._values(best)
        is_missed = ~(abs(values - goal.targets) <= _MET * self._sizes)
        settings = []
        for k, (path, index) in enumerate(zip(paths, goal.free, strict=True)):
            value, unit = best.p[index], names.parameter(index)[1].unit or ""
            is_bound = np.isclose(value, [goal.low[k], goal.high[k]], rtol=1e-6, atol=1e-9).any()
            settings.append(f"{path} = {amount(value, unit)}" + " (its bound)" * bool(is_bound))
        return StartError(
            f"In {names.title!r}, the target {self._said(goal.targets, is_missed)} cannot be reached. The "
            f"nearest steady state that was found has {self._said(values, is_missed)}"
            + f", with {listing(settings)}"
            * bool(settings)
            + ". Change the target, or free something that acts on it; if you know of a solution, "
            "steer with guess=. `.result` holds that state.",
            OperatingPoint(best, shown=[slot_path(names, slot) for slot in goal.slots]),
            time,
        )

    def _said(self, values: Floats, chosen: object = slice(None)) -> str:
        pairs = zip(self._goal.slots[chosen].tolist(), values[chosen], strict=True)  # type: ignore[call-overload]
        return listing(
            [
                f"{slot_path(self._names, slot)} = {amount(value, slot_unit(self._names, slot) or '')}"
                for slot, value in pairs
            ]
        )
