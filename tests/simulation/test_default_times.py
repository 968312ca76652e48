"""The default times and the extremes and means of a result, against closed forms and dense runs."""

import pickle

import numpy as np
import pytest
import workloads
from acausal.components import blocks
from acausal.components import electrical as el
from helpers import assert_names, both_solvers, circuit, dae, message_of, rc
from scipy.integrate import solve_ivp

import acausal as ac
from acausal import der
from acausal.simulation import memory
from acausal.simulation.stepping import surveyed_runs as default_times

any_times = pytest.mark.parametrize("times", [None, 501, 2])


def mains(f=50):
    return circuit(
        source=(el.VoltageSource(v=blocks.Sine(amplitude=325, f=f)), 1, 0),
        r=(el.Resistor(R=100), 1, 0),
    )


def line_errors(result, dense, names):
    """The distance of the straight lines from a dense run, as a share of each range."""
    errors = {}
    for name in names:
        values = dense[name]
        extent = max(np.ptp(values), np.ptp(result[name]))
        if extent > 1e-9 * abs(values).max() and name != "ground.p.i":  # all rounding
            errors[name] = abs(np.interp(dense.t, result.t, result[name]) - values).max() / extent
    return errors


@pytest.fixture(scope="module")
def inrush():
    """The motor's peak current by SciPy, from equations that are reduced by hand."""

    def rates(t, y):
        i, w, T = y
        R = 0.5 * (1 + 0.0039 * (T - 293.15))
        torque = 0.05 * i - 0.05 * w / 100
        return (24 - R * i - 0.05 * w) / 1e-3, torque / 3e-4, (R * i**2 - (T - 293.15) / 2) / 150

    t = np.linspace(0, 0.02, 20_001)
    return solve_ivp(rates, t[[0, -1]], [0, 0, 293.15], t_eval=t, rtol=1e-11, atol=1e-11).y[0].max()


@any_times
def test_the_peak_of_the_inrush_is_that_of_the_solution(inrush, times):
    result = ac.simulate(workloads.motor(), 600, times=times)
    assert inrush == pytest.approx(43.95, abs=0.005)
    assert result.max("coil.i") == pytest.approx(inrush, rel=1e-5)
    assert result.min("coil.n.i") == pytest.approx(-inrush, rel=1e-5)


def test_the_default_times_show_the_inrush_in_every_variable(inrush):
    result = ac.simulate(workloads.motor(), 600)
    assert result["coil.i"].max() == pytest.approx(inrush, rel=1e-3)
    assert set(np.linspace(0, 600, 501)) < set(result.t)
    assert (np.diff(result.t) > 0).all()
    assert len(result.t) < 650
    dense = ac.simulate(workloads.motor(), 600, times=np.geomspace(1e-7, 600, 20_000))
    assert max(line_errors(result, dense, result.names).values()) < 1e-3


def test_a_smooth_slow_run_keeps_exactly_its_even_times():
    even = np.linspace(0, 5, 501)
    np.testing.assert_array_equal(ac.simulate(rc(), 5).t, even)
    np.testing.assert_array_equal(ac.simulate(rc(v=blocks.Sine(f=0.4)), 5).t, even)
    np.testing.assert_array_equal(ac.simulate(rc(C=1e-6), 5, times=501).t, even)


def test_a_run_that_starts_steady_adds_no_times_for_its_errors():
    assert len(ac.simulate(workloads.motor(), 600, initial="steady").t) == 501


def test_only_the_outputs_are_resolved():
    assert len(ac.simulate(workloads.motor(), 600, outputs=["air.T"]).t) == 501
    result = ac.simulate(workloads.motor(), 600, outputs=["winding.loss_power"])
    dense = ac.simulate(workloads.motor(), 600, times=np.geomspace(1e-7, 600, 20_000))
    assert line_errors(result, dense, ["winding.loss_power"])["winding.loss_power"] < 1e-3


@any_times
def test_a_model_without_states_is_followed_too(times):
    result = ac.simulate(mains(), 10, times=times)
    assert result.max("r.i") == pytest.approx(3.25, rel=1e-6)
    assert result.peak_to_peak("r.v") == pytest.approx(650, rel=1e-6)
    assert result.rms("r.i") == pytest.approx(3.25 / np.sqrt(2), rel=1e-6)
    assert result.mean("r.i") == pytest.approx(0, abs=1e-6)
    assert result.integral("r.loss_power") == pytest.approx(325 * 3.25 / 2 * 10, rel=1e-6)
    assert result.mean("r.i", start="20 ms", stop="30 ms") == pytest.approx(6.5 / np.pi, rel=1e-6)


@pytest.mark.parametrize("size", [1e-12, 1, 1e9])
def test_lines_follow_a_source_of_any_size_at_any_phase(size):
    result = ac.simulate(dae(lambda s: s.y == size * ac.sin(100 * np.pi * ac.time), y=None), 10)
    t = np.random.default_rng(0).uniform(0, 10, 100_000)
    assert abs(np.interp(t, result.t, result["y"]) / size - np.sin(100 * np.pi * t)).max() < 2e-3
    assert len(result.t) < 2 * 500 * 50  # twice the least that even spacing would need


@any_times
def test_a_narrow_pulse_of_an_eliminated_variable_is_found(times):
    def equations(s):
        return [der(s.x) == 1, s.y == ac.exp(-(((s.x - 503) / 1e-3) ** 2))]

    result = ac.simulate(dae(equations, x=0, y=None), 1000, times=times)
    assert result.max("y") == pytest.approx(1, abs=1e-5)
    assert result.integral("y") == pytest.approx(1e-3 * np.sqrt(np.pi), rel=1e-5)
    assert times or result["y"].max() > 0.999


@both_solvers
@any_times
def test_both_sides_of_a_jump_count(solver, times):
    m = rc(v=blocks.Step(height=2, start_time=0.3), C=1e-6)
    result = ac.simulate(m, 1, times=times, solver=solver)
    assert result.max("r.i") == pytest.approx(2)
    assert result.integral("r.i") == pytest.approx(2e-6, rel=1e-4)
    assert result.max("r.i", stop=0.3) == 0
    assert result.min("source.v", start="300 ms") == 2
    assert result.mean("source.v", start=0.1, stop=0.5) == pytest.approx(1)
    if times is None:
        at = result.t.searchsorted(0.3 - 1e-12)
        assert list(result["r.i"][at : at + 2]) == pytest.approx([0, 2])


def test_a_jump_without_an_event_does_not_overshoot():
    square = ac.no_event(ac.where(ac.sin(100 * ac.time) > 0.999, 1, 0))
    result = ac.simulate(dae(lambda s: s.y == square, y=None), 10)
    assert (result.min("y"), result.max("y")) == (0, 1)
    assert result.integral("y") == pytest.approx(159 * 2 * np.arccos(0.999) / 100, rel=1e-6)


def test_patterns_parameters_and_derivatives():
    result = ac.simulate(workloads.ladder(3), 1, times=2)
    dense = ac.simulate(workloads.ladder(3), 1, times=20_001)
    np.testing.assert_allclose(result.max("r[*].i"), dense["r[*].i"].max(axis=1), rtol=1e-5)
    assert result.max("r[0].R") == result.mean("r[0].R") == pytest.approx(1 / 3)
    assert result.integral("der(c[0].v)") == pytest.approx(result.final["c[0].v"], rel=1e-5)
    assert pickle.loads(pickle.dumps(result)).rms("c[2].v") == result.rms("c[2].v")
    assert result.max("c[0].v", start=0.5, stop=0.5) == result.at(0.5)["c[0].v"]


def test_a_small_ripple_on_a_large_value_keeps_its_digits():
    part = dae(lambda s: der(s.T) == 1e-3 * ac.cos(ac.time), T=300)
    result = ac.simulate(part, 4 * np.pi, times=2)
    assert result.peak_to_peak("T") == pytest.approx(2e-3, rel=1e-3)


def test_rounding_noise_adds_no_times():
    zero = ac.sin(ac.time) ** 2 + ac.cos(ac.time) ** 2 - 1
    result = ac.simulate(dae(lambda s: s.y == zero, y=None), 1)
    assert len(result.t) < 2_000
    assert abs(result.max("y")) < 1e-14


@any_times
def test_a_run_that_stops_early_describes_what_it_has(times):
    def equations(s):
        yield der(s.x) == ac.cos(ac.time)
        yield ac.require(s.x > -0.5, "too low")

    with pytest.raises(ac.SimulationError, match="too low") as caught:
        ac.simulate(dae(equations, x=0), 100, times=times)
    so_far = caught.value.result
    assert (so_far.min("x"), so_far.max("x")) == pytest.approx((-0.5, 1), abs=1e-4)


def test_batches_of_samples_join_without_a_gap(monkeypatch):
    monkeypatch.setattr(default_times, "_BATCH_BYTES", 0)
    result = ac.simulate(workloads.buck(), 2e-3)
    dense = ac.simulate(workloads.buck(), 2e-3, times=np.linspace(0, 2e-3, 30_011))
    assert (np.diff(result.t) > 0).all()
    assert max(line_errors(result, dense, result.names).values()) < 1e-3


def test_a_result_beyond_the_memory_stops_early_and_is_not_thinned(monkeypatch):
    monkeypatch.setattr(memory, "_find_limit", lambda: 1e6)
    with pytest.raises(ac.SimulationError) as caught:
        ac.simulate(mains(), 1000)
    assert_names(str(caught.value), "outputs=", "times=", "memory")
    so_far = caught.value.result
    assert 0 < so_far.t[-1] < 10
    assert np.diff(so_far.t).max() < 1e-3
    assert ac.simulate(mains(), 1000, times=501).max("r.i", stop=1) == pytest.approx(3.25)


def test_a_table_has_no_mean():
    part = blocks.Gain(k=ac.Table([0, 1], [1, 2]), u=1)
    assert "table" in message_of(lambda: ac.simulate(part, 1).mean("k")).lower()


def random_network(seed):
    """Time constants from 0.1 µs to 10 s, sines and pulses, a clocked switch and a diode."""
    rng = np.random.default_rng(seed)
    count = int(rng.integers(3, 7))

    def spread(low, high):
        return float(10 ** rng.uniform(low, high))

    def two_nodes():
        return [int(node) for node in rng.choice(count + 1, 2, replace=False)]

    sine = blocks.Sine(amplitude=spread(0, 2.5), f=spread(0.5, 2.5), phase=rng.uniform(0, 6))
    pulse = blocks.Pulse(amplitude=spread(0, 2), period=spread(-1.7, -0.7), duty=spread(-3, -0.3))
    clock = blocks.Pulse(period=spread(-1.7, -0.7), duty=rng.uniform(0.1, 0.9), start_time=0.013)
    branches = {
        "sine": (el.VoltageSource(v=sine), "a", 0),
        "feed": (el.Resistor(R=spread(0, 2)), "a", 1),
        "pulse": (el.VoltageSource(v=pulse), "b", 0),
        "other": (el.Resistor(R=spread(0, 2)), "b", count),
    }
    for node in range(1, count + 1):
        branches[f"c{node}"] = el.Capacitor(C=spread(-7, -2)), node, 0
        branches[f"r{node}"] = el.Resistor(R=spread(0, 3)), node, int(rng.integers(0, node))
    for name, part in {
        "switch": el.IdealSwitch(closed=clock, Ron=1e-3, Goff=1e-6),
        "diode": el.IdealDiode(Ron=1e-3, Goff=1e-6),
        "coil": el.Inductor(L=spread(-5, -1)),
    }.items():
        first, second = two_nodes()
        branches[name] = part, first, name
        branches[f"{name}_r"] = el.Resistor(R=spread(0, 2)), name, second
    return circuit(**branches)


@pytest.mark.parametrize("seed", range(20))
def test_random_networks_agree_with_a_tight_dense_run(seed):
    model = ac.compile(random_network(seed))
    result = ac.simulate(model, 0.2)
    tight = ac.simulate(model, 0.2, times="steps", rtol=1e-10, max_step=5e-6, solver="radau")
    names = [n for n in result.names if n.endswith((".v", ".i", "power")) and "ground" not in n]
    values, t = np.array([tight[name] for name in names]), tight.t
    extents = np.ptp(values, axis=1) + 1e-4 * abs(values).max(axis=1) + 1e-9
    expected = values.max(axis=1), values.min(axis=1), np.trapezoid(values, t) / 0.2
    found = [list(map(each, names)) for each in (result.max, result.min, result.mean)]
    lines = np.array([result[name] for name in names])
    sampled = lines.max(axis=1), lines.min(axis=1)
    assert (abs(np.subtract(found, expected)) / extents).max() < 2e-4
    assert (abs(np.subtract(sampled, expected[:2])) / extents).max() < 1.2e-3

    times = np.sort(np.random.default_rng(seed).uniform(0, 0.2, 20_000))
    dense = ac.simulate(model, 0.2, times=times)
    assert max(line_errors(result, dense, result.names).values()) < 1e-3
