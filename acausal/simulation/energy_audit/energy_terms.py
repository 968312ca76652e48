"""Evaluates the energy terms of a model at the samples of a replay."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from acausal.compiler.flat.energy import (
    DISSIPATED,
    KEPT,
    OUTLET,
    RECEIVED,
    STORED,
    STORING,
    SUPPLIED,
)
from acausal.compiler.flat.groups import ORDERS, Group
from acausal.core.arrays import Floats
from acausal.core.errors import ModelError
from acausal.runtime.output.recorder import AFTER_EVENT, BEFORE_EVENT, BEFORE_IMPULSE, IMPULSE_SIZES

if TYPE_CHECKING:
    from acausal.simulation.stepping.recording import Recording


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


class SampleBlock(NamedTuple):
    times: Floats
    lengths: Floats
    """For a node, that of its panel; otherwise a negative mark."""
    values: Floats
    """A line for each time."""


_LEAST_JUMP = 1e-11  # of what a part stores


class Jumps:
    """With `has_resets`, what a part's store gains or loses on its own is its own doing."""

    def __init__(self, terms: Terms, has_resets: bool) -> None:
        self._terms, self._has_resets = terms, has_resets
        self._unfinished = SampleBlock(np.empty(0), np.empty(0), np.empty((0, len(terms.is_clock))))

    def energies(self, batch: SampleBlock) -> tuple[Floats, Floats]:
        """The times of the jumps that end in this batch; and their energies by role and part."""
        times, marks, lines = self._whole_events(batch)
        # An event has a stretch for each impulse. Each begins where the one before has ended.
        follows_another = (marks == BEFORE_IMPULSE) & (np.roll(marks, 1) == IMPULSE_SIZES)
        starts = np.flatnonzero((marks == BEFORE_EVENT) | follows_another)
        ends = np.flatnonzero((marks == AFTER_EVENT) | follows_another)
        is_struck, times = marks[ends - 1] == IMPULSE_SIZES, times[ends]
        terms = self._terms
        before, after = (terms.values(times, lines[each].T) for each in (starts, ends))
        weights = np.zeros_like(before)
        if is_struck.any():
            middles = (lines[starts[is_struck]] + lines[ends[is_struck]]) / 2
            weights[:, is_struck] = self._weights(
                times[is_struck], middles.T, lines[ends[is_struck] - 1].T
            )
        weights[terms.rates] = (after - before)[terms.rates - 1]
        middles, energies = (before + after) / 2, np.zeros((STORED, terms.part_count, len(times)))
        middles[terms.missing] = 0
        for role in filter(terms.has, range(STORED)):  # a central difference drops all else
            ahead, behind = (terms.by_part(role, middles + s * weights, times) for s in (1, -1))
            energies[role] = np.nan_to_num(ahead - behind) / 2
        if self._has_resets:
            _add_resets(energies, *(terms.by_part(STORED, each, times) for each in (before, after)))
        return times, energies

    def _whole_events(self, batch: SampleBlock) -> SampleBlock:
        chosen = batch.lengths <= BEFORE_EVENT
        pairs = zip(self._unfinished, batch, strict=True)
        joined = [np.concatenate([earlier, new[chosen]]) for earlier, new in pairs]
        count = np.flatnonzero(joined[1] == AFTER_EVENT).max(initial=-1) + 1
        self._unfinished = SampleBlock(*(each[count:] for each in joined))
        return SampleBlock(*(each[:count] for each in joined))

    def _weights(self, times: Floats, middles: Floats, struck: Floats) -> Floats:
        """Of the impulse in each slot, from that in z. `struck` has its clock too."""
        is_clock = self._terms.is_clock[:, None]
        ahead, behind = (
            self._terms.values(times, np.where(is_clock, struck, middles + sign * struck), sign)
            for sign in (1.0, -1.0)
        )
        return np.nan_to_num(ahead - behind) / 2


def _add_resets(energies: Floats, before: Floats, after: Floats) -> None:
    """An assignment to a state passes nothing through any port."""
    gains = after - before
    passed = abs(energies[[RECEIVED, SUPPLIED, DISSIPATED, KEPT, OUTLET, STORING]]).sum(axis=0)
    gains *= (abs(gains) > _LEAST_JUMP * abs(after)) & (passed < 1e-6 * abs(gains))
    energies[SUPPLIED] += np.maximum(gains, 0)
    energies[DISSIPATED] += np.maximum(-gains, 0)
