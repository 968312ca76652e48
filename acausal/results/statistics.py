"""Extremes, means and integrals over a window of time."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from acausal.core.arrays import Floats, unwrap_scalar
from acausal.core.errors import AcausalError, ModelError, prefix_errors
from acausal.core.units.quantities import to_si


class Statistics:
    """The base class of all that has `max`, `mean` and their like: results, files and sweeps.

    A subclass writes the four methods that raise `NotImplementedError` here.
    """

    _title = ""
    _error: type[AcausalError] = ModelError

    def _select(self, name: Any) -> tuple[list[str], tuple[int, ...]]:
        """Return the paths that a name stands for, and the shape in which they are stacked."""
        raise NotImplementedError

    def _span(self) -> tuple[float, float]:
        """Return the first and the last time that `start=` and `stop=` may name."""
        raise NotImplementedError

    def _extremes(self, paths: Sequence[str], start: float, stop: float) -> tuple[Floats, Floats]:
        """Return the lowest and the highest value of each path, in a window within the span."""
        raise NotImplementedError

    def _integrals(self, paths: Sequence[str], start: float, stop: float) -> tuple[Floats, Floats]:
        """Return the integrals of each path and of its square, over a window within the span."""
        raise NotImplementedError

    def max(self, name: Any, start: object = None, stop: object = None) -> Any:
        """Return the highest value from `start` to `stop`, by default of all times.

        A path gives a number, and a pattern or a vector an array. Times are in seconds, or text
        with a unit, as in `result.max("coil.i", start="4 ms")`.
        """
        return unwrap_scalar(self._find_extremes(name, start, stop)[1])

    def min(self, name: Any, start: object = None, stop: object = None) -> Any:
        """Return the lowest value. The arguments are those of `max`."""
        return unwrap_scalar(self._find_extremes(name, start, stop)[0])

    def peak_to_peak(self, name: Any, start: object = None, stop: object = None) -> Any:
        """Return the highest value minus the lowest. The arguments are those of `max`."""
        lowest, highest = self._find_extremes(name, start, stop)
        return unwrap_scalar(highest - lowest)

    def mean(self, name: Any, start: object = None, stop: object = None) -> Any:
        """Return the mean over time. The arguments are those of `max`."""
        return unwrap_scalar(self._find_means(name, start, stop)[0])

    def rms(self, name: Any, start: object = None, stop: object = None) -> Any:
        """Return the root of the mean square over time. The arguments are those of `max`."""
        return unwrap_scalar(np.sqrt(self._find_means(name, start, stop)[1]))

    def integral(self, name: Any, start: object = None, stop: object = None) -> Any:
        """Return the integral over time. The arguments are those of `max`."""
        paths, shape = self._select(name)
        return unwrap_scalar(self._integrals(paths, *self._window(start, stop))[0].reshape(shape))

    def _find_extremes(self, name: Any, start: object, stop: object) -> tuple[Floats, Floats]:
        paths, shape = self._select(name)
        lowest, highest = self._extremes(paths, *self._window(start, stop))
        return lowest.reshape(shape), highest.reshape(shape)

    def _find_means(self, name: Any, start: object, stop: object) -> tuple[Floats, Floats]:
        """Return the means over time of the value and of its square."""
        paths, shape = self._select(name)
        first, last = self._window(start, stop)
        if first == last:
            raise self._error(
                f"A mean needs a stretch of time, but this one starts and stops at {first:.12g} s."
            )
        of_value, of_square = self._integrals(paths, first, last)
        return of_value.reshape(shape) / (last - first), of_square.reshape(shape) / (last - first)

    def _window(self, start: object, stop: object) -> tuple[float, float]:
        """Convert a user's `start=` and `stop=` to seconds, and check them against the span."""
        first, last = self._span()
        rounding = estimate_rounding(first, last)

        def convert(given: object, keyword: str) -> float:
            with prefix_errors(f"{keyword}: ", self._error):
                time = to_si(given, "s")
            if not first - rounding <= time <= last + rounding:
                raise self._error(
                    f"{keyword}={given!r} is outside the times of {self._title}, which go from "
                    f"{first:.15g} to {last:.15g} s."
                )
            return min(max(time, first), last)

        low = first if start is None else convert(start, "start")
        high = last if stop is None else convert(stop, "stop")
        if low > high:
            raise self._error(f"start={start!r} lies after stop={stop!r}.")
        return low, high


def estimate_rounding(first: float, last: float) -> float:
    """Return the distance within which two times of a span count as one, like 0.3 and "300 ms"."""
    return 1e-15 * max(abs(first), abs(last))


def cut_window(t: Floats, y: Floats, start: float, stop: float) -> tuple[Floats, Floats]:
    """Return the samples from `start` to `stop`, with interpolated ones at these two times.

    A repeated time marks a jump. Of a jump on an edge only the inner side is kept, unless the
    series ends there. The window must overlap the samples, and is shortened to their span.
    """
    start, stop = _snap_to_sample(t, start), _snap_to_sample(t, stop)
    is_instant = start == stop
    first = int(t.searchsorted(start, "left" if is_instant or start == t[0] else "right"))
    end = int(t.searchsorted(stop, "right" if is_instant or stop == t[-1] else "left"))
    times, values = t[first:end], y[first:end]
    if is_instant and first < end:
        return times, values
    if first > 0:
        pair = slice(first - 1, first + 1)
        times, values = np.r_[start, times], np.r_[np.interp(start, t[pair], y[pair]), values]
    if end < len(t):
        pair = slice(end - 1, end + 1)
        times, values = np.r_[times, stop], np.r_[values, np.interp(stop, t[pair], y[pair])]
    return times, values


def integrate_lines(t: Floats, y: Floats) -> tuple[float, float]:
    """Return the exact integrals of the straight lines through the samples, and of their square."""
    steps = np.diff(t)
    has_length = steps > 0
    steps, left, right = steps[has_length], y[:-1][has_length], y[1:][has_length]
    with np.errstate(over="ignore", invalid="ignore"):
        # This form of (a² + ab + b²)/3 has no negative term, so an infinite sample stays infinite.
        squares = (left**2 + right**2 + (left + right) ** 2) / 6
        return float(np.sum(steps * (left + right)) / 2), float(np.sum(steps * squares))


def _snap_to_sample(t: Floats, time: float) -> float:
    """Move a time onto a sample that it misses only by rounding, and into the span of `t`."""
    time = min(max(time, t[0]), t[-1])
    rounding = estimate_rounding(time, time)
    nearest = t[t.searchsorted(time - rounding)]
    return float(nearest if nearest <= time + rounding else time)
