"""Sources and sensors of torque and of rotation."""

from collections.abc import Iterator
from typing import Any

from acausal.components._shared.rotational import Compliant, Flange, Supported

import acausal as ac


class _ShaftSource(Supported):
    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield ac.supplies()


class Torque(_ShaftSource):
    """A source of torque. It drives the connected shaft with `tau`, and reacts on the support."""

    tau = ac.Input("N*m", doc="torque, in the direction of phi")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.flange.tau == -self.tau


class Speed(_ShaftSource):
    """A prescribed speed. It turns its flange at exactly `w` relative to the support."""

    w = ac.Input("rad/s", doc="speed of the flange relative to the support")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield ac.der(self.phi) == self.w


class Position(_ShaftSource):
    """A prescribed angle. It holds its flange at exactly `phi` relative to the support."""

    phi = ac.Input("rad", doc="angle of the flange relative to the support")


class _SpeedDependentTorque(_ShaftSource):
    """Base of sources whose share of the nominal load is `_compute_share(speed/nominal speed)`."""

    torque_direction = ac.Option(default=True, doc="whether tau keeps its sign as w reverses")
    tau_nominal = ac.Parameter("N*m", doc="driving torque at w_nominal; negative for a load")
    w_nominal = ac.Parameter("rad/s", min=0, doc="speed at which the torque is tau_nominal")
    w = ac.Variable("rad/s", doc="time derivative of phi")
    tau = ac.Variable("N*m", doc="torque that drives the connected parts")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.w == ac.der(self.phi)
        yield self.flange.tau == -self.tau
        yield self.tau == self.tau_nominal * self._compute_share(self.w / self.w_nominal)
        yield ac.require(self.w_nominal > 0, "w_nominal must be above 0")


class LinearSpeedDependentTorque(_SpeedDependentTorque):
    """A driving torque that is proportional to the speed. tau = tau_nominal·|w|/w_nominal.

    With `torque_direction=False`, it changes sign with the speed. For a loss, use a `Damper`.
    """

    def _compute_share(self, speed: Any) -> Any:
        return abs(speed) if self.torque_direction else speed


class QuadraticSpeedDependentTorque(_SpeedDependentTorque):
    """A driving torque that grows with the square of the speed. tau = tau_nominal·(w/w_nominal)².

    With `torque_direction=False`, it changes sign with the speed. For a loss, use `QuadraticDrag`.
    """

    def _compute_share(self, speed: Any) -> Any:
        return speed**2 if self.torque_direction else speed * abs(speed)


class _AbsoluteShaftSensor(ac.Component):
    flange = Flange()

    def equations(self) -> Iterator[Any]:
        yield self.flange.tau == 0
        yield ac.stores(0)


class AngleSensor(_AbsoluteShaftSensor):
    """An ideal angle sensor. y is the angle of its flange."""

    y = ac.Output("rad", doc="angle")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == self.flange.phi


class SpeedSensor(_AbsoluteShaftSensor):
    """An ideal tachometer. y is the speed of its flange."""

    y = ac.Output("rad/s", doc="speed")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == ac.der(self.flange.phi)


class AccSensor(_AbsoluteShaftSensor):
    """An ideal acceleration sensor. y is the angular acceleration of its flange."""

    w = ac.Variable("rad/s", doc="speed")
    y = ac.Output("rad/s^2", doc="acceleration")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.w == ac.der(self.flange.phi)
        yield self.y == ac.der(self.w)


class RelAngleSensor(Compliant):
    """A sensor of a twist. y = flange_b.phi − flange_a.phi. It carries no torque."""

    y = ac.Output("rad", doc="angle")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.tau == 0
        yield self.y == self.phi_rel
        yield ac.stores(0)


class RelSpeedSensor(Compliant):
    """A sensor of a relative speed. y = d(flange_b.phi − flange_a.phi)/dt. It carries no torque."""

    y = ac.Output("rad/s", doc="speed")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.tau == 0
        yield self.y == ac.der(self.phi_rel)
        yield ac.stores(0)


class _InlineShaftSensor(ac.Component):
    flange_a = Flange()
    flange_b = Flange()

    def equations(self) -> Iterator[Any]:
        yield self.flange_a.phi == self.flange_b.phi
        yield self.flange_a.tau + self.flange_b.tau == 0
        yield ac.stores(0)


class TorqueSensor(_InlineShaftSensor):
    """A rigid torque sensor. y is the torque passed from `flange_a` to `flange_b`."""

    y = ac.Output("N*m", doc="torque")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == self.flange_a.tau


class PowerSensor(_InlineShaftSensor):
    """A rigid power sensor. y is the power passed from `flange_a` to `flange_b`."""

    y = ac.Output("W", doc="power")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == self.flange_a.tau * ac.der(self.flange_a.phi)
