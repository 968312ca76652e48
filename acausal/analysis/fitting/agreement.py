"""What a fit and a validation both tell: how runs and measurements agree."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from acausal.analysis.arguments import make_key
from acausal.analysis.fitting.checks import Finding, findings_in
from acausal.analysis.fitting.experiment import Experiment, label
from acausal.analysis.fitting.trial import Channel, Trial
from acausal.analysis.outputs import ByName
from acausal.analysis.wording import format_amount, format_table
from acausal.core.arrays import Floats
from acausal.core.errors import ModelError, did_you_mean
from acausal.frontends.python.translation.paths import paths_of
from acausal.plotting.file_hint import explain_misplaced_file
from acausal.plotting.scales import UnitSource
from acausal.results.series import SeriesAccess
from acausal.simulation.result import Result, recording_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from acausal.plotting.scales import Units

_MOST_LINES = 12

MEASURES: dict[str, Callable[[Floats], Any]] = {
    "rmse": lambda r: np.sqrt(np.nanmean(r**2)),
    "mae": lambda r: np.nanmean(abs(r)),
    "max_abs_error": lambda r: np.nanmax(abs(r)),
    "bias": np.nanmean,
}


class Pair(NamedTuple):
    """A measured series beside the model's."""

    experiment: int
    channel: Channel
    simulated: Floats

    @property
    def residuals(self) -> Floats:
        return self.channel.measured - self.simulated


class Agreement:
    """Errors are by output, over all experiments, in SI units.

    Attributes:
        experiments: The `Experiment`s, in order.
        runs: The `Result` of the model for each.
    """

    def __init__(self, trials: Sequence[Trial], runs: Sequence[Result]) -> None:
        self.experiments: list[Experiment] = [trial.experiment for trial in trials]
        self.runs, self._titles = list(runs), [trial.title for trial in trials]
        self._names = recording_of(runs[0]).names
        self._pairs = [
            Pair(k, channel, runs[k][channel.path])
            for k, trial in enumerate(trials)
            for channel in trial.channels
        ]
        self._units = {pair.channel.path: pair.channel.unit for pair in self._pairs}

    @property
    def residuals(self) -> Mapping[Any, Any]:
        """Measured less simulated, one experiment after the other, with NaN in the gaps.

        `residuals[k]` has those of one experiment.
        """

        def read(name: Any) -> Any:
            if isinstance(name, int | np.integer):
                own = range(len(self.runs))[name]
                return self._by_output(lambda r: r, [p for p in self._pairs if p.experiment == own])
            return self._by_output(lambda r: r)[name]

        return ByName(list(self._units), read)

    @property
    def rmse(self) -> Mapping[Any, float]:
        """For each output, the root mean square of its residuals."""
        return self._measure("rmse")

    @property
    def mae(self) -> Mapping[Any, float]:
        """For each output, the mean size of its residuals."""
        return self._measure("mae")

    @property
    def max_abs_error(self) -> Mapping[Any, float]:
        """For each output, the largest size of a residual."""
        return self._measure("max_abs_error")

    @property
    def bias(self) -> Mapping[Any, float]:
        """For each output, the mean of its residuals."""
        return self._measure("bias")

    @functools.cached_property
    def findings(self) -> list[Finding]:
        """Where residuals do not look like noise; each has `kind`, `output` and `message`."""
        return [finding for pair in self._pairs for finding in self._findings_in(pair)]

    @explain_misplaced_file
    def plot(
        self, *names: Any, file: str | os.PathLike[str] | None = None, units: Units = None
    ) -> Figure:
        """Draw the model over the measurements, and the residuals; and save that if asked."""
        from acausal.analysis.fitting.fit_plots import plot_agreement

        paths = [self._path(name) for name in names] or list(self._units)
        pairs = [pair for pair in self._pairs if pair.channel.path in paths]
        return plot_agreement(self, pairs, file, units)

    @property
    def _unit_source(self) -> UnitSource:
        return SeriesAccess(self.runs[0]).unit_source._replace(unit=self._units.__getitem__)

    def _simulated(self, path: str) -> Floats:
        """In all experiments."""
        return np.concatenate([p.simulated for p in self._pairs if p.channel.path == path])

    def _heading(self) -> str:
        raise NotImplementedError

    def _limit_of(self, path: str) -> float | None:
        return None

    def _path(self, name: Any) -> str:
        path = (
            name if isinstance(name, str) and name in self._units else make_key(self._names, name)
        )
        if path not in self._units:
            raise ModelError(f"{path!r} was not measured.{did_you_mean(path, self._units)}")
        return str(path)

    def _measure(self, name: str) -> Mapping[Any, float]:
        return self._by_output(lambda r: float(MEASURES[name](r)))

    def _by_output(self, of: Callable[[Floats], Any], pairs: Any = None) -> Mapping[Any, Any]:
        pairs = self._pairs if pairs is None else pairs
        paths = list(dict.fromkeys(pair.channel.path for pair in pairs))

        def read(name: Any) -> Any:
            if (path := self._path(name)) not in paths:
                raise ModelError(f"{path!r} was not measured in that experiment.")
            return of(np.concatenate([p.residuals for p in pairs if p.channel.path == path]))

        return ByName(paths, read)

    def _findings_in(self, pair: Pair) -> Iterator[Finding]:
        experiment, channel = self.experiments[pair.experiment], pair.channel
        valid, rtol = channel.is_valid, recording_of(self.runs[pair.experiment]).settings.rtol
        residuals = pair.residuals[valid]
        if abs(residuals).max() <= 100 * rtol * abs(pair.simulated).max():
            return  # that is the solver's own error
        sampled = [(k, u) for k, u in experiment.inputs.items() if type(u) is np.ndarray]
        inputs = {label(paths_of(self._names, key)[0][0]): u[valid] for key, u in sampled}
        series = experiment.t[valid], residuals, channel.sigma[valid]
        for kind, message in findings_in(*series, channel.unit, inputs):
            yield Finding(kind, channel.path, pair.experiment, message)

    def _label(self, path: str, experiment: int) -> str:
        return path + f" in {self._titles[experiment]}" * (len(self.runs) > 1)

    def _error_lines(self) -> list[str]:
        rows = [["output", "RMSE", "MAE", "largest", "bias", "RMSE/range"]]
        for pair in self._pairs[:_MOST_LINES]:
            errors = [measure(pair.residuals) for measure in MEASURES.values()]
            span = np.nanmax(pair.channel.measured) - np.nanmin(pair.channel.measured)
            amounts = [format_amount(error, pair.channel.unit, 4) for error in errors]
            share = f"{100 * errors[0] / span:.3g} %" if span else ""
            rows.append([self._label(pair.channel.path, pair.experiment), *amounts, share])
        return format_table(rows, "<>>>>>") + more(len(self._pairs))

    def _finding_lines(self) -> list[str]:
        if not self.findings:
            return ["The residuals show no pattern."]
        lines = [
            f"  {self._label(each.output, each.experiment)}, {each.kind}: {each.message}"
            for each in self.findings[:_MOST_LINES]
        ]
        return ["The residuals are not mere noise:", *lines, *more(len(self.findings))]


def more(count: int, most: int = _MOST_LINES) -> list[str]:
    return [f"  ({count - most:,} more)"] * (count > most)
