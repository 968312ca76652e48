"""Reads Excel and OpenDocument workbooks. The cells become text, and are read like other rows."""

import datetime
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, BinaryIO, TypeAlias

from acausal.core.errors import DataError, listing, prefix_errors
from acausal.io.readers.cells import Kind, classify_cell, detect_marks, is_value
from acausal.io.readers.columns import Contents, Key, ReadOptions, guard_parser
from acausal.io.readers.header import NoNumbersError, looks_like_unit, take_head
from acausal.io.readers.instruments import read_rows
from acausal.io.readers.titles import fold_name, split_title

_DAY_ZERO = datetime.datetime(1899, 12, 31)
_PERCENT_FORMAT = rb'<xf [^>]*numFmtId="(9|10)"|formatCode="[^"]*%'
Cells: TypeAlias = list[list[Any]]


def read_workbook(file: BinaryIO, options: ReadOptions, wanted: Sequence[Key]) -> Contents:
    """Read one sheet. The columns that the caller has named in `wanted` may decide which."""
    with guard_parser("workbook"):
        parts = _read_xml(file)
        for part in parts.values():
            _check_extent(part, options)
        sheet = _choose_sheet(file, options, wanted)
    with prefix_errors(f"sheet {sheet.name!r}: ", DataError, caught=DataError):
        values = _read_values(sheet, options)
        if has_formats := "xl/workbook.xml" in parts:
            _mark_cells(values, sheet.name, file, b"".join(parts.values()))
        contents = _read_cells(values, options)
        for c in contents.columns:
            if not has_formats and c.unit == "%" and not (abs(c.numbers()[0]) > 2).any():
                c.doubt = (
                    f"{c.name!r} may hold fractions that the sheet shows in percent; "
                    f"give units={{{c.name!r}: '1'}} if so, or else '%'"
                )
    return contents


def _read_xml(file: BinaryIO) -> dict[str, bytes]:
    """Return the parts of an xlsx file by their names. Other formats have none."""
    if not zipfile.is_zipfile(file):
        return {}
    archive = zipfile.ZipFile(file)
    return {name: archive.read(name) for name in archive.namelist() if re.match("xl/.*xml$", name)}


def _check_extent(xml: bytes, options: ReadOptions) -> None:
    """Check the size of the rectangle up to the furthest cell, since calamine fills all of it."""
    if wide := set(re.findall(rb'<c r="([A-Z]{2,3})\d+"[^>/]*>', xml)):
        widest = max(wide, key=lambda letters: (len(letters), letters))
        width = sum(26**k * (letter - ord("@")) for k, letter in enumerate(widest[::-1]))
        last = re.search(rb"\d+", xml[xml.rfind(b"<c r=", 0, xml.rfind(b"</c>")) :])
        options.check_size(8 * width * int(last[0] if last else 0))


def _choose_sheet(file: BinaryIO, options: ReadOptions, wanted: Sequence[Key]) -> Any:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum, load_workbook

    file.seek(0)
    has_merges = b"opendocument" not in file.read(100)  # calamine does not read those of ods
    file.seek(0)
    book, key = load_workbook(file), options.sheet
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    chosen = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible] or names
    if key is not None:
        folded = fold_name(str(key))
        chosen = [name for k, name in enumerate(names) if key == k or folded == fold_name(name)][:1]
    if not chosen:
        raise DataError(f"it has no sheet {key!r}, only {listing(list(map(repr, names)), 20)}")
    loaded = [book.get_sheet_by_name(name, load_merged_cells=has_merges) for name in chosen]
    ranks = [_rank_sheet(sheet, options, wanted) if chosen[1:] else (0, 0) for sheet in loaded]
    best = [repr(name) for name, rank in zip(chosen, ranks, strict=True) if rank == max(ranks)]
    if len(best) > 1 and any(max(ranks)):
        raise DataError(f"it has data in the sheets {listing(best, 20)}; choose one with sheet=")
    return loaded[ranks.index(max(ranks))]


def _rank_sheet(sheet: Any, options: ReadOptions, wanted: Sequence[Key]) -> tuple[int, int]:
    """Rank a sheet by whether it has the wanted columns, and then by its columns of numbers."""
    try:
        contents = _read_cells(_read_values(sheet, options, 200), options)
    except DataError as error:  # faulty data are no reason to prefer another sheet
        return 0, 0 if isinstance(error, NoNumbersError) else 2
    numeric = [c for c in contents.columns if c.kind is not Kind.TEXT and c.shape > (1,)]
    return bool(wanted) and all(map(contents.matches, wanted)), min(len(numeric), 2)


def _read_values(sheet: Any, options: ReadOptions, rows: int | None = None) -> Cells:
    """Return the rows of a sheet from its cell A1, with merged cells spread over their ranges."""
    from python_calamine import MergedCellsNotSupported

    options.check_size(8 * sheet.total_height * sheet.total_width)
    values: Cells = sheet.to_python(False, rows, preserve_errors=True, empty_as_none=True)
    try:
        merged = sheet.merged_cell_ranges
    except MergedCellsNotSupported:  # in an ods file
        merged = []
    for (top, left), (bottom, right) in merged:
        if left == right < len(values[0]) and bottom < len(values):
            # A title that also covers the row of units must leave that blank.
            is_title = isinstance(values[top][left], str) and any(map(_is_unit, values[bottom]))
            for row in values[top : top if is_title else bottom + 1]:
                row[left] = values[top][left]
        elif right - left + 1 < sheet.width and bottom + 1 < len(values):
            _spread_title(values[top], values[bottom + 1], slice(left, right + 1))
    return values


def _spread_title(row: list[Any], below: list[Any], span: slice) -> None:
    """Repeat a merged title above a row of units, or else pass its unit to the titles below."""
    texts = row[span][:1] + below[span]
    if texts and all(isinstance(text, str) and not is_value(text) for text in texts):
        title, *parts = texts
        if all(map(_is_unit, parts)):
            row[span] = [title] * len(parts)
        elif unit := split_title(title)[1]:
            below[span] = [part if split_title(part)[1] else f"{part} [{unit}]" for part in parts]


def _is_unit(value: Any) -> bool:
    return isinstance(value, str) and bool(value) and looks_like_unit(value)


def _mark_cells(values: Cells, name: str, file: BinaryIO, xml: bytes) -> None:
    """Mark the percentages of an xlsx file, and its formulas that were never computed.

    Calamine shows neither. openpyxl does, but it is slow, and so runs only if there may be some.
    """
    # XlsxWriter stores 0 for every formula, and asks the spreadsheet to compute them on loading.
    zero = "0?" if b'fullCalcOnLoad="1"' in xml else ""
    has_percent = "%" in str(values[:100]) and re.search(_PERCENT_FORMAT, xml)
    if not has_percent and not re.search(f"</f>(</c>|<v ?/>|<v>{zero}</v>)".encode(), xml):
        return
    import openpyxl

    formulas = defaultdict(list)
    with guard_parser("workbook"), warnings.catch_warnings(action="ignore"):
        sheet = openpyxl.load_workbook(file, read_only=True, keep_links=False)[name]
        sheet.reset_dimensions()  # some programs state them wrongly
        for row, cells in zip(values, sheet.iter_rows(), strict=False):
            for k, cell in enumerate(cells[: len(row)]):
                if cell.data_type == "f":
                    formulas[k].append((row, "=" + str(cell.value).lstrip("=")))
                if type(row[k]) is float and "%" in re.sub(r'".*?"|\\.', "", cell.number_format):
                    row[k] = f"{100 * row[k]:.14e}%"
    for k, found in formulas.items():
        are_placeholders = zero and not any(row[k] for row, _ in found)
        for row, formula in found:
            if row[k] is None or (are_placeholders and row[k] == 0):
                row[k] = formula


def _read_cells(values: Cells, options: ReadOptions) -> Contents:
    typed = {value for row in values for value in row if isinstance(value, str)}
    marks = detect_marks("\n".join(text for text in typed if classify_cell(text) is Kind.NUMBER))
    mark = options.decimal or ("," if marks == {","} else ".")
    used = (column.count(None) < len(column) for column in zip(*values, strict=True))
    margin = next((place for place, is_used in enumerate(used) if is_used), 0)
    rows = enumerate(([_format_cell(value, mark) for value in row[margin:]] for row in values), 1)
    return read_rows(take_head(rows), rows, options)


def _format_cell(value: Any, mark: str) -> str:
    """Write a cell as text. Numbers get the decimal mark of those that were typed as text."""
    if isinstance(value, float | int):
        text = repr(float(value)).removesuffix(".0")
        # A fourth decimal keeps 1.234 from looking like a thousand.
        return (text + "0" if text[-4:-3] == "." and "e" not in text else text).replace(".", mark)
    if isinstance(value, datetime.date) and value.year <= 1900:  # a clock time beyond 24 hours
        value = datetime.datetime.fromisoformat(value.isoformat()) - _DAY_ZERO
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(value.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    return "" if value is None else str(getattr(value, "value", value)).replace("\n", " ")
