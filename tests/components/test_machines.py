"""DC machines, linear actuators and the Peltier module. Data without a source are synthetic."""

import numpy as np
import pandas as pd
import pytest
from acausal.components import blocks, machines
from acausal.components import electrical as el
from acausal.components import rotational as rot
from acausal.components import thermal as th
from acausal.components import translational as tr
from helpers import assert_follows, assert_names, both_solvers, circuit, message_of, system
from scipy.integrate import solve_ivp

import acausal as ac

pytestmark = pytest.mark.quick

RPM = np.pi / 30


def solved(rates, start, t):
    return solve_ivp(rates, (0, t[-1]), start, "LSODA", t, rtol=1e-11, atol=1e-12).y


def drive(motor, v=100, tau=0, wiring=("source.p motor.pin_ap", "motor.pin_an source.n"), **more):
    return system(
        *wiring,
        "source.n ground.p",
        "motor.flange load.flange",
        motor=motor,
        source=el.VoltageSource(v=v),
        ground=el.Ground(),
        load=rot.Torque(tau=tau),
        **more,
    )


SERIES = ("source.p motor.pin_ap", "motor.pin_an motor.pin_ep", "motor.pin_en source.n")
PARALLEL = ("source.p motor.pin_ap motor.pin_ep", "source.n motor.pin_an motor.pin_en")


@both_solvers
def test_dcpm_start_of_the_standard_library(reference, solver):
    table = pd.read_csv(reference / "msl" / "DCPM_Start.csv", index_col="time")
    m = drive(
        machines.DC_PermanentMagnet(),
        v=blocks.Ramp(height=100, duration=0.8, start_time=0.2),
        tau=blocks.Step(height=-63.66, start_time=1.5),
        inertia=rot.Inertia(J=0.15),
    )
    m.connect(m.motor.flange, m.inertia.flange_a)
    result = ac.simulate(m, 2, times=table.index, rtol=1e-10, solver=solver)
    for ours, theirs, limit in [
        ("motor.ia", "dcpm.la.i", 2e-6),
        ("inertia.phi", "loadInertia.phi", 3e-9),
        ("inertia.w", "loadInertia.w", 2e-7),
    ]:
        assert abs(result[ours] - table[theirs]).max() < limit * np.ptp(table[theirs]), ours


@both_solvers
def test_every_loss_warms_a_reversing_motor_on_a_free_housing(solver):
    motor = machines.DC_PermanentMagnet(
        k=0.6, alpha_Br=-1e-3, alpha20a=4e-3, V_brush=2, Gc=0.02, d=0.03, d_windage=2e-4, Js=0.4
    )
    m = drive(motor, v=100 * ac.sin(6 * ac.time), tau=-5, body=th.HeatCapacitor(C=30))
    m.housing = rot.Inertia(J=0.1)
    m.connect(motor.heat_port, m.body.port)
    m.connect(motor.support, m.housing.flange_a)
    result = ac.simulate(m, 1, rtol=1e-8, solver=solver)

    def rates(t, x):
        i, rotor, stator, rise = x
        w, R, k = rotor - stator, 0.05 * (1 + 4e-3 * rise), 0.6 * (1 - 1e-3 * rise)
        drop, drag = R * i + 2 * np.clip(i, -1, 1), (0.03 + 2e-4 * abs(w) + 0.02 * k**2) * w
        torque, heat = k * i - drag, drop * i + drag * w
        di = (100 * np.sin(6 * t) - drop - k * w) / 0.0015
        return di, (torque - 5) / 0.15, -torque / 0.5, heat / 30

    i, rotor, stator, rise = solved(rates, [0, 0, 0, 0], result.t)
    assert_follows(result["motor.ia"], i)
    assert_follows(result["motor.w_mechanical"], rotor - stator)
    assert_follows(result["housing.w"], stator)
    assert_follows(result["body.T"] - 293.15, rise)


@pytest.mark.parametrize(
    ("kind", "wiring"),
    [
        (machines.DC_PermanentMagnet, {}),
        (machines.DC_ShuntExcited, {}),
        (machines.DC_ElectricalExcited, {"wiring": PARALLEL}),
        (machines.DC_SeriesExcited, {"wiring": SERIES}),
    ],
)
def test_a_warm_machine_with_brushes_meets_its_rated_point(kind, wiring):
    field = {"alpha20e": 4e-3} if kind is machines.DC_SeriesExcited else {}
    motor = kind(w_nominal=150, Ta_nominal=368.15, alpha20a=4e-3, V_brush=2, **field)
    m = drive(motor, **wiring, oven=th.TemperatureSource(T=368.15))
    m.load.tau = -(98 - 130 * (0.06 if field else 0.05)) * 100 / 150
    m.connect(motor.heat_port, m.oven.port)
    result = ac.simulate(m, 1, initial="steady")
    assert_follows(result["motor.ia"], 100)
    assert_follows(result["motor.w_mechanical"], 150)


def test_the_start_of_a_series_machine():
    result = ac.simulate(drive(machines.DC_SeriesExcited(), tau=-60, wiring=SERIES), 1, rtol=1e-8)
    k = 94 / (1410 * RPM * 100)

    def rates(t, x):
        i, w = x
        return (100 - 0.06 * i - k * i * w) / 0.002, (k * i**2 - 60) / 0.15

    i, w = solved(rates, [0, 0], result.t)
    assert_follows(result["motor.ie"], i)
    assert_follows(result["motor.w_mechanical"], w)


@pytest.mark.parametrize(
    "make",
    [
        lambda: drive(machines.DC_ShuntExcited(), v=-100),
        lambda: drive(machines.DC_ElectricalExcited(), v=-100, wiring=PARALLEL),
    ],
)
def test_a_shunt_machine_turns_forward_on_a_reversed_supply(make):
    result = ac.simulate(make(), 0.5, rtol=1e-8)

    def rates(t, x):
        ia, ie, w = x
        k = 2 / np.pi * ie
        return (-100 - 0.05 * ia - k * w) / 0.0015, -100 - 100 * ie, k * ia / 0.15

    ia, ie, w = solved(rates, [0, 0, 0], result.t)
    assert_follows(result["source.i"], -ia - ie)
    assert_follows(result["motor.w_mechanical"], w)
    assert_follows(result["motor.loss_power"], 0.05 * ia**2 + 100 * ie**2)


def test_a_motor_without_inductance_or_inertia():
    model = ac.compile(drive(machines.DC_PermanentMagnet(k=0.5), tau=-10))
    result = ac.simulate(model, 0.2, parameters={"motor.La": 0})
    assert_follows(result["motor.w_mechanical"], 198 * (1 - np.exp(-result.t / 0.03)))
    result = ac.simulate(model, 0.2, parameters={"motor.La": 0, "motor.Jr": 0})
    assert_follows(result["motor.w_mechanical"], 198)


def test_an_impossible_rated_point_names_the_remedy():
    m = drive(machines.DC_PermanentMagnet(Ra=2))
    assert_names(message_of(lambda: ac.simulate(m, 1)), "motor", "k must", "Va_nominal")


def actuated(coil, v):
    m = circuit(source=(el.VoltageSource(v=v), 1, 0), coil=(coil, 1, 0))
    m.mass, m.spring, m.frame = tr.Mass(m=0.02), tr.SpringDamper(c=4000, d=1), tr.Fixed()
    m.connect(m.frame.flange, m.spring.flange_a)
    m.connect(coil.flange, m.mass.flange_a, m.spring.flange_b)
    return m


@pytest.mark.parametrize("slope", [0, 500])
def test_voice_coil(slope):
    k = ac.Table([-0.01, 0.01], [6 - 0.01 * slope, 6 + 0.01 * slope]) if slope else 6
    m = actuated(machines.VoiceCoil(R=4, L=1e-3, k=k), 10 * ac.sin(300 * ac.time))
    result = ac.simulate(m, 0.05, rtol=1e-8)

    def rates(t, x):
        i, s, v = x
        k = 6 + slope * s
        return (10 * np.sin(300 * t) - 4 * i - k * v) / 1e-3, v, (k * i - 4000 * s - v) / 0.02

    i, s, _ = solved(rates, [0, 0, 0], result.t)
    assert_follows(result["coil.i"], i)
    assert_follows(result["mass.s"], s)


def test_solenoid_against_its_flux_linkage_as_the_state():
    coil = machines.Solenoid(R=10, N=500, area=1e-4, l0=2e-3, l_iron=2e-4, L_leak=5e-3)
    result = ac.simulate(actuated(coil, -4.5), 0.05, rtol=1e-8)

    def inductance(s):
        return 5e-3 + 4e-7 * np.pi * 25 / (2.2e-3 + s)

    def rates(t, x):
        psi, s, v = x
        i, slope = psi / inductance(s), inductance(s + 1e-20j).imag / 1e-20
        return -4.5 - 10 * i, v, (i**2 / 2 * slope - 4000 * s - v) / 0.02

    psi, s, _ = solved(rates, [0, 0, 0], result.t)
    assert_follows(result["coil.i"], psi / inductance(s))
    assert_follows(result["mass.s"], s)


def test_a_peltier_module_reaches_the_limits_of_its_data_sheet():
    V_max, I_max, dT_max, hot = 15, 6, 67, 300
    S = V_max / hot
    R = S * (hot - dT_max) / I_max
    G = R * I_max**2 / (2 * dT_max)
    module = machines.Peltier(S=S, R=R, G=G)
    m = circuit(source=(el.CurrentSource(i=I_max), 0, 1), module=(module, 1, 0))
    m.plate, m.sink = th.HeatCapacitor(C=10, initial={"T": hot}), th.TemperatureSource(T=hot)
    m.connect(module.port_a, m.plate.port)
    m.connect(module.port_b, m.sink.port)
    result = ac.simulate(m, 300, rtol=1e-8)
    assert_follows(-result["module.dT"], dT_max * (1 - np.exp(-result.t * (S * I_max + G) / 10)))
    assert result.final["module.v"] == pytest.approx(V_max)
    assert result.final["sink.port.Q_flow"] == pytest.approx(V_max * I_max)
