"""The least-squares problem of a fit: its residuals, their Jacobian, their weights and the loss."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from acausal.analysis.fitting.trial import Trial
from acausal.analysis.fitting.unknowns import FitUnknown, make_parameters, read_unknowns
from acausal.core.arrays import Floats, floats, joined
from acausal.core.errors import ModelError, SimulationError, collect_warnings, did_you_mean, warn
from acausal.results.series import SeriesAccess
from acausal.simulation.overrides import parse_initial_name
from acausal.simulation.result import Result

_TABLE_STEP, _TABLE_RTOL = 1e-3, 1e-10  # for finite differences
_STEP_LIMIT_FACTOR, _MIN_STEP_LIMIT = 50, 200_000

# In standard deviations. Each keeps 95 % of the efficiency of least squares on normal noise.
_LOSS_SCALES = {"linear": 1.0, "soft_l1": 1.287, "huber": 1.345, "cauchy": 2.385}
_MEDIAN_OF_NORMAL = 0.6744897501960817  # the median of |x| for a standard normal x


class FitProblem:
    """The samples of all experiments in one vector, without gaps, as a function of the unknowns.

    `groups` gives each sample's index in `outputs`. Series k is the slice `ends[k] : ends[k + 1]`.
    """

    def __init__(self, trials: Sequence[Trial], estimate: Any) -> None:
        self.trials = list(trials)
        with collect_warnings():
            self.unknowns = read_unknowns(trials[0], estimate)
            for k, trial in enumerate(trials):
                with trial.label_errors():
                    self.unknowns += read_unknowns(trial, trial.experiment.estimate, k)
        self._columns = _assign_unknowns(trials, self.unknowns)
        self.guesses = floats([unknown.guess for unknown in self.unknowns])
        self.low, self.high = floats([(u.low, u.high) for u in self.unknowns]).reshape(-1, 2).T
        for k, trial in enumerate(trials):
            with trial.label_errors(), collect_warnings():
                trial.rewire(self.make_estimates(k, self.guesses))
        channels = [channel for trial in trials for channel in trial.channels]
        self.units = {channel.path: channel.unit for channel in channels}
        self.outputs = list(self.units)
        self.measured = np.concatenate([c.measured[c.is_valid] for c in channels])
        self.sigma = np.concatenate([c.sigma[c.is_valid] for c in channels])
        counts = [int(channel.is_valid.sum()) for channel in channels]
        self.groups = np.repeat([self.outputs.index(c.path) for c in channels], counts)
        self.ends = joined([[0], np.cumsum(counts)])
        self.peaks = self.find_peaks(self.measured)
        self.rtol, self._max_steps = trials[0].settings.rtol, [np.inf] * len(trials)
        has_tables = any(unknown.table is not None for unknown in self.unknowns)
        self.jacobian_rtol = max(1e-5 if has_tables else 1e-6, min(30 * self.rtol, 1e-3))

    def find_peaks(self, samples: Floats) -> Floats:
        """Return for each sample the largest magnitude of its output, or 1 if that is zero."""
        peaks = np.zeros(len(self.outputs))
        np.maximum.at(peaks, self.groups, abs(samples))
        return floats(np.where(peaks > 0, peaks, 1.0)[self.groups])

    def make_estimates(self, k: int, values: Floats) -> dict[Any, Any]:
        """Return the `parameters=` of trial k for these values of the unknowns."""
        columns = self._columns[k]
        return make_parameters([self.unknowns[j] for j in columns], values[columns])

    def run(self, values: Floats, keeps_all: bool = False) -> list[Result]:
        """Run all trials. A run fails if it needs far more steps than the first one did."""
        results = []
        for k, trial in enumerate(self.trials):
            with trial.label_errors():
                estimates, limit = self.make_estimates(k, values), self._max_steps[k]
                results.append(trial.run(estimates, keeps_all, max_steps=limit))
            if limit == np.inf:
                self._max_steps[k] = _MIN_STEP_LIMIT + _STEP_LIMIT_FACTOR * results[-1].stats.steps
        return results

    def simulate(self, values: Floats) -> Floats:
        """Return the model's value for each sample."""
        with collect_warnings():
            pairs = zip(self.trials, self.run(values), strict=True)
        parts = [_drop_gaps(trial, SeriesAccess(run).values(trial.paths)) for trial, run in pairs]
        samples = np.concatenate(parts)
        if (failed := self.groups[~np.isfinite(samples)]).size:
            raise SimulationError(f"The model gives {self.outputs[failed[0]]} no finite value.")
        return samples

    def differentiate(self, values: Floats) -> Floats:
        """Return the Jacobian of `simulate`, with a column for each unknown."""
        blocks = []
        for k, trial in enumerate(self.trials):
            block = np.zeros((len(trial.paths), len(values), len(trial.experiment.t)))
            with trial.label_errors():
                estimates = self.make_estimates(k, values)
                if plain := [j for j in self._columns[k] if self.unknowns[j].table is None]:
                    wrt = [self.unknowns[j].path for j in plain]
                    block[:, plain] = trial.compute_sensitivities(estimates, wrt)
                for j in sorted(set(self._columns[k]).difference(plain)):
                    block[:, j] = self._take_difference(k, values, j)
            blocks.append(_drop_gaps(trial, block.transpose(0, 2, 1)))
        matrix = np.concatenate(blocks)
        if not (is_finite := np.isfinite(matrix).all(axis=0)).all():
            label = self.unknowns[is_finite.argmin()].label
            raise SimulationError(f"The slope by {label} has no finite value.")
        return matrix

    def _take_difference(self, k: int, values: Floats, j: int) -> Floats:
        """Differentiate by a table's value numerically, since it is not a compiled parameter."""
        trial, key = self.trials[k], self.unknowns[j].key
        own = values[[unknown.key == key for unknown in self.unknowns]]
        step = _TABLE_STEP * (max(min(np.ptp(own), abs(values[j])), 0.01 * abs(own).max()) or 1)
        ends, sides = np.clip(values[j] + [-step, step], self.low[j], self.high[j]), []
        with collect_warnings():
            for end in ends:
                moved = self.make_estimates(k, np.where(np.arange(len(values)) == j, end, values))
                run = trial.run(moved, rtol=min(self.rtol, _TABLE_RTOL))
                sides.append(SeriesAccess(run).values(trial.paths))
        return floats((sides[1] - sides[0]) / (ends[1] - ends[0]))


def _drop_gaps(trial: Trial, rows: Floats) -> Floats:
    return np.concatenate([row[c.is_valid] for c, row in zip(trial.channels, rows, strict=True)])


def _assign_unknowns(trials: Sequence[Trial], unknowns: list[FitUnknown]) -> list[list[int]]:
    """Return for each trial the indices of the unknowns that apply to it.

    A value that an experiment sets or estimates for itself replaces a shared unknown.
    """
    own = [trial.find_own_paths() for trial in trials]
    for key in dict.fromkeys(unknown.key for unknown in unknowns if unknown.owner is None):
        if all(key in paths for paths in own):
            if not parse_initial_name(key):
                raise ModelError(
                    f"Every experiment sets {key}, which is also in the fit's estimate=. Take it "
                    "out of one of the two."
                )
            warn(f"{key} is estimated, in place of the value that every experiment gives it.")
            own = [paths - {key} for paths in own]
    for unknown in unknowns:
        if unknown.owner is not None:
            own[unknown.owner].add(unknown.key)
    columns = []
    for k, keys in enumerate(own):
        applies = [u.key not in keys if u.owner is None else u.owner == k for u in unknowns]
        columns.append(np.flatnonzero(applies).tolist())
    return columns


class Loss:
    """A loss function of `scipy.optimize.least_squares`, for residuals in standard deviations."""

    def __init__(self, name: Any) -> None:
        if not isinstance(name, str) or name not in _LOSS_SCALES:
            raise ModelError(f"There is no loss={name!r}.{did_you_mean(str(name), _LOSS_SCALES)}")
        self.name, self.scale, self.is_robust = name, _LOSS_SCALES[name], name != "linear"

    def compute_cost(self, r: Floats) -> float:
        """Return the total loss, which for small residuals is their sum of squares."""
        return self.scale**2 * float(self.evaluate(r)[0].sum())

    def evaluate(self, r: Floats) -> tuple[Floats, Floats, Floats]:
        """Return each residual's loss, its weight w in reweighted least squares, and d(w·r)/dr."""
        z = (r / self.scale) ** 2
        if self.name == "soft_l1":
            return 2 * z / (np.sqrt(1 + z) + 1), (1 + z) ** -0.5, (1 + z) ** -1.5
        if self.name == "cauchy":
            return np.log1p(z), 1 / (1 + z), (1 - z) / (1 + z) ** 2
        if self.name == "huber":
            size = np.sqrt(np.maximum(z, 1))
            return np.where(z <= 1, z, 2 * size - 1), 1 / size, floats(z <= 1)
        return z, np.ones(len(z)), np.ones(len(z))


class NoiseModel:
    """The standard deviation of each sample: the given one, or else an estimate for its output."""

    def __init__(self, problem: FitProblem, loss: Loss) -> None:
        self.loss, self._given, self._measured = loss, problem.sigma, problem.measured
        groups, self.is_given = problem.groups, ~np.isnan(problem.sigma)
        self.floor = problem.rtol * problem.peaks  # the solver's own error
        self.estimated = [(groups == k) & ~self.is_given for k in np.unique(groups[~self.is_given])]
        """A mask of the samples of each output whose sigma is estimated."""

    def guess_sigma(self, residuals: Floats) -> Floats:
        """Return a first sigma from the data's spread, since the residuals are still large."""
        sigma = self.estimate_sigma(residuals)
        for members in self.estimated:
            spread = self._measured[members].std()
            if not self.loss.is_robust and spread > self.floor[members][0]:
                sigma[members] = spread
        return sigma

    def estimate_sigma(self, residuals: Floats) -> Floats:
        sigma = self._given.copy()
        for members in self.estimated:
            if self.loss.is_robust:
                size = _estimate_robust_sigma(residuals[members], self._measured[members])
            else:
                size = math.sqrt(np.mean(residuals[members] ** 2))
            sigma[members] = np.maximum(size, self.floor[members])
        return sigma

    def has_converged(self, old: Floats, new: Floats) -> bool:
        """Compare two estimates of sigma. In plain least squares only their ratios matter."""
        ratios = np.log(new / old)
        return bool((abs(ratios).max() if self.loss.is_robust else np.ptp(ratios)) < 0.005)

    def compute_deviance(self, residuals: Floats) -> float:
        """Return −2 times the log-likelihood."""
        sigma = self.estimate_sigma(residuals)
        constant = len(sigma) * math.log(math.tau) + 2 * float(np.log(sigma).sum())
        return self.loss.compute_cost(residuals / sigma) + constant


def _estimate_robust_sigma(residuals: Floats, measured: Floats) -> float:
    """Estimate sigma from the median. Samples at which a quantised record rests are left out."""
    moves, levels = np.append(True, np.diff(measured) != 0), np.unique(measured)
    if moves.mean() > 0.8 or len(levels) < 3:
        return float(np.median(abs(residuals))) / _MEDIAN_OF_NORMAL
    rounding = float(np.diff(levels).min()) / math.sqrt(12)
    return max(float(np.median(abs(residuals[moves]))) / _MEDIAN_OF_NORMAL, rounding)
