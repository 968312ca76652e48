"""Springs, dampers, sources of force and torque, and ground contact, in space."""

from collections.abc import Iterator
from typing import Any

from acausal.components._shared.friction import one_sided
from acausal.components._shared.mechanisms import unit
from acausal.components._shared.thermal import Dissipative
from acausal.components.multibody import quaternions as quat
from acausal.components.multibody.interfaces import Frame, LineForce, axes_of, is_direction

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


class SpringDamperParallel(Dissipative, LineForce):
    """f = c·(s − s_unstretched) + d·s′, along the line between the frames."""

    c = ac.Parameter("N/m", min=0, doc="stiffness")
    s_unstretched = ac.Parameter("m", default=0, min=0, doc="length without force")
    d = ac.Parameter("N*s/m", default=0, min=0, doc="damping")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        stretch, rate = self.s - self.s_unstretched, ac.der(self.s)
        yield self.f == self.c * stretch + self.d * rate
        yield self.loss_power == self.d * rate**2
        yield ac.stores(self.c * stretch**2 / 2)
        yield ac.draws("spring", self.frame_a.r_0, self.frame_b.r_0)


def _in_frame(part: Any, vector: Any, name: str, *choices: str) -> Any:
    """The components of a source's input in the axes of one of its frames."""
    if part.resolve_in_frame == name:
        return vector
    return quat.inward(getattr(part, name).q, quat.outward(axes_of(part, *choices), vector))


class _FromOutside(ac.Component):
    frame_b = Frame(doc="where it acts")
    resolve_in_frame = ac.Option(default="world", doc='axes of the input: "world" or "frame_b"')

    def equations(self) -> Iterator[Any]:
        yield ac.supplies()


class WorldForce(_FromOutside):
    """Pushes what is connected with `force`. The reaction goes to the world."""

    force = ac.Input("N", shape=3, directed=True, doc="force on what is connected")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.frame_b.f == -_in_frame(self, self.force, "frame_b", "frame_b")
        yield self.frame_b.t == 0


class WorldTorque(_FromOutside):
    """Turns what is connected with `torque`. The reaction goes to the world."""

    torque = ac.Input("N*m", shape=3, directed=True, doc="torque on what is connected")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.frame_b.f == 0
        yield self.frame_b.t == -_in_frame(self, self.torque, "frame_b", "frame_b")


class _Between(ac.Component):
    frame_a = Frame(doc="takes the reaction")
    frame_b = Frame(doc="where it acts")
    resolve_in_frame = ac.Option(
        default="frame_b", doc='axes of the input: "world", "frame_a" or "frame_b"'
    )

    def equations(self) -> Iterator[Any]:
        yield ac.supplies()

    def _at_both(self, vector: Any) -> list[Any]:
        names = "frame_a", "frame_b"
        return [_in_frame(self, vector, name, *names) for name in names]


class Force(_Between):
    """Pushes what is at `frame_b` with `force`.

    What is at `frame_a` takes the opposite force, and the torque that keeps the pair in balance.
    """

    force = ac.Input("N", shape=3, directed=True, doc="force on what is at frame_b")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        a, b, (at_a, at_b) = self.frame_a, self.frame_b, self._at_both(self.force)
        yield a.f == at_a
        yield b.f == -at_b
        yield a.t == ac.cross(quat.inward(a.q, b.r_0 - a.r_0), at_a)
        yield b.t == 0


class Torque(_Between):
    """Turns what is at `frame_b` with `torque`, and what is at `frame_a` with its opposite."""

    torque = ac.Input("N*m", shape=3, directed=True, doc="torque on what is at frame_b")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        a, b, (at_a, at_b) = self.frame_a, self.frame_b, self._at_both(self.torque)
        yield a.f == 0
        yield b.f == 0
        yield a.t == at_a
        yield b.t == -at_b


class GroundContact(Dissipative):
    """A point, or a ball around it, meets the ground: the plane through `r_ground` across `n`.

        f_n = c·depth + d·depth′, while depth > 0
        friction = −mu·f_n·slip/√(slip² + v_small²)

    The damper's force is at most the spring's, so `f_n` rises without a jump and never pulls.
    Friction is smoothed: under a load that it should hold, the contact creeps at about `v_small`.
    """

    frame_a = Frame(doc="the point, or the centre of the ball")
    c = ac.Parameter("N/m", min=0, doc="stiffness")
    d = ac.Parameter("N*s/m", default=0, min=0, doc="damping")
    mu = ac.Parameter("1", default=0, min=0, doc="coefficient of friction")
    v_small = ac.Parameter("m/s", default=1e-4, min=0, doc="slip at which friction has built up")
    n = ac.Parameter("1", shape=3, directed=True, default=(0, 1, 0), doc="points out of the ground")
    r_ground = ac.Parameter("m", shape=3, directed=True, default=0, doc="a point of the ground")
    radius = ac.Parameter("m", default=0, min=0, doc="radius of the ball")
    depth = ac.Variable("m", doc="how far it is in the ground; negative above it")
    slip = ac.Variable("m/s", shape=3, doc="velocity of the contact, in the world's axes")
    f_n = ac.Variable("N", doc="force of the ground along n")
    f_t = ac.Variable("N", shape=3, doc="friction on the part, in the world's axes")
    contact = ac.Discrete("1", doc="1 while they touch")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        frame, up, inside = self.frame_a, unit(self.n), ac.maximum(self.depth, 0)
        v, arm, slip = ac.der(frame.r_0), -self.radius * up, self.slip
        sinking, spring = -ac.dot(up, v), self.c * inside
        damper = one_sided(self.d * sinking, spring)
        yield self.depth == self.radius - ac.dot(up, frame.r_0 - self.r_ground)
        yield slip == v + up * sinking + ac.cross(quat.spin(frame.q), arm)
        yield self.contact == (self.depth > 0)
        yield self.f_n == ac.where(self.contact, spring + damper, 0)
        yield self.f_t == -self.mu * self.f_n * slip / ac.sqrt(ac.dot(slip, slip) + self.v_small**2)
        yield frame.f == -quat.inward(frame.q, up * self.f_n + self.f_t)
        yield frame.t == -quat.inward(frame.q, ac.cross(arm, self.f_t))
        yield self.loss_power == damper * sinking - ac.dot(self.f_t, slip)
        yield is_direction(self.n, "normal n")
        yield ac.require(self.v_small > 0, "its v_small must be above 0")
        yield ac.stores(spring * inside / 2)
        yield ac.draws("ground", frame.r_0 + arm + up * self.depth)
