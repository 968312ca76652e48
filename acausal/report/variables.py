"""The section in which a reader chooses variables and plots them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from acausal.core.arrays import Floats
from acausal.report.choosing import by_priority
from acausal.report.curves import LEAST_ROOM, Curves, thinning_note
from acausal.report.document import Message, Page
from acausal.results.series import Series, SeriesAccess
from acausal.simulation.result import Result

_LEAST_COST = 500  # numbers; however short a curve is, it takes time to read and room in the list
_MOST_THINNING = 256  # samples that are read for each number that is stored
_BATCH = 4_000_000  # samples
_MOST_SHOWN, _MOST_PANELS = 10, 4  # at first; there are ten colours
_MAX_MISSED = 0.01  # of a range: a curve that misses more of it gets a note
_ROUNDING = 1e-9  # of a value


class Variables:
    """Those that fit into `room` numbers: of the named ones, or else of all."""

    def __init__(self, series: Series, named: list[str] | None, page: Page, room: int) -> None:
        self._series, self._all = series, series._all_paths() if named is None else named
        self._shown = self._all[:_MOST_SHOWN] if named is not None else self._shown_by_default()
        times = len(series._t)
        cost = max(_LEAST_COST, min(times, LEAST_ROOM), times // _MOST_THINNING)
        self._paths = self._chosen(max(room // cost, _MOST_SHOWN))
        self._scales = page.units.scales(SeriesAccess(series).unit_source, self._paths, self._line)
        t = page.units.time.convert(series._t)
        self._curves = Curves(page.arrays, t, room // max(len(self._paths), 1))
        self._extremes: Floats | None = None
        """Those of the solution. A file has only its samples, of which the page finds them."""
        if isinstance(series, Result):
            with np.errstate(all="ignore"):
                self._extremes = series._extremes_for_summary(self._paths)

    def entries(self, suffix: str = "") -> list[dict[str, Any]]:
        shown, entries = set(self._shown), []
        for k, (path, values) in enumerate(zip(self._paths, self._lines(), strict=True)):
            scale = self._scales[path]
            drawn = scale.convert(values)
            entry = self._curves.curve(path + suffix, drawn, unit=scale.unit, shown=path in shown)
            if self._extremes is not None:
                entry |= _describe_range(drawn, scale.convert(self._extremes[k]))
            elif isinstance(self._series, Result):
                entry["range"] = [None, None]
            entries.append(entry)
        return entries

    def omissions(self, saver: str) -> list[Message]:
        """`saver` is what the reader calls `save` on."""
        messages = []
        if len(self._paths) < len(self._all):
            messages.append(
                f"The page holds {len(self._paths):,} of {len(self._all):,} variables: the outer "
                "ones, and entries spread along each list. To choose them, give names or patterns, "
                f"as in {saver}.save('run.html', {self._example()!r})."
            )
        if self._curves.stretch_count:
            messages.append(
                f"{thinning_note(len(self._series._t), self._curves)} Fewer names in {saver}.save "
                "leave more room for each, and a .csv or .npz file has every sample."
            )
        if isinstance(self._series, Result) and self._extremes is None:
            messages.append(
                "The lowest and highest values are left out: the variables change so fast between "
                f"the output times that finding them would take long. {saver}.min and {saver}.max "
                "compute them, also for a shorter stretch."
            )
        return [Message(text, "doubt") for text in messages]

    def _example(self) -> str:
        held = set(self._paths)
        return next(path for path in self._all if path not in held)

    def _shown_by_default(self) -> list[str]:
        known = set(self._all)
        paths = [path for path in self._series._default_paths() if path in known]
        units = {path: self._series._unit(path) for path in paths or self._all[:_MOST_SHOWN]}
        first = list(dict.fromkeys(units.values()))[:_MOST_PANELS]
        return [path for path, unit in units.items() if unit in first][:_MOST_SHOWN]

    def _chosen(self, most: int) -> Sequence[str]:
        if len(self._all) <= most:
            return self._all
        leading = (self._all[k] for k in by_priority(self._all)[:most])
        chosen = set(list(dict.fromkeys([*self._shown, *leading]))[:most])
        return [path for path in self._all if path in chosen]

    def _line(self, path: str) -> Floats:
        with np.errstate(all="ignore"):
            return self._series._values([path])

    def _lines(self) -> Iterator[Floats]:
        size = max(1, _BATCH // len(self._series._t))
        for first in range(0, len(self._paths), size):
            with np.errstate(all="ignore"):  # the page marks what is not finite
                lines = self._series._values(self._paths[first : first + size])
            yield from lines


def _describe_range(drawn: Floats, extremes: Floats) -> dict[str, Any]:
    """Return the solution's extremes for a curve's entry, and whether the curve misses them."""
    if not np.isfinite(extremes).all():
        # The page flags a curve with gaps, and then shows the extremes of what is drawn.
        return {"range": [None, None]} if np.isfinite(drawn).all() else {}
    lowest, highest = extremes.tolist()
    missed = max(drawn.min() - lowest, highest - drawn.max())
    allowed = _MAX_MISSED * (highest - lowest) + _ROUNDING * abs(highest)
    return {"range": [lowest, highest], "missesPeaks": bool(missed > allowed)}
