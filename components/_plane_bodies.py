"""Parts with mass, in the plane."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from acausal.components._plane import Frame, World, ahead, turned
from acausal.components._spatial import gravity

import acausal as ac


class Rigid(ac.Component):
    """Base of bodies. A subclass yields from `_moved_by`."""

    frame_a = Frame()
    m = ac.Parameter("kg", min=0, doc="mass")
    I = ac.Parameter("kg*m^2", default=0, min=0, doc="inertia about the centre of mass")  # noqa: E741
    r_CM = ac.Parameter(
        "m", shape=2, directed=True, default=0, doc="from frame_a to the centre of mass"
    )
    r_0 = ac.Variable("m", shape=2, doc="position of frame_a in the world's axes")
    v_0 = ac.Variable("m/s", shape=2, doc="rate of r_0")
    a_0 = ac.Variable("m/s^2", shape=2, doc="rate of v_0")
    phi = ac.Variable("rad", doc="angle against the world's axes")
    w = ac.Variable("rad/s", doc="rate of phi")
    z = ac.Variable("rad/s^2", doc="rate of w")

    def _moved_by(self, force: Any, torque: Any, inertia: Any) -> Iterator[Any]:
        """Newton's and Euler's laws, for all loads taken about `frame_a`."""
        arm, g = turned(self.r_CM, self.phi), gravity(World)
        yield self.r_0 == self.frame_a.r_0
        yield self.v_0 == ac.der(self.r_0)
        yield self.a_0 == ac.der(self.v_0)
        yield self.phi == self.frame_a.phi
        yield self.w == ac.der(self.phi)
        yield self.z == ac.der(self.w)
        yield force == self.m * (self.a_0 - g + self.z * ahead(arm) - self.w**2 * arm)
        yield torque == inertia * self.z + ac.cross(arm, force)

        speed, height = self.v_0 + self.w * ahead(arm), -ac.dot(g, self.r_0 + arm)
        yield ac.stores(
            self.m * height + self.m * ac.dot(speed, speed) / 2 + self.I * self.w**2 / 2
        )
        yield ac.draws("line", self.r_0, self.r_0 + arm)
        yield ac.draws("mass", self.r_0 + arm)


class Body(Rigid):
    """A rigid body, by Newton's and Euler's laws. With I = 0 it is a point mass.

    A body that no joint holds is free: start it with `initial=` on `r_0`, `v_0`, `phi` and `w`.
    """

    def equations(self) -> Iterator[Any]:
        frame, inertia = self.frame_a, self.I
        if ac.leads(frame, rank=1):  # a free point keeps its axes, as any body without torque does
            is_point = (self.I == 0) & (ac.dot(self.r_CM, self.r_CM) == 0)
            inertia = ac.where(is_point, ac.quantity("1 kg*m^2"), inertia)
            yield ac.require(
                abs(self.w) * is_point < 1e-9, "a free point mass takes no torque; give it I"
            )
        yield from self._moved_by(frame.f, frame.t, inertia)


class BodyShape(Rigid):
    """A rigid body with two frames: `frame_b` lies at `r` from `frame_a`, with parallel axes.

    A uniform rod has r_CM = r/2 and I = m·|r|²/12.
    """

    frame_b = Frame()
    r = ac.Parameter("m", shape=2, directed=True, doc="from frame_a to frame_b")

    def equations(self) -> Iterator[Any]:
        a, b = self.frame_a, self.frame_b
        arm = turned(self.r, a.phi)
        yield b.r_0 == a.r_0 + arm
        yield b.phi == a.phi
        yield ac.link(a, b)
        yield from self._moved_by(a.f + b.f, a.t + b.t + ac.cross(arm, b.f), self.I)
        yield ac.draws("rod", a.r_0, b.r_0)
