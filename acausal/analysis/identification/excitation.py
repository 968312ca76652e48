"""At which frequencies the inputs say something, and whether they are what the method assumes."""

from __future__ import annotations

import numpy as np

from acausal.analysis.dynamics.poles import Complexes
from acausal.analysis.identification.spectra import spectra_of
from acausal.core.arrays import Floats, Mask, floats
from acausal.core.errors import DataError

_WEAKEST_LINE = 1e-6  # in power, against the strongest
_ABOVE_NOISE = 20.0  # in power
_NEIGHBOURS = 15  # lines over which the power of noise is averaged
_ROUNDING = 1e-20  # in power
_LEAKED = 0.1  # the share of a line's power that must remain
_NOT_PERIODIC, _NOT_QUITE_PERIODIC = 0.25, 0.01  # shares of the power
_TRANSIENT = 3.0  # in power


def above_leakage(segments: Floats, window: Floats, U: Complexes) -> Mask:
    """(lines, inputs). What leaks from a strong line is coherent, but has that line's gain.

    It is known by vanishing under a window with lower side lobes.
    """
    from scipy.signal import get_window

    power = (abs(U) ** 2).mean(axis=1)
    is_excited = power > _ROUNDING * power.max(axis=0)
    if len(segments) > 4 and window[0] < 0.5 * window.max():
        sharp = floats(get_window(("kaiser", 20), len(window)))
        sharp *= np.linalg.norm(window) / np.linalg.norm(sharp)
        inputs = segments[:, : U.shape[2]]
        centred = inputs - (inputs @ sharp / sharp.sum())[:, :, None]  # a plain mean would leak
        clean = (abs(np.fft.rfft(centred * sharp)) ** 2).mean(axis=0).T[1 : len(U) + 1]
        is_excited &= clean > _LEAKED * power
    return np.asarray(is_excited)


def excited_lines(periods: list[Floats], U: Complexes) -> Mask:
    """(lines, inputs). What changes from period to period is the noise of a measured input."""
    from scipy.ndimage import uniform_filter1d

    power = (abs(U) ** 2).mean(axis=1)
    floor = _WEAKEST_LINE * power.max(axis=0)
    if (changes := _changes(periods)[:, : U.shape[2]]).size:
        noise = (abs(spectra_of(changes, 1.0)) ** 2).mean(axis=1)
        floor = np.maximum(floor, _ABOVE_NOISE * uniform_filter1d(noise, _NEIGHBOURS, axis=0))
    return np.asarray(power > floor)


def _changes(periods: list[Floats]) -> Floats:
    """Scaled to the power that noise has in one period."""
    return floats(np.concatenate([np.diff(each, axis=0) for each in periods]) / np.sqrt(2))


def doubts_about_periods(periods: list[Floats], inputs: list[str]) -> list[str]:
    changes, doubts = _changes(periods), []
    if not changes.size:
        return []
    powers = np.concatenate(periods).var(axis=2).mean(axis=0)
    for k, name in enumerate(inputs):
        share = np.mean(changes[:, k] ** 2) / max(powers[k], np.finfo(float).tiny)
        text = f"{min(share, 1):.0%} of the power of the input {name} does not repeat"
        if share > _NOT_PERIODIC:
            raise DataError(f"{text} with this period. Correct period=, or use segment= instead.")
        if share > _NOT_QUITE_PERIODIC:
            doubts.append(f"{text}. Unless that is noise, period= is not quite right.")
    return doubts


def begins_unsettled(periods: list[Floats], inputs: int) -> bool:
    """Return whether, in some record, the first period of an output differs from the rest."""
    return any(
        _begins_unsettled(each[:, k]) for each in periods for k in range(inputs, each.shape[1])
    )


def _begins_unsettled(periods: Floats) -> bool:
    if len(periods) < 3 or periods.shape[1] < 32:
        return False
    changes = np.diff(periods, axis=0).var(axis=1)
    return bool(changes[0] > max(_TRANSIENT * changes[1:].mean(), 1e-8 * periods.var()))


def doubts_about_segments(U: Complexes, inputs: list[str]) -> list[str]:
    """A lone step or pulse is bent by the window, and makes the coherence 1 whatever the noise."""
    energy = (abs(U) ** 2).sum(axis=0)
    shares = np.sort(energy / energy.sum(axis=0), axis=0)
    return [
        f"The input {name} acts in only one or two of the segments, as a single step or pulse "
        "does. The gains are then biased and the coherence is too high. Use ac.identify."
        for name, own in zip(inputs, shares.T, strict=True)
        if len(own) > 4 and own[-2:].sum() > 0.99
    ]
