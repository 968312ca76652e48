"""Springs, dampers, sources of force and torque, and ground contact, in space."""

from collections.abc import Iterator
from typing import Any

from acausal.components._shared.mechanisms import DamperLaw, SpringDamperLaw, SpringLaw, normalize
from acausal.components._shared.thermal import Dissipative
from acausal.components.multibody import quaternions as quat
from acausal.components.multibody.interfaces import Frame, LineForce, get_axes, require_direction

import acausal as ac


class Spring(SpringLaw, LineForce):
    """A linear spring along the line between two frames. f = c·(s − s_unstretched)."""


class Damper(DamperLaw, LineForce):
    """A linear damper along the line between two frames. f = d·ds/dt."""


class SpringDamperParallel(SpringDamperLaw, LineForce):
    """A spring and damper in parallel between two frames. f = c·(s − s_unstretched) + d·ds/dt."""


def _resolve_input(part: Any, vector: Any, name: str, *choices: str) -> Any:
    """Convert a source's input to the axes of its frame `name`."""
    if part.resolve_in_frame == name:
        return vector
    return quat.to_local(getattr(part, name).q, quat.to_outer(get_axes(part, *choices), vector))


class _ExternalLoad(ac.Component):
    frame_b = Frame(doc="takes the load")
    resolve_in_frame = ac.Option(default="world", doc='axes of the input: "world" or "frame_b"')


class WorldForce(_ExternalLoad):
    """An external force. It pushes the connected part with `force`, and reacts on the world."""

    force = ac.Input("N", shape=3, directed=True, doc="force on the connected part")

    def equations(self) -> Iterator[Any]:
        yield self.frame_b.f == -_resolve_input(self, self.force, "frame_b", "frame_b")
        yield self.frame_b.t == 0
        yield ac.supplies()


class WorldTorque(_ExternalLoad):
    """An external torque. It turns the connected part with `torque`, and reacts on the world."""

    torque = ac.Input("N*m", shape=3, directed=True, doc="torque on the connected part")

    def equations(self) -> Iterator[Any]:
        yield self.frame_b.f == 0
        yield self.frame_b.t == -_resolve_input(self, self.torque, "frame_b", "frame_b")
        yield ac.supplies()


class _InternalLoad(ac.Component):
    frame_a = Frame(doc="takes the reaction")
    frame_b = Frame(doc="takes the load")
    resolve_in_frame = ac.Option(
        default="frame_b", doc='axes of the input: "world", "frame_a" or "frame_b"'
    )

    def _resolve_in_both(self, vector: Any) -> list[Any]:
        names = "frame_a", "frame_b"
        return [_resolve_input(self, vector, name, *names) for name in names]


class Force(_InternalLoad):
    """A force between two frames. It pushes the part at `frame_b` with `force`.

    The part at `frame_a` takes the opposite force, and the torque that keeps the pair in balance.
    """

    force = ac.Input("N", shape=3, directed=True, doc="force on the part at frame_b")

    def equations(self) -> Iterator[Any]:
        a, b, (at_a, at_b) = self.frame_a, self.frame_b, self._resolve_in_both(self.force)
        yield a.f == at_a
        yield b.f == -at_b
        yield a.t == ac.cross(quat.to_local(a.q, b.r_0 - a.r_0), at_a)
        yield b.t == 0
        yield ac.supplies()


class Torque(_InternalLoad):
    """A torque between two frames. It turns the part at `frame_b`, and reacts on `frame_a`."""

    torque = ac.Input("N*m", shape=3, directed=True, doc="torque on the part at frame_b")

    def equations(self) -> Iterator[Any]:
        a, b, (at_a, at_b) = self.frame_a, self.frame_b, self._resolve_in_both(self.torque)
        yield a.f == 0
        yield b.f == 0
        yield a.t == at_a
        yield b.t == -at_b
        yield ac.supplies()


class GroundContact(Dissipative):
    """The contact of a point or a ball with the ground plane, which has the normal `n`.

        f_n = c·depth + d·d(depth)/dt, while depth > 0
        friction = −mu·f_n·slip/√(slip² + v_small²)

    The damper's force is limited to the spring's, so `f_n` rises without a jump and never pulls.
    Friction is smoothed, so a contact that should stick creeps at about `v_small`.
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
        frame, up, inside = self.frame_a, normalize(self.n), ac.maximum(self.depth, 0)
        v, arm, slip = ac.der(frame.r_0), -self.radius * up, self.slip
        sinking, spring = -ac.dot(up, v), self.c * inside
        damper = ac.clip(self.d * sinking, -spring, spring)
        yield self.depth == self.radius - ac.dot(up, frame.r_0 - self.r_ground)
        yield slip == v + up * sinking + ac.cross(quat.compute_outer_omega(frame.q), arm)
        yield self.contact == (self.depth > 0)
        yield self.f_n == ac.where(self.contact, spring + damper, 0)
        yield self.f_t == -self.mu * self.f_n * slip / ac.sqrt(ac.dot(slip, slip) + self.v_small**2)
        yield frame.f == -quat.to_local(frame.q, up * self.f_n + self.f_t)
        yield frame.t == -quat.to_local(frame.q, ac.cross(arm, self.f_t))
        yield self.loss_power == damper * sinking - ac.dot(self.f_t, slip)
        yield require_direction(self.n, "normal n")
        yield ac.require(self.v_small > 0, "its v_small must be above 0")
        yield ac.stores(spring * inside / 2)
        yield ac.draws("ground", frame.r_0 + arm + up * self.depth)
