"""Reads the breakpoints and values of a table from a file."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from acausal.core.arrays import Floats, Indices, indices, mask_of, to_list
from acausal.core.errors import DataError
from acausal.core.units.dimensions import coherent_dimension
from acausal.core.units.quantities import Origin
from acausal.io.readers.cells import Kind
from acausal.io.readers.columns import Column, Contents, Key, blame_file, make_options
from acausal.io.readers.grid_layout import is_grid, split_grid, turn_upright
from acausal.io.readers.opening import open_file
from acausal.io.readers.timeline import find_axis_origin, take_titled_unit
from acausal.io.readers.titles import is_time_name

_JUMP_AT_ZERO = 1e-101  # the width of a jump at x = 0
_LEVEL_END = 1e-12  # of the largest breakpoint; short enough to leave a period as it is


class TableData(NamedTuple):
    """A table as a file gives it. Each tuple has an entry for each axis, then one for the value."""

    axes: list[Floats]  # in SI, strictly rising
    values: Floats  # in SI and finite, with a dimension for each axis
    units: tuple[str | None, ...]  # the SI units; None where unknown
    names: tuple[str, ...]  # empty where there is no label
    scale: float  # the SI size of a difference of 1 between written values
    origins: tuple[Origin, ...]
    sha256: str = ""  # of the file


def read_table(
    path: str | os.PathLike[str],
    x: Key | Sequence[Key] | None = None,
    y: Key | None = None,
    *,
    units: Sequence[str | None] | Mapping[Any, str | None] | None = None,
    grid: bool | None = None,
    **options: Any,
) -> TableData:
    """Read a table. `x` names the columns of the axes, `y` that of the values. A grid needs none.

    `grid` says whether the first row and column are axes, where that is unclear. The other options
    are those of `ac.read`.
    """
    with blame_file(path):
        if len(to_list(y)) > 1:
            raise DataError(f"y= names one column, not {to_list(y)!r}; read a table for each")
        keys, y = to_list(x), next(iter(to_list(y)), None)
        contents = open_file(path, make_options(options), [*keys, *to_list(y)])
        sha256 = contents.sha256
        if contents.are_variables:
            contents, keys, y = _select_variables(contents, keys, y, bool(grid))
        if all(isinstance(key, str) for key in [*keys, *to_list(y)]):
            contents = turn_upright(contents)
        if grid or (grid is None and _may_mean_grid(contents, keys, y) and is_grid(contents)):
            columns = _order_axes(split_grid(contents), keys, y)
            contents = Contents(columns)
        else:
            columns = _choose_columns(contents, keys, y)
        _set_units(columns, contents, units)
        return _read_columns(columns, contents.may_jump)._replace(sha256=sha256)


def _may_mean_grid(contents: Contents, keys: list[Key], y: Key | None) -> bool:
    """Return whether the caller named nothing, or two axes that are not columns."""
    if not keys:
        return y is None
    return len(keys) == 2 and bool(contents.header.line) and not all(map(contents.matches, keys))


def _order_axes(columns: list[Column], keys: list[Key], y: Key | None) -> list[Column]:
    """Return the columns of a grid with the axes in the order of `keys`."""
    side, top, value = columns
    axes = Contents([side, top])
    found = [axis for key in keys for axis in axes.matches(key)]
    if y is not None or (keys and (len(keys) != 2 or found not in ([side, top], [top, side]))):
        raise DataError(
            f"as a grid it has the axes {axes.choices()} and values without a name; leave out y=, "
            "and give x= both axes in the order that you want, or leave it out too"
        )
    if found != [top, side]:
        return columns
    _check_finite(value, value.numbers()[0], np.arange(value.shape[0]))  # its lines are lost below
    return [top, side, replace(value, values=value.values.T, lines=None)]


def _select_variables(
    contents: Contents, keys: list[Key], y: Key | None, is_one_grid: bool
) -> tuple[Contents, list[Key], Key | None]:
    """Return the variables that make the table, or else one matrix opened as columns."""
    named = [contents.find(key) for key in [*keys, *to_list(y)]]
    if len(named) == 1 and len(named[0].shape) > 1:
        if not is_one_grid and (axes := _find_axes(named[0], contents)):
            return contents, [axis.name for axis in axes], named[0].name
        if len(named[0].shape) == 2:
            return contents.open_matrix(named[0].name), [], None
    vectors = [column for column in contents.columns if len(column.shape) == 1]
    if named or any(column.kind is not Kind.TEXT for column in vectors):
        return contents, keys, y
    return contents.open_matrix(), [], None


def _find_axes(matrix: Column, contents: Contents) -> list[Column]:
    """Return the one vector that fits each dimension, or none if no variable could be an axis."""
    others = [c for c in contents.columns if c is not matrix and c.kind is not Kind.TEXT]
    fitting = [c for c in others if _could_span(c, matrix.shape)]
    axes = [[c for c in fitting if c.shape == (size,)] for size in matrix.shape]
    if not fitting or (len(fitting) == len(axes) and all(len(each) == 1 for each in axes)):
        return [each[0] for each in axes if each]
    raise DataError(
        f"it is not clear which of {contents.choices(fitting)} are the axes of {matrix.name!r}; "
        f"give x= one for each dimension, or table={matrix.name!r} if it holds its own breakpoints"
    )


def _could_span(column: Column, shape: tuple[int, ...]) -> bool:
    """Return whether a variable is a vector along one dimension, or a meshgrid of one."""
    if column.shape != shape or column.values is None:
        return len(column.shape) == 1 and column.shape[0] in shape
    return sum(bool(np.diff(column.values, axis=k).any()) for k in range(len(shape))) == 1


def _choose_columns(contents: Contents, keys: list[Key], y: Key | None) -> list[Column]:
    """Return the axes and then the value. Unnamed ones must follow from the remaining columns."""
    axes, value = [contents.find(key) for key in keys], [contents.find(key) for key in to_list(y)]
    if len({*axes, *value}) < len(axes + value):
        raise DataError("x= and y= name the same column twice")
    if axes and value:
        return axes + value
    rest = [column for column in _list_numeric(contents) if column not in axes + value]
    if contents.are_variables and not axes:
        # Variables have no order that could say which is the axis.
        rest.sort(key=lambda column: (len(column.shape), not _is_axis_name(column), column.name))
        if not value and not (rest and _is_axis_name(rest[0])):
            rest = []
    columns = axes + rest + value
    if len(rest) == 1 and len(columns) > 1:
        return columns
    if not axes and (len(columns) == 2 or (len(columns) > 2 and _are_grid_points(columns[:-1]))):
        return columns
    raise DataError(
        f"it is not clear which columns make the table. Choose x= and y= from "
        f"{contents.choices()}{'' if contents.are_variables else ', or give grid=True for a map'}"
    )


def _list_numeric(contents: Contents) -> list[Column]:
    """Return the columns of numbers, without an untitled index in front."""
    columns = [c for c in contents.columns if c.shape and c.kind not in (Kind.TEXT, Kind.BLANK)]
    is_index = len(columns) > 2 and not columns[0].title and all(c.title for c in columns[1:])
    return columns[1:] if is_index else columns


def _is_axis_name(column: Column) -> bool:
    return column.name.lower() == "x" or is_time_name(column.name)


def _are_grid_points(axes: list[Column]) -> bool:
    """Return whether the rows list most points of a grid. Gaps are reported later."""
    if any(axis.shape != axes[0].shape for axis in axes):
        return False
    sizes = [len(np.unique(axis.numbers()[0])) for axis in axes]
    rows = math.prod(axes[0].shape)
    return min(sizes) > 1 and max(sizes) < rows and 0.7 * math.prod(sizes) <= rows


def _set_units(columns: list[Column], contents: Contents, units: Any) -> None:
    if isinstance(units, Mapping):
        for key, unit in units.items():
            contents.find(key).given_unit = unit
    elif units is not None:
        if len(to_list(units)) != len(columns):
            raise DataError(f"units= needs {len(columns)} units: of each axis, then of the value")
        for column, unit in zip(columns, to_list(units), strict=True):
            column.given_unit = unit
    for axis in columns[:-1]:
        take_titled_unit(axis)


def _read_columns(columns: list[Column], may_jump: bool) -> TableData:
    """Make a table of a vector for each axis and a matrix, or else of rows of points."""
    *axes, value = columns
    if not (len(value.shape) == len(axes) > 1 and all(len(axis.shape) == 1 for axis in axes)):
        return (may_jump and _read_jumping_curve(columns)) or _read_points(columns)
    if value.shape == (lengths := tuple(axis.shape[0] for axis in axes)):
        return _read_matrix(columns)
    if value.shape != lengths[::-1]:
        raise DataError(f"{value.name!r} has the shape {value.shape}, but its axes make {lengths}")
    return _read_matrix([*axes, replace(value, values=value.values.T)])  # the layout of meshgrid


def _read_matrix(columns: list[Column]) -> TableData:
    arrays, units = zip(*(column.to_si() for column in columns), strict=True)
    for column, array in zip(columns, arrays, strict=True):
        _check_finite(column, array, np.arange(len(array)))
    orders = [np.argsort(axis, kind="stable") for axis in arrays[:-1]]
    for column, axis, order in zip(columns, arrays, orders, strict=False):
        _check_repeats([column], axis[order], order)
    axes = [axis[order] for axis, order in zip(arrays, orders, strict=False)]
    return _assemble(axes, arrays[-1][np.ix_(*orders)], columns, units)


def _read_points(columns: list[Column]) -> TableData:
    """Make a table of rows that each hold one point of the grid, in any order."""
    if len({column.shape for column in columns}) > 1:
        shapes = ", ".join(f"{column.name!r} {column.shape}" for column in columns)
        raise DataError(f"the columns of a table must be equally long, unlike {shapes}")
    arrays, units = zip(*(column.to_si() for column in columns), strict=True)
    points = np.array([array.ravel() for array in arrays])
    rows = np.flatnonzero(~np.isnan(points).all(axis=0))  # other columns may be longer
    for column, values in zip(columns, points, strict=True):
        _check_finite(column, values[rows], rows)
    axes, places = zip(*(np.unique(p, return_inverse=True) for p in points[:-1, rows]), strict=True)
    shape = tuple(map(len, axes))
    if math.prod(shape) > 100 * len(rows):
        raise DataError(f"{len(rows):,} scattered points do not fill a grid of {shape}")
    cells = indices(np.ravel_multi_index(places, shape))
    order = np.argsort(cells, kind="stable")
    _check_repeats(columns[:-1], cells[order], rows[order])
    if len(cells) < math.prod(shape):
        gap = np.unravel_index(np.argmin(mask_of(math.prod(shape), cells)), shape)
        examples = [rows[np.argmax(each == at)] for each, at in zip(places, gap, strict=True)]
        point = " and ".join(
            f"{_describe_cell(column, row)} (as in {column.place(row)})"
            for column, row in zip(columns, examples, strict=False)
        )
        raise DataError(f"the rows do not fill a grid: there is none with {point}")
    return _assemble(list(axes), points[-1, rows[order]].reshape(shape), columns, units)


def _read_jumping_curve(columns: list[Column]) -> TableData | None:
    """Read a curve as Modelica tools do: where a rising axis repeats a value, the curve jumps.

    Return None if there is no jump. Beyond a jump in the first or last rows, the curve stays level.
    """
    (x, *others), units = zip(*(column.to_si() for column in columns), strict=True)
    steps = np.diff(x)
    if len(others) > 1 or not np.isfinite(others).all() or not (steps >= 0).all() or steps.all():
        return None
    is_before, is_after = np.append(steps == 0, False), np.append(False, steps == 0)
    kept = ~(is_before & is_after)
    # A table jumps between two breakpoints that differ only by rounding.
    x = np.where(is_before, np.nextafter(x, -np.inf) - _JUMP_AT_ZERO, x)[kept]
    y, level = others[0][kept], _LEVEL_END * max(abs(x).max(), 1)
    if is_before[0]:
        x, y = np.append(x[0] - level, x), np.append(y[0], y)
    if is_after[-1]:
        x, y = np.append(x, x[-1] + level), np.append(y, y[-1])
    return _assemble([x], y, columns, units)


def _check_finite(column: Column, values: Floats, rows: Indices) -> None:
    if len(wrong := np.argwhere(~np.isfinite(values))):
        where = f"value {wrong[0][1] + 1}" if values.ndim > 1 else f"column {column.name!r}"
        raise DataError(
            f"{column.place(rows[wrong[0][0]])}, {where} is blank or not finite; "
            "a table needs a number at every point"
        )


def _check_repeats(axes: list[Column], ordered: Any, rows: Indices) -> None:
    if len(repeats := np.flatnonzero(ordered[1:] == ordered[:-1])):
        first, second = rows[repeats[0] : repeats[0] + 2]
        point = ", ".join(_describe_cell(axis, second) for axis in axes)
        earlier, place = axes[0].place(first), axes[0].place(second)
        origin = "" if earlier == place else f" of {earlier}"
        raise DataError(f"{place} repeats the breakpoint {point}{origin}; remove one of the two")


def _describe_cell(column: Column, row: int) -> str:
    value = f"{column.numbers()[0].flat[row]:.12g}"
    return f"{column.name} = {value}" if _get_label(column) else value


def _get_label(column: Column) -> str:
    return column.name if column.title or column.unit else ""


def _assemble(
    axes: list[Floats], values: Floats, columns: list[Column], units: Sequence[str]
) -> TableData:
    if not values.size:
        raise DataError("the columns of the table are empty")
    known = tuple(u if u and coherent_dimension(u) is not None else None for u in units)
    labels = tuple(map(_get_label, columns))
    origins = (*map(find_axis_origin, columns[:-1]), columns[-1].origin())
    return TableData(axes, values, known, labels, columns[-1].scale(), origins)
