"""The pair (A, C), which is all that enters the output errors nonlinearly, and its coordinates."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from acausal.core.arrays import Floats, floats


class Dynamics(NamedTuple):
    A: Floats
    C: Floats

    @classmethod
    def with_poles(cls, poles: object) -> Dynamics:
        """With one output, as a chain of all-pass sections, whose responses are orthonormal.

        The poles are stable. One with an imaginary part stands for its pair.
        """
        from scipy.linalg import block_diag

        blocks, row = [], []
        for pole in np.asarray(poles, dtype=complex):
            size, decay = abs(pole), -2 * pole.real
            blocks.append([[-decay, size], [-size, 0]] if pole.imag else [[pole.real]])
            row += [np.sqrt(2 * decay), 0] if pole.imag else [np.sqrt(decay)]
        C = floats([row])
        return cls(floats(block_diag(*blocks)) - np.triu(C.T @ C, 1), C)

    def poles(self) -> np.ndarray:
        return np.linalg.eigvals(self.A)

    def as_filters(self, least_decay: float, fastest: float) -> Dynamics:
        """With one output and the same poles, but stable and within these rates."""
        poles = self.poles().astype(complex)
        poles = poles[poles.imag >= 0]
        return self.with_poles(
            -abs(poles.real).clip(least_decay, fastest) + 1j * poles.imag.clip(max=fastest)
        )

    def stabilised(self) -> Dynamics:
        """With the growing modes turned into decaying ones."""
        from scipy import linalg

        triangle, turn = linalg.schur(self.A)
        A = triangle - 2 * np.diag(triangle.diagonal().clip(min=0))
        return Dynamics(floats(A), floats(self.C @ turn))

    def normalised(self, duration: float) -> Dynamics:
        """In states whose free responses are about orthonormal over a record.

        With one output A is lower Hessenberg and C reads the first state alone. Each leading zero
        of B then takes one zero from the transfer function, exactly.
        """
        from scipy import linalg

        gramian = linalg.solve_continuous_lyapunov(self._damped(duration).T, -self.C.T @ self.C)
        values, vectors = np.linalg.eigh(gramian)
        roots = np.sqrt(values.clip(min=1e-10 * values[-1]))
        A, C = roots[:, None] * (vectors.T @ self.A @ vectors) / roots, self.C @ vectors / roots
        if len(C) > 1:
            A, turn = linalg.schur(A)
            return Dynamics(floats(A), floats(C @ turn))
        bordered = linalg.hessenberg(np.block([[np.zeros((1, 1)), 0 * C], [C.T, A.T]])).T
        return Dynamics(floats(bordered[1:, 1:]), floats(bordered[:1, 1:]))

    def directions(self, duration: float) -> tuple[Floats, Floats]:
        """Changes of a normalised A and C, as few as reach every model nearby.

        None is a mere change of states, and each moves a pole by about its rate of decay. This is
        the idea of McKelvey, Helmersson and Ribarits, Data driven local coordinates (2004). With
        one output they change only the first column of A, which keeps the number of zeros.
        """
        from scipy import linalg

        triangle, turn = linalg.schur(self._damped(duration))
        moves = floats((turn * np.sqrt(2 * abs(triangle.diagonal()))).T)
        p, n = self.C.shape
        if p == 1:
            return moves[:, :, None] * self.C, np.zeros((n, 1, n))
        of_C = np.einsum("ij,kl->ikjl", np.eye(p), moves).reshape(p * n, p, n)
        return -self.C.T @ of_C, of_C

    def growth(self, duration: float) -> float:
        """The logarithm of the factor by which the least stable mode grows in this time."""
        return float(self.poles().real.max() * duration)

    def _damped(self, duration: float) -> Floats:
        return self.A - np.eye(len(self.A)) * (1 + 2 * max(self.growth(duration), 0)) / duration
