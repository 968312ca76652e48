"""A nodal system with its kernels, ready to run for any parameters that keep its structure."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np

from acausal.arrays import Floats, Indices, Ints, distinct, ints, joined, mask_of
from acausal.codegen.kernels import Kernels
from acausal.flat.groups import ORDERS
from acausal.flat.model import FlatModel
from acausal.native.records import address_of
from acausal.solver.closure import Closure, Layout, lay_out
from acausal.solver.problem import SEGMENT, TIME, Problem, evaluate
from acausal.structure.aliases import GROUND
from acausal.structure.corners import has_free_switch, is_impulse
from acausal.structure.equations import GenericPoint
from acausal.structure.nodal import NodalSystem
from acausal.symbolic.nodes import CLOCK

Value = TypeVar("Value")

_MOST_REMEMBERED = 32  # for each topic


class Program:
    def __init__(self, flat: FlatModel, system: NodalSystem) -> None:
        self.flat = flat
        self.system = system
        self._remembered: dict[str, dict[Hashable, Any]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Program, (self.flat, self.system)  # addresses do not travel

    @functools.cached_property
    def kernels(self) -> Kernels:
        return Kernels(self.system.groups)

    @functools.cached_property
    def candidates(self) -> Indices:
        """The places in z that may be states."""
        return np.flatnonzero(self.system.unknowns.rate >= 0)

    @functools.cached_property
    def differentiated(self) -> Indices:
        """The variables that the modeller wrote under `der`, unless times zero."""
        read = [group.slots[group.slots % ORDERS > 0] // ORDERS for group in self.flat.groups]
        variables = distinct(joined(read))
        return variables[self.system.slots.highest_order[variables] > 0]

    @functools.cached_property
    def is_watched(self) -> bool:
        return not all(requirement.is_fixed for requirement in self.flat.requirements)

    @functools.cached_property
    def reads_time(self) -> bool:
        return any(group.shape.reads & CLOCK for group in self.system.groups)

    @functools.cached_property
    def has_impulses(self) -> bool:
        return any(is_impulse(group.shape) for group in self.system.groups)

    @functools.cached_property
    def has_free_switches(self) -> bool:
        return any(has_free_switch(group.shape) for group in self.system.groups)

    def remember(self, topic: str, compute: Callable[[], Value], *key: Hashable) -> Value:
        """Work that other runs of this program can reuse."""
        known = self._remembered.setdefault(topic, {})
        value: Value | None = known.get(key)
        if value is None:
            if len(known) >= _MOST_REMEMBERED:
                known.clear()
            value = known[key] = compute()
        return value

    def remember_for(
        self, p: Floats, topic: str, compute: Callable[[], Value], *key: Hashable
    ) -> Value:
        """Work that can be reused as long as the parameters are those that were compiled."""
        return self.remember(topic, compute, *key) if p is self.system.recipe.values else compute()

    def problem(self, p: Floats, time: float) -> Problem:
        """The native record for one run, with z still zero."""
        kernels, system = self.kernels, self.system
        problem = Problem(len(system.unknowns), system.row_count, *self._native_entries)
        make = functools.partial(kernels.table, p)  # each run has its own record of faults in calls
        table = make() if kernels.has_calls else self.remember_for(p, "table", make)
        problem.table, problem.owner = address_of(table.entries), table
        problem.residual_kernel, problem.jacobian_kernel = kernels.residual, kernels.jacobian
        problem.is_linear = self._is_linear
        problem.clock[TIME] = problem.clock[SEGMENT] = time
        return problem

    def cancelled_entries(self, p: Floats) -> Indices:
        return self.remember_for(p, "cancelled", lambda: self.kernels.cancelled_entries(p))

    def closure(self, rows: Indices, slots: Indices) -> Closure:
        """Solves these rows for these places in z."""
        layout = functools.partial(self._layout, rows, slots, np.full(len(slots), -1))
        return self.remember("closure", layout, rows.tobytes(), slots.tobytes()).closure()

    def holding(self, held: Indices) -> Closure:
        """Solves for everything but these places: the states, or their rates."""
        layout = functools.partial(self._layout_without, held, held[:0])
        return self.remember("holding", layout, held.tobytes()).closure()

    def stepping(self, states: Indices) -> Closure:
        """Solves for everything but the states' derivatives, which follow the states."""
        layout = functools.partial(self._layout_without, self.system.unknowns.rate[states], states)
        return self.remember("stepping", layout, states.tobytes()).closure()

    def path(self, place: int) -> str:
        unknowns = self.system.unknowns
        return self.flat.names.variable_path(unknowns.variable[place], unknowns.order[place])

    @functools.cached_property
    def _native_entries(self) -> tuple[Ints, Ints]:
        return ints(self.kernels.entry_rows), ints(self.kernels.entry_slots)

    @functools.cached_property
    def _is_linear(self) -> bool:
        return not self.kernels.entry_varies.any()

    def _layout_without(self, held: Indices, states: Indices) -> Layout:
        unknowns = self.system.unknowns
        is_solved, rates = ~mask_of(len(unknowns), held), np.full(len(unknowns), -1)
        is_solved[GROUND], rates[states] = False, unknowns.rate[states]
        rows = np.arange(self.system.row_count)
        return self._layout(rows, np.flatnonzero(is_solved), rates[is_solved])

    def _layout(self, rows: Indices, slots: Indices, rates: Indices) -> Layout:
        # Ordered at a point of no significance, so that no run depends on the one before it.
        problem = self.problem(self.system.recipe.values, 0.618)
        problem.z[1:] = GenericPoint()[np.arange(1, len(problem.z))]
        evaluate(problem)
        return lay_out(problem, rows, slots, rates)
