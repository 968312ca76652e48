"""Sensors of motion and of load, in space."""

from collections.abc import Iterator
from typing import Any

from acausal.components.multibody import quaternions as quat
from acausal.components.multibody.interfaces import Frame, LineForce, Link, axes_of

import acausal as ac

_AXES = 'axes of y: "frame_a" or "world"'


def _from_world(sensor: Any, vector: Any) -> Any:
    return quat.inward(axes_of(sensor, "frame_a"), vector)


def _from_frame(sensor: Any, vector: Any) -> Any:
    if sensor.resolve_in_frame == "frame_a":
        return vector
    return _from_world(sensor, quat.outward(sensor.frame_a.q, vector))


class _Absolute(ac.Component):
    frame_a = Frame(doc="what it measures")
    resolve_in_frame = ac.Option(default="frame_a", doc=_AXES)

    def equations(self) -> Iterator[Any]:
        yield self.frame_a.f == 0
        yield self.frame_a.t == 0
        yield ac.stores(0)


class AbsolutePosition(_Absolute):
    """y leads from the world's origin to the frame.

    It is in the frame's own axes, unless `resolve_in_frame="world"`.
    """

    y = ac.Output("m", shape=3, doc="position")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == _from_world(self, self.frame_a.r_0)


class AbsoluteVelocity(_Absolute):
    """y is the velocity of the frame against the world.

    It is in the frame's own axes, unless `resolve_in_frame="world"`.
    """

    y = ac.Output("m/s", shape=3, doc="velocity")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == _from_world(self, ac.der(self.frame_a.r_0))


class AbsoluteAngularVelocity(_Absolute):
    """y is the angular velocity of the frame against the world.

    It is in the frame's own axes, unless `resolve_in_frame="world"`.
    """

    y = ac.Output("rad/s", shape=3, doc="angular velocity")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == _from_frame(self, quat.angular_velocity(self.frame_a.q))


class _Relative(ac.Component):
    frame_a = Frame(doc="the observer")
    frame_b = Frame(doc="what it measures")
    resolve_in_frame = ac.Option(
        default="frame_a", doc='axes of y: "frame_a", "frame_b" or "world"'
    )

    def equations(self) -> Iterator[Any]:
        for frame in (self.frame_a, self.frame_b):
            yield frame.f == 0
            yield frame.t == 0
        yield ac.stores(0)

    def _resolved(self, vector: Any) -> Any:
        return quat.inward(axes_of(self, "frame_a", "frame_b"), vector)


class RelativePosition(_Relative):
    """y leads from `frame_a` to `frame_b`."""

    y = ac.Output("m", shape=3, doc="position")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == self._resolved(self.frame_b.r_0 - self.frame_a.r_0)


class RelativeVelocity(_Relative):
    """y is the velocity of `frame_b` as it is seen from `frame_a`, which may turn."""

    y = ac.Output("m/s", shape=3, doc="velocity")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        a, b = self.frame_a, self.frame_b
        swept = ac.cross(quat.spin(a.q), b.r_0 - a.r_0)
        yield self.y == self._resolved(ac.der(b.r_0) - ac.der(a.r_0) - swept)


class RelativeAngularVelocity(_Relative):
    """y is the angular velocity of `frame_b` against `frame_a`."""

    y = ac.Output("rad/s", shape=3, doc="angular velocity")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == self._resolved(quat.spin(self.frame_b.q) - quat.spin(self.frame_a.q))


class Distance(LineForce):
    """y is the distance between the frames. It exerts no force."""

    y = ac.Output("m", doc="distance")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.f == 0
        yield self.y == self.s
        yield ac.stores(0)


class _Cut(Link):
    resolve_in_frame = ac.Option(default="frame_a", doc=_AXES)

    def equations(self) -> Iterator[Any]:
        yield from self._holding()


class CutForce(_Cut):
    """Joins its frames rigidly. y is the force of what is at `frame_a` on what is at `frame_b`."""

    y = ac.Output("N", shape=3, doc="force")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == _from_frame(self, self.frame_a.f)


class CutTorque(_Cut):
    """Joins its frames rigidly. y is the torque of what is at `frame_a` on what is at `frame_b`."""

    y = ac.Output("N*m", shape=3, doc="torque about the point of the frames")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == _from_frame(self, self.frame_a.t)
