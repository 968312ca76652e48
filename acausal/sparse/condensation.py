"""Static condensation of the short chains that hang on a mesh.

Where parts are in series, the compiler uses one flow for all of them, which adds the chain's
equations to the balance of the mesh's node. The matrix is then unsymmetric, although the network
is not. Eliminating the chain's unknowns undoes that: a Schur complement does not change when
eliminated rows are scaled, or added to other rows.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from acausal.core.arrays import Floats, indices, mask_of
from acausal.sparse.matching import match
from acausal.sparse.pattern import label_components

Solve = Callable[[Floats], Any]

_MAX_CHAIN_ENTRIES = 3  # in a row: its own unknown, and a neighbour on each side
_MAX_CHAIN_ENDS = 8


class Condensation:
    """Splits the rows and columns of a square CSC matrix into those of chains and of the mesh."""

    def __init__(self, matrix: Any) -> None:
        size, entries = matrix.shape[0], matrix.tocoo()
        rows, columns = indices(entries.row), indices(entries.col)
        is_chain_row = np.bincount(rows, minlength=size) <= _MAX_CHAIN_ENTRIES
        in_chain = is_chain_row[rows]
        # A node of the mesh appears in many of its rows, and one of a chain in at most two.
        mesh_uses = np.bincount(columns[~in_chain], minlength=size)
        order = np.argsort(mesh_uses[columns[in_chain]], kind="stable")
        column_of = match(rows[in_chain][order], columns[in_chain][order], (size, size)).column_of
        self._chain_rows = np.flatnonzero(column_of >= 0)
        self._chain_columns = column_of[self._chain_rows]
        self._mesh_rows = np.flatnonzero(column_of < 0)
        self._mesh_columns = np.flatnonzero(~mask_of(size, self._chain_columns))
        self._is_coupled = mask_of(size, rows[mask_of(size, self._chain_columns)[columns]])

    def factor(self, matrix: Any, factor_mesh: Callable[[Any], Solve | None]) -> Solve | None:
        """Return a solver for the whole matrix, or None if a part cannot be factored."""
        if len(self._chain_rows) == 0 or len(self._mesh_rows) == 0:
            return None
        by_rows = matrix.tocsr()
        chain, mesh = by_rows[self._chain_rows], by_rows[self._mesh_rows]
        own, coupling = chain[:, self._chain_columns].tocsc(), mesh[:, self._chain_columns]
        if (solve_chain := factor_with_superlu(own)) is None:
            return None
        response = _solve_by_chains(own, solve_chain, chain[:, self._mesh_columns])
        if response is None:
            return None
        complement = mesh[:, self._mesh_columns] - coupling @ response
        order = self._order_rows(complement)
        solve_mesh = None if order is None else factor_mesh(complement[order].tocsc())
        if solve_mesh is None:
            return None

        def solve(b: Floats) -> Floats:
            x, in_chains = np.empty(len(b)), solve_chain(b[self._chain_rows])
            in_mesh = solve_mesh((b[self._mesh_rows] - coupling @ in_chains)[order])
            x[self._mesh_columns], x[self._chain_columns] = in_mesh, in_chains - response @ in_mesh
            return x

        return solve

    def _order_rows(self, complement: Any) -> Any:
        """Return the order that puts each node's balance on the diagonal, or None.

        A row that touches a chain may have been paired with an unknown of the chain. Its own node
        has its largest entry, as in any network of conductances.
        """
        node = self._mesh_columns.searchsorted(self._mesh_rows)
        coupled = np.flatnonzero(self._is_coupled[self._mesh_rows])
        if len(coupled):
            node[coupled] = np.ravel(abs(complement[coupled]).argmax(axis=1))
        order = np.argsort(node)
        return order if np.array_equal(node[order], np.arange(len(node))) else None


def factor_with_superlu(matrix: Any) -> Solve | None:
    """Return a solver from SciPy's LU, or None if the matrix is singular."""
    try:
        return splu(matrix).solve
    except RuntimeError:
        return None


def _solve_by_chains(own: Any, solve: Solve, right_sides: Any) -> Any:
    """Return the sparse solution for many sparse right-hand sides, or None if it would be dense.

    The chains are independent, and each has entries in only a few right-hand sides. So one solve
    serves the first right-hand side of every chain, another solve the second, and so on.
    """
    size, count = right_sides.shape
    links, given = own.tocoo(), right_sides.tocoo()
    chain_of = label_components(links.row, links.col, size)
    pairs, pair_of = np.unique(chain_of[given.row] * count + given.col, return_inverse=True)
    chains, columns = np.divmod(pairs, count)
    slots = np.arange(len(pairs)) - chains.searchsorted(chains)
    width = int(slots.max(initial=0)) + 1
    if width > _MAX_CHAIN_ENDS:
        return None
    packed, column_in_slot = np.zeros((size, width)), np.full((size, width), -1)
    packed[given.row, slots[pair_of]], column_in_slot[chains, slots] = given.data, columns
    targets = column_in_slot[chain_of]
    rows, used = np.nonzero(targets >= 0)
    values = solve(packed)[rows, used]
    return sparse.csr_matrix((values, (rows, targets[rows, used])), shape=(size, count))
