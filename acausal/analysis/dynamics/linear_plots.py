"""Bode diagrams and maps of poles and zeros."""

from __future__ import annotations

from typing import Any

import numpy as np

from acausal.analysis.dynamics.poles import Complexes
from acausal.core.arrays import Floats
from acausal.plotting.plots import (
    Axes,
    Figure,
    File,
    create_figure,
    create_panels,
    finish_figure,
    style_bode,
)

_MAX_LABELLED = 30
_MAX_LINEAR_RANGE = 30  # of the largest root to the smallest


def plot_linear(
    roots: tuple[Complexes, Complexes | None] | None,
    bode: tuple[Floats, list[Any], int] | None,
    title: str,
    file: File,
) -> Figure:
    """Draw the poles and zeros, the Bode diagram, or both. The zeros are None if unknown."""
    layout: Any = [["roots", "gain"], ["roots", "phase"]]
    size, widths = (11.5, 5.2), [2, 3]
    if bode is None:
        layout, size, widths = [["roots"]], (6.4, 5), [1]
    elif roots is None:
        layout, size, widths = [["gain"], ["phase"]], (8, 5.6), [1]
    figure = create_figure(size)
    panels = figure.subplot_mosaic(layout, width_ratios=widths)
    if roots is not None:
        _draw_roots(panels["roots"], *roots)
    if bode is not None:
        _draw_bode(panels["gain"], panels["phase"], *bode)
    return finish_figure(figure, title, file)


def plot_point(report: str, poles: Complexes, title: str, file: File) -> Figure:
    """Draw the report of a steady state beside its poles."""
    figure, ((words, roots),) = create_panels(1, 2, (10, 4))
    words.axis("off")
    words.text(0, 0.5, report, family="monospace", va="center", parse_math=False, wrap=True)
    _draw_roots(roots, poles, poles[:0])
    growing = poles[poles.real > 0]
    roots.plot(growing.real, growing.imag, "xC3", ms=8, mew=1.5)
    return finish_figure(figure, title, file)


def _draw_bode(gain: Axes, phase: Axes, hertz: Floats, curves: list[Any], count: int) -> None:
    """Draw curves of (label, decibels, degrees), which are the first of `count` channels."""
    gain.sharex(phase)
    gain.tick_params(labelbottom=False)
    order = hertz.argsort()
    order = order[hertz[order] > 0]
    marker = "o" if len(order) < 20 else ""
    for label, decibels, degrees in curves:
        gain.semilogx(hertz[order], decibels[order], marker=marker, label=label)
        phase.semilogx(hertz[order], degrees[order], marker=marker)
    title = f"the first {len(curves)} of {count:,}" if count > len(curves) else None
    gain.legend(fontsize="small", title=title)
    style_bode(gain, phase)
    for panel in (gain, phase):
        low, high = panel.get_ylim()
        if high - low < 1:  # show a level line, and not its rounding errors
            panel.set_ylim(low - 0.5, high + 0.5)
        panel.margins(x=0.02 if marker else 0)


def _draw_roots(panel: Axes, poles: Complexes, zeros: Complexes | None) -> None:
    panel.plot(poles.real, poles.imag, "x", ms=8, mew=1.5, label="poles")
    for pole, count in zip(*np.unique(poles, return_counts=True), strict=True):
        if count > 1 and len(poles) <= _MAX_LABELLED:
            panel.annotate(f"({count})", (pole.real, pole.imag), (6, 6), textcoords="offset points")
    if zeros is None:
        zeros = poles[:0]
        panel.set_title("The zeros are lost in rounding", fontsize="small")
    elif len(zeros):
        panel.plot(zeros.real, zeros.imag, "o", ms=8, mfc="none", label="zeros")
    _set_limits(panel, np.concatenate([poles, zeros]))
    panel.axhline(0, color="k", lw=0.6, zorder=1)
    panel.axvline(0, color="k", lw=0.6, zorder=1)
    panel.set(xlabel="real part [1/s]", ylabel="imaginary part [rad/s]")
    panel.grid(alpha=0.3)
    panel.legend(fontsize="small")


def _set_limits(panel: Axes, roots: Complexes) -> None:
    """Fit the axes to the roots. For a stiff model they are logarithmic away from zero."""
    sizes = abs(roots[roots != 0]) if roots.any() else np.ones(1)
    margin, stretch = 0.15 * sizes.max(), 1.0
    if sizes.max() > _MAX_LINEAR_RANGE * sizes.min():
        margin, stretch = 10 ** np.floor(np.log10(sizes.min())), 2.0
        panel.set_xscale("symlog", linthresh=margin)
        panel.set_yscale("symlog", linthresh=margin)
        for axis in (panel.xaxis, panel.yaxis):
            locator: Any = axis.get_major_locator()
            locator.set_params(numticks=7)
    left, right = stretch * roots.real.min(initial=0), stretch * roots.real.max(initial=0)
    top = stretch * roots.imag.max(initial=0) + margin
    panel.set(xlim=(left - margin, right + margin), ylim=(-top, top))
