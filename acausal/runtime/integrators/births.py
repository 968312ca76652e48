"""Finds the size of a motion that sets out from rest, before its first step is accepted.

A motion that starts without a slope has a relative error of 1 in a first step of any length, and it
has no past to measure that error by. So one rough, longer step looks ahead, and the first steps are
measured by the swing that it shows. See `scales` for groups and their youth.
"""

from __future__ import annotations

import math

from acausal.native.routines import larger, routine
from acausal.runtime.integrators.corrector import Corrector, iterate, renew_factors
from acausal.runtime.integrators.history import interpolate
from acausal.runtime.integrators.scales import Scales
from acausal.runtime.integrators.stepper import Stepper, adapt_tolerances
from acausal.runtime.problem import set_time
from acausal.runtime.status import OK

# Of the run. A longer step would overstate the integral of a fast oscillation, and a shorter one
# would hold ordinary signals to needlessly fine tolerances. It is out of step with round periods.
_LOOK_AHEAD = 3.09e-5
_ITERATIONS = 4  # each reaches through one more product, as from a current to its heat


@routine
def foresee_births(stepper: Stepper, h: float) -> bool:
    """Return whether a group has begun to move in the step of length `h` that z ends.

    If so, that group now has a tolerance, and the step must be made again.
    """
    scales, corrector = stepper.scales, stepper.corrector
    now = stepper.origin + stepper.elapsed
    if not (scales.has_resting and _note_swings(scales, corrector, now + h, False)):
        return False
    ahead = min(_LOOK_AHEAD * scales.span, min(scales.time_left, stepper.max_step))
    # After an event the step may be long, and reach far beyond the next one.
    if (ahead > h or stepper.last_h == 0) and _look_ahead(stepper, ahead) == OK:
        _note_swings(scales, corrector, now + ahead, True)
    adapt_tolerances(stepper, h)
    return True


@routine
def _look_ahead(stepper: Stepper, ahead: float) -> int:
    """Put into z a step of the implicit Euler method, with a fixed count of corrections."""
    corrector, alpha = stepper.corrector, 1.0 / ahead
    set_time(corrector.problem, stepper.origin + (stepper.elapsed + ahead))
    interpolate(stepper.history, corrector.problem, corrector.closure, 0, ahead)
    status = renew_factors(corrector, alpha)
    for _ in range(2 if corrector.problem.is_linear else _ITERATIONS):
        status = iterate(corrector, alpha, math.inf, True) if status == OK else status
    corrector.has_factors = 0
    return status


@routine
def _note_swings(scales: Scales, corrector: Corrector, until: float, is_rough: bool) -> bool:
    """Take from z the swings of the groups that have none yet. Return whether one was resting.

    In a rough step, a value counts only if its last correction shows that it has converged.
    """
    closure, has_birth = corrector.closure, False
    for k in range(scales.count):
        j = scales.columns[k]
        place = closure.slots[j]
        group = scales.groups[place]
        if scales.group_swing[group] > 0:
            continue
        swing = abs(corrector.problem.z[place] - scales.first[place])
        if swing > (2 * abs(closure.correction[j]) if is_rough else 0.0):
            has_birth |= scales.forecast[group] == math.inf
            if is_rough or scales.forecast[group] == math.inf:
                earlier = scales.foreseen[group] if scales.foreseen_until[group] <= until else 0.0
                scales.foreseen[group] = larger(earlier, swing)
                scales.foreseen_until[group] = until
    return has_birth
