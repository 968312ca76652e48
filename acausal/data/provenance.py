"""How a provenance is stored in a file: as JSON, and in a CSV file as digits.

A comment line, a column of text or a long title would each get in the way of pandas, NumPy or a
spreadsheet. So the digits follow those of the format version, too far back to change its value.
"""

from __future__ import annotations

import itertools
import json
import zlib
from collections.abc import Iterable
from typing import Any

Provenance = dict[str, Any]

KEY = "acausal_provenance"
_GAP = "." + "0" * 20
_DIGITS_IN_A_ROW = 60  # unless the rows are too few
_MOST_BYTES = 2**26


def as_entry(provenance: Provenance | None) -> dict[str, str]:
    """For the arrays of a `.npz` or `.mat` file."""
    return {} if provenance is None else {KEY: json.dumps(provenance)}


def from_text(text: str | bytes) -> Provenance | None:
    try:
        found = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return found if isinstance(found, dict) else None


def as_decimals(provenance: Provenance | None, rows: int) -> list[str]:
    """What follows the version in each of the first rows."""
    if provenance is None or not rows:
        return []
    digits = "".join(f"{byte:03}" for byte in zlib.compress(json.dumps(provenance).encode()))
    width = max(_DIGITS_IN_A_ROW, -(-len(digits) // rows))
    return [_GAP + digits[first : first + width] for first in range(0, len(digits), width)]


def from_decimals(lines: Iterable[str]) -> Provenance | None:
    """None if there is none, or if its checksum shows that the rows have been edited."""
    tails = (line.rstrip().rpartition(",")[2].partition(_GAP)[2] for line in lines)
    digits, unpacker = "".join(itertools.takewhile(bool, tails)), zlib.decompressobj()
    try:
        packed = bytes(int(digits[first : first + 3]) for first in range(0, len(digits), 3))
        text = unpacker.decompress(packed, _MOST_BYTES)
    except (ValueError, zlib.error):
        return None
    return from_text(text) if unpacker.eof else None
