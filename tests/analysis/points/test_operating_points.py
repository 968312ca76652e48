"""Steady states and trimming, against balances that are solved by hand."""

import pickle

import numpy as np
import pytest
import workloads
from acausal.components import blocks, multibody, planar
from acausal.components import electrical as el
from acausal.components import rotational as rot
from acausal.components import thermal as th
from acausal.components import translational as tr
from helpers import assert_follows, assert_names, circuit, dae, message_of, rc, system
from numpy.testing import assert_allclose
from pytest import approx
from scipy.optimize import brentq

import acausal as ac
from acausal import der

G = 9.80665


def motor_balance(speed):
    """The current, temperature and voltage of `workloads.motor` at a speed of its load."""
    current = 0.05 * speed / 0.5
    heating = 2 * 0.5 * current**2
    rise = heating / (1 - 0.0039 * heating)
    return current, 293.15 + rise, 0.5 * speed + current * 0.5 * (1 + 0.0039 * rise)


def cubic(u=0):
    return dae(lambda s: [der(s.x) == s.u + s.x - s.x**3], x=-1.5, u=ac.Input(default=u))


def sled(force=0):
    return system(
        "push.flange body.flange_a", "body.flange_b rub.flange",
        push=tr.Force(f=force), body=tr.Mass(m=2), rub=tr.Friction(f_coulomb=3, f_static=5, d=4),
    )  # fmt: skip


def test_a_shaft_keeps_turning_while_its_winding_settles():
    op = ac.steady_state(workloads.motor())
    speed = brentq(lambda w: motor_balance(w)[2] - 24, 0, 60)
    assert [op["load.w"], op["copper.T"]] == approx([speed, motor_balance(speed)[1]], rel=1e-9)
    assert op.stability == "stable"
    assert_names(repr(op), "stable", "copper.T", " K", "keeps moving", "time constant")


def test_a_frozen_state_keeps_its_start():
    op = ac.steady_state(workloads.motor(), frozen=["copper.T"], initial={"copper.T": 350})
    assert op["load.w"] == approx(24 / (0.5 + 0.05 * (1 + 0.0039 * (350 - 293.15))))
    assert op["copper.T"] == 350
    assert op["der(copper.T)"] < 0
    assert "frozen" in repr(op)
    message = message_of(lambda: ac.steady_state(workloads.motor(), frozen=["winding.v"]))
    assert_names(message, "winding.v", "coil.i")


def test_what_is_conserved_keeps_its_value():
    m = system(
        "a.port wall.port_a", "wall.port_b b.port",
        a=th.HeatCapacitor(C=1, initial={"T": 400}), wall=th.ThermalConductor(G=1),
        b=th.HeatCapacitor(C=3, initial={"T": 300}),
    )  # fmt: skip
    op = ac.steady_state(m)
    assert (op["b.T"], op.stability) == (approx(325), "marginal")
    assert ac.trim(m, {"a.T": 350}, ["b.C"])["b.C"] == approx(1)
    assert ac.steady_state(m, along={"a.C": [1, 2, 3]})["b.T"] == approx([325, 340, 350])
    with pytest.warns(ac.ModelWarning, match="do not determine wall.G"):
        assert ac.trim(m, {"a.T": 350}, ["wall.G"])["b.T"] == approx(350)


def test_a_trimmed_point_starts_a_run_that_stays_there():
    m = workloads.motor()
    op = ac.trim(m, targets={m.load.w: "300 rpm"}, free=[m.supply.v])
    _, temperature, voltage = motor_balance(10 * np.pi)
    assert [op["supply.v"], op["copper.T"]] == approx([voltage, temperature], rel=1e-9)
    for point in (op, pickle.loads(pickle.dumps(op))):
        assert_follows(ac.simulate(m, 500, initial=point)["load.w"], 10 * np.pi, 1e-7)
    assert ac.simulate(m, 1, initial=op, inputs={"supply.v": 3}).final["supply.v"] == 3
    assert_names(repr(op), "Trimmed", "free", "target")


def test_several_targets_with_a_parameter_among_the_free_values():
    op = ac.trim(workloads.motor(), {"load.w": 40, "copper.T": 330}, ["supply.v", "cooling.R"])
    resistance = 0.5 * (1 + 0.0039 * (330 - 293.15))
    assert op["supply.v"] == approx(20 + 4 * resistance)
    assert op["cooling.R"] == approx((330 - 293.15) / (16 * resistance))


def test_a_rate_as_a_target():
    assert ac.trim(workloads.motor(), {"der(load.phi)": 20}, "supply.v")["load.w"] == approx(20)
    op = ac.trim(sled(), {"der(body.v)": 1.5, "body.v": 2}, ["push.f"])
    assert op["push.f"] == approx(2 * 1.5 + 3 + 4 * 2)


@pytest.mark.parametrize("speed", [0.01, -2, 300])
def test_trimming_passes_the_dead_zone_of_friction(speed):
    op = ac.trim(sled(), {"body.v": speed}, ["push.f"])
    assert op["push.f"] == approx(3 * np.sign(speed) + 4 * speed)


def test_hovering_needs_no_state_to_be_determined():
    hover = dae(
        lambda s: [der(s.h) == s.v, 2 * der(s.v) == 1e-4 * s.rotor**2 - 2 * G],
        h=5, v=0, rotor=ac.Input(),
    )  # fmt: skip
    op = ac.trim(hover, {"v": 0}, {"rotor": (100, 0, None)})
    assert [op["rotor"], op["h"]] == approx([np.sqrt(2e4 * G), 5])


@pytest.mark.parametrize(("angle", "stability"), [(-1, "marginal"), (1, "unstable")])
def test_the_torque_that_holds_an_arm(angle, stability):
    m = system(
        "world.frame_b joint.frame_a", "joint.frame_b arm.frame_a", "drive.flange joint.axis",
        world=planar.World(), joint=planar.Revolute(), drive=rot.Torque(tau=0),
        arm=planar.Body(m=2, I=0.1, r_CM=(0.5, 0)),
    )  # fmt: skip
    op = ac.trim(m, {"joint.phi": angle}, ["drive.tau"])
    assert (op["drive.tau"], op.stability) == (approx(G * np.cos(angle)), stability)


def test_a_driven_input_can_be_freed():
    assert ac.trim(rc(blocks.Sine(amplitude=3, f=1)), {"c.v": 7}, "source.v")["source.v"] == approx(
        7
    )


def test_a_diode_is_trimmed_from_far_away():
    m = circuit(
        source=(el.VoltageSource(v=0), 1, 0), r=(el.Resistor(R=100), 1, 2),
        d=(el.Diode(), 2, 0), c=(el.Capacitor(C=1e-6), 2, 0),
    )  # fmt: skip
    op = ac.trim(m, {"d.i": 0.05}, "source.v")
    assert ac.simulate(m, 0.01, inputs={"source.v": op["source.v"]}).final["d.i"] == approx(0.05)


def test_an_unreachable_target_says_how_near_it_came():
    m = dae(lambda s: [der(s.x) == 2 * ac.tanh(s.u) - s.x], x=0, u=ac.Input(default=0))
    with pytest.raises(ac.SimulationError, match=r"x = 3 cannot be reached.*x = 2\b") as caught:
        ac.trim(m, {"x": 3}, "u")
    assert caught.value.result["x"] == approx(2)

    def bounded():
        ac.trim(workloads.motor(), {"load.w": 40}, {"supply.v": (5, 0, "12 V")})

    nearest = brentq(lambda w: motor_balance(w)[2] - 12, 0, 60)
    message = message_of(bounded, ac.SimulationError)
    assert_names(message, "load.w = 40 rad/s", f"{nearest:.6g}", "supply.v = 12 V (its bound)")


def test_only_the_target_that_is_missed_is_blamed():
    m = dae(
        lambda s: [der(s.x) == s.u - s.x, der(s.y) == ac.sin(s.w) - s.y],
        x=0, y=0, u=ac.Input(default=0), w=ac.Input(default=0),
    )  # fmt: skip
    message = message_of(lambda: ac.trim(m, {"x": 5, "y": 1.5}, ["u", "w"]), ac.SimulationError)
    assert "the target y = 1.5 cannot" in message


@pytest.mark.parametrize(
    ("targets", "free", "words"),
    [
        ({"load.w": 4}, ["supply.v", "winding.R"], ["many values", "Add a target"]),
        ({"load.w": 4}, ["coil.i"], ["free=", "coil.i is a variable"]),
        ({"load.ww": 4}, ["supply.v"], ["targets=", "load.w"]),
        ({"load.w": "4 V"}, ["supply.v"], ["load.w", "rad/s"]),
        (["load.w"], ["supply.v"], ["targets= takes a dict"]),
        ({"load.w": 4}, {"supply.v": (1, 2)}, ["(guess, low, high)"]),
        ({"load.w": 4}, {"supply.v": (1, 2, 2)}, ["no room"]),
        ({"load.w": 4}, {"supply.v": (1, "2 kg", 5)}, ["supply.v", "kg"]),
        ({"load.w": np.nan}, ["supply.v"], ["load.w"]),
    ],
)
def test_a_trim_that_makes_no_sense_is_explained(targets, free, words):
    assert_names(message_of(lambda: ac.trim(workloads.motor(), targets, free)), *words)


def test_a_series_of_targets():
    speeds = np.linspace(-20, 50, 8)
    series = ac.trim(workloads.motor(), {"load.w": speeds}, "supply.v")
    assert_allclose(series["supply.v"], motor_balance(speeds)[2], atol=1e-8)
    assert series.stability == ["stable"] * 8
    assert_names(repr(series), "8 operating points", "supply.v")
    assert len(series.plot().axes) >= 2


def test_continuation_stays_on_its_branch_and_says_where_it_ends():
    inputs = np.linspace(-1, 1, 21)
    with pytest.warns(ac.ModelWarning, match=r"ends near u = 0\.38"):
        series = ac.steady_state(cubic(), along={"u": inputs})
    x = series["x"]
    assert_allclose(x**3 - x, inputs, atol=1e-9)
    assert list(x > 0) == list(inputs > 2 / 27**0.5)
    assert series.jumps == [14]


def test_an_unstable_branch_is_followed():
    series = ac.steady_state(cubic(), along={"u": np.linspace(0, 0.38, 5)}, guess={"x": 0.1})
    assert series.stability == ["unstable"] * 5
    through = ac.trim(cubic(), {"x": np.linspace(-1.2, 1.2, 7)}, "u")
    assert [each == "unstable" for each in through.stability] == [0, 0, 1, 1, 1, 0, 0]


def test_a_series_that_fails_keeps_its_points():
    m = dae(lambda s: [der(s.x) == 2 * ac.tanh(s.u) - s.x], x=0, u=ac.Input(default=0))
    with pytest.raises(ac.SimulationError, match="At point 2") as caught:
        ac.trim(m, {"x": [0, 1, 3]}, "u")
    assert_allclose(caught.value.result["u"], np.arctanh([0, 0.5]), atol=1e-9)


def test_a_large_model_is_judged_by_its_slowest_poles():
    op = ac.steady_state(workloads.ladder(2000), inputs={"source.v": 2})
    assert_allclose(op["c[*].v"], 2)
    assert op.stability == "stable"
    assert op.poles()[0] == approx(-((4000 * np.sin(np.pi / 8002)) ** 2))


def test_a_large_model_with_a_fast_instability_is_not_called_stable():
    m = workloads.ladder(2000)
    m.runaway = dae(lambda s: [der(s.x) == 1e5 * s.x], x=0)
    op = ac.steady_state(m, inputs={"source.v": 2})
    assert (op.stability, op.poles()[-1]) == ("unstable", approx(1e5))


def actuator():
    """An electrostatic one of micrometres and picocoulombs, which pulls in at 5.175 V."""

    def equations(s):
        yield der(s.x) == s.v
        yield 1e-11 * der(s.v) == s.q**2 / (2 * 8.85e-20) - s.x - 1e-6 * s.v
        yield 1e6 * der(s.q) == s.V - s.q * (2e-6 - s.x) / 8.85e-20

    return dae(equations, x=0, v=0, q=0, V=ac.Input(default=5))


def test_tiny_states_are_solved_at_their_own_size():
    def volts(x):
        return np.sqrt(2 * x / 8.85e-20) * (2e-6 - x)

    op = ac.steady_state(actuator())
    assert (volts(op["x"]), op.stability) == (approx(5, rel=1e-5), "stable")
    assert ac.trim(actuator(), {"x": 1e-6}, "V")["V"] == approx(volts(1e-6), rel=1e-5)


@pytest.mark.parametrize("size", [1, 1e-12, 1e-13])
def test_a_tiny_state_that_never_rests_is_not_called_steady(size):
    m = dae(lambda s: [der(s.x) == size * (1 + (s.x / size - 2) ** 2)], x=0)
    assert "No steady state" in message_of(lambda: ac.steady_state(m))


def test_no_steady_state_lies_beyond_a_when():
    def equations(s):
        yield der(s.x) == 10 * s.on - s.x
        yield ac.when(s.x > 5, ac.assign(s.on, 0))
        yield ac.when(s.x < 4, ac.assign(s.on, 1))

    thermostat = dae(equations, x=0, on=ac.Discrete(start=1))
    assert "No steady state" in message_of(lambda: ac.steady_state(thermostat))


def test_a_clutch_leaves_both_sides_turning():
    m = system(
        "a.flange_b clutch.flange_a", "clutch.flange_b b.flange_a",
        a=rot.Inertia(J=1, initial={"w": 10}), b=rot.Inertia(J=2),
        clutch=rot.Clutch(fn_max=20, f_normalized=1),
    )  # fmt: skip
    assert ac.steady_state(m)["a.w"] == approx(10 / 3)


@pytest.mark.parametrize("kind", ["slide", "rotor"])
def test_a_joint_may_keep_moving(kind):
    library, line = (planar, tr) if kind == "slide" else (multibody, rot)
    m = system(
        "world.frame_b joint.frame_a", "joint.frame_b body.frame_a",
        "push.flange joint.axis drag.flange_a", "joint.support drag.flange_b",
        world=library.World(), drag=line.Damper(d=2),
        joint=planar.Prismatic(n=(1, 0)) if kind == "slide" else multibody.Revolute(),
        body=library.Body(m=1, I=1 if kind == "slide" else np.eye(3)),
        push=tr.Force(f=3) if kind == "slide" else rot.Torque(tau=3),
    )  # fmt: skip
    assert ac.steady_state(m)["joint.v" if kind == "slide" else "joint.w"] == approx(1.5)


def test_vectors_in_series_and_guesses():
    m = dae(
        lambda s: [der(s.x) == s.u * s.u - s.x],
        x=ac.Variable(shape=3, start=0), u=ac.Input(shape=3, default=1),
    )  # fmt: skip
    inputs = np.array([(1, 2, 3), (2, 3, 4)])
    assert_allclose(ac.steady_state(m, along={"u": inputs})["x"], inputs**2)
    series = ac.trim(m, {"x": inputs**2}, {"u": (-1, 1, -1)})
    assert_allclose(series["u"], inputs * [-1, 1, -1])


def test_a_point_plots_itself(tmp_path):
    ac.steady_state(workloads.motor()).plot(file=tmp_path / "point.png")
    assert (tmp_path / "point.png").stat().st_size > 5000


def test_a_state_that_only_the_transient_moves_keeps_its_initial_value():
    def equations(s):
        return [ac.der(s.w) == s.k * (s.v - s.w), ac.der(s.T) == s.R * (s.v - s.w) ** 2]

    numbers = {name: ac.Parameter(default=2.0) for name in ("k", "v", "R")}
    model = ac.compile(dae(equations, w=0, T=290, **numbers))
    assert ac.simulate(model, 50).final["T"] == pytest.approx(292, abs=1e-3)
    point = ac.steady_state(model)
    assert (point["w"], point["T"]) == (pytest.approx(2), 290)
    slopes = ac.sensitivity(model, "steady", wrt=["R", "v", "initial(T)"], outputs=["T", "w"])
    np.testing.assert_allclose(slopes.matrix.squeeze(), [[0, 0, 1], [0, 1, 0]], atol=1e-7)
