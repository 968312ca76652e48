"""The plots of `ac.time_constants` and `ac.dimensionless_groups`."""

from __future__ import annotations

import math

import numpy as np

from acausal.analysis.dynamics.poles import Mode
from acausal.core.errors import ModelError
from acausal.plotting.plots import Axes, Figure, File, create_panels, finish_figure

_MAX_ROWS = 25


def plot_groups(formulas: list[str], values: list[float], title: str, file: File) -> Figure:
    if not values:
        raise ModelError("These parameters form no dimensionless group, so there is none to plot.")
    figure, panel = _create_rows(formulas[:_MAX_ROWS], len(formulas))
    values = values[:_MAX_ROWS]
    panel.hlines(range(len(values)), 1, values)
    panel.plot(values, range(len(values)), "o")
    for row, x in enumerate(values):
        panel.annotate(f"{x:.3g}", (x, row), (0, 5), textcoords="offset points", ha="center")
    panel.axvline(1, color="k", lw=0.8)
    panel.set(xlabel="value", xlim=(min(*values, 1) / 10, max(*values, 1) * 10))
    return finish_figure(figure, title, file)


def plot_time_constants(modes: list[Mode], title: str, file: File) -> Figure:
    modes = [mode for mode in modes if mode.pole]
    if not modes:
        raise ModelError("No mode of this model decays, grows or swings, so there is none to plot.")
    count = len(modes)
    modes = [modes[round(k)] for k in np.linspace(0, count - 1, min(count, _MAX_ROWS))]
    figure, panel = _create_rows([", ".join(list(mode.states)[:2]) for mode in modes], count)
    times = np.array([mode.time_constant for mode in modes])
    periods = np.array([math.tau / mode.pole.imag if mode.pole.imag else 0 for mode in modes])
    kinds = {"time constant": (times, "oC0"), "growth": (-times, "^C3"), "period": (periods, "sC1")}
    for label, (values, style) in kinds.items():
        if len(rows := np.flatnonzero((values > 0) & np.isfinite(values))):
            panel.plot(values[rows], rows, style, label=label)
    low, high = panel.get_xlim()
    panel.set(xlabel="time [s]", xlim=(low / 3, high * 3))
    panel.legend(fontsize="small")
    return finish_figure(figure, title, file)


def _create_rows(labels: list[str], total: int) -> tuple[Figure, Axes]:
    figure, ((panel,),) = create_panels(1, 1, (9, 1.5 + 0.36 * len(labels)))
    panel.set_yticks(range(len(labels)), labels, parse_math=False)
    panel.set(xscale="log", ylim=(len(labels) - 0.5, -0.8))
    if total > len(labels):
        panel.set_title(f"{len(labels)} of {total:,}", fontsize="small")
    panel.grid(alpha=0.3)
    return figure, panel
