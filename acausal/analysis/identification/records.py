"""Experiments in scaled units, so that the search is the same whatever the real ones are."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from acausal.analysis.identification.signals import Signals
from acausal.analysis.identification.stepping import Grid, derivatives_in_steps, stacked
from acausal.core.arrays import Floats, floats


class Scales(NamedTuple):
    """What counts as 0 and as 1. The unit of time is a typical step."""

    step: float
    u_mean: Floats
    u_size: Floats
    y_mean: Floats
    y_size: Floats

    @classmethod
    def of(cls, records: list[Signals]) -> Scales:
        u, y = np.hstack([each.u for each in records]), np.hstack([each.y for each in records])
        step = float(np.median(np.concatenate([np.diff(each.t) for each in records])))
        return cls(step, u.mean(axis=1), u.std(axis=1), np.nanmean(y, 1), np.nanstd(y, 1))


class Record:
    """One experiment. With `at_rest`, its inputs count from their first values."""

    def __init__(self, signals: Signals, scales: Scales, at_rest: bool = False) -> None:
        self.grid = Grid((signals.t - signals.t[0]) / scales.step)
        origin = signals.u[:, 0] if at_rest else scales.u_mean
        self.u: Floats = (signals.u - origin[:, None]) / scales.u_size[:, None]
        self.y: Floats = (signals.y - scales.y_mean[:, None]) / scales.y_size[:, None]
        self.sigma: Floats = signals.sigma / scales.y_size[:, None]
        """NaN where it is not given."""
        self.is_known = ~np.isnan(self.y)
        pairs = [*zip(self.u, signals.methods, strict=True), (np.ones(len(signals.t)), "previous")]
        self.drive = stacked([derivatives_in_steps(self.grid.t, *pair) for pair in pairs])
        """The inputs within the steps, and last a constant 1 that carries the offsets."""

    @property
    def duration(self) -> float:
        return float(self.grid.t[-1])

    def driving(self) -> Floats:
        """[u, u′, …] of each step, in the order of `Grid.transitions`."""
        return self.drive.transpose(1, 2, 0).reshape(self.drive.shape[1], -1)

    def states(self, A: Floats, B: Floats, start: Floats) -> Floats:
        """(samples, states). The last column of B takes the constant."""
        steps = self.grid.transitions(A, B, self.drive.shape[2])
        forcing = self.grid.applied(steps[:, :, len(A) :], self.driving())
        return floats(self.grid.run(steps, start[None], forcing[None])[0])

    def responses(self, A: Floats, C: Floats, drive: Floats) -> Floats:
        """What each signal gives at each output if it enters at each state, and last what each
        initial state gives: (signals + 1, outputs, samples, states).

        The transposed system yields all states' columns in one run.
        """
        (p, n), (count, length, terms) = C.shape, drive.shape
        steps = self.grid.transitions(A.T, C.T, terms)
        forcing, starts = np.zeros((count + 1, p, length, n)), np.zeros((count + 1, p, n))
        for row in range(p):
            forcing[:-1, row] = self.grid.applied(steps[:, :, n + row :: p], drive)
        starts[-1] = C
        found = self.grid.run(steps, starts.reshape(-1, n), forcing.reshape(-1, length, n))
        return found.reshape(count + 1, p, length + 1, n)
