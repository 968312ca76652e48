"""The ground, the linear parts with two pins, and the electromechanical converters."""

from collections.abc import Generator, Iterator
from typing import Any, ClassVar

from acausal.components._shared import rotational as rot
from acausal.components._shared import translational as tr
from acausal.components._shared.thermal import Dissipative, temperature_factor
from acausal.components.electrical.interfaces import NOMINAL_TEMPERATURE, OnePort, Pin

import acausal as ac


class Ground(ac.Component):
    """The reference of zero potential."""

    p = Pin()

    def equations(self) -> Iterator[Any]:
        yield self.p.v == 0
        yield ac.stores(0)


class _Resistive(Dissipative, OnePort):
    """Base of resistors and conductors, whose values hold at 27 °C as in SPICE."""

    T_ref = ac.Parameter(
        "K",
        default=NOMINAL_TEMPERATURE,
        min=0,
        doc="temperature while the heat port is unconnected",
    )

    alpha: Any

    def _warming(self) -> Generator[Any, None, Any]:
        """Return the resistance at the heat port's temperature over that at `T_ref`."""
        rise = self.heat_port.T - self.T_ref
        return (yield from temperature_factor(self.alpha, rise, "alpha", "the resistance"))


class Resistor(_Resistive):
    """v = R·(1 + alpha·(T − T_ref))·i, where T is the temperature of the heat port.

    For a negative resistance, use `VariableResistor`.
    """

    _hints: ClassVar = {"R": "A VariableResistor takes a negative R."}

    R = ac.Parameter("ohm", min=0, doc="resistance at T_ref")
    alpha = ac.Parameter("1/K", default=0, doc="temperature coefficient")
    R_actual = ac.Variable("ohm", doc="resistance at the present temperature")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        resistance = self.R * (yield from self._warming())
        yield self.R_actual == resistance
        yield self.v == resistance * self.i
        yield self.loss_power == self.v * self.i


class Conductor(_Resistive):
    """i = G·v / (1 + alpha·(T − T_ref)), where T is the temperature of the heat port.

    For a negative conductance, use `VariableConductor`.
    """

    _hints: ClassVar = {"G": "A VariableConductor takes a negative G."}

    G = ac.Parameter("S", min=0, doc="conductance at T_ref")
    alpha = ac.Parameter("1/K", default=0, doc="temperature coefficient of the resistance")
    G_actual = ac.Variable("S", doc="conductance at the present temperature")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        conductance = self.G / (yield from self._warming())
        yield self.G_actual == conductance
        yield self.i == conductance * self.v
        yield self.loss_power == self.v * self.i


class Capacitor(OnePort):
    """i = C·v′."""

    C = ac.Parameter("F", min=0, doc="capacitance")
    v = ac.Variable("V", start=0, doc="voltage from p to n")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.i == self.C * ac.der(self.v)
        yield ac.stores(self.C * self.v**2 / 2)


class Inductor(OnePort):
    """v = L·i′."""

    L = ac.Parameter("H", min=0, doc="inductance")
    i = ac.Variable("A", start=0, doc="current from p to n")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.v == self.L * ac.der(self.i)
        yield ac.stores(self.L * self.i**2 / 2)


class VariableResistor(_Resistive):
    """v = R·(1 + alpha·(T − T_ref))·i, where `R` is an input and T the heat port's temperature.

    R may be negative, and may pass through 0 if the circuit then limits the current.
    """

    R = ac.Input("ohm", doc="resistance at T_ref")
    alpha = ac.Parameter("1/K", default=0, doc="temperature coefficient")
    R_actual = ac.Variable("ohm", doc="resistance at the present temperature")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        resistance = self.R * (yield from self._warming())
        yield self.R_actual == resistance
        yield self.v == resistance * self.i
        yield self.loss_power == self.v * self.i


class VariableConductor(_Resistive):
    """i = G·v / (1 + alpha·(T − T_ref)), where `G` is an input and T the heat port's temperature.

    G may be negative, and may pass through 0 if the circuit then sets the voltage.
    """

    G = ac.Input("S", doc="conductance at T_ref")
    alpha = ac.Parameter("1/K", default=0, doc="temperature coefficient of the resistance")
    G_actual = ac.Variable("S", doc="conductance at the present temperature")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        conductance = self.G / (yield from self._warming())
        yield self.G_actual == conductance
        yield self.i == conductance * self.v
        yield self.loss_power == self.v * self.i


class VariableCapacitor(OnePort):
    """i = Q′ with Q = max(C, Cmin)·v, where `C` is an input. A jump of C keeps the charge.

    The work that changes C counts as supplied from outside the model.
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
    """v = Psi′ with Psi = max(L, Lmin)·i, where `L` is an input. A jump of L keeps the flux.

    The work that changes L counts as supplied from outside the model.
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


class RotationalEMF(OnePort):
    """A lossless electromechanical converter: v = k·w, and the torque k·i drives the flange."""

    flange = rot.Flange(doc="shaft")
    support = rot.Flange(unconnected={"phi": 0}, doc="housing")
    k = ac.Parameter("N*m/A", doc="torque and back-EMF constant")
    phi = ac.Variable("rad", doc="angle of the flange against the support")
    w = ac.Variable("rad/s", doc="speed of the flange against the support")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.phi == self.flange.phi - self.support.phi
        yield self.w == ac.der(self.phi)
        yield self.v == self.k * self.w
        yield self.flange.tau == -self.k * self.i
        yield self.support.tau == -self.flange.tau
        yield ac.stores(0)


class TranslationalEMF(tr.Supported, OnePort):
    """A lossless linear motor or generator: v = k·vel, and the force k·i drives the flange.

    `k` does not depend on the position, as for a coil that stays within a uniform field.
    """

    k = ac.Parameter("N/A", doc="force and back-EMF constant")
    vel = ac.Variable("m/s", doc="speed of the flange against the support")
    f = ac.Variable("N", doc="force that it takes from the flange: −f_electrical")
    f_electrical = ac.Variable("N", doc="force with which it drives what is connected")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.vel == ac.der(self.s)
        yield self.v == self.k * self.vel
        yield self.f_electrical == self.k * self.i
        yield self.f == -self.f_electrical
        yield self.flange.f == self.f
        yield ac.stores(0)
