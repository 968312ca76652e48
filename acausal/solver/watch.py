"""Margins that must stay above zero, checked along each step."""

from __future__ import annotations

from acausal.arrays import Floats, Ints
from acausal.native.records import Record
from acausal.native.routines import routine
from acausal.solver.bdf import Stepper, state_at

_SAMPLES = 4  # in each step; the margins are under error control, so they are smooth within one
_BISECTIONS = 50


class Watch(Record):
    """A margin is `scale * z[place] + offset`. It fails below `-slack`, and if strict at zero."""

    count: int
    places: Ints
    scales: Floats
    offsets: Floats
    slacks: Floats
    is_strict: Ints
    failed: int  # which margin failed first,
    elapsed: float  # and when


@routine
def finds_failure(watch: Watch, stepper: Stepper) -> bool:
    """Whether a margin fails within the last step, or at the restart if there was none."""
    length = stepper.history.psi[0] if stepper.steps_since_restart else 0.0
    before = stepper.elapsed - length
    for sample in range(_SAMPLES - 1, -1, -1):
        after = stepper.elapsed - length * sample / _SAMPLES
        if _fails_at(watch, stepper, after):
            for _ in range(_BISECTIONS):
                middle = 0.5 * (before + after)
                if _fails_at(watch, stepper, middle):
                    after = middle
                else:
                    before = middle
            watch.elapsed = after
            return True
        before = after
    return False


@routine
def _fails_at(watch: Watch, stepper: Stepper, elapsed: float) -> bool:
    state_at(stepper, elapsed, False)
    z = stepper.corrector.problem.z
    for k in range(watch.count):
        margin = watch.scales[k] * z[watch.places[k]] + watch.offsets[k]
        if margin < -watch.slacks[k] or (margin == 0 and watch.is_strict[k]):
            watch.failed = k
            return True
    return False
