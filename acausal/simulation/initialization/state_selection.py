"""Chooses which candidates are free and which follow from the constraints.

This is the choice of dummy derivatives (Mattsson and Söderlind 1993). The same elimination
decides, at the start, which default values give way to hard conditions.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from acausal.core.arrays import Floats, Indices, Mask, distinct, indices, joined, mask_of, positions
from acausal.runtime.problem import Problem, evaluate
from acausal.simulation.program import Program
from acausal.sparse.echelon import PivotRule, Row, eliminate
from acausal.sparse.matching import match
from acausal.sparse.pattern import compress

_STATE_THRESHOLD = 0.7  # of the largest entry in its row; above the 0.5 at which the run asks again
_LEVEL_RATIO = 1e-6  # a velocity constraint is solved for a velocity, if it can be
_POSE_NOISE = 1e-12  # of the largest entry that a row had


@dataclass(frozen=True)
class StateChoice:
    constraints: Indices
    """The rows that only candidates can satisfy."""
    dependent: Indices
    """The places in z that these rows are solved for."""
    surplus: Indices
    """Constraints for which nothing was left."""
    free: Indices
    """The candidates that are neither held nor dependent."""
    can_change: bool
    """Whether another point may need another choice."""


def choose_states(program: Program, problem: Problem) -> StateChoice:
    """The best states at the point that `problem` holds."""
    none = indices([])
    if len(program.candidates) == program.system.state_count:
        return StateChoice(none, none, none, program.candidates, False)
    return choose(program, problem, none, program.state_merit, _STATE_THRESHOLD)


def choose(
    program: Program, problem: Problem, held: Indices, merit: Floats, threshold: float
) -> StateChoice:
    """With `held` fixed, leave free the candidates of the highest `merit` that can be."""
    kernels, unknowns = program.kernels, program.system.unknowns
    is_held = mask_of(len(unknowns), held)
    is_constraint = find_constraints(program, held)
    entries = np.flatnonzero(is_constraint[kernels.entry_rows] & ~is_held[kernels.entry_slots])
    can_change = bool(kernels.entry_varies[entries].any())
    evaluate(problem)
    rows, slots = kernels.entry_rows[entries], kernels.entry_slots[entries]
    values, constraints = problem.jacobian[entries], np.flatnonzero(is_constraint)
    rank = np.where(unknowns.rate >= 0, 1 + merit, 0)

    def compute(explicit: tuple[Indices, Indices]) -> StateChoice:
        table: dict[int, Row] = {row: {} for row in np.setdiff1d(constraints, explicit[0]).tolist()}
        may_change = can_change and bool(table)
        own_rows, own_slots, own_values = without_explicit((rows, slots, values), explicit)
        weights = _LEVEL_RATIO ** np.minimum(unknowns.level[own_slots], 10)
        scaled = own_values * weights
        for row, slot, value in zip(
            *(a.tolist() for a in (own_rows, own_slots, scaled)), strict=True
        ):
            if value != 0:
                table[row][slot] = value
        ranks = dict(zip(own_slots.tolist(), rank[own_slots].tolist(), strict=True))
        # A pose is exact only to rounding: sin φ at φ = π is no slope, even alone in its row.
        noise = _POSE_NOISE * bool(program.flat.mechanism and can_change) * abs(own_values)
        floors = np.zeros(problem.row_count)
        np.maximum.at(floors, own_rows, noise)
        weight_of = dict(zip(own_slots.tolist(), weights.tolist(), strict=True))
        rule = _rule(table, ranks, threshold if can_change else 0.0, floors, weight_of)
        pivots = _pivot_columns(table, ranks, rule)
        dependent = np.sort(joined([explicit[1], pivots]))
        is_free = ~is_held & ~mask_of(len(unknowns), dependent)
        free = program.candidates[is_free[program.candidates]]
        return StateChoice(constraints, dependent, indices(list(table)), free, may_change)

    key = held.tobytes(), merit.tobytes()
    if not can_change:
        return program.remember("choice", lambda: compute((held[:0],) * 2), *key, values.tobytes())
    # Only what has no merit follows explicitly. Candidates are the first to count as given.
    is_constant, read = ~kernels.entry_varies[entries] & (values != 0), distinct(slots)
    lowest = read[rank[read] <= 1]
    find = functools.partial(
        find_explicit, rows, slots, is_constant, lowest[np.argsort(-rank[lowest], kind="stable")]
    )
    return compute(program.remember("explicit", find, *key, is_constant.tobytes()))


def find_constraints(program: Program, held: Indices) -> Mask:
    """Return for each row whether only candidates can satisfy it, while `held` is fixed."""
    is_held = mask_of(len(program.system.unknowns), held)
    return program.remember("constraints", lambda: _find(program, is_held), held.tobytes())


def _find(program: Program, is_held: Mask) -> Mask:
    """The rows that the unknowns other than candidates cannot satisfy on their own."""
    kernels, system = program.kernels, program.system
    is_plain = ((system.unknowns.rate < 0) & ~is_held)[kernels.entry_slots]
    shape = system.row_count, len(system.unknowns)
    matching = match(kernels.entry_rows[is_plain], kernels.entry_slots[is_plain], shape)
    return matching.overdetermined_rows()


def _pivot_columns(table: dict[int, Row], ranks: dict[int, float], rule: PivotRule) -> list[int]:
    """Eliminate, and leave in the table only the rows that found no pivot."""
    columns: list[int] = []
    while pivots := eliminate(table, ranks, rule):
        columns += pivots
        for row in pivots.values():
            del table[row]
    return columns


def _rule(
    table: dict[int, Row],
    ranks: dict[int, float],
    threshold: float,
    floors: Floats,
    weights: dict[int, float],
) -> PivotRule:
    def shortest_sound_row(column: int, holders: set[int]) -> int | None:
        sizes = {row: abs(table[row][column]) for row in holders}
        sizes = {row: size for row, size in sizes.items() if size > floors[row] * weights[column]}
        if not sizes:
            return None
        if threshold:
            sizes = {row: size / max(map(abs, table[row].values())) for row, size in sizes.items()}
        least = threshold if threshold and ranks[column] else 1e-3 * max(sizes.values())
        sound = [row for row, size in sizes.items() if size >= least]
        return min(sound, key=lambda row: (len(table[row]), row), default=None)

    return shortest_sound_row


Entries = tuple[Indices, Indices, Floats]
"""Rows, places in z, and values."""

_CANCELLED = 1e-11


def find_explicit(
    rows: Indices, slots: Indices, is_constant: Mask, open_slots: Indices
) -> tuple[Indices, Indices]:
    """Rows in an order in which each gives one of the open slots by a constant coefficient.

    Where none is left, the first slot that is still open counts as given.
    """
    size = int(slots.max(initial=0)) + 1
    chosen = mask_of(size, open_slots)[slots]
    rows, slots, is_constant = rows[chosen], slots[chosen], is_constant[chosen]
    starts, order = (each.tolist() for each in compress(slots, size))
    unknown: dict[int, dict[int, bool]] = {}
    for row, slot, own in zip(rows.tolist(), slots.tolist(), is_constant.tolist(), strict=True):
        unknown.setdefault(row, {})[slot] = own
    readers, found = rows.tolist(), list[tuple[int, int]]()
    ready = [row for row, left in unknown.items() if len(left) == 1]

    def settle(slot: int) -> None:
        for row in (readers[k] for k in order[starts[slot] : starts[slot + 1]]):
            if unknown[row].pop(slot, None) is not None and len(unknown[row]) == 1:
                ready.append(row)

    for given in open_slots.tolist():
        while ready:
            row = ready.pop()
            for slot in [slot for slot, own in unknown[row].items() if own]:
                found.append((row, slot))
                settle(slot)
        settle(given)
    return indices([row for row, _ in found]), indices([slot for _, slot in found])


def without_explicit(entries: Entries, explicit: tuple[Indices, Indices]) -> Entries:
    """The other rows, once the explicit ones are put into them."""
    (rows, slots, values), (own_rows, own_slots) = entries, explicit
    height, width = int(rows.max(initial=0)) + 1, int(slots.max(initial=0)) + 1
    is_left = ~mask_of(height, own_rows)[rows]
    if len(own_rows) == 0 or not mask_of(width, own_slots)[slots[is_left]].any():
        return rows[is_left], slots[is_left], values[is_left]
    left, left_row = np.unique(rows[is_left], return_inverse=True)
    rest = np.zeros((width, len(left)))  # all these matrices are transposed
    rest[slots[is_left], left_row] = values[is_left]
    own_row = positions(height, own_rows)[rows[~is_left]]
    own: Any = sparse.csr_array(
        (values[~is_left], (slots[~is_left], own_row)), shape=(width, len(own_rows))
    )
    triangle = splu(own[own_slots].tocsc(), permc_spec="NATURAL", diag_pivot_thresh=0)
    shares = triangle.solve(rest[own_slots])
    reduced, sizes = rest - own @ shares, abs(rest) + abs(own) @ abs(shares)
    reduced[own_slots] = sizes[own_slots] = 0
    row, slot = np.nonzero((abs(reduced) > _CANCELLED * sizes.max(axis=0)).T)
    return left[row], slot, reduced[slot, row]
