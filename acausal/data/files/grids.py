"""Maps that are laid out as a grid, with the axes in the first column and the first row."""

from __future__ import annotations

import dataclasses
import math
import re
from collections.abc import Sequence

import numpy as np

from acausal.arrays import Floats
from acausal.data.files.cells import Kind, is_value
from acausal.data.files.columns import ArrayColumn, Column, Contents, TextColumn
from acausal.data.files.titles import split_title
from acausal.errors import DataError
from acausal.symbolic.spellings import is_common_unit

_TWO_LABELS = re.compile(r"(.+?) *(?:\\+|\|| / |(?<=[\])]) */| vs\.? ) *(.+)")
_USUAL_AXIS = re.compile(
    r"(?i)speed|drehzahl|rpm|soc|temp|time|freq|angle|pos|curr|volt|torque|load|press|^[ntxiw]$"
)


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
    return len(left) > 1 and _is_ordered(top) and _is_ordered(left) and not _is_log(matrix)


def _heading(column: Column) -> tuple[str, str]:
    """The label and the breakpoint in a title such as `T = 25 °C` or `25`."""
    label, _, breakpoint_ = column.title.rpartition("=")
    return label.strip(), breakpoint_.strip()


def _is_ordered(axis: Floats) -> bool:
    """A repeated breakpoint does not count against it, so that it is reported as such."""
    steps = np.diff(axis)
    return bool((steps >= 0).all() or (steps <= 0).all()) and bool(steps.any())


def _is_log(matrix: Floats) -> bool:
    """A few long series from time 0 also have 0 in the corner, but their first row fits in."""
    steps = np.abs(np.diff(matrix, axis=0))
    is_tall = len(matrix) > 3 * matrix.shape[1]
    return is_tall and bool(matrix[1, 0] > 0 and (steps[0] <= 2 * steps[1:].max(axis=0)).all())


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
    side_label, top_label = _labels(first.title, contents.captions)
    if top_label and side_label != first.title:
        side_unit = ""
    return [
        _labelled("rows", side_label, side_unit, side, lines),
        _labelled("columns", top_label or _heading(others[0])[0], top_unit, top, top_lines),
        _labelled("values", "", _value_unit(others), values, lines),
    ]


def _labels(corner: str, captions: list[str]) -> tuple[str, str]:
    """From a corner such as `speed \\ torque`, or from the corner and a caption above the top."""
    if parts := _TWO_LABELS.fullmatch(corner):
        return (
            (corner, "") if is_common_unit(parts[2]) and " / " in corner else (parts[1], parts[2])
        )
    above = [cell.strip() for cell in captions[1:] if cell.strip()]
    return corner, above[0] if len(above) == 1 and not captions[0].strip() else ""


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


def check_corner(columns: list[Column]) -> None:
    """A single label in the corner may describe the first column, or all the values."""
    side, top, _ = columns
    is_clear = side.given_unit is not None or top.unit or top.title or _USUAL_AXIS.search(side.name)
    if side.title and side.unit and not is_clear:
        raise DataError(
            f"the unit in the corner {side.title!r} could be that of the first column or of the "
            "values; give units=(first column, first row, values), with '' for none"
        )
