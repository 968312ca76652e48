"""The method with which `solver="auto"` sets out. `solver.method_choice` may change it later."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import scipy.linalg.lapack
import scipy.sparse
import scipy.sparse.linalg
from numpy.typing import NDArray

from acausal.compiler.flat.events import FLOOR
from acausal.core.arrays import Floats
from acausal.runtime.integrators.methods import FIRST_REVIEW, MANY_CYCLES, MethodChoice
from acausal.runtime.nonlinear.square_system import SquareSystem
from acausal.runtime.problem import Problem, evaluate
from acausal.simulation.initialization.table_schedules import has_many_corners
from acausal.simulation.program import Program
from acausal.simulation.settings import Settings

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
    is_fixed = settings.solver != "auto" or settings.fixed_step or program.flat.mechanism.loops
    choice.next_review = math.inf if is_fixed else FIRST_REVIEW
    choice.is_stepped, choice.is_driven = _is_stepped(settings), program.reads_time
    return choice


def has_lasting_mode(
    problem: Problem, closure: SquareSystem, settings: Settings, cycles: float, now: float
) -> bool:
    """Return whether a pole at the present point would ring for many cycles within the run.

    Of a large model only the poles near the frequency of its `cycles` so far are computed, and only
    once those are so many that the search costs little beside them.
    """
    span = settings.stop - settings.start
    if cycles * span < MANY_CYCLES * (now - settings.start):  # at its pace so far
        return False
    if np.count_nonzero(closure.derivatives != problem.z_size) < 2:  # it takes two states to ring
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


MAX_DENSE = 300  # unknowns, for all poles

_KRYLOV = 20  # vectors


def compute_poles(problem: Problem, closure: SquareSystem) -> NDArray[np.complex128]:
    """Return all finite poles, or one NaN if they cannot be found. `closure` is that of a step."""
    whole = np.zeros((problem.row_count, problem.z_size + 1))
    whole[problem.entry_rows, problem.entry_places] = _scale_rows(problem)
    # SciPy's `eigvals` takes ten times as long around this call, which a small model feels.
    pencil = whole[:, closure.unknowns], -whole[:, closure.derivatives]
    real, imaginary, divisor, *_, failure = scipy.linalg.lapack.dggev(
        *pencil, compute_vl=0, compute_vr=0
    )
    if failure or not np.isfinite(whole).all():
        return np.array([np.nan], dtype=complex)
    is_finite = divisor != 0
    with np.errstate(all="ignore"):
        return np.asarray((real + 1j * imaginary)[is_finite] / divisor[is_finite])


def find_poles_near(
    problem: Problem, closure: SquareSystem, guess: complex
) -> NDArray[np.complex128]:
    """Return some poles near a guess, by Arnoldi's method with a shifted inverse."""
    entries = _scale_rows(problem), (problem.entry_rows, problem.entry_places)
    whole: Any = scipy.sparse.csc_array(entries, (problem.row_count, problem.z_size + 1))
    values, rates = whole[:, closure.unknowns], whole[:, closure.derivatives]
    try:
        factors = scipy.sparse.linalg.splu(scipy.sparse.csc_array(values + guess * rates))
    except RuntimeError:  # a mode of ideal switches may leave something open
        return np.empty(0, complex)
    basis = np.zeros((_KRYLOV + 1, closure.size), complex)
    hessenberg = np.zeros((_KRYLOV + 1, _KRYLOV), complex)
    vector: Any = factors.solve(rates @ np.cos(np.arange(closure.size) ** 2, dtype=complex))
    basis[0] = vector / (np.linalg.norm(vector) + 1e-300)
    for k in range(_KRYLOV):
        vector = factors.solve(rates @ basis[k])
        hessenberg[: k + 1, k] = basis[: k + 1].conj() @ vector
        vector -= hessenberg[: k + 1, k] @ basis[: k + 1]
        hessenberg[k + 1, k] = np.linalg.norm(vector)
        basis[k + 1] = vector / (hessenberg[k + 1, k] + 1e-300)
    roots, vectors = np.linalg.eig(hessenberg[:-1])
    has_converged = abs(hessenberg[-1, -1] * vectors[-1]) < 1e-3 * abs(roots)
    return np.asarray(guess - 1 / roots[has_converged])


def _scale_rows(problem: Problem) -> Floats:
    """Return the entries of the Jacobian, each divided by the largest in its row."""
    evaluate(problem)
    slopes, largest = problem.jacobian[:-1], np.full(problem.row_count, 1e-300)
    np.maximum.at(largest, problem.entry_rows, abs(slopes))
    return np.asarray(slopes / largest[problem.entry_rows])
