"""Measured frequency responses, against SciPy's spectra and closed forms."""

import numpy as np
import pytest
from scipy import signal

import acausal as ac

T = np.arange(2048) / 128
U, V, NOISE = np.random.default_rng(0).normal(size=(3, 2048))
Y = signal.lfilter([0.2], [1, -0.8], U)


def record(u=U, y=Y, t=T, **options):
    return ac.Experiment(t, {"u": u}, {"y": y}, **options)


def lag(hertz):
    return 1 / (1 + 1j * hertz / 3)


def multisine(hertz, gains=1.0):
    hertz = np.array(hertz)
    return (gains * np.exp(2j * np.pi * T[:, None] * hertz + 1j * hertz**2)).real.sum(axis=1)


def test_welch_segments_agree_with_scipy():
    y = Y + 0.1 * NOISE
    H = ac.estimate_response(record(y=y), segment="1000 ms")
    options = {"fs": 128, "nperseg": 128}
    hertz, cross = signal.csd(U, y, **options)
    assert isinstance(H, ac.FrequencyResponse)
    assert H.hertz == pytest.approx(hertz[1:-1])
    assert H.values == pytest.approx((cross / signal.welch(U, **options)[1])[1:-1])
    assert H.coherence == pytest.approx(signal.coherence(U, y, **options)[1][1:-1])
    assert H.averages == 31


def test_periods_give_the_excited_lines_without_leakage():
    lines = np.array([1, 3, 7, 20])
    test = record(multisine(lines) + 2, multisine(lines, lag(lines)) + np.exp(-30 * T))
    unasked = ac.estimate_response(test, period=1)
    assert unasked.values == pytest.approx(lag(lines))
    assert "costs 1 more period" in repr(unasked)
    H = ac.estimate_response(test, period=1, skip=1)
    assert (H.hertz, H.values) == (pytest.approx(lines), pytest.approx(lag(lines)))
    noisy = record(multisine(lines) + 0.1 * NOISE, multisine(lines))
    assert ac.estimate_response(noisy, period=1).hertz == pytest.approx(lines)


def test_noise_on_a_periodic_input_does_not_lower_the_gains():
    t, lines = np.arange(64 * 2000) / 64, np.arange(1, 4)
    u = np.cos(2 * np.pi * t[:, None] * lines + lines**2).sum(axis=1)
    logged = u + np.random.default_rng(0).normal(0, 0.65, len(t))
    with pytest.warns(ac.ModelWarning, match="does not repeat"):
        H = ac.estimate_response(record(logged, u, t), period=1)
    assert H.magnitude.mean() == pytest.approx(1, abs=0.008)


def test_default_segments_grow_with_the_time_that_the_system_takes():
    u, t = np.random.default_rng(0).normal(size=8500), np.arange(8000) / 100
    H = ac.estimate_response(record(u[300:8300], u[:8000], t))
    assert np.median(H.magnitude) == pytest.approx(1, abs=0.06)
    with pytest.raises(ac.DataError, match="too short against the time"):
        ac.estimate_response(record(u[500:8500], u[:8000], t))


def test_leakage_is_not_taken_for_a_response():
    H = ac.estimate_response(record(multisine([7.3]), multisine([7.3], lag(7.3))), segment=4)
    assert abs(H.hertz - 7.3).max() < 2


def test_a_hold_is_taken_out():
    lines = np.array([1, 4, 9])
    system, u = ([], [-20, -30], 600), multisine(lines)
    y = signal.lsim(system, u, T, interp=False)[1]
    H = ac.estimate_response(record(u, y, method="previous"), period=1, skip=2)
    assert H.values == pytest.approx(signal.freqs_zpk(*system, 2 * np.pi * lines)[1], rel=2e-3)


@pytest.mark.parametrize("options", [{}, {"period": 2}])
def test_the_standard_error_is_the_scatter(options):
    errors, variances = [], []
    for seed in range(20):
        u, v, noise = np.random.default_rng(seed).normal(size=(3, 2, 2048))
        if options:
            u, v = np.tile(u[:, :256], 8), np.tile(v[:, :256], 8)
        v += 0.7 * u
        y = 2 * u - v + 0.3 * noise
        tests = [ac.Experiment(T, {"u": u[k], "v": v[k]}, {"y": y[k]}) for k in range(2)]
        H = ac.estimate_response(tests, **options)
        errors.append(abs(H.values - [[[2], [-1]]]) ** 2)
        variances.append(H.std**2)
    assert np.mean(np.divide(errors, variances)) == pytest.approx(1.05, abs=0.1)


def test_inputs_on_lines_of_their_own(tmp_path):
    u, v = multisine([1, 3]), multisine([2, 4])
    H = ac.estimate_response(ac.Experiment(T, {"u": u, "v": v}, {"y": u - v, "z": v}), period=1)
    assert (H.values.shape, H.coherence.shape) == ((2, 2, 4), (2, 4))
    assert (H["y", "v"].hertz, H["y", "v"].values) == (pytest.approx([2, 4]), pytest.approx(-1))
    assert "16 periods" in repr(H)
    H.plot(file=tmp_path / "bode.png", model=H)


def test_gaps_and_records_of_different_length():
    y = 3 * U
    y[700:710] = np.nan
    H = ac.estimate_response([record(y=y), record(V[:600], 3 * V[:600], T[:600])], segment=1)
    assert H.values == pytest.approx(3)
    assert "Gaps cost" in repr(H)
    with pytest.warns(ac.ModelWarning, match="Experiment 2 is left out"):
        ac.estimate_response([record(), record(U[:99], Y[:99], T[:99])], segment=1)


def test_a_coherence_that_would_be_1_by_construction_is_not_silent():
    with pytest.warns(ac.ModelWarning, match="only 1 segment"):
        H = ac.estimate_response(record(y=NOISE), segment=16)
    assert np.isnan([H.coherence, H.std]).all()
    assert "unknown" in repr(H)
    with pytest.warns(ac.ModelWarning, match="single step"):
        ac.estimate_response(record(1.0 * (T > 5.3)))


@pytest.mark.parametrize(
    ("tests", "options", "message"),
    [
        (record(t=T**1.1), {}, "unevenly"),
        ([record(), record(t=2 * T)], {}, "different sample rates"),
        ([record(), record(method="previous")], {}, "only some"),
        (record(u=0 * U + 1), {}, "constant"),
        (record(), {"period": 1}, "does not repeat"),
        (record(), {"period": 0.3}, "no whole number"),
        (record(), {"period": "1 Hz"}, "takes a time"),
        (record(), {"segment": 256}, "longest record"),
        (record(), {"skip": 1}, "needs period="),
        (record(), {"window": "round"}, "unknown"),
        (record(multisine([1])), {"period": 1, "skip": 16}, "0 usable periods"),
        (record(y=np.where(U > 1, Y, np.nan)), {}, "gaps"),
        (ac.Experiment(T, {"u": U, "v": 2 * U}, {"y": Y}), {}, "move together"),
    ],
)
def test_bad_input(tests, options, message):
    with pytest.raises(ac.AcausalError, match=message):
        ac.estimate_response(tests, **options)
