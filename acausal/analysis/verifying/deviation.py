"""How far one run is from a finer one, with each jump taken at its own run's instant."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from acausal.analysis.runs.differences import measure_difference, pair_times, subtract
from acausal.analysis.runs.traces import Trace
from acausal.analysis.verifying.runs import Run, Runs
from acausal.core.arrays import Floats, Mask, measure_ranges
from acausal.results.events import Event

_LINE_DOUBT, _NOISE_MARGIN = 2e-3, 8.0  # of the range and the noise: between the times of a trace


class Deviation(NamedTuple):
    values: Floats
    """By output and time of `Runs.t`, and last between the ends of two runs that terminate.

    It is NaN after either run has terminated.
    """
    is_straddled: Mask
    """Which of those times lie between the two instants of a jump."""
    largest: Floats
    when: Floats
    """The time of the largest deviation of each output."""


class EventShifts(NamedTuple):
    largest: float
    """The most by which the instants of one event differ."""
    lone: Event | None
    """The first event that only one run has."""


def deviation(runs: Runs, coarse: Run, fine: Run) -> Deviation:
    own, other, limit = coarse.trace, fine.trace, runs.longest_shift(coarse)
    forth, is_straddled = measure_difference(own, other, limit)
    end = min(own.t[-1], other.t[-1])
    lines = own.t.searchsorted(runs.t[runs.t <= end])
    values = np.full((len(runs.paths), len(runs.t) + 1), np.nan)
    values[:, : len(lines)] = forth[:, lines]
    if coarse.result.terminated is not None and fine.result.terminated is not None:
        values[:, -1] = subtract(own.values[:, -1], other.values[:, -1])
    # A pulse that only the finer run has found may lie between all the times of the other.
    is_added = ~np.isin(other.t, runs.t) & (other.t <= end)
    back = np.empty((len(runs.paths), 0))
    if is_added.any():
        back = abs(measure_difference(other, own, limit).values[:, is_added])
        back[back <= _estimate_line_error(own, other)[:, None]] = 0
    sizes = np.hstack([np.where(np.isnan(values), 0, abs(values)), back])
    times = np.concatenate([runs.t, own.t[-1:], other.t[is_added]])
    is_straddled = np.pad(is_straddled[lines], (0, values.shape[1] - len(lines)))
    return Deviation(values, is_straddled, sizes.max(axis=1), times[sizes.argmax(axis=1)])


def measure_event_shifts(coarse: Run, fine: Run) -> EventShifts:
    ours, theirs = coarse.result.events, fine.result.events
    pairs, lone = _paired(ours, theirs)
    shift = max((abs(own.time - other.time) for own, other in pairs), default=0.0)
    return EventShifts(shift, lone[0] if lone and not (ours.dropped or theirs.dropped) else None)


def _estimate_line_error(own: Trace, other: Trace) -> Floats:
    ranges = np.maximum(measure_ranges(own.values), measure_ranges(other.values))
    return np.asarray(_LINE_DOUBT * ranges + _NOISE_MARGIN * own.noise)


def _paired(own: list[Event], other: list[Event]) -> tuple[list[tuple[Event, Event]], list[Event]]:
    """The events of one cause that are nearest to each other; and the rest, in order of time."""
    ours, theirs = _by_cause(own), _by_cause(other)
    pairs = [
        (ours[cause][i], theirs[cause][j])
        for cause in sorted(ours.keys() & theirs.keys())
        for i, j in zip(*pair_times(_times(ours[cause]), _times(theirs[cause])), strict=True)
    ]
    matched = {event for pair in pairs for event in pair}
    return pairs, sorted((e for e in [*own, *other] if e not in matched), key=lambda e: e.time)


def _by_cause(events: list[Event]) -> dict[str, list[Event]]:
    """By the first of the parts that switched, since which of them is the source may vary."""
    alike: dict[str, list[Event]] = {}
    for event in events:
        alike.setdefault(min(event.parts), []).append(event)
    return alike


def _times(events: list[Event]) -> Floats:
    return np.array([event.time for event in events])
