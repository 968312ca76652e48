"""What `solver="auto"` chooses: Radau IIA while a run switches or rings, and otherwise BDF.

BDF begins anew at order 1 after each event, and loses a little of a free vibration in each cycle.
Radau does neither, but its step costs several of BDF's. The choice is made again as the run goes
on. It depends on counts alone, never on the clock, so a run can be repeated exactly.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import scipy.linalg

from acausal.arrays import Floats
from acausal.flat.events import FLOOR
from acausal.simulation.program import Program
from acausal.simulation.settings import Settings
from acausal.simulation.tables import has_many_corners
from acausal.solver.problem import Problem, evaluate
from acausal.solver.stepper import Stepper

_MAX_SMALL = 2_000  # unknowns; a larger model sets out with BDF unless its events are periodic
_FIRST_LOOK, _MAX_LOOK_INTERVAL = 100, 5_000  # steps
_SHORT_STRETCH = 100  # steps of BDF between two restarts; with fewer, Radau is faster
_LONG_STRETCH = 200  # steps of Radau between two restarts; with more, BDF is faster
_MANY_CYCLES = 20  # BDF loses 5 to 30 times rtol in each
_FIRST_CYCLES = 2  # from here on, the poles tell whether there will be many
_MAX_DENSE = 300  # unknowns, for the poles


def first_choice(program: Program, p: Floats, settings: Settings) -> str:
    if settings.solver != "auto":
        return settings.solver
    if _is_stepped(settings):
        return "radau"
    events = program.flat.events
    if not events or program.flat.mechanism.loops:  # BDF steps across a loop's singular poses
        return "bdf"
    is_periodic = (events.timers.kind >= FLOOR).any() or has_many_corners(program.flat, p)
    is_switched = len(events.switches.slot) or len(events.actions.trigger)
    is_small = program.system.row_count <= _MAX_SMALL
    return "radau" if is_periodic or (is_switched and is_small) else "bdf"


def _is_stepped(settings: Settings) -> bool:
    """Return whether a program advances the run. Any of its steps may then change an input."""
    return settings.stop == math.inf


class MethodChoice:
    """Looks at the steps since it last did, and names the method for those to come."""

    def __init__(self, program: Program, problem: Problem, settings: Settings) -> None:
        self._program, self._problem, self._settings = program, problem, settings
        is_free = settings.solver == "auto" and not settings.fixed_step
        self._next_look = _FIRST_LOOK if is_free and not program.flat.mechanism.loops else math.inf
        self._steps = self._restarts = 0
        self._earlier_cycles = 0.0

    def count_steps_to_look(self, steps: int) -> float:
        """Return how many steps lie between this count of them and the next look."""
        return self._next_look - steps

    def note_motion(self, stepper: Stepper) -> None:
        """Keep what is known of the oscillation, before this stepper gives way to another."""
        self._earlier_cycles = self._count_cycles(stepper)

    def look(self, solver: str, stepper: Stepper, steps: int, restarts: int) -> str:
        new_steps, new_restarts = steps - self._steps, restarts - self._restarts
        self._next_look = steps + min(steps // 2, _MAX_LOOK_INTERVAL)
        if solver == "radau" and new_steps < _LONG_STRETCH:
            return solver
        self._steps, self._restarts = steps, restarts
        if solver == "radau" and new_restarts * _LONG_STRETCH > new_steps:
            return solver
        is_struggling = stepper.corrector.failure_count > 0.1 * stepper.step_count
        if solver == "radau" and _is_stepped(self._settings) and not is_struggling:
            return solver
        if solver == "bdf" and new_restarts > 2 and new_restarts * _SHORT_STRETCH > new_steps:
            return "radau"
        return "radau" if self._is_ringing(stepper) else "bdf"

    def _count_cycles(self, stepper: Stepper) -> float:
        swing = stepper.highest - stepper.lowest
        is_moving = swing * stepper.corrector.weights * stepper.corrector.is_controlled > 100
        cycles = (stepper.travel[is_moving] / swing[is_moving]).max(initial=0) / 2
        return self._earlier_cycles + float(cycles)

    def _is_ringing(self, stepper: Stepper) -> bool:
        """Return whether the run is in a free oscillation that will last for many cycles.

        One that a source drives gathers no error, so it does not count.
        """
        cycles = self._count_cycles(stepper)
        if cycles > _MANY_CYCLES and not self._program.reads_time:
            return True
        return cycles > _FIRST_CYCLES and self._has_lasting_mode(stepper)

    def _has_lasting_mode(self, stepper: Stepper) -> bool:
        problem, closure, settings = self._problem, stepper.corrector.closure, self._settings
        if closure.size > _MAX_DENSE:
            return False
        evaluate(problem)
        whole = np.zeros((problem.row_count, problem.spare + 1))
        whole[problem.entry_rows, problem.entry_slots] = problem.jacobian[:-1]
        whole /= abs(whole).max(axis=1, keepdims=True) + 1e-300
        span = settings.stop - settings.start
        with np.errstate(all="ignore"):
            poles: Any = scipy.linalg.eigvals(whole[:, closure.slots], -whole[:, closure.rates])
            cycles = poles.imag * np.minimum(span, 1 / abs(poles.real)) / (2 * np.pi)
        return bool((cycles[np.isfinite(poles)] > _MANY_CYCLES).any())
