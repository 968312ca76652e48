"""Newton's iteration within a time step, reusing the factors of earlier steps."""

from __future__ import annotations

import math

from acausal.core.arrays import Floats, Ints, Mask
from acausal.native.records import Record
from acausal.native.routines import larger, routine
from acausal.runtime.nonlinear.square_system import (
    SquareSystem,
    factor_closure,
    find_correction,
    has_flattened,
)
from acausal.runtime.problem import (
    ROUNDING,
    TIME,
    Problem,
    add_inner_rounding,
    estimate_row_noise,
    evaluate_jacobian,
    evaluate_residual,
    measure_row_noise,
    scatter,
)
from acausal.runtime.status import DIVERGED, NOT_FINITE, OK
from acausal.sparse.lu import solve

_ITERATIONS = 4
_UNDEFINED = 1e308
_KINKS = 3  # that one correction may pass
_SLOWEST_RATE = 0.9
_UNCONTROLLED_SHARE = 0.01  # of its weight, for an unknown whose error is not controlled
_CHEAP_FACTORISATION = 4  # multiplications for each entry of the factors
_MARGIN_ERROR = 0.01  # of its distance from zero
_NOISE_MARGIN = 100.0
_MOST_NOISE = 1e-3  # of its size; an unknown that is vaguer than that is undetermined
_NOISE_MEMORY = 0.97  # for each step: an estimate must not outlive the values that it was made for


class Corrector(Record):
    problem: Problem
    system: SquareSystem
    change: Floats  # from the prediction
    predicted: Floats
    by_place: Floats  # work space, zero but for the rates of the states
    weights: Floats  # one over the tolerance of each unknown
    is_controlled: Floats
    rtol: Floats
    atol: Floats
    noise: Floats  # the rounding error to expect in each unknown
    rounding: Floats  # the same, for states too, and without a limit
    rounding_alpha: float  # of the factors that gave it

    margin_count: int
    margins: Ints  # the columns of which only the sign matters

    has_factors: int
    age: int  # steps since the Jacobian was evaluated
    failure_count: int
    measures_noise: int  # that is worth its cost only where tolerances have been tightened
    estimate_count: int  # of the noise

    def __init__(self, problem: Problem, closure: SquareSystem, is_controlled: Mask) -> None:
        super().__init__()
        self.problem, self.system = problem, closure
        self.allocate(closure.size, "change", "predicted", "weights", "noise", "rounding")
        self.allocate(problem.z_size + 1, "by_place")
        self.is_controlled = is_controlled[closure.unknowns].astype(float)
        self.rtol, self.atol = problem.rtol[closure.unknowns], problem.atol[closure.unknowns]


@routine
def set_weights(corrector: Corrector, phi: Floats, reach: float) -> None:
    """`phi` has the values, then their last changes.

    A value counts as large if it gets so within `reach` such changes. Otherwise its tolerance would
    collapse at each zero crossing, and take the step and the order with it.
    """
    rtol, n = corrector.rtol, corrector.system.size
    for j in range(n):
        size = larger(abs(phi[j]), reach * abs(phi[n + j]))
        corrector.weights[j] = 1.0 / (rtol[j] * size + corrector.atol[j] + corrector.noise[j])
        corrector.noise[j] *= _NOISE_MEMORY
    for k in range(corrector.margin_count if reach else 0):
        j = corrector.margins[k]
        loosen_margin(corrector, j, phi[j], reach * abs(phi[n + j]))


@routine
def loosen_margin(corrector: Corrector, j: int, value: float, travel: float) -> None:
    """Allow a margin the error that its distance from zero permits, given its travel in a step."""
    distance = larger(abs(value) - 2 * travel, 0.0)
    corrector.weights[j] = min(corrector.weights[j], 1.0 / (_MARGIN_ERROR * distance))


@routine
def has_usable_factors(corrector: Corrector, alpha: float) -> bool:
    """Cheap factors are renewed for every new step size. Costly ones are kept while they serve."""
    if not corrector.has_factors:
        return False
    lu, ratio = corrector.system.lu, alpha / corrector.system.alpha
    entries = lu.size + lu.lower_starts[lu.size] + lu.upper_starts[lu.size]
    if lu.operations <= _CHEAP_FACTORISATION * entries:
        return ratio == 1.0 and (corrector.problem.is_linear != 0 or corrector.age < 10)
    return 0.6 < ratio < 1.7 and (corrector.problem.is_linear != 0 or corrector.age < 50)


@routine
def renew_factors(corrector: Corrector, alpha: float) -> int:
    evaluate_jacobian(corrector.problem)
    status = factor_closure(corrector.problem, corrector.system, alpha)
    corrector.has_factors, corrector.age = status == OK, 0
    return status


@routine
def estimate_rounding(corrector: Corrector) -> None:
    """Find the rounding error to expect in each unknown of a step."""
    problem, closure = corrector.problem, corrector.system
    estimate_row_noise(problem)
    if problem.rounding_kernel:
        add_inner_rounding(problem)
    if corrector.measures_noise and not problem.is_linear:
        evaluate_residual(problem)
        measure_row_noise(problem, 2, 1.0)
    if problem.has_modes:
        _add_noise_of_time(problem, closure)
    for row in range(closure.size):
        noise = problem.row_noise[closure.rows[row]]
        closure.right_side[row] = scatter(row, corrector.estimate_count) * noise
    corrector.estimate_count += 1
    corrector.rounding_alpha = closure.alpha
    solve(closure.lu, closure.right_side, closure.correction)
    for j in range(closure.size):
        noise = _NOISE_MARGIN * abs(closure.correction[j])
        corrector.rounding[j] = noise if noise < math.inf else 0.0


@routine
def estimate_noise(corrector: Corrector) -> None:
    """No step makes an unknown more exact than rounding lets it be."""
    problem, closure = corrector.problem, corrector.system
    estimate_rounding(corrector)
    for j in range(closure.size):
        slot, noise = closure.unknowns[j], corrector.rounding[j]
        # A shorter step does reduce it for a state, so there it counts only if little else is left.
        if (
            closure.derivatives[j] != problem.z_size
            and abs(problem.z[slot]) > _NOISE_MARGIN * noise
        ):
            noise = 0.0
        most = _MOST_NOISE * (abs(problem.z[slot]) + problem.nominal[slot])
        corrector.noise[j] = min(noise, most) if noise + most < math.inf else 0.0


@routine
def propagate_errors(corrector: Corrector, errors: Floats) -> None:
    """Leave in the closure's `correction` what errors of the states do to all unknowns in a step.

    `errors` has a value for each column; only those of states are read.
    """
    problem, closure, by_place = corrector.problem, corrector.system, corrector.by_place
    for j in range(closure.size):
        by_place[closure.derivatives[j]] = closure.alpha * errors[j]
    for row in range(problem.row_count):
        problem.row_noise[row] = 0.0
    for k in range(problem.entry_count):
        change = problem.jacobian[k] * by_place[problem.entry_places[k]]
        problem.row_noise[problem.entry_rows[k]] += change
    for row in range(closure.size):
        closure.right_side[row] = problem.row_noise[closure.rows[row]]
    solve(closure.lu, closure.right_side, closure.correction)


@routine
def _add_noise_of_time(problem: Problem, closure: SquareSystem) -> None:
    """The time is rounded too, and closed switches may magnify that a billion times."""
    time = problem.clock[TIME]
    evaluate_residual(problem)
    for row in range(closure.size):
        closure.right_side[row] = problem.residual[closure.rows[row]]
    problem.clock[TIME] = time - 10 * ROUNDING * abs(time)
    evaluate_residual(problem)
    problem.clock[TIME] = time
    for row in range(closure.size):
        change = abs(problem.residual[closure.rows[row]] - closure.right_side[row])
        problem.row_noise[closure.rows[row]] += 0.1 * change if change < math.inf else 0.0


@routine
def iterate(corrector: Corrector, alpha: float, tolerance: float, is_fresh: bool) -> int:
    """Correct z until what remains is below this share of the tolerances."""
    for attempt in range(_KINKS):
        status = _converge(corrector, alpha, tolerance, is_fresh or attempt > 0, attempt)
        if status != OK or not has_flattened(corrector.problem, corrector.system):
            return status
        status = renew_factors(corrector, alpha)
        if status != OK:
            return status
    return OK


@routine
def _converge(
    corrector: Corrector, alpha: float, tolerance: float, is_fresh: bool, attempt: int
) -> int:
    problem, closure = corrector.problem, corrector.system
    # With factors for another alpha, this share is right midway between the stiff and slow parts.
    share = 2.0 / (1.0 + alpha / closure.alpha)
    previous = 0.0
    for iteration in range(_ITERATIONS + is_fresh):
        evaluate_residual(problem)
        find_correction(problem, closure)
        if is_fresh and not _is_finite(closure):
            return NOT_FINITE  # z stays at the point where it happened, for the message
        size = _apply(corrector, share, alpha, 1.0 if iteration + attempt else 0.0)
        if not size < math.inf:
            return NOT_FINITE
        if size <= 1e-4 * tolerance or (problem.is_linear and share == 1.0):
            return OK
        if iteration > 0:  # an old rate could hide a Jacobian that has since become far too large
            rate = size / previous
            if rate <= _SLOWEST_RATE:
                if rate / (1.0 - rate) * size <= tolerance:
                    return OK
            elif is_fresh and max(size, previous) <= tolerance:
                return OK  # tiny corrections that stall are rounding
            elif not (is_fresh and iteration == 1):
                # The first correction may spill into unknowns with a finer tolerance, through a
                # product or a kink. The second takes that back, so it may be the larger one.
                return DIVERGED
        previous = min(previous, size) if iteration else size
    return DIVERGED


@routine
def _is_finite(closure: SquareSystem) -> bool:
    largest = 0.0
    for j in range(closure.size):
        largest = larger(largest, 0.0 if abs(closure.correction[j]) < math.inf else 1.0)
    return largest == 0.0


@routine
def _apply(corrector: Corrector, share: float, alpha: float, kept: float) -> float:
    """Returns the weighted size of the correction, or NaN."""
    closure, z, spare = corrector.system, corrector.problem.z, corrector.problem.z_size
    size = 0.0
    for j in range(closure.size):
        change = -share * closure.correction[j]
        before = corrector.change[j]
        corrector.change[j] = before + change if kept else change
        weight = corrector.weights[j] * larger(corrector.is_controlled[j], _UNCONTROLLED_SHARE)
        weighted = abs(change) * weight
        size = larger(size, weighted if weighted < _UNDEFINED else _UNDEFINED)
    for j in range(closure.size):  # apart, so that the first loop is vectorised
        change = -share * closure.correction[j]
        z[closure.unknowns[j]] += change
        if closure.derivatives[j] != spare:  # or each sum there would wait for the one before
            z[closure.derivatives[j]] += alpha * change
    return size if size < _UNDEFINED else math.nan
