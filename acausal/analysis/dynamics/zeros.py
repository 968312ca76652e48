"""Transmission zeros and minimal transfer functions of state-space matrices.

Infinite zeros are deflated as in Emami-Naeini and Van Dooren (1982), but by elimination and not
by rotations. That keeps the exact zeros of physical matrices, and an entry can be judged against
the terms that made it, whatever its unit.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import dijkstra

from acausal.analysis.dynamics.poles import Complexes, Spectrum, slowest_first, spectrum
from acausal.core.arrays import Floats, Mask, floats, mask_of
from acausal.core.errors import ModelError

_SAME_ROOT = 1e-9
_MOST_POLISHED = 12
_HIDDEN = 1e-10  # a singular value of the Popov-Belevitch-Hautus test
_AGREEMENT = 1e-5  # of a factored transfer function with its matrices
_RESIDUE = 1e-14  # of the entries beside it
_TOLERANCES = 1e-11, 1e-14, 4e-16  # a sum counts as zero below such a share of its terms


class Matrices(NamedTuple):
    A: Floats
    B: Floats
    C: Floats
    D: Floats

    def channels(self, outputs: list[int], inputs: list[int]) -> Matrices:
        return Matrices(self.A, self.B[:, inputs], self.C[outputs], self.D[outputs][:, inputs])

    def dual(self) -> Matrices:
        return Matrices(self.A.T, self.C.T, self.B.T, self.D.T)

    def connected(self) -> Matrices:
        """Without the states that lie on no path from an input to an output."""
        driven = _distances(self.A.T, self.B.any(axis=1))
        kept = np.isfinite(driven + _distances(self.A, self.C.any(axis=0)))
        return Matrices(self.A[np.ix_(kept, kept)], self.B[kept], self.C[:, kept], self.D)


class Factors(NamedTuple):
    zeros: Complexes
    poles: Complexes
    gains: Floats
    """Their product is the gain, which can overflow where there are many states."""

    def logarithm(self, s: complex) -> complex:
        with np.errstate(divide="ignore"):
            above = np.log(np.concatenate([self.gains, s - self.zeros])).sum()
            return complex(above - np.log(s - self.poles).sum())


def factors_of(channel: Matrices) -> Factors:
    """Of one input and one output: the simplest form that still gives the matrices' response."""
    system = _balanced(channel.connected())
    poles, pivot_rules = spectrum(system.A), (_nearest_input, _largest)
    attempts = itertools.product([_cleared(system), system], _TOLERANCES, pivot_rules)
    for matrices, tolerance, pivot_rule in attempts:
        rest, pivots = _deflated(matrices, tolerance, pivot_rule)
        found = Factors(poles.values[:0], poles.values[:0], np.zeros(1))
        if len(rest.D):
            zeros, shown = _cancelled(spectrum(_zero_dynamics(rest, tolerance)), poles)
            zeros = _polished(matrices, zeros, poles.values)
            found = Factors(zeros, shown, floats([*pivots, rest.D[0, 0]]))
        if all(_agrees(found, system, s) for s in _probes(np.append(poles.values, found.zeros))):
            return found
    raise ModelError(
        f"Rounding hides the zeros of this model of {len(system.A):,} states. Use its frequency "
        "response, or linearise with fewer states."
    )


def transmission_zeros(system: Matrices) -> Complexes:
    if system.D.shape == (1, 1):
        return factors_of(system).zeros
    system = _cleared(_balanced(system.connected()))
    zeros, poles = _invariant_zeros(system), spectrum(system.A)
    smaller = system
    for pole in poles.values[_coincide(zeros, poles).any(axis=0) & (poles.values.imag >= 0)]:
        smaller = _without_unseen(_without_unseen(smaller, pole).dual(), pole).dual()
    return (zeros if len(smaller.A) == len(system.A) else _invariant_zeros(smaller)).values


def _distances(links: Floats, sources: Any) -> Floats:
    """The number of links from the nearest source to each state."""
    graph, starts = sparse.csr_array(links != 0), np.flatnonzero(sources)
    if not len(starts):
        return np.full(len(links), np.inf)
    return floats(dijkstra(graph, indices=starts, unweighted=True, min_only=True))


def _balanced(system: Matrices) -> Matrices:
    """States scaled by powers of two, which is exact, so that pivots can be compared."""
    A, B, C, D = system
    if not len(A):
        return system
    pushes, views = abs(B).max(axis=1, keepdims=True), abs(C).max(axis=0, keepdims=True)
    loop = np.block([[A - np.diag(A.diagonal()), pushes], [views, np.zeros((1, 1))]])
    balance: Any = linalg.get_lapack_funcs("gebal", (loop,))
    scales = balance(loop, scale=1, permute=0)[3][:-1]
    return Matrices(A * scales / scales[:, None], B / scales[:, None], C * scales, D)


def _cleared(system: Matrices) -> Matrices:
    """Without entries that rounding left in place of zeros: each would add huge zeros."""
    A, B, C, _ = map(abs, system)
    if not len(A):
        return system
    pushes, views = B.max(axis=0), C.max(axis=1, keepdims=True)
    neighbours = np.minimum(A.max(axis=0), A.max(axis=1, keepdims=True))
    sizes = neighbours, pushes, views, views * pushes / (A.max() or np.inf)
    pairs = zip(system, sizes, strict=True)
    return Matrices(*(np.where(abs(each) > _RESIDUE * size, each, 0) for each, size in pairs))


def _sum(first: Any, left: Floats, right: Floats, tolerance: float) -> Floats:
    """first + left @ right, with zero where the terms cancel."""
    total, terms = first + left @ right, abs(first) + abs(left) @ abs(right)
    return floats(np.where(abs(total) > tolerance * terms, total, 0))


def _largest(system: Matrices, row: Floats) -> int:
    return int(abs(row).argmax())


def _nearest_input(system: Matrices, row: Floats) -> int:
    """This pivot keeps the structure of a chain, in which each link has its own zeros."""
    if np.count_nonzero(row) > 1:
        distances = _distances(system.A.T, system.B.any(axis=1))
        row = row * (distances == distances[row != 0].min())
    return _largest(system, row)


def _deflated(
    system: Matrices, tolerance: float, pivot_rule: Callable[[Matrices, Floats], int]
) -> tuple[Matrices, list[float]]:
    """The same finite zeros, with a feedthrough of full row rank; and the pivots on the way."""
    pivots: list[float] = []
    while True:
        system = _row_reduced(system, tolerance)
        if (is_fed := system.D.any(axis=1)).all():
            return system, pivots
        output = int(is_fed.argmin())
        pivot = pivot_rule(system, system.C[output])
        pivots.append(float(system.C[output, pivot]))
        system = _held_at_zero(system, output, pivot, tolerance)


def _row_reduced(system: Matrices, tolerance: float) -> Matrices:
    """Combine outputs until the nonzero rows of D are independent; drop those that vanish."""
    A, B, C, D = system
    rows = np.hstack([D, C])
    width, waiting = D.shape[1], np.ones(len(D), dtype=bool)
    while (sizes := abs(rows[:, :width]) * waiting[:, None]).any():
        i, j = np.unravel_index(sizes.argmax(), sizes.shape)
        waiting[i] = False
        rows[waiting] = _sum(
            rows[waiting], -rows[waiting][:, [j]] / rows[i, j], rows[[i]], tolerance
        )
    rows = rows[rows.any(axis=1)]
    return Matrices(A, B, rows[:, width:], rows[:, :width])


def _held_at_zero(system: Matrices, output: int, pivot: int, tolerance: float) -> Matrices:
    """An output that stays zero fixes one state, and its derivative is the next output."""
    A, B, C, D = system
    row = C[[output]] / C[output, pivot]
    seen = np.flatnonzero(row)
    whole = np.block([[A, B], [C, D]])
    whole[len(A) + output] = _sum(0.0, row[:, seen], whole[seen], tolerance)
    whole[:, seen] = _sum(whole[:, seen], -whole[:, [pivot]], row[:, seen], tolerance)
    whole, n = np.delete(np.delete(whole, pivot, axis=0), pivot, axis=1), len(A) - 1
    return Matrices(whole[:n, :n], whole[:n, n:], whole[n:, :n], whole[n:, n:])


def _zero_dynamics(system: Matrices, tolerance: float) -> Floats:
    A, B, C, D = system
    return _sum(A, -B, floats(np.linalg.solve(D, C)), tolerance) if D.size else A


def _invariant_zeros(system: Matrices) -> Spectrum:
    tolerance = _TOLERANCES[0]
    wide = _deflated(system, tolerance, _largest)[0]
    return spectrum(_zero_dynamics(_deflated(wide.dual(), tolerance, _largest)[0], tolerance))


def _coincide(zeros: Spectrum, poles: Spectrum) -> Mask:
    slack = _SAME_ROOT * abs(poles.values) + poles.errors + zeros.errors[:, None]
    return np.asarray(abs(zeros.values[:, None] - poles.values) <= slack)


def _cancelled(zeros: Spectrum, poles: Spectrum) -> tuple[Complexes, Complexes]:
    """In one channel, each mode that is not driven or not seen is also a zero."""
    kept_zeros, kept_poles = np.ones(len(zeros.values), bool), np.ones(len(poles.values), bool)
    is_alike = np.sign(zeros.values.imag)[:, None] == np.sign(poles.values.imag)
    pairs = np.argwhere(_coincide(zeros, poles) & is_alike)
    gaps = abs(zeros.values[pairs[:, 0]] - poles.values[pairs[:, 1]])
    for zero, pole in pairs[gaps.argsort(kind="stable")]:
        if kept_zeros[zero] and kept_poles[pole]:
            kept_zeros[zero] = kept_poles[pole] = False
    return zeros.values[kept_zeros], poles.values[kept_poles]


def _polished(system: Matrices, zeros: Complexes, poles: Complexes) -> Complexes:
    """One step of Newton's method gives slow zeros the digits that fast poles have cost them."""
    A, B, C, D = system
    better = zeros.copy()
    for k, zero in enumerate(zeros[:_MOST_POLISHED]):
        gap = abs(np.concatenate([np.delete(zeros, k), poles, [0]]) - zero).min()
        if zero.imag >= 0 and gap > 1e-3 * abs(zero) > 0:
            matrix = zero * np.eye(len(A)) - A
            x, y = np.linalg.solve(matrix, B[:, 0]), np.linalg.solve(matrix.T, C[0])
            value, slope = C[0] @ x + D[0, 0], -(y @ x)
            if 1e-11 * abs(slope * zero) < abs(value) < 0.01 * gap * abs(slope):
                step = value / slope
                better[k] -= complex(step.real * bool(zero.real), step.imag * bool(zero.imag))
    better = np.concatenate([better[zeros.imag >= 0], better[zeros.imag > 0].conj()])
    return better[slowest_first(better)]


def _without_unseen(system: Matrices, pole: complex) -> Matrices:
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
    A, B = (_sum(each[kept], mix, each[gone], _TOLERANCES[0]) for each in (A[:, kept], B))
    return Matrices(A, B, C[:, kept], D)


def _probes(roots: Complexes) -> Complexes:
    """Points across the range of the roots, on a ray that physical poles have no reason to meet."""
    sizes = abs(roots[roots != 0]) if roots.any() else np.ones(1)
    return np.asarray(np.geomspace(sizes.min() / 3, sizes.max() * 2, 7) * np.exp(1.1j))


def _agrees(factors: Factors, system: Matrices, s: complex) -> bool:
    A, B, C, D = system
    matrix = s * np.eye(len(A)) - A
    x, y = np.linalg.solve(matrix, B[:, 0]), np.linalg.solve(matrix.T, C[0])
    value = complex(C[0] @ x + D[0, 0])
    terms = abs(y) @ abs(matrix) @ abs(x) + abs(D[0, 0])
    slack = _AGREEMENT * abs(value) + 1e-13 * terms + 1e-250
    with np.errstate(over="ignore", invalid="ignore"):
        return bool(abs(np.exp(factors.logarithm(s)) - value) <= slack)
