"""Rows of cells, from a text or a sheet, gathered into named columns."""

from __future__ import annotations

import dataclasses
import itertools
import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, cast

from acausal.data.files import titles
from acausal.data.files.cells import is_value
from acausal.data.files.columns import ArrayColumn, Column, Contents, MarksOfFile, TextColumn
from acausal.data.files.header import HEAD_ROWS, Header, Row, filled_width, is_comment
from acausal.data.files.options import Options
from acausal.errors import DataError, counted

_BATCH = 500


class Block(NamedTuple):
    """Consecutive rows as columns, each a string with a line for each row."""

    lines: Sequence[int]
    columns: list[str]


def head_of(rows: Iterator[Row]) -> list[Row]:
    """Take the first rows that are not blank."""
    return list(itertools.islice((row for row in rows if filled_width(row[1])), HEAD_ROWS))


def gather(
    header: Header, head: list[Row], rest: Iterable[Row | Block], options: Options
) -> Contents:
    names = header.names[1] if header.names else []
    first = head[header.start :]
    texts, lines = _joined(_Checker(header, first).blocks(itertools.chain(first, rest)), options)
    written = [
        (title, titles.unbracketed(unit), text)
        for title, unit, text in itertools.zip_longest(names, header.units, texts, fillvalue="")
    ]
    used = [place for place, (title, _, text) in enumerate(written) if title or text.strip()]
    written = written[used[0] : used[-1] + 1]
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
    marks = MarksOfFile(columns)
    for column in columns:
        column.marks_of_file = marks
    _apply_stated_units(columns, header.preamble)
    contents = Contents(_with_sampled_time(columns))
    contents.header_line = header.names[0] if header.names else None
    contents.captions = header.preamble[-1] if header.preamble else []
    contents.stub = header.stub
    return contents


class _Checker:
    """Passes rows that fit the header. A cell too many or too few may have shifted others."""

    def __init__(self, header: Header, first: list[Row]) -> None:
        self._header = header
        names = header.names[1] if header.names else []
        self._width = len(names) or header.width
        self._named = filled_width(names) or min(
            header.width, max(filled_width(c) for _, c in first)
        )
        # Rows may end before columns of occasional notes, or of a constant that stands above them.
        spare = slice(header.width, self._named)
        extras = [cell for _, cells in first for cell in cells[spare] if cell.strip()]
        self._least = self._named - sum(map(is_value, header.units[spare]))
        if extras and not any(map(is_value, extras)):
            self._least = header.width
        self._footer: Row | None = None

    def blocks(self, body: Iterable[Row | Block]) -> Iterator[Block]:
        for are_blocks, run in itertools.groupby(body, lambda part: isinstance(part, Block)):
            if are_blocks:
                yield from map(self._fitted, cast(Iterator[Block], run))
                continue
            rows = filter(self._is_data, cast(Iterator[Row], run))
            while batch := list(itertools.islice(rows, _BATCH)):
                lines, cells = zip(*batch, strict=True)
                columns = itertools.zip_longest(*cells, fillvalue="")
                yield self._fitted(Block(lines, list(map(_as_lines, columns))))

    def _is_data(self, row: Row) -> bool:
        line, cells = row
        filled = filled_width(cells)
        if not filled or is_comment(cells):
            return False
        if filled == 1 < self._least and not re.match(r"\W*\d|\s*nan\s*$", cells[0], re.I):
            self._footer = self._footer or row
            return False
        self._check(line, len(cells), filled)
        return True

    def _fitted(self, block: Block) -> Block:
        lines, columns = block
        for place, column in enumerate(columns[self._width :], self._width):
            if cell := re.search(r"\S", column):
                self._check(lines[column.count("\n", 0, cell.start())], len(columns), place + 1)
        if isinstance(lines, range):  # rows that came one by one were checked so
            self._check(lines[0], len(columns), 0)
        blanks = ["\n" * (len(lines) - 1)] * (self._width - len(columns))
        return Block(lines, columns[: self._width] + blanks)

    def _check(self, line: int, count: int, filled: int) -> None:
        if self._footer:
            line, cells = self._footer
            raise DataError(f"line {line} has text among the data: {cells[0][:40]!r}")
        if filled > self._width or count < self._least:
            names = self._header.names
            others = f"the header in line {names[0]} has" if names else "other rows have"
            values = counted(filled if filled > self._width else count, "value")
            raise DataError(f"line {line} has {values}, but {others} {self._named}")
        self._least = min(self._least, self._header.width)


def _as_lines(cells: tuple[str, ...]) -> str:
    text = "\n".join(cells)
    if text.count("\n") < len(cells):
        return text
    return "\n".join(cell.replace("\n", " ") for cell in cells)


def _joined(blocks: Iterator[Block], options: Options) -> tuple[list[str], array[int]]:
    lines, parts = array("q"), []
    for block in blocks:
        lines.extend(block.lines)
        options.check_count(len(lines) * len(block.columns))
        parts.append(block.columns)
    if not parts:
        raise DataError("it has no rows of data")
    return ["\n".join(column) for column in zip(*parts, strict=True)], lines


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
