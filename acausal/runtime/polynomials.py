"""Polynomials of degree 5, the highest of a step. The constant term is at index `first`."""

from acausal.core.arrays import Floats
from acausal.native.routines import routine

TERMS = 6


@routine
def evaluate_polynomial(terms: Floats, first: int, u: float) -> float:
    total = 0.0
    for power in range(TERMS - 1, -1, -1):
        total = total * u + terms[first + power]
    return total


@routine
def evaluate_slope(terms: Floats, first: int, u: float) -> float:
    total = 0.0
    for power in range(TERMS - 1, 0, -1):
        total = total * u + power * terms[first + power]
    return total


@routine
def find_turn(terms: Floats, before: float, after: float) -> float:
    """Return the place at which the slope changes its sign, by bisection. It must do so."""
    rises = evaluate_slope(terms, 0, before) > 0
    for _ in range(24):
        middle = 0.5 * (before + after)
        is_before = (evaluate_slope(terms, 0, middle) > 0) == rises
        before, after = (middle, after) if is_before else (before, middle)
    return after
