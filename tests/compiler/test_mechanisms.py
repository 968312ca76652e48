"""Mechanisms in Cartesian coordinates, and other models of high index."""

import numpy as np
import pytest
from helpers import assert_follows, dae
from scipy.integrate import solve_ivp

import acausal as ac
from acausal import der

pytestmark = pytest.mark.quick

G = 9.81


def chain(count, angle):
    """Unit masses on rods of 1/count, released straight."""

    def equations(s):
        rods = s.r - np.concatenate([np.zeros((1, 2)), s.r[:-1]])
        pulls = np.concatenate([s.pull[:, None] * rods, np.zeros((1, 2))])
        yield der(s.r) == s.v
        yield der(s.v) == pulls[1:] - pulls[:-1] + np.array([0, -G])
        yield (rods**2).sum(axis=1) == count**-2.0

    start = np.outer(np.arange(1, count + 1) / count, [np.sin(angle), -np.cos(angle)])
    pairs = {"r": ac.Variable(shape=(count, 2), start=start), "v": ac.Variable(shape=(count, 2))}
    return dae(equations, pull=ac.Variable(shape=count), **pairs)


@pytest.mark.parametrize(("count", "tip"), [(3, 0.4533355), (20, 0.3019456)])
def test_a_chain_reaches_its_known_position(count, tip):
    result = ac.simulate(chain(count, np.pi / 6), 2, rtol=1e-8)
    assert result.final["r"][-1, 0] == pytest.approx(tip, abs=2e-6)


def test_a_whirling_triple_pendulum_keeps_its_energy_and_lengths():
    result = ac.simulate(chain(3, 2.8), 10, rtol=1e-9)
    r, v = result["r"], result["v"]
    assert_follows((v**2).sum(axis=(0, 1)) / 2 + G * r[:, 1].sum(axis=0), -2 * G * np.cos(2.8))
    assert_follows(np.linalg.norm(np.diff(r, axis=0, prepend=0), axis=1), 1 / 3, 1e-9)
    assert result.stats.state_changes > 20


def test_a_slider_crank_passes_its_dead_centres():
    def equations(s):
        rod = ac.vector(s.slider, 0) - s.pin
        yield der(der(s.pin)) == s.rod_pull * rod - s.crank_pull * s.pin
        yield 2 * der(der(s.slider)) == -s.rod_pull * rod[0]
        yield [s.pin @ s.pin == 1, rod @ rod == 9]

    def slider(angle):
        return np.cos(angle) + np.sqrt(9 - np.sin(angle) ** 2)

    def rate(t, angle):  # from the conservation of energy
        return 5 / np.sqrt(1 + 2 * (slider(angle + 1e-30j).imag / 1e-30) ** 2)

    part = dae(equations, pin=ac.Variable(shape=2), slider=3, rod_pull=None, crank_pull=None)
    start = {"pin": [1, 0], "der(pin[1])": 5}
    result = ac.simulate(part, 10, initial=start, rtol=1e-9)
    angle = solve_ivp(rate, (0, 10), [0], t_eval=result.t, rtol=1e-11, atol=1e-12).y[0]
    assert angle[-1] > 10 * np.pi
    assert_follows(result["slider"], slider(angle))


@pytest.mark.parametrize("length", [2, 4, 8])
def test_a_chain_of_integrators_driven_from_its_output(length):
    def equations(s):
        yield s.x[0] == ac.sin(2 * ac.time)
        yield der(s.x[:-1]) == s.x[1:]

    model = ac.compile(dae(equations, x=ac.Variable(shape=length + 1)))
    result = ac.simulate(model, 3)
    assert (model.index, model.states) == (length + 1, [])
    assert_follows(result["x"][-1], (-4) ** (length // 2) * np.sin(2 * result.t), 1e-12)
