"""The product of the structural passes: G(t, z, p) = 0, and the way back to every variable."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from acausal.arrays import Floats, Indices, Mask, mask_of, positions
from acausal.flat.groups import ORDERS, Group, in_rows
from acausal.structure.aliases import GROUND, Aliases
from acausal.structure.coefficients import Recipe
from acausal.structure.islands import Island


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


@dataclass(frozen=True)
class Elimination:
    """Computes any slot from z."""

    aliases: Aliases
    definitions: list[Group]
    """In the order of elimination: a definition reads only what was eliminated after it."""
    place_in_z: Indices
    """Per slot, or -1 if it was eliminated."""

    def needs(self, slots: Indices) -> Indices:
        """The places in z from which these slots follow."""
        places = self.place_in_z[self._plan(slots)[0]]
        return places[places > GROUND]

    def values(self, slots: Indices, p: Floats, t: Floats, read_z: Any) -> Floats:
        """A line for each slot and a column for each time. `read_z(places)` gives the like of z."""
        needed, steps = self._plan(slots)
        line_of = positions(len(self.place_in_z), needed)
        table = np.zeros((len(needed), len(t)))
        is_stored = self.place_in_z[needed] > GROUND
        table[is_stored] = read_z(self.place_in_z[needed[is_stored]])
        for group in reversed(steps):
            local = Group(group.shape, line_of[group.slots], group.parameters, *[group.rows] * 2)
            terms = local.evaluate(local.shape, p, table, (t, t, 0.0, 0.0))
            targets, which = np.unique(line_of[group.rows], return_inverse=True)
            table[targets] += (
                csr_array((np.ones(len(group)), (which, np.arange(len(group))))) @ terms
            )
        aliases = self.aliases
        roots = table[line_of[aliases.root[slots]]]
        return p[aliases.scale[slots], None] * roots + p[aliases.offset[slots], None]

    def _plan(self, slots: Indices) -> tuple[Indices, list[Group]]:
        needed = mask_of(len(self.place_in_z), self.aliases.root[slots])
        steps: list[Group] = []
        if (self.place_in_z[self.aliases.root[slots]] < 0).any():
            for definition in self.definitions:
                for step in in_rows([definition], needed):
                    needed[step.slots] = True
                    steps.append(step)
        return np.flatnonzero(needed), steps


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

    groups: list[Group]
    row_count: int
    unknowns: Unknowns
    slots: Slots
    elimination: Elimination
    recipe: Recipe
    corners: Indices
    """The coefficients that hold the times at which a source has a corner."""

    index: int
    differentiations: Indices
    """Per row of the flat model."""
    combined_rows: int
    islands: list[Island]

    @property
    def state_count(self) -> int:
        return len(self.unknowns) - 1 - self.row_count
