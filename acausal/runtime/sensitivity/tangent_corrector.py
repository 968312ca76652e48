"""The tangents' part of a step. They are corrected once z has converged.

This is the staggered corrector of Feehery, Tolsma and Barton (1997). Where new factors cost less
than another iteration they are made, and then one solve is exact.
"""

from __future__ import annotations

import math

from acausal.native.routines import larger, routine
from acausal.runtime.integrators.corrector import Corrector, renew_factors
from acausal.runtime.integrators.history import History
from acausal.runtime.nonlinear.square_system import Closure
from acausal.runtime.problem import evaluate_jacobian
from acausal.runtime.sensitivity.tangents import Tangents, find_tangent_correction, move_tangents
from acausal.runtime.status import NOT_FINITE, OK
from acausal.sparse.blocks import add_line, clear, set_line

NEWTON_TOLERANCE = 0.02
_ITERATIONS = 4
_REACH = 5.0  # a tangent counts as large if it gets so within this many steps
_SHARE_OF_TOLERANCE = 0.1  # of z: the tangent's tolerance is never finer


@routine
def begin_tangents(tangents: Tangents, history: History, closure: Closure, spare: int) -> None:
    """Like `history.begin`, after it."""
    phi, width, n = history.tangents, tangents.width, history.size
    for j in range(n):
        set_line(phi, j, 1.0, tangents.point, closure.slots[j], width)
        h = history.psi[0] * (closure.rates[j] != spare)
        set_line(phi, n + j, h, tangents.point, closure.rates[j], width)


@routine
def interpolate_tangents(
    tangents: Tangents, history: History, closure: Closure, spare: int
) -> None:
    """At the time for which the history last made its weights."""
    phi, n, width = history.tangents, history.tangent_count, tangents.width
    values, slopes = tangents.correction, tangents.right_side  # both are idle here
    a, b = history.value_weights, history.slope_weights
    a1, a2, a3, a4, a5 = a[1], a[2], a[3], a[4], a[5]
    b1, b2, b3, b4, b5 = b[1], b[2], b[3], b[4], b[5]
    for i in range(n):
        d1, d2, d3 = phi[n + i], phi[2 * n + i], phi[3 * n + i]
        d4, d5 = phi[4 * n + i], phi[5 * n + i]
        values[i] = phi[i] + (a1 * d1 + a2 * d2 + a3 * d3 + a4 * d4 + a5 * d5)
        slopes[i] = b1 * d1 + b2 * d2 + b3 * d3 + b4 * d4 + b5 * d5
    for j in range(history.size):
        set_line(tangents.point, closure.slots[j], 1.0, values, j, width)
        if closure.rates[j] != spare:
            set_line(tangents.point, closure.rates[j], 1.0, slopes, j, width)


@routine
def set_tangent_weights(tangents: Tangents, corrector: Corrector, history: History) -> None:
    """For a step that ends at the tangents' point. They have the tolerances of z."""
    width, slots = tangents.width, corrector.closure.slots
    rtol, atol = corrector.problem.rtol, corrector.problem.atol
    for j in range(history.size):
        floor = atol[slots[j]] + corrector.noise[j] + _SHARE_OF_TOLERANCE / corrector.weights[j]
        for k in range(width):
            value = tangents.point[slots[j] * width + k]
            size = larger(abs(value), _REACH * abs(value - history.tangents[j * width + k]))
            tangents.weights[j * width + k] = 1.0 / (rtol[slots[j]] * size + floor)


@routine
def size_of_correction(tangents: Tangents, corrector: Corrector) -> float:
    """Weighted, among the unknowns under control; or NaN."""
    size, check, width = 0.0, 0.0, tangents.width
    for j in range(corrector.closure.size):
        for i in range(j * width, (j + 1) * width if corrector.is_controlled[j] else 0):
            size = larger(size, abs(tangents.correction[i]) * tangents.weights[i])
            check += tangents.correction[i]
    return size if math.isfinite(check) else math.nan


@routine
def has_converged(size: float, previous: float) -> bool:
    rate = size / previous if previous > 0 else 1.0
    is_near = rate < 0.9 and rate / (1.0 - rate) * size <= NEWTON_TOLERANCE
    return is_near or size <= 0.1 * NEWTON_TOLERANCE


@routine
def correct_tangents(
    tangents: Tangents, corrector: Corrector, history: History, alpha: float
) -> int:
    """Where z has just been predicted and corrected."""
    problem, closure, lu = corrector.problem, corrector.closure, corrector.closure.lu
    entries = lu.size + lu.lower_starts[lu.size] + lu.upper_starts[lu.size]
    iterations = 0 if lu.operations <= (4 + 2 * tangents.width) * entries else _ITERATIONS
    is_exact, previous = problem.is_linear and closure.alpha == alpha, 0.0
    count = closure.size * tangents.width
    interpolate_tangents(tangents, history, closure, problem.spare)
    clear(tangents.change, count)
    for iteration in range(iterations + 1):
        if iteration == iterations and not is_exact:
            status, is_exact = renew_factors(corrector, alpha), True
            if status != OK:
                return status
        elif iteration == 0:
            evaluate_jacobian(problem)
        share = 2.0 / (1.0 + alpha / closure.alpha)
        find_tangent_correction(tangents, problem, closure)
        move_tangents(tangents, closure, problem.spare, share, alpha)
        add_line(tangents.change, 0, -share, tangents.correction, 0, count)
        if iteration == 0:
            set_tangent_weights(tangents, corrector, history)
        size = size_of_correction(tangents, corrector)
        if not size < math.inf:
            return NOT_FINITE
        if is_exact or (iteration > 0 and has_converged(size, previous)):
            break
        previous = size
    return OK
