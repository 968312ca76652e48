"""Textbook problems in time, in each of the forms in which they can be written."""

import numpy as np
import pytest
from acausal.components import electrical as el
from acausal.components import multibody, planar
from acausal.components import rotational as rot
from acausal.components import thermal as th
from acausal.components import translational as tr
from helpers import assert_follows, assert_names, circuit, dae, message_of, system
from pytest import approx
from scipy import sparse
from scipy.special import ellipk

import acausal as ac
from acausal import der
from acausal.sparse.lu import LU

G = 9.81


class Stopwatch(ac.Component):
    u = ac.Input()

    def equations(self):
        yield ac.when(self.u < 0)


def angle(s):
    yield s.m * s.l * der(der(s.theta)) == -s.m * G * ac.sin(s.theta)
    yield ac.when(s.theta < 0)


def cartesian(s):
    yield s.m * der(der(s.x)) == -s.tension * s.x / s.l
    yield s.m * der(der(s.y)) == -s.tension * s.y / s.l - s.m * G
    yield s.x**2 + s.y**2 == s.l**2
    yield ac.when(s.x < 0)


def pendulum(form, mass, length, release):
    values = {"m": ac.Parameter(default=mass), "l": ac.Parameter(default=length)}
    if form == "angle":
        return dae(angle, theta=release, **values)
    if form == "cartesian":
        x, y = length * np.sin(release), -length * np.cos(release)
        return dae(cartesian, x=x, y=y, tension=None, **values)
    library, size = (planar, 2) if form == "planar" else (multibody, 3)
    m = system(
        "world.frame_b joint.frame_a",
        "joint.frame_b bob.frame_a",
        world=library.World(g=(0, -G, 0)[:size]),
        joint=library.Revolute(n=(0, 0, 1), initial={"phi": release, "w": 0}),
        bob=library.Body(
            m=mass, r_CM=(0, -length, 0)[:size], I=0 if size == 2 else np.zeros((3, 3))
        ),
    )
    m.watch = Stopwatch(u=m.joint.phi)
    return m


@pytest.mark.parametrize("form", ["angle", "cartesian", "planar", "spatial"])
def test_an_event_finds_the_period_of_a_pendulum_of_any_mass(form):
    for mass, length, release in (1, 0.3, 0.05), (1e-6, 2, 1), (1e6, 1, np.pi / 2):
        result = ac.simulate(pendulum(form, mass, length, release), 8, rtol=1e-8)
        periods = np.diff([event.time for event in result.events])
        exact = 4 * np.sqrt(length / G) * ellipk(np.sin(release / 2) ** 2)
        assert len(periods) >= 2 and periods == approx(exact, rel=1e-6)
    assert periods == approx(2.367842, rel=1e-6)  # 1 m, released level


@pytest.mark.parametrize("n", [(0, 0, 1), np.array([0, 0, -2.0])])
def test_a_planar_joint_takes_its_axis_as_a_spatial_one_does(n):
    def driven(library, size):
        m = system(
            "world.frame_b joint.frame_a",
            "joint.frame_b body.frame_a",
            "drive.flange joint.axis",
            world=library.World(),
            joint=library.Revolute(n=n),
            body=library.Body(m=1, r_CM=(1, 0, 0)[:size], I=1 if size == 2 else np.eye(3)),
            drive=rot.Torque(tau=3),
        )
        return ac.simulate(m, 1, rtol=1e-8)

    flat, spatial = driven(planar, 2), driven(multibody, 3)
    assert flat["joint.a"][0] == approx((3 - np.sign(n[2]) * 9.80665) / 2)
    assert_follows(flat["joint.phi"], spatial["joint.phi"])


@pytest.mark.parametrize("n", [(1, 0, 0), (0, 0, 0), (0, 1), "z"])
def test_a_planar_joint_has_no_other_axis(n):
    message = message_of(lambda: ac.compile(system(joint=planar.Revolute(n=n))))
    assert_names(message, "(0, 0, 1)", "multibody.Revolute")


def second_order(t, omega, zeta):
    """The response of x″ + 2ζω·x′ + ω²·x = ω² from rest, and its rate."""
    if zeta == 1:
        return 1 - (1 + omega * t) * np.exp(-omega * t), omega**2 * t * np.exp(-omega * t)
    a, b = np.roots([1, 2 * zeta * omega, omega**2])
    x = 1 + (b * np.exp(a * t) - a * np.exp(b * t)) / (a - b)
    return x.real, (a * b * (np.exp(a * t) - np.exp(b * t)) / (a - b)).real


every_damping = pytest.mark.parametrize("zeta", [0.1, 1, 4])


@every_damping
def test_the_step_response_of_a_series_rlc(zeta):
    L, C = 2e-3, 5e-6
    m = circuit(
        source=(el.VoltageSource(v=5), 1, 0),
        r=(el.Resistor(R=2 * zeta * np.sqrt(L / C)), 1, 2),
        coil=(el.Inductor(L=L), 2, 3),
        c=(el.Capacitor(C=C), 3, 0),
    )
    result = ac.simulate(m, 3e-3)
    x, rate = second_order(result.t, 1 / np.sqrt(L * C), zeta)
    assert_follows(result["c.v"], 5 * x)
    assert_follows(result["coil.i"], 5 * C * rate)


@every_damping
def test_the_step_response_of_a_mass_spring_and_damper(zeta):
    mass, k = 2, 50
    m = system(
        "wall.flange spring.flange_a damper.flange_a",
        "spring.flange_b damper.flange_b push.flange body.flange_a",
        wall=tr.Fixed(), spring=tr.Spring(c=k), damper=tr.Damper(d=2 * zeta * np.sqrt(k * mass)),
        push=tr.Force(f=10), body=tr.Mass(m=mass),
    )  # fmt: skip
    result = ac.simulate(m, 6)
    x, rate = second_order(result.t, np.sqrt(k / mass), zeta)
    assert_follows(result["body.s"], 10 / k * x)
    assert_follows(result["body.v"], 10 / k * rate)


@every_damping
def test_the_step_response_of_a_band_pass(zeta):
    L, C = 1e-3, 1e-7
    R = np.sqrt(L / C) / (2 * zeta)
    m = circuit(
        source=(el.VoltageSource(v=1), 1, 0),
        r=(el.Resistor(R=R), 1, 2),
        coil=(el.Inductor(L=L), 2, 0),
        c=(el.Capacitor(C=C), 2, 0),
    )
    result = ac.simulate(m, 3e-4)
    x, rate = second_order(result.t, 1 / np.sqrt(L * C), zeta)
    assert_follows(result["coil.i"], x / R)
    assert_follows(result["c.v"], L * rate / R)


def test_a_final_temperature_and_a_rise_time_fix_the_controller():
    m = system(
        "loss.port case.port sink.port_a", "sink.port_b air.port",
        loss=th.HeatSource(Q_flow=20), case=th.HeatCapacitor(C=100, initial={"T": "25 degC"}),
        sink=th.ThermalResistor(R=1), air=th.TemperatureSource(T="25 degC"),
    )  # fmt: skip
    readings = {"case.T": [25, 25 + 0.632 * 60, 85]}
    test = ac.Experiment([0, 480, 10_000], measured=readings, units={"case.T": "degC"}, sigma=0.05)
    fit = ac.fit(m, [test], estimate=["sink.R", "case.C"])
    assert fit.parameters == approx({"sink.R": 3, "case.C": 160}, rel=5e-4)  # 63.2 % is rounded


@pytest.mark.parametrize("nodes", [200, 2000])
def test_the_factors_of_a_rod_stay_banded(nodes, monkeypatch):
    """What a step costs follows the entries of its factors, so each node may have only a few."""
    made, construct = [], LU.__init__
    monkeypatch.setattr(LU, "__init__", lambda lu, *given: made.append(lu) or construct(lu, *given))
    M, K = (
        sparse.diags_array(band, offsets=[-1, 0, 1], shape=(nodes, nodes))
        for band in ([1 / 6, 4 / 6, 1 / 6], [-1.0, 2.0, -1.0])
    )
    m = ac.System("rod")
    m.rod = tr.FlexibleStructure(M=M, D=0.1 * K, K=K, dofs_t=[-1])
    m.tip, m.push = tr.Mass(m=0.5), tr.Force(f=1)
    m.connect(m.rod.flange_t[0], m.tip.flange_a, m.push.flange)
    ac.simulate(m, 5, times=2)
    entries = max(lu.lower_starts[-1] + lu.upper_starts[-1] for lu in made)
    assert 2 * nodes < entries < 20 * nodes
