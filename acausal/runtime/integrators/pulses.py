"""Keeps a step from passing over a narrow pulse in the equations.

Error control sees only the end of a step. But a pulse comes from a function with a narrow feature,
as `tanh` has at zero, and the argument of that function is smooth. So the value and the slope of
the argument at both ends of a step show whether the step has passed the feature unresolved.
The compiler finds these arguments.
"""

import math

from acausal.core.arrays import Floats, Ints
from acausal.core.knowns import TIME
from acausal.native.records import Kernel, Record
from acausal.native.routines import larger, routine
from acausal.runtime.integrators.corrector import Corrector
from acausal.runtime.problem import ROUNDING, run_kernel, scatter, set_time
from acausal.sparse.vectors import set_line

# The kinds of feature.
EDGE = 0  # the function changes its level within about 1 of zero, like tanh
PEAK = 1  # it grows by a factor of e for each 1, like exp
POLE = 2  # it grows as the argument nears zero, like 1/x
KINK = 3  # it has a corner or a jump at zero
PHASE = 4  # it is periodic, and lies within the argument of another

# The arguments are read at either end, a little inside it, and with the errors of z added.
START, AFTER_START, END, BEFORE_END, PERTURBED = range(5)

NUDGE = 2.0**-13  # of the step, for a difference quotient
_MAX_TRAVEL = 2.0  # of an argument in a step, near its feature
_MAX_FALL = 10.0  # e-folds from one end of a step to the other, where an exponential is near 1
_MAX_PHASE = 0.7  # radians, so that not even the square of a sine turns twice in a step
_EDGE_REACH, _PEAK_REACH = 20.0, -100.0  # beyond these arguments the function is constant
_NOISE_MARGIN = 100.0


class PulseDetector(Record):
    count: int  # of arguments
    kernel: Kernel
    kinds: Ints
    rows: Ints  # of the equations in which they occur
    values: Floats
    readings: Floats  # five sets of `count`

    # The rest is for the steps of an integrator.
    column_count: int
    columns: Ints  # of the unknowns that the arguments read
    derivatives: Floats
    saved: Floats
    has_start: int  # the last step has ended where the next one starts
    carried: Floats  # the arguments there, then their differences towards the inside


@routine
def read_arguments(pulses: PulseDetector, knowns: Floats, source: Floats, reading: int) -> None:
    run_kernel(pulses.kernel, knowns, source, pulses.values, pulses.count)
    set_line(pulses.readings, reading, 1.0, pulses.values, 0, pulses.count)


@routine
def has_skipped_feature(pulses: PulseDetector, has_noise: bool) -> bool:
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
        if _skips(pulses.kinds[k], start, end, first, last, travel):
            return True
        if pulses.kinds[k] == KINK and start * end < 0:  # two corners may enclose a pulse
            at = start / (start - end)
            if pulses.rows[k] == crossed_row and abs(at - crossed_at) > 1e-6:
                return True
            crossed_row, crossed_at = pulses.rows[k], at
    return False


@routine
def _skips(kind: int, start: float, end: float, first: float, last: float, travel: float) -> bool:
    """Return whether an argument skips its feature. `first` and `last` are its slopes times h."""
    if kind == PHASE:
        return travel > _MAX_PHASE
    if kind == PEAK:
        # A factor that is zero at an event or an end of the run may hide the peak, as in t·exp(-t).
        if abs(larger(start, end)) < _EDGE_REACH and abs(end - start) > _MAX_FALL:
            return True
        has_top = first > 0 > last and travel > _MAX_TRAVEL
        return has_top and _bound_extreme(start, end, first, last) > _PEAK_REACH
    if start * end <= 0:
        return kind == EDGE and travel > _MAX_TRAVEL
    side = math.copysign(1.0, start)
    if not side * first < 0 < side * last:  # it does not approach zero and turn back
        return False
    nearest = side * _bound_extreme(start, end, first, last)
    if kind == EDGE:
        return travel > _MAX_TRAVEL and nearest < _EDGE_REACH
    return nearest < (0.5 * min(abs(start), abs(end)) if kind == POLE else 0.0)


@routine
def _bound_extreme(start: float, end: float, first: float, last: float) -> float:
    """Return how far an argument may go before it turns. If convex, its tangents meet there."""
    meeting = (end - last - start) / (first - last)
    if 0 <= meeting <= 1:
        return start + first * meeting
    reach = math.copysign(abs(first) + abs(last), first)
    return (larger(start, end) if first > 0 else min(start, end)) + reach


@routine
def take_readings(pulses: PulseDetector, corrector: Corrector, end: int, h: float) -> None:
    """Take both readings at the `START` or the `END`, where z and `derivatives` must be."""
    problem, places = corrector.problem, corrector.system.unknowns
    time, inward = problem.knowns[TIME], NUDGE * h if end == START else -NUDGE * h
    read_arguments(pulses, problem.knowns, problem.z, end)
    for k in range(pulses.column_count):
        place = places[pulses.columns[k]]
        pulses.saved[k] = problem.z[place]
        problem.z[place] += inward * pulses.derivatives[k]
    set_time(problem, time + inward)
    read_arguments(pulses, problem.knowns, problem.z, end + 1)
    set_time(problem, time)
    for k in range(pulses.column_count):
        problem.z[places[pulses.columns[k]]] = pulses.saved[k]


@routine
def has_step_skipped_pulse(pulses: PulseDetector, corrector: Corrector, h: float) -> bool:
    """Judge the step that z ends. An argument that shows only the errors of z does not count."""
    problem, places, n = corrector.problem, corrector.system.unknowns, pulses.count
    if pulses.has_start:
        for k in range(n):
            pulses.readings[START * n + k] = pulses.carried[k]
            pulses.readings[AFTER_START * n + k] = pulses.carried[k] + h * pulses.carried[n + k]
    if not has_skipped_feature(pulses, False):
        return False
    for pattern in range(2):  # in one pattern, the errors of two unknowns may cancel
        for k in range(pulses.column_count):
            j = pulses.columns[k]
            error = abs(corrector.change[j]) + 16 * ROUNDING * abs(pulses.saved[k])
            problem.z[places[j]] += error * scatter(j, pattern)
        read_arguments(pulses, problem.knowns, problem.z, PERTURBED)
        for k in range(pulses.column_count):
            problem.z[places[pulses.columns[k]]] = pulses.saved[k]
        if not has_skipped_feature(pulses, True):
            return False
    return True


@routine
def keep_end_readings(pulses: PulseDetector, h: float) -> None:
    """Keep the readings at the end of an accepted step of length `h`, to start the next one."""
    n = pulses.count
    for k in range(n):
        end = pulses.readings[END * n + k]
        pulses.carried[k] = end
        pulses.carried[n + k] = (end - pulses.readings[BEFORE_END * n + k]) / h
    pulses.has_start = 1
