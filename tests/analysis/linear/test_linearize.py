"""Where and in which states a model is linearised, and its sparse frequency response."""

import numpy as np
import pytest
import workloads
from acausal.components import blocks
from acausal.components import electrical as el
from acausal.components import translational as tr
from helpers import assert_names, circuit, dae, message_of, rc, system
from numpy.testing import assert_allclose
from pytest import approx

import acausal as ac
from acausal import der

pytestmark = pytest.mark.quick

HERTZ = np.geomspace(0.01, 100, 9)
S = 2j * np.pi * HERTZ


def suspension(drive=None):
    return system(
        "road.flange strut.flange_a", "strut.flange_b body.flange_a",
        road=tr.Position(s=drive or 0), strut=tr.SpringDamper(c=8, d=3), body=tr.Mass(m=2),
    )  # fmt: skip


def cubic():
    return dae(lambda s: [der(s.x) == s.u - s.k * s.x**3], x=1, u=ac.Input(default=1),
               k=ac.Parameter(default=1))  # fmt: skip


def test_momentum_is_a_state_though_the_model_has_none():
    m = system(
        "wall.flange strut.flange_a", "strut.flange_b body.flange_a push.flange",
        wall=tr.Fixed(), strut=tr.SpringDamper(c=8, d=3), body=tr.Mass(m=2), push=tr.Force(f=0),
    )  # fmt: skip
    states = {"s": m.body.s, "p": m.body.m * m.body.v}
    lin = ac.linearize(m, ["push.f"], ["body.s"], states=states, initial={"body.v": 3})
    assert_allclose(lin.A, [[0, 0.5], [-8, -1.5]])
    assert_allclose(lin.B, [[0], [1]])
    assert (lin.states, lin.x0[1]) == (["s", "p"], approx(6))


@pytest.mark.parametrize("drive", [None, blocks.Sine(amplitude=0.1, f=2)])
def test_an_input_that_enters_through_its_derivative(drive):
    m, expected = suspension(drive), (3 * S + 8) / (2 * S**2 + 3 * S + 8)
    lin = ac.linearize(m, ["road.s"], ["body.s", "body.v"])
    assert_allclose(lin.frequency_response(HERTZ).values[:, 0], [expected, S * expected])
    assert_allclose(ac.frequency_response(m, "road.s", "body.a", HERTZ).values, S**2 * expected)
    message = message_of(lambda: ac.linearize(m, ["road.s"], ["body.a"]))
    assert_names(message, "body.a", "der(road.s)", "improper")


def test_states_that_are_left_out_are_frozen():
    m = workloads.motor()
    op = ac.steady_state(m)
    with pytest.warns(ac.ModelWarning, match="copper.T is frozen"):
        lin = ac.linearize(m, "supply.v", "load.w", at=op, states=["coil.i", "load.w"])
    resistance = 0.5 * (1 + 0.0039 * (op["copper.T"] - 293.15))
    assert_allclose(lin.A, [[-1000 * resistance, -500], [0.5 / 0.03, -0.05 / 0.03]])
    ac.linearize(m, "supply.v", "load.w", at=op, states=["coil.i", "load.w", "copper.T"])


@pytest.mark.parametrize(
    ("states", "words"),
    [(["load.w", "rotor.w"], ["rotor.w", "follows from load.w"]), (["air.T"], ["air.T", "states"])],
)
def test_what_can_be_no_state_is_named(states, words):
    assert_names(message_of(lambda: ac.linearize(workloads.motor(), states=states)), *words)


def test_a_point_brings_the_values_that_it_was_found_with():
    m = cubic()
    for at in (
        ac.steady_state(m, parameters={"k": 2}, inputs={"u": 16}),
        ac.trim(m, {"x": 2}, "u", parameters={"k": 2}),
        ac.trim(m, {"x": 2}, "k", inputs={"u": 16}),
        ac.simulate(m, 9, parameters={"k": 2}, inputs={"u": 16 * ac.tanh(5 * ac.time)}).at(8.123),
        {"x": 2, "u": 16, "k": 2},
    ):
        lin = ac.linearize(m, "u", "x", at=at)
        assert [lin.A.item(), *lin.x0, *lin.u0] == approx([-24, 2, 16], rel=1e-5)


def test_a_loop_is_opened_at_an_input():
    m = system(
        "error.y plant.u", "plant.y error.u",
        error=blocks.Gain(k=-5), plant=blocks.FirstOrder(k=2, T=0.5),
    )  # fmt: skip
    assert ac.linearize(m).poles() == approx([-22])
    loop = ac.frequency_response(m, "plant.u", "error.y", HERTZ)
    assert_allclose(loop.values, -10 / (0.5 * S + 1))


def test_a_parameter_can_be_an_input():
    lin = ac.linearize(cubic(), ["k", "u"], "der(x)", at={"x": 2})
    assert_allclose([lin.B[0], lin.D[0]], [[-8, 1], [-8, 1]])


def test_the_gain_at_zero_frequency_beside_a_turning_shaft():
    m = workloads.motor()
    H = ac.frequency_response(m, "supply.v", ["load.w", "load.phi"], [0], at="steady")
    slope = ac.sensitivity(m, "steady", wrt="supply.v", outputs="load.w")["load.w", "supply.v"]
    assert H.values[0, 0, 0] == approx(slope, rel=1e-7)
    assert np.isinf(H.values[1, 0, 0])


def test_a_long_ladder_follows_its_recurrence():
    count = 3000
    H = ac.frequency_response(workloads.ladder(count), "source.v", f"c[{count - 1}].v", HERTZ)
    angle = 2 * np.arcsinh(np.sqrt(S) / (2 * count))
    assert_allclose(H.values, np.cosh(angle / 2) / np.cosh((count + 0.5) * angle), rtol=1e-6)


def test_a_lossless_circuit_at_and_beside_its_resonance():
    m = circuit(
        source=(el.VoltageSource(v=0), 1, 0),
        coil=(el.Inductor(L=1), 1, 2),
        c=(el.Capacitor(C=1), 2, 0),
    )
    rates = np.array([0.5, 1 - 1e-6, 1 + 1e-6, 2])
    H = ac.frequency_response(m, "source.v", "c.v", rates / (2 * np.pi))
    assert_allclose(H.values, 1 / (1 - rates**2), rtol=1e-8)


def test_a_nonlinear_model_away_from_rest_is_pointed_out():
    with pytest.warns(ac.ModelWarning, match="no steady state"):
        ac.frequency_response(workloads.motor(), "supply.v", "load.w", [1])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"inputs": "c.v"}, ["inputs=", "c.v is a variable"]),
        ({"outputs": "c.vv"}, ["outputs=", "c.v"]),
        ({"at": 3.0}, ["at=", "result.at(t)"]),
        ({"at": "rest"}, ["rest", "steady"]),
        ({"at": {"c.x": 1}}, ["at=", "c.x"]),
    ],
)
def test_bad_arguments_are_explained(options, words):
    assert_names(message_of(lambda: ac.linearize(rc(), **options)), *words)


def damped(force):
    return dae(lambda s: [ac.der(s.v) == s.u - force(s.v)], v=0, u=ac.Input(default=0))


@pytest.mark.parametrize(
    "force",
    [
        lambda v: ac.where(v > 0, 2.5, 1) * v,
        lambda v: ac.where(v >= 0, 2.5, 1) * v,
        lambda v: v + ac.maximum(v, 0),
        lambda v: 2 * v + abs(v),
        ac.Table([-1, 0, 1], [-1, 0, 2.5]),
    ],
)
def test_a_point_on_a_kink_is_warned_of(force):
    model = ac.compile(damped(force))
    with pytest.warns(ac.ModelWarning, match=r"on a kink[\s\S]*test_linearize"):
        assert "kink" in str(ac.linearize(model, "u", "v"))
    with pytest.warns(ac.ModelWarning, match="on a kink"):
        ac.frequency_response(model, "u", "v", [1])
    assert ac.linearize(model, "u", "v", at={"v": -0.01}).A[0, 0] == pytest.approx(-1)


def test_quadratic_drag_at_rest_is_no_kink():
    assert ac.linearize(damped(lambda v: v + v * abs(v)), "u", "v").A[0, 0] == -1
