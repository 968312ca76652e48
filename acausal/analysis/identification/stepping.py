"""Exact steps of dx/dt = A·x + B·u between samples, for inputs that are polynomials there."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from acausal.core.arrays import Floats, equal_rows, floats

_MOST_DIRECT = 32  # distinct steps that each get an exponential of their own
_TAYLOR_TERMS = 18
_ABOVE_SUBNORMAL = 1e-100  # a response that decays to subnormal numbers is slow to compute


class Grid:
    """The times of a record, as its distinct steps."""

    def __init__(self, t: Floats) -> None:
        self.t = t
        mantissas, exponents = np.frexp(np.diff(t))
        steps = np.ldexp(mantissas.round(10), exponents)
        self.steps, self.which = np.unique(steps, return_inverse=True)

    def transitions(self, A: Any, B: Any, terms: int) -> Any:
        """For each distinct step, the next state from [x, u, u′, …] with `terms` derivatives.

        After Van Loan, Computing integrals involving the matrix exponential (1978).
        """
        n, m = B.shape
        whole = np.eye(n + m * terms, k=m, dtype=np.result_type(A, B))
        whole[:n] = 0
        whole[:n, :n], whole[:n, n : n + m] = A, B
        return _exponentials(whole, self.steps, n)

    def applied(self, matrices: Floats, vectors: Floats) -> Floats:
        """Each step's matrix times that step's vector. Leading axes of `vectors` are kept."""
        if len(self.steps) == 1:
            return floats(vectors @ matrices[0].T)
        return floats(np.einsum("kij,...kj->...ki", matrices[self.which], vectors))

    def run(self, matrices: Floats, starts: Floats, forcing: Floats) -> Floats:
        """x[k + 1] = Φ[k]·x[k] + forcing[k], for several cases: (cases, samples, states).

        The recurrence is a banded triangular system, so LAPACK runs the loop.
        """
        from scipy.linalg import lapack

        n = matrices.shape[1]
        blocks = np.zeros((len(self.steps), n, 2 * n))
        for column in range(n):
            blocks[:, column, n - column : 2 * n - column] = -matrices[:, :, column]
        band = blocks[np.append(self.which, 0)].reshape(-1, 2 * n).T
        sides = np.concatenate([starts[:, None], forcing + _ABOVE_SUBNORMAL], axis=1)
        flat = sides.reshape(len(sides), -1).T
        states = lapack.dtbtrs(band, flat, uplo="L", diag="U", overwrite_b=True)[0]
        return floats(states.T.reshape(sides.shape))


def _exponentials(matrix: Any, steps: Floats, rows: int) -> Any:
    """The top rows of exp(matrix·step). Many steps share an anchor, with a series from there."""
    from scipy.linalg import expm

    if len(steps) <= _MOST_DIRECT:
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


def derivatives_in_steps(t: Floats, values: Floats, method: str) -> Floats:
    """The value and derivatives of a signal at the start of each step: (steps, terms)."""
    from acausal.tables.table import Table

    steps = np.diff(t)
    if method == "previous":
        return values[:-1, None]
    if method == "linear":
        return np.column_stack([values[:-1], np.diff(values) / steps])
    shares, powers = np.linspace(0, 1, 4), np.arange(4)
    inside = Table(t, values, method, "hold")(t[:-1, None] + steps[:, None] * shares)
    cubics = np.linalg.solve(np.vander(shares, increasing=True), inside.T).T
    return floats(cubics * [math.factorial(k) for k in powers] / steps[:, None] ** powers)


def stacked(signals: list[Floats]) -> Floats:
    """The derivatives of several signals, padded with zeros: (signals, steps, terms)."""
    terms = max(each.shape[1] for each in signals)
    return np.array([np.pad(each, ((0, 0), (0, terms - each.shape[1]))) for each in signals])
