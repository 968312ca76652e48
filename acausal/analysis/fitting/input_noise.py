"""Estimates how much the noise of logged inputs adds to the errors of a fit.

The model filters that noise, and the slow part that remains looks like a change of parameters.
The fit absorbs it, so the residuals cannot show its size. We measure the white noise in the inputs
themselves, and send random noise of that size through the model.
"""

import copy
import math
import zlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from acausal.analysis.experiment import format_key, is_samples
from acausal.analysis.fitting.objective import FitProblem
from acausal.analysis.fitting.precision import JacobianSvd
from acausal.analysis.fitting.search import Optimum
from acausal.core.arrays import Floats, Indices, floats
from acausal.core.errors import AcausalError, collect_warnings
from acausal.core.wording import format_amount

_FIRST_PROBES, _MAX_PROBES, _JACOBIAN_PROBES = 6, 40, 3
_NEGLIGIBLE_VARIANCE = 0.03  # relative to the variance from the outputs' noise
_NEGLIGIBLE_NOISE = 1e-6  # relative to the signal
_MIN_SAMPLES = 20
_DIFFERENCE_ORDERS = 2, 1, 3, 5, 8  # in order of preference
_LOWER_QUARTILE = 0.3186  # of |x| for a standard normal x; unlike the median it survives many steps
_STEP_THRESHOLD = 4.0  # in standard deviations; a larger difference belongs to a step

_Changes = dict[tuple[int, Any], Floats]  # added to the samples, by experiment and input


class InputNoise(NamedTuple):
    covariance: Floats  # the mean square error that it causes along `svd.left`
    in_residuals: Floats  # the part of the weighted residuals that is known to come from it
    probes: int
    descriptions: list[str]  # each noisy input with its standard deviation


def propagate_input_noise(
    problem: FitProblem, best: Optimum, sigma: Floats, svd: JacobianSvd
) -> InputNoise | None:
    """Return the effect of white noise on the sampled inputs, or None if it is negligible."""
    residuals, simulated = best.residuals / sigma, problem.measured - best.residuals
    noises, effects = {}, []

    def probe(changes: _Changes, compute: Callable[..., Floats], before: Floats) -> Floats:
        """Return the weighted change of the outputs or of their Jacobian."""
        with collect_warnings():
            try:
                change = compute(_perturb(problem, changes, 1), best.values) - before
            except AcausalError:  # scale up the effect of a small change within the inputs' range
                change = (compute(_perturb(problem, changes, 0.01), best.values) - before) * 100
        return floats((change.T / sigma).T)

    for k, trial in enumerate(problem.trials):
        for key, values in trial.experiment.inputs.items():
            if is_samples(values) and (white := find_white_noise(values)):
                effect = probe({(k, key): -white.samples}, FitProblem.simulate, simulated)
                effect -= svd.left @ (svd.left.T @ effect)  # the fit has absorbed that part
                if share := _estimate_logging_share(residuals, effect):
                    noises[k, key] = np.full(len(values), white.sigma * np.sqrt(share))
                    effects.append(effect)
    if not noises:
        return None
    random = np.random.default_rng(zlib.crc32(problem.measured.tobytes()))
    along, moments, biases = [], [], []
    for count in range(1, _MAX_PROBES + 1):
        changes = {key: size * random.normal(size=len(size)) for key, size in noises.items()}
        effect = probe(changes, FitProblem.simulate, simulated)
        along.append(svd.left.T @ effect)
        remainder = effect - svd.left @ along[-1]
        moments.append(_compute_moments(remainder))
        if count <= _JACOBIAN_PROBES:
            # The noise is in the Jacobian too, and the product of the two does not average out.
            # That makes gains too low, as in any regression on a noisy variable.
            change = probe(changes, FitProblem.differentiate, best.jacobian)
            biases.append(svd.inverse.T @ (change.T @ remainder))
        if count in (_FIRST_PROBES, _MAX_PROBES):
            share = _limit_by_residuals(residuals, floats(moments))
            bias = share * np.mean(biases, axis=0)
            covariance = share * floats(along).T @ floats(along) / count + np.outer(bias, bias)
            if np.trace(covariance) < _NEGLIGIBLE_VARIANCE * np.mean(residuals**2):
                return None
    known, sizes = np.transpose(effects), {}
    for (k, key), size in noises.items():
        unit = problem.trials[k].experiment.units.get(key, "")
        sizes[format_key(key)] = format_amount(size[0] * np.sqrt(share), unit, 2)
    in_residuals = known @ np.linalg.lstsq(known, residuals)[0].clip(0, 1)
    return InputNoise(covariance, in_residuals, count, [f"{k} ({v})" for k, v in sizes.items()])


def _perturb(problem: FitProblem, changes: _Changes, scale: float) -> FitProblem:
    problem = copy.copy(problem)
    problem.trials = list(problem.trials)
    for (k, key), change in changes.items():
        values = problem.trials[k].experiment.inputs[key]
        moved = values + scale * change
        moved = moved if scale == 1 else moved.clip(values.min(), values.max())
        problem.trials[k] = problem.trials[k].with_samples(key, moved)
    return problem


def _compute_moments(residuals: Floats) -> tuple[float, float]:
    """Return the sum of the squares, and that of the products of neighbours."""
    return float(residuals @ residuals), float(residuals[1:] @ residuals[:-1])


def _limit_by_residuals(residuals: Floats, probe_moments: Floats) -> float:
    """Return the share of the probes' variance that agrees with the residuals.

    It is 1 unless the residuals are far smaller or whiter than those of the probes. In that case
    most of the noise was really applied, and their correlation shows how much was not.
    """
    square, product = _compute_moments(residuals)
    chance, least = 3 * square / np.sqrt(len(residuals)), probe_moments.min(axis=0) / 3
    if square > least[0] and max(product, 0) + chance > least[1]:
        return 1.0
    typical = probe_moments.mean(axis=0)
    if chance < min(product, typical[1]):
        return float(min(product / typical[1], square / typical[0]))
    return 0.0


def _estimate_logging_share(residuals: Floats, effect: Floats) -> float:
    """Return the share of an input's white noise that is only in the log, and was not applied.

    `effect` is the change of the outputs when that noise is removed. It explains the residuals
    only if the noise is in the log. If the data cannot tell, all of it is taken to be.
    """
    if not (size := float(np.linalg.norm(effect))):
        return 0.0
    share, error = float(residuals @ effect) / size**2, float(residuals.std()) / size
    if share > min(0.3, 1 - 3 * error):
        return 1.0
    return share if share > 4 * error else 0.0


class WhiteNoise(NamedTuple):
    sigma: float
    samples: Floats  # the best estimate of its values


def find_white_noise(values: Floats) -> WhiteNoise | None:
    """Separate white noise from a signal's trend and steps. Return None if there is none.

    Differences of a high enough order leave only the noise and the steps, which gives its size.
    Whittaker's smoother then gives its values.
    """
    least, changes = _NEGLIGIBLE_NOISE * abs(values).max(), abs(np.diff(values))
    if len(values) < _MIN_SAMPLES or np.mean(changes > least) < 0.25:
        return None
    # Coarsely quantised noise repeats its values, which would look like no noise at all.
    quantum = changes[changes > least].min() / 2 if np.mean(changes == 0) > 0.1 else 0.0
    found = [_take_differences(values, order, quantum) for order in _DIFFERENCE_ORDERS]
    if (smallest := min(each[0] for each in found)) <= least:
        return None
    # A low order has more independent values, so it wins unless another is clearly smaller.
    chosen = next(each for each in found if each[0] <= 1.2 * smallest)
    return WhiteNoise(chosen[0], _extract_noise(*chosen))


def _take_differences(
    values: Floats, order: int, quantum: float
) -> tuple[float, Floats, Floats, Indices]:
    """Return sigma, the stencil of length 1, the differences, and the rows that span no step."""
    stencil = np.diff(np.eye(order + 1), order)[:, 0] / math.sqrt(math.comb(2 * order, order))
    differences = floats(np.correlate(values, stencil))
    sigma = max(float(np.quantile(abs(differences), 0.25)) / _LOWER_QUARTILE, quantum)
    for _ in range(5):
        rows = np.flatnonzero(abs(differences) <= _STEP_THRESHOLD * sigma)
        sigma = math.sqrt(np.mean(differences[rows] ** 2))
    return sigma, stencil, differences, rows


def _extract_noise(sigma: float, stencil: Floats, differences: Floats, rows: Indices) -> Floats:
    """Model the trend as an integrated random walk of the most likely variance, and remove it."""
    from scipy import linalg

    # These are the bands of the covariance that white noise of size 1 gives the differences.
    by_lag = np.append(np.correlate(stencil, stencil, "full")[len(stencil) - 1 :], 0)
    bands = np.zeros((min(len(stencil), len(rows)), len(rows)))
    for k, band in enumerate(bands):
        band[: len(rows) - k] = by_lag[(rows[k:] - rows[: len(rows) - k]).clip(max=len(stencil))]
    least, best = np.inf, np.zeros(len(differences))
    for variance in np.logspace(-10, 4, 22):  # relative to that of the noise
        bands[0] = 1 + variance
        factor = linalg.cholesky_banded(bands, lower=True)
        weighted = linalg.cho_solve_banded((factor, True), differences[rows])
        deviance = differences[rows] @ weighted / sigma**2 + 2 * np.log(factor[0]).sum()
        if deviance < least:
            least, best[rows] = deviance, weighted
    return floats(np.convolve(best, stencil))
