"""The run loop: steps, outputs and corners, until Python is needed."""

from __future__ import annotations

import math

from acausal.arrays import Floats, Ints
from acausal.native.records import Record
from acausal.native.routines import entry, routine
from acausal.solver.bdf import Stepper, restart, state_at, step
from acausal.solver.closure import Closure, factor_closure
from acausal.solver.newton import solve_with_nudges
from acausal.solver.problem import SEGMENT, Problem, evaluate_jacobian, set_time
from acausal.solver.status import (
    AT_CORNER,
    FINISHED,
    JUMPED,
    OK,
    OUTPUT_FULL,
    RUNNING,
    SINGULAR,
    STATES_WEAK,
    STEP_TOO_SMALL,
    VIOLATED,
)
from acausal.solver.watch import Watch, finds_failure

_MOST_JUMPS_AT_ONCE = 50


class Output(Record):
    every_step: int  # record each step, rather than at `times`
    is_solved: int  # more than states is kept, so G must hold at each output
    capacity: int
    count: int
    times: Floats
    width: int
    kept: Ints  # places in z
    values: Floats  # a line for each time


class Run(Record):
    problem: Problem
    stepper: Stepper
    consistency: Closure  # holds the states, and solves for the rest
    states_can_change: int  # only then are the next two set; see `_check_states`
    constraints: Closure
    best_pivots: Floats
    output: Output
    is_watched: int  # only then is `watch` set
    watch: Watch
    is_watch_due: int

    stops: Floats  # the corners within the run, then its end
    corner_count: int
    next_stop: int
    has_impulses: int
    must_restart: int
    is_reviewed: int  # Python has looked at the states after the last step, and kept them
    has_jumped: int
    close_jumps: int


@entry
def advance(run: Run, budget: int) -> int:
    """Go on for about `budget` steps and outputs."""
    stepper, output = run.stepper, run.output
    for _ in range(budget):
        if output.every_step and output.count == output.capacity:
            return OUTPUT_FULL
        if run.must_restart:
            status = _restart(run)
        elif run.is_watch_due:
            run.is_watch_due = finds_failure(run.watch, stepper)
            status = VIOLATED if run.is_watch_due else OK
        elif _is_output_due(run):
            status = _record_due(run)
        elif stepper.elapsed < run.stops[run.next_stop] - stepper.origin:
            status = _step(run)
        elif run.next_stop < run.corner_count:
            status = _turn_corner(run)
        else:
            status = FINISHED
        if status != OK:
            return status
    return RUNNING


@routine
def _restart(run: Run) -> int:
    status = solve_with_nudges(run.problem, run.consistency)
    if status != OK:
        return status
    stepper, output = run.stepper, run.output
    restart(stepper, run.stops[run.corner_count] - stepper.origin)
    run.must_restart, run.is_reviewed, run.is_watch_due = 0, 1, run.is_watched
    if output.every_step:
        if output.count > 0 and output.times[output.count - 1] == stepper.origin:
            output.count -= 1  # at an event, the value is the one after it
        output.times[output.count] = stepper.origin
        _record(run)
    while not output.every_step and _is_output_due(run):
        _record(run)
    return OK


@routine
def _is_output_due(run: Run) -> bool:
    output, stepper = run.output, run.stepper
    if output.every_step or output.count == output.capacity:
        return False
    time = output.times[output.count]
    if run.next_stop < run.corner_count and time >= run.stops[run.next_stop]:
        return False
    return bool(time - stepper.origin <= stepper.elapsed)


@routine
def _record_due(run: Run) -> int:
    time = run.output.times[run.output.count]
    set_time(run.problem, time)
    status = state_at(run.stepper, time - run.stepper.origin, run.output.is_solved != 0)
    if status == OK:
        _record(run)
    return status


@routine
def _record(run: Run) -> None:
    output = run.output
    first = output.count * output.width
    for k in range(output.width):
        output.values[first + k] = run.problem.z[output.kept[k]]
    output.count += 1


@routine
def _step(run: Run) -> int:
    stepper, output, stop = run.stepper, run.output, run.stops[run.next_stop]
    if run.has_jumped or (run.states_can_change and not run.is_reviewed):
        status = _review_last_step(run)
        if status != OK or run.must_restart:
            return status
    status = step(stepper, stop - stepper.origin)
    if status not in (OK, JUMPED):
        return status
    run.has_jumped, run.is_reviewed, run.is_watch_due = status == JUMPED, 0, run.is_watched
    if output.every_step:
        time = _now(run)
        if time == output.times[output.count - 1]:
            output.count -= 1
        output.times[output.count] = time
        _record(run)
    return OK


@routine
def _now(run: Run) -> float:
    stepper, stop = run.stepper, run.stops[run.next_stop]
    is_at_stop = stepper.elapsed >= stop - stepper.origin
    return float(stop if is_at_stop else min(stepper.origin + stepper.elapsed, stop))


@routine
def _review_last_step(run: Run) -> int:
    """After its outputs were taken: is the history, or the choice of states, still of use?"""
    stepper = run.stepper
    state_at(stepper, stepper.elapsed, False)
    now = _now(run)
    set_time(run.problem, now)
    if not run.has_jumped:
        return _check_states(run)
    run.close_jumps = run.close_jumps + 1 if stepper.elapsed < 1e-9 * abs(now) + 1e-20 else 0
    if run.close_jumps > _MOST_JUMPS_AT_ONCE:
        return STEP_TOO_SMALL
    _restart_at(run, now)
    return OK


@routine
def _check_states(run: Run) -> int:
    """The constraints fix the other candidates, given the states. Watch the pivots of that."""
    constraints = run.constraints
    evaluate_jacobian(run.problem)
    status = factor_closure(run.problem, constraints, 0.0)
    if status != OK:
        return STATES_WEAK if status == SINGULAR else status
    for row in range(constraints.size):
        place = constraints.lu.step_of_row[row]
        pivot = 1.0 / (constraints.lu.inverse_pivots[place] * constraints.lu.row_scale[row])
        best = run.best_pivots[place]
        if pivot * best < 0.5 * best * best:
            status = STATES_WEAK
        run.best_pivots[place] = math.copysign(max(abs(pivot), abs(best)), pivot)
    return status


@routine
def _turn_corner(run: Run) -> int:
    state_at(run.stepper, run.stepper.elapsed, False)
    corner = run.problem.clock[SEGMENT] = run.stops[run.next_stop]
    run.next_stop += 1
    _restart_at(run, corner)
    return AT_CORNER if run.has_impulses else OK


@routine
def _restart_at(run: Run, time: float) -> None:
    run.stepper.origin = time
    set_time(run.problem, time)
    run.stepper.elapsed, run.must_restart, run.has_jumped = 0.0, 1, 0
