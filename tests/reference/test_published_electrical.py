"""Examples of the Modelica Standard Library 4.0 with semiconductors and saturation."""

import re

import numpy as np
import pandas as pd
import pytest
from acausal.components import blocks
from acausal.components import electrical as el
from acausal.components import thermal as th
from helpers import both_solvers
from wiring import wired

import acausal as ac


class Transistor(ac.Component):
    C, B, E = el.Pin(), el.Pin(), el.Pin()

    def build(self):
        self.Tr, self.ct = el.NPN(Vt=0.02585), el.Capacitor(C=1e-10)
        self.rtb, self.rtc, self.ground = el.Resistor(R=0.05), el.Resistor(R=0.1), el.Ground()
        self.connect(self.B, self.rtb.p)
        self.connect(self.rtb.n, self.Tr.B, self.ct.p)
        self.connect(self.ct.n, self.ground.p)
        self.connect(self.Tr.C, self.rtc.p)
        self.connect(self.rtc.n, self.C)
        self.connect(self.Tr.E, self.E)


def difference_amplifier():
    burst = blocks.ExpSine(amplitude=0.2, f=2e8, damping=1e7)
    places = ["b1 0", "c1 0", "b2 0", "0 c2", "e 0"]
    return wired(
        V1=(el.VoltageSource(v=burst), "a 0"),
        V2=(el.VoltageSource(v=blocks.Ramp(height=15, duration=1e-9)), "top 0"),
        I1=(el.CurrentSource(i=blocks.Ramp(height=0.16, duration=1e-9)), "e 0"),
        R1=(el.Resistor(R=1e-4), "a b1"),
        R2=(el.Resistor(R=100), "top c1"),
        R3=(el.Resistor(R=1e-4), "b2 0"),
        R4=(el.Resistor(R=100), "top c2"),
        Transistor1=(Transistor(), "c1 b1 e"),
        Transistor2=(Transistor(), "c2 b2 e"),
        **{f"C{k}": (el.Capacitor(C=1e-10), nodes) for k, nodes in enumerate(places, 1)},
    )


def heating_rectifier():
    m = wired(
        source=(el.VoltageSource(v=blocks.Sine(f=1)), "a 0"),
        diode=(el.Diode(Ids=1e-6, N=1, EG=1.11, XTI=3, TNOM=300.15, Maxexp=15, R=1e8), "a k"),
        Capacitor1=(el.Capacitor(C=1), "k 0"),
        R=(el.Resistor(R=1), "k 0"),
    )
    m.conductor, m.HeatCapacitor1 = th.ThermalConductor(G=10), th.HeatCapacitor(C=1)
    m.connect(m.diode.heat_port, m.conductor.port_a)
    m.connect(m.conductor.port_b, m.HeatCapacitor1.port)
    return m


def overvoltage_protection():
    return wired(
        source=(el.VoltageSource(v=blocks.Sine(amplitude=10, f=5)), "a 0"),
        Rv=(el.Resistor(R=20), "a b"),
        RL=(el.Resistor(R=2000), "b 0"),
        CL=(el.Capacitor(C=1e-7), "b 0"),
        zDiode=(el.ZDiode(), "0 k"),
        zDiode1=(el.ZDiode(), "b k"),
    )


def show_saturating_inductor():
    return wired(
        source=(el.VoltageSource(v=1.25 * ac.cos(ac.time)), "a 0"),
        SaturatingInductance1=(el.SaturatingInductor(Lzer=2, Lnom=1, Inom=1, Linf=0.5), "a 0"),
        Inductance1=(el.Inductor(L=1), "a 0"),
    )


MSL = {
    "DifferenceAmplifier": difference_amplifier,
    "HeatingRectifier": heating_rectifier,
    "OvervoltageProtection": overvoltage_protection,
    "ShowSaturatingInductor": show_saturating_inductor,
}


@both_solvers
@pytest.mark.parametrize("name", MSL)
def test_library_example(reference, name, solver):
    table = pd.read_csv(reference / "msl" / f"{name}.csv", index_col="time")
    sheet = (reference / "msl" / f"{name}.md").read_text(encoding="utf-8")
    result = ac.simulate(MSL[name](), table.index[-1], times=table.index, rtol=1e-8, solver=solver)
    for column, values in table.items():
        own_error = float(re.search(rf"`{re.escape(column)}` \| (\S+) \|", sheet)[1])
        assert abs(result[column] - values).max() <= (1.1 * own_error + 1e-6) * np.ptp(values)
