"""Sensors of motion and of load, in space."""

from collections.abc import Iterator
from typing import Any

from acausal.components.multibody import quaternions as quat
from acausal.components.multibody.interfaces import Frame, LineForce, Link, get_axes

import acausal as ac

_AXES = 'axes of y: "frame_a" or "world"'


def _resolve_world_vector(sensor: Any, vector: Any) -> Any:
    return quat.to_local(get_axes(sensor, "frame_a"), vector)


def _resolve_frame_vector(sensor: Any, vector: Any) -> Any:
    if sensor.resolve_in_frame == "frame_a":
        return vector
    return _resolve_world_vector(sensor, quat.to_outer(sensor.frame_a.q, vector))


class _AbsoluteSpatialSensor(ac.Component):
    frame_a = Frame(doc="the measured frame")
    resolve_in_frame = ac.Option(default="frame_a", doc=_AXES)

    def equations(self) -> Iterator[Any]:
        yield self.frame_a.f == 0
        yield self.frame_a.t == 0
        yield ac.stores(0)


class AbsolutePosition(_AbsoluteSpatialSensor):
    """A position sensor. y is the vector from the world's origin to the frame.

    It is in the frame's own axes, unless `resolve_in_frame="world"`.
    """

    y = ac.Output("m", shape=3, doc="position")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == _resolve_world_vector(self, self.frame_a.r_0)


class AbsoluteVelocity(_AbsoluteSpatialSensor):
    """A velocity sensor. y is the velocity of the frame relative to the world.

    It is in the frame's own axes, unless `resolve_in_frame="world"`.
    """

    y = ac.Output("m/s", shape=3, doc="velocity")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == _resolve_world_vector(self, ac.der(self.frame_a.r_0))


class AbsoluteAngularVelocity(_AbsoluteSpatialSensor):
    """An angular velocity sensor. y is the frame's angular velocity relative to the world.

    It is in the frame's own axes, unless `resolve_in_frame="world"`.
    """

    y = ac.Output("rad/s", shape=3, doc="angular velocity")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == _resolve_frame_vector(self, quat.compute_local_omega(self.frame_a.q))


class _RelativeSpatialSensor(ac.Component):
    frame_a = Frame(doc="the observer")
    frame_b = Frame(doc="the measured frame")
    resolve_in_frame = ac.Option(
        default="frame_a", doc='axes of y: "frame_a", "frame_b" or "world"'
    )

    def equations(self) -> Iterator[Any]:
        for frame in (self.frame_a, self.frame_b):
            yield frame.f == 0
            yield frame.t == 0
        yield ac.stores(0)

    def _resolve(self, vector: Any) -> Any:
        return quat.to_local(get_axes(self, "frame_a", "frame_b"), vector)


class RelativePosition(_RelativeSpatialSensor):
    """A sensor of relative position. y is the vector from `frame_a` to `frame_b`."""

    y = ac.Output("m", shape=3, doc="position")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == self._resolve(self.frame_b.r_0 - self.frame_a.r_0)


class RelativeVelocity(_RelativeSpatialSensor):
    """A sensor of relative velocity. y is that of `frame_b`, seen from the rotating `frame_a`."""

    y = ac.Output("m/s", shape=3, doc="velocity")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        a, b = self.frame_a, self.frame_b
        swept = ac.cross(quat.compute_outer_omega(a.q), b.r_0 - a.r_0)
        yield self.y == self._resolve(ac.der(b.r_0) - ac.der(a.r_0) - swept)


class RelativeAngularVelocity(_RelativeSpatialSensor):
    """A sensor of relative angular velocity. y is that of `frame_b` minus that of `frame_a`."""

    y = ac.Output("rad/s", shape=3, doc="angular velocity")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == self._resolve(
            quat.compute_outer_omega(self.frame_b.q) - quat.compute_outer_omega(self.frame_a.q)
        )


class Distance(LineForce):
    """A distance sensor. y is the distance between the frames. It exerts no force."""

    y = ac.Output("m", doc="distance")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.f == 0
        yield self.y == self.s
        yield ac.stores(0)


class _SpatialCutSensor(Link):
    resolve_in_frame = ac.Option(default="frame_a", doc=_AXES)


class CutForce(_SpatialCutSensor):
    """A rigid force sensor. y is the force of the part at `frame_a` on the part at `frame_b`."""

    y = ac.Output("N", shape=3, doc="force")

    def equations(self) -> Iterator[Any]:
        yield from self._constrain()
        yield self.y == _resolve_frame_vector(self, self.frame_a.f)


class CutTorque(_SpatialCutSensor):
    """A rigid torque sensor. y is the torque of the part at `frame_a` on the part at `frame_b`."""

    y = ac.Output("N*m", shape=3, doc="torque about the point of the frames")

    def equations(self) -> Iterator[Any]:
        yield from self._constrain()
        yield self.y == _resolve_frame_vector(self, self.frame_a.t)
