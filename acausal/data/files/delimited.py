"""CSV, TSV and text in columns."""

from __future__ import annotations

import codecs
import itertools
import re
from collections.abc import Iterator

from acausal.data.files.cells import Kind, is_value, kind_of
from acausal.data.files.columns import Contents
from acausal.data.files.header import HEAD_ROWS, Header, Row, find_header, is_comment, uncommented
from acausal.data.files.options import Options
from acausal.data.files.rows import Block, gather, head_of
from acausal.data.files.splitting import pieces, split_block, split_rows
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
    rest, start, filled = pieces(text), [], 0
    for _, piece in rest:
        start.append(piece)
        filled += len(re.findall(r"\S.*", piece))
        if filled >= HEAD_ROWS:
            break
    lines = "".join(start).split("\n")
    separator = options.separator or _separator(list(filter(str.strip, lines))[:HEAD_ROWS], options)
    rows = split_rows("".join(start), separator)
    if not (head := head_of(rows)):
        raise DataError("it is empty")
    if separator == " " or (separator == "\t" and _has_spaced_header(head)):
        head = _aligned(head, lines)
    header = find_header(head, options.header_line)
    if separator == "," and not options.separator and not options.decimal:
        _check_for_one_column(header, head)
    return gather(header, head, itertools.chain(rows, _body(rest, separator)), options)


def _body(rest: Iterator[tuple[int, str]], separator: str) -> Iterator[Row | Block]:
    """The last piece goes row by row, as it may hold a footer."""
    for (line, piece), following in itertools.pairwise(itertools.chain(rest, [(0, "")])):
        if following[1] and (block := split_block(piece, separator, line)):
            yield block
        else:
            yield from split_rows(piece, separator, line)


def _split(line: str, separator: str) -> list[str]:
    return next(split_rows(line, separator), (1, []))[1]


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
    header = [line for line in lines[:50] if re.match(r"\W*[^\W\d]", line)][-1:]
    return torn and not any(len(_split(line, ",")) == len(rows[-1]) for line in header)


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


def _has_spaced_header(head: list[Row]) -> bool:
    """Whether tabs separate only the numbers."""
    tabbed = [cells for _, cells in head[:50] if len(cells) > 1]
    return len(head[0][1]) == 1 and all(is_value(cell) for cells in tabbed for cell in cells)


def _aligned(head: list[Row], lines: list[str]) -> list[Row]:
    """Where spaces separate, restore the titles that contain one, and a grid's blank corner."""
    data = next((cells for _, cells in reversed(head) if any(map(is_value, cells))), [])
    aligned = []
    for place, (line, cells) in enumerate(head):
        if not all(map(is_value, cells)):
            aligned.append((line, _titles(lines[line - 1], cells, data)))
            continue
        below = re.match(r"\s*\S*", "".join(lines[line : line + 1]).expandtabs())
        indent = re.match(r"\s*", lines[line - 1].expandtabs())
        if len(cells) == len(data) - 1 and below and indent and indent.end() > below.end() > 0:
            cells = ["", *cells]
        return [*aligned, (line, cells), *head[place + 1 :]]
    return aligned


def _titles(line: str, cells: list[str], data: list[str]) -> list[str]:
    bare = uncommented(line).strip()
    with_units = re.findall(r"(?:\[[^\]]*\]|\([^)]*\)|\S)+(?: \[[^\]]*\]| \([^)]*\))?", bare)
    has_timestamp = len(data) > 1 and has_date(data[0]) and is_clock(data[1])
    ways = [
        _split(bare, " "),
        re.split(r"\s{2,}|\t", bare),
        with_units,
        re.split(r"(?<=[\])]) +", bare),
    ]
    for extra in ([], ["date"])[: 1 + has_timestamp]:
        for titles in ways:
            stands_alone = not any(title[:1] in "[(" for title in titles[1:]) or bare[:1] in "[("
            if len(extra + titles) == len(data) and stands_alone:
                first, *rest = extra + titles
                return ["# " + first if is_comment([line]) else first, *rest]
    is_data = any(map(is_value, cells)) and (len(cells) >= len(data) or is_value(cells[0]))
    return cells if is_data else [line.strip()]
