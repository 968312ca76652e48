"""What the error of each output is a share of."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from acausal.analysis.verifying.runs import Run, Runs
from acausal.core.arrays import Floats, Mask, measure_ranges

ROUNDING = 1e-12


class Scales(NamedTuple):
    sizes: Floats
    is_constant: Mask
    is_unresolved: Mask
    """Whether its range has shrunk with the tolerance, and so seems to be only error."""


def scales(runs: Runs, reference: Run, doubt: Floats) -> Scales:
    """The range; for a constant its size; and for a zero the largest of its unit, or else 1."""
    ranges, coarse = (measure_ranges(run.trace.values) for run in (reference, runs.given))
    peaks = peaks_of(reference)
    is_unresolved = (ranges < 0.1 * coarse) & (ranges < 4 * doubt)
    is_zero = is_unresolved & (peaks < coarse)
    peers = _largest_of_each_unit(runs, np.where(is_zero, 0.0, peaks))
    is_zero |= peaks <= ROUNDING * peers
    is_constant = is_zero | is_unresolved | (ranges <= ROUNDING * peaks)
    sizes = np.where(is_zero, np.where(peers > 0, peers, 1.0), peaks)
    return Scales(np.where(is_constant, sizes, ranges), is_constant, is_unresolved)


def peaks_of(run: Run) -> Floats:
    return np.asarray(np.fmax.reduce(abs(_finite(run)), axis=1, initial=0.0))


def _finite(run: Run) -> Floats:
    return np.where(np.isfinite(run.trace.values), run.trace.values, np.nan)


def _largest_of_each_unit(runs: Runs, values: Floats) -> Floats:
    labels = np.unique(
        [unit or path for unit, path in zip(runs.units, runs.paths, strict=True)],
        return_inverse=True,
    )[1]
    largest = np.zeros(len(labels))
    np.maximum.at(largest, labels, values)
    return np.asarray(largest[labels])
