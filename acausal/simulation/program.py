"""A nodal system with its kernels, ready to run for any parameters that keep its structure."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np

from acausal.arrays import Floats, Indices, Ints, ints
from acausal.codegen.kernels import Kernels
from acausal.flat.model import FlatModel
from acausal.solver.closure import Closure, Layout, lay_out
from acausal.solver.problem import SEGMENT, TIME, Problem, evaluate
from acausal.structure.corners import has_free_switch, is_impulse
from acausal.structure.equations import GenericPoint
from acausal.structure.nodal import NodalSystem
from acausal.symbolic.nodes import CLOCK

Value = TypeVar("Value")

_MOST_REMEMBERED = 64


class Program:
    def __init__(self, flat: FlatModel, system: NodalSystem) -> None:
        self.flat = flat
        self.system = system
        self._remembered: dict[Hashable, Any] = {}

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
    def reads_time(self) -> bool:
        return any(group.shape.reads & CLOCK for group in self.system.groups)

    @functools.cached_property
    def has_impulses(self) -> bool:
        return any(is_impulse(group.shape) for group in self.system.groups)

    @functools.cached_property
    def has_free_switches(self) -> bool:
        return any(has_free_switch(group.shape) for group in self.system.groups)

    def remember(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Work that other runs of this program can reuse."""
        value: Value | None = self._remembered.get(key)
        if value is None:
            if len(self._remembered) >= _MOST_REMEMBERED:
                self._remembered.clear()
            value = self._remembered[key] = compute()
        return value

    def problem(self, p: Floats, time: float) -> Problem:
        """The native record for one run, with z still zero."""
        kernels, system = self.kernels, self.system
        problem = Problem(len(system.unknowns), system.row_count, *self._native_entries)
        is_compiled = p is system.recipe.values
        table = (
            self.remember("table", lambda: kernels.table(p)) if is_compiled else kernels.table(p)
        )
        problem.table, problem.keep_alive = table.entries.ctypes.data, (table, kernels)
        problem.residual_kernel, problem.jacobian_kernel = kernels.residual, kernels.jacobian
        problem.is_linear = self._is_linear
        problem.clock[[TIME, SEGMENT]] = time
        return problem

    def closure(self, rows: Indices, slots: Indices, rates: Indices | None = None) -> Closure:
        """Solves these rows for these places in z."""
        key = rows.tobytes(), slots.tobytes(), rates is not None and rates.tobytes()
        return Closure(self.remember(key, lambda: self._layout(rows, slots, rates)))

    def holding(self, states: Indices) -> Closure:
        """Solves for everything but the states."""
        is_solved = np.ones(len(self.system.unknowns), dtype=bool)
        is_solved[0] = is_solved[states] = False
        return self.closure(np.arange(self.system.row_count), np.flatnonzero(is_solved))

    def stepping(self, states: Indices) -> Closure:
        """Solves for everything but the states' derivatives, which follow the states."""
        unknowns = self.system.unknowns
        is_solved, rates = np.ones(len(unknowns), dtype=bool), np.full(len(unknowns), -1)
        rates[states] = unknowns.rate[states]
        is_solved[0] = is_solved[rates[states]] = False
        rows = np.arange(self.system.row_count)
        return self.closure(rows, np.flatnonzero(is_solved), rates[is_solved])

    def path(self, place: int) -> str:
        unknowns = self.system.unknowns
        return self.flat.names.variable_path(unknowns.variable[place], unknowns.order[place])

    @functools.cached_property
    def _native_entries(self) -> tuple[Ints, Ints]:
        return ints(self.kernels.entry_rows), ints(self.kernels.entry_slots)

    @functools.cached_property
    def _is_linear(self) -> bool:
        return not self.kernels.entry_varies.any()

    def _layout(self, rows: Indices, slots: Indices, rates: Indices | None) -> Layout:
        # Ordered at a point of no significance, so that no run depends on the one before it.
        problem = self.problem(self.system.recipe.values, 0.618)
        problem.z[1:] = GenericPoint()[np.arange(1, len(problem.z))]
        evaluate(problem)
        return lay_out(problem, rows, slots, np.full(len(slots), -1) if rates is None else rates)
