"""Searches the points of tables that a step must not pass: breakpoints and narrow peaks."""

import math

import numpy as np

from acausal.core.arrays import Floats, Ints
from acausal.native.records import Record
from acausal.native.routines import larger, routine
from acausal.runtime.integrators.curves import StepCurve, load_curve
from acausal.runtime.integrators.integrator import compute_tiny_step

_MAX_COUNT = 1e15


class Breakpoints(Record):
    """The breakpoints of many tables in one array: table k has `counts[k]` from `firsts[k]` on.

    The breakpoints of a periodic table are numbered without end, through all its periods.
    """

    firsts: Ints
    counts: Ints
    periods: Floats  # 0 for none
    points: Floats


class TableSchedules(Record):
    """The tables whose argument is `rest + slope * time`. Their breakpoints are time events."""

    size: int
    positions: Ints
    slopes: Ints  # rows of `DiscreteLogic.formulas`
    rests: Ints
    breakpoints: Breakpoints
    next_time: float  # of the schedule that was evaluated last


class TablePeaks(Record):
    """The narrow peaks of many tables. The argument of each is `scale * z[place] + offset`."""

    size: int
    places: Ints
    scales: Floats
    offsets: Floats
    firsts: Ints
    counts: Ints
    periods: Floats  # 0 for none
    speeds: Floats  # of the argument, after the last step
    tops: Floats  # per peak: its argument, in rising order
    widths: Floats


@routine
def compute_breakpoint(tables: Breakpoints, k: int, number: float) -> float:
    """Return a breakpoint of table `k`, without drift over periods. Past an end it is infinite."""
    pieces, period = tables.counts[k] - 1, tables.periods[k]
    if not abs(number) < _MAX_COUNT or (period == 0 and not 0 <= number <= pieces):
        return math.copysign(math.inf, number)
    cycles = np.floor(number / pieces) if period > 0 else 0.0
    return float(tables.points[tables.firsts[k] + int(number - cycles * pieces)] + cycles * period)


@routine
def count_below(tables: Breakpoints, k: int, rest: float, slope: float, now: float) -> float:
    """Count the breakpoints below `rest + slope * now`. With a slope they are compared as times."""
    count, period = tables.counts[k], tables.periods[k]
    below, above = -1.0, float(count)
    if period > 0:
        cycles = np.floor((rest + slope * now - tables.points[tables.firsts[k]]) / period)
        below, above = (cycles - 1) * (count - 1), (cycles + 2) * (count - 1)
    while above - below > 1 and abs(below) < _MAX_COUNT:
        middle = np.floor(0.5 * (below + above))
        distance = compute_breakpoint(tables, k, middle) - rest
        is_below = (distance / slope <= now) == (slope > 0) if slope != 0 else distance <= 0
        below, above = (middle, above) if is_below else (below, middle)
    return float(above)


@routine
def evaluate_schedule(tables: TableSchedules, k: int, values: Floats, now: float) -> float:
    """Return the piece of table `k` that holds now, and set `next_time` to its end."""
    slope, rest = values[tables.slopes[k]], values[tables.rests[k]]
    piece = count_below(tables.breakpoints, k, rest, slope, now)
    ahead = compute_breakpoint(tables.breakpoints, k, piece if slope > 0 else piece - 1)
    tables.next_time = (ahead - rest) / slope if slope != 0 and abs(ahead) < math.inf else math.inf
    return piece


@routine
def find_peak_step_limit(peaks: TablePeaks, curve: StepCurve) -> float:
    """Return the longest step that cannot pass over a peak, such as a bump in a level road.

    Error control sees only the end of a step. So a step covers at most half of the way to the far
    side of the next peak, which makes one step end on it.
    """
    integrator, longest = curve.integrator, math.inf
    for k in range(peaks.size):
        x = peaks.scales[k] * integrator.corrector.problem.z[peaks.places[k]] + peaks.offsets[k]
        if integrator.last_h > 0:
            load_curve(curve, peaks.places[k], peaks.scales[k], peaks.offsets[k])
            x, peaks.speeds[k] = curve.terms[0], curve.terms[1] / integrator.last_h
        speed = peaks.speeds[k]
        if speed != 0:
            longest = min(longest, 0.5 * _find_peak_distance(peaks, k, x, speed > 0) / abs(speed))
    return larger(longest, 10 * compute_tiny_step(integrator))


@routine
def _find_peak_distance(peaks: TablePeaks, k: int, x: float, is_rising: bool) -> float:
    """Return the distance from the argument `x` to the far side of the next peak."""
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
    return float(abs(peaks.tops[first + ahead] + shift - x) + 0.5 * peaks.widths[first + ahead])
