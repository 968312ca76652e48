"""Computes gains, coherence and standard errors from the spectra of segments.

This is the H1 estimate: least squares at each frequency, with the noise on the outputs. See Bendat
and Piersol, Random Data, chapters 7 and 9. A "line" is one frequency of the transform. Segments
have the shape (segments, signals, samples), and the spectra U and Y (lines, segments, signals).
"""

from typing import Any, NamedTuple

import numpy as np
import scipy

from acausal.analysis.dynamics.poles import Complexes
from acausal.core.arrays import Floats, Mask, floats
from acausal.core.errors import DataError

_MIN_EIGENVALUE = 1e-10  # of the inputs' coherence matrix, below which they are dependent
# The following are ratios of powers.
_ROUNDING, _MIN_LINE = 1e-20, 1e-6  # relative to the strongest line
_MIN_SIGNAL_TO_NOISE = 20.0
_MIN_UNLEAKED = 0.1
_APERIODIC_ERROR, _APERIODIC_WARNING = 0.25, 0.01
_MIN_TRANSIENT = 3.0


class Gains(NamedTuple):
    """`values` and `std` are (outputs, inputs, lines), and `coherence` is (outputs, lines)."""

    values: Complexes
    std: Floats
    coherence: Floats


def compute_spectra(segments: Floats, window: Any, detrend: Any = "constant") -> Complexes:
    """Transform each segment. 0 Hz and half the sample rate have no phase, and are left out."""
    length, spectrogram = segments.shape[2], scipy.signal.spectrogram
    lines = spectrogram(segments, 1, window, length, 0, detrend=detrend, mode="complex")[2]
    return np.asarray(lines[:, :, 1 : (length + 1) // 2, 0].transpose(2, 0, 1))


def solve_gains(U: Complexes, Y: Complexes, is_excited: Mask, variance_factor: float) -> Gains:
    """Solve Y = U·gains at each line. A gain is NaN if its input is unexcited or dependent."""
    sizes = np.where(is_excited, np.linalg.norm(U, axis=1), np.inf)
    U = U / sizes[:, None]
    identity = np.eye(U.shape[2])
    products = U.conj().mT @ U + identity * ~is_excited[:, None]
    is_solvable = np.linalg.eigvalsh(products)[:, 0] > _MIN_EIGENVALUE
    inverse = np.linalg.inv(np.where(is_solvable[:, None, None], products, identity))
    gains = inverse @ U.conj().mT @ Y
    freedom = U.shape[1] - is_excited.sum(axis=1)
    unexplained = (abs(Y - U @ gains) ** 2).sum(axis=1)
    unexplained[~is_solvable | (freedom < 1)] = np.nan
    noise = variance_factor * unexplained / freedom.clip(min=1)[:, None]
    std = np.sqrt(inverse.diagonal(axis1=1, axis2=2).real[:, :, None] * noise[:, None])
    per_unit = np.where(is_excited & is_solvable[:, None], 1 / sizes, np.nan)[:, :, None]
    coherence = 1 - unexplained / (abs(Y) ** 2).sum(axis=1).clip(min=np.finfo(float).tiny)
    return Gains((gains * per_unit).T, (std * per_unit).T, coherence.clip(0, 1).T)


def remove_input_noise(
    U: Complexes, Y: Complexes, is_excited: Mask, counts: list[int]
) -> tuple[Complexes, Complexes]:
    """Replace periodic inputs by their mean over each record. `counts` has the records' periods.

    Noise in an input makes least squares underestimate the gains, unless it is averaged out first.
    The outputs are corrected too, so that the residuals stay those of the measured inputs.
    """
    means = U.copy()
    for part in np.split(means, np.cumsum(counts)[:-1], axis=1):
        if part.size:
            part[:] = part.mean(axis=1, keepdims=True)
    gains = np.nan_to_num(solve_gains(means, Y, is_excited, 1).values.T)
    return means, Y - (U - means) @ gains


def measure_gain_rise(first: Gains, second: Gains) -> tuple[Floats, Floats]:
    """Return for each channel the relative rise from the first gains to the second, and its error.

    Both have the same lines. The part of a squared gain that comes from noise is subtracted.
    """
    powers = [abs(each.values) ** 2 - each.std**2 for each in (first, second)]
    change, square = powers[1] - powers[0], abs(first.values) ** 2
    total = 2 * np.nansum(square, axis=-1, where=~np.isnan(change)).clip(min=np.finfo(float).tiny)
    variance = np.nansum(2 * square * first.std**2 + second.std**4, axis=-1)
    return floats(np.nansum(change, axis=-1) / total), floats(np.sqrt(variance) / total)


def find_unleaked_lines(segments: Floats, window: Floats, U: Complexes) -> Mask:
    """Mark for each input the lines that hold more than leakage from a strong line.

    Leakage is coherent, but has the gain of its source. It vanishes under a window with lower
    side lobes.
    """
    power = (abs(U) ** 2).mean(axis=1)
    is_excited: Mask = power > _ROUNDING * power.max(axis=0)
    if len(segments) > 4 and window[0] < 0.5 * window.max():
        sharp = scipy.signal.get_window(("kaiser", 20), len(window))
        inputs = segments[:, : U.shape[2]]
        centred = inputs - np.average(inputs, 2, sharp, keepdims=True)  # a plain mean would leak
        clean = (abs(compute_spectra(centred, sharp, False)) ** 2).mean(axis=1)
        is_excited &= clean > _MIN_UNLEAKED * power
    return is_excited


def find_periodic_lines(periods: list[Floats], U: Complexes) -> Mask:
    """Mark for each input the lines that stand above its noise, which differs between periods."""
    power = (abs(U) ** 2).mean(axis=1)
    floor = _MIN_LINE * power.max(axis=0)
    if (changes := _subtract_periods(periods)[:, : U.shape[2]]).size:
        noise = (abs(compute_spectra(changes, "boxcar")) ** 2).mean(axis=1)
        smoothed = scipy.ndimage.uniform_filter1d(noise, 15, axis=0)
        floor = np.maximum(floor, _MIN_SIGNAL_TO_NOISE * smoothed)
    return np.asarray(power > floor)


def _subtract_periods(periods: list[Floats]) -> Floats:
    """Return the differences of successive periods, scaled so that noise keeps its power."""
    return floats(np.concatenate([np.diff(each, axis=0) for each in periods]) / np.sqrt(2))


def check_periodicity(periods: list[Floats], inputs: list[str]) -> list[str]:
    """Raise a DataError if an input does not repeat. Return warnings for those that nearly do."""
    changes, doubts = _subtract_periods(periods), []
    if not changes.size:
        return []
    powers = np.concatenate(periods).var(axis=2).mean(axis=0)
    for k, name in enumerate(inputs):
        share = np.mean(changes[:, k] ** 2) / max(powers[k], np.finfo(float).tiny)
        text = f"{min(share, 1):.0%} of the power of the input {name} does not repeat"
        if share > _APERIODIC_ERROR:
            raise DataError(f"{text} with this period. Correct period=, or use segment= instead.")
        if share > _APERIODIC_WARNING:
            doubts.append(f"{text}. Unless that is noise, period= is not quite right.")
    return doubts


def has_transient(periods: Floats, inputs: int) -> bool:
    """Return whether the first period of any output of one record differs from the others."""
    if len(periods) < 3 or periods.shape[2] < 32:
        return False
    outputs = periods[:, inputs:]
    changes = np.diff(outputs, axis=0).var(axis=2)
    usual = np.maximum(_MIN_TRANSIENT * changes[1:].mean(axis=0), 1e-8 * outputs.var(axis=(0, 2)))
    return bool((changes[0] > usual).any())


def check_single_pulses(U: Complexes, inputs: list[str]) -> list[str]:
    """Return a warning for each input that is a single step or pulse, which the window distorts."""
    energy = (abs(U) ** 2).sum(axis=0)
    shares = np.sort(energy / energy.sum(axis=0), axis=0)
    return [
        f"The input {name} acts in only one or two of the segments, as a single step or pulse "
        "does. The gains are then biased and the coherence is too high. Use ac.identify."
        for name, own in zip(inputs, shares.T, strict=True)
        if len(own) > 4 and own[-2:].sum() > 0.99
    ]
