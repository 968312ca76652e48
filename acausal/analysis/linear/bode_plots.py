"""Bode diagrams and maps of poles and zeros."""

from __future__ import annotations

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from acausal.analysis.dynamics.poles import Complexes
from acausal.analysis.linear.frequency_responses import FrequencyResponse
from acausal.analysis.linear.linear_model import LinearModel
from acausal.core.errors import ModelError
from acausal.plotting.plots import File, finish_figure

_MOST_CURVES = 10
_MOST_LABELLED = 30
_WIDEST_LINEAR_RANGE = 30  # of the largest root to the smallest


def plot_bode(response: FrequencyResponse, file: File) -> Figure:
    if not response.hertz.any():
        raise ModelError("A Bode diagram needs frequencies above 0 Hz.")
    figure, panels = plt.subplots(2, sharex=True, figsize=(8, 5.6), layout="constrained")
    _draw_bode(panels[0], panels[1], response)
    return finish_figure(figure, response.title, file)


def plot_poles(model: LinearModel, file: File) -> Figure:
    figure, panel = plt.subplots(figsize=(6.4, 5), layout="constrained")
    _draw_roots(panel, model)
    return finish_figure(figure, model.title, file)


def plot_linear_model(model: LinearModel, file: File) -> Figure:
    if not model.D.size:
        return plot_poles(model, file)
    response = model.frequency_response()
    layout: Any = [["roots", "gain"], ["roots", "phase"]]
    figure, panels = plt.subplot_mosaic(
        layout, figsize=(11.5, 5.2), width_ratios=(2, 3), layout="constrained"
    )
    panels["gain"].sharex(panels["phase"])
    panels["gain"].tick_params(labelbottom=False)
    _draw_roots(panels["roots"], model)
    _draw_bode(panels["gain"], panels["phase"], response)
    return finish_figure(figure, model.title, file)


def _draw_bode(gain: Axes, phase: Axes, response: FrequencyResponse) -> None:
    order = response.hertz.argsort()
    order = order[response.hertz[order] > 0]
    marker = "o" if len(order) < 20 else ""
    for channel in response._channels(_MOST_CURVES):
        unit = channel._unit()
        label = f"{channel.inputs[0]} → {channel.outputs[0]}" + f" [{unit}]" * bool(unit)
        gain.semilogx(response.hertz[order], channel.decibels[order], marker=marker, label=label)
        phase.semilogx(response.hertz[order], channel.phase_degrees[order], marker=marker)
    count = len(response.inputs) * len(response.outputs)
    title = f"the first {_MOST_CURVES} of {count:,}" if count > _MOST_CURVES else None
    gain.legend(fontsize="small", title=title)
    gain.set_ylabel("magnitude [dB]")
    phase.set(xlabel="frequency [Hz]", ylabel="phase [°]")
    phase.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 1.5, 3, 4.5, 9, 10]))
    for panel in (gain, phase):
        low, high = panel.get_ylim()
        if high - low < 1:  # a level line, not its rounding
            panel.set_ylim(low - 0.5, high + 0.5)
        panel.margins(x=0.02 if marker else 0)
        panel.grid(alpha=0.3)
        panel.grid(alpha=0.1, which="minor")


def _draw_roots(panel: Axes, model: LinearModel) -> None:
    poles = model.poles()
    panel.plot(poles.real, poles.imag, "x", ms=8, mew=1.5, label="poles")
    for pole, count in zip(*np.unique(poles, return_counts=True), strict=True):
        if count > 1 and len(poles) <= _MOST_LABELLED:
            panel.annotate(f"({count})", (pole.real, pole.imag), (6, 6), textcoords="offset points")
    try:
        zeros = model.zeros() if model.D.size else poles[:0]
    except ModelError:
        zeros = poles[:0]
        panel.set_title("The zeros are lost in rounding", fontsize="small")
    if len(zeros):
        panel.plot(zeros.real, zeros.imag, "o", ms=8, mfc="none", label="zeros")
    _frame(panel, np.concatenate([poles, zeros]))
    panel.axhline(0, color="k", lw=0.6, zorder=1)
    panel.axvline(0, color="k", lw=0.6, zorder=1)
    panel.set(xlabel="real part [1/s]", ylabel="imaginary part [rad/s]")
    panel.legend(fontsize="small")
    panel.grid(alpha=0.3)


def _frame(panel: Axes, roots: Complexes) -> None:
    """Stiff models get axes that are logarithmic away from zero."""
    sizes = abs(roots[roots != 0]) if roots.any() else np.ones(1)
    margin, stretch = 0.15 * sizes.max(), 1.0
    if sizes.max() > _WIDEST_LINEAR_RANGE * sizes.min():
        margin, stretch = 10 ** np.floor(np.log10(sizes.min())), 2.0
        panel.set_xscale("symlog", linthresh=margin)
        panel.set_yscale("symlog", linthresh=margin)
        for axis in (panel.xaxis, panel.yaxis):
            locator: Any = axis.get_major_locator()
            locator.set_params(numticks=7)
    left, right = stretch * roots.real.min(initial=0), stretch * roots.real.max(initial=0)
    top = stretch * roots.imag.max(initial=0) + margin
    panel.set(xlim=(left - margin, right + margin), ylim=(-top, top))
