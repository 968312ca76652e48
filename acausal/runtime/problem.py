"""The equations G = 0 of one run: their kernels, current values, tolerances and rounding errors."""

import math
from typing import Any

import numpy as np

from acausal.core.arrays import AnyIndices, Floats, Indices, Ints, floats, indices, positions
from acausal.core.knowns import EXPONENT_LIMIT, IS_STEADY, TIME
from acausal.native.records import Kernel, Record
from acausal.native.routines import call_kernel, entry, routine
from acausal.runtime.delays import DelayBuffer, read_delays
from acausal.sparse.vectors import clear, copy

# The bits of `Problem.effects` say where a discrete state is read.
IN_RESIDUAL, IN_JACOBIAN, IN_IMPULSE, IN_LOG = 1, 2, 4, 8
REACHES_EQUATIONS = 16  # directly, or through the discrete states that it defines

# The bits of `Problem.roles`. A place is SWITCHED if its Jacobian entries depend on the mode.
SWITCHED, DERIVATIVE, STATE, JUST_ASSIGNED = 1, 2, 4, 8

ROUNDING = 2.2e-16


class Problem(Record):
    kernel: Kernel  # of the residual
    jacobian_function: int  # takes the same table
    has_rounding_kernel: int
    rounding_kernel: Kernel  # bounds the rounding error within each row
    is_linear: int  # the Jacobian is constant between events
    has_jacobian: int
    row_count: int
    entry_count: int  # of the sparse Jacobian
    entry_rows: Ints
    entry_places: Ints

    knowns: Floats
    known_count: int
    is_frozen: int  # G sees a constant time while the states move, as towards a steady state
    z: Floats  # the knowns follow it in memory, so z can index the whole point
    z_size: int  # z[z_size] is a dummy, which stands for the derivative of an algebraic unknown
    residual: Floats
    jacobian: Floats
    row_noise: Floats  # the rounding error to expect in each row; also work space
    saved_z: Floats
    saved_residual: Floats

    rtol: Floats  # per place
    atol: Floats
    nominal: Floats
    magnitude: Floats  # the nominal value, or less if the run has shown the variable to be small

    effects: Ints  # per position; this and `roles` are set only if there are events
    roles: Ints  # per place
    has_kinks: int  # the Jacobian may jump between events
    has_modes: int  # events change the Jacobian
    mode_count: int  # how often they have done so
    is_stale: int  # z does not solve G
    has_changed: int  # G or the states have changed since the last restart
    has_delays: int
    delays: DelayBuffer

    residual_count: int
    jacobian_count: int
    factor_count: int
    undefined_count: int  # residuals and partial derivatives that were NaN

    def __init__(
        self, size: int, known_count: int, row_count: int, entry_rows: Ints, entry_places: Ints
    ) -> None:
        super().__init__()
        self.z_size, self.row_count, self.entry_count = size, row_count, len(entry_rows)
        self.entry_rows, self.entry_places = entry_rows, entry_places
        self.point, self.known_count = np.zeros(size + 1 + known_count), known_count
        self.z, self.knowns = self.point[: size + 1], self.point[size + 1 :]
        self.knowns[EXPONENT_LIMIT] = np.inf
        self.allocate(row_count, "residual", "row_noise", "saved_residual")
        self.allocate(size, "saved_z")
        self.allocate(len(entry_rows) + 1, "jacobian")
        self.iteration: Any = None  # its `EventIteration`, if the model has events

    @property
    def is_steady(self) -> bool:
        """Tell whether the sources have no time derivative, as in a steady state."""
        return bool(self.knowns[IS_STEADY])

    def move_to(self, point: Floats) -> None:
        self.point[:] = point
        if self.has_modes:
            self.has_jacobian, self.mode_count = 0, self.mode_count + 1

    def select_entries(self, rows: AnyIndices, places: AnyIndices) -> tuple[Indices, ...]:
        """Return the Jacobian's entries in a submatrix, and their rows and columns within it."""
        row = positions(self.row_count, indices(rows))[self.entry_rows]
        column = positions(self.z_size, indices(places))[self.entry_places]
        entries = np.flatnonzero((row >= 0) & (column >= 0))
        return entries, row[entries], column[entries]

    def estimate_row_ranges(self, sizes: Floats) -> Floats:
        """Return how much each row can change if each place in z changes by its size."""
        terms = abs(self.jacobian[:-1]) * sizes[self.entry_places]
        return floats(np.bincount(self.entry_rows, terms, self.row_count))


class FormulaKernel(Record):
    """A kernel that computes `count` explicit formulas of the point."""

    kernel: Kernel
    count: int
    values: Floats


@routine
def run_kernel(kernel: Kernel, knowns: Floats, z: Floats, out: Floats, count: int) -> None:
    """Write the values of a kernel's `count` rows into `out`."""
    clear(out, count)
    call_kernel(kernel.function, knowns, z, kernel.table, out)


@routine
def evaluate_formulas(formulas: FormulaKernel, problem: Problem) -> None:
    run_kernel(formulas.kernel, problem.knowns, problem.z, formulas.values, formulas.count)


@routine
def set_time(problem: Problem, time: float) -> None:
    if not problem.is_frozen:
        problem.knowns[TIME] = time
        if problem.has_delays:
            read_delays(problem.delays, problem.knowns, time)


@routine
def set_discrete(problem: Problem, position: int, value: float) -> bool:
    """Set a discrete state, and return whether that changes it."""
    old = problem.knowns[position]
    if old == value or (old != old and value != value):
        return False
    problem.knowns[position] = value
    if problem.effects[position] & IN_RESIDUAL:
        problem.is_stale = problem.has_changed = 1
    if problem.effects[position] & IN_JACOBIAN:
        problem.has_jacobian = 0
        problem.mode_count += 1
    return True


@routine
def compute_tolerance(problem: Problem, place: int) -> float:
    return float(problem.rtol[place] * abs(problem.z[place]) + problem.atol[place])


@routine
def evaluate_residual(problem: Problem) -> None:
    run_kernel(problem.kernel, problem.knowns, problem.z, problem.residual, problem.row_count)
    problem.residual_count += 1


@entry
def evaluate_jacobian(problem: Problem) -> None:
    if problem.is_linear and problem.has_jacobian:
        return
    jacobian, table, undefined = problem.jacobian, problem.kernel.table, 0
    clear(jacobian, problem.entry_count)
    call_kernel(problem.jacobian_function, problem.knowns, problem.z, table, jacobian)
    for k in range(problem.entry_count):  # Newton's method can do without an undefined entry
        undefined += not abs(jacobian[k]) < 1e300
        jacobian[k] = jacobian[k] if abs(jacobian[k]) < 1e300 else 0.0
    problem.undefined_count += undefined
    problem.jacobian_count += 1
    problem.has_jacobian = 1


@entry
def evaluate(problem: Problem) -> None:
    """Bring `residual` and `jacobian` up to date."""
    evaluate_residual(problem)
    evaluate_jacobian(problem)


@routine
def estimate_row_noise(problem: Problem) -> None:
    """Estimate from the Jacobian how much each row changes when z is rounded."""
    clear(problem.row_noise, problem.row_count)
    for k in range(problem.entry_count):
        change = abs(problem.jacobian[k] * problem.z[problem.entry_places[k]])
        problem.row_noise[problem.entry_rows[k]] += ROUNDING * change


@routine
def measure_row_noise(problem: Problem, samples: int, margin: float) -> None:
    """Raise `row_noise` to `margin` times the change of each row when the last digits of z change.

    This finds the rounding of terms that cancel in the Jacobian too, such as a sum of three phase
    currents. The residual must be that of z. Both are restored.
    """
    z, residual = problem.z, problem.residual
    copy(problem.saved_z, z, problem.z_size)
    copy(problem.saved_residual, residual, problem.row_count)
    for pattern in range(samples):
        for place in range(problem.z_size):
            z[place] = problem.saved_z[place] * (1.0 + 4 * ROUNDING * scatter(place, pattern))
        evaluate_residual(problem)
        for row in range(problem.row_count):
            change = 0.25 * margin * abs(residual[row] - problem.saved_residual[row])
            if problem.row_noise[row] < change < math.inf:
                problem.row_noise[row] = change
    copy(z, problem.saved_z, problem.z_size)
    copy(residual, problem.saved_residual, problem.row_count)


@routine
def scatter(index: int, pattern: int) -> float:
    """Return a number between -1 and 1 that looks random, but is the same in every run."""
    return 2.0 * (0.6180339887 * (index + 1) * (index + 2 + pattern % 1000) % 1.0) - 1.0
