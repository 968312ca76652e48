"""Reads titles such as `hour` as units. That suits only the time and the axes of a table."""

from __future__ import annotations

import re

from acausal.data.files.cells import Kind
from acausal.data.files.columns import Column
from acausal.data.files.titles import is_time_unit
from acausal.errors import DataError, warn

_OTHER_NAMES = {"millis": "ms", "micros": "us", "d": "day"}
_TIME = "t|time|zeit|elapsed"
_FILLERS = rf"\b({_TIME}|in|since|start|sim(ulation)?|test|run|total)\b| of (the )?(day|year)$"
_LONG = "(hour|minute|day|week|month|year)s?|jahre?|monate?"


def titled_unit(column: Column, is_time: bool = False) -> str:
    """Return the unit of time that the title plainly names, or an empty text."""
    words = _words(column)
    rest = re.sub(_FILLERS, "", words).strip()
    # Alone, h, d and s may be a height, a diameter and a distance.
    is_plain = len(rest) > 2 or is_time or re.search(rf"\b({_TIME}|ms|hr)\b", words)
    unit = _OTHER_NAMES.get(rest, rest)
    return unit if is_plain and is_time_unit(unit) and words != "day time" else ""


def is_calendar_field(column: Column) -> bool:
    return bool(re.fullmatch(f"{_LONG}|(min|second|sec)s?|tag", _words(column)))


def take_titled_unit(column: Column, is_time: bool = False) -> None:
    """Give a column without a unit that of its title. A mere hint at one gets a warning."""
    is_settled = column.given_unit is not None or getattr(column, "is_si", False)
    if is_settled or column.unit or column.kind is not Kind.NUMBER:
        return
    if unit := titled_unit(column, is_time):
        column.given_unit = unit
    elif re.search(rf"(?<!per )\b({_LONG}|hrs?|mins|m(illi|icro)seconds?)\b", _words(column)):
        warn(
            f"The column {column.name!r} has no unit, so as a time its numbers count as seconds. "
            f"Give its unit, as in units={{{column.name!r}: 'h'}}, or '' to keep the numbers."
        )
    elif is_time and (unread := column.origin().unread):
        raise DataError(unread)


def _words(column: Column) -> str:
    """Return the words in lower case. A capital T stays, since it is a temperature."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column.name))
    return " ".join(word if word == "T" else word.lower() for word in words)
