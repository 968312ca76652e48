"""Coefficients that the compiler derives from parameters, and what it assumed about them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np

from acausal.compiler.flat.batches import Batch
from acausal.core.arrays import Floats, Indices, Mask, distinct, ints, joined, mask_of
from acausal.ir.names import CONSTANTS, MINUS_ONE_PARAMETER, ONE_PARAMETER, ZERO_PARAMETER
from acausal.symbolic.nodes import Node, parameter
from acausal.tables.piecewise import Piecewise, is_handle, tables_in

_WIDEST_CHANGE = 1e5  # of a coefficient that was divided by; beyond it other pivots may be better
_A, _B = parameter(0), parameter(1)


@dataclass(frozen=True)
class Recipe:
    """Recomputes the coefficients for other parameter values, if the structure still holds."""

    values: Floats
    """The model's parameters as compiled, followed by the coefficients."""
    bindings: list[Batch]
    nonzero: Indices
    pinned: Indices
    numbers: Indices
    """Parameters that may be tables, and were not."""
    tables: tuple[Piecewise, ...]
    """Those whose handles are among the values."""
    _reached: dict[bytes, list[Batch]] = field(default_factory=dict, init=False, repr=False)

    def apply(self, parameters: Floats) -> Floats | None:
        """Parameters and coefficients, or None if these values need another structure."""
        changed = np.flatnonzero(parameters != self.values[: len(parameters)])
        if len(changed) == 0:
            return self.values
        if is_handle(parameters[self.numbers]).any():
            return None
        values = self.values.copy()
        values[: len(parameters)] = parameters
        for group in self._following(changed):
            values[group.rows] = group.evaluate(group.template, values)
        unchanged = np.array_equal(values[self.pinned], self.values[self.pinned])
        with np.errstate(all="ignore"):
            factors = abs(values[self.nonzero] / self.values[self.nonzero])
        is_near = (factors < _WIDEST_CHANGE) & (factors > 1 / _WIDEST_CHANGE)
        is_defined = not (np.isnan(values) > np.isnan(self.values)).any()
        return values if unchanged and is_defined and is_near.all() else None

    def _following(self, changed: Indices) -> list[Batch]:
        """The bindings that these parameters reach. Run after run it is mostly the same ones."""
        key, known = changed.tobytes(), self._reached
        if (groups := known.get(key)) is None:
            is_moved, groups = mask_of(len(self.values), changed), []
            for group in self.bindings:
                if len(part := group.take(is_moved[group.parameters].any(axis=1))):
                    is_moved[part.rows] = True
                    groups.append(part)
            known.clear()
            known[key] = groups
        return groups


def is_usable(values: Floats) -> Mask:
    """Whether one may divide by each value."""
    usable: Mask = np.isfinite(values) & (values != 0)
    return usable


class Coefficients:
    """A growing table of values. All arithmetic here is on arrays of slots in that table."""

    def __init__(self, parameters: Floats) -> None:
        self.values = parameters.copy()
        self._size = len(parameters)
        self._is_literal = np.arange(self._size) < len(CONSTANTS)
        self._bindings: list[Batch] = []
        self._nonzero: list[Indices] = []
        self._pinned: list[Indices] = []
        self._numbers: list[Indices] = []

    def recipe(self) -> Recipe:
        nonzero, pinned = distinct(joined(self._nonzero)), distinct(joined(self._pinned))
        values, numbers = self.values[: self._size].copy(), joined(self._numbers)
        return Recipe(values, self._bindings, nonzero, pinned, numbers, tables_in(values))

    def assume_nonzero(self, slots: Indices) -> None:
        self._nonzero.append(slots[~self._is_literal[slots]])

    def assume_unchanged(self, slots: Indices) -> None:
        self._pinned.append(slots[~self._is_literal[slots]])

    def assume_numbers(self, slots: Indices) -> None:
        self._numbers.append(slots)

    def literals(self, values: Floats) -> Indices:
        """Slots for numbers that no parameter can change."""
        if len(values) and values[0] in CONSTANTS and (values == values[0]).all():
            return np.full(len(values), CONSTANTS.index(values[0]))
        slots = np.full(len(values), -1)
        for slot, value in enumerate(CONSTANTS):
            slots[values == value] = slot
        numbers, which = np.unique(values[slots < 0], return_inverse=True)
        slots[slots < 0] = self._append(numbers, literal=True)[which]
        return slots

    def derive(self, group: Batch, node: Node) -> Indices:
        """A slot for each term of the group that holds the value of the fixed expression."""
        if node.op == "parameter":
            return group.parameters[:, node.value].copy()
        if node.op == "constant":
            return self.literals(np.full(len(group), node.value))
        group = group.with_template(node)
        values = group.evaluate(group.template, self.values)
        is_literal = self._is_literal[group.parameters].all(axis=1)
        slots = np.empty(len(group), dtype=np.int64)
        slots[is_literal] = self.literals(values[is_literal])
        if not is_literal.all():
            slots[~is_literal] = targets = self._append(values[~is_literal], literal=False)
            bound = group.take(~is_literal)
            read, written = (
                cast("Any", ints(a)) for a in (bound.parameters, targets)
            )  # for memory
            self._bindings.append(Batch(bound.template, bound.slots, read, written, written))
        return slots

    def plus(self, a: Indices, b: Indices) -> Indices:
        return self._combine(_A + _B, a, b, np.maximum(a, b), np.minimum(a, b) == ZERO_PARAMETER)

    def times(self, a: Indices, b: Indices) -> Indices:
        low, high = np.minimum(a, b), np.maximum(a, b)
        shortcut = np.where(low == ZERO_PARAMETER, ZERO_PARAMETER, high)
        shortcut[low == MINUS_ONE_PARAMETER] = ONE_PARAMETER
        return self._combine(
            _A * _B, a, b, shortcut, (low <= ONE_PARAMETER) | (high == MINUS_ONE_PARAMETER)
        )

    def minus_ratio(self, a: Indices, b: Indices) -> Indices:
        """-a / b."""
        flips = (b == ONE_PARAMETER) & ((a == ONE_PARAMETER) | (a == MINUS_ONE_PARAMETER))
        shortcut = np.where(flips, ONE_PARAMETER + MINUS_ONE_PARAMETER - a, a)
        is_short = flips | (a == ZERO_PARAMETER) | (b == MINUS_ONE_PARAMETER)
        return self._combine(-_A / _B, a, b, shortcut, is_short)

    def _combine(self, node: Node, a: Indices, b: Indices, slots: Indices, done: Mask) -> Indices:
        if not done.all():
            operands = np.column_stack([a[~done], b[~done]])
            rows = operands[:, 0]
            slots[~done] = self.derive(Batch(node, operands[:, :0], operands, rows, rows), node)
        return slots

    def _append(self, values: Floats, literal: bool) -> Indices:
        slots = np.arange(self._size, self._size + len(values))
        self._size += len(values)
        if self._size > len(self.values):
            self.values = np.resize(self.values, self._size * 3 // 2)
            self._is_literal = np.resize(self._is_literal, len(self.values))
        self.values[slots], self._is_literal[slots] = values, literal
        return slots
