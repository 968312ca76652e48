"""How a provenance is stored in a file: as JSON, and in a CSV file of format 1 as digits."""

from __future__ import annotations

import itertools
import json
import zlib
from collections.abc import Iterable
from typing import Any

Provenance = dict[str, Any]

KEY = "acausal_provenance"
_GAP = "." + "0" * 20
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


def from_decimals(lines: Iterable[str]) -> Provenance | None:
    """Read it from the rows of a CSV file of format 1; None if they have been edited.

    In the first rows the version is followed by twenty zeros, and then by a piece of the
    compressed JSON with three digits for each byte.
    """
    tails = (line.rstrip().rpartition(",")[2].partition(_GAP)[2] for line in lines)
    digits, unpacker = "".join(itertools.takewhile(bool, tails)), zlib.decompressobj()
    try:
        packed = bytes(int(digits[first : first + 3]) for first in range(0, len(digits), 3))
        text = unpacker.decompress(packed, _MOST_BYTES)
    except (ValueError, zlib.error):
        return None
    return from_text(text) if unpacker.eof else None
