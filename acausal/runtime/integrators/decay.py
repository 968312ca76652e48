"""Tells which states have decayed so far that their `atol` must follow them down.

A prey population may fall to 1e-12 and recover. Its error grows back with it, so the error must
stay relative all the way.
"""

from __future__ import annotations

import math

import numpy as np

from acausal.core.arrays import Floats, Ints
from acausal.native.records import Record
from acausal.native.routines import larger, routine
from acausal.runtime.integrators.history import StepHistory

MIN_ATOL = 1e-290

# A state is at its usual size, is being followed down, or is low and not worth following.
_AFLOAT, SINKING, _GONE = range(3)

_LOW, _DEEP, _BOTTOM = 5e-3, 1e-9, 1e-30  # of its size
_STEADY_RATE, _STEADY_DECAY = 2e-4, 8.0  # a rate that holds to this share for this many e-folds
_STIFF = 1e4  # e-folds in the length of the run
_MAX_GROWTH = 0.1  # e-folds of any other state, while such a decay runs its course
_STILL = 0.01  # of its value, in a step
_FASTEST = 1e-12  # of the run: the least time constant of a growth


class DecayTracker(Record):
    time: float
    span: float  # of the run, as far as it is known
    time_left: float  # until the run ends, or has a scheduled event
    age: float  # of the run
    h: float  # of the next step
    is_after_event: int
    has_deep: int  # some state is sinking, and deep
    has_motion: int  # some state that matters is neither deep nor at rest
    growth: float  # the fastest rate, per second, at which a state that steers others grows
    drift: float  # and at which one that is afloat changes either way
    rest_due: float  # the count of steps from which the poles may be asked for; see `is_at_rest`

    review_below: Floats  # per column: the amplitude at which the next review is due

    # Per place in z.
    shallow_age: Floats  # of the run, when it was last well above the deep
    descent: Ints
    was_kicked: Ints  # something has driven it up from the deep
    amplitude: Floats  # at the last review
    least_level: Floats  # other than zero, with which a condition has compared it
    decay_value: Floats  # at the last review while sinking
    decay_time: Floats
    decay_rate: Floats
    steady_decay: Floats  # the e-folds for which that rate has held

    def __init__(self, size: int) -> None:
        super().__init__()
        decay = "decay_value", "decay_time", "decay_rate", "steady_decay"
        self.allocate(
            size, "review_below", "shallow_age", "descent", "was_kicked", "amplitude", *decay
        )
        self.least_level = np.full(size, np.inf)

    def stop_tracking(self) -> None:
        """Follow no state further down."""
        self.descent[self.descent == SINKING] = _GONE


@routine
def review_descent(
    sinking: DecayTracker,
    place: int,
    value: float,
    change: float,
    size: float,
    is_assigned: bool,
    may_go: bool,
    is_driven: bool,
) -> bool:
    """Return whether a state is sinking. `value` and its `change` in the next step are absolute.

    One that merely passes zero, or is driven away from it, changes by more than its value. A state
    that `is_driven` has owed its size to a source, like the current of a motor. The source will
    drive it again, so what is left of its decay matters only if its dynamics change meanwhile.
    """
    amplitude, before = larger(value, 5 * change), sinking.amplitude[place]
    descent, is_resolved = sinking.descent[place], change < 2 * value
    sinking.was_kicked[place] |= descent != _AFLOAT and change > 1e6 * before and not is_resolved
    if amplitude >= _LOW * size:
        descent = _AFLOAT
    elif value == 0 or (change > 100 * before and not is_resolved):
        descent = _GONE if descent == _GONE else _AFLOAT
    elif descent == _AFLOAT and sinking.is_after_event and amplitude < 0.01 * before:
        # An event has stopped it near zero, as a diode stops a coil's current. Unless it was
        # assigned, what is left has the absolute error of the value that it had.
        descent = SINKING if is_assigned else _GONE
    elif descent != _GONE and is_resolved and (amplitude < before or change < _STILL * value):
        is_past = amplitude < min(_DEEP * size, 0.1 * sinking.least_level[place])
        is_idle = larger(sinking.growth, sinking.drift) * sinking.time_left < _MAX_GROWTH
        is_idle |= amplitude < _BOTTOM * size
        is_gone = (
            may_go and is_past and ((is_driven and is_idle) or _will_underflow(sinking, place))
        )
        descent = _GONE if is_gone else SINKING
    if descent == SINKING:
        _measure_decay(sinking, place, value)
    if amplitude >= 1e3 * _DEEP * size:
        sinking.shallow_age[place] = sinking.age
    is_deep = amplitude < _DEEP * size
    sinking.has_deep |= is_deep and descent == SINKING
    sinking.has_motion |= not (is_deep or change <= _DEEP * value or size == 0)
    # What decays like a power of the time stays nonlinear, however deep it is.
    is_slow = sinking.age > 10 * sinking.shallow_age[place] and amplitude > 1e-6 * _DEEP * size
    sinking.has_motion |= is_slow and descent == SINKING
    if is_resolved or amplitude >= _LOW * size:
        sinking.amplitude[place] = amplitude
    sinking.descent[place] = descent
    return bool(descent == SINKING)


@routine
def note_rate(sinking: DecayTracker, place: int, rate: float, has_both_signs: bool) -> None:
    """Take in the relative rate of change of a state that steers others."""
    if sinking.descent[place] == _AFLOAT:
        sinking.drift = larger(sinking.drift, abs(rate))
    if not has_both_signs:  # a vibration grows for half of the time, however it decays
        sinking.growth = larger(sinking.growth, rate)


@routine
def limit_change(sinking: DecayTracker, place: int, change: float) -> float:
    """Return the change to expect in the next step, which may be the first after an event.

    That step is planned far too long for a sunk state that the event has made grow quickly.
    """
    before = sinking.amplitude[place]
    may_be_growth = change / sinking.h * _FASTEST * sinking.span < before
    is_limited = sinking.is_after_event and sinking.descent[place] == SINKING and may_be_growth
    return min(change, before) if is_limited else change


@routine
def find_next_level(
    sinking: DecayTracker, place: int, value: float, change: float, size: float
) -> float:
    """Return the amplitude below which the tolerance of a state must be reviewed again."""
    amplitude, descent = larger(value, 5 * change), sinking.descent[place]
    if descent == _AFLOAT:
        return min(_LOW * size, amplitude / 2)
    return amplitude / 4 if descent == SINKING else 0.0


@routine
def has_fallen(sinking: DecayTracker, history: StepHistory, reach: float) -> bool:
    """Return whether some state has fallen so far in the last steps that a review is due."""
    n, count = history.size, 0
    for j in range(n):
        count += (
            larger(abs(history.phi[j]), reach * abs(history.phi[n + j])) < sinking.review_below[j]
        )
    return count > 0


@routine
def is_at_rest(sinking: DecayTracker, step_count: int) -> bool:
    """Return whether all that is left of the motion is deep, so that the Jacobian is constant.

    If its poles are stable, and nothing can disturb it, no state will grow again.
    """
    if not sinking.has_deep or sinking.has_motion or step_count < sinking.rest_due:
        return False
    sinking.rest_due = 1.5 * step_count
    return True


@routine
def _measure_decay(sinking: DecayTracker, place: int, value: float) -> None:
    if sinking.time > sinking.decay_time[place]:
        e_folds = math.log(sinking.decay_value[place] / value)
        rate = e_folds / (sinking.time - sinking.decay_time[place])
        if abs(rate - sinking.decay_rate[place]) < _STEADY_RATE * rate:
            sinking.steady_decay[place] += e_folds
        else:
            sinking.decay_rate[place], sinking.steady_decay[place] = rate, 0.0
    sinking.decay_value[place], sinking.decay_time[place] = value, sinking.time


@routine
def _will_underflow(sinking: DecayTracker, place: int) -> bool:
    """Return whether a stiff, steady decay will pass the smallest number before the next stop.

    That is how a vehicle comes to rest. Following it there would take thousands of steps. But a
    state that grows meanwhile may turn it round, as a prey that recovers does to its predator.
    """
    rate = sinking.decay_rate[place]
    is_steady, is_stiff = sinking.steady_decay[place] > _STEADY_DECAY, rate * sinking.span > _STIFF
    duration = -math.log(MIN_ATOL) / rate
    is_undisturbed = duration < sinking.time_left and sinking.growth * duration < _MAX_GROWTH
    return bool(is_steady and is_stiff and is_undisturbed)
