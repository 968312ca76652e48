"""Liquids in tanks, lines and drives. Volume flow is counted into a part.

Pressures are gauge pressures: 0 is the atmosphere. Each part has the properties of the liquid that
it needs as parameters, by default those of water. They do not depend on the temperature, and
losses go to the `heat_port`, not into the liquid. For heat that a flow carries, see
`thermal.CoolantChannel`.
"""

from __future__ import annotations

from collections.abc import Iterator
from math import pi
from typing import Any

from acausal.components._hydraulic import (
    DENSITY,
    GRAVITY,
    VISCOSITY,
    FluidPort,
    TwoPort,
)
from acausal.components._pumps import Cylinder, DisplacementPump, Pump
from acausal.components._valves import CheckValve, DirectionalValve, Orifice, ReliefValve, Valve
from acausal.components._vessels import Accumulator, Tank, Volume
from acausal.components.thermal import Dissipative

import acausal as ac

__all__ = [
    "Accumulator",
    "CheckValve",
    "Cylinder",
    "DirectionalValve",
    "DisplacementPump",
    "FlowSensor",
    "FlowSource",
    "FluidPort",
    "Orifice",
    "Pipe",
    "PowerSensor",
    "PressureSensor",
    "PressureSource",
    "Pump",
    "RelPressureSensor",
    "ReliefValve",
    "Reservoir",
    "Resistance",
    "Tank",
    "TwoPort",
    "Valve",
    "Volume",
]
__dir__ = __all__.copy

_CREEPING = 100  # a Reynolds number at which Churchill's formula is 64/Re to the last digit


class Resistance(Dissipative, TwoPort):
    """Laminar flow through a capillary, a gap or a filter: dp = R·q."""

    R = ac.Parameter("Pa*s/m^3", min=0, doc="hydraulic resistance")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.dp == self.R * self.q
        yield self.loss_power == self.dp * self.q


class Pipe(Dissipative, TwoPort):
    """A round pipe, always full, whose liquid moves as one rigid column.

        dp = rho·length·v′ + rho·g·height_ab + (f·length/diameter + zeta)·rho·v·|v|/2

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
    dp_friction = ac.Variable("Pa", doc="the share of dp that is lost")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        v, D, rho = self.v, self.diameter, self.rho
        area, lift = pi * D**2 / 4, rho * self.g * self.height_ab
        # f·|v| is constant in laminar flow, so a floor on the speed in both changes nothing.
        speed = ac.maximum(abs(v), _CREEPING * self.nu / D)
        wall = _churchill(speed * D / self.nu, self.roughness / D) * speed * self.length / D
        yield self.q == area * v
        yield self.Re == abs(v) * D / self.nu
        yield self.dp_friction == rho / 2 * (wall + self.zeta * abs(v)) * v
        yield self.dp == rho * self.length * ac.der(v) + lift + self.dp_friction
        yield self.loss_power == self.dp_friction * self.q
        yield ac.stores(rho * area * self.length * v**2 / 2)
        yield ac.stores(rate=lift * self.q)
        yield ac.require(D > 0, "its diameter must be above 0")
        yield ac.require(self.nu > 0, "its viscosity nu must be above 0")


def _churchill(Re: Any, relative_roughness: Any) -> Any:
    turbulent = (2.457 * ac.log((7 / Re) ** 0.9 + 0.27 * relative_roughness)) ** 16
    transition = (37530 / Re) ** 16
    return 8 * ((8 / Re) ** 12 + (turbulent + transition) ** -1.5) ** (1 / 12)


class Reservoir(ac.Component):
    """So much liquid that its port stays at the pressure `p`; by default, the open air."""

    port = FluidPort()
    p = ac.Parameter("Pa", default=0, doc="pressure")

    def equations(self) -> Iterator[Any]:
        yield self.port.p == self.p
        yield ac.supplies()


class _Source(ac.Component):
    port = FluidPort(doc="where it delivers")
    inlet = FluidPort(unconnected={"p": 0}, doc="where it draws; unconnected, an open reservoir")

    def equations(self) -> Iterator[Any]:
        yield self.port.q + self.inlet.q == 0
        yield ac.supplies()


class PressureSource(_Source):
    """Holds `port` at the pressure `p` above `inlet`, whatever flow that takes."""

    p = ac.Input("Pa", doc="port.p − inlet.p")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.port.p - self.inlet.p == self.p


class FlowSource(_Source):
    """Delivers the flow `q` from `inlet` to what is connected to `port`, at any pressure."""

    q = ac.Input("m^3/s", doc="volume flow out of port")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.port.q == -self.q


class PressureSensor(ac.Component):
    """y is the pressure of its port. It draws no flow."""

    port = FluidPort()
    y = ac.Output("Pa", doc="pressure above the atmosphere")

    def equations(self) -> Iterator[Any]:
        yield self.y == self.port.p
        yield self.port.q == 0
        yield ac.stores(0)


class RelPressureSensor(TwoPort):
    """y = port_a.p − port_b.p. It passes no flow."""

    y = ac.Output("Pa", doc="difference of pressure")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == self.dp
        yield self.q == 0
        yield ac.stores(0)


class _InlineSensor(TwoPort):
    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.dp == 0
        yield ac.stores(0)


class FlowSensor(_InlineSensor):
    """y is the flow from `port_a` to `port_b`, which have one pressure."""

    y = ac.Output("m^3/s", doc="volume flow")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == self.q


class PowerSensor(_InlineSensor):
    """y is the power p·q passed from `port_a` to `port_b`, which have one pressure."""

    y = ac.Output("W", doc="hydraulic power")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == self.port_a.p * self.q
