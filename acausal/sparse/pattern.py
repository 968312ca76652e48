"""Compressed sparsity patterns, and searches in them."""

from __future__ import annotations

import numpy as np
from scipy.sparse import csgraph, csr_array

from acausal.core.arrays import AnyIndices, Indices, Ints, Mask, ints, joined, mask_of


def compress(major: Indices, count: int) -> tuple[Ints, Indices]:
    """Where each major index starts, and the stable order that sorts entries by it."""
    starts = np.concatenate([[0], np.cumsum(np.bincount(major, minlength=count))])
    return ints(starts), np.argsort(major, kind="stable")


def distinct_entries(rows: Indices, columns: Indices) -> tuple[Indices, Indices, Indices]:
    """The distinct entries in column order, and which of them each given entry is."""
    stride = int(rows.max(initial=0)) + 1
    keys, position = np.unique(columns * stride + rows, return_inverse=True)
    return keys % stride, keys // stride, position


def graph(tails: AnyIndices, heads: AnyIndices, size: int) -> csr_array[np.float64]:
    """A directed graph in the form that `scipy.sparse.csgraph` takes."""
    return csr_array((np.ones(len(tails)), (ints(tails), ints(heads))), shape=(size, size))


def components(tails: AnyIndices, heads: AnyIndices, size: int, *, strong: bool = False) -> Indices:
    """A label for each vertex: its connected, or strongly connected, component."""
    edges = graph(tails, heads, size)
    labels = csgraph.connected_components(edges, connection="strong" if strong else "weak")[1]
    return labels.astype(np.int64)


def search(tails: AnyIndices, heads: AnyIndices, size: int, roots: Indices) -> tuple[Mask, Indices]:
    """Breadth-first search: the vertices reached, and their parents (`size` for a root)."""
    tails = joined([tails, np.full(len(roots), size)], np.int32)
    edges = graph(tails, joined([heads, roots], np.int32), size + 1)
    order, parents = csgraph.breadth_first_order(edges, size, return_predecessors=True)
    return mask_of(size, order[1:]), parents[:size].astype(np.int64)
