"""How often to differentiate each equation.

This is Pantelides' algorithm (1988) in the terms of Pryce (2001). Each round differentiates the
whole overdetermined part at once, so the number of rounds follows the index, not the size.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from acausal.compiler.structure.equations import Equations
from acausal.core.arrays import Indices, Mask, indices
from acausal.ir.names import ORDERS
from acausal.sparse.matching import Matching, match


@dataclass(frozen=True)
class Offsets:
    differentiations: Indices
    """Per row."""
    highest_order: Indices
    """Per column, after the rows were differentiated."""
    is_highest: Mask
    """Per entry: whether it belongs to the system Jacobian, by which the highest orders follow."""
    matching: Matching
    """Of those entries."""

    @property
    def index(self) -> int:
        """The structural bound on the differentiation index."""
        return int(self.differentiations.max(initial=0)) + bool((self.highest_order == 0).any())


def find_offsets(equations: Equations) -> Offsets | None:
    """None if no amount of differentiating gives each variable an equation."""
    rows, columns, orders = equations.entries
    differentiations = np.zeros(equations.shape[0], dtype=np.int64)
    highest = np.zeros(equations.shape[1], dtype=np.int64)
    variables, wanted_orders = np.divmod(indices(list(equations.wanted)), ORDERS)
    wanted_columns = equations.unknowns.searchsorted(equations.flat.node_of[variables])
    np.maximum.at(highest, wanted_columns, wanted_orders)
    matching = None
    while True:
        np.maximum.at(highest, columns, orders + differentiations[rows])
        is_highest = orders + differentiations[rows] == highest[columns]
        matching = match(rows[is_highest], columns[is_highest], equations.shape, matching)
        if matching.is_perfect:
            return Offsets(differentiations, highest, is_highest, matching)
        if not differentiations.any():
            at_any_order = match(rows, columns, equations.shape, matching)
            if not at_any_order.is_perfect:
                return None
        differentiations[matching.overdetermined_rows()] += 1
