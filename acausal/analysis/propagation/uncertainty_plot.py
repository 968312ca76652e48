"""The picture of `ac.propagate`."""

from __future__ import annotations

import os

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from acausal.analysis.propagation.first_order import FirstOrder
from acausal.analysis.propagation.uncertainty import Uncertainty
from acausal.core.arrays import Floats
from acausal.plotting.plots import TIME_MARGIN, finish_figure
from acausal.plotting.scales import Scale, Units, choose_scales

_MOST_SHARES = 8
_BANDS = {0.95: 0.2, 0.68: 0.35}  # and their opacity


def plot_uncertainty(
    u: Uncertainty, rows: list[int], file: str | os.PathLike[str] | None, units: Units
) -> Figure:
    """To first order, the inputs' shares stand beside each output."""
    paths = [u.names[row] for row in rows]
    time, scales = choose_scales(u._outputs.unit_source, paths, units, lambda k: u.mean[paths[k]])
    t = None if u.t is None else time.convert(u.t)
    has_shares = isinstance(u._spread, FirstOrder) and len(u.inputs) > 1
    figure, axes = plt.subplots(
        len(rows),
        1 + has_shares,
        sharex=u.t is not None,
        squeeze=False,
        figsize=(11 if has_shares else 8, max(4, 1.2 + 2.4 * len(rows))),
        layout="constrained",
    )
    for panels, row, scale in zip(axes, rows, scales, strict=True):
        if t is None:
            _draw_density(panels[0], u, row, scale)
        else:
            _draw_bands(panels[0], u, row, scale, t)
        if has_shares:
            _draw_shares(panels[1], u, row, t)
    if u.t is not None:
        for panel in axes[-1]:
            panel.set_xlabel(time.label("time"))
        axes[0, 0].legend(fontsize="small")
        if has_shares:
            axes[0, 1].legend(fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    doubt = "; see the warnings" if u._spread.notes else ""
    return finish_figure(figure, f"{u._outputs.names.title} ({u._spread.method}{doubt})", file)


def _draw_bands(panel: Axes, u: Uncertainty, row: int, scale: Scale, t: Floats) -> None:
    path = u.names[row]
    panel.plot(t, scale.convert(u.mean[path]), lw=1, label="mean")
    for level, opacity in _BANDS.items():
        low, high = map(scale.convert, u.band(path, level))
        panel.fill_between(t, low, high, color="C0", alpha=opacity, lw=0, label=f"{level:.0%}")
    panel.set_ylabel(scale.label(path))
    panel.ticklabel_format(axis="y", useOffset=False)
    panel.margins(x=TIME_MARGIN)
    panel.grid(alpha=0.3)


def _draw_density(panel: Axes, u: Uncertainty, row: int, scale: Scale) -> None:
    path = u.names[row]
    mean, std = float(scale.convert(u.mean[path])), scale.change.convert(u.std[path])
    if u.std[path] > 1e-12 * abs(u.mean[path]):
        if isinstance(u._spread, FirstOrder):
            scores = np.linspace(-4, 4, 201)
            density = np.exp(-(scores**2) / 2) / (std * np.sqrt(2 * np.pi))
            panel.fill_between(mean + std * scores, density, alpha=0.5, lw=0)
        else:
            values = scale.convert(u.samples[path])
            bins = int(np.clip(np.sqrt(len(values)), 5, 60))
            panel.hist(values[np.isfinite(values)], bins, density=True, alpha=0.5)
        for end, label in zip(map(scale.convert, u.band(path)), ("95%", None), strict=True):
            panel.axvline(float(end), color="k", lw=0.8, ls="--", label=label)
    panel.axvline(mean, color="k", lw=1, label=u.text(path))
    panel.set(xlabel=scale.label(path), ylabel="probability density", ylim=(0, None))
    panel.ticklabel_format(axis="x", useOffset=False)
    panel.legend(fontsize="small")


def _draw_shares(panel: Axes, u: Uncertainty, row: int, t: Floats | None) -> None:
    assert isinstance(u._spread, FirstOrder)
    shares = 100 * np.nan_to_num(u._spread.shares)
    if t is None:
        largest = np.argsort(-abs(shares[row, :, -1]))[:_MOST_SHARES][::-1]
        panel.barh([u.inputs[k] for k in largest], shares[row, largest, -1], height=0.6)
        panel.set_xlabel("share of the variance [%]")
        return
    is_spread = u._spread.std[row, :-1] > 0
    for k in np.sort(np.argsort(-u._spread.average(abs(shares)).max(axis=0))[:_MOST_SHARES]):
        panel.plot(t, np.where(is_spread, shares[row, k, :-1], np.nan), label=u.inputs[k])
    panel.set_ylabel("share of the variance [%]")
    panel.grid(alpha=0.3)
