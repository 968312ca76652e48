"""A table over the data that it was made from."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from acausal.arrays import Floats
from acausal.report.plots import finished

if TYPE_CHECKING:
    from acausal.data.table import Table

_MOST_CURVES, _MOST_MARKED = 7, 300


def plot_table(table: Table, file: str | os.PathLike[str] | None) -> Figure:
    """Curves along the first axis, and a map over the first two. Others stay at their middles."""
    count = min(len(table.axes), 2)
    figure, panels = plt.subplots(
        1, count, squeeze=False, figsize=(1.5 + 5 * count, 4.2), layout="constrained"
    )
    middles = [len(axis) // 2 for axis in table.axes[2:]]
    rest = [float(axis[k]) for axis, k in zip(table.axes[2:], middles, strict=True)]
    _draw_curves(panels[0, 0], table, middles, rest)
    if count == 2:
        _draw_map(figure, panels[0, 1], table, rest)
    held = [f"{_label(table, k + 2)} = {value:g}" for k, value in enumerate(rest)]
    return finished(figure, ", ".join(filter(None, [table.name, *held])), file)


def _label(table: Table, k: int) -> str:
    count, unit = len(table.axes), table.units[k]
    plain = "value" if k == count else "x" if count == 1 else f"axis {k}"
    name = (table._labels[k] or plain).replace("$", r"\$")
    return f"{name} [{unit}]" if unit not in (None, "", "1") else name


def _dense(axis: Floats) -> Floats:
    """With both sides of each breakpoint, so that corners and jumps are sharp."""
    return np.unique(
        [*np.linspace(axis[0], axis[-1], 600), *axis, *np.nextafter(axis[1:], -np.inf)]
    )


def _draw_curves(panel: Axes, table: Table, middles: list[int], rest: list[float]) -> None:
    x, is_curve = table.axes[0], len(table.axes) == 1
    dense, lines = _dense(x), 1 if is_curve else len(table.axes[1])
    chosen = np.unique(np.linspace(0, lines - 1, _MOST_CURVES).round().astype(int))
    shades = plt.colormaps["viridis"](np.linspace(0, 0.85, len(chosen)))
    for k, shade in zip(chosen, ["C0"] if is_curve else shades, strict=True):
        others = [] if is_curve else [table.axes[1][k], *rest]
        label = f"table ({table.method})" if is_curve else f"{others[0]:.4g}"
        panel.plot(dense, table(dense, *others), color=shade, label=label, zorder=3)
        where, data = x, table._measured if is_curve else table._measured[:, k, *middles]
        if table._scattered is not None:
            where, data = table._scattered if is_curve else (x[:0], x[:0])
        size, color = 4 if len(data) <= _MOST_MARKED else 1, "0.3" if is_curve else shade
        panel.plot(where, data, "o", ms=size, color=color, label="data" if is_curve else None)
    panel.legend(title=None if is_curve else _label(table, 1), fontsize="small")
    panel.set(xlabel=_label(table, 0), ylabel=_label(table, len(table.axes)))
    panel.ticklabel_format(useOffset=False)
    panel.grid(alpha=0.3)


def _draw_map(figure: Figure, panel: Axes, table: Table, rest: list[float]) -> None:
    x, y = (np.linspace(axis[0], axis[-1], 200) for axis in table.axes[:2])
    filled = panel.contourf(x, y, table(x, y[:, None], *rest), levels=15)
    figure.colorbar(filled, ax=panel, label=_label(table, len(table.axes)))
    if table._scattered is not None:
        panel.plot(*table._scattered[0].T[:2], "k.", ms=3, clip_on=False)
    elif len(table.axes[0]) * len(table.axes[1]) <= 10 * _MOST_MARKED:
        panel.plot(*np.meshgrid(*table.axes[:2]), "k.", ms=2, clip_on=False)
    panel.set(xlabel=_label(table, 0), ylabel=_label(table, 1))
