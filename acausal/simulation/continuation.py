"""Ways past the points at which Newton's method gets stuck. Each returns a better guess, or None.

Both tie each unknown to a spring, as a circuit simulator ties each node to ground, and take the
springs away gradually. Which way a spring must pull is not known, so the caller tries both signs.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from acausal.arrays import Floats, floats, indices, positions
from acausal.solver.closure import Closure
from acausal.solver.problem import Problem, evaluate

_STEPS = 300
_CORRECTIONS = 5


class Equations:
    """The rows of a closure as a function of its unknowns."""

    def __init__(self, problem: Problem, closure: Closure, last_evaluation: float) -> None:
        self._problem, self._last_evaluation = problem, last_evaluation
        self._rows, self._slots = indices(closure.rows), indices(closure.slots)
        row = positions(problem.row_count, self._rows)[problem.entry_rows]
        column = positions(problem.spare, self._slots)[problem.entry_slots]
        self._entries = np.flatnonzero((row >= 0) & (column >= 0))
        self._pattern = row[self._entries], column[self._entries]
        self.scale = problem.scale[self._slots]

    @property
    def has_budget(self) -> bool:
        return self._problem.residual_count < self._last_evaluation

    def at(self, x: Floats) -> tuple[Floats, Any]:
        """The residual and the Jacobian."""
        problem = self._problem
        problem.z[self._slots] = x
        evaluate(problem)
        problem.owner.calls.pass_on_interruption()
        entries = problem.jacobian[self._entries], self._pattern
        return problem.residual[self._rows], sparse.csc_array(entries, shape=(len(x), len(x)))

    def springs(self, x: Floats, sign: int) -> Floats:
        """Stiff enough to balance each row within about one typical size of its unknown."""
        residual, jacobian = self.at(x)
        size, diagonal = abs(x) + self.scale, jacobian.diagonal()
        stiffness = abs(diagonal) + abs(residual) / size + 1e-12
        return floats(sign * np.where(diagonal < 0, -stiffness, stiffness))


def follow_homotopy(equations: Equations, guess: Floats, sign: int) -> Floats | None:
    """Follow λ·G(x) + (1 − λ)·K·(x − guess) = 0 from λ = 0 to 1 by arc length, through folds."""
    springs = equations.springs(guess, sign)

    def linearised(point: Floats, normal: Floats) -> tuple[Floats, Any]:
        (residual, jacobian), share = equations.at(point[:-1]), point[-1]
        pull = springs * (point[:-1] - guess)
        by_x = share * jacobian + sparse.diags_array((1 - share) * springs)
        matrix = sparse.vstack([sparse.hstack([by_x, (residual - pull)[:, None]]), normal[None]])
        return np.append(share * residual + (1 - share) * pull, 0), matrix

    point, length = np.append(guess, 0.0), 0.1
    tangent = along = np.append(0 * guess, 1.0)
    for _ in range(_STEPS if np.isfinite(springs).all() else 0):
        size = np.append(abs(point[:-1]) + equations.scale, 1.0)
        tangent = _solved(linearised(point, tangent / size**2)[1], along)
        tangent /= abs(tangent / size).max()
        trial = point + length * tangent
        for _ in range(_CORRECTIONS):
            residual, matrix = linearised(trial, tangent / size**2)
            trial = trial - (correction := _solved(matrix, residual))
            if not (error := abs(correction / size).max()) > 1e-3 * length:
                break
        is_on_path = error <= 1e-3 * length and abs((trial - point) / size).max() < 2 * length
        if is_on_path and trial[-1] >= 1:
            return floats(point + (trial - point) * (1 - point[-1]) / (trial[-1] - point[-1]))[:-1]
        point, length = (trial, min(1.5 * length, 0.5)) if is_on_path else (point, length / 3)
        if (
            length < 1e-7
            or not point[-1] > -0.5
            or not equations.has_budget
            or np.isnan(tangent[0])
        ):
            break
    return None


def follow_transient(equations: Equations, guess: Floats, sign: int) -> Floats | None:
    """Let K·x′ = −G(x) settle, by implicit Euler steps that grow while x changes little."""
    springs, x, h = equations.springs(guess, sign), guess, 0.1
    residual, jacobian = equations.at(x)
    for _ in range(_STEPS if np.isfinite(springs).all() else 0):
        change = _solved(jacobian + sparse.diags_array(springs / h), residual)
        pace = abs(change / (abs(x) + equations.scale)).max()
        after = equations.at(x - change)
        # A step against the flow has outrun an unstable mode, and would end at the old dead end.
        if pace < 0.3 and np.isfinite(after[0]).all() and change @ (residual / springs) >= 0:
            x, (residual, jacobian), h = x - change, after, 2 * h
        else:
            h /= 4
        if pace < 1e-9 and h > 1e3:
            return x
        if h < 1e-30 or not equations.has_budget:
            break
    return None


def _solved(matrix: Any, right_side: Floats) -> Floats:
    try:
        return floats(splu(sparse.csc_array(matrix)).solve(right_side))
    except RuntimeError:  # singular
        return np.full(len(right_side), np.nan)
