"""Finds how well the data determine the unknowns, from the singular values of the Jacobian."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from acausal.analysis.fitting.objective import FitProblem
from acausal.analysis.fitting.unknowns import FitUnknown
from acausal.core.arrays import Floats, Mask, floats
from acausal.core.errors import ModelError, did_you_mean, listing
from acausal.core.wording import format_amount

_MIN_NULL_SHARE = 1e-3  # an unknown with a smaller share in a null vector is not part of it
_HIGH_CORRELATION = 0.98


class JacobianSvd:
    """The truncated SVD of the weighted Jacobian, after each column is scaled to length 1.

    The weighted Jacobian is `left @ reduced`, and `inverse` is the pseudo-inverse of `reduced`.
    The rows of `null` are the directions that the data do not determine. A column is dropped if
    a change of its unknown by `sizes` is below rounding, relative to the outputs' `peaks`.
    """

    def __init__(
        self, problem: FitProblem, jacobian: Floats, weights: Floats, sizes: Floats, peaks: Floats
    ) -> None:
        self.has_effect: Mask = (abs(jacobian) / peaks[:, None]).max(axis=0) * sizes > 1e-12
        weighted = jacobian * weights[:, None]
        self.lengths = np.where(self.has_effect, np.linalg.norm(weighted, axis=0), 1.0)
        scaled = weighted * (self.has_effect / self.lengths)
        scaled = np.pad(scaled, ((0, max(0, len(sizes) - len(scaled))), (0, 0)))
        left, values, right = np.linalg.svd(scaled, full_matrices=False)
        self.rank = rank = int((values > problem.jacobian_rtol).sum())
        self.left, self.null = left[: len(jacobian), :rank], right[rank:]
        self.reduced: Floats = values[:rank, None] * right[:rank] * self.lengths
        self.inverse: Floats = right[:rank].T / values[:rank] / self.lengths[:, None]


class Precision:
    """The first-order errors of the estimates. `noise` is the covariance along `svd.left`."""

    def __init__(
        self, unknowns: Sequence[FitUnknown], values: Floats, svd: JacobianSvd, noise: Floats
    ) -> None:
        self._unknowns, self._values, self._svd = unknowns, values, svd
        self._covariance = svd.inverse @ noise @ svd.inverse.T
        self._is_null: Mask = np.linalg.norm(svd.null, axis=0) > _MIN_NULL_SHARE
        self.std = np.where(self._is_null, np.inf, np.sqrt(abs(self._covariance.diagonal())))

    def widen_to(self, std: Floats) -> None:
        """Raise each standard error to at least `std`, and keep the correlations."""
        is_less = (self.std < std) & (self.std > 0)
        factors = np.where(is_less, std, 1) / np.where(is_less, self.std, 1)
        self._covariance = self._covariance * np.outer(factors, factors)
        self.std = self.std * factors

    @property
    def correlation(self) -> Floats:
        """The correlation matrix. That of undetermined unknowns comes from the null space."""
        null = self._svd.null * self._is_null
        matrix = null.T @ null + self._covariance * np.outer(~self._is_null, ~self._is_null)
        sizes = np.sqrt(np.where(matrix.diagonal() > 0, matrix.diagonal(), 1))
        matrix = np.clip(matrix / np.outer(sizes, sizes), -1, 1)
        np.fill_diagonal(matrix, 1)
        return floats((matrix + matrix.T) / 2)

    @property
    def unidentifiable(self) -> list[str]:
        return self._list_labels(self._is_null | self._find_imprecise())

    @property
    def combinations(self) -> list[dict[str, float]]:
        """The changes of the unknowns that leave the outputs as they are."""
        return [
            dict(zip(self._list_labels(change != 0), change[change != 0].tolist(), strict=True))
            for change in self._separate_null_vectors()
        ]

    def explain(self) -> list[str]:
        """Return a sentence for each group of unknowns that the data do not determine."""
        notes = []
        if idle := self._list_labels(~self._svd.has_effect):
            notes.append(f"{listing(idle)}: no effect on what is measured.")
        changes = [each for each in self._separate_null_vectors() if np.count_nonzero(each) > 1]
        notes += map(self._describe_combination, changes[:8])
        is_imprecise, correlation = self._find_imprecise(), abs(self.correlation)
        while is_imprecise.any():
            is_tied = correlation[is_imprecise.argmax()] > _HIGH_CORRELATION
            reason = "can hardly be told apart" if is_tied.sum() > 1 else "too little effect"
            notes.append(f"{listing(self._list_labels(is_tied))}: {reason}, against the noise.")
            is_imprecise = is_imprecise & ~is_tied
        return notes

    def _find_imprecise(self) -> Mask:
        """Mark the unknowns whose error exceeds their size. A guess of zero gives no size."""
        guesses = abs(floats([unknown.guess for unknown in self._unknowns]))
        return (self.std > np.maximum(abs(self._values), guesses)) & (guesses > 0) & ~self._is_null

    def _separate_null_vectors(self) -> Floats:
        """Return a null basis in SI units. Gauss-Jordan elimination separates unrelated groups."""
        rows = self._svd.null.copy()
        for k in range(len(rows)):
            pivot = abs(rows[k]).argmax()
            rows[k] /= rows[k, pivot]
            rows -= np.outer(rows[:, pivot] * (np.arange(len(rows)) != k), rows[k])
        return floats(np.where(abs(rows) > _MIN_NULL_SHARE, rows, 0) / self._svd.lengths)

    def _list_labels(self, chosen: Mask) -> list[str]:
        return [self._unknowns[j].label for j in np.flatnonzero(chosen).tolist()]

    def _describe_combination(self, change: Floats) -> str:
        members, values, unknowns = np.flatnonzero(change).tolist(), self._values, self._unknowns
        change = change * (0.01 * values[members[0]] or 0.01) / change[members[0]]
        first, *others = (
            f"{unknowns[j].label} {100 * change[j] / values[j]:+.3g} %"
            if values[j]
            else f"{unknowns[j].label} by {format_amount(change[j], unknowns[j].unit, 3)}"
            for j in members
        )
        names = listing(self._list_labels(change != 0))
        return f"{names}: seen only in combination. {first} with {listing(others)} changes nothing."


class Correlation(np.ndarray[Any, np.dtype[np.float64]]):
    """A matrix in the order of the estimates. It also takes a pair of their names as an index."""

    _paths: Sequence[str] = ()

    @classmethod
    def of(cls, matrix: Floats, paths: Sequence[str]) -> Correlation:
        made = matrix.view(cls)
        made._paths = paths
        return made

    def __getitem__(self, key: Any) -> Any:
        parts = key if isinstance(key, tuple) else (key,)
        for name in parts:
            if isinstance(name, str) and name not in self._paths:
                raise ModelError(f"{name!r} is no estimate.{did_you_mean(name, self._paths)}")
        places = tuple(self._paths.index(k) if isinstance(k, str) else k for k in parts)
        return self.view(np.ndarray)[places]

    def __repr__(self) -> str:
        return repr(self.view(np.ndarray))
