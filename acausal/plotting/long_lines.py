"""Curves with far more samples than a picture has pixels."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.lines import Line2D

from acausal.core.arrays import Floats
from acausal.plotting.thinning import select_extremes, split_times

MAX_SAMPLES = 50_000  # that a line hands to matplotlib as they are
_COLUMNS = 4_000  # several for each pixel, even in print


def draw_lines(axis: Axes, t: Floats, values: Floats) -> list[Line2D]:
    """Draw a line for each row of `values`."""
    if len(t) <= MAX_SAMPLES or not (t[1:] >= t[:-1]).all():
        return axis.plot(t, values.T)
    lines = [axis.add_line(LongLine(t, y, color=f"C{k}")) for k, y in enumerate(values)]
    axis.autoscale_view()
    return lines


class LongLine(Line2D):
    """Draws only the lowest and the highest sample of each narrow column of the axes.

    The samples are chosen again whenever the view changes, so a zoom or a logarithmic time axis
    shows all the detail. The times must not fall.
    """

    def __init__(self, t: Floats, y: Floats, **style: Any) -> None:
        self._times, self._samples = t, y
        self._view: tuple[object, ...] = ()
        kept = select_extremes(y, split_times(t, _COLUMNS))
        super().__init__(t[kept], y[kept], **style)

    def draw(self, renderer: RendererBase) -> None:
        assert self.axes is not None
        view = self.axes.get_xlim(), self.axes.get_xscale()
        if view != self._view:
            self._view = view
            self._select_samples(self.axes.xaxis.get_transform(), np.array(sorted(view[0])))
        super().draw(renderer)

    def _select_samples(self, scale: Any, limits: Floats) -> None:
        t, y = self._times, self._samples
        left, right = scale.transform(limits)
        inside = t.searchsorted(scale.inverted().transform(np.linspace(left, right, _COLUMNS + 1)))
        # With the samples on both sides of each edge, the lines between columns are true too.
        beside = np.concatenate([inside - 1, inside]).clip(0, len(t) - 1)
        edges = np.unique([0, *inside, len(t)])
        kept = np.union1d(select_extremes(y, edges), beside)
        self.set_data(t[kept], y[kept])
