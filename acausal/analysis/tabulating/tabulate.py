"""`ac.tabulate`: reading its arguments, and refining the grid until it meets the tolerance.

`Table.from_function` spends thousands of samples on its checks. Here each sample is a solve, so the
test points are the breakpoints of the next two halvings, and all outputs share them.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from acausal.analysis.arguments import check_option_names, find_slots, list_options
from acausal.analysis.tabulating.steady_points import Point, SteadySamples
from acausal.core.arrays import Floats, Mask, floats
from acausal.core.errors import DataError, ModelError, did_you_mean, prefix_errors, warn
from acausal.core.units.quantities import si_unit, to_si
from acausal.frontends.python.component import Component
from acausal.frontends.python.translation.paths import find_path, find_paths, match_members
from acausal.ir.names import Names
from acausal.simulation.model import Model, as_model, flat_of
from acausal.simulation.overrides import apply_overrides
from acausal.tables import grids
from acausal.tables.interpolation import METHODS
from acausal.tables.table import Choice, Table, annotate_table

_OPTIONS = "parameters", "inputs", "variants", "initial", "guess", "start", "rtol", "atol"
_DEFAULT_SHARE = 1e-4  # of an output's range
_NOISE, _MIN_NOISE = 1e-7, 1e-14  # of an output's size, and in SI
_MARGIN = 0.7  # of the tolerance, since the worst point may lie between two tests
_SCATTERED = 24  # tests for each axis, off the lines of the grid
_MIN_WIDTH = 2.0**-32  # of a range
_MAX_POINTS = 100_000
_MAX_CHEBYSHEV = 257


def tabulate(
    model: Component | Model,
    over: Mapping[Any, Any],
    outputs: Any,
    *,
    tol: Any = None,
    method: Choice | None = None,
    outside: Choice = "linear",
    **options: Any,
) -> Any:
    """Return a `Table` of an output in the steady state, over parameters and inputs.

    Args:
        over: An entry for each axis: a tuple `(low, high)` to have breakpoints chosen, or a list
            or an array of breakpoints.
        outputs: A variable. A list, a pattern or a vector gives a dict of tables, by path.
        tol: The error allowed within ranges, in the unit of the output; or a dict by output. By
            default it is 1e-4 of the output's range.
        method: As for `Table`. By default "spline" for a range and "linear" for breakpoints.
        outside: As for `Table`.
        options: `parameters`, `inputs`, `variants`, `initial`, `guess`, `rtol` and `atol`, as for
            `simulate`. A model that depends on the time needs `start`, at which its clock stands.

    Raises:
        ModelError: A point has no steady state, an unstable one or several; or an output drifts.
        DataError: An output jumps, or `tol` needs too many points.
    """
    check_option_names(options, [*_OPTIONS, *list_options(tabulate)])
    model = as_model(model, options.pop("variants", None))
    # The blocks in inputs= add names.
    names = apply_overrides(flat_of(model), None, options.get("inputs"))[0].names
    axes, units = _read_axes(names, over, method), _find_output_units(names, outputs)
    _refuse_repeats(names, axes, options)
    corner = tuple(float(axis.given[0]) for axis in axes)
    points = SteadySamples(model, corner, [axis.path for axis in axes], list(units), **options)
    grid = _AdaptiveGrid(points, axes, units, _read_tolerances(names, tol, units), outside)
    grid.refine()
    grid.check_uniqueness()
    points.emit_warnings()
    tables = dict(zip(units, grid.build_tables(), strict=True))
    is_many = isinstance(outputs, list | tuple | np.ndarray)
    return tables if is_many else tables.get(find_path(names, outputs), tables)


def _read_axes(names: Names, over: Any, method: Choice | None) -> list[_GridAxis]:
    if not isinstance(over, Mapping) or not over:
        raise ModelError(f"over= takes a dict such as {{'source.v': (0, 2)}}, not {over!r}.")
    methods = grids.per_axis(method, len(over), "method", () if method is None else METHODS)
    axes, count = [], 9 if len(over) < 3 else 5
    for (name, given), own in zip(over.items(), methods, strict=True):
        with prefix_errors(f"In over=, for {name!r}: "):
            axes.append(_read_axis(names, find_path(names, name), given, own, count))
    return axes


def _read_axis(names: Names, path: str, given: Any, method: str | None, count: int) -> _GridAxis:
    member = match_members(names, path, parameters=True)[0]
    if member.parameter is None:
        raise ModelError("it is a variable. Drive it with a source, and name that source's input")
    info = names.parameter(member.parameter)[1]
    if not isinstance(given, list | tuple) and np.ndim(getattr(given, "magnitude", given)) != 1:
        raise ModelError(f"give (low, high) or a list of breakpoints, not {given!r}")
    values = floats([to_si(each, info.unit, info.is_difference) for each in given])
    is_range = isinstance(given, tuple) and len(given) == 2
    if len(values) < 2 or len(set(values)) < len(values) or not np.isfinite(values).all():
        raise ModelError("give at least two values, all finite and different")
    unit, shares = info.unit and si_unit(info.unit), np.linspace(0, 1, count) if is_range else None
    method = method or ("spline" if is_range else "linear")
    return _GridAxis(path, unit, method, np.sort(values), shares)


def _refuse_repeats(names: Names, axes: list[_GridAxis], options: Mapping[str, Any]) -> None:
    fixed = [
        path
        for which in ("parameters", "inputs")
        for name in options.get(which) or ()
        if not isinstance(name, Table)
        for path in find_paths(names, name)[0]
    ]
    for axis in axes:
        if axis.path in fixed:
            raise ModelError(f"{axis.path} is an axis in over=, and is given a second time.")
        fixed.append(axis.path)


def _find_output_units(names: Names, outputs: Any) -> dict[str, str | None]:
    if not (slots := find_slots(names, outputs, "outputs")):
        raise ModelError("outputs= of ac.tabulate must name at least one variable.")
    units = {names.slot_path(slot): names.slot_unit(slot) for slot in slots}
    return {path: unit and si_unit(unit) for path, unit in units.items()}


def _read_tolerances(names: Names, tol: Any, units: dict[str, str | None]) -> Floats:
    """Return the allowed error of each output, or NaN where the default holds."""
    given = {} if tol is None else tol if isinstance(tol, Mapping) else dict.fromkeys(units, tol)
    found = dict.fromkeys(units, np.nan)
    for name, value in given.items():
        if (path := find_path(names, name)) not in units:
            raise ModelError(f"In tol=: {path} is no output.{did_you_mean(path, units)}")
        with prefix_errors(f"In tol=, for {path}: "):
            found[path] = to_si(value, units[path], is_difference=True)
        if not 0 < found[path] < np.inf:
            raise ModelError(f"tol= must be above 0, not {value!r}.")
    return floats(list(found.values()))


@dataclass(frozen=True)
class _GridAxis:
    path: str
    unit: str | None
    method: str
    given: Floats
    """The breakpoints, or the ends of a range."""
    shares: Floats | None
    """The breakpoints as shares of a range. Halving these is exact, so points recur exactly."""

    @property
    def points(self) -> Floats:
        return self.given if self.shares is None else self.at(self.shares)

    def at(self, shares: Floats) -> Floats:
        if self.method == "chebyshev":
            shares = (1 - np.cos(np.pi * shares)) / 2
        return floats(self.given[0] * (1 - shares) + self.given[-1] * shares)

    def halve(self, pieces: Mask) -> _GridAxis:
        if self.shares is None or not pieces.any():
            return self
        middles = (self.shares[:-1] + self.shares[1:]) / 2
        chosen = middles if self.method == "chebyshev" else middles[pieces]
        return replace(self, shares=np.union1d(self.shares, chosen))


@dataclass
class _AdaptiveGrid:
    """The axes of the tables. The units and tolerances are those of the outputs."""

    _points: SteadySamples
    _axes: list[_GridAxis]
    _units: dict[str, str | None]
    _tolerances: Floats
    _outside: Choice

    def build_tables(self) -> list[Table]:
        points, methods = [a.points for a in self._axes], [a.method for a in self._axes]
        values, tables = self._solve().reshape(*map(len, points), -1), []
        for k, (path, unit) in enumerate(self._units.items()):
            units = [*(axis.unit for axis in self._axes), unit]
            tables.append(
                Table(points, values[..., k], methods, self._outside, units=units, name=path)
            )
            annotate_table(tables[-1], [*self._points.paths, path])
        return tables

    def refine(self) -> None:
        """Halve pieces of the ranges until no test point is off by the tolerance."""
        ranges = [k for k, axis in enumerate(self._axes) if axis.shares is not None]
        while ranges:
            tables, limit = self.build_tables(), _MARGIN / len(ranges)
            coarse = {k: self._measure_piece_errors(tables, k) > limit for k in ranges}
            if not any(map(np.any, coarse.values())):
                self._test_random_points(tables, coarse)
            if not any(map(np.any, coarse.values())):
                return
            for k, pieces in coarse.items():
                self._check_progress(self._axes[k], pieces)
                self._axes[k] = self._axes[k].halve(pieces)

    def check_uniqueness(self) -> None:
        """Check that a step from each neighbouring grid point leads to the same values."""
        points, shape = self._list_points(), [len(axis.points) for axis in self._axes]
        values, allowed = self._solve(), self._compute_allowed()
        places = np.arange(len(points)).reshape(shape)
        for k in range(len(shape)):
            lines = np.moveaxis(places, k, 0)
            lower, upper = lines[:-1].ravel(), lines[1:].ravel()
            for before, here in zip([*lower, *upper], [*upper, *lower], strict=True):
                other = self._points.solve_from(points[before], points[here])
                if not (differs := abs(other - values[here]) > allowed).any():
                    continue
                j, describe = int(differs.argmax()), self._points.describe
                text = (
                    f"In ac.tabulate, at {describe(points[here])}: there are several steady "
                    f"states. {self._points.outputs[j]} is {values[here, j]:.7g} from the start, "
                    f"but {other[j]:.7g} when coming from {describe(points[before])}."
                )
                if not self._points.is_steered:
                    raise ModelError(
                        f"{text} Narrow the range, or choose one with initial= or guess=."
                    )
                return warn(f"{text} The table holds the first.")

    def _list_points(self, axis: int | None = None, instead: Floats | None = None) -> list[Point]:
        lines = [instead if k == axis else each.points for k, each in enumerate(self._axes)]
        return list(itertools.product(*(floats(line).tolist() for line in lines)))

    def _solve(self) -> Floats:
        return self._points.values(self._list_points())

    def _compute_allowed(self) -> Floats:
        values = self._solve()
        noise = _NOISE * abs(values).max(axis=0) + _MIN_NOISE
        default = np.maximum(_DEFAULT_SHARE * np.ptp(values, axis=0), noise)
        return floats(np.where(np.isnan(self._tolerances), default, self._tolerances))

    def _measure_errors(self, tables: list[Table], points: list[Point]) -> Floats:
        """Return the error of the worst output at each point, as a share of what is allowed."""
        found = np.column_stack([table(*np.transpose(points)) for table in tables])
        errors = abs(found - self._points.values(points))
        return floats((errors / self._compute_allowed()).max(axis=1))

    def _measure_piece_errors(self, tables: list[Table], k: int) -> Floats:
        """Return the largest error in each piece of one axis, along the lines of the grid."""
        axis, shape = self._axes[k], [len(each.points) for each in self._axes]
        assert axis.shares is not None
        tests = axis.shares[:-1, None] + np.diff(axis.shares)[:, None] * [0.25, 0.5, 0.75]
        shape[k] = tests.size
        errors = self._measure_errors(tables, self._list_points(k, axis.at(tests.ravel())))
        return floats(np.moveaxis(errors.reshape(shape), k, 0).reshape(len(tests), -1).max(axis=1))

    def _test_random_points(self, tables: list[Table], coarse: dict[int, Mask]) -> None:
        """Mark the pieces in which a random point is off. A feature may lie between grid lines."""
        rng, count = np.random.default_rng(0), _SCATTERED * len(self._axes)
        columns = [
            axis.at(rng.random(count)) if k in coarse else rng.choice(axis.given, count)
            for k, axis in enumerate(self._axes)
        ]
        is_off = self._measure_errors(tables, list(map(tuple, np.transpose(columns).tolist()))) > 1
        for k, pieces in coarse.items():
            pieces[self._axes[k].points[1:-1].searchsorted(columns[k][is_off])] = True

    def _check_progress(self, axis: _GridAxis, pieces: Mask) -> None:
        assert axis.shares is not None
        is_narrow = np.diff(axis.shares) <= _MIN_WIDTH
        is_narrow |= np.diff(axis.points) <= 1e-13 * abs(axis.given).max()
        if (pieces & is_narrow).any():
            at = axis.points[np.argmax(pieces & is_narrow)]
            raise DataError(
                f"In ac.tabulate: the steady state jumps near {axis.path} = {at:.6g}, as it does "
                "at a switch or where there are several. Make a table for each side, give the "
                "breakpoints yourself, or raise tol=."
            )
        if axis.method == "chebyshev" and pieces.any() and len(axis.shares) >= _MAX_CHEBYSHEV:
            raise DataError(
                f"In ac.tabulate: no polynomial in {axis.path} meets tol=. Use method='spline'."
            )
        size = math.prod(len(each.points) for each in self._axes)
        if pieces.any() and size * (1 + 3 * len(self._axes)) > _MAX_POINTS:
            raise DataError(
                f"In ac.tabulate: {size:,} breakpoints do not meet tol=. Raise it, narrow the "
                "ranges, or give the breakpoints yourself."
            )
