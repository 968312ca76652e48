"""The errors of a fit whose logged inputs have noise of their own."""

import numpy as np
import pytest
from helpers import dae
from pytest import approx
from scipy import signal

import acausal as ac
from acausal.analysis.fitting.input_noise import find_white_noise

T = np.linspace(0, 2400, 241)
COURSES = {
    "constant": np.full(241, 20.0),
    "steps": 20.0 * (T // 600 % 2 == 0),
    "binary": 20.0 * np.random.default_rng(5).integers(0, 2, 241),
    "tones": sum(3 * np.sin(T * omega) for omega in (0.003, 0.02, 0.07)),
}


@pytest.fixture(scope="module")
def body():
    def equations(s):
        yield s.C * ac.der(s.y) == s.u - s.y / s.R

    declared = {"R": ac.Parameter(default=1), "C": ac.Parameter(default=1)}
    return ac.compile(dae(equations, y=0, u=ac.Input(default=0), **declared))


def heated(power, R=3.0, C=160.0):
    return signal.lsim(([R], [R * C, 1]), power, T)[1]


def fitted(body, applied, logged, seed):
    measured = heated(applied) + np.random.default_rng(seed).normal(0, 0.2, 241)
    return ac.fit(body, ac.Experiment(T, {"u": logged}, {"y": measured}), {"R": 2.5, "C": 200})


def true_errors(power, input_noise):
    """Those of least squares, from the exact response to each sample of the input."""
    slopes = np.transpose([heated(power, R=3 + 1e-6), heated(power, C=160 + 1e-6)])
    inverse = np.linalg.pinv((slopes - heated(power)[:, None]) / 1e-6)
    pulses = np.transpose([heated(pulse) for pulse in np.eye(241)[:2]])
    response = np.transpose(
        [pulses[:, 0], *(np.pad(pulses[:, 1], (k, 0))[:241] for k in range(240))]
    )
    variance = 0.2**2 * (inverse**2).sum(axis=1)
    return np.sqrt(variance + input_noise**2 * ((inverse @ response) ** 2).sum(axis=1))


@pytest.mark.parametrize("course", COURSES)
def test_the_errors_count_the_noise_of_the_input(body, course):
    power, random = COURSES[course], np.random.default_rng(1)
    fits = [fitted(body, power, power + random.normal(0, 0.5, 241), 10 + k) for k in range(3)]
    errors = np.median([list(fit.std.values()) for fit in fits], axis=0)
    assert errors == approx(true_errors(power, 0.5), rel=0.35)
    assert "white noise in the logged u" in str(fits[0])


@pytest.mark.parametrize("course", COURSES)
@pytest.mark.parametrize("ripple", [0, 2])
def test_what_was_really_applied_widens_nothing(body, course, ripple):
    power = COURSES[course] + np.random.default_rng(2).normal(0, ripple, 241)
    fit = fitted(body, power, power, 3)
    assert list(fit.std.values()) == approx(true_errors(power, 0), rel=0.15)


@pytest.mark.parametrize("course", COURSES)
@pytest.mark.parametrize("step", [1e-9, 0.4])
def test_the_size_of_the_noise_is_found_also_if_it_is_quantised(course, step):
    noisy = COURSES[course] + np.random.default_rng(0).normal(0, 0.5, 241)
    assert find_white_noise((noisy / step).round() * step).sigma == approx(0.5, rel=0.25)
