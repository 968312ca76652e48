"""Motion along a line. A flange's force acts on the part, in the direction of `s`."""

from __future__ import annotations

from collections.abc import Iterator
from math import inf
from typing import Any

from acausal.components._contact import Stop, one_sided
from acausal.components._friction import DryFriction, stribeck
from acausal.components.thermal import Dissipative

import acausal as ac

__all__ = [
    "AccSensor",
    "Compliant",
    "Damper",
    "ElastoGap",
    "Fixed",
    "Flange",
    "Force",
    "ForceSensor",
    "Friction",
    "HardStop",
    "Mass",
    "Position",
    "PositionSensor",
    "PowerSensor",
    "RelPositionSensor",
    "RelSpeedSensor",
    "Speed",
    "SpeedSensor",
    "Spring",
    "SpringDamper",
    "TableDamper",
    "TableFriction",
    "TableSpring",
]


class Flange(ac.Port):
    """A point that moves along the line."""

    s = ac.Across("m", doc="position")
    f = ac.Through("N", doc="force on the part")


class Fixed(ac.Component):
    """Holds its flange at the position `s0`."""

    flange = Flange()
    s0 = ac.Parameter("m", default=0)

    def equations(self) -> Iterator[Any]:
        yield self.flange.s == self.s0


class Mass(ac.Component):
    """A rigid body of length `L` with its centre at `s`: m·v′ is the sum of the forces on it."""

    flange_a = Flange()
    flange_b = Flange()
    m = ac.Parameter("kg", min=0, doc="mass")
    L = ac.Parameter("m", default=0, doc="distance from flange_a to flange_b")
    s = ac.Variable("m", start=0, doc="position of the centre")
    v = ac.Variable("m/s", start=0, doc="velocity")
    a = ac.Variable("m/s^2", doc="acceleration")

    def equations(self) -> Iterator[Any]:
        yield self.flange_a.s == self.s - self.L / 2
        yield self.flange_b.s == self.s + self.L / 2
        yield self.v == ac.der(self.s)
        yield self.a == ac.der(self.v)
        yield self.m * self.a == self.flange_a.f + self.flange_b.f
        yield ac.stores(self.m * self.v**2 / 2)


class Compliant(ac.Component):
    """Base of massless parts that stretch. A subclass adds one law for `f`."""

    flange_a = Flange()
    flange_b = Flange()
    # A stretch is small beside the position of a body that keeps moving: control its own error.
    s_rel = ac.Variable("m", state="prefer", doc="flange_b.s − flange_a.s")
    f = ac.Variable("N", doc="force on flange_b")

    def equations(self) -> Iterator[Any]:
        yield self.s_rel == self.flange_b.s - self.flange_a.s
        yield self.flange_b.f == self.f
        yield self.flange_a.f == -self.f


class Spring(Compliant):
    """f = c·(s_rel − s_rel0)."""

    c = ac.Parameter("N/m", min=0, doc="stiffness")
    s_rel0 = ac.Parameter("m", default=0, doc="length without force")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.f == self.c * (self.s_rel - self.s_rel0)
        yield ac.stores(self.c * (self.s_rel - self.s_rel0) ** 2 / 2)


class _Damped(Dissipative, Compliant):
    d = ac.Parameter("N*s/m", min=0, doc="damping")
    v_rel = ac.Variable("m/s", doc="rate of s_rel")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.v_rel == ac.der(self.s_rel)
        yield self.loss_power == self.d * self.v_rel**2


class Damper(_Damped):
    """f = d·v_rel."""

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.f == self.d * self.v_rel


class SpringDamper(_Damped):
    """A spring and a damper side by side: f = c·(s_rel − s_rel0) + d·v_rel."""

    c = ac.Parameter("N/m", min=0, doc="stiffness")
    s_rel0 = ac.Parameter("m", default=0, doc="length without force")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.f == self.c * (self.s_rel - self.s_rel0) + self.d * self.v_rel
        yield ac.stores(self.c * (self.s_rel - self.s_rel0) ** 2 / 2)


class TableSpring(Compliant):
    """f = f_of_s(s_rel − s_rel0). It has no hysteresis, and so no loss.

    As for `Spring`, a positive force resists a positive stretch. The table needs both signs of
    the stretch if both occur.
    """

    f_of_s = ac.Parameter("N", doc="table of the force over the stretch")
    s_rel0 = ac.Parameter("m", default=0, doc="s_rel at which the table is read at 0")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.f == self.f_of_s(self.s_rel - self.s_rel0)
        yield ac.stores(rate=self.f * ac.der(self.s_rel))


class TableDamper(Dissipative, Compliant):
    """f = f_of_v(v_rel), which may differ between the two directions.

    The force should have the sign of the speed, or the damper gives off power. For a force
    that jumps at rest, use `TableFriction`.
    """

    f_of_v = ac.Parameter("N", doc="table of the force over v_rel, for both signs")
    v_rel = ac.Variable("m/s", doc="rate of s_rel")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.v_rel == ac.der(self.s_rel)
        yield self.f == self.f_of_v(self.v_rel)
        yield self.loss_power == self.f * self.v_rel


class ElastoGap(Dissipative, Compliant):
    """A spring and a damper that act only while `s_rel` is below `s_rel0`, and never pull.

    The spring pushes with c·s_ref·(overlap/s_ref)^n. The damper's force is at most the spring's, so
    the total rises from zero without a jump.
    """

    c = ac.Parameter("N/m", min=0, doc="stiffness")
    d = ac.Parameter("N*s/m", min=0, doc="damping")
    s_rel0 = ac.Parameter("m", default=0, doc="distance at which they touch")
    n = ac.Parameter("1", default=1, min=1, doc="exponent; 1.5 for spheres, after Hertz")
    s_ref = ac.Parameter("m", default=1, min=0, doc="overlap at which the force is c·s_ref")
    v_rel = ac.Variable("m/s", doc="rate of s_rel")
    contact = ac.Discrete("1", doc="1 while they touch")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        overlap = ac.maximum(self.s_rel0 - self.s_rel, 0)
        spring = self.c * self.s_ref * (overlap / self.s_ref) ** self.n
        damper = one_sided(-self.d * self.v_rel, spring)
        yield self.v_rel == ac.der(self.s_rel)
        yield self.contact == (self.s_rel < self.s_rel0)
        yield self.f == ac.where(self.contact, -(spring + damper), 0)
        yield self.loss_power == ac.where(self.contact, -damper * self.v_rel, 0)
        yield ac.stores(spring * overlap / (self.n + 1))


class _Supported(ac.Component):
    flange = Flange()
    support = Flange(unconnected={"s": 0})
    s = ac.Variable("m", state="prefer", doc="position of the flange against the support")
    v = ac.Variable("m/s", state="prefer", doc="rate of s")
    a = ac.Variable("m/s^2", doc="rate of v")
    f = ac.Variable("N", doc="force that it takes from the flange, and passes to the support")
    load = ac.Variable("N", doc="at rest: f, or beyond its limit a measure of the acceleration")

    v_small = ac.Parameter("m/s", default=1e-9, min=0, doc="a lower speed counts as rest")

    _unit_inertia = ac.quantity("1 kg")

    @property
    def _small_speed(self) -> Any:
        return self.v_small

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.s == self.flange.s - self.support.s
        yield self.v == ac.der(self.s)
        yield self.a == ac.der(self.v)
        yield self.flange.f == self.f
        yield self.support.f == -self.f


class Friction(DryFriction, _Supported):
    """Dry friction that truly sticks, until the force on it exceeds `f_static`.

    While it slides, |f| = f_coulomb + (f_static − f_coulomb)·exp(−(v/v_stribeck)²) + d·|v|.
    """

    f_coulomb = ac.Parameter("N", min=0, doc="force while it slides")
    f_static = ac.Parameter("N", default=f_coulomb, min=0, doc="force at which it breaks away")
    d = ac.Parameter("N*s/m", default=0, min=0, doc="viscous friction")
    creep = ac.Discrete("m/s", doc="what rounding had left of its speed when it last set off")
    v_stribeck = ac.Parameter("m/s", default=0, min=0, doc="speed over which the force falls")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        sliding = stribeck(self.v, self.f_coulomb, self.f_static, self.v_stribeck)
        yield from self._law(self.v, self.a, self.f - self.d * self.v, self.f_static, sliding)
        yield self.loss_power == self.f * self.v
        yield ac.require(self.f_static >= self.f_coulomb, "f_static must be at least f_coulomb")


class TableFriction(DryFriction, _Supported):
    """Dry friction that truly sticks, until the force on it exceeds `f_static`.

    While it slides, |f| = f_of_v(|v|), against the motion. The table begins at the speed 0.
    """

    f_of_v = ac.Parameter("N", min=0, doc="table of the sliding force over the speed")
    f_static = ac.Parameter("N", default=f_of_v(0), min=0, doc="force to break away")
    creep = ac.Discrete("m/s", doc="what rounding had left of its speed when it last set off")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        sliding = self.f_of_v(abs(self.v))
        yield from self._law(self.v, self.a, self.f, self.f_static, sliding)
        yield self.loss_power == self.f * self.v
        yield ac.require(self.f_static >= self.f_of_v(0), "f_static must be at least f_of_v(0)")


class HardStop(Stop, _Supported):
    """Keeps `s` between two rigid stops. An impact reverses the speed, times `restitution`.

    Impacts conserve momentum. A bounce lower than `s_small` ends in resting contact.
    """

    s_min = ac.Parameter("m", default=-inf)
    s_max = ac.Parameter("m", default=inf)
    s_small = ac.Parameter("m", default=1e-9, min=0, doc="height of the last bounce")
    approach = ac.Discrete("m/s^2", doc="acceleration just before it last touched")
    kicks = ac.Discrete("m/s", doc="sum of the changes of speed in all impacts")
    mean_speed = ac.Discrete("m/s", doc="during the last impact")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield from self._law(self.s, self.v, self.a, self.f, self.s_min, self.s_max, self.s_small)


class _Source(ac.Component):
    flange = Flange()
    support = Flange(unconnected={"s": 0})
    s = ac.Variable("m", doc="position of the flange against the support")

    def equations(self) -> Iterator[Any]:
        yield self.s == self.flange.s - self.support.s
        yield self.flange.f + self.support.f == 0
        yield ac.supplies()


class Force(_Source):
    """Drives what is connected with the force `f`. The reaction goes to the support."""

    f = ac.Input("N")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.flange.f == -self.f


class Speed(_Source):
    """Moves its flange at exactly the speed `v` against the support."""

    v = ac.Input("m/s")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield ac.der(self.s) == self.v


class Position(_Source):
    """Holds its flange at exactly the position `s` against the support."""

    s = ac.Input("m")


class _AbsoluteSensor(ac.Component):
    flange = Flange()

    def equations(self) -> Iterator[Any]:
        yield self.flange.f == 0


class PositionSensor(_AbsoluteSensor):
    """y is the position of its flange."""

    y = ac.Output("m")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == self.flange.s


class SpeedSensor(_AbsoluteSensor):
    """y is the speed of its flange."""

    y = ac.Output("m/s")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == ac.der(self.flange.s)


class AccSensor(_AbsoluteSensor):
    """y is the acceleration of its flange."""

    v = ac.Variable("m/s", doc="speed")
    y = ac.Output("m/s^2")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.v == ac.der(self.flange.s)
        yield self.y == ac.der(self.v)


class RelPositionSensor(Compliant):
    """y is the position of `flange_b` against `flange_a`. It carries no force."""

    y = ac.Output("m")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == self.s_rel
        yield self.f == 0


class RelSpeedSensor(Compliant):
    """y is the speed of `flange_b` against `flange_a`. It carries no force."""

    y = ac.Output("m/s")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == ac.der(self.s_rel)
        yield self.f == 0


class _InlineSensor(ac.Component):
    flange_a = Flange()
    flange_b = Flange()

    def equations(self) -> Iterator[Any]:
        yield self.flange_a.s == self.flange_b.s
        yield self.flange_a.f + self.flange_b.f == 0


class ForceSensor(_InlineSensor):
    """y is the force passed from `flange_a` to `flange_b`, which move together."""

    y = ac.Output("N")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == self.flange_a.f


class PowerSensor(_InlineSensor):
    """y is the power passed from `flange_a` to `flange_b`, which move together."""

    y = ac.Output("W")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == self.flange_a.f * ac.der(self.flange_a.s)
