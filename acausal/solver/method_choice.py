"""Tells, as a run goes on, whether the other method would suit it better.

BDF begins anew at order 1 after each event, and loses a little of a free vibration in each cycle.
Radau does neither, but its step costs several of BDF's. The choice depends on counts alone, never
on the clock, so a run can be repeated exactly.
"""

from __future__ import annotations

import math

from acausal.native.records import Record
from acausal.native.routines import larger, routine
from acausal.solver.methods import Method
from acausal.solver.status import OK, OTHER_METHOD, POLES_WANTED
from acausal.solver.stepper import Stepper

FIRST_REVIEW = 100  # steps
MANY_CYCLES = 20  # BDF loses 5 to 30 times rtol in each

_MAX_INTERVAL = 5_000  # steps
_SHORT_STRETCH = 100  # steps of BDF between two restarts; with fewer, Radau is faster
_LONG_STRETCH = 200  # steps of Radau between two restarts; with more, BDF is faster
_MAX_STEP_RATIO, _TRIAL_STEPS = 8, 1_000  # of BDF's steps to those that Radau took before it
_FIRST_CYCLES = 2  # from here on, the poles tell whether there will be many


class MethodChoice(Record):
    is_stepped: int  # by a program, any of whose steps may change an input
    is_driven: int  # the equations read the time
    start: float
    step_count: int
    radau_steps: int  # of the run when it last left Radau's method, or 0,
    radau_time: float  # and its length then
    next_review: float
    steps_before: int  # the counts at the last review
    restarts_before: int
    cycles: float  # the most that an unknown has been through,
    earlier_cycles: float  # and those of them under earlier steppers
    poles_due: int  # a count of steps
    has_lasting_mode: int  # by the last poles


@routine
def review_method(choice: MethodChoice, method: Method, stepper: Stepper) -> int:
    """Return `OK` to go on with the same method. Call it again after `POLES_WANTED`."""
    if choice.step_count < choice.next_review:
        return OK
    steps = choice.step_count - choice.steps_before
    restarts = method.restart_count - choice.restarts_before
    age = stepper.origin + stepper.elapsed - choice.start
    if not method.uses_radau and choice.radau_steps and _has_slowed(choice, age):
        choice.next_review = math.inf
        return OTHER_METHOD
    if method.uses_radau:
        if steps < _LONG_STRETCH:
            return OK
        is_struggling = stepper.corrector.failure_count > 0.02 * stepper.step_count
        wants_radau = restarts * _LONG_STRETCH > steps or (choice.is_stepped and not is_struggling)
    else:
        wants_radau = restarts > 2 and restarts * _SHORT_STRETCH > steps
    choice.cycles = choice.earlier_cycles + _count_cycles(stepper)
    # An oscillation that a source drives gathers no error.
    wants_radau = wants_radau or (choice.cycles > MANY_CYCLES and not choice.is_driven)
    if not wants_radau and choice.cycles > _FIRST_CYCLES:
        if choice.step_count >= choice.poles_due:
            choice.poles_due = 2 * choice.step_count
            return POLES_WANTED
        wants_radau = choice.has_lasting_mode != 0
    choice.steps_before, choice.restarts_before = choice.step_count, method.restart_count
    choice.next_review = choice.step_count + min(choice.step_count // 2, _MAX_INTERVAL)
    if method.uses_radau:
        choice.radau_steps, choice.radau_time = choice.step_count, age
    return OK if bool(wants_radau) == bool(method.uses_radau) else OTHER_METHOD


@routine
def _has_slowed(choice: MethodChoice, age: float) -> bool:
    """Return whether BDF takes far more steps than Radau did, as a ringing snubber can make it."""
    expected = choice.radau_steps * (age / choice.radau_time - 1.0)
    return bool(choice.step_count - choice.radau_steps > _MAX_STEP_RATIO * expected + _TRIAL_STEPS)


@routine
def _count_cycles(stepper: Stepper) -> float:
    corrector, cycles = stepper.corrector, 0.0
    for j in range(corrector.closure.size):
        swing = stepper.highest[j] - stepper.lowest[j]
        if swing * corrector.weights[j] * corrector.is_controlled[j] > 100:
            cycles = larger(cycles, 0.5 * stepper.travel[j] / swing)
    return cycles
