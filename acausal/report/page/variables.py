"""The section in which a reader chooses variables and plots them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from acausal.arrays import Floats
from acausal.data.dataset import Series
from acausal.report.page.choosing import by_priority
from acausal.report.page.curves import LEAST_ROOM, Curves, thinning_note
from acausal.report.page.document import Message, Page

_LEAST_COST = 500  # numbers; however short a curve is, it takes time to read and room in the list
_MOST_THINNING = 256  # samples that are read for each number that is stored
_BATCH = 4_000_000  # samples
_MOST_SHOWN, _MOST_PANELS = 10, 4  # at first; there are ten colours


class Variables:
    """Those that fit into `room` numbers: of the named ones, or else of all."""

    def __init__(self, series: Series, named: list[str] | None, page: Page, room: int) -> None:
        self._series, self._all = series, series._all_paths() if named is None else named
        self._shown = self._all[:_MOST_SHOWN] if named is not None else self._shown_by_default()
        times = len(series.t)
        cost = max(_LEAST_COST, min(times, LEAST_ROOM), times // _MOST_THINNING)
        self._paths = self._chosen(max(room // cost, _MOST_SHOWN))
        self._scales = page.units.scales(series, self._paths, self._line)
        t = page.units.time.of(series.t)
        self._curves = Curves(page.arrays, t, room // max(len(self._paths), 1))

    def entries(self, suffix: str = "") -> list[dict[str, Any]]:
        shown = set(self._shown)
        return [
            self._curves.curve(
                path + suffix, scale.of(values), unit=scale.unit, shown=path in shown
            )
            for (path, scale), values in zip(self._scales.items(), self._lines(), strict=True)
        ]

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
                f"{thinning_note(len(self._series.t), self._curves)} Fewer names in {saver}.save "
                "leave more room for each, and a .csv or .npz file has every sample."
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
        size = max(1, _BATCH // len(self._series.t))
        for first in range(0, len(self._paths), size):
            with np.errstate(all="ignore"):  # the page marks what is not finite
                lines = self._series._values(self._paths[first : first + size])
            yield from lines
