"""Explicit formulas of the point, as a kernel with a row for each."""

from __future__ import annotations

from acausal.core.arrays import Floats
from acausal.native.records import Record
from acausal.native.routines import call_kernel, routine
from acausal.runtime.problem import Problem


class Formulas(Record):
    kernel: int
    table: int
    count: int
    values: Floats


@routine
def evaluate_formulas(formulas: Formulas, problem: Problem) -> None:
    for row in range(formulas.count):
        formulas.values[row] = 0.0
    call_kernel(formulas.kernel, problem.clock, problem.z, formulas.table, formulas.values)
