"""Draws an energy audit."""

from __future__ import annotations

import os

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from acausal.plotting.plots import finish_figure
from acausal.plotting.scales import Scale, Units, choose_energy_scales
from acausal.simulation.energy_audit.energy_balance import EnergyBalance

_MAX_BARS = 16
_COLORS = {"supplied": "C2", "stored": "C0", "dissipated": "C3", "undeclared": "0.5"}


def plot_energy(
    balance: EnergyBalance, file: str | os.PathLike[str] | None, units: Units
) -> Figure:
    time, energy = choose_energy_scales(units)
    figure, (bars, history) = plt.subplots(1, 2, figsize=(11, 4.6), layout="constrained")
    _draw_shares(bars, balance, energy)
    _draw_history(history, balance, time, energy)
    error = energy.convert(balance.balance_error)
    title = f"{balance.title}: the balance is off by {error:.2g} {energy.unit}"
    return finish_figure(figure, title, file)


def _format_amount(value: float, unit: str) -> str:
    rounded = float(f"{value:.3g}")
    return EngFormatter(unit="J").format_data(rounded) if unit == "J" else f"{rounded:g} {unit}"


def _draw_shares(panel: Axes, balance: EnergyBalance, energy: Scale) -> None:
    rows = balance.choose_rows(_MAX_BARS, depth=1)
    columns = [name for name in balance.shown_columns if name in _COLORS]
    values = energy.convert(np.array([balance.sum_rows(name, rows) for name in columns]))
    is_shown = abs(values) > 1e-7 * abs(values).max(initial=0)
    count = np.maximum(is_shown.sum(axis=0), 1)  # the bars of a part share its row
    places = np.arange(len(rows)) + 0.8 * ((np.cumsum(is_shown, axis=0) - 0.5) / count - 0.5)
    for name, y, own, shown in zip(columns, places, values, is_shown, strict=True):
        if shown.any():
            drawn = panel.barh(y[shown], own[shown], 0.75 / count[shown], color=_COLORS[name])
            drawn.set_label(name)
            labels = [_format_amount(value, energy.unit) for value in own[shown]]
            panel.bar_label(drawn, labels, padding=3, fontsize="small")
    panel.set_yticks(range(len(rows)), list(rows), parse_math=False)
    panel.axvline(0, color="k", lw=0.8)
    panel.use_sticky_edges = False
    panel.margins(x=0.2)
    panel.invert_yaxis()
    panel.set_xlabel(energy.label("energy"))
    if is_shown.any():
        panel.legend()


def _draw_history(panel: Axes, balance: EnergyBalance, time: Scale, energy: Scale) -> None:
    times = time.convert(balance.history[0])
    supplied, stored, dissipated, kept = energy.convert(balance.history[1:])
    for name, values in zip(_COLORS, (supplied, stored, dissipated), strict=False):
        width = 4 if name == "supplied" else 1.5  # another curve may lie right on it
        panel.plot(times, values, color=_COLORS[name], lw=width, label=name)
    if "kept_as_heat" in balance.shown_columns:
        panel.plot(times, kept, "--", color="C1", label="of that, kept as heat")
    panel.set(xlabel=time.label("time"), ylabel=energy.label("energy so far"))
    panel.margins(x=0.01)
    panel.grid(alpha=0.3)
    panel.legend()
