"""Field-effect transistors, with the channel law of the Modelica Standard Library 4.0."""

from collections.abc import Iterator
from typing import Any, ClassVar

from acausal.components.electrical.interfaces import NOMINAL_TEMPERATURE, Pin, Semiconductor

import acausal as ac


class _Mosfet(Semiconductor):
    """Base of MOSFETs. The defaults are those of the n-channel type."""

    _hints: ClassVar = {  # for the names of SPICE's parameters
        **dict.fromkeys(
            ["RD", "RS", "RG"],
            "It has no series resistance; put a Resistor in series. Its RDS is in parallel.",
        ),
        **dict.fromkeys(["VTO", "VT0"], "The threshold is Vt."),
        **dict.fromkeys(["CGSO", "CGDO"], "Multiply it by the width, and give that as Cgs or Cgd."),
        "KP": "Give Beta, and for SPICE's level 1 also K5=1, K2=0, dW=0 and dL=0.",
        "LD": "Give dL, which is −2·LD.",
    }
    _polarity: int
    _thermal_only = ("kvt", "kk2", "Tnom")

    D = Pin(doc="drain")
    G = Pin(doc="gate")
    S = Pin(doc="source")
    B = Pin(doc="bulk; in a discrete transistor, connect it to S")
    W = ac.Parameter("m", default=20e-6, min=0, doc="drawn width of the channel")
    L = ac.Parameter("m", default=6e-6, min=0, doc="drawn length of the channel")
    dW = ac.Parameter("m", default=-2.5e-6, doc="effective minus drawn width")
    dL = ac.Parameter("m", default=-1.5e-6, doc="effective minus drawn length")
    Beta = ac.Parameter("A/V^2", default=0.041e-3, min=0, doc="transconductance of a square")
    Vt = ac.Parameter("V", default=0.8, doc="threshold of vgs at Tnom, with B at S")
    K2 = ac.Parameter("1", default=1.144, min=0, doc="threshold shift per volt of bulk bias")
    K5 = ac.Parameter("1", default=0.7311, min=0, doc="pinch-off voltage over the gate's overdrive")
    Lambda = ac.Parameter("1/V", default=0, min=0, doc="channel-length modulation")
    RDS = ac.Parameter("ohm", default=1e7, min=0, doc="resistance in parallel with the channel")
    Cgs = ac.Parameter("F", default=0, min=0, doc="capacitance from gate to source")
    Cgd = ac.Parameter("F", default=0, min=0, doc="capacitance from gate to drain")
    Cds = ac.Parameter("F", default=0, min=0, doc="capacitance from drain to source")
    Tnom = ac.Parameter(
        "K", default=NOMINAL_TEMPERATURE, min=0, doc="temperature at which the parameters hold"
    )
    T_ref = ac.Parameter(
        "K", default=Tnom, min=0, doc="temperature while the heat port is unconnected"
    )
    kvt = ac.Parameter("1/K", default=-6.96e-3, doc="temperature coefficient of Vt")
    kk2 = ac.Parameter("1/K", default=6e-4, doc="temperature coefficient of K2")
    vgs = ac.Variable("V", start=0, doc="voltage from gate to source")
    vds = ac.Variable("V", start=0, doc="voltage from drain to source")
    v_charged = ac.Variable("V", shape=2, start=0, doc="vgs, vds where charge is stored, or else 0")
    v_rate = ac.Variable("V/s", shape=2, doc="time derivative of v_charged")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        vgs, vds = self.vgs, self.vds
        conducted = self._polarity * self._compute_channel_current() + vds / self.RDS
        gate = yield from self._differentiate(0, vgs, self.Cgs + self.Cgd > 0)
        drain = yield from self._differentiate(1, vds, self.Cds + self.Cgd > 0)
        miller = self.Cgd * (gate - drain)
        yield vgs == self.G.v - self.S.v
        yield vds == self.D.v - self.S.v
        yield self.G.i == self.Cgs * gate + miller
        yield self.D.i == conducted + self.Cds * drain - miller
        yield self.B.i == 0
        yield self.D.i + self.G.i + self.S.i == 0
        yield self.loss_power == vds * conducted
        yield ac.stores((self.Cgs * vgs**2 + self.Cgd * (vgs - vds) ** 2 + self.Cds * vds**2) / 2)
        yield ac.require(
            (self.W + self.dW > 0) & (self.L + self.dL > 0),
            "W + dW and L + dL must be above 0; for a small channel, set dW and dL too",
        )
        yield ac.require((self.RDS > 0) & (self.Tnom > 0), "RDS and Tnom must be above 0")
        rise = self._get_temperature(self.Tnom) - self.Tnom
        # Only K2 is checked, since a real threshold Vt can change its sign with the temperature.
        yield from self._compute_warming("kk2", "K2", rise)

    def _compute_channel_current(self) -> Any:
        """Return the current from drain to source, mirrored into that of an n-channel.

        The end with the lower potential acts as the source.
        """
        sign, T = self._polarity, self._get_temperature(self.Tnom)
        gain = self.Beta * (T / self.Tnom) ** -1.5 * (self.W + self.dW) / (self.L + self.dL)
        threshold = self.Vt * (1 + self.kvt * (T - self.Tnom))
        body = self.K2 * (1 + self.kk2 * (T - self.Tnom))
        drain, bulk = sign * self.vds, sign * (self.B.v - self.S.v)
        low = ac.minimum(drain, 0)
        overdrive = sign * (self.vgs - threshold) - low - body * ac.maximum(low - bulk, 0)
        pinch = ac.maximum(self.K5 * overdrive, 0)

        def conduct(span: Any) -> Any:
            open_span = ac.minimum(span, pinch)
            return gain * open_span * (pinch - open_span / 2) * (1 + self.Lambda * span)

        # One of the two terms is 0. Both use `low`, so the derivative is also right at vds = 0.
        return conduct(drain - low) - conduct(-low)


class NMOS(_Mosfet):
    """An n-channel MOSFET with a square law. For vds ≥ 0, the current from `D` to `S` is

        0                   for u ≤ 0
        b·vds·(u − vds/2)   for u > vds
        b·u²/2              otherwise
        u = K5·(vgs − Vt − K2·max(S.v − B.v, 0))
        b = Beta·(W + dW)/(L + dL)·(1 + Lambda·vds)

    plus vds/RDS. For vds < 0, drain and source swap roles. With `use_temperature_dependency`, or
    any of `kvt`, `kk2`, `Tnom` and `T_ref`, it follows the heat port's temperature T: Beta goes as
    (T/Tnom)^−1.5, and Vt and K2 change linearly by `kvt` and `kk2`.

    With K5 = 1 and K2 = 0 the channel is that of SPICE's level 1. The capacitances are constant,
    and 0 by default. There is no current below the threshold, no breakdown, and no body diode:
    for a power transistor, add a `Diode` from S to D.
    """

    _polarity = 1


class PMOS(_Mosfet):
    """A p-channel MOSFET. It has the law of `NMOS`, with every voltage and current reversed.

    It conducts while vgs lies below `Vt`, which is negative for an enhancement type.
    """

    _polarity = -1

    dL = -2.1e-6
    Beta = 0.0105e-3
    Vt = -1
    K2 = 0.41
    K5 = 0.839
    kvt = -2.9e-3
    kk2 = 6.2e-4
