"""How much memory a result may take."""

from __future__ import annotations

import contextlib
import functools
import math
import os
from pathlib import Path


def shortage(series: int, times: int) -> str | None:
    """Why this many values cannot be held, if they cannot."""
    size = 8 * times * (series + 1)
    if size <= _limit():
        return None
    return (
        f"The result would need {size / 1e9:,.1f} GB for {series:,} series at {times:,} times; the "
        f"limit is {_limit() / 1e9:,.1f} GB, half of the memory that this process may use."
    )


@functools.cache
def _limit() -> float:
    """The least of what the machine has, what its container has, and what `ulimit -v` allows."""
    limits = [math.inf]
    with contextlib.suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    with contextlib.suppress(ValueError, OSError):
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    with contextlib.suppress(ImportError):
        import resource

        limits.append(resource.getrlimit(resource.RLIMIT_AS)[0])
    return min(limit for limit in limits if limit > 0) / 2
