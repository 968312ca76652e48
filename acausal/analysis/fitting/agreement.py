"""Compares runs with measurements: the errors and patterns that fits and validations report."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Generic, Literal, NamedTuple, TypeVar

import numpy as np

from acausal.analysis.arguments import make_key
from acausal.analysis.experiment import format_key, is_samples
from acausal.analysis.fitting.objective import FitProblem
from acausal.analysis.fitting.trial import Measurement
from acausal.analysis.outputs import ByName
from acausal.core.arrays import Floats
from acausal.core.errors import ModelError, did_you_mean
from acausal.core.wording import format_amount, format_omitted, format_table
from acausal.frontends.python.translation.paths import find_paths
from acausal.ir.names import suggest_file_keyword
from acausal.plotting.overlays import Overlay, plot_overlays
from acausal.plotting.plots import Figure, File
from acausal.plotting.scales import Units, UnitSource, choose_scales
from acausal.results.series import SeriesAccess
from acausal.simulation.result import recording_of

MAX_LINES = 12
_MAX_OVERLAYS = 6
_SIGNIFICANCE, _CRITICAL_Z = 1e-3, 3.29  # the probability of a false finding, and its z-score
_MIN_SAMPLES, _MAX_LAGS = 8, 20

MEASURES: dict[str, Callable[[Floats], float]] = {
    "rmse": lambda r: math.sqrt(np.nanmean(r**2)),
    "mae": lambda r: float(np.nanmean(abs(r))),
    "max_abs_error": lambda r: float(np.nanmax(abs(r))),
    "bias": lambda r: float(np.nanmean(r)),
}

_Pattern = Literal["bias", "trend", "autocorrelation", "variance", "input"]


@dataclass(frozen=True)
class Finding:
    """A pattern in the residuals of a fit or a validation that noise would not have.

    Attributes:
        kind: "bias", "trend", "autocorrelation", "variance" or "input".
        output: The path of the measured variable.
        experiment: The number of the experiment, from 0.
        message: The finding in words.
    """

    kind: _Pattern
    output: str
    experiment: int
    message: str


class SeriesPair(NamedTuple):
    """A measured series and the model's values at the same times."""

    experiment: int
    channel: Measurement
    simulated: Floats

    @property
    def residuals(self) -> Floats:
        return self.channel.measured - self.simulated


class AgreementDetails:
    """The internal data of a fit or a validation, which the HTML report reads too."""

    def __init__(self, problem: FitProblem, values: Floats) -> None:
        self.unknowns, self.values, self.units = problem.unknowns, values, problem.units
        self.experiments = [trial.experiment for trial in problem.trials]
        self.titles = [trial.title for trial in problem.trials]
        self.runs = problem.run(values, keeps_all=True)
        self.names = recording_of(self.runs[0]).names
        self.pairs = [
            SeriesPair(k, channel, self.runs[k][channel.path])
            for k, trial in enumerate(problem.trials)
            for channel in trial.channels
        ]
        self.heading = ""
        self.warnings: list[str] = []  # all those of the call
        self.doubts: list[str] = []  # the warnings that put a validation's verdict in doubt
        self.limits: dict[str, dict[str, float]] = {}  # of a validation, by output and measure

    @property
    def unit_source(self) -> UnitSource:
        return SeriesAccess(self.runs[0]).unit_source._replace(unit=self.units.__getitem__)

    def join_simulated(self, path: str) -> Floats:
        return np.concatenate([p.simulated for p in self.pairs if p.channel.path == path])

    def get_residual_limit(self, path: str) -> float | None:
        return self.limits.get(path, {}).get("max_abs_error")

    def format_label(self, path: str, experiment: int) -> str:
        return f"{path} in {self.titles[experiment]}" if len(self.runs) > 1 else path

    def format_amounts(self, path: str, errors: list[float]) -> list[str]:
        return [format_amount(error, self.units[path], 4) for error in errors]

    def generate_error_rows(self, format_errors: Callable[..., list[str]]) -> Iterator[list[str]]:
        """Yield for each series its label, its `MEASURES`, and its RMSE over its range."""
        for k, (path, _, measured, _), simulated in self.pairs:
            errors = [measure(measured - simulated) for measure in MEASURES.values()]
            span = np.nanmax(measured) - np.nanmin(measured)
            share = f"{100 * errors[0] / span:.3g} %" if span else ""
            yield [self.format_label(path, k), *format_errors(path, errors), share]


Details = TypeVar("Details", bound=AgreementDetails, covariant=True)


class Agreement(Generic[Details]):
    """The base of `Fit` and `Validation`. Errors are by output, over all experiments, in SI units.

    Attributes:
        experiments: The `Experiment`s, in order.
        runs: The model's `Result` for each experiment.
    """

    def __init__(self, details: Details) -> None:
        self._details, self.experiments, self.runs = details, details.experiments, details.runs

    @property
    def residuals(self) -> Mapping[Any, Any]:
        """Measured minus simulated values, with the experiments joined and NaN in the gaps.

        `residuals[k]` has those of experiment k alone.
        """

        def read(name: Any) -> Any:
            if isinstance(name, int | np.integer):
                return self._map_residuals(np.asarray, range(len(self.runs))[name])
            return self._map_residuals(np.asarray)[name]

        return ByName(list(self._details.units), read)

    @property
    def rmse(self) -> Mapping[Any, float]:
        """The root mean square of each output's residuals."""
        return self._map_residuals(MEASURES["rmse"])

    @property
    def mae(self) -> Mapping[Any, float]:
        """The mean absolute value of each output's residuals."""
        return self._map_residuals(MEASURES["mae"])

    @property
    def max_abs_error(self) -> Mapping[Any, float]:
        """The largest absolute value of each output's residuals."""
        return self._map_residuals(MEASURES["max_abs_error"])

    @property
    def bias(self) -> Mapping[Any, float]:
        """The mean of each output's residuals."""
        return self._map_residuals(MEASURES["bias"])

    @functools.cached_property
    def findings(self) -> list[Finding]:
        """The patterns in the residuals. Each test mistakes noise for one about once in 1,000."""
        findings = []
        for pair in self._details.pairs:
            k, channel, valid = pair.experiment, pair.channel, pair.channel.is_valid
            residuals, rtol = pair.residuals[valid], recording_of(self.runs[k]).settings.rtol
            if abs(residuals).max() <= 100 * rtol * abs(pair.simulated).max():
                continue  # this is only the solver's error
            inputs = {
                format_key(find_paths(self._details.names, key)[0][0]): values[valid]
                for key, values in self.experiments[k].inputs.items()
                if is_samples(values)
            }
            series = self.experiments[k].t[valid], residuals, channel.sigma[valid]
            for kind, message in _find_patterns(*series, channel.unit, inputs):
                findings.append(Finding(kind, channel.path, k, message))
        return findings

    def plot(self, *names: Any, file: File = None, units: Units = None) -> Figure:
        """Plot the model over the measurements, with the residuals. Save it if a file is given."""
        details, overlays = self._details, []
        wanted = [self._find_output(name) for name in names] or list(details.units)
        pairs = [pair for pair in details.pairs if pair.channel.path in wanted][:_MAX_OVERLAYS]
        paths = [pair.channel.path for pair in pairs]
        time, scales = choose_scales(
            details.unit_source, paths, units, lambda k: details.join_simulated(paths[k])
        )
        for (k, channel, simulated), path, scale in zip(pairs, paths, scales, strict=True):
            title = details.titles[k] if len(self.runs) > 1 else ""
            series = self.experiments[k].t, channel.measured, simulated
            overlays.append(Overlay(title, path, scale, *series, details.get_residual_limit(path)))
        return plot_overlays(overlays, 1 if len(pairs) < 3 else 2, details.heading, file, time)

    def _find_output(self, name: Any) -> str:
        names, units = self._details.names, self._details.units
        path = name if isinstance(name, str) and name in units else make_key(names, name)
        if path not in units:
            hint = suggest_file_keyword(path) or did_you_mean(path, units)
            raise ModelError(f"{path!r} was not measured.{hint}")
        return str(path)

    def _map_residuals(self, function: Callable[[Floats], Any], k: int | None = None) -> ByName:
        """Apply a function to each output's residuals, of experiment k or of all."""
        pairs = [pair for pair in self._details.pairs if k in (None, pair.experiment)]
        paths = list(dict.fromkeys(pair.channel.path for pair in pairs))

        def read(name: Any) -> Any:
            if (path := self._find_output(name)) not in paths:
                raise ModelError(f"{path!r} was not measured in that experiment.")
            return function(np.concatenate([p.residuals for p in pairs if p.channel.path == path]))

        return ByName(paths, read)

    def _format_errors(self) -> list[str]:
        details, rows = self._details, [["output", "RMSE", "MAE", "largest", "bias", "RMSE/range"]]
        rows += itertools.islice(details.generate_error_rows(details.format_amounts), MAX_LINES)
        return format_table(rows, "<>>>>>") + format_omitted(len(details.pairs) - MAX_LINES)

    def _format_findings(self) -> list[str]:
        if not self.findings:
            return ["The residuals show no pattern."]
        lines = [
            f"  {self._details.format_label(f.output, f.experiment)}, {f.kind}: {f.message}"
            for f in self.findings[:MAX_LINES]
        ]
        lines += format_omitted(len(self.findings) - MAX_LINES)
        return ["The residuals are not mere noise:", *lines]


def details_of(found: Agreement[Details]) -> Details:
    """Return the internal data of a fit or a validation, which users do not see."""
    return found._details


def _find_patterns(
    t: Floats, residuals: Floats, sigma: Floats, unit: str, inputs: Mapping[str, Floats]
) -> Iterator[tuple[_Pattern, str]]:
    """Test one series of residuals, and yield the kind and the description of each pattern."""
    from scipy.special import chdtrc

    if (count := len(t)) < _MIN_SAMPLES:
        return
    r = residuals / np.where(np.isnan(sigma), 1, sigma)
    lag_one = _correlate(r[1:], r[:-1])
    if _is_significant(r.mean() / math.sqrt(np.mean(r**2)), count, lag_one):
        side = "above" if r.mean() > 0 else "below"
        mean = format_amount(abs(residuals.mean()), unit, 3)
        yield "bias", f"the measurements lie {mean} {side} the model on average"
    if np.ptp(r) <= 1e-9 * abs(r).max():
        return
    if _is_significant(_correlate(r, t), count, lag_one):
        drift = np.polyfit(t - t[0], residuals, 1)[0] * np.ptp(t)
        yield "trend", f"they drift by {format_amount(drift, unit, 3)} over the record"
    c, lags = r - r.mean(), range(1, min(_MAX_LAGS, count // 5) + 1)
    total = sum((c[lag:] @ c[:-lag] / (c @ c)) ** 2 / (count - lag) for lag in lags)
    if chdtrc(len(lags), count * (count + 2) * total) < _SIGNIFICANCE:  # the Ljung-Box test
        yield "autocorrelation", f"they are not white; neighbours correlate by {lag_one:.2f}"
    if ratio := _find_spread_ratio(r):
        yield "variance", f"their spread changes by a factor of {ratio:.3g} within the record"
    for name, u in inputs.items():
        if np.ptp(u) > 0:
            lags = range(min(_MAX_LAGS, count // 10) + 1)
            delayed = [_correlate(r[lag:], u[: count - lag]) for lag in lags]
            largest = max([*delayed, _correlate(r, (u - u.mean()) ** 2)], key=abs)
            if _is_significant(largest, count, lag_one * _correlate(u[1:], u[:-1]), 4.0):
                yield "input", f"they depend on {name}, with a correlation of {largest:.2f}"


def _correlate(a: Floats, b: Floats) -> float:
    a, b = a - a.mean(), b - b.mean()
    return float(a @ b / (np.linalg.norm(a) * np.linalg.norm(b) or 1))


def _is_significant(correlation: float, count: int, lag_one: float, z: float = _CRITICAL_Z) -> bool:
    """Test a correlation with Bartlett's effective sample count, or above 0.5 with the full one."""
    effective = count * (1 - max(lag_one, 0)) / (1 + max(lag_one, 0))
    return abs(correlation) * math.sqrt(count if abs(correlation) > 0.5 else effective) > z


def _find_spread_ratio(r: Floats) -> float:
    """Return the ratio of the quarters' spreads if they differ (Brown-Forsythe test), or else 0."""
    from scipy.special import chdtrc

    quarters = [abs(each - np.median(each)) for each in np.array_split(r, 4)]
    means, every = np.array([each.mean() for each in quarters]), np.concatenate(quarters)
    within = np.concatenate([each - each.mean() for each in quarters])
    if len(r) < 40 or not means.min() > 0:
        return 0.0
    lag_one = max(_correlate(within[1:], within[:-1]), 0)
    statistic = len(r) * np.var(means) / within.var() * (1 - lag_one) / (1 + lag_one)
    is_changing = chdtrc(3, statistic) < _SIGNIFICANCE and np.ptp(means) > 0.3 * every.mean()
    return float(means.max() / means.min()) if is_changing else 0.0
