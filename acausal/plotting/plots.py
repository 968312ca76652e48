"""The set-up that all plots share, and the plot of series over time.

Matplotlib is slow to import, so each function imports it when it is called. Other folders take the
types `Figure` and `Axes` from here, for annotations only.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from acausal.core.arrays import Floats
from acausal.core.errors import DataError
from acausal.core.files import open_draft
from acausal.plotting.diagram.elements import Diagram
from acausal.plotting.scales import SECONDS, Scale, escape_math

if TYPE_CHECKING:
    from matplotlib.axes import Axes as Axes
    from matplotlib.figure import Figure as Figure
    from matplotlib.lines import Line2D
else:
    Axes = Figure = Any

File = str | os.PathLike[str] | None
"""Where to save a plot, or None if it is not to be saved."""

TIME_MARGIN = 0.01  # of the axis; without it the frame would hide a brief peak at the start
MAX_SAMPLES = 50_000  # a longer line is thinned
_MAX_LEGEND_ENTRIES = 10


def create_figure(size: tuple[float, float]) -> Figure:
    """Return a new, empty figure. The size is in inches."""
    import matplotlib.pyplot as plt

    return plt.figure(figsize=size, layout="constrained")


def create_panels(
    rows: int, columns: int, size: tuple[float, float], **options: Any
) -> tuple[Figure, Any]:
    """Return a new figure and its 2-D array of axes. The options are those of `plt.subplots`."""
    figure = create_figure(size)
    return figure, figure.subplots(rows, columns, squeeze=False, **options)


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
    from matplotlib.ticker import MaxNLocator

    gain.set_ylabel("magnitude [dB]")
    phase.set_ylabel("phase [°]")
    phase.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 1.5, 3, 4.5, 9, 10]))
    for panel in (gain, phase, *others):
        panel.grid(alpha=0.3)
        panel.grid(alpha=0.1, which="minor")
    (gain, phase, *others)[-1].set_xlabel("frequency [Hz]")


def style_log_ticks(panel: Axes) -> None:
    """Label two logarithmic axes with plain numbers, and also at 2 and 5 if they are short."""
    from matplotlib.ticker import LogLocator, NullFormatter

    for axis, (first, last) in ((panel.xaxis, panel.get_xlim()), (panel.yaxis, panel.get_ylim())):
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if last < 100 * first else (1,)))
        axis.set_major_formatter(lambda value, _: f"{value:g}")
        axis.set_minor_formatter(NullFormatter())


def format_with_prefix(value: float, unit: str) -> str:
    """Format an amount with an SI prefix, as in `1.5 kJ`."""
    from matplotlib.ticker import EngFormatter

    return EngFormatter(unit=unit).format_data(value)


def list_shades(count: int) -> list[Any]:
    """Return colours from dark to light, for curves that have an order."""
    from matplotlib import colormaps

    return list(colormaps["viridis"](np.linspace(0, 0.9, count)))


def draw_legend(figure: Figure, labels: list[str]) -> list[Any]:
    """Draw a legend for up to ten curves beside the panels. Return the colour of each curve."""
    from matplotlib.colors import TABLEAU_COLORS
    from matplotlib.lines import Line2D

    colors = list(TABLEAU_COLORS)[: len(labels)]
    handles = [Line2D([], [], color=color) for color in colors]
    figure.legend(handles, labels, loc="outside right center", fontsize="small", frameon=False)
    return colors


def draw_color_bar(figure: Figure, values: Floats, label: str, is_logarithmic: bool) -> list[Any]:
    """Draw a colour bar beside the panels. Return the colour of each value."""
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import ListedColormap, LogNorm, Normalize

    scale = (LogNorm if is_logarithmic else Normalize)(values.min(), values.max())
    shades = ListedColormap(list_shades(256))
    figure.colorbar(ScalarMappable(scale, shades), ax=figure.axes, label=label, aspect=30)
    return list(shades(scale(values)))


def finish_figure(figure: Figure, title: str | None, file: File) -> Figure:
    """Set the title and save the figure, each unless it is None. Return the figure."""
    if title is not None:
        figure.suptitle(title, parse_math=False)
    if file is not None:
        suffix = check_plot_name(Path(file))
        with open_draft(Path(file)) as stream:
            figure.savefig(stream, format=suffix, dpi=120)
    return figure


def check_plot_name(file: Path) -> str:
    """Return the format that a file name asks for, such as "png", or raise a DataError."""
    from matplotlib.backend_bases import FigureCanvasBase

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
        for line, shade in zip(lines, list_shades(len(lines)), strict=True):
            line.set_color(shade)
        lines = [lines[k] for k in np.linspace(0, len(lines) - 1, 5).astype(int)]
    if len(lines) > 1:
        panel.legend(lines, [str(line.get_label()) for line in lines], fontsize="small")


def draw_lines(panel: Axes, t: Floats, values: Floats) -> list[Line2D]:
    """Draw a line for each row of `values`, and thin it if it is long."""
    from acausal.plotting.thinned_line import ThinnedLine

    if len(t) <= MAX_SAMPLES or not (t[1:] >= t[:-1]).all():
        return panel.plot(t, values.T)
    lines = [panel.add_line(ThinnedLine(t, y, color=f"C{k}")) for k, y in enumerate(values)]
    panel.autoscale_view()
    return lines


def plot_diagram(diagram: Diagram, file: File) -> Figure:
    """Draw a diagram of boxes and wires, and save it if a file is given."""
    from acausal.plotting.diagram.drawing import draw_figure

    return finish_figure(draw_figure(diagram), None, file)
