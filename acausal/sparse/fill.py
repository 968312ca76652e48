"""How dense the factors of a matrix will be, from its pattern alone.

Row j of a Cholesky factor is the union of the paths in the elimination tree from the entries of
column j up to j (Liu 1990).
"""

from __future__ import annotations

import numpy as np

from acausal.core.arrays import Ints
from acausal.native.records import Record
from acausal.native.routines import entry
from acausal.sparse.factors import LU


class _Tree(Record):
    parent: Ints  # zero for a root
    seen_in: Ints
    heights: Ints  # entries below the diagonal, in each column


def column_heights(lu: LU) -> Ints:
    """Return the number of entries below the diagonal in each column of L, if it is symmetric."""
    tree = _Tree()
    tree.allocate(lu.size, "parent", "seen_in", "heights")
    _count(lu, tree)
    return tree.heights


def work_per_entry(lu: LU) -> float:
    """Multiplications for each entry of the factors, if the pattern is symmetric."""
    heights = column_heights(lu).astype(np.float64)
    return float(heights @ heights / (2 * heights.sum() + max(lu.size, 1)))


@entry
def _count(lu: LU, tree: _Tree) -> int:
    for j in range(lu.size):
        for k in range(lu.starts[j], lu.starts[j + 1]):
            node = lu.rows[k]
            while node < j and tree.seen_in[node] != j:
                tree.seen_in[node] = j
                tree.heights[node] += 1
                if tree.parent[node] == 0:
                    tree.parent[node] = j
                node = tree.parent[node]
    return 0
