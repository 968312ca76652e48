"""Exposes the constraints that the incidence alone hides.

Capacitor loops, inductor cut-sets behind resistors and floating stars look solvable, but their
system Jacobian is singular. Exact arithmetic finds the rows at fault. Eliminating among those that
are linear gives the constraint as a row of its own, which index reduction then sees. This is
combinatorial relaxation (Murota 1995; the LC method of Tan, Nedialkov and Pryce 2017).
"""

from __future__ import annotations

from dataclasses import replace
from fractions import Fraction

import numpy as np

from acausal.compiler.flat.batches import Batch, build_linear_terms, merge_batches, select_rows
from acausal.compiler.structure.equations import Equations, vanishing
from acausal.compiler.structure.pantelides import Offsets
from acausal.compiler.structure.terms import differentiated, scaled, split
from acausal.core.arrays import (
    Floats,
    Indices,
    Mask,
    equal_rows,
    floats,
    indices,
    ints,
    joined,
    mask_of,
)
from acausal.sparse.echelon import Row, eliminate
from acausal.sparse.pattern import compress
from acausal.sparse.rank import column_dependence
from acausal.symbolic.nodes import ONE, substitute, variable

_CANCELLED = 1e-13


def dependent_rows(equations: Equations, offsets: Offsets) -> tuple[Mask, Mask]:
    """The rows that make a block of the system Jacobian singular, and the entries in blocks."""
    rows, columns, _ = equations.entries
    block = ints(offsets.matching.blocks())  # narrow, and before the slopes: memory peaks here
    values = equations.slopes[0]
    in_block = offsets.is_highest & (block[rows] == block[offsets.matching.row_of[columns]])
    # A block that is one nonzero entry is regular, and most blocks are.
    entry_count = np.bincount(block[rows[in_block]], minlength=len(block))
    tested = in_block & ((entry_count[block[rows]] > 1) | (values == 0))
    suspects, which = np.unique(rows[tested], return_inverse=True)
    dependence = column_dependence(columns[tested], which, values[tested], len(suspects))
    return mask_of(len(block), suspects[dependence.involved]), in_block


def without_zeros(equations: Equations, rows: Mask) -> Equations | None:
    """Take out of these rows the variables that have a zero factor; None if there are none."""
    coefficients = equations.coefficients
    groups, changed = select_rows(equations.groups, ~rows), False
    for group in select_rows(equations.groups, rows):
        for gone, members in equal_rows(vanishing(group, coefficients.values)):
            part = group.take(members)
            if gone.any():
                changed = True
                _assume_still_gone(equations, part, np.flatnonzero(gone))
                absent = {variable(column): ONE for column in np.flatnonzero(gone).tolist()}
                part = part.with_template(substitute(part.template, absent))
            groups.append(part)
    return equations.with_groups(merge_batches(groups)) if changed else None


def _assume_still_gone(equations: Equations, group: Batch, columns: Indices) -> None:
    coefficients = equations.coefficients
    for column in columns:
        slope = split(group)[0][column]
        if slope is None:
            coefficients.assume_unchanged(
                group.parameters[coefficients.values[group.parameters] == 0]
            )
        else:
            coefficients.assume_unchanged(coefficients.derive(group, slope))


def with_combinations(
    equations: Equations, offsets: Offsets, dependent: Mask, in_block: Mask
) -> Equations | None:
    """Replace some dependent rows by combinations in which variables cancel; None if none do."""
    combinations = _find_combinations(equations, offsets, dependent, in_block)
    if not combinations:
        return None
    pairs = [(row, other) for row, weights in combinations.items() for other in weights]
    targets, sources = indices(pairs).T
    weights = np.array([float(combinations[row][other]) for row, other in pairs])
    lags = offsets.differentiations[sources] - offsets.differentiations[targets]
    terms: list[tuple[Batch, Floats]] = []
    pool = select_rows(equations.groups, mask_of(len(dependent), sources))
    for lag in range(lags.max() + 1):
        now = lags == lag
        for group in pool:
            term, pair = _pairs_with(group.rows, sources[now], len(dependent))
            terms.append((replace(group.take(term), rows=targets[now][pair]), weights[now][pair]))
        pool = [part for group in pool for part in differentiated(group)]
    kept = select_rows(equations.groups, ~mask_of(len(dependent), targets))
    combined = {row: [*equations.combined.get(row, []), *w] for row, w in combinations.items()}
    return replace(
        equations,
        groups=merge_batches(kept + _summed(equations, terms)),
        combined=equations.combined | combined,
    )


def _find_combinations(
    equations: Equations, offsets: Offsets, dependent: Mask, in_block: Mask
) -> dict[int, Row]:
    """For each row to replace, the weight of every row in its combination."""
    (rows, columns, _), (values, is_constant) = equations.entries, equations.slopes
    chosen = in_block & dependent[rows]
    is_nonlinear = mask_of(len(dependent), rows[chosen & ~is_constant])
    shared = set(columns[chosen & is_nonlinear[rows]].tolist())
    chosen &= ~is_nonlinear[rows]
    # Column ~r of the table records how much of row r has gone in.
    table: dict[int, Row] = {row: {~row: 1} for row in rows[chosen].tolist()}
    repeats: set[int] = set()
    for row, column, value in zip(
        *(a[chosen].tolist() for a in (rows, columns, values)), strict=True
    ):
        exact = int(value) if value.is_integer() else Fraction(value)
        table[row][column] = table[row].get(column, 0) + exact
        if table[row][column] == 0:
            del table[row][column]
            repeats.add(row)
    lag = offsets.differentiations

    def most_differentiated(column: int, holders: set[int]) -> int:
        """A row may take in only rows that are differentiated at least as often."""
        return min(holders, key=lambda row: (-lag[row], len(table[row]), row))

    private = dict.fromkeys(set(columns[chosen].tolist()) - shared, 0)
    pivots = set(eliminate(table, private, most_differentiated).values())
    combinations = {
        row: {~column: weight for column, weight in entries.items() if column < 0}
        for row, entries in table.items()
        if row not in pivots
    }
    return {row: w for row, w in combinations.items() if len(w) > 1 or row in repeats}


def _pairs_with(term_rows: Indices, sources: Indices, row_count: int) -> tuple[Indices, Indices]:
    """All (term, pair) for which the term's row is the pair's source."""
    starts, order = compress(sources, row_count)
    counts = indices(starts[term_rows + 1] - starts[term_rows])
    term = np.repeat(np.arange(len(term_rows)), counts)
    within = np.arange(len(term)) - np.repeat(np.cumsum(counts) - counts, counts)
    return term, order[starts[term_rows[term]] + within]


def _summed(equations: Equations, terms: list[tuple[Batch, Floats]]) -> list[Batch]:
    """The weighted terms, with their linear parts added up in numbers."""
    coefficients = equations.coefficients
    groups, rows, slots, amounts = [], [], [], []
    for group, weights in terms:
        slopes, rest = split(group)
        groups.append(scaled(group, rest, coefficients.literals(weights), group.rows))
        for column, slope in enumerate(slopes):
            if slope is not None:
                factors = coefficients.derive(group, slope)
                coefficients.assume_unchanged(factors)
                rows.append(group.rows)
                slots.append(group.slots[:, column])
                amounts.append(weights * coefficients.values[factors])
    places = np.column_stack([joined(rows), joined(slots)])
    distinct, which = np.unique(places, axis=0, return_inverse=True)
    amount = joined(amounts, np.float64)
    total, size = np.bincount(which.ravel(), amount), np.bincount(which.ravel(), abs(amount))
    left = abs(total) > _CANCELLED * size
    row, slot = distinct[left].T
    return [*groups, build_linear_terms(row, slot, coefficients.literals(floats(total[left])), row)]
