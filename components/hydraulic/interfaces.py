"""The hydraulic port, the base of parts with two ports, and the constants of water."""

from collections.abc import Iterator
from typing import Any

import acausal as ac

ATMOSPHERE = 101325.0
GRAVITY = 9.80665
# Round figures for water at room temperature.
DENSITY = 1000.0
BULK_MODULUS = 2.2e9
VISCOSITY = 1e-6


class FluidPort(ac.Port, domain="hydraulic", color="#12a5b8"):
    """The hydraulic port: an opening for a liquid. The kinetic energy of the flow is neglected."""

    p = ac.Across("Pa", doc="pressure above the atmosphere")
    q = ac.Through("m^3/s", doc="volume flow into the part")


class TwoPort(ac.Component):
    """Base of parts with two ports and one flow. A subclass adds one equation for `dp` and `q`."""

    port_a = FluidPort()
    port_b = FluidPort()
    dp = ac.Variable("Pa", doc="port_a.p − port_b.p")
    q = ac.Variable("m^3/s", doc="volume flow from port_a to port_b")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.dp == self.port_a.p - self.port_b.p
        yield self.port_a.q == self.q
        yield self.port_b.q == -self.q


def square_with_sign(x: Any, small_squared: Any) -> Any:
    """Return x·|x|, smoothed so that its slope at 0 is not zero."""
    return x * ac.sqrt(x**2 + small_squared)


def require_above_vacuum(p: Any) -> Any:
    return ac.require(
        p > -ATMOSPHERE,
        "its pressure is below vacuum, where a real liquid would cavitate; feed it through a "
        "CheckValve, or raise the pressure of the circuit",
        level="warning",
    )
