"""Uses SuiteSparse's CHOLMOD or KLU instead of the built-in LU, if scikit-sparse is installed.

The native loop calls back for each factorisation and solve. If the library cannot take a matrix,
such as one that is not positive definite, the built-in LU takes it. AMD only gives the built-in LU
another order.
"""

from __future__ import annotations

import ctypes
import functools
import importlib
import warnings
from typing import Any

import numpy as np
from scipy import sparse

from acausal.core.arrays import Floats, Indices, indices
from acausal.sparse.condensation import Condensation, Solve, factor_with_superlu
from acausal.sparse.factors import LU
from acausal.sparse.ordering import predict_work_per_entry
from acausal.sparse.pattern import build_graph, label_components, search

# CHOLMOD's solves are slower than the built-in ones, so it wins only where factoring dominates.
_MIN_UNKNOWNS = 2000
_THIN_FACTORS, _DENSE_FACTORS = 4, 120  # multiplications for each entry
_COSTLY = 1 << 60  # an operation count that makes the solver keep its factors as long as it can
_ASYMMETRY = 1e-12


@functools.cache
def module(name: str) -> Any:
    """Return a module of scikit-sparse, or None if it is not installed."""
    try:
        return importlib.import_module(f"sksparse.{name}")
    except ImportError:
        return None


def order_by_amd(tails: Indices, heads: Indices, size: int) -> Indices:
    """Order by approximate minimum degree. It fills as much as ours, so "auto" never takes it."""
    pattern = sparse.csc_array(build_graph(tails, heads, size))
    return indices(module("amd").amd(pattern) if size else [])


class SuiteSparseSolver:
    """Replaces the built-in factorisation and solve of an LU, until it is closed."""

    def __init__(self, lu: LU, method: _Cholmod | _Klu, work: float) -> None:
        self._lu, self._method, self._work = lu, method, work
        self.name, self.is_used = method.name, False
        if lu.size == 0:  # the libraries refuse an empty matrix, and there is nothing to solve
            self.is_used = True
            return
        self._callbacks = [lu.new_callback(each) for each in (self._factor, self._solve)]
        lu.external_factor, lu.external_solve = (each.address for each in self._callbacks)

    def close(self) -> None:
        self._lu.external_factor = self._lu.is_external = 0

    def _factor(self, _: int) -> None:
        lu = self._lu
        lu.is_external = 0
        if (solve := self._method.factor(lu.values[:-1])) is not None:
            self._solved, self.is_used = solve, True
            lu.is_external, lu.nullity, lu.has_pivots = 1, 0, 0
            lu.operations = _COSTLY * (self._work > _THIN_FACTORS)
        elif not self.is_used:
            self.close()

    def _solve(self, address: int) -> None:
        """Replace the right-hand side at this address by the solution."""
        memory: Any = (ctypes.c_double * self._lu.size).from_address(address)
        x = np.frombuffer(memory)
        x[:] = self._solved(x)


def take_over(lu: LU, choice: str) -> SuiteSparseSolver | None:
    """Hand the LU to the chosen library, if any. KLU is no faster, so "auto" never takes it."""
    if choice in ("builtin", "amd") or (choice == "auto" and lu.size < _MIN_UNKNOWNS):
        return None
    work = predict_work_per_entry(lu)
    if choice == "auto" and not (work >= _DENSE_FACTORS and module("cholmod")):
        return None
    numbers = np.arange(1.0, len(lu.rows) + 1)
    pattern = sparse.csc_array((numbers, lu.rows, lu.starts), shape=(lu.size, lu.size))
    return SuiteSparseSolver(lu, _Klu(pattern) if choice == "klu" else _Cholmod(pattern), work)


class _Submatrix:
    """A submatrix. The values of `pattern` number the entries of the whole matrix from 1."""

    def __init__(self, pattern: Any, rows: Indices, columns: Indices) -> None:
        self._pattern = block = sparse.csc_matrix(pattern[rows][:, columns])
        block.sort_indices()
        self.entries = indices(block.data) - 1

    def extract(self, values: Floats) -> Any:
        own = self._pattern
        return sparse.csc_matrix((values[self.entries], own.indices, own.indptr), shape=own.shape)


class _Klu:
    name = "klu"

    def __init__(self, pattern: Any) -> None:
        every = np.arange(pattern.shape[0])
        self._whole = _Submatrix(pattern, every, every)

    def factor(self, values: Floats) -> Solve | None:
        """Factor with new pivots each time, because KLU does not check old ones."""
        klu = module("klu")
        try:
            with warnings.catch_warnings(action="error", category=klu.KLUWarning):
                solve: Solve = klu.klu_factor(sparse.csc_array(self._whole.extract(values))).solve
        except (klu.KLUError, klu.KLUWarning):
            return None
        return solve


class _Cholmod:
    """Factors the largest block by Cholesky. Sources and sensors around it may be unsymmetric."""

    name = "cholmod"

    def __init__(self, pattern: Any) -> None:
        size, entries = pattern.shape[0], pattern.tocoo()
        labels = label_components(entries.row, entries.col, size, strong=True)
        is_core, every = labels == np.bincount(labels, minlength=1).argmax(), np.arange(size)
        is_read = search(entries.row, entries.col, size, np.flatnonzero(is_core)[:1])[0]
        self._stages = [
            (own, _Submatrix(pattern, own, own), _Submatrix(pattern, own, every))
            for own in map(np.flatnonzero, (is_read & ~is_core, is_core, ~is_read))
        ]
        self._factors: Any = None
        self._analysed: Any = None  # the matrix for whose pattern the factors were laid out
        self._condensation: Condensation | None = None

    def factor(self, values: Floats) -> Solve | None:
        solves: list[tuple[Indices, Solve, Any]] = []
        for k, (own, block, rows) in enumerate(self._stages):
            if len(own):
                factor = self._factor_core if k == 1 else factor_with_superlu
                if (solve := factor(block.extract(values))) is None:
                    return None
                solves.append((own, solve, rows.extract(values).tocsr() if solves else None))

        def solve_in_turn(b: Floats) -> Floats:
            x = np.zeros(len(b))
            for own, solve, rows in solves:
                x[own] = solve(b[own] if rows is None else b[own] - rows @ x)
            return x

        return solve_in_turn

    def _factor_core(self, matrix: Any) -> Solve | None:
        if self._condensation is None:
            if solve := self._factor_by_cholesky(matrix.copy()):
                return solve
            self._condensation = Condensation(matrix)
        # The first attempt may have failed because the matrix was indefinite, and not for chains.
        solve = self._condensation.factor(matrix, self._factor_by_cholesky)
        return solve or self._factor_by_cholesky(matrix)

    def _factor_by_cholesky(self, matrix: Any) -> Solve | None:
        """Factor after making the diagonal positive, because a balance may have either sign."""
        cholmod, signs = module("cholmod"), np.sign(matrix.diagonal())
        matrix.data *= signs[matrix.indices]
        if not _is_symmetric(matrix):
            return None
        if self._analysed is None or not _has_same_pattern(matrix, self._analysed):
            self._factors, self._analysed = None, matrix
        try:
            if hasattr(cholmod, "CholeskyFactor"):  # from version 0.5 on
                matrix = sparse.csc_array(matrix)
                if self._factors is None:
                    self._factors = cholmod.CholeskyFactor(
                        matrix, supernodal_mode="supernodal", order="default"
                    )
                factors = self._factors.copy()  # factoring destroys the supernodal layout
                factors.factorize(matrix)
                return lambda b: factors.solve(signs * b)
            if self._factors is None:
                self._factors = cholmod.analyze(matrix, mode="supernodal")
            self._factors.cholesky_inplace(matrix)
        except cholmod.CholmodError:
            return None
        return lambda b: self._factors(signs * b)


def _has_same_pattern(a: Any, b: Any) -> bool:
    return np.array_equal(a.indptr, b.indptr) and np.array_equal(a.indices, b.indices)


def _is_symmetric(matrix: Any) -> bool:
    """Test symmetry relative to the diagonal, because small entries may come from cancellation."""
    difference, sizes = (matrix - matrix.T).tocoo(), np.sqrt(abs(matrix.diagonal()))
    allowed = _ASYMMETRY * sizes[difference.row] * sizes[difference.col]
    return bool((abs(difference.data) <= allowed).all())
