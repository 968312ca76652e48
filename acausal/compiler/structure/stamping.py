"""Derives modified nodal analysis from the equations.

If a part gives a variable explicitly, its definition is substituted ("stamped") into the part's
other equations and the flow balances. A variable that nothing uses is removed with its row.
Neither is then an unknown: both are computed from their definitions when a result is read.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from acausal.compiler.flat.batches import Batch, find_incidence, merge_batches, select_rows
from acausal.compiler.structure.coefficients import Coefficients, is_usable
from acausal.compiler.structure.terms import scale_terms, split
from acausal.core.arrays import Floats, Indices, Mask, best_of_each, equal_rows, joined, mask_of
from acausal.ir.names import MINUS_ONE_PARAMETER
from acausal.symbolic import nodes as symbolic
from acausal.symbolic.calculus import can_be_undefined
from acausal.symbolic.nodes import (
    ONE,
    TIME_OR_FLAG,
    ZERO,
    Node,
    parameter,
    substitute,
    variable,
    walk,
)

_MAX_ROUNDS = 40
_MAX_GAIN = 2e6  # from a potential to a flow, in SI units
_MAX_GAIN_RATIO = 1e9  # the ratio of the largest gain to the smallest
_MAX_COPIED = 24  # variables of a definition times its uses: more would fill the matrix
_MAX_CONDENSED_WIDTH = 4  # variables in a node's row
_MIN_CONDENSED = 32  # nodes; fewer gain no speed, and messages are clearer without condensing


class Stamper:
    """Eliminates slots from `batches`, and records their `definitions` in that order."""

    def __init__(
        self, batches: list[Batch], kept: Mask, row_part: Indices, coefficients: Coefficients
    ) -> None:
        self.batches = batches
        self.definitions: list[Batch] = []  # the row of a term is the slot that it adds to
        self.kept = kept  # the slots that must not be eliminated
        self._row_part = row_part
        self._coefficients = coefficients
        self._row_count = int(joined([batch.rows for batch in batches]).max(initial=0)) + 1

    def run(self) -> None:
        for _ in range(_MAX_ROUNDS):
            if not self._drop_unused() and not self._stamp():
                break

    def count_uses(self) -> Indices:
        return np.bincount(find_incidence(self.batches)[1], minlength=len(self.kept))

    def _find_solvable(self, batch: Batch, wanted: Mask) -> Iterator[tuple[int, Indices]]:
        """Yield for each column the terms that can be solved for a wanted slot in it."""
        for column, partial in enumerate(split(batch)[0]):
            terms = np.flatnonzero(wanted[batch.slots[:, column]])
            if partial is not None and len(terms):
                part = batch.take(terms)
                is_once = (part.slots == part.slots[:, [column]]).sum(axis=1) == 1
                is_nonzero = is_usable(part.evaluate(partial, self._coefficients.values))
                yield column, terms[is_once & is_nonzero]

    def _derive_coefficient(self, batch: Batch, column: int) -> Indices:
        return self._coefficients.derive(batch, split(batch)[0][column] or ZERO)

    def _invert_coefficient(self, batch: Batch, column: int) -> Indices:
        return self._coefficients.minus_inverse(self._derive_coefficient(batch, column))

    def _drop_unused(self) -> bool:
        # A formula that can fail stays in the system, so that a run notices when it does.
        can_fail = joined([b.rows for b in self.batches if _can_fail(b.template)])
        is_taken = mask_of(self._row_count, can_fail)
        target, factor = np.full(self._row_count, -1), np.full(self._row_count, MINUS_ONE_PARAMETER)
        unused = (self.count_uses() == 1) & ~self.kept
        for batch in self.batches:
            for column, terms in self._find_solvable(batch, unused):
                terms = terms[~is_taken[batch.rows[terms]]]
                part = batch.take(terms[np.unique(batch.rows[terms], return_index=True)[1]])
                is_taken[part.rows] = True
                target[part.rows] = part.slots[:, column]
                factor[part.rows] = self._invert_coefficient(part, column)
        self._define(target, factor)
        return bool((target >= 0).any())

    def _define(self, target: Indices, factor: Indices) -> list[Batch]:
        """Turn the rows with a target into its definition. Return their terms without it."""
        defining = select_rows(self.batches, target >= 0)
        rests = [part for batch in defining for part in _zero_slots(batch, target)]
        self.definitions += _move_rows(rests, factor, target)
        self.batches = select_rows(self.batches, target < 0)
        return rests

    def condense(self, is_derivative: Mask) -> None:
        """Eliminate the nodes that only feed a state's equation, as between R and L in series.

        The node's own linear row is added to that equation.
        """
        count, wanted = self._row_count, (self.count_uses() == 2) & ~self.kept
        rows, slots = find_incidence(self.batches)
        has_derivative = mask_of(count, rows[is_derivative[slots]])
        widths = np.bincount(rows, minlength=count)
        nonlinear = joined([b.rows for b in self.batches if not split(b)[1].is_fixed])
        is_own = ~has_derivative & ~mask_of(count, nonlinear) & (widths <= _MAX_CONDENSED_WIDTH)
        row_of, partial_of = np.full((2, 2, len(wanted)), -1)
        for side, chosen in enumerate((is_own, has_derivative)):
            for batch in select_rows(self.batches, chosen):
                for column, terms in self._find_solvable(batch, wanted):
                    part = batch.take(terms)
                    row_of[side, part.slots[:, column]] = part.rows
                    partial_of[side, part.slots[:, column]] = self._derive_coefficient(part, column)
        nodes = np.flatnonzero((row_of >= 0).all(axis=0))
        for side in (0, 1):
            nodes = nodes[np.unique(row_of[side, nodes], return_index=True)[1]]
        if len(nodes) >= _MIN_CONDENSED:
            self._merge_rows(nodes, row_of[:, nodes], partial_of[:, nodes])

    def _merge_rows(self, nodes: Indices, rows: Indices, partials: Indices) -> None:
        """Add each node's own row to its state's row. These are lines 0 and 1 of the arrays."""
        coefficients, (own, other) = self._coefficients, rows
        target, factor, weight, into, read = np.full((5, self._row_count), -1)
        factor[own] = coefficients.minus_inverse(partials[0])
        weight[own] = coefficients.times(partials[1], factor[own])
        target[own], into[own], read[other] = nodes, other, nodes
        moved = _move_rows(self._define(target, factor), weight, into)
        left = [part for b in select_rows(self.batches, read >= 0) for part in _zero_slots(b, read)]
        left = [part.with_template(part.template) for part in left]
        self.batches = merge_batches([*select_rows(self.batches, read < 0), *left, *moved])

    def _stamp(self) -> bool:
        definitions, rows = self._choose_definitions()
        if not definitions:
            return False
        which, line = np.full(len(self.kept), -1), np.zeros(len(self.kept), dtype=np.int64)
        for index, definition in enumerate(definitions):
            which[definition.rows], line[definition.rows] = index, np.arange(len(definition))
        batches = []
        for batch in select_rows(self.batches, ~mask_of(self._row_count, rows)):
            for pattern, terms in equal_rows(which[batch.slots]):
                part = batch.take(terms)
                inserted = {
                    column: definitions[index].take(line[part.slots[:, column]])
                    for column, index in enumerate(pattern.tolist())
                    if index >= 0
                }
                batches.append(_insert_definitions(part, inserted) if inserted else part)
        self.batches = merge_batches(batches)
        self.definitions += definitions
        return True

    def _choose_definitions(self) -> tuple[list[Batch], Indices]:
        """Return definitions that do not read each other, and the rows that they come from."""
        candidates = list(self._list_candidates())
        if not candidates:
            return [], joined([])
        rows = joined([batch.rows for batch, _ in candidates])
        slots = joined([batch.slots[:, column] for batch, column in candidates])
        # A whole batch has one cost, so that equal parts are treated alike. The pseudo-random
        # fraction breaks a chain of definitions in many places at once.
        costs = [len(b.columns) + (index * 0.618) % 1 for index, (b, _) in enumerate(candidates)]
        cost = np.repeat(costs, [len(batch) for batch, _ in candidates])
        chosen = best_of_each(slots, cost)
        chosen = chosen[best_of_each(rows[chosen], cost[chosen])]
        is_chosen = mask_of(len(rows), self._drop_conflicts(chosen, rows, slots, cost))
        definitions = []
        ends = np.cumsum([len(batch) for batch, _ in candidates])
        for (batch, column), taken in zip(candidates, np.split(is_chosen, ends[:-1]), strict=True):
            if len(part := batch.take(taken)):
                rest = substitute(part.template, {variable(column): ZERO})
                factor = self._invert_coefficient(part, column)
                definitions.append(scale_terms(part, rest, factor, part.slots[:, column]))
        return merge_batches(definitions, keep_zeros=True), rows[is_chosen]

    def _list_candidates(self) -> Iterator[tuple[Batch, int]]:
        """Yield the equations that have one term, each with a column that it could define."""
        terms_in_row = np.bincount(
            joined([b.rows for b in self.batches]), minlength=self._row_count
        )
        uses, is_local = self.count_uses(), self._find_local_slots()
        partials = self._find_largest_partials()
        for batch in select_rows(self.batches, terms_in_row == 1):
            is_cheap = (uses - 1) * (len(batch.columns) - 1) <= _MAX_COPIED
            wanted = is_local & is_cheap & (uses > 1) & ~self.kept
            # A signal stays under error control, because a kink could otherwise hide it.
            if batch.template.reads & TIME_OR_FLAG:
                wanted &= ~find_implicit_slots(self.batches, len(wanted))
            for column, terms in self._find_solvable(batch, wanted):
                rest = substitute(batch.template, {variable(column): ZERO})
                if len(terms) and rest is not ZERO:
                    part = batch.take(terms)
                    if len(part := part.take(self._is_accurate(part, column, partials))):
                        yield part, column

    def _find_largest_partials(self) -> Floats:
        """Return for each slot the largest constant coefficient with which it is read."""
        largest, p = np.zeros(len(self.kept)), self._coefficients.values
        for batch in self.batches:
            for slots, partial in zip(batch.slots.T, split(batch)[0], strict=True):
                if partial is not None:
                    np.fmax.at(largest, slots, abs(batch.evaluate(partial, p)))
        return largest

    def _is_accurate(self, batch: Batch, column: int, largest_partials: Floats) -> Mask:
        """Return false for the terms with a difference whose rounding stamping would magnify.

        The voltage across a nano-ohm stays an unknown, because the two potentials cannot resolve
        it.
        """
        rest = substitute(batch.template, {variable(column): ZERO})
        if not any(node.op in ("add", "sub") and not node.is_fixed for node in walk(rest)):
            return np.ones(len(batch), dtype=bool)
        p, partials = self._coefficients.values, split(batch)[0]
        sizes = [abs(batch.evaluate(partial or ONE, p)) for partial in partials]
        others = np.max(sizes[:column] + sizes[column + 1 :] or [np.ones(len(batch))], axis=0)
        gain = largest_partials[batch.slots[:, column]] / sizes[column] * others
        limit = min(_MAX_GAIN, _MAX_GAIN_RATIO * gain[gain > 0].min(initial=1))
        return np.asarray(gain <= limit)

    def _find_local_slots(self) -> Mask:
        """Return the slots that only one part reads, apart from flow balances."""
        lowest = np.full(len(self.kept), np.iinfo(np.int64).max)
        highest = np.full(len(self.kept), -1)
        for batch in self.batches:
            parts = self._row_part[batch.origins]
            for slots in batch.slots[parts >= 0].T:
                np.minimum.at(lowest, slots, parts[parts >= 0])
                np.maximum.at(highest, slots, parts[parts >= 0])
        return lowest >= highest

    def _drop_conflicts(
        self, chosen: Indices, rows: Indices, slots: Indices, cost: np.ndarray
    ) -> Indices:
        """Of two chosen candidates of which one reads the other, drop the more costly."""
        of_row, of_slot = np.full(self._row_count, -1), np.full(len(self.kept), -1)
        of_row[rows[chosen]], of_slot[slots[chosen]] = chosen, chosen
        entry_rows, entry_slots = find_incidence(self.batches)
        reader, read = of_row[entry_rows], of_slot[entry_slots]
        clash = (reader >= 0) & (read >= 0) & (reader != read)
        reader, read = reader[clash], read[clash]
        scramble = 0.618 * np.arange(len(cost)) % 1
        is_tied = cost[reader] == cost[read]
        waits = np.where(is_tied, scramble[reader] > scramble[read], cost[reader] > cost[read])
        return np.setdiff1d(chosen, np.where(waits, reader, read))


def _move_rows(batches: list[Batch], factor: Indices, target: Indices) -> list[Batch]:
    """Return the terms of each row times its factor, in its target row."""
    return [scale_terms(b, b.template, factor[b.rows], target[b.rows]) for b in batches]


def _zero_slots(batch: Batch, slot_of_row: Indices) -> Iterator[Batch]:
    """Yield the terms with zero in place of each row's slot."""
    for is_gone, terms in equal_rows(batch.slots == slot_of_row[batch.rows, None]):
        zeros = {variable(column): ZERO for column in np.flatnonzero(is_gone).tolist()}
        yield replace(batch.take(terms), template=substitute(batch.template, zeros))


def find_implicit_slots(batches: list[Batch], size: int) -> Mask:
    """Return the slots that some term reads without a constant coefficient."""
    is_implicit = np.zeros(size, dtype=bool)
    for batch in batches:
        is_implicit[batch.slots[:, [partial is None for partial in split(batch)[0]]]] = True
    return is_implicit


def _insert_definitions(batch: Batch, definitions: dict[int, Batch]) -> Batch:
    """Return the terms with the variable of each given column replaced by its definition."""
    replacements = {}
    is_balance = len(batch.columns) == 1
    for column, definition in definitions.items():
        first_variable, first_parameter = batch.slots.shape[1], batch.parameters.shape[1]
        shifted = {variable(k): variable(first_variable + k) for k in definition.columns}
        for k in range(definition.parameters.shape[1]):
            shifted[parameter(k)] = parameter(first_parameter + k)
        replacements[variable(column)] = substitute(definition.template, shifted)
        batch = replace(
            batch,
            slots=np.hstack([batch.slots, definition.slots]),
            parameters=np.hstack([batch.parameters, definition.parameters]),
            origins=definition.origins if is_balance else batch.origins,
        )
    return batch.with_template(substitute(batch.template, replacements))


@symbolic.cache_by_template(2_000)
def _can_fail(template: Node) -> bool:
    return any(map(can_be_undefined, walk(template)))
