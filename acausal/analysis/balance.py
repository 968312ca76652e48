"""Newton's method on the conditions of a steady state, with free values and targets beside them.

The conditions are those of `simulation.steady`, except that the free values help to decide what is
conserved. Whatever they leave open stays as near to its start as it can.
"""

from __future__ import annotations

import contextlib
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from acausal.arrays import Floats, Indices, floats, indices, joined
from acausal.errors import ModelError
from acausal.simulation import discrete
from acausal.simulation.settling import Settled
from acausal.simulation.steady import Steady, solver_for
from acausal.solver.problem import STILL, evaluate
from acausal.tangents.directions import Lines, follow_bindings, structural_directions
from acausal.tangents.point import Tangent

_ITERATIONS, _HALVINGS, _MOST_MODES = 60, 20, 20
_MET = 1e-8  # of a target's size
_MOST_OPEN = 300  # directions that are left open
_WEIGHT_OF_FREE = 1e-6  # against a state's, in the distance from the start

AT_REST, CONSERVING, DRIFTING = range(3)


class Goal(NamedTuple):
    free: Indices
    """Parameters."""
    low: Floats
    high: Floats
    slots: Indices
    """Of the flat model."""
    targets: Floats

    @classmethod
    def none(cls) -> Goal:
        return cls(indices([]), floats([]), floats([]), indices([]), floats([]))


class OpenError(ModelError):
    """The targets leave free values open."""


def balanced(start: Settled, goal: Goal, seed: Floats, free: Floats) -> Settled | None:
    """Sets out from that point and those free values. `start` says what is conserved."""
    with np.errstate(all="ignore"):
        for form in (AT_REST, CONSERVING, DRIFTING):
            search = _Search(start, goal, seed)
            if search.move_free(free) and search.find(form):
                return search.state
            if form == AT_REST and search.is_regular:
                break
    return None


class _Search:
    def __init__(self, start: Settled, goal: Goal, seed: Floats) -> None:
        self._start, self._goal, self._program = start, goal, start.program
        self.state, self.is_regular = replace(start, point=seed), False
        self._problem = self.state.problem()
        self._problem.clock[STILL] = 1
        self._free = self._first_free = start.p[goal.free]
        system = self._program.system
        self._aliases, own = system.elimination.aliases, system.slots.of(goal.slots)
        self._places = system.place_of(goal.slots)
        self._scales, self._offsets = self._aliases.scale[own], self._aliases.offset[own]

    def move_free(self, values: Floats) -> bool:
        """False if the model does not take them, or only with another structure."""
        values, start = np.clip(values, self._goal.low, self._goal.high), self._start
        if np.array_equal(values, self._free):
            return True
        overrides = {
            **start.settings.overrides,
            **dict(zip(self._goal.free.tolist(), values.tolist(), strict=True)),
        }
        with contextlib.suppress(ModelError):
            if (
                p := self._program.system.recipe.apply(self._program.flat.values(overrides))
            ) is not None:
                count = len(start.unfrozen.p) if start.unfrozen else len(p)
                p, settings = (
                    np.append(p[:count], start.p[count:]),
                    replace(start.settings, overrides=overrides),
                )
                self.state = replace(start, p=p, settings=settings, point=self._problem.point)
                self._problem, self._free = self.state.problem(), values
                return True
        return False

    def find(self, form: int) -> bool:
        for _ in range(_MOST_MODES):
            steady = Steady(self._program, self._problem, self._problem.z)
            if len(steady.states) != self._program.system.state_count:
                return False
            system = self._newton(steady.states, form)
            if system is None:
                return False
            with contextlib.suppress(ModelError):
                if discrete.changes_modes(self._program, self._problem, None):
                    continue
                break
            return False
        else:
            return False
        self.state = replace(self.state, point=self._problem.point, origin=self._problem.point)
        return self._confirms(system)

    def _confirms(self, system: _System) -> bool:
        steady = Steady(self._program, self._problem, self._problem.z)
        size = (
            abs(self._goal.targets)
            + 1e-3 * abs(self.state.p[self._scales]) * self._problem.scale[self._places]
        )
        if not ((abs(self.misses()) <= _MET * size).all() and steady.lasts_with(system.drift)):
            return False
        if steady.drifting()[self._places].any():
            return False
        if len(self._goal.free) > len(self._goal.slots) and len(system.open_free):
            raise OpenError(self._goal.free[system.open_free])
        return True

    def misses(self) -> Floats:
        p = self.state.p
        return floats(
            p[self._scales] * self._problem.z[self._places] + p[self._offsets] - self._goal.targets
        )

    def _newton(self, states: Indices, form: int) -> _System | None:
        if form == AT_REST:
            self._problem.z[self._program.system.unknowns.rate[states]] = 0
        for _ in range(_ITERATIONS):
            if (system := self._linearised(states, form)) is None:
                return None
            anchor, step = np.append(self._problem.z[system.moved], self._free), self._step(system)
            size = abs(anchor) + system.scale
            length = abs(step / size).max(initial=0)
            for damping in 0.5 ** np.arange(_HALVINGS):
                values, free = np.split(anchor + damping * step, [len(system.moved)])
                self._problem.z[system.moved] = values
                if self.move_free(free) and abs(self._step(system) / size).max(initial=0) <= max(
                    (1 - damping / 4) * length, 1e-10
                ):
                    break
            else:
                return None
            if length < 1e-9:
                return system
        return None

    def _step(self, system: _System) -> Floats:
        evaluate(self._problem)
        self._problem.owner.calls.pass_on_interruption()
        away = self._problem.z - self._start.point[: len(self._problem.z)]
        return system.step(
            self._problem.residual,
            self.misses(),
            self._problem.z,
            away,
            self._free - self._first_free,
        )

    def _linearised(self, states: Indices, form: int) -> _System | None:
        goal, state, problem, count = self._goal, self.state, self._problem, len(self._goal.free)
        by_free, of_targets = (
            np.zeros((problem.row_count, count)),
            np.zeros((len(goal.slots), count)),
        )
        if count:
            seeds = Lines.none(count).plus(goal.free, np.eye(count))
            dp = follow_bindings(self._program, state.p, seeds, state.settings.overrides)
            if len(structural_directions(self._program, dp)):
                return None
            tangent = Tangent(self._program, problem, state.p, dp)
            tangent.settle_held()
            by_free = tangent.residual()
            of_targets = dp[self._scales] * problem.z[self._places, None] + dp[self._offsets]
        targets = sparse.csc_array(
            (state.p[self._scales], (np.arange(len(goal.slots)), self._places)),
            shape=(len(goal.slots), problem.spare),
        )
        free_scale = np.where(self._first_free != 0, abs(self._first_free), 1.0)
        steady = Steady(self._program, problem, problem.z, states)
        system = _System(steady, targets, (by_free, of_targets, free_scale), form)
        if form != AT_REST:
            return system
        self.is_regular |= system.is_regular
        return system if system.is_regular else None


class _System:
    """One of Newton's matrices. Its first columns are the places in `moved` and the free values."""

    def __init__(
        self, steady: Steady, targets: Any, free: tuple[Floats, Floats, Floats], form: int
    ) -> None:
        self._steady, self._form, self._targets = steady, form, targets
        self._jacobian = jacobian = steady.jacobian()
        states, rates, others = steady.states, steady.rates, steady.others
        self.moved = joined([states, others] if form == AT_REST else [states, others, rates])
        self.scale, self.drift = np.append(steady.problem.scale[self.moved], free[2]), steady.drift
        by_free, of_targets = map(sparse.csc_array, free[:2])
        blocks = [[jacobian[:, self.moved], by_free], [targets[:, self.moved], of_targets]]
        if form != AT_REST:  # the drift of the others; then the way to here, with their part in it
            blocks = [[*row, None, None] for row in blocks]
            for both in (jacobian, targets):
                blocks.append(
                    [
                        self._columns(both[:, states], len(states) + len(others)),
                        None,
                        both[:, others],
                        None,
                    ]
                )
            way = sparse.hstack([jacobian[:, states], jacobian[:, others], by_free])
            blocks.append([self._columns(jacobian[:, rates], 0), None, None, way])
            blocks = blocks if form == CONSERVING else [row[:3] for row in blocks[:-1]]
        matrix: Any = sparse.block_array(blocks, format="coo")
        is_square, self._size = matrix.shape[0] == matrix.shape[1], max(matrix.shape)
        unknown_count = matrix.shape[1]
        matrix.resize((self._size, self._size))
        self._solver = solver_for(matrix)
        self.is_regular = is_square and self._solver.nullity == 0
        self._find_open(matrix.tocsc(), unknown_count if form != AT_REST else 0, len(free[2]))

    def _columns(self, block: Any, first: int) -> Any:
        """The block among all columns of `moved`."""
        entries = sparse.coo_array(block)
        shape = block.shape[0], len(self.moved)
        return sparse.coo_array((entries.data, (entries.row, entries.col + first)), shape=shape)

    def _find_open(self, matrix: Any, unknown_count: int, free_count: int) -> None:
        dropped = [k for k in self._solver.dropped_columns() if k < unknown_count][:_MOST_OPEN]
        self._open = np.zeros((self._size, len(dropped)))
        for k, column in enumerate(dropped):
            self._open[:, k] = -self._solver.solve(matrix[:, [column]].toarray()[:, 0])
            self._open[column, k] = 1
        count = len(self.scale)
        sizes = abs(self._open[:count]) / self.scale[:, None]
        matters = sizes.max(axis=0, initial=0) > 0
        self._open = self._open[:, matters] / sizes.max(axis=0, initial=0)[matters]
        of_free = (
            abs(self._open[count - free_count : count]) / self.scale[count - free_count :, None]
        )
        self.open_free = np.flatnonzero((of_free > 1e-9).any(axis=1))

    def step(
        self, residual: Floats, misses: Floats, z: Floats, away: Floats, freed: Floats
    ) -> Floats:
        """`away` and `freed` are how far z and the free values have come from the start."""
        steady, jacobian, count = self._steady, self._jacobian, len(self.scale)
        states, rates, parts = steady.states, steady.rates, [residual, misses]
        if self._form != AT_REST:
            parts += [jacobian[:, states] @ z[rates], self._targets[:, states] @ z[rates]]
        if self._form == CONSERVING:
            parts.append(jacobian[:, rates] @ away[states])
        right_side = -np.concatenate(parts)
        step = self._solver.solve(np.pad(right_side, (0, self._size - len(right_side))))
        if self._open.size:
            distance = (
                joined([away[states], 0 * steady.others, z[rates], freed], float) + step[:count]
            )
            sizes = joined(
                [1 + 0 * states, 0 * steady.others, 1e-3 + 0 * rates, _WEIGHT_OF_FREE + 0 * freed],
                float,
            )
            weights = sizes / self.scale
            step -= (
                self._open
                @ np.linalg.lstsq(
                    weights[:, None] * self._open[:count], weights * distance, rcond=1e-11
                )[0]
            )
        if self._form != AT_REST:
            self.drift[states], self.drift[steady.others] = (
                z[rates],
                step[count : count + len(steady.others)],
            )
        return step[:count]
