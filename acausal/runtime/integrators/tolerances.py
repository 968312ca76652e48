"""Adapts the tolerances of a run to the sizes that its states turn out to have.

A tolerance is `rtol * |x| + atol`. The *nominal* one suits a variable of its declared size, or of
size 1. It is never loosened, and it is tightened in three cases:

- A *small* variable gets an `atol` that follows its swing, which is the furthest that it has moved
  from its first value.
- A *flat* state, such as 300 K that changes by 1 mK, gets an `rtol` that follows its swing.
- A *sunk* state has decayed far below its swing. If the equations may make it grow again, its
  relative error returns with it, so its `atol` follows it down; see `sinking`.

Only the past is used, so a run that is advanced step by step gets the same accuracy. But the swing
so far understates that of a variable which has only begun to move, and following it would cost many
steps. Two rules allow for the growth to come. Coupled variables of one unit form a *group*, and one
that is still growing fast is measured by the largest swing in its group. A *young* group, whose
swing still grows like a power of its age, is measured by an extrapolation of that swing. Where
a group has no past at all, `births` looks ahead.

No tolerance goes below rounding. A variable that shows little but the errors of other states is not
held to less than those.
"""

from __future__ import annotations

import math

from acausal.core.arrays import Floats, Ints
from acausal.native.records import Record
from acausal.native.routines import larger, routine
from acausal.runtime.integrators.corrector import Corrector, propagate_errors
from acausal.runtime.integrators.decay import (
    MIN_ATOL,
    SINKING,
    DecayTracker,
    find_next_level,
    limit_change,
    note_rate,
    review_descent,
)
from acausal.runtime.integrators.history import StepHistory
from acausal.runtime.problem import scatter

# What a place in z is, as bits.
HAS_NOMINAL = 1  # its nominal size is the modeller's, and is trusted
IN_MECHANISM = 2  # a coordinate may be zero, but has the errors of the others
MAY_BE_FLAT, MAY_REGROW = 4, 8
ASSIGNED = 16  # by an event
TIME_VARYING = 32  # its own dynamics depend on the time, or an event reverses them
AFFECTS_JACOBIAN = 64  # the Jacobian depends on it, at once or later
MAGNIFIED = 128  # its logarithm or its inverse is taken, or a requirement has a tiny limit for it
SWITCHED_DYNAMICS = 256  # the time or an assignment switches its own dynamics

_NOMINAL_INTERVAL, _TIGHT_INTERVAL = 64, 32  # steps between reviews
_SMALL = 0.01  # of the nominal size
_HEADROOM = 10.0  # the size of a small variable, against its swing
_FLAT_HEADROOM = 30.0
_SUNK_HEADROOM = 20.0  # so that a state is sunk at a tenth of its peak at the earliest
_NEGLIGIBLE, _AT_REST = 1e-6, 1e-11  # of the swing of the group
# Of the largest value in the same unit. The matrices of ideal switches and friction span so many
# decades that their factors mix the rounding of large unknowns into small ones.
_NEGLIGIBLE_IN_UNIT, _NEGLIGIBLE_WITH_MODES = 1e-13, 1e-7
_STALLED = 1e-5  # of its swing: a correction this small that does not converge is rounding
_MAX_FORECAST, _MAX_FLAT_FORECAST = 200.0, 10.0  # times the swing
_GRACE_STEPS = 3  # until the power of a young group can be measured
_MIN_SIZE, _MIN_SIZE_WITH_MODES = 1e-30, 1e-14  # of the nominal size
_MIN_SUNK_RTOL = 1e-8  # most decays never return, and each e-fold costs steps
_MIN_RESTING, _RESTING_INTERVAL = 1e-14, 4  # its rtol, and steps
_MAX_DRIVEN_GROWTH = 1e3  # of a swing after its youth; more shows that it grows by itself
_MIN_SEED = 1e-14  # of the nominal size; a smaller first value may be the rounding of a zero


class Tolerances(Record):
    nominal_atol: Floats  # per place in z
    is_adaptive: int  # only then is the rest set
    span: float  # of the run, as far as it is known
    time_left: float  # until the run ends, or has a scheduled event
    min_rtol: float
    min_size: float  # as a share of the nominal one
    has_begun: int
    tracks_decay: int  # only then is `sinking` set
    decay: DecayTracker
    is_tight: int  # some tolerance is below its nominal one
    has_resting: int  # some group has neither moved yet, nor a slope
    needs_floors: int
    steps_to_review: int
    review_by: float  # the time at which a review is due at the latest
    start: float

    count: int
    columns: Ints  # of the unknowns that adapt, in the order of their places, which suits the cache

    # Per place in z.
    traits: Ints
    groups: Ints
    units: Ints
    given: Floats  # the start values that the user has given
    first: Floats
    swing: Floats
    doubled_swing: Floats  # when the swing last doubled: its value,
    doubled_at: Floats  # and the time
    own_tolerance: Floats  # at the last review, without the floor
    inherited: Floats  # from the errors of other states
    floor: Floats  # from rounding
    rejected_error: Floats

    unit_peaks: Floats  # per unit

    # Per group.
    group_count: int
    group_swing: Floats
    predicted: Floats  # the swing that the first step after a restart will give it
    forecast: Floats  # of a young group's swing, or 0; infinite while it rests
    foreseen: Floats  # the swing that a look ahead has shown,
    foreseen_until: Floats  # and for which time
    born_at: Floats
    age: Floats  # in reviews; -1 once it is no longer young
    last_swing: Floats
    last_time: Floats
    power: Floats

    def make_adaptive(self, groups: Ints, units: Ints, group_count: int) -> None:
        self.is_adaptive, self.groups, self.units, self.group_count = 1, groups, units, group_count
        self.allocate(
            len(self.nominal_atol), "first", "swing", "doubled_swing", "doubled_at", "unit_peaks"
        )
        self.allocate(
            len(self.nominal_atol), "own_tolerance", "inherited", "floor", "rejected_error"
        )
        self.allocate(
            group_count, "group_swing", "predicted", "forecast", "last_swing", "last_time"
        )
        self.allocate(group_count, "foreseen", "foreseen_until", "born_at", "age", "power")


@routine
def review_tolerances(
    scales: Tolerances,
    corrector: Corrector,
    history: StepHistory,
    lowest: Floats,
    highest: Floats,
    time: float,
    h: float,
    is_first_step: bool,
) -> None:
    """Set the tolerances for a step of length `h`, from each unknown's extremes so far."""
    closure, n = corrector.system, history.size
    if not scales.has_begun:
        _begin(scales, corrector, time)
    scales.steps_to_review, scales.review_by = _NOMINAL_INTERVAL, math.inf
    if scales.tracks_decay:
        sinking = scales.decay
        sinking.time, sinking.span, sinking.time_left = time, scales.span, scales.time_left
        sinking.has_motion = sinking.has_deep = 0
        sinking.growth = sinking.drift = 0.0
        sinking.age, sinking.h = time - scales.start, h
        for j in range(n):
            sinking.review_below[j] = 0.0
    for group in range(scales.group_count):
        scales.predicted[group] = 0.0
    reach = h / history.psi[0] if is_first_step else 0.0
    for k in range(scales.count):
        j = scales.columns[k]
        place = closure.unknowns[j]
        first, group = scales.first[place], scales.groups[place]
        swing = larger(scales.swing[place], larger(highest[j] - first, first - lowest[j]))
        if swing > 2 * scales.doubled_swing[place]:
            scales.doubled_swing[place], scales.doubled_at[place] = swing, time
        scales.swing[place] = swing
        scales.group_swing[group] = larger(scales.group_swing[group], swing)
        unit = scales.units[place]
        scales.unit_peaks[unit] = larger(scales.unit_peaks[unit], abs(first) + swing)
        change = reach * abs(history.phi[n + j])
        scales.predicted[group] = larger(scales.predicted[group], change)
        if scales.tracks_decay and scales.traits[place] & AFFECTS_JACOBIAN and history.phi[j] != 0:
            rate = history.phi[n + j] / history.phi[j] / history.psi[0]
            note_rate(scales.decay, place, rate, lowest[j] * highest[j] < 0)
    scales.has_resting = scales.is_tight = 0
    for group in range(scales.group_count):
        if scales.age[group] >= 0:
            _forecast_swing(scales, group, time, h)
    for k in range(scales.count):
        _set_tolerance(scales, corrector, history, scales.columns[k], time, h)
    corrector.measures_noise = scales.is_tight | scales.needs_floors
    if scales.is_tight or scales.tracks_decay:
        scales.steps_to_review = min(scales.steps_to_review, _TIGHT_INTERVAL)
    if not scales.is_tight:
        scales.review_by = math.inf


@routine
def _begin(scales: Tolerances, corrector: Corrector, time: float) -> None:
    problem = corrector.problem
    scales.has_begun, scales.start, scales.min_size = 1, time, _MIN_SIZE
    for place in range(problem.z_size):
        scales.first[place] = problem.z[place]
        if scales.given[place] != 0:  # what a tiny start drives is tiny too
            seed = _NEGLIGIBLE * abs(scales.given[place]) / problem.nominal[place]
            scales.min_size = min(larger(seed, MIN_ATOL), scales.min_size)


@routine
def _forecast_swing(scales: Tolerances, group: int, time: float, h: float) -> None:
    """Extrapolate the swing of a group that is young, or that has not moved yet."""
    swing, last_swing = scales.group_swing[group], scales.last_swing[group]
    if swing == 0:
        scales.born_at[group] = time
    age, last_age = time - scales.born_at[group], scales.last_time[group] - scales.born_at[group]
    scales.needs_floors |= swing > 0 and last_swing == 0
    if scales.foreseen[group] > 0 and time < scales.foreseen_until[group]:
        scales.forecast[group] = _MAX_FORECAST * larger(scales.foreseen[group], swing)
        scales.review_by = min(scales.review_by, scales.foreseen_until[group])
        scales.last_swing[group], scales.last_time[group] = swing, time
        return
    if swing == 0 and scales.predicted[group] == 0:
        scales.forecast[group], scales.foreseen[group], scales.has_resting = math.inf, 0.0, 1
        return
    scales.review_by = min(scales.review_by, time + age + h)  # when its age has doubled
    if swing == 0:
        scales.forecast[group] = min(scales.span / h, _MAX_FORECAST) * scales.predicted[group]
        return
    growth = _MAX_FORECAST
    if last_swing > 0 and age <= last_age:
        return
    if last_swing > 0 and scales.age[group] >= _GRACE_STEPS:
        power = math.log(swing / last_swing) / math.log(age / last_age)
        is_steady = power >= larger(0.9, 0.95 * scales.power[group])
        growth = min((scales.span / age) ** power, growth) if is_steady else 1.0
        scales.power[group] = power
        if not 0.5 < power < 8:
            scales.age[group], scales.forecast[group] = -1.0, 0.0
            return
    scales.forecast[group] = growth * swing
    scales.last_swing[group], scales.last_time[group] = swing, time
    scales.age[group] += 1


@routine
def _set_tolerance(
    scales: Tolerances, corrector: Corrector, history: StepHistory, j: int, time: float, h: float
) -> None:
    problem, place = corrector.problem, corrector.system.unknowns[j]
    traits, group, nominal = scales.traits[place], scales.groups[place], problem.nominal[place]
    rtol, nominal_atol, value = problem.rtol[place], scales.nominal_atol[place], history.phi[j]
    first, own, largest = abs(scales.first[place]), scales.swing[place], scales.group_swing[group]
    is_growing = 2 * scales.doubled_at[place] >= time + scales.born_at[group]
    # Rounding in its rate adds up over the run, though each shorter step has less of it.
    drift = 0.03 * corrector.rounding[j] * corrector.rounding_alpha * (time - scales.start)
    floor = larger(larger(scales.floor[place], scales.inherited[place]), drift)
    peak = scales.unit_peaks[scales.units[place]]
    least = larger(_NEGLIGIBLE_IN_UNIT * peak, scales.min_size * nominal)
    if problem.has_modes:
        least = larger(_NEGLIGIBLE_WITH_MODES * peak, _MIN_SIZE_WITH_MODES * nominal)
    is_at_rest = own <= larger(larger(_AT_REST * largest, least), 100 * floor)
    is_shared = is_growing or is_at_rest or traits & IN_MECHANISM
    swing = largest if is_shared else larger(own, _NEGLIGIBLE * largest)
    forecast = scales.forecast[group] if is_shared else 0.0
    is_sizeable = (swing if first == 0 else own) >= larger(
        _SMALL * nominal, abs(value) / _FLAT_HEADROOM
    )
    if is_sizeable and not traits & (MAY_REGROW | AFFECTS_JACOBIAN | TIME_VARYING):
        # This is the case of most unknowns of a large model, and needs nothing of what follows.
        problem.magnitude[place], problem.atol[place] = nominal, nominal_atol
        corrector.rtol[j], corrector.atol[j] = rtol, nominal_atol
        scales.own_tolerance[place] = rtol * abs(value) + nominal_atol
        return

    size, atol = nominal, nominal_atol
    is_state = corrector.system.derivatives[j] != problem.z_size
    if not traits & HAS_NOMINAL:
        is_given = first > 0 and scales.given[place] == scales.first[place]
        if is_state and (is_given or first > _MIN_SEED * nominal) and not traits & IN_MECHANISM:
            size = _size_for(first + own, nominal)  # what grows from a seed has its error
            atol *= size / nominal
        else:
            size = _size_for(larger(first + swing, least), nominal)
            atol = min(larger(atol * size / nominal, 0.1 * rtol * forecast), atol)
    # What follows from states and moves far more than it inherits is worth shorter steps.
    if not is_at_rest:
        floor = larger(scales.floor[place], scales.inherited[place] * is_state)
    floor = min(floor, rtol * abs(value) + nominal_atol)
    has_moved = first + swing > 0
    problem.magnitude[place] = min(larger(size, floor / rtol), nominal) if has_moved else nominal
    problem.atol[place] = min(larger(atol, floor), nominal_atol) if has_moved else nominal_atol

    if traits & MAY_REGROW and is_state:
        change = abs(history.phi[history.size + j]) * h / history.psi[0]
        change = limit_change(scales.decay, place, change)
        usual = 0.0 if is_at_rest else min(size, _SUNK_HEADROOM * (first + own))
        is_sinking = _is_sinking(scales, place, abs(value), change, usual)
        scales.decay.review_below[j] = find_next_level(
            scales.decay, place, abs(value), change, usual
        )
        if is_sinking:
            atol = min(
                larger(larger(0.1 * rtol, _MIN_SUNK_RTOL) * larger(abs(value), change), MIN_ATOL),
                atol,
            )
            floor = min(larger(scales.floor[place], scales.inherited[place]), nominal_atol)
            scales.decay.has_motion |= (traits & MAGNIFIED) != 0
            if not problem.has_modes:  # a condition may wait for it at a tiny level
                problem.magnitude[place] = min(abs(value) + floor / rtol, problem.magnitude[place])
                problem.atol[place] = min(larger(atol, floor), problem.atol[place])
    elif traits & AFFECTS_JACOBIAN and is_state and scales.tracks_decay:
        change = abs(history.phi[history.size + j])
        scales.decay.has_motion |= change > _AT_REST * (first + own)
    share = 1.0
    if traits & MAY_BE_FLAT and forecast < math.inf:
        expected = larger(swing, forecast * (_MAX_FLAT_FORECAST / _MAX_FORECAST))
        if _FLAT_HEADROOM * expected < abs(value):
            share = larger(_FLAT_HEADROOM * expected / abs(value), scales.min_rtol / rtol)
    if traits & TIME_VARYING and is_state and not is_at_rest:
        # It may come to rest at any value, and be driven off again by what is left of its motion.
        reach, n = 5 * h / history.psi[0], history.size
        bend = abs(history.phi[2 * n + j]) if history.order > 1 else 0.0
        motion = reach * (abs(history.phi[n + j]) + reach * bend)
        if motion < abs(value):
            share = min(larger(motion / abs(value), _MIN_RESTING / rtol), share)
            scales.steps_to_review = min(scales.steps_to_review, _RESTING_INTERVAL)
    corrector.rtol[j] = share * rtol
    scales.own_tolerance[place] = share * (rtol * abs(value) + atol)
    corrector.atol[j] = larger(share * atol, floor - share * rtol * abs(value))
    scales.is_tight |= share * atol < nominal_atol


@routine
def _is_sinking(scales: Tolerances, place: int, value: float, change: float, size: float) -> bool:
    """Return whether a state is sinking. Its floors, which are of a larger value, sink with it."""
    sinking, is_assigned = scales.decay, (scales.traits[place] & ASSIGNED) != 0
    before, was_sinking = sinking.amplitude[place], sinking.descent[place] == SINKING
    may_go = (scales.traits[place] & (TIME_VARYING | MAGNIFIED)) == 0
    group = scales.groups[place]
    has_grown = scales.group_swing[group] > _MAX_DRIVEN_GROWTH * scales.last_swing[group]
    is_driven = (scales.first[place] == 0 and not has_grown) or sinking.was_kicked[place] != 0
    is_driven &= (scales.traits[place] & (ASSIGNED | SWITCHED_DYNAMICS)) == 0
    if not review_descent(sinking, place, value, change, size, is_assigned, may_go, is_driven):
        return False
    share = min(sinking.amplitude[place] / before, 1.0) if was_sinking else 0.0
    scales.floor[place] *= share
    scales.inherited[place] *= share
    return True


@routine
def _size_for(peak: float, nominal: float) -> float:
    return _HEADROOM * peak if peak < _SMALL * nominal else nominal


@routine
def estimate_floors(scales: Tolerances, corrector: Corrector, local_errors: Floats) -> None:
    """Find the errors that each unknown inherits. The corrector must have factors and noise."""
    closure, n = corrector.system, corrector.system.size
    for j in range(n):
        # The last error is allowed to grow with the step, as far as the tolerance lets it.
        error = min(0.3 * scales.own_tolerance[closure.unknowns[j]], 100 * local_errors[j])
        closure.direction[j] = error * scatter(j, corrector.estimate_count)
    propagate_errors(corrector, closure.direction)
    for j in range(n):
        place, error = closure.unknowns[j], abs(closure.correction[j])
        # What a state passes on to itself must not hold up its tolerance as it sinks.
        error = error if 3 * abs(closure.direction[j]) < error < math.inf else 0.0
        scales.inherited[place] = larger(error, 0.25 * scales.inherited[place])
        scales.floor[place] = larger(3 * corrector.rounding[j], 0.25 * scales.floor[place])
    scales.needs_floors = 0


@routine
def accept_stalled_corrections(scales: Tolerances, corrector: Corrector) -> None:
    """Raise the floors above the corrections that stall when Newton's method keeps failing."""
    closure = corrector.system
    for j in range(closure.size):
        place, correction = closure.unknowns[j], abs(closure.correction[j])
        if correction < _STALLED * scales.swing[place]:
            scales.floor[place] = larger(scales.floor[place], 100 * correction)


@routine
def accept_irreducible_errors(
    scales: Tolerances, corrector: Corrector, is_repeated: bool, is_shortest: bool
) -> None:
    """Raise the floors of the unknowns whose error does not fall when the step is shortened.

    That happens at a jump, and for rounding inside a term, which no Jacobian shows.
    """
    for j in range(corrector.system.size):
        place, error = corrector.system.unknowns[j], abs(corrector.change[j])
        is_stuck = is_repeated and 0.7 < error / scales.rejected_error[place] < 1.5
        if (is_stuck or is_shortest) and 1.0 < error * corrector.weights[j] < math.inf:
            scales.floor[place] = larger(scales.floor[place], 2 * error)
        scales.rejected_error[place] = error
