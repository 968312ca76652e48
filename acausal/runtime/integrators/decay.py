"""Decides which states have decayed so far that their `atol` must follow them down.

A population of prey may fall to 1e-12 and recover. Its error grows back with it, so the error must
stay relative all the way. That costs steps, so tracking is dropped where it cannot matter.
"""

import math

import numpy as np

from acausal.core.arrays import Floats, Ints
from acausal.native.records import Record
from acausal.native.routines import larger, routine
from acausal.runtime.integrators.history import StepHistory

MIN_ATOL = 1e-290

# A state is at its usual size, is tracked down, or is small and not worth tracking.
_USUAL, TRACKED, _DROPPED = range(3)

_LOW, _DEEP, _BOTTOM = 5e-3, 1e-9, 1e-30  # of a state's usual size
_STEADY_RATE, _STEADY_DECAY = 2e-4, 8.0  # a steady rate holds to this share for this many e-folds
_STIFF = 1e4  # e-folds in the length of the run
_MAX_GROWTH = 0.1  # e-folds of any other state, while such a decay runs its course
_SLOW_CHANGE = 0.01  # of the value, in a step
_MIN_TIME_CONSTANT = 1e-12  # of a growth, as a share of the run


class DecayTracker(Record):
    time: float  # of the review in progress
    age: float  # of the run
    span: float
    time_left: float  # until the end or the next time event
    is_after_event: int
    has_deep: int  # some tracked state is below `_DEEP`
    has_motion: int  # some state that matters is neither deep nor at rest
    growth: float  # the fastest growth rate, per second, of a state that affects the Jacobian
    drift: float  # the fastest rate of change of such a state, among those of usual size
    rest_due: float  # the count of steps at which `is_at_rest` may next be true

    # These three describe the state that is being reviewed.
    is_assigned: int
    may_drop: int
    is_driven: int  # it owes its size to a source, like the current of a motor

    review_below: Floats  # per column: the amplitude at which the next review is due
    phase: Ints  # per place in z
    amplitude: Floats  # at the last review
    shallow_age: Floats  # the run's age when the state was last well above `_DEEP`
    was_driven_up: Ints  # after it had decayed
    min_threshold: Floats  # the smallest of its state events, other than zero
    decay_value: Floats  # at the last review while it was tracked
    decay_time: Floats
    decay_rate: Floats
    steady_decay: Floats  # the e-folds for which that rate has held

    def __init__(self, size: int) -> None:
        super().__init__()
        self.allocate(size, "review_below", "phase", "amplitude", "shallow_age", "was_driven_up")
        self.allocate(size, "decay_value", "decay_time", "decay_rate", "steady_decay")
        self.min_threshold = np.full(size, np.inf)

    def stop_tracking(self) -> None:
        self.phase[self.phase == TRACKED] = _DROPPED


@routine
def review_decay(decay: DecayTracker, j: int, place: int, x: float, dx: float, size: float) -> bool:
    """Update the phase of the state in column `j`, and return whether it is tracked.

    `x` is its absolute value and `dx` its absolute change in the next step. A state that merely
    passes zero, or is driven away from it, changes by more than its value. A source will drive its
    state again, so the rest of that decay matters only if the dynamics change meanwhile.
    """
    amplitude, before = larger(x, 5 * dx), decay.amplitude[place]
    phase, is_resolved = decay.phase[place], dx < 2 * x
    decay.was_driven_up[place] |= phase != _USUAL and dx > 1e6 * before and not is_resolved
    if amplitude >= _LOW * size:
        phase = _USUAL
    elif x == 0 or (dx > 100 * before and not is_resolved):
        phase = _DROPPED if phase == _DROPPED else _USUAL
    elif phase == _USUAL and decay.is_after_event and amplitude < 0.01 * before:
        # An event has stopped it near zero, as a diode stops the current of a coil. Unless it was
        # assigned, the remainder has the absolute error of the earlier value.
        phase = TRACKED if decay.is_assigned else _DROPPED
    elif phase != _DROPPED and is_resolved and (amplitude < before or dx < _SLOW_CHANGE * x):
        is_negligible = amplitude < min(_DEEP * size, 0.1 * decay.min_threshold[place])
        is_idle = larger(decay.growth, decay.drift) * decay.time_left < _MAX_GROWTH
        is_idle |= amplitude < _BOTTOM * size
        is_over = (decay.is_driven and is_idle) or _will_underflow(decay, place)
        phase = _DROPPED if decay.may_drop and is_negligible and is_over else TRACKED
    decay.review_below[j] = min(_LOW * size, amplitude / 2) if phase == _USUAL else 0.0
    if phase == TRACKED:
        decay.review_below[j] = amplitude / 4
        _measure_decay(decay, place, x)
    if amplitude >= 1e3 * _DEEP * size:
        decay.shallow_age[place] = decay.age
    is_deep = amplitude < _DEEP * size
    decay.has_deep |= is_deep and phase == TRACKED
    decay.has_motion |= not (is_deep or dx <= _DEEP * x or size == 0)
    # A decay like a power of the time stays nonlinear, however deep it is.
    is_slow = decay.age > 10 * decay.shallow_age[place] and amplitude > 1e-6 * _DEEP * size
    decay.has_motion |= is_slow and phase == TRACKED
    if is_resolved or amplitude >= _LOW * size:
        decay.amplitude[place] = amplitude
    decay.phase[place] = phase
    return bool(phase == TRACKED)


@routine
def note_growth_rate(decay: DecayTracker, place: int, rate: float, has_both_signs: bool) -> None:
    """Note the relative rate of change of a state that affects the Jacobian."""
    if decay.phase[place] == _USUAL:
        decay.drift = larger(decay.drift, abs(rate))
    if not has_both_signs:  # a vibration grows for half of the time, however it decays
        decay.growth = larger(decay.growth, rate)


@routine
def limit_change(decay: DecayTracker, place: int, change: float, h: float) -> float:
    """Return the change to expect in a step that is planned with the length `h`.

    After an event, that plan is far too long for a tracked state that now grows quickly.
    """
    before = decay.amplitude[place]
    may_be_growth = change / h * _MIN_TIME_CONSTANT * decay.span < before
    is_limited = decay.is_after_event and decay.phase[place] == TRACKED and may_be_growth
    return min(change, before) if is_limited else change


@routine
def is_decay_review_due(decay: DecayTracker, history: StepHistory, reach: float) -> bool:
    phi, n, count = history.phi, history.size, 0
    for j in range(n):
        count += larger(abs(phi[j]), reach * abs(phi[n + j])) < decay.review_below[j]
    return count > 0


@routine
def is_at_rest(decay: DecayTracker, step_count: int) -> bool:
    """Return whether only deep states still move, so that the Jacobian is constant.

    The caller then computes the poles, which is costly, so a true answer postpones the next one.
    """
    if not decay.has_deep or decay.has_motion or step_count < decay.rest_due:
        return False
    decay.rest_due = 1.5 * step_count
    return True


@routine
def _measure_decay(decay: DecayTracker, place: int, value: float) -> None:
    if decay.time > decay.decay_time[place]:
        e_folds = math.log(decay.decay_value[place] / value)
        rate = e_folds / (decay.time - decay.decay_time[place])
        if abs(rate - decay.decay_rate[place]) < _STEADY_RATE * rate:
            decay.steady_decay[place] += e_folds
        else:
            decay.decay_rate[place], decay.steady_decay[place] = rate, 0.0
    decay.decay_value[place], decay.decay_time[place] = value, decay.time


@routine
def _will_underflow(decay: DecayTracker, place: int) -> bool:
    """Return whether a stiff, steady decay will underflow before the next time event or the end.

    A vehicle comes to rest in this way, and tracking it would take thousands of steps. But a state
    that grows meanwhile may reverse the decay, as recovering prey does for its predator.
    """
    rate = decay.decay_rate[place]
    is_steady, is_stiff = decay.steady_decay[place] > _STEADY_DECAY, rate * decay.span > _STIFF
    duration = -math.log(MIN_ATOL) / rate
    is_undisturbed = duration < decay.time_left and decay.growth * duration < _MAX_GROWTH
    return bool(is_steady and is_stiff and is_undisturbed)
