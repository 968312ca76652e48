"""Plots of a model's outputs over measurements, with the residuals below."""

from __future__ import annotations

from typing import NamedTuple

from acausal.core.arrays import Floats
from acausal.plotting.plots import Figure, File, create_figure, finish_figure, style_panel
from acausal.plotting.scales import SECONDS, Scale

_MAX_DOTS = 2000  # more samples are drawn as a line


class Overlay(NamedTuple):
    """One measured series and its simulation, in SI units. A `limit` on the residuals is shaded."""

    title: str
    name: str
    scale: Scale
    t: Floats
    measured: Floats
    simulated: Floats
    limit: float | None = None


def plot_overlays(
    overlays: list[Overlay], columns: int, title: str, file: File, time: Scale = SECONDS
) -> Figure:
    rows = -(-len(overlays) // columns)
    figure = create_figure((3 + 5 * columns, 0.6 + 4 * rows))
    grid = figure.add_gridspec(2 * rows, columns, height_ratios=[2, 1] * rows)
    for k, (heading, name, scale, t, measured, simulated, limit) in enumerate(overlays):
        above = figure.add_subplot(grid[2 * (k // columns), k % columns])
        below = figure.add_subplot(grid[2 * (k // columns) + 1, k % columns], sharex=above)
        t, style = time.convert(t), "." if len(t) <= _MAX_DOTS else "-"
        above.plot(t, scale.convert(measured), style, color="0.55", ms=3, lw=2.5, label="measured")
        above.plot(t, scale.convert(simulated), lw=1.3, label="model")
        above.tick_params(labelbottom=False)
        above.legend(fontsize="small")
        above.set_title(heading, fontsize="medium", parse_math=False)
        below.plot(t, scale.change.convert(measured - simulated), style, color="C1", ms=3, lw=0.7)
        below.axhline(0, color="k", lw=0.8)
        if limit:
            below.axhspan(-limit / scale.size, limit / scale.size, color="C2", alpha=0.15)
        below.set_xlabel(time.label("time"))
        style_panel(above, scale.label(name), 0)
        style_panel(below, scale.change.label("residual"), 0)
    return finish_figure(figure, title, file)
