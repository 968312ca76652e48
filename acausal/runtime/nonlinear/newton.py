"""Damped Newton iteration, for starts and for steps that the plain corrector cannot make.

A step is damped until the next correction, found with the same factors, is smaller: the natural
monotonicity test of Deuflhard (2004), which does not depend on how the equations are scaled.
"""

from __future__ import annotations

import math

from acausal.native.routines import entry, routine
from acausal.runtime.nonlinear.square_system import (
    SquareSystem,
    factor_closure,
    find_correction,
    move,
)
from acausal.runtime.problem import (
    ROUNDING,
    Problem,
    estimate_row_noise,
    evaluate_jacobian,
    evaluate_residual,
    measure_row_noise,
)
from acausal.runtime.status import DIVERGED, NOT_FINITE, OK, SINGULAR

_ITERATIONS = 300  # an exponential is descended by about one e-fold each time
_DITHERING = 30  # iterations; among rounding errors some short step always seems to help
_LEAST_DAMPING = 1e-14
_NUDGES = 3
_LEAPS = 2
_REFINEMENTS = 3
_NOISE_MARGIN = 16.0
# About one sample of rounding in three comes out as zero, so a failure is declared only on many.
_FEW_SAMPLES, _MANY_SAMPLES = 3, 40


@entry
def solve_with_nudges(problem: Problem, closure: SquareSystem) -> int:
    """Solve from z; where that point is singular or undefined, as 0 often is, from beside it."""
    status = first = solve_damped(problem, closure, 0.0)
    nudge = 0
    while status in (SINGULAR, NOT_FINITE) and not problem.is_linear and nudge < _NUDGES:
        size = (1e-3, 1.0, -2.0)[nudge]
        for j in range(closure.size):
            slot = closure.unknowns[j]
            problem.z[slot] += size * problem.nominal[slot] * (0.5 + 0.618 * j % 1.0)
        status = solve_damped(problem, closure, 0.0)
        nudge += 1
    return first if status == NOT_FINITE else status


@entry
def solve_damped(problem: Problem, closure: SquareSystem, alpha: float) -> int:
    evaluate_residual(problem)
    for row in range(closure.size):
        if not math.isfinite(problem.residual[closure.rows[row]]):
            problem.undefined_count += 1
            return NOT_FINITE
    leaps = 0
    for iteration in range(_ITERATIONS):
        if iteration == 0 or not problem.is_linear:
            evaluate_jacobian(problem)
            status = factor_closure(problem, closure, alpha)
            if status != OK:
                return status
        find_correction(problem, closure)
        is_regular = closure.lu.nullity == 0
        if _is_within(problem, closure, 1e-6) or (is_regular and _is_at_noise(problem, closure, 0)):
            return OK
        may_be_noise = is_regular and iteration > 1 and _is_within(problem, closure, 1.0)
        if may_be_noise and _is_at_noise(problem, closure, _FEW_SAMPLES):
            return OK
        if problem.has_modes and iteration > 1 and _is_solved_but_for_rounding(problem, closure, 0):
            return OK
        if problem.has_modes and problem.is_linear:  # damping would only react to rounding
            move(problem, closure, closure.correction, 1.0, alpha)
            evaluate_residual(problem)
            if iteration == _REFINEMENTS:
                return OK
            continue
        # Where all is smooth, only rounding can keep a short step from helping.
        is_close = _is_within(problem, closure, 1e-2 if problem.has_kinks else 1.0)
        if is_close and iteration >= _DITHERING:
            return OK
        if not _take_damped_step(problem, closure, alpha):
            is_close = is_close or _is_solved_but_for_rounding(problem, closure, 0)
            is_close = is_close or (is_regular and _steps_into_noise(problem, closure, alpha))
            if is_close or leaps == _LEAPS or closure.overshoot == 0:
                return OK if is_close else DIVERGED
            # It may be stuck just before a kink into a far steeper piece: go on from behind that.
            move(problem, closure, closure.direction, closure.overshoot, alpha)
            evaluate_residual(problem)
            leaps += 1
    return DIVERGED


@routine
def _is_within(problem: Problem, closure: SquareSystem, share: float) -> bool:
    """Whether the correction is below this share of the tolerances."""
    for j in range(closure.size):
        slot = closure.unknowns[j]
        size = abs(problem.z[slot])
        tolerance = min(problem.rtol[slot], 1e-6) * size + share * problem.atol[slot]
        if not abs(closure.correction[j]) <= share * tolerance:
            return False
    return True


@routine
def _steps_into_noise(problem: Problem, closure: SquareSystem, alpha: float) -> bool:
    """Take the full step if that meets every row to within its rounding.

    The rounding of one unknown may be all that the monotonicity test sees, so that it refuses a
    step which the others still need.
    """
    move(problem, closure, closure.direction, 1.0, alpha)
    evaluate_residual(problem)
    if _is_solved_but_for_rounding(problem, closure, _MANY_SAMPLES):
        return True
    _return_to_anchor(problem, closure)
    evaluate_residual(problem)
    return False


@routine
def _return_to_anchor(problem: Problem, closure: SquareSystem) -> None:
    for j in range(closure.size):
        problem.z[closure.unknowns[j]] = closure.anchor[j]
        problem.z[closure.derivatives[j]] = closure.anchor_derivative[j]


@routine
def _is_at_noise(problem: Problem, closure: SquareSystem, samples: int) -> bool:
    """Return whether each row is within its rounding, which is measured if there are samples."""
    estimate_row_noise(problem)
    if samples:
        measure_row_noise(problem, samples, 1.0)
    for index in range(closure.size):
        row = closure.rows[index]
        if not abs(problem.residual[row]) <= _NOISE_MARGIN * problem.row_noise[row] < math.inf:
            return False
    return True


@routine
def _is_solved_but_for_rounding(problem: Problem, closure: SquareSystem, samples: int) -> bool:
    """Ideal switches span so many decades that the corrections may never get small.

    A row then counts as met if a negligible change of what it reads would meet it.
    """
    allowed = problem.row_noise
    for row in range(problem.row_count):
        allowed[row] = 0.0
    for k in range(problem.entry_count):
        slot = problem.entry_places[k]
        change = 1e3 * ROUNDING * abs(problem.z[slot]) + 1e-4 * problem.atol[slot]
        allowed[problem.entry_rows[k]] += abs(problem.jacobian[k]) * change
    if samples:
        measure_row_noise(problem, samples, _NOISE_MARGIN)
    for index in range(closure.size):
        row, is_dropped = closure.rows[index], closure.lu.row_scale[index] == 0
        if not (is_dropped or abs(problem.residual[row]) <= allowed[row]):
            return False
    return True


@routine
def _take_damped_step(problem: Problem, closure: SquareSystem, alpha: float) -> bool:
    """Leaves z and the residual at the new point, or at the old one if no step helps."""
    for j in range(closure.size):
        closure.direction[j] = closure.correction[j]
        closure.anchor[j] = problem.z[closure.unknowns[j]]
        closure.anchor_derivative[j] = problem.z[closure.derivatives[j]]
    before = _length(problem, closure)
    damping, closure.overshoot = 1.0, 0.0
    while damping > _LEAST_DAMPING:
        move(problem, closure, closure.direction, damping, alpha)
        evaluate_residual(problem)
        find_correction(problem, closure)
        # Just past a kink into a flatter piece, a step gains little, but it is the right way.
        is_short, after = _falls_short(closure), _length(problem, closure)
        gain = 1e-9 if damping == 1.0 and is_short else 0.25 * damping
        if after <= (1.0 - gain) * before < math.inf or _is_at_noise(problem, closure, 0):
            return True
        if problem.has_kinks and not is_short and after < math.inf:
            closure.overshoot = damping
        _return_to_anchor(problem, closure)
        damping *= 0.5
    evaluate_residual(problem)
    return False


@routine
def _falls_short(closure: SquareSystem) -> bool:
    """Whether the unknown that is to move most must go on in its direction."""
    largest = 0
    for j in range(closure.size):
        largest = j if abs(closure.correction[j]) > abs(closure.correction[largest]) else largest
    return bool(closure.correction[largest] * closure.direction[largest] > 0)


@routine
def _length(problem: Problem, closure: SquareSystem) -> float:
    total = 0.0
    for j in range(closure.size):
        size = abs(closure.anchor[j]) + problem.nominal[closure.unknowns[j]]
        total += abs(closure.correction[j]) / size
    return total
