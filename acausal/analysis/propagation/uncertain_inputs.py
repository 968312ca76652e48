"""The uncertain inputs, and their joint distribution."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from acausal.analysis.arguments import Target, check_distinct
from acausal.analysis.distributions import Marginal, marginal_of
from acausal.analysis.runs.cases import Cases
from acausal.core.arrays import Floats, floats
from acausal.core.errors import ModelError, listing
from acausal.ir.names import Names

_ROUNDING = 1e-8
_NEARLY = 1e-3  # of a correlation that the distributions just cannot reach
_NODES = 48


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


def correlation_matrix(given: Any, paths: list[str], find: Callable[[Any], list[int]]) -> Floats:
    """`find` gives the inputs that a name stands for."""
    if given is None:
        return np.eye(len(paths))
    matrix = _from_pairs(given, paths, find) if isinstance(given, Mapping) else _read(given, paths)
    if not (abs(matrix) <= 1 + _ROUNDING).all():
        raise ModelError(
            "correlation= takes coefficients from -1 to 1. Divide a covariance by the two standard "
            "deviations."
        )
    if abs(matrix - matrix.T).max() > _ROUNDING or abs(matrix.diagonal() - 1).max() > _ROUNDING:
        raise ModelError("correlation= must be a symmetric matrix with ones on its diagonal.")
    values, vectors = np.linalg.eigh(matrix)
    if values[0] < -_ROUNDING * len(paths):
        involved = [paths[k] for k in np.flatnonzero(abs(vectors[:, 0]) > 0.1 / len(paths))]
        raise ModelError(
            f"The correlations of {listing(involved)} contradict each other: the matrix is not "
            "positive semi-definite. Pairs that are not named count as 0."
        )
    return floats(np.clip((matrix + matrix.T) / 2, -1, 1))


def mixing_matrix(correlation: Floats, marginals: Sequence[Marginal], paths: list[str]) -> Floats:
    """Turns independent normal scores into those that give the inputs this correlation.

    A distribution that is not normal weakens a correlation of its scores, so that is raised to
    make up for it (the Nataf transformation).
    """
    of_scores, solve = correlation.copy(), functools.cache(_score_correlation)
    for a, b in np.argwhere(np.triu(correlation, 1)):
        try:
            of_scores[a, b] = of_scores[b, a] = solve(marginals[a], marginals[b], correlation[a, b])
        except ModelError as error:
            raise ModelError(f"In correlation=, for {paths[a]} and {paths[b]}: {error}") from None
    values, vectors = np.linalg.eigh(of_scores)
    values[values < _ROUNDING**1.5] = 0
    root = (vectors * np.sqrt(values)) @ vectors.T
    return floats(root / np.linalg.norm(root, axis=0))


def _read(given: Any, paths: list[str]) -> Floats:
    try:
        matrix = np.array(given, dtype=float)
    except (TypeError, ValueError):
        matrix = np.empty(0)
    if matrix.ndim == 0 and len(paths) == 2:
        return np.array([[1, matrix], [matrix, 1]])
    if matrix.shape != (len(paths), len(paths)):
        raise ModelError(
            f"correlation= takes a {len(paths)} × {len(paths)} matrix in the order "
            f"{listing(paths)}, or a dict of pairs such as {{('a.R', 'b.R'): 0.5}}. A single "
            "number will do only for two inputs."
        )
    return matrix


def _from_pairs(
    given: Mapping[Any, Any], paths: list[str], find: Callable[[Any], list[int]]
) -> Floats:
    matrix = np.full((len(paths), len(paths)), np.nan)
    np.fill_diagonal(matrix, 1)
    for pair, value in given.items():
        is_number = isinstance(value, int | float | np.number) and np.isfinite(value)
        if not isinstance(pair, tuple) or len(pair) != 2 or not is_number:
            raise ModelError(
                "correlation= takes a number for each pair of names, as in {('a.R', 'b.R'): 0.5}, "
                f"not {pair!r}: {value!r}."
            )
        places = [(a, b) for a in find(pair[0]) for b in find(pair[1])]
        for a, b in [(a, b) for a, b in places if a != b] or places:
            if abs(matrix[a, b] - value) > _ROUNDING:
                raise ModelError(
                    f"In correlation=, {paths[a]} and {paths[b]} have both {matrix[a, b]:g} and "
                    f"{value:g}. Give each pair of different inputs once."
                )
            matrix[a, b] = matrix[b, a] = value
    return floats(np.nan_to_num(matrix))


def _score_correlation(first: Marginal, second: Marginal, wanted: float) -> float:
    from scipy.optimize import brentq

    if not (first.quantile or second.quantile) or not 0 < first.std * second.std < np.inf:
        return wanted
    scores, weights = np.polynomial.hermite_e.hermegauss(_NODES)
    weights = np.outer(weights, weights) / weights.sum() ** 2

    def standardised(values: Floats) -> Floats:
        centred = values - (weights * values).sum()
        return floats(centred / (np.sqrt((weights * centred**2).sum()) or 1.0))

    x = standardised(first.values(scores)[:, None])

    def reached(rho: float) -> float:
        y = second.values(rho * scores[:, None] + np.sqrt(1 - rho**2) * scores)
        return float((weights * x * standardised(y)).sum())

    low, high = reached(-1), reached(1)
    if not low - _NEARLY <= wanted <= high + _NEARLY:
        raise ModelError(f"their distributions allow only {low:.3f} to {high:.3f}, not {wanted:g}.")
    if not low + _ROUNDING < wanted < high - _ROUNDING:
        return float(np.sign(wanted))
    return float(brentq(lambda rho: reached(rho) - wanted, -1, 1))


class Spread:
    """Arrays have a line for each output, with its values at the times and then its final one."""

    t: Floats | None
    mean: Floats
    std: Floats
    method: str
    """As a report says it."""
    notes: list[str]
    """Reasons for doubt."""
    caveats: list[str]
    """What the reports of its single runs would have pointed out."""

    def at_end(self) -> Spread:
        """Return a spread of which only the final values will be read."""
        return self

    def moments(self, row: int) -> tuple[Floats, Floats]:
        """Return the mean and the standard deviation of one output."""
        return self.mean[row], self.std[row]

    def quantiles(self, row: int, levels: Floats, only_final: bool) -> Floats:
        """A line for each level. With `only_final` the other columns may be missing."""
        raise NotImplementedError

    def probability(self, row: int, above: float, below: float) -> Floats:
        """Of lying above one limit and below the other."""
        raise NotImplementedError
