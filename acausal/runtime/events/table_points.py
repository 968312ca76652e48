"""Keeps a step from leaping over a narrow peak of a table, such as a bump in a level road.

Error control sees only where a step lands. So each step covers at most half the way to the next
peak, and half its width, which makes one of them land on it.
"""

from __future__ import annotations

import math

import numpy as np

from acausal.core.arrays import Floats, Ints
from acausal.native.records import Record
from acausal.native.routines import larger, routine
from acausal.runtime.integrators.curves import StepCurve, load
from acausal.runtime.integrators.integrator import Integrator, instant


class TablePeaks(Record):
    """An argument is `scale * z[place] + offset`. It has `count` peaks from `first` on."""

    size: int
    places: Ints
    scales: Floats
    offsets: Floats
    firsts: Ints
    counts: Ints
    periods: Floats  # 0 for none
    speeds: Floats  # as after the last step
    tops: Floats  # rising
    widths: Floats


@routine
def longest_step(peaks: TablePeaks, curve: StepCurve, stepper: Integrator) -> float:
    longest = math.inf
    for k in range(peaks.size):
        x = peaks.scales[k] * stepper.corrector.problem.z[peaks.places[k]] + peaks.offsets[k]
        if stepper.last_h > 0:
            load(curve, stepper, peaks.places[k], peaks.scales[k], peaks.offsets[k])
            x, peaks.speeds[k] = curve.terms[0], curve.terms[1] / stepper.last_h
        if peaks.speeds[k] != 0:
            longest = min(longest, _room(peaks, k, x, peaks.speeds[k] > 0) / abs(peaks.speeds[k]))
    return larger(longest, 10 * instant(stepper))


@routine
def _room(peaks: TablePeaks, k: int, x: float, is_rising: bool) -> float:
    first, count, period = peaks.firsts[k], peaks.counts[k], peaks.periods[k]
    if period > 0:
        x -= np.floor((x - peaks.tops[first]) / period) * period
    below, above = -1, count
    while above - below > 1:
        middle = (below + above) // 2
        below, above = (middle, above) if peaks.tops[first + middle] <= x else (below, middle)
    ahead, shift = above if is_rising else below, 0.0
    if not 0 <= ahead < count:
        if period == 0:
            return math.inf
        ahead, shift = (0, period) if is_rising else (count - 1, -period)
    distance = abs(peaks.tops[first + ahead] + shift - x)
    return float(0.5 * (distance + 0.5 * peaks.widths[first + ahead]))


_MOST_COUNTED = 1e15


class Breakpoints(Record):
    """Each line has `count` points from `first` on. Their numbers go on through its periods."""

    firsts: Ints
    counts: Ints
    periods: Floats  # 0 for none
    points: Floats


class TableSchedules(Record):
    """An argument is `rest + slope * time`."""

    size: int
    positions: Ints
    slopes: Ints  # rows of the logic's formulas
    rests: Ints
    breakpoints: Breakpoints
    next_time: float  # of the one that was read last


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
def read_schedule(schedules: TableSchedules, k: int, values: Floats, now: float) -> float:
    slope, rest = values[schedules.slopes[k]], values[schedules.rests[k]]
    piece = count_below(schedules.breakpoints, k, rest, slope, now)
    ahead = breakpoint_at(schedules.breakpoints, k, piece if slope > 0 else piece - 1)
    schedules.next_time = (
        (ahead - rest) / slope if slope != 0 and abs(ahead) < math.inf else math.inf
    )
    return piece
