"""Maps that are laid out as a grid, with the axes in the first column and the first row."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from acausal.arrays import Floats
from acausal.data.files.cells import Kind, is_value
from acausal.data.files.columns import ArrayColumn, Column, Contents, TextColumn
from acausal.data.files.corners import Label, read_corner
from acausal.data.files.titles import split_title
from acausal.errors import DataError
from acausal.symbolic.spellings import standard_spelling


@dataclasses.dataclass(eq=False, kw_only=True)
class _Axis(ArrayColumn):
    doubt: str = ""
    """Why it cannot be read without `units=`."""

    def in_si(self) -> tuple[Floats, str]:
        if self.doubt and self.given_unit is None:
            raise DataError(self.doubt)
        return super().in_si()


def is_grid(contents: Contents) -> bool:
    first, *others = contents.columns
    if contents.are_variables or len(others) < 2:
        return False
    if any(column.title for column in others):
        return 2 * sum(is_value(_heading(c)[1]) and not c.unit for c in others) >= len(others)
    if first.kind is Kind.TEXT:
        return False
    corner = first.numbers()[0][0]
    if corner != 0:
        return bool(np.isnan(corner))
    matrix = np.array([column.numbers()[0] for column in contents.columns]).T
    top, left = matrix[0, 1:], matrix[1:, 0]
    if math.prod(len(np.unique(axis)) for axis in matrix.T[:-1]) == len(matrix):
        return False  # long columns that start at 0
    if len(left) < 2 or not _is_ordered(top) or not _is_ordered(left):
        return False
    if _may_be_log(matrix):
        raise DataError(
            f"{first.place(0)} begins with 0, and could be the first row of series over time or "
            "the breakpoints of a map. Choose x= and y=, or give grid=True"
        )
    return True


def _heading(column: Column) -> tuple[str, str]:
    """The label and the breakpoint in a title such as `T = 25 °C` or `25`."""
    label, _, breakpoint_ = column.title.rpartition("=")
    return label.strip(), breakpoint_.strip()


def _is_ordered(axis: Floats) -> bool:
    """A repeated breakpoint does not count against it, so that it is reported as such."""
    steps = np.diff(axis)
    return bool((steps >= 0).all() or (steps <= 0).all()) and bool(steps.any())


def _may_be_log(matrix: Floats) -> bool:
    """Series from time 0 also have 0 in the corner. They are long, or their first row fits in."""
    rows, columns = matrix.shape
    if not 0 < matrix[1, 0] <= matrix[-1, 0]:
        return False
    steps = np.abs(np.diff(matrix[:, 1:], axis=0))
    fits_in = steps[0] <= 2 * steps[1:].max(axis=0)
    # Any two numbers are in order, so a first row of two is no sign of an axis.
    return rows > (3 if columns == 3 else 3 * columns) or bool(fits_in.mean() > 0.5)


def grid_columns(contents: Contents) -> list[Column]:
    """The axis down the side, the axis along the top, and the matrix of values."""
    first, *others = contents.columns
    if contents.are_variables or not others:
        raise DataError("grid=True needs one matrix, with a row and a column for the axes")
    side, side_unit = first.numbers()
    values = np.array([column.numbers()[0] for column in others]).T
    lines = first.lines
    if contents.header_line and isinstance(first, TextColumn):
        top_lines: list[int] | None = [contents.header_line] * len(others)
        titles = "\n".join(_heading(column)[1] for column in others)
        heading = dataclasses.replace(first, name="header", unit="", cells=titles, lines=top_lines)
        top, top_unit = heading.numbers()
    else:
        top, top_unit, side, values = values[0], "", side[1:], values[1:]
        top_lines, lines = ([lines[0]] * len(top), lines[1:]) if lines else (None, None)
    if first.kind is not Kind.QUANTITY and side_unit and side_unit in first.title:
        side_unit = ""  # it is the corner's
    axes = [
        _Axis(name="rows", unit=side_unit, values=side, lines=lines),
        _Axis(name="columns", unit=top_unit, values=top, lines=top_lines),
    ]
    _label_axes(contents, *axes)
    return [*axes, _labelled("values", "", _value_unit(others), values, lines)]


def _label_axes(contents: Contents, side: _Axis, top: _Axis) -> None:
    first, heading = contents.columns[0], _heading(contents.columns[1])[0]
    corner = read_corner(
        first.title,
        above=contents.captions,
        below=contents.stub,
        is_top_marked=bool(heading or top.unit),
    )
    doubt = (
        f"line {contents.header_line}: the unit in the corner {{!r}} could be that of the first "
        "column, of the first row or of the values; give all three in this order, as in "
        "units=('rpm', '', 'kW') with '' for none, or write the corner as 'a (unit) \\ b (unit)'"
    )
    _apply(corner.side, side, corner.is_clear, doubt)
    if corner.top.title:
        _apply(corner.top, top, corner.is_clear, doubt)
    else:
        _apply(Label(heading, *split_title(heading)), top, True, doubt)


def _apply(label: Label, axis: _Axis, is_clear: bool, doubt: str) -> None:
    """A unit whose owner is in doubt is left out if it changes no number."""
    axis.name, axis.title = label.name or axis.name, label.title
    if not label.unit or standard_spelling(label.unit) == standard_spelling(axis.unit):
        return
    if is_clear and not axis.unit:
        axis.unit = label.unit
    elif _converts(label):
        axis.doubt = doubt.format(label.title)


def _converts(label: Label) -> bool:
    try:
        return bool(
            ArrayColumn(name=label.name, unit=label.unit, values=np.ones(1)).in_si()[0] != 1
        )
    except DataError:
        return True


def _labelled(
    role: str, label: str, unit: str, values: Floats, lines: Sequence[int] | None
) -> Column:
    name, own_unit = split_title(label)
    return ArrayColumn(
        name=name or role, title=label, unit=own_unit or unit, values=values, lines=lines
    )


def _value_unit(columns: list[Column]) -> str:
    units = {column.numbers()[1] for column in columns}
    if len(units) > 1:
        raise DataError(f"the columns of the map differ in their units: {sorted(units)}")
    return units.pop()


def upright(contents: Contents) -> Contents:
    """Series that run from left to right, each behind its name, as columns."""
    first, *others = contents.columns
    if contents.are_variables or contents.header_line or first.kind is not Kind.TEXT:
        return contents
    if not 1 < first.shape[0] <= len(others) or first.lines is None:
        return contents
    rows = np.array([column.numbers()[0] for column in others]).T
    return Contents(
        [
            _labelled(str(line), title, "", values, [line] * len(values))
            for title, values, line in zip(first.texts(), rows, first.lines, strict=True)
        ]
    )
