"""What a steady state would do next: which variables move on."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from acausal.compiler.structure.aliases import GROUND
from acausal.core.arrays import Floats, Mask, floats, joined, mask_of
from acausal.runtime.problem import evaluate
from acausal.simulation.paths import reading
from acausal.simulation.result import Result
from acausal.simulation.states import choose_states
from acausal.simulation.tolerances import set_tolerances

_NOTICEABLE = 1e-9  # a term against its row


class Equilibrium:
    """The equations, linearised at the last time of a result."""

    def __init__(self, result: Result) -> None:
        self._record = record = result._recording
        self._time, kept = result.t[-1:], record.program.everything
        self._problem = problem = record.program.problem(record.p, float(result.t[-1]))
        set_tolerances(record.program, problem, record.settings)
        self._point = problem.point.copy()
        self._point[kept] = result._last_point()[kept]
        problem.move_to(self._point)
        self.states = choose_states(record.program, problem).free
        self._rates = record.program.system.unknowns.rate[self.states]
        evaluate(problem)

    def drifts(self, paths: list[str]) -> Mask:
        """For each variable, whether it moves with a state that never rests, such as an angle."""
        problem, z = self._problem, self._problem.z[:-1]
        reach = problem.reach(abs(z) + 1e-3 * problem.scale)[problem.entry_rows]
        is_felt = abs(problem.jacobian[:-1] * z[problem.entry_slots]) > _NOTICEABLE * reach
        rates = z[self._rates] * mask_of(len(z), problem.entry_slots[is_felt])[self._rates]
        moves = np.zeros(len(paths), dtype=bool)
        if rates.any():
            haste = abs(rates / (abs(z) + problem.scale)[self.states]).max()
            later = self._point.copy()
            later[: len(z)] += self._response(0.618 * rates[:, None] / haste)[:, 0]
            found, reader = reading(self._record.program, paths)
            points = np.column_stack([self._point, later])[reader.places]
            now, then = reader.values(self._record.p, np.repeat(self._time, 2), points).T
            moves[found >= 0] = abs(then - now) > 1e-6 * abs(now) + _NOTICEABLE
        return moves

    def _response(self, changes: Floats) -> Floats:
        """How all of z follows each column of changes in the states."""
        problem, states = self._problem, self.states
        entries = problem.jacobian[:-1], (problem.entry_rows, problem.entry_slots)
        jacobian: Any = sparse.csc_array(entries, shape=(problem.row_count, problem.spare))
        rest = np.flatnonzero(~mask_of(problem.spare, joined([[GROUND], states])))
        matrix, pushes = jacobian[:, rest], -(jacobian[:, states] @ changes)
        response = np.zeros((problem.spare, changes.shape[1]))
        response[states] = changes
        try:
            response[rest] = splu(matrix).solve(pushes)
        except RuntimeError:  # singular but consistent, as with two brakes stuck on one shaft
            response[rest] = np.linalg.lstsq(matrix.toarray(), pushes)[0]
        return floats(np.nan_to_num(response))
