"""Modified nodal analysis, derived from the equations.

A variable that its part gives explicitly is put into the places where it is used: the part's other
equations and the flow balances. Then it is no unknown. A variable that nothing uses leaves with
its row. Both are computed from their definitions when a result is read.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from acausal.compiler.flat.batches import Batch, find_incidence, merge_batches, select_rows
from acausal.compiler.structure.coefficients import Coefficients, is_usable
from acausal.compiler.structure.terms import scaled, split
from acausal.core.arrays import Floats, Indices, Mask, best_of_each, equal_rows, joined, mask_of
from acausal.ir.names import MINUS_ONE_PARAMETER, ONE_PARAMETER
from acausal.symbolic.caching import cached_by_shape
from acausal.symbolic.calculus import is_partial
from acausal.symbolic.nodes import CLOCK, ONE, ZERO, Node, parameter, substitute, variable, walk

_ROUNDS = 40
_LARGEST_GAIN = 2e6  # from a potential to a flow, in SI units
_WIDEST_GAINS = 1e9  # the largest against the smallest
_MOST_COPIED = 24  # variables of a definition times its uses: more would fill the matrix
_WIDEST_CONDENSED = 4  # variables in a node's row
_FEWEST_CONDENSED = 32  # nodes; fewer gain nothing, and messages name them best as they are


class Stamper:
    """Eliminates slots from `groups`, and records their `definitions` in that order."""

    def __init__(
        self, groups: list[Batch], kept: Mask, row_part: Indices, coefficients: Coefficients
    ) -> None:
        self.groups = groups
        self.definitions: list[Batch] = []
        """A term's row is the slot that it adds to."""
        self._kept = kept
        self._row_part = row_part
        self._coefficients = coefficients
        self._row_count = int(joined([group.rows for group in groups]).max(initial=0)) + 1

    def run(self) -> None:
        for _ in range(_ROUNDS):
            if not self._drop_unused() and not self._stamp():
                break

    def uses(self) -> Indices:
        return np.bincount(find_incidence(self.groups)[1], minlength=len(self._kept))

    def _solvable(self, group: Batch, wanted: Mask) -> Iterator[tuple[int, Indices]]:
        """For each column, the terms that can be solved for a wanted slot in it."""
        for column, slope in enumerate(split(group)[0]):
            terms = np.flatnonzero(wanted[group.slots[:, column]])
            if slope is not None and len(terms):
                part = group.take(terms)
                is_once = (part.slots == part.slots[:, [column]]).sum(axis=1) == 1
                is_nonzero = is_usable(part.evaluate(slope, self._coefficients.values))
                yield column, terms[is_once & is_nonzero]

    def _inverse_slope(self, group: Batch, column: int) -> Indices:
        """-1 over the coefficient of the column."""
        slope = self._coefficients.derive(group, split(group)[0][column] or ZERO)
        self._coefficients.assume_nonzero(slope)
        return self._coefficients.minus_ratio(np.full_like(slope, 1), slope)

    def _drop_unused(self) -> bool:
        # A formula that can fail stays in the system, so that a run notices when it does.
        is_taken = mask_of(
            self._row_count, joined([g.rows for g in self.groups if _can_fail(g.template)])
        )
        target, factor = np.full(self._row_count, -1), np.full(self._row_count, MINUS_ONE_PARAMETER)
        unused = (self.uses() == 1) & ~self._kept
        for group in self.groups:
            for column, terms in self._solvable(group, unused):
                terms = terms[~is_taken[group.rows[terms]]]
                part = group.take(terms[np.unique(group.rows[terms], return_index=True)[1]])
                is_taken[part.rows] = True
                target[part.rows] = part.slots[:, column]
                factor[part.rows] = self._inverse_slope(part, column)
        self._define(target, factor)
        return bool((target >= 0).any())

    def _define(self, target: Indices, factor: Indices) -> list[Batch]:
        """Rows with a target leave, and define it. Returns their terms without it."""
        rests = [
            part for g in select_rows(self.groups, target >= 0) for part in _without(g, target)
        ]
        self.definitions += [scaled(g, g.template, factor[g.rows], target[g.rows]) for g in rests]
        self.groups = select_rows(self.groups, target < 0)
        return rests

    def condense(self, is_rate: Mask) -> None:
        """Take out the nodes that only lead into a state's equation, as between R and L in series.

        The node's own linear row is added to that equation.
        """
        count, wanted = self._row_count, (self.uses() == 2) & ~self._kept
        rows, slots = find_incidence(self.groups)
        has_rate, widths = mask_of(count, rows[is_rate[slots]]), np.bincount(rows, minlength=count)
        bent = joined([g.rows for g in self.groups if not split(g)[1].is_fixed])
        is_own = ~has_rate & ~mask_of(count, bent) & (widths <= _WIDEST_CONDENSED)
        row_of, slope_of = np.full((2, 2, len(wanted)), -1)
        for side, chosen in enumerate((is_own, has_rate)):
            for group in select_rows(self.groups, chosen):
                for column, terms in self._solvable(group, wanted):
                    part = group.take(terms)
                    slope = self._coefficients.derive(part, split(group)[0][column] or ZERO)
                    row_of[side, part.slots[:, column]] = part.rows
                    slope_of[side, part.slots[:, column]] = slope
        nodes = np.flatnonzero((row_of >= 0).all(axis=0))
        for side in (0, 1):
            nodes = nodes[np.unique(row_of[side, nodes], return_index=True)[1]]
        if len(nodes) >= _FEWEST_CONDENSED:
            self._merge_rows(nodes, row_of[:, nodes], slope_of[:, nodes])

    def _merge_rows(self, nodes: Indices, rows: Indices, slopes: Indices) -> None:
        """`rows` and `slopes` have a line for each node's own row, and one for the state's."""
        coefficients, (own, other) = self._coefficients, rows
        target, factor, weight, into, read = np.full((5, self._row_count), -1)
        coefficients.assume_nonzero(slopes[0])
        factor[own] = coefficients.minus_ratio(np.full_like(nodes, ONE_PARAMETER), slopes[0])
        target[own], weight[own], into[own] = (
            nodes,
            coefficients.times(slopes[1], factor[own]),
            other,
        )
        read[other] = nodes
        moved = [
            scaled(g, g.template, weight[g.rows], into[g.rows])
            for g in self._define(target, factor)
        ]
        left = [part for g in select_rows(self.groups, read >= 0) for part in _without(g, read)]
        left = [part.with_template(part.template) for part in left]
        self.groups = merge_batches([*select_rows(self.groups, read < 0), *left, *moved])

    def _stamp(self) -> bool:
        definitions, rows = self._choose_definitions()
        if not definitions:
            return False
        which, line = np.full(len(self._kept), -1), np.zeros(len(self._kept), dtype=np.int64)
        for index, definition in enumerate(definitions):
            which[definition.rows], line[definition.rows] = index, np.arange(len(definition))
        groups = []
        for group in select_rows(self.groups, ~mask_of(self._row_count, rows)):
            for pattern, terms in equal_rows(which[group.slots]):
                part = group.take(terms)
                inserted = {
                    column: definitions[index].take(line[part.slots[:, column]])
                    for column, index in enumerate(pattern.tolist())
                    if index >= 0
                }
                groups.append(_with_inserted(part, inserted) if inserted else part)
        self.groups = merge_batches(groups)
        self.definitions += definitions
        return True

    def _choose_definitions(self) -> tuple[list[Batch], Indices]:
        """Definitions of which none reads another, and the rows that they come from."""
        offers = list(self._offers())
        if not offers:
            return [], joined([])
        rows = joined([group.rows for group, _ in offers])
        slots = joined([group.slots[:, column] for group, column in offers])
        # One cost for a whole offer, so that like parts are treated alike. The scrambled part
        # breaks a chain of definitions in many places at once.
        costs = [
            len(group.columns) + (index * 0.618) % 1 for index, (group, _) in enumerate(offers)
        ]
        cost = np.repeat(costs, [len(group) for group, _ in offers])
        chosen = best_of_each(slots, cost)
        chosen = chosen[best_of_each(rows[chosen], cost[chosen])]
        is_chosen = mask_of(len(rows), self._without_conflicts(chosen, rows, slots, cost))
        definitions = []
        ends = np.cumsum([len(group) for group, _ in offers])
        for (group, column), taken in zip(offers, np.split(is_chosen, ends[:-1]), strict=True):
            if len(part := group.take(taken)):
                rest = substitute(part.template, {variable(column): ZERO})
                factor = self._inverse_slope(part, column)
                definitions.append(scaled(part, rest, factor, part.slots[:, column]))
        return merge_batches(definitions, keep_zeros=True), rows[is_chosen]

    def _offers(self) -> Iterator[tuple[Batch, int]]:
        """Equations of one term, each with a column that it could define."""
        terms_in_row = np.bincount(joined([g.rows for g in self.groups]), minlength=self._row_count)
        uses, is_local, slopes = self.uses(), self._local_slots(), self._largest_slopes()
        for group in select_rows(self.groups, terms_in_row == 1):
            is_cheap = (uses - 1) * (len(group.columns) - 1) <= _MOST_COPIED
            wanted = is_local & is_cheap & (uses > 1) & ~self._kept
            if (
                group.template.reads & CLOCK
            ):  # a signal stays under error control, lest a kink hide it
                wanted &= ~implicit_slots(self.groups, len(wanted))
            for column, terms in self._solvable(group, wanted):
                rest = substitute(group.template, {variable(column): ZERO})
                if len(terms) and rest is not ZERO:
                    part = group.take(terms)
                    if len(part := part.take(self._is_accurate(part, column, slopes))):
                        yield part, column

    def _largest_slopes(self) -> Floats:
        """For each slot, the largest fixed coefficient with which it is read."""
        largest = np.zeros(len(self._kept))
        for group in self.groups:
            for slots, slope in zip(group.slots.T, split(group)[0], strict=True):
                if slope is not None:
                    np.fmax.at(
                        largest, slots, abs(group.evaluate(slope, self._coefficients.values))
                    )
        return largest

    def _is_accurate(self, group: Batch, column: int, largest_slopes: Floats) -> Mask:
        """A difference is not stamped where its rounding would be magnified.

        The voltage across a nano-ohm stays an unknown: the two potentials cannot resolve it.
        """
        rest = substitute(group.template, {variable(column): ZERO})
        if not any(node.op in ("add", "sub") and not node.is_fixed for node in walk(rest)):
            return np.ones(len(group), dtype=bool)
        p, slopes = self._coefficients.values, split(group)[0]
        sizes = [abs(group.evaluate(slope or ONE, p)) for slope in slopes]
        others = np.max(sizes[:column] + sizes[column + 1 :] or [np.ones(len(group))], axis=0)
        gain = largest_slopes[group.slots[:, column]] / sizes[column] * others
        limit = min(_LARGEST_GAIN, _WIDEST_GAINS * gain[gain > 0].min(initial=1))
        return np.asarray(gain <= limit)

    def _local_slots(self) -> Mask:
        """Slots that one part alone reads, apart from flow balances."""
        lowest = np.full(len(self._kept), np.iinfo(np.int64).max)
        highest = np.full(len(self._kept), -1)
        for group in self.groups:
            parts = self._row_part[group.origins]
            for slots in group.slots[parts >= 0].T:
                np.minimum.at(lowest, slots, parts[parts >= 0])
                np.maximum.at(highest, slots, parts[parts >= 0])
        return lowest >= highest

    def _without_conflicts(
        self, chosen: Indices, rows: Indices, slots: Indices, cost: np.ndarray
    ) -> Indices:
        offer_of_row, offer_of_slot = np.full(self._row_count, -1), np.full(len(self._kept), -1)
        offer_of_row[rows[chosen]], offer_of_slot[slots[chosen]] = chosen, chosen
        entry_rows, entry_slots = find_incidence(self.groups)
        reader, read = offer_of_row[entry_rows], offer_of_slot[entry_slots]
        clash = (reader >= 0) & (read >= 0) & (reader != read)
        reader, read = reader[clash], read[clash]
        scramble = 0.618 * np.arange(len(cost)) % 1
        waits = (cost[reader] > cost[read]) | (
            (cost[reader] == cost[read]) & (scramble[reader] > scramble[read])
        )
        return np.setdiff1d(chosen, np.where(waits, reader, read))


def _without(group: Batch, slot_of_row: Indices) -> Iterator[Batch]:
    """The terms, with zero in place of each row's slot."""
    for is_gone, terms in equal_rows(group.slots == slot_of_row[group.rows, None]):
        zeros = {variable(column): ZERO for column in np.flatnonzero(is_gone).tolist()}
        yield replace(group.take(terms), template=substitute(group.template, zeros))


def implicit_slots(groups: list[Batch], size: int) -> Mask:
    """Those that a term reads other than linearly."""
    is_implicit = np.zeros(size, dtype=bool)
    for group in groups:
        is_implicit[group.slots[:, [slope is None for slope in split(group)[0]]]] = True
    return is_implicit


def _with_inserted(group: Batch, definitions: dict[int, Batch]) -> Batch:
    """The terms, with the variable of each given column replaced by its definition."""
    replacements = {}
    is_balance = len(group.columns) == 1
    for column, definition in definitions.items():
        first_variable, first_parameter = group.slots.shape[1], group.parameters.shape[1]
        shifted = {variable(k): variable(first_variable + k) for k in definition.columns}
        for k in range(definition.parameters.shape[1]):
            shifted[parameter(k)] = parameter(first_parameter + k)
        replacements[variable(column)] = substitute(definition.template, shifted)
        group = replace(
            group,
            slots=np.hstack([group.slots, definition.slots]),
            parameters=np.hstack([group.parameters, definition.parameters]),
            origins=definition.origins if is_balance else group.origins,
        )
    return group.with_template(substitute(group.template, replacements))


@cached_by_shape(2_000)
def _can_fail(shape: Node) -> bool:
    return any(map(is_partial, walk(shape)))
