"""Recognises data that values were fitted to."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from acausal.analysis.fitting.experiment import Experiment
from acausal.core.arrays import Floats, joined
from acausal.tables.table import Table

_WINDOW = 40
_SHARED = 0.1  # of a series, in stretches
_NEARLY_ALL = 0.995  # of its single samples; in a quantised repeat many agree by chance
_FEWEST_LEVELS = 4


@dataclass(frozen=True, eq=False)
class FittedData:
    """A file keeps only the digests, which tell whole series. The marks also tell parts."""

    digests: frozenset[str]
    marks: Any = ()

    @classmethod
    def of(cls, experiments: Sequence[Experiment]) -> FittedData:
        series = [each for experiment in experiments for each in _series(experiment)]
        marks = [mark for t, y in series for mark in (_mixed([t, y]), _stretches(y))]
        digests = frozenset(_digest(y) for _, y in series)
        return cls(digests, np.unique(joined(marks, np.uint64)))

    def share_of(self, experiment: Experiment) -> float:
        """Of the series that it shares most of; 0 for a mere coincidence."""
        shares = [0.0]
        for t, y in _series(experiment):
            is_known = np.isin(_mixed([t, y]), self.marks).mean() >= _NEARLY_ALL
            shares.append(float(_digest(y) in self.digests or (is_known and len(y) >= _WINDOW)))
            if len(stretches := _stretches(y)):
                shares.append(np.isin(stretches, self.marks).mean())
        return max(shares) * (max(shares) >= _SHARED)


class Estimate(float):
    """A number that remembers the data that it came from."""

    _fitted_to: FittedData


def marked(value: Any, data: FittedData) -> Any:
    own: Any = value if isinstance(value, Table) else Estimate(value)
    own._fitted_to = data
    return own


def origins_of(parameters: Mapping[Any, Any] | None) -> Iterable[FittedData]:
    values = (parameters or {}).values()
    return {origin for value in values if (origin := getattr(value, "_fitted_to", None))}


def _series(experiment: Experiment) -> Iterator[tuple[Floats, Floats]]:
    for values in experiment.measured.values():
        for y in values.reshape(-1, len(experiment.t)):
            t, y = experiment.t[~np.isnan(y)], y[~np.isnan(y)]
            if len(np.unique(y)) >= min(_FEWEST_LEVELS, len(y)):  # a constant tells nothing
                yield t, y


def _digest(y: Floats) -> str:
    return hashlib.sha256((y + 0.0).astype("<f8").tobytes()).hexdigest()


def _stretches(y: Floats) -> Any:
    """A mark for each run of successive changes, whenever it is."""
    y = y[np.append(True, np.diff(y) != 0)]
    count = max(len(y) - _WINDOW + 1, 0)
    marks = _mixed([y[k : count + k] for k in range(_WINDOW)])
    if count == 0 or len(np.unique(abs(np.diff(y)).round(12))) > _FEWEST_LEVELS:
        return marks
    return marks[:0]  # it only counts through the levels of a converter, as any repeat would


def _mixed(columns: list[Floats]) -> Any:
    mark = np.zeros(len(columns[0]), dtype=np.uint64)
    for column in columns:
        mark = (mark ^ (mark >> np.uint64(29)) ^ column.view(np.uint64)) * np.uint64(
            0x9E3779B97F4A7C15
        )
    return mark
