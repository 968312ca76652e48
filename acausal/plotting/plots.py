"""The set-up that all plots share, and the plot of series over time.

This module imports matplotlib, which is slow, so import it only when a plot is drawn.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase, RendererBase
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from acausal.core.arrays import Floats
from acausal.core.errors import DataError
from acausal.core.files import write_whole
from acausal.plotting.decimation import select_extremes, split_times
from acausal.plotting.scales import SECONDS, Scale, escape_math

File = str | os.PathLike[str] | None

TIME_MARGIN = 0.01  # of the axis; without it the frame would hide a brief peak at the start
MAX_SAMPLES = 50_000  # a longer line is thinned
_THINNED_COLUMNS = 4_000  # several for each pixel, even in print
_MAX_LEGEND_ENTRIES = 10


def create_panels(
    rows: int, columns: int, size: tuple[float, float], **options: Any
) -> tuple[Figure, Any]:
    """Return a new figure and its 2-D array of axes. The options are those of `plt.subplots`."""
    return plt.subplots(rows, columns, squeeze=False, figsize=size, layout="constrained", **options)


def stack_panels(
    labels: Sequence[str], xlabel: str, size: tuple[float, float], margin: float | None = None
) -> tuple[Figure, list[Axes]]:
    """Return a new figure with a styled panel for each y label, all over one x axis."""
    figure, panels = create_panels(len(labels), 1, size, sharex=True)
    for panel, label in zip(panels[:, 0], labels, strict=True):
        style_panel(panel, label, margin)
    panels[-1, 0].set_xlabel(xlabel)
    return figure, list(panels[:, 0])


def style_panel(panel: Axes, ylabel: str, margin: float | None = None) -> None:
    """Give a panel its y label, y ticks without an offset, a grid, and a margin along x."""
    panel.set_ylabel(ylabel)
    panel.ticklabel_format(axis="y", useOffset=False)
    if margin is not None:
        panel.margins(x=margin)
    panel.grid(alpha=0.3)


def style_bode(gain: Axes, phase: Axes, *others: Axes) -> None:
    """Label the panels of a Bode diagram, and give them and any others a logarithmic grid."""
    gain.set_ylabel("magnitude [dB]")
    phase.set_ylabel("phase [°]")
    phase.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 1.5, 3, 4.5, 9, 10]))
    for panel in (gain, phase, *others):
        panel.grid(alpha=0.3)
        panel.grid(alpha=0.1, which="minor")
    (gain, phase, *others)[-1].set_xlabel("frequency [Hz]")


def finish_figure(figure: Figure, title: str | None, file: File) -> Figure:
    """Set the title and save the figure, each unless it is None. Return the figure."""
    if title is not None:
        figure.suptitle(title, parse_math=False)
    if file is not None:
        suffix = check_plot_name(Path(file))
        write_whole(Path(file), lambda stream: figure.savefig(stream, format=suffix, dpi=120))
    return figure


def check_plot_name(file: Path) -> str:
    """Return the format that a file name asks for, such as "png", or raise a DataError."""
    suffix = file.suffix.lower().lstrip(".")
    if suffix not in FigureCanvasBase.get_supported_filetypes():
        raise DataError(f"{file}: the name of a plot must end in .png, .svg, .pdf or the like.")
    return suffix


def plot_series(
    t: Floats,
    values: Floats,
    paths: list[str],
    scales: list[Scale],
    title: str,
    file: File,
    time: Scale = SECONDS,
) -> Figure:
    """Plot each row of SI values over time, with one panel for each unit."""
    units = list(dict.fromkeys(scale.unit for scale in scales)) or [""]
    rows_of = [[k for k, scale in enumerate(scales) if scale.unit == unit] for unit in units]
    names_of = [[paths[k] for k in rows] for rows in rows_of]
    labels = [Scale(unit).label(_name_panel(names_of[k])) for k, unit in enumerate(units)]
    size = 8, 1.2 + 2.2 * len(units)
    figure, panels = stack_panels(labels, time.label("time"), size, TIME_MARGIN)
    for panel, rows, names in zip(panels, rows_of, names_of, strict=True):
        if rows:
            shown = np.array([scales[k].convert(values[k]) for k in rows])
            _label_lines(panel, draw_lines(panel, time.convert(t), shown), names)
    return finish_figure(figure, title, file)


def _name_panel(paths: list[str]) -> str:
    if len(paths) == 1:
        return paths[0]
    return ", ".join(list(dict.fromkeys(path.rpartition(".")[2] for path in paths))[:3])


def _label_lines(panel: Axes, lines: list[Line2D], paths: list[str]) -> None:
    """Add a legend. Too many lines for one are shaded in order, and only a few are named."""
    for line, path in zip(lines, paths, strict=True):
        line.set_label(escape_math(path))
    if len(lines) > _MAX_LEGEND_ENTRIES:
        shades = plt.colormaps["viridis"](np.linspace(0, 0.9, len(lines)))
        for line, shade in zip(lines, shades, strict=True):
            line.set_color(shade)
        lines = [lines[k] for k in np.linspace(0, len(lines) - 1, 5).astype(int)]
    if len(lines) > 1:
        panel.legend(lines, [str(line.get_label()) for line in lines], fontsize="small")


def draw_lines(panel: Axes, t: Floats, values: Floats) -> list[Line2D]:
    """Draw a line for each row of `values`, and thin it if it is long."""
    if len(t) <= MAX_SAMPLES or not (t[1:] >= t[:-1]).all():
        return panel.plot(t, values.T)
    lines = [panel.add_line(_ThinnedLine(t, y, color=f"C{k}")) for k, y in enumerate(values)]
    panel.autoscale_view()
    return lines


class _ThinnedLine(Line2D):
    """A line that draws only the lowest and the highest sample of each narrow column of the axes.

    The samples are chosen again whenever the view changes, so a zoom or a logarithmic time axis
    shows all the detail. The times must be sorted.
    """

    def __init__(self, t: Floats, y: Floats, **style: Any) -> None:
        self._times, self._samples = t, y
        self._view: tuple[object, ...] = ()
        kept = select_extremes(y, split_times(t, _THINNED_COLUMNS))
        super().__init__(t[kept], y[kept], **style)

    def draw(self, renderer: RendererBase) -> None:
        assert self.axes is not None
        view = self.axes.get_xlim(), self.axes.get_xscale()
        if view != self._view:
            self._view = view
            self._select_samples(self.axes.xaxis.get_transform(), np.array(sorted(view[0])))
        super().draw(renderer)

    def _select_samples(self, transform: Any, limits: Floats) -> None:
        t, y = self._times, self._samples
        left, right = transform.transform(limits)
        borders = transform.inverted().transform(np.linspace(left, right, _THINNED_COLUMNS + 1))
        inside = t.searchsorted(borders)
        # The samples on both sides of each border make the lines between columns exact too.
        beside = np.concatenate([inside - 1, inside]).clip(0, len(t) - 1)
        kept = np.union1d(select_extremes(y, np.unique([0, *inside, len(t)])), beside)
        self.set_data(t[kept], y[kept])
