"""Hydraulic lines, vessels, valves and drives against closed forms and SciPy; synthetic data."""

import numpy as np
import pytest
from acausal.components import blocks
from acausal.components import hydraulic as hy
from acausal.components import rotational as rot
from acausal.components import thermal as th
from acausal.components import translational as tr
from helpers import assert_follows, assert_names, both_solvers, message_of, system
from scipy.integrate import solve_ivp
from scipy.optimize import brentq

import acausal as ac

BAR = 1e5
CURVE = ac.Table([0, 0.01, 0.02, 0.03], [9e5, 8e5, 5e5, 0], "spline")  # 9e5 − 1e9·q²


def across(part, source):
    return system(
        "source.port part.port_a",
        "part.port_b air.port",
        part=part,
        source=source,
        air=hy.Reservoir(),
    )


def jet(dp, area):
    return 0.61 * area * np.sign(dp) * np.sqrt(2 * abs(dp) / 1000)


def share(opening):
    return 1e-6 + (1 - 1e-6) * np.clip(opening, 0, 1)


def solved(rates, start, t, atol):
    return solve_ivp(rates, (t[0], t[-1]), start, "LSODA", t, rtol=1e-10, atol=atol).y


VALVES = {
    "orifice": (lambda: hy.Orifice(A=1e-5), lambda t, dp: 1),
    "valve": (lambda: hy.Valve(A=1e-5, opening=ac.time / 4 - 0.2), lambda t, dp: t / 4 - 0.2),
    "relief": (
        lambda: hy.ReliefValve(A=1e-5, dp_crack="50 bar", dp_open="70 bar"),
        lambda t, dp: (dp / BAR - 50) / 20,
    ),
}


@both_solvers
@pytest.mark.parametrize("kind", VALVES)
def test_valves_under_a_pressure_that_reverses(solver, kind):
    make, opening = VALVES[kind]
    r = ac.simulate(across(make(), hy.PressureSource(p=1e7 * ac.sin(ac.time))), 10, solver=solver)
    dp = 1e7 * np.sin(r.t)
    assert_follows(r["part.q"], jet(dp, 1e-5 * share(opening(r.t, dp))))
    assert_follows(r["part.loss_power"], dp * r["part.q"])


@both_solvers
@pytest.mark.parametrize("crack", [0, 2e4])
@pytest.mark.parametrize("leakage", [0, 1e-3])
def test_a_check_valve(solver, crack, leakage):
    valve = hy.CheckValve(A=1e-5, dp_crack=crack, leakage=leakage)
    r = ac.simulate(across(valve, hy.PressureSource(p=BAR * ac.sin(ac.time))), 10, solver=solver)
    leak = leakage * jet(BAR, 1e-5) * np.sin(r.t)
    assert_follows(r["part.q"], jet(np.maximum(BAR * np.sin(r.t) - crack, 0), 1e-5) + leak)


@both_solvers
def test_valves_in_series_close_together_at_a_high_pressure(solver):
    m = system(
        "source.port check.port_a",
        "check.port_b valve.port_a",
        "valve.port_b line.port",
        source=hy.PressureSource(p=2e7 + 1e7 * ac.sin(ac.time)),
        check=hy.CheckValve(A=1e-5),
        valve=hy.Valve(A=1e-5, opening=ac.sin(3 * ac.time)),
        line=hy.Reservoir(p=2e7),
    )
    r = ac.simulate(m, 7, solver=solver)
    area = 1e-5 / np.hypot(1, 1 / share(np.sin(3 * r.t)))
    assert_follows(r["valve.q"], jet(1e7 * np.maximum(np.sin(r.t), 0), area), 3e-5)


@both_solvers
def test_a_valve_closes_tight_and_its_loss_warms_a_body(solver):
    m = system(
        "vessel.port valve.port_a",
        "valve.port_b air.port",
        "valve.heat_port body.port",
        vessel=hy.Volume(V=0.01, beta=1e9, initial={"p": 1e7}),
        valve=hy.Valve(A=1e-7, leakage=0, opening=(ac.time < 5) | (ac.time > 10)),
        air=hy.Reservoir(),
        body=th.HeatCapacitor(C=10),
    )
    r = ac.simulate(m, 40, solver=solver)
    opened = r.t - np.clip(r.t - 5, 0, 5)
    p = np.maximum(1e7**0.5 - 1e11 * jet(1, 1e-7) * opened / 2, 0) ** 2
    assert p[-1] == 0
    assert_follows(r["vessel.p"], p)
    assert_follows(r["body.T"] - 293.15, 0.01 * (1e14 - p**2) / 2e9 / 10)


@both_solvers
def test_a_relief_valve_takes_a_prescribed_flow_from_rest(solver):
    valve = hy.ReliefValve(A=1e-5, dp_crack=100 * BAR, dp_open=110 * BAR)
    r = ac.simulate(across(valve, hy.FlowSource(q=1e-3 * ac.time)), 2, solver=solver)

    def pressure(q):
        return brentq(lambda p: jet(p, 1e-5 * share((p / BAR - 100) / 10)) - q, 0, 1e9)

    assert_follows(r["part.dp"], [pressure(1e-3 * t) for t in r.t])


@both_solvers
def test_a_laminar_pipe_starts_up_against_a_height(solver):
    pipe = hy.Pipe(length=10, diameter=0.01, rho=870, nu=4.6e-5, height_ab=2)
    r = ac.simulate(across(pipe, hy.PressureSource(p=BAR)), 0.5, solver=solver)
    rate = 32 * 4.6e-5 / 0.01**2
    final = (BAR - 870 * 9.80665 * 2) / (870 * 10 * rate)
    assert_follows(r["part.v"], final * (1 - np.exp(-rate * r.t)))
    assert_follows(r["part.Re"], r["part.v"] * 0.01 / 4.6e-5)


@pytest.mark.parametrize("roughness", [0, 1e-5, 1e-3])
@pytest.mark.parametrize("Re", [4e3, 1e5, -1e7])
def test_turbulent_friction_is_near_colebrook(Re, roughness):
    v = Re * 1e-6 / 0.1
    pipe = hy.Pipe(length=10, diameter=0.1, roughness=roughness, zeta=1.5)
    r = ac.simulate(across(pipe, hy.FlowSource(q=v * np.pi * 0.05**2)), 1, times=2)
    x = brentq(lambda x: x + 2 * np.log10(roughness / 0.37 + 2.51 * x / abs(Re)), 1, 20)
    assert (r.final["part.dp"] / (500 * v * abs(v)) - 1.5) / 100 == pytest.approx(x**-2, rel=0.033)


@both_solvers
def test_a_pipe_reverses_through_all_regimes(solver):
    pipe = hy.Pipe(length=10, diameter=0.02, roughness=0, zeta=2)
    r = ac.simulate(across(pipe, hy.PressureSource(p=1e4 * ac.sin(ac.time))), 10, solver=solver)

    def rates(t, v):
        Re = max(abs(v[0]) * 2e4, 1e-3)
        a, b = (2.457 * 0.9 * np.log(Re / 7)) ** 16, (37530 / Re) ** 16
        f = 8 * ((8 / Re) ** 12 + 1 / (a + b) ** 1.5) ** (1 / 12)
        return np.sin(t) - (500 * f + 2) * v * abs(v) / 20

    assert_follows(r["part.v"], solved(rates, [0], r.t, 1e-12)[0])


@both_solvers
@pytest.mark.parametrize("n", [1, 1.4])
def test_an_accumulator_fills_and_runs_empty(solver, n):
    m = system(
        "pump.port gas.port drain.port_a",
        "drain.port_b air.port",
        pump=hy.FlowSource(q=ac.where(ac.time < 5, 2e-4, 0)),
        gas=hy.Accumulator(V0="1 l", p_precharge="50 bar", n=n),
        drain=hy.Orifice(A=1e-6),
        air=hy.Reservoir(),
    )
    r = ac.simulate(m, 20, times=501, solver=solver)

    def held(p):
        return 1e-3 * (1 - (5101325 / (max(p, 5e6) + 101325)) ** (1 / n)) + 1e-5 * p / 2.2e9

    def pressure(V):
        return brentq(lambda p: held(p) - V, 0, 1e10, xtol=1e-6) if V > 0 else 0

    V = solved(lambda t, V: [2e-4 * (t < 5) - jet(pressure(V[0]), 1e-6)], [0], r.t, 1e-15)[0]
    assert_follows(r["gas.p"], [pressure(each) for each in V])
    assert_follows(r["gas.V"], V - 1e-5 * r["gas.p"] / 2.2e9)
    assert list(r["gas.empty"][[0, 100, -1]]) == [1, 0, 1]


@both_solvers
@pytest.mark.parametrize("back", [0, 2e5])
def test_a_pump_runs_up_from_rest_by_the_affinity_laws(solver, back):
    m = system(
        "well.port pump.port_a",
        "pump.port_b nozzle.port_a",
        "nozzle.port_b top.port",
        well=hy.Reservoir(),
        pump=hy.Pump(dp_of_q=CURVE, speed=ac.maximum(1.2 * ac.sin(ac.time), 0)),
        nozzle=hy.Orifice(A=1e-3, Cd=1),
        top=hy.Reservoir(p=back),
    )
    r = ac.simulate(m, 7, solver=solver)
    surplus = 9e5 * np.maximum(1.2 * np.sin(r.t), 0) ** 2 - back
    q = np.sign(surplus) * np.sqrt(abs(surplus) / 1.5e9)
    assert_follows(r["pump.q"], q)
    assert_follows(r["pump.power"], q * (back + 5e8 * q * abs(q)))


@pytest.mark.parametrize(("dp", "q"), [(-5e5, 0.02), (7e5, 0.04), (-1e6, -0.01)])
def test_a_pump_between_two_pressures(dp, q):
    r = ac.simulate(across(hy.Pump(dp_of_q=CURVE), hy.PressureSource(p=dp)), 1)
    assert_follows(r["part.q"], q)


@both_solvers
def test_a_hydrostatic_transmission_reverses(solver):
    m = system(
        "engine.flange pump.flange",
        "pump.port_b line.port motor.port_a",
        "pump.port_a motor.port_b low.port",
        "motor.flange load.flange_a",
        engine=rot.Speed(w=150),
        pump=hy.DisplacementPump(D=4e-6 * ac.sin(ac.time), G_leak=1e-11),
        motor=hy.DisplacementPump(D="50 cm^3/revolution", d=0.1),
        line=hy.Volume(V=1e-3, beta=1e9, initial={"p": 50 * BAR}),
        low=hy.Reservoir(p=50 * BAR),
        load=rot.Inertia(J=0.2),
    )
    r, D = ac.simulate(m, 5, solver=solver), 50e-6 / (2 * np.pi)

    def rates(t, x):
        flow = 6e-4 * np.sin(t) - 1e-11 * x[0] - D * x[1]
        return [1e12 * flow, (D * x[0] - 0.1 * x[1]) / 0.2]

    dp, w = solved(rates, [0, 0], r.t, 1e-9)
    assert_follows(r["load.w"], w)
    assert_follows(r["pump.tau"], 4e-6 * np.sin(r.t) * dp)


def press(spool, mass=50, overlap=0.1, **cylinder):
    return system(
        "supply.port valve.port_p",
        "valve.port_t back.port",
        "valve.port_a ram.port_a",
        "valve.port_b ram.port_b",
        "ram.flange load.flange_a",
        supply=hy.PressureSource(p=100 * BAR),
        back=hy.Reservoir(p=5 * BAR),
        valve=hy.DirectionalValve(A=5e-6, spool=spool, overlap=overlap),
        ram=hy.Cylinder(A_a=2e-3, A_b=1.2e-3, stroke=0.1, beta=1e9, **cylinder),
        load=tr.Mass(m=mass) if mass else tr.ForceSensor(),
    )


@both_solvers
@pytest.mark.parametrize("overlap", [0.1, -0.1])
def test_a_valve_moves_a_cylinder_as_scipy_finds(solver, overlap):
    start = {"s": 0.02, "p_a": 30 * BAR, "p_b": 50 * BAR}
    m = press(0.5 * ac.sin(6 * ac.time), overlap=overlap, d=5e3, G_leak=1e-12, initial=start)
    r = ac.simulate(m, 1, solver=solver)

    def rates(t, x):
        s, v, a, b = x
        out, back = (
            5e-6 * share((way * 0.5 * np.sin(6 * t) - overlap) / (1 - overlap)) for way in (1, -1)
        )
        into_a = jet(1e7 - a, out) - jet(a - 5e5, back) - 1e-12 * (a - b)
        into_b = jet(1e7 - b, back) - jet(b - 5e5, out) + 1e-12 * (a - b)
        return [
            v,
            (2e-3 * a - 1.2e-3 * b - 5e3 * v) / 50,
            1e9 * (into_a - 2e-3 * v) / (1e-5 + 2e-3 * s),
            1e9 * (into_b + 1.2e-3 * v) / (1e-5 + 1.2e-3 * (0.1 - s)),
        ]

    expected = solved(rates, [0.02, 0, 30 * BAR, 50 * BAR], r.t, 1e-11)
    for name, values in zip(["s", "v", "p_a", "p_b"], expected, strict=True):
        assert_follows(r[f"ram.{name}"], values)


@both_solvers
@pytest.mark.parametrize("mass", [0, 50])
def test_a_cylinder_rests_on_either_stop(solver, mass):
    m = press(blocks.Sine(amplitude=1, f=0.25), mass, d=5e3)
    r = ac.simulate(m, 4, solver=solver)
    out, back = 2e-3 * 1e7 - 1.2e-3 * 5e5, 2e-3 * 5e5 - 1.2e-3 * 1e7
    assert_follows(r["ram.f_stop"][(r.t > 1.2) & (r.t < 1.9)], -out)
    assert_follows(r["ram.s"][(r.t > 1.2) & (r.t < 1.9)] - 0.1, out / 2e9, 1e-4)
    assert_follows(r["ram.s"][(r.t > 3.2) & (r.t < 3.9)], back / 2e9, 1e-4)
    assert r.stats.events < 40


@both_solvers
def test_a_cylinder_between_rigid_stops(solver):
    m = system(
        "push.port ram.port_a",
        "air.port ram.port_b",
        "ram.flange load.flange_a stop.flange",
        push=hy.PressureSource(p=1e4),
        air=hy.Reservoir(),
        ram=hy.Cylinder(A_a=1e-3, stroke=0.5, d=0, initial={"s": 0.1}),
        load=tr.Mass(m=5),
        stop=tr.HardStop(s_min=0.01, s_max=0.49),
    )
    r = ac.simulate(m, 1, solver=solver)
    assert_follows(r["ram.s"], np.minimum(0.1 + r.t**2, 0.49))


def test_sources_and_sensors_in_a_loop():
    m = system(
        "pump.port flow.port_a",
        "flow.port_b power.port_a",
        "power.port_b filter.port_a gauge.port drop.port_a",
        "filter.port_b drop.port_b lift.port",
        "lift.inlet pump.inlet low.port",
        pump=hy.FlowSource(q=ac.sin(ac.time)),
        lift=hy.PressureSource(p=2),
        low=hy.Reservoir(p=5),
        filter=hy.Resistance(R=3),
        flow=hy.FlowSensor(),
        power=hy.PowerSensor(),
        gauge=hy.PressureSensor(),
        drop=hy.RelPressureSensor(),
    )
    r = ac.simulate(m, 7)
    q = np.sin(r.t)
    for name, y in {"flow": q, "drop": 3 * q, "gauge": 7 + 3 * q, "power": (7 + 3 * q) * q}.items():
        assert_follows(r[f"{name}.y"], y)
    assert_follows(r["low.port.q"], 0)


def test_a_pressure_below_vacuum_warns():
    m = system("pump.port vessel.port", pump=hy.FlowSource(q=-1e-3), vessel=hy.Volume(V=1))
    with pytest.warns(ac.ModelWarning, match="below vacuum"):
        ac.simulate(m, 1)


@pytest.mark.parametrize(
    ("make", "word"),
    [
        (lambda: hy.Pipe(length=1, diameter=0), "diameter"),
        (lambda: hy.Pipe(length=1, diameter=1, nu=0), "viscosity"),
        (lambda: hy.Orifice(A=1, dp_small=0), "dp_small"),
        (lambda: hy.ReliefValve(A=1, dp_crack=2, dp_open=1), "dp_open"),
        (lambda: hy.Pump(dp_of_q=ac.Table([0, 1], [-1, -2])), "rise in pressure"),
        (lambda: hy.Pump(dp_of_q=1e5), "q_max"),
    ],
)
def test_bad_values_are_named(make, word):
    text = message_of(lambda: ac.simulate(across(make(), hy.PressureSource(p=1)), 1))
    assert_names(text, "part", word)
