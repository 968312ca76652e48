"""Tables of time: which piece holds now, and when the next one begins."""

from __future__ import annotations

import math

import numpy as np

from acausal.arrays import Floats, Ints
from acausal.native.records import Record
from acausal.native.routines import routine


class Schedules(Record):
    """An argument is `rest + slope * time`. It has `count` breakpoints from `first` on."""

    size: int
    positions: Ints
    slopes: Ints  # rows of the logic's formulas
    rests: Ints
    firsts: Ints
    counts: Ints
    periods: Floats  # 0 for none
    points: Floats
    corner: float  # of the one that was read last


@routine
def read_schedule(schedules: Schedules, k: int, values: Floats, now: float) -> float:
    """The number of breakpoints that lie below the argument. They are compared as times."""
    slope, rest = values[schedules.slopes[k]], values[schedules.rests[k]]
    count, period = schedules.counts[k], schedules.periods[k]
    below, above = -1.0, float(count)
    if period > 0:
        cycles = np.floor((rest + slope * now - schedules.points[schedules.firsts[k]]) / period)
        below, above = (cycles - 1) * (count - 1), (cycles + 2) * (count - 1)
    while above - below > 1 and abs(below) < 1e15:
        middle = np.floor(0.5 * (below + above))
        distance = _breakpoint(schedules, k, middle) - rest
        is_below = (distance / slope <= now) == (slope > 0) if slope != 0 else distance <= 0
        below, above = (middle, above) if is_below else (below, middle)
    ahead, schedules.corner = above if slope > 0 else below, math.inf
    if slope != 0 and (period > 0 or 0 <= ahead < count) and abs(below) < 1e15:
        schedules.corner = (_breakpoint(schedules, k, ahead) - rest) / slope
    return float(above)


@routine
def _breakpoint(schedules: Schedules, k: int, number: float) -> float:
    """Each is computed from its number, so periods do not drift."""
    pieces, period = schedules.counts[k] - 1, schedules.periods[k]
    cycles = np.floor(number / pieces) if period > 0 else 0.0
    own = schedules.points[schedules.firsts[k] + int(number - cycles * pieces)]
    return float(own + cycles * period)
