"""Springs, dampers and sources of force and torque, in the plane."""

from collections.abc import Iterator
from typing import Any

from acausal.components._shared.mechanisms import turned
from acausal.components._shared.thermal import Dissipative
from acausal.components.planar.interfaces import Frame, LineForce, axes_angle

import acausal as ac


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


class SpringDamper(Dissipative, LineForce):
    """f = c·(s − s_unstretched) + d·s′, along the line between the frames."""

    c = ac.Parameter("N/m", min=0, doc="stiffness")
    d = ac.Parameter("N*s/m", default=0, min=0, doc="damping")
    s_unstretched = ac.Parameter("m", default=0, min=0, doc="length without force")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        stretch, speed = self.s - self.s_unstretched, ac.der(self.s)
        yield self.f == self.c * stretch + self.d * speed
        yield self.loss_power == self.d * speed**2
        yield ac.stores(self.c * stretch**2 / 2)
        yield ac.draws("spring", self.frame_a.r_0, self.frame_b.r_0)


SpringDamperParallel = SpringDamper  # its name in the Modelica Standard Library


class WorldForce(ac.Component):
    """Drives what is connected with `force`. The reaction goes to the world."""

    frame_b = Frame()
    force = ac.Input("N", shape=2, directed=True, doc="force on what is connected")
    resolve_in_frame = ac.Option(default="world", doc='the axes of force: "world" or "frame_b"')

    def equations(self) -> Iterator[Any]:
        yield self.frame_b.f == -turned(self.force, axes_angle(self, "frame_b"))
        yield self.frame_b.t == 0
        yield ac.supplies()


class WorldTorque(ac.Component):
    """Drives what is connected with `torque`. The reaction goes to the world."""

    frame_b = Frame()
    torque = ac.Input("N*m", doc="torque on what is connected, anticlockwise")

    def equations(self) -> Iterator[Any]:
        yield self.frame_b.f == 0
        yield self.frame_b.t == -self.torque
        yield ac.supplies()


class Force(ac.Component):
    """Drives what is at `frame_b` with `force`. `frame_a` takes the reaction and its moment."""

    frame_a = Frame()
    frame_b = Frame()
    force = ac.Input("N", shape=2, directed=True, doc="force on what is connected to frame_b")
    resolve_in_frame = ac.Option(
        default="frame_b", doc='the axes of force: "world", "frame_a" or "frame_b"'
    )

    def equations(self) -> Iterator[Any]:
        a, b = self.frame_a, self.frame_b
        yield b.f == -turned(self.force, axes_angle(self, "frame_a", "frame_b"))
        yield b.t == 0
        yield a.f == -b.f
        yield a.t == -ac.cross(b.r_0 - a.r_0, b.f)
        yield ac.supplies()


class Torque(ac.Component):
    """Drives what is at `frame_b` with `torque`. `frame_a` takes the reaction."""

    frame_a = Frame()
    frame_b = Frame()
    torque = ac.Input("N*m", doc="torque on what is connected to frame_b, anticlockwise")

    def equations(self) -> Iterator[Any]:
        for frame, sign in ((self.frame_a, 1), (self.frame_b, -1)):
            yield frame.f == 0
            yield frame.t == sign * self.torque
        yield ac.supplies()
