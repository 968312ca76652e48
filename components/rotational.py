"""Shafts in one dimension. A flange's torque acts on the part, in the direction of `phi`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from acausal.components._contact import one_sided
from acausal.components._drag import LinearSpeedDependentTorque, QuadraticSpeedDependentTorque, drag
from acausal.components._gears import IdealGear, IdealGearR2T, IdealPlanetary, IdealRollingWheel
from acausal.components._hints import explain_missing
from acausal.components._lossy_gears import LeadScrew, LossyGear
from acausal.components._rotational import Compliant, Flange, Supported
from acausal.components._slipping import (
    BearingFriction,
    Brake,
    Clutch,
    Friction,
    HardStop,
    OneWayClutch,
    TableFriction,
)
from acausal.components._structure import FlexibleStructure
from acausal.components.thermal import Dissipative

import acausal as ac

__all__ = [
    "AccSensor",
    "AngleSensor",
    "BearingFriction",
    "Brake",
    "Clutch",
    "Compliant",
    "Damper",
    "ElastoBacklash",
    "ElastoBacklash2",
    "Fixed",
    "Flange",
    "FlexibleStructure",
    "Friction",
    "HardStop",
    "IdealGear",
    "IdealGearR2T",
    "IdealPlanetary",
    "IdealRollingWheel",
    "Inertia",
    "LeadScrew",
    "LinearSpeedDependentTorque",
    "LossyGear",
    "OneWayClutch",
    "Position",
    "PowerSensor",
    "QuadraticDrag",
    "QuadraticSpeedDependentTorque",
    "RelAngleSensor",
    "RelSpeedSensor",
    "Speed",
    "SpeedSensor",
    "Spring",
    "SpringDamper",
    "TableDamper",
    "TableFriction",
    "TableSpring",
    "Torque",
    "TorqueSensor",
]
__dir__ = __all__.copy


class Fixed(ac.Component):
    """Holds its flange at the angle `phi0`."""

    flange = Flange()
    phi0 = ac.Parameter("rad", default=0, doc="angle")

    def equations(self) -> Iterator[Any]:
        yield self.flange.phi == self.phi0
        yield ac.stores(0)


class Inertia(ac.Component):
    """A rigid rotor: J·w′ is the sum of the torques on its flanges."""

    flange_a = Flange()
    flange_b = Flange()
    J = ac.Parameter("kg*m^2", min=0, doc="moment of inertia")
    phi = ac.Variable("rad", start=0, doc="angle")
    w = ac.Variable("rad/s", start=0, doc="speed")
    a = ac.Variable("rad/s^2", doc="acceleration")

    def equations(self) -> Iterator[Any]:
        yield self.flange_a.phi == self.phi
        yield self.flange_b.phi == self.phi
        yield self.w == ac.der(self.phi)
        yield self.a == ac.der(self.w)
        yield self.J * self.a == self.flange_a.tau + self.flange_b.tau
        yield ac.stores(self.J * self.w**2 / 2)


class Spring(Compliant):
    """tau = c·(phi_rel − phi_rel0)."""

    c = ac.Parameter("N*m/rad", min=0, doc="stiffness")
    phi_rel0 = ac.Parameter("rad", default=0, doc="twist without torque")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.tau == self.c * (self.phi_rel - self.phi_rel0)
        yield ac.stores(self.c * (self.phi_rel - self.phi_rel0) ** 2 / 2)


class _Damped(Dissipative, Compliant):
    d = ac.Parameter("N*m*s/rad", min=0, doc="damping")
    w_rel = ac.Variable("rad/s", doc="rate of phi_rel")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.w_rel == ac.der(self.phi_rel)
        yield self.loss_power == self.d * self.w_rel**2


class Damper(_Damped):
    """tau = d·w_rel."""

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.tau == self.d * self.w_rel


class SpringDamper(_Damped):
    """A spring and a damper side by side: tau = c·(phi_rel − phi_rel0) + d·w_rel."""

    c = ac.Parameter("N*m/rad", min=0, doc="stiffness")
    phi_rel0 = ac.Parameter("rad", default=0, doc="twist without torque")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.tau == self.c * (self.phi_rel - self.phi_rel0) + self.d * self.w_rel
        yield ac.stores(self.c * (self.phi_rel - self.phi_rel0) ** 2 / 2)


class TableSpring(Compliant):
    """tau = tau_of_phi(phi_rel − phi_rel0). It has no hysteresis, and so no loss.

    As for `Spring`, a positive torque resists a positive twist. The table needs both signs of
    the twist if both occur.
    """

    tau_of_phi = ac.Parameter("N*m", doc="table of the torque over the twist")
    phi_rel0 = ac.Parameter("rad", default=0, doc="phi_rel at which the table is read at 0")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.tau == self.tau_of_phi(self.phi_rel - self.phi_rel0)
        yield ac.stores(self.tau_of_phi.integral(0, self.phi_rel - self.phi_rel0))


class TableDamper(Dissipative, Compliant):
    """tau = tau_of_w(w_rel), which may differ between the two directions.

    The torque should have the sign of the speed, or the damper gives off power. For a torque
    that jumps at rest, use `TableFriction`.
    """

    tau_of_w = ac.Parameter("N*m", doc="table of the torque over w_rel, for both signs")
    w_rel = ac.Variable("rad/s", doc="rate of phi_rel")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.w_rel == ac.der(self.phi_rel)
        yield self.tau == self.tau_of_w(self.w_rel)
        yield self.loss_power == self.tau * self.w_rel


class QuadraticDrag(Dissipative, Supported):
    """The load of a fan, a pump or windage, which opposes the motion of `flange` against `support`.

        tau = k·w·|w|

    It holds for turbulent flow. For laminar flow, use a `Damper`.
    """

    k = ac.Parameter("N*m*s^2/rad^2", min=0, doc="torque over the square of the speed")
    w = ac.Variable("rad/s", doc="rate of phi")
    tau = ac.Variable("N*m", doc="torque that it takes from the flange, and passes to the support")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.w == ac.der(self.phi)
        yield self.flange.tau == self.tau
        yield self.tau == drag(self.k, self.w)
        yield self.loss_power == self.tau * self.w


class ElastoBacklash(Dissipative, Compliant):
    """A spring and a damper behind the total play `b`. They never pull.

    The damper's torque is at most the spring's, so the total rises from zero without a jump. With
    no play it is a plain spring and damper.
    """

    c = ac.Parameter("N*m/rad", min=0, doc="stiffness")
    d = ac.Parameter("N*m*s/rad", min=0, doc="damping")
    b = ac.Parameter("rad", default=0, min=0, doc="total play")
    phi_rel0 = ac.Parameter("rad", default=0, doc="twist in the middle of the play")
    w_rel = ac.Variable("rad/s", doc="rate of phi_rel")
    contact = ac.Discrete("1", doc="1 or −1 on either flank, and 0 within the play")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        low, high, side = self.phi_rel0 - self.b / 2, self.phi_rel0 + self.b / 2, self.contact
        twist = self.phi_rel - ac.where(side > 0, high, low)
        spring = self.c * twist
        viscous = self.d * self.w_rel
        on_flank = side * self._damper(side * viscous, side * spring)
        damper = ac.where(self.b > 0, on_flank, viscous)
        yield self.w_rel == ac.der(self.phi_rel)
        yield side == ac.where(self.b > 0, (self.phi_rel > high) - (self.phi_rel < low), 1)
        yield self.tau == ac.where(side, spring + damper, 0)
        yield self.loss_power == damper * self.w_rel
        yield ac.stores(ac.where(side, spring * twist / 2, 0))

    def _damper(self, viscous: ac.Expression, spring: ac.Expression) -> Any:
        return one_sided(viscous, spring)


class ElastoBacklash2(ElastoBacklash):
    """The same play, with no upper limit on the damper's torque, which so jumps at an impact."""

    def _damper(self, viscous: ac.Expression, spring: ac.Expression) -> Any:
        return ac.where(viscous + spring < 0, -spring, viscous)


class _Source(Supported):
    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield ac.supplies()


class Torque(_Source):
    """Drives what is connected with the torque `tau`. The reaction goes to the support."""

    tau = ac.Input("N*m", doc="torque, in the direction of phi")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.flange.tau == -self.tau


class Speed(_Source):
    """Turns its flange at exactly the speed `w` against the support."""

    w = ac.Input("rad/s", doc="speed of the flange against the support")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield ac.der(self.phi) == self.w


class Position(_Source):
    """Holds its flange at exactly the angle `phi` against the support."""

    phi = ac.Input("rad", doc="angle of the flange against the support")


class _AbsoluteSensor(ac.Component):
    flange = Flange()

    def equations(self) -> Iterator[Any]:
        yield self.flange.tau == 0
        yield ac.stores(0)


class AngleSensor(_AbsoluteSensor):
    """y is the angle of its flange."""

    y = ac.Output("rad", doc="angle")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == self.flange.phi


class SpeedSensor(_AbsoluteSensor):
    """y is the speed of its flange."""

    y = ac.Output("rad/s", doc="speed")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == ac.der(self.flange.phi)


class AccSensor(_AbsoluteSensor):
    """y is the acceleration of its flange."""

    w = ac.Variable("rad/s", doc="speed")
    y = ac.Output("rad/s^2", doc="acceleration")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.w == ac.der(self.flange.phi)
        yield self.y == ac.der(self.w)


class _RelativeSensor(Compliant):
    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.tau == 0
        yield ac.stores(0)


class RelAngleSensor(_RelativeSensor):
    """y is the angle of `flange_b` against `flange_a`. It carries no torque."""

    y = ac.Output("rad", doc="angle")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == self.phi_rel


class RelSpeedSensor(_RelativeSensor):
    """y is the speed of `flange_b` against `flange_a`. It carries no torque."""

    y = ac.Output("rad/s", doc="speed")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == ac.der(self.phi_rel)


class _InlineSensor(ac.Component):
    flange_a = Flange()
    flange_b = Flange()

    def equations(self) -> Iterator[Any]:
        yield self.flange_a.phi == self.flange_b.phi
        yield self.flange_a.tau + self.flange_b.tau == 0
        yield ac.stores(0)


class TorqueSensor(_InlineSensor):
    """y is the torque passed from `flange_a` to `flange_b`, which turn together."""

    y = ac.Output("N*m", doc="torque")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == self.flange_a.tau


class PowerSensor(_InlineSensor):
    """y is the power passed from `flange_a` to `flange_b`, which turn together."""

    y = ac.Output("W", doc="power")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == self.flange_a.tau * ac.der(self.flange_a.phi)


if not TYPE_CHECKING:  # or a type checker would accept any name
    __getattr__ = explain_missing(globals(), {"Torque": "Torque(tau=", "Speed": "Speed(w="})
