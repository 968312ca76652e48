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
from helpers import both_solvers, dae, system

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
@both_solvers
def test_robertson(reference, as_dae, solver):
    result = ac.simulate(robertson(as_dae), 1e11, rtol=1e-9, atol=1e-22, solver=solver)
    assert correct_digits(result, published_solution(reference, "robertson")) > 7.5
    np.testing.assert_allclose(result["y*"].sum(axis=0), 1, rtol=1e-12)


@pytest.mark.parametrize("as_dae", [False, True])
def test_robertson_at_default_tolerances(reference, as_dae):
    result = ac.simulate(robertson(as_dae), 1e11)
    assert correct_digits(result, published_solution(reference, "robertson")) > 4
    assert (result["y*"] >= 0).all()


@pytest.mark.parametrize("digits", [4, 6, 8, 10])
@both_solvers
def test_hires(reference, digits, solver):
    result = ac.simulate(
        hires(), 321.8122, rtol=10.0**-digits, atol=10.0 ** (-digits - 4), solver=solver
    )
    assert correct_digits(result, published_solution(reference, "hires")) > digits - 2


def chemakzo():
    def equations(s):
        r1, r2 = 18.7 * s.y1**4 * ac.sqrt(s.y2), 0.58 * s.y3 * s.y4
        r3, r4 = 0.58 / 34.4 * s.y1 * s.y5, 0.09 * s.y1 * s.y4**2
        r5 = 0.42 * s.y6**2 * ac.sqrt(s.y2)
        yield der(s.y1) == -2 * r1 + r2 - r3 - r4
        yield der(s.y2) == -r1 / 2 - r4 - r5 / 2 + 3.3 * (0.9 / 737 - s.y2)
        yield der(s.y3) == r1 - r2 + r3
        yield der(s.y4) == -r2 + r3 - 2 * r4
        yield der(s.y5) == r2 - r3 + r5
        yield s.y6 == 115.83 * s.y1 * s.y4

    return dae(equations, y1=0.444, y2=0.00123, y3=0, y4=0.007, y5=0, y6=None)


def ringmod():
    def equations(s):
        y = [None, *(getattr(s, f"y{k}") for k in range(1, 16))]
        signal, carrier = 0.5 * ac.sin(2e3 * np.pi * ac.time), 2 * ac.sin(2e4 * np.pi * ac.time)
        drops = [y[3] - y[5] - y[7] - carrier, y[6] - y[4] - y[7] - carrier]
        drops += [y[4] + y[5] + y[7] + carrier, y[7] - y[3] - y[6] + carrier]
        d1, d2, d3, d4 = (40.67286402e-9 * (ac.exp(17.7493332 * v) - 1) for v in drops)
        yield 1.6e-8 * der(y[1]) == y[8] - (y[10] - y[11]) / 2 + y[14] - y[1] / 25000
        yield 1.6e-8 * der(y[2]) == y[9] - (y[12] - y[13]) / 2 + y[15] - y[2] / 25000
        currents = [y[10] - d1 + d4, d2 - d3 - y[11], y[12] + d1 - d3, d4 - d2 - y[13]]
        yield 2e-12 * der(y[3:7]) == currents
        yield 1e-8 * der(y[7]) == d1 + d2 - d3 - d4 - y[7] / 50
        yield 4.45 * der(y[8:10]) == [-y[1], -y[2]]
        voltages = [y[1] / 2 - y[3], y[4] - y[1] / 2, y[2] / 2 - y[5], y[6] - y[2] / 2]
        yield 5e-4 * der(y[10:14]) + 17.3 * ac.vector(y[10:14]) == voltages
        yield 2e-3 * der(y[14]) == signal - y[1] - 86.3 * y[14]
        yield 2e-3 * der(y[15]) == -y[2] - 636.3 * y[15]

    return dae(equations, **{f"y{k}": 0 for k in range(1, 16)})


def andrews():
    """In its index-3 form: Newton's laws for each body, projected on the seven angles."""
    masses = [0.04325, 0.00365, 0.02373, 0.00706, 0.07050, 0.00706, 0.05498]
    inertias = [2.194e-6, 4.410e-7, 5.255e-6, 5.667e-7, 1.169e-5, 5.667e-7, 1.912e-5]
    turned_by = np.eye(7)
    turned_by[1, 0] = turned_by[3, 4] = turned_by[5, 6] = 1
    A, B, C = np.array([[-0.06934, -0.00227], [-0.03635, 0.03273], [0.014, 0.072]])

    def equations(s):
        angles = turned_by @ ac.vector([getattr(s, f"q{k}") for k in range(1, 8)])

        def point(origin, *arms):
            """A position, and its slope by each angle. An arm is a body, and lengths along e, n."""
            slope = np.zeros((2, 7))
            for body, along, across in arms:
                cos, sin = ac.cos(angles[body - 1]), ac.sin(angles[body - 1])
                x, y = along * cos - across * sin, along * sin + across * cos
                origin = origin + ac.vector(x, y)
                slope = slope + ac.vector(-y, x)[:, None] * turned_by[body - 1]
            return origin, slope

        F, G, H = (1, 0.007, 0), (5, 0.04, 0), (7, 0, -0.04)
        centres = [point(0, (1, 0.00092, 0)), point(0, F, (2, -0.0115, 0))]
        centres += [point(B, (3, 0.01043, -0.01874)), point(A, G, (4, 0, -0.00579))]
        centres += [point(A, (5, 0.02308, 0.00916)), point(A, H, (6, 0.00579, 0))]
        centres += [point(A, (7, -0.00449, -0.01228))]
        forces = turned_by.T @ (inertias * der(der(angles))) - 0.033 * np.eye(7)[0]
        for mass, (centre, slope) in zip(masses, centres, strict=True):
            forces = forces + mass * der(der(centre)) @ slope
        D, slope = point(B, (3, 0.02, -0.018))
        forces = forces + 4530 * (1 - 0.07785 / np.linalg.norm(D - C)) * (D - C) @ slope
        joint, joint_slope = point(0, F, (2, -0.028, 0))
        ends = [point(B, (3, 0, -0.035)), point(A, G, (4, 0, -0.02)), point(A, H, (6, 0.02, 0))]
        for multipliers, (end, slope) in zip(s.multipliers, ends, strict=True):
            forces = forces + multipliers @ (joint_slope - slope)
            yield joint == end
        yield forces == 0

    start = [-0.0617138900142764, 0, 0.455279819163070, 0.222668390165886]
    start += [0.487364979543843, -0.222668390165886, 1.23054744454982]
    angles = {f"q{k}": value for k, value in enumerate(start, 1)}
    return dae(equations, multipliers=ac.Variable(shape=(3, 2)), **angles)


@both_solvers
def test_chemakzo(reference, solver):
    result = ac.simulate(chemakzo(), 180, rtol=1e-9, solver=solver)
    assert correct_digits(result, published_solution(reference, "chemakzo")) > 7


@both_solvers
def test_ring_modulator(reference, solver):
    result = ac.simulate(ringmod(), 1e-3, rtol=1e-8, times=2, solver=solver)
    assert correct_digits(result, published_solution(reference, "ringmod")) > 3.5


def andrews_solution(reference):
    solution = {}
    for name, value in published_solution(reference, "andrews").items():
        if name.startswith("λ"):
            solution["multipliers[{}][{}]".format(*divmod(int(name[1]) - 1, 2))] = value
        else:
            solution["der(" * name.count("'") + name.strip("'") + ")" * name.count("'")] = value
    return solution


@both_solvers
def test_andrews_mechanism(reference, solver):
    model, solution = ac.compile(andrews()), andrews_solution(reference)
    result = ac.simulate(model, 0.03, rtol=1e-10, solver=solver)
    assert (model.index, len(model.states), len(solution)) == (3, 2, 27)
    assert result["multipliers[0][0]"][0] == pytest.approx(98.5668703962)
    assert correct_digits(result, solution) > 5.5  # the published accelerations have about six
