"""Finds the header among the first rows of a text or a sheet, and makes columns of the rest."""

import itertools
import re
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from acausal.core.errors import DataError, counted
from acausal.core.units.spellings import explain_refusal, is_common_unit
from acausal.io.readers.cells import Kind, classify_cell, classify_cells, detect_marks, is_value
from acausal.io.readers.columns import Contents, Header, ReadOptions, Row, TextColumn
from acausal.io.readers.titles import (
    is_time_name,
    restore_case,
    split_title,
    split_titles,
    strip_brackets,
)

HEAD_ROWS = 1_000
# A spreadsheet's #N/A and #DIV/0! are no comments.
COMMENT = re.compile(r"^\s*(?:#+(?![A-Z/#]+[!?A0]|#|$)|%+(?!$)|//)\s*")
_PLAIN = str.maketrans("（）［］", "()[]", "\u200b\ufeff")

_BATCH_ROWS = 200  # larger batches keep the garbage collector busy
_NOTES = re.compile(r"(?i)\W*(comment|note|remark|kommentar|bemerkung|t0 ?=|tinc ?=)")


class NoNumbersError(DataError):
    """A text or a sheet holds no data."""


def measure_width(cells: Sequence[str]) -> int:
    """Return the number of cells up to the last one that is not blank."""
    return next((place for place in range(len(cells), 0, -1) if cells[place - 1].strip()), 0)


def find_header(head: list[Row], header_line: int | None) -> Header:
    """Find the header in the first rows that are not blank, unless the user has given its line."""
    data = _DataRows([cells for line, cells in head if line > (header_line or 0)])
    if header_line:
        start = 1 + sum(line < header_line for line, _ in head)
        if head[start - 1][0] != header_line:
            raise DataError(f"header_line= names line {header_line}, which is blank")
        names, units = _tidy(head[start - 1][1]), _tidy(head[start][1])
        units = units if data.has_units(units, names) else []
        return Header(header_line, names, units, data.width, head[: start + bool(units)])
    start = data.find_start([cells for _, cells in head])
    if header_line == 0:
        return Header(None, [], [], data.width, head[:start])
    rows, units = data.split_off_units(data.keep_headings(head[:start]))
    if rows and not head[start][1][0].strip() and len(rows[-1][1]) < data.width:
        rows = []  # a title with a comma, above a grid
    end, names = rows[-1] if rows else (head[start][0], [])
    earlier = [line for line, cells in head if line < end and _has_mostly_values(cells)]
    if blocks := [line for line in earlier if line + 1 in earlier]:
        raise DataError(
            f"line {blocks[0]} has data that do not fit those from line {end} on; "
            f"split the file, or give header_line={end} to skip them"
        )
    return Header(end if names else None, names, units, data.width, head[:start])


class _DataRows:
    """The usual shape of a row of data, as judged from rows that lie well below any title."""

    def __init__(self, rows: list[list[str]]) -> None:
        typical: list[list[str]] = []
        for cells in reversed(rows):
            if not COMMENT.match(cells[0]) and any(map(is_value, cells)):
                typical.append(cells)
            elif len(typical) > 1 and measure_width(cells) >= measure_width(typical[-1]) > 1:
                break  # at a header
            if len(typical) == 30:
                break
        typical = typical[: max(2, (len(typical) + 1) // 2)]
        widths = Counter(map(len, typical))
        self.width = max(widths, key=lambda width: (widths[width], width), default=0)
        columns = zip(*(cells for cells in typical if len(cells) == self.width), strict=True)
        kinds = enumerate(classify_cells(list(column)) for column in columns)
        self.kinds = {place: kind for place, kind in kinds if kind not in (Kind.BLANK, Kind.TEXT)}
        if not self.kinds:
            raise NoNumbersError(f"it has no rows of numbers in its first {HEAD_ROWS:,} lines")

    def pick(self, cells: list[str]) -> list[str]:
        """Return the filled cells in the columns of numbers."""
        return [cells[place] for place in self.kinds if place < len(cells) and cells[place].strip()]

    def count_values(self, cells: list[str]) -> int:
        """Count the cells that hold the kind of value that is usual in their column."""
        if COMMENT.match(cells[0]):
            return 0
        return sum(classify_cell(cells[p]) is k for p, k in self.kinds.items() if p < len(cells))

    def is_spanned_by(self, cells: list[str]) -> bool:
        """Return whether a row is wide enough to be a header. A title has a single cell."""
        is_wide = sum(bool(c.strip()) for c in cells) > 1 or measure_width(cells) > max(self.kinds)
        is_rule = max(map(len, cells)) > 2 and not "".join(cells).strip("-=_*+: ")
        return is_wide and not is_rule

    def find_start(self, rows: list[list[str]]) -> int:
        """Return the index of the first row of data, by going up from the first complete row.

        A row of data with one stray word must not be taken for the header.
        """
        counts = map(self.count_values, rows)
        complete = (place for place, count in enumerate(counts) if count == len(self.kinds))
        start = faulty = next(complete, len(rows) - 1)
        for place in range(start - 1, -1, -1):
            cells = rows[place]
            if count := self.count_values(cells):
                is_data = count == len(self.pick(cells)) or is_value(cells[0])
                start, faulty = place if is_data else start, place
            elif self.is_spanned_by(cells) and not COMMENT.match(cells[0]):
                return faulty if len(self.pick(cells)) == len(self.kinds) else start
        return start

    def keep_headings(self, rows: list[Row]) -> list[Row]:
        """Return the rows that may hold names or units. A comment counts only if it fits well."""
        kept: list[Row] = []
        has_names = False
        for line, written in rows:
            cells = _tidy(written)
            has_units = bool(kept) and self.has_units(cells, [""])
            if COMMENT.match(written[0]):
                fits = max(self.kinds) < measure_width(cells) <= self.width
                is_data = self.count_values(cells) == len(self.kinds)
                if fits and not is_data and (has_units or not has_names):
                    kept.append((line, cells))
            elif has_units or self.is_spanned_by(cells):
                kept.append((line, cells))
                has_names = not any(map(is_value, cells))
        return kept

    def split_off_units(self, rows: list[Row]) -> tuple[list[Row], list[str]]:
        """Return the rows down to the names, and the units. One more row may follow the units."""
        are_both_units = all(self.has_units(cells, [""]) for _, cells in rows[-2:])
        if len(rows) > 2 and are_both_units and _has_time_name(rows[-3][1]):
            rows = rows[:-1]  # a logger's Min and Avg only look like units
        for place in reversed(range(max(1, len(rows) - 2), len(rows))):
            names, cells = rows[place - 1][1], rows[place][1]
            if len(names) > max(self.kinds) and self.has_units(cells, names):
                return rows[:place], cells
            if self.count_values(cells) or _has_time_name(cells):
                break
        return rows, []

    def has_units(self, cells: list[str], names: list[str]) -> bool:
        """Return whether a row holds units. Below a row that names the time, any words count."""
        written = [cell for cell in self.pick(cells) if cell not in ("1", "Value")]
        if any(map(is_value, written)) or _has_time_name(cells):
            return False
        if is_time_name(names[0]) and cells[0] and not any(map(is_value, names + cells)):
            return True
        units = list(filter(looks_like_unit, written))
        # A letter or two among other words are more likely names, as in "x,V".
        return 2 * len(units) + any(len(cell) > 1 for cell in units) > len(written)


def looks_like_unit(cell: str) -> bool:
    is_marked = cell == "-" or strip_brackets(cell) != cell
    is_marked |= cell.isalpha() and bool(explain_refusal(cell))  # such as psig
    return is_marked or is_common_unit(restore_case("", cell) if len(cell) > 1 else cell)


def _has_mostly_values(cells: list[str]) -> bool:
    return is_value(cells[0]) and 2 * sum(map(is_value, cells)) > max(2, measure_width(cells))


def _has_time_name(cells: list[str]) -> bool:
    names = (cell for cell in cells if not is_common_unit(strip_brackets(cell)))
    return any(is_time_name(split_title(name)[0]) for name in names)


def _tidy(cells: list[str]) -> list[str]:
    """Remove a comment's mark, odd spaces, and the apostrophes that mark text in a spreadsheet."""
    tidy = (" ".join(c.translate(_PLAIN).split()) for c in [COMMENT.sub("", cells[0]), *cells[1:]])
    return [re.sub(r"^'(?:(.+)'$|(?=[-=+@\d]))", r"\1", cell) for cell in tidy]


def take_head(rows: Iterator[Row]) -> list[Row]:
    """Take the first rows that are not blank."""
    return list(itertools.islice((row for row in rows if "".join(row[1]).strip()), HEAD_ROWS))


def gather_columns(header: Header, rows: Iterator[Row], options: ReadOptions) -> Contents:
    """Make columns of the rows that follow the header."""
    lines, texts = _join_cells(header, rows, options)
    written = list(itertools.zip_longest(header.names, header.units, texts, fillvalue=""))
    used = [place for place, (title, _, text) in enumerate(written) if title or text.strip()]
    written = written[used[0] : used[-1] + 1]
    labels = split_titles([title for title, _, _ in written])
    columns: list[TextColumn] = []
    for (title, unit, text), (name, own_unit) in zip(written, labels, strict=True):
        name, unit = name or str(len(columns)), own_unit or strip_brackets(unit)
        columns.append(TextColumn(name, title, unit, lines=lines, cells=text, options=options))
    numeric = [column.cells for column in columns if column.kind in (Kind.NUMBER, Kind.QUANTITY)]
    breakpoints = [name for name in header.names if classify_cell(name) is Kind.NUMBER]
    marks = detect_marks(*numeric) or detect_marks(*breakpoints)
    for column in columns:
        column.marks_of_file = marks
    return Contents(list(columns), header=header)


def _join_cells(
    header: Header, rows: Iterator[Row], options: ReadOptions
) -> tuple[Sequence[int], list[str]]:
    """Return the lines of the data, and each column's cells as one string."""
    if not (head := take_head(rows)):
        raise DataError("it has no rows of data")
    most = len(header.names) or header.width
    named = measure_width(header.names) or min(most, max(measure_width(row[1]) for row in head))
    # Rows may end before columns of occasional notes, or of constants that are given once.
    spare = slice(header.width, named)
    extras = [cell for _, cells in head for cell in cells[spare]]
    has_notes = Kind.TEXT in map(classify_cell, extras)
    has_notes |= all(map(_NOTES.match, header.names[spare]))
    has_constants = len(head[0][1]) >= named or any(map(is_value, header.units[spare]))
    least = min(named, header.width) if has_notes or has_constants else named
    footer: list[Row] = []

    def is_data(line: int, cells: list[str]) -> bool:
        if not (filled := measure_width(cells)) or COMMENT.match(cells[0]):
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

    # For speed, rows are checked one by one only in a batch that shows some irregularity.
    counts = Counter(k for _, cells in head[:20] for k, cell in enumerate(cells) if k and cell)
    fullest = max(counts, key=counts.__getitem__, default=0)
    lines, parts = array("q"), []
    # Line numbers and cells alternate in this stream, which avoids keeping a pair for each row.
    stream: Iterator[Any] = itertools.chain.from_iterable(itertools.chain(head, rows))
    while batch := list(itertools.islice(stream, 2 * _BATCH_ROWS)):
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
