"""The product of the structural passes: G(t, z, p) = 0, and the way back to every variable."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from acausal.compiler.flat.batches import Batch, select_rows
from acausal.compiler.flat.event_tables import Events
from acausal.compiler.structure.aliases import GROUND, Aliases
from acausal.compiler.structure.coefficients import Recipe
from acausal.compiler.structure.islands import Island
from acausal.compiler.structure.tables import Slopes
from acausal.core.arrays import Floats, Indices, Ints, Mask, ints, joined, mask_of
from acausal.ir.names import ORDERS
from acausal.symbolic.nodes import IMPULSE, KICK, STILL

_STRIKING = IMPULSE.value, KICK.value
_FEW_TERMS = 10_000  # they are added sooner than a sparse matrix is made


@dataclass(frozen=True)
class Slots:
    """Numbers every variable and derivative after index reduction, eliminated ones too."""

    first: Indices
    """Per variable. Its derivatives follow."""
    highest_order: Indices

    def of(self, flat_slots: Any) -> Indices:
        """The numbers for slots of the flat model; -1 for a derivative that there is not."""
        variables, orders = np.divmod(np.asarray(flat_slots, dtype=np.int64), ORDERS)
        return np.where(orders <= self.highest_order[variables], self.first[variables] + orders, -1)

    def or_ground(self, flat_slots: Indices) -> Indices:
        """Like `of`, with the ground for -1."""
        numbers = np.full(len(flat_slots), GROUND)
        numbers[flat_slots >= 0] = self.of(flat_slots[flat_slots >= 0])
        return numbers


@dataclass(frozen=True)
class Elimination:
    """Computes any slot from z."""

    aliases: Aliases
    definitions: list[Batch]
    """In the order of elimination: a definition reads only what was eliminated after it."""
    place_in_z: Indices
    """Per slot, or -1 if it was eliminated."""

    def place_of(self, slots: Indices) -> Indices:
        """The place in z of which each slot is an alias, or -1."""
        return self.place_in_z[self.aliases.root[slots]]

    def reader(self, slots: Indices, p: Floats) -> Reader:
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
        held = np.unique(
            joined([step.find_discrete_positions(p, step.template).ravel() for step in steps])
        )
        clock = np.count_nonzero(self.place_in_z >= 0) + 1 if len(held) else 0
        return Reader(
            size=len(needed),
            stored=stored,
            held=held,
            places=joined([self.place_in_z[needed[stored]], clock + held]),
            steps=[
                replace(step, slots=line_of(step.slots), rows=line_of(step.rows))
                for step in reversed(steps)
            ],
            aliases=Aliases(line_of(roots), self.aliases.scale[slots], self.aliases.offset[slots]),
        )


@dataclass(frozen=True)
class Reader:
    """Computes some slots, on a table of its own that has a line for each slot on the way."""

    size: int
    stored: Indices
    """The lines that come straight from z."""
    held: Indices
    """The positions of the clock that it reads."""
    places: Indices
    """The places of both in a point: z, its spare place, and then the clock."""
    steps: list[Batch]
    aliases: Aliases

    def values(
        self, p: Floats, t: Floats, z: Floats, impulse: float = 0.0, is_still: bool = False
    ) -> Floats:
        """A line for each slot and a column for each time. `z` has a line for each of `places`."""
        aliases, is_stored = self.aliases, len(self.stored) == self.size
        table = z if is_stored and not self.steps else self.table(p, t, z, impulse, is_still)[0]
        return p[aliases.scale, None] * table[aliases.root] + p[aliases.offset, None]

    def table(
        self, p: Floats, t: Floats, z: Floats, impulse: float = 0.0, is_still: bool = False
    ) -> tuple[Floats, Clock]:
        table = np.zeros((self.size, len(t)))
        table[self.stored] = z[: len(self.stored)]
        clock = Clock(t, self.held, z[len(self.stored) :], impulse, is_still)
        for step in self.steps:
            terms = step.evaluate(step.template, p, table, clock)
            if len(t) == 1 or terms.size <= _FEW_TERMS:
                np.add.at(table, step.rows, terms)
                continue
            targets, which = np.unique(step.rows, return_inverse=True)
            sums: Any = csr_array((np.ones(len(step)), (which, np.arange(len(step)))))
            table[targets] += sums @ terms
        return table, clock


@dataclass(frozen=True)
class Clock:
    """Reads like the clock, at many times."""

    t: Floats
    held: Indices
    values: Floats
    impulse: float
    is_still: bool

    def __getitem__(self, positions: Any) -> Any:
        if np.ndim(positions):
            return self.values[self.held.searchsorted(positions)]
        if positions == STILL.value:
            return float(self.is_still)
        return self.t if positions == 0 else self.impulse * (positions in _STRIKING)


@dataclass(frozen=True)
class Unknowns:
    """What is known about each place in z. Place 0 is the ground."""

    variable: Indices
    order: Indices
    level: Indices
    """How far its order lies below the highest of its variable."""
    rate: Indices
    """For a state candidate, the place of its derivative; otherwise -1."""
    is_preferred: Mask
    is_controlled: Mask
    """Whether the stepper controls its error."""
    nominal: Floats
    """The smallest declared size among its aliases, or infinity."""

    def __len__(self) -> int:
        return len(self.variable)


@dataclass(frozen=True)
class NodalSystem:
    """It has one row fewer than unknowns for each state."""

    groups: list[Batch]
    values: list[Batch]
    """The events' formulas of that name, reading z."""
    row_count: int
    unknowns: Unknowns
    slots: Slots
    elimination: Elimination
    recipe: Recipe

    index: int
    differentiations: Indices
    """Per row of the flat model."""
    combined_rows: int
    islands: list[Island]
    differentiated_switches: Indices
    """Rows that were differentiated although they may jump without an event."""
    table_slopes: list[Slopes]
    events: Events
    """Those of the flat model, and the switches that hold the pieces of tables."""

    def place_of(self, flat_slots: Indices) -> Indices:
        """The place in z of which each slot of the flat model is an alias; for -1, the ground."""
        return self.elimination.place_of(self.slots.or_ground(flat_slots))

    def aliases_of(self, flat_slots: Indices, p: Floats) -> tuple[Ints, Floats, Floats]:
        """That place for each, and the scale and the offset that make the slot of it."""
        aliases, own = self.elimination.aliases, self.slots.or_ground(flat_slots)
        return ints(self.place_of(flat_slots)), p[aliases.scale[own]], p[aliases.offset[own]]

    @property
    def state_count(self) -> int:
        return len(self.unknowns) - 1 - self.row_count
