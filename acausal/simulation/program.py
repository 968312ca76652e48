"""A nodal system with its kernels, ready to run for any parameters that keep its structure."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from acausal.compiler.codegen.calls import Calls
from acausal.compiler.codegen.kernels import Formulas, Kernels
from acausal.compiler.flat.groups import ORDERS
from acausal.compiler.flat.model import FlatModel
from acausal.compiler.structure.aliases import GROUND
from acausal.compiler.structure.equations import GenericPoint
from acausal.compiler.structure.jumps import has_free_switch, is_impulse, slopes_of_jump
from acausal.compiler.structure.nodal import NodalSystem
from acausal.compiler.structure.sequence import Sequence, order_actions
from acausal.compiler.structure.tables import argument_entries, watched_arguments
from acausal.core.arrays import Floats, Indices, Ints, Mask, distinct, ints, joined, mask_of
from acausal.native.records import address_of
from acausal.runtime.nonlinear.square_system import SquareSystem, SystemLayout, lay_out
from acausal.runtime.problem import TIME, Problem, evaluate
from acausal.sparse.ordering import Ordering
from acausal.symbolic.nodes import CLOCK, DOUBLET, walk
from acausal.symbolic.nodes import TIME as TIME_NODE

Value = TypeVar("Value")

_MOST_REMEMBERED = 32  # for each topic


class Program:
    def __init__(self, flat: FlatModel, system: NodalSystem) -> None:
        self.flat = flat if flat.events is system.events else replace(flat, events=system.events)
        self.system = system
        self._remembered: dict[str, dict[Hashable, Any]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Program, (self.flat, self.system)  # addresses do not travel

    @functools.cached_property
    def kernels(self) -> Kernels:
        return Kernels(self.system.groups)

    @functools.cached_property
    def logic(self) -> Formulas:
        return Formulas(self.flat.events.logic)

    @functools.cached_property
    def values(self) -> Formulas:
        return Formulas(self.system.values)

    @functools.cached_property
    def sequence(self) -> Sequence:
        return order_actions(self.flat, self.system)

    def compile(self) -> None:
        """Do now what a run would do first."""
        _ = self.kernels, self.flat.events and (self.sequence, self.logic, self.values)

    @functools.cached_property
    def all_places(self) -> Indices:
        """The places in a point (z, then the clock) from which every variable follows."""
        size = len(self.system.unknowns)
        return joined([np.arange(1, size), size + 1 + self.flat.events.positions])

    @functools.cached_property
    def is_sized(self) -> Mask:
        """Per place in z: whether it gets finer tolerances if it proves small, as a state does."""
        unknowns, watched = self.system.unknowns, self.flat.events.watched_slots
        return unknowns.is_preferred | mask_of(len(unknowns), self.system.place_of(watched))

    @functools.cached_property
    def is_margin(self) -> Mask:
        """Per place in z: whether it is a requirement's margin, which nothing else reads."""
        unknowns, required = self.system.unknowns, self.flat.requirements
        margins = joined([each.margins for each in required if not each.is_fixed])
        is_own = mask_of(self.flat.variable_count, margins)[unknowns.variable] & ~self.is_sized
        is_own[self.system.place_of(watched_arguments(self.flat, self.system.recipe.values))] = (
            False
        )
        return np.asarray(
            is_own & (np.bincount(self.kernels.entry_slots, minlength=len(is_own)) == 1)
        )

    @functools.cached_property
    def state_merit(self) -> Floats:
        """Per place in z. What an event assigns must be a state if it can."""
        unknowns, targets = self.system.unknowns, self.flat.events.actions.slot
        merit: Floats = unknowns.is_preferred + 0.5 * mask_of(
            len(unknowns), self.argument_entries[1]
        )
        return merit + 2.0 * mask_of(len(unknowns), self.system.place_of(targets))

    @functools.cached_property
    def argument_entries(self) -> tuple[Indices, Indices, Indices]:
        return argument_entries(self.system.groups)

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
        has_arguments = len(watched_arguments(self.flat, self.system.recipe.values)) > 0
        has_gaps = bool(self.flat.mechanism.redundancy.count)
        return (
            has_arguments or has_gaps or not all(each.is_fixed for each in self.flat.requirements)
        )

    @functools.cached_property
    def reads_time(self) -> bool:
        return any(TIME_NODE in walk(g.shape) for g in self.system.groups if g.shape.reads & CLOCK)

    @functools.cached_property
    def has_kinks(self) -> bool:
        kinked = "min", "max", "lookup"
        return any(n.op in kinked for g in self.system.groups for n in walk(g.shape))

    @functools.cached_property
    def has_calls(self) -> bool:
        in_events = bool(self.flat.events) and (self.logic.has_calls or self.values.has_calls)
        return self.kernels.has_calls or in_events

    @functools.cached_property
    def has_impulses(self) -> bool:
        return any(is_impulse(group.shape) for group in self.system.groups)

    @functools.cached_property
    def has_switched_impulses(self) -> bool:
        """Whether a jump may change how a differentiated equation reads its variables."""
        return any(slopes_of_jump(group) for group in self.system.groups)

    @functools.cached_property
    def has_doublets(self) -> bool:
        return self.has_impulses and any(DOUBLET in walk(g.shape) for g in self.system.groups)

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
            value = known.setdefault(key, compute())  # another thread may have been faster
        return value

    def remember_for(
        self, p: Floats, topic: str, compute: Callable[[], Value], *key: Hashable
    ) -> Value:
        """Work that can be reused as long as the parameters are those that were compiled."""
        return self.remember(topic, compute, *key) if p is self.system.recipe.values else compute()

    def problem(self, p: Floats, time: float) -> Problem:
        """The native record for one run, with z still zero."""
        kernels, system = self.kernels, self.system
        sizes = len(system.unknowns), self.flat.events.clock_size, system.row_count
        problem = Problem(*sizes, *self._native_entries)
        if self.has_calls:  # each run has its own record of faults in them
            table = kernels.table(p, Calls())
        else:
            table = self.remember_for(p, "table", lambda: kernels.table(p, Calls()))
        problem.table, problem.owner = address_of(table.entries), table
        problem.residual_kernel, problem.jacobian_kernel = kernels.residual, kernels.jacobian
        problem.is_linear = self._is_linear
        problem.has_kinks = not self._is_linear and (self.has_kinks or self.has_free_switches)
        problem.clock[TIME] = time
        return problem

    def cancelled_entries(self, p: Floats) -> Indices:
        return self.remember_for(p, "cancelled", lambda: self.kernels.cancelled_entries(p))

    def square_system(self, rows: Indices, slots: Indices) -> SquareSystem:
        """Solves these rows for these places in z."""
        layout = functools.partial(self._layout, rows, slots, np.full(len(slots), -1))
        return self.remember("closure", layout, rows.tobytes(), slots.tobytes()).acquire_system()

    def system_with_fixed(self, held: Indices) -> SquareSystem:
        """Solves for everything but these places: the states, or their rates."""
        layout = functools.partial(self._layout_without, held, held[:0])
        return self.remember("holding", layout, held.tobytes()).acquire_system()

    def step_system(self, states: Indices, ordering: Ordering | None = None) -> SquareSystem:
        """Solves for everything but the states' derivatives, which follow the states."""
        rates = self.system.unknowns.rate[states]
        layout = functools.partial(self._layout_without, rates, states, ordering)
        return self.remember("stepping", layout, states.tobytes(), ordering).acquire_system()

    def path(self, place: int) -> str:
        unknowns = self.system.unknowns
        return self.flat.names.variable_path(unknowns.variable[place], unknowns.order[place])

    @functools.cached_property
    def _native_entries(self) -> tuple[Ints, Ints]:
        return ints(self.kernels.entry_rows), ints(self.kernels.entry_slots)

    @functools.cached_property
    def _is_linear(self) -> bool:
        return not self.kernels.entry_moves.any()

    def _layout_without(
        self, held: Indices, states: Indices, ordering: Ordering | None = None
    ) -> SystemLayout:
        unknowns = self.system.unknowns
        is_solved, rates = ~mask_of(len(unknowns), held), np.full(len(unknowns), -1)
        is_solved[GROUND], rates[states] = False, unknowns.rate[states]
        rows = np.arange(self.system.row_count)
        return self._layout(rows, np.flatnonzero(is_solved), rates[is_solved], ordering)

    def _layout(
        self, rows: Indices, slots: Indices, rates: Indices, ordering: Ordering | None = None
    ) -> SystemLayout:
        # Ordered at a point of no significance, so that no run depends on the one before it.
        problem = self.problem(self.system.recipe.values, 0.618)
        problem.z[1:] = GenericPoint()[np.arange(1, len(problem.z))]
        evaluate(problem)
        return lay_out(problem, rows, slots, rates, ordering)
