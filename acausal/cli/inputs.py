"""Finds out which files a command reads, so that it writes over none of them.

A model is a Python file, and may read its data with any library. So the files are not taken from
our own readers but from the event that Python raises whenever it opens one.
"""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from collections.abc import Iterator
from typing import Any

_records: list[set[str]] = []


@contextlib.contextmanager
def record_files_read() -> Iterator[set[str]]:
    """Yield a set that gains the absolute path of each file that the block opens to read."""
    _install_hook()
    _records.append(set())
    try:
        yield _records[-1]
    finally:
        _records.pop()


@functools.cache
def _install_hook() -> None:
    """Python cannot remove an audit hook, so there is one, which is idle between commands."""
    sys.addaudithook(_note_opening)


def _note_opening(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "open" or not _records:
        return
    path, _, flags = arguments
    if isinstance(path, int) or flags & (os.O_WRONLY | os.O_TRUNC):
        return
    # An error here would fail the caller's `open`. A file that is missing now is no input.
    with contextlib.suppress(OSError, ValueError):
        if os.path.isfile(path):
            _records[-1].add(os.path.abspath(os.fsdecode(path)))
