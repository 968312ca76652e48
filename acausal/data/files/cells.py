"""Numbers as people write them. A column's cells are one string, with a line for each row."""

from __future__ import annotations

import enum
import itertools
import re
from collections.abc import Callable

import numpy as np

from acausal.arrays import Floats
from acausal.data.files.problems import CellError
from acausal.data.files.stamps import is_stamp
from acausal.symbolic.spellings import is_common_unit


class Kind(enum.Enum):
    BLANK = enum.auto()
    NUMBER = enum.auto()
    QUANTITY = enum.auto()
    STAMP = enum.auto()
    TEXT = enum.auto()


_OTHER_MARK = {".": ",", ",": "."}
_SPACERS = " '’\u00a0\u202f\u2009"


def _number_pattern(mark: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:[{_OTHER_MARK[mark]}{_SPACERS}]\d{{3}})+(?:[{mark}]\d*)?"
    plain = rf"(?:\d+(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eEdD][-+−]?\d+)?"
    return rf"[-+−–]?(?:{grouped}|{plain}|(?i:nan|inf|infinity))"


_NUMBER = {mark: re.compile(_number_pattern(mark)) for mark in _OTHER_MARK}
_ANY_NUMBER = re.compile(rf"(?:{_number_pattern('.')}|{_number_pattern(',')})(?<!,)")
_QUANTITY = re.compile(rf"({_ANY_NUMBER.pattern})\s*([^\d\s.,].{{0,15}})")
_FOR_PYTHON = {
    mark: str.maketrans({mark: ".", "−": "-", "–": "-", "d": "e", "D": "e"})
    | str.maketrans("", "", other + _SPACERS)
    for mark, other in _OTHER_MARK.items()
}
# A mark is a decimal mark for certain unless it could group thousands, as in 1,234.
_PROOF = {
    mark: re.compile(
        rf"[{mark}](?:(?!\d{{3}}(?![\deE]))|(?<!\d[{mark}])|(?<=\d{{4}}[{mark}])"
        rf"|(?<=(?<!\d)0[{mark}])|(?<=[{other}{_SPACERS}]\d{{3}}[{mark}]))(?=\d)"
    )
    for mark, other in _OTHER_MARK.items()
}
_TWO_GROUPS = {mark: re.compile(rf"[{mark}]\d{{3}}[{mark}]\d{{3}}") for mark in _OTHER_MARK}


def kind_of(cell: str) -> Kind:
    cell = cell.strip()
    if not cell:
        return Kind.BLANK
    if _ANY_NUMBER.fullmatch(cell):
        return Kind.NUMBER
    if is_stamp(cell):
        return Kind.STAMP
    parts = _QUANTITY.fullmatch(cell)
    return Kind.QUANTITY if parts and is_common_unit(parts[2]) else Kind.TEXT


def is_value(cell: str) -> bool:
    return kind_of(cell) not in (Kind.BLANK, Kind.TEXT)


def usual_kind(cells: list[str]) -> Kind:
    """The commonest kind of value, unless most cells are text."""
    kinds: list[Kind] = [kind for kind in map(kind_of, cells) if kind is not Kind.BLANK]
    if not kinds:
        return Kind.BLANK
    if 2 * kinds.count(Kind.TEXT) > len(kinds):
        return Kind.TEXT
    return max((Kind.NUMBER, Kind.QUANTITY, Kind.STAMP), key=kinds.count)


def proven_marks(columns: list[str]) -> set[str]:
    """The decimal marks that some cell cannot be read without. The first rows usually tell."""
    return _marks_in([_first_rows(cells) for cells in columns]) or _marks_in(columns)


def _first_rows(cells: str) -> str:
    return cells[: cells.find("\n", 50_000) + 1 or None]


def _marks_in(columns: list[str]) -> set[str]:
    marks = set()
    for cells, (mark, other) in itertools.product(columns, _OTHER_MARK.items()):
        if mark in cells and _PROOF[mark].search(cells):
            marks.add(mark)
        elif mark in cells and _TWO_GROUPS[mark].search(cells):
            marks.add(other)
    return marks


def decimal_mark(cells: str, marks_of_file: Callable[[], set[str]]) -> str:
    """A column decides for itself if it can, and otherwise the rest of its file does."""
    if "," not in cells and "." not in cells:
        return "."
    marks = _marks_in([_first_rows(cells)]) or marks_of_file()
    if len(marks) > 1:
        marks = _marks_in([cells]) or marks
    if len(marks) == 1:
        return next(iter(marks))
    if all(proofs := [_PROOF[mark].search(cells) for mark in ".,"]):
        late = max(proof.start() for proof in proofs if proof)
        raise CellError(cells.count("\n", 0, late), "has another decimal mark than earlier rows")
    if not marks and "," not in cells:
        return "."
    raise CellError(
        cells.count("\n", 0, cells.find("," if "," in cells else ".")),
        "could have a decimal mark or a thousands separator; give decimal=',' or decimal='.'",
    )


def parse_numbers(cells: str, mark: str) -> Floats:
    """Blank cells are NaN, and anything else that is no number is a `CellError`."""
    if _OTHER_MARK[mark] not in cells and "_" not in cells:  # Python would read 1_0 as ten
        plain = cells.replace(mark, ".").split("\n")
        for texts in (plain, (cell.strip() or "nan" for cell in plain)):
            try:
                return np.fromiter(map(float, texts), np.float64, len(plain))
            except ValueError:
                continue
    rows = enumerate(cells.split("\n"))
    return np.fromiter((_parse_number(row, cell.strip(), mark) for row, cell in rows), np.float64)


def _parse_number(row: int, cell: str, mark: str) -> float:
    if not cell:
        return np.nan
    if _NUMBER[mark].fullmatch(cell):
        return float(cell.translate(_FOR_PYTHON[mark]))
    if _ANY_NUMBER.fullmatch(cell):
        raise CellError(row, f"is not a number with the decimal mark {mark!r}")
    raise CellError(row, f"is not a number; correct it, or give missing=[{cell[:40]!r}] for a gap")


def split_unit(cells: str) -> tuple[str, str]:
    """The numbers of cells such as `3.3 V`, and the unit that they all have."""
    numbers, unit = [], ""
    for row, cell in enumerate(map(str.strip, cells.split("\n"))):
        parts = _QUANTITY.fullmatch(cell)
        if parts and not unit and is_common_unit(parts[2]):
            unit = parts[2]
        if cell and not (parts and parts[2] == unit):
            raise CellError(row, "is not a number with the unit of the other rows")
        numbers.append(parts[1] if parts else "")
    return "\n".join(numbers), unit
