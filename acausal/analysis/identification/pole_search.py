"""Searches for the pair (A, C) with the least output errors, without needing a guess.

The first estimates come from Steiglitz and McBride's iteration (1965), which moves the poles by
linear regressions on filtered signals. It runs in continuous time on orthonormal filters, as vector
fitting does (Gustavsen and Semlyen, 1999), so uneven times and widely spread poles do no harm.
"""

import functools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy

from acausal.analysis.identification.output_error import (
    BlackBoxProblem,
    BlockRegression,
    ColumnSpace,
    FreeDynamics,
    LinearTerms,
    OutputError,
    Regressors,
)
from acausal.analysis.identification.sampled_records import (
    ScaledRecord,
    differentiate_samples,
    stack_signals,
)
from acausal.core.arrays import Floats, floats

# Growth is the logarithm of a mode's amplification over a record.
NOTICEABLE_GROWTH = 1.0  # an estimated integrator stays well below this
_MAX_GROWTH = 25.0  # beyond this a simulation is all rounding
_GROWTH_PENALTY = 25.0  # in deviance; spare poles tend to grow, to follow the last samples' noise
_MAX_POLE, _MAX_FILTER_POLE = 1e3, 10.0  # in 1/step
_MIN_SIGMA = 1e-9  # relative to an output's spread
_ROUND_EVALUATIONS = 10  # after these the coordinates and the weights are renewed
_NEGLIGIBLE_DEVIANCE = 0.05  # a change by one standard error gives 1
_FINALISTS = 2
_MAX_FILTER_ITERATIONS, _FILTER_TOLERANCE = 12, 1e-3
_SPARE_POLES = 4


class OutputLikelihood:
    """The Gaussian likelihood of output errors. `deviance` is −2·ln L, in scaled units.

    Where σ is not given, each output gets its maximum-likelihood value. That is at least `least`,
    so that exact data are not weighted by their rounding.
    """

    def __init__(self, records: list[ScaledRecord], errors: list[Floats], least: float) -> None:
        is_open = np.hstack([each.is_known & np.isnan(each.sigma) for each in records])
        joined, counts = np.hstack(errors), is_open.sum(axis=1)
        variances = np.where(is_open, joined**2, 0).sum(axis=1) / counts.clip(min=1)
        estimates = np.sqrt(variances).clip(min=least)[:, None]
        sigmas = [np.where(np.isnan(each.sigma), estimates, each.sigma) for each in records]
        is_known = np.hstack([each.is_known for each in records])
        sigma = np.hstack(sigmas)[is_known]
        self.weights = [1 / np.where(each > 0, each, np.inf) for each in sigmas]
        self.estimated_count = int(np.count_nonzero(counts))
        self.squares = float(((joined[is_known] / sigma) ** 2).sum())
        self.deviance = self.squares + float(np.log(math.tau * sigma**2).sum())


class CandidateModel:
    """A model that is improved in rounds of nonlinear least squares."""

    def __init__(self, problem: BlackBoxProblem, dynamics: FreeDynamics, max_growth: float) -> None:
        self._problem, self._max_growth = problem, max_growth
        self.converged, self.evaluations = False, 0
        outputs = [record.y for record in problem.records]
        self._likelihood = OutputLikelihood(problem.records, outputs, _MIN_SIGMA)
        self._move_to(dynamics)

    def improve(self, max_evaluations: int) -> None:
        """Run rounds until a whole one, in fresh coordinates, gains nothing."""
        while not self.converged and self.evaluations < max_evaluations:
            before = self._likelihood
            allowed = min(_ROUND_EVALUATIONS, max_evaluations - self.evaluations)
            tolerance = _NEGLIGIBLE_DEVIANCE * max(1, before.squares / len(self.fit.residuals))
            is_whole = self._run_round(allowed) or allowed == _ROUND_EVALUATIONS
            self.converged = is_whole and before.deviance - self._likelihood.deviance < tolerance

    def _move_to(self, dynamics: FreeDynamics) -> None:
        problem, weights = self._problem, self._likelihood.weights
        self.fit = OutputError(problem, dynamics.normalise(problem.duration), weights)
        self._likelihood = OutputLikelihood(problem.records, self.fit.compute_errors(), _MIN_SIGMA)
        self.is_unstable = self.fit.dynamics.compute_growth(problem.duration) > NOTICEABLE_GROWTH
        self.score = self._likelihood.deviance + (_GROWTH_PENALTY if self.is_unstable else 0)

    def _run_round(self, allowed: int) -> bool:
        """Minimise in local coordinates. Return whether SciPy met its tolerances."""
        problem, (A, C), count = self._problem, self.fit.dynamics, len(self.fit.residuals)
        dA, dC = self.fit.dynamics.find_directions(problem.duration)

        def move(x: Any) -> FreeDynamics:
            return FreeDynamics(A + np.tensordot(x, dA, 1), C + np.tensordot(x, dC, 1))

        @functools.lru_cache(1)
        def fit_at(x: tuple[float, ...]) -> OutputError:
            return OutputError(problem, move(x), self._likelihood.weights)

        def residuals(x: Floats) -> Floats:
            if x.any() and not self._is_allowed(move(x)):
                return np.full(count, np.inf)  # this makes SciPy shorten its step
            return fit_at(tuple(x)).residuals

        def jacobian(x: Floats) -> Floats:
            return fit_at(tuple(x)).compute_jacobian(dA, dC)

        x, ftol = np.zeros(len(dA)), 0.02 * _NEGLIGIBLE_DEVIANCE / count
        with np.errstate(divide="ignore", invalid="ignore"):  # a Jacobian may be all zero
            found = scipy.optimize.least_squares(
                residuals, x, jacobian, ftol=ftol, xtol=1e-10, max_nfev=allowed + 1
            )
        self.evaluations += max(found.nfev - 1, 1)
        self._move_to(move(found.x))
        return bool(found.status > 0)

    def _is_allowed(self, dynamics: FreeDynamics) -> bool:
        return bool(
            np.isfinite(dynamics.A).all()
            and dynamics.compute_growth(self._problem.duration) < self._max_growth
            and abs(dynamics.compute_poles()).max() < _MAX_POLE
        )


def find_best_model(problem: BlackBoxProblem, max_evaluations: int) -> CandidateModel:
    """Improve each first estimate once, and finish the best. Retry an unstable one as stable."""
    starts = [CandidateModel(problem, each, _MAX_GROWTH) for each in _make_first_estimates(problem)]
    for candidate in (candidates := _rank_distinct(starts)):
        candidate.improve(min(_ROUND_EVALUATIONS, max_evaluations))
    for candidate in (finalists := _rank_distinct(candidates)[:_FINALISTS]):
        candidate.improve(max_evaluations)
    best = min(finalists, key=lambda each: each.score)
    if not best.is_unstable:
        return best
    stable = CandidateModel(problem, best.fit.dynamics.stabilise(), NOTICEABLE_GROWTH / 5)
    stable.improve(max_evaluations)
    return min(best, stable, key=lambda each: each.score)


def _rank_distinct(candidates: list[CandidateModel]) -> list[CandidateModel]:
    """Sort the candidates, best first. Those with nearly equal scores count as one."""
    ranked = sorted(candidates, key=lambda each: each.score)
    gaps = np.diff([each.score for each in ranked], prepend=-np.inf)
    return [each for each, gap in zip(ranked, gaps, strict=True) if gap > _NEGLIGIBLE_DEVIANCE]


def _make_first_estimates(problem: BlackBoxProblem) -> Iterator[FreeDynamics]:
    """Iterate from slow, fast and spread poles, and from larger models that are then reduced."""
    slow, fast = min(3 / problem.duration, 0.3), 2.0
    middle = np.sqrt(slow * fast)
    larger = problem._replace(order=problem.order + _SPARE_POLES, zero_rows=0)
    outputs = [floats([_fill_gaps(record.t, y) for y in record.y]) for record in problem.records]
    for form, low, high, damping in (
        (problem, slow, fast, 1.0),
        (problem, slow, middle, 0.3),
        (problem, middle, fast, 0.3),
        (larger, slow, fast, 1.0),
        (larger, middle / 3, fast, 0.1),
    ):
        pairs = form.order // 2 if damping < 1 else 0
        rates = np.geomspace(low, high, 2 * (form.order - pairs) + 1)[1::2]
        real, turn = form.order - 2 * pairs, complex(-damping, np.sqrt(1 - damping**2))
        filters = _make_filters([*-rates[:real], *turn * rates[real:]])
        best = last = _FilteredFit(form, filters, outputs)
        for _ in range(_MAX_FILTER_ITERATIONS):
            new = _FilteredFit(form, last.move_poles(), last.outputs)
            best = min(best, new, key=lambda each: each.misfit)  # an iteration need not improve
            if abs(new.misfit - last.misfit) < _FILTER_TOLERANCE:
                break
            last = new
        yield best.reduce(problem.order)


def _make_filters(poles: Any) -> FreeDynamics:
    """Return a chain of all-pass sections with these stable poles. Its responses are orthonormal.

    A complex pole stands for its conjugate pair.
    """
    blocks, row = [], []
    for pole in np.asarray(poles, dtype=complex):
        size, decay = abs(pole), -2 * pole.real
        blocks.append([[-decay, size], [-size, 0]] if pole.imag else [[pole.real]])
        row += [np.sqrt(2 * decay), 0] if pole.imag else [np.sqrt(decay)]
    C = floats([row])
    return FreeDynamics(floats(scipy.linalg.block_diag(*blocks)) - np.triu(C.T @ C, 1), C)


def _fill_gaps(t: Floats, y: Floats) -> Floats:
    return floats(np.interp(t, t[~np.isnan(y)], y[~np.isnan(y)]))


class _FilteredFit:
    """One Steiglitz-McBride iteration. All outputs share the filters' poles."""

    def __init__(
        self, problem: BlackBoxProblem, filters: FreeDynamics, outputs: list[Floats]
    ) -> None:
        self._problem, self._filters = problem, filters.normalise(problem.duration)
        self._regressors = Regressors(problem, self._filters)
        self.outputs = [each.copy() for each in outputs]  # this model fills their gaps for the next
        self._shared, self._own, self._filtered = [], [], []
        for record, rows in zip(problem.records, outputs, strict=True):
            signals = [*record.drive, *(differentiate_samples(record.t, y, "linear") for y in rows)]
            responses = record.compute_responses(*self._filters, stack_signals(signals))
            self._shared.append(self._regressors.build_shared(record, responses)[0])
            self._own.append(self._regressors.build_own(responses)[0])
            self._filtered.append(responses[len(record.drive) : -1, 0])
        self._terms: list[LinearTerms] = []
        self._residuals = [self._regress(row) for row in range(len(outputs[0]))]
        self._sizes = [max(np.sqrt(np.mean(r[:, 0] ** 2)), _MIN_SIGMA) for r in self._residuals]
        self.misfit = float(np.mean(np.log(self._sizes)))

    def move_poles(self) -> FreeDynamics:
        """Return the next filters, by feeding back the errors that the filtered outputs explain."""
        rows = np.vstack([r / size for r, size in zip(self._residuals, self._sizes, strict=True)])
        feedback, (A, C) = ColumnSpace(rows[:, 1:]).solve(rows[:, 0]), self._filters
        poles = FreeDynamics(A + feedback[:, None] * C, C).compute_poles()
        poles = poles[poles.imag >= 0]
        decays = abs(poles.real).clip(0.01 / self._problem.duration, _MAX_FILTER_POLE)
        return _make_filters(-decays + 1j * poles.imag.clip(max=_MAX_FILTER_POLE))

    def reduce(self, order: int) -> FreeDynamics:
        """Keep the states that carry most of the outputs in these records (Moore, 1981)."""
        A, C = (floats(np.kron(np.eye(len(self._terms)), each)) for each in self._filters)
        if len(A) == order:
            return FreeDynamics(A, C)
        states = [
            [record.simulate(self._filters.A, each.B, each.starts[k]) for each in self._terms]
            for k, record in enumerate(self._problem.records)
        ]
        kept = np.linalg.eigh(np.cov(np.block(states).T))[1][:, -order:]
        return FreeDynamics(kept.T @ A @ kept, C @ kept)

    def _regress(self, row: int) -> Floats:
        """Regress one output and its filtered copies on the inputs, and return the residuals."""
        records = self._problem.records

        def drop_gaps(values: list[Floats]) -> list[Floats]:
            return [each[r.is_known[row]] for r, each in zip(records, values, strict=True)]

        regression = BlockRegression(drop_gaps(self._shared), drop_gaps(self._own))
        y = [record.y[row] for record in records]
        shared, own = regression.solve(drop_gaps(y))
        self._terms.append(self._regressors.unpack(shared, own))
        for k, record in enumerate(records):
            model = self._shared[k] @ shared + self._own[k] @ own[k]
            self.outputs[k][row] = model + _fill_gaps(record.t, y[k] - model)
        both = [np.column_stack([a, b[row]]) for a, b in zip(y, self._filtered, strict=True)]
        return regression.project_out(drop_gaps(both))
