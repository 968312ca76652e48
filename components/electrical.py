"""Electrical parts. `v` is p.v − n.v and `i` enters at `p`, in sources too."""

from __future__ import annotations

from collections.abc import Iterator

from acausal.components._losses import Dissipative
from acausal.components.rotational import Flange

import acausal as ac

__all__ = [
    "Capacitor",
    "Conductor",
    "CurrentSensor",
    "CurrentSource",
    "Ground",
    "Inductor",
    "OnePort",
    "Pin",
    "PotentialSensor",
    "PowerSensor",
    "Resistor",
    "RotationalEMF",
    "VoltageSensor",
    "VoltageSource",
]


class Pin(ac.Port):
    """An electrical terminal."""

    v = ac.Across("V", doc="potential")
    i = ac.Through("A", doc="current into the part")


class Ground(ac.Component):
    """The reference of zero potential."""

    p = Pin()

    def equations(self) -> Iterator[ac.Equation]:
        yield self.p.v == 0


class OnePort(ac.Component):
    """Base of parts with two pins and one current. A subclass adds one law for `v` and `i`."""

    p = Pin()
    n = Pin()
    v = ac.Variable("V", doc="voltage from p to n")
    i = ac.Variable("A", doc="current from p to n")

    def equations(self) -> Iterator[ac.Equation]:
        yield self.v == self.p.v - self.n.v
        yield self.p.i == self.i
        yield self.n.i == -self.i


class Resistor(Dissipative, OnePort):
    """v = R·(1 + alpha·(T − T_ref))·i, where T is the temperature of the heat port."""

    R = ac.Parameter("ohm", min=0, doc="resistance at T_ref")
    alpha = ac.Parameter("1/K", default=0, doc="temperature coefficient")
    R_actual = ac.Variable("ohm", doc="resistance at the present temperature")

    def equations(self) -> Iterator[ac.Equation]:
        yield from super().equations()
        resistance = self.R * (1 + self.alpha * (self.heat_port.T - self.T_ref))
        yield self.R_actual == resistance
        yield self.v == resistance * self.i
        yield self.loss_power == self.v * self.i


class Conductor(Dissipative, OnePort):
    """i = G·v / (1 + alpha·(T − T_ref)), where T is the temperature of the heat port."""

    G = ac.Parameter("S", min=0, doc="conductance at T_ref")
    alpha = ac.Parameter("1/K", default=0, doc="temperature coefficient of the resistance")
    G_actual = ac.Variable("S", doc="conductance at the present temperature")

    def equations(self) -> Iterator[ac.Equation]:
        yield from super().equations()
        conductance = self.G / (1 + self.alpha * (self.heat_port.T - self.T_ref))
        yield self.G_actual == conductance
        yield self.i == conductance * self.v
        yield self.loss_power == self.v * self.i


class Capacitor(OnePort):
    """i = C·v′."""

    C = ac.Parameter("F", min=0, doc="capacitance")
    v = ac.Variable("V", start=0, doc="voltage from p to n")

    def equations(self) -> Iterator[ac.Equation]:
        yield from super().equations()
        yield self.i == self.C * ac.der(self.v)


class Inductor(OnePort):
    """v = L·i′."""

    L = ac.Parameter("H", min=0, doc="inductance")
    i = ac.Variable("A", start=0, doc="current from p to n")

    def equations(self) -> Iterator[ac.Equation]:
        yield from super().equations()
        yield self.v == self.L * ac.der(self.i)


class VoltageSource(OnePort):
    """Holds `p` at `v` above `n`. While it delivers power, `i` is negative."""

    v = ac.Input("V")


class CurrentSource(OnePort):
    """Drives the current `i` through itself from `p` to `n`, and so out of `n`."""

    i = ac.Input("A")


class RotationalEMF(OnePort):
    """A lossless electromechanical converter: v = k·w, and the torque k·i drives the flange."""

    flange = Flange()
    support = Flange(unconnected={"phi": 0})
    k = ac.Parameter("N*m/A", doc="torque and back-EMF constant")
    phi = ac.Variable("rad", doc="angle of the flange against the support")
    w = ac.Variable("rad/s", doc="speed of the flange against the support")

    def equations(self) -> Iterator[ac.Equation]:
        yield from super().equations()
        yield self.phi == self.flange.phi - self.support.phi
        yield self.w == ac.der(self.phi)
        yield self.v == self.k * self.w
        yield self.flange.tau == -self.k * self.i
        yield self.support.tau == -self.flange.tau


class PotentialSensor(ac.Component):
    """y is the potential of `p`. It draws no current."""

    p = Pin()
    y = ac.Output("V")

    def equations(self) -> Iterator[ac.Equation]:
        yield self.y == self.p.v
        yield self.p.i == 0


class VoltageSensor(OnePort):
    """y is the voltage from `p` to `n`. It draws no current."""

    y = ac.Output("V")

    def equations(self) -> Iterator[ac.Equation]:
        yield from super().equations()
        yield self.y == self.v
        yield self.i == 0


class CurrentSensor(OnePort):
    """y is the current from `p` to `n`. It drops no voltage."""

    y = ac.Output("A")

    def equations(self) -> Iterator[ac.Equation]:
        yield from super().equations()
        yield self.y == self.i
        yield self.v == 0


class PowerSensor(ac.Component):
    """y is the current from `pc` to `nc` times the voltage from `pv` to `nv`."""

    pc = Pin()
    nc = Pin()
    pv = Pin()
    nv = Pin()
    y = ac.Output("W")

    def equations(self) -> Iterator[ac.Equation]:
        yield self.pc.v == self.nc.v
        yield self.pc.i + self.nc.i == 0
        yield self.pv.i == 0
        yield self.nv.i == 0
        yield self.y == (self.pv.v - self.nv.v) * self.pc.i
