"""A lumped transmission line, and the star and delta connections of several phases."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

from acausal.components._shared.thermal import HeatPort
from acausal.components.electrical.basic import Capacitor, Conductor, Inductor, Resistor
from acausal.components.electrical.interfaces import NOMINAL_TEMPERATURE, Pin

import acausal as ac


class OLine(ac.Component):
    """A lossy transmission line of `N` equal T-sections, from `p1` to `p2` with the return `p3`.

    Each section has c·length/N and g·length/N to `p3`, and half of r·length/N and l·length/N on
    either side. The parts are `R[k]`, `L[k]`, `C[k]` and `G[k]`, counted from `p1`, with
    neighbouring halves merged. Use 20 or more sections per wavelength. The error falls as 1/N², and
    a sharp edge rings. There is no skin effect.
    """

    p1 = Pin(doc="near end")
    p2 = Pin(doc="far end")
    p3 = Pin(doc="return conductor")
    N = ac.Option(default=10, doc="number of sections")
    r = ac.Parameter("ohm/m", default=0, min=0, doc="series resistance per metre, at T_ref")
    l = ac.Parameter("H/m", min=0, doc="series inductance per metre")  # noqa: E741
    g = ac.Parameter("S/m", default=0, min=0, doc="leakage conductance per metre, at T_ref")
    c = ac.Parameter("F/m", min=0, doc="capacitance per metre")
    length = ac.Parameter("m", min=0, doc="length")
    alpha_R = ac.Parameter("1/K", default=0, doc="temperature coefficient of r")
    alpha_G = ac.Parameter("1/K", default=0, doc="temperature coefficient of 1/g")
    T_ref = ac.Parameter(
        "K",
        default=NOMINAL_TEMPERATURE,
        min=0,
        doc="temperature while the heat port is unconnected",
    )
    heat_port = HeatPort(unconnected={"T": T_ref})
    v13 = ac.Variable("V", doc="voltage from p1 to p3")
    v23 = ac.Variable("V", doc="voltage from p2 to p3")
    i1 = ac.Variable("A", doc="current into p1")
    i2 = ac.Variable("A", doc="current into p2")
    loss_power = ac.Variable("W", doc="power turned into heat")

    def build(self) -> None:
        if not isinstance(self.N, Integral) or self.N < 1:
            raise ac.ModelError(f"N of OLine counts sections; give 1 or more, not {self.N!r}.")
        step, T_ref = self.length / self.N, self.T_ref
        spans = [step / 2, *[step] * (self.N - 1), step / 2]
        self.R = [Resistor(R=self.r * span, alpha=self.alpha_R, T_ref=T_ref) for span in spans]
        self.L = [Inductor(L=self.l * span) for span in spans]
        self.C = [Capacitor(C=self.c * step) for _ in range(self.N)]
        self.G = [Conductor(G=self.g * step, alpha=self.alpha_G, T_ref=T_ref) for _ in self.C]
        for resistor, inductor in zip(self.R, self.L, strict=True):
            self.connect(resistor.n, inductor.p)
        for k in range(self.N):
            self.connect(self.L[k].n, self.C[k].p, self.G[k].p, self.R[k + 1].p)
        self.connect(self.p1, self.R[0].p)
        self.connect(self.p2, self.L[-1].n)
        self.connect(self.p3, *(part.n for part in self.C), *(part.n for part in self.G))
        self.connect(self.heat_port, *(part.heat_port for part in self.R))
        self.connect(self.heat_port, *(part.heat_port for part in self.G))

    def equations(self) -> Iterator[Any]:
        yield self.v13 == self.p1.v - self.p3.v
        yield self.v23 == self.p2.v - self.p3.v
        yield self.i1 == self.p1.i
        yield self.i2 == self.p2.i
        yield self.loss_power == -self.heat_port.Q_flow


class Star(ac.Component):
    """A star connection. It joins the `m` pins `plug_p[k]` to `pin_n`, which may be left open."""

    m = ac.Option(default=3, doc="number of phases")
    pin_n = Pin(doc="star point")

    def build(self) -> None:
        if not isinstance(self.m, Integral) or self.m < 1:
            raise ac.ModelError(f"m of Star counts phases; give 1 or more, not {self.m!r}.")
        self.plug_p = [Pin(doc="phase") for _ in range(self.m)]
        self.connect(self.pin_n, *self.plug_p)


class Delta(ac.Component):
    """A delta connection. It joins each `plug_n[k]` to the next `plug_p`, the last to the first.

    With windings between the two plugs, they form a polygon whose corners are `plug_p`.
    """

    m = ac.Option(default=3, doc="number of phases")

    def build(self) -> None:
        if not isinstance(self.m, Integral) or self.m < 2:
            raise ac.ModelError(f"m of Delta counts phases; give 2 or more, not {self.m!r}.")
        self.plug_p = [Pin(doc="start of a winding") for _ in range(self.m)]
        self.plug_n = [Pin(doc="end of a winding") for _ in range(self.m)]
        self.connect(self.plug_n, self.plug_p[1:] + self.plug_p[:1])
