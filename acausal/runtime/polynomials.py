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
