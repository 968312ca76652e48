"""Integrates the energy terms of all parts over a replay of their run."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from acausal.compiler.flat.energy import (
    DISSIPATED,
    KEPT,
    OUTLET,
    RECEIVED,
    ROLES,
    STORED,
    STORING,
    SUPPLIED,
    SWINGING,
)
from acausal.compiler.flat.events import NONE
from acausal.core.arrays import Floats, Indices, floats, ints, mask_of
from acausal.core.errors import warn
from acausal.plotting.thinning import select_extremes
from acausal.runtime import status
from acausal.runtime.output.recorder import (
    FIRST_POINT,
    GAUSS_COUNT,
    GAUSS_NODES,
    Quadrature,
    Recorder,
)
from acausal.simulation.energy_audit.energy_terms import Jumps, SampleBlock, Terms
from acausal.simulation.stepping.integration import Integration

if TYPE_CHECKING:
    from acausal.simulation.stepping.recording import Recording

LAST = -0.5
"""Beside the marks of `solver.samples`."""


class Replay(Integration):
    """`kept` are the places in the point that each batch of up to `size` lines has."""

    def __init__(
        self, record: Recording, span: tuple[float, float], kept: Indices, size: int, longest: float
    ) -> None:
        settings = record.settings.replace(stop=span[1], times=np.empty(0))
        super().__init__(record.program, record.p, settings, kept[:0])
        self._kept, self.run.has_quadrature, self.run.has_limits = kept, 1, 0
        self.run.quadrature = samples = Quadrature()
        samples.lines = lines = Recorder()
        lines.capacity, lines.width, lines.kept = size, len(kept), ints(kept)
        lines.allocate(size, "times")
        lines.allocate(size * len(kept), "values")
        samples.allocate(size, "lengths")
        samples.begins, samples.longest = span[0], longest

    def feed(self, consume: Callable[[SampleBlock], None]) -> None:
        self._consume = consume
        self.complete()
        self._hand_over()
        consume(
            SampleBlock(
                np.array([self.now]), np.array([LAST]), self.problem.point[None, self._kept]
            )
        )

    def _make_room(self, outcome: int) -> bool:
        if outcome != status.OUTPUT_FULL:
            return super()._make_room(outcome)
        self._hand_over()
        return True

    def _hand_over(self) -> None:
        samples = self.run.quadrature
        lines, count = samples.lines, samples.lines.count
        values = lines.values.reshape(lines.capacity, lines.width)[:count]
        if count:
            self._consume(SampleBlock(lines.times[:count], samples.lengths[:count], values))
        lines.count = 0


if TYPE_CHECKING:
    from acausal.simulation.stepping.recording import Recording

_POWERS = np.vander(GAUSS_NODES, increasing=True)
_TO_SERIES = np.linalg.inv(_POWERS)
_WEIGHTS = 1 / np.arange(1, GAUSS_COUNT + 1) @ _TO_SERIES
_AT_END = _TO_SERIES.sum(axis=0)
_SLOPES = _POWERS[:, :-1] * np.arange(1, GAUSS_COUNT) @ _TO_SERIES[1:]
_COARSE = np.zeros(GAUSS_COUNT)  # a rule of degree 3, on every other node
_COARSE[::2] = 1 / np.arange(1, 4) @ np.linalg.inv(_POWERS[::2, :3])

_COARSE_ERROR = 1e-3  # the rule of degree 9 is then good to about its square
_MOST_PANELS = 5_000_000
_LEAST_POWER = 1e-13  # W; less may be all rounding, which no shorter panel resolves
_BATCH = 2_000_000  # numbers
_MOMENTS = 1_000  # in the history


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
        flat, self._span, self._rtol = record.program.flat, (start, stop), record.settings.rtol
        self._terms = terms = Terms(record)
        self._jumps = Jumps(terms, has_resets=bool((flat.events.actions.slot != NONE).any()))
        parts, self.kept = terms.part_count, terms.reader.places
        self.batch_size = int(np.clip(_BATCH // (terms.reader.size + 6 * parts), 24, 30_000))
        self.sums, self.first_stores = np.zeros((len(ROLES), parts)), np.zeros(parts)
        self.turnover = np.zeros(parts)
        """For each part, the largest integral of the size of one of its powers."""
        self.history: list[Floats] = []
        """Rows of a time and its totals of SUPPLIED, STORED, DISSIPATED, KEPT and OUTLET."""
        self._doubts, self._doubtful_length, self._totals_so_far = np.zeros(parts), 0.0, np.zeros(5)
        self.swing, self._may_swing = 0.0, ~mask_of(parts, flat.energy.heat_stores)
        """The most that a part has held, in forms between which it may swing."""
        self._is_source = mask_of(parts, flat.energy.sources)

    def add(self, batch: SampleBlock) -> None:
        is_node, is_end = batch.lengths > 0, np.isin(batch.lengths, (FIRST_POINT, LAST))
        values = self._terms.values(batch.times[is_end], batch.values[is_end].T)
        stores = self._terms.by_part(STORED, values, batch.times[is_end])
        for mark, own in zip(batch.lengths[is_end], stores.T, strict=True):
            self.first_stores = own if mark == FIRST_POINT else self.first_stores
            self.sums[STORED] = own - self.first_stores

        times, lengths = batch.times[is_node], batch.lengths[is_node][::GAUSS_COUNT]
        values = self._with_rates(self._terms.values(times, batch.values[is_node].T), lengths)
        energies = self._over_panels(values, times, lengths)
        jump_times, jumps = self._jumps.energies(batch)
        self.sums[:STORED] += energies.sum(axis=2) + jumps.sum(axis=2)
        self.turnover += abs(jumps).sum(axis=2).max(axis=0)

        stores = _in_panels(self._terms.by_part(STORED, values, times)) @ _AT_END
        if self._terms.has(SWINGING):
            forms = self._terms.by_part(SWINGING, values, times)
            self.swing = max(self.swing, forms[self._may_swing].max(initial=0))
        middles = times[GAUSS_COUNT // 2 :: GAUSS_COUNT]
        totals = self._running_totals(energies, jumps, jump_times.searchsorted(middles))
        gained = stores - self.first_stores[:, None]
        totals[:2] += self._is_source @ gained, gained.sum(axis=0)
        self._add_history(middles + lengths / 2, totals)

    def longest_sound_panel(self) -> float:
        """Infinite if those that it had were short enough."""
        allowed = _COARSE_ERROR * self.turnover + self._rtol * max(self.turnover.max(), self.swing)
        is_noise = self.turnover.max() < _LEAST_POWER * (self._span[1] - self._span[0])
        is_sound = is_noise or not (self._doubts > allowed).any()
        return np.inf if is_sound else 0.25 * self._doubtful_length / float(self._doubts.sum())

    def _with_rates(self, values: Floats, lengths: Floats) -> Floats:
        """A rate that the model does not compute is that of the polynomial through the nodes."""
        nodes = _in_panels(values[self._terms.missing])
        rates = (nodes - nodes[..., :1]) @ _SLOPES.T / lengths[:, None]
        values[self._terms.missing] = rates.reshape(len(nodes), values.shape[1])
        return values

    def _over_panels(self, values: Floats, times: Floats, lengths: Floats) -> Floats:
        """The energies by role, part and panel."""
        energies = np.zeros((STORED, len(self.turnover), len(lengths)))
        sizes = np.zeros((STORED, len(self.turnover)))
        for role in filter(self._terms.has, range(STORED)):
            powers = _in_panels(self._terms.by_part(role, values, times))
            energies[role] = powers @ _WEIGHTS * lengths
            sizes[role] = abs(powers) @ _WEIGHTS @ lengths
            doubts = abs(powers @ (_WEIGHTS - _COARSE)) * lengths
            self._doubts += doubts.sum(axis=1)
            self._doubtful_length += doubts.sum(axis=0) @ lengths
        self.turnover += sizes.max(axis=0)
        return energies

    def _running_totals(self, energies: Floats, jumps: Floats, jumps_before: Indices) -> Floats:
        """At the end of each panel."""
        in_panels, in_jumps = (
            np.cumsum(np.column_stack([np.zeros(5), self._totals(each)]), axis=1)
            for each in (energies, jumps)
        )
        totals = self._totals_so_far[:, None] + in_panels[:, 1:] + in_jumps[:, jumps_before]
        self._totals_so_far += in_panels[:, -1] + in_jumps[:, -1]
        return floats(totals)

    def _totals(self, energies: Floats) -> Floats:
        needed = energies[STORING] + energies[DISSIPATED] - energies[KEPT] - energies[RECEIVED]
        supplied = self._is_source @ needed + ~self._is_source @ energies[SUPPLIED]
        return np.array([supplied, *energies[[STORING, DISSIPATED, KEPT, OUTLET]].sum(axis=1)])

    def _add_history(self, times: Floats, flows: Floats) -> None:
        start, stop = self._span
        moments = (_MOMENTS * (times - start) / (stop - start)).astype(int)
        if len(times) == 0:
            return
        # With one value for each moment, an energy that swings faster would be aliased.
        edges = np.flatnonzero(np.diff(moments, prepend=-1, append=-1))
        kept = np.unique(np.concatenate([select_extremes(flow, edges) for flow in flows]))
        self.history.append(np.vstack([times[kept], flows[:, kept]]).T)


def _in_panels(lines: Floats) -> Floats:
    return lines.reshape(len(lines), lines.shape[1] // GAUSS_COUNT, GAUSS_COUNT)
