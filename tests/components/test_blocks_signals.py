"""Profiles and test signals."""

import pickle
from math import isqrt

import numpy as np
import pytest
from acausal.components import blocks
from helpers import assert_follows, assert_names, both_solvers, message_of, system
from scipy import signal, stats
from scipy.integrate import cumulative_trapezoid

import acausal as ac


@pytest.mark.parametrize(("rising", "width", "falling"), [(0.05, 0.1, 0.02), (0.1, 0.1, 0.1)])
def test_trapezoid(rising, width, falling):
    edges = {"rising": rising, "width": width, "falling": falling}
    wave = blocks.Trapezoid(amplitude=2, offset=1, period=0.3, start_time=0.2, count=3, **edges)
    result = ac.simulate(blocks.Integrator(u=wave), 1.5)
    t, corners = result.t - 0.2, np.cumsum([0, rising, width, falling])
    expected = 1 + np.interp(t % 0.3, corners, [0, 2, 2, 0]) * (t > 0) * (t < 0.9)
    assert_follows(result["u"], expected, 1e-12)
    assert result.final["y"] == pytest.approx(1.5 + 3 * (rising + 2 * width + falling), rel=1e-6)


@pytest.mark.parametrize("width", [0, 0.03, 0.1])
def test_a_trapezoid_without_edges_is_a_pulse(width):
    m = system(a=blocks.Trapezoid(width=width, period=0.1))
    m.b = blocks.Pulse(duty=width / 0.1, period=0.1)
    result = ac.simulate(m, 5)
    np.testing.assert_array_equal(result["a.y"], result["b.y"])


@pytest.mark.parametrize(
    ("deltaq", "qd_max", "corners", "top"),
    [
        (3, 1, [0, 0.5, 3, 3.5], 1),
        (-2, 5, [0, 1, 1, 2], -2),
        (2, np.inf, [0, 1, 1, 2], 2),
        (0, 1, [0, 1, 2, 3], 0),
    ],
)
def test_point_to_point_move(deltaq, qd_max, corners, top):
    move = blocks.KinematicPTP(deltaq=deltaq, qd_max=qd_max, qdd_max=2, start_time=1)
    result = ac.simulate(blocks.Integrator(u=blocks.Integrator(u=move)), 5, rtol=1e-8)
    assert_follows(result["u"], np.interp(result.t - 1, corners, [0, top, top, 0]), 1e-7)
    assert result.final["y"] == pytest.approx(deltaq, rel=1e-6)


def test_axes_arrive_together():
    """The first limits the speed and the second the acceleration."""
    m = system(move=blocks.KinematicPTP(deltaq=[4, -2, 0], qd_max=[1, 5, 1], qdd_max=[9, 0.5, 1]))
    m.speed = [blocks.Integrator(u=y) for y in m.move.y]
    result = ac.simulate(pickle.loads(pickle.dumps(m)), 6)
    shape = np.interp(result.t, [0, 1, 4, 5], [0, 1, 1, 0])
    assert_follows(result["speed[*].y"], np.outer([1, -0.5, 0], shape), 1e-6)


@pytest.mark.parametrize("sweep", ["linear", "logarithmic"])
@pytest.mark.parametrize(("f_start", "f_end"), [(0.5, 8), (8, 0.5), (3, 3)])
def test_chirp(sweep, f_start, f_end):
    ends = {"f_start": f_start, "f_end": f_end}
    wave = blocks.Chirp(sweep=sweep, amplitude=2, duration=3, start_time=1, phase=0.4, **ends)
    result = ac.simulate(blocks.Integrator(u=wave), 5, times=50_001, rtol=1e-8)
    t, y = result.t - 1, result["u"]
    during, after = (t >= 0) & (t <= 3), t >= 3
    expected = signal.chirp(t[during], f_start, 3, f_end, sweep, np.degrees(0.4) - 90, complex=True)
    assert_follows(y[during], 2 * expected.real, 1e-11)
    assert_follows(y[after], 2 * (expected[-1] * np.exp(2j * np.pi * f_end * (t[after] - 3))).real)
    assert not y[t < 0].any()
    assert_follows(result["y"][t >= 0], cumulative_trapezoid(y[t >= 0], t[t >= 0], initial=0))


def one_period(**values):
    """The signal, and the amplitude and phase of its harmonics from 1 to 40 Hz."""
    wave = blocks.Multisine(f=range(1, 41), offset=3, start_time=1, **values)
    y = ac.simulate(wave, 2, times=1 + np.arange(2048) / 2048)["y"] - 3
    lines = 1j * np.fft.rfft(y)[1:41] / 1024
    return y, abs(lines), np.angle(lines)


def test_schroeder_phases_keep_the_peaks_low():
    y, amplitudes, phases = one_period(amplitude=2)
    k = np.arange(1, 41)
    assert_follows(amplitudes, 2, 1e-11)
    assert_follows(np.exp(1j * phases), np.exp(-1j * np.pi * k * (k - 1) / 40), 1e-11)
    assert abs(y).max() / y.std() < 2  # with equal phases it is above 6


def test_schroeder_phases_heed_the_amplitudes():
    tapered, flat_phases = np.linspace(2, 0.5, 40), one_period()[2]
    y, amplitudes, _ = one_period(amplitude=tapered)
    assert_follows(amplitudes, tapered, 1e-11)
    assert abs(y).max() < 0.9 * abs(one_period(amplitude=tapered, phase=flat_phases)[0]).max()


def test_given_and_seeded_phases():
    assert_follows(one_period(phase=np.linspace(-3, 3, 40))[2], np.linspace(-3, 3, 40), 1e-11)
    first, again, other = (one_period(seed=seed)[2] for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert abs(np.exp(1j * (first - other)).mean()) < 0.4
    assert stats.kstest(first, stats.uniform(-np.pi, 2 * np.pi).cdf).pvalue > 0.01


def held_values(source, count, first=0, **options):
    period = 0.1
    times = (first + np.arange(count) + 0.5) * period
    return ac.simulate(source, times[-1], start=times[0], times=times, **options)["y"]


@pytest.mark.parametrize("order", [2, 5, 10])
def test_a_binary_sequence_has_maximal_length(order):
    length = 2**order - 1
    source = blocks.PRBS(order=order, sample_period=0.1)
    y = held_values(source, length)
    assert set(y) == {-1, 1} and (y[:order] == 1).all()
    correlation = np.fft.irfft(abs(np.fft.rfft(y)) ** 2, length)
    assert_follows(correlation, [length] + [-1] * (length - 1), 1e-12)
    np.testing.assert_array_equal(held_values(source, length, first=10**6 * length), y)


def drawn(seed, counter):
    """Compute the random numbers independently, in Python's exact integers."""
    word = 2**26

    def enciphered(number, keys):
        high, low = divmod(number, word)
        for key in keys:
            high, low = low, (high + (((low + key) % word) ** 2 >> 13)) % word
        return high, low

    keys = [isqrt(prime << 52) % word for prime in (2, 3, 5, 7, 11, 13, 17, 19)]
    first, stride = enciphered(seed, keys)
    keys = [key + first + k * stride for k, key in enumerate(keys)]
    return (enciphered(counter, keys)[0] + 0.5) / word


def uniform(seed=1):
    return blocks.UniformNoise(y_min=0, y_max=1, sample_period=0.1, seed=seed)


@both_solvers
@pytest.mark.parametrize(("seed", "first"), [(0, 0), (7, 2**26 - 20), (2**52 - 1, 10**11)])
def test_noise_depends_only_on_its_seed_and_the_time(solver, seed, first):
    y = held_values(uniform(), 40, first, parameters={"seed": seed}, solver=solver)
    assert list(y) == [drawn(seed, first + k) for k in range(40)]


def test_noise_is_white_and_has_its_distribution():
    count = 50_000
    normal = blocks.NormalNoise(mu=3, sigma=2, sample_period=0.1, seed=0)
    y = np.array([(held_values(normal, count, parameters={"seed": k}) - 3) / 2 for k in (0, 1)])
    even = held_values(uniform(2), count)
    assert stats.kstest(y.ravel(), "norm").pvalue > 0.01
    assert stats.kstest(even, "uniform").pvalue > 0.01
    triples = np.histogramdd(even[: count // 3 * 3].reshape(-1, 3), 8, [(0, 1)] * 3)[0]
    assert stats.chisquare(triples.ravel()).pvalue > 0.01
    own, mutual = (signal.correlate(y[0], other) / count for other in y)
    assert abs(np.delete(own, count - 1)).max() < 5 / np.sqrt(count)
    assert abs(mutual).max() < 5 / np.sqrt(count)


@both_solvers
@pytest.mark.parametrize(
    "make",
    [
        lambda **timing: blocks.NormalNoise(sigma=1, seed=3, y_off=4, **timing),
        lambda **timing: blocks.PRBS(amplitude=2, offset=4, **timing),
    ],
    ids=["noise", "binary"],
)
def test_held_signals_drive_a_system_and_meet_its_ticks(solver, make):
    timing = {"sample_period": 0.01, "start_time": 0.3}
    m = system(source=make(**timing))
    m.lag = blocks.FirstOrder(T=0.1, u=m.source.y, initial={"der(y)": 0})
    m.hold = blocks.ZeroOrderHold(u=m.source.y, y_start=4, **timing)
    result = ac.simulate(m, 20, times=4001, solver=solver, rtol=1e-8)
    u = result["source.y"]
    assert (u[:60] == 4).all() and u[60] != 4
    assert_follows(u[:-1:2], u[1::2], 1e-15)  # Newton's method rounds
    assert_follows(result["hold.y"], u, 1e-15)
    expected = 4 + signal.lsim(([1], [0.1, 1]), u - 4, result.t, interp=False)[1]
    assert_follows(result["lag.y"], expected, 1e-6)


def test_a_run_goes_on_with_the_same_noise():
    model = ac.compile(blocks.FirstOrder(T=1, u=uniform()))
    whole, first = (ac.simulate(model, stop, initial="steady", rtol=1e-8) for stop in (5, 2.03))
    later = whole.t >= 2.03
    second = ac.simulate(model, 5, start=2.03, initial=first, times=whole.t[later], rtol=1e-8)
    assert whole["y"][0] == pytest.approx(drawn(1, 0))
    assert_follows(second["y"], whole["y"][later], 1e-7)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: blocks.Trapezoid(rising=0.6, period=1), ["must not exceed its period"]),
        (lambda: blocks.KinematicPTP(deltaq=1, qd_max=0, qdd_max=1), ["qd_max must be above 0"]),
        (lambda: blocks.KinematicPTP(deltaq=1, qd_max=1, qdd_max=np.inf), ["must be finite"]),
        (lambda: blocks.Chirp(sweep="log"), ["'logarithmic'"]),
        (lambda: blocks.Chirp(sweep="logarithmic", f_start=0, f_end=1, duration=1), ["above 0"]),
        (lambda: blocks.Multisine(f=[]), ["needs f"]),
        (lambda: blocks.Multisine(f=[1], seed=1, phase=0), ["not both"]),
        (lambda: blocks.Multisine(f=[1], seed=-1), ["whole number"]),
        (lambda: blocks.PRBS(order=31), ["2 to 20", "UniformNoise"]),
        (lambda: blocks.PRBS(sample_period=0), ["sample_period must be above 0"]),
        (lambda: uniform(seed=0.5), ["whole number"]),
        (lambda: blocks.NormalNoise(sigma=1, sample_period=1), ["seed"]),
    ],
)
def test_bad_values_are_named(make, words):
    assert_names(message_of(lambda: ac.simulate(make(), 1)), *words)
