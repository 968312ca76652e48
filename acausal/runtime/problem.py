"""The equations G(t, z) = 0 of one run: their kernels, current values and tolerances."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from acausal.core.arrays import AnyIndices, Floats, Indices, Ints, floats, indices, positions
from acausal.native.records import Record
from acausal.native.routines import call_kernel, entry, routine
from acausal.runtime.delays import DelayBuffer, look_back

# Positions in the clock. Held values follow, each with its value before a jump.
TIME, IMPULSE, DOUBLET, KICK, EXPONENT_LIMIT, STILL, FIRST_DISCRETE = range(7)

# What a held value bears on, as bits.
IN_RESIDUAL, IN_JACOBIAN, IN_IMPULSE, IN_LOG = 1, 2, 4, 8
REACHES_EQUATIONS = 16  # itself, or through the held values that it defines

# What a place in z is, as bits.
SWITCHED, DERIVATIVE, STATE, JUST_ASSIGNED = 1, 2, 4, 8

ROUNDING = 2.2e-16


class Problem(Record):
    residual_kernel: int
    jacobian_kernel: int
    table: int
    rounding_kernel: int  # or 0; see `structure.rounding`
    rounding_table: int
    is_linear: int  # the Jacobian is constant between events
    has_jacobian: int
    row_count: int
    entry_count: int
    entry_rows: Ints
    entry_places: Ints

    clock: Floats
    clock_size: int
    is_frozen: int  # the clock stands still while the states move on
    z: Floats  # the clock lies right behind it, and `point` is both
    z_size: int  # the last place in z: it takes writes that belong nowhere
    residual: Floats
    jacobian: Floats
    row_noise: Floats  # the rounding error to expect in each row
    saved_z: Floats  # while that is measured
    saved_residual: Floats

    rtol: Floats  # per place in z
    atol: Floats
    nominal: Floats  # nominal sizes
    magnitude: Floats  # the same, or less where the run has shown that

    effects: Ints  # per position in the clock; these two are set only if there are events
    roles: Ints  # per place in z
    has_kinks: int  # it may jump between events
    has_modes: int  # events change the Jacobian,
    mode_count: int  # and have done so this often
    is_stale: int  # z does not solve G
    has_changed: int  # G or the states have, since the stepper was restarted
    has_delays: int
    delays: DelayBuffer

    residual_count: int
    jacobian_count: int
    factor_count: int
    undefined_count: int  # residuals and slopes that were NaN

    def __init__(
        self, size: int, clock_size: int, row_count: int, entry_rows: Ints, entry_slots: Ints
    ) -> None:
        super().__init__()
        self.z_size, self.row_count, self.entry_count = size, row_count, len(entry_rows)
        self.entry_rows, self.entry_places = entry_rows, entry_slots
        self.point, self.clock_size = np.zeros(size + 1 + clock_size), clock_size
        self.z, self.clock = self.point[: size + 1], self.point[size + 1 :]
        self.clock[EXPONENT_LIMIT] = np.inf
        self.allocate(row_count, "residual", "row_noise", "saved_residual")
        self.allocate(size, "saved_z")
        self.allocate(len(entry_rows) + 1, "jacobian")
        self.owner: Any = None  # of the table that the kernels read
        self.rounding_owner: Any = None
        self.iteration: Any = None  # the record of its events, once it has a start

    @property
    def is_still(self) -> bool:
        return bool(self.clock[STILL])

    def move_to(self, point: Floats) -> None:
        self.point[:] = point
        if self.has_modes:
            self.has_jacobian, self.mode_count = 0, self.mode_count + 1

    def select_entries(
        self, rows: AnyIndices, slots: AnyIndices
    ) -> tuple[Indices, Indices, Indices]:
        """The Jacobian's entries in these rows and places, with their row and column there."""
        row = positions(self.row_count, indices(rows))[self.entry_rows]
        column = positions(self.z_size, indices(slots))[self.entry_places]
        entries = np.flatnonzero((row >= 0) & (column >= 0))
        return entries, row[entries], column[entries]

    def estimate_row_ranges(self, sizes: Floats) -> Floats:
        """How far each row can move when each place in z moves by its size."""
        terms = abs(self.jacobian[:-1]) * sizes[self.entry_places]
        return floats(np.bincount(self.entry_rows, terms, self.row_count))


@routine
def set_time(problem: Problem, time: float) -> None:
    if not problem.is_frozen:
        problem.clock[TIME] = time
        if problem.has_delays:
            look_back(problem.delays, problem.clock, time)


@routine
def hold(problem: Problem, position: int, value: float) -> bool:
    """Set a held value; true if that changes it."""
    old = problem.clock[position]
    if old == value or (old != old and value != value):
        return False
    problem.clock[position] = value
    if problem.effects[position] & IN_RESIDUAL:
        problem.is_stale = problem.has_changed = 1
    if problem.effects[position] & IN_JACOBIAN:
        problem.has_jacobian = 0
        problem.mode_count += 1
    return True


@routine
def tolerance_at(problem: Problem, place: int) -> float:
    return float(problem.rtol[place] * abs(problem.z[place]) + problem.atol[place])


@routine
def evaluate_residual(problem: Problem) -> None:
    for row in range(problem.row_count):
        problem.residual[row] = 0.0
    call_kernel(problem.residual_kernel, problem.clock, problem.z, problem.table, problem.residual)
    problem.residual_count += 1


@routine
def evaluate_jacobian(problem: Problem) -> None:
    if problem.is_linear and problem.has_jacobian:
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
    problem.has_jacobian = 1


@routine
def estimate_row_noise(problem: Problem) -> None:
    """How much each row changes when z is rounded."""
    for row in range(problem.row_count):
        problem.row_noise[row] = 0.0
    for k in range(problem.entry_count):
        change = abs(problem.jacobian[k] * problem.z[problem.entry_places[k]])
        problem.row_noise[problem.entry_rows[k]] += ROUNDING * change


@routine
def add_inner_rounding(problem: Problem) -> None:
    """Add to `row_noise` the rounding of the terms that cancel within each row."""
    bounds = problem.saved_residual
    for row in range(problem.row_count):
        bounds[row] = 0.0
    call_kernel(problem.rounding_kernel, problem.clock, problem.z, problem.rounding_table, bounds)
    for row in range(problem.row_count):
        problem.row_noise[row] += ROUNDING * bounds[row] if bounds[row] < math.inf else 0.0


@routine
def measure_row_noise(problem: Problem, samples: int, margin: float) -> None:
    """Raise `row_noise` to `margin` times the change of each row when the last digits of z change.

    That shows the rounding of terms which cancel in the Jacobian too, as those in the sum of three
    phase currents do. The residual must be that of z, and both stay as they are.
    """
    z, residual = problem.z, problem.residual
    for place in range(problem.z_size):
        problem.saved_z[place] = z[place]
    for row in range(problem.row_count):
        problem.saved_residual[row] = residual[row]
    for pattern in range(samples):
        for place in range(problem.z_size):
            z[place] = problem.saved_z[place] * (1.0 + 4 * ROUNDING * scatter(place, pattern))
        evaluate_residual(problem)
        for row in range(problem.row_count):
            change = 0.25 * margin * abs(residual[row] - problem.saved_residual[row])
            if problem.row_noise[row] < change < math.inf:
                problem.row_noise[row] = change
    for place in range(problem.z_size):
        z[place] = problem.saved_z[place]
    for row in range(problem.row_count):
        residual[row] = problem.saved_residual[row]


@routine
def scatter(index: int, pattern: int) -> float:
    """Return a number between -1 and 1 that looks random, and is the same in every run."""
    return 2.0 * (0.6180339887 * (index + 1) * (index + 2 + pattern % 1000) % 1.0) - 1.0


@entry
def evaluate(problem: Problem) -> int:
    """Bring `residual` and `jacobian` up to date."""
    evaluate_residual(problem)
    evaluate_jacobian(problem)
    return 0


class FormulaKernel(Record):
    kernel: int
    table: int
    count: int
    values: Floats


@routine
def evaluate_formulas(formulas: FormulaKernel, problem: Problem) -> None:
    for row in range(formulas.count):
        formulas.values[row] = 0.0
    call_kernel(formulas.kernel, problem.clock, problem.z, formulas.table, formulas.values)
