"""Masses, springs, dampers, the lever and the vehicle."""

from collections.abc import Iterator
from typing import Any

from acausal.components._shared import rotational as rot
from acausal.components._shared.thermal import Dissipative
from acausal.components._shared.translational import Compliant, Flange, Supported

import acausal as ac


class Fixed(ac.Component):
    """A fixed housing. It holds its flange at the position `s0`."""

    flange = Flange()
    s0 = ac.Parameter("m", default=0, doc="position")

    def equations(self) -> Iterator[Any]:
        yield self.flange.s == self.s0
        yield ac.stores(0)


class _RigidSlide(ac.Component):
    flange_a = Flange(doc="at s − L/2")
    flange_b = Flange(doc="at s + L/2")
    L = ac.Parameter("m", default=0, doc="distance from flange_a to flange_b")
    s = ac.Variable("m", doc="position of the centre")

    def equations(self) -> Iterator[Any]:
        yield self.flange_a.s == self.s - self.L / 2
        yield self.flange_b.s == self.s + self.L / 2


class Mass(_RigidSlide):
    """A rigid mass of length `L`, with its centre at `s`. m·dv/dt = flange_a.f + flange_b.f."""

    m = ac.Parameter("kg", min=0, doc="mass")
    s = ac.Variable("m", start=0, doc="position of the centre")
    v = ac.Variable("m/s", start=0, doc="velocity")
    a = ac.Variable("m/s^2", doc="acceleration")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.v == ac.der(self.s)
        yield self.a == ac.der(self.v)
        yield self.m * self.a == self.flange_a.f + self.flange_b.f
        yield ac.stores(self.m * self.v**2 / 2)


class Rod(_RigidSlide):
    """A rigid rod without mass. flange_b.s = flange_a.s + L.

    For a rod that stretches and carries waves, use `FlexibleStructure`.
    """

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.flange_a.f + self.flange_b.f == 0
        yield ac.stores(0)


class Spring(Compliant):
    """A linear spring. f = c·(s_rel − s_rel0)."""

    c = ac.Parameter("N/m", min=0, doc="stiffness")
    s_rel0 = ac.Parameter("m", default=0, doc="length without force")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.f == self.c * (self.s_rel - self.s_rel0)
        yield ac.stores(self.c * (self.s_rel - self.s_rel0) ** 2 / 2)


class Damper(Dissipative, Compliant):
    """A linear damper. f = d·v_rel."""

    d = ac.Parameter("N*s/m", min=0, doc="damping")
    v_rel = ac.Variable("m/s", doc="time derivative of s_rel")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.v_rel == ac.der(self.s_rel)
        yield self.loss_power == self.d * self.v_rel**2
        yield self.f == self.d * self.v_rel


class SpringDamper(Dissipative, Compliant):
    """A linear spring and damper in parallel. f = c·(s_rel − s_rel0) + d·v_rel."""

    d = ac.Parameter("N*s/m", min=0, doc="damping")
    c = ac.Parameter("N/m", min=0, doc="stiffness")
    s_rel0 = ac.Parameter("m", default=0, doc="length without force")
    v_rel = ac.Variable("m/s", doc="time derivative of s_rel")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.v_rel == ac.der(self.s_rel)
        yield self.loss_power == self.d * self.v_rel**2
        yield self.f == self.c * (self.s_rel - self.s_rel0) + self.d * self.v_rel
        yield ac.stores(self.c * (self.s_rel - self.s_rel0) ** 2 / 2)


class TableSpring(Compliant):
    """A nonlinear spring from a table. f = f_of_s(s_rel − s_rel0).

    As for `Spring`, a positive force resists a positive stretch. The table must cover both signs of
    the stretch if both occur. There is no hysteresis, and so no loss.
    """

    f_of_s = ac.Parameter("N", doc="table of the force over the stretch")
    s_rel0 = ac.Parameter("m", default=0, doc="s_rel at which the table is read at 0")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.f == self.f_of_s(self.s_rel - self.s_rel0)
        yield ac.stores(self.f_of_s.integral(0, self.s_rel - self.s_rel0))


class TableDamper(Dissipative, Compliant):
    """A nonlinear damper from a table. f = f_of_v(v_rel).

    The force may differ between the two directions. It should have the sign of the speed, or the
    damper delivers power. For a force that jumps at rest, use `TableFriction`.
    """

    f_of_v = ac.Parameter("N", doc="table of the force over v_rel, for both signs")
    v_rel = ac.Variable("m/s", doc="time derivative of s_rel")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.v_rel == ac.der(self.s_rel)
        yield self.f == self.f_of_v(self.v_rel)
        yield self.loss_power == self.f * self.v_rel


class QuadraticDrag(Dissipative, Supported):
    """The drag of a turbulent flow. f = k·v·|v|.

    It opposes the motion of `flange` relative to `support`. The support is the fluid, so move it
    for a wind or a current. A body with the frontal area A and the drag coefficient Cd has
    k = rho·A·Cd/2. For creeping flow, use a `Damper`.
    """

    k = ac.Parameter("kg/m", min=0, doc="force over the square of the speed")
    v = ac.Variable("m/s", doc="time derivative of s")
    f = ac.Variable("N", doc="force that it takes from the flange, and passes to the support")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.v == ac.der(self.s)
        yield self.flange.f == self.f
        yield self.f == self.k * self.v * abs(self.v)
        yield self.loss_power == self.f * self.v


class ElastoGap(Dissipative, Compliant):
    """An elastic contact: a spring and a damper that push while `s_rel` is below `s_rel0`.

    The spring pushes with c·s_ref·(overlap/s_ref)^n. The damper's force is limited to the spring's,
    so the total rises from zero without a jump, and never pulls.
    """

    c = ac.Parameter("N/m", min=0, doc="stiffness")
    d = ac.Parameter("N*s/m", min=0, doc="damping")
    s_rel0 = ac.Parameter("m", default=0, doc="distance at which they touch")
    n = ac.Parameter("1", default=1, min=1, doc="exponent; 1.5 for spheres, after Hertz")
    s_ref = ac.Parameter("m", default=1, min=0, doc="overlap at which the force is c·s_ref")
    v_rel = ac.Variable("m/s", doc="time derivative of s_rel")
    contact = ac.Discrete("1", doc="1 while they touch")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        overlap = ac.maximum(self.s_rel0 - self.s_rel, 0)
        spring = self.c * self.s_ref * (overlap / self.s_ref) ** self.n
        damper = ac.clip(-self.d * self.v_rel, -spring, spring)
        yield self.v_rel == ac.der(self.s_rel)
        yield self.contact == (self.s_rel < self.s_rel0)
        yield self.f == ac.where(self.contact, -(spring + damper), 0)
        yield self.loss_power == ac.where(self.contact, -damper * self.v_rel, 0)
        yield ac.stores(spring * overlap / (self.n + 1))
        yield ac.require(self.s_ref > 0, "s_ref must be above 0")


class Lever(ac.Component):
    """A rigid lever without mass. `flange_a` moves `ratio` times as far as `flange_b`.

        s_a = ratio·s_b,   ratio·flange_a.f + flange_b.f = 0

    `ratio` is the arm of `flange_a` over that of `flange_b`. It is negative if the pivot lies
    between the two. The law holds for small angles, and for a block and tackle over any distance.
    """

    flange_a = Flange()
    flange_b = Flange()
    support = Flange(unconnected={"s": 0}, doc="pivot; by default the fixed world")
    ratio = ac.Parameter("1", doc="s_a over s_b")
    s_a = ac.Variable("m", doc="position of flange_a relative to the pivot")
    s_b = ac.Variable("m", doc="position of flange_b relative to the pivot")

    def equations(self) -> Iterator[Any]:
        yield self.s_a == self.flange_a.s - self.support.s
        yield self.s_b == self.flange_b.s - self.support.s
        yield self.s_a == self.ratio * self.s_b
        yield self.ratio * self.flange_a.f + self.flange_b.f == 0
        yield self.flange_a.f + self.flange_b.f + self.support.f == 0
        yield ac.stores(0)


class Vehicle(Dissipative):
    """A road vehicle with air drag, rolling resistance and a slope. Its wheels do not slip.

        (m + J/R²)·a = flange_r.tau/R + flange_t.f − f_drag − f_roll − f_grav
        f_drag = rho·A·Cd/2·(v − v_wind)·|v − v_wind|
        f_roll = cr·m·g·cos α·clip(v/v_reg, −1, 1)
        f_grav = m·g·sin α,   where tan α = inclination

    The rolling resistance fades below `v_reg`, so on a slight slope the vehicle creeps at less than
    that speed. A `Brake` on `flange_r` holds it. For a road's profile, set `inclination` to a table
    called with the vehicle's `s`. In the energy audit, it stores kinetic and potential energy, and
    the wind's work counts as supplied.
    """

    flange_r = rot.Flange(doc="the driven axle; open for a trailer")
    flange_t = Flange(doc="the hitch")
    m = ac.Parameter("kg", min=0, doc="total mass")
    g = ac.Parameter("m/s^2", default=9.80665, min=0, doc="gravity")
    J = ac.Parameter("kg*m^2", default=0, min=0, doc="inertia of the wheels and driveline")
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
    f_grav = ac.Variable("N", doc="component of the weight down the slope")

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
        yield self.f_drag == self.rho * self.A * self.Cd / 2 * airspeed * abs(airspeed)
        yield self.f_roll == self.cr * normal * ac.clip(self.v / self.v_reg, -1, 1)
        yield self.f_grav == normal * self.inclination
        yield self.loss_power == self.f_drag * airspeed + self.f_roll * self.v
        yield ac.stores(inertia * self.v**2 / 2)
        yield ac.stores(rate=self.f_grav * self.v)  # a height would prevent a steady state
        yield ac.supplies(-self.f_drag * self.v_wind)
        yield ac.require(self.R > 0, "the radius R of its wheels must be above 0")
        yield ac.require(self.v_reg > 0, "v_reg must be above 0")
        yield ac.require(self.cr >= 0, "cr must not be negative")
