"""How far a straight line can go from one sample while it stays close to some sampled series.

This is the swinging door method of `thinning`, for series that are already in an array.
"""

from __future__ import annotations

import math

import numpy as np

from acausal.core.arrays import Floats, Ints, Mask, ints
from acausal.native.records import Record
from acausal.native.routines import entry, routine


class Chords(Record):
    count: int
    width: int
    times: Floats
    values: Floats  # a line for each time
    allowed: Floats  # the distance from a chord, for each series
    is_kept: Ints  # no chord goes past such a sample
    reaches: Floats
    least_slope: Floats
    greatest_slope: Floats

    def __init__(self, times: Floats, values: Floats, allowed: Floats, is_kept: Mask) -> None:
        super().__init__()
        self.width, self.count = values.shape
        self.times, self.values = np.array(times), np.array(values.T, order="C").ravel()
        self.allowed, self.is_kept = np.array(allowed), ints(is_kept)
        self.allocate(self.count, "reaches")
        self.allocate(self.width, "least_slope", "greatest_slope")


def find_reaches(times: Floats, values: Floats, allowed: Floats, is_kept: Mask) -> Floats:
    """Return for each sample the latest time at which a chord from it may end.

    `values` has a line for each series. Infinity means that the next kept sample is within reach.
    """
    chords = Chords(times, values, allowed, is_kept)
    swing_all_doors(chords)
    return chords.reaches


def select_samples(times: Floats, values: Floats, allowed: Floats, is_kept: Mask) -> Mask:
    """Return which samples it takes, beside the kept ones, for chords to stay within `allowed`."""
    chords = Chords(times, values, allowed, is_kept)
    keep_needed_samples(chords)
    return np.asarray(chords.is_kept != 0)


@entry
def swing_all_doors(chords: Chords) -> int:
    for anchor in range(chords.count):
        _swing_door(chords, anchor)
    return 0


@entry
def keep_needed_samples(chords: Chords) -> int:
    anchor, chords.is_kept[0] = 0, 1
    while anchor < chords.count - 1:
        anchor = _swing_door(chords, anchor)
        chords.is_kept[anchor] = 1
    return 0


@routine
def _swing_door(chords: Chords, anchor: int) -> int:
    """Note the reach of a sample, and return the last sample within it."""
    times, values, width = chords.times, chords.values, chords.width
    chords.reaches[anchor] = math.inf
    for k in range(width):
        chords.least_slope[k], chords.greatest_slope[k] = -math.inf, math.inf
    for line in range(anchor + 1, chords.count):
        before, after, share = times[line - 1] - times[anchor], times[line] - times[anchor], 1.0
        for k in range(width):
            first, least, greatest = (
                values[anchor * width + k],
                chords.least_slope[k],
                chords.greatest_slope[k],
            )
            rise = values[line * width + k] - first
            if rise < least * after or rise > greatest * after:
                # The series leaves the door somewhere between the last two samples.
                edge = least if rise < least * after else greatest
                inside = abs(values[(line - 1) * width + k] - first - edge * before)
                crossing = inside / (inside + abs(rise - edge * after))
                share = min(share, crossing if crossing < 1.0 else 0.0)
            if (rise - chords.allowed[k]) / after > least:
                chords.least_slope[k] = (rise - chords.allowed[k]) / after
            if (rise + chords.allowed[k]) / after < greatest:
                chords.greatest_slope[k] = (rise + chords.allowed[k]) / after
        if share < 1.0 and line > anchor + 1:
            chords.reaches[anchor] = times[line - 1] + share * (times[line] - times[line - 1])
            return line - 1
        if chords.is_kept[line]:
            return line
    return chords.count - 1
