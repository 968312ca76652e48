"""Searching for a steady state, with or without targets and free values."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import scipy

from acausal.analysis.arguments import as_name_list, find_slots
from acausal.analysis.points.balance import NO_GOAL, Balance, TrimGoal, compute_sizes, solve_balance
from acausal.analysis.points.operating_point import OperatingPoint
from acausal.analysis.points.stability import LocalDynamics
from acausal.compiler.flat.parameter_values import Changes
from acausal.core.arrays import Floats, floats
from acausal.core.errors import (
    AcausalError,
    ModelError,
    StartError,
    collect_warnings,
    counted,
    listing,
    warn,
)
from acausal.core.wording import format_amount
from acausal.ir.names import ORDERS
from acausal.simulation.model import Model, flat_of
from acausal.simulation.overrides import with_named_initials
from acausal.simulation.preparation import Prepared, list_entries, make_search_settings, prepare
from acausal.simulation.result import Result, Snapshot
from acausal.simulation.settings import Settings, check_number, with_method
from acausal.simulation.steady.steady_point import SteadyPoint, find_search_start, find_steady_state

_OTHER_GUESSES = 1.0, -1.0, 30.0, 1e3  # times the size of a free value, added to it
_SCAN_STEPS = np.logspace(-3, 6, 10)  # times the size of a free value
_LIMITS: Any = {"max_nfev": 40, "xtol": 1e-12, "ftol": 1e-12, "gtol": None, "diff_step": 1e-6}
_MAX_SEARCH_MISS = 1e-7
_BLAMED = 0.01  # of the largest miss


def make_point_settings(start: object, rtol: object, atol: object) -> Settings:
    time = check_number(start, "start", "s")
    return with_method(Settings(time, time, np.array([time])), "bdf", rtol, atol, None)


class SteadySearch:
    """The model and the options of a search. A point among the guesses is its first iterate."""

    def __init__(self, model: Model, settings: Settings, frozen: Any, *given: Any) -> None:
        parameters, inputs, initial, guess = given
        guesses = list_entries(guess)
        points = [each for each in guesses if isinstance(each, Snapshot | Result)]
        self._guess = [each for each in guesses if not isinstance(each, Snapshot | Result)]
        self._initial = [*points, *with_named_initials(initial, parameters)]
        settings = settings.replace(is_steered=bool(points))
        self.base = prepare(model, settings, parameters, inputs, self._initial, self._guess)
        self.is_steered = bool(points or self.base.settings.guess)
        self.flat, self._settings = flat_of(self.base.model), settings
        self.frozen = find_slots(self.flat.names, as_name_list(frozen, "frozen"), "frozen")

    def prepare_run(self, changes: Changes, after: Any = None) -> Prepared:
        """Prepare a run with these parameter values, from the model's start or from `after`."""
        run, base = self.base, self.base.settings
        if changes or after is not None:
            settings = self._settings.replace(overrides={**base.overrides, **changes})
            initial, guess = (self._initial, self._guess) if after is None else (after, None)
            run = prepare(run.model, settings, None, None, initial, guess)
            run = run.with_settings(rewired=base.rewired)
        own = run.settings if after is None else run.settings.replace(guess={})
        return run._replace(settings=make_search_settings(own))

    def start(self, run: Prepared, frozen: Sequence[int] = ()) -> SteadyPoint:
        """Return the consistent start from which the search sets out."""
        held, settings = [*self.frozen, *frozen], run.settings
        return run.with_program(lambda program, p: find_search_start(program, p, settings, held))

    def solve(self, run: Prepared) -> SteadyPoint:
        held = self.frozen
        return run.with_program(
            lambda program, p: find_steady_state(find_search_start(program, p, run.settings, held))
        )


def solve_steady_state(search: SteadySearch, run: Prepared) -> SteadyPoint:
    """Find the steady state. Only Newton's method from a guess can reach an unstable one."""
    if search.is_steered:
        start = search.start(run)
        found = solve_balance(start, NO_GOAL, start.point, floats([]))
        if found and LocalDynamics(found.state).estimate.stability == "unstable":
            return found.state
    return search.solve(run)


class Trimming:
    """Finds the free values with which a steady state meets the targets of a goal."""

    def __init__(self, search: SteadySearch, goal: TrimGoal) -> None:
        self._search, self._goal = search, goal

    def solve_nearby(self, run: Prepared) -> SteadyPoint | None:
        """Solve by Newton's method alone, from the start of this run."""
        for goal, start in self._generate_starts(run):
            if found := solve_balance(start, goal, start.point, start.p[goal.free]):
                return self._accept(found, goal)
        return None

    def solve_globally(self, run: Prepared) -> SteadyPoint:
        """Try Newton's method from several guesses, and then search over plain steady states.

        The search also runs if Newton's method leaves free values undetermined, since they may yet
        act through a conserved quantity.
        """
        goal, found = self._try_newton(run)
        if found and (not len(found.open_free) or len(goal.free) > len(goal.slots)):
            return self._accept(found, goal)
        with collect_warnings():
            nearest = _NearestSearch(self._search, self._goal, run)
        best = nearest.best
        if best and not found:
            goal = self._goal
            found = solve_balance(best, goal, best.point, best.p[goal.free])
        if best and all(abs(nearest.compute_misses(best)) <= _MAX_SEARCH_MISS):
            is_moved = not np.array_equal(best.p[goal.free], run.values[goal.free])
            if not found or (len(found.open_free) and is_moved):
                surplus = goal.free if len(goal.free) > len(goal.slots) else goal.free[:0]
                found = Balance(best, surplus)
        if not found:
            raise nearest.build_error()
        return self._accept(found, goal)

    def _try_newton(self, run: Prepared) -> tuple[TrimGoal, Balance | None]:
        for goal, start in self._generate_starts(run):
            for seed, free in _generate_seeds(start, goal):
                if found := solve_balance(start, goal, seed, free):
                    return goal, found
        return self._goal, None

    def _accept(self, found: Balance, goal: TrimGoal) -> SteadyPoint:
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

    def _generate_starts(self, run: Prepared) -> Iterator[tuple[TrimGoal, SteadyPoint]]:
        """Yield the goal with its start, and then again with some states frozen.

        A target for a time derivative that cannot last, such as an acceleration, needs its state
        frozen.
        """
        goal = self._goal
        run = run.with_settings(wanted=goal.slots.tolist())
        yield goal, (start := self._search.start(run))
        system, moving = start.program.system, goal.slots[goal.slots % ORDERS == 1] - 1
        moving = moving[system.unknowns.derivative[system.find_places(moving)] >= 0]
        if len(moving):
            is_frozen = np.isin(goal.slots, moving)
            held = goal.select(is_frozen).map_targets()
            run = run.with_settings(initial={**run.settings.initial, **held})
            yield goal.select(~is_frozen), self._search.start(run, moving.tolist())


def _generate_seeds(start: SteadyPoint, goal: TrimGoal) -> Iterator[tuple[Floats, Floats]]:
    """Yield first iterates. One that meets the targets is most often in the right modes."""
    old, free, points = start.settings, start.p[goal.free], [start.point]
    for hard, guess in (({}, goal.map_targets()), (goal.map_targets(), {})):
        settings = replace(old, initial=hard, guess={**old.initial, **old.guess, **guess})
        with contextlib.suppress(ModelError), collect_warnings():
            points.insert(0, find_search_start(start.program, start.p, settings).point)
    yield from ((point, free) for point in points)
    if len(free):
        yield from ((points[0], free + size * goal.scale(free)) for size in _OTHER_GUESSES)


class _NearestSearch:
    """A search among the steady states of many free values for the nearest to the targets.

    It is slower than Newton's method on everything at once, but it passes dead zones.
    """

    def __init__(self, search: SteadySearch, goal: TrimGoal, run: Prepared) -> None:
        self._search, self._goal, self._run, self._names = search, goal, run, search.flat.names
        self._tried: dict[bytes, tuple[Floats, SteadyPoint | None]] = {}
        first = run.values[goal.free]
        self._scan(first)
        if len(first) == len(goal.slots) == 1:
            self._bisect(first[0])
        if (best := self.best) and len(first) and len(goal.slots):
            self._minimise(best.p[goal.free])

    @property
    def best(self) -> SteadyPoint | None:
        """The nearest steady state. Of equally near ones it is the first, closest to the guess."""
        tried = [(misses @ misses, found) for misses, found in self._tried.values() if found]
        least = min((cost for cost, _ in tried), default=0.0)
        return next((found for cost, found in tried if cost <= least * (1 + 1e-9)), None)

    def build_error(self) -> StartError:
        goal, names, time = self._goal, self._names, self._run.settings.start
        if (best := self.best) is None:
            paths = listing([names.parameter_path(index) for index in goal.free])
            conditions = self._describe_targets(goal) or "these conditions"
            return StartError(
                f"No steady state of {names.title!r} with {conditions} "
                f"was found, nor any other for the values of {paths or 'free='} that were tried. "
                "Check that they can balance the model within their bounds, or steer with guess=.",
                time=time,
            )
        misses = abs(self.compute_misses(best))
        is_missed = ~(misses <= _BLAMED * misses.max())
        reached = goal._replace(targets=self._read_targets(best)).select(is_missed)
        free = listing([self._describe_free(best, k) for k in range(len(goal.free))])
        missed = self._describe_targets(goal.select(is_missed))
        return StartError(
            f"In {names.title!r}, the target {missed} cannot be reached. "
            f"The nearest steady state that was found has {self._describe_targets(reached)}"
            f"{free and ', with ' + free}. Change the target, or free something that acts on "
            "it; if you know of a solution, steer with guess=. `.result` holds that state.",
            OperatingPoint(best, shown=[names.slot_path(slot) for slot in goal.slots]),
            time,
        )

    def _scan(self, first: Floats) -> None:
        """Move each free value alone, and all together, by ever larger steps."""
        goal, directions = self._goal, np.vstack([np.eye(len(first)), np.ones(len(first))])
        steps = [sign * k * each for k in _SCAN_STEPS for each in directions for sign in (1, -1)]
        for step in [0 * first, *steps]:
            self._try_values(np.clip(first + step * goal.scale(first), goal.low, goal.high))

    def _bisect(self, first: float) -> None:
        tried = sorted((np.frombuffer(key)[0], miss[0]) for key, (miss, _) in self._tried.items())
        if spans := [(a, b) for (a, low), (b, high) in pairwise(tried) if low * high < 0]:
            a, b = min(spans, key=lambda span: abs(span[0] + span[1] - 2 * first))
            with contextlib.suppress(ValueError, RuntimeError):
                scipy.optimize.brentq(
                    lambda q: self._try_values(floats([q]))[0], a, b, xtol=1e-12 * (b - a)
                )

    def _minimise(self, first: Floats) -> None:
        sizes = self._goal.scale(first)
        bounds = self._goal.low / sizes, self._goal.high / sizes

        def compute_misses(scaled: Floats) -> Floats:
            return self._try_values(scaled * sizes)

        with contextlib.suppress(ValueError), np.errstate(all="ignore"):
            scipy.optimize.least_squares(compute_misses, first / sizes, bounds=bounds, **_LIMITS)

    def _try_values(self, free: Floats) -> Floats:
        """Return the relative misses for these free values; NaN if there is no steady state."""
        if (key := free.tobytes()) not in self._tried:
            self._tried[key] = np.full(len(self._goal.slots), np.nan), None
            with contextlib.suppress(AcausalError):
                changes = {**self._run.settings.overrides, **self._goal.map_free(free)}
                run = self._search.prepare_run(changes)
                found = self._search.solve(run.with_settings(wanted=self._goal.slots.tolist()))
                self._tried[key] = self.compute_misses(found), found
        return self._tried[key][0]

    def compute_misses(self, found: SteadyPoint) -> Floats:
        return (self._read_targets(found) - self._goal.targets) / compute_sizes(self._goal.targets)

    def _read_targets(self, found: SteadyPoint) -> Floats:
        places, scales, offsets = found.program.system.find_aliases(self._goal.slots, found.p)
        return floats(scales * found.point[places] + offsets)

    def _describe_free(self, best: SteadyPoint, k: int) -> str:
        goal, index = self._goal, self._goal.free[k]
        value, unit = float(best.p[index]), self._names.parameter(index)[1].unit or ""
        is_bound = np.isclose(value, [goal.low[k], goal.high[k]], rtol=1e-6, atol=1e-9).any()
        note = " (its bound)" if is_bound else ""
        return f"{self._names.parameter_path(index)} = {format_amount(value, unit)}{note}"

    def _describe_targets(self, goal: TrimGoal) -> str:
        names, targets = self._names, goal.map_targets()
        texts = {slot: format_amount(x, names.slot_unit(slot) or "") for slot, x in targets.items()}
        return listing([f"{names.slot_path(slot)} = {text}" for slot, text in texts.items()])
