"""The default output times of many runs: the even times, and as few more as resolve every run.

Each run reports windows, which are intervals in which it needs at least one output time. Similar
runs have overlapping windows, which one time serves. So the number of times grows with the number
of runs only if their jumps lie apart, and it does not depend on the order of the runs.
"""

from typing import NamedTuple

import numpy as np

from acausal.analysis.runs.single_run import FINE_LINE_ERROR, MEMORY_REMEDY, TooManyTimesError
from acausal.analysis.runs.storage import Spool
from acausal.analysis.runs.traces import Trace, interpolate
from acausal.core.arrays import Floats, Mask, measure_ranges
from acausal.runtime.output.thinning import LINE_ERROR, Chords, find_reaches
from acausal.simulation.memory import describe_shortage

_CHORD_ERROR = LINE_ERROR - FINE_LINE_ERROR  # of a range
_NOISE_MARGIN = 4.0


class TraceDetail(NamedTuple):
    """The samples of one run between the even times, and the windows that it needs."""

    t: Floats
    values: Floats
    windows: Floats
    """A row of start times and a row of end times."""


def find_detail(trace: Trace, is_even: Mask) -> TraceDetail:
    t, values = trace.t, trace.values
    allowed = np.maximum(_CHORD_ERROR * measure_ranges(values), _NOISE_MARGIN * trace.noise)
    chords = Chords(t, values, allowed, is_even)
    find_reaches(chords)
    # Any chord that starts before the next sample must end within the reach of this one.
    reaches = chords.reaches[:-1]
    windows = np.array([t[1:], reaches])[:, np.isfinite(reaches)]
    if not is_even[-1]:  # the run ends early, and its curve shall go up to its last values
        windows = np.column_stack([windows, _find_last_window(trace, allowed, is_even)])
    return TraceDetail(t[~is_even], values[:, ~is_even], windows)


def _find_last_window(trace: Trace, allowed: Floats, is_even: Mask) -> Floats:
    """Return the last interval of a run in which all outputs are close to their end values."""
    first = int(np.flatnonzero(is_even)[-1])
    t, values = trace.t[first:], trace.values[:, first:]
    with np.errstate(all="ignore"):
        distances = np.fmax.reduce(abs(values - values[:, -1:]) / allowed[:, None], initial=0.0)
    line = int(np.flatnonzero(distances > 1).max(initial=0))
    share = 1 / max(distances[line], 1.0) if distances[line + 1] < 0.01 else 0.0
    return np.array([t[line + 1] - share * (t[line + 1] - t[line]), t[-1]])


class SharedTimes:
    """Collects the details of the runs, and chooses the times `t` that resolve them all."""

    def __init__(self, even: Floats, run_count: int) -> None:
        self.t = self._even = even
        self._windows, self._new_windows = np.empty((2, 0)), list[Floats]()
        self._new_count = self._done_count = 0
        self._spool = Spool()
        self._places = np.zeros((run_count, 3), dtype=np.int64)
        """For each run: its position in the spool, and its numbers of added and of even times."""

    def keep(self, run: int, detail: TraceDetail, even_count: int) -> None:
        """Store the detail of a run. Raise a TooManyTimesError as soon as all cannot fit."""
        run_count, self._done_count = len(self._places), self._done_count + 1
        self._places[run] = self._spool.size, len(detail.t), even_count
        if len(detail.t):
            output_count, size = len(detail.values), self._spool.size + detail.values.size
            mean_count = size // (output_count * self._done_count)
            if reason := describe_shortage(output_count * run_count, mean_count):
                raise TooManyTimesError(f"{reason} {MEMORY_REMEDY}")
            self._spool.write(self._spool.size, np.vstack([detail.t, detail.values]))
        if detail.windows.size:
            self._new_windows.append(detail.windows)
            self._new_count += detail.windows.shape[1]
        if self._new_count > self._windows.shape[1] / 4:
            self.finish()
            if reason := describe_shortage(run_count, len(self.t)):
                raise TooManyTimesError(f"{reason} {MEMORY_REMEDY}")

    def finish(self) -> None:
        """Choose `t` for the runs so far. `added` has those of its times that are not even."""
        self._windows = _drop_wider(np.hstack([self._windows, *self._new_windows]))
        self._new_windows, self._new_count = [], 0
        self.t = np.union1d(self._even, _choose_times(self._windows))
        self._even_lines = self.t.searchsorted(self._even)
        self._added_lines = np.delete(np.arange(len(self.t)), self._even_lines)
        self.added = self.t[self._added_lines]

    def fill(self, run: int, rows: list[int], at_even: Floats) -> Floats:
        """Return these outputs of one run over `t`, given their values at the even times."""
        first, count, even_count = self._places[run].tolist()
        filled = np.full((len(rows), len(self.t)), np.nan)
        filled[:, self._even_lines] = at_even
        if even_count == 0:
            return filled
        stored = [0, *(row + 1 for row in rows)]  # the times come before the outputs
        own = np.array([self._spool.read(first + k * count, count) for k in stored])
        t = np.concatenate([self._even[:even_count], own[0]])
        order = np.argsort(t, kind="stable")
        values = np.hstack([at_even[:, :even_count], own[1:]])[:, order]
        reached = self.added.searchsorted(t[order[-1]], "right")
        filled[:, self._added_lines[:reached]] = interpolate(t[order], values, self.added[:reached])
        return filled


def _drop_wider(windows: Floats) -> Floats:
    """Return the windows that contain no other. Their starts then rise, and so do their ends."""
    starts, ends = windows[:, np.lexsort((-windows[1], windows[0]))]
    later_ends = np.append(np.minimum.accumulate(ends[::-1])[::-1][1:], np.inf)[: len(ends)]
    return np.array([starts, ends])[:, ends < later_ends]


def _choose_times(windows: Floats) -> Floats:
    """Return the fewest times such that each window contains one (greedy interval stabbing)."""
    starts, ends = windows
    following = starts.searchsorted(ends, "right").tolist()
    chosen, window = [], 0
    while window < len(following):
        window = following[window]
        chosen.append(window - 1)
    return np.asarray(starts[chosen])
