"""Limits the memory that a result may take."""

import contextlib
import functools
from pathlib import Path


def describe_shortage(series: int, times: int) -> str | None:
    """Return the reason why this many values cannot be held, or None if they can."""
    size = 8 * times * (series + 1)
    if size <= _find_limit():
        return None
    return (
        f"The result would need {size / 1e9:,.1f} GB for {series:,} series at {times:,} times; the "
        f"limit is {_find_limit() / 1e9:,.1f} GB, half of the memory that this process may use."
    )


def count_times_that_fit(series: int) -> int:
    """Return for how many times this many series can be held."""
    return int(_find_limit() // (8 * (series + 1)))


@functools.cache
def _find_limit() -> float:
    """Return half the least of the machine's memory, its container's, and that of `ulimit -v`."""
    import psutil

    limits = [psutil.virtual_memory().total]
    if hasattr(psutil, "RLIMIT_AS"):
        limits.append(psutil.Process().rlimit(psutil.RLIMIT_AS)[0])
    for name in ("memory.max", "memory/memory.limit_in_bytes"):  # psutil does not read cgroups
        with contextlib.suppress(ValueError, OSError):
            limits.append(int(Path("/sys/fs/cgroup", name).read_bytes()))
    return float(min(limit for limit in limits if limit > 0)) / 2
