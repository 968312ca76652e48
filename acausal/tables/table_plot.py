"""Plots a table over the data that it was made from."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from acausal.core.arrays import Floats
from acausal.core.errors import ModelError, did_you_mean
from acausal.plotting.plots import (
    Axes,
    Figure,
    File,
    create_panels,
    finish_figure,
    list_shades,
    style_panel,
)
from acausal.plotting.scales import Scale, Units, UnitSource, choose_scales

_MAX_CURVES, _MAX_LARGE_MARKERS = 7, 300


class PlottedTable(NamedTuple):
    """The parts of a table that its plot needs, in SI units."""

    evaluate: Callable[..., Any]
    axes: tuple[Floats, ...]
    values: Floats
    unsmoothed: Floats
    scattered: tuple[Floats, Floats] | None
    labels: list[str]
    units: tuple[str | None, ...]
    method: object


def plot_table(table: PlottedTable, name: str, file: File, units: Units) -> Figure:
    """Draw curves along the first axis and a map over the first two. Fix others at their middle."""
    count, scales = min(len(table.axes), 2), _choose_scales(table, units)
    table = table._replace(labels=list(map(Scale.label, scales, table.labels)))
    figure, panels = create_panels(1, count, (1.5 + 5 * count, 4.2))
    middles = [len(axis) // 2 for axis in table.axes[2:]]
    fixed = [float(axis[k]) for axis, k in zip(table.axes[2:], middles, strict=True)]
    plane: Any = (..., *middles)
    _draw_curves(panels[0, 0], table._replace(unsmoothed=table.unsmoothed[plane]), scales, fixed)
    if count == 2:
        _draw_map(figure, panels[0, 1], table, scales, fixed)
    notes = [f"{table.labels[k]} = {scales[k].convert(x):g}" for k, x in enumerate(fixed, 2)]
    return finish_figure(figure, ", ".join(filter(None, [name, *notes])), file)


def _choose_scales(table: PlottedTable, units: Units) -> list[Scale]:
    def select(name: Any) -> tuple[list[str], tuple[int, ...]]:
        if name not in table.labels:
            hint = did_you_mean(str(name), table.labels)
            raise ModelError(f"In units=: the table has no {name!r}.{hint}")
        return [name], ()

    by_label = dict(zip(table.labels, table.units, strict=True))
    source = UnitSource(lambda label: by_label[label] or "", select, lambda label: None)
    return choose_scales(source, table.labels, units, [*table.axes, table.values].__getitem__)[1]


def _draw_curves(panel: Axes, table: PlottedTable, scales: list[Scale], fixed: list[float]) -> None:
    along, value, x = scales[0].convert, scales[-1].convert, table.axes[0]
    # Both sides of each breakpoint are included, so that corners and jumps are sharp.
    dense = np.unique([*np.linspace(x[0], x[-1], 600), *x, *np.nextafter(x[1:], -np.inf)])

    def draw_line(others: list[float], color: Any, label: str) -> None:
        y = table.evaluate(dense, *others)
        panel.plot(along(dense), value(y), color=color, label=label, zorder=3)

    def draw_data(where: Floats, data: Floats, **style: Any) -> None:
        size = 4 if len(data) <= _MAX_LARGE_MARKERS else 1
        panel.plot(along(where), value(data), "o", ms=size, **style)

    if len(table.axes) == 1:
        draw_line([], "C0", f"table ({table.method})")
        draw_data(*(table.scattered or (x, table.unsmoothed)), color="0.3", label="data")
    else:
        chosen = np.unique(np.linspace(0, len(table.axes[1]) - 1, _MAX_CURVES).round().astype(int))
        shades = list_shades(len(chosen))
        for k, y, shade in zip(chosen, table.axes[1][chosen], shades, strict=True):
            draw_line([y, *fixed], shade, f"{scales[1].convert(y):.4g}")
            if table.scattered is None:
                draw_data(x, table.unsmoothed[:, k], color=shade)
    panel.legend(title=table.labels[1] if len(table.axes) > 1 else None, fontsize="small")
    panel.set_xlabel(table.labels[0])
    panel.ticklabel_format(axis="x", useOffset=False)
    style_panel(panel, table.labels[-1])


def _draw_map(
    figure: Figure, panel: Axes, table: PlottedTable, scales: list[Scale], fixed: list[float]
) -> None:
    x, y = (np.linspace(axis[0], axis[-1], 200) for axis in table.axes[:2])
    along, up, value = (scales[k].convert for k in (0, 1, -1))
    z = value(table.evaluate(x, y[:, None], *fixed))
    figure.colorbar(panel.contourf(along(x), up(y), z, levels=15), ax=panel, label=table.labels[-1])
    if table.scattered is not None:
        x, y = table.scattered[0].T[:2]
        panel.plot(along(x), up(y), "k.", ms=3, clip_on=False)
    elif len(table.axes[0]) * len(table.axes[1]) <= 10 * _MAX_LARGE_MARKERS:
        panel.plot(*np.meshgrid(along(table.axes[0]), up(table.axes[1])), "k.", ms=2, clip_on=False)
    panel.set(xlabel=table.labels[0], ylabel=table.labels[1])
