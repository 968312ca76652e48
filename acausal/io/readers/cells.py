"""Parses cells as people write them: numbers, numbers with units, dates and times.

The cells of a column are passed as one string, with a line for each row.
"""

import contextlib
import enum
import functools
import re
from datetime import datetime
from typing import Any

import numpy as np

from acausal.core.arrays import Floats, Indices, floats
from acausal.core.units.spellings import is_common_unit

Kind = enum.Enum("Kind", ["BLANK", "NUMBER", "QUANTITY", "STAMP", "TEXT"])
"""What a cell holds. A quantity is a number with a unit, and a stamp is a date or a clock time."""

_OTHER_MARK = {".": ",", ",": "."}
_SPACERS = " '’\u00a0\u202f\u2009"
_NUMBER = {
    mark: rf"[-+−–]?(?:[1-9]\d{{0,2}}(?:[{other}{_SPACERS}]\d{{3}})+(?:[{mark}]\d*)?"
    rf"|(?:\d+(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eEdD][-+−]?\d+)?|∞|(?i:nan|inf|infinity))"
    for mark, other in _OTHER_MARK.items()
}
_ANY_NUMBER = re.compile(rf"(?:{_NUMBER['.']}|{_NUMBER[',']})(?<!,)")
_QUANTITY = re.compile(rf"({_ANY_NUMBER.pattern})\s*([^\d\s.,].{{0,15}})")
# These match a mark that must be a decimal mark. In 1,234 it could also group thousands.
_SURELY_DECIMAL = {
    mark: rf"[{mark}](?:(?!\d{{3}}(?![\deE]))|(?<!\d[{mark}])|(?<=\d{{4}}[{mark}])"
    rf"|(?<=(?<!\d)0[{mark}])|(?<=[{other}{_SPACERS}]\d{{3}}[{mark}]))(?=\d)"
    for mark, other in _OTHER_MARK.items()
}

_DAY = 86_400
_MAX_STAMP_LENGTH = 80  # more than any date and time needs
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zA-Z]{0,6}\.?"
DATE = re.compile(
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?(?:-\d\d?-|/\d\d?/|\.\d\d?\.)\d\d(?:\d\d)?"
    rf"|(?:\d{{1,4}}[-/. ]+{_MONTH}|{_MONTH}[-/. ]\d\d?,?)[-/. ]\d\d(?:\d\d)?"
)
_STAMP = re.compile(
    rf"\s*(?:(?:(?P<date>{DATE.pattern})|(?P<days>\d+)(?: ?d(?:ays?)?|\.(?=\d\d:\d\d:)))"
    r"(?:[T_]|,? +|(?<=\.)|$))?(?:(?P<hour>\d{1,4}):(?P<minute>\d\d)(?::(?P<second>\d\d?))?"
    r"(?:(?:[.,]|:(?=\d{3}$))(?P<fraction>\d+))?\s?(?P<half>(?i:[ap]m))? ?(?i:z|utc|gmt)?"
    r"(?:(?P<sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?)?\s*"
)
_FIELDS = "days", "hour", "minute", "second", "fraction", "zone_hour", "zone_minute"
_TO_SHAPE = bytes.maketrans(b"123456789", b"0" * 9)
_FORMS = ["%Y %m %d", "%Y %b %d", "%d %b %Y", "%d %b %y", "%b %d %Y", "%b %d %y"]
_DAY_FIRST, _MONTH_FIRST = ["%d %m %Y", "%d %m %y"], ["%m %d %Y", "%m %d %y"]


class CellError(Exception):
    """A faulty cell. The arguments are its row and the cause; the column adds the line."""


@functools.lru_cache(maxsize=4_096)
def classify_cell(cell: str) -> Kind:
    if not (cell := cell.strip()):
        return Kind.BLANK
    if _ANY_NUMBER.fullmatch(cell) or re.match(r"=.*[A-Z]\$?\d", cell):  # or a formula
        return Kind.NUMBER
    if (stamp := _STAMP.fullmatch(cell)) and (stamp["date"] or stamp["hour"]):
        return Kind.STAMP
    parts = _QUANTITY.fullmatch(cell)
    return Kind.QUANTITY if parts and is_common_unit(parts[2]) else Kind.TEXT


def is_value(cell: str) -> bool:
    return classify_cell(cell) not in (Kind.BLANK, Kind.TEXT)


def classify_cells(cells: list[str]) -> Kind:
    """Return the most common kind of value, or TEXT if most cells are text."""
    kinds: list[Kind] = [kind for kind in map(classify_cell, cells) if kind is not Kind.BLANK]
    if 2 * kinds.count(Kind.TEXT) > len(kinds):
        return Kind.TEXT
    return max((Kind.BLANK, Kind.NUMBER, Kind.QUANTITY, Kind.STAMP), key=kinds.count)


def detect_marks(*columns: str) -> set[str]:
    """Return the marks that are surely decimal in some cell. The first rows usually suffice."""
    starts = map(_take_first_rows, columns)
    return set().union(*map(_find_marks, starts)) or set().union(*map(_find_marks, columns))


def _take_first_rows(cells: str) -> str:
    return cells[: cells.find("\n", 5_000) + 1 or None]


def _find_marks(cells: str) -> set[str]:
    present = [mark for mark in _OTHER_MARK if mark in cells]
    decimal = {mark for mark in present if re.search(_SURELY_DECIMAL[mark], cells)}
    grouping = [m for m in present if m not in decimal and re.search(rf"\{m}\d{{3}}\{m}\d", cells)]
    return decimal | {_OTHER_MARK[mark] for mark in grouping}


def choose_decimal_mark(cells: str, marks_of_file: set[str]) -> str:
    """Return the decimal mark of a column: by its own cells if possible, else by its file."""
    if "," not in cells and "," not in marks_of_file:
        return "."
    marks = _find_marks(_take_first_rows(cells)) or marks_of_file
    if len(marks) != 1:
        marks = _find_marks(cells) or marks
    if len(marks) == 1 or not re.search("[.,]", cells):
        return min(marks)
    if all(found := [re.search(each, cells) for each in _SURELY_DECIMAL.values()]):
        late = max(each.start() for each in found if each)
        raise CellError(cells.count("\n", 0, late), "has another decimal mark than earlier rows")
    raise CellError(
        cells.count("\n", 0, cells.find("," if "," in cells else ".")),
        "could have a decimal mark or a thousands separator; give decimal=',' or decimal='.'",
    )


def parse_numbers(cells: str, mark: str) -> Floats:
    """Return the numbers, with NaN for blank cells. Raise a CellError for any other cell."""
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


def parse_stamps(cells: str, day_first: bool | None, title: str = "") -> Floats:
    """Return the seconds from the first row, or from the last if they run backwards.

    Durations that count days, such as `0d 00:00:01`, keep their own zero. Cells that differ only
    in their digits share a shape. Each shape is matched once, and its rows are read together.
    The `title` may state the format, as in `Date (DD/MM/YYYY)` and `Time (mm:ss)`.
    """
    if day_first is None and (order := re.search(r"(?i)\b(dd\W?mm|mm\W?dd)\W?yy", title)):
        day_first = order[1][0] in "dD"
    says_minutes = re.search(r"(?i)(?<![:\w])m(m|in)?:s", title)
    lines = _encode_lines(cells.replace("\u202f", " ").replace("\xa0", " "))
    digitless = np.frombuffer(lines.tobytes().translate(_TO_SHAPE), lines.dtype)
    shapes, which = _number_distinct(digitless)
    whole, fraction = np.full((2, len(lines)), np.nan)
    dates, styles, counts_days = np.zeros_like(lines), set(), False
    for number, shape in enumerate(shapes):
        if not shape.strip():
            continue
        rows, parts = np.flatnonzero(which == number), _STAMP.fullmatch(shape)
        if parts is None:
            raise CellError(int(rows[0]), "is not a date or a time")
        styles.add("dated" if parts["date"] else bool(parts["second"] or parts["days"]))
        if len(styles) > 1:
            raise CellError(int(rows[0]), "is written unlike the first date or time")
        letters = lines[rows].view(np.uint8).reshape(len(rows), -1)
        minutes_first = not parts["second"] and bool(parts["fraction"] or says_minutes)
        period = 3_600 if minutes_first else _DAY
        whole[rows], fraction[rows] = _read_clocks(parts, letters, rows, minutes_first)
        counts_days |= bool(parts["days"])
        if date := parts["date"]:
            dates[rows] = letters[:, slice(*parts.span("date"))].view(f"S{len(date)}")[:, 0]
    filled = np.flatnonzero(~np.isnan(whole))
    if counts_days or not len(filled):
        return floats(whole + fraction)
    if "dated" in styles:
        whole[filled] += _DAY * _read_days(dates[filled], filled, day_first)
    elif whole[filled].max() < period:
        whole[filled] = _unwrap_clock(whole[filled], period)
    origin = filled[-1 if (np.diff(whole[filled]) + np.diff(fraction[filled]) <= 0).all() else 0]
    return floats(whole - whole[origin] + (fraction - fraction[origin]))


def _unwrap_clock(seconds: Floats, period: int) -> Floats:
    """Add a period wherever a clock passes midnight, or one without hours passes the hour."""
    steps = np.diff(seconds, prepend=seconds[0])
    is_leap = abs(steps) > 0.75 * period
    direction = -1 if np.sign(steps[~is_leap]).sum() < 0 else 1
    has_wrapped = is_leap & (direction * steps < 0)  # a leap in the log's direction is a pause
    return floats(seconds + direction * period * np.cumsum(has_wrapped))


def _encode_lines(cells: str) -> Any:
    """Return the lines as an array of bytes. Lines of equal length need no splitting."""
    text = f"{cells}\n".encode("ascii", "replace")
    length = text.index(b"\n") + 1
    if text[length - 1 :: length].count(b"\n") == text.count(b"\n") == len(text) / length:
        return np.frombuffer(text, f"S{length}")
    split = text.split(b"\n")[:-1]
    return np.array(split, f"S{min(max(map(len, split)) + 1, _MAX_STAMP_LENGTH)}")


def _number_distinct(texts: Any) -> tuple[list[str], Indices]:
    """Return the distinct texts in their order, and for each row the index of its text."""
    starts = np.flatnonzero(np.append(True, texts[1:] != texts[:-1]))
    positions: dict[bytes, int] = {}
    runs = [positions.setdefault(text, len(positions)) for text in texts[starts].tolist()]
    return [t.decode() for t in positions], np.repeat(runs, np.diff(starts, append=len(texts)))


def _read_clocks(
    parts: re.Match[str], letters: Any, rows: Indices, minutes_first: bool
) -> tuple[Floats, Floats]:
    """Return the whole seconds and their fractions, for rows that have the shape of `parts`."""

    def read(field: str) -> Any:
        digits = letters[:, slice(*parts.span(field))] - ord("0")
        return digits @ 10.0 ** np.arange(digits.shape[1])[::-1] if digits.size else 0

    days, hour, minute, second, fraction, zone_hour, zone_minute = map(read, _FIELDS)
    max_hour = 12 if parts["half"] else 24 if parts["date"] else np.inf
    _refuse_rows((hour > max_hour) | (minute > 59) | (second > 60), rows, "is not a time of day")
    fraction /= 10 ** len(parts["fraction"] or "")
    if minutes_first:
        return 60 * hour + minute, fraction
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"].lower() == "pm")
    zone = (60 * zone_hour + zone_minute) * (-1 if parts["sign"] == "-" else 1)
    return _DAY * days + 60 * (60 * hour + minute - zone) + second, fraction


def _read_days(texts: Any, rows: Indices, day_first: bool | None) -> Indices:
    """Return the days since the first date. All orders of the fields that fit must agree."""
    dates, which = _number_distinct(texts)
    words = [" ".join(re.findall(r"\d+|(?<![a-z])[a-z]{3}", date.lower())) for date in dates]
    forms = [*_DAY_FIRST, *_MONTH_FIRST, "%y %m %d"]
    if day_first is not None or "." in dates[0]:
        forms = _MONTH_FIRST if day_first is False else _DAY_FIRST
    readings: list[Indices] = []
    fitting = 0
    for form in _FORMS + forms:
        numbers: list[int] = []
        with contextlib.suppress(ValueError):
            numbers.extend(datetime.strptime(date, form).toordinal() for date in words)
            days = np.subtract(numbers, numbers[0])
            # A year of two digits seldom comes first, so accept that only if it shortens the log.
            if form != "%y %m %d" or all(np.ptp(days) < np.ptp(other) for other in readings):
                readings.append(days)
        fitting = max(fitting, len(numbers))
    _refuse_rows(which == fitting, rows, "is not a date in the order of the other rows")
    cause = "fits several orders of day, month and year; give day_first=True or day_first=False"
    _refuse_rows(np.ptp(readings, axis=0)[which] > 0, rows, cause)
    return readings[0][which]


def _refuse_rows(wrong: Any, rows: Indices, cause: str) -> None:
    if np.any(wrong):
        raise CellError(int(rows[np.argmax(wrong)]), cause)
