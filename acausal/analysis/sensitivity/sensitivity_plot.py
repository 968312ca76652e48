"""The picture of `ac.sensitivity`."""

from __future__ import annotations

import os

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from acausal.analysis.sensitivity.sensitivity_report import Sensitivity
from acausal.plotting.plots import TIME_MARGIN, finish_figure

_MOST_OUTPUTS, _MOST_PARAMETERS = 4, 10


def plot_sensitivity(
    found: Sensitivity, rows: list[int], file: str | os.PathLike[str] | None
) -> Figure:
    rows = rows[:_MOST_OUTPUTS]
    figure, panels = plt.subplots(
        len(rows),
        sharex=found.t is not None,
        squeeze=False,
        figsize=(8.5, 1 + 2.5 * len(rows)),
        layout="constrained",
    )
    shown = [path for path, _ in found.ranking()[:_MOST_PARAMETERS]]
    for panel, row in zip(panels[:, 0], rows, strict=True):
        _draw(panel, found, found.outputs[row], shown)
    if found.t is not None:
        panels[-1, 0].set_xlabel("time [s]")
        figure.legend(
            *panels[0, 0].get_legend_handles_labels(), loc="outside right center", frameon=False
        )
    return finish_figure(
        figure, f"{found._names.title}: the effect of a change in each parameter", file
    )


def _draw(panel: Axes, found: Sensitivity, output: str, paths: list[str]) -> None:
    """A parameter that is zero has no percent, so it is changed by 0.01 of its unit."""
    effects = [0.01 * (abs(found.nominal[path]) or 1) * found[output, path] for path in paths]
    steps = [
        "+1 %" if found.nominal[path] else f"+0.01 {found.units[path]}".rstrip() for path in paths
    ]
    labels = [f"{path} {step}" for path, step in zip(paths, steps, strict=True)]
    unit = found.units[output]
    label = f"change of {output}" + f" [{unit}]" * (unit not in ("", "1"))
    if found.t is None:
        order = np.argsort(np.abs(effects))
        panel.barh([labels[k] for k in order], [effects[k] for k in order], height=0.6)
        panel.axvline(0, color="k", lw=0.8)
        panel.set_xlabel(label)
    else:
        panel.plot(found.t, np.transpose(effects), label=labels if len(labels) > 1 else labels[0])
        panel.set_ylabel(label)
        panel.margins(x=TIME_MARGIN)
    panel.grid(alpha=0.3)
