"""State events, and the search for modes that agree with the solution which they give.

All modes that disagree are changed together. Once one has gone back and forth, they are changed one
at a time, lowest index first. For passive networks this rule of Murty's (1974) cannot cycle. For
other models it can, so the events also take turns.
"""

import math

from acausal.core.arrays import Floats, Ints
from acausal.core.knowns import EQUAL, FLOOR, PIECE
from acausal.native.records import Record
from acausal.native.routines import larger, routine
from acausal.runtime.events.logic import DiscreteLogic, compute_mode
from acausal.runtime.events.table_points import Breakpoints, compute_breakpoint, count_below
from acausal.runtime.nonlinear.square_system import NEGLIGIBLE, SquareSystem, measure_conflict
from acausal.runtime.problem import (
    JUST_ASSIGNED,
    ROUNDING,
    Problem,
    compute_tolerance,
    set_discrete,
)
from acausal.runtime.status import NO_CONSISTENT_MODE, OK, REPEAT, SINGULAR_MODE

RESOLUTION = 1e-12  # of a variable's magnitude

_TURN = 8  # flips, after which an event lets the others go first
_MAX_FLIPS = 200
_MAX_TRIES = 4
_MAX_CONFLICT = 1e-3


class StateEventSet(Record):
    """Each event compares the value `scale * z[place] + offset` with a threshold.

    Its *indicator* is the distance of that value from the threshold, and is positive while the mode
    is right. The mode changes only if the indicator is below zero by more than the *hysteresis*.
    A `side` of 1 means the threshold above the present mode, and -1 the one below.
    """

    problem: Problem
    logic: DiscreteLogic
    count: int
    positions: Ints
    kinds: Ints
    thresholds: Ints  # rows of `DiscreteLogic.formulas`, or tables of `pieces`
    pieces: Breakpoints
    places: Ints
    scales: Floats
    offsets: Floats

    max_indicator: Floats  # in the run so far
    lag: Floats  # the summed time by which its crossings were located too late
    noise: Floats
    hysteresis: Floats  # replaces the minimum one while the mode keeps toggling
    flips: Ints  # in this search
    tries: Ints  # the flips in it that were made to leave a singular mode
    culprit: int  # the event to blame for a failure
    singular_count: int  # of searches in a row that have met a singular mode
    has_met_singular: int

    # These describe the time since the last crossing; see `root_finding`.
    peak: Floats  # of the indicator, on the side `entered_from`
    entered_from: Ints  # or 0 for both sides
    first_indicator: Floats  # right after that event; negative while the event lasts
    toggled_at: Floats  # the last time at which it changed without having left its threshold
    toggles: Ints  # the number of such changes in a row
    stalls: Ints  # those of them in which it was driven straight back
    is_rebounding: Ints  # a reset at its crossing may have turned the value round
    has_rebounded: Ints


@routine
def get_mode(events: StateEventSet, k: int) -> float:
    return float(events.problem.knowns[events.positions[k]])


@routine
def get_threshold(events: StateEventSet, k: int, side: int) -> float:
    """Return the threshold on one side of the present mode. It is infinite if there is none."""
    mode, kind, row = get_mode(events, k), events.kinds[k], events.thresholds[k]
    if kind == FLOOR:
        return float(mode + 1.0 if side > 0 else mode)
    if kind == PIECE:
        return compute_breakpoint(events.pieces, row, mode if side > 0 else mode - 1.0)
    is_last = mode == (0 if side < 0 else 2 if kind == EQUAL else 1)
    return float(side * math.inf if is_last else events.logic.formulas.values[row])


@routine
def get_value(events: StateEventSet, k: int) -> float:
    return float(events.scales[k] * events.problem.z[events.places[k]] + events.offsets[k])


@routine
def compute_indicator(events: StateEventSet, k: int, side: int) -> float:
    return side * (get_threshold(events, k, side) - get_value(events, k))


@routine
def compute_min_indicator(events: StateEventSet, k: int) -> float:
    return min(compute_indicator(events, k, 1), compute_indicator(events, k, -1))


@routine
def compute_min_hysteresis(events: StateEventSet, k: int, value: float) -> float:
    """Return the hysteresis that covers the rounding errors of an event near `value`."""
    typical = abs(events.scales[k]) * events.problem.magnitude[events.places[k]]
    rounding = 8 * ROUNDING * (abs(value) + abs(events.offsets[k])) + events.noise[k]
    return float(min(RESOLUTION * typical, 1e-4 * events.max_indicator[k]) + rounding)


@routine
def compute_event_tolerance(events: StateEventSet, k: int) -> float:
    return float(abs(events.scales[k]) * compute_tolerance(events.problem, events.places[k]))


@routine
def compute_uncertainty(events: StateEventSet, k: int) -> float:
    """Return the distance from the threshold that the error of a step could explain."""
    return float(min(compute_event_tolerance(events, k), 1e-5 * events.max_indicator[k]))


@routine
def find_mode(events: StateEventSet, k: int) -> float:
    """Return the mode that z calls for, without any hysteresis."""
    value = get_value(events, k)
    if events.kinds[k] == PIECE:
        return count_below(events.pieces, events.thresholds[k], value, 0.0, 0.0)
    return compute_mode(events.kinds[k], value - events.logic.formulas.values[events.thresholds[k]])


@routine
def begin_mode_search(events: StateEventSet) -> None:
    events.singular_count = events.singular_count + 1 if events.has_met_singular else 0
    events.has_met_singular = 0
    for k in range(events.count):
        events.flips[k] = events.tries[k] = 0


@routine
def flip_wrong_modes(events: StateEventSet) -> int:
    """Return `OK` if all modes agree with z. Otherwise change some, and return `REPEAT`."""
    is_cycling, chosen = False, -1
    for k in range(events.count):
        is_cycling |= events.flips[k] > 2
    for k in range(events.count):
        if _is_mode_wrong(events, k):
            if not is_cycling:
                _flip(events, k)
            if chosen < 0 or events.flips[k] // _TURN < events.flips[chosen] // _TURN:
                chosen = k
    if chosen < 0:
        return OK
    if is_cycling:
        _flip(events, chosen)
    return NO_CONSISTENT_MODE if events.flips[chosen] > _MAX_FLIPS + 2 * events.count else REPEAT


@routine
def _flip(events: StateEventSet, k: int) -> None:
    mode = find_mode(events, k)
    events.entered_from[k] = 1 if mode < get_mode(events, k) else -1
    set_discrete(events.problem, events.positions[k], mode)
    events.flips[k] += 1
    events.culprit = k
    if events.problem.roles[events.places[k]] & JUST_ASSIGNED:  # the reset itself has taken it back
        events.has_rebounded[k], events.is_rebounding[k] = events.is_rebounding[k], 0


@routine
def _is_mode_wrong(events: StateEventSet, k: int) -> bool:
    """Compare a mode with z. Widen the hysteresis if it is wrong only by the solver's error."""
    indicator = compute_min_indicator(events, k)
    if indicator == 0 and (events.flips[k] > 2 or events.tries[k]):  # the other mode has failed
        events.hysteresis[k] = larger(events.hysteresis[k], 1e-300)
    is_exact = events.problem.roles[events.places[k]] & JUST_ASSIGNED
    if is_exact or (indicator == 0 and events.hysteresis[k] == 0):
        return bool(find_mode(events, k) != get_mode(events, k))
    least = compute_min_hysteresis(events, k, get_value(events, k))
    if not indicator < -larger(least, events.hysteresis[k]):
        return False
    # Next to its threshold, a value may come out on the wrong side in either mode.
    limit = compute_event_tolerance(events, k)
    limit = limit if events.flips[k] > 2 else compute_uncertainty(events, k)
    if events.flips[k] and -indicator <= limit:
        events.hysteresis[k] = -1.5 * indicator
        return False
    return True


@routine
def is_mode_unsolvable(problem: Problem, system: SquareSystem) -> bool:
    """Return whether the mode is singular in a way that the minimum-norm solution cannot mend."""
    if system.lu.nullity == 0:
        return False
    moves_derivatives = system.null_space.moves_derivatives != 0
    return moves_derivatives or measure_conflict(problem, system) > _MAX_CONFLICT


@routine
def leave_singular_mode(events: StateEventSet, system: SquareSystem) -> int:
    """Flip the least tried of the events whose value the singular mode leaves undetermined."""
    best, least, n = -1, 1_000 * _MAX_TRIES, system.size
    for j in range(n):
        weight = 0.0
        for k in range(system.lu.nullity):
            weight += abs(system.null_space.basis[k * n + j])
        if not weight > NEGLIGIBLE:
            continue
        for k in range(events.count):
            cost = 1_000 * events.tries[k] + events.flips[k]
            if events.places[k] == system.unknowns[j] and events.kinds[k] < EQUAL and cost < least:
                best, least = k, cost
    if best < 0:
        return SINGULAR_MODE
    events.tries[best] += 1
    events.has_met_singular = 1
    set_discrete(events.problem, events.positions[best], 1.0 - get_mode(events, best))
    return REPEAT
