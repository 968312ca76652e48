"""The code that planar and spatial mechanisms have in common."""

from collections.abc import Iterator
from typing import Any

from acausal.components._shared import rotational as rot
from acausal.components._shared import translational as tr
from acausal.components._shared.thermal import Dissipative

import acausal as ac

STANDARD_GRAVITY = 9.80665


def find_gravity(world: type[Any]) -> Any:
    """Return the gravity of the nearest part of the class `world`."""
    if (found := ac.outer(world)) is None:
        module = world.__module__.split(".")[-2]
        raise ac.ModelError(f"it needs gravity. Add {module}.World() to the system, once.")
    return found.g


def get_resolving_frame(part: Any, *frames: str) -> Any:
    """Return the frame that a part's option `resolve_in_frame` names, or None for the world."""
    if (name := part.resolve_in_frame) not in (names := ("world", *frames)):
        choices = " or ".join(map(repr, names))
        raise ac.ModelError(f"resolve_in_frame must be {choices}, not {name!r}.")
    return None if name == "world" else getattr(part, name)


def normalize(vector: Any) -> Any:
    """Return the vector scaled to the length 1."""
    return ac.vector(vector) / ac.sqrt(ac.dot(vector, vector))


def rotate_90(vector: Any) -> Any:
    """Return a plane vector rotated anticlockwise by 90°."""
    return ac.vector(-vector[1], vector[0])


def rotate(vector: Any, angle: Any) -> Any:
    """Return a plane vector rotated anticlockwise by `angle`."""
    return ac.cos(angle) * ac.vector(vector) + ac.sin(angle) * rotate_90(vector)


class Hinged(ac.Component):
    """Base of joints with one angle, which a rotational flange can drive."""

    axis = rot.Flange(doc="turns by phi; connect a motor, a gear or a friction here")
    support = rot.Flange(doc="the housing on the side of frame_a; it stays at 0")
    phi = ac.Variable("rad", start=0, state="prefer", doc="angle of frame_b relative to frame_a")
    w = ac.Variable("rad/s", start=0, state="prefer", doc="time derivative of phi")
    a = ac.Variable("rad/s^2", doc="time derivative of w")
    tau = ac.Variable("N*m", doc="torque that drives the axis")

    def equations(self) -> Iterator[Any]:
        yield self.w == ac.der(self.phi)
        yield self.a == ac.der(self.w)
        yield self.axis.phi == self.phi
        yield self.axis.tau == self.tau
        yield self.support.phi == 0


class Sliding(ac.Component):
    """Base of joints with one displacement, which a translational flange can drive."""

    axis = tr.Flange(doc="moves by s; connect a drive, a spring or a stop here")
    support = tr.Flange(doc="the housing on the side of frame_a; it stays at 0")
    s = ac.Variable("m", start=0, state="prefer", doc="position of frame_b relative to frame_a")
    v = ac.Variable("m/s", start=0, state="prefer", doc="time derivative of s")
    a = ac.Variable("m/s^2", doc="time derivative of v")
    f = ac.Variable("N", doc="force that drives the axis")

    def equations(self) -> Iterator[Any]:
        yield self.v == ac.der(self.s)
        yield self.a == ac.der(self.v)
        yield self.axis.s == self.s
        yield self.axis.f == self.f
        yield self.support.s == 0


# The next three classes give the force `f` of a planar or a spatial `LineForce`.
class SpringLaw(ac.Component):
    c = ac.Parameter("N/m", min=0, doc="stiffness")
    s_unstretched = ac.Parameter("m", default=0, min=0, doc="length without force")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.f == self.c * (self.s - self.s_unstretched)
        yield ac.stores(self.c * (self.s - self.s_unstretched) ** 2 / 2)
        yield ac.draws("spring", self.frame_a.r_0, self.frame_b.r_0)


class DamperLaw(Dissipative):
    d = ac.Parameter("N*s/m", min=0, doc="damping")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.f == self.d * ac.der(self.s)
        yield self.loss_power == self.f * ac.der(self.s)
        yield ac.draws("line", self.frame_a.r_0, self.frame_b.r_0)


class SpringDamperLaw(Dissipative):
    c = ac.Parameter("N/m", min=0, doc="stiffness")
    s_unstretched = ac.Parameter("m", default=0, min=0, doc="length without force")
    d = ac.Parameter("N*s/m", default=0, min=0, doc="damping")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        stretch, speed = self.s - self.s_unstretched, ac.der(self.s)
        yield self.f == self.c * stretch + self.d * speed
        yield self.loss_power == self.d * speed**2
        yield ac.stores(self.c * stretch**2 / 2)
        yield ac.draws("spring", self.frame_a.r_0, self.frame_b.r_0)
