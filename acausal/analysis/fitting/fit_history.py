"""Remembers which estimates came from which data, so that a validation on the same data warns.

Estimates are plain floats, which users copy into other dicts and into models. So they are
recognised by value, in a list of the fits that this process has made or read. The list holds only
hashes of the data. It decides about a warning, and never changes a result.
"""

import functools
import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from acausal.analysis.experiment import Experiment
from acausal.analysis.fitting.trial import Trial
from acausal.core.arrays import Floats, joined
from acausal.core.errors import collect_warnings
from acausal.simulation.overrides import parse_initial_name
from acausal.tables.table import Table

_WINDOW = 40  # samples
_MIN_WINDOW_SHARE = 0.1
_MIN_SAMPLE_SHARE = 0.995  # so high since many samples of a quantised repeat agree by chance
_MIN_LEVELS = 4
_MAX_HASHES = 4_000_000  # in the whole history; older fits then keep only their digests


@dataclass
class FittedData:
    """Fingerprints of measured series.

    The SHA-256 `digests` identify whole series, and are all that a saved fit has. The `hashes` of
    single samples and of windows also identify parts.
    """

    digests: frozenset[str]
    hashes: Any = ()

    def measure_overlap(self, experiment: Experiment) -> float:
        """Return the largest share of any of the experiment's series that is in these data."""
        shares = [0.0]
        for t, y in _list_series(experiment):
            is_subset = np.isin(_hash_rows([t, y]), self.hashes).mean() >= _MIN_SAMPLE_SHARE
            shares.append(float(_digest(y) in self.digests or (is_subset and len(y) >= _WINDOW)))
            if len(windows := _hash_windows(y)):
                shares.append(np.isin(windows, self.hashes).mean())
        return max(shares) if max(shares) >= _MIN_WINDOW_SHARE else 0.0


def fingerprint_data(experiments: Sequence[Experiment]) -> FittedData:
    series = [each for experiment in experiments for each in _list_series(experiment)]
    hashes = [each for t, y in series for each in (_hash_rows([t, y]), _hash_windows(y))]
    digests = frozenset(_digest(y) for _, y in series)
    return FittedData(digests, np.unique(joined(hashes, np.uint64)))


_history: list[tuple[FittedData, set[Any], dict[str, float]]] = []
"""For each fit: its data, the keys of all its estimates, and its scalar parameters by path."""


def remember_fit(data: FittedData, shared: Mapping[Any, Any], *own: Mapping[Any, Any]) -> None:
    """Add a fit to the history, with its shared estimates and those of single experiments."""
    total = len(data.hashes)
    for earlier, _, _ in reversed(_history):
        if (total := total + len(earlier.hashes)) > _MAX_HASHES:
            earlier.hashes = ()
    scalars = {path: value for path, value in shared.items() if isinstance(value, float)}
    scalars = {path: value for path, value in scalars.items() if not parse_initial_name(path)}
    _history.append((data, _make_keys([shared, *own]), scalars))


def find_fitted_share(trial: Trial, given: Iterable[Any]) -> float:
    """Return the share of a trial's data to which its parameters were fitted.

    A fit counts if one of the `given` dicts has any of its estimates, or the model has all of them.
    """
    keys = _make_keys(given)

    @functools.cache
    def evaluate(path: str) -> float:
        member = trial.names.member_at(path)
        with collect_warnings():
            value = None if member is None or member.parameter is None else trial.evaluate(path)
        return value if isinstance(value, float) else np.nan

    shares = [0.0]
    for data, estimates, scalars in _history:
        matches = (abs(evaluate(path) - v) <= 1e-9 * abs(v) for path, v in scalars.items())
        if keys & estimates or (scalars and all(matches)):
            shares.append(data.measure_overlap(trial.experiment))
    return max(shares)


def _make_keys(dicts: Iterable[Any]) -> set[Any]:
    """Return the floats and table contents in these dicts. Zero is too common to be a key."""
    values = [value for each in dicts if isinstance(each, Mapping) for value in each.values()]
    tables = {value.values.tobytes() for value in values if isinstance(value, Table)}
    return {value for value in values if isinstance(value, float) and value} | tables


def _list_series(experiment: Experiment) -> Iterator[tuple[Floats, Floats]]:
    """Yield the times and values of each measured series, unless it is nearly constant."""
    for values in experiment.measured.values():
        for y in values.reshape(-1, len(experiment.t)):
            t, y = experiment.t[~np.isnan(y)], y[~np.isnan(y)]
            if len(np.unique(y)) >= min(_MIN_LEVELS, len(y)):
                yield t, y


def _digest(y: Floats) -> str:
    return hashlib.sha256((y + 0.0).astype("<f8").tobytes()).hexdigest()


def _hash_windows(y: Floats) -> Any:
    """Return a hash of each window of successive distinct values, whatever its times are."""
    y = y[np.append(True, np.diff(y) != 0)]
    count = max(len(y) - _WINDOW + 1, 0)
    if len(np.unique(abs(np.diff(y)).round(12))) <= _MIN_LEVELS:
        count = 0  # it only counts through the levels of a converter, as any repeat would
    return _hash_rows([y[k : count + k] for k in range(_WINDOW)])


def _hash_rows(columns: list[Floats]) -> Any:
    hashes, multiplier = np.zeros(len(columns[0]), np.uint64), np.uint64(0x9E3779B97F4A7C15)
    for column in columns:
        hashes = (hashes ^ (hashes >> np.uint64(29)) ^ column.view(np.uint64)) * multiplier
    return hashes
