"""The past of delayed signals, as the polynomials of the steps that a delay may still read."""

import math

import numpy as np

from acausal.core.arrays import Floats, Ints
from acausal.native.records import Record
from acausal.native.routines import larger, routine
from acausal.runtime.polynomials import TERMS, evaluate_polynomial, evaluate_slope

_PIECES_PER_STEP = 8  # with more, a step could pass over a narrow pulse
_MIN_KEPT_VALUES = 100_000  # for a run that continues this one
_PER_PIECE = ("starts", "lengths", "terms", "jumps", "sens_terms", "shifts")


class DelayBuffer(Record):
    """Each step adds a *piece*. A delay reads those between two jumps; a jump is a time event."""

    count: int
    positions: Ints  # per delay: of its output
    places: Ints  # its input is `scale * z[place] + offset`
    scales: Floats
    offsets: Floats
    seconds: Floats
    first: Ints  # the range of pieces that it may read
    last: Ints
    cursor: Ints  # the piece that it read last

    size: int
    capacity: int
    starts: Floats  # per piece
    lengths: Floats
    terms: Floats  # per piece and delay
    jumps: Ints

    width: int  # the number of sensitivity directions
    seconds_sens: Floats
    sens_terms: Floats  # per piece, delay and direction
    shifts: Floats  # per piece and direction: the time shift of the event before it

    # Only Python reads these two, so they have no annotation and are no fields.
    known_from = -math.inf  # the pieces before this time were dropped
    kept_from = math.inf  # the pieces after this time are kept, even if no delay needs them

    def grow(self) -> None:
        """Drop old pieces that no delay needs, and reserve twice the memory that is then in use."""
        terms = TERMS * self.count
        widths = 1, 1, terms, self.count, terms * self.width, self.width
        needed = int(self.cursor[self.seconds > 0].min(initial=self.size))
        wanted = int(self.starts[: self.size].searchsorted(self.kept_from))
        affordable = self.size - _MIN_KEPT_VALUES // sum(widths)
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
def read_delays(delays: DelayBuffer, knowns: Floats, time: float) -> None:
    """Write the output of each delay at `time` into `knowns`."""
    for k in range(delays.count):
        then, piece, first = time - delays.seconds[k], delays.cursor[k], delays.first[k]
        while piece < delays.last[k] and (piece < first or delays.starts[piece + 1] <= then):
            piece += 1
        while piece > first and delays.starts[piece] > then:
            piece -= 1
        delays.cursor[k] = piece
        knowns[delays.positions[k]] = interpolate_past(delays, k, piece, then)


@routine
def read_delay_sensitivities(
    delays: DelayBuffer, point: Floats, first_known: int, time: float
) -> None:
    """Do the same for the sensitivities, after `read_delays`. The time has line `first_known`."""
    width = delays.width
    for j in range(delays.count):
        piece = delays.cursor[j]
        line, length = piece * delays.count + j, delays.lengths[piece]
        u = min(larger((time - delays.seconds[j] - delays.starts[piece]) / length - 1.0, -1.0), 0.0)
        derivative = evaluate_slope(delays.terms, line * TERMS, u) / length
        for k in range(width):
            shift = point[first_known * width + k] - delays.seconds_sens[j * width + k]
            past = evaluate_polynomial(delays.sens_terms, (line * width + k) * TERMS, u)
            point[(first_known + delays.positions[j]) * width + k] = past + derivative * shift


@routine
def interpolate_past(delays: DelayBuffer, k: int, piece: int, time: float) -> float:
    u = min(larger((time - delays.starts[piece]) / delays.lengths[piece] - 1.0, -1.0), 0.0)
    return evaluate_polynomial(delays.terms, (piece * delays.count + k) * TERMS, u)


@routine
def pass_delay_jumps(delays: DelayBuffer, now: float) -> float:
    """Let the delays pass the jumps up to `now`. Return the time at which the next one arrives."""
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
def find_delay_step_limit(delays: DelayBuffer, now: float) -> float:
    """Return the longest step that is shorter than each delay and spans only a few pieces."""
    longest = math.inf
    for k in range(delays.count):
        seconds, piece = delays.seconds[k], delays.cursor[k] + _PIECES_PER_STEP
        if seconds > 0:
            ahead = delays.starts[piece] + seconds - now if piece < delays.size else seconds
            longest = min(longest, min(larger(ahead, 1e-6 * seconds), seconds))
    return longest
