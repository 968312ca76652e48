"""Integrates the energy terms of all parts over a repetition of their run.

Each step is cut into panels for Gauss quadrature. The energy of a jump comes from its impulses.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from acausal.compiler.flat import flat_model as roles
from acausal.compiler.flat.batches import Batch
from acausal.compiler.flat.event_tables import NONE
from acausal.compiler.flat.flat_model import DISSIPATED, KEPT, OUTLET, RECEIVED, STORED, STORING
from acausal.core.arrays import Floats, Indices, floats, joined, mask_of
from acausal.core.errors import ModelError, warn
from acausal.ir.names import ORDERS
from acausal.plotting.decimation import select_extremes
from acausal.runtime.output import recorder
from acausal.runtime.output.recorder import GAUSS_COUNT, GAUSS_NODES, Quadrature
from acausal.simulation.stepping.integration import Integration, new_recorder, read_recorder
from acausal.simulation.stepping.recording import Recording

_POWERS = np.vander(GAUSS_NODES, increasing=True)
_TO_SERIES = np.linalg.inv(_POWERS)
_WEIGHTS = 1 / np.arange(1, GAUSS_COUNT + 1) @ _TO_SERIES
_AT_END = _TO_SERIES.sum(axis=0)
_DERIVATIVES = _POWERS[:, :-1] * np.arange(1, GAUSS_COUNT) @ _TO_SERIES[1:]
_COARSE = np.zeros(GAUSS_COUNT)  # a rule of degree 3, on every other node
_COARSE[::2] = 1 / np.arange(1, 4) @ np.linalg.inv(_POWERS[::2, :3])

_COARSE_ERROR = 1e-3  # the rule of degree 9 is then good to about its square
_MAX_PANELS = 5_000_000
_MIN_POWER = 1e-13  # W; a smaller power may be rounding noise, which no shorter panel resolves
_BLOCK_VALUES = 2_000_000  # that are evaluated at once
_HISTORY_INTERVALS = 1_000
_MIN_JUMP = 1e-11  # of what a part stores


def integrate_energies(record: Recording, start: float, stop: float) -> Ledger:
    """Integrate all powers. The steps are cut shorter if they do not resolve some power."""
    ledger = Ledger(record, start, stop)
    while (max_panel := ledger.suggest_max_panel()) < np.inf:
        if (stop - start) / max_panel > _MAX_PANELS:
            warn("Some power changes too fast to be integrated well. Audit a shorter stretch.")
            break
        ledger = Ledger(record, start, stop, max_panel)
    return ledger


class Ledger:
    """The energies of one repetition of a run, with panels no longer than `max_panel`.

    Attributes:
        sums: The energies by role and part. The row STORED holds the change of the stores.
        turnover: For each part, the largest integral of the absolute value of one of its powers.
        swing: The most energy that a part has held in forms between which it may oscillate.
        history: Rows of a time and the totals of SUPPLIED, STORED, DISSIPATED, KEPT and OUTLET.
    """

    def __init__(
        self, record: Recording, start: float, stop: float, max_panel: float = np.inf
    ) -> None:
        self.record, self.start, self.stop = record, start, stop
        flat, terms = record.program.flat, TermEvaluator(record)
        has_resets, parts = bool((flat.events.actions.slot != NONE).any()), terms.part_count
        self._terms, self._jumps = terms, JumpEnergies(terms, has_resets)
        self.sums, self.first_stores = np.zeros((len(roles.ROLES), parts)), np.zeros(parts)
        self.turnover, self.swing = np.zeros(parts), 0.0
        self.history: list[Floats] = []
        self._errors, self._error_lengths, self._totals_so_far = np.zeros(parts), 0.0, np.zeros(5)
        self._may_swing = ~mask_of(parts, flat.energy.heat_stores)
        self._is_source = mask_of(parts, flat.energy.sources)

        kept = terms.reader.places
        size = int(np.clip(_BLOCK_VALUES // (terms.reader.size + 6 * parts), 24, 30_000))
        replay = _SampledIntegration(self, kept, size)
        replay.run.quadrature.begins, replay.run.quadrature.longest = start, max_panel
        replay.complete()
        replay.flush()
        last = self._compute_stores(np.array([replay.now]), replay.problem.point[None, kept])
        self.sums[STORED] = last - self.first_stores

    def suggest_max_panel(self) -> float:
        """Return the length of panel that the powers need, or infinity if these have sufficed."""
        largest = max(self.turnover.max(), self.swing)
        allowed = _COARSE_ERROR * self.turnover + self.record.settings.rtol * largest
        is_noise = self.turnover.max() < _MIN_POWER * (self.stop - self.start)
        if is_noise or not (self._errors > allowed).any():
            return np.inf
        return 0.25 * self._error_lengths / float(self._errors.sum())

    def _compute_stores(self, t: Floats, points: Floats) -> Floats:
        return self._terms.sum_by_part(STORED, self._terms.read(t, points.T), t)[:, -1]

    def add(self, block: SampleBlock) -> None:
        terms = self._terms
        is_node, is_first = block.lengths > 0, block.lengths == recorder.FIRST_POINT
        if is_first.any():
            self.first_stores = self._compute_stores(block.times[is_first], block.values[is_first])

        times, lengths = block.times[is_node], block.lengths[is_node][::GAUSS_COUNT]
        values = terms.read(times, block.values[is_node].T)
        # A derivative that the model does not compute comes from the polynomial through the nodes.
        nodes = _split_into_panels(values[terms.missing])
        derivatives = (nodes - nodes[..., :1]) @ _DERIVATIVES.T / lengths[:, None]
        values[terms.missing] = derivatives.reshape(len(nodes), values.shape[1])
        energies = self._integrate_panels(values, times, lengths)
        jump_times, jumps = self._jumps.compute(block)
        self.sums[:STORED] += energies.sum(axis=2) + jumps.sum(axis=2)
        self.turnover += abs(jumps).sum(axis=2).max(axis=0)

        stores = _split_into_panels(terms.sum_by_part(STORED, values, times)) @ _AT_END
        if terms.has_role(roles.SWINGING):
            forms = terms.sum_by_part(roles.SWINGING, values, times)
            self.swing = max(self.swing, forms[self._may_swing].max(initial=0))
        middles = times[GAUSS_COUNT // 2 :: GAUSS_COUNT]
        totals = self._accumulate(energies, jumps, jump_times.searchsorted(middles))
        gained = stores - self.first_stores[:, None]
        totals[:2] += self._is_source @ gained, gained.sum(axis=0)
        if len(middles):
            self._add_history(middles + lengths / 2, totals)

    def _integrate_panels(self, values: Floats, times: Floats, lengths: Floats) -> Floats:
        """Return the energies by role, part and panel, and add to the estimates of their errors."""
        energies = np.zeros((STORED, len(self.turnover), len(lengths)))
        sizes = np.zeros((STORED, len(self.turnover)))
        for role in filter(self._terms.has_role, range(STORED)):
            powers = _split_into_panels(self._terms.sum_by_part(role, values, times))
            energies[role] = powers @ _WEIGHTS * lengths
            sizes[role] = abs(powers) @ _WEIGHTS @ lengths
            errors = abs(powers @ (_WEIGHTS - _COARSE)) * lengths
            self._errors += errors.sum(axis=1)
            self._error_lengths += errors.sum(axis=0) @ lengths
        self.turnover += sizes.max(axis=0)
        return energies

    def _accumulate(self, energies: Floats, jumps: Floats, jumps_before: Indices) -> Floats:
        """Return the totals of the history at the end of each panel."""
        in_panels, in_jumps = (
            np.cumsum(np.column_stack([np.zeros(5), self._sum_parts(each)]), axis=1)
            for each in (energies, jumps)
        )
        totals = self._totals_so_far[:, None] + in_panels[:, 1:] + in_jumps[:, jumps_before]
        self._totals_so_far += in_panels[:, -1] + in_jumps[:, -1]
        return floats(totals)

    def _sum_parts(self, energies: Floats) -> Floats:
        needed = energies[STORING] + energies[DISSIPATED] - energies[KEPT] - energies[RECEIVED]
        supplied = self._is_source @ needed + ~self._is_source @ energies[roles.SUPPLIED]
        return np.array([supplied, *energies[[STORING, DISSIPATED, KEPT, OUTLET]].sum(axis=1)])

    def _add_history(self, times: Floats, totals: Floats) -> None:
        """Keep the extremes of each interval. One value for each would alias a fast oscillation."""
        intervals = _HISTORY_INTERVALS * (times - self.start) / (self.stop - self.start)
        edges = np.flatnonzero(np.diff(intervals.astype(int), prepend=-1, append=-1))
        kept = np.unique(np.concatenate([select_extremes(total, edges) for total in totals]))
        self.history.append(np.vstack([times[kept], totals[:, kept]]).T)


def _split_into_panels(rows: Floats) -> Floats:
    return rows.reshape(len(rows), rows.shape[1] // GAUSS_COUNT, GAUSS_COUNT)


class _SampledIntegration(Integration):
    """A repetition of a run that adds its samples to a ledger, in blocks of up to `size`."""

    def __init__(self, ledger: Ledger, kept: Indices, size: int) -> None:
        record = ledger.record
        settings = record.settings.replace(stop=ledger.stop, times=np.empty(0))
        super().__init__(record.program, record.p, settings, kept[:0])
        self._ledger, self.run.has_quadrature, self.run.has_limits = ledger, 1, 0
        self.run.quadrature = samples = Quadrature()
        samples.lines = new_recorder(kept, size)
        samples.allocate(size, "lengths")

    def flush(self) -> None:
        samples = self.run.quadrature
        times, values = read_recorder(samples.lines)
        if len(times):
            self._ledger.add(SampleBlock(times, samples.lengths[: len(times)], values))
        samples.lines.count = 0

    def _make_output_room(self) -> None:
        self.flush()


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
        read = joined([batch.slots.ravel() for own in flat.energy.batches for batch in own])
        self._slots = slots = np.union1d(read, read - read % ORDERS)
        known = system.slots.find(slots)
        self.derivatives, self.missing = np.flatnonzero(slots % ORDERS), np.flatnonzero(known < 0)
        known[self.missing] = known[self.missing - 1]
        self.reader = system.elimination.make_reader(known, record.p)
        self.is_known = self.reader.places > len(system.unknowns)
        self._batches = [list(map(self._prepare, own)) for own in flat.energy.batches]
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
        return self.reader.compute_values(self._p, times, points, impulse)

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
        self._unfinished = SampleBlock(np.empty(0), np.empty(0), np.empty((0, len(terms.is_known))))

    def compute(self, block: SampleBlock) -> tuple[Floats, Floats]:
        """Return the times of the finished jumps, and their energies by role and part."""
        terms, (times, marks, points) = self._terms, self._take_whole_events(block)
        # An event has a stretch for each impulse. Each begins where the one before has ended.
        is_after_impulse = np.roll(marks, 1) == recorder.IMPULSE_SIZES
        follows_another = (marks == recorder.BEFORE_IMPULSE) & is_after_impulse
        starts = np.flatnonzero((marks == recorder.BEFORE_EVENT) | follows_another)
        ends = np.flatnonzero((marks == recorder.AFTER_EVENT) | follows_another)
        has_impulse, times = marks[ends - 1] == recorder.IMPULSE_SIZES, times[ends]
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
            ahead = terms.sum_by_part(role, middles + impulses, times)
            behind = terms.sum_by_part(role, middles - impulses, times)
            energies[role] = np.nan_to_num(ahead - behind) / 2
        if self._has_resets:
            _add_resets(energies, *(terms.sum_by_part(STORED, v, times) for v in (before, after)))
        return times, energies

    def _take_whole_events(self, block: SampleBlock) -> SampleBlock:
        """Return the samples of the finished events, and keep the rest for the next block."""
        chosen = block.lengths <= recorder.BEFORE_EVENT
        pairs = zip(self._unfinished, block, strict=True)
        whole = [np.concatenate([earlier, new[chosen]]) for earlier, new in pairs]
        count = np.flatnonzero(whole[1] == recorder.AFTER_EVENT).max(initial=-1) + 1
        self._unfinished = SampleBlock(*(each[count:] for each in whole))
        return SampleBlock(*(each[:count] for each in whole))

    def _read_impulses(self, times: Floats, middles: Floats, in_z: Floats) -> Floats:
        """Return the impulse in each row of the table. `in_z` has those in z, and the knowns."""
        is_known = self._terms.is_known[:, None]
        ahead = self._terms.read(times, np.where(is_known, in_z, middles + in_z), 1.0)
        behind = self._terms.read(times, np.where(is_known, in_z, middles - in_z), -1.0)
        return np.nan_to_num(ahead - behind) / 2


def _add_resets(energies: Floats, before: Floats, after: Floats) -> None:
    """Count a change of a store that has passed no port as supplied or dissipated by its part."""
    gains, passed = after - before, abs(energies).sum(axis=0)
    gains *= (abs(gains) > _MIN_JUMP * abs(after)) & (passed < 1e-6 * abs(gains))
    energies[roles.SUPPLIED] += np.maximum(gains, 0)
    energies[DISSIPATED] += np.maximum(-gains, 0)
