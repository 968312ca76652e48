"""Sampled and averaging blocks in runs that start between their ticks."""

import numpy as np
import pytest
from acausal.components import blocks
from helpers import assert_follows, both_solvers, dae, system

import acausal as ac

pytestmark = pytest.mark.quick


def run(block, start, stop, **options):
    """Return the times, which avoid all ticks, and the output."""
    times = np.arange(start + 0.013, stop, 0.05)
    return times, ac.simulate(block, stop, start=start, times=times, **options)["y"]


@both_solvers
@pytest.mark.parametrize("start", [0, 0.75, -2.3, 1000.1])
def test_a_mean_counts_its_periods_from_the_start_of_the_run(start, solver):
    t, y = run(blocks.Mean(f=2, u=ac.time - start, y0=-1), start, start + 3, solver=solver)
    periods = (t - start) // 0.5
    assert_follows(y, np.where(periods > 0, (periods - 0.5) / 2, -1))


@pytest.mark.parametrize("start", [0.75, -0.4])
def test_an_rms_is_of_whole_periods(start):
    t, y = run(blocks.RootMeanSquare(f=1, u=ac.sin(2 * np.pi * ac.time)), start, start + 3)
    assert_follows(y, (t > start + 1) * np.sqrt(0.5))


@pytest.mark.parametrize(("start", "first"), [(-1, 0.1), (0.1, 0.1), (0.75, 1.1), (3.1, 3.1)])
def test_a_mean_keeps_to_the_periods_of_its_start_time(start, first):
    t, y = run(blocks.Mean(f=1, u=ac.time, start_time=0.1), start, 6)
    assert_follows(y, (t > first + 1) * ((t - 0.1) // 1 - 0.4))


@pytest.mark.parametrize("pause", [0.9, 1.75, 2.2])
def test_a_mean_goes_on_with_its_period(pause):
    model = ac.compile(blocks.Mean(f=1, u=ac.time))
    t, y = run(model, pause, 5, initial=ac.simulate(model, pause, start=0.75))
    assert_follows(y, (t > 1.75) * ((t - 0.75) // 1 + 0.25))


@pytest.mark.parametrize("start", [0, 7, 7.3])
def test_a_mean_drops_the_unfinished_period_of_a_run_at_another_time(start):
    model = ac.compile(blocks.Mean(f=1, u=3))
    assert_follows(run(model, start, start + 3, initial=ac.simulate(model, 1.5))[1], 3)


def test_blocks_that_are_added_to_a_run_that_goes_on_begin_there():
    m = system(lag=blocks.FirstOrder(T=1, u=2, y_start=2))
    first = ac.simulate(m, 0.75)
    m.mean, m.hold = blocks.Mean(f=1, u=m.lag.y), blocks.Sampler(sample_period=1, u=m.lag.y)
    result = ac.simulate(m, 2, start=0.75, initial=first, times=[0.8, 1.5, 1.8])
    assert_follows([result["mean.y"], result["hold.y"]], [[0, 0, 2], [2, 2, 2]])


def test_a_mean_has_derivatives_by_its_frequency():
    found = ac.sensitivity(blocks.Mean(f=1, u=ac.time), 2.2, start=0.75, wrt=["f"], outputs=["y"])
    assert found["y", "f"][-1] == pytest.approx(-0.5, rel=1e-5)  # y = start + 1/(2·f)


@pytest.mark.parametrize("kind", [blocks.ZeroOrderHold, blocks.Sampler])
@pytest.mark.parametrize(("start", "first"), [(0, 0.25), (0.5, 1.25), (-3, 0.25)])
def test_a_hold_takes_its_input_at_the_start(kind, start, first):
    t, y = run(kind(u=5 + ac.time, sample_period=1, start_time=0.25), start, 3)
    assert_follows(y, 5 + np.where(t < first, start, (t - 0.25) // 1 + 0.25))


def test_a_chain_of_holds_has_the_input_from_the_first_instant():
    inner = blocks.ZeroOrderHold(u=5, sample_period=1, start_time=0.25)
    outer = blocks.ZeroOrderHold(u=inner, sample_period=1, start_time=0.5)
    assert_follows(ac.simulate(outer, 1)["y"], 5)


@pytest.mark.parametrize(
    ("given", "early"), [({"y_start": 0}, 0), ({"y_start": 2}, 2), ({"initial": {"held": 3}}, 3)]
)
def test_a_hold_keeps_a_value_that_it_is_given(given, early):
    t, y = run(blocks.ZeroOrderHold(u=5, sample_period=1, start_time=0.25, **given), 0, 1)
    assert_follows(y, np.where(t < 0.25, early, 5))


def test_a_hold_that_goes_on_takes_no_extra_sample():
    model = ac.compile(blocks.ZeroOrderHold(u=ac.time, sample_period=1))
    t, y = run(model, 0.5, 2, initial=ac.simulate(model, 0.5))
    assert_follows(y, t // 1)


@pytest.mark.parametrize("start", [0.25, 3.7, -1.6])
def test_pwm_works_in_the_period_in_which_the_run_starts(start):
    t, y = run(blocks.PWM(u=0.6, f=1), start, start + 3)
    assert_follows(y, (t > 0) & (t % 1 < 0.6))


@pytest.mark.parametrize("start", [0.75, -1.2])
@pytest.mark.parametrize(
    "make",
    [
        lambda: blocks.Pulse(period=1, duty=0.8, count=2),
        lambda: blocks.Trapezoid(period=1, rising=0.3, falling=0.1),
        lambda: blocks.SawTooth(period=0.4),
        lambda: blocks.Triangle(period=0.4),
        lambda: blocks.Chirp(f_start=1, f_end=2, duration=2),
        lambda: blocks.PRBS(sample_period=0.1),
        lambda: blocks.NormalNoise(sample_period=0.2, sigma=1, seed=1),
        lambda: blocks.KinematicPTP(deltaq=1, qd_max=1, qdd_max=1),
    ],
)
def test_a_source_does_not_depend_on_the_start_of_the_run(make, start):
    t, y = run(make(), start, 3)
    assert_follows(y, ac.simulate(make(), 3, start=-2, times=t)["y"], 1e-9)


@pytest.mark.parametrize("start", [0, 0.3, -5])
def test_started_fires_once_in_each_run(start):
    def equations(s):
        yield ac.when(ac.started(), ac.assign(s.n, s.n + 1), ac.assign(s.at, ac.time))

    model = ac.compile(dae(equations, n=ac.Discrete(), at=ac.Discrete()))
    first = ac.simulate(model, 1, start=start)
    second = ac.simulate(model, 2, start=1, initial=first)
    assert (first["n"][0], first.final["n"], first.final["at"]) == (1, 1, start)
    assert (second.final["n"], second.final["at"]) == (2, 1)
