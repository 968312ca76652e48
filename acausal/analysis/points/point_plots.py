"""The pictures of operating points."""

from __future__ import annotations

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from acausal.analysis.points.operating_point import OperatingPoint
from acausal.analysis.points.operating_series import OperatingSeries
from acausal.plotting.plots import File, finish_figure
from acausal.plotting.scales import Scale, Units, choose_scales
from acausal.results.series import SeriesAccess
from acausal.simulation.result import result_of

_WIDEST_LINEAR_RANGE = 30


def plot_operating_point(point: OperatingPoint, file: File) -> Figure:
    figure, (words, roots) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
    words.axis("off")
    words.text(
        0,
        0.5,
        "\n".join(repr(point).splitlines()[1:]),
        family="monospace",
        va="center",
        parse_math=False,
        wrap=True,
    )
    poles = point.poles()
    roots.scatter(
        poles.real, poles.imag, marker="x", c=np.where(poles.real > 0, "C3", "C0"), zorder=3
    )
    sizes = abs(poles[poles != 0])
    if len(sizes) and sizes.max() > _WIDEST_LINEAR_RANGE * sizes.min():
        roots.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(sizes.min())))
    roots.axvline(0, color="k", lw=0.8)
    roots.axhline(0, color="k", lw=0.8)
    roots.set(title="poles", xlabel="real part [1/s]", ylabel="imaginary part [rad/s]")
    roots.grid(alpha=0.3)
    return finish_figure(figure, point._heading(), file)


def plot_series_of_points(
    series: OperatingSeries, paths: list[str], file: File, units: Units
) -> Figure:
    paths = paths or series.varied[:1]
    names = [series.varied[0], *paths]
    along, *scales = choose_scales(
        SeriesAccess(result_of(series[0])).unit_source, names, units, lambda k: series[names[k]]
    )[1]
    figure, panels = plt.subplots(
        len(paths),
        sharex=True,
        squeeze=False,
        figsize=(8, 1.2 + 2 * len(paths)),
        layout="constrained",
    )
    for panel, path, scale in zip(panels[:, 0], paths, scales, strict=True):
        _draw_branches(panel, series, path, along, scale)
    panels[-1, 0].set_xlabel(along.label(names[0]))
    panels[0, 0].legend(fontsize="small")
    return finish_figure(figure, result_of(series[0])._title, file)


def _draw_branches(
    panel: Axes, series: OperatingSeries, path: str, along: Scale, scale: Scale
) -> None:
    x, y = along.convert(series[series.varied[0]]), scale.convert(series[path])
    stability = np.array(series.stability)
    for branch in np.split(np.arange(len(x)), series.jumps):
        panel.plot(x[branch], y[branch], "C0", lw=1)
    for word, face in {"stable": "C0", "marginal": "0.8", "unstable": "w", "unknown": "C1"}.items():
        if (chosen := stability == word).any():
            panel.plot(x[chosen], y[chosen], "o", color="C0", mfc=face, ms=5, label=word)
    panel.set_ylabel(scale.label(path))
    panel.ticklabel_format(axis="y", useOffset=False)
    panel.grid(alpha=0.3)
