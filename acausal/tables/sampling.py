"""Chooses breakpoints at which to sample a function, and puts scattered points on a grid."""

import contextlib
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from acausal.core.arrays import Floats, floats
from acausal.core.errors import DataError
from acausal.tables.refinement import GridAxis, RefinementRules, list_grid_points, refine_grid

Function = Callable[..., Any]

_RULES = RefinementRules(
    test_shares=(0.146, 0.5, 0.809),
    margin=0.5,
    random_count=4_000,
    random_margin=0.9,
    min_width=0.0,
    max_points=2_000_000,
    max_degree=1_024,
    jump_message="the function jumps or has a pole near {at:.6g}",
)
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


def sample_adaptively(
    function: Function, axes: list[GridAxis], tolerance: float, make_table: Function
) -> tuple[list[Floats], Floats]:
    """Return the breakpoints and values with which a table meets the tolerance."""

    def sample_grid(grid: list[Floats]) -> Floats:
        return _sample(function, list_grid_points(grid)).reshape([len(x) for x in grid])

    def interpolate(grid: list[Floats]) -> Function:
        table = make_table(grid, sample_grid(grid))
        return lambda points: abs(table(*points) - _sample(function, points)) / tolerance

    grid = refine_grid(axes, interpolate, _RULES)
    return grid, sample_grid(grid)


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
