"""Friction, clutches, stops and play."""

import math

import numpy as np
import pytest
from acausal.components import blocks
from acausal.components import rotational as rot
from acausal.components import thermal as th
from acausal.components import translational as tr
from helpers import assert_follows, assert_names, between_events, both_solvers, message_of, system
from scipy.integrate import solve_ivp
from scipy.optimize import lsq_linear

import acausal as ac

G = 9.81

sharing = pytest.mark.filterwarnings("ignore:.*minimum norm")


def pushed(force, start=None, **parts):
    """1 kg, a force, and parts between the mass and the world."""
    ports = " ".join(["mass.flange_a drive.flange", *(f"{name}.flange" for name in parts)])
    return system(ports, mass=tr.Mass(m=1, initial=start), drive=tr.Force(f=force), **parts)


def with_heat(m, *parts):
    m.heat = th.HeatCapacitor(C=1, initial={"T": 300})
    m.connect(m.heat.port, *(part.heat_port for part in parts))
    return m


@both_solvers
def test_e2_a_dropped_mass_comes_to_rest(solver):
    m = pushed(-G, {"s": 1}, stop=tr.HardStop(s_min=0, s_max=5, restitution=0.7))
    result = ac.simulate(with_heat(m, m.stop), 4, times=4001, solver=solver)
    first, resting = result.events[0], result.t >= 2.558634
    assert first.time == pytest.approx(0.451524, abs=2e-6)
    assert first.after["mass.v"] == pytest.approx(0.7 * math.sqrt(2 * G), rel=1e-5)
    assert 2.558 < result.events[-1].time < 2.558634
    assert result["mass.s"].min() > -1e-10
    assert abs(result["mass.v"][resting]).max() < 1e-12
    assert_follows(result["stop.f"][resting], -G)
    energy = G * result["mass.s"] + result["mass.v"] ** 2 / 2 + result["heat.T"] - 300
    assert_follows(energy, G, 5e-5)


@both_solvers
@pytest.mark.parametrize("speed", [0, -1])
def test_a_mass_that_starts_on_its_stop_lifts_off_when_pulled(solver, speed):
    m = pushed(ac.time - 1, {"s": 2, "v": speed}, stop=tr.HardStop(s_min=2))
    result = ac.simulate(m, 3, solver=solver)
    assert_follows(result["mass.s"] - 2, np.maximum(result.t - 1, 0) ** 3 / 6)
    assert_follows(result["stop.f"], np.minimum(result.t - 1, 0))


def test_a_start_beyond_the_stop_is_refused():
    m = pushed(0, {"s": -1}, stop=tr.HardStop(s_min=0))
    assert_names(message_of(lambda: ac.simulate(m, 1), ac.SimulationError), "stop", "beyond")


@both_solvers
@pytest.mark.parametrize("e", [0, 0.5, 1])
def test_an_impact_through_a_gear_conserves_momentum(solver, e):
    m = system(
        "a.flange_b stop.flange",
        "stop.support gear.flange_a",
        "gear.flange_b b.flange_a",
        a=rot.Inertia(J=1, initial={"w": 4}),
        stop=rot.HardStop(phi_min=-9, phi_max=2, restitution=e),
        gear=rot.IdealGear(ratio=2),
        b=rot.Inertia(J=12),
    )
    result = ac.simulate(m, 1, solver=solver)
    assert_follows(result["a.w"], np.where(result.t < 0.5, 4, 1 - 3 * e), 1e-9)
    assert_follows(2 * result["b.w"], np.where(result.t < 0.5, 0, 1 + e), 1e-9)


@both_solvers
def test_no_friction_holds_against_an_impact(solver):
    m = system(
        "hammer.flange_b stop.flange",
        "stop.support block.flange_a friction.flange",
        hammer=tr.Mass(m=1, initial={"v": 2}),
        stop=tr.HardStop(s_max=1, restitution=1),
        block=tr.Mass(m=1),
        friction=tr.Friction(f_coulomb=1, f_static=50),
    )
    result = ac.simulate(m, 3, solver=solver)
    expected, clear = np.maximum(2.5 - result.t, 0) * (result.t >= 0.5), between_events(result)
    assert_follows(result["block.v"][clear], expected[clear])


@both_solvers
@pytest.mark.parametrize("drop", [1, 0.5])
def test_e5_two_stuck_elements_share_the_load(solver, drop):
    a, b = (tr.Friction(f_coulomb=drop * limit, f_static=limit) for limit in (3, 5))
    with pytest.warns(ac.ModelWarning, match=r"(?s)minimum norm.*a \(Friction\), b \(Friction\)"):
        result = ac.simulate(pushed(ac.time, a=a, b=b), 10, solver=solver)
    late, early = np.maximum(result.t - 8, 0), result.t < 8
    assert_follows(result["mass.v"], late**2 / 2 + 8 * (1 - drop) * late)
    assert_follows(result["a.f"][early], np.minimum(result.t[early] / 2, 3))
    assert_follows((result["a.f"] + result["b.f"])[early], result.t[early])


@both_solvers
@sharing
def test_elements_that_stop_together_hold_together(solver):
    parts = {f"f{k}": tr.Friction(f_coulomb=k, f_static=2 * k) for k in (1, 2, 3)}
    force = ac.where(ac.time < 2, 0, 11.9 * ac.sin(5 * ac.time))
    result = ac.simulate(pushed(force, {"v": 6}, **parts), 6, solver=solver)
    assert_follows(result["mass.v"], np.maximum(6 - 6 * result.t, 0))
    assert (abs(result["f*.flange.f"]).max(axis=1) <= [2 + 1e-9, 4 + 1e-9, 6 + 1e-9]).all()


@both_solvers
def test_e6_an_imposed_motion(solver):
    m = system(
        "drive.flange friction.flange",
        drive=tr.Position(s=ac.sin(ac.time)),
        friction=tr.Friction(f_coulomb=2),
    )
    result = ac.simulate(with_heat(m, m.friction), 4 * np.pi, times=500, solver=solver)
    assert_follows(result["friction.f"], 2 * np.sign(np.cos(result.t)), 1e-12)
    assert result.final["heat.T"] - 300 == pytest.approx(16, rel=1e-4)


@both_solvers
@sharing
def test_an_imposed_motion_that_sets_out_from_rest(solver):
    m = system(
        "drive.flange friction.flange",
        drive=tr.Position(s=-(ac.maximum(ac.time - 1, 0) ** 3)),
        friction=tr.Friction(f_coulomb=2),
    )
    result = ac.simulate(m, 2, times=100, solver=solver)
    assert_follows(result["friction.f"], -2.0 * (result.t > 1), 1e-12)


@both_solvers
def test_a_spring_loses_the_same_length_in_each_swing(solver):
    m = pushed(0, {"s": 1.05}, friction=tr.Friction(f_coulomb=0.1))
    m.drive.f = -ac.quantity("1 N/m") * m.mass.s
    result = ac.simulate(m, 25, solver=solver)
    t = np.minimum(result.t, 5 * np.pi - 1e-12)
    swing = t // np.pi
    assert_follows(result["mass.s"], (0.95 - 0.2 * swing) * np.cos(t) + 0.1 * (-1) ** swing, 5e-5)
    assert abs(result.final["mass.v"]) < 1e-11


@both_solvers
def test_a_stribeck_curve(solver):
    friction = tr.Friction(f_coulomb=1, f_static=2, v_stribeck=0.5, d=0.3)
    result = ac.simulate(pushed(ac.time, friction=friction), 5, solver=solver)
    late = result.t >= 2

    def slope(t, v):
        return t - 1 - np.exp(-((v / 0.5) ** 2)) - 0.3 * v

    exact = solve_ivp(slope, (2, 5), [0], t_eval=result.t[late], rtol=1e-10, atol=1e-12)
    assert_follows(result["mass.v"], np.append(0 * result.t[~late], exact.y))


def test_stick_and_slip_on_a_belt():
    m = system(
        "belt.flange friction.support",
        "mass.flange_a friction.flange spring.flange_b",
        "spring.flange_a wall.flange",
        belt=tr.Speed(v=1),
        mass=tr.Mass(m=1, initial={"v": 1}),
        friction=tr.Friction(f_coulomb=1, f_static=2),
        spring=tr.Spring(c=1),
        wall=tr.Fixed(),
    )
    result = ac.simulate(m, 40)
    t = (result.t - 2) % (1.5 * np.pi + 2)
    cycle = np.where(t < 1.5 * np.pi, 1 + np.cos(t) + np.sin(t), t - 1.5 * np.pi)
    assert_follows(result["mass.s"], np.where(result.t < 2, result.t, cycle))


def time_stepping(inertias, speeds, slip, limits, push):
    """Moreau's method over 2 s: each step's friction impulses solve a bounded least squares."""
    h, w, history, root = 1e-3, np.array(speeds, float), [speeds], np.sqrt(inertias)
    for t in (np.arange(2000) + 0.5) * h:
        w = w + h * push(t) / inertias
        closed, bound = slip[limits(t) > 0].T, h * limits(t)[limits(t) > 0]
        if len(bound):
            fit = lsq_linear(closed / root[:, None], root * w, (-bound, bound), method="bvls")
            w = w - closed @ fit.x / inertias
        history.append(w)
    return np.transpose(history)[:, ::4]


@pytest.mark.parametrize(
    "seed", [*range(12), 72, 156]
)  # in the last two, a rotor is almost at rest
def test_a_train_of_clutches_against_time_stepping(seed):
    rng = np.random.default_rng(seed)
    count, is_even = 3 + seed % 3, seed < 4  # equal parts switch at the same instants
    inertias = np.ones(count) if is_even else rng.uniform(0.5, 2, count)
    speeds = np.arange(count) % 2.0 * seed if is_even else rng.integers(-1, 2, count) * 1.0
    forces = np.full(count - 1, 8.0) if is_even else rng.uniform(2, 20, count - 1)
    closing = np.zeros(count - 1) if is_even else rng.integers(0, 2, count - 1) * 0.4
    m = system(drive=rot.Torque(tau=10 * ac.sin(6 * ac.time)))
    m.rotor = [rot.Inertia(J=J, initial={"w": w}) for J, w in zip(inertias, speeds, strict=True)]
    m.clutch = [
        rot.Clutch(fn_max=force, f_normalized=blocks.Step(start_time=time))
        for force, time in zip(forces, closing, strict=True)
    ]
    m.connect(m.drive.flange, m.rotor[0].flange_a)
    for k, clutch in enumerate(m.clutch):
        m.connect(m.rotor[k].flange_b, clutch.flange_a)
        m.connect(clutch.flange_b, m.rotor[k + 1].flange_a)
    result = ac.simulate(m, 2, times=501, solver=("radau", "bdf")[seed % 2])
    slip, first = np.diff(np.eye(count), axis=0), np.eye(count)[0]
    limits, push = lambda t: 0.5 * forces * (t > closing), lambda t: 10 * np.sin(6 * t) * first
    assert_follows(result["rotor[*].w"], time_stepping(inertias, speeds, slip, limits, push), 2e-3)


@both_solvers
def test_a_freewheel_drives_forward_only(solver):
    m = system(
        "pedals.flange freewheel.flange_a",
        "freewheel.flange_b wheel.flange_a drag.flange",
        pedals=rot.Speed(w=ac.sin(ac.time)),
        freewheel=rot.OneWayClutch(),
        wheel=rot.Inertia(J=1),
        drag=rot.Torque(tau=-0.1),
    )
    result = ac.simulate(m, 12, solver=solver)
    release = np.arccos(-0.1)
    coasting = np.sin(release) - 0.1 * ((result.t - release) % (2 * np.pi))
    assert_follows(result["wheel.w"], np.maximum(np.sin(result.t), coasting * (result.t > release)))


@both_solvers
def test_a_step_of_speed_makes_a_stuck_clutch_slip(solver):
    m = system(
        "drive.flange clutch.flange_a",
        "clutch.flange_b load.flange_a",
        drive=rot.Speed(w=blocks.Step(height=2, start_time=1)),
        clutch=rot.Clutch(fn_max=4, f_normalized=1),
        load=rot.Inertia(J=1),
    )
    with pytest.warns(ac.ModelWarning, match="impulse"):
        result = ac.simulate(m, 3, solver=solver)
    assert_follows(result["load.w"], np.clip(2 * (result.t - 1), 0, 2))


def test_friction_without_a_mass_is_explained():
    m = system(
        "drive.flange friction.flange",
        drive=tr.Force(f=ac.time),
        friction=tr.Friction(f_coulomb=1),
    )
    assert_names(message_of(lambda: ac.simulate(m, 2), ac.SimulationError), "friction", "mass")


def test_a_hertzian_contact_gives_its_energy_back():
    m = pushed(-G, {"s": 1})
    m.gap, m.floor = tr.ElastoGap(c=1e7, d=0, n=1.5), tr.Fixed()
    m.connect(m.floor.flange, m.gap.flange_a)
    m.connect(m.gap.flange_b, m.mass.flange_b)
    result = ac.simulate(m, 5, times=5001)
    s, v = result["mass.s"], result["mass.v"]
    assert_follows(G * s + v**2 / 2 + 1e7 / 2.5 * np.maximum(-s, 0) ** 2.5, G)
    assert len(result.events) == 12


@both_solvers
@sharing
def test_friction_and_a_stop_on_one_mass(solver):
    m = pushed(10 * ac.sin(ac.time), friction=tr.Friction(f_coulomb=2), stop=tr.HardStop(s_max=1))
    result = ac.simulate(m, 6, times=np.linspace(1.1, 6, 99), solver=solver)
    start = np.pi + np.arcsin(0.2)
    late = np.maximum(result.t - start, 0)
    push = 10 * (np.sin(start) + np.cos(start) * late - np.sin(start + late))
    assert_follows(result["mass.s"], 1 + push + late**2)


@pytest.mark.parametrize("change", [{"initial": {"mass.s": 1}}, {"parameters": {"stop.s_min": -1}}])
def test_a_mass_that_has_rested_falls_once_the_gap_opens(change):
    model = ac.compile(pushed(-G, {"s": 0.1}, stop=tr.HardStop(s_min=0)))
    initial = [ac.simulate(model, 1), change.get("initial")]
    result = ac.simulate(model, 0.4, initial=initial, parameters=change.get("parameters"))
    assert_follows(result["mass.v"], -G * result.t)


@pytest.mark.parametrize("options", [{"rtol": 1e-3}, {"fixed_step": 0.01}])
def test_bounces_die_out_at_coarse_settings(options):
    stop = tr.HardStop(s_min=1, restitution=0.8)
    stepper = ac.Stepper(pushed(-G, {"s": 2}, stop=stop), **options)
    stepper.step(5)
    assert (stepper["mass.s"], stepper["mass.v"]) == pytest.approx((1, 0), abs=1e-9)


def test_an_impact_closes_a_freewheel():
    m = system(
        "hammer.flange_a stop.flange",
        "stop.support wheel.flange_a freewheel.flange_b",
        "freewheel.flange_a pedals.flange_a",
        hammer=rot.Inertia(J=1, initial={"w": -1, "phi": 1}),
        stop=rot.HardStop(phi_min=0, restitution=1),
        wheel=rot.Inertia(J=1, initial={"w": 0.2}),
        freewheel=rot.OneWayClutch(),
        pedals=rot.Inertia(J=1),
    )
    final = ac.simulate(m, 2).final
    assert [final[f"{name}.w"] for name in ("hammer", "wheel", "pedals")] == pytest.approx(
        [0.2, -0.5, -0.5]
    )


@sharing
@pytest.mark.parametrize("seed", range(16))
def test_loops_of_friction_against_time_stepping(seed):
    rng = np.random.default_rng(seed)
    masses, forces, rates = 10 ** rng.uniform(-1, 1, 3), rng.uniform(2, 8, 3), rng.uniform(2, 9, 3)
    pairs = [
        (0, -1),
        (1, 0),
        (2, 1),
        *(sorted(rng.choice(4, 2, replace=False) - 1)[::-1] for _ in "ab"),
    ]
    limits, slip = rng.uniform(0.5, 3, 5), np.zeros((5, 4))
    m = system(wall=tr.Fixed())
    m.mass = [tr.Mass(m=mass) for mass in masses]
    m.drive = [tr.Force(f=f * ac.sin(w * ac.time)) for f, w in zip(forces, rates, strict=True)]
    m.friction = [tr.Friction(f_coulomb=limit) for limit in limits]
    flanges = [*(mass.flange_a for mass in m.mass), m.wall.flange]
    for drive, flange in zip(m.drive, flanges, strict=False):
        m.connect(drive.flange, flange)
    for k, (a, b) in enumerate(pairs):
        m.connect(m.friction[k].flange, flanges[a])
        m.connect(m.friction[k].support, flanges[b])
        slip[k, [a, b]] = 1, -1
    result = ac.simulate(m, 2, times=501, solver=("radau", "bdf")[seed % 2])
    push = lambda t: forces * np.sin(rates * t)  # noqa: E731
    expected = time_stepping(masses, np.zeros(3), slip[:, :3], lambda t: limits, push)
    assert_follows(result["mass[*].v"], expected, 2e-3)
