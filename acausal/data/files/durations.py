"""Titles that tell a unit of time in words, such as `hour`, for the time or a table's axis.

Other columns are left as they are written: there an `hour` may be just a field of a date.
"""

from __future__ import annotations

import re

from acausal.data.files.cells import Kind
from acausal.data.files.columns import Column
from acausal.data.files.titles import is_time_unit
from acausal.errors import DataError, warn

_OTHER_NAMES = {"millis": "ms", "micros": "us", "d": "day"}
_TIME_WORDS = {"t", "time", "zeit", "elapsed"}
_FILLERS = _TIME_WORDS | {"in", "since", "start", "sim", "simulation", "test", "run", "total"}
_NO_SECONDS = re.compile(
    r"(?<!per )\b(hrs?|mins|jahre?|monate?"
    r"|(hour|minute|day|week|month|year|millisecond|microsecond)s?)\b"
)
_CALENDAR = re.compile("(year|month|week|day|hour|minute|min|second|sec)s?|jahr|monat|tag")


def titled_unit(column: Column, is_time: bool = False) -> str:
    """Return the unit of time that the title plainly names, or an empty text."""
    words = _words(column)
    rest = " ".join(word for word in words if word not in _FILLERS)
    rest = re.sub(" of (the )?(day|year)$", "", rest) if rest.startswith(("hour", "day")) else rest
    # Alone, h, d and s may be a height, a diameter and a distance.
    is_plain = len(rest) > 2 or rest in ("ms", "hr") or is_time or _TIME_WORDS.intersection(words)
    unit = _OTHER_NAMES.get(rest, rest)
    return unit if is_plain and is_time_unit(unit) and words != ["day", "time"] else ""


def is_calendar_field(column: Column) -> bool:
    return bool(_CALENDAR.fullmatch(" ".join(_words(column))))


def take_titled_unit(column: Column, is_time: bool = False) -> None:
    """Give a column without a unit that of its title. A mere hint at one gets a warning."""
    is_settled = column.given_unit is not None or getattr(column, "is_si", False)
    if is_settled or column.unit or column.kind is not Kind.NUMBER:
        return
    if unit := titled_unit(column, is_time):
        column.given_unit = unit
    elif _NO_SECONDS.search(" ".join(_words(column))):
        warn(
            f"The column {column.name!r} has no unit, so as a time its numbers count as seconds. "
            f"Give its unit, as in units={{{column.name!r}: 'h'}}, or '' to keep the numbers."
        )
    elif is_time and (unread := column.origin().unread):
        raise DataError(unread)


def _words(column: Column) -> list[str]:
    """Return the words in lower case. A capital T stays, since it is a temperature."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column.name)
    return [word if word == "T" else word.lower() for word in re.findall(r"[^\W_]+", spaced)]
