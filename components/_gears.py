"""Transmissions without loss, play or inertia."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from acausal.components import _rotational as rot
from acausal.components import _translational as tr

import acausal as ac


class Gearbox(ac.Component):
    """Base of gears with two shafts. A subclass adds one law for their torques."""

    flange_a = rot.Flange()
    flange_b = rot.Flange()
    support = rot.Flange(unconnected={"phi": 0}, doc="housing; by default the fixed world")
    ratio = ac.Parameter("1", doc="phi_a over phi_b; negative if it reverses the direction")
    phi_a = ac.Variable("rad", doc="angle of flange_a against the support")
    phi_b = ac.Variable("rad", doc="angle of flange_b against the support")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.phi_a == self.flange_a.phi - self.support.phi
        yield self.phi_b == self.flange_b.phi - self.support.phi
        yield self.phi_a == self.ratio * self.phi_b
        yield self.flange_a.tau + self.flange_b.tau + self.support.tau == 0


class IdealGear(Gearbox):
    """A gear without loss or inertia: `flange_a` turns `ratio` times as far as `flange_b`."""

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.ratio * self.flange_a.tau + self.flange_b.tau == 0
        yield ac.stores(0)


class IdealPlanetary(ac.Component):
    """A planetary gear without loss or inertia, after Willis:

        (1 + ratio)·carrier.phi = sun.phi + ratio·ring.phi

    The torques on sun, ring and carrier are as 1 : ratio : −(1 + ratio). To hold a shaft, connect
    it to a `Fixed`; one that is left open turns freely, and then no torque passes.
    """

    sun = rot.Flange(doc="shaft of the inner wheel")
    carrier = rot.Flange(doc="shaft of the arm that holds the planets")
    ring = rot.Flange(doc="shaft of the outer wheel")
    ratio = ac.Parameter("1", doc="teeth of the ring over teeth of the sun")

    def equations(self) -> Iterator[Any]:
        yield (1 + self.ratio) * self.carrier.phi == self.sun.phi + self.ratio * self.ring.phi
        yield self.ring.tau == self.ratio * self.sun.tau
        yield self.sun.tau + self.ring.tau + self.carrier.tau == 0
        yield ac.stores(0)


class Lever(ac.Component):
    """A rigid lever without mass: `flange_a` moves `ratio` times as far as `flange_b`.

        s_a = ratio·s_b,   ratio·flange_a.f + flange_b.f = 0

    `ratio` is the arm of `flange_a` over that of `flange_b`. It is negative if the pivot lies
    between the two. The law holds for small angles, and for a block and tackle over any distance.
    """

    flange_a = tr.Flange()
    flange_b = tr.Flange()
    support = tr.Flange(unconnected={"s": 0}, doc="pivot; by default the fixed world")
    ratio = ac.Parameter("1", doc="s_a over s_b")
    s_a = ac.Variable("m", doc="position of flange_a against the pivot")
    s_b = ac.Variable("m", doc="position of flange_b against the pivot")

    def equations(self) -> Iterator[Any]:
        yield self.s_a == self.flange_a.s - self.support.s
        yield self.s_b == self.flange_b.s - self.support.s
        yield self.s_a == self.ratio * self.s_b
        yield self.ratio * self.flange_a.f + self.flange_b.f == 0
        yield self.flange_a.f + self.flange_b.f + self.support.f == 0
        yield ac.stores(0)


class RotaryToLinear(ac.Component):
    """Base of parts that turn rotation into travel. A subclass ties `phi` to `s`, and the loads."""

    flange_r = rot.Flange(doc="the shaft")
    flange_t = tr.Flange(doc="what travels")
    support_r = rot.Flange(unconnected={"phi": 0}, doc="takes the torque; by default the world")
    support_t = tr.Flange(unconnected={"s": 0}, doc="takes the force; by default the world")
    phi = ac.Variable("rad", doc="angle of flange_r against support_r")
    s = ac.Variable("m", doc="position of flange_t against support_t")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.phi == self.flange_r.phi - self.support_r.phi
        yield self.s == self.flange_t.s - self.support_t.s
        yield self.flange_r.tau + self.support_r.tau == 0
        yield self.flange_t.f + self.support_t.f == 0


class IdealGearR2T(RotaryToLinear):
    """A rack and pinion, a drum or a ball screw, without loss or inertia: phi = ratio·s."""

    ratio = ac.Parameter("rad/m", doc="angle over travel")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.phi == self.ratio * self.s
        yield self.ratio * self.flange_r.tau + self.flange_t.f == 0
        yield ac.stores(0)


class IdealRollingWheel(RotaryToLinear):
    """A wheel that rolls without slip, resistance or inertia: s = radius·phi.

    `flange_t` is its hub and `support_t` the road.
    """

    radius = ac.Parameter("m", min=0, doc="rolling radius")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.s == self.radius * self.phi
        yield self.flange_r.tau + self.radius * self.flange_t.f == 0
        yield ac.stores(0)
