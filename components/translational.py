"""Motion along a line. A flange's force acts on the part, in the direction of `s`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from acausal.components._contact import one_sided
from acausal.components._drag import LinearSpeedDependentForce, QuadraticSpeedDependentForce, drag
from acausal.components._gears import IdealGearR2T, IdealRollingWheel, Lever
from acausal.components._hints import explain_missing
from acausal.components._lossy_gears import LeadScrew
from acausal.components._sliding import Friction, HardStop, SupportFriction, TableFriction
from acausal.components._structure import FlexibleStructure
from acausal.components._translational import Compliant, Flange, Supported
from acausal.components._translational_emf import TranslationalEMF
from acausal.components._vehicle import Vehicle
from acausal.components.thermal import Dissipative

import acausal as ac

__all__ = [
    "AccSensor",
    "Compliant",
    "Damper",
    "ElastoGap",
    "Fixed",
    "Flange",
    "FlexibleStructure",
    "Force",
    "ForceSensor",
    "Friction",
    "HardStop",
    "IdealGearR2T",
    "IdealRollingWheel",
    "LeadScrew",
    "Lever",
    "LinearSpeedDependentForce",
    "Mass",
    "Position",
    "PositionSensor",
    "PowerSensor",
    "QuadraticDrag",
    "QuadraticSpeedDependentForce",
    "RelPositionSensor",
    "RelSpeedSensor",
    "Rod",
    "Speed",
    "SpeedSensor",
    "Spring",
    "SpringDamper",
    "SupportFriction",
    "TableDamper",
    "TableFriction",
    "TableSpring",
    "TranslationalEMF",
    "Vehicle",
]
__dir__ = __all__.copy


class Fixed(ac.Component):
    """Holds its flange at the position `s0`."""

    flange = Flange()
    s0 = ac.Parameter("m", default=0, doc="position")

    def equations(self) -> Iterator[Any]:
        yield self.flange.s == self.s0
        yield ac.stores(0)


class _Rigid(ac.Component):
    flange_a = Flange(doc="at s − L/2")
    flange_b = Flange(doc="at s + L/2")
    L = ac.Parameter("m", default=0, doc="distance from flange_a to flange_b")
    s = ac.Variable("m", doc="position of the centre")

    def equations(self) -> Iterator[Any]:
        yield self.flange_a.s == self.s - self.L / 2
        yield self.flange_b.s == self.s + self.L / 2


class Mass(_Rigid):
    """A rigid body of length `L` with its centre at `s`: m·v′ is the sum of the forces on it."""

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


class Rod(_Rigid):
    """A rigid link without mass, which keeps `flange_b` the distance `L` ahead of `flange_a`.

    For a rod that stretches and carries waves, use `FlexibleStructure`.
    """

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.flange_a.f + self.flange_b.f == 0
        yield ac.stores(0)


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
        yield ac.stores(self.f_of_s.integral(0, self.s_rel - self.s_rel0))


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


class QuadraticDrag(Dissipative, Supported):
    """The drag of a turbulent flow, which opposes the motion of `flange` against `support`.

        f = k·v·|v|

    A body with the frontal area A and the drag coefficient Cd has k = rho·A·Cd/2. The support is
    the fluid: move it for a wind or a current. For creeping flow, use a `Damper`.
    """

    k = ac.Parameter("kg/m", min=0, doc="force over the square of the speed")
    v = ac.Variable("m/s", doc="rate of s")
    f = ac.Variable("N", doc="force that it takes from the flange, and passes to the support")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.v == ac.der(self.s)
        yield self.flange.f == self.f
        yield self.f == drag(self.k, self.v)
        yield self.loss_power == self.f * self.v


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
        yield ac.require(self.s_ref > 0, "s_ref must be above 0")


class _Source(Supported):
    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield ac.supplies()


class Force(_Source):
    """Drives what is connected with the force `f`. The reaction goes to the support."""

    f = ac.Input("N", doc="force, in the direction of s")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.flange.f == -self.f


class Speed(_Source):
    """Moves its flange at exactly the speed `v` against the support."""

    v = ac.Input("m/s", doc="speed of the flange against the support")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield ac.der(self.s) == self.v


class Position(_Source):
    """Holds its flange at exactly the position `s` against the support."""

    s = ac.Input("m", doc="position of the flange against the support")


class _AbsoluteSensor(ac.Component):
    flange = Flange()

    def equations(self) -> Iterator[Any]:
        yield self.flange.f == 0
        yield ac.stores(0)


class PositionSensor(_AbsoluteSensor):
    """y is the position of its flange."""

    y = ac.Output("m", doc="position")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == self.flange.s


class SpeedSensor(_AbsoluteSensor):
    """y is the speed of its flange."""

    y = ac.Output("m/s", doc="speed")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == ac.der(self.flange.s)


class AccSensor(_AbsoluteSensor):
    """y is the acceleration of its flange."""

    v = ac.Variable("m/s", doc="speed")
    y = ac.Output("m/s^2", doc="acceleration")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.v == ac.der(self.flange.s)
        yield self.y == ac.der(self.v)


class _RelativeSensor(Compliant):
    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.f == 0
        yield ac.stores(0)


class RelPositionSensor(_RelativeSensor):
    """y is the position of `flange_b` against `flange_a`. It carries no force."""

    y = ac.Output("m", doc="position")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == self.s_rel


class RelSpeedSensor(_RelativeSensor):
    """y is the speed of `flange_b` against `flange_a`. It carries no force."""

    y = ac.Output("m/s", doc="speed")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == ac.der(self.s_rel)


class _InlineSensor(ac.Component):
    flange_a = Flange()
    flange_b = Flange()

    def equations(self) -> Iterator[Any]:
        yield self.flange_a.s == self.flange_b.s
        yield self.flange_a.f + self.flange_b.f == 0
        yield ac.stores(0)


class ForceSensor(_InlineSensor):
    """y is the force passed from `flange_a` to `flange_b`, which move together."""

    y = ac.Output("N", doc="force")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == self.flange_a.f


class PowerSensor(_InlineSensor):
    """y is the power passed from `flange_a` to `flange_b`, which move together."""

    y = ac.Output("W", doc="power")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == self.flange_a.f * ac.der(self.flange_a.s)


if not TYPE_CHECKING:  # or a type checker would accept any name
    __getattr__ = explain_missing(globals(), {"Force": "Force(f=", "Speed": "Speed(v="})
