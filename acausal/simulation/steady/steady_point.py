"""Searches for the steady state that a start leads to, along its transient and its modes."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from acausal.compiler.flat.batches import Batch, merge_batches
from acausal.compiler.flat.parameter_values import evaluate_parameters
from acausal.compiler.structure.diagnostics import describe_discrete_states
from acausal.core.arrays import Floats, Indices, indices
from acausal.core.errors import AcausalError, ModelError, SimulationError, StartError, listing, warn
from acausal.core.knowns import IS_STEADY, TIME
from acausal.runtime import status
from acausal.runtime.problem import Problem
from acausal.simulation.diagnostics.equation_errors import describe_values, explain_failed_start
from acausal.simulation.initialization.consistent_start import find_start
from acausal.simulation.initialization.event_setup import attach_events, keep_modes, update_modes
from acausal.simulation.initialization.nominal_tolerances import new_problem
from acausal.simulation.initialization.nonlinear_search import solve_from_guess, take_euler_step
from acausal.simulation.initialization.state_selection import choose_states
from acausal.simulation.program import Program
from acausal.simulation.settings import Settings
from acausal.simulation.steady.sampled_actions import MAX_MODES, SampledActions
from acausal.simulation.steady.steady_equations import SteadyEquations
from acausal.simulation.stepping.integration import Integration
from acausal.symbolic.nodes import parameter, variable
from acausal.tables.parameter_array import ParameterArray

_TIMES = np.logspace(-9, 15, 25)  # at which the transient is tested
_MAX_STEPS, _MAX_DAMPED_STEPS = 5_000, 400
_SETTLED, _AT_REST, _MAX_STRIDE = 1e-3, 1e-6, 0.3  # of a state's size
_VERY_LONG = 1e9  # seconds


class Unfrozen(NamedTuple):
    """What a program with frozen states was made from, and the places of those states."""

    program: Program
    p: ParameterArray
    settings: Settings
    places: Indices


@dataclass(frozen=True)
class SteadyPoint:
    """A steady state, or the start of the search for one."""

    program: Program
    p: ParameterArray
    settings: Settings
    point: Floats
    origin: Floats
    """The point at which Newton's method began."""
    time: float = 0.0
    """The length of the transient that led there."""
    unfrozen: Unfrozen | None = None

    def new_problem(self) -> Problem:
        """Return the equations at this point, with its modes and discrete variables."""
        program, problem = self.program, new_problem(self.program, self.p, self.settings)
        if program.flat.events:
            attach_events(program, problem, self.p, self.settings)
        problem.move_to(self.point)
        if program.flat.events:
            keep_modes(program, problem)
        return problem

    def with_parameters(self, changes: Mapping[int, float]) -> SteadyPoint | None:
        """Return the point with other parameters, or None if its program cannot take them."""
        overrides, p = {**self.settings.overrides, **changes}, None
        with contextlib.suppress(ModelError):
            p = self.program.system.recipe.apply(evaluate_parameters(self.program.flat, overrides))
        if p is None:
            return None
        if unfrozen := self.unfrozen:
            count, settings = len(unfrozen.p), unfrozen.settings.replace(overrides=overrides)
            unfrozen = unfrozen._replace(p=p.take(slice(count)), settings=settings)
            p = _append_numbers(unfrozen.p, self.p[count:])
        settings = self.settings.replace(overrides=overrides)
        return replace(self, p=p, settings=settings, unfrozen=unfrozen)


def find_search_start(
    program: Program, p: ParameterArray, settings: Settings, frozen: Sequence[int] = ()
) -> SteadyPoint:
    """Return the start from which the search begins. The `frozen` slots will keep their values."""
    problem, system = new_problem(program, p, settings), program.system
    try:
        find_start(program, problem, p, settings)
    except StartError:  # a steady state may exist all the same
        if frozen:
            raise
    point = problem.point.copy()
    if not frozen:
        return SteadyPoint(program, p, settings, point, point)
    places = system.find_places(indices(frozen))
    if len(wrong := indices(frozen)[(places <= 0) | (system.unknowns.derivative[places] < 0)]):
        raise ModelError(
            f"In frozen=: {listing([program.flat.names.slot_path(slot) for slot in wrong])} can be "
            "no state, since the equations determine it from others. The states are: "
            f"{program.list_paths(program.candidates) or 'none'}."
        )
    places, slots = np.unique(places), indices(list(settings.initial))
    is_kept = ~np.isin(system.find_places(slots), places)
    hard = {slot: settings.initial[slot] for slot in slots[is_kept].tolist()}
    tied = program.remember("frozen", lambda: _freeze(program, places), places.tobytes())
    values = _append_numbers(p, problem.z[places])
    unfrozen = Unfrozen(program, p, settings, places)
    return SteadyPoint(tied, values, settings.replace(initial=hard), point, point, 0.0, unfrozen)


def _append_numbers(p: ParameterArray, numbers: Floats) -> ParameterArray:
    return p.with_numbers(np.append(p.numbers, numbers))


def _freeze(program: Program, places: Indices) -> Program:
    """Tie each of these states to a new coefficient. Its derivative becomes a plain unknown."""
    system = program.system
    new, rates = np.arange(len(places)), program.system.unknowns.derivative.copy()
    rates[places], coefficients = -1, len(system.recipe.values) + new[:, None]
    rows, count = system.row_count + new, system.row_count + len(new)
    ties = Batch(variable(0) - parameter(0), places[:, None], coefficients, rows, 0 * new)
    recipe = replace(system.recipe, values=_append_numbers(system.recipe.values, np.ones(len(new))))
    system = replace(system, batches=merge_batches([*system.batches, ties]), row_count=count)
    unknowns = replace(system.unknowns, derivative=rates)
    return Program(program.flat, replace(system, unknowns=unknowns, recipe=recipe))


def find_steady_state(start: SteadyPoint) -> SteadyPoint:
    search = _SteadySearch(start)
    with np.errstate(all="ignore"):
        origin, time = search.run()
    return replace(start, point=search.problem.point, origin=origin, time=time)


def make_frozen_settings(settings: Settings, times: Floats = _TIMES) -> Settings:
    """Return the settings of a transient in which all sources stand still."""
    rtol = min(settings.rtol, 1e-7)
    frozen = settings.replace(start=0.0, stop=times[-1], times=times, frozen_at=settings.start)
    return frozen.replace(progress=False, max_step=None, solver="bdf", rtol=rtol)


class _SteadySearch:
    """Moves z from a consistent start to a steady state.

    A nonlinear model may have several, and what it conserves may depend on the way there. So it
    follows its own transient, and Newton's method only finishes that. With a guess, or where the
    transient does not settle, any steady state will do.
    """

    def __init__(self, start: SteadyPoint) -> None:
        self.program, self.p, self.settings = start.program, start.p, start.settings
        self.problem, actions = start.new_problem(), start.program.flat.events.actions
        self.problem.knowns[IS_STEADY] = 1
        self.first = self.problem.point.copy()
        self.triggers = actions.trigger[actions.is_sampled == 0]

    def run(self) -> tuple[Floats, float]:
        """Return the point at which Newton's method began, and the time of the transient there."""
        program, problem = self.program, self.problem
        first, events = self.first, self.program.flat.events
        if len(program.candidates) == 0 and len(events.actions.trigger) == 0:
            return self._solve_without_states(), 0.0
        if events.actions.is_sampled.any() and (point := self._settle_sampled()) is not None:
            return point, 0.0
        is_linear = problem.is_linear and not len(events.state_events.slot)
        is_steered = bool(self.settings.guess) or self.settings.is_steered
        if (is_linear or is_steered) and self._solve_from(first, False):
            return first, 0.0
        if not is_linear:
            points = [first, *self._run_transient()]
            for point, time, is_at_rest in self._list_settled_points(points):
                problem.move_to(point)
                if is_at_rest or self._solve_from(point, True, points[-1]):
                    self._new_equations().reset_idle_states()
                    return point, time
            if not is_steered and self._solve_from(first, False, points[-1]):
                return first, 0.0
        problem.move_to(first)
        raise self._explain_failure()

    def _new_equations(self) -> SteadyEquations:
        return SteadyEquations(self.program, self.problem, self.first[: len(self.problem.z)])

    def _solve_from(self, origin: Floats, must_be_near: bool, last: Floats | None = None) -> bool:
        """Solve in one mode after another. `last` is the last point of the transient."""
        problem = self.problem
        problem.move_to(origin)
        unfired = self.triggers[problem.knowns[self.triggers] == 0]
        for _ in range(MAX_MODES):
            equations = self._new_equations()
            is_solved = equations.solve(must_be_near)
            if not is_solved or (last is not None and equations.has_drift_ended(last)):
                return False
            if not update_modes(self.program, problem, None):
                # A `when` on the way there would have taken the model elsewhere.
                return not problem.knowns[unfired].any()
        return False

    def _solve_without_states(self) -> Floats:
        """Solve once more, since the start may have failed, or used a source's derivative."""
        program, problem = self.program, self.problem
        system = program.system_with_fixed(program.candidates)
        for _ in range(MAX_MODES):
            if solve_from_guess(program, problem, system) != status.OK:
                break
            if not update_modes(program, problem, system):
                return self.first
        raise explain_failed_start(program, problem, self.p, system)

    def _settle_sampled(self) -> Floats | None:
        """Settle as many sampled parts as can be, and warn of the rest.

        Return the point from which the steady state was found, or None if no part has settled.
        """
        sampled = SampledActions(self.program, self.problem, self.p)
        actions = self.program.flat.events.actions
        masks = sampled.is_solvable, sampled.is_solvable & sampled.is_essential
        choices = dict.fromkeys(map(tuple, masks))  # all that can settle, then the essential ones
        points = (
            point
            for chosen in map(np.array, filter(any, choices))
            for point in sampled.approach(self.first, chosen)
            if self._finish_sampled(point) and not (sampled.find_unsettled() & chosen).any()
        )
        left = np.unique(actions.trigger[actions.is_sampled != 0])
        if (found := next(points, None)) is None:
            self.problem.move_to(self.first)
        else:
            sampled.settle_outputs()
            settled = np.setdiff1d(sampled.triggers, sampled.triggers[sampled.find_unsettled()])
            left = np.setdiff1d(left, settled)
        if len(left):
            opening = "These sampled parts keep their first values, since they do not come to rest:"
            remedy = "To see what they do, run the model and go on from its result."
            warn("\n".join([opening, *describe_discrete_states(self.program.flat, left), remedy]))
        return found

    def _finish_sampled(self, point: Floats) -> bool:
        if self._solve_from(point, True):
            return True
        # With its controllers held, a plant may be too near to singular for Newton's method.
        self.problem.move_to(point)
        equations = self._new_equations()
        self.problem.z[equations.rates] = 0
        return equations.lasts_with(np.zeros(self.problem.z_size))

    def _run_transient(self) -> Floats:
        """Return the points at as many of `_TIMES` as a limited number of steps reaches."""
        kept, settings = np.arange(len(self.first)), make_frozen_settings(self.settings)
        try:
            integration = Integration(self.program, self.p, settings, kept)
        except SimulationError:
            return np.empty((0, len(kept)))
        with contextlib.suppress(SimulationError):
            integration.complete(_MAX_STEPS)
        return integration.read_outputs()[1]

    def _list_settled_points(self, points: list[Floats]) -> Iterator[tuple[Floats, float, bool]]:
        """Yield where and when the transient may have settled, and whether it surely has.

        The latter is for equilibria so degenerate that Newton's method cannot confirm them.
        """
        problem, candidates = self.problem, self.program.candidates
        stages = list(zip(points, points[1:], _TIMES, strict=False))
        nominal = problem.nominal[candidates]
        problem.move_to(points[-1])
        # Only the states count, since the axes of a frame may go on turning.
        motion, states = np.inf, choose_states(self.program, problem).free
        for before, point, time in stages:
            earlier, motion = motion, self._measure_motion(states, before, point, time)
            if motion <= min(_SETTLED, earlier):
                yield point, time, False
        peaks = abs(np.array(points)[:, candidates]).max(axis=0) / nominal
        if not ((peaks > 1e-15) & (peaks < _AT_REST)).any():  # a tiny state would only seem at rest
            for before, point, time in stages[:-4:-1]:
                change = abs(point - before)[candidates] / (abs(point[candidates]) + nominal)
                if time >= _VERY_LONG and change.max(initial=0) < _AT_REST:
                    yield point, time, True
        for point in self._damp(points[-1], _TIMES[max(len(points) - 3, 0)]):
            yield point, stages[-1][2] if stages else 0.0, False

    def _measure_motion(self, states: Indices, before: Floats, now: Floats, time: float) -> float:
        """Return how far the change of the derivatives would carry the states in this time."""
        rates = self.program.system.unknowns.derivative[states]
        size = abs(now[states]) + self.problem.nominal[states]
        return float((abs(now[rates] - before[rates]) * time / size).max(initial=0))

    def _damp(self, point: Floats, h: float) -> Iterator[Floats]:
        """Take ever longer implicit Euler steps, which damp even an undamped oscillation."""
        program, problem, last_yielded = self.program, self.problem, h
        for _ in range(_MAX_DAMPED_STEPS):
            problem.move_to(point)
            states = choose_states(program, problem).free
            if len(states) != program.system.state_count or not 1e-30 < h < _TIMES[-1]:
                return
            is_solved = take_euler_step(program, problem, states, 1 / h)
            stride = self._measure_motion(program.candidates, point, problem.z, h)
            if not is_solved or stride > _MAX_STRIDE:
                h *= 0.3
                continue
            point, h = problem.point.copy(), 2 * h
            if h > 10 * last_yielded:
                last_yielded = h
                yield point

    def _explain_failure(self) -> StartError:
        program, problem, z = self.program, self.problem, self.first
        states, time = choose_states(program, problem).free, float(problem.knowns[TIME])
        title, rates = program.flat.names.title, program.system.unknowns.derivative[states]
        text = f"No steady state of {title!r} was found for its inputs at t = {time:g} s. "
        cycling = indices([])
        with contextlib.suppress(AcausalError):
            if len(program.flat.events.state_events.slot):
                cycling = self._find_cycling()
        if len(cycling):
            lines = "\n".join(describe_discrete_states(program.flat, cycling))
            text += (
                "It keeps switching: wherever it would come to rest, one of these changes first, "
                f"as in on/off control:\n{lines}\nStart from initial values and simulate until the "
                "cycle repeats, or put a continuous law such as a PI controller in the place of "
                "the switch. For the mean load, let ac.trim free the input that it drives."
            )
        else:
            speed = np.nan_to_num(abs(z[rates]) / (abs(z[states]) + problem.nominal[states]))
            fastest = rates[np.argsort(-speed, kind="stable")][: max(1, np.count_nonzero(speed))]
            text += (
                f"At the start, {describe_values(program, z, fastest)}. It may have none, as when "
                "nothing opposes a force; otherwise steer with guess=."
            )
        return StartError(text, time=time)

    def _find_cycling(self) -> Indices:
        """Return the discrete states that cycle, if each mode comes to rest in another one."""
        program, problem, positions = self.program, self.problem, self.program.flat.events.positions
        unfired, seen = self.triggers[problem.knowns[self.triggers] == 0], list[list[float]]()
        for _ in range(MAX_MODES):
            if (mode := problem.knowns[positions].tolist()) in seen:
                return indices(positions[(np.array(seen[seen.index(mode) :]) != mode).any(axis=0)])
            seen.append(mode)
            # One very long implicit step reaches the end of this mode, even if an integral grows.
            states = choose_states(program, problem).free
            if len(states) != program.system.state_count:
                break
            if not take_euler_step(program, problem, states, 1 / _VERY_LONG):
                break
            if not update_modes(program, problem, None):
                return indices(unfired[problem.knowns[unfired] != 0])
        return indices([])
