"""Dates and clock times, as seconds.

Cells that differ only in their digits share a shape. A column has few shapes, so each is
matched once, and the digits of all its rows are read together.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from acausal.arrays import Floats, Indices, Mask, floats, indices
from acausal.data.files.problems import CellError

_DAY = 86_400
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"
_MONTH_NUMBER = {name: number for number, name in enumerate(_MONTHS.split(), 1)}
_MONTH = rf"(?:{_MONTHS.replace(' ', '|')})[a-z]{{0,6}}\.?"
_DATE = (
    rf"(?P<a>\d{{4}}|\d\d?|{_MONTH})(?P<mark>[-/.]| (?=[a-z])|(?<=[a-z.]) )"
    rf"(?P<b>\d\d?|{_MONTH})(?:(?P=mark)|(?<=\d), )(?P<c>\d{{4}}|\d\d?)"
)
_CLOCK = (
    r"(?P<hour>\d{1,4}):(?P<minute>\d\d)(?::(?P<second>\d\d))?(?:[.,](?P<fraction>\d{1,12}))?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|gmt)?"
    r"(?:(?P<sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?"
)
_STAMP = re.compile(rf" *(?:{_DATE}(?:(?:t|_|,? +)(?=\d)| *$))?(?:{_CLOCK})? *", re.IGNORECASE)
_TO_SHAPE = bytes.maketrans(b"123456789", b"0" * 9)
_FIELDS = ("a", "b", "c", "hour", "minute", "second", "fraction", "zone_hour", "zone_minute")


def is_stamp(cell: str) -> bool:
    return has_date(cell) or is_clock(cell)


def has_date(cell: str) -> bool:
    parts = _STAMP.fullmatch(cell)
    return bool(parts and parts["a"] and (len(parts["a"]) == 4 or len(parts["c"]) > 1))


def is_clock(cell: str) -> bool:
    parts = _STAMP.fullmatch(cell)
    return bool(parts and parts["hour"] and not parts["a"])


def parse_stamps(cells: str, day_first: bool | None, minutes_first: bool = False) -> Floats:
    """Seconds from the first cell that is not blank, or from the last if they run backwards."""
    count = cells.count("\n") + 1
    date, clock = np.ones((3, count), np.int64), np.zeros(count, np.int64)
    fraction = np.full(count, np.nan)
    first: re.Match[str] | None = None
    for rows, parts, fields in _by_shape(cells):
        first = first or parts
        if _style(parts) != _style(first):
            raise CellError(int(rows[0]), "is written unlike the first date or time")
        if parts["a"]:
            date[:, rows] = fields["a"], fields["b"], fields["c"]
        clock[rows] = _clock_seconds(rows, parts, fields, minutes_first)
        fraction[rows] = fields["fraction"] / 10 ** len(parts["fraction"] or "")
    if first is None:
        return fraction
    filled = np.flatnonzero(~np.isnan(fraction))
    if first["a"]:
        clock[filled] += _DAY * _days(date[:, filled], filled, _orders(first, day_first))
    elif clock.max() < _DAY:
        clock[filled] = np.unwrap(clock[filled], period=_DAY, discont=0.75 * _DAY)  # midnight
    steps = np.diff(clock[filled]) + np.diff(fraction[filled])
    origin = filled[-1 if (steps <= 0).all() else 0]
    return floats(clock - clock[origin] + (fraction - fraction[origin]))


def _by_shape(cells: str) -> Iterator[tuple[Indices, re.Match[str], dict[str, Indices]]]:
    text = (cells + "\n").replace("\u202f", " ").replace("\xa0", " ").encode("ascii", "replace")
    digits = np.frombuffer(text, np.uint8)
    starts = np.append(0, np.flatnonzero(digits == ord("\n"))[:-1] + 1)
    for shape, rows in _rows_of_shapes(text.translate(_TO_SHAPE), len(starts)).items():
        if not shape.strip():
            continue
        parts = _STAMP.fullmatch(shape.decode())
        if parts is None:
            raise CellError(int(rows[0]), "is not a date or a time")
        at = starts[rows]
        yield rows, parts, {name: _field(parts, name, digits, at) for name in _FIELDS}


def _rows_of_shapes(shapes: bytes, count: int) -> dict[bytes, Indices]:
    first = shapes[: shapes.index(b"\n") + 1]
    if len(shapes) == len(first) * count and shapes == first * count:
        return {first[:-1]: np.arange(count)}
    rows = defaultdict(list)
    for row, shape in enumerate(shapes[:-1].split(b"\n")):
        rows[shape].append(row)
    return {shape: indices(each) for shape, each in rows.items()}


def _field(parts: re.Match[str], name: str, digits: Any, starts: Indices) -> Indices:
    number = np.zeros(len(starts), np.int64)
    if month := _MONTH_NUMBER.get((parts[name] or "")[:3].lower()):
        return number + month
    for place in range(*parts.span(name)):
        number *= 10
        number += digits[starts + place] - ord("0")
    return number


def _style(parts: re.Match[str]) -> tuple[object, ...]:
    """What must be the same in all rows for their differences to mean anything."""
    if parts["a"]:
        return tuple(_orders(parts, None)[:2])
    return (parts["second"] is None,)


def _clock_seconds(
    rows: Indices, parts: re.Match[str], fields: dict[str, Indices], minutes_first: bool
) -> Indices:
    hour, minute, second = fields["hour"], fields["minute"], fields["second"]
    most_hours = 12 if parts["half"] else 24 if parts["a"] else np.inf
    _refuse((hour > most_hours) | (minute > 59) | (second > 60), rows, "is not a time of day")
    if not parts["second"] and (parts["fraction"] or minutes_first):
        return 60 * hour + minute
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"].lower() == "pm")
    zone = (60 * fields["zone_hour"] + fields["zone_minute"]) * (-1 if parts["sign"] == "-" else 1)
    return indices(60 * (60 * hour + minute - zone) + second)


def _orders(parts: re.Match[str], day_first: bool | None) -> list[str]:
    """The orders of day, month and year in which a date may have been written."""
    if parts["a"][0].isalpha():
        return ["mdy"]
    if len(parts["a"]) == 4:
        return ["ymd"]
    if parts["b"][0].isalpha():
        return ["dmy"]
    if day_first is not None:
        return ["dmy" if day_first else "mdy"]
    if parts["mark"] == ".":
        return ["dmy"]
    return ["dmy", "mdy", "ymd"] if len(parts["a"]) == len(parts["c"]) == 2 else ["dmy", "mdy"]


def _days(date: Indices, rows: Indices, orders: list[str]) -> Indices:
    """Days from the first date. Every order that fits all rows must give the same."""
    readings = [_days_in_order(date, order) for order in orders]
    possible: list[Indices] = []
    for order, (days, wrong) in zip(orders, readings, strict=True):
        # A year of two digits seldom comes first; that counts only if it makes the log shorter.
        is_rival = order != "ymd" or all(np.ptp(days) < np.ptp(other) for other in possible)
        if is_rival and not wrong.any():
            possible.append(days)
    if not possible:
        likeliest = max((wrong for _, wrong in readings), key=lambda wrong: int(wrong.argmax()))
        _refuse(likeliest, rows, "is not a date in the order of the other rows")
    for days in possible[1:]:
        cause = "fits several orders of day, month and year; give day_first=True or day_first=False"
        _refuse(days != possible[0], rows, cause)
    return possible[0]


def _days_in_order(date: Indices, order: str) -> tuple[Indices, Mask]:
    year, month, day = (date[order.index(letter)] for letter in "ymd")
    year = np.where(year < 100, 1969 + (year + 31) % 100, year)
    months = (12 * (year - 1970) + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]").astype(np.int64) + day - 1
    next_month = (months + np.timedelta64(1, "M")).astype("datetime64[D]").astype(np.int64)
    return days - days[0], (month < 1) | (month > 12) | (day < 1) | (days >= next_month)


def _refuse(wrong: Mask, rows: Indices, cause: str) -> None:
    if wrong.any():
        raise CellError(int(rows[wrong.argmax()]), cause)
