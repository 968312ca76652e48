"""The *shift* of an event: the derivative of its time along each direction of the sensitivities.

Causes that meet at one time but have different shifts are handled in turn, as a slightly different
run would meet them. Samples go last, so that they still see all else that happens at that time.
"""

import math

import numpy as np

from acausal.core.arrays import Floats
from acausal.core.knowns import EQUAL, FLOOR, TICK, TIME
from acausal.native.records import Record
from acausal.native.routines import larger, routine
from acausal.runtime.events.logic import DiscreteLogic, evaluate_time_event
from acausal.runtime.events.root_finding import CROSSED, ZeroCrossing, can_join
from acausal.runtime.events.state_events import compute_min_indicator
from acausal.runtime.events.table_points import evaluate_schedule
from acausal.runtime.integrators.curves import compute_derivative
from acausal.runtime.integrators.sensitivity import SensitivityState
from acausal.runtime.problem import Problem
from acausal.sparse.vectors import add_line, clear, copy, set_line

FREE, WAITING, DONE = range(3)  # the values of `DiscreteLogic.is_deferred`

_SAME_IF_SCHEDULED, _SAME_IF_LOCATED = 1e-9, 1e-3  # relative tolerances for equal shifts


class AliasSensitivities(Record):
    """The sensitivities of the scales and offsets with which events read z."""

    scales: Floats
    offsets: Floats


class TimeShifts(Record):
    logic: Floats  # the sensitivities of `DiscreteLogic.formulas`
    state_events: AliasSensitivities
    width: int
    shift: Floats  # of this event
    other: Floats  # of the cause that is being examined
    is_chosen: int  # `shift` is set
    waiting: int  # the number of time events that are left for another event at this time
    ticked: float  # `DiscreteLogic.ticked` before the first event at this time
    has_ticked: int
    ambiguous_at: float  # the first time at which an event had no unique shift, or NaN


@routine
def compute_alias_sens(
    of: AliasSensitivities, j: int, sens: SensitivityState, k: int, z: Floats, place: int, a: float
) -> float:
    """Return the sensitivity in direction `k` of alias `j`, which is `a * z[place] + offset`."""
    i = j * sens.width + k
    return float(a * sens.point[place * sens.width + k] + of.scales[i] * z[place] + of.offsets[i])


@routine
def choose_shift(shifts: TimeShifts, found: ZeroCrossing, is_root: bool, is_timed: bool) -> None:
    """Take the shift of the first cause, and defer the causes that have another."""
    logic, problem = found.state_events.logic, found.state_events.problem
    shifts.width = found.curve.integrator.sens.width
    if shifts.waiting == 0:
        shifts.ticked, shifts.has_ticked = logic.ticked, 0
    shifts.is_chosen = shifts.waiting = 0
    clear(shifts.shift, shifts.width)
    if is_root:
        if not _find_shift(shifts, found, found.index):
            _note_ambiguity(shifts, problem)
        _join(shifts, problem, 0.0)
        _defer_other_crossings(shifts, found)
    if problem.has_delays:
        _join_delays(shifts, logic, problem)
    _join_schedules(shifts, logic, problem)
    _join_timed(shifts, logic, problem, False)
    _join_timed(shifts, logic, problem, True)
    if is_timed:
        _defer_other_crossings(shifts, found)


@routine
def release_deferred(shifts: TimeShifts, logic: DiscreteLogic, problem: Problem) -> None:
    """Free the deferred causes after an event. A tick that is over must not recur at this time."""
    if shifts.waiting:
        logic.ticked = shifts.ticked
        for j in range(logic.time_event_count):
            position, is_tick = logic.positions[j], logic.kinds[j] in (EQUAL, TICK)
            if shifts.has_ticked and is_tick and logic.is_deferred[position] == FREE:
                logic.is_deferred[position] = DONE
    for position in range(problem.known_count):
        stays = shifts.waiting > 0 and logic.is_deferred[position] == DONE
        logic.is_deferred[position] = DONE if stays else FREE


@routine
def _join(shifts: TimeShifts, problem: Problem, tolerance: float) -> bool:
    """Return whether the cause with the shift `other` belongs to this event. The first one does."""
    if not shifts.is_chosen:
        shifts.is_chosen = 1
        copy(shifts.shift, shifts.other, shifts.width)
    for k in range(shifts.width):
        a, b = shifts.shift[k], shifts.other[k]
        if abs(a - b) > tolerance * (larger(abs(a), abs(b)) + 1e-3 * abs(problem.knowns[TIME])):
            return False
    return True


@routine
def _note_ambiguity(shifts: TimeShifts, problem: Problem) -> None:
    if math.isnan(shifts.ambiguous_at):
        shifts.ambiguous_at = problem.knowns[TIME]


@routine
def _defer_other_crossings(shifts: TimeShifts, found: ZeroCrossing) -> None:
    """Defer the state events that coincide but shift differently. They are found again next."""
    events = found.state_events
    for k in range(events.count):
        if k == found.index:
            continue
        is_past = found.index >= 0 and compute_min_indicator(events, k) < 0
        is_near = found.cause == CROSSED and (can_join(found, k, -1) or can_join(found, k, 1))
        if is_past or is_near:
            _find_shift(shifts, found, k)
            if not _join(shifts, events.problem, _SAME_IF_LOCATED):
                events.logic.is_deferred[events.positions[k]] = WAITING


@routine
def _find_shift(shifts: TimeShifts, found: ZeroCrossing, j: int) -> bool:
    """Leave the shift of state event `j` in `other`. Return false if it only grazes."""
    events, sens, z = found.state_events, found.curve.integrator.sens, found.state_events.problem.z
    place, scale, is_defined = events.places[j], events.scales[j], True
    speed = scale * compute_derivative(found.curve, place, found.u)
    for k in range(sens.width):
        excess = compute_alias_sens(shifts.state_events, j, sens, k, z, place, scale)
        if events.kinds[j] < FLOOR:
            excess -= shifts.logic[events.thresholds[j] * sens.width + k]
        shifts.other[k] = -excess / speed if excess != 0 else 0.0
        if not abs(shifts.other[k]) < math.inf:
            shifts.other[k], is_defined = 0.0, False
    return is_defined


@routine
def _join_delays(shifts: TimeShifts, logic: DiscreteLogic, problem: Problem) -> None:
    """Join the delayed jumps. Each shifts as its source did, plus the change of its delay."""
    delays, width = problem.delays, shifts.width
    for j in range(delays.count):
        piece, seconds = delays.last[j] + 1, delays.seconds[j]
        is_jump = piece < delays.size and delays.jumps[piece * delays.count + j]
        if is_jump and seconds > 0 and delays.starts[piece] + seconds <= logic.now:
            set_line(shifts.other, 0, 1.0, delays.shifts, piece, width)
            add_line(shifts.other, 0, 1.0, delays.seconds_sens, j, width)
            if not _join(shifts, problem, _SAME_IF_LOCATED):
                _note_ambiguity(shifts, problem)


@routine
def _join_schedules(shifts: TimeShifts, logic: DiscreteLogic, problem: Problem) -> None:
    schedules, values, width = logic.schedules, logic.formulas.values, shifts.width
    for j in range(schedules.size):
        position, slope, rest = schedules.positions[j], schedules.slopes[j], schedules.rests[j]
        if evaluate_schedule(schedules, j, values, logic.now) != problem.knowns[position]:
            for k in range(width):
                ahead = shifts.logic[rest * width + k] + logic.now * shifts.logic[slope * width + k]
                shifts.other[k] = -ahead / values[slope]
            if not _join(shifts, problem, _SAME_IF_SCHEDULED):
                logic.is_deferred[position], shifts.waiting = WAITING, shifts.waiting + 1


@routine
def _join_timed(shifts: TimeShifts, logic: DiscreteLogic, problem: Problem, ticks: bool) -> None:
    """Join either the time events that hold only for one round, the `ticks`, or the others."""
    must_wait, has_ticked = ticks and shifts.waiting > 0, shifts.has_ticked
    values = logic.formulas.values
    for j in range(logic.time_event_count):
        position, kind = logic.positions[j], logic.kinds[j]
        is_meant = (kind in (EQUAL, TICK)) == ticks and logic.is_deferred[position] == FREE
        if not is_meant or evaluate_time_event(logic, j) == problem.knowns[position]:
            continue
        origin, period = logic.origins[j], logic.periods[j]
        set_line(shifts.other, 0, 1.0, shifts.logic, origin, shifts.width)
        if kind in (FLOOR, TICK):
            count = np.floor((logic.now - values[origin]) / values[period] + 0.5)
            add_line(shifts.other, 0, count, shifts.logic, period, shifts.width)
        if must_wait or not _join(shifts, problem, _SAME_IF_SCHEDULED):
            logic.is_deferred[position], shifts.waiting = WAITING, shifts.waiting + 1
        elif ticks:
            shifts.has_ticked = 1
            if has_ticked:  # samples at one time may read each other
                _note_ambiguity(shifts, problem)
