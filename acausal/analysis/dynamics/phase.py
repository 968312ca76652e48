"""The continuous phase of a frequency response.

Samples alone cannot tell how often the phase turns between them. So the response is followed from
near 0 Hz in adaptive steps, and each sample takes its number of whole turns from that.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from acausal.analysis.dynamics.poles import Complexes
from acausal.core.arrays import Floats, Indices, Mask, floats
from acausal.core.errors import ModelError

MAX_STATES_FOR_POLES = 600  # coupled ones; the poles of more would cost more than the phase

_TOLERANCE = 0.2  # of the predicted logarithm of the gain, in nepers and radians
_MIN_STEP, _FIRST_STEP, _MAX_STEP = 1e-13, 1e-3, 0.3  # of the frequency
_MAX_STEPS = 100_000
_SHARP = 0.05  # the damping ratio below which a pole and a zero can hide each other
_SMALLEST_GAIN = 1e-290  # below this, underflow takes the digits
_RATIO, _MAX_TRIES = 3.0, 36  # of the falling frequencies at which an asymptote is sought
_ON_ASYMPTOTE, _NOISE = 1e-6, 1e-4

# The path lies this far right of the axis, so that an undamped root counts as a damped one.
# Rounding blurs a multiple root, and the wider paths then pass it.
_TILTS = 1e-9, 1e-5, 1e-2

Gains = Callable[[complex], Complexes]


class ContinuousResponse(NamedTuple):
    """A response that can be evaluated anywhere in the complex plane."""

    gains: Gains
    """A function that returns the gain of each channel at a value of s."""
    poles: Callable[[], Complexes]
    """A function that returns the poles that are cheap to find."""
    delay: float = 0.0
    """The sum of its delays, in s."""

    def select(self, channels: Indices) -> ContinuousResponse:
        return self._replace(gains=lambda s: self.gains(s)[channels])


class Contour(NamedTuple):
    """The line s = shift + (tilt + j)·ω."""

    shift: float = 0.0
    tilt: float = 0.0

    def at(self, omega: float) -> complex:
        return complex(self.shift + self.tilt * omega, omega)

    def measure_clearance(self, roots: Complexes) -> Floats:
        """Return how far right of the path each root lies."""
        return floats(roots.real - self.shift - self.tilt * abs(roots.imag))


def compute_continuous_phase(
    transfer: ContinuousResponse, omegas: Floats, values: Complexes
) -> Floats:
    """Return the phases of `values`, which has a row for each channel. `omegas` must rise.

    Near zero a response is K·sⁿ, and its phase starts at n·90°. A negative K adds half a turn,
    towards zero. The phase is NaN where the gain is zero, infinite, or lost in rounding.
    """
    poles, guide = transfer.poles(), np.full(values.shape, np.nan)
    angles = np.where(np.isfinite(values) & (values != 0), np.angle(values + 0.0j), np.nan)
    if not omegas.any():
        return floats(angles)
    anchors, phases = _find_asymptotes(transfer, poles, float(omegas[omegas > 0][0]))
    for anchor in np.unique(anchors).tolist():
        channels, above = np.flatnonzero(anchors == anchor), omegas > anchor
        guide[np.ix_(channels, ~above)] = phases[channels, None]
        for tilt in _TILTS:
            is_open = np.isnan(guide[channels]) & (abs(values[channels]) > _SMALLEST_GAIN)
            if not len(channels := channels[is_open.any(axis=1)]):
                break
            wanted = np.flatnonzero(is_open.any(axis=0))
            gains, cells = transfer.select(channels).gains, np.ix_(channels, wanted)
            turned = compute_phase_change(gains, poles, Contour(tilt=tilt), anchor, omegas[wanted])
            known = guide[cells]
            guide[cells] = np.where(np.isnan(known), phases[channels, None] + turned, known)
    return floats(angles + math.tau * np.round((guide - angles) / math.tau))


def unwrap_samples(hertz: Floats, values: Complexes, is_precise: Mask) -> Floats:
    """Return the phases of one channel that is known only at these rising frequencies.

    Each precise sample gets the whole turns that bring it nearest to the trend before it. So a
    delay is followed across ever wider gaps. The others cannot add turns.
    """
    is_known = np.isfinite(values) & (values != 0)
    angles = np.where(is_known, np.angle(values + 0.0j), np.nan)
    if not is_known.any():
        return floats(angles)
    chosen = is_known & (is_precise if (is_known & is_precise).any() else True)
    x, first = np.unique(hertz[chosen], return_index=True)
    guide = angles[chosen][first]
    for k in range(1, len(x)):
        # The slope is the most cautious of the last three, so one resonance sets no trend.
        slopes = np.diff(guide[max(k - 4, 0) : k]) / np.diff(x[max(k - 4, 0) : k])
        trend = float(np.clip(0, slopes.min(), slopes.max())) if len(slopes) == 3 else 0.0
        expected = guide[k - 1] + trend * (x[k] - x[k - 1])
        guide[k] += math.tau * round((expected - guide[k]) / math.tau)
    return floats(angles + math.tau * np.round((np.interp(hertz, x, guide) - angles) / math.tau))


def compute_phase_change(
    gains: Gains, poles: Complexes, path: Contour, first: float, omegas: Floats
) -> Floats:
    """Return how far each channel's phase turns along the path, from `first` to each of `omegas`.

    Steps can jump over a sharp pole with a zero beside it, since from afar the two cancel. So those
    poles are divided out, which exposes the zeros, and their own phase is added in closed form.
    """
    sharp = _find_visible_sharp_poles(gains, poles[poles.imag < 2 * omegas[-1]], path)
    is_right = path.measure_clearance(sharp) > 0

    def compute_logarithm(omega: float) -> Complexes:
        s = path.at(omega)
        return np.asarray(_log(gains(s)) + np.log(s - sharp).sum())

    def sum_pole_angles(omega: float) -> float:
        angles = np.angle(path.at(omega) - sharp)
        return float(np.where(is_right, angles % math.tau, angles).sum())

    of_poles = floats([sum_pole_angles(omega) for omega in omegas]) - sum_pole_angles(first)
    return _follow(compute_logarithm, first, omegas) - of_poles


def _log(values: Complexes) -> Complexes:
    is_usable = np.isfinite(values) & (abs(values) > _SMALLEST_GAIN)
    return np.where(is_usable, np.log(np.where(is_usable, values, 1) + 0.0j), np.nan)


def _wrap(logarithms: Complexes) -> Complexes:
    return np.asarray(logarithms - 1j * math.tau * np.round(logarithms.imag / math.tau))


def _find_visible_sharp_poles(gains: Gains, poles: Complexes, path: Contour) -> Complexes:
    """Return the lightly damped upper poles that show in some channel."""
    sharp = poles[abs(poles.real) < _SHARP * poles.imag]
    is_visible = np.zeros(len(sharp), dtype=bool)
    for k, (omega, width) in enumerate(
        zip(sharp.imag, abs(path.measure_clearance(sharp)), strict=True)
    ):
        change = _log(gains(path.at(omega + width))) - _log(gains(path.at(omega)))
        is_visible[k] = (abs(_wrap(change)) > _TOLERANCE).any()
    return sharp[is_visible]


def _follow(logarithm: Callable[[float], Complexes], first: float, omegas: Floats) -> Floats:
    """Return how far each phase has turned since `first`, or NaN once it cannot be followed.

    As in an integrator, each step is predicted by a parabola through the last three points, and
    is shortened until the prediction holds. Steps grow only gradually, so none can alias a delay.
    """
    points, values = [first], [logarithm(first)]
    origin, step, done = values[0], _FIRST_STEP * first, 0
    changes = np.full((len(origin), len(omegas)), np.nan)
    for _ in range(_MAX_STEPS):
        if done == len(omegas) or np.isnan(values[-1]).all():
            return changes
        omega = points[-1] + step
        predicted = _interpolate(points, values, floats([omega]))[:, 0]
        miss = _wrap(logarithm(omega) - predicted)
        errors = np.where(np.isnan(predicted), 0, np.nan_to_num(abs(miss), nan=np.inf))
        is_lost = errors > _TOLERANCE
        if is_lost.any() and step > _MIN_STEP * omega:
            step *= 0.4
            continue
        points = [*points[-2:], omega]
        values = [*values[-2:], np.where(is_lost, np.nan, predicted + miss)]
        passed = slice(done, int(omegas.searchsorted(omega, "right")))
        changes[:, passed] = (_interpolate(points, values, omegas[passed]) - origin[:, None]).imag
        changes[np.isnan(values[-1]), passed], done = np.nan, passed.stop
        growth = 0.8 * (_TOLERANCE / (errors[~is_lost].max(initial=0) + 1e-9)) ** (1 / 3)
        step = min(max(step * min(growth, 2), _MIN_STEP * omega), _MAX_STEP * omega)
    raise ModelError(
        f"The phase has too many ripples to be followed beyond {points[-1] / math.tau:.4g} Hz. "
        "Ask for lower frequencies, or take np.angle(H.values) for the phase within ±180°."
    )


def _interpolate(points: list[float], values: list[Complexes], omegas: Floats) -> Complexes:
    """Evaluate the polynomial through these points, with a column for each of `omegas`."""
    total = np.zeros((len(values[0]), len(omegas)), dtype=complex)
    for point, value in zip(points, values, strict=True):
        weights = np.ones(len(omegas))
        for other in points:
            if other != point:
                weights *= (omegas - other) / (point - other)
        total += (value - values[-1])[:, None] * weights
    return np.asarray(total + values[-1][:, None])


def _find_asymptotes(
    transfer: ContinuousResponse, poles: Complexes, lowest: float
) -> tuple[Floats, Floats]:
    """Return for each channel a frequency at which it is nearly K·sⁿ, and its phase there.

    The search goes down from the slowest pole, and stops early: far below, a gain that tends to
    zero may be all rounding error.
    """
    omega = abs(poles[poles != 0]).min() / _RATIO if poles.any() else lowest
    omega = min(omega, 0.1 / transfer.delay) if transfer.delay else omega
    upper = _log(transfer.gains(1j * omega))
    least, is_done = np.full(len(upper), np.inf), np.zeros(len(upper), dtype=bool)
    anchors, phases = np.full(len(upper), lowest), np.full(len(upper), np.nan)
    for _ in range(_MAX_TRIES):
        omega /= _RATIO
        before, lower, after = (_log(transfer.gains(1j * omega * 1.001**k)) for k in (-1, 0, 1))
        is_smooth = abs(_wrap(before - 2 * lower + after)) < _NOISE
        is_done |= ~is_smooth & (least < 1)
        slope = (upper - lower).real / math.log(_RATIO)
        order = np.round(slope)
        rest = _wrap(lower - 0.5j * math.pi * order).imag
        is_negative = abs(rest) > math.pi / 2
        deviation = abs(slope - order) + np.where(is_negative, math.pi - abs(rest), abs(rest))
        upwards = (order < 0) | ((order == 0) & (rest < 1e-12 - math.pi))
        rest += math.tau * is_negative * (1.0 * (upwards & (rest < 0)) - ((order > 0) & (rest > 0)))
        is_better = (deviation < least) & ~is_done
        least[is_better], anchors[is_better] = deviation[is_better], omega
        phases[is_better], upper = (order * math.pi / 2 + rest)[is_better], lower
        if (is_done := is_done | (least <= _ON_ASYMPTOTE)).all():
            break
    return anchors, phases
