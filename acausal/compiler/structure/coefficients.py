"""Derives coefficients from parameters, and records what the compiler assumed about them."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from acausal.compiler.flat.batches import Batch
from acausal.core.arrays import Floats, Indices, Mask, distinct, ints, joined, mask_of
from acausal.ir.names import CONSTANTS, MINUS_ONE_PARAMETER, ONE_PARAMETER, ZERO_PARAMETER
from acausal.symbolic.nodes import Node, parameter
from acausal.tables.parameter_array import ParameterArray

_MAX_CHANGE = 1e5  # if a divisor changes by a larger factor, other pivots may be better
_A, _B = parameter(0), parameter(1)


@dataclass(frozen=True)
class Recipe:
    """Recomputes the coefficients for other parameter values, if the structure still holds."""

    values: ParameterArray
    """The model's parameters as compiled, followed by the coefficients."""
    bindings: list[Batch]
    nonzero: Indices  # the values by which the compiler divided
    pinned: Indices  # the values that must not change
    numbers: Indices  # the parameters that may be tables, but were numbers
    _affected: dict[bytes, list[Batch]] = field(default_factory=dict, init=False, repr=False)

    def apply(self, parameters: ParameterArray) -> ParameterArray | None:
        """Return the parameters and coefficients, or None if they need another structure."""
        changed = np.flatnonzero(parameters.find_changes(self.values))
        if len(changed) == 0:
            return self.values
        if parameters.is_table(self.numbers).any():
            return None
        values = parameters.with_numbers(self.values.numbers.copy())
        values.numbers[changed] = parameters[changed]
        for batch in self._find_affected(changed):
            values.numbers[batch.rows] = batch.evaluate(batch.template, values)
        unchanged = not values.take(self.pinned).find_changes(self.values.take(self.pinned)).any()
        with np.errstate(all="ignore"):
            factors = abs(values[self.nonzero] / self.values[self.nonzero])
        is_near = (factors < _MAX_CHANGE) & (factors > 1 / _MAX_CHANGE)
        is_defined = not (np.isnan(values.numbers) > np.isnan(self.values.numbers)).any()
        return values if unchanged and is_defined and is_near.all() else None

    def _find_affected(self, changed: Indices) -> list[Batch]:
        """Return the bindings that depend on these parameters. The last answer is cached."""
        key, known = changed.tobytes(), self._affected
        if (batches := known.get(key)) is None:
            is_moved, batches = mask_of(len(self.values), changed), []
            for batch in self.bindings:
                if len(part := batch.take(is_moved[batch.parameters].any(axis=1))):
                    is_moved[part.rows] = True
                    batches.append(part)
            known.clear()
            known[key] = batches
        return batches


def is_usable(values: Floats) -> Mask:
    """Return whether each value can be a divisor."""
    usable: Mask = np.isfinite(values) & (values != 0)
    return usable


class Coefficients:
    """A growing table of values. The arithmetic methods take and return indices into it."""

    def __init__(self, parameters: ParameterArray) -> None:
        self.values = parameters.take(...)
        self._size = len(parameters)
        self._is_literal = np.arange(self._size) < len(CONSTANTS)
        self._bindings: list[Batch] = []
        self._nonzero: list[Indices] = []
        self._pinned: list[Indices] = []
        self._numbers: list[Indices] = []

    def make_recipe(self) -> Recipe:
        nonzero, pinned = distinct(joined(self._nonzero)), distinct(joined(self._pinned))
        values, numbers = self.values.take(slice(self._size)), joined(self._numbers)
        return Recipe(values, self._bindings, nonzero, pinned, numbers)

    def assume_nonzero(self, places: Indices) -> None:
        self._nonzero.append(places[~self._is_literal[places]])

    def assume_unchanged(self, places: Indices) -> None:
        self._pinned.append(places[~self._is_literal[places]])

    def assume_numbers(self, places: Indices) -> None:
        self._numbers.append(places)

    def store_literals(self, values: Floats) -> Indices:
        """Return indices for numbers that no parameter can change."""
        if len(values) and values[0] in CONSTANTS and (values == values[0]).all():
            return np.full(len(values), CONSTANTS.index(values[0]))
        places = np.full(len(values), -1)
        for place, value in enumerate(CONSTANTS):
            places[values == value] = place
        numbers, which = np.unique(values[places < 0], return_inverse=True)
        places[places < 0] = self._append(numbers, literal=True)[which]
        return places

    def derive(self, batch: Batch, node: Node) -> Indices:
        """Evaluate a constant expression for each term, and return the indices of the values."""
        if node.op == "parameter":
            return batch.parameters[:, node.value].copy()
        if node.op == "constant":
            return self.store_literals(np.full(len(batch), node.value))
        batch = batch.with_template(node)
        values = batch.evaluate(batch.template, self.values)
        is_literal = self._is_literal[batch.parameters].all(axis=1)
        places = np.empty(len(batch), dtype=np.int64)
        places[is_literal] = self.store_literals(values[is_literal])
        if not is_literal.all():
            places[~is_literal] = targets = self._append(values[~is_literal], literal=False)
            bound = batch.take(~is_literal)
            narrow: Any = ints  # to save memory
            read, written = narrow(bound.parameters), narrow(targets)
            self._bindings.append(Batch(bound.template, bound.slots, read, written, written))
        return places

    def plus(self, a: Indices, b: Indices) -> Indices:
        return self._combine(_A + _B, a, b, np.maximum(a, b), np.minimum(a, b) == ZERO_PARAMETER)

    def times(self, a: Indices, b: Indices) -> Indices:
        low, high = np.minimum(a, b), np.maximum(a, b)
        shortcut = np.where(low == ZERO_PARAMETER, ZERO_PARAMETER, high)
        shortcut[low == MINUS_ONE_PARAMETER] = ONE_PARAMETER
        is_short = (low <= ONE_PARAMETER) | (high == MINUS_ONE_PARAMETER)
        return self._combine(_A * _B, a, b, shortcut, is_short)

    def minus_ratio(self, a: Indices, b: Indices) -> Indices:
        """Return the indices of -a / b."""
        flips = (b == ONE_PARAMETER) & ((a == ONE_PARAMETER) | (a == MINUS_ONE_PARAMETER))
        shortcut = np.where(flips, ONE_PARAMETER + MINUS_ONE_PARAMETER - a, a)
        is_short = flips | (a == ZERO_PARAMETER) | (b == MINUS_ONE_PARAMETER)
        return self._combine(-_A / _B, a, b, shortcut, is_short)

    def minus_inverse(self, a: Indices) -> Indices:
        """Return the indices of -1 / a, and assume that a stays nonzero."""
        self.assume_nonzero(a)
        return self.minus_ratio(np.full_like(a, ONE_PARAMETER), a)

    def _combine(self, node: Node, a: Indices, b: Indices, places: Indices, done: Mask) -> Indices:
        """Complete `places` with `node(a, b)`. Where `done` holds, 0 or ±1 gave the result."""
        if not done.all():
            operands = np.column_stack([a[~done], b[~done]])
            rows = operands[:, 0]
            places[~done] = self.derive(Batch(node, operands[:, :0], operands, rows, rows), node)
        return places

    def _append(self, values: Floats, literal: bool) -> Indices:
        places = np.arange(self._size, self._size + len(values))
        self._size += len(values)
        if self._size > len(self.values):
            self.values = self.values.with_numbers(
                np.resize(self.values.numbers, self._size * 3 // 2)
            )
            self._is_literal = np.resize(self._is_literal, len(self.values))
        self.values.numbers[places], self._is_literal[places] = values, literal
        return places
