"""The methods of interpolation. Each gives one axis its pieces, and turns values into coefficients.

A table of several axes applies them one after the other, which makes it their tensor product.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from acausal.core.arrays import Floats, Mask, floats
from acausal.core.errors import DataError
from acausal.tables.piecewise import SMOOTH

_HERMITE = np.array([[1.0, 0, -3, 2], [0, 1, -2, 1], [0, 0, 3, -2], [0, 0, -1, 1]])
_WORST_CONDITION = 1e3  # of a Chebyshev fit: beyond it the polynomial swings between the points
_HIGHEST_DEGREE = 1_024
_JUMP_WIDTH = 1e-14  # of a breakpoint
_JUMP_WIDTH_AT_ZERO = 1e-100


class Basis(NamedTuple):
    """The pieces between the breakpoints, as in `piecewise.Axis`."""

    points: Floats
    origins: Floats
    scales: Floats
    firsts: Any
    series: Floats
    """By piece, coefficient that it weighs, and term."""
    coefficients: Floats
    """With this axis first."""
    continuity: int
    recurrence: float = 0.0


def _in_powers(x: Floats, firsts: Any, series: Any, coefficients: Floats, continuity: int) -> Basis:
    """With u running from 0 to 1 over each piece, so that values at breakpoints are exact."""
    series = np.broadcast_to(series, (len(x) - 1, *np.shape(series)[-2:]))
    return Basis(x, x[:-1], 1 / np.diff(x), firsts, series, coefficients, continuity)


def previous(x: Floats, y: Floats) -> Basis:
    return _in_powers(x, np.arange(len(x) - 1), [[1.0]], y, -1)


def linear(x: Floats, y: Floats) -> Basis:
    """Between two inner breakpoints that differ only by rounding, a curve jumps at the second.

    That piece is level, since a model that differentiates the table could not use its slope.
    """
    series = np.array([[1.0, -1], [0, 1]])
    is_jump = _is_jump(x)
    is_jump[[0, -1]] = False
    if y.ndim == 1 and is_jump.any():
        series = np.where(is_jump[:, None, None], np.diag([1.0, 0]), series)
    return _in_powers(x, np.arange(len(x) - 1), series, y, 0 if len(x) > 2 else SMOOTH)


def _is_jump(x: Floats) -> Mask:
    return np.asarray(np.diff(x) <= _JUMP_WIDTH * abs(x[1:]) + _JUMP_WIDTH_AT_ZERO)


def _hermite(x: Floats, y: Floats, interpolator: Any) -> Basis:
    if len(x) == 2:
        return linear(x, y)
    both = np.stack([y, interpolator(x, y)(x, nu=1)], axis=1).reshape(-1, *y.shape[1:])
    widths = np.diff(x)[:, None, None] ** np.array([0, 1, 0, 1])[:, None]
    return _in_powers(x, 2 * np.arange(len(x) - 1), _HERMITE * widths, both, 1)


def pchip(x: Floats, y: Floats) -> Basis:
    from scipy.interpolate import PchipInterpolator

    with np.errstate(all="ignore"):
        return _hermite(x, y, PchipInterpolator)


def akima(x: Floats, y: Floats) -> Basis:
    from scipy.interpolate import Akima1DInterpolator

    return _hermite(x, y, Akima1DInterpolator)


def spline(x: Floats, y: Floats) -> Basis:
    """Not-a-knot. Up to four points that is one polynomial."""
    from scipy.interpolate import make_interp_spline

    _refuse_jumps(x)
    degree = min(3, len(x) - 1)
    knots = np.concatenate([[x[0]] * (degree + 1), x[2:-2], [x[-1]] * (degree + 1)])
    return _from_b_spline(x, make_interp_spline(x, y, degree, knots), 2 if len(x) > 4 else SMOOTH)


def periodic_spline(x: Floats, y: Floats) -> Basis:
    from scipy.interpolate import make_interp_spline

    if len(x) < 4:
        raise DataError("a periodic spline needs at least 4 breakpoints")
    if (gap := abs(y[-1] - y[0]).max()) > 1e-9 * abs(y).max():
        raise DataError(f"a periodic spline must end on its first value, but is {gap:g} off")
    _refuse_jumps(x)
    closed = np.concatenate([y[:-1], y[:1]])
    return _from_b_spline(x, make_interp_spline(x, closed, 3, bc_type="periodic"), 2)


def _refuse_jumps(x: Floats) -> None:
    """Raise an error if two points are too close for a spline.

    A saved run has two times a rounding error apart at each jump. There a spline explodes.
    """
    for k in np.flatnonzero(_is_jump(x))[:1]:
        raise DataError(
            f"a spline cannot pass the jump at {x[k]:g}, where two breakpoints differ only by "
            "rounding. Use method='linear' or 'pchip'"
        )


def _from_b_spline(x: Floats, fitted: Any, continuity: int) -> Basis:
    """B-splines `width` apart do not overlap, so one sum of such gives each its Taylor series."""
    width, starts, lengths = fitted.k + 1, x[:-1], np.diff(x)[:, None]
    sums = type(fitted)(fitted.t, np.eye(width)[np.arange(len(fitted.c)) % width], fitted.k)
    terms = [sums(starts, nu=n) * lengths**n / math.factorial(n) for n in range(width)]
    firsts = fitted.t.searchsorted(starts, side="right") - width
    in_order = (firsts[:, None] + np.arange(width)) % width
    series = np.take_along_axis(np.stack(terms, axis=-1), in_order[:, :, None], axis=1)
    return _in_powers(x, firsts, series, floats(fitted.c), continuity)


def chebyshev(x: Floats, y: Floats, degree: int | None = None) -> Basis:
    """One polynomial: through the points where that is stable, and else by least squares."""
    middle, half = (x[0] + x[-1]) / 2, (x[-1] - x[0]) / 2
    if degree is not None and not 0 <= degree < len(x):
        raise DataError(f"degree={degree} must lie between 0 and {len(x) - 1} for {len(x)} points")
    highest = min(len(x) - 1, _HIGHEST_DEGREE, 20_000_000 // len(x)) if degree is None else degree
    matrix = np.polynomial.chebyshev.chebvander((x - middle) / half, highest)
    terms = _stable_terms(matrix) if degree is None else degree + 1
    fitted = floats(np.linalg.lstsq(matrix[:, :terms], y.reshape(len(x), -1), rcond=None)[0])
    # The recurrence in u = 2·(x − middle)/half makes the second kind: T[n] = (U[n] − U[n−2])/2.
    series = floats((np.eye(terms) - np.eye(terms, k=-2)) / 2)
    series[0, 0] = 1.0
    place = floats([middle]), floats([2 / half]), floats([0])
    return Basis(x[[0, -1]], *place, series[None], fitted.reshape(-1, *y.shape[1:]), SMOOTH, 1.0)


def _stable_terms(matrix: Floats) -> int:
    triangle: Any = np.linalg.qr(matrix, mode="r")
    stable, unstable = 1, len(triangle) + 1
    while unstable - stable > 1:
        terms = (stable + unstable) // 2
        is_stable = np.linalg.cond(triangle[:terms, :terms]) < _WORST_CONDITION
        stable, unstable = (terms, unstable) if is_stable else (stable, terms)
    return stable


METHODS: dict[str, Callable[[Floats, Floats], Basis]] = {
    method.__name__: method
    for method in (linear, previous, spline, periodic_spline, pchip, akima, chebyshev)
}
