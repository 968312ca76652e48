"""Noise that is correlated in time, as an autoregression for each series."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from acausal.arrays import Floats, Indices, floats

_HIGHEST_ORDER, _SAMPLES_PER_ORDER = 30, 10
_CORRECTIONS = 4


def spread_along(basis: Floats, residuals: Floats, ends: Indices) -> Floats | None:
    """The noise's covariance along these orthonormal columns; None if all series look white.

    A fit takes that very part out of the residuals, so they look less correlated than the noise
    is. What it is expected to have taken is added back.
    """
    parts = [slice(first, last) for first, last in pairwise(ends)]
    measured = [_autocovariance(residuals[part]) for part in parts]
    orders = [
        _best_order(each, part.stop - part.start)
        for each, part in zip(measured, parts, strict=True)
    ]
    if not any(orders):
        return None
    models = measured = [each[: order + 1] for each, order in zip(measured, orders, strict=True)]
    for _ in range(_CORRECTIONS + 1):
        images = [_applied(model, basis[part]) for model, part in zip(models, parts, strict=True)]
        spread = basis.T @ np.concatenate(images)
        restored = [
            own + _taken(basis[part], image, spread, model)
            for own, part, image, model in zip(measured, parts, images, models, strict=True)
        ]
        models = [_towards(old, new) for old, new in zip(models, restored, strict=True)]
    return floats(spread)


def _autocovariance(r: Floats) -> Floats:
    lags = range(min(_HIGHEST_ORDER, len(r) // _SAMPLES_PER_ORDER) + 1)
    return floats([r[lag:] @ r[: len(r) - lag] / len(r) for lag in lags])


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

    denominator, count = np.append(1, -_levinson(covariance)[0]), len(columns)
    whole = np.pad(covariance, (0, count - len(covariance)))
    if len(denominator) > 1:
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
