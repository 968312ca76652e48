"""Checks along each step that the margins of requirements and table ranges stay above zero."""

from acausal.core.arrays import Floats, Ints
from acausal.native.records import Record
from acausal.native.routines import routine
from acausal.runtime.integrators import curves
from acausal.runtime.integrators.curves import NEVER, StepCurve


class LimitMonitor(Record):
    """A margin is `scale * z[place] + offset`. It fails below `-allowance`, or if strict at 0."""

    count: int
    places: Ints
    scales: Floats
    offsets: Floats
    allowances: Floats
    is_strict: Ints
    failed: int  # the margin that has failed first, or -1
    elapsed: float  # the time of that failure


@routine
def _is_clearly_met(limits: LimitMonitor, curve: StepCurve, k: int) -> bool:
    """Return whether a margin is far larger than all its differences. This test is quick."""
    history, column = curve.integrator.history, curve.columns[limits.places[k]]
    if column < 0:
        return False
    differences = 0.0
    for order in range(1, history.order + 1):
        differences += abs(history.phi[order * history.size + column])
    reach = 4 * curve.integrator.last_h / history.psi[0] * abs(limits.scales[k]) * differences
    return bool(limits.scales[k] * history.phi[column] + limits.offsets[k] > reach)


@routine
def find_violation(limits: LimitMonitor, curve: StepCurve, start: float, end: float) -> bool:
    """Return whether a margin fails between these elapsed times, or after a restart in z."""
    integrator, problem = curve.integrator, curve.integrator.corrector.problem
    limits.failed, limits.elapsed = -1, end
    for k in range(limits.count):
        place, level = limits.places[k], -limits.allowances[k]
        if place:  # a variable that only touches its limit may pass it by the error of a step
            level -= abs(limits.scales[k]) * problem.atol[place]
        if integrator.last_h == 0:
            margin = limits.scales[k] * problem.z[place] + limits.offsets[k]
        elif _is_clearly_met(limits, curve, k):
            continue
        else:
            curves.load_curve(curve, place, limits.scales[k], limits.offsets[k])
            margin = curve.terms[0] if limits.elapsed == integrator.elapsed else 1.0
            if curves.compute_lower_bound(curve) < level:
                last = curves.to_u(integrator, limits.elapsed)
                u = curves.find_first_below(curve, level, curves.to_u(integrator, start), last)
                if u != NEVER:
                    u = curves.find_root(curve, level, curve.above, u)
                    limits.failed, limits.elapsed = k, curves.to_elapsed(integrator, u)
        if limits.failed < 0 and (margin < level or (margin == 0 and limits.is_strict[k])):
            limits.failed = k
    return limits.failed >= 0
