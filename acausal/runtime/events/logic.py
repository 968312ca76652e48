"""The held values that follow from the time and from each other, with no equation to solve."""

from __future__ import annotations

import math

import numpy as np

from acausal.core.arrays import Ints
from acausal.native.records import Record
from acausal.native.routines import larger, routine
from acausal.runtime.events.table_points import TableSchedules, read_schedule
from acausal.runtime.problem import ROUNDING, FormulaKernel, Problem, evaluate_formulas, hold
from acausal.runtime.status import ENDLESS_ITERATION, OK, UNDEFINED_VALUE

# What a timer or a switch holds. EQUAL is 0, 1 or 2 for below, at and above.
ABOVE, AT_LEAST, EQUAL, FLOOR, TICK, PIECE, STARTED = range(7)


class DiscreteLogic(Record):
    formulas: FormulaKernel
    time_event_count: int
    time_events: Ints  # five to a line: position, kind, and the formulas of origin, period and rest
    schedules: TableSchedules
    definition_count: int
    definitions: Ints  # two to a line: position and formula

    start: float  # of the run
    now: float  # the latest time that counts as this instant
    ticked: float  # up to this time, ticks have been and gone
    has_started: int  # the start values have been found
    is_strict: int  # the instant itself is meant, not what follows it
    next_time: float
    culprit: int  # the position that changed last
    is_deferred: Ints  # per position: it does not change in this event; see `shifts`


@routine
def blur(logic: DiscreteLogic, time: float) -> float:
    """Times this close are one instant, as 3 * 0.1 and 0.3 are."""
    return 4 * ROUNDING * larger(abs(time), abs(logic.start))


@routine
def update(logic: DiscreteLogic, problem: Problem) -> int:
    for _ in range(logic.time_event_count + logic.schedules.size + logic.definition_count + 2):
        evaluate_formulas(logic.formulas, problem)
        values, has_changed = logic.formulas.values, False
        logic.next_time = math.inf
        for k in range(0, 5 * logic.time_event_count, 5):
            line = logic.time_events
            origin, period, rest = values[line[k + 2]], values[line[k + 3]], values[line[k + 4]]
            mode = read_timer(logic, line[k + 1], origin, period, rest)
            if not logic.is_deferred[line[k]] and hold(problem, line[k], mode):
                has_changed, logic.culprit = True, line[k]
        for k in range(logic.schedules.size):
            position = logic.schedules.positions[k]
            piece = read_schedule(logic.schedules, k, values, logic.now)
            if not logic.is_deferred[position] and hold(problem, position, piece):
                has_changed, logic.culprit = True, position
            logic.next_time = min(logic.next_time, logic.schedules.next_time)
        for k in range(0, 2 * logic.definition_count, 2):
            if hold(problem, logic.definitions[k], values[logic.definitions[k + 1]]):
                has_changed, logic.culprit = True, logic.definitions[k]
        if not has_changed:
            return _check_periods(logic)
    return ENDLESS_ITERATION


@routine
def mode_of(kind: int, excess: float) -> float:
    """What is held for a value that lies this far above its level."""
    if kind == FLOOR:
        return float(np.floor(excess))
    above, at_least = 1.0 if excess > 0 else 0.0, 1.0 if excess >= 0 else 0.0
    return above if kind == ABOVE else at_least if kind == AT_LEAST else above + at_least


@routine
def read_timer(logic: DiscreteLogic, kind: int, origin: float, period: float, rest: float) -> float:
    if kind == STARTED:
        return float(logic.has_started)
    if not abs(period) < math.inf:
        return 0.0 if kind == TICK else mode_of(kind, rest)
    if kind in (FLOOR, TICK):
        return _read_periodic(logic, kind, origin, period)
    if origin > logic.now:
        logic.next_time = min(logic.next_time, origin)
    is_now = logic.now - 2 * blur(logic, logic.now) <= origin <= logic.now
    if is_now and (logic.is_strict or (kind == EQUAL and logic.ticked < logic.now)):
        return mode_of(kind, 0.0)
    return mode_of(kind, period if origin <= logic.now else -period)


@routine
def _read_periodic(logic: DiscreteLogic, kind: int, origin: float, period: float) -> float:
    """Each corner is computed from its number, so they do not drift."""
    length = abs(period)
    count = np.floor((logic.now - origin) / length + 0.5)
    count -= 1.0 if origin + count * length > logic.now else 0.0
    count = -1.0 if kind == TICK and count < 0 else count
    following = origin + (count + 1) * length
    if following < logic.next_time:
        logic.next_time = following
    if kind == FLOOR:
        return float(count if period > 0 else -1 - count)
    last = origin + count * length
    is_now = logic.ticked < last and last >= logic.now - 4 * blur(logic, logic.now)
    return 1.0 if count >= 0 and is_now else 0.0


@routine
def _check_periods(logic: DiscreteLogic) -> int:
    for k in range(0, 5 * logic.time_event_count, 5):
        kind, period = logic.time_events[k + 1], logic.formulas.values[logic.time_events[k + 3]]
        shortest = 4 * blur(logic, logic.now)
        if (kind == TICK and not period > shortest) or (kind == FLOOR and abs(period) <= shortest):
            logic.culprit = logic.time_events[k]
            return UNDEFINED_VALUE
    return OK
