"""Which method makes the next step, and how it sets out after an event."""

from __future__ import annotations

from acausal.core.arrays import Floats
from acausal.native.records import Record
from acausal.native.routines import routine
from acausal.runtime.integrators import bdf
from acausal.runtime.integrators.collocation import Radau
from acausal.runtime.integrators.history import shorten_first_step
from acausal.runtime.integrators.radau import radau_step
from acausal.runtime.integrators.stepper import Stepper, adapt_tolerances, state_at
from acausal.runtime.status import GAVE_UP, OK

REMEMBERED = 61  # kinds of event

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
def restart(method: Method, stepper: Stepper, bounce: float) -> None:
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
def step(method: Method, stepper: Stepper, end: float) -> int:
    """Make one accepted step, to at most the elapsed time `end`."""
    is_fixed = method.fixed_step > 0
    if is_fixed:
        stepper.h = method.fixed_step
    stepper.scales.time_left = end - stepper.elapsed
    h = min(stepper.h, stepper.max_step, stepper.scales.time_left)
    is_late = stepper.origin + stepper.elapsed > stepper.scales.review_by
    is_due = stepper.scales.is_adaptive and (stepper.scales.steps_to_review <= 0 or is_late)
    if stepper.last_h == 0 or is_due:
        adapt_tolerances(stepper, h)
    if method.uses_radau and method.bdf_steps == 0:
        status = radau_step(method.radau, stepper, end, is_fixed)
        if status == OK and stepper.steps_since_restart == 1:
            method.first_steps[method.kind] = stepper.h
        if status != GAVE_UP:
            return status
        method.bdf_steps = 0 if is_fixed else _BDF_STRETCH
        _begin_bdf(stepper)
    elif is_fixed:
        _begin_bdf(stepper)
    status = bdf.euler_step(stepper, end) if is_fixed else bdf.step(stepper, end)
    method.bdf_steps -= method.bdf_steps > 0 and status == OK
    return status


@routine
def _begin_bdf(stepper: Stepper) -> None:
    h = stepper.h
    state_at(stepper, stepper.elapsed, False)
    bdf.restart(stepper)
    stepper.h = h
    adapt_tolerances(stepper, h)
