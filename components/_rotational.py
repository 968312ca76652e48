"""The rotational port, and the base of parts that twist."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import acausal as ac


class Flange(ac.Port):
    """The end of a shaft."""

    phi = ac.Across("rad", doc="angle")
    tau = ac.Through("N*m", doc="torque on the part")


class Compliant(ac.Component):
    """Base of massless parts that twist. A subclass adds one law for `tau`."""

    flange_a = Flange()
    flange_b = Flange()
    # A twist is small beside the angle of a shaft that keeps turning: control its own error.
    phi_rel = ac.Variable("rad", state="prefer", doc="flange_b.phi − flange_a.phi")
    tau = ac.Variable("N*m", doc="torque on flange_b")

    def equations(self) -> Iterator[Any]:
        yield self.phi_rel == self.flange_b.phi - self.flange_a.phi
        yield self.flange_b.tau == self.tau
        yield self.flange_a.tau == -self.tau
