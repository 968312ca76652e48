"""Planar joints with one-dimensional parts on their axes, and closed loops."""

import runpy
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from acausal.components import electrical as el
from acausal.components import planar as pl
from acausal.components import rotational as rot
from acausal.components import translational as tr
from helpers import assert_follows, assert_names, both_solvers, message_of, system
from scipy.special import ellipj, ellipk

import acausal as ac

G = 9.80665


def xy(result, name):
    return result[f"{name}[0]"] + 1j * result[f"{name}[1]"]


def arm(*connections, g=G, start=None, **parts):
    """2 kg at 0.5 m, level at phi = 0: the inertia about the pin is 0.6, the weight's torque g."""
    return system(
        "world.frame_b joint.frame_a",
        "joint.frame_b body.frame_a",
        *connections,
        world=pl.World(g=(0, -g)),
        joint=pl.Revolute(initial=start or {}),
        body=pl.Body(m=2, I=0.1, r_CM=(0.5, 0)),
        **parts,
    )


def swing(t, amplitude, w0):
    """The angle of a pendulum that is released from rest."""
    k = np.sin(amplitude / 2)
    return 2 * np.arcsin(k * ellipj(ellipk(k**2) - w0 * t, k**2)[0])


class Stopwatch(ac.Component):
    u = ac.Input("rad")

    def equations(self):
        yield ac.when(self.u < 0, ac.terminate("at the bottom"))


@both_solvers
def test_the_period_of_a_pendulum(solver):
    m = system(
        "world.frame_b joint.frame_a",
        "joint.frame_b bob.frame_a",
        world=pl.World(),
        joint=pl.Revolute(),
        bob=pl.Body(m=1, r_CM=(0, -2)),
    )
    m.watch = Stopwatch(u=m.joint.phi)
    model = ac.compile(m)
    for angle, mass in (0.01, 1), (0.8, 1e-4), (np.pi / 2, 1e5):
        options = {"initial": {"joint.phi": angle}, "parameters": {"bob.m": mass}}
        result = ac.simulate(model, 2, rtol=1e-10, solver=solver, **options)
        quarter = np.sqrt(2 / G) * ellipk(np.sin(angle / 2) ** 2)
        assert result.events[-1].time == pytest.approx(quarter, rel=1e-7)


@both_solvers
def test_a_geared_motor_spins_up_an_arm(solver):
    m = arm(
        "supply.p winding.p",
        "winding.n emf.p",
        "emf.n supply.n ground.p",
        "emf.flange rotor.flange_a",
        "rotor.flange_b gear.flange_a",
        "gear.flange_b joint.axis",
        "gear.support emf.support joint.support",
        g=0,
        supply=el.VoltageSource(v=12),
        winding=el.Resistor(R=2),
        emf=el.RotationalEMF(k=0.1),
        ground=el.Ground(),
        rotor=rot.Inertia(J=1e-3),
        gear=rot.IdealGear(ratio=20),
    )
    result = ac.simulate(m, 2, rtol=1e-9, solver=solver)
    w, a = 6 * (1 - np.exp(-2 * result.t)), 12 * np.exp(-2 * result.t)
    turn = np.exp(1j * (6 * result.t - w / 2))
    assert_follows(result["joint.w"], w, 1e-7)
    assert_follows(result["joint.tau"], 0.6 * a, 1e-7)
    assert_follows(xy(result, "joint.frame_a.f"), (1j * a - w**2) * turn, 1e-6)


@both_solvers
def test_friction_holds_an_arm_or_stops_it_where_its_work_is_spent(solver):
    friction = rot.Friction(tau_coulomb=6)
    model = ac.compile(arm("rub.flange joint.axis", "rub.support joint.support", rub=friction))
    held = ac.simulate(model, 1, parameters={"rub.tau_coulomb": 10}, solver=solver)
    assert abs(held["joint.phi"]).max() < 1e-12
    assert_follows(held["joint.tau"], G, 1e-9)
    result = ac.simulate(model, 3, rtol=1e-9, solver=solver)
    phi = result["joint.phi"]
    assert_follows(0.3 * result["joint.w"] ** 2, 6 * phi - G * np.sin(phi), 1e-6)
    assert phi[-1] < -1.5 and abs(result.final["joint.w"]) < 1e-8


@both_solvers
def test_an_arm_bounces_on_a_stop_and_comes_to_rest_on_it(solver):
    stop = rot.HardStop(phi_min=-0.5, restitution=0.5)
    m = arm("stop.flange joint.axis", "stop.support joint.support", stop=stop)
    result = ac.simulate(m, 2, rtol=1e-9, solver=solver)
    energy = 0.3 * result["joint.w"] ** 2 + G * (np.sin(result["joint.phi"]) + np.sin(0.5))
    bounces = np.log(energy[energy > 1e-2] / energy[0]) / np.log(0.25)
    np.testing.assert_allclose(bounces, np.round(bounces), atol=1e-4)
    assert set(np.round(bounces)) == {0, 1, 2, 3, 4}
    assert result.final["joint.phi"] == pytest.approx(-0.5, abs=1e-8)
    assert result.final["joint.tau"] == pytest.approx(G * np.cos(0.5))
    assert xy(result, "joint.frame_a.f")[-1] == pytest.approx(2j * G)


@both_solvers
def test_a_block_with_friction_slides_down_to_a_stop(solver):
    m = system(
        "world.frame_b slide.frame_a",
        "slide.frame_b block.frame_a",
        "slide.axis rub.flange stop.flange",
        world=pl.World(),
        slide=pl.Prismatic(n=(4, -3)),
        block=pl.Body(m=2),
        rub=tr.Friction(f_coulomb=4),
        stop=tr.HardStop(s_max=1, restitution=0),
    )
    result = ac.simulate(m, 1, rtol=1e-9, solver=solver)
    assert_follows(result["slide.s"], np.minimum((0.6 * G - 2) * result.t**2 / 2, 1), 1e-7)
    assert_follows((xy(result, "slide.frame_a.f") / (0.8 - 0.6j)).imag, 1.6 * G, 1e-7)


@both_solvers
def test_the_torque_that_a_prescribed_swing_needs(solver):
    m = arm("drive.flange joint.axis", drive=rot.Position(phi=ac.sin(3 * ac.time)))
    result = ac.simulate(m, 2, rtol=1e-9, solver=solver)
    phi, w = np.sin(3 * result.t), 3 * np.cos(3 * result.t)
    assert_follows(result["joint.tau"], -5.4 * phi + G * np.cos(phi), 1e-7)
    force = (-9j * phi - w**2) * np.exp(1j * phi) + 2j * G
    assert_follows(xy(result, "joint.frame_a.f"), force, 1e-7)


def slider_crank(*connections, rod=0.3, start=None, **parts):
    """Only the piston, of 2 kg, has mass."""
    return system(
        "world.frame_b bearing.frame_a slide.frame_a",
        "bearing.frame_b crank.frame_a",
        "crank.frame_b pin.frame_a",
        "pin.frame_b rod.frame_a",
        "rod.frame_b wrist.frame_a",
        "wrist.frame_b slide.frame_b piston.frame_a",
        *connections,
        world=pl.World(),
        bearing=pl.Revolute(initial=start or {}),
        crank=pl.FixedTranslation(r=(0.1, 0)),
        pin=pl.Revolute(),
        rod=pl.FixedTranslation(r=(rod, 0)),
        wrist=pl.Revolute(),
        slide=pl.Prismatic(guess={"s": 0.4}),
        piston=pl.Body(m=2),
        **parts,
    )


def stroke(phi):
    """The piston's position, and its first two derivatives by the crank's angle."""
    x, y = 0.1 * np.cos(phi), 0.1 * np.sin(phi)
    reach = np.sqrt(0.09 - y**2)
    return x + reach, -y - x * y / reach, -x - (x**2 - y**2) / reach - (x * y) ** 2 / reach**3


@both_solvers
def test_inverse_dynamics_of_a_slider_crank(solver):
    m = slider_crank("drive.flange bearing.axis", drive=rot.Position(phi=20 * ac.time))
    result = ac.simulate(m, 2, rtol=1e-9, solver=solver)
    s, slope, bend = stroke(20 * result.t)
    rod = s - 0.1 * np.exp(20j * result.t)
    assert_follows(result["slide.s"], s, 1e-7)
    assert_follows(result["bearing.tau"], 800 * bend * slope, 1e-6)
    assert_follows(xy(result, "bearing.frame_a.f"), 800 * bend * rod / rod.real, 1e-6)


@both_solvers
def test_a_flywheel_carries_a_slider_crank_until_friction_stops_it(solver):
    m = slider_crank(
        "wheel.flange_a bearing.axis",
        "rub.flange slide.axis",
        start={"phi": 0.5, "w": 20},
        wheel=rot.Inertia(J=0.05),
        rub=tr.Friction(f_coulomb=10),
    )
    result = ac.simulate(m, 3, rtol=1e-9, solver=solver)
    phi = result["bearing.phi"]
    s, slope, _ = stroke(phi)
    strokes = phi // np.pi
    way = 0.2 * strokes + np.where(strokes % 2, s - 0.2, 0.4 - s)
    energy = (0.05 + 2 * slope**2) * result["bearing.w"] ** 2 / 2
    assert_follows(energy + 10 * (way - way[0]), energy[0], 1e-6)
    assert energy[-1] < 1e-12


def test_a_loop_that_cannot_close_names_its_joints():
    m = slider_crank(rod=0.05, start={"phi": 1.5}, wheel=rot.Inertia(J=1))
    m.connect(m.wheel.flange_a, m.bearing.axis)
    assert_names(message_of(lambda: ac.simulate(m, 1)), "pin", "wrist", "slide")


def parallelogram(cranks, start):
    """Uniform cranks of 1 kg and 1 m hang 1 m apart, and carry a level bar of 2 kg."""
    m = ac.System("parallelogram")
    m.world, m.bar = pl.World(), pl.Body(m=2, I=1, r_CM=(0.7, 0))
    m.top = [pl.Fixed(r=(k, 0)) for k in range(cranks)]
    m.upper = [pl.Revolute(initial={} if k else start) for k in range(cranks)]
    m.crank = [pl.BodyShape(m=1, I=1 / 12, r=(0, -1), r_CM=(0, -0.5)) for _ in range(cranks)]
    m.lower = [pl.Revolute() for _ in range(cranks)]
    m.offset = [pl.FixedTranslation(r=(-k, 0)) for k in range(cranks)]
    for k in range(cranks):
        chain = m.top[k], m.upper[k], m.crank[k], m.lower[k], m.offset[k], m.bar
        for one, following in pairwise(chain):
            m.connect(one.frame_b, following.frame_a)
    return m


@both_solvers
@pytest.mark.parametrize("angle", [0.5, 1])
def test_a_double_parallelogram_has_one_redundant_constraint(angle, solver):
    with pytest.warns(ac.ModelWarning, match="1 redundant constraint"):
        model = ac.compile(parallelogram(3, {"phi": angle, "w": 0}))
    assert len(model.states) == 2
    assert "1 redundant constraint" in model.summary()
    result = ac.simulate(model, 5, rtol=1e-9, solver=solver)
    for k in range(3):
        assert_follows(
            result[f"upper[{k}].phi"], swing(result.t, angle, np.sqrt(3.5 * G / 3)), 1e-6
        )


def test_the_example_writes_its_pictures_and_slows_as_it_warms(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    path = Path(__file__).parents[2] / "examples" / "slider_crank.py"
    result = runpy.run_path(str(path), run_name="__main__")["result"]
    assert_names(capsys.readouterr().out, "turns", "motor", "load")
    assert all(Path(f"slider_crank.{kind}").stat().st_size > 10_000 for kind in ("png", "gif"))
    assert_follows(result["slide.s"], stroke(result["bearing.phi"])[0], 1e-5)
    assert result.energy().relative_error < 1e-4
    assert result.final["copper.T"] > 330
    turn_times = np.diff(np.interp(2 * np.pi * np.arange(1, 30), result["bearing.phi"], result.t))
    assert (np.diff(turn_times) > 0).all()
