"""Rigid bodies and joints in the x-y plane. Angles and torques count anticlockwise.

Vectors of a part are given in the axes of its `frame_a`. A model needs one `World`. Any joint may
close a loop.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from acausal.components._joints import Hinged, Sliding
from acausal.components._plane import Frame, LineForce, Link, World, ahead, turned
from acausal.components._quaternions import unit
from acausal.components._spatial import gravity

import acausal as ac

__all__ = [
    "Body",
    "FixedTranslation",
    "Frame",
    "LineForce",
    "Link",
    "Prismatic",
    "Revolute",
    "World",
]


class Body(ac.Component):
    """A rigid body, by Newton's and Euler's laws. With I = 0 it is a point mass.

    A body that no joint holds is free: start it with `initial=` on `r_0`, `v_0`, `phi` and `w`.
    """

    frame_a = Frame()
    m = ac.Parameter("kg", min=0, doc="mass")
    I = ac.Parameter("kg*m^2", default=0, min=0, doc="inertia about the centre of mass")  # noqa: E741
    r_CM = ac.Parameter("m", shape=2, default=0, doc="from frame_a to the centre of mass")
    r_0 = ac.Variable("m", shape=2, doc="position of frame_a in the world's axes")
    v_0 = ac.Variable("m/s", shape=2, doc="rate of r_0")
    a_0 = ac.Variable("m/s^2", shape=2, doc="rate of v_0")
    phi = ac.Variable("rad", doc="angle against the world's axes")
    w = ac.Variable("rad/s", doc="rate of phi")
    z = ac.Variable("rad/s^2", doc="rate of w")

    def equations(self) -> Iterator[Any]:
        frame, arm, g = self.frame_a, turned(self.r_CM, self.phi), gravity(World)
        yield self.r_0 == frame.r_0
        yield self.v_0 == ac.der(self.r_0)
        yield self.a_0 == ac.der(self.v_0)
        yield self.phi == frame.phi
        yield self.w == ac.der(self.phi)
        yield self.z == ac.der(self.w)

        inertia = self.I
        if ac.leads(frame, rank=1):  # a free point keeps its axes, as any body without torque does
            is_point = (self.I == 0) & (ac.dot(self.r_CM, self.r_CM) == 0)
            inertia = ac.where(is_point, ac.quantity("1 kg*m^2"), inertia)
            yield ac.require(
                abs(self.w) * is_point < 1e-9, "a free point mass takes no torque; give it I"
            )
        yield frame.f == self.m * (self.a_0 - g + self.z * ahead(arm) - self.w**2 * arm)
        yield frame.t == inertia * self.z + ac.cross(arm, frame.f)

        speed, height = self.v_0 + self.w * ahead(arm), -ac.dot(g, self.r_0 + arm)
        yield ac.stores(self.m * (ac.dot(speed, speed) / 2 + height) + self.I * self.w**2 / 2)
        yield ac.draws("line", self.r_0, self.r_0 + arm)
        yield ac.draws("mass", self.r_0 + arm)


class FixedTranslation(Link):
    """A massless rod: `frame_b` lies at `r` from `frame_a`, with parallel axes."""

    r = ac.Parameter("m", shape=2, doc="from frame_a to frame_b")

    def equations(self) -> Iterator[Any]:
        yield from self.placing(shift=self.r)


class Revolute(Hinged, Link):
    """A pin joint: `frame_b` turns against `frame_a` by `phi`."""

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield from self.placing(turn=self.phi)
        yield self.tau == -self.frame_b.t


class Prismatic(Sliding, Link):
    """A slide: `frame_b` moves against `frame_a` by `s` along `n`."""

    n = ac.Parameter("1", shape=2, default=(1, 0), doc="direction of the axis")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield from self.placing(shift=unit(self.n) * self.s)
        yield self.f == -ac.dot(turned(unit(self.n), self.frame_a.phi), self.frame_b.f)
        yield ac.require(ac.dot(self.n, self.n) > 0, "its axis n must not be zero")
