"""Which column is the time."""

from __future__ import annotations

import dataclasses
import re

from acausal.arrays import Floats
from acausal.data.files.cells import Kind
from acausal.data.files.columns import Column, Contents, TextColumn
from acausal.data.files.durations import is_calendar_field, take_titled_unit, titled_unit
from acausal.data.files.options import Key
from acausal.data.files.stamps import has_date, is_clock
from acausal.data.files.titles import is_time_name, is_time_unit
from acausal.errors import DataError
from acausal.symbolic.spellings import is_common_unit

_ZONE = re.compile(r"(?i)utc|gmt|local")


def time_columns(contents: Contents, key: Key | None) -> list[Column]:
    """None, one, or a date and a clock time that belong together."""
    time = contents.find(key) if key is not None else contents.time or _likely_time(contents)
    if time is None:
        return []
    if len(time.shape) != 1:
        raise DataError(f"time= needs a vector, but {time.name!r} has the shape {time.shape}")
    stamps = [c for c in contents.columns if isinstance(c, TextColumn) and c.kind is Kind.STAMP]
    dates = [c for c in stamps if has_date(c.sample[0]) and ":" not in "".join(c.sample)]
    clocks = [c for c in stamps if is_clock(c.sample[0])]
    if dates and clocks and time in (dates[0], clocks[0]) and dates[0].shape == clocks[0].shape:
        return [dates[0], clocks[0]]
    return [time]


def seconds(columns: list[Column]) -> Floats:
    time = columns[-1]
    if isinstance(time, TextColumn) and len(columns) == 2:
        pairs = zip(columns[0].texts(), time.texts(), strict=True)
        time = dataclasses.replace(time, cells="\n".join(map(" ".join, pairs)))
    take_titled_unit(time, is_time=True)
    values, unit = time.in_si()
    if unit not in ("", "s", "1") and not _ZONE.fullmatch(unit):
        raise DataError(
            f"the time {time.name!r} is in {unit!r}, which is no unit of time; "
            "give its unit in units=, or another column as time="
        )
    if not unit and _looks_like_days(time.name, values):
        raise DataError(
            f"the time {time.name!r} could be a spreadsheet's count of days; "
            f"give units={{{time.name!r}: 'day'}}, or 's' if it is in seconds"
        )
    return values


def _looks_like_days(name: str, values: Floats) -> bool:
    """Spreadsheets count from 1900, and write that count where a cell has lost its format."""
    is_calendar = bool(re.search("(?i)date|datum|stamp|stempel", name))
    return is_calendar and bool(((values > 36_000) & (values < 55_000)).all())


def _likely_time(contents: Contents) -> Column | None:
    series = [c for c in contents.columns if len(c.shape) == 1 and c.shape != (1,)] or (
        [] if contents.are_variables else contents.columns
    )
    series = [column for column in series if column.kind not in (Kind.TEXT, Kind.BLANK)]
    stamps = [column for column in series if column.kind is Kind.STAMP]
    possible = [c for c in series if c in stamps or _may_be_time_unit(c.unit)]
    named = [column for column in possible if is_time_name(_stem(column))]
    if contents.are_variables and len(named) > 1:
        named = [column for column in named if "." not in column.name]
    # A date alone is too coarse beside a column that counts seconds.
    named.sort(key=lambda column: column.name.lower() in ("date", "datum"))
    first = [
        column
        for column in possible[:1]
        if column is contents.columns[0] and not contents.are_variables
        if _suggests_time(column) or _counts_time(column, series)
    ]
    return next(iter(named + stamps + first), None)


def _stem(column: Column) -> str:
    """`time` for `log.time`, `time_ms` and `Time (UTC)`."""
    name = re.sub(r" *[(\[#].*", "", column.name.rpartition(".")[2] or column.name)
    return name.removesuffix(f"_{column.unit}")


def _may_be_time_unit(unit: str) -> bool:
    return unit.lower() == "m" or is_time_unit(unit.lower()) or not is_common_unit(unit)


def _suggests_time(column: Column) -> bool:
    has_time_unit = is_time_unit(column.unit) or (column.name == "T" and column.unit == "S")
    is_called_time = re.search(r"(?i)(?<![a-z])time(?![a-z])", column.name)
    return has_time_unit or bool(is_called_time and not column.unit)


def _counts_time(column: Column, series: list[Column]) -> bool:
    """`hour` does, unless it is one field of a date, as beside `day`."""
    others = [other for other in series if other is not column]
    return bool(titled_unit(column)) and not column.unit and not any(map(is_calendar_field, others))
