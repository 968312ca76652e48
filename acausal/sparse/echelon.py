"""Gaussian elimination that takes columns in a given priority, for choosing among variables.

Among columns of one rank, the sparsest goes first (Markowitz 1957), which keeps chains and trees
free of fill. The numbers may be exact fractions or floats.
"""

import heapq
from collections import defaultdict
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any

Row = dict[int, Any]
PivotRule = Callable[[int, set[int]], int | None]
"""Takes a column and the rows that contain it. Returns the pivot row, or None to postpone it."""

_CANCELLED = 1e-11


def eliminate(rows: dict[int, Row], ranks: Mapping[int, float], rule: PivotRule) -> dict[int, int]:
    """Eliminate the ranked columns, lowest rank first, and return the pivot row of each.

    The rows are changed in place. A column that `rule` postpones is offered again after the rest.
    """
    holders: dict[int, set[int]] = defaultdict(set)
    for index, row in rows.items():
        for column in row:
            if column in ranks:
                holders[column].add(index)
    queue = [(0, ranks[column], len(held), column) for column, held in holders.items()]
    heapq.heapify(queue)
    pivots: dict[int, int] = {}
    while queue:
        delays, rank, count, column = heapq.heappop(queue)
        held = holders[column]
        if len(held) > count:
            heapq.heappush(queue, (delays, rank, len(held), column))
        elif held:
            pivot = rule(column, held)
            if pivot is not None:
                pivots[column] = pivot
                for other in _clear_column(rows, holders, column, pivot):
                    heapq.heappush(queue, (0, ranks[other], len(holders[other]), other))
            elif delays < 2:
                heapq.heappush(queue, (delays + 1, rank, count, column))
    return pivots


def _clear_column(
    rows: dict[int, Row], holders: dict[int, set[int]], column: int, pivot: int
) -> list[int]:
    """Eliminate a column from all rows but the pivot. Return the other columns that changed."""
    source = rows[pivot]
    touched = [other for other in source if other in holders]
    for other in touched:
        holders[other].discard(pivot)
    for index in list(holders[column]):
        row = rows[index]
        factor = _divide(row[column], source[column])
        for other, value in source.items():
            old = row.get(other, 0)
            new = old - factor * value
            if new == 0 or (type(new) is float and abs(new) < _CANCELLED * abs(old)):
                row.pop(other, None)
            else:
                row[other] = new
        for other in touched:
            if other in row:
                holders[other].add(index)
            else:
                holders[other].discard(index)
    return [other for other in touched if holders[other]]


def _divide(a: Any, b: Any) -> Any:
    if b in (1, -1):
        return a * b
    return a / b if type(b) is float else Fraction(a) / b
