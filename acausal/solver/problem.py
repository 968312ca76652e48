"""The equations G(t, z) = 0 of one run: their kernels, current values and tolerances."""

from __future__ import annotations

from typing import Any

import numpy as np

from acausal.arrays import AnyIndices, Floats, Indices, Ints, floats, indices, positions
from acausal.native.records import Record
from acausal.native.routines import call_kernel, entry, routine

# Places in the clock.
TIME, SEGMENT, IMPULSE, DOUBLET, EXPONENT_LIMIT = range(5)

ROUNDING = 2.2e-16


class Problem(Record):
    residual_kernel: int
    jacobian_kernel: int
    table: int
    is_linear: int  # the Jacobian is constant
    row_count: int
    entry_count: int
    entry_rows: Ints
    entry_slots: Ints

    clock: Floats
    is_frozen: int  # the clock stands still while the states move on
    z: Floats
    spare: int  # the last place in z: it takes writes that belong nowhere
    residual: Floats
    jacobian: Floats
    row_noise: Floats  # the rounding error to expect in each row

    rtol: Floats  # per place in z
    atol: Floats
    scale: Floats  # typical sizes

    residual_count: int
    jacobian_count: int
    factor_count: int
    undefined_count: int  # residuals and slopes that were NaN

    def __init__(self, size: int, row_count: int, entry_rows: Ints, entry_slots: Ints) -> None:
        super().__init__()
        self.spare, self.row_count, self.entry_count = size, row_count, len(entry_rows)
        self.entry_rows, self.entry_slots = entry_rows, entry_slots
        self.clock = np.array([0.0, 0.0, 0.0, 0.0, np.inf])
        self.allocate(size + 1, "z")
        self.allocate(row_count, "residual", "row_noise")
        self.allocate(len(entry_rows) + 1, "jacobian")
        self.owner: Any = None  # of the table that the kernels read

    def submatrix(self, rows: AnyIndices, slots: AnyIndices) -> tuple[Indices, Indices, Indices]:
        """The Jacobian's entries in these rows and places, with their row and column there."""
        row = positions(self.row_count, indices(rows))[self.entry_rows]
        column = positions(self.spare, indices(slots))[self.entry_slots]
        entries = np.flatnonzero((row >= 0) & (column >= 0))
        return entries, row[entries], column[entries]

    def reach(self, sizes: Floats) -> Floats:
        """How far each row can move when each place in z moves by its size."""
        terms = abs(self.jacobian[:-1]) * sizes[self.entry_slots]
        return floats(np.bincount(self.entry_rows, terms, self.row_count))


@routine
def set_time(problem: Problem, time: float) -> None:
    if not problem.is_frozen:
        problem.clock[TIME] = time


@routine
def evaluate_residual(problem: Problem) -> None:
    for row in range(problem.row_count):
        problem.residual[row] = 0.0
    call_kernel(problem.residual_kernel, problem.clock, problem.z, problem.table, problem.residual)
    problem.residual_count += 1


@routine
def evaluate_jacobian(problem: Problem) -> None:
    if problem.is_linear and problem.jacobian_count > 0:
        return
    jacobian = problem.jacobian
    for k in range(problem.entry_count):
        jacobian[k] = 0.0
    call_kernel(problem.jacobian_kernel, problem.clock, problem.z, problem.table, jacobian)
    undefined = 0
    for k in range(problem.entry_count):  # Newton can go on without a slope
        undefined += not abs(jacobian[k]) < 1e300
        jacobian[k] = jacobian[k] if abs(jacobian[k]) < 1e300 else 0.0
    problem.undefined_count += undefined
    problem.jacobian_count += 1


@routine
def estimate_row_noise(problem: Problem) -> None:
    """How much each row changes when z is rounded."""
    for row in range(problem.row_count):
        problem.row_noise[row] = 0.0
    for k in range(problem.entry_count):
        change = abs(problem.jacobian[k] * problem.z[problem.entry_slots[k]])
        problem.row_noise[problem.entry_rows[k]] += ROUNDING * change


@entry
def evaluate(problem: Problem) -> int:
    """Bring `residual` and `jacobian` up to date."""
    evaluate_residual(problem)
    evaluate_jacobian(problem)
    return 0
