"""Newton's matrix for a steady state with free values and targets.

The conditions are those of `simulation.steady`, except that the free values help to decide what is
conserved. Whatever they leave open stays as near to its start as it can.
"""

from __future__ import annotations

import enum
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from acausal.core.arrays import Floats, joined
from acausal.simulation.steady import Steady, solver_for

_MOST_OPEN = 300  # directions that are left open
_WEIGHT_OF_RATE, _WEIGHT_OF_FREE = 1e-3, 1e-6  # against a state's, in the distance from the start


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

    def __init__(self, steady: Steady, targets: Any, freed: Freed, form: Form) -> None:
        self._steady, self._form, self._targets = steady, form, targets
        self._jacobian, self.drift = steady.jacobian(), steady.drift
        rates = steady.rates[:0] if form is Form.AT_REST else steady.rates
        self.moved = joined([steady.states, steady.others, rates])
        self.scale = np.append(steady.problem.scale[self.moved], freed.scale)
        matrix: Any = sparse.block_array(self._blocks(freed), format="coo")
        (row_count, column_count), self._size = matrix.shape, max(matrix.shape)
        matrix.resize((self._size, self._size))
        self._solver = solver_for(matrix)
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
