"""Adapts the tolerances of a run to the sizes that its states turn out to have.

A tolerance is `rtol * |x| + atol`. The *nominal* one suits a variable of its declared size, or of
size 1. It is never loosened. It is tightened in three cases, but not below the `error_floors`:

- A *small* variable gets an `atol` that follows its excursion; see `excursions`.
- A *flat* state, such as 300 K that changes by 1 mK, gets an `rtol` that follows its excursion.
- A state that has decayed, and may grow again, gets an `atol` that follows it down; see `decay`.

Only the past is used, so a run that is advanced step by step gets the same accuracy.
"""

import math

from acausal.core.arrays import Floats, Ints
from acausal.native.records import Record
from acausal.native.routines import larger, routine
from acausal.runtime.integrators import excursions
from acausal.runtime.integrators.corrector import Corrector, has_derivative
from acausal.runtime.integrators.decay import (
    MIN_ATOL,
    TRACKED,
    DecayTracker,
    limit_change,
    note_growth_rate,
    review_decay,
)
from acausal.runtime.integrators.excursions import MAX_FORECAST, Excursions
from acausal.runtime.integrators.history import StepHistory
from acausal.runtime.problem import Problem
from acausal.sparse.vectors import clear

# The bits of `Tolerances.traits`.
HAS_NOMINAL = 1  # the model declares its nominal value, which is trusted
IN_MECHANISM = 2  # a coordinate may be zero, but has the errors of the others
MAY_BE_FLAT, MAY_REGROW = 4, 8
ASSIGNED = 16  # by an event
TIME_VARYING = 32  # its own dynamics depend on the time, or an event reverses them
AFFECTS_JACOBIAN = 64  # at once or through other states
MAGNIFIED = 128  # its logarithm or its inverse is taken, or a requirement has a tiny limit for it
SWITCHED_DYNAMICS = 256  # the time or an assignment switches its own dynamics

_NOMINAL_INTERVAL, _TIGHT_INTERVAL, _RESTING_INTERVAL = 64, 32, 4  # steps between reviews
_SMALL = 0.01  # of the nominal value
_HEADROOM = 10.0  # the size of a small variable, relative to its excursion
_FLAT_HEADROOM = 30.0
_DECAY_HEADROOM = 20.0  # so that tracking begins at a tenth of the peak at the earliest
_NEGLIGIBLE, _AT_REST = 1e-6, 1e-11  # of the excursion of the group
# These are shares of the largest value in one unit. The matrices of ideal switches and friction
# span so many decades that their factors mix the rounding of large unknowns into small ones.
_NEGLIGIBLE_IN_UNIT, _NEGLIGIBLE_WITH_MODES = 1e-13, 1e-7
_MAX_FLAT_FORECAST = 10.0  # times the excursion
_MIN_SIZE, _MIN_SIZE_WITH_MODES = 1e-30, 1e-14  # of the nominal value
_MIN_DECAY_RTOL = 1e-8  # most decays never return, and each factor of e costs steps
_MIN_RESTING_RTOL = 1e-14
_MAX_DRIVEN_GROWTH = 1e3  # of a mature group's excursion; more shows that it grows by itself
_MIN_SEED = 1e-14  # of the nominal value; a smaller first value may be the rounding of a zero


class Tolerances(Record):
    nominal_atol: Floats  # per place in z
    span: float  # of the run, as far as it is known
    time_left: float  # until the end or the next time event
    is_adaptive: int  # if not, the rest is not set
    excursions: Excursions
    tracks_decay: int
    decay: DecayTracker
    min_rtol: float
    min_size: float  # as a share of the nominal value
    has_begun: int
    is_tight: int  # some tolerance is below its nominal one
    needs_floors: int
    steps_to_review: int
    time: float  # of the review in progress
    age: float  # of the run at that time
    h: float  # of the next step
    is_first_step: int  # after a restart

    count: int
    columns: Ints  # of the unknowns that adapt, ordered by place for the sake of the CPU cache

    traits: Ints  # per place in z
    given: Floats  # the start values that the user has given
    own_tolerance: Floats  # at the last review, without the floors
    inherited: Floats  # the floor from the errors of other states
    floor: Floats  # the floor from rounding
    rejected_error: Floats

    def make_adaptive(self, groups: Ints, units: Ints, group_count: int) -> None:
        self.is_adaptive, self.excursions = 1, Excursions(groups, units, group_count)
        self.allocate(len(groups), "own_tolerance", "inherited", "floor", "rejected_error")


@routine
def review_tolerances(
    tols: Tolerances, corrector: Corrector, history: StepHistory, low: Floats, high: Floats
) -> None:
    """Set the tolerances for the next step, given the extremes of each column so far."""
    moved, phi, n = tols.excursions, history.phi, history.size
    if not tols.has_begun:
        _read_start_values(tols, corrector.problem)
    if tols.tracks_decay:
        decay = tols.decay
        decay.time, decay.age = tols.time, tols.age
        decay.span, decay.time_left = tols.span, tols.time_left
        decay.has_motion, decay.has_deep, decay.growth, decay.drift = 0, 0, 0.0, 0.0
        clear(decay.review_below, n)
    tols.steps_to_review, moved.valid_until = _NOMINAL_INTERVAL, math.inf
    clear(moved.predicted, moved.group_count)
    reach = tols.h / history.psi[0] if tols.is_first_step else 0.0
    for k in range(tols.count):
        j = tols.columns[k]
        place = corrector.system.unknowns[j]
        excursions.track_excursion(moved, place, low[j], high[j], tols.time)
        group = moved.groups[place]
        moved.predicted[group] = larger(moved.predicted[group], reach * abs(phi[n + j]))
        if tols.tracks_decay and tols.traits[place] & AFFECTS_JACOBIAN and phi[j] != 0:
            rate = phi[n + j] / phi[j] / history.psi[0]
            note_growth_rate(tols.decay, place, rate, low[j] * high[j] < 0)
    moved.has_resting = tols.is_tight = 0
    for group in range(moved.group_count):
        if not moved.is_mature[group]:
            tols.needs_floors |= moved.group_distance[group] > 0 and moved.last_distance[group] == 0
            excursions.forecast_excursion(moved, group, tols.time, tols.h, tols.span)
    for k in range(tols.count):
        _set_tolerance(tols, corrector, history, tols.columns[k])
    corrector.measures_noise = tols.is_tight | tols.needs_floors
    if tols.is_tight or tols.tracks_decay:
        tols.steps_to_review = min(tols.steps_to_review, _TIGHT_INTERVAL)
    if not tols.is_tight:
        moved.valid_until = math.inf


@routine
def _read_start_values(tols: Tolerances, problem: Problem) -> None:
    tols.has_begun, tols.min_size = 1, _MIN_SIZE
    for place in range(problem.z_size):
        tols.excursions.first[place] = problem.z[place]
        if tols.given[place] != 0:  # a tiny start value drives other variables to tiny values too
            seed = _NEGLIGIBLE * abs(tols.given[place]) / problem.nominal[place]
            tols.min_size = min(larger(seed, MIN_ATOL), tols.min_size)


@routine
def _set_tolerance(tols: Tolerances, corrector: Corrector, history: StepHistory, j: int) -> None:
    """Set the tolerances of column `j` in the corrector, and those of its place in the problem."""
    problem, moved, place = corrector.problem, tols.excursions, corrector.system.unknowns[j]
    traits, group, nominal = tols.traits[place], moved.groups[place], problem.nominal[place]
    rtol, nominal_atol, value = problem.rtol[place], tols.nominal_atol[place], abs(history.phi[j])
    first, own = abs(moved.first[place]), moved.distance[place]

    # A variable that still grows fast, or has hardly moved, takes the excursion of its group.
    drift = 0.03 * corrector.rounding[j] * corrector.rounding_alpha * tols.age  # summed rounding
    floor = larger(larger(tols.floor[place], tols.inherited[place]), drift)
    largest, peak = moved.group_distance[group], moved.unit_peaks[moved.units[place]]
    least = larger(_NEGLIGIBLE_IN_UNIT * peak, tols.min_size * nominal)
    if problem.has_modes:
        least = larger(_NEGLIGIBLE_WITH_MODES * peak, _MIN_SIZE_WITH_MODES * nominal)
    is_resting = own <= larger(larger(_AT_REST * largest, least), 100 * floor)
    is_growing = 2 * moved.doubled_at[place] >= tols.time + moved.started_at[group]
    is_shared = is_growing or is_resting or traits & IN_MECHANISM
    distance = largest if is_shared else larger(own, _NEGLIGIBLE * largest)
    forecast = moved.forecast[group] if is_shared else 0.0
    is_large = (distance if first == 0 else own) >= larger(_SMALL * nominal, value / _FLAT_HEADROOM)
    if is_large and not traits & (MAY_REGROW | AFFECTS_JACOBIAN | TIME_VARYING):
        # Most unknowns of a large model take this short way.
        problem.magnitude[place], problem.atol[place] = nominal, nominal_atol
        corrector.rtol[j], corrector.atol[j] = rtol, nominal_atol
        tols.own_tolerance[place] = rtol * value + nominal_atol
        return

    # Tighten `atol` if the variable is small.
    size, atol, is_state = nominal, nominal_atol, has_derivative(corrector, j)
    if not traits & HAS_NOMINAL:
        is_given = first > 0 and tols.given[place] == moved.first[place]
        if is_state and (is_given or first > _MIN_SEED * nominal) and not traits & IN_MECHANISM:
            size = _choose_size(first + own, nominal)  # growth from a seed keeps its relative error
            atol *= size / nominal
        else:
            size = _choose_size(larger(first + distance, least), nominal)
            atol = min(larger(atol * size / nominal, 0.1 * rtol * forecast), atol)
    if not is_resting:  # a moving algebraic variable is worth steps that shrink its inherited error
        floor = larger(tols.floor[place], tols.inherited[place] * is_state)
    floor = min(floor, rtol * value + nominal_atol)
    has_moved = first + distance > 0
    problem.magnitude[place] = min(larger(size, floor / rtol), nominal) if has_moved else nominal
    problem.atol[place] = min(larger(atol, floor), nominal_atol) if has_moved else nominal_atol

    # Tighten `atol` further if it is a decayed state.
    if traits & MAY_REGROW and is_state:
        change = abs(history.phi[history.size + j]) * tols.h / history.psi[0]
        change = limit_change(tols.decay, place, change, tols.h)
        usual = 0.0 if is_resting else min(size, _DECAY_HEADROOM * (first + own))
        if _track_decay(tols, j, place, value, change, usual):
            following = larger(0.1 * rtol, _MIN_DECAY_RTOL) * larger(value, change)
            atol = min(larger(following, MIN_ATOL), atol)
            floor = min(larger(tols.floor[place], tols.inherited[place]), nominal_atol)
            tols.decay.has_motion |= (traits & MAGNIFIED) != 0
            if not problem.has_modes:  # a state event may wait for it at a tiny threshold
                problem.magnitude[place] = min(value + floor / rtol, problem.magnitude[place])
                problem.atol[place] = min(larger(atol, floor), problem.atol[place])
    elif traits & AFFECTS_JACOBIAN and is_state and tols.tracks_decay:
        tols.decay.has_motion |= abs(history.phi[history.size + j]) > _AT_REST * (first + own)

    # Tighten both tolerances to a share if it is flat.
    share = 1.0
    if traits & MAY_BE_FLAT and forecast < math.inf:
        expected = larger(distance, forecast * (_MAX_FLAT_FORECAST / MAX_FORECAST))
        if _FLAT_HEADROOM * expected < value:
            share = larger(_FLAT_HEADROOM * expected / value, tols.min_rtol / rtol)
    if traits & TIME_VARYING and is_state and not is_resting:
        # It may come to rest at any value, and be driven off again by what is left of its motion.
        reach, n = 5 * tols.h / history.psi[0], history.size
        curvature = abs(history.phi[2 * n + j]) if history.order > 1 else 0.0
        motion = reach * (abs(history.phi[n + j]) + reach * curvature)
        if motion < value:
            share = min(larger(motion / value, _MIN_RESTING_RTOL / rtol), share)
            tols.steps_to_review = min(tols.steps_to_review, _RESTING_INTERVAL)
    corrector.rtol[j] = share * rtol
    tols.own_tolerance[place] = share * (rtol * value + atol)
    corrector.atol[j] = larger(share * atol, floor - share * rtol * value)
    tols.is_tight |= share * atol < nominal_atol


@routine
def _choose_size(peak: float, nominal: float) -> float:
    return _HEADROOM * peak if peak < _SMALL * nominal else nominal


@routine
def _track_decay(tols: Tolerances, j: int, place: int, x: float, dx: float, size: float) -> bool:
    """Return whether the `atol` of a state must follow it down. If so, lower its floors too."""
    decay, moved, traits = tols.decay, tols.excursions, tols.traits[place]
    before, was_tracked = decay.amplitude[place], decay.phase[place] == TRACKED
    group = moved.groups[place]
    has_grown = moved.group_distance[group] > _MAX_DRIVEN_GROWTH * moved.last_distance[group]
    is_driven = (moved.first[place] == 0 and not has_grown) or decay.was_driven_up[place] != 0
    decay.is_driven = is_driven and not traits & (ASSIGNED | SWITCHED_DYNAMICS)
    decay.is_assigned, decay.may_drop = traits & ASSIGNED, not traits & (TIME_VARYING | MAGNIFIED)
    if not review_decay(decay, j, place, x, dx, size):
        return False
    share = min(decay.amplitude[place] / before, 1.0) if was_tracked else 0.0
    tols.floor[place] *= share
    tols.inherited[place] *= share
    return True
