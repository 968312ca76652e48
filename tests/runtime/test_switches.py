"""Ideal switches, diodes and thyristors."""

import numpy as np
import pytest
from acausal.components import blocks
from acausal.components import electrical as el
from acausal.components import thermal as th
from helpers import assert_follows, assert_names, both_solvers, circuit, dae, message_of, system
from scipy.integrate import solve_ivp
from scipy.optimize import brentq
from workloads import WORKLOADS, buck, inverter

import acausal as ac

W = 2 * np.pi * 50


def bridge(load, volts=10, **diode):
    """The load lies between the nodes "+" and "-"."""
    ends = (1, "+"), (0, "+"), ("-", 1), ("-", 0)
    diodes = {f"d{k}": (el.IdealDiode(**diode), *nodes) for k, nodes in enumerate(ends)}
    source = el.VoltageSource(v=blocks.Sine(amplitude=volts, f=50))
    return circuit(source=(source, 1, 0), **diodes, **load)


@both_solvers
def test_the_buck_converter_conducts_discontinuously(solver):
    result = ac.simulate(buck(), 0.04, solver=solver)
    assert result.final["load.v"] == pytest.approx(WORKLOADS["buck"].final["load.v"], rel=2e-5)
    assert [event.source for event in result.events[-3:]] == [
        "switch.closed",
        "diode",
        "switch.closed",
    ]
    assert abs(result.events[-1].before["coil.i"]) < 1e-4


def test_auto_takes_radau_for_a_converter():
    result = ac.simulate(buck(), 0.01)
    assert (result.stats.solver, result.stats.passes) == ("radau", 1)


@both_solvers
@pytest.mark.parametrize("leak", [0, 1e-9])
@pytest.mark.filterwarnings("ignore:.*minimum norm")
def test_a_bridge_into_a_resistor(solver, leak):
    m = bridge({"load": (el.Resistor(R=5), "+", "-")}, Ron=leak, Goff=leak, Vknee=0.7)
    result = ac.simulate(m, 0.1, solver=solver)
    assert_follows(result["load.v"], np.maximum(abs(10 * np.sin(W * result.t)) - 1.4, 0), 1e-6)


@both_solvers
@pytest.mark.parametrize("leak", [0, 1e-9])
@pytest.mark.filterwarnings("ignore:.*minimum norm")
def test_a_bridge_hands_a_steady_current_over(solver, leak):
    coil = el.Inductor(L=0.05, initial={"i": 1})
    m = bridge({"r": (el.Resistor(R=5), "+", 2), "coil": (coil, 2, "-")}, Ron=leak, Goff=leak)
    result = ac.simulate(m, 0.1, solver=solver)
    slope = lambda t, i: (abs(10 * np.sin(W * t)) - 5 * i) / 0.05  # noqa: E731
    exact = solve_ivp(slope, (0, 0.1), [1], t_eval=result.t, rtol=1e-10, max_step=1e-4)
    assert_follows(result["coil.i"], exact.y[0])


@both_solvers
@pytest.mark.parametrize("volts", [1e-3, 10, 1e4])
def test_a_bridge_charges_a_capacitor(solver, volts):
    load = {"c": (el.Capacitor(C=1e-3), "+", "-"), "r": (el.Resistor(R=50), "+", "-")}
    result = ac.simulate(bridge(load, volts, Ron=1e-6, Goff=1e-9), 0.1, solver=solver)
    release = (np.pi - np.arctan(W * 0.05)) / W
    decay = np.sin(W * release) * np.exp(-((result.t - release) % 0.01) / 0.05)
    expected = np.maximum(abs(np.sin(W * result.t)), decay * (result.t > release))
    assert_follows(result["c.v"], volts * expected)


@both_solvers
def test_a_six_pulse_bridge(solver):
    branches = {"load": (el.Resistor(R=10), "+", "-")}
    for k in (1, 2, 3):
        phase = blocks.Sine(amplitude=325, f=50, phase=2 * np.pi * k / 3)
        branches[f"v{k}"] = el.VoltageSource(v=phase), k, 0
        branches[f"up{k}"] = el.IdealDiode(Goff=1e-9), k, "+"
        branches[f"down{k}"] = el.IdealDiode(Goff=1e-9), "-", k
    result = ac.simulate(circuit(**branches), 0.1, solver=solver)
    assert_follows(result["load.v"], np.ptp(result["v*.p.v"], axis=0), 1e-5)


@both_solvers
def test_a_thyristor_conducts_from_its_firing_until_its_current_dies(solver):
    gate = blocks.Pulse(period=0.02, duty=1e-4, start_time=0.004)
    m = circuit(
        source=(el.VoltageSource(v=blocks.Sine(amplitude=100, f=50)), 1, 0),
        valve=(el.IdealThyristor(fire=gate, Ron=1e-7, Goff=1e-9), 1, 2),
        r=(el.Resistor(R=10), 2, 3),
        coil=(el.Inductor(L=0.02), 3, 0),
    )
    result = ac.simulate(m, 0.1, solver=solver)
    lag, size = np.arctan(W * 0.002), 100 / np.hypot(10, W * 0.02)

    def current(t):
        return size * (np.sin(W * t - lag) - np.sin(W * 0.004 - lag) * np.exp((0.004 - t) / 0.002))

    end, t = brentq(current, 0.01, 0.015), result.t % 0.02
    assert_follows(result["coil.i"], np.where((t > 0.004) & (t < end), current(t), 0))
    assert min(abs(event.time - end) for event in result.events) < 1e-7


def test_a_commuting_switch():
    m = system(
        "source.p switch.n2",
        "switch.p r.p",
        "r.n c.p",
        "source.n switch.n1 c.n ground.p",
        source=el.VoltageSource(v=1),
        switch=el.IdealTwoWaySwitch(control=ac.time < 1, Ron=0, Goff=0),
        r=el.Resistor(R=1),
        c=el.Capacitor(C=1),
        ground=el.Ground(),
    )
    result = ac.simulate(m, 3)
    assert_follows(result["c.v"], np.exp(-np.maximum(result.t - 1, 0)) - np.exp(-result.t))


def test_perfect_switches_commutate_together():
    def with_leaks(leak):
        ideal = {f"{part}.{name}": leak for part in ("switch", "diode") for name in ("Ron", "Goff")}
        return ac.simulate(buck(), 1e-3, parameters={"load.R": 1, **ideal})

    assert_follows(with_leaks(0)["load.v"], with_leaks(1e-9)["load.v"], 1e-6)


def test_a_switch_that_shorts_a_source_is_named():
    m = circuit(
        source=(el.VoltageSource(v=1), 1, 0),
        crowbar=(el.IdealSwitch(closed=ac.time > 1, Ron=0), 1, 0),
    )
    message = message_of(lambda: ac.simulate(m, 2), ac.SimulationError)
    assert_names(message, "t = 1 s", "crowbar (IdealSwitch)", "Ron")


def test_a_diode_that_cuts_an_inductor_off_is_named():
    m = circuit(
        source=(el.VoltageSource(v=blocks.Sine(f=1)), 1, 0),
        valve=(el.IdealDiode(Goff=0, Ron=1), 1, 2),
        coil=(el.Inductor(L=0.1), 2, 0),
    )
    assert_names(message_of(lambda: ac.simulate(m, 2), ac.SimulationError), "valve", "Goff")


@pytest.mark.parametrize("seed", range(25))
def test_random_diode_networks_meet_every_diodes_law(seed):
    rng = np.random.default_rng(seed)
    branches = {f"leak{k}": (el.Resistor(R=10 ** rng.uniform(0, 3)), k, 0) for k in range(1, 7)}
    for k in (1, 2):
        branches[f"drive{k}"] = el.CurrentSource(i=blocks.Sine(f=rng.uniform(1, 3))), 0, k
    for k in range(14):
        nodes = rng.choice(7, 2, replace=False).tolist()
        branches[f"d{k}"] = el.IdealDiode(Ron=1e-3, Goff=1e-6, Vknee=rng.choice([0, 0.7])), *nodes
    for k in range(seed % 4):
        kind = el.Capacitor(C=0.01) if k % 2 else el.Inductor(L=0.1)
        branches[f"store{k}"] = kind, *rng.choice(7, 2, replace=False).tolist()
    model = ac.compile(circuit(**branches))
    result, other = (ac.simulate(model, 2, times=501, solver=each) for each in ("radau", "bdf"))
    for k in range(14):
        v, i, knee = (result[f"d{k}.{name}"] for name in ("v", "i", "Vknee"))
        np.testing.assert_allclose(i, 1e-6 * v + (1e3 - 1e-6) * np.maximum(v - knee, 0), atol=1e-4)
    assert_follows(result["leak*.v"], other["leak*.v"], 2e-4)


def test_a_steady_state_finds_its_modes():
    m = circuit(
        source=(el.VoltageSource(v=10), 1, 0),
        r=(el.Resistor(R=1), 1, 2),
        c=(el.Capacitor(C=1), 2, 0),
        clamp=(el.IdealDiode(Vknee=4, Ron=1, Goff=0), 2, 0),
    )
    assert_follows(ac.simulate(m, 1, initial="steady")["c.v"], 7)


def test_an_inverter_with_a_floating_star_runs_a_million_events():
    result = ac.simulate(inverter(), 2.1, times=2101, outputs=["coil[*].i"])
    assert result.stats.events > 1_000_000
    assert len(result.events) <= 100_000
    impedance, late = 5 + 1j * W * 0.01, result.t > 0.05
    angles = W * result.t[late] + 2 * np.pi / 3 * np.arange(3)[:, None]
    expected = (0.8 * 200 * np.exp(1j * angles) / impedance).imag
    assert_follows(result["coil[*].i"][:, late], expected, 0.02)
    assert abs(result["coil[*].i"].sum(axis=0)).max() < 1e-9


@both_solvers
@pytest.mark.parametrize("Ron", [1e-5, 0.1])
def test_the_heat_of_a_fast_transient_after_a_quiet_spell(solver, Ron):
    m = circuit(
        source=(el.VoltageSource(v=10), 1, 0),
        switch=(el.IdealSwitch(closed=ac.time > 0.5, Ron=Ron, Goff=0), 1, 2),
        c=(el.Capacitor(C=1e-6), 2, 0),
    )
    m.heat = th.HeatCapacitor(C=1e-6, initial={"T": 300})
    m.connect(m.heat.port, m.switch.heat_port)
    assert ac.simulate(m, 1, solver=solver).final["heat.T"] == pytest.approx(350, rel=1e-5)


@both_solvers
@pytest.mark.parametrize("leak", [0, 1e-3])
def test_a_rectifier_with_default_parts_runs_for_long(solver, leak):
    m = circuit(
        source=(el.VoltageSource(v=blocks.Sine(amplitude=325, f=50)), 1, 0),
        diode=(el.IdealDiode(), 1, 2),
        c=(el.Capacitor(C=1e-4), 2, 0),
        load=(el.Conductor(G=leak), 2, 0),
    )
    result = ac.simulate(m, 30, times=np.arange(1, 30) + 0.015, solver=solver)
    assert_follows(result["c.v"], result["c.v"][0], 1e-6)
    assert result["c.v"][0] == pytest.approx(325 * np.exp(-0.01 * (leak + 1e-5) / 1e-4), rel=2e-3)


def test_perfectly_coupled_windings_that_switch_are_refused():
    def equations(s):
        yield ac.der(s.i1) + ac.der(s.i2) == 1 - ac.where(ac.time < 1, 1, 100) * s.i1
        yield ac.der(s.i1) + ac.der(s.i2) == -ac.where(ac.time < 1, 100, 1) * s.i2

    part = dae(equations, i1=0, i2=0)
    assert_names(message_of(lambda: ac.simulate(part, 2), ac.SimulationError), "leakage")


@both_solvers
def test_a_fast_leakage_transient_in_each_of_many_periods_is_no_blow_up(solver):
    duty, period, L, R = 0.4, 2e-5, 2e-5, 100
    m = circuit(
        supply=(el.VoltageSource(v=12), 1, 0),
        coil=(el.Inductor(L=L), 1, 2),
        switch=(el.IdealSwitch(closed=blocks.Pulse(period=period, duty=duty), Goff=1e-8), 2, 0),
        diode=(el.IdealDiode(Goff=1e-8), 2, 3),
        filter=(el.Capacitor(C=1e-5), 3, 0),
        load=(el.Resistor(R=R), 3, 0),
    )
    result = ac.simulate(m, 0.03, times=np.linspace(0.03 - period, 0.03, 201), solver=solver)
    boosted = 6 * (1 + np.sqrt(1 + 2 * duty**2 * R * period / L))  # in discontinuous conduction
    assert result["load.v"][:-1].mean() == pytest.approx(boosted, rel=1e-4)
