"""A fill-reducing order for sparse LU: a strong diagonal, then minimum degree on A + Aᵀ.

That suits pivots that stay on the diagonal. In a lopsided pattern many do not, so as in UMFPACK the
degrees are then those of AᵀA, which bounds the fill for any pivots.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import diags_array
from scipy.sparse.linalg import spilu

from acausal.core.arrays import Floats, Indices, indices
from acausal.sparse.matching import match
from acausal.sparse.pattern import components, graph

_LEAST_SYMMETRY = 0.5
_LEAST_LOPSIDED = 100  # unknowns; fewer cannot fill much

Ordering = Callable[[Indices, Indices, int], Indices]  # of a graph's tails, heads and size


def pivot_order(
    rows: Indices, columns: Indices, size: int, merit: Floats, ordering: Ordering | None = None
) -> tuple[Indices, Indices]:
    """The rows and the columns of a square matrix, in the order in which to pivot on them.

    Entries of high `merit` are put on the diagonal where possible.
    """
    by_merit = np.argsort(-merit, kind="stable")
    matching = match(rows[by_merit], columns[by_merit], (size, size))
    row_of, column_of = matching.row_of.copy(), matching.column_of.copy()
    spare_rows, spare_columns = np.flatnonzero(column_of < 0), np.flatnonzero(row_of < 0)
    row_of[spare_columns], column_of[spare_rows] = spare_rows, spare_columns
    order = (ordering or _minimum_degree)(column_of[rows], columns, size)
    return row_of[order], order


def _is_lopsided(tails: Indices, heads: Indices, size: int) -> bool:
    """Whether few entries have a mirror image, as in a mechanism. Networks are near symmetric."""
    if size < _LEAST_LOPSIDED:
        return False
    block = components(tails, heads, size, strong=True)
    inside = block[tails] == block[heads]  # a triangular part needs no other pivots
    pattern: Any = graph(tails[inside], heads[inside], size).astype(bool)
    return bool(pattern.multiply(pattern.T).nnz < _LEAST_SYMMETRY * pattern.nnz)


def _minimum_degree(tails: Indices, heads: Indices, size: int) -> Indices:
    """Liu's multiple minimum degree order. Hubs would make it quadratic, so they just go last."""
    degree = np.bincount(tails, minlength=size) + np.bincount(heads, minlength=size)
    is_hub = degree > max(100, 4 * np.sqrt(size))
    keep = (tails != heads) & ~is_hub[tails] & ~is_hub[heads]
    place = np.arange(size)
    if keep.any():
        is_lopsided = _is_lopsided(tails[keep], heads[keep], size)
        # SciPy gives the order only with a factorisation: ask for one that drops everything.
        dominant = graph(tails[keep], heads[keep], size) + diags_array(1e6 * (degree + 1.0))
        factors = spilu(
            dominant.tocsc(),
            drop_tol=0.5,
            fill_factor=1,
            permc_spec="COLAMD" if is_lopsided else "MMD_AT_PLUS_A",
            diag_pivot_thresh=0.0,
            relax=1,
            panel_size=1,
            options={"SymmetricMode": not is_lopsided},
        )
        place = indices(factors.perm_c)
    return np.argsort(place + size * is_hub)
