"""The search for the best values, by SciPy's trust-region least squares."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from acausal.analysis.fitting.calibration import Calibration
from acausal.analysis.fitting.directions import Directions, has_effects
from acausal.analysis.fitting.noise import Noise
from acausal.core.arrays import Floats, floats
from acausal.core.errors import AcausalError, collected_warnings

_MOST_WEIGHINGS = 30
_LOGARITHMIC_FROM = 1e-3  # of the guess, for a value that cannot change its sign
_SCATTER = np.log(10)  # of other starts, where the bounds leave it open
_FARTHEST = 200.0
_RECENT = 5  # iterations
_AS_GOOD_AS_ZERO = 1e-9  # of the value that would explain the residuals


@dataclass(frozen=True)
class Outcome:
    values: Floats
    residuals: Floats
    slopes: Floats
    iterations: int
    fault: str
    """Why it has not converged, if so."""
    sizes: Floats


class Scale:
    """Values go with the sinh of what the optimiser moves, so that it treats all sizes alike.

    That is a logarithm over many decades, and yet it reaches zero and passes it.
    """

    def __init__(self, first: Floats, sizes: Floats, low: Floats, high: Floats) -> None:
        keeps_sign = ((low >= 0) | (high <= 0)) & (first != 0)
        self._unit, self._low, self._high = (
            sizes * np.where(keeps_sign, _LOGARITHMIC_FROM, 1),
            low,
            high,
        )
        self._origin = np.arcsinh(first / self._unit) - 1  # SciPy's first step is as long as x
        self.bounds = self.moved(low), self.moved(high)

    def moved(self, values: Floats) -> Floats:
        return floats(np.arcsinh(values / self._unit) - self._origin)

    def values(self, x: Floats) -> Floats:
        angle = np.clip(x + self._origin, -_FARTHEST, _FARTHEST)
        return floats(np.clip(self._unit * np.sinh(angle), self._low, self._high))

    def slopes(self, values: Floats) -> Floats:
        return floats(np.hypot(self._unit, values))


class _Done(Exception):
    """Ends SciPy's loop."""


class Search:
    """From one start. `values` is the best so far, also after Ctrl-C."""

    def __init__(
        self, problem: Calibration, noise: Noise, most_iterations: int, tell: Callable[[int], None]
    ) -> None:
        self._problem, self._noise, self._most, self._tell = problem, noise, most_iterations, tell
        self.values, self.sizes, self._iterations = (
            problem.guesses,
            np.ones(len(problem.guesses)),
            0,
        )
        self._failure, self._failed_at = "", -np.inf

    def outcome(self, first: Floats) -> Outcome:
        """The outputs are weighed anew until their noise and their weights agree."""
        problem, noise = self._problem, self._noise
        self.values, self._residuals = first, problem.measured - problem.simulated(first)
        with collected_warnings():
            self._slopes = problem.slopes(first)
        self._sigma = noise.first_sigma(self._residuals)
        self.sizes = sizes_of(
            problem, self._slopes / self._sigma[:, None], self._residuals / self._sigma
        )
        self._scale = Scale(first, self.sizes, problem.low, problem.high)
        for _ in range(_MOST_WEIGHINGS):
            self._minimise()
            if self._iterations >= self._most or noise.has_settled(
                self._sigma, noise.sigma(self._residuals)
            ):
                break
            self._sigma = noise.sigma(self._residuals)
        if not (fault := self._fault()):
            self._polish()
        return Outcome(
            self.values, self._residuals, self._slopes, self._iterations, fault, self.sizes
        )

    def _minimise(self) -> None:
        from scipy.optimize import least_squares

        scale, loss = self._scale, self._noise.loss
        self._is_first = True
        options: dict[str, Any] = {"loss": loss.name, "f_scale": loss.corner, "gtol": None}
        options |= {"ftol": 1e-13, "xtol": 1e-9, "max_nfev": 30 * (self._most + 1)}
        with contextlib.suppress(_Done), collected_warnings(), np.errstate(all="ignore"):
            least_squares(
                self._misfit, scale.moved(self.values), self._jacobian, scale.bounds, **options
            )

    def _misfit(self, x: Floats) -> Floats:
        """NaN makes SciPy shorten the step. The last rows belong to the damping."""
        values = self.values if self._is_first else self._scale.values(x)
        residuals = self._residuals if self._is_first else self._residuals_at(values)
        self._tried, self._is_first = (values, residuals), False
        return np.append(-residuals / self._sigma, np.zeros(len(x)))

    def _residuals_at(self, values: Floats) -> Floats:
        try:
            return self._problem.measured - self._problem.simulated(values)
        except AcausalError as error:
            self._failure, self._failed_at = str(error), self._iterations
            return np.full(len(self._sigma), np.nan)

    def _jacobian(self, x: Floats) -> Floats:
        """What the data cannot see is taken out and damped, or rounding would steer it."""
        if self._tried[0] is not self.values:
            (self.values, self._residuals), self._iterations = self._tried, self._iterations + 1
            self._tell(self._iterations)
            try:
                self._slopes = self._problem.slopes(self.values)
            except AcausalError as error:  # the last slopes will have to do
                self._failure, self._failed_at = str(error), self._iterations
        if self._iterations >= self._most or self._is_near(1e-4 + 1e-7 * len(self._sigma)):
            raise _Done
        seen, stretch = self._directions(1 / self._sigma), self._scale.slopes(self.values)
        damping = np.where(seen.has_effect, self._problem.slope_error * seen.lengths * stretch, 1)
        return np.vstack([seen.left @ seen.square * stretch, np.diag(damping)])

    def _directions(self, weights: Floats) -> Directions:
        sizes = np.maximum(abs(self.values), self.sizes)
        return directions_of(self._problem, self._slopes, weights, sizes)

    def _newton_step(self) -> tuple[Floats, float, float]:
        """Within the bounds. Also its gain in χ², and its effect against the solver's error."""
        from scipy.optimize import lsq_linear

        problem, r = self._problem, self._residuals / self._sigma
        weights = np.sqrt(self._noise.loss.weights(r)) / self._sigma
        seen, r = self._directions(weights), self._residuals * weights
        matrix = np.vstack(
            [seen.square / seen.lengths, 1e-3 * problem.slope_error * np.eye(len(self.values))]
        )
        wanted = np.append(seen.left.T @ r, 0 * self.values)
        size = float(np.linalg.norm(wanted)) or 1.0
        low, high = (
            (end - self.values) * seen.lengths / size for end in (problem.low, problem.high)
        )
        step = lsq_linear(matrix, wanted / size, (low, high), "bvls", 1e-14).x * size
        gain = max(float(wanted @ wanted - ((wanted - matrix @ step) ** 2).sum()), 0.0)
        step = step / seen.lengths * seen.has_effect
        effects = np.bincount(problem.groups, (self._slopes @ step / self._noise.floor) ** 2)
        effect = float((effects / np.bincount(problem.groups)).max())
        return step, gain / (float(np.mean(r**2)) or 1.0), effect

    def _is_near(self, allowed_gain: float) -> bool:
        """Bates and Watts's relative offset: the step that is left, against the uncertainty."""
        _, gain, effect = self._newton_step()
        return gain <= allowed_gain or effect <= 1

    def _fault(self) -> str:
        """At a kink the optimiser stalls a little short of where the slopes point."""
        if self._iterations >= self._most and not self._is_near(0.01):
            return f"it still moves after {self._most} iterations. Raise max_iterations="
        _, gain, effect = self._newton_step()
        if gain <= 1 + 1e-3 * len(self._sigma) or effect <= 1e4:
            return ""
        if self._iterations - self._failed_at <= _RECENT:
            return f"better values make the run fail. {self._failure.rstrip('.')}. Set bounds"
        return "it is stuck where the slopes promise a better fit, as at a jump. Try starts=10"

    def _polish(self) -> None:
        """One more step, which is exact for a model that is linear in its unknowns."""
        step, cost = self._newton_step()[0], self._noise.loss.cost
        values = np.clip(self.values + step, self._problem.low, self._problem.high)
        if (abs(step) <= 0.1 * np.maximum(abs(self.values), self.sizes)).all():
            residuals = self._residuals_at(values)
            if cost(residuals / self._sigma) <= cost(self._residuals / self._sigma):
                self.values, self._residuals = values, residuals


def sizes_of(problem: Calibration, slopes: Floats, residuals: Floats) -> Floats:
    """That of the guess; for a guess of about zero, what would explain the residuals."""
    lengths, misfit = np.linalg.norm(slopes, axis=0), np.linalg.norm(residuals)
    needed = misfit / np.where(lengths > 0, lengths, np.inf)
    needed = np.minimum(np.where(needed > 0, needed, 1.0), problem.high - problem.low)
    is_no_rounding = abs(residuals @ slopes) > 0.3 * lengths * misfit
    is_tiny = is_no_rounding & (abs(problem.guesses) < _AS_GOOD_AS_ZERO * needed)
    return floats(np.where(is_tiny | (problem.guesses == 0), needed, abs(problem.guesses)))


def directions_of(
    problem: Calibration, slopes: Floats, weights: Floats, sizes: Floats
) -> Directions:
    has_effect = has_effects(slopes, problem.peaks, sizes)
    return Directions(slopes * weights[:, None], has_effect, problem.slope_error)


def other_starts(problem: Calibration, count: int, seed: Any, sizes: Floats) -> Floats:
    """A Latin hypercube: between the bounds, or else within a factor of ten of the guess."""
    from scipy.stats import qmc

    guesses, low, high = problem.guesses, problem.low, problem.high
    shares = qmc.LatinHypercube(len(guesses), seed=np.random.default_rng(seed)).random(count)
    is_boxed, around = np.isfinite(high - low), 2 * shares - 1
    with np.errstate(all="ignore"):
        is_wide = is_boxed & (low > 0) & (high > 10 * low)
        boxed = np.where(is_wide, low * (high / low) ** shares, low + shares * (high - low))
    scattered = np.where(guesses != 0, guesses * np.exp(_SCATTER * around), sizes * around)
    for other in (-scattered, guesses):
        scattered = np.where((low < scattered) & (scattered < high), scattered, other)
    return floats(np.where(is_boxed, boxed, scattered))
