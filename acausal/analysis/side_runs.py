"""Derivatives from runs on both sides of a value, where the tangents cannot give them."""

from __future__ import annotations

import numpy as np

from acausal.core.arrays import Floats, floats, measure_ranges
from acausal.core.errors import ModelError
from acausal.simulation.result import Result

_EVENT_MARGIN = 1e-10  # of the run; an output time closer before an event is taken after it
_MIN_STRADDLE = 1e-4  # of a range: a second difference that a smooth output does not have


def avoid_shifted_events(nominal: Result, sides: list[Result]) -> Floats | None:
    """Return the nominal times, moved to where all runs are on the same side of each event.

    A difference across a jump is no derivative. None means that no time has to move.
    """
    instants = [floats([event.time for event in run.events]) for run in (nominal, *sides)]
    if not len(instants[0]) or len(set(map(len, instants))) > 1:
        return None
    t, settings = nominal._t, nominal._recording.settings
    margin = _EVENT_MARGIN * (settings.stop - settings.start)
    # Of the times that lie at an event, the last has the values after it.
    is_before = np.append(np.diff(t) <= margin, False)
    passed = instants[0].searchsorted(np.where(is_before, t - margin, t + 0.1 * margin), "right")
    earliest = np.append(settings.start, np.max(instants, axis=0))[passed]
    latest = np.append(np.min(instants, axis=0) - margin, settings.stop)[passed]
    moved = np.maximum.accumulate(np.maximum(np.minimum(t, latest), earliest))
    return None if np.array_equal(moved, t) else moved


def read_like(nominal: Result, side: Result, paths: list[str]) -> Floats:
    """Return the values of a run beside the nominal one, and NaN where it has ended sooner."""
    if side.terminated != nominal.terminated:
        raise ModelError("The run ends in another way nearby, so it has no such derivative.")
    values = side._values(paths)
    if nominal.terminated is None:
        return values
    padded = np.full((len(paths), len(nominal._t)), np.nan)
    count = min(len(side._t), len(nominal._t)) - 1
    padded[:, :count], padded[:, -1] = values[:, :count], values[:, -1]
    return padded


def take_central_difference(lower: Floats, middle: Floats, upper: Floats, h: float) -> Floats:
    """Return the slope from three runs that lie `h` apart.

    Where one side lies beyond a jump without an event, or beyond its end, use the other.
    """
    forward, backward = upper - middle, middle - lower
    is_forward = np.isnan(backward) | (abs(forward) < abs(backward))
    least = np.where(is_forward, forward, backward)
    allowed = abs(least) + _MIN_STRADDLE * measure_ranges(middle)[:, None]
    return floats(np.where(abs(forward - backward) <= allowed, (forward + backward) / 2, least) / h)
