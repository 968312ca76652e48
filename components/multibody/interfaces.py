"""The frame in space, the world, and the bases of parts between two frames."""

from collections.abc import Iterator
from typing import Any, Self

from acausal.components._shared.mechanisms import STANDARD_GRAVITY, get_resolving_frame
from acausal.components.multibody import quaternions as quat

import acausal as ac


class Frame(ac.Port, domain="multibody", color="#7650b8"):
    """The spatial port: a point with three axes. `f` and `t` act on the part, in these axes."""

    r_0 = ac.Across("m", shape=3, doc="position in the world's axes")
    q = ac.Across(
        "1", shape=4, start=quat.IDENTITY, nominal=1, doc="orientation, a quaternion (x, y, z, w)"
    )
    f = ac.Through("N", shape=3, doc="force")
    t = ac.Through("N*m", shape=3, doc="torque about the point")

    def residual(self, other: Self) -> list[Any]:
        """Return the displacement and small rotation to the other frame, in this frame's axes."""
        turn = quat.multiply(quat.invert(self.q), other.q)
        return [*quat.to_local(self.q, other.r_0 - self.r_0), *2 * turn[:3]]

    def constraints(self) -> list[Any]:
        return [ac.dot(self.q, self.q) - 1]

    def power(self) -> Any:
        pushing = ac.dot(quat.to_outer(self.q, self.f), ac.der(self.r_0))
        return pushing + ac.dot(self.t, quat.compute_local_omega(self.q))


class World(ac.Component):
    """The inertial frame. It sets a uniform gravity for its subsystem and all those within it."""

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


def get_axes(part: Any, *frames: str) -> Any:
    """Return the orientation of the axes that a part's option `resolve_in_frame` names."""
    frame = get_resolving_frame(part, *frames)
    return ac.vector(quat.IDENTITY) if frame is None else frame.q


def act_on_point(frame: Any) -> Iterator[Any]:
    """Yield the equations of a frame that acts on a point, and so carries no torque.

    If no other part determines the orientation there, it is set to that of the world.
    """
    if ac.leads(frame):
        yield frame.q[:3] == 0
        yield ac.require(abs(frame.t) < 1e-9, "a point takes no torque; put a Body with I there")
    else:
        yield frame.t == 0


def require_direction(vector: Any, name: str) -> Any:
    return ac.require(ac.dot(vector, vector) > 0, f"its {name} must not be zero")


class Link(ac.Component):
    """Base of massless parts that place `frame_b` relative to `frame_a`.

    A subclass yields from `placing`, and adds an equation for each degree of freedom.
    """

    frame_a = Frame(doc="the side in whose axes the part's vectors are given")
    frame_b = Frame(doc="the frame that the part places")

    def placing(self, shift: Any = None, turn: Any = None) -> Iterator[Any]:
        """Yield the equations that shift `frame_b` in `frame_a`'s axes, and turn it by `turn`."""
        a, b = self.frame_a, self.frame_b
        yield from self._constrain(shift, turn)
        yield ac.draws("joint", b.r_0) if shift is None else ac.draws("rod", a.r_0, b.r_0)

    def _constrain(self, shift: Any = None, turn: Any = None) -> Iterator[Any]:
        a, b = self.frame_a, self.frame_b
        force, torque = (v if turn is None else quat.to_outer(turn, v) for v in (b.f, b.t))
        yield b.r_0 == (a.r_0 if shift is None else a.r_0 + quat.to_outer(a.q, shift))
        yield b.q == (a.q if turn is None else quat.multiply(a.q, turn))
        yield a.f == -force
        yield a.t == -(torque if shift is None else torque + ac.cross(shift, force))
        yield ac.link(a, b)
        yield ac.stores(0)


class LineForce(ac.Component):
    """Base of massless parts that pull along the line between two frames. A subclass gives `f`.

    A point where only such parts meet lies where their forces balance, and has the world's axes.
    """

    frame_a = Frame(doc="one end")
    frame_b = Frame(doc="the other end")
    s_small = ac.Parameter("m", default=1e-10, min=0, doc="a shorter line has no direction")
    s = ac.Variable("m", doc="distance between the frames")
    f = ac.Variable("N", doc="tension")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        a, b = self.frame_a, self.frame_b
        line = b.r_0 - a.r_0
        yield self.s == ac.sqrt(ac.dot(line, line) + self.s_small**2)
        shared = self._compute_inertial_force()
        for frame, sign in ((a, -1), (b, 1)):
            yield frame.f == quat.to_local(frame.q, sign * self.f * line / self.s + shared)
            yield from act_on_point(frame)

    def _compute_inertial_force(self) -> Any:
        """Return the force at each end that carries the part's own mass, in the world's axes."""
        return 0
