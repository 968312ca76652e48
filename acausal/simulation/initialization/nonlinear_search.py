"""Solves a square system from a poor guess.

Damped Newton comes first. Then the exponentials are limited and released gradually. Then the blocks
are solved in their order, each by Newton, homotopy, a pseudo-transient or from scattered guesses.
"""

import functools
from collections.abc import Callable, Iterator

import numpy as np
from scipy.sparse import csc_array
from scipy.sparse.linalg import splu

from acausal.core.arrays import Floats, Indices, floats, indices, mask_of
from acausal.core.knowns import EXPONENT_LIMIT
from acausal.runtime import status
from acausal.runtime.nonlinear.newton import solve_damped, solve_with_nudges
from acausal.runtime.nonlinear.square_system import SquareSystem, lay_out
from acausal.runtime.problem import Problem, evaluate
from acausal.simulation.program import Program
from acausal.sparse.matching import match

_EXPONENT_LIMITS = (5.0, 10.0, 20.0, 30.0, 40.0, 60.0, 100.0, 200.0, 400.0, np.inf)
_MAX_LEVELS, _GROUPS_PER_LEVEL = 100, 16  # of blocks
_SCATTER_SIZES = (0.1, 1.0, 3.0, 10.0, 100.0, 1e3, 1e-3, 1e4, 1e6, 1e-6, 1e9)
_MAX_WORK = 5e7  # Jacobian entries times evaluations, so that a huge model gives up within seconds
_MAX_STEPS, _MAX_CORRECTIONS = 300, 5  # of a continuation


def solve_from_guess(program: Program, problem: Problem, system: SquareSystem) -> int:
    """Return the status. After a failure, z is left where it best shows the cause."""
    guess = problem.z.copy()
    outcome = _solve_by_newton(problem, system)
    if outcome == status.OK or problem.is_linear:
        return outcome
    stuck = guess if outcome == status.NOT_FINITE else problem.z.copy()
    problem.z[:] = guess
    attempt = functools.partial(try_newton, problem, system)
    if try_with_exponent_limits(program, problem, attempt):
        return status.OK
    problem.z[:] = guess
    with np.errstate(all="ignore"):
        is_solved = _solve_blocks(program, problem, system)
    if is_solved:
        stuck, outcome = problem.z.copy(), _solve_by_newton(problem, system)
    if outcome != status.OK:
        problem.z[:] = stuck
    return outcome


def try_newton(problem: Problem, system: SquareSystem) -> bool:
    return _solve_by_newton(problem, system) == status.OK


def _solve_by_newton(problem: Problem, system: SquareSystem) -> int:
    return system.call_with_memory(lambda: solve_with_nudges(problem, system))


def take_euler_step(
    program: Program, problem: Problem, states: Indices, inverse_step: float
) -> bool:
    """Take one implicit Euler step from z, and return whether it has converged."""
    system = program.step_system(states)
    problem.z[program.system.unknowns.derivative[states]] = 0
    return system.call_with_memory(lambda: solve_damped(problem, system, inverse_step)) == status.OK


def try_with_exponent_limits(
    program: Program, problem: Problem, attempt: Callable[[], bool]
) -> bool:
    """Repeat `attempt` while a limit on exponents rises. Return whether it succeeds without one."""
    if not program.kernels.has_exponentials:
        return False
    try:
        for limit in _EXPONENT_LIMITS:
            problem.knowns[EXPONENT_LIMIT], before = limit, problem.z.copy()
            if not (is_solved := attempt()):
                problem.z[:] = before
        return is_solved
    finally:
        problem.knowns[EXPONENT_LIMIT] = np.inf


def _solve_blocks(program: Program, problem: Problem, system: SquareSystem) -> bool:
    limit = problem.residual_count + max(2_000, _MAX_WORK / (problem.entry_count + 200))
    for groups in _sort_into_levels(problem, indices(system.rows), indices(system.unknowns)):
        rows, places = (np.concatenate(arrays) for arrays in zip(*groups, strict=True))
        if len(groups) > 1 and _Block(problem, rows, places, limit).try_newton():
            continue
        if not all(_Block(problem, *group, limit).solve(program) for group in groups):
            return False
    return True


def _sort_into_levels(
    problem: Problem, rows: Indices, places: Indices
) -> Iterator[list[tuple[Indices, Indices]]]:
    """Yield the blocks whose inputs are known by then, in a few groups of rows and places."""
    _, row, column = problem.select_entries(rows, places)
    matching = match(row, column, (len(rows), len(places)))
    if not matching.is_perfect:
        yield [(rows, places)]
        return
    block = matching.label_blocks()
    reader, read = block[row], block[matching.row_of[column]]
    is_open = mask_of(len(block), block)
    for level in range(_MAX_LEVELS + 1):
        is_ready = is_open & ~mask_of(len(block), reader[is_open[read] & (reader != read)])
        if len(ready := np.flatnonzero(is_ready if level < _MAX_LEVELS else is_open)) == 0:
            return
        count = min(len(ready), _GROUPS_PER_LEVEL) if level < _MAX_LEVELS else 1
        members = [mask_of(len(block), group)[block] for group in np.array_split(ready, count)]
        yield [(rows[chosen], places[matching.column_of[chosen]]) for chosen in members]
        is_open[ready] = False


class _Block:
    """Some rows of G as a function of their unknowns x, with a limit on the count of evaluations.

    Both continuation methods tie each unknown to a spring K, as a circuit simulator ties each node
    to ground, and take the springs away gradually. Both signs of K are tried.
    """

    def __init__(self, problem: Problem, rows: Indices, places: Indices, limit: float) -> None:
        evaluate(problem)
        self._system = SquareSystem(lay_out(problem, rows, places, np.full(len(places), -1)))
        self._rows, self._places = indices(self._system.rows), indices(self._system.unknowns)
        self._entries, *self._pattern = problem.select_entries(self._rows, self._places)
        self._problem, self._limit, self._nominal = problem, limit, problem.nominal[self._places]
        self._guess = problem.z[self._places]

    def try_newton(self, guess: Floats | None = None) -> bool:
        """Return whether Newton's method succeeds. If not, z is left as it was."""
        problem, before = self._problem, self._problem.z.copy()
        if problem.residual_count > self._limit:
            return False
        if guess is not None:
            problem.z[self._places] = guess
        if try_newton(problem, self._system):
            return True
        problem.z[:] = before
        return False

    def solve(self, program: Program) -> bool:
        if self.try_newton() or try_with_exponent_limits(program, self._problem, self.try_newton):
            return True
        self._problem.z[self._places] = self._guess
        if any(map(self.try_newton, self._list_guesses())):
            return True
        self._problem.z[self._places] = self._guess
        return False

    def _list_guesses(self) -> Iterator[Floats]:
        guess, (rows, columns) = self._guess, self._pattern
        for follow in (self._follow_homotopy, self._follow_transient):
            for sign in (1, -1):
                # A spring can balance its row within about one typical size of its unknown.
                residual, entries = self._evaluate(guess)
                diagonal = np.bincount(rows, entries * (rows == columns), len(guess))
                stiffness = abs(diagonal) + abs(residual) / (abs(guess) + self._nominal) + 1e-12
                springs = sign * np.where(diagonal < 0, -stiffness, stiffness)
                if np.isfinite(springs).all() and (found := follow(springs)) is not None:
                    yield found
        rng = np.random.default_rng(0)
        for size in _SCATTER_SIZES:
            for signs in (1, -1, *rng.choice([1, -1], (2, len(guess)))):
                yield guess + size * signs * self._nominal * rng.uniform(0.5, 1.5, len(guess))

    def _follow_homotopy(self, springs: Floats) -> Floats | None:
        """Follow λ·G(x) + (1 − λ)·K·(x − guess) = 0 from λ = 0 to 1 by arc length."""

        def find_directions(point: Floats) -> tuple[Floats, Floats]:
            """Return Newton's step at this λ, and the tangent along which λ grows by 1."""
            (residual, entries), share = self._evaluate(point[:-1]), point[-1]
            pull = springs * (point[:-1] - self._guess)
            solve = self._factorize(share * entries, (1 - share) * springs)
            step, tangent = solve(share * residual + (1 - share) * pull), solve(pull - residual)
            return np.append(-step, 0.0), np.append(tangent, 1.0)

        point, heading, length = np.append(self._guess, 0.0), np.append(0 * self._guess, 1.0), 0.1
        for _ in range(_MAX_STEPS):
            size = np.append(abs(point[:-1]) + self._nominal, 1.0)
            tangent = find_directions(point)[1]
            heading = tangent * np.sign(tangent @ (heading / size**2)) / abs(tangent / size).max()
            trial, normal = point + length * heading, heading / size**2
            for _ in range(_MAX_CORRECTIONS):
                step, tangent = find_directions(trial)
                correction = step - tangent * (step @ normal) / (tangent @ normal)
                trial, error = trial + correction, abs(correction / size).max()
                if not error > 1e-3 * length:
                    break
            is_on_path = error <= 1e-3 * length and abs((trial - point) / size).max() < 2 * length
            if is_on_path and trial[-1] >= 1:
                end = point + (trial - point) * (1 - point[-1]) / (trial[-1] - point[-1])
                return floats(end[:-1])
            point, length = (trial, min(1.5 * length, 0.5)) if is_on_path else (point, length / 3)
            if length < 1e-7 or point[-1] < -0.5 or self._must_give_up(point[:-1]):
                break
        return None

    def _follow_transient(self, springs: Floats) -> Floats | None:
        """Let K·x′ = −G(x) settle, by implicit Euler steps that grow while x changes little."""
        x, h, (residual, entries) = self._guess, 0.1, self._evaluate(self._guess)
        for _ in range(_MAX_STEPS):
            change = self._factorize(entries, springs / h)(residual)
            stride, after = abs(change / (abs(x) + self._nominal)).max(), self._evaluate(x - change)
            # A step against the flow is too long for an unstable mode, and fails as Newton did.
            if stride < 0.3 and np.isfinite(after[0]).all() and change @ (residual / springs) >= 0:
                x, (residual, entries), h = x - change, after, 2 * h
            else:
                h /= 4
            if stride < 1e-9 and h > 1e3:
                return x
            if h < 1e-30 or self._must_give_up(x):
                break
        return None

    def _evaluate(self, x: Floats) -> tuple[Floats, Floats]:
        """Return the residual and the entries of the Jacobian."""
        self._problem.z[self._places] = x
        evaluate(self._problem)
        return self._problem.residual[self._rows], self._problem.jacobian[self._entries]

    def _factorize(self, entries: Floats, diagonal: Floats) -> Callable[[Floats], Floats]:
        """Return a solver for these entries plus a diagonal. If that is singular, it gives NaN."""
        rows, columns = (np.append(each, np.arange(len(diagonal))) for each in self._pattern)
        try:
            return splu(csc_array((np.append(entries, diagonal), (rows, columns)))).solve
        except RuntimeError:
            return lambda right_side: right_side * np.nan

    def _must_give_up(self, x: Floats) -> bool:
        is_far = (abs(x) > 1e12 * (abs(self._guess) + self._nominal)).any()
        return bool(is_far or self._problem.residual_count >= self._limit)
