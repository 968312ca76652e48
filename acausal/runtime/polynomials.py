"""Polynomials of the highest degree that a step has, as their coefficients from the constant up."""

from __future__ import annotations

from acausal.core.arrays import Floats
from acausal.native.routines import routine

TERMS = 6


@routine
def stored_value(terms: Floats, first: int, u: float) -> float:
    """Of the polynomial that begins at `first`."""
    total = 0.0
    for power in range(TERMS - 1, -1, -1):
        total = total * u + terms[first + power]
    return total


@routine
def value_at(terms: Floats, u: float) -> float:
    return stored_value(terms, 0, u)


@routine
def stored_slope(terms: Floats, first: int, u: float) -> float:
    total = 0.0
    for power in range(TERMS - 1, 0, -1):
        total = total * u + power * terms[first + power]
    return total


@routine
def slope_at(terms: Floats, u: float) -> float:
    return stored_slope(terms, 0, u)
