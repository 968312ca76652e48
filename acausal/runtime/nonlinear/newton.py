"""Damped Newton iteration, for consistent values and for steps in which the corrector fails.

A step is damped until the next correction, found with the same factors, is smaller. This is the
natural monotonicity test of Deuflhard (2004), which does not depend on the scaling of the rows.
"""

import math

from acausal.core.arrays import Floats
from acausal.native.routines import entry, routine
from acausal.runtime.nonlinear.square_system import SquareSystem, factor_system, find_correction
from acausal.runtime.problem import (
    ROUNDING,
    Problem,
    estimate_row_noise,
    evaluate_jacobian,
    evaluate_residual,
    measure_row_noise,
)
from acausal.runtime.status import DIVERGED, NOT_FINITE, OK, SINGULAR
from acausal.sparse.vectors import clear

_MAX_ITERATIONS = 300  # an exponential falls by only about a factor of e in each
_PATIENCE = 30  # iterations; among rounding errors some short step always seems to help
_MIN_DAMPING = 1e-14
_NUDGES = (1e-3, 1.0, -2.0)  # in nominal values
_MAX_LEAPS = 2
_REFINEMENTS = 3
_NOISE_MARGIN = 16.0
# About one sample of rounding in three comes out as zero, so a failure is declared only on many.
_FEW_SAMPLES, _MANY_SAMPLES = 3, 40


@entry
def solve_with_nudges(problem: Problem, system: SquareSystem) -> int:
    """Solve from z. If G is singular or undefined there, as it often is at 0, try nearby points."""
    status = first = solve_damped(problem, system, 0.0)
    for size in _NUDGES:
        if status not in (SINGULAR, NOT_FINITE) or problem.is_linear:
            break
        for j in range(system.size):
            place = system.unknowns[j]
            problem.z[place] += size * problem.nominal[place] * (0.5 + 0.618 * j % 1.0)
        status = solve_damped(problem, system, 0.0)
    return first if status == NOT_FINITE else status


@entry
def solve_damped(problem: Problem, system: SquareSystem, alpha: float) -> int:
    """Solve from z. With zero derivatives in z, this is an implicit Euler step of 1/alpha."""
    evaluate_residual(problem)
    for row in range(system.size):
        if not math.isfinite(problem.residual[system.rows[row]]):
            problem.undefined_count += 1
            return NOT_FINITE
    leaps = 0
    for iteration in range(_MAX_ITERATIONS):
        if iteration == 0 or not problem.is_linear:
            evaluate_jacobian(problem)
            status = factor_system(problem, system, alpha)
            if status != OK:
                return status
        find_correction(problem, system)
        is_regular = system.lu.nullity == 0
        if _is_within(problem, system, 1e-6) or (is_regular and _is_at_noise(problem, system, 0)):
            return OK
        may_be_noise = is_regular and iteration > 1 and _is_within(problem, system, 1.0)
        if may_be_noise and _is_at_noise(problem, system, _FEW_SAMPLES):
            return OK
        if problem.has_modes and iteration > 1 and _is_nearly_solved(problem, system, 0):
            return OK
        if problem.has_modes and problem.is_linear:  # damping would only react to rounding
            _move(problem, system, system.correction, 1.0, alpha)
            if iteration == _REFINEMENTS:
                return OK
            continue
        # Where G is smooth, only rounding can keep a short step from helping.
        is_close = _is_within(problem, system, 1e-2 if problem.has_kinks else 1.0)
        if is_close and iteration >= _PATIENCE:
            return OK
        if not _take_damped_step(problem, system, alpha):
            is_close = is_close or _is_nearly_solved(problem, system, 0)
            is_close = is_close or (is_regular and _try_full_step(problem, system, alpha))
            if is_close or leaps == _MAX_LEAPS or system.overshoot == 0:
                return OK if is_close else DIVERGED
            # The iteration may be stuck just before a kink into a far steeper piece. Leap past it.
            _move(problem, system, system.direction, system.overshoot, alpha)
            leaps += 1
    return DIVERGED


@routine
def _move(problem: Problem, system: SquareSystem, step: Floats, share: float, alpha: float) -> None:
    """Subtract a share of `step` from the unknowns, move their derivatives, and evaluate G."""
    for j in range(system.size):
        problem.z[system.unknowns[j]] -= share * step[j]
        problem.z[system.derivatives[j]] -= share * alpha * step[j]
    evaluate_residual(problem)


@routine
def _is_within(problem: Problem, system: SquareSystem, share: float) -> bool:
    """Return whether the correction is below this share of the tolerances."""
    for j in range(system.size):
        place = system.unknowns[j]
        relative = min(problem.rtol[place], 1e-6) * abs(problem.z[place])
        if not abs(system.correction[j]) <= share * (relative + share * problem.atol[place]):
            return False
    return True


@routine
def _try_full_step(problem: Problem, system: SquareSystem, alpha: float) -> bool:
    """Take the full step if it meets every row to within rounding, and return whether it does.

    The monotonicity test may see only the rounding of one unknown, and refuse a step that the
    others still need.
    """
    _move(problem, system, system.direction, 1.0, alpha)
    if _is_nearly_solved(problem, system, _MANY_SAMPLES):
        return True
    _return_to_anchor(problem, system)
    evaluate_residual(problem)
    return False


@routine
def _return_to_anchor(problem: Problem, system: SquareSystem) -> None:
    for j in range(system.size):
        problem.z[system.unknowns[j]] = system.anchor[j]
        problem.z[system.derivatives[j]] = system.anchor_derivative[j]


@routine
def _is_at_noise(problem: Problem, system: SquareSystem, samples: int) -> bool:
    """Return whether each row is within its rounding, which is measured if there are samples."""
    estimate_row_noise(problem)
    if samples:
        measure_row_noise(problem, samples, 1.0)
    for index in range(system.size):
        row = system.rows[index]
        if not abs(problem.residual[row]) <= _NOISE_MARGIN * problem.row_noise[row] < math.inf:
            return False
    return True


@routine
def _is_nearly_solved(problem: Problem, system: SquareSystem, samples: int) -> bool:
    """Return whether a negligible change of its variables would satisfy each row.

    The matrices of ideal switches span so many decades that the corrections may never get small.
    """
    allowed = problem.row_noise
    clear(allowed, problem.row_count)
    for k in range(problem.entry_count):
        place = problem.entry_places[k]
        change = 1e3 * ROUNDING * abs(problem.z[place]) + 1e-4 * problem.atol[place]
        allowed[problem.entry_rows[k]] += abs(problem.jacobian[k]) * change
    if samples:
        measure_row_noise(problem, samples, _NOISE_MARGIN)
    for index in range(system.size):
        row, is_dropped = system.rows[index], system.lu.row_scale[index] == 0
        if not (is_dropped or abs(problem.residual[row]) <= allowed[row]):
            return False
    return True


@routine
def _take_damped_step(problem: Problem, system: SquareSystem, alpha: float) -> bool:
    """Return whether some step helps. If none does, z and the residual stay as they were."""
    for j in range(system.size):
        system.direction[j] = system.correction[j]
        system.anchor[j] = problem.z[system.unknowns[j]]
        system.anchor_derivative[j] = problem.z[system.derivatives[j]]
    before = _measure_correction(problem, system)
    damping, system.overshoot = 1.0, 0.0
    while damping > _MIN_DAMPING:
        _move(problem, system, system.direction, damping, alpha)
        find_correction(problem, system)
        # Just past a kink into a flatter piece, a step gains little but goes the right way.
        is_short, after = _has_fallen_short(system), _measure_correction(problem, system)
        gain = 1e-9 if damping == 1.0 and is_short else 0.25 * damping
        if after <= (1.0 - gain) * before < math.inf or _is_at_noise(problem, system, 0):
            return True
        if problem.has_kinks and not is_short and after < math.inf:
            system.overshoot = damping
        _return_to_anchor(problem, system)
        damping *= 0.5
    evaluate_residual(problem)
    return False


@routine
def _has_fallen_short(system: SquareSystem) -> bool:
    """Return whether the largest element of the new correction points the same way as the step."""
    largest = 0
    for j in range(system.size):
        largest = j if abs(system.correction[j]) > abs(system.correction[largest]) else largest
    return bool(system.correction[largest] * system.direction[largest] > 0)


@routine
def _measure_correction(problem: Problem, system: SquareSystem) -> float:
    total = 0.0
    for j in range(system.size):
        size = abs(system.anchor[j]) + problem.nominal[system.unknowns[j]]
        total += abs(system.correction[j]) / size
    return total
