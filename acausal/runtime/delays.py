"""The past of delayed signals: each step's polynomials, for as long as a delay may need them."""

from __future__ import annotations

import math

import numpy as np

from acausal.core.arrays import Floats, Ints
from acausal.native.records import Record
from acausal.native.routines import larger, routine
from acausal.runtime.polynomials import TERMS, stored_slope, stored_value

_PIECES_PER_STEP = 8  # more would let a step pass over a narrow pulse
_SPARE_VALUES = 100_000  # that are kept in any case, for a run that goes on from this one
_PER_PIECE = ("starts", "lengths", "terms", "jumps", "sens_terms", "shifts")


class DelayBuffer(Record):
    """A delay looks only at the pieces between two jumps. Passing a jump is an event."""

    count: int
    positions: Ints
    places: Ints
    scales: Floats
    offsets: Floats
    seconds: Floats
    first: Ints  # per delay: the pieces that it may look at,
    last: Ints
    cursor: Ints  # and the one that it last did

    size: int
    capacity: int
    starts: Floats  # per piece
    lengths: Floats
    terms: Floats  # per piece and delay
    jumps: Ints

    width: int  # directions of the tangents
    seconds_sens: Floats
    sens_terms: Floats  # per piece, delay and direction
    shifts: Floats  # per piece and direction: of the event before it

    # Only Python reads these two, so they have no annotation and are no fields.
    known_from = -math.inf  # the pieces before this time were forgotten
    kept_from = math.inf  # those after this time are kept, even if no delay needs them

    def grow(self) -> None:
        """Forget old pieces that no delay needs, and make as much room again as is then in use."""
        terms = TERMS * self.count
        widths = 1, 1, terms, self.count, terms * self.width, self.width
        needed = int(self.cursor[self.seconds > 0].min(initial=self.size))
        wanted = int(self.starts[: self.size].searchsorted(self.kept_from))
        affordable = self.size - _SPARE_VALUES // sum(widths)
        dropped = max(min(min(needed, wanted) - 4 * _PIECES_PER_STEP, affordable), 0)
        if dropped:
            self.known_from = float(self.starts[dropped])
        size = self.size - dropped
        self.size, self.capacity = size, 2 * size + 1_000
        for name, width in zip(_PER_PIECE, widths, strict=True):
            old = getattr(self, name)
            new = np.zeros(self.capacity * width, old.dtype)
            new[: size * width] = old[dropped * width : (dropped + size) * width]
            setattr(self, name, new)
        for pieces in (self.first, self.last, self.cursor):
            np.maximum(pieces - dropped, 0, out=pieces)


@routine
def look_back(delays: DelayBuffer, clock: Floats, time: float) -> None:
    for k in range(delays.count):
        then, piece = time - delays.seconds[k], delays.cursor[k]
        while piece < delays.last[k] and (
            piece < delays.first[k] or delays.starts[piece + 1] <= then
        ):
            piece += 1
        while piece > delays.first[k] and delays.starts[piece] > then:
            piece -= 1
        delays.cursor[k] = piece
        clock[delays.positions[k]] = past_value(delays, k, piece, then)


@routine
def look_back_tangents(delays: DelayBuffer, point: Floats, clock: int, time: float) -> None:
    """After `look_back`. The lines of the clock begin at `clock`, with that of the time."""
    width = delays.width
    for j in range(delays.count):
        piece = delays.cursor[j]
        line, length = piece * delays.count + j, delays.lengths[piece]
        u = min(larger((time - delays.seconds[j] - delays.starts[piece]) / length - 1.0, -1.0), 0.0)
        rate = stored_slope(delays.terms, line * TERMS, u) / length
        for k in range(width):
            later = point[clock * width + k] - delays.seconds_sens[j * width + k]
            past = stored_value(delays.sens_terms, (line * width + k) * TERMS, u)
            point[(clock + delays.positions[j]) * width + k] = past + rate * later


@routine
def past_value(delays: DelayBuffer, k: int, piece: int, time: float) -> float:
    u = min(larger((time - delays.starts[piece]) / delays.lengths[piece] - 1.0, -1.0), 0.0)
    return stored_value(delays.terms, (piece * delays.count + k) * TERMS, u)


@routine
def next_jump(delays: DelayBuffer, now: float) -> float:
    """Let the delays pass the jumps up to `now`. Returns the time at which the next one arrives."""
    soonest = math.inf
    for k in range(delays.count):
        while delays.last[k] + 1 < delays.size and delays.seconds[k] > 0:
            piece = delays.last[k] + 1
            if delays.jumps[piece * delays.count + k]:
                arrival = delays.starts[piece] + delays.seconds[k]
                if arrival > now:
                    soonest = min(soonest, arrival)
                    break
                delays.first[k] = piece
            delays.last[k] = piece
    return soonest


@routine
def longest_step(delays: DelayBuffer, now: float) -> float:
    longest = math.inf
    for k in range(delays.count):
        seconds, piece = delays.seconds[k], delays.cursor[k] + _PIECES_PER_STEP
        if seconds > 0:
            ahead = delays.starts[piece] + seconds - now if piece < delays.size else seconds
            longest = min(longest, min(larger(ahead, 1e-6 * seconds), seconds))
    return longest
