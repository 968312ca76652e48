"""Gains, coherence and standard errors from the spectra of segments.

This is the H1 estimate: least squares at each frequency, with the noise on the outputs. See Bendat
and Piersol, Random Data, chapters 7 and 9.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from acausal.analysis.dynamics.poles import Complexes
from acausal.core.arrays import Floats, Indices, Mask, floats

_DEPENDENT = 1e-10  # least eigenvalue of the inputs' matrix of coherences


class Gains(NamedTuple):
    """`values` and `std` are (outputs, inputs, lines), and `coherence` is (outputs, lines)."""

    values: Complexes
    std: Floats
    coherence: Floats

    def at(self, lines: Indices) -> Gains:
        return Gains(self.values[..., lines], self.std[..., lines], self.coherence[..., lines])


def spectra_of(segments: Floats, window: Any) -> Complexes:
    """(lines, segments, signals), without 0 Hz and half the sample rate, which have no phase."""
    centred = segments - segments.mean(axis=2, keepdims=True)
    lines = np.fft.rfft(centred * window)[:, :, 1 : (segments.shape[2] + 1) // 2]
    return lines.transpose(2, 0, 1)


def solved(U: Complexes, Y: Complexes, is_excited: Mask, inflation: float) -> Gains:
    """NaN for an input that is not excited at a line, and where the inputs cannot be told apart.

    `inflation` is the factor on the variance for segments that overlap.
    """
    sizes = np.where(is_excited, np.linalg.norm(U, axis=1), np.inf)
    U = U / sizes[:, None]
    identity = np.eye(U.shape[2])
    products = U.conj().mT @ U + identity * ~is_excited[:, None]
    is_solvable = np.linalg.eigvalsh(products)[:, 0] > _DEPENDENT
    inverse = np.linalg.inv(np.where(is_solvable[:, None, None], products, identity))
    gains = inverse @ U.conj().mT @ Y
    spare = U.shape[1] - is_excited.sum(axis=1)
    unexplained = (abs(Y - U @ gains) ** 2).sum(axis=1)
    unexplained[~is_solvable | (spare < 1)] = np.nan
    noise = inflation * unexplained / spare.clip(min=1)[:, None]
    std = np.sqrt(inverse.diagonal(axis1=1, axis2=2).real[:, :, None] * noise[:, None])
    per_unit = np.where(is_excited & is_solvable[:, None], 1 / sizes, np.nan)[:, :, None]
    coherence = 1 - unexplained / (abs(Y) ** 2).sum(axis=1).clip(min=np.finfo(float).tiny)
    return Gains((gains * per_unit).T, (std * per_unit).T, coherence.clip(0, 1).T)


def without_input_noise(
    U: Complexes, Y: Complexes, is_excited: Mask, counts: list[int]
) -> tuple[Complexes, Complexes]:
    """Replace periodic inputs by their mean over each record, which has this many periods.

    Noise in an input makes least squares underestimate the gains, but not once it is averaged out.
    The outputs are corrected too, so that the residuals stay those of the measured inputs.
    """
    records = [part for part in np.split(U, np.cumsum(counts)[:-1], axis=1) if part.size]
    means = np.concatenate(
        [0 * part + part.mean(axis=1, keepdims=True) for part in records], axis=1
    )
    gains = np.nan_to_num(solved(means, Y, is_excited, 1).values.T)
    return means, Y - (U - means) @ gains


def rise_of_gains(first: Gains, second: Gains) -> tuple[Floats, Floats]:
    """Return for each channel by what share the second gains are larger, and its standard error.

    Both have the same lines. What noise adds to the square of a gain is taken out.
    """
    powers = [abs(each.values) ** 2 - each.std**2 for each in (first, second)]
    change, square = powers[1] - powers[0], abs(first.values) ** 2
    total = 2 * np.nansum(square + 0 * change, axis=-1).clip(min=np.finfo(float).tiny)
    variance = np.nansum(2 * square * first.std**2 + second.std**4, axis=-1)
    return floats(np.nansum(change, axis=-1) / total), floats(np.sqrt(variance) / total)


def overlap_inflation(window: Floats, pairs: int, count: int) -> float:
    """After Welch, The use of fast Fourier transform for the estimation of power spectra (1967)."""
    shared = len(window) // 2
    correlation = window[:shared] @ window[-shared:] / (window @ window)
    return float(1 + 2 * correlation**2 * pairs / count)


def hold_response(cycles_per_step: Floats) -> Complexes:
    """What holding its samples does to a signal: half a step of delay, and a slight droop."""
    return np.asarray(np.sinc(cycles_per_step) * np.exp(-1j * np.pi * cycles_per_step))
