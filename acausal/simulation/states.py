"""Chooses which candidates are free and which follow from the constraints.

This is the choice of dummy derivatives (Mattsson and Söderlind 1993). The same elimination
decides, at the start, which default values give way to hard conditions.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from acausal.arrays import Floats, Indices, Mask, indices, mask_of
from acausal.simulation.program import Program
from acausal.solver.problem import Problem, evaluate
from acausal.sparse.echelon import PivotRule, Row, eliminate
from acausal.sparse.matching import match

_STATE_THRESHOLD = 0.7  # of the largest entry in its row; above the 0.5 at which the run asks again
_LEVEL_RATIO = 1e-6  # a velocity constraint is solved for a velocity, if it can be


@dataclass(frozen=True)
class Choice:
    constraints: Indices
    """The rows that only candidates can satisfy."""
    dependent: Indices
    """The places in z that these rows are solved for."""
    surplus: Indices
    """Constraints for which nothing was left."""
    free: Indices
    """The candidates that are neither held nor dependent."""
    can_change: bool
    """Whether the constraints are nonlinear."""


def choose_states(program: Program, problem: Problem) -> Choice:
    """The best states at the point that `problem` holds."""
    none = indices([])
    if len(program.candidates) == program.system.state_count:
        return Choice(none, none, none, program.candidates, False)
    return choose(program, problem, none, program.state_merit, _STATE_THRESHOLD)


def choose(
    program: Program, problem: Problem, held: Indices, merit: Floats, threshold: float
) -> Choice:
    """With `held` fixed, leave free the candidates of the highest `merit` that can be."""
    kernels, unknowns = program.kernels, program.system.unknowns
    is_held = mask_of(len(unknowns), held)
    is_constraint = program.remember("constraints", lambda: _find(program, is_held), held.tobytes())
    entries = np.flatnonzero(is_constraint[kernels.entry_rows] & ~is_held[kernels.entry_slots])
    can_change = bool(kernels.entry_varies[entries].any())
    evaluate(problem)
    rows, slots, values = (
        kernels.entry_rows[entries],
        kernels.entry_slots[entries],
        _with_gentle_tables(program, problem.jacobian, entries),
    )

    def compute() -> Choice:
        constraints = np.flatnonzero(is_constraint)
        table: dict[int, Row] = {row: {} for row in constraints.tolist()}
        scaled = values * _LEVEL_RATIO ** np.minimum(unknowns.level[slots], 10)
        for row, slot, value in zip(rows.tolist(), slots.tolist(), scaled.tolist(), strict=True):
            if value != 0:
                table[row][slot] = value
        rank = np.where(unknowns.rate[slots] >= 0, 1 + merit[slots], 0)
        ranks = dict(zip(slots.tolist(), rank.tolist(), strict=True))
        dependent = indices(sorted(_pivot_columns(table, ranks, threshold if can_change else 0.0)))
        is_free = ~is_held & ~mask_of(len(unknowns), dependent)
        free = program.candidates[is_free[program.candidates]]
        return Choice(constraints, dependent, indices(list(table)), free, can_change)

    if can_change:
        return compute()
    return program.remember("choice", compute, held.tobytes(), merit.tobytes(), values.tobytes())


def _with_gentle_tables(program: Program, jacobian: Floats, entries: Indices) -> Floats:
    """These entries, with no table steeper than a constant entry beside it.

    Then y = table(x) is solved for y, which still works when the table turns level.
    """
    kernels, size, values = program.kernels, len(program.system.unknowns), jacobian[entries]
    if len(program.argument_entries[0]) == 0:
        return values
    rows, (own_rows, own_slots, _) = kernels.entry_rows[entries], program.argument_entries
    is_slope = np.isin(size * rows + kernels.entry_slots[entries], size * own_rows + own_slots)
    limits = np.zeros(program.system.row_count)
    np.maximum.at(limits, rows, abs(values) * ~kernels.entry_varies[entries])
    limit = np.where(is_slope & (limits[rows] > 0), limits[rows], np.inf)
    return np.clip(values, -limit, limit)


def _find(program: Program, is_held: Mask) -> Mask:
    """The rows that the unknowns other than candidates cannot satisfy on their own."""
    kernels, system = program.kernels, program.system
    is_plain = ((system.unknowns.rate < 0) & ~is_held)[kernels.entry_slots]
    shape = system.row_count, len(system.unknowns)
    matching = match(kernels.entry_rows[is_plain], kernels.entry_slots[is_plain], shape)
    return matching.overdetermined_rows()


def _pivot_columns(table: dict[int, Row], ranks: dict[int, float], threshold: float) -> list[int]:
    """Eliminate, and leave in the table only the rows that found no pivot."""
    columns: list[int] = []
    while pivots := eliminate(table, ranks, _rule(table, ranks.__getitem__, threshold)):
        columns += pivots
        for row in pivots.values():
            del table[row]
    return columns


def _rule(table: dict[int, Row], rank_of: Callable[[int], float], threshold: float) -> PivotRule:
    def shortest_sound_row(column: int, holders: set[int]) -> int | None:
        sizes = {row: abs(table[row][column]) for row in holders}
        if threshold:
            sizes = {row: size / max(map(abs, table[row].values())) for row, size in sizes.items()}
        least = threshold if threshold and rank_of(column) else 1e-3 * max(sizes.values())
        sound = [row for row, size in sizes.items() if size >= least]
        return min(sound, key=lambda row: (len(table[row]), row), default=None)

    return shortest_sound_row
