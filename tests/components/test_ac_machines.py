"""Three-phase machines against their equivalent circuits, and solutions in other coordinates."""

import numpy as np
import pytest
from acausal.components import electrical as el
from acausal.components import machines
from acausal.components import rotational as rot
from acausal.components import thermal as th
from helpers import assert_follows, both_solvers, system
from scipy.integrate import solve_ivp

import acausal as ac

W = 100 * np.pi
AXES = 2 * np.pi / 3 * np.arange(3)
PEAK = 100 * 2**0.5
XM = 3 * (1 - 0.0667) ** 0.5
"""The main reactance of the default induction machine; each leakage has the rest of 3 Ω."""


def mains(peak=PEAK, phase=0):
    return [el.VoltageSource(v=peak * ac.cos(W * ac.time + phase - axis)) for axis in AXES]


def fed(motor, sources, load, wiring="star"):
    m = system("motor.flange load.flange", motor=motor, load=load, ground=el.Ground())
    m.source = sources
    m.connect(m.ground.p, *(source.n for source in sources))
    for k, source in enumerate(sources):
        m.connect(source.p, motor.plug_sp[k], *[motor.plug_sn[k - 1]] * (wiring == "delta"))
    if wiring != "delta":
        m.connect(*motor.plug_sn, *[m.ground.p] * (wiring == "grounded"))
    return m


def waves(phasor, t):
    return np.real(phasor * np.exp(1j * (W * t - AXES[:, None])))


def settled(m, stop):
    return ac.simulate(m, stop, times=np.linspace(stop - 0.02, stop, 41), rtol=1e-8)


@pytest.mark.parametrize(
    ("slip", "Gc", "wiring"),
    [(0.04, 0, "star"), (-0.03, 0.02, "star"), (0.2, 0, "delta"), (0.04, 0.02, "delta")],
)
def test_the_equivalent_circuit_of_the_induction_machine(slip, Gc, wiring):
    motor = machines.IM_SquirrelCage(Gc=Gc, Lrsigma=0.15 / W)
    result = settled(fed(motor, mains(), rot.Speed(w=(1 - slip) * W / 2), wiring), 1.5)
    v = PEAK * (1 - np.exp(-2j * np.pi / 3) * (wiring == "delta"))
    gap = 1 / (1 / (1j * XM) + 1 / (0.04 / slip + 0.15j))
    field = 1j * (3 - XM) + gap
    i = v / (0.03 + 1 / (Gc + 1 / field))
    behind = v - 0.03 * i
    ir = behind * gap / field / (0.04 / slip + 0.15j)
    assert_follows(result["motor.is_"], waves(i, result.t))
    assert_follows(result["motor.tau_shaft"], 1.5 * abs(ir) ** 2 * 0.04 / slip / (W / 2))
    losses = 0.03 * abs(i) ** 2 + 0.04 * abs(ir) ** 2 + Gc * abs(behind) ** 2
    assert_follows(result["motor.loss_power"], 1.5 * losses)


@both_solvers
def test_a_direct_start_against_fluxes_in_the_synchronous_frame(solver):
    m = fed(machines.IM_SquirrelCage(d_windage=0.006), mains(), rot.Torque(tau=0))
    result = ac.simulate(m, 0.6, rtol=1e-8, solver=solver)
    inverse = np.linalg.inv(np.array([[3, XM], [XM, 3]]) / W)

    def rates(t, x):
        (stator, rotor), w = inverse @ x[:2], x[2].real
        torque = 3 * (x[0].conjugate() * stator).imag
        return (
            PEAK - 0.03 * stator - 1j * W * x[0],
            -0.04 * rotor - 1j * (W - 2 * w) * x[1],
            (torque - 0.006 * w * abs(w)) / 0.29,
        )

    x = solve_ivp(rates, (0, 0.6), [0j] * 3, "DOP853", result.t, rtol=1e-11, atol=1e-12).y
    assert x[2, -1].real > 0.95 * W / 2
    assert_follows(result["motor.w_mechanical"], x[2].real)
    assert_follows(result["motor.is_"], waves(inverse[0] @ x[:2], result.t))


def test_a_common_voltage_meets_only_the_zero_sequence_inductance():
    sources = [el.VoltageSource(v=3) for _ in AXES]
    m = fed(machines.IM_SquirrelCage(Lszero=6e-4), sources, rot.Torque(tau=0), "grounded")
    result = ac.simulate(m, 0.1)
    assert_follows(result["motor.is_"], 100 * (1 - np.exp(-result.t / 0.02)))


@pytest.mark.parametrize(("has_cage", "Gc"), [(True, 0), (False, 0), (False, 0.02)])
def test_the_phasor_diagram_of_the_synchronous_machine(has_cage, Gc):
    motor = machines.SM_PermanentMagnet(use_damper_cage=has_cage, Gc=Gc, Lmq=0.5 / W)
    result = settled(fed(motor, mains(phase=2), rot.Speed(w=W / 2)), 1)
    v, emf = PEAK * np.exp(2j), 112.3 * 2**0.5
    # The source with Rs and Gc, as its Thévenin equivalent.
    source, R = v / (1 + 0.03 * Gc), 0.03 / (1 + 0.03 * Gc)
    d, q = np.linalg.solve([[R, -0.6], [0.4, R]], [source.real, source.imag - emf])
    i = d + 1j * q + Gc * (source - R * (d + 1j * q))
    assert_follows(result["motor.is_"], waves(i, result.t))
    assert_follows(result["motor.tau_shaft"], 3 * (emf - 0.2 * d) * q / W)


@both_solvers
def test_a_swinging_rotor_with_a_cage_against_its_fluxes(solver):
    motor = machines.SM_PermanentMagnet(Lmq=0.5 / W, Rrq=0.06, initial={"w_mechanical": W / 2})
    m = fed(motor, mains(phase=np.pi / 2), rot.Torque(tau=-120))
    result = ac.simulate(m, 0.3, rtol=1e-8, solver=solver)
    magnets = 112.3 * 2**0.5 / W
    along_d, along_q = (np.linalg.inv((X + np.diag([0.1, 0.05])) / W) for X in (0.3, 0.5))

    def rates(t, x):
        (d, rd), (q, rq), (w, angle) = along_d @ (x[:2] - magnets), along_q @ x[2:4], x[4:]
        v = 1j * PEAK * np.exp(1j * (W * t - angle))
        dw = 2 * (3 * (x[0] * q - x[2] * d) - 120) / 0.29
        stator = v.real - 0.03 * d + w * x[2], v.imag - 0.03 * q - w * x[0]
        return stator[0], -0.04 * rd, stator[1], -0.06 * rq, dw, w

    start = [magnets, magnets, 0, 0, W, 0]
    x = solve_ivp(rates, (0, 0.3), start, "DOP853", result.t, rtol=1e-12, atol=1e-12).y
    assert_follows(result["motor.idq_sr"], [along_d[0] @ (x[:2] - magnets), along_q[0] @ x[2:4]])
    assert_follows(2 * result["motor.w_mechanical"] - W, x[4] - W, 1e-4)


@pytest.mark.parametrize(
    ("kind", "warming", "warmed"),
    [
        (machines.IM_SquirrelCage, {}, {"Rr": 0.05}),
        (
            machines.SM_PermanentMagnet,
            {"psi_m": 0.5, "alpha_Br": -0.001},
            {"psi_m": 0.45, "Rrd": 0.05},
        ),
    ],
)
def test_a_machine_at_120_degrees_is_one_with_other_parameters(kind, warming, warmed):
    hot = kind(alpha20s=0.004, alpha20r=0.0025, Gc=0.01, **warming)
    m = fed(hot, mains(phase=-np.pi / 2), rot.Speed(w=140))
    m.oven = th.TemperatureSource(T="120 degC")
    m.connect(hot.heat_port, m.oven.port)
    other = fed(kind(Rs=0.042, Gc=0.01, **warmed), mains(phase=-np.pi / 2), rot.Speed(w=140))
    a, b = (ac.simulate(each, 0.05, rtol=1e-8) for each in (m, other))
    assert_follows(a["motor.is_"], b["motor.is_"])
    assert_follows(a["oven.port.Q_flow"], b["motor.loss_power"])


def test_open_phases_show_the_back_emf():
    motor = machines.SM_PermanentMagnet()
    m = system("motor.flange load.flange", motor=motor, load=rot.Speed(w=W / 2), ground=el.Ground())
    m.connect(*motor.plug_sn, m.ground.p)
    result = ac.simulate(m, 0.04, rtol=1e-8)
    assert_follows(result["motor.vs"], waves(112.3j * 2**0.5, result.t))


@both_solvers
def test_currents_that_follow_the_rotor_give_a_constant_torque(solver):
    motor = machines.SM_PermanentMagnet(use_damper_cage=False, psi_m=0.1, p=4, Jr=0.01)
    sources = [el.CurrentSource(i=5 * ac.sin(4 * motor.phi_mechanical - axis)) for axis in AXES]
    result = ac.simulate(fed(motor, sources, rot.Torque(tau=0), "grounded"), 0.2, solver=solver)
    assert_follows(result["motor.w_mechanical"], 1.5 * 4 * 0.1 * 5 / 0.01 * result.t)
    power = -sum(result["source[*].v"] * result["source[*].i"])
    assert_follows(power, 3 * 300 * result.t + 1.5 * 0.03 * 25)
