"""The plot of a sweep."""

from __future__ import annotations

from typing import Any

import numpy as np

from acausal.analysis.runs.cases import Cases, format_value
from acausal.core.arrays import Floats, Indices
from acausal.core.wording import format_title
from acausal.plotting.plots import (
    TIME_MARGIN,
    Axes,
    Figure,
    File,
    draw_color_bar,
    draw_legend,
    finish_figure,
    stack_panels,
)
from acausal.plotting.scales import Scale

_MAX_LEGEND_ENTRIES = 10
_MAX_CURVES = 1_000


def plot_sweep(
    cases: Cases,
    t: Floats | None,
    values: list[Floats],
    paths: list[str],
    scales: list[Scale],
    title: str,
    file: File,
) -> Figure:
    """Draw a panel for each output. The first scale is that of the time."""
    time, *scales = scales
    values, labels = list(map(Scale.convert, scales, values)), list(map(Scale.label, scales, paths))
    size = 9, max(4, 1.2 + 2.2 * len(paths))
    figure, panels = stack_panels(labels, time.label("time"), size)
    if t is None:
        _draw_steady(figure, panels, cases, values)
    else:
        chosen = _thin(np.arange(len(cases)))
        colors = _draw_key(figure, cases, chosen, list(range(len(cases.targets))))
        for panel, own in zip(panels, values, strict=True):
            panel.set_prop_cycle(color=colors)
            panel.plot(time.convert(t), own[chosen].T, lw=1.5 if len(chosen) < 30 else 0.7)
            panel.margins(x=TIME_MARGIN)
    return finish_figure(figure, title, file)


def _draw_steady(figure: Figure, panels: list[Axes], cases: Cases, values: list[Floats]) -> None:
    """Plot over the name with the most values, with a curve for each combination of the others."""
    shape, along = cases.shape, int(np.argmax(cases.shape))
    curves = np.moveaxis(np.arange(len(cases)).reshape(shape), along, -1).reshape(-1, shape[along])
    curves = _thin(curves)
    others = [k for k in range(len(shape)) if k != along]
    colors = _draw_key(figure, cases, curves[:, 0], others) if others else ["tab:blue"]
    is_one_name = cases.is_grid or len(cases.targets) == 1
    target, last, x, style = cases.targets[along], panels[-1], np.arange(shape[along]), "o"
    if is_one_name and (numbers := _get_numbers(cases, along)) is not None:
        curves = curves[:, np.argsort(numbers[curves[0]])]
        x, style = numbers[curves[0]], ".-"
        last.set_xlabel(format_title(target.label, target.unit))
        last.set_xscale("log" if _is_logarithmic(numbers) else "linear")
    elif is_one_name and len(x) <= _MAX_LEGEND_ENTRIES:
        labels = [format_value(value, target.unit) for value in cases.columns[along]]
        last.set_xticks(x, labels, rotation=15)
        last.set_xlabel(target.label)
    else:
        last.set_xlabel("run" if not others else f"number of the value of {target.label}")
        last.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    for panel, own in zip(panels, values, strict=True):
        panel.set_prop_cycle(color=colors)
        panel.plot(x, own[curves].T, style)


def _draw_key(figure: Figure, cases: Cases, chosen: Indices, columns: list[int]) -> list[Any]:
    """Draw a legend for a few curves or a colour bar for many. Return the colour of each."""
    if len(chosen) <= _MAX_LEGEND_ENTRIES:
        labels = [cases.describe(run, columns).replace(", ", ",\n") for run in chosen]
        return draw_legend(figure, labels)
    target, values = cases.targets[columns[0]], _get_numbers(cases, columns[0])
    label = "run" if values is None else format_title(target.label, target.unit)
    shades = chosen.astype(float) if values is None else values[chosen]
    return draw_color_bar(figure, shades, label, _is_logarithmic(shades))


def _get_numbers(cases: Cases, column: int) -> Any:
    """Return the value of a column in each run, or None unless all are finite numbers."""
    values = cases.values(column)
    is_numeric = values.dtype == float and values.ndim == 1 and np.isfinite(values).all()
    return values if is_numeric else None


def _is_logarithmic(values: Floats) -> bool:
    """Return whether the values are spread by factors rather than by steps."""
    low, high = values.min(), values.max()
    return bool(low > 0 and high > 50 * low and np.median(values) < 0.2 * high)


def _thin(numbers: Indices) -> Indices:
    return numbers[:: -(-len(numbers) // _MAX_CURVES)]
