"""Tanks that empty, meet, refill and run over."""

import numpy as np
import pytest
from acausal.components import hydraulic as hy
from helpers import assert_follows, assert_names, both_solvers, message_of, system
from scipy.integrate import solve_ivp
from scipy.optimize import brentq

import acausal as ac

G = 9.81
K = 0.01 * np.sqrt(2 * G)  # flow over the root of the head
EMPTY = 2 / K


def tank(h=0, A=1, **values):
    return hy.Tank(A=A, g=G, initial={"h": h}, **values)


def hole(A=0.01):
    return hy.Orifice(A=A, Cd=1)


def draining(h=1, inflow=0, at="inlet", below=0, **values):
    return system(
        "tank.port hole.port_a",
        "hole.port_b air.port",
        f"tap.port tank.{at}",
        tank=tank(h, **values),
        hole=hole(),
        air=hy.Reservoir(p=-1000 * G * below),
        tap=hy.FlowSource(q=inflow),
    )


def pair(first, second):
    return system("a.port hole.port_a", "hole.port_b b.port", a=first, b=second, hole=hole())


def around(instant, stop):
    near = np.logspace(-6, 0, 25)
    return np.sort([*np.linspace(0, stop, 201), *(instant - near), *(instant + near)])


def solved(rates, start, t):
    options = {"rtol": 1e-10, "atol": 1e-12, "max_step": t[-1] / 200}
    return solve_ivp(rates, (t[0], t[-1]), start, t_eval=t, **options).y


def root(head):
    return np.sign(head) * np.sqrt(abs(head))


@both_solvers
@pytest.mark.parametrize("rtol", [1e-3, 1e-6, 1e-9])
def test_f1_a_tank_runs_empty(solver, rtol):
    r = ac.simulate(draining(), 100, times=around(EMPTY, 100), solver=solver, rtol=rtol)
    left = np.maximum(1 - r.t / EMPTY, 0)
    assert pytest.approx(45.15236) == EMPTY
    assert_follows(r["tank.h"], left**2, 3 * rtol)
    assert_follows(r["hole.q"], K * left, max(10 * rtol, 1e-5))
    assert r["tank.h"].min() > -1e-10
    assert r.stats.events <= 4 and r.stats.steps < 600


@both_solvers
@pytest.mark.parametrize("rtol", [1e-3, 1e-6, 1e-9])
def test_f2_two_tanks_meet_and_stay(solver, rtol):
    times = around(EMPTY / 2, 1000)
    r = ac.simulate(pair(tank(1), tank(0)), 1000, times=times, solver=solver, rtol=rtol)
    assert_follows(r["a.h"], 0.5 + np.maximum(1 - 2 * r.t / EMPTY, 0) ** 2 / 2, 3 * rtol)
    assert_follows(r["a.V"] + r["b.V"], 1, 1e-10)
    assert r.stats.events <= 4 and r.stats.steps < 600


@both_solvers
def test_three_tanks_with_a_flow_that_reverses(solver):
    m = pair(tank(0.6), tank(0, A=0.5))
    m.c, m.second = tank(2, A=2), hole(0.02)
    m.connect(m.b.port, m.second.port_a)
    m.connect(m.second.port_b, m.c.port)
    r = ac.simulate(m, 200, solver=solver)

    def rates(t, h):
        first, second = K * root(h[0] - h[1]), 2 * K * root(h[1] - h[2])
        return [-first, (first - second) / 0.5, second / 2]

    moving = r.t < 30
    assert_follows(r["*.h"][:, moving], solved(rates, [0.6, 0, 2], r.t[moving]))
    assert r["hole.q"].max() > 0.01 and r["hole.q"].min() < -0.01
    assert_follows(r["*.h"][:, r.t > 60], 4.6 / 3.5, 1e-6)
    assert r.stats.events <= 4 and r.stats.steps < 1000


@both_solvers
@pytest.mark.parametrize("at", ["inlet", "port"])
def test_an_empty_tank_fills_again(solver, at):
    m = draining(inflow=ac.where(ac.time > 60, K / 2, 0), at=at)
    r = ac.simulate(m, 120, solver=solver)

    def filled(t):
        return brentq(lambda x: -2 * x - np.log(1 - 2 * x) - K * t, 0, 0.5 - 1e-12) ** 2

    expected = [filled(t - 60) if t > 60 else max(1 - t / EMPTY, 0) ** 2 for t in r.t]
    assert_follows(r["tank.h"], expected, 3e-6)


@both_solvers
@pytest.mark.parametrize("at", ["inlet", "port"])
def test_suction_takes_no_more_than_enters_an_empty_tank(solver, at):
    m = draining(inflow=K * ac.clip((ac.time - 30) / 20, 0, 2), below=1, at=at)
    r = ac.simulate(m, 70, solver=solver)
    first, dry, last = r.t < 18.7, (r.t > 18.71) & (r.t < 50), r.t >= 50
    assert_follows(r["tank.h"][first], (2**0.5 - r.t[first] / EMPTY) ** 2 - 1)
    assert_follows(r["tank.h"][dry], 0, 2e-9)  # it seeps down by 1e-9 of the suction head
    assert_follows(r["hole.q"][dry], r["tap.q"][dry], 1e-6)
    t = np.r_[50, r.t[last]]
    again = solved(lambda t, h: K * ((t - 30) / 20 - np.sqrt(1 + h)), [0], t)
    assert_follows(r["tank.h"][last], again[0, 1:])
    assert r.stats.events <= 4


@both_solvers
def test_a_tank_drains_down_a_pipe_and_stays_empty(solver):
    pipe = hy.Pipe(length=5, diameter=0.05, height_ab=-2, nu=1e-3, g=G)
    m = system(
        "tank.port pipe.port_a",
        "pipe.port_b air.port",
        tank=tank(1, A=0.01),
        pipe=pipe,
        air=hy.Reservoir(),
    )
    r = ac.simulate(m, 60, solver=solver, times=501)
    share = np.pi * 0.025**2 / 0.01
    h, v = solved(lambda t, x: [-share * x[1], G * (x[0] + 2) / 5 - 12.8 * x[1]], [1, 0], r.t)
    assert_follows(r["tank.h"], np.maximum(h, 0))
    assert_follows(r["pipe.v"], v * (h > 0))
    assert r.stats.events <= 4


@both_solvers
def test_a_cascade_runs_over_and_recovers(solver):
    m = system(
        "tap.port upper.inlet",
        "upper.port first.port_a",
        "first.port_b upper.overflow lower.inlet",
        "lower.port second.port_a",
        "second.port_b air.port",
        tap=hy.FlowSource(q=ac.where(ac.time < 60, 2 * K, 0)),
        upper=tank(1, h_max=1),
        lower=tank(0, h_max=1),
        first=hole(),
        second=hole(),
        air=hy.Reservoir(),
    )
    r = ac.simulate(m, 200, solver=solver, times=501)
    early, late = r.t < 60, r.t >= 60
    rise = solved(lambda t, h: K * (2 - root(h)), [0], r.t[early])[0]
    fall = solved(
        lambda t, h: K * (max(1 - (t - 60) / EMPTY, 0) - root(h)), [1], r.t[r.t >= 60][:130]
    )
    assert_follows(r["upper.h"], np.clip(1 - (r.t - 60) / EMPTY, 0, 1) ** 2, 3e-6)
    assert_follows(r["upper.q_overflow"], K * early)
    assert_follows(r["lower.q_overflow"][early], K * (rise > 1))
    assert_follows(r["lower.h"][early], np.minimum(rise, 1))
    assert_follows(r["lower.h"][late][:130], fall[0])
    assert_follows(r["lower.h"][r.t > 140], 0, 1e-8)
    assert r.stats.events <= 12


@both_solvers
def test_nothing_flows_back_through_the_inlet(solver):
    m = system(
        "pump.port line.port_a",
        "line.port_b tank.inlet",
        pump=hy.PressureSource(p=1e4 * ac.sin(ac.time)),
        line=hy.Resistance(R=1e5),
        tank=tank(),
    )
    r = ac.simulate(m, 2 * np.pi, solver=solver)
    assert_follows(r["tank.h"], 0.1 * (1 - np.cos(np.minimum(r.t, np.pi))))


@both_solvers
def test_tanks_may_be_joined_directly_or_to_a_pressure(solver):
    m = draining(A=0.25)
    m.other = tank(1, A=0.75)
    m.connect(m.other.port, m.tank.port)
    r = ac.simulate(m, 60, solver=solver, times=501)
    assert_follows(r["other.h"], np.maximum(1 - r.t / EMPTY, 0) ** 2, 3e-6)

    source = hy.PressureSource(p=1000 * G * ac.sin(ac.time))
    r = ac.simulate(system("tank.port p.port", tank=tank(), p=source), 10, solver=solver, times=501)
    assert_follows(r["tank.h"], np.maximum(np.sin(r.t), 0))
    assert_follows(r["tank.port.q"][1:], (np.cos(r.t) * (np.sin(r.t) > 0))[1:], 1e-4)


@pytest.mark.parametrize(
    ("inflow", "below", "level"), [(K / 2, 0, 0.25), (0, 0, 0), (2 * K, 0, 1.5), (K / 2, 1, 0)]
)
@pytest.mark.parametrize("h", [0, 1])
def test_steady_levels(h, inflow, below, level):
    r = ac.simulate(draining(h, inflow, below=below, h_max=1.5), 10, initial="steady")
    np.testing.assert_allclose(r["tank.h"], level, atol=1e-7)


@both_solvers
def test_a_pump_runs_its_sump_dry_and_no_liquid_is_lost(solver):
    m = system(
        "sump.port pump.port_a",
        "pump.port_b check.port_a",
        "check.port_b riser.port_a",
        "riser.port_b top.inlet",
        "top.port hole.port_a",
        "hole.port_b sump.inlet",
        sump=tank(1),
        pump=hy.Pump(dp_of_q=ac.Table([0, 0.03], [9e5, 0]), speed=ac.time % 200 < 120),
        check=hy.CheckValve(A=2e-3),
        riser=hy.Pipe(length=50, diameter=0.08, height_ab=20),
        top=tank(),
        hole=hole(1e-3),
    )
    r = ac.simulate(m, 500, solver=solver)
    assert_follows(r["sump.V"] + r["top.V"], 1, 1e-9)
    dry, off = (r.t % 200 > 80) & (r.t % 200 < 120), r.t % 200 > 121
    assert_follows(r["riser.q"][dry], K / 10)
    assert_follows(r["top.h"][dry], 1, 1e-6)
    line = np.sqrt(r["top.h"][off]) + r.t[off] % 200 / (10 * EMPTY)  # constant, by Torricelli's law
    assert_follows(line, line[0], 1e-6)
    audit = r.energy()
    assert abs(audit.balance_error) < 1e-5 * audit.supplied["pump"]
    assert_follows(ac.simulate(m, 1, initial="steady", solver=solver)["top.h"], 1, 1e-6)


def test_impossible_levels_are_named():
    forced = system("tap.port tank.port", tap=hy.FlowSource(q=-0.1), tank=tank(1))
    text = message_of(lambda: ac.simulate(forced, 20), ac.SimulationError)
    assert_names(text, "tank", "forced out", "t = 10")
    text = message_of(lambda: ac.simulate(draining(2, h_max=1), 1), ac.AcausalError)
    assert_names(text, "tank", "above h_max")
    assert_names(message_of(lambda: ac.simulate(draining(A=0), 1)), "tank", "area")
