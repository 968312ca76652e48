"""Finds the line of the modeller's code that is running, for messages."""

from __future__ import annotations

import functools
import linecache
import os
import re

from acausal.core.errors import find_user_frame
from acausal.ir.topology import Place

_share_place = functools.lru_cache(maxsize=1_000)(Place)  # a loop asks for the same one many times


def find_place() -> Place:
    frame = find_user_frame()[0]
    return _share_place(frame.f_code.co_filename, frame.f_lineno)


def cite_call_site() -> str:
    """Return the last line of a message, with the statement that is running."""
    file, line = find_place()
    text = linecache.getline(file, line).strip()
    return f"\n  at {os.path.basename(file)}:{line}" + (f": {text}" if text else "")


def describe_new_part(class_name: str) -> str | None:
    """Return "coil (Inductor)" if the running line reads `m.coil = el.Inductor(...)`."""
    assignment = rf"\s*[\w.]+\.(\w+)\s*=\s*(\w+\.)*{re.escape(class_name)}\("
    found = re.match(assignment, linecache.getline(*find_place()))
    return f"{found[1]} ({class_name})" if found else None
