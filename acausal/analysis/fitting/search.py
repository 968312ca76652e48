"""Minimises the loss of a fit with SciPy's trust-region least squares, from one or more starts."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from acausal.analysis.fitting.objective import FitProblem, NoiseModel
from acausal.analysis.fitting.precision import JacobianSvd
from acausal.analysis.fitting.unknowns import make_parameters
from acausal.core.arrays import Floats, floats
from acausal.core.errors import AcausalError, Interrupted, collect_warnings
from acausal.simulation.progress import Progress

_MAX_REWEIGHTINGS = 30
_LOGARITHMIC_FROM = 1e-3  # of the guess, for a value that cannot change its sign
_MAX_SINH_ARGUMENT = 200.0
_RECENT_ITERATIONS = 5
_NEGLIGIBLE_GUESS = 1e-9  # of the value that would explain the residuals


class Optimum(NamedTuple):
    """The end of one search. `fault` says why it has not converged, or is empty."""

    values: Floats
    residuals: Floats
    jacobian: Floats
    sizes: Floats
    iterations: int
    fault: str


def find_optima(
    problem: FitProblem, noise: NoiseModel, starts: int, limit: int, seed: Any, progress: Any
) -> list[Optimum]:
    """Search from each start for `limit` iterations at most, and return the optima, best first.

    A start at which the model fails is skipped.
    """
    bar, optima, errors = Progress("fit", 0, starts * limit, progress), [], []
    points = [problem.guesses]

    def show(k: int, iteration: int) -> None:
        bar.show(k * limit + iteration, f"start {k + 1}, iteration {iteration}")

    try:
        for k in range(starts):
            search = _LocalSearch(problem, noise, limit, functools.partial(show, k))
            try:
                optima.append(search.run(points[k]))
            except AcausalError as error:
                errors.append(error)
            if k == 0 and starts > 1:  # only now is there a size for a guess of zero
                points += list(_sample_starts(problem, starts - 1, seed, search.sizes))
    except KeyboardInterrupt:
        best = min(optima, key=lambda each: noise.compute_deviance(each.residuals), default=search)
        shared = [j for j, unknown in enumerate(problem.unknowns) if unknown.owner is None]
        so_far = make_parameters([problem.unknowns[j] for j in shared], best.values[shared])
        raise Interrupted("The fit was stopped; `.result` has the values so far.", so_far) from None
    finally:
        bar.close()
    if not optima:
        errors[0].args = (f"The fit cannot set out from its guesses. {errors[0]}",)
        raise errors[0]
    return sorted(optima, key=lambda end: noise.compute_deviance(end.residuals) + bool(end.fault))


class _Done(Exception):
    """Raised in a callback to end SciPy's loop."""


class _LocalSearch:
    """The search from one start. `values` is the best point so far, also after Ctrl-C.

    SciPy moves x, and the values are `unit·sinh(x + origin)`. That treats all sizes alike: it is
    a logarithmic scale over many decades, but it also passes through zero.
    """

    def __init__(
        self, problem: FitProblem, noise: NoiseModel, limit: int, show: Callable[[int], None]
    ) -> None:
        self._problem, self._noise, self._max_iterations, self._show = problem, noise, limit, show
        self.values, self.sizes = problem.guesses, np.ones(len(problem.guesses))
        self._iterations, self._failure, self._failed_at = 0, "", -np.inf

    def run(self, first: Floats) -> Optimum:
        """Minimise, and reweight the outputs until their weights agree with their noise."""
        problem, noise = self._problem, self._noise
        self.values, self._residuals = first, problem.measured - problem.simulate(first)
        with collect_warnings():
            self._jacobian = problem.differentiate(first)
        self._sigma = noise.guess_sigma(self._residuals)
        self.sizes = estimate_sizes(problem, self._jacobian, self._residuals, self._sigma)
        keeps_sign = ((problem.low >= 0) | (problem.high <= 0)) & (first != 0)
        self._unit = self.sizes * np.where(keeps_sign, _LOGARITHMIC_FROM, 1)
        self._origin = np.arcsinh(first / self._unit) - 1  # x = 1 sets SciPy's first trust radius
        for _ in range(_MAX_REWEIGHTINGS):
            self._minimise()
            sigma = noise.estimate_sigma(self._residuals)
            if self._iterations >= self._max_iterations or noise.has_converged(self._sigma, sigma):
                break
            self._sigma = sigma
        if not (fault := self._diagnose()):
            self._polish()
        point = self.values, self._residuals, self._jacobian
        return Optimum(*point, self.sizes, self._iterations, fault)

    def _minimise(self) -> None:
        from scipy.optimize import least_squares

        points = floats([self.values, self._problem.low, self._problem.high])
        x, low, high = np.arcsinh(points / self._unit) - self._origin
        self._is_first, loss = True, self._noise.loss
        options: dict[str, Any] = {"loss": loss.name, "f_scale": loss.scale, "gtol": None}
        options |= {"ftol": 1e-13, "xtol": 1e-9, "max_nfev": 30 * (self._max_iterations + 1)}
        with contextlib.suppress(_Done), collect_warnings(), np.errstate(all="ignore"):
            least_squares(self._try_point, x, self._accept_point, (low, high), **options)

    def _try_point(self, x: Floats) -> Floats:
        """Return the weighted residuals for SciPy, followed by zeros for the damping rows."""
        values, residuals = self.values, self._residuals
        if not self._is_first:
            argument = np.clip(x + self._origin, -_MAX_SINH_ARGUMENT, _MAX_SINH_ARGUMENT)
            values = np.clip(self._unit * np.sinh(argument), self._problem.low, self._problem.high)
            residuals = self._compute_residuals(values)
        self._tried, self._is_first = (values, residuals), False
        return np.append(-residuals / self._sigma, np.zeros(len(x)))

    def _compute_residuals(self, values: Floats) -> Floats:
        """Return the residuals, or NaN if the run fails. NaN makes SciPy shorten its step."""
        try:
            return self._problem.measured - self._problem.simulate(values)
        except AcausalError as error:
            self._failure, self._failed_at = str(error), self._iterations
            return np.full(len(self._sigma), np.nan)

    def _accept_point(self, x: Floats) -> Floats:
        """Move to the point last tried, and return the Jacobian there for SciPy.

        The null space is removed and damped. Otherwise rounding would steer the search along it.
        """
        if self._tried[0] is not self.values:
            (self.values, self._residuals), self._iterations = self._tried, self._iterations + 1
            self._show(self._iterations)
            try:
                self._jacobian = self._problem.differentiate(self.values)
            except AcausalError as error:  # go on with the previous Jacobian
                self._failure, self._failed_at = str(error), self._iterations
        tolerance = 1e-4 + 1e-7 * len(self._sigma)
        if self._iterations >= self._max_iterations or self._has_converged(tolerance):
            raise _Done
        svd, stretch = self._decompose(1 / self._sigma), np.hypot(self._unit, self.values)
        damping = np.where(svd.has_effect, self._problem.jacobian_rtol * svd.lengths * stretch, 1)
        return np.vstack([svd.left @ svd.reduced * stretch, np.diag(damping)])

    def _decompose(self, weights: Floats) -> JacobianSvd:
        sizes = np.maximum(abs(self.values), self.sizes)
        return JacobianSvd(self._problem, self._jacobian, weights, sizes, self._problem.peaks)

    def _find_newton_step(self) -> tuple[Floats, float, float]:
        """Return the bounded Gauss-Newton step, its gain in χ², and its effect on the outputs.

        The effect is a mean square, relative to the solver's error.
        """
        from scipy.optimize import lsq_linear

        problem, count = self._problem, len(self.values)
        weights = np.sqrt(self._noise.loss.evaluate(self._residuals / self._sigma)[1]) / self._sigma
        svd, r = self._decompose(weights), self._residuals * weights
        damping = 1e-3 * problem.jacobian_rtol * np.eye(count)
        matrix = np.vstack([svd.reduced / svd.lengths, damping])
        wanted = np.append(svd.left.T @ r, np.zeros(count))
        size = float(np.linalg.norm(wanted)) or 1.0
        low, high = (floats([problem.low, problem.high]) - self.values) * svd.lengths / size
        step = lsq_linear(matrix, wanted / size, (low, high), "bvls", 1e-14).x * size
        gain = max(float(wanted @ wanted - ((wanted - matrix @ step) ** 2).sum()), 0.0)
        step = step / svd.lengths * svd.has_effect
        effects = np.bincount(problem.groups, (self._jacobian @ step / self._noise.floor) ** 2)
        effect = float((effects / np.bincount(problem.groups)).max())
        return step, gain / (float(np.mean(r**2)) or 1.0), effect

    def _has_converged(self, max_gain: float, max_effect: float = 1) -> bool:
        """Test Bates and Watts's relative offset: the remaining step over the standard errors."""
        _, gain, effect = self._find_newton_step()
        return gain <= max_gain or effect <= max_effect

    def _diagnose(self) -> str:
        """Return why the search has not converged, or an empty string if it has."""
        if self._iterations >= self._max_iterations and not self._has_converged(0.01):
            return f"it still moves after {self._max_iterations} iterations. Raise max_iterations="
        if self._has_converged(1 + 1e-3 * len(self._sigma), 1e4):  # a kink stalls it a little short
            return ""
        if self._iterations - self._failed_at <= _RECENT_ITERATIONS:
            return f"better values make the run fail. {self._failure.rstrip('.')}. Set bounds"
        return "it is stuck where the slopes promise a better fit, as at a jump. Try starts=10"

    def _polish(self) -> None:
        """Take one last Gauss-Newton step, which is exact for a model linear in its unknowns."""
        step, cost = self._find_newton_step()[0], self._noise.loss.compute_cost
        values = np.clip(self.values + step, self._problem.low, self._problem.high)
        if (abs(step) <= 0.1 * np.maximum(abs(self.values), self.sizes)).all():
            residuals = self._compute_residuals(values)
            if cost(residuals / self._sigma) <= cost(self._residuals / self._sigma):
                self.values, self._residuals = values, residuals


def estimate_sizes(problem: FitProblem, jacobian: Floats, misfit: Floats, sigma: Floats) -> Floats:
    """Return each guess's size, or for one near zero the value that would explain `misfit`."""
    jacobian, misfit = jacobian / sigma[:, None], misfit / sigma
    lengths, distance = np.linalg.norm(jacobian, axis=0), np.linalg.norm(misfit)
    needed = distance / np.where(lengths > 0, lengths, np.inf)
    needed = np.minimum(np.where(needed > 0, needed, 1.0), problem.high - problem.low)
    is_aligned = abs(misfit @ jacobian) > 0.3 * lengths * distance  # so the column is not rounding
    is_tiny = is_aligned & (abs(problem.guesses) < _NEGLIGIBLE_GUESS * needed)
    return floats(np.where(is_tiny | (problem.guesses == 0), needed, abs(problem.guesses)))


def _sample_starts(problem: FitProblem, count: int, seed: Any, sizes: Floats) -> Floats:
    """Return a Latin hypercube between the bounds, or within a factor of ten of the guesses."""
    from scipy.stats import qmc

    guesses, low, high = problem.guesses, problem.low, problem.high
    shares = qmc.LatinHypercube(len(guesses), seed=np.random.default_rng(seed)).random(count)
    is_boxed, around = np.isfinite(high - low), 2 * shares - 1
    with np.errstate(all="ignore"):
        is_wide = is_boxed & (low > 0) & (high > 10 * low)
        boxed = np.where(is_wide, low * (high / low) ** shares, low + shares * (high - low))
    scattered = np.where(guesses != 0, guesses * np.exp(np.log(10) * around), sizes * around)
    for other in (-scattered, guesses):
        scattered = np.where((low < scattered) & (scattered < high), scattered, other)
    return floats(np.where(is_boxed, boxed, scattered))
