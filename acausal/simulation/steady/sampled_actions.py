"""Finds the steady state of sampled parts, in which a tick changes no discrete state."""

import contextlib
import functools
from collections.abc import Iterator

import numpy as np
from scipy import linalg

from acausal.compiler.flat.event_tables import NONE
from acausal.core.arrays import Floats, Indices, Mask, floats, joined
from acausal.core.errors import StartError
from acausal.core.knowns import TICK
from acausal.runtime import status
from acausal.runtime.nonlinear.newton import solve_damped, solve_with_nudges
from acausal.runtime.problem import Problem
from acausal.simulation.initialization.event_setup import keep_modes, update_modes
from acausal.simulation.initialization.state_selection import choose_states
from acausal.simulation.program import Program
from acausal.simulation.steady.influence_graph import InfluenceGraph
from acausal.tables.parameter_array import ParameterArray

_SETTLED, _SLOW, _DIFFERENCE = 1e-10, 1e-7, 1e-6  # changes, as a share of a value's size
_MAX_STEPS, _MAX_ITERATIONS, _MAX_HALVINGS, MAX_MODES = 150, 20, 20, 20
_WIDE = 0.03  # of the distance that a value has gone
_MAX_DIFFERENCED = 100  # states
# In sample periods. After a longer time, a value that grows for ever would be so large that its
# change at a tick would count as settled.
_MAX_STEP, _MAX_TIME = 1e8, 2e9


def find_sampling_actions(program: Program) -> Indices:
    """Return the actions that set a discrete state at ticks at which some variable is read.

    The others, such as those of a counter, are sources, and stand still as all sources do.
    """
    events, actions = program.flat.events, program.flat.events.actions
    is_set = (actions.is_sampled != 0) & (actions.discrete != NONE)
    if not is_set.any():
        return np.flatnonzero(is_set)
    reading = joined([batch.rows for batch in events.values if batch.slots.size])
    triggers = actions.trigger[is_set & np.isin(actions.formula, reading)]
    return np.flatnonzero(is_set & np.isin(actions.trigger, triggers))


class SampledActions:
    """The sampling actions of a model, at the point that `problem` holds.

    Attributes:
        is_solvable: For each action, whether the steady state is a fixed point of it. That is not
            so beside the reset of a state, as in a mean over a period, or if it times other
            events, as in pulse-width modulation.
        is_essential: For each action, whether it can influence a state.
    """

    def __init__(self, program: Program, problem: Problem, p: ParameterArray) -> None:
        self._program, self._problem, self._p = program, problem, p
        table, chosen = program.flat.events.actions, find_sampling_actions(program)
        self.triggers, self._formulas = table.trigger[chosen], table.formula[chosen]
        self._targets, self._states = table.discrete[chosen], choose_states(program, problem).free
        self._rates = program.system.unknowns.derivative[self._states]
        graph, ticks = InfluenceGraph(program, p, self._states), program.flat.events.time_events
        is_timing = graph.find_reaching(graph.find_vertices(ticks.position))[graph.actions[chosen]]
        self.is_solvable = ~is_timing & ~np.isin(self.triggers, table.trigger[table.slot != NONE])
        self.is_essential = graph.find_reaching(self._states)[graph.actions[chosen]]

    def find_unsettled(self) -> Mask:
        """Return which actions would change their value at the next tick."""
        discretes = self._problem.knowns[self._targets]
        allowed = _SETTLED * (abs(discretes) + 1e-3) + 1e-15 * abs(self._problem.z).max()
        return np.asarray(~self.is_solvable | ~(abs(self._compute_changes()) <= allowed))

    def settle_outputs(self) -> None:
        """Let the actions that affect no state tick until they are settled, if they get there."""
        chosen, before = self.is_solvable & ~self.is_essential, self._problem.point.copy()
        for _ in range(_MAX_STEPS):
            if not (self.find_unsettled() & chosen).any():
                return
            discretes = self._problem.knowns[self._targets] + self._compute_changes() * chosen
            if not self._solve_with(self._problem.point.copy(), discretes, None):
                break
        self._problem.move_to(before)

    def approach(self, first: Floats, chosen: Mask) -> Iterator[Floats]:
        """Yield points at which the chosen actions may have settled.

        Ever longer implicit Euler steps take continuous and discrete states together. The latter
        move by their change at a tick in each sample period. If that does not end, as when a
        controller hunts against static friction, a point of rest is sought directly.
        """
        ticks, logic = self._program.flat.events.time_events, self._problem.iteration.logic
        period = float(logic.formulas.values[ticks.period[ticks.kind == TICK]].min())
        point, length, elapsed, path = first, 1.0, 0.0, [first]
        for _ in range(_MAX_STEPS):
            before = point[len(self._problem.z) :][self._targets]
            if not self._step(point, chosen, length, period):
                length /= 5
                continue
            point, elapsed = self._problem.point.copy(), elapsed + length
            length = min(3 * length, _MAX_STEP)
            path.append(point)
            after = self._problem.knowns[self._targets]
            if (abs(after - before) <= _SLOW * (abs(after) + 1e-3)).all():
                yield point
            if elapsed > _MAX_TIME:
                return
        if len(self._states) <= _MAX_DIFFERENCED and self._solve_for_rest(path, chosen, period):
            yield self._problem.point.copy()

    def _solve_for_rest(self, path: list[Floats], chosen: Mask, period: float) -> bool:
        """Move continuous and discrete states until nothing changes, by Gauss-Newton steps.

        Its differences are wide, so that they see the trend of a quantizer and not one flat stair.
        It stays in the plane that the path spans, and so keeps the totals that the path conserves.
        """
        problem, point = self._problem, path[0].copy()
        places = joined([self._states, len(problem.z) + self._targets[chosen]])
        travelled = np.array(path)[:, places] - point[places]
        sizes = abs(travelled).max(axis=0) + _SLOW * (abs(point[places]) + 1e-3)
        plane = linalg.orth((travelled / sizes).T, rcond=_SLOW)

        def residual(shift: Floats) -> Floats:
            point[places] = path[0][places] + shift * sizes
            if not self._solve_with(point, point[len(problem.z) + self._targets], None):
                return np.full(len(places), np.nan)
            changes = np.append(period * problem.z[self._rates], self._compute_changes()[chosen])
            return floats(changes / sizes)

        shift, differences = np.zeros(len(places)), _WIDE * np.eye(len(places))
        for _ in range(_MAX_ITERATIONS):
            if abs(left := residual(shift)).max() <= _SETTLED:
                return True
            jacobian = np.transpose([residual(shift + each) - left for each in differences]) / _WIDE
            if not np.isfinite(jacobian).all():
                break
            shift = shift - plane @ np.linalg.lstsq(jacobian @ plane, left, rcond=_SLOW)[0]
        return False

    def _step(self, point: Floats, chosen: Mask, length: float, period: float) -> bool:
        """Take one step of `length` periods, by Newton's method on the discrete states."""
        before = point[len(self._problem.z) :][self._targets]

        def residual(discretes: Floats) -> Floats:
            if not self._solve_with(point, discretes, 1 / (length * period)):
                return np.full(chosen.sum(), np.nan)
            return floats((self._compute_changes() - (discretes - before) / length)[chosen])

        discretes, left = before.copy(), residual(before)
        for _ in range(_MAX_ITERATIONS):
            sizes = abs(discretes) + 1e-3
            shifts = np.diag(_DIFFERENCE * sizes)[chosen]
            jacobian = np.transpose([residual(discretes + shift) - left for shift in shifts])
            if not np.isfinite(jacobian).all():
                return False
            rows = abs(jacobian).max(axis=1).clip(min=1e-300)
            step = np.linalg.lstsq(jacobian / rows[:, None], -left / rows)[0] @ shifts
            if (abs(step) <= _SETTLED * sizes).all():
                return bool(np.isfinite(residual(discretes + step)).all())
            misfit = np.linalg.norm(left / sizes[chosen])
            for damping in 0.5 ** np.arange(_MAX_HALVINGS):  # limits would make it cycle
                left = residual(discretes + damping * step)
                if np.linalg.norm(left / sizes[chosen]) < misfit:
                    break
            else:
                return bool(misfit <= _SETTLED and np.isfinite(residual(discretes)).all())
            discretes += damping * step
        return False

    def _solve_with(self, point: Floats, discretes: Floats, inverse_step: float | None) -> bool:
        """Take a step from this point with these discrete states. With None, z keeps its states."""
        program, problem, states = self._program, self._problem, self._states
        problem.move_to(point)
        problem.knowns[self._targets] = problem.knowns[self._targets + 1] = discretes
        if inverse_step:
            system = program.step_system(states)
            solve = functools.partial(solve_damped, problem, system, inverse_step)
        else:
            system = program.system_with_fixed(states)
            solve = functools.partial(solve_with_nudges, problem, system)
        with contextlib.suppress(StartError):
            keep_modes(program, problem)
            for _ in range(MAX_MODES):
                problem.z[states], problem.z[self._rates] = point[states], 0
                if system.call_with_memory(solve) != status.OK:
                    break
                if not update_modes(program, problem, None):
                    return True
        return False

    def _compute_changes(self) -> Floats:
        """Return what each action would add to its value, if nothing else changed before it."""
        program, problem = self._program, self._problem
        keep_modes(program, problem)  # this also makes `pre` the present value
        values = np.zeros(program.flat.events.value_count)
        for batch in program.system.values:
            terms = batch.evaluate(batch.template, self._p, problem.z, problem.knowns)
            np.add.at(values, batch.rows, terms)
        return floats(values[self._formulas] - problem.knowns[self._targets])
