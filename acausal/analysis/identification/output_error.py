"""Computes the output errors of a linear model as a function of its pair (A, C) alone.

B, D, the offsets and the initial states enter linearly, and are solved for by least squares. This
is variable projection (Golub and Pereyra, 1973), with Kaufman's Jacobian (1975).
"""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np
from scipy import linalg

from acausal.analysis.identification.sampled_records import ScaledRecord
from acausal.core.arrays import Floats, floats

_COMPLEX_STEP = 1e-30
_RANK_TOLERANCE = 1e-12


class BlackBoxProblem(NamedTuple):
    """The records, and the structure of the model."""

    records: list[ScaledRecord]
    order: int
    zero_rows: int  # the number of leading rows of B that are zero
    feedthrough: bool
    at_rest: bool

    @property
    def duration(self) -> float:
        return max(record.duration for record in self.records)

    def count_unknowns(self, outputs: int) -> int:
        """Count the free coefficients, offsets and initial states."""
        n, m, count = self.order, len(self.records[0].u), len(self.records)
        coefficients = n * outputs + (n - self.zero_rows + (outputs if self.feedthrough else 0)) * m
        return coefficients + (outputs * count if self.at_rest else outputs + n * count)


class FreeDynamics(NamedTuple):
    """The matrices of dx/dt = A·x and y = C·x. `duration` below is that of the longest record."""

    A: Floats
    C: Floats

    def compute_poles(self) -> np.ndarray:
        return np.linalg.eigvals(self.A).astype(complex)

    def compute_growth(self, duration: float) -> float:
        """Return the logarithm of the factor by which the least stable mode grows."""
        return float(self.compute_poles().real.max() * duration)

    def stabilise(self) -> FreeDynamics:
        """Return a copy whose growing modes are mirrored into decaying ones."""
        triangle, turn = linalg.schur(self.A)
        A = triangle - 2 * np.diag(triangle.diagonal().clip(min=0))
        return FreeDynamics(floats(A), floats(self.C @ turn))

    def normalise(self, duration: float) -> FreeDynamics:
        """Change to states whose free responses are nearly orthonormal over a record.

        With one output, A is lower Hessenberg and C reads only the first state. Each leading zero
        of B then removes exactly one zero from the transfer function.
        """
        gramian = linalg.solve_continuous_lyapunov(self._damp(duration).T, -self.C.T @ self.C)
        values, vectors = np.linalg.eigh(gramian)
        roots = np.sqrt(values.clip(min=1e-10 * values[-1]))
        A, C = roots[:, None] * (vectors.T @ self.A @ vectors) / roots, self.C @ vectors / roots
        if len(C) > 1:
            A, turn = linalg.schur(A)
            return FreeDynamics(floats(A), floats(C @ turn))
        bordered = linalg.hessenberg(np.block([[np.zeros((1, 1)), 0 * C], [C.T, A.T]])).T
        return FreeDynamics(floats(bordered[1:, 1:]), floats(bordered[:1, 1:]))

    def find_directions(self, duration: float) -> tuple[Floats, Floats]:
        """Return a minimal basis of changes to a normalised A and C that reach all nearby models.

        None is a mere change of states, and each moves a pole by about its decay rate. See
        McKelvey, Helmersson and Ribarits, Data driven local coordinates (2004). With one output
        they change only the first column of A, which keeps the number of zeros.
        """
        triangle, turn = linalg.schur(self._damp(duration))
        moves = floats((turn * np.sqrt(2 * abs(triangle.diagonal()))).T)
        p, n = self.C.shape
        if p == 1:
            return moves[:, :, None] * self.C, np.zeros((n, 1, n))
        dC = np.einsum("ij,kl->ikjl", np.eye(p), moves).reshape(p * n, p, n)
        return -self.C.T @ dC, dC

    def _damp(self, duration: float) -> Floats:
        """Shift A so that every mode decays within the duration."""
        shift = 1 + 2 * max(self.compute_growth(duration), 0)
        return self.A - np.eye(len(self.A)) * shift / duration


class ColumnSpace:
    """Least squares on fixed columns, with a rank that does not depend on their scaling."""

    def __init__(self, columns: Floats) -> None:
        if not columns.size:
            self._basis, self._inverse = columns[:, :0], np.zeros((columns.shape[1], 0))
            return
        basis, triangle = linalg.qr(columns, mode="economic", check_finite=False)
        sizes = np.linalg.norm(triangle, axis=0).clip(min=1e-30)
        left, values, right = np.linalg.svd(triangle / sizes, full_matrices=False)
        kept = values > _RANK_TOLERANCE * max(values[0], 1)
        self._basis = basis @ left[:, kept]
        self._inverse = right[kept].T / values[kept] / sizes[:, None]

    def project_out(self, values: Floats) -> Floats:
        return values - self._basis @ (self._basis.T @ values)

    def solve(self, values: Floats) -> Floats:
        return self._inverse @ (self._basis.T @ values)


class BlockRegression:
    """Least squares over several records, with shared unknowns and each record's own.

    The own columns are eliminated first, so the cost is linear in the number of records.
    """

    def __init__(self, shared: list[Floats], own: list[Floats]) -> None:
        self._columns, self._own = shared, [ColumnSpace(each) for each in own]
        self._shared = ColumnSpace(self._project_out_own(shared))

    def project_out(self, values: list[Floats]) -> Floats:
        """Return the residuals of all records, joined."""
        return self._shared.project_out(self._project_out_own(values))

    def solve(self, values: list[Floats]) -> tuple[Floats, list[Floats]]:
        shared = self._shared.solve(self._project_out_own(values))
        parts = zip(self._own, values, self._columns, strict=True)
        return shared, [space.solve(y - columns @ shared) for space, y, columns in parts]

    def _project_out_own(self, values: list[Floats]) -> Floats:
        pairs = zip(self._own, values, strict=True)
        return np.concatenate([space.project_out(each) for space, each in pairs])


class LinearTerms(NamedTuple):
    """The unknowns that enter linearly. The last columns of B and D multiply a constant 1."""

    B: Floats
    D: Floats
    starts: list[Floats]
    levels: list[Floats]  # each record's own offsets of the outputs


class Regressors:
    """Builds the effects of the linear unknowns on the outputs, as (outputs, samples, unknowns)."""

    def __init__(self, problem: BlackBoxProblem, dynamics: FreeDynamics) -> None:
        self._problem, (self._p, self._n) = problem, dynamics.C.shape
        self._m = len(problem.records[0].u)
        # The offsets are constants in the state and output equations that do more than shift the
        # states. An offset of the outputs alone would not do for an integrator.
        shifts = np.vstack([dynamics.A * problem.duration, dynamics.C])
        self._offsets = np.linalg.qr(shifts, mode="complete")[0][:, self._n :]
        self._offsets[: self._n] /= problem.duration

    def build_shared(self, record: ScaledRecord, responses: Floats) -> Floats:
        m, n, p = self._m, self._n, self._p
        parts = list(responses[:m, :, :, self._problem.zero_rows :])
        if self._problem.feedthrough:
            parts += [np.eye(p)[:, None] * u[:, None] for u in record.u]
        if not self._problem.at_rest:
            parts.append(responses[m] @ self._offsets[:n] + self._offsets[n:, None])
        return np.concatenate(parts, axis=2)

    def build_own(self, responses: Floats) -> Floats:
        if self._problem.at_rest:
            return np.repeat(np.eye(self._p)[:, None], responses.shape[2], axis=1)
        return floats(responses[-1])

    def unpack(self, shared: Floats, own: list[Floats]) -> LinearTerms:
        m, n, p, skipped = self._m, self._n, self._p, self._problem.zero_rows
        B, D = np.zeros((n, m + 1)), np.zeros((p, m + 1))
        of_B, rest = np.split(shared, [m * (n - skipped)])
        B[skipped:, :m] = of_B.reshape(m, -1).T
        if self._problem.feedthrough:
            D[:, :m] = rest[: m * p].reshape(m, p).T
        if self._problem.at_rest:
            return LinearTerms(B, D, [np.zeros(n)] * len(own), own)
        B[:, m], D[:, m] = np.split(self._offsets @ rest[-p:], [n])
        return LinearTerms(B, D, own, [np.zeros(p)] * len(own))


class OutputError:
    """The best model with a given (A, C). `weights` has each record's 1/σ, shaped like its y."""

    def __init__(
        self, problem: BlackBoxProblem, dynamics: FreeDynamics, weights: list[Floats]
    ) -> None:
        self.problem, self.dynamics, self._weights = problem, dynamics, weights
        self._regressors, records = Regressors(problem, dynamics), problem.records
        responses = [record.compute_responses(*dynamics, record.drive) for record in records]
        shared = list(map(self._regressors.build_shared, records, responses))
        own = list(map(self._regressors.build_own, responses))
        self._regression = BlockRegression(self._weigh(shared), self._weigh(own))
        self._targets = [y[:, 0] for y in self._weigh([r.y[:, :, None] for r in records])]
        self.residuals = self._regression.project_out(self._targets)

    @functools.cached_property
    def terms(self) -> LinearTerms:
        return self._regressors.unpack(*self._regression.solve(self._targets))

    @functools.cached_property
    def states(self) -> list[Floats]:
        pairs = zip(self.problem.records, self.terms.starts, strict=True)
        return [record.simulate(self.dynamics.A, self.terms.B, start) for record, start in pairs]

    def compute_errors(self) -> list[Floats]:
        """Return measured minus simulated outputs, unweighted, as (outputs, samples) by record."""
        C, D = self.dynamics.C, self.terms.D
        parts = zip(self.problem.records, self.states, self.terms.levels, strict=True)
        return [r.y - C @ x.T - D[:, :-1] @ r.u - (D[:, -1] + own)[:, None] for r, x, own in parts]

    def compute_jacobian(self, dA: Floats, dC: Floats) -> Floats:
        """Differentiate the residuals along these changes of A and C, by complex steps."""
        (A, C), columns = self.dynamics, []
        size = abs(self.terms.B).max() or 1.0  # a large B would spoil the exponential
        for record, x in zip(self.problem.records, self.states, strict=True):
            before, forcing = np.hstack([x[:-1], record.drive_by_step * size]), []
            for change in dA:
                moved = A + 1j * _COMPLEX_STEP * change
                matrices = record.discretise(moved, self.terms.B / size, record.drive.shape[2])
                forcing.append(record.multiply_steps(matrices.imag / _COMPLEX_STEP, before))
            dx = record.run_recurrence(matrices.real, np.zeros(dA.shape[:2]), np.array(forcing))
            columns.append(floats((dx @ C.T + x @ dC.transpose(0, 2, 1)).T))
        return -self._regression.project_out(self._weigh(columns))

    def _weigh(self, columns: list[Floats]) -> list[Floats]:
        parts = zip(self.problem.records, columns, self._weights, strict=True)
        return [(each * weights[:, :, None])[record.is_known] for record, each, weights in parts]
