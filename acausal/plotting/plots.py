"""Plots of series over time."""

from __future__ import annotations

import os
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from acausal.core.arrays import Floats
from acausal.core.errors import DataError
from acausal.core.files import write_whole
from acausal.plotting.long_lines import draw_lines
from acausal.plotting.scales import SECONDS, Scale, literal, scales_for
from acausal.results.series import Series, Units

File = str | os.PathLike[str] | None

TIME_MARGIN = 0.01  # of the axis, or the frame would hide a brief peak at the start

_LONGEST_LEGEND = 10


def plot_paths(
    series: Series, paths: list[str], units: Units, file: str | os.PathLike[str] | None
) -> Figure:
    values = series._values(paths)
    time, scales = scales_for(series, paths, units, values.__getitem__)
    if units:
        values = np.reshape([*map(Scale.of, scales, values)], values.shape)
    shown = [scale.unit for scale in scales]
    return plot_series(series._t, values, paths, shown, series._title, file, time)


def plot_series(
    t: Floats,
    values: Floats,
    paths: list[str],
    units: list[str],
    title: str,
    file: str | os.PathLike[str] | None,
    time: Scale = SECONDS,
) -> Figure:
    distinct = list(dict.fromkeys(units)) or [""]
    size = (8, 1.2 + 2.2 * len(distinct))
    figure, axes = plt.subplots(
        len(distinct), sharex=True, squeeze=False, figsize=size, layout="constrained"
    )
    for axis, unit in zip(axes[:, 0], distinct, strict=True):
        lines = [index for index, own in enumerate(units) if own == unit]
        _draw(axis, time.of(t), values[lines], [paths[index] for index in lines], unit)
    axes[-1, 0].set_xlabel(time.label("time"))
    return finished(figure, title, file)


def _draw(axis: Axes, t: Floats, values: Floats, paths: list[str], unit: str) -> None:
    lines = draw_lines(axis, t, values) if paths else []
    labels = list(map(literal, paths))
    for line, label in zip(lines, labels, strict=True):
        line.set_label(label)
    shown = np.arange(len(lines))
    if len(lines) > _LONGEST_LEGEND:  # a family of curves: shade them in order, and name a few
        shades = plt.colormaps["viridis"](np.linspace(0, 0.9, len(lines)))
        for line, shade in zip(lines, shades, strict=True):
            line.set_color(shade)
        shown = np.linspace(0, len(lines) - 1, 5).astype(int)
    if len(lines) > 1:
        axis.legend([lines[k] for k in shown], [labels[k] for k in shown], fontsize="small")
    axis.set_ylabel(Scale(unit).label(_common_name(paths)))
    axis.ticklabel_format(axis="y", useOffset=False)
    axis.margins(x=TIME_MARGIN)
    axis.grid(alpha=0.3)


def _common_name(paths: list[str]) -> str:
    if len(paths) == 1:
        return paths[0]
    return ", ".join(list(dict.fromkeys(path.rpartition(".")[2] for path in paths))[:3])


def finished(figure: Figure, title: str, file: File) -> Figure:
    figure.suptitle(title, parse_math=False)
    if file is not None:
        save_figure(figure, Path(file))
    return figure


def check_plot_name(file: Path) -> str:
    """Return the format of a picture, such as "png"."""
    from matplotlib.backend_bases import FigureCanvasBase

    kind = file.suffix.lower().lstrip(".")
    if kind not in FigureCanvasBase.get_supported_filetypes():
        raise DataError(f"{file}: the name of a plot must end in .png, .svg, .pdf or the like.")
    return kind


def save_figure(figure: Figure, file: Path) -> None:
    kind = check_plot_name(file)
    write_whole(file, lambda stream: figure.savefig(stream, format=kind, dpi=120))
