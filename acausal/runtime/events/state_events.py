"""Switches, and the search for modes that agree with the solution which they give.

All switches that disagree change together. Once one has gone back and forth, they change one at a
time, the first one first: for passive networks that rule of Murty's (1974) cannot cycle. For other
models it can, so they also take turns.
"""

from __future__ import annotations

import math

from acausal.core.arrays import Floats, Ints
from acausal.native.records import Record
from acausal.native.routines import larger, routine
from acausal.runtime.events.logic import EQUAL, FLOOR, PIECE, DiscreteLogic, mode_of, update
from acausal.runtime.events.table_points import Breakpoints, breakpoint_at, count_below
from acausal.runtime.nonlinear.square_system import NEGLIGIBLE, SquareSystem, conflict
from acausal.runtime.problem import JUST_ASSIGNED, ROUNDING, Problem, hold, tolerance_at
from acausal.runtime.status import NO_CONSISTENT_MODE, OK, REPEAT, SINGULAR_MODE

RESOLUTION = 1e-12  # of a variable's typical size

_TURN = 8  # flips, after which one switch lets the others go first
_MOST_FLIPS = 200
_MOST_TRIES = 4
_LARGEST_CONFLICT = 1e-3


class StateEventSet(Record):
    """Each compares `scale * z[place] + offset` with a level.

    Its *room* is how far that value is from changing the mode. A room just below zero, within the
    *slack*, changes nothing.
    """

    count: int
    positions: Ints
    kinds: Ints
    thresholds: Ints  # formulas of the logic, or lines of `pieces`
    pieces: Breakpoints
    places: Ints
    scales: Floats
    offsets: Floats

    max_indicator: Floats  # room so far
    lag: Floats  # the time by which its events so far have missed its level, in all
    noise: Floats
    hysteresis: Floats  # of the slack, while the switch keeps changing for next to nothing
    flips: Ints  # in this search,
    tries: Ints  # and how many of them were only to leave a singular mode
    culprit: int
    singular_count: int  # searches in a row that have met a singular mode
    has_met_singular: int

    # Since each was last located; see `crossings`.
    peak: Floats  # of its room on the side
    entered_from: Ints  # by which it came in, or on both for 0
    first_indicator: Floats
    toggled_at: Floats  # when it last changed without having left its level
    stalls: Ints
    toggles: Ints
    is_rebounding: Ints
    has_rebounded: Ints


@routine
def bound(
    switches: StateEventSet, logic: DiscreteLogic, problem: Problem, k: int, side: int
) -> float:
    """The value at which the mode changes upwards, for `side` 1, or downwards, for -1."""
    mode, kind = problem.clock[switches.positions[k]], switches.kinds[k]
    if kind == FLOOR:
        return float(mode + 1.0 if side > 0 else mode)
    if kind == PIECE:
        return breakpoint_at(
            switches.pieces, switches.thresholds[k], mode if side > 0 else mode - 1.0
        )
    is_last = mode == (0 if side < 0 else 2 if kind == EQUAL else 1)
    return float(side * math.inf if is_last else logic.formulas.values[switches.thresholds[k]])


@routine
def value_of(switches: StateEventSet, problem: Problem, k: int) -> float:
    return float(switches.scales[k] * problem.z[switches.places[k]] + switches.offsets[k])


@routine
def room(
    switches: StateEventSet, logic: DiscreteLogic, problem: Problem, k: int, side: int
) -> float:
    return side * (bound(switches, logic, problem, k, side) - value_of(switches, problem, k))


@routine
def least_room(switches: StateEventSet, logic: DiscreteLogic, problem: Problem, k: int) -> float:
    return min(room(switches, logic, problem, k, 1), room(switches, logic, problem, k, -1))


@routine
def least_slack(switches: StateEventSet, problem: Problem, k: int, value: float) -> float:
    typical = abs(switches.scales[k]) * problem.magnitude[switches.places[k]]
    rounding = 8 * ROUNDING * (abs(value) + abs(switches.offsets[k])) + switches.noise[k]
    return float(min(RESOLUTION * typical, 1e-4 * switches.max_indicator[k]) + rounding)


@routine
def tolerance_of(switches: StateEventSet, problem: Problem, k: int) -> float:
    return float(abs(switches.scales[k]) * tolerance_at(problem, switches.places[k]))


@routine
def vagueness(switches: StateEventSet, problem: Problem, k: int) -> float:
    """A room smaller than this may be the error of a step."""
    return float(min(tolerance_of(switches, problem, k), 1e-5 * switches.max_indicator[k]))


@routine
def wanted_mode(switches: StateEventSet, logic: DiscreteLogic, problem: Problem, k: int) -> float:
    value = value_of(switches, problem, k)
    if switches.kinds[k] == PIECE:
        return count_below(switches.pieces, switches.thresholds[k], value, 0.0, 0.0)
    return mode_of(switches.kinds[k], value - logic.formulas.values[switches.thresholds[k]])


@routine
def begin_search(switches: StateEventSet) -> None:
    switches.singular_count = switches.singular_count + 1 if switches.has_met_singular else 0
    switches.has_met_singular = 0
    for k in range(switches.count):
        switches.flips[k] = switches.tries[k] = 0


@routine
def revise(
    switches: StateEventSet, logic: DiscreteLogic, problem: Problem, closure: SquareSystem
) -> int:
    """For a z that this closure has just given: `OK` if all switches agree, or else `AGAIN`."""
    if closure.lu.nullity and (
        closure.null_space.moves_derivatives
        or conflict(problem, closure.lu, closure.rows) > _LARGEST_CONFLICT
    ):
        status = _leave_singular_mode(switches, problem, closure)
    else:
        status = _change_those_that_disagree(switches, logic, problem)
    if status != REPEAT:
        return status
    status = update(logic, problem)
    return REPEAT if status == OK else status


@routine
def _change_those_that_disagree(
    switches: StateEventSet, logic: DiscreteLogic, problem: Problem
) -> int:
    is_cycling, chosen = False, -1
    for k in range(switches.count):
        is_cycling |= switches.flips[k] > 2
    for k in range(switches.count):
        if _disagrees(switches, logic, problem, k):
            if not is_cycling:
                _flip(switches, logic, problem, k)
            if chosen < 0 or switches.flips[k] // _TURN < switches.flips[chosen] // _TURN:
                chosen = k
    if chosen < 0:
        return OK
    if is_cycling:
        _flip(switches, logic, problem, chosen)
    return (
        NO_CONSISTENT_MODE if switches.flips[chosen] > _MOST_FLIPS + 2 * switches.count else REPEAT
    )


@routine
def _flip(switches: StateEventSet, logic: DiscreteLogic, problem: Problem, k: int) -> None:
    mode = wanted_mode(switches, logic, problem, k)
    switches.entered_from[k] = 1 if mode < problem.clock[switches.positions[k]] else -1
    hold(problem, switches.positions[k], mode)
    switches.flips[k] += 1
    switches.culprit = k
    if problem.roles[switches.places[k]] & JUST_ASSIGNED:  # the reset itself has taken it back
        switches.has_rebounded[k], switches.is_rebounding[k] = switches.is_rebounding[k], 0


@routine
def _disagrees(switches: StateEventSet, logic: DiscreteLogic, problem: Problem, k: int) -> bool:
    left = least_room(switches, logic, problem, k)
    if left == 0 and (switches.flips[k] > 2 or switches.tries[k]):  # the other mode does not hold
        switches.hysteresis[k] = larger(switches.hysteresis[k], 1e-300)
    is_given = problem.roles[switches.places[k]] & JUST_ASSIGNED  # and so without any error
    if is_given or (left == 0 and switches.hysteresis[k] == 0):
        return bool(
            wanted_mode(switches, logic, problem, k) != problem.clock[switches.positions[k]]
        )
    slack = least_slack(switches, problem, k, value_of(switches, problem, k))
    if not left < -larger(slack, switches.hysteresis[k]):
        return False
    # Next to its level, a switch may find itself on the wrong side in either mode.
    limit = tolerance_of(switches, problem, k)
    if switches.flips[k] and -left <= (
        limit if switches.flips[k] > 2 else vagueness(switches, problem, k)
    ):
        switches.hysteresis[k] = -1.5 * left
        return False
    return True


@routine
def _leave_singular_mode(switches: StateEventSet, problem: Problem, closure: SquareSystem) -> int:
    """Change a switch on something that is left open, the least tried first."""
    is_open, n = closure.right_side, closure.size
    for j in range(n):
        is_open[j] = 0.0
        for k in range(closure.lu.nullity):
            is_open[j] += abs(closure.null_space.basis[k * n + j])
    best, least = -1, 1_000 * _MOST_TRIES
    for j in range(n):
        for k in range(switches.count if is_open[j] > NEGLIGIBLE else 0):
            cost = 1_000 * switches.tries[k] + switches.flips[k]
            if (
                switches.places[k] == closure.unknowns[j]
                and switches.kinds[k] < EQUAL
                and cost < least
            ):
                best, least = k, cost
    if best < 0:
        return SINGULAR_MODE
    switches.tries[best] += 1
    switches.has_met_singular = 1
    hold(problem, switches.positions[best], 1.0 - problem.clock[switches.positions[best]])
    return REPEAT
