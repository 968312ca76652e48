"""The method with which `solver="auto"` sets out. `solver.method_choice` may change it later."""

from __future__ import annotations

import math

import numpy as np

from acausal.compiler.flat.events import FLOOR
from acausal.core.arrays import Floats
from acausal.runtime.integrators.method_choice import FIRST_REVIEW, MANY_CYCLES, MethodChoice
from acausal.runtime.nonlinear.square_system import Closure
from acausal.runtime.problem import Problem
from acausal.simulation.poles import MAX_DENSE, compute_poles, find_poles_near
from acausal.simulation.program import Program
from acausal.simulation.settings import Settings
from acausal.simulation.tables import has_many_corners

_MAX_SMALL = 2_000  # unknowns; a larger model sets out with BDF unless its events are periodic
_MAX_OPERATIONS = 2e8  # of a factorisation that Ctrl-C cannot stop; only solid meshes have more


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
    return math.isinf(settings.stop)


def new_choice(program: Program, settings: Settings) -> MethodChoice:
    choice = MethodChoice()
    choice.start = settings.start
    is_fixed = settings.solver != "auto" or settings.fixed_step or program.flat.mechanism.loops
    choice.next_review = math.inf if is_fixed else FIRST_REVIEW
    choice.is_stepped, choice.is_driven = _is_stepped(settings), program.reads_time
    return choice


def has_lasting_mode(
    problem: Problem, closure: Closure, settings: Settings, cycles: float, now: float
) -> bool:
    """Return whether a pole at the present point would ring for many cycles within the run.

    Of a large model only the poles near the frequency of its `cycles` so far are computed, and only
    once those are so many that the search costs little beside them.
    """
    span = settings.stop - settings.start
    if cycles * span < MANY_CYCLES * (now - settings.start):  # at its pace so far
        return False
    if np.count_nonzero(closure.rates != problem.spare) < 2:  # it takes two states to ring
        return False
    is_costly = cycles < MANY_CYCLES / 2 or closure.lu.operations > _MAX_OPERATIONS
    if closure.size > MAX_DENSE and is_costly:
        return False
    is_small = closure.size <= MAX_DENSE
    guess = 2j * np.pi * cycles / (now - settings.start)
    poles = (
        compute_poles(problem, closure) if is_small else find_poles_near(problem, closure, guess)
    )
    with np.errstate(all="ignore"):
        lasting = abs(poles.imag) * np.minimum(span, 1 / abs(poles.real)) / (2 * np.pi)
    return bool((lasting > MANY_CYCLES).any())
