"""The simplified Newton iteration of a time step, which reuses the factors of earlier steps."""

import math

from acausal.core.arrays import Floats, Ints, Mask
from acausal.native.records import Record
from acausal.native.routines import larger, routine
from acausal.runtime.nonlinear import square_system
from acausal.runtime.nonlinear.square_system import SquareSystem
from acausal.runtime.problem import Problem, evaluate_jacobian, evaluate_residual
from acausal.runtime.status import DIVERGED, NOT_FINITE, OK
from acausal.sparse.lu import MUCH_FILL, is_factoring_cheap

UNCONTROLLED_SHARE = 0.01  # of its weight, for an unknown whose error is not controlled
REACH = 5.0  # for its tolerance, a value counts as at least this many times its change in a step

_MAX_ITERATIONS = 4
_MAX_KINKS = 3  # that one solve may pass
_MAX_RATE = 0.9  # of convergence
_UNDEFINED = 1e308
_MARGIN_ERROR = 0.01  # of a margin's distance from zero
_NOISE_MEMORY = 0.97  # per step, so that an estimate does not outlive the values it was made for


class Corrector(Record):
    problem: Problem
    system: SquareSystem
    change: Floats  # per column: the distance from the prediction
    predicted: Floats
    weights: Floats  # one over the tolerance
    is_controlled: Floats  # it counts in the error test
    rtol: Floats
    atol: Floats
    noise: Floats  # the rounding error that is added to the tolerance
    rounding: Floats  # the estimate from which `noise` is made
    rounding_alpha: float  # of the factors that gave the estimate
    by_place: Floats  # work space, which is zero except at the derivatives of the states

    margin_count: int
    margins: Ints  # the columns of which only the sign matters, such as those of requirements

    has_factors: int
    age: int  # steps since the Jacobian was evaluated
    failure_count: int
    measures_noise: int  # this is worth its cost only if tolerances have been tightened
    estimate_count: int  # of the noise

    def __init__(self, problem: Problem, system: SquareSystem, is_controlled: Mask) -> None:
        super().__init__()
        self.problem, self.system = problem, system
        self.allocate(system.size, "change", "predicted", "weights", "noise", "rounding")
        self.allocate(problem.z_size + 1, "by_place")
        self.is_controlled = is_controlled[system.unknowns].astype(float)
        self.rtol, self.atol = problem.rtol[system.unknowns], problem.atol[system.unknowns]


@routine
def has_derivative(corrector: Corrector, j: int) -> bool:
    """Return whether column `j` is a state."""
    return bool(corrector.system.derivatives[j] != corrector.problem.z_size)


@routine
def set_weights(corrector: Corrector, phi: Floats, reach: float) -> None:
    """Set the error weights from the values in `phi`, and from their changes in the last step.

    A value counts as at least `reach` times its change. Otherwise its tolerance would collapse at
    each zero crossing, and the step and the order with it.
    """
    rtol, n = corrector.rtol, corrector.system.size
    for j in range(n):
        size = larger(abs(phi[j]), reach * abs(phi[n + j]))
        corrector.weights[j] = 1.0 / (rtol[j] * size + corrector.atol[j] + corrector.noise[j])
        corrector.noise[j] *= _NOISE_MEMORY
    if reach:
        for k in range(corrector.margin_count):
            j = corrector.margins[k]
            loosen_margin(corrector, j, phi[j], reach * abs(phi[n + j]))


@routine
def loosen_margin(corrector: Corrector, j: int, value: float, travel: float) -> None:
    """Allow a margin the error that its distance from zero permits, given its travel in a step."""
    distance = larger(abs(value) - 2 * travel, 0.0)
    corrector.weights[j] = min(corrector.weights[j], 1.0 / (_MARGIN_ERROR * distance))


@routine
def has_usable_factors(corrector: Corrector, alpha: float) -> bool:
    """Return whether the factors can serve `alpha`. Cheap ones are renewed for every step size."""
    if not corrector.has_factors:
        return False
    ratio, is_linear = alpha / corrector.system.alpha, corrector.problem.is_linear != 0
    if is_factoring_cheap(corrector.system.lu, MUCH_FILL):
        return ratio == 1.0 and (is_linear or corrector.age < 10)
    return 0.6 < ratio < 1.7 and (is_linear or corrector.age < 50)


@routine
def renew_factors(corrector: Corrector, alpha: float) -> int:
    evaluate_jacobian(corrector.problem)
    status = square_system.factor_system(corrector.problem, corrector.system, alpha)
    corrector.has_factors, corrector.age = status == OK, 0
    return status


@routine
def correct(corrector: Corrector, alpha: float, tolerance: float, is_fresh: bool) -> int:
    """Correct z until the remaining error is below this share of the tolerances."""
    for attempt in range(_MAX_KINKS):
        status = _iterate(corrector, alpha, tolerance, is_fresh or attempt > 0, attempt)
        if status != OK or not square_system.has_flattened(corrector.problem, corrector.system):
            return status
        status = renew_factors(corrector, alpha)
        if status != OK:
            return status
    return OK


@routine
def _iterate(corrector: Corrector, alpha: float, goal: float, is_fresh: bool, attempt: int) -> int:
    problem, system = corrector.problem, corrector.system
    # With factors for another alpha, this share lies midway between those for stiff and slow parts.
    share = 2.0 / (1.0 + alpha / system.alpha)
    previous = 0.0
    for iteration in range(_MAX_ITERATIONS + is_fresh):
        evaluate_residual(problem)
        square_system.find_correction(problem, system)
        if is_fresh and not _is_correction_finite(system):
            return NOT_FINITE  # z stays at the point where it happened, for the message
        size = _apply_correction(corrector, share, alpha, iteration + attempt > 0)
        if not size < math.inf:
            return NOT_FINITE
        if size <= 1e-4 * goal or (problem.is_linear and share == 1.0):
            return OK
        if iteration > 0:  # the rate of an earlier step could hide that the factors are outdated
            rate = size / previous
            if rate <= _MAX_RATE:
                if rate / (1.0 - rate) * size <= goal:
                    return OK
            elif is_fresh and max(size, previous) <= goal:
                return OK  # tiny corrections that stall are rounding errors
            elif not (is_fresh and iteration == 1):
                # The first correction may spill into unknowns with a finer tolerance, through a
                # product or a kink. The second takes that back, so it may be the larger one.
                return DIVERGED
        previous = min(previous, size) if iteration else size
    return DIVERGED


@routine
def _is_correction_finite(system: SquareSystem) -> bool:
    largest = 0.0
    for j in range(system.size):  # no early return, so that the loop is vectorised
        largest = larger(largest, 0.0 if abs(system.correction[j]) < math.inf else 1.0)
    return largest == 0.0


@routine
def _apply_correction(corrector: Corrector, share: float, alpha: float, adds_up: bool) -> float:
    """Apply a share of the correction to z and `change`. Return its weighted norm, or NaN."""
    system, z, dummy = corrector.system, corrector.problem.z, corrector.problem.z_size
    size = 0.0
    for j in range(system.size):
        change = -share * system.correction[j]
        before = corrector.change[j]
        corrector.change[j] = before + change if adds_up else change
        weight = corrector.weights[j] * larger(corrector.is_controlled[j], UNCONTROLLED_SHARE)
        weighted = abs(change) * weight
        size = larger(size, weighted if weighted < _UNDEFINED else _UNDEFINED)
    for j in range(system.size):  # a separate loop, so that the first is vectorised
        change = -share * system.correction[j]
        z[system.unknowns[j]] += change
        if system.derivatives[j] != dummy:  # each sum into the dummy would wait for the last one
            z[system.derivatives[j]] += alpha * change
    return size if size < _UNDEFINED else math.nan
