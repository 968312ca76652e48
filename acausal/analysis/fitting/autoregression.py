"""Noise that is correlated in time, as an autoregression for each series."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from acausal.analysis.fitting.wandering import wandering_covariance
from acausal.core.arrays import Floats, Indices, floats

_HIGHEST_ORDER, _SAMPLES_PER_ORDER = 30, 10
_CORRECTIONS = 4


def spread_along(basis: Floats, residuals: Floats, ends: Indices) -> Floats | None:
    """The noise's covariance along these orthonormal columns; None if all series look white.

    Each series counts by the more cautious of two descriptions.
    """
    parts = [slice(first, last) for first, last in pairwise(ends)]
    wanders = [wandering_covariance(residuals[part], basis[part]) for part in parts]
    models = _autoregressions(basis, residuals, parts)
    if all(each is None for each in wanders) and max(map(len, models)) == 1:
        return None
    spread = np.zeros((basis.shape[1], basis.shape[1]))
    for part, model, wander in zip(parts, models, wanders, strict=True):
        own = [
            basis[part].T @ _applied(each, basis[part])
            for each in (model, wander)
            if each is not None
        ]
        spread += max(own, key=np.trace)
    return spread


def _autoregressions(basis: Floats, residuals: Floats, parts: list[slice]) -> list[Floats]:
    """Each as its first autocovariances.

    A fit takes the part along the basis out of the residuals, so they look less correlated than
    the noise is. What it is expected to have taken is added back.
    """
    models = measured = [_autocovariance(residuals[part]) for part in parts]
    for _ in range(_CORRECTIONS * (max(map(len, models)) > 1)):
        images = [_applied(model, basis[part]) for model, part in zip(models, parts, strict=True)]
        spread = basis.T @ np.concatenate(images)
        models = [
            _towards(model, own + _taken(basis[part], image, spread, model))
            for own, part, image, model in zip(measured, parts, images, models, strict=True)
        ]
    return models


def _autocovariance(r: Floats) -> Floats:
    """Up to the order that suits."""
    lags = range(min(_HIGHEST_ORDER, len(r) // _SAMPLES_PER_ORDER) + 1)
    covariance = floats([r[lag:] @ r[: len(r) - lag] / len(r) for lag in lags])
    return covariance[: _best_order(covariance, len(r)) + 1]


def _levinson(covariance: Floats) -> tuple[Floats, list[float]]:
    """The coefficients, and the innovation's variance by order, as long as it stays stationary."""
    coefficients, variances = np.zeros(0), [float(covariance[0])]
    for order in range(1, len(covariance) * (covariance[0] > 0)):
        reflection = (
            covariance[order] - coefficients @ covariance[order - 1 : 0 : -1]
        ) / variances[-1]
        if not abs(reflection) < 1 - 1e-9:
            break
        coefficients = np.append(coefficients - reflection * coefficients[::-1], reflection)
        variances.append(variances[-1] * (1 - reflection**2))
    return coefficients, variances


def _best_order(covariance: Floats, count: int) -> int:
    """Schwarz's criterion says whether it is white. If not, Akaike's misses less of a long tail."""
    if not covariance[0] > 0:
        return 0
    misfits = count * np.log(_levinson(covariance)[1])
    orders = np.arange(len(misfits))
    is_white = np.argmin(misfits + orders * max(np.log(count), 6)) == 0
    return 0 if is_white else int(np.argmin(misfits + 2 * orders))


def _towards(old: Floats, new: Floats) -> Floats:
    """As far as it stays stationary."""
    for share in 0.5 ** np.arange(8):
        if len(_levinson(mixed := old + share * (new - old))[1]) == len(old):
            return floats(mixed)
    return old


def _applied(covariance: Floats, columns: Floats) -> Floats:
    """The covariance matrix of the whole series, times these columns."""
    from scipy.linalg import matmul_toeplitz
    from scipy.signal import lfilter, lfiltic

    whole = np.pad(covariance, (0, len(columns) - len(covariance)))
    if 1 < len(covariance) < len(columns):
        denominator = np.append(1, -_levinson(covariance)[0])
        past = lfiltic([1.0], denominator, covariance[:0:-1])
        whole[len(covariance) :] = lfilter([1.0], denominator, whole[len(covariance) :], zi=past)[0]
    return floats(matmul_toeplitz((whole, whole), columns))


def _taken(basis: Floats, image: Floats, spread: Floats, model: Floats) -> Floats:
    """By lag: the diagonals of Σ − (1 − QQᵀ)·Σ·(1 − QQᵀ), and the pairs beyond the end."""
    count, other = len(basis), image - basis @ spread / 2
    lags = np.arange(len(model))
    sums = [
        np.vdot(basis[k:], other[: count - k]) + np.vdot(other[k:], basis[: count - k])
        for k in lags
    ]
    return floats((sums + lags * model) / count)
