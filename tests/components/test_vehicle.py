"""The vehicle, and the other parts whose force follows the speed."""

import numpy as np
import pytest
from acausal.components import electrical as el
from acausal.components import rotational as rot
from acausal.components import translational as tr
from helpers import assert_follows, assert_names, both_solvers, circuit, message_of, system
from scipy.integrate import solve_ivp

import acausal as ac

G = 9.80665
CAR = {"m": 1000, "J": 9, "R": 0.3, "A": 2, "Cd": 0.5}


def sliding(part, start, port="flange"):
    return system(f"body.flange_a part.{port}", body=tr.Mass(m=2, initial={"v": start}), part=part)


def turning(part, start, port="flange"):
    body = rot.Inertia(J=2, initial={"w": start})
    return system(f"body.flange_a part.{port}", body=body, part=part)


@pytest.mark.parametrize("start", [3, -3, 0])
def test_quadratic_drag_slows_a_body_along_a_hyperbola(start):
    runs = {
        "body.v": ac.simulate(sliding(tr.QuadraticDrag(k=4), start), 2),
        "body.w": ac.simulate(turning(rot.QuadraticDrag(k=4), start), 2),
    }
    for name, result in runs.items():
        speed = start / (1 + 2 * abs(start) * result.t)
        assert_follows(result[name], speed)
        assert_follows(result["part.loss_power"], 4 * abs(speed) ** 3)


@pytest.mark.parametrize("start", [1, -1])
@pytest.mark.parametrize("keeps", [True, False])
@pytest.mark.parametrize("is_quadratic", [True, False])
def test_sources_that_follow_the_speed(start, keeps, is_quadratic):
    kind = "Quadratic" if is_quadratic else "Linear"
    force, torque = (
        getattr(tr, kind + "SpeedDependentForce"),
        getattr(rot, kind + "SpeedDependentTorque"),
    )
    pushed = ac.simulate(sliding(force(f_nominal=-4, v_nominal=2, force_direction=keeps), start), 1)
    fan = torque(tau_nominal=-4, w_nominal=2, torque_direction=keeps)
    t = pushed.t * (start if keeps else 1)  # a load that keeps its direction accelerates a reversal
    expected = start / (1 + t / 2) if is_quadratic else start * np.exp(-t)
    assert_follows(pushed["body.v"], expected)
    assert_follows(ac.simulate(turning(fan, start), 1)["body.w"], expected)


@both_solvers
@pytest.mark.parametrize("law", [[[0, 1], [10, 21]], ac.Table([0, 10], [1, 21])])
def test_bearings_and_guides_stop_a_body_and_hold_it_up_to_their_peak(solver, law):
    shaft = turning(rot.BearingFriction(tau_pos=law, peak=2), -3, "flange_a")
    slide = sliding(tr.SupportFriction(f_pos=law, peak=2), -3, "flange_a")
    push = ac.maximum(ac.time - 2, 0)
    shaft.drive, slide.drive = rot.Torque(tau=push), tr.Force(f=push)
    for m, name in [(shaft, "body.w"), (slide, "body.v")]:
        m.connect(m.drive.flange, m.part.flange_b)
        result = ac.simulate(m, 6, solver=solver)
        stopping = np.minimum(0.5 - 3.5 * np.exp(-result.t), 0)
        assert_follows(result[name], stopping + np.maximum(result.t - 4, 0) / 2)


def test_a_linear_motor_recoils_on_its_support():
    m = circuit(
        source=(el.VoltageSource(v=6), 1, 0),
        r=(el.Resistor(R=4), 1, 2),
        emf=(tr.TranslationalEMF(k=2), 2, 0),
    )
    m.coil, m.magnet = tr.Mass(m=1), tr.Mass(m=2)
    m.connect(m.emf.flange, m.coil.flange_a)
    m.connect(m.emf.support, m.magnet.flange_a)
    result = ac.simulate(m, 3)
    decay = np.exp(-1.5 * result.t)
    assert_follows(result["coil.v"], 2 * (1 - decay))
    assert_follows(result["magnet.v"], decay - 1)
    assert_follows(result["emf.f_electrical"], 3 * decay)


@both_solvers
def test_a_vehicle_coasts_down_along_a_tangent_and_stays(solver):
    result = ac.simulate(tr.Vehicle(**CAR, initial={"v": 30}), 200, solver=solver)
    scale = np.sqrt(0.015 * 1000 * G / 0.6)
    angle = np.maximum(np.arctan(30 / scale) - 0.6 * scale / 1100 * result.t, 0)
    assert_follows(result["v"], scale * np.tan(angle))
    assert angle[-1] == 0


@both_solvers
def test_a_vehicle_with_a_trailer_rolls_back_and_then_climbs_in_a_gusty_wind(solver):
    def slope(s):
        return 0.06 + 0.03 * np.sin(s / 40)

    def rates(t, state):
        s, v, _ = state
        angle, air = np.arctan(slope(s)), v - 8 * np.sin(t / 3)
        road = 1000 * G * (np.sin(angle) + 0.015 * np.cos(angle) * np.clip(v / 1e-3, -1, 1))
        return v, (10 * t / 0.3 - road - 0.6 * air * abs(air)) / 1400, v * np.sin(angle)

    m = system(
        "motor.flange car.flange_r",
        "car.flange_t trailer.flange_a",
        motor=rot.Torque(tau=10 * ac.time),
        car=tr.Vehicle(**CAR, v_wind=8 * ac.sin(ac.time / 3)),
        trailer=tr.Mass(m=300),
    )
    m.car.inclination = slope(m.car.s)
    result = ac.simulate(m, 60, solver=solver, rtol=1e-8)
    s, v, h = solve_ivp(rates, (0, 60), [0, 0, 0], "LSODA", result.t, rtol=1e-10, atol=1e-12).y
    assert v.min() < -1 and v.max() > 10
    assert_follows(result["car.v"], v)
    assert_follows(result["car.s"], s)
    audit = result.energy()
    assert audit.stored["car"] == pytest.approx(550 * v[-1] ** 2 + 1000 * G * h[-1], rel=1e-5)
    assert abs(audit.error["car"]) < 1e-3 * abs(audit.supplied["car"])


def test_a_steady_start_finds_the_speed_downhill_in_a_headwind():
    result = ac.simulate(tr.Vehicle(**CAR, inclination=-0.1, v_wind=-5), 1, initial="steady")
    assert_follows(result["v"], np.sqrt(1000 * G * 0.085 / np.sqrt(1.01) / 0.6) - 5)


def test_a_brake_holds_a_vehicle_on_a_hill():
    car, brake = tr.Vehicle(**CAR, inclination=0.75), rot.Brake(fn_max=1e4, f_normalized=1)
    result = ac.simulate(system("car.flange_r brake.flange_a", car=car, brake=brake), 10)
    assert_follows(result["brake.tau"], -0.6 * 1000 * G * 0.3)
    assert abs(result["car.s"]).max() < 1e-12


@pytest.mark.parametrize(
    ("make", "word"),
    [
        (lambda: tr.Vehicle(**CAR | {"R": 0}), "radius"),
        (lambda: tr.Vehicle(**CAR, v_reg=0), "v_reg"),
        (lambda: sliding(tr.LinearSpeedDependentForce(f_nominal=1, v_nominal=0), 1), "v_nominal"),
        (lambda: rot.BearingFriction(tau_pos=[1, 2, 3]), "[w, tau]"),
    ],
)
def test_bad_values_are_explained(make, word):
    assert_names(message_of(lambda: ac.simulate(make(), 1)), word)
