"""Gears, levers and screws, with and without loss."""

import numpy as np
import pytest
from acausal.components import blocks
from acausal.components import rotational as rot
from acausal.components import translational as tr
from helpers import assert_follows, assert_names, both_solvers, message_of, system
from scipy.integrate import solve_ivp

import acausal as ac


def test_a_lever_on_a_free_pivot_and_a_rod_obey_lagrange_s_equations():
    m = system(
        "push.flange a.flange_a",
        "a.flange_b lever.flange_a",
        "lever.flange_b rod.flange_a",
        "rod.flange_b b.flange_a",
        "lever.support pivot.flange_a",
        push=tr.Force(f=1),
        a=tr.Mass(m=1, initial={"s": 0}),
        lever=tr.Lever(ratio=-3),
        rod=tr.Rod(L=2),
        b=tr.Mass(m=2),
        pivot=tr.Mass(m=5, initial={"s": 0}),
    )
    result = ac.simulate(m, 2)
    arms = np.array([-3, 4])  # a = −3·b + 4·pivot
    b, pivot = np.linalg.solve(np.diag([2, 5]) + np.outer(arms, arms), arms)
    assert_follows(result["b.s"] - 2, b * result.t**2 / 2)
    assert_follows(result["rod.s"] - 1, b * result.t**2 / 2)
    assert_follows(result["pivot.s"], pivot * result.t**2 / 2)


@pytest.mark.parametrize(
    "gear", [lambda: rot.IdealGearR2T(ratio=4), lambda: tr.IdealRollingWheel(radius=0.25)]
)
def test_rotation_becomes_travel_and_the_supports_take_the_reactions(gear):
    m = system(
        "drive.flange rotor.flange_a",
        "rotor.flange_b gear.flange_r",
        "gear.flange_t mass.flange_a",
        "gear.support_t road.flange_a",
        "gear.support_r housing.flange_a",
        drive=rot.Torque(tau=1),
        rotor=rot.Inertia(J=1),
        gear=gear(),
        mass=tr.Mass(m=16),
        road=tr.Mass(m=32),
        housing=rot.Inertia(J=2),
    )
    result = ac.simulate(m, 2)
    passed = 1 / (1 + 1 / 2 + 16 / 16 + 16 / 32)
    assert_follows(result["rotor.w"], (1 - passed) * result.t)
    assert_follows(result["housing.w"], passed / 2 * result.t)
    assert_follows(result["mass.v"], 4 * passed / 16 * result.t)
    assert_follows(result["road.v"], -4 * passed / 32 * result.t)


def test_a_planetary_gear_with_three_free_shafts():
    m = system(
        "drive.flange sun.flange_a gear.sun",
        "ring.flange_a gear.ring",
        "carrier.flange_a gear.carrier",
        drive=rot.Torque(tau=1),
        gear=rot.IdealPlanetary(ratio=3),
        sun=rot.Inertia(J=1),
        ring=rot.Inertia(J=2),
        carrier=rot.Inertia(J=7),
    )
    result = ac.simulate(m, 2)
    shares = np.array([1, 3]) / 4
    sun, ring = np.linalg.solve(np.diag([1, 2]) + 7 * np.outer(shares, shares), [1, 0])
    assert_follows(result["sun.w"], sun * result.t)
    assert_follows(result["ring.w"], ring * result.t)
    assert_follows(result["carrier.w"], (sun + 3 * ring) / 4 * result.t)


def geared(gear, tau_a, tau_b, J_a=1, J_b=4):
    return system(
        "drive.flange a.flange_a gear.flange_a",
        "load.flange b.flange_a gear.flange_b",
        drive=rot.Torque(tau=tau_a),
        a=rot.Inertia(J=J_a),
        gear=gear,
        b=rot.Inertia(J=J_b),
        load=rot.Torque(tau=tau_b),
    )


def stick_slip(acceleration, t):
    """Moreau's time stepping. `acceleration(t, direction)` is that of the sliding body."""
    fine = np.linspace(0, t[-1], 200 * (len(t) - 1) + 1)
    step, speeds = fine[1], [0.0]
    up, down = (step * acceleration(fine[1:] - step / 2, side) for side in (1, -1))
    for forward, backward in zip(up.tolist(), down.tolist(), strict=True):
        speeds.append(max(speeds[-1] + forward, 0) + min(speeds[-1] + backward, 0))
    return np.array(speeds[::200])


@both_solvers
@pytest.mark.parametrize(
    ("ratio", "eta1", "eta2", "bearing_a", "bearing_b"),
    [(2, 0.8, 0.6, 0.2, 0.1), (-2, 0.5, 0.5, 0, 0), (2, 0.4, -0.5, 0, 0), (2, 1, 1, 0, 0)],
)
def test_a_lossy_gear_in_all_four_quadrants(solver, ratio, eta1, eta2, bearing_a, bearing_b):
    def torques(t):
        return 2 * np.sin(t), 3 * np.sin(2.3 * t + 3)

    def acceleration(t, side):
        """With a bearing on each side of the mesh, and the inertia 1 on each."""
        on_a, on_b = torques(t)
        on_a, on_b = on_a - side * bearing_a, on_b / ratio - side * bearing_b
        driving, driven = (eta1 * on_a + on_b) / (eta1 + 1), (on_a + eta2 * on_b) / (1 + eta2)
        return np.where(side * (on_a - on_b) > 0, driving, driven)

    row = [0, eta1, eta2, eta1 * bearing_a + bearing_b, bearing_a / eta2 + bearing_b]
    m = geared(rot.LossyGear(ratio=ratio, loss_table=[row]), *torques(ac.time))
    result = ac.simulate(m, 12, times=501, solver=solver, rtol=1e-7)
    expected = stick_slip(acceleration, result.t)
    assert_follows(result["a.w"], expected, 2e-4)
    assert expected.min() < 0 < expected.max()
    assert abs(result["a.w"][expected == 0]).max() < 1e-9
    assert result["gear.loss_power"].min() > -1e-9


def test_the_losses_of_a_gear_follow_their_table_at_a_prescribed_speed():
    rows = np.array([[0, 0.7, 0.6, 0.1, 0.2], [4, 0.9, 0.8, 0.3, 0.4], [20, 0.95, 0.9, 0.5, 0.6]])
    m = system(
        "drive.flange gear.flange_a",
        "gear.flange_b load.flange",
        drive=rot.Speed(w=10 * ac.cos(ac.time)),
        gear=rot.LossyGear(ratio=5, loss_table=rows),
        load=rot.Torque(tau=-50),
    )
    result = ac.simulate(m, 6, times=501)
    w = 10 * np.cos(result.t)
    eta1, eta2, bf1, bf2 = (np.interp(abs(w), rows[:, 0], column) for column in rows.T[1:])
    assert_follows(
        result["gear.flange_a.tau"], np.where(w > 0, (10 + bf1) / eta1, eta2 * (10 - bf2))
    )


@both_solvers
def test_no_load_turns_a_gear_that_locks_itself(solver):
    m = geared(rot.LossyGear(ratio=2, eta_mf1=0.4, eta_mf2=-0.1), 0, 1e4 * ac.sin(5 * ac.time))
    assert abs(ac.simulate(m, 3, solver=solver)["a.phi"]).max() < 1e-12


def test_a_steady_start_of_a_lossy_gear_against_a_fan():
    m = geared(rot.LossyGear(ratio=2, eta_mf1=0.8, eta_mf2=0.7, tau_bf1=0.4), 5, 0)
    m.fan = rot.QuadraticDrag(k=0.2)
    m.connect(m.fan.flange, m.b.flange_b)
    assert_follows(ac.simulate(m, 1, initial="steady")["b.w"], 6)


def jack(tau, weight=1000, J=1e-4, **thread):
    """A square thread of 4 mm lead on 30 mm, under 100 kg."""
    return system(
        "drive.flange rotor.flange_a screw.flange_r",
        "screw.flange_t mass.flange_a gravity.flange",
        drive=rot.Torque(tau=tau),
        rotor=rot.Inertia(J=J),
        screw=tr.LeadScrew(**{"lead": 0.004, "diameter": 0.03} | thread),
        mass=tr.Mass(m=100),
        gravity=tr.Force(f=-weight),
    )


def torque_per_load(side, mu, flank_angle=0):
    """Compute the torque from the helix angle and the friction angle."""
    helix, friction = np.arctan(0.004 / (np.pi * 0.03)), np.arctan(mu / np.cos(flank_angle))
    return 0.015 * np.tan(helix + side * friction)


@both_solvers
@pytest.mark.parametrize(("mu", "hand"), [(0, 1), (0.02, 1), (0.08, 1), (0.08, -1)])
def test_a_screw_raises_holds_and_lowers_its_load(solver, mu, hand):
    def acceleration(t, side):
        arm = torque_per_load(side, mu, 0.25)
        return (0.6 + 2 * np.sin(t) - 1000 * arm) / (0.01 + arm * 100 * 0.004 / (2 * np.pi))

    drive = hand * (0.6 + 2 * ac.sin(ac.time))
    m = jack(drive, J=0.01, mu=mu, flank_angle=0.25, lead=hand * 0.004)
    result = ac.simulate(m, 10, times=501, solver=solver, rtol=1e-7)
    expected = stick_slip(acceleration, result.t)
    assert_follows(result["mass.v"], expected * 0.004 / (2 * np.pi), 2e-4)


@both_solvers
@pytest.mark.parametrize("side", [1, -1])
def test_a_screw_breaks_away_at_its_static_friction(solver, side):
    result = ac.simulate(jack(side * ac.time, J=1e-3, mu=0.08, peak=1.5), 3, solver=solver)
    arm, away = torque_per_load(side, 0.08), side * 1000 * torque_per_load(side, 0.12)
    t = np.maximum(result.t, away)
    impulse = side * (t**2 - away**2) / 2 - 1000 * arm * (t - away)
    assert_follows(result["screw.w"], impulse / (1e-3 + arm * 100 * 0.004 / (2 * np.pi)))


@both_solvers
def test_a_screw_without_inertia_lifts_and_then_holds(solver):
    m = jack(blocks.Step(height=-3, offset=3, start_time=1), J=0, mu=0.08)
    result = ac.simulate(m, 2, solver=solver)
    rising = (3 / torque_per_load(1, 0.08) - 1000) / 100
    expected = np.where(
        result.t < 1, rising * result.t, np.maximum(rising - 10 * (result.t - 1), 0)
    )
    assert_follows(result["mass.v"], expected)


@both_solvers
def test_a_light_screw_lowers_a_heavy_load_through_a_spring(solver):
    """Rigidly joined, these two would jam."""
    m = system(
        "drive.flange rotor.flange_a screw.flange_r",
        "screw.flange_t link.flange_a",
        "link.flange_b mass.flange_a gravity.flange",
        drive=rot.Torque(tau=-0.6),
        rotor=rot.Inertia(J=1e-5, initial={"phi": 0}),
        screw=tr.LeadScrew(lead=0.004, diameter=0.03, mu=0.08),
        link=tr.SpringDamper(c=1e6, d=0),
        mass=tr.Mass(m=100, initial={"s": -1e-3}),
        gravity=tr.Force(f=-1000),
    )

    def rates(t, state):
        nut, speed, s, v = state
        thrust = 1e6 * (nut - s)
        torque = thrust * torque_per_load(-np.sign(thrust), 0.08)
        return speed, (-0.6 - torque) / 1e-5 * 0.004 / (2 * np.pi), v, thrust / 100 - 10

    result = ac.simulate(m, 0.06, solver=solver, rtol=1e-8)
    expected = solve_ivp(
        rates, (0, 0.06), [0, 0, -1e-3, 0], t_eval=result.t, rtol=1e-10, atol=1e-14
    )
    assert_follows(result["screw.s"], expected.y[0])
    assert_follows(result["mass.v"], expected.y[3])


@both_solvers
def test_a_screw_that_runs_into_a_buffer_keeps_it_compressed(solver):
    m = jack(0, weight=0, J=0.01, mu=0.08)
    m.rotor.initial["w"] = 100
    m.buffer, m.wall = tr.ElastoGap(c=1e6, d=0), tr.Fixed(s0=0.01)
    m.connect(m.mass.flange_b, m.buffer.flange_a)
    m.connect(m.buffer.flange_b, m.wall.flange)
    result = ac.simulate(m, 1, solver=solver, rtol=1e-8)
    advance, arm = 0.004 / (2 * np.pi), torque_per_load(1, 0.08)
    omega, speed = np.sqrt(1e6 * arm / (0.01 / advance + 100 * arm)), 100 * advance
    phase = np.clip(omega * (result.t - 0.01 / speed), 0, np.pi / 2)
    free = np.minimum(speed * result.t, 0.01)
    assert_follows(result["mass.s"], free + speed / omega * np.sin(phase))


@both_solvers
@pytest.mark.filterwarnings("ignore:.*minimum norm")
def test_a_gear_and_a_screw_set_off_together_from_no_load(solver):
    m = system(
        "drive.flange motor.flange_a gear.flange_a",
        "gear.flange_b shaft.flange_a screw.flange_r",
        "screw.flange_t mass.flange_a",
        drive=rot.Torque(tau=ac.sin(3 * ac.time)),
        motor=rot.Inertia(J=0.3),
        gear=rot.LossyGear(ratio=2, eta_mf1=0.8, eta_mf2=0.7),
        shaft=rot.Inertia(J=1),
        screw=tr.LeadScrew(lead=1, diameter=1, mu=0.5),
        mass=tr.Mass(m=1),
    )
    result = ac.simulate(m, 1, solver=solver)
    nut = 0.5 * np.tan(np.arctan(1 / np.pi) + np.arctan(0.5)) / (2 * np.pi)
    inertia = 0.3 + (1 + nut) / (4 * 0.8)
    assert_follows(result["motor.w"], (1 - np.cos(3 * result.t)) / 3 / inertia)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: rot.LossyGear(ratio=2, loss_table=[[0, 1, 1]]), ["loss_table", "tau_bf2"]),
        (lambda: rot.LossyGear(ratio=2, loss_table=[[1, 1, 1, 0, 0]]), ["speed 0"]),
        (lambda: rot.LossyGear(ratio=2, loss_table=[[0, 1, 1, 0, 0]], eta_mf1=1), ["not both"]),
        (lambda: rot.LossyGear(ratio=2, eta_mf1=80), ["eta_mf1"]),
        (lambda: geared(rot.LossyGear(ratio=2, eta_mf1=0), 1, 0), ["eta_mf1", "above 0"]),
        (lambda: geared(rot.LossyGear(ratio=0), 1, 0), ["ratio", "not be 0"]),
        (lambda: jack(1, mu=0.1, lead=4), ["steep", "lead"]),
        (lambda: jack(1, mu=0.1, diameter=0), ["diameter"]),
    ],
)
def test_bad_values_are_explained(make, words):
    assert_names(message_of(lambda: ac.simulate(make(), 1)), *words)
