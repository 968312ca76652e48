"""Finds how often to differentiate each equation, exposes hidden constraints, and grounds islands.

The first is Pantelides' algorithm (1988) in the terms of Pryce (2001). Each round differentiates
the whole overdetermined part, so the number of rounds follows the index and not the size.

Capacitor loops, inductor cut-sets behind resistors and floating stars look solvable, but their
system Jacobian is singular. Exact arithmetic finds the dependent rows. Elimination among the linear
ones gives the constraint as a row of its own, which index reduction then sees. This is
combinatorial relaxation (Murota 1995; the LC method of Tan, Nedialkov and Pryce 2017).
"""

from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from acausal.compiler.flat.batches import (
    Batch,
    build_constant_terms,
    build_linear_terms,
    merge_batches,
    select_rows,
)
from acausal.compiler.structure.diagnostics import explain_singularity
from acausal.compiler.structure.equations import EquationSet, find_vanishing
from acausal.compiler.structure.nodal import Island
from acausal.compiler.structure.terms import differentiate_terms, scale_terms, split
from acausal.core.arrays import Floats, Indices, Mask, equal_rows, indices, ints, joined, mask_of
from acausal.ir.names import MINUS_ONE_PARAMETER, ORDERS, ZERO_PARAMETER
from acausal.sparse.echelon import Row, eliminate
from acausal.sparse.matching import Matching, match
from acausal.sparse.pattern import build_graph, label_components
from acausal.sparse.rank import find_column_dependence
from acausal.symbolic.nodes import ONE, ZERO, substitute, variable

_CANCELLED = 1e-13
_MAX_REPAIRS = 50


@dataclass(frozen=True)
class Offsets:
    """The result of Pantelides' algorithm."""

    differentiations: Indices  # per row
    highest_order: Indices  # per column, after the rows were differentiated
    is_highest: Mask  # per entry: true if it belongs to the system Jacobian
    matching: Matching  # of those entries

    @property
    def index(self) -> int:
        """The structural bound on the differentiation index."""
        return int(self.differentiations.max(initial=0)) + bool((self.highest_order == 0).any())


def regularise(equations: EquationSet) -> tuple[EquationSet, Offsets, list[Island]]:
    """Ground islands and expose hidden constraints, until the system Jacobian is regular."""
    islands: list[Island] | None = None
    for remaining in reversed(range(_MAX_REPAIRS)):
        if offsets := _find_offsets(equations):
            dependent, in_block = _find_dependent_rows(equations, offsets)
            if not (dependent.any() and remaining):
                return equations, offsets, islands or []
        if islands is None:
            equations, islands = _ground_islands(equations)
            if islands:
                continue
        if offsets is None:
            break
        repaired = _remove_zero_terms(equations, dependent)
        repaired = repaired or _combine_rows(equations, offsets, dependent, in_block)
        if repaired is None:  # the rows are nonlinear, so the rank check at the start decides
            return equations, offsets, islands
        equations = repaired
    raise explain_singularity(equations)


def _find_offsets(equations: EquationSet) -> Offsets | None:
    """Run Pantelides' algorithm. Return None if the equations are structurally singular."""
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
        differentiations[matching.find_overdetermined_rows()] += 1


def _find_dependent_rows(equations: EquationSet, offsets: Offsets) -> tuple[Mask, Mask]:
    """Return the rows that make the system Jacobian singular, and the entries inside its blocks."""
    rows, columns, _ = equations.entries
    block = ints(offsets.matching.label_blocks())  # narrow, because memory peaks here
    values = equations.partials[0]
    in_block = offsets.is_highest & (block[rows] == block[offsets.matching.row_of[columns]])
    # A block that is one nonzero entry is regular, and most blocks are.
    entry_count = np.bincount(block[rows[in_block]], minlength=len(block))
    tested = in_block & ((entry_count[block[rows]] > 1) | (values == 0))
    suspects, which = np.unique(rows[tested], return_inverse=True)
    dependence = find_column_dependence(columns[tested], which, values[tested], len(suspects))
    return mask_of(len(block), suspects[dependence.involved]), in_block


def _remove_zero_terms(equations: EquationSet, rows: Mask) -> EquationSet | None:
    """Remove the variables with a zero factor from these rows. Return None if there are none."""
    coefficients = equations.coefficients
    batches, changed = select_rows(equations.batches, ~rows), False
    for batch in select_rows(equations.batches, rows):
        for gone, members in equal_rows(find_vanishing(batch, coefficients.values)):
            part = batch.take(members)
            if gone.any():
                changed = True
                _assume_still_gone(equations, part, np.flatnonzero(gone))
                absent = {variable(column): ONE for column in np.flatnonzero(gone).tolist()}
                part = part.with_template(substitute(part.template, absent))
            batches.append(part)
    return replace(equations, batches=merge_batches(batches)) if changed else None


def _assume_still_gone(equations: EquationSet, batch: Batch, columns: Indices) -> None:
    coefficients = equations.coefficients
    for column in columns:
        partial = split(batch)[0][column]
        if partial is None:
            is_zero = coefficients.values[batch.parameters] == 0
            coefficients.assume_unchanged(batch.parameters[is_zero])
        else:
            coefficients.assume_unchanged(coefficients.derive(batch, partial))


def _combine_rows(
    equations: EquationSet, offsets: Offsets, dependent: Mask, in_block: Mask
) -> EquationSet | None:
    """Replace dependent rows by combinations in which variables cancel, or return None."""
    combinations = _find_combinations(equations, offsets, dependent, in_block)
    if not combinations:
        return None
    pairs = [(row, other) for row, weights in combinations.items() for other in weights]
    targets, sources = indices(pairs).T
    weights = np.array([float(combinations[row][other]) for row, other in pairs])
    lags = offsets.differentiations[sources] - offsets.differentiations[targets]
    terms: list[tuple[Batch, Floats]] = []
    pool = select_rows(equations.batches, mask_of(len(dependent), sources))
    for lag in range(lags.max() + 1):
        now = lags == lag
        count = int(now.sum())
        pairs_of_row = build_graph(sources[now], np.arange(count), max(len(dependent), count))
        for batch in pool:
            term, pair = pairs_of_row[batch.rows].nonzero()
            terms.append((replace(batch.take(term), rows=targets[now][pair]), weights[now][pair]))
        pool = [part for batch in pool for part in differentiate_terms(batch)]
    kept = select_rows(equations.batches, ~mask_of(len(dependent), targets))
    combined = {row: [*equations.combined.get(row, []), *w] for row, w in combinations.items()}
    batches = merge_batches(kept + _sum_terms(equations, terms))
    return replace(equations, batches=batches, combined=equations.combined | combined)


def _find_combinations(
    equations: EquationSet, offsets: Offsets, dependent: Mask, in_block: Mask
) -> dict[int, Row]:
    """Return, for each row to be replaced, the weight of every row in its combination."""
    (rows, columns, _), (values, is_constant) = equations.entries, equations.partials
    chosen = in_block & dependent[rows]
    is_nonlinear = mask_of(len(dependent), rows[chosen & ~is_constant])
    shared = set(columns[chosen & is_nonlinear[rows]].tolist())
    chosen &= ~is_nonlinear[rows]
    # The matrix is augmented: column `width + r` records the weight of row r in each row.
    width = equations.shape[1]
    table: dict[int, Row] = {row: {width + row: 1} for row in rows[chosen].tolist()}
    repeats: set[int] = set()
    triples = (array[chosen].tolist() for array in (rows, columns, values))
    for row, column, value in zip(*triples, strict=True):
        exact = int(value) if value.is_integer() else Fraction(value)
        table[row][column] = table[row].get(column, 0) + exact
        if table[row][column] == 0:
            del table[row][column]
            repeats.add(row)
    lag = offsets.differentiations

    def most_differentiated(column: int, holders: set[int]) -> int:
        """Choose the pivot. A row may absorb only rows differentiated at least as often."""
        return min(holders, key=lambda row: (-lag[row], len(table[row]), row))

    private = dict.fromkeys(set(columns[chosen].tolist()) - shared, 0)
    pivots = set(eliminate(table, private, most_differentiated).values())
    combinations = {
        row: {column - width: weight for column, weight in entries.items() if column >= width}
        for row, entries in table.items()
        if row not in pivots
    }
    return {row: w for row, w in combinations.items() if len(w) > 1 or row in repeats}


def _sum_terms(equations: EquationSet, terms: list[tuple[Batch, Floats]]) -> list[Batch]:
    """Return the weighted terms, with their linear parts summed numerically."""
    coefficients = equations.coefficients
    batches, rows, slots, amounts = [], [], [], []
    for batch, weights in terms:
        partials, rest = split(batch)
        batches.append(scale_terms(batch, rest, coefficients.store_literals(weights), batch.rows))
        for column, partial in enumerate(partials):
            if partial is not None:
                factors = coefficients.derive(batch, partial)
                coefficients.assume_unchanged(factors)
                rows.append(batch.rows)
                slots.append(batch.slots[:, column])
                amounts.append(weights * coefficients.values[factors])
    places = np.column_stack([joined(rows), joined(slots)])
    distinct, which = np.unique(places, axis=0, return_inverse=True)
    amount = joined(amounts, np.float64)
    total, size = np.bincount(which.ravel(), amount), np.bincount(which.ravel(), abs(amount))
    left = abs(total) > _CANCELLED * size
    row, slot = distinct[left].T
    factors = coefficients.store_literals(total[left].astype(float))
    return [*batches, build_linear_terms(row, slot, factors, row)]


def _ground_islands(equations: EquationSet) -> tuple[EquationSet, list[Island]]:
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
    count, values = len(potentials), equations.partials[0][chosen]
    dependence = find_column_dependence(rows, columns, values, count)
    linked = dependence.involved[columns]
    label = label_components(columns[linked], count + rows[linked], count + row_count)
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
    surplus = _count_redundant(equations, is_homogeneous) - _count_redundant(equations, others)
    return surplus == len(balances)


def _count_redundant(equations: EquationSet, chosen_rows: Mask) -> int:
    rows, columns, orders = equations.entries
    chosen = chosen_rows[rows]
    number = np.cumsum(chosen_rows) - 1
    slots, values = columns[chosen] * ORDERS + orders[chosen], equations.partials[0][chosen]
    dependence = find_column_dependence(slots, number[rows[chosen]], values, int(chosen_rows.sum()))
    return int(dependence.redundant.sum())
