"""Recognises data that values were fitted to."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from acausal.analysis.fitting.experiment import Experiment
from acausal.arrays import Floats
from acausal.data.table import Table

_WINDOW = 8
_SHARED = 0.1  # of a series


@dataclass(frozen=True, eq=False)
class FittedData:
    """A file keeps only the digests, which tell whole series. The marks also tell parts."""

    digests: frozenset[str]
    marks: Any = ()

    @classmethod
    def of(cls, experiments: Sequence[Experiment]) -> FittedData:
        series = [each for experiment in experiments for each in _series(experiment)]
        marks = [mark for t, y in series for mark in _marks(t, y)]
        return cls(frozenset(_digest(y) for _, y in series), np.unique(np.concatenate(marks)))

    def share_of(self, experiment: Experiment) -> float:
        """Of the series that it shares most of; 0 for a mere coincidence."""
        shares = [0.0]
        for t, y in _series(experiment):
            shares.append(float(_digest(y) in self.digests))
            shares += [np.isin(mark, self.marks).mean() for mark in _marks(t, y) if len(mark)]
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
            yield experiment.t[~np.isnan(y)], y[~np.isnan(y)]


def _digest(y: Floats) -> str:
    return hashlib.sha256((y + 0.0).astype("<f8").tobytes()).hexdigest()


def _marks(t: Floats, y: Floats) -> list[Any]:
    """Of samples with their times, and of stretches without. What stands still tells nothing."""
    moves = np.append(False, np.diff(y) != 0)
    t, y = t[moves], y[moves]
    stretches = [y[k : len(y) - _WINDOW + 1 + k] for k in range(_WINDOW)]
    marks = [_mixed([t, y]), _mixed(stretches) if len(y) >= _WINDOW else np.zeros(0, np.uint64)]
    return [mark if len(np.unique(y)) > 2 * _WINDOW else mark[:0] for mark in marks]


def _mixed(columns: list[Floats]) -> Any:
    mark = np.zeros(len(columns[0]), dtype=np.uint64)
    for column in columns:
        mark = (mark ^ (mark >> np.uint64(29)) ^ column.view(np.uint64)) * np.uint64(
            0x9E3779B97F4A7C15
        )
    return mark
