"""Frequencies that the report of a response needs, besides those that were asked for."""

from __future__ import annotations

import math

import numpy as np

from acausal.analysis.linear.unwrapping import Transfer
from acausal.core.arrays import Floats, Indices, floats

_MAX_POLES = 50
_ROUNDS = 8


def with_features(transfer: Transfer, hertz: Floats, gains: Floats) -> tuple[Floats, Floats]:
    """Add samples of one channel's gain at its resonances, its peak, and the edges of its band."""
    poles = transfer.poles()
    swings = poles[poles.imag > -poles.real]
    added = swings.imag[np.argsort(abs(swings.real / swings.imag))][:_MAX_POLES] / math.tau
    added = added[(hertz[0] < added) & (added < hertz[-1])]
    for _ in range(_ROUNDS + 1):
        new = floats([abs(transfer.gains(1j * math.tau * each)[0]) for each in added])
        hertz, first = np.unique(np.append(hertz, added), return_index=True)
        gains = np.append(gains, new)[first]
        cells = _cells_to_split(gains)
        added = np.sqrt(hertz[cells] * hertz[cells + 1])
    return hertz, gains


def _cells_to_split(gains: Floats) -> Indices:
    """Return the intervals beside the peak, and the nearest in which the gain falls by 3 dB."""
    last, top = len(gains) - 1, int(gains.argmax())
    cells = [top - 1, top] if 0 < top < last else []
    for start in (0, top, last):
        is_above = gains >= gains[start] / math.sqrt(2)
        edges = np.flatnonzero(is_above[1:] != is_above[:-1])
        cells += [*edges[edges < start][-1:], *edges[edges >= start][:1]]
    return np.unique(cells).astype(int)
