"""The translational port, and the bases of parts that stretch or that move against a support."""

from collections.abc import Iterator
from typing import Any

import acausal as ac


class Flange(ac.Port, domain="translational", color="#8c6d1f"):
    """The translational port: a point that moves along a line."""

    s = ac.Across("m", doc="position")
    f = ac.Through("N", doc="force on the part")


class Compliant(ac.Component):
    """Base of massless parts that stretch. A subclass adds one equation for `f`.

    A positive `f` is a tension: it pulls the parts at the two flanges together.
    """

    flange_a = Flange()
    flange_b = Flange()
    # The stretch is tiny compared with a moving body's position, so it needs its own tolerance.
    s_rel = ac.Variable("m", state="prefer", doc="flange_b.s − flange_a.s")
    f = ac.Variable("N", doc="force on flange_b")

    def equations(self) -> Iterator[Any]:
        yield self.s_rel == self.flange_b.s - self.flange_a.s
        yield self.flange_b.f == self.f
        yield self.flange_a.f == -self.f


class Supported(ac.Component):
    """Base of massless parts between a flange and a support. A subclass adds one equation."""

    flange = Flange(doc="the part that moves")
    support = Flange(unconnected={"s": 0}, doc="takes the reaction; by default the fixed world")
    s = ac.Variable("m", doc="position of the flange relative to the support")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.s == self.flange.s - self.support.s
        yield self.flange.f + self.support.f == 0
