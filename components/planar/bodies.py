"""_PlanarBody bodies in the plane, and their rolling and contact on the ground."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from acausal.components._shared import rotational as rot
from acausal.components._shared.friction import one_sided
from acausal.components._shared.mechanisms import ahead, gravity, turned
from acausal.components._shared.thermal import Dissipative
from acausal.components.planar.interfaces import Frame, World

import acausal as ac

_CIRCLE = [np.array([np.cos(angle), np.sin(angle)]) for angle in np.linspace(0, 2 * np.pi, 25)]


class _PlanarBody(ac.Component):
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


class Body(_PlanarBody):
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


class BodyShape(_PlanarBody):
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


class _OnGround(ac.Component):
    slope = ac.Parameter("rad", default=0, doc="angle of the ground against the world's x")
    r_ground = ac.Parameter(
        "m", shape=2, directed=True, default=0, doc="the point of the ground where s = 0"
    )
    f_n = ac.Variable("N", doc="push of the ground, at a right angle to it")
    f_t = ac.Variable("N", doc="force of the ground, in the direction of s")

    def _directions(self) -> tuple[Any, Any]:
        """Along the ground, and up from it."""
        along = ac.vector(ac.cos(self.slope), ac.sin(self.slope))
        return along, ahead(along)

    def _scene(self, centre: Any, radius: Any, *places: Any) -> Iterator[Any]:
        """The rim, and the ground around these values of s."""
        along, _ = self._directions()
        ends = [s + side * 1.5 * radius for s in places for side in (-1, 1)]
        yield ac.draws("line", *(self.r_ground + along * s for s in ends))
        yield ac.draws("line", *(centre + radius * point for point in _CIRCLE))


class RollingWheel(_OnGround, _PlanarBody):
    """A wheel that rolls without slip on a straight ground. `frame_a` is its hub and turns too.

        s = s0 − radius·phi

    So a clockwise torque drives it towards larger `s`. Hold a chassis or a pendulum on the hub with
    a `Revolute`, and drive that joint's axis; a torque on the wheel's own `axis` reacts on the
    world. The wheel neither slips nor lifts off, and warns if the ground has to pull. For slip and
    flight, use a `Body` with a `GroundContact`.

    In a cart, start one wheel with `initial=`, and give the others their `s` with `guess=`.
    """

    axis = rot.Flange(doc="turns by phi, against the world")
    radius = ac.Parameter("m", min=0, doc="radius")
    s0 = ac.Parameter("m", default=0, doc="s at phi = 0")
    s = ac.Variable("m", start=s0, state="prefer", doc="position along the ground")
    v = ac.Variable("m/s", start=0, state="prefer", doc="rate of s")

    def equations(self) -> Iterator[Any]:
        hub, (along, up) = self.frame_a, self._directions()
        yield hub.r_0 == self.r_ground + along * self.s + up * self.radius
        yield hub.phi == (self.s0 - self.s) / self.radius
        yield ac.anchor(hub)
        yield self.v == ac.der(self.s)
        yield self.axis.phi == hub.phi

        force = hub.f + along * self.f_t + up * self.f_n
        yield from self._moved_by(force, hub.t + self.axis.tau + self.radius * self.f_t, self.I)
        yield ac.require(self.radius > 0, "its radius must be above zero")
        yield ac.require(
            self.f_n > -1e-6,
            "the ground pulls on it, so it would lift off; a Body with a GroundContact can",
            level="warning",
        )
        yield from self._scene(hub.r_0, self.radius, self.s0, self.s)
        yield ac.draws("line", hub.r_0, hub.r_0 + turned((self.radius, 0), hub.phi))


class GroundContact(Dissipative, _OnGround):
    """A point, or a disc about it, meets a straight ground that yields, rubs and never pulls.

        f_n = c·depth + d·depth′, while depth > 0
        f_t = −mu·f_n·slip/√(slip² + v_small²)

    The damper's force is at most the spring's, so the push rises from zero without a jump. Friction
    is Coulomb's, rounded off: what would stick creeps, at a speed of the order of `v_small`.
    """

    frame_a = Frame(doc="the point, or the centre of the disc")
    c = ac.Parameter("N/m", min=0, doc="stiffness")
    d = ac.Parameter("N*s/m", default=0, min=0, doc="damping")
    mu = ac.Parameter("1", default=0, min=0, doc="coefficient of friction")
    radius = ac.Parameter("m", default=0, min=0, doc="radius of the disc")
    v_small = ac.Parameter("m/s", default=1e-4, min=0, doc="slip below which friction fades")
    s = ac.Variable("m", doc="position along the ground")
    depth = ac.Variable("m", doc="how far it is in the ground; negative above it")
    v_n = ac.Variable("m/s", doc="speed away from the ground")
    slip = ac.Variable("m/s", doc="speed of the lowest point along the ground")
    contact = ac.Discrete("1", doc="1 while they touch")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        frame, (along, up) = self.frame_a, self._directions()
        yield self.s == ac.dot(along, frame.r_0 - self.r_ground)
        yield self.depth == self.radius - ac.dot(up, frame.r_0 - self.r_ground)
        yield self.v_n == ac.dot(up, ac.der(frame.r_0))
        yield self.slip == ac.dot(along, ac.der(frame.r_0)) + self.radius * ac.der(frame.phi)
        yield self.contact == (self.depth > 0)

        overlap = ac.maximum(self.depth, 0)
        spring = self.c * overlap
        damper = one_sided(-self.d * self.v_n, spring)
        direction = self.slip / ac.sqrt(self.slip**2 + self.v_small**2)
        yield self.f_n == spring + damper
        yield self.f_t == -self.mu * self.f_n * direction
        yield frame.f == -along * self.f_t - up * self.f_n
        yield frame.t == -self.radius * self.f_t
        yield self.loss_power == -damper * self.v_n - self.f_t * self.slip
        yield ac.require(self.v_small > 0, "v_small must be above zero")
        yield ac.stores(spring * overlap / 2)
        yield from self._scene(frame.r_0, self.radius, 0, self.s)
