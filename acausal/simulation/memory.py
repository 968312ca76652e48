"""How much memory a result may take."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import math
import os
import sys
from pathlib import Path


def describe_shortage(series: int, times: int) -> str | None:
    """Why this many values cannot be held, if they cannot."""
    size = 8 * times * (series + 1)
    if size <= _limit():
        return None
    return (
        f"The result would need {size / 1e9:,.1f} GB for {series:,} series at {times:,} times; the "
        f"limit is {_limit() / 1e9:,.1f} GB, half of the memory that this process may use."
    )


def count_lines_that_fit(series: int) -> int:
    """Return for how many times this many series can be held."""
    return int(min(_limit(), 2.0**60) // (8 * (series + 1)))


@functools.cache
def _limit() -> float:
    """Half the least of the machine's memory, its container's, and what `ulimit -v` allows."""
    return min((limit for limit in _system_limits() if limit > 0), default=math.inf) / 2


if sys.platform == "win32":

    def _system_limits() -> list[int]:
        status = (ctypes.c_uint64 * 8)(64)  # a MEMORYSTATUSEX: its size, then the physical memory
        ctypes.windll.kernel32.GlobalMemoryStatusEx(status)
        return [status[1]]

else:

    def _system_limits() -> list[int]:
        import resource

        limits = [resource.getrlimit(resource.RLIMIT_AS)[0]]
        with contextlib.suppress(ValueError, OSError):
            limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
        for name in ("memory.max", "memory/memory.limit_in_bytes"):  # cgroups 2 and 1
            with contextlib.suppress(ValueError, OSError):
                limits.append(int(Path("/sys/fs/cgroup", name).read_bytes()))
        return limits
