"""The frame in space, the world, and the bases of parts between two frames."""

from collections.abc import Iterator
from typing import Any, Self

from acausal.components._shared.mechanisms import STANDARD_GRAVITY
from acausal.components.multibody import quaternions as quat

import acausal as ac


class Frame(ac.Port, domain="multibody", color="#7650b8"):
    """A point with three axes. `f` and `t` act on the part, and are given in these axes."""

    r_0 = ac.Across("m", shape=3, doc="position in the world's axes")
    q = ac.Across(
        "1", shape=4, start=quat.IDENTITY, nominal=1, doc="orientation, a quaternion (x, y, z, w)"
    )
    f = ac.Through("N", shape=3, doc="force")
    t = ac.Through("N*m", shape=3, doc="torque about the point")

    def residual(self, other: Self) -> list[Any]:
        """The shift and the small turn to the other frame, along each force and torque."""
        turn = quat.product(quat.inverse(self.q), other.q)
        return [*quat.inward(self.q, other.r_0 - self.r_0), *2 * turn[:3]]

    def constraints(self) -> list[Any]:
        return [ac.dot(self.q, self.q) - 1]

    def power(self) -> Any:
        pushing = ac.dot(quat.outward(self.q, self.f), ac.der(self.r_0))
        return pushing + ac.dot(self.t, quat.angular_velocity(self.q))


class World(ac.Component):
    """The fixed frame, and the uniform gravity of every body in this subsystem and those in it."""

    frame_b = Frame(doc="the origin, with the world's axes")
    g = ac.Parameter(
        "m/s^2", shape=3, directed=True, default=(0, -STANDARD_GRAVITY, 0), doc="gravity"
    )

    def equations(self) -> Iterator[Any]:
        yield self.frame_b.r_0 == 0
        yield self.frame_b.q == quat.IDENTITY
        yield ac.anchor(self.frame_b)
        yield ac.draws("ground", self.frame_b.r_0)
        yield ac.stores(0)


def axes_of(part: Any, *frames: str) -> Any:
    """The orientation that a part's option `resolve_in_frame` names."""
    choices = "world", *frames
    if part.resolve_in_frame not in choices:
        raise ac.ModelError(
            f"resolve_in_frame is {part.resolve_in_frame!r}. Choose "
            f"{' or '.join(map(repr, choices))}."
        )
    if part.resolve_in_frame == "world":
        return ac.vector(quat.IDENTITY)
    return getattr(part, part.resolve_in_frame).q


def without_torque(frame: Any) -> Iterator[Any]:
    """For a part that acts on a point. Where nothing else sets the axes, they are the world's."""
    if ac.leads(frame):
        yield frame.q[:3] == 0
        yield ac.require(abs(frame.t) < 1e-9, "a point takes no torque; put a Body with I there")
    else:
        yield frame.t == 0


def is_direction(vector: Any, name: str) -> Any:
    return ac.require(ac.dot(vector, vector) > 0, f"its {name} must not be zero")


class Link(ac.Component):
    """Base of massless parts that place `frame_b` against `frame_a`.

    A subclass yields from `placing`, and adds a law for each way in which it can move.
    """

    frame_a = Frame(doc="the side in whose axes the part's vectors are given")
    frame_b = Frame(doc="the side that it places")

    def placing(self, shift: Any = None, turn: Any = None) -> Iterator[Any]:
        """`frame_b` is shifted along the axes of `frame_a`, and turned by a quaternion."""
        a, b = self.frame_a, self.frame_b
        yield from self._holding(shift, turn)
        yield ac.draws("joint", b.r_0) if shift is None else ac.draws("rod", a.r_0, b.r_0)

    def _holding(self, shift: Any = None, turn: Any = None) -> Iterator[Any]:
        a, b = self.frame_a, self.frame_b
        force, torque = (v if turn is None else quat.outward(turn, v) for v in (b.f, b.t))
        yield b.r_0 == (a.r_0 if shift is None else a.r_0 + quat.outward(a.q, shift))
        yield b.q == (a.q if turn is None else quat.product(a.q, turn))
        yield a.f == -force
        yield a.t == -(torque if shift is None else torque + ac.cross(shift, force))
        yield ac.link(a, b)
        yield ac.stores(0)


class LineForce(ac.Component):
    """Base of massless parts that pull along the line between two frames. A subclass gives `f`.

    Where only such parts meet, the knot lies where their forces balance, with the world's axes.
    """

    frame_a = Frame(doc="one end")
    frame_b = Frame(doc="the other end")
    s_small = ac.Parameter("m", default=1e-10, min=0, doc="a shorter line has no direction")
    s = ac.Variable("m", doc="distance between the frames")
    f = ac.Variable("N", doc="tension")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        a: Any = self.frame_a
        b: Any = self.frame_b
        line = b.r_0 - a.r_0
        yield self.s == ac.sqrt(ac.dot(line, line) + self.s_small**2)
        shared = self._carried()
        for frame, sign in ((a, -1), (b, 1)):
            yield frame.f == quat.inward(frame.q, sign * self.f * line / self.s + shared)
            yield from without_torque(frame)

    def _carried(self) -> Any:
        """The force that each end needs besides, in the world's axes."""
        return 0
