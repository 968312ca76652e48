"""The benchmark models, built from library parts."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from math import pi

from acausal.components import blocks, planar
from acausal.components import electrical as el
from acausal.components import rotational as rot
from acausal.components import thermal as th

import acausal as ac


def motor():
    """A DC motor that drives a damped load through a gear, and warms up."""
    m = ac.System("motor")
    m.supply = el.VoltageSource(v=24)
    m.winding = el.Resistor(R=0.5, alpha=0.0039, T_ref=293.15)
    m.coil = el.Inductor(L=1e-3)
    m.emf = el.RotationalEMF(k=0.05)
    m.ground = el.Ground()
    m.rotor = rot.Inertia(J=1e-4)
    m.gear = rot.IdealGear(ratio=10)
    m.load = rot.Inertia(J=0.02)
    m.friction = rot.Damper(d=0.05)
    m.housing = rot.Fixed()
    m.copper = th.HeatCapacitor(C=150, initial={"T": 293.15})
    m.cooling = th.ThermalResistor(R=2)
    m.air = th.TemperatureSource(T=293.15)
    m.connect(m.supply.p, m.winding.p)
    m.connect(m.winding.n, m.coil.p)
    m.connect(m.coil.n, m.emf.p)
    m.connect(m.emf.n, m.supply.n, m.ground.p)
    m.connect(m.emf.flange, m.rotor.flange_a)
    m.connect(m.rotor.flange_b, m.gear.flange_a)
    m.connect(m.gear.flange_b, m.load.flange_a)
    m.connect(m.load.flange_b, m.friction.flange_a)
    m.connect(m.friction.flange_b, m.housing.flange)
    m.connect(m.winding.heat_port, m.copper.port, m.cooling.port_a)
    m.connect(m.cooling.port_b, m.air.port)
    return m


def buck():
    """A step-down converter whose inductor runs dry in each period."""
    m = ac.System("buck")
    m.supply, m.ground = el.VoltageSource(v=24), el.Ground()
    m.switch = el.IdealSwitch(Ron=1e-3, Goff=1e-6, closed=blocks.Pulse(period=20e-6, duty=0.4))
    m.diode = el.IdealDiode(Ron=1e-3, Goff=1e-6)
    m.coil, m.c, m.load = el.Inductor(L=100e-6), el.Capacitor(C=100e-6), el.Resistor(R=20)
    m.connect(m.supply.p, m.switch.p)
    m.connect(m.switch.n, m.diode.n, m.coil.p)
    m.connect(m.coil.n, m.c.p, m.load.p)
    m.connect(m.supply.n, m.diode.p, m.c.n, m.load.n, m.ground.p)
    return m


def inverter():
    """Three legs at 40 kHz, with dead time and freewheel diodes, into a floating star."""
    m = ac.System("inverter")
    m.supply, m.ground = el.VoltageSource(v=400), el.Ground()
    m.carrier = blocks.Triangle(period=25e-6)
    m.switch, m.diode = [], []
    m.r = [el.Resistor(R=5) for _ in range(3)]
    m.coil = [el.Inductor(L=0.01) for _ in range(3)]
    m.connect(m.supply.n, m.ground.p)
    m.connect(*(coil.n for coil in m.coil))
    for k, (r, coil) in enumerate(zip(m.r, m.coil, strict=True)):
        excess = 0.8 * ac.sin(2 * pi * (50 * ac.time + k / 3)) - m.carrier.y
        m.connect(r.n, coil.p)
        for high, low, closed in (
            (m.supply.p, r.p, excess > 0.004),
            (r.p, m.supply.n, excess < -0.004),
        ):
            m.switch.append(switch := el.IdealSwitch(closed=closed))
            m.diode.append(diode := el.IdealDiode())
            m.connect(high, switch.p, diode.n)
            m.connect(low, switch.n, diode.p)
    return m


def _driven(name):
    m = ac.System(name)
    m.source = el.VoltageSource(v=1 - ac.exp(-ac.time / 0.05))
    m.ground = el.Ground()
    m.connect(m.source.n, m.ground.p)
    return m


def line(sections):
    """An RLC transmission line with a matched load."""
    m = _driven("line")
    m.r = [el.Resistor(R=0.5 / sections) for _ in range(sections)]
    m.l = [el.Inductor(L=1 / sections) for _ in range(sections)]
    m.c = [el.Capacitor(C=1 / sections) for _ in range(sections)]
    m.load = el.Resistor(R=1)
    node = m.source.p
    for resistor, inductor, capacitor in zip(m.r, m.l, m.c, strict=True):
        m.connect(node, resistor.p)
        m.connect(resistor.n, inductor.p)
        m.connect(inductor.n, capacitor.p)
        m.connect(capacitor.n, m.ground.p)
        node = capacitor.p
    m.connect(node, m.load.p)
    m.connect(m.load.n, m.ground.p)
    return m


def ladder(sections, resistor=el.Resistor, capacitor=el.Capacitor):
    """An RC ladder with an open end."""
    m = _driven("ladder")
    m.r = [resistor(R=1 / sections) for _ in range(sections)]
    m.c = [capacitor(C=1 / sections) for _ in range(sections)]
    node = m.source.p
    for r, c in zip(m.r, m.c, strict=True):
        m.connect(node, r.p)
        m.connect(r.n, c.p)
        m.connect(c.n, m.ground.p)
        node = r.n
    return m


def plate(n):
    """A square plate that is heated in one corner and radiates."""
    m = ac.System("plate")
    m.cell = [
        [th.HeatCapacitor(C=1000 / n**2, initial={"T": 300}) for _ in range(n)] for _ in range(n)
    ]
    m.sky = th.TemperatureSource(T=300)
    m.heater = th.HeatSource(Q_flow=200)
    m.links, m.radiation = [], []
    m.connect(m.heater.port, m.cell[0][0].port)

    def join(parts, part, a, b):
        parts.append(part)
        m.connect(a.port, part.port_a)
        m.connect(part.port_b, b.port)

    for i in range(n):
        for j in range(n):
            join(m.radiation, th.BodyRadiation(Gr=0.1 / n**2), m.cell[i][j], m.sky)
            if i > 0:
                join(m.links, th.ThermalConductor(G=2), m.cell[i - 1][j], m.cell[i][j])
            if j > 0:
                join(m.links, th.ThermalConductor(G=2), m.cell[i][j - 1], m.cell[i][j])
    return m


def cube(n):
    """A solid block that is heated in one corner."""
    m = ac.System("cube")
    places = list(itertools.product(range(n), repeat=3))
    m.cell = [th.HeatCapacitor(C=1000 / n**3, initial={"T": 300}) for _ in places]
    m.heater, m.links = th.HeatSource(Q_flow=200), []
    m.connect(m.heater.port, m.cell[0].port)
    for k, place in enumerate(places):
        for stride in itertools.compress((n * n, n, 1), place):
            m.links.append(link := th.ThermalConductor(G=2 / n))
            m.connect(m.cell[k - stride].port, link.port_a)
            m.connect(link.port_b, m.cell[k].port)
    return m


class Sum(ac.Component):
    terms = ac.Option()
    x = ac.Variable(shape=terms, start=1)
    total = ac.Variable()

    def equations(self):
        yield self.total == sum(self.x)
        yield ac.der(self.x) == -self.x - self.total / self.terms


def long_sum(terms):
    """One equation of many terms, on which all others depend."""
    return Sum(terms=terms)


def hub(branches):
    """RC branches that all meet in one node, behind a common resistor."""
    m = ac.System("hub")
    m.source, m.ground = el.VoltageSource(v=1), el.Ground()
    m.feed = el.Resistor(R=1 / branches)
    m.r = [el.Resistor(R=1) for _ in range(branches)]
    m.c = [el.Capacitor(C=1) for _ in range(branches)]
    m.connect(m.source.p, m.feed.p)
    m.connect(m.feed.n, *[r.p for r in m.r])
    m.connect(m.source.n, m.ground.p, *[c.n for c in m.c])
    for r, c in zip(m.r, m.c, strict=True):
        m.connect(r.n, c.p)
    return m


class Nest(ac.Component):
    """A resistor in series with a smaller nest."""

    p, n = el.Pin(), el.Pin()
    depth = ac.Option()
    R = ac.Parameter("ohm")

    def build(self):
        self.r = el.Resistor(R=self.R)
        self.connect(self.p, self.r.p)
        if self.depth:
            self.inner = Nest(depth=self.depth - 1, R=self.R)
            self.connect(self.r.n, self.inner.p)
        self.connect(self.inner.n if self.depth else self.r.n, self.n)


def nest(depth):
    m = ac.System("nest")
    m.source, m.ground, m.nest = el.VoltageSource(v=1), el.Ground(), Nest(depth=depth, R=1)
    m.connect(m.source.p, m.nest.p)
    m.connect(m.source.n, m.nest.n, m.ground.p)
    return m


def chain(links, library=planar):
    """Point masses on massless rods, 1 m in all, released straight at 30° from hanging."""
    down = (0, -1) if library is planar else (0, -1, 0)
    m = ac.System("chain")
    m.world = library.World(g=[9.81 * x for x in down])
    m.joint = [library.Revolute(initial={"phi": pi / 6 * (k == 0), "w": 0}) for k in range(links)]
    m.rod = [library.FixedTranslation(r=[x / links for x in down]) for _ in range(links)]
    m.body = [library.Body(m=1, I=0) for _ in range(links)]
    end = m.world.frame_b
    for joint, rod, body in zip(m.joint, m.rod, m.body, strict=True):
        m.connect(end, joint.frame_a)
        m.connect(joint.frame_b, rod.frame_a)
        m.connect(end := rod.frame_b, body.frame_a)
    return m


@dataclass(frozen=True)
class Workload:
    build: Callable
    arguments: tuple
    stop: float
    final: dict
    """The outputs, with their reference values at the stop time."""

    def system(self):
        return self.build(*self.arguments)


def _plate(n, hot, far):
    return Workload(plate, (n,), 2000, {"cell[0][0].T": hot, f"cell[{n - 1}][{n - 1}].T": far})


WORKLOADS = {
    "motor": Workload(motor, (), 600, {"load.w": 43.371826, "copper.T": 310.353706}),
    "buck": Workload(buck, (), 0.04, {"load.v": 10.266304}),
    "line(100)": Workload(line, (100,), 5, {"load.v": 0.6670763}),
    "line(1000)": Workload(line, (1000,), 5, {"load.v": 0.6670005}),
    "ladder(10000)": Workload(ladder, (10_000,), 1, {"c[9999].v": 0.8767985}),
    "ladder(100000)": Workload(ladder, (100_000,), 1, {"c[99999].v": 0.8768243}),
    "plate(30)": _plate(30, 641.7186, 431.7458),
    "plate(100)": _plate(100, 718.2334, 431.7244),
    "chain(3)": Workload(chain, (3,), 2, {"body[2].frame_a.r_0[0]": 0.4533355}),
    "chain(20)": Workload(chain, (20,), 2, {"body[19].frame_a.r_0[0]": 0.3019456}),
}
