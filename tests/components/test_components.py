"""The library's parts, against closed forms."""

import numpy as np
import pytest
from acausal.components import blocks
from acausal.components import electrical as el
from acausal.components import rotational as rot
from acausal.components import thermal as th
from acausal.components import translational as tr
from helpers import assert_follows, circuit, system

import acausal as ac

pytestmark = pytest.mark.quick


def ringing(t, decay, omega):
    """The step response of a second-order system."""
    return 1 - np.exp(-decay * t) * (np.cos(omega * t) + decay / omega * np.sin(omega * t))


def test_series_rlc_with_sensors():
    m = circuit(
        source=(el.VoltageSource(v=1), 1, 0),
        ammeter=(el.CurrentSensor(), 1, 2),
        r=(el.Resistor(R=2), 2, 3),
        coil=(el.Inductor(L=1), 3, 4),
        c=(el.Capacitor(C=0.1), 4, 0),
        voltmeter=(el.VoltageSensor(), 4, 0),
    )
    m.probe = el.PotentialSensor()
    m.connect(m.probe.p, m.c.p)
    result = ac.simulate(m, 5)
    current = np.exp(-result.t) * np.sin(3 * result.t) / 3
    assert_follows(result["voltmeter.y"], ringing(result.t, 1, 3))
    assert_follows(result["probe.y"], ringing(result.t, 1, 3))
    assert_follows(result["ammeter.y"], current)
    assert_follows(result["source.i"], -current)
    assert_follows(result["r.loss_power"], 2 * current**2)


def test_current_source_conductor_and_power_sensor():
    m = system(
        "source.n meter.pc meter.pv",
        "meter.nc g.p",
        "g.n source.p meter.nv ground.p",
        source=el.CurrentSource(i=2),
        g=el.Conductor(G=0.5),
        meter=el.PowerSensor(),
        ground=el.Ground(),
    )
    final = ac.simulate(m, 1).final
    assert [final["g.v"], final["meter.y"]] == pytest.approx([4, 8])


DOMAINS = {
    "translational": (tr, lambda size: tr.Mass(m=size), lambda f: tr.Force(f=f), "s", "v"),
    "rotational": (rot, lambda size: rot.Inertia(J=size), lambda f: rot.Torque(tau=f), "phi", "w"),
}


@pytest.mark.parametrize("domain", DOMAINS)
@pytest.mark.parametrize("combined", [False, True])
def test_mass_spring_and_damper(domain, combined):
    parts, body, source, position, _ = DOMAINS[domain]
    m = system(
        "push.flange body.flange_a",
        "body.flange_b spring.flange_b damper.flange_b speed.flange acceleration.flange",
        "wall.flange spring.flange_a damper.flange_a",
        push=source(10),
        body=body(1),
        spring=parts.SpringDamper(c=10, d=1.5) if combined else parts.Spring(c=10),
        damper=parts.Damper(d=0.5 if combined else 2),
        wall=parts.Fixed(),
        speed=parts.SpeedSensor(),
        acceleration=parts.AccSensor(),
    )
    result = ac.simulate(m, 5)
    x, v = ringing(result.t, 1, 3), 10 / 3 * np.exp(-result.t) * np.sin(3 * result.t)
    assert_follows(result[f"body.{position}"], x)
    assert_follows(result["speed.y"], v)
    assert_follows(result["acceleration.y"], 10 - 10 * x - 2 * v)
    assert_follows(result["*.loss_power"].sum(axis=0), 2 * v**2)


@pytest.mark.parametrize("domain", DOMAINS)
@pytest.mark.parametrize("prescribed", ["position", "speed"])
def test_prescribed_motion_gives_the_force_that_it_needs(domain, prescribed):
    parts, body, _, position, speed = DOMAINS[domain]
    drives = {
        "position": parts.Position(**{position: ac.sin(2 * ac.time)}),
        "speed": parts.Speed(**{speed: 2 * ac.cos(2 * ac.time)}),
    }
    m = system(
        "drive.flange force.flange_a",
        "force.flange_b power.flange_a",
        "power.flange_b body.flange_a place.flange gap.flange_b slip.flange_b",
        "wall.flange gap.flange_a slip.flange_a",
        drive=drives[prescribed],
        force=tr.ForceSensor() if parts is tr else rot.TorqueSensor(),
        power=parts.PowerSensor(),
        place=tr.PositionSensor() if parts is tr else rot.AngleSensor(),
        gap=tr.RelPositionSensor() if parts is tr else rot.RelAngleSensor(),
        slip=parts.RelSpeedSensor(),
        body=body(3),
        wall=parts.Fixed(),
    )
    result = ac.simulate(m, 4)
    x, v = np.sin(2 * result.t), 2 * np.cos(2 * result.t)
    for sensor, expected in {"place": x, "gap": x, "slip": v, "force": -12 * x}.items():
        assert_follows(result[f"{sensor}.y"], expected)
    assert_follows(result["power.y"], -12 * x * v)


def test_reactions_go_to_the_supports():
    m = system(
        "drive.flange gear.flange_a",
        "gear.flange_b load.flange_a",
        "drive.support gear.support housing.flange_a",
        drive=rot.Torque(tau=1),
        gear=rot.IdealGear(ratio=3),
        load=rot.Inertia(J=2),
        housing=rot.Inertia(J=6),
    )
    result = ac.simulate(m, 2)
    assert_follows(result["load.w"], 1.5 * result.t)
    assert_follows(result["housing.w"], -0.5 * result.t)


def test_a_generator_turns_shaft_power_into_heat():
    m = circuit(emf=(el.RotationalEMF(k=0.5), 1, 0), r=(el.Resistor(R=2), 1, 0))
    m.wheel, m.sink = rot.Inertia(J=1, initial={"w": 20}), th.HeatCapacitor(C=4)
    m.connect(m.wheel.flange_a, m.emf.flange)
    m.connect(m.r.heat_port, m.sink.port)
    result = ac.simulate(m, 10, rtol=1e-8)
    assert_follows(result["wheel.w"], 20 * np.exp(-result.t / 8))
    assert_follows(result["wheel.w"] ** 2 / 2 + 4 * (result["sink.T"] - 293.15), 200)


def test_heating_against_convection():
    m = system(
        "heater.port block.port meter.port_a rise.port_a thermometer.port",
        "meter.port_b film.solid",
        "film.fluid air.port rise.port_b",
        heater=th.HeatSource(Q_flow=20),
        block=th.HeatCapacitor(C=160, initial={"T": "25 degC"}),
        meter=th.HeatFlowSensor(),
        rise=th.RelTemperatureSensor(),
        thermometer=th.TemperatureSensor(),
        film=th.Convection(Gc=1 / 3),
        air=th.TemperatureSource(T="25 degC"),
    )
    result = ac.simulate(m, 3000, rtol=1e-7)
    rise = 60 * (1 - np.exp(-result.t / 480))
    assert_follows(result["rise.y"], rise)
    assert_follows(result["meter.y"], rise / 3)
    assert_follows(result["thermometer.y"], 298.15 + rise)


def test_radiating_into_empty_space():
    m = system(
        "body.port skin.port_a",
        "skin.port_b space.port",
        body=th.HeatCapacitor(C=10, initial={"T": 1000}),
        skin=th.BodyRadiation(Gr=0.01),
        space=th.TemperatureSource(T=0),
    )
    result = ac.simulate(m, 100)
    assert_follows(result["body.T"], (1e-9 + 3e-3 * 5.670374419e-8 * result.t) ** (-1 / 3))


@pytest.mark.parametrize(
    ("block", "expected"),
    [
        (blocks.Constant(k=3), lambda t: 3),
        (blocks.Step(height=2, offset=1, start_time=1), lambda t: 1 + 2 * (t >= 1)),
        (blocks.Ramp(height=2, duration=0, start_time=1), lambda t: 2 * (t >= 1)),
        (blocks.Ramp(height=2, duration=2, offset=1, start_time=1), lambda t: np.clip(t, 1, 3)),
        (
            blocks.Sine(amplitude=2, f=0.5, phase="90 deg", offset=1, start_time=1),
            lambda t: 1 + 2 * np.cos(np.pi * (t - 1)) * (t >= 1),
        ),
    ],
)
def test_signal(block, expected):
    result = ac.simulate(block, 4)
    assert_follows(result["y"], expected(result.t), 1e-12)
