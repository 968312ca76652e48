"""The rotational port, and the bases of parts that twist or that turn against a support."""

from collections.abc import Iterator
from typing import Any

import acausal as ac


class Flange(ac.Port, domain="rotational", color="#2a9147"):
    """The rotational port: the end of a shaft."""

    phi = ac.Across("rad", doc="angle")
    tau = ac.Through("N*m", doc="torque on the part")


class Compliant(ac.Component):
    """Base of massless parts that twist. A subclass adds one equation for `tau`.

    A positive `tau` brakes the shaft at `flange_b`, and drives the shaft at `flange_a`.
    """

    flange_a = Flange()
    flange_b = Flange()
    # The twist is tiny compared with the angle of a turning shaft, so it needs its own tolerance.
    phi_rel = ac.Variable("rad", state="prefer", doc="flange_b.phi − flange_a.phi")
    tau = ac.Variable("N*m", doc="torque on flange_b")

    def equations(self) -> Iterator[Any]:
        yield self.phi_rel == self.flange_b.phi - self.flange_a.phi
        yield self.flange_b.tau == self.tau
        yield self.flange_a.tau == -self.tau


class Supported(ac.Component):
    """Base of massless parts between a flange and a support. A subclass adds one equation."""

    flange = Flange(doc="the shaft")
    support = Flange(unconnected={"phi": 0}, doc="takes the reaction; by default the fixed world")
    phi = ac.Variable("rad", doc="angle of the flange relative to the support")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.phi == self.flange.phi - self.support.phi
        yield self.flange.tau + self.support.tau == 0


class Slipping(ac.Component):
    """The declarations that `DryFriction` and `Stop` need, in the units of a shaft."""

    load = ac.Variable("N*m", doc="curve parameter at rest: tau, plus a multiple of a at its limit")

    w_small = ac.Parameter("rad/s", default=1e-9, min=0, doc="a lower speed counts as rest")

    _unit_inertia = ac.quantity("1 kg*m^2")

    @property
    def _small_speed(self) -> Any:
        return self.w_small
