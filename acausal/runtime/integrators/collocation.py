"""The collocation polynomials of a Radau IIA step, for z and for its sensitivities.

`radau` solves for the stages of z. Those of the sensitivities are linear, and are solved here next.
"""

import math

import numpy as np

from acausal.core.arrays import Floats
from acausal.native.records import Record
from acausal.native.routines import larger, routine
from acausal.runtime.integrators import sensitivity
from acausal.runtime.integrators.corrector import Corrector, renew_factors
from acausal.runtime.integrators.history import StepHistory, compute_weights
from acausal.runtime.integrators.integrator import DaeIntegrator
from acausal.runtime.integrators.sensitivity import SENS_TOLERANCE
from acausal.runtime.nonlinear.square_system import (
    SquareSystem,
    choose_minimum_norm,
    factor_shifted,
)
from acausal.runtime.problem import evaluate_jacobian, set_time
from acausal.runtime.status import DIVERGED, NOT_FINITE, OK
from acausal.sparse.complex_lu import ComplexLU, solve_complex_block
from acausal.sparse.lu import solve_block
from acausal.sparse.vectors import add_line, clear, copy, set_line

_C1, _C2 = (4 - math.sqrt(6)) / 10, (4 + math.sqrt(6)) / 10
# The three stages, then the points at which states and algebraic unknowns have the largest errors.
POINTS = (_C1, _C2, 1.0, 0.0, 0.86)
AT_END, AT_START = 2, 3  # indices into `POINTS`
SHARE_AT_START = 0.4  # the error is this share of the defect at the start
_MAX_SENS_ITERATIONS = 12

# A quartic at the first two stages. It is zero at both ends, and its slope is zero at all stages.
_QUARTIC = tuple(c * (c - 1) ** 2 * (c - 0.4) / 4 for c in (_C1, _C2))


def _compute_tables() -> tuple[tuple[float, ...], ...]:
    powers, points = np.arange(1, 4), np.array(POINTS)[:, None]
    coefficients = np.linalg.inv(points[:3] ** powers)
    values, slopes = points**powers @ coefficients, powers * points ** (powers - 1) @ coefficients
    values[:3] = np.eye(3)
    roots, vectors = np.linalg.eig(slopes[:3])
    order = np.argsort(roots.imag)[[1, 2, 0]]  # the real eigenvalue, then the complex pair
    roots, vectors = roots[order], vectors[:, order]
    inverse = np.linalg.inv(vectors)
    split = [inverse[0].real, inverse[1].real, inverse[1].imag]
    join = np.transpose([vectors[:, 0].real, 2 * vectors[:, 1].real, -2 * vectors[:, 1].imag])
    shifts = [roots[0].real, roots[1].real, roots[1].imag]
    return tuple(tuple(np.ravel(table).tolist()) for table in (values, slopes, split, join, shifts))


# These matrices have three columns. VALUES and SLOPES give each point from the stages. SPLIT turns
# the stages' residuals into a real and a complex system, and JOIN turns their solutions back.
VALUES, SLOPES, SPLIT, JOIN, (GAMMA, _ALPHA, _BETA) = _compute_tables()


class Radau(Record):
    stages: Floats  # as differences from the values at the start of the step
    defect: Floats  # at the start of the step, as a Newton correction
    right_side: Floats  # of the complex system
    solution: Floats
    factors: ComplexLU
    factor_count: int  # of the real system, when the complex factors were made
    max_iterations: int
    trouble: float  # a fading count of the failures of Newton's method
    sens_stages: Floats  # these four are set only with sensitivities
    sens_defect: Floats
    sens_right_side: Floats
    sens_solution: Floats

    def __init__(self, system: SquareSystem) -> None:
        super().__init__()
        self.allocate(3 * system.size, "stages")
        self.allocate(system.size, "defect")
        self.allocate(2 * system.size, "right_side", "solution")
        self.factors, self.factor_count = ComplexLU(system.lu), -1

    def add_sensitivities(self, count: int) -> None:
        self.allocate(3 * count, "sens_stages")
        self.allocate(count, "sens_defect")
        self.allocate(2 * count, "sens_right_side", "sens_solution")


@routine
def move_to_point(radau: Radau, integrator: DaeIntegrator, point: int, h: float) -> None:
    """Write into z the collocation polynomial at one of the `POINTS`, and set the time."""
    problem, system = integrator.corrector.problem, integrator.corrector.system
    n, start, k = system.size, integrator.history.phi, 3 * point
    a1, a2, a3 = VALUES[k], VALUES[k + 1], VALUES[k + 2]
    b1, b2, b3 = SLOPES[k] / h, SLOPES[k + 1] / h, SLOPES[k + 2] / h
    for j in range(n):
        z1, z2, z3 = radau.stages[j], radau.stages[n + j], radau.stages[2 * n + j]
        problem.z[system.unknowns[j]] = start[j] + (a1 * z1 + a2 * z2 + a3 * z3)
        problem.z[system.derivatives[j]] = b1 * z1 + b2 * z2 + b3 * z3
    set_time(problem, integrator.origin + (integrator.elapsed + POINTS[point] * h))


@routine
def factor_stages(radau: Radau, corrector: Corrector, h: float) -> int:
    """Factor the real and the complex matrix, with the Jacobian at z."""
    status, system = renew_factors(corrector, GAMMA / h), corrector.system
    if status == OK:
        status = factor_shifted(radau.factors, corrector.problem, system, _ALPHA / h, _BETA / h)
    radau.factor_count = system.factor_count if status == OK else -1
    return status


@routine
def store_step(radau: Radau, history: StepHistory, h: float) -> None:
    """Write the collocation polynomial into the history, as if each stage had been a BDF step.

    A quartic is added that corrects its slope at the start, which gains one order.
    """
    _store_differences(history.phi, history.size, radau.stages, radau.defect)
    _store_differences(history.sens, history.sens_count, radau.sens_stages, radau.sens_defect)
    history.psi[3], history.order = h, 4
    history.psi[0], history.psi[1], history.psi[2] = (1 - _C2) * h, (1 - _C1) * h, h


@routine
def _store_differences(phi: Floats, n: int, stages: Floats, defect: Floats) -> None:
    for j in range(n):
        z1, z2, z3 = stages[j], stages[n + j], stages[2 * n + j]
        quartic = 10 * GAMMA * defect[j]
        z1, z2 = z1 + quartic * _QUARTIC[0], z2 + quartic * _QUARTIC[1]
        last, middle, first = (z3 - z2) / (1 - _C2), (z2 - z1) / (_C2 - _C1), z1 / _C1
        later, sooner = (last - middle) / (1 - _C1), (middle - first) / _C2
        phi[j] += z3
        phi[n + j] = z3 - z2
        phi[2 * n + j] = later * ((1 - _C2) * (1 - _C1))
        phi[3 * n + j] = (later - sooner) * ((1 - _C2) * (1 - _C1))
        phi[4 * n + j] = quartic * (0.25 * (1 - _C2) * (1 - _C1))


@routine
def solve_sens_stages(radau: Radau, integrator: DaeIntegrator, h: float) -> int:
    """Iterate with the factors that served for z, and with new ones if that diverges."""
    status = _iterate_sens(radau, integrator, h)
    if status == DIVERGED:
        move_to_point(radau, integrator, 1, h)
        status = factor_stages(radau, integrator.corrector, h)
        status = _iterate_sens(radau, integrator, h) if status == OK else status
    return status


@routine
def _iterate_sens(radau: Radau, integrator: DaeIntegrator, h: float) -> int:
    history, is_linear, previous = integrator.history, integrator.corrector.problem.is_linear, 0.0
    clear(radau.sens_stages, 3 * history.sens_count)
    if integrator.last_h > 0 and not is_linear:  # extrapolate
        for stage in range(3):
            compute_weights(history, min(history.order, 3), POINTS[stage] * h)
            for order in range(1, min(history.order, 3) + 1):
                weight = history.value_weights[order]
                add_line(radau.sens_stages, stage, weight, history.sens, order, history.sens_count)
    for iteration in range(_MAX_SENS_ITERATIONS):
        _solve_sens_systems(radau, integrator, h)
        size = _correct_sens(radau, integrator, h, iteration == 0)
        if not size < math.inf:
            return NOT_FINITE
        if is_linear or sensitivity.has_sens_converged(size, previous):
            return OK
        if iteration > 2 and size > 0.9 * previous:  # tiny corrections that stall are rounding
            return OK if size <= 10 * SENS_TOLERANCE else DIVERGED
        previous = size
    return DIVERGED


@routine
def _move_sens_to_point(radau: Radau, integrator: DaeIntegrator, point: int, h: float) -> None:
    sens, system, stages = integrator.sens, integrator.corrector.system, radau.sens_stages
    width, count, k = sens.width, integrator.history.sens_count, 3 * point
    a1, a2, a3 = VALUES[k], VALUES[k + 1], VALUES[k + 2]
    b1, b2, b3 = SLOPES[k] / h, SLOPES[k + 1] / h, SLOPES[k + 2] / h
    for j in range(system.size):
        own, derivative = system.unknowns[j] * width, system.derivatives[j] * width
        for k in range(width):
            i = j * width + k
            z1, z2, z3 = stages[i], stages[count + i], stages[2 * count + i]
            sens.point[own + k] = integrator.history.sens[i] + (a1 * z1 + a2 * z2 + a3 * z3)
            sens.point[derivative + k] = b1 * z1 + b2 * z2 + b3 * z3


@routine
def _linearise_at_point(radau: Radau, integrator: DaeIntegrator, point: int, h: float) -> None:
    move_to_point(radau, integrator, point, h)
    evaluate_jacobian(integrator.corrector.problem)
    _move_sens_to_point(radau, integrator, point, h)


@routine
def _solve_sens_systems(radau: Radau, integrator: DaeIntegrator, h: float) -> None:
    """Leave the real solution in `sens.change`, and the complex one in `radau.sens_solution`."""
    sens, system = integrator.sens, integrator.corrector.system
    width, real, pairs = sens.width, sens.right_side, radau.sens_right_side
    clear(real, system.size * width)
    clear(pairs, 2 * system.size * width)
    for stage in range(3):
        _linearise_at_point(radau, integrator, stage, h)
        sensitivity.evaluate_sens_residual(sens, integrator.corrector.problem)
        a, b, c = SPLIT[stage], SPLIT[3 + stage], SPLIT[6 + stage]
        for row in range(system.size):
            add_line(real, row, a, sens.residual, system.rows[row], width)
            add_line(pairs, 2 * row, b, sens.residual, system.rows[row], width)
            add_line(pairs, 2 * row + 1, c, sens.residual, system.rows[row], width)
    solve_block(system.lu, real, sens.change, width)
    solve_complex_block(radau.factors, system.lu, pairs, radau.sens_solution, width)


@routine
def _correct_sens(radau: Radau, integrator: DaeIntegrator, h: float, is_first: bool) -> float:
    """Apply the correction and return its weighted norm, or NaN. The last stage sets weights."""
    sens, system, size = integrator.sens, integrator.corrector.system, 0.0
    width, count, pairs = sens.width, integrator.history.sens_count, radau.sens_solution
    for stage in range(2, -1, -1):
        for j in range(system.size):
            set_line(sens.correction, j, JOIN[3 * stage], sens.change, j, width)
            add_line(sens.correction, j, JOIN[3 * stage + 1], pairs, 2 * j, width)
            add_line(sens.correction, j, JOIN[3 * stage + 2], pairs, 2 * j + 1, width)
        if system.lu.nullity:
            _move_sens_to_point(radau, integrator, stage, h)
            choose_minimum_norm(system, sens.correction, 1.0, sens.point, width)
        add_line(radau.sens_stages, stage, -1.0, sens.correction, 0, count)
        if is_first and stage == AT_END:
            _move_sens_to_point(radau, integrator, stage, h)
            sensitivity.set_sens_weights(sens, integrator.corrector, integrator.history)
        size += sensitivity.measure_sens_correction(sens, integrator.corrector) / 3
    return size


@routine
def estimate_sens_error(radau: Radau, integrator: DaeIntegrator, h: float) -> float:
    """Return the error of the sensitivities as a share of the tolerance."""
    sens, corrector, error = integrator.sens, integrator.corrector, 0.0
    count = integrator.history.sens_count
    for point in range(AT_START, len(POINTS)):
        _linearise_at_point(radau, integrator, point, h)
        sensitivity.find_sens_correction(sens, corrector.problem, corrector.system)
        if point == AT_START:
            copy(radau.sens_defect, sens.correction, count)
        share = SHARE_AT_START if point == AT_START else 1.0
        for i in range(count):
            weight = share * sens.weights[i] * sens.is_counted[i]
            error = larger(error, abs(sens.correction[i]) * weight)
    return error
