"""Titles that tell a unit of time in words, such as `hour`, for the time or a table's axis.

Other columns are left as they are written: there an `hour` may be just a field of a date.
"""

from __future__ import annotations

import re

from acausal.data.files.cells import Kind
from acausal.data.files.columns import Column
from acausal.errors import warn

_UNITS = {
    "us": "micros|microseconds?|usecs?",
    "ms": "ms|millis|milliseconds?|msecs?",
    "s": "secs?|seconds?|sekunden?",
    "min": "mins?|minutes?|minuten",
    "h": "hrs?|hours?|stunden?|hour of (the )?(day|year)",
    "day": "days?|tage|day of (the )?year",
    "week": "weeks?|wochen?",
}
_SYMBOLS = {"h": "h", "d": "day"}  # alone, they may be a height and a diameter
_TIME_WORDS = {"t", "time", "zeit", "elapsed"}
_FILLERS = _TIME_WORDS | {"in", "since", "start", "sim", "simulation", "test", "run", "total"}
_NO_SECONDS = re.compile(
    r"(?<!per )\b(hrs?|mins|jahre?|monate?"
    r"|(hour|minute|day|week|month|year|millisecond|microsecond)s?)\b"
)
_CALENDAR = re.compile("(year|month|week|day|hour|minute|min|second|sec)s?|jahr|monat|tag")


def titled_unit(column: Column, is_time: bool = False) -> str:
    """The unit that the title plainly names, or else nothing."""
    words = _words(column)
    rest = " ".join(word for word in words if word not in _FILLERS)
    if rest in _SYMBOLS:
        return _SYMBOLS[rest] if is_time or _TIME_WORDS.intersection(words) else ""
    if words == ["day", "time"]:
        return ""
    return next((unit for unit, names in _UNITS.items() if re.fullmatch(names, rest)), "")


def is_calendar_field(column: Column) -> bool:
    return bool(_CALENDAR.fullmatch(" ".join(_words(column))))


def take_titled_unit(column: Column, is_time: bool = False) -> None:
    """Unless it has a unit. A title that only hints at one gets a warning."""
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


def _words(column: Column) -> list[str]:
    """A capital T stays, since it is a temperature."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column.name)
    return [word if word == "T" else word.lower() for word in re.findall(r"[^\W_]+", spaced)]
