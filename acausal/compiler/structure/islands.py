"""Grounds floating islands: networks whose potentials are known only up to a constant."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from acausal.compiler.flat.batches import (
    build_constant_terms,
    build_linear_terms,
    merge_batches,
    select_rows,
)
from acausal.compiler.structure.equations import EquationSet
from acausal.compiler.structure.terms import split
from acausal.core.arrays import Indices, Mask, mask_of
from acausal.ir.names import MINUS_ONE_PARAMETER, ORDERS, ZERO_PARAMETER
from acausal.sparse.pattern import label_components
from acausal.sparse.rank import Dependence, find_column_dependence
from acausal.symbolic.nodes import ZERO


@dataclass(frozen=True)
class Island:
    reference: int  # the across variable that is fixed at its start value
    nodes: Indices


def ground_islands(equations: EquationSet) -> tuple[EquationSet, list[Island]]:
    """Fix the potential of one node of each island, in place of that node's flow balance.

    This is done only if the other rows imply that balance, so no flow is lost.
    """
    flat = equations.flat
    islands = _find_islands(equations)
    references = np.array([island.reference for island in islands], dtype=np.int64)
    balances = flat.balance_row[references]
    if not islands or not _are_implied(equations, balances):
        return equations, []
    values = np.maximum(flat.start[references], ZERO_PARAMETER)
    minus = np.full(len(islands), MINUS_ONE_PARAMETER)
    holding = [
        build_linear_terms(balances, references * ORDERS, minus, balances),
        build_constant_terms(balances, values, balances),
    ]
    kept = select_rows(equations.batches, ~mask_of(flat.row_count, balances))
    return replace(equations, batches=merge_batches(kept + holding)), islands


def _find_islands(equations: EquationSet) -> list[Island]:
    """Return the sets of potentials that can shift together without changing any equation."""
    rows, columns, orders = equations.entries
    row_count = equations.shape[0]
    is_potential = equations.flat.balance_row[equations.unknowns] >= 0
    is_potential[columns[orders > 0]] = False
    potentials = np.flatnonzero(is_potential)
    chosen = is_potential[columns]
    rows, columns = rows[chosen], np.searchsorted(potentials, columns[chosen])
    dependence = find_column_dependence(
        rows, columns, equations.partials[0][chosen], len(potentials)
    )
    linked = dependence.involved[columns]
    label = label_components(
        columns[linked], len(potentials) + rows[linked], len(potentials) + row_count
    )
    variables = equations.unknowns[potentials]
    starts = np.flatnonzero(dependence.involved)
    order = starts[np.argsort(label[starts], kind="stable")]
    return [
        Island(int(reference), variables[members])
        for members in np.split(order, np.flatnonzero(np.diff(label[order])) + 1)
        for reference in variables[members[dependence.redundant[members]]]
    ]


def _are_implied(equations: EquationSet, balances: Indices) -> bool:
    is_homogeneous = np.ones(equations.shape[0], dtype=bool)
    for batch in equations.batches:
        if split(batch)[1] is not ZERO:
            is_homogeneous[batch.rows] = False
    others = is_homogeneous & ~mask_of(len(is_homogeneous), balances)
    surplus = [
        _find_row_dependence(equations, rows).redundant.sum() for rows in (is_homogeneous, others)
    ]
    return bool(surplus[0] - surplus[1] == len(balances))


def _find_row_dependence(equations: EquationSet, chosen_rows: Mask) -> Dependence:
    rows, columns, orders = equations.entries
    chosen = chosen_rows[rows]
    number = np.cumsum(chosen_rows) - 1
    slots, values = columns[chosen] * ORDERS + orders[chosen], equations.partials[0][chosen]
    return find_column_dependence(slots, number[rows[chosen]], values, int(chosen_rows.sum()))
