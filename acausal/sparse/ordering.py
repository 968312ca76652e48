"""Finds a fill-reducing order for sparse LU, and predicts the fill.

Strong entries are put on the diagonal, and then minimum degree orders A + Aᵀ. That suits pivots
that stay on the diagonal. In an unsymmetric pattern many do not. Then the degrees are those of AᵀA,
as in UMFPACK, which bounds the fill for any pivots.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import diags_array
from scipy.sparse.linalg import spilu

from acausal.core.arrays import Floats, Indices, Ints, indices
from acausal.native.routines import entry
from acausal.sparse.factors import LU
from acausal.sparse.matching import match
from acausal.sparse.pattern import build_graph, label_components

_MIN_SYMMETRY = 0.5
_MIN_UNSYMMETRIC_SIZE = 100  # a smaller matrix cannot fill much

Ordering = Callable[[Indices, Indices, int], Indices]  # takes a graph's tails, heads and size


def find_pivot_order(
    rows: Indices, columns: Indices, size: int, merit: Floats, ordering: Ordering | None = None
) -> tuple[Indices, Indices]:
    """Return the rows and the columns of a square matrix in pivot order.

    Entries of high `merit` are put on the diagonal where possible.
    """
    by_merit = np.argsort(-merit, kind="stable")
    matching = match(rows[by_merit], columns[by_merit], (size, size))
    row_of, column_of = matching.row_of.copy(), matching.column_of.copy()
    spare_rows, spare_columns = np.flatnonzero(column_of < 0), np.flatnonzero(row_of < 0)
    row_of[spare_columns], column_of[spare_rows] = spare_rows, spare_columns
    order = (ordering or _order_by_minimum_degree)(column_of[rows], columns, size)
    return row_of[order], order


def _is_unsymmetric(tails: Indices, heads: Indices, size: int) -> bool:
    """Return whether few entries have a transposed partner, as is typical of mechanisms."""
    if size < _MIN_UNSYMMETRIC_SIZE:
        return False
    block = label_components(tails, heads, size, strong=True)
    inside = block[tails] == block[heads]  # a triangular part needs no other pivots
    pattern: Any = build_graph(tails[inside], heads[inside], size).astype(bool)
    return bool(pattern.multiply(pattern.T).nnz < _MIN_SYMMETRY * pattern.nnz)


def _order_by_minimum_degree(tails: Indices, heads: Indices, size: int) -> Indices:
    """Return Liu's multiple minimum degree order. Hubs would make it quadratic, so they go last."""
    degree = np.bincount(tails, minlength=size) + np.bincount(heads, minlength=size)
    is_hub = degree > max(100, 4 * np.sqrt(size))
    keep = (tails != heads) & ~is_hub[tails] & ~is_hub[heads]
    place = np.arange(size)
    if keep.any():
        is_unsymmetric = _is_unsymmetric(tails[keep], heads[keep], size)
        # SciPy gives the order only with a factorisation: ask for one that drops everything.
        dominant = build_graph(tails[keep], heads[keep], size) + diags_array(1e6 * (degree + 1.0))
        factors = spilu(
            dominant.tocsc(),
            drop_tol=0.5,
            fill_factor=1,
            permc_spec="COLAMD" if is_unsymmetric else "MMD_AT_PLUS_A",
            diag_pivot_thresh=0.0,
            relax=1,
            panel_size=1,
            options={"SymmetricMode": not is_unsymmetric},
        )
        place = indices(factors.perm_c)
    return np.argsort(place + size * is_hub)


def count_column_heights(lu: LU) -> Ints:
    """Count the entries below the diagonal in each column of a symmetric L (Liu 1990)."""
    parent, seen_in, heights = (np.zeros(lu.size, dtype=np.int32) for _ in range(3))
    _count_heights(lu, parent, seen_in, heights)
    return heights


def predict_work_per_entry(lu: LU) -> float:
    """Predict the multiplications per entry of the factors, assuming a symmetric pattern."""
    heights = count_column_heights(lu).astype(np.float64)
    return float(heights @ heights / (2 * heights.sum() + max(lu.size, 1)))


@entry
def _count_heights(lu: LU, parent: Ints, seen_in: Ints, heights: Ints) -> None:
    """Build the elimination tree. Row j of L is the union of the paths from column j to j."""
    for j in range(lu.size):
        for k in range(lu.starts[j], lu.starts[j + 1]):
            node = lu.rows[k]
            while node < j and seen_in[node] != j:
                seen_in[node] = j
                heights[node] += 1
                if parent[node] == 0:  # it has been a root so far
                    parent[node] = j
                node = parent[node]
