"""`BlackBox`: what `ac.identify` returns."""

from __future__ import annotations

import math
import os
from typing import TYPE_CHECKING, Any

import numpy as np

from acausal.analysis.dynamics.poles import Complexes
from acausal.analysis.dynamics.transfer_functions import TransferFunction
from acausal.analysis.fitting.experiment import Experiment, label
from acausal.analysis.identification.block import BlackBoxBlock
from acausal.analysis.identification.noise import Noise
from acausal.analysis.identification.prediction import simulated
from acausal.analysis.identification.realisation import integrates, linear_model
from acausal.analysis.identification.records import Scales
from acausal.analysis.identification.search import Candidate
from acausal.analysis.identification.signals import Channels
from acausal.analysis.wording import format_amount, format_roots, format_table
from acausal.core.arrays import Floats, floats
from acausal.core.errors import DataError, ModelError, counted, did_you_mean, warn
from acausal.frontends.python.component import Component

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ROUNDING = float(np.finfo(float).eps)


class BlackBox:
    """What `ac.identify` returns: a linear model that was fitted to measurements.

    Attributes:
        linear: The `LinearModel`, with the offsets as its `u0` and `y0`.
        residuals: For each output, measured minus model over all experiments, with NaN in gaps.
        rmse: For each output, their root mean square.
        parameter_count: Coefficients, offsets, initial states, and each σ that was estimated.
        aic, bic: From the full Gaussian likelihood of the residuals in SI units.
        converged: Whether the search came to an end.
        notes: Reasons for doubt, in words.
    """

    def __init__(
        self,
        best: Candidate,
        scales: Scales,
        channels: Channels,
        experiments: list[Experiment],
        notes: list[str],
    ) -> None:
        self._channels, self._experiments, self._spread = channels, experiments, scales.y_size
        self.converged, self.notes = best.converged, tuple(notes)
        self.linear = linear_model(best.fit, scales, channels, channels.signals(experiments[0]))
        problem, errors = best.fit.problem, best.fit.errors()
        self._integrates = integrates(best.fit.dynamics.A, problem.duration)
        residuals = np.hstack(errors) * scales.y_size[:, None]
        self.residuals = channels.by_output(residuals)
        self.rmse = channels.by_output(np.sqrt(np.nanmean(residuals**2, axis=1)).tolist())
        noise, counts = Noise(problem.records, errors, _ROUNDING), np.isfinite(residuals).sum(1)
        deviance = noise.deviance + 2 * float(counts @ np.log(scales.y_size))
        self.parameter_count = problem.unknowns(len(residuals)) + noise.estimated
        self.aic = deviance + 2 * self.parameter_count
        self.bic = deviance + self.parameter_count * math.log(counts.sum())

    def poles(self) -> Complexes:
        """The poles in 1/s, slowest first."""
        return self.linear.poles()

    def zeros(self, input: Any = None, output: Any = None) -> Complexes:
        """The finite transmission zeros in 1/s: of all channels together, or of those named."""
        return self.linear.zeros(*self._names(input, output))

    def transfer_function(self, input: Any = None, output: Any = None) -> TransferFunction:
        """The transfer function of one channel. A sole input or output needs no name."""
        return self.linear.transfer_function(*self._names(input, output))

    def block(self, *, u: Any = None, initial: dict[Any, Any] | None = None) -> Component:
        """A new part with input `u` and output `y`, which are lists if there are several.

        It starts at rest at `linear.u0`. With `initial={"der(x)": 0}` it is settled at its input.
        """
        part = BlackBoxBlock.of(self.linear)
        part.initial.update(initial or {})
        if u is not None:
            part.drive_with(u)
        return part

    def predict(self, experiment: Experiment, *, at_rest: bool = False) -> dict[Any, Floats]:
        """The simulated outputs, by the experiment's keys. Only the initial state is estimated.

        With `at_rest`, and for a test that is only planned, it starts settled at the first inputs.
        """
        if not isinstance(experiment, Experiment):
            raise ModelError("predict takes one ac.Experiment.")
        keys = {key: row for row, key in enumerate(self._channels.output_keys)}
        if not (wanted := [key for key in experiment.measured if key in keys]):
            first = label(next(iter(experiment.measured)))
            raise DataError(
                f"{experiment._in}{first} is no output of the black box, or is named in another "
                f"way.{did_you_mean(first, self.linear.outputs)}"
            )
        signals = self._channels.signals(experiment)
        start = self._settled(signals.u[:, 0]) if at_rest or experiment._is_planned else None
        noise = np.maximum(list(self.rmse.values()), 1e-9 * self._spread)
        y = simulated(self.linear, signals, start, noise)
        return {key: y[keys[key]] for key in wanted}

    def plot(self, *, file: str | os.PathLike[str] | None = None) -> Figure:
        """Draw the measurements, the model and the residuals, and save that if asked."""
        from acausal.analysis.identification.response_plots import plot_black_box

        return plot_black_box(self, file)

    def _names(self, *keys: Any) -> list[Any]:
        return [self._channels.names.get(key, key) for key in keys]

    def _settled(self, u: Floats) -> Floats:
        model = self.linear
        if not self._integrates:
            return floats(np.linalg.solve(model.A, model.B @ (model.u0 - u)))
        warn(
            "The black box has an integrator, or a pole too slow to tell from one, so the inputs "
            "do not say where it rests. It starts at linear.y0."
        )
        return model.x0

    def _title(self) -> str:
        return f"Black box of order {len(self.linear.A)}"

    def __repr__(self) -> str:
        model = self.linear
        samples = counted(sum(len(each.t) for each in self._experiments), "sample")
        lines = [f"{self._title()}, from {samples} in {counted(len(self._experiments), 'record')}"]
        lines += format_table(
            [["", "", "at rest", "RMSE", "of its spread"], *self._rows()], "<<>>>"
        )
        if model.D.size == 1:
            lines.append(self._transfer_text())
        else:
            lines.append(f"Poles [1/s]: {format_roots(self.poles().tolist())}")
        counts = counted(self.parameter_count, "parameter")
        return "\n".join([*lines, f"{counts}, AIC {self.aic:.1f}, BIC {self.bic:.1f}", *self.notes])

    def _rows(self) -> list[list[str]]:
        model, rows = self.linear, []
        for name, u in zip(model.inputs, model.u0, strict=True):
            rows.append(["input", name, format_amount(u, model.units.get(name, "")), "", ""])
        for name, y, spread in zip(model.outputs, model.y0, self._spread, strict=True):
            unit, error = model.units.get(name, ""), self.rmse[name]
            share = f"{100 * error / spread:.3g} %"
            rows.append(
                ["output", name, format_amount(y, unit), format_amount(error, unit, 4), share]
            )
        return rows

    def _transfer_text(self) -> str:
        try:
            return repr(self.transfer_function())
        except ModelError:  # its zeros are lost in rounding
            return f"Poles [1/s]: {format_roots(self.poles().tolist())}"
