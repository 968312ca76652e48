"""Integrates the energy terms of all parts over a replay of their run."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.sparse import csr_array

from acausal.arrays import Floats, Indices, distinct, floats, joined, mask_of
from acausal.errors import ModelError, warn
from acausal.flat.energy import DISSIPATED, KEPT, RECEIVED, ROLES, STORED, STORING, SUPPLIED
from acausal.flat.groups import ORDERS, Group
from acausal.simulation.replay import LAST, Batch, Replay
from acausal.solver.samples import AFTER, BEFORE, FIRST, NODE_COUNT, NODES

if TYPE_CHECKING:
    from acausal.simulation.result import Recording

_POWERS = np.vander(NODES, increasing=True)
_TO_SERIES = np.linalg.inv(_POWERS)
_WEIGHTS = 1 / np.arange(1, NODE_COUNT + 1) @ _TO_SERIES
_AT_END = _TO_SERIES.sum(axis=0)
_SLOPES = _POWERS[:, :-1] * np.arange(1, NODE_COUNT) @ _TO_SERIES[1:]
_COARSE = np.zeros(NODE_COUNT)  # a rule of degree 3, on every other node
_COARSE[::2] = 1 / np.arange(1, 4) @ np.linalg.inv(_POWERS[::2, :3])

_COARSE_ERROR = 1e-3  # the rule of degree 9 is then good to about its square
_MOST_PANELS = 20_000_000
_BATCH = 2_000_000  # numbers
_MOMENTS = 1_000  # in the history
_LEAST_JUMP = 1e-11  # of what a part stores


def integrated(record: Recording, start: float, stop: float) -> Ledger:
    """The solver's steps may be too long for a power that no state follows; then they are cut."""
    longest = np.inf
    while True:
        ledger = Ledger(record, start, stop)
        Replay(record, (start, stop), ledger.kept, ledger.batch_size, longest).feed(ledger.add)
        if (longest := ledger.longest_sound_panel()) == np.inf:
            return ledger
        if (stop - start) / longest > _MOST_PANELS:
            warn("Some power changes too fast to be integrated well. Audit a shorter stretch.")
            return ledger


class Ledger:
    """`sums` has a line for each role and a column for each part. STORED is the change."""

    def __init__(self, record: Recording, start: float, stop: float) -> None:
        program = record.program
        self._record, self._flat, self._span = record, program.flat, (start, stop)
        self._terms, parts = program.flat.energy, len(program.flat.names.paths)
        read = joined([group.slots.ravel() for groups in self._terms.groups for group in groups])
        self._slots = np.unique(read)
        self._is_missing = program.system.slots.of(self._slots) < 0
        known = np.where(self._is_missing, self._slots // ORDERS * ORDERS, self._slots)
        self._reader = program.system.elimination.reader(program.system.slots.of(known), record.p)
        self._held = len(program.system.unknowns) + 1 + self._flat.events.positions
        self.kept = distinct(joined([self._reader.places, self._held]))
        self.batch_size = int(np.clip(_BATCH // (self._reader.size + 6 * parts), 24, 30_000))
        self._groups = [list(map(self._prepared, groups)) for groups in self._terms.groups]
        self._check_stores()

        self.sums = np.zeros((len(ROLES), parts))
        self.turnover = np.zeros(parts)
        """For each part, the largest integral of the size of one of its powers."""
        self.history: dict[int, Floats] = {}
        """The time, and by then what was supplied, stored, dissipated and kept as heat."""
        self._doubts, self._doubtful_length = np.zeros(parts), 0.0
        self._flows, self._first_stores = np.zeros(4), np.zeros(parts)
        self._before: tuple[Floats, Floats] | None = None
        self._is_source = mask_of(parts, self._terms.sources)
        self._is_lossy = mask_of(parts, joined([g.rows for g in self._terms.groups[DISSIPATED]]))
        self._holds_heat = mask_of(parts, self._terms.heat_stores)

    def add(self, batch: Batch) -> None:
        z = batch.values[:, self.kept.searchsorted(self._reader.places)].T
        values = self._reader.values(self._record.p, batch.times, z)
        is_node = batch.lengths > 0
        lengths = batch.lengths[is_node][::NODE_COUNT]
        at_nodes = self._with_rates(values[:, is_node], lengths)
        stores = self._evaluate(STORED, values, batch.times)
        for line in np.flatnonzero(batch.lengths == FIRST):
            self._first_stores = stores[:, line].copy()
        for line in np.flatnonzero(batch.lengths == LAST):
            self.sums[STORED] = stores[:, line] - self._first_stores
        gains = np.zeros((4, len(batch.times)))
        ends = np.flatnonzero(is_node)[NODE_COUNT - 1 :: NODE_COUNT]
        gains[:, ends] = self._add_powers(at_nodes, batch.times[is_node], lengths)
        self._add_jumps(batch, stores, gains)
        flows = self._flows[:, None] + np.cumsum(gains, axis=1)
        self._flows = flows[:, -1]
        gained = _in_panels(stores[:, is_node]) @ _AT_END - self._first_stores[:, None]
        flows = flows[:, ends] + [self._is_source @ gained, gained.sum(axis=0), *[0 * lengths] * 2]
        self._add_history(batch.times[ends] + (1 - NODES[-1]) * lengths, flows)

    def longest_sound_panel(self) -> float:
        """Infinite if those that it had were short enough."""
        allowed = _COARSE_ERROR * self.turnover + self._record.settings.rtol * self.turnover.max()
        is_sound = not (self._doubts > allowed).any()
        return np.inf if is_sound else 0.25 * self._doubtful_length / float(self._doubts.sum())

    def _prepared(self, group: Group) -> tuple[Group, Any]:
        """Reading lines of `values`; and the matrix that sums its terms by part."""
        shape, ones = (len(self._flat.names.paths), len(group)), np.ones(len(group))
        by_part = csr_array((ones, (group.rows, np.arange(len(group)))), shape=shape)
        lines = self._slots.searchsorted(group.slots)
        return Group(group.shape, lines, group.parameters, group.rows, group.origins), by_part

    def _check_stores(self) -> None:
        for group, _ in self._groups[STORED]:
            for term, column in np.argwhere(self._is_missing[group.slots])[:1]:
                slot, names = self._slots[group.slots[term, column]], self._flat.names
                raise ModelError(
                    f"The energy that {names.describe_part(group.rows[term])} stores needs "
                    f"{names.variable_path(*divmod(slot, ORDERS))}, which the model does not "
                    "compute. Declare a variable for it."
                )

    def _with_rates(self, values: Floats, lengths: Floats) -> Floats:
        """A rate that the model does not compute is that of the polynomial through the nodes."""
        nodes = _in_panels(values[self._is_missing])
        rates = (nodes - nodes[..., :1]) @ _SLOPES.T / lengths[:, None]
        values[self._is_missing] = rates.reshape(len(nodes), values.shape[1])
        return values

    def _evaluate(self, role: int, values: Floats, times: Floats) -> Floats:
        total = np.zeros((len(self.turnover), len(times)))
        for group, by_part in self._groups[role] if len(times) else []:
            total += by_part @ group.evaluate(group.shape, self._record.p, values, [times])
        return total

    def _add_powers(self, values: Floats, times: Floats, lengths: Floats) -> Floats:
        """Returns the four totals of the history, for each panel."""
        energies = np.zeros((STORED, len(self.turnover), len(lengths)))
        sizes = np.zeros((STORED, len(self.turnover)))
        for role in [role for role in range(STORED) if self._groups[role]]:
            powers = _in_panels(self._evaluate(role, values, times))
            energies[role] = powers @ _WEIGHTS * lengths
            sizes[role] = abs(powers) @ _WEIGHTS @ lengths
            doubts = abs(powers @ (_WEIGHTS - _COARSE)) * lengths
            self._doubts += doubts.sum(axis=1)
            self._doubtful_length += doubts.sum(axis=0) @ lengths
        self.turnover += sizes.max(axis=0)
        self.sums[:STORED] += energies.sum(axis=2)
        return self._totals(energies)

    def _totals(self, energies: Floats) -> Floats:
        needed = energies[STORING] + energies[DISSIPATED] - energies[KEPT] - energies[RECEIVED]
        supplied = self._is_source @ needed + ~self._is_source @ energies[SUPPLIED]
        return np.array([supplied, *energies[[STORING, DISSIPATED, KEPT]].sum(axis=1)])

    def _add_jumps(self, batch: Batch, stores: Floats, gains: Floats) -> None:
        """An impulse has no power to integrate, but it shows in what the parts store."""
        held = batch.values[:, self.kept.searchsorted(self._held)].T
        lines = np.flatnonzero(batch.lengths == AFTER)
        if self._before is not None:  # the last batch ended within an event
            stores, held = map(np.column_stack, zip((stores, held), self._before, strict=True))
        jumps = stores[:, lines] - stores[:, lines - 1]
        jumps[abs(jumps) <= _LEAST_JUMP * abs(stores[:, lines])] = 0
        for k in np.flatnonzero(jumps.any(axis=0)):
            changed = np.flatnonzero(held[:, lines[k]] != held[:, lines[k] - 1])
            gains[:, lines[k]] = self._add_jump(jumps[:, k], changed)
        last = len(batch.times) - 1
        self._before = (stores[:, last], held[:, last]) if batch.lengths[-1] == BEFORE else None

    def _add_jump(self, jumps: Floats, changed: Indices) -> Floats:
        """It is put down to the part whose conditions have changed most, a lossy one if it lost."""
        heat, entries = jumps[self._holds_heat].sum(), np.zeros((STORED, len(jumps), 1))
        lost = heat - jumps.sum()
        votes = np.bincount(self._flat.events.origins.part[changed], minlength=len(jumps))
        is_loss = (lost > 0) & (self._is_lossy | (jumps < 0))
        cause = int(np.argmax(votes * (1 + len(changed) * is_loss) if len(changed) else abs(jumps)))
        entries[RECEIVED, :, 0] = jumps
        entries[RECEIVED, cause] -= jumps.sum()
        if is_loss[cause]:
            entries[DISSIPATED, cause], entries[KEPT, cause] = lost, heat
        else:
            entries[SUPPLIED, cause] = jumps.sum()
        self.sums[:STORED] += entries[..., 0]
        self.turnover += abs(jumps)
        return floats(self._totals(entries)[:, 0])

    def _add_history(self, times: Floats, flows: Floats) -> None:
        start, stop = self._span
        moments = (_MOMENTS * (times - start) / (stop - start)).astype(int)
        for k in np.flatnonzero(np.diff(moments, append=-1)):
            self.history[int(moments[k])] = np.append(times[k], flows[:, k])


def _in_panels(lines: Floats) -> Floats:
    return lines.reshape(len(lines), lines.shape[1] // NODE_COUNT, NODE_COUNT)
