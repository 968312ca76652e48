"""Reads maps that are laid out as a grid, with the axes in the first column and the first row."""

import dataclasses
import math
import re
from typing import NamedTuple

import numpy as np

from acausal.core.arrays import Floats
from acausal.core.errors import DataError
from acausal.core.units.spellings import is_common_unit, standard_spelling
from acausal.io.readers.cells import Kind, is_value
from acausal.io.readers.columns import Column, Contents, TextColumn
from acausal.io.readers.header import COMMENT, measure_width
from acausal.io.readers.titles import is_unknown_unit, split_title, strip_brackets

_BRACKETS = re.compile(r"\((?:[^()]|\([^()]*\))*\)|\[[^\]]*\]")
_MARKS = (r"\\+|\|", r" vs\.? ", r"(?<=[\])]) */| / ", "/")
_AXES = "speed|drehzahl|rpm|soc|time|freq(uency)?|angle|pos(ition)?|temp(erature?)?"
_NEVER_VALUES = re.compile(f"(?i)((engine|motor|shaft|rotor|vehicle) )?({_AXES})|[ntw]")
_USUAL_AXIS = re.compile(f"(?i){_AXES}|curr|volt|torque|load|press|^[ntxiw]$")


class Label(NamedTuple):
    title: str = ""
    name: str = ""
    unit: str = ""


class Corner(NamedTuple):
    """The labels of the two axes, as the top left cell gives them."""

    side: Label
    top: Label = Label()
    is_clear: bool = False
    """If false, a label may belong to the other axis or to the values."""


def is_grid(contents: Contents) -> bool:
    """Return whether the first row and column are axes. Raise a DataError if that is unclear."""
    first, *others = contents.columns
    if contents.are_variables or len(others) < 2:
        return False
    if any(column.title for column in others):
        breakpoints = [c for c in others if is_value(c.title.rpartition("=")[2]) and not c.unit]
        return 2 * len(breakpoints) >= len(others)
    if first.kind is Kind.TEXT or (corner := first.numbers()[0][0]) != 0:
        return first.kind is not Kind.TEXT and bool(np.isnan(corner))
    matrix = _stack(contents.columns)
    are_long_columns = math.prod(len(np.unique(axis)) for axis in matrix.T[:-1]) == len(matrix)
    if are_long_columns or not (_is_ordered(matrix[0, 1:]) and _is_ordered(matrix[1:, 0])):
        return False
    # Series from time 0 also have 0 in the corner. They are long, or their first row fits in.
    # Any two numbers are in order, so a first row of two is no sign of an axis.
    is_long = len(matrix) > (3 if len(others) == 2 else 3 * len(contents.columns))
    steps = np.abs(np.diff(matrix[:, 1:], axis=0))
    fits_in = (steps[0] <= 2 * steps[1:].max(axis=0)).mean() > 0.5
    if 0 < matrix[1, 0] <= matrix[-1, 0] and (is_long or fits_in):
        raise DataError(
            f"{first.place(0)} begins with 0, and could be the first row of series over time or "
            "the breakpoints of a map. Choose x= and y=, or give grid=True"
        )
    return True


def _stack(columns: list[Column]) -> Floats:
    return np.array([column.numbers()[0] for column in columns]).T


def _is_ordered(axis: Floats) -> bool:
    """Return whether it rises or falls. Repeats pass here, to get their own message later."""
    return len(set(np.sign(np.diff(axis))) - {0}) == 1


def split_grid(contents: Contents) -> list[Column]:
    """Return the axis down the side, the axis along the top, and the matrix of values."""
    first, *others = contents.columns
    if contents.are_variables or not others:
        raise DataError("grid=True needs one matrix, with a row and a column for the axes")
    if len(units := {column.numbers()[1] for column in others}) > 1:
        raise DataError(f"the columns of the map differ in their units: {sorted(units)}")
    side = Column("rows", values=first.numbers()[0], lines=first.lines)
    if first.kind is Kind.QUANTITY or first.unit not in first.title:  # or else it is the corner's
        side.unit = first.numbers()[1]
    values = Column("values", unit=units.pop(), values=_stack(others), lines=first.lines)
    if (line := contents.header.line) and isinstance(first, TextColumn):
        cells = "\n".join(column.title.rpartition("=")[2] for column in others)  # as in T = 25 °C
        lines = [line] * len(others)
        row = dataclasses.replace(first, name="header", unit="", cells=cells, lines=lines)
        top = Column("columns", unit=row.numbers()[1], values=row.numbers()[0], lines=row.lines)
    else:
        top = Column("columns", values=values.values[0])
        top.lines = first.lines and [first.lines[0]] * len(others)
        for column in (side, values):
            column.values, column.lines = column.values[1:], first.lines and first.lines[1:]
    _label_axes(contents, side, top)
    return [side, top, values]


def _label_axes(contents: Contents, side: Column, top: Column) -> None:
    """Give the axes their names and units. A unit of unclear owner is dropped if it is SI."""
    header, line = contents.header, contents.header.line or math.inf
    heading = contents.columns[1].title.rpartition("=")[0].strip()
    above = next((cells for number, cells in reversed(header.above) if number < line), [])
    below = header.above[-1][1] if header.above and header.above[-1][0] > line else [""]
    stub = below[0].strip() if measure_width(below) == 1 and not COMMENT.match(below[0]) else ""
    title, is_marked = contents.columns[0].title, bool(heading or top.unit)
    corner = _read_corner(title, above=above, below=stub, is_top_marked=is_marked)
    labels = corner.side, corner.top if corner.top.title else Label(heading, *split_title(heading))
    for axis, label in zip((side, top), labels, strict=True):
        axis.name, axis.title = label.name or axis.name, label.title
        if not label.unit or standard_spelling(label.unit) == standard_spelling(axis.unit):
            continue
        if (corner.is_clear or label.title == heading) and not axis.unit:
            axis.unit = label.unit
        elif _changes_numbers(label):
            axis.doubt = (
                f"line {line}: the unit in the corner {label.title!r} could be that of the first "
                "column, of the first row or of the values; give all three in this order, as in "
                "units=('rpm', '', 'kW') with '' for none, or write the corner as "
                "'a (unit) \\ b (unit)'"
            )


def _read_corner(corner: str, *, above: list[str], below: str, is_top_marked: bool) -> Corner:
    """Return the labels in a corner. `above` is the row over it, `below` a lone cell under it.

    `is_top_marked` says that the breakpoints along the top bring their own name or unit.
    """
    masked = _BRACKETS.sub(lambda found: "(" + "_" * (len(found[0]) - 2) + ")", corner)
    if mark := next(filter(None, (re.search(mark, masked) for mark in _MARKS)), None):
        side = _read_label(corner[: mark.start()].strip())
        top = _read_label(corner[mark.end() :].strip())
        if "vs" in mark[0]:  # also "Loss vs speed"
            return Corner(side, top, _are_usual(side))
        if "/" not in mark[0] or (side.unit and side.title != side.name):
            return Corner(side, top, True)
        if not is_common_unit(top.title):  # or else it is one label, as "U / mV" is
            # "Air/fuel ratio (%)" is one label too, and "Torque/Speed (Nm/rpm)" has two units.
            has_one_unit = "/" not in top.unit or top.unit in ("km/h", "m/s", "rad/s", "1/min")
            return Corner(side, top, _are_usual(side, top) and has_one_unit)
    own = _read_label(corner or below)
    is_axis = bool(_NEVER_VALUES.fullmatch(own.name))
    if corner and below:  # as pandas prints a pivot table
        return Corner(_read_label(below), own, is_axis and _are_usual(_read_label(below)))
    captions = [cell.strip() for cell in above[1:] if cell.strip()]
    if len(captions) == 1 and not above[0].strip():
        return Corner(own, _read_label(captions[0]), True)
    # An unknown unit stays on the axis, whoever owns it, so that no model takes the map as SI.
    return Corner(own, is_clear=(is_top_marked and is_axis) or is_unknown_unit(own.name, own.unit))


def _are_usual(*labels: Label) -> bool:
    return all(_USUAL_AXIS.search(label.name) for label in labels)


def _read_label(title: str) -> Label:
    """Split a label. It may be only a unit, but `T`, `min` and `F/A` are more likely names."""
    name, unit = split_title(title)
    bare = strip_brackets(title)
    is_unit = is_common_unit(bare) and not re.fullmatch(r"\w|m?in|\w/[^sh]", bare)
    return Label(title, name, unit or (bare if is_unit else ""))


def _changes_numbers(label: Label) -> bool:
    try:
        return bool(Column(label.name, unit=label.unit, values=np.ones(1)).to_si()[0] != 1)
    except DataError:
        return True


def turn_upright(contents: Contents) -> Contents:
    """Turn series that run from left to right, each behind its name, into columns."""
    first, *others = contents.columns
    rows = first.lines if first.kind is Kind.TEXT and not contents.header.line else None
    if not rows or not 1 < len(rows) <= len(others):
        return contents
    columns = []
    for title, values, line in zip(first.texts(), _stack(others), rows, strict=True):
        (name, unit), lines = split_title(title), [line] * len(values)
        columns.append(Column(name or str(line), title, unit, values=values, lines=lines))
    return Contents(columns)
