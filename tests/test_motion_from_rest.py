"""A motion that sets out without a slope is resolved, however small and however brief it is."""

import numpy as np
import pytest
from helpers import both_solvers, dae

import acausal as ac
from acausal import der

SHAPE = np.geomspace(0.01, 30, 60)  # in time constants
sizes = pytest.mark.parametrize("size", [1e-6, 1e-15])
time_constants = pytest.mark.parametrize("tau", [1e-3, 1e-5, 1e-8])


def two_lags(u):
    """The step response of two equal lags in a row."""
    return 1 - np.exp(-u) * (1 + u)


@both_solvers
@sizes
@pytest.mark.parametrize("tau", [1e-3, 1e-5, 1e-8, 1e-12])
def test_a_lag_behind_a_rising_source(solver, size, tau):
    part = dae(lambda s: tau * der(s.x) == size * (1 - ac.exp(-ac.time / tau)) - s.x, x=0)
    result = ac.simulate(part, 1, times=tau * SHAPE, solver=solver)
    assert result["x"] / size == pytest.approx(two_lags(SHAPE), abs=1e-4)


@both_solvers
@sizes
@time_constants
def test_the_charge_of_an_early_pulse_stays_right(solver, size, tau):
    part = dae(lambda s: der(s.x) == size * ac.time / tau**2 * ac.exp(-ac.time / tau), x=0)
    assert ac.simulate(part, 1, solver=solver).final["x"] == pytest.approx(size, rel=3e-4, abs=0)


@both_solvers
@pytest.mark.parametrize("tau", [1e-5, 1e-10])
@pytest.mark.parametrize(("edge", "side"), [(0, 1), (0.3, 1), (0.3, -1), (1, -1)])
def test_a_surge_that_is_zero_at_an_event_or_an_end_of_the_run(solver, tau, edge, side):
    """A double exponential with an area of 1, after the edge or mirrored before it."""
    u = side * (ac.time - edge) / tau
    surge = ac.where(u >= 0, 2 * (ac.exp(-u) - ac.exp(-2 * u)) / tau, 0)
    result = ac.simulate(dae(lambda s: der(s.x) == surge, x=0), 1, solver=solver)
    assert result.final["x"] == pytest.approx(1, rel=1e-4)


@both_solvers
@sizes
@time_constants
@pytest.mark.parametrize("begins", [0, 0.3])
def test_a_second_lag_behind_a_step(solver, size, tau, begins):
    def laws(s):
        yield tau * der(s.x) == ac.where(ac.time >= begins, size, 0) - s.x
        yield tau * der(s.y) == s.x - s.y

    result = ac.simulate(dae(laws, x=0, y=0), 1, times=begins + tau * SHAPE, solver=solver)
    assert result["y"] / size == pytest.approx(two_lags(SHAPE), abs=1e-4)


@both_solvers
@sizes
@time_constants
def test_the_heat_of_a_current_that_rises_and_decays(solver, size, tau):
    """The heat is reached only through a product. The integral of (u·exp(-u))² is 1/4."""

    def laws(s):
        yield tau * der(s.i) == size * ac.exp(-ac.time / tau) - s.i
        yield tau * der(s.heat) == s.i**2 / size

    heat = ac.simulate(dae(laws, i=0, heat=0), 1, solver=solver).final["heat"]
    assert heat == pytest.approx(size / 4, rel=3e-4, abs=0)


@both_solvers
def test_the_integral_of_a_fast_oscillation_is_not_overrated(solver):
    omega = 2e4
    part = dae(lambda s: der(s.x) == 1e-9 * omega * ac.sin(omega * ac.time), x=0)
    t = np.linspace(0, 10, 50) / omega
    result = ac.simulate(part, 1, times=t, solver=solver)
    assert result["x"] / 1e-9 == pytest.approx(1 - np.cos(omega * t), abs=1e-4)


@sizes
def test_a_program_that_steps_the_run_gets_the_same(size):
    tau = 1e-7
    part = dae(lambda s: der(s.x) == size * ac.time / tau**2 * ac.exp(-ac.time / tau), x=0)
    stepper = ac.Stepper(part)
    stepper.step(1.0)
    assert stepper["x"] == pytest.approx(size, rel=3e-4, abs=0)
