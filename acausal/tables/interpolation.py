"""Interpolates values at breakpoints, which gives the piecewise polynomial of a table.

Each method returns the pieces of one axis, and turns the values along it into coefficients. A table
with several axes applies the methods one after the other, which gives their tensor product.
"""

from __future__ import annotations

import bisect
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from acausal.core.arrays import Floats, Mask, best_of_each, floats, indices, joined
from acausal.core.errors import DataError
from acausal.tables.piecewise import FIRST, ORIGIN, SCALE, SERIES, SMOOTH, Axis, Facts, Piecewise

OUTSIDE = ("linear", "hold", "periodic", "error")

_MAX_ORDER = 4  # the highest derivative whose continuity is checked at the ends
_MAX_LINES = 500  # of the grid, along which peaks are searched

_HERMITE = np.array([[1.0, 0, -3, 2], [0, 1, -2, 1], [0, 0, 3, -2], [0, 0, -1, 1]])
_MAX_CONDITION = 1e3  # of a Chebyshev fit; beyond it the polynomial swings between the points
_MAX_DEGREE = 1_024
_JUMP_WIDTH = 1e-14  # relative to the breakpoint
_JUMP_WIDTH_AT_ZERO = 1e-100


def interpolate(
    grid: Sequence[Floats],
    values: Floats,
    methods: Sequence[str],
    outside: Sequence[str],
    degrees: Sequence[int | None],
    label: tuple[str, tuple[str | None, ...], str],
) -> Piecewise:
    """Return the piecewise polynomial. `label` holds its name, its units and its digest."""
    axes, ends, coefficients = [], [], values
    for k, (x, method, degree) in enumerate(zip(grid, methods, degrees, strict=True)):
        y = np.moveaxis(coefficients, k, 0)
        basis = METHODS[method](x, y) if degree is None else chebyshev(x, y, degree)
        axes.append(_extend_axis(basis, method, outside[k]))
        ends.append(_find_end_continuity(axes[-1], basis.coefficients))
        coefficients = np.moveaxis(basis.coefficients, 0, k)
    if len(axes) == 1:
        axes, coefficients = [_multiply_out(axes[0], coefficients)], np.ones(1)
    peaks = tuple(_find_peaks(x, np.moveaxis(values, k, -1)) for k, x in enumerate(grid))
    name, units, digest = label
    facts = Facts(name, units, values.min(), values.max(), tuple(ends), peaks, digest)
    return Piecewise(tuple(axes), np.array(coefficients, order="C"), facts)


def _extend_axis(basis: Basis, method: str, outside: str) -> Axis:
    """Return the axis with an added piece beyond each end: level, or along the tangent."""
    count, width, terms = basis.series.shape
    polynomials = basis.series.reshape(count, -1)
    inner = np.column_stack([basis.origins, basis.scales, basis.firsts, polynomials])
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
    if method == "previous":
        rows[-1, FIRST] += 1
    return replace(axis, rows=rows)


def _eval_piece(axis: Axis, coefficients: Floats, row: int, x: float, order: int) -> Floats:
    """Return a derivative of the piece in `row` at `x`, for all points of the other axes."""
    first = int(axis.rows[row, FIRST])
    weights = axis.weights(indices([row]), floats([x]), order)[0]
    return np.tensordot(weights, coefficients[first : first + axis.width], 1)


def _find_end_continuity(axis: Axis, coefficients: Floats) -> int:
    """Return the highest derivative that is continuous at the ends of the axis."""
    low, high = axis.points[[0, -1]]
    seams = [((0, low), (1, low)), ((-1, high), (-2, high))]  # each side is a row and a place
    if axis.period:
        seams = [((1, low), (-2, high))]
    for order in range(_MAX_ORDER + 1):
        for seam in seams:
            a, b = (_eval_piece(axis, coefficients, row, x, order) for row, x in seam)
            scale = max(axis.rows[row, SCALE] for row, _ in seam) * axis.terms
            size = abs(_eval_piece(axis, coefficients, *seam[0], 0)).max() + np.ptp(coefficients)
            if abs(a - b).max() > 1e-11 * size * scale**order:
                return order - 1
    return SMOOTH


def _multiply_out(axis: Axis, coefficients: Floats) -> Axis:
    """Fold the coefficients into the pieces. With only one axis that takes no extra memory."""
    series = axis.rows[:, SERIES:].reshape(-1, axis.width, axis.terms)
    weighed = coefficients[indices(axis.rows[:, FIRST, None]) + np.arange(axis.width)]
    rows = np.column_stack([axis.rows[:, :SERIES], np.einsum("pw,pwt->pt", weighed, series)])
    rows[:, FIRST] = 0
    return replace(axis, rows=rows, width=1)


def _find_peaks(x: Floats, values: Floats) -> Floats:
    """Return the middle and width of the peaks and dips along the last axis; the narrowest wins."""
    lines = values.reshape(-1, len(x))
    found = [_find_line_peaks(x, line) for line in lines[:: -(-len(lines) // _MAX_LINES)]]
    tops, lefts, rights = (joined(each, np.float64) for each in zip(*found, strict=True))
    chosen = best_of_each(indices(tops), rights - lefts)
    peaks = np.column_stack([(lefts + rights) / 2, rights - lefts])[chosen]
    return peaks[np.argsort(peaks[:, 0])]


def _find_line_peaks(x: Floats, y: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the index of each peak or dip, and where its two flanks are at half its height."""
    rises = np.diff(y)
    rises[abs(rises) <= 1e-12 * abs(y).max()] = 0.0
    moving = np.flatnonzero(rises)
    tops = moving[1:][np.diff(np.sign(rises[moving])) != 0]
    climbed = np.concatenate([[0.0], np.cumsum(abs(rises))])
    flanks = np.diff(climbed[joined([[0], tops, [len(x) - 1]])])
    half = np.minimum(flanks[:-1], flanks[1:]) / 2
    left, right = (np.interp(climbed[tops] + sign * half, climbed, x) for sign in (-1, 1))
    return floats(tops), left, right


class Basis(NamedTuple):
    """The pieces between the breakpoints of one axis. `piecewise.Axis` explains the fields."""

    points: Floats
    origins: Floats
    scales: Floats
    firsts: Any
    series: Floats  # indexed by piece, by the coefficient that it weights, and by term
    coefficients: Floats  # with this axis first
    continuity: int
    recurrence: float = 0.0


def _make_basis(
    x: Floats, firsts: Any, series: Any, coefficients: Floats, continuity: int
) -> Basis:
    """Return a basis in powers of u from 0 to 1 on each piece, which is exact at breakpoints."""
    series = np.broadcast_to(series, (len(x) - 1, *np.shape(series)[-2:]))
    return Basis(x, x[:-1], 1 / np.diff(x), firsts, series, coefficients, continuity)


def previous(x: Floats, y: Floats) -> Basis:
    return _make_basis(x, np.arange(len(x) - 1), [[1.0]], y, -1)


def linear(x: Floats, y: Floats) -> Basis:
    """Join the points by lines. A curve jumps where two breakpoints differ only by rounding.

    That tiny piece is level, since a model that differentiates the table could not use its slope.
    """
    series = np.array([[1.0, -1], [0, 1]])
    is_jump = _is_jump(x)
    is_jump[[0, -1]] = False
    if y.ndim == 1 and is_jump.any():
        series = np.where(is_jump[:, None, None], np.diag([1.0, 0]), series)
    return _make_basis(x, np.arange(len(x) - 1), series, y, 0 if len(x) > 2 else SMOOTH)


def _is_jump(x: Floats) -> Mask:
    return np.asarray(np.diff(x) <= _JUMP_WIDTH * abs(x[1:]) + _JUMP_WIDTH_AT_ZERO)


def _fit_hermite(x: Floats, y: Floats, interpolator: Any) -> Basis:
    if len(x) == 2:
        return linear(x, y)
    both = np.stack([y, interpolator(x, y)(x, nu=1)], axis=1).reshape(-1, *y.shape[1:])
    widths = np.diff(x)[:, None, None] ** np.array([0, 1, 0, 1])[:, None]
    return _make_basis(x, 2 * np.arange(len(x) - 1), _HERMITE * widths, both, 1)


def pchip(x: Floats, y: Floats) -> Basis:
    from scipy.interpolate import PchipInterpolator

    with np.errstate(all="ignore"):
        return _fit_hermite(x, y, PchipInterpolator)


def akima(x: Floats, y: Floats) -> Basis:
    from scipy.interpolate import Akima1DInterpolator

    return _fit_hermite(x, y, Akima1DInterpolator)


def spline(x: Floats, y: Floats) -> Basis:
    """Fit a cubic spline with not-a-knot ends. Up to four points give a single polynomial."""
    from scipy.interpolate import make_interp_spline

    _refuse_jumps(x)
    degree = min(3, len(x) - 1)
    knots = np.concatenate([[x[0]] * (degree + 1), x[2:-2], [x[-1]] * (degree + 1)])
    return _expand_b_spline(x, make_interp_spline(x, y, degree, knots), 2 if len(x) > 4 else SMOOTH)


def periodic_spline(x: Floats, y: Floats) -> Basis:
    from scipy.interpolate import make_interp_spline

    if len(x) < 4:
        raise DataError("a periodic spline needs at least 4 breakpoints")
    if (gap := abs(y[-1] - y[0]).max()) > 1e-9 * abs(y).max():
        raise DataError(f"a periodic spline must end on its first value, but is {gap:g} off")
    _refuse_jumps(x)
    closed = np.concatenate([y[:-1], y[:1]])
    return _expand_b_spline(x, make_interp_spline(x, closed, 3, bc_type="periodic"), 2)


def _refuse_jumps(x: Floats) -> None:
    """Raise a DataError for two nearly equal breakpoints, as a saved run has at each event."""
    if len(jumps := x[:-1][_is_jump(x)]):
        raise DataError(
            f"a spline cannot pass the jump at {jumps[0]:g}, where two breakpoints differ only by "
            "rounding. Use method='linear' or 'pchip'"
        )


def _expand_b_spline(x: Floats, fitted: Any, continuity: int) -> Basis:
    """Return the Taylor series of each B-spline on each piece.

    B-splines that are `width` apart do not overlap, so each such family is evaluated as one sum.
    """
    width, starts, lengths = fitted.k + 1, x[:-1], np.diff(x)[:, None]
    sums = type(fitted)(fitted.t, np.eye(width)[np.arange(len(fitted.c)) % width], fitted.k)
    terms = [sums(starts, nu=n) * lengths**n / math.factorial(n) for n in range(width)]
    firsts = fitted.t.searchsorted(starts, side="right") - width
    in_order = (firsts[:, None] + np.arange(width)) % width
    series = np.take_along_axis(np.stack(terms, axis=-1), in_order[:, :, None], axis=1)
    return _make_basis(x, firsts, series, floats(fitted.c), continuity)


def chebyshev(x: Floats, y: Floats, degree: int | None = None) -> Basis:
    """Fit one polynomial: through the points where that is stable, or else by least squares."""
    middle, half = (x[0] + x[-1]) / 2, (x[-1] - x[0]) / 2
    if degree is not None and not 0 <= degree < len(x):
        raise DataError(f"degree={degree} must lie between 0 and {len(x) - 1} for {len(x)} points")
    highest = min(len(x) - 1, _MAX_DEGREE, 20_000_000 // len(x)) if degree is None else degree
    matrix = np.polynomial.chebyshev.chebvander((x - middle) / half, highest)
    terms = _count_stable_terms(matrix) if degree is None else degree + 1
    fitted = floats(np.linalg.lstsq(matrix[:, :terms], y.reshape(len(x), -1), rcond=None)[0])
    # The recurrence in u = 2·(x − middle)/half makes the second kind: T[n] = (U[n] − U[n−2])/2.
    series = floats((np.eye(terms) - np.eye(terms, k=-2)) / 2)
    series[0, 0] = 1.0
    place = floats([middle]), floats([2 / half]), floats([0])
    return Basis(x[[0, -1]], *place, series[None], fitted.reshape(-1, *y.shape[1:]), SMOOTH, 1.0)


def _count_stable_terms(matrix: Floats) -> int:
    """Return how many of the first columns give a well-conditioned fit."""
    triangle: Any = np.linalg.qr(matrix, mode="r")

    def is_unstable(terms: int) -> bool:
        return not np.linalg.cond(triangle[:terms, :terms]) < _MAX_CONDITION

    return 1 + bisect.bisect_left(range(2, len(triangle) + 1), True, key=is_unstable)


METHODS: dict[str, Callable[[Floats, Floats], Basis]] = {
    method.__name__: method
    for method in (linear, previous, spline, periodic_spline, pchip, akima, chebyshev)
}
