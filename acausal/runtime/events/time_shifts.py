"""How far the time of an event shifts along each direction of the tangents.

Causes that meet at one instant but shift differently are taken in turn, as a slightly different
run would meet them. Samples go last, so that they still see all else that happens then.
"""

from __future__ import annotations

import math

import numpy as np

from acausal.core.arrays import Floats
from acausal.native.records import Record
from acausal.native.routines import larger, routine
from acausal.runtime.events.logic import EQUAL, FLOOR, TICK, DiscreteLogic, read_timer
from acausal.runtime.events.root_finding import CROSSED, ZeroCrossing, joins
from acausal.runtime.events.state_events import least_room
from acausal.runtime.events.table_points import read_schedule
from acausal.runtime.integrators.curves import StepCurve, rate_of
from acausal.runtime.integrators.integrator import Integrator
from acausal.runtime.integrators.sensitivity import SensitivityState
from acausal.runtime.problem import TIME, Problem
from acausal.sparse.blocks import clear, copy, set_line

FREE, WAITING, DONE = range(3)  # in `Logic.is_deferred`

_SAME_IF_SCHEDULED, _SAME_IF_LOCATED = 1e-9, 1e-3


class AliasSensitivities(Record):
    """The tangents of the scales and offsets by which events read z."""

    scales: Floats
    offsets: Floats


class TimeShifts(Record):
    logic: Floats  # the tangents of its formulas
    state_events: AliasSensitivities
    shift: Floats  # of this event
    other: Floats  # of the cause that is being looked at
    is_chosen: int
    waiting: int  # timers that are left for another event at this time
    ticked: float  # of the logic, before the first of these events
    has_ticked: int
    ambiguous_at: float  # the first time at which an event had no shift of its own, or NaN


@routine
def variable_tangent(
    tangents: SensitivityState,
    problem: Problem,
    lines: AliasSensitivities,
    line: int,
    place: int,
    scale: float,
    k: int,
) -> float:
    i = line * tangents.width + k
    own = scale * tangents.point[place * tangents.width + k]
    return float(own + lines.scales[i] * problem.z[place] + lines.offsets[i])


@routine
def begin_shifts(shifts: TimeShifts, logic: DiscreteLogic, width: int) -> None:
    if shifts.waiting == 0:
        shifts.ticked, shifts.has_ticked = logic.ticked, 0
    shifts.is_chosen = shifts.waiting = 0
    clear(shifts.shift, width)


@routine
def finish_shifts(shifts: TimeShifts, logic: DiscreteLogic, problem: Problem) -> None:
    for position in range(problem.clock_size):
        stays = shifts.waiting > 0 and logic.is_deferred[position] == DONE
        logic.is_deferred[position] = DONE if stays else FREE
    if shifts.waiting:
        logic.ticked = shifts.ticked


@routine
def _joins(shifts: TimeShifts, problem: Problem, width: int, tolerance: float) -> bool:
    """Whether the cause with the shift `other` belongs to this event. The first one does."""
    if not shifts.is_chosen:
        shifts.is_chosen = 1
        copy(shifts.shift, shifts.other, width)
    for k in range(width):
        a, b = shifts.shift[k], shifts.other[k]
        if abs(a - b) > tolerance * (larger(abs(a), abs(b)) + 1e-3 * abs(problem.clock[TIME])):
            return False
    return True


@routine
def _doubt(shifts: TimeShifts, problem: Problem) -> None:
    if shifts.ambiguous_at != shifts.ambiguous_at:
        shifts.ambiguous_at = problem.clock[TIME]


@routine
def shift_by_crossing(shifts: TimeShifts, found: ZeroCrossing, stepper: Integrator) -> None:
    """Others that cross with it but shift otherwise are found again, right after this event."""
    problem = stepper.corrector.problem
    if not _shift_of_switch(shifts, found, stepper, found.curve, found.index):
        _doubt(shifts, problem)
    _joins(shifts, problem, stepper.sens.width, 0.0)
    defer_other_crossings(shifts, found, stepper)


@routine
def defer_other_crossings(shifts: TimeShifts, found: ZeroCrossing, stepper: Integrator) -> None:
    """Keep out of this event the switches that would change with it, but shift otherwise."""
    switches, problem, width = found.state_events, stepper.corrector.problem, stepper.sens.width
    for k in range(switches.count):
        if k == found.index:
            continue
        is_past = found.index >= 0 and least_room(switches, found.logic, problem, k) < 0
        is_near = found.cause == CROSSED and (
            joins(found, stepper, k, -1) or joins(found, stepper, k, 1)
        )
        if is_past or is_near:
            _shift_of_switch(shifts, found, stepper, found.curve, k)
            if not _joins(shifts, problem, width, _SAME_IF_LOCATED):
                found.logic.is_deferred[switches.positions[k]] = WAITING


@routine
def _shift_of_switch(
    shifts: TimeShifts, found: ZeroCrossing, stepper: Integrator, curve: StepCurve, j: int
) -> bool:
    """False if it only grazes its level."""
    switches, tangents, problem = found.state_events, stepper.sens, stepper.corrector.problem
    place, scale, is_defined = switches.places[j], switches.scales[j], True
    rate = scale * rate_of(curve, stepper, place, found.u)
    for k in range(tangents.width):
        excess = variable_tangent(tangents, problem, shifts.state_events, j, place, scale, k)
        if switches.kinds[j] < FLOOR:
            excess -= shifts.logic[switches.thresholds[j] * tangents.width + k]
        shifts.other[k] = -excess / rate if excess != 0 else 0.0
        if not abs(shifts.other[k]) < math.inf:
            shifts.other[k], is_defined = 0.0, False
    return is_defined


@routine
def shift_by_delays(shifts: TimeShifts, logic: DiscreteLogic, problem: Problem, width: int) -> None:
    """A jump arrives as much later as it has set out, and as its delay has grown."""
    delays = problem.delays
    for j in range(delays.count):
        piece = delays.last[j] + 1
        is_jump = piece < delays.size and delays.jumps[piece * delays.count + j]
        if (
            is_jump
            and delays.seconds[j] > 0
            and delays.starts[piece] + delays.seconds[j] <= logic.now
        ):
            for k in range(width):
                later = delays.seconds_sens[j * width + k]
                shifts.other[k] = delays.shifts[piece * width + k] + later
            if not _joins(shifts, problem, width, _SAME_IF_LOCATED):
                _doubt(shifts, problem)


@routine
def shift_by_schedules(
    shifts: TimeShifts, logic: DiscreteLogic, problem: Problem, width: int
) -> None:
    schedules, values = logic.schedules, logic.formulas.values
    for j in range(schedules.size):
        position, slope, rest = schedules.positions[j], schedules.slopes[j], schedules.rests[j]
        if read_schedule(schedules, j, values, logic.now) != problem.clock[position]:
            for k in range(width):
                ahead = shifts.logic[rest * width + k] + logic.now * shifts.logic[slope * width + k]
                shifts.other[k] = -ahead / values[slope]
            if not _joins(shifts, problem, width, _SAME_IF_SCHEDULED):
                logic.is_deferred[position], shifts.waiting = WAITING, shifts.waiting + 1


@routine
def shift_by_timers(
    shifts: TimeShifts, logic: DiscreteLogic, problem: Problem, width: int, ticks: bool
) -> None:
    """Either of those that hold only for their instant, or of the others."""
    must_wait, has_ticked = ticks and shifts.waiting > 0, shifts.has_ticked
    for j in range(0, 5 * logic.time_event_count, 5):
        position, kind = logic.time_events[j], logic.time_events[j + 1]
        is_meant = (kind in (EQUAL, TICK)) == ticks
        if is_meant and logic.is_deferred[position] != FREE:
            continue
        if not (is_meant and _is_due(shifts, logic, problem, j, width)):
            continue
        if must_wait or not _joins(shifts, problem, width, _SAME_IF_SCHEDULED):
            logic.is_deferred[position], shifts.waiting = WAITING, shifts.waiting + 1
        elif ticks:
            shifts.has_ticked = 1
            if has_ticked:  # samples of one instant may read each other
                _doubt(shifts, problem)


@routine
def retire_ticks(logic: DiscreteLogic) -> None:
    """Those that had their turn in this event must not have another at this time."""
    for j in range(0, 5 * logic.time_event_count, 5):
        position = logic.time_events[j]
        if logic.time_events[j + 1] in (EQUAL, TICK) and logic.is_deferred[position] == FREE:
            logic.is_deferred[position] = DONE


@routine
def _is_due(shifts: TimeShifts, logic: DiscreteLogic, problem: Problem, j: int, width: int) -> bool:
    """If so, its shift is left in `other`."""
    line, values = logic.time_events, logic.formulas.values
    kind, origin, period = line[j + 1], values[line[j + 2]], values[line[j + 3]]
    if read_timer(logic, kind, origin, period, values[line[j + 4]]) == problem.clock[line[j]]:
        return False
    set_line(shifts.other, 0, 1.0, shifts.logic, line[j + 2], width)
    if kind in (FLOOR, TICK):
        count = np.floor((logic.now - origin) / period + 0.5)
        for k in range(width):
            shifts.other[k] += count * shifts.logic[line[j + 3] * width + k]
    return True
