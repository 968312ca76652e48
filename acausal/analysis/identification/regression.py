"""Linear least squares over several records, with unknowns that are shared and their own."""

from __future__ import annotations

import numpy as np

from acausal.core.arrays import Floats

_RANK_TOLERANCE = 1e-12


class Span:
    """The space of some columns. It does not depend on their sizes."""

    def __init__(self, columns: Floats) -> None:
        from scipy import linalg

        if not columns.size:
            self.basis, self._inverse = columns[:, :0], np.zeros((columns.shape[1], 0))
            return
        basis, triangle = linalg.qr(columns, mode="economic", check_finite=False)
        sizes = np.linalg.norm(triangle, axis=0).clip(min=1e-30)
        left, values, right = np.linalg.svd(triangle / sizes, full_matrices=False)
        kept = values > _RANK_TOLERANCE * max(values[0], 1)
        self.basis = basis @ left[:, kept]
        self._inverse = right[kept].T / values[kept] / sizes[:, None]

    def remainder(self, values: Floats) -> Floats:
        return values - self.basis @ (self.basis.T @ values)

    def coefficients(self, values: Floats) -> Floats:
        return self._inverse @ (self.basis.T @ values)


class Regression:
    """Each record's own columns are eliminated first, so many records cost no more than one."""

    def __init__(self, shared: list[Floats], own: list[Floats]) -> None:
        self._columns, self._own = shared, [Span(each) for each in own]
        self._shared = Span(self._without_own(shared))

    def remainder(self, values: list[Floats]) -> Floats:
        """What the columns cannot explain, with the records joined."""
        return self._shared.remainder(self._without_own(values))

    def coefficients(self, values: list[Floats]) -> tuple[Floats, list[Floats]]:
        shared = self._shared.coefficients(self._without_own(values))
        parts = zip(self._own, values, self._columns, strict=True)
        return shared, [span.coefficients(y - columns @ shared) for span, y, columns in parts]

    def _without_own(self, values: list[Floats]) -> Floats:
        pairs = zip(self._own, values, strict=True)
        return np.concatenate([span.remainder(each) for span, each in pairs])
