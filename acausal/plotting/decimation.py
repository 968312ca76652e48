"""Chooses the samples that stand for a long series in a picture, so that no peak is lost."""

import itertools

import numpy as np

from acausal.core.arrays import Floats, Indices, indices


def split_times(t: Floats, max_count: int) -> Indices:
    """Split sorted times into intervals, none of which spans much time or many samples.

    Return the index at which each interval begins, and then the number of samples.
    """
    by_count = np.linspace(0, len(t), max_count + 1).astype(np.int64)
    by_time = np.searchsorted(t, np.linspace(t[0], t[-1], max_count + 1)[:-1]).clip(0, len(t))
    if abs(by_time - by_count[:-1]).max() <= 2:  # the times are evenly spaced
        return indices(np.unique(by_count))
    return indices(np.union1d([*by_count[::2], len(t)], by_time[::2]))


def select_extremes(values: Floats, edges: Indices) -> Indices:
    """Return the indices of both ends, and of the lowest and highest sample of each interval.

    An interval with samples that are not finite also keeps one of those, so that the gap shows.
    """
    is_finite, starts = np.isfinite(values), edges[:-1]
    finite = np.where(is_finite, values, np.nan)
    wanted = (
        finite == np.repeat(extreme.reduceat(finite, starts), np.diff(edges))
        for extreme in (np.fmin, np.fmax)
    )
    kept = [np.array([0, len(values) - 1])]
    for places in map(np.flatnonzero, itertools.chain(wanted, [~is_finite])):
        firsts = places.searchsorted(starts)
        kept.append(places[firsts[firsts < len(places)]])
    return indices(np.unique(np.concatenate(kept)))
