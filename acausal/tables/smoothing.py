"""Removes noise from values on a grid, with a cubic smoothing spline along each axis.

The spline comes from Reinsch's (1967) banded system. Its stiffness minimises an estimate of the
true error: Mallows' if the noise is given, or else generalised cross-validation (Craven and Wahba
1979). SciPy's `make_smoothing_spline` takes no known noise, and is far slower on long curves.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.linalg import cho_solve_banded, cholesky_banded
from scipy.sparse import diags_array

from acausal.core.arrays import Floats, floats

_MAX_EXACT = 400  # points; beyond, the degrees of freedom are estimated from random probes
_PROBES = 4
_MAX_WIDTH = 3_000  # points that the spline may average over; the system is ill-conditioned beyond
_CAUTION = 1.4  # on the degrees of freedom, against undersmoothing (Kim and Gu 2004)


class _Smoother:
    """Smooths along one axis. A stiffness is the log of the number of points averaged over."""

    def __init__(self, x: Floats) -> None:
        h = np.diff(x) * (len(x) - 1) / (x[-1] - x[0])
        h = np.maximum(h, 1e-3)  # very close points would spoil the conditioning
        bands = [1 / h[:-1], -1 / h[:-1] - 1 / h[1:], 1 / h[1:]]
        self._curvature: Any = diags_array(bands, offsets=[0, 1, 2], shape=(len(x) - 2, len(x)))
        square = self._curvature @ self._curvature.T
        self._penalty, self._overlap = np.zeros((2, 3, len(x) - 2))
        for k in range(3):
            self._penalty[2 - k, k:] = square.diagonal(k)
        self._overlap[2], self._overlap[1, 1:] = (h[:-1] + h[1:]) / 3, h[1:-1] / 6
        self.stiffest = math.log(min(2 * len(x), _MAX_WIDTH))
        self.count_freedom = functools.cache(self._count_freedom)

    def smooth(self, y: Floats, stiffness: float) -> Floats:
        weight = math.exp(4 * stiffness)
        try:
            factors = cholesky_banded(self._overlap + weight * self._penalty), False
        except np.linalg.LinAlgError:
            return self.smooth(y, stiffness - 0.5)
        bends = cho_solve_banded(factors, self._curvature @ y.reshape(len(y), -1))
        return floats(y - weight * (self._curvature.T @ bends).reshape(y.shape))

    def _count_freedom(self, stiffness: float) -> float:
        """Return the degrees of freedom, which are the trace of the smoother's matrix."""
        count = self._curvature.shape[1]
        if count <= _MAX_EXACT:
            return float(np.trace(self.smooth(np.eye(count), stiffness)))
        probes = np.random.default_rng(0).choice([-1.0, 1.0], (count, _PROBES))
        return float((probes * self.smooth(probes, stiffness)).sum() / _PROBES)


def smooth(axes: Sequence[Floats], values: Floats, noise: float | None) -> Floats:
    """Return the smoothed values. `noise` is their standard deviation, if it is known."""
    smoothers = {k: _Smoother(x) for k, x in enumerate(axes) if len(x) > 2}
    chosen = dict.fromkeys(smoothers, -1.0)

    def fit(stiffnesses: dict[int, float]) -> Floats:
        result = values
        for k, stiffness in stiffnesses.items():
            result = np.moveaxis(smoothers[k].smooth(np.moveaxis(result, k, 0), stiffness), 0, k)
        return result

    def estimate_error(axis: int, stiffness: float) -> float:
        trial = chosen | {axis: stiffness}
        share = math.prod(smoothers[k].count_freedom(s) / len(axes[k]) for k, s in trial.items())
        misfit = float(np.mean((fit(trial) - values) ** 2))
        if noise is not None:
            return misfit + 2 * noise**2 * share
        return misfit / (1 - _CAUTION * share) ** 2 if _CAUTION * share < 1 else math.inf

    for axis in list(smoothers) * min(len(smoothers), 3):  # several rounds, since axes interact
        cost = functools.partial(estimate_error, axis)
        chosen[axis] = _minimise(cost, -3.0, smoothers[axis].stiffest)
    return np.ascontiguousarray(fit(chosen))


def _minimise(cost: Callable[[float], float], low: float, high: float) -> float:
    """Return the place of the lowest cost. Two scans find it even among several local minima."""
    coarse = np.linspace(low, high, 13)
    best = min(coarse.tolist(), key=cost)
    fine = best + (coarse[1] - coarse[0]) * np.linspace(-0.75, 0.75, 7)
    return float(min(fine.tolist(), key=cost))
