"""Text cut into cells: row by row, or a block at a time where all its rows are alike."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Iterator

from acausal.data.files.cells import is_value
from acausal.data.files.header import Row
from acausal.data.files.rows import Block
from acausal.errors import DataError

_PIECE = 2**16
_ROW_END = "\0"


def pieces(text: str) -> Iterator[tuple[int, str]]:
    """Runs of whole lines with the number of their first, cut outside quotes."""
    start, line = 0, 1
    while start < len(text):
        end = text.find("\n", start + _PIECE) + 1 or len(text)
        if text.count('"', start, end) % 2:
            end = _end_of_quote(text, end)
        yield line, text[start:end]
        line += text.count("\n", start, end)
        start = end


def _end_of_quote(text: str, start: int) -> int:
    """The end of the first line by which an odd number of quotes has followed."""
    while (quote := text.find('"', start)) >= 0:
        start = text.find("\n", quote) + 1 or len(text)
        if text.count('"', quote, start) % 2:
            return start
    return len(text)


def split_rows(text: str, separator: str, first_line: int = 1) -> Iterator[Row]:
    lines: Iterable[str] = io.StringIO(text)
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = first_line
    try:
        for cells in reader:
            following = first_line + reader.line_num
            if following > line + 1:
                _check_quotes(line, cells, separator)
            yield line, cells
            line = following
    except csv.Error:
        raise DataError(f"line {line} has a quote that is not closed, or is not text") from None


def _check_quotes(line: int, cells: list[str], separator: str) -> None:
    """A cell may span lines, but one that holds a row of numbers has swallowed it."""
    for inner in (part for cell in cells for part in cell.split("\n")[1:]):
        parts = inner.split(separator)
        if len(parts) >= max(len(cells), 2) and any(map(is_value, parts)):
            raise DataError(f"line {line} has a quote that is not closed")


def split_block(text: str, separator: str, first_line: int) -> Block | None:
    """Several times faster than `split_rows`. None unless every row is plain and equally long."""
    blank_or_comment = rf"\n[\s\"{re.escape(separator)}]*?[\n#%/]"
    if _ROW_END in text or re.search(blank_or_comment, "\n" + text):
        return None
    marked = text.replace("\n", separator + _ROW_END + separator)
    cells = marked.split() if separator == " " else marked.split(separator)[:-1]
    rows = text.count("\n")
    stride = len(cells) // max(rows, 1)
    if not rows or len(cells) != rows * stride or cells[stride - 1 :: stride] != [_ROW_END] * rows:
        return None
    columns = ["\n".join(cells[place::stride]) for place in range(stride - 1)]
    if not all(map(_has_plain_quotes, columns)):
        return None
    return Block(range(first_line, first_line + rows), [c.replace('"', "") for c in columns])


def _has_plain_quotes(column: str) -> bool:
    if '"' not in column:
        return True
    framed = f"\n{column}\n"
    return column.count('"') == 2 * framed.count('\n"') == 2 * framed.count('"\n')
