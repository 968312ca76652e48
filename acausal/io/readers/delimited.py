"""Reads CSV, TSV and other text in columns."""

import csv
import itertools
import operator
import re
from collections.abc import Iterator
from typing import Any

from acausal.core.errors import DataError
from acausal.io.readers.cells import Kind, classify_cell, is_value
from acausal.io.readers.columns import Contents, ReadOptions, Row
from acausal.io.readers.header import COMMENT, HEAD_ROWS, looks_like_unit, take_head
from acausal.io.readers.instruments import read_rows

_QUOTED_ROW = re.compile(r'(?m)^"((?:[^"\n]|"")+)"[,;]* *$')
_ONE_OR_TWO = re.compile(r"[-+]?\d+(,\d+)?")
# Matches lines such as `0,5 1,5` and `10:00 1,5`, which a split at commas would tear apart.
_TORN = re.compile(r"(^|,) *[-+\d.eE]+(\s+[-+\d.eE]+)+ *(,|$)|:\d\d\s+-?\d+,")


def read_delimited(text: str, options: ReadOptions) -> Contents:
    typical, names = _sample_lines(text)
    # A spreadsheet that took each row for one cell has put it in quotes.
    is_one_column = all(is_value(line.strip('"')) for line in typical)
    is_one_column &= "," not in names or options.decimal == ","
    if all(map(_QUOTED_ROW.match, typical)) and not is_one_column:
        text = _QUOTED_ROW.sub(lambda row: row[1].replace('""', '"'), text)
        typical, names = _sample_lines(text)
    separator = options.separator or _find_separator(typical, names, options.decimal)
    rows = _split_rows(text, separator)
    if not (head := take_head(rows)):
        raise DataError("it is empty")
    tabbed = [cell for _, cells in head[:50] if len(cells) > 1 for cell in cells]
    if separator == " " or (separator == "\t" and all(map(is_value, tabbed))):
        _align_titles(head, text.split("\n", head[-1][0]))
    is_guess = separator == "," and not (options.separator or options.decimal)
    has_one_name = names and "," not in names and not COMMENT.match(names)
    if is_guess and has_one_name and all(map(_ONE_OR_TWO.fullmatch, typical)):
        line, cells = next(row for row in head if len(row[1]) == 2 and is_value(row[1][0]))
        advice = "give decimal=',' or separator=','"
        raise DataError(f"line {line}: {','.join(cells)!r} could be one number or two; {advice}")
    return read_rows(head, rows, options)


def _sample_lines(text: str) -> tuple[list[str], str]:
    """Return some lines that are likely to be data, and one that is likely to hold the names."""
    start = [line[0] for line in itertools.islice(re.finditer(r"\S.*", text), HEAD_ROWS)]
    numeric = list(itertools.filterfalse(COMMENT.match, filter(re.compile(r"\d").search, start)))
    above = itertools.takewhile(lambda line: not re.fullmatch(r"[-+\d.,; ]+", line), start[:50])
    names = [line for line in above if re.match(r"\W*[^\W\d]", line)]
    typical = numeric[len(numeric) // 2 :][-20:]
    # A short log may have fewer rows than settings, but those begin with a word.
    last = list(itertools.takewhile(re.compile(r"\W*\d").match, reversed(typical)))
    return last[::-1] if len(last) > 2 else typical, "".join(names[-1:])


def _split_rows(text: str, separator: str) -> Iterator[Row]:
    # The text is split in pieces, so that its lines are never all in memory at once.
    pieces = (piece[1] for piece in re.finditer(r"(?s)(.{0,30000}[^\n]*)\n?", text))
    lines: Iterator[str] = itertools.chain.from_iterable(piece.split("\n") for piece in pieces)
    if '"' not in text:  # then Python's own splitting gives the same, in half the time
        if separator == " ":
            return enumerate(map(str.split, lines), 1)
        has_padded_cells = re.search(f" (?<![^\n{re.escape(separator)}] )", text)
        if not has_padded_cells:
            return enumerate(map(str.split, lines, itertools.repeat(separator)), 1)
    if separator == " ":
        lines = map(str.strip, map(str.expandtabs, lines))
    ended = map(operator.add, lines, itertools.repeat("\n"))
    return _number_rows(csv.reader(ended, delimiter=separator, skipinitialspace=True), separator)


def _number_rows(reader: Any, separator: str) -> Iterator[Row]:
    """Yield the rows with their line numbers, and raise a DataError for an unclosed quote.

    A cell in quotes may span lines. If it contains a whole row of numbers, a quote is missing.
    """
    line = 1
    try:
        for cells in reader:
            if reader.line_num > line:
                inner = [part.split(separator) for c in cells for part in c.split("\n")[1:]]
                if any(len(row) >= max(len(cells), 2) and any(map(is_value, row)) for row in inner):
                    raise csv.Error
                cells = [cell.replace("\n", " ") for cell in cells]
            yield line, cells
            line = reader.line_num + 1
    except csv.Error:
        raise DataError(f"line {line} has a quote that is not closed, or is not text") from None


def _split(line: str, separator: str) -> list[str]:
    return next(_split_rows(line, separator), (1, []))[1]


def _find_separator(typical: list[str], names: str, decimal: str | None) -> str:
    """Return the separator. Commas and spaces also occur within cells, so they are tried last."""
    fits_names = names and typical and len(_split(names, ",")) == len(_split(typical[-1], ","))
    is_torn = not fits_names and any(map(_TORN.search, typical))
    commas = "" if is_torn or (decimal == "," and '"' not in "".join(typical)) else ","
    spaces = "" if set(map(classify_cell, typical)) <= {Kind.STAMP, Kind.QUANTITY} else " "
    for separator in "\t;|" + commas + spaces:
        rows = [_split(line, separator) for line in typical if separator in line]
        if 2 * sum(len(row) > 1 and any(map(is_value, row)) for row in rows) >= len(typical):
            return separator
    return ";"  # there is one column


def _align_titles(head: list[Row], lines: list[str]) -> None:
    """In a file separated by spaces, rejoin titles that contain one, and add a blank corner."""
    data = next((cells for _, cells in reversed(head) if any(map(is_value, cells))), [])
    for line, cells in head:
        text = lines[line - 1].expandtabs()
        if all(map(is_value, cells)):
            below = re.match(r" *\S+", "".join(lines[line : line + 1]).expandtabs())
            if len(cells) == len(data) - 1 and below and text[: below.end() + 1].isspace():
                cells.insert(0, "")
            return
        cells[:] = _split_titles(text, cells, data)


def _split_titles(line: str, cells: list[str], data: list[str]) -> list[str]:
    """Split a line of titles in the first way that gives one title for each cell of data."""
    bare = COMMENT.sub("", line).strip()
    with_units = re.findall(r"(?:\[[^\]]*\]|\([^)]*\)|\S)+(?: \[[^\]]*\]| \([^)]*\))?", bare)
    ways = [_split(bare, " "), re.split("  +", bare), with_units, re.split(r"(?<=[\])]) +", bare)]
    if list(map(classify_cell, data[:2])) == [Kind.STAMP] * 2:  # a date and a time under one title
        ways += [
            ["" if looks_like_unit(titles[0]) else "date", *titles] for titles in ways if titles
        ]
    for first, *rest in filter(None, ways):
        has_stray_unit = bare[:1] not in "[(" and any(title[:1] in "[(" for title in rest)
        if 1 + len(rest) == len(data) and not has_stray_unit:
            return ["# " + first if COMMENT.match(line) else first, *rest]
    is_data = any(map(is_value, cells)) and (len(cells) >= len(data) or is_value(cells[0]))
    return cells if is_data else [line.strip()]
