"""A motion that sets out without a slope is resolved, however small and however brief it is."""

import numpy as np
import pytest
from acausal.components import blocks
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


@both_solvers
@pytest.mark.parametrize("size", [1e-12, 1, 1e24])
def test_the_rounding_before_a_smooth_switch_is_not_followed(solver, size):
    part = dae(lambda s: der(s.x) == size * (1 + ac.tanh((ac.time - 5) / 0.01)) / 2, x=0)
    result = ac.simulate(part, 10, times=2, solver=solver)
    assert result.final["x"] == pytest.approx(5 * size, rel=1e-5, abs=0)
    assert result.stats.steps < 1_500


@both_solvers
def test_nor_is_that_of_a_smooth_maximum(solver):
    u = ac.time - 5
    part = dae(lambda s: der(s.x) == (u + ac.sqrt(u**2 + 1e-14)) / 2 - s.x, x=0)
    result = ac.simulate(part, 10, times=2, solver=solver)
    assert result.final["x"] == pytest.approx(4 + np.exp(-5), rel=1e-5)
    assert result.stats.steps < 1_500


@both_solvers
@pytest.mark.parametrize(("stop", "width"), [(100, 1e-9), (3_600, 1e-8), (86_400, 1e-6)])
def test_the_charge_of_a_short_pulse_late_in_a_long_run(solver, stop, width):
    part = dae(lambda s: der(s.q) == ac.exp(-(((ac.time - 0.3777 * stop) / width) ** 2)), q=0)
    charge = ac.simulate(part, stop, times=2, solver=solver).final["q"]
    assert charge == pytest.approx(width * np.sqrt(np.pi), rel=1e-3, abs=0)


@pytest.mark.parametrize("size", [1, 1e-12])
def test_the_default_times_show_a_small_pulse_after_a_long_rest(size):
    source = size * ac.exp(-(((ac.time - 5.007e-3) / 1e-6) ** 2))
    model = ac.compile(dae(lambda s: 1e-5 * der(s.x) == source - s.x, x=0))
    result = ac.simulate(model, 1)
    dense = ac.simulate(model, 1, times=np.linspace(5e-3, 5.1e-3, 2_001), rtol=1e-9)
    lines = np.interp(dense.t, result.t, result["x"])
    assert abs(lines - dense["x"]).max() < 1e-3 * dense["x"].max()


@both_solvers
@pytest.mark.parametrize("level", [0.999, 0.99999])
def test_the_small_integral_of_a_large_signal_has_its_own_size(solver, level):
    m = ac.System("tips")
    m.sine = blocks.Sine(f=1)
    m.tips = blocks.DeadZone(u=m.sine.y, u_max=level, u_min=-2)
    m.area = blocks.Integrator(u=m.tips.y)
    angle = np.arccos(level)
    exact = 10 * (np.sin(angle) - level * angle) / np.pi
    area = ac.simulate(m, 10, times=2, solver=solver).final["area.y"]
    assert area == pytest.approx(exact, rel=1e-3, abs=0)
