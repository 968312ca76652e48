"""Closures: the ways of making G square.

A closure names the places in z that are solved for; the others are held. In a time step each
state takes its derivative along, at `alpha` times its own change, so that the derivative's column
folds into the state's.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from acausal.core.arrays import Floats, Indices, Ints, ints, positions
from acausal.native.records import Record
from acausal.native.routines import entry, routine
from acausal.runtime.nonlinear.null_space import NullSpace, find_null_space
from acausal.runtime.problem import Problem, evaluate_jacobian
from acausal.sparse.factors import LU
from acausal.sparse.lu import FACTORED, NEEDS_ROOM, factor, solve
from acausal.sparse.ordering import Ordering, pivot_order
from acausal.sparse.pattern import compress, distinct_entries

_LARGEST_KEPT = 1_000
_FLATTER = 30.0


@dataclass
class Layout:
    """The part of a closure that many runs share. Rows and columns are in pivot order."""

    rows: Ints
    slots: Ints
    rates: Ints
    starts: Ints
    matrix_rows: Ints
    places: Ints
    """Where each entry of the Jacobian of G goes in the matrix."""
    is_rate: Ints
    capacity: int = 0
    """The room that its LU was last seen to need."""
    idle: list[Closure] = field(default_factory=list)
    """Small closures that runs are done with: making one takes as long as a short run."""

    def closure(self) -> Closure:
        try:
            return self.idle.pop()
        except IndexError:
            return Closure(self)


def lay_out(
    problem: Problem,
    rows: Indices,
    slots: Indices,
    rates: Indices,
    ordering: Ordering | None = None,
) -> Layout:
    """Order a closure, by the Jacobian that `problem` now holds. A rate of -1 means none."""
    size, spare = len(slots), problem.spare
    rates = np.where(rates < 0, spare, rates)
    rate_column = positions(spare + 1, rates)[problem.entry_slots]
    row = positions(problem.row_count, rows)[problem.entry_rows]
    column = np.maximum(positions(spare, slots)[problem.entry_slots], rate_column)
    inside = (row >= 0) & (column >= 0)
    row, column, is_rate = row[inside], column[inside], rate_column >= 0
    del rate_column
    row_order, column_order = pivot_order(
        row, column, size, _merit(row, problem.jacobian[:-1][inside], is_rate[inside]), ordering
    )
    row, column, place = distinct_entries(
        positions(size, row_order)[row], positions(size, column_order)[column]
    )
    places = np.full(len(inside), len(row))
    places[inside] = place
    ordered = rows[row_order], slots[column_order], rates[column_order]
    arrays = *ordered, compress(column, size)[0], row, places, is_rate
    return Layout(*map(ints, arrays))  # type: ignore[arg-type]


def _merit(rows: Indices, values: Floats, is_rate: np.ndarray) -> Floats:
    """A derivative makes the best pivot, since short steps make it large."""
    largest = np.full(rows.max(initial=0) + 1, 1e-300)
    np.maximum.at(largest, rows, abs(values))
    merit: Floats = abs(values) / largest[rows] + 2.0 * (is_rate & (values != 0))
    return merit


class Closure(Record):
    size: int
    rows: Ints
    slots: Ints
    rates: Ints
    places: Ints
    is_rate: Ints
    lu: LU
    alpha: float  # with which the LU was made
    factored: Floats  # the Jacobian of G then, if that has kinks
    right_side: Floats
    correction: Floats  # subtract it from z
    direction: Floats  # of a damped step,
    anchor: Floats  # and where that step began
    anchor_rate: Floats
    overshoot: float  # the least share of that step which went too far, or 0
    mode_count: int  # of the problem, when the pivots were chosen
    factor_count: int
    null_space: NullSpace  # what a singular mode leaves open

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self.layout = layout
        self.size = size = len(layout.slots)
        self.rows, self.slots, self.rates = layout.rows, layout.slots, layout.rates
        self.places, self.is_rate = layout.places, layout.is_rate
        self.lu = LU(layout.starts, layout.matrix_rows, layout.capacity)
        self.allocate(size, "right_side", "correction", "direction", "anchor", "anchor_rate")
        self.allocate(len(layout.places), "factored")
        self.null_space = NullSpace()

    def release(self) -> None:
        """Let another run use it. That run chooses its own pivots."""
        if self.size <= _LARGEST_KEPT:
            self.lu.has_pivots = self.lu.nullity = 0
            self.layout.idle.append(self)

    def with_room(self, call: Callable[[], int]) -> int:
        """The status of a native call that factors this closure, with the room that it needs."""
        while (status := call()) == NEEDS_ROOM:
            self.make_room()
        return status

    def make_room(self) -> None:
        """If it was this closure that ran out of room, enlarge it."""
        self.null_space.make_room(self.lu)
        if self.lu.is_full:
            self.lu.reserve(3 * self.lu.capacity)
            self.layout.capacity = max(self.layout.capacity, self.lu.capacity)


@routine
def factor_closure(problem: Problem, closure: Closure, alpha: float) -> int:
    """Factor the Jacobian that was last evaluated."""
    values = closure.lu.values
    for k in range(closure.lu.starts[closure.size] + 1):
        values[k] = 0.0
    for k in range(problem.entry_count):
        values[closure.places[k]] += problem.jacobian[k] * (alpha if closure.is_rate[k] else 1.0)
    for k in range(problem.entry_count if problem.has_kinks else 0):
        closure.factored[k] = problem.jacobian[k]
    closure.alpha = alpha
    problem.factor_count += 1
    closure.factor_count += 1
    lu = closure.lu
    if closure.mode_count != problem.mode_count:  # an old pivot may now be mere rounding
        closure.mode_count, lu.has_pivots = problem.mode_count, 0
    lu.may_drop = problem.has_modes and closure.size == problem.row_count
    status = factor(lu)
    if status == FACTORED and lu.nullity:
        return find_null_space(closure.null_space, problem, lu, closure.slots)
    return status


@routine
def has_flattened(problem: Problem, closure: Closure) -> bool:
    """Whether z has passed a kink to a far smaller slope than the factors have.

    Their corrections are then too small to show how far off z still is.
    """
    if not problem.has_kinks:
        return False
    evaluate_jacobian(problem)
    count = 0
    for k in range(problem.entry_count):
        count += _FLATTER * abs(problem.jacobian[k]) < abs(closure.factored[k])
    return count > 0


@routine
def find_correction(problem: Problem, closure: Closure) -> None:
    """Newton's correction for the residual that was last evaluated."""
    for row in range(closure.size):
        closure.right_side[row] = problem.residual[closure.rows[row]]
    solve(closure.lu, closure.right_side, closure.correction)
    null_space, n = closure.null_space, closure.size
    for k in range(closure.lu.nullity):  # of all solutions, the least
        share = 0.0
        for j in range(n):
            share += null_space.basis[k * n + j] * (
                problem.z[closure.slots[j]] - closure.correction[j]
            )
        for j in range(n):
            closure.correction[j] += share * null_space.basis[k * n + j]


@routine
def move(problem: Problem, closure: Closure, change: Floats, share: float, alpha: float) -> None:
    """Subtract a share of `change` from the unknowns, and let the derivatives follow."""
    for j in range(closure.size):
        problem.z[closure.slots[j]] -= share * change[j]
        problem.z[closure.rates[j]] -= share * alpha * change[j]


@entry
def solve_linearised(problem: Problem, closure: Closure) -> int:
    """Leave in `correction` the solution for the present `residual` and `jacobian`."""
    status = factor_closure(problem, closure, 0.0)
    if status == 0:
        find_correction(problem, closure)
    return status
