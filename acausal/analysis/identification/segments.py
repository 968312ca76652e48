"""Cuts records into the stretches whose spectra are averaged."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from acausal.analysis.fitting.experiment import Experiment
from acausal.analysis.identification.signals import Signals
from acausal.core.arrays import Floats, floats
from acausal.core.errors import DataError, ModelError
from acausal.core.units.quantities import to_si

_JITTER = 0.02  # of a step: how far a rounded time may lie from its place
_FEWEST_SAMPLES = 4
_WANTED_SEGMENTS = 8  # side by side, for each input


class Segments(NamedTuple):
    """For each record (segments, signals, samples), with the inputs before the outputs."""

    records: list[Floats]
    dropped: int
    """How many were lost to gaps."""
    overlapping: int
    """How many pairs of them share half their samples."""


def common_step(experiments: list[Experiment]) -> float:
    steps = [_even_step(each) for each in experiments]
    for step, each in zip(steps, experiments, strict=True):
        if abs(step / steps[0] - 1) > max(1e-6, _JITTER / len(each.t)):
            raise DataError(
                f"The experiments have different sample rates, {1 / steps[0]:.7g} Hz and "
                f"{1 / step:.7g} Hz. Estimate a response from each, or use ac.identify."
            )
    return steps[0]


def _even_step(experiment: Experiment) -> float:
    t, steps = experiment.t, np.diff(experiment.t)
    even, step = np.linspace(t[0], t[-1], len(t), retstep=True)
    if abs(t - even).max() > _JITTER * step:
        raise DataError(
            f"{experiment._in}the samples are unevenly spaced, from {steps.min():.6g} to "
            f"{steps.max():.6g} s apart, and a spectrum needs even steps. Mark missing samples "
            "with NaN, or resample, or use ac.identify, which takes any times."
        )
    return float(step)


def samples_in(duration: Any, step: float, name: str) -> float:
    try:
        seconds = to_si(duration, "s")
    except ModelError as error:
        raise ModelError(f"{name}= takes a time: {error}.") from None
    if not _FEWEST_SAMPLES - 0.5 <= seconds / step < math.inf:
        raise ModelError(
            f"{name}={duration!r} is a time in seconds, and must span at least {_FEWEST_SAMPLES} "
            f"samples, which are {step:.6g} s apart."
        )
    return seconds / step


def period_length(period: Any, step: float, records: list[Signals]) -> int:
    count = samples_in(period, step, "period")
    periods = max(len(each.t) for each in records) / count
    if abs(count - round(count)) * periods > 2 * _JITTER:
        raise DataError(
            f"period={period!r} is {count:.8g} samples, which is no whole number. Give a multiple "
            "of the period that is one, or use segment= instead."
        )
    check_length(round(count), step, records, "period")
    return round(count)


def check_length(length: int, step: float, records: list[Signals], name: str) -> None:
    longest = max(len(each.t) for each in records)
    if length > longest:
        raise DataError(
            f"{name}= is {length * step:.6g} s, but the longest record has {longest * step:.6g} s."
        )
    if length < _FEWEST_SAMPLES:
        raise DataError(f"A record of {length} samples is too short for a spectrum.")


def default_length(records: list[Signals]) -> int:
    """As long as allows enough averages. No record is left out for being short."""
    stretches = np.array([end - start for each in records for start, end in _stretches(each)])
    wanted, least = _WANTED_SEGMENTS * len(records[0].u), 4 * _FEWEST_SAMPLES
    length = min(max(int(stretches.sum()) // wanted, least), *(len(each.t) for each in records))
    while length > least and (stretches // length).sum() < wanted:
        length = length * 7 // 8
    return length


def periods_of(records: list[Signals], length: int, skip: int) -> Segments:
    cuts = [_cut(r, range(skip * length, len(r.t) - length + 1, length), length) for r in records]
    whole = [each[np.isfinite(each).all(axis=(1, 2))] for each in cuts]
    return Segments(whole, sum(map(len, cuts)) - sum(map(len, whole)), 0)


def overlapped(records: list[Signals], length: int) -> Segments:
    """By half, within the stretches between gaps."""
    hop, cuts, pairs = length - length // 2, [], 0
    for record in records:
        runs = [range(start, end - length + 1, hop) for start, end in _stretches(record)]
        cuts.append(_cut(record, [first for run in runs for first in run], length))
        pairs += sum(len(run[1:]) for run in runs)
    possible = sum(len(range(0, len(each.t) - length + 1, hop)) for each in records)
    return Segments(cuts, possible - sum(map(len, cuts)), pairs)


def _stretches(record: Signals) -> list[list[int]]:
    is_known = np.isfinite(record.y).all(axis=0)
    edges = np.flatnonzero(np.diff(is_known, prepend=False, append=False))
    return [[int(start), int(end)] for start, end in edges.reshape(-1, 2)]


def _cut(record: Signals, firsts: Any, length: int) -> Floats:
    rows = np.vstack([record.u, record.y])
    return floats([rows[:, k : k + length] for k in firsts]).reshape(-1, len(rows), length)
