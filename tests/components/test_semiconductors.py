"""Diodes and transistors against closed forms, and in circuits that are hard to solve."""

import numpy as np
import pytest
from acausal.components import electrical as el
from acausal.components import thermal as th
from helpers import assert_follows, assert_names, both_solvers, message_of
from scipy.special import wrightomega
from wiring import wired

import acausal as ac

K_OVER_Q = 8.617333262e-5
U = K_OVER_Q * 300.15
WAVE = ac.sin(ac.time)


@both_solvers
@pytest.mark.parametrize(
    ("values", "u"),
    [({}, 0.04), ({"N": 2}, 2 * U), ({"Vt": 0.03}, 0.03), ({"Ids": 1e-15, "N": 1}, U)],
)
def test_a_diode_behind_a_resistor(values, u, solver):
    m = wired(
        source=(el.VoltageSource(v=100 * ac.cos(ac.time)), "a 0"),
        r=(el.Resistor(R=100), "a b"),
        d=(el.Diode(**values, R=1e15), "b 0"),
    )
    model = ac.compile(m)
    result = ac.simulate(model, 13, solver=solver)
    v, drop = 100 * np.cos(result.t), 100 * values.get("Ids", 1e-6)
    expected = v + drop - u * wrightomega((v + drop) / u + np.log(drop / u))
    assert model.states == []
    assert_follows(result["d.v"], expected, 1e-6)


@pytest.mark.parametrize("follows", [True, False])
def test_a_diode_as_a_thermometer(follows):
    diode = el.Diode(Ids=1e-14, R=1e15, use_temperature_dependency=follows)
    m = wired(source=(el.CurrentSource(i=1e-3), "0 a"), d=(diode, "a 0"))
    m.oven = th.TemperatureSource(T=220 + 200 * ac.time)
    m.connect(m.oven.port, diode.heat_port)
    result = ac.simulate(m, 1)
    theta = (220 + 200 * result.t) / 300.15 if follows else 1
    u = U * theta if follows else 0.04
    saturation = 1e-14 * theta**3 * np.exp((1 - 1 / theta) * 1.11 / U)
    assert_follows(result["d.v"], u * np.log1p(1e-3 / saturation), 1e-6)
    assert_follows(result["d.loss_power"], 1e-3 * result["d.v"], 1e-6)


@both_solvers
def test_a_bridge_rectifier_with_a_floating_source(solver):
    m = wired(
        source=(el.VoltageSource(v=10 * WAVE), "a b"),
        load=(el.Resistor(R=100), "top 0"),
        **{f"d{k}": (el.Diode(N=1), n) for k, n in enumerate(["a top", "b top", "0 a", "0 b"])},
    )
    result = ac.simulate(m, 13, solver=solver)
    v = abs(10 * np.sin(result.t))
    expected = 2 * U * wrightomega((v + 2e-4) / (2 * U) + np.log(1e-4 / (2 * U))) - 2e-4
    assert_follows(result["load.v"], expected)


def test_a_junction_under_an_ideal_source_is_a_varactor():
    diode = el.Diode(Ids=0, R=1e15, Cj=2, Phi=0.5, M=0.5)
    m = wired(source=(el.VoltageSource(v=-ac.time), "a 0"), d=(diode, "a 0"))
    result = ac.simulate(m, 5)
    assert_follows(result["d.i"], -2 / np.sqrt(1 + 2 * result.t), 1e-9)


NO_CHARGE = dict.fromkeys(["Tauf", "Taur", "Cje", "Cjc", "Ccs"], 0)


@pytest.mark.parametrize("charge", [{}, NO_CHARGE], ids=["charged", "static"])
@pytest.mark.parametrize(("cls", "sign"), [(el.NPN, 1), (el.PNP, -1)])
def test_the_output_curve_of_a_bipolar_transistor(cls, sign, charge):
    m = wired(
        base=(el.CurrentSource(i=sign * 1e-4), "0 b"),
        sweep=(el.VoltageSource(v=sign * (1 + ac.time)), "c 0"),
        q=(cls(**charge), "c b 0"),
    )
    result = ac.simulate(m, 10, initial="steady")
    vbe = 0.02585 * np.log(50 * 1e-4 / 1e-16)
    assert_follows(sign * result["q.C.i"], 5e-3 * (1 + 0.02 * (1 + result.t - vbe)), 1e-6)


@pytest.mark.parametrize("T", [300.15, 350])
@pytest.mark.parametrize(
    ("cls", "sign", "gain", "Vt", "kvt", "K2", "kk2", "K5"),
    [
        (el.NMOS, 1, 0.041e-3 * 17.5 / 4.5, 0.8, -6.96e-3, 1.144, 6e-4, 0.7311),
        (el.PMOS, -1, 0.0105e-3 * 17.5 / 3.9, 1, -2.9e-3, 0.41, 6.2e-4, 0.839),
    ],
)
def test_a_mosfet_in_every_region_with_bulk_bias(cls, sign, gain, Vt, kvt, K2, kk2, K5, T):
    m = wired(
        gate=(el.VoltageSource(v=sign * ac.time / 8), "g 0"),
        drain=(el.VoltageSource(v=sign * 4 * WAVE), "d 0"),
        bulk=(el.VoltageSource(v=-sign), "b 0"),
        q=(cls(T_ref=T), "d g 0 b"),
    )
    result = ac.simulate(m, 40)
    vds, warming = 4 * np.sin(result.t), T - 300.15
    low, span = np.minimum(vds, 0), abs(vds)
    threshold = Vt * (1 + kvt * warming) + K2 * (1 + kk2 * warming) * np.maximum(low + 1, 0)
    u = K5 * (result.t / 8 - low - threshold)
    shape = np.select([u <= 0, u > span], [0, span * (u - span / 2)], u**2 / 2)
    expected = np.sign(vds) * gain * (300.15 / T) ** 1.5 * shape + vds / 1e7
    assert_follows(sign * result["q.D.i"], expected, 1e-9)


@both_solvers
def test_an_inverter_without_capacitances(solver):
    values = {"dW": 0, "dL": 0, "K5": 1, "Beta": 1e-4, "Lambda": 0.05}
    m = wired(
        supply=(el.VoltageSource(v=5), "top 0"),
        gate=(el.VoltageSource(v=5 * ac.time), "g 0"),
        n=(el.NMOS(Vt=1, **values), "out g 0 0"),
        p=(el.PMOS(Vt=-1, **values), "out g top top"),
    )
    out = ac.simulate(m, 1, times=501, solver=solver)["n.vds"]
    assert_follows(out + out[::-1], 5)
    assert out[0] > 4.99


@pytest.mark.parametrize(
    ("make", "nodes", "words"),
    [
        (lambda: el.Diode(R=0), "a 0", ["parallel"]),
        (lambda: el.Diode(T_ref=0), "a 0", ["0 K"]),
        (lambda: el.ZDiode(Nbv=0), "a 0", ["Nbv"]),
        (lambda: el.NPN(Bf=0), "a a 0", ["Bf must be above 0"]),
        (lambda: el.NMOS(L=1e-6), "a a 0 0", ["set dW and dL"]),
    ],
)
def test_bad_values_are_explained(make, nodes, words):
    m = wired(source=(el.CurrentSource(i=1e-3), "0 a"), part=(make(), nodes))
    assert_names(message_of(lambda: ac.simulate(m, 1), ac.AcausalError), "part", *words)


def test_a_transit_time_without_a_capacitance_warns():
    m = wired(source=(el.CurrentSource(i=1e-3), "0 a"), d=(el.Diode(Tau=1e-3), "a 0"))
    with pytest.warns(ac.ModelWarning, match="give Cj too"):
        ac.simulate(m, 1)
