"""Keeps a step from leaping over a narrow pulse in the equations.

Error control sees only where a step lands. But a pulse comes from a function with a narrow feature,
as `tanh` has at zero, and the function's argument is smooth. So the value and the slope of each
such argument at both ends of a step show whether the step has passed the feature unresolved.
`structure.pulses` finds the arguments.
"""

from __future__ import annotations

import math

from acausal.core.arrays import Floats, Ints
from acausal.native.records import Record
from acausal.native.routines import call_kernel, larger, routine
from acausal.runtime.problem import ROUNDING, TIME, Problem, scatter, set_time

# The feature that the function has.
EDGE = 0  # it changes level within about 1 of zero, like tanh
PEAK = 1  # it grows e-fold for each 1, like exp
POLE = 2  # it grows as the argument nears zero, like 1/x
KINK = 3  # it has a corner or a jump at zero
PHASE = 4  # it is periodic, and within the argument of another

# The readings of the arguments: at either end, a little inside it, and with the errors of z.
START, AFTER_START, END, BEFORE_END, PERTURBED = range(5)

NUDGE = 2.0**-13  # of the step, for a slope
_MAX_TRAVEL = 2.0  # of an argument in a step, near its feature
_MAX_FALL = 10.0  # e-folds from one end of a step to the other, where an exponential is near 1
_MAX_PHASE = 0.7  # radians, so that not even the square of a sine turns twice in a step
_EDGE_REACH, _PEAK_REACH = 20.0, -100.0  # beyond these the function shows nothing
_NOISE_MARGIN = 100.0


class PulseDetector(Record):
    count: int
    kernel: int
    table: int
    kinds: Ints
    rows: Ints  # of the equation that has each
    values: Floats
    readings: Floats  # `count` for each of the five

    # For the steps: the columns of the unknowns that the arguments read.
    column_count: int
    columns: Ints
    derivatives: Floats
    saved: Floats
    has_start: int  # the last step has ended where the next one starts
    carried: Floats  # its readings there


@routine
def read_arguments(pulses: PulseDetector, clock: Floats, source: Floats, reading: int) -> None:
    for k in range(pulses.count):
        pulses.values[k] = 0.0
    call_kernel(pulses.kernel, clock, source, pulses.table, pulses.values)
    for k in range(pulses.count):
        pulses.readings[reading * pulses.count + k] = pulses.values[k]


@routine
def finds_leap(pulses: PulseDetector, has_noise: bool) -> bool:
    """Return whether the readings show a feature that lies unresolved between both ends."""
    n, readings = pulses.count, pulses.readings
    crossed_row, crossed_at = -1, 0.0
    for k in range(n):
        start, end = readings[START * n + k], readings[END * n + k]
        first = (readings[AFTER_START * n + k] - start) / NUDGE
        last = (end - readings[BEFORE_END * n + k]) / NUDGE
        travel = larger(abs(end - start), larger(abs(first), abs(last)))
        noise = abs(readings[PERTURBED * n + k] - end) if has_noise else 0.0
        noise += ROUNDING / NUDGE * (abs(start) + abs(end))
        if not (math.isfinite(first + last) and travel > _NOISE_MARGIN * noise):
            continue
        if _passes_feature(pulses.kinds[k], start, end, first, last, travel):
            return True
        if pulses.kinds[k] == KINK and start * end < 0:  # two corners may enclose a pulse
            at = start / (start - end)
            if pulses.rows[k] == crossed_row and abs(at - crossed_at) > 1e-6:
                return True
            crossed_row, crossed_at = pulses.rows[k], at
    return False


@routine
def _passes_feature(
    kind: int, start: float, end: float, first: float, last: float, travel: float
) -> bool:
    """Return whether one argument passes the feature of its function unresolved.

    `first` and `last` are the slopes at the ends, times the length of the step.
    """
    if kind == PHASE:
        return travel > _MAX_PHASE
    if kind == PEAK:
        # A factor that is zero at an event or an end of the run may hide it, as in t·exp(-t).
        if abs(larger(start, end)) < _EDGE_REACH and abs(end - start) > _MAX_FALL:
            return True
        is_top = first > 0 > last
        return is_top and travel > _MAX_TRAVEL and _bound(start, end, first, last) > _PEAK_REACH
    if start * end <= 0:
        return kind == EDGE and travel > _MAX_TRAVEL
    side = math.copysign(1.0, start)
    if not side * first < 0 < side * last:  # it does not turn on the side towards zero
        return False
    nearest = side * _bound(start, end, first, last)
    if kind == EDGE:
        return travel > _MAX_TRAVEL and nearest < _EDGE_REACH
    return nearest < (0.5 * min(abs(start), abs(end)) if kind == POLE else 0.0)


@routine
def _bound(start: float, end: float, first: float, last: float) -> float:
    """Return how far an argument may go before it turns: to where its tangents meet, if convex."""
    meeting = (end - last - start) / (first - last)
    if 0 <= meeting <= 1:
        return start + first * meeting
    reach = math.copysign(abs(first) + abs(last), first)
    return (larger(start, end) if first > 0 else min(start, end)) + reach


@routine
def read_end_of_step(
    pulses: PulseDetector, problem: Problem, slots: Ints, end: int, h: float
) -> None:
    """Take both readings at the `START` or `END`, where z and `slopes` are. z stays as it is."""
    time = problem.clock[TIME]
    inward = NUDGE * h if end == START else -NUDGE * h
    read_arguments(pulses, problem.clock, problem.z, end)
    for k in range(pulses.column_count):
        place = slots[pulses.columns[k]]
        pulses.saved[k] = problem.z[place]
        problem.z[place] += inward * pulses.derivatives[k]
    set_time(problem, time + inward)
    read_arguments(pulses, problem.clock, problem.z, end + 1)
    set_time(problem, time)
    for k in range(pulses.column_count):
        problem.z[slots[pulses.columns[k]]] = pulses.saved[k]


@routine
def has_step_leapt(pulses: PulseDetector, problem: Problem, slots: Ints, errors: Floats) -> bool:
    """Return whether the step that z ends has passed a feature unresolved.

    An argument that shows only the `errors` of the unknowns does not count.
    """
    if not finds_leap(pulses, False):
        return False
    for pattern in range(2):  # the errors of two unknowns may cancel in one
        for k in range(pulses.column_count):
            j = pulses.columns[k]
            error = abs(errors[j]) + 16 * ROUNDING * abs(pulses.saved[k])
            problem.z[slots[j]] += error * scatter(j, pattern)
        read_arguments(pulses, problem.clock, problem.z, PERTURBED)
        for k in range(pulses.column_count):
            problem.z[slots[pulses.columns[k]]] = pulses.saved[k]
        if not finds_leap(pulses, True):
            return False
    return True


@routine
def carry_end_of_step(pulses: PulseDetector, h: float) -> None:
    """Keep the readings at the end of an accepted step of length `h`, to start the next one."""
    n = pulses.count
    for k in range(n):
        end = pulses.readings[END * n + k]
        pulses.carried[k] = end
        pulses.carried[n + k] = (end - pulses.readings[BEFORE_END * n + k]) / h
    pulses.has_start = 1


@routine
def read_carried_start(pulses: PulseDetector, h: float) -> None:
    n = pulses.count
    for k in range(n):
        pulses.readings[START * n + k] = pulses.carried[k]
        pulses.readings[AFTER_START * n + k] = pulses.carried[k] + h * pulses.carried[n + k]
