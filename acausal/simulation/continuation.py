"""Ways past the points at which Newton's method gets stuck. Each returns a better guess, or None.

Both tie each unknown to a spring, as a circuit simulator ties each node to ground, and take the
springs away gradually. Which way a spring must pull is not known, so the caller tries both signs.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy.sparse import csc_array
from scipy.sparse.linalg import splu

from acausal.core.arrays import Floats, floats, indices
from acausal.runtime.nonlinear.square_system import Closure
from acausal.runtime.problem import Problem, evaluate

_STEPS = 300
_CORRECTIONS = 5


class Equations:
    """The rows of a closure as a function of its unknowns."""

    def __init__(self, problem: Problem, closure: Closure, last_evaluation: float) -> None:
        self._problem, self._last_evaluation = problem, last_evaluation
        self._rows, self._slots = indices(closure.rows), indices(closure.slots)
        self._entries, *self._pattern = problem.submatrix(self._rows, self._slots)
        self.scale = problem.scale[self._slots]

    @property
    def has_budget(self) -> bool:
        return self._problem.residual_count < self._last_evaluation

    def at(self, x: Floats) -> tuple[Floats, Floats]:
        """The residual, and the entries of the Jacobian."""
        problem = self._problem
        problem.z[self._slots] = x
        evaluate(problem)
        return problem.residual[self._rows], problem.jacobian[self._entries]

    def springs(self, x: Floats, sign: int) -> Floats:
        """Stiff enough to balance each row within about one typical size of its unknown."""
        (residual, entries), (rows, columns) = self.at(x), self._pattern
        diagonal = np.bincount(rows, entries * (rows == columns), len(x))
        stiffness = abs(diagonal) + abs(residual) / (abs(x) + self.scale) + 1e-12
        return floats(sign * np.where(diagonal < 0, -stiffness, stiffness))

    def solver(self, entries: Floats, diagonal: Floats) -> Callable[[Floats], Floats]:
        """For a matrix in the Jacobian's pattern, plus a diagonal. If singular, it gives NaN."""
        steps = np.arange(len(diagonal))
        places = np.append(self._pattern[0], steps), np.append(self._pattern[1], steps)
        try:
            return splu(csc_array((np.append(entries, diagonal), places))).solve
        except RuntimeError:
            return lambda right_side: right_side * np.nan


def follow_homotopy(equations: Equations, guess: Floats, sign: int) -> Floats | None:
    """Follow λ·G(x) + (1 − λ)·K·(x − guess) = 0 from λ = 0 to 1 by arc length, through folds."""
    springs = equations.springs(guess, sign)

    def directions(point: Floats) -> tuple[Floats, Floats]:
        """Newton's step at this λ, and the tangent for which λ grows by 1."""
        (residual, entries), share = equations.at(point[:-1]), point[-1]
        pull = springs * (point[:-1] - guess)
        solve = equations.solver(share * entries, (1 - share) * springs)
        step, tangent = solve(share * residual + (1 - share) * pull), solve(pull - residual)
        return np.append(-step, 0.0), np.append(tangent, 1.0)

    point, heading, length = np.append(guess, 0.0), np.append(0 * guess, 1.0), 0.1
    for _ in range(_STEPS if np.isfinite(springs).all() else 0):
        size, tangent = np.append(abs(point[:-1]) + equations.scale, 1.0), directions(point)[1]
        heading = tangent * np.sign(tangent @ (heading / size**2)) / abs(tangent / size).max()
        trial, normal = point + length * heading, heading / size**2
        for _ in range(_CORRECTIONS):
            step, tangent = directions(trial)
            trial = trial + (correction := step - tangent * (step @ normal) / (tangent @ normal))
            if not (error := abs(correction / size).max()) > 1e-3 * length:
                break
        is_on_path = error <= 1e-3 * length and abs((trial - point) / size).max() < 2 * length
        if is_on_path and trial[-1] >= 1:
            return floats(point + (trial - point) * (1 - point[-1]) / (trial[-1] - point[-1]))[:-1]
        point, length = (trial, min(1.5 * length, 0.5)) if is_on_path else (point, length / 3)
        if length < 1e-7 or point[-1] < -0.5 or _is_lost(equations, point[:-1], guess):
            break
    return None


def follow_transient(equations: Equations, guess: Floats, sign: int) -> Floats | None:
    """Let K·x′ = −G(x) settle, by implicit Euler steps that grow while x changes little."""
    springs, x, h = equations.springs(guess, sign), guess, 0.1
    residual, entries = equations.at(x)
    for _ in range(_STEPS if np.isfinite(springs).all() else 0):
        change = equations.solver(entries, springs / h)(residual)
        pace = abs(change / (abs(x) + equations.scale)).max()
        after = equations.at(x - change)
        # A step against the flow has outrun an unstable mode, and would end at the old dead end.
        if pace < 0.3 and np.isfinite(after[0]).all() and change @ (residual / springs) >= 0:
            x, (residual, entries), h = x - change, after, 2 * h
        else:
            h /= 4
        if pace < 1e-9 and h > 1e3:
            return x
        if h < 1e-30 or _is_lost(equations, x, guess):
            break
    return None


def _is_lost(equations: Equations, x: Floats, guess: Floats) -> bool:
    return not equations.has_budget or bool((abs(x) > 1e12 * (abs(guess) + equations.scale)).any())
