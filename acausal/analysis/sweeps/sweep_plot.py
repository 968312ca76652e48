"""The picture of `ac.sweep`."""

from __future__ import annotations

import os
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import TABLEAU_COLORS, ListedColormap, LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from acausal.analysis.runs.cases import shown
from acausal.analysis.sweeps.sweep import Sweep
from acausal.analysis.wording import format_title
from acausal.core.arrays import Floats, Indices
from acausal.plotting.plots import TIME_MARGIN, finish_figure
from acausal.plotting.scales import Scale, Units, choose_scales

_LONGEST_LEGEND = 10
_MOST_CURVES = 1_000
_SHADES = ListedColormap(plt.colormaps["viridis"](np.linspace(0, 0.9, 256)))


def plot_sweep(
    runs: Sweep, rows: list[int], file: str | os.PathLike[str] | None, units: Units
) -> Figure:
    paths = [runs._outputs.paths[row] for row in rows]
    stored = [runs._final[row] if runs.t is None else runs._read(row) for row in rows]
    time, scales = choose_scales(runs._outputs.unit_source, paths, units, stored.__getitem__)
    values = list(map(Scale.convert, scales, stored))
    figure, panels = _stacked_panels(list(map(Scale.label, scales, paths)))
    if runs.t is None:
        _draw_steady(figure, panels, runs, values)
    else:
        _draw_runs(figure, panels, runs, values, time)
    missing = len(runs) - int(runs.ok.sum())
    note = f" ({missing:,} of {len(runs):,} runs are incomplete)" if missing else ""
    return finish_figure(figure, runs._outputs.names.title + note, file)


def _stacked_panels(titles: list[str]) -> tuple[Figure, list[Axes]]:
    size = 9, max(4, 1.2 + 2.2 * len(titles))
    figure, axes = plt.subplots(
        len(titles), sharex=True, squeeze=False, figsize=size, layout="constrained"
    )
    for panel, title in zip(axes[:, 0], titles, strict=True):
        panel.set_ylabel(title)
        panel.ticklabel_format(axis="y", useOffset=False)
        panel.grid(alpha=0.3)
    return figure, list(axes[:, 0])


def _draw_runs(
    figure: Figure, panels: list[Axes], runs: Sweep, values: list[Floats], time: Scale
) -> None:
    assert runs.t is not None
    chosen = _at_most(np.arange(len(runs)))
    colors = _key(figure, panels, runs, chosen, list(range(len(runs.cases.targets))))
    for panel, own in zip(panels, values, strict=True):
        panel.set_prop_cycle(color=colors)
        panel.plot(time.convert(runs.t), own[chosen].T, lw=1.5 if len(chosen) < 30 else 0.7)
        panel.margins(x=TIME_MARGIN)
    panels[-1].set_xlabel(time.label("time"))


def _draw_steady(figure: Figure, panels: list[Axes], runs: Sweep, values: list[Floats]) -> None:
    """Over the name with the most values, with a curve for each combination of the others."""
    cases, numbers = runs.cases, np.arange(len(runs))
    along = int(np.argmax(runs.shape))
    lines = np.moveaxis(numbers.reshape(runs.shape), along, -1).reshape(-1, runs.shape[along])
    lines = lines[_at_most(np.arange(len(lines)))]
    others = [k for k in range(len(runs.shape)) if k != along]
    colors = _key(figure, panels, runs, lines[:, 0], others) if others else ["tab:blue"]
    is_one_name = cases.is_grid or len(cases.targets) == 1
    x = _numbers(runs, along) if is_one_name else None
    if x is not None:
        lines = lines[:, np.argsort(x[lines[0]])]
    for panel, own in zip(panels, values, strict=True):
        panel.set_prop_cycle(color=colors)
        panel.plot(
            np.arange(lines.shape[1]) if x is None else x[lines[0]],
            own[lines].T,
            "o" if x is None else ".-",
        )
    target, last = cases.targets[along], panels[-1]
    if x is not None:
        last.set(
            xlabel=format_title(target.label, target.unit),
            xscale="log" if _is_wide(x) else "linear",
        )
    elif is_one_name and lines.shape[1] <= _LONGEST_LEGEND:
        labels = [shown(value, target.unit) for value in cases.columns[along]]
        last.set_xticks(range(len(labels)), labels, rotation=15)
        last.set_xlabel(target.label)
    else:
        last.set_xlabel("run" if not others else f"number of the value of {target.label}")
        last.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]


def _key(
    figure: Figure, panels: list[Axes], runs: Sweep, chosen: Indices, columns: list[int]
) -> list[Any]:
    """A legend for a few curves, and a colour bar for many. Returns the colour of each."""
    if len(chosen) <= _LONGEST_LEGEND:
        colors = list(TABLEAU_COLORS)[: len(chosen)]
        handles = [Line2D([], [], color=color) for color in colors]
        labels = [runs.cases.describe(run, columns).replace(", ", ",\n") for run in chosen]
        figure.legend(handles, labels, loc="outside right center", fontsize="small", frameon=False)
        return colors
    target, values = runs.cases.targets[columns[0]], _numbers(runs, columns[0])
    label = "run" if values is None else format_title(target.label, target.unit)
    shades = chosen.astype(float) if values is None else values[chosen]
    scale = (LogNorm if _is_wide(shades) else Normalize)(shades.min(), shades.max())
    figure.colorbar(ScalarMappable(scale, _SHADES), ax=panels, label=label, aspect=30)
    return list(_SHADES(scale(shades)))


def _numbers(runs: Sweep, column: int) -> Floats | None:
    values = runs.cases.values(column)
    return (
        values if values.dtype == float and values.ndim == 1 and np.isfinite(values).all() else None
    )


def _is_wide(values: Floats) -> bool:
    """Whether they are spread by factors rather than by steps."""
    return bool(values.min() > 0 and values.max() > 50 * values.min()) and bool(
        np.median(values) < 0.2 * values.max()
    )


def _at_most(numbers: Indices) -> Indices:
    return numbers[:: -(-len(numbers) // _MOST_CURVES)]
