"""Tables and constants with units, as terms of a formula."""

import math

import pytest
from acausal.components import thermal
from pytest import approx

import acausal as ac


def level(value, unit):
    """Return a table of time with one value throughout."""
    return ac.Table([0, 1], [value, value], units=("s", unit))


def drive(source, unit, is_difference=False):
    class Sink(ac.Component):
        u = ac.Input(unit, difference=is_difference)
        y = ac.Variable(unit)

        def equations(self):
            yield self.y == self.u

    return ac.simulate(Sink(u=source), 1)["y"][-1]


def solve(formula, unit, is_difference=False):
    class Law(ac.Component):
        y = ac.Variable(unit, difference=is_difference)

        def equations(self):
            yield self.y == formula

    return ac.simulate(Law(), 1)["y"][-1]


@pytest.mark.parametrize("route", [drive, solve])
@pytest.mark.parametrize(
    "shape",
    [lambda x: x, lambda x: -x + 1, lambda x: ac.where(ac.time > 0.5, ac.maximum(x, 0), 0)],
)
@pytest.mark.parametrize(
    ("given", "unit"),
    [("mm/rev", "m"), ("turns", "1"), ("1/min", "1/s"), ("rpm", "Hz"), ("Hz", "rad/s")],
)
def test_a_term_that_is_off_by_two_pi_is_refused(route, shape, given, unit):
    with pytest.raises(ac.ModelError, match="2π"):
        route(shape(level(5, given)(ac.time)), unit)


@pytest.mark.parametrize("route", [drive, solve])
def test_a_factor_may_hold_the_two_pi(route):
    assert route(level(60, "rpm")(ac.time) / math.tau, "Hz") == approx(1)
    assert route(math.tau * level(1, "Hz")(ac.time), "rad/s") == approx(math.tau)
    assert route(level(60, "rpm")(ac.time) + 1, "rad/s") == approx(math.tau + 1)


def test_a_constant_is_checked_as_a_term_too():
    with pytest.raises(ac.ModelError, match="2π"):
        solve(ac.quantity("50 Hz") + ac.quantity("60 rpm"), "Hz")


@pytest.mark.parametrize("route", [drive, solve])
def test_a_table_of_temperatures_is_no_difference(route):
    room, warm = ac.quantity("25 degC"), level(5, "degC")(ac.time)
    with pytest.raises(ac.ModelError, match="used as a difference"):
        route(warm, "K", is_difference=True)
    for formula in (room + warm, warm + level(20, "degC")(ac.time)):
        with pytest.raises(ac.ModelError, match="used as a difference"):
            route(formula, "K")
    assert route(room + level(5, "delta_degC")(ac.time), "K") == approx(303.15)


@pytest.mark.parametrize("route", [drive, solve])
def test_right_uses_of_temperatures_pass(route):
    a, b, room = level(5, "degC")(ac.time), level(15, "degC")(ac.time), ac.quantity("25 degC")
    assert route(b - a, "K", is_difference=True) == approx(10)
    assert route((a + b) / 2, "K") == approx(283.15)
    assert route(a + b - room, "K") == approx(268.15)
    assert route(0.9 * a, "K") == approx(0.9 * 278.15)
    assert route((room + ac.quantity("15 degC")) / 2, "K") == approx(293.15)
    assert route(ac.exp(1 - room / ac.quantity("300 K")), "1") == approx(math.exp(1.85 / 300))
    assert route(ac.sqrt(402 * room), None) == approx(math.sqrt(402 * 298.15))
    assert route(level(5, "degC").derivative(ac.time), "K/s") == 0


def test_an_axis_is_checked_against_a_sum():
    def build(table):
        m = ac.System("wall")
        m.a, m.b = thermal.HeatCapacitor(C=1e9), thermal.HeatCapacitor(C=1e9)
        m.loss = thermal.HeatSource(Q_flow=table(m.a.T - m.b.T))
        m.connect(m.loss.port, m.b.port)
        return ac.simulate(m, 1, initial={"a.T": 300, "b.T": 295})["loss.Q_flow"][0]

    assert build(ac.Table([0, 10], [0, 2], units=("delta_degC", "W"))) == approx(1)
    with pytest.raises(ac.ModelError, match="a difference is needed"):
        build(ac.Table([0, 10], [0, 2], units=("degC", "W")))
    with pytest.raises(ac.ModelError, match="its axis in m"):
        build(ac.Table([0, 10], [0, 2], units=("m", "W")))
