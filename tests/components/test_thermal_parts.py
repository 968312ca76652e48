"""Walls, networks of data sheets and coolant channels against closed forms. Data are synthetic."""

import pickle

import numpy as np
import pytest
from acausal.components import thermal as th
from helpers import assert_follows, assert_names, both_solvers, message_of, system
from scipy.integrate import solve_ivp
from scipy.special import gammainc

import acausal as ac

ROOM = th.ROOM_TEMPERATURE
R, TAU = [0.002, 0.03, 0.1, 0.06], [1e-5, 2e-3, 0.03, 0.4]


def between(part, source):
    return system(
        "source.port part.port_a",
        "part.port_b room.port",
        part=part,
        source=source,
        room=th.TemperatureSource(T=ROOM),
    )


def impedance(network, t, **options):
    r = ac.simulate(between(network, th.HeatSource(Q_flow=100)), t[-1], times=t, **options)
    return (r["part.port_a.T"] - ROOM) / 100


def foster(R, tau, t):
    return sum(r * (-np.expm1(-t / each) if each else 1) for r, each in zip(R, tau, strict=True))


def test_a_slab_converges_on_fouriers_series_with_the_square_of_its_cells():
    t, odd = np.linspace(0.05, 1, 50), np.arange(1, 40)[:, None]
    exact = 1 + 2 * ((-1.0) ** odd * np.exp(-((odd * np.pi) ** 2) * t)).sum(axis=0)
    errors = []
    for cells in (8, 16):
        wall = th.LayeredWall(A=2, thickness=[0.5, 0.5], k=3, rho=1.5, cp=2, cells=cells)
        r = ac.simulate(between(wall, th.TemperatureSource(T=ROOM + 50)), 1, times=t, rtol=1e-8)
        errors.append(abs(-r["part.port_b.Q_flow"] / 300 - exact).max())
    assert errors[1] < 2e-3
    assert errors[0] / errors[1] == pytest.approx(4, rel=0.05)


@both_solvers
def test_unlike_layers_conduct_and_store_as_they_should(solver):
    dx, k = np.array([0.1, 0, 0.05, 0.02]), np.array([1, 5, 0.04, 0.2])
    rho, cp = np.array([2000, 10, 0, 900]), np.array([900, 10, 1400, 1100])
    wall = th.LayeredWall(A=3, thickness=dx, k=k, rho=rho, cp=cp, cells=[4, 1, 2, 3])
    m = between(wall, th.TemperatureSource(T=ROOM + 20))
    r = ac.simulate(m, 1e6, solver=solver)
    flux = 20 / sum(dx / k)
    middles = 20 - flux * (np.cumsum(dx / k) - dx / k / 2)
    assert r.final["part.port_a.Q_flow"] == pytest.approx(3 * flux, rel=1e-5)
    assert r.energy().stored["part"] == pytest.approx(3 * sum(dx * rho * cp * middles), rel=1e-5)
    assert_follows(ac.simulate(m, 1, initial="steady")["part.Q_flow"], 3 * flux)


@both_solvers
@pytest.mark.parametrize("make", [th.FosterNetwork, th.CauerNetwork.from_foster])
def test_both_networks_have_the_impedance_of_the_data_sheet(solver, make):
    t = np.logspace(-6, 1, 100)
    Z = impedance(make(R=R, tau=TAU), t, solver=solver, rtol=1e-8)
    assert_follows(Z, foster(R, TAU, t), 2e-6)


@pytest.mark.parametrize("make", [th.FosterNetwork, th.CauerNetwork.from_foster])
@pytest.mark.parametrize(
    ("R", "tau"),
    [
        ([1], [2]),
        ([1, 2, 0, 0.5, 0.3], [1, 1, 5, 0, 0.1]),
        ([1, 1, 1], [1, 1.001, 1.002]),
        (np.linspace(0.1, 1, 14), np.logspace(-7, 3, 14)),
    ],
    ids=["one", "degenerate", "close", "wide"],
)
def test_awkward_data_sheets(make, R, tau):
    t = np.logspace(-8, 4, 100)
    assert_follows(impedance(make(R=R, tau=tau), t, rtol=1e-8), foster(R, tau, t), 2e-6)


def test_a_cauer_ladder_takes_units_and_delays_the_heat():
    ladder = th.CauerNetwork.from_foster(["500 mK/W"], ["200 ms"], initial={"T": ROOM})
    r = ac.simulate(between(ladder, th.HeatSource(Q_flow=100)), 1)
    assert_follows(r["part.port_b.Q_flow"], 100 * np.expm1(-r.t / 0.2), 1e-4)


@pytest.mark.parametrize(("r", "rise"), [("0.2 K*cm^2/W", 0.05), (0, 0)])
def test_a_contact(r, rise):
    assert_follows(impedance(th.ContactResistance(r=r, A="4 cm^2"), np.arange(2.0)), rise)


def channel(cells=4, **values):
    return th.CoolantChannel(**{"cells": cells, "m": cells / 2, "cp": 1000, "Gc": 1} | values)


@both_solvers
@pytest.mark.parametrize("way", [1, -1])
def test_a_front_passes_through_chained_channels_either_way(solver, way):
    m = system(
        first=channel(3, m_flow=way, T_in=ROOM + 50),
        second=channel(5, m_flow=way, T_in_reverse=ROOM + 50),
    )
    m.first.feeds(m.second)
    r = ac.simulate(pickle.loads(pickle.dumps(m)), 12, solver=solver, rtol=1e-7)
    out = r["second.T_out" if way > 0 else "first.T_out_reverse"]
    assert_follows(out - ROOM, 50 * gammainc(8, 2 * r.t))


@both_solvers
def test_a_cold_plate_with_a_flow_that_stops_and_reverses(solver):
    flow = ac.Table([0, 5, 6, 10, 11, 20], [1, 1, 0, 0, -0.5, -0.5])
    m = system(
        "chip.port plate.port",
        chip=th.HeatSource(Q_flow=2e4),
        plate=th.HeatCapacitor(C=1000),
        duct=channel(m_flow=flow, T_in=280, Gc=2000),
    )
    m.connect(m.plate.port, *m.duct.wall)
    r = ac.simulate(m, 20, solver=solver)

    def rates(t, x):
        T, heat = x[1:], 500 * (x[0] - x[1:])
        upstream = np.r_[280, T[:-1]] if flow(t) > 0 else np.r_[T[1:], 280]
        return np.r_[(2e4 - heat.sum()) / 1000, 2 * abs(flow(t)) * (upstream - T) + heat / 500]

    expected = solve_ivp(rates, (0, 20), [ROOM] * 5, t_eval=r.t, rtol=1e-11).y
    assert_follows(r["duct.T"] - 280, expected[1:] - 280, 1e-4)
    assert_follows(r["duct.Q_flow"], 500 * (expected[0] - expected[1:]).sum(axis=0), 1e-4)


@pytest.mark.parametrize("mass", [0, 1])
def test_a_steady_channel_nears_the_exponential_profile(mass):
    m = system(
        hot=th.TemperatureSource(T=350), duct=channel(50, m=mass, m_flow=1, T_in=300, Gc=1000)
    )
    m.connect(m.hot.port, *m.duct.wall)
    left = (350 - ac.simulate(m, 1, initial="steady")["duct.T_out"]) / 50
    assert_follows(left, 1.02**-50)
    assert_follows(left, np.exp(-1), 0.01)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(("flow", "cp", "mixed"), [(1, 1000, 50), (3, 1000, 65), (1, 3000, 65)])
def test_channels_that_meet_mix_by_flow(order, flow, cp, mixed):
    m = system(
        cold=channel(m_flow=1, T_in="20 degC"),
        hot=channel(m_flow=flow, cp=cp, T_in="80 degC"),
        both=channel(m_flow=1 + flow),
    )
    for branch in [m.cold, m.hot, m.cold][::order]:
        branch.feeds(m.both)
    result = ac.simulate(pickle.loads(pickle.dumps(m)), 100)
    assert_follows(result.final["both.T_out"] - 273.15, mixed)


@both_solvers
def test_parallel_branches_keep_their_heat_as_flows_stop_and_reverse(solver):
    left, right = (
        ac.Table([0, 5, 6, 9, 10, 30], [1, 1, 0, 0, -2, -2]),
        ac.where(ac.time < 7, 0, 0.5),
    )
    m = system(
        main=channel(m_flow=left(ac.time) + right),
        a=channel(m_flow=left, initial={"T": 350}),
        b=channel(m_flow=right, initial={"T": 280}),
    )
    for branch in (m.a, m.b):
        m.main.feeds(branch)
        branch.feeds(m.main)
    r = ac.simulate(m, 30, solver=solver)
    assert_follows((r["main.T"] + r["a.T"] + r["b.T"]).mean(axis=0), ROOM + 630, 1e-6)
    assert np.ptp(r["b.T"][:, -1]) < 5


@pytest.mark.parametrize("Gc", [0, 5, ac.where(ac.time < 1, 5, 0)])
def test_a_channel_with_open_walls_is_an_insulated_pipe(Gc):
    r = ac.simulate(channel(m_flow=1, T_in=ROOM + 50, Gc=Gc), 6, rtol=1e-7)
    assert_follows(r["T_out"] - ROOM, 50 * gammainc(4, 2 * r.t))


def test_a_channel_without_conductance_leaves_its_plate_alone():
    m = system(plate=th.HeatCapacitor(C=1), duct=channel(m_flow=1, T_in=350, Gc=0))
    m.connect(m.plate.port, *m.duct.wall)
    assert_follows(ac.simulate(m, 6)["plate.T"], ROOM, 1e-12)


def test_a_closed_loop_keeps_its_heat():
    flow = ac.cos(ac.time / 30)
    m = system(a=channel(m_flow=flow, initial={"T": 340}), b=channel(m_flow=flow))
    m.a.feeds(m.b)
    m.b.feeds(m.a)
    r = ac.simulate(m, 100)
    assert_follows((r["a.T"] + r["b.T"]).mean(axis=0), 340 + ROOM, 1e-9)
    assert_follows(r["a.T"][:, -1], (340 + ROOM) / 2)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: th.FosterNetwork(R=[1, 2], tau=[1]), ["FosterNetwork", "each stage"]),
        (lambda: th.CauerNetwork(R=[], C=[]), ["CauerNetwork"]),
        (lambda: th.CauerNetwork.from_foster([1, 2], [1]), ["each stage"]),
        (lambda: th.CauerNetwork.from_foster([0], [1]), ["above 0"]),
        (lambda: th.CauerNetwork.from_foster([1, -1], [1, 2]), ["at least 0", "R"]),
        (lambda: th.LayeredWall(thickness=[1, 2], k=[1]), ["each layer"]),
        (lambda: th.LayeredWall(thickness=[1, 2], cells=[1]), ["cells", "2 layers"]),
        (lambda: th.LayeredWall(cells=0), ["cells", "whole number"]),
        (lambda: ac.simulate(th.LayeredWall(A=1, thickness=1, k=0, rho=1, cp=1), 1), ["k of each"]),
    ],
)
def test_bad_values_are_named(make, words):
    assert_names(message_of(make), *words)


@pytest.mark.parametrize(("Gc", "time"), [(-1, 0), (1 - ac.time, 1)])
def test_convection_does_not_carry_heat_from_cold_to_hot(Gc, time):
    film = system(
        "body.port film.solid",
        "film.fluid air.port",
        body=th.HeatCapacitor(C=1, initial={"T": 350}),
        film=th.Convection(Gc=Gc),
        air=th.TemperatureSource(T=300),
    )
    for model in (film, th.CoolantChannel(Gc=Gc, m=1, cp=4000, m_flow=1, T_in=300)):
        with pytest.raises(ac.SimulationError, match="negative Gc") as caught:
            ac.simulate(model, 2)
        assert caught.value.time == pytest.approx(time, abs=1e-6)


@pytest.mark.parametrize(("first", "heat"), [(293.15, 10), (350, 0)])
def test_a_table_conductor_passes_equal_temperatures(first, heat):
    m = ac.System("body")
    m.body = th.HeatCapacitor(C=1, initial={"T": first})
    m.heater, m.air = th.HeatSource(Q_flow=heat), th.TemperatureSource(T=293.15)
    m.wall = th.TableConductor(G_of_T=ac.Table([200, 500], [1, 2]))
    m.connect(m.heater.port, m.body.port, m.wall.port_a)
    m.connect(m.wall.port_b, m.air.port)
    result = ac.simulate(m, 100)
    at_mean = 1 + ((result["body.T"] + 293.15) / 2 - 200) / 300
    assert result["wall.G_actual"] == pytest.approx(at_mean, rel=1e-6)
    assert result.final["wall.Q_flow"] == pytest.approx(heat, abs=1e-4)
