"""Parts that tables define, against closed forms, SciPy and balances. All tables are synthetic."""

import numpy as np
import pytest
from acausal.components import blocks, machines
from acausal.components import electrical as el
from acausal.components import rotational as rot
from acausal.components import thermal as th
from acausal.components import translational as tr
from helpers import assert_follows, assert_names, both_solvers, circuit, message_of, system
from scipy.integrate import quad, solve_ivp
from scipy.interpolate import RectBivariateSpline
from scipy.optimize import brentq

import acausal as ac

TIGHT = 1e-8


def integrated(rates, start, t):
    return solve_ivp(rates, t[[0, -1]], start, "DOP853", t, rtol=1e-11, atol=1e-13).y


def with_heat(m, part):
    """The temperature of `heat`, less 300 K, is the energy that the part has lost."""
    m.heat = th.HeatCapacitor(C=1, initial={"T": 300})
    m.connect(m.heat.port, part.heat_port)
    return m


# Blocks


@both_solvers
def test_a_time_table_is_shifted_and_lifted(solver):
    table = ac.Table([0, 1, 1.001, 1.002, 3], [2, 0, 500, 0, 1], outside="hold")
    signal = blocks.TimeTable(table=table, offset=0.5, start_time=2)
    m = circuit(source=(el.CurrentSource(i=signal), 0, 1), c=(el.Capacitor(C=1), 1, 0))
    result = ac.simulate(m, 7, solver=solver)

    def current(t):
        return 0.5 + (t >= 2) * np.interp(t - 2, table.axes[0], table.values)

    charge = [quad(current, 0, t, points=table.axes[0] + 2)[0] for t in result.t]
    assert_follows(result["source.i"], current(result.t))
    assert_follows(result["c.v"], charge)


def test_a_time_table_is_not_read_before_its_start_and_can_be_replaced():
    source = blocks.TimeTable(table=ac.Table([0, 1], [0, 1], outside="error"), start_time=1)
    model = ac.compile(source)
    assert_follows(ac.simulate(model, 2, times=5)["y"], [0, 0, 0, 0.5, 1])
    steps = ac.Table([0, 0.3, 1], [4, 5, 5], "previous")
    assert_follows(
        ac.simulate(model, 2, times=5, parameters={"table": steps})["y"], [0, 0, 4, 5, 5]
    )


@both_solvers
def test_lookups_of_one_two_and_three_inputs(solver):
    grid = np.array([-1, -0.2, 0.5, 1])
    x, y, z = np.meshgrid(grid, grid, grid, indexing="ij")
    u = [ac.sin(ac.time), ac.cos(ac.time), ac.time / 10]
    m = system(
        one=blocks.CombiTable1Ds(table=ac.Table(grid, grid**3, "spline"), u=u[0]),
        two=blocks.CombiTable2Ds(table=ac.Table([grid] * 2, (x * y + x)[..., 0]), u1=u[0], u2=u[1]),
        three=blocks.CombiTableND(table=ac.Table([grid] * 3, x * y * z + y - 2 * z), u=u),
    )
    result = ac.simulate(m, 9, solver=solver)
    x, y, z = np.sin(result.t), np.cos(result.t), result.t / 10
    assert_follows(result["one.y"], x**3)
    assert_follows(result["two.y"], x * y + x)
    assert_follows(result["three.y"], x * y * z + y - 2 * z)


def test_a_lookup_with_too_few_inputs_is_refused():
    block = blocks.CombiTable1Ds(table=ac.Table([[0, 1], [0, 1]], np.eye(2)), u=0.5)
    assert_names(message_of(lambda: ac.simulate(block, 1)), "table", "2 axes")


# Electrical parts


@both_solvers
def test_a_capacitor_discharges_through_a_bent_resistor(solver):
    curve = ac.Table([-1, 1, 3], [-1, 1, 9])  # 1 S, and 4 S above 1 V
    m = circuit(
        c=(el.Capacitor(C=1, initial={"v": 3}), 1, 0), r=(el.TableResistor(i_of_v=curve), 1, 0)
    )
    result = ac.simulate(with_heat(m, m.r), 3, solver=solver, rtol=TIGHT)
    t, bend = result.t, np.log(9) / 4
    v = np.where(t < bend, 0.75 + 2.25 * np.exp(-4 * t), np.exp(bend - t))
    assert_follows(result["r.v"], v)
    assert_follows(result["heat.T"] - 300, (9 - v**2) / 2)


@both_solvers
def test_a_resistor_is_solved_for_its_voltage(solver):
    volts = np.linspace(-3, 3, 7)
    m = circuit(
        source=(el.CurrentSource(i=blocks.Sine(amplitude=20, f=1)), 0, 1),
        r=(el.TableResistor(i_of_v=ac.Table(volts, volts**3 + volts, "spline")), 1, 0),
    )
    result = ac.simulate(m, 2, solver=solver)
    assert_follows(result["r.v"] ** 3 + result["r.v"], 20 * np.sin(2 * np.pi * result.t))


ACROSS, STORED = [-4, -1, 0.5, 2, 4], [-1, 0, 3, 4, 4.5]  # it misses the origin

STORES = {
    "capacitor": (el.TableCapacitor, "q_of_v", el.CurrentSource, "i", "v", "q", (0, 1)),
    "inductor": (el.TableInductor, "psi_of_i", el.VoltageSource, "v", "i", "psi", (1, 0)),
}


@both_solvers
@pytest.mark.parametrize("kind", STORES)
@pytest.mark.parametrize("start", [None, -0.5])
def test_a_store_keeps_what_flows_in(solver, kind, start):
    store, curve, source, flow, level, amount, nodes = STORES[kind]
    part = store(**{curve: ac.Table(ACROSS, STORED)}, initial={level: start})
    m = circuit(source=(source(**{flow: 1.2 * ac.sin(ac.time)}), *nodes), store=(part, 1, 0))
    result = ac.simulate(m, 20, solver=solver, rtol=TIGHT)
    held = np.interp(start or 0, ACROSS, STORED) + 1.2 * (1 - np.cos(result.t))
    assert_follows(result[f"store.{amount}"], held)
    assert_follows(result[f"store.{level}"], np.interp(held, STORED, ACROSS))


@both_solvers
def test_a_capacitor_across_a_source_draws_its_slope(solver):
    volts = np.linspace(-2, 2, 5)
    m = circuit(
        source=(el.VoltageSource(v=ac.sin(ac.time)), 1, 0),
        c=(el.TableCapacitor(q_of_v=ac.Table(volts, volts**3 + volts, "spline")), 1, 0),
    )
    result = ac.simulate(m, 7, solver=solver)
    assert_follows(result["c.i"], (3 * np.sin(result.t) ** 2 + 1) * np.cos(result.t))


def test_a_capacitor_may_have_a_table_that_leaves_out_zero():
    part = el.TableCapacitor(q_of_v=ac.Table([1, 5], [2, 10], outside="error"), initial={"v": 2})
    result = ac.simulate(circuit(source=(el.CurrentSource(i=1), 0, 1), c=(part, 1, 0)), 4)
    assert_follows(result["c.v"], 2 + result.t / 2)


@both_solvers
def test_a_saturating_tank_circuit_follows_scipy(solver):
    amps, flux = [-9, -1, 1, 9], [-1.8, -1, 1, 1.8]
    m = circuit(
        c=(el.TableCapacitor(q_of_v=ac.Table(ACROSS, STORED), initial={"v": 2}), 1, 0),
        coil=(el.TableInductor(psi_of_i=ac.Table(amps, flux)), 1, 0),
    )
    result = ac.simulate(m, 20, solver=solver, rtol=1e-9)

    def rates(t, x):
        return -np.interp(x[1], flux, amps), np.interp(x[0], STORED, ACROSS)

    q, psi = integrated(rates, [np.interp(2, ACROSS, STORED), 0], result.t)
    assert abs(result["coil.i"]).max() > 1.5
    assert_follows(result["c.q"], q)
    assert_follows(result["coil.psi"], psi)


# Mechanical parts, each along a line and about an axis


class Straight:
    parts, f, s, v = tr, "f", "s", "v"
    body = staticmethod(lambda **options: tr.Mass(m=1, **options))
    drive = staticmethod(lambda f: tr.Force(f=f))


class Turning:
    parts, f, s, v = rot, "tau", "phi", "w"
    body = staticmethod(lambda **options: rot.Inertia(J=1, **options))
    drive = staticmethod(lambda f: rot.Torque(tau=f))


both_domains = pytest.mark.parametrize("d", [Straight, Turning])


@both_solvers
@both_domains
def test_a_stiffening_spring_with_a_one_sided_damper(solver, d):
    x = np.linspace(-2, 2, 5)
    speeds, forces = [-5, 0, 1, 5], [-0.5, 0, 0.6, 1]
    spring = {f"{d.f}_of_{d.s}": ac.Table(x, x + x**3, "spline"), f"{d.s}_rel0": 0.5}
    m = system(
        "wall.flange spring.flange_a damper.flange_a",
        "body.flange_a spring.flange_b damper.flange_b",
        wall=d.parts.Fixed(),
        spring=d.parts.TableSpring(**spring),
        damper=d.parts.TableDamper(**{f"{d.f}_of_{d.v}": ac.Table(speeds, forces)}),
        body=d.body(initial={d.s: 2}),
    )
    result = ac.simulate(with_heat(m, m.damper), 10, solver=solver, rtol=TIGHT)

    def rates(t, y):
        return y[1], -y[0] - y[0] ** 3 - np.interp(y[1], speeds, forces)

    s, v = integrated(rates, [1.5, 0], result.t)
    energy = s**2 / 2 + s**4 / 4 + v**2 / 2
    assert_follows(result[f"body.{d.s}"], s + 0.5)
    assert_follows(result["heat.T"] - 300, energy[0] - energy)


def rubbing(d, force, start=None, **options):
    friction = d.parts.TableFriction(**{f"{d.f}_of_{d.v}": ac.Table([0, 9], [1, 10])}, **options)
    parts = {"body": d.body(initial=start), "drive": d.drive(force), "friction": friction}
    return system("body.flange_a drive.flange friction.flange", **parts)


@both_solvers
@both_domains
@pytest.mark.parametrize("direction", [1, -1])
def test_table_friction_stops_a_body_and_holds_it(solver, d, direction):
    m = rubbing(d, 0, {d.v: 3 * direction})
    result = ac.simulate(with_heat(m, m.friction), 3, solver=solver, rtol=TIGHT)
    speed = np.maximum(4 * np.exp(-result.t) - 1, 0)
    assert_follows(result[f"body.{d.v}"], direction * speed)
    assert_follows(result["heat.T"] - 300, (9 - speed**2) / 2)
    assert np.ptp(result[f"body.{d.s}"][result.t > np.log(4)]) < 1e-9


@both_solvers
@both_domains
@pytest.mark.parametrize("static", [None, 2])
def test_table_friction_breaks_away_at_its_static_limit(solver, d, static):
    result = ac.simulate(rubbing(d, -ac.time, **{f"{d.f}_static": static}), 5, solver=solver)
    t, away = result.t, static or 1
    speed = np.where(t < away, 0, t - 2 - (away - 2) * np.exp(away - t))
    assert_follows(result[f"body.{d.v}"], -speed)
    assert_follows(result[f"friction.{d.f}"][t < away], -t[t < away])


@both_domains
def test_the_static_limit_follows_a_table_for_one_run(d):
    rougher = {f"friction.{d.f}_of_{d.v}": ac.Table([0, 9], [3, 3])}
    result = ac.simulate(rubbing(d, ac.time), 5, parameters=rougher)
    assert_follows(result[f"body.{d.v}"], np.maximum(result.t - 3, 0) ** 2 / 2)


@both_domains
def test_a_static_limit_below_the_table_is_refused(d):
    m = rubbing(d, 0, **{f"{d.f}_static": 0.5})
    assert_names(message_of(lambda: ac.simulate(m, 1)), "friction", f"{d.f}_static")


FADING = ac.Table([0, 10], [0.5, 0.25])  # under 4 N, a torque of 2 − w/10


@both_solvers
@pytest.mark.parametrize("direction", [1, -1])
def test_a_brake_bites_harder_as_it_slows(solver, direction):
    m = system(
        "rotor.flange_b brake.flange_a",
        rotor=rot.Inertia(J=1, initial={"w": 8 * direction}),
        brake=rot.Brake(mu=FADING, fn_max=4, f_normalized=1),
    )
    result = ac.simulate(m, 7, solver=solver, rtol=TIGHT)
    assert_follows(result["rotor.w"], direction * np.maximum(20 - 12 * np.exp(result.t / 10), 0))


@both_solvers
@pytest.mark.parametrize("kind", [rot.Clutch, rot.OneWayClutch])
def test_a_clutch_with_a_table_locks_and_conserves_momentum_and_energy(solver, kind):
    m = system(
        "a.flange_b clutch.flange_a",
        "clutch.flange_b b.flange_a",
        a=rot.Inertia(J=2),
        clutch=kind(mu=FADING, fn_max=4, f_normalized=1),
        b=rot.Inertia(J=2, initial={"w": 8}),
    )
    result = ac.simulate(with_heat(m, m.clutch), 7, solver=solver, rtol=TIGHT)
    slip = np.maximum(20 - 12 * np.exp(result.t / 10), 0)
    assert_follows(result["a.w"], 4 - slip / 2)
    assert_follows(result["b.w"], 4 + slip / 2)
    assert_follows(result["heat.T"] - 300, (64 - slip**2) / 2)


@both_solvers
def test_a_brake_holds_up_to_peak_times_the_table_at_rest(solver):
    m = system(
        "drive.flange rotor.flange_a brake.flange_a",
        drive=rot.Torque(tau=ac.time),
        rotor=rot.Inertia(J=1),
        brake=rot.Brake(mu=FADING, fn_max=4, peak=1.5, f_normalized=1),
    )
    result = ac.simulate(m, 5, solver=solver)
    t = result.t
    assert_follows(result["rotor.w"], np.where(t < 3, 0, 110 * np.exp((t - 3) / 10) - 10 * t - 80))


# Heat


@both_solvers
def test_a_body_cools_through_a_conductance_that_rises_with_temperature(solver):
    m = system(
        "body.port wall.port_a",
        "wall.port_b air.port",
        body=th.HeatCapacitor(C=1, initial={"T": 500}),
        wall=th.TableConductor(G_of_T=ac.Table([0, 600], [0, 6])),
        air=th.TemperatureSource(T=100),
    )
    result = ac.simulate(m, 4, solver=solver)
    assert_follows(result["body.T"], 100 / np.tanh(result.t / 2 + np.arctanh(0.2)))


@pytest.mark.parametrize("slices", [1, 4])
def test_the_heat_through_a_rod_does_not_depend_on_how_it_is_sliced(slices):
    T = np.linspace(4, 300, 6)
    m = system(hot=th.TemperatureSource(T=300), cold=th.TemperatureSource(T=4))
    conductance = ac.Table(T, slices * 1e-6 * T**3, "spline")
    m.rod = [th.TableConductor(G_of_T=conductance) for _ in range(slices)]
    ends = [m.cold.port, *(p for each in m.rod for p in (each.port_a, each.port_b)), m.hot.port]
    for a, b in zip(ends[::2], ends[1::2], strict=True):
        m.connect(a, b)
    assert_follows(ac.simulate(m, 1)["rod[*].Q_flow"], -1e-6 * (300**4 - 4**4) / 4)


# The motor

SPEEDS, TORQUES = np.linspace(10, 400, 40), np.linspace(5, 100, 39)


def true_loss(w, tau):
    return 0.1 * tau**2 + 2 * abs(w) + 30


def efficiency_map(speeds=SPEEDS, torques=TORQUES):
    w, tau = np.meshgrid(speeds, torques, indexing="ij")
    return ac.Table([speeds, torques], w * tau / (w * tau + true_loss(w, tau)), "spline")


def motor_on(shaft, resistance=0.0, tau_max=200, **options):
    return system(
        "supply.p cable.p",
        "cable.n motor.p",
        "supply.n motor.n ground.p",
        f"motor.flange shaft.{'flange_a' if isinstance(shaft, rot.Inertia) else 'flange'}",
        supply=el.VoltageSource(v=300),
        cable=el.Resistor(R=resistance),
        motor=machines.MapMotor(tau_max=tau_max, **options),
        ground=el.Ground(),
        shaft=shaft,
    )


@both_solvers
def test_the_motor_has_the_loss_of_its_map_in_all_four_quadrants(solver):
    shaft = rot.Speed(w=300 * ac.sin(ac.time))
    m = motor_on(shaft, efficiency=efficiency_map(), tau_ref=80 * ac.cos(ac.time))
    result = ac.simulate(m, 7, solver=solver)
    w, tau = 300 * np.sin(result.t), 80 * np.cos(result.t)
    speed, torque = np.maximum(abs(w), 10), np.maximum(abs(tau), 5)
    efficiency = RectBivariateSpline(SPEEDS, TORQUES, efficiency_map().values).ev(speed, torque)
    assert_follows(result["motor.loss_power"], speed * torque * (1 / efficiency - 1))
    assert_follows(300 * result["motor.i"] - result["motor.loss_power"], w * tau)


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("tau", [50, -50])
def test_a_stalled_motor_draws_its_loss(first, tau):
    """This also holds if the map has zeros on its edges, as a real one must."""
    table = efficiency_map(np.r_[0, SPEEDS][first:], np.r_[0, TORQUES][first:])
    result = ac.simulate(motor_on(rot.Fixed(), efficiency=table, tau_ref=tau), 1)
    assert_follows(300 * result["motor.i"], true_loss(10, 50))
    assert_follows(result["shaft.flange.tau"], tau)


@both_solvers
@pytest.mark.parametrize("direction", [1, -1])
def test_the_motor_runs_up_along_its_torque_limit(solver, direction):
    limit = ac.Table([0, 100, 400], [100, 100, 0])
    m = motor_on(rot.Inertia(J=1), efficiency=0.8, tau_max=limit, tau_ref=500 * direction)
    result = ac.simulate(m, 8, solver=solver)
    w = np.where(result.t < 1, 100 * result.t, 400 - 300 * np.exp((1 - result.t) / 3))
    assert_follows(result["shaft.w"], direction * w)
    assert_follows(result["motor.i"], w * np.interp(w, [100, 400], [100, 0]) / 0.8 / 300)


@both_solvers
def test_the_motor_conserves_energy_and_momentum_on_a_free_housing(solver):
    m = motor_on(rot.Inertia(J=1), efficiency=efficiency_map(), tau_ref=90 * ac.cos(ac.time))
    m.housing = rot.Inertia(J=3)
    m.meter = th.HeatCapacitor(C=1, initial={"T": 300})
    m.drawn = th.HeatSource(Q_flow=m.motor.v * m.motor.i)
    m.connect(m.motor.support, m.housing.flange_a)
    m.connect(m.drawn.port, m.meter.port)
    result = ac.simulate(with_heat(m, m.motor), 10, solver=solver, rtol=TIGHT)
    assert_follows(result["shaft.w"], 90 * np.sin(result.t))
    assert_follows(result["housing.w"], -30 * np.sin(result.t))
    kinetic = (result["shaft.w"] ** 2 + 3 * result["housing.w"] ** 2) / 2
    assert_follows(result["meter.T"], result["heat.T"] + kinetic)


@both_solvers
@pytest.mark.parametrize("tau", [0, 170, -170])
def test_behind_a_resistance_the_motor_finds_the_higher_voltage(solver, tau):
    m = motor_on(rot.Speed(w=100), resistance=1, efficiency=0.8, tau_ref=tau)
    power = 100 * tau + 25 * abs(tau)
    expected = brentq(lambda v: v * (300 - v) - power, 150, 600)
    assert_follows(ac.simulate(m, 1, solver=solver)["motor.v"], expected)


def test_a_map_with_negative_torques_is_refused():
    table = ac.Table([[10, 20], [-5, 5]], np.full((2, 2), 0.9))
    m = motor_on(rot.Fixed(), efficiency=table, tau_ref=1)
    assert_names(message_of(lambda: ac.compile(m)), "motor", "efficiency", "negative")


def test_a_replaced_map_brings_its_own_lowest_breakpoints():
    model = ac.compile(motor_on(rot.Speed(w=5), efficiency=efficiency_map(), tau_ref=50))
    result = ac.simulate(model, 1, parameters={"motor.efficiency": 0.9})
    assert_follows(result["motor.loss_power"], 250 * (1 / 0.9 - 1))


def test_a_reversed_supply_is_refused():
    m = motor_on(rot.Fixed(), efficiency=0.9, tau_ref=1)
    run = lambda: ac.simulate(m, 1, parameters={"supply.v": -300})  # noqa: E731
    assert_names(message_of(run, ac.SimulationError), "motor", "p above n")


def test_a_conductor_integrates_a_peaked_curve_exactly():
    T, G = [4, 10, 20, 50, 100, 300], [600, 1500, 2400, 1000, 460, 400]
    m = system(
        "hot.port bar.port_a",
        "bar.port_b cold.port",
        hot=th.TemperatureSource(T=300),
        bar=th.TableConductor(G_of_T=ac.Table(T, G)),
        cold=th.TemperatureSource(T=4),
    )
    final = ac.simulate(m, 1).final
    assert final["bar.Q_flow"] == pytest.approx(np.trapezoid(G, T), rel=1e-12)
    assert final["bar.G_actual"] == pytest.approx(np.trapezoid(G, T) / 296)
