"""Time events and discrete equations: the discrete states that are computed without solving G."""

import math

import numpy as np

from acausal.core.arrays import Ints
from acausal.core.knowns import ABOVE, AT_LEAST, EQUAL, FLOOR, STARTED, TICK
from acausal.native.records import Record
from acausal.native.routines import larger, routine
from acausal.runtime.events.table_points import TableSchedules, evaluate_schedule
from acausal.runtime.problem import (
    ROUNDING,
    FormulaKernel,
    Problem,
    evaluate_formulas,
    set_discrete,
)
from acausal.runtime.status import ENDLESS_ITERATION, OK, UNDEFINED_VALUE


class DiscreteLogic(Record):
    formulas: FormulaKernel
    time_event_count: int
    positions: Ints  # per time event
    kinds: Ints
    origins: Ints  # this and the next two are rows of `formulas`
    periods: Ints
    rests: Ints  # the value that is compared while the period is infinite
    schedules: TableSchedules
    definition_count: int
    defined: Ints  # per discrete equation: its position
    definitions: Ints  # its row of `formulas`

    start: float  # the time that G sees at the start
    now: float  # the latest time that counts as that of this event
    ticked: float  # all ticks up to this time are over
    has_started: int
    is_strict: int  # evaluate at this very time, and not just after it
    next_time: float  # of a time event
    culprit: int  # the position that has changed last
    is_deferred: Ints  # per position: it must not change in this event; see `time_shifts`


@routine
def compute_resolution(logic: DiscreteLogic, time: float) -> float:
    """Return the distance within which two times count as one, as 3 * 0.1 and 0.3 do."""
    return 4 * ROUNDING * larger(abs(time), abs(logic.start))


@routine
def update_logic(logic: DiscreteLogic, problem: Problem) -> int:
    """Evaluate the time events and the discrete equations until nothing changes."""
    for _ in range(logic.time_event_count + logic.schedules.size + logic.definition_count + 2):
        evaluate_formulas(logic.formulas, problem)
        values, has_changed = logic.formulas.values, False
        logic.next_time = math.inf
        for k in range(logic.time_event_count):
            position, mode = logic.positions[k], evaluate_time_event(logic, k)
            if not logic.is_deferred[position] and set_discrete(problem, position, mode):
                has_changed, logic.culprit = True, position
        for k in range(logic.schedules.size):
            position = logic.schedules.positions[k]
            piece = evaluate_schedule(logic.schedules, k, values, logic.now)
            if not logic.is_deferred[position] and set_discrete(problem, position, piece):
                has_changed, logic.culprit = True, position
            logic.next_time = min(logic.next_time, logic.schedules.next_time)
        for k in range(logic.definition_count):
            if set_discrete(problem, logic.defined[k], values[logic.definitions[k]]):
                has_changed, logic.culprit = True, logic.defined[k]
        if not has_changed:
            return _check_periods(logic)
    return ENDLESS_ITERATION


@routine
def compute_mode(kind: int, excess: float) -> float:
    """Return the discrete state for a value that lies this far above its threshold."""
    if kind == FLOOR:
        return float(np.floor(excess))
    above, at_least = 1.0 if excess > 0 else 0.0, 1.0 if excess >= 0 else 0.0
    return above if kind == ABOVE else at_least if kind == AT_LEAST else above + at_least


@routine
def evaluate_time_event(logic: DiscreteLogic, k: int) -> float:
    """Return the discrete state of time event `k`, and update `next_time`."""
    values = logic.formulas.values
    kind, origin, period = logic.kinds[k], values[logic.origins[k]], values[logic.periods[k]]
    if kind == STARTED:
        return float(logic.has_started)
    if not abs(period) < math.inf:
        return 0.0 if kind == TICK else compute_mode(kind, values[logic.rests[k]])
    if kind in (FLOOR, TICK):
        return _evaluate_periodic(logic, kind, origin, period)
    if origin > logic.now:
        logic.next_time = min(logic.next_time, origin)
    is_now = logic.now - 2 * compute_resolution(logic, logic.now) <= origin <= logic.now
    if is_now and (logic.is_strict or (kind == EQUAL and logic.ticked < logic.now)):
        return compute_mode(kind, 0.0)
    return compute_mode(kind, period if origin <= logic.now else -period)


@routine
def _evaluate_periodic(logic: DiscreteLogic, kind: int, origin: float, period: float) -> float:
    length = abs(period)
    count = np.floor((logic.now - origin) / length + 0.5)
    count -= 1.0 if origin + count * length > logic.now else 0.0
    count = -1.0 if kind == TICK and count < 0 else count
    following = origin + (count + 1) * length  # from the count, so that the times do not drift
    if following < logic.next_time:
        logic.next_time = following
    if kind == FLOOR:
        return float(count if period > 0 else -1 - count)
    last = origin + count * length
    is_now = logic.ticked < last and last >= logic.now - 4 * compute_resolution(logic, logic.now)
    return 1.0 if count >= 0 and is_now else 0.0


@routine
def _check_periods(logic: DiscreteLogic) -> int:
    shortest = 4 * compute_resolution(logic, logic.now)
    for k in range(logic.time_event_count):
        kind, period = logic.kinds[k], logic.formulas.values[logic.periods[k]]
        if (kind == TICK and not period > shortest) or (kind == FLOOR and abs(period) <= shortest):
            logic.culprit = logic.positions[k]
            return UNDEFINED_VALUE
    return OK
