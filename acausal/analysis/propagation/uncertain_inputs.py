"""The uncertain inputs of `ac.propagate`: their distributions and correlations."""

import functools
import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from acausal.analysis.arguments import Target, check_distinct
from acausal.analysis.distributions import Marginal, make_marginal
from acausal.analysis.runs.cases import Cases
from acausal.core.arrays import Floats, floats
from acausal.core.errors import ModelError, listing, prefix_errors
from acausal.ir.names import Names

_ROUNDING = 1e-8
_REACH_SLACK = 1e-3  # a correlation may exceed what the distributions allow by this much
_NODES = 48


class UncertainInputs:
    """The joint distribution. Each match of a pattern or entry of a vector is one input."""

    def __init__(self, names: Names, given: Any, correlation: Any) -> None:
        if not isinstance(given, Mapping) or not given:
            raise ModelError(
                "Say what is uncertain, with a dict such as {'winding.R': ac.Normal(0.5, 0.01)}."
            )
        named = [Target(names, name) for name in given]
        check_distinct(named)
        by_path: dict[str, Marginal] = {}
        for target, distribution in zip(named, given.values(), strict=True):
            with prefix_errors(f"For {target.label}, "):
                by_path |= _make_marginals(target, distribution)
        self.paths, self.marginals = list(by_path), list(by_path.values())
        self.targets = [Target(names, path) for path in self.paths]
        self.means = np.array([each.mean for each in self.marginals])
        self.stds = np.array([each.std for each in self.marginals])
        self.correlation = _read_correlation(correlation, names, self.paths)

    def __len__(self) -> int:
        return len(self.paths)

    @property
    def without_variance(self) -> list[str]:
        """The paths of the inputs whose mean or variance is not finite."""
        return [self.paths[k] for k in np.flatnonzero(~np.isfinite(self.means + self.stds))]

    def values(self, scores: Floats) -> Floats:
        """Map rows of independent standard normal scores to a row of values for each input."""
        mixed = (scores @ self._mixing).T
        return np.array([each.values(own) for each, own in zip(self.marginals, mixed, strict=True)])

    def cases(self, values: Floats) -> Cases:
        return Cases(self.targets, list(values), is_grid=False)

    @functools.cached_property
    def _mixing(self) -> Floats:
        """The matrix that mixes independent normal scores to give the correlation.

        A distribution that is not normal weakens the correlation of its scores, so that correlation
        is raised to make up for it (the Nataf transformation).
        """
        of_scores, solve = self.correlation.copy(), functools.cache(_solve_score_correlation)
        for a, b in np.argwhere(np.triu(self.correlation, 1)):
            with prefix_errors(f"In correlation=, for {self.paths[a]} and {self.paths[b]}: "):
                solved = solve(self.marginals[a], self.marginals[b], self.correlation[a, b])
            of_scores[a, b] = of_scores[b, a] = solved
        values, vectors = np.linalg.eigh(of_scores)
        values[values < _ROUNDING**1.5] = 0
        root = (vectors * np.sqrt(values)) @ vectors.T
        return floats(root / np.linalg.norm(root, axis=0))


def find_inputs(names: Names, paths: list[str], name: Any) -> list[int]:
    """Return the positions of the uncertain inputs that a name stands for."""
    own = {scalar.path for scalar in Target(names, name).scalars}
    if places := [place for place, path in enumerate(paths) if path in own]:
        return places
    raise ModelError(f"{name!r} is not among the uncertain inputs: {listing(paths)}.")


def _make_marginals(target: Target, distribution: Any) -> dict[str, Marginal]:
    scalars = target.scalars
    if not scalars:
        raise ModelError("a table cannot be uncertain. Scale it by a parameter, and name that.")
    if isinstance(distribution, list) and len(distribution) == len(scalars) > 1:
        return {s.path: make_marginal(d, s) for s, d in zip(scalars, distribution, strict=True)}
    kinds = {(s.unit, s.is_difference): s for s in reversed(scalars)}
    by_kind = {kind: make_marginal(distribution, scalar) for kind, scalar in kinds.items()}
    return {s.path: by_kind[s.unit, s.is_difference] for s in scalars}


def _read_correlation(given: Any, names: Names, paths: list[str]) -> Floats:
    """Return the checked correlation matrix of the inputs with these paths."""
    if given is None:
        return np.eye(len(paths))
    is_dict = isinstance(given, Mapping)
    matrix = _read_pairs(given, names, paths) if is_dict else _read_matrix(given, paths)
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


def _read_matrix(given: Any, paths: list[str]) -> Floats:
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


def _read_pairs(given: Mapping[Any, Any], names: Names, paths: list[str]) -> Floats:
    matrix = np.full((len(paths), len(paths)), np.nan)
    np.fill_diagonal(matrix, 1)
    for pair, value in given.items():
        is_number = isinstance(value, int | float | np.number) and np.isfinite(value)
        if not isinstance(pair, tuple) or len(pair) != 2 or not is_number:
            raise ModelError(
                "correlation= takes a number for each pair of names, as in {('a.R', 'b.R'): 0.5}, "
                f"not {pair!r}: {value!r}."
            )
        with prefix_errors("In correlation=: "):
            places = list(itertools.product(*(find_inputs(names, paths, name) for name in pair)))
        for a, b in [(a, b) for a, b in places if a != b] or places:
            if abs(matrix[a, b] - value) > _ROUNDING:
                raise ModelError(
                    f"In correlation=, {paths[a]} and {paths[b]} have both {matrix[a, b]:g} and "
                    f"{value:g}. Give each pair of different inputs once."
                )
            matrix[a, b] = matrix[b, a] = value
    return floats(np.nan_to_num(matrix))


def _solve_score_correlation(first: Marginal, second: Marginal, wanted: float) -> float:
    from scipy.optimize import brentq

    if not (first.quantile or second.quantile) or not 0 < first.std * second.std < np.inf:
        return wanted
    scores, weights = np.polynomial.hermite_e.hermegauss(_NODES)
    weights = np.outer(weights, weights) / weights.sum() ** 2

    def standardise(values: Floats) -> Floats:
        centred = values - (weights * values).sum()
        return floats(centred / (np.sqrt((weights * centred**2).sum()) or 1.0))

    x = standardise(first.values(scores)[:, None])

    def correlate(rho: float) -> float:
        y = second.values(rho * scores[:, None] + np.sqrt(1 - rho**2) * scores)
        return float((weights * x * standardise(y)).sum())

    low, high = correlate(-1), correlate(1)
    if not low - _REACH_SLACK <= wanted <= high + _REACH_SLACK:
        raise ModelError(f"their distributions allow only {low:.3f} to {high:.3f}, not {wanted:g}.")
    if not low + _ROUNDING < wanted < high - _ROUNDING:
        return float(np.sign(wanted))
    return float(brentq(lambda rho: correlate(rho) - wanted, -1, 1))
