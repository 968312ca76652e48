"""The values that a run records."""

from __future__ import annotations

import numpy as np

from acausal.core.arrays import Floats, Ints
from acausal.native.records import Record
from acausal.native.routines import larger, routine
from acausal.runtime.integrators.history import StepHistory, value_of, weigh
from acausal.runtime.integrators.integrator import Integrator, state_at
from acausal.runtime.problem import Problem, set_time
from acausal.runtime.status import NEEDS_MEMORY, OK
from acausal.sparse.blocks import set_line


class Recorder(Record):
    every_step: int  # record each step, rather than at `times`
    is_solved: int  # more than states is kept, so G must hold at each output
    capacity: int
    count: int
    times: Floats
    width: int
    kept: Ints  # places in the point: z, then the clock
    columns: Ints  # of each in the history; -1 for one of the clock
    values: Floats  # a line for each time
    directions: int  # of the tangents; without any, the next two are not set
    sens_point: Floats
    sens_values: Floats


@routine
def record(output: Recorder, problem: Problem) -> None:
    first = output.count * output.width
    for k in range(output.width):
        output.values[first + k] = problem.z[output.kept[k]]
    for k in range(output.width if output.directions else 0):
        place, width = output.kept[k], output.directions
        set_line(output.sens_values, first + k, 1.0, output.sens_point, place, width)
    output.count += 1


@routine
def record_states(output: Recorder, problem: Problem, history: StepHistory, ahead: float) -> None:
    """Straight from the polynomial, at no cost for the unknowns that are not kept."""
    weigh(history, history.order, ahead)
    for k in range(output.width):
        column = output.columns[k]
        value = value_of(history, column) if column >= 0 else problem.z[output.kept[k]]
        output.values[output.count * output.width + k] = value
    output.count += 1


@routine
def record_step(output: Recorder, problem: Problem, time: float) -> None:
    """At an event, the value is the one after it."""
    while output.count > 0 and output.times[output.count - 1] >= time:
        output.count -= 1
    output.times[output.count] = time
    record(output, problem)


GAUSS_COUNT = 5
GAUSS_NODES = tuple(((np.polynomial.legendre.leggauss(GAUSS_COUNT)[0] + 1) / 2).tolist())
"""Gauss's. None lies at an end, where a stiff variable is least certain."""

# In place of a length, for the lines that are no nodes.
# Within an event, each impulse has a line as it strikes, and one with its weights in place of z.
FIRST_POINT, BEFORE_EVENT, AFTER_EVENT, BEFORE_IMPULSE, IMPULSE_SIZES = -1.0, -2.0, -3.0, -4.0, -5.0


class Quadrature(Record):
    """Each step is cut into panels, and each panel gives a line for each of its nodes."""

    lines: Recorder
    lengths: Floats  # of each line's panel
    begins: float  # a time
    has_begun: int
    longest: float  # panel
    is_due: int
    done: float  # panels of this step


@routine
def is_full(samples: Quadrature) -> bool:
    return bool(samples.lines.count + GAUSS_COUNT + 3 > samples.lines.capacity)


@routine
def note(samples: Quadrature, problem: Problem, time: float, length: float) -> None:
    if samples.has_begun:
        lines = samples.lines
        lines.times[lines.count], samples.lengths[lines.count] = time, length
        record(lines, problem)


@routine
def sample_panel(samples: Quadrature, stepper: Integrator, start: float, end: float) -> int:
    """The next one between these elapsed times."""
    problem, start = stepper.corrector.problem, larger(start, samples.begins - stepper.origin)
    if end <= start:
        samples.is_due = 0
        return OK
    panels = larger(np.ceil((end - start) / samples.longest), 1.0)
    length, first_line = (end - start) / panels, samples.lines.count
    for node in range(0 if samples.has_begun else -1, GAUSS_COUNT):
        elapsed = start + (samples.done + GAUSS_NODES[node]) * length if node >= 0 else start
        set_time(problem, stepper.origin + elapsed)
        status = state_at(stepper, elapsed, node >= 0)
        if status == NEEDS_MEMORY:
            samples.lines.count = first_line
            return status
        if status != OK:  # as at a fold, which the run itself has passed
            state_at(stepper, elapsed, False)
        samples.has_begun, first_line = 1, first_line + (node < 0)
        note(samples, problem, stepper.origin + elapsed, length if node >= 0 else FIRST_POINT)
    samples.is_due = samples.done + 1 < panels
    samples.done = samples.done + 1 if samples.is_due else 0.0
    return OK


PARTS_PER_EVENT = 4  # parts for each event


class EventRecorder(Record):
    count: int  # of all events so far
    half: int  # this many first ones stay, and as many last ones go round
    capacity: int
    times: Floats
    positions: Ints  # for each event, of held values in different parts; the cause is the first
    parts: Ints  # per position in the clock
    named: int

    # The values before and after, for a window of events.
    first_shown: int
    max_shown: int
    shown_capacity: int
    width: int
    kept: Ints  # places in the point
    values: Floats


@routine
def is_log_full(log: EventRecorder) -> bool:
    shown = log.count - log.first_shown
    return _line(log) >= log.capacity or log.shown_capacity <= shown < log.max_shown


@routine
def show(log: EventRecorder, problem: Problem, is_after: int) -> None:
    """Store the values on one side of the event that would be the next."""
    shown = log.count - log.first_shown
    for k in range(log.width if 0 <= shown < log.max_shown else 0):
        log.values[(2 * shown + is_after) * log.width + k] = problem.z[log.kept[k]]


@routine
def open_entry(log: EventRecorder, time: float) -> None:
    line, log.named = _line(log), 0
    log.times[line] = time
    for k in range(PARTS_PER_EVENT):
        log.positions[PARTS_PER_EVENT * line + k] = -1


@routine
def name(log: EventRecorder, position: int) -> None:
    first = PARTS_PER_EVENT * _line(log)
    for k in range(log.named):
        if log.parts[log.positions[first + k]] == log.parts[position]:
            return
    if log.named < PARTS_PER_EVENT:
        log.positions[first + log.named] = position
        log.named += 1


@routine
def _line(log: EventRecorder) -> int:
    return log.count if log.count < log.half else log.half + log.count % log.half
