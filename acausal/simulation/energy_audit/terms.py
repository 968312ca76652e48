"""Evaluates the energy terms of a model at the samples of a replay."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.sparse import csr_array

from acausal.compiler.flat.energy import STORED
from acausal.compiler.flat.groups import ORDERS, Group
from acausal.core.arrays import Floats
from acausal.core.errors import ModelError

if TYPE_CHECKING:
    from acausal.simulation.recording import Recording


class Terms:
    """Its `values` have a line for each slot that a term reads, and a column for each time."""

    def __init__(self, record: Recording) -> None:
        flat, system = record.program.flat, record.program.system
        self._p, self._names, self.part_count = record.p, flat.names, len(flat.names.paths)
        read = [group.slots.ravel() for groups in flat.energy.groups for group in groups]
        read = [np.empty(0, np.int64), *read, *(slots - slots % ORDERS for slots in read)]
        self._slots = slots = np.unique(np.concatenate(read))
        self.rates = np.flatnonzero(slots % ORDERS)
        """The lines of derivatives. Each follows that of its variable."""
        self.missing = np.flatnonzero(system.slots.of(slots) < 0)
        """Those that the model does not compute."""
        known = system.slots.of(slots)
        known[self.missing] = known[self.missing - 1]
        self.reader = system.elimination.reader(known, record.p)
        self.is_clock = self.reader.places > len(system.unknowns)
        self._groups = [list(map(self._prepared, groups)) for groups in flat.energy.groups]
        self._check_stores()

    def values(self, times: Floats, points: Floats, impulse: float = 0.0) -> Floats:
        """`points` has a line for each of the reader's places."""
        return self.reader.values(self._p, times, points, impulse)

    def has(self, role: int) -> bool:
        return bool(self._groups[role])

    def by_part(self, role: int, values: Floats, times: Floats) -> Floats:
        total = np.zeros((self.part_count, len(times)))
        for group, summing in self._groups[role] if len(times) else []:
            total += summing @ group.evaluate(group.shape, self._p, values, [times])
        return total

    def _prepared(self, group: Group) -> tuple[Group, Any]:
        """Reading lines of the values; and the matrix that sums its terms by part."""
        entries = np.ones(len(group)), (group.rows, np.arange(len(group)))
        summing = csr_array(entries, shape=(self.part_count, len(group)))
        lines = self._slots.searchsorted(group.slots)
        return Group(group.shape, lines, group.parameters, group.rows, group.origins), summing

    def _check_stores(self) -> None:
        for group, _ in self._groups[STORED]:
            for term, column in np.argwhere(np.isin(group.slots, self.missing))[:1]:
                slot, names = self._slots[group.slots[term, column]], self._names
                raise ModelError(
                    f"The energy that {names.describe_part(group.rows[term])} stores needs "
                    f"{names.slot_path(slot)}, which the model does not "
                    "compute. Declare a variable for it."
                )
