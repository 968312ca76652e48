"""Compiles the kernels of a model, and builds the arrays that they loop over."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from acausal.compiler.codegen import llvm
from acausal.compiler.codegen.calls import Calls
from acausal.compiler.codegen.lookups import find_header
from acausal.compiler.flat.batches import Batch, find_incidence
from acausal.compiler.structure.rounding import CancellingSums
from acausal.core.arrays import Indices, Mask, indices, ints
from acausal.native import objects
from acausal.native.records import Kernel, address_of
from acausal.sparse.pattern import find_distinct_entries
from acausal.symbolic import nodes
from acausal.symbolic.calculus import (
    differentiate,
    find_discrete_coefficient,
    find_linear_coefficient,
)
from acausal.symbolic.nodes import DISCRETE, EXPONENT_LIMIT, TIME, Node, apply, variable, walk
from acausal.tables.parameter_array import ParameterArray

_EXPONENTIALS = {"exp": "exp", "expm1": "exp", "sinh": "cosh", "cosh": "sinh"}  # with derivatives


class Formulas:
    """A kernel that adds the value of each term to its row."""

    _kernels: tuple[str, ...] = ("residual",)

    def __init__(self, batches: list[Batch], templates: tuple[Node, ...] | None = None) -> None:
        templates = templates or tuple(batch.template for batch in batches)
        self._batches, self._library = batches, _compile(templates, self._kernels)
        self._calls = [llvm.find_calls(template) for template in templates]
        self._hints = [llvm.lay_out_hints(template) for template in templates]
        self.has_calls = any(self._calls)
        self._residual = self._library.address("residual")
        self._indices = [ints(np.column_stack([batch.slots, batch.rows])) for batch in batches]
        self._places = [ints([])] * len(batches)

    def bind(self, p: ParameterArray, calls: Calls) -> Kernel:
        """Return the kernel with its table of arguments for these parameter values."""
        table = self._fixed_entries.copy()
        referenced: list[Any] = [p.tables, self._indices, self._places, self._library]
        for index, batch in enumerate(self._batches):
            coefficients = np.ascontiguousarray(p[batch.parameters])
            arrays: dict[int, Any] = {llvm.COEFFICIENTS: coefficients}
            if called := self._calls[index]:
                arrays[llvm.FUNCTIONS] = indices([calls.find_addresses(call) for call in called])
            firsts, hint_count = self._hints[index]
            if hint_count:
                arrays[llvm.HINTS] = hints = np.zeros((len(batch), hint_count), dtype=np.int64)
                for (operand, *_), first in firsts.items():
                    for own, members in p.group_by_table(batch.parameters[:, operand.value]):
                        hints[members, first] = find_header(own)
            for column, array in arrays.items():
                table[index, column] = address_of(array)
            referenced.append(arrays)
        return Kernel(self._residual, table, referenced, calls)

    @functools.cached_property
    def _fixed_entries(self) -> Indices:
        entries = np.zeros((len(self._batches), llvm.TABLE_WIDTH), dtype=np.int64)
        entries[:, llvm.COUNT] = list(map(len, self._batches))
        entries[:, llvm.INDICES] = list(map(address_of, self._indices))
        entries[:, llvm.PLACES] = list(map(address_of, self._places[: len(self._batches)]))
        return entries


class Kernels(Formulas):
    """The kernels for the residual of G, and for its Jacobian by all of z except the ground."""

    _kernels = ("residual", "jacobian")

    def __init__(self, batches: list[Batch]) -> None:
        templates = tuple(_limit_exponentials(batch.template) for batch in batches)
        super().__init__(batches, templates)
        self.has_exponentials = any(EXPONENT_LIMIT in walk(template) for template in templates)
        self.jacobian = self._library.address("jacobian")
        rows, slots = find_incidence(batches)
        is_live = slots != 0
        entries = find_distinct_entries(rows[is_live], slots[is_live])
        self.entry_rows, self.entry_slots, place = entries
        # Partial derivatives by the ground go to a spare entry after the last.
        places = np.full(len(rows), len(self.entry_rows))
        places[is_live] = place
        self._places = np.split(ints(places), np.cumsum([b.slots.size for b in batches])[:-1])
        self.entry_varies = self._mark_entries(lambda *by: find_linear_coefficient(*by) is None)
        """True for the entries of the Jacobian that can change during a run."""
        self.entry_moves = self._mark_entries(lambda *by: find_discrete_coefficient(*by) is None)
        """True for the entries that can change between events."""

    def find_switched_entries(self) -> Mask:
        """Return whether each entry of the Jacobian reads a discrete state."""
        return self._mark_entries(lambda *by: differentiate(*by).reads & DISCRETE)

    def find_timed_entries(self) -> Mask:
        """Return whether each entry of the Jacobian reads the time."""
        return self._mark_entries(lambda *by: TIME in walk(differentiate(*by)))

    @functools.cached_property
    def cancelling_sums(self) -> CancellingSums:
        return CancellingSums(self._batches, self._places, self.entry_varies)

    def _mark_entries(self, test: Callable[[Node, Node], object]) -> Mask:
        """Return the entries that have a term for which `test(template, variable)` holds."""
        marked = np.zeros(len(self.entry_rows) + 1, dtype=bool)
        for batch, places in zip(self._batches, self._places, strict=False):
            for column in batch.columns:
                if test(batch.template, variable(column)):
                    marked[places[column :: len(batch.columns)]] = True
        return marked[:-1]


@nodes.cache_by_template(2_000)
def _limit_exponentials(template: Node) -> Node:
    """Continue each exponential along its tangent beyond the limit, as circuit simulators do."""

    def limit_node(node: Node) -> Node:
        if node.op not in _EXPONENTIALS or not node.reads & nodes.VARIABLES:
            return node
        x, limit = node.args[0], EXPONENT_LIMIT
        edge = apply("min", x if node.op in ("exp", "expm1") else apply("max", x, -limit), limit)
        value, partial = apply(node.op, edge), apply(_EXPONENTIALS[node.op], edge)
        return apply("where", apply("eq", edge, x), value, value + partial * (x - edge))

    return nodes.rewrite(template, limit_node)


def _compile(templates: tuple[Node, ...], kernels: tuple[str, ...]) -> objects.Library:
    if all(template.results is None for template in templates):
        return _load_templates(templates, kernels)
    # As cache keys, these templates would keep their external functions alive. The text does not.
    return _load_cached(llvm.write_module(templates, kernels))


@functools.lru_cache(maxsize=64)
def _load_templates(templates: tuple[Node, ...], kernels: tuple[str, ...]) -> objects.Library:
    return objects.load_text(llvm.write_module(templates, kernels))


_load_cached = functools.lru_cache(maxsize=16)(objects.load_text)
