"""Gears between two shafts, or between a shaft and a linear motion."""

from collections.abc import Iterator
from math import pi
from typing import Any

from acausal.components._shared import translational as tr
from acausal.components._shared.friction import DryFriction, read_columns
from acausal.components._shared.parameters import require_not_negative
from acausal.components._shared.rotational import Flange, Slipping

import acausal as ac

_LOSSES = ["eta_mf1", "eta_mf2", "tau_bf1", "tau_bf2"]


class _Gearbox(ac.Component):
    """Base of gears with two shafts. A subclass adds one equation for their torques."""

    flange_a = Flange()
    flange_b = Flange()
    support = Flange(unconnected={"phi": 0}, doc="housing; by default the fixed world")
    ratio = ac.Parameter("1", doc="phi_a over phi_b; negative if it reverses the direction")
    phi_a = ac.Variable("rad", doc="angle of flange_a relative to the support")
    phi_b = ac.Variable("rad", doc="angle of flange_b relative to the support")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.phi_a == self.flange_a.phi - self.support.phi
        yield self.phi_b == self.flange_b.phi - self.support.phi
        yield self.phi_a == self.ratio * self.phi_b
        yield self.flange_a.tau + self.flange_b.tau + self.support.tau == 0


class IdealGear(_Gearbox):
    """A gear without loss or inertia. phi_a = ratio·phi_b."""

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.ratio * self.flange_a.tau + self.flange_b.tau == 0
        yield ac.stores(0)


class IdealPlanetary(ac.Component):
    """A planetary gear without loss or inertia. Its angles follow Willis's equation:

        (1 + ratio)·carrier.phi = sun.phi + ratio·ring.phi

    The torques on sun, ring and carrier have the ratios 1 : ratio : −(1 + ratio). To hold a shaft,
    connect it to a `Fixed`. An unconnected shaft turns freely, and then no torque passes.
    """

    sun = Flange(doc="shaft of the inner wheel")
    carrier = Flange(doc="shaft of the arm that holds the planets")
    ring = Flange(doc="shaft of the outer wheel")
    ratio = ac.Parameter("1", doc="teeth of the ring over teeth of the sun")

    def equations(self) -> Iterator[Any]:
        yield (1 + self.ratio) * self.carrier.phi == self.sun.phi + self.ratio * self.ring.phi
        yield self.ring.tau == self.ratio * self.sun.tau
        yield self.sun.tau + self.ring.tau + self.carrier.tau == 0
        yield ac.stores(0)


class _RotaryToLinear(ac.Component):
    """Base of parts that convert rotation to travel. A subclass adds two equations."""

    flange_r = Flange(doc="the shaft")
    flange_t = tr.Flange(doc="the part that travels")
    support_r = Flange(unconnected={"phi": 0}, doc="takes the torque; by default the world")
    support_t = tr.Flange(unconnected={"s": 0}, doc="takes the force; by default the world")
    phi = ac.Variable("rad", doc="angle of flange_r relative to support_r")
    s = ac.Variable("m", doc="position of flange_t relative to support_t")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.phi == self.flange_r.phi - self.support_r.phi
        yield self.s == self.flange_t.s - self.support_t.s
        yield self.flange_r.tau + self.support_r.tau == 0
        yield self.flange_t.f + self.support_t.f == 0


class IdealGearR2T(_RotaryToLinear):
    """A rack and pinion, a drum or a ball screw, without loss or inertia. phi = ratio·s."""

    ratio = ac.Parameter("rad/m", doc="angle over travel")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.phi == self.ratio * self.s
        yield self.ratio * self.flange_r.tau + self.flange_t.f == 0
        yield ac.stores(0)


class IdealRollingWheel(_RotaryToLinear):
    """A wheel that rolls without slip, resistance or inertia. s = radius·phi.

    `flange_t` is its hub and `support_t` the road.
    """

    radius = ac.Parameter("m", min=0, doc="rolling radius")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.s == self.radius * self.phi
        yield self.flange_r.tau + self.radius * self.flange_t.f == 0
        yield ac.stores(0)


def _choose_larger(a: Any, b: Any) -> Any:
    """Return the larger value, with a state event where the two cross.

    Each mode is then linear, which parts that are stuck together need in order to share a load.
    """
    return ac.where(a > b, a, b)


class LossyGear(DryFriction, Slipping, _Gearbox):
    """A gear with bearing friction, and with an efficiency that depends on which side drives.

    With tau_a = flange_a.tau and tau_out = −flange_b.tau/ratio, while it turns forwards:

        flange_a drives:   tau_out = eta_mf1·tau_a − tau_bf1
        flange_b drives:   tau_a = eta_mf2·tau_out + |eta_mf2|·tau_bf2

    The equation that needs more torque at `flange_a` applies. Backwards, all torques change sign.
    Between these limits, the gear sticks. Each of the four parameters is a number or a `Table` of
    |w_a| that begins at 0. `loss_table=` gives them all, as rows of [w_a, eta_mf1, eta_mf2,
    tau_bf1, tau_bf2]. The law is that of Pelchen, Schweiger and Otter (2002), as the Modelica
    Standard Library states it.

    With eta_mf2 ≤ 0 the gear is self-locking, like a worm gear. No load turns it, and lowering a
    load takes −eta_mf2 times the load's torque. Then `flange_a` needs a prescribed motion, or an
    inertia above −eta_mf2/ratio² times that at `flange_b`. With less inertia, a rigid gear jams
    when it lowers or brakes, and the run stops. A `SpringDamper` before the load avoids that.

    Limit its travel with an `ElastoBacklash`. Against a `HardStop`, a self-locking gear can wedge
    and stop the run.
    """

    eta_mf1 = ac.Parameter("1", default=1, min=0, max=1, doc="efficiency while flange_a drives")
    eta_mf2 = ac.Parameter("1", default=1, max=1, doc="efficiency while flange_b drives")
    tau_bf1 = ac.Parameter("N*m", default=0, min=0, doc="bearing friction while flange_a drives")
    tau_bf2 = ac.Parameter("N*m", default=0, min=0, doc="bearing friction while flange_b drives")
    phi_a = ac.Variable("rad", state="prefer", doc="angle of flange_a relative to the support")
    w_a = ac.Variable("rad/s", state="prefer", doc="time derivative of phi_a")
    a_a = ac.Variable("rad/s^2", doc="time derivative of w_a")
    tau_out = ac.Variable("N*m", doc="torque that flange_b gives off, referred to flange_a")
    tau_loss = ac.Variable("N*m", doc="torque that friction takes from flange_a")
    creep = ac.Discrete("rad/s", doc="residual speed, from rounding, at the last breakaway")

    def __init__(self, /, *positional: Any, loss_table: Any = None, **values: Any) -> None:
        if loss_table is not None:
            if twice := [name for name in _LOSSES if name in values]:
                raise ac.ModelError(f"LossyGear takes either loss_table or {twice[0]}, not both.")
            laws = read_columns(loss_table, "loss_table", ["w_a", *_LOSSES])
            values |= zip(_LOSSES, laws, strict=True)
        super().__init__(*positional, **values)

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.w_a == ac.der(self.phi_a)
        yield self.a_a == ac.der(self.w_a)
        yield self.ratio * self.tau_out == -self.flange_b.tau
        yield self.flange_a.tau == self.tau_out + self.tau_loss
        # The limits differ between the two directions, so friction is measured from their middle.
        forward, backward = self._compute_loss(self.tau_out), self._compute_loss(-self.tau_out)
        middle, limit = (forward - backward) / 2, (forward + backward) / 2
        yield from self._apply_load_friction(
            self.w_a, self.a_a, self.tau_loss - middle, limit, limit
        )
        yield self.loss_power == self.tau_loss * self.w_a
        yield ac.require(abs(self.ratio) > 0, "its ratio must not be 0")
        yield ac.require(self.eta_mf1(0) > 0, "eta_mf1 must be above 0; it locks by eta_mf2 ≤ 0")
        speed = abs(self.w_a)
        for name in ("eta_mf1", "tau_bf1", "tau_bf2"):
            yield require_not_negative(getattr(self, name)(speed), name)
        for name in ("eta_mf1", "eta_mf2"):
            yield require_not_negative(1 - getattr(self, name)(speed), f"1 − {name}")

    def _compute_loss(self, output: Any) -> Any:
        """Return the torque that is lost while it delivers `output` in the direction of motion."""
        eta1, eta2, bearing1, bearing2 = (getattr(self, name)(abs(self.w_a)) for name in _LOSSES)
        driving = (output + bearing1) / eta1
        driven = eta2 * output + abs(eta2) * bearing2
        return _choose_larger(driving, driven) - output


class LeadScrew(DryFriction, Slipping, _RotaryToLinear):
    """A lead screw with friction. Each turn of `flange_r` moves the nut on `flange_t` by `lead`.

    The thread is an inclined plane with Coulomb friction. With its slope t = lead/(π·diameter) and
    µ = mu/cos(flank_angle), the torques that move a load F are:

        against the load:   F·diameter/2·(µ + t)/(1 − µ·t)
        with the load:      F·diameter/2·(µ − t)/(1 + µ·t)

    At rest, µ is `peak` times as large. If it then exceeds t, the screw is self-locking: no load
    turns it. `mu` may be a `Table` of |w| that begins at 0. For a thrust collar or a preload, add a
    `BearingFriction`. For a known efficiency, use a `LossyGear` and an `IdealGearR2T`.

    With µ > t, `flange_r` needs a prescribed motion, or an inertia above the nut's mass times
    (diameter/2)²·t·(µ − t)/(1 + µ·t). With less inertia, a rigid screw jams when it lowers or
    brakes, and the run stops. Keep some inertia on the shaft, and put a `SpringDamper` before the
    load.

    Limit its travel with an `ElastoGap`. Against a `HardStop`, a self-locking screw can wedge and
    stop the run.
    """

    lead = ac.Parameter("m", doc="travel per turn; negative for a left-hand thread")
    diameter = ac.Parameter("m", min=0, doc="mean diameter of the thread")
    mu = ac.Parameter("1", min=0, doc="sliding friction, or its table over the speed")
    peak = ac.Parameter("1", default=1, min=1, doc="static friction over sliding friction at rest")
    flank_angle = ac.Parameter(
        "rad", default=0, min=0, max=pi / 2, doc="half the thread's angle: 0 square, 14.5° Acme"
    )
    phi = ac.Variable("rad", state="prefer", doc="angle of flange_r relative to support_r")
    w = ac.Variable("rad/s", state="prefer", doc="time derivative of phi")
    a = ac.Variable("rad/s^2", doc="time derivative of w")
    tau_loss = ac.Variable("N*m", doc="torque that friction takes from flange_r")
    creep = ac.Discrete("rad/s", doc="residual speed, from rounding, at the last breakaway")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        advance, radius = self.lead / (2 * pi), self.diameter / 2
        tau, thrust, slope = self.flange_r.tau, -self.flange_t.f, advance / radius
        yield self.s == advance * self.phi
        yield self.w == ac.der(self.phi)
        yield self.a == ac.der(self.w)
        yield tau == advance * thrust + self.tau_loss
        # The thrust and the torque both press the flanks together.
        normal = radius * thrust + slope * tau
        pressing = _choose_larger(normal, -normal)
        at_rest, sliding = (self.mu(w) / ac.cos(self.flank_angle) for w in (0, abs(self.w)))
        static = self.peak * at_rest
        limits = static * pressing, sliding * pressing
        yield from self._apply_load_friction(self.w, self.a, self.tau_loss, *limits)
        yield self.loss_power == self.tau_loss * self.w
        yield require_not_negative(self.mu(abs(self.w)), "mu")
        yield ac.require(self.diameter > 0, "its diameter must be above 0")
        yield ac.require(
            static * abs(advance) < radius,
            "no torque can turn so steep a thread; lower lead or mu, or raise diameter",
        )
