"""Where the modeller is, for errors raised before a part knows its own name."""

from __future__ import annotations

import dis
import functools
import linecache
import os
import sys
from types import FrameType

from acausal.core.errors import modeller_frame
from acausal.ir.topology import Place


def call_site() -> str:
    """A line for the end of a message, with the statement that is running."""
    frame = modeller_frame()[0]
    file, line = frame.f_code.co_filename, frame.f_lineno
    text = linecache.getline(file, line).strip()
    return f"\n  at {os.path.basename(file)}:{line}" + (f": {text}" if text else "")


def place_of_caller() -> Place:
    """Of the call to the function that asks. It is quick, and equal places share their memory."""
    frame = sys._getframe(2)
    if frame.f_code.co_name == "_connect_entries":
        frame = modeller_frame()[0]
    return _shared(frame.f_code.co_filename, frame.f_lineno)


_shared = functools.lru_cache(maxsize=1_000)(Place)


def name_being_assigned() -> str:
    """In `m.coil = Inductor(...)`, seen from inside the call: `coil`. Otherwise empty."""
    return _next_store(modeller_frame()[0])


def is_within_chain() -> bool:
    """Whether the modeller's line has just made the first comparison of one like `a < b < c`."""
    frame = modeller_frame()[0]
    done = [
        step.opname
        for step in dis.get_instructions(frame.f_code)
        if step.offset < frame.f_lasti and step.opname not in ("EXTENDED_ARG", "TO_BOOL")
    ]
    chain = ["SWAP", "COPY", "COMPARE_OP"]
    return done[-3:] == chain or done[-4:] == [*chain, "COPY"]


def _next_store(frame: FrameType) -> str:
    for instruction in dis.get_instructions(frame.f_code):
        if instruction.offset > frame.f_lasti and not instruction.opname.startswith("LOAD_"):
            return str(instruction.argval) if instruction.opname == "STORE_ATTR" else ""
    return ""
