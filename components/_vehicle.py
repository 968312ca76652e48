"""A vehicle that moves along its road."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from acausal.components import _rotational as rot
from acausal.components import _translational as tr
from acausal.components._drag import drag
from acausal.components.thermal import Dissipative

import acausal as ac


class Vehicle(Dissipative):
    """A mass on wheels that do not slip, against air, rolling resistance and the slope.

        (m + J/R²)·a = flange_r.tau/R + flange_t.f − f_drag − f_roll − f_grav
        f_drag = rho·A·Cd/2·(v − v_wind)·|v − v_wind|
        f_roll = cr·m·g·cos α·clip(v/v_reg, −1, 1)
        f_grav = m·g·sin α,   where tan α = inclination

    The rolling resistance fades below `v_reg`, so on a slight slope it creeps more slowly than
    that; a `Brake` on `flange_r` holds it. For a road's profile, set `inclination` to a table
    called with the vehicle's `s`. In the energy audit it stores its kinetic and potential energy,
    and the wind's work is a supply.
    """

    flange_r = rot.Flange(doc="the driven axle; open for a trailer")
    flange_t = tr.Flange(doc="the hitch")
    m = ac.Parameter("kg", min=0, doc="total mass")
    g = ac.Parameter("m/s^2", default=9.80665, min=0, doc="gravity")
    J = ac.Parameter("kg*m^2", default=0, min=0, doc="inertia of all that turns with the wheels")
    R = ac.Parameter("m", min=0, doc="radius of the wheels")
    A = ac.Parameter("m^2", min=0, doc="frontal area")
    Cd = ac.Parameter("1", min=0, doc="drag coefficient")
    rho = ac.Parameter("kg/m^3", default=1.2, min=0, doc="density of the air")
    v_reg = ac.Parameter("m/s", default=1e-3, min=0, doc="speed below which f_roll fades")
    cr = ac.Input("1", default=0.015, doc="coefficient of rolling resistance")
    inclination = ac.Input("1", default=0, doc="rise over horizontal run; positive uphill")
    v_wind = ac.Input("m/s", default=0, doc="speed of the air; positive for a tailwind")
    s = ac.Variable("m", start=0, doc="distance along the road")
    v = ac.Variable("m/s", start=0, doc="speed")
    a = ac.Variable("m/s^2", doc="acceleration")
    f_drag = ac.Variable("N", doc="air resistance")
    f_roll = ac.Variable("N", doc="rolling resistance")
    f_grav = ac.Variable("N", doc="share of the weight that pulls it back")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        inertia, airspeed = self.m + self.J / self.R**2, self.v - self.v_wind
        normal = self.m * self.g / ac.sqrt(1 + self.inclination**2)
        traction = self.flange_r.tau / self.R + self.flange_t.f
        yield self.flange_t.s == self.s
        yield self.R * self.flange_r.phi == self.s
        yield self.v == ac.der(self.s)
        yield self.a == ac.der(self.v)
        yield inertia * self.a == traction - self.f_drag - self.f_roll - self.f_grav
        yield self.f_drag == drag(self.rho * self.A * self.Cd / 2, airspeed)
        yield self.f_roll == self.cr * normal * ac.clip(self.v / self.v_reg, -1, 1)
        yield self.f_grav == normal * self.inclination
        yield self.loss_power == self.f_drag * airspeed + self.f_roll * self.v
        yield ac.stores(inertia * self.v**2 / 2)
        yield ac.stores(rate=self.f_grav * self.v)  # a height would add a state that never settles
        yield ac.supplies(-self.f_drag * self.v_wind)
        yield ac.require(self.R > 0, "the radius R of its wheels must be above 0")
        yield ac.require(self.v_reg > 0, "v_reg must be above 0")
        yield ac.require(self.cr >= 0, "cr must not be negative")
