"""A condition on a part releases that part's own defaults before any others."""

import numpy as np
import pytest
from acausal.components import blocks, hydraulic, machines
from acausal.components import electrical as el
from acausal.components import rotational as rot
from acausal.components import thermal as th
from acausal.components import translational as tr
from helpers import assert_follows, circuit, system

import acausal as ac

both_orders = pytest.mark.parametrize("order", [1, -1])
PACK_VOLTAGE = 96 * 4.05


def pack(**values):
    usual = {"capacity": "30 A*h", "ocv": 4.05, "R0": "1.5 mohm", "R": ["1 mohm"], "C": ["30 kF"]}
    return el.BatteryCell(Ns=96, **usual | values)


def ordered(order, **parts):
    return dict(list(parts.items())[::order])


def on_pack(link, order=1, **values):
    return circuit(**ordered(order, pack=(pack(**values), 1, 0), link=(link, 1, 0)))


def start_of(m, *paths, **options):
    result = ac.simulate(m, 1e-3, times=2, **options)
    return pytest.approx([result[path][0] for path in paths], abs=1e-7)


@both_orders
@pytest.mark.parametrize("guess", [{}, {"v": 300}, {"v": PACK_VOLTAGE}])
@pytest.mark.parametrize("place", ["part", "parent", "run"])
def test_a_capacitor_without_current_takes_the_voltage_of_its_battery(order, guess, place):
    own = {"i": 0} if place == "part" else {}
    m = on_pack(el.Capacitor(C="500 uF", initial=own, guess=guess), order)
    m.initial = {"link.i": 0} if place == "parent" else {}
    initial = {"link.i": 0} if place == "run" else {}
    assert start_of(m, "link.v", "pack.v_rc[0]", initial=initial) == [PACK_VOLTAGE, 0]


@both_orders
@pytest.mark.parametrize(
    "make",
    [
        lambda: el.Capacitor(C=1e-3, initial={"der(v)": 0}),
        lambda: el.Capacitor(C=1e-3, initial={"p.i": 0}),
        lambda: el.TableCapacitor(q_of_v=ac.Table([0, 500], [0, 1]), initial={"i": 0}),
        lambda: el.VariableCapacitor(C=1e-3, initial={"i": 0}),
        lambda: el.SaturatingCapacitor(Vnom=400, Cnom=1e-3, initial={"i": 0}),
    ],
)
def test_any_capacitor_does(make, order):
    assert start_of(on_pack(make(), order), "link.v", "pack.v_rc[0]") == [PACK_VOLTAGE, 0]


@both_orders
def test_each_condition_releases_one_state(order):
    ocv = ac.Table([0, 1], [3, 4.2])
    m = on_pack(el.Capacitor(C=1e-3, initial={"i": 0}), order, ocv=ocv, initial={"v_oc": 96 * 3.6})
    assert start_of(m, "link.v", "pack.soc", "pack.v_rc[0]") == [96 * 3.6, 0.5, 0]


@both_orders
def test_equal_defaults_of_one_part_share_the_change(order):
    values = {"R": [1e-3, 2e-3], "C": [10, 20], "initial": {"v": 96 * 4.25}}
    m = on_pack(el.Capacitor(C=1e-3, initial={"i": 0}), order, **values)
    assert start_of(m, "link.v", "pack.v_rc[0]", "pack.v_rc[1]") == [96 * 4.25, 0.1, 0.1]


@both_orders
@pytest.mark.parametrize("low", [0, 2])
@pytest.mark.parametrize("guess", [{}, {"v": 100}])
def test_a_capacitor_in_parallel_follows(order, low, guess):
    branches = {
        "pack": (pack(), 1, 0),
        "a": (el.Capacitor(C=1e-3, initial={"i": 0}), 1, low),
        "b": (el.Capacitor(C=2e-3, guess=guess), 1, low),
        "r": (el.Resistor(R=1), 2, 0),
    }
    m = circuit(**ordered(order, **branches))
    assert start_of(m, "a.v", "b.v", "pack.v_rc[0]") == [PACK_VOLTAGE, PACK_VOLTAGE, 0]


@both_orders
def test_the_other_capacitors_of_a_loop_share_the_rest(order):
    branches = {
        "source": (el.VoltageSource(v=10), 1, 0),
        "b": (el.Capacitor(C=1), 1, 2),
        "c": (el.Capacitor(C=3), 2, 3),
        "a": (el.Capacitor(C=1, initial={"i": 0}), 3, 0),
        "r": (el.Resistor(R=1), 3, 4),
        "bias": (el.VoltageSource(v=2), 4, 0),
    }
    assert start_of(circuit(**ordered(order, **branches)), "a.v", "b.v", "c.v") == [2, 4, 4]


class Snubber(ac.Component):
    p = el.Pin()
    n = el.Pin()

    def build(self):
        self.r, self.c = el.Resistor(R=2), el.Capacitor(C=1e-3)
        self.connect(self.p, self.r.p)
        self.connect(self.r.n, self.c.p)
        self.connect(self.c.n, self.n)


@both_orders
@pytest.mark.parametrize("path", ["p.i", "r.i", "c.i"])
def test_a_subsystem_releases_its_inner_parts(order, path):
    m = on_pack(Snubber(initial={path: 0}), order)
    assert start_of(m, "link.c.v", "pack.v_rc[0]") == [PACK_VOLTAGE, 0]


def test_a_released_start_has_derivatives():
    m = on_pack(el.Capacitor(C=1e-3, initial={"i": 0}))
    found = ac.sensitivity(m, 1e-3, wrt=["pack.ocv"], outputs=["link.v"])
    assert_follows(found["link.v", "pack.ocv"], 96)


@both_orders
def test_a_body_in_balance_leaves_its_neighbour_alone(order):
    parts = {
        "heater": th.HeatSource(Q_flow=10),
        "chip": th.HeatCapacitor(C=1, initial={"der(T)": 0}),
        "paste": th.ThermalConductor(G=2),
        "sink": th.HeatCapacitor(C=100),
    }
    m = system(
        "heater.port chip.port paste.port_a", "paste.port_b sink.port", **ordered(order, **parts)
    )
    assert start_of(m, "chip.T", "sink.T") == [298.15, 293.15]


@both_orders
def test_a_mass_without_acceleration_is_displaced_and_at_rest(order):
    parts = {
        "push": tr.Force(f=10),
        "load": tr.Mass(m=1, initial={"a": 0}),
        "spring": tr.SpringDamper(c=100, d=3),
        "base": tr.Mass(m=50),
    }
    links = (
        "push.flange load.flange_b",
        "load.flange_a spring.flange_b",
        "spring.flange_a base.flange_b",
    )
    m = system(*links, **ordered(order, **parts))
    assert start_of(m, "load.s", "load.v", "base.s", "base.v") == [0.1, 0, 0, 0]


@both_orders
def test_a_speed_is_released_where_its_slope_is_zero_at_the_default(order):
    parts = {
        "lag": blocks.FirstOrder(T=1, u=0),
        "drive": rot.Torque(),
        "fan": rot.Inertia(J=1, initial={"a": 0}),
        "air": rot.QuadraticDrag(k=2),
    }
    m = system("drive.flange fan.flange_a air.flange", **ordered(order, **parts))
    m.drive.tau = 8 + m.lag.y
    assert start_of(m, "fan.w", "lag.y") == [2, 0]


@both_orders
def test_a_vessel_without_flow_takes_the_pressure_of_its_tank(order):
    parts = {
        "tank": hydraulic.Tank(A=1, guess={"h": 2}),
        "line": hydraulic.Resistance(R=1e6),
        "vessel": hydraulic.Volume(V=1, initial={"port.q": 0}, guess={"p": 1e5}),
    }
    m = system("tank.port line.port_a", "line.port_b vessel.port", **ordered(order, **parts))
    assert start_of(m, "vessel.p", "tank.h") == [2 * 9806.65, 2]


@both_orders
def test_a_controller_starts_at_its_output_without_moving_the_plant(order):
    m = system(**ordered(order, plant=blocks.FirstOrder(T=1), pi=blocks.PI(k=2, T=1, y_start=5)))
    m.pi.u, m.plant.u = 1 - m.plant.y, m.pi.y
    assert start_of(m, "pi.x", "plant.y") == [1.5, 0]


@both_orders
def test_a_guess_that_the_condition_does_not_depend_on_still_counts(order):
    parts = {
        "supply": el.VoltageSource(v=0),
        "ground": el.Ground(),
        "motor": machines.DC_PermanentMagnet(
            k=2, initial={"tau_electrical": 6}, guess={"phi_mechanical": 1, "w_mechanical": 4}
        ),
        "gear": rot.IdealGear(ratio=2),
        "load": rot.Inertia(J=1),
    }
    links = "supply.p motor.pin_ap", "supply.n motor.pin_an ground.p"
    links += "motor.flange gear.flange_a", "gear.flange_b load.flange_a"
    m = system(*links, **ordered(order, **parts))
    assert start_of(m, "motor.ia", "load.phi", "load.w") == [3, 0.5, 2]


def test_a_condition_after_a_steady_state_changes_only_its_own_part():
    m = on_pack(el.Capacitor(C=1e-3))
    initial = ["steady", {"link.i": 10}]
    expected = [PACK_VOLTAGE - 10 * 96 * 1.5e-3, 0]
    assert start_of(m, "link.v", "pack.v_rc[0]", initial=initial) == expected


def test_many_conditions_each_release_their_own_state():
    m = ac.System("bank")
    m.pack, m.ground = pack(), el.Ground()
    m.links = [Snubber(initial={"c.i": 0}) for _ in range(300)]
    m.connect(m.pack.p, *(link.p for link in m.links))
    m.connect(m.pack.n, m.ground.p, *(link.n for link in m.links))
    assert_follows(np.array(ac.simulate(m, 1e-3, times=2)["links[*].c.v"]), PACK_VOLTAGE, 1e-9)
