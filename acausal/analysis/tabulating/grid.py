"""The breakpoints of the tables, refined until they meet the tolerance.

`Table.from_function` spends thousands of samples on its checks. Here each sample is a solve, so the
test points are the breakpoints of the next two halvings, and every output shares them.
"""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass, replace

import numpy as np

from acausal.analysis.tabulating.steady_points import Point, SteadyPoints
from acausal.core.arrays import Floats, Mask, floats
from acausal.core.errors import DataError, ModelError, warn
from acausal.tables.table import Choice, Table

_DEFAULT_SHARE = 1e-4  # of an output's range
_NOISE, _LEAST_NOISE = 1e-7, 1e-14  # of an output's size, and in SI
_MARGIN = 0.7  # of the tolerance, since the worst point may lie between two tests
_SCATTERED = 24  # tests for each axis, off the lines of the grid
_NARROWEST = 2.0**-32  # of a range
_MOST_POINTS = 100_000
_MOST_CHEBYSHEV = 257


@dataclass(frozen=True)
class Axis:
    path: str
    unit: str | None
    method: str
    given: Floats
    """The breakpoints, or the ends of a range."""
    shares: Floats | None
    """Of a range, at which the breakpoints lie. Halving them is exact, so points recur exactly."""

    @property
    def points(self) -> Floats:
        return self.given if self.shares is None else self.at(self.shares)

    def at(self, shares: Floats) -> Floats:
        if self.method == "chebyshev":
            shares = (1 - np.cos(np.pi * shares)) / 2
        return floats(self.given[0] * (1 - shares) + self.given[-1] * shares)

    def halved(self, pieces: Mask) -> Axis:
        if self.shares is None or not pieces.any():
            return self
        middles = (self.shares[:-1] + self.shares[1:]) / 2
        chosen = middles if self.method == "chebyshev" else middles[pieces]
        return replace(self, shares=np.union1d(self.shares, chosen))


class Grid:
    def __init__(
        self,
        points: SteadyPoints,
        axes: list[Axis],
        units: dict[str, str | None],
        tolerances: Floats,
        outside: Choice,
    ) -> None:
        self._points, self._axes, self._units = points, axes, units
        self._tolerances, self._outside = tolerances, outside

    def tables(self) -> list[Table]:
        axes, tables = self._axes, []
        values = self._values().reshape(*(len(axis.points) for axis in axes), -1)
        for k, (path, unit) in enumerate(self._units.items()):
            table = Table(
                [axis.points for axis in axes],
                values[..., k],
                [axis.method for axis in axes],
                self._outside,
                units=[*(axis.unit for axis in axes), unit],
                name=path,
            )
            table._labels = (*self._points.paths, path)
            tables.append(table)
        return tables

    def refine(self) -> None:
        """Halve pieces of the ranges until no test point is off by the tolerance."""
        ranges = [k for k, axis in enumerate(self._axes) if axis.shares is not None]
        while ranges:
            tables = self.tables()
            coarse = {k: self._piece_errors(tables, k) > _MARGIN / len(ranges) for k in ranges}
            if not any(map(np.any, coarse.values())):
                self._mark_strays(tables, coarse)
            if not any(map(np.any, coarse.values())):
                return
            for k, pieces in coarse.items():
                self._check_progress(self._axes[k], pieces)
                self._axes[k] = self._axes[k].halved(pieces)

    def check_uniqueness(self) -> None:
        """A step up or down from each neighbour must lead to the same values."""
        points, shape = self._lattice(), [len(axis.points) for axis in self._axes]
        values, allowed = self._values(), self._allowed()
        places = np.arange(len(points)).reshape(shape)
        for k in range(len(shape)):
            lines = np.moveaxis(places, k, 0)
            lower, upper = lines[:-1].ravel(), lines[1:].ravel()
            for before, here in zip([*lower, *upper], [*upper, *lower], strict=True):
                other = self._points.coming_from(points[before], points[here])
                for j in np.flatnonzero(abs(other - values[here]) > allowed)[:1]:
                    self._tell_of_two(points[before], points[here], j, values[here, j], other[j])
                    return

    def _tell_of_two(self, before: Point, here: Point, k: int, own: float, other: float) -> None:
        points = self._points
        text = (
            f"In ac.tabulate, at {points.describe(here)}: there are several steady states. "
            f"{points.outputs[k]} is {own:.7g} from the start, but {other:.7g} when coming from "
            f"{points.describe(before)}."
        )
        if not points.is_steered:
            raise ModelError(f"{text} Narrow the range, or choose one with initial= or guess=.")
        warn(f"{text} The table holds the first.")

    def _lattice(self, axis: int = -1, instead: Floats | None = None) -> list[Point]:
        lines = [instead if k == axis else each.points for k, each in enumerate(self._axes)]
        return list(itertools.product(*(floats(line).tolist() for line in lines)))

    def _values(self) -> Floats:
        return self._points.values(self._lattice())

    def _allowed(self) -> Floats:
        values = self._values()
        noise = _NOISE * abs(values).max(axis=0) + _LEAST_NOISE
        default = np.maximum(_DEFAULT_SHARE * np.ptp(values, axis=0), noise)
        return floats(np.where(np.isnan(self._tolerances), default, self._tolerances))

    def _errors(self, tables: list[Table], points: list[Point]) -> Floats:
        """At each point, that of the worst output as a share of what is allowed."""
        found = np.column_stack([table(*np.transpose(points)) for table in tables])
        return floats((abs(found - self._points.values(points)) / self._allowed()).max(axis=1))

    def _piece_errors(self, tables: list[Table], k: int) -> Floats:
        """The largest in each piece of one axis, along the lines of the grid."""
        axis, shape = self._axes[k], [len(each.points) for each in self._axes]
        assert axis.shares is not None
        tests = axis.shares[:-1, None] + np.diff(axis.shares)[:, None] * [0.25, 0.5, 0.75]
        shape[k] = tests.size
        errors = self._errors(tables, self._lattice(k, axis.at(tests.ravel()))).reshape(shape)
        return floats(np.moveaxis(errors, k, 0).reshape(len(tests), -1).max(axis=1))

    def _mark_strays(self, tables: list[Table], coarse: dict[int, Mask]) -> None:
        """A feature may lie between all the lines of the grid, or keep step with them."""
        rng, count = np.random.default_rng(0), _SCATTERED * len(self._axes)
        columns = [
            axis.at(rng.random(count)) if k in coarse else rng.choice(axis.given, count)
            for k, axis in enumerate(self._axes)
        ]
        is_off = self._errors(tables, list(map(tuple, np.transpose(columns).tolist()))) > 1
        for k, pieces in coarse.items():
            pieces[self._axes[k].points[1:-1].searchsorted(columns[k][is_off])] = True

    def _check_progress(self, axis: Axis, pieces: Mask) -> None:
        assert axis.shares is not None
        is_narrow = np.diff(axis.shares) <= _NARROWEST
        is_narrow |= np.diff(axis.points) <= 1e-13 * abs(axis.given).max()
        for at in axis.points[:-1][pieces & is_narrow][:1]:
            raise DataError(
                f"In ac.tabulate: the steady state jumps near {axis.path} = {at:.6g}, as it does "
                "at a switch or where there are several. Make a table for each side, give the "
                "breakpoints yourself, or raise tol=."
            )
        if axis.method == "chebyshev" and pieces.any() and len(axis.shares) >= _MOST_CHEBYSHEV:
            raise DataError(
                f"In ac.tabulate: no polynomial in {axis.path} meets tol=. Use method='spline'."
            )
        size = math.prod(len(each.points) for each in self._axes)
        if pieces.any() and size * (1 + 3 * len(self._axes)) > _MOST_POINTS:
            raise DataError(
                f"In ac.tabulate: {size:,} breakpoints do not meet tol=. Raise it, narrow the "
                "ranges, or give the breakpoints yourself."
            )
