"""Margins that must stay above zero, checked along each step."""

from __future__ import annotations

from acausal.core.arrays import Floats, Ints
from acausal.native.records import Record
from acausal.native.routines import routine
from acausal.runtime.integrators.curves import (
    NEVER,
    StepCurve,
    crossing,
    elapsed_at,
    first_below,
    load,
    swing,
    u_of,
)
from acausal.runtime.integrators.integrator import Integrator


class LimitMonitor(Record):
    """A margin is `scale * z[place] + offset`. It fails below `-slack`, and if strict at zero."""

    count: int
    places: Ints
    scales: Floats
    offsets: Floats
    allowances: Floats
    is_strict: Ints
    failed: int  # which margin failed first,
    elapsed: float  # and when


@routine
def _is_far_from_level(watch: LimitMonitor, curve: StepCurve, stepper: Integrator, k: int) -> bool:
    """Return whether a margin is far larger than all its differences. That is quick to tell."""
    history, column, scale = stepper.history, curve.columns[watch.places[k]], watch.scales[k]
    if column < 0:
        return False
    differences = 0.0
    for order in range(1, history.order + 1):
        differences += abs(history.phi[order * history.size + column])
    reach = 4 * stepper.last_h / history.psi[0] * abs(scale) * differences
    return bool(scale * history.phi[column] + watch.offsets[k] > reach)


@routine
def finds_failure(
    watch: LimitMonitor, curve: StepCurve, stepper: Integrator, start: float, end: float
) -> bool:
    """Whether a margin fails between these times of the last step; after a restart, in z."""
    watch.failed, watch.elapsed = -1, end
    for k in range(watch.count):
        place, level = watch.places[k], -watch.allowances[k]
        if place:  # what only touches its limit may seem to pass it by the error of a step
            level -= abs(watch.scales[k]) * stepper.corrector.problem.atol[place]
        if stepper.last_h == 0:
            margin = watch.scales[k] * stepper.corrector.problem.z[place] + watch.offsets[k]
        elif _is_far_from_level(watch, curve, stepper, k):
            continue
        else:
            load(curve, stepper, place, watch.scales[k], watch.offsets[k])
            margin = curve.terms[0] if watch.elapsed == stepper.elapsed else 1.0
            if curve.terms[0] - swing(curve) < level:
                u = first_below(curve, level, u_of(stepper, start), u_of(stepper, watch.elapsed))
                if u != NEVER:
                    u = crossing(curve, level, curve.above, u)
                    watch.failed, watch.elapsed = k, elapsed_at(stepper, u)
        if watch.failed < 0 and (margin < level or (margin == 0 and watch.is_strict[k])):
            watch.failed = k
    return watch.failed >= 0
