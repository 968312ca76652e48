"""Sensors of motion and of load, in the plane."""

from collections.abc import Iterator
from typing import Any

from acausal.components._shared.mechanisms import rotate
from acausal.components.planar.interfaces import Frame, get_axes_angle

import acausal as ac

_OF_ONE = 'the axes of y: "world" or "frame_a"'
_OF_TWO = 'the axes of y: "world", "frame_a" or "frame_b"'


class _AbsolutePlanarSensor(ac.Component):
    frame_a = Frame()

    def equations(self) -> Iterator[Any]:
        yield self.frame_a.f == 0
        yield self.frame_a.t == 0
        yield ac.stores(0)


class AbsolutePosition(_AbsolutePlanarSensor):
    """A position sensor. y leads from the origin to `frame_a`, by default in that frame's axes."""

    y = ac.Output("m", shape=2, doc="position")
    resolve_in_frame = ac.Option(default="frame_a", doc=_OF_ONE)

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == rotate(self.frame_a.r_0, -get_axes_angle(self, "frame_a"))


class AbsoluteVelocity(_AbsolutePlanarSensor):
    """A velocity sensor. y is the velocity of `frame_a`, by default in that frame's axes."""

    y = ac.Output("m/s", shape=2, doc="velocity")
    resolve_in_frame = ac.Option(default="frame_a", doc=_OF_ONE)

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == rotate(ac.der(self.frame_a.r_0), -get_axes_angle(self, "frame_a"))


class AbsoluteAngle(_AbsolutePlanarSensor):
    """An angle sensor. y is the angle of `frame_a` relative to the world, including whole turns."""

    y = ac.Output("rad", doc="angle")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == self.frame_a.phi


class AbsoluteAngularVelocity(_AbsolutePlanarSensor):
    """An angular velocity sensor. y is the angular velocity of `frame_a` relative to the world."""

    y = ac.Output("rad/s", doc="angular velocity")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == ac.der(self.frame_a.phi)


class _RelativePlanarSensor(_AbsolutePlanarSensor):
    frame_b = Frame()

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.frame_b.f == 0
        yield self.frame_b.t == 0

    @property
    def _line(self) -> Any:
        return self.frame_b.r_0 - self.frame_a.r_0


class RelativePosition(_RelativePlanarSensor):
    """A sensor of relative position. y is the vector from `frame_a` to `frame_b`."""

    y = ac.Output("m", shape=2, doc="position")
    resolve_in_frame = ac.Option(default="frame_a", doc=_OF_TWO)

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == rotate(self._line, -get_axes_angle(self, "frame_a", "frame_b"))


class RelativeVelocity(_RelativePlanarSensor):
    """A sensor of relative velocity. y is the time derivative of `RelativePosition`'s output."""

    y = ac.Output("m/s", shape=2, doc="velocity")
    resolve_in_frame = ac.Option(default="frame_a", doc=_OF_TWO)

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == ac.der(rotate(self._line, -get_axes_angle(self, "frame_a", "frame_b")))


class RelativeAngle(_RelativePlanarSensor):
    """A sensor of relative angle. y = frame_b.phi − frame_a.phi, including whole turns."""

    y = ac.Output("rad", doc="angle")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == self.frame_b.phi - self.frame_a.phi


class RelativeAngularVelocity(_RelativePlanarSensor):
    """A sensor of relative angular velocity. y = d(frame_b.phi − frame_a.phi)/dt."""

    y = ac.Output("rad/s", doc="angular velocity")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == ac.der(self.frame_b.phi - self.frame_a.phi)


class Distance(_RelativePlanarSensor):
    """A distance sensor. y is the distance between the frames."""

    y = ac.Output("m", doc="distance")
    s_small = ac.Parameter("m", default=1e-10, min=0, doc="least y, so that dy/dt stays finite")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == ac.sqrt(ac.dot(self._line, self._line) + self.s_small**2)


class _PlanarCutSensor(ac.Component):
    frame_a = Frame()
    frame_b = Frame()

    def equations(self) -> Iterator[Any]:
        a, b = self.frame_a, self.frame_b
        yield b.r_0 == a.r_0
        yield b.phi == a.phi
        yield a.f == -b.f
        yield a.t == -b.t
        yield ac.link(a, b)
        yield ac.stores(0)


class CutForce(_PlanarCutSensor):
    """A rigid force sensor. y is the force of the part at `frame_a` on the part at `frame_b`."""

    y = ac.Output("N", shape=2, doc="force")
    resolve_in_frame = ac.Option(default="frame_a", doc=_OF_ONE)

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == rotate(self.frame_a.f, -get_axes_angle(self, "frame_a"))


class CutTorque(_PlanarCutSensor):
    """A rigid torque sensor. y is the torque of the part at `frame_a` on the part at `frame_b`."""

    y = ac.Output("N*m", doc="torque")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == self.frame_a.t
