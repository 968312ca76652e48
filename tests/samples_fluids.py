"""Thermal and hydraulic parts for the energy balance, sized for drives of 1 Pa and 1 m³/s."""

from acausal.components import hydraulic as hy
from acausal.components import thermal as th
from helpers import add

import acausal as ac


def drive_liquid(m, port, wave):
    source, line = add(m, hy.PressureSource(p=wave)), add(m, hy.Resistance(R=1))
    m.connect(source.port, line.port_a)
    m.connect(line.port_b, port)


def swing():
    return ac.sin(4 * ac.time)


def beside_a_flow(sensor, *ports):
    """A sensor that takes no power, in a rig that moves some."""
    is_thermal = isinstance(getattr(sensor, ports[0]), th.HeatPort)
    m = ac.System("rig")
    m.part = sensor
    m.source = th.HeatSource(Q_flow=1) if is_thermal else hy.FlowSource(q=1)
    m.link = th.ThermalResistor(R=1) if is_thermal else hy.Resistance(R=1)
    m.sink = th.TemperatureSource(T=300) if is_thermal else hy.Reservoir()
    m.connect(m.source.port, m.link.port_a)
    m.connect(m.link.port_b, m.sink.port)
    for name, end in zip(ports, (m.source.port, m.sink.port), strict=False):
        m.connect(getattr(sensor, name), end)
    return m


DRIVERS = {hy.FluidPort: drive_liquid}
ACTIVE = (
    th.HeatSource,
    th.TemperatureSource,
    th.CoolantChannel,
    hy.Reservoir,
    hy.PressureSource,
    hy.FlowSource,
    hy.Pump,
    hy.Tank,  # by what is poured in from above
)
SAMPLES = [
    lambda: th.HeatCapacitor(C=1),
    lambda: th.ThermalConductor(G=2),
    lambda: th.ThermalResistor(R=2),
    lambda: th.TableConductor(G_of_T=ac.Table([250, 350], [1, 3])),
    lambda: th.ContactResistance(r=1e-4, A=1e-4),
    lambda: th.BodyRadiation(Gr=0.2),
    lambda: th.Convection(Gc=2 + swing()),
    lambda: th.HeatSource(Q_flow=1),
    lambda: th.TemperatureSource(T=310),
    lambda: beside_a_flow(th.TemperatureSensor(), "port"),
    lambda: beside_a_flow(th.RelTemperatureSensor(), "port_a", "port_b"),
    lambda: th.HeatFlowSensor(),
    lambda: th.LayeredWall(A=1, thickness=[0.1, 0.2], k=[1, 0.3], rho=2, cp=[3, 1], cells=2),
    lambda: th.FosterNetwork(R=[1, 2], tau=[0.1, 1]),
    lambda: th.CauerNetwork(R=[1, 2], C=[0.1, 1]),
    lambda: th.CoolantChannel(cells=3, m=1, cp=1, Gc=2, m_flow=swing(), T_in=280, T_in_reverse=320),
    lambda: hy.Tank(A=1, rho=1, g=1, h_max=0.2),
    lambda: hy.Volume(V=1, beta=3),
    lambda: hy.Accumulator(V0=1, p_precharge=0.2, p_ambient=1, V_dead=0.1, beta=2),
    lambda: hy.Accumulator(V0=1, p_precharge=0.2, p_ambient=1, V_dead=0.1, beta=2, n=1),
    lambda: hy.Resistance(R=2),
    lambda: hy.Pipe(length=1, diameter=1, rho=0.2, nu=1e-4, height_ab=0.1, zeta=1),
    lambda: hy.Orifice(A=1, rho=1),
    lambda: hy.Valve(A=1, rho=1, opening=0.5 + swing()),
    lambda: hy.CheckValve(A=1, rho=1),
    lambda: hy.ReliefValve(A=1, rho=1, dp_crack=0.5, dp_open=0.7),
    lambda: hy.DirectionalValve(A=1, rho=1, spool=swing(), overlap=0.1),
    lambda: hy.Pump(dp_of_q=ac.Table([0, 0.3, 0.5], [1, 0.7, 0]), speed=0.5 + swing()),
    lambda: hy.DisplacementPump(D=0.3 + 0.5 * swing(), G_leak=0.1, d=0.1),
    lambda: hy.Cylinder(
        A_a=1, A_b=0.6, stroke=0.5, V_dead=1, beta=5, G_leak=0.1, d=0.2, c_stop=100, v_stop=0.5
    ),
    lambda: hy.Reservoir(p=0.5),
    lambda: hy.PressureSource(p=0.5),
    lambda: hy.FlowSource(q=0.5),
    lambda: beside_a_flow(hy.PressureSensor(), "port"),
    lambda: beside_a_flow(hy.RelPressureSensor(), "port_a", "port_b"),
    lambda: hy.FlowSensor(),
    lambda: hy.PowerSensor(),
]
