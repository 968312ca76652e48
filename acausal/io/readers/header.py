"""Finding the header and the first row of data among the titles and settings above them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from acausal.core.errors import DataError
from acausal.core.units.spellings import explain_refusal, is_common_unit
from acausal.io.header_units import recased
from acausal.io.readers import titles
from acausal.io.readers.cells import Kind, is_value, kind_of, usual_kind
from acausal.io.readers.problems import NoNumbersError

Row: TypeAlias = tuple[int, list[str]]
"""The number of a line, and its cells."""

HEAD_ROWS = 1_000
# A spreadsheet's #N/A and #DIV/0! are no comments.
COMMENT = re.compile(r"^\s*(?:#+(?![A-Z/#]+[!?A0]|#|$)|%+(?!$)|//)\s*")
_PLAIN = str.maketrans("（）［］", "()[]", "\u200b\ufeff")


class Header(NamedTuple):
    line: int | None
    names: list[str]
    units: list[str]
    width: int  # how many cells a row of data usually has
    above: Sequence[Row] = ()  # all rows before the data, with the names and units


NO_HEADER = Header(None, [], [], 0)


def filled_width(cells: list[str]) -> int:
    return next((place for place in range(len(cells), 0, -1) if cells[place - 1].strip()), 0)


def find_header(head: list[Row], header_line: int | None) -> Header:
    """Find the header in the first rows that are not blank, unless the user has given its line."""
    data = _Data([cells for line, cells in head if line > (header_line or 0)])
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


class _Data:
    """What the rows of data look like, judged by some that lie well past any title."""

    def __init__(self, rows: list[list[str]]) -> None:
        typical: list[list[str]] = []
        for cells in reversed(rows):
            if not COMMENT.match(cells[0]) and any(map(is_value, cells)):
                typical.append(cells)
            elif len(typical) > 1 and filled_width(cells) >= filled_width(typical[-1]) > 1:
                break  # at a header
            if len(typical) == 30:
                break
        typical = typical[: max(2, (len(typical) + 1) // 2)]
        widths = Counter(map(len, typical))
        self.width = max(widths, key=lambda width: (widths[width], width), default=0)
        columns = zip(*(cells for cells in typical if len(cells) == self.width), strict=True)
        kinds = enumerate(usual_kind(list(column)) for column in columns)
        self.kinds = {place: kind for place, kind in kinds if kind not in (Kind.BLANK, Kind.TEXT)}
        if not self.kinds:
            raise NoNumbersError(f"it has no rows of numbers in its first {HEAD_ROWS:,} lines")

    def pick(self, cells: list[str]) -> list[str]:
        """Return the filled cells in the columns of numbers."""
        return [cells[place] for place in self.kinds if place < len(cells) and cells[place].strip()]

    def count_values(self, cells: list[str]) -> int:
        found = (kind_of(cells[p]) is kind for p, kind in self.kinds.items() if p < len(cells))
        return 0 if COMMENT.match(cells[0]) else sum(found)

    def is_spanned_by(self, cells: list[str]) -> bool:
        """A header may leave some columns unnamed, but a title has a single cell."""
        is_wide = sum(bool(c.strip()) for c in cells) > 1 or filled_width(cells) > max(self.kinds)
        is_rule = max(map(len, cells)) > 2 and not "".join(cells).strip("-=_*+: ")
        return is_wide and not is_rule

    def find_start(self, rows: list[list[str]]) -> int:
        """Go up from the first complete row. One with a stray word must not pass for a header."""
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
        """Return the rows that may hold names or units. A comment does only if it fits well."""
        kept: list[Row] = []
        has_names = False
        for line, written in rows:
            cells = _tidy(written)
            has_units = bool(kept) and self.has_units(cells, [""])
            if COMMENT.match(written[0]):
                fits = max(self.kinds) < filled_width(cells) <= self.width
                is_data = self.count_values(cells) == len(self.kinds)
                if fits and not is_data and (has_units or not has_names):
                    kept.append((line, cells))
            elif has_units or self.is_spanned_by(cells):
                kept.append((line, cells))
                has_names = not any(map(is_value, cells))
        return kept

    def split_off_units(self, rows: list[Row]) -> tuple[list[Row], list[str]]:
        """Return the rows down to the names, and the units. One more row may follow those."""
        are_both_units = all(self.has_units(cells, [""]) for _, cells in rows[-2:])
        if len(rows) > 2 and are_both_units and _names_time(rows[-3][1]):
            rows = rows[:-1]  # a logger's Min and Avg only look like units
        for place in range(len(rows) - 1, 0, -1)[:2]:
            names, cells = rows[place - 1][1], rows[place][1]
            if len(names) > max(self.kinds) and self.has_units(cells, names):
                return rows[:place], cells
            if self.count_values(cells) or _names_time(cells):
                break
        return rows, []

    def has_units(self, cells: list[str], names: list[str]) -> bool:
        """Below a row that names the time, words can only be units, whether known or not."""
        written = [cell for cell in self.pick(cells) if cell not in ("1", "Value")]
        if any(map(is_value, written)) or _names_time(cells):
            return False
        if titles.is_time_name(names[0]) and cells[0] and not any(map(is_value, names + cells)):
            return True
        units = list(filter(looks_like_unit, written))
        # A letter or two among other words are more likely names, as in "x,V".
        return 2 * len(units) + any(len(cell) > 1 for cell in units) > len(written)


def looks_like_unit(cell: str) -> bool:
    is_marked = cell == "-" or titles.unbracketed(cell) != cell
    is_marked |= cell.isalpha() and bool(explain_refusal(cell))  # such as psig
    return is_marked or is_common_unit(recased("", cell) if len(cell) > 1 else cell)


def _has_mostly_values(cells: list[str]) -> bool:
    return is_value(cells[0]) and 2 * sum(map(is_value, cells)) > max(2, filled_width(cells))


def _names_time(cells: list[str]) -> bool:
    names = (cell for cell in cells if not is_common_unit(titles.unbracketed(cell)))
    return any(titles.is_time_name(titles.split_title(name)[0]) for name in names)


def _tidy(cells: list[str]) -> list[str]:
    """Remove a comment's mark, odd spaces, and the apostrophes that mark text in a spreadsheet."""
    tidy = (" ".join(c.translate(_PLAIN).split()) for c in [COMMENT.sub("", cells[0]), *cells[1:]])
    return [re.sub(r"^'(?:(.+)'$|(?=[-=+@\d]))", r"\1", cell) for cell in tidy]
