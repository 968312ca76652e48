"""C·(sI − A)⁻¹·B + D along the frequency axis."""

from __future__ import annotations

import contextlib
import math
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from acausal.analysis.linear.poles import Complexes, sorted_poles
from acausal.analysis.linear.transfer_functions import TransferFunction
from acausal.analysis.linear.zeros import Matrices, factors_of
from acausal.core.arrays import Floats, floats
from acausal.core.errors import ModelError

_POINTS_IN_A_DECADE = 50
_MOST_PEAKS = 40
_MOST_CHANNELS = 10
_MANY = 300  # states, for which the zeros are not worth their time


def gains_at(system: Matrices, points: Complexes) -> Complexes:
    """With the shape (outputs, inputs, points); infinite at a pole that the channel shows.

    Each point has its own LU. A shared Hessenberg form is quicker for a dense A, but its
    rotations bury the small gains of a stop band in rounding.
    """
    A, B, C, D = system
    is_sparse = len(A) > 60 and np.count_nonzero(A) < 0.1 * A.size
    matrix: Any = sparse.csc_array(A) if is_sparse else A
    identity: Any = sparse.eye_array(len(A), format="csc") if is_sparse else np.eye(len(A))
    gains = np.full((*D.shape, len(points)), np.nan, dtype=complex)
    for k, s in enumerate(points):
        shifted = s * identity - matrix
        with contextlib.suppress(np.linalg.LinAlgError, RuntimeError):  # singular
            x = splu(shifted).solve(B + 0j) if is_sparse else np.linalg.solve(shifted, B)
            gains[:, :, k] = C @ x + D
    at_pole = ~np.isfinite(gains).all(axis=(0, 1))
    if not points.all() and not sorted_poles(A).all():  # rounding may hide that A is singular
        at_pole |= points == 0
    for row, column in np.ndindex(D.shape) if at_pole.any() else ():
        factors = factors_of(system.channels([row], [column]))
        gains[row, column, at_pole] = TransferFunction(factors, "", "", "")(points[at_pole])
    return gains


def telling_frequencies(system: Matrices) -> Floats:
    """In Hz: whole decades around the poles and zeros, with more points at peaks and notches."""
    roots = sorted_poles(system.A)
    for row, column in list(np.ndindex(system.D.shape))[: _MOST_CHANNELS * (len(roots) < _MANY)]:
        with contextlib.suppress(ModelError):  # the poles alone then set the range
            roots = np.concatenate([roots, factors_of(system.channels([row], [column])).zeros])
    roots = roots[roots != 0] / math.tau
    sizes = np.log10(abs(roots)) if len(roots) else np.zeros(1)
    low, high = math.floor(sizes.min() - 1.5), math.ceil(sizes.max() + 1.5)
    sharp = roots[roots.imag > 5 * abs(roots.real)][:_MOST_PEAKS, None]
    widths = np.maximum(abs(sharp.real), 1e-4 * sharp.imag)
    near = sharp.imag + widths * np.sinh(np.linspace(-3.5, 3.5, 30))
    broad = np.logspace(low, high, _POINTS_IN_A_DECADE * (high - low) + 1)
    return floats(np.union1d(broad, near[near > broad[0]]))
