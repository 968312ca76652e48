"""Floating islands: networks with no ground, whose potentials are known only up to a constant."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from acausal.compiler.flat.batches import (
    build_constant_terms,
    build_linear_terms,
    merge_batches,
    select_rows,
)
from acausal.compiler.structure.equations import Equations
from acausal.compiler.structure.terms import split
from acausal.core.arrays import Indices, Mask, mask_of
from acausal.ir.names import MINUS_ONE_PARAMETER, ORDERS, ZERO_PARAMETER
from acausal.sparse.pattern import components
from acausal.sparse.rank import Dependence, column_dependence
from acausal.symbolic.nodes import ZERO


@dataclass(frozen=True)
class Island:
    reference: int
    """The across variable that is held at its start value."""
    nodes: Indices


def grounded(equations: Equations) -> tuple[Equations, list[Island]]:
    """Hold one node of each island, in place of that node's flow balance.

    This is done only where the other rows imply that balance, so no flow is lost.
    """
    flat = equations.flat
    islands = _floating(equations)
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
    kept = select_rows(equations.groups, ~mask_of(flat.row_count, balances))
    return equations.with_groups(merge_batches(kept + holding)), islands


def _floating(equations: Equations) -> list[Island]:
    """Sets of potentials that can shift together without any equation noticing."""
    rows, columns, orders = equations.entries
    row_count = equations.shape[0]
    is_potential = equations.flat.balance_row[equations.unknowns] >= 0
    is_potential[columns[orders > 0]] = False
    potentials = np.flatnonzero(is_potential)
    chosen = is_potential[columns]
    rows, columns = rows[chosen], np.searchsorted(potentials, columns[chosen])
    dependence = column_dependence(rows, columns, equations.slopes[0][chosen], len(potentials))
    linked = dependence.involved[columns]
    label = components(columns[linked], len(potentials) + rows[linked], len(potentials) + row_count)
    variables = equations.unknowns[potentials]
    starts = np.flatnonzero(dependence.involved)
    order = starts[np.argsort(label[starts], kind="stable")]
    return [
        Island(int(reference), variables[members])
        for members in np.split(order, np.flatnonzero(np.diff(label[order])) + 1)
        for reference in variables[members[dependence.redundant[members]]]
    ]


def _are_implied(equations: Equations, balances: Indices) -> bool:
    is_homogeneous = np.ones(equations.shape[0], dtype=bool)
    for group in equations.groups:
        if split(group)[1] is not ZERO:
            is_homogeneous[group.rows] = False
    others = is_homogeneous & ~mask_of(len(is_homogeneous), balances)
    surplus = [_dependence(equations, rows).redundant.sum() for rows in (is_homogeneous, others)]
    return bool(surplus[0] - surplus[1] == len(balances))


def _dependence(equations: Equations, chosen_rows: Mask) -> Dependence:
    rows, columns, orders = equations.entries
    chosen = chosen_rows[rows]
    number = np.cumsum(chosen_rows) - 1
    slots, values = columns[chosen] * ORDERS + orders[chosen], equations.slopes[0][chosen]
    return column_dependence(slots, number[rows[chosen]], values, int(chosen_rows.sum()))
