"""`BlackBox`, the result of `ac.identify`, and the block that puts it into a system."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from acausal.analysis.dynamics.poles import Complexes
from acausal.analysis.dynamics.transfer_functions import TransferFunction
from acausal.analysis.experiment import Experiment, format_key, is_planned, make_error
from acausal.analysis.identification.output_error import ColumnSpace, OutputError
from acausal.analysis.identification.pole_search import CandidateModel, OutputLikelihood
from acausal.analysis.identification.sampled_records import ScaledRecord, SignalScales
from acausal.analysis.identification.signals import SampledSignals, SignalSelection
from acausal.analysis.linear.linear_model import LinearModel
from acausal.core.arrays import Floats, floats
from acausal.core.errors import DataError, ModelError, counted, did_you_mean, warn
from acausal.core.wording import format_amount, format_roots, format_table
from acausal.frontends.python.component import Component
from acausal.frontends.python.language.declarations import (
    Input,
    Option,
    Output,
    Parameter,
    Variable,
)
from acausal.frontends.python.language.functions import der, dot
from acausal.plotting.overlays import Overlay, plot_overlays
from acausal.plotting.plots import Figure, File
from acausal.plotting.scales import Scale

_MIN_DECAY = 0.3  # over a record; a slower mode cannot be told from an integrator
_MAX_PLOTTED = 4  # records, and outputs


class BlackBox:
    """The result of `ac.identify`: a linear model that was fitted to measurements.

    Attributes:
        linear: The `LinearModel`. Its `u0` and `y0` are a steady state.
        residuals: For each output, measured minus model over all experiments, with NaN in gaps.
        rmse: For each output, the root mean square of its residuals.
        parameter_count: The number of coefficients, offsets, initial states and estimated sigmas.
        aic: Akaike's information criterion, from the full Gaussian likelihood in SI units.
        bic: The Bayesian information criterion.
        converged: Whether the search has found a minimum.
        notes: The reasons to doubt the model, in words.
    """

    def __init__(
        self,
        best: CandidateModel,
        scales: SignalScales,
        signals: SignalSelection,
        experiments: list[Experiment],
        notes: list[str],
    ) -> None:
        self._signals, self._experiments, self._spread = signals, experiments, scales.y_size
        self.converged, self.notes = best.converged, tuple(notes)
        problem, errors = best.fit.problem, best.fit.compute_errors()
        slowest = abs(best.fit.dynamics.compute_poles()).min()
        self._has_integrator = bool(slowest * problem.duration < _MIN_DECAY)
        self.linear = self._build_linear_model(best.fit, scales)
        residuals = np.hstack(errors) * scales.y_size[:, None]
        self.residuals = signals.key_by_output(residuals)
        self.rmse = signals.key_by_output(np.sqrt(np.nanmean(residuals**2, axis=1)).tolist())
        likelihood = OutputLikelihood(problem.records, errors, float(np.finfo(float).eps))
        counts = np.isfinite(residuals).sum(axis=1)
        deviance = likelihood.deviance + 2 * float(counts @ np.log(scales.y_size))
        self.parameter_count = problem.count_unknowns(len(residuals)) + likelihood.estimated_count
        self.aic = deviance + 2 * self.parameter_count
        self.bic = deviance + self.parameter_count * math.log(counts.sum())

    def poles(self) -> Complexes:
        """Return the poles in 1/s, slowest first."""
        return self.linear.poles()

    def zeros(self, input: Any = None, output: Any = None) -> Complexes:
        """Return the finite transmission zeros in 1/s, of all channels or of those named."""
        return self.linear.zeros(*self._get_names(input, output))

    def transfer_function(self, input: Any = None, output: Any = None) -> TransferFunction:
        """Return the transfer function of one channel. A sole input or output needs no name."""
        return self.linear.transfer_function(*self._get_names(input, output))

    def block(self, *, u: Any = None, initial: dict[Any, Any] | None = None) -> Component:
        """Return a new part with input `u` and output `y`, which are lists if there are several.

        It starts in the steady state at `linear.u0`; with `initial={"der(x)": 0}`, at its input.
        """
        model = self.linear
        part = BlackBoxBlock(
            nx=len(model.A),
            input_units=tuple(map(model.units.get, model.inputs)),
            output_units=tuple(map(model.units.get, model.outputs)),
            output_sizes=tuple(abs(model.C).max(axis=1).tolist()),
        )
        for name in ("A", "B", "C", "D", "u0", "y0"):
            setattr(part, name, getattr(model, name).tolist())
        part.initial.update(initial or {})
        if u is not None:
            if len(model.inputs) > 1:
                raise ModelError("This block has several inputs. Connect u[0], u[1] and so on.")
            part.u = u
        return part

    def predict(self, experiment: Experiment, *, at_rest: bool = False) -> dict[Any, Floats]:
        """Return the simulated outputs, by the experiment's keys. Only the start is estimated.

        With `at_rest`, or for a planned test, it starts in the steady state of the first inputs.
        """
        if not isinstance(experiment, Experiment):
            raise ModelError("predict takes one ac.Experiment.")
        rows = {key: row for row, key in enumerate(self._signals.output_keys)}
        if not (wanted := [key for key in experiment.measured if key in rows]):
            first = format_key(next(iter(experiment.measured)))
            text = f"{first} is no output of the black box, or is named in another way."
            raise make_error(experiment, text + did_you_mean(first, self.linear.outputs))
        y = self._simulate(self._signals.read(experiment), at_rest or is_planned(experiment))
        return {key: y[rows[key]] for key in wanted}

    def plot(self, *, file: File = None) -> Figure:
        """Plot the model over the measurements, with the residuals. Save it if a file is given."""
        model, shown, overlays = self.linear, self._experiments[:_MAX_PLOTTED], []
        ends = np.cumsum([len(each.t) for each in shown])
        for row, name in enumerate(model.outputs[:_MAX_PLOTTED]):
            scale = Scale(model.units.get(name, ""))
            for each, residuals in zip(shown, np.split(self.residuals[name], ends), strict=False):
                y = self._signals.read(each).y[row]
                overlays.append(Overlay(each.name, name, scale, each.t, y, y - residuals))
        title = f"Black box of order {len(model.A)}"
        if max(len(self._experiments), len(model.outputs)) > _MAX_PLOTTED:
            title += ": the first records and outputs"
        return plot_overlays(overlays, len(shown), title, file)

    def __repr__(self) -> str:
        model, rows = self.linear, [["", "", "at rest", "RMSE", "of its spread"]]
        for name, u in zip(model.inputs, model.u0, strict=True):
            rows.append(["input", name, format_amount(u, model.units.get(name, "")), "", ""])
        for name, y, spread in zip(model.outputs, model.y0, self._spread, strict=True):
            unit, error = model.units.get(name, ""), self.rmse[name]
            amounts = format_amount(y, unit), format_amount(error, unit, 4)
            rows.append(["output", name, *amounts, f"{100 * error / spread:.3g} %"])
        dynamics = f"Poles [1/s]: {format_roots(self.poles().tolist())}"
        if model.D.size == 1:
            with contextlib.suppress(ModelError):  # raised if the zeros are lost in rounding
                dynamics = repr(self.transfer_function())
        samples = counted(sum(len(each.t) for each in self._experiments), "sample")
        data = f"{samples} in {counted(len(self._experiments), 'record')}"
        count = counted(self.parameter_count, "parameter")
        scores = f"{count}, AIC {self.aic:.1f}, BIC {self.bic:.1f}"
        lines = [f"Black box of order {len(model.A)}, from {data}", *format_table(rows, "<<>>>")]
        return "\n".join([*lines, dynamics, scores, *self.notes])

    def _get_names(self, *keys: Any) -> list[Any]:
        return [self._signals.names.get(key, key) for key in keys]

    def _build_linear_model(self, fit: OutputError, scales: SignalScales) -> LinearModel:
        """Convert the scaled model to SI units, about a steady state.

        The states stay dimensionless and of order 1, which suits the solver's tolerances.
        """
        (A, C), (B, D, _, levels), signals = fit.dynamics, fit.terms, self._signals
        size, y_size = np.linalg.norm(C), scales.y_size[:, None]
        if fit.problem.at_rest:
            u0, y = signals.read(self._experiments[0]).u[:, 0], levels[0]
        else:
            # The steady state is at the mean inputs, unless an integrator needs other ones.
            u_size = 1 / size if self._has_integrator else 0.0
            found = np.linalg.lstsq(np.hstack([A, B[:, :-1] * u_size]), -B[:, -1], rcond=1e-15)[0]
            x, u = found[: len(A)], found[len(A) :] * u_size
            u0, y = scales.u_mean + scales.u_size * u, C @ x + D @ np.append(u, 1)
        return LinearModel(
            A / scales.step,
            B[:, :-1] * size / scales.u_size / scales.step,
            C / size * y_size,
            D[:, :-1] * y_size / scales.u_size,
            states=[f"x[{k}]" for k in range(len(A))],
            inputs=signals.inputs,
            outputs=signals.outputs,
            x0=np.zeros(len(A)),
            u0=u0,
            y0=scales.y_mean + scales.y_size * y,
            units=signals.units,
            title="a black box",
        )

    def _simulate(self, signals: SampledSignals, at_rest: bool) -> Floats:
        """Return (outputs, samples). Unless `at_rest`, the initial state is fitted too."""
        model, step = self.linear, float(np.median(np.diff(signals.t)))
        start = np.zeros(len(model.A))
        if at_rest and self._has_integrator:
            warn(
                "The black box has an integrator, or a pole too slow to tell from one, so the "
                "inputs do not say where it rests. It starts at linear.y0."
            )
        elif at_rest:
            start = floats(np.linalg.solve(model.A, model.B @ (model.u0 - signals.u[:, 0])))
        u_size = 1 / (step * abs(model.B).max(axis=0)).clip(min=np.finfo(float).tiny)
        y_size = abs(model.C).max(axis=1)
        scales = SignalScales(step, model.u0, u_size, model.y0, y_size)
        record = ScaledRecord(signals, scales, at_rest=False)
        A, C = model.A * step, model.C / y_size[:, None]
        x = record.simulate(A, np.column_stack([model.B * step * u_size, np.zeros(len(A))]), start)
        y = C @ x.T + (model.D * u_size / y_size[:, None]) @ record.u
        if not at_rest:
            if (known := record.is_known).sum() <= len(A):
                raise DataError(
                    f"The initial state of order {len(A)} cannot be estimated from "
                    f"{counted(known.sum(), 'measured sample')}. Give at_rest=True."
                )
            noise = np.maximum(list(self.rmse.values()), 1e-9 * self._spread) / y_size
            weights = 1 / np.where(np.isnan(record.sigma), noise[:, None], record.sigma)[known]
            free, errors = record.compute_responses(A, C, record.drive[:0])[-1], record.y - y
            y += free @ ColumnSpace(free[known] * weights[:, None]).solve(errors[known] * weights)
        return floats(model.y0[:, None] + y_size[:, None] * y)


class BlackBoxBlock(Component):
    """A linear model about a steady state: x′ = A·x + B·(u − u0), y = y0 + C·x + D·(u − u0).

    It starts at x = 0. `u` and `y` are single signals, or lists if there are several.
    """

    nx: Option[int] = Option(doc="number of states")
    input_units: Option[tuple[str | None, ...]] = Option(doc="the unit of each input, if known")
    output_units: Option[tuple[str | None, ...]] = Option(doc="the unit of each output, if known")
    output_sizes: Option[tuple[float, ...]] = Option(doc="the typical size of each output")

    def build(self) -> None:
        n, m, p = self.nx, len(self.input_units), len(self.output_units)
        self.A, self.B = Parameter(shape=(n, n)), Parameter(shape=(n, m))
        self.C, self.D = Parameter(shape=(p, n)), Parameter(shape=(p, m))
        self.u0, self.y0 = Parameter(shape=m), Parameter(shape=p)
        self.x = Variable(start=0, nominal=1, shape=n)
        inputs = [Input(unit) for unit in self.input_units]
        pairs = zip(self.output_units, self.output_sizes, strict=True)
        outputs = [Output(unit, nominal=size) for unit, size in pairs]
        self.u = inputs if m > 1 else inputs[0]
        self.y: Any = outputs if p > 1 else outputs[0]

    def equations(self) -> Iterator[Any]:
        own: Any = self
        u, y = (each if isinstance(each, list) else [each] for each in (own.u, own.y))
        du = [u[k] - own.u0[k] for k in range(len(u))]
        for row in range(self.nx):
            yield der(own.x[row]) == dot(own.A[row], own.x) + dot(own.B[row], du)
        for row, output in enumerate(y):
            yield output == own.y0[row] + dot(own.C[row], own.x) + dot(own.D[row], du)
