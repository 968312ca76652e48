"""Noise as a slow first-order wander beneath white noise, as from a model's error and a sensor.

An autoregression of modest order misses such a long, low tail of the correlation.
"""

from __future__ import annotations

import math

import numpy as np

from acausal.core.arrays import Floats, floats

_SIGNIFICANT = 6.0  # in twice the logarithm of the likelihood
_MOSTLY_OWN = 0.3  # the share of a fitted direction that lies in this series
_FEWEST = 12


def wandering_covariance(residuals: Floats, fitted: Floats) -> Floats | None:
    """By lag, from restricted maximum likelihood; None if white noise explains them as well."""
    from scipy.optimize import minimize

    left, shares, _ = np.linalg.svd(fitted, full_matrices=False)
    columns, count = np.column_stack([left[:, shares > _MOSTLY_OWN], residuals]), len(residuals)
    if count - columns.shape[1] < _FEWEST or not residuals.any():
        return None

    def deviance(x: Floats) -> float:
        return _profile(columns, *_shape(x))[0]

    longest = math.log(count)
    grid = [floats([a, b]) for a in np.linspace(0, longest, 6) for b in (-3, 0, 4)]
    first, white = min(grid, key=deviance), _profile(columns, 0.0, 0.0)[0]
    if deviance(first) > white - _SIGNIFICANT / 2:
        return None
    best = minimize(deviance, first, method="L-BFGS-B", bounds=[(-2, longest), (-8, 12)], tol=1e-6)
    if best.fun > white - _SIGNIFICANT:
        return None
    memory, share = _shape(best.x)
    correlation = share * memory ** np.arange(count)
    correlation[0] = 1
    return floats(_profile(columns, memory, share)[1] * correlation)


def _shape(x: Floats) -> tuple[float, float]:
    """From the logarithms of the wander's length in samples, and of its variance over the rest."""
    return math.exp(-math.exp(-x[0])), 1 / (1 + math.exp(-x[1]))


def _profile(columns: Floats, memory: float, share: float) -> tuple[float, float]:
    """The deviance and the variance. Less `memory` times its past, a series is tridiagonal."""
    from scipy.linalg.lapack import dpttrf, dpttrs

    count, width = columns.shape
    changes = columns - memory * np.vstack([np.zeros(width), columns[:-1]])
    diagonal = np.full(count, share * (1 - memory**2) + (1 - share) * (1 + memory**2))
    diagonal[0] = 1
    pivots, lower, _ = dpttrf(diagonal, np.full(count - 1, -(1 - share) * memory))
    gram = changes.T @ dpttrs(pivots, lower, changes)[0]
    whole, of_fitted = (np.linalg.slogdet(each)[1] for each in (gram, gram[:-1, :-1]))
    freedom = count - width + 1
    deviance = freedom * (whole - of_fitted) + of_fitted + np.log(pivots).sum()
    return float(deviance), math.exp(whole - of_fitted) / freedom
