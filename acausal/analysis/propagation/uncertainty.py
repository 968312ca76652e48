"""`ac.propagate`: how uncertain inputs make the outputs uncertain."""

from __future__ import annotations

import copy
import os
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from acausal.analysis.fitting.fit import Fit
from acausal.analysis.outputs import ByName, Outputs
from acausal.analysis.propagation.first_order import FirstOrder
from acausal.analysis.propagation.monte_carlo import MonteCarlo, scores
from acausal.analysis.propagation.uncertain_inputs import Inputs, Spread, places_of
from acausal.analysis.runs.study import Study
from acausal.analysis.runs.workers import check_executor
from acausal.analysis.wording import format_rounded, format_uncertainty
from acausal.core.arrays import Copied, Floats
from acausal.core.errors import Interrupted, ModelError, warn
from acausal.core.units.display import is_temperature
from acausal.frontends.python.component import Component
from acausal.plotting.file_hint import explain_misplaced_file
from acausal.simulation.model import Model, flat_of
from acausal.simulation.settings import check_number

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from acausal.plotting.scales import Units

_MOST_LINES, _MOST_SHARES = 20, 4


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
        samples, seed: For Monte Carlo. A seed gives the same result on any workers.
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
        uncertain, own, options = uncertain._details.prepare_propagation(given)
        if isinstance(stop, str) and stop == "steady":
            options = _for_steady_state(options, given)
        correlation = own if correlation is None else correlation
    study = Study(model, stop, options)
    inputs = Inputs(flat_of(study.model).names, uncertain, correlation)
    tangent = None if method == "monte-carlo" else FirstOrder(study, inputs, outputs, executor)
    if tangent is not None and (method == "linear" or tangent.misfit is None):
        for note in tangent.notes:
            warn(note)
        return Uncertainty(tangent, study.outputs, inputs.paths)
    reasons = []
    if tangent is not None:  # said before the samples are run, since they may take long
        reasons = [f"{tangent.misfit} So this is the result of method='monte-carlo'."]
        warn(reasons[0])
        study = Study(model, stop, options)
    drawn = scores(sampling, samples, len(inputs), seed)
    sampled = MonteCarlo(study, inputs, drawn, sampling, outputs)
    try:
        sampled.run(study, executor)
    except KeyboardInterrupt:
        so_far = Uncertainty(sampled, study.outputs, inputs.paths)
        done = sampled.record.share(int(sampled.record.is_done.sum()))
        raise Interrupted(f"Stopped after {done}; `.result` is of those.", so_far) from None
    sampled.check_any_succeeded()
    sampled.record.pass_warnings_on()
    for note in sampled.notes:
        warn(note)
    sampled.caveats += reasons
    return Uncertainty(sampled, study.outputs, inputs.paths)


def _for_steady_state(options: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """Without what a fit has brought that concerns only a run over time."""
    kept = {k: v for k, v in options.items() if k in given or k not in ("solver", "max_step")}
    return kept | {"initial": [e for e in kept["initial"] or () if not isinstance(e, str)] or None}


class Uncertainty:
    """What `ac.propagate` returns. `u.mean["rotor.w"]` and `u.std["rotor.w"]` are in SI units.

    They are arrays over `t`; for a steady state, and in `u.final`, they are numbers.

    Attributes:
        t: The output times; None where the values are numbers.
        inputs: The paths of the uncertain inputs.
    """

    t = Copied[Floats | None]()

    def __init__(self, spread: Spread, outputs: Outputs, inputs: list[str]) -> None:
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
        return ByName(
            self.names, lambda name: self._outputs.units[self._outputs.select(name)[0][0]]
        )

    @property
    def mean(self) -> Mapping[Any, Any]:
        """The mean of each output. To first order, it is the value at the inputs' means."""
        return self._by_name(lambda row: self._spread.moments(row)[0])

    @property
    def std(self) -> Mapping[Any, Any]:
        """The standard deviation of each output."""
        return self._by_name(lambda row: self._spread.moments(row)[1])

    @property
    def final(self) -> Uncertainty:
        """The same for the last values: also at an `ac.terminate`, whenever that comes."""
        final = copy.copy(self)
        final.t, final._spread = None, self._spread.at_end()
        return final

    @property
    def shares(self) -> Mapping[Any, Mapping[Any, Any]]:
        """`u.shares[output][input]` is a share of the variance. Correlated, it may be below 0."""
        if not isinstance(spread := self._spread, FirstOrder):
            raise ModelError("The shares of the inputs need method='linear'.")

        def share(output: Any, name: Any) -> Any:
            places = places_of(self._outputs.names, self.inputs, name)
            return self._read(output, lambda row: spread.shares[row, places].sum(axis=0))

        def of_output(output: Any) -> Mapping[Any, Any]:
            self._outputs.select(output)
            return ByName(self.inputs, lambda name: share(output, name))

        return ByName(self.names, of_output)

    @property
    def samples(self) -> Mapping[Any, Floats]:
        """Of Monte Carlo: an input or an output, with the samples along the first axis."""
        return ByName([*dict.fromkeys([*self.inputs, *self.names])], self._samples_of)

    @property
    def failures(self) -> dict[int, Exception]:
        """The errors of failed samples, by their number."""
        return self._spread.record.failures if isinstance(self._spread, MonteCarlo) else {}

    def quantile(self, name: Any, q: Any) -> Any:
        """The value that a share `q` lies below. Several shares give a line each."""
        try:
            levels = np.array(q, dtype=float)
        except (TypeError, ValueError):
            levels = np.array(np.nan)
        if levels.ndim > 1 or not ((levels >= 0) & (levels <= 1)).all():
            raise ModelError(f"A quantile is a share from 0 to 1, such as 0.95, not {q!r}.")
        only_final = self.t is None
        values = self._read(
            name, lambda row: self._spread.quantiles(row, levels.ravel(), only_final)
        )
        return values if levels.ndim else _plain(values[0])

    def band(self, name: Any, level: object = 0.95) -> tuple[Any, Any]:
        """The lower and upper end of the central range that holds this share at each time."""
        if not 0 < (share := check_number(level, "level", "1")) <= 1:
            raise ModelError(f"level is a share from 0 to 1, such as 0.95, not {level!r}.")
        low, high = self.quantile(name, [(1 - share) / 2, (1 + share) / 2])
        return _plain(low), _plain(high)

    def probability(
        self, name: Any, *, above: object = None, below: object = None, ever: bool = False
    ) -> Any:
        """That an output is above a limit, below one, or between both, at each time.

        With `ever`, which needs Monte Carlo: that it is so at some time, also between the output
        times. With default times that is known; with others the samples are run once more.
        """
        if above is None and below is None:
            raise ModelError("Give a limit, as in probability('copper.T', above='80 degC').")

        def limits(row: int) -> tuple[float, float]:
            unit = self._outputs.units[row] or None
            path = self._outputs.paths[row]
            is_difference = is_temperature(unit) and bool(self._outputs._is_difference(path))
            low = -np.inf if above is None else check_number(above, "above", unit, is_difference)
            high = np.inf if below is None else check_number(below, "below", unit, is_difference)
            if low >= high:
                raise ModelError("No value is above= and below= these limits. Ask for each side.")
            return low, high

        if not ever or self.t is None:
            return self._read(name, lambda row: self._spread.probability(row, *limits(row)))
        sampled, (rows, shape) = self._sampled("ever=True"), self._outputs.select(name)
        return _plain(np.reshape([sampled.probability_ever(r, *limits(r)) for r in rows], shape))

    def text(self, name: Any) -> str:
        """The last value with the digits that its uncertainty warrants, as in `24.0 ± 0.9 W`."""
        return ", ".join(map(self._text, self._outputs.select(name)[0]))

    @explain_misplaced_file
    def plot(
        self, *names: Any, file: str | os.PathLike[str] | None = None, units: Units = None
    ) -> Figure:
        """Draw bands over time, or the distribution of numbers, and save that if asked."""
        from acausal.analysis.propagation.uncertainty_plot import plot_uncertainty

        return plot_uncertainty(self, self._outputs.rows(names, 4), file, units)

    def __repr__(self) -> str:
        spread, rows = self._spread, self._outputs.foremost
        when = "In the steady state" if spread.t is None else f"At t = {spread.t[-1]:g} s"
        if isinstance(spread, MonteCarlo) and spread.record.terminated:
            when = "At the end of each run"
        table = [
            (self._outputs.paths[k], self._text(k), self._detail(k)) for k in rows[:_MOST_LINES]
        ]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = [("  " + "  ".join(map(str.ljust, line, widths))).rstrip() for line in table]
        more = [f"  and {len(rows) - _MOST_LINES:,} more"] * (len(rows) > _MOST_LINES)
        heading = (
            f"Uncertainty of {self._outputs.names.title!r} ({spread.method}). {when}, mean ± "
            "standard deviation:"
        )
        return "\n".join([heading, *lines, *more, *spread.notes, *spread.caveats])

    def _text(self, row: int) -> str:
        mean, std = float(self._spread.mean[row, -1]), float(self._spread.std[row, -1])
        return format_uncertainty(mean, std, self._outputs.units[row])

    def _detail(self, row: int) -> str:
        spread = self._spread
        if not spread.std[row, -1] > 0:
            return ""
        if isinstance(spread, FirstOrder):
            shares = spread.shares[row, :, -1]
            largest = np.argsort(-abs(shares), kind="stable")[:_MOST_SHARES]
            told = [f"{self.inputs[k]} {round(100 * shares[k])} %" for k in largest]
            return "variance from " + ", ".join(told) + ", ..." * (len(shares) > _MOST_SHARES)
        ends = spread.quantiles(row, np.array([0.025, 0.975]), only_final=True)[:, -1]
        low, high = (format_rounded(end, spread.std[row, -1]) for end in ends)
        return f"95 % within {low} to {high} {self._outputs.units[row]}"

    def _by_name(self, of_row: Callable[[int], Floats]) -> Mapping[Any, Any]:
        return ByName(self.names, lambda name: self._read(name, of_row))

    def _read(self, name: Any, of_row: Callable[[int], Floats]) -> Any:
        """The rows of a pattern or vector are stacked just before the times."""
        rows, shape = self._outputs.select(name)
        values = np.stack([of_row(row) for row in rows], axis=-2)
        values = values.reshape(*values.shape[:-2], *shape, values.shape[-1])
        return _plain(values[..., -1] if self.t is None else values[..., :-1])

    def _samples_of(self, name: Any) -> Any:
        sampled = self._sampled("samples")
        if name in self.mean:
            return self._read(name, sampled.samples)
        try:
            values = sampled.drawn[places_of(self._outputs.names, self.inputs, name)]
        except ModelError:
            return self._outputs.select(name)  # for its error
        return values[0] if len(values) == 1 else values.T

    def _sampled(self, wish: str) -> MonteCarlo:
        if not isinstance(self._spread, MonteCarlo):
            raise ModelError(f"For {wish}, use method='monte-carlo'.")
        return self._spread


def _plain(values: Any) -> Any:
    return values if np.ndim(values) else float(values)
