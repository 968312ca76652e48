"""Solves a closure from a poor guess.

Damped Newton comes first. Then the exponentials are limited and let go gradually. Then the blocks
are solved in their order, each by Newton, homotopy, a pseudo-transient or from scattered guesses.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np
from scipy.sparse import csc_array
from scipy.sparse.linalg import splu

from acausal.core.arrays import Floats, Indices, floats, indices, mask_of
from acausal.runtime import status
from acausal.runtime.nonlinear.newton import solve_with_nudges
from acausal.runtime.nonlinear.square_system import SquareSystem, lay_out
from acausal.runtime.problem import EXPONENT_LIMIT, Problem, evaluate
from acausal.simulation.program import Program
from acausal.sparse.matching import match

_EXPONENT_LIMITS = (5.0, 10.0, 20.0, 30.0, 40.0, 60.0, 100.0, 200.0, 400.0, np.inf)
_MOST_LEVELS = 100
_GROUPS_OF_BLOCKS = 16
_SCATTER_SIZES = (0.1, 1.0, 3.0, 10.0, 100.0, 1e3, 1e-3, 1e4, 1e6, 1e-6, 1e9)
_WORK = 5e7  # Jacobian entries times evaluations, so that a huge model gives up within seconds


def solve_from_guess(program: Program, problem: Problem, closure: SquareSystem) -> int:
    """Returns the status. After a failure, z is where it best shows the cause."""
    guess = problem.z.copy()
    outcome = solve_by_newton(problem, closure)
    if outcome == status.OK or problem.is_linear:
        return outcome
    stuck = guess if outcome == status.NOT_FINITE else problem.z.copy()
    problem.z[:] = guess
    if program.kernels.has_exponentials:
        if try_with_exponent_limits(
            problem, lambda: solve_by_newton(problem, closure) == status.OK
        ):
            return status.OK
        problem.z[:] = guess
    with np.errstate(all="ignore"):
        is_solved = _Blocks(program, problem).solve(closure)
    if is_solved:
        stuck, outcome = problem.z.copy(), solve_by_newton(problem, closure)
    if outcome != status.OK:
        problem.z[:] = stuck
    return outcome


def solve_by_newton(problem: Problem, closure: SquareSystem) -> int:
    return closure.call_with_memory(lambda: solve_with_nudges(problem, closure))


def try_with_exponent_limits(problem: Problem, attempt: Callable[[], bool]) -> bool:
    """Whether `attempt` succeeds at last, as the limit on exponents is raised step by step."""
    try:
        for problem.clock[EXPONENT_LIMIT] in _EXPONENT_LIMITS:
            before = problem.z.copy()
            if not (is_solved := attempt()):
                problem.z[:] = before
        return is_solved
    finally:
        problem.clock[EXPONENT_LIMIT] = np.inf


class _Blocks:
    def __init__(self, program: Program, problem: Problem) -> None:
        self._program, self._problem = program, problem
        self._last_evaluation = problem.residual_count + max(
            2_000, _WORK / (problem.entry_count + 200)
        )

    def solve(self, closure: SquareSystem) -> bool:
        for groups in _levels(self._problem, indices(closure.rows), indices(closure.unknowns)):
            whole = [np.concatenate(arrays) for arrays in zip(*groups, strict=True)]
            is_solved = len(groups) > 1 and self._by_newton(self._closure(*whole))
            if not is_solved and not all(self._by_any_means(*group) for group in groups):
                return False
        return True

    def _closure(self, rows: Indices, slots: Indices) -> SquareSystem:
        evaluate(self._problem)
        return SquareSystem(lay_out(self._problem, rows, slots, np.full(len(slots), -1)))

    def _by_newton(self, closure: SquareSystem, guess: Floats | None = None) -> bool:
        """Leaves z as it was if it fails."""
        problem, before = self._problem, self._problem.z.copy()
        if problem.residual_count > self._last_evaluation:
            return False
        problem.z[closure.unknowns] = before[closure.unknowns] if guess is None else guess
        if solve_by_newton(problem, closure) == status.OK:
            return True
        problem.z[:] = before
        return False

    def _by_any_means(self, rows: Indices, slots: Indices) -> bool:
        problem, closure = self._problem, self._closure(rows, slots)
        if self._by_newton(closure):
            return True
        guess = problem.z[closure.unknowns]
        if self._program.kernels.has_exponentials:
            if try_with_exponent_limits(problem, lambda: self._by_newton(closure)):
                return True
            problem.z[closure.unknowns] = guess
        if any(self._by_newton(closure, better) for better in self._guesses(closure, guess)):
            return True
        problem.z[closure.unknowns] = guess
        return False

    def _guesses(self, closure: SquareSystem, guess: Floats) -> Iterator[Floats]:
        equations = Equations(self._problem, closure, self._last_evaluation)
        for follow in (follow_homotopy, follow_transient):
            for sign in (1, -1):
                if (found := follow(equations, guess, sign)) is not None:
                    yield found
        rng, scale = np.random.default_rng(0), self._problem.nominal[closure.unknowns]
        for size in _SCATTER_SIZES:
            for signs in (1, -1, *rng.choice([1, -1], (2, len(guess)))):
                yield guess + size * signs * scale * rng.uniform(0.5, 1.5, len(guess))


def _levels(
    problem: Problem, rows: Indices, slots: Indices
) -> Iterator[list[tuple[Indices, Indices]]]:
    """Blocks whose inputs are known by then, as rows and places in z, in a few groups."""
    _, row, column = problem.select_entries(rows, slots)
    matching = match(row, column, (len(rows), len(slots)))
    if not matching.is_perfect:
        yield [(rows, slots)]
        return
    block = matching.blocks()
    reader, read = block[row], block[matching.row_of[column]]
    is_open = mask_of(len(block), block)
    for level in range(_MOST_LEVELS + 1):
        is_ready = is_open & ~mask_of(len(block), reader[is_open[read] & (reader != read)])
        ready = np.flatnonzero(is_ready if level < _MOST_LEVELS else is_open)
        if len(ready) == 0:
            return
        count = min(len(ready), _GROUPS_OF_BLOCKS) if level < _MOST_LEVELS else 1
        members = [mask_of(len(block), group)[block] for group in np.array_split(ready, count)]
        yield [(rows[chosen], slots[matching.column_of[chosen]]) for chosen in members]
        is_open[ready] = False


_CONTINUATION_STEPS = 300
_CORRECTIONS = 5


class Equations:
    """The rows of a closure as a function of its unknowns."""

    def __init__(self, problem: Problem, closure: SquareSystem, last_evaluation: float) -> None:
        self._problem, self._last_evaluation = problem, last_evaluation
        self._rows, self._slots = indices(closure.rows), indices(closure.unknowns)
        self._entries, *self._pattern = problem.select_entries(self._rows, self._slots)
        self.scale = problem.nominal[self._slots]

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
    for _ in range(_CONTINUATION_STEPS if np.isfinite(springs).all() else 0):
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
    for _ in range(_CONTINUATION_STEPS if np.isfinite(springs).all() else 0):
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
