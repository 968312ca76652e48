"""The record of a sparse matrix and its LU factors, and its callbacks into Python."""

from collections.abc import Callable

from acausal.core.arrays import Floats, Ints
from acausal.native.callbacks import Callback
from acausal.native.records import Record
from acausal.native.routines import call_kernel, routine

_MIN_POLLED_SIZE = 1_001  # a smaller matrix is factored in a fraction of a second, even if dense
_WORK_BETWEEN_POLLS = 50_000_000  # a few hundredths of a second


class LU(Record):
    """A square matrix in compressed columns, and its factors."""

    size: int
    starts: Ints
    rows: Ints
    values: Floats  # has a spare last place, for entries that lie outside the matrix
    row_scale: Floats

    poll: int  # the address of a callback in which Python can notice Ctrl-C, or 0
    work_since_poll: int
    callback_failed: Floats  # one number: set before each callback, and cleared when that succeeds

    external_factor: int  # the addresses of callbacks that replace this LU, or 0; see `suitesparse`
    external_solve: int
    is_external: int  # true if those callbacks made the present factors

    has_pivots: int
    is_full: int
    may_drop: int  # if true, a column without a pivot is skipped, together with one row
    nullity: int  # the number of skipped columns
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

    # These are used only if the factors have much fill.
    has_supernodes: int  # if true, the rows of the factors are sorted, and the next two are set
    run_length: Ints  # per column: how many columns from it on form a supernode
    has_mirror: int  # true if U has the pattern of Lᵀ
    mirror: Floats  # the values of U, in the layout of L
    mirrored: Ints  # the place in U of each of those values

    work: Floats
    magnitude: Floats
    reached: Ints  # from `first_reached` on: the rows of one column, in elimination order
    first_reached: int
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
        """Return a callback for `call_back` that does the work and then reports success."""
        failed = self.callback_failed  # a reference to `self` would delay freeing the factors

        def answer(address: int) -> None:
            work(address)
            failed[0] = 0.0

        return Callback(answer)

    def reserve(self, capacity: int) -> None:
        """Allocate this many entries in each factor. The factors are lost."""
        if capacity >= 2**31:
            raise MemoryError("the factors of the Jacobian have more than 2^31 entries")
        self.capacity, self.has_pivots, self.is_full = capacity, 0, 0
        self.has_supernodes = self.has_mirror = 0
        self.allocate(capacity, "lower", "upper", "mirror", "mirrored", "lower_rows", "upper_rows")


@routine
def call_back(lu: LU, callback: int, data: Floats) -> bool:
    """Call Python with the address of `data`. Return false if it was interrupted or has failed."""
    lu.callback_failed[0] = 1.0
    call_kernel(callback, data, data, 0, data)
    return bool(lu.callback_failed[0] == 0.0)


@routine
def is_interrupted(lu: LU, entries: int) -> bool:
    """Count the work of a column with this many entries, and check for Ctrl-C at intervals."""
    if lu.poll == 0:
        return False
    lu.work_since_poll += entries * entries
    if lu.work_since_poll < _WORK_BETWEEN_POLLS:
        return False
    lu.work_since_poll = 0
    return not call_back(lu, lu.poll, lu.work)


@routine
def count_column_entries(lu: LU, j: int) -> int:
    """Return the number of entries that column j has in both factors."""
    lower, upper = lu.lower_starts, lu.upper_starts
    return int(lower[j + 1] - lower[j]) + int(upper[j + 1] - upper[j])
