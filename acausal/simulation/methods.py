"""What `solver="auto"` chooses: Radau IIA for runs that switch or ring, and BDF for the rest."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.linalg

from acausal.arrays import Floats
from acausal.flat.events import FLOOR
from acausal.simulation.program import Program
from acausal.simulation.tables import has_many_corners
from acausal.solver.problem import evaluate

if TYPE_CHECKING:
    from acausal.simulation.integration import Integration

_LARGEST_SWITCHED = 2_000  # unknowns; in a larger model a few restarts cost less than Radau's steps
_MANY_CYCLES = 20  # BDF loses 5 to 30 times rtol in each
_FIRST_LOOK = 500  # steps
_LARGEST_DENSE = 300


def first_choice(program: Program, p: Floats, solver: str) -> str:
    if solver != "auto":
        return solver
    events = program.flat.events
    if not events or program.flat.mechanism.loops:  # BDF steps across a loop's singular poses
        return "bdf"
    is_periodic = (events.timers.kind >= FLOOR).any() or has_many_corners(program.flat, p)
    is_switched = len(events.switches.slot) or len(events.actions.trigger)
    is_small = program.system.row_count <= _LARGEST_SWITCHED
    return "radau" if is_periodic or (is_switched and is_small) else "bdf"


class RingingTest:
    """Tells, as a pass goes on, whether it has been through many cycles of a free oscillation."""

    def __init__(self, integration: Integration) -> None:
        self._integration, self._next_look = integration, _FIRST_LOOK

    def __call__(self) -> bool:
        integration = self._integration
        steps = integration.step_count
        if steps < self._next_look:
            return False
        travel, swing, tolerance = integration.motion()
        if not ((travel > 2 * _MANY_CYCLES * swing) & (swing > 100 * tolerance)).any():
            return False
        self._next_look = 4 * steps
        return not integration.program.reads_time or self._has_lasting_mode()

    def _has_lasting_mode(self) -> bool:
        """An oscillation that a source drives gathers no error."""
        integration = self._integration
        problem, closure = integration.problem, integration.run.stepper.corrector.closure
        if closure.size > _LARGEST_DENSE:
            return False
        evaluate(problem)
        whole = np.zeros((problem.row_count, problem.spare + 1))
        whole[problem.entry_rows, problem.entry_slots] = problem.jacobian[:-1]
        whole /= abs(whole).max(axis=1, keepdims=True) + 1e-300
        span = integration.settings.stop - integration.settings.start
        with np.errstate(all="ignore"):
            poles: Any = scipy.linalg.eigvals(whole[:, closure.slots], -whole[:, closure.rates])
            cycles = poles.imag * np.minimum(span, 1 / abs(poles.real)) / (2 * np.pi)
        return bool((cycles[np.isfinite(poles)] > _MANY_CYCLES).any())
