"""From breakpoints and values to the piecewise polynomial that the engine evaluates."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from acausal.core.arrays import Floats, best_of_each, floats, indices, joined
from acausal.tables import bases
from acausal.tables.bases import Basis
from acausal.tables.piecewise import (
    FIRST,
    ORIGIN,
    SCALE,
    SERIES,
    SMOOTH,
    Axis,
    Facts,
    Piecewise,
    piecewise,
)

OUTSIDE = ("linear", "hold", "periodic", "error")

_HIGHEST_COMPARED = 4  # derivative, at the ends
_MOST_LINES = 500  # in which peaks are looked for


def interpolate(
    grid: Sequence[Floats],
    values: Floats,
    methods: Sequence[str],
    outside: Sequence[str],
    degrees: Sequence[int | None],
    label: tuple[str, tuple[str | None, ...], str],
) -> Piecewise:
    """`label` is its name, its units and its digest."""
    axes, ends, coefficients = [], [], values
    for k, (x, method, degree) in enumerate(zip(grid, methods, degrees, strict=True)):
        y = np.moveaxis(coefficients, k, 0)
        basis = bases.METHODS[method](x, y) if degree is None else bases.chebyshev(x, y, degree)
        axes.append(_continued(basis, method, outside[k]))
        ends.append(_end_continuity(axes[-1], basis.coefficients))
        coefficients = np.moveaxis(basis.coefficients, 0, k)
    if len(axes) == 1:
        axes, coefficients = [_multiplied_out(axes[0], coefficients)], np.ones(1)
    peaks = tuple(_peaks(x, np.moveaxis(values, k, -1)) for k, x in enumerate(grid))
    name, units, digest = label
    facts = Facts(name, units, values.min(), values.max(), tuple(ends), peaks, digest)
    return piecewise(axes, np.array(coefficients, order="C"), facts)


def _continued(basis: Basis, method: str, outside: str) -> Axis:
    """With a piece beyond each end: level, or along the tangent."""
    count, width, terms = basis.series.shape
    inner = np.column_stack([*basis[1:4], basis.series.reshape(count, -1)])
    rows = np.concatenate([inner[:1], inner, inner[-1:]])
    axis = Axis(basis.points, rows, width, basis.recurrence, method, outside, basis.continuity)
    ends, points = indices([0, -1]), basis.points[[0, -1]]
    series = np.zeros((2, width, terms))
    series[:, :, 0] = axis.weights(ends, points, 0)
    if basis.recurrence == 0:  # free of rounding, so that a held end value is exact
        series[1, :, 0] = np.round(basis.series[-1].sum(axis=1), 15)
    if terms > 1 and outside != "hold":
        series[:, :, 1] = axis.weights(ends, points, 1) / rows[ends, SCALE, None]
    rows[ends, ORIGIN], rows[ends, SERIES:] = points, series.reshape(2, -1)
    rows[-1, FIRST] += method == "previous"
    return replace(axis, rows=rows)


def _weighed(axis: Axis, coefficients: Floats, row: int, x: float, order: int) -> Floats:
    first = int(axis.rows[row, FIRST])
    weights = axis.weights(indices([row]), floats([x]), order)[0]
    return np.tensordot(weights, coefficients[first : first + axis.width], 1)


def _end_continuity(axis: Axis, coefficients: Floats) -> int:
    low, high = axis.points[[0, -1]]
    seams = (
        [((1, low), (-2, high))]
        if axis.period
        else [((0, low), (1, low)), ((-1, high), (-2, high))]
    )
    for order in range(_HIGHEST_COMPARED + 1):
        for seam in seams:
            a, b = (_weighed(axis, coefficients, row, x, order) for row, x in seam)
            scale = max(axis.rows[row, SCALE] for row, _ in seam) * axis.terms
            size = abs(_weighed(axis, coefficients, *seam[0], 0)).max() + np.ptp(coefficients)
            if abs(a - b).max() > 1e-11 * size * scale**order:
                return order - 1
    return SMOOTH


def _multiplied_out(axis: Axis, coefficients: Floats) -> Axis:
    """With one axis, each piece can have its own polynomial at no cost in memory."""
    series = axis.rows[:, SERIES:].reshape(-1, axis.width, axis.terms)
    weighed = coefficients[indices(axis.rows[:, FIRST, None]) + np.arange(axis.width)]
    rows = np.column_stack([axis.rows[:, :SERIES], np.einsum("pw,pwt->pt", weighed, series)])
    rows[:, FIRST] = 0
    return replace(axis, rows=rows, width=1)


def _peaks(x: Floats, values: Floats) -> Floats:
    """The peaks and dips along the last axis. Of those at one place, the narrowest."""
    lines = values.reshape(-1, len(x))
    found = [_peaks_of_line(x, line) for line in lines[:: -(-len(lines) // _MOST_LINES)]]
    tops, lefts, rights = (joined(each, np.float64) for each in zip(*found, strict=True))
    chosen = best_of_each(indices(tops), rights - lefts)
    peaks = np.column_stack([(lefts + rights) / 2, rights - lefts])[chosen]
    return peaks[np.argsort(peaks[:, 0])]


def _peaks_of_line(x: Floats, y: Floats) -> tuple[Floats, Floats, Floats]:
    """Where each is, and where the line passes half its height above the higher of its feet."""
    rises = np.diff(y)
    rises[abs(rises) <= 1e-12 * abs(y).max()] = 0.0
    moving = np.flatnonzero(rises)
    tops = moving[1:][np.diff(np.sign(rises[moving])) != 0]
    climbed = np.concatenate([[0.0], np.cumsum(abs(rises))])
    flanks = np.diff(climbed[joined([[0], tops, [len(x) - 1]])])
    half = np.minimum(flanks[:-1], flanks[1:]) / 2
    left, right = (np.interp(climbed[tops] + sign * half, climbed, x) for sign in (-1, 1))
    return floats(tops), left, right
