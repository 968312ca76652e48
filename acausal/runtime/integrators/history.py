"""The polynomial of the last step, stored as the modified divided differences of a BDF method.

This is the fixed-leading-coefficient form, with the symbols of Brenan, Campbell and Petzold,
"Numerical Solution of Initial-Value Problems in Differential-Algebraic Equations" (1996), 5.2.
Its leading coefficient depends only on the step and the order, so the factors of the matrix stay
valid for longer than with fully variable coefficients.
"""

from acausal.core.arrays import Floats
from acausal.native.records import Record
from acausal.native.routines import routine
from acausal.runtime.nonlinear.square_system import SquareSystem
from acausal.runtime.problem import Problem
from acausal.sparse.vectors import copy, set_line

MAX_ORDER = 5
_BLOCK = 128  # unknowns


class StepHistory(Record):
    size: int
    order: int  # of the last step
    phi: Floats  # difference j of column i is at j * size + i
    psi: Floats  # the distances back to the earlier steps

    # The coefficients of the step that is being tried.
    next_psi: Floats
    beta: Floats
    sigma: Floats
    alpha: float  # a derivative changes by this times the change of its state
    error_constant: float

    value_weights: Floats  # of the differences, at the time of the last `compute_weights`
    derivative_weights: Floats
    block_values: Floats
    block_derivatives: Floats

    sens_count: int  # the size times the number of sensitivity directions, which may be 0
    sens: Floats  # like `phi`
    sens_change: Floats

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size
        self.allocate((MAX_ORDER + 2) * size, "phi")
        weights = "value_weights", "derivative_weights"
        self.allocate(MAX_ORDER + 1, "psi", "next_psi", "beta", "sigma", *weights)
        self.allocate(_BLOCK, "block_values", "block_derivatives")

    def add_sensitivities(self, change: Floats) -> None:
        self.sens_count, self.sens_change = len(change), change
        self.allocate((MAX_ORDER + 2) * len(change), "sens")


@routine
def start_differences(
    phi: Floats, point: Floats, width: int, problem: Problem, system: SquareSystem
) -> None:
    """Begin z or its sensitivities with a step of length 1. Algebraic unknowns get no slope."""
    for j in range(system.size):
        h = 1.0 if system.derivatives[j] != problem.z_size else 0.0
        set_line(phi, j, 1.0, point, system.unknowns[j], width)
        set_line(phi, system.size + j, h, point, system.derivatives[j], width)


@routine
def rescale_first_step(history: StepHistory, h: float) -> None:
    ratio = h / history.psi[0]
    set_line(history.phi, 1, ratio, history.phi, 1, history.size)
    set_line(history.sens, 1, ratio, history.sens, 1, history.sens_count)
    history.psi[0] = h


@routine
def compute_coefficients(history: StepHistory, order: int, h: float) -> None:
    psi, beta = history.next_psi, history.beta
    psi[0], beta[0], history.sigma[0] = h, 1.0, 1.0
    fixed_sum = variable_sum = 0.0
    for j in range(1, order + 1):
        psi[j] = history.psi[j - 1] + h
        beta[j] = beta[j - 1] * psi[j - 1] / history.psi[j - 1]
        history.sigma[j] = j * history.sigma[j - 1] * h / psi[j]
        fixed_sum += 1.0 / j
        variable_sum += h / psi[j - 1]
    history.alpha = fixed_sum / h
    history.error_constant = max(abs(h / psi[order] + variable_sum - fixed_sum), h / psi[order])


@routine
def compute_weights(history: StepHistory, order: int, ahead: float) -> None:
    """Prepare to evaluate the polynomial at the time `ahead` of the last step's end."""
    value, slope = history.value_weights, history.derivative_weights
    value[0], slope[0] = 1.0, 0.0
    for j in range(1, MAX_ORDER + 1):
        value[j] = slope[j] = 0.0
        if j <= order:
            factor = (ahead + (history.psi[j - 2] if j > 1 else 0.0)) / history.psi[j - 1]
            slope[j] = slope[j - 1] * factor + value[j - 1] / history.psi[j - 1]
            value[j] = value[j - 1] * factor


@routine
def interpolate(
    history: StepHistory, problem: Problem, system: SquareSystem, order: int, ahead: float
) -> None:
    """Write into z the polynomial's values and derivatives at the time `ahead` of the last step."""
    compute_weights(history, order, ahead)
    values, derivatives, z = history.block_values, history.block_derivatives, problem.z
    for first in range(0, history.size, _BLOCK):
        end = min(first + _BLOCK, history.size)
        evaluate_columns(history, history.phi, history.size, first, end, values, derivatives)
        for j in range(first, end):
            z[system.unknowns[j]] = values[j - first]
            z[system.derivatives[j]] = derivatives[j - first]


@routine
def evaluate_columns(
    history: StepHistory, phi: Floats, n: int, first: int, end: int, values: Floats, slopes: Floats
) -> None:
    """Evaluate some of the `n` columns of `phi` into consecutive places, which is vectorised."""
    a, b = history.value_weights, history.derivative_weights
    a1, a2, a3, a4, a5 = a[1], a[2], a[3], a[4], a[5]
    b1, b2, b3, b4, b5 = b[1], b[2], b[3], b[4], b[5]
    for i in range(first, end):
        d1, d2, d3 = phi[n + i], phi[2 * n + i], phi[3 * n + i]
        d4, d5 = phi[4 * n + i], phi[5 * n + i]
        values[i - first] = phi[i] + (a1 * d1 + a2 * d2 + a3 * d3 + a4 * d4 + a5 * d5)
        slopes[i - first] = b1 * d1 + b2 * d2 + b3 * d3 + b4 * d4 + b5 * d5


@routine
def sum_differences(history: StepHistory, a: Floats, i: int) -> float:
    """Return the sum of the differences 1 to 5 of column `i`, with the weights `a`."""
    n, phi = history.size, history.phi
    d1, d2, d3, d4, d5 = phi[n + i], phi[2 * n + i], phi[3 * n + i], phi[4 * n + i], phi[5 * n + i]
    return float(a[1] * d1 + a[2] * d2 + a[3] * d3 + a[4] * d4 + a[5] * d5)


@routine
def interpolate_column(history: StepHistory, i: int) -> float:
    return float(history.phi[i] + sum_differences(history, history.value_weights, i))


@routine
def append_step(history: StepHistory, order: int, change: Floats) -> None:
    """Add the step that has ended `change` away from its prediction."""
    _update_differences(history.beta, order, history.phi, history.size, change)
    _update_differences(history.beta, order, history.sens, history.sens_count, history.sens_change)
    copy(history.psi, history.next_psi, order + 1)
    history.order = order


@routine
def _update_differences(beta: Floats, order: int, phi: Floats, n: int, change: Floats) -> None:
    """Update all differences in one pass. Each one above `order` becomes the change."""
    b1, b2, b3 = beta[1], beta[2] if order > 1 else 0.0, beta[3] if order > 2 else 0.0
    b4, b5 = beta[4] if order > 3 else 0.0, beta[5] if order > 4 else 0.0
    for i in range(n):
        d6 = change[i]
        d5 = b5 * phi[5 * n + i] + d6
        d4 = b4 * phi[4 * n + i] + d5
        d3 = b3 * phi[3 * n + i] + d4
        d2 = b2 * phi[2 * n + i] + d3
        d1 = b1 * phi[n + i] + d2
        phi[i] += d1
        phi[n + i], phi[2 * n + i], phi[3 * n + i] = d1, d2, d3
        phi[4 * n + i], phi[5 * n + i], phi[6 * n + i] = d4, d5, d6
