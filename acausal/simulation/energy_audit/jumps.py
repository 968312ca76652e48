"""The energy that passes in no time: in an impact, or when a source steps.

A jump counts as the limit of a fast ramp. Each power is a product of a finite factor, taken halfway
through the jump, and the weight of an impulse. The weight of a rate is the jump of its variable.
"""

from __future__ import annotations

import numpy as np

from acausal.compiler.flat.energy import (
    DISSIPATED,
    KEPT,
    OUTLET,
    RECEIVED,
    STORED,
    STORING,
    SUPPLIED,
)
from acausal.core.arrays import Floats
from acausal.runtime.output.samples import AFTER, BEFORE, STRUCK, WEIGHTS
from acausal.simulation.energy_audit.replay import Batch
from acausal.simulation.energy_audit.terms import Terms

_LEAST_JUMP = 1e-11  # of what a part stores


class Jumps:
    """With `has_resets`, what a part's store gains or loses on its own is its own doing."""

    def __init__(self, terms: Terms, has_resets: bool) -> None:
        self._terms, self._has_resets = terms, has_resets
        self._unfinished = Batch(np.empty(0), np.empty(0), np.empty((0, len(terms.is_clock))))

    def energies(self, batch: Batch) -> tuple[Floats, Floats]:
        """The times of the jumps that end in this batch; and their energies by role and part."""
        times, marks, lines = self._whole_events(batch)
        # An event has a stretch for each impulse. Each begins where the one before has ended.
        follows_another = (marks == STRUCK) & (np.roll(marks, 1) == WEIGHTS)
        starts = np.flatnonzero((marks == BEFORE) | follows_another)
        ends = np.flatnonzero((marks == AFTER) | follows_another)
        is_struck, times = marks[ends - 1] == WEIGHTS, times[ends]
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

    def _whole_events(self, batch: Batch) -> Batch:
        chosen = batch.lengths <= BEFORE
        pairs = zip(self._unfinished, batch, strict=True)
        joined = [np.concatenate([earlier, new[chosen]]) for earlier, new in pairs]
        count = np.flatnonzero(joined[1] == AFTER).max(initial=-1) + 1
        self._unfinished = Batch(*(each[count:] for each in joined))
        return Batch(*(each[:count] for each in joined))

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
