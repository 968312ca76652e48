"""The pictures of fits, validations and planned tests."""

from __future__ import annotations

from typing import TYPE_CHECKING

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from acausal.analysis.fitting.agreement import Agreement, Pair
from acausal.analysis.fitting.excitation import Excitation
from acausal.analysis.wording import format_title
from acausal.plotting.plots import File, finish_figure
from acausal.plotting.scales import Scale, Units, choose_scales

if TYPE_CHECKING:
    from acausal.analysis.fitting.ranking import Ranking

_MOST_PAIRS, _MOST_DOTS = 6, 2000
_HOPELESS = 1e3  # percent


def plot_agreement(found: Agreement, pairs: list[Pair], file: File, units: Units) -> Figure:
    pairs = pairs[:_MOST_PAIRS]
    paths = [pair.channel.path for pair in pairs]
    time, scales = choose_scales(
        found._unit_source, paths, units, lambda k: found._simulated(paths[k])
    )
    columns = 1 if len(pairs) < 3 else 2
    rows = -(-len(pairs) // columns)
    figure = plt.figure(figsize=(3 + 5 * columns, 0.6 + 4 * rows), layout="constrained")
    grid = figure.add_gridspec(2 * rows, columns, height_ratios=[2, 1] * rows)
    for k, pair in enumerate(pairs):
        above = figure.add_subplot(grid[2 * (k // columns), k % columns])
        below = figure.add_subplot(grid[2 * (k // columns) + 1, k % columns], sharex=above)
        _draw_pair(above, below, found, pair, time, scales[k])
    return finish_figure(figure, found._heading(), file)


def _draw_pair(
    above: Axes, below: Axes, found: Agreement, pair: Pair, time: Scale, scale: Scale
) -> None:
    t, channel = time.convert(found.experiments[pair.experiment].t), pair.channel
    style = "." if len(t) <= _MOST_DOTS else "-"
    above.plot(
        t, scale.convert(channel.measured), style, color="0.55", ms=3, lw=2.5, label="measured"
    )
    above.plot(t, scale.convert(pair.simulated), lw=1.3, label="model")
    above.set_ylabel(scale.label(channel.path))
    above.tick_params(labelbottom=False)
    above.legend(fontsize="small")
    if len(found.runs) > 1:
        above.set_title(found._titles[pair.experiment], fontsize="medium", parse_math=False)
    below.plot(t, scale.change.convert(pair.residuals), style, color="C1", ms=3, lw=0.7)
    below.axhline(0, color="k", lw=0.8)
    if limit := found._limit_of(channel.path):
        below.axhspan(-limit / scale.size, limit / scale.size, color="C2", alpha=0.15)
    below.set(xlabel=time.label("time"), ylabel=scale.change.label("residual"))
    for panel in (above, below):
        panel.ticklabel_format(axis="y", useOffset=False)
        panel.margins(x=0)
        panel.grid(alpha=0.3)


def plot_excitation(found: Excitation, file: File) -> Figure:
    shown = [each for each in found._unknowns if each.guess][::-1]
    shares = np.minimum(
        [100 * found.std[each.label] / abs(each.guess) for each in shown], _HOPELESS
    )
    figure, panel = plt.subplots(figsize=(8, 1.6 + 0.35 * len(shown)), layout="constrained")
    colours = ["C3" if each.label in found.unidentifiable else "C0" for each in shown]
    panel.barh([each.label for each in shown], shares, color=colours, height=0.6, log=True)
    panel.set_xlim(min(shares, default=1) / 5, _HOPELESS)
    panel.set_xlabel("expected standard error [%]; red is not determined")
    panel.grid(alpha=0.3, axis="x")
    return finish_figure(figure, f"{found._title}: what the planned test would tell", file)


def plot_ranking(found: Ranking, file: File) -> Figure:
    names = found.order()[::-1]
    size = (10, 1.6 + 0.45 * len(names))
    figure, panels = plt.subplots(
        1, 2 + bool(found.held_out), sharey=True, figsize=size, layout="constrained"
    )
    for panel, label, scores in zip(panels, ("AIC", "BIC"), (found.aic, found.bic), strict=False):
        panel.barh(names, [scores[name] - min(scores.values()) for name in names], height=0.6)
        panel.set_xlabel(f"{label} above the best")
    if found.held_out:
        panels[-1].barh(names, [found.held_out[name] for name in names], height=0.6, color="C1")
        panels[-1].set_xlabel(format_title("held-out error", found._unit))
    return finish_figure(figure, "Candidates, the best first", file)
