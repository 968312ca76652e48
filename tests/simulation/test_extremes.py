"""Very small and very large values, late times, and very large or deep models."""

import numpy as np
import pytest
import workloads
from acausal.components import blocks
from acausal.components import electrical as el
from acausal.components import rotational as rot
from acausal.components import thermal as th
from helpers import assert_follows, assert_names, circuit, dae, message_of, rc, system

import acausal as ac
from acausal import der


def test_picofarads_and_megajoules_in_one_model():
    def charge(s):
        yield s.i == der(s.q)
        yield s.q == s.C * s.v
        yield s.p.v - s.n.v == s.v
        yield [s.p.i == s.i, s.n.i == -s.i]

    units = {"q": "C", "v": "V", "i": "A"}
    own = {name: ac.Variable(unit) for name, unit in units.items()}
    m = circuit(
        source=(el.VoltageSource(v=1000), 1, 0),
        heater=(el.Resistor(R=1), 1, 0),
        r=(el.Resistor(R="1 Tohm"), 1, 2),
        c=(dae(charge, p=el.Pin(), n=el.Pin(), C=ac.Parameter("F", default="2 pF"), **own), 2, 0),
        r2=(el.Resistor(R="1 Gohm"), 1, 3),
        coil=(el.Inductor(L="500 MH"), 3, 0),
    )
    m.meter = dae(lambda s: der(s.E) == s.P, E=ac.Variable("J"), P=ac.Input("W"))
    m.meter.P = m.heater.loss_power
    result = ac.simulate(m, 10)
    assert_follows(result["c.q"], 2e-9 * (1 - np.exp(-result.t / 2)))
    assert_follows(result["r.i"], 1e-9 * np.exp(-result.t / 2))
    assert_follows(result["coil.i"], 1e-6 * (1 - np.exp(-2 * result.t)))
    assert_follows(result["meter.E"], 1e6 * result.t)


def test_nanovolts_beside_volts():
    m = system(fast=rc(v=1e-9, R=0.01), slow=rc(v=100, R=100))
    result = ac.simulate(m, 1)
    assert_follows(result["fast.c.v"], 1e-9 * (1 - np.exp(-100 * result.t)))


def test_a_millikelvin_on_top_of_room_temperature():
    m = system(
        "heater.port block.port wall.port_a",
        "wall.port_b air.port",
        heater=th.HeatSource(Q_flow=1e-3),
        block=th.HeatCapacitor(C=1),
        wall=th.ThermalConductor(G=1),
        air=th.TemperatureSource(T=293.15),
    )
    result = ac.simulate(m, 10)
    assert_follows(result["wall.Q_flow"], 1e-3 * (1 - np.exp(-result.t)), 2e-4)


@pytest.mark.parametrize("seed", [1e-6, 1e-9, 1e-12])
def test_growth_from_a_tiny_seed(seed):
    result = ac.simulate(dae(lambda s: der(s.x) == s.x * (1 - s.x), x=seed), 40)
    assert_follows(result["x"], 1 / (1 + (1 / seed - 1) * np.exp(-result.t)), 1e-4)


@pytest.mark.parametrize("shunt", [1e-3, 1e-9, 1e-15])
@pytest.mark.parametrize("compiled_with", [1e9, None])
def test_a_tiny_resistance_between_huge_ones(shunt, compiled_with):
    m = circuit(
        source=(el.VoltageSource(v=1), 1, 0),
        a=(el.Resistor(R=1e9), 1, 2),
        shunt=(el.Resistor(R=compiled_with or shunt), 2, 3),
        b=(el.Resistor(R=2e9), 3, 0),
    )
    final = ac.simulate(ac.compile(m), 1, parameters={"shunt.R": shunt}).final
    assert [final["shunt.i"] * 3e9, final["shunt.v"] * 3e9 / shunt] == pytest.approx([1, 1])


@pytest.mark.parametrize("a", [1e-17, 1e-12, 0, 0.1 * 3 / 0.3 - 1])
def test_no_elimination_divides_by_a_tiny_pivot(a):
    def equations(s):
        yield s.a * s.x + s.y + s.z == 1
        yield s.x + 2 * s.y - s.z == 0.3
        yield 3 * s.x - s.y + 0.7 * s.z == 0.1

    part = dae(equations, a=ac.Parameter(default=2), x=None, y=None, z=None)
    expected = np.linalg.solve([[a, 1, 1], [1, 2, -1], [3, -1, 0.7]], [1, 0.3, 0.1])
    final = ac.simulate(ac.compile(part), 1, parameters={"a": a}).final
    assert [final[name] for name in "xyz"] == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(
    ("height", "duration", "start"),
    [(1, 1e-7, 1), (400, 1e-3, 100), (1, 1e-3, 3600), (400, 1, 86400)],
)
def test_a_steep_ramp_late_in_a_run(height, duration, start):
    m = rc(v=blocks.Ramp(height=height, duration=duration, start_time=start))
    result = ac.simulate(m, start + 5, times=start + np.linspace(1, 5))
    assert_follows(
        result["c.v"], height * (1 - np.expm1(duration) / duration * np.exp(start - result.t))
    )


@pytest.mark.parametrize(("start", "rtol"), [(1000, 1e-6), (10, 1e-9), (1e5, 1e-6)])
def test_mains_switched_on_late(start, rtol):
    m = rc(v=blocks.Sine(amplitude=325, f=50, start_time=start), C=0.01 / np.pi)
    result = ac.simulate(m, start + 0.1, times=start + np.linspace(0, 0.1), rtol=rtol)
    angle = 100 * np.pi * (result.t - start)
    assert_follows(result["c.v"], 162.5 * (np.sin(angle) - np.cos(angle) + np.exp(-angle)))


def test_every_day_of_sunshine_counts():
    sun = ac.maximum(ac.sin(2 * np.pi * ac.time / 86400) - 0.5, 0)
    result = ac.simulate(dae(lambda s: der(s.x) == sun, x=0), 100 * 86400)
    assert result.final["x"] == pytest.approx(
        8640000 * (np.sqrt(3) - np.pi / 3) / (2 * np.pi), rel=1e-3
    )


@pytest.mark.parametrize(("period", "duty"), [(1e-3, 0.25), (1e-2, 0.05)])
def test_every_pulse_of_a_square_wave_counts(period, duty):
    part = dae(lambda s: der(s.x) == (ac.time % period < duty * period), x=0)
    assert ac.simulate(part, 1).final["x"] == pytest.approx(duty, rel=1e-3)


def test_differentiating_an_unscheduled_jump_warns():
    source = el.VoltageSource(v=ac.no_event(ac.floor(ac.time + 0.5)))
    m = circuit(source=(source, 1, 0), a=(el.Capacitor(C=1), 1, 2), b=(el.Capacitor(C=1), 2, 0))
    with pytest.warns(ac.ModelWarning, match=r"(?s)source \(VoltageSource\).*impulse"):
        ac.compile(m)


def test_a_locked_gear():
    m = system(
        "drive.flange a.flange_a gear.flange_a gear.support",
        "gear.flange_b b.flange_a",
        drive=rot.Torque(tau=4),
        a=rot.Inertia(J=1),
        gear=rot.IdealGear(ratio=3),
        b=rot.Inertia(J=3),
    )
    assert ac.simulate(m, 1).final["b.w"] == pytest.approx(1)


COUNT = 20_000  # `benchmarks/growth.py` has these at 100,000, with their times


def test_a_long_sum():
    result = ac.simulate(workloads.long_sum(COUNT), 1, outputs="total", times=5)
    assert_follows(result["total"], COUNT * np.exp(-2 * result.t))


def test_a_node_with_many_ports():
    result = ac.simulate(workloads.hub(COUNT), 3, outputs="c[7].v", times=7)
    assert_follows(result["c[7].v"], 1 - np.exp(-result.t / 2))


def test_a_deep_hierarchy():
    result = ac.simulate(workloads.nest(50), 1)
    assert result.final["nest" + ".inner" * 50 + ".r.i"] == pytest.approx(1 / 51)


def test_a_part_that_contains_itself():
    class Endless(ac.Component):
        def build(self):
            self.halves = [Endless(), Endless()]

    assert_names(message_of(Endless), "Endless contains itself", "limit", "ac.Option")
    m = system(inner=ac.System())
    m.inner.outer = m
    assert_names(message_of(lambda: ac.compile(m)), "contains itself", "inner.outer")


def test_a_result_too_large_for_memory():
    message = message_of(lambda: ac.simulate(workloads.ladder(10_000), 1, times=10**7))
    assert_names(message, "GB", "limit", "outputs=")


def test_reading_more_than_fits_into_memory(monkeypatch):
    result = ac.simulate(workloads.ladder(100), 1)
    monkeypatch.setattr("acausal.simulation.memory._find_limit", lambda: 1e6)
    assert_names(message_of(result.to_pandas), "limit", "fewer series")


def shorted(m):
    m.short = el.VoltageSource(v=2)
    m.connect(m.short.p, m.source.p)
    m.connect(m.short.n, m.ground.p)


def ungrounded(m):
    m.pump = el.CurrentSource(i=1)
    m.connect(m.pump.p, m.c[-1].p)


def contradicted(m):
    m.initial = {"r[*].i": 1, "c[*].v": 0}


def undefined(m):
    m.source.v = ac.sqrt(m.c[5].v * m.c[6].v - 1)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (shorted, ["short (VoltageSource)", "source (VoltageSource)"]),
        (ungrounded, ["pump (CurrentSource)", "unconnected port pump.n"]),
        (contradicted, ["contradict", "r["]),
        (undefined, ["NaN", "source (VoltageSource)", "c[5].v"]),
    ],
)
def test_messages_stay_short_in_a_large_model(spoil, words):
    m = workloads.ladder(5_000)
    spoil(m)
    assert_names(message_of(lambda: ac.simulate(m, 1, outputs=[])), *words)


def test_random_well_conditioned_equations_with_tiny_coefficients():
    for seed in range(170, 270):
        rng = np.random.default_rng(seed)
        shape = (size := rng.integers(2, 8)), size
        A = (
            rng.normal(size=shape) * (rng.random(shape) < 0.45)
            + np.eye(size)[rng.permutation(size)]
        )
        A += (A == 0) * (rng.random(shape) < 0.25) * 10 ** rng.uniform(-18, -4, shape)
        b = rng.normal(size=size) * (1 + ac.time * (seed % 2))
        part = dae(lambda s, A=A, b=b: A @ s.x == b, x=ac.Variable(shape=size))
        constants = ac.simulate(dae(lambda s, b=b: s.b == b, b=ac.Variable(shape=size)), 1)["b"]
        tolerance = 1e-9 * np.linalg.cond(A)
        assert_follows(ac.simulate(part, 1)["x"], np.linalg.solve(A, constants), tolerance)
