"""Rigid bodies in the plane, and their rolling and contact on the ground."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from acausal.components._shared import rotational as rot
from acausal.components._shared.mechanisms import find_gravity, rotate, rotate_90
from acausal.components._shared.thermal import Dissipative
from acausal.components.planar.interfaces import Frame, World

import acausal as ac

_CIRCLE = [np.array([np.cos(angle), np.sin(angle)]) for angle in np.linspace(0, 2 * np.pi, 25)]


class _PlanarBody(ac.Component):
    """Base of bodies. A subclass yields from `_accelerate`."""

    frame_a = Frame()
    m = ac.Parameter("kg", min=0, doc="mass")
    I = ac.Parameter("kg*m^2", default=0, min=0, doc="inertia about the centre of mass")  # noqa: E741
    r_CM = ac.Parameter(
        "m", shape=2, directed=True, default=0, doc="from frame_a to the centre of mass"
    )
    r_0 = ac.Variable("m", shape=2, doc="position of frame_a in the world's axes")
    v_0 = ac.Variable("m/s", shape=2, doc="time derivative of r_0")
    a_0 = ac.Variable("m/s^2", shape=2, doc="time derivative of v_0")
    phi = ac.Variable("rad", doc="angle relative to the world's axes")
    w = ac.Variable("rad/s", doc="time derivative of phi")
    z = ac.Variable("rad/s^2", doc="time derivative of w")

    def _accelerate(self, force: Any, torque: Any, inertia: Any) -> Iterator[Any]:
        """Yield Newton's and Euler's laws, given the total force and the torque about `frame_a`."""
        arm, g = rotate(self.r_CM, self.phi), find_gravity(World)
        yield self.r_0 == self.frame_a.r_0
        yield self.v_0 == ac.der(self.r_0)
        yield self.a_0 == ac.der(self.v_0)
        yield self.phi == self.frame_a.phi
        yield self.w == ac.der(self.phi)
        yield self.z == ac.der(self.w)
        yield force == self.m * (self.a_0 - g + self.z * rotate_90(arm) - self.w**2 * arm)
        yield torque == inertia * self.z + ac.cross(arm, force)

        speed, height = self.v_0 + self.w * rotate_90(arm), -ac.dot(g, self.r_0 + arm)
        yield ac.stores(
            self.m * height + self.m * ac.dot(speed, speed) / 2 + self.I * self.w**2 / 2
        )
        yield ac.draws("line", self.r_0, self.r_0 + arm)
        yield ac.draws("mass", self.r_0 + arm)


class Body(_PlanarBody):
    """A rigid body in the plane, with Newton's and Euler's laws. With I = 0 it is a point mass.

    A body that no joint holds is free. Start it with `initial=` on `r_0`, `v_0`, `phi` and `w`.
    """

    def equations(self) -> Iterator[Any]:
        frame, inertia = self.frame_a, self.I
        if ac.leads(frame, rank=1):  # a dummy inertia keeps a free point mass from rotating
            is_point = (self.I == 0) & (ac.dot(self.r_CM, self.r_CM) == 0)
            inertia = ac.where(is_point, ac.quantity("1 kg*m^2"), inertia)
            yield ac.require(
                abs(self.w) * is_point < 1e-9, "a free point mass takes no torque; give it I"
            )
        yield from self._accelerate(frame.f, frame.t, inertia)


class BodyShape(_PlanarBody):
    """A rigid body with two frames. `frame_b` lies at `r` from `frame_a`, with parallel axes.

    A uniform rod has r_CM = r/2 and I = m·|r|²/12.
    """

    frame_b = Frame()
    r = ac.Parameter("m", shape=2, directed=True, doc="from frame_a to frame_b")

    def equations(self) -> Iterator[Any]:
        a, b = self.frame_a, self.frame_b
        arm = rotate(self.r, a.phi)
        yield b.r_0 == a.r_0 + arm
        yield b.phi == a.phi
        yield ac.link(a, b)
        yield from self._accelerate(a.f + b.f, a.t + b.t + ac.cross(arm, b.f), self.I)
        yield ac.draws("rod", a.r_0, b.r_0)


class _OnGround(ac.Component):
    slope = ac.Parameter("rad", default=0, doc="angle of the ground relative to the world's x")
    r_ground = ac.Parameter(
        "m", shape=2, directed=True, default=0, doc="the point of the ground where s = 0"
    )
    f_n = ac.Variable("N", doc="push of the ground, at a right angle to it")
    f_t = ac.Variable("N", doc="force of the ground, in the direction of s")

    def _compute_directions(self) -> tuple[Any, Any]:
        """Return the unit vectors along the ground and normal to it."""
        along = ac.vector(ac.cos(self.slope), ac.sin(self.slope))
        return along, rotate_90(along)

    def _draw(self, centre: Any, radius: Any, *places: Any) -> Iterator[Any]:
        """Yield the drawings of the rim, and of the ground around these values of `s`."""
        along, _ = self._compute_directions()
        ends = [s + side * 1.5 * radius for s in places for side in (-1, 1)]
        yield ac.draws("line", *(self.r_ground + along * s for s in ends))
        yield ac.draws("line", *(centre + radius * point for point in _CIRCLE))


class RollingWheel(_OnGround, _PlanarBody):
    """A wheel that rolls without slip on a straight ground. s = s0 − radius·phi.

    `frame_a` is its hub, and turns with it. A clockwise torque drives it towards larger `s`. Attach
    a chassis or a pendulum to the hub with a `Revolute`, and drive that joint's axis. A torque on
    the wheel's own `axis` reacts on the world. The wheel neither slips nor lifts off, and warns if
    the ground has to pull. For slip and flight, use a `Body` with a `GroundContact`.

    In a cart, start one wheel with `initial=`, and give the others their `s` with `guess=`.
    """

    axis = rot.Flange(doc="turns by phi, relative to the world")
    radius = ac.Parameter("m", min=0, doc="radius")
    s0 = ac.Parameter("m", default=0, doc="s at phi = 0")
    s = ac.Variable("m", start=s0, state="prefer", doc="position along the ground")
    v = ac.Variable("m/s", start=0, state="prefer", doc="time derivative of s")

    def equations(self) -> Iterator[Any]:
        hub, (along, up) = self.frame_a, self._compute_directions()
        yield hub.r_0 == self.r_ground + along * self.s + up * self.radius
        yield hub.phi == (self.s0 - self.s) / self.radius
        yield ac.anchor(hub)
        yield self.v == ac.der(self.s)
        yield self.axis.phi == hub.phi

        force = hub.f + along * self.f_t + up * self.f_n
        yield from self._accelerate(force, hub.t + self.axis.tau + self.radius * self.f_t, self.I)
        yield ac.require(self.radius > 0, "its radius must be above zero")
        yield ac.require(
            self.f_n > -1e-6,
            "the ground pulls on it, so it would lift off; a Body with a GroundContact can",
            level="warning",
        )
        yield from self._draw(hub.r_0, self.radius, self.s0, self.s)
        yield ac.draws("line", hub.r_0, hub.r_0 + rotate((self.radius, 0), hub.phi))


class GroundContact(Dissipative, _OnGround):
    """The contact of a point or a disc with a straight ground that is elastic and has friction.

        f_n = c·depth + d·d(depth)/dt, while depth > 0
        f_t = −mu·f_n·slip/√(slip² + v_small²)

    The damper's force is limited to the spring's, so `f_n` rises without a jump and never pulls.
    Friction is smoothed, so a contact that should stick creeps at about `v_small`.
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
        frame, (along, up) = self.frame_a, self._compute_directions()
        yield self.s == ac.dot(along, frame.r_0 - self.r_ground)
        yield self.depth == self.radius - ac.dot(up, frame.r_0 - self.r_ground)
        yield self.v_n == ac.dot(up, ac.der(frame.r_0))
        yield self.slip == ac.dot(along, ac.der(frame.r_0)) + self.radius * ac.der(frame.phi)
        yield self.contact == (self.depth > 0)

        overlap = ac.maximum(self.depth, 0)
        spring = self.c * overlap
        damper = ac.clip(-self.d * self.v_n, -spring, spring)
        direction = self.slip / ac.sqrt(self.slip**2 + self.v_small**2)
        yield self.f_n == spring + damper
        yield self.f_t == -self.mu * self.f_n * direction
        yield frame.f == -along * self.f_t - up * self.f_n
        yield frame.t == -self.radius * self.f_t
        yield self.loss_power == -damper * self.v_n - self.f_t * self.slip
        yield ac.require(self.v_small > 0, "v_small must be above zero")
        yield ac.stores(spring * overlap / 2)
        yield from self._draw(frame.r_0, self.radius, 0, self.s)
