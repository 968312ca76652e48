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
from acausal.runtime.integrators.curves import Curve, load
from acausal.runtime.integrators.stepper import Stepper, instant


class Peaks(Record):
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
def longest_step(peaks: Peaks, curve: Curve, stepper: Stepper) -> float:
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
def _room(peaks: Peaks, k: int, x: float, is_rising: bool) -> float:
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
