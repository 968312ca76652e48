"""Test signals and noise, to identify a system or to disturb it.

Each signal is a function of the time alone, so it does not depend on the solver, the start of the
run or the output times.
"""

import functools
from collections.abc import Iterator
from math import isqrt, pi
from numbers import Integral, Real
from typing import Any

import numpy as np
from acausal.components._shared.parameters import to_list
from acausal.components.blocks.interfaces import SignalSource, get_required_list

import acausal as ac

_SWEEPS = ("linear", "logarithmic")
_ORDERS = range(2, 21)
_WORD, _HALF_WORD = 2**26, 2**13
_KEYS = [isqrt(prime * _WORD**2) % _WORD for prime in (2, 3, 5, 7, 11, 13, 17, 19)]
_MAX_SEED = _WORD**2 - 1


class Chirp(SignalSource):
    """A sine sweep. Its frequency f goes from `f_start` to `f_end` over `duration`, then stays.

        y = offset + amplitude·sin(2π·∫f·dt + phase)

    A linear sweep spends the same time on each hertz, and a logarithmic one on each octave.
    """

    sweep = ac.Option(default="linear", doc='"linear" or "logarithmic"')
    amplitude = ac.Parameter(default=1, difference=True, doc="amplitude")
    f_start = ac.Parameter("Hz", min=0, doc="frequency at start_time")
    f_end = ac.Parameter("Hz", min=0, doc="frequency at the end of the sweep")
    duration = ac.Parameter("s", min=0, doc="length of the sweep")
    phase = ac.Parameter("rad", default=0, doc="phase at start_time")

    def build(self) -> None:
        if self.sweep not in _SWEEPS:
            raise ac.ModelError(f"sweep of a Chirp is one of {_SWEEPS}, not {self.sweep!r}.")

    def equations(self) -> Iterator[Any]:
        elapsed = ac.time - self.start_time
        swept = ac.clip(elapsed, 0, self.duration)
        cycles = self._count_cycles(swept / self.duration) + self.f_end * (elapsed - swept)
        wave = self.amplitude * ac.sin(2 * pi * cycles + self.phase)
        yield self.y == self.offset + ac.where(ac.time < self.start_time, 0, wave)
        yield ac.require(self.duration > 0, "its duration must be above 0")
        if self.sweep == "logarithmic":
            is_positive = (self.f_start > 0) & (self.f_end > 0)
            yield ac.require(is_positive, "a logarithmic sweep needs f_start and f_end above 0")

    def _count_cycles(self, share: Any) -> Any:
        """Return the number of cycles after the fraction `share` of the sweep."""
        if self.sweep == "linear":
            return self.duration * share * (self.f_start + (self.f_end - self.f_start) * share / 2)
        growth = ac.log(self.f_end / self.f_start)
        stretched = ac.where(growth != 0, ac.expm1(growth * share) / growth, share)
        return self.duration * self.f_start * stretched


class Multisine(SignalSource):
    """A sum of sines, one for each frequency in the list `f`, that begins at `start_time`.

        y = offset + Σ amplitude[i]·sin(2π·f[i]·(t − start_time) + phase[i])

    `amplitude` is one value for all tones, or a list. If `phase` is not given, it is chosen at
    construction: at random if there is a `seed`, and otherwise by Schroeder's rule (1970). That
    rule keeps the peaks low if the frequencies are equally spaced and in order.
    """

    tones = ac.Option(default=1, doc="length of f; set from f")
    seed = ac.Option[int | None](default=None, doc="whole number that selects random phases")
    f = ac.Parameter("Hz", min=0, shape=tones, doc="frequency of each tone")
    amplitude = ac.Parameter(default=1, difference=True, shape=tones, doc="amplitude of each tone")
    phase = ac.Parameter("rad", shape=tones, doc="phase of each tone at start_time")
    tone = ac.Variable(shape=tones, doc="each term of the sum")

    def __init__(self, /, *positional: Any, **values: Any) -> None:
        f, seed = get_required_list(self, values, "f", "[1, 2, 3]"), values.get("seed")
        if seed is not None and values.get("phase") is not None:
            raise ac.ModelError("A Multisine takes phase, or a seed for random phases; not both.")
        if seed is not None:
            values["phase"] = _draw_phases(seed, len(f))
        elif values.get("phase") is None:
            values["phase"] = _compute_schroeder_phases(to_list(values.get("amplitude")), len(f))
        super().__init__(*positional, **{"tones": len(f)} | values | {"f": f})

    def equations(self) -> Iterator[Any]:
        angles = 2 * pi * self.f * (ac.time - self.start_time) + self.phase
        yield self.tone == self.amplitude * ac.sin(angles)  # one long sum compiles slowly
        yield self.y == self.offset + ac.where(ac.time < self.start_time, 0, self.tone.sum())


def _draw_phases(seed: Any, count: int) -> Any:
    if not isinstance(seed, Integral) or not 0 <= int(seed) <= _MAX_SEED:
        raise ac.ModelError(f"seed of a Multisine is a whole number from 0 to 2⁵², not {seed!r}.")
    return 2 * pi * _draw_uniform(float(seed), np.arange(float(count)))[0]


def _compute_schroeder_phases(amplitudes: list[Any], count: int) -> Any:
    """Return Schroeder's phases, which delay each tone by the fraction of the power below it."""
    is_known = len(amplitudes) == count and all(isinstance(each, Real) for each in amplitudes)
    power = np.square(amplitudes, dtype=float) if is_known and any(amplitudes) else np.ones(count)
    delays = np.cumsum(power)[:-1] / power.sum()
    return -2 * pi * np.append(0, np.cumsum(delays) % 1)


class PRBS(SignalSource):
    """A pseudo-random binary signal. y = offset ± amplitude, with a bit for each `sample_period`.

    It is the maximum-length sequence of a shift register with `order` bits. That repeats after
    2^order − 1 bits, and begins with its longest run, which is `order` high bits. Its spectrum is
    flat within 3 dB up to 0.44/sample_period. For a signal that does not repeat, use noise.
    """

    order = ac.Option(default=7, doc="length of the shift register, from 2 to 20")
    amplitude = ac.Parameter(default=1, difference=True, doc="half the distance between the levels")
    sample_period = ac.Parameter("s", min=0, doc="length of a bit")

    def build(self) -> None:
        if not isinstance(self.order, Integral) or self.order not in _ORDERS:
            raise ac.ModelError(
                f"order of a PRBS is a whole number from 2 to 20, not {self.order!r}. For a longer "
                "signal take the sign of a UniformNoise."
            )

    def equations(self) -> Iterator[Any]:
        bits = ac.maximum(ac.time - self.start_time, 0) / self.sample_period
        wave = self.amplitude * _make_prbs_table(int(self.order))(bits)
        yield self.y == self.offset + ac.where(ac.time < self.start_time, 0, wave)
        yield ac.require(self.sample_period > 0, "its sample_period must be above 0")


@functools.cache
def _make_prbs_table(order: int) -> ac.Table:
    """Return one period as a table over the bit number. Only changes of level are breakpoints."""
    from scipy.signal import max_len_seq  # slow to import

    bits = max_len_seq(order)[0]
    bits = np.append(bits, bits[0])
    changes = np.flatnonzero(np.diff(bits, prepend=0))
    return ac.Table(changes, 2.0 * bits[changes] - 1, method="previous", outside="periodic")


class _Noise(ac.Component):
    sample_period = ac.Parameter("s", min=0, doc="time for which each value is held")
    seed = ac.Parameter("1", min=0, max=_MAX_SEED, doc="whole number that selects the sequence")
    start_time = ac.Parameter("s", default=0, doc="time of the first value")
    y_off = ac.Parameter(default=0, doc="y before start_time")
    y = ac.Output(doc="output signal")

    def equations(self) -> Iterator[Any]:
        counter = ac.floor(ac.maximum(ac.time - self.start_time, 0) / self.sample_period)
        value = self._transform(*_draw_uniform(self.seed, counter))
        yield self.y == ac.where(ac.time < self.start_time, self.y_off, value)
        yield ac.require(self.sample_period > 0, "its sample_period must be above 0")
        yield ac.require(self.seed % 1 <= 0, "its seed must be a whole number")

    def _transform(self, first: Any, second: Any) -> Any:
        """Return a value of the distribution, given two uniform random numbers."""
        raise NotImplementedError


class NormalNoise(_Noise):
    """Gaussian noise: independent, normally distributed values, each held for `sample_period`.

    A value depends only on `seed` and on its number, counted from `start_time`. The sequence does
    not repeat within 2⁵² values. Give each source its own seed. No value lies beyond 6.1·sigma.
    Well below the sampling rate, the one-sided spectral density is 2·sigma²·sample_period per Hz.
    """

    mu = ac.Parameter(default=0, doc="mean")
    sigma = ac.Parameter(min=0, difference=True, doc="standard deviation")

    def _transform(self, first: Any, second: Any) -> Any:
        standard = ac.sqrt(-2 * ac.log(first)) * ac.cos(2 * pi * second)  # Box and Muller
        return self.mu + self.sigma * standard


class UniformNoise(_Noise):
    """Uniform noise: independent values from `y_min` to `y_max`, each held for `sample_period`.

    A value depends only on `seed` and on its number, counted from `start_time`. The sequence does
    not repeat within 2⁵² values. Give each source its own seed. There are 2²⁶ levels.
    """

    y_min = ac.Parameter(doc="lower bound")
    y_max = ac.Parameter(doc="upper bound")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield ac.require(self.y_min <= self.y_max, "y_min must not lie above y_max")

    def _transform(self, first: Any, second: Any) -> Any:
        return self.y_min + (self.y_max - self.y_min) * first


def _draw_uniform(seed: Any, counter: Any) -> tuple[Any, Any]:
    """Return two independent random numbers in (0, 1), given two whole numbers below 2⁵².

    The numbers are a formula of the seed and the counter, so they need no state. A Feistel network
    enciphers the counter, as in Salmon et al., "Parallel random numbers: as easy as 1, 2, 3"
    (2011). Each round takes the middle bits of a square. Words have 26 bits, so the arithmetic is
    exact in doubles and the same on every machine.

    Users rely on a seed to reproduce their results, so these numbers must never change.
    """
    first, stride = _encipher(seed, _KEYS)
    keys = [(key + first + k * stride) % _WORD for k, key in enumerate(_KEYS)]
    high, low = _encipher(counter, keys)
    return (high + 0.5) / _WORD, (low + 0.5) / _WORD


def _encipher(number: Any, keys: list[Any]) -> tuple[Any, Any]:
    high, low = ac.floor(number / _WORD), number % _WORD
    for key in keys:
        word = (low + key) % _WORD
        high, low = low, (high + ac.floor(word * word / _HALF_WORD)) % _WORD
    return high, low
