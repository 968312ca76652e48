"""Separates the white part of a sampled signal from its course and its steps."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy import linalg

from acausal.core.arrays import Floats, Indices, floats

_MIN_SAMPLES = 20
_ORDERS = 2, 1, 3, 5, 8  # of the differences that take out the course, by preference
_LOWER_QUARTILE = (
    0.3186  # of the size of a normal variable; it survives steps at every other sample
)
_STEP = 4.0  # standard deviations, beyond which a difference belongs to a step
_CLEARLY = 1.2
_NEGLIGIBLE = 1e-6  # of the signal's size
_WANDERS = np.logspace(-10, 4, 22)  # variances of the course's differences, over that of the noise


class Roughness(NamedTuple):
    sigma: float
    """The standard deviation of the white part."""
    samples: Floats
    """The best estimate of its values."""


class _Differences(NamedTuple):
    weights: Floats
    """Scaled so that white noise keeps its size."""
    values: Floats
    rows: Indices
    """Those that span no step."""
    size: float


def find_roughness(values: Floats) -> Roughness | None:
    """Return the white part of these samples, or None if they have none.

    Differences of a high enough order leave only the noise and the steps, and so give its size.
    Whittaker's smoother then gives its values.
    """
    least, changes = _NEGLIGIBLE * abs(values).max(), abs(np.diff(values))
    if len(values) < _MIN_SAMPLES or np.mean(changes > least) < 0.25:
        return None
    # Coarsely quantised noise repeats its values, which would look like none at all.
    quantum = changes[changes > least].min() / 2 if np.mean(changes == 0) > 0.1 else 0.0
    found = [_differences(values, order, quantum) for order in _ORDERS]
    smallest = min(each.size for each in found)
    if smallest <= least:
        return None
    # A low order has the more independent values, so it wins unless another is clearly smaller.
    chosen = next(each for each in found if each.size <= _CLEARLY * smallest)
    return Roughness(chosen.size, _white_part(chosen))


def _differences(values: Floats, order: int, quantum: float) -> _Differences:
    weights = np.diff(np.eye(order + 1), order)[:, 0] / math.sqrt(math.comb(2 * order, order))
    differences = np.correlate(values, weights)
    size = max(float(np.quantile(abs(differences), 0.25)) / _LOWER_QUARTILE, quantum)
    for _ in range(5):
        rows = np.flatnonzero(abs(differences) <= _STEP * size)
        size = math.sqrt(np.mean(differences[rows] ** 2))
    return _Differences(weights, floats(differences), rows, size)


def _white_part(differences: _Differences) -> Floats:
    """Take the course for an integrated random walk, with the most likely wander."""
    weights, values, rows, size = differences
    # The bands of the covariance that white noise of size 1 gives these differences.
    by_lag = np.append(np.correlate(weights, weights, "full")[len(weights) - 1 :], 0)
    bands = np.zeros((min(len(weights), len(rows)), len(rows)))
    for k, band in enumerate(bands):
        band[: len(rows) - k] = by_lag[(rows[k:] - rows[: len(rows) - k]).clip(max=len(weights))]
    least, best = np.inf, np.zeros(len(values))
    for wander in _WANDERS:
        bands[0] = 1 + wander
        factor = linalg.cholesky_banded(bands, lower=True)
        weighted = linalg.cho_solve_banded((factor, True), values[rows])
        deviance = values[rows] @ weighted / size**2 + 2 * np.log(factor[0]).sum()
        if deviance < least:
            least, best[rows] = deviance, weighted
    return floats(np.convolve(best, weights))
