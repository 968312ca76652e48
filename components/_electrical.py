"""The electrical port, and the base of parts with two pins."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from typing import Any

from acausal.components._thermal import temperature_factor
from acausal.components.thermal import Dissipative

import acausal as ac

NOMINAL_TEMPERATURE = 300.15  # 27 °C, as in SPICE


class Pin(ac.Port, domain="electrical", color="#1f66c1"):
    """An electrical terminal."""

    v = ac.Across("V", doc="potential")
    i = ac.Through("A", doc="current into the part")


class OnePort(ac.Component):
    """Base of parts with two pins and one current. A subclass adds one law for `v` and `i`."""

    p = Pin()
    n = Pin()
    v = ac.Variable("V", doc="voltage from p to n")
    i = ac.Variable("A", doc="current from p to n")

    def equations(self) -> Iterator[Any]:
        yield self.v == self.p.v - self.n.v
        yield self.p.i == self.i
        yield self.n.i == -self.i


class Resistive(Dissipative, OnePort):
    """Base of resistors and conductors, whose values hold at 27 °C as in SPICE."""

    T_ref = ac.Parameter(
        "K",
        default=NOMINAL_TEMPERATURE,
        min=0,
        doc="temperature while the heat port is unconnected",
    )

    alpha: Any

    def _warming(self) -> Generator[Any, None, Any]:
        """Return the resistance at the heat port's temperature over that at `T_ref`."""
        rise = self.heat_port.T - self.T_ref
        return (yield from temperature_factor(self.alpha, rise, "alpha", "the resistance"))
