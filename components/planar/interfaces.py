"""The frame in the plane, the world, and the bases of parts between two frames."""

from collections.abc import Iterator
from typing import Any, Self

from acausal.components._shared.mechanisms import STANDARD_GRAVITY, get_resolving_frame, rotate

import acausal as ac


def get_axes_angle(part: Any, *frames: str) -> Any:
    """Return the angle of the axes that a part's option `resolve_in_frame` names."""
    frame = get_resolving_frame(part, *frames)
    return 0 if frame is None else frame.phi


class Frame(ac.Port, domain="planar", color="#e08a00"):
    """The planar port: a point with an angle. `f` and `t` act on the part, in the world's axes."""

    r_0 = ac.Across("m", shape=2, doc="position in the world's axes")
    phi = ac.Across("rad", doc="angle relative to the world's axes, anticlockwise")
    f = ac.Through("N", shape=2, doc="force")
    t = ac.Through("N*m", doc="torque about the point")

    def residual(self, other: Self) -> list[Any]:
        """Return the offset and angle to the other frame. Whole turns count as no angle."""
        return [*(other.r_0 - self.r_0), 2 * ac.sin((other.phi - self.phi) / 2)]


class World(ac.Component):
    """The inertial frame. It sets a uniform gravity for its subsystem and all those within it."""

    frame_b = Frame(doc="the origin, with the world's axes")
    g = ac.Parameter("m/s^2", shape=2, directed=True, default=(0, -STANDARD_GRAVITY), doc="gravity")

    def equations(self) -> Iterator[Any]:
        yield self.frame_b.r_0 == 0
        yield self.frame_b.phi == 0
        yield ac.anchor(self.frame_b)
        yield ac.draws("ground", self.frame_b.r_0)
        yield ac.stores(0)


class Link(ac.Component):
    """Base of massless parts that place `frame_b` relative to `frame_a`.

    A subclass yields from `placing`, and adds an equation for each degree of freedom.
    """

    frame_a = Frame()
    frame_b = Frame()
    _drawn_as = "rod"

    def placing(self, shift: Any = None, turn: Any = 0) -> Iterator[Any]:
        """Yield the equations that shift `frame_b` in `frame_a`'s axes, and turn it by an angle."""
        a, b = self.frame_a, self.frame_b
        arm = ac.vector(0, 0) if shift is None else rotate(shift, a.phi)
        yield b.r_0 == a.r_0 + arm
        yield b.phi == a.phi + turn
        yield a.f == -b.f
        yield a.t == -b.t - ac.cross(arm, b.f)
        yield ac.link(a, b)
        yield ac.draws("joint", b.r_0) if shift is None else ac.draws(self._drawn_as, a.r_0, b.r_0)
        yield ac.stores(0)


class LineForce(ac.Component):
    """Base of massless parts that pull along the line between two frames. A subclass gives `f`.

    A point where only such parts meet lies where their forces balance, and has the world's axes.
    The length of a damper at such a point is a state, so give its `s` with `initial=`.
    """

    frame_a = Frame()
    frame_b = Frame()
    s_small = ac.Parameter("m", default=1e-10, min=0, doc="a shorter line has no direction")
    s = ac.Variable("m", doc="distance between the frames")
    f = ac.Variable("N", doc="tension")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        a, b = self.frame_a, self.frame_b
        line = b.r_0 - a.r_0
        yield self.s == ac.sqrt(ac.dot(line, line) + self.s_small**2)
        yield b.f == self.f * line / self.s
        yield a.f == -b.f
        for frame in (a, b):
            if ac.leads(frame):
                yield frame.phi == 0
                yield ac.require(abs(frame.t) < 1e-9, "a knot without a body takes no torque")
            else:
                yield frame.t == 0
