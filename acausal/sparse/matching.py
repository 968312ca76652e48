"""Maximum bipartite matching, and the Dulmage–Mendelsohn parts that follow from it.

Augmenting paths are found as by Pothen and Fan (1990), with the alternating search direction of
Duff, Kaya and Uçar (2011). Unlike SciPy's matching this one starts from the caller's preferred
entries, which keeps a nodal matrix on its natural diagonal.
"""

from dataclasses import dataclass

import numpy as np

from acausal.core.arrays import Indices, Ints, Mask, indices, ints, mask_of
from acausal.native.records import Record
from acausal.native.routines import entry, routine
from acausal.sparse.pattern import compress, label_components, search


@dataclass(frozen=True)
class Matching:
    """A maximum matching of the entries `(rows, columns)`; -1 marks an unmatched row or column."""

    rows: Ints
    columns: Ints
    column_of: Indices
    row_of: Indices

    @property
    def is_perfect(self) -> bool:
        return bool((self.column_of >= 0).all() and (self.row_of >= 0).all())

    def find_overdetermined_rows(self) -> Mask:
        """Return the rows of the part that has more rows than columns."""
        return _search_alternating(self.rows, self.row_of[self.columns], self.column_of)

    def find_underdetermined_columns(self) -> Mask:
        """Return the columns of the part that has more columns than rows."""
        return _search_alternating(self.columns, self.column_of[self.rows], self.row_of)

    def label_blocks(self) -> Indices:
        """Label each row with its block in the triangular form. The matching must be perfect."""
        return label_components(self.rows, self.row_of[self.columns], len(self.row_of), strong=True)

    def find_downstream_columns(self, rows: Indices) -> Mask:
        """Return the columns whose solution depends on these rows. The matching must be perfect."""
        size = len(self.row_of)
        if len(rows) == 0:
            return np.zeros(size, dtype=bool)
        return search(self.columns, self.column_of[self.rows], size, self.column_of[rows])[0]


def match(
    rows: Indices, columns: Indices, shape: tuple[int, int], earlier: Matching | None = None
) -> Matching:
    """Match rows to columns, preferring the pairs of `earlier` and then entries that come first."""
    work = _MatchingWork(rows, columns, shape)
    if earlier is not None:
        again = earlier.column_of[rows] == columns
        work.column_of[rows[again]], work.row_of[columns[again]] = columns[again], rows[again]
    _match(work)
    column_of, row_of = indices(work.column_of), indices(work.row_of)
    return Matching(work.entry_rows, work.entry_columns, column_of, row_of)


def _search_alternating(tails: Ints, heads: Indices, partner: Indices) -> Mask:
    """Return the vertices that alternating paths reach from the unmatched ones."""
    unmatched = np.flatnonzero(partner < 0)
    if len(unmatched) == 0:
        return mask_of(len(partner), unmatched)
    return search(tails[heads >= 0], heads[heads >= 0], len(partner), unmatched)[0]


class _MatchingWork(Record):
    row_count: int
    entry_count: int
    entry_rows: Ints
    entry_columns: Ints
    starts: Ints
    columns: Ints
    column_of: Ints
    row_of: Ints
    lookahead: Ints  # per row, the first entry not yet known to be matched
    visited: Ints  # per column, the last phase that went through it
    path: Ints
    tried: Ints  # per place on the path, how many entries of that row were followed

    def __init__(self, rows: Indices, columns: Indices, shape: tuple[int, int]) -> None:
        super().__init__()
        self.row_count, self.entry_count = shape[0], len(rows)
        self.entry_rows, self.entry_columns = ints(rows), ints(columns)
        self.starts, order = compress(rows, shape[0])
        self.columns = self.entry_columns[order]
        self.column_of, self.row_of = (np.full(size, -1, dtype=np.int32) for size in shape)
        self.lookahead = self.starts.copy()
        self.allocate(shape[1], "visited")
        self.allocate(shape[0] + 1, "path", "tried")


@entry
def _match(work: _MatchingWork) -> None:
    for k in range(work.entry_count):
        row, column = work.entry_rows[k], work.entry_columns[k]
        if work.column_of[row] < 0 and work.row_of[column] < 0:
            work.column_of[row] = column
            work.row_of[column] = row
    phase, gained = 0, 1
    while gained > 0:
        phase += 1
        gained = 0
        for root in range(work.row_count):
            if work.column_of[root] < 0:
                gained += _augment(work, root, phase)


@routine
def _augment(work: _MatchingWork, root: int, phase: int) -> int:
    """Search depth first from an unmatched row; flip the path if it ends in a free column."""
    depth = 0
    work.path[0], work.tried[0] = root, 0
    while depth >= 0:
        row = work.path[depth]
        first, end = work.starts[row], work.starts[row + 1]
        while work.lookahead[row] < end:
            column = work.columns[work.lookahead[row]]
            work.lookahead[row] += 1
            if work.row_of[column] < 0:
                for place in range(depth, -1, -1):
                    row = work.path[place]
                    work.row_of[column] = row
                    work.column_of[row], column = column, work.column_of[row]
                return 1
        tried = work.tried[depth]
        if tried == end - first:
            depth -= 1
            continue
        work.tried[depth] += 1
        column = work.columns[first + tried if phase % 2 else end - 1 - tried]
        if work.visited[column] != phase:
            work.visited[column] = phase
            depth += 1
            work.path[depth], work.tried[depth] = work.row_of[column], 0
    return 0
