"""The numbers behind a page's plots, in bounded room."""

from __future__ import annotations

import base64
from typing import Any

import numpy as np

from acausal.core.arrays import Floats
from acausal.plotting.thinning import select_extremes, split_times

MOST_NUMBERS = 1_500_000
"""In all the variables of a page; 16 MB as text."""
LEAST_ROOM, MOST_ROOM = 2_000, 250_000
"""Numbers for one curve: enough for the width of a screen, and what a browser draws briskly."""


class Arrays:
    """Each is stored once, as little-endian doubles in base 64, which keeps NaN and every digit."""

    def __init__(self) -> None:
        self._numbers: dict[bytes, int] = {}

    def add(self, values: Floats) -> int:
        is_constant = len(values) > 1 and bool((values == values[0]).all())
        packed = np.asarray(values[:1] if is_constant else values, "<f8").tobytes()
        return self._numbers.setdefault(packed, len(self._numbers))

    def texts(self) -> list[str]:
        return [base64.b64encode(packed).decode("ascii") for packed in self._numbers]


class Curves:
    """Stores series over the same times. Those of more than `room` samples are thinned."""

    def __init__(self, arrays: Arrays, t: Floats, room: int) -> None:
        self._arrays, self._t = arrays, t
        room = min(max(room, LEAST_ROOM), MOST_ROOM)
        # A stretch keeps two samples, each with its time.
        self._edges = split_times(t, room // 4) if len(t) > room else None
        self._times = arrays.add(t) if self._edges is None else None

    @property
    def stretch_count(self) -> int:
        """Zero if every sample is kept."""
        return 0 if self._edges is None else len(self._edges) - 1

    def curve(self, name: str, values: Floats, **more: Any) -> dict[str, Any]:
        times, gaps = self._times, int(np.count_nonzero(~np.isfinite(values)))
        if self._edges is not None:
            kept = select_extremes(values, self._edges)
            times, values = self._arrays.add(self._t[kept]), values[kept]
        stored = {"t": times, "y": self._arrays.add(values), "count": len(values), "gaps": gaps}
        return {"name": name, **stored, **more}


def thinning_note(samples: int, curves: Curves) -> str:
    return (
        f"The {samples:,} times are thinned: of each of {curves.stretch_count:,} stretches a curve "
        "keeps its lowest and its highest sample. Peaks keep their height, but detail within a "
        "stretch is lost."
    )
