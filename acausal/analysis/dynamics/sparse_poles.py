"""The poles of a model that is too large for one dense eigenproblem."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, cast

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import ArpackNoConvergence, LinearOperator, eigs, splu

from acausal.analysis.dynamics.poles import (
    Complexes,
    compute_poles,
    judge_stability,
    order_slowest_first,
)
from acausal.core.arrays import Floats, Indices, equal_rows, floats, indices
from acausal.simulation.sensitivity.linearised import Pencil
from acausal.sparse.direct import factor_matrix
from acausal.sparse.matching import match
from acausal.sparse.pattern import label_components

MAX_DENSE = 4_000  # coupled states whose poles are all computed, if nothing quicker decides
_SLOWEST_COUNT = 8  # poles that stand for a large block
_SMALL = 300  # states, for which dense eigenvalues are the quickest way
_SHIFTS = 1.618 * 10.0 ** np.arange(15)
_MAX_ELIMINATIONS, _CANCELLED = 4, 1e-14
_ZERO = 1e-7  # of the largest of the slowest poles

Operator = Callable[[Any], Any]


class _PencilBlock(NamedTuple):
    """Equations (values + s·rates)·z = 0, in which each row's own unknown is on the diagonal."""

    values: Any
    rates: Any

    @property
    def is_state(self) -> Any:
        return abs(self.rates).sum(axis=0) > 0

    def take(self, members: Indices) -> _PencilBlock:
        return _PencilBlock(*(matrix[members][:, members] for matrix in self))

    def build_state_matrix(self) -> Floats:
        is_state = self.is_state
        solved = self.rates + self.values @ sparse.diags_array(1.0 * ~is_state)
        factors, sides = splu(sparse.csc_array(solved)), sparse.csc_array(self.values)[:, is_state]
        parts = [sides[:, k : k + _SMALL].toarray() for k in range(0, sides.shape[1], _SMALL)]
        return floats(np.hstack([-factors.solve(part)[is_state] for part in parts]))


def find_known_poles(pencil: Pencil, limit: int) -> Complexes:
    """Return the poles of all blocks that have no more than `limit` states."""
    found = [np.zeros(0, dtype=complex)]
    for block, is_small in _split(pencil, limit):
        if is_small:
            with contextlib.suppress(RuntimeError):  # singular
                found.append(compute_poles(block.build_state_matrix()))
    return np.concatenate(found)


def find_deciding_poles(pencil: Pencil) -> tuple[Complexes, bool]:
    """Return the slowest poles and those that do not decay, and whether the latter are complete."""
    found, is_complete = [np.zeros(0, dtype=complex)], True
    for block, is_small in _split(pencil, _SMALL):
        if is_small:
            poles = compute_poles(block.build_state_matrix())
        else:
            poles, is_decided = _judge_large_block(block)
            is_complete &= is_decided
        found.append(poles)
    poles = np.concatenate(found)
    poles = poles[order_slowest_first(poles)]
    return poles[(np.arange(len(poles)) < _SLOWEST_COUNT) | (poles.real >= 0)], is_complete


def _split(pencil: Pencil, limit: int) -> Iterator[tuple[_PencilBlock, bool]]:
    """Yield the irreducible blocks that have states, and whether each has `limit` or fewer.

    Small blocks are joined into one block-diagonal matrix, which saves time.
    """
    whole = _PencilBlock(pencil.values, pencil.rates)
    is_state = whole.is_state
    solved = sparse.coo_array(abs(whole.rates) + abs(whole.values) * ~is_state)
    solved.eliminate_zeros()
    order = np.argsort(-solved.data, kind="stable")
    rows = match(indices(solved.row[order]), indices(solved.col[order]), solved.shape).row_of
    whole = _PencilBlock(whole.values[rows], whole.rates[rows])
    links = sparse.coo_array(abs(whole.values) + abs(whole.rates))
    links.eliminate_zeros()
    labels = label_components(links.row, links.col, len(rows), strong=True)
    counts = np.bincount(labels, is_state).astype(int)
    is_joined = counts <= min(limit, _SMALL)
    bundles = np.cumsum(counts * is_joined) // _SMALL
    keys = np.column_stack([~is_joined, np.where(is_joined, -bundles, range(len(counts)))])
    dynamic = np.flatnonzero(counts[labels] > 0)
    for _, members in equal_rows(keys[labels[dynamic]]):
        own = labels[dynamic[members]]
        matrices = (_drop_links_between(each, own) for each in whole.take(dynamic[members]))
        yield _PencilBlock(*matrices), bool(counts[own].max() <= limit)


def _drop_links_between(matrix: Any, labels: Indices) -> Any:
    entries = sparse.coo_array(matrix)
    entries.data[labels[entries.row] != labels[entries.col]] = 0
    entries.eliminate_zeros()
    return entries.tocsr()


def _judge_large_block(block: _PencilBlock) -> tuple[Complexes, bool]:
    """Return some poles of a large block, and whether they decide its stability."""
    try:
        poles = find_slowest_poles(block)
    except ArpackNoConvergence:
        poles = np.zeros(0, dtype=complex)
    if len(poles):
        size = float(abs(poles).max())
        shift = _ZERO * size if 0 in poles else 0.0
        if judge_stability(poles) == "unstable" or _is_dominant(block, shift):
            return poles, True
        if len(growing := _search_growing(block, size)):
            return np.append(poles, growing), True
    if block.is_state.sum() > MAX_DENSE:
        return poles, False
    poles = np.linalg.eigvals(block.build_state_matrix()).astype(complex)
    poles.real[abs(poles.real) < 1e-13 * abs(poles).max()] = 0
    return poles, True


def _is_dominant(block: _PencilBlock, shift: float) -> bool:
    """Prove that no pole has a real part of `shift` or more, as for any network of heat or RC.

    If some scaling makes the matrix diagonally dominant at s = shift, and s enters only on the
    diagonal and with the same sign, then it is dominant and so regular at any s further right.
    """
    block = _separate_derivatives(block)
    matrix, own = block.values + shift * block.rates, block.rates.diagonal()
    diagonal = matrix.diagonal()
    if block.rates.count_nonzero() > np.count_nonzero(own) or (own * diagonal < 0).any():
        return False
    comparison = sparse.csc_array(sparse.diags_array(2 * abs(diagonal)) - abs(matrix))
    if (factors := factor_matrix(comparison)) is None:
        return False
    scaling = factors.solve(abs(diagonal))
    return bool((scaling > 0).all() and (comparison @ scaling > 0).all())


def _separate_derivatives(block: _PencilBlock) -> _PencilBlock:
    """Combine rows so that each has only its own time derivative, within a few eliminations."""
    for _ in range(_MAX_ELIMINATIONS):
        own = block.rates.diagonal()
        foreign = block.rates - sparse.diags_array(own)
        if not 0 < foreign.count_nonzero() <= len(own):
            break
        mixing = foreign @ sparse.diags_array(1 / np.where(own != 0, own, np.inf))
        rates = block.rates - mixing @ block.rates
        is_left = abs(rates) > _CANCELLED * abs(block.rates)
        block = _PencilBlock(block.values - mixing @ block.values, rates.multiply(is_left))
    return block


def find_slowest_poles(pencil: Pencil | _PencilBlock) -> Complexes:
    """Return the slowest few poles, by Arnoldi's method on the inverse."""
    block = _PencilBlock(pencil.values, pencil.rates)
    shift = 1e-9  # since zero may be a pole
    inverse = _make_inverse(block, shift)
    poles = shift - 1 / _find_largest(block, inverse, _SLOWEST_COUNT, tol=1e-10, maxiter=300)
    poles[abs(poles) < _ZERO * abs(poles).max()] = 0
    return np.asarray(poles[order_slowest_first(poles)])


def _search_growing(block: _PencilBlock, slowest: float) -> Complexes:
    """Look for growing poles λ. Only they give |(σ + λ)/(σ − λ)| > 1, most of all near σ."""
    probe, is_state = np.cos(np.arange(block.values.shape[0])), block.is_state
    for shift in (slowest or 1) * _SHIFTS:
        inverse = _make_inverse(block, shift)

        def cayley(x: Any, shift: float = shift, inverse: Operator = inverse) -> Any:
            return 2 * shift * inverse(x) - x

        try:
            gains = _find_largest(block, cayley, 1, tol=1e-9, ncv=30, maxiter=2)
        except ArpackNoConvergence as unfinished:
            gains = np.asarray(unfinished.eigenvalues)
        if len(gains := gains[abs(gains) > 1 + 1e-6]):
            poles = shift * (gains - 1) / (gains + 1)
            return np.union1d(poles, poles.conj())
        if abs(shift * inverse(probe) - probe)[is_state].max() < 0.01:  # past the fastest pole
            break
    return np.zeros(0, dtype=complex)


def _make_inverse(block: _PencilBlock, shift: float) -> Operator:
    """Return the operator whose eigenvalues are 1/(shift − λ)."""
    matrix = sparse.csc_array(block.values + shift * block.rates)
    # Unlike our LU, SciPy accepts a pivot that is only rounding error. That does no harm here.
    factors: Any = factor_matrix(matrix) or splu(matrix)
    return lambda x: factors.solve(block.rates @ x)


def _find_largest(block: _PencilBlock, operator: Operator, count: int, **options: Any) -> Any:
    size, make_operator = block.values.shape[0], cast("Any", LinearOperator)
    matrix, first = make_operator((size, size), operator, dtype=float), np.cos(np.arange(size))
    return eigs(matrix, count, v0=first, return_eigenvectors=False, **options)
