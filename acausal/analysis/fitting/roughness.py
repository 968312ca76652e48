"""Separates the white part of a sampled signal from its course and its steps."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from acausal.arrays import Floats, floats

_MIN_SAMPLES = 20
_ORDERS = 1, 2, 3, 5, 8  # of the differences that take out the course
_LOWER_QUARTILE = (
    0.3186  # of the size of a normal variable; it survives steps at every other sample
)
_STEP = 4.0  # standard deviations, beyond which a difference belongs to a step
_NEGLIGIBLE = 1e-6  # of the signal's size
_WANDERS = np.logspace(-8, 6, 15)  # variances of the course's differences, over that of the noise


class Roughness(NamedTuple):
    sigma: float
    """The standard deviation of the white part."""
    samples: Floats
    """The best estimate of its values."""


def find_roughness(values: Floats) -> Roughness | None:
    """Return the white part of these samples, or None if they have none.

    The course is taken for an integrated random walk with occasional steps. Maximum likelihood
    then gives the share of each part, and Whittaker's smoother the values.
    """
    count, least = len(values), _NEGLIGIBLE * abs(values).max()
    changes = abs(np.diff(values))
    if count < _MIN_SAMPLES or np.mean(changes > least) < 0.25:
        return None
    # Coarsely quantised noise repeats its values, which would look like none at all.
    quantum = changes[changes > least].min() / 2 if np.mean(changes == 0) > 0.1 else 0.0
    sizes = [max(_size_of_differences(values, order), quantum) for order in _ORDERS]
    order, size = next(
        pair for pair in zip(_ORDERS, sizes, strict=True) if pair[1] <= 1.3 * min(sizes)
    )
    if size <= least:
        return None
    weights = np.diff(np.eye(order + 1), order)[:, 0] / math.sqrt(math.comb(2 * order, order))
    rows: Any = sparse.diags_array(
        list(weights), offsets=list(range(order + 1)), shape=(count - order, count), format="csr"
    )
    differences = rows @ values
    for _ in range(5):
        is_smooth = abs(differences) <= _STEP * size
        size = math.sqrt(np.mean(differences[is_smooth] ** 2))
    if size <= least:
        return None
    rows, differences = rows[is_smooth], differences[is_smooth]
    fits = [_fit(rows, differences, wander, size) for wander in _WANDERS]
    return min(fits, key=lambda each: each[0])[1]


def _size_of_differences(values: Floats, order: int) -> float:
    """Return the standard deviation of white noise that would give such differences."""
    quartile = float(np.quantile(abs(np.diff(values, order)), 0.25))
    return quartile / _LOWER_QUARTILE / math.sqrt(math.comb(2 * order, order))


def _fit(rows: Any, differences: Floats, wander: float, most: float) -> tuple[float, Roughness]:
    """Return the deviance and the white part, if the course wanders by this much.

    Its standard deviation is at `most` that of the differences, or tones would pass for noise.
    """
    count = len(differences)
    covariance = sparse.csc_array(rows @ rows.T + wander * sparse.eye_array(count))
    factors = splu(covariance, permc_spec="NATURAL", diag_pivot_thresh=0)
    weighted = factors.solve(differences)
    square = float(differences @ weighted)
    variance = min(square / count, most**2)
    deviance = square / variance + float(np.log(variance * abs(factors.U.diagonal())).sum())
    return deviance, Roughness(math.sqrt(variance), floats(rows.T @ weighted))
