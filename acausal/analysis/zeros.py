"""Transmission zeros and minimal transfer functions of state-space matrices.

Infinite zeros are deflated as in Emami-Naeini and Van Dooren (1982), but by elimination and not
by rotations. That keeps the exact zeros of physical matrices, and an entry can be judged against
the terms that made it, whatever its unit.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import breadth_first_order

from acausal.analysis.poles import Complexes, Spectrum, slowest_first, spectrum
from acausal.arrays import Floats, Mask, floats, mask_of
from acausal.errors import ModelError

_SAME_ROOT = 1e-9
_MOST_POLISHED = 12
_HIDDEN = 1e-10  # a singular value of the Popov-Belevitch-Hautus test
_AGREEMENT = 1e-5  # of a factored transfer function with its matrices


class _Tolerance(NamedTuple):
    cancelled: float
    """A sum counts as zero below this share of its terms."""
    negligible: float
    """A feedthrough counts as zero below this share of the path through the states."""


_TOLERANCES = _Tolerance(1e-11, 1e-13), _Tolerance(1e-14, 1e-13), _Tolerance(4e-16, 0.0)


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
        kept = _reached(self.A.T, self.B.any(axis=1)) & _reached(self.A, self.C.any(axis=0))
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
    poles = spectrum(system.A)
    probes = [(s, *_response(system, s)) for s in _probes(poles.values)]
    for tolerance in _TOLERANCES:
        rest, pivots = _deflated(system, tolerance)
        if len(rest.D):
            zeros, shown = _cancelled(spectrum(_zero_dynamics(rest, tolerance)), poles)
            zeros = _polished(system, zeros, poles.values)
            found = Factors(zeros, shown, floats([*pivots, rest.D[0, 0]]))
        else:
            found = Factors(poles.values[:0], poles.values[:0], np.zeros(1))
        if all(abs(np.exp(found.logarithm(s)) - value) <= slack for s, value, slack in probes):
            return found
    raise ModelError(
        f"Rounding hides the zeros of this model of {len(system.A):,} states. Use its frequency "
        "response, or linearise with fewer states."
    )


def transmission_zeros(system: Matrices) -> Complexes:
    if system.D.shape == (1, 1):
        return factors_of(system).zeros
    system = _balanced(system.connected())
    zeros, poles = _invariant_zeros(system), spectrum(system.A)
    smaller = system
    for pole in poles.values[_coincide(zeros, poles).any(axis=0) & (poles.values.imag >= 0)]:
        smaller = _without_unseen(_without_unseen(smaller, pole).dual(), pole).dual()
    return (zeros if len(smaller.A) == len(system.A) else _invariant_zeros(smaller)).values


def _reached(links: Floats, sources: Any) -> Mask:
    count = len(links)
    graph = np.zeros((count + 1, count + 1), dtype=bool)
    graph[:count, :count], graph[count, :count] = links != 0, sources
    order = breadth_first_order(sparse.csr_array(graph), count, return_predecessors=False)
    return mask_of(count + 1, order)[:count]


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


def _sum(first: Any, left: Floats, right: Floats, tolerance: _Tolerance) -> Floats:
    """first + left @ right, with zero where the terms cancel."""
    total, terms = first + left @ right, abs(first) + abs(left) @ abs(right)
    return floats(np.where(abs(total) > tolerance.cancelled * terms, total, 0))


def _deflated(system: Matrices, tolerance: _Tolerance) -> tuple[Matrices, list[float]]:
    """The same finite zeros, with a feedthrough of full row rank; and the pivots on the way."""
    pivots: list[float] = []
    while True:
        A, B, C, D = system = _row_reduced(system, tolerance)
        unfed = np.flatnonzero(~D.any(axis=1))
        if not len(unfed):
            return system, pivots
        row = C[unfed[0]]
        pivots.append(float(row[abs(row).argmax()]))
        system = _held_at_zero(Matrices(A, B, C, D), int(unfed[0]), tolerance)


def _row_reduced(system: Matrices, tolerance: _Tolerance) -> Matrices:
    """Combine outputs until the nonzero rows of D are independent; drop those that vanish."""
    A, B, C, D = system
    rate = max(A.max(initial=0), -A.min(initial=0)) or 1.0
    through = np.outer(abs(C).max(axis=1, initial=0), abs(B).max(axis=0, initial=0)) / rate
    rows = np.hstack([np.where(abs(D) > tolerance.negligible * through, D, 0), C])
    width, waiting = D.shape[1], np.ones(len(D), dtype=bool)
    while (sizes := abs(rows[:, :width]) * waiting[:, None]).any():
        i, j = np.unravel_index(sizes.argmax(), sizes.shape)
        waiting[i] = False
        rows[waiting] = _sum(
            rows[waiting], -rows[waiting][:, [j]] / rows[i, j], rows[[i]], tolerance
        )
    rows = rows[rows.any(axis=1)]
    return Matrices(A, B, rows[:, width:], rows[:, :width])


def _held_at_zero(system: Matrices, output: int, tolerance: _Tolerance) -> Matrices:
    """An output that stays zero fixes one state, and its derivative is the next output."""
    A, B, C, D = system
    pivot = int(abs(C[output]).argmax())
    row = C[[output]] / C[output, pivot]
    seen = np.flatnonzero(row)
    whole = np.block([[A, B], [C, D]])
    whole[len(A) + output] = _sum(0.0, row[:, seen], whole[seen], tolerance)
    whole[:, seen] = _sum(whole[:, seen], -whole[:, [pivot]], row[:, seen], tolerance)
    whole, n = np.delete(np.delete(whole, pivot, axis=0), pivot, axis=1), len(A) - 1
    return Matrices(whole[:n, :n], whole[:n, n:], whole[n:, :n], whole[n:, n:])


def _zero_dynamics(system: Matrices, tolerance: _Tolerance) -> Floats:
    A, B, C, D = system
    return _sum(A, -B, floats(np.linalg.solve(D, C)), tolerance) if D.size else A


def _invariant_zeros(system: Matrices) -> Spectrum:
    tolerance = _TOLERANCES[0]
    wide = _deflated(system, tolerance)[0]
    return spectrum(_zero_dynamics(_deflated(wide.dual(), tolerance)[0], tolerance))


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


def _probes(poles: Complexes) -> Complexes:
    """Points across the range of the poles, on a ray that physical poles have no reason to meet."""
    sizes = abs(poles[poles != 0]) if poles.any() else np.ones(1)
    return np.asarray(np.geomspace(sizes.min() / 3, sizes.max() * 2, 7) * np.exp(1.1j))


def _response(system: Matrices, s: complex) -> tuple[complex, float]:
    """The value at s, and how far from it a factored form may be."""
    A, B, C, D = system
    matrix = s * np.eye(len(A)) - A
    x, y = np.linalg.solve(matrix, B[:, 0]), np.linalg.solve(matrix.T, C[0])
    value = complex(C[0] @ x + D[0, 0])
    terms = abs(y) @ abs(matrix) @ abs(x) + abs(D[0, 0])
    return value, float(_AGREEMENT * abs(value) + 1e-13 * terms + 1e-250)
