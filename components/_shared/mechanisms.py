"""The code that planar and spatial mechanisms have in common."""

from collections.abc import Iterator
from typing import Any

from acausal.components._shared import rotational as rot
from acausal.components._shared import translational as tr

import acausal as ac

STANDARD_GRAVITY = 9.80665


def gravity(world: type[Any]) -> Any:
    """That of the nearest part of this class."""
    if (found := ac.outer(world)) is None:
        module = world.__module__.split(".")[-2]
        raise ac.ModelError(f"it needs gravity. Add {module}.World() to the system, once.")
    return found.g


def unit(vector: Any) -> Any:
    return ac.vector(vector) / ac.sqrt(ac.dot(vector, vector))


def ahead(vector: Any) -> Any:
    """Turned anticlockwise by a right angle."""
    return ac.vector(-vector[1], vector[0])


def turned(vector: Any, angle: Any) -> Any:
    return ac.cos(angle) * ac.vector(vector) + ac.sin(angle) * ahead(vector)


class Hinged(ac.Component):
    """Base of joints with an angle."""

    axis = rot.Flange(doc="turns by phi; connect a motor, a gear or a friction here")
    support = rot.Flange(doc="stays at 0, as the side of frame_a")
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

    axis = tr.Flange(doc="moves by s; connect a drive, a spring or a stop here")
    support = tr.Flange(doc="stays at 0, as the side of frame_a")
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
