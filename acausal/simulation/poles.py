"""The poles of a run's equations at its present point, for decisions about how to integrate."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.linalg.lapack
import scipy.sparse
import scipy.sparse.linalg
from numpy.typing import NDArray

from acausal.core.arrays import Floats
from acausal.runtime.nonlinear.square_system import Closure
from acausal.runtime.problem import Problem, evaluate

MAX_DENSE = 300  # unknowns, for all poles

_KRYLOV = 20  # vectors


def compute_poles(problem: Problem, closure: Closure) -> NDArray[np.complex128]:
    """Return all finite poles, or one NaN if they cannot be found. `closure` is that of a step."""
    whole = np.zeros((problem.row_count, problem.spare + 1))
    whole[problem.entry_rows, problem.entry_slots] = _scale_rows(problem)
    # SciPy's `eigvals` takes ten times as long around this call, which a small model feels.
    pencil = whole[:, closure.slots], -whole[:, closure.rates]
    real, imaginary, divisor, *_, failure = scipy.linalg.lapack.dggev(
        *pencil, compute_vl=0, compute_vr=0
    )
    if failure or not np.isfinite(whole).all():
        return np.array([np.nan], dtype=complex)
    is_finite = divisor != 0
    with np.errstate(all="ignore"):
        return np.asarray((real + 1j * imaginary)[is_finite] / divisor[is_finite])


def find_poles_near(problem: Problem, closure: Closure, guess: complex) -> NDArray[np.complex128]:
    """Return some poles near a guess, by Arnoldi's method with a shifted inverse."""
    entries = _scale_rows(problem), (problem.entry_rows, problem.entry_slots)
    whole: Any = scipy.sparse.csc_array(entries, (problem.row_count, problem.spare + 1))
    values, rates = whole[:, closure.slots], whole[:, closure.rates]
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
