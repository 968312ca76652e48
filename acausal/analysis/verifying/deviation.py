"""How far one run is from a finer one, with each jump taken at its own run's instant."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from acausal.analysis.verifying.runs import Run, Runs, shared_count
from acausal.arrays import Floats, Indices
from acausal.data.events import Event

_ROUNDING = 1e-15


class Deviation(NamedTuple):
    values: Floats
    """By output and time of the coarser run. It is NaN after the finer run has terminated."""
    shift: float
    """The most by which the instants of one event differ."""
    straddled: int
    """How many output times lie between the two instants of a jump."""
    lone: Event | None
    """The first event that only one run has."""

    @property
    def largest(self) -> Floats:
        return np.asarray(np.fmax.reduce(abs(self.values), axis=1, initial=0.0))


def deviation(runs: Runs, coarse: Run, fine: Run) -> Deviation:
    values = _plain_differences(coarse, fine)
    pairs, lone = _paired(coarse.result.events, fine.result.events)
    limit = runs.longest_shift(coarse)
    straddled: set[int] = set()
    for own, other in pairs:
        if 0 < abs(own.time - other.time) <= limit:
            lines = _between(coarse.result.t, own.time, other.time)
            straddled.update(_take_same_side(values, coarse.values, lines, other, runs.paths))
    for event in lone:
        if runs.settings.stop - event.time <= 10 * coarse.rtol * runs.span:
            straddled.update(_forgive_last(values, coarse, fine, event, runs.paths))
    shift = max((abs(own.time - other.time) for own, other in pairs), default=0.0)
    is_whole = not (coarse.result.events.dropped or fine.result.events.dropped)
    return Deviation(values, shift, len(straddled), lone[0] if lone and is_whole else None)


def _plain_differences(coarse: Run, fine: Run) -> Floats:
    count, values = shared_count(coarse, fine), np.full(coarse.values.shape, np.nan)
    values[:, :count] = _difference(coarse.values[:, :count], fine.values[:, :count])
    if coarse.result.terminated is not None and fine.result.terminated is not None:
        values[:, -1] = _difference(coarse.values[:, -1], fine.values[:, -1])
    return values


def _difference(a: Floats, b: Floats) -> Floats:
    """Infinite where only one of them is a number."""
    with np.errstate(invalid="ignore"):
        difference = np.where((a == b) | (np.isnan(a) & np.isnan(b)), 0.0, a - b)
    return np.where(np.isnan(difference), np.inf, difference)


def _paired(own: list[Event], other: list[Event]) -> tuple[list[tuple[Event, Event]], list[Event]]:
    """The events of one cause that are nearest to each other; and the rest, in order of time."""
    ours, theirs = _by_cause(own), _by_cause(other)
    pairs = [
        (ours[cause][i], theirs[cause][j])
        for cause in sorted(ours.keys() & theirs.keys())
        for i, j in _mutually_nearest(_times(ours[cause]), _times(theirs[cause]))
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


def _mutually_nearest(a: Floats, b: Floats) -> Iterator[tuple[int, int]]:
    if len(a) == len(b):  # a drift may well exceed the gap between two events
        return ((k, k) for k in range(len(a)))
    forth, back = _nearest(a, b), _nearest(b, a)
    return ((i, j) for i, j in enumerate(forth.tolist()) if back[j] == i)


def _nearest(times: Floats, among: Floats) -> Indices:
    return np.searchsorted((among[1:] + among[:-1]) / 2, times)


def _between(t: Floats, a: float, b: float) -> range:
    slack = _ROUNDING * abs(a)
    return range(t.searchsorted(min(a, b) - slack), t.searchsorted(max(a, b) + slack, "right"))


def _sides(event: Event, paths: list[str]) -> tuple[Floats, Floats]:
    before, after = (side._result._values(paths)[:, 0] for side in (event.before, event.after))
    return before, after


def _take_same_side(
    differences: Floats, values: Floats, lines: range, event: Event, paths: list[str]
) -> Iterator[int]:
    """Compare with the side of the other run's jump that a value is on. Yields changed lines."""
    if not lines:
        return
    before, after = _sides(event, paths)
    for line in lines:
        early, late = (_difference(values[:, line], side) for side in (before, after))
        nearer = np.where(abs(early) < abs(late), early, late)
        is_jump = (
            abs(nearer) < np.minimum(abs(_difference(after, before)), abs(differences[:, line])) / 2
        )
        differences[is_jump, line] = nearer[is_jump]
        yield from [line] * bool(is_jump.any())


def _forgive_last(
    differences: Floats, coarse: Run, fine: Run, event: Event, paths: list[str]
) -> Iterator[int]:
    """An event at the very end may fall just after it in the other run."""
    count = shared_count(coarse, fine)
    lines = range(
        int(coarse.result.t.searchsorted(event.time - _ROUNDING * abs(event.time))), count
    )
    if event._owner is fine.result.events:
        yield from _take_same_side(differences, coarse.values, lines, event, paths)
    else:
        opposite = -differences
        yield from _take_same_side(opposite, fine.values, lines, event, paths)
        differences[:] = -opposite
