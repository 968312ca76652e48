"""Reads rows, with the special layouts of oscilloscopes, cyclers, LabVIEW and EPW weather files."""

import itertools
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from acausal.core.errors import DataError
from acausal.io.readers.cells import Kind, is_value, parse_stamps
from acausal.io.readers.columns import Column, Contents, Header, ReadOptions, Row, guard_parser
from acausal.io.readers.header import find_header, gather_columns, take_head
from acausal.io.readers.titles import fold_name, is_time_name, is_time_unit

_SAMPLING = re.compile(r"(?i)(?:start|increment|t0|tinc)[ =]+([-+]?\d[-+.,\de]*) ?s? ?")
# The fields of an EPW file, each with its unit and the lowest value that marks a gap.
_WEATHER = """Year; Month; Day; Hour; Minute; Flags; Dry Bulb Temperature [degC] 99.9;
    Dew Point Temperature [degC] 99.9; Relative Humidity [%] 999; Pressure [Pa] 999999;
    Extraterrestrial Horizontal Radiation [W/m^2] 9999;
    Extraterrestrial Direct Normal Radiation [W/m^2] 9999;
    Horizontal Infrared Radiation [W/m^2] 9999; Global Horizontal Radiation [W/m^2] 9999;
    Direct Normal Radiation [W/m^2] 9999; Diffuse Horizontal Radiation [W/m^2] 9999;
    Global Horizontal Illuminance [lx] 999900; Direct Normal Illuminance [lx] 999900;
    Diffuse Horizontal Illuminance [lx] 999900; Zenith Luminance [cd/m^2] 99990;
    Wind Direction [deg] 999; Wind Speed [m/s] 999; Total Sky Cover 99; Opaque Sky Cover 99;
    Visibility [km] 9999; Ceiling Height [m] 99999; Weather Observation; Weather Codes;
    Precipitable Water [mm] 999; Aerosol Optical Depth 0.999; Snow Depth [cm] 999;
    Days Since Last Snowfall 99; Albedo 999; Liquid Precipitation Depth [mm] 999;
    Liquid Precipitation Quantity [h] 99;"""


def read_rows(head: list[Row], rest: Iterator[Row], options: ReadOptions) -> Contents:
    """Read a text or a sheet, whose first rows that are not blank are `head`."""
    first, rows = head[0][1] if head else [""], itertools.chain(head, rest)
    if first[0].strip() == "LabVIEW Measurement":
        return _read_labview(_time_labview_rows(rows, options.decimal), options)
    if first[0] == "LOCATION" and head[7:] and head[7][1][0] == "DATA PERIODS":
        return _read_weather(head, rest, options)
    if first[0] == "Record Length" and first[4:] and all(first[3:5]) and not is_value(first[2]):
        head = take_head(rest := _lift_settings(head, rows))
    elif first[0] in ("Cycle Index", "Cycle ID") and head[2:] and not any(head[2][1][:2]):
        # Neware's cyclers indent their records under rows that sum up each cycle and step.
        head = take_head(rest := ((line, row[2:]) for line, row in rows if not any(row[:2])))
    elif {"XUnits:", "YUnits:", "Data:"} <= {cells[0].strip() for _, cells in head}:
        head = take_head(rest := _replace_settings(rows))
    header = find_header(head, options.header_line)
    contents = gather_columns(header, itertools.chain(head[len(header.above) :], rest), options)
    _add_listed_units(contents)
    return _add_sampled_time(contents)


def _add_listed_units(contents: Contents) -> None:
    """Take units from an oscilloscope's settings: one for all channels, or one above each."""
    settings = {fold_name(cells[0]): cells[1:] for _, cells in contents.header.above}
    vertical = settings.get("verticalunits", [])
    vertical = vertical if any(vertical[1:]) else vertical[:1] * len(contents.columns)
    units = [*(settings.get("horizontalunits") or [""])[:1], *vertical]
    for column, unit in zip(contents.columns, units, strict=False):
        if unit and column.unit in ("", "Value"):  # Siglent writes that word, and lists CH1:V
            column.unit = unit.replace("Vertical Units", units[0]).rpartition(":")[2].strip()


def _replace_settings(rows: Iterator[Row]) -> Iterator[Row]:
    """Make a header of the settings that Keysight's Infiniium writes above its line `Data:`."""
    above = itertools.takewhile(lambda row: "".join(row[1][:1]).strip() != "Data:", rows)
    settings = {cells[0].strip(): cells[1:] for _, cells in above if any(cells)}
    units = [*settings["XUnits:"][:1], *filter(None, settings["YUnits:"])]
    yield 1, ["time", *settings.get("", ["Value"] * len(units[1:]))]
    yield 1, [f"[{unit.strip()}]" for unit in units]
    yield from rows


def _lift_settings(head: list[Row], rows: Iterator[Row]) -> Iterator[Row]:
    """Turn the three columns of settings beside each record of an oscilloscope into a header."""
    first = head[0][1]
    starts = [place for place, cell in enumerate(first) if cell == "Record Length"]
    kept = [p for p, cell in enumerate(first) if cell and not any(0 <= p - s < 3 for s in starts)]
    if is_value(first[3]):
        settings = [dict(cells[s : s + 2] for _, cells in head if cells[s + 1 :]) for s in starts]
        names, units = [], []
        for each in settings:
            names += ["time", each.get("Source", "Value")]
            units += [each.get("Horizontal Units", "s"), each.get("Vertical Units", "")]
        yield from ((1, names), (1, units))
    yield from ((line, [cells[p] for p in kept if p < len(cells)]) for line, cells in rows)


def _add_sampled_time(contents: Contents) -> Contents:
    """Compute the time from `Start` and `Increment` in the unit row, or from `t0` and `tInc`."""
    stated = {c: _SAMPLING.fullmatch(f"{c.name} {c.unit}") for c in contents.columns}
    constants = [_parse_number(parts[1]) for parts in stated.values() if parts]
    if len(constants) != 2:
        return contents
    first, *others = (column for column, parts in stated.items() if not parts)
    if is_time_name(first.name):
        return Contents([first, *others])
    counts = np.arange(first.shape[0], dtype=float)
    if contents.header.units:  # then the first column counts the samples
        first.unit = ""
        counts = first.numbers()[0]
    time = Column("time", unit="s", values=constants[0] + constants[1] * counts)
    return Contents([first, *others, time])


def _parse_number(cell: str) -> float:
    return float(cell.replace(",", "."))


def _read_labview(rows: Iterator[Row], options: ReadOptions) -> Contents:
    with guard_parser("LabVIEW"):
        (line, names), (_, units) = next(rows), next(rows)
        header = Header(line, names, units, len(names) - names.count("Comment"))
        contents = gather_columns(header, rows, options)
    contents.time = contents.columns[0] if is_time_unit(units[0]) else None
    for comment in contents.matches("Comment"):
        comment.kind = Kind.TEXT
    return contents


def _time_labview_rows(rows: Iterator[Row], mark: str | None) -> Iterator[Row]:
    """Yield the names, the units and the samples of all segments, with `X_Value` filled in."""
    settings = {"X_Columns": ["One"], "X_Dimension": ["Time"], "Y_Unit_Label": [], "X0": ["0"]}
    first: dict[str, list[str]] = {}  # the settings of the first segment
    times, is_special = itertools.count(np.nan), False
    for line, cells in (row for row in rows if any(row[1])):
        if is_special or cells[0] == "***Start_Special***":  # such a block holds no samples
            is_special = cells[0] != "***End_Special***"
            continue
        if first and not re.match("(?!NaN$)[A-Za-z*]", cells[0]):
            yield line, [cells[0] or f"{next(times):.14e}".replace(".", mark or "."), *cells[1:]]
            continue
        settings[cells[0]] = cells[1:]
        if cells[0] != "X_Value":
            continue
        if not first:
            default_unit = "s" if settings["X_Dimension"][0] == "Time" else ""
            unit = settings.get("X_Unit_Label", [default_unit])[0]
            units = itertools.zip_longest(cells, ["", *settings["Y_Unit_Label"]], fillvalue="")
            yield from ((line, cells), (line, [unit if n == "X_Value" else u for n, u in units]))
        elif cells[1:] != first["X_Value"]:
            raise DataError(f"line {line} names other channels than before; split the file there")
        if "Delta_X" in settings:
            times = _count_labview_times(settings, first)
            mark = mark or ("," if "," in settings["Delta_X"][0] else ".")
        first = first or dict(settings)


def _count_labview_times(settings: dict[str, list[str]], first: dict[str, list[str]]) -> Any:
    if settings["X_Columns"][0] == "No" and len(set(settings["Delta_X"]) - {""}) > 1:
        raise DataError("its channels differ in Delta_X; save it with an X column for each")
    start = _parse_number(settings["X0"][0])
    if settings["X0"] == first.get("X0"):  # it counts from the segment's own date and time
        stamps = "\n".join(f"{each['Date'][0]} {each['Time'][0]}" for each in (first, settings))
        start += parse_stamps(stamps, None)[1]
    return itertools.count(start, _parse_number(settings["Delta_X"][0]))


def _read_weather(head: list[Row], rest: Iterator[Row], options: ReadOptions) -> Contents:
    """Read an EPW file. Times count from 1 January, since a typical year mixes several years."""
    fields = re.findall(r"(\w[^;]*?)(?: ([\d.]+))?;", _WEATHER)
    width = min(len(head[-1][1]), len(fields))
    header = Header(head[7][0], [title for title, _ in fields[:width]], [], width)
    columns = gather_columns(header, itertools.chain(head[8:], rest), options).columns
    for place, (c, (_, gap)) in enumerate(zip(columns, fields, strict=False)):
        if gap:
            values = np.where(c.numbers()[0] < float(gap), c.numbers()[0], np.nan)
            columns[place] = Column(c.name, c.title, c.unit, values=values, lines=c.lines)
    month, day, hour, minute = (column.numbers()[0] for column in columns[1:5])
    is_leap = ((month == 2) & (day == 29)).any()
    starts = np.cumsum([0, 31, 28 + is_leap, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])
    years = np.cumsum(np.diff(month, prepend=0) < 0)
    days = starts[-1] * years + np.interp(month, range(1, 14), starts) + day - 1
    is_hourly = head[7][1][2:3] == ["1"]  # then the minute is written as either 0 or 60
    seconds = 3_600 * (24 * days + hour - 1) + 60 * (60 if is_hourly else minute)
    return Contents([Column("time", unit="s", values=seconds), *columns])
