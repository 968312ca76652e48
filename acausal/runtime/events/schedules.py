"""The breakpoints of tables. For a table of time: which piece holds, and when the next begins."""

from __future__ import annotations

import math

import numpy as np

from acausal.core.arrays import Floats, Ints
from acausal.native.records import Record
from acausal.native.routines import routine

_MOST_COUNTED = 1e15


class Breakpoints(Record):
    """Each line has `count` points from `first` on. Their numbers go on through its periods."""

    firsts: Ints
    counts: Ints
    periods: Floats  # 0 for none
    points: Floats


class Schedules(Record):
    """An argument is `rest + slope * time`."""

    size: int
    positions: Ints
    slopes: Ints  # rows of the logic's formulas
    rests: Ints
    breakpoints: Breakpoints
    corner: float  # of the one that was read last


@routine
def breakpoint_at(lines: Breakpoints, k: int, number: float) -> float:
    """Each is computed from its number, so periods do not drift. Beyond the ends it is infinite."""
    pieces, period = lines.counts[k] - 1, lines.periods[k]
    if not abs(number) < _MOST_COUNTED or (period == 0 and not 0 <= number <= pieces):
        return math.copysign(math.inf, number)
    cycles = np.floor(number / pieces) if period > 0 else 0.0
    return float(lines.points[lines.firsts[k] + int(number - cycles * pieces)] + cycles * period)


@routine
def count_below(lines: Breakpoints, k: int, rest: float, slope: float, now: float) -> float:
    """The breakpoints below `rest + slope * now`. With a slope they are compared as times."""
    count, period = lines.counts[k], lines.periods[k]
    below, above = -1.0, float(count)
    if period > 0:
        cycles = np.floor((rest + slope * now - lines.points[lines.firsts[k]]) / period)
        below, above = (cycles - 1) * (count - 1), (cycles + 2) * (count - 1)
    while above - below > 1 and abs(below) < _MOST_COUNTED:
        middle = np.floor(0.5 * (below + above))
        distance = breakpoint_at(lines, k, middle) - rest
        is_below = (distance / slope <= now) == (slope > 0) if slope != 0 else distance <= 0
        below, above = (middle, above) if is_below else (below, middle)
    return float(above)


@routine
def read_schedule(schedules: Schedules, k: int, values: Floats, now: float) -> float:
    slope, rest = values[schedules.slopes[k]], values[schedules.rests[k]]
    piece = count_below(schedules.breakpoints, k, rest, slope, now)
    ahead = breakpoint_at(schedules.breakpoints, k, piece if slope > 0 else piece - 1)
    schedules.corner = (ahead - rest) / slope if slope != 0 and abs(ahead) < math.inf else math.inf
    return piece
