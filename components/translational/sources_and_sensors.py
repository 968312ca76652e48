"""Sources and sensors of force and of linear motion."""

from collections.abc import Iterator
from typing import Any

from acausal.components._shared.translational import Compliant, Flange, Supported

import acausal as ac


class _LinearSource(Supported):
    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield ac.supplies()


class Force(_LinearSource):
    """A source of force. It drives the connected parts with `f`, and reacts on the support."""

    f = ac.Input("N", doc="force, in the direction of s")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.flange.f == -self.f


class Speed(_LinearSource):
    """A prescribed speed. It moves its flange at exactly `v` relative to the support."""

    v = ac.Input("m/s", doc="speed of the flange relative to the support")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield ac.der(self.s) == self.v


class Position(_LinearSource):
    """A prescribed position. It holds its flange at exactly `s` relative to the support."""

    s = ac.Input("m", doc="position of the flange relative to the support")


class _SpeedDependentForce(_LinearSource):
    """Base of sources whose share of the nominal load is `_compute_share(speed/nominal speed)`."""

    force_direction = ac.Option(default=True, doc="whether the force keeps its sign as v reverses")
    f_nominal = ac.Parameter("N", doc="driving force at v_nominal; negative for a load")
    v_nominal = ac.Parameter("m/s", min=0, doc="speed at which the force is f_nominal")
    v = ac.Variable("m/s", doc="time derivative of s")
    f = ac.Variable("N", doc="force that it takes from the flange, so −f_nominal at v_nominal")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.v == ac.der(self.s)
        yield self.flange.f == self.f
        yield self.f == -self.f_nominal * self._compute_share(self.v / self.v_nominal)
        yield ac.require(self.v_nominal > 0, "v_nominal must be above 0")


class LinearSpeedDependentForce(_SpeedDependentForce):
    """A force that is proportional to the speed. It drives with f_nominal·|v|/v_nominal.

    With `force_direction=False`, it changes sign with the speed. For a loss, use a `Damper`.
    """

    def _compute_share(self, speed: Any) -> Any:
        return abs(speed) if self.force_direction else speed


class QuadraticSpeedDependentForce(_SpeedDependentForce):
    """A force that grows with the square of the speed. It drives with f_nominal·(v/v_nominal)².

    With `force_direction=False`, it changes sign with the speed. For a loss, use `QuadraticDrag`.
    """

    def _compute_share(self, speed: Any) -> Any:
        return speed**2 if self.force_direction else speed * abs(speed)


class _AbsoluteLinearSensor(ac.Component):
    flange = Flange()

    def equations(self) -> Iterator[Any]:
        yield self.flange.f == 0
        yield ac.stores(0)


class PositionSensor(_AbsoluteLinearSensor):
    """An ideal position sensor. y is the position of its flange."""

    y = ac.Output("m", doc="position")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == self.flange.s


class SpeedSensor(_AbsoluteLinearSensor):
    """An ideal speed sensor. y is the speed of its flange."""

    y = ac.Output("m/s", doc="speed")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == ac.der(self.flange.s)


class AccSensor(_AbsoluteLinearSensor):
    """An ideal accelerometer. y is the acceleration of its flange."""

    v = ac.Variable("m/s", doc="speed")
    y = ac.Output("m/s^2", doc="acceleration")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.v == ac.der(self.flange.s)
        yield self.y == ac.der(self.v)


class RelPositionSensor(Compliant):
    """A sensor of a distance. y = flange_b.s − flange_a.s. It carries no force."""

    y = ac.Output("m", doc="position")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.f == 0
        yield self.y == self.s_rel
        yield ac.stores(0)


class RelSpeedSensor(Compliant):
    """A sensor of a relative speed. y = d(flange_b.s − flange_a.s)/dt. It carries no force."""

    y = ac.Output("m/s", doc="speed")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.f == 0
        yield self.y == ac.der(self.s_rel)
        yield ac.stores(0)


class _InlineLinearSensor(ac.Component):
    flange_a = Flange()
    flange_b = Flange()

    def equations(self) -> Iterator[Any]:
        yield self.flange_a.s == self.flange_b.s
        yield self.flange_a.f + self.flange_b.f == 0
        yield ac.stores(0)


class ForceSensor(_InlineLinearSensor):
    """A rigid force sensor. y is the force passed from `flange_a` to `flange_b`."""

    y = ac.Output("N", doc="force")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == self.flange_a.f


class PowerSensor(_InlineLinearSensor):
    """A rigid power sensor. y is the power passed from `flange_a` to `flange_b`."""

    y = ac.Output("W", doc="power")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == self.flange_a.f * ac.der(self.flange_a.s)
