"""The quartic through values at the five nodes of Lobatto's rule. Its x goes from -1 to 1."""

from __future__ import annotations

import math

from acausal.native.routines import routine

_INNER = math.sqrt(3 / 7)

NODE_COUNT = 5
NODES = (0.0, (1 - _INNER) / 2, 0.5, (1 + _INNER) / 2, 1.0)
"""As shares of the interval."""


@routine
def average(v0: float, v1: float, v2: float, v3: float, v4: float) -> float:
    """Return the mean over the interval. It is exact for polynomials up to degree 7."""
    return (v0 + v4) / 20 + 49 / 180 * (v1 + v3) + 16 / 45 * v2


@routine
def fit_fourth(v0: float, v1: float, v2: float, v3: float, v4: float) -> float:
    """Return the coefficient of x⁴. With that of x² it adds up to (v0 + v4)/2 - v2."""
    return 0.875 * ((v0 - v2) + (v4 - v2) - 7 / 3 * ((v1 - v2) + (v3 - v2)))


@routine
def fit_third(v0: float, v1: float, v3: float, v4: float) -> float:
    """Return the coefficient of x³. With that of x it adds up to (v4 - v0)/2."""
    return 0.875 * ((v4 - v0) - (v3 - v1) * (1 / _INNER))


@routine
def find_rise_at_turn(
    a1: float, a2: float, a3: float, a4: float, left: float, right: float
) -> float:
    """Return the quartic, less its constant, where it turns between these two x; or else NaN."""
    rises = _rises_at(a1, a2, a3, a4, left)
    if _rises_at(a1, a2, a3, a4, right) == rises:
        return math.nan
    x = right
    for _ in range(24):
        x = 0.5 * (left + right)
        left, right = (x, right) if _rises_at(a1, a2, a3, a4, x) == rises else (left, x)
    return x * (a1 + x * (a2 + x * (a3 + x * a4)))


@routine
def _rises_at(a1: float, a2: float, a3: float, a4: float, x: float) -> bool:
    return a1 + x * (2 * a2 + x * (3 * a3 + x * 4 * a4)) > 0
