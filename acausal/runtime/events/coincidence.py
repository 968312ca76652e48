"""Tells whether two crossings, or a crossing and a scheduled event, are one instant.

They are if the errors of the solution could explain the time between them. Otherwise
`when(a | b)` would fire once or twice by luck. A switch that changes the Jacobian is left out: an
ideal diode that opens at a tiny current makes a large voltage of it.
"""

from __future__ import annotations

from acausal.native.routines import larger, routine
from acausal.runtime.events.switches import Switches, least_slack, vagueness, value_of
from acausal.runtime.integrators.corrector import propagate_errors
from acausal.runtime.integrators.curves import Curve
from acausal.runtime.integrators.stepper import Stepper, instant
from acausal.runtime.problem import IN_JACOBIAN, REACHES_EQUATIONS, Problem, scatter

SCHEDULED = -1  # in place of a switch

_SLACKS = 64.0  # each event is located a little past its level, and what it assigns inherits that
_ERROR_MARGIN = 10.0  # the errors are estimates, and each pattern shows only a part of them
_PATTERNS = 3
# As shares of the range of what is compared, and of the time that the run has taken.
_MIN_REACH, MAX_REACH = 1e-5, 1e-3


@routine
def _reach_of(switches: Switches, problem: Problem, k: int) -> float:
    """Return the distance from its level beyond which switch `k` joins no event."""
    reach = vagueness(switches, problem, k)
    if _may_use_errors(switches, problem, k):
        # A difference is zero at its level, but has the errors of its terms.
        reach = larger(reach, _share_of(switches, problem, k) * switches.largest[k])
    return reach


@routine
def _share_of(switches: Switches, problem: Problem, k: int) -> float:
    """Return the largest relative error that the steps so far are taken to have added up to."""
    return min(larger(_ERROR_MARGIN * problem.rtol[switches.places[k]], _MIN_REACH), MAX_REACH)


@routine
def _may_use_errors(switches: Switches, problem: Problem, k: int) -> bool:
    """Friction and stops decide their modes by levels that lie closer than the errors of a step."""
    effects = problem.effects[switches.positions[k]]
    return not (problem.has_modes and effects & REACHES_EQUATIONS != 0)


@routine
def is_coincident(
    switches: Switches,
    curve: Curve,
    stepper: Stepper,
    k: int,
    speed: float,
    distance: float,
    other: int,
    other_speed: float,
) -> bool:
    """Return whether switch `k`, at this distance from its level, changes with the `other`.

    The speeds are the time derivatives of what they compare.
    """
    problem, closure = stepper.corrector.problem, stepper.corrector.closure
    if problem.effects[switches.positions[k]] & IN_JACOBIAN:
        return False
    if distance > _reach_of(switches, problem, k):
        return False
    gap = distance / abs(speed)
    # The early errors of a decay have died away with it, although their sum stays.
    age = stepper.origin + stepper.elapsed - stepper.scales.start
    is_close = gap <= _share_of(switches, problem, k) * age
    # A step this short holds a jump, as where a logarithm gets a value, so its speeds are void.
    is_resolved = stepper.last_h > 10 * instant(stepper)
    if distance > vagueness(switches, problem, k) and not (is_close and is_resolved):
        return False
    slack = least_slack(switches, problem, k, value_of(switches, problem, k)) / abs(speed)
    if gap <= _SLACKS * slack:
        return True
    # A timer that is reset at each of its events loses the time by which they are late.
    lag = switches.lag[k] + (switches.lag[other] if other != SCHEDULED else 0.0)
    if gap <= 2 * lag and _may_use_errors(switches, problem, k):
        return True
    may_use_errors = stepper.corrector.has_factors and _may_use_errors(switches, problem, k)
    for pattern in range(_PATTERNS if may_use_errors else 0):
        for j in range(closure.size):
            closure.direction[j] = stepper.summed_errors[j] * scatter(j, pattern)
        propagate_errors(stepper.corrector, closure.direction)
        # An error that shifts both alike, as with two levels of one variable, does not count.
        shift = _shift_of(switches, curve, stepper, k, speed)
        if other != SCHEDULED:
            shift -= _shift_of(switches, curve, stepper, other, other_speed)
        if gap <= _ERROR_MARGIN * abs(shift):
            return True
    return False


@routine
def _shift_of(switches: Switches, curve: Curve, stepper: Stepper, k: int, speed: float) -> float:
    """Return by how much time the errors in the closure's `correction` move a crossing."""
    column = curve.columns[switches.places[k]]
    if column < 0 or speed == 0:
        return 0.0
    return float(switches.scales[k] * stepper.corrector.closure.correction[column] / speed)
