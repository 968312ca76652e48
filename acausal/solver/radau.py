"""One step of the three-stage Radau IIA method, of order 5.

It needs no history, so an event costs it little, and it hardly damps or shifts a vibration. As in
Hairer and Wanner, "Solving Ordinary Differential Equations II" (1996), IV.8, Newton's matrix splits
into a real and a complex one. Unlike there, the error is that of the collocation polynomial, found
from its defect at two points: outputs and events are taken from it, for algebraic unknowns too.
"""

from __future__ import annotations

import math

import numpy as np

from acausal.arrays import Floats
from acausal.native.records import Record
from acausal.native.routines import larger, routine
from acausal.solver.closure import Closure, find_correction, has_flattened
from acausal.solver.corrector import has_usable_factors, renew_factors
from acausal.solver.history import interpolate
from acausal.solver.problem import evaluate_residual, set_time
from acausal.solver.status import DIVERGED, GAVE_UP, NEEDS_ROOM, NOT_FINITE, OK
from acausal.solver.stepper import Stepper, allow_for_noise, count_step, fitted_step, instant
from acausal.sparse.complex_lu import ComplexLU, factor_complex, solve_complex
from acausal.sparse.lu import solve

_C1, _C2 = (4 - math.sqrt(6)) / 10, (4 + math.sqrt(6)) / 10
_POINTS = (_C1, _C2, 1.0, 0.0, 0.86)  # the stages; then where states, and the others, err most
_SHARE_AT_START = 0.4  # the defect there overstates the error by the inverse of this

# At the first two stages. It vanishes at both ends of the step, and its slope at all three stages.
_QUARTIC = tuple(c * (c - 1) ** 2 * (c - 0.4) / 4 for c in (_C1, _C2))


def _tables() -> tuple[tuple[float, ...], ...]:
    powers, points = np.arange(1, 4), np.array(_POINTS)[:, None]
    coefficients = np.linalg.inv(points[:3] ** powers)
    values, slopes = points**powers @ coefficients, powers * points ** (powers - 1) @ coefficients
    values[:3] = np.eye(3)
    roots, vectors = np.linalg.eig(slopes[:3])
    order = np.argsort(roots.imag)[[1, 2, 0]]  # the real one, then the pair
    roots, vectors = roots[order], vectors[:, order]
    inverse = np.linalg.inv(vectors)
    split = [inverse[0].real, inverse[1].real, inverse[1].imag]
    join = np.transpose([vectors[:, 0].real, 2 * vectors[:, 1].real, -2 * vectors[:, 1].imag])
    shifts = [roots[0].real, roots[1].real, roots[1].imag]
    return tuple(tuple(np.ravel(table).tolist()) for table in (values, slopes, split, join, shifts))


# Three to a line: each point's value and slope from the stages; the stages' residuals into the
# real and the complex system; and their solutions back into each stage.
_VALUES, _SLOPES, _SPLIT, _JOIN, (_GAMMA, _ALPHA, _BETA) = _tables()

_ITERATIONS, _ITERATIONS_IF_FIXED = 7, 25
_NEWTON_TOLERANCE = 0.01
_UNCONTROLLED_SHARE = 0.01
_LEVELS = 2  # an error may grow this often, on its way from positions to speeds to forces
_MOST_FAILURES = 30
_MOST_TROUBLE = 6.0


class Radau(Record):
    stages: Floats  # each less the value at the start of the step
    defect: Floats  # at the start of the step, as the correction that it asks for
    right_side: Floats  # of the complex system
    solution: Floats
    factors: ComplexLU
    factor_count: int  # of the closure, when they were made
    iterations: int  # at most
    trouble: float  # recent failures of Newton's method

    def __init__(self, closure: Closure) -> None:
        super().__init__()
        self.allocate(3 * closure.size, "stages")
        self.allocate(closure.size, "defect")
        self.allocate(2 * closure.size, "right_side", "solution")
        self.factors, self.factor_count = ComplexLU(closure.lu), -1


@routine
def radau_step(radau: Radau, stepper: Stepper, end: float, is_fixed: bool) -> int:
    """Make one accepted step, to at most the elapsed time `end`."""
    radau.iterations = _ITERATIONS_IF_FIXED if is_fixed else _ITERATIONS
    for failures in range(_MOST_FAILURES):
        h = fitted_step(stepper, end - stepper.elapsed)
        if (failures and h < instant(stepper)) or radau.trouble > _MOST_TROUBLE:
            break
        stepper.last_failure = status = _solve_stages(radau, stepper, h)
        if status == NEEDS_ROOM:
            return status
        if status != OK:
            stepper.corrector.failure_count += 1
            if is_fixed:
                break
            stepper.h, radau.trouble = 0.4 * h, radau.trouble + 1
            continue
        error = 0.0 if is_fixed else _estimate_error(radau, stepper, h)
        ratio = 0.9 / math.sqrt(math.sqrt(error + 1e-10))
        if error <= 1.0:
            _accept(radau, stepper, h, end)
            _plan_next(stepper, h, min(ratio, 1.0 if failures else 8.0))
            return OK
        stepper.h = h * (larger(ratio, 0.1) if failures == 0 else min(larger(ratio, 0.1), 0.3))
        stepper.rejected_count += 1
        allow_for_noise(stepper)
    radau.trouble = 0.0
    return GAVE_UP


@routine
def _plan_next(stepper: Stepper, h: float, ratio: float) -> None:
    is_cut_short = h < 0.99 * stepper.h and ratio > 1.0  # by a stop, which says nothing of the next
    planned = h if 0.95 < ratio < 1.2 else ratio * h
    stepper.h = larger(planned, stepper.h) if is_cut_short else planned


@routine
def _solve_stages(radau: Radau, stepper: Stepper, h: float) -> int:
    """From the last polynomial with the old factors, then from a level guess with new ones."""
    corrector, alpha = stepper.corrector, _GAMMA / h
    closure, status = corrector.closure, OK
    for attempt in range(2):
        _predict(radau, stepper, h, attempt == 0 and stepper.last_h > 0)
        is_same = abs(closure.alpha - alpha) < 1e-10 * alpha
        is_kept = is_same and radau.factor_count == closure.factor_count and attempt == 0
        status = OK
        if not (is_kept and has_usable_factors(corrector, closure.alpha)):
            _place(radau, stepper, 1, h)
            status = _factor(radau, stepper, h)
        for _ in range(2):
            status = _iterate(radau, stepper, h) if status == OK else status
            if status != OK or not has_flattened(corrector.problem, closure):
                break
            status = _factor(radau, stepper, h)
        corrector.problem.undefined_count += status == NOT_FINITE
        if status in (OK, NEEDS_ROOM):
            break
    return status


@routine
def _predict(radau: Radau, stepper: Stepper, h: float, extrapolates: bool) -> None:
    history, corrector = stepper.history, stepper.corrector
    problem, closure, n = corrector.problem, corrector.closure, history.size
    extrapolates = extrapolates and not problem.is_linear  # that needs no guess
    for stage in range(3):
        if extrapolates:
            interpolate(history, problem, closure, min(history.order, 3), _POINTS[stage] * h)
        for j in range(n):
            guess = problem.z[closure.slots[j]] - history.phi[j] if extrapolates else 0.0
            radau.stages[stage * n + j] = guess


@routine
def _place(radau: Radau, stepper: Stepper, point: int, h: float) -> None:
    """Put into z the collocation polynomial at one of the `_POINTS`."""
    problem, closure = stepper.corrector.problem, stepper.corrector.closure
    n, start, k = closure.size, stepper.history.phi, 3 * point
    a1, a2, a3 = _VALUES[k], _VALUES[k + 1], _VALUES[k + 2]
    b1, b2, b3 = _SLOPES[k] / h, _SLOPES[k + 1] / h, _SLOPES[k + 2] / h
    for j in range(n):
        z1, z2, z3 = radau.stages[j], radau.stages[n + j], radau.stages[2 * n + j]
        problem.z[closure.slots[j]] = start[j] + (a1 * z1 + a2 * z2 + a3 * z3)
        problem.z[closure.rates[j]] = b1 * z1 + b2 * z2 + b3 * z3
    set_time(problem, stepper.origin + (stepper.elapsed + _POINTS[point] * h))


@routine
def _factor(radau: Radau, stepper: Stepper, h: float) -> int:
    problem, closure = stepper.corrector.problem, stepper.corrector.closure
    status, values = renew_factors(stepper.corrector, _GAMMA / h), radau.factors.values
    if status != OK or radau.factors.capacity < closure.lu.capacity:
        return NEEDS_ROOM if status == OK else status
    for k in range(2 * closure.lu.starts[closure.size] + 2):
        values[k] = 0.0
    real, imaginary = _ALPHA / h, _BETA / h
    for k in range(problem.entry_count):
        place, is_rate = 2 * closure.places[k], closure.is_rate[k]
        values[place] += problem.jacobian[k] * (real if is_rate else 1.0)
        values[place + 1] += problem.jacobian[k] * (imaginary if is_rate else 0.0)
    factor_complex(radau.factors, closure.lu)
    radau.factor_count = closure.factor_count
    return OK


@routine
def _iterate(radau: Radau, stepper: Stepper, h: float) -> int:
    previous = 0.0
    for iteration in range(radau.iterations):
        size = _correct(radau, stepper, h)
        if not size < math.inf:
            return NOT_FINITE
        if stepper.corrector.problem.is_linear or size <= 1e-3 * _NEWTON_TOLERANCE:
            return OK
        if iteration > 0:
            rate = size / previous
            if rate > 0.9 and max(size, previous) <= 10 * _NEWTON_TOLERANCE:
                return OK  # tiny corrections that stall are rounding
            if rate > 0.9 and iteration > _LEVELS:
                return DIVERGED
            if rate <= 0.9 and rate / (1.0 - rate) * size <= _NEWTON_TOLERANCE:
                return OK
        previous = min(previous, size) if iteration else size  # a swing out proves no convergence
    return DIVERGED


@routine
def _correct(radau: Radau, stepper: Stepper, h: float) -> float:
    """One of Newton's corrections. Returns its weighted size, or NaN."""
    corrector = stepper.corrector
    problem, closure, n = corrector.problem, corrector.closure, stepper.history.size
    real, pairs = closure.right_side, radau.right_side
    for row in range(n):
        real[row] = pairs[2 * row] = pairs[2 * row + 1] = 0.0
    for stage in range(3):
        _place(radau, stepper, stage, h)
        evaluate_residual(problem)
        a, b, c = _SPLIT[stage], _SPLIT[3 + stage], _SPLIT[6 + stage]
        for row in range(n):
            residual = problem.residual[closure.rows[row]]
            real[row] += a * residual
            pairs[2 * row] += b * residual
            pairs[2 * row + 1] += c * residual
    solve(closure.lu, real, closure.correction)
    solve_complex(radau.factors, closure.lu, pairs, radau.solution)
    size = check = 0.0
    for stage in range(3):
        a, b, c = _JOIN[3 * stage], _JOIN[3 * stage + 1], _JOIN[3 * stage + 2]
        change = corrector.change
        for j in range(n):
            pair = b * radau.solution[2 * j] + c * radau.solution[2 * j + 1]
            change[j] = a * closure.correction[j] + pair
        _keep_least(radau, stepper, stage)
        for j in range(n):
            radau.stages[stage * n + j] -= change[j]
            share = larger(corrector.is_controlled[j], _UNCONTROLLED_SHARE)
            size = larger(size, abs(change[j]) * share * _weight(radau, stepper, j))
            check += change[j]
    return size if math.isfinite(check) else math.nan


@routine
def _keep_least(radau: Radau, stepper: Stepper, stage: int) -> None:
    """In a singular mode, let the corrector's `change` lead to the least solution."""
    closure, change = stepper.corrector.closure, stepper.corrector.change
    n, basis = closure.size, closure.null_space.basis
    for k in range(closure.lu.nullity):
        share = 0.0
        for j in range(n):
            value = stepper.history.phi[j] + radau.stages[stage * n + j] - change[j]
            share += basis[k * n + j] * value
        for j in range(n):
            change[j] += share * basis[k * n + j]


@routine
def _weight(radau: Radau, stepper: Stepper, j: int) -> float:
    """The value counts as large if it gets so within the step."""
    corrector, n = stepper.corrector, stepper.history.size
    weight, growth = corrector.weights[j], corrector.rtol[j] * abs(radau.stages[2 * n + j])
    return float(weight if weight * growth < 1.0 else 1.0 / growth)


@routine
def _estimate_error(radau: Radau, stepper: Stepper, h: float) -> float:
    """As a share of the tolerance. The errors themselves go into the corrector's `change`."""
    corrector = stepper.corrector
    closure, error = corrector.closure, 0.0
    for point in range(3, 5):
        _place(radau, stepper, point, h)
        evaluate_residual(corrector.problem)
        find_correction(corrector.problem, closure)
        for j in range(closure.size):
            size = abs(closure.correction[j]) * (_SHARE_AT_START if point == 3 else 1.0)
            if not size < math.inf:
                return 1e10
            corrector.change[j] = size if point == 3 else larger(size, corrector.change[j])
            radau.defect[j] = closure.correction[j] if point == 3 else radau.defect[j]
            error = larger(error, size * corrector.is_controlled[j] * _weight(radau, stepper, j))
    return error


@routine
def _accept(radau: Radau, stepper: Stepper, h: float, end: float) -> None:
    """Leave the collocation polynomial in the history, as if each stage had been a step.

    A quartic is added that gives it the right slope at the start, and so one more order.
    """
    history = stepper.history
    n, phi = history.size, history.phi
    for j in range(n):
        z1, z2, z3 = radau.stages[j], radau.stages[n + j], radau.stages[2 * n + j]
        bend = 10 * _GAMMA * radau.defect[j]
        z1, z2 = z1 + bend * _QUARTIC[0], z2 + bend * _QUARTIC[1]
        last, middle, first = (z3 - z2) / (1 - _C2), (z2 - z1) / (_C2 - _C1), z1 / _C1
        later, sooner = (last - middle) / (1 - _C1), (middle - first) / _C2
        phi[j] += z3
        phi[n + j] = z3 - z2
        phi[2 * n + j] = later * ((1 - _C2) * (1 - _C1))
        phi[3 * n + j] = (later - sooner) * ((1 - _C2) * (1 - _C1))
        phi[4 * n + j] = bend * (0.25 * (1 - _C2) * (1 - _C1))
    history.psi[3] = h
    history.psi[0], history.psi[1], history.psi[2] = (1 - _C2) * h, (1 - _C1) * h, h
    history.order, radau.trouble = 4, larger(radau.trouble - 0.25, 0.0)
    count_step(stepper, h, end, 1.0)
