"""Drops the samples that straight lines between the others do not need.

This is the swinging door method. Each sample since the last kept one, the *anchor*, narrows the
range of slopes that the line may have. `Thinning` applies it during a run, and `Chords` to arrays.
"""

import math

import numpy as np

from acausal.core.arrays import Floats, Ints, Mask, ints
from acausal.core.knowns import TIME
from acausal.native.records import Record
from acausal.native.routines import entry, larger, routine
from acausal.runtime.output.monitor import SAMPLE_ERROR, OutputMonitor, read_variables
from acausal.runtime.output.recorder import Recorder

LINE_ERROR = 0.98e-3 - SAMPLE_ERROR  # of a variable's range
_NOISE_MARGIN = 4.0


class Thinning(Record):
    monitor: OutputMonitor
    grid: Recorder  # the evenly spaced outputs, which are all kept
    line_error: float  # of a variable's range; with 0 even noise is kept
    min_gap: float  # samples that are closer in time, as at an event, are all kept
    follows_close_sample: int
    z: Floats  # a point of its own, with the knowns right behind it
    knowns: Floats
    kept_count: int  # the first samples, which stay
    has_previous: int  # the sample after those is undecided until the next one is known
    done_count: int  # the samples that have been examined
    done_grid: int
    anchor_time: float
    previous_time: float

    allowed: Floats  # per variable: the distance from the line
    anchor: Floats
    previous: Floats
    current: Floats
    least_slope: Floats
    greatest_slope: Floats


@entry
def thin_samples(thinning: Thinning, is_last: int) -> None:
    """Drop the monitor's needless samples, judging by the ranges that the run has had so far."""
    monitor, grid, samples = thinning.monitor, thinning.grid, thinning.monitor.samples
    for k in range(monitor.reader.count):
        extent = monitor.highest[k] - monitor.lowest[k]
        noise = _NOISE_MARGIN * monitor.noise_sums[k] / (monitor.duration + 1e-300)
        noise *= thinning.line_error > 0
        thinning.allowed[k] = larger(thinning.line_error * extent if extent >= 0 else 0.0, noise)
    end = samples.count if is_last else samples.count - 1  # the monitor may still replace the last
    line = thinning.done_count
    while line < end or (is_last and thinning.done_grid < grid.count):
        grid_time = grid.times[thinning.done_grid] if thinning.done_grid < grid.count else math.inf
        if line < end and samples.times[line] < grid_time:
            if thinning.done_grid > 0 and samples.times[line] > thinning.anchor_time:
                _examine_sample(thinning, samples, line)
                _move_sample(samples, line, thinning.kept_count)
                thinning.has_previous = 1
            line += 1
        else:
            _examine_sample(thinning, grid, thinning.done_grid)
            _set_anchor(thinning)
            thinning.done_grid += 1
    thinning.done_count = thinning.kept_count + thinning.has_previous
    if is_last:  # a run that ends between two times of the grid keeps its last sample
        thinning.kept_count, thinning.has_previous = thinning.done_count, 0
    for rest in range(line, samples.count):
        _move_sample(samples, rest, thinning.done_count + rest - line)
    samples.count += thinning.done_count - line


@routine
def _examine_sample(thinning: Thinning, output: Recorder, line: int) -> None:
    """Keep the previous sample if the line from the anchor to this one misses some in between."""
    reader, time = thinning.monitor.reader, output.times[line]
    thinning.knowns[TIME] = time
    for k in range(output.width):
        thinning.z[output.kept[k]] = output.values[line * output.width + k]
    read_variables(reader, thinning.knowns, thinning.z)
    misses, per_second = 0, 1.0 / (time - thinning.anchor_time)
    for k in range(reader.count):
        thinning.current[k] = reader.values[reader.followed[k]]
        slope = (thinning.current[k] - thinning.anchor[k]) * per_second
        misses += (slope < thinning.least_slope[k]) | (slope > thinning.greatest_slope[k])
    is_close = time - thinning.previous_time < thinning.min_gap and thinning.done_grid > 0
    misses += is_close + thinning.follows_close_sample
    thinning.follows_close_sample = is_close
    if misses and thinning.has_previous:
        thinning.kept_count += 1
        _set_anchor(thinning)
        per_second = 1.0 / (time - thinning.anchor_time)
    for k in range(reader.count):
        rise = thinning.current[k] - thinning.anchor[k]
        least, greatest = rise - thinning.allowed[k], rise + thinning.allowed[k]
        if least * per_second > thinning.least_slope[k]:
            thinning.least_slope[k] = least * per_second
        if greatest * per_second < thinning.greatest_slope[k]:
            thinning.greatest_slope[k] = greatest * per_second
        thinning.previous[k] = thinning.current[k]
    thinning.previous_time = time


@routine
def _set_anchor(thinning: Thinning) -> None:
    """Begin a new line at the sample that was examined last."""
    thinning.anchor_time, thinning.has_previous = thinning.previous_time, 0
    for k in range(thinning.monitor.reader.count):
        thinning.anchor[k] = thinning.previous[k]
        thinning.least_slope[k], thinning.greatest_slope[k] = -math.inf, math.inf


@routine
def _move_sample(samples: Recorder, source: int, target: int) -> None:
    samples.times[target] = samples.times[source]
    for k in range(samples.width):
        samples.values[target * samples.width + k] = samples.values[source * samples.width + k]


class Chords(Record):
    count: int
    width: int
    times: Floats
    values: Floats  # a line for each time
    allowed: Floats  # per series: the distance from a chord
    is_kept: Ints  # no chord goes past such a sample
    reaches: Floats  # per sample: the latest time at which a chord from it may end
    least_slope: Floats
    greatest_slope: Floats

    def __init__(self, times: Floats, values: Floats, allowed: Floats, is_kept: Mask) -> None:
        """Copy the arrays. Here `values` has a line for each series."""
        super().__init__()
        self.width, self.count = values.shape
        self.times, self.values = np.array(times), np.array(values.T, order="C").ravel()
        self.allowed, self.is_kept = np.array(allowed), ints(is_kept)
        self.allocate(self.count, "reaches")
        self.allocate(self.width, "least_slope", "greatest_slope")


@entry
def find_reaches(chords: Chords) -> None:
    """Fill `reaches`. Infinity means that the next kept sample is within reach."""
    for anchor in range(chords.count):
        _find_reach(chords, anchor)


@entry
def keep_needed_samples(chords: Chords) -> None:
    """Add to `is_kept` as many samples as the chords need to stay within `allowed`."""
    anchor, chords.is_kept[0] = 0, 1
    while anchor < chords.count - 1:
        anchor = _find_reach(chords, anchor)
        chords.is_kept[anchor] = 1


@routine
def _find_reach(chords: Chords, anchor: int) -> int:
    """Note the reach of a sample, and return the last sample within it."""
    times, values, width = chords.times, chords.values, chords.width
    chords.reaches[anchor] = math.inf
    for k in range(width):
        chords.least_slope[k], chords.greatest_slope[k] = -math.inf, math.inf
    for line in range(anchor + 1, chords.count):
        before, after, share = times[line - 1] - times[anchor], times[line] - times[anchor], 1.0
        for k in range(width):
            least, greatest = chords.least_slope[k], chords.greatest_slope[k]
            first = values[anchor * width + k]
            rise = values[line * width + k] - first
            if rise < least * after or rise > greatest * after:
                # The series leaves the range of slopes between the last two samples.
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
