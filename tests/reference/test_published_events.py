"""Examples of the Modelica Standard Library 4.0 that switch, with their event times."""

import re

import numpy as np
import pandas as pd
import pytest
from acausal.components import blocks
from acausal.components import electrical as el
from acausal.components import rotational as rot
from acausal.components import thermal as th
from acausal.components import translational as tr
from helpers import both_solvers, circuit, system

import acausal as ac


def characteristic_ideal_diodes():
    diodes = {"Ideal": (0, 0, 0), "With_Ron_Goff": (0.1, 0, -9), "With_Ron_Goff_Vknee": (0.2, 5, 0)}
    branches = {}
    for k, (name, (leak, knee, offset)) in enumerate(diodes.items(), 1):
        wave = blocks.Sine(amplitude=10, f=1, offset=offset)
        branches[f"source{k}"] = el.VoltageSource(v=wave), k, 0
        branches[name] = el.IdealDiode(Ron=leak, Goff=leak, Vknee=knee), k, -k
        branches[f"r{k}"] = el.Resistor(R=1e-3), -k, 0
    return circuit(**branches)


def friction():
    return system(
        "brake.flange_a spring.flange_b",
        "brake.flange_b inertia1.flange_a",
        "brake.support fixed.flange torque.support",
        "clutch.flange_a inertia3.flange_b",
        "clutch.flange_b inertia2.flange_a",
        "inertia2.flange_b spring.flange_a",
        "inertia3.flange_a torque.flange",
        torque=rot.Torque(tau=200 * ac.sin(100 * ac.time) * (ac.time < 0.5)),
        inertia3=rot.Inertia(J=1, initial={"phi": 0, "w": 100}),
        clutch=rot.Clutch(fn_max=160, f_normalized=1),
        inertia2=rot.Inertia(J=0.05, initial={"phi": 0, "w": 90}),
        spring=rot.SpringDamper(c=160, d=1),
        brake=rot.Brake(fn_max=1600, f_normalized=blocks.Step(start_time=0.5)),
        inertia1=rot.Inertia(J=1, initial={"phi": 0, "w": 90}),
        fixed=rot.Fixed(),
    )


def backlash():
    return system(
        "fixed.flange springDamper.flange_a elastoBacklash.flange_a elastoBacklash2.flange_a",
        "inertia1.flange_a springDamper.flange_b",
        "inertia2.flange_a elastoBacklash.flange_b",
        "inertia3.flange_a elastoBacklash2.flange_b",
        fixed=rot.Fixed(),
        springDamper=rot.SpringDamper(c=2e4, d=50),
        elastoBacklash=rot.ElastoBacklash(c=2e4, d=50, b=np.pi / 4),
        elastoBacklash2=rot.ElastoBacklash2(c=2e4, d=50, b=np.pi / 4),
        **{f"inertia{k}": rot.Inertia(J=5, initial={"phi": np.pi / 2, "w": 0}) for k in (1, 2, 3)},
    )


def elasto_gap():
    return system(
        "elastoGap1.flange_a left.flange springDamper1.flange_a",
        "elastoGap1.flange_b mass2.flange_a",
        "elastoGap2.flange_a mass2.flange_b",
        "elastoGap2.flange_b right.flange springDamper2.flange_b",
        "mass1.flange_a springDamper1.flange_b",
        "mass1.flange_b springDamper2.flange_a",
        left=tr.Fixed(s0=-2),
        right=tr.Fixed(s0=2),
        **{f"springDamper{k}": tr.SpringDamper(c=10, d=1.5, s_rel0=1) for k in (1, 2)},
        **{f"elastoGap{k}": tr.ElastoGap(c=10, d=1.5, s_rel0=1.5) for k in (1, 2)},
        **{f"mass{k}": tr.Mass(m=1, initial={"s": 2, "v": 0}) for k in (1, 2)},
    )


def controlled_temperature():
    return system(
        "source.n ground.p resistor.n",
        "source.p switch.p",
        "switch.n resistor.p",
        "air.port conductor.port_b",
        "heatCapacitor.port resistor.heat_port sensor.port conductor.port_a",
        "switch.closed onOffController.y",
        "onOffController.reference ramp.y",
        "onOffController.u sensor.y",
        source=el.VoltageSource(v=10),
        switch=el.IdealSwitch(),
        resistor=el.Resistor(R=10, alpha=1 / 255, T_ref=293.15),
        ground=el.Ground(),
        heatCapacitor=th.HeatCapacitor(C=1),
        conductor=th.ThermalConductor(G=0.1),
        air=th.TemperatureSource(T=293.15),
        sensor=th.TemperatureSensor(),
        ramp=blocks.Ramp(offset=298.15, height=25, start_time=2, duration=6),
        onOffController=blocks.OnOffController(bandwidth=2),
    )


MSL = {
    "CharacteristicIdealDiodes": (characteristic_ideal_diodes, 1e-9),
    "Friction": (friction, 1e-5),
    "Backlash": (backlash, 2e-6),
    "ElastoGap": (elasto_gap, 1e-5),
    "ControlledTemperature": (controlled_temperature, 2e-3),
}
"""With how far the published event times may be off: their runs have errors of their own."""


@both_solvers
@pytest.mark.parametrize("name", MSL)
def test_library_example(reference, name, solver):
    table = pd.read_csv(reference / "msl" / f"{name}.csv", index_col="time")
    sheet = (reference / "msl" / f"{name}.md").read_text(encoding="utf-8")
    build, lateness = MSL[name]
    stop = table.index[-1]
    result = ac.simulate(build(), stop, times=table.index, rtol=1e-8, solver=solver)
    published = table.index[table.index.duplicated()].to_numpy()
    ours = np.array([event.time for event in result.events])
    published, ours = (t[(t > 1e-9) & (t < stop - 1e-9)] for t in (published, ours))
    distances = abs(published[:, None] - ours)
    assert distances.min(axis=1).max() < lateness
    is_corner = np.array(
        [event.source == "ramp" for event in result.events if 1e-9 < event.time < stop - 1e-9]
    )
    assert distances.min(axis=0)[~is_corner].max() < lateness
    is_clear = abs(table.index.to_numpy()[:, None] - [0, *published]).min(axis=1) > lateness
    for column, values in table.items():
        own_error = re.search(rf"`{re.escape(column)}` \| (\S+) \|", sheet)
        if own_error:
            limit = (1.1 * float(own_error[1]) + 2e-6) * np.ptp(values)
            assert abs(result[column] - values).max() <= limit
        else:
            np.testing.assert_array_equal(result[column][is_clear], values[is_clear])
