"""Newton's matrix for a steady state with free values and targets.

The conditions are those of `simulation.steady`, except that the free values help to decide what is
conserved. Whatever they leave open stays as near to its start as it can.
"""

from __future__ import annotations

import enum
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from acausal.core.arrays import Floats, Indices, floats, indices, joined
from acausal.core.errors import ModelError
from acausal.runtime.problem import STILL, evaluate
from acausal.simulation.initialization.event_setup import update_modes
from acausal.simulation.sensitivity.directions import (
    SparseRows,
    find_structural_directions,
    follow_bindings,
)
from acausal.simulation.sensitivity.point_sensitivity import PointSensitivity
from acausal.simulation.steady.sampled_actions import SampledActions, find_sampling_actions
from acausal.simulation.steady.steady_equations import (
    RelativeResidualTest,
    SteadyEquations,
    factorize,
)
from acausal.simulation.steady.steady_point import SteadyPoint

_MOST_OPEN = 300  # directions that are left open
_WEIGHT_OF_RATE, _WEIGHT_OF_FREE = 1e-3, 1e-6  # against a state's, in the distance from the start
_ITERATIONS, _HALVINGS, _MOST_MODES = 60, 20, 20
_MET = 1e-8  # of a target's size


class Form(enum.Enum):
    """From the narrowest to the widest."""

    AT_REST = enum.auto()
    CONSERVING = enum.auto()
    DRIFTING = enum.auto()


class Freed(NamedTuple):
    """The slopes by the free values, and their sizes."""

    in_rows: Floats
    in_targets: Floats
    scale: Floats


class BalanceMatrix:
    """Its first columns are the places in `moved` and the free values."""

    def __init__(self, steady: SteadyEquations, targets: Any, freed: Freed, form: Form) -> None:
        self._steady, self._form, self._targets = steady, form, targets
        self._jacobian, self.drift = steady.jacobian(), steady.drift
        rates = steady.rates[:0] if form is Form.AT_REST else steady.rates
        self.moved = joined([steady.states, steady.others, rates])
        self.scale = np.append(steady.problem.nominal[self.moved], freed.scale)
        matrix: Any = sparse.block_array(self._blocks(freed), format="coo")
        (row_count, column_count), self._size = matrix.shape, max(matrix.shape)
        matrix.resize((self._size, self._size))
        self._solver = factorize(matrix)
        self.is_regular = row_count == column_count and self._solver.nullity == 0
        self._open = self._open_directions(matrix.tocsc(), column_count * (form != Form.AT_REST))
        of_free = self._open[len(self.moved) : len(self.scale)] / freed.scale[:, None]
        self.open_free = np.flatnonzero((abs(of_free) > 1e-9).any(axis=1))

    def step(
        self, residual: Floats, misses: Floats, z: Floats, away: Floats, freed: Floats
    ) -> Floats:
        """`away` and `freed` are how far z and the free values have come from the start."""
        jacobian, count, others = self._jacobian, len(self.scale), self._steady.others
        states, rates, parts = self._steady.states, self._steady.rates, [residual, misses]
        if self._form is not Form.AT_REST:
            parts += [jacobian[:, states] @ z[rates], self._targets[:, states] @ z[rates]]
        if self._form is Form.CONSERVING:
            parts.append(jacobian[:, rates] @ away[states])
        right_side = -np.concatenate(parts)
        step = self._solver.solve(np.pad(right_side, (0, self._size - len(right_side))))
        if self._open.size:
            distance = joined([away[states], np.zeros(len(others)), z[rates], freed], float)
            step -= self._open @ self._shortest(distance + step[:count])
        if self._form is not Form.AT_REST:
            self.drift[states], self.drift[others] = z[rates], step[count : count + len(others)]
        return step[:count]

    def _blocks(self, freed: Freed) -> list[list[Any]]:
        """More columns: the drift of the others; then the way here, with the free values' part."""
        jacobian, targets, steady = self._jacobian, self._targets, self._steady
        states, others = steady.states, steady.others
        in_rows, in_targets = map(sparse.csc_array, freed[:2])
        balance = [[jacobian[:, self.moved], in_rows], [targets[:, self.moved], in_targets]]
        if self._form is Form.AT_REST:
            return balance
        first_rate = len(states) + len(others)
        blocks = [[*row, None] for row in balance] + [
            [self._placed(rows[:, states], first_rate), None, rows[:, others]]
            for rows in (jacobian, targets)
        ]
        if self._form is Form.DRIFTING:
            return blocks
        way = sparse.hstack([jacobian[:, states], jacobian[:, others], in_rows])
        conserved = [self._placed(jacobian[:, steady.rates], 0), None, None, way]
        return [*([*row, None] for row in blocks), conserved]

    def _placed(self, block: Any, first: int) -> Any:
        """The block among all columns of `moved`."""
        entries = sparse.coo_array(block)
        shape = block.shape[0], len(self.moved)
        return sparse.coo_array((entries.data, (entries.row, entries.col + first)), shape=shape)

    def _open_directions(self, matrix: Any, column_count: int) -> Floats:
        """The null vectors that move z or a free value, each by its size at most."""
        dropped = [k for k in self._solver.dropped_columns() if k < column_count][:_MOST_OPEN]
        directions = np.zeros((self._size, len(dropped)))
        for k, column in enumerate(dropped):
            directions[:, k] = -self._solver.solve(matrix[:, [column]].toarray()[:, 0])
            directions[column, k] = 1
        sizes = abs(directions[: len(self.scale)] / self.scale[:, None]).max(axis=0, initial=0)
        return np.asarray(directions[:, sizes > 0] / sizes[sizes > 0])

    def _shortest(self, distance: Floats) -> Floats:
        """How much of each open direction is in that distance from the start.

        A free value serves to keep a state where it is, unless there are more of them than targets.
        """
        states, others = len(self._steady.states), len(self._steady.others)
        counts = [states, others, states, len(self.scale) - len(self.moved)]
        of_free = _WEIGHT_OF_FREE if counts[-1] <= self._targets.shape[0] else 1 / _WEIGHT_OF_RATE
        weights = np.repeat([1, 0, _WEIGHT_OF_RATE, of_free], counts) / self.scale
        directions = weights[:, None] * self._open[: len(self.scale)]
        return np.asarray(np.linalg.lstsq(directions, weights * distance, rcond=1e-11)[0])


class Goal(NamedTuple):
    free: Indices
    """Parameters."""
    low: Floats
    high: Floats
    sizes: Floats
    """Of the free values, as they were first guessed."""
    slots: Indices
    """Of the flat model."""
    targets: Floats

    @classmethod
    def none(cls) -> Goal:
        return cls(indices([]), floats([]), floats([]), floats([]), indices([]), floats([]))

    def scale(self, free: Floats) -> Floats:
        return np.maximum(abs(free), self.sizes)

    def with_free(self, values: Floats) -> dict[int, float]:
        return dict(zip(self.free.tolist(), values.tolist(), strict=True))

    def by_slot(self) -> dict[int, float]:
        return dict(zip(self.slots.tolist(), self.targets.tolist(), strict=True))

    def only(self, chosen: object) -> Goal:
        kept = np.arange(len(self.slots))[np.asarray(chosen)]
        return self._replace(slots=self.slots[kept], targets=self.targets[kept])


class Balance(NamedTuple):
    state: SteadyPoint
    open_free: Indices
    """The parameters that could change without missing a target."""


def balanced(start: SteadyPoint, goal: Goal, seed: Floats, free: Floats) -> Balance | None:
    """Sets out from that point and those free values. `start` says what is conserved."""
    with np.errstate(all="ignore"):
        for form in Form:
            search = _Search(start, goal, seed)
            if search.move_free(free) and (found := search.find(form)):
                return found
            if search.is_isolated:
                break
    return None


def sizes_of(values: Floats) -> Floats:
    return np.where(values != 0, abs(values), 1.0)


class _Search:
    def __init__(self, start: SteadyPoint, goal: Goal, seed: Floats) -> None:
        self._start, self._goal, self._program = start, goal, start.program
        self._state = replace(start, point=seed)
        self._problem = self._state.problem()
        self._problem.clock[STILL] = 1
        self._free = self._first_free = start.p[goal.free]
        system = self._program.system
        aliases, own = system.elimination.aliases, system.slots.of(goal.slots)
        self._places = system.place_of(goal.slots)
        self._scales, self._offsets = aliases.scale[own], aliases.offset[own]
        self.is_isolated = False
        """Whether zero rates determine everything, so that no other form can do better."""

    def move_free(self, values: Floats) -> bool:
        """False if the model does not take them, or only with another structure."""
        values = np.clip(values, self._goal.low, self._goal.high)
        if np.array_equal(values, self._free):
            return True
        moved = self._start.with_parameters(self._goal.with_free(values))
        if moved is None:
            return False
        self._state = replace(moved, point=self._problem.point)
        self._problem, self._free = self._state.problem(), values
        return True

    def find(self, form: Form) -> Balance | None:
        for _ in range(_MOST_MODES):
            states = self._steady().states
            if len(states) != self._program.system.state_count:
                return None
            if (matrix := self._newton(states, form)) is None:
                return None
            try:
                if not update_modes(self._program, self._problem, None):
                    return self._confirmed(matrix)
            except ModelError:
                return None
        return None

    def _steady(self, states: Indices | None = None) -> SteadyEquations:
        return SteadyEquations(self._program, self._problem, self._problem.z, states)

    def _confirmed(self, matrix: BalanceMatrix) -> Balance | None:
        if len(find_sampling_actions(self._program)):  # Newton's method has held them
            ticks = SampledActions(self._program, self._problem, self._state.p)
            if (ticks.find_unsettled() & ticks.is_essential).any():
                return None
            ticks.settle_outputs()
        steady, point = self._steady(), self._problem.point.copy()
        typical = abs(self._state.p[self._scales]) * self._problem.nominal[self._places]
        is_met = abs(self._misses()) <= _MET * (abs(self._goal.targets) + 1e-3 * typical)
        if not (is_met.all() and steady.lasts_with(matrix.drift)):
            return None
        if steady.find_drifting()[self._places].any():
            return None
        state = replace(self._state, point=point, origin=point)
        return Balance(state, self._goal.free[matrix.open_free])

    def _misses(self) -> Floats:
        p, z = self._state.p, self._problem.z[self._places]
        return floats(p[self._scales] * z + p[self._offsets] - self._goal.targets)

    def _newton(self, states: Indices, form: Form) -> BalanceMatrix | None:
        if form is Form.AT_REST:
            self._problem.z[self._program.system.unknowns.rate[states]] = 0
        resolution = RelativeResidualTest()
        for _ in range(_ITERATIONS):
            if (matrix := self._linearised(states, form)) is None:
                return None
            if (length := self._damped_step(matrix)) is None:
                return None
            if length < 1e-9 and resolution.holds(self._problem):
                return matrix
        return matrix if resolution.holds_at_zero(self._problem) else None

    def _damped_step(self, matrix: BalanceMatrix) -> float | None:
        """By Deuflhard's natural monotonicity test. Returns the length of the full step."""
        anchor, step = np.append(self._problem.z[matrix.moved], self._free), self._step(matrix)
        size = abs(anchor) + matrix.scale
        length = float(abs(step / size).max(initial=0))
        for damping in 0.5 ** np.arange(_HALVINGS):
            values, free = np.split(anchor + damping * step, [len(matrix.moved)])
            self._problem.z[matrix.moved] = values
            if self.move_free(free):
                left = abs(self._step(matrix) / size).max(initial=0)
                if left <= max((1 - damping / 4) * length, 1e-10):
                    return length
        return None

    def _step(self, matrix: BalanceMatrix) -> Floats:
        problem = self._problem
        evaluate(problem)
        away = problem.z - self._start.point[: len(problem.z)]
        freed = self._free - self._first_free
        return matrix.step(problem.residual, self._misses(), problem.z, away, freed)

    def _linearised(self, states: Indices, form: Form) -> BalanceMatrix | None:
        if (freed := self._slopes_by_free()) is None:
            return None
        count = len(self._places)
        entries = self._state.p[self._scales], (np.arange(count), self._places)
        targets = sparse.csc_array(entries, shape=(count, self._problem.z_size))
        matrix = BalanceMatrix(self._steady(states), targets, freed, form)
        if form is not Form.AT_REST:
            return matrix
        self.is_isolated |= matrix.is_regular
        return matrix if matrix.is_regular else None

    def _slopes_by_free(self) -> Freed | None:
        state, problem, count = self._state, self._problem, len(self._free)
        scale = self._goal.scale(self._first_free)
        if count == 0:
            return Freed(np.zeros((problem.row_count, 0)), np.zeros((len(self._places), 0)), scale)
        seeds = SparseRows.none(count).plus(self._goal.free, np.eye(count))
        dp = follow_bindings(self._program, state.p, seeds, state.settings.overrides)
        if len(find_structural_directions(self._program, dp)):
            return None
        tangent = PointSensitivity(self._program, problem, state.p, dp)
        tangent.update_discrete_states()
        in_rows = tangent.residual()
        reach = problem.estimate_row_ranges(abs(problem.z[:-1]) + 1e-3 * problem.nominal)
        is_rounding = abs(in_rows) * np.maximum(scale, 1) < 1e-14 * reach[:, None]
        in_rows[is_rounding] = 0  # such as the slope by a mass at rest
        in_targets = dp[self._scales] * problem.z[self._places, None] + dp[self._offsets]
        return Freed(in_rows, in_targets, scale)
