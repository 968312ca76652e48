"""Joints and rigid links between frames in space."""

from collections.abc import Iterator
from typing import Any

from acausal.components._shared.mechanisms import Hinged, Sliding, find_gravity, normalize
from acausal.components.multibody import quaternions as quat
from acausal.components.multibody.interfaces import Frame, LineForce, Link, World, require_direction

import acausal as ac


class Fixed(ac.Component):
    """A frame that is fixed in the world at `r`, with the world's axes."""

    frame_b = Frame(doc="lies at r")
    r = ac.Parameter("m", shape=3, directed=True, default=0, doc="position in the world's axes")

    def equations(self) -> Iterator[Any]:
        yield self.frame_b.r_0 == self.r
        yield self.frame_b.q == quat.IDENTITY
        yield ac.anchor(self.frame_b)
        yield ac.draws("ground", self.frame_b.r_0)
        yield ac.stores(0)


class FixedTranslation(Link):
    """A massless rod. `frame_b` lies at `r` from `frame_a`, with parallel axes."""

    r = ac.Parameter("m", shape=3, directed=True, doc="from frame_a to frame_b")

    def equations(self) -> Iterator[Any]:
        yield from self.placing(shift=self.r)


class FixedRotation(Link):
    """A massless bracket. `frame_b` lies at `r` from `frame_a`, turned by `angle` about `n`.

    `angles=(a, b, c)` adds the rotation Rx(a)·Ry(b)·Rz(c) after that. Plain numbers are radians,
    whereas the Modelica Standard Library has degrees, so write `angle="30 deg"`.
    """

    r = ac.Parameter("m", shape=3, directed=True, default=0, doc="from frame_a to frame_b")
    n = ac.Parameter("1", shape=3, directed=True, default=(1, 0, 0), doc="direction of the axis")
    angle = ac.Parameter("rad", default=0, doc="right-handed turn about n")
    angles = ac.Parameter("rad", shape=3, default=0, doc="turns about x, the new y and the new z")

    def equations(self) -> Iterator[Any]:
        first = quat.from_axis_angle(normalize(self.n), self.angle)
        yield from self.placing(self.r, quat.multiply(first, quat.from_angles(self.angles)))
        yield require_direction(self.n, "axis n")


class Revolute(Hinged, Link):
    """A hinge. `frame_b` turns relative to `frame_a` by `phi` about `n`, right-handed."""

    n = ac.Parameter("1", shape=3, directed=True, default=(0, 0, 1), doc="direction of the axis")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield from self.placing(turn=quat.from_axis_angle(normalize(self.n), self.phi))
        yield self.tau == -ac.dot(normalize(self.n), self.frame_b.t)
        yield require_direction(self.n, "axis n")


class Prismatic(Sliding, Link):
    """A sliding joint. `frame_b` moves relative to `frame_a` by `s` along `n`."""

    n = ac.Parameter("1", shape=3, directed=True, default=(1, 0, 0), doc="direction of the axis")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield from self.placing(shift=normalize(self.n) * self.s)
        yield self.f == -ac.dot(normalize(self.n), self.frame_b.f)
        yield require_direction(self.n, "axis n")


class Cylindrical(ac.Component):
    """A cylindrical joint. `frame_b` slides by `s` along `n`, and turns by `phi` about it.

    It is a `prismatic` and a `revolute` joint in series. Drives connect to their ports, as in
    `joint.revolute.axis`.
    """

    frame_a = Frame(doc="the sleeve")
    frame_b = Frame(doc="the shaft")
    n = ac.Parameter("1", shape=3, directed=True, default=(1, 0, 0), doc="direction of the axis")
    s = ac.Variable("m", doc="position of frame_b relative to frame_a")
    v = ac.Variable("m/s", doc="time derivative of s")
    a = ac.Variable("m/s^2", doc="time derivative of v")
    phi = ac.Variable("rad", doc="angle of frame_b relative to frame_a")
    w = ac.Variable("rad/s", doc="time derivative of phi")
    wd = ac.Variable("rad/s^2", doc="time derivative of w")

    def build(self) -> None:
        self.prismatic, self.revolute = Prismatic(n=self.n), Revolute(n=self.n)
        _connect_in_series(self, self.prismatic, self.revolute)

    def equations(self) -> Iterator[Any]:
        slide, hinge = self.prismatic, self.revolute
        yield ac.vector(self.s, self.v, self.a) == (slide.s, slide.v, slide.a)
        yield ac.vector(self.phi, self.w, self.wd) == (hinge.phi, hinge.w, hinge.a)


class Universal(ac.Component):
    """A Cardan joint. `frame_b` turns by `phi_a` about `n_a`, and then by `phi_b` about `n_b`.

    It is the joints `revolute_a` and `revolute_b` in series. Drives connect to their ports, as in
    `joint.revolute_a.axis`.
    """

    frame_a = Frame(doc="the fork that holds n_a")
    frame_b = Frame(doc="the fork that holds n_b")
    n_a = ac.Parameter(
        "1", shape=3, directed=True, default=(1, 0, 0), doc="first axis, in the axes of frame_a"
    )
    n_b = ac.Parameter(
        "1", shape=3, directed=True, default=(0, 1, 0), doc="second axis, in the axes of frame_b"
    )
    phi_a = ac.Variable("rad", doc="angle about n_a")
    w_a = ac.Variable("rad/s", doc="time derivative of phi_a")
    a_a = ac.Variable("rad/s^2", doc="time derivative of w_a")
    phi_b = ac.Variable("rad", doc="angle about n_b")
    w_b = ac.Variable("rad/s", doc="time derivative of phi_b")
    a_b = ac.Variable("rad/s^2", doc="time derivative of w_b")

    def build(self) -> None:
        self.revolute_a, self.revolute_b = Revolute(n=self.n_a), Revolute(n=self.n_b)
        _connect_in_series(self, self.revolute_a, self.revolute_b)

    def equations(self) -> Iterator[Any]:
        a, b, normal = self.revolute_a, self.revolute_b, ac.cross(self.n_a, self.n_b)
        yield ac.vector(self.phi_a, self.w_a, self.a_a) == (a.phi, a.w, a.a)
        yield ac.vector(self.phi_b, self.w_b, self.a_b) == (b.phi, b.w, b.a)
        yield ac.require(ac.dot(normal, normal) > 0, "its axes n_a and n_b must not be parallel")


def _connect_in_series(joint: Cylindrical | Universal, first: Link, second: Link) -> None:
    joint.connect(joint.frame_a, first.frame_a)
    joint.connect(first.frame_b, second.frame_a)
    joint.connect(second.frame_b, joint.frame_b)


class Spherical(Link):
    """A ball joint. The frames share their origin, and no torque passes.

    Start it with `angles_start=(a, b, c)` for the rotation Rx(a)·Ry(b)·Rz(c), and with `initial=`
    on `w_rel`. No orientation is singular. The body that it holds needs inertia about every axis
    that it can turn about. For a point mass on a rod, or a massless rod between two ball joints,
    use `SphericalSpherical`.
    """

    q = ac.Variable(
        "1",
        shape=4,
        start=quat.IDENTITY,
        nominal=1,
        state="prefer",
        doc="turn of frame_b relative to frame_a, a quaternion (x, y, z, w)",
    )
    w_rel = ac.Variable(
        "rad/s",
        shape=3,
        start=0,
        state="prefer",
        doc="angular velocity of frame_b relative to frame_a, in the axes of frame_b",
    )

    def __init__(self, /, *positional: Any, angles_start: Any = None, **values: Any) -> None:
        super().__init__(*positional, **quat.add_start_angles(angles_start, "q", values))

    def equations(self) -> Iterator[Any]:
        yield from self.placing(turn=self.q)
        yield ac.dot(self.q, self.q) == 1
        yield self.w_rel == quat.compute_local_omega(self.q)
        yield self.frame_b.t == 0


class SphericalSpherical(LineForce):
    """A rod with a ball joint at each end. It keeps the frames `rod_length` apart.

    Its spin about its own axis is ignored. Its mass, if any, is a point in its middle.
    """

    rod_length = ac.Parameter("m", min=0, doc="distance between the frames")
    m = ac.Parameter("kg", default=0, min=0, doc="mass")
    v_CM_0 = ac.Variable("m/s", shape=3, doc="velocity of its middle, in the world's axes")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        ends, v = (self.frame_a.r_0, self.frame_b.r_0), self.v_CM_0
        yield self.s == self.rod_length
        yield v == (ac.der(ends[0]) + ac.der(ends[1])) / 2
        yield ac.require(self.rod_length > 0, "its rod_length must be above 0; or use a Spherical")
        yield ac.stores(
            self.m * (ac.dot(v, v) - ac.dot(find_gravity(World), ends[0] + ends[1])) / 2
        )
        yield ac.draws("rod", *ends)
        yield ac.draws("joint", *ends)

    def _compute_inertial_force(self) -> Any:
        return self.m * (ac.der(self.v_CM_0) - find_gravity(World)) / 2
