"""Lets reports be printed where the output is not Unicode, as in a pipe on Windows."""

from __future__ import annotations

import codecs
import io
import os
import sys

_HANDLER = "acausal.spell_out"
_SPELLINGS = {
    **{"±": "+/-", "−": "-", "–": "-", "×": "x", "·": "*", "²": "^2", "³": "^3", "√": "sqrt"},
    **{"°": "deg", "∞": "inf", "′": "'", "→": "->", "…": "...", "Δ": "d", "Π": "Pi", "π": "pi"},
    **{"\N{OHM SIGN}": "ohm", "\N{GREEK CAPITAL LETTER OMEGA}": "ohm"},
    **{"\N{MICRO SIGN}": "u", "\N{GREEK SMALL LETTER MU}": "u"},
}


def spell_out_missing_symbols() -> None:
    """Changes only what would have raised a `UnicodeEncodeError`.

    It is done at the stream because any report may hold the user's own names and units.
    """
    stream = sys.stdout
    is_chosen = bool(os.environ.get("PYTHONIOENCODING", "").partition(":")[2])
    if is_chosen or not isinstance(stream, io.TextIOWrapper) or stream.closed:
        return
    is_unicode = codecs.lookup(stream.encoding).name.startswith("utf")
    if not is_unicode and stream.errors in ("strict", "surrogateescape"):
        codecs.register_error(_HANDLER, _spell_out)
        stream.reconfigure(errors=_HANDLER)


def _spell_out(error: UnicodeError) -> tuple[str | bytes, int]:
    assert isinstance(error, UnicodeEncodeError)
    symbol, rest = error.object[error.start], error.start + 1
    if "\udc80" <= symbol <= "\udcff":  # a byte of a file's name that Python could not decode
        return symbol.encode("ascii", "surrogateescape"), rest
    return _SPELLINGS.get(symbol) or symbol.encode("ascii", "backslashreplace").decode(), rest
