"""From the residuals and slopes at the best values to their precision."""

from __future__ import annotations

import numpy as np

from acausal.analysis.fitting.autoregression import spread_along
from acausal.analysis.fitting.calibration import Calibration
from acausal.analysis.fitting.directions import Directions
from acausal.analysis.fitting.noise import Noise
from acausal.analysis.fitting.precision import Precision
from acausal.analysis.fitting.search import Outcome, directions_of, sizes_of
from acausal.arrays import Floats, floats

_CHANCE = 1e-3  # that a sigma which is right gets doubted


class StandardErrors:
    """A given sigma is believed unless the residuals are clearly larger."""

    def __init__(self, problem: Calibration, noise: Noise, best: Outcome) -> None:
        self._problem, self._noise, self.notes = problem, noise, list[str]()
        self.sigma = sigma = noise.sigma(best.residuals)
        sizes = sizes_of(problem, best.slopes / sigma[:, None], problem.measured / sigma)
        seen = directions_of(problem, best.slopes, 1 / sigma, np.maximum(abs(best.values), sizes))
        residuals, self.rank = noise.loss.effective(best.residuals / sigma), seen.rank
        variances, self.freedom = self._variances(residuals, seen)
        spread = seen.left.T @ (variances[:, None] * seen.left)
        self.precision = white = Precision(problem.unknowns, best.values, seen, spread)
        self.widening = np.ones(len(sizes))
        is_noise = (abs(best.residuals) > 100 * noise.floor).any() and seen.rank
        if is_noise and (spread := spread_along(seen.left, residuals, problem.ends)) is not None:
            self.precision = Precision(problem.unknowns, best.values, seen, spread)
            self.precision.at_least(white.std)
            self._widen(white.std)

    def _variances(self, residuals: Floats, seen: Directions) -> tuple[Floats, float]:
        """Of the weighted samples; and the degrees of freedom, where they are estimated."""
        from scipy.special import chdtrc

        noise, problem = self._noise, self._problem
        left_over, variances = 1 - (seen.left**2).sum(axis=1), np.ones(len(residuals))
        freedom = np.inf
        given = [(problem.groups == k) & noise.is_given for k in range(len(problem.outputs))]
        for members in [*noise.open, *filter(np.any, given)]:
            count, square = left_over[members].sum(), residuals[members] @ residuals[members]
            is_given, path = noise.is_given[members][0], problem.outputs[problem.groups[members][0]]
            if is_given and (count < 0.5 or chdtrc(count, square) > _CHANCE):
                variances[members] = 1 / 0.95 if noise.loss.is_robust else 1
                continue
            least = float((noise.floor / self.sigma)[members].max() ** 2)
            variances[members] = max(square / count, least) if count > 0.01 else 1e100
            freedom = min(freedom, max(count, 1))
            if is_given:
                self.notes.append(
                    f"The residuals of {path} are {np.sqrt(square / count):.3g} times its sigma, "
                    "and the errors allow for that."
                )
        return variances, freedom

    def _widen(self, white: Floats) -> None:
        """Correlated samples count for fewer, also in what they tell of the noise."""
        is_finite = np.isfinite(white) & (white > 0)
        self.widening[is_finite] = self.precision.std[is_finite] / white[is_finite]
        if (most := float(floats(self.widening).max())) > 1.1:
            self.freedom = min(self.freedom, max(len(self.sigma) / most**2 - self.rank, 3))
            self.notes.append(
                f"The errors are widened up to {most:.3g} times, since the residuals are "
                "correlated in time."
            )
