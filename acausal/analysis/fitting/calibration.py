"""All experiments' samples in one line, as a function of the unknowns."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from acausal.analysis.fitting.trial import Trial
from acausal.analysis.fitting.unknowns import Unknown, as_parameters, unknowns_of
from acausal.core.arrays import Floats, floats, joined
from acausal.core.errors import ModelError, SimulationError, collected_warnings, counted, warn
from acausal.simulation.model import flat_of
from acausal.simulation.overrides import parse_initial_name
from acausal.simulation.result import Result

_TABLE_STEP, _TABLE_RTOL = 1e-3, 1e-10
_PATIENCE, _LEAST_STEPS = 50, 200_000  # times the steps of the first run


class Calibration:
    """Gaps are left out of the line. `groups` numbers each sample's output among `outputs`."""

    def __init__(self, trials: Sequence[Trial], estimate: Any) -> None:
        self.trials, self.unknowns = list(trials), _all_unknowns(trials, estimate)
        self.model, self._kept = trials[0].base, _kept_by_each(trials, self.unknowns)
        self.guesses = floats([unknown.guess for unknown in self.unknowns])
        self.low, self.high = floats([(u.low, u.high) for u in self.unknowns]).reshape(-1, 2).T
        for k, trial in enumerate(trials):
            with trial.blamed(), collected_warnings():
                trial.rewire(self.estimates(k, self.guesses))
        self.channels = channels = [channel for trial in trials for channel in trial.channels]
        self.outputs = list(dict.fromkeys(channel.path for channel in channels))
        self.measured = np.concatenate([c.measured[c.is_valid] for c in channels])
        self.sigma = np.concatenate([c.sigma[c.is_valid] for c in channels])
        counts = [int(channel.is_valid.sum()) for channel in channels]
        self.groups = np.repeat([self.outputs.index(c.path) for c in channels], counts)
        self.peaks = self.peaks_of(self.measured)
        self.ends = joined([[0], np.cumsum(counts)])
        """Where each channel begins in the line, and where the last one ends."""
        self.rtol, self._most_steps = trials[0].settings.rtol, [np.inf] * len(trials)

    @property
    def slope_error(self) -> float:
        """How far the slopes can be trusted, against their size."""
        has_tables = any(unknown.entry for unknown in self.unknowns)
        return max(1e-5 if has_tables else 1e-6, min(30 * self.rtol, 1e-3))

    def peaks_of(self, line: Floats) -> Floats:
        """For each sample, that of its output; or 1."""
        peaks = np.zeros(len(self.outputs))
        np.maximum.at(peaks, self.groups, abs(line))
        return floats(np.where(peaks > 0, peaks, 1.0)[self.groups])

    def check_enough_samples(self) -> None:
        if len(self.measured) < len(self.unknowns):
            raise ModelError(
                f"There are {counted(len(self.unknowns), 'unknown')}, but only "
                f"{counted(len(self.measured), 'measured sample')}. Estimate less, or measure more."
            )

    def estimates(self, k: int, values: Floats) -> dict[Any, Any]:
        """The `parameters=` of one trial."""
        columns = self._columns(k)
        return as_parameters([self.unknowns[j] for j in columns], values[columns])

    def runs(self, values: Floats, keeps_all: bool = False) -> list[Result]:
        """A run that needs far more steps than the first did counts as failed."""
        results = []
        for k, trial in enumerate(self.trials):
            with trial.blamed():
                limit = self._most_steps[k]
                results.append(trial.run(self.estimates(k, values), keeps_all, most_steps=limit))
            if limit == np.inf:
                self._most_steps[k] = _LEAST_STEPS + _PATIENCE * results[-1].stats.steps
        return results

    def simulated(self, values: Floats) -> Floats:
        with collected_warnings():
            results = self.runs(values)
        pairs = zip(self.trials, results, strict=True)
        line = np.concatenate(
            [_valid(trial, result._values(trial.paths)) for trial, result in pairs]
        )
        for group in self.groups[~np.isfinite(line)][:1]:
            raise SimulationError(f"The model gives {self.outputs[group]} no finite value.")
        return line

    def slopes(self, values: Floats) -> Floats:
        """A column for each unknown."""
        blocks = []
        for k, trial in enumerate(self.trials):
            with trial.blamed():
                blocks.append(_valid(trial, self._slopes_of(k, values).transpose(0, 2, 1)))
        matrix = np.concatenate(blocks)
        for j in np.flatnonzero(~np.isfinite(matrix).all(axis=0))[:1]:
            raise SimulationError(f"The slope by {self.unknowns[j].label} has no finite value.")
        return matrix

    def _columns(self, k: int) -> list[int]:
        """What an experiment sets or estimates by itself takes the place of a shared unknown."""
        own = {unknown.key for unknown in self.unknowns if unknown.owner == k} | self._kept[k]
        return [
            j
            for j, unknown in enumerate(self.unknowns)
            if unknown.owner == k or (unknown.owner is None and unknown.key not in own)
        ]

    def _slopes_of(self, k: int, values: Floats) -> Floats:
        trial, columns = self.trials[k], self._columns(k)
        slopes = np.zeros((len(trial.paths), len(values), len(trial.experiment.t)))
        if plain := [j for j in columns if self.unknowns[j].entry is None]:
            wrt = [self.unknowns[j].path for j in plain]
            slopes[:, plain] = trial.slopes(self.estimates(k, values), wrt)
        for j in [j for j in columns if j not in plain]:
            with collected_warnings():
                slopes[:, j] = self._by_differences(k, values, j)
        return slopes

    def _by_differences(self, k: int, values: Floats, j: int) -> Floats:
        """A table's values are no parameters of the compiled model, so they have no tangents."""
        trial, key = self.trials[k], self.unknowns[j].key
        own = values[[unknown.key == key for unknown in self.unknowns]]
        step = _TABLE_STEP * (max(min(np.ptp(own), abs(values[j])), 0.01 * abs(own).max()) or 1)
        ends, sides = np.clip(values[j] + [-step, step], self.low[j], self.high[j]), []
        for end in ends:
            moved = self.estimates(k, np.where(np.arange(len(values)) == j, end, values))
            sides.append(trial.run(moved, rtol=min(self.rtol, _TABLE_RTOL))._values(trial.paths))
        return floats((sides[1] - sides[0]) / (ends[1] - ends[0]))


def _valid(trial: Trial, lines: Floats) -> Floats:
    return np.concatenate([line[c.is_valid] for c, line in zip(trial.channels, lines, strict=True)])


def _all_unknowns(trials: Sequence[Trial], estimate: Any) -> list[Unknown]:
    with collected_warnings():
        unknowns = unknowns_of(flat_of(trials[0].model), estimate, trials[0].value_of)
        for k, trial in enumerate(trials):
            with trial.blamed():
                own = trial.experiment.estimate
                unknowns += unknowns_of(flat_of(trial.model), own, trial.value_of, k)
    return unknowns


def _kept_by_each(trials: Sequence[Trial], unknowns: list[Unknown]) -> list[set[Any]]:
    """The shared unknowns for which an experiment has a value of its own."""
    shared = dict.fromkeys(unknown.key for unknown in unknowns if unknown.owner is None)
    kept = [trial.set_by_itself() & shared.keys() for trial in trials]
    for key in [key for key in shared if all(key in own for own in kept)]:
        if not parse_initial_name(key):
            raise ModelError(
                f"Every experiment sets {key}, which is also in the fit's estimate=. Take it out "
                "of one of the two."
            )
        warn(f"{key} is estimated, in place of the value that every experiment gives it.")
        kept = [own - {key} for own in kept]
    return kept
