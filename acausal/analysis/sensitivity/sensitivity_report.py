"""What `ac.sensitivity` returns."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from acausal.analysis.points.operating_point import OperatingPoint
from acausal.analysis.wording import format_amount, format_ratio_unit, format_table
from acausal.core.arrays import Copied, Floats, hand_out
from acausal.core.errors import ModelError, did_you_mean
from acausal.core.names import pattern_expression
from acausal.frontends.python.translation.paths import is_pattern, paths_of
from acausal.plotting.file_hint import explain_misplaced_file
from acausal.simulation.overrides import parse_initial_name
from acausal.simulation.result import Result, recording_of, result_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_OUTPUTS, _MOST_PARAMETERS = 6, 10


class Sensitivity:
    """What `ac.sensitivity` returns. `s["rotor.w", "winding.R"]` is ∂w/∂R in SI units.

    That is an array over `t`, or a number for a steady state.

    Attributes:
        t: The output times; None for a steady state.
        outputs, wrt: The paths of the outputs and of the parameters.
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
        """Keep the sensitivities.

        `find_effects` is for times that may not resolve the solution.
        """
        self._find_effects = find_effects
        self.values, self._matrix = values, matrix
        self.t = values.t if isinstance(values, Result) else None
        self.outputs, self.wrt, self.nominal = outputs, list(nominal), nominal
        self.units = {path: values.units[path] for path in outputs} | units
        self.notes = tuple(notes)
        self._names = recording_of(
            values if isinstance(values, Result) else result_of(values)
        ).names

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
        """(p/y)·∂y/∂p: percent of y for each percent of p. It is NaN where y is 0."""
        if parameter is None:
            output, parameter = output if isinstance(output, tuple) else (output, "*")
        outputs = self._outputs()[:, None]
        shares = self._scaled() / np.where(outputs != 0, outputs, np.nan)
        return self._pick(shares, output, parameter)

    def ranking(self, output: Any = None) -> list[tuple[str, float]]:
        """The parameters by their effect, largest first: the peak of p·∂y/∂p over the peak of y.

        Without an output, each has its largest effect on any. The peaks are those of the solution:
        if `times` were given, the run is made once more to find them.
        """
        rows = self._positions("*" if output is None else output, self.outputs, "outputs")[0]
        effects = self._effects[rows].max(axis=0)
        return [(self.wrt[k], float(effects[k])) for k in np.argsort(-effects, kind="stable")]

    @explain_misplaced_file
    def plot(self, *outputs: Any, file: str | os.PathLike[str] | None = None) -> Figure:
        """Draw what 1 % of each parameter does to each output, and save that if asked."""
        from acausal.analysis.sensitivity.sensitivity_plot import plot_sensitivity

        rows = [
            k for name in outputs or "*" for k in self._positions(name, self.outputs, "outputs")[0]
        ]
        return plot_sensitivity(self, rows, file)

    def _outputs(self) -> Floats:
        return np.array([self.values[path] for path in self.outputs])

    def _scaled(self) -> Floats:
        nominal = np.array(list(self.nominal.values()))
        return np.asarray(self._matrix * (nominal if self.t is None else nominal[:, None]))

    @functools.cached_property
    def _effects(self) -> Floats:
        if self._find_effects is not None:
            return self._find_effects()
        shape = len(self.outputs), len(self.wrt), -1
        peaks = abs(self._outputs()).reshape(shape[0], 1, -1).max(axis=2)
        return np.asarray(
            abs(self._scaled()).reshape(shape).max(axis=2) / np.where(peaks > 0, peaks, np.inf)
        )

    def _pick(self, matrix: Floats, output: Any, parameter: Any) -> Any:
        rows, row_shape = self._positions(output, self.outputs, "outputs")
        columns, column_shape = self._positions(parameter, self.wrt, "wrt")
        values = matrix[np.ix_(rows, columns)].reshape(
            (*row_shape, *column_shape, *matrix.shape[2:])
        )
        return values if values.ndim else float(values)

    def _positions(
        self, name: Any, paths: list[str], which: str
    ) -> tuple[list[int], tuple[int, ...]]:
        if isinstance(name, str) and name in paths:
            return [paths.index(name)], ()
        inner = parse_initial_name(name)
        given, shape = paths_of(self._names, inner or name)
        given = [f"initial({path})" if inner else path for path in given]
        if is_pattern(self._names, given[0]):
            fits = (pattern_expression(each).fullmatch for each in (given[0], given[0] + "[*]"))
            matches: list[str] = next(filter(None, (list(filter(fit, paths)) for fit in fits)), [])
            given, shape = matches or given, (len(matches),)
        for path in [path for path in given if path not in paths]:
            raise ModelError(f"{path!r} is not in {which}=.{did_you_mean(path, paths)}")
        return [paths.index(path) for path in given], shape

    def __repr__(self) -> str:
        when = "in the steady state" if self.t is None else f"at t = {self.t[-1]:g} s"
        lines = [f"Sensitivities of {self._names.title!r} {when}, the largest effect first"]
        for k in range(min(len(self.outputs), _MOST_OUTPUTS)):
            lines += self._report_of(k)
        if len(self.outputs) > _MOST_OUTPUTS:
            lines.append(f"({len(self.outputs) - _MOST_OUTPUTS:,} more outputs)")
        return "\n".join([*lines, *self.notes])

    def _report_of(self, k: int) -> list[str]:
        output, units = self.outputs[k], self.units
        value, ranking = np.ravel(self.values[output])[-1], self.ranking(output)
        rows = [["by", "of", "derivative", "relative", "peak effect"]]
        for path, effect in ranking[:_MOST_PARAMETERS]:
            slope = np.ravel(self[output, path])[-1]
            rows.append([
                path,
                format_amount(self.nominal[path], units[path]),
                format_amount(slope, format_ratio_unit(units[output], units[path]), 5),
                f"{slope * self.nominal[path] / value + 0.0:+.4g}" if value else "",
                "" if self.t is None else f"{effect:.3g}",
            ])  # fmt: skip
        more = [f"  ({len(ranking) - _MOST_PARAMETERS:,} more)"] * (len(ranking) > _MOST_PARAMETERS)
        return [
            f"{output} = {format_amount(value, units[output])}",
            *format_table(rows, "<>>>>"),
            *more,
        ]
