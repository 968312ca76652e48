"""From the first estimates to the least output errors."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from acausal.analysis.identification.dynamics import Dynamics
from acausal.analysis.identification.noise import Noise
from acausal.analysis.identification.output_error import OutputError, Problem
from acausal.analysis.identification.starts import first_estimates
from acausal.core.arrays import Floats

NOTICEABLE_GROWTH = 1.0  # within a record; an estimated integrator stays well below
_MOST_GROWTH = 25.0  # beyond it a simulation is all rounding
_FASTEST = 1e3  # in 1/step
_EXACT = 1e-9  # errors below this share of an output are not worth lowering
_ROUND = 10  # evaluations before the coordinates and the weights are renewed
_NEGLIGIBLE = 0.05  # of −2·ln L, in which one standard error is 1
_EVIDENCE_FOR_GROWTH = 25.0  # spare poles like to grow, to follow the noise in the last samples
_FINALISTS = 2


class Candidate:
    """A model on its way to a minimum."""

    def __init__(
        self, problem: Problem, dynamics: Dynamics, most_growth: float = _MOST_GROWTH
    ) -> None:
        self._problem, self._most_growth = problem, most_growth
        self.converged, self.evaluations = False, 0
        outputs = [record.y for record in problem.records]
        self.noise = Noise(problem.records, outputs, _EXACT)
        self._settle(dynamics)

    @property
    def grows(self) -> bool:
        return self.fit.dynamics.growth(self._problem.duration) > NOTICEABLE_GROWTH

    @property
    def score(self) -> float:
        return self.noise.deviance + _EVIDENCE_FOR_GROWTH * self.grows

    def improve(self, most_evaluations: int) -> None:
        """It has converged when a whole round, in fresh coordinates, gains nothing."""
        while not self.converged and self.evaluations < most_evaluations:
            before = self.noise.deviance
            allowed = min(_ROUND, most_evaluations - self.evaluations)
            tolerance = _NEGLIGIBLE * max(1, self.noise.squares / len(self.fit.residuals))
            has_stopped = self._round(allowed) or allowed == _ROUND
            self.converged = has_stopped and before - self.noise.deviance < tolerance

    def _settle(self, dynamics: Dynamics) -> None:
        problem = self._problem
        self.fit = OutputError(problem, dynamics.normalised(problem.duration), self.noise.weights)
        self.noise = Noise(problem.records, self.fit.errors(), _EXACT)

    def _round(self, allowed: int) -> bool:
        from scipy.optimize import least_squares

        problem, (A, C), count = self._problem, self.fit.dynamics, len(self.fit.residuals)
        of_A, of_C = self.fit.dynamics.directions(problem.duration)

        def moved(x: Any) -> Dynamics:
            return Dynamics(A + np.tensordot(x, of_A, 1), C + np.tensordot(x, of_C, 1))

        @functools.lru_cache(1)
        def fit_at(x: tuple[float, ...]) -> OutputError:
            return OutputError(problem, moved(x), self.noise.weights)

        def residuals(x: Floats) -> Floats:
            if x.any() and not self._allows(moved(x)):
                return np.full(count, np.inf)  # which shortens the step
            return fit_at(tuple(x)).residuals

        def jacobian(x: Floats) -> Floats:
            return fit_at(tuple(x)).jacobian(of_A, of_C)

        with np.errstate(divide="ignore", invalid="ignore"):  # a Jacobian may be all zero
            found = least_squares(
                residuals,
                np.zeros(len(of_A)),
                jacobian,
                ftol=0.02 * _NEGLIGIBLE / count,
                xtol=1e-10,
                max_nfev=allowed + 1,
            )
        self.evaluations += max(found.nfev - 1, 1)
        self._settle(moved(found.x))
        return bool(found.status > 0)

    def _allows(self, dynamics: Dynamics) -> bool:
        return bool(
            np.isfinite(dynamics.A).all()
            and dynamics.growth(self._problem.duration) < self._most_growth
            and abs(dynamics.poles()).max() < _FASTEST
        )


def best_model(problem: Problem, most_evaluations: int) -> Candidate:
    """Every distinct start gets one round, and the best go on. Growth must prove its worth."""
    candidates = _distinct([Candidate(problem, each) for each in first_estimates(problem)])
    for candidate in candidates:
        candidate.improve(min(_ROUND, most_evaluations))
    finalists = _distinct(candidates)[:_FINALISTS]
    for candidate in finalists:
        candidate.improve(most_evaluations)
    best = min(finalists, key=lambda each: each.score)
    if not best.grows:
        return best
    stable = Candidate(problem, best.fit.dynamics.stabilised(), NOTICEABLE_GROWTH / 5)
    stable.improve(most_evaluations)
    return min(best, stable, key=lambda each: each.score)


def _distinct(candidates: list[Candidate]) -> list[Candidate]:
    """The best first. Those of nearly equal likelihood are taken to be the same."""
    ranked = sorted(candidates, key=lambda each: each.score)
    gaps = np.diff([each.score for each in ranked], prepend=-np.inf)
    return [each for each, gap in zip(ranked, gaps, strict=True) if gap > _NEGLIGIBLE]
