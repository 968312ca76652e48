"""The values that a run records."""

from __future__ import annotations

from acausal.core.arrays import Floats, Ints
from acausal.native.records import Record
from acausal.native.routines import routine
from acausal.runtime.integrators.history import History, value_of, weigh
from acausal.runtime.problem import Problem
from acausal.sparse.blocks import set_line


class Output(Record):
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
    tangent_point: Floats
    tangent_values: Floats


@routine
def record(output: Output, problem: Problem) -> None:
    first = output.count * output.width
    for k in range(output.width):
        output.values[first + k] = problem.z[output.kept[k]]
    for k in range(output.width if output.directions else 0):
        place, width = output.kept[k], output.directions
        set_line(output.tangent_values, first + k, 1.0, output.tangent_point, place, width)
    output.count += 1


@routine
def record_states(output: Output, problem: Problem, history: History, ahead: float) -> None:
    """Straight from the polynomial, at no cost for the unknowns that are not kept."""
    weigh(history, history.order, ahead)
    for k in range(output.width):
        column = output.columns[k]
        value = value_of(history, column) if column >= 0 else problem.z[output.kept[k]]
        output.values[output.count * output.width + k] = value
    output.count += 1


@routine
def record_step(output: Output, problem: Problem, time: float) -> None:
    """At an event, the value is the one after it."""
    while output.count > 0 and output.times[output.count - 1] >= time:
        output.count -= 1
    output.times[output.count] = time
    record(output, problem)
