"""Records a run densely enough to integrate over it: within every step, and around every event."""

from __future__ import annotations

import numpy as np

from acausal.core.arrays import Floats
from acausal.native.records import Record
from acausal.native.routines import larger, routine
from acausal.runtime.events.iteration import Instant
from acausal.runtime.integrators.stepper import Stepper, state_at
from acausal.runtime.output.recorder import Output, record
from acausal.runtime.problem import Problem, set_time
from acausal.runtime.status import NEEDS_ROOM, OK

NODE_COUNT = 5
NODES = tuple(((np.polynomial.legendre.leggauss(NODE_COUNT)[0] + 1) / 2).tolist())
"""Gauss's. None lies at an end, where a stiff variable is least certain."""

# In place of a length, for the lines that are no nodes.
# Within an event, each impulse has a line as it strikes, and one with its weights in place of z.
FIRST, BEFORE, AFTER, STRUCK, WEIGHTS = -1.0, -2.0, -3.0, -4.0, -5.0


class Samples(Record):
    """Each step is cut into panels, and each panel gives a line for each of its nodes."""

    lines: Output
    lengths: Floats  # of each line's panel
    begins: float  # a time
    has_begun: int
    longest: float  # panel
    is_due: int
    done: float  # panels of this step


@routine
def is_full(samples: Samples) -> bool:
    return bool(samples.lines.count + NODE_COUNT + 3 > samples.lines.capacity)


@routine
def note(samples: Samples, problem: Problem, time: float, length: float) -> None:
    if samples.has_begun:
        lines = samples.lines
        lines.times[lines.count], samples.lengths[lines.count] = time, length
        record(lines, problem)


@routine
def note_impulse(samples: Samples, instant: Instant, time: float) -> None:
    problem = instant.problem
    for line in range(3):
        for place in range(problem.spare):
            problem.z[place] = instant.weights[place] if line == 1 else instant.saved[place]
        if line < 2:
            note(samples, problem, time, WEIGHTS if line else STRUCK)


@routine
def sample_panel(samples: Samples, stepper: Stepper, start: float, end: float) -> int:
    """The next one between these elapsed times."""
    problem, start = stepper.corrector.problem, larger(start, samples.begins - stepper.origin)
    if end <= start:
        samples.is_due = 0
        return OK
    panels = larger(np.ceil((end - start) / samples.longest), 1.0)
    length, first_line = (end - start) / panels, samples.lines.count
    for node in range(0 if samples.has_begun else -1, NODE_COUNT):
        elapsed = start + (samples.done + NODES[node]) * length if node >= 0 else start
        set_time(problem, stepper.origin + elapsed)
        status = state_at(stepper, elapsed, node >= 0)
        if status == NEEDS_ROOM:
            samples.lines.count = first_line
            return status
        if status != OK:  # as at a fold, which the run itself has passed
            state_at(stepper, elapsed, False)
        samples.has_begun, first_line = 1, first_line + (node < 0)
        note(samples, problem, stepper.origin + elapsed, length if node >= 0 else FIRST)
    samples.is_due = samples.done + 1 < panels
    samples.done = samples.done + 1 if samples.is_due else 0.0
    return OK
