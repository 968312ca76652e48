"""Where the data begin in the first rows of a text or a sheet, and which rows name them."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from typing import NamedTuple, TypeAlias

from acausal.data.files import titles
from acausal.data.files.cells import Kind, is_value, kind_of, usual_kind
from acausal.data.files.problems import NoNumbersError
from acausal.errors import DataError
from acausal.symbolic.spellings import is_common_unit

Row: TypeAlias = tuple[int, list[str]]
"""The number of a line, and its cells."""

HEAD_ROWS = 1_000
"""How many rows are looked at."""
_TYPICAL_ROWS = 30
_PLAIN = str.maketrans("（）［］", "()[]", "\u200b\ufeff")
_COMMENT = re.compile(r"\s*(?:#+(?![A-Z/#]+[!?A0]|#|$)|%+(?!$)|//)\s*")


class Header(NamedTuple):
    start: int
    """The position among the rows of the first with data."""
    width: int
    """How many cells a row of data usually has."""
    names: Row | None
    units: list[str]
    preamble: list[list[str]]
    stub: str = ""
    """A lone first cell between the names and the data."""


def is_comment(cells: list[str]) -> bool:
    """A spreadsheet's `#N/A` and `#DIV/0!` are not."""
    return bool(cells and _COMMENT.match(cells[0]))


def uncommented(text: str) -> str:
    return text[mark.end() :] if (mark := _COMMENT.match(text)) else text


def filled_width(cells: list[str]) -> int:
    width = len(cells)
    while width and not cells[width - 1].strip():
        width -= 1
    return width


def find_header(rows: list[Row], header_line: int | None) -> Header:
    """`rows` are the first that are not blank."""
    below = [cells for line, cells in rows if line > (header_line or 0)]
    body = _Body(below)
    if header_line is not None:
        return _stated_header(rows, header_line, body)
    start = body.first_row([cells for _, cells in rows])
    above = _header_candidates(rows[:start], body)
    units: list[str] = []
    if (place := _unit_row(above, body)) is not None:
        units, above = above[place][1], above[:place]
    elif faulty := body.faulty_rows([cells for _, cells in above]):
        start = [line for line, _ in rows].index(above[-faulty][0])
        above = above[:-faulty]
    names = above[-1] if above else None
    if names and not rows[start][1][0].strip() and len(names[1]) < body.width:
        names = None  # a title with a comma, above a grid
    end = names[0] if names else rows[start][0]
    preamble = [row for row in rows if row[0] < end]
    _check_for_earlier_data(preamble, end)
    stub = _stub(rows[start - 1][1]) if names and not units and rows[start - 1][0] > end else ""
    return Header(start, body.width, names, units, [cells for _, cells in preamble], stub)


def _stub(cells: list[str]) -> str:
    is_lone = filled_width(cells) == 1 and not is_comment(cells) and not is_value(cells[0])
    return _tidy(cells)[0] if is_lone and re.search(r"[^\W_]", cells[0]) else ""


def _check_for_earlier_data(preamble: list[Row], end: int) -> None:
    def is_data(cells: list[str]) -> bool:
        values = sum(map(is_value, cells))
        return values > 1 and is_value(cells[0]) and 2 * values > filled_width(cells)

    for (line, cells), (_, following) in itertools.pairwise(preamble):
        if is_data(cells) and is_data(following):
            raise DataError(
                f"line {line} has data that do not fit those from line {end} on; "
                f"split the file, or give header_line={end} to skip them"
            )


def _stated_header(rows: list[Row], header_line: int, body: _Body) -> Header:
    cells = [cells for _, cells in rows]
    if header_line == 0:
        return Header(body.first_row(cells), body.width, None, [], [])
    place = next((place for place, (line, _) in enumerate(rows) if line == header_line), None)
    if place is None:
        raise DataError(f"header_line= names line {header_line}, which is blank")
    names, following = _tidy(cells[place]), _tidy(cells[place + 1])
    units = following if _is_unit_row(names, following, body) else []
    return Header(place + 1 + bool(units), body.width, (header_line, names), units, cells[:place])


class _Body:
    """What the data look like, judged by rows that lie well past any title."""

    def __init__(self, rows: list[list[str]]) -> None:
        typical = []
        for cells in reversed(rows):
            if not is_comment(cells) and any(map(is_value, cells)):
                typical.append(cells)
            elif len(typical) > 1 and filled_width(cells) >= filled_width(typical[-1]) > 1:
                break  # a header
            if len(typical) == _TYPICAL_ROWS:
                break
        if not typical:
            raise NoNumbersError(
                "it has no rows of numbers"
                + (f" in its first {HEAD_ROWS:,} lines" * (len(rows) == HEAD_ROWS))
            )
        typical = typical[: max(2, (len(typical) + 1) // 2)]
        widths = Counter(map(len, typical))
        self.width = max(widths, key=lambda width: (widths[width], width))
        alike = [cells for cells in typical if len(cells) == self.width]
        kinds = enumerate(usual_kind(list(column)) for column in zip(*alike, strict=True))
        self.kinds = {place: kind for place, kind in kinds if kind not in (Kind.BLANK, Kind.TEXT)}
        if not self.kinds:
            raise NoNumbersError("none of its columns holds numbers")

    def cells_of(self, row: list[str]) -> list[str]:
        """Those in the columns of numbers."""
        return [row[place] for place in self.kinds if place < len(row)]

    def values_in(self, cells: list[str]) -> int:
        return sum(kind_of(cells[p]) is kind for p, kind in self.kinds.items() if p < len(cells))

    def fits(self, cells: list[str]) -> bool:
        filled = sum(bool(cell.strip()) for cell in self.cells_of(cells))
        return not is_comment(cells) and 0 < filled == self.values_in(cells)

    def is_spanned_by(self, cells: list[str]) -> bool:
        """A header may leave some columns unnamed, but a title has a single cell."""
        filled = sum(bool(cell.strip()) for cell in cells)
        return filled > 1 or (filled == 1 and filled_width(cells) > max(self.kinds))

    def first_row(self, rows: list[list[str]]) -> int:
        """A lone number or date may belong to the title, if a header follows it."""
        first = None
        for place, cells in enumerate(rows):
            if self.fits(cells):
                first = place if first is None else first
                if self.values_in(cells) == len(self.kinds):
                    break
            elif self.is_spanned_by(cells) and not is_comment(cells) and not self.values_in(cells):
                first = None
        if first is None:
            return next(place for place, cells in enumerate(rows) if self.values_in(cells))
        return first

    def faulty_rows(self, rows: list[list[str]]) -> int:
        """How many of the last rows are data with a stray word, and must not pass for a header."""
        mixed = 0
        while mixed < len(rows) and self.values_in(rows[-1 - mixed]):
            mixed += 1
        if mixed < len(rows):
            names = rows[-1 - mixed]
            if all(place < len(names) and names[place] for place in self.kinds):
                return mixed
        leading = 0
        while leading < mixed and is_value(rows[-1 - leading][0]):
            leading += 1
        return leading


def _tidy(cells: list[str]) -> list[str]:
    cells = [uncommented(cells[0]), *cells[1:]]
    tidy = [" ".join(cell.translate(_PLAIN).split()) for cell in cells]
    return [re.sub(r"^'(?:(.+)'$|(?=[-=+@\d]))", r"\1", cell) for cell in tidy]


def _header_candidates(rows: list[Row], body: _Body) -> list[Row]:
    """The rows above the data that span them. A comment counts only if it fits them well."""
    plain: list[Row] = []
    remarks: list[Row] = []
    for line, written in rows:
        cells = _tidy(written)
        if all(re.fullmatch(r"[-=_*+:]*", cell) for cell in cells) and any(map(_is_rule, cells)):
            continue
        if not is_comment(written):
            if body.is_spanned_by(cells) or (plain and _is_lone_unit(cells)):
                plain.append((line, cells))
        elif max(body.kinds) < filled_width(cells) <= body.width and not body.fits(cells):
            remarks.append((line, cells))
    if not plain:
        return remarks
    last_line, names = plain[-1]
    later = [row for row in remarks if row[0] > last_line]
    if later and any(map(is_value, names)):
        return later
    return plain + [row for row in later if _has_units(row[1], body)]


def _is_rule(cell: str) -> bool:
    return len(cell) > 2


def _is_lone_unit(cells: list[str]) -> bool:
    return any(is_common_unit(titles.unbracketed(cell)) for cell in cells)


def _unit_row(rows: list[Row], body: _Body) -> int | None:
    """It is the last row, or has one more below it that describes the channels."""
    for place in range(len(rows) - 1, max(len(rows) - 3, 0), -1):
        if _is_unit_row(rows[place - 1][1], rows[place][1], body):
            return place
        if body.values_in(rows[place][1]) or _names_time(rows[place][1]):
            return None
    return None


def _names_time(cells: list[str]) -> bool:
    names = [titles.split_title(cell)[0] for cell in cells if not is_common_unit(cell)]
    return any(map(titles.is_time_name, names))


def _is_unit_row(names: list[str], cells: list[str], body: _Body) -> bool:
    """Below a row that names the time, words can only be units, whether known or not."""
    is_below_time = titles.is_time_name(names[0]) and cells[0] and not _names_time(cells)
    if is_below_time and (not any(map(is_value, names + cells)) or _looks_like_unit(cells[0])):
        return not any(is_value(cell) for cell in body.cells_of(cells) if cell != "1")
    return _has_units(cells, body)


def _has_units(cells: list[str], body: _Body) -> bool:
    written = [cell for cell in body.cells_of(cells) if cell not in ("", "1")]
    if any(map(is_value, written)) or _names_time(cells):
        return False
    units = [cell for cell in written if _looks_like_unit(cell)]
    # A letter or two among other words are more likely names, as in "x,V".
    return 2 * len(units) + any(len(cell) > 1 for cell in units) > len(written)


def _looks_like_unit(cell: str) -> bool:
    is_marked = cell == "-" or titles.unbracketed(cell) != cell
    return is_marked or is_common_unit(titles.recased("", cell) if len(cell) > 1 else cell)
