"""Takes the noise out of values on a grid, with a cubic smoothing spline along each axis.

The spline is found by Reinsch's (1967) banded system. Its stiffness minimises an estimate of the
error against the unknown truth: Mallows' if the noise is given, and otherwise generalised
cross-validation (Craven and Wahba 1979).
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.linalg import cho_solve_banded, cholesky_banded
from scipy.sparse import diags_array

from acausal.core.arrays import Floats, floats

_LARGEST_EXACT = 400  # points; beyond, the degrees of freedom are estimated from random probes
_PROBES = 4
_WIDEST = 3_000  # points that the spline may average over; the system is ill-conditioned beyond
_CAUTION = 1.4  # on the degrees of freedom, against undersmoothing (Kim and Gu 2004)


class _Smoother:
    """For one axis. A stiffness is the log of the number of points that it averages over."""

    def __init__(self, x: Floats) -> None:
        h = np.diff(x) * (len(x) - 1) / (x[-1] - x[0])
        h = np.maximum(h, 1e-3)  # near-twins would spoil the conditioning, and hardly count
        bands = [1 / h[:-1], -1 / h[:-1] - 1 / h[1:], 1 / h[1:]]
        self._curvature: Any = diags_array(bands, offsets=[0, 1, 2], shape=(len(x) - 2, len(x)))
        square = self._curvature @ self._curvature.T
        self._penalty, self._overlap = np.zeros((2, 3, len(x) - 2))
        for k in range(3):
            self._penalty[2 - k, k:] = square.diagonal(k)
        self._overlap[2], self._overlap[1, 1:] = (h[:-1] + h[1:]) / 3, h[1:-1] / 6
        self.stiffest = math.log(min(2 * len(x), _WIDEST))
        self.freedom = functools.cache(self._freedom)

    def smoothed(self, y: Floats, stiffness: float) -> Floats:
        weight = math.exp(4 * stiffness)
        try:
            factors = cholesky_banded(self._overlap + weight * self._penalty), False
        except np.linalg.LinAlgError:
            return self.smoothed(y, stiffness - 0.5)
        bends = cho_solve_banded(factors, self._curvature @ y.reshape(len(y), -1))
        return floats(y - weight * (self._curvature.T @ bends).reshape(y.shape))

    def _freedom(self, stiffness: float) -> float:
        """The trace of the smoother's matrix."""
        count = self._curvature.shape[1]
        if count <= _LARGEST_EXACT:
            return float(np.trace(self.smoothed(np.eye(count), stiffness)))
        probes = np.random.default_rng(0).choice([-1.0, 1.0], (count, _PROBES))
        return float((probes * self.smoothed(probes, stiffness)).sum() / _PROBES)


def smoothed(axes: Sequence[Floats], values: Floats, noise: float | None) -> Floats:
    """`noise` is the standard deviation of the values, if it is known."""
    smoothers = {k: _Smoother(x) for k, x in enumerate(axes) if len(x) > 2}
    chosen = dict.fromkeys(smoothers, -1.0)

    def fit(stiffnesses: dict[int, float]) -> Floats:
        result = values
        for k, stiffness in stiffnesses.items():
            result = np.moveaxis(smoothers[k].smoothed(np.moveaxis(result, k, 0), stiffness), 0, k)
        return result

    def risk(axis: int, stiffness: float) -> float:
        trial = chosen | {axis: stiffness}
        share = math.prod(smoothers[k].freedom(s) / len(axes[k]) for k, s in trial.items())
        misfit = float(np.mean((fit(trial) - values) ** 2))
        if noise is not None:
            return misfit + 2 * noise**2 * share
        return misfit / (1 - _CAUTION * share) ** 2 if _CAUTION * share < 1 else math.inf

    for axis in list(smoothers) * min(len(smoothers), 3):
        chosen[axis] = _least(functools.partial(risk, axis), -3.0, smoothers[axis].stiffest)
    return np.ascontiguousarray(fit(chosen))


def _least(cost: Callable[[float], float], low: float, high: float) -> float:
    """By two scans, since the cost may have several minima."""
    coarse = np.linspace(low, high, 13)
    best = min(coarse.tolist(), key=cost)
    fine = best + (coarse[1] - coarse[0]) * np.linspace(-0.75, 0.75, 7)
    return float(min(fine.tolist(), key=cost))
