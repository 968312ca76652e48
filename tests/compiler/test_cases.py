"""Small models on which established simulators have crashed, refused or answered wrongly."""

import numpy as np
import pytest
from acausal.components import blocks
from acausal.components import electrical as el
from acausal.components import rotational as rot
from acausal.components import translational as tr
from helpers import assert_follows, assert_names, circuit, dae, message_of, system
from scipy.special import ellipj, ellipk

import acausal as ac
from acausal import der

pytestmark = pytest.mark.quick

G = 9.81


def all_in_parallel(supply, **initial):
    return circuit(
        source=(el.VoltageSource(v=supply), 1, 0),
        r=(el.Resistor(R=1), 1, 0),
        c=(el.Capacitor(C=1, initial=initial), 1, 0),
    )


def test_a_capacitor_across_a_source_is_no_state():
    model = ac.compile(all_in_parallel(ac.sin(ac.time)))
    result = ac.simulate(model, 10)
    assert (model.states, model.index) == ([], 2)
    assert_follows(result["c.i"], np.cos(result.t), 1e-9)
    message = message_of(lambda: ac.simulate(all_in_parallel(1, v=0), 1))
    assert_names(message, "c.v = 0", "source (VoltageSource)")


def test_inductors_in_series_behind_resistors():
    m = circuit(
        source=(el.VoltageSource(v=10), 1, 0),
        a=(el.Inductor(L=0.1, initial={"i": 0.1}), 1, 2),
        r1=(el.Resistor(R=10), 2, 3),
        r2=(el.Resistor(R=20), 2, 3),
        b=(el.Inductor(L=0.2), 3, 0),
    )
    result = ac.simulate(m, 0.3)
    assert len(ac.compile(m).states) == 1
    assert_follows(result["b.i"], 1.5 - 1.4 * np.exp(-result.t / 0.045))


def test_a_floating_star_point():
    branches = {}
    for k in (1, 2, 3):
        wave = blocks.Sine(amplitude=100, f=50, phase=-2 * np.pi * k / 3)
        branches[f"v{k}"] = el.VoltageSource(v=wave), k, 0
        branches[f"r{k}"] = el.Resistor(R=10), k, 10 + k
        branches[f"l{k}"] = el.Inductor(L=0.01), 10 + k, "star"
    model = ac.compile(circuit(**branches))
    result = ac.simulate(model, 0.1)
    assert len(model.states) == 2
    assert abs(result["l1.n.v"]).max() < 1e-9
    assert_follows(np.sqrt(2 / 3 * (result["l*.p.i"][:, 250:] ** 2).sum(axis=0)), 9.54028)


class TwoPort(ac.Component):
    def build(self):
        self.a, self.b = Winding(), Winding()


class Winding(el.OnePort):
    pass


class IdealTransformer(TwoPort):
    def equations(self):
        yield self.a.v == 2 * self.b.v
        yield self.b.i == -2 * self.a.i


class Transformer(TwoPort):
    L1, L2, M = (ac.Parameter("H", default=1) for _ in range(3))

    def equations(self):
        yield self.a.v == self.L1 * der(self.a.i) + self.M * der(self.b.i)
        yield self.b.v == self.M * der(self.a.i) + self.L2 * der(self.b.i)


def with_transformer(transformer, is_grounded):
    m = circuit(source=(el.VoltageSource(v=1), 1, 0), r=(el.Resistor(R=1), 1, 2))
    m.transformer, m.load = transformer, el.Resistor(R=1)
    m.connect(m.r.n, transformer.a.p)
    m.connect(m.ground.p, transformer.a.n, *[m.load.n] * is_grounded)
    m.connect(m.load.p, transformer.b.p)
    m.connect(m.load.n, transformer.b.n)
    return m


def test_a_circuit_without_a_ground_runs_and_warns():
    m = circuit(source=(el.VoltageSource(v=10), 1, 2), r=(el.Resistor(R=5), 1, 2))
    with pytest.warns(ac.ModelWarning, match=r"island of source, r is floating.*\.v is taken as"):
        assert ac.simulate(m, 1).final["r.i"] == pytest.approx(2)
    with pytest.warns(ac.ModelWarning, match="island of transformer.b, load is floating"):
        result = ac.simulate(with_transformer(IdealTransformer(), False), 1)
    assert result.final["load.v"] == pytest.approx(0.4)


@pytest.mark.parametrize("compiled_with", [1, 0.9])
def test_perfect_coupling(compiled_with):
    model = ac.compile(with_transformer(Transformer(M=compiled_with), True))
    result = ac.simulate(model, 5, parameters={"transformer.M": 1})
    assert_follows(result["load.v"], 0.5 * np.exp(-result.t / 2))


@pytest.mark.parametrize("R", [0, 1])
@pytest.mark.parametrize(("L1", "L2"), [(2, 3), (0.1, 0.9), (0.7, 1.3), (5, 7)])
def test_coupling_that_is_perfect_but_for_rounding_is_named(R, L1, L2):
    m = with_transformer(Transformer(L1=L1, L2=L2, M=0.1), True)
    m.r.R = R
    changes = {"transformer.M": np.sqrt(L1 * L2)}
    message = message_of(lambda: ac.simulate(ac.compile(m), 1, parameters=changes))
    assert_names(message, "transformer.L1", "transformer.L2", "transformer.M")


def test_fixed_currents_in_a_perfect_transformer():
    m, zeros = with_transformer(Transformer(), True), {"transformer.a.i": 0, "transformer.b.i": 0}
    message = message_of(lambda: ac.simulate(m, 1, initial=zeros))
    assert_names(message, "transformer.L1", "transformer.L2", "transformer.M")


def test_floating_capacitors_in_parallel():
    m = circuit(
        source=(el.VoltageSource(v=1), 1, 0),
        r1=(el.Resistor(R=1), 1, 2),
        a=(el.Capacitor(C=1), 2, 3),
        b=(el.Capacitor(C=2), 3, 2),
        r2=(el.Resistor(R=1), 3, 0),
    )
    result = ac.simulate(m, 10)
    assert len(ac.compile(m).states) == 1
    assert_follows(result["a.v"], 1 - np.exp(-result.t / 6))


def test_a_triangle_of_capacitors():
    m = circuit(
        source=(el.VoltageSource(v=1), 1, 0),
        r=(el.Resistor(R=1), 1, 2),
        a=(el.Capacitor(C=1), 2, 0),
        b=(el.Capacitor(C=2), 2, 3),
        c=(el.Capacitor(C=2), 3, 0),
    )
    result = ac.simulate(m, 10)
    assert len(ac.compile(m).states) == 2
    assert_follows(result["c.v"], (1 - np.exp(-result.t / 2)) / 2)


def test_a_spring_damper_between_massless_flanges():
    m = system(
        "wall.flange spring.flange_a",
        "spring.flange_b both.flange_a",
        "both.flange_b pull.flange",
        wall=tr.Fixed(),
        spring=tr.Spring(c=4),
        both=tr.SpringDamper(c=2, d=1),
        pull=tr.Force(f=2),
    )
    result = ac.simulate(m, 3)
    assert len(ac.compile(m).states) == 1
    assert_follows(result["pull.s"], 1.5 - np.exp(-2 * result.t))


def test_dampers_on_both_sides_of_a_gear():
    m = system(
        "drive.flange fast.flange_b gear.flange_a",
        "gear.flange_b slow.flange_b",
        "wall.flange fast.flange_a slow.flange_a",
        drive=rot.Torque(tau=ac.cos(ac.time)),
        fast=rot.Damper(d=1),
        gear=rot.IdealGear(ratio=2),
        slow=rot.Damper(d=4),
        wall=rot.Fixed(),
    )
    result = ac.simulate(m, 6)
    assert len(ac.compile(m).states) == 1
    assert_follows(result["slow.phi_rel"], np.sin(result.t) / 4)


def test_algebraic_variables_are_right_at_every_requested_time():
    result = ac.simulate(dae(lambda s: [s.a == ac.time, s.a + s.b == 0], a=None, b=None), 1)
    assert_follows(result["b"], -result.t, 1e-12)

    def equations(s):
        yield der(s.x) == -0.001 * s.x
        yield s.z == ac.sin(100 * ac.time)
        yield s.w**3 + s.w == s.z**3 + s.z

    result = ac.simulate(dae(equations, x=1, z=None, w=None), 10)
    assert_follows(result["z"], np.sin(100 * result.t), 1e-9)
    assert_follows(result["w"], np.sin(100 * result.t), 1e-6)


class Pendulum(ac.Component):
    m = ac.Parameter("kg", default=1)
    L = ac.Parameter("m", default=1)
    g = ac.Parameter("m/s^2", default=G)
    x, y = ac.Variable("m"), ac.Variable("m", start=-1)
    vx, vy = ac.Variable("m/s"), ac.Variable("m/s")
    tension = ac.Variable("N")

    def equations(self):
        yield der(self.x) == self.vx
        yield der(self.y) == self.vy
        yield self.m * der(self.vx) == -self.tension * self.x / self.L
        yield self.m * der(self.vy) == -self.tension * self.y / self.L - self.m * self.g
        yield self.x**2 + self.y**2 == self.L**2


def swing(t, amplitude):
    """The angle of a pendulum of 1 m that is released at rest."""
    modulus = np.sin(amplitude / 2)
    phase = ellipk(modulus**2) - np.sqrt(G) * t
    return 2 * np.arcsin(modulus * ellipj(phase, modulus**2)[0])


@pytest.mark.parametrize("amplitude", [0.1, 1, np.pi / 2])
@pytest.mark.parametrize("mass", [1e-6, 1, 1e6])
def test_a_cartesian_pendulum(amplitude, mass):
    start = {"x": np.sin(amplitude), "y": -np.cos(amplitude)}
    result = ac.simulate(Pendulum(m=mass), 10, initial=start, rtol=1e-8)
    assert_follows(np.arctan2(result["x"], -result["y"]), swing(result.t, amplitude), 1e-4)
    assert_follows(np.hypot(result["x"], result["y"]), 1, 1e-9)


def test_a_pendulum_as_one_second_order_equation():
    result = ac.simulate(dae(lambda s: der(der(s.a)) == -G * ac.sin(s.a), a=1.5), 10, rtol=1e-8)
    assert_follows(result["a"], swing(result.t, 1.5))


def test_a_pendulum_goes_over_the_top():
    period = 1.290894
    result = ac.simulate(Pendulum(), 5 * period, times=11, initial={"x": 0, "vx": 7}, rtol=1e-8)
    assert_follows(result["y"], np.resize([-1, 1], 11))
    assert_follows(result["vx"], np.resize([7, -3.1241], 11))
    assert result.stats.state_changes >= 19


def test_a_default_gives_way_to_a_constraint():
    assert ac.simulate(Pendulum(), 1, initial={"x": 0.6})["y"][0] == pytest.approx(-0.8)
    message = message_of(lambda: ac.simulate(Pendulum(), 1, initial={"x": 0.6, "y": -1}))
    assert_names(message, "self.x**2 + self.y**2 == self.L**2", "x = 0.6", "y = -1")


def one_shaft(a, b):
    return system("a.flange_b b.flange_a", a=rot.Inertia(J=1, **a), b=rot.Inertia(J=3, **b))


def test_two_speeds_for_one_shaft():
    fast, slow = {"w": 10}, {"w": 2}
    message = message_of(lambda: ac.simulate(one_shaft({"initial": fast}, {"initial": slow}), 1))
    assert_names(message, "a.w = 10", "b.w = 2")
    for other in ({"initial": fast}, {"guess": slow}):
        assert ac.simulate(one_shaft({"initial": fast}, other), 1).final["b.w"] == 10
        assert ac.simulate(one_shaft(other, {"initial": fast}), 1).final["a.w"] == 10


def test_the_summary_says_which_defaults_were_used():
    model = ac.compile(dae(lambda s: [der(s.phi) == s.w, der(s.w) == ac.time], phi=None, w=None))
    assert "default starts      phi = 0, w = 0" in model.summary()
    result = ac.simulate(model, 2)
    assert_follows(result["phi"], result.t**3 / 6)


def fast_shaft(shaft):
    return system(
        "drive.flange a.flange_a",
        "a.flange_b shaft.flange_a",
        "shaft.flange_b b.flange_a",
        "b.flange_b load.flange",
        drive=rot.Torque(tau=100),
        a=rot.Inertia(J=1, initial={"w": 300}),
        shaft=shaft,
        b=rot.Inertia(J=1, initial={"w": 300}),
        load=rot.Torque(tau=-100),
    )


@pytest.mark.parametrize("shaft", [rot.Spring(c=1e5), rot.SpringDamper(c=1e5, d=1)])
def test_the_twist_of_a_fast_shaft(shaft):
    result = ac.simulate(fast_shaft(shaft), 100, initial={"shaft.phi_rel": -1e-3})
    assert_follows(result["shaft.phi_rel"], -1e-3, 1e-3)


def test_the_ringing_of_a_fast_shaft():
    m = fast_shaft(rot.SpringDamper(c=1e5, d=1))
    result, omega = ac.simulate(m, 100), np.sqrt(2e5 - 1)
    ringing = np.exp(-result.t) * (np.cos(omega * result.t) + np.sin(omega * result.t) / omega)
    assert_follows(result["shaft.phi_rel"], -1e-3 * (1 - ringing), 1e-3)


def test_an_undamped_ringing_is_left_to_radau():
    result = ac.simulate(fast_shaft(rot.Spring(c=1e5)), 100)
    assert result.stats.solver == "radau"
    assert_follows(result["shaft.phi_rel"], -1e-3 * (1 - np.cos(np.sqrt(2e5) * result.t)), 1e-3)


def test_units_of_very_different_prefixes():
    P, tau = ac.Parameter("W", default="1 MW"), ac.Parameter("s", default="2 ms")
    store = dae(lambda s: der(s.E) == s.P - s.E / s.tau, E=ac.Variable("J"), P=P, tau=tau)
    result = ac.simulate(store, 0.1)
    assert_follows(result["E"], 2000 * (1 - np.exp(-result.t / 2e-3)))
