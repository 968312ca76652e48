"""Pipes, tanks and other parts that carry or hold a liquid."""

from collections.abc import Iterator
from math import inf, pi
from typing import Any

from acausal.components._shared.thermal import Dissipative
from acausal.components.hydraulic.interfaces import (
    ATMOSPHERE,
    BULK_MODULUS,
    DENSITY,
    GRAVITY,
    VISCOSITY,
    FluidPort,
    TwoPort,
    require_above_vacuum,
)

import acausal as ac

_CREEPING = 100  # a Reynolds number at which Churchill's formula is 64/Re to the last digit
_SECOND = ac.quantity("1 s")
# A tank's openings act as diodes. These are their resistances, as head over the speed of the
# level. They are finite and nonzero, so a tank can connect directly to a source, tank or pipe.
_OPEN = ac.quantity("1e-8 s")
_DRY = ac.quantity("1e10 s")
_RETURN = ac.quantity("10 s")  # time constant with which a level below 0 returns to 0


class Resistance(Dissipative, TwoPort):
    """A laminar flow resistance, such as a capillary, a gap or a filter. dp = R·q."""

    R = ac.Parameter("Pa*s/m^3", min=0, doc="hydraulic resistance")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.dp == self.R * self.q
        yield self.loss_power == self.dp * self.q


class Pipe(Dissipative, TwoPort):
    """A round pipe, always full, whose liquid moves as one rigid column.

        dp = rho·length·dv/dt + rho·g·height_ab + (f·length/diameter + zeta)·rho·v·|v|/2

    Darcy's friction factor f is that of steady flow, by the formula of Churchill (1977). It is
    64/Re in laminar flow, and within about 3 % of Colebrook's from Re = 4000 on. For pressure
    waves, alternate short pipes with `Volume`s. It starts at rest.
    """

    length = ac.Parameter("m", min=0, doc="length")
    diameter = ac.Parameter("m", min=0, doc="inner diameter")
    roughness = ac.Parameter("m", default=2.5e-5, min=0, doc="roughness; by default, of steel")
    height_ab = ac.Parameter("m", default=0, doc="height of port_b above port_a")
    zeta = ac.Parameter("1", default=0, min=0, doc="sum of the loss coefficients of its fittings")
    rho = ac.Parameter("kg/m^3", default=DENSITY, min=0, doc="density")
    nu = ac.Parameter("m^2/s", default=VISCOSITY, min=0, doc="kinematic viscosity")
    g = ac.Parameter("m/s^2", default=GRAVITY, min=0, doc="gravity")
    v = ac.Variable("m/s", start=0, state="prefer", doc="mean speed from port_a to port_b")
    Re = ac.Variable("1", doc="Reynolds number")
    dp_friction = ac.Variable("Pa", doc="the part of dp that is lost")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        v, D, rho = self.v, self.diameter, self.rho
        area, lift = pi * D**2 / 4, rho * self.g * self.height_ab
        # f·|v| is constant in laminar flow, so a lower limit on the speed avoids 0/0 at no error.
        speed = ac.maximum(abs(v), _CREEPING * self.nu / D)
        f = _compute_friction_factor(speed * D / self.nu, self.roughness / D)
        wall = f * speed * self.length / D
        yield self.q == area * v
        yield self.Re == abs(v) * D / self.nu
        yield self.dp_friction == rho / 2 * (wall + self.zeta * abs(v)) * v
        yield self.dp == rho * self.length * ac.der(v) + lift + self.dp_friction
        yield self.loss_power == self.dp_friction * self.q
        yield ac.stores(rho * area * self.length * v**2 / 2)
        yield ac.stores(rate=lift * self.q)
        yield ac.require(D > 0, "its diameter must be above 0")
        yield ac.require(self.nu > 0, "its viscosity nu must be above 0")


def _compute_friction_factor(Re: Any, relative_roughness: Any) -> Any:
    """Return Darcy's friction factor by the formula of Churchill (1977)."""
    turbulent = (2.457 * ac.log((7 / Re) ** 0.9 + 0.27 * relative_roughness)) ** 16
    transition = (37530 / Re) ** 16
    return 8 * ((8 / Re) ** 12 + (turbulent + transition) ** -1.5) ** (1 / 12)


class Tank(Dissipative):
    """An open tank with vertical walls, which can run empty or overflow.

        A·dh/dt = port.q + inlet.q − q_overflow
        port.p = rho·g·h

    `port` is in the bottom. Once the tank is empty, no more leaves than enters, and `port.p` falls
    to the suction that holds the flow back. If a flow is forced out even then, the run stops.
    `inlet` pours in from above at the pressure 0, and lets nothing flow back. At the rim `h_max`,
    the surplus leaves through `overflow`. Connect that to the `inlet` of a lower tank, or let it
    spill. Under suction, each opening leaks by 1e-10 m of level per second and metre of head.

    The energy audit measures heights from the bottom. Liquid that is poured in or spills over
    supplies or removes the potential energy of the surface. The only loss is the work done against
    the suction.
    """

    port = FluidPort(doc="in the bottom")
    inlet = FluidPort(doc="above the surface")
    overflow = FluidPort(unconnected={"p": 0}, doc="outlet for the flow over the rim")
    A = ac.Parameter("m^2", min=0, doc="area of the surface")
    h_max = ac.Parameter("m", default=inf, min=0, doc="height of the rim")
    rho = ac.Parameter("kg/m^3", default=DENSITY, min=0, doc="density")
    g = ac.Parameter("m/s^2", default=GRAVITY, min=0, doc="gravity")
    h = ac.Variable("m", start=0, doc="level above the bottom")
    V = ac.Variable("m^3", doc="volume of the liquid")
    q_overflow = ac.Variable("m^3/s", doc="flow over the rim")
    s_port = ac.Variable("m", doc="curve parameter: rise in 1 s, or if empty the head at port")
    s_inlet = ac.Variable("m", doc="curve parameter: rise in 1 s from inlet, or its suction head")
    empty = ac.Discrete("1", doc="1 while it is empty and more would leave than enters")
    full = ac.Discrete("1", doc="1 while it runs over")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        weight, h, s = self.rho * self.g, self.h, self.s_port
        net, rim = self.port.q + self.inlet.q, ac.minimum(self.h_max, 1e100)
        suction = self.port.p - weight * h
        yield self.empty == (h <= 0) & (s < 0)
        yield self.full == (h >= rim) & (s > 0)
        # The leak of an empty tank is drawn back, or it would add up to a level far below 0.
        back = ac.where(self.empty, -self.A * h / _RETURN, 0)
        yield from self._admit_flow(self.empty, s, net - back, suction)
        yield from self._admit_flow(self.s_inlet < 0, self.s_inlet, self.inlet.q, self.inlet.p)
        yield self.q_overflow == ac.where(self.full, net, 0)
        yield self.overflow.q == -self.q_overflow
        yield ac.der(h) == ac.where(self.full, 0, net / self.A)
        yield self.A * h == self.V
        yield self.loss_power == suction * self.port.q + self.inlet.p * self.inlet.q
        yield ac.stores(weight * self.A * h**2 / 2)
        spilt = (weight * h - self.overflow.p) * self.q_overflow
        yield ac.supplies(weight * h * self.inlet.q - spilt)

        yield ac.require(self.A > 0, "its area A must be above 0")
        yield ac.require(rim > 0, "its rim h_max must be above 0")
        yield ac.require(
            ac.where(self.empty, self.h, 0) > -1e-5,
            "its level is below the bottom: stop the flow that is forced out of the empty tank",
        )
        # The margins allow for a long step that overshoots the limit.
        yield ac.require(self.h > -0.01, "its level is below the bottom; does it start there?")
        yield ac.require(self.h / rim < 1.01, "its level is above h_max; does it start there?")

    def _admit_flow(self, is_dry: Any, s: Any, q: Any, p: Any) -> Iterator[Any]:
        """Yield the flow `q` and the pressure `p` of an opening, from the curve parameter `s`."""
        yield q == self.A * s / ac.where(is_dry, _DRY, _SECOND)
        yield p == self.rho * self.g * s * ac.where(is_dry, 1, _OPEN / _SECOND)


class Volume(ac.Component):
    """A closed vessel, full of a slightly compressible liquid. (V/beta)·dp/dt = port.q.

    It holds for pressures far below `beta`. Air in the liquid and flexible walls reduce `beta`.
    There is no cavitation, but a run warns if the pressure falls below vacuum.
    """

    port = FluidPort()
    V = ac.Parameter("m^3", min=0, doc="volume")
    beta = ac.Parameter("Pa", default=BULK_MODULUS, min=0, doc="effective bulk modulus")
    p = ac.Variable("Pa", start=0, doc="pressure")

    def equations(self) -> Iterator[Any]:
        yield self.p == self.port.p
        yield self.V * ac.der(self.p) == self.beta * self.port.q
        yield ac.stores(self.V * self.p**2 / (2 * self.beta))
        yield ac.require(self.beta > 0, "its bulk modulus beta must be above 0")
        yield require_above_vacuum(self.p)


class Accumulator(ac.Component):
    """A gas accumulator, in which the liquid compresses a gas. Below `p_precharge` it is empty.

        (p + p_ambient)·(V0 − V)ⁿ = (p_precharge + p_ambient)·V0ⁿ
        dV/dt + (V_dead/beta)·dp/dt = port.q

    The gas is ideal and polytropic, without loss. `n` is 1.4 for nitrogen in fast cycles, and 1 in
    slow ones. While it is empty, only the liquid in its neck is compressed, as in a `Volume`. Start
    it with `initial={"p": ...}`.
    """

    port = FluidPort()
    V0 = ac.Parameter("m^3", min=0, doc="volume of the gas while it is empty")
    p_precharge = ac.Parameter("Pa", min=0, doc="pressure of the gas while it is empty")
    n = ac.Parameter("1", default=1.4, min=1, doc="polytropic exponent")
    V_dead = ac.Parameter("m^3", default=V0 / 100, min=0, doc="volume of the liquid in its neck")
    beta = ac.Parameter("Pa", default=BULK_MODULUS, min=0, doc="bulk modulus of the liquid")
    p_ambient = ac.Parameter("Pa", default=ATMOSPHERE, min=0, doc="absolute pressure at p = 0")
    p = ac.Variable("Pa", start=0, doc="pressure of the liquid")
    V = ac.Variable("m^3", doc="volume of the liquid that it can give back")
    empty = ac.Discrete("1", doc="1 while the pressure is below p_precharge")

    def equations(self) -> Iterator[Any]:
        p, n, first = self.p, self.n, self.p_precharge + self.p_ambient
        gas = ac.where(self.empty, first, p + self.p_ambient)
        squeeze = ac.log(gas / first) / n  # the logarithm of V0 over the volume of the gas
        compliance = ac.where(self.empty, 0, self.V0 * ac.exp(-squeeze) / (n * gas))
        yield p == self.port.p
        yield self.empty == (p < self.p_precharge)
        yield -self.V0 * ac.expm1(-squeeze) == self.V
        yield (compliance + self.V_dead / self.beta) * ac.der(p) == self.port.q
        excess = ac.maximum(n - 1, 1e-12)  # gives the isothermal limit too
        work = first * self.V0 * ac.expm1(excess * squeeze) / excess - self.p_ambient * self.V
        yield ac.stores(work + self.V_dead * p**2 / (2 * self.beta))
        yield ac.require(first > 0, "it needs gas: p_precharge or p_ambient must be above 0")
        yield ac.require(self.beta > 0, "its bulk modulus beta must be above 0")
        yield require_above_vacuum(p)
