"""Refines the grid of a table until it meets a tolerance, for a function or for a model."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from acausal.core.arrays import Floats, Indices, floats
from acausal.core.errors import DataError

MeasureErrors = Callable[[list[Floats]], Floats]
"""Takes an array of coordinates for each axis, and returns the errors over the tolerance."""


class GridAxis(NamedTuple):
    """An axis of a table. `given` has its breakpoints, or the two ends of a range to refine."""

    given: Floats
    method: str
    is_range: bool = True
    name: str = ""
    unit: str | None = None

    def at(self, shares: Floats) -> Floats:
        """Return the points at these shares of the range. Halving shares is exact."""
        if self.method == "chebyshev":
            shares = (1 - np.cos(np.pi * shares)) / 2
        return floats(self.given[0] * (1 - shares) + self.given[-1] * shares)


class RefinementRules(NamedTuple):
    """How closely a table is tested, and when to give up. Both depend on the cost of a sample."""

    test_shares: Sequence[float]  # the places at which each piece is tested
    margin: float  # of the tolerance, since the worst point may lie between two tests
    random_count: int  # tests off the lines of the grid
    random_margin: float
    min_width: float  # of a range
    max_points: int
    max_degree: int  # of a Chebyshev polynomial
    jump_message: str  # with the fields {name} and {at}


def list_grid_points(axes: Sequence[Floats]) -> list[Floats]:
    return [each.ravel() for each in np.meshgrid(*axes, indexing="ij")]


def refine_grid(
    axes: list[GridAxis],
    interpolate: Callable[[list[Floats]], MeasureErrors],
    rules: RefinementRules,
) -> list[Floats]:
    """Halve pieces of the ranges until all test points meet the tolerance. Return the breakpoints.

    `interpolate` makes a table on some breakpoints, and returns the measure of its errors.
    """
    first = np.linspace(0, 1, 9 if len(axes) < 3 else 5)
    shares = {k: first for k, axis in enumerate(axes) if axis.is_range}
    grid = [axis.at(first) if axis.is_range else axis.given for axis in axes]
    while shares:
        measure, limit, errors = interpolate(grid), rules.margin / len(shares), {}
        for k, own in shares.items():
            tests = own[:-1, None] + np.diff(own)[:, None] * rules.test_shares
            errors[k] = _test_grid_lines(measure, grid, k, axes[k].at(tests))
        if max(map(np.max, errors.values())) <= limit:
            _test_random_points(measure, axes, grid, rules, errors)
        if (worst := max(map(np.max, errors.values()))) <= limit:
            break
        size = math.prod(map(len, grid))
        state = f"With {size:,} points the error is {worst / limit:.2g} times too large"
        for k in shares:
            if len(coarse := np.flatnonzero(errors[k] > limit)):
                shares[k] = _halve_pieces(axes[k], shares[k], coarse, rules, state)
                grid[k] = axes[k].at(shares[k])
        if math.prod(map(len, grid)) > rules.max_points:
            raise DataError(
                f"tol= needs more than {rules.max_points:,} points. {state}. Raise tol=, narrow "
                "the ranges, or use method='spline'"
            )
    return grid


def _test_grid_lines(measure: MeasureErrors, grid: list[Floats], k: int, tests: Floats) -> Floats:
    """Return the largest error in each piece of axis k. `tests` has a row for each piece."""
    lines = [*grid[:k], tests.ravel(), *grid[k + 1 :]]
    errors = measure(list_grid_points(lines)).reshape([len(line) for line in lines])
    return floats(np.moveaxis(errors, k, 0).reshape(len(tests), -1).max(axis=1))


def _test_random_points(
    measure: MeasureErrors,
    axes: list[GridAxis],
    grid: list[Floats],
    rules: RefinementRules,
    errors: dict[int, Floats],
) -> None:
    """Raise `errors` where a random point is off. A feature may lie between all grid lines."""
    rng, count = np.random.default_rng(0), rules.random_count
    points = [a.at(rng.random(count)) if a.is_range else rng.choice(a.given, count) for a in axes]
    found = measure(points)
    is_off = found > rules.random_margin
    for k, of_pieces in errors.items():
        of_pieces[grid[k][1:-1].searchsorted(points[k][is_off])] = found[is_off]


def _halve_pieces(
    axis: GridAxis, shares: Floats, pieces: Indices, rules: RefinementRules, state: str
) -> Floats:
    """Return the shares with the middles of these pieces. Raise a DataError if that cannot help."""
    points, middles = axis.at(shares), (shares[:-1] + shares[1:]) / 2
    is_narrow = np.diff(shares) <= rules.min_width
    is_narrow |= np.diff(points) <= 1e-13 * abs(axis.given).max()
    if len(stuck := pieces[is_narrow[pieces]]):
        jump = rules.jump_message.format(name=axis.name, at=points[stuck[0]])
        raise DataError(
            f"{jump}. {state}. Make a table for each side, give the breakpoints yourself, or "
            "raise tol="
        )
    if axis.method != "chebyshev":
        return np.union1d(shares, middles[pieces])
    if len(middles) >= rules.max_degree:
        raise DataError(f"no polynomial is close enough. {state}. Use method='spline'")
    return np.union1d(shares, middles)
