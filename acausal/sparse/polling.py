"""Lets Python notice Ctrl-C in the middle of a long factorisation."""

from __future__ import annotations

from acausal.core.arrays import Floats
from acausal.native.routines import call_kernel, routine
from acausal.sparse.factors import LU

_WORK_BETWEEN_POLLS = 50_000_000  # some hundredths of a second


@routine
def call_back(lu: LU, callback: int, data: Floats) -> bool:
    """Call Python with the address of `data`. Return false if it was interrupted or has failed."""
    lu.callback_failed[0] = 1.0
    call_kernel(callback, data, data, 0, data)
    return bool(lu.callback_failed[0] == 0.0)


@routine
def is_interrupted(lu: LU, entries: int) -> bool:
    """Count the work of a column with so many entries, and now and then look for Ctrl-C."""
    if lu.poll == 0:
        return False
    lu.work_since_poll += entries * entries
    if lu.work_since_poll < _WORK_BETWEEN_POLLS:
        return False
    lu.work_since_poll = 0
    return not call_back(lu, lu.poll, lu.work)


@routine
def column_entries(lu: LU, j: int) -> int:
    """Return the number of entries that column j has in both factors."""
    lower, upper = lu.lower_starts, lu.upper_starts
    return int(lower[j + 1] - lower[j]) + int(upper[j + 1] - upper[j])
