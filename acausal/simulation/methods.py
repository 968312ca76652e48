"""The method with which `solver="auto"` sets out. `solver.method_choice` may change it later."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse
import scipy.sparse.linalg

from acausal.arrays import Floats
from acausal.flat.events import FLOOR
from acausal.simulation.program import Program
from acausal.simulation.settings import Settings
from acausal.simulation.tables import has_many_corners
from acausal.solver.closure import Closure
from acausal.solver.method_choice import FIRST_REVIEW, MANY_CYCLES, MethodChoice
from acausal.solver.problem import Problem, evaluate

_MAX_SMALL = 2_000  # unknowns; a larger model sets out with BDF unless its events are periodic
_MAX_DENSE = 300  # unknowns, for all poles
_MAX_OPERATIONS = 2e8  # of a factorisation that Ctrl-C cannot stop; only solid meshes have more
_KRYLOV = 20  # vectors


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
    is_costly = cycles < MANY_CYCLES / 2 or closure.lu.operations > _MAX_OPERATIONS
    if closure.size > _MAX_DENSE and is_costly:
        return False
    evaluate(problem)
    rows, slopes = problem.entry_rows, problem.jacobian[:-1]
    shape, largest = (problem.row_count, problem.spare + 1), np.full(problem.row_count, 1e-300)
    np.maximum.at(largest, rows, abs(slopes))
    with np.errstate(all="ignore"):
        if closure.size <= _MAX_DENSE:
            whole: Any = np.zeros(shape)
            whole[rows, problem.entry_slots] = slopes / largest[rows]
            poles: Any = scipy.linalg.eigvals(whole[:, closure.slots], -whole[:, closure.rates])
        else:
            whole = scipy.sparse.csc_array(
                (slopes / largest[rows], (rows, problem.entry_slots)), shape
            )
            guess = 2j * np.pi * cycles / (now - settings.start)
            poles = _find_poles_near(whole[:, closure.slots], whole[:, closure.rates], guess)
        span = settings.stop - settings.start
        lasting = abs(poles.imag) * np.minimum(span, 1 / abs(poles.real)) / (2 * np.pi)
    return bool((lasting[np.isfinite(poles)] > MANY_CYCLES).any())


def _find_poles_near(values: Any, rates: Any, guess: complex) -> Any:
    """Return some roots s of `values + s * rates`, by Arnoldi's method with a shifted inverse."""
    size = values.shape[0]
    try:
        factors = scipy.sparse.linalg.splu(scipy.sparse.csc_array(values + guess * rates))
    except RuntimeError:  # a mode of ideal switches may leave something open
        return np.empty(0, complex)
    basis = np.zeros((_KRYLOV + 1, size), complex)
    hessenberg = np.zeros((_KRYLOV + 1, _KRYLOV), complex)
    vector = factors.solve(rates @ np.cos(np.arange(size) ** 2, dtype=complex))
    basis[0] = vector / (np.linalg.norm(vector) + 1e-300)
    for k in range(_KRYLOV):
        vector = factors.solve(rates @ basis[k])
        hessenberg[: k + 1, k] = basis[: k + 1].conj() @ vector
        vector -= hessenberg[: k + 1, k] @ basis[: k + 1]
        hessenberg[k + 1, k] = np.linalg.norm(vector)
        basis[k + 1] = vector / (hessenberg[k + 1, k] + 1e-300)
    roots, vectors = np.linalg.eig(hessenberg[:-1])
    has_converged = abs(hessenberg[-1, -1] * vectors[-1]) < 1e-3 * abs(roots)
    return guess - 1 / roots[has_converged]
