"""A page's provenance: the main facts as a table, and all as JSON."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from acausal.io.result_files import Provenance
from acausal.report.document import Block, Fold, Listing, Row, Table

_MOST_ROWS = 60
_ONLY_IN_FULL = "parameters / values", "experiments", "series"


def provenance_blocks(provenance: Provenance) -> list[Block]:
    rows = [Row(each) for key, value in provenance.items() for each in _facts(key, value)]
    if len(rows) > _MOST_ROWS:
        rows[_MOST_ROWS:] = [Row([f"{len(rows) - _MOST_ROWS:,} more", "See the whole record."])]
    whole = Listing(json.dumps(provenance, indent=2, ensure_ascii=False))
    return [Table(("Key", "Value"), "pt", rows), Fold("The whole record, as JSON", [whole])]


def _facts(key: str, value: Any) -> Iterator[tuple[str, str]]:
    if key in _ONLY_IN_FULL or value is None:
        return
    if isinstance(value, dict):
        for inner, each in value.items():
            yield from _facts(f"{key} / {inner}", each)
    else:
        yield key, str(value)
