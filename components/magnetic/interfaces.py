"""The magnetic port, and the base of parts with two ports."""

from collections.abc import Iterator
from typing import Any

import acausal as ac

MU_0 = ac.quantity("1.25663706212e-6 H/m")  # CODATA 2018


class MagneticPort(ac.Port, domain="magnetic", color="#c43fa4"):
    """The magnetic port: the end face of a flux tube. The power into it is V_m·dPhi/dt."""

    V_m = ac.Across("A", doc="magnetic potential")
    Phi = ac.Through("Wb", doc="flux into the part")

    def power(self) -> Any:
        """Return the power into the port, for the energy audit. A steady flux carries none."""
        return self.V_m * ac.der(self.Phi)


class TwoPort(ac.Component):
    """Base of parts with two magnetic ports and one flux. A subclass adds one equation."""

    port_p = MagneticPort(doc="where a positive flux enters")
    port_n = MagneticPort(doc="where a positive flux leaves")
    V_m = ac.Variable("A", doc="port_p.V_m − port_n.V_m")
    Phi = ac.Variable("Wb", doc="flux from port_p to port_n")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.V_m == self.port_p.V_m - self.port_n.V_m
        yield self.port_p.Phi == self.Phi
        yield self.port_n.Phi == -self.Phi
