"""Numbers as people write them. A column's cells are one string, with a line for each row."""

from __future__ import annotations

import contextlib
import enum
import functools
import re

import numpy as np

from acausal.core.arrays import Floats
from acausal.core.units.spellings import is_common_unit
from acausal.io.readers.problems import CellError
from acausal.io.readers.stamps import is_stamp

Kind = enum.Enum("Kind", ["BLANK", "NUMBER", "QUANTITY", "STAMP", "TEXT"])

_OTHER_MARK = {".": ",", ",": "."}
_SPACERS = " '’\u00a0\u202f\u2009"
_NUMBER = {
    mark: rf"[-+−–]?(?:[1-9]\d{{0,2}}(?:[{other}{_SPACERS}]\d{{3}})+(?:[{mark}]\d*)?"
    rf"|(?:\d+(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eEdD][-+−]?\d+)?|∞|(?i:nan|inf|infinity))"
    for mark, other in _OTHER_MARK.items()
}
_ANY_NUMBER = re.compile(rf"(?:{_NUMBER['.']}|{_NUMBER[',']})(?<!,)")
_QUANTITY = re.compile(rf"({_ANY_NUMBER.pattern})\s*([^\d\s.,].{{0,15}})")
# A mark is a decimal mark for certain unless it could group thousands, as in 1,234.
_PROOF = {
    mark: rf"[{mark}](?:(?!\d{{3}}(?![\deE]))|(?<!\d[{mark}])|(?<=\d{{4}}[{mark}])"
    rf"|(?<=(?<!\d)0[{mark}])|(?<=[{other}{_SPACERS}]\d{{3}}[{mark}]))(?=\d)"
    for mark, other in _OTHER_MARK.items()
}


@functools.lru_cache(maxsize=4_096)
def kind_of(cell: str) -> Kind:
    if not (cell := cell.strip()):
        return Kind.BLANK
    if _ANY_NUMBER.fullmatch(cell) or re.match(r"=.*[A-Z]\$?\d", cell):  # or a formula for one
        return Kind.NUMBER
    if is_stamp(cell):
        return Kind.STAMP
    parts = _QUANTITY.fullmatch(cell)
    return Kind.QUANTITY if parts and is_common_unit(parts[2]) else Kind.TEXT


def is_value(cell: str) -> bool:
    return kind_of(cell) not in (Kind.BLANK, Kind.TEXT)


def usual_kind(cells: list[str]) -> Kind:
    """Return the commonest kind of value, unless most cells are text."""
    kinds: list[Kind] = [kind for kind in map(kind_of, cells) if kind is not Kind.BLANK]
    if 2 * kinds.count(Kind.TEXT) > len(kinds):
        return Kind.TEXT
    return max((Kind.BLANK, Kind.NUMBER, Kind.QUANTITY, Kind.STAMP), key=kinds.count)


def prove_marks(*columns: str) -> set[str]:
    """Return the decimal marks that some cell needs. The first rows usually tell."""
    starts = map(_first_rows, columns)
    return set().union(*map(_find_marks, starts)) or set().union(*map(_find_marks, columns))


def _first_rows(cells: str) -> str:
    return cells[: cells.find("\n", 5_000) + 1 or None]


def _find_marks(cells: str) -> set[str]:
    present = [mark for mark in _OTHER_MARK if mark in cells]
    decimal = {mark for mark in present if re.search(_PROOF[mark], cells)}
    grouping = [m for m in present if m not in decimal and re.search(rf"\{m}\d{{3}}\{m}\d", cells)]
    return decimal | {_OTHER_MARK[mark] for mark in grouping}


def choose_mark(cells: str, marks_of_file: set[str]) -> str:
    """A column decides its decimal mark for itself if it can, and otherwise its file does."""
    if "," not in cells and "," not in marks_of_file:
        return "."
    marks = _find_marks(_first_rows(cells)) or marks_of_file
    if len(marks) != 1:
        marks = _find_marks(cells) or marks
    if len(marks) == 1 or not re.search("[.,]", cells):
        return min(marks)
    if all(proofs := [re.search(proof, cells) for proof in _PROOF.values()]):
        late = max(proof.start() for proof in proofs if proof)
        raise CellError(cells.count("\n", 0, late), "has another decimal mark than earlier rows")
    raise CellError(
        cells.count("\n", 0, cells.find("," if "," in cells else ".")),
        "could have a decimal mark or a thousands separator; give decimal=',' or decimal='.'",
    )


def parse_numbers(cells: str, mark: str) -> Floats:
    """Blank cells are NaN, and anything else that is no number is a `CellError`."""
    other = _OTHER_MARK[mark]
    if other not in cells:
        with contextlib.suppress(ValueError):
            pieces = re.findall(r"(?s)\n(.{0,30000}[^\n]*)", "\n" + cells.replace(mark, "."))
            return np.concatenate(list(map(_parse_plain_numbers, pieces)))
    for row, cell in enumerate(map(str.strip, cells.split("\n"))):
        if cell and not re.fullmatch(_NUMBER[mark], cell):
            if _ANY_NUMBER.fullmatch(cell):
                raise CellError(row, f"is not a number with the decimal mark {mark!r}")
            advice = f"correct it, or give missing=[{cell[:40]!r}] for a gap"
            raise CellError(row, f"is not a number; {advice}")
    plain = cells.translate(str.maketrans(mark + "−–dD", ".--ee", other + _SPACERS))
    plain = plain.replace("∞", "inf")  # PicoScope writes it where a channel is over its range
    return np.array([float(cell.strip() or "nan") for cell in plain.split("\n")])


def _parse_plain_numbers(cells: str) -> Floats:
    line = f"\n{cells}\n".replace("\n", ",")
    if ",," in line:
        line = line.replace(",,", ",nan,").replace(",,", ",nan,")
    return np.loadtxt([line[1:-1]], delimiter=",", comments=None, ndmin=1)


def split_unit(cells: str) -> tuple[str, str]:
    """Return the numbers of cells such as `3.3 V`, and the unit that they all have."""
    numbers, unit = [], ""
    for row, cell in enumerate(map(str.strip, cells.split("\n"))):
        parts = _QUANTITY.fullmatch(cell)
        if parts and not unit and is_common_unit(parts[2]):
            unit = parts[2]
        if cell and not (parts and parts[2] == unit):
            raise CellError(row, "is not a number with the unit of the other rows")
        numbers.append(parts[1] if parts else "")
    return "\n".join(numbers), unit
