"""The record of a run's events, in bounded memory: the first ones and the last ones."""

from __future__ import annotations

from acausal.core.arrays import Floats, Ints
from acausal.native.records import Record
from acausal.native.routines import routine
from acausal.runtime.problem import Problem

NAMED = 4  # parts for each event


class Log(Record):
    count: int  # of all events so far
    half: int  # this many first ones stay, and as many last ones go round
    capacity: int
    times: Floats
    positions: Ints  # for each event, of held values in different parts; the cause is the first
    parts: Ints  # per position in the clock
    named: int

    # The values before and after, for a window of events.
    first_shown: int
    most_shown: int
    shown_capacity: int
    width: int
    kept: Ints  # places in the point
    values: Floats


@routine
def is_full(log: Log) -> bool:
    shown = log.count - log.first_shown
    return _line(log) >= log.capacity or log.shown_capacity <= shown < log.most_shown


@routine
def show(log: Log, problem: Problem, is_after: int) -> None:
    """Store the values on one side of the event that would be the next."""
    shown = log.count - log.first_shown
    for k in range(log.width if 0 <= shown < log.most_shown else 0):
        log.values[(2 * shown + is_after) * log.width + k] = problem.z[log.kept[k]]


@routine
def open_entry(log: Log, time: float) -> None:
    line, log.named = _line(log), 0
    log.times[line] = time
    for k in range(NAMED):
        log.positions[NAMED * line + k] = -1


@routine
def name(log: Log, position: int) -> None:
    first = NAMED * _line(log)
    for k in range(log.named):
        if log.parts[log.positions[first + k]] == log.parts[position]:
            return
    if log.named < NAMED:
        log.positions[first + log.named] = position
        log.named += 1


@routine
def _line(log: Log) -> int:
    return log.count if log.count < log.half else log.half + log.count % log.half
