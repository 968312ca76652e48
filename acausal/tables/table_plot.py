"""A table over the data that it was made from."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from acausal.core.arrays import Floats
from acausal.core.errors import ModelError, did_you_mean
from acausal.plotting.plots import finish_figure
from acausal.plotting.scales import Units, UnitSource, choose_scales

if TYPE_CHECKING:
    from acausal.tables.table import Table

_MOST_CURVES, _MOST_MARKED = 7, 300


class _Shown:
    """The name and the scale of each axis of a table, and then of its value."""

    def __init__(self, table: Table, units: Units) -> None:
        count = len(table.axes)
        plain = [*(["x"] if count == 1 else [f"axis {k}" for k in range(count)]), "value"]
        self._names = [label or other for label, other in zip(table._labels, plain, strict=True)]
        self._units = dict(zip(self._names, table.units, strict=True))
        arrays = [*table.axes, table.values]
        source = UnitSource(self._unit, self._select, is_difference=lambda path: None)
        self.scales = choose_scales(source, self._names, units, arrays.__getitem__)[1]

    def label(self, k: int) -> str:
        return self.scales[k].label(self._names[k])

    def _unit(self, path: str) -> str:
        return self._units[path] or ""

    def _select(self, name: Any) -> tuple[list[str], tuple[int, ...]]:
        if name not in self._names:
            hint = did_you_mean(str(name), self._names)
            raise ModelError(f"In units=: the table has no {name!r}.{hint}")
        return [name], ()


def plot_table(table: Table, file: str | os.PathLike[str] | None, units: Units) -> Figure:
    """Curves along the first axis, and a map over the first two. Others stay at their middles."""
    count, shown = min(len(table.axes), 2), _Shown(table, units)
    figure, panels = plt.subplots(
        1, count, squeeze=False, figsize=(1.5 + 5 * count, 4.2), layout="constrained"
    )
    middles = [len(axis) // 2 for axis in table.axes[2:]]
    rest = [float(axis[k]) for axis, k in zip(table.axes[2:], middles, strict=True)]
    _draw_curves(panels[0, 0], table, shown, middles, rest)
    if count == 2:
        _draw_map(figure, panels[0, 1], table, shown, rest)
    held = [f"{shown.label(k)} = {shown.scales[k].convert(x):g}" for k, x in enumerate(rest, 2)]
    return finish_figure(figure, ", ".join(filter(None, [table.name, *held])), file)


def _dense(axis: Floats) -> Floats:
    """With both sides of each breakpoint, so that corners and jumps are sharp."""
    return np.unique(
        [*np.linspace(axis[0], axis[-1], 600), *axis, *np.nextafter(axis[1:], -np.inf)]
    )


def _draw_curves(
    panel: Axes, table: Table, shown: _Shown, middles: list[int], rest: list[float]
) -> None:
    along, value = shown.scales[0].convert, shown.scales[-1].convert
    x, is_curve = table.axes[0], len(table.axes) == 1
    dense, lines = _dense(x), 1 if is_curve else len(table.axes[1])
    chosen = np.unique(np.linspace(0, lines - 1, _MOST_CURVES).round().astype(int))
    shades = plt.colormaps["viridis"](np.linspace(0, 0.85, len(chosen)))
    for k, shade in zip(chosen, ["C0"] if is_curve else shades, strict=True):
        others = [] if is_curve else [table.axes[1][k], *rest]
        label = (
            f"table ({table.method})" if is_curve else f"{shown.scales[1].convert(others[0]):.4g}"
        )
        panel.plot(along(dense), value(table(dense, *others)), color=shade, label=label, zorder=3)
        where, data = x, table._measured if is_curve else table._measured[:, k, *middles]
        if table._scattered is not None:
            where, data = table._scattered if is_curve else (x[:0], x[:0])
        size, color = 4 if len(data) <= _MOST_MARKED else 1, "0.3" if is_curve else shade
        label = "data" if is_curve else ""
        panel.plot(along(where), value(data), "o", ms=size, color=color, label=label or None)
    panel.legend(title=None if is_curve else shown.label(1), fontsize="small")
    panel.set(xlabel=shown.label(0), ylabel=shown.label(-1))
    panel.ticklabel_format(useOffset=False)
    panel.grid(alpha=0.3)


def _draw_map(figure: Figure, panel: Axes, table: Table, shown: _Shown, rest: list[float]) -> None:
    x, y = (np.linspace(axis[0], axis[-1], 200) for axis in table.axes[:2])
    along, up, value = (shown.scales[k].convert for k in (0, 1, -1))
    filled = panel.contourf(along(x), up(y), value(table(x, y[:, None], *rest)), levels=15)
    figure.colorbar(filled, ax=panel, label=shown.label(-1))
    if table._scattered is not None:
        x, y = table._scattered[0].T[:2]
        panel.plot(along(x), up(y), "k.", ms=3, clip_on=False)
    elif len(table.axes[0]) * len(table.axes[1]) <= 10 * _MOST_MARKED:
        panel.plot(*np.meshgrid(along(table.axes[0]), up(table.axes[1])), "k.", ms=2, clip_on=False)
    panel.set(xlabel=shown.label(0), ylabel=shown.label(1))
