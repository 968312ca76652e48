"""The one-dimensional side of joints, in the plane and in space."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from acausal.components import rotational, translational

import acausal as ac


class Hinged(ac.Component):
    """Base of joints with an angle."""

    axis = rotational.Flange(doc="turns by phi; connect a motor, a gear or a friction here")
    support = rotational.Flange(doc="stays at 0, as the side of frame_a")
    phi = ac.Variable("rad", start=0, state="prefer", doc="angle of frame_b against frame_a")
    w = ac.Variable("rad/s", start=0, state="prefer", doc="rate of phi")
    a = ac.Variable("rad/s^2", doc="rate of w")
    tau = ac.Variable("N*m", doc="torque that drives the axis")

    def equations(self) -> Iterator[Any]:
        yield self.w == ac.der(self.phi)
        yield self.a == ac.der(self.w)
        yield self.axis.phi == self.phi
        yield self.axis.tau == self.tau
        yield self.support.phi == 0


class Sliding(ac.Component):
    """Base of joints with a stroke."""

    axis = translational.Flange(doc="moves by s; connect a drive, a spring or a stop here")
    support = translational.Flange(doc="stays at 0, as the side of frame_a")
    s = ac.Variable("m", start=0, state="prefer", doc="position of frame_b against frame_a")
    v = ac.Variable("m/s", start=0, state="prefer", doc="rate of s")
    a = ac.Variable("m/s^2", doc="rate of v")
    f = ac.Variable("N", doc="force that drives the axis")

    def equations(self) -> Iterator[Any]:
        yield self.v == ac.der(self.s)
        yield self.a == ac.der(self.v)
        yield self.axis.s == self.s
        yield self.axis.f == self.f
        yield self.support.s == 0
