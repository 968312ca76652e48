"""A matplotlib line that draws only as many samples as can be seen."""

from typing import Any

import numpy as np
from matplotlib.backend_bases import RendererBase
from matplotlib.lines import Line2D

from acausal.core.arrays import Floats
from acausal.plotting.decimation import select_extremes, split_times

_THINNED_COLUMNS = 4_000  # several for each pixel, even in print


class ThinnedLine(Line2D):
    """A line that draws only the lowest and the highest sample of each narrow column of the axes.

    The samples are chosen again whenever the view changes, so a zoom or a logarithmic time axis
    shows all the detail. The times must be sorted.
    """

    def __init__(self, t: Floats, y: Floats, **style: Any) -> None:
        self._times, self._samples = t, y
        self._view: tuple[object, ...] = ()
        kept = select_extremes(y, split_times(t, _THINNED_COLUMNS))
        super().__init__(t[kept], y[kept], **style)

    def draw(self, renderer: RendererBase) -> None:
        assert self.axes is not None
        view = self.axes.get_xlim(), self.axes.get_xscale()
        if view != self._view:
            self._view = view
            self._select_samples(self.axes.xaxis.get_transform(), np.array(sorted(view[0])))
        super().draw(renderer)

    def _select_samples(self, transform: Any, limits: Floats) -> None:
        t, y = self._times, self._samples
        left, right = transform.transform(limits)
        borders = transform.inverted().transform(np.linspace(left, right, _THINNED_COLUMNS + 1))
        inside = t.searchsorted(borders)
        # The samples on both sides of each border make the lines between columns exact too.
        beside = np.concatenate([inside - 1, inside]).clip(0, len(t) - 1)
        kept = np.union1d(select_extremes(y, np.unique([0, *inside, len(t)])), beside)
        self.set_data(t[kept], y[kept])
