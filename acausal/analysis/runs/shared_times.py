"""The default times of many runs: the even ones, and as few more as resolve every run.

Each run reports *windows*, stretches of time in which it needs at least one output time. Like runs
have overlapping windows, which one time serves, so the count of times does not grow with the count
of runs unless their jumps lie apart. The outcome does not depend on the order of the runs.
"""

from __future__ import annotations

import io
import tempfile
import threading
import weakref
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import numpy as np

from acausal.analysis.runs.traces import FINE_LINE_ERROR, Trace, interpolate
from acausal.analysis.runs.tracing import MEMORY_REMEDY, TooManyTimesError
from acausal.core.arrays import Floats, Mask, measure_ranges
from acausal.core.errors import DataError
from acausal.runtime.output.thinning import LINE_ERROR, find_reaches
from acausal.simulation.memory import describe_shortage

_CHORD_ERROR = LINE_ERROR - FINE_LINE_ERROR  # of a range
_NOISE_MARGIN = 4.0
_MAX_IN_MEMORY = 64 * 2**20  # bytes
_MAX_STORE_IN_MEMORY = 64 * 2**20  # bytes
_STRIP = 8 * 2**20


class Detail(NamedTuple):
    """What the trace of one run has between the even times."""

    t: Floats
    values: Floats
    """A line for each output."""
    windows: Floats
    """A line of their starts and one of their ends."""


def find_detail(trace: Trace, is_even: Mask) -> Detail:
    t, values = trace.t, trace.values
    allowed = np.maximum(_CHORD_ERROR * measure_ranges(values), _NOISE_MARGIN * trace.noise)
    # Any chord that starts before the next sample must end within the reach of this one.
    reaches = find_reaches(t, values, allowed, is_even)[:-1]
    windows = np.array([t[1:], reaches])[:, np.isfinite(reaches)]
    if not is_even[-1]:  # the run ends early, and its curve shall go up to its last values
        windows = np.column_stack([windows, _find_last_window(trace, allowed, is_even)])
    return Detail(t[~is_even], values[:, ~is_even], windows)


def _find_last_window(trace: Trace, allowed: Floats, is_even: Mask) -> Floats:
    """Return the last stretch of a run in which all outputs are as good as at their end."""
    first = int(np.flatnonzero(is_even)[-1])
    t, values = trace.t[first:], trace.values[:, first:]
    with np.errstate(all="ignore"):
        distances = np.fmax.reduce(abs(values - values[:, -1:]) / allowed[:, None], initial=0.0)
    line = int(np.flatnonzero(distances > 1).max(initial=0))
    share = 1 / max(distances[line], 1.0) if distances[line + 1] < 0.01 else 0.0
    return np.array([t[line + 1] - share * (t[line + 1] - t[line]), t[-1]])


class SharedTimes:
    """Collects the details of the runs. After `finish`, `t` has the times that resolve them all."""

    def __init__(self, even: Floats, run_count: int) -> None:
        self.t = self._even = even
        self._windows, self._new_windows = np.empty((2, 0)), list[Floats]()
        self._new_count = self._done_count = 0
        self._spool = Spool()
        self._places = np.zeros((run_count, 3), dtype=np.int64)
        """Of each run: where its detail is in the spool, its count of times, and that of evens."""

    @property
    def has_added(self) -> bool:
        return len(self.t) > len(self._even)

    def keep(self, run: int, detail: Detail, even_count: int) -> None:
        """Raise `TooManyTimesError` as soon as the runs so far show that all will not fit."""
        run_count, self._done_count = len(self._places), self._done_count + 1
        self._places[run] = self._spool.size, len(detail.t), even_count
        if len(detail.t):
            output_count, size = len(detail.values), self._spool.size + detail.values.size
            mean_count = size // (output_count * self._done_count)
            if reason := describe_shortage(output_count * run_count, mean_count):
                raise TooManyTimesError(f"{reason} {MEMORY_REMEDY}")
            self._spool.append(np.vstack([detail.t, detail.values]))
        if detail.windows.size:
            self._new_windows.append(detail.windows)
            self._new_count += detail.windows.shape[1]
        if self._new_count > self._windows.shape[1] / 4:
            self.finish()
            if reason := describe_shortage(run_count, len(self.t)):
                raise TooManyTimesError(f"{reason} {MEMORY_REMEDY}")

    def finish(self) -> None:
        self._windows = _drop_wider(np.hstack([self._windows, *self._new_windows]))
        self._new_windows, self._new_count = [], 0
        self.t = np.union1d(self._even, _pierce(self._windows))
        self._even_lines = self.t.searchsorted(self._even)
        self._added_lines = np.delete(np.arange(len(self.t)), self._even_lines)
        self._added = self.t[self._added_lines]

    def fill(self, run: int, rows: list[int], at_even: Floats) -> Floats:
        """Return these outputs of one run over `t`, given their lines at the even times."""
        first, count, even_count = self._places[run].tolist()
        filled = np.full((len(rows), len(self.t)), np.nan)
        filled[:, self._even_lines] = at_even
        if even_count == 0:
            return filled
        own = np.array([self._spool.read(first + (row + 1) * count, count) for row in (-1, *rows)])
        t = np.concatenate([self._even[:even_count], own[0]])
        order = np.argsort(t, kind="stable")
        values = np.hstack([at_even[:, :even_count], own[1:]])[:, order]
        reached = self._added.searchsorted(t[order[-1]], "right")
        filled[:, self._added_lines[:reached]] = interpolate(
            t[order], values, self._added[:reached]
        )
        return filled


def _drop_wider(windows: Floats) -> Floats:
    """Return the windows that contain no other. Their starts then rise, and so do their ends."""
    starts, ends = windows[:, np.lexsort((-windows[1], windows[0]))]
    later_ends = np.append(np.minimum.accumulate(ends[::-1])[::-1][1:], np.inf)[: len(ends)]
    return np.array([starts, ends])[:, ends < later_ends]


def _pierce(windows: Floats) -> Floats:
    """Return the fewest times of which each window has one. Each is the start of a window."""
    starts, ends = windows
    following = starts.searchsorted(ends, "right").tolist()
    chosen, window = [], 0
    while window < len(following):
        window = following[window]
        chosen.append(window - 1)
    return np.asarray(starts[chosen])


class Spool:
    """One long row of numbers. `size` is how many it has."""

    def __init__(self, content: bytes = b"") -> None:
        self.size = 0
        self._file = tempfile.SpooledTemporaryFile(_MAX_IN_MEMORY)  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)
        self.append(np.frombuffer(content))

    def __reduce__(self) -> tuple[Any, ...]:
        return Spool, (self.read(0, self.size).tobytes(),)

    def append(self, values: Floats) -> None:
        try:
            self._file.seek(8 * self.size)
            self._file.write(values.tobytes())
            self._file.flush()
        except OSError as error:
            raise DataError(
                f"The runs do not fit into {tempfile.gettempdir()}: {error.strerror}. Name fewer "
                "outputs=, give times=, such as times=501, or set TMPDIR."
            ) from error
        self.size += values.size

    def read(self, first: int, count: int) -> Floats:
        with self._lock:
            self._file.seek(8 * first)
            return np.frombuffer(self._file.read(8 * count))


class Store:
    """A table with a line for each sample, written by lines and read by strips of columns.

    A strip lies in one piece and has all the samples, so quantiles are exact.
    """

    def __init__(self, samples: int, columns: int) -> None:
        self._samples, self._columns = samples, columns
        self._width = max(1, _STRIP // (8 * samples))
        self._lock = threading.Lock()
        is_small = 8 * samples * columns <= _MAX_STORE_IN_MEMORY
        self._file: IO[bytes] = io.BytesIO() if is_small else tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._put(8 * samples * columns - 1, b"\0")

    def __reduce__(self) -> tuple[Any, ...]:
        with self._lock:
            self._file.seek(0)
            return Store, (self._samples, self._columns), (self._width, self._file.read())

    def __setstate__(self, state: tuple[int, bytes]) -> None:
        self._width = state[0]
        self._put(0, state[1])

    def write(self, sample: int, line: Floats) -> None:
        for first in range(0, self._columns, self._width):
            piece = line[first : first + self._width]
            self._put(8 * (first * self._samples + sample * len(piece)), piece.tobytes())

    def strips(self, start: int, stop: int) -> Iterator[Floats]:
        """Together they hold these columns. A line that was never written is zero."""
        for first in range(start - start % self._width, stop, self._width):
            width = min(self._width, self._columns - first)
            with self._lock:
                self._file.seek(8 * first * self._samples)
                strip = np.frombuffer(self._file.read(8 * width * self._samples))
            yield strip.reshape(self._samples, width)[:, max(0, start - first) : stop - first]

    def _put(self, place: int, data: bytes) -> None:
        try:
            self._file.seek(place)
            while data:
                data = data[self._file.write(data) :]
        except OSError as error:
            raise DataError(
                f"The samples do not fit into {tempfile.gettempdir()}: {error.strerror}. Name "
                "fewer outputs=, ask for fewer times=, or set TMPDIR."
            ) from error
