"""The record of a sparse matrix and its LU factors."""

from __future__ import annotations

from collections.abc import Callable

from acausal.core.arrays import Floats, Ints
from acausal.native.callbacks import Callback
from acausal.native.records import Record

_MIN_POLLED_SIZE = 1_001  # a smaller matrix is factored in a fraction of a second, even if dense


class LU(Record):
    """A square matrix in compressed columns, and its factors."""

    size: int
    starts: Ints
    rows: Ints
    values: Floats  # one spare place at the end takes entries that belong nowhere
    row_scale: Floats

    poll: int  # a callback in which Python can notice Ctrl-C, if any
    work_since_poll: int
    callback_failed: Floats  # one number: set before each callback, and cleared by it at its end

    outside_factor: int  # callbacks that take the work over, if any: see `suitesparse`
    outside_solve: int
    is_outside: int  # they have made the present factors

    has_pivots: int
    is_full: int
    may_drop: int  # a column without a pivot is passed over, and so is one row for it
    nullity: int  # how many were
    operations: int  # multiplications in one factorisation
    capacity: int
    step_of_row: Ints  # the elimination step at which each row is the pivot, or -1
    lower_starts: Ints
    lower_rows: Ints
    lower: Floats
    upper_starts: Ints
    upper_rows: Ints
    upper: Floats
    inverse_pivots: Floats

    # Where the factors have much fill.
    has_supernodes: int  # their rows are sorted, and the next two are set
    run_length: Ints  # how many columns from each on have the same rows below them all
    has_mirror: int  # U has the pattern of Lᵀ,
    mirror: Floats  # and these are its values in the places of L,
    mirrored: Ints  # from these places

    work: Floats
    magnitude: Floats
    reached: Ints
    stack: Ints
    cursor: Ints
    seen_in: Ints

    def __init__(self, starts: Ints, rows: Ints, capacity: int = 0) -> None:
        super().__init__()
        self.size = size = len(starts) - 1
        self.starts, self.rows = starts, rows
        self.allocate(len(rows) + 1, "values")
        self.allocate(size + 1, "lower_starts", "upper_starts")
        self.allocate(size, "row_scale", "inverse_pivots", "step_of_row", "work", "magnitude")
        self.allocate(size, "reached", "stack", "cursor", "seen_in", "run_length")
        self.reserve(max(capacity, 2 * (len(rows) + size)))
        self.allocate(1, "callback_failed")
        if size >= _MIN_POLLED_SIZE:
            self._poll = self.new_callback(lambda _: None)
            self.poll = self._poll.address

    def new_callback(self, work: Callable[[int], object]) -> Callback:
        """Return a callback for `polling.call_back`, which does the work and reports that."""
        failed = self.callback_failed  # a reference to `self` would delay freeing the factors

        def answer(address: int) -> None:
            work(address)
            failed[0] = 0.0

        return Callback(answer)

    def reserve(self, capacity: int) -> None:
        """Make room for this many entries in each factor. The factors are lost."""
        if capacity >= 2**31:
            raise MemoryError("the factors of the Jacobian have more than 2^31 entries")
        self.capacity, self.has_pivots, self.is_full = capacity, 0, 0
        self.has_supernodes = self.has_mirror = 0
        self.allocate(capacity, "lower", "upper", "mirror", "mirrored", "lower_rows", "upper_rows")
