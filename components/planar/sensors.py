"""Sensors of motion and of load, in the plane."""

from collections.abc import Iterator
from typing import Any

from acausal.components._shared.mechanisms import turned
from acausal.components.planar.interfaces import Frame, axes_angle

import acausal as ac

_OF_ONE = 'the axes of y: "world" or "frame_a"'
_OF_TWO = 'the axes of y: "world", "frame_a" or "frame_b"'


class _Absolute(ac.Component):
    frame_a = Frame()

    def equations(self) -> Iterator[Any]:
        yield self.frame_a.f == 0
        yield self.frame_a.t == 0
        yield ac.stores(0)


class AbsolutePosition(_Absolute):
    """y is the vector from the world's origin to `frame_a`, by default in the frame's own axes."""

    y = ac.Output("m", shape=2, doc="position")
    resolve_in_frame = ac.Option(default="frame_a", doc=_OF_ONE)

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == turned(self.frame_a.r_0, -axes_angle(self, "frame_a"))


class AbsoluteVelocity(_Absolute):
    """y is the velocity of `frame_a` against the world, by default in the frame's own axes."""

    y = ac.Output("m/s", shape=2, doc="velocity")
    resolve_in_frame = ac.Option(default="frame_a", doc=_OF_ONE)

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == turned(ac.der(self.frame_a.r_0), -axes_angle(self, "frame_a"))


class AbsoluteAngle(_Absolute):
    """y is the angle of `frame_a` against the world. It counts on through whole turns."""

    y = ac.Output("rad", doc="angle")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == self.frame_a.phi


class AbsoluteAngularVelocity(_Absolute):
    """y is the rate at which `frame_a` turns against the world."""

    y = ac.Output("rad/s", doc="angular velocity")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == ac.der(self.frame_a.phi)


class _Relative(_Absolute):
    frame_b = Frame()

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.frame_b.f == 0
        yield self.frame_b.t == 0

    def _line(self) -> Any:
        return self.frame_b.r_0 - self.frame_a.r_0


class RelativePosition(_Relative):
    """y is the vector from `frame_a` to `frame_b`."""

    y = ac.Output("m", shape=2, doc="position")
    resolve_in_frame = ac.Option(default="frame_a", doc=_OF_TWO)

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == turned(self._line(), -axes_angle(self, "frame_a", "frame_b"))


class RelativeVelocity(_Relative):
    """y is the rate of the vector from `frame_a` to `frame_b`, as seen from the chosen axes."""

    y = ac.Output("m/s", shape=2, doc="velocity")
    resolve_in_frame = ac.Option(default="frame_a", doc=_OF_TWO)

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == ac.der(turned(self._line(), -axes_angle(self, "frame_a", "frame_b")))


class RelativeAngle(_Relative):
    """y is the angle of `frame_b` against `frame_a`. It counts on through whole turns."""

    y = ac.Output("rad", doc="angle")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == self.frame_b.phi - self.frame_a.phi


class RelativeAngularVelocity(_Relative):
    """y is the rate at which `frame_b` turns against `frame_a`."""

    y = ac.Output("rad/s", doc="angular velocity")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == ac.der(self.frame_b.phi - self.frame_a.phi)


class Distance(_Relative):
    """y is the distance between the frames."""

    y = ac.Output("m", doc="distance")
    s_small = ac.Parameter("m", default=1e-10, min=0, doc="least y, which keeps its rate finite")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == ac.sqrt(ac.dot(self._line(), self._line()) + self.s_small**2)


class _Cut(ac.Component):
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


class CutForce(_Cut):
    """Joins its frames rigidly. y is the force that the side of `frame_a` exerts on the other."""

    y = ac.Output("N", shape=2, doc="force")
    resolve_in_frame = ac.Option(default="frame_a", doc=_OF_ONE)

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == turned(self.frame_a.f, -axes_angle(self, "frame_a"))


class CutTorque(_Cut):
    """Joins its frames rigidly. y is the torque that the side of `frame_a` exerts on the other."""

    y = ac.Output("N*m", doc="torque")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == self.frame_a.t
