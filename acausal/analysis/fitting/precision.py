"""How well the data determine the unknowns."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from acausal.analysis.fitting.directions import Directions
from acausal.analysis.fitting.unknowns import Unknown
from acausal.analysis.wording import format_amount
from acausal.core.arrays import Floats, Mask, floats
from acausal.core.errors import ModelError, did_you_mean, listing

_INVOLVED = 1e-3  # of an unseen direction
_TOGETHER = 0.98


class Precision:
    """To first order. `spread` is the noise's covariance along the directions that are seen."""

    def __init__(
        self, unknowns: Sequence[Unknown], values: Floats, seen: Directions, spread: Floats
    ) -> None:
        self._unknowns, self._values, self._seen = unknowns, values, seen
        self.covariance = seen.inverse @ spread @ seen.inverse.T
        self.is_unseen: Mask = np.linalg.norm(seen.unseen, axis=0) > _INVOLVED
        self.std = np.where(self.is_unseen, np.inf, np.sqrt(abs(self.covariance.diagonal())))

    def at_least(self, std: Floats) -> None:
        is_less = (self.std < std) & (self.std > 0)
        factors = np.where(is_less, std, 1) / np.where(is_less, self.std, 1)
        self.covariance, self.std = self.covariance * np.outer(factors, factors), self.std * factors

    @property
    def correlation(self) -> Floats:
        """Those in a combination that is not seen are correlated as they move along it."""
        unseen = self._seen.unseen * self.is_unseen
        matrix = unseen.T @ unseen + self.covariance * np.outer(~self.is_unseen, ~self.is_unseen)
        sizes = np.sqrt(np.where(matrix.diagonal() > 0, matrix.diagonal(), 1))
        matrix = np.clip(matrix / np.outer(sizes, sizes), -1, 1)
        np.fill_diagonal(matrix, 1)
        return floats((matrix + matrix.T) / 2)

    @property
    def is_vague(self) -> Mask:
        """Less certain than it is large. With a guess of zero nothing tells what is large."""
        guesses = abs(floats([unknown.guess for unknown in self._unknowns]))
        return (self.std > np.maximum(abs(self._values), guesses)) & (guesses > 0) & ~self.is_unseen

    @property
    def unidentifiable(self) -> list[str]:
        return self._labels(self.is_unseen | self.is_vague)

    @property
    def combinations(self) -> list[dict[str, float]]:
        """Changes that leave the outputs as they are, each with as few names as it can have."""
        seen = self._seen
        return [
            {self._unknowns[j].label: float(change[j]) for j in np.flatnonzero(change).tolist()}
            for change in _reduced(seen.unseen) / seen.lengths
        ]

    def notes(self) -> list[str]:
        notes = []
        if idle := self._labels(~self._seen.has_effect):
            notes.append(f"{listing(idle)}: no effect on what is measured.")
        changes = _reduced(self._seen.unseen) / self._seen.lengths
        notes += [self._said(each) for each in changes if np.count_nonzero(each) > 1][:8]
        is_vague, correlation = self.is_vague, abs(self.correlation)
        while is_vague.any():
            is_tied = correlation[is_vague.argmax()] > _TOGETHER
            reason = "can hardly be told apart" if is_tied.sum() > 1 else "too little effect"
            notes.append(f"{listing(self._labels(is_tied))}: {reason}, against the noise.")
            is_vague = is_vague & ~is_tied
        return notes

    def _labels(self, chosen: Mask) -> list[str]:
        return [self._unknowns[j].label for j in np.flatnonzero(chosen).tolist()]

    def _said(self, change: Floats) -> str:
        (first, *others), values = np.flatnonzero(change).tolist(), self._values
        change = change * (0.01 * values[first] or 0.01) / change[first]
        steps = [
            f"{self._unknowns[j].label} {100 * change[j] / values[j]:+.3g} %"
            if values[j]
            else f"{self._unknowns[j].label} by "
            f"{format_amount(change[j], self._unknowns[j].unit, 3)}"
            for j in (first, *others)
        ]
        return (
            f"{listing(self._labels(change != 0))}: seen only in combination. {steps[0]} with "
            f"{listing(steps[1:])} changes nothing."
        )


class Correlation(np.ndarray[Any, np.dtype[np.float64]]):
    """A matrix in the order of the estimates, which also takes a pair of their names."""

    _paths: Sequence[str] = ()

    @classmethod
    def of(cls, matrix: Floats, paths: Sequence[str]) -> Correlation:
        made = matrix.view(cls)
        made._paths = paths
        return made

    def __getitem__(self, key: Any) -> Any:
        parts = key if isinstance(key, tuple) else (key,)
        for name in [each for each in parts if isinstance(each, str) and each not in self._paths]:
            raise ModelError(f"{name!r} is no estimate.{did_you_mean(name, self._paths)}")
        places = tuple(self._paths.index(k) if isinstance(k, str) else k for k in parts)
        return self.view(np.ndarray)[places]

    def __repr__(self) -> str:
        return repr(self.view(np.ndarray))


def _reduced(directions: Floats) -> Floats:
    """Gauss-Jordan elimination parts the combinations that have nothing to do with each other."""
    rows = directions.copy()
    for k in range(len(rows)):
        pivot = abs(rows[k]).argmax()
        rows[k] /= rows[k, pivot]
        rows -= np.outer(rows[:, pivot] * (np.arange(len(rows)) != k), rows[k])
    return floats(np.where(abs(rows) > _INVOLVED, rows, 0))
