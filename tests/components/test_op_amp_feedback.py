"""Limited op-amps keep to their stable branches, with default values."""

import numpy as np
import pytest
from acausal.components import blocks
from acausal.components import electrical as el
from helpers import assert_follows, both_solvers
from wiring import wired

import acausal as ac

both_kinds = pytest.mark.parametrize(
    ("cls", "gain"), [(el.IdealOpAmpLimited, 1e9), (el.IdealizedOpAmpLimited, 15000)]
)


def supplied(**parts):
    top, low = el.VoltageSource(v=15), el.VoltageSource(v=-15)
    return wired(top=(top, "top 0"), low=(low, "low 0"), **parts)


def schmitt(op, v, is_inverting=False):
    return supplied(
        op=(op, f"p {'in' if is_inverting else 0} out top low"),
        source=(el.VoltageSource(v=v), "in 0"),
        r1=(el.Resistor(R=1e3), f"{0 if is_inverting else 'in'} p"),
        r2=(el.Resistor(R=15e3), "p out"),
    )


@both_solvers
@both_kinds
@pytest.mark.parametrize("is_inverting", [False, True])
@pytest.mark.parametrize("amplitude", [0.5, 5])
def test_a_schmitt_trigger_from_within_its_band(cls, gain, is_inverting, amplitude, solver):
    m = schmitt(cls(), blocks.Sine(amplitude=amplitude, f=10), is_inverting)
    result = ac.simulate(m, 0.5, times=501, solver=solver)
    drive = amplitude * np.sin(20 * np.pi * result.t) * (-1 if is_inverting else 15 / 16)
    expected = [15]
    for v in drive:
        expected.append(15 * np.sign(v + expected[-1] * (1 / 16 - 1 / gain)))
    assert_follows(result["op.out.v"], expected[1:], 1e-9)


@both_kinds
@pytest.mark.parametrize(
    ("initial", "v"), [({"rail": -1}, -15), ({"out.v": -15}, -15), ({"out.v": 15}, 15)]
)
def test_an_initial_rail(cls, gain, initial, v):
    result = ac.simulate(schmitt(cls(initial=initial), 0.5 * ac.sin(ac.time)), 7)
    assert_follows(result["op.out.v"], v, 1e-9)


@both_kinds
def test_a_schmitt_trigger_follows_jumps_from_a_steady_start(cls, gain):
    m = schmitt(cls(), blocks.Pulse(amplitude=-6, offset=3, period=2, start_time=1))
    result = ac.simulate(m, 4, times=[0.5, 1.5, 2.5, 3.5], initial="steady")
    assert_follows(result["op.out.v"], [15, -15, 15, -15], 1e-9)
    assert_follows(ac.simulate(schmitt(cls(), 0.3), 1, initial="steady")["op.out.v"], 15, 1e-9)


@both_solvers
@both_kinds
@pytest.mark.parametrize("rtol", [1e-3, 1e-8])
def test_a_multivibrator_sets_out_from_rest(cls, gain, rtol, solver):
    m = supplied(
        op=(cls(), "p n out top low"),
        r1=(el.Resistor(R=1e3), "p 0"),
        r2=(el.Resistor(R=1e3), "p out"),
        r=(el.Resistor(R=1e3), "out n"),
        c=(el.Capacitor(C=1e-3), "n 0"),
    )
    result = ac.simulate(m, 20, solver=solver, rtol=rtol)
    level = 15 * (1 / 2 - 1 / gain)
    half = np.log((15 + level) / (15 - level))
    count, t = np.divmod(result.t + np.log(1 + level / 15), half)
    assert_follows(result["c.v"], (-1) ** count * (15 - (15 + level) * np.exp(-t)), 200 * rtol)


@both_solvers
def test_a_triangle_generator(solver):
    m = supplied(
        op=(el.IdealOpAmpLimited(), "p 0 out top low"),
        integrator=(el.IdealOpAmpLimited(), "0 n wave top low"),
        r1=(el.Resistor(R=1e3), "wave p"),
        r2=(el.Resistor(R=1.5e3), "p out"),
        r=(el.Resistor(R=1e3), "out n"),
        c=(el.Capacitor(C=15 / 40e3), "n wave"),
    )
    result = ac.simulate(m, 10, solver=solver)
    triangle = 10 * (abs((4 * result.t - 1) % 4 - 2) - 1)
    assert_follows(result["integrator.out.v"], -result["op.rail"][0] * triangle)


@both_solvers
@both_kinds
def test_negative_feedback_never_shows_the_other_rail(cls, gain, solver):
    m = supplied(
        op=(cls(), "in n out top low"),
        source=(el.VoltageSource(v=6 + 4 * ac.sin(ac.time)), "in 0"),
        r1=(el.Resistor(R=1e3), "n 0"),
        r2=(el.Resistor(R=1e3), "n out"),
    )
    m.memory = blocks.Hysteresis(u_low=-20, u_high=0, u=-m.op.out.v)
    result = ac.simulate(m, 20, solver=solver)
    expected = np.minimum((6 + 4 * np.sin(result.t)) / (1 / 2 + 1 / gain), 15)
    assert_follows(result["op.out.v"], expected)
    assert not result["memory.y"].any()


@both_kinds
def test_an_integrating_loop_has_its_steady_state(cls, gain):
    m = supplied(
        op=(cls(), "in n out top low"),
        source=(el.VoltageSource(v=2), "in 0"),
        c=(el.Capacitor(C=1e-3), "n out"),
        r=(el.Resistor(R=1e3), "n load"),
        plant=(el.Resistor(R=1e3), "out load"),
        load=(el.Capacitor(C=1e-3), "load 0"),
    )
    assert_follows(ac.simulate(m, 1, initial="steady")["load.v"], 2 / (1 + 1 / gain), 1e-6)


def test_an_integrator_starts_at_a_given_output():
    cls, gain = el.IdealizedOpAmpLimited, 15000
    m = supplied(
        op=(cls(initial={"out.v": 3}), "0 n out top low"),
        source=(el.VoltageSource(v=1), "in 0"),
        r=(el.Resistor(R=1e3), "in n"),
        c=(el.Capacitor(C=1e-3), "n out"),
    )
    result = ac.simulate(m, 1)
    assert_follows(result["op.out.v"], (3 + gain) * np.expm1(-result.t / (1 + gain)) + 3)
