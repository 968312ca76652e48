"""Transmission zeros and minimal transfer functions of state-space matrices.

Infinite zeros are deflated as in Emami-Naeini and Van Dooren (1982), but by elimination and not
by rotations. That keeps the exact zeros of physical matrices, and an entry can be judged against
the terms that made it, whatever its unit.
"""

from __future__ import annotations

import itertools
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import dijkstra

from acausal.analysis.dynamics.poles import (
    Complexes,
    Spectrum,
    compute_spectrum,
    order_slowest_first,
)
from acausal.core.arrays import Floats, Mask, floats, mask_of
from acausal.core.errors import ModelError

_SAME_ROOT = 1e-9
_MAX_POLISHED = 12
_HIDDEN = 1e-10  # a singular value of the Popov-Belevitch-Hautus test
_AGREEMENT = 1e-5  # of a factored transfer function with its matrices
_RESIDUE = 1e-14  # of the entries beside it
_TOLERANCES = 1e-11, 1e-14, 4e-16  # a sum counts as zero below such a share of its terms


class SystemMatrices(NamedTuple):
    """The matrices of dx/dt = A·x + B·u and y = C·x + D·u."""

    A: Floats
    B: Floats
    C: Floats
    D: Floats

    def select_channels(self, outputs: list[int], inputs: list[int]) -> SystemMatrices:
        return SystemMatrices(
            self.A, self.B[:, inputs], self.C[outputs], self.D[outputs][:, inputs]
        )

    def transpose(self) -> SystemMatrices:
        return SystemMatrices(self.A.T, self.C.T, self.B.T, self.D.T)

    def select_states(self, kept: Any) -> SystemMatrices:
        return SystemMatrices(self.A[np.ix_(kept, kept)], self.B[kept], self.C[:, kept], self.D)

    def find_connected(self) -> Mask:
        """Return which states lie on a path from an input to an output."""
        driven = _count_links(self.A.T, self.B.any(axis=1))
        return np.isfinite(driven + _count_links(self.A, self.C.any(axis=0)))

    def drop_unconnected(self) -> SystemMatrices:
        return self.select_states(self.find_connected())

    @classmethod
    def split(cls, whole: Floats, n: int) -> SystemMatrices:
        """Return the blocks of [A B; C D], where A has n rows."""
        return cls(whole[:n, :n], whole[:n, n:], whole[n:, :n], whole[n:, n:])


class ZeroPoleGain(NamedTuple):
    zeros: Complexes
    poles: Complexes
    gains: Floats
    """The factors of the gain. Their product can overflow where there are many states."""

    def evaluate(self, s: complex) -> complex:
        """Return the value at s. It adds logarithms, since the products could overflow."""
        if (self.poles == s).any():
            return complex(np.inf)
        with np.errstate(divide="ignore"):
            above = np.log(np.concatenate([self.gains, s - self.zeros])).sum()
        value = complex(np.exp(above - np.log(s - self.poles).sum()))
        return value if s.imag else value.real


def factor_channel(channel: SystemMatrices) -> ZeroPoleGain:
    """Return the minimal zeros, poles and gain of a system with one input and one output.

    Several tolerances and pivot rules are tried, until the result has the response of the matrices.
    """
    system = _balance(channel.drop_unconnected())
    poles = compute_spectrum(system.A)
    attempts = itertools.product([_clear_residues(system), system], _TOLERANCES, [True, False])
    for matrices, tolerance, pivots_near_inputs in attempts:
        rest, pivots = _deflate(matrices, tolerance, pivots_near_inputs)
        found = ZeroPoleGain(poles.values[:0], poles.values[:0], np.zeros(1))
        if len(rest.D):
            zeros, shown = _cancel(compute_spectrum(_compute_zero_dynamics(rest, tolerance)), poles)
            zeros = _polish(matrices, zeros, poles.values)
            found = ZeroPoleGain(zeros, shown, floats([*pivots, rest.D[0, 0]]))
        if _matches_response(found, system, np.append(poles.values, found.zeros)):
            return found
    raise ModelError(
        f"Rounding hides the zeros of this model of {len(system.A):,} states. Use its frequency "
        "response, or linearise with fewer states."
    )


def compute_transmission_zeros(system: SystemMatrices) -> Complexes:
    if system.D.shape == (1, 1):
        return factor_channel(system).zeros
    system = _clear_residues(_balance(system.drop_unconnected()))
    zeros, poles = _compute_invariant_zeros(system), compute_spectrum(system.A)
    smaller = system
    for pole in poles.values[_find_coincident(zeros, poles).any(axis=0) & (poles.values.imag >= 0)]:
        smaller = _remove_unobservable(smaller, pole)
        smaller = _remove_unobservable(smaller.transpose(), pole).transpose()  # uncontrollable
    return (zeros if len(smaller.A) == len(system.A) else _compute_invariant_zeros(smaller)).values


def _count_links(links: Floats, sources: Any) -> Floats:
    """Return the number of links from the nearest source to each state."""
    graph, starts = sparse.csr_array(links != 0), np.flatnonzero(sources)
    if not len(starts):
        return np.full(len(links), np.inf)
    return floats(dijkstra(graph, indices=starts, unweighted=True, min_only=True))


def _balance(system: SystemMatrices) -> SystemMatrices:
    """Scale the states by powers of two, which is exact, so that pivots can be compared."""
    A, B, C, D = system
    if not len(A):
        return system
    of_B, of_C = abs(B).max(axis=1, keepdims=True), abs(C).max(axis=0, keepdims=True)
    loop = np.block([[A - np.diag(A.diagonal()), of_B], [of_C, np.zeros((1, 1))]])
    balance: Any = linalg.get_lapack_funcs("gebal", (loop,))
    scales = balance(loop, scale=1, permute=0)[3][:-1]
    return SystemMatrices(A * scales / scales[:, None], B / scales[:, None], C * scales, D)


def _clear_residues(system: SystemMatrices) -> SystemMatrices:
    """Zero the entries that are only rounding error, since each would add huge zeros."""
    A, B, C, _ = map(abs, system)
    if not len(A):
        return system
    of_B, of_C = B.max(axis=0), C.max(axis=1, keepdims=True)
    neighbours = np.minimum(A.max(axis=0), A.max(axis=1, keepdims=True))
    sizes = neighbours, of_B, of_C, of_C * of_B / (A.max() or np.inf)
    pairs = zip(system, sizes, strict=True)
    return SystemMatrices(*(np.where(abs(each) > _RESIDUE * size, each, 0) for each, size in pairs))


def add_product(
    first: Any, left: Floats, right: Floats, tolerance: float = _TOLERANCES[0]
) -> Floats:
    """Return first + left @ right, with an exact zero where the terms cancel."""
    total, terms = first + left @ right, abs(first) + abs(left) @ abs(right)
    return floats(np.where(abs(total) > tolerance * terms, total, 0))


def _deflate(
    system: SystemMatrices, tolerance: float, pivots_near_inputs: bool = False
) -> tuple[SystemMatrices, list[float]]:
    """Return a system with the same finite zeros and a D of full row rank, and the pivots.

    A pivot is the largest entry of its row. In a chain, choosing it among the states nearest to an
    input keeps the zeros of the links apart.
    """
    pivots: list[float] = []
    while True:
        system = _reduce_rows(system, tolerance)
        if (is_fed := system.D.any(axis=1)).all():
            return system, pivots
        output = int(is_fed.argmin())
        sizes = abs(system.C[output])
        if pivots_near_inputs and np.count_nonzero(sizes) > 1:
            distances = _count_links(system.A.T, system.B.any(axis=1))
            sizes[distances > distances[sizes > 0].min()] = 0
        pivot = int(sizes.argmax())
        pivots.append(float(system.C[output, pivot]))
        system = _hold_at_zero(system, output, pivot, tolerance)


def _reduce_rows(system: SystemMatrices, tolerance: float) -> SystemMatrices:
    """Combine outputs until the nonzero rows of D are independent; drop those that vanish."""
    A, B, C, D = system
    rows = np.hstack([D, C])
    width, waiting = D.shape[1], np.ones(len(D), dtype=bool)
    while (sizes := abs(rows[:, :width]) * waiting[:, None]).any():
        i, j = np.unravel_index(sizes.argmax(), sizes.shape)
        waiting[i] = False
        rows[waiting] = add_product(
            rows[waiting], -rows[waiting][:, [j]] / rows[i, j], rows[[i]], tolerance
        )
    rows = rows[rows.any(axis=1)]
    return SystemMatrices(A, B, rows[:, width:], rows[:, :width])


def _hold_at_zero(
    system: SystemMatrices, output: int, pivot: int, tolerance: float
) -> SystemMatrices:
    """Eliminate a state by holding an output at zero. Its derivative becomes the output."""
    A, B, C, D = system
    row = C[[output]] / C[output, pivot]
    seen = np.flatnonzero(row)
    whole = np.block([[A, B], [C, D]])
    whole[len(A) + output] = add_product(0.0, row[:, seen], whole[seen], tolerance)
    whole[:, seen] = add_product(whole[:, seen], -whole[:, [pivot]], row[:, seen], tolerance)
    return SystemMatrices.split(np.delete(np.delete(whole, pivot, 0), pivot, 1), len(A) - 1)


def _compute_zero_dynamics(system: SystemMatrices, tolerance: float) -> Floats:
    A, B, C, D = system
    return add_product(A, -B, floats(np.linalg.solve(D, C)), tolerance) if D.size else A


def _compute_invariant_zeros(system: SystemMatrices) -> Spectrum:
    tolerance = _TOLERANCES[0]
    wide = _deflate(system, tolerance)[0]
    square = _deflate(wide.transpose(), tolerance)[0]
    return compute_spectrum(_compute_zero_dynamics(square, tolerance))


def _find_coincident(zeros: Spectrum, poles: Spectrum) -> Mask:
    allowed = _SAME_ROOT * abs(poles.values) + poles.errors + zeros.errors[:, None]
    return np.asarray(abs(zeros.values[:, None] - poles.values) <= allowed)


def _cancel(zeros: Spectrum, poles: Spectrum) -> tuple[Complexes, Complexes]:
    """Remove the pairs of a zero and a pole: the uncontrollable and unobservable modes."""
    kept_zeros, kept_poles = np.ones(len(zeros.values), bool), np.ones(len(poles.values), bool)
    is_alike = np.sign(zeros.values.imag)[:, None] == np.sign(poles.values.imag)
    pairs = np.argwhere(_find_coincident(zeros, poles) & is_alike)
    gaps = abs(zeros.values[pairs[:, 0]] - poles.values[pairs[:, 1]])
    for zero, pole in pairs[gaps.argsort(kind="stable")]:
        if kept_zeros[zero] and kept_poles[pole]:
            kept_zeros[zero] = kept_poles[pole] = False
    return zeros.values[kept_zeros], poles.values[kept_poles]


def _polish(system: SystemMatrices, zeros: Complexes, poles: Complexes) -> Complexes:
    """Take one Newton step, to give slow zeros the digits that fast poles have cost them."""
    A, B, C, D = system
    better = zeros.copy()
    for k, zero in enumerate(zeros[:_MAX_POLISHED]):
        gap = abs(np.concatenate([np.delete(zeros, k), poles, [0]]) - zero).min()
        if zero.imag >= 0 and gap > 1e-3 * abs(zero) > 0:
            matrix = zero * np.eye(len(A)) - A
            x, y = np.linalg.solve(matrix, B[:, 0]), np.linalg.solve(matrix.T, C[0])
            value, slope = C[0] @ x + D[0, 0], -(y @ x)
            if 1e-11 * abs(slope * zero) < abs(value) < 0.01 * gap * abs(slope):
                step = value / slope
                better[k] -= complex(step.real * bool(zero.real), step.imag * bool(zero.imag))
    better = np.concatenate([better[zeros.imag >= 0], better[zeros.imag > 0].conj()])
    return better[order_slowest_first(better)]


def _remove_unobservable(system: SystemMatrices, pole: complex) -> SystemMatrices:
    """Take one mode out if no output sees it, by the Popov-Belevitch-Hautus test."""
    A, B, C, D = system
    if not len(A):
        return system
    test = np.vstack([A - (pole if pole.imag else pole.real) * np.eye(len(A)), C])
    sizes = np.concatenate([abs(A).max(axis=1) + abs(pole), abs(C).max(axis=1)])
    _, values, vectors = np.linalg.svd(test / np.where(sizes, sizes, 1)[:, None])
    if values[-1] > _HIDDEN:
        return system
    vector = np.where(abs(vectors[-1]) > 1e-14, vectors[-1], 0)
    basis = np.array([vector.real, vector.imag] if pole.imag else [vector.real])
    gone = linalg.qr(basis, pivoting=True)[-1][: len(basis)]
    kept = ~mask_of(len(A), gone)
    mix = -np.linalg.solve(basis[:, gone], basis[:, kept]).T
    A, B = (add_product(each[kept], mix, each[gone]) for each in (A[:, kept], B))
    return SystemMatrices(A, B, C[:, kept], D)


def _matches_response(factors: ZeroPoleGain, system: SystemMatrices, roots: Complexes) -> bool:
    """Compare both forms across the range of the roots, on a ray that poles rarely lie on."""
    A, B, C, D = system
    sizes = abs(roots[roots != 0]) if roots.any() else np.ones(1)
    for s in np.geomspace(sizes.min() / 3, sizes.max() * 2, 7) * np.exp(1.1j):
        matrix = s * np.eye(len(A)) - A
        x, y = np.linalg.solve(matrix, B[:, 0]), np.linalg.solve(matrix.T, C[0])
        value = complex(C[0] @ x + D[0, 0])
        terms = abs(y) @ abs(matrix) @ abs(x) + abs(D[0, 0])
        allowed = _AGREEMENT * abs(value) + 1e-13 * terms + 1e-250
        with np.errstate(over="ignore", invalid="ignore"):
            if not np.abs(factors.evaluate(s) - value) <= allowed:
                return False
    return True
