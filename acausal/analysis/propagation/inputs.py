"""The uncertain inputs, and their joint distribution."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from acausal.analysis.propagation.correlation import correlation_matrix, mixing_matrix
from acausal.analysis.propagation.distributions import Marginal, marginal_of
from acausal.analysis.runs.cases import Cases
from acausal.analysis.runs.targets import Target, check_distinct
from acausal.core.arrays import Floats
from acausal.core.errors import ModelError, listing
from acausal.ir.names import Names


class Inputs:
    """Each match of a pattern, and each entry of a vector, is an input of its own."""

    def __init__(self, names: Names, given: Any, correlation: Any) -> None:
        if not isinstance(given, Mapping) or not given:
            raise ModelError(
                "Say what is uncertain, with a dict such as {'winding.R': ac.Normal(0.5, 0.01)}."
            )
        self._names, named = names, [Target(names, name) for name in given]
        check_distinct(named)
        by_path: dict[str, Marginal] = {}
        for target, distribution in zip(named, given.values(), strict=True):
            by_path |= _marginals(target, distribution)
        self.paths, self.marginals = list(by_path), list(by_path.values())
        self.targets = [Target(names, path) for path in self.paths]
        self.means = np.array([each.mean for each in self.marginals])
        self.stds = np.array([each.std for each in self.marginals])
        self.correlation = correlation_matrix(correlation, self.paths, self._correlated)

    def __len__(self) -> int:
        return len(self.paths)

    @functools.cached_property
    def mixing(self) -> Floats:
        return mixing_matrix(self.correlation, self.marginals, self.paths)

    @property
    def boundless(self) -> list[str]:
        """Those without a finite mean and variance."""
        return [self.paths[k] for k in np.flatnonzero(~np.isfinite(self.means + self.stds))]

    def values(self, scores: Floats) -> Floats:
        """From a line of independent standard normal scores for each run, a line for each input."""
        mixed = (scores @ self.mixing).T
        return np.array([each.values(own) for each, own in zip(self.marginals, mixed, strict=True)])

    def cases(self, values: Floats) -> Cases:
        return Cases(self.targets, list(values), is_grid=False)

    def _correlated(self, name: Any) -> list[int]:
        try:
            return places_of(self._names, self.paths, name)
        except ModelError as error:
            raise ModelError(f"In correlation=: {error}") from None


def places_of(names: Names, paths: list[str], name: Any) -> list[int]:
    """Which of the uncertain inputs a name stands for."""
    own = {scalar.path for scalar in Target(names, name).scalars}
    if places := [place for place, path in enumerate(paths) if path in own]:
        return places
    raise ModelError(f"{name!r} is not among the uncertain inputs: {listing(paths)}.")


def _marginals(target: Target, distribution: Any) -> dict[str, Marginal]:
    scalars = target.scalars
    if not scalars:
        raise ModelError("A table cannot be uncertain. Scale it by a parameter, and name that.")
    if isinstance(distribution, list) and len(distribution) == len(scalars) > 1:
        return {s.path: marginal_of(d, s) for s, d in zip(scalars, distribution, strict=True)}
    kinds = {(s.unit, s.is_difference): s for s in reversed(scalars)}
    by_kind = {kind: marginal_of(distribution, scalar) for kind, scalar in kinds.items()}
    return {s.path: by_kind[s.unit, s.is_difference] for s in scalars}
