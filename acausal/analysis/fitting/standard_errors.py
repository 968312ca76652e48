"""Computes the standard errors of a fit, also for noise that is correlated or changes in size.

The covariance is a sandwich estimate. It needs the covariance of the weighted noise along the
left singular vectors of the Jacobian, called `basis` here.
"""

import math
from itertools import pairwise

import numpy as np

from acausal.analysis.fitting.input_noise import propagate_input_noise
from acausal.analysis.fitting.objective import FitProblem, NoiseModel
from acausal.analysis.fitting.precision import JacobianSvd, Precision
from acausal.analysis.fitting.search import Optimum
from acausal.core.arrays import Floats, Indices, floats
from acausal.core.errors import listing

_SIGNIFICANCE = 1e-3  # the probability that a correct sigma is rejected
_STRETCH_LENGTH, _MAX_STRETCHES = 25, 20  # for the test of changing variance, in each series
_MAX_ORDER, _SAMPLES_PER_ORDER = 30, 10  # of an autoregression
_BIAS_CORRECTIONS = 4
_MIN_DRIFT_EVIDENCE = 6.0  # in twice the log-likelihood
_MIN_DRIFT_SAMPLES = 12


class StandardErrors:
    """The precision of a fit, its degrees of freedom, and notes on what it allows for.

    `widening` is the factor by which correlated residuals have raised each standard error.
    """

    def __init__(self, problem: FitProblem, noise: NoiseModel, best: Optimum) -> None:
        self._problem, self._noise, self.notes = problem, noise, list[str]()
        self.sigma = sigma = noise.estimate_sigma(best.residuals)
        sizes = np.maximum(abs(best.values), best.sizes)
        svd = JacobianSvd(problem, best.jacobian, 1 / sigma, sizes, problem.peaks)
        self.rank, self.freedom, self.widening = svd.rank, np.inf, np.ones(len(sizes))
        is_noisy = (abs(best.residuals) > 100 * noise.floor).any() and svd.rank
        inputs = propagate_input_noise(problem, best, sigma, svd) if is_noisy else None
        residuals = best.residuals / sigma - (inputs.in_residuals if inputs else 0)
        # Plain least squares has the same variance on these pseudo-residuals (Huber, 1981).
        _, weights, derivatives = noise.loss.evaluate(residuals)
        residuals = weights * residuals / max(derivatives.mean(), 0.05)
        sample_freedom = 1 - (svd.left**2).sum(axis=1)  # one minus the leverage
        variances = self._pool_variances(residuals, sample_freedom)
        from_inputs = inputs.covariance if inputs else 0

        def make_white_precision(variances: Floats) -> Precision:
            total = svd.left.T @ (variances[:, None] * svd.left) + from_inputs
            return Precision(problem.unknowns, best.values, svd, total)

        self.precision = white = make_white_precision(variances)
        if inputs:
            self.freedom = min(self.freedom, inputs.probes)
            sources = listing(inputs.descriptions)
            self.notes.append(f"The errors allow for white noise in the logged {sources}.")
        covariance = _estimate_covariance(svd.left, residuals, problem.ends) if is_noisy else None
        if covariance is not None:
            # Input noise is one cause of the correlation, so take the larger and not the sum.
            correlated = Precision(problem.unknowns, best.values, svd, covariance)
            if not inputs or (correlated.std > white.std).any():
                self._use_correlated(correlated, white.std)
        elif is_noisy:
            local = self._find_local_variances(residuals, sample_freedom, variances)
            self.precision = white if local is None else make_white_precision(local)
        if len(residuals) == svd.rank and noise.estimated:
            self.precision.std[:] = np.nan
            self.notes.append("No sample is left over to tell the noise. Give a sigma for errors.")

    def _pool_variances(self, residuals: Floats, sample_freedom: Floats) -> Floats:
        """Return one variance for each output. A given sigma holds unless a χ² test rejects it."""
        from scipy.special import chdtrc

        noise, problem, variances = self._noise, self._problem, np.ones(len(residuals))
        given = [(problem.groups == k) & noise.is_given for k in range(len(problem.outputs))]
        for members in [*noise.estimated, *filter(np.any, given)]:
            count, square = sample_freedom[members].sum(), residuals[members] @ residuals[members]
            is_given, path = noise.is_given[members][0], problem.outputs[problem.groups[members][0]]
            if is_given and (count < 0.5 or chdtrc(count, square) > _SIGNIFICANCE):
                variances[members] = 1 / 0.95 if noise.loss.is_robust else 1
                continue
            least = float((noise.floor / self.sigma)[members].max() ** 2)
            variances[members] = max(square / count, least) if count > 0.01 else 1
            self.freedom = min(self.freedom, max(count, 1))
            if is_given:
                ratio = f"The residuals of {path} are {np.sqrt(square / count):.3g} times its sigma"
                self.notes.append(f"{ratio}, and the errors allow for that.")
        return variances

    def _find_local_variances(
        self, residuals: Floats, sample_freedom: Floats, pooled: Floats
    ) -> Floats | None:
        """Return a variance for each stretch of samples, if Bartlett's test says they differ."""
        from scipy.special import chdtrc

        variances, terms = pooled.copy(), []
        for first, last in pairwise(self._problem.ends):
            count = min(max((last - first) // _STRETCH_LENGTH, 1), _MAX_STRETCHES)
            for part in np.array_split(np.arange(first, last), count):
                if (freedom := sample_freedom[part].sum()) >= 5:
                    variances[part] = max(residuals[part] @ residuals[part] / freedom, 1e-12)
                    ratio = variances[part[0]] / pooled[part[0]]
                    terms.append(freedom * (ratio - 1 - np.log(ratio)))
        if len(terms) < 2 or chdtrc(len(terms), sum(terms)) > _SIGNIFICANCE / 100:
            return None
        self.freedom = min(self.freedom, _STRETCH_LENGTH)
        self.notes.append(
            "The noise differs within or between the records, and the errors allow for that. "
            "With a sigma for each, the estimates would be better."
        )
        return variances

    def _use_correlated(self, correlated: Precision, white: Floats) -> None:
        """Adopt the wider errors. Correlated samples also have fewer degrees of freedom."""
        correlated.widen_to(white)
        self.precision, is_finite = correlated, np.isfinite(white) & (white > 0)
        self.widening[is_finite] = correlated.std[is_finite] / white[is_finite]
        if (most := float(self.widening.max())) > 1.1:
            self.freedom = min(self.freedom, max(len(self.sigma) / most**2 - self.rank, 3))
            reason = "since the residuals are correlated in time"
            self.notes.append(f"The errors are widened up to {most:.3g} times, {reason}.")


def _estimate_covariance(basis: Floats, residuals: Floats, ends: Indices) -> Floats | None:
    """Return the covariance of the noise along `basis`, or None if all series look white.

    Each series gets an autoregression and a drift model, and the larger covariance counts.
    """
    parts = [slice(first, last) for first, last in pairwise(ends)]
    drifts = [_fit_drift(residuals[part], basis[part]) for part in parts]
    models = _fit_autoregressions(basis, residuals, parts)
    if all(each is None for each in drifts) and max(map(len, models)) == 1:
        return None
    total = np.zeros((basis.shape[1], basis.shape[1]))
    for part, model, drift in zip(parts, models, drifts, strict=True):
        found = [model] if drift is None else [model, drift]
        total += max((basis[part].T @ _multiply(each, basis[part]) for each in found), key=np.trace)
    return total


def _fit_autoregressions(basis: Floats, residuals: Floats, parts: list[slice]) -> list[Floats]:
    """Return an autoregression for each series, as its autocovariances up to its order.

    The fit has removed the part of the noise along the basis Q, so the residuals are less
    correlated than the noise. The expected loss, Σ − (1 − QQᵀ)·Σ·(1 − QQᵀ), is added back.
    """
    observed = [_compute_autocovariance(residuals[part]) for part in parts]
    if max(map(len, observed)) == 1:
        return observed
    models = list(observed)
    for _ in range(_BIAS_CORRECTIONS):
        images = [_multiply(model, basis[part]) for model, part in zip(models, parts, strict=True)]
        along = basis.T @ np.concatenate(images)
        for k, (part, model) in enumerate(zip(parts, models, strict=True)):
            Q, image = basis[part], images[k] - basis[part] @ along / 2
            n, lags = len(Q), np.arange(len(model))
            lost = [np.vdot(Q[j:], image[: n - j]) + np.vdot(image[j:], Q[: n - j]) for j in lags]
            wanted = observed[k] + (lost + lags * model) / n  # lag j also lacks j pairs at the end
            steps = (model + share * (wanted - model) for share in 0.5 ** np.arange(8))
            models[k] = next((s for s in steps if len(_find_innovations(s)) == len(s)), model)
    return models


def _compute_autocovariance(r: Floats) -> Floats:
    """Return the sample autocovariances up to the best order of an autoregression.

    BIC decides whether the series is white. If not, AIC chooses: it misses less of a long tail.
    """
    lags = range(min(_MAX_ORDER, len(r) // _SAMPLES_PER_ORDER) + 1)
    covariance = floats([r[lag:] @ r[: len(r) - lag] / len(r) for lag in lags])
    if not covariance[0] > 0:
        return covariance[:1]
    misfits = len(r) * np.log(_find_innovations(covariance))
    orders = np.arange(len(misfits))
    is_white = np.argmin(misfits + orders * max(np.log(len(r)), 6)) == 0
    return covariance[: 1 if is_white else np.argmin(misfits + 2 * orders) + 1]


def _find_innovations(covariance: Floats) -> Floats:
    """Return the innovation variance of each order, up to the last stationary autoregression."""
    from scipy.linalg import lapack, toeplitz

    factor, failed = lapack.dpotrf(toeplitz(covariance))
    return floats(factor.diagonal()[: max(failed - 1, 1) if failed else None] ** 2)


def _multiply(covariance: Floats, columns: Floats) -> Floats:
    """Multiply by a series' covariance matrix. Later lags follow from the Yule-Walker equations."""
    from scipy.linalg import matmul_toeplitz, solve_toeplitz
    from scipy.signal import lfilter, lfiltic

    whole = np.pad(covariance, (0, len(columns) - len(covariance)))
    if 1 < len(covariance) < len(columns):
        denominator = np.append(1, -solve_toeplitz(covariance[:-1], covariance[1:]))
        past = lfiltic([1.0], denominator, covariance[:0:-1])
        whole[len(covariance) :] = lfilter([1.0], denominator, whole[len(covariance) :], zi=past)[0]
    return floats(matmul_toeplitz((whole, whole), columns))


def _fit_drift(residuals: Floats, basis: Floats) -> Floats | None:
    """Fit a slow first-order drift plus white noise, by restricted maximum likelihood.

    Return its autocovariances, or None if white noise fits as well. A model's error under a
    sensor's noise has such a long, low correlation, which a short autoregression misses.
    """
    from scipy.optimize import minimize

    left, shares, _ = np.linalg.svd(basis, full_matrices=False)
    # Only the fitted directions that lie largely in this series have been removed from it.
    fitted = left[:, shares > 0.3]
    columns, count = np.column_stack([fitted, residuals]), len(residuals)
    # Exact data and an estimate on its bound leave no residual outside those directions.
    is_exact = abs(residuals - fitted @ (fitted.T @ residuals)).max() <= 1e-6 * abs(residuals).max()
    if count - columns.shape[1] < _MIN_DRIFT_SAMPLES or is_exact:
        return None

    def unpack(x: Floats) -> tuple[float, float]:
        """x holds the logarithms of the drift's length in samples and of the variance ratio."""
        return math.exp(-math.exp(-x[0])), 1 / (1 + math.exp(-x[1]))

    def deviance(x: Floats) -> float:
        return _evaluate_drift(columns, *unpack(x))[0]

    longest = math.log(count)
    grid = [floats([a, b]) for a in np.linspace(0, longest, 6) for b in (-3, 0, 4)]
    first, white = min(grid, key=deviance), _evaluate_drift(columns, 0.0, 0.0)[0]
    if deviance(first) > white - _MIN_DRIFT_EVIDENCE / 2:
        return None
    best = minimize(deviance, first, method="L-BFGS-B", bounds=[(-2, longest), (-8, 12)], tol=1e-6)
    if best.fun > white - _MIN_DRIFT_EVIDENCE:
        return None
    pole, share = unpack(best.x)
    correlation = np.append(1, share * pole ** np.arange(1, count))
    return floats(_evaluate_drift(columns, pole, share)[1] * correlation)


def _evaluate_drift(columns: Floats, pole: float, share: float) -> tuple[float, float]:
    """Return the restricted deviance and the variance, for a drift with this share of the latter.

    The differences y[k] − pole·y[k − 1] have a tridiagonal covariance, so the cost is linear.
    """
    from scipy.linalg.lapack import dpttrf, dpttrs

    count, width = columns.shape
    changes = columns - pole * np.vstack([np.zeros(width), columns[:-1]])
    diagonal = np.full(count, share * (1 - pole**2) + (1 - share) * (1 + pole**2))
    diagonal[0] = 1
    pivots, lower, _ = dpttrf(diagonal, np.full(count - 1, -(1 - share) * pole))
    gram = changes.T @ dpttrs(pivots, lower, changes)[0]
    whole, of_fitted = (np.linalg.slogdet(each)[1] for each in (gram, gram[:-1, :-1]))
    freedom = count - width + 1
    deviance = freedom * (whole - of_fitted) + of_fitted + np.log(pivots).sum()
    return float(deviance), math.exp(whole - of_fitted) / freedom
