"""`ac.Table`: a function that is given by its values at breakpoints."""

from __future__ import annotations

import functools
import numbers
import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Self

import numpy as np

from acausal.core.arrays import Floats, floats, hand_out
from acausal.core.cards import Card, Listing, Shown, unit_text
from acausal.core.errors import DataError, counted, prefix_errors, warn
from acausal.core.units.quantities import (
    Origin,
    array_to_si,
    check_origin,
    conversion,
    find_reconversion,
    is_quantity,
    to_si,
    unit_of,
)
from acausal.core.units.spellings import standard_spelling
from acausal.io.table_files import read_table
from acausal.plotting.plots import Figure, File
from acausal.plotting.scales import Units
from acausal.symbolic.digests import digest
from acausal.tables import grids, piecewise, sampling
from acausal.tables.interpolation import METHODS, OUTSIDE, interpolate
from acausal.tables.piecewise import Piecewise
from acausal.tables.refinement import GridAxis, list_grid_points
from acausal.tables.table_plot import PlottedTable, plot_table

Choice = str | Sequence[str]
"""One option for all axes, or one for each axis."""

_MAX_ROWS, _MAX_COLUMNS = 12, 8
_MAX_MISS = 1e-3  # by which a polynomial may miss its points, relative to their range


class Table(Shown):
    """Values on a grid. Call it with numbers, with arrays, or in an equation. It never changes.

    Args:
        x: The breakpoints, or a list with those of each axis.
        y: The values. With two axes, `y[i, j]` is at `x[0][i]`, `x[1][j]`.
        method: "linear", "previous", "spline", "periodic_spline", "pchip", "akima" or "chebyshev".
        outside: Beyond the range: "linear" (a run warns there), "hold", "periodic" or "error".
        smoothing: The standard deviation of noisy values, or True to have it estimated.
        units: The units of the axes and then of the value. The table itself is in SI.
        degree: The degree of a Chebyshev polynomial; by default the highest that the points allow.
        name: The name in messages and plots.
    """

    _labels: tuple[str, ...]

    def __init__(
        self,
        x: Any,
        y: Any,
        method: Choice = "linear",
        outside: Choice = "linear",
        *,
        smoothing: object = None,
        units: Sequence[str | None] | None = None,
        degree: int | Sequence[int | None] | None = None,
        name: str = "",
    ) -> None:
        with _blame_table(name):
            axes, values, si_units, origins = grids.convert_grid(x, y, units)
            methods = grids.per_axis(method, len(axes), "method", METHODS)
            policies = list(grids.per_axis(outside, len(axes), "outside", OUTSIDE))
            for k, choices in enumerate(zip(methods, policies, strict=True)):
                if choices == ("periodic_spline", "linear"):
                    policies[k] = "periodic"
            degrees = _check_degrees(methods, grids.per_axis(degree, len(axes), "degree"))
            self._axes, self._unsmoothed = tuple(axes), values
            self._values = _denoise(axes, values, smoothing, (units or si_units)[-1])
            self._degrees = degrees
            noise = (str(smoothing), (units or si_units)[-1]) if smoothing else None
            made_from = axes, values, methods, policies, degrees, noise, si_units
            label = str(name), si_units, digest(*made_from)
            self._piecewise = interpolate(axes, self._values, methods, policies, degrees, label)
        annotate_table(self, [""] * len(si_units), origins=origins)
        self._copies: dict[tuple[str, bool], Table] = {}
        self._scattered: tuple[Floats, Floats] | None = None
        if "chebyshev" in methods and degree is None and not smoothing:
            self._warn_if_points_are_missed()

    @classmethod
    def read(
        cls,
        path: str | os.PathLike[str],
        x: str | int | Sequence[str | int] | None = None,
        y: str | int | None = None,
        *,
        method: Choice = "linear",
        outside: Choice = "linear",
        smoothing: object = None,
        degree: int | Sequence[int | None] | None = None,
        name: str = "",
        **options: Any,
    ) -> Self:
        """Read a table from a file: the columns `x` (one for each axis) and `y`, or else a grid.

        The other options, such as `units=`, `sheet=` and `table=`, say how to read the file.
        A plain number for `smoothing` is in the unit in which the values are written.
        """
        data = read_table(path, x, y, **options)
        if smoothing is not True and isinstance(smoothing, numbers.Real) and float(smoothing) > 0:
            smoothing = float(smoothing) * data.scale
        settings: dict[str, Any] = {"smoothing": smoothing, "degree": degree, "units": data.units}
        name = name or os.path.basename(path)
        table = cls(data.axes, data.values, method, outside, name=name, **settings)
        file = piecewise.File(os.path.basename(path), data.sha256, os.path.realpath(path))
        annotate_table(table, data.names, file=file, origins=data.origins)
        return table

    @classmethod
    def from_function(
        cls,
        function: Callable[..., Any],
        ranges: Any,
        tol: object = 1e-6,
        method: Choice = "spline",
        outside: Choice = "linear",
        *,
        units: Sequence[str | None] | None = None,
        name: str = "",
    ) -> Self:
        """Choose breakpoints so that the table is off by at most `tol`, in the unit of the value.

        `ranges` is `(low, high)`, or a list with such a pair for each argument. The function works
        in the `units` that are given, and otherwise in SI.
        """
        with _blame_table(name):
            ends, units = grids.convert_ranges(ranges, units)
            if any(each.shape != (2,) or not each[0] < each[1] for each in ends):
                raise DataError(f"each range must be (low, high), not {ranges!r}")
            methods = grids.per_axis(method, len(ends), "method", METHODS)
            tolerance = _read_positive(tol, "tol", units[-1]) / _read_positive(1, "tol", units[-1])
            make = functools.partial(Table, method=methods, name=name)
            axes = list(map(GridAxis, ends, methods))
            grid, values = sampling.sample_adaptively(function, axes, tolerance, make)
        return cls(grid, values, method, outside, units=units, name=name)

    @classmethod
    def from_points(
        cls, points: Any, values: Any, grid: Any = None, *, units: Any = None, **options: Any
    ) -> Self:
        """Put scattered measurements on a grid. Repeated points are averaged.

        `points` is a list with the coordinates on each axis, or an array with a row for each
        point. `grid` is the number of breakpoints, or for each axis a number or the breakpoints.
        """
        with _blame_table(options.get("name", "")):
            columns = _split_points(points, np.size(getattr(values, "magnitude", values)))
            given = grids.check_units(units, len(columns))
            labels = ["the points"] * len(columns) + ["the values"]
            read = list(map(grids.convert_finite, [*columns, values], given, labels))
            where = np.column_stack([each.values for each in read[:-1]])
            measured = read[-1].values.ravel()
            axes = _make_axes(where, grid, given)
            found = sampling.put_on_grid(where, measured, axes)
        table = cls(axes, found, units=[each.unit for each in read], **options)
        annotate_table(table, origins=tuple(each.origin for each in read))
        table._scattered = where, measured
        return table

    @property
    def axes(self) -> tuple[Floats, ...]:
        """The rising breakpoints of each axis, in SI."""
        return tuple(map(hand_out, self._axes))

    @property
    def values(self) -> Floats:
        """The values in SI, after any smoothing."""
        return hand_out(self._values)

    @property
    def units(self) -> tuple[str | None, ...]:
        """The SI unit of each axis and then of the value; None where it is unknown."""
        return self._piecewise.facts.units

    @property
    def name(self) -> str:
        """The given name. By default it is the name of the file, or empty."""
        return self._piecewise.facts.name

    @property
    def method(self) -> Choice:
        """The method of interpolation, or a tuple with that of each axis."""
        return _collapse_choices([axis.method for axis in self._piecewise.axes])

    @property
    def outside(self) -> Choice:
        """The behaviour beyond the range, or a tuple with that of each axis."""
        return _collapse_choices([axis.outside for axis in self._piecewise.axes])

    def __call__(self, *x: Any) -> Any:
        return self.derivative(*x, order=(0,) * len(self._axes))

    def derivative(self, *x: Any, order: int | Sequence[int] = 1) -> Any:
        """Return the exact derivative. With several axes, `order` has a count for each: (1, 0)."""
        count, orders = len(self._axes), tuple(np.atleast_1d(order).tolist())
        if len(x) != count:
            raise DataError(
                f"{_describe(self._piecewise)} takes {counted(count, 'argument')}, one for each "
                f"axis, and was called with {len(x)}."
            )
        if len(orders) != count or not all(isinstance(n, int) and n >= 0 for n in orders):
            raise DataError(f"order= takes a count for each of the {count} axes, not {order!r}.")
        if expression := _find_expression_class(x):
            return expression._look_up(self, orders, x)
        shaped = np.broadcast_arrays(*map(self._read_axis, range(count), x))
        with np.errstate(all="ignore"):
            values = self._piecewise.evaluate([a.ravel() for a in shaped], orders, [None] * count)
        return values.reshape(shaped[0].shape) if shaped[0].ndim else float(values[0])

    def integral(self, low: Any, high: Any) -> Any:
        """Return the exact integral of a table with one axis."""
        if len(self._axes) > 1:
            raise DataError(f"{_describe(self._piecewise)} has several axes, so no integral.")
        if expression := _find_expression_class([low, high]):
            return expression._integrate(self, low, high)
        ends = np.array(np.broadcast_arrays(self._read_axis(0, low), self._read_axis(0, high)))
        area, drift = self._piecewise.integral
        values = area.evaluate([ends.ravel()], [0], [None]).reshape(ends.shape) + drift * ends
        return values[1] - values[0]

    def plot(self, *, file: File = None, units: Units = None) -> Figure:
        """Draw the table over the data that it was made from, and save that if asked.

        `units` is a list such as `["degC", "kW"]`, or a dict by the labels of the plot.
        """
        data = self._axes, self._values, self._unsmoothed, self._scattered
        plotted = PlottedTable(self, *data, self._list_labels(), self.units, self.method)
        return plot_table(plotted, self.name, file, units)

    def __repr__(self) -> str:
        name = f" {self.name!r}" if self.name else ""
        shape = " × ".join(f"{len(axis):,}" for axis in self._axes)
        return f"<Table{name}: {shape} points, {self.method}>"

    def _list_labels(self) -> list[str]:
        """Return the label of each axis and then of the value, with defaults for missing ones."""
        count = len(self._axes)
        defaults = [*(["x"] if count == 1 else [f"axis {k}" for k in range(count)]), "value"]
        return [label or default for label, default in zip(self._labels, defaults, strict=True)]

    def _card(self) -> Card:
        """Return the card. Axes after the second are fixed at their first breakpoints."""
        count, arrays = len(self._axes), [*self._axes, self._values]
        labels = self._list_labels()
        ways = [(axis.method, axis.outside) for axis in self._piecewise.axes]
        ranges = [
            (labels[k], unit_text(self.units[k]), f"{x.min():.6g} to {x.max():.6g}", *way)
            for k, (x, way) in enumerate(zip(arrays, [*ways, ("", "")], strict=True))
        ]
        held = "".join(f", shown at {labels[k]} = {arrays[k][0]:.6g}" for k in range(2, count))
        shape = " × ".join(f"{len(axis):,}" for axis in self._axes)
        header = "", "unit", "range", "method", "outside"
        listings = [Listing(header, ranges), self._list_values(labels)]
        return Card(self.name or "Table", f"{shape} points{held}", listings)

    def _list_values(self, labels: list[str]) -> Listing:
        x = self._axes[0]
        if len(self._axes) == 1:
            header = labels
        else:
            header = [" \\ ".join(labels[:2]), *(f"{y:.6g}" for y in self._axes[1][:_MAX_COLUMNS])]
        values = self._values.reshape(len(x), (*self._values.shape, 1)[1], -1)[:, :, 0]
        more = ["…"] if values.shape[1] > _MAX_COLUMNS else []
        rows = [
            [f"{number:.6g}" for number in (x[k], *values[k, :_MAX_COLUMNS])] + more
            for k in range(min(len(x), _MAX_ROWS))
        ]
        return Listing([*header, *more], rows, len(x))

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    @property
    def _name(self) -> str:
        return self.name or "table"

    def _read_axis(self, k: int, given: Any) -> Floats:
        axis = self._piecewise.axes[k]
        if isinstance(given, str | list | tuple) or is_quantity(given):
            given = self._convert_arguments(k, given)
        x, (low, high) = floats(given), axis.points[[0, -1]]
        slack = 1e-12 * (high - low)  # for rounding
        if axis.outside == "error" and (beyond := x[(x < low - slack) | (x > high + slack)]).size:
            subject = f"its axis {k}" if len(self._axes) > 1 else "it"
            covered = f"{low:g} to {high:g} {unit_text(self.units[k])}".rstrip()
            raise DataError(
                f"{_describe(self._piecewise)} has no value at {beyond[0]:g}: {subject} covers "
                f"{covered}, and outside='error'."
            )
        return np.clip(x, -1e200, 1e200)

    def _convert_arguments(self, k: int, given: Any) -> Floats:
        """Return texts and quantities as SI numbers on axis `k`."""
        origin = self._piecewise.facts.origins[k]
        is_difference = "delta_" in standard_spelling(origin.unit)
        if isinstance(given, str):
            check_origin(origin._replace(unit=""), unit_of(given))
            return np.array(to_si(given, self.units[k], is_difference))
        with _blame_table(self.name):
            return grids.numbers_with_gaps(given, self.units[k], "the arguments", is_difference)[0]

    def _warn_if_points_are_missed(self) -> None:
        # The last point is moved inwards, since a periodic table starts again there.
        inside = [np.append(x[:-1], x[-1] - 1e-12 * np.ptp(x)) for x in self._axes]
        missed = abs(self(*np.meshgrid(*inside, indexing="ij")) - self._values).max()
        if missed > _MAX_MISS * np.ptp(self._values) + 1e-12 * abs(self._values).max():
            warn(
                f"{_describe(self._piecewise)} misses its points by up to {missed:.3g}: a "
                "Chebyshev polynomial through all of them would swing in between. Use "
                "method='spline', or give degree= if a fit is meant."
            )


# The engine's interface to a Table. These are not methods, so that users do not see them.


def get_piecewise(table: Table) -> Piecewise:
    return table._piecewise


def get_degrees(table: Table) -> list[int | None]:
    return table._degrees


def annotate_table(table: Table, labels: Sequence[str] = (), **facts: Any) -> Table:
    """Set the labels and fields of `Facts` of a table that is still being made, and return it."""
    table._labels, own = tuple(labels) or table._labels, table._piecewise
    table._piecewise = Piecewise(own.axes, own.coefficients, own.facts._replace(**facts))
    return table


def rebuild_table(table: Piecewise) -> Table:
    """Return a Table for the piecewise polynomial that a compiled model holds."""
    axes, facts = [axis.points for axis in table.axes], table.facts
    if "chebyshev" in (methods := [axis.method for axis in table.axes]):
        raise DataError(f"{_describe(table)} is a polynomial. Give the ac.Table as the guess.")
    values = table.evaluate(list_grid_points(axes), [0] * len(axes), [None] * len(axes))
    shaped, outside = values.reshape([*map(len, axes)]), [axis.outside for axis in table.axes]
    made = Table(axes, shaped, methods, outside, units=facts.units, name=facts.name)
    return annotate_table(made, origins=facts.origins)


def replace_values(table: Table, values: Floats) -> Table:
    """Return a table with the same axes and options, and these SI values."""
    options: dict[str, Any] = {"units": table.units, "degree": table._degrees, "name": table.name}
    made = Table(list(table._axes), values, table.method, table.outside, **options)
    return annotate_table(made, origins=table._piecewise.facts.origins)


def reconvert_table(table: Table, unit: str, is_difference: bool) -> Table:
    """Return the table, or a copy if this declaration converts its values differently.

    For example, values in °C lose their offset if the declared quantity is a difference.
    """
    facts = table._piecewise.facts
    *axes, origin = facts.origins
    if not (origin.unit and (other := find_reconversion(origin.unit, unit, is_difference))):
        return table
    size, zero = conversion(origin.unit, None)
    made = replace_values(table, (table._values - zero) / size * other[0] + other[1])
    units, origins = (*facts.units[:-1], unit), (*axes, Origin(unit))
    annotate_table(made, units=units, origins=origins, file=facts.file)
    # All parts that are given this table share one copy.
    return table._copies.setdefault((unit, is_difference), made)


def _describe(table: Piecewise) -> str:
    return f"The table {table.facts.name!r}" if table.facts.name else "The table"


def _blame_table(name: str) -> AbstractContextManager[None]:
    """Add the name of the table to a DataError."""
    title = f"In the table {name!r}" if name else "In the table"
    return prefix_errors(f"{title}, ", DataError, caught=DataError)


def _check_degrees(methods: tuple[str, ...], degrees: tuple[Any, ...]) -> list[int | None]:
    given = [degree for degree in degrees if degree is not None]
    if given and ("chebyshev" not in methods or not all(map(_is_count, given))):
        raise DataError("degree= takes a whole number, and belongs to method='chebyshev'")
    return [
        n if method == "chebyshev" else None for method, n in zip(methods, degrees, strict=True)
    ]


def _is_count(value: object) -> bool:
    return isinstance(value, numbers.Integral) and not isinstance(value, bool)


def _read_positive(value: object, name: str, unit: str | None) -> float:
    """Return a positive difference in SI. A plain number is in the given unit."""
    with prefix_errors(f"{name}=: ", DataError):
        size, si = array_to_si([0, 1], unit) if unit else ([0, 1], None)
        number = to_si(value, si, is_difference=True)
    if not 0 < number < np.inf:
        raise DataError(f"{name}= must be above 0, not {value!r}")
    return number if unit_of(value) else number * float(size[1] - size[0])


def _denoise(axes: list[Floats], values: Floats, smoothing: Any, unit: str | None) -> Floats:
    if not isinstance(smoothing, str) and not smoothing:
        return values
    from acausal.tables.smoothing import smooth

    is_unknown = smoothing is True or smoothing == "auto"
    noise = None if is_unknown else _read_positive(smoothing, "smoothing", unit)
    return smooth(axes, values, noise)


def _split_points(points: Any, count: int) -> list[Any]:
    """Return the coordinates of `count` points as a list for each axis."""
    columns = grids.split_axes(points)
    lengths = {np.size(getattr(column, "magnitude", column)) for column in columns}
    if hasattr(points, "shape") and len(points.shape) == 2 and points.shape[0] == count:
        return list(np.transpose(np.asarray(points) if hasattr(points, "columns") else points))
    if lengths != {count} and len(columns) == count and len(lengths) == 1:
        return [list(column) for column in zip(*columns, strict=True)]
    if lengths != {count}:
        raise DataError(f"there are {counted(count, 'value')}, but not as many points")
    return [np.ravel(column) if isinstance(column, np.ndarray) else column for column in columns]


def _make_axes(points: Floats, grid: Any, units: Sequence[str | None]) -> list[Floats]:
    count = points.shape[1]
    is_one_axis = count == 1 and np.ndim(grid) == 1 and len(grid) > 1
    entries = grids.per_axis([grid] if is_one_axis else grid, count, "grid")
    axes = sampling.choose_axes(points, [each if _is_count(each) else None for each in entries])
    for k, each in enumerate(entries):
        if each is not None and not _is_count(each):
            axes[k] = grids.convert_finite(each, units[k], "the breakpoints in grid=")[0]
    return axes


def _find_expression_class(arguments: Sequence[Any]) -> Any:
    """Return the class of the first expression among the arguments, or None.

    That class lies in a higher layer, and builds the lookup itself.
    """
    for argument in arguments:
        if hasattr(type(argument), "_look_up"):
            return type(argument)
        is_many = isinstance(argument, list | tuple) or getattr(argument, "dtype", None) == "O"
        if is_many and (found := _find_expression_class(list(argument))):
            return found
    return None


def _collapse_choices(choices: list[str]) -> Choice:
    return choices[0] if len(set(choices)) == 1 else tuple(choices)
