"""Records a run: its values at the output times, at quadrature nodes, and at its events."""

import numpy as np

from acausal.core.arrays import Floats, Ints
from acausal.native.records import Record
from acausal.native.routines import larger, routine
from acausal.runtime.integrators.history import compute_weights, interpolate_column
from acausal.runtime.integrators.integrator import DaeIntegrator, compute_solution, interpolate_at
from acausal.runtime.problem import Problem, set_time
from acausal.runtime.status import NEEDS_MEMORY, OK
from acausal.sparse.vectors import set_line

GAUSS_COUNT = 5
GAUSS_NODES = tuple(((np.polynomial.legendre.leggauss(GAUSS_COUNT)[0] + 1) / 2).tolist())
"""No node lies at an end of the interval, where a stiff variable is least certain."""

# These marks stand in `Quadrature.lengths` for the lines that are no nodes. Each impulse has two
# lines: the point before it, and one with the sizes of the impulses in place of z.
FIRST_POINT, BEFORE_EVENT, AFTER_EVENT = -1.0, -2.0, -3.0
BEFORE_IMPULSE, IMPULSE_SIZES = -4.0, -5.0

PARTS_PER_EVENT = 4


class Recorder(Record):
    every_step: int  # record after each step, and not at given `times`
    is_solved: int  # more than states is kept, so G must hold at each output
    capacity: int
    count: int
    times: Floats
    width: int
    kept: Ints  # places in the point
    columns: Ints  # of each in the history, or -1 for a discrete state
    values: Floats  # a line for each time
    directions: int  # of the sensitivities; if 0, the next two are not set
    sens_point: Floats
    sens_values: Floats


class Quadrature(Record):
    """Records the data for integrals: Gauss nodes in each step, and both sides of events."""

    lines: Recorder
    lengths: Floats  # per line: the length of its *panel*, which is a part of a step
    begins: float  # the time at which the recording begins
    has_begun: int
    longest: float  # the limit for the length of a panel
    is_due: int
    done: float  # the number of panels of this step that are recorded


class EventRecorder(Record):
    """The log of a run's events. It keeps the first `half` and, in a ring, the last `half`."""

    count: int
    half: int
    capacity: int
    times: Floats
    positions: Ints  # per event: discrete states in different parts; the first is the cause
    parts: Ints  # per position in the knowns
    named: int  # the number of parts in the present entry

    # The values before and after an event are kept only for a window of events.
    first_shown: int
    max_shown: int
    shown_capacity: int
    width: int
    kept: Ints  # places in the point
    values: Floats


@routine
def record_point(output: Recorder, problem: Problem) -> None:
    first, width = output.count * output.width, output.directions
    for k in range(output.width):
        output.values[first + k] = problem.z[output.kept[k]]
    if output.directions:
        for k in range(output.width):
            set_line(output.sens_values, first + k, 1.0, output.sens_point, output.kept[k], width)
    output.count += 1


@routine
def record_states(output: Recorder, integrator: DaeIntegrator, elapsed: float) -> None:
    """Record straight from the polynomial, at no cost for the unknowns that are not kept."""
    problem, history = integrator.corrector.problem, integrator.history
    compute_weights(history, history.order, elapsed - integrator.elapsed)
    for k in range(output.width):
        column = output.columns[k]
        value = interpolate_column(history, column) if column >= 0 else problem.z[output.kept[k]]
        output.values[output.count * output.width + k] = value
    output.count += 1


@routine
def record_step(output: Recorder, problem: Problem, time: float) -> None:
    """Record z at `time`. It replaces what was recorded for that time before an event."""
    while output.count > 0 and output.times[output.count - 1] >= time:
        output.count -= 1
    output.times[output.count] = time
    record_point(output, problem)


@routine
def is_quadrature_full(quadrature: Quadrature) -> bool:
    return bool(quadrature.lines.count + GAUSS_COUNT + 3 > quadrature.lines.capacity)


@routine
def record_line(quadrature: Quadrature, problem: Problem, time: float, length: float) -> None:
    if quadrature.has_begun:
        lines = quadrature.lines
        lines.times[lines.count], quadrature.lengths[lines.count] = time, length
        record_point(lines, problem)


@routine
def record_panel(
    quadrature: Quadrature, integrator: DaeIntegrator, start: float, end: float
) -> int:
    """Record the nodes of the next panel between these elapsed times."""
    problem, origin = integrator.corrector.problem, integrator.origin
    start = larger(start, quadrature.begins - origin)
    if end <= start:
        quadrature.is_due = 0
        return OK
    if not quadrature.has_begun:
        set_time(problem, origin + start)
        interpolate_at(integrator, start)
        quadrature.has_begun = 1
        record_line(quadrature, problem, origin + start, FIRST_POINT)
    panels = larger(np.ceil((end - start) / quadrature.longest), 1.0)
    length, first_line = (end - start) / panels, quadrature.lines.count
    for node in GAUSS_NODES:
        elapsed = start + (quadrature.done + node) * length
        set_time(problem, origin + elapsed)
        status = compute_solution(integrator, elapsed, True)
        if status == NEEDS_MEMORY:
            quadrature.lines.count = first_line
            return status
        if status != OK:  # this happens at a fold of the solution that the run itself has passed
            interpolate_at(integrator, elapsed)
        record_line(quadrature, problem, origin + elapsed, length)
    quadrature.is_due = quadrature.done + 1 < panels
    quadrature.done = quadrature.done + 1 if quadrature.is_due else 0.0
    return OK


@routine
def is_log_full(log: EventRecorder) -> bool:
    shown = log.count - log.first_shown
    return _get_log_line(log) >= log.capacity or log.shown_capacity <= shown < log.max_shown


@routine
def log_values(log: EventRecorder, problem: Problem, is_after: int) -> None:
    """Store the values on one side of the present event, if it lies in the window."""
    shown = log.count - log.first_shown
    if 0 <= shown < log.max_shown:
        for k in range(log.width):
            log.values[(2 * shown + is_after) * log.width + k] = problem.z[log.kept[k]]


@routine
def log_event(log: EventRecorder, time: float, cause: int) -> None:
    line, log.named = _get_log_line(log), 1
    log.times[line] = time
    for k in range(PARTS_PER_EVENT):
        log.positions[PARTS_PER_EVENT * line + k] = -1 if k else cause


@routine
def log_part(log: EventRecorder, position: int) -> None:
    """Add a discrete state to the present entry, unless that is full or names its part already."""
    first = PARTS_PER_EVENT * _get_log_line(log)
    for k in range(log.named):
        if log.parts[log.positions[first + k]] == log.parts[position]:
            return
    if log.named < PARTS_PER_EVENT:
        log.positions[first + log.named] = position
        log.named += 1


@routine
def _get_log_line(log: EventRecorder) -> int:
    return log.count if log.count < log.half else log.half + log.count % log.half
