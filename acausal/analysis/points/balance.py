"""Newton's method for a steady state, bordered by targets and by free parameter values.

The conditions are those of `SteadyEquations`, except that the free values help to decide what is
conserved. Whatever remains undetermined stays as near to its start as it can.
"""

from __future__ import annotations

import enum
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from acausal.core.arrays import Floats, Indices, Mask, floats, indices, joined
from acausal.core.errors import ModelError
from acausal.core.knowns import IS_STEADY
from acausal.runtime.problem import evaluate
from acausal.simulation.initialization.event_setup import update_modes
from acausal.simulation.sensitivity.point_sensitivity import (
    PointSensitivity,
    SparseRows,
    find_structural_directions,
    follow_bindings,
)
from acausal.simulation.steady.sampled_actions import SampledActions, find_sampling_actions
from acausal.simulation.steady.steady_equations import (
    RelativeResidualTest,
    SteadyEquations,
    factorize,
)
from acausal.simulation.steady.steady_point import SteadyPoint

_MAX_NULL_VECTORS = 300
_WEIGHT_OF_RATE, _WEIGHT_OF_FREE = 1e-3, 1e-6  # relative to a state, in the distance from the start
_MAX_ITERATIONS, _MAX_HALVINGS, _MAX_MODE_CHANGES = 60, 20, 20
_MAX_MISS = 1e-8  # of a target's size


class _Conditions(enum.Enum):
    """The conditions for a steady state, from the strictest to the weakest."""

    AT_REST = enum.auto()  # all time derivatives are zero
    CONSERVING = enum.auto()  # they are constant, and conserved quantities keep their start
    DRIFTING = enum.auto()  # they are constant


class _FreeDerivatives(NamedTuple):
    """The partial derivatives of the residual and the targets by the free values."""

    in_rows: Floats
    in_targets: Floats
    scale: Floats


class _BorderedMatrix:
    """Newton's matrix. Its first columns are the places in `moved` and the free values."""

    def __init__(
        self, steady: SteadyEquations, targets: Any, freed: _FreeDerivatives, form: _Conditions
    ) -> None:
        self._equations, self._form, self._targets = steady, form, targets
        self._jacobian, self.drift = steady.compute_jacobian(), steady.drift
        rates = steady.rates[:0] if form is _Conditions.AT_REST else steady.rates
        self.moved = joined([steady.states, steady.others, rates])
        self.scale = np.append(steady.problem.nominal[self.moved], freed.scale)
        matrix: Any = sparse.block_array(self._build_blocks(freed), format="coo")
        (row_count, column_count), self._size = matrix.shape, max(matrix.shape)
        matrix.resize((self._size, self._size))
        self._solver = factorize(matrix)
        self.is_regular = row_count == column_count and self._solver.nullity == 0
        open_columns = 0 if form is _Conditions.AT_REST else column_count
        self._null_vectors = self._find_null_vectors(matrix.tocsc(), open_columns)
        of_free = self._null_vectors[len(self.moved) : len(self.scale)] / freed.scale[:, None]
        self.open_free = np.flatnonzero((abs(of_free) > 1e-9).any(axis=1))

    def compute_step(
        self, residual: Floats, misses: Floats, z: Floats, away: Floats, freed: Floats
    ) -> Floats:
        """Return Newton's step. `away` and `freed` are the changes of z and the free values."""
        jacobian, count, others = self._jacobian, len(self.scale), self._equations.others
        states, rates, parts = self._equations.states, self._equations.rates, [residual, misses]
        if self._form is not _Conditions.AT_REST:
            parts += [jacobian[:, states] @ z[rates], self._targets[:, states] @ z[rates]]
        if self._form is _Conditions.CONSERVING:
            parts.append(jacobian[:, rates] @ away[states])
        right_side = -np.concatenate(parts)
        step = self._solver.solve(np.pad(right_side, (0, self._size - len(right_side))))
        if self._null_vectors.size:
            distance = joined([away[states], np.zeros(len(others)), z[rates], freed], float)
            step -= self._null_vectors @ self._project_on_null_space(distance + step[:count])
        if self._form is not _Conditions.AT_REST:
            self.drift[states], self.drift[others] = z[rates], step[count : count + len(others)]
        return step[:count]

    def _build_blocks(self, freed: _FreeDerivatives) -> list[list[Any]]:
        """Return the blocks of the matrix.

        The weaker conditions add columns for the drift of the algebraic variables. Conservation
        adds columns for the way from the start, in which the free values take part.
        """
        jacobian, targets, steady = self._jacobian, self._targets, self._equations
        in_rows, in_targets = map(sparse.csc_array, freed[:2])
        if self._form is _Conditions.AT_REST:
            return [[jacobian[:, self.moved], in_rows], [targets[:, self.moved], in_targets]]
        groups = steady.states, steady.others, steady.rates
        x, y, rate = (jacobian[:, places] for places in groups)
        target_x, target_y, target_rate = (targets[:, places] for places in groups)
        blocks = [
            [x, y, rate, in_rows, None, None],
            [target_x, target_y, target_rate, in_targets, None, None],
            [None, None, x, None, y, None],
            [None, None, target_x, None, target_y, None],
            [rate, None, None, None, None, sparse.hstack([x, y, in_rows])],
        ]
        return blocks if self._form is _Conditions.CONSERVING else [row[:5] for row in blocks[:4]]

    def _find_null_vectors(self, matrix: Any, column_count: int) -> Floats:
        """Return the null vectors that move z or a free value, scaled to their sizes."""
        dropped = [k for k in self._solver.find_dropped_columns() if k < column_count]
        dropped = dropped[:_MAX_NULL_VECTORS]
        directions = np.zeros((self._size, len(dropped)))
        for k, column in enumerate(dropped):
            directions[:, k] = -self._solver.solve(matrix[:, [column]].toarray()[:, 0])
            directions[column, k] = 1
        sizes = abs(directions[: len(self.scale)] / self.scale[:, None]).max(axis=0, initial=0)
        return np.asarray(directions[:, sizes > 0] / sizes[sizes > 0])

    def _project_on_null_space(self, distance: Floats) -> Floats:
        """Return how much of each null vector this distance from the start contains.

        A free value moves in preference to a state, unless there are more free values than targets.
        """
        states, others = len(self._equations.states), len(self._equations.others)
        counts = [states, others, states, len(self.scale) - len(self.moved)]
        of_free = _WEIGHT_OF_FREE if counts[-1] <= self._targets.shape[0] else 1 / _WEIGHT_OF_RATE
        weights = np.repeat([1, 0, _WEIGHT_OF_RATE, of_free], counts) / self.scale
        directions = weights[:, None] * self._null_vectors[: len(self.scale)]
        return np.asarray(np.linalg.lstsq(directions, weights * distance, rcond=1e-11)[0])


class TrimGoal(NamedTuple):
    """The free parameters with their bounds and first sizes, and the target of each slot."""

    free: Indices
    low: Floats
    high: Floats
    sizes: Floats
    slots: Indices
    targets: Floats

    def scale(self, free: Floats) -> Floats:
        return np.maximum(abs(free), self.sizes)

    def map_free(self, values: Floats) -> dict[int, float]:
        return dict(zip(self.free.tolist(), values.tolist(), strict=True))

    def map_targets(self) -> dict[int, float]:
        return dict(zip(self.slots.tolist(), self.targets.tolist(), strict=True))

    def select(self, is_kept: Mask) -> TrimGoal:
        return self._replace(slots=self.slots[is_kept], targets=self.targets[is_kept])


NO_GOAL = TrimGoal(indices([]), floats([]), floats([]), floats([]), indices([]), floats([]))


class Balance(NamedTuple):
    """A steady state that meets its targets."""

    state: SteadyPoint
    open_free: Indices
    """The parameters that could change without missing a target."""


def solve_balance(start: SteadyPoint, goal: TrimGoal, seed: Floats, free: Floats) -> Balance | None:
    """Iterate from the point `seed` and these free values. `start` sets what is conserved."""
    with np.errstate(all="ignore"):
        for form in _Conditions:
            search = _NewtonSearch(start, goal, seed)
            if search.move_free(free) and (found := search.find(form)):
                return found
            if search.is_isolated:
                break
    return None


def compute_sizes(values: Floats) -> Floats:
    return np.where(values != 0, abs(values), 1.0)


class _NewtonSearch:
    def __init__(self, start: SteadyPoint, goal: TrimGoal, seed: Floats) -> None:
        self._start, self._goal, self._program = start, goal, start.program
        self._state = replace(start, point=seed)
        self._problem = self._state.new_problem()
        self._problem.knowns[IS_STEADY] = 1
        self._free = self._first_free = start.p[goal.free]
        system = self._program.system
        aliases, own = system.elimination.aliases, system.slots.find(goal.slots)
        self._places = system.find_places(goal.slots)
        self._scales, self._offsets = aliases.scale[own], aliases.offset[own]
        self.is_isolated = False
        """True if zero time derivatives determine everything, so weaker conditions cannot help."""

    def move_free(self, values: Floats) -> bool:
        """Set the free values. Return False if they are invalid or change the structure."""
        values = np.clip(values, self._goal.low, self._goal.high)
        if np.array_equal(values, self._free):
            return True
        moved = self._start.with_parameters(self._goal.map_free(values))
        if moved is None:
            return False
        self._state = replace(moved, point=self._problem.point)
        self._problem, self._free = self._state.new_problem(), values
        return True

    def find(self, form: _Conditions) -> Balance | None:
        for _ in range(_MAX_MODE_CHANGES):
            states = self._new_equations().states
            if len(states) != self._program.system.state_count:
                return None
            if (matrix := self._iterate(states, form)) is None:
                return None
            try:
                if not update_modes(self._program, self._problem, None):
                    return self._confirm(matrix)
            except ModelError:
                return None
        return None

    def _new_equations(self, states: Indices | None = None) -> SteadyEquations:
        return SteadyEquations(self._program, self._problem, self._problem.z, states)

    def _confirm(self, matrix: _BorderedMatrix) -> Balance | None:
        if len(find_sampling_actions(self._program)):  # Newton's method has held them
            ticks = SampledActions(self._program, self._problem, self._state.p)
            if (ticks.find_unsettled() & ticks.is_essential).any():
                return None
            ticks.settle_outputs()
        steady, point = self._new_equations(), self._problem.point.copy()
        typical = abs(self._state.p[self._scales]) * self._problem.nominal[self._places]
        allowed = _MAX_MISS * (abs(self._goal.targets) + 1e-3 * typical)
        is_met = abs(self._compute_misses()) <= allowed
        if not (is_met.all() and steady.lasts_with(matrix.drift)):
            return None
        if steady.find_drifting()[self._places].any():
            return None
        state = replace(self._state, point=point, origin=point)
        return Balance(state, self._goal.free[matrix.open_free])

    def _compute_misses(self) -> Floats:
        p, z = self._state.p, self._problem.z[self._places]
        return floats(p[self._scales] * z + p[self._offsets] - self._goal.targets)

    def _iterate(self, states: Indices, form: _Conditions) -> _BorderedMatrix | None:
        if form is _Conditions.AT_REST:
            self._problem.z[self._program.system.unknowns.derivative[states]] = 0
        resolution = RelativeResidualTest()
        for _ in range(_MAX_ITERATIONS):
            if (matrix := self._linearise(states, form)) is None:
                return None
            if (length := self._take_damped_step(matrix)) is None:
                return None
            if length < 1e-9 and resolution.holds(self._problem):
                return matrix
        return matrix if resolution.holds_at_zero(self._problem) else None

    def _take_damped_step(self, matrix: _BorderedMatrix) -> float | None:
        """Damp by Deuflhard's natural monotonicity test. Return the length of the full step."""
        anchor = np.append(self._problem.z[matrix.moved], self._free)
        step = self._compute_step(matrix)
        size = abs(anchor) + matrix.scale
        length = float(abs(step / size).max(initial=0))
        for damping in 0.5 ** np.arange(_MAX_HALVINGS):
            values, free = np.split(anchor + damping * step, [len(matrix.moved)])
            self._problem.z[matrix.moved] = values
            if self.move_free(free):
                left = abs(self._compute_step(matrix) / size).max(initial=0)
                if left <= max((1 - damping / 4) * length, 1e-10):
                    return length
        return None

    def _compute_step(self, matrix: _BorderedMatrix) -> Floats:
        problem = self._problem
        evaluate(problem)
        away = problem.z - self._start.point[: len(problem.z)]
        freed = self._free - self._first_free
        return matrix.compute_step(problem.residual, self._compute_misses(), problem.z, away, freed)

    def _linearise(self, states: Indices, form: _Conditions) -> _BorderedMatrix | None:
        if (freed := self._differentiate_by_free()) is None:
            return None
        count = len(self._places)
        entries = self._state.p[self._scales], (np.arange(count), self._places)
        targets = sparse.csc_array(entries, shape=(count, self._problem.z_size))
        matrix = _BorderedMatrix(self._new_equations(states), targets, freed, form)
        if form is not _Conditions.AT_REST:
            return matrix
        self.is_isolated |= matrix.is_regular
        return matrix if matrix.is_regular else None

    def _differentiate_by_free(self) -> _FreeDerivatives | None:
        state, problem, count = self._state, self._problem, len(self._free)
        scale = self._goal.scale(self._first_free)
        if count == 0:
            in_rows, in_targets = np.zeros((problem.row_count, 0)), np.zeros((len(self._places), 0))
            return _FreeDerivatives(in_rows, in_targets, scale)
        seeds = SparseRows.none(count).plus(self._goal.free, np.eye(count))
        dp = follow_bindings(self._program, state.p, seeds, state.settings.overrides)
        if len(find_structural_directions(self._program, dp)):
            return None
        sensitivity = PointSensitivity(self._program, problem, state.p, dp)
        sensitivity.update_discrete_states()
        in_rows = sensitivity.compute_residual()
        reach = problem.estimate_row_ranges(abs(problem.z[:-1]) + 1e-3 * problem.nominal)
        is_rounding = abs(in_rows) * np.maximum(scale, 1) < 1e-14 * reach[:, None]
        in_rows[is_rounding] = 0  # such as the derivative by the mass of a body at rest
        in_targets = dp[self._scales] * problem.z[self._places, None] + dp[self._offsets]
        return _FreeDerivatives(in_rows, in_targets, scale)
