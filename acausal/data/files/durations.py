"""Reads titles such as `hour` as units. That suits only the time and the axes of a table."""

from __future__ import annotations

import re

from acausal.data.files.cells import Kind
from acausal.data.files.columns import Column
from acausal.data.files.titles import is_time_unit
from acausal.errors import DataError
from acausal.symbolic.units import Origin

_OTHER_NAMES = {"millis": "ms", "micros": "us", "d": "day"}
_TIME = "t|time|zeit|elapsed"
_FILLERS = rf"\b({_TIME}|in|since|start|sim(ulation)?|test|run|total)\b| of (the )?(day|year)$"
_LONG = "(hour|minute|day|week|month|year)s?|jahre?|monate?"
_DURATIONS = re.compile(
    r"\b(operating|operation|running|engine|service|storage|exposure|cumulative|duration|dauer|age"
    r"|(run|up|life)time|(lauf|betriebs)zeit)\b|\bbetriebs"
)
_MENTION = re.compile(
    rf"(?<!per )\b({_LONG}|hrs?|mins|m(illi|icro)seconds?|\w*stunden?|minuten|tage?)\b"
)


class UnknownTimeUnit(DataError):
    """A column cannot serve as the time until `units=` says what it counts."""


def titled_unit(column: Column, is_time: bool = False) -> str:
    """Return the unit of time that the title plainly names, or an empty text."""
    return _find_unit(_words(column), is_time)


def _find_unit(words: str, is_time: bool) -> str:
    rest = re.sub(_FILLERS, "", words).strip()
    # Alone, h, d and s may be a height, a diameter and a distance.
    is_plain = len(rest) > 2 or is_time or re.search(rf"\b({_TIME}|ms|hr)\b", words)
    unit = _OTHER_NAMES.get(rest, rest)
    return unit if is_plain and is_time_unit(unit) and words != "day time" else ""


def is_calendar_field(column: Column) -> bool:
    return bool(re.fullmatch(f"{_LONG}|(min|second|sec)s?|tag", _words(column)))


def take_titled_unit(column: Column, is_time: bool = False) -> None:
    """Give a time or an axis without a unit that of its title, as in `operating_hours`."""
    if not _lacks_unit(column):
        return
    if unit := _find_unit(_DURATIONS.sub("time ", _words(column)), is_time):
        column.given_unit = unit
    elif is_time and (unread := find_axis_origin(column, is_time).unread):
        raise UnknownTimeUnit(unread)


def find_axis_origin(column: Column, is_time: bool = False) -> Origin:
    """Return how a time or an axis is written. `month` and `amp_hours` are not in seconds."""
    words = _words(column)
    has_symbol = is_time and re.search(r"\w (h|d|min|[mun]s)\b", words)
    if not (_lacks_unit(column) and (has_symbol or _MENTION.search(words))):
        return column.origin()
    return Origin(
        unread=f"the title {column.name!r} only mentions a unit of time, so its column is not "
        f"converted. Give the unit when the file is read, as in units={{{column.name!r}: 'h'}}, "
        "or '' to keep the numbers"
    )


def _lacks_unit(column: Column) -> bool:
    is_settled = column.given_unit is not None or column.is_si or column.unit
    return not is_settled and column.kind is Kind.NUMBER


def _words(column: Column) -> str:
    """Return the words in lower case. A capital T stays, since it is a temperature."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column.name))
    return " ".join(word if word == "T" else word.lower() for word in words)
