"""Gathering rows of cells, from a text or a sheet, into named columns."""

from __future__ import annotations

import itertools
import re
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from acausal.core.errors import DataError, counted
from acausal.io.readers import titles
from acausal.io.readers.cells import Kind, is_value, kind_of, prove_marks
from acausal.io.readers.columns import Contents, TextColumn
from acausal.io.readers.header import COMMENT, HEAD_ROWS, Header, Row, filled_width
from acausal.io.readers.options import Options

_BATCH = 200  # larger ones keep the garbage collector busy
_NOTES = re.compile(r"(?i)\W*(comment|note|remark|kommentar|bemerkung|t0 ?=|tinc ?=)")


def take_head(rows: Iterator[Row]) -> list[Row]:
    """Take the first rows that are not blank."""
    return list(itertools.islice((row for row in rows if "".join(row[1]).strip()), HEAD_ROWS))


def gather(header: Header, rows: Iterator[Row], options: Options) -> Contents:
    """Make columns of the rows that follow the header."""
    lines, texts = _join_cells(header, rows, options)
    written = list(itertools.zip_longest(header.names, header.units, texts, fillvalue=""))
    used = [place for place, (title, _, text) in enumerate(written) if title or text.strip()]
    written = written[used[0] : used[-1] + 1]
    labels = titles.split_titles([title for title, _, _ in written])
    columns: list[TextColumn] = []
    for (title, unit, text), (name, own_unit) in zip(written, labels, strict=True):
        name, unit = name or str(len(columns)), own_unit or titles.unbracketed(unit)
        columns.append(TextColumn(name, title, unit, lines=lines, cells=text, options=options))
    numeric = [column.cells for column in columns if column.kind in (Kind.NUMBER, Kind.QUANTITY)]
    breakpoints = [name for name in header.names if kind_of(name) is Kind.NUMBER]
    marks = prove_marks(*numeric) or prove_marks(*breakpoints)
    for column in columns:
        column.marks_of_file = marks
    return Contents(list(columns), header=header)


def _join_cells(
    header: Header, rows: Iterator[Row], options: Options
) -> tuple[Sequence[int], list[str]]:
    """Return the lines of the data, and each column's cells as one string."""
    if not (head := take_head(rows)):
        raise DataError("it has no rows of data")
    most = len(header.names) or header.width
    named = filled_width(header.names) or min(most, max(filled_width(row[1]) for row in head))
    # Rows may end before columns of occasional notes, or of constants that are given once.
    spare = slice(header.width, named)
    extras = [cell for _, cells in head for cell in cells[spare]]
    has_notes = Kind.TEXT in map(kind_of, extras) or all(map(_NOTES.match, header.names[spare]))
    has_constants = len(head[0][1]) >= named or any(map(is_value, header.units[spare]))
    least = min(named, header.width) if has_notes or has_constants else named
    footer: list[Row] = []

    def is_data(line: int, cells: list[str]) -> bool:
        if not (filled := filled_width(cells)) or COMMENT.match(cells[0]):
            return False
        is_short = filled == 1 < least or (len(cells) < least and not any(map(is_value, cells)))
        if is_short and cells[0] and not re.match(r"(?i)\W*\d|\s*nan\s*$", cells[0]):
            footer.append((line, cells))
            return False
        if footer:
            raise DataError(f"line {footer[0][0]} has text among the data: {footer[0][1][0]!r:.40}")
        if filled > most or len(cells) < least:  # other cells may have been shifted
            others = f"the header in line {header.line} has" if header.line else "other rows have"
            values = counted(filled if filled > most else len(cells), "value")
            raise DataError(f"line {line} has {values}, but {others} {named}")
        return True

    # Rows are checked one by one only where a column that is usually filled shows a need for it.
    counts = Counter(k for _, cells in head[:20] for k, cell in enumerate(cells) if k and cell)
    fullest = max(counts, key=counts.__getitem__, default=0)
    lines, parts = array("q"), []
    # Lines and cells alternate in it, which saves making a pair for each of a million rows.
    stream: Iterator[Any] = itertools.chain.from_iterable(itertools.chain(head, rows))
    while batch := list(itertools.islice(stream, 2 * _BATCH)):
        numbers, cells = batch[::2], batch[1::2]
        columns = _transpose(cells)
        has_blank = "\n\n" in "\n".join(["", *columns[fullest : fullest + 1], ""])
        is_uneven = min(map(len, cells)) < max(least, 1) or "".join(columns[most:]).strip()
        if is_uneven or has_blank or footer or any(mark in columns[0] for mark in ("#", "%", "//")):
            kept = list(map(is_data, numbers, cells))
            numbers = list(itertools.compress(numbers, kept))
            columns = _transpose(itertools.compress(cells, kept))
        if numbers:
            lines.fromlist(numbers)
            options.check_size(8 * most * len(lines))
            parts.append(columns[:most] + ["\n" * (len(numbers) - 1)] * (most - len(columns)))
    return lines, list(map("\n".join, zip(*parts, strict=True)))


def _transpose(rows: Iterable[list[str]]) -> list[str]:
    return list(map("\n".join, itertools.zip_longest(*rows, fillvalue="")))
