"""Extremes and integrals of a sampled series, which is taken as straight lines between samples.

Times must not fall. A time that is repeated marks a jump.
"""

from __future__ import annotations

import numpy as np

from acausal.core.arrays import Floats


def time_rounding(first: float, last: float) -> float:
    """Return the distance within which two times of a span count as one, like 0.3 and "300 ms"."""
    return 1e-15 * max(abs(first), abs(last))


def cut_window(t: Floats, y: Floats, start: float, stop: float) -> tuple[Floats, Floats]:
    """Return the samples from `start` to `stop`, with interpolated ones at these two times.

    Of a jump on an edge of the window only the inner side is kept, unless the series ends there.
    The window must overlap the samples, and is shortened where it reaches beyond them.
    """
    start, stop = _snap_to_sample(t, start), _snap_to_sample(t, stop)
    is_instant = start == stop
    first = int(t.searchsorted(start, "left" if is_instant or start == t[0] else "right"))
    end = int(t.searchsorted(stop, "right" if is_instant or stop == t[-1] else "left"))
    times, values = [t[first:end]], [y[first:end]]
    if is_instant and first < end:
        return times[0], values[0]
    if first > 0:
        times.insert(0, np.array([start]))
        values.insert(0, _interpolate(t, y, first, start))
    if end < len(t):
        times.append(np.array([stop]))
        values.append(_interpolate(t, y, end, stop))
    return np.concatenate(times), np.concatenate(values)


def integrate_lines(t: Floats, y: Floats) -> tuple[float, float]:
    """Return the exact integrals of the straight lines through the samples, and of their square."""
    steps = np.diff(t)
    lasts = steps > 0
    steps, left, right = steps[lasts], y[:-1][lasts], y[1:][lasts]
    with np.errstate(over="ignore", invalid="ignore"):
        # This form of (a² + ab + b²)/3 has no negative term, so an infinite sample stays infinite.
        squares = (left**2 + right**2 + (left + right) ** 2) / 6
        return float(np.sum(steps * (left + right)) / 2), float(np.sum(steps * squares))


def _snap_to_sample(t: Floats, time: float) -> float:
    """Move a time onto a sample that it misses only by rounding, and into the span of `t`."""
    time = min(max(time, t[0]), t[-1])
    rounding = time_rounding(time, time)
    nearest = t[t.searchsorted(time - rounding)]
    return float(nearest if nearest <= time + rounding else time)


def _interpolate(t: Floats, y: Floats, right: int, time: float) -> Floats:
    """Return the value at `time` on the line from sample `right - 1` to `right`, in an array."""
    pair = slice(right - 1, right + 1)
    return np.interp([time], t[pair], y[pair])
