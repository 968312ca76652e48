"""The picture of `ac.verify`."""

from __future__ import annotations

import os

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from acausal.analysis.verifying.verification import Verification
from acausal.plotting.plots import TIME_MARGIN, finish_figure
from acausal.plotting.scales import Scale, Units, choose_scales
from acausal.results.series import SeriesAccess
from acausal.simulation.result import recording_of

_MOST_OUTPUTS = 8


def plot_verification(
    found: Verification, rows: list[int], file: str | os.PathLike[str] | None, units: Units
) -> Figure:
    rows = rows[:_MOST_OUTPUTS]
    paths = [found.outputs[row] for row in rows]
    time, scales = choose_scales(
        SeriesAccess(found.result).unit_source, paths, units, lambda k: found.result[paths[k]]
    )
    size = 10, 1.2 + 2.1 * len(rows)
    figure, panels = plt.subplots(
        len(rows), 2, sharex=True, squeeze=False, figsize=size, layout="constrained"
    )
    for (left, right), row, scale in zip(panels, rows, scales, strict=True):
        _draw_runs(left, found, row, time, scale)
        _draw_error(right, found, row, time, scale)
    for panel in panels.flat:
        panel.margins(x=TIME_MARGIN)
        panel.grid(alpha=0.3)
    for panel in panels[-1]:
        panel.set_xlabel(time.label("time"))
    entries = [entry for panel in panels[0] for entry in panel.get_legend_handles_labels()[0]]
    figure.legend(handles=entries, loc="outside lower center", ncols=4, frameon=False)
    doubt = "" if found.trusted else ", not to be trusted"
    return finish_figure(
        figure, f"{found.result._title}: the estimated numerical error{doubt}", file
    )


def _draw_runs(panel: Axes, found: Verification, row: int, time: Scale, scale: Scale) -> None:
    results = found.result, found.reference
    for result, trace, style in zip(results, found._traces, ("C0-", "C1--"), strict=True):
        label = f"rtol = {recording_of(result).settings.rtol:.2g}"
        panel.plot(
            time.convert(trace.t), scale.convert(trace.values[row]), style, lw=1.2, label=label
        )
    panel.set_ylabel(scale.label(found.outputs[row]))


def _draw_error(panel: Axes, found: Verification, row: int, time: Scale, scale: Scale) -> None:
    path, errors = found.outputs[row], scale.change.convert(found._deviation.values[row, :-1])
    panel.plot(time.convert(found._judged_times), errors, "C3", lw=1.2, label="error")
    if found.tol is not None:
        limit = found.tol * found._scales[row]
        is_near = bool(limit < 10 * found.error[path])  # or it would flatten the curve
        for level, label in [(limit, "tol"), (-limit, None)] * is_near:
            panel.axhline(level / scale.size, color="k", ls=":", lw=1, label=label)
    panel.set_ylabel(scale.label("error"))
    panel.ticklabel_format(axis="y", scilimits=(-2, 3))
