"""Compresses sparsity patterns, and searches them as graphs."""

import numpy as np
from scipy.sparse import csgraph, csr_array

from acausal.core.arrays import AnyIndices, Indices, Ints, Mask, ints, joined, mask_of


def compress(major: Indices, count: int) -> tuple[Ints, Indices]:
    """Return where each major index starts, and the stable order that sorts the entries by it."""
    starts = np.concatenate([[0], np.cumsum(np.bincount(major, minlength=count))])
    return ints(starts), np.argsort(major, kind="stable")


def find_distinct_entries(rows: Indices, columns: Indices) -> tuple[Indices, Indices, Indices]:
    """Return the distinct entries in column order, and the index of each given entry in them."""
    stride = int(rows.max(initial=0)) + 1
    keys, position = np.unique(columns * stride + rows, return_inverse=True)
    return keys % stride, keys // stride, position


def build_graph(tails: AnyIndices, heads: AnyIndices, size: int) -> csr_array[np.float64]:
    """Return a directed graph in the form that `scipy.sparse.csgraph` takes."""
    return csr_array((np.ones(len(tails)), (ints(tails), ints(heads))), shape=(size, size))


def label_components(
    tails: AnyIndices, heads: AnyIndices, size: int, *, strong: bool = False
) -> Indices:
    """Label each vertex with its connected, or strongly connected, component."""
    edges = build_graph(tails, heads, size)
    labels = csgraph.connected_components(edges, connection="strong" if strong else "weak")[1]
    return labels.astype(np.int64)


def search(tails: AnyIndices, heads: AnyIndices, size: int, roots: Indices) -> tuple[Mask, Indices]:
    """Search breadth first. Return the vertices reached, and their parents (`size` for a root)."""
    tails = joined([tails, np.full(len(roots), size)], np.int32)
    edges = build_graph(tails, joined([heads, roots], np.int32), size + 1)
    order, parents = csgraph.breadth_first_order(edges, size, return_predecessors=True)
    return mask_of(size, order[1:]), parents[:size].astype(np.int64)
