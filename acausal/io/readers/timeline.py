"""Chooses the column that is the time, and converts it or the axis of a table to seconds."""

import contextlib
import copy
import dataclasses
import re
from typing import Any

import numpy as np

from acausal.core.arrays import Floats
from acausal.core.errors import DataError
from acausal.core.units.quantities import Origin
from acausal.core.units.spellings import is_common_unit
from acausal.io.readers.cells import DATE, Kind
from acausal.io.readers.columns import Column, Contents, Key, TextColumn
from acausal.io.readers.titles import is_time_name, is_time_unit

_MIDNIGHT = re.compile(r"(?m)[ T]+(?:0?0:00(?::00)?|12:00(?::00)? ?AM) *$")
_WHOLE_RUN = re.compile(r"(?i)test|(test|total|prog(ram)?|run|cumulative)[ _]?time")
_CALENDAR = re.compile("(?i)date|datum|stamp|stempel")
_DATES = "date", "datum"
_DATE_IN_DIGITS = re.compile(r"(19|20)\d\d[01]\d[0-3]\d(\d{4}|\d{6})?")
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


def find_time(contents: Contents, key: Key | None) -> tuple[list[Column], Floats | None]:
    """Return the columns that hold the time, such as a date and a clock, and their seconds."""
    candidates = [contents.find(key)] if key is not None else _list_candidates(contents)
    if not candidates:
        return [], None
    time, (columns, seconds) = candidates[0], _read_seconds(candidates[0], contents)
    for rival in candidates[1:]:
        if rival.title and (rival.title, rival.kind) == (time.title, time.kind):
            if not np.array_equal(rival.numbers()[0], time.numbers()[0], equal_nan=True):
                raise _make_choice_error(time, rival, "its channels have different times")
            columns.append(rival)
        elif rival not in columns and not contents.are_variables:
            with contextlib.suppress(DataError):  # then the rival is no usable time
                if _is_better(rival, time, np.diff(seconds), contents):
                    time, (columns, seconds) = rival, _read_seconds(rival, contents)
    if key is None and not contents.time:
        _check_repeats(time, np.diff(seconds) == 0, contents)
    return columns, seconds


def _check_repeats(time: Column, repeats: Any, contents: Contents) -> None:
    """Raise a DataError if the time often stands still while another column of times goes on."""
    if repeats.sum() <= max(1, len(repeats) / 10):
        return
    for other in contents.columns:
        is_series = (other.kind, other.shape) == (Kind.NUMBER, time.shape)
        is_time = is_series and (_suggests_time(other) or _find_titled_unit(other))
        if is_time and (np.diff(other.numbers()[0])[repeats] > 0).mean() > 0.8:
            raise _make_choice_error(time, other, "one time column repeats while another goes on")


def _make_choice_error(time: Column, other: Column, cause: str) -> DataError:
    return DataError(f"{cause}; choose one with time={time.name!r} or time={other.name!r}")


def _list_candidates(contents: Contents) -> list[Column]:
    """Return the columns that may be the time, the likeliest first."""
    if contents.time:
        return [c for c in contents.columns if c is contents.time or c.title == "X_Value"]
    shortest = (2,) if contents.are_variables else (1,)
    series = [c for c in contents.columns if len(c.shape) == 1 and c.shape >= shortest]
    series = [column for column in series if column.kind not in (Kind.TEXT, Kind.BLANK)]
    named = list(filter(_is_named_time, series))
    if contents.are_variables and len(named) > 1:
        named = [column for column in named if "." not in column.name]
    named.sort(key=_is_last_choice)
    found = named + [c for c in series if c.kind is Kind.STAMP and c not in named]
    if found and _may_be_rounded(found[0]):  # whatever its name, another count may be finer
        return found + [c for c in series if c not in found and _suggests_time(c)]
    if found or contents.are_variables or series[:1] != contents.columns[:1]:
        return found
    first, *others = series
    is_part_of_date = any(map(_is_calendar_field, others))
    counts_time = _find_titled_unit(first) and not (first.unit or is_part_of_date)
    return [first] if counts_time or _suggests_time(first) else []


def _may_be_rounded(time: Column) -> bool:
    """Return whether a time is timestamps, or enough minutes or hours to compare with another."""
    if time.kind is Kind.STAMP:
        return True
    return time.shape[0] > 3 and is_time_unit(time.unit) and time.scale() > 1


def _is_last_choice(column: Column) -> bool:
    """Return whether a column is a date alone, or a date as a number in an unknown unit."""
    is_number = column.kind is Kind.NUMBER and not column.unit
    return column.name.lower() in _DATES or (is_number and bool(_CALENDAR.search(column.name)))


def _is_named_time(column: Column) -> bool:
    """Return whether a column is named like `time`, `log.time`, `time_ms` or `Test (Sec)`."""
    name = re.sub(r" *[(\[#].*", "", column.name.rpartition(".")[2] or column.name)
    name, unit = name.removesuffix(f"_{column.unit}"), column.unit.lower()
    if _WHOLE_RUN.fullmatch(name) and _suggests_time(column):
        return True
    has_other_unit = is_common_unit(unit) and not (is_time_unit(unit) or unit == "m")
    return is_time_name(name) and (column.kind is Kind.STAMP or not has_other_unit)


def _suggests_time(column: Column) -> bool:
    has_time_unit = is_time_unit(column.unit) or (column.name == "T" and column.unit == "S")
    is_called_time = re.search(r"(?i)(?<![a-z])time(?![a-z])", column.name)
    return has_time_unit or bool(is_called_time and not column.unit)


def _is_better(rival: Column, time: Column, steps: Floats, contents: Contents) -> bool:
    """Return whether another column is the same clock, but has finer steps or does not restart."""
    is_rougher = rival.kind is Kind.STAMP or _CALENDAR.search(rival.name) or rival.scale() > 1
    if is_rougher and time.kind is not Kind.STAMP and (steps != 0).all():
        return False  # a computer's timestamps, or rounded hours, beside an instrument's count
    own = np.diff(_read_seconds(rival, contents)[1])
    direction = np.sign(np.nansum(own))
    steps, own = np.nan_to_num(direction * np.array([steps, own]), posinf=0, neginf=0)
    # Equal steps of 2.5 s hide the resolution, but it is at least as fine as the unit.
    coarse, fine = _find_resolution(steps), _find_resolution(np.append(own, rival.scale()))
    alike = abs(steps - own) <= 1.01 * coarse  # the others are pauses, restarts or summer time
    drift = abs((steps - own)[alike].sum())
    is_same_clock = alike.sum() > len(alike) / 2 and drift <= coarse + 0.01 * own.sum()
    if (own < 0).any() or not is_same_clock:
        return False
    is_whole_run = _WHOLE_RUN.match(rival.name) or (time.kind is Kind.STAMP and fine <= coarse)
    if is_whole_run and (steps < 0).any():
        return True
    is_lost = (alike & (abs(steps - own) > 0.99 * fine)) | ((steps == 0) & (own > 0))
    return bool(fine < coarse and is_lost.any())


def _find_resolution(steps: Floats) -> float:
    """Return the largest time that divides all steps, to a microsecond."""
    return float(np.gcd.reduce(np.rint(1e6 * steps).astype(int))) / 1e6 or 1


def _read_seconds(column: Column, contents: Contents) -> tuple[list[Column], Floats]:
    if len(column.shape) != 1:
        raise DataError(f"time= needs a vector, but {column.name!r} has the shape {column.shape}")
    if column.kind is Kind.STAMP:
        return _read_stamps(column, contents)
    take_titled_unit(time := copy.copy(column), is_time=True)
    values, unit = time.to_si()
    if unit.lower() not in ("", "s", "1", "utc", "gmt", "local"):
        raise DataError(
            f"the time {time.name!r} is in {unit!r}, which is no unit of time; "
            "give its unit in units=, or another column as time="
        )
    if not unit and time.given_unit is None:
        _check_seconds(time.name, values[np.isfinite(values)], contents)
    return [column], values


def _check_seconds(name: str, values: Floats, contents: Contents) -> None:
    """Raise a DataError if a time without a unit looks like dates rather than seconds."""
    if not len(values):
        return
    # Spreadsheets count from 1900, and write that count where a cell has lost its format.
    if _CALENDAR.search(name) and values.min() > 36_000 and values.max() < 55_000:
        raise DataError(
            f"the time {name!r} could be a spreadsheet's count of days; "
            f"give units={{{name!r}: 'day'}}, or 's' if it is in seconds"
        )
    is_date = all(_DATE_IN_DIGITS.fullmatch(f"{end:.15g}") for end in values[[0, -1]])
    is_clock = any(map(contents.matches, _DATES)) and 100 <= values.max() < 240_000
    if is_date or (is_clock and np.isin([values % 100, values // 100 % 100], range(60)).all()):
        raise UnknownTimeUnit(
            f"the time {name!r} could be a date or a clock in bare digits; write it as in "
            f"2024-01-30 09:59:59, or give units={{{name!r}: 's'}} if it is in seconds"
        )
    if values.min() > 1e11:
        raise UnknownTimeUnit(
            f"the time {name!r} is too large for seconds since 1970; give its unit, as in "
            f"units={{{name!r}: 'ms'}}"
        )


def _read_stamps(time: Column, contents: Contents) -> tuple[list[Column], Floats]:
    """Join a date, a clock, AM or PM, and milliseconds that have a column each."""
    stamps = [c for c in contents.columns if isinstance(c, TextColumn) and c.kind is Kind.STAMP]
    clocks = [c for c in stamps if re.match(r"\s*\d+:", c.cells) and c.shape == time.shape]
    days = {
        c: _MIDNIGHT.sub("", c.cells) for c in stamps if clocks and DATE.match(c.cells.lstrip())
    }
    columns, dates = [time], [c for c in days if ":" not in days[c]]
    if dates and time in (dates[0], clocks[0]):
        columns = [dates[0], clocks[0]]
        pairs = zip(days[dates[0]].split("\n"), clocks[0].texts(), strict=True)
        joined = "\n".join(clock and f"{date} {clock}" for date, clock in pairs)
        time = dataclasses.replace(clocks[0], cells=joined, title=dates[0].title)
    half = contents.matches(contents.columns.index(columns[-1]) + 1)
    has_half = half and half[0].kind is Kind.TEXT and half[0].texts()[0].upper() in ("AM", "PM")
    if has_half and isinstance(time, TextColumn):
        joined = "\n".join(map(" ".join, zip(time.texts(), half[0].texts(), strict=True)))
        time = dataclasses.replace(time, cells=joined)
    seconds = time.numbers()[0]
    if time in clocks and days:  # full timestamps beside a clock tell how many days have passed
        with contextlib.suppress(DataError):
            lag = next(iter(days)).numbers()[0] - seconds
            whole = 86_400 * np.rint(lag / 86_400)
            seconds = seconds + whole if (abs(lag - whole) <= 60).all() else seconds
    following = contents.columns[contents.columns.index(columns[-1]) + 1 :]
    if following and _find_titled_unit(following[0]) == "ms" and not (seconds % 1).any():
        milliseconds = following[0].numbers()[0]
        if milliseconds.max() < 1_000:
            return [*columns, following[0]], seconds + (milliseconds - milliseconds[0]) / 1_000
    return columns, seconds


def _find_titled_unit(column: Column) -> str:
    """Return the unit of time that a title such as `hour` plainly names, or an empty text."""
    return _find_unit(_extract_words(column), False)


def _find_unit(words: str, is_time: bool) -> str:
    """Return the unit of time in the words of a title. `is_time` says that it is surely a time."""
    rest = re.sub(_FILLERS, "", words).strip()
    # Alone, h, d and s may be a height, a diameter and a distance.
    is_plain = len(rest) > 2 or is_time or re.search(rf"\b({_TIME}|ms|hr)\b", words)
    unit = _OTHER_NAMES.get(rest, rest)
    return unit if is_plain and is_time_unit(unit) and words != "day time" else ""


def _is_calendar_field(column: Column) -> bool:
    return bool(re.fullmatch(f"{_LONG}|(min|second|sec)s?|tag", _extract_words(column)))


def take_titled_unit(column: Column, is_time: bool = False) -> None:
    """Give a time or an axis without a unit that of its title, as in `operating_hours`."""
    if not _lacks_unit(column):
        return
    if unit := _find_unit(_DURATIONS.sub("time ", _extract_words(column)), is_time):
        column.given_unit = unit
    elif is_time and (unread := find_axis_origin(column, is_time).unread):
        raise UnknownTimeUnit(unread)


def find_axis_origin(column: Column, is_time: bool = False) -> Origin:
    """Return how a time or an axis is written. `month` and `amp_hours` are not in seconds."""
    words = _extract_words(column)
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


def _extract_words(column: Column) -> str:
    """Return the words of the name in lower case. A capital T stays, since it is a temperature."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column.name))
    return " ".join(word if word == "T" else word.lower() for word in words)
