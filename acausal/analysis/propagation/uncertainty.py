"""`ac.propagate` and its result: the uncertainty of outputs from that of inputs."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from acausal.analysis.arguments import is_steady
from acausal.analysis.fitting.agreement import details_of
from acausal.analysis.fitting.fit import Fit
from acausal.analysis.outputs import ByName, Outputs
from acausal.analysis.propagation.first_order import FirstOrderSpread
from acausal.analysis.propagation.monte_carlo import MonteCarloSpread, draw_scores
from acausal.analysis.propagation.uncertain_inputs import UncertainInputs, find_inputs
from acausal.analysis.runs.study import Study
from acausal.analysis.runs.workers import check_executor
from acausal.core.arrays import Copied, Floats, unwrap_scalar
from acausal.core.errors import Interrupted, ModelError, SimulationError, warn
from acausal.core.units.display import is_temperature
from acausal.core.wording import (
    format_omitted,
    format_rounded,
    format_table,
    format_uncertainty,
)
from acausal.frontends.python.component import Component
from acausal.plotting.plots import (
    TIME_MARGIN,
    Axes,
    Figure,
    File,
    create_panels,
    finish_figure,
    style_panel,
)
from acausal.plotting.scales import Scale, Units, choose_scales
from acausal.simulation.model import Model
from acausal.simulation.settings import check_number

_MAX_LINES, _MAX_PRINTED_SHARES, _MAX_DRAWN_SHARES = 20, 4, 8
_BANDS = {0.95: 0.2, 0.68: 0.35}  # level and opacity


def propagate(
    model: Component | Model,
    stop: object,
    uncertain: Mapping[Any, Any] | Fit,
    *,
    outputs: Any = None,
    method: str = "auto",
    correlation: Any = None,
    samples: int = 1000,
    seed: Any = 0,
    sampling: str = "sobol",
    executor: Any = None,
    **options: Any,
) -> Uncertainty:
    """Find the uncertainty of outputs from that of parameters, inputs and "initial(path)".

    Args:
        stop: A time, or "steady".
        uncertain: For each name an `ac.Normal`, an `ac.Uniform` or a frozen distribution of
            `scipy.stats`. Each match of a pattern varies on its own. Or a fit, which brings its
            correlations and the options that it was made with; those given here override them.
        outputs: The paths or patterns to keep. By default it is all variables.
        method: "linear" for first order, "monte-carlo", or "auto" for first order where a few runs
            show that it is good enough, and otherwise Monte Carlo.
        correlation: A matrix in the order of `uncertain`, a dict from pairs of names to numbers, or
            a single number for two inputs.
        samples: The number of runs for Monte Carlo.
        seed: For Monte Carlo. A seed gives the same result on any workers.
        sampling: "sobol", "latin-hypercube" or "random".
        executor: As for `sweep`.
        options: Those of `simulate`, or of `steady_state`.

    Raises:
        Interrupted: Ctrl-C was pressed. For Monte Carlo its `result` is of the samples so far.
    """
    if method not in ("auto", "linear", "monte-carlo"):
        raise ModelError(
            f"method={method!r} is not available; there are 'auto', 'linear', 'monte-carlo'."
        )
    check_executor(executor)
    if isinstance(uncertain, Fit):
        given = options
        uncertain, own, options = details_of(uncertain).prepare_propagation(given)
        if is_steady(stop):
            options = _drop_transient_options(options, given)
        correlation = own if correlation is None else correlation
    study = Study(model, stop, options)
    inputs = UncertainInputs(study.names, uncertain, correlation)
    linear = None if method == "monte-carlo" else FirstOrderSpread(study, inputs, outputs, executor)
    if linear is not None and (method == "linear" or linear.misfit is None):
        for note in linear.notes:
            warn(note)
        return Uncertainty(linear, study.outputs, inputs.paths)
    reasons = []
    if linear is not None:  # said before the samples are run, since they may take long
        reasons = [f"{linear.misfit} So this is the result of method='monte-carlo'."]
        warn(reasons[0])
        study = Study(model, stop, options)
    scores = draw_scores(sampling, samples, len(inputs), seed)
    sampled = MonteCarloSpread(study, inputs, scores, sampling, outputs)
    runs = sampled.runs
    if not sampled.run(executor):
        message = f"Stopped after {runs.describe_count(runs.is_done.sum())}; `.result` is of those."
        raise Interrupted(message, Uncertainty(sampled, study.outputs, inputs.paths))
    if runs.has_failed.all():
        error = SimulationError if isinstance(runs.failures[0], SimulationError) else ModelError
        raise error(f"All samples failed. The first is {runs.describe_failure(0)}")
    runs.emit_warnings()
    for note in sampled.notes:
        warn(note)
    sampled.caveats += reasons
    return Uncertainty(sampled, study.outputs, inputs.paths)


def _drop_transient_options(options: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """Remove the options that a fit has brought and that apply only to a run over time."""
    kept = {k: v for k, v in options.items() if k in given or k not in ("solver", "max_step")}
    return kept | {"initial": [e for e in kept["initial"] or () if not isinstance(e, str)] or None}


class Uncertainty:
    """The result of `ac.propagate`. `u.mean["rotor.w"]` and `u.std["rotor.w"]` are in SI units.

    They are arrays over `t`; for a steady state, and in `u.final`, they are numbers.

    Attributes:
        t: The output times; None where the values are numbers.
        inputs: The paths of the uncertain inputs.
    """

    t = Copied[Floats | None]()

    def __init__(
        self, spread: FirstOrderSpread | MonteCarloSpread, outputs: Outputs, inputs: list[str]
    ) -> None:
        self.t = spread.t
        self.inputs = inputs
        self._spread, self._outputs = spread, outputs

    @property
    def names(self) -> list[str]:
        """The paths of the outputs."""
        return list(self._outputs.paths)

    @property
    def units(self) -> Mapping[Any, str]:
        """The SI unit of each output."""
        return ByName(self.names, self._outputs.get_unit)

    @property
    def mean(self) -> Mapping[Any, Any]:
        """The mean of each output. To first order, it is the value at the inputs' means."""
        return ByName(self.names, lambda name: self._read_moments(name)[0])

    @property
    def std(self) -> Mapping[Any, Any]:
        """The standard deviation of each output."""
        return ByName(self.names, lambda name: self._read_moments(name)[1])

    @property
    def final(self) -> Uncertainty:
        """The uncertainty of the last values, even where `ac.terminate` has ended the runs."""
        final = copy.copy(self)
        final.t = None
        return final

    @property
    def shares(self) -> Mapping[Any, Mapping[Any, Any]]:
        """`u.shares[output][input]` is a share of the variance. It may be < 0 if correlated."""
        if not isinstance(spread := self._spread, FirstOrderSpread):
            raise ModelError("The shares of the inputs need method='linear'.")

        def share(output: Any, name: Any) -> Any:
            places = find_inputs(self._outputs.names, self.inputs, name)
            return self._read(output, lambda row, _: spread.shares[row, places].sum(axis=0))

        def of_output(output: Any) -> Mapping[Any, Any]:
            self._outputs.select(output)
            return ByName(self.inputs, lambda name: share(output, name))

        return ByName(self.names, of_output)

    @property
    def samples(self) -> Mapping[Any, Floats]:
        """The Monte Carlo samples of each input and output, along the first axis."""
        return ByName([*dict.fromkeys([*self.inputs, *self.names])], self._read_samples)

    @property
    def failures(self) -> dict[int, Exception]:
        """The errors of failed samples, by their number."""
        spread = self._spread
        return dict(spread.runs.failures) if isinstance(spread, MonteCarloSpread) else {}

    def quantile(self, name: Any, q: Any) -> Any:
        """Return the value that a share `q` lies below. Several shares give a row each."""
        try:
            levels = np.array(q, dtype=float)
        except (TypeError, ValueError):
            levels = np.array(np.nan)
        if levels.ndim > 1 or not ((levels >= 0) & (levels <= 1)).all():
            raise ModelError(f"A quantile is a share from 0 to 1, such as 0.95, not {q!r}.")
        values = self._read(name, self._spread.compute_quantiles, levels.ravel())
        return values if levels.ndim else unwrap_scalar(values[0])

    def band(self, name: Any, level: object = 0.95) -> tuple[Any, Any]:
        """Return the ends of the central range that holds this share at each time."""
        if not 0 < (share := check_number(level, "level", "1")) <= 1:
            raise ModelError(f"level is a share from 0 to 1, such as 0.95, not {level!r}.")
        low, high = self.quantile(name, [(1 - share) / 2, (1 + share) / 2])
        return unwrap_scalar(low), unwrap_scalar(high)

    def probability(
        self, name: Any, *, above: object = None, below: object = None, ever: bool = False
    ) -> Any:
        """Return the probability that an output is above a limit, below one, or between both.

        It is given at each time. With `ever`, which needs Monte Carlo, it is the probability at any
        time, also between the output times. Unless the times are the default, that runs the samples
        again.
        """
        if above is None and below is None:
            raise ModelError("Give a limit, as in probability('copper.T', above='80 degC').")

        def convert_limits(row: int) -> tuple[float, float]:
            unit = self._outputs.units[row] or None
            path = self._outputs.paths[row]
            is_difference = is_temperature(unit) and bool(self._outputs.is_difference(path))
            low = -np.inf if above is None else check_number(above, "above", unit, is_difference)
            high = np.inf if below is None else check_number(below, "below", unit, is_difference)
            if low >= high:
                raise ModelError("No value is above= and below= these limits. Ask for each side.")
            return low, high

        if not ever or self.t is None:
            compute = self._spread.compute_probability
            return self._read(name, lambda row, final: compute(row, final, *convert_limits(row)))
        sampled, (rows, shape) = self._get_monte_carlo("ever=True"), self._outputs.select(name)
        shares = [sampled.compute_probability_ever(row, *convert_limits(row)) for row in rows]
        return unwrap_scalar(np.reshape(shares, shape))

    def text(self, name: Any) -> str:
        """Return the last value with its uncertainty as text, as in `24.0 ± 0.9 W`."""
        return ", ".join(map(self._format_final, self._outputs.select(name)[0]))

    def plot(self, *names: Any, file: File = None, units: Units = None) -> Figure:
        """Draw bands over time, or the distribution of numbers, and save that if asked."""
        rows, spread = self._outputs.select_for_plot(names), self._spread
        paths, source = [self.names[row] for row in rows], self._outputs.unit_source
        time, scales = choose_scales(source, paths, units, lambda k: self.mean[paths[k]])
        t = None if self.t is None else time.convert(self.t)
        has_shares = isinstance(spread, FirstOrderSpread) and len(self.inputs) > 1
        size = 11 if has_shares else 8, max(4, 1.2 + 2.4 * len(rows))
        figure, axes = create_panels(len(rows), 1 + has_shares, size, sharex=t is not None)
        for panels, row, path, scale in zip(axes, rows, paths, scales, strict=True):
            if t is None:
                self._draw_density(panels[0], path, scale)
            else:
                self._draw_bands(panels[0], path, scale, t)
                style_panel(panels[0], scale.label(path), TIME_MARGIN)
            if has_shares:
                self._draw_shares(panels[1], row, t)
        if t is not None:
            for panel in axes[-1]:
                panel.set_xlabel(time.label("time"))
            axes[0, 0].legend(fontsize="small")
            if has_shares:
                axes[0, 1].legend(fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
        doubt = "; see the warnings" if spread.notes else ""
        title = f"{self._outputs.names.title} ({spread.method}{doubt})"
        return finish_figure(figure, title, file)

    def _draw_bands(self, panel: Axes, path: str, scale: Scale, t: Floats) -> None:
        panel.plot(t, scale.convert(self.mean[path]), lw=1, label="mean")
        for level, opacity in _BANDS.items():
            low, high = map(scale.convert, self.band(path, level))
            panel.fill_between(t, low, high, color="C0", alpha=opacity, lw=0, label=f"{level:.0%}")

    def _draw_density(self, panel: Axes, path: str, scale: Scale) -> None:
        mean, std = float(scale.convert(self.mean[path])), scale.change.convert(self.std[path])
        if self.std[path] > 1e-12 * abs(self.mean[path]):
            if isinstance(self._spread, FirstOrderSpread):
                scores = np.linspace(-4, 4, 201)
                density = np.exp(-(scores**2) / 2) / (std * np.sqrt(2 * np.pi))
                panel.fill_between(mean + std * scores, density, alpha=0.5, lw=0)
            else:
                values = scale.convert(self.samples[path])
                bins = int(np.clip(np.sqrt(len(values)), 5, 60))
                panel.hist(values[np.isfinite(values)], bins, density=True, alpha=0.5)
            for end, label in zip(map(scale.convert, self.band(path)), ("95%", None), strict=True):
                panel.axvline(float(end), color="k", lw=0.8, ls="--", label=label)
        panel.axvline(mean, color="k", lw=1, label=self.text(path))
        panel.set(xlabel=scale.label(path), ylabel="probability density", ylim=(0, None))
        panel.ticklabel_format(axis="x", useOffset=False)
        panel.legend(fontsize="small")

    def _draw_shares(self, panel: Axes, row: int, t: Floats | None) -> None:
        spread = self._spread
        assert isinstance(spread, FirstOrderSpread)
        shares = 100 * np.nan_to_num(spread.shares)
        if t is None:
            largest = np.argsort(-abs(shares[row, :, -1]))[:_MAX_DRAWN_SHARES][::-1]
            panel.barh([self.inputs[k] for k in largest], shares[row, largest, -1], height=0.6)
            panel.set_xlabel("share of the variance [%]")
            return
        is_spread = spread.std[row, :-1] > 0
        for k in np.sort(np.argsort(-spread.average(abs(shares)).max(axis=0))[:_MAX_DRAWN_SHARES]):
            panel.plot(t, np.where(is_spread, shares[row, k, :-1], np.nan), label=self.inputs[k])
        panel.set_ylabel("share of the variance [%]")
        panel.grid(alpha=0.3)

    def __repr__(self) -> str:
        spread, rows = self._spread, self._outputs.shown
        when = "In the steady state" if spread.t is None else f"At t = {spread.t[-1]:g} s"
        if isinstance(spread, MonteCarloSpread) and spread.runs.terminated:
            when = "At the end of each run"
        paths, shown = self._outputs.paths, rows[:_MAX_LINES]
        table = [(paths[k], self._format_final(k), self._format_detail(k)) for k in shown]
        lines = format_table([("", "", ""), *table], "<<<")[1:]
        more = format_omitted(len(rows) - _MAX_LINES, "  and {:,} more")
        heading = (
            f"Uncertainty of {self._outputs.names.title!r} ({spread.method}). {when}, mean ± "
            "standard deviation:"
        )
        return "\n".join([heading, *lines, *more, *spread.notes, *spread.caveats])

    def _format_final(self, row: int) -> str:
        mean, std = float(self._spread.mean[row, -1]), float(self._spread.std[row, -1])
        return format_uncertainty(mean, std, self._outputs.units[row])

    def _format_detail(self, row: int) -> str:
        spread = self._spread
        if not spread.std[row, -1] > 0:
            return ""
        if isinstance(spread, FirstOrderSpread):
            shares = spread.shares[row, :, -1]
            largest = np.argsort(-abs(shares), kind="stable")[:_MAX_PRINTED_SHARES]
            told = [f"{self.inputs[k]} {round(100 * shares[k])} %" for k in largest]
            more = ", ..." if len(shares) > _MAX_PRINTED_SHARES else ""
            return f"variance from {', '.join(told)}{more}"
        ends = self.final.quantile(self._outputs.paths[row], [0.025, 0.975])
        low, high = (format_rounded(end, spread.std[row, -1]) for end in ends)
        return f"95 % within {low} to {high} {self._outputs.units[row]}"

    def _read(self, name: Any, of_row: Callable[..., Floats], *arguments: Any) -> Any:
        """Stack `of_row(row, only_final)` for the rows of a name, just before the time axis."""
        rows, shape = self._outputs.select(name)
        values = np.stack([of_row(row, self.t is None, *arguments) for row in rows], axis=-2)
        values = values.reshape(*values.shape[:-2], *shape, values.shape[-1])
        return unwrap_scalar(values[..., -1] if self.t is None else values[..., :-1])

    def _read_moments(self, name: Any) -> list[Any]:
        return list(map(unwrap_scalar, self._read(name, self._spread.compute_moments)))

    def _read_samples(self, name: Any) -> Any:
        sampled = self._get_monte_carlo("samples")
        if name in self.mean:
            return self._read(name, sampled.read_samples)
        try:
            values = sampled.drawn[find_inputs(self._outputs.names, self.inputs, name)]
        except ModelError:
            return self._outputs.select(name)  # this raises the more helpful error
        return values[0] if len(values) == 1 else values.T

    def _get_monte_carlo(self, feature: str) -> MonteCarloSpread:
        if not isinstance(self._spread, MonteCarloSpread):
            raise ModelError(f"For {feature}, use method='monte-carlo'.")
        return self._spread
