"""Springs, dampers and sources of force and torque, in the plane."""

from collections.abc import Iterator
from typing import Any

from acausal.components._shared.mechanisms import DamperLaw, SpringDamperLaw, SpringLaw, rotate
from acausal.components.planar.interfaces import Frame, LineForce, get_axes_angle

import acausal as ac


class Spring(SpringLaw, LineForce):
    """A linear spring along the line between two frames. f = c·(s − s_unstretched)."""


class Damper(DamperLaw, LineForce):
    """A linear damper along the line between two frames. f = d·ds/dt."""


class SpringDamper(SpringDamperLaw, LineForce):
    """A spring and damper in parallel between two frames. f = c·(s − s_unstretched) + d·ds/dt."""


SpringDamperParallel = SpringDamper  # its name in the Modelica Standard Library


class WorldForce(ac.Component):
    """An external force. It pushes the connected part with `force`, and reacts on the world."""

    frame_b = Frame()
    force = ac.Input("N", shape=2, directed=True, doc="force on the connected part")
    resolve_in_frame = ac.Option(default="world", doc='the axes of force: "world" or "frame_b"')

    def equations(self) -> Iterator[Any]:
        yield self.frame_b.f == -rotate(self.force, get_axes_angle(self, "frame_b"))
        yield self.frame_b.t == 0
        yield ac.supplies()


class WorldTorque(ac.Component):
    """An external torque. It turns the connected part with `torque`, and reacts on the world."""

    frame_b = Frame()
    torque = ac.Input("N*m", doc="torque on the connected part, anticlockwise")

    def equations(self) -> Iterator[Any]:
        yield self.frame_b.f == 0
        yield self.frame_b.t == -self.torque
        yield ac.supplies()


class Force(ac.Component):
    """A force between two frames. It pushes the part at `frame_b`, and reacts on `frame_a`."""

    frame_a = Frame()
    frame_b = Frame()
    force = ac.Input("N", shape=2, directed=True, doc="force on the part at frame_b")
    resolve_in_frame = ac.Option(
        default="frame_b", doc='the axes of force: "world", "frame_a" or "frame_b"'
    )

    def equations(self) -> Iterator[Any]:
        a, b = self.frame_a, self.frame_b
        yield b.f == -rotate(self.force, get_axes_angle(self, "frame_a", "frame_b"))
        yield b.t == 0
        yield a.f == -b.f
        yield a.t == -ac.cross(b.r_0 - a.r_0, b.f)
        yield ac.supplies()


class Torque(ac.Component):
    """A torque between two frames. It turns the part at `frame_b`, and reacts on `frame_a`."""

    frame_a = Frame()
    frame_b = Frame()
    torque = ac.Input("N*m", doc="torque on the part at frame_b, anticlockwise")

    def equations(self) -> Iterator[Any]:
        for frame, sign in ((self.frame_a, 1), (self.frame_b, -1)):
            yield frame.f == 0
            yield frame.t == sign * self.torque
        yield ac.supplies()
