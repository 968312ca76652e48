"""Rigid bodies and joints in space.

Vectors and inertias of a part are given in the axes of its `frame_a`. A model needs one `World`.
Any joint may close a loop.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from acausal.components import _quaternions as turns
from acausal.components._joints import Hinged, Sliding
from acausal.components._spatial import Frame, LineForce, Link, World, gravity
from acausal.components.thermal import Dissipative

import acausal as ac

__all__ = [
    "Body",
    "Damper",
    "FixedTranslation",
    "Frame",
    "LineForce",
    "Link",
    "Prismatic",
    "Revolute",
    "Spring",
    "World",
]


class Body(ac.Component):
    """A rigid body, by Newton's and Euler's laws. With I = 0 it is a point mass.

    `I` may also be given as its diagonal, or as one number for all axes. A body that no joint holds
    is free: start it with `initial=` on `r_0`, `v_0` and `w_a`, and with `angles_start=(a, b, c)`
    for the orientation Rx(a)·Ry(b)·Rz(c). No attitude is singular.
    """

    frame_a = Frame()
    m = ac.Parameter("kg", min=0, doc="mass")
    I = ac.Parameter("kg*m^2", shape=(3, 3), default=0, doc="inertia about the centre of mass")  # noqa: E741
    r_CM = ac.Parameter("m", shape=3, default=0, doc="from frame_a to the centre of mass")
    r_0 = ac.Variable("m", shape=3, doc="position of frame_a in the world's axes")
    v_0 = ac.Variable("m/s", shape=3, doc="rate of r_0")
    a_0 = ac.Variable("m/s^2", shape=3, doc="rate of v_0")
    w_a = ac.Variable("rad/s", shape=3, doc="angular velocity in the body's axes")
    z_a = ac.Variable("rad/s^2", shape=3, doc="rate of w_a")

    def __init__(self, /, *positional: Any, angles_start: Any = None, **values: Any) -> None:
        if np.ndim(inertia := values.get("I", [[]])) < 2:
            diagonal = list(inertia) if np.ndim(inertia) else [inertia] * 3
            values["I"] = [
                [own if i == j else 0 for j in range(3)] for i, own in enumerate(diagonal)
            ]
        if angles_start is not None:
            turn = turns.from_angles(angles_start)
            values["initial"] = {"frame_a.q": turn} | (values.get("initial") or {})
        super().__init__(*positional, **values)

    def equations(self) -> Iterator[Any]:
        frame, w, z, r, g = self.frame_a, self.w_a, self.z_a, self.r_CM, gravity(World)
        yield self.r_0 == frame.r_0
        yield self.v_0 == ac.der(self.r_0)
        yield self.a_0 == ac.der(self.v_0)
        yield w == turns.angular_velocity(frame.q)
        yield z == ac.der(w)

        inertia = self.I
        if ac.leads(frame, rank=1):  # a free point keeps its axes, as any body without torque does
            is_point = (sum(abs(self.I).flat) == 0) & (ac.dot(r, r) == 0)
            inertia = inertia + np.eye(3) * ac.where(is_point, ac.quantity("1 kg*m^2"), 0)
            yield ac.require(
                abs(w) * is_point < 1e-9, "a free point mass takes no torque; give it I"
            )
        swing = ac.cross(z, r) + ac.cross(w, ac.cross(w, r))
        yield frame.f == self.m * (turns.inward(frame.q, self.a_0 - g) + swing)
        yield frame.t == inertia @ z + ac.cross(w, inertia @ w) + ac.cross(r, frame.f)

        speed = turns.inward(frame.q, self.v_0) + ac.cross(w, r)
        centre = self.r_0 + turns.outward(frame.q, r)
        height = -ac.dot(g, centre)
        yield ac.draws("line", self.r_0, centre)
        yield ac.draws("mass", centre)
        yield ac.stores(self.m * (ac.dot(speed, speed) / 2 + height) + ac.dot(w, self.I @ w) / 2)


class FixedTranslation(Link):
    """A massless rod: `frame_b` lies at `r` from `frame_a`, with parallel axes."""

    r = ac.Parameter("m", shape=3, doc="from frame_a to frame_b")

    def equations(self) -> Iterator[Any]:
        yield from self.placing(shift=self.r)


class Revolute(Hinged, Link):
    """A hinge: `frame_b` turns against `frame_a` by `phi` about `n`, right-handed."""

    n = ac.Parameter("1", shape=3, default=(0, 0, 1), doc="direction of the axis")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield from self.placing(turn=turns.about(turns.unit(self.n), self.phi))
        yield self.tau == -ac.dot(turns.unit(self.n), self.frame_b.t)
        yield ac.require(ac.dot(self.n, self.n) > 0, "its axis n must not be zero")


class Prismatic(Sliding, Link):
    """A slide: `frame_b` moves against `frame_a` by `s` along `n`."""

    n = ac.Parameter("1", shape=3, default=(1, 0, 0), doc="direction of the axis")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield from self.placing(shift=turns.unit(self.n) * self.s)
        yield self.f == -ac.dot(turns.unit(self.n), self.frame_b.f)
        yield ac.require(ac.dot(self.n, self.n) > 0, "its axis n must not be zero")


class Spring(LineForce):
    """f = c·(s − s_unstretched), along the line between the frames."""

    c = ac.Parameter("N/m", min=0, doc="stiffness")
    s_unstretched = ac.Parameter("m", default=0, min=0, doc="length without force")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.f == self.c * (self.s - self.s_unstretched)
        yield ac.stores(self.c * (self.s - self.s_unstretched) ** 2 / 2)
        yield ac.draws("spring", self.frame_a.r_0, self.frame_b.r_0)


class Damper(Dissipative, LineForce):
    """f = d·s′, along the line between the frames."""

    d = ac.Parameter("N*s/m", min=0, doc="damping")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.f == self.d * ac.der(self.s)
        yield self.loss_power == self.f * ac.der(self.s)
        yield ac.draws("line", self.frame_a.r_0, self.frame_b.r_0)
