"""What the inputs of a run's delays have been, and how a later run goes on with that."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from acausal.compiler.flat.flat_model import FlatModel
from acausal.compiler.structure.diagnostics import describe_held
from acausal.core.arrays import Floats, Indices, Ints, floats, ints
from acausal.core.errors import ModelError
from acausal.runtime.delays import DelayBuffer
from acausal.runtime.polynomials import TERMS

_SAME_TIME = 1e-14  # of the times that are compared


class History(NamedTuple):
    """Piecewise polynomials, as `solver.delays` stores them, with a column for each delay."""

    starts: Floats
    lengths: Floats
    terms: Floats
    jumps: Ints
    known_from: float
    """Earlier pieces were forgotten. Minus infinity if the first piece is that before the start."""

    @classmethod
    def of(cls, delays: DelayBuffer) -> History:
        """Return the pieces that a run has stored so far."""
        size, count = delays.size, delays.count
        return cls(
            delays.starts[:size],
            delays.lengths[:size],
            delays.terms[: size * count * TERMS].reshape(size, count, TERMS),
            delays.jumps[: size * count].reshape(size, count),
            delays.known_from,
        )

    def cut(self, time: float, new_time: float) -> History:
        """Return the pieces before `time`, on a clock that then shows `new_time`."""
        size, shift = max(int(self.starts.searchsorted(time)), 1), new_time - time
        pieces = self.lengths[:size], self.terms[:size], self.jumps[:size]
        return History(self.starts[:size] + shift, *pieces, self.known_from + shift)

    def evaluate(self, pieces: Indices, columns: Indices, times: Floats) -> Floats:
        """Return the value of each column at its time, on its piece."""
        u = np.clip((times - self.starts[pieces]) / self.lengths[pieces] - 1, -1, 0)
        terms = self.terms[pieces, columns].T
        return floats(np.polynomial.polynomial.polyval(u, terms, tensor=False))


class Past(NamedTuple):
    """The history of the delays of the model `flat`, up to the start of a run that goes on."""

    flat: FlatModel
    history: History
    outputs: Floats
    """What came out of each delay at that time."""


class Continued(NamedTuple):
    """The delays of a run that have a past."""

    numbers: Indices
    columns: Indices
    """In the history."""
    pieces: Indices
    """Those that they read at the start,"""
    outputs: Floats
    """and the values there."""


def match_delays(old: FlatModel, new: FlatModel) -> Indices:
    """Return for each delay of `new` the number of the same delay in `old`, or -1.

    Delays have no names, so they are told apart by the path of their part and their order in it.
    """
    if old.events.delays is new.events.delays:
        return np.arange(len(new.events.delays.slot))
    matches, earlier = np.full(len(new.events.delays.slot), -1), _group_by_part(old)
    for path, own in _group_by_part(new).items():
        others = earlier.get(path, {})
        is_appended = all(a == b for a, b in zip(own.values(), others.values(), strict=False))
        if len(own) != len(others) and not is_appended:
            lines = [
                "The result to go on from has other delays in the same part, so it is not clear "
                "which past belongs to these:",
                *describe_held(new, new.events.delays.position[list(own)]),
                "Give each delay a part of its own, such as blocks.FixedDelay.",
            ]
            raise ModelError("\n".join(lines))
        for number, other in zip(own, others, strict=False):
            matches[number] = other
    return matches


def _group_by_part(flat: FlatModel) -> dict[str, dict[int, str]]:
    """Return the number and the source line of each delay, by the path of its part."""
    groups: dict[str, dict[int, str]] = {}
    for number, position in enumerate(flat.events.delays.position.tolist()):
        part, source = flat.events.find_origin(position)
        groups.setdefault(flat.names.paths[part], {})[number] = str(flat.sources[source])
    return groups


def continue_delays(flat: FlatModel, p: Floats, past: Past, start: float) -> Continued:
    """Find where in the past each delay reads when a run starts."""
    table, history, matches = flat.events.delays, past.history, match_delays(past.flat, flat)
    numbers = np.flatnonzero((matches >= 0) & (p[table.seconds] > 0))
    columns, seconds = matches[numbers], p[table.seconds[numbers]]
    then, blur = start - seconds, _SAME_TIME * (abs(start) + seconds)
    if (is_unknown := then + blur < history.known_from).any():
        lines = [
            f"The result to go on from holds only the last {start - history.known_from:g} s of the "
            "past, and these delays now look further back:",
            *describe_held(flat, table.position[numbers[is_unknown]]),
            "Give them their longest time in the earlier run.",
        ]
        raise ModelError("\n".join(lines))
    # A jump may arrive at this very instant. The earlier output shows whether it has passed.
    before, after = (
        np.maximum(history.starts.searchsorted(then + side) - 1, 0) for side in (-blur, blur)
    )
    early, late = (history.evaluate(pieces, columns, then) for pieces in (before, after))
    has_passed = abs(late - past.outputs[columns]) <= abs(early - past.outputs[columns])
    pieces, outputs = np.where(has_passed, after, before), np.where(has_passed, late, early)
    return Continued(numbers, columns, pieces, outputs)


def load_history(delays: DelayBuffer, history: History, continued: Continued) -> None:
    """Put the history in the place of the first piece. Other delays keep that piece's value."""
    size, (numbers, columns, pieces, _) = len(history.starts), continued
    terms = np.tile(delays.terms.reshape(1, delays.count, TERMS), (size, 1, 1))
    jumps = np.zeros((size, delays.count))
    terms[:, numbers], jumps[:, numbers] = history.terms[:, columns], history.jumps[:, columns]
    delays.starts, delays.lengths = history.starts.copy(), history.lengths.copy()
    delays.terms, delays.jumps = terms.ravel(), ints(jumps.ravel())
    delays.size = delays.capacity = size
    delays.known_from = history.known_from
    for read in (delays.first, delays.last, delays.cursor):
        read[:] = size - 1
        read[numbers] = pieces
