"""Evaluates the energy terms of a model at the samples of a run, and across its jumps."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from acausal.compiler.flat.batches import Batch
from acausal.compiler.flat.flat_model import DISSIPATED, STORED, SUPPLIED
from acausal.core.arrays import Floats, joined
from acausal.core.errors import ModelError
from acausal.ir.names import ORDERS
from acausal.runtime.output.recorder import AFTER_EVENT, BEFORE_EVENT, BEFORE_IMPULSE, IMPULSE_SIZES
from acausal.simulation.stepping.recording import Recording

_MIN_JUMP = 1e-11  # of what a part stores


class SampleBlock(NamedTuple):
    times: Floats
    lengths: Floats
    """The length of the panel for a quadrature node. Other samples have a negative mark."""
    values: Floats
    """The values by time and place."""


class TermEvaluator:
    """The energy terms of a model. They read a table with a row for each slot that they need.

    Attributes:
        derivatives: The rows of time derivatives. Each follows the row of its variable.
        missing: The rows of the derivatives that the model does not compute.
    """

    def __init__(self, record: Recording) -> None:
        flat, system = record.program.flat, record.program.system
        self._p, self.part_count = record.p, len(flat.names.paths)
        read = joined([group.slots.ravel() for groups in flat.energy.batches for group in groups])
        self._slots = slots = np.union1d(read, read - read % ORDERS)
        known = system.slots.of(slots)
        self.derivatives, self.missing = np.flatnonzero(slots % ORDERS), np.flatnonzero(known < 0)
        known[self.missing] = known[self.missing - 1]
        self.reader = system.elimination.reader(known, record.p)
        self.is_clock = self.reader.places > len(system.unknowns)
        self._batches = [list(map(self._prepare, groups)) for groups in flat.energy.batches]
        for batch, _ in self._batches[STORED]:
            if len(lacking := np.argwhere(np.isin(batch.slots, self.missing))):
                term, column = lacking[0]
                raise ModelError(
                    f"The energy that {flat.names.describe_part(batch.rows[term])} stores needs "
                    f"{flat.names.slot_path(slots[batch.slots[term, column]])}, which the model "
                    "does not compute. Declare a variable for it."
                )

    def read(self, times: Floats, points: Floats, impulse: float = 0.0) -> Floats:
        """Return the table, from `points`, which has a row for each place of the reader."""
        return self.reader.values(self._p, times, points, impulse)

    def has_role(self, role: int) -> bool:
        return bool(self._batches[role])

    def sum_by_part(self, role: int, values: Floats, times: Floats) -> Floats:
        total = np.zeros((self.part_count, len(times)))
        if len(times):
            for batch, summing in self._batches[role]:
                total += summing @ batch.evaluate(batch.template, self._p, values, [times])
        return total

    def _prepare(self, batch: Batch) -> tuple[Batch, Any]:
        """Return the batch made to read the table, and the matrix that sums its terms by part."""
        entries = np.ones(len(batch)), (batch.rows, np.arange(len(batch)))
        summing = csr_array(entries, shape=(self.part_count, len(batch)))
        return replace(batch, slots=self._slots.searchsorted(batch.slots)), summing


class JumpEnergies:
    """The energy that passes in no time: in an impact, or when a source steps.

    A jump counts as the limit of a fast ramp. Each power is then the product of a finite factor,
    taken halfway through the jump, and of an impulse. The impulse in a time derivative is the jump
    of its variable. `has_resets` says whether events assign states.
    """

    def __init__(self, terms: TermEvaluator, has_resets: bool) -> None:
        self._terms, self._has_resets = terms, has_resets
        self._unfinished = SampleBlock(np.empty(0), np.empty(0), np.empty((0, len(terms.is_clock))))

    def compute(self, block: SampleBlock) -> tuple[Floats, Floats]:
        """Return the times of the finished jumps, and their energies by role and part."""
        terms, (times, marks, points) = self._terms, self._take_whole_events(block)
        # An event has a stretch for each impulse. Each begins where the one before has ended.
        follows_another = (marks == BEFORE_IMPULSE) & (np.roll(marks, 1) == IMPULSE_SIZES)
        starts = np.flatnonzero((marks == BEFORE_EVENT) | follows_another)
        ends = np.flatnonzero((marks == AFTER_EVENT) | follows_another)
        has_impulse, times = marks[ends - 1] == IMPULSE_SIZES, times[ends]
        before, after = (terms.read(times, points[each].T) for each in (starts, ends))
        impulses = np.zeros_like(before)
        if has_impulse.any():
            middles = (points[starts[has_impulse]] + points[ends[has_impulse]]) / 2
            in_z = points[ends[has_impulse] - 1]
            impulses[:, has_impulse] = self._read_impulses(times[has_impulse], middles.T, in_z.T)
        impulses[terms.derivatives] = (after - before)[terms.derivatives - 1]
        middles, energies = (before + after) / 2, np.zeros((STORED, terms.part_count, len(times)))
        middles[terms.missing] = 0
        for role in filter(terms.has_role, range(STORED)):
            # A central difference keeps only the terms that have an impulse.
            ahead, behind = (
                terms.sum_by_part(role, middles + s * impulses, times) for s in (1, -1)
            )
            energies[role] = np.nan_to_num(ahead - behind) / 2
        if self._has_resets:
            _add_resets(energies, *(terms.sum_by_part(STORED, v, times) for v in (before, after)))
        return times, energies

    def _take_whole_events(self, block: SampleBlock) -> SampleBlock:
        """Return the samples of the finished events, and keep the rest for the next block."""
        chosen = block.lengths <= BEFORE_EVENT
        pairs = zip(self._unfinished, block, strict=True)
        whole = [np.concatenate([earlier, new[chosen]]) for earlier, new in pairs]
        count = np.flatnonzero(whole[1] == AFTER_EVENT).max(initial=-1) + 1
        self._unfinished = SampleBlock(*(each[count:] for each in whole))
        return SampleBlock(*(each[:count] for each in whole))

    def _read_impulses(self, times: Floats, middles: Floats, in_z: Floats) -> Floats:
        """Return the impulse in each row of the table. `in_z` has those in z, and the clock."""
        is_clock = self._terms.is_clock[:, None]
        ahead, behind = (
            self._terms.read(times, np.where(is_clock, in_z, middles + sign * in_z), sign)
            for sign in (1.0, -1.0)
        )
        return np.nan_to_num(ahead - behind) / 2


def _add_resets(energies: Floats, before: Floats, after: Floats) -> None:
    """Count a change of a store that has passed no port as supplied or dissipated by its part."""
    gains, passed = after - before, abs(energies).sum(axis=0)
    gains *= (abs(gains) > _MIN_JUMP * abs(after)) & (passed < 1e-6 * abs(gains))
    energies[SUPPLIED] += np.maximum(gains, 0)
    energies[DISSIPATED] += np.maximum(-gains, 0)
