"""The pictures of `ac.time_constants` and `ac.dimensionless_groups`."""

from __future__ import annotations

import math

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from acausal.analysis.linear.time_constants import TimeConstants
from acausal.analysis.scaling.dimensionless import DimensionlessGroups
from acausal.core.errors import ModelError
from acausal.plotting.plots import File, finish_figure

_MOST_ROWS = 25


def plot_groups(groups: DimensionlessGroups, file: File) -> Figure:
    if not groups:
        raise ModelError("These parameters form no dimensionless group, so there is none to plot.")
    shown = groups[:_MOST_ROWS]
    figure, panel = _rows([group.formula for group in shown], len(groups))
    values = [group.value for group in shown]
    panel.hlines(range(len(shown)), 1, values)
    panel.plot(values, range(len(shown)), "o")
    for row, value in enumerate(values):
        panel.annotate(
            f"{value:.3g}", (value, row), (0, 5), textcoords="offset points", ha="center"
        )
    panel.axvline(1, color="k", lw=0.8)
    panel.set(xlabel="value", xlim=(min(*values, 1) / 10, max(*values, 1) * 10))
    return finish_figure(figure, groups.title, file)


def plot_time_constants(found: TimeConstants, file: File) -> Figure:
    modes = [mode for mode in found.modes if mode.pole]
    if not modes:
        raise ModelError("No mode of this model decays, grows or swings, so there is none to plot.")
    count = len(modes)
    modes = [
        modes[k] for k in np.linspace(0, count - 1, min(count, _MOST_ROWS)).round().astype(int)
    ]
    figure, panel = _rows([", ".join(list(mode.states)[:2]) for mode in modes], count)
    times = np.array([mode.time_constant for mode in modes])
    periods = np.array([math.tau / mode.pole.imag if mode.pole.imag else 0 for mode in modes])
    kinds = {"time constant": (times, "oC0"), "growth": (-times, "^C3"), "period": (periods, "sC1")}
    for label, (values, style) in kinds.items():
        if len(rows := np.flatnonzero((values > 0) & np.isfinite(values))):
            panel.plot(values[rows], rows, style, label=label)
    low, high = panel.get_xlim()
    panel.set(xlabel="time [s]", xlim=(low / 3, high * 3))
    panel.legend(fontsize="small")
    return finish_figure(figure, found.title, file)


def _rows(labels: list[str], total: int) -> tuple[Figure, Axes]:
    figure, panel = plt.subplots(figsize=(9, 1.5 + 0.36 * len(labels)), layout="constrained")
    panel.set_yticks(range(len(labels)), labels, parse_math=False)
    panel.set(xscale="log", ylim=(len(labels) - 0.5, -0.8))
    if total > len(labels):
        panel.set_title(f"{len(labels)} of {total:,}", fontsize="small")
    panel.grid(alpha=0.3)
    return figure, panel
