"""The output errors of a pair (A, C), with all that enters them linearly at its best.

That is B, D, the offsets and the initial states. This is variable projection (Golub and Pereyra,
1973), with Kaufman's Jacobian (1975).
"""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np

from acausal.analysis.identification.dynamics import Dynamics
from acausal.analysis.identification.records import Record
from acausal.analysis.identification.regression import Regression
from acausal.core.arrays import Floats, floats

_COMPLEX_STEP = 1e-30


class Problem(NamedTuple):
    """The records, and the form of the model."""

    records: list[Record]
    order: int
    undriven: int
    """How many leading rows of B are zero."""
    feedthrough: bool
    at_rest: bool

    @property
    def duration(self) -> float:
        return max(record.duration for record in self.records)

    def unknowns(self, outputs: int) -> int:
        """The free coefficients, offsets and initial states."""
        n, m, count = self.order, len(self.records[0].u), len(self.records)
        coefficients = n * outputs + (n - self.undriven + outputs * self.feedthrough) * m
        return coefficients + (outputs * count if self.at_rest else outputs + n * count)


class Solution(NamedTuple):
    """The last columns of B and D take a constant 1."""

    B: Floats
    D: Floats
    starts: list[Floats]
    levels: list[Floats]
    """Each record's own offsets of the outputs."""


class Columns:
    """The linear unknowns, and their effects on the outputs: (outputs, samples, unknowns)."""

    def __init__(self, problem: Problem, dynamics: Dynamics) -> None:
        self._problem, (self._p, self._n) = problem, dynamics.C.shape
        self._m = len(problem.records[0].u)
        # Constants in the state and output equations, other than those that only shift the states.
        # A plain offset of the outputs would fail for an integrator, which needs one of the input.
        shifts = np.vstack([dynamics.A * problem.duration, dynamics.C])
        self._offsets = np.linalg.qr(shifts, mode="complete")[0][:, self._n :]
        self._offsets[: self._n] /= problem.duration

    def shared(self, record: Record, responses: Floats) -> Floats:
        m, n, p = self._m, self._n, self._p
        parts = list(responses[:m, :, :, self._problem.undriven :])
        if self._problem.feedthrough:
            parts += [np.eye(p)[:, None] * u[:, None] for u in record.u]
        if not self._problem.at_rest:
            parts.append(responses[m] @ self._offsets[:n] + self._offsets[n:, None])
        return np.concatenate(parts, axis=2)

    def own(self, responses: Floats) -> Floats:
        if self._problem.at_rest:
            return np.repeat(np.eye(self._p)[:, None], responses.shape[2], axis=1)
        return floats(responses[-1])

    def solution(self, shared: Floats, own: list[Floats]) -> Solution:
        m, n, p, skipped = self._m, self._n, self._p, self._problem.undriven
        B, D = np.zeros((n, m + 1)), np.zeros((p, m + 1))
        of_B, rest = np.split(shared, [m * (n - skipped)])
        B[skipped:, :m] = of_B.reshape(m, -1).T
        if self._problem.feedthrough:
            D[:, :m] = rest[: m * p].reshape(m, p).T
        if self._problem.at_rest:
            return Solution(B, D, [np.zeros(n)] * len(own), own)
        B[:, m], D[:, m] = np.split(self._offsets @ rest[-p:], [n])
        return Solution(B, D, own, [np.zeros(p)] * len(own))


class OutputError:
    """`weights` has 1/σ for each record's outputs and samples."""

    def __init__(self, problem: Problem, dynamics: Dynamics, weights: list[Floats]) -> None:
        self.problem, self.dynamics, self._weights = problem, dynamics, weights
        self._columns = Columns(problem, dynamics)
        records = problem.records
        responses = [record.responses(*dynamics, record.drive) for record in records]
        shared = list(map(self._columns.shared, records, responses))
        own = list(map(self._columns.own, responses))
        self._regression = Regression(self._weighted(shared), self._weighted(own))
        self._targets = [y[:, 0] for y in self._weighted([r.y[:, :, None] for r in records])]
        self.residuals = self._regression.remainder(self._targets)

    @functools.cached_property
    def solution(self) -> Solution:
        return self._columns.solution(*self._regression.coefficients(self._targets))

    @functools.cached_property
    def states(self) -> list[Floats]:
        pairs = zip(self.problem.records, self.solution.starts, strict=True)
        return [record.states(self.dynamics.A, self.solution.B, start) for record, start in pairs]

    def errors(self) -> list[Floats]:
        """Measured minus simulated, unweighted: for each record (outputs, samples)."""
        C, D = self.dynamics.C, self.solution.D
        parts = zip(self.problem.records, self.states, self.solution.levels, strict=True)
        return [r.y - C @ x.T - D[:, :-1] @ r.u - (D[:, -1] + own)[:, None] for r, x, own in parts]

    def jacobian(self, of_A: Floats, of_C: Floats) -> Floats:
        """Of the residuals, along these changes of A and C."""
        pairs = zip(self.problem.records, self.states, strict=True)
        slopes = [self._slopes(record, x, of_A, of_C) for record, x in pairs]
        return -self._regression.remainder(self._weighted(slopes))

    def _slopes(self, record: Record, x: Floats, of_A: Floats, of_C: Floats) -> Floats:
        (A, C), grid = self.dynamics, record.grid
        before, forcing = np.hstack([x[:-1], record.driving()]), []
        size = abs(self.solution.B).max() or 1.0  # a large B would spoil the exponential
        before[:, len(A) :] *= size
        for change in of_A:
            moved = A + 1j * _COMPLEX_STEP * change
            steps = grid.transitions(moved, self.solution.B / size, record.drive.shape[2])
            forcing.append(grid.applied(steps.imag / _COMPLEX_STEP, before))
        tangents = grid.run(steps.real, np.zeros(of_A.shape[:2]), np.array(forcing))
        return floats((tangents @ C.T + x @ of_C.transpose(0, 2, 1)).T)

    def _weighted(self, columns: list[Floats]) -> list[Floats]:
        parts = zip(self.problem.records, columns, self._weights, strict=True)
        return [(each * weights[:, :, None])[record.is_known] for record, each, weights in parts]
