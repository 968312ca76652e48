"""Inertias, springs, dampers and backlash."""

from collections.abc import Iterator
from typing import Any

from acausal.components._shared.rotational import Compliant, Flange, Supported
from acausal.components._shared.thermal import Dissipative

import acausal as ac


class Fixed(ac.Component):
    """A fixed housing. It holds its flange at the angle `phi0`."""

    flange = Flange()
    phi0 = ac.Parameter("rad", default=0, doc="angle")

    def equations(self) -> Iterator[Any]:
        yield self.flange.phi == self.phi0
        yield ac.stores(0)


class Inertia(ac.Component):
    """A rigid rotor. J·dw/dt = flange_a.tau + flange_b.tau."""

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
    """A linear torsion spring. tau = c·(phi_rel − phi_rel0)."""

    c = ac.Parameter("N*m/rad", min=0, doc="stiffness")
    phi_rel0 = ac.Parameter("rad", default=0, doc="twist without torque")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.tau == self.c * (self.phi_rel - self.phi_rel0)
        yield ac.stores(self.c * (self.phi_rel - self.phi_rel0) ** 2 / 2)


class Damper(Dissipative, Compliant):
    """A linear rotational damper. tau = d·w_rel."""

    d = ac.Parameter("N*m*s/rad", min=0, doc="damping")
    w_rel = ac.Variable("rad/s", doc="time derivative of phi_rel")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.w_rel == ac.der(self.phi_rel)
        yield self.loss_power == self.d * self.w_rel**2
        yield self.tau == self.d * self.w_rel


class SpringDamper(Dissipative, Compliant):
    """A linear spring and damper in parallel. tau = c·(phi_rel − phi_rel0) + d·w_rel."""

    d = ac.Parameter("N*m*s/rad", min=0, doc="damping")
    c = ac.Parameter("N*m/rad", min=0, doc="stiffness")
    phi_rel0 = ac.Parameter("rad", default=0, doc="twist without torque")
    w_rel = ac.Variable("rad/s", doc="time derivative of phi_rel")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.w_rel == ac.der(self.phi_rel)
        yield self.loss_power == self.d * self.w_rel**2
        yield self.tau == self.c * (self.phi_rel - self.phi_rel0) + self.d * self.w_rel
        yield ac.stores(self.c * (self.phi_rel - self.phi_rel0) ** 2 / 2)


class TableSpring(Compliant):
    """A nonlinear torsion spring from a table. tau = tau_of_phi(phi_rel − phi_rel0).

    As for `Spring`, a positive torque resists a positive twist. The table must cover both signs of
    the twist if both occur. There is no hysteresis, and so no loss.
    """

    tau_of_phi = ac.Parameter("N*m", doc="table of the torque over the twist")
    phi_rel0 = ac.Parameter("rad", default=0, doc="phi_rel at which the table is read at 0")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.tau == self.tau_of_phi(self.phi_rel - self.phi_rel0)
        yield ac.stores(self.tau_of_phi.integral(0, self.phi_rel - self.phi_rel0))


class TableDamper(Dissipative, Compliant):
    """A nonlinear rotational damper from a table. tau = tau_of_w(w_rel).

    The torque may differ between the two directions. It should have the sign of the speed, or the
    damper delivers power. For a torque that jumps at rest, use `TableFriction`.
    """

    tau_of_w = ac.Parameter("N*m", doc="table of the torque over w_rel, for both signs")
    w_rel = ac.Variable("rad/s", doc="time derivative of phi_rel")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.w_rel == ac.der(self.phi_rel)
        yield self.tau == self.tau_of_w(self.w_rel)
        yield self.loss_power == self.tau * self.w_rel


class QuadraticDrag(Dissipative, Supported):
    """The load of a fan, a pump or windage. tau = k·w·|w|.

    It opposes the motion of `flange` relative to `support`, and holds for turbulent flow. For
    laminar flow, use a `Damper`.
    """

    k = ac.Parameter("N*m*s^2/rad^2", min=0, doc="torque over the square of the speed")
    w = ac.Variable("rad/s", doc="time derivative of phi")
    tau = ac.Variable("N*m", doc="torque that it takes from the flange, and passes to the support")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.w == ac.der(self.phi)
        yield self.flange.tau == self.tau
        yield self.tau == self.k * self.w * abs(self.w)
        yield self.loss_power == self.tau * self.w


class ElastoBacklash(Dissipative, Compliant):
    """A backlash with the total play `b`, in series with a spring and a damper that never pull.

    In contact, tau = c·twist + d·w_rel, where the twist counts from the end of the play. The
    damper's torque is limited to the spring's, so the total rises from zero without a jump. With no
    play it is a plain spring and damper.
    """

    c = ac.Parameter("N*m/rad", min=0, doc="stiffness")
    d = ac.Parameter("N*m*s/rad", min=0, doc="damping")
    b = ac.Parameter("rad", default=0, min=0, doc="total play")
    phi_rel0 = ac.Parameter("rad", default=0, doc="twist in the middle of the play")
    w_rel = ac.Variable("rad/s", doc="time derivative of phi_rel")
    contact = ac.Discrete("1", doc="1 or −1 on either flank, and 0 within the play")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        low, high, side = self.phi_rel0 - self.b / 2, self.phi_rel0 + self.b / 2, self.contact
        twist = self.phi_rel - ac.where(side > 0, high, low)
        spring = self.c * twist
        viscous = self.d * self.w_rel
        on_flank = side * self._limit_damping(side * viscous, side * spring)
        damper = ac.where(self.b > 0, on_flank, viscous)
        yield self.w_rel == ac.der(self.phi_rel)
        yield side == ac.where(self.b > 0, (self.phi_rel > high) - (self.phi_rel < low), 1)
        yield self.tau == ac.where(side, spring + damper, 0)
        yield self.loss_power == damper * self.w_rel
        yield ac.stores(ac.where(side, spring * twist / 2, 0))

    def _limit_damping(self, viscous: ac.Expression, spring: ac.Expression) -> Any:
        return ac.clip(viscous, -spring, spring)


class ElastoBacklash2(ElastoBacklash):
    """An `ElastoBacklash` whose damper torque has no upper limit, and so jumps at an impact."""

    def _limit_damping(self, viscous: ac.Expression, spring: ac.Expression) -> Any:
        return ac.where(viscous + spring < 0, -spring, viscous)
