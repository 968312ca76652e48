"""Rows of cells, from a text or a sheet, gathered into named columns."""

from __future__ import annotations

import dataclasses
import functools
import itertools
from array import array
from collections.abc import Iterable, Iterator

from acausal.data.files import titles
from acausal.data.files.cells import Kind, is_value, proven_marks
from acausal.data.files.columns import ArrayColumn, Column, Contents, TextColumn
from acausal.data.files.header import HEAD_ROWS, Header, Row, filled_width, is_comment
from acausal.data.files.options import Options
from acausal.errors import DataError, counted

_BATCH = 500
"""Few enough rows to stay in the cache, and out of the garbage collector's old generations."""
_NEEDS_A_LOOK = frozenset(["", *" \t#%/"])


def head_of(rows: Iterator[Row]) -> list[Row]:
    """Take the first rows that are not blank."""
    return list(itertools.islice((row for row in rows if filled_width(row[1])), HEAD_ROWS))


def gather(header: Header, body: Iterable[Row], options: Options) -> Contents:
    names = header.names[1] if header.names else []
    texts, lines = _transpose(_checked(body, header), options)
    written = [
        (title, titles.unbracketed(unit), text)
        for title, unit, text in itertools.zip_longest(names, header.units, texts, fillvalue="")
        if title or text.strip()
    ]
    columns = [
        TextColumn(
            name=name or str(position),
            title=title,
            unit=own_unit or unit,
            cells=text,
            lines=lines,
            options=options,
        )
        for position, ((title, unit, text), (name, own_unit)) in enumerate(
            zip(written, titles.split_titles([title for title, _, _ in written]), strict=True)
        )
    ]
    _share_decimal_marks(columns)
    _apply_stated_units(columns, header.preamble)
    contents = Contents(_with_sampled_time(columns))
    contents.header_line = header.names[0] if header.names else None
    contents.captions = header.preamble[-1] if header.preamble else []
    return contents


def _checked(body: Iterable[Row], header: Header) -> Iterator[Row]:
    """The rows of data, all equally long. A cell too many or too few may have shifted others."""
    names = header.names[1] if header.names else []
    width = len(names) or header.width
    least = _least_width(header)
    usual = min(least, header.width)
    footer: list[Row] = []
    for row in body:
        line, cells = row
        if len(cells) == width and cells[0][:1] not in _NEEDS_A_LOOK and cells[-1] and not footer:
            least = usual
            yield row
            continue
        filled = filled_width(cells)
        if not filled or is_comment(cells):
            continue
        if filled == 1 < least and not any(map(is_value, cells[0].split()[:1])):
            footer.append(row)
            continue
        if footer:
            raise DataError(f"line {footer[0][0]} has text among the data: {footer[0][1][0]!r}")
        if filled > width or len(cells) < least:
            raise DataError(_ragged(line, max(filled, min(len(cells), width)), header))
        least = usual
        yield line, cells if len(cells) == width else (cells + [""] * width)[:width]


def _least_width(header: Header) -> int:
    """Columns whose constant stands in the header or the first row may end there."""
    if header.names is None:
        return header.width
    named = filled_width(header.names[1])
    constants = sum(map(is_value, header.units[header.width : named]))
    return named - constants


def _ragged(line: int, count: int, header: Header) -> str:
    if header.names is None:
        expected = f"other rows have {header.width}"
    else:
        expected = f"the header in line {header.names[0]} has {filled_width(header.names[1])}"
    return f"line {line} has {counted(count, 'value')}, but {expected}"


def _transpose(rows: Iterator[Row], options: Options) -> tuple[list[str], array[int]]:
    lines, parts = array("q"), []
    while batch := list(itertools.islice(rows, _BATCH)):
        numbers, cells = zip(*batch, strict=True)
        lines.extend(numbers)
        options.check_count(len(lines) * len(cells[0]))
        parts.append([_joined(column) for column in zip(*cells, strict=True)])
    if not parts:
        raise DataError("it has no rows of data")
    return ["\n".join(column) for column in zip(*parts, strict=True)], lines


def _joined(cells: tuple[str, ...]) -> str:
    text = "\n".join(cells)
    if text.count("\n") < len(cells):
        return text
    return "\n".join(cell.replace("\n", " ") for cell in cells)


def _share_decimal_marks(columns: list[TextColumn]) -> None:
    @functools.cache
    def marks_of_file() -> set[str]:
        numeric = [c.cells for c in columns if c.kind in (Kind.NUMBER, Kind.QUANTITY)]
        return set().union(*map(proven_marks, numeric))

    for column in columns:
        column.marks_of_file = marks_of_file


def _apply_stated_units(columns: list[TextColumn], preamble: list[list[str]]) -> None:
    """Oscilloscopes list their units among the settings above the header."""
    settings = {titles.folded(cells[0]): cells[1].strip() for cells in preamble if len(cells) > 1}
    for position, column in enumerate(columns):
        axis = "vertical" if position else "horizontal"
        column.unit = column.unit or settings.get(f"{axis}units", "")


def _with_sampled_time(columns: list[TextColumn]) -> list[Column]:
    """Where the unit row holds a start and an increment, the first column counts samples."""
    constants = {titles.folded(c.name): c for c in columns if is_value(c.unit) and not c.sample}
    if not {"start", "increment"} <= constants.keys():
        return list(columns)
    counter = dataclasses.replace(columns[0], unit="")
    start, increment = (
        dataclasses.replace(constants[name], cells=constants[name].unit).numbers()[0]
        for name in ("start", "increment")
    )
    times = start + increment * counter.numbers()[0]
    time = ArrayColumn(name="time", unit="s", values=times, lines=counter.lines)
    return [counter, *(c for c in columns[1:] if c not in constants.values()), time]
