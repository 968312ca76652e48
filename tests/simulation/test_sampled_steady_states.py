"""In a steady state the ticks of sampled parts change nothing."""

import pytest
from acausal.components import blocks
from helpers import dae, message_of
from numpy.testing import assert_allclose
from pytest import approx

import acausal as ac
from acausal import der


def loop(controller, plant):
    m = ac.System("loop")
    m.wanted, m.controller, m.plant = blocks.Gain(k=1, u=3), controller, plant
    m.controller.u, m.plant.u = m.wanted.y - m.plant.y, m.controller.y
    return m


def proportional():
    return loop(blocks.ZeroOrderHold(sample_period=0.1), blocks.FirstOrder(k=4, T=100))


def pi(**limits):
    return blocks.DiscretePI(k=0.1, T=0.5, sample_period=0.01, **limits)


def shaft():
    def equations(s):
        yield der(s.phi) == s.y
        yield der(s.y) == s.u - s.y * abs(s.y)

    return dae(equations, phi=0, y=ac.Output(start=0), u=ac.Input())


@pytest.mark.parametrize(
    ("model", "output", "command"),
    [
        (proportional, 2.4, 0.6),
        (lambda: loop(pi(), blocks.FirstOrder(k=4, T=1)), 3, 0.75),
        (lambda: loop(pi(y_max=0.5), blocks.FirstOrder(k=4, T=1)), 2, 0.5),
        (lambda: loop(pi(), shaft()), 3, 9),
        (lambda: loop(pi(), blocks.Gain(k=2)), 3, 1.5),
        (lambda: loop(blocks.UnitDelay(sample_period=0.1), blocks.Integrator()), 3, 0),
        (
            lambda: loop(
                blocks.DiscreteTransferFunction(b=[1], a=[1, -0.5], sample_period=0.1),
                blocks.FirstOrder(T=5),
            ),
            2,
            2,
        ),
    ],
)
def test_a_sampled_loop_comes_to_rest(model, output, command):
    op = ac.steady_state(m := model())
    assert (op["plant.y"], op["controller.y"]) == approx((output, command), abs=1e-7)
    assert_allclose(ac.simulate(m, 2, initial="steady")["plant.y"], output, rtol=1e-6)


def test_studies_of_a_sampled_loop():
    m = proportional()
    assert_allclose(ac.steady_state(m, along={"plant.k": [1, 4]})["plant.y"], [1.5, 2.4])
    assert ac.trim(m, {"plant.y": 4}, ["wanted.u"])["wanted.u"] == approx(5)
    found = ac.sensitivity(m, "steady", wrt=["plant.k"], outputs=["plant.y"])
    assert found["plant.y", "plant.k"] == approx(3 / 25, rel=1e-4)


def test_a_sampled_meter_shows_the_trimmed_state():
    m = ac.System("rig")
    m.plant = blocks.FirstOrder(k=2, T=1, u=0)
    m.meter = blocks.UnitDelay(u=m.plant.y, sample_period=1)
    assert ac.trim(m, {"plant.y": 5}, ["plant.u"])["meter.y"] == approx(5)


def test_a_controller_that_winds_up_for_ever_has_no_steady_state():
    m = ac.System("open")
    m.plant = blocks.FirstOrder(T=1, u=pi(u=1))
    with pytest.warns(ac.ModelWarning, match="do not come to rest"):
        assert "sampled parts are at rest" in message_of(lambda: ac.steady_state(m))
