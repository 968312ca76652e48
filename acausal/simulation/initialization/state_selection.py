"""Chooses which candidates for states are free, and which follow from the constraints.

This is the choice of dummy derivatives (Mattsson and Söderlind 1993). The same elimination decides,
at the start, which default values give way to hard conditions.
"""

import functools
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from acausal.core.arrays import Floats, Indices, Mask, distinct, indices, joined, mask_of, positions
from acausal.runtime.problem import Problem, evaluate
from acausal.simulation.program import Program
from acausal.sparse.echelon import Row, eliminate
from acausal.sparse.matching import match
from acausal.sparse.pattern import compress

# Both are shares of the largest entry in a pivot's row.
MIN_PIVOT = 1e-6  # at the start
_MIN_STATE_PIVOT = 0.7  # in a run; above the 0.5 at which the run asks for another choice
_LEVEL_RATIO = 1e-6  # a velocity constraint is solved for a velocity, if it can be
_POSE_NOISE, _CANCELLED = 1e-12, 1e-11  # of the largest entry that a row had

_Entries = tuple[Indices, Indices, Floats]
"""Rows, places in z, and values."""


class StateChoice(NamedTuple):
    constraints: Indices
    """The rows that only candidates can satisfy."""
    dependent: Indices
    """The places in z that these rows are solved for."""
    surplus: Indices
    """The constraints for which no place was left."""
    free: Indices
    """The candidates that are neither fixed nor dependent."""
    can_change: bool
    """True if another point may need another choice."""


def choose_states(program: Program, problem: Problem) -> StateChoice:
    """Return the best states at the point that `problem` holds."""
    none = indices([])
    if not program.has_constraints:
        return StateChoice(none, none, none, program.candidates, False)
    return choose_free(program, problem, none, program.state_merit, _MIN_STATE_PIVOT)


def choose_free(
    program: Program, problem: Problem, fixed: Indices, merit: Floats, threshold: float = MIN_PIVOT
) -> StateChoice:
    """With some places fixed, leave free the candidates of the highest merit that can be."""
    kernels, unknowns = program.kernels, program.system.unknowns
    is_fixed, is_constraint = mask_of(len(unknowns), fixed), find_constraints(program, fixed)
    entries = np.flatnonzero(is_constraint[kernels.entry_rows] & ~is_fixed[kernels.entry_slots])
    can_change = bool(kernels.entry_varies[entries].any())
    evaluate(problem)
    rows, places = kernels.entry_rows[entries], kernels.entry_slots[entries]
    values, constraints = problem.jacobian[entries], np.flatnonzero(is_constraint)
    rank = np.where(unknowns.derivative >= 0, 1 + merit, 0)

    def compute(explicit: tuple[Indices, Indices]) -> StateChoice:
        table: dict[int, Row] = {row: {} for row in np.setdiff1d(constraints, explicit[0]).tolist()}
        may_change = can_change and bool(table)
        left = _substitute_explicit((rows, places, values), *explicit)
        # A pose is exact only to rounding: sin φ at φ = π is no pivot, even alone in its row.
        noise = _POSE_NOISE if program.flat.mechanism and can_change else 0.0
        weights = _LEVEL_RATIO ** np.minimum(unknowns.level[left[1]], 10)
        pivots = _eliminate(table, left, weights, rank, threshold if can_change else 0.0, noise)
        dependent = np.sort(joined([explicit[1], pivots]))
        is_free = ~is_fixed & ~mask_of(len(unknowns), dependent)
        free = program.candidates[is_free[program.candidates]]
        return StateChoice(constraints, dependent, indices(list(table)), free, may_change)

    key = fixed.tobytes(), merit.tobytes()
    if not can_change:
        return program.remember("choice", lambda: compute((fixed[:0],) * 2), *key, values.tobytes())
    # Only places without merit are substituted. Among them, candidates count as given first.
    is_constant, read = ~kernels.entry_varies[entries] & (values != 0), distinct(places)
    lowest = read[rank[read] <= 1]
    lowest = lowest[np.argsort(-rank[lowest], kind="stable")]
    find = functools.partial(_find_explicit, rows, places, is_constant, lowest)
    return compute(program.remember("explicit", find, *key, is_constant.tobytes()))


def find_constraints(program: Program, fixed: Indices) -> Mask:
    """Return for each row whether only candidates can satisfy it, while some places are fixed."""

    def find() -> Mask:
        kernels, system, size = program.kernels, program.system, len(program.system.unknowns)
        is_solved = ((system.unknowns.derivative < 0) & ~mask_of(size, fixed))[kernels.entry_slots]
        rows, places = kernels.entry_rows[is_solved], kernels.entry_slots[is_solved]
        return match(rows, places, (system.row_count, size)).find_overdetermined_rows()

    return program.remember("constraints", find, fixed.tobytes())


def _eliminate(
    table: dict[int, Row],
    entries: _Entries,
    weights: Floats,
    rank: Floats,
    threshold: float,
    noise: float,
) -> list[int]:
    """Fill the table, and return its pivot columns. Only rows without a pivot stay in it."""
    ranks, weight_of, floors = dict[int, float](), dict[int, float](), dict.fromkeys(table, 0.0)
    columns = *entries, weights, rank[entries[1]]
    for row, place, value, weight, own in zip(*(each.tolist() for each in columns), strict=True):
        ranks[place], weight_of[place] = own, weight
        floors[row] = max(floors[row], noise * abs(value))
        if value * weight != 0:
            table[row][place] = value * weight

    def choose_row(column: int, holders: set[int]) -> int | None:
        """Return the shortest row whose entry in this column is large enough for a pivot."""
        sizes = {row: abs(table[row][column]) for row in holders}
        sizes = {row: size for row, size in sizes.items() if size > floors[row] * weight_of[column]}
        if not sizes:
            return None
        if threshold:
            sizes = {row: size / max(map(abs, table[row].values())) for row, size in sizes.items()}
        least = threshold if threshold and ranks[column] else 1e-3 * max(sizes.values())
        acceptable = [row for row, size in sizes.items() if size >= least]
        return min(acceptable, key=lambda row: (len(table[row]), row), default=None)

    found: list[int] = []
    while pivots := eliminate(table, ranks, choose_row):
        found += pivots
        for row in pivots.values():
            del table[row]
    return found


def _find_explicit(
    rows: Indices, places: Indices, is_constant: Mask, open_places: Indices
) -> tuple[Indices, Indices]:
    """Return rows and places, in an order in which each row gives its place by a constant factor.

    A joint gives the pose of its second frame in this way. Such a row can always be solved, so the
    choice need only look at the others. Where none is left, the first open place counts as given.
    """
    size = int(places.max(initial=0)) + 1
    chosen = mask_of(size, open_places)[places]
    readers, places, is_constant = rows[chosen].tolist(), places[chosen], is_constant[chosen]
    starts, order = (each.tolist() for each in compress(places, size))
    unknown: dict[int, dict[int, bool]] = {}
    for row, place, own in zip(readers, places.tolist(), is_constant.tolist(), strict=True):
        unknown.setdefault(row, {})[place] = own
    ready, found = [row for row, left in unknown.items() if len(left) == 1], dict[int, int]()

    def mark_known(place: int) -> None:
        for row in (readers[k] for k in order[starts[place] : starts[place + 1]]):
            if unknown[row].pop(place, None) is not None and len(unknown[row]) == 1:
                ready.append(row)

    for given in open_places.tolist():
        while ready:
            row = ready.pop()
            for place in [place for place, own in unknown[row].items() if own]:
                found[row] = place
                mark_known(place)
        mark_known(given)
    return indices(list(found)), indices(list(found.values()))


def _substitute_explicit(entries: _Entries, own_rows: Indices, own_places: Indices) -> _Entries:
    """Return the other rows, once the explicit ones are substituted into them."""
    rows, places, values = entries
    height, width = int(rows.max(initial=0)) + 1, int(places.max(initial=0)) + 1
    is_left = ~mask_of(height, own_rows)[rows]
    if len(own_rows) == 0 or not mask_of(width, own_places)[places[is_left]].any():
        return rows[is_left], places[is_left], values[is_left]
    left, left_row = np.unique(rows[is_left], return_inverse=True)
    rest = np.zeros((width, len(left)))  # all these matrices are transposed
    rest[places[is_left], left_row] = values[is_left]
    pattern = places[~is_left], positions(height, own_rows)[rows[~is_left]]
    own: Any = sparse.csr_array((values[~is_left], pattern), shape=(width, len(own_rows)))
    triangle = splu(own[own_places].tocsc(), permc_spec="NATURAL", diag_pivot_thresh=0)
    shares = triangle.solve(rest[own_places])
    reduced, sizes = rest - own @ shares, abs(rest) + abs(own) @ abs(shares)
    reduced[own_places] = sizes[own_places] = 0
    row, place = np.nonzero((abs(reduced) > _CANCELLED * sizes.max(axis=0)).T)
    return left[row], place, reduced[place, row]
