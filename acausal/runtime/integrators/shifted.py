"""A step's matrix with a complex shift in place of alpha, for Radau and for frequencies."""

from __future__ import annotations

import math

import numpy as np

from acausal.core.arrays import Floats
from acausal.native.records import Record
from acausal.native.routines import entry, routine
from acausal.runtime.nonlinear.square_system import Closure, factor_closure
from acausal.runtime.problem import Problem
from acausal.runtime.status import NEEDS_ROOM, OK
from acausal.sparse.blocks import clear, solve_complex_block
from acausal.sparse.complex_lu import ComplexLU, factor_complex


class Shifted(Record):
    factors: ComplexLU
    width: int
    right_side: Floats
    solution: Floats

    def __init__(self, closure: Closure, width: int) -> None:
        super().__init__()
        self.factors, self.width = ComplexLU(closure.lu), width
        self.sides, self.solutions = np.zeros((2, closure.size, 2, width))
        self.right_side, self.solution = self.sides.reshape(-1), self.solutions.reshape(-1)


@routine
def factor_shifted(
    factors: ComplexLU, problem: Problem, closure: Closure, real: float, imaginary: float
) -> int:
    """With the pivots that the closure has just found for a real shift of about that size."""
    if factors.capacity < closure.lu.capacity:
        return NEEDS_ROOM
    values = factors.values
    clear(values, 2 * closure.lu.starts[closure.size] + 2)
    for k in range(problem.entry_count):
        place, is_rate = 2 * closure.places[k], closure.is_rate[k]
        values[place] += problem.jacobian[k] * (real if is_rate else 1.0)
        values[place + 1] += problem.jacobian[k] * (imaginary if is_rate else 0.0)
    return factor_complex(factors, closure.lu)


@entry
def solve_shifted(
    work: Shifted, problem: Problem, closure: Closure, real: float, imaginary: float, is_new: int
) -> int:
    status = OK
    if is_new:
        status = factor_closure(problem, closure, math.sqrt(real**2 + imaginary**2))
        status = (
            factor_shifted(work.factors, problem, closure, real, imaginary)
            if status == OK
            else status
        )
    if status == OK:
        solve_complex_block(work.factors, closure.lu, work.right_side, work.solution, work.width)
    return status
