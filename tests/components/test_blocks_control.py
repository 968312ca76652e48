"""Arithmetic, limits and controllers, alone and around physical parts."""

import re

import numpy as np
import pandas as pd
import pytest
from acausal.components import blocks
from acausal.components import rotational as rot
from acausal.components import thermal as th
from helpers import assert_follows, assert_names, both_solvers, message_of, system
from scipy.integrate import solve_ivp

import acausal as ac


def test_blocks_without_a_state():
    a, b = 2 * ac.sin(3 * ac.time), 2 - ac.time / 2
    t = np.linspace(0, 3, 301)
    x, y = 2 * np.sin(3 * t), 2 - t / 2
    cases = [
        (blocks.Gain(k=-3, u=a), -3 * x),
        (blocks.Add(k2=-2, u1=a, u2=b), x - 2 * y),
        (blocks.Add3(k1=2, k3=3, u1=a, u2=b, u3=1), 2 * x + y + 3),
        (blocks.Sum(k=[1, -2, 4], u=[a, b, blocks.Constant(k=1)]), x - 2 * y + 4),
        (blocks.Sum(u=[a, b]), x + y),
        (blocks.Feedback(u1=a, u2=b), x - y),
        (blocks.Product(u1=a, u2=b), x * y),
        (blocks.Division(u1=a, u2=b), x / y),
        (blocks.Abs(u=a), abs(x)),
        (blocks.Min(u1=a, u2=b), np.minimum(x, y)),
        (blocks.Max(u1=a, u2=b), np.maximum(x, y)),
        (blocks.Switch(u1=a, u2=a > 1, u3=b), np.where(x > 1, x, y)),
        (blocks.Limiter(u_max=1, u=a), np.clip(x, -1, 1)),
        (blocks.Limiter(u_min=0.5, u_max=np.inf, u=a), np.maximum(x, 0.5)),
        (blocks.DeadZone(u_max=1, u_min=-0.5, u=a), (x - 1) * (x > 1) + (x + 0.5) * (x < -0.5)),
    ]
    result = ac.simulate(system(block=[block for block, _ in cases]), 3, times=t)
    for block, expected in cases:
        assert_follows(result[block.y], expected, 1e-12)


@both_solvers
def test_brief_peaks_beyond_a_limit_are_not_missed(solver):
    level, m = 0.99, ac.System()
    m.area = [
        blocks.Integrator(u=blocks.DeadZone(u_max=level, u_min=-2, u=blocks.Sine(f=50))),
        blocks.Integrator(u=blocks.Max(u1=blocks.Sine(f=50, offset=-level), u2=0)),
    ]
    result = ac.simulate(m, 2, solver=solver, rtol=1e-8)
    half = np.arccos(level)
    assert_follows(result["area[*].y"][:, -1], 2 * (np.sin(half) - level * half) / np.pi, 1e-4)


@both_solvers
def test_a_limiter_in_an_algebraic_loop_of_high_gain(solver):
    m = system(limiter=blocks.Limiter(u_max=1))
    m.limiter.u = 1000 * (2 * ac.cos(ac.time + 1.2) - m.limiter.y)
    result = ac.simulate(m, 6, solver=solver)
    assert_follows(result["limiter.y"], np.clip(2 * np.cos(result.t + 1.2) / 1.001, -1, 1), 1e-6)


@both_solvers
def test_a_limited_integrator_leaves_its_limit_at_once(solver):
    square = blocks.Pulse(amplitude=2, offset=-1, period=4)
    block = blocks.LimIntegrator(k=2, out_max=1, out_min=-0.5, y_start=-7, u=square)
    result = ac.simulate(block, 6, solver=solver)
    expected = np.interp(result.t, [0, 0.75, 2, 2.75, 4, 4.75], [-0.5, 1, 1, -0.5, -0.5, 1])
    assert_follows(result["y"], expected, 1e-7)


def test_a_limited_integrator_settles_at_its_limit_or_within():
    m = system(integrator=blocks.LimIntegrator(out_max=1), wanted=blocks.Constant(k=0.5))
    m.integrator.u = m.wanted.y - m.integrator.y
    for wanted, y in [(0.5, 0.5), (3, 1), (-3, -1)]:
        result = ac.simulate(m, 1, initial="steady", parameters={"wanted.k": wanted})
        assert_follows(result["integrator.y"], y, 1e-6)


@both_solvers
def test_slew_rate_limiter(solver):
    wanted = blocks.Pulse(offset=5, amplitude=2, period=4, start_time=1)
    block = blocks.SlewRateLimiter(Rising=2, Falling=-4, Td=0.05, u=wanted)
    result = ac.simulate(block, 4.5, solver=solver, rtol=1e-8)

    def covered(t, rate):
        """The output is a ramp, until the first-order lag is slower than the limit."""
        knee = 2 / rate - 0.05
        return np.where(t < knee, rate * t.clip(0), 2 - rate * 0.05 * np.exp((knee - t) / 0.05))

    assert_follows(result["y"], 5 + covered(result.t - 1, 2) - covered(result.t - 3, 4), 1e-6)


@pytest.mark.parametrize(
    ("own", "run", "first"),
    [
        ({}, {}, 5),
        ({"y_start": 1}, {}, 1),
        ({"initial": {"y": 1}}, {}, 1),
        ({}, {"parameters": {"y_start": 1}}, 1),
        ({}, {"initial": {"y": 1, "departure": None}}, 1),
        ({"y_start": 1}, {"initial": "steady"}, 5),
    ],
)
def test_where_a_slew_rate_limiter_starts(own, run, first):
    result = ac.simulate(blocks.SlewRateLimiter(Rising=2, u=5, **own), 1, **run)
    assert_follows(result["y"], np.minimum(first + 2 * result.t, 5))


@both_solvers
@pytest.mark.parametrize("kind", ["P", "PI", "PD", "PID"])
def test_limited_controller_against_scipy(kind, solver):
    k, Ti, Td, Ni, Nd, wp, wd = 4, 0.6, 0.2, 0.5, 8, 0.8, 0.3
    m = system("pid.y plant.u", "plant.y pid.u_m", **{
        "pid": blocks.LimPID(
            controller_type=kind, k=k, Ti=Ti, Td=Td, Ni=Ni, Nd=Nd, wp=wp, wd=wd, kFF=0.5,
            y_max=1.5, y_min=-0.5, u_s=ac.cos(ac.time), u_ff=ac.sin(ac.time),
        ),
        "plant": blocks.SecondOrder(w=2, D=0.7),
    })  # fmt: skip
    result = ac.simulate(m, 8, solver=solver, rtol=1e-8)

    def law(t, state):
        y, speed, integral, filtered = state
        slope = Nd * (wd * np.cos(t) - y - filtered)
        v = k * (wp * np.cos(t) - y + integral * ("I" in kind) + slope * ("D" in kind))
        v += 0.5 * np.sin(t)
        u = np.clip(v, -0.5, 1.5)
        return [
            speed,
            4 * (u - y) - 2.8 * speed,
            (np.cos(t) - y + (u - v) / k / Ni) / Ti,
            slope / Td,
        ]

    exact = solve_ivp(law, (0, 8), [0] * 4, "LSODA", result.t, rtol=1e-11, atol=1e-12)
    assert_follows(result["plant.y"], exact.y[0], 1e-6)
    assert (result["pid.y"].min(), result["pid.y"].max()) == pytest.approx((-0.5, 1.5))


def oven(**changes):
    settings = {"k": "50 W/K", "Ti": "1 min", "Td": 2, "y_max": "1 kW", "y_min": 0} | changes
    return system(
        "heater.port air.port wall.port_a sensor.port",
        "wall.port_b room.port",
        "sensor.y filter.u",
        "filter.y pid.u_m",
        "pid.y slew.u",
        "slew.y heater.Q_flow",
        pid=blocks.LimPID(u_s=blocks.Constant(k="80 degC"), **settings),
        slew=blocks.SlewRateLimiter(Rising="100 W/s"),
        filter=blocks.FirstOrder(T=1, y_start="20 degC"),
        heater=th.HeatSource(),
        air=th.HeatCapacitor(C=500),
        wall=th.ThermalConductor(G=10),
        room=th.TemperatureSource(T="20 degC"),
        sensor=th.TemperatureSensor(),
    )


@pytest.mark.parametrize(
    ("changes", "heat"),
    [({}, 600), ({"y_max": "400 W"}, 400), ({"Td": 0}, 600), ({"k": 0, "u_ff": 200}, 200)],
)
def test_steady_start_of_a_loop_with_units(changes, heat):
    result = ac.simulate(oven(**changes), 100, initial="steady")
    assert_follows(result["heater.Q_flow"], heat, 1e-6)
    assert_follows(result["air.T"], 293.15 + heat / 10, 1e-6)


def test_a_limit_must_fit_the_unit_of_what_it_drives():
    assert_names(message_of(lambda: ac.compile(rot.Torque(tau=limit("5 V")))), "u_max", "V")
    m = system("torque.flange rotor.flange_a", torque=rot.Torque(tau=limit("2 kN*m")), rotor=disc())
    assert ac.simulate(m, 1).final["rotor.w"] == pytest.approx(2000)


def limit(u_max):
    return blocks.Limiter(u_max=u_max, u=1e6)


def disc():
    return rot.Inertia(J=1)


def pid_controller():
    return system(
        "inertia1.flange_a torque.flange",
        "inertia1.flange_b speedSensor.flange spring.flange_a",
        "inertia2.flange_a spring.flange_b",
        "inertia2.flange_b loadTorque.flange",
        "integrator.u kinematicPTP.y",
        "integrator.y PI.u_s",
        "PI.u_m speedSensor.y",
        "PI.y torque.tau",
        kinematicPTP=blocks.KinematicPTP(deltaq=np.pi / 2, qd_max=1, qdd_max=1, start_time=0.5),
        integrator=blocks.Integrator(initial={"y": 0}),
        PI=blocks.LimPID(
            controller_type="PI", k=100, Ti=0.1, y_max=12, Ni=0.1, initial={"der(I.y)": 0}
        ),
        torque=rot.Torque(),
        inertia1=rot.Inertia(J=1, initial={"phi": 0, "a": 0}),
        spring=rot.SpringDamper(c=1e4, d=100, initial={"w_rel": 0, "der(w_rel)": 0}),
        inertia2=rot.Inertia(J=2),
        loadTorque=rot.Torque(tau=10),
        speedSensor=rot.SpeedSensor(),
    )


@both_solvers
@pytest.mark.parametrize("initial", [None, "steady"])
def test_library_example(reference, solver, initial):
    table = pd.read_csv(reference / "msl" / "PID_Controller.csv", index_col="time")
    sheet = (reference / "msl" / "PID_Controller.md").read_text(encoding="utf-8")
    options = {"times": table.index, "rtol": 1e-9, "solver": solver, "initial": initial}
    result = ac.simulate(pid_controller(), 4, **options)
    instants = table.index[table.index.duplicated()]
    assert [event.time for event in result.events] == pytest.approx(instants, abs=2e-5)
    for column, values in table.items():
        own_error = float(re.search(rf"`{re.escape(column)}` \| (\S+) \|", sheet)[1])
        assert abs(result[column] - values).max() <= (1.5 * own_error + 1e-8) * np.ptp(values)


M, AREA, CD, RHO, THRUST = 2000, 0.8, 0.3, 1025, 500
DRAG = RHO * AREA * CD / 2


class Submarine(ac.Component):
    drag = ac.Option(default=lambda V: DRAG * V * abs(V))
    V = ac.Variable(start=0)

    def equations(self):
        yield M * ac.der(self.V) == THRUST - self.drag(self.V)


def submarine_of_blocks():
    return system(
        "force.y inertia.u",
        "inertia.y speed.u",
        "speed.y size.u square.u1",
        "size.y square.u2",
        "square.y drag.u",
        "drag.y force.u2",
        force=blocks.Feedback(u1=THRUST),
        inertia=blocks.Gain(k=1 / M),
        speed=blocks.Integrator(),
        size=blocks.Abs(),
        square=blocks.Product(),
        drag=blocks.Gain(k=DRAG),
    )


@both_solvers
def test_a_submarine_has_one_trajectory_however_it_is_written(solver):
    external = Submarine(drag=ac.external(lambda V: DRAG * V * abs(V)))
    top = np.sqrt(THRUST / DRAG)
    for m, name in [(Submarine(), "V"), (submarine_of_blocks(), "speed.y"), (external, "V")]:
        result = ac.simulate(m, 40, solver=solver, rtol=1e-9)
        assert_follows(result[name], top * np.tanh(DRAG * top * result.t / M), 2e-8)
        assert_follows(ac.simulate(m, 1, solver=solver, initial="steady")[name], top, 1e-8)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: blocks.Limiter(u_max=-1, u=0), ["u_min must not lie above u_max"]),
        (lambda: blocks.LimIntegrator(out_max=-1, u=0), ["out_min must not lie above out_max"]),
        (lambda: blocks.SlewRateLimiter(Rising=1, Falling=1, u=0), ["Falling"]),
        (lambda: blocks.SlewRateLimiter(Rising=1, Td=0, u=0), ["Td must be above 0"]),
        (lambda: blocks.LimPID(controller_type="I"), ["controller_type", "'PID'"]),
        (lambda: blocks.LimPID(Ni=0, u_s=0, u_m=0), ["Ni must be above 0"]),
        (lambda: blocks.LimPID(y_max=-1, u_s=0, u_m=0), ["y_min must not lie above y_max"]),
        (lambda: blocks.Sum(k=[1, 2], u=[1, 2, 3]), ["u of", "(2,)", "(3,)"]),
    ],
)
def test_bad_values_are_named(make, words):
    assert_names(message_of(lambda: ac.simulate(make(), 1)), *words)
