"""`Program`: a reduced model with its kernels, for all parameters that keep its structure.

Throughout this package, a *slot* is a variable or one of its time derivatives, a *place* is an
index into z or into the whole point (z, then the knowns), and `p` holds the parameters followed by
the coefficients that are computed from them.
"""

import functools
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from acausal.compiler.codegen.calls import Calls
from acausal.compiler.codegen.kernels import Formulas, Kernels
from acausal.compiler.flat.flat_model import FlatModel
from acausal.compiler.structure.action_order import ActionOrder, order_actions
from acausal.compiler.structure.aliases import GROUND
from acausal.compiler.structure.equations import GenericPoint
from acausal.compiler.structure.nodal import NodalSystem, SlotReader
from acausal.compiler.structure.table_terms import find_argument_entries, find_watched_arguments
from acausal.compiler.structure.terms import find_jump_partials, find_unlocated_switches, is_impulse
from acausal.core.arrays import Floats, Indices, Ints, Mask, distinct, ints, joined, mask_of
from acausal.core.errors import listing
from acausal.core.knowns import TIME
from acausal.ir.names import ORDERS
from acausal.native.records import Kernel
from acausal.runtime.nonlinear.square_system import SquareSystem, SystemLayout, lay_out
from acausal.runtime.problem import Problem, evaluate
from acausal.sparse.ordering import Ordering
from acausal.symbolic import nodes
from acausal.symbolic.nodes import walk
from acausal.tables.parameter_array import ParameterArray

Value = TypeVar("Value")

_MAX_REMEMBERED = 32  # for each topic


class Located(NamedTuple):
    """The variables and the parameters that a list of paths names."""

    is_variable: Mask
    """Whether each path names a variable, and not a parameter."""
    slots: Indices
    """For each variable among the paths, its slot in the flat model."""
    parameters: Indices
    """For each other path, the number of its parameter."""
    reader: SlotReader
    """Computes the variables."""

    def merge(self, of_variables: Floats, of_parameters: Floats) -> Floats:
        """Return a row for each path, from the rows of the variables and of the parameters."""
        rows = np.empty((len(self.is_variable), *of_variables.shape[1:]))
        rows[self.is_variable], rows[~self.is_variable] = of_variables, of_parameters
        return rows


def read_point(
    reader: SlotReader, p: ParameterArray, t: float, point: Floats, is_steady: bool = False
) -> Floats:
    """Return the values of the reader's slots at one point."""
    z = point[reader.places, None]
    return reader.compute_values(p, np.array([t]), z, is_steady=is_steady)[:, 0]


class Program:
    """A compiled model. All its runs share it, and it remembers work that they can reuse."""

    def __init__(self, flat: FlatModel, system: NodalSystem) -> None:
        self.flat = flat if flat.events is system.events else replace(flat, events=system.events)
        self.system = system
        self._remembered: dict[str, dict[Hashable, Any]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Program, (self.flat, self.system)  # addresses are not valid in another process

    @functools.cached_property
    def kernels(self) -> Kernels:
        return Kernels(self.system.batches)

    @functools.cached_property
    def logic_kernel(self) -> Formulas:
        """The kernel of the discrete equations, and of the thresholds and times of events."""
        return Formulas(self.flat.events.logic)

    @functools.cached_property
    def value_kernel(self) -> Formulas:
        """The kernel of the values that events assign."""
        return Formulas(self.system.values)

    @functools.cached_property
    def action_order(self) -> ActionOrder:
        return order_actions(self.flat, self.system)

    @functools.cached_property
    def all_places(self) -> Indices:
        """The places in the point from which every variable follows."""
        size = len(self.system.unknowns)
        return joined([np.arange(1, size), size + 1 + self.flat.events.positions])

    @functools.cached_property
    def candidates(self) -> Indices:
        """The places in z that may be states."""
        return np.flatnonzero(self.system.unknowns.derivative >= 0)

    @property
    def has_constraints(self) -> bool:
        """True if some candidates follow from others, so that the states must be chosen."""
        return len(self.candidates) != self.system.state_count

    @functools.cached_property
    def differentiated(self) -> Indices:
        """The variables that the modeller wrote under `der`, unless that was multiplied by zero."""
        read = [batch.slots[batch.slots % ORDERS > 0] // ORDERS for batch in self.flat.batches]
        variables = distinct(joined(read))
        return variables[self.system.slots.highest_order[variables] > 0]

    @functools.cached_property
    def is_adaptive(self) -> Mask:
        """The places in z whose tolerances adapt to their size even if they are no states."""
        unknowns, watched = self.system.unknowns, self.flat.events.watched_slots
        return unknowns.is_preferred | mask_of(len(unknowns), self.system.find_places(watched))

    @functools.cached_property
    def is_margin(self) -> Mask:
        """The places in z that hold the margin of a requirement, which nothing else reads."""
        unknowns, required = self.system.unknowns, self.flat.requirements
        margins = joined([each.margins for each in required if not each.is_fixed])
        is_own = mask_of(self.flat.variable_count, margins)[unknowns.variable] & ~self.is_adaptive
        arguments = find_watched_arguments(self.flat, self.system.recipe.values)
        is_own[self.system.find_places(arguments)] = False
        readers = np.bincount(self.kernels.entry_slots, minlength=len(is_own))
        return np.asarray(is_own & (readers == 1))

    @functools.cached_property
    def state_merit(self) -> Floats:
        """How much each place in z is wanted as a state. Targets of assignments come first."""
        unknowns, targets = self.system.unknowns, self.flat.events.actions.slot
        is_argument = mask_of(len(unknowns), find_argument_entries(self.system.batches)[1])
        is_assigned = mask_of(len(unknowns), self.system.find_places(targets))
        return np.asarray(unknowns.is_preferred + 0.5 * is_argument + 2.0 * is_assigned)

    @functools.cached_property
    def is_watched(self) -> bool:
        """True if a run must check requirements, ranges of tables or dropped loop constraints."""
        flat, is_varying = self.flat, not all(each.is_fixed for each in self.flat.requirements)
        arguments = find_watched_arguments(flat, self.system.recipe.values)
        return is_varying or len(arguments) > 0 or bool(flat.mechanism.redundancy.count)

    @functools.cached_property
    def reads_time(self) -> bool:
        return nodes.TIME in self._nodes

    @functools.cached_property
    def has_kinks(self) -> bool:
        return any(node.op in ("min", "max", "lookup") for node in self._nodes)

    @functools.cached_property
    def has_calls(self) -> bool:
        """True if the model calls external functions."""
        of_events = (self.logic_kernel, self.value_kernel) if self.flat.events else ()
        return any(kernel.has_calls for kernel in (self.kernels, *of_events))

    @functools.cached_property
    def has_impulses(self) -> bool:
        return any(is_impulse(batch.template) for batch in self.system.batches)

    @functools.cached_property
    def has_switched_impulses(self) -> bool:
        """True if a jump may change the coefficients of a differentiated equation."""
        return any(find_jump_partials(batch) for batch in self.system.batches)

    @functools.cached_property
    def has_doublets(self) -> bool:
        return self.has_impulses and nodes.DOUBLET in self._nodes

    @functools.cached_property
    def has_unlocated_switches(self) -> bool:
        """True if some equation has a condition that makes no event."""
        return any(find_unlocated_switches(batch.template) for batch in self.system.batches)

    def compile(self) -> None:
        """Compile the kernels now, and not in the first run."""
        _ = self.kernels
        if self.flat.events:
            _ = self.action_order, self.logic_kernel, self.value_kernel

    def remember(self, topic: str, compute: Callable[[], Value], *key: Hashable) -> Value:
        """Return the result of `compute`, which runs only once for each topic and key."""
        known: dict[Hashable, Value] = self._remembered.setdefault(topic, {})
        try:
            return known[key]
        except KeyError:
            if len(known) >= _MAX_REMEMBERED:
                known.clear()
        return known.setdefault(key, compute())  # another thread may have been faster

    def remember_for(
        self, p: ParameterArray, topic: str, compute: Callable[[], Value], *key: Hashable
    ) -> Value:
        """Do as `remember` does, but only if `p` holds the values that were compiled."""
        return self.remember(topic, compute, *key) if p is self.system.recipe.values else compute()

    def bind_kernel(
        self, formulas: Formulas, p: ParameterArray, calls: Calls | None = None
    ) -> Kernel:
        """Return the native kernel for `p`. `calls` records the faults of external functions."""
        if formulas.has_calls or self.has_calls:  # each run has its own record of faults
            return formulas.bind(p, calls or Calls())
        return self.remember_for(p, "table", lambda: formulas.bind(p, Calls()), formulas)

    def problem(self, p: ParameterArray, time: float) -> Problem:
        """Return a new native record of the equations for one run, with z still zero."""
        kernels, system = self.kernels, self.system
        sizes = len(system.unknowns), self.flat.events.known_count, system.row_count
        problem = Problem(*sizes, *self._native_entries)
        problem.kernel = self.bind_kernel(kernels, p)
        problem.jacobian_function, problem.is_linear = kernels.jacobian, self._is_linear
        problem.has_kinks = not self._is_linear and (self.has_kinks or self.has_unlocated_switches)
        problem.knowns[TIME] = time
        return problem

    def new_generic_problem(self) -> Problem:
        """Return the equations at an arbitrary point, which does not depend on any run."""
        problem = self.problem(self.system.recipe.values, 0.618)
        problem.z[1:] = GenericPoint()[np.arange(1, len(problem.z))]
        return problem

    def new_reader(self, slots: Any, p: ParameterArray) -> SlotReader:
        """Return a reader that computes these slots of the flat model from a point."""
        return self.system.elimination.make_reader(self.system.slots.find(slots), p)

    def get_knowns(self, point: Floats) -> Floats:
        """Return the part of a point that follows z."""
        return point[len(self.system.unknowns) + 1 :]

    def find_cancelled_entries(self, p: ParameterArray) -> Indices:
        """Return the entries of the Jacobian whose terms cancel exactly for these values."""
        sums = self.kernels.cancelling_sums
        return self.remember_for(p, "cancelled", lambda: sums.find_cancelled(p))

    def find_other_places(self, *excluded: Any) -> Indices:
        """Return all places in z but these and the ground."""
        return np.flatnonzero(~mask_of(len(self.system.unknowns), joined([[GROUND], *excluded])))

    def square_system(self, rows: Indices, places: Indices) -> SquareSystem:
        """Return the system that solves these rows for these places in z."""
        layout = functools.partial(self._lay_out, rows, places, np.full(len(places), -1))
        return self.remember("square", layout, rows.tobytes(), places.tobytes()).acquire_system()

    def system_with_fixed(self, fixed: Indices) -> SquareSystem:
        """Return the system that solves for all but these places: states, or their derivatives."""
        layout = functools.partial(self._lay_out_without, fixed, fixed[:0])
        return self.remember("fixed", layout, fixed.tobytes()).acquire_system()

    def step_system(self, states: Indices, ordering: Ordering | None = None) -> SquareSystem:
        """Return the system of a step, in which the derivative of each state follows that state."""
        derivatives = self.system.unknowns.derivative[states]
        layout = functools.partial(self._lay_out_without, derivatives, states, ordering)
        return self.remember("step", layout, states.tobytes(), ordering).acquire_system()

    def path(self, place: int) -> str:
        unknowns = self.system.unknowns
        return self.flat.names.variable_path(unknowns.variable[place], unknowns.order[place])

    def list_paths(self, places: Indices, limit: int = 8) -> str:
        """Return the paths of the first places in z as a text for a message."""
        return listing([self.path(place) for place in places[:limit]], total=len(places))

    @functools.cached_property
    def _nodes(self) -> set[nodes.Node]:
        return {node for batch in self.system.batches for node in walk(batch.template)}

    @functools.cached_property
    def _native_entries(self) -> tuple[Ints, Ints]:
        return ints(self.kernels.entry_rows), ints(self.kernels.entry_slots)

    @functools.cached_property
    def _is_linear(self) -> bool:
        return not self.kernels.entry_moves.any()

    def _lay_out_without(
        self, fixed: Indices, states: Indices, ordering: Ordering | None = None
    ) -> SystemLayout:
        unknowns, places = self.system.unknowns, self.find_other_places(fixed)
        derivatives = np.full(len(unknowns), -1)
        derivatives[states] = unknowns.derivative[states]
        rows = np.arange(self.system.row_count)
        return self._lay_out(rows, places, derivatives[places], ordering)

    def _lay_out(
        self, rows: Indices, places: Indices, derivatives: Indices, ordering: Ordering | None = None
    ) -> SystemLayout:
        problem = self.new_generic_problem()  # so that no run depends on the one before it
        evaluate(problem)
        return lay_out(problem, rows, places, derivatives, ordering)
