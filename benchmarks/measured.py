"""Fits two public benchmark records, and validates each model on its second record.

    python benchmarks/measured.py path/to/folder

The folder holds `cascaded_tanks.csv` (Schoukens, Mattsson, Wigren and Noël,
doi:10.4121/12960104), and `DATA_EMPS.mat` and `DATA_EMPS_PULSES.mat` (Janot, Gautier and Brunot,
nonlinearbenchmark.org).
"""

import sys
import time
from pathlib import Path

import numpy as np
from acausal.components import hydraulic as hy
from acausal.components import translational as tr

import acausal as ac


class Tanks(ac.Component):
    """A pump fills a tank that drains into another. Part of what runs over lands there too.

    The records give only volts. So the rims and the lower area are chosen, and the estimates hold
    relative to those. The sensor shows 10 V when the lower tank is full.
    """

    u, y = ac.Input("V", default=0), ac.Output("V")
    delivery = ac.Parameter("m^3/(s*V)", default=1e-6, min=0)
    bend = ac.Parameter("1/V", default=0, doc="of the pump's curve")
    threshold = ac.Parameter("V", default=0, doc="below which the pump delivers nothing")
    share = ac.Parameter(default=0, min=0, max=1, doc="of the overflow that reaches the lower tank")
    offset = ac.Parameter("V", default=0, doc="of the sensor")
    curve = ac.Parameter(default=0, min=-1, max=1, doc="of the sensor's characteristic")

    def build(self):
        drive = ac.maximum(self.u - self.threshold, 0)
        self.pump = hy.FlowSource(q=self.delivery * drive * (1 + self.bend * drive))
        self.upper = hy.Tank(A=1e-3, h_max=0.25)
        self.lower = hy.Tank(A=1e-3, h_max=0.25)
        self.upper_hole, self.lower_hole = hy.Orifice(A=3e-6), hy.Orifice(A=3e-6)
        self.splash = hy.FlowSource(q=self.share * self.upper.q_overflow)
        self.basin = hy.Reservoir()
        self.connect(self.pump.port, self.upper.inlet)
        self.connect(self.upper.port, self.upper_hole.port_a)
        self.connect(self.upper_hole.port_b, self.splash.port, self.lower.inlet)
        self.connect(self.lower.port, self.lower_hole.port_a)
        self.connect(self.lower_hole.port_b, self.basin.port)

    def equations(self):
        filled, span = self.lower.h / self.lower.h_max, ac.quantity("10 V") - self.offset
        yield self.y == self.offset + span * filled * (1 - self.curve * (1 - filled))


def tank_candidates():
    """Each adds to the one before."""
    m = ac.compile(Tanks())
    plain = dict.fromkeys(["delivery", "upper_hole.A", "lower_hole.A", "upper.A"])
    plain |= {"initial(upper.h)": (0.12, 0, 0.25), "initial(lower.h)": (0.13, 0, 0.25)}
    candidates, estimate = {"plain": (m, plain)}, plain
    for name, guess in {"share": 0.5, "offset": 0, "threshold": 0, "curve": 0, "bend": 0}.items():
        estimate = estimate | {name: guess}
        candidates[f"+ {name}"] = m, estimate
    return candidates


def tank_record(folder, which):
    data = ac.read(Path(folder) / "cascaded_tanks.csv")
    u, y = data["u" + which], data["y" + which]
    return ac.Experiment(4.0 * np.arange(len(u)), {"u": u}, {"y": y}, method="previous")


class Controller(ac.Component):
    """The rig's cascade for position and velocity, at 1 kHz."""

    target, position, pulses = ac.Input("m"), ac.Input("m"), ac.Input("V", default=0)
    kp, kv = ac.Parameter("1/s", default=160.18), ac.Parameter("V*s/m", default=243.45)
    period = ac.Parameter("s", default=1e-3)
    last, before_last, y = ac.Discrete("m"), ac.Discrete("m"), ac.Discrete("V")

    def equations(self):
        speed = (self.position - ac.pre(self.before_last)) / (2 * self.period)
        wanted = self.kv * (self.kp * (self.target - self.position) - speed) + self.pulses
        yield ac.when(
            ac.sample(self.period),
            ac.assign(self.y, ac.clip(wanted, -10, 10)),
            ac.assign(self.before_last, ac.pre(self.last)),
            ac.assign(self.last, self.position),
        )


def positioner():
    m = ac.System("EMPS")
    m.carriage, m.guide = tr.Mass(m=50), tr.Friction(f_coulomb=10, d=100)
    m.control = Controller(target=0, position=m.carriage.s)
    m.motor, m.offset = tr.Force(f=ac.quantity("35.15065 N/V") * m.control.y), tr.Force(f=0)
    m.connect(m.motor.flange, m.offset.flange, m.carriage.flange_a, m.guide.flange)
    return m


POSITIONER = ["carriage.m", "guide.d", "guide.f_coulomb", "offset.f"]


def positioner_record(folder, name):
    """The loop is closed, so the controller's output tells the force. The start is left out."""
    data = ac.read(Path(folder) / name)
    inputs = {"control.target": data["qg"]}
    if "pulses_N" in data:
        inputs["control.pulses"] = data["pulses_N"]
    t = 1e-3 * np.arange(len(data.t))
    return ac.Experiment(t, inputs, {"control.y": np.where(t < 0.1, np.nan, data["vir"])})


def main(folder):
    began = time.perf_counter()
    ranking = ac.rank(tank_candidates(), tank_record(folder, "Est"))
    best = ranking.fits[ranking.best]
    print(ranking, best, f"{time.perf_counter() - began:.1f} s", sep="\n")
    print(ac.validate(Tanks(), tank_record(folder, "Val"), best.parameters))

    began = time.perf_counter()
    fit = ac.fit(positioner(), positioner_record(folder, "DATA_EMPS.mat"), POSITIONER)
    print(fit, f"{time.perf_counter() - began:.1f} s", sep="\n")
    second = positioner_record(folder, "DATA_EMPS_PULSES.mat")
    check = ac.validate(positioner(), second, fit.parameters)
    size = np.sqrt(np.nanmean(second.measured["control.y"] ** 2))
    print(check, f"Force error: {100 * check.rmse['control.y'] / size:.2f} %", sep="\n")


if __name__ == "__main__":
    main(sys.argv[1])
