"""Electrical parts. `v` is p.v − n.v and `i` enters at `p`, in sources too."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from acausal.components._battery import BatteryCell
from acausal.components._bridges import (
    AveragedFullBridge,
    AveragedHalfBridge,
    FullBridge,
    HalfBridge,
)
from acausal.components._electrical import OnePort, Pin
from acausal.components._hints import explain_missing
from acausal.components._junctions import NPN, PNP, Diode, ZDiode
from acausal.components._linear_circuit import Capacitor, Conductor, Ground, Inductor, Resistor
from acausal.components._lines import Delta, OLine, Star, ThreePhaseSource
from acausal.components._mosfets import NMOS, PMOS
from acausal.components._op_amps import (
    IdealizedOpAmpLimited,
    IdealOpAmp,
    IdealOpAmp3Pin,
    IdealOpAmpLimited,
)
from acausal.components._translational_emf import TranslationalEMF
from acausal.components._two_ports import (
    CCC,
    CCV,
    VCC,
    VCV,
    Gyrator,
    IdealTransformer,
    Transformer,
    TwoPort,
)
from acausal.components._varying_circuit import (
    SaturatingCapacitor,
    SaturatingInductor,
    SaturatingResistor,
    VariableCapacitor,
    VariableConductor,
    VariableInductor,
    VariableResistor,
)
from acausal.components.rotational import Flange
from acausal.components.thermal import Dissipative

import acausal as ac

__all__ = [
    "CCC",
    "CCV",
    "NMOS",
    "NPN",
    "PMOS",
    "PNP",
    "VCC",
    "VCV",
    "AveragedFullBridge",
    "AveragedHalfBridge",
    "BatteryCell",
    "Capacitor",
    "Conductor",
    "CurrentSensor",
    "CurrentSource",
    "Delta",
    "Diode",
    "FullBridge",
    "Ground",
    "Gyrator",
    "HalfBridge",
    "IdealClosingSwitch",
    "IdealDiode",
    "IdealOpAmp",
    "IdealOpAmp3Pin",
    "IdealOpAmpLimited",
    "IdealOpeningSwitch",
    "IdealSwitch",
    "IdealThyristor",
    "IdealTransformer",
    "IdealTwoWaySwitch",
    "IdealizedOpAmpLimited",
    "Inductor",
    "OLine",
    "OnePort",
    "Pin",
    "PotentialSensor",
    "PowerSensor",
    "Resistor",
    "RotationalEMF",
    "SaturatingCapacitor",
    "SaturatingInductor",
    "SaturatingResistor",
    "Star",
    "TableCapacitor",
    "TableInductor",
    "TableResistor",
    "ThreePhaseSource",
    "Transformer",
    "TranslationalEMF",
    "TwoPort",
    "VariableCapacitor",
    "VariableConductor",
    "VariableInductor",
    "VariableResistor",
    "VoltageSensor",
    "VoltageSource",
    "ZDiode",
]
__dir__ = __all__.copy

_OHM = ac.quantity("1 ohm")


class TableResistor(Dissipative, OnePort):
    """i = i_of_v(v): a diode, a varistor or a lamp, from its measured curve.

    The curve holds at any temperature. Where it is level or falls, a circuit that imposes the
    current may have no solution, or several. Where v·i is negative, so is `loss_power`.
    """

    i_of_v = ac.Parameter("A", doc="table of the current over the voltage")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.i == self.i_of_v(self.v)
        yield self.loss_power == self.v * self.i


class TableCapacitor(OnePort):
    """i = q′ with q = q_of_v(v), so it conserves charge. The curve must rise; it has no hysteresis.

    Its slope is the small-signal capacitance. By default it starts at v = 0.
    """

    q_of_v = ac.Parameter("C", doc="table of the charge over the voltage")
    v = ac.Variable("V", start=0, doc="voltage from p to n")
    q = ac.Variable("C", doc="charge on the side of p")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        charge = self.q_of_v(self.v)
        yield self.q == charge
        yield self.i == ac.der(charge)  # unlike der(q), this starts where v does
        yield ac.stores(self.v * self.q - self.q_of_v.integral(0, self.v))


class TableInductor(OnePort):
    """v = psi′ with psi = psi_of_i(i), so it conserves flux: a core that saturates.

    The curve must rise; it has no hysteresis. Its slope is the small-signal inductance. By default
    it starts at i = 0.
    """

    psi_of_i = ac.Parameter("Wb", doc="table of the flux linkage over the current")
    i = ac.Variable("A", start=0, doc="current from p to n")
    psi = ac.Variable("Wb", doc="flux linkage")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        flux = self.psi_of_i(self.i)
        yield self.psi == flux
        yield self.v == ac.der(flux)  # unlike der(psi), this starts where i does
        yield ac.stores(self.i * self.psi - self.psi_of_i.integral(0, self.i))


class VoltageSource(OnePort):
    """Holds `p` at `v` above `n`. While it delivers power, `i` is negative."""

    v = ac.Input("V", doc="voltage from p to n")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield ac.supplies()


class CurrentSource(OnePort):
    """Drives the current `i` through itself from `p` to `n`, and so out of `n`."""

    i = ac.Input("A", doc="current from p to n")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield ac.supplies()


class RotationalEMF(OnePort):
    """A lossless electromechanical converter: v = k·w, and the torque k·i drives the flange."""

    flange = Flange(doc="shaft")
    support = Flange(unconnected={"phi": 0}, doc="housing")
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


class PotentialSensor(ac.Component):
    """y is the potential of `p`. It draws no current."""

    p = Pin()
    y = ac.Output("V", doc="potential of p")

    def equations(self) -> Iterator[Any]:
        yield self.y == self.p.v
        yield self.p.i == 0


class VoltageSensor(OnePort):
    """y is the voltage from `p` to `n`. It draws no current."""

    y = ac.Output("V", doc="voltage from p to n")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == self.v
        yield self.i == 0


class CurrentSensor(OnePort):
    """y is the current from `p` to `n`. It drops no voltage."""

    y = ac.Output("A", doc="current from p to n")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == self.i
        yield self.v == 0


class PowerSensor(ac.Component):
    """y is the current from `pc` to `nc` times the voltage from `pv` to `nv`."""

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


class _Ideal(Dissipative):
    Ron = ac.Parameter("ohm", default=1e-5, min=0, doc="resistance while it conducts")
    Goff = ac.Parameter("S", default=1e-5, min=0, doc="conductance while it blocks")

    def _contact(self, is_closed: ac.Expression, v: ac.Expression, i: ac.Expression) -> Any:
        return ac.where(is_closed, v - self.Ron * i, _OHM * (i - self.Goff * v)) == 0


class IdealSwitch(_Ideal, OnePort):
    """v = Ron·i while the input `closed` is above 0.5, and otherwise i = Goff·v."""

    closed = ac.Input("1", doc="above 0.5 to conduct")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self._contact(self.closed > 0.5, self.v, self.i)
        yield self.loss_power == self.v * self.i


class _Controlled(_Ideal, OnePort):
    control = ac.Input("1", doc="above 0.5 to operate it")

    _closes: bool

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        is_operated = self.control > 0.5
        yield self._contact(is_operated if self._closes else ~is_operated, self.v, self.i)
        yield self.loss_power == self.v * self.i


class IdealClosingSwitch(_Controlled):
    """An `IdealSwitch` that conducts while `control` is above 0.5."""

    _closes = True


class IdealOpeningSwitch(_Controlled):
    """An `IdealSwitch` that conducts unless `control` is above 0.5."""

    _closes = False


class IdealTwoWaySwitch(_Ideal):
    """A commuting switch: it joins `p` to `n2` while `control` is above 0.5, or else to `n1`."""

    p = Pin(doc="common contact")
    n1 = Pin(doc="contact that is closed at rest")
    n2 = Pin(doc="contact that control closes")
    control = ac.Input("1", doc="above 0.5 to choose n2")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        v1, v2, is_thrown = self.n1.v - self.p.v, self.n2.v - self.p.v, self.control > 0.5
        yield self._contact(~is_thrown, v1, self.n1.i)
        yield self._contact(is_thrown, v2, self.n2.i)
        yield self.p.i + self.n1.i + self.n2.i == 0
        yield self.loss_power == v1 * self.n1.i + v2 * self.n2.i


class _Semiconductor(_Ideal, OnePort):
    """Two straight lines that meet at the knee. One parameter runs along both, so either may be
    ideal: Ron and Goff may be zero where no source is shorted and no inductor is cut off."""

    Vknee = ac.Parameter("V", default=0, min=0, doc="forward voltage at which it begins to conduct")
    s = ac.Variable("V", doc="place on the curve: the voltage past the knee, or the current at 1 Ω")
    off = ac.Discrete("1", start=1, doc="1 while it blocks")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.v == self.Vknee + self.s * ac.where(self.off, 1, self.Ron / _OHM)
        yield self.i == self.Goff * self.Vknee + self.s * ac.where(self.off, self.Goff, 1 / _OHM)
        yield self.loss_power == self.v * self.i


class IdealDiode(_Semiconductor):
    """Blocks below `Vknee` with i = Goff·v, and conducts above it with Ron. `p` is the anode.

    Where it cuts an inductor off, as in a rectifier behind a choke, it needs a small `Goff`, not 0.
    """

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.off == (self.s <= 0)


class IdealThyristor(_Semiconductor):
    """An ideal diode that begins to conduct only while `fire` is above 0.5, and then goes on until
    its current reverses."""

    fire = ac.Input("1", doc="above 0.5 to let it begin to conduct")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.off == (self.s <= 0) | (ac.pre(self.off) & (self.fire <= 0.5))


if not TYPE_CHECKING:  # or a type checker would accept any name
    __getattr__ = explain_missing(
        globals(),
        {"Voltage": "VoltageSource(v=", "Current": "CurrentSource(i="},
        Short="connect(a, b), or Resistor(R=0)",
        OpAmp="IdealizedOpAmpLimited(V0=...)",
        IdealCommutingSwitch="IdealTwoWaySwitch(control=...)",
    )
