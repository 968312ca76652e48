"""The result of the structural passes: G(t, z, p) = 0, and how to compute every variable."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from acausal.compiler.flat.batches import Batch, select_rows
from acausal.compiler.flat.event_tables import Events
from acausal.compiler.structure.aliases import GROUND, Aliases
from acausal.compiler.structure.coefficients import Recipe
from acausal.compiler.structure.table_terms import TableDerivatives
from acausal.core.arrays import Floats, Indices, Ints, Mask, floats, ints, joined, mask_of
from acausal.core.knowns import DISCRETE_IMPULSE, IMPULSE, IS_STEADY, TIME
from acausal.ir.names import ORDERS
from acausal.tables.parameter_array import ParameterArray

_FEW_TERMS = 10_000  # up to this size, `np.add.at` is faster than building a sparse matrix


@dataclass(frozen=True)
class Slots:
    """Numbers every variable and derivative after index reduction, including eliminated ones."""

    first: Indices  # per variable; the slots of its derivatives follow
    highest_order: Indices

    def find(self, flat_slots: Any) -> Indices:
        """Return the numbers for slots of the flat model, or -1 for a missing derivative."""
        variables, orders = np.divmod(np.asarray(flat_slots, dtype=np.int64), ORDERS)
        return np.where(orders <= self.highest_order[variables], self.first[variables] + orders, -1)

    def find_or_ground(self, flat_slots: Indices) -> Indices:
        """Return the numbers as `find` does, but take an argument of -1 to mean the ground."""
        numbers = np.full(len(flat_slots), GROUND)
        numbers[flat_slots >= 0] = self.find(flat_slots[flat_slots >= 0])
        return numbers


@dataclass(frozen=True)
class Elimination:
    """The aliases and definitions by which any slot can be computed from z."""

    aliases: Aliases
    definitions: list[Batch]  # in elimination order: each reads only what was eliminated later
    place_in_z: Indices  # per slot, or -1 if it was eliminated

    def find_places(self, slots: Indices) -> Indices:
        """Return the place in z of which each slot is an alias, or -1."""
        return self.place_in_z[self.aliases.root[slots]]

    def make_reader(self, slots: Indices, p: ParameterArray) -> SlotReader:
        roots = self.aliases.root[slots]
        is_needed = mask_of(len(self.place_in_z), roots)
        steps: list[Batch] = []
        if (self.place_in_z[roots] < 0).any():
            for definition in self.definitions:
                for step in select_rows([definition], is_needed):
                    is_needed[step.slots] = True
                    steps.append(step)
        needed = np.flatnonzero(is_needed)
        line_of = needed.searchsorted
        stored = np.flatnonzero(self.place_in_z[needed] > GROUND)
        read = [step.find_discrete_positions(p, step.template).ravel() for step in steps]
        positions = np.unique(joined(read))
        first_known = np.count_nonzero(self.place_in_z >= 0) + 1 if len(positions) else 0
        return SlotReader(
            size=len(needed),
            stored=stored,
            positions=positions,
            places=joined([self.place_in_z[needed[stored]], first_known + positions]),
            steps=[
                replace(step, slots=line_of(step.slots), rows=line_of(step.rows))
                for step in reversed(steps)
            ],
            aliases=Aliases(line_of(roots), self.aliases.scale[slots], self.aliases.offset[slots]),
        )


@dataclass(frozen=True)
class SlotReader:
    """Computes some slots from z, in a table that has a line for each slot that they need."""

    size: int
    stored: Indices  # the lines that are copied from z
    positions: Indices  # of the discrete states that it reads
    places: Indices  # where both are in a point, which is z, a spare place and the knowns
    steps: list[Batch]
    aliases: Aliases

    def compute_values(
        self, p: ParameterArray, t: Floats, z: Floats, impulse: float = 0.0, is_steady: bool = False
    ) -> Floats:
        """Return a line for each slot and a column for each time. `z` has the lines of `places`."""
        aliases, table = self.aliases, z
        if self.steps or len(self.stored) < self.size:
            table = self.compute_table(p, t, z, impulse, is_steady)[0]
        return floats(p[aliases.scale, None] * table[aliases.root] + p[aliases.offset, None])

    def compute_table(
        self, p: ParameterArray, t: Floats, z: Floats, impulse: float = 0.0, is_steady: bool = False
    ) -> tuple[Floats, SampledKnowns]:
        table = np.zeros((self.size, len(t)))
        table[self.stored] = z[: len(self.stored)]
        knowns = SampledKnowns(t, self.positions, z[len(self.stored) :], impulse, is_steady)
        for step in self.steps:
            terms = step.evaluate(step.template, p, table, knowns)
            if len(t) == 1 or terms.size <= _FEW_TERMS:
                np.add.at(table, step.rows, terms)
                continue
            targets, which = np.unique(step.rows, return_inverse=True)
            sums: Any = csr_array((np.ones(len(step)), (which, np.arange(len(step)))))
            table[targets] += sums @ terms
        return table, knowns


@dataclass(frozen=True)
class SampledKnowns:
    """Stands in for the knowns, at many times."""

    t: Floats
    positions: Indices
    values: Floats
    impulse: float
    is_steady: bool

    def __getitem__(self, positions: Any) -> Any:
        if np.ndim(positions):
            return self.values[self.positions.searchsorted(positions)]
        if positions in (IMPULSE, DISCRETE_IMPULSE):
            return self.impulse
        return {TIME: self.t, IS_STEADY: float(self.is_steady)}.get(positions, 0.0)


@dataclass(frozen=True)
class Unknowns:
    """The properties of each place in z. Place 0 is the ground."""

    variable: Indices
    order: Indices
    level: Indices  # how far its order lies below the highest order of its variable
    derivative: Indices  # for a state candidate, the place of its time derivative; otherwise -1
    is_preferred: Mask
    is_controlled: Mask  # true if the integrator controls its error
    nominal: Floats  # the smallest declared size among its aliases, or infinity

    def __len__(self) -> int:
        return len(self.variable)


@dataclass(frozen=True)
class Island:
    """A network with no ground, whose potentials are known only up to a constant."""

    reference: int  # the across variable that is fixed at its start value
    nodes: Indices


@dataclass(frozen=True)
class NodalSystem:
    """The reduced system. It has as many more unknowns than rows as it has states."""

    batches: list[Batch]
    values: list[Batch]  # the formulas of `Events.values`, rewritten to read z
    row_count: int
    unknowns: Unknowns
    slots: Slots
    elimination: Elimination
    recipe: Recipe

    index: int
    differentiations: Indices  # per row of the flat model
    combined_rows: int
    islands: list[Island]
    differentiated_switches: Indices  # differentiated rows that may jump without an event
    table_derivatives: list[TableDerivatives]
    events: Events  # those of the flat model, and the state events for the pieces of tables

    def find_places(self, flat_slots: Indices) -> Indices:
        """Return the place in z of which each flat slot is an alias. -1 is the ground."""
        return self.elimination.find_places(self.slots.find_or_ground(flat_slots))

    def find_aliases(self, flat_slots: Indices, p: ParameterArray) -> tuple[Ints, Floats, Floats]:
        """Return the place in z, the scale and the offset from which each slot follows."""
        aliases, own = self.elimination.aliases, self.slots.find_or_ground(flat_slots)
        return ints(self.find_places(flat_slots)), p[aliases.scale[own]], p[aliases.offset[own]]

    @property
    def state_count(self) -> int:
        return len(self.unknowns) - 1 - self.row_count
