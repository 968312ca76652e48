"""Chooses breakpoints at which to sample a function, and puts scattered points on a grid."""

import contextlib
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from acausal.core.arrays import Floats, floats
from acausal.core.errors import DataError

Function = Callable[..., Any]

_MAX_POINTS = 2_000_000
_MAX_CHEBYSHEV = 1_025
_TEST_FRACTIONS = (0.146, 0.5, 0.809)  # the places at which each piece is tested
_MARGIN = 0.5  # of the tolerance, since the worst point may lie between two tests
_MAX_SCATTERED = 2_000  # points for one global spline; with more, each place uses its nearest


def _sample(function: Function, coordinates: Sequence[Floats]) -> Floats:
    """Evaluate a function at points, given as an array for each axis. It may take only scalars."""
    try:
        with np.errstate(all="ignore"):
            values = floats(function(*[each.copy() for each in coordinates]))
        is_elementwise = _is_elementwise(function, coordinates, values)
    except (TypeError, ValueError):
        is_elementwise = False
    if not is_elementwise:
        points = zip(*[each.tolist() for each in coordinates], strict=True)
        values = floats([float(function(*point)) for point in points])
    if not np.isfinite(values).all():
        k = np.argmin(np.isfinite(values))
        point = ", ".join(f"{each[k]:g}" for each in coordinates)
        raise DataError(f"the function gives {values[k]} at {point}. Narrow the range")
    return values


def _is_elementwise(function: Function, coordinates: Sequence[Floats], values: Floats) -> bool:
    """Return whether a call with arrays gave the same values as calls with single points do."""
    if values.shape != coordinates[0].shape:
        return False
    for k in (0, len(values) // 3, -1):
        with contextlib.suppress(TypeError, IndexError, AttributeError), np.errstate(all="ignore"):
            alone = function(*[each[[k]] for each in coordinates])
            if not np.allclose(alone, values[k], 1e-9, 1e-12 * abs(values).max(), equal_nan=True):
                return False
    return True


def list_grid_points(axes: Sequence[Floats]) -> list[Floats]:
    return [each.ravel() for each in np.meshgrid(*axes, indexing="ij")]


def sample_adaptively(
    function: Function,
    ranges: Sequence[Floats],
    tolerance: float,
    methods: Sequence[str],
    interpolator: Callable[[list[Floats], Floats], Function],
) -> tuple[list[Floats], Floats]:
    """Return axes and values, after halving pieces until all test points meet the tolerance."""
    count = 9 if len(ranges) < 3 else 5
    axes = [_space(a, b, count, method) for (a, b), method in zip(ranges, methods, strict=True)]
    rng = np.random.default_rng(0)
    scattered = [rng.uniform(low, high, 4_000) for low, high in ranges]
    truth = _sample(function, scattered)
    while True:
        values = _sample(function, list_grid_points(axes)).reshape([len(x) for x in axes])
        table, allowed = interpolator(axes, values), _MARGIN * tolerance / len(axes)
        errors = [_measure_errors(function, table, axes, k) for k in range(len(axes))]
        coarse = [error > allowed for error in errors]
        stray = abs(table(*scattered) - truth)
        if not any(map(np.any, coarse)):  # a feature may lie between all the lines of the grid
            for x, own, marks in zip(axes, scattered, coarse, strict=True):
                marks[x.searchsorted(own[stray > 0.9 * tolerance], side="right") - 1] = True
        if not any(map(np.any, coarse)):
            return axes, values
        finer = list(map(_refine, axes, coarse, methods))
        _check_progress(finer, methods, axes, errors, max(stray.max(), *map(np.max, errors)))
        axes = finer


def _space(low: float, high: float, count: int, method: str) -> Floats:
    x = np.linspace(low, high, count)
    if method == "chebyshev":
        x[1:-1] = low + (high - low) * (1 - np.cos(np.linspace(0, np.pi, count)[1:-1])) / 2
    return x


def _measure_errors(function: Function, table: Function, axes: list[Floats], axis: int) -> Floats:
    """Return the largest error in each piece of one axis, along the lines of the grid."""
    x = axes[axis]
    tests = list(axes)
    tests[axis] = (x[:-1, None] + np.diff(x)[:, None] * _TEST_FRACTIONS).ravel()
    points = list_grid_points(tests)
    errors = abs(table(*points) - _sample(function, points)).reshape([len(each) for each in tests])
    return floats(np.moveaxis(errors, axis, 0).reshape(len(x) - 1, -1).max(axis=1))


def _refine(x: Floats, coarse: Any, method: str) -> Floats:
    if method == "chebyshev" and coarse.any():
        return _space(x[0], x[-1], 2 * len(x) - 1, method)
    return np.sort(np.concatenate([x, (x[:-1] + x[1:])[coarse] / 2]))


def _check_progress(
    finer: list[Floats],
    methods: Sequence[str],
    axes: list[Floats],
    errors: list[Floats],
    worst: float,
) -> None:
    """Raise a DataError if further refinement cannot reach the tolerance."""
    for x, method, before, error in zip(finer, methods, axes, errors, strict=True):
        if np.diff(x).min() < 1e-13 * abs(x).max():
            at = before[np.argmax(error)]
            raise DataError(
                f"the function jumps or has a pole near {at:.6g}, where the error stays at "
                f"{worst:.2g}. Make a table for each side, or raise tol="
            )
        if method == "chebyshev" and len(x) > _MAX_CHEBYSHEV:
            raise DataError(
                f"a polynomial of degree {len(before) - 1} is still {worst:.2g} off. The function "
                "is not smooth enough for it; use method='spline'"
            )
    if math.prod(map(len, finer)) > _MAX_POINTS:
        raise DataError(
            f"tol= needs more than {_MAX_POINTS:,} points; with {math.prod(map(len, axes)):,} "
            f"the error is {worst:.2g}. Raise tol=, narrow the range, or use method='spline'"
        )


def put_on_grid(points: Floats, values: Floats, axes: Sequence[Floats]) -> Floats:
    """Return values on a grid from a thin-plate spline through the points, with scaled axes."""
    from scipy.interpolate import RBFInterpolator

    distinct, which = np.unique(points, axis=0, return_inverse=True)
    means = np.bincount(which.ravel(), values) / np.bincount(which.ravel())
    if len(axes) == 1:
        return np.interp(axes[0], distinct[:, 0], means)
    low, size = distinct.min(axis=0), np.ptp(distinct, axis=0)
    if np.linalg.matrix_rank((distinct - distinct.mean(axis=0)) / size, tol=1e-9) < len(axes):
        raise DataError("the points lie on one line or plane, so they say nothing beside it")
    neighbours = None if len(distinct) <= _MAX_SCATTERED else 100
    wanted = (np.column_stack(list_grid_points(axes)) - low) / size
    try:
        found = RBFInterpolator((distinct - low) / size, means, neighbours)(wanted)
    except np.linalg.LinAlgError:
        raise DataError(
            "the points lie densely on a few lines; thin them out along these"
        ) from None
    return floats(found).reshape([len(x) for x in axes])


def choose_axes(points: Floats, counts: Sequence[int | None]) -> list[Floats]:
    """Return evenly spaced axes. Without a count, use the occurring coordinates if they are few."""
    fair = max(5, min(math.ceil(2 * len(points) ** (1 / points.shape[1])), 101))
    axes = []
    for own, count in zip(points.T, counts, strict=True):
        levels = np.unique(own)
        if len(levels) < 2:
            raise DataError(f"all the points have {levels[0]:g} on one axis; leave that axis out")
        is_natural = count is None and (len(levels) <= fair or points.shape[1] == 1)
        axes.append(levels if is_natural else np.linspace(levels[0], levels[-1], count or fair))
    return axes
