"""The ground, the linear parts with two pins, the electromechanical converters, and sensors."""

from collections.abc import Iterator
from typing import Any, ClassVar

from acausal.components._shared import rotational as rot
from acausal.components._shared import translational as tr
from acausal.components._shared.thermal import Dissipative
from acausal.components.electrical.interfaces import NOMINAL_TEMPERATURE, OnePort, Pin

import acausal as ac


class Ground(ac.Component):
    """The electrical ground, which is the reference of potential. p.v = 0."""

    p = Pin()

    def equations(self) -> Iterator[Any]:
        yield self.p.v == 0
        yield ac.stores(0)


class Resistor(Dissipative, OnePort):
    """A linear resistor that can warm up. v = R·(1 + alpha·(T − T_ref))·i.

    T is the temperature of the heat port. For a negative resistance, use `VariableResistor`.
    """

    _hints: ClassVar = {"R": "A VariableResistor takes a negative R."}

    T_ref = NOMINAL_TEMPERATURE
    R = ac.Parameter("ohm", min=0, doc="resistance at T_ref")
    alpha = ac.Parameter("1/K", default=0, doc="temperature coefficient")
    R_actual = ac.Variable("ohm", doc="resistance at the present temperature")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        resistance = self.R * (yield from self._compute_warming("alpha", "the resistance"))
        yield self.R_actual == resistance
        yield self.v == resistance * self.i
        yield self.loss_power == self.v * self.i


class Conductor(Dissipative, OnePort):
    """A linear conductor that can warm up. i = G·v/(1 + alpha·(T − T_ref)).

    T is the temperature of the heat port. For a negative conductance, use `VariableConductor`.
    """

    _hints: ClassVar = {"G": "A VariableConductor takes a negative G."}

    T_ref = NOMINAL_TEMPERATURE
    G = ac.Parameter("S", min=0, doc="conductance at T_ref")
    alpha = ac.Parameter("1/K", default=0, doc="temperature coefficient of the resistance")
    G_actual = ac.Variable("S", doc="conductance at the present temperature")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        conductance = self.G / (yield from self._compute_warming("alpha", "the resistance"))
        yield self.G_actual == conductance
        yield self.i == conductance * self.v
        yield self.loss_power == self.v * self.i


class Capacitor(OnePort):
    """An ideal linear capacitor. i = C·dv/dt."""

    C = ac.Parameter("F", min=0, doc="capacitance")
    v = ac.Variable("V", start=0, doc="voltage from p to n")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.i == self.C * ac.der(self.v)
        yield ac.stores(self.C * self.v**2 / 2)


class Inductor(OnePort):
    """An ideal linear inductor. v = L·di/dt."""

    L = ac.Parameter("H", min=0, doc="inductance")
    i = ac.Variable("A", start=0, doc="current from p to n")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.v == self.L * ac.der(self.i)
        yield ac.stores(self.L * self.i**2 / 2)


class VariableResistor(Resistor):
    """A resistor whose resistance `R` is an input. v = R·(1 + alpha·(T − T_ref))·i.

    T is the temperature of the heat port. R may be negative, and may pass through 0 if the circuit
    then limits the current.
    """

    R = ac.Input("ohm", doc="resistance at T_ref")


class VariableConductor(Conductor):
    """A conductor whose conductance `G` is an input. i = G·v/(1 + alpha·(T − T_ref)).

    T is the temperature of the heat port. G may be negative, and may pass through 0 if the circuit
    then sets the voltage.
    """

    G = ac.Input("S", doc="conductance at T_ref")


class VariableCapacitor(OnePort):
    """A capacitor whose capacitance `C` is an input. i = dQ/dt, with Q = max(C, Cmin)·v.

    A jump of C conserves the charge. The energy audit counts the work of changing C as supplied.
    """

    C = ac.Input("F", doc="capacitance")
    Cmin = ac.Parameter("F", default=1e-18, min=0, doc="least capacitance, so that C may reach 0")
    Q = ac.Variable("C", start=0, state="prefer", doc="charge on the side of p")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield ac.maximum(self.C, self.Cmin) * self.v == self.Q
        yield self.i == ac.der(self.Q)
        yield ac.stores(self.Q * self.v / 2)
        yield ac.supplies()
        yield ac.require(self.C >= 0, "its input C is negative; keep it at 0 or above")


class VariableInductor(OnePort):
    """An inductor whose inductance `L` is an input. v = dPsi/dt, with Psi = max(L, Lmin)·i.

    A jump of L conserves the flux. The energy audit counts the work of changing L as supplied.
    """

    L = ac.Input("H", doc="inductance")
    Lmin = ac.Parameter("H", default=1e-15, min=0, doc="least inductance, so that L may reach 0")
    Psi = ac.Variable("Wb", start=0, state="prefer", doc="flux linkage")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.Psi == ac.maximum(self.L, self.Lmin) * self.i
        yield self.v == ac.der(self.Psi)
        yield ac.stores(self.Psi * self.i / 2)
        yield ac.supplies()
        yield ac.require(self.L >= 0, "its input L is negative; keep it at 0 or above")


class RotationalEMF(rot.Supported, OnePort):
    """A lossless rotary motor or generator. v = k·w, and the torque k·i drives the flange."""

    k = ac.Parameter("N*m/A", doc="torque and back-EMF constant")
    w = ac.Variable("rad/s", doc="speed of the flange relative to the support")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.w == ac.der(self.phi)
        yield self.v == self.k * self.w
        yield self.flange.tau == -self.k * self.i
        yield ac.stores(0)


class TranslationalEMF(tr.Supported, OnePort):
    """A lossless linear motor or generator. v = k·vel, and the force k·i drives the flange.

    `k` does not depend on the position, as for a coil that stays within a uniform field.
    """

    k = ac.Parameter("N/A", doc="force and back-EMF constant")
    vel = ac.Variable("m/s", doc="speed of the flange relative to the support")
    f = ac.Variable("N", doc="force that it takes from the flange: −f_electrical")
    f_electrical = ac.Variable("N", doc="force that drives the connected parts")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.vel == ac.der(self.s)
        yield self.v == self.k * self.vel
        yield self.f_electrical == self.k * self.i
        yield self.f == -self.f_electrical
        yield self.flange.f == self.f
        yield ac.stores(0)


class PotentialSensor(ac.Component):
    """An ideal potential sensor. y is the potential of `p`. It draws no current."""

    p = Pin()
    y = ac.Output("V", doc="potential of p")

    def equations(self) -> Iterator[Any]:
        yield self.y == self.p.v
        yield self.p.i == 0


class VoltageSensor(OnePort):
    """An ideal voltmeter. y is the voltage from `p` to `n`. It draws no current."""

    y = ac.Output("V", doc="voltage from p to n")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == self.v
        yield self.i == 0


class CurrentSensor(OnePort):
    """An ideal ammeter. y is the current from `p` to `n`. It drops no voltage."""

    y = ac.Output("A", doc="current from p to n")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == self.i
        yield self.v == 0


class PowerSensor(ac.Component):
    """An ideal wattmeter. y = pc.i·(pv.v − nv.v). The current passes from `pc` to `nc`."""

    pc = Pin(doc="the measured current enters here")
    nc = Pin(doc="the measured current leaves here")
    pv = Pin(doc="positive side of the measured voltage")
    nv = Pin(doc="negative side of the measured voltage")
    y = ac.Output("W", doc="power")

    def equations(self) -> Iterator[Any]:
        yield self.pc.v == self.nc.v
        yield self.pc.i + self.nc.i == 0
        yield self.pv.i == 0
        yield self.nv.i == 0
        yield self.y == (self.pv.v - self.nv.v) * self.pc.i
