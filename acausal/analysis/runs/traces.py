"""Traces, which sample a run finely enough to be interpolated, and their differences.

Two runs place the same jump at slightly different times. So a difference pairs their jumps, and
compares each time on the same side of the jump.
"""

from typing import NamedTuple

import numpy as np

from acausal.core.arrays import Floats, Indices, Mask, measure_ranges

ONSET_SHARE = 1e-9  # of the run: the precision of the time at which a constant starts to move

_MAX_BULGE = 7e-4  # of a range; a fine trace bends by at most half of this between two times
_JUMP_SHARE, _JUMP_ROUNDING = 1e-11, 5e-14  # of the run, and of the time itself
_SMOOTH_RATIO = 4.0  # of the curvatures at both ends of an interval
_NOISE_MARGIN, _SLOPE_MARGIN = 4.0, 30.0
_MIN_JUMP = 1e-9  # of the range


class Trace(NamedTuple):
    t: Floats
    values: Floats
    """A row for each output."""
    noise: Floats
    """The size of the integration error in each output."""


def compute_instant(start: float, stop: float) -> float:
    """Return the length of the longest interval of a run that counts as one instant."""
    return _JUMP_SHARE * (stop - start) + _JUMP_ROUNDING * max(abs(start), abs(stop))


def find_instants(t: Floats) -> Mask:
    """Return which intervals are so short that a change within them is a jump."""
    return np.asarray(np.diff(t) <= compute_instant(t[0], t[-1]))


def interpolate(t: Floats, values: Floats, times: Floats) -> Floats:
    """Interpolate the rows of a fine trace. Beyond its ends they keep their values.

    Where a row is smooth, this uses the cubic through four samples. Near a corner it uses the
    flatter of the two parabolas, or the chord, so that a flat stretch stays exactly flat.
    """
    times = np.clip(times, t[0], t[-1])
    left = t.searchsorted(times, "right") - 1
    found, between = values[:, left], np.flatnonzero(times > t[left])
    if len(between):
        with np.errstate(all="ignore"):
            pieces, which = np.unique(left[between], return_inverse=True)
            slopes, bends, twists = (each[:, which] for each in _fit_cubics(t, values, pieces))
            since, until = times[between] - t[left[between]], t[left[between] + 1] - times[between]
            found[:, between] += since * (slopes - until * (bends + since * twists))
    return found


def _fit_cubics(t: Floats, values: Floats, pieces: Indices) -> tuple[Floats, Floats, Floats]:
    """Return for these intervals the coefficients of x, x(x - h) and x²(x - h)."""
    # The slope across a jump, or between the two times of an event, says nothing.
    lengths = np.pad(np.where(find_instants(t), np.nan, np.diff(t)), 1, constant_values=np.nan)
    before, h, after = lengths[pieces], lengths[pieces + 1], lengths[pieces + 2]
    y0, y1, y2, y3 = (values.take(pieces + k, axis=1, mode="clip") for k in range(-1, 3))
    slopes = (y2 - y1) / (t[pieces + 1] - t[pieces])
    first = (slopes - (y1 - y0) / before) / (before + h)
    last = ((y3 - y2) / after - slopes) / (h + after)
    first, last = np.where(np.isnan(first), last, first), np.where(np.isnan(last), first, last)
    is_first_flatter = abs(first) < abs(last)
    flatter = np.where(is_first_flatter, first, last)
    sharper = np.where(is_first_flatter, last, first)
    is_curved = flatter * sharper > 0
    is_curved &= abs(flatter) * h**2 / 4 <= _MAX_BULGE * measure_ranges(values)[:, None]
    is_smooth = is_curved & (abs(sharper) <= _SMOOTH_RATIO * abs(flatter))
    before, after = np.nan_to_num(before), np.nan_to_num(after)
    twists = np.where(is_smooth, (last - first) / (before + h + after), 0.0)
    bends = np.where(is_smooth, first + twists * before, np.where(is_curved, flatter, 0.0))
    return slopes, bends, twists


class Jumps(NamedTuple):
    """The jumps of one output: the samples just before and after each, and its time."""

    before: Indices
    after: Indices
    t: Floats


class TraceDifference(NamedTuple):
    values: Floats
    """The first trace minus the second, by output and time of the first."""
    is_straddled: Mask
    """True at the times at which only one run had jumped."""


def find_jumps(trace: Trace) -> list[Jumps]:
    """Return the jumps of each output, with or without an event."""
    t, values = trace.t, trace.values
    h, is_instant = np.diff(t), find_instants(t)
    brief = np.flatnonzero(is_instant | (h <= ONSET_SHARE * (t[-1] - t[0])))
    others = np.flatnonzero(~is_instant)
    jumps = [Jumps(brief[:0], brief[:0], t[:0])] * len(values)
    if not (len(brief) and len(others)):
        return jumps
    # Close samples, as after an event, show no jump if they have the slope of those around them.
    nearest = [others.searchsorted(brief) - 1, others.searchsorted(brief, "right")]
    around = others[np.clip(nearest, 0, len(others) - 1)]
    with np.errstate(invalid="ignore"):
        slopes = np.nan_to_num(abs(values[:, around + 1] - values[:, around]) / h[around], posinf=0)
    least = _NOISE_MARGIN * trace.noise + _MIN_JUMP * measure_ranges(values)
    least = least[:, None] + _SLOPE_MARGIN * slopes.max(axis=1) * h[brief]
    is_jump = abs(subtract(values[:, brief + 1], values[:, brief])) > least
    for row in np.flatnonzero(is_jump.any(axis=1)):
        steps = brief[is_jump[row]]
        before = steps[np.diff(steps, prepend=-2) > 1]
        after = steps[np.diff(steps, append=len(t) + 1) > 1] + 1
        jumps[row] = Jumps(before, after, t[after])
    return jumps


def subtract(a: Floats, b: Floats) -> Floats:
    """Return a - b, which is infinite where only one of them is a number."""
    with np.errstate(invalid="ignore"):
        difference = a - b
    if (is_odd := np.isnan(difference)).any():
        a, b = a[is_odd], b[is_odd]
        difference[is_odd] = np.where((a == b) | (np.isnan(a) & np.isnan(b)), 0.0, np.inf)
    return difference


def pair_times(a: Floats, b: Floats) -> tuple[Indices, Indices]:
    """Return the indices into `a` and into `b` of the times that correspond."""
    if len(a) == len(b):  # pair them in order, since the drift may exceed their spacing
        return np.arange(len(a)), np.arange(len(b))
    return _pair_nearest(a, b)


def _pair_nearest(a: Floats, b: Floats) -> tuple[Indices, Indices]:
    if not (len(a) and len(b)):
        return np.arange(0), np.arange(0)
    forth, back = find_nearest(a, b), find_nearest(b, a)
    own = np.flatnonzero(back[forth] == np.arange(len(a)))
    return own, forth[own]


def find_nearest(times: Floats, among: Floats) -> Indices:
    return np.searchsorted((among[1:] + among[:-1]) / 2, times)


def measure_difference(own: Trace, other: Trace, limits: list[Floats] | float) -> TraceDifference:
    """Subtract `other` from `own`, at the times of `own`.

    Two jumps count as one if their instants are within a limit. That is one number, or for each
    output an array with one for each jump of `own`, and a last one for the end of the run.
    """
    values = subtract(own.values, interpolate(other.t, other.values, own.t))
    is_straddled = np.zeros(len(own.t), dtype=bool)
    for row, (ours, theirs) in enumerate(zip(find_jumps(own), find_jumps(other), strict=True)):
        if len(ours.t) or len(theirs.t):
            limit = limits[row] if isinstance(limits, list) else np.full(len(ours.t) + 1, limits)
            lines, sides = _find_same_sides(own.t, other.t, ours, theirs, limit)
            same = subtract(own.values[row, lines[0]], other.values[row, sides])
            is_nearer = abs(same) < abs(values[row, lines[1]]) / 2
            values[row, lines[1, is_nearer]] = same[is_nearer]
            is_straddled[lines[1, is_nearer]] = True
            for before, after in np.transpose(ours[:2])[ours.after > ours.before + 1].tolist():
                values[row, before + 1 : after] = 0  # within a jump any value is right
    return TraceDifference(values, is_straddled)


def _find_same_sides(
    t: Floats, other_t: Floats, ours: Jumps, theirs: Jumps, limits: Floats
) -> tuple[Indices, Indices]:
    """Find the times of `t` at which only one run has made a jump that both make.

    Return two rows of indices into `t`, the sample to use and the sample that it replaces, and the
    indices into `other_t` that are on the same side of the jump.
    """
    i, j = pair_times(ours.t, theirs.t)
    is_close = abs(ours.t[i] - theirs.t[j]) <= limits[i]
    if not is_close.all():  # each may have a jump that the other lacks
        i, j = _pair_nearest(ours.t, theirs.t)
        is_close = abs(ours.t[i] - theirs.t[j]) <= limits[i]
    i, j = i[is_close], j[is_close]
    earliest = np.append(0, theirs.after[j])
    latest = np.append(theirs.before[j], len(other_t) - 1)
    used = np.arange(len(t))
    # A jump at the very end may fall just after it in the other run.
    end = max(t[-1], other_t[-1]) - limits[-1]
    if len(lone := np.setdiff1d(np.flatnonzero(theirs.t >= end), j)):
        latest[-1] = max(theirs.before[lone[0]], earliest[-1])
    if len(lone := np.setdiff1d(np.flatnonzero(ours.t >= end), i)):
        used = np.minimum(used, ours.before[lone[0]])
    stretch = ours.after[i].searchsorted(used, "right")
    is_early, is_late = t < other_t[earliest[stretch]], t > other_t[latest[stretch]]
    lines = np.flatnonzero(is_early | is_late | (used < np.arange(len(t))))
    sides = np.where(is_early, earliest[stretch], latest[stretch])
    plain = np.minimum(other_t.searchsorted(t[used]), len(other_t) - 1)
    return np.array([used[lines], lines]), np.where(is_early | is_late, sides, plain)[lines]
