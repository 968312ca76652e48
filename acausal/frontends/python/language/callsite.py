"""Finds the line of the modeller's code that is running, for messages."""

import functools
import linecache
import re

from acausal.core.errors import find_user_frame
from acausal.ir.source import Source


def read_source(file: str, line: int) -> Source:
    return _make_source(linecache.getline(file, line), file, line)


@functools.lru_cache(maxsize=1_000)  # a loop asks for the same line many times
def _make_source(text: str, file: str, line: int) -> Source:
    return Source(text.strip().removeprefix("yield ").removeprefix("from "), file, line)


def find_call_site() -> Source:
    frame = find_user_frame()[0]
    return read_source(frame.f_code.co_filename, frame.f_lineno)


def cite_call_site() -> str:
    """Return the last line of a message, with the statement that is running."""
    site = find_call_site()
    return f"\n  at {site.place}" + (f": {site.text}" if site.text else "")


def describe_new_part(class_name: str) -> str | None:
    """Return "coil (Inductor)" if the running line reads `m.coil = el.Inductor(...)`."""
    assignment = rf"[\w.]+\.(\w+)\s*=\s*(\w+\.)*{re.escape(class_name)}\("
    found = re.match(assignment, find_call_site().text)
    return f"{found[1]} ({class_name})" if found else None
