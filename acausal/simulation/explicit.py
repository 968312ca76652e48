"""Constraints that give an unknown explicitly, as a joint gives the pose of its second frame.

They can always be solved for that unknown, so the choice of states need only look at the others.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from acausal.core.arrays import Floats, Indices, Mask, indices, mask_of, positions
from acausal.sparse.pattern import compress

Entries = tuple[Indices, Indices, Floats]
"""Rows, places in z, and values."""

_CANCELLED = 1e-11


def find_explicit(
    rows: Indices, slots: Indices, is_constant: Mask, open_slots: Indices
) -> tuple[Indices, Indices]:
    """Rows in an order in which each gives one of the open slots by a constant coefficient.

    Where none is left, the first slot that is still open counts as given.
    """
    size = int(slots.max(initial=0)) + 1
    chosen = mask_of(size, open_slots)[slots]
    rows, slots, is_constant = rows[chosen], slots[chosen], is_constant[chosen]
    starts, order = (each.tolist() for each in compress(slots, size))
    unknown: dict[int, dict[int, bool]] = {}
    for row, slot, own in zip(rows.tolist(), slots.tolist(), is_constant.tolist(), strict=True):
        unknown.setdefault(row, {})[slot] = own
    readers, found = rows.tolist(), list[tuple[int, int]]()
    ready = [row for row, left in unknown.items() if len(left) == 1]

    def settle(slot: int) -> None:
        for row in (readers[k] for k in order[starts[slot] : starts[slot + 1]]):
            if unknown[row].pop(slot, None) is not None and len(unknown[row]) == 1:
                ready.append(row)

    for given in open_slots.tolist():
        while ready:
            row = ready.pop()
            for slot in [slot for slot, own in unknown[row].items() if own]:
                found.append((row, slot))
                settle(slot)
        settle(given)
    return indices([row for row, _ in found]), indices([slot for _, slot in found])


def without_explicit(entries: Entries, explicit: tuple[Indices, Indices]) -> Entries:
    """The other rows, once the explicit ones are put into them."""
    (rows, slots, values), (own_rows, own_slots) = entries, explicit
    height, width = int(rows.max(initial=0)) + 1, int(slots.max(initial=0)) + 1
    is_left = ~mask_of(height, own_rows)[rows]
    if len(own_rows) == 0 or not mask_of(width, own_slots)[slots[is_left]].any():
        return rows[is_left], slots[is_left], values[is_left]
    left, left_row = np.unique(rows[is_left], return_inverse=True)
    rest = np.zeros((width, len(left)))  # all these matrices are transposed
    rest[slots[is_left], left_row] = values[is_left]
    own_row = positions(height, own_rows)[rows[~is_left]]
    own: Any = sparse.csr_array(
        (values[~is_left], (slots[~is_left], own_row)), shape=(width, len(own_rows))
    )
    triangle = splu(own[own_slots].tocsc(), permc_spec="NATURAL", diag_pivot_thresh=0)
    shares = triangle.solve(rest[own_slots])
    reduced, sizes = rest - own @ shares, abs(rest) + abs(own) @ abs(shares)
    reduced[own_slots] = sizes[own_slots] = 0
    row, slot = np.nonzero((abs(reduced) > _CANCELLED * sizes.max(axis=0)).T)
    return left[row], slot, reduced[slot, row]
