"""Verdicts on models with delays, with sampled parts, and with many states."""

import numpy as np
import pytest
import workloads
from acausal.components import blocks
from helpers import dae
from numpy.testing import assert_allclose
from pytest import approx
from scipy.special import lambertw

import acausal as ac
from acausal import der
from acausal.analysis.dynamics import sparse_poles


def lagging():
    """x′ = u + a·x − b·x(t − T)."""
    return dae(
        lambda s: der(s.x) == s.u + s.a * s.x - s.b * ac.delay(s.x, s.T),
        x=0,
        u=ac.Input(default=1),
        a=ac.Parameter(default=0),
        b=ac.Parameter(default=2),
        T=ac.Parameter("s", default=1),
    )


def rightmost(a, b, T):
    return a + lambertw(-b * T * np.exp(-a * T)) / T


def linearized(*arguments, **options):
    with pytest.warns(ac.ModelWarning, match="Padé approximant"):
        return ac.linearize(*arguments, **options)


def test_a_delay_makes_a_loop_unstable():
    op, pole = ac.steady_state(lagging()), rightmost(0, 2, 1)
    assert (op["x"], op.stability) == (approx(0.5), "unstable")
    assert op.poles()[0] == approx(pole)
    assert "unstable" in str(op)
    lin = linearized(lagging(), "u", "x", at=op)
    assert (lin.stability, lin.poles()[0]) == ("unstable", approx(pole))
    with pytest.warns(ac.ModelWarning, match="Padé"):
        assert ac.time_constants(lagging()).stability == "unstable"


@pytest.mark.parametrize(
    ("b", "word"),
    [(1.57, "stable"), (np.pi / 2, "marginal"), (1.571, "unstable"), (500, "unstable")],
)
def test_the_edge_of_stability_of_a_delayed_integrator(b, word):
    assert ac.steady_state(lagging(), parameters={"b": b}).stability == word


def test_random_delay_equations_against_lamberts_function():
    model, random = ac.compile(lagging()), np.random.default_rng(0)
    for _ in range(40):
        T = 10 ** random.uniform(-6, 4)
        a, b = random.uniform(-6, 1.5) / T, random.uniform(-4, 8) / T
        op = ac.steady_state(model, parameters={"a": a, "b": b, "T": T})
        assert op.stability == ("stable" if rightmost(a, b, T).real < 0 else "unstable")


def test_a_delay_can_also_make_a_loop_stable():
    def equations(s):
        yield der(s.x) == s.v
        yield der(s.v) == 0.05 * s.v - s.x + 0.2 * ac.delay(s.x, 1.5)

    m = dae(equations, x=1, v=0)
    assert abs(ac.simulate(m, 200).final["x"]) < 1e-3
    assert ac.steady_state(m).stability == "stable"


@pytest.mark.parametrize(("gain", "word"), [(5e-5, "stable"), (5e-3, "unstable")])
def test_a_fast_resonance_behind_a_long_delay(gain, word):
    def equations(s):
        yield der(s.x) == 1000 * s.v
        yield der(s.v) == 1000 * (gain * ac.delay(s.x, 30) - s.x) - s.v

    assert ac.steady_state(dae(equations, x=0, v=0)).stability == word


@pytest.mark.parametrize(("gain", "word"), [(0.9, "stable"), (-1.1, "unstable"), (-1, "unknown")])
def test_a_loop_of_a_delay_alone(gain, word):
    assert ac.steady_state(dae(lambda s: s.y == 1 + gain * ac.delay(s.y, 1), y=0)).stability == word


def test_two_delays_and_a_shaft_that_keeps_turning():
    def equations(s):
        yield der(s.phi) == s.w
        yield 1e-6 * der(s.i) == s.k * (1 - ac.delay(s.w, 0.4)) - s.i
        yield der(s.w) == ac.delay(s.i, 0.6)

    m = dae(equations, phi=0, w=0, i=0, k=ac.Parameter(default=1))
    words = [ac.steady_state(m, parameters={"k": k}).stability for k in (1.5, 1.6)]
    assert words == ["stable", "unstable"]


def test_the_matrices_of_a_delay_hold_within_their_stated_band():
    lin = linearized(lagging(), "u", "x", parameters={"T": 0.3})
    s = 2j * np.pi * np.array([0, 0.1, 1, 30])
    exact = 1 / (s + 2 * np.exp(-0.3 * s))
    assert_allclose(lin.frequency_response(s.imag / (2 * np.pi)).values, exact)
    assert_allclose(lin.transfer_function()(s[:3]), exact[:3], rtol=1e-9)
    assert (lin.states[0], lin.stability) == ("x", "stable")
    pure = linearized(blocks.FixedDelay(u=0, delay_time=2), "u", "y")
    edge = 2j * np.pi * float(pure.notes[0].split()[-2])
    assert 0.1 < np.degrees(abs(np.angle(pure.transfer_function()(edge) / np.exp(-2 * edge)))) < 2


def test_a_delay_that_carries_no_signal_adds_no_states():
    m = dae(lambda s: der(s.x) == s.u - s.x + ac.delay(ac.sin(ac.time), 1), x=0, u=ac.Input())
    assert_allclose(ac.linearize(m, "u", "x").A, [[-1]])


def sampled_loop(gain):
    m = ac.System("loop")
    m.plant = blocks.FirstOrder(T=1)
    m.hold = blocks.ZeroOrderHold(u=-gain * m.plant.y, sample_period=1)
    m.plant.u = m.hold.y
    return m


def test_a_sampled_loop_is_not_judged_by_its_plant():
    m = sampled_loop(5)
    assert abs(ac.simulate(m, 10, initial={"plant.y": 1}).final["plant.y"]) > 1e4
    op = ac.steady_state(m)
    assert op.stability == "unknown"
    assert "hold" in str(op)
    with pytest.warns(ac.ModelWarning, match="What is sampled is held"):
        assert ac.linearize(m).stability == "unknown"
    assert ac.linearize(m, "plant.u", "plant.y").stability == "stable"


def chain(count, damping, coupling):
    """Damped modes, each tied to its neighbours; the last has the poles 1 ± 50j if it is free."""

    def equations(s):
        left, right = [0, *s.x[:-1]], [*s.x[1:], 0]
        yield der(s.x) == s.v
        for k in range(count):
            yield der(s.v[k]) == coupling * (left[k] + right[k]) - s.c[k] * s.x[k] - s.d[k] * s.v[k]

    stiffness = [*np.linspace(1, 60, count - 1) ** 2, 2501]
    return dae(
        equations,
        x=ac.Variable(shape=count, start=0),
        v=ac.Variable(shape=count, start=0),
        c=ac.Parameter(shape=count, default=stiffness),
        d=ac.Parameter(shape=count, default=[*[0.02] * (count - 1), damping]),
    )


@pytest.mark.parametrize(("damping", "word"), [(-2, "unstable"), (2, "stable"), (0, "marginal")])
def test_one_fast_mode_among_many_separate_ones(damping, word):
    op = ac.steady_state(chain(701, damping, 0))
    assert op.stability == word
    assert word != "unstable" or op.poles()[-2] == approx(1 + 50j)


def test_one_fast_mode_among_many_coupled_ones(monkeypatch):
    model = ac.compile(chain(601, -2, 0.1))
    op = ac.steady_state(model)
    assert (op.stability, op.poles()[-2]) == ("unstable", approx(1 + 50j))
    monkeypatch.setattr(sparse_poles, "MAX_DENSE", 1000)
    op = ac.steady_state(model, parameters={"d[600]": -0.001})
    assert op.stability in ("unstable", "unknown")


def test_a_network_of_any_size_is_proven_stable_without_dense_matrices(monkeypatch):
    monkeypatch.setattr(sparse_poles, "MAX_DENSE", 0)
    assert ac.steady_state(workloads.ladder(1300)).stability == "stable"


@pytest.mark.parametrize(
    "rate",
    [
        lambda x: ac.where(x > 0, x, -x),
        lambda x: ac.where(x < 0, x, -x),
        lambda x: ac.minimum(x, -x),
        lambda x: -abs(x),
        lambda x: ac.where(x > 0, 1, 0) - x,
    ],
)
def test_a_point_that_is_left_on_one_side_is_not_stable(rate):
    op = ac.steady_state(dae(lambda s: der(s.x) == rate(s.x), x=0))
    assert op.stability in ("unstable", "unknown")


def test_a_kink_between_two_stable_sides():
    m = dae(lambda s: der(s.x) == ac.where(s.x > 0, -2 * s.x, -s.x), x=0)
    assert ac.steady_state(m).stability == "stable"


def test_a_periodic_gain_can_pump_a_swing_and_a_periodic_force_cannot():
    def swing(gain, force):
        def equations(s):
            wave = ac.sin(2 * ac.time)
            yield der(s.x) == s.v
            yield der(s.v) == force * wave - 0.01 * s.v - (1 + gain * wave) * s.x

        return dae(equations, x=1, v=0)

    assert abs(ac.simulate(swing(0.5, 0), 60)["x"]).max() > 100
    assert ac.steady_state(swing(0.5, 0)).stability == "unknown"
    assert ac.steady_state(swing(0, 0.5)).stability == "stable"


def test_no_table_is_made_of_states_that_a_delay_makes_unstable():
    with pytest.raises(ac.ModelError, match="unstable"):
        ac.tabulate(lagging(), {"u": [0, 1]}, "x", start=0)
