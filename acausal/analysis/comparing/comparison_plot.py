"""The picture of `ac.compare`."""

from __future__ import annotations

import os
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from acausal.analysis.comparing.comparison import ComparedRun, Comparison, label_of
from acausal.plotting.plots import TIME_MARGIN, finish_figure
from acausal.plotting.scales import Scale, Units, choose_scales
from acausal.results.series import SeriesAccess

_MOST_OUTPUTS = 4


def plot_comparison(
    comparison: Comparison, file: str | os.PathLike[str] | None, units: Units
) -> Figure:
    runs = [run for run in comparison.runs if not run.failure]
    names = list(runs[0].errors)[:_MOST_OUTPUTS]
    reference = runs[0].result
    assert reference is not None
    firsts = [reference._select(name)[0][0] for name in names]
    time, scales = choose_scales(
        SeriesAccess(reference).unit_source, firsts, units, lambda k: reference[firsts[k]]
    )
    figure = plt.figure(figsize=(11, max(4.2, 1 + 1.7 * len(names))), layout="constrained")
    left, right = figure.subfigures(1, 2, squeeze=False, width_ratios=(2, 3))[0]
    colors = ["k", *(f"C{k}" for k in range(len(runs) - 1))]
    _draw_costs(left.subplots(), runs, colors)
    left.legend(loc="outside upper left", frameon=False)
    panels = right.subplots(len(names), sharex=True, squeeze=False)[:, 0]
    for panel, name, scale in zip(panels, names, scales, strict=True):
        _draw_output(panel, runs, colors, name, time, scale)
    panels[-1].set_xlabel(time.label("time"))
    return finish_figure(figure, None, file)


def _draw_costs(panel: Axes, runs: list[ComparedRun], colors: list[str]) -> None:
    """The reference has no error, so it is a line. A run that equals it lies on the bottom."""
    shown = [100 * run.error for run in runs if 0 < run.error < np.inf] or [1.0]
    low, high = min(shown) / 5, max(shown) * 5
    scale, unit = (1e3, "ms") if runs[0].seconds < 1 else (1, "s")
    costs = [scale * run.seconds for run in runs]
    panel.axvline(costs[0], color="k", ls="--", label=f"{label_of(runs[0])} (reference)")
    for run, cost, color in zip(runs[1:], costs[1:], colors[1:], strict=True):
        height = np.clip(100 * run.error, low, high)
        panel.plot(cost, height, "o", ms=8, color=color, label=label_of(run), clip_on=False)
    panel.set(xscale="log", yscale="log", ylim=(low, high))
    panel.set(xlim=(min(costs) / 2, max(costs) * 2), xlabel=f"time to solve [{unit}]")
    panel.set_ylabel("largest error [% of range]")
    for axis, (first, last) in ((panel.xaxis, panel.get_xlim()), (panel.yaxis, (low, high))):
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if last < 100 * first else (1,)))
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axis.set_minor_formatter(NullFormatter())
    panel.grid(alpha=0.3)


def _draw_output(
    panel: Axes, runs: list[ComparedRun], colors: list[str], name: str, time: Scale, scale: Scale
) -> None:
    for run, color in zip(runs, colors, strict=True):
        assert run.result is not None
        style: dict[str, Any] = {"ls": "--", "lw": 1, "zorder": 3} if run is runs[0] else {}
        values = scale.convert(run.result[name]).reshape(-1, len(run.result.t))
        panel.plot(time.convert(run.result.t), values.T, color=color, **style)
    panel.set_ylabel(scale.label(name))
    panel.ticklabel_format(axis="y", useOffset=False)
    panel.margins(x=TIME_MARGIN)
    panel.grid(alpha=0.3)
