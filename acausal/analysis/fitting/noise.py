"""The size of the noise, and how much a large residual counts."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from acausal.analysis.fitting.calibration import Calibration
from acausal.core.arrays import Floats, floats
from acausal.core.errors import ModelError, did_you_mean

# In standard deviations. Each keeps 95 % of the efficiency of least squares on normal noise.
_CORNERS = {"linear": 1.0, "soft_l1": 1.287, "huber": 1.345, "cauchy": 2.385}
_MEDIAN_OF_NORMAL = 0.6744897501960817


class Loss:
    """One of SciPy's, for residuals in standard deviations."""

    def __init__(self, name: Any) -> None:
        if not isinstance(name, str) or name not in _CORNERS:
            raise ModelError(f"There is no loss={name!r}.{did_you_mean(str(name), _CORNERS)}")
        self.name, self.corner, self.is_robust = name, _CORNERS[name], name != "linear"

    def cost(self, r: Floats) -> float:
        """It is the sum of squares where the residuals are small."""
        return self.corner**2 * float(self._terms(r)[0].sum())

    def weights(self, r: Floats) -> Floats:
        """With these on the squares, least squares has the same gradient."""
        return self._terms(r)[1]

    def effective(self, r: Floats) -> Floats:
        """Residuals that would give least squares the same spread (Huber, 1981)."""
        _, weights, slopes = self._terms(r)
        return floats(weights * r / max(slopes.mean(), 0.05))

    def _terms(self, r: Floats) -> tuple[Floats, Floats, Floats]:
        """The cost of each, its weight, and the slope of its pull."""
        z = (r / self.corner) ** 2
        if self.name == "soft_l1":
            return 2 * z / (np.sqrt(1 + z) + 1), (1 + z) ** -0.5, (1 + z) ** -1.5
        if self.name == "cauchy":
            return np.log1p(z), 1 / (1 + z), (1 - z) / (1 + z) ** 2
        if self.name == "huber":
            size = np.sqrt(np.maximum(z, 1))
            return np.where(z <= 1, z, 2 * size - 1), 1 / size, floats(z <= 1)
        return z, np.ones(len(z)), np.ones(len(z))


class Noise:
    """Where no sigma is given, each output has one of its own, which its residuals tell."""

    def __init__(self, calibration: Calibration, loss: Loss) -> None:
        self.loss, self._given, measured = loss, calibration.sigma, calibration.measured
        groups, self.is_given = calibration.groups, ~np.isnan(calibration.sigma)
        self.floor = calibration.rtol * calibration.peaks
        """What the solver itself may be off by."""
        self.open = [(groups == k) & ~self.is_given for k in np.unique(groups[~self.is_given])]
        self._measured = measured

    def first_sigma(self, residuals: Floats) -> Floats:
        """Far from the fit, the spread of the data weighs the outputs better than residuals do."""
        sigma = self.sigma(residuals)
        for members in self.open * (not self.loss.is_robust):
            spread = self._measured[members].std()
            sigma[members] = spread if spread > self.floor[members][0] else sigma[members]
        return sigma

    def sigma(self, residuals: Floats) -> Floats:
        sigma = self._given.copy()
        for members in self.open:
            own, measured = residuals[members], self._measured[members]
            size = _robust_size(own, measured) if self.loss.is_robust else _rms(own)
            sigma[members] = np.maximum(size, self.floor[members])
        return sigma

    def has_settled(self, old: Floats, new: Floats) -> bool:
        """To plain least squares only the ratios of the weights matter."""
        ratios = np.log(new / old)
        return bool((abs(ratios).max() if self.loss.is_robust else np.ptp(ratios)) < 0.005)

    def deviance(self, residuals: Floats) -> float:
        """Twice the negative logarithm of the likelihood."""
        sigma = self.sigma(residuals)
        constant = len(sigma) * math.log(math.tau) + 2 * float(np.log(sigma).sum())
        return self.loss.cost(residuals / sigma) + constant


def _robust_size(residuals: Floats, measured: Floats) -> float:
    """By the median. Where a quantised record rests, its residuals tell nothing."""
    moves, levels = np.append(True, np.diff(measured) != 0), np.unique(measured)
    if moves.mean() > 0.8 or len(levels) < 3:
        return float(np.median(abs(residuals))) / _MEDIAN_OF_NORMAL
    rounding = float(np.diff(levels).min()) / math.sqrt(12)
    return max(float(np.median(abs(residuals[moves]))) / _MEDIAN_OF_NORMAL, rounding)


def _rms(values: Floats) -> float:
    return math.sqrt(np.mean(values**2))
