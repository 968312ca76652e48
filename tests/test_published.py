"""Examples of the Modelica Standard Library 4.0, and problems of the Test Set for IVP Solvers."""

import re

import numpy as np
import pandas as pd
import pytest
from acausal.components import blocks
from acausal.components import electrical as el
from acausal.components import rotational as rot
from acausal.components import thermal as th
from acausal.components import translational as tr
from helpers import dae, system

import acausal as ac
from acausal import der


def first():
    return system(
        "damper.flange_a inertia2.flange_b spring.flange_a",
        "damper.flange_b fixed.flange idealGear.support torque.support",
        "idealGear.flange_a inertia1.flange_b",
        "idealGear.flange_b inertia2.flange_a",
        "inertia1.flange_a torque.flange",
        "inertia3.flange_a spring.flange_b",
        "sine.y torque.tau",
        sine=blocks.Sine(amplitude=10, f=5),
        torque=rot.Torque(),
        inertia1=rot.Inertia(J=0.1),
        idealGear=rot.IdealGear(ratio=10),
        inertia2=rot.Inertia(J=2, initial={"phi": 0, "w": 0}),
        spring=rot.Spring(c=1e4, initial={"phi_rel": 0}),
        inertia3=rot.Inertia(J=2, initial={"w": 0}),
        damper=rot.Damper(d=10),
        fixed=rot.Fixed(),
    )


def damper():
    return system(
        "damper1.flange_a mass1.flange_b",
        "damper1.flange_b fixed1.flange",
        "damper2.flange_a mass2.flange_b spring2.flange_a",
        "damper2.flange_b fixed2.flange spring2.flange_b",
        "fixed3.flange springDamper3.flange_b",
        "mass3.flange_b springDamper3.flange_a",
        **{f"mass{k}": tr.Mass(m=1, L=1, initial={"s": 3, "v": 10}) for k in (1, 2, 3)},
        **{f"fixed{k}": tr.Fixed(s0=4.5) for k in (1, 2, 3)},
        damper1=tr.Damper(d=25),
        damper2=tr.Damper(d=25),
        spring2=tr.Spring(c=1, s_rel0=1),
        springDamper3=tr.SpringDamper(c=1, d=25, s_rel0=1),
    )


def two_masses():
    return system(
        "conduction.port_a mass1.port sensor1.port",
        "conduction.port_b mass2.port sensor2.port",
        mass1=th.HeatCapacitor(C=15, initial={"T": 373.15}),
        mass2=th.HeatCapacitor(C=15, initial={"T": 273.15}),
        conduction=th.ThermalConductor(G=10),
        sensor1=th.TemperatureSensor(),
        sensor2=th.TemperatureSensor(),
    )


def resistor():
    return system(
        "air.port conductor.port_b",
        "ground.p resistor.n source.n",
        "resistor.heat_port conductor.port_a",
        "resistor.p source.p",
        resistor=el.Resistor(R=100, alpha=1e-3, T_ref=293.15),
        source=el.VoltageSource(v=blocks.Sine(amplitude=220, f=1)),
        conductor=th.ThermalConductor(G=50),
        air=th.TemperatureSource(T="20 degC"),
        ground=el.Ground(),
    )


def initial_conditions():
    return system(
        "fixed1.flange s1.flange_a",
        "fixed2.flange s2.flange_a",
        "m1.flange_a s1.flange_b",
        "m1.flange_b sd1.flange_a",
        "m2.flange_a sd1.flange_b",
        "m3.flange_a s2.flange_b",
        "m3.flange_b sd2.flange_a",
        "m4.flange_a sd2.flange_b",
        fixed1=tr.Fixed(s0=-1),
        s1=tr.Spring(c=1e3, s_rel0=1, initial={"s_rel": 0.5}),
        m1=tr.Mass(m=1, L=1, initial={"v": 0}),
        sd1=tr.SpringDamper(c=111, d=1, s_rel0=1, initial={"s_rel": 1, "v_rel": 0}),
        m2=tr.Mass(m=1, L=2),
        fixed2=tr.Fixed(s0=1),
        s2=tr.Spring(c=1e3, s_rel0=2),
        m3=tr.Mass(m=1, L=3, initial={"s": 4.5, "v": 0}),
        sd2=tr.SpringDamper(c=111, d=1, s_rel0=4),
        m4=tr.Mass(m=1, L=5, initial={"s": 12.5, "v": 0}),
    )


MSL = {
    "First": first,
    "Damper": damper,
    "TwoMasses": two_masses,
    "Resistor": resistor,
    "InitialConditions": initial_conditions,
}


@pytest.mark.parametrize("name", MSL)
def test_library_example(reference, name):
    """The published runs have errors of their own, which their sheets give for each column."""
    table = pd.read_csv(reference / "msl" / f"{name}.csv", index_col="time")
    sheet = (reference / "msl" / f"{name}.md").read_text(encoding="utf-8")
    result = ac.simulate(MSL[name](), table.index[-1], times=table.index, rtol=1e-8)
    for column, published in table.items():
        own_error = float(re.search(rf"`{re.escape(column)}` \| (\S+) \|", sheet)[1])
        ours = result[column.replace("LossPower", "loss_power")]
        assert abs(ours - published).max() <= (1.1 * own_error + 2e-6) * (np.ptp(published) or 1)


def published_solution(reference, name):
    sheet = (reference / "ivp" / f"{name}.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| (\S+) \| (-?\d\S*) \|$", sheet.split("## Published")[1], re.MULTILINE)
    return {variable: float(value) for variable, value in rows}


def correct_digits(result, solution):
    return -np.log10(max(abs(result.final[name] / value - 1) for name, value in solution.items()))


def robertson(as_dae=False):
    def equations(s):
        r1, r2, r3 = 0.04 * s.y1, 3e7 * s.y2**2, 1e4 * s.y2 * s.y3
        yield der(s.y1) == r3 - r1
        yield der(s.y2) == r1 - r2 - r3
        yield s.y1 + s.y2 + s.y3 == 1 if as_dae else der(s.y3) == r2

    return dae(equations, y1=1, y2=0, y3=0)


def hires():
    def equations(s):
        w = 280 * s.y6 * s.y8
        yield der(s.y1) == -1.71 * s.y1 + 0.43 * s.y2 + 8.32 * s.y3 + 0.0007
        yield der(s.y2) == 1.71 * s.y1 - 8.75 * s.y2
        yield der(s.y3) == -10.03 * s.y3 + 0.43 * s.y4 + 0.035 * s.y5
        yield der(s.y4) == 8.32 * s.y2 + 1.71 * s.y3 - 1.12 * s.y4
        yield der(s.y5) == -1.745 * s.y5 + 0.43 * (s.y6 + s.y7)
        yield der(s.y6) == -w + 0.69 * s.y4 + 1.71 * s.y5 - 0.43 * s.y6 + 0.69 * s.y7
        yield der(s.y7) == w - 1.81 * s.y7
        yield der(s.y8) == -w + 1.81 * s.y7

    return dae(equations, y1=1, y2=0, y3=0, y4=0, y5=0, y6=0, y7=0, y8=0.0057)


@pytest.mark.parametrize("as_dae", [False, True])
def test_robertson(reference, as_dae):
    result = ac.simulate(robertson(as_dae), 1e11, rtol=1e-8, atol=1e-20)
    assert correct_digits(result, published_solution(reference, "robertson")) > 5.5
    np.testing.assert_allclose(result["y*"].sum(axis=0), 1, rtol=1e-12)


def test_robertson_stays_physical_at_default_tolerances(reference):
    result = ac.simulate(robertson(), 1e11)
    assert correct_digits(result, published_solution(reference, "robertson")) > 1
    assert (result["y*"] >= 0).all()


@pytest.mark.parametrize("digits", [4, 6, 8, 10])
def test_hires(reference, digits):
    result = ac.simulate(hires(), 321.8122, rtol=10.0**-digits, atol=10.0 ** (-digits - 4))
    assert correct_digits(result, published_solution(reference, "hires")) > digits - 2
