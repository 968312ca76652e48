"""CSV, TSV and text in columns."""

from __future__ import annotations

import codecs
import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator

from acausal.data.files.cells import Kind, is_value, kind_of
from acausal.data.files.columns import Contents
from acausal.data.files.header import HEAD_ROWS, Header, Row, find_header, is_comment, uncommented
from acausal.data.files.options import Options
from acausal.data.files.rows import gather, head_of
from acausal.data.files.stamps import has_date, is_clock
from acausal.errors import DataError

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def decode(content: bytes, encoding: str | None) -> str:
    try:
        text = content.decode(encoding or _encoding_of(content))
    except (UnicodeError, LookupError) as error:
        if encoding or content.startswith(tuple(_MARKS)):
            raise DataError(f"it is not text in that encoding ({error})") from None
        text = content.decode("cp1252", "replace")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:  # loggers pad lines with them
        text = re.sub(r"(?m)^\0+|(?<!\0)\0+$", "", text)
    return text.lstrip("\ufeff").rstrip("\x1a")


def _encoding_of(content: bytes) -> str:
    start = content[:200]
    for mark, encoding in _MARKS.items():
        if start.startswith(mark):
            return encoding
    for half, encoding in ((start[1::2], "utf-16-le"), (start[::2], "utf-16-be")):
        if 2 * half.count(0) > len(half):
            return encoding
    return "utf-8"


def read_delimited(text: str, options: Options) -> Contents:
    first_lines = list(itertools.islice(filter(str.strip, _lines(text)), HEAD_ROWS))
    if not first_lines:
        raise DataError("it is empty")
    separator = options.separator or _separator(first_lines, options)
    rows = _rows(_lines(text), separator)
    head = head_of(rows)
    if separator == " ":
        head = _aligned(head, text)
    header = find_header(head, options.header_line)
    if separator == "," and not options.separator and not options.decimal:
        _check_for_one_column(header, head)
    return gather(header, itertools.chain(head[header.start :], rows), options)


def _lines(text: str) -> Iterator[str]:
    """In pieces, since a `StringIO` takes four bytes for each character."""
    ends = [0]
    while ends[-1] < len(text):
        ends.append(text.find("\n", ends[-1] + 2**18) + 1 or len(text))
    return itertools.chain.from_iterable(
        io.StringIO(text[start:end]) for start, end in itertools.pairwise(ends)
    )


def _rows(lines: Iterable[str], separator: str) -> Iterator[Row]:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if (last := reader.line_num) > line:
                _check_quotes(line, cells, separator)
            yield line, cells
            line = last + 1
    except csv.Error:
        raise DataError(f"line {line} has a quote that is not closed, or is not text") from None


def _check_quotes(line: int, cells: list[str], separator: str) -> None:
    """A cell may span lines, but one that holds a row of numbers has swallowed it."""
    for inner in (part for cell in cells for part in cell.split("\n")[1:]):
        pieces = inner.split(separator)
        if len(pieces) >= max(len(cells), 2) and any(map(is_value, pieces)):
            raise DataError(f"line {line} has a quote that is not closed")


def _split(line: str, separator: str) -> list[str]:
    return next(_rows([line], separator))[1]


def _separator(lines: list[str], options: Options) -> str:
    """Commas and spaces also occur within cells, so the other separators come first."""
    numeric = [line for line in lines if re.search(r"\d", line) and not is_comment([line])]
    typical = numeric[len(numeric) // 2 :][-20:]

    def separates(separator: str) -> bool:
        rows = [_split(line, separator) for line in typical]
        return 2 * sum(len(row) > 1 and any(map(is_value, row)) for row in rows) >= len(rows)

    for separator in "\t;|":
        if separates(separator):
            return separator
    has_commas = separates(",") and (options.decimal != "," or '"' in "".join(typical))
    if has_commas and not (separates(" ") and _has_decimal_commas(lines, typical)):
        return ","
    return " " if separates(" ") and not _is_one_column(typical) else ";"


def _is_one_column(lines: list[str]) -> bool:
    return all(kind_of(line) in (Kind.STAMP, Kind.QUANTITY) for line in lines)


def _has_decimal_commas(lines: list[str], typical: list[str]) -> bool:
    """As in `0,5 1,5`, where commas would leave two numbers in a cell, and fit no header."""
    rows = [_split(line, ",") for line in typical]
    torn = any(re.fullmatch(r"[-+\d.eE]+(\s+[-+\d.eE]+)+", c.strip()) for row in rows for c in row)
    torn |= any(re.search(r":\d\d\s+-?\d+$", cell) for row in rows for cell in row)
    words = (_split(line, ",") for line in lines[:50] if re.search(r"[^\W\deE] *, *\D", line))
    return torn and not any(len(row) == len(rows[-1]) for row in words)


def _check_for_one_column(header: Header, head: list[Row]) -> None:
    title = header.preamble[-1] if header.preamble else []
    if header.names or len(title) != 1 or is_comment(title) or header.width != 2:
        return
    if all(re.fullmatch(r"[-+]?\d+(,\d+)?", ",".join(row)) for _, row in head[header.start :]):
        line, cells = head[header.start]
        raise DataError(
            f"line {line}: {','.join(cells)!r} could be one number or two; "
            "give decimal=',' or separator=','"
        )


def _aligned(head: list[Row], text: str) -> list[Row]:
    """Where spaces separate, restore the titles that contain one, and a grid's blank corner."""
    data = next((cells for _, cells in reversed(head) if any(map(is_value, cells))), [])
    lines = list(itertools.islice(_lines(text), head[-1][0] + 1))
    aligned = []
    for place, (line, cells) in enumerate(head):
        if not all(map(is_value, cells)):
            aligned.append((line, _titles(lines[line - 1], cells, data)))
            continue
        below = re.match(r"\s*\S*", "".join(lines[line : line + 1]).expandtabs())
        indent = re.match(r"\s*", lines[line - 1].expandtabs())
        if len(cells) == len(data) - 1 and below and indent and indent.end() >= below.end() > 1:
            cells = ["", *cells]
        return [*aligned, (line, cells), *head[place + 1 :]]
    return aligned


def _titles(line: str, cells: list[str], data: list[str]) -> list[str]:
    bare = uncommented(line).strip()
    with_units = re.findall(r"(?:\[[^\]]*\]|\([^)]*\)|\S)+(?: \[[^\]]*\]| \([^)]*\))?", bare)
    has_timestamp = len(data) > 1 and has_date(data[0]) and is_clock(data[1])
    for extra in ([], ["date"])[: 1 + has_timestamp]:
        for titles in (_split(bare + "\n", " "), re.split(r"\s{2,}|\t", bare), with_units):
            stands_alone = not any(title[:1] in "[(" for title in titles[1:]) or bare[:1] in "[("
            if len(extra + titles) == len(data) and stands_alone:
                first, *rest = extra + titles
                return ["# " + first if is_comment([line]) else first, *rest]
    is_data = any(map(is_value, cells)) and (len(cells) >= len(data) or is_value(cells[0]))
    return cells if is_data else [line.strip()]
