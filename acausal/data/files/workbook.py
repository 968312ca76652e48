"""Excel workbooks. Their cells are written out as text, and then read like any other rows."""

from __future__ import annotations

import datetime
import itertools
import re
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

from acausal.data.files.cells import Kind, kind_of, proven_marks
from acausal.data.files.columns import Contents
from acausal.data.files.header import Row, filled_width, find_header
from acausal.data.files.options import Key, Options
from acausal.data.files.problems import NoNumbersError, parsing
from acausal.data.files.rows import gather, head_of
from acausal.data.files.titles import folded
from acausal.errors import DataError, listing

_LAST_ROW = 2**20


def read_workbook(file: BinaryIO, options: Options, wanted: Sequence[Key]) -> Contents:
    """`wanted` are columns that the caller will ask for; they may single out a sheet."""
    import openpyxl

    with parsing("xlsx"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions
        book = openpyxl.load_workbook(file, read_only=True, keep_links=False)
        name = _sheet_name(book, options, wanted)
        rows = _values(book[name], options)
        if any(isinstance(value, _Formula) for row in rows for value in row):
            results = openpyxl.load_workbook(file, read_only=True, data_only=True)
            _insert_results(rows, results[name])
    try:
        return _contents(rows, options)
    except DataError as error:
        raise DataError(f"sheet {name!r}: {error}") from None


class _Formula(str):
    """It stays in a cell whose result was never stored, which must not pass for blank."""


class _Percent(float):
    """A fraction that the sheet shows in percent."""


def _sheet_name(book: Any, options: Options, wanted: Sequence[Key]) -> str:
    names: list[str] = [sheet.title for sheet in book.worksheets]
    if options.sheet is not None:
        for position, name in enumerate(names):
            if options.sheet == position or folded(str(options.sheet)) == folded(name):
                return name
        raise DataError(f"it has no sheet {options.sheet!r}, only {_listed(names)}")
    visible = [name for name in names if book[name].sheet_state == "visible"] or names
    if len(visible) == 1:
        return visible[0]
    ranks = {name: _promise(book[name], options, wanted) for name in visible}
    best = [name for name in visible if ranks[name] == max(ranks.values())]
    if len(best) > 1 and any(ranks[best[0]]):
        raise DataError(f"it has data in the sheets {_listed(best)}; choose one with sheet=")
    return best[0]


def _listed(names: list[str]) -> str:
    return listing([repr(name) for name in names], 20)


def _promise(sheet: Any, options: Options, wanted: Sequence[Key]) -> tuple[bool, int]:
    """Whether a sheet's first rows have the wanted columns, and how much they look like data."""
    try:
        contents = _contents(_values(sheet, options, most_rows=200), options)
    except NoNumbersError:
        return False, 0
    except DataError:
        return False, 2  # faulty data are no reason to prefer another sheet
    numeric = [c for c in contents.columns if c.kind is not Kind.TEXT and c.shape > (1,)]
    return bool(wanted) and all(map(contents.matches, wanted)), min(len(numeric), 2)


def _values(sheet: Any, options: Options, most_rows: int = _LAST_ROW) -> list[list[Any]]:
    sheet.reset_dimensions()  # some programs state them wrongly
    rows, width = [], 0
    for cells in itertools.islice(sheet.iter_rows(), most_rows):
        row = [_value(cell) for cell in cells]
        while row and row[-1] is None:
            row.pop()
        rows.append(row)
        width = max(width, len(cells))
        options.check_count(width * len(rows) if cells else 0)
    return rows


def _value(cell: Any) -> Any:
    value = cell.value
    if cell.data_type == "f":
        return _Formula(value if isinstance(value, str) else "=")
    is_percent = type(value) in (int, float) and "%" in cell.number_format
    if is_percent and "%" in re.sub(r'"[^"]*"|\\.', "", cell.number_format):
        return _Percent(value)
    return value


def _insert_results(rows: list[list[Any]], sheet: Any) -> None:
    sheet.reset_dimensions()
    for row, cells in zip(rows, sheet.iter_rows(), strict=False):
        for place, cell in enumerate(cells[: len(row)]):
            if cell.value is not None or cell.data_type == "str":
                row[place] = _value(cell)


def _contents(values: list[list[Any]], options: Options) -> Contents:
    rows = _as_text(values, options.decimal or _decimal_mark(values))
    head = head_of(rows)
    header = find_header(head, options.header_line)
    return gather(header, head, rows, options)


def _decimal_mark(values: list[list[Any]]) -> str:
    """That of the numbers that were typed as text, so that the others can be written alike."""
    texts = {value for row in values for value in row if isinstance(value, str)}
    numbers = "\n".join(text for text in texts if kind_of(text) is Kind.NUMBER)
    return "," if proven_marks([numbers]) == {","} else "."


def _as_text(values: list[list[Any]], mark: str) -> Iterator[Row]:
    width = max(map(len, values), default=0)
    margin = min((_blanks_before(row) for row in values if row), default=0)
    for line, row in enumerate(values, 1):
        cells = [_text(value, mark) for value in row[margin:]]
        if filled_width(cells):
            yield line, cells + [""] * (width - margin - len(cells))


def _blanks_before(row: list[Any]) -> int:
    return next((place for place, value in enumerate(row) if value is not None), len(row))


def _text(value: Any, mark: str) -> str:
    if isinstance(value, _Percent):
        return _text(float(f"{100 * value:.15g}"), mark) + "%"
    if isinstance(value, float):
        text = repr(value)  # a fourth decimal keeps 1.234 from looking like a thousand
        return (text + "0" if text[-4:-3] == "." and "e" not in text else text).replace(".", mark)
    if isinstance(value, bool):
        return str(int(value))
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(value.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    return "" if value is None else str(value)
