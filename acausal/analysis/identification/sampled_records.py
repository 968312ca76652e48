"""Scaled records, and the exact simulation of dx/dt = A·x + B·u at their sample times.

Scaling makes the search independent of the units. The inputs are polynomials between samples.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import expm, lapack

from acausal.analysis.identification.signals import SampledSignals
from acausal.core.arrays import Floats, equal_rows, floats
from acausal.tables.table import Table

_MAX_DIRECT_EXPONENTIALS = 32
_TAYLOR_TERMS = 18
_ABOVE_SUBNORMAL = 1e-100  # a response that decays to subnormal numbers is slow to compute


class SignalScales(NamedTuple):
    """The offset and the unit of each signal. The unit of time is a typical step."""

    step: float
    u_mean: Floats
    u_size: Floats
    y_mean: Floats
    y_size: Floats


def measure_scales(records: list[SampledSignals]) -> SignalScales:
    u, y = np.hstack([each.u for each in records]), np.hstack([each.y for each in records])
    step = float(np.median(np.concatenate([np.diff(each.t) for each in records])))
    return SignalScales(step, u.mean(axis=1), u.std(axis=1), np.nanmean(y, 1), np.nanstd(y, 1))


class ScaledRecord:
    """One experiment in scaled units. With `at_rest`, its inputs count from their first values.

    `steps` has the distinct time steps. `drive` is (signals, steps, terms): the value and the time
    derivatives of each input at the start of each step, and last a constant 1 for the offsets.
    """

    def __init__(self, signals: SampledSignals, scales: SignalScales, at_rest: bool) -> None:
        self.t = (signals.t - signals.t[0]) / scales.step
        self.duration = float(self.t[-1])
        mantissas, exponents = np.frexp(np.diff(self.t))
        rounded = np.ldexp(mantissas.round(10), exponents)
        self.steps, self._step_index = np.unique(rounded, return_inverse=True)
        origin = signals.u[:, 0] if at_rest else scales.u_mean
        self.u: Floats = (signals.u - origin[:, None]) / scales.u_size[:, None]
        self.y: Floats = (signals.y - scales.y_mean[:, None]) / scales.y_size[:, None]
        self.sigma: Floats = signals.sigma / scales.y_size[:, None]
        self.is_known = ~np.isnan(self.y)
        pairs = [*zip(self.u, signals.methods, strict=True), (np.ones(len(self.t)), "previous")]
        self.drive = stack_signals([differentiate_samples(self.t, *pair) for pair in pairs])

    @property
    def drive_by_step(self) -> Floats:
        """A row [u, u′, …] for each step, in the order that `discretise` uses."""
        return self.drive.transpose(1, 2, 0).reshape(self.drive.shape[1], -1)

    def simulate(self, A: Floats, B: Floats, start: Floats) -> Floats:
        """Return the states as (samples, states). The last column of B multiplies the constant."""
        matrices = self.discretise(A, B, self.drive.shape[2])
        forcing = self.multiply_steps(matrices[:, :, len(A) :], self.drive_by_step)
        return floats(self.run_recurrence(matrices, start[None], forcing[None])[0])

    def compute_responses(self, A: Floats, C: Floats, drive: Floats) -> Floats:
        """Return the outputs for each signal entering at each state, and last for each unit start.

        The shape is (signals + 1, outputs, samples, states). One run of the transposed system
        gives the columns of all states.
        """
        (p, n), (count, length, terms) = C.shape, drive.shape
        matrices = self.discretise(A.T, C.T, terms)
        forcing, starts = np.zeros((count + 1, p, length, n)), np.zeros((count + 1, p, n))
        for row in range(p):
            forcing[:-1, row] = self.multiply_steps(matrices[:, :, n + row :: p], drive)
        starts[-1] = C
        found = self.run_recurrence(matrices, starts.reshape(-1, n), forcing.reshape(-1, length, n))
        return found.reshape(count + 1, p, length + 1, n)

    def discretise(self, A: Any, B: Any, terms: int) -> Any:
        """Return for each distinct step the matrix that maps [x, u, u′, …] to the next state.

        See Van Loan, Computing integrals involving the matrix exponential (1978).
        """
        n, m = B.shape
        whole = np.eye(n + m * terms, k=m, dtype=np.result_type(A, B))
        whole[:n] = 0
        whole[:n, :n], whole[:n, n : n + m] = A, B
        return _compute_exponentials(whole, self.steps, n)

    def multiply_steps(self, matrices: Floats, vectors: Floats) -> Floats:
        """Multiply each step's matrix by that step's vector. Leading axes of `vectors` are kept."""
        if len(self.steps) == 1:
            return floats(vectors @ matrices[0].T)
        return floats(np.einsum("kij,...kj->...ki", matrices[self._step_index], vectors))

    def run_recurrence(self, matrices: Floats, starts: Floats, forcing: Floats) -> Floats:
        """Solve x[k + 1] = Φ[k]·x[k] + forcing[k], and return (cases, samples, states).

        The recurrence is a banded triangular system, so LAPACK runs the loop.
        """
        n = matrices.shape[1]
        blocks = np.zeros((len(self.steps), n, 2 * n))
        for column in range(n):
            blocks[:, column, n - column : 2 * n - column] = -matrices[:, :, column]
        band = blocks[np.append(self._step_index, 0)].reshape(-1, 2 * n).T
        sides = np.concatenate([starts[:, None], forcing + _ABOVE_SUBNORMAL], axis=1)
        flat = sides.reshape(len(sides), -1).T
        states = lapack.dtbtrs(band, flat, uplo="L", diag="U", overwrite_b=True)[0]
        return floats(states.T.reshape(sides.shape))


def _compute_exponentials(matrix: Any, steps: Floats, rows: int) -> Any:
    """Return the top rows of exp(matrix·step). Close steps share one Taylor series."""
    if len(steps) <= _MAX_DIRECT_EXPONENTIALS:
        return expm(matrix * steps[:, None, None])[:, :rows]
    spacing = 1 / max(np.linalg.norm(matrix[:rows, :rows], 1), 1 / steps.max())
    series = [np.eye(len(matrix))]
    for power in range(1, _TAYLOR_TERMS):
        series.append(series[-1] @ matrix * (spacing / power))
    terms = np.array(series)
    found = np.empty((len(steps), rows * len(matrix)), matrix.dtype)
    for (anchor,), near in equal_rows(np.floor(steps / spacing)[:, None]):
        powers = np.vander(steps[near] / spacing - anchor, _TAYLOR_TERMS, increasing=True)
        anchored = expm(matrix * (anchor * spacing))[:rows] @ terms
        found[near] = powers @ anchored.reshape(_TAYLOR_TERMS, -1)
    return found.reshape(len(steps), rows, -1)


def differentiate_samples(t: Floats, values: Floats, method: str) -> Floats:
    """Return a signal's value and time derivatives at the start of each step, as (steps, terms)."""
    steps = np.diff(t)
    if method == "previous":
        return values[:-1, None]
    if method == "linear":
        return np.column_stack([values[:-1], np.diff(values) / steps])
    shares, powers = np.linspace(0, 1, 4), np.arange(4)
    inside = Table(t, values, method, "hold")(t[:-1, None] + steps[:, None] * shares)
    cubics = np.linalg.solve(np.vander(shares, increasing=True), inside.T).T
    return floats(cubics * [math.factorial(k) for k in powers] / steps[:, None] ** powers)


def stack_signals(signals: list[Floats]) -> Floats:
    """Stack the derivatives of several signals, and pad them with zeros to the same order."""
    terms = max(each.shape[1] for each in signals)
    return np.array([np.pad(each, ((0, 0), (0, terms - each.shape[1]))) for each in signals])
