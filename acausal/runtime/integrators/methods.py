"""Chooses between BDF and Radau, for the next step and for the run.

BDF begins anew at order 1 after each event, and damps a free vibration a little in each cycle.
Radau does neither, but its step costs several of BDF's. The choice depends only on counts, never on
the CPU time, so a run can be repeated exactly.
"""

from acausal.core.arrays import Floats
from acausal.native.records import Record
from acausal.native.routines import larger, routine
from acausal.runtime.integrators.bdf import restart_bdf, take_bdf_step, take_euler_step
from acausal.runtime.integrators.collocation import Radau
from acausal.runtime.integrators.history import rescale_first_step
from acausal.runtime.integrators.integrator import DaeIntegrator, get_time, interpolate_at
from acausal.runtime.integrators.radau import take_radau_step
from acausal.runtime.integrators.step_control import adapt_tolerances
from acausal.runtime.status import CHANGE_METHOD, NEEDS_POLES, OK, RADAU_FAILED

EVENT_KINDS = 61  # the size of the hash table `first_steps`
FIRST_REVIEW = 100  # steps
MANY_CYCLES = 20  # BDF loses 5 to 30 times rtol in each

_FALLBACK_STEPS = 25
_MAX_INTERVAL = 5_000  # steps between reviews
_SHORT_STRETCH = 100  # steps of BDF between two restarts; with fewer, Radau is faster
_LONG_STRETCH = 200  # steps of Radau between two restarts; with more, BDF is faster
_CRAWL, _CRAWL_STEPS = 8.0, 1_000  # BDF crawls if it takes this times Radau's steps, plus so many
_RADAU_COST = 3.0  # steps of BDF
_FIRST_CYCLES = 2  # from here on, the poles are asked whether there will be many


class Method(Record):
    uses_radau: int  # if not, the next four are not set
    radau: Radau
    first_steps: Floats  # the step that suited after each kind of event
    kind: int  # of the last event
    fixed_step: float
    bdf_steps: int  # that are still to be made, through a kink or a jump at which Radau has failed
    restart_count: int


class MethodChoice(Record):
    is_stepped: int  # a program advances the run, and may change an input at any step
    is_driven: int  # the equations read the time
    step_count: int
    changed_steps: int  # the count of steps at the last change of method
    changed_age: float  # the age of the run then
    earlier_pace: float  # the steps per second of the method before that change
    has_tried: int  # to return to Radau because BDF crawled
    is_on_trial: int  # that return has paid so far
    next_review: float
    steps_before: int  # at the last review
    restarts_before: int
    cycles: float  # the most that any unknown has been through
    earlier_cycles: float  # those of them under earlier integrators
    poles_due: int  # a count of steps
    has_lasting_mode: int  # according to the last poles


@routine
def restart_method(method: Method, integrator: DaeIntegrator, bounce: float) -> None:
    """Restart from the consistent values in z. A state that was reset may return after `bounce`."""
    planned, was_radau = integrator.h, integrator.step_count > 0 and method.bdf_steps == 0
    restart_bdf(integrator)
    method.restart_count += 1
    if not method.uses_radau:
        integrator.h = min(integrator.h, 1e-5 * bounce)
        return
    rescale_first_step(integrator.history, integrator.h)  # tolerances follow the last change
    method.bdf_steps = 0
    if method.first_steps[method.kind] > 0:
        integrator.h = min(method.first_steps[method.kind], bounce)
    elif was_radau:
        integrator.h = min(planned, bounce)


@routine
def take_step(method: Method, integrator: DaeIntegrator, end: float) -> int:
    """Make one accepted step, to at most the elapsed time `end`."""
    tols, is_fixed = integrator.tolerances, method.fixed_step > 0
    if is_fixed:
        integrator.h = method.fixed_step
    tols.time_left = end - integrator.elapsed
    is_late = tols.is_adaptive and get_time(integrator) > tols.excursions.valid_until
    if integrator.last_h == 0 or is_late or (tols.is_adaptive and tols.steps_to_review <= 0):
        adapt_tolerances(integrator, min(integrator.h, integrator.max_step, tols.time_left))
    if method.uses_radau and method.bdf_steps == 0:
        status = take_radau_step(method.radau, integrator, end, is_fixed)
        if status == OK and integrator.steps_since_restart == 1:
            method.first_steps[method.kind] = integrator.h
        if status != RADAU_FAILED:
            return status
        method.bdf_steps = 0 if is_fixed else _FALLBACK_STEPS
        _fall_back_to_bdf(integrator)
    elif is_fixed:
        _fall_back_to_bdf(integrator)
    status = take_euler_step(integrator, end) if is_fixed else take_bdf_step(integrator, end)
    method.bdf_steps -= method.bdf_steps > 0 and status == OK
    return status


@routine
def _fall_back_to_bdf(integrator: DaeIntegrator) -> None:
    h = integrator.h
    interpolate_at(integrator, integrator.elapsed)
    restart_bdf(integrator)
    integrator.h = h
    adapt_tolerances(integrator, h)


@routine
def review_method(choice: MethodChoice, method: Method, integrator: DaeIntegrator) -> int:
    """Return `OK` to keep the method, or `CHANGE_METHOD`. Call it again after `NEEDS_POLES`."""
    if choice.step_count < choice.next_review:
        return OK
    steps = choice.step_count - choice.steps_before
    restarts = method.restart_count - choice.restarts_before
    if method.uses_radau:
        if steps < _LONG_STRETCH:
            return OK
        is_struggling = integrator.corrector.failure_count > 0.02 * integrator.step_count
        wants_radau = restarts * _LONG_STRETCH > steps or (choice.is_stepped and not is_struggling)
    else:
        wants_radau = restarts > 2 and restarts * _SHORT_STRETCH > steps
    choice.cycles = choice.earlier_cycles + _count_cycles(integrator)
    # An oscillation that a source drives does not accumulate error.
    wants_radau = wants_radau or (choice.cycles > MANY_CYCLES and not choice.is_driven)
    if not wants_radau and choice.cycles > _FIRST_CYCLES:
        if choice.step_count >= choice.poles_due:
            choice.poles_due = 2 * choice.step_count
            return NEEDS_POLES
        wants_radau = choice.has_lasting_mode != 0
    age = get_time(integrator) - integrator.start
    wants_radau = wants_radau or _review_radau_trial(choice, method, age)
    choice.steps_before, choice.restarts_before = choice.step_count, method.restart_count
    interval = _LONG_STRETCH if choice.is_on_trial else min(choice.step_count // 2, _MAX_INTERVAL)
    choice.next_review = choice.step_count + interval
    if bool(wants_radau) == bool(method.uses_radau):
        return OK
    choice.earlier_pace = (choice.step_count - choice.changed_steps) / (age - choice.changed_age)
    choice.changed_steps, choice.changed_age = choice.step_count, age
    return CHANGE_METHOD


@routine
def _review_radau_trial(choice: MethodChoice, method: Method, age: float) -> bool:
    """Return whether Radau is on trial. It gets one if BDF crawls, as with a ringing snubber."""
    steps = choice.step_count - choice.changed_steps
    expected = choice.earlier_pace * (age - choice.changed_age)
    if method.uses_radau:
        choice.is_on_trial &= _RADAU_COST * (steps - _LONG_STRETCH) < expected
    elif expected > 0 and not choice.has_tried:
        choice.has_tried = choice.is_on_trial = steps > _CRAWL * expected + _CRAWL_STEPS
    return bool(choice.is_on_trial)


@routine
def _count_cycles(integrator: DaeIntegrator) -> float:
    corrector, cycles = integrator.corrector, 0.0
    for j in range(corrector.system.size):
        extent = integrator.highest[j] - integrator.lowest[j]
        if extent * corrector.weights[j] * corrector.is_controlled[j] > 100:
            cycles = larger(cycles, 0.5 * integrator.travel[j] / extent)
    return cycles
