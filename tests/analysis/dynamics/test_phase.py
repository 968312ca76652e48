"""The phase of a response is that of the system, whatever frequencies are asked for."""

import pickle

import numpy as np
import pytest
from acausal.components import blocks
from helpers import dae
from numpy.testing import assert_allclose
from scipy import linalg, signal

import acausal as ac

TAU = 2 * np.pi


def cascade(sections):
    """A model of second-order or first-order sections (b, a) in series, and its linear model."""
    m, last = ac.System("cascade"), 0
    for k, (b, a) in enumerate(sections):
        setattr(m, f"s{k}", part := blocks.TransferFunction(b=list(b), a=list(a), u=last))
        last = part.y
    return m, "s0.u", f"s{len(sections) - 1}.y"


def both_responses(sections, hertz):
    m, source, target = cascade(sections)
    yield ac.frequency_response(m, source, target, hertz)
    yield ac.linearize(m, source, target).frequency_response(hertz)


def swing(omega, natural, damping):
    """The phase of s² + 2ζωs + ω², which is continuous for either sign of ζ."""
    return np.arctan2(2 * damping * natural * omega, natural**2 - omega**2)


@pytest.mark.parametrize(
    "hertz", [np.geomspace(0.01, 100, 50), [100.0], [0, 10, 20, 30], [77.7, 3, 1e6]]
)
def test_a_delay(hertz):
    H = ac.frequency_response(blocks.FixedDelay(delay_time=0.1, u=0), "u", "y", hertz)
    assert_allclose(H.phase_degrees, -36 * np.array(hertz), atol=1e-5)


def test_the_report_the_plot_and_a_copy_have_the_same_phase():
    H = ac.frequency_response(blocks.FixedDelay(delay_time=0.1, u=0), "u", "y", [10, 100])
    assert "-360°" in str(H)
    assert_allclose(H.plot().axes[1].lines[0].get_ydata(), [-360, -3600])
    assert_allclose(pickle.loads(pickle.dumps(H))["y", "u"].phase_degrees, [-360, -3600])


@pytest.mark.parametrize("echo", [0.5, 2.0, 0.99])
def test_an_echo_turns_the_phase_only_if_it_is_the_stronger(echo):
    m = dae(lambda s: s.y == s.u + echo * ac.delay(s.u, 1), y=None, u=ac.Input(default=0))
    hertz = np.array([3.0, 6, 9, 30])
    expected = -TAU * hertz * (echo > 1)
    assert_allclose(ac.frequency_response(m, "u", "y", hertz).phase, expected, atol=1e-6)


def test_a_delay_in_a_loop():
    m = dae(lambda s: ac.der(s.x) == ac.delay(s.u - s.x, 0.3), x=0, u=ac.Input(default=0))
    hertz = np.array([0.1, 9, 200])
    s = 1j * TAU * hertz
    expected = -0.3 * s.imag - np.pi / 2 - np.angle(1 + np.exp(-0.3 * s) / s)
    assert_allclose(ac.frequency_response(m, "u", "x", hertz).phase, expected)
    with pytest.warns(ac.ModelWarning, match="Padé"):
        assert_allclose(ac.linearize(m, "u", "x").frequency_response(hertz).phase, expected)


@pytest.mark.parametrize("damping", [0.1, 1e-3, 1e-7, 0])
def test_resonances_between_two_samples(damping):
    sections = [([w**2], [1, 2 * damping * w, w**2]) for w in (10, 10, 13)]
    hertz = np.array([0.1, 100])
    expected = -sum(swing(TAU * hertz, w, damping) for w in (10, 10, 13))
    for H in both_responses(sections, hertz):
        assert_allclose(H.phase, expected, atol=1e-9)


@pytest.mark.parametrize("damping", [0.03, 1e-4, 1e-7])
def test_a_sharp_all_pass_that_no_gain_betrays(damping):
    sections = [([1, -20 * damping, 100], [1, 20 * damping, 100])]
    for H in both_responses(sections, [0.1, 100]):
        assert_allclose(H.phase, -2 * swing(TAU * H.hertz, 10, damping), atol=1e-9)


@pytest.mark.parametrize("count", [1, 2, 4])
def test_ideal_notches_give_back_what_their_poles_take(count):
    for H in both_responses([([1, 0, 100], [1, 5, 100])] * count, [0.1, 100]):
        expected = count * (np.array([0, np.pi]) - swing(TAU * H.hertz, 10, 0.25))
        assert_allclose(H.phase, expected, atol=1e-9)


@pytest.mark.parametrize(
    ("sections", "degrees"),
    [
        ([([1], [1, 1])] * 5, -450),
        ([([1], [1, 0])] * 3, -270),
        ([([1], [1, 0, 0]), ([1], [1, 1])], -270),
        ([([-1], [1, 1])], 90),
        ([([-1, 1], [1, 1])] * 3, -540),
        ([([1], [1, -1])], -90),
        ([([1, 0], [1, 1e9])] * 2, 180),
    ],
)
def test_a_first_frequency_beyond_half_a_turn(sections, degrees):
    for H in both_responses(sections, [1e4]):
        assert_allclose(H.phase_degrees, degrees, atol=0.01)


def test_a_high_pass_whose_stop_band_is_lost_in_rounding():
    for H in both_responses([([1, 0], [1, 1])] * 6, [1e-9, 0.1, 10]):
        assert_allclose(H.phase[1:], 6 * (np.pi / 2 - np.arctan(TAU * H.hertz[1:])))


@pytest.mark.parametrize("seed", range(8))
def test_random_poles_and_zeros_in_several_channels(seed):
    random, omega, parts, expected = np.random.default_rng(seed), np.array([2.0, 11, 90]), [], []
    for _ in range(2):
        natural, damping = 10 ** random.uniform(0, 1.5, 6), 10 ** random.uniform(-5, 0, 6)
        damping *= random.choice([-1, 1], 6)
        pairs = [[1, 2 * d * w, w**2] for w, d in zip(natural, damping, strict=True)]
        above, below = (np.polymul(np.polymul(a, b), c) for a, b, c in (pairs[:3], pairs[3:]))
        parts.append(signal.tf2ss(above, below))
        expected.append([1, 1, 1, -1, -1, -1] @ swing(omega, natural[:, None], damping[:, None]))
    lin = ac.LinearModel(
        *(linalg.block_diag(*each) for each in zip(*parts, strict=True)),
        states=[f"x{k}" for k in range(12)],
        inputs=["a", "b"],
        outputs=["y", "z"],
        x0=np.zeros(12),
        u0=[0, 0],
        y0=[0, 0],
        units={},
    )
    H = lin.frequency_response(omega / TAU)
    assert_allclose(H["z", "b"].phase, expected[1], atol=1e-7)
    assert_allclose(H.phase[[0, 1], [0, 1]], expected, atol=1e-7)
    assert np.isnan(H.phase[0, 1]).all()


def test_a_measured_delay_on_ever_wider_lines():
    t, lines = np.arange(2000) / 1000, np.unique(np.geomspace(1, 400, 25).round())
    u, y = (np.cos(TAU * (t[:, None] - late) * lines + lines**2).sum(axis=1) for late in (0, 0.1))
    H = ac.estimate_response(ac.Experiment(t, {"u": u}, {"y": y}), period=1)
    assert_allclose(H.phase_degrees, -36 * lines)


def test_the_report_of_an_unstable_lag_gives_no_warning():
    for H in both_responses([([1], [1, -1])], np.geomspace(0.001, 100, 20)):
        assert f"up to {1 / TAU:.3g} Hz" in str(H)


def test_the_report_finds_a_peak_and_a_band_between_the_samples():
    for H in both_responses([([100], [1, 0.02, 100])], np.geomspace(0.01, 100, 20)):
        assert "500 near 1.592 Hz" in str(H)
        assert f"up to {10 * np.sqrt(1 + np.sqrt(2)) / TAU:.3g} Hz" in str(H)
