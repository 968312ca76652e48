"""Which method makes the next step, and how it sets out after an event."""

from __future__ import annotations

from acausal.core.arrays import Floats
from acausal.native.records import Record
from acausal.native.routines import larger, routine
from acausal.runtime.integrators import bdf
from acausal.runtime.integrators.collocation import Radau
from acausal.runtime.integrators.history import shorten_first_step
from acausal.runtime.integrators.integrator import Integrator, adapt_tolerances, state_at
from acausal.runtime.integrators.radau import radau_step
from acausal.runtime.status import CHANGE_METHOD, NEEDS_POLES, OK, RADAU_FAILED

EVENT_KINDS = 61  # kinds of event

_BDF_STRETCH = 25  # steps


class Method(Record):
    uses_radau: int  # only then are the next four set
    radau: Radau
    first_steps: Floats  # the step that suited after each kind of event,
    kind: int  # and the kind of the last
    fixed_step: float
    bdf_steps: int  # still to make, through a kink or a jump at which Radau's method gave up
    restart_count: int


@routine
def restart(method: Method, stepper: Integrator, bounce: float) -> None:
    """Set out from the consistent values in z, which a reset may have sent back for a `bounce`."""
    planned, was_radau = stepper.h, stepper.step_count > 0 and method.bdf_steps == 0
    bdf.restart(stepper)
    method.restart_count += 1
    if not method.uses_radau:
        stepper.h = min(stepper.h, 1e-5 * bounce)
        return
    shorten_first_step(stepper.history, stepper.h)  # tolerances follow the history's last change
    method.bdf_steps = 0
    if method.first_steps[method.kind] > 0:
        stepper.h = min(method.first_steps[method.kind], bounce)
    elif was_radau:
        stepper.h = min(planned, bounce)


@routine
def step(method: Method, stepper: Integrator, end: float) -> int:
    """Make one accepted step, to at most the elapsed time `end`."""
    is_fixed = method.fixed_step > 0
    if is_fixed:
        stepper.h = method.fixed_step
    stepper.tolerances.time_left = end - stepper.elapsed
    h = min(stepper.h, stepper.max_step, stepper.tolerances.time_left)
    is_late = stepper.origin + stepper.elapsed > stepper.tolerances.review_by
    is_due = stepper.tolerances.is_adaptive and (stepper.tolerances.steps_to_review <= 0 or is_late)
    if stepper.last_h == 0 or is_due:
        adapt_tolerances(stepper, h)
    if method.uses_radau and method.bdf_steps == 0:
        status = radau_step(method.radau, stepper, end, is_fixed)
        if status == OK and stepper.steps_since_restart == 1:
            method.first_steps[method.kind] = stepper.h
        if status != RADAU_FAILED:
            return status
        method.bdf_steps = 0 if is_fixed else _BDF_STRETCH
        _begin_bdf(stepper)
    elif is_fixed:
        _begin_bdf(stepper)
    status = bdf.euler_step(stepper, end) if is_fixed else bdf.step(stepper, end)
    method.bdf_steps -= method.bdf_steps > 0 and status == OK
    return status


@routine
def _begin_bdf(stepper: Integrator) -> None:
    h = stepper.h
    state_at(stepper, stepper.elapsed, False)
    bdf.restart(stepper)
    stepper.h = h
    adapt_tolerances(stepper, h)


FIRST_REVIEW = 100  # steps
MANY_CYCLES = 20  # BDF loses 5 to 30 times rtol in each

_MAX_INTERVAL = 5_000  # steps
_SHORT_STRETCH = 100  # steps of BDF between two restarts; with fewer, Radau is faster
_LONG_STRETCH = 200  # steps of Radau between two restarts; with more, BDF is faster
_CRAWL, _CRAWL_STEPS = 8.0, 1_000  # times Radau's pace, and steps beyond that
_RADAU_COST = 3.0  # steps of BDF
_FIRST_CYCLES = 2  # from here on, the poles tell whether there will be many


class MethodChoice(Record):
    is_stepped: int  # by a program, any of whose steps may change an input
    is_driven: int  # the equations read the time
    step_count: int
    changed_steps: int  # the count of steps at the last change of method,
    changed_age: float  # the time since the start then,
    earlier_pace: float  # and the steps per second of the method before it
    has_tried: int  # to go back to Radau because BDF crawled,
    is_on_trial: int  # and that has paid so far
    next_review: float
    steps_before: int  # the counts at the last review
    restarts_before: int
    cycles: float  # the most that an unknown has been through,
    earlier_cycles: float  # and those of them under earlier steppers
    poles_due: int  # a count of steps
    has_lasting_mode: int  # by the last poles


@routine
def review_method(choice: MethodChoice, method: Method, stepper: Integrator) -> int:
    """Return `OK` to go on with the same method. Call it again after `POLES_WANTED`."""
    if choice.step_count < choice.next_review:
        return OK
    steps = choice.step_count - choice.steps_before
    restarts = method.restart_count - choice.restarts_before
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
            return NEEDS_POLES
        wants_radau = choice.has_lasting_mode != 0
    age = stepper.origin + stepper.elapsed - stepper.start
    wants_radau = wants_radau or _is_radau_faster(choice, method, age)
    choice.steps_before, choice.restarts_before = choice.step_count, method.restart_count
    interval = _LONG_STRETCH if choice.is_on_trial else min(choice.step_count // 2, _MAX_INTERVAL)
    choice.next_review = choice.step_count + interval
    if bool(wants_radau) == bool(method.uses_radau):
        return OK
    choice.earlier_pace = (choice.step_count - choice.changed_steps) / (age - choice.changed_age)
    choice.changed_steps, choice.changed_age = choice.step_count, age
    return CHANGE_METHOD


@routine
def _is_radau_faster(choice: MethodChoice, method: Method, age: float) -> bool:
    """Give Radau one more trial if BDF takes far more steps, as a ringing snubber can make it."""
    steps = choice.step_count - choice.changed_steps
    expected = choice.earlier_pace * (age - choice.changed_age)
    if method.uses_radau:
        choice.is_on_trial &= _RADAU_COST * (steps - _LONG_STRETCH) < expected
    elif expected > 0 and not choice.has_tried:
        choice.has_tried = choice.is_on_trial = steps > _CRAWL * expected + _CRAWL_STEPS
    return bool(choice.is_on_trial)


@routine
def _count_cycles(stepper: Integrator) -> float:
    corrector, cycles = stepper.corrector, 0.0
    for j in range(corrector.system.size):
        swing = stepper.highest[j] - stepper.lowest[j]
        if swing * corrector.weights[j] * corrector.is_controlled[j] > 100:
            cycles = larger(cycles, 0.5 * stepper.travel[j] / swing)
    return cycles
