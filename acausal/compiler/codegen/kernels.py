"""A model's compiled kernels, and the arrays that they loop over."""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from acausal.compiler.codegen.calls import Calls
from acausal.compiler.codegen.llvm import (
    COEFFICIENTS,
    COUNT,
    FUNCTIONS,
    HINTS,
    INDICES,
    PLACES,
    TABLE_WIDTH,
    calls_in,
    hints_in,
    module_text,
)
from acausal.compiler.codegen.lookups import link_tables
from acausal.compiler.flat.batches import Batch, find_incidence
from acausal.core.arrays import Floats, Indices, Mask, floats, indices, ints, joined
from acausal.ir.names import ONE_PARAMETER
from acausal.native import objects
from acausal.native.records import address_of
from acausal.sparse.pattern import distinct_entries
from acausal.symbolic.caching import cached_by_shape
from acausal.symbolic.calculus import held_coefficient, linear_coefficient, partial
from acausal.symbolic.nodes import (
    DISCRETE,
    EXPONENT_LIMIT,
    TIME,
    VARIABLES,
    Node,
    apply,
    rewrite,
    variable,
    walk,
)

_EXPONENTIALS = {"exp": "exp", "expm1": "exp", "sinh": "cosh", "cosh": "sinh"}  # and their slopes
_CANCELLED = 2e-15
_LONGEST_OPTIMISED = 30_000  # lines of IR; LLVM's optimiser takes seconds beyond this


@dataclass(frozen=True)
class Table:
    """The table that the kernels take, with the arrays that it points to and the code for it."""

    entries: Indices
    arrays: list[Any]
    calls: Calls


class Formulas:
    """A kernel that adds the value of each term to its row."""

    _kernels: tuple[str, ...] = ("residual",)

    def __init__(self, groups: list[Batch], shapes: tuple[Node, ...] | None = None) -> None:
        shapes = shapes or tuple(group.template for group in groups)
        self._groups, self._library = groups, _compiled(shapes, self._kernels)
        self._calls = [calls_in(shape) for shape in shapes]
        self._hint_counts = [hints_in(shape)[1] for shape in shapes]
        self.has_calls = any(self._calls)
        self.residual = self._library.address("residual")
        self._indices = [ints(np.column_stack([group.slots, group.rows])) for group in groups]
        self._places = [ints([])] * len(groups)

    def table(self, p: Floats, calls: Calls) -> Table:
        table = Table(self._fixed_entries.copy(), [], calls)
        for index, group in enumerate(self._groups):
            coefficients = np.ascontiguousarray(p[group.parameters])
            arrays: dict[int, Any] = {COEFFICIENTS: coefficients}
            if self._calls[index]:
                arrays[FUNCTIONS] = indices([calls.addresses(call) for call in self._calls[index]])
            if self._hint_counts[index]:
                arrays[HINTS] = np.zeros(len(group) * self._hint_counts[index], dtype=np.int64)
                table.arrays.append(link_tables(coefficients))
            for column, array in arrays.items():
                table.entries[index, column] = address_of(array)
            table.arrays.append(arrays)
        table.arrays.append((self._indices, self._places, self._library))
        return table

    @functools.cached_property
    def _fixed_entries(self) -> Indices:
        entries = np.zeros((len(self._groups), TABLE_WIDTH), dtype=np.int64)
        entries[:, COUNT] = list(map(len, self._groups))
        entries[:, INDICES] = list(map(address_of, self._indices))
        entries[:, PLACES] = list(map(address_of, self._places[: len(self._groups)]))
        return entries


class Kernels(Formulas):
    """The residual of G, and its Jacobian with respect to every place in z but the ground."""

    _kernels = ("residual", "jacobian")

    def __init__(self, groups: list[Batch]) -> None:
        shapes = tuple(_with_limited_exponentials(group.template) for group in groups)
        super().__init__(groups, shapes)
        self.has_exponentials = any(EXPONENT_LIMIT in walk(shape) for shape in shapes)
        self.jacobian = self._library.address("jacobian")
        rows, slots = find_incidence(groups)
        is_live = slots != 0
        self.entry_rows, self.entry_slots, place = distinct_entries(rows[is_live], slots[is_live])
        places = np.full(
            len(rows), len(self.entry_rows)
        )  # slopes by the ground go to a spare place
        places[is_live] = place
        self._places = np.split(
            ints(places), np.cumsum([group.slots.size for group in groups])[:-1]
        )
        self.entry_varies = self._entries_without(linear_coefficient)
        """Whether each entry of the Jacobian can change during a run."""
        self.entry_moves = self._entries_without(held_coefficient)
        """Whether it can change between events."""

    def switched_entries(self) -> Mask:
        """Whether each entry of the Jacobian reads a held value."""
        return self._entries_without(lambda s, by: None if partial(s, by).reads & DISCRETE else s)

    def timed_entries(self) -> Mask:
        """Return whether each entry of the Jacobian reads the time."""
        return self._entries_without(lambda s, by: None if TIME in walk(partial(s, by)) else s)

    def _entries_without(self, coefficient: Callable[[Node, Node], Node | None]) -> Mask:
        lacks = np.zeros(len(self.entry_rows) + 1, dtype=bool)
        for group, places in zip(self._groups, self._places, strict=False):
            for column in group.columns:
                if coefficient(group.template, variable(column)) is None:
                    lacks[places[column :: len(group.columns)]] = True
        return lacks[:-1]

    def cancelled_entries(self, p: Floats) -> Indices:
        """Constant entries of the Jacobian that are zero but for rounding, like 0.3 - 3 * 0.1."""
        entries, parameters, factors, formulas = self._cancelling
        terms, count = p[parameters] * factors, len(self.entry_rows)
        sums, sizes = (floats(np.bincount(entries, each, count)) for each in (terms, abs(terms)))
        for group in formulas:
            np.add.at(sums, group.rows, group.evaluate(group.template, p))
            np.add.at(sizes, group.rows, group.evaluate(_without_cancellation(group.template), p))
        return np.flatnonzero((abs(sums) < _CANCELLED * sizes) & (sums != 0))

    @functools.cached_property
    def _cancelling(self) -> tuple[Indices, Indices, Floats, list[Batch]]:
        """The slopes in the constant entries that are sums: multiples of parameters, and others."""
        slopes = [
            (replace(group, rows=indices(places[column :: len(group.columns)])), slope)
            for group, places in zip(self._groups, self._places, strict=False)
            for column in group.columns
            if (slope := linear_coefficient(group.template, variable(column))) is not None
        ]
        counts = np.zeros(len(self.entry_rows) + 1)
        for group, slope in slopes:
            np.add.at(counts, group.rows, 1 + any(n.op in ("add", "sub") for n in walk(slope)))
        is_sum = (counts > 1) & ~np.append(self.entry_varies, True)
        entries, parameters, factors, formulas = [], [], [], []
        for group, slope in [
            (g.take(is_sum[g.rows]), s) for g, s in slopes if is_sum[g.rows].any()
        ]:
            sign, leaf = (-1.0, slope.args[0]) if slope.op == "neg" else (1.0, slope)
            if leaf.op in ("parameter", "constant"):
                is_number = leaf.op == "constant"
                entries.append(group.rows)
                parameters.append(
                    np.full(len(group), ONE_PARAMETER)
                    if is_number
                    else group.parameters[:, leaf.value]
                )
                factors.append(np.full(len(group), sign * leaf.value if is_number else sign))
            else:
                formulas.append(replace(group, template=slope))
        return joined(entries), joined(parameters), joined(factors, float), formulas


@cached_by_shape(2_000)
def _with_limited_exponentials(shape: Node) -> Node:
    """Beyond the limit an exponential goes on along its tangent, as in circuit simulators."""

    def limited(node: Node) -> Node:
        if node.op not in _EXPONENTIALS or not node.reads & VARIABLES:
            return node
        x, limit = node.args[0], EXPONENT_LIMIT
        held = apply("min", x if node.op in ("exp", "expm1") else apply("max", x, -limit), limit)
        value, slope = apply(node.op, held), apply(_EXPONENTIALS[node.op], held)
        return apply("where", apply("eq", held, x), value, value + slope * (x - held))

    return rewrite(shape, limited)


@cached_by_shape(2_000)
def _without_cancellation(value: Node) -> Node:
    """The size that a value would have if none of its terms cancelled."""
    sizes: dict[Node, Node] = {}
    for node in walk(value):
        if node.op in ("add", "sub", "mul"):
            sizes[node] = apply(
                "mul" if node.op == "mul" else "add", *map(sizes.__getitem__, node.args)
            )
        else:
            sizes[node] = sizes[node.args[0]] if node.op == "neg" else apply("abs", node)
    return sizes[value]


def _compiled(shapes: tuple[Node, ...], kernels: tuple[str, ...]) -> objects.Library:
    if all(shape.results is None for shape in shapes):
        return _library_of_shapes(shapes, kernels)
    # As keys these shapes would keep their external functions alive. The text names none of them.
    return _library_of_text(module_text(shapes, kernels))


@functools.lru_cache(maxsize=64)
def _library_of_shapes(shapes: tuple[Node, ...], kernels: tuple[str, ...]) -> objects.Library:
    return _load_library(module_text(shapes, kernels))


@functools.lru_cache(maxsize=16)
def _library_of_text(text: str) -> objects.Library:
    return _load_library(text)


def _load_library(text: str) -> objects.Library:
    level = 1 if text.count("\n") < _LONGEST_OPTIMISED else 0
    key = f"kernels {hashlib.sha256(text.encode()).hexdigest()}"
    return objects.load(key, lambda: objects.parse(text), level)
