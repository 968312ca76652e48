"""From the residuals and slopes at the best values to their precision."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from acausal.analysis.fitting.autoregression import spread_along
from acausal.analysis.fitting.calibration import Calibration
from acausal.analysis.fitting.directions import Directions
from acausal.analysis.fitting.input_noise import propagate_input_noise
from acausal.analysis.fitting.noise import Noise
from acausal.analysis.fitting.precision import Precision
from acausal.analysis.fitting.search import Outcome, directions_of
from acausal.core.arrays import Floats, floats
from acausal.core.errors import listing

_CHANCE = 1e-3  # that a sigma which is right gets doubted
_STRETCH, _MOST_STRETCHES = 25, 20  # samples; in one series


class StandardErrors:
    """A given sigma is believed unless the residuals are clearly larger."""

    def __init__(self, problem: Calibration, noise: Noise, best: Outcome) -> None:
        self._problem, self._noise, self.notes = problem, noise, list[str]()
        self.sigma = sigma = noise.sigma(best.residuals)
        sizes = np.maximum(abs(best.values), best.sizes)
        seen = directions_of(problem, best.slopes, 1 / sigma, sizes)
        is_noise = (abs(best.residuals) > 100 * noise.floor).any() and seen.rank
        inputs = propagate_input_noise(problem, best, sigma, seen) if is_noise else None
        residuals = best.residuals / sigma - (inputs.in_residuals if inputs else 0)
        residuals, self.rank = noise.loss.effective(residuals), seen.rank
        variances, self.freedom = self._variances(residuals, seen)

        def precision_of(spread: Floats) -> Precision:
            total = spread + inputs.spread if inputs else spread
            return Precision(problem.unknowns, best.values, seen, total)

        self.precision = white = precision_of(seen.left.T @ (variances[:, None] * seen.left))
        self.widening = np.ones(len(sizes))
        if inputs:
            self.freedom = min(self.freedom, inputs.probes)
            self.notes.append(
                f"The errors allow for white noise in the logged {listing(inputs.sizes)}."
            )
        if is_noise and (spread := spread_along(seen.left, residuals, problem.ends)) is not None:
            # Slow noise of the inputs is among its causes, so the larger counts and not the sum.
            correlated = Precision(problem.unknowns, best.values, seen, spread)
            if not inputs or (correlated.std > white.std).any():
                self.precision = correlated
                self.precision.at_least(white.std)
                self._widen(white.std)
        elif is_noise and (local := self._local_variances(residuals, seen, variances)) is not None:
            self.precision = precision_of(seen.left.T @ (local[:, None] * seen.left))
        if len(residuals) == seen.rank and noise.open:
            self.precision.std[:] = np.nan
            self.notes.append("No sample is left over to tell the noise. Give a sigma for errors.")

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
            variances[members] = max(square / count, least) if count > 0.01 else 1
            freedom = min(freedom, max(count, 1))
            if is_given:
                self.notes.append(
                    f"The residuals of {path} are {np.sqrt(square / count):.3g} times its sigma, "
                    "and the errors allow for that."
                )
        return variances, freedom

    def _local_variances(
        self, residuals: Floats, seen: Directions, pooled: Floats
    ) -> Floats | None:
        """By stretches of each series, if they clearly differ by Bartlett's test."""
        from scipy.special import chdtrc

        left_over, variances, terms = 1 - (seen.left**2).sum(axis=1), pooled.copy(), []
        for first, last in pairwise(self._problem.ends):
            count = min(max((last - first) // _STRETCH, 1), _MOST_STRETCHES)
            for part in np.array_split(np.arange(first, last), count):
                if (freedom := left_over[part].sum()) >= 5:
                    variances[part] = max(residuals[part] @ residuals[part] / freedom, 1e-12)
                    ratio = variances[part[0]] / pooled[part[0]]
                    terms.append(freedom * (ratio - 1 - np.log(ratio)))
        if len(terms) < 2 or chdtrc(len(terms), sum(terms)) > _CHANCE / 100:
            return None
        self.freedom = min(self.freedom, _STRETCH)
        self.notes.append(
            "The noise differs within or between the records, and the errors allow for that. "
            "With a sigma for each, the estimates would be better."
        )
        return variances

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
