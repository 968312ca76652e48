"""The outputs of one run at so many times that they can be read in between."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from acausal.core.arrays import Floats, Indices, Mask, measure_ranges

FINE_LINE_ERROR = 1e-4  # of a range: how far a fine trace is from the samples of its survey
ONSET_SHARE = 1e-9  # of the run: how closely a survey locates the first move of a constant

_MAX_BULGE = 7e-4  # of a range; a fine trace bends by at most half of this between two times
_JUMP_SHARE, _JUMP_ROUNDING = 1e-11, 5e-14  # of the run, and of the time itself
_SMOOTH_RATIO = 4.0  # of the curvatures at both ends of an interval


class Trace(NamedTuple):
    t: Floats
    values: Floats
    """A line for each output."""
    noise: Floats
    """For each output, how much the errors of the solver may make it waver."""


def compute_instant(start: float, stop: float) -> float:
    """Return the length of the longest interval of a run that counts as one instant."""
    return _JUMP_SHARE * (stop - start) + _JUMP_ROUNDING * max(abs(start), abs(stop))


def find_instants(t: Floats) -> Mask:
    """Return which intervals are so short that a change within them is a jump."""
    return np.asarray(np.diff(t) <= compute_instant(t[0], t[-1]))


def interpolate(t: Floats, values: Floats, times: Floats) -> Floats:
    """Return the lines of a fine trace at other times. Beyond its ends they keep their values.

    Where a line is smooth this uses the cubic through four samples. Near a corner it uses the
    flatter of the two parabolas, or the chord, so a flat stretch stays exactly flat.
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
