"""The result of `ac.compare`."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from acausal.analysis.wording import format_table
from acausal.core.errors import AcausalError
from acausal.plotting.scales import choose_scales
from acausal.results.series import SeriesAccess
from acausal.simulation.result import Result, recording_of
from acausal.simulation.settings import check_positive

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from acausal.plotting.scales import Units

_MAX_PANELS = 4
_SAME_COST = 1.5  # times within this factor may differ only by chance


@dataclass(frozen=True)
class ComparedRun:
    """One choice of levels in a `Comparison`.

    Attributes:
        variants: Its levels, as a dict for `variants=`.
        result: Its run; after a failure the run so far, or None.
        errors: For each output, its largest deviation as a share of its range in the reference.
        seconds: The time that it took to solve.
        failure: The error that ended it, or None.
    """

    variants: dict[str, str]
    result: Result | None = None
    errors: dict[str, float] = field(default_factory=dict)
    seconds: float = math.nan
    failure: AcausalError | None = None
    _work: float = field(default=math.inf, repr=False)  # a cost that is the same in each repetition

    @property
    def error(self) -> float:
        """The largest of `errors`; infinite if the run failed."""
        return math.inf if self.failure else max(self.errors.values())


class Comparison:
    """The result of `ac.compare`: the error and the cost of each choice of levels.

    Attributes:
        runs: A `ComparedRun` for each choice, with the reference first.
    """

    def __init__(self, runs: list[ComparedRun]) -> None:
        self.runs = runs

    def cheapest(self, tol: object = 0.01) -> dict[str, str]:
        """Return the cheapest levels, for `variants=`, that keep each error within this share."""
        limit = 0.0 if tol == 0 else check_positive(tol, "tol", "1")
        good = [run for run in self.runs if run.error <= limit]
        quickest = min(run.seconds for run in good)
        close = [run for run in good if run.seconds <= _SAME_COST * quickest]
        return dict(min(close, key=lambda run: run._work).variants)

    def plot(self, *, file: str | os.PathLike[str] | None = None, units: Units = None) -> Figure:
        """Draw error against cost beside the outputs, and save that if asked."""
        import matplotlib.pyplot as plt

        from acausal.plotting import plots

        runs = [run for run in self.runs if not run.failure]
        results = [run.result for run in runs if run.result is not None]
        names, reference = list(runs[0].errors)[:_MAX_PANELS], SeriesAccess(results[0])
        paths = [reference.select(name)[0][0] for name in names]
        time, scales = choose_scales(
            reference.unit_source, paths, units, lambda k: results[0][paths[k]]
        )
        figure = plt.figure(figsize=(11, max(4.2, 1 + 1.7 * len(names))), layout="constrained")
        left, right = figure.subfigures(1, 2, squeeze=False, width_ratios=(2, 3))[0]
        _draw_costs(left.subplots(), runs)
        left.legend(loc="outside upper left", frameon=False)
        panels = right.subplots(len(names), sharex=True, squeeze=False)[:, 0]
        dashed = {"color": "k", "ls": "--", "lw": 1, "zorder": 3}
        for panel, name, scale in zip(panels, names, scales, strict=True):
            for k, result in enumerate(results):
                values = scale.convert(result[name]).reshape(-1, len(result.t))
                panel.plot(
                    time.convert(result.t), values.T, **({"c": f"C{k - 1}"} if k else dashed)
                )
            plots.style_panel(panel, scale.label(name), plots.TIME_MARGIN)
        panels[-1].set_xlabel(time.label("time"))
        return plots.finish_figure(figure, None, file)

    def __repr__(self) -> str:
        reference = self.runs[0]
        parts = list(dict.fromkeys(key for run in self.runs for key in run.variants))
        rows = [[*parts, "states", "steps", "solve", *reference.errors]]
        for run in sorted(self.runs, key=lambda run: (run.failure is not None, -run.error)):
            levels = [run.variants.get(part, "") for part in parts]
            rows.append([*levels, *_format_cells(run, run is reference, len(reference.errors))])
        lines = format_table(rows, "<" * len(parts) + ">" * (len(rows[0]) - len(parts)))
        failures = [
            f"{format_levels(run.variants)} failed: {run.failure}"
            for run in self.runs
            if run.failure
        ]
        heading = "The largest error of each output, as a share of its range in the reference:"
        return "\n".join([heading, *lines, *failures])


def _format_cells(run: ComparedRun, is_reference: bool, count: int) -> list[str]:
    if run.result is None or run.failure:
        return ["", "", "failed", *[""] * count]
    states = recording_of(run.result).program.system.state_count
    seconds = f"{run.seconds:.3g} s" if run.seconds >= 1 else f"{1e3 * run.seconds:.3g} ms"
    errors = ["reference" if is_reference else f"{100 * e:.3g} %" for e in run.errors.values()]
    return [f"{states:,}", f"{run.result.stats.steps:,}", seconds, *errors]


def format_levels(variants: dict[str, str]) -> str:
    return ", ".join(f"{part} = {level}" for part, level in variants.items())


def _draw_costs(panel: Axes, runs: list[ComparedRun]) -> None:
    """Draw error over cost. The reference is a line, and a run without error is at the bottom."""
    from matplotlib.ticker import LogLocator, NullFormatter

    shown = [100 * run.error for run in runs if 0 < run.error < np.inf] or [1.0]
    low, high = min(shown) / 5, max(shown) * 5
    scale, unit = (1e3, "ms") if runs[0].seconds < 1 else (1, "s")
    costs = [scale * run.seconds for run in runs]
    labels = [format_levels(run.variants) for run in runs]
    panel.axvline(costs[0], color="k", ls="--", label=f"{labels[0]} (reference)")
    for k in range(1, len(runs)):
        height = np.clip(100 * runs[k].error, low, high)
        panel.plot(costs[k], height, "o", ms=8, color=f"C{k - 1}", label=labels[k], clip_on=False)
    panel.set(xscale="log", yscale="log", ylim=(low, high), ylabel="largest error [% of range]")
    panel.set(xlim=(min(costs) / 2, max(costs) * 2), xlabel=f"time to solve [{unit}]")
    for axis, (first, last) in ((panel.xaxis, panel.get_xlim()), (panel.yaxis, (low, high))):
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if last < 100 * first else (1,)))
        axis.set_major_formatter(lambda value, _: f"{value:g}")
        axis.set_minor_formatter(NullFormatter())
    panel.grid(alpha=0.3)
