"""Chooses the first method of `solver="auto"`, and computes poles for later choices.

The native loop reviews the method from its counts. It returns here when it needs poles.
"""

import math
from typing import Any

import numpy as np
import scipy.linalg.lapack
import scipy.sparse
import scipy.sparse.linalg
from numpy.typing import NDArray

from acausal.core.arrays import Floats
from acausal.core.knowns import FLOOR
from acausal.runtime.integrators.methods import FIRST_REVIEW, MANY_CYCLES, MethodChoice
from acausal.runtime.nonlinear.square_system import SquareSystem
from acausal.runtime.problem import Problem, evaluate
from acausal.runtime.run import RunState
from acausal.simulation.initialization.event_setup import list_scheduled_tables
from acausal.simulation.program import Program
from acausal.simulation.settings import Settings
from acausal.tables.parameter_array import ParameterArray

_MAX_SMALL = 2_000  # unknowns; a larger model starts with BDF unless its events are periodic
_MAX_OPERATIONS = 2e8  # of a factorisation that Ctrl-C cannot stop; only solid meshes have more
_MAX_DENSE = 300  # unknowns, for all poles
_KRYLOV_SIZE, _MANY_BREAKPOINTS = 20, 20


def choose_first_method(program: Program, p: ParameterArray, settings: Settings) -> str:
    """Return "radau" if the run will restart often, which costs BDF its order, and else "bdf"."""
    if settings.solver != "auto":
        return settings.solver
    if math.isinf(settings.stop):  # a Stepper, any of whose steps may change an input
        return "radau"
    events = program.flat.events
    if not events or program.flat.mechanism.loops:  # BDF steps across a loop's singular poses
        return "bdf"
    axes = {(table.key, k): table.axes[k] for _, table, k in list_scheduled_tables(program.flat, p)}
    breakpoints = sum(np.inf if axis.period else len(axis.points) for axis in axes.values())
    is_periodic = (events.time_events.kind >= FLOOR).any() or breakpoints > _MANY_BREAKPOINTS
    is_switched = len(events.state_events.slot) or len(events.actions.trigger)
    is_small = program.system.row_count <= _MAX_SMALL
    return "radau" if is_periodic or (is_switched and is_small) else "bdf"


def new_method_choice(program: Program, settings: Settings) -> MethodChoice:
    choice = MethodChoice()
    is_fixed = settings.solver != "auto" or settings.fixed_step or program.flat.mechanism.loops
    choice.next_review = math.inf if is_fixed else FIRST_REVIEW
    choice.is_stepped, choice.is_driven = math.isinf(settings.stop), program.reads_time
    return choice


def has_lasting_mode(run: RunState, settings: Settings) -> bool:
    """Return whether a pole at the present point would ring for many cycles within the run.

    For a large model, only the poles near the frequency of its cycles so far are computed, and only
    once those cycles are so many that the search costs little beside them.
    """
    problem, system, cycles = run.problem, run.integrator.corrector.system, run.method_choice.cycles
    span, elapsed = settings.stop - settings.start, run.now - settings.start
    if cycles * span < MANY_CYCLES * elapsed:  # at its pace so far
        return False
    if np.count_nonzero(system.derivatives != problem.z_size) < 2:  # it takes two states to ring
        return False
    if system.size <= _MAX_DENSE:
        poles = _compute_poles(problem, system)
    elif cycles < MANY_CYCLES / 2 or system.lu.operations > _MAX_OPERATIONS:
        return False
    else:
        poles = _find_poles_near(problem, system, 2j * np.pi * cycles / elapsed)
    with np.errstate(all="ignore"):
        lasting = abs(poles.imag) * np.minimum(span, 1 / abs(poles.real)) / (2 * np.pi)
    return bool((lasting > MANY_CYCLES).any())


def stays_at_rest(program: Program, run: RunState, settings: Settings) -> bool:
    """Return whether the present point is stable, and nothing is to come that could move it."""
    system = run.integrator.corrector.system
    is_disturbed = bool(program.reads_time or run.problem.has_delays)
    if run.has_events:
        iteration = run.iteration
        is_disturbed |= iteration.state_events.count > 0 or iteration.logic.next_time < run.end
    if is_disturbed or run.end < settings.stop or system.size > _MAX_DENSE:
        return False
    return bool((_compute_poles(run.problem, system).real * (run.end - run.now) < 1).all())


def _compute_poles(problem: Problem, system: SquareSystem) -> NDArray[np.complex128]:
    """Return all finite poles of a step's system, or one NaN if they cannot be found."""
    whole = np.zeros((problem.row_count, problem.z_size + 1))
    whole[problem.entry_rows, problem.entry_places] = _scale_rows(problem)
    # SciPy's `eigvals` wraps this call, but takes ten times as long on a small model.
    real, imaginary, divisor, *_, failure = scipy.linalg.lapack.dggev(
        whole[:, system.unknowns], -whole[:, system.derivatives], compute_vl=0, compute_vr=0
    )
    if failure or not np.isfinite(whole).all():
        return np.array([np.nan], dtype=complex)
    is_finite = divisor != 0
    with np.errstate(all="ignore"):
        return np.asarray((real + 1j * imaginary)[is_finite] / divisor[is_finite])


def _find_poles_near(
    problem: Problem, system: SquareSystem, guess: complex
) -> NDArray[np.complex128]:
    """Return some poles near a guess, by Arnoldi's method with a shifted inverse."""
    entries = _scale_rows(problem), (problem.entry_rows, problem.entry_places)
    whole: Any = scipy.sparse.csc_array(entries, (problem.row_count, problem.z_size + 1))
    values, derivatives = whole[:, system.unknowns], whole[:, system.derivatives]
    try:
        factors = scipy.sparse.linalg.splu(scipy.sparse.csc_array(values + guess * derivatives))
    except RuntimeError:  # a mode of ideal switches may leave something undetermined
        return np.empty(0, complex)
    basis = np.zeros((_KRYLOV_SIZE + 1, system.size), complex)
    hessenberg = np.zeros((_KRYLOV_SIZE + 1, _KRYLOV_SIZE), complex)
    vector: Any = factors.solve(derivatives @ np.cos(np.arange(system.size) ** 2, dtype=complex))
    basis[0] = vector / (np.linalg.norm(vector) + 1e-300)
    for k in range(_KRYLOV_SIZE):
        vector = factors.solve(derivatives @ basis[k])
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
    entries, largest = problem.jacobian[:-1], np.full(problem.row_count, 1e-300)
    np.maximum.at(largest, problem.entry_rows, abs(entries))
    return np.asarray(entries / largest[problem.entry_rows])
