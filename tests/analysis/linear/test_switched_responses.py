"""A response through samplers or repeated switching is refused, and no other."""

import numpy as np
import pytest
from acausal.components import blocks
from acausal.components import electrical as el
from helpers import circuit, dae, message_of
from numpy.testing import assert_allclose

import acausal as ac
from acausal import der


def buck(gate):
    m = circuit(
        supply=(el.VoltageSource(v=24), 1, 0),
        switch=(el.IdealSwitch(), 1, 2),
        diode=(el.IdealDiode(), 0, 2),
        coil=(el.Inductor(L="47 uH"), 2, 3),
        c=(el.Capacitor(C="47 uF"), 3, 0),
        load=(el.Resistor(R=3), 3, 0),
    )
    m.gate = gate
    m.switch.closed = gate.y
    return m


def comparator(carrier):
    return dae(lambda s: s.y == (s.u > carrier), y=ac.Output(), u=ac.Input(default=0.5))


@pytest.mark.parametrize("carrier", [ac.time * 1e3 % 1, ac.sin(6e3 * ac.time), 0.2])
def test_a_comparator_without_events_is_judged_like_one_with(carrier):
    def equations(s):
        yield der(s.x) == 24 * ac.no_event(s.u > carrier) + s.u - s.x

    part = dae(equations, x=0, u=ac.Input(default=0.5))
    ends = {"inputs": ["u"], "outputs": ["x"], "at": ac.simulate(part, 0.0101).final}
    if isinstance(carrier, float):
        assert ac.linearize(part, **ends).B[0, 0] == pytest.approx(1)
    else:
        message = message_of(lambda: ac.linearize(part, **ends))
        assert "switching that keeps repeating" in message
        assert "no_event" in message


GATES = {
    "sampled": lambda: (blocks.PWM(u=0.5, f=1e5), "gate.u"),
    "pulse": lambda: (blocks.Pulse(period=1e-5, duty=0.5), "gate.duty"),
    "sawtooth": lambda: (comparator(ac.time * 1e5 % 1), "gate.u"),
    "sine": lambda: (comparator(ac.sin(6e5 * ac.time)), "gate.u"),
}


@pytest.mark.parametrize("kind", GATES)
def test_from_the_duty_of_a_converter(kind):
    gate, duty = GATES[kind]()
    m = buck(gate)
    result = ac.simulate(m, 2e-4)
    for at in (result.at(1.02e-4), result.at(1.08e-4), None):
        for study in (ac.linearize, lambda *ends, at: ac.frequency_response(*ends, [10], at=at)):
            text = message_of(lambda study=study, at=at: study(m, duty, "load.v", at=at))
            assert all(word in text for word in (duty, "averaged", "gate"))


def test_from_the_supply_of_a_chopper():
    m = dae(
        lambda s: der(s.x) == ac.where(ac.time % 0.01 < 0.005, s.u, 0) - s.x,
        x=0,
        u=ac.Input(default=1),
    )
    assert "keeps repeating" in message_of(lambda: ac.frequency_response(m, "u", "x", [0.1]))
    assert_allclose(ac.linearize(m, "u", "x").B, [[1]])  # of that instant


def test_from_the_setpoint_of_a_thermostat():
    def equations(s):
        yield s.on == (s.wanted - 1 > s.T) | (ac.pre(s.on) & (s.wanted + 1 > s.T))
        yield 1000 * der(s.T) == 50 * s.on - s.T

    m = dae(equations, T=20, on=ac.Discrete(), wanted=ac.Input(default=20))
    at = ac.simulate(m, 500).at(300)
    assert "keeps repeating" in message_of(lambda: ac.linearize(m, "wanted", "T", at=at))


def test_a_switch_that_comes_to_rest_keeps_its_mode():
    def equations(s):
        yield der(s.x) == ac.where(s.x > 2, 2 * s.u, s.u) - s.x + ac.where(
            ac.time % 1 < 0.5, 0.1, 0
        )

    m = dae(equations, x=0, u=ac.Input(default=blocks.Sine(amplitude=9, f=1)))
    H = ac.frequency_response(m, "u", "x", [1], at={"x": 1})
    assert_allclose(H.values, 1 / (1 + 2j * np.pi))


def test_a_sampled_sensor_beside_the_path_does_no_harm():
    m = ac.System("plant")
    m.plant = blocks.FirstOrder(T=1, u=0)
    m.meter = blocks.ZeroOrderHold(u=m.plant.y, sample_period=1)
    assert_allclose(ac.frequency_response(m, "plant.u", "plant.y", [0]).values, 1)
    assert "sampled part" in message_of(lambda: ac.linearize(m, "plant.u", "meter.y"))


def test_a_modulator_is_never_at_rest():
    with pytest.warns(ac.ModelWarning, match="do not come to rest"):
        assert "averaged" in message_of(lambda: ac.steady_state(buck(blocks.PWM(u=0.5, f=1e5))))


def test_from_the_time_of_a_delay():
    m = dae(lambda s: s.y == ac.delay(ac.time, s.T), y=None, T=ac.Parameter("s", default=1))
    assert "ac.sensitivity" in message_of(lambda: ac.frequency_response(m, "T", "y", [1]))
