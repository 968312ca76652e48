"""The result of `ac.sensitivity`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from acausal.analysis.outputs import select_rows
from acausal.analysis.points.operating_point import OperatingPoint
from acausal.core.arrays import Copied, Floats, hand_out, unwrap_scalar
from acausal.core.errors import ModelError, did_you_mean
from acausal.core.wording import format_amount, format_omitted, format_ratio_unit, format_table
from acausal.ir.names import suggest_file_keyword
from acausal.plotting.plots import TIME_MARGIN, Figure, File, create_panels, finish_figure
from acausal.plotting.scales import Scale
from acausal.simulation.result import Result, recording_of

_MAX_OUTPUTS, _MAX_PANELS, _MAX_PARAMETERS = 6, 4, 10


class Sensitivity:
    """The result of `ac.sensitivity`. `s["rotor.w", "winding.R"]` is ∂w/∂R in SI units.

    That is an array over `t`, or a number for a steady state.

    Attributes:
        t: The output times; None for a steady state.
        outputs: The paths of the outputs.
        wrt: The paths of the parameters.
        values: The run itself, as a `Result` or an `OperatingPoint`.
        nominal: The value of each parameter.
        units: The SI unit of each output and parameter.
        notes: Which derivatives come from differences of runs, in words.
    """

    t = Copied[Floats | None]()

    def __init__(
        self,
        values: Result | OperatingPoint,
        outputs: list[str],
        nominal: dict[str, float],
        units: dict[str, str],
        matrix: Floats,
        notes: Sequence[str] = (),
        find_effects: Callable[[], Floats] | None = None,
    ) -> None:
        self._find_effects = find_effects  # for given times, which may not resolve the solution
        self.values, self._matrix = values, matrix
        self.t = values.t if isinstance(values, Result) else None
        self.outputs, self.wrt, self.nominal = outputs, list(nominal), nominal
        self.units = {path: values.units[path] for path in outputs} | units
        self.notes = tuple(notes)
        self._names = recording_of(values).names

    @property
    def matrix(self) -> Floats:
        """All derivatives, by output, parameter and time."""
        return hand_out(self._matrix)

    def __getitem__(self, pair: tuple[Any, Any]) -> Any:
        if not (isinstance(pair, tuple) and len(pair) == 2):
            raise ModelError(
                f"Name an output and a parameter, as in s[{self.outputs[0]!r}, {self.wrt[0]!r}]."
            )
        return self._pick(self._matrix, *pair)

    def relative(self, output: Any, parameter: Any = None) -> Any:
        """Return (p/y)·∂y/∂p, the percent of y for each percent of p. It is NaN where y is 0."""
        if parameter is None:
            output, parameter = output if isinstance(output, tuple) else (output, "*")
        outputs = np.array([self.values[path] for path in self.outputs])[:, None]
        shares = _scale_by_nominal(self) / np.where(outputs != 0, outputs, np.nan)
        return self._pick(shares, output, parameter)

    def ranking(self, output: Any = None) -> list[tuple[str, float]]:
        """Rank the parameters by their effect: the peak of p·∂y/∂p over the peak of y.

        Without an output, each has its largest effect on any. The peaks are those of the solution:
        if `times` were given, the run is made once more to find them.
        """
        rows = self._select("*" if output is None else output, self.outputs, "outputs")[0]
        effects = self._effects[rows].max(axis=0)
        return [(self.wrt[k], float(effects[k])) for k in np.argsort(-effects, kind="stable")]

    def plot(self, *outputs: Any, file: File = None) -> Figure:
        """Draw what 1 % of each parameter does to each output, and save that if asked."""
        found = [self._select(name, self.outputs, "outputs")[0] for name in outputs or "*"]
        drawn = [self.outputs[row] for rows in found for row in rows][:_MAX_PANELS]
        size = 8.5, 1 + 2.5 * len(drawn)
        figure, axes = create_panels(len(drawn), 1, size, sharex=self.t is not None)
        # A parameter that is zero has no percent, so it is changed by 0.01 of its unit.
        steps, labels = {}, []
        for path, _ in self.ranking()[:_MAX_PARAMETERS]:
            steps[path] = 0.01 * (abs(self.nominal[path]) or 1)
            text = "+1 %" if self.nominal[path] else f"+0.01 {self.units[path]}".rstrip()
            labels.append(f"{path} {text}")
        for panel, output in zip(axes[:, 0], drawn, strict=True):
            effects = np.array([step * self[output, path] for path, step in steps.items()])
            title = Scale(self.units[output]).label(f"change of {output}")
            if self.t is None:
                order = np.argsort(abs(effects))
                panel.barh([labels[k] for k in order], effects[order], height=0.6)
                panel.axvline(0, color="k", lw=0.8)
                panel.set_xlabel(title)
            else:
                panel.plot(self.t, effects.T, label=labels if len(labels) > 1 else labels[0])
                panel.set(ylabel=title, xmargin=TIME_MARGIN)
            panel.grid(alpha=0.3)
        if self.t is not None:
            axes[-1, 0].set_xlabel("time [s]")
            figure.legend(axes[0, 0].lines, labels, loc="outside right center", frameon=False)
        title = f"{self._names.title}: the effect of a change in each parameter"
        return finish_figure(figure, title, file)

    @functools.cached_property
    def _effects(self) -> Floats:
        return self._find_effects() if self._find_effects else compute_effects(self)

    def _pick(self, matrix: Floats, output: Any, parameter: Any) -> Any:
        rows, row_shape = self._select(output, self.outputs, "outputs")
        columns, column_shape = self._select(parameter, self.wrt, "wrt")
        shape = *row_shape, *column_shape, *matrix.shape[2:]
        return unwrap_scalar(matrix[np.ix_(rows, columns)].reshape(shape))

    def _select(self, name: Any, paths: list[str], which: str) -> tuple[list[int], tuple[int, ...]]:
        def describe_missing(path: str) -> str:
            hint = suggest_file_keyword(path) or did_you_mean(path, paths)
            return f"{path!r} is not in {which}=.{hint}"

        return select_rows(self._names, {p: k for k, p in enumerate(paths)}, name, describe_missing)

    def __repr__(self) -> str:
        when = "in the steady state" if self.t is None else f"at t = {self.t[-1]:g} s"
        lines = [f"Sensitivities of {self._names.title!r} {when}, the largest effect first"]
        for k in range(min(len(self.outputs), _MAX_OUTPUTS)):
            lines += self._format_output(k)
        lines += format_omitted(len(self.outputs) - _MAX_OUTPUTS, "({:,} more outputs)")
        return "\n".join([*lines, *self.notes])

    def _format_output(self, k: int) -> list[str]:
        output, units = self.outputs[k], self.units
        value, ranking = np.ravel(self.values[output])[-1], self.ranking(output)
        rows = [["by", "of", "derivative", "relative", "peak effect"]]
        for path, effect in ranking[:_MAX_PARAMETERS]:
            slope = np.ravel(self[output, path])[-1]
            rows.append([
                path,
                format_amount(self.nominal[path], units[path]),
                format_amount(slope, format_ratio_unit(units[output], units[path]), 5),
                f"{slope * self.nominal[path] / value + 0.0:+.4g}" if value else "",
                "" if self.t is None else f"{effect:.3g}",
            ])  # fmt: skip
        lines = [f"{output} = {format_amount(value, units[output])}", *format_table(rows, "<>>>>")]
        return lines + format_omitted(len(ranking) - _MAX_PARAMETERS)


def compute_effects(found: Sensitivity) -> Floats:
    """Return the peak of p·∂y/∂p over the peak of y, by output and parameter."""
    peaks = np.array([[np.max(abs(found.values[path]))] for path in found.outputs])
    changes = abs(_scale_by_nominal(found)).reshape(len(peaks), len(found.wrt), -1).max(axis=2)
    return np.asarray(changes / np.where(peaks > 0, peaks, np.inf))


def _scale_by_nominal(found: Sensitivity) -> Floats:
    nominal = np.array(list(found.nominal.values()))
    return np.asarray(found.matrix * (nominal if found.t is None else nominal[:, None]))
