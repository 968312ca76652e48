"""Each planar part against a closed form."""

import numpy as np
import pytest
from acausal.components import planar as pl
from acausal.components import rotational as rot
from acausal.components import thermal as th
from helpers import assert_follows, assert_names, both_solvers, message_of, system
from scipy.integrate import solve_ivp

import acausal as ac

G = 9.80665


def run(m, stop, **options):
    return ac.simulate(m, stop, **{"rtol": 1e-9} | options)


def xy(result, name):
    """A vector as x + iy."""
    return result[f"{name}[0]"] + 1j * result[f"{name}[1]"]


def test_fixed_frames_add_up():
    m = system(
        "fixed.frame_b bracket.frame_a",
        "bracket.frame_b body.frame_a",
        world=pl.World(),
        fixed=pl.Fixed(r=(1, 2), angle=0.3),
        bracket=pl.FixedRotation(r=(2, 1), angle="90 deg"),
        body=pl.Body(m=2, r_CM=(0.5, 0)),
    )
    result, arm = run(m, 1), (2 + 1j) * np.exp(0.3j)
    assert_follows(xy(result, "body.r_0"), 1 + 2j + arm, 1e-12)
    assert_follows(result["body.phi"], 0.3 + np.pi / 2, 1e-12)
    assert_follows(result["fixed.frame_b.t"], -2 * G * (arm + 0.5j * np.exp(0.3j)).real, 1e-12)


def test_a_thrown_rod_turns_about_its_centre_of_mass():
    start = {"r_0": (0, 0), "v_0": (1, 2), "phi": 0, "w": 3}
    m = system(world=pl.World(), rod=pl.BodyShape(m=2, I=1, r=(2, 0), r_CM=(1, 0), initial=start))
    result = run(m, 2)
    t = result.t
    tip = 1 + (1 + 5j) * t - 0.5j * G * t**2 + np.exp(3j * t)
    assert_follows(xy(result, "rod.frame_b.r_0"), tip, 1e-7)


def test_a_free_point_mass_flies_a_parabola_and_refuses_a_torque():
    m = system(
        "twist.frame_b point.frame_a",
        world=pl.World(),
        point=pl.Body(m=2, initial={"r_0": (0, 1), "v_0": (3, 4)}),
        twist=pl.WorldTorque(torque=0),
    )
    result = run(m, 1)
    assert_follows(xy(result, "point.r_0"), 1j + (3 + 4j) * result.t - 0.5j * G * result.t**2, 1e-7)
    message = message_of(lambda: run(m, 1, parameters={"twist.torque": 1}), ac.AcausalError)
    assert_names(message, "point", "give it I")


@both_solvers
@pytest.mark.parametrize("joined", [False, True])
def test_a_mass_on_a_spring_and_a_damper(joined, solver):
    law = {"c": 50, "s_unstretched": 1}
    lines = [pl.SpringDamper(d=2, **law)] if joined else [pl.Damper(d=2), pl.Spring(**law)]
    m = system(
        world=pl.World(g=(0, 0)),
        body=pl.Body(m=2, initial={"r_0": (0.9, 1.2), "v_0": (0, 0)}),
        lines=lines,
        heat=th.HeatCapacitor(C=1, initial={"T": 300}),
    )
    m.connect(m.world.frame_b, *(line.frame_a for line in lines))
    m.connect(m.body.frame_a, *(line.frame_b for line in lines))
    m.connect(m.heat.port, lines[0].heat_port)
    result, w = run(m, 3, solver=solver), np.sqrt(24.75)
    fading = 0.5 * np.exp(-result.t / 2)
    x = fading * (np.cos(w * result.t) + np.sin(w * result.t) / (2 * w))
    v = -fading * 25 / w * np.sin(w * result.t)
    assert_follows(xy(result, "body.r_0"), (1 + x) * (0.6 + 0.8j), 1e-6)
    assert_follows(result["heat.T"] - 300, 6.25 - 25 * x**2 - v**2, 2e-6)


@both_solvers
def test_a_knot_of_three_springs_lies_where_they_balance(solver):
    """Without a rest length they are linear: the two upper ones act as one from a mean point."""
    m = system(
        "left.frame_b a.frame_a",
        "right.frame_b b.frame_a",
        "a.frame_b b.frame_b c.frame_a",
        "c.frame_b point.frame_a",
        world=pl.World(),
        left=pl.Fixed(r=(-3, 0)),
        right=pl.Fixed(r=(1, 0)),
        a=pl.Spring(c=10),
        b=pl.Spring(c=30),
        c=pl.Spring(c=40),
        point=pl.Body(m=5, initial={"r_0": (1, -2), "v_0": (0, 0)}),
    )
    result, rest = run(m, 4, solver=solver), -1j * G / 4
    position = rest + (1 - 2j - rest) * np.cos(2 * result.t)
    assert_follows(xy(result, "point.r_0"), position, 1e-6)
    assert_follows(xy(result, "c.frame_a.r_0"), position / 2, 1e-6)


def test_a_knot_between_springs_with_rest_lengths():
    m = system(
        "world.frame_b a.frame_a",
        "a.frame_b b.frame_a",
        "b.frame_b point.frame_a",
        world=pl.World(),
        a=pl.Spring(c=30, s_unstretched=1, guess={"frame_b.r_0": (0, -1)}),
        b=pl.Spring(c=60, s_unstretched=0.5),
        point=pl.Body(m=5, initial={"r_0": (0, -3), "v_0": (0, 0)}),
    )
    result, rest = run(m, 4), -1.5 - G / 4
    assert_follows(xy(result, "point.r_0"), 1j * (rest - (3 + rest) * np.cos(2 * result.t)), 1e-6)


@both_solvers
def test_a_spring_relaxes_through_a_damper_in_series(solver):
    m = system(
        "world.frame_b spring.frame_a",
        "spring.frame_b damper.frame_a",
        "damper.frame_b end.frame_b",
        world=pl.World(),
        spring=pl.Spring(c=30, s_unstretched=1, guess={"frame_b.r_0": (1, 1)}),
        damper=pl.Damper(d=60, initial={"s": 2}, guess={"frame_b.r_0": (3, 4)}),
        end=pl.Fixed(r=(3, 4)),
    )
    result = run(m, 4, solver=solver)
    knot = (1 + 2 * np.exp(-result.t / 2)) * (0.6 + 0.8j)
    assert_follows(xy(result, "spring.frame_b.r_0"), knot, 1e-7)


@pytest.mark.parametrize("axes", ["world", "frame_b"])
def test_forces_from_the_world(axes):
    m = system(
        "push.frame_b body.frame_a",
        "twist.frame_b other.frame_a",
        world=pl.World(g=(0, 0)),
        body=pl.Body(m=2, I=1, initial={"w": 3}),
        other=pl.Body(m=1, I=4),
        push=pl.WorldForce(force=(2, 4), resolve_in_frame=axes),
        twist=pl.WorldTorque(torque=ac.time),
    )
    result = run(m, 2)
    gain = result.t if axes == "world" else (np.exp(3j * result.t) - 1) / 3j
    assert_follows(xy(result, "body.v_0"), (1 + 2j) * gain, 1e-6)
    assert_follows(result["other.w"], result.t**2 / 8, 1e-6)


@pytest.mark.parametrize("axes", ["world", "frame_a", "frame_b"])
def test_forces_between_bodies_keep_both_momenta(axes):
    m = system(
        "push.frame_a twist.frame_a a.frame_a",
        "push.frame_b twist.frame_b b.frame_a",
        world=pl.World(g=(0, 0)),
        a=pl.Body(m=2, I=3),
        b=pl.Body(m=1, I=2, initial={"r_0": (1, 0.5)}),
        push=pl.Force(force=(1, 2), resolve_in_frame=axes),
        twist=pl.Torque(torque=0.8),
    )
    result = run(m, 1)
    angle = 0 if axes == "world" else result[f"{axes[-1]}.phi"]
    assert_follows(xy(result, "b.a_0"), (1 + 2j) * np.exp(1j * angle), 1e-7)
    assert_follows(-2 * xy(result, "a.v_0"), xy(result, "b.v_0"), 1e-7)
    assert_follows(result["b.w"], 0.4 * result.t, 1e-7)
    a, b = ((xy(result, f"{k}.r_0").conj() * xy(result, f"{k}.v_0")).imag for k in "ab")
    assert_follows(2 * a + 3 * result["a.w"], -b - 2 * result["b.w"], 1e-6)


def test_unknown_axes_are_refused():
    m = system(
        "world.frame_b push.frame_b",
        world=pl.World(),
        push=pl.WorldForce(force=(1, 0), resolve_in_frame="frame_a"),
    )
    assert_names(message_of(lambda: ac.compile(m)), "push", "'world' or 'frame_b'")


@pytest.mark.parametrize("axes", [None, "world", "frame_b"])
def test_sensors_of_motion(axes):
    """Two bodies drift and spin."""
    two = {"resolve_in_frame": axes} if axes else {}
    one = two if axes == "world" else {}
    m = system(
        "a.frame_a r.frame_a v.frame_a phi.frame_a w.frame_a",
        "a.frame_a dr.frame_a dv.frame_a dphi.frame_a dw.frame_a s.frame_a",
        "b.frame_a dr.frame_b dv.frame_b dphi.frame_b dw.frame_b s.frame_b",
        world=pl.World(g=(0, 0)),
        a=pl.Body(m=1, I=1, initial={"r_0": (1, 0), "v_0": (1, 2), "w": 4}),
        b=pl.Body(m=1, I=1, initial={"r_0": (0, 3), "v_0": (2, 0), "w": -1}),
        r=pl.AbsolutePosition(**one),
        v=pl.AbsoluteVelocity(**one),
        phi=pl.AbsoluteAngle(),
        w=pl.AbsoluteAngularVelocity(),
        dr=pl.RelativePosition(**two),
        dv=pl.RelativeVelocity(**two),
        dphi=pl.RelativeAngle(),
        dw=pl.RelativeAngularVelocity(),
        s=pl.Distance(),
    )
    result = run(m, 2)
    t, spin = result.t, {None: 4, "world": 0, "frame_b": -1}[axes]
    own, seen, line = np.exp(-4j * t * (not one)), np.exp(-1j * spin * t), -1 + 3j + (1 - 2j) * t
    vectors = {"r": (1 + (1 + 2j) * t) * own, "v": (1 + 2j) * own, "dr": line * seen}
    for name, expected in (vectors | {"dv": (1 - 2j - 1j * spin * line) * seen}).items():
        assert_follows(xy(result, f"{name}.y"), expected, 1e-7)
    for name, expected in {"phi": 4 * t, "w": 4, "dphi": -5 * t, "dw": -5, "s": abs(line)}.items():
        assert_follows(result[f"{name}.y"], expected, 1e-7)


def test_cut_sensors_on_a_whirled_arm():
    m = system(
        "world.frame_b joint.frame_a",
        "joint.frame_b own.frame_a",
        "own.frame_b fixed.frame_a",
        "fixed.frame_b torque.frame_a",
        "torque.frame_b body.frame_a",
        "drive.flange joint.axis",
        world=pl.World(),
        joint=pl.Revolute(),
        drive=rot.Position(phi=3 * ac.time),
        own=pl.CutForce(),
        fixed=pl.CutForce(resolve_in_frame="world"),
        torque=pl.CutTorque(),
        body=pl.Body(m=2, r_CM=(0.5, 0)),
    )
    result = run(m, 2)
    turn = np.exp(3j * result.t)
    assert_follows(xy(result, "fixed.y"), 2j * G - 9 * turn, 1e-6)
    assert_follows(xy(result, "own.y"), 2j * G / turn - 9, 1e-6)
    assert_follows(result["torque.y"], G * turn.real, 1e-6)


@both_solvers
@pytest.mark.parametrize("tau", [0, -4])
def test_a_disc_rolls_on_a_slope(tau, solver):
    m = system(
        "drive.flange wheel.axis",
        world=pl.World(),
        wheel=pl.RollingWheel(m=2, I=0.25, radius=0.5, slope=0.3, r_ground=(1, 2), s0=3),
        drive=rot.Torque(tau=tau),
    )
    result = run(m, 2, solver=solver)
    a = (-tau / 0.5 - 2 * G * np.sin(0.3)) / 3
    way = a * result.t**2 / 2
    assert_follows(xy(result, "wheel.r_0"), 1 + 2j + (3 + way + 0.5j) * np.exp(0.3j), 1e-7)
    assert_follows(result["wheel.phi"], -way / 0.5, 1e-7)
    assert_follows(result["wheel.f_n"], 2 * G * np.cos(0.3), 1e-7)
    assert_follows(result["wheel.f_t"], 2 * (a + G * np.sin(0.3)), 1e-7)


def test_a_fast_eccentric_wheel_warns_that_it_would_hop():
    m = system(world=pl.World(), wheel=pl.RollingWheel(m=1, I=0.1, radius=0.5, r_CM=(0, -0.2)))
    model = ac.compile(m)
    assert run(model, 1, initial={"wheel.v": 1})["wheel.f_n"].min() > 0
    with pytest.warns(ac.ModelWarning, match="lift off"):
        run(model, 1, initial={"wheel.v": 8})


@both_solvers
def test_a_wheel_with_a_pendulum_follows_lagrange(solver):
    m = system(
        "wheel.frame_a joint.frame_a",
        "joint.frame_b bob.frame_a",
        world=pl.World(),
        wheel=pl.RollingWheel(m=2, I=0.25, radius=0.5),
        joint=pl.Revolute(initial={"phi": 1}),
        bob=pl.Body(m=1, r_CM=(0, -0.4)),
    )

    def slopes(t, state):
        _, angle, v, w = state
        masses = [[4, 0.4 * np.cos(angle)], [np.cos(angle), 0.4]]
        return [v, w, *np.linalg.solve(masses, np.sin(angle) * np.array([0.4 * w**2, -G]))]

    result = run(m, 3, solver=solver)
    s, angle, *_ = solve_ivp(
        slopes, (0, 3), [0, 1, 0, 0], "DOP853", result.t, rtol=1e-11, atol=1e-12
    ).y
    assert_follows(result["wheel.s"], s, 1e-6)
    assert_follows(result["bob.phi"], angle, 1e-6)


@both_solvers
@pytest.mark.parametrize("s0", [0, 2])
def test_a_cart_climbs_and_shifts_its_load(s0, solver):
    wheel = {"m": 2, "I": 0.25, "radius": 0.5, "slope": 0.1}
    m = system(
        "rear.frame_a driven.frame_b",
        "driven.frame_a chassis.frame_a",
        "chassis.frame_b idle.frame_a",
        "idle.frame_b front.frame_a",
        "motor.flange driven.axis",
        "motor.support driven.support",
        world=pl.World(),
        rear=pl.RollingWheel(**wheel, initial={"s": 0, "v": 0}),
        front=pl.RollingWheel(**wheel, s0=s0, guess={"s": 2}),
        driven=pl.Revolute(),
        idle=pl.Revolute(),
        chassis=pl.BodyShape(m=10, I=3, r=(2, 0), r_CM=(1, 0)),
        motor=rot.Torque(tau=-20),
    )
    result = run(m, 3, solver=solver)
    a = (40 - 14 * G * np.sin(0.1)) / 16
    assert_follows(result["front.s"], 2 + a * result.t**2 / 2, 1e-7)
    assert_follows(result["chassis.phi"], 0.1, 1e-7)
    assert_follows(result["front.f_t"], -a, 1e-6)
    assert_follows(result["front.f_n"], 7 * G * np.cos(0.1) - 10, 1e-6)
    assert_follows(result["rear.f_n"], 7 * G * np.cos(0.1) + 10, 1e-6)


def test_a_wheel_and_a_contact_can_be_drawn():
    m = on_ground({"r_0": (0, 1)}, c=1e4, radius=0.1)
    m.wheel = pl.RollingWheel(m=1, radius=0.5, s0=1, initial={"v": 2})
    lines = run(m, 1).animate().frame().axes[0].lines
    x, y = np.concatenate([line.get_xydata() for line in lines]).T
    assert np.isclose(abs(x + 1j * y - (3 + 0.5j)), 0.5).sum() > 24


def on_ground(start, I=0, **contact):  # noqa: E741
    return system(
        "body.frame_a ground.frame_a",
        world=pl.World(),
        body=pl.Body(m=1, I=I, initial=start),
        ground=pl.GroundContact(**contact),
    )


@both_solvers
def test_a_bounce_takes_as_long_as_the_spring_says(solver):
    m = on_ground({"r_0": (0, 1), "v_0": (1, 0)}, c=1e4)
    result, v = run(m, 1.2, solver=solver), np.sqrt(2 * G)
    touch, stay = v / G, (np.pi + 2 * np.arctan(G / (100 * v))) / 100
    t, inside = result.t, 100 * (result.t - touch)
    pressed = G / 1e4 * (np.cos(inside) - 1) - v / 100 * np.sin(inside)
    flights = 1 - G / 2 * np.where(t < touch, t, t - 2 * touch - stay) ** 2
    height = np.where((t > touch) & (t < touch + stay), pressed, flights)
    assert_follows(xy(result, "body.r_0"), t + 1j * height, 1e-6)


@both_solvers
def test_a_damped_contact_never_pulls_and_comes_to_rest(solver):
    m = on_ground({"r_0": (0, 0.2), "v_0": (1, 0)}, c=1e4, d=60, mu=0.5)
    result = ac.simulate(m, 2, times=4001, solver=solver)
    assert result["ground.f_n"].min() > -1e-6
    assert result.final["ground.depth"] == pytest.approx(G / 1e4, rel=1e-4)
    lost = 0.5 + G * 0.2 + G**2 / 2e4
    assert result.energy().dissipated["ground"] == pytest.approx(lost, rel=1e-4)


@both_solvers
@pytest.mark.parametrize("mu", [0.2, 0.8])
def test_a_block_on_a_slope_slides_or_creeps(mu, solver):
    sunk = -1j * G * np.cos(0.5) / 1e5 * np.exp(0.5j)
    m = on_ground({"r_0": (sunk.real, sunk.imag)}, c=1e5, d=100, mu=mu, slope=0.5, v_small=1e-6)
    result, share = run(m, 1, times=501, solver=solver), np.tan(0.5) / mu
    if share > 1:
        a = G * (mu * np.cos(0.5) - np.sin(0.5))
        assert_follows(result["ground.s"], a * result.t**2 / 2, 2e-6)
    else:
        assert_follows(result["ground.slip"][1:], -1e-6 * share / np.sqrt(1 - share**2), 1e-2)


@both_solvers
def test_a_sliding_disc_ends_up_rolling_at_two_thirds_of_its_speed(solver):
    start = {"r_0": (0, 0.5 - G / 1e5), "v_0": (3, 0)}
    m = on_ground(start, I=0.125, c=1e5, d=100, mu=0.2, radius=0.5, v_small=1e-6)
    result = run(m, 1, solver=solver)
    v = np.maximum(3 - 0.2 * G * result.t, 2)
    assert_follows(result["body.v_0[0]"], v, 1e-6)
    assert_follows(result["body.w"], -4 * (3 - v), 1e-6)
