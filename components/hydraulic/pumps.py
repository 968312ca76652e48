"""Parts that exchange work with a liquid: pumps, motors and cylinders."""

from collections.abc import Generator, Iterator
from typing import Any, ClassVar

from acausal.components._shared import rotational as rot
from acausal.components._shared import translational as tr
from acausal.components._shared.thermal import Dissipative
from acausal.components.hydraulic.interfaces import (
    BULK_MODULUS,
    FluidPort,
    TwoPort,
    require_above_vacuum,
    square_with_sign,
)

import acausal as ac


class Pump(TwoPort):
    """A centrifugal pump from `port_a` to `port_b`, whose curve scales by the affinity laws.

        port_b.p − port_a.p = speed²·dp_of_q(q/speed)

    The curve should fall with the flow, or several flows may fit one pressure. Multiply a head in
    metres by rho·g to get a pressure. Beyond `q_min` and `q_max`, by default the ends of the table,
    the curve continues like −dp_of_q(q_min)·q·|q|/q_max². So a pump that stands still or is
    overpowered is a square-law resistance. That is a rough guess: where it matters, extend the
    table or add a `CheckValve`. The energy audit counts its hydraulic `power` as supplied.
    """

    dp_of_q = ac.Parameter("Pa", doc="table of the rise in pressure over the flow, at speed 1")
    q_min = ac.Parameter(
        "m^3/s", default=dp_of_q.breakpoint(0), doc="lowest flow at which the table is read"
    )
    q_max = ac.Parameter(
        "m^3/s",
        default=dp_of_q.breakpoint(-1),
        min=0,
        doc="highest flow at which the table is read",
    )
    speed = ac.Input("1", default=1, doc="speed over that of the table; below 0 it counts as 0")
    power = ac.Variable("W", doc="power given to the liquid")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        speed, small = ac.maximum(self.speed, 1e-12), (1e-6 * self.q_max) ** 2
        read = ac.clip(self.q / speed, self.q_min, self.q_max)
        beyond = square_with_sign(self.q, small) - square_with_sign(speed * read, small)
        resistance = self.dp_of_q(self.q_min) / self.q_max**2
        yield self.dp == resistance * beyond - speed**2 * self.dp_of_q(read)
        yield self.power == -self.dp * self.q
        yield ac.supplies()
        yield ac.require(self.q_max > ac.maximum(self.q_min, 0), "q_max must be above q_min and 0")
        yield ac.require(resistance > 0, "dp_of_q is a rise in pressure: it must begin above 0")


class DisplacementPump(Dissipative, TwoPort):
    """A gear, vane or piston machine, which works as a pump or as a motor in either direction.

        q = D·w + G_leak·dp
        tau = d·w − D·dp

    Turning forwards, it moves liquid from `port_a` to `port_b`. `D` may vary, also through zero,
    and takes a data sheet's unit, as in "28 cm^3/revolution". It has no inertia or dry friction:
    add those to the shaft.
    """

    flange = rot.Flange(doc="the shaft")
    support = rot.Flange(unconnected={"phi": 0}, doc="the housing")
    D = ac.Input("m^3/rad", doc="displacement")
    G_leak = ac.Parameter("m^3/(s*Pa)", default=0, min=0, doc="internal leakage")
    d = ac.Parameter("N*m*s/rad", default=0, min=0, doc="viscous friction")
    phi = ac.Variable("rad", doc="angle of the shaft relative to the housing")
    w = ac.Variable("rad/s", doc="time derivative of phi")
    tau = ac.Variable("N*m", doc="torque that it takes from the shaft")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.phi == self.flange.phi - self.support.phi
        yield self.w == ac.der(self.phi)
        yield self.flange.tau == self.tau
        yield self.support.tau == -self.tau
        yield self.q == self.D * self.w + self.G_leak * self.dp
        yield self.tau == self.d * self.w - self.D * self.dp
        yield self.loss_power == self.G_leak * self.dp**2 + self.d * self.w**2


class Cylinder(Dissipative):
    """A double-acting cylinder. Pressure at `port_a` extends it, from s = 0 to s = `stroke`.

        f = A_a·p_a − A_b·p_b − d·v + f_stop
        (V_dead + A_a·s)/beta·d(p_a)/dt = port_a.q − A_a·v − G_leak·(p_a − p_b)
        (V_dead + A_b·(stroke − s))/beta·d(p_b)/dt = port_b.q + A_b·v + G_leak·(p_a − p_b)

    The end stops are stiff, damped springs, after Hunt and Crossley (1975). A stop that is pressed
    in by x pushes with c_stop·x·(1 + (dx/dt)/v_stop), but never pulls. By default it yields by 0.01
    mm per 100 bar on A_a. For rigid stops, put a `translational.HardStop` just within the stroke.

    The piston has no mass or dry friction, so add those to `flange`. A `Friction` or a `HardStop`
    there needs a `Mass` too. Without a mass, `d` must be above 0; its default takes 1 bar on A_a
    per m/s. A run warns if a chamber falls below vacuum, as it can behind an overrunning load.
    """

    _hints: ClassVar = {"D": "For a bore D, give the area A_a = π·D²/4. The friction is d."}

    port_a = FluidPort(doc="to the chamber that extends it")
    port_b = FluidPort(doc="to the chamber that retracts it")
    flange = tr.Flange(doc="the rod")
    support = tr.Flange(unconnected={"s": 0}, doc="the barrel")
    A_a = ac.Parameter("m^2", min=0, doc="area of the piston in chamber a")
    A_b = ac.Parameter("m^2", default=A_a, min=0, doc="area in chamber b: A_a minus the rod's area")
    stroke = ac.Parameter("m", min=0, doc="travel between the stops")
    V_dead = ac.Parameter(
        "m^3", default=A_a * stroke / 20, min=0, doc="volume of a chamber at its stop"
    )
    beta = ac.Parameter("Pa", default=BULK_MODULUS, min=0, doc="effective bulk modulus")
    G_leak = ac.Parameter("m^3/(s*Pa)", default=0, min=0, doc="leakage past the piston")
    d = ac.Parameter(
        "N*s/m", default=A_a * ac.quantity("1e5 Pa*s/m"), min=0, doc="viscous friction"
    )
    c_stop = ac.Parameter(
        "N/m", default=A_a * ac.quantity("1e12 Pa/m"), min=0, doc="stiffness of a stop"
    )
    v_stop = ac.Parameter("m/s", default=0.01, min=0, doc="highest speed of rebound from a stop")
    s = ac.Variable("m", start=0, state="prefer", doc="flange.s − support.s")
    v = ac.Variable("m/s", doc="time derivative of s")
    p_a = ac.Variable("Pa", start=0, doc="pressure in chamber a")
    p_b = ac.Variable("Pa", start=0, doc="pressure in chamber b")
    f = ac.Variable("N", doc="force with which the rod pushes its load")
    f_stop = ac.Variable("N", doc="force of the stops on the piston, in the direction of s")
    side = ac.Discrete("1", doc="−1 or 1 while it presses on the stop at 0 or at stroke, or else 0")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.s == self.flange.s - self.support.s
        yield self.v == ac.der(self.s)
        yield self.flange.f == -self.f
        yield self.support.f == self.f
        yield self.f == self.A_a * self.p_a - self.A_b * self.p_b - self.d * self.v + self.f_stop
        leak = self.G_leak * (self.p_a - self.p_b)
        yield from self._balance_chamber(self.port_a, self.p_a, self.A_a, self.s, self.v, leak)
        length_b = self.stroke - self.s
        yield from self._balance_chamber(self.port_b, self.p_b, self.A_b, length_b, -self.v, -leak)
        low, low_loss = yield from self._press_stop(-self.s, -self.v)
        high, high_loss = yield from self._press_stop(-length_b, self.v)
        yield self.f_stop == low - high
        yield self.side == (-length_b > 0) - (-self.s > 0)
        friction = self.d * self.v**2 + leak * (self.p_a - self.p_b)
        yield self.loss_power == friction + low_loss + high_loss
        yield ac.require(self.v_stop > 0, "v_stop must be above 0")
        yield ac.require(self.beta > 0, "its bulk modulus beta must be above 0")

    def _balance_chamber(
        self, port: Any, p: Any, A: Any, length: Any, v: Any, leak: Any
    ) -> Iterator[Any]:
        """Yield the volume balance of one chamber, whose length grows at the speed `v`."""
        volume = self.V_dead + A * length
        yield p == port.p
        yield volume / self.beta * ac.der(p) == port.q - A * v - leak
        yield ac.stores(rate=volume / self.beta * p * ac.der(p))
        yield require_above_vacuum(p)
        yield ac.require(
            volume > 0, "a chamber has no volume left: keep s within the stroke, or raise V_dead"
        )

    def _press_stop(self, depth: Any, rate: Any) -> Generator[Any, None, tuple[Any, Any]]:
        """Return the force and the power loss of one end stop, and yield its stored energy."""
        spring = self.c_stop * ac.where(depth > 0, depth, 0)
        damper = spring * ac.maximum(rate / self.v_stop, -1)
        yield ac.stores(spring * depth / 2)
        return spring + damper, damper * rate
